//! Removes the blocks that cannot run and the PHIs of one edge, and numbers the blocks anew.
//! LLVM: `UnreachableMachineBlockElim`.

use super::Context;
use crate::cfg::Graph;
use crate::entity::EntityVec;
use crate::machine::def_use::DefUse;
use crate::machine::{MachineFunction, Op, Operand};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    mf.cfg().unreachable().into_iter().for_each(|block| mf.remove_block(block));
    mf.renumber_blocks();

    let mut trivial = mf.all_phis();
    let mut is_predecessor = EntityVec::filled(mf.block_count(), None);
    let mut marked = None;
    trivial.retain(|&phi| {
        let block = mf[phi].block();
        if std::mem::replace(&mut marked, block) != block {
            mf[mf.block_of(phi)].predecessors().iter().for_each(|&p| is_predecessor[p] = block);
        }
        for position in (2..mf.operands(phi).len()).step_by(2).rev() {
            if mf.operands(phi)[position].as_block().is_some_and(|p| is_predecessor[p] != block) {
                mf.remove_operands(phi, position - 1, 2);
            }
        }
        mf.operands(phi).len() == 3
    });
    if trivial.is_empty() {
        return;
    }
    let mut index = DefUse::take(mf);
    for phi in trivial {
        // One whose value is undefined is left for PHI elimination.
        if let (Op::Phi, &[Operand::Def(to), Operand::Use(from), _]) =
            (mf[phi].op, mf.operands(phi))
        {
            index.erase(mf, phi);
            index.replace_uses(mf, to, from);
        }
    }
    index.leave(mf);
}
