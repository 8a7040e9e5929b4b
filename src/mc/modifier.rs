//! Typed names for the integers that select an instruction's modifiers.
//!
//! Each converts to the [`Operand`] that LLVM would hold, and `as i64` gives LLVM's number.

use super::Operand;

/// Which modifier an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModifierKind {
    /// An [`Ordering`].
    Ordering,
    /// A [`Scope`].
    Scope,
    /// An [`AddressSpace`].
    AddressSpace,
    /// A [`Sign`].
    Sign,
    /// A [`CmpMode`].
    CmpMode,
    /// A [`CvtMode`].
    CvtMode,
    /// A [`PrmtMode`].
    PrmtMode,
    /// A [`ReductionOp`].
    ReductionOp,
    /// A [`CtaGroup`].
    CtaGroup,
    /// A `bool`: whether to print `.ftz`.
    Ftz,
    /// A `bool`: whether a call has a result.
    HasResult,
    /// The number of the PTX version: from 63 on, wmma instructions have `.aligned`.
    PtxVersion,
}

macro_rules! modifiers {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $value:literal: $doc:literal,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $doc] $variant = $value,)*
        }

        impl $name {
            /// The modifier that has this number in LLVM.
            pub fn from_value(value: i64) -> Option<Self> {
                match value {
                    $($value => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl From<$name> for Operand {
            #[inline]
            fn from(modifier: $name) -> Self {
                Self::Imm(modifier as i64)
            }
        }
    )*};
}

modifiers! {
    /// The memory ordering of a load, a store or an atomic.
    Ordering {
        NotAtomic = 0: "A weak access, which prints nothing.",
        Relaxed = 2: "`.relaxed`",
        Acquire = 4: "`.acquire`",
        Release = 5: "`.release`",
        AcquireRelease = 6: "`.acq_rel`",
        SequentiallyConsistent = 7: "Has no spelling: llc puts a fence before a weaker access.",
        Volatile = 8: "`.volatile`",
        RelaxedMmio = 9: "`.mmio.relaxed`",
    }

    /// The threads that an ordering concerns.
    Scope {
        Thread = 0: "One thread, which prints nothing.",
        Block = 1: "`.cta`",
        Cluster = 2: "`.cluster`",
        Device = 3: "`.gpu`",
        System = 4: "`.sys`",
        DefaultDevice = 5: "The device, left implicit as it must be before sm_70.",
    }

    /// The state space of an access.
    AddressSpace {
        Generic = 0: "A generic address, which prints nothing.",
        Global = 1: "`.global`",
        Shared = 3: "`.shared`",
        Const = 4: "`.const`",
        Local = 5: "`.local`",
        SharedCluster = 7: "`.shared::cluster`",
        Param = 101: "`.param`",
    }

    /// The letter of a load's type.
    Sign {
        Unsigned = 0: "`u`",
        Signed = 1: "`s`",
        Float = 2: "`f`",
        Untyped = 3: "`b`",
    }

    /// The comparison of a `setp`. On integers, the `U` forms are the unsigned ones.
    CmpMode {
        Eq = 0: "`eq`",
        Ne = 1: "`ne`",
        Lt = 2: "`lt`",
        Le = 3: "`le`",
        Gt = 4: "`gt`",
        Ge = 5: "`ge`",
        EqU = 6: "`equ`, on floats only.",
        NeU = 7: "`neu`, on floats only.",
        LtU = 8: "`ltu`",
        LeU = 9: "`leu`",
        GtU = 10: "`gtu`",
        GeU = 11: "`geu`",
        Num = 12: "`num`, on floats only.",
        Nan = 13: "`nan`, on floats only.",
    }

    /// The rounding of a `cvt`.
    Rounding {
        None = 0: "An exact conversion, which prints nothing.",
        Rni = 1: "`.rni`",
        Rzi = 2: "`.rzi`",
        Rmi = 3: "`.rmi`",
        Rpi = 4: "`.rpi`",
        Rn = 5: "`.rn`",
        Rz = 6: "`.rz`",
        Rm = 7: "`.rm`",
        Rp = 8: "`.rp`",
        Rna = 9: "`.rna`",
        Rs = 10: "`.rs`",
    }

    /// How a `prmt` reads its selector.
    PrmtMode {
        None = 0: "A nibble for each byte, which prints nothing.",
        F4e = 1: "`.f4e`",
        B4e = 2: "`.b4e`",
        Rc8 = 3: "`.rc8`",
        Ecl = 4: "`.ecl`",
        Ecr = 5: "`.ecr`",
        Rc16 = 6: "`.rc16`",
    }

    /// The operation of a bulk tensor reduction.
    ReductionOp {
        Add = 0: "`.add`",
        Min = 1: "`.min`",
        Max = 2: "`.max`",
        Inc = 3: "`.inc`",
        Dec = 4: "`.dec`",
        And = 5: "`.and`",
        Or = 6: "`.or`",
        Xor = 7: "`.xor`",
    }

    /// The blocks that a bulk tensor copy signals.
    CtaGroup {
        None = 0: "The default, which prints nothing.",
        One = 1: "`.cta_group::1`",
        Two = 2: "`.cta_group::2`",
    }
}

/// The rounding and the flags of a `cvt`, as in `CvtMode::new(Rounding::Rzi).ftz()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CvtMode(u8);

impl CvtMode {
    /// No rounding and no flags.
    pub const NONE: Self = Self(0);

    /// A rounding without flags.
    pub const fn new(rounding: Rounding) -> Self {
        Self(rounding as u8)
    }

    /// Adds `.ftz`.
    #[must_use]
    pub const fn ftz(self) -> Self {
        Self(self.0 | 0x10)
    }

    /// Adds `.sat`.
    #[must_use]
    pub const fn sat(self) -> Self {
        Self(self.0 | 0x20)
    }

    /// Adds `.relu`.
    #[must_use]
    pub const fn relu(self) -> Self {
        Self(self.0 | 0x40)
    }

    /// LLVM's number for the mode.
    pub const fn value(self) -> i64 {
        self.0 as i64
    }
}

impl From<CvtMode> for Operand {
    #[inline]
    fn from(mode: CvtMode) -> Self {
        Self::Imm(mode.value())
    }
}
