//! Lays out the local depot, and addresses its objects through `%SP`.
//! LLVM: `NVPTXPrologEpilogPass`, `NVPTXFrameLowering`.

use super::Context;
use crate::machine::{MachineFunction, Operand};
use crate::mc::{Opcode, Reg};

/// The least alignment of a depot under a dynamic `alloca`.
const STACK_ALIGN: u64 = 8;

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    if mf.frame.len() == 0 {
        return;
    }
    lay_out(mf);
    let (mut generic, mut local) = (false, false);
    mf.edit_insts(|mf, inst| {
        let is_about_frame =
            |operand: &Operand| matches!(operand, Operand::Frame(_) | Operand::Physical(_));
        let first = mf.operands(inst).iter().position(is_about_frame);
        for position in first.map_or(0..0, |first| first..mf.operands(inst).len()) {
            if let [Operand::Frame(object), Operand::Imm(offset), ..] =
                mf.operands(inst)[position..]
            {
                let offset = offset.wrapping_add(mf.frame[object].offset as i64);
                let address = [Operand::Physical(Reg::SP), Operand::Imm(offset)];
                mf.operands_mut(inst)[position..position + 2].copy_from_slice(&address);
            }
            generic |= mf.operands(inst)[position] == Operand::Physical(Reg::SP);
            local |= mf.operands(inst)[position] == Operand::Physical(Reg::SPL);
        }
    });

    let (convert, load) = match context.options.target().is_64_bit() {
        true => (Opcode::cvta_local_64, Opcode::MOV_DEPOT_ADDR_64),
        false => (Opcode::cvta_local, Opcode::MOV_DEPOT_ADDR),
    };
    let mut prepend = |opcode: Opcode, to, from| {
        let inst = mf.new_inst(opcode, &[Operand::Physical(to), from], None);
        mf.insert_ahead(mf.entry(), mf[mf.entry()].first(), inst);
    };
    if generic {
        prepend(convert, Reg::SP, Operand::Physical(Reg::SPL));
    }
    if generic || local {
        prepend(load, Reg::SPL, Operand::Imm(context.position as i64));
    }
}

fn lay_out(mf: &mut MachineFunction) {
    let (mut size, mut align, mut is_dynamic) = (0u64, 1, false);
    let round_up = |size: u64, align| size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    for object in mf.frame.values_mut() {
        align = object.align.max(align);
        if !object.dead {
            is_dynamic |= object.size == 0;
            object.offset = round_up(size, object.align);
            size = object.offset.saturating_add(object.size);
        }
    }
    mf.depot = (round_up(size, if is_dynamic { align.max(STACK_ALIGN) } else { align }), align);
}
