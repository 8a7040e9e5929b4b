//! Opcodes, the table sets that they belong to, and what LLVM's descriptors say about them.

use std::fmt;
use std::str::FromStr;

use super::generated::{ROWS, SETS};
use super::table::{FLAGS, Row, Set};
use super::{ModifierKind, RegClass};
use crate::{Error, Result};

/// The opcodes of one release of LLVM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tables {
    /// `llvm22`: LLVM 22.1. The code generator and the constants of [`Opcode`] use it.
    #[default]
    Llvm22,
    /// `llvm23-pre`: a revision between LLVM 22 and 23, for the printer and the matcher.
    Llvm23Pre,
}

impl Tables {
    /// Every set, oldest first.
    pub const ALL: &[Self] = &[Self::Llvm22, Self::Llvm23Pre];

    /// The name that `--tables` takes.
    pub fn name(self) -> &'static str {
        ["llvm22", "llvm23-pre"][self as usize]
    }

    /// Every opcode, in the order of LLVM's numbers.
    pub fn opcodes(self) -> impl ExactSizeIterator<Item = Opcode> {
        self.set().rows.clone().map(Opcode)
    }

    /// The opcode that has `name` as LLVM's name or as its readable one.
    pub fn opcode(self, name: &str) -> Option<Opcode> {
        let find = |index: &[u16], name_of: fn(&Row) -> &'static str| {
            let found = index.binary_search_by_key(&name, |&row| name_of(Opcode(row).row()));
            found.ok().map(|position| Opcode(index[position]))
        };
        find(self.set().by_name, Row::name).or_else(|| find(self.set().by_alias, Row::alias))
    }

    pub(super) fn set(self) -> &'static Set {
        &SETS[self as usize]
    }
}

impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Tables {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|tables| tables.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|tables| tables.name()).collect();
            Error::invalid(format!("unknown table set `{name}`"))
                .help(format!("choose one of {}", known.join(", ")))
        })
    }
}

/// One of LLVM's NVPTX opcodes. Each of LLVM 22's has a constant, under its [readable
/// name](Self::readable_name).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub(super) u16);

impl Opcode {
    /// The opcode with this number in LLVM 22.
    #[inline]
    pub fn from_number(number: u32) -> Option<Self> {
        u16::try_from(number).ok().filter(|row| SETS[0].rows.contains(row)).map(Self)
    }

    /// LLVM's number for the opcode, within its [`Tables`].
    #[inline]
    pub fn number(self) -> u32 {
        (self.0 - self.tables().set().rows.start).into()
    }

    /// The set that the opcode belongs to.
    #[inline]
    pub fn tables(self) -> Tables {
        let holds = |tables: &Tables| tables.set().rows.contains(&self.0);
        Tables::ALL.iter().copied().find(holds).unwrap_or_default()
    }

    /// LLVM's name, which is `anonymous_N` for many and then changes with each release.
    pub fn name(self) -> &'static str {
        self.row().name()
    }

    /// LLVM's name, or in place of `anonymous_N` one made from the instruction's text.
    pub fn readable_name(self) -> &'static str {
        self.row().alias()
    }

    /// How many of the operands, from the first on, are results.
    #[inline]
    pub fn num_defs(self) -> usize {
        self.row().descriptor().0.into()
    }

    /// What each operand is.
    #[inline]
    pub fn operands(self) -> &'static [OperandKind] {
        self.row().descriptor().kinds()
    }

    /// What the instruction does.
    #[inline]
    pub fn flags(self) -> OpcodeFlags {
        FLAGS[usize::from(self.0)]
    }

    /// Whether the opcode has a text; pseudo-instructions such as `PHI` have none.
    pub fn is_printable(self) -> bool {
        !self.flags().contains(OpcodeFlags::UNPRINTABLE)
    }

    #[inline]
    pub(super) fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.readable_name())
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Looks a name up in LLVM 22's set.
impl FromStr for Opcode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let opcode = Tables::default().opcode(name);
        opcode.ok_or_else(|| Error::invalid(format!("unknown opcode `{name}`")))
    }
}

/// What an opcode takes in one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperandKind {
    /// A register of this class. A symbol stands for a register with a name of its own.
    Reg(RegClass),
    /// The same, or an immediate, which llc gives some opcodes against their descriptor.
    RegOrImm(RegClass),
    /// `%envregN` or a frame register.
    SpecialReg,
    /// An integer, a float or a symbol.
    Imm,
    /// The base of an address: a register, a symbol or an integer.
    AddressBase,
    /// The offset of an address.
    AddressOffset,
    /// An integer that selects a spelling.
    Modifier(ModifierKind),
    /// Any operand.
    Any,
}

impl OperandKind {
    /// The class, if the operand is a register of one.
    #[inline]
    pub fn reg_class(self) -> Option<RegClass> {
        if let Self::Reg(class) | Self::RegOrImm(class) = self { Some(class) } else { None }
    }
}

bitflags::bitflags! {
    /// What an instruction does. LLVM: `MCID::Flag` and NVPTX's `TSFlags`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct OpcodeFlags: u32 {
        /// Takes more operands than its descriptor lists.
        const VARIADIC = 1;
        /// Is no PTX instruction.
        const PSEUDO = 1 << 1;
        /// Produces no code.
        const META = 1 << 2;
        /// Returns from the function.
        const RETURN = 1 << 3;
        /// Calls a function.
        const CALL = 1 << 4;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 5;
        /// Belongs to the end of a block.
        const TERMINATOR = 1 << 6;
        /// Branches.
        const BRANCH = 1 << 7;
        /// Branches through a table.
        const INDIRECT_BRANCH = 1 << 8;
        /// Moves a constant.
        const MOVE_IMM = 1 << 9;
        /// Copies a register.
        const MOVE_REG = 1 << 10;
        /// May read memory.
        const MAY_LOAD = 1 << 11;
        /// May write memory.
        const MAY_STORE = 1 << 12;
        /// Must not be duplicated.
        const NOT_DUPLICABLE = 1 << 13;
        /// Has effects that no other flag describes.
        const SIDE_EFFECTS = 1 << 14;
        /// Its first two inputs can be swapped.
        const COMMUTABLE = 1 << 15;
        /// Can be computed again anywhere.
        const REMATERIALIZABLE = 1 << 16;
        /// Costs no more than a copy.
        const CHEAP_AS_A_MOVE = 1 << 17;
        /// Must not come to depend on further conditions.
        const CONVERGENT = 1 << 18;
        /// Fetches from a texture.
        const TEXTURE = 1 << 19;
        /// Fetches without a sampler operand.
        const UNIFIED_TEXTURE = 1 << 20;
        /// Reads a surface.
        const SURFACE_LOAD = 1 << 21;
        /// Writes a surface.
        const SURFACE_STORE = 1 << 22;
        /// Queries a texture or a surface.
        const IMAGE_QUERY = 1 << 23;
        /// Has no text.
        const UNPRINTABLE = 1 << 24;
        /// Only its text is known: not its flags, its results or its register classes.
        const UNDESCRIBED = 1 << 25;
    }
}
