//! Two's-complement integers of any width. LLVM: `APInt`.
//!
//! Up to 128 bits are stored inline. Bits above the width are always zero. The operands of a
//! binary operation have the same width, arithmetic wraps, and a divisor is not zero.

mod operators;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::words;

/// An integer with a width and no signedness of its own.
#[derive(Eq)]
pub(crate) struct ApInt {
    bits: u32,
    /// The low 128 bits, at any width.
    low: [u64; 2],
    /// All the words of a wider integer, behind a thin pointer.
    wide: Option<Box<Wide>>,
}

#[derive(Clone, PartialEq, Eq)]
struct Wide(Box<[u64]>);

impl Clone for ApInt {
    #[inline]
    fn clone(&self) -> Self {
        match self.wide {
            None => Self { bits: self.bits, low: self.low, wide: None },
            Some(_) => Self::from_words(self.bits, self.words()),
        }
    }
}

impl PartialEq for ApInt {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.low == other.low
            && self.bits == other.bits
            && (self.bits <= 128 || self.wide == other.wide)
    }
}

impl Hash for ApInt {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.bits, self.low[0], self.low[1]).hash(state);
        if let Some(wide) = &self.wide {
            wide.0.hash(state);
        }
    }
}

/// Shifting 128 bits by a variable amount takes several instructions.
static LOW_MASKS: [u128; 129] = {
    let mut masks = [u128::MAX; 129];
    let mut count = 0;
    while count < 128 {
        masks[count] = (1 << count) - 1;
        count += 1;
    }
    masks
};

/// The `count` low bits set; all of them from 128 on.
#[inline]
pub(crate) const fn low_mask(count: u32) -> u128 {
    LOW_MASKS[if count < 128 { count as usize } else { 128 }]
}

/// The low `bits` bits of `value` read as a signed number.
#[inline]
pub(crate) const fn sign_extend(value: u128, bits: u32) -> i128 {
    if bits == 0 {
        return 0;
    }
    let unused = 128u32.saturating_sub(bits);
    (value << unused) as i128 >> unused
}

/// Construction.
impl ApInt {
    /// `value`, truncated or zero-extended.
    #[inline]
    pub(crate) fn new(bits: u32, value: u64) -> Self {
        Self::from_u128(bits, value.into())
    }

    /// `value`, truncated or sign-extended.
    #[inline]
    pub(crate) fn from_i64(bits: u32, value: i64) -> Self {
        Self::from_i128(bits, value.into())
    }

    #[inline]
    pub(crate) fn from_u128(bits: u32, value: u128) -> Self {
        let value = value & low_mask(bits);
        let pair = [value as u64, (value >> 64) as u64];
        if bits <= 128 {
            Self { bits, low: pair, wide: None }
        } else {
            Self::from_words(bits, &pair)
        }
    }

    #[inline]
    pub(crate) fn from_i128(bits: u32, value: i128) -> Self {
        if bits <= 128 {
            Self::from_u128(bits, value as u128)
        } else {
            let fill = (value >> 127) as u64;
            Self::from_fn(bits, |i| *[value as u64, (value >> 64) as u64].get(i).unwrap_or(&fill))
        }
    }

    /// Little-endian words, truncated or zero-extended.
    #[inline(never)]
    pub(crate) fn from_words(bits: u32, words: &[u64]) -> Self {
        Self::from_fn(bits, |i| words.get(i).copied().unwrap_or(0))
    }

    #[cold]
    fn from_fn(bits: u32, word: impl Fn(usize) -> u64) -> Self {
        if bits <= 128 {
            return Self::from_u128(bits, u128::from(word(0)) | u128::from(word(1)) << 64);
        }
        Self::from_wide(bits, (0..bits.div_ceil(64) as usize).map(word).collect())
    }

    fn from_wide(bits: u32, mut words: Box<[u64]>) -> Self {
        clear_unused(&mut words, bits);
        Self { bits, low: [words[0], words[1]], wide: Some(Box::new(Wide(words))) }
    }

    /// Digits with an optional `-`, wrapped to the width. `None` if there is no digit or a bad one.
    pub(crate) fn from_str_radix(bits: u32, text: &str, radix: u32) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let base = Self::new(bits, radix.into());
        let mut value = Self::zero(bits);
        for c in digits.chars() {
            value = &base * value + u64::from(c.to_digit(radix)?);
        }
        (!digits.is_empty()).then(|| if digits.len() < text.len() { -value } else { value })
    }

    pub(crate) fn from_bool(value: bool) -> Self {
        Self::new(1, value.into())
    }
    #[inline]
    pub(crate) fn zero(bits: u32) -> Self {
        Self::new(bits, 0)
    }
    #[inline]
    pub(crate) fn one(bits: u32) -> Self {
        Self::new(bits, 1)
    }
    #[inline]
    pub(crate) fn all_ones(bits: u32) -> Self {
        Self::from_i64(bits, -1)
    }
    #[inline]
    pub(crate) fn one_bit_set(bits: u32, bit: u32) -> Self {
        Self::one(bits).shl(bit)
    }
    #[inline]
    pub(crate) fn sign_mask(bits: u32) -> Self {
        Self::one_bit_set(bits, bits - 1)
    }
    #[inline]
    pub(crate) fn signed_min(bits: u32) -> Self {
        Self::sign_mask(bits)
    }
    #[inline]
    pub(crate) fn signed_max(bits: u32) -> Self {
        Self::low_bits_set(bits, bits - 1)
    }
    #[inline]
    pub(crate) fn low_bits_set(bits: u32, count: u32) -> Self {
        if bits <= 128 {
            Self::from_u128(bits, low_mask(count))
        } else {
            !Self::all_ones(bits).shl(count)
        }
    }
    /// Bits `low..high` set.
    pub(crate) fn bits_set(bits: u32, low: u32, high: u32) -> Self {
        Self::low_bits_set(bits, high - low).shl(low)
    }

    /// `part` repeated to fill `bits`.
    pub(crate) fn splat(bits: u32, part: &Self) -> Self {
        let mut value = part.zext(bits);
        let mut filled = part.bits;
        while filled < bits {
            value |= value.shl(filled);
            filled *= 2;
        }
        value
    }
}

fn clear_unused(words: &mut [u64], bits: u32) {
    if let Some(top) = words.last_mut() {
        *top &= u64::MAX >> (bits.wrapping_neg() % 64);
    }
}

/// Queries.
impl ApInt {
    #[inline]
    pub(crate) fn bits(&self) -> u32 {
        self.bits
    }

    /// Little-endian words, as many as the width needs.
    pub(crate) fn words(&self) -> &[u64] {
        match &self.wide {
            None => &self.low[..self.bits.div_ceil(64) as usize],
            Some(wide) => &wide.0,
        }
    }

    #[inline]
    fn inline(&self) -> Option<u128> {
        (self.bits <= 128).then(|| self.low_u128())
    }

    /// The low 128 bits.
    #[inline]
    pub(crate) fn low_u128(&self) -> u128 {
        u128::from(self.low[0]) | u128::from(self.low[1]) << 64
    }

    /// The low 64 bits, zero-extended.
    #[inline]
    pub(crate) fn zext_value(&self) -> u64 {
        self.low_u128() as u64
    }

    /// The low 64 bits, sign-extended.
    #[inline]
    pub(crate) fn sext_value(&self) -> i64 {
        let unused = 64u32.saturating_sub(self.bits);
        (self.low[0].unbounded_shl(unused) as i64).unbounded_shr(unused)
    }

    #[inline]
    pub(crate) fn to_u64(&self) -> Option<u64> {
        (self.bits <= 64 || self.active_bits() <= 64).then(|| self.zext_value())
    }
    #[inline]
    pub(crate) fn to_i64(&self) -> Option<i64> {
        match self.bits {
            ..=64 => Some(self.sext_value()),
            bits @ ..=128 => sign_extend(self.low_u128(), bits).try_into().ok(),
            _ => (self.significant_bits() <= 64).then(|| self.sext_value()),
        }
    }

    /// The unsigned value, or `limit` if that is smaller.
    pub(crate) fn limited_value(&self, limit: u64) -> u64 {
        self.to_u64().map_or(limit, |value| value.min(limit))
    }

    pub(crate) fn bit(&self, index: u32) -> bool {
        self.words().get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    #[inline]
    pub(crate) fn is_zero(&self) -> bool {
        self.inline().map_or_else(|| self.words().iter().all(|&w| w == 0), |value| value == 0)
    }

    #[inline]
    pub(crate) fn is_one(&self) -> bool {
        self.low == [1, 0] && (self.bits <= 128 || self.active_bits() == 1)
    }
    #[inline]
    pub(crate) fn is_all_ones(&self) -> bool {
        self.low_u128() == low_mask(self.bits)
            && (self.bits <= 128 || self.count_ones() == self.bits)
    }
    #[inline]
    pub(crate) fn is_negative(&self) -> bool {
        match self.inline() {
            Some(value) => value > low_mask(self.bits) >> 1,
            None => self.bit(self.bits - 1),
        }
    }
    #[inline]
    pub(crate) fn is_non_negative(&self) -> bool {
        !self.is_negative()
    }
    pub(crate) fn is_strictly_positive(&self) -> bool {
        !self.is_negative() && !self.is_zero()
    }
    #[inline]
    pub(crate) fn is_signed_min(&self) -> bool {
        match self.inline() {
            Some(value) => value == (low_mask(self.bits) >> 1) + 1,
            None => self.trailing_zeros() + 1 == self.bits,
        }
    }
    pub(crate) fn is_signed_max(&self) -> bool {
        self.trailing_ones() + 1 == self.bits && !self.is_negative()
    }
    pub(crate) fn is_power_of_2(&self) -> bool {
        self.count_ones() == 1
    }
    pub(crate) fn is_negated_power_of_2(&self) -> bool {
        self.is_negative() && self.is_shifted_mask()
    }

    /// Whether the value is a run of ones that starts at bit 0.
    pub(crate) fn is_mask(&self) -> bool {
        !self.is_zero() && self.active_bits() == self.count_ones()
    }

    /// Whether the value is one run of ones.
    pub(crate) fn is_shifted_mask(&self) -> bool {
        !self.is_zero() && self.active_bits() == self.count_ones() + self.trailing_zeros()
    }

    pub(crate) fn is_int_n(&self, bits: u32) -> bool {
        self.active_bits() <= bits
    }
    pub(crate) fn is_signed_int_n(&self, bits: u32) -> bool {
        self.significant_bits() <= bits
    }
    pub(crate) fn is_subset_of(&self, other: &Self) -> bool {
        self & other == *self
    }
    pub(crate) fn intersects(&self, other: &Self) -> bool {
        !(self & other).is_zero()
    }

    /// The width that the unsigned value needs.
    #[inline]
    pub(crate) fn active_bits(&self) -> u32 {
        if let Some(value) = self.inline() {
            return 128 - value.leading_zeros();
        }
        let words = self.words();
        words
            .iter()
            .rposition(|&w| w != 0)
            .map_or(0, |i| (i as u32 + 1) * 64 - words[i].leading_zeros())
    }

    /// The width that the signed value needs.
    pub(crate) fn significant_bits(&self) -> u32 {
        self.bits - self.num_sign_bits() + 1
    }
    #[inline]
    pub(crate) fn leading_zeros(&self) -> u32 {
        self.bits - self.active_bits()
    }
    pub(crate) fn leading_ones(&self) -> u32 {
        (!self).leading_zeros()
    }

    pub(crate) fn trailing_zeros(&self) -> u32 {
        if let Some(value) = self.inline() {
            return value.trailing_zeros().min(self.bits);
        }
        let words = self.words();
        words
            .iter()
            .position(|&w| w != 0)
            .map_or(self.bits, |i| i as u32 * 64 + words[i].trailing_zeros())
    }

    pub(crate) fn trailing_ones(&self) -> u32 {
        (!self).trailing_zeros()
    }
    pub(crate) fn count_ones(&self) -> u32 {
        self.words().iter().map(|w| w.count_ones()).sum()
    }

    pub(crate) fn num_sign_bits(&self) -> u32 {
        if self.is_negative() { self.leading_ones() } else { self.leading_zeros() }
    }

    /// The index of the highest set bit; `u32::MAX` for zero.
    pub(crate) fn log_base2(&self) -> u32 {
        self.active_bits().wrapping_sub(1)
    }
    pub(crate) fn exact_log_base2(&self) -> Option<u32> {
        self.is_power_of_2().then(|| self.log_base2())
    }
}

/// Defines the four strict and weak orderings of one signedness.
macro_rules! orderings {
    ($compare:ident: $($name:ident $test:ident),*) => {$(
        #[inline]
        pub(crate) fn $name(&self, other: &Self) -> bool { self.$compare(other).$test() }
    )*};
}

/// Comparison.
impl ApInt {
    #[inline]
    pub(crate) fn ucmp(&self, other: &Self) -> Ordering {
        match self.inline() {
            Some(value) => value.cmp(&other.low_u128()),
            None => words::compare(self.words(), other.words()),
        }
    }

    #[inline]
    pub(crate) fn scmp(&self, other: &Self) -> Ordering {
        other.is_negative().cmp(&self.is_negative()).then_with(|| self.ucmp(other))
    }

    orderings!(ucmp: ult is_lt, ule is_le, ugt is_gt, uge is_ge);
    orderings!(scmp: slt is_lt, sle is_le, sgt is_gt, sge is_ge);

    pub(crate) fn umin(&self, other: &Self) -> Self {
        if self.ule(other) { self } else { other }.clone()
    }
    pub(crate) fn umax(&self, other: &Self) -> Self {
        if self.uge(other) { self } else { other }.clone()
    }
    pub(crate) fn smin(&self, other: &Self) -> Self {
        if self.sle(other) { self } else { other }.clone()
    }
    pub(crate) fn smax(&self, other: &Self) -> Self {
        if self.sge(other) { self } else { other }.clone()
    }
}

/// Widths, shifts and bit fields. A shift by the width or more shifts everything out.
impl ApInt {
    #[inline]
    pub(crate) fn zext_or_trunc(&self, bits: u32) -> Self {
        if bits <= 128 {
            Self::from_u128(bits, self.low_u128())
        } else {
            Self::from_words(bits, self.words())
        }
    }

    pub(crate) fn sext_or_trunc(&self, bits: u32) -> Self {
        if self.bits <= 64 {
            Self::from_i64(bits, self.sext_value())
        } else if self.is_negative() {
            !(!self).zext_or_trunc(bits)
        } else {
            self.zext_or_trunc(bits)
        }
    }

    #[inline]
    pub(crate) fn trunc(&self, bits: u32) -> Self {
        self.zext_or_trunc(bits)
    }
    #[inline]
    pub(crate) fn zext(&self, bits: u32) -> Self {
        self.zext_or_trunc(bits)
    }
    #[inline]
    pub(crate) fn sext(&self, bits: u32) -> Self {
        self.sext_or_trunc(bits)
    }

    #[inline]
    pub(crate) fn shl(&self, amount: u32) -> Self {
        match self.inline() {
            Some(value) => Self::from_u128(self.bits, value.unbounded_shl(amount)),
            None => Self::from_fn(self.bits, |i| {
                words::window(self.words(), i as i64 * 64 - i64::from(amount))
            }),
        }
    }

    pub(crate) fn lshr(&self, amount: u32) -> Self {
        self.extract_bits(self.bits, amount)
    }

    pub(crate) fn ashr(&self, amount: u32) -> Self {
        if self.is_negative() { !(!self).lshr(amount) } else { self.lshr(amount) }
    }

    pub(crate) fn rotl(&self, amount: u32) -> Self {
        let amount = amount % self.bits;
        self.shl(amount) | self.lshr(self.bits - amount)
    }

    pub(crate) fn rotr(&self, amount: u32) -> Self {
        self.rotl(self.bits - amount % self.bits)
    }

    /// The `count` bits from `position` up, as an integer of that width.
    pub(crate) fn extract_bits(&self, count: u32, position: u32) -> Self {
        match self.inline() {
            Some(value) => Self::from_u128(count, value.unbounded_shr(position)),
            None => Self::from_fn(count, |i| {
                words::window(self.words(), i as i64 * 64 + i64::from(position))
            }),
        }
    }

    pub(crate) fn insert_bits(&mut self, field: &Self, position: u32) {
        *self &= !Self::bits_set(self.bits, position, position + field.bits);
        *self |= field.zext(self.bits).shl(position);
    }
    /// `self` above `low`.
    pub(crate) fn concat(&self, low: &Self) -> Self {
        let bits = self.bits + low.bits;
        self.zext(bits).shl(low.bits) | low.zext(bits)
    }

    pub(crate) fn byte_swap(&self) -> Self {
        self.mirrored(u64::swap_bytes)
    }
    pub(crate) fn reverse_bits(&self) -> Self {
        self.mirrored(u64::reverse_bits)
    }

    fn mirrored(&self, mirror: fn(u64) -> u64) -> Self {
        let top = i64::from(self.bits) - 64;
        Self::from_fn(self.bits, |i| mirror(words::window(self.words(), top - i as i64 * 64)))
    }
}

/// Arithmetic. The `_ov` forms also tell whether the result wrapped.
impl ApInt {
    #[inline]
    fn binary(
        &self,
        other: &Self,
        inline: impl Fn(u128, u128) -> u128,
        wide: fn(&mut [u64], &[u64]),
    ) -> Self {
        debug_assert_eq!(self.bits, other.bits, "operands differ in width");
        match self.inline() {
            Some(value) => Self::from_u128(self.bits, inline(value, other.low_u128())),
            None => self.wide_binary(other, wide),
        }
    }

    #[cold]
    fn wide_binary(&self, other: &Self, operation: fn(&mut [u64], &[u64])) -> Self {
        let mut words: Box<[u64]> = self.words().into();
        operation(&mut words, other.words());
        Self::from_wide(self.bits, words)
    }

    pub(crate) fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    pub(crate) fn udivrem(&self, divisor: &Self) -> (Self, Self) {
        if self.bits <= 64 {
            let (a, b) = (self.zext_value(), divisor.zext_value());
            return (Self::new(self.bits, a / b), Self::new(self.bits, a % b));
        }
        if let (Some(a), Some(b)) = (self.inline(), divisor.inline()) {
            return (Self::from_u128(self.bits, a / b), Self::from_u128(self.bits, a % b));
        }
        let mut quotient = self.words().to_vec();
        let rest = words::div_rem(&mut quotient, divisor.words());
        (Self::from_words(self.bits, &quotient), Self::from_words(self.bits, &rest))
    }

    pub(crate) fn sdivrem(&self, divisor: &Self) -> (Self, Self) {
        let (quotient, rest) = self.abs().udivrem(&divisor.abs());
        (
            if self.is_negative() == divisor.is_negative() { quotient } else { -quotient },
            if self.is_negative() { -rest } else { rest },
        )
    }

    pub(crate) fn udiv(&self, divisor: &Self) -> Self {
        self.udivrem(divisor).0
    }
    pub(crate) fn urem(&self, divisor: &Self) -> Self {
        self.udivrem(divisor).1
    }
    pub(crate) fn sdiv(&self, divisor: &Self) -> Self {
        self.sdivrem(divisor).0
    }
    pub(crate) fn srem(&self, divisor: &Self) -> Self {
        self.sdivrem(divisor).1
    }

    /// The high half of the unsigned product.
    pub(crate) fn mulhu(&self, other: &Self) -> Self {
        (self.zext(self.bits * 2) * other.zext(self.bits * 2)).extract_bits(self.bits, self.bits)
    }

    /// The high half of the signed product.
    pub(crate) fn mulhs(&self, other: &Self) -> Self {
        (self.sext(self.bits * 2) * other.sext(self.bits * 2)).extract_bits(self.bits, self.bits)
    }

    /// The inverse of an odd value modulo 2 to the width, by Newton's method.
    pub(crate) fn multiplicative_inverse(&self) -> Self {
        let two = Self::new(self.bits, 2);
        (0..=self.bits.ilog2()).fold(self.clone(), |x, _| &x * (&two - self * &x))
    }

    pub(crate) fn uadd_ov(&self, other: &Self) -> (Self, bool) {
        let sum = self + other;
        let wrapped = sum.ult(self);
        (sum, wrapped)
    }

    pub(crate) fn sadd_ov(&self, other: &Self) -> (Self, bool) {
        let sum = self + other;
        let wrapped = ((&sum ^ self) & (&sum ^ other)).is_negative();
        (sum, wrapped)
    }

    pub(crate) fn usub_ov(&self, other: &Self) -> (Self, bool) {
        (self - other, self.ult(other))
    }

    pub(crate) fn ssub_ov(&self, other: &Self) -> (Self, bool) {
        let difference = self - other;
        let wrapped = ((self ^ other) & (&difference ^ self)).is_negative();
        (difference, wrapped)
    }

    pub(crate) fn umul_ov(&self, other: &Self) -> (Self, bool) {
        (self * other, !self.mulhu(other).is_zero())
    }

    pub(crate) fn smul_ov(&self, other: &Self) -> (Self, bool) {
        let product = self * other;
        let wrapped = self.mulhs(other) != product.ashr(self.bits);
        (product, wrapped)
    }

    pub(crate) fn uadd_sat(&self, other: &Self) -> Self {
        let (sum, wrapped) = self.uadd_ov(other);
        if wrapped { Self::all_ones(self.bits) } else { sum }
    }

    pub(crate) fn usub_sat(&self, other: &Self) -> Self {
        self.umax(other) - other
    }
    pub(crate) fn sadd_sat(&self, other: &Self) -> Self {
        self.saturated(self.sadd_ov(other))
    }
    pub(crate) fn ssub_sat(&self, other: &Self) -> Self {
        self.saturated(self.ssub_ov(other))
    }

    /// The result, or the signed limit on the side of `self` if it wrapped.
    fn saturated(&self, (result, wrapped): (Self, bool)) -> Self {
        match (wrapped, self.is_negative()) {
            (false, _) => result,
            (true, true) => Self::signed_min(self.bits),
            (true, false) => Self::signed_max(self.bits),
        }
    }
}
