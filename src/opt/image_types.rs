//! Answers `llvm.nvvm.istypep.*` for the parameters that are annotated as images or samplers.
//!
//! LLVM: `NVPTXImageOptimizer`.

use super::reflect;
use crate::emit::annotation::{Annotations, ImageKind};
use crate::ir::{Attr, Intrinsic, Module, Nvvm, Value};
use crate::{Options, Result};

pub(super) fn run(module: &mut Module, _: &Options) -> Result<()> {
    let questions = [
        (Nvvm::istypep_sampler, ImageKind::Sampler),
        (Nvvm::istypep_texture, ImageKind::Texture),
        (Nvvm::istypep_surface, ImageKind::Surface),
    ];
    for (nvvm, asked) in questions {
        if module.cx.find_global(nvvm.name()).is_none() {
            continue;
        }
        let annotations = Annotations::new(&module.cx);
        for function in module.definitions() {
            let f = &mut module.func_mut(function);
            if f.attrs().has(Attr::OptNone) {
                continue;
            }
            for call in f.find_calls(|callee| callee == Intrinsic::Nvvm(nvvm)) {
                if let Value::Arg(index) = f.operand(call, 0)
                    && let Some(kind) = annotations.image(f.cx, function, index as usize)
                {
                    let answer = f.cx.const_bool(kind == asked);
                    reflect::propagate(f, call, answer);
                }
            }
        }
    }
    Ok(())
}
