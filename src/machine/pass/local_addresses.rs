//! Takes the local address of a frame object from `%SPL`, rather than converting it from `%SP`.
//! LLVM: `NVPTXPeephole`.

use super::Context;
use crate::entity::EntityVec;
use crate::machine::{MachineFunction, Op, Operand};
use crate::mc::{Opcode, Reg};

const GENERIC: Operand = Operand::Physical(Reg::SP);

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let is_conversion =
        |op| matches!(op, Op::Ptx(Opcode::cvta_to_local | Opcode::cvta_to_local_64));
    if mf.frame.len() == 0 {
        return;
    }
    let conversions: Vec<_> = mf.insts_where(is_conversion).collect();
    if conversions.is_empty() {
        return;
    }
    // The function is no longer in SSA form.
    let mut defs = EntityVec::filled(mf.vreg_count(), (0u32, None));
    let mut reads = EntityVec::filled(mf.vreg_count(), 0u32);
    let mut mentions = 0;
    for inst in mf.insts_where(|_| true) {
        for &operand in mf.operands(inst) {
            match operand {
                Operand::Def(reg) => defs[reg] = (defs[reg].0 + 1, Some(inst)),
                Operand::Use(reg) => reads[reg] += 1,
                GENERIC => mentions += 1,
                _ => {}
            }
        }
    }
    for inst in conversions {
        if let &[result, Operand::Use(generic)] = mf.operands(inst)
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
                mentions -= 1;
            }
        }
    }
    // A single mention is the prologue's definition.
    let prologue = || mf.all_insts().find(|&inst| mf.operands(inst).contains(&GENERIC));
    if let Some(prologue) = (mentions == 1).then(prologue).flatten() {
        mf.remove(prologue);
    }
}
