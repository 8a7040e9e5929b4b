//! Erases the blocks that the entry cannot reach. LLVM: `EliminateUnreachableBlocks`.

use super::{Warnings, local};
use crate::cfg::Graph;
use crate::ir::FuncMut;
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    erase_all(f);
    Ok(())
}

pub(super) fn erase_all(f: &mut FuncMut) {
    f.cfg().unreachable().into_iter().for_each(|block| local::erase_dead_block(f, block));
}
