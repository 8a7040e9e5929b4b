//! Reads a `byval` parameter in place when its address is only loaded from.
//!
//! Taking the address of a device function's parameter makes ptxas copy it to local memory.
//! LLVM: `NVPTXForwardParams`.

use super::Context;
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, Operand};
use crate::mc::{AddressSpace, Opcode};

/// Where a load has its state space and its base, counted after its results.
const SPACE: usize = 2;
const BASE: usize = 6;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    let is_move =
        |&inst: &Inst| matches!(mf[inst].op, Op::Ptx(Opcode::MOV32_PARAM | Opcode::MOV64_PARAM));
    let moves: Vec<_> = mf.insts(mf.entry()).filter(is_move).collect();
    if moves.is_empty() {
        return;
    }
    let index = DefUse::take(mf);
    for address in moves {
        let Some((addresses, loads)) = only_loads(mf, &index, address) else { continue };
        let param = mf.operands(address)[1];
        for load in loads {
            let results = mf.defs(load).count();
            mf.operands_mut(load)[results + BASE] = param;
            mf.operands_mut(load)[results + SPACE] = Operand::Imm(AddressSpace::Param as i64);
        }
        addresses.into_iter().for_each(|inst| mf.remove(inst));
    }
}

/// The instructions that compute an address from `root`, and the loads that use them, unless
/// anything else does.
fn only_loads(mf: &MachineFunction, index: &DefUse, root: Inst) -> Option<(Vec<Inst>, Vec<Inst>)> {
    use Opcode as O;
    let (mut addresses, mut loads) = (vec![root], Vec::new());
    let mut next = 0;
    while let Some(&address) = addresses.get(next) {
        next += 1;
        // llc counts a debug value as a use here.
        mf.values_in(mf.result(address)).is_empty().then_some(())?;
        for &user in index.users(mf.result(address)) {
            let Op::Ptx(opcode) = mf[user].op else { return None };
            match opcode {
                O::LD_i16 | O::LD_i32 | O::LD_i64 => loads.push(user),
                O::LDV_i16_v2 | O::LDV_i32_v2 | O::LDV_i64_v2 => loads.push(user),
                O::LDV_i16_v4 | O::LDV_i32_v4 | O::LDV_i64_v4 => loads.push(user),
                O::cvta_local | O::cvta_local_64 => addresses.push(user),
                O::cvta_to_local | O::cvta_to_local_64 => addresses.push(user),
                _ => return None,
            }
        }
    }
    Some((addresses, loads))
}
