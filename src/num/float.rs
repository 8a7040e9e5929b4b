//! IEEE floats of the formats that the IR has. LLVM: `APFloat`.
//!
//! A value is its format and its bits, so equality and hashing are bitwise. Arithmetic is done in
//! software, rounds to nearest-even, and takes operands of one format.

use std::cmp::Ordering;
use std::ops;

use rustc_apfloat::{Float as _, FloatConvert, StatusAnd, ieee};
pub(crate) use rustc_apfloat::{Round, Status};

use super::ApInt;

/// A floating-point format.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum FloatKind {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

/// Evaluates `$body` with `$t` naming the software type of a format.
macro_rules! with_type {
    ($kind:expr, $t:ident => $body:expr) => {
        match $kind {
            FloatKind::Half => {
                type $t = ieee::Half;
                $body
            }
            FloatKind::BFloat => {
                type $t = ieee::BFloat;
                $body
            }
            FloatKind::Single => {
                type $t = ieee::Single;
                $body
            }
            FloatKind::Double => {
                type $t = ieee::Double;
                $body
            }
            FloatKind::Quad => {
                type $t = ieee::Quad;
                $body
            }
        }
    };
}

impl FloatKind {
    pub(crate) fn bits(self) -> u32 {
        with_type!(self, T => T::BITS as u32)
    }

    /// Bits of the significand, the implicit one included.
    pub(crate) fn precision(self) -> u32 {
        with_type!(self, T => T::PRECISION as u32)
    }
    pub(crate) fn max_exponent(self) -> i32 {
        with_type!(self, T => T::MAX_EXP)
    }
    pub(crate) fn min_exponent(self) -> i32 {
        with_type!(self, T => T::MIN_EXP)
    }
}

/// A floating-point constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Float {
    kind: FloatKind,
    /// Two words rather than a `u128`, whose alignment would spread to every type that holds one.
    words: [u64; 2],
}

/// Defines predicates that the software type has under the same name.
macro_rules! predicates {
    ($($name:ident)*) => {$(
        pub(crate) fn $name(self) -> bool { with_type!(self.kind, T => T::from_bits(self.to_bits()).$name()) }
    )*};
}

/// Applies an expression of software floats to same-format operands.
macro_rules! compute {
    ($first:ident $(, $rest:ident)* => $body:expr) => {{
        let kind = $first.kind;
        Float::from_bits(kind, with_type!(kind, T => {
            let $first = T::from_bits($first.to_bits());
            $(let $rest = T::from_bits($rest.to_bits());)*
            $body.to_bits()
        }))
    }};
}

impl Float {
    pub(crate) fn from_bits(kind: FloatKind, bits: u128) -> Self {
        let bits = bits & super::low_mask(kind.bits());
        Self { kind, words: [bits as u64, (bits >> 64) as u64] }
    }

    /// `value` rounded to the format.
    pub(crate) fn from_f64(kind: FloatKind, value: f64) -> Self {
        Self::from_bits(FloatKind::Double, value.to_bits().into()).convert(kind).0
    }

    /// An integer rounded to the format.
    pub(crate) fn from_int(kind: FloatKind, value: &ApInt, signed: bool) -> Self {
        let negative = signed && value.is_negative();
        let magnitude = if negative { -value } else { value.clone() };
        // The top 128 bits and a sticky bit round as the whole does.
        let dropped = magnitude.active_bits().saturating_sub(128);
        let sticky = dropped > 0 && magnitude.trailing_zeros() < dropped;
        let top = magnitude.lshr(dropped).low_u128() | u128::from(sticky);
        let bits = with_type!(kind, T => T::from_u128(top).value.scalbn(dropped as i32).to_bits());
        let result = Self::from_bits(kind, bits);
        if negative { -result } else { result }
    }

    pub(crate) fn zero(kind: FloatKind) -> Self {
        Self::from_bits(kind, 0)
    }
    pub(crate) fn one(kind: FloatKind) -> Self {
        Self::from_f64(kind, 1.0)
    }
    pub(crate) fn infinity(kind: FloatKind) -> Self {
        Self::from_bits(kind, with_type!(kind, T => T::INFINITY.to_bits()))
    }

    /// The positive quiet NaN without payload.
    pub(crate) fn nan(kind: FloatKind) -> Self {
        Self::from_bits(kind, with_type!(kind, T => T::NAN.to_bits()))
    }
    pub(crate) fn largest(kind: FloatKind) -> Self {
        Self::from_bits(kind, Self::infinity(kind).to_bits() - 1)
    }
    pub(crate) fn smallest_normalized(kind: FloatKind) -> Self {
        Self::from_bits(kind, 1 << (kind.precision() - 1))
    }

    pub(crate) fn kind(self) -> FloatKind {
        self.kind
    }
    pub(crate) fn to_bits(self) -> u128 {
        u128::from(self.words[0]) | u128::from(self.words[1]) << 64
    }
    pub(crate) fn bitcast_to_int(self) -> ApInt {
        ApInt::from_u128(self.kind.bits(), self.to_bits())
    }
    pub(crate) fn to_f64(self) -> f64 {
        f64::from_bits(self.convert(FloatKind::Double).0.words[0])
    }

    /// The value in another format, and whether that lost information. A signaling NaN turns quiet.
    pub(crate) fn convert(self, kind: FloatKind) -> (Self, bool) {
        if kind == self.kind {
            return (self, false);
        }
        let mut lossy = false;
        let bits = with_type!(self.kind, T => with_type!(kind, U => {
            FloatConvert::<U>::convert(T::from_bits(self.to_bits()), &mut lossy).value.to_bits()
        }));
        (Self::from_bits(kind, bits), lossy)
    }

    /// The value as an integer. Out of range, it saturates (NaN gives zero) with `INVALID_OP`.
    /// Above 128 bits, what does not fit in 128 is reported as out of range too.
    pub(crate) fn to_int(self, bits: u32, signed: bool, round: Round) -> (ApInt, Status) {
        let width = bits.min(128) as usize;
        let StatusAnd { value, status } = with_type!(self.kind, T => {
            let x = T::from_bits(self.to_bits());
            if signed && width == 1 {
                // The library shifts by 128 at this width.
                let StatusAnd { value, status } = x.to_i128_r(2, round, &mut false);
                let status = if (-1..=0).contains(&value) { status } else { Status::INVALID_OP };
                status.and(ApInt::from_bool(value < 0))
            } else if signed {
                x.to_i128_r(width, round, &mut false).map(|value| ApInt::from_i128(bits, value))
            } else {
                x.to_u128_r(width, round, &mut false).map(|value| ApInt::from_u128(bits, value))
            }
        });
        (value, status)
    }

    predicates!(is_zero is_pos_zero is_neg_zero is_negative is_nan is_signaling is_infinite is_normal);

    /// Whether the bits are those of `value` in this format.
    pub(crate) fn is_exactly(self, value: f64) -> bool {
        self == Self::from_f64(self.kind, value)
    }

    /// The IEEE ordering; `None` if either is a NaN.
    pub(crate) fn compare(self, other: Self) -> Option<Ordering> {
        with_type!(self.kind, T => T::from_bits(self.to_bits()).partial_cmp(&T::from_bits(other.to_bits())))
    }

    pub(crate) fn abs(self) -> Self {
        if self.is_negative() { -self } else { self }
    }
    pub(crate) fn copy_sign(self, sign: Self) -> Self {
        if self.is_negative() == sign.is_negative() { self } else { -self }
    }

    /// A NaN with its quiet bit set.
    pub(crate) fn quieted(self) -> Self {
        Self::from_bits(self.kind, self.to_bits() | 1 << (self.kind.precision() - 2))
    }

    /// `self * b + c`, rounded once.
    pub(crate) fn mul_add(self, b: Self, c: Self) -> Self {
        let a = self;
        compute!(a, b, c => a.mul_add(b, c).value)
    }

    pub(crate) fn round_to_integral(self, round: Round) -> Self {
        let a = self;
        compute!(a => a.round_to_integral(round).value)
    }

    pub(crate) fn scalbn(self, exponent: i32) -> Self {
        let a = self;
        compute!(a => a.scalbn(exponent))
    }

    /// The reciprocal, if it is exact and normal.
    pub(crate) fn exact_inverse(self) -> Option<Self> {
        let a = self;
        Some(compute!(a => a.get_exact_inverse()?))
    }

    /// IEEE 754-2008 `minNum`: a quiet NaN loses, a signaling one gives a NaN.
    pub(crate) fn minnum(self, other: Self) -> Self {
        self.pick(other, Ordering::Less, Self::is_signaling)
    }
    pub(crate) fn maxnum(self, other: Self) -> Self {
        self.pick(other, Ordering::Greater, Self::is_signaling)
    }

    /// IEEE 754-2019 `minimum`: any NaN wins.
    pub(crate) fn minimum(self, other: Self) -> Self {
        self.pick(other, Ordering::Less, Self::is_nan)
    }
    pub(crate) fn maximum(self, other: Self) -> Self {
        self.pick(other, Ordering::Greater, Self::is_nan)
    }

    /// IEEE 754-2019 `minimumNumber`: any NaN loses.
    pub(crate) fn minimumnum(self, other: Self) -> Self {
        self.pick(other, Ordering::Less, |_| false)
    }
    pub(crate) fn maximumnum(self, other: Self) -> Self {
        self.pick(other, Ordering::Greater, |_| false)
    }

    /// The operand on `side` of the other, with -0 below +0.
    fn pick(self, other: Self, side: Ordering, wins: fn(Self) -> bool) -> Self {
        if let Some(nan) = [self, other].into_iter().find(|&x| wins(x)) {
            return nan.quieted();
        }
        match other.compare(self) {
            Some(order) if order.then(self.is_negative().cmp(&other.is_negative())) == side => {
                other
            }
            Some(_) => self,
            None if !self.is_nan() => self,
            None if other.is_nan() => other.quieted(),
            None => other,
        }
    }
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl ops::$op for Float {
            type Output = Float;
            fn $method(self, b: Float) -> Float {
                let a = self;
                compute!(a, b => ops::$op::$method(a, b).value)
            }
        }
    )*};
}

// `%` is C's `fmod`.
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl ops::Neg for Float {
    type Output = Float;
    fn neg(self) -> Float {
        Self::from_bits(self.kind, self.to_bits() ^ 1 << (self.kind.bits() - 1))
    }
}
