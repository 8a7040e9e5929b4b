//! Tidies the records of a function whose instructions have moved.

use rustc_hash::{FxHashMap, FxHashSet};

use super::described;
use crate::ir::{BlockId, DebugRecordKind, FuncMut, InstId, Op, RecordId};
use crate::opt::analysis::Dominance;

/// Moves each value that comes before its operand's definition behind that. LLVM: `placeDbgValues`.
pub(in crate::opt) fn place_values(f: &mut FuncMut) {
    if !f.has_debug_records() {
        return;
    }
    let dominance = Dominance::new(f);
    let placed = |inst| f.records_before(inst).iter().map(move |&id| (inst, id));
    for (inst, id) in f.all_insts().flat_map(placed).collect::<Vec<_>>() {
        let record = f.record(id);
        let definitions = || record.values.iter().filter_map(|value| (*value)?.as_inst());
        let is_late =
            |&def: &InstId| f.parent(def).is_some() && !dominance.is_available(f, def, inst);
        let late = definitions().find(is_late).filter(|_| record.kind == DebugRecordKind::Value);
        let Some(late) = late else { continue };
        let (is_alone, mut record) = (definitions().count() == 1, record.clone());
        let next = if f.body[late].op == Op::Phi {
            Some(f.first_non_phi(f.block_of(late)))
        } else {
            f.next_inst(late)
        };
        if let Some(next) = next.filter(|_| is_alone) {
            f.remove_debug_record(id);
            f.insert_debug_record(next, 0, record);
        } else {
            record.values.fill(None);
            f.replace_debug_record(id, record);
        }
    }
}

/// Drops the records that a neighbour overrides, or that repeat what is known.
/// LLVM: `RemoveRedundantDbgInstrs`.
pub(in crate::opt) fn remove_redundant(f: &mut FuncMut, block: BlockId) {
    if !f.has_debug_records() {
        return;
    }
    let insts: Vec<InstId> = f.insts(block).collect();
    let mut linked = None;
    // An assignment whose store is still there says more than its value.
    let mut has_store = |f: &FuncMut, id: RecordId| {
        f.record(id).store.is_some_and(|store| {
            let ids = || f.all_insts().filter_map(|inst| f.metadata(inst, "DIAssignID")).collect();
            linked.get_or_insert_with::<_>(|| -> FxHashSet<_> { ids() }).contains(&store.id)
        })
    };
    let values = |f: &FuncMut, inst| -> Vec<_> {
        let is_value = |&id: &RecordId| {
            matches!(f.record(id).kind, DebugRecordKind::Value | DebugRecordKind::Assign)
        };
        let ids = f.records_before(inst).iter().copied().filter(is_value);
        ids.filter_map(|id| Some((id, described(f.view(), id)?))).collect()
    };
    let tracks_entry = block == f.entry() && f.cx.tracks_assignments();
    let (mut known, mut defined) = (FxHashMap::default(), FxHashSet::default());
    for inst in insts {
        let mut later = FxHashSet::default();
        for (id, value) in values(f, inst).into_iter().rev() {
            if !later.insert((value.variable, value.expression.fragment)) && !has_store(f, id) {
                f.remove_debug_record(id);
            }
        }
        for (id, value) in values(f, inst) {
            let (record, has_store) = (f.record(id), has_store(f, id));
            let is_unknown =
                record.values.iter().any(|value| value.is_none_or(|value| f.is_undef(value)));
            if has_store || !is_unknown {
                defined.insert(value.variable);
            }
            let says_nothing =
                tracks_entry && record.store.is_some() && !defined.contains(&value.variable);
            let state = (!has_store).then(|| (record.values.clone(), value.expression));
            if says_nothing || state.is_some() && known.get(&value.variable) == Some(&state) {
                f.remove_debug_record(id);
            } else {
                known.insert(value.variable, state);
            }
        }
    }
}
