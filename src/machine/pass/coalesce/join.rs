//! Joins the live ranges of two registers, if their values never conflict. LLVM: `JoinVals`.

use super::liveness::Liveness;
use super::range::{LiveRange, Slot, Value};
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
    /// It comes from an `IMPLICIT_DEF` that may go.
    is_erasable: bool,
    /// Its contents do not matter.
    is_undefined: bool,
    is_pruned: bool,
}

/// Makes `kept` stand for both registers, unless they interfere.
pub(super) fn join(liveness: &mut Liveness, kept: VReg, gone: VReg) -> bool {
    let regs = [kept, gone];
    let states =
        regs.map(|reg| EntityVec::filled(liveness.range(reg).defs.len(), State::default()));
    let mut join = Join { liveness, regs, states, defs: EntityVec::default() };
    let resolved = join.resolve_all().is_some();
    if resolved {
        join.commit();
    }
    resolved
}

struct Join<'a, 'f> {
    liveness: &'a mut Liveness<'f>,
    regs: [VReg; 2],
    states: [EntityVec<Value, State>; 2],
    defs: EntityVec<Value, Option<Slot>>,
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
        self.liveness.range(self.regs[side])
    }

    fn inst_at(&self, slot: Slot) -> Option<Inst> {
        self.liveness.slots.inst_at(self.liveness.mf, slot)
    }

    fn resolve_all(&mut self) -> Option<()> {
        let mut pending = Vec::new();
        for side in 0..2 {
            for value in self.range(side).defs.keys() {
                pending.push((side, value));
                while let Some(&(side, value)) = pending.last() {
                    let def = self.range(side).defs[value];
                    let Some(def) = def.filter(|_| self.states[side][value].resolution.is_none())
                    else {
                        pending.pop();
                        continue;
                    };
                    match self.analyze((side, value), def) {
                        Analysis::Resolved(resolution) => {
                            self.assign((side, value), def, resolution)
                        }
                        // Values that wait for each other are not in dominance order.
                        Analysis::Needs(other) if self.states[1 - side][other].is_started => {
                            return None;
                        }
                        Analysis::Needs(other) => pending.push((1 - side, other)),
                        Analysis::Conflict => return None,
                    }
                }
            }
        }
        Some(())
    }

    /// LLVM: `analyzeValue`.
    fn analyze(&mut self, (side, value): Sided, def: Slot) -> Analysis {
        use Analysis::{Conflict, Needs, Resolved};
        let inst = self.inst_at(def);
        let is_implicit = inst.is_some_and(|inst| self.liveness.mf[inst].op == Op::ImplicitDef);
        let query = self.range(1 - side).query(def);
        let other = query.defined().or(query.entering);
        self.states[side][value] =
            State { is_started: true, is_erasable: is_implicit, other, ..self.states[side][value] };
        let Some(other) = other else { return Resolved(Resolution::Keep) };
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

        if self.states[1 - side][other].is_erasable {
            let slots = &self.liveness.slots;
            let home = slots.block_at(self.range(1 - side).defs[other].unwrap_or(def));
            let is_live_in = self.range(side).value_at(slots.span(home).start).is_some();
            let must_stay = inst.is_some() && (slots.block_at(def) != home || is_live_in);
            let state = &mut self.states[1 - side][other];
            (state.is_erasable, state.is_undefined) = (!must_stay, !must_stay);
        }
        let Some(inst) = inst else { return Resolved(Resolution::Replace) };
        let other_is_undefined = self.states[1 - side][other].is_undefined;
        let copy = self.liveness.mf.as_copy(inst);
        if is_implicit {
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
            let range = self.liveness.compute(source);
            (reg, def) = (source, range.query(slot).entering.and_then(|value| range.defs[value]));
        }
        (reg, def)
    }

    fn assign(&mut self, (side, value): Sided, def: Slot, resolution: Resolution) {
        let other = self.states[side][value].other.map(|other| &mut self.states[1 - side][other]);
        let joined = match (resolution, other) {
            (Resolution::Erase | Resolution::Merge, Some(other)) => other.joined,
            (_, other) => {
                if let Some(other) = other {
                    other.is_pruned |= resolution == Resolution::Replace;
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
    fn forget_overwritten_values(&mut self, side: usize, ranges: &[Box<LiveRange>; 2]) {
        let reg = self.regs[side];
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

    fn commit(mut self) {
        let values = [0, 1].map(|side| self.range(side).values().collect::<Vec<_>>());
        let values =
            || (0..2).flat_map(|side| values[side].iter().map(move |&(v, def)| (side, v, def)));
        let mut ranges = self.regs.map(|reg| self.liveness.take(reg));
        let mut ends = Vec::new();
        for (side, value, def) in values() {
            let state = self.states[side][value];
            match (state.resolution, state.other) {
                (Some(Resolution::Replace), _) => {
                    self.liveness.prune(&mut ranges[1 - side], def, &mut ends);
                }
                (Some(Resolution::Erase | Resolution::Merge), _)
                    if self.is_pruned((side, value)) =>
                {
                    self.liveness.prune(&mut ranges[side], def, &mut ends);
                    continue;
                }
                _ => continue,
            }
            let other = state.other.map(|other| self.states[1 - side][other]);
            let other_goes =
                other.is_some_and(|o| o.is_erasable && o.resolution == Some(Resolution::Keep));
            ends.extend(Some(def).filter(|def| !def.is_merge() && !other_goes));
        }

        let mut to_shrink = Vec::new();
        for (side, value, def) in values() {
            let state = self.states[side][value];
            if state.resolution == Some(Resolution::Keep) && state.is_erasable && state.is_pruned {
                ranges[side].remove_value(value);
                state.joined.inspect(|&joined| self.defs[joined] = None);
            } else if state.resolution != Some(Resolution::Erase) {
                continue;
            }
            if let Some(inst) = self.inst_at(def) {
                to_shrink
                    .extend(self.liveness.mf.uses(inst).filter(|reg| !self.regs.contains(reg)));
                self.liveness.mf.remove(inst);
            }
        }

        if self.liveness.mf.has_floating_values() {
            [1, 0].into_iter().for_each(|side| self.forget_overwritten_values(side, &ranges));
        }
        for (range, states) in ranges.iter_mut().zip(&self.states) {
            for segment in &mut range.segments {
                segment.value = states[segment.value].joined.unwrap_or(segment.value);
            }
        }
        let [mut range, gone] = ranges;
        range.segments.extend_from_slice(&gone.segments);
        range.defs = self.defs;
        range.normalize();
        if !ends.is_empty() {
            self.liveness.extend(&mut range, ends);
        }
        self.liveness.put(self.regs[0], range);
        self.liveness.rename(self.regs[1], self.regs[0]);
        for reg in to_shrink.into_iter().rev() {
            self.liveness.shrink(reg, &mut Vec::new());
        }
    }
}
