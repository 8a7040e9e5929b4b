//! NVPTX's address spaces, by their numbers in the IR.

pub(super) const GENERIC: u32 = 0;
pub(super) const GLOBAL: u32 = 1;
pub(super) const SHARED: u32 = 3;
pub(super) const CONST: u32 = 4;
pub(super) const LOCAL: u32 = 5;
pub(super) const SHARED_CLUSTER: u32 = 7;
pub(super) const PARAM: u32 = 101;
