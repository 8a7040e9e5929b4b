//! Comparisons. LLVM: `simplifyICmpInst`, `simplifyFCmpInst`.

use std::cell::LazyCell;
use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

use super::Simplifier;
use crate::ir::IntPredicate::{self, Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
use crate::ir::{Flags, FloatPredicate, Func, Intrinsic, Op, TypeId, Value};
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::{
    self, Comparison, Oddities, implies_comparison, predicate_implies, range_decides,
};
use crate::opt::{fold, gep};

impl Simplifier<'_, '_> {
    pub(super) fn int_compare(&mut self, comparison: Comparison) -> Option<Value> {
        let comparison = if comparison.left.is_const() { comparison.swapped() } else { comparison };
        let Comparison { predicate, left: x, right: y, .. } = comparison;
        let ty = self.f.type_of(x);
        let ty = self.f.cx.with_scalar_type(ty, TypeId::I1);
        if self.f.is_poison(y) {
            return self.poison(ty);
        }
        if self.f.is_undef(y) && predicate.is_equality() {
            return Some(self.f.cx.const_undef(ty).into());
        }
        if self.is_bool(x) && (self.f.is_null(y) || self.f.is_one(y)) {
            let bound = ApInt::from_bool(self.f.is_one(y));
            match [false, true]
                .map(|bit| fold::int_predicate_holds(predicate, &ApInt::from_bool(bit), &bound))
            {
                [false, true] => return Some(x),
                [first, second] if first == second => return self.int(x, -i64::from(first)),
                [true, false] if let Some(inverse) = self.f.as_not(x) => return Some(inverse),
                _ => {}
            }
        }
        match self.decide(comparison) {
            Some(holds) => Some(self.f.cx.const_int(ty, -i64::from(holds)).into()),
            None => self
                .before_casts(comparison)
                .or_else(|| self.without_common_step(comparison))
                .or_else(|| self.through_choice(Op::ICmp(predicate), x, y)),
        }
    }

    fn decide(&self, comparison: Comparison) -> Option<bool> {
        let (f, Comparison { predicate, left: x, right: y, .. }) = (self.f.view(), comparison);
        if x == y || f.is_undef(y) {
            return Some(fold::ordering_satisfies(predicate, Ordering::Equal));
        }
        let by_order = |Comparison { predicate, left, right, .. }| {
            predicate_implies(known_order(f, left, right)?, predicate)
        };
        let by_difference =
            || predicate.is_equality() && !f.is_null(y) && self.facts().differ(x, y, 0);
        let facts = self.facts();
        let by_assumption = |side| {
            facts.find_assumed(side, |condition| implies_comparison(f, condition, true, comparison))
        };
        self.against_zero(comparison)
            .or_else(|| by_ranges(f, comparison))
            .or_else(|| by_order(comparison))
            .or_else(|| by_order(comparison.swapped()))
            .or_else(|| by_difference().then_some(predicate == Ne))
            .or_else(|| by_assumption(x))
            .or_else(|| (!y.is_const()).then(|| by_assumption(y))?)
            .or_else(|| {
                self.guard()
                    .and_then(|(guard, taken)| implies_comparison(f, guard, taken, comparison))
            })
            .or_else(|| pointers(f, comparison))
    }

    fn against_zero(
        &self,
        Comparison { predicate, left: x, right: y, .. }: Comparison,
    ) -> Option<bool> {
        let is_non_zero = || self.facts().is_non_zero(x, 0);
        if predicate == Uge && self.f.is_one(y) {
            return is_non_zero().then_some(true);
        }
        self.f.is_null(y).then_some(())?;
        let known = match predicate {
            Uge | Ult => Uge,
            _ if !predicate.is_signed() => is_non_zero().then_some(Ugt)?,
            _ => match self.known_bits(x) {
                bits if bits.is_negative() => Slt,
                bits if bits.is_non_negative()
                    && matches!(predicate, Sgt | Sle)
                    && is_non_zero() =>
                {
                    Sgt
                }
                bits => bits.is_non_negative().then_some(Sge)?,
            },
        };
        predicate_implies(known, predicate)
    }

    /// The same comparison of the values before they were extended, or were made integers.
    fn before_casts(
        &mut self,
        Comparison { predicate, left: x, right: y, .. }: Comparison,
    ) -> Option<Value> {
        let f = self.f.view();
        let op = f.op_of(x).filter(|op| matches!(op, Op::ZExt | Op::SExt | Op::PtrToInt))?;
        let source = f.operand_of(x, 0);
        let ty = f.type_of(source);
        let width = f.cx.scalar_bits(ty);
        (op != Op::PtrToInt || width == f.cx.scalar_bits(f.type_of(x))).then_some(())?;
        let other = match f.splat_int(y) {
            _ if f.is_null(y) => self.f.cx.const_zero(ty).into(),
            Some(wide) if op != Op::PtrToInt => {
                let fits =
                    if op == Op::SExt { wide.is_signed_int_n(width) } else { wide.is_int_n(width) };
                let narrow = fits.then(|| wide.trunc(width))?;
                let narrow = self.f.cx.const_apint(narrow);
                self.f.cx.const_splat(ty, narrow).into()
            }
            _ => f.as_unary(y, op).filter(|&other| f.type_of(other) == ty)?,
        };
        let unsigned = [(Sgt, Ugt), (Sge, Uge), (Slt, Ult), (Sle, Ule)]
            .into_iter()
            .find(|pair| op == Op::ZExt && pair.0 == predicate);
        self.plain(Op::ICmp(unsigned.map_or(predicate, |pair| pair.1)), source, other)
    }

    /// The same comparison without what is added to both sides, or is done to both. LLVM: `simplifyICmpWithBinOp`.
    fn without_common_step(
        &mut self,
        Comparison { predicate, left: x, right: y, .. }: Comparison,
    ) -> Option<Value> {
        let f = self.f.view();
        let is_step = |op: Op| matches!(op, Op::Add | Op::UDiv) || op.is_shift();
        (f.op_of(x).is_some_and(is_step) || f.op_of(y) == Some(Op::Add)).then_some(())?;
        let exact = if predicate.is_signed() { Flags::NSW } else { Flags::NUW };
        let orders = |value| {
            let sum = f
                .as_binary(value, Op::Add)
                .filter(|_| predicate.is_equality() || f.flags_of(value).contains(exact));
            sum.into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
        };
        let rest = |sum, term| orders(sum).find(|order| order.0 == term).map(|order| order.1);
        let op = Op::ICmp(predicate);
        if let Some(rest) = rest(x, y) {
            let zero = self.int(x, 0)?;
            return self.plain(op, rest, zero);
        } else if let Some(rest) = rest(y, x) {
            let zero = self.int(x, 0)?;
            return self.plain(op, zero, rest);
        }
        let scaled = || {
            let step = f.op_of(x).filter(|step| step.is_shift() || matches!(step, Op::UDiv))?;
            let ((a, b), (c, d)) = (f.as_binary(x, step)?, f.as_binary(y, step)?);
            let shared = f.flags_of(x) & f.flags_of(y);
            let keeps_order = match step {
                Op::Shl => shared.contains(Flags::NSW) || shared.contains(exact),
                _ => shared.contains(Flags::EXACT) && (step == Op::AShr || !predicate.is_signed()),
            };
            (b == d && keeps_order).then_some((a, c))
        };
        let (a, b) =
            orders(x).find_map(|(term, own)| Some((own, rest(y, term)?))).or_else(scaled)?;
        self.plain(op, a, b)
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
        const EQUAL: u8 = 1;
        const GREATER: u8 = 2;
        const LESS: u8 = 4;
        const UNORDERED: u8 = 8;
        if x.is_const() && !y.is_const() {
            return self.float_compare(predicate.swapped(), flags, ty, y, x);
        } else if self.f.is_poison(y) {
            return self.poison(ty);
        }
        let (f, bound) = (self.f.view(), self.f.splat_float(y));
        let oddities = LazyCell::new(|| Oddities::of(f, x));
        let is_magnitude = || !oddities.contains(Oddities::NEGATIVE);
        let mut possible = match bound {
            _ if x == y => EQUAL,
            _ if f.is_undef(y) => 0,
            Some(bound) if bound.is_nan() => 0,
            Some(bound) if bound.is_negative() && !bound.is_zero() && is_magnitude() => GREATER,
            Some(bound) if bound.is_infinite() => {
                EQUAL | if bound.is_negative() { GREATER } else { LESS }
            }
            _ if f.is_null(y) && is_magnitude() => EQUAL | GREATER,
            _ => EQUAL | GREATER | LESS,
        };
        let are_numbers =
            || !oddities.contains(Oddities::NAN) && !Oddities::of(f, y).contains(Oddities::NAN);
        let asks_only_that = matches!(predicate, FloatPredicate::Ord | FloatPredicate::Uno);
        // Whether they may be unordered cannot matter if the ordered outcomes already disagree.
        let accepted = predicate as u8 & possible;
        (accepted == 0 || accepted == possible).then_some(())?;
        let is_ordered = possible != 0
            && (x != y || asks_only_that)
            && (flags.contains(Flags::NNAN) || are_numbers());
        possible |= if is_ordered { 0 } else { UNORDERED };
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
}

fn by_ranges(f: Func, Comparison { predicate, left, right, .. }: Comparison) -> Option<bool> {
    let Some(bound) = f.as_int(right) else {
        return range_decides(
            predicate,
            &analysis::declared_range(f, left)?,
            &analysis::declared_range(f, right)?,
        );
    };
    let source = || ConstantRange::full(f.cx.scalar_bits(f.type_of(f.operand_of(left, 0))));
    let values = match f.op_of(left) {
        Some(Op::ZExt) => source().zext(bound.bits()),
        Some(Op::SExt) => source().sext(bound.bits()),
        // Of the full range, only an order against one of its ends is decided.
        _ if !analysis::may_be_limited(f, left) && (predicate.is_equality() || !is_end(bound)) => {
            return None;
        }
        _ => analysis::value_range(f, left, predicate.is_signed())?,
    };
    range_decides(predicate, &values, &ConstantRange::single(bound.clone()))
}

fn is_end(bound: &ApInt) -> bool {
    bound.is_zero() || bound.is_all_ones() || bound.is_signed_min() || bound.is_signed_max()
}

/// `value`, and what it is computed from by up to two steps that all rise, or all fall, as unsigned numbers.
/// LLVM: `getUnsignedMonotonicValues`.
fn monotonic_sources(f: Func, value: Value, rising: bool) -> SmallVec<[Value; 8]> {
    let mut found: SmallVec<[Value; 8]> = smallvec![value];
    let mut level = 0..1;
    for _ in 0..2 {
        for index in level.clone() {
            let Value::Inst(inst) = found[index] else { continue };
            let count = match (f[inst].op, f.intrinsic(inst), rising) {
                (Op::Or, _, true) | (_, Some(Intrinsic::UAddSat), true) | (Op::And, _, false) => 2,
                (Op::LShr | Op::UDiv | Op::URem, _, false)
                | (_, Some(Intrinsic::USubSat), false) => 1,
                _ => 0,
            };
            found.extend_from_slice(&f.operands(inst)[..count]);
        }
        level = level.end..found.len();
    }
    found
}

/// How `x` compares with `y` because of how they are computed.
#[inline]
fn known_order(f: Func, x: Value, y: Value) -> Option<IntPredicate> {
    let inst = x.as_inst().filter(|&inst| {
        matches!(f[inst].op, Op::Or | Op::And | Op::LShr | Op::UDiv | Op::URem | Op::Call(_))
    })?;
    let direct = f.operands(inst).iter().position(|&operand| operand == y).and_then(|position| {
        match (f[inst].op, position, f.intrinsic(inst)) {
            (Op::URem, 1, _) => Some(Ult),
            (.., Some(Intrinsic::UMax)) => Some(Uge),
            (.., Some(Intrinsic::UMin)) => Some(Ule),
            (.., Some(Intrinsic::SMax)) => Some(Sge),
            (.., Some(Intrinsic::SMin)) => Some(Sle),
            _ => None,
        }
    });
    direct.or_else(|| {
        (!y.is_const()).then_some(())?;
        [(true, Uge), (false, Ule)].into_iter().find_map(|(rising, order)| {
            let own = monotonic_sources(f, x, rising);
            (own.len() > 1
                && monotonic_sources(f, y, !rising).iter().any(|source| own.contains(source)))
            .then_some(order)
        })
    })
}

/// Two addresses at constant distances from one base, or inside two objects. LLVM: `computePointerICmp`.
fn pointers(f: Func, Comparison { predicate, left, right, .. }: Comparison) -> Option<bool> {
    (f.cx.is_ptr(f.type_of(left)) && !predicate.is_signed()).then_some(())?;
    let required = if predicate.is_equality() { Flags::empty() } else { Flags::INBOUNDS };
    let [first, second] =
        [left, right].map(|pointer| gep::strip_constant_offsets(f, pointer, required));
    if first.0 == second.0 {
        return Some(fold::ordering_satisfies(predicate, first.1.cmp(&second.1)));
    }
    (predicate.is_equality() && !(first.0.is_const() && second.0.is_const())).then_some(())?;
    let size = |object| {
        analysis::object_size(f, object)
            .filter(|&size| size != 0 && !analysis::is_allocation(f, object))
    };
    let (distance, sizes) = (first.1.checked_sub(second.1)?, (size(first.0)?, size(second.0)?));
    (distance.unsigned_abs() < if distance >= 0 { sizes.0 } else { sizes.1 })
        .then_some(predicate != Eq)
}
