//! Small rewrites of a loop before its counters are chosen.

use super::formula::exact_quotient;
use super::users::{User, Users};
use crate::cfg::LoopId;
use crate::ir::{InstId, IntPredicate, Op, Position, TypeId};
use crate::opt::analysis::scev::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::opt::build::Builder;
use crate::opt::local::erase_if_dead;

/// Counts in `double` too, instead of converting a counter in each iteration. LLVM: `OptimizeShadowIV`.
pub(super) fn add_float_counter(se: &mut ScalarEvolution, id: LoopId, users: &mut Users) {
    if se.is_countable(id)
        && let Some(index) = users.list.iter().position(|user| shadow(se, id, user).is_some())
    {
        users.list.remove(index);
    }
}

fn shadow(se: &mut ScalarEvolution, id: LoopId, user: &User) -> Option<()> {
    let (cast, ty) = (user.inst, se.f[user.inst].ty);
    let signed = [Op::UiToFp, Op::SiToFp].iter().position(|&op| op == se.f[cast].op)? == 1;
    let phi = user
        .operand
        .as_inst()
        .filter(|&phi| se.f[phi].op == Op::Phi && se.f.parent(phi) == Some(se.loops.header(id)))?;
    let counter = se.get(phi);
    let precision =
        [(TypeId::FLOAT, 24), (TypeId::DOUBLE, 53)].into_iter().find(|entry| entry.0 == ty)?.1;
    let never_wraps =
        se.flags(counter).contains(if signed { NoWrap::SIGNED } else { NoWrap::UNSIGNED });
    (se.as_affine(counter).is_some() && never_wraps && se.bits(counter) <= precision)
        .then_some(())?;

    let (preheader, latch, next) =
        (se.loops.preheader(id)?, se.loops.latch(id)?, se.increment_of(phi, id)?);
    let start = se.f.incoming_from(phi, preheader).filter(|&start| se.f.as_int(start).is_some())?;
    let (op, (_, step)) =
        [(Op::Add, Op::FAdd), (Op::Sub, Op::FSub)].into_iter().find_map(|(int, float)| {
            Some((float, se.f.as_binary(next.into(), int).filter(|pair| pair.0 == phi.into())?))
        })?;
    se.f.as_int(step).filter(|step| step.is_strictly_positive())?;
    let convert = se.f[cast].op;
    let mut b = Builder::before(&mut se.f, phi);
    let [start, step] = [start, step].map(|value| b.cast(convert, value, ty));
    let float = b.name("IV.S.").phi(ty, &[(start, preheader)]);
    b.move_before(next);
    let float_next = b.name("IV.S.next.").binary(op, float.into(), step);
    b.add_incoming(float, float_next, latch);
    crate::opt::local::replace(&mut se.f, cast, float.into());
    Some(())
}

/// Has exit tests read the incremented counters, so that the old values die there. Returns where to increment.
/// LLVM: `OptimizeLoopTermCond`.
pub(super) fn test_after_increment(
    se: &mut ScalarEvolution,
    id: LoopId,
    users: &mut Users,
) -> Option<InstId> {
    let (latch, exiting) = (se.loops.latch(id)?, se.loops.exiting_blocks(id));
    let mut increment_at = se.f.terminator(latch);
    for &block in exiting.iter().filter(|_| exiting.contains(&latch)) {
        let branch = se.f.terminator(block);
        let test =
            se.f.operand(branch, 0).as_inst().filter(|&test| {
                se.f[branch].op == Op::CondBr && matches!(se.f[test].op, Op::ICmp(_))
            });
        let Some(mut index) = users.list.iter().position(|user| Some(user.inst) == test) else {
            continue;
        };
        let mut test = users.list[index].inst;
        drop_maximum(se, id, test);
        if !se.loops.dominance.dominates(block, latch)
            || block != latch && is_read_later(se, id, users, index, block)
        {
            continue;
        }
        if se.f.next_inst(test) != Some(branch) {
            if !se.f.has_one_use(test.into()) {
                test = se.f.clone_inst(test);
                let name = format!("{}.termcond", se.f.name(se.loops.header(id)));
                se.f.set_name(test, &name);
                se.f.set_operand(branch, 0, test.into());
                users.list.push(User {
                    inst: test,
                    operand: users.list[index].operand,
                    after_increment: Default::default(),
                });
                index = users.list.len() - 1;
            }
            se.f.insert(test, Position::Before(branch));
            se.loops.dominance.note_moved(test);
        }
        if !users.list[index].after_increment.contains(&id) {
            users.list[index].after_increment.push(id);
        }
        if se.loops.dominance.is_available(&se.f, test, increment_at) {
            increment_at = test;
        }
    }
    Some(increment_at)
}

/// Whether a user after the exit test `index` in `block` could share the counter that the test reads.
fn is_read_later(
    se: &mut ScalarEvolution,
    id: LoopId,
    users: &Users,
    index: usize,
    block: crate::ir::BlockId,
) -> bool {
    let Some(tested) = stride(se, id, &users.list[index]) else { return false };
    users.list.iter().enumerate().any(|(other, user)| {
        if other == index || se.loops.dominance.properly_dominates(se.f.block_of(user.inst), block)
        {
            return false;
        }
        let ratio = stride(se, id, user).and_then(|stride| {
            let (stride, tested) = super::formula::same_width(se, stride, tested);
            exact_quotient(se, stride, tested, false)
        });
        ratio.and_then(|ratio| se.as_constant(ratio)).is_some_and(|ratio| {
            ratio.abs().is_one() || ratio.significant_bits() >= 64 || ratio.is_signed_min()
        })
    })
}

fn stride(se: &mut ScalarEvolution, id: LoopId, user: &User) -> Option<Scev> {
    let mut pending = vec![user.expr(se)?];
    while let Some(expr) = pending.pop() {
        match se.kind(expr) {
            Kind::Recurrence(own) if own == id => return Some(se.step(expr, id)),
            Kind::Recurrence(_) => pending.push(se.first(expr)),
            Kind::Add => pending.extend(se.parts(expr).iter().rev()),
            _ => {}
        }
    }
    None
}

/// `++i != (n > 1 ? n : 1)` => `++i < n`. LLVM: `OptimizeMax`.
fn drop_maximum(se: &mut ScalarEvolution, id: LoopId, test: InstId) -> Option<()> {
    let (Op::ICmp(equality @ (IntPredicate::Eq | IntPredicate::Ne)), &[counter, limit]) =
        (se.f[test].op, se.f.operands(test))
    else {
        return None;
    };
    (se.f.op_of(limit) == Some(Op::Select) && se.f.has_one_use(limit)).then_some(())?;
    let (backedges, counter, trips) = (se.backedges(id)?, se.get(counter), se.get(limit));
    se.as_affine(counter)
        .filter(|&(start, step, own)| se.is_one(start) && se.is_one(step) && own == id)?;
    (se.add_int(backedges, 1) == trips).then_some(())?;
    let (predicate, (_, bound)) =
        [(IntPredicate::Slt, Kind::SMax), (IntPredicate::Ult, Kind::UMax)].into_iter().find_map(
            |(predicate, kind)| {
                Some((predicate, se.as_pair(trips, kind).filter(|pair| se.is_one(pair.0))?))
            },
        )?;
    let arms = [1, 2].map(|index| se.f.operand_of(limit, index));
    let bound = arms.into_iter().find(|&arm| se.get(arm) == bound).or(se.as_leaf(bound))?;
    se.f[test].op =
        Op::ICmp(if equality == IntPredicate::Eq { predicate.inverse() } else { predicate });
    se.f[test].flags = Default::default();
    se.f.set_operand(test, 1, bound);
    erase_if_dead(&mut se.f, limit);
    Some(())
}
