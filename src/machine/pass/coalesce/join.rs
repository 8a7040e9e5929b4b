//! Joins the live ranges of two registers, if their values never conflict. LLVM: `JoinVals`.

use smallvec::SmallVec;

use super::liveness::Liveness;
use super::range::{LiveRange, Query, Slot, Value};
use crate::entity::EntityVec;
use crate::machine::{Inst, Op, VReg};

/// A value of the register that is kept (0) or of the one that goes (1).
type Sided = (usize, Value);

/// What becomes of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Resolution {
    /// It meets no value of the other register.
    Keep,
    /// It is the other register's value, and its instruction goes.
    Erase,
    /// Both are defined at one place, and become one.
    Merge,
    /// It cuts the other register's value short, which loses nothing.
    Replace,
}

#[derive(Clone, Copy, Default)]
struct State {
    is_started: bool,
    resolution: Option<Resolution>,
    /// The other register's value at its definition.
    other: Option<Value>,
    /// What it is in the joined range.
    joined: Option<Value>,
    /// It comes from an `IMPLICIT_DEF` that may go. Set only once another value meets it.
    is_erasable: bool,
    must_stay: bool,
    /// Its contents do not matter.
    is_undefined: bool,
    is_pruned: bool,
}

/// Memory that serves one join after another.
#[derive(Default)]
pub(super) struct Buffers {
    states: [EntityVec<Value, State>; 2],
    /// Those of the joined range.
    defs: EntityVec<Value, Option<Slot>>,
}

/// Makes the first register stand for both, unless they interfere.
pub(super) fn join(liveness: &mut Liveness, buffers: &mut Buffers, regs: [VReg; 2]) -> bool {
    let (Buffers { states, defs }, ranges) =
        (buffers, [liveness.take(regs[0]), liveness.take(regs[1])]);
    for (states, range) in states.iter_mut().zip(&ranges) {
        states.reset(range.defs.len(), State::default());
    }
    defs.clear();
    let mut join = Join { liveness, regs, ranges, states, defs, has_pruned: false };
    if join.resolve_all().is_some() {
        join.commit();
        return true;
    }
    regs.into_iter().zip(join.ranges).for_each(|(reg, range)| join.liveness.put(reg, range));
    false
}

struct Join<'a, 'f> {
    liveness: &'a mut Liveness<'f>,
    regs: [VReg; 2],
    /// Taken out of `liveness` meanwhile.
    ranges: [Box<LiveRange>; 2],
    states: &'a mut [EntityVec<Value, State>; 2],
    defs: &'a mut EntityVec<Value, Option<Slot>>,
    /// Whether any value is cut short.
    has_pruned: bool,
}

/// The outcome of looking at one value.
enum Analysis {
    Resolved(Resolution),
    /// That value of the other register has to be resolved first.
    Needs(Value),
    Conflict,
}

impl Join<'_, '_> {
    fn range(&self, side: usize) -> &LiveRange {
        &self.ranges[side]
    }

    fn inst_at(&self, slot: Slot) -> Option<Inst> {
        self.liveness.slots.inst_at(self.liveness.mf, slot)
    }

    fn resolve_all(&mut self) -> Option<()> {
        let mut waiting = SmallVec::<[(Sided, Slot); 4]>::new();
        for side in 0..2 {
            let others = self.range(1 - side).extent();
            for value in self.range(side).defs.keys() {
                let Some(def) = self.range(side).defs[value] else { continue };
                let state = &mut self.states[side][value];
                if state.resolution.is_some() {
                    continue;
                }
                // One range is mostly short, and far from most values of the other.
                if !others.contains(&def.base()) {
                    (state.is_started, state.resolution) = (true, Some(Resolution::Keep));
                    state.joined = Some(self.defs.push(Some(def)));
                    continue;
                }
                let mut next = Some(((side, value), def));
                while let Some((own @ (side, _), def)) = next {
                    next = match self.analyze(own, def) {
                        Analysis::Resolved(resolution) => {
                            self.assign(own, def, resolution);
                            waiting.pop()
                        }
                        // Values that wait for each other are not in dominance order.
                        Analysis::Needs(other) if self.states[1 - side][other].is_started => {
                            return None;
                        }
                        Analysis::Needs(other) => {
                            waiting.push((own, def));
                            Some(((1 - side, other), self.range(1 - side).defs[other]?))
                        }
                        Analysis::Conflict => return None,
                    }
                }
            }
        }
        Some(())
    }

    fn is_implicit(&self, def: Slot) -> bool {
        self.inst_at(def).is_some_and(|inst| self.liveness.mf[inst].op == Op::ImplicitDef)
    }

    /// LLVM: `analyzeValue`.
    #[inline]
    fn analyze(&mut self, (side, value): Sided, def: Slot) -> Analysis {
        let query = self.range(1 - side).query(def);
        let state = &mut self.states[side][value];
        (state.is_started, state.other) = (true, query.defined().or(query.entering));
        match state.other {
            Some(other) => self.meet((side, value), def, other, query),
            None => Analysis::Resolved(Resolution::Keep),
        }
    }

    /// For a value at whose definition the other register has the value `other`.
    #[inline(never)]
    fn meet(&mut self, (side, value): Sided, def: Slot, other: Value, query: Query) -> Analysis {
        use Analysis::{Conflict, Needs, Resolved};
        let inst = self.inst_at(def);
        let other_is_resolved = self.states[1 - side][other].resolution.is_some();
        if query.defined().is_some() {
            // Two results of one instruction conflict. Merges do only if their inputs do.
            return match (inst, other_is_resolved) {
                (Some(_), _) => Conflict,
                (None, true) => Resolved(Resolution::Merge),
                (None, false) => Resolved(Resolution::Keep),
            };
        }
        if !other_is_resolved {
            return Needs(other);
        }

        if let Some(other_def) = self.range(1 - side).defs[other]
            && self.is_implicit(other_def)
            && !self.states[1 - side][other].must_stay
        {
            let slots = &self.liveness.slots;
            let home = slots.block_at(other_def);
            let is_live_in = self.range(side).value_at(slots.span(home).start).is_some();
            let must_stay = inst.is_some() && (slots.block_at(def) != home || is_live_in);
            let state = &mut self.states[1 - side][other];
            (state.must_stay, state.is_erasable, state.is_undefined) =
                (must_stay, !must_stay, !must_stay);
        }
        let Some(inst) = inst else { return Resolved(Resolution::Replace) };
        let other_is_undefined = self.states[1 - side][other].is_undefined;
        let copy = self.liveness.mf.as_copy(inst);
        if self.liveness.mf[inst].op == Op::ImplicitDef {
            Resolved(Resolution::Erase)
        } else if copy == Some((self.regs[side], self.regs[1 - side])) {
            self.states[side][value].is_undefined = other_is_undefined;
            Resolved(Resolution::Erase)
        } else if query.is_kill && query.end <= def {
            Resolved(Resolution::Keep)
        } else if copy.is_some() && self.original((side, value)) == self.original((1 - side, other))
        {
            Resolved(Resolution::Erase)
        } else if other_is_undefined {
            Resolved(Resolution::Replace)
        } else {
            Conflict
        }
    }

    /// The register and the definition that a value is a copy of. LLVM: `followCopyChain`.
    fn original(&mut self, (side, value): Sided) -> (VReg, Option<Slot>) {
        let (mut reg, mut def) = (self.regs[side], self.range(side).defs[value]);
        while let Some(slot) = def
            && let Some((_, source)) = self.inst_at(slot).and_then(|i| self.liveness.mf.as_copy(i))
        {
            let range = match self.regs.iter().position(|&own| own == source) {
                Some(side) => &self.ranges[side],
                None => self.liveness.compute(source),
            };
            (reg, def) = (source, range.query(slot).entering.and_then(|value| range.defs[value]));
        }
        (reg, def)
    }

    #[inline]
    fn assign(&mut self, (side, value): Sided, def: Slot, resolution: Resolution) {
        let other = self.states[side][value].other.map(|other| &mut self.states[1 - side][other]);
        let joined = match (resolution, other) {
            (Resolution::Erase | Resolution::Merge, Some(other)) => other.joined,
            (_, other) => {
                if let Some(other) = other.filter(|_| resolution == Resolution::Replace) {
                    (other.is_pruned, self.has_pruned) = (true, true);
                }
                Some(self.defs.push(Some(def)))
            }
        };
        let state = &mut self.states[side][value];
        (state.resolution, state.joined) = (Some(resolution), joined);
    }

    /// Whether a value is cut short, or is a copy of one that is. LLVM: `isPrunedValue`.
    fn is_pruned(&self, (mut side, mut value): Sided) -> bool {
        loop {
            match self.states[side][value] {
                State { is_pruned: true, .. } => return true,
                State {
                    resolution: Some(Resolution::Erase | Resolution::Merge),
                    other: Some(other),
                    ..
                } => {
                    (side, value) = (1 - side, other);
                }
                _ => return false,
            }
        }
    }

    /// Ends the debug values in one register that would come to show the other's contents.
    /// LLVM: `checkMergingChangesDbgValues`.
    fn forget_overwritten_values(&mut self, side: usize) {
        let (reg, ranges) = (self.regs[side], &self.ranges);
        for &(slot, value) in self.liveness.debug_values.get(&reg).into_iter().flatten() {
            let own = ranges[side].segments.iter().find(|segment| segment.end > slot);
            let resolution = own.and_then(|own| self.states[side][own.value].resolution);
            if ranges[1 - side].find(slot).is_some()
                && !matches!(resolution, Some(Resolution::Keep | Resolution::Erase))
                && self.liveness.mf.uses(value).any(|read| read == reg)
            {
                self.liveness.mf.forget_value(value);
            }
        }
    }

    /// Cuts short the values that are replaced, and returns where they ended.
    fn prune(&mut self) -> Vec<Slot> {
        let mut ends = Vec::new();
        for side in 0..2 {
            for (value, def) in self.range(side).values().collect::<Vec<_>>() {
                let state = self.states[side][value];
                match state.resolution {
                    Some(Resolution::Replace) => {
                        self.liveness.prune(&mut self.ranges[1 - side], def, &mut ends);
                        let other = state.other.map(|other| self.states[1 - side][other]);
                        let other_goes = other.is_some_and(|o| {
                            o.is_erasable && o.resolution == Some(Resolution::Keep)
                        });
                        ends.extend(Some(def).filter(|def| !def.is_merge() && !other_goes));
                    }
                    Some(Resolution::Erase | Resolution::Merge)
                        if self.is_pruned((side, value)) =>
                    {
                        self.liveness.prune(&mut self.ranges[side], def, &mut ends);
                    }
                    _ => {}
                }
            }
        }
        ends
    }

    /// Removes the instructions of the values that go, and returns the other registers that they read.
    fn erase(&mut self) -> Vec<VReg> {
        let mut read = Vec::new();
        for side in 0..2 {
            for (value, state) in self.states[side].iter() {
                let is_dropped = state.is_pruned
                    && state.is_erasable
                    && state.resolution == Some(Resolution::Keep);
                if !is_dropped && state.resolution != Some(Resolution::Erase) {
                    continue;
                }
                if let Some(inst) = self.range(side).defs[value].and_then(|def| self.inst_at(def)) {
                    read.extend(self.liveness.mf.uses(inst).filter(|reg| !self.regs.contains(reg)));
                    self.liveness.mf.remove(inst);
                }
                if is_dropped {
                    self.ranges[side].remove_value(value);
                    state.joined.inspect(|&joined| self.defs[joined] = None);
                }
            }
        }
        read
    }

    fn commit(mut self) {
        let ends = if self.has_pruned { self.prune() } else { Vec::new() };
        let to_shrink = self.erase();
        if self.liveness.mf.has_floating_values() {
            [1, 0].into_iter().for_each(|side| self.forget_overwritten_values(side));
        }
        for (range, states) in self.ranges.iter_mut().zip(self.states.iter()) {
            for segment in &mut range.segments {
                segment.value = states[segment.value].joined.unwrap_or(segment.value);
            }
        }
        let [mut range, gone] = self.ranges;
        std::mem::swap(&mut range.defs, self.defs);
        range.add_segments(&gone.segments);
        if !ends.is_empty() {
            self.liveness.extend(&mut range, &ends);
        }
        self.liveness.put(self.regs[0], range);
        self.liveness.retire(gone);
        self.liveness.rename(self.regs[1], self.regs[0]);
        for reg in to_shrink.into_iter().rev() {
            self.liveness.shrink(reg, &mut Vec::new());
        }
    }
}
