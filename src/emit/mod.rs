//! The `emit` module.

pub(crate) mod abi;
mod uses;
