//! Removes instructions whose results nothing reads. LLVM: `DeadMachineInstructionElim`.

use super::Context;
use crate::entity::EntityVec;
use crate::machine::{Inst, MachineFunction, Op};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut reads = EntityVec::filled(mf.vreg_count(), 0u32);
    let mut defs = EntityVec::filled(mf.vreg_count(), None);
    for inst in mf.all_insts() {
        // A PHI does not keep itself alive.
        let own = (mf[inst].op == Op::Phi).then(|| mf.result(inst));
        mf.uses(inst).filter(|&reg| Some(reg) != own).for_each(|reg| reads[reg] += 1);
        mf.defs(inst).for_each(|reg| defs[reg] = Some(inst));
    }
    let mut pending: Vec<Inst> =
        mf.all_insts().filter(|&i| mf.defs(i).all(|r| reads[r] == 0)).collect();
    while let Some(inst) = pending.pop() {
        let is_removable = mf[inst].op == Op::Phi || mf.can_move(inst, false);
        if !is_removable || mf[inst].block().is_none() || mf.defs(inst).any(|reg| reads[reg] > 0) {
            continue;
        }
        mf.remove(inst);
        for reg in mf.uses(inst).filter(|&reg| defs[reg] != Some(inst)) {
            reads[reg] -= 1;
            pending.extend(defs[reg].filter(|_| reads[reg] == 0));
        }
    }
}
