//! The order in which nodes are visited, and the edits that keep it up to date.
//!
//! The list is a stack that holds a node at most once: queueing a node again does not move it.
//! Nodes that a rule made or queued but left unused are deleted before the next visit, because
//! they would count as users of their operands.

use super::demanded::FutileSearches;
use super::prelude::*;
use crate::dag::{AsNode, Dag};
use crate::entity::{Entity, EntityVec};

#[derive(Clone, Copy, Default)]
#[repr(align(4))]
struct State {
    queued: bool,
    visited: bool,
    suspect: bool,
}

/// Kept from one run to the next for its memory.
#[derive(Default)]
pub(crate) struct Worklist {
    stack: Vec<NodeId>,
    states: Vec<State>,
    /// Nodes that may be unused. LLVM: `PruningList`.
    suspects: Vec<NodeId>,
    doomed: Vec<NodeId>,
    /// For rules to borrow.
    pub(super) sets: [NodeSet; 2],
    pub(super) futile: FutileSearches,
}

/// A set that is emptied in constant time.
#[derive(Default)]
pub(super) struct NodeSet {
    /// Members have the current stamp.
    stamps: EntityVec<NodeId, u64>,
    current: u64,
}

impl NodeSet {
    /// Also needed before the first use.
    pub(super) fn clear(&mut self) {
        self.current += 1;
    }

    /// Whether the node is new to the set.
    pub(super) fn insert(&mut self, node: NodeId) -> bool {
        std::mem::replace(self.stamps.grow_to(node), self.current) != self.current
    }

    pub(super) fn contains(&self, node: NodeId) -> bool {
        self.stamps.get(node) == Some(&self.current)
    }
}

impl Worklist {
    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    #[inline(never)]
    pub(super) fn queue_all(&mut self, dag: &Dag) {
        self.stack.clear();
        self.suspects.clear();
        self.states.clear();
        // What this says of deleted nodes and of handles is never looked at.
        self.states.resize(dag.num_ids(), State { queued: true, ..State::default() });
        for node in dag.nodes() {
            self.stack.push(node);
            if dag.is_unused(node) {
                self.states[node.index()].suspect = true;
                self.suspects.push(node);
            }
        }
    }

    /// The next node whose visit may do more than queue its operands.
    #[inline(always)]
    fn pop(&mut self, dag: &Dag, level: Level) -> Option<NodeId> {
        loop {
            let node = self.stack.pop()?;
            let (op, state) = (dag.op(node), &mut self.states[node.index()]);
            (state.queued, state.visited) = (false, true);
            // No rule is about a leaf, but some must be made legal.
            let is_inert = is_inert(op) || dag.is_leaf(node) && level != Level::AfterOperations;
            if op == Deleted {
                continue;
            } else if !is_inert || dag.is_unused(node) {
                return Some(node);
            }
            for operand in dag.operands(node) {
                if !self.states[operand.node.index()].visited {
                    self.push(operand.node, false);
                }
            }
        }
    }

    /// Suspects the nodes created since the last call, given how many there are now.
    #[inline]
    fn noticing(&mut self, num_ids: usize) -> &mut Self {
        while self.states.len() < num_ids {
            self.suspects.push(NodeId::new(self.states.len()));
            self.states.push(State { suspect: true, ..State::default() });
        }
        self
    }

    #[inline(never)]
    fn drop_repeated_suspects(&mut self) {
        self.suspects.iter().for_each(|node| self.states[node.index()].suspect = false);
        self.suspects
            .retain(|node| !std::mem::replace(&mut self.states[node.index()].suspect, true));
    }

    #[inline]
    fn push(&mut self, node: NodeId, suspect: bool) {
        let state = &mut self.states[node.index()];
        if suspect && !std::mem::replace(&mut state.suspect, true) {
            self.suspects.push(node);
        }
        if !std::mem::replace(&mut state.queued, true) {
            self.stack.push(node);
        }
    }
}

/// Whether a visit to such a node can neither legalize nor combine it. Most nodes are such.
#[inline]
#[rustfmt::skip]
fn is_inert(op: Op) -> bool {
    matches!(
        op,
        Constant | TargetConstant | Register | Undef | EntryToken | ExternalSymbol | BasicBlock
            | CondCode | ValueType | CopyToReg | CopyFromReg | Br | Call | CallSeqStart
            | CallSeqEnd | DeclareScalarParam | DeclareArrayParam | Return | LifetimeStart
    )
}

impl Combiner<'_> {
    /// LLVM: `AddToWorklist`.
    pub(super) fn queue(&mut self, node: impl AsNode) {
        if !self.for_legalizer && self.op(node) != Handle {
            self.worklist.noticing(self.dag.num_ids());
            self.worklist.push(node.id(), true);
        }
    }

    pub(super) fn queue_users(&mut self, node: impl AsNode) {
        self.worklist.noticing(self.dag.num_ids());
        for user in self.dag.users(node).filter(|&user| self.dag.op(user) != Handle) {
            self.worklist.push(user, true);
        }
    }

    pub(super) fn queue_with_users(&mut self, node: impl AsNode) {
        self.queue_users(node);
        self.queue(node);
    }

    /// Queues the operands that have never been visited, and runs the rules for the node.
    #[inline(always)]
    pub(super) fn visit_with(
        &mut self,
        node: NodeId,
        rules: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let Worklist { stack, states, suspects, .. } = self.worklist.noticing(self.dag.num_ids());
        let had_suspects = !suspects.is_empty();
        for operand in self.dag.operands(node) {
            let state = &mut states[operand.node.index()];
            if state.queued || !state.visited {
                // Most visits change nothing, so whether it is a suspect already is settled later.
                suspects.push(operand.node);
                if !std::mem::replace(&mut state.queued, true) {
                    stack.push(operand.node);
                }
            }
        }
        let before = (self.dag.revision(), suspects.len());
        let result = rules(self);
        if had_suspects
            || result.is_some()
            || before != (self.revision(), self.worklist.suspects.len())
        {
            self.worklist.drop_repeated_suspects();
        } else {
            self.worklist.suspects.clear();
        }
        result
    }

    #[inline]
    pub(super) fn next_queued(&mut self) -> Option<NodeId> {
        self.worklist.noticing(self.dag.num_ids());
        while let Some(node) = self.worklist.suspects.pop() {
            self.worklist.states[node.index()].suspect = false;
            self.delete_if_unused(node);
        }
        self.worklist.pop(self.dag, self.level)
    }

    #[inline]
    fn is_dead(&self, node: NodeId) -> bool {
        self.is_unused(node) && !matches!(self.op(node), Deleted | EntryToken | Handle)
    }

    /// Deletes an unused node and what only it used, and queues the operands that remain.
    /// LLVM: `recursivelyDeleteUnusedNodes`.
    #[inline]
    pub(super) fn delete_if_unused(&mut self, node: NodeId) -> bool {
        let is_dead = self.is_dead(node);
        if is_dead {
            self.delete_with_operands(node);
        }
        is_dead
    }

    #[inline(never)]
    fn delete_with_operands(&mut self, node: NodeId) {
        self.worklist.doomed.push(node);
        while let Some(node) = self.worklist.doomed.pop() {
            if !self.is_dead(node) {
                self.queue(node);
                continue;
            }
            for operand in self.dag.operands(node) {
                if !self.worklist.doomed.contains(&operand.node) {
                    self.worklist.doomed.push(operand.node);
                }
            }
            self.dag.delete(node);
        }
    }

    /// Deletes a node if it is unused, and queues the operands that may die with it.
    /// LLVM: `deleteAndRecombine`.
    pub(super) fn retire(&mut self, node: NodeId) {
        if !self.is_dead(node) {
            return;
        }
        for index in 0..self.operands(node).len() {
            let operand = self.operand(node, index);
            if self.node_has_one_use(operand) || self.num_values(operand) > 1 {
                self.queue(operand);
            }
        }
        self.dag.delete(node);
    }

    /// Replaces all results of a node, and gives the value that tells so. LLVM: `CombineTo`.
    pub(super) fn replace(&mut self, old: Value, new: &[Value]) -> Option<Value> {
        self.dag.replace_results(old.node, new);
        for &value in new {
            self.queue_with_users(value);
        }
        self.retire(old.node);
        Some(old)
    }

    /// Like [`Self::replace`], but the new values and their users are not queued.
    pub(super) fn replace_quietly(&mut self, old: Value, new: &[Value]) -> Option<Value> {
        self.dag.replace_results(old.node, new);
        self.retire(old.node);
        Some(old)
    }

    /// Moves the users of one load's chain to another's.
    pub(super) fn move_chain(&mut self, old_load: Value, new_load: Value) {
        self.dag.replace_value(old_load.result(1), new_load.result(1));
    }
}
