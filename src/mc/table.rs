//! The shapes of the generated tables. Each `u32` is a [`run`] of one of the pools.

use std::ops::Range;

use super::generated::{DESCRIPTORS, KINDS, ROWS, STEPS, Spelling, TEXT};
use super::{OpcodeFlags, OperandKind};
use crate::run::run;

/// A table set: its rows, and those rows sorted for each kind of look-up.
pub(super) struct Set {
    pub rows: Range<u16>,
    pub by_name: &'static [u16],
    /// Only the anonymous opcodes.
    pub by_alias: &'static [u16],
    /// Only the printable opcodes; those with one key are in LLVM's order.
    pub by_key: &'static [u16],
}

/// An opcode: LLVM's name, readable name, leading text, matcher key, steps, descriptor.
pub(super) struct Row(pub u32, pub u32, pub u32, pub u32, pub u32, pub u16);

impl Row {
    pub fn name(&self) -> &'static str {
        &TEXT[run(self.0)]
    }

    pub fn alias(&self) -> &'static str {
        &TEXT[run(self.1)]
    }

    /// The text before the first operand.
    #[inline]
    pub fn head(&self) -> &'static str {
        &TEXT[run(self.2)]
    }

    #[inline]
    pub fn head_run(&self) -> u32 {
        self.2
    }

    pub fn key(&self) -> &'static str {
        &TEXT[run(self.3)]
    }

    #[inline]
    pub fn steps(&self) -> &'static [Step] {
        &STEPS[run(self.4)]
    }

    #[inline]
    pub fn steps_run(&self) -> u32 {
        self.4
    }

    #[inline]
    pub fn descriptor(&self) -> &'static Descriptor {
        &DESCRIPTORS[usize::from(self.5)]
    }
}

/// The flags of each row's descriptor, one load away: the machine passes ask for them all the time.
pub(super) static FLAGS: [OpcodeFlags; ROWS.len()] = {
    let mut flags = [OpcodeFlags::empty(); ROWS.len()];
    let mut row = 0;
    while row < flags.len() {
        flags[row] = DESCRIPTORS[ROWS[row].5 as usize].2;
        row += 1;
    }
    flags
};

/// The number of results, the kinds of all operands, and the flags.
pub(super) struct Descriptor(pub u8, pub u32, pub OpcodeFlags);

impl Descriptor {
    #[inline]
    pub fn kinds(&self) -> &'static [OperandKind] {
        &KINDS[run(self.1)]
    }
}

/// A part of a template: how to print an operand, its slot, and the text after it.
pub(super) struct Step(pub Style, pub u8, pub u32);

impl Step {
    #[inline]
    pub fn style(&self) -> Style {
        self.0
    }

    #[inline]
    pub fn slot(&self) -> usize {
        self.1.into()
    }

    #[inline]
    pub fn text_run(&self) -> u32 {
        self.2
    }

    #[inline]
    pub fn text(&self) -> &'static str {
        &TEXT[run(self.2)]
    }
}

/// How an operand is printed. LLVM: the methods of `NVPTXInstPrinter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    /// This slot and the next, as `base+offset`; a zero offset is left out.
    Address,
    /// This slot and the next, as `base, offset`.
    AddressPair,
    /// A register or `_`.
    RegOrSink,
    /// `0x1fU`
    HexU,
    /// The low 16 bits, as `0x1fU`.
    Hex16,
    /// A `.pragma` line with a mask of 32 bits, unless all are set.
    UsedBytes,
    /// A symbol that holds a whole `.callprototype` line.
    Prototype,
    /// A count, as `param0, param1`.
    ParamList,
    Spelled(Spelling),
}

impl Style {
    /// The number of operands that are printed together.
    pub(super) fn width(self) -> usize {
        if matches!(self, Self::Address | Self::AddressPair) { 2 } else { 1 }
    }
}

impl Spelling {
    /// The text for `value`, if LLVM has one.
    pub(super) const fn spell(self, value: i64) -> Option<&'static str> {
        // Like LLVM's printers, these look at only a part of the value: `true` is often -1.
        let value = match self {
            Self::Ftz => (value as i32 != 0) as i64,
            Self::CvtRounding | Self::CvtFtz | Self::CvtSat | Self::CvtRelu => value & 0x7f,
            Self::Aligned => match value as i32 {
                ..0 => 0,
                small @ 0..0x7f => small as i64,
                _ => 0x7f,
            },
            _ => value,
        };
        let mut choices = self.choices();
        while let [(text, values), rest @ ..] = choices {
            if matches!(value, 0..128) && *values >> value & 1 != 0 {
                return Some(text);
            }
            choices = rest;
        }
        None
    }
}
