//! What a feature asks of `.target` and `.version`.
//!
//! Plain numbers stand for both, because the ISA has versions and targets that LLVM does not.

use std::fmt;

use crate::target::{SmSuffix, Target};

/// The architectures that have features of their own.
const SPECIFIC: [u8; 6] = [90, 100, 103, 110, 120, 121];

/// The `.target` and the `.version` of a module.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) struct Platform {
    pub sm: u32,
    pub suffix: SmSuffix,
    /// 86 for 8.6.
    pub ptx: u32,
}

/// The least architecture and PTX version that have a feature. Prints as `sm_90, PTX 7.8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirement {
    sm: u8,
    ptx: u8,
    /// Two bits for each of `SPECIFIC`: its `f` target, then its `a` target. Zero allows all.
    targets: u16,
}

impl Requirement {
    pub(super) const fn row(sm: u8, ptx: u8, targets: u16) -> Self {
        Self { sm, ptx, targets }
    }

    pub(in crate::ptx) const fn since(sm: u8, ptx: u8) -> Self {
        Self::row(sm, ptx, 0)
    }

    /// The number of the first architecture that has the feature: 90 for `sm_90` and `sm_90a`.
    pub fn least_sm(self) -> u32 {
        self.specific().next().map_or(self.sm.max(10), |(sm, _)| sm).into()
    }

    /// The first PTX version that has the feature: 86 for 8.6.
    pub fn least_ptx(self) -> u32 {
        self.ptx.max(10).into()
    }

    /// The only targets that have the feature, such as `sm_90a`. Empty if all later ones keep it.
    pub fn specific_targets(self) -> Vec<String> {
        self.specific().map(|(sm, suffix)| format!("sm_{sm}{suffix}")).collect()
    }

    /// Whether `target` has the feature.
    pub fn is_met_by(self, target: Target) -> bool {
        let (sm, ptx) = (target.sm(), target.ptx().number());
        self.allows(Platform { sm: sm.number(), suffix: sm.suffix(), ptx })
    }

    /// What two features require together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let (a, b) = (self.targets, other.targets);
        let targets = if a == 0 || b == 0 { a | b } else { a & b };
        Self { sm: self.sm.max(other.sm), ptx: self.ptx.max(other.ptx), targets }
    }

    pub(in crate::ptx) fn allows(self, platform: Platform) -> bool {
        platform.ptx >= self.ptx.into() && self.allows_target(platform)
    }

    pub(in crate::ptx) fn allows_target(self, platform: Platform) -> bool {
        // PTX 9.0 renamed sm_101 to sm_110.
        let sm = if platform.sm == 101 { 110 } else { platform.sm };
        let suffix = match platform.suffix {
            SmSuffix::Plain => ' ',
            SmSuffix::Family => 'f',
            SmSuffix::Arch => 'a',
        };
        let is_listed = || self.specific().any(|own| (own.0.into(), own.1) == (sm, suffix));
        sm >= self.sm.into() && (self.targets == 0 || is_listed())
    }

    fn specific(self) -> impl Iterator<Item = (u8, char)> {
        let targets = SPECIFIC.into_iter().flat_map(|sm| [(sm, 'f'), (sm, 'a')]).enumerate();
        targets.filter(move |(bit, _)| self.targets >> bit & 1 != 0).map(|(_, target)| target)
    }

    /// The architectures in words.
    pub(in crate::ptx) fn targets(self) -> String {
        match self.targets {
            0 => format!("sm_{}", self.least_sm()),
            _ => self.specific_targets().join(" or "),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, PTX {}.{}", self.targets(), self.least_ptx() / 10, self.least_ptx() % 10)
    }
}
