//! Computes live ranges and keeps them right as instructions go.
//! LLVM: `SlotIndexes`, `LiveIntervals` and `LiveRangeCalc`.
//!
//! A register gets its range when it is first asked for, since most take part in no copy.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::mentions::Mentions;
use super::range::{LiveRange, Segment, Slot, Value};
use crate::entity::{Entity, EntityVec};
use crate::machine::reaching::{self, Reaching};
use crate::machine::{AsmOperand, Block, Inst, MachineFunction, Op, Operand, VReg};

/// The numbering of blocks and instructions.
pub(super) struct Slots {
    of_inst: EntityVec<Inst, Slot>,
    of_block: EntityVec<Block, Range<Slot>>,
    /// By position.
    places: Vec<(Block, Option<Inst>)>,
    /// The free positions before each block's branch, for copies from its successor.
    spare: EntityVec<Block, Range<u32>>,
}

impl Slots {
    fn new(mf: &MachineFunction, copy_counts: &EntityVec<Block, usize>) -> Self {
        let mut slots = Self {
            of_inst: EntityVec::filled(mf.inst_count(), Slot::default()),
            of_block: EntityVec::filled(mf.block_count(), Slot::default()..Slot::default()),
            places: Vec::with_capacity(mf.inst_count() + mf.block_count()),
            spare: EntityVec::filled(mf.block_count(), 0..0),
        };
        for block in mf.layout() {
            let start = Slot::at(slots.places.len());
            slots.places.push((block, None));
            let room = movable_copies(mf, block, copy_counts);
            let branch = if room == 0 { None } else { mf.first_terminator(block) };
            let make_room = |slots: &mut Self| {
                let first = slots.places.len() as u32;
                slots.spare[block] = first..first + room as u32;
                slots.places.extend(std::iter::repeat_n((block, None), room));
            };
            for inst in mf.insts(block) {
                if Some(inst) == branch {
                    make_room(&mut slots);
                }
                slots.of_inst[inst] = Slot::at(slots.places.len());
                slots.places.push((block, Some(inst)));
            }
            if branch.is_none() && room != 0 {
                make_room(&mut slots);
            }
            slots.of_block[block] = start..Slot::at(slots.places.len());
        }
        slots
    }

    /// The slot at which `inst` reads and writes.
    pub(super) fn of(&self, inst: Inst) -> Slot {
        self.of_inst[inst].register()
    }

    pub(super) fn span(&self, block: Block) -> Range<Slot> {
        self.of_block[block].clone()
    }

    pub(super) fn block_at(&self, slot: Slot) -> Block {
        self.places[slot.position()].0
    }

    /// The instruction at `slot`, if there is one still.
    pub(super) fn inst_at(&self, mf: &MachineFunction, slot: Slot) -> Option<Inst> {
        self.places[slot.position()].1.filter(|&inst| mf[inst].block().is_some())
    }

    /// Whether a copy can move into `block`, which then has no other successor.
    pub(super) fn has_room(&self, block: Block) -> bool {
        !self.spare[block].is_empty()
    }

    /// Numbers a copy that moved from the successor of `block` to just before its branch.
    pub(super) fn add_moved_copy(&mut self, block: Block, copy: Inst) {
        let slot = Slot::at(self.spare[block].next().expect("the block has room") as usize);
        *self.of_inst.grow_to(copy) = slot;
        self.places[slot.position()].1 = Some(copy);
    }
}

/// How many copies could move up into `block`, through a few blocks at most.
fn movable_copies(
    mf: &MachineFunction,
    block: Block,
    copy_counts: &EntityVec<Block, usize>,
) -> usize {
    const MAX_MOVES: usize = 4;
    let join_after = |&block: &Block| match *mf[block].edges() {
        [only] if mf[only.to].predecessors().len() == 2 => Some(only.to),
        _ => None,
    };
    let joins = std::iter::successors(join_after(&block), join_after).take(MAX_MOVES);
    joins.map(|join| copy_counts[join]).sum()
}

/// The tables of [`Liveness::extend`], which leaves them empty.
#[derive(Default)]
struct Search {
    /// How far a value that enters each block has to last in it.
    entered: EntityVec<Block, Option<Slot>>,
    /// For each predecessor of such a block, the value that it has of its own at its end.
    at_end: EntityVec<Block, Option<Option<Value>>>,
    /// The starts of the blocks that are entered.
    open: Vec<Slot>,
    segments: Vec<Segment>,
}

/// A function with its live ranges.
pub(super) struct Liveness<'a> {
    pub(super) mf: &'a mut MachineFunction,
    pub(super) slots: Slots,
    ranges: EntityVec<VReg, Option<Box<LiveRange>>>,
    /// Ranges that are no register's any more, for their memory.
    #[expect(clippy::vec_box, reason = "the boxes are used again too")]
    retired: Vec<Box<LiveRange>>,
    mentions: Mentions,
    search: Search,
    /// The debug values that named each register before any join, with their places.
    pub(super) debug_values: FxHashMap<VReg, Vec<(Slot, Inst)>>,
}

impl<'a> Liveness<'a> {
    pub(super) fn new(mf: &'a mut MachineFunction, copy_counts: &EntityVec<Block, usize>) -> Self {
        let (slots, mut debug_values) =
            (Slots::new(mf, copy_counts), FxHashMap::<_, Vec<_>>::default());
        for value in mf.floating_values() {
            let Some((block, next)) = mf.place_of_value(value) else { continue };
            let slot = next.map_or(slots.span(block).end, |next| slots.of(next).base());
            mf.uses(value).for_each(|reg| debug_values.entry(reg).or_default().push((slot, value)));
        }
        let search = Search {
            entered: EntityVec::filled(mf.block_count(), None),
            at_end: EntityVec::filled(mf.block_count(), None),
            ..Search::default()
        };
        let (ranges, mentions) = (EntityVec::filled(mf.vreg_count(), None), Mentions::new(mf));
        Self { mf, slots, ranges, retired: Vec::new(), mentions, search, debug_values }
    }

    pub(super) fn mentions(&self, reg: VReg) -> impl Iterator<Item = Inst> {
        self.mentions.of(reg).filter(|&inst| self.mf[inst].block().is_some())
    }

    pub(super) fn note_mention(&mut self, reg: VReg, inst: Inst) {
        self.mentions.add(reg, inst);
    }

    fn reads(&self, reg: VReg) -> impl Iterator<Item = Slot> {
        let readers =
            self.mentions(reg).filter(move |&i| self.mf.operands(i).contains(&Operand::Use(reg)));
        readers.map(move |inst| self.slot_of(inst, reg))
    }

    /// Where `inst` writes `reg`, or reads it.
    #[inline]
    fn slot_of(&self, inst: Inst, reg: VReg) -> Slot {
        let is_early = self.mf[inst].op == Op::InlineAsm && self.clobbers_early(inst, reg);
        if is_early { self.slots.of(inst).early() } else { self.slots.of(inst) }
    }

    fn clobbers_early(&self, inst: Inst, reg: VReg) -> bool {
        let (operands, early) =
            (self.mf.operands(inst), AsmOperand::Output { early_clobber: true });
        self.mf.inline_asm_of(inst).is_some_and(|asm| {
            asm.slots()
                .any(|(kind, position)| kind == early && operands[position] == Operand::Def(reg))
        })
    }

    /// Makes sure that `reg` has its range.
    #[inline]
    pub(super) fn compute(&mut self, reg: VReg) -> &LiveRange {
        if self.ranges[reg].is_none() {
            self.ranges[reg] = Some(self.find_range(reg));
        }
        self.range(reg)
    }

    fn find_range(&mut self, reg: VReg) -> Box<LiveRange> {
        let (mut defs, mut reads) = (SmallVec::<[Inst; 8]>::new(), SmallVec::<[Slot; 16]>::new());
        for inst in self.mentions(reg) {
            for operand in self.mf.operands(inst) {
                match *operand {
                    Operand::Def(own) if own == reg => defs.push(inst),
                    Operand::Use(own) if own == reg => reads.push(self.slot_of(inst, reg)),
                    _ => {}
                }
            }
        }
        // Newest first, as in LLVM. If the range falls apart, its first value keeps the name.
        defs.sort_unstable_by(|a, b| b.cmp(a));
        defs.dedup();
        let mut range = self.retired.pop().unwrap_or_default();
        defs.iter().for_each(|&inst| range.define(self.slot_of(inst, reg)));
        range.normalize();
        self.extend(&mut range, &reads);
        range
    }

    /// The range of a register that has one.
    pub(super) fn range(&self, reg: VReg) -> &LiveRange {
        self.ranges[reg].as_deref().expect("the range is computed")
    }

    /// Takes a range out to edit it, or for good.
    pub(super) fn take(&mut self, reg: VReg) -> Box<LiveRange> {
        self.compute(reg);
        self.ranges[reg].take().unwrap_or_default()
    }

    pub(super) fn put(&mut self, reg: VReg, range: Box<LiveRange>) {
        self.ranges[reg] = Some(range);
    }

    pub(super) fn retire(&mut self, mut range: Box<LiveRange>) {
        range.segments.clear();
        range.defs.clear();
        self.retired.push(range);
    }

    pub(super) fn rename(&mut self, old: VReg, new: VReg) {
        self.mentions.transfer(old, new, |inst| {
            let remains = self.mf[inst].block().is_some();
            if remains {
                let regs = self.mf.operands_mut(inst).iter_mut().filter_map(Operand::vreg_mut);
                regs.filter(|reg| **reg == old).for_each(|reg| *reg = new);
            }
            remains
        });
        self.mf.rename_in_values(old, new);
    }

    /// Makes a normal `range` live up to each of `ends`, with new values where old ones meet.
    pub(super) fn extend(&mut self, range: &mut LiveRange, ends: &[Slot]) {
        let (mf, slots) = (&*self.mf, &self.slots);
        let Search { entered, at_end, open, segments } = &mut self.search;
        let mut reach = |open: &mut Vec<Slot>, block: Block, end: Slot| {
            let start = slots.span(block).start;
            let value = range.extend_in_block(start, end);
            if value.is_none() {
                if entered[block].is_none() {
                    open.push(start);
                }
                entered[block] = entered[block].max(Some(end));
            }
            value
        };
        for &end in ends {
            reach(open, slots.block_at(end.previous()), end);
        }
        let (mut next, mut source, mut has_others) = (0, None, false);
        while let Some(&start) = open.get(next) {
            next += 1;
            for &from in mf[slots.block_at(start)].predecessors() {
                if at_end[from].is_none()
                    && let Some(value) =
                        *at_end[from].insert(reach(open, from, slots.span(from).end))
                {
                    has_others |= *source.get_or_insert(value) != value;
                }
            }
        }

        open.sort_unstable();
        let blocks = || open.iter().map(|&start| slots.block_at(start));
        let mut add_segment = |block: Block, value| {
            let (start, end) = (slots.span(block).start, entered[block].take());
            segments.extend(end.map(|end| Segment { start, end, value }));
        };
        if let Some(value) = source.filter(|_| !has_others) {
            blocks().for_each(|block| add_segment(block, value));
        } else if !open.is_empty() {
            let blocks: Vec<_> = blocks().collect();
            let reaching = reaching::solve(mf, &blocks, |block| at_end[block].flatten());
            let mut merges = FxHashMap::default();
            for &block in &blocks {
                let value = match reaching[&block] {
                    Reaching::Value(value) => value,
                    Reaching::Merge(at) => *merges
                        .entry(at)
                        .or_insert_with(|| range.defs.push(Some(slots.span(at).start))),
                };
                add_segment(block, value);
            }
        }
        range.add_segments(segments);
        for block in blocks() {
            mf[block].predecessors().iter().for_each(|&from| at_end[from] = None);
        }
        open.clear();
        segments.clear();
    }

    /// Ends at `from` the value that is live there, and notes where it used to end.
    /// LLVM: `pruneValue`.
    pub(super) fn prune(&self, range: &mut LiveRange, from: Slot, ends: &mut Vec<Slot>) {
        let query = range.query(from);
        let Some(value) = query.leaving else { return };
        let mut visited = FxHashSet::default();
        let mut pending = vec![(self.slots.block_at(from), from, query.end)];
        while let Some((block, start, end)) = pending.pop() {
            let block_end = self.slots.span(block).end;
            range.cut(start, end.min(block_end));
            ends.push(end.min(block_end));
            for successor in
                self.mf[block].successors().filter(|&s| end >= block_end && visited.insert(s))
            {
                let start = self.slots.span(successor).start;
                let query = range.query(start);
                if query.entering == Some(value) {
                    pending.push((successor, start, query.end));
                }
            }
        }
    }

    /// Cuts a range down to what its readers need, and adds the instructions that this leaves dead.
    /// LLVM: `shrinkToUses`.
    pub(super) fn shrink(&mut self, reg: VReg, dead: &mut Vec<Inst>) {
        let mut range = self.take(reg);
        let (mf, slots) = (&*self.mf, &self.slots);
        let mut pending: Vec<_> = self.reads(reg).collect();
        let mut segments: Vec<_> = range
            .values()
            .map(|(value, def)| Segment { start: def, end: def.dead(), value })
            .collect();
        let mut live_out = FxHashSet::default();
        while let Some(end) = pending.pop() {
            let Some(value) = range.value_at(end.previous()) else { continue };
            let block = slots.block_at(end.previous());
            let first = slots.span(block).start;
            let start = range.defs[value].filter(|def| (first..end).contains(def)).unwrap_or(first);
            segments.push(Segment { start, end, value });
            if start == first {
                let predecessors = mf[block].predecessors().iter().filter(|&&p| live_out.insert(p));
                pending.extend(predecessors.map(|&predecessor| slots.span(predecessor).end));
            }
        }
        range.segments = segments;
        range.normalize();

        let unread: Vec<_> = range.values().filter(|&(_, def)| range.is_dead_at(def)).collect();
        unread
            .iter()
            .filter(|(_, def)| def.is_merge())
            .for_each(|&(value, _)| range.remove_value(value));
        dead.extend(unread.iter().filter_map(|&(_, def)| slots.inst_at(mf, def)));
        self.put(reg, range);
        if !unread.is_empty() {
            self.split_components(reg);
        }
    }

    /// Gives a new register to each group of values that no longer flows into the first.
    /// LLVM: `splitSeparateComponents`.
    fn split_components(&mut self, reg: VReg) {
        let range = self.range(reg);
        let mut leaders: Vec<_> = (0..range.defs.len()).collect();
        let leader = |leaders: &[usize], mut index: usize| {
            while leaders[index] != index {
                index = leaders[index];
            }
            index
        };
        for (value, def) in range.values() {
            let predecessors = self.mf[self.slots.block_at(def)].predecessors().iter();
            let ends: SmallVec<[_; 4]> = match def.is_merge() {
                true => predecessors.map(|&block| self.slots.span(block).end).collect(),
                false => smallvec::smallvec![def],
            };
            for source in ends.into_iter().filter_map(|end| range.value_at(end.previous())) {
                let [a, b] = [value, source].map(|value| leader(&leaders, value.index()));
                leaders[a.max(b)] = a.min(b);
            }
        }
        let groups: Vec<_> =
            range.values().map(|(v, _)| v.index()).filter(|&v| leaders[v] == v).collect();
        if groups.len() < 2 {
            return;
        }

        let (mut range, insts) = (self.take(reg), self.mentions(reg).collect::<Vec<_>>());
        let original = range.clone();
        for &group in &groups[1..] {
            let is_member = |value: Value| leader(&leaders, value.index()) == group;
            let new = self.mf.new_vreg(self.mf.class(reg));
            let mut part = original.clone();
            for value in original.defs.keys() {
                if is_member(value) { &mut range } else { &mut part }.remove_value(value);
            }
            self.ranges.push(Some(part));
            for &inst in &insts {
                let query = original.query(self.slots.of(inst));
                for operand in self.mf.operands_mut(inst) {
                    let value = if *operand == Operand::Use(reg) {
                        query.entering
                    } else {
                        query.defined()
                    };
                    if let Some(name) =
                        operand.vreg_mut().filter(|r| **r == reg && value.is_some_and(is_member))
                    {
                        *name = new;
                        self.mentions.add(new, inst);
                    }
                }
            }
        }
        let mf = &*self.mf;
        self.mentions
            .transfer(reg, reg, |inst| mf.operands(inst).iter().any(|o| o.vreg() == Some(reg)));
        self.put(reg, range);
    }

    /// Whether nothing reads any result of `inst`.
    fn is_dead(&mut self, inst: Inst) -> bool {
        let (defs, slot) = (self.mf.defs(inst).collect::<SmallVec<[_; 4]>>(), self.slots.of(inst));
        defs.into_iter().all(|reg| self.compute(reg).is_dead_at(slot))
    }

    /// Removes dead instructions, and those that only they read. LLVM: `eliminateDeadDefs`.
    pub(super) fn remove_dead(&mut self, mut dead: Vec<Inst>) {
        let mut to_shrink = Vec::new();
        loop {
            while let Some(inst) = dead.pop() {
                if self.mf[inst].block().is_none()
                    || !self.mf.can_move(inst, false)
                    || !self.is_dead(inst)
                {
                    continue;
                }
                for operand in self.mf.operands(inst).to_vec() {
                    match operand {
                        Operand::Use(reg) if !to_shrink.contains(&reg) => {
                            self.compute(reg);
                            to_shrink.push(reg);
                        }
                        Operand::Def(reg) => {
                            let mut range = self.take(reg);
                            range
                                .query(self.slots.of(inst))
                                .defined()
                                .inspect(|&v| range.remove_value(v));
                            self.put(reg, range);
                        }
                        _ => {}
                    }
                }
                self.mf.remove(inst);
            }
            let Some(reg) = to_shrink.pop() else { return };
            self.shrink(reg, &mut dead);
        }
    }
}
