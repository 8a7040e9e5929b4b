//! One machine instruction. Its operands suit its opcode, so it always prints.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::print::print;
use super::{Opcode, Operand, Tables, check};
use crate::{Error, Result};

/// Room for a scalar load, the longest of the common instructions.
pub(super) type Operands = SmallVec<[Operand; 9]>;

/// An opcode and its operands, in LLVM's order: results first.
///
/// ```
/// use ptxmc::mc::{CmpMode, Inst, Opcode, Reg, RegClass};
///
/// let (p1, r2) = (Reg::new(RegClass::B1, 1), Reg::new(RegClass::B32, 2));
/// let operands = [p1.into(), r2.into(), 7.into(), CmpMode::LtU.into()];
/// let inst = Inst::new(Opcode::SETP_i32ri, operands)?;
/// assert_eq!(inst.to_string(), "setp.lt.u32 \t%p1, %r2, 7;");
/// assert_eq!("setp.lt.u32 %p1,%r2,7;".parse::<Inst>()?, inst);
/// # Ok::<(), ptxmc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    opcode: Opcode,
    operands: Operands,
}

impl Inst {
    /// An instruction with the operands that [`Opcode::operands`] describes.
    ///
    /// Fails if the opcode has no text, or on a wrong count, kind or register class, or on a
    /// modifier without a spelling. Whether a GPU has the instruction is not judged.
    pub fn new(opcode: Opcode, operands: impl IntoIterator<Item = Operand>) -> Result<Self> {
        let inst = Self::new_unchecked(opcode, operands);
        check::operands(opcode, &inst.operands)?;
        Ok(inst)
    }

    /// For callers that are known to give the operands that `opcode` takes.
    #[inline]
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

    /// The operands that are written.
    pub fn defs(&self) -> &[Operand] {
        &self.operands[..self.opcode.num_defs()]
    }

    /// The operands that are read, modifiers included.
    pub fn uses(&self) -> &[Operand] {
        &self.operands[self.opcode.num_defs()..]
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

/// Matches one instruction against LLVM 22's opcodes: see [`Tables::match_inst`].
impl FromStr for Inst {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Tables::default().match_inst(text)
    }
}
