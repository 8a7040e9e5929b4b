//! Computes before a loop the last value of a counter that only the code after it reads, so that the counter can go.
//!
//! LLVM: `rewriteLoopExitValues`, for `UnusedIndVarInLoop`.

use rustc_hash::FxHashSet;

use super::exit_phis::reader;
use crate::cfg::LoopId;
use crate::ir::{BlockId, InstId, Op, Value};
use crate::opt::analysis::scev::{Expander, Kind, ScalarEvolution, Scev};
use crate::opt::cost::is_native_width;

/// What a last value may cost, in 32-bit additions, unless the whole loop is dead without it.
const BUDGET: u32 = 4;

struct LastValue {
    /// In the exit block.
    phi: InstId,
    /// The counter or its increment.
    source: InstId,
    expr: Scev,
}

/// Returns the instructions that it leaves unused.
pub(super) fn rewrite(se: &mut ScalarEvolution, id: LoopId) -> Vec<Value> {
    let Some((from, exit)) = only_exit(se, id) else { return Vec::new() };
    let phis: Vec<_> = se.f.phis(exit).collect();
    let mut found: Vec<_> = phis.iter().filter_map(|&phi| last_value(se, id, from, phi)).collect();
    if found.is_empty() {
        return Vec::new();
    }
    let (f, loops) = (&se.f, &se.loops);
    let is_fixed = |phi: InstId| {
        let operands = f.operand(phi, 0).as_inst().map_or(&[][..], |inst| f.operands(inst));
        found.iter().any(|last| last.phi == phi)
            || operands.iter().all(|&operand| !loops.defines(f, id, operand))
    };
    let is_dead = phis.iter().all(|&phi| is_fixed(phi))
        && insts_of(se, id).all(|inst| !f.may_have_side_effects(inst));
    let mut expander = Expander::new(se, None);
    found.retain(|last| is_dead || !is_costly(&mut expander, last, from));
    for last in &found {
        let f = &expander.se.f;
        let is_phi = f[last.source].op == Op::Phi;
        let at = if is_phi { f.first_non_phi(f.block_of(last.source)) } else { last.source };
        let value = expander.expand_as(last.expr, f[last.phi].ty, at);
        let se = &mut *expander.se;
        se.forget_inst(last.phi);
        se.f.set_operand(last.phi, 0, value);
        let around = value.as_inst().and_then(|inst| se.loops.loop_of(se.f.block_of(inst)));
        if around.is_none_or(|around| se.loops.contains(around, exit)) {
            crate::opt::local::replace(&mut se.f, last.phi, value);
        }
    }
    found.iter().map(|last| last.source.into()).collect()
}

fn insts_of(se: &ScalarEvolution, id: LoopId) -> impl Iterator<Item = InstId> {
    se.loops.blocks(id).iter().flat_map(|&block| se.f.insts(block))
}

/// The one edge out of a loop whose values, and those of its inner loops, leave only through phis.
fn only_exit(se: &ScalarEvolution, id: LoopId) -> Option<(BlockId, BlockId)> {
    let (f, loops) = (&se.f, &se.loops);
    let mut exits = loops.exit_edges(id);
    let (from, exit) = exits.next().filter(|_| exits.next().is_none())?;
    (loops.loop_of(from) == Some(id) && f.phis(exit).next().is_some()).then_some(())?;
    let stays_inside = |inst: InstId| {
        let own = loops.loop_of(f.block_of(inst)).unwrap_or(id);
        f.uses(inst.into()).all(|operand| {
            let block = reader(f, operand);
            loops.contains(own, block) || !loops.dominance.is_reachable(block)
        })
    };
    insts_of(se, id).all(stays_inside).then_some((from, exit))
}

fn last_value(
    se: &mut ScalarEvolution,
    id: LoopId,
    from: BlockId,
    phi: InstId,
) -> Option<LastValue> {
    let source = se.f.incoming_from(phi, from)?.as_inst()?;
    (!se.f.is_unused(phi.into())
        && se.covers(se.f[phi].ty)
        && se.loops.defines(&se.f, id, source)
        && only_counts(se, id, source, phi))
    .then_some(())?;
    let expr = se.get(source);
    let expr = se.seen_from(expr, se.loops.parent(id));
    (se.is_invariant(expr, id)
        && se.is_safe_to_expand(expr)
        && (se.as_leaf(expr).is_some() || !feeds_effect(se, id, source)))
    .then_some(LastValue { phi, source, expr })
}

/// Whether `source` is a counter or its increment, and nothing but the other of the two and phis reads it.
fn only_counts(se: &mut ScalarEvolution, id: LoopId, source: InstId, exit_phi: InstId) -> bool {
    let is_counter = |se: &mut ScalarEvolution, phi: InstId| {
        se.f[phi].op == Op::Phi && se.f.parent(phi) == Some(se.loops.header(id)) && {
            let expr = se.get(phi);
            se.as_affine(expr).is_some_and(|affine| affine.2 == id)
        }
    };
    let update = |se: &ScalarEvolution, phi| {
        se.increment_of(phi, id).filter(|&next| se.f[next].op.is_binary())
    };
    let users: Vec<_> = se.f.users(source.into()).filter(|&user| user != exit_phi).collect();
    if se.f[source].op == Op::Phi {
        return is_counter(se, source)
            && users
                .iter()
                .all(|&user| se.f[user].op == Op::Phi || update(se, source) == Some(user));
    }
    users.iter().all(|&user| is_counter(se, user))
        && users.last().is_some_and(|&counter| update(se, counter) == Some(source))
}

/// LLVM: `hasHardUserWithinLoop`.
fn feeds_effect(se: &ScalarEvolution, id: LoopId, source: InstId) -> bool {
    let (mut pending, mut seen) = (vec![source], FxHashSet::default());
    while let Some(inst) = pending.pop() {
        if se.f.may_have_side_effects(inst) {
            return true;
        }
        let users = se.f.users(inst.into());
        pending
            .extend(users.filter(|&user| se.loops.defines(&se.f, id, user) && seen.insert(user)));
    }
    false
}

/// LLVM: `SCEVExpander::isHighCostExpansion`.
fn is_costly(expander: &mut Expander, last: &LastValue, exiting: BlockId) -> bool {
    let (mut pending, mut seen, mut cost) = (vec![last.expr], FxHashSet::default(), 0);
    while let Some(expr) = pending.pop() {
        if expander.se.as_leaf(expr).is_some()
            || !seen.insert(expr)
            || is_at_hand(expander, expr, last.source, exiting)
        {
            continue;
        }
        // A quotient is most often a trip count less one.
        if expander.se.kind(expr) == Kind::UDiv {
            let trips = expander.se.add_int(expr, 1);
            if is_at_hand(expander, trips, last.source, exiting) {
                continue;
            }
        }
        cost += own_cost(expander.se, expr);
        if cost > BUDGET {
            return true;
        }
        pending.extend(expander.se.parts(expr));
    }
    false
}

/// LLVM: `hasRelatedExistingExpansion`.
fn is_at_hand(expander: &mut Expander, expr: Scev, at: InstId, exiting: BlockId) -> bool {
    let se = &mut *expander.se;
    let test = se.f.operand(se.f.terminator(exiting), 0);
    if let Some(Op::ICmp(_)) = se.f.op_of(test)
        && let [Value::Inst(left), Value::Inst(right)] = se.f.operands_of(test)[..]
        && [left, right]
            .into_iter()
            .any(|side| se.get(side) == expr && se.loops.dominance.is_available(&se.f, side, at))
    {
        return true;
    }
    expander.find_existing(expr, at).is_some()
}

fn own_cost(se: &ScalarEvolution, expr: Scev) -> u32 {
    let (steps, registers) = (se.parts(expr).len() as u32 - 1, se.bits(expr).div_ceil(64));
    let addition = if se.bits(expr) > 32 { 2 * registers } else { 1 };
    match se.kind(expr) {
        Kind::PtrToInt => 0,
        Kind::Trunc => u32::from(!is_native_width(se.bits(expr))),
        Kind::ZExt | Kind::SExt | Kind::UDiv => registers,
        Kind::Add | Kind::Mul => steps * addition,
        Kind::Recurrence(_) => steps * (addition + 1),
        _ => 2 * steps * registers,
    }
}
