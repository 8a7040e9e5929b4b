//! A wrapping interval of integers. LLVM: `ConstantRange`.
//!
//! The result of an operation holds every result of that operation on members of its operands.

use super::{ApInt, KnownBits, high_mask, low_mask};

/// The values from `lower` up to, but without, `upper`. Equal bounds are zero for the empty range
/// and all ones for the full one.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct ConstantRange {
    lower: ApInt,
    upper: ApInt,
}

/// Which range to take when two approximate a set equally well.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Prefer {
    Smallest,
    Unsigned,
    Signed,
}

impl ConstantRange {
    /// Equal bounds give the full range.
    #[inline]
    pub(crate) fn new(lower: ApInt, upper: ApInt) -> Self {
        if lower == upper { Self::full(lower.bits()) } else { Self { lower, upper } }
    }

    pub(crate) fn inclusive(first: ApInt, last: ApInt) -> Self {
        Self::new(first, last + 1)
    }
    pub(crate) fn single(value: ApInt) -> Self {
        Self::inclusive(value.clone(), value)
    }
    #[inline]
    pub(crate) fn full(bits: u32) -> Self {
        Self { lower: ApInt::all_ones(bits), upper: ApInt::all_ones(bits) }
    }
    pub(crate) fn empty(bits: u32) -> Self {
        Self { lower: ApInt::zero(bits), upper: ApInt::zero(bits) }
    }

    pub(crate) fn from_known_bits(known: KnownBits, signed: bool) -> Self {
        let bits = known.bits;
        if known.is_unknown() {
            Self::full(bits)
        } else if signed {
            Self::inclusive(
                ApInt::from_i128(bits, known.signed_min_value()),
                ApInt::from_i128(bits, known.signed_max_value()),
            )
        } else {
            Self::inclusive(
                ApInt::from_u128(bits, known.min_value()),
                ApInt::from_u128(bits, known.max_value()),
            )
        }
    }

    /// The leading bits that all members share.
    pub(crate) fn to_known_bits(&self) -> KnownBits {
        let min = self.unsigned_min();
        let shared = if self.is_empty() {
            0
        } else {
            high_mask(self.bits(), (&min ^ self.unsigned_max()).leading_zeros())
        };
        KnownBits::new(self.bits(), !min.low_u128() & shared, min.low_u128() & shared)
    }

    pub(crate) fn bits(&self) -> u32 {
        self.lower.bits()
    }
    pub(crate) fn lower(&self) -> &ApInt {
        &self.lower
    }
    pub(crate) fn upper(&self) -> &ApInt {
        &self.upper
    }
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.lower == self.upper && !self.lower.is_zero()
    }
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.lower == self.upper && self.lower.is_zero()
    }
    #[inline]
    pub(crate) fn is_wrapped(&self) -> bool {
        self.lower.ugt(&self.upper) && !self.upper.is_zero()
    }
    #[inline]
    pub(crate) fn is_sign_wrapped(&self) -> bool {
        self.lower.sgt(&self.upper) && !self.upper.is_signed_min()
    }
    pub(crate) fn single_element(&self) -> Option<&ApInt> {
        (&self.lower + 1 == self.upper).then_some(&self.lower)
    }

    /// The number of members, one bit wider than they are.
    fn size(&self) -> ApInt {
        let bits = self.bits();
        if self.is_full() {
            ApInt::one_bit_set(bits + 1, bits)
        } else {
            (&self.upper - &self.lower).zext(bits + 1)
        }
    }

    /// How far `value` is above the lower bound, in a range of at most 128 bits.
    #[inline]
    fn distance_to(&self, value: &ApInt) -> u128 {
        value.low_u128().wrapping_sub(self.lower.low_u128()) & low_mask(self.bits())
    }

    fn is_smaller_than(&self, other: &Self) -> bool {
        !self.is_full()
            && (other.is_full() || (&self.upper - &self.lower).ult(&(&other.upper - &other.lower)))
    }

    pub(crate) fn contains(&self, value: &ApInt) -> bool {
        self.is_full() || (value - &self.lower).ult(&(&self.upper - &self.lower))
    }

    pub(crate) fn contains_range(&self, other: &Self) -> bool {
        if self.bits() <= 64 {
            return self.is_full()
                || other.is_empty()
                || !other.is_full() && {
                    let offset = self.distance_to(&other.lower);
                    offset + other.distance_to(&other.upper) <= self.distance_to(&self.upper)
                };
        }
        self.is_full()
            || other.is_empty()
            || ((&other.lower - &self.lower).zext(self.bits() + 1) + other.size()).ule(&self.size())
    }

    pub(crate) fn unsigned_min(&self) -> ApInt {
        if self.is_full() || self.is_wrapped() {
            ApInt::zero(self.bits())
        } else {
            self.lower.clone()
        }
    }

    pub(crate) fn unsigned_max(&self) -> ApInt {
        if self.is_full() || self.is_wrapped() {
            ApInt::all_ones(self.bits())
        } else {
            &self.upper - 1
        }
    }

    pub(crate) fn signed_min(&self) -> ApInt {
        if self.is_full() || self.is_sign_wrapped() {
            ApInt::signed_min(self.bits())
        } else {
            self.lower.clone()
        }
    }

    pub(crate) fn signed_max(&self) -> ApInt {
        if self.is_full() || self.is_sign_wrapped() {
            ApInt::signed_max(self.bits())
        } else {
            &self.upper - 1
        }
    }

    pub(crate) fn inverse(&self) -> Self {
        if self.is_full() {
            Self::empty(self.bits())
        } else {
            Self::new(self.upper.clone(), self.lower.clone())
        }
    }

    fn preferred(first: Self, second: Self, prefer: Prefer) -> Self {
        let wraps = |range: &Self| match prefer {
            Prefer::Smallest => false,
            Prefer::Unsigned => range.is_wrapped(),
            Prefer::Signed => range.is_sign_wrapped(),
        };
        let take_first = if wraps(&first) == wraps(&second) {
            first.is_smaller_than(&second)
        } else {
            wraps(&second)
        };
        if take_first { first } else { second }
    }

    pub(crate) fn intersect(&self, other: &Self, prefer: Prefer) -> Self {
        if other.contains_range(self) {
            return self.clone();
        }
        if self.contains_range(other) {
            return other.clone();
        }
        match (self.contains(&other.lower), other.contains(&self.lower)) {
            // They overlap at both ends, so either one is the best cover.
            (true, true) if self.lower.ugt(&self.upper) => {
                Self::preferred(self.clone(), other.clone(), prefer)
            }
            (true, true) => Self::preferred(other.clone(), self.clone(), prefer),
            (true, false) => Self::new(other.lower.clone(), self.upper.clone()),
            (false, true) => Self::new(self.lower.clone(), other.upper.clone()),
            (false, false) => Self::empty(self.bits()),
        }
    }

    pub(crate) fn union(&self, other: &Self, prefer: Prefer) -> Self {
        if self.contains_range(other) {
            return self.clone();
        }
        if other.contains_range(self) {
            return other.clone();
        }
        let reaches = |a: &Self, b: &Self| a.contains(&b.lower) || a.upper == b.lower;
        let span = |a: &Self, b: &Self| Self::new(a.lower.clone(), b.upper.clone());
        match (reaches(self, other), reaches(other, self)) {
            (true, true) => Self::full(self.bits()),
            (true, false) => span(self, other),
            (false, true) => span(other, self),
            (false, false) => Self::preferred(span(self, other), span(other, self), prefer),
        }
    }

    /// Applies a monotone function to the unsigned limits.
    fn map_unsigned(&self, bits: u32, f: impl Fn(ApInt) -> ApInt) -> Self {
        if self.is_empty() {
            Self::empty(bits)
        } else {
            Self::inclusive(f(self.unsigned_min()), f(self.unsigned_max()))
        }
    }

    pub(crate) fn zext(&self, bits: u32) -> Self {
        self.map_unsigned(bits, |limit| limit.zext(bits))
    }

    pub(crate) fn sext(&self, bits: u32) -> Self {
        if self.is_empty() {
            Self::empty(bits)
        } else {
            Self::inclusive(self.signed_min().sext(bits), self.signed_max().sext(bits))
        }
    }

    pub(crate) fn trunc(&self, bits: u32) -> Self {
        if self.is_empty() {
            Self::empty(bits)
        } else if self.size().is_int_n(bits) {
            Self::new(self.lower.trunc(bits), self.upper.trunc(bits))
        } else {
            Self::full(bits)
        }
    }

    /// `result()`, unless an operand is empty.
    fn binary(&self, other: &Self, result: impl FnOnce() -> Self) -> Self {
        if self.is_empty() || other.is_empty() { Self::empty(self.bits()) } else { result() }
    }

    pub(crate) fn add(&self, other: &Self) -> Self {
        self.binary(other, || {
            let sum = Self::new(&self.lower + &other.lower, &self.upper + &other.upper - 1);
            if sum.is_smaller_than(self) || sum.is_smaller_than(other) {
                Self::full(self.bits())
            } else {
                sum
            }
        })
    }

    pub(crate) fn sub(&self, other: &Self) -> Self {
        self.binary(other, || self.add(&Self::new(-&other.upper + 1, -&other.lower + 1)))
    }

    /// The sums that do not wrap in the ways named.
    pub(crate) fn add_no_wrap(&self, other: &Self, nuw: bool, nsw: bool, prefer: Prefer) -> Self {
        let mut sum = self.add(other);
        if nsw {
            sum = sum.intersect(&self.signed_limits(other, ApInt::sadd_sat), prefer);
        }
        if nuw {
            sum = sum.intersect(&self.unsigned_limits(other, ApInt::uadd_sat), prefer);
        }
        sum
    }

    pub(crate) fn multiply(&self, other: &Self) -> Self {
        self.binary(other, || {
            let (bits, wide) = (self.bits(), self.bits() * 2);
            let unsigned =
                self.zext(wide).unsigned_limits(&other.zext(wide), |a, b| a * b).trunc(bits);
            if unsigned.lower.ult(&unsigned.upper) && unsigned.unsigned_max().is_non_negative() {
                return unsigned;
            }
            let [a, b] = [self, other]
                .map(|range| [range.signed_min().sext(wide), range.signed_max().sext(wide)]);
            let mut corners = [&a[0] * &b[0], &a[0] * &b[1], &a[1] * &b[0], &a[1] * &b[1]];
            corners.sort_by(ApInt::scmp);
            let [least, _, _, most] = corners;
            Self::preferred(unsigned, Self::inclusive(least, most).trunc(bits), Prefer::Smallest)
        })
    }

    pub(crate) fn udiv(&self, divisor: &Self) -> Self {
        if divisor.unsigned_max().is_zero() {
            return Self::empty(self.bits());
        }
        self.binary(divisor, || {
            let least_divisor = divisor.unsigned_min().umax(&ApInt::one(self.bits()));
            Self::inclusive(
                self.unsigned_min().udiv(&divisor.unsigned_max()),
                self.unsigned_max().udiv(&least_divisor),
            )
        })
    }

    fn unsigned_limits(&self, other: &Self, f: fn(&ApInt, &ApInt) -> ApInt) -> Self {
        self.binary(other, || {
            Self::inclusive(
                f(&self.unsigned_min(), &other.unsigned_min()),
                f(&self.unsigned_max(), &other.unsigned_max()),
            )
        })
    }

    fn signed_limits(&self, other: &Self, f: fn(&ApInt, &ApInt) -> ApInt) -> Self {
        self.binary(other, || {
            Self::inclusive(
                f(&self.signed_min(), &other.signed_min()),
                f(&self.signed_max(), &other.signed_max()),
            )
        })
    }

    pub(crate) fn umin(&self, other: &Self) -> Self {
        self.unsigned_limits(other, ApInt::umin)
    }
    pub(crate) fn umax(&self, other: &Self) -> Self {
        self.unsigned_limits(other, ApInt::umax)
    }
    pub(crate) fn smin(&self, other: &Self) -> Self {
        self.signed_limits(other, ApInt::smin)
    }
    pub(crate) fn smax(&self, other: &Self) -> Self {
        self.signed_limits(other, ApInt::smax)
    }
}
