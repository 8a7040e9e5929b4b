//! Turns each remaining copy into a `mov`. LLVM: `ExpandPostRA`, `copyPhysReg`.

use super::Context;
use crate::machine::{MachineFunction, Op, RegClass};
use crate::mc::Opcode;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    for inst in mf.insts_of(Op::Copy).collect::<Vec<_>>() {
        let to = mf.result(inst);
        if mf.operands(inst)[1].vreg() == Some(to) {
            mf.remove(inst);
            continue;
        }
        mf[inst].op = Op::Ptx(match mf.class(to) {
            RegClass::B1 => Opcode::MOV_B1_r,
            RegClass::B16 => Opcode::MOV_B16_r,
            RegClass::B32 => Opcode::MOV_B32_r,
            RegClass::B64 => Opcode::MOV_B64_r,
            RegClass::B128 => Opcode::MOV_B128_r,
        });
    }
}
