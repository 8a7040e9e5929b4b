//! What the passes and the code generator need to know about a function. Nothing here changes its meaning.

mod alias;
mod bits;
mod branches;
mod compare;
mod flow;
mod objects;
mod offsets;
pub(crate) mod poison;
pub(crate) mod scev;
#[cfg(test)]
mod tests;

pub(crate) use alias::{AliasAnalysis, AliasResult, Location, ModRef, points_to_constant_memory};
pub(crate) use bits::{
    Facts, declared_range, is_known_non_zero, known_bits, overflow_result, simple_recurrence,
};
pub(crate) use branches::BranchProbabilities;
pub(crate) use compare::{allowed_region, always_compares};
pub(crate) use flow::{Dominance, Loops, cfg, may_have_loops};
pub(crate) use objects::{object_size, underlying_object, underlying_objects};
