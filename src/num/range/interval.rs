//! The algorithms of [`ConstantRange`](super::ConstantRange) that keep the width, for two kinds of bounds.
//!
//! A bound of up to 128 bits lies at the top of a `u128`, where it wraps and compares as the machine's integers do.

use super::Prefer;
use crate::num::ApInt;

/// An integer whose width is kept elsewhere. Arithmetic wraps.
pub(super) trait Bound: Clone + Eq {
    fn of(value: &ApInt) -> Self;
    fn to_int(&self, bits: u32) -> ApInt;
    /// The least value there is.
    fn first(bits: u32, signed: bool) -> Self;
    fn one(bits: u32) -> Self;
    fn is_zero(&self) -> bool;
    fn is_less(&self, other: &Self, signed: bool) -> bool;
    fn plus(&self, other: &Self) -> Self;
    fn minus(&self, other: &Self) -> Self;
}

impl Bound for u128 {
    #[inline]
    fn of(value: &ApInt) -> Self {
        value.low_u128().wrapping_shl(Self::BITS - value.bits())
    }
    #[inline]
    fn to_int(&self, bits: u32) -> ApInt {
        ApInt::from_u128(bits.min(Self::BITS), self.wrapping_shr(Self::BITS - bits))
    }
    fn first(_: u32, signed: bool) -> Self {
        Self::from(signed) << (Self::BITS - 1)
    }
    fn one(bits: u32) -> Self {
        Self::wrapping_shl(1, Self::BITS - bits)
    }
    fn is_zero(&self) -> bool {
        *self == 0
    }
    fn is_less(&self, other: &Self, signed: bool) -> bool {
        self ^ Self::first(0, signed) < other ^ Self::first(0, signed)
    }
    fn plus(&self, other: &Self) -> Self {
        self.wrapping_add(*other)
    }
    fn minus(&self, other: &Self) -> Self {
        self.wrapping_sub(*other)
    }
}

impl Bound for ApInt {
    fn of(value: &ApInt) -> Self {
        value.clone()
    }
    fn to_int(&self, _: u32) -> ApInt {
        self.clone()
    }
    fn first(bits: u32, signed: bool) -> Self {
        if signed { Self::signed_min(bits) } else { Self::zero(bits) }
    }
    fn one(bits: u32) -> Self {
        Self::one(bits)
    }
    fn is_zero(&self) -> bool {
        self.is_zero()
    }
    fn is_less(&self, other: &Self, signed: bool) -> bool {
        if signed { self.slt(other) } else { self.ult(other) }
    }
    fn plus(&self, other: &Self) -> Self {
        self + other
    }
    fn minus(&self, other: &Self) -> Self {
        self - other
    }
}

/// The values from `lower` up to, but without, `upper`. Equal bounds are zero for the empty interval
/// and all ones for the full one.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(super) struct Interval<B> {
    pub(super) lower: B,
    pub(super) upper: B,
    pub(super) bits: u32,
}

impl<B: Bound> Interval<B> {
    /// Equal bounds give the full interval.
    #[inline]
    pub(super) fn new(bits: u32, lower: B, upper: B) -> Self {
        if lower == upper { Self::full(bits) } else { Self { lower, upper, bits } }
    }

    #[inline]
    pub(super) fn inclusive(bits: u32, first: B, last: B) -> Self {
        Self::new(bits, first, last.plus(&B::one(bits)))
    }

    #[inline]
    pub(super) fn full(bits: u32) -> Self {
        let ones = B::first(bits, false).minus(&B::one(bits));
        Self { lower: ones.clone(), upper: ones, bits }
    }

    pub(super) fn empty(bits: u32) -> Self {
        Self { lower: B::first(bits, false), upper: B::first(bits, false), bits }
    }

    pub(super) fn is_full(&self) -> bool {
        self.lower == self.upper && !self.lower.is_zero()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lower == self.upper && self.lower.is_zero()
    }

    /// Whether it passes from the greatest value there is to the least.
    #[inline]
    pub(super) fn wraps(&self, signed: bool) -> bool {
        self.upper.is_less(&self.lower, signed) && self.upper != B::first(self.bits, signed)
    }

    pub(super) fn is_single(&self) -> bool {
        self.size() == B::one(self.bits)
    }

    /// Zero for the full interval too.
    pub(super) fn size(&self) -> B {
        self.upper.minus(&self.lower)
    }

    fn is_smaller_than(&self, other: &Self) -> bool {
        !self.is_full() && (other.is_full() || self.size().is_less(&other.size(), false))
    }

    #[inline]
    pub(super) fn contains(&self, value: &B) -> bool {
        self.is_full() || value.minus(&self.lower).is_less(&self.size(), false)
    }

    #[inline]
    pub(super) fn covers(&self, other: &Self) -> bool {
        if self.is_full() || other.lower == other.upper {
            return self.is_full() || other.is_empty();
        }
        let (offset, size) = (other.lower.minus(&self.lower), self.size());
        offset.is_less(&size, false) && !size.minus(&offset).is_less(&other.size(), false)
    }

    /// The least and the greatest member.
    #[inline]
    pub(super) fn limits(&self, signed: bool) -> [B; 2] {
        let first = B::first(self.bits, signed);
        let (least, end) = if self.is_full() || self.wraps(signed) {
            (&first, &first)
        } else {
            (&self.lower, &self.upper)
        };
        [least.clone(), end.minus(&B::one(self.bits))]
    }

    pub(super) fn inverse(&self) -> Self {
        if self.is_full() {
            return Self::empty(self.bits);
        }
        Self::new(self.bits, self.upper.clone(), self.lower.clone())
    }

    /// A tie goes to `other`.
    pub(super) fn preferred(&self, other: &Self, prefer: Prefer) -> Self {
        let wraps = |own: &Self| prefer != Prefer::Smallest && own.wraps(prefer == Prefer::Signed);
        let is_better =
            if wraps(self) == wraps(other) { self.is_smaller_than(other) } else { wraps(other) };
        if is_better { self } else { other }.clone()
    }

    /// From the start of `self` to the end of `other`.
    fn span_to(&self, other: &Self) -> Self {
        Self::new(self.bits, self.lower.clone(), other.upper.clone())
    }

    pub(super) fn intersect(&self, other: &Self, prefer: Prefer) -> Self {
        if other.covers(self) {
            return self.clone();
        } else if self.covers(other) {
            return other.clone();
        }
        match (self.contains(&other.lower), other.contains(&self.lower)) {
            // They overlap at both ends, so either one is the best cover.
            (true, true) if self.upper.is_less(&self.lower, false) => self.preferred(other, prefer),
            (true, true) => other.preferred(self, prefer),
            (true, false) => other.span_to(self),
            (false, true) => self.span_to(other),
            (false, false) => Self::empty(self.bits),
        }
    }

    pub(super) fn union(&self, other: &Self, prefer: Prefer) -> Self {
        if self.covers(other) {
            return self.clone();
        } else if other.covers(self) {
            return other.clone();
        }
        let reaches = |a: &Self, b: &Self| a.contains(&b.lower) || a.upper == b.lower;
        match (reaches(self, other), reaches(other, self)) {
            (true, true) => Self::full(self.bits),
            (true, false) => self.span_to(other),
            (false, true) => other.span_to(self),
            (false, false) => self.span_to(other).preferred(&other.span_to(self), prefer),
        }
    }

    pub(super) fn negated(&self) -> Self {
        if self.lower == self.upper {
            return self.clone();
        }
        let one = B::one(self.bits);
        Self { lower: one.minus(&self.upper), upper: one.minus(&self.lower), bits: self.bits }
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        let bits = self.bits;
        if self.is_empty() || other.is_empty() {
            return Self::empty(bits);
        }
        let upper = self.upper.plus(&other.upper).minus(&B::one(bits));
        let sum = Self::new(bits, self.lower.plus(&other.lower), upper);
        if sum.is_smaller_than(self) || sum.is_smaller_than(other) { Self::full(bits) } else { sum }
    }

    /// The sum, or else the end of the type that it passes.
    #[inline]
    fn checked_sum(&self, left: &B, right: &B, signed: bool) -> Result<B, B> {
        let (sum, first) = (left.plus(right), B::first(self.bits, signed));
        let falls = right.is_less(&B::first(self.bits, false), signed);
        match () {
            () if sum.is_less(left, signed) == falls => Ok(sum),
            () if falls => Err(first),
            () => Err(first.minus(&B::one(self.bits))),
        }
    }

    /// Whether `value` can be added to every member without wrapping.
    #[inline]
    pub(super) fn has_room_for(&self, value: &B, signed: bool) -> bool {
        let [least, most] = self.limits(signed);
        self.is_empty()
            || self.checked_sum(&most, value, signed).is_ok()
                && self.checked_sum(&least, value, signed).is_ok()
    }

    /// Applies a monotone function to the limits of two intervals.
    #[inline]
    fn combine(&self, other: &Self, signed: bool, apply: impl Fn(&B, &B) -> B) -> Self {
        if self.is_empty() || other.is_empty() {
            return Self::empty(self.bits);
        }
        let ([a, b], [c, d]) = (self.limits(signed), other.limits(signed));
        Self::inclusive(self.bits, apply(&a, &c), apply(&b, &d))
    }

    pub(super) fn saturating_add(&self, other: &Self, signed: bool) -> Self {
        self.combine(other, signed, |a, b| self.checked_sum(a, b, signed).unwrap_or_else(|end| end))
    }

    pub(super) fn extremum(&self, other: &Self, signed: bool, is_max: bool) -> Self {
        self.combine(other, signed, |a, b| {
            if a.is_less(b, signed) == is_max { b } else { a }.clone()
        })
    }

    /// Whether every member is less than every member of `other`, or if so allowed equal to it.
    #[inline]
    pub(super) fn is_below(&self, other: &Self, signed: bool, may_equal: bool) -> bool {
        let ([_, most], [least, _]) = (self.limits(signed), other.limits(signed));
        most.is_less(&least, signed)
            || may_equal && most == least
            || self.is_empty()
            || other.is_empty()
    }
}
