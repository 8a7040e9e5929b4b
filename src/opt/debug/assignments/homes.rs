//! Follows what each slot holds and what the source has assigned. LLVM: `AssignmentTrackingLowering`.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Group, solve};
use crate::debug::{DebugValue, Expression, Fragment, Statement, Variable, op};
use crate::entity::EntityVec;
use crate::ir::{BlockId, DebugRecordKind, Flags, Func, InstId, Location, MdId, Op, RecordId};
use crate::opt::debug::{assignments_of, base_and_offset, described, slots};
use crate::opt::{gep, mem_loops};

/// Where a debugger is to look.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Nowhere,
    Memory,
    Value,
}

/// What is known of one fragment of a variable.
#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    place: Place,
    /// The assignment that the slot holds, and the one that the source made last.
    stored: Option<MdId>,
    assigned: Option<MdId>,
    /// The record with the value of `assigned`.
    record: Option<RecordId>,
}

pub(super) struct Homes<'a> {
    f: Func<'a>,
    /// The fragments that are spoken of, for each variable that has a slot.
    parts: IndexSet<(Variable, Option<Fragment>), FxBuildHasher>,
    of_variable: FxHashMap<Variable, Vec<usize>>,
    /// For each store that stands for no assignment, the fragments that it writes.
    strays: FxHashMap<InstId, Vec<Statement>>,
}

pub(super) struct Groups {
    pub(super) by_block: EntityVec<BlockId, Vec<Group>>,
    /// The variables that are not in memory at some instruction.
    strayed: FxHashSet<Variable>,
}

/// One walk through a block.
struct Walk<'a> {
    homes: &'a Homes<'a>,
    states: &'a mut [State],
    touched: Vec<usize>,
    statements: Vec<Statement>,
}

impl<'a> Homes<'a> {
    pub(super) fn new(f: Func<'a>) -> Self {
        let linked = f.all_insts().flat_map(|inst| assignments_of(f, inst));
        let of_variable =
            linked.filter_map(|id| Some((described(f, id)?.variable, Vec::new()))).collect();
        let mut homes =
            Self { f, parts: IndexSet::default(), of_variable, strays: FxHashMap::default() };
        for inst in f.all_insts() {
            let strays = stray_store(f, inst).unwrap_or_default();
            let recorded = f.records_before(inst).iter().filter_map(|&id| described(f, id));
            for value in recorded.chain(strays.iter().map(|stray| stray.value.clone())) {
                if let Some(parts) = homes.of_variable.get_mut(&value.variable)
                    && let (part, true) =
                        homes.parts.insert_full((value.variable, value.expression.fragment))
                {
                    parts.push(part);
                }
            }
            homes.strays.extend((!strays.is_empty()).then_some((inst, strays)));
        }
        homes
    }

    pub(super) fn has_slot(&self, variable: Variable) -> bool {
        self.of_variable.contains_key(&variable)
    }

    /// The fragment that `value` is about, and then those within it.
    fn parts_of(&self, value: &DebugValue) -> Vec<usize> {
        let (variable, outer) = (value.variable, value.expression.fragment);
        let is_inside = |&part: &usize| {
            self.parts[part].1.is_some_and(|inner| {
                outer.is_none_or(|outer| {
                    inner != outer && outer.offset <= inner.offset && inner.end() <= outer.end()
                })
            })
        };
        let inner =
            self.of_variable.get(&variable).into_iter().flatten().copied().filter(is_inside);
        self.parts.get_index_of(&(variable, outer)).into_iter().chain(inner).collect()
    }

    pub(super) fn statements(&self, order: &[BlockId]) -> Groups {
        let mut by_block = EntityVec::default();
        let mut strayed = FxHashSet::default();
        let meet = |states: &mut Vec<State>, others: &Vec<State>| {
            for (state, other) in states.iter_mut().zip(others) {
                let assigned = state.assigned.filter(|_| state.assigned == other.assigned);
                let is_same = |&own: &RecordId| {
                    other.record.is_some_and(|id| self.f.record(id) == self.f.record(own))
                };
                *state = State {
                    place: if state.place == other.place { state.place } else { Place::Nowhere },
                    stored: state.stored.filter(|_| state.stored == other.stored),
                    assigned,
                    record: assigned.and(state.record).filter(is_same),
                };
            }
        };
        solve(self.f, order, &vec![State::default(); self.parts.len()], meet, |block, states| {
            let mut walk =
                Walk { homes: self, states, touched: Vec::new(), statements: Vec::new() };
            *by_block.grow_to(block) = walk.block(block, &mut strayed);
        });
        Groups { by_block, strayed }
    }

    /// Takes out what is said of the variables that never leave their slot, and gives their addresses.
    pub(super) fn take_fixed(&self, order: &[BlockId], groups: &mut Groups) -> Vec<Statement> {
        let (mut fixed, mut is_fixed) = (Vec::new(), FxHashMap::default());
        for &block in order {
            for group in &mut groups.by_block[block] {
                group.statements.retain(|statement| {
                    let value = &statement.value;
                    !*is_fixed.entry(value.variable).or_insert_with(|| {
                        let is_fixed = self.has_slot(value.variable)
                            && !groups.strayed.contains(&value.variable)
                            && value.expression == Expression::new(&[op::DEREF], None);
                        let value = DebugValue { is_indirect: true, ..value.undefined() };
                        fixed.extend(is_fixed.then(|| Statement { value, ..statement.clone() }));
                        is_fixed
                    })
                });
            }
        }
        fixed
    }
}

/// Says of each variable that an unmarked store writes that it is in memory.
fn stray_store(f: Func, inst: InstId) -> Option<Vec<Statement>> {
    let (pointer, bytes) = match f[inst].op {
        Op::Store(_) => (f.operand(inst, 1), f.cx.store_size(f.type_of(f.operand(inst, 0)))),
        _ if mem_loops::is_mem_intrinsic(f, inst) => {
            (f.operand(inst, 0), f.as_u64(f.operand(inst, 2))?)
        }
        _ => return None,
    };
    let (slot, offset) = gep::strip_constant_offsets(f, pointer, Flags::empty());
    let slot = slot.as_inst().filter(|&slot| matches!(f[slot].op, Op::Alloca { .. }))?;
    let bits = Fragment {
        offset: u64::try_from(offset).ok()?.checked_mul(8)?,
        bits: bytes.checked_mul(8)?,
    };
    let statement = |id| {
        let DebugValue { variable, location, .. } = described(f, id)?;
        let expression =
            Expression::new(&[op::DEREF], slots::part_within(f, id, slot, bits)?.fragment);
        let location =
            Location { scope: f.cx.field_md(variable.node, "scope")?, ..location.without_line() };
        let value = DebugValue::new(
            variable.node,
            expression.after(&Expression::adding(offset), false),
            location,
        );
        Some(Statement { value, sources: [Some(slot.into())].into() })
    };
    Some(assignments_of(f, slot).filter_map(statement).collect())
}

impl Walk<'_> {
    fn block(&mut self, block: BlockId, strayed: &mut FxHashSet<Variable>) -> Vec<Group> {
        let (f, mut groups) = (self.homes.f, Vec::new());
        for next in f.insts(block) {
            for records in 0..=f.records_before(next).len() {
                match (records.checked_sub(1), f.prev_inst(next)) {
                    (Some(index), _) => _ = self.record(f.records_before(next)[index]),
                    (None, Some(inst)) => self.inst(inst),
                    (None, None) => {}
                }
                if !self.statements.is_empty() {
                    groups.push(Group {
                        next,
                        records,
                        statements: std::mem::take(&mut self.statements),
                    });
                }
            }
            let away =
                self.touched.drain(..).filter(|&part| self.states[part].place != Place::Memory);
            strayed.extend(away.map(|part| self.homes.parts[part].0));
        }
        groups
    }

    fn update(&mut self, parts: &[usize], change: impl Fn(&mut State)) {
        parts.iter().for_each(|&part| change(&mut self.states[part]));
        self.touched.extend(parts);
    }

    fn record(&mut self, id: RecordId) -> Option<()> {
        let record = self.homes.f.record(id);
        matches!(record.kind, DebugRecordKind::Value | DebugRecordKind::Assign).then_some(())?;
        let parts = self.homes.parts_of(&described(self.homes.f, id)?);
        let assigned = record.store.map(|store| store.id);
        let is_stored = assigned.is_some()
            && !parts.is_empty()
            && parts.iter().all(|&part| self.states[part].stored == assigned);
        let place =
            if is_stored && self.address(id).is_some() { Place::Memory } else { Place::Value };
        self.update(&parts, |state| *state = State { place, assigned, record: None, ..*state });
        parts.first().inspect(|&&own| self.states[own].record = assigned.map(|_| id));
        self.say(place, id)
    }

    fn inst(&mut self, inst: InstId) {
        let homes = self.homes;
        let Some(stored) = homes.f.metadata(inst, "DIAssignID") else {
            for stray in homes.strays.get(&inst).into_iter().flatten() {
                self.update(&homes.parts_of(&stray.value), |state| {
                    *state = State { place: Place::Memory, ..State::default() }
                });
                self.statements.push(stray.clone());
            }
            return;
        };
        for id in assignments_of(homes.f, inst) {
            let parts =
                described(homes.f, id).map(|value| homes.parts_of(&value)).unwrap_or_default();
            let Some(old) = parts.first().map(|&own| self.states[own]) else { continue };
            let is_due = parts.iter().all(|&part| self.states[part].assigned == Some(stored));
            // A store ahead of its assignment hides what the slot held.
            let place = match old.place {
                _ if is_due => Place::Memory,
                Place::Memory if old.assigned.is_some() => Place::Value,
                Place::Memory => Place::Nowhere,
                unchanged => unchanged,
            };
            self.update(&parts, |state| (state.place, state.stored) = (place, Some(stored)));
            match old.record {
                _ if is_due => self.say(Place::Memory, id),
                _ if old.place != Place::Memory => None,
                Some(record) => self.say(Place::Value, record),
                None => self.say(Place::Nowhere, id),
            };
        }
    }

    fn address(&self, id: RecordId) -> Option<(crate::ir::Value, Expression)> {
        let f = self.homes.f;
        let store = f.record(id).store?;
        let (base, offset) =
            base_and_offset(f, store.address.filter(|&address| !f.is_undef(address))?);
        let path = Expression::read(f.cx, Some(store.expression));
        let first = [op::PLUS_UCONST, offset as u64];
        Some((base, path.after(if offset == 0 { &[] } else { &first }, false)))
    }

    fn say(&mut self, place: Place, id: RecordId) -> Option<()> {
        let mut statement = Statement::of(self.homes.f.cx, self.homes.f.record(id))?;
        let Statement { value, sources } = &mut statement;
        match (place, self.address(id)) {
            (Place::Memory, Some((base, path))) => {
                value.expression = Expression::new(&[op::DEREF], value.expression.fragment)
                    .after(path.words(), false);
                (*sources, value.is_list) = ([Some(base)].into(), false);
            }
            (Place::Nowhere, _) => *sources = [None].into(),
            _ => {}
        }
        self.statements.push(statement);
        Some(())
    }
}
