//! What can be proved about the values of a DAG, as methods of [`Dag`](super::Dag).
//!
//! Every query looks at most [`MAX_DEPTH`] nodes deep and proves what LLVM's would, no more: a
//! stronger answer would enable a rewrite that llc does not make. Nothing is known of elements
//! wider than 128 bits or of vectors with more than 128 lanes.

mod cache;
mod facts;
mod known_bits;
mod permute;
mod sign_bits;
mod view;

pub(super) use cache::BitsCache;
pub(crate) use facts::Overflow;
pub(crate) use permute::ByteSelector;
pub(crate) use view::{Lanes, all_lanes, lanes_in, rescale_lanes};

/// LLVM: `SelectionDAG::MaxRecursionDepth`.
pub(crate) const MAX_DEPTH: u32 = 6;
