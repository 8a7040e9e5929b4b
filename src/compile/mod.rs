//! The options of a compilation, and the driver that runs its stages.

mod flags;
mod options;

pub(crate) use options::{DivPrecision, Flags};
pub use options::{FpContract, OptLevel, Options};
