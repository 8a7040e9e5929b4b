//! PTX modules: read, walk, edit, check, format, compare and extract them.
//!
//! [`Module`] is what the compiler returns and what [`Module::read`] makes of any PTX text.

mod check;
mod diff;
mod dwarf;
mod edit;
mod extract;
mod format;
mod instruction;
pub mod isa;
mod module;
mod read;
mod syntax;
mod writer;

pub use diff::{Change, Comparison, Difference, Line};
pub use dwarf::{DebugDifference, DebugSections};
pub use edit::Edits;
pub use extract::{Embedded, extract};
pub use instruction::{Guard, Instruction, Operand};
pub use module::{Function, Module, Statement, Statements};
pub use syntax::{Constant, Initializer, Linkage, Location, Signature, Space, Syntax, Variable};
#[cfg(feature = "codegen")]
pub(crate) use writer::{Comments, Writer};
