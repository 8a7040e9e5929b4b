//! The machine function: instructions, virtual registers and frame objects in flat tables.
//!
//! Instructions are linked into their block, so passes insert and remove in constant time.
//! Identifiers stay valid until [`MachineFunction::clear`]. Registers are printed in order of
//! creation, those that no instruction mentions left out, so that order is visible in the PTX.

use std::ops::{Index, IndexMut};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::cfg::BlockData;
use super::def_use::DefUse;
use super::{AsmOperand, Extent, InlineAsm, MemFlags, Op, Operand, RegClass};
use crate::cfg::FlowCache;
use crate::entity::{Entity, EntityVec};
use crate::ir;

entity!(
    /// A virtual register.
    pub(crate) struct VReg, "%"
);
entity!(
    /// A machine basic block. Not its printed number, which is [`BlockData::number`].
    pub(crate) struct Block, "block"
);
entity!(
    /// A machine instruction.
    pub(crate) struct Inst, "inst"
);
entity!(
    /// An object in the function's frame.
    pub(crate) struct FrameIndex, "%stack."
);
entity!(
    /// An interned string.
    pub(crate) struct NameId, "name"
);
entity!(
    /// An inline assembly statement.
    pub(crate) struct InlineAsmId, "asm"
);

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstData {
    pub(crate) op: Op,
    pub(crate) memory: MemFlags,
    /// The IR instruction whose debug location this one has.
    pub(crate) origin: Option<ir::InstId>,
    first_operand: u32,
    operand_count: u32,
    block: Option<Block>,
    previous: Option<Inst>,
    next: Option<Inst>,
}

const _: () = assert!(size_of::<InstData>() <= 32);

impl InstData {
    /// The block that holds the instruction, unless it has been removed.
    pub(crate) fn block(&self) -> Option<Block> {
        self.block
    }

    pub(crate) fn previous(&self) -> Option<Inst> {
        self.previous
    }

    pub(crate) fn next(&self) -> Option<Inst> {
        self.next
    }

    fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..(self.first_operand + self.operand_count) as usize
    }
}

/// An `alloca`, or a temporary of selection, in the local depot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameObject {
    /// In bytes. Zero for a dynamic `alloca`, which only contributes its alignment.
    pub(crate) size: u64,
    pub(crate) align: u64,
    /// From the start of the depot, once the frame is laid out.
    pub(crate) offset: u64,
    /// Merged into another object, or never used.
    pub(crate) dead: bool,
    /// The `alloca` that it was made for.
    pub(crate) source: Option<ir::InstId>,
    /// The object whose place it has, if several share one.
    pub(crate) host: Option<FrameIndex>,
}

/// One function between instruction selection and emission. Cleared and reused for the next.
#[derive(Debug, Default)]
pub(crate) struct MachineFunction {
    pub(super) blocks: EntityVec<Block, BlockData>,
    pub(super) first_block: Option<Block>,
    pub(super) last_block: Option<Block>,
    pub(super) next_block_number: u32,
    pub(super) flow: FlowCache<Block>,
    /// Counts the edits of instructions.
    pub(super) revision: u64,
    /// The index that the last pass to need one has left.
    pub(super) def_use: DefUse,
    insts: EntityVec<Inst, InstData>,
    /// Those that were not made as PTX instructions. Several passes look only for these.
    pseudos: Vec<Inst>,
    operands: Vec<Operand>,
    classes: EntityVec<VReg, RegClass>,
    pub(crate) frame: EntityVec<FrameIndex, FrameObject>,
    /// The size and alignment of the local depot, once the frame is laid out.
    pub(crate) depot: (u64, u64),
    names: IndexSet<Box<str>, FxBuildHasher>,
    inline_asm: EntityVec<InlineAsmId, InlineAsm>,
    call_sites: u32,
    /// Sorted by instruction.
    extents: Vec<(Inst, Extent)>,
    pub(crate) debug: super::debug::DebugInfo,
}

impl MachineFunction {
    pub(crate) fn clear(&mut self) {
        self.blocks.clear();
        self.flow.forget();
        self.revision += 1;
        (self.first_block, self.last_block, self.next_block_number) = (None, None, 0);
        self.insts.clear();
        self.pseudos.clear();
        self.operands.clear();
        self.classes.clear();
        self.frame.clear();
        self.depot = (0, 0);
        self.names.clear();
        self.inline_asm.clear();
        self.call_sites = 0;
        self.extents.clear();
        self.debug.clear();
    }

    pub(crate) fn new_vreg(&mut self, class: RegClass) -> VReg {
        self.classes.push(class)
    }

    pub(crate) fn class(&self, reg: VReg) -> RegClass {
        self.classes[reg]
    }

    pub(crate) fn vreg_count(&self) -> usize {
        self.classes.len()
    }

    pub(crate) fn new_frame_object(
        &mut self,
        size: u64,
        align: u64,
        source: Option<ir::InstId>,
    ) -> FrameIndex {
        self.frame.push(FrameObject { size, align, offset: 0, dead: false, source, host: None })
    }

    /// What a load or store touches, if that is known.
    pub(crate) fn extent(&self, inst: Inst) -> Option<Extent> {
        let position = self.extents.binary_search_by_key(&inst.index(), |entry| entry.0.index());
        Some(self.extents[position.ok()?].1)
    }

    /// Says what an instruction touches, before that is said of any newer one.
    pub(crate) fn set_extent(&mut self, inst: Inst, extent: Extent) {
        debug_assert!(self.extents.last().is_none_or(|last| last.0 < inst));
        self.extents.push((inst, extent));
    }

    /// The number for the next call that is lowered, for [`Operand::CallSite`].
    pub(crate) fn new_call_site(&mut self) -> u32 {
        self.call_sites += 1;
        self.call_sites - 1
    }

    pub(crate) fn call_site_count(&self) -> u32 {
        self.call_sites
    }

    /// Interns `text`.
    pub(crate) fn name(&mut self, text: &str) -> NameId {
        let known = self.names.get_index_of(text);
        NameId::new(known.unwrap_or_else(|| self.names.insert_full(text.into()).0))
    }

    pub(crate) fn new_inline_asm(&mut self, asm: InlineAsm) -> InlineAsmId {
        self.inline_asm.push(asm)
    }

    /// The statement of an [`Op::InlineAsm`] instruction.
    pub(crate) fn inline_asm_of(&self, inst: Inst) -> Option<&InlineAsm> {
        match (self[inst].op, self.operands(inst)) {
            (Op::InlineAsm, [Operand::InlineAsm(id), ..]) => Some(&self.inline_asm[*id]),
            _ => None,
        }
    }

    /// An instruction that is in no block yet.
    pub(crate) fn new_inst(
        &mut self,
        op: impl Into<Op>,
        operands: &[Operand],
        origin: Option<ir::InstId>,
    ) -> Inst {
        let (first_operand, operand_count) = (self.operands.len() as u32, operands.len() as u32);
        self.operands.extend_from_slice(operands);
        self.push_inst(InstData {
            op: op.into(),
            memory: MemFlags::empty(),
            origin,
            first_operand,
            operand_count,
            block: None,
            previous: None,
            next: None,
        })
    }

    #[inline]
    fn push_inst(&mut self, data: InstData) -> Inst {
        if !matches!(data.op, Op::Ptx(_)) {
            self.pseudos.push(Inst::new(self.insts.len()));
        }
        self.insts.push(data)
    }

    /// A copy of `inst` that is in no block yet.
    pub(crate) fn clone_inst(&mut self, inst: Inst) -> Inst {
        let data = self[inst];
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_within(data.operand_range());
        let copy = self.push_inst(InstData {
            first_operand,
            block: None,
            previous: None,
            next: None,
            ..data
        });
        self.extents.extend(self.extent(inst).map(|extent| (copy, extent)));
        copy
    }

    /// A new instruction at the end of `block`.
    pub(crate) fn append(
        &mut self,
        block: Block,
        op: impl Into<Op>,
        operands: &[Operand],
        origin: Option<ir::InstId>,
    ) -> Inst {
        let inst = self.new_inst(op, operands, origin);
        self.insert(block, None, inst);
        inst
    }

    /// New instructions at the end of `block`, in a function without debug values. Each has an
    /// operation, flags, an origin, and the number of the `operands` that are its own.
    #[inline]
    pub(crate) fn append_all(
        &mut self,
        block: Block,
        insts: impl Iterator<Item = (Op, MemFlags, Option<ir::InstId>, u32)>,
        operands: impl Iterator<Item = Operand>,
    ) {
        let (mut first_operand, mut previous) = (self.operands.len() as u32, self[block].last);
        self.operands.extend(operands);
        for (op, memory, origin, operand_count) in insts {
            let inst = self.push_inst(InstData {
                op,
                memory,
                origin,
                first_operand,
                operand_count,
                block: Some(block),
                previous,
                next: None,
            });
            match previous.replace(inst) {
                Some(previous) => self.insts[previous].next = Some(inst),
                None => self.blocks[block].first = Some(inst),
            }
            first_operand += operand_count;
        }
        self.blocks[block].last = previous;
        self.revision += 1;
    }

    /// Puts `inst`, which is in no block, in `block` ahead of `before`, or else at the end.
    #[inline]
    pub(crate) fn insert(&mut self, block: Block, before: Option<Inst>, inst: Inst) {
        debug_assert!(self[inst].block.is_none());
        debug_assert!(before.is_none_or(|before| self[before].block == Some(block)));
        self.revision += 1;
        let previous = match before {
            Some(before) => self.insts[before].previous.replace(inst),
            None => self.blocks[block].last.replace(inst),
        };
        match previous {
            Some(previous) => self.insts[previous].next = Some(inst),
            None => self.blocks[block].first = Some(inst),
        }
        let data = &mut self.insts[inst];
        (data.block, data.previous, data.next) = (Some(block), previous, before);
        if self.has_floating_values() && self[inst].op != Op::Phi {
            self.shift_values(block, before, Some(inst));
        }
    }

    /// Takes `inst` out of its block, if it is in one. It can be inserted again.
    pub(crate) fn remove(&mut self, inst: Inst) {
        let data = &mut self.insts[inst];
        let Some(block) = data.block.take() else { return };
        let (previous, next) = (data.previous.take(), data.next.take());
        self.revision += 1;
        match previous {
            Some(previous) => self.insts[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.insts[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
        if self.has_floating_values() {
            self.shift_values(block, Some(inst), next);
        }
    }

    /// The size of a table indexed by [`Inst`].
    pub(crate) fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The instructions of `block`, in order.
    pub(crate) fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self[block].first, |&inst| self[inst].next)
    }

    /// The instructions of `block`, last first.
    pub(crate) fn insts_reversed(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self[block].last, |&inst| self[inst].previous)
    }

    /// Every instruction, in layout order.
    #[inline]
    pub(crate) fn all_insts(&self) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.first_inst_from(self.first_block), |&inst| match self[inst] {
            InstData { next: None, block: Some(block), .. } => {
                self.first_inst_from(self[block].next())
            }
            InstData { next, .. } => next,
        })
    }

    fn first_inst_from(&self, block: Option<Block>) -> Option<Inst> {
        std::iter::successors(block, |&block| self[block].next())
            .find_map(|block| self[block].first)
    }

    /// The instructions whose operation is wanted, in order of creation, which is the quickest to
    /// walk.
    #[inline]
    pub(crate) fn insts_where(&self, is_wanted: impl Fn(Op) -> bool) -> impl Iterator<Item = Inst> {
        let wanted =
            self.insts.iter().filter(move |(_, data)| is_wanted(data.op) && data.block.is_some());
        wanted.map(|(inst, _)| inst)
    }

    /// Which registers the operands of all instructions give to `pick`.
    #[inline]
    pub(crate) fn registers_where(
        &self,
        pick: impl Fn(Operand) -> Option<VReg>,
    ) -> EntityVec<VReg, bool> {
        // The first place takes the operands that give none, which saves a branch on their kind.
        let mut found = vec![false; self.vreg_count() + 1];
        let mut search = |run: &[Operand]| {
            run.iter().for_each(|&it| found[pick(it).map_or(0, Entity::ordinal)] = true);
        };
        // Most operands follow those of the instruction before.
        let mut run = 0..0;
        for next in self.insts.values().filter(|it| it.block.is_some()).map(InstData::operand_range)
        {
            if next.start != run.end {
                search(&self.operands[std::mem::replace(&mut run, next.clone())]);
            }
            run.end = next.end;
        }
        search(&self.operands[run]);
        found[1..].iter().copied().collect()
    }

    /// The pseudo-instructions with this operation, in order of creation.
    #[inline]
    pub(crate) fn insts_of(&self, op: Op) -> impl Iterator<Item = Inst> {
        debug_assert!(!matches!(op, Op::Ptx(_)));
        let is_wanted = move |&inst: &Inst| self[inst].op == op && self[inst].block.is_some();
        self.pseudos.iter().copied().filter(is_wanted)
    }

    /// Whether inline assembly wants an input in the register of an output.
    pub(crate) fn has_tied_operands(&self) -> bool {
        let mut operands = self.inline_asm.values().flat_map(|asm| &asm.operands);
        operands.any(|operand| matches!(operand, AsmOperand::Tied(_)))
    }

    /// Replaces the register of every operand.
    pub(crate) fn rename_registers(&mut self, new: impl Fn(VReg) -> VReg) {
        self.revision += 1;
        self.operands.iter_mut().filter_map(Operand::vreg_mut).for_each(|reg| *reg = new(*reg));
    }

    /// Calls `visit` on every instruction in layout order. It may remove the one it is given.
    pub(crate) fn edit_insts(&mut self, mut visit: impl FnMut(&mut Self, Inst)) {
        let mut block = self.first_block;
        while let Some(current) = block {
            let mut next = self[current].first;
            while let Some(inst) = next {
                next = self[inst].next;
                visit(self, inst);
            }
            block = self[current].next();
        }
    }

    #[inline]
    pub(crate) fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst].operand_range()]
    }

    #[inline]
    pub(crate) fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        self.revision += 1;
        &mut self.operands[self.insts[inst].operand_range()]
    }

    /// Appends operands, such as the value and block of a PHI's next incoming edge.
    pub(crate) fn add_operands(&mut self, inst: Inst, added: &[Operand]) {
        self.revision += 1;
        let range = self.insts[inst].operand_range();
        let end = range.end + added.len();
        if self.operands.get(range.end..end).is_some_and(|rest| rest.iter().all(|&o| o == SPARE)) {
            self.operands[range.end..end].copy_from_slice(added);
        } else {
            // As much room again is kept behind the list, so that growing one is linear.
            self.insts[inst].first_operand = self.operands.len() as u32;
            self.operands.extend_from_within(range.clone());
            self.operands.extend_from_slice(added);
            self.operands.extend(range.map(|_| SPARE));
        }
        self.insts[inst].operand_count += added.len() as u32;
    }

    /// Removes `count` operands, starting with the one at `index`.
    pub(crate) fn remove_operands(&mut self, inst: Inst, index: usize, count: usize) {
        self.operands_mut(inst).copy_within(index + count.., index);
        self.insts[inst].operand_count -= count as u32;
    }
}

/// Fills the room behind a list of operands. No instruction holds it.
const SPARE: Operand = Operand::CallSite(u32::MAX);

impl Index<Inst> for MachineFunction {
    type Output = InstData;

    #[inline]
    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst]
    }
}

impl IndexMut<Inst> for MachineFunction {
    #[inline]
    fn index_mut(&mut self, inst: Inst) -> &mut InstData {
        &mut self.insts[inst]
    }
}

impl Index<InlineAsmId> for MachineFunction {
    type Output = InlineAsm;

    fn index(&self, id: InlineAsmId) -> &InlineAsm {
        &self.inline_asm[id]
    }
}

impl Index<NameId> for MachineFunction {
    type Output = str;

    fn index(&self, name: NameId) -> &str {
        &self.names[name.index()]
    }
}
