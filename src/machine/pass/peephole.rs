//! Shortens chains of copies, and merges copies of one register within a block.
//! LLVM: `PeepholeOptimizer`, of which nothing else applies to NVPTX.

use rustc_hash::FxHashMap;

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{MachineFunction, Op, Operand};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    if mf.insts_of(Op::Copy).nth(1).is_none() {
        return;
    }
    let mut index = DefUse::take(mf);
    let mut copied = FxHashMap::default();
    mf.edit_insts(|mf, inst| {
        let Some((to, from)) = mf.as_copy(inst) else { return };
        if let Some((_, source)) = index.def(from).and_then(|def| mf.as_copy(def)) {
            return index.set_operand(mf, inst, 1, Operand::Use(source));
        }
        let first = *copied.entry((mf.block_of(inst), from)).or_insert(to);
        if first != to {
            index.erase(mf, inst);
            index.replace_uses(mf, to, first);
        }
    });
    index.leave(mf);
}
