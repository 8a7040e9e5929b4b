//! The `emit` module.

pub(crate) mod abi;
pub(crate) mod uses;
