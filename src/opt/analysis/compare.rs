//! Integer comparisons of ranges. LLVM: the `ICmp` and no-wrap regions of `ConstantRange`.

use crate::ir::IntPredicate::{self, *};
use crate::ir::Op;
use crate::num::{ApInt, ConstantRange, Prefer};

/// The values that compare so with some member of `other`.
pub(crate) fn allowed_region(predicate: IntPredicate, other: &ConstantRange) -> ConstantRange {
    let bits = other.bits();
    let (first, least, most) = match predicate {
        _ if other.is_empty() => return other.clone(),
        Eq => return other.clone(),
        Ne if other.single_element().is_some() => return other.inverse(),
        Ne => return ConstantRange::full(bits),
        Sgt | Sge | Slt | Sle => (ApInt::signed_min(bits), other.signed_min(), other.signed_max()),
        _ => (ApInt::zero(bits), other.unsigned_min(), other.unsigned_max()),
    };
    match predicate {
        Ule | Sle => ConstantRange::new(first, most + 1),
        Uge | Sge => ConstantRange::new(least, first),
        Ult | Slt => ConstantRange::new(most, first).inverse(),
        _ => ConstantRange::new(first, least + 1).inverse(),
    }
}

/// Whether every member of `left` compares so with every member of `right`.
pub(crate) fn always_compares(
    predicate: IntPredicate,
    left: &ConstantRange,
    right: &ConstantRange,
) -> bool {
    match predicate {
        Eq | Ne => allowed_region(predicate.inverse(), right).inverse().contains_range(left),
        _ => {
            let (less, more) = if predicate.is_greater() { (right, left) } else { (left, right) };
            less.is_below(more, predicate.is_signed(), predicate.holds_when_equal())
        }
    }
}

/// The left operands for which `op`, an addition, a subtraction or a multiplication, by `right` does not wrap.
pub(crate) fn no_wrap_region(op: Op, right: &ConstantRange, signed: bool) -> ConstantRange {
    let bits = right.bits();
    let (zero, min) = (ApInt::zero(bits), ApInt::signed_min(bits));
    let (falls, rises) = (right.signed_min().smin(&zero), right.signed_max().smax(&zero));
    let factor_region = |factor: &ApInt| {
        let max = ApInt::signed_max(bits);
        match factor {
            _ if factor.is_zero() => ConstantRange::full(bits),
            _ if factor.is_all_ones() => ConstantRange::single(min.clone()).inverse(),
            _ if factor.is_negative() => {
                ConstantRange::inclusive(max.sdiv(factor), min.sdiv(factor))
            }
            _ => ConstantRange::inclusive(min.sdiv(factor), max.sdiv(factor)),
        }
    };
    match (op, signed) {
        (Op::Add, false) => ConstantRange::new(zero, -right.unsigned_max()),
        (Op::Add, true) => ConstantRange::new(&min - &falls, &min - &rises),
        (Op::Sub, false) => ConstantRange::new(right.unsigned_max(), zero),
        (Op::Sub, true) => ConstantRange::new(&min + &rises, &min + &falls),
        (_, false) => {
            let factor = right.unsigned_max().umax(&ApInt::one(bits));
            ConstantRange::inclusive(zero, ApInt::all_ones(bits).udiv(&factor))
        }
        (_, true) => factor_region(&falls).intersect(&factor_region(&rises), Prefer::Signed),
    }
}

/// Refinements of a predicate.
pub(super) trait Ordered: Copy {
    fn holds_when_equal(self) -> bool;
    fn is_greater(self) -> bool;
    fn strict(self) -> Self;
    fn non_strict(self) -> Self;
    /// The same order under the other reading of the sign bit.
    fn other_sign(self) -> Self;
}

impl Ordered for IntPredicate {
    fn holds_when_equal(self) -> bool {
        matches!(self, Eq | Uge | Ule | Sge | Sle)
    }

    fn is_greater(self) -> bool {
        matches!(self, Ugt | Uge | Sgt | Sge)
    }

    fn strict(self) -> Self {
        [Eq, Ne, Ugt, Ugt, Ult, Ult, Sgt, Sgt, Slt, Slt][self as usize]
    }

    fn non_strict(self) -> Self {
        [Eq, Ne, Uge, Uge, Ule, Ule, Sge, Sge, Sle, Sle][self as usize]
    }

    fn other_sign(self) -> Self {
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wrap_regions_are_exact_for_constants() {
        for (left, right) in
            (0..256).map(|pair| (ApInt::new(4, pair / 16), ApInt::new(4, pair % 16)))
        {
            let cases = [
                (Op::Add, false, left.uadd_ov(&right)),
                (Op::Add, true, left.sadd_ov(&right)),
                (Op::Sub, false, left.usub_ov(&right)),
                (Op::Sub, true, left.ssub_ov(&right)),
                (Op::Mul, false, left.umul_ov(&right)),
                (Op::Mul, true, left.smul_ov(&right)),
            ];
            for (op, signed, (_, wraps)) in cases {
                let region = no_wrap_region(op, &ConstantRange::single(right.clone()), signed);
                assert_eq!(
                    region.contains(&left),
                    !wraps,
                    "{left} {op:?} {right}, signed: {signed}"
                );
            }
            let (lefts, rights) =
                (ConstantRange::single(left.clone()), ConstantRange::single(right.clone()));
            assert_eq!(always_compares(Slt, &lefts, &rights), left.slt(&right));
            assert_eq!(always_compares(Ugt, &lefts, &rights), left.ugt(&right));
        }
    }
}
