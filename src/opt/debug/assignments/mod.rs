//! Decides, for a function with `#dbg_assign` records, when each variable is in its stack slot and
//! when in a value. LLVM: `AssignmentTrackingAnalysis`.
//!
//! A slot shows a variable only while the last store to it is the last assignment in the source.

mod fill;
mod homes;
mod prune;

use rustc_hash::FxHashMap;

use crate::cfg::Graph;
use crate::debug::Statement;
use crate::entity::EntityVec;
use crate::ir::{BlockId, DebugRecordKind, Func, InstId};

/// What takes the place of a function's records.
#[derive(Default)]
pub(crate) struct VariableLocations {
    /// The variables that have one address throughout.
    pub(crate) fixed: Vec<Statement>,
    /// What takes effect before each instruction.
    pub(crate) before: FxHashMap<InstId, Vec<Statement>>,
}

/// The statements that one record or one store gives rise to.
struct Group {
    /// They stand before this instruction, behind this many of its records.
    next: InstId,
    records: usize,
    statements: Vec<Statement>,
}

pub(crate) fn locate_variables(f: Func) -> VariableLocations {
    let cfg = f.body.cfg();
    let order = cfg.reverse_post_order();
    let homes = homes::Homes::new(f);
    let mut groups = homes.statements(order);
    let declared = f.all_insts().flat_map(|inst| f.debug_records(inst));
    let declared = declared.filter(|record| record.kind == DebugRecordKind::Declare);
    let mut fixed: Vec<_> = declared.filter_map(|record| Statement::of(f.cx, record)).collect();
    fixed.extend(homes.take_fixed(order, &mut groups));
    fill::restate_remainders(f, order, &mut groups.by_block, |variable| homes.has_slot(variable));

    let mut before = FxHashMap::<InstId, Vec<Statement>>::default();
    for &block in order {
        let groups = &mut groups.by_block[block];
        prune::run(f, block, groups);
        // llc files a statement under the record that follows it. It finds none under a label, nor
        // any before an instruction whose last record gave it nothing to file.
        let kind =
            |inst, index: usize| f.records_before(inst).get(index).map(|&id| f.record(id).kind);
        for Group { next, records, statements } in groups.drain(..) {
            let last = kind(next, f.records_before(next).len().wrapping_sub(1));
            let is_lost = kind(next, records) == Some(DebugRecordKind::Label)
                || matches!(last, Some(DebugRecordKind::Declare | DebugRecordKind::Label));
            if !is_lost {
                before.entry(next).or_default().extend(statements);
            }
        }
    }
    VariableLocations { fixed, before }
}

/// The state at the start of each block, for a problem in which meeting states only lose facts.
fn solve<S: Clone + PartialEq>(
    f: Func,
    order: &[BlockId],
    start: &S,
    meet: impl Fn(&mut S, &S),
    mut run: impl FnMut(BlockId, &mut S),
) -> EntityVec<BlockId, Option<S>> {
    let mut at_start = EntityVec::<BlockId, Option<S>>::filled(f.block_count(), None);
    let mut at_end = at_start.clone();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order {
            let mut inputs = f.predecessors(block).filter_map(|from| at_end[from].as_ref());
            let mut state = inputs.next().unwrap_or(start).clone();
            // Meeting the last guess too bounds the number of rounds.
            inputs.chain(&at_start[block]).for_each(|other| meet(&mut state, other));
            if at_start[block].as_ref() != Some(&state) {
                at_start[block] = Some(state.clone());
                run(block, &mut state);
                (at_end[block], changed) = (Some(state), true);
            }
        }
    }
    at_start
}
