//! Over which stretches of code each debug value holds. LLVM: `calculateDbgEntityHistory`,
//! `DwarfDebug::buildLocationList`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Label, Lines};
use crate::debug::{DebugValue, Expression, Variable};
use crate::entity::EntityVec;
use crate::ir::{DebugKind, Func};
use crate::machine::debug::{NOWHERE, Scopes};
use crate::machine::{Inst, MachineFunction, Operand, VReg};
use crate::mc::Reg;

/// A debug value, or an instruction after which some no longer hold.
#[derive(Clone, Copy)]
pub(super) struct Event {
    inst: Inst,
    is_end: bool,
    /// The event that ends a value.
    until: Option<usize>,
}

/// A debug value with its operands.
pub(super) type Described = (DebugValue, SmallVec<[Operand; 2]>);

/// The values of a variable's fragments between two labels.
pub(super) type Stretch = (Label, Label, Vec<Described>);

pub(super) enum Whereabouts {
    /// In one place, wherever it is in scope.
    Fixed(Described),
    Changing(Vec<Stretch>),
}

pub(super) struct Histories {
    events: IndexMap<Variable, Vec<Event>, FxBuildHasher>,
    /// The instruction that marks each source label.
    pub(super) labels: IndexMap<Variable, Inst, FxBuildHasher>,
    /// How many real instructions there are up to each one.
    ranks: EntityVec<Inst, u32>,
}

/// The values of a block that may still hold, as positions of variables and of their events.
#[derive(Default)]
struct Open {
    of_variable: FxHashMap<usize, SmallVec<[usize; 4]>>,
    in_register: FxHashMap<VReg, Vec<(usize, usize)>>,
}

impl Histories {
    pub(super) fn new(f: Func, mf: &MachineFunction, scopes: &Scopes) -> Self {
        let mut histories = Self {
            events: IndexMap::default(),
            labels: IndexMap::default(),
            ranks: EntityVec::filled(mf.inst_count(), 0),
        };
        let mut open = Open::default();
        let mut rank = 0;
        for inst in mf.all_insts() {
            rank += u32::from(!mf.is_meta(inst));
            histories.ranks[inst] = rank;
            match mf.debug_value(inst) {
                Some((label, [])) => _ = histories.labels.insert(label.variable, inst),
                Some((value, _)) => histories.start(mf, inst, value, &mut open),
                None if mf.is_meta(inst) => {}
                None => {
                    for reg in mf.operands(inst).iter().filter_map(|operand| operand.as_def()) {
                        histories.end(open.in_register.remove(&reg).unwrap_or_default(), inst);
                    }
                }
            }
            if mf[inst].next().is_none()
                && mf[inst].block().is_some_and(|block| mf[block].next().is_some())
            {
                let all = std::mem::take(&mut open).of_variable.into_iter();
                histories.end(
                    all.flat_map(|(variable, open)| open.into_iter().map(move |at| (variable, at))),
                    inst,
                );
            }
        }
        for index in 0..histories.events.len() {
            histories.trim(f, scopes, index);
        }
        histories
    }

    /// Ends, after `inst`, those of `values` that still hold.
    fn end(&mut self, values: impl IntoIterator<Item = (usize, usize)>, inst: Inst) {
        for (variable, index) in values {
            let events = &mut self.events[variable];
            if events[index].until.is_none() {
                if events.last().is_none_or(|last| !last.is_end || last.inst != inst) {
                    events.push(Event { inst, is_end: true, until: None });
                }
                events[index].until = Some(events.len() - 1);
            }
        }
    }

    fn start(&mut self, mf: &MachineFunction, inst: Inst, value: &DebugValue, open: &mut Open) {
        let entry = self.events.entry(value.variable);
        let variable = entry.index();
        let events = entry.or_default();
        if events.last().is_some_and(|last| {
            !last.is_end
                && last.until.is_none()
                && mf.debug_value(last.inst) == mf.debug_value(inst)
        }) {
            return;
        }
        let new = events.len();
        events.push(Event { inst, is_end: false, until: None });
        let earlier = open.of_variable.entry(variable).or_default();
        earlier.retain(|index| {
            let event = &mut events[*index];
            let overlaps = |old: (&DebugValue, _)| old.0.expression.overlaps(&value.expression);
            if event.until.is_none() && mf.debug_value(event.inst).is_some_and(overlaps) {
                event.until = Some(new);
            }
            event.until.is_none()
        });
        earlier.push(new);
        for reg in mf.operands(inst).iter().filter_map(|operand| operand.as_use()) {
            open.in_register.entry(reg).or_default().push((variable, new));
        }
    }

    /// Drops the values that hold only outside their variable's scope. LLVM: `trimLocationRanges`.
    fn trim(&mut self, f: Func, scopes: &Scopes, index: usize) {
        let Some((&variable, events)) = self.events.get_index_mut(index) else { return };
        let Some(scope) = scopes.of_value(f.cx, variable).map(|scope| &scopes[scope]) else {
            return;
        };
        if variable.inlined_at.is_none() && f.cx.is_kind(scope.node, DebugKind::Subprogram) {
            return;
        }
        let (ranks, mut needed) = (&self.ranks, vec![false; events.len()]);
        let mut ranges = &scope.ranges[..];
        for (position, event) in events.iter().enumerate().filter(|(_, event)| !event.is_end) {
            if !needed[position] {
                let end = event.until.map_or(u32::MAX, |end| ranks[events[end].inst]);
                let mut reached = ranges.iter().take_while(|range| end >= ranks[range.0]);
                let Some(met) = reached
                    .position(|range| end <= ranks[range.1] || ranks[event.inst] < ranks[range.1])
                else {
                    continue;
                };
                (ranges, needed[position]) = (&ranges[met..], true);
            }
            event.until.into_iter().for_each(|end| needed[end] = true);
        }
        let counts = needed
            .iter()
            .scan(0, |count, &needed| Some(std::mem::replace(count, *count + usize::from(needed))));
        let counts: Vec<usize> = counts.collect();
        let kept_before = |end: usize| counts[end];
        let kept = events.iter().zip(&needed).filter(|(_, needed)| **needed);
        *events = kept
            .map(|(event, _)| Event { until: event.until.map(kept_before), ..*event })
            .collect();
    }
}

impl Lines<'_> {
    /// A debug value, as a list only if it has to be one.
    pub(super) fn resolved_value(&self, inst: Inst) -> Option<Described> {
        let (value, operands) = self.mf.debug_value(inst)?;
        let single = value.expression.as_single();
        let is_list = single.is_none();
        let expression = single.unwrap_or_else(|| value.expression.clone());
        Some((DebugValue { expression, is_list, ..value.clone() }, operands.into()))
    }

    pub(super) fn request_history_labels(&mut self) {
        let (cx, mf) = (self.f.cx, self.mf);
        self.before.extend(self.histories.labels.values().map(|&label| (label, None)));
        for (variable, events) in &self.histories.events {
            let function = cx
                .field_md(variable.node, "scope")
                .and_then(|scope| cx.enclosing_scopes(scope).last());
            let is_parameter =
                cx.number(variable.node, "arg") != 0 && function == Some(self.subprogram);
            // A parameter that needs no register is visible from the very start.
            let mut initial = Vec::<&Expression>::new();
            for event in events.iter().filter(|event| is_parameter && !event.is_end) {
                let Some((value, operands)) = mf.debug_value(event.inst) else { continue };
                let needs_register = operands.iter().any(|&operand| {
                    matches!(operand, Operand::Use(_) | Operand::Physical(Reg::DEPOT))
                });
                if needs_register
                    || initial.iter().any(|earlier| earlier.overlaps(&value.expression))
                {
                    break;
                }
                initial.push(&value.expression);
                self.before.insert(event.inst, Some(Label::Begin(self.position)));
            }
            for event in events {
                if event.is_end { &mut self.after } else { &mut self.before }
                    .entry(event.inst)
                    .or_default();
            }
        }
    }

    /// The variables that have a value somewhere, in order of their first mention.
    pub(super) fn whereabouts(&self) -> impl Iterator<Item = (Variable, Whereabouts)> {
        let has_value =
            |event: &Event| !event.is_end && !self.mf.operands(event.inst).contains(&NOWHERE);
        let variables =
            self.histories.events.iter().filter(move |(_, events)| events.iter().any(has_value));
        variables.filter_map(|(&variable, events)| Some((variable, self.locate(events)?)))
    }

    fn locate(&self, events: &[Event]) -> Option<Whereabouts> {
        let end = events.last().filter(|last| last.is_end).map(|last| last.inst);
        if events.len() == 1 + usize::from(end.is_some())
            && self.holds_throughout(events[0].inst, end)
        {
            return self.resolved_value(events[0].inst).map(Whereabouts::Fixed);
        }
        let label = |event: &Event| {
            if event.is_end { self.after[&event.inst] } else { self.before[&event.inst] }
        };
        let (mut open, mut stretches) =
            (Vec::<(Option<usize>, Described)>::new(), Vec::<Stretch>::new());
        let mut is_whole = true;
        for (position, event) in events.iter().enumerate() {
            open.retain(|value| value.0.is_none_or(|until| until > position));
            if let Some(value) = self.resolved_value(event.inst).filter(|_| !event.is_end) {
                let is_known = !value.1.contains(&NOWHERE);
                is_whole &= is_known && value.0.expression.fragment.is_none();
                open.extend(is_known.then_some((event.until, value)));
            }
            let (from, to) = (
                label(event)?,
                events.get(position + 1).map_or(Some(Label::End(self.position)), label)?,
            );
            let mut values: Vec<Described> = open.iter().map(|value| value.1.clone()).collect();
            values.sort_by_key(|value| value.0.expression.fragment);
            let place = |value: &Described| {
                (value.0.expression.clone(), value.0.is_indirect, value.1.clone())
            };
            match stretches.last_mut() {
                _ if values.is_empty() || from == to => {}
                Some(last)
                    if last.1 == from && last.2.iter().map(place).eq(values.iter().map(place)) =>
                {
                    last.1 = to
                }
                _ => stretches.push((from, to, values)),
            }
        }
        Some(match &mut stretches[..] {
            [only] if is_whole && self.holds_throughout(events[0].inst, end) => {
                Whereabouts::Fixed(only.2.pop()?)
            }
            _ => Whereabouts::Changing(stretches),
        })
    }

    /// Whether a value that holds until `end` covers all of its scope. LLVM: `validThroughout`.
    fn holds_throughout(&self, value: Inst, end: Option<Inst>) -> bool {
        let (cx, mf, ranks) = (self.f.cx, self.mf, &self.histories.ranks);
        let scope_of = |inst| self.scopes.at(cx, mf.location(self.f, inst)?);
        let Some(scope) = scope_of(value) else { return false };
        let ranges = &self.scopes[scope].ranges;
        let (first, last) = (ranges[0].0, ranges[ranges.len() - 1].1);
        let earlier = std::iter::successors(mf[value].previous(), |&inst| mf[inst].previous());
        let mut earlier =
            earlier.filter(|&inst| !mf.is_meta(inst) && mf.location(self.f, inst).is_some());
        let is_inside = |inst| {
            scope_of(inst)
                .is_none_or(|inner| self.scopes.ancestors(inner).any(|outer| outer == scope))
        };
        if ranks[value] >= ranks[first]
            && (mf[first].block() != mf[value].block() || earlier.any(is_inside))
        {
            return false;
        }
        let is_initial_constant = mf[value].block() == Some(mf.entry())
            && mf.operands(value).iter().all(|operand| matches!(operand, Operand::Imm(_)));
        end.is_none_or(|end| is_initial_constant || ranks[end] >= ranks[last])
    }
}
