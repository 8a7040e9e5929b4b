//! Instruction selection through a DAG for each block, with llc's stages.

mod analysis;
mod env;
mod graph;
mod legality;
mod select;

pub(crate) use self::env::Env;
pub(crate) use self::graph::*;
pub(crate) use self::legality::{Action, TypeAction};
