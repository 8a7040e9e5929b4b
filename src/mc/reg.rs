//! Registers, encoded as in LLVM's MC layer: a bank in the top four bits, then a number.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The width of a register. LLVM 22 keeps integers and floats in the same classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RegClass {
    /// Predicates: `%p1`.
    B1,
    /// 16 bits: `%rs1`.
    B16,
    /// 32 bits: `%r1`.
    B32,
    /// 64 bits: `%rd1`.
    B64,
    /// 128 bits: `%rq1`.
    B128,
}

impl RegClass {
    /// Every class, in the order in which llc declares registers.
    pub const ALL: &[Self] = &[Self::B1, Self::B16, Self::B32, Self::B64, Self::B128];

    /// What precedes a register's number, such as `%rd`.
    pub fn prefix(self) -> &'static str {
        BANKS[self.bank() as usize]
    }

    /// The type in a `.reg` declaration, such as `.b64`.
    pub fn ptx_type(self) -> &'static str {
        [".pred", ".b16", ".b32", ".b64", ".b128"][self as usize]
    }

    /// The width in bits.
    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 128][self as usize]
    }

    const fn bank(self) -> u32 {
        [1, 2, 3, 4, 7][self as usize]
    }
}

/// The prefix of each bank. Bank 0 has the registers of `NAMED`. The code generator no longer
/// uses `%f` and `%fd`, but LLVM's printer still knows them.
const BANKS: [&str; 9] = ["", "%p", "%rs", "%r", "%rd", "%f", "%fd", "%rq", "%envreg"];
const NAMED: [&str; 4] = ["_", "%SP", "%SPL", "%Depot"];
/// `BANKS`, padded for the printer.
static PADDED: [[u8; 8]; 1 << (32 - NUMBER_BITS)] = {
    let mut table = [[0; 8]; _];
    let mut bank = 0;
    while bank < BANKS.len() {
        table[bank] = super::print::padded(BANKS[bank].as_bytes());
        bank += 1;
    }
    table
};
const ENV_BANK: u32 = 8;
const NUMBER_BITS: u32 = 28;

/// A register: numbered within its class, or one of a few fixed ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);

impl Reg {
    /// `_`, which discards an element of a vector access.
    pub const SINK: Self = Self(0);
    /// `%SP`, the generic address of the frame.
    pub const SP: Self = Self(1);
    /// `%SPL`, the local address of the frame.
    pub const SPL: Self = Self(2);
    /// `%Depot`, the frame itself.
    pub const DEPOT: Self = Self(3);
    /// The highest number of a register.
    pub const MAX_NUMBER: u32 = (1 << NUMBER_BITS) - 1;

    /// A numbered register. As in LLVM, bits above [`Self::MAX_NUMBER`] are dropped.
    #[inline]
    pub const fn new(class: RegClass, number: u32) -> Self {
        Self((class.bank() << NUMBER_BITS) | (number & Self::MAX_NUMBER))
    }

    /// `%envreg0` to `%envreg31`.
    pub fn env(number: u32) -> Option<Self> {
        (number < 32).then_some(Self((ENV_BANK << NUMBER_BITS) | number))
    }

    /// The class. The sink has none, nor have the frame registers, which are as wide as a pointer.
    pub fn class(self) -> Option<RegClass> {
        use RegClass::{B1, B16, B32, B64, B128};
        let bank = (self.0 >> NUMBER_BITS) as usize;
        bank.checked_sub(1).map(|bank| [B1, B16, B32, B64, B32, B64, B128, B32][bank])
    }

    /// The number that ends the name, where one does.
    #[inline]
    pub fn number(self) -> Option<u32> {
        (self.0 > Self::MAX_NUMBER).then_some(self.0 & Self::MAX_NUMBER)
    }

    /// The name without its number.
    #[inline]
    pub fn prefix(self) -> &'static str {
        match self.0 >> NUMBER_BITS {
            0 => NAMED[self.0 as usize],
            bank => BANKS[bank as usize],
        }
    }

    /// The prefix of a register that has a number.
    #[inline]
    pub(super) fn padded_prefix(self) -> [u8; 8] {
        PADDED[(self.0 >> NUMBER_BITS) as usize]
    }

    /// Whether this is a frame register or `%envregN`.
    pub fn is_special(self) -> bool {
        self != Self::SINK && matches!(self.0 >> NUMBER_BITS, 0 | ENV_BANK)
    }

    /// The register that prints as exactly `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        let Some(first_digit) = name.bytes().position(|byte| byte.is_ascii_digit()) else {
            return NAMED.iter().position(|named| *named == name).map(|index| Self(index as u32));
        };
        let (prefix, digits) = name.split_at(first_digit);
        let bank = BANKS.iter().position(|bank| *bank == prefix)? as u32;
        let number = digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?;
        match bank {
            0 => None,
            ENV_BANK => Self::env(number),
            _ => (number <= Self::MAX_NUMBER).then_some(Self((bank << NUMBER_BITS) | number)),
        }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.prefix())?;
        self.number().map_or(Ok(()), |number| write!(f, "{number}"))
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Reg {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::from_name(name).ok_or_else(|| Error::invalid(format!("`{name}` is not a register")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_register_of_llvm_is_known() {
        for name in crate::mc::generated::REGISTERS {
            assert_eq!(name.parse::<Reg>().unwrap().to_string(), *name);
        }
    }

    #[test]
    fn only_names_that_print_back_are_registers() {
        for name in ["%p0", "%rs7", "%r268435455", "%fd2", "%rq1", "%envreg31", "%SPL", "_"] {
            assert_eq!(name.parse::<Reg>().unwrap().to_string(), name);
        }
        for name in ["%r01", "%r268435456", "%envreg32", "%r", "7", "%r1x", "%tid.x", ""] {
            assert_eq!(Reg::from_name(name), None, "{name}");
        }
        assert_eq!(Reg::from_name("%fd2").unwrap().class(), Some(RegClass::B64));
    }
}
