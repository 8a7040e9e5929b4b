//! Has the code beyond a loop read some of its values through phis in the exit blocks.
//!
//! Later passes fold these phis away, but the suffixes that their names take show in the names of later blocks.
//! LLVM: `formLCSSAForInstructions`.

use smallvec::SmallVec;

use crate::cfg::LoopId;
use crate::ir::{BlockId, FuncMut, InstId, Op, Position, Use};
use crate::opt::analysis::Loops;
use crate::opt::build::Builder;
use crate::opt::ssa::Variable;

pub(super) fn insert(f: &mut FuncMut, loops: &Loops, mut pending: Vec<InstId>) {
    let mut added = Vec::new();
    while let Some(inst) = pending.pop() {
        let Some(id) = loops.loop_of(f.block_of(inst)) else { continue };
        let is_beyond = |block| !loops.contains(id, block) && loops.dominance.is_reachable(block);
        let outside: SmallVec<[Use; 8]> =
            f.uses(inst.into()).filter(|&operand| is_beyond(reader(f, operand))).collect();
        if outside.is_empty() {
            continue;
        }
        let phis = add_phis(f, loops, id, inst);
        let mut versions = None;
        for operand in outside {
            let block = reader(f, operand);
            let nearest = phis.iter().find(|&&phi| phis.len() == 1 || f.block_of(phi) == block);
            let value = nearest.map_or_else(
                || {
                    let versions = versions.get_or_insert_with(|| {
                        let mut versions = Variable::new(f[inst].ty, f.name(inst));
                        phis.iter().for_each(|&phi| versions.define(f.block_of(phi), phi.into()));
                        versions
                    });
                    versions.on_entry(f, block)
                },
                |&phi| phi.into(),
            );
            f.set_operand(operand.user, operand.index, value);
        }
        pending.extend(phis.iter().filter(|&&phi| !f.is_unused(phi.into())));
        added.extend(phis);
    }
    for phi in added {
        if f.is_unused(phi.into()) {
            f.erase(phi);
        }
    }
}

/// The block in which an operand is read.
pub(super) fn reader(f: &FuncMut, Use { user, index }: Use) -> BlockId {
    if f[user].op == Op::Phi { f.incoming_block(user, index) } else { f.block_of(user) }
}

/// A phi for `inst` in each exit block that it reaches.
fn add_phis(f: &mut FuncMut, loops: &Loops, id: LoopId, inst: InstId) -> SmallVec<[InstId; 4]> {
    let mut phis = SmallVec::new();
    for (_, exit) in loops.exit_edges(id) {
        if loops.dominance.dominates(f.block_of(inst), exit)
            && phis.iter().all(|&phi| f.block_of(phi) != exit)
        {
            let incoming: SmallVec<[_; 2]> =
                f.predecessors(exit).map(|from| (inst.into(), from)).collect();
            let ty = f[inst].ty;
            let mut b = Builder::before(f, inst);
            b.move_to(Position::Start(exit));
            phis.push(b.name_after(inst, ".lcssa").phi(ty, &incoming));
        }
    }
    phis
}
