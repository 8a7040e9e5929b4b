//! Removes the `ProxyReg` instructions that kept call sequences alive during selection.
//! LLVM: `NVPTXProxyRegErasure`.

use super::Context;
use crate::entity::EntityVec;
use crate::machine::def_use::DefUse;
use crate::machine::{Inst, MachineFunction, Op, Operand, VReg};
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
    // The index is worth keeping up to date, but not worth building.
    match DefUse::take_if_current(mf) {
        Some(mut index) => {
            for inst in proxies {
                if let Some((proxy, source)) = registers(mf, inst) {
                    index.erase(mf, inst);
                    index.replace_uses(mf, proxy, source);
                }
            }
            index.leave(mf);
        }
        None if proxies.is_empty() => {}
        None => rename_everywhere(mf, proxies),
    }
}

fn registers(mf: &MachineFunction, inst: Inst) -> Option<(VReg, VReg)> {
    let &[Operand::Def(proxy), Operand::Use(source)] = mf.operands(inst) else { return None };
    Some((proxy, source))
}

fn rename_everywhere(mf: &mut MachineFunction, proxies: Vec<Inst>) {
    let mut sources = EntityVec::filled(mf.vreg_count(), None);
    for inst in proxies {
        if let Some((proxy, source)) = registers(mf, inst) {
            sources[proxy] = sources[source].or(Some(source));
            mf.remove(inst);
            mf.rename_in_values(proxy, sources[source].unwrap_or(source));
        }
    }
    mf.rename_registers(|reg| sources[reg].unwrap_or(reg));
}
