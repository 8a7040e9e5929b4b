//! Machine instructions and their operands.
//!
//! Operands are in LLVM's order for the opcode: definitions first, an address as a base and an
//! immediate offset, modifiers as immediates.

use bitflags::bitflags;

use super::{Block, FrameIndex, InlineAsmId, NameId, VReg};
use crate::num::FloatKind;
use crate::{ir, mc};

/// What an instruction does: a PTX instruction, or a pseudo-instruction of the code generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Ptx(mc::Opcode),
    /// `Def, (Use, Block)*`
    Phi,
    /// `Def, Use`, or `Def, Physical`
    Copy,
    /// `Def`: any value will do.
    ImplicitDef,
    /// `InlineAsm`, then the operands that [`InlineAsm::operands`] describes.
    InlineAsm,
    /// `Frame`
    LifetimeStart,
    /// `Frame`
    LifetimeEnd,
    /// `Imm`, which numbers a [`DebugValue`](crate::debug::DebugValue), then where the value is.
    DebugValue,
}

impl From<mc::Opcode> for Op {
    fn from(opcode: mc::Opcode) -> Self {
        Self::Ptx(opcode)
    }
}

/// A name that is not an IR global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    /// `FUNCTION_param_N`
    Param(u32),
    /// `func_retval0`
    Result,
    /// `paramN` of a call sequence.
    CallParam(u32),
    /// `retval0` of a call sequence.
    CallResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Def(VReg),
    Use(VReg),
    /// A read whose value does not matter, so it keeps nothing alive. Selection makes none.
    Undef(VReg),
    /// A register that is not numbered per function, such as `%SP`.
    Physical(mc::Reg),
    Imm(i64),
    /// The format and the bits.
    Float(FloatKind, u64),
    Block(Block),
    /// A function, variable or alias. An offset is the next operand, as in any address.
    Global(ir::GlobalId),
    Symbol(Symbol),
    Frame(FrameIndex),
    /// The number of a call within this function. llc counts through the module, so emission adds
    /// the calls of earlier functions.
    CallSite(u32),
    /// `prototype_N : TEXT`, where the text starts at `.callprototype` and ends with `;`.
    Prototype {
        call_site: u32,
        text: NameId,
    },
    InlineAsm(InlineAsmId),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    /// The virtual register that is defined or read.
    pub(crate) fn vreg(self) -> Option<VReg> {
        match self {
            Self::Def(reg) | Self::Use(reg) | Self::Undef(reg) => Some(reg),
            _ => None,
        }
    }

    pub(crate) fn vreg_mut(&mut self) -> Option<&mut VReg> {
        match self {
            Self::Def(reg) | Self::Use(reg) | Self::Undef(reg) => Some(reg),
            _ => None,
        }
    }

    pub(crate) fn as_def(self) -> Option<VReg> {
        if let Self::Def(reg) = self { Some(reg) } else { None }
    }

    pub(crate) fn as_use(self) -> Option<VReg> {
        if let Self::Use(reg) = self { Some(reg) } else { None }
    }

    pub(crate) fn as_block(self) -> Option<Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }
}

bitflags! {
    /// What is known of an instruction's memory access. Empty means nothing is: an opcode that
    /// may load or store is then taken to be ordered.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct MemFlags: u8 {
        const LOAD = 1;
        const STORE = 1 << 1;
        /// Volatile, or atomic and stronger than `unordered`.
        const ORDERED = 1 << 2;
        const INVARIANT = 1 << 3;
        const DEREFERENCEABLE = 1 << 4;
    }
}

/// The bytes that a plain load or store touches, for alias analysis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) pointer: ir::Value,
    pub(crate) offset: i64,
    pub(crate) size: u32,
}

/// The text and the constraints of one inline assembly statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct InlineAsm {
    /// As in the IR, with its `$N` references.
    pub(crate) text: String,
    /// What `$0`, `$1`... stand for.
    pub(crate) operands: Vec<AsmOperand>,
    pub(crate) side_effects: bool,
    pub(crate) convergent: bool,
    pub(crate) may_load: bool,
    pub(crate) may_store: bool,
}

/// One `$N` of inline assembly. Each takes one operand of the instruction, except `Memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AsmOperand {
    Output {
        early_clobber: bool,
    },
    /// A register, an immediate or a symbol.
    Input,
    /// An input in the same register as the output `$N`.
    Tied(u32),
    /// Two operands: a base and an offset.
    Memory,
}

impl InlineAsm {
    /// Each `$N` with the index of its first operand in the instruction.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (AsmOperand, usize)> {
        self.operands.iter().scan(1, |next, &operand| {
            let first = *next;
            *next += if operand == AsmOperand::Memory { 2 } else { 1 };
            Some((operand, first))
        })
    }
}
