//! Machine instructions: LLVM's NVPTX opcodes, their operands, the printer and the matcher.

mod inst;
mod modifier;
mod opcode;
mod operand;
mod reg;

pub use inst::Inst;
pub use modifier::{
    AddressSpace, CmpMode, CtaGroup, CvtMode, Ordering, PrmtMode, ReductionOp, Rounding, Scope,
    Sign,
};
pub use opcode::Opcode;
pub use operand::{Operand, Symbol};
pub use reg::{Reg, RegClass};
