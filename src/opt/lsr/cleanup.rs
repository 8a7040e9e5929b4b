//! Removes the counters of a loop that are dead, or equal to another. LLVM: `DeleteDeadPHIs`, `replaceCongruentIVs`.

use rustc_hash::FxHashMap;

use super::last_values;
use crate::cfg::LoopId;
use crate::ir::{Flags, InstId, Op, Position, TypeId, Value};
use crate::opt::analysis::scev::ScalarEvolution;
use crate::opt::build::Builder;
use crate::opt::local::{delete_dead_phis, erase_if_dead};

pub(super) fn run(se: &mut ScalarEvolution, id: LoopId) {
    let header = se.loops.header(id);
    delete_dead_phis(&mut se.f, header);
    se.forget_erased();
    for replace in [merge_equal_counters, last_values::rewrite] {
        let replaced = replace(se, id);
        if !replaced.is_empty() {
            erase_dead(se, replaced);
            delete_dead_phis(&mut se.f, header);
            se.forget_erased();
        }
    }
}

pub(super) fn erase_dead(se: &mut ScalarEvolution, values: Vec<Value>) {
    values.into_iter().rev().for_each(|value| _ = erase_if_dead(&mut se.f, value));
}

/// Returns the instructions that it leaves unused.
fn merge_equal_counters(se: &mut ScalarEvolution, id: LoopId) -> Vec<Value> {
    let header = se.loops.header(id);
    let mut phis: Vec<_> = se.f.phis(header).collect();
    phis.sort_by_key(|&phi| se.f.cx.int_bits(se.f[phi].ty).map(std::cmp::Reverse));
    let has_narrow = phis.last().is_some_and(|&phi| se.f[phi].ty == TypeId::I32);
    let (mut by_expr, mut replaced) = (FxHashMap::default(), Vec::new());
    for mut phi in phis {
        let Some(expr) = se.covers(se.f[phi].ty).then(|| se.get(phi)) else { continue };
        let value = if se.is_constant(expr)
            && let Some(constant) = se.as_leaf(expr)
        {
            constant
        } else if let Some(kept) = by_expr.get_mut(&expr) {
            if se.f[*kept].ty == se.f[phi].ty
                && !se.is_plain_counter(*kept, id)
                && se.is_plain_counter(phi, id)
            {
                std::mem::swap(kept, &mut phi);
            }
            replaced.extend(merge_increments(se, id, *kept, phi));
            let (top, ty) = (se.f.after_phis(header), se.f[phi].ty);
            Builder::at(&mut se.f, top).name("lsr").cast(Op::Trunc, (*kept).into(), ty)
        } else {
            by_expr.insert(expr, phi);
            if has_narrow && se.ty(expr) == TypeId::I64 && se.loop_of(expr).is_some() {
                by_expr.insert(se.truncate(expr, TypeId::I32), phi);
            }
            continue;
        };
        se.replace_all_uses(phi, value);
        replaced.push(phi.into());
    }
    replaced
}

/// Replaces the increment of `dropped` by that of `kept`, and returns it. LLVM: `replaceCongruentIVInc`.
fn merge_increments(
    se: &mut ScalarEvolution,
    id: LoopId,
    kept: InstId,
    dropped: InstId,
) -> Option<Value> {
    let (next, twin) = (se.increment_of(kept, id)?, se.increment_of(dropped, id)?);
    let (expr, ty) = (se.get(next), se.f[twin].ty);
    let (f, dominance) = (&se.f, &se.loops.dominance);
    let is_available = |value| dominance.is_available(f, value, twin);
    let needs_hoisting = !is_available(next.into());
    let can_hoist = matches!(f[next].op, Op::Add | Op::Sub | Op::Gep(_))
        && f[twin].op != Op::Phi
        && dominance.dominates(f.block_of(twin), f.block_of(next))
        && f.operands(next).iter().all(|&operand| is_available(operand));
    if next == twin
        || f[next].op == Op::Phi
        || needs_hoisting && !can_hoist
        || se.resize(expr, ty, false) != se.get(twin)
    {
        return None;
    }
    if needs_hoisting {
        se.f.insert(next, Position::Before(twin));
        se.loops.dominance.note_moved(next);
    }
    let shared = se.f[next].flags & se.f[twin].flags & (Flags::NUW | Flags::NSW);
    se.keep_proven_flags(next);
    if se.f[next].op.is_binary() {
        se.f[next].flags |= shared;
    }
    let mut b = Builder::before(&mut se.f, twin);
    b.move_to(Position::After(next));
    let value = b.name("lsr").cast(Op::Trunc, next.into(), ty);
    se.replace_all_uses(twin, value);
    Some(twin.into())
}
