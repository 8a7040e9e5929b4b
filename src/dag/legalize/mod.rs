//! Rewrites a DAG until the target has a register for each value and an instruction for each node.
//!
//! The three passes run in this order, with combines between them: [`types`], [`vectors`] (after
//! which types are legalized again) and [`operations`]. They share the rewrites of `expand`, which
//! hold on any target, and those of `target`. The order in which nodes are made, and the location
//! that each gets, reach the PTX through later worklists and the scheduler, so both follow LLVM.

mod builder;
mod expand;
mod memory;
mod operations;
mod target;
mod types;
mod vectors;

use self::builder::{Builder, Values};
pub(crate) use self::operations::{is_always_legal, node, operations};
pub(crate) use self::types::types;
pub(crate) use self::vectors::vectors;
