//! The architectures and PTX versions that LLVM 22 knows. No other value can be made.

use std::fmt;
use std::str::FromStr;

use self::SmSuffix::{Arch, Family, Plain};
use crate::{Error, Result};

/// The letter after an architecture's number, in order of the features that it unlocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SmSuffix {
    /// No letter: only features that every later GPU keeps.
    Plain,
    /// `f`: also the features of the GPU's family.
    Family,
    /// `a`: also the features of this GPU alone.
    Arch,
}

/// A GPU architecture, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sm {
    number: u8,
    suffix: SmSuffix,
    least_ptx: PtxVersion,
}

impl Sm {
    /// What llc compiles for without `-mcpu`.
    pub const DEFAULT: Self = Self::row(30, Plain, 32);

    /// Every architecture, in ascending order.
    pub const ALL: &[Self] = &[
        Sm::row(20, Plain, 32),
        Sm::row(21, Plain, 32),
        Sm::row(30, Plain, 32),
        Sm::row(32, Plain, 40),
        Sm::row(35, Plain, 32),
        Sm::row(37, Plain, 41),
        Sm::row(50, Plain, 40),
        Sm::row(52, Plain, 41),
        Sm::row(53, Plain, 42),
        Sm::row(60, Plain, 50),
        Sm::row(61, Plain, 50),
        Sm::row(62, Plain, 50),
        Sm::row(70, Plain, 60),
        Sm::row(72, Plain, 61),
        Sm::row(75, Plain, 63),
        Sm::row(80, Plain, 70),
        Sm::row(86, Plain, 71),
        Sm::row(87, Plain, 74),
        Sm::row(88, Plain, 90),
        Sm::row(89, Plain, 78),
        Sm::row(90, Plain, 78),
        Sm::row(90, Arch, 80),
        Sm::row(100, Plain, 86),
        Sm::row(100, Family, 88),
        Sm::row(100, Arch, 86),
        Sm::row(101, Plain, 86),
        Sm::row(101, Family, 88),
        Sm::row(101, Arch, 86),
        Sm::row(103, Plain, 88),
        Sm::row(103, Family, 88),
        Sm::row(103, Arch, 88),
        Sm::row(110, Plain, 90),
        Sm::row(110, Family, 90),
        Sm::row(110, Arch, 90),
        Sm::row(120, Plain, 87),
        Sm::row(120, Family, 88),
        Sm::row(120, Arch, 87),
        Sm::row(121, Plain, 88),
        Sm::row(121, Family, 88),
        Sm::row(121, Arch, 88),
    ];

    const fn row(number: u8, suffix: SmSuffix, least_ptx: u8) -> Self {
        Self { number, suffix, least_ptx: PtxVersion(least_ptx) }
    }

    /// The position in [`Self::ALL`].
    #[inline]
    pub fn index(self) -> usize {
        Self::ALL.partition_point(|other| *other < self)
    }

    /// 90 for `sm_90` and `sm_90a`.
    pub fn number(self) -> u32 {
        self.number.into()
    }

    /// The letter after the number.
    pub fn suffix(self) -> SmSuffix {
        self.suffix
    }

    /// The oldest PTX version that supports the architecture, which is also llc's default for it.
    pub fn least_ptx(self) -> PtxVersion {
        self.least_ptx
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Plain => "",
            Family => "f",
            Arch => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

impl FromStr for Sm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|sm| sm.to_string() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(Sm::to_string).collect();
            Error::invalid(format!("unknown architecture `{name}`"))
                .help(format!("choose one of {}", known.join(", ")))
        })
    }
}

/// A version of the PTX ISA. Prints as `8.6`; parses from `8.6` or `ptx86`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PtxVersion(u8);

impl PtxVersion {
    const NUMBERS: [u8; 31] = [
        32, 40, 41, 42, 43, 50, 60, 61, 62, 63, 64, 65, 70, 71, 72, 73, 74, 75, 76, 77, 78, 80, 81,
        82, 83, 84, 85, 86, 87, 88, 90,
    ];

    /// Every version, in ascending order.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        Self::NUMBERS.into_iter().map(Self)
    }

    /// The version with this number: 86 for 8.6.
    pub fn new(number: u32) -> Option<Self> {
        Self::all().find(|version| version.number() == number)
    }

    /// 86 for 8.6.
    pub fn number(self) -> u32 {
        self.0.into()
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

impl FromStr for PtxVersion {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = |version: &Self| match name.strip_prefix("ptx") {
            Some(number) => version.0.to_string() == number,
            None => version.to_string() == name,
        };
        Self::all().find(named).ok_or_else(|| {
            let known: Vec<_> = Self::NUMBERS.iter().map(|number| format!("ptx{number}")).collect();
            Error::invalid(format!("unknown PTX version `{name}`"))
                .help(format!("choose one of {}", known.join(", ")))
        })
    }
}
