//! Computes live ranges and keeps them right as instructions go.
//! LLVM: `SlotIndexes`, `LiveIntervals` and `LiveRangeCalc`.
//!
//! A register gets its range when it is first asked for, since most take part in no copy.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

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
    /// The next free slot before each block's branch, for a copy from its successor.
    spare: EntityVec<Block, Slot>,
}

impl Slots {
    pub(super) fn new(mf: &MachineFunction) -> Self {
        let mut slots = Self {
            of_inst: EntityVec::filled(mf.inst_count(), Slot::default()),
            of_block: EntityVec::filled(mf.block_count(), Slot::default()..Slot::default()),
            places: Vec::with_capacity(mf.inst_count() + mf.block_count()),
            spare: EntityVec::filled(mf.block_count(), Slot::default()),
        };
        for block in mf.layout() {
            let start = Slot::at(slots.places.len());
            slots.places.push((block, None));
            let branch = mf.first_terminator(block);
            for inst in mf.insts(block).map(Some).chain([None]) {
                if inst == branch {
                    slots.spare[block] = Slot::at(slots.places.len());
                    slots.places.extend((0..movable_copies(mf, block)).map(|_| (block, None)));
                }
                if let Some(inst) = inst {
                    slots.of_inst[inst] = Slot::at(slots.places.len());
                    slots.places.push((block, Some(inst)));
                }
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
        self.places.get(self.spare[block].position()) == Some(&(block, None))
    }

    /// Numbers a copy that moved from the successor of `block` to just before its branch.
    pub(super) fn add_moved_copy(&mut self, block: Block, copy: Inst) {
        let slot = self.spare[block];
        self.spare[block] = Slot::at(slot.position() + 1);
        *self.of_inst.grow_to(copy) = slot;
        self.places[slot.position()].1 = Some(copy);
    }
}

/// How many copies could move up into `block`, through a few blocks at most.
fn movable_copies(mf: &MachineFunction, block: Block) -> usize {
    const MAX_MOVES: usize = 4;
    let join_after = |&block: &Block| match *mf[block].edges() {
        [only] if mf[only.to].predecessors().len() == 2 => Some(only.to),
        _ => None,
    };
    let joins = std::iter::successors(join_after(&block), join_after).take(MAX_MOVES);
    joins.flat_map(|join| mf.insts(join)).filter(|&inst| mf[inst].op == Op::Copy).count()
}

/// A function with its live ranges.
pub(super) struct Liveness<'a> {
    pub(super) mf: &'a mut MachineFunction,
    pub(super) slots: Slots,
    ranges: EntityVec<VReg, Option<Box<LiveRange>>>,
    /// The instructions that mention each register, some twice and some gone.
    mentions: EntityVec<VReg, SmallVec<[Inst; 4]>>,
    /// The debug values that named each register before any join, with their places.
    pub(super) debug_values: FxHashMap<VReg, Vec<(Slot, Inst)>>,
}

impl<'a> Liveness<'a> {
    pub(super) fn new(mf: &'a mut MachineFunction) -> Self {
        let mut mentions = EntityVec::filled(mf.vreg_count(), SmallVec::new());
        for inst in mf.all_insts() {
            mf.operands(inst)
                .iter()
                .filter_map(|o| o.vreg())
                .for_each(|reg| mentions[reg].push(inst));
        }
        let (slots, mut debug_values) = (Slots::new(mf), FxHashMap::<_, Vec<_>>::default());
        for value in mf.floating_values() {
            let Some((block, next)) = mf.place_of_value(value) else { continue };
            let slot = next.map_or(slots.span(block).end, |next| slots.of(next).base());
            mf.uses(value).for_each(|reg| debug_values.entry(reg).or_default().push((slot, value)));
        }
        Self { slots, debug_values, ranges: EntityVec::filled(mf.vreg_count(), None), mentions, mf }
    }

    pub(super) fn mentions(&self, reg: VReg) -> impl Iterator<Item = Inst> {
        self.mentions[reg].iter().copied().filter(|&inst| self.mf[inst].block().is_some())
    }

    pub(super) fn note_mention(&mut self, reg: VReg, inst: Inst) {
        self.mentions[reg].push(inst);
    }

    fn reads(&self, reg: VReg) -> impl Iterator<Item = Slot> {
        let readers =
            self.mentions(reg).filter(move |&i| self.mf.operands(i).contains(&Operand::Use(reg)));
        readers.map(move |inst| self.slot_of(inst, reg))
    }

    /// Where `inst` writes `reg`, or reads it.
    fn slot_of(&self, inst: Inst, reg: VReg) -> Slot {
        let operands = self.mf.operands(inst);
        let is_early = self.mf.inline_asm_of(inst).is_some_and(|asm| {
            let early = AsmOperand::Output { early_clobber: true };
            asm.slots()
                .any(|(kind, position)| kind == early && operands[position] == Operand::Def(reg))
        });
        if is_early { self.slots.of(inst).early() } else { self.slots.of(inst) }
    }

    /// Makes sure that `reg` has its range.
    pub(super) fn compute(&mut self, reg: VReg) -> &LiveRange {
        if self.ranges[reg].is_none() {
            let mut range = LiveRange::default();
            let defines = |&inst: &Inst| self.mf.operands(inst).contains(&Operand::Def(reg));
            let mut defs: SmallVec<[_; 4]> = self.mentions(reg).filter(defines).collect();
            // Newest first, as in LLVM. If the range falls apart, its first value keeps the name.
            defs.sort_unstable_by(|a, b| b.cmp(a));
            defs.dedup();
            defs.into_iter().for_each(|inst| range.define(self.slot_of(inst, reg)));
            range.normalize();
            self.extend(&mut range, self.reads(reg));
            self.ranges[reg] = Some(Box::new(range));
        }
        self.range(reg)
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

    pub(super) fn rename(&mut self, old: VReg, new: VReg) {
        let mut insts = std::mem::take(&mut self.mentions[old]);
        insts.retain(|inst| self.mf[*inst].block().is_some());
        for &inst in &insts {
            let regs = self.mf.operands_mut(inst).iter_mut().filter_map(Operand::vreg_mut);
            regs.filter(|reg| **reg == old).for_each(|reg| *reg = new);
        }
        self.mentions[new].extend(insts);
        self.mf.rename_in_values(old, new);
    }

    /// Makes `range` live up to each of `ends`, with new values where old ones meet.
    pub(super) fn extend(&self, range: &mut LiveRange, ends: impl IntoIterator<Item = Slot>) {
        let (mf, slots) = (&*self.mf, &self.slots);
        // The blocks that a value enters, and how far it has to last in each.
        let mut entered = FxHashMap::<Block, Slot>::default();
        let mut at_end = FxHashMap::<Block, Option<Value>>::default();
        let mut open = Vec::new();
        let mut reach = |open: &mut Vec<Block>, block: Block, end: Slot| {
            let value = range.extend_in_block(slots.span(block).start, end);
            if value.is_none() {
                let known = entered.entry(block).or_insert_with(|| {
                    open.push(block);
                    end
                });
                *known = end.max(*known);
            }
            value
        };
        for end in ends {
            reach(&mut open, slots.block_at(end.previous()), end);
        }
        let mut next = 0;
        while let Some(&block) = open.get(next) {
            next += 1;
            for &from in mf[block].predecessors() {
                at_end.entry(from).or_insert_with(|| reach(&mut open, from, slots.span(from).end));
            }
        }

        open.sort_unstable_by_key(|&block| slots.span(block).start);
        let mut sources = at_end.values().flatten();
        let single = sources.next().copied().filter(|first| sources.all(|other| other == first));
        let mut segment = |block: Block, value| {
            range.segments.push(Segment {
                start: slots.span(block).start,
                end: entered[&block],
                value,
            });
        };
        if let Some(value) = single {
            open.iter().for_each(|&block| segment(block, value));
        } else if !open.is_empty() {
            let reaching = reaching::solve(mf, &open, |block| at_end[&block]);
            let mut merges = FxHashMap::default();
            for &block in &open {
                let value = match reaching[&block] {
                    Reaching::Value(value) => value,
                    Reaching::Merge(at) => *merges
                        .entry(at)
                        .or_insert_with(|| range.defs.push(Some(slots.span(at).start))),
                };
                segment(block, value);
            }
        }
        range.normalize();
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
        let mut segments: SmallVec<_> = range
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
            self.mentions.push(SmallVec::new());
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
                        self.mentions[new].push(inst);
                    }
                }
            }
        }
        let mf = &*self.mf;
        self.mentions[reg].retain(|inst| mf.operands(*inst).iter().any(|o| o.vreg() == Some(reg)));
        self.put(reg, range);
    }

    /// Whether nothing reads any result of `inst`.
    pub(super) fn is_dead(&mut self, inst: Inst) -> bool {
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
