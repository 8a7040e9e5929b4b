//! Removes instructions whose results nothing reads. LLVM: `DeadMachineInstructionElim`.

use rustc_hash::FxHashMap;

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, Operand, VReg};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut index = DefUse::take(mf);
    // The readers of each register that do not count. The index learns of the removed ones at the
    // end, all at once.
    let mut lost = FxHashMap::<VReg, usize>::default();
    let mut pending = Vec::new();
    for inst in mf.insts_where(|_| true) {
        let first = mf.operands(inst).first().and_then(|operand| operand.as_def());
        let is_read = |reg| index.users(reg).first().is_some_and(|&user| user != inst);
        if !first.is_some_and(is_read) && is_removable(mf, inst) {
            pending.push(inst);
        }
    }
    // A PHI does not keep itself alive.
    for phi in mf.insts_of(Op::Phi) {
        let own = mf.result(phi);
        for _ in mf.operands(phi).iter().filter(|&&operand| operand == Operand::Use(own)) {
            *lost.entry(own).or_default() += 1;
        }
    }
    while let Some(inst) = pending.pop() {
        let is_unread = |reg| index.users(reg).len() == lost.get(&reg).copied().unwrap_or(0);
        if mf[inst].block().is_some() && mf.defs(inst).all(is_unread) && is_removable(mf, inst) {
            mf.remove(inst);
            mf.defs(inst).for_each(|reg| _ = lost.entry(reg).or_default());
            for reg in mf.uses(inst).filter(|&reg| index.def(reg) != Some(inst)) {
                *lost.entry(reg).or_default() += 1;
                pending.extend(index.def(reg));
            }
        }
    }
    lost.into_keys().for_each(|reg| index.forget_removed(mf, reg));
    index.leave(mf);
}

fn is_removable(mf: &MachineFunction, inst: Inst) -> bool {
    mf[inst].op == Op::Phi || mf.can_move(inst, false)
}
