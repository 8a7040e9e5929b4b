//! Erases the blocks that the entry cannot reach. LLVM: `EliminateUnreachableBlocks`.

use super::{Warnings, local};
use crate::entity::EntityVec;
use crate::ir::FuncMut;
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    erase_all(f);
    Ok(())
}

pub(super) fn erase_all(f: &mut FuncMut) {
    if f.next_block(f.entry()).is_none() {
        return;
    }
    let mut reached = EntityVec::filled(f.block_count(), false);
    let mut pending = vec![f.entry()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(f.successors(block));
        }
    }
    pending.extend(f.blocks().filter(|&block| !reached[block]));
    pending.into_iter().for_each(|block| local::erase_dead_block(f, block));
}
