//! Removes each `IMPLICIT_DEF`, and marks its readers instead. LLVM: `ProcessImplicitDefs`.

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{MachineFunction, Op, Operand};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let mut pending: Vec<_> = mf.insts_of(Op::ImplicitDef).collect();
    if pending.is_empty() {
        return;
    }
    let mut index = DefUse::take(mf);
    while let Some(def) = pending.pop() {
        let reg = mf.result(def);
        index.erase(mf, def);
        while let Some(&user) = index.users(reg).last()
            && let Some(position) = mf.operands(user).iter().position(|&o| o == Operand::Use(reg))
        {
            index.set_operand(mf, user, position, Operand::Undef(reg));
            if matches!(mf[user].op, Op::Copy | Op::Phi) && mf.uses(user).next().is_none() {
                pending.push(user);
            }
        }
    }
    index.leave(mf);
}
