//! Removes each `IMPLICIT_DEF`, and marks its readers instead. LLVM: `ProcessImplicitDefs`.

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{MachineFunction, Op, Operand};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut pending: Vec<_> = mf.insts_of(Op::ImplicitDef).collect();
    if pending.is_empty() {
        return;
    }
    let index = DefUse::take(mf);
    while let Some(def) = pending.pop() {
        let reg = mf.result(def);
        mf.remove(def);
        for &user in index.users(reg) {
            let Some(operand) = mf.operands_mut(user).iter_mut().find(|o| **o == Operand::Use(reg))
            else {
                continue;
            };
            *operand = Operand::Undef(reg);
            if matches!(mf[user].op, Op::Copy | Op::Phi) && mf.uses(user).next().is_none() {
                pending.push(user);
            }
        }
    }
}
