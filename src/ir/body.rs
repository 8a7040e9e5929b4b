//! The blocks, instructions and use lists of one function, and the ways to read them.
//!
//! Ids are never reused, so side tables stay valid across edits. Instructions, parameters and
//! blocks have use lists in LLVM's order, newest use first; constants and globals have none.

use std::iter::successors;
use std::ops::{Index, IndexMut};

use super::census::Census;
use super::names::{Name, Names};
use super::records::Records;
use super::{Attachments, BlockId, ConstId, Flags, InstId, MdId, Op, TypeId, Value};
use crate::Span;
use crate::cfg::{Cfg, FlowCache, Graph};
use crate::entity::{Entity, EntityVec};

entity!(
    /// An operand slot in the function's pool.
    pub(super) struct Slot, "slot"
);

/// One instruction. The fields that are visible may be changed freely.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub(crate) op: Op,
    /// The type of the result, or `void`.
    pub(crate) ty: TypeId,
    pub(crate) flags: Flags,
    /// A [`super::Md::Location`].
    pub(crate) debug_loc: Option<MdId>,
    /// All the attachments but `!dbg`.
    pub(crate) metadata: Attachments,
    /// Empty for an instruction that has no place in a text.
    pub(super) span: Span,
    pub(super) name: Option<Name>,
    pub(super) first_use: Option<Slot>,
    /// The [`Block::label`] of its block.
    pub(super) block: Option<BlockId>,
    pub(super) prev: Option<InstId>,
    pub(super) next: Option<InstId>,
    pub(super) first_operand: u32,
    pub(super) operand_count: u32,
}

const _: () = assert!(size_of::<Inst>() <= 72);

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// What its instructions hold to tell where they are: its id, until it trades with another.
    pub(super) label: BlockId,
    pub(super) name: Option<Name>,
    pub(super) first_use: Option<Slot>,
    pub(super) first: Option<InstId>,
    pub(super) last: Option<InstId>,
    pub(super) prev: Option<BlockId>,
    pub(super) next: Option<BlockId>,
    pub(super) is_placed: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Param {
    pub(super) ty: TypeId,
    pub(super) name: Option<Name>,
    pub(super) first_use: Option<Slot>,
}

/// What an operand slot holds besides its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub(super) user: InstId,
    pub(super) prev: Option<Slot>,
    pub(super) next: Option<Slot>,
    /// The block that a phi's value comes from, which is not a use of that block.
    pub(super) incoming: Option<BlockId>,
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub(crate) user: InstId,
    pub(crate) index: usize,
}

/// The code of a function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub(super) params: Vec<Param>,
    pub(super) insts: EntityVec<InstId, Inst>,
    pub(super) blocks: EntityVec<BlockId, Block>,
    /// The block that has each label, as far as any were traded.
    pub(super) owners: EntityVec<BlockId, BlockId>,
    pub(super) first_block: Option<BlockId>,
    pub(super) last_block: Option<BlockId>,
    /// Parallel to `links`, so that an instruction's operands are a plain slice.
    pub(super) operands: Vec<Value>,
    pub(super) links: EntityVec<Slot, Link>,
    pub(super) names: Names,
    pub(super) records: Records,
    pub(super) census: Census,
    pub(super) flow: FlowCache<BlockId>,
    /// Counts the edits of instructions and blocks.
    pub(super) revision: u64,
    /// What the last run of `early-cse` leaves to the next.
    pub(crate) settled: Option<Settled>,
}

/// The end of a walk down the dominator tree, in which a pass found nothing to do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settled {
    /// The [`Body::revision`] that it saw.
    pub(crate) revision: u64,
    /// The number of blocks that came before.
    pub(crate) start: usize,
}

impl Graph for Body {
    type Block = BlockId;

    fn flow_cache(&self) -> &FlowCache<BlockId> {
        &self.flow
    }

    fn build_cfg(&self) -> Cfg<BlockId> {
        Cfg::new(self.block_count(), self.blocks(), |block| self.successors(block))
    }
}

impl Index<InstId> for Body {
    type Output = Inst;

    #[inline]
    fn index(&self, inst: InstId) -> &Inst {
        &self.insts[inst]
    }
}

impl IndexMut<InstId> for Body {
    #[inline]
    fn index_mut(&mut self, inst: InstId) -> &mut Inst {
        self.revision += 1;
        &mut self.insts[inst]
    }
}

/// Blocks and the order of instructions.
impl Body {
    /// An empty body that can take a small function without growing.
    pub(super) fn with_room() -> Self {
        Self {
            insts: EntityVec::with_capacity(64),
            blocks: EntityVec::with_capacity(8),
            operands: Vec::with_capacity(128),
            links: EntityVec::with_capacity(128),
            ..Self::default()
        }
    }

    /// Leaves only parameters of these types, but keeps the allocations.
    pub(super) fn reset(&mut self, params: &[TypeId]) {
        self.params.clear();
        self.params.extend(params.iter().map(|&ty| Param { ty, name: None, first_use: None }));
        self.insts.clear();
        self.blocks.clear();
        self.owners.clear();
        (self.first_block, self.last_block) = (None, None);
        self.operands.clear();
        self.links.clear();
        self.names.clear();
        self.records = Records::default();
        self.census = Census::default();
        self.flow.forget();
        self.settled = None;
    }

    /// Moves the code to vectors that have just the room for a few edits. These keep their allocations, and are to be [`Self::reset`].
    pub(super) fn take_compact(&mut self) -> Self {
        let room = |len: usize| len + len / 16 + 8;
        let mut operands = Vec::with_capacity(room(self.operands.len()));
        operands.extend_from_slice(&self.operands);
        Self {
            params: self.params.clone(),
            insts: self.insts.copy_with_capacity(room(self.insts.len())),
            blocks: self.blocks.clone(),
            owners: self.owners.clone(),
            operands,
            links: self.links.copy_with_capacity(room(self.links.len())),
            names: self.names.clone(),
            records: std::mem::take(&mut self.records),
            census: std::mem::take(&mut self.census),
            flow: FlowCache::default(),
            ..*self
        }
    }

    /// A number that changes with every edit of an instruction or a block.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    #[inline]
    pub(super) fn value_type(&self, cx: &super::Context, value: Value) -> TypeId {
        match value {
            Value::Inst(inst) => self[inst].ty,
            Value::Arg(index) => self.params[index as usize].ty,
            Value::Const(constant) => cx[constant].ty,
            Value::Block(_) => TypeId::LABEL,
            Value::Metadata(_) => TypeId::METADATA,
        }
    }

    /// Appends a parameter. The function's signature is the caller's to change.
    pub(crate) fn add_param(&mut self, ty: TypeId) -> Value {
        self.params.push(Param { ty, name: None, first_use: None });
        Value::Arg(self.params.len() as u32 - 1)
    }

    pub(crate) fn param_count(&self) -> usize {
        self.params.len()
    }

    /// One more than the largest index of an instruction, for side tables.
    pub(crate) fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// One more than the largest index of a block, for side tables.
    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn entry(&self) -> BlockId {
        self.first_block.expect("a verified function has a block")
    }

    /// The blocks, in the function's order.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = BlockId> + Clone {
        successors(self.first_block, |&block| self.next_block(block))
    }

    pub(crate) fn next_block(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block].next
    }

    pub(crate) fn prev_block(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block].prev
    }

    /// Whether the block is part of the function, rather than erased.
    pub(crate) fn has_block(&self, block: BlockId) -> bool {
        self.blocks[block].is_placed
    }

    pub(crate) fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    /// Every instruction, block after block.
    #[inline]
    pub(crate) fn all_insts(&self) -> impl Iterator<Item = InstId> + Clone {
        // One flat loop: every pass has it, and nested iterators are often not inlined.
        successors(self.first_inst_from(self.first_block), |&inst| match self[inst] {
            Inst { next: None, block: Some(label), .. } => {
                self.first_inst_from(self.next_block(self.owner(label)))
            }
            Inst { next, .. } => next,
        })
    }

    /// The instructions in order of creation, which is the quickest to walk.
    #[inline]
    pub(crate) fn unordered_insts(&self) -> impl Iterator<Item = (InstId, &Inst)> {
        self.insts.iter().filter(|(_, inst)| inst.block.is_some())
    }

    fn first_inst_from(&self, block: Option<BlockId>) -> Option<InstId> {
        successors(block, |&block| self.next_block(block)).find_map(|block| self.first_inst(block))
    }

    pub(crate) fn first_inst(&self, block: BlockId) -> Option<InstId> {
        self.blocks[block].first
    }

    pub(crate) fn last_inst(&self, block: BlockId) -> Option<InstId> {
        self.blocks[block].last
    }

    pub(crate) fn next_inst(&self, inst: InstId) -> Option<InstId> {
        self[inst].next
    }

    pub(crate) fn prev_inst(&self, inst: InstId) -> Option<InstId> {
        self[inst].prev
    }

    /// `None` for an instruction that is erased or not inserted yet.
    pub(crate) fn parent(&self, inst: InstId) -> Option<BlockId> {
        self[inst].block.map(|label| self.owner(label))
    }

    #[inline]
    pub(super) fn owner(&self, label: BlockId) -> BlockId {
        if self.owners.len() == 0 { label } else { self.traded_owner(label) }
    }

    #[cold]
    fn traded_owner(&self, label: BlockId) -> BlockId {
        self.owners.get(label).copied().unwrap_or(label)
    }

    /// The block of an instruction that is known to be in one.
    pub(crate) fn block_of(&self, inst: InstId) -> BlockId {
        self.parent(inst).expect("the instruction is in a block")
    }

    pub(crate) fn terminator(&self, block: BlockId) -> InstId {
        self.last_inst(block).expect("a verified block has a terminator")
    }

    pub(crate) fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).take_while(|&inst| matches!(self[inst].op, Op::Phi))
    }

    pub(crate) fn first_non_phi(&self, block: BlockId) -> InstId {
        let mut insts = self.insts(block);
        insts.find(|&inst| self[inst].op != Op::Phi).expect("a verified block has a terminator")
    }

    /// One for each edge, in LLVM's order: true before false, a default before the cases.
    #[inline]
    pub(crate) fn successors(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = BlockId> + Clone {
        let operands = self.last_inst(block).map_or(&[][..], |inst| self.operands(inst));
        operands.iter().filter_map(|operand| operand.as_block())
    }

    /// One for each edge, in LLVM's order: the newest edge first.
    pub(crate) fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + Clone {
        self.users(Value::Block(block)).filter_map(|user| self.parent(user))
    }

    /// The predecessor of a block that exactly one edge enters.
    #[inline]
    pub(crate) fn single_predecessor(&self, block: BlockId) -> Option<BlockId> {
        let mut predecessors = self.predecessors(block);
        predecessors.next().filter(|_| predecessors.next().is_none())
    }

    /// Where the instruction, or the one it was made for, stands in the input text.
    pub(crate) fn span(&self, inst: InstId) -> Option<Span> {
        Some(self[inst].span).filter(|span| span.end() != 0)
    }
}

/// Operands and uses.
impl Body {
    #[inline]
    pub(crate) fn operands(&self, inst: InstId) -> &[Value] {
        let inst = &self[inst];
        &self.operands[inst.first_operand as usize..][..inst.operand_count as usize]
    }

    #[inline]
    pub(crate) fn operand(&self, inst: InstId, index: usize) -> Value {
        self.operands(inst)[index]
    }

    /// Whether `value` is an operand, or once was.
    pub(crate) fn may_mention(&self, value: Value) -> bool {
        self.operands.contains(&value)
    }

    /// The operands of a call without its callee.
    pub(crate) fn call_args(&self, call: InstId) -> &[Value] {
        self.operands(call).split_last().map_or(&[], |(_, args)| args)
    }

    #[inline]
    pub(crate) fn callee(&self, call: InstId) -> Value {
        self.operand(call, self[call].operand_count as usize - 1)
    }

    /// The address of a load, a store or an atomic update.
    #[inline]
    pub(crate) fn pointer_operand(&self, inst: InstId) -> Option<Value> {
        let op = self[inst].op;
        op.access().map(|_| self.operand(inst, usize::from(matches!(op, Op::Store(_)))))
    }

    /// The values of a phi, each with the block it comes from.
    pub(crate) fn incoming(
        &self,
        phi: InstId,
    ) -> impl DoubleEndedIterator<Item = (Value, BlockId)> + ExactSizeIterator + Clone {
        let operands = self.operands(phi).iter().enumerate();
        operands.map(move |(index, &value)| (value, self.incoming_block(phi, index)))
    }

    pub(crate) fn incoming_block(&self, phi: InstId, index: usize) -> BlockId {
        self.links[self.slot(phi, index)].incoming.expect("each value of a phi has a block")
    }

    /// The value that a phi takes when control comes from `block`.
    pub(crate) fn incoming_from(&self, phi: InstId, block: BlockId) -> Option<Value> {
        self.incoming(phi).find(|entry| entry.1 == block).map(|entry| entry.0)
    }

    /// The cases of a switch, without its default.
    pub(crate) fn switch_cases(
        &self,
        switch: InstId,
    ) -> impl DoubleEndedIterator<Item = (ConstId, BlockId)> + Clone {
        let pairs = self.operands(switch)[2..].chunks_exact(2);
        pairs.filter_map(|pair| pair[0].as_const().zip(pair[1].as_block()))
    }

    /// The uses of an instruction, a parameter or a block, newest first.
    pub(crate) fn uses(&self, value: Value) -> impl Iterator<Item = Use> + Clone {
        self.use_slots(value).map(|slot| {
            let user = self.links[slot].user;
            Use { user, index: slot.index() - self[user].first_operand as usize }
        })
    }

    /// The uses of the constants that are `wanted`, in no useful order. That table goes by ordinals,
    /// so its first entry can stand for all other values and save a branch on their kind.
    #[inline]
    pub(super) fn constant_uses(&self, wanted: &[bool]) -> impl Iterator<Item = (ConstId, Use)> {
        self.operands.iter().enumerate().filter_map(move |(slot, operand)| {
            wanted[operand.as_const().map_or(0, Entity::ordinal)].then_some(())?;
            let constant = operand.as_const()?;
            // Edits leave slots behind that are no longer their user's.
            let user = self.links[Slot::new(slot)].user;
            let index = slot.checked_sub(self[user].first_operand as usize)?;
            let is_live = index < self[user].operand_count as usize && self[user].block.is_some();
            is_live.then_some((constant, Use { user, index }))
        })
    }

    /// The instruction of each use, so one may come up several times.
    pub(crate) fn users(&self, value: Value) -> impl Iterator<Item = InstId> + Clone {
        self.use_slots(value).map(|slot| self.links[slot].user)
    }

    pub(crate) fn is_unused(&self, value: Value) -> bool {
        self.first_use(value).is_none()
    }

    pub(crate) fn has_one_use(&self, value: Value) -> bool {
        self.first_use(value).is_some_and(|slot| self.links[slot].next.is_none())
    }

    pub(super) fn use_slots(&self, value: Value) -> impl Iterator<Item = Slot> + Clone {
        successors(self.first_use(value), |&slot| self.links[slot].next)
    }

    #[inline]
    pub(super) fn first_use(&self, value: Value) -> Option<Slot> {
        match value {
            Value::Inst(inst) => self[inst].first_use,
            Value::Arg(index) => self.params[index as usize].first_use,
            Value::Block(block) => self.blocks[block].first_use,
            Value::Const(_) | Value::Metadata(_) => None,
        }
    }

    #[inline]
    pub(super) fn slot(&self, inst: InstId, index: usize) -> Slot {
        debug_assert!(index < self[inst].operand_count as usize);
        Slot::new(self[inst].first_operand as usize + index)
    }
}
