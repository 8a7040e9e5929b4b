//! Drops the operand bundles that mean nothing on this target, so that no pass need know of them.

use crate::ir::{Call, Intrinsic, Module, Op};

/// Convergence is in the `convergent` attribute too, and no GPU deoptimizes or collects garbage.
const WITHOUT_EFFECT: [&str; 4] = ["convergencectrl", "deopt", "gc-live", "gc-transition"];

pub(super) fn strip(module: &mut Module) {
    if module.cx.bundles.is_empty() {
        return;
    }
    for id in module.definitions() {
        let mut f = module.func_mut(id);
        let is_bundled = |&inst: &_| matches!(f[inst].op, Op::Call(Call { bundles: Some(_), .. }));
        for inst in f.all_insts().filter(is_bundled).collect::<Vec<_>>() {
            let Op::Call(call @ Call { bundles: Some(list), .. }) = f[inst].op else { continue };
            let is_idle = match f.intrinsic(inst) {
                Some(intrinsic) => intrinsic != Intrinsic::Assume,
                None => {
                    f.cx.bundles[list].iter().all(|(tag, _)| WITHOUT_EFFECT.contains(&&f.cx[*tag]))
                }
            };
            if is_idle {
                let args = f.call_args(inst);
                let operands = [&args[..args.len() - f.cx.bundled_count(call)], &[f.callee(inst)]];
                let operands = operands.concat();
                f.set_operands(inst, &operands);
                f[inst].op = Op::Call(Call { bundles: None, ..call });
            }
        }
    }
}
