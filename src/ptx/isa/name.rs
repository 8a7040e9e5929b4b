//! Mnemonics and modifiers. The generated lists are sorted by name.

use std::fmt;

use super::{Form, Mnemonic, Modifier};

/// What sort of thing a modifier names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    Pred,
    /// A texture, a sampler or a surface.
    Opaque,
    /// A format that is held in untyped registers.
    Raw,
    Space,
    Layout,
    Other,
}

impl Class {
    pub(in crate::ptx) fn is_type(self) -> bool {
        !matches!(self, Self::Space | Self::Layout | Self::Other)
    }
}

macro_rules! mnemonics {
    ($($variant:ident $name:literal $first:literal,$end:literal;)*) => {
        /// The name of an instruction without its modifiers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Mnemonic { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl Mnemonic {
            pub(in crate::ptx::isa) const ROWS: &[(&str, Self, u16, u16)] =
                &[$(($name, Self::$variant, $first, $end),)*];
        }
    };
}

macro_rules! modifiers {
    ($($variant:ident $name:literal $class:ident $number:literal;)*) => {
        /// A dotted word after a mnemonic: a type, a state space, a rounding mode and so on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Modifier { $(#[doc = concat!("`.", $name, "`")] $variant,)* }

        impl Modifier {
            pub(in crate::ptx::isa) const ROWS: &[(&str, Self, crate::ptx::isa::Class, u16)] =
                &[$(($name, Self::$variant, $class, $number),)*];
        }
    };
}

impl Mnemonic {
    /// Every mnemonic, in alphabetical order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ROWS.iter().map(|row| row.1)
    }

    /// The mnemonic with exactly this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ROWS.binary_search_by_key(&name, |row| row.0).ok().map(|index| Self::ROWS[index].1)
    }

    /// The name, such as `cp.async.bulk`.
    pub fn name(self) -> &'static str {
        Self::ROWS[self as usize].0
    }

    /// The forms of the instruction.
    pub fn forms(self) -> impl Iterator<Item = Form> + Clone {
        let (_, _, first, end) = Self::ROWS[self as usize];
        (first..end).map(Form)
    }

    /// The longest mnemonic that `name` starts with, and the words after it.
    pub(in crate::ptx) fn split(name: &str) -> Option<(Self, impl Iterator<Item = &str>)> {
        let mut ends = [name.len()].into_iter().chain(name.rmatch_indices('.').map(|dot| dot.0));
        let mnemonic = ends.find_map(|end| Self::from_name(&name[..end]))?;
        Some((mnemonic, name[mnemonic.name().len()..].split('.').skip(1)))
    }
}

impl fmt::Display for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Modifier {
    /// The modifier with this name, which has no leading dot.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ROWS.binary_search_by_key(&name, |row| row.0).ok().map(|index| Self::ROWS[index].1)
    }

    /// The name without its dot. `Display` prints the dot too.
    pub fn name(self) -> &'static str {
        Self::ROWS[self as usize].0
    }

    /// The width, if the modifier is a type.
    pub fn bits(self) -> Option<u32> {
        self.class().is_type().then(|| self.number())
    }

    pub(in crate::ptx) fn class(self) -> Class {
        Self::ROWS[self as usize].2
    }

    /// The width of a type, or what the modifier counts: 4 for `.v4`, `.x4` and `.4d`.
    pub(in crate::ptx) fn number(self) -> u32 {
        Self::ROWS[self as usize].3.into()
    }
}

impl fmt::Display for Modifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}
