//! An SSA intermediate representation with LLVM's semantics.
//!
//! A [`Module`] is read with [`Module::parse`] or made with the [`builder`]. It can be
//! [linked](Module::link) with others, and it prints as text that LLVM 22 reads. Every module that
//! these give out is verified.

#[macro_use]
mod intern;

mod attr;
mod bitcode;
mod body;
pub mod builder;
mod census;
mod constant;
mod edit;
mod func;

mod global;
mod inst;
pub(crate) mod intrinsic;
mod link;
mod metadata;
mod module;
mod names;
mod records;
mod text;
mod types;
mod typing;
mod unwind;
mod upgrade;
#[cfg(feature = "codegen")]
pub(crate) mod uses;
mod verify;

pub(crate) use attr::*;
pub(crate) use body::{Body, Inst, Settled, Use};
pub(crate) use census::Contents;
pub(crate) use constant::*;
pub(crate) use edit::Position;
pub(crate) use func::*;
pub(crate) use global::*;
pub(crate) use inst::*;
pub(crate) use intern::Symbol;
pub(crate) use intrinsic::Intrinsic;
pub use intrinsic::{Nvvm, NvvmParam, NvvmParamFlags, NvvmProperties, NvvmStatus, NvvmType};
pub(crate) use metadata::*;
pub(crate) use module::Context;
pub use module::Module;
pub(crate) use records::{AssignedStore, DebugRecord, DebugRecordKind, RecordId};
pub(crate) use types::*;

/// A list as short as an instruction's operands usually are.
type Few<T> = smallvec::SmallVec<[T; 8]>;
