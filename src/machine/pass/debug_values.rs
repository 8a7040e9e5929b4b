//! The passes over debug values: they leave the code before the other passes, lose what says nothing
//! new, and come back repeated at the start of each block that they hold in.
//! LLVM: `RemoveRedundantDebugValues`, `VarLocBasedLDV`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Context;
use crate::cfg::Graph;
use crate::debug::{DebugValue, Expression, Variable};
use crate::entity::EntityVec;
use crate::machine::debug::{NOWHERE, ScopeId, Scopes};
use crate::machine::{Block, Inst, MachineFunction, Operand};
use crate::mc::Reg;

pub(super) fn float(mf: &mut MachineFunction, _: &Context) {
    if mf.debug.has_values() {
        mf.float_values();
    }
}

pub(super) fn remove_redundant(mf: &mut MachineFunction, _: &Context) {
    if !mf.has_floating_values() {
        return;
    }
    mf.floating_values().into_iter().for_each(|inst| address_from_depot(mf, inst));
    for block in mf.layout().collect::<Vec<_>>() {
        overridden(mf, block).into_iter().for_each(|inst| mf.drop_value(inst));
        repeated(mf, block).into_iter().for_each(|inst| mf.drop_value(inst));
    }
}

pub(super) fn propagate(mf: &mut MachineFunction, context: &Context) {
    if !mf.has_floating_values() {
        return;
    }
    mf.settle_values();
    let live_in = Propagation::new(mf, context).solve(context);
    for (block, values) in live_in {
        for value in values {
            let copy = mf.clone_inst(value);
            name_operands_once(mf, copy);
            mf.insert(block, mf[block].first(), copy);
        }
    }
}

/// Drops the repeated operands of a list.
fn name_operands_once(mf: &mut MachineFunction, inst: Inst) {
    let mut position = 1;
    while let Some((value, operands)) =
        mf.debug_value(inst).filter(|value| position < value.1.len())
    {
        match operands[..position].iter().position(|&earlier| earlier == operands[position]) {
            Some(earlier) => {
                let expression = value.expression.without_operand(position as u64, earlier as u64);
                mf.redescribe(inst, DebugValue { expression, ..value.clone() });
                mf.remove_operands(inst, position + 1, 1);
            }
            None => position += 1,
        }
    }
}

/// Turns each frame object that a value names into the depot and an offset.
fn address_from_depot(mf: &mut MachineFunction, inst: Inst) {
    for position in 1..mf.operands(inst).len() {
        if let Operand::Frame(object) = mf.operands(inst)[position]
            && let Some((value, _)) = mf.debug_value(inst)
        {
            let offset = Expression::adding(mf.frame[object].offset as i64);
            let expression = value.expression.on_operand(position - 1, &offset, false);
            mf.redescribe(inst, DebugValue { expression, ..value.clone() });
            mf.operands_mut(inst)[position] = Operand::Physical(Reg::DEPOT);
        }
    }
}

fn is_register(operands: &[Operand]) -> bool {
    matches!(operands, [Operand::Use(_) | Operand::Physical(_), ..])
}

/// The values that another replaces before any code runs.
fn overridden(mf: &MachineFunction, block: Block) -> Vec<Inst> {
    let mut later = FxHashSet::default();
    let is_overridden = |&inst: &Inst| {
        let Some((value, operands)) = mf.variable_value(inst) else {
            later.clear();
            return false;
        };
        let key = (value.variable, value.expression.fragment);
        let is_new = later.insert(key);
        if !is_new && !value.is_list && !is_register(operands) {
            return !later.remove(&key);
        }
        !is_new
    };
    mf.insts_and_values(block).into_iter().rev().filter(is_overridden).collect()
}

/// The values that name the register that their variable is already known to be in.
fn repeated(mf: &MachineFunction, block: Block) -> Vec<Inst> {
    // Each register with the number of times that it had been written.
    let (mut known, mut writes) = (FxHashMap::default(), FxHashMap::default());
    let is_repeated = |&inst: &Inst| match mf.variable_value(inst) {
        Some((value, operands)) if is_register(operands) => {
            if value.is_list && known.remove(&value.variable).is_some() {
                return false;
            }
            let state = (operands[0], writes.get(&operands[0]).copied(), &value.expression);
            known.insert(value.variable, state) == Some(state)
        }
        Some((value, _)) => {
            known.remove(&value.variable);
            false
        }
        None => {
            for written in mf.defs(inst).filter(|_| !mf.is_meta(inst)) {
                *writes.entry(Operand::Use(written)).or_insert(0u32) += 1;
            }
            false
        }
    };
    mf.insts_and_values(block).into_iter().filter(is_repeated).collect()
}

/// A statement about a variable, whichever instruction makes it.
type Fact<'a> = (Variable, &'a Expression, &'a [Operand]);

/// The facts that a block leaves, sorted, and what it says of each variable.
type Effect<'a> = (Vec<usize>, FxHashMap<Variable, SmallVec<[&'a Expression; 2]>>);

struct Propagation<'a> {
    mf: &'a MachineFunction,
    scopes: Scopes,
    /// Numbered as they are met, each with its first instruction and that one's scope.
    facts: IndexMap<Fact<'a>, (Inst, Option<ScopeId>), FxBuildHasher>,
    effects: EntityVec<Block, Effect<'a>>,
    order: Vec<Block>,
}

impl<'a> Propagation<'a> {
    fn new(mf: &'a MachineFunction, context: &Context) -> Self {
        let (scopes, order) = (Scopes::new(context.f, mf), mf.cfg().reverse_post_order().to_vec());
        let mut facts = IndexMap::default();
        let mut effects = EntityVec::filled(mf.block_count(), Default::default());
        for &block in &order {
            let mut numbered = Vec::new();
            for inst in mf.insts(block) {
                let Some((value, operands)) = mf.variable_value(inst) else { continue };
                let number = (!operands.contains(&NOWHERE)).then(|| {
                    let entry = facts.entry((value.variable, &value.expression, operands));
                    let number = entry.index();
                    entry.or_insert_with(|| (inst, scopes.at(context.f.cx, value.location)));
                    number
                });
                numbered.push((value, number));
            }
            let (left, said): &mut (Vec<_>, FxHashMap<_, SmallVec<[&Expression; 2]>>) =
                &mut effects[block];
            for (value, number) in numbered.into_iter().rev() {
                let later = said.entry(value.variable).or_default();
                left.extend(
                    number.filter(|_| !later.iter().any(|later| later.overlaps(&value.expression))),
                );
                if later.iter().all(|later| later.fragment != value.expression.fragment) {
                    later.push(&value.expression);
                }
            }
            left.sort_unstable();
        }
        Self { mf, scopes, facts, effects, order }
    }

    /// For each block, an instruction for each debug value that is valid at its start.
    fn solve(&self, context: &Context) -> Vec<(Block, Vec<Inst>)> {
        let mf = self.mf;
        let mut places = EntityVec::filled(mf.block_count(), 0);
        mf.layout().zip(0..).for_each(|(block, place)| places[block] = place);
        let mut at_start = EntityVec::<Block, Vec<usize>>::filled(mf.block_count(), Vec::new());
        let mut at_end = EntityVec::<Block, Option<Vec<usize>>>::filled(mf.block_count(), None);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order {
                let mut inputs =
                    mf[block].predecessors().iter().filter_map(|&from| at_end[from].as_ref());
                let mut open = inputs.next().cloned().unwrap_or_default();
                inputs.for_each(|other| open.retain(|fact| other.binary_search(fact).is_ok()));
                // A block without source lines belongs to no scope, and lets everything through.
                if mf.insts(block).any(|inst| mf.line(context.f, inst).is_some()) {
                    let covers = |scope| self.scopes.covers(scope, mf, &places, block);
                    open.retain(|&fact| self.facts[fact].1.is_some_and(covers));
                }
                if at_end[block].is_none() || open != at_start[block] {
                    at_end[block] = Some(self.after(block, &open));
                    at_start[block] = open;
                    changed = true;
                }
            }
        }
        let insts = |block: Block| at_start[block].iter().map(|&fact| self.facts[fact].0).collect();
        mf.layout().map(|block| (block, insts(block))).collect()
    }

    fn after(&self, block: Block, open: &[usize]) -> Vec<usize> {
        let (left, said) = &self.effects[block];
        let stays = |&fact: &usize| {
            self.facts.get_index(fact).is_some_and(|((variable, expression, _), _)| {
                !said.get(variable).into_iter().flatten().any(|new| new.overlaps(expression))
            })
        };
        let mut facts: Vec<usize> =
            open.iter().copied().filter(stays).chain(left.iter().copied()).collect();
        facts.sort();
        facts
    }
}
