//! The PTX instruction set up to version 9.2, as a table of forms.
//!
//! A [`Form`] is a [`Mnemonic`], a row of [`Slot`]s that each take one [`Modifier`] out of a few,
//! and the operands that go with them. The table covers what LLVM never emits, and is what
//! [`Module::check`](super::Module::check) holds instructions against.
//!
//! ```
//! use ptxmc::ptx::isa::{Mnemonic, Modifier};
//!
//! let modifiers = [Modifier::Rn, Modifier::Bf16x2];
//! let variant = Mnemonic::Add.forms().find_map(|form| form.with(&modifiers)).unwrap();
//! assert_eq!(variant.requirement().to_string(), "sm_90, PTX 7.8");
//! ```

#[macro_use]
mod name;
mod example;
mod form;
mod requirement;
pub(super) mod shape;

#[rustfmt::skip]
mod generated {
    pub mod forms;
    pub mod names;
}

pub(super) use form::resolve;
pub use form::{Form, Slot, Variant};
pub use generated::names::{Mnemonic, Modifier};
pub(super) use name::Class;
pub(super) use requirement::Platform;
pub use requirement::Requirement;
