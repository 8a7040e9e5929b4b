//! One machine instruction.

use std::fmt;

use smallvec::SmallVec;

use super::print::print;
use super::{Opcode, Operand};

/// Room for a scalar load, the longest of the common instructions.
pub(super) type Operands = SmallVec<[Operand; 9]>;

/// An opcode and its operands, in LLVM's order: results first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    opcode: Opcode,
    operands: Operands,
}

impl Inst {
    /// For callers that are known to give the operands that `opcode` takes.
    pub(crate) fn new_unchecked(
        opcode: Opcode,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Self {
        Self { opcode, operands: operands.into_iter().collect() }
    }

    /// The opcode.
    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    /// The operands.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// Appends what LLVM's `printInst` prints: a tab and the instruction, with no final newline.
    pub fn print(&self, out: &mut String) {
        out.push('\t');
        print(out, self.opcode, &self.operands);
    }
}

/// The printer's text without its leading tab.
impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        print(&mut text, self.opcode, &self.operands);
        f.write_str(&text)
    }
}
