//! Comparisons, and what one condition says about another.

use std::cmp::Ordering;

use super::Simplifier;
use crate::ir::IntPredicate::{self, Eq, Ne, Sge, Sle, Uge, Ule};
use crate::ir::{Flags, FloatPredicate, Func, Intrinsic, Op, TypeId, Value};
use crate::num::{ApInt, ConstantRange, Prefer};
use crate::opt::analysis::{self, allowed_region, always_compares};
use crate::opt::{fold, gep};

/// A comparison of integers or pointers.
#[derive(Clone, Copy)]
struct Comparison(IntPredicate, Value, Value);

impl Comparison {
    fn of(f: Func, value: Value) -> Option<Self> {
        let Op::ICmp(predicate) = f.op_of(value)? else { return None };
        Some(Self(predicate, f.operand_of(value, 0), f.operand_of(value, 1)))
    }

    fn swapped(self) -> Self {
        Self(self.0.swapped(), self.2, self.1)
    }
}

impl Simplifier<'_, '_> {
    pub(super) fn int_compare(
        &mut self,
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    ) -> Option<Value> {
        let comparison = Comparison(predicate, lhs, rhs);
        let comparison @ Comparison(predicate, x, y) =
            if lhs.is_const() { comparison.swapped() } else { comparison };
        let ty = self.f.type_of(x);
        let ty = self.f.cx.with_scalar_type(ty, TypeId::I1);
        if self.f.is_poison(y) {
            return self.poison(ty);
        }
        if self.f.is_undef(y) && predicate.is_equality() {
            return Some(self.f.cx.const_undef(ty).into());
        }
        if self.is_bool(x)
            && (predicate == Ne && self.f.is_null(y) || predicate == Eq && self.f.is_one(y))
        {
            return Some(x);
        }
        match self.decide(comparison) {
            Some(holds) => Some(self.f.cx.const_int(ty, -i64::from(holds)).into()),
            None => {
                self.narrowed(comparison).or_else(|| self.through_choice(Op::ICmp(predicate), x, y))
            }
        }
    }

    fn decide(&self, comparison: Comparison) -> Option<bool> {
        let (f, Comparison(predicate, x, y)) = (self.f.view(), comparison);
        if x == y || f.is_undef(y) {
            return Some(fold::ordering_satisfies(predicate, Ordering::Equal));
        }
        self.against_zero(comparison)
            .or_else(|| {
                let (left, right) = (range(f, x, y.is_const())?, range(f, y, y.is_const())?);
                [true, false].into_iter().find(|&holds| {
                    always_compares(
                        if holds { predicate } else { predicate.inverse() },
                        &left,
                        &right,
                    )
                })
            })
            .or_else(|| known_order(f, x, y).and_then(|known| predicate_implies(known, predicate)))
            .or_else(|| {
                known_order(f, y, x).and_then(|known| predicate_implies(known.swapped(), predicate))
            })
            .or_else(|| {
                let (guard, taken) = self.guard()?;
                implies_comparison(f, guard, taken, comparison, 0)
            })
            .or_else(|| pointers(f, comparison))
    }

    fn against_zero(&self, Comparison(predicate, x, y): Comparison) -> Option<bool> {
        self.f.is_null(y).then_some(())?;
        let is_non_zero = || self.facts().is_non_zero(x, 0);
        let known = match predicate {
            Uge | IntPredicate::Ult => Uge,
            _ if !predicate.is_signed() => is_non_zero().then_some(IntPredicate::Ugt)?,
            _ => match self.known_bits(x) {
                bits if bits.is_negative() => IntPredicate::Slt,
                bits if bits.is_non_negative() && is_non_zero() => IntPredicate::Sgt,
                bits => bits.is_non_negative().then_some(Sge)?,
            },
        };
        predicate_implies(known, predicate)
    }

    /// The same comparison of the values before they were extended, or before both were offset.
    fn narrowed(&mut self, Comparison(predicate, x, y): Comparison) -> Option<Value> {
        let f = self.f.view();
        let op = f.op_of(x)?;
        if op == Op::Add && predicate.is_equality() {
            let (a, b) = f.as_binary(x, Op::Add)?;
            let (rest, other) = match f.as_binary(y, Op::Add) {
                _ if a == y || b == y => (if a == y { b } else { a }, self.int(x, 0)?),
                other => other.filter(|other| other.0 == a).map(|other| (b, other.1))?,
            };
            return self.plain(Op::ICmp(predicate), rest, other);
        }
        (op == Op::SExt || op == Op::ZExt && !predicate.is_signed()).then_some(())?;
        let source = f.operand_of(x, 0);
        let ty = f.type_of(source);
        let other = match f.as_int(y) {
            Some(wide) => {
                let width = f.cx.scalar_bits(ty);
                let fits =
                    if op == Op::SExt { wide.is_signed_int_n(width) } else { wide.is_int_n(width) };
                let narrow = fits.then(|| wide.trunc(width))?;
                self.f.cx.const_apint(narrow).into()
            }
            None => f.as_unary(y, op).filter(|&other| f.type_of(other) == ty)?,
        };
        self.plain(Op::ICmp(predicate), source, other)
    }

    pub(super) fn float_compare(
        &mut self,
        predicate: FloatPredicate,
        flags: Flags,
        ty: TypeId,
        x: Value,
        y: Value,
    ) -> Option<Value> {
        // The outcomes that are possible, as the bits of a predicate.
        let mut possible = if x == y { 0b1001 } else { 0b1111 };
        if self.f.splat_float(y).is_some_and(|value| value.is_nan()) {
            possible = 0b1000;
        } else if flags.contains(Flags::NNAN)
            && matches!(predicate, FloatPredicate::Ord | FloatPredicate::Uno)
        {
            possible &= 0b0111;
        }
        let is_square = self.f.as_binary(x, Op::FMul).is_some_and(|(a, b)| a == b);
        let is_magnitude =
            x.as_inst().is_some_and(|inst| self.f.intrinsic(inst) == Some(Intrinsic::FAbs));
        if self.f.is_null(y) && (is_square || is_magnitude || self.f.op_of(x) == Some(Op::UiToFp)) {
            possible &= 0b1011;
        }
        let accepted = predicate as u8 & possible;
        (accepted == 0 || accepted == possible)
            .then(|| self.f.cx.const_int(ty, -i64::from(accepted != 0)).into())
    }

    /// The condition of the only branch that leads here, and its value.
    pub(super) fn guard(&self) -> Option<(Value, bool)> {
        let block = self.f.parent(self.context?)?;
        let branch = self.f.terminator(self.f.single_predecessor(block)?);
        (self.f.body[branch].op == Op::CondBr)
            .then(|| (self.f.operand(branch, 0), self.f.operand(branch, 1) == block.into()))
    }

    /// The value of `other` when `condition` is `holds`. LLVM: `isImpliedCondition`.
    pub(super) fn implies(&self, condition: Value, holds: bool, other: Value) -> Option<bool> {
        if condition == other {
            return Some(holds);
        }
        implies_comparison(
            self.f.view(),
            condition,
            holds,
            Comparison::of(self.f.view(), other)?,
            0,
        )
    }
}

fn implies_comparison(
    f: Func,
    condition: Value,
    holds: bool,
    goal: Comparison,
    depth: u32,
) -> Option<bool> {
    let Some(mut known) = Comparison::of(f, condition) else {
        // Both halves of a true `and` are true, and both of a false `or` are false.
        let mut parts = f.as_logical(condition, holds).filter(|_| depth < 6)?.into_iter();
        return parts.find_map(|part| implies_comparison(f, part, holds, goal, depth + 1));
    };
    known.0 = if holds { known.0 } else { known.0.inverse() };
    let known = [known, known.swapped()].into_iter().find(|known| known.1 == goal.1)?;
    if known.2 == goal.2 {
        return predicate_implies(known.0, goal.0);
    }
    let (possible, bound) =
        (allowed_region(known.0, &range(f, known.2, true)?), range(f, goal.2, true)?);
    (known.2.is_const() || goal.2.is_const()).then_some(())?;
    [true, false].into_iter().find(|&holds| {
        always_compares(if holds { goal.0 } else { goal.0.inverse() }, &possible, &bound)
    })
}

/// What `known` says about `goal`, for the same operands.
fn predicate_implies(known: IntPredicate, goal: IntPredicate) -> Option<bool> {
    (known.is_equality() || goal.is_equality() || known.is_signed() == goal.is_signed())
        .then_some(())?;
    let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .filter(|&order| fold::ordering_satisfies(known, order));
    let mut outcomes = possible.map(|order| fold::ordering_satisfies(goal, order));
    outcomes.next().filter(|&first| outcomes.all(|outcome| outcome == first))
}

/// How `x` compares with `y` because it is computed from it.
fn known_order(f: Func, x: Value, y: Value) -> Option<IntPredicate> {
    let inst = x.as_inst()?;
    let position = f.operands(inst).iter().position(|&operand| operand == y)?;
    Some(match (f[inst].op, position) {
        (Op::Or, _) => Uge,
        (Op::Add, _) if f[inst].flags.contains(Flags::NUW) => Uge,
        (Op::And, _) | (Op::LShr | Op::UDiv | Op::URem, 0) => Ule,
        (Op::URem, _) => IntPredicate::Ult,
        _ => match f.intrinsic(inst)? {
            Intrinsic::UMax | Intrinsic::UAddSat => Uge,
            Intrinsic::UMin => Ule,
            Intrinsic::SMax => Sge,
            Intrinsic::SMin => Sle,
            _ => return None,
        },
    })
}

/// The values of an integer, judged by its annotations and, if `by_operation`, by its last
/// operation. LLVM: `computeConstantRange`.
fn range(f: Func, value: Value, by_operation: bool) -> Option<ConstantRange> {
    let width = f.cx.int_bits(f.type_of(value))?;
    if let Some(constant) = f.as_int(value) {
        return Some(ConstantRange::single(constant.clone()));
    }
    let declared = analysis::declared_range(f, value);
    if !by_operation {
        return declared;
    }
    let computed = operation_range(f, value, width).unwrap_or_else(|| ConstantRange::full(width));
    Some(
        declared
            .map_or(computed.clone(), |declared| declared.intersect(&computed, Prefer::Smallest)),
    )
}

fn operation_range(f: Func, value: Value, width: u32) -> Option<ConstantRange> {
    let inst = value.as_inst()?;
    let constant = || f.as_int(*f.operands(inst).get(1)?).cloned();
    let (zero, max) = (ApInt::zero(width), ApInt::all_ones(width));
    let places = || Some(constant()?.to_u64().filter(|&places| places < width.into())? as u32);
    let (first, last) = match (f[inst].op, f.intrinsic(inst)) {
        (Op::ZExt, _) => {
            (zero, ApInt::low_bits_set(width, f.cx.scalar_bits(f.type_of(f.operand(inst, 0)))))
        }
        (Op::SExt, _) => {
            return Some(
                ConstantRange::full(f.cx.scalar_bits(f.type_of(f.operand(inst, 0)))).sext(width),
            );
        }
        (Op::And, _) | (_, Some(Intrinsic::UMin)) => (zero, constant()?),
        (Op::Or, _) | (_, Some(Intrinsic::UMax)) => (constant()?, max),
        (Op::Add, _) if f[inst].flags.contains(Flags::NUW) => (constant()?, max),
        (Op::LShr, _) => (zero, max.lshr(places()?)),
        (Op::AShr, _) => {
            (ApInt::signed_min(width).ashr(places()?), ApInt::signed_max(width).ashr(places()?))
        }
        (Op::UDiv, _) => (zero, max.udiv(&constant().filter(|divisor| !divisor.is_zero())?)),
        (Op::URem, _) => (zero, &constant()? + &max),
        (_, Some(Intrinsic::SMin)) => (ApInt::signed_min(width), constant()?),
        (_, Some(Intrinsic::SMax)) => (constant()?, ApInt::signed_max(width)),
        (_, Some(Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::CtPop)) => {
            (zero, ApInt::new(width, width.into()))
        }
        _ => return None,
    };
    Some(ConstantRange::inclusive(first, last))
}

/// Two addresses at constant distances from one base.
fn pointers(f: Func, Comparison(predicate, x, y): Comparison) -> Option<bool> {
    (f.cx.is_ptr(f.type_of(x)) && !predicate.is_signed()).then_some(())?;
    let required = if predicate.is_equality() { Flags::empty() } else { Flags::INBOUNDS };
    let [first, second] = [x, y].map(|pointer| gep::strip_constant_offsets(f, pointer, required));
    (first.0 == second.0).then(|| fold::ordering_satisfies(predicate, first.1.cmp(&second.1)))
}
