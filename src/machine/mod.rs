//! Machine functions, and the passes that take them from selection to emission.
//!
//! Selection leaves a function in SSA form, with frame indices and pseudo-instructions. The
//! passes leave PTX instructions, inline assembly and `IMPLICIT_DEF`s. No registers are
//! allocated: PTX has as many as it needs.

mod alias;
mod branch;
mod cfg;
pub(crate) mod debug;
mod def_use;
mod dump;
mod expression;
mod flow;
mod function;
mod inst;
pub(crate) mod pass;
mod query;
mod reaching;
mod ssa_update;

pub(crate) use function::{Block, FrameIndex, InlineAsmId, Inst, MachineFunction, NameId, VReg};
pub(crate) use inst::{AsmOperand, Extent, InlineAsm, MemFlags, Op, Operand, Symbol};

pub(crate) use crate::cfg::Probability;
pub(crate) use crate::mc::RegClass;
