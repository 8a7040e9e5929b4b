//! The graph of one block: its nodes and their uses.
//!
//! Two orders reach the PTX through the passes' worklists, so both follow LLVM: the node list
//! (order of creation, until it is sorted) and each node's uses (newest first). Node ids are never
//! reused within a block, so a stale id is simply [`Dag::is_deleted`], and the nodes created since
//! some moment are [`Dag::nodes_since`].

mod cond;
mod debug;
mod dump;
mod edit;
mod fold;
mod fold_compare;
mod fold_constant;
mod fold_vector;
mod make;
mod mem;
mod names;
mod op;
mod query;
mod shape;
mod unique;
mod vt;

pub(crate) use self::cond::Cond;
pub(crate) use self::debug::{DebugOperand, PendingValue};
pub(crate) use self::edit::Event;
pub(crate) use self::mem::{
    FrameSlot, LoadExt, Mem, MemBase, MemFlags, MemOrder, MemScope, common_align, space,
};
use self::mem::{MemId, RangesId};
pub(crate) use self::names::{Named, Names, Words, rename};
pub(crate) use self::op::{Flags, Op};
pub(crate) use self::shape::Shape;
use self::unique::{Buckets, Key};
pub(crate) use self::vt::Vt;
use super::Env;
use super::analysis::BitsCache;
use crate::entity::{Entity, EntityVec};
use crate::num::{ApInt, Float};
use crate::{ir, machine};

entity!(pub(crate) struct NodeId, "t");
entity!(struct UseId, "use");
entity!(pub(crate) struct IntId, "int");
entity!(pub(crate) struct FloatId, "float");

impl NodeId {
    pub(crate) fn value(self, index: u32) -> Value {
        Value { node: self, index }
    }
}

/// One result of a node. LLVM: `SDValue`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) node: NodeId,
    pub(crate) index: u32,
}

impl Value {
    /// Another result of the same node.
    pub(crate) fn result(self, index: u32) -> Value {
        self.node.value(index)
    }
}

/// Lets queries about a node take one of its values as well.
pub(crate) trait AsNode: Copy {
    fn id(self) -> NodeId;
}

impl AsNode for NodeId {
    #[inline]
    fn id(self) -> NodeId {
        self
    }
}

impl AsNode for Value {
    #[inline]
    fn id(self) -> NodeId {
        self.node
    }
}

/// Where a node comes from. LLVM: `SDLoc`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Loc {
    /// The position of the IR instruction in its block, or 0. The scheduler sorts by it.
    pub(crate) order: u32,
    /// The instruction to blame in errors and line tables.
    pub(crate) inst: Option<ir::InstId>,
}

impl Loc {
    pub(crate) const NONE: Loc = Loc { order: 0, inst: None };
    /// The least distance between two orders that a rule can tell from any other.
    pub(crate) const FAR: u32 = 500;
}

/// What a node holds besides its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Payload {
    None,
    /// An opaque constant is kept out of folds, so that it stays hoisted.
    Int {
        id: IntId,
        opaque: bool,
    },
    Float(FloatId),
    Cond(Cond),
    Vt(Vt),
    /// The number of a frame slot or jump table, or the alignment of an `AssertAlign`.
    Index(u32),
    /// What a `Register`, `BasicBlock` or symbol becomes in an instruction.
    Operand(machine::Operand),
    /// The instruction of a `Machine` node.
    Opcode(machine::Op),
    /// `align` is 1 where nothing is known.
    Global {
        global: ir::GlobalId,
        align: u32,
    },
    Mem(MemId),
    /// A shuffle mask, which has as many entries as the node has lanes.
    Mask {
        start: u32,
    },
    Cast {
        from: u32,
        to: u32,
    },
}

#[derive(Clone)]
struct Node {
    op: Op,
    in_map: bool,
    access: machine::MemFlags,
    flags: Flags,
    num_values: u16,
    /// The type of the first result.
    vt: Vt,
    /// Where the types of all results are, if there are several.
    first_vt: u32,
    first_operand: u32,
    num_operands: u32,
    first_use: Option<UseId>,
    prev: Option<NodeId>,
    next: Option<NodeId>,
    hash: u32,
    next_in_bucket: Option<NodeId>,
    mark: i32,
    loc: Loc,
    payload: Payload,
}

const _: () = assert!(size_of::<Node>() <= 80);

/// An operand slot's place in the use list of the node that it names.
#[derive(Clone, Copy)]
struct Link {
    user: NodeId,
    prev: Option<UseId>,
    next: Option<UseId>,
}

/// An operand slot that names a node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    pub(crate) user: NodeId,
    /// Which of the user's operands it is.
    pub(crate) operand: usize,
    pub(crate) value: Value,
}

const FIRST_CALL_NUMBER: u32 = 1 << 24;

/// LLVM: `SelectionDAG`.
pub(crate) struct Dag {
    pub(crate) env: Env,
    /// The function's frame objects; they outlive the block.
    pub(crate) frame: Vec<FrameSlot>,
    /// The targets of each of the function's jump tables.
    pub(crate) jump_tables: Vec<Vec<machine::Block>>,
    /// Set once types are legal: constant vectors then get elements of a legal type.
    pub(crate) needs_legal_types: bool,
    /// Flags for nodes made without any of their own. LLVM: `FlagInserter`.
    pub(crate) default_flags: Flags,
    /// What edits did to other nodes, for a pass that sets this to `Some` and drains it.
    pub(crate) events: Option<Vec<Event>>,
    /// The instruction that the last error of a pass is about.
    pub(crate) blamed: Option<ir::InstId>,
    pub(crate) debug: debug::DebugValues,
    /// What selected loads and stores touch, sorted by node. Only kept when optimizing.
    pub(crate) extents: Vec<(NodeId, machine::Extent)>,
    /// The number that the block's first call has in its function.
    pub(crate) first_call_site: u32,
    pub(super) bits_cache: Box<BitsCache>,
    nodes: EntityVec<NodeId, Node>,
    vts: Vec<Vt>,
    operands: Vec<Value>,
    links: EntityVec<UseId, Link>,
    ints: EntityVec<IntId, ApInt>,
    floats: EntityVec<FloatId, Float>,
    mems: EntityVec<MemId, Mem>,
    ranges: EntityVec<RangesId, Vec<(ApInt, ApInt)>>,
    masks: Vec<i32>,
    /// The small `i32` immediates, of which selection asks for several for each access to memory.
    immediates: [Option<NodeId>; 128],
    buckets: Buckets,
    /// Counts the changes to operands and flags. Without any, the order of uses follows from that
    /// of the nodes.
    edits: usize,
    /// The [`Self::revision`] for which the list was sorted.
    sorted_revision: usize,
    first: Option<NodeId>,
    last: Option<NodeId>,
    root: Value,
    pending_uses: Vec<UseId>,
    dead: Vec<NodeId>,
}

impl Dag {
    pub(crate) fn new(env: Env) -> Dag {
        let mut dag = Dag {
            env,
            frame: Vec::new(),
            jump_tables: Vec::new(),
            needs_legal_types: false,
            default_flags: Flags::NONE,
            events: None,
            blamed: None,
            debug: debug::DebugValues::default(),
            extents: Vec::new(),
            first_call_site: 0,
            bits_cache: Box::default(),
            nodes: EntityVec::default(),
            vts: Vec::new(),
            operands: Vec::new(),
            links: EntityVec::default(),
            ints: EntityVec::default(),
            floats: EntityVec::default(),
            mems: EntityVec::default(),
            ranges: EntityVec::default(),
            masks: Vec::new(),
            immediates: [None; 128],
            buckets: Buckets::default(),
            edits: 0,
            sorted_revision: 0,
            first: None,
            last: None,
            root: NodeId::new(0).value(0),
            pending_uses: Vec::new(),
            dead: Vec::new(),
        };
        dag.clear();
        dag
    }

    /// Empties the graph for the next block, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.buckets.clear();
        self.bits_cache.forget();
        (self.edits, self.sorted_revision) = (0, 0);
        self.nodes.clear();
        self.vts.clear();
        self.operands.clear();
        self.links.clear();
        self.ints.clear();
        self.floats.clear();
        self.mems.clear();
        self.ranges.clear();
        self.masks.clear();
        self.immediates.fill(None);
        self.debug.clear();
        self.extents.clear();
        (self.first, self.last) = (None, None);
        self.needs_legal_types = false;
        self.default_flags = Flags::NONE;
        self.events = None;
        let key =
            Key { op: Op::EntryToken, vts: &[Vt::OTHER], operands: &[], payload: Payload::None };
        self.root = self.create(&key, Loc::NONE, Flags::NONE).value(0);
    }

    pub(crate) fn entry(&self) -> Value {
        NodeId::new(0).value(0)
    }

    pub(crate) fn root(&self) -> Value {
        self.root
    }

    pub(crate) fn set_root(&mut self, root: Value) {
        self.root = root;
    }

    #[inline]
    pub(crate) fn op(&self, node: impl AsNode) -> Op {
        self.nodes[node.id()].op
    }

    #[inline]
    pub(crate) fn vt(&self, value: Value) -> Vt {
        let node = &self.nodes[value.node];
        if value.index == 0 { node.vt } else { self.vts[(node.first_vt + value.index) as usize] }
    }

    /// The types of all of a node's results.
    #[inline]
    pub(crate) fn vts(&self, node: impl AsNode) -> &[Vt] {
        let node = &self.nodes[node.id()];
        match node.num_values {
            1 => std::slice::from_ref(&node.vt),
            count => &self.vts[node.first_vt as usize..node.first_vt as usize + usize::from(count)],
        }
    }

    #[inline]
    pub(crate) fn num_values(&self, node: impl AsNode) -> u32 {
        self.nodes[node.id()].num_values.into()
    }

    #[inline]
    pub(crate) fn operands(&self, node: impl AsNode) -> &[Value] {
        let node = &self.nodes[node.id()];
        let first = node.first_operand as usize;
        &self.operands[first..first + node.num_operands as usize]
    }

    #[inline]
    pub(crate) fn operand(&self, node: impl AsNode, index: usize) -> Value {
        let node = &self.nodes[node.id()];
        assert!(index < node.num_operands as usize, "no such operand");
        self.operands[node.first_operand as usize + index]
    }

    /// For [`Self::operand_at`], which lets marks change between one operand and the next.
    #[inline]
    pub(crate) fn operand_places(&self, node: NodeId) -> std::ops::Range<usize> {
        let node = &self.nodes[node];
        node.first_operand as usize..node.first_operand as usize + node.num_operands as usize
    }

    #[inline]
    pub(crate) fn operand_at(&self, place: usize) -> Value {
        self.operands[place]
    }

    #[inline]
    pub(crate) fn is_leaf(&self, node: impl AsNode) -> bool {
        self.nodes[node.id()].num_operands == 0
    }

    #[inline]
    pub(crate) fn flags(&self, node: impl AsNode) -> Flags {
        self.nodes[node.id()].flags
    }

    pub(crate) fn set_flags(&mut self, node: impl AsNode, flags: Flags) {
        self.edits += 1;
        self.bits_cache.forget();
        self.nodes[node.id()].flags = flags;
    }

    #[inline]
    pub(crate) fn loc(&self, node: impl AsNode) -> Loc {
        self.nodes[node.id()].loc
    }

    pub(crate) fn set_order(&mut self, node: impl AsNode, order: u32) {
        self.nodes[node.id()].loc.order = order;
    }

    /// What is known about the memory access of a selected node.
    pub(crate) fn access(&self, node: impl AsNode) -> machine::MemFlags {
        self.nodes[node.id()].access
    }

    pub(crate) fn set_access(&mut self, node: impl AsNode, access: machine::MemFlags) {
        self.nodes[node.id()].access = access;
    }

    #[inline]
    pub(crate) fn payload(&self, node: impl AsNode) -> Payload {
        self.nodes[node.id()].payload
    }

    /// A number that belongs to the running pass; -1 on a new node. LLVM: `getNodeId`.
    #[inline]
    pub(crate) fn mark(&self, node: impl AsNode) -> i32 {
        self.nodes[node.id()].mark
    }

    #[inline]
    pub(crate) fn set_mark(&mut self, node: impl AsNode, mark: i32) {
        self.nodes[node.id()].mark = mark;
    }

    /// Gives every node the mark of a new one.
    pub(crate) fn clear_marks(&mut self) {
        self.nodes.values_mut().for_each(|node| node.mark = -1);
    }

    #[inline]
    pub(crate) fn is_deleted(&self, node: impl AsNode) -> bool {
        self.op(node) == Op::Deleted
    }

    /// How many ids were handed out, to deleted nodes too: the size for a side table.
    pub(crate) fn num_ids(&self) -> usize {
        self.nodes.len()
    }

    /// A number that grows with each new node, and each change to the operands or flags of one.
    #[inline]
    pub(crate) fn revision(&self) -> usize {
        self.nodes.len() + self.edits
    }

    /// What stands for a call of the function in the constants of its sequence. It counts from the
    /// block's first call, so that blocks which differ only in that look alike. Like llc's, which
    /// counts through the module, it is too large to be shared with another constant.
    pub(crate) fn call_number(&self, site: u32) -> u32 {
        FIRST_CALL_NUMBER + (site - self.first_call_site)
    }

    /// The reverse of [`Self::call_number`].
    pub(crate) fn call_site(&self, number: u32) -> u32 {
        number - FIRST_CALL_NUMBER + self.first_call_site
    }

    /// The nodes created since [`Self::num_ids`] was `count`, deleted ones included.
    pub(crate) fn nodes_since(
        &self,
        count: usize,
    ) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (count..self.nodes.len()).map(NodeId::new)
    }

    /// The live nodes in list order.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.first, |&node| self.nodes[node].next)
    }

    /// Whether a live node has a result whose type passes `test`.
    #[inline]
    pub(crate) fn has_result(&self, test: impl Fn(Op, Vt) -> bool) -> bool {
        self.nodes.values().any(|node| match node.num_values {
            _ if node.op == Op::Deleted => false,
            1 => test(node.op, node.vt),
            count => self.vts[node.first_vt as usize..][..count.into()]
                .iter()
                .any(|&vt| test(node.op, vt)),
        })
    }

    pub(crate) fn last_node(&self) -> Option<NodeId> {
        self.last
    }

    /// The previous live node in the list. A deleted node remembers where it was.
    #[inline]
    pub(crate) fn prev_node(&self, node: NodeId) -> Option<NodeId> {
        let mut prev = self.nodes[node].prev?;
        while self.is_deleted(prev) {
            prev = self.nodes[prev].prev?;
        }
        Some(prev)
    }

    #[inline]
    fn use_ids(&self, node: NodeId) -> impl Iterator<Item = UseId> {
        std::iter::successors(self.nodes[node].first_use, |&id| self.links[id].next)
    }

    /// The uses of any result of the node, newest first.
    #[inline]
    pub(crate) fn uses(&self, node: impl AsNode) -> impl Iterator<Item = Use> {
        self.use_ids(node.id()).map(|id| {
            let user = self.links[id].user;
            let operand = id.index() - self.nodes[user].first_operand as usize;
            Use { user, operand, value: self.operands[id.index()] }
        })
    }

    /// The user of each of [`Self::uses`].
    #[inline]
    pub(crate) fn users(&self, node: impl AsNode) -> impl Iterator<Item = NodeId> {
        self.use_ids(node.id()).map(|id| self.links[id].user)
    }

    /// No result is used, and the node is not the root.
    #[inline]
    pub(crate) fn is_unused(&self, node: impl AsNode) -> bool {
        self.nodes[node.id()].first_use.is_none() && node.id() != self.root.node
    }

    /// Whether this one result is used. LLVM: `hasAnyUseOfValue`.
    pub(crate) fn is_used(&self, value: Value) -> bool {
        value == self.root || self.use_ids(value.node).any(|id| self.operands[id.index()] == value)
    }

    /// Whether this one result has exactly one use. LLVM: `SDValue::hasOneUse`.
    #[inline]
    pub(crate) fn has_one_use(&self, value: Value) -> bool {
        let mut uses = self.use_ids(value.node).filter(|id| self.operands[id.index()] == value);
        uses.next().is_some() && uses.next().is_none()
    }

    /// Whether all results together have exactly one use. LLVM: `SDNode::hasOneUse`.
    #[inline]
    pub(crate) fn node_has_one_use(&self, node: impl AsNode) -> bool {
        self.nodes[node.id()].first_use.is_some_and(|id| self.links[id].next.is_none())
    }

    #[inline(always)]
    fn create(&mut self, key: &Key, loc: Loc, flags: Flags) -> NodeId {
        let id = NodeId::new(self.nodes.len());
        let mut prev = None;
        if key.op != Op::Handle {
            prev = self.last.replace(id);
            *prev.map_or(&mut self.first, |prev| &mut self.nodes[prev].next) = Some(id);
        }
        let first_vt = self.store_vts(key.vts);
        self.nodes.push(Node {
            op: key.op,
            in_map: false,
            access: machine::MemFlags::empty(),
            flags,
            num_values: key.vts.len() as u16,
            vt: key.vt(),
            first_vt,
            first_operand: self.operands.len() as u32,
            num_operands: key.operands.len() as u32,
            first_use: None,
            prev,
            next: None,
            hash: 0,
            next_in_bucket: None,
            mark: -1,
            loc,
            payload: key.payload,
        });
        self.store_operands(id, key.operands);
        id
    }

    /// Gives a node whose operands are unlinked a new identity.
    fn redefine(&mut self, id: NodeId, key: &Key) {
        self.bits_cache.forget();
        let first_vt = self.store_vts(key.vts);
        let node = &mut self.nodes[id];
        (node.op, node.payload) = (key.op, key.payload);
        (node.vt, node.first_vt, node.num_values) = (key.vt(), first_vt, key.vts.len() as u16);
        (node.first_operand, node.num_operands) =
            (self.operands.len() as u32, key.operands.len() as u32);
        self.store_operands(id, key.operands);
    }

    #[inline(always)]
    fn store_vts(&mut self, vts: &[Vt]) -> u32 {
        let first = self.vts.len() as u32;
        match *vts {
            [_] => {}
            [a, b] => self.vts.extend([a, b]),
            _ => self.vts.extend_from_slice(vts),
        }
        first
    }

    #[inline(always)]
    fn store_operands(&mut self, user: NodeId, operands: &[Value]) {
        self.operands.extend(operands.iter().copied());
        for operand in operands {
            let slot = UseId::new(self.links.len());
            let next = self.nodes[operand.node].first_use.replace(slot);
            if let Some(next) = next {
                self.links[next].prev = Some(slot);
            }
            self.links.push(Link { user, prev: None, next });
        }
    }

    #[inline]
    fn link(&mut self, slot: UseId, target: NodeId) {
        let next = self.nodes[target].first_use.replace(slot);
        let link = &mut self.links[slot];
        (link.prev, link.next) = (None, next);
        if let Some(next) = next {
            self.links[next].prev = Some(slot);
        }
    }

    #[inline(always)]
    fn unlink(&mut self, slot: UseId) {
        self.edits += 1;
        let Link { prev, next, .. } = self.links[slot];
        match prev {
            Some(prev) => self.links[prev].next = next,
            None => self.nodes[self.operands[slot.index()].node].first_use = next,
        }
        if let Some(next) = next {
            self.links[next].prev = prev;
        }
    }

    #[inline]
    fn remove_from_list(&mut self, node: NodeId) {
        let Node { prev, next, .. } = self.nodes[node];
        match prev {
            Some(prev) => self.nodes[prev].next = next,
            None => self.first = next,
        }
        match next {
            Some(next) => self.nodes[next].prev = prev,
            None => self.last = prev,
        }
    }
}
