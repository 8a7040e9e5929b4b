//! Removes the `ProxyReg` instructions that kept call sequences alive during selection.
//! LLVM: `NVPTXProxyRegErasure`.

use super::Context;
use crate::entity::EntityVec;
use crate::machine::{MachineFunction, Op, Operand};
use crate::mc::Opcode;

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    if mf.call_site_count() == 0 {
        return;
    }
    let (mut sources, mut is_any) = (EntityVec::filled(mf.vreg_count(), None), false);
    mf.edit_insts(|mf, inst| {
        use Opcode as O;
        if let Op::Ptx(O::ProxyRegB1 | O::ProxyRegB16 | O::ProxyRegB32 | O::ProxyRegB64) =
            mf[inst].op
            && let &[Operand::Def(proxy), Operand::Use(source)] = mf.operands(inst)
        {
            sources[proxy] = sources[source].or(Some(source));
            is_any = true;
            mf.remove(inst);
            mf.rename_in_values(proxy, sources[source].unwrap_or(source));
        }
    });
    if is_any {
        mf.rename_registers(|reg| sources[reg].unwrap_or(reg));
    }
}
