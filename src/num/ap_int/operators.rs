//! The operators and the text of [`ApInt`].

use std::{fmt, ops};

use super::ApInt;
use crate::num::words;

/// Implements an operator for every mix of values and references, and for a `u64` on the right.
macro_rules! operator {
    ($op:ident $method:ident, $assign:ident $assign_method:ident, $inline:expr, $wide:expr) => {
        impl ops::$op<&ApInt> for &ApInt {
            type Output = ApInt;
            #[inline]
            fn $method(self, other: &ApInt) -> ApInt { self.binary(other, $inline, $wide) }
        }
        impl ops::$op<ApInt> for &ApInt {
            type Output = ApInt;
            #[inline]
            fn $method(self, other: ApInt) -> ApInt { self.$method(&other) }
        }
        impl ops::$op<u64> for &ApInt {
            type Output = ApInt;
            #[inline]
            fn $method(self, other: u64) -> ApInt { self.$method(ApInt::new(self.bits, other)) }
        }
        operator!(@owned $op $method, $assign $assign_method: &ApInt, ApInt, u64);
    };
    (@owned $op:ident $method:ident, $assign:ident $assign_method:ident: $($right:ty),*) => {$(
        impl ops::$op<$right> for ApInt {
            type Output = ApInt;
            #[inline]
            fn $method(self, other: $right) -> ApInt { ops::$op::$method(&self, other) }
        }
        impl ops::$assign<$right> for ApInt {
            #[inline]
            fn $assign_method(&mut self, other: $right) { *self = ops::$op::$method(&*self, other); }
        }
    )*};
}

operator!(Add add, AddAssign add_assign, u128::wrapping_add, words::add);
operator!(Sub sub, SubAssign sub_assign, u128::wrapping_sub, words::sub);
operator!(Mul mul, MulAssign mul_assign, u128::wrapping_mul, words::mul);
operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b, |a, b| a.iter_mut().zip(b).for_each(|(x, y)| *x &= y));
operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b, |a, b| a.iter_mut().zip(b).for_each(|(x, y)| *x |= y));
operator!(BitXor bitxor, BitXorAssign bitxor_assign, |a, b| a ^ b, |a, b| a.iter_mut().zip(b).for_each(|(x, y)| *x ^= y));

impl ops::Not for &ApInt {
    type Output = ApInt;
    #[inline]
    fn not(self) -> ApInt {
        self.binary(self, |a, _| !a, |a, _| a.iter_mut().for_each(|x| *x = !*x))
    }
}

impl ops::Not for ApInt {
    type Output = ApInt;
    fn not(self) -> ApInt {
        !&self
    }
}

impl ops::Neg for &ApInt {
    type Output = ApInt;
    fn neg(self) -> ApInt {
        ApInt::zero(self.bits) - self
    }
}

impl ops::Neg for ApInt {
    type Output = ApInt;
    fn neg(self) -> ApInt {
        -&self
    }
}

impl ApInt {
    /// Displays the unsigned value in decimal.
    pub(crate) fn unsigned(&self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            if self.active_bits() <= 128 {
                return write!(f, "{}", self.low_u128());
            }
            let mut rest = self.words().to_vec();
            let mut groups = Vec::new();
            while rest.iter().any(|&w| w != 0) {
                groups.push(words::div_word(&mut rest, 10u64.pow(19)));
            }
            write!(f, "{}", groups.pop().unwrap_or(0))?;
            groups.iter().rev().try_for_each(|group| write!(f, "{group:019}"))
        })
    }
}

/// The signed value in decimal, as the IR spells it.
impl fmt::Display for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_negative() { "-" } else { "" }, self.abs().unsigned())
    }
}

impl fmt::Debug for ApInt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.bits)
    }
}
