//! Takes the local address of a frame object from `%SPL`, rather than converting it from `%SP`.
//! LLVM: `NVPTXPeephole`.

use super::Context;
use crate::entity::EntityVec;
use crate::machine::{MachineFunction, Op, Operand};
use crate::mc::{Opcode, Reg};

const GENERIC: Operand = Operand::Physical(Reg::SP);

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    if mf.frame.len() == 0 {
        return;
    }
    // The function is no longer in SSA form.
    let mut defs = EntityVec::filled(mf.vreg_count(), (0u32, None));
    let mut reads = EntityVec::filled(mf.vreg_count(), 0u32);
    for inst in mf.all_insts() {
        mf.defs(inst).for_each(|reg| defs[reg] = (defs[reg].0 + 1, Some(inst)));
        mf.uses(inst).for_each(|reg| reads[reg] += 1);
    }
    mf.edit_insts(|mf, inst| {
        if let Op::Ptx(Opcode::cvta_to_local | Opcode::cvta_to_local_64) = mf[inst].op
            && let &[result, Operand::Use(generic)] = mf.operands(inst)
            && let (1, Some(def)) = defs[generic]
            && let op @ Op::Ptx(Opcode::LEA_ADDRi | Opcode::LEA_ADDRi64) = mf[def].op
            && let &[_, GENERIC, offset] = mf.operands(def)
            && mf[def].block() == mf[inst].block()
        {
            let local = mf.new_inst(op, &[result, Operand::Physical(Reg::SPL), offset], None);
            mf.take_location(local, inst);
            mf.insert(mf.block_of(inst), Some(inst), local);
            mf.remove(inst);
            reads[generic] -= 1;
            if reads[generic] == 0 {
                mf.remove(def);
            }
        }
    });
    let mentions: Vec<_> =
        mf.all_insts().filter(|&i| mf.operands(i).contains(&GENERIC)).take(2).collect();
    // A single mention is the prologue's definition.
    if let [prologue] = mentions[..] {
        mf.remove(prologue);
    }
}
