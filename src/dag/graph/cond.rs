//! Comparison conditions.

use std::cmp::Ordering;

/// LLVM: `ISD::CondCode`. Bits 0 to 3 say whether the condition holds for equal, greater, less
/// and unordered operands; bit 4 says that NaN does not matter. Integer comparisons use
/// `Ugt`..`Ule` for unsigned and `Gt`..`Le` for signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[rustfmt::skip]
pub(crate) enum Cond {
    False, Oeq, Ogt, Oge, Olt, Ole, One, O, Uo, Ueq, Ugt, Uge, Ult, Ule, Une, True,
    False2, Eq, Gt, Ge, Lt, Le, Ne, True2,
}

const EQUAL: u8 = 1;
const GREATER: u8 = 2;
const LESS: u8 = 4;
const UNORDERED: u8 = 8;
const IGNORES_NAN: u8 = 16;

impl Cond {
    pub(crate) fn from_bits(bits: u8) -> Cond {
        use Cond::*;
        const ALL: [Cond; 24] = [
            False, Oeq, Ogt, Oge, Olt, Ole, One, O, Uo, Ueq, Ugt, Uge, Ult, Ule, Une, True, False2,
            Eq, Gt, Ge, Lt, Le, Ne, True2,
        ];
        ALL[usize::from(if bits & IGNORES_NAN != 0 { bits & !UNORDERED } else { bits })]
    }

    /// The condition for `y op x`, given this one for `x op y`.
    pub(crate) fn swapped(self) -> Cond {
        let bits = self as u8;
        Cond::from_bits(bits & !(LESS | GREATER) | (bits & LESS) >> 1 | (bits & GREATER) << 1)
    }

    /// The condition for `!(x op y)`.
    pub(crate) fn inverse(self, is_int: bool) -> Cond {
        Cond::from_bits(self as u8 ^ if is_int { 7 } else { 15 })
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Cond::Gt | Cond::Ge | Cond::Lt | Cond::Le)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Cond::Ugt | Cond::Uge | Cond::Ult | Cond::Ule)
    }

    /// `Eq` or `Ne`.
    pub(crate) fn is_equality(self) -> bool {
        matches!(self, Cond::Eq | Cond::Ne)
    }

    pub(crate) fn is_true_when_equal(self) -> bool {
        self as u8 & EQUAL != 0
    }

    /// The result when an operand is NaN; `None` where it is undefined.
    pub(crate) fn when_unordered(self) -> Option<bool> {
        (self as u8 & IGNORES_NAN == 0).then_some(self as u8 & UNORDERED != 0)
    }

    /// The result for operands that are ordered so.
    pub(crate) fn holds_for(self, ordering: Ordering) -> bool {
        let bit = match ordering {
            Ordering::Less => LESS,
            Ordering::Equal => EQUAL,
            Ordering::Greater => GREATER,
        };
        self as u8 & bit != 0
    }

    /// The float condition to use where neither operand is NaN.
    pub(crate) fn without_nan(self) -> Cond {
        match self {
            Cond::False | Cond::O | Cond::Uo | Cond::True => self,
            _ => Cond::from_bits(self as u8 | IGNORES_NAN),
        }
    }

    fn mixes_signs(self, other: Cond) -> bool {
        self.is_signed() && other.is_unsigned() || self.is_unsigned() && other.is_signed()
    }

    /// The condition for `(x self y) | (x other y)`, where one exists.
    pub(crate) fn or(self, other: Cond, is_int: bool) -> Option<Cond> {
        if is_int && self.mixes_signs(other) {
            return None;
        }
        let mut bits = self as u8 | other as u8;
        if bits & UNORDERED != 0 {
            bits &= !IGNORES_NAN;
        }
        Some(match Cond::from_bits(bits) {
            Cond::Une if is_int => Cond::Ne,
            cond => cond,
        })
    }

    /// The condition for `(x self y) & (x other y)`, where one exists.
    pub(crate) fn and(self, other: Cond, is_int: bool) -> Option<Cond> {
        if is_int && self.mixes_signs(other) {
            return None;
        }
        Some(match Cond::from_bits(self as u8 & other as u8) {
            Cond::Uo if is_int => Cond::False,
            Cond::Oeq | Cond::Ueq if is_int => Cond::Eq,
            Cond::Olt if is_int => Cond::Ult,
            Cond::Ogt if is_int => Cond::Ugt,
            cond => cond,
        })
    }
}
