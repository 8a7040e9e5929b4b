//! Instruction selection through a DAG for each block, with llc's stages.

mod analysis;
mod env;
mod graph;
mod legality;
mod legalize;
mod select;

pub(crate) use self::env::Env;
pub(crate) use self::graph::*;
pub(crate) use self::legality::{Action, TypeAction};

#[derive(Default)]
pub(crate) struct Selector;

impl Selector {
    pub(crate) fn select(
        &mut self,
        _: &crate::ir::Module,
        _: crate::ir::GlobalId,
        _: &crate::emit::abi::Abi,
        _: &crate::Options,
        _: &mut crate::machine::MachineFunction,
        _: &mut Vec<crate::Error>,
    ) -> crate::Result<()> {
        Err(crate::Error::unsupported("instruction selection is not there yet"))
    }
}
