//! Moves comparisons to their users, and gives some a form that selects better.

use super::{State, erase_if_unused, is_non_zero, replace_per_block};
use crate::ir::IntPredicate::{Eq, Ne, Ugt, Ule, Ult};
use crate::ir::{
    Const, Flags, FloatPredicate, Func, FuncMut, InstId, Intrinsic, Op, TypeId, Value,
};
use crate::opt::build::Builder;
use crate::opt::{local, simplify};

impl State {
    pub(super) fn improve_int_comparison(&mut self, f: &mut FuncMut, compare: InstId) -> bool {
        sink(f, compare)
            || self.use_carry(f, compare).or_else(|| unfold_population_test(f, compare)).is_some()
            || match_subtraction(f, compare).is_some()
    }

    /// `a + b < a`, with the sum used elsewhere, => `uadd.with.overflow(a, b)`
    fn use_carry(&mut self, f: &mut FuncMut, compare: InstId) -> Option<()> {
        let sum = carrying_sum(f.view(), compare)?;
        let (ty, block) = (f.body[sum].ty, f.block_of(compare));
        f.cx.int_bits(ty).filter(|&width| width.is_power_of_two() && width <= 128)?;
        let first = if f.block_of(sum) == block {
            f.insts(block).find(|&inst| inst == sum || inst == compare)?
        } else {
            self.may_move_increment(f, sum, compare).filter(|&may| may).map(|_| compare)?
        };
        let (operands, pair) =
            ([f.operand(sum, 0), f.operand(sum, 1)], f.cx.struct_type(&[ty, TypeId::I1], false));
        let b = &mut Builder::before(f, first);
        let both = b.intrinsic(Intrinsic::UAddWithOverflow, pair, &operands).into();
        let (value, carry) =
            (b.name("math").extract_value(both, &[0]), b.name("ov").extract_value(both, &[1]));
        local::replace(f, sum, value);
        local::replace(f, compare, carry);
        self.wants_restart = true;
        Some(())
    }

    /// Whether `sum` only advances a loop's counter, and can do so at `compare` instead.
    fn may_move_increment(&mut self, f: &FuncMut, sum: InstId, compare: InstId) -> Option<bool> {
        self.increment_of(f, f.operand(sum, 0).as_inst()?)
            .filter(|found| found.0 == sum && f.has_one_use(sum.into()))?;
        let (loops, from, to) = (self.loops(f), f.block_of(sum), f.block_of(compare));
        let own = loops.loop_of(from).filter(|&own| loops.loop_of(to) == Some(own))?;
        Some(
            loops.dominance.dominates(to, from) || loops.dominance.dominates(to, loops.latch(own)?),
        )
    }

    /// The remainder of a loop's counter by a value that stays the same becomes a counter that wraps.
    pub(super) fn count_remainder(&mut self, f: &mut FuncMut, remainder: InstId) -> Option<()> {
        let (dividend, divisor, ty) =
            (f.operand(remainder, 0), f.operand(remainder, 1), f.body[remainder].ty);
        let is_phi = |value| f.op_of(value) == Some(Op::Phi);
        let (counter, offset) = match f
            .as_binary(dividend, Op::Add)
            .filter(|_| f.flags_of(dividend).contains(Flags::NUW))
        {
            Some((a, b)) if is_phi(a) => (a, Some(b)),
            Some((a, b)) => (b, Some(a)),
            None => (dividend, None),
        };
        let phi = counter
            .as_inst()
            .filter(|&phi| is_phi(counter) && f.operands(phi).len() == 2 && !divisor.is_const())?;
        let (increment, _) = self
            .increment_of(f, phi)
            .filter(|&(sum, step)| f.is_one(step) && f.body[sum].flags.contains(Flags::NUW))?;
        let loops = self.loops(f);
        let own = loops
            .loop_of(f.block_of(phi))
            .filter(|&own| loops.contains(own, f.block_of(remainder)))?;
        offset
            .into_iter()
            .chain([divisor])
            .all(|value| !loops.defines(f, own, value))
            .then_some(())?;
        let (preheader, latch) = (loops.preheader(own)?, loops.latch(own)?);
        let start = f.incoming_from(phi, preheader)?;
        let start = offset.map_or(Some(start), |offset| {
            simplify::operation(f, Op::Add, Flags::NUW, ty, &[start, offset])
        })?;
        let start = simplify::operation(f, Op::URem, Flags::empty(), ty, &[start, divisor])?;

        let b = &mut Builder::before(f, phi);
        let wrapping = b.phi(ty, &[(start, preheader)]);
        b.move_before(increment);
        let next = b.flags(Flags::NUW).add(wrapping.into(), 1);
        let (wraps, zero) = (b.icmp(Eq, next, divisor), b.int(ty, 0));
        let next = b.select(wraps, zero, next);
        f.add_incoming(wrapping, next, latch);
        local::replace(f, remainder, wrapping.into());
        local::erase_if_dead(f, dividend);
        Some(())
    }
}

pub(super) fn improve_float_comparison(f: &mut FuncMut, compare: InstId) -> bool {
    sink(f, compare) || use_class_test(f, compare).is_some()
}

/// Repeats a comparison in each block that uses it, so that no predicate crosses blocks.
fn sink(f: &mut FuncMut, compare: InstId) -> bool {
    let home = f.parent(compare);
    if f.users(compare.into()).all(|user| f.parent(user) == home) {
        return erase_if_unused(f, compare);
    }
    let is_wide = f.cx.int_bits(f.type_of(f.operand(compare, 0))).is_some_and(|width| width > 64);
    if is_wide
        && f.users(compare.into())
            .any(|user| f.body[user].op == Op::Phi || f.parent(user) == f.parent(compare))
    {
        return false;
    }
    let copy = |f: &mut FuncMut| {
        let copy = f.clone_inst(compare);
        (f.body[copy].flags, f.body[copy].metadata) = Default::default();
        copy
    };
    replace_per_block(
        f,
        compare,
        |f, one| f.parent(one.user).filter(|_| f.body[one.user].op != Op::Phi),
        copy,
    ) | erase_if_unused(f, compare)
}

/// The addition whose carry `compare` computes, if its sum is needed too.
fn carrying_sum(f: Func, compare: InstId) -> Option<InstId> {
    let (Op::ICmp(predicate), &[x, y]) = (f[compare].op, f.operands(compare)) else { return None };
    let adds = |sum: Value, is_term: &dyn Fn(Value) -> bool| {
        sum.as_inst()
            .filter(|_| f.as_binary(sum, Op::Add).is_some_and(|(a, b)| is_term(a) || is_term(b)))
    };
    let compared = match predicate {
        Ult => adds(x, &|term| term == y),
        Ugt => adds(y, &|term| term == x),
        Eq if f.is_null(y) => adds(x, &|term| f.is_one(term)),
        Eq if f.is_null(x) => adds(y, &|term| f.is_one(term)),
        _ => None,
    };
    if let Some(sum) = compared {
        return (!f.has_one_use(sum.into())).then_some(sum);
    }
    // `x + 1` carries if `x == -1`, and `x + -1` if `x != 0`.
    (predicate == Eq && f.is_all_ones(y) || predicate == Ne && f.is_null(y)).then_some(())?;
    let is_step = |step| if predicate == Eq { f.is_one(step) } else { f.is_all_ones(step) };
    let sum = f.users(x).find(|&user| {
        f.as_binary(user.into(), Op::Add).is_some_and(|(a, b)| a == x && is_step(b))
    })?;
    (!f.is_unused(sum.into())).then_some(sum)
}

/// Tests for a single bit without `ctpop`, which is fast only for 32 bits.
fn unfold_population_test(f: &mut FuncMut, compare: InstId) -> Option<()> {
    let (Op::ICmp(predicate), &[Value::Inst(count), bound]) =
        (f.body[compare].op, f.operands(compare))
    else {
        return None;
    };
    (f.intrinsic(count)? == Intrinsic::CtPop).then_some(())?;
    let (x, is_single) = (f.operand(count, 0), matches!(predicate, Eq | Ult));
    matches!((predicate, f.as_u64(bound)?), (Eq | Ne | Ugt, 1) | (Ult, 2)).then_some(())?;
    let zero_is_irrelevant = !predicate.is_equality() || is_non_zero(f, count.into());
    if f.type_of(x) == TypeId::I32 {
        (predicate.is_equality() && zero_is_irrelevant).then_some(())?;
        let bound = f.cx.const_int(TypeId::I32, if is_single { 2 } else { 1 });
        f.body[compare].op = Op::ICmp(if is_single { Ult } else { Ugt });
        f.set_operand(compare, 1, bound.into());
        return Some(());
    }
    let b = &mut Builder::before(f, compare);
    let below = b.add(x, -1);
    let test = if zero_is_irrelevant {
        let rest = b.and(x, below);
        b.icmp(if is_single { Eq } else { Ne }, rest, 0)
    } else {
        let up_to_lowest = b.xor(x, below);
        b.icmp(if is_single { Ugt } else { Ule }, up_to_lowest, below)
    };
    f.replace_all_uses(compare.into(), test);
    local::erase_if_dead(f, compare.into()).then_some(())
}

/// Orders the operands as most subtractions of them do.
fn match_subtraction(f: &mut FuncMut, compare: InstId) -> Option<()> {
    const MAX_USERS: usize = 128;
    let (Op::ICmp(predicate), &[x, y]) = (f.body[compare].op, f.operands(compare)) else {
        return None;
    };
    let is_subtracted = || f.users(x).take(MAX_USERS).any(|user| f.body[user].op == Op::Sub);
    (!y.is_const() && is_subtracted() && f.users(x).nth(MAX_USERS).is_none()).then_some(())?;
    let count = |operands| {
        f.users(x).filter(|&user| f.as_binary(user.into(), Op::Sub) == Some(operands)).count()
    };
    (count((y, x)) > count((x, y))).then(|| {
        f.body[compare].op = Op::ICmp(predicate.swapped());
        f.set_operand(compare, 0, y);
        f.set_operand(compare, 1, x);
    })
}

/// `fabs(x) == inf` => `is.fpclass(x, inf)`, and its variants.
fn use_class_test(f: &mut FuncMut, compare: InstId) -> Option<()> {
    use FloatPredicate::{Oeq, Oge, Olt, One, Ueq, Uge, Une};
    const NAN: i64 = 0x003;
    const INFINITE: i64 = 0x204;
    const ALL: i64 = 0x3ff;
    let (Op::FCmp(predicate), &[Value::Inst(magnitude), bound]) =
        (f.body[compare].op, f.operands(compare))
    else {
        return None;
    };
    f.splat_float(bound).filter(|bound| {
        bound.is_infinite()
            && !bound.is_negative()
            && f.intrinsic(magnitude) == Some(Intrinsic::FAbs)
    })?;
    let classes = match predicate {
        Oeq | Oge => INFINITE,
        Ueq | Uge => INFINITE | NAN,
        Une | FloatPredicate::Ult => ALL ^ INFINITE,
        One | Olt => ALL ^ INFINITE ^ NAN,
        _ => return None,
    };
    let (ty, args) = (
        f.body[compare].ty,
        [f.operand(magnitude, 0), f.cx.const_int(TypeId::I32, classes).into()],
    );
    let test = Builder::before(f, compare).intrinsic(Intrinsic::IsFpClass, ty, &args);
    f.replace_all_uses(compare.into(), test.into());
    local::erase_if_dead(f, compare.into()).then_some(())
}

/// `freeze (x < c)` => `(freeze x) < c`, so that a branch still sees a comparison.
pub(super) fn freeze_operand(f: &mut FuncMut, freeze: InstId) -> Option<()> {
    let compare =
        f.operand(freeze, 0).as_inst().filter(|&compare| f.has_one_use(compare.into()))?;
    let op = f.body[compare].op;
    (matches!(op, Op::ICmp(_)) || matches!(op, Op::FCmp(_)) && f.body[compare].flags.is_empty())
        .then_some(())?;
    let is_plain = |index| {
        matches!(
            f.constant(f.operand(compare, index)),
            Some(Const::Int(_) | Const::Float(_) | Const::Zero)
        )
    };
    let variable = match (is_plain(0), is_plain(1)) {
        (false, false) => return None,
        (first, second) => (first != second).then_some(usize::from(first)),
    };
    if let Some(index) = variable {
        let operand = f.operand(compare, index);
        let frozen = Builder::at(f, crate::ir::Position::Before(compare)).freeze(operand);
        f.take_name(frozen, freeze);
        f.set_operand(compare, index, frozen);
    }
    f.body[compare].flags = Flags::empty();
    local::replace(f, freeze, compare.into());
    Some(())
}
