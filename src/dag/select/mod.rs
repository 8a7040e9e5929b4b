//! Turns each node of a legal DAG into a machine instruction.

mod address;
mod intrinsic;
mod intrinsic_lower;
mod pattern;

pub(crate) use self::intrinsic::called as called_intrinsic;
pub(crate) use self::intrinsic_lower::lower_intrinsic;
