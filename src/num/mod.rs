//! Numbers as LLVM folds them: integers of any width and IEEE floats.
//!
//! Nothing here knows of the IR or the DAG; both fold their constants with these types.

mod ap_int;
mod float;
mod known_bits;
mod range;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use ap_int::{ApInt, low_mask, sign_extend};
pub(crate) use float::{Float, FloatKind, Round, Status};
pub(crate) use known_bits::{KnownBits, active_bits, high_mask};
pub(crate) use range::{ConstantRange, Prefer};
