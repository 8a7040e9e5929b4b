//! Edge probabilities in LLVM's fixed-point form.
//!
//! Block layout compares these values, so their rounding is visible in the PTX. It follows
//! `BranchProbability` to the last bit.

use std::ops::{Add, Div, Mul, Sub};

/// A fraction of 2^31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Probability(u32);

const SCALE: u64 = 1 << 31;

impl Probability {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const ONE: Self = Self(SCALE as u32);
    /// No estimate: the edge gets an even share of what the known edges leave.
    pub(crate) const UNKNOWN: Self = Self(u32::MAX);

    /// `numerator / denominator`, rounded to the nearest. The denominator is not zero.
    pub(crate) const fn new(mut numerator: u64, mut denominator: u64) -> Self {
        while denominator > u32::MAX as u64 {
            numerator >>= 1;
            denominator >>= 1;
        }
        Self(((numerator * SCALE + denominator / 2) / denominator) as u32)
    }

    pub(crate) const fn from_raw(numerator: u32) -> Self {
        Self(numerator)
    }

    /// The numerator over 2^31.
    pub(crate) const fn raw(self) -> u32 {
        self.0
    }

    pub(crate) fn complement(self) -> Self {
        Self::ONE - self
    }

    /// `value * self`, rounded down.
    pub(crate) fn scale(self, value: u64) -> u64 {
        u64::try_from((u128::from(value) * u128::from(self.0)) >> 31).unwrap_or(u64::MAX)
    }

    /// Rescales the probabilities of `items` to sum to one, after filling in the unknown ones.
    pub(crate) fn normalize<T>(items: &mut [T], mut field: impl FnMut(&mut T) -> &mut Self) {
        let (mut sum, mut unknown) = (0, 0);
        for item in items.iter_mut() {
            match *field(item) {
                Self::UNKNOWN => unknown += 1,
                known => sum += u64::from(known.0),
            }
        }
        let share = SCALE.saturating_sub(sum).checked_div(unknown);
        let count = items.len() as u64;
        for item in items {
            let probability = field(item);
            if let (Self::UNKNOWN, Some(share)) = (*probability, share) {
                *probability = Self(share as u32);
            }
            if share.is_some() && sum <= SCALE {
                continue;
            }
            *probability = match (u64::from(probability.0) * SCALE + sum / 2).checked_div(sum) {
                Some(scaled) => Self(scaled as u32),
                None => Self::new(1, count),
            };
        }
    }
}

impl Add for Probability {
    type Output = Self;

    /// Saturates at one.
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0).min(Self::ONE.0))
    }
}

impl Sub for Probability {
    type Output = Self;

    /// Saturates at zero.
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul for Probability {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(((u64::from(self.0) * u64::from(other.0) + SCALE / 2) / SCALE) as u32)
    }
}

impl Div<u32> for Probability {
    type Output = Self;

    fn div(self, divisor: u32) -> Self {
        Self(self.0 / divisor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalized<const N: usize>(raw: [u32; N]) -> [u32; N] {
        let mut items = raw.map(Probability::from_raw);
        Probability::normalize(&mut items, |item| item);
        items.map(Probability::raw)
    }

    #[test]
    fn fractions_round_as_in_llvm() {
        assert_eq!(Probability::new(2, 3).raw(), 0x5555_5555);
        assert_eq!(Probability::new(1, 3).raw(), 0x2aaa_aaab);
    }

    #[test]
    fn unknown_edges_share_the_remainder() {
        assert_eq!(normalized([1 << 30, u32::MAX, u32::MAX]), [1 << 30, 1 << 29, 1 << 29]);
        assert_eq!(normalized([0, 0]), [1 << 30, 1 << 30]);
        assert_eq!(normalized([1, 3]), [1 << 29, 3 << 29]);
    }
}
