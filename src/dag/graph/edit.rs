//! Changes to existing nodes: replacing uses, updating operands, deleting, sorting.
//!
//! An edit that makes a node equal to another merges the two, which in turn edits their users.

use smallvec::SmallVec;

use super::{Dag, Flags, Key, Loc, Node, NodeId, Op, Payload, UseId, Value, Vt};
use crate::entity::Entity;

/// LLVM: the calls on a `DAGUpdateListener`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    Deleted {
        node: NodeId,
        replacement: Option<NodeId>,
    },
    /// An operand was replaced.
    Updated(NodeId),
}

/// What takes the place of each result, if anything does.
type Replacement<'a> = &'a dyn Fn(u32) -> Option<Value>;

/// How far the replacement of one node's uses has come. They are a range of `pending_uses`.
struct Walk {
    from: NodeId,
    start: usize,
    position: usize,
    end: usize,
}

impl Dag {
    #[inline]
    fn record(&mut self, event: Event) {
        if let Some(events) = &mut self.events {
            events.push(event);
        }
    }

    fn operand_slots(&self, node: NodeId) -> impl Iterator<Item = UseId> + use<> {
        self.operand_places(node).map(UseId::new)
    }

    fn set_slot(&mut self, slot: UseId, value: Value) {
        self.bits_cache.forget();
        self.unlink(slot);
        self.operands[slot.index()] = value;
        self.link(slot, value.node);
    }

    /// Puts the uses of a node in the order that replacing it would leave them in.
    pub(crate) fn reverse_uses(&mut self, node: NodeId) {
        let mut next = self.nodes[node].first_use;
        while let Some(slot) = next {
            let link = &mut self.links[slot];
            (next, self.nodes[node].first_use) = (link.next, Some(slot));
            std::mem::swap(&mut link.prev, &mut link.next);
        }
    }

    /// Makes the users of one result use `to`. LLVM: `ReplaceAllUsesOfValueWith`.
    pub(crate) fn replace_value(&mut self, from: Value, to: Value) {
        if from != to {
            self.replace_uses(from.node, &|index| (index == from.index).then_some(to));
        }
    }

    /// Replaces each result of `from` with the same result of `to`. LLVM: `ReplaceAllUsesWith`.
    pub(crate) fn replace_node(&mut self, from: NodeId, to: NodeId) {
        if from != to {
            self.replace_uses(from, &|index| Some(to.value(index)));
        }
    }

    /// Replaces each result of `from` with its entry in `to`.
    pub(crate) fn replace_results(&mut self, from: NodeId, to: &[Value]) {
        match *to {
            [only] => self.replace_value(from.value(0), only),
            _ => self.replace_uses(from, &|index| to.get(index as usize).copied()),
        }
    }

    fn replace_uses(&mut self, from: NodeId, replacement: Replacement) {
        let mut walk = self.begin_walk(from, replacement);
        while let Some((node, existing)) = self.continue_walk(&mut walk, replacement) {
            self.merge(node, existing);
        }
        self.end_walk(&walk, replacement);
    }

    /// Replaces `node` with the equal `existing`. That can make their users equal in turn, all
    /// the way along two chains, so the merges that are open wait on a stack.
    fn merge(&mut self, node: NodeId, existing: NodeId) {
        let same_of = |node: NodeId| move |index| Some(node.value(index));
        let (mut open, mut next) = (SmallVec::<[_; 8]>::new(), Some((node, existing)));
        loop {
            if let Some((node, existing)) = next {
                self.absorb_facts(existing, node);
                open.push((self.begin_walk(node, &same_of(existing)), existing));
            }
            let Some((mut walk, existing)) = open.pop() else { return };
            next = self.continue_walk(&mut walk, &same_of(existing));
            if next.is_some() {
                open.push((walk, existing));
            } else {
                self.end_walk(&walk, &same_of(existing));
                self.record(Event::Deleted { node: walk.from, replacement: Some(existing) });
                self.delete(walk.from);
            }
        }
    }

    #[inline]
    fn begin_walk(&mut self, from: NodeId, replacement: Replacement) -> Walk {
        if !self.debug.all.is_empty() {
            for (index, to) in
                (0..self.num_values(from)).filter_map(|index| Some((index, replacement(index)?)))
            {
                self.move_debug_values(from.value(index), &[to]);
            }
        }
        // Only the uses that exist now are replaced; merges may add others.
        let start = self.pending_uses.len();
        let mut next = self.nodes[from].first_use;
        while let Some(slot) = next {
            self.pending_uses.push(slot);
            next = self.links[slot].next;
        }
        Walk { from, start, position: start, end: self.pending_uses.len() }
    }

    /// Replaces uses until a user has become equal to another node, and gives the two.
    #[inline]
    fn continue_walk(
        &mut self,
        walk: &mut Walk,
        replacement: Replacement,
    ) -> Option<(NodeId, NodeId)> {
        while walk.position < walk.end {
            let user = self.links[self.pending_uses[walk.position]].user;
            let mut changed = false;
            while walk.position < walk.end
                && self.links[self.pending_uses[walk.position]].user == user
            {
                let slot = self.pending_uses[walk.position];
                walk.position += 1;
                let old = self.operands[slot.index()];
                if old.node == walk.from
                    && !self.is_deleted(user)
                    && let Some(new) = replacement(old.index)
                {
                    self.remove_from_map(user);
                    self.set_slot(slot, new);
                    changed = true;
                }
            }
            if changed && let Some(existing) = self.reinsert(user) {
                return Some((user, existing));
            }
        }
        None
    }

    #[inline]
    fn end_walk(&mut self, walk: &Walk, replacement: Replacement) {
        self.pending_uses.truncate(walk.start);
        if self.root.node == walk.from {
            self.root = replacement(self.root.index).unwrap_or(self.root);
        }
    }

    /// Gives the node that an edited one now equals, if any. LLVM: `AddModifiedNodeToCSEMaps`.
    fn reinsert(&mut self, node: NodeId) -> Option<NodeId> {
        let key = self.key(node);
        if key.is_shareable() {
            let hash = self.hash(&key);
            if let Some(existing) = self.lookup(&key, hash) {
                return Some(existing);
            }
            self.insert_in_map(node, hash);
        }
        self.record(Event::Updated(node));
        None
    }

    /// Leaves `kept` with only the promises that `merged` makes too.
    fn absorb_facts(&mut self, kept: NodeId, merged: NodeId) {
        self.set_flags(kept, self.flags(kept) & self.flags(merged));
        if let (Payload::Mem(kept), Payload::Mem(merged)) =
            (self.payload(kept), self.payload(merged))
        {
            let other = super::Mem { base_align: 0, ..self.mems[merged] };
            self.merge_mem(kept, &other);
        }
    }

    /// Changes the operands in place, unless a node with those operands exists: then that one is
    /// returned and nothing changes. LLVM: `UpdateNodeOperands`.
    pub(crate) fn update_operands(&mut self, node: NodeId, operands: &[Value]) -> NodeId {
        debug_assert_eq!(operands.len(), self.operands(node).len());
        if self.operands(node) == operands {
            return node;
        }
        let key = Key { operands, ..self.key(node) };
        let hash = key.is_shareable().then(|| self.hash(&key));
        if let Some(existing) = hash.and_then(|hash| self.lookup(&key, hash)) {
            self.absorb_facts(existing, node);
            return existing;
        }
        let was_in_map = self.nodes[node].in_map;
        self.remove_from_map(node);
        for (slot, &operand) in self.operand_slots(node).zip(operands) {
            if self.operands[slot.index()] != operand {
                self.set_slot(slot, operand);
            }
        }
        if let Some(hash) = hash.filter(|_| was_in_map) {
            self.insert_in_map(node, hash);
        }
        node
    }

    /// Turns a node into another in place and deletes the operands that this leaves unused. If
    /// such a node exists, that one is returned instead. LLVM: `MorphNodeTo`.
    pub(crate) fn morph(
        &mut self,
        node: NodeId,
        op: Op,
        vts: &[Vt],
        operands: &[Value],
        payload: Payload,
    ) -> NodeId {
        let existing = self.morph_unless_known(node, op, vts, operands, payload);
        existing.inspect(|&existing| self.merge_loc(existing, self.loc(node))).unwrap_or(node)
    }

    /// Like [`Self::morph`], but an existing node is all that it returns, and is left as it is.
    #[inline(never)]
    pub(crate) fn morph_unless_known(
        &mut self,
        node: NodeId,
        op: Op,
        vts: &[Vt],
        operands: &[Value],
        payload: Payload,
    ) -> Option<NodeId> {
        let key = Key { op, vts, operands, payload };
        let hash = key.is_shareable().then(|| self.hash(&key));
        if let Some(existing) = hash.and_then(|hash| self.lookup(&key, hash)) {
            return Some(existing);
        }
        self.remove_from_map(node);
        let old = self.operand_slots(node);
        for slot in self.operand_slots(node) {
            self.unlink(slot);
        }
        self.redefine(node, &key);
        for slot in old {
            let operand = self.operands[slot.index()].node;
            if self.is_unused(operand) {
                self.dead.push(operand);
            }
        }
        if !self.dead.is_empty() {
            self.sweep(!self.debug.all.is_empty());
        }
        if let Some(hash) = hash {
            self.insert_in_map(node, hash);
        }
        None
    }

    /// LLVM: `UpdateSDLocOnMergeSDNode`.
    pub(crate) fn merge_loc(&mut self, node: NodeId, other: Loc) {
        let loc = &mut self.nodes[node].loc;
        loc.order = loc.order.min(other.order);
        // Stepping through unoptimized code must not jump to the line of another use.
        if loc.inst != other.inst && !self.env.optimizes() {
            loc.inst = None;
        }
    }

    /// Deletes one unused node; its operands stay, and no event is recorded. LLVM: `DeleteNode`.
    pub(crate) fn delete(&mut self, node: NodeId) {
        debug_assert!(self.nodes[node].first_use.is_none(), "{node:?} is still used");
        self.remove_from_map(node);
        for slot in self.operand_slots(node) {
            self.unlink(slot);
        }
        self.discard(node);
    }

    #[inline]
    fn discard(&mut self, node: NodeId) {
        if self.op(node) != Op::Handle {
            self.remove_from_list(node);
        }
        (self.nodes[node].op, self.nodes[node].num_operands) = (Op::Deleted, 0);
    }

    /// Deletes an unused node and all that only it used. LLVM: `RemoveDeadNode`.
    pub(crate) fn remove_dead_node(&mut self, node: NodeId) {
        self.dead.push(node);
        self.sweep(false);
    }

    /// Deletes all nodes that the root does not need. LLVM: `RemoveDeadNodes`.
    pub(crate) fn remove_dead_nodes(&mut self) {
        for (id, node) in self.nodes.iter() {
            let is_kept = matches!(node.op, Op::Deleted | Op::EntryToken | Op::Handle);
            if node.first_use.is_none() && !is_kept && id != self.root.node {
                self.dead.push(id);
            }
        }
        self.sweep(false);
    }

    fn sweep(&mut self, salvages: bool) {
        while let Some(node) = self.dead.pop() {
            if matches!(self.op(node), Op::Deleted | Op::EntryToken) {
                continue;
            }
            if salvages {
                self.salvage_debug_values(node);
            }
            self.record(Event::Deleted { node, replacement: None });
            self.remove_from_map(node);
            for slot in self.operand_slots(node) {
                self.unlink(slot);
                let operand = self.operands[slot.index()].node;
                if self.is_unused(operand) {
                    self.dead.push(operand);
                }
            }
            self.discard(node);
        }
    }

    /// Keeps a value alive, and follows its replacements, until [`Self::release`]. The handle is
    /// a user of the value but is not in the node list. LLVM: `HandleSDNode`.
    pub(crate) fn hold(&mut self, value: Value) -> NodeId {
        let key =
            Key { op: Op::Handle, vts: &[Vt::OTHER], operands: &[value], payload: Payload::None };
        self.keeping_order(|dag| dag.create(&key, Loc::NONE, Flags::NONE))
    }

    /// Ends a [`Self::hold`], and gives what the value has become.
    pub(crate) fn release(&mut self, handle: NodeId) -> Value {
        let value = self.operand(handle, 0);
        self.keeping_order(|dag| dag.delete(handle));
        value
    }

    /// Makes an edit that a sort would not notice.
    #[inline(always)]
    fn keeping_order<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        let (was_sorted, result) = (self.is_sorted(), edit(self));
        if was_sorted {
            self.sorted_revision = self.revision();
        }
        result
    }

    /// Whether [`Self::sort_topologically`] would change only the marks.
    pub(crate) fn is_sorted(&self) -> bool {
        self.sorted_revision == self.revision()
    }

    /// Sorts the list so that operands precede their users, and marks each node with its
    /// position. LLVM: `AssignTopologicalOrder`.
    pub(crate) fn sort_topologically(&mut self) {
        self.sorted_revision = self.revision();
        // As locals these stay in registers, where a store to a node might have changed a field.
        let (mut nodes, links) = (std::mem::take(&mut self.nodes), std::mem::take(&mut self.links));
        let mut sorted = std::mem::take(&mut self.dead);
        let mut next = self.first;
        while let Some(id) = next {
            let node = &mut nodes[id];
            node.mark = node.num_operands as i32;
            if node.mark == 0 {
                sorted.push(id);
            }
            next = node.next;
        }
        // A node is done with once its users are counted down, and can take its new place.
        let (mut position, mut prev) = (0, None::<NodeId>);
        while let Some(&id) = sorted.get(position) {
            let node = &mut nodes[id];
            (node.prev, node.next, node.mark) = (prev, None, position as i32);
            let mut next = node.first_use;
            if let Some(prev) = prev.replace(id) {
                nodes[prev].next = Some(id);
            }
            while let Some(slot) = next {
                let link = links[slot];
                let user = &mut nodes[link.user];
                user.mark -= 1;
                if user.mark == 0 && user.op != Op::Handle {
                    sorted.push(link.user);
                }
                next = link.next;
            }
            position += 1;
        }
        let is_listed = |node: &&Node| !matches!(node.op, Op::Deleted | Op::Handle);
        debug_assert_eq!(
            position,
            nodes.values().filter(is_listed).count(),
            "the graph has a cycle"
        );
        (self.first, self.last) = (sorted.first().copied(), prev);
        sorted.clear();
        (self.nodes, self.links, self.dead) = (nodes, links, sorted);
    }
}
