//! Drops debug values that say nothing new, and repeats at the start of each block those that
//! hold on every way into it. LLVM: `RemoveRedundantDebugValues`, `VarLocBasedLDV`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use crate::entity::EntityVec;
use crate::machine::debug::{NOWHERE, Scopes};
use crate::machine::{Block, Inst, MachineFunction, Operand};

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    if !mf.debug.has_values() {
        return;
    }
    for block in mf.layout().collect::<Vec<_>>() {
        overridden(mf, block).into_iter().for_each(|inst| mf.remove(inst));
        repeated(mf, block).into_iter().for_each(|inst| mf.remove(inst));
    }
    for (block, values) in live_in(mf, context) {
        for value in values {
            let copy = mf.clone_inst(value);
            mf.insert(block, mf[block].first(), copy);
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
        let Some((value, operands)) = mf.debug_value(inst) else {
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
    mf.insts_reversed(block).filter(is_overridden).collect()
}

/// The values that name the register that their variable is already known to be in.
fn repeated(mf: &MachineFunction, block: Block) -> Vec<Inst> {
    let mut known = FxHashMap::default();
    let is_repeated = |&inst: &Inst| match mf.debug_value(inst) {
        Some((value, operands)) if !value.is_list && is_register(operands) => {
            let state = (operands, &value.expression);
            known.insert(value.variable, state) == Some(state)
        }
        Some((value, _)) => {
            known.remove(&value.variable);
            false
        }
        None => {
            for written in mf.defs(inst) {
                known.retain(|_, state| state.0[0] != Operand::Use(written));
            }
            false
        }
    };
    mf.insts(block).filter(is_repeated).collect()
}

/// For each block, an instruction for each debug value that is valid at its start.
fn live_in(mf: &MachineFunction, context: &Context) -> Vec<(Block, Vec<Inst>)> {
    let (cx, scopes, cfg) = (context.f.cx, Scopes::new(context.f, mf), mf.cfg());
    let mut places = EntityVec::filled(mf.block_count(), 0);
    mf.layout().zip(0..).for_each(|(block, place)| places[block] = place);
    // Each distinct statement about a variable, numbered as they are met.
    let mut facts = IndexMap::new();
    let mut at_start =
        EntityVec::<Block, BTreeSet<usize>>::filled(mf.block_count(), BTreeSet::new());
    let mut at_end = EntityVec::<Block, Option<BTreeSet<usize>>>::filled(mf.block_count(), None);
    let value_of = |inst: Inst| mf.debug_value(inst).expect("facts are debug values").0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in cfg.reverse_post_order() {
            let inputs = mf[block].predecessors().iter().filter_map(|&from| at_end[from].clone());
            let mut open = inputs.reduce(|a, b| &a & &b).unwrap_or_default();
            // A block without source lines belongs to no scope, and lets everything through.
            if mf.insts(block).any(|inst| cx.line_of(mf.location(context.f, inst)).is_some()) {
                let scope = |fact: usize| scopes.at(cx, value_of(facts[fact]).location);
                open.retain(|&fact| {
                    scope(fact).is_some_and(|scope| scopes.covers(scope, mf, &places, block))
                });
            }
            if at_end[block].is_some() && open == at_start[block] {
                continue;
            }
            at_start[block] = open.clone();
            for inst in mf.insts(block) {
                let Some((value, operands)) = mf.debug_value(inst) else { continue };
                open.retain(|&fact| {
                    let other = value_of(facts[fact]);
                    other.variable != value.variable
                        || !other.expression.overlaps(&value.expression)
                });
                if !operands.contains(&NOWHERE) {
                    let entry = facts.entry((value.variable, &value.expression, operands));
                    open.insert(entry.index());
                    entry.or_insert(inst);
                }
            }
            at_end[block] = Some(open);
            changed = true;
        }
    }
    mf.layout()
        .map(|block| (block, at_start[block].iter().map(|&fact| facts[fact]).collect()))
        .collect()
}
