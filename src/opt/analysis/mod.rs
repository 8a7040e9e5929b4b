//! What the passes and the code generator need to know about a function. Nothing here changes its meaning.

mod alias;
mod assumptions;
mod bits;
mod branches;
mod compare;
mod conditions;
mod escapes;
mod floats;
mod flow;
mod non_zero;
mod objects;
mod offsets;
mod pointers;
pub(crate) mod poison;
mod ranges;
pub(crate) mod scev;
#[cfg(test)]
mod tests;

pub(crate) use alias::{
    AliasAnalysis, AliasResult, Aliases, Footprint, Location, ModRef, points_to_constant_memory,
};
pub(crate) use bits::{Facts, declared_range, known_bits, overflow_result, simple_recurrence};
pub(crate) use branches::BranchProbabilities;
pub(crate) use compare::allowed_region;
pub(crate) use conditions::{
    Comparison, implies, implies_comparison, predicate_implies, range_decides,
};
pub(crate) use escapes::only_lends_for_reading;
pub(crate) use floats::Oddities;
pub(crate) use flow::{Dominance, InstOrder, Loops, cfg, may_have_loops};
pub(crate) use non_zero::is_known_non_zero;
pub(crate) use objects::{
    AllocKind, is_allocation, is_always_readable, is_readable_at, object_size, pointee,
    sole_object, strip_casts, underlying_object, underlying_objects,
};
pub(crate) use ranges::{may_be_limited, value_range};
