//! Removes copies by giving their two registers one name. LLVM: `RegisterCoalescer`.
//!
//! The order of the attempts decides which copies are left, and the sizes of the live ranges
//! decide which name survives. Both show in the PTX.

mod join;
mod liveness;
mod mentions;
mod range;

use std::cmp::Reverse;

use self::liveness::Liveness;
use self::range::Segment;
use super::Context;
use crate::entity::EntityVec;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};

/// A range with this many values is joined at most `MAX_LARGE_JOINS` times, to bound the time.
const LARGE_RANGE: usize = 100;
const MAX_LARGE_JOINS: u32 = 256;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut copy_counts = EntityVec::filled(mf.block_count(), 0);
    mf.insts_of(Op::Copy).for_each(|copy| copy_counts[mf.block_of(copy)] += 1);
    if copy_counts.values().all(|&count| count == 0) {
        return;
    }
    // A copy can move up into a block with one successor.
    let may_have_copies = |&block: &Block| copy_counts[block] != 0 || mf[block].edges().len() == 1;
    let mut blocks: Vec<_> = mf.layout().filter(may_have_copies).collect();
    // Deep loops come first, and then the blocks with the most edges.
    let loops = mf.loops();
    blocks.sort_by_cached_key(|&block| {
        let depth = loops.map_or(0, |loops| loops.block_depth(block));
        (
            Reverse((depth, mf[block].predecessors().len() + mf[block].edges().len())),
            mf[block].number,
        )
    });

    let (large_joins, buffers) = Default::default();
    let mut coalescer =
        Coalescer { liveness: Liveness::new(mf, &copy_counts), large_joins, buffers };
    let (mut copies, mut late, mut left) = (Vec::new(), Vec::new(), Vec::new());
    for block in blocks {
        let mf = &*coalescer.liveness.mf;
        copies.extend(mf.insts(block).filter(|&inst| mf[inst].op == Op::Copy));
        if !copies.is_empty() {
            late.extend(copies.extract_if(.., |copy| coalescer.should_wait(*copy)));
            copies.append(&mut late);
            coalescer.try_all(&mut copies);
            left.append(&mut copies);
        }
    }
    while coalescer.try_all(&mut left) {}
}

struct Coalescer<'a> {
    liveness: Liveness<'a>,
    large_joins: EntityVec<VReg, u32>,
    buffers: join::Buffers,
}

impl Coalescer<'_> {
    /// Leaves the copies that are still there, and says whether any went.
    fn try_all(&mut self, copies: &mut Vec<Inst>) -> bool {
        let mut progress = false;
        copies.retain(|&copy| {
            let mf = &*self.liveness.mf;
            let Some((to, from)) = mf.as_copy(copy).filter(|_| mf[copy].block().is_some()) else {
                return false;
            };
            let is_gone = self.remove_copy(copy, to, from);
            progress |= is_gone;
            !is_gone
        });
        progress
    }

    /// Whether no copy but `copy` mentions `reg`.
    fn is_terminal(&self, reg: VReg, copy: Inst) -> bool {
        self.liveness
            .mentions(reg)
            .all(|inst| inst == copy || self.liveness.mf[inst].op != Op::Copy)
    }

    /// Whether removing `copy` could only stand in the way of a more useful one in its block.
    /// LLVM: `applyTerminalRule`.
    fn should_wait(&mut self, copy: Inst) -> bool {
        let mf = &*self.liveness.mf;
        let Some((to, from)) = mf.as_copy(copy).filter(|&(to, _)| self.is_terminal(to, copy))
        else {
            return false;
        };
        let neighbours = self
            .liveness
            .mentions(from)
            .filter(|&i| i != copy && mf[i].block() == mf[copy].block());
        let rival = |inst| {
            let (a, b) = mf.as_copy(inst)?;
            Some(if a == from { b } else { a }).filter(|&other| !self.is_terminal(other, inst))
        };
        let rivals: Vec<_> = neighbours.filter_map(rival).collect();
        rivals.into_iter().any(|rival| {
            self.liveness.compute(to);
            self.liveness.compute(rival);
            let [own, other] = [to, rival].map(|reg| self.liveness.range(reg));
            own.segments.iter().any(|segment| other.overlaps(segment.start, segment.end))
        })
    }

    /// LLVM: `joinCopy`.
    fn remove_copy(&mut self, copy: Inst, to: VReg, from: VReg) -> bool {
        let slot = self.liveness.slots.of(copy);
        if self.liveness.compute(to).is_dead_at(slot) {
            self.liveness.remove_dead(vec![copy]);
            return true;
        }
        if to == from {
            let mut range = self.liveness.take(to);
            let query = range.query(slot);
            if let Some((gone, kept)) = query.defined().zip(query.entering) {
                range.merge_values(gone, kept);
            }
            self.liveness.put(to, range);
            self.liveness.mf.remove(copy);
            return true;
        }
        let mut size = |reg| self.liveness.compute(reg).segments.len();
        let (kept, gone) = if size(from) > size(to) { (from, to) } else { (to, from) };
        if self.may_join(kept)
            && self.may_join(gone)
            && join::join(&mut self.liveness, &mut self.buffers, [kept, gone])
        {
            return true;
        }
        self.forget_undefined(copy, from)
            .or_else(|| self.undo_round_trip(copy, to, from))
            .or_else(|| self.move_up(copy, to, from))
            .is_some()
    }

    /// A copy of an undefined value is undefined. LLVM: `reMaterializeDef`, which finds nothing
    /// else to recompute on NVPTX.
    fn forget_undefined(&mut self, copy: Inst, from: VReg) -> Option<()> {
        let Liveness { mf, slots, .. } = &self.liveness;
        let source = self.liveness.range(from);
        let def = source.defs[source.query(slots.of(copy)).entering?]?;
        slots.inst_at(mf, def).filter(|&inst| mf[inst].op == Op::ImplicitDef)?;
        self.liveness.mf[copy].op = Op::ImplicitDef;
        self.liveness.mf.remove_operands(copy, 1, 1);
        let mut dead = Vec::new();
        self.liveness.shrink(from, &mut dead);
        self.liveness.remove_dead(dead);
        Some(())
    }

    fn may_join(&mut self, reg: VReg) -> bool {
        self.liveness.range(reg).defs.len() < LARGE_RANGE || {
            let joins = self.large_joins.grow_to(reg);
            *joins += 1;
            *joins <= MAX_LARGE_JOINS
        }
    }

    /// `from = to; ...; to = from` needs no second copy if `to` was not written in between.
    /// LLVM: `adjustCopiesBackFrom`.
    fn undo_round_trip(&mut self, copy: Inst, to: VReg, from: VReg) -> Option<()> {
        let Liveness { mf, slots, .. } = &self.liveness;
        let (slot, range, source) =
            (slots.of(copy), self.liveness.range(to), self.liveness.range(from));
        let read = source.segments[source.find(slot.early())?];
        let outward = source.defs[read.value]?;
        mf.as_copy(slots.inst_at(mf, outward)?).filter(|&pair| pair == (from, to))?;
        let before = range.find(outward.previous())?;
        let after = range.find(slot).filter(|&after| after == before + 1)?;
        let Segment { end, value, .. } = range.segments[before];
        slots.inst_at(mf, end.previous()).filter(|&last| mf[last].block() == mf[copy].block())?;

        let mut range = self.liveness.take(to);
        range.segments[after].start = end;
        range.merge_values(range.segments[after].value, value);
        self.liveness.put(to, range);
        self.liveness.mf.remove(copy);
        if read.end == slot {
            self.liveness.shrink(from, &mut Vec::new());
        }
        Some(())
    }

    /// Where one of two predecessors ends with the reverse copy, only the other needs this one.
    /// LLVM: `removePartialRedundancy`.
    fn move_up(&mut self, copy: Inst, to: VReg, from: VReg) -> Option<()> {
        let Liveness { mf, slots, .. } = &self.liveness;
        let (slot, range, source) =
            (slots.of(copy), self.liveness.range(to), self.liveness.range(from));
        let block = mf.block_of(copy);
        let &[first, second] = mf[block].predecessors() else { return None };
        source.defs[source.value_at(slot.early())?].filter(|def| def.is_merge())?;
        if range.overlaps(slots.span(block).start, slot.early()) {
            return None;
        }
        let has_reverse = |predecessor: Block| {
            let end = slots.span(predecessor).end;
            let def = source.value_at(end.previous()).and_then(|value| source.defs[value]);
            def.is_some_and(|def| {
                slots.inst_at(mf, def).is_some_and(|inst| mf.as_copy(inst) == Some((from, to)))
                    && slots.block_at(def) == predecessor
                    && !range.values().any(|(_, other)| def < other && other < end)
            })
        };
        let needy = match (has_reverse(first), has_reverse(second)) {
            (false, false) => return None,
            (true, true) => None,
            (true, false) => Some(second),
            (false, true) => Some(first),
        };
        if needy.is_some_and(|needy| {
            let branch = mf.first_terminator(needy);
            let is_live = |inst| range.overlaps(slots.of(inst).early(), slots.span(needy).end);
            !slots.has_room(needy) || branch.is_some_and(is_live)
        }) {
            return None;
        }

        let liveness = &mut self.liveness;
        let mut range = liveness.take(to);
        if let Some(needy) = needy {
            let operands = [Operand::Def(to), Operand::Use(from)];
            let moved = liveness.mf.new_inst(Op::Copy, &operands, None);
            liveness.mf.take_location(moved, copy);
            liveness.mf.insert(needy, liveness.mf.first_terminator(needy), moved);
            liveness.slots.add_moved_copy(needy, moved);
            liveness.note_mention(to, moved);
            liveness.note_mention(from, moved);
            range.define(liveness.slots.of(moved));
            range.normalize();
        }
        liveness.mf.remove(copy);
        let (old, mut ends) = (range.query(slot).leaving, Vec::new());
        liveness.prune(&mut range, slot, &mut ends);
        old.inspect(|&old| range.remove_value(old));
        liveness.extend(&mut range, &ends);
        liveness.put(to, range);
        liveness.shrink(to, &mut Vec::new());
        liveness.shrink(from, &mut Vec::new());
        Some(())
    }
}
