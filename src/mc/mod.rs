//! Machine instructions: LLVM's NVPTX opcodes, their operands, the printer and the matcher.
//!
//! An [`Inst`] prints byte for byte as in LLVM, and [`Tables::match_inst`] goes the other way.
//! Both run the same templates, which are generated from LLVM's tables. Nothing here knows the IR
//! or judges whether a GPU has an instruction. `docs/mc.md` is the guide.

#[rustfmt::skip]
#[path = "generated/opcodes.rs"]
mod constants;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod generated;

mod check;
mod inst;
mod matcher;
mod modifier;
mod opcode;
mod operand;
mod print;
mod reg;
mod table;

pub use inst::Inst;
pub use matcher::Matches;
pub use modifier::{
    AddressSpace, CmpMode, CtaGroup, CvtMode, ModifierKind, Ordering, PrmtMode, ReductionOp,
    Rounding, Scope, Sign,
};
pub use opcode::{Opcode, OpcodeFlags, OperandKind, Tables};
pub use operand::{Operand, Symbol};
#[cfg(feature = "codegen")]
pub(crate) use print::{Operands, Printer};
pub use reg::{Reg, RegClass};
