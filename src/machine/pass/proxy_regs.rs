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
    use Opcode as O;
    let is_proxy = |op| {
        matches!(op, Op::Ptx(O::ProxyRegB1 | O::ProxyRegB16 | O::ProxyRegB32 | O::ProxyRegB64))
    };
    let proxies: Vec<_> = mf.insts_where(is_proxy).collect();
    if proxies.is_empty() {
        return;
    }
    let mut sources = EntityVec::filled(mf.vreg_count(), None);
    for inst in proxies {
        if let &[Operand::Def(proxy), Operand::Use(source)] = mf.operands(inst) {
            sources[proxy] = sources[source].or(Some(source));
            mf.remove(inst);
            mf.rename_in_values(proxy, sources[source].unwrap_or(source));
        }
    }
    mf.rename_registers(|reg| sources[reg].unwrap_or(reg));
}
