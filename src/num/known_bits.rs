//! What is known of each bit of an integer, and how operations carry it. LLVM: `KnownBits`.
//!
//! The transfer functions are as precise as LLVM's and no more, since what is known decides which
//! rewrites happen. Of a value wider than 128 bits nothing is ever known, which keeps the type `Copy`.

use std::ops;

use super::{ApInt, low_mask, sign_extend};

/// The bits known to be zero and those known to be one. Both are clear above the width.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct KnownBits {
    pub(crate) zero: u128,
    pub(crate) one: u128,
    pub(crate) bits: u32,
}

/// The top `count` of `bits` bits set.
pub(crate) const fn high_mask(bits: u32, count: u32) -> u128 {
    low_mask(bits) & !low_mask(bits.saturating_sub(count))
}

/// The number of bits that `value` needs.
pub(crate) const fn active_bits(value: u128) -> u32 {
    128 - value.leading_zeros()
}

/// The run of ones at the top of a `bits`-wide value.
fn leading_ones(value: u128, bits: u32) -> u32 {
    if bits > 128 { 0 } else { bits - active_bits(!value & low_mask(bits)) }
}

/// Construction and queries.
impl KnownBits {
    pub(crate) fn new(bits: u32, zero: u128, one: u128) -> Self {
        let mask = if bits > 128 { 0 } else { low_mask(bits) };
        Self { zero: zero & mask, one: one & mask, bits }
    }

    pub(crate) fn unknown(bits: u32) -> Self {
        Self { zero: 0, one: 0, bits }
    }
    pub(crate) fn exactly(bits: u32, value: u128) -> Self {
        Self::new(bits, !value, value)
    }
    pub(crate) fn constant(value: &ApInt) -> Self {
        Self::exactly(value.bits(), value.low_u128())
    }

    /// Every bit both zero and one: the identity of [`Self::intersect`].
    pub(crate) fn conflict(bits: u32) -> Self {
        Self::new(bits, !0, !0)
    }

    /// A value that fits in `count` bits.
    pub(crate) fn fitting(bits: u32, count: u32) -> Self {
        Self::new(bits, !low_mask(count), 0)
    }

    pub(crate) fn with_zeros(self, zero: u128) -> Self {
        Self::new(self.bits, self.zero | zero, self.one)
    }
    pub(crate) fn with_ones(self, one: u128) -> Self {
        Self::new(self.bits, self.zero, self.one | one)
    }

    pub(crate) fn mask(self) -> u128 {
        low_mask(self.bits)
    }
    pub(crate) fn sign_mask(self) -> u128 {
        high_mask(self.bits, 1)
    }
    pub(crate) fn is_unknown(self) -> bool {
        self.zero | self.one == 0
    }
    pub(crate) fn has_conflict(self) -> bool {
        self.zero & self.one != 0
    }
    pub(crate) fn is_constant(self) -> bool {
        self.zero | self.one == self.mask()
    }
    pub(crate) fn value(self) -> Option<u128> {
        self.is_constant().then_some(self.one)
    }
    pub(crate) fn is_zero(self) -> bool {
        self.zero == self.mask()
    }
    pub(crate) fn is_non_zero(self) -> bool {
        self.one != 0
    }
    pub(crate) fn is_negative(self) -> bool {
        self.one & self.sign_mask() != 0
    }
    pub(crate) fn is_non_negative(self) -> bool {
        self.zero & self.sign_mask() != 0
    }
    pub(crate) fn is_strictly_positive(self) -> bool {
        self.is_non_negative() && self.is_non_zero()
    }

    pub(crate) fn min_value(self) -> u128 {
        self.one
    }
    pub(crate) fn max_value(self) -> u128 {
        !self.zero & self.mask()
    }

    pub(crate) fn signed_min_value(self) -> i128 {
        if self.bits > 128 {
            i128::MIN
        } else {
            sign_extend(self.one | (self.sign_mask() & !self.zero), self.bits)
        }
    }

    pub(crate) fn signed_max_value(self) -> i128 {
        !(!self).signed_min_value()
    }

    pub(crate) fn min_trailing_zeros(self) -> u32 {
        self.zero.trailing_ones()
    }
    pub(crate) fn max_trailing_zeros(self) -> u32 {
        if self.one == 0 { self.bits } else { self.one.trailing_zeros() }
    }
    pub(crate) fn min_leading_zeros(self) -> u32 {
        leading_ones(self.zero, self.bits)
    }
    pub(crate) fn min_leading_ones(self) -> u32 {
        leading_ones(self.one, self.bits)
    }
    pub(crate) fn max_leading_zeros(self) -> u32 {
        self.bits - active_bits(self.one)
    }
    pub(crate) fn min_sign_bits(self) -> u32 {
        self.min_leading_zeros().max(self.min_leading_ones()).max(1)
    }
    pub(crate) fn max_active_bits(self) -> u32 {
        self.bits - self.min_leading_zeros()
    }
    pub(crate) fn max_population(self) -> u32 {
        self.bits - self.zero.count_ones()
    }

    /// What holds of a value that is one or the other.
    pub(crate) fn intersect(self, other: Self) -> Self {
        Self { zero: self.zero & other.zero, one: self.one & other.one, ..self }
    }

    /// What holds of a value that is both.
    pub(crate) fn union(self, other: Self) -> Self {
        Self { zero: self.zero | other.zero, one: self.one | other.one, ..self }
    }

    pub(crate) fn have_no_common_bits(self, other: Self) -> bool {
        self.zero | other.zero == self.mask()
    }

    /// Contradictory knowledge means poison, for which zero stands.
    fn or_zero(self) -> Self {
        if self.has_conflict() { Self::exactly(self.bits, 0) } else { self }
    }

    fn map(self, bits: u32, f: impl Fn(u128) -> u128) -> Self {
        Self::new(bits, f(self.zero), f(self.one))
    }
}

/// Widths and bit fields. Each extension also truncates.
impl KnownBits {
    pub(crate) fn anyext(self, bits: u32) -> Self {
        self.map(bits, |x| x)
    }
    pub(crate) fn trunc(self, bits: u32) -> Self {
        self.anyext(bits)
    }
    pub(crate) fn zext(self, bits: u32) -> Self {
        Self::new(bits, self.zero | !self.mask(), self.one)
    }
    pub(crate) fn sext(self, bits: u32) -> Self {
        self.map(bits, |x| sign_extend(x, self.bits) as u128)
    }
    pub(crate) fn sext_in_reg(self, from: u32) -> Self {
        self.trunc(from).sext(self.bits)
    }
    pub(crate) fn extract_bits(self, count: u32, position: u32) -> Self {
        self.map(count, |x| x.unbounded_shr(position))
    }

    pub(crate) fn insert_bits(self, field: Self, position: u32) -> Self {
        let kept = !field.mask().unbounded_shl(position);
        self.map(self.bits, |x| x & kept).union(field.map(self.bits, |x| x.unbounded_shl(position)))
    }

    /// `self` above `low`.
    pub(crate) fn concat(self, low: Self) -> Self {
        low.anyext(self.bits + low.bits).insert_bits(self, low.bits)
    }
    pub(crate) fn byte_swap(self) -> Self {
        self.map(self.bits, |x| x.swap_bytes() >> 128u32.saturating_sub(self.bits))
    }
    pub(crate) fn reverse_bits(self) -> Self {
        self.map(self.bits, |x| x.reverse_bits() >> 128u32.saturating_sub(self.bits))
    }

    pub(crate) fn shl_by(self, amount: u32) -> Self {
        self.map(self.bits, |x| x.unbounded_shl(amount)).with_zeros(low_mask(amount))
    }
    pub(crate) fn lshr_by(self, amount: u32) -> Self {
        self.extract_bits(self.bits, amount).with_zeros(high_mask(self.bits, amount))
    }
    pub(crate) fn ashr_by(self, amount: u32) -> Self {
        self.map(self.bits, |x| sign_extend(x, self.bits).unbounded_shr(amount) as u128)
    }

    pub(crate) fn rotl_by(self, amount: u32) -> Self {
        self.map(self.bits, |x| x.unbounded_shl(amount) | x.unbounded_shr(self.bits - amount))
    }
}

/// Shifts by an amount that is only partly known.
impl KnownBits {
    /// The amounts that `self` allows for shifting `bits` bits, up to `limit`.
    fn amounts(self, bits: u32, non_zero: bool, limit: u32) -> impl Iterator<Item = u32> {
        let max = if bits.is_power_of_two() {
            self.max_value() & u128::from(bits - 1)
        } else {
            self.max_value().min(u128::from(bits - 1))
        };
        (self.least_amount(bits, non_zero)..=limit.min(max as u32)).filter(move |&amount| {
            let amount = u128::from(amount);
            amount & self.zero == 0 && amount & self.one == self.one
        })
    }

    fn least_amount(self, bits: u32, non_zero: bool) -> u32 {
        (self.one.min(bits.into()) as u32).max(non_zero.into())
    }

    pub(crate) fn shl(self, amount: Self, nuw: bool, nsw: bool, amount_non_zero: bool) -> Self {
        let bits = self.bits;
        if self.is_unknown() {
            let least = amount.least_amount(bits, amount_non_zero);
            let sign = if nuw && nsw && least != 0 { self.sign_mask() } else { 0 };
            return self.with_zeros(low_mask(least) | sign);
        }
        let room = self.max_leading_zeros();
        let limit = match (nuw, nsw) {
            (true, true) => room.wrapping_sub(1).min(room),
            (true, false) => room,
            (false, true) => room.max((!self).max_leading_zeros()).wrapping_sub(1),
            (false, false) => u32::MAX,
        };
        let shifted = |by: u32| {
            let (known, out) = (self.shl_by(by), high_mask(bits, by));
            if nsw && (self.zero & out != 0 || nuw && by != 0) {
                known.with_zeros(self.sign_mask())
            } else if nsw && self.one & out != 0 {
                known.with_ones(self.sign_mask())
            } else {
                known
            }
        };
        amount
            .amounts(bits, amount_non_zero, limit)
            .map(shifted)
            .fold(Self::conflict(bits), Self::intersect)
            .or_zero()
    }

    pub(crate) fn lshr(self, amount: Self, amount_non_zero: bool, exact: bool) -> Self {
        if self.is_unknown() {
            return self
                .with_zeros(high_mask(self.bits, amount.least_amount(self.bits, amount_non_zero)));
        }
        self.shift_right(amount, amount_non_zero, exact, Self::lshr_by)
    }

    pub(crate) fn ashr(self, amount: Self, amount_non_zero: bool, exact: bool) -> Self {
        if self.is_unknown() && amount.one < self.bits.into() {
            return self;
        }
        self.shift_right(amount, amount_non_zero, exact, Self::ashr_by)
    }

    fn shift_right(
        self,
        amount: Self,
        non_zero: bool,
        exact: bool,
        shift: fn(Self, u32) -> Self,
    ) -> Self {
        let limit = if exact { self.max_trailing_zeros() } else { u32::MAX };
        let results = amount.amounts(self.bits, non_zero, limit).map(|by| shift(self, by));
        results.fold(Self::conflict(self.bits), Self::intersect).or_zero()
    }
}

/// Arithmetic.
impl KnownBits {
    /// `self + other + carry`, where `carry` is one bit wide.
    pub(crate) fn add_carry(self, other: Self, carry: Self) -> Self {
        let largest =
            self.max_value().wrapping_add(other.max_value()).wrapping_add(carry.max_value());
        let smallest = self.one.wrapping_add(other.one).wrapping_add(carry.one);
        // A carry is known where the two extreme sums agree on it.
        let carries = !(largest ^ self.zero ^ other.zero) | (smallest ^ self.one ^ other.one);
        let known = (self.zero | self.one) & (other.zero | other.one) & carries;
        Self::new(self.bits, !largest & known, smallest & known)
    }

    /// LLVM: `computeForAddSub`.
    pub(crate) fn add_sub(self, other: Self, is_add: bool, nsw: bool, nuw: bool) -> Self {
        let bits = self.bits;
        if self.is_unknown() && other.is_unknown() {
            return self;
        }
        let mut known =
            self.add_carry(if is_add { other } else { !other }, Self::exactly(1, (!is_add).into()));
        // The run of ones just below the sign bit.
        let below_sign = |value: u128| high_mask(bits - 1, leading_ones(value, bits - 1));
        if nuw && is_add {
            let least = self.one.saturating_add(other.one).min(self.mask());
            known.one |= high_mask(bits, leading_ones(least, bits))
                | if nsw { below_sign(least) } else { 0 };
        } else if nuw {
            let most = self.max_value().saturating_sub(other.one);
            known.zero |= high_mask(bits, leading_ones(!most, bits))
                | if nsw { below_sign(!most) } else { 0 };
        }
        if nsw {
            let (low, high) = (other.signed_min_value(), other.signed_max_value());
            let (least, most) = if is_add {
                (
                    self.signed_min_value().saturating_add(low),
                    self.signed_max_value().saturating_add(high),
                )
            } else {
                (
                    self.signed_min_value().saturating_sub(high),
                    self.signed_max_value().saturating_sub(low),
                )
            };
            let limit = low_mask(bits - 1) as i128;
            if least >= 0 {
                known = known
                    .with_ones(below_sign(least.min(limit) as u128))
                    .with_zeros(self.sign_mask());
            }
            if most < 0 {
                known = known
                    .with_zeros(below_sign(!most.max(!limit) as u128))
                    .with_ones(self.sign_mask());
            }
        }
        known.or_zero()
    }

    /// The product; `square` says that both factors are one well-defined value.
    pub(crate) fn multiply(self, other: Self, square: bool) -> Self {
        let active = self.max_value().checked_mul(other.max_value()).map_or(128, active_bits);
        let (run_a, run_b) =
            ((self.zero | self.one).trailing_ones(), (other.zero | other.one).trailing_ones());
        let (zeros_a, zeros_b) = (self.min_trailing_zeros(), other.min_trailing_zeros());
        // The low bits of a product depend only on the low bits of its factors' odd parts.
        let settled = low_mask((run_a - zeros_a).min(run_b - zeros_b) + zeros_a + zeros_b);
        let low = (self.one & low_mask(run_a)).wrapping_mul(other.one & low_mask(run_b));
        let mut zero = !low_mask(active) | (!low & settled);
        if square {
            zero |= 1u128.unbounded_shl(2 * zeros_a + 1);
            if self.one.unbounded_shr(zeros_a) & 1 != 0 {
                zero |= 1u128.unbounded_shl(2 * zeros_a + 2);
            }
        }
        Self::new(self.bits, zero, low & settled)
    }

    pub(crate) fn mulhu(self, other: Self) -> Self {
        let bits = self.bits;
        self.zext(2 * bits).multiply(other.zext(2 * bits), false).extract_bits(bits, bits)
    }

    pub(crate) fn mulhs(self, other: Self) -> Self {
        let bits = self.bits;
        self.sext(2 * bits).multiply(other.sext(2 * bits), false).extract_bits(bits, bits)
    }

    pub(crate) fn udiv(self, divisor: Self, exact: bool) -> Self {
        if self.is_zero() || divisor.is_zero() {
            return Self::exactly(self.bits, 0);
        }
        Self::fitting(self.bits, active_bits(self.max_value() / divisor.one.max(1)))
            .with_exact_quotient(self, divisor, exact)
    }

    pub(crate) fn sdiv(self, divisor: Self, exact: bool) -> Self {
        if self.is_non_negative() && divisor.is_non_negative()
            || self.is_zero()
            || divisor.is_zero()
        {
            return self.udiv(divisor, exact);
        }
        let (low, high) = (self.signed_min_value(), self.signed_max_value());
        let (divisor_low, divisor_high) = (divisor.signed_min_value(), divisor.signed_max_value());
        let extreme = if self.is_negative() && divisor.is_negative() {
            Some(low.saturating_div(divisor_high).min(low_mask(self.bits - 1) as i128))
        } else if self.is_negative() && divisor.is_non_negative() {
            (exact || high.unsigned_abs() >= divisor_high.unsigned_abs())
                .then(|| low / divisor_low.max(1))
        } else if self.is_strictly_positive() && divisor.is_negative() {
            (exact || low.unsigned_abs() >= divisor_low.unsigned_abs()).then(|| high / divisor_high)
        } else {
            None
        };
        let known = extreme.map_or(Self::unknown(self.bits), |value| {
            let value = Self::exactly(self.bits, value as u128);
            value.map(self.bits, |x| x & high_mask(self.bits, value.min_sign_bits()))
        });
        known.with_exact_quotient(self, divisor, exact)
    }

    /// Adds what an exact division says of the low bits of its quotient, `self`.
    fn with_exact_quotient(self, dividend: Self, divisor: Self, exact: bool) -> Self {
        if !exact {
            return self;
        }
        let known = self.with_ones(dividend.one & 1);
        let least = dividend.min_trailing_zeros().checked_sub(divisor.max_trailing_zeros());
        let most = dividend.max_trailing_zeros().checked_sub(divisor.min_trailing_zeros());
        match least {
            Some(zeros) => known
                .with_zeros(low_mask(zeros))
                .with_ones(u128::from(least == most).unbounded_shl(zeros))
                .or_zero(),
            None if most.is_none() => Self::exactly(self.bits, 0),
            None => known.or_zero(),
        }
    }

    /// The low bits that a remainder shares with its dividend.
    fn remainder_low_bits(self, divisor: Self) -> Self {
        let kept = if divisor.is_zero() { 0 } else { low_mask(divisor.min_trailing_zeros()) };
        self.map(self.bits, |x| x & kept)
    }

    pub(crate) fn urem(self, divisor: Self) -> Self {
        let known = self.remainder_low_bits(divisor);
        match divisor.value() {
            Some(value) if value.is_power_of_two() => known.with_zeros(!(value - 1)),
            _ => known.with_zeros(high_mask(
                self.bits,
                self.min_leading_zeros().max(divisor.min_leading_zeros()),
            )),
        }
    }

    pub(crate) fn srem(self, divisor: Self) -> Self {
        let known = self.remainder_low_bits(divisor);
        let high = match divisor.value() {
            Some(value) if value.is_power_of_two() && (value - 1) & !self.zero == 0 => {
                return known.with_zeros(!0);
            }
            Some(value) if value.is_power_of_two() => !(value - 1),
            _ => high_mask(self.bits, self.min_sign_bits().max(divisor.min_sign_bits())),
        };
        if self.is_negative() && known.is_non_zero() {
            known.with_ones(high)
        } else if self.is_non_negative() {
            known.with_zeros(high)
        } else {
            known
        }
    }

    pub(crate) fn abs(self, min_is_poison: bool) -> Self {
        if self.is_non_negative() {
            return self;
        }
        if self.is_negative() {
            return Self::exactly(self.bits, 0).add_sub(self, false, min_is_poison, false);
        }
        let zeros = self.min_trailing_zeros();
        let lowest = u128::from(zeros == self.max_trailing_zeros()).unbounded_shl(zeros);
        let known = Self::new(self.bits, low_mask(zeros), lowest);
        if min_is_poison || self.one != 0 { known.with_zeros(self.sign_mask()) } else { known }
    }

    /// What is known given that the value is at least `bound`.
    fn at_least(self, bound: u128) -> Self {
        self.with_ones(bound & high_mask(self.bits, leading_ones(self.zero | bound, self.bits)))
    }

    pub(crate) fn umax(self, other: Self) -> Self {
        if self.one >= other.max_value() {
            self
        } else if other.one >= self.max_value() {
            other
        } else {
            self.at_least(other.one).intersect(other.at_least(self.one))
        }
    }

    fn flip_sign(self) -> Self {
        self ^ Self::exactly(self.bits, self.sign_mask())
    }
    pub(crate) fn umin(self, other: Self) -> Self {
        !(!self).umax(!other)
    }
    pub(crate) fn smax(self, other: Self) -> Self {
        self.flip_sign().umax(other.flip_sign()).flip_sign()
    }
    pub(crate) fn smin(self, other: Self) -> Self {
        !(!self).smax(!other)
    }

    /// The unsigned absolute difference.
    pub(crate) fn abdu(self, other: Self) -> Self {
        if self.one >= other.max_value() {
            self - other
        } else if other.one >= self.max_value() {
            other - self
        } else {
            self.add_sub(other, false, false, true)
                .intersect(other.add_sub(self, false, false, true))
        }
    }

    pub(crate) fn abds(self, other: Self) -> Self {
        self.flip_sign().abdu(other.flip_sign())
    }

    pub(crate) fn uadd_sat(self, other: Self) -> Self {
        let wraps = |a: u128, b: u128| a.checked_add(b).is_none_or(|sum| sum > self.mask());
        let (sum, limit) = (self.add_sub(other, true, false, true), Self::exactly(self.bits, !0));
        match (wraps(self.one, other.one), wraps(self.max_value(), other.max_value())) {
            (true, _) => limit,
            (false, true) => sum.intersect(limit),
            (false, false) => sum,
        }
    }

    pub(crate) fn usub_sat(self, other: Self) -> Self {
        let (difference, limit) =
            (self.add_sub(other, false, false, true), Self::exactly(self.bits, 0));
        match self.ugt(other) {
            _ if self.one >= other.max_value() => difference,
            Some(false) => limit,
            _ => difference.intersect(limit),
        }
    }
}

/// Comparisons, answered when every possible pair of values agrees.
impl KnownBits {
    pub(crate) fn equals(self, other: Self) -> Option<bool> {
        if self.union(other).has_conflict() {
            Some(false)
        } else {
            (self.is_constant() && other.is_constant()).then_some(true)
        }
    }

    pub(crate) fn ugt(self, other: Self) -> Option<bool> {
        if self.max_value() <= other.one {
            Some(false)
        } else {
            (self.one > other.max_value()).then_some(true)
        }
    }

    pub(crate) fn sgt(self, other: Self) -> Option<bool> {
        self.flip_sign().ugt(other.flip_sign())
    }
}

impl ops::Not for KnownBits {
    type Output = Self;
    fn not(self) -> Self {
        Self { zero: self.one, one: self.zero, ..self }
    }
}

impl ops::BitAnd for KnownBits {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self { zero: self.zero | other.zero, one: self.one & other.one, ..self }
    }
}

impl ops::BitOr for KnownBits {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl ops::BitXor for KnownBits {
    type Output = Self;
    fn bitxor(self, other: Self) -> Self {
        (self & !other) | (!self & other)
    }
}

impl ops::Add for KnownBits {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.add_sub(other, true, false, false)
    }
}

impl ops::Sub for KnownBits {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.add_sub(other, false, false, false)
    }
}
