//! Removes instructions whose results nothing reads. LLVM: `DeadMachineInstructionElim`.

use rustc_hash::FxHashMap;

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, Operand, VReg};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut index = DefUse::take(mf);
    // The readers that each register has lost. The index learns of them at the end, all at once.
    let mut lost = FxHashMap::<VReg, usize>::default();
    let is_dead = |mf: &MachineFunction, lost: &FxHashMap<VReg, usize>, inst: Inst| {
        let readers = |reg| index.users(reg).len() - lost.get(&reg).unwrap_or(&0);
        if mf[inst].op == Op::Phi {
            // A PHI does not keep itself alive.
            let own = mf.result(inst);
            readers(own) == mf.uses(inst).filter(|&reg| reg == own).count()
        } else {
            mf.defs(inst).all(|reg| readers(reg) == 0) && mf.can_move(inst, false)
        }
    };
    let mut pending = Vec::new();
    for inst in mf.insts_where(|_| true) {
        let is_read = |reg| index.users(reg).first().is_some_and(|&user| user != inst);
        let is_alive = match mf.operands(inst).first() {
            Some(&Operand::Def(reg)) => is_read(reg),
            _ => !mf.can_move(inst, false),
        };
        if !is_alive {
            pending.push(inst);
        }
    }
    while let Some(inst) = pending.pop() {
        if mf[inst].block().is_some() && is_dead(mf, &lost, inst) {
            mf.remove(inst);
            mf.defs(inst).for_each(|reg| _ = lost.entry(reg).or_default());
            for reg in mf.uses(inst) {
                *lost.entry(reg).or_default() += 1;
                pending.extend(index.def(reg));
            }
        }
    }
    lost.into_keys().for_each(|reg| index.forget_removed(mf, reg));
    index.leave(mf);
}
