//! Removes cycles of PHIs that carry a single value, or that nothing else reads.
//! LLVM: `OptimizePHIs`.

use smallvec::SmallVec;

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, VReg};

/// A cycle with this many PHIs is left alone.
const MAX_CYCLE: usize = 16;

type Cycle = SmallVec<[Inst; MAX_CYCLE]>;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let phis = mf.all_phis();
    if phis.is_empty() {
        return;
    }
    let mut index = DefUse::take(mf);
    for phi in phis {
        if mf[phi].block().is_none() {
            continue;
        }
        if let Some(value) = single_value(mf, &index, phi) {
            index.erase(mf, phi);
            index.replace_uses(mf, mf.result(phi), value);
        } else if let Some(cycle) = dead_cycle(mf, &index, phi) {
            cycle.into_iter().for_each(|phi| index.erase(mf, phi));
        }
    }
    index.leave(mf);
}

fn join(cycle: &mut Cycle, phi: Inst) -> Option<()> {
    if !cycle.contains(&phi) {
        cycle.push(phi);
    }
    (cycle.len() < MAX_CYCLE).then_some(())
}

/// The one register that enters `root` and the PHIs that feed it, looking through a copy.
fn single_value(mf: &MachineFunction, index: &DefUse, root: Inst) -> Option<VReg> {
    let (mut cycle, mut next, mut single) = (Cycle::from_elem(root, 1), 0, None);
    while let Some(&phi) = cycle.get(next) {
        next += 1;
        for value in mf.uses(phi) {
            let value = mf.as_copy(index.def(value)?).map_or(value, |(_, source)| source);
            let def = index.def(value)?;
            if mf[def].op == Op::Phi {
                join(&mut cycle, def)?;
            } else if *single.get_or_insert(value) != value {
                return None;
            }
        }
    }
    single
}

/// `root` and the PHIs that it feeds, if they feed nothing else.
fn dead_cycle(mf: &MachineFunction, index: &DefUse, root: Inst) -> Option<Cycle> {
    let (mut cycle, mut next) = (Cycle::from_elem(root, 1), 0);
    while let Some(&phi) = cycle.get(next) {
        next += 1;
        for &user in index.users(mf.result(phi)) {
            join(&mut cycle, Some(user).filter(|&user| mf[user].op == Op::Phi)?)?;
        }
    }
    Some(cycle)
}
