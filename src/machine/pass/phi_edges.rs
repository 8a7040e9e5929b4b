//! Splits the edges on which a PHI's copy would get in the way of coalescing.
//! LLVM: `PHIElimination::SplitPHIEdges`. Only edges into a loop can be split.

use rustc_hash::FxHashSet;

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{Block, MachineFunction, Op, VReg};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let Some(mut loops) = mf.loops().cloned() else { return };
    let mut index = None;
    for header in mf.layout().filter(|&block| loops.is_header(block)).collect::<Vec<_>>() {
        for phi in mf.phis(header).collect::<Vec<_>>() {
            for edge in 0..mf.operands(phi).len() / 2 {
                let Some((value, from)) = mf.incoming(phi).nth(edge) else { continue };
                let (own, other) = (loops.loop_of(header), loops.loop_of(from));
                let Some(reg) =
                    value.as_use().filter(|_| mf[from].edges().len() > 1 && own != other)
                else {
                    continue;
                };
                let uses = index.get_or_insert_with(|| DefUse::take(mf));
                let live = live_in_blocks(mf, uses, reg);
                let leaves_loop = other.is_some_and(|other| !loops.contains(other, header));
                if mf[from].successors().any(|successor| live.contains(&successor))
                    && (!live.contains(&header) || leaves_loop)
                    && mf.split_edge(from, header, &mut loops).is_some()
                {
                    index = None;
                }
            }
        }
    }
}

/// The blocks at whose start `reg` is live. A PHI reads it at the end of a predecessor.
fn live_in_blocks(mf: &MachineFunction, index: &DefUse, reg: VReg) -> FxHashSet<Block> {
    let home = index.def(reg).map(|def| mf.block_of(def));
    let mut pending = Vec::new();
    for &user in index.users(reg) {
        if mf[user].op == Op::Phi {
            pending.extend(mf.incoming(user).filter(|e| e.0.as_use() == Some(reg)).map(|e| e.1));
        } else {
            pending.push(mf.block_of(user));
        }
    }
    let mut live = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if Some(block) != home && live.insert(block) {
            pending.extend(mf[block].predecessors());
        }
    }
    live
}
