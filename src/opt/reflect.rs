//! Answers `__nvvm_reflect`, and drops the branches that the answers rule out.
//!
//! libdevice guards instructions of newer processors in this way, so it happens at every level.
//! LLVM: `NVVMReflect`.

use smallvec::SmallVec;

use super::{fold, gep, local};
use crate::ir::{Const, ConstId, Flags, Func, FuncMut, InstId, Module, Op, Value};
use crate::{Error, Options, Result};

const NAMES: [&str; 3] = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"];

pub(super) fn run(module: &mut Module, options: &Options) -> Result<()> {
    for name in NAMES.into_iter().filter(|_| options.flags().reflect_enable) {
        let Some(reflect) =
            module.cx.find_global(name).filter(|&global| module.cx[global].is_declaration())
        else {
            continue;
        };
        let address = Value::Const(module.cx[reflect].address);
        for function in module.definitions() {
            let f = &mut module.func_mut(function);
            if !f.may_mention(address) {
                continue;
            }
            for call in f.find_insts(|inst| f.operands(inst).contains(&address)) {
                let Some(question) = question(f.view(), call).filter(|_| f.callee(call) == address)
                else {
                    return Err(f.locate(
                        call,
                        Error::invalid(format!("`{name}` must be called with a constant string")),
                    ));
                };
                let answer = f.cx.const_int(f.body[call].ty, answer(f.view(), question, options));
                propagate(f, call, answer);
            }
        }
        // An address that was taken stays that of an external function.
        if !module.cx.held_constants().any(|constant| address == constant.into()) {
            module.cx.remove_global(reflect);
        }
    }
    Ok(())
}

fn question<'a>(f: Func<'a>, call: InstId) -> Option<&'a [u8]> {
    let (Op::Call(_), &[text, _]) = (f[call].op, f.operands(call)) else { return None };
    let (text, 0) = gep::strip_constant_offsets(f, text, Flags::empty()) else { return None };
    let Const::Bytes(bytes) = &f.cx[f.cx[f.as_global(text)?].initializer?].kind else {
        return None;
    };
    bytes.strip_suffix(&[0]).filter(|_| f.cx.is_int(f[call].ty))
}

fn answer(f: Func, question: &[u8], options: &Options) -> i64 {
    let given = options.flags().reflect_add.iter().rfind(|entry| entry.0.as_bytes() == question);
    match (given, question) {
        (Some(entry), _) => entry.1.into(),
        (_, b"__CUDA_ARCH") => i64::from(options.target().sm().number()) * 10,
        (_, b"__CUDA_FTZ") => {
            f.cx.module_flag("nvvm-reflect-ftz").and_then(|flag| f.cx.md_u64(flag)).unwrap_or(0)
                as i64
        }
        _ => 0,
    }
}

/// Replaces `inst` by a constant, and folds all that becomes constant in turn.
pub(super) fn propagate(f: &mut FuncMut, inst: InstId, constant: ConstId) {
    let mut pending: Vec<_> = f.users(inst.into()).collect();
    local::replace(f, inst, constant.into());
    while let Some(user) = pending.pop() {
        let Some(block) = f.parent(user) else { continue };
        if f.body[user].op.is_terminator() {
            local::fold_terminator(f, block, false);
        } else if let Some(constant) = evaluate(f, user) {
            pending.extend(f.users(user.into()));
            local::replace(f, user, constant.into());
        }
    }
}

fn evaluate(f: &mut FuncMut, inst: InstId) -> Option<ConstId> {
    let operands: SmallVec<[_; 4]> =
        f.operands(inst).iter().map(|operand| operand.as_const()).collect::<Option<_>>()?;
    if f.body[inst].op == Op::Phi {
        let mut defined = operands.into_iter().filter(|&value| !f.is_undef(value.into()));
        return defined.next().filter(|&first| defined.all(|other| other == first));
    }
    fold::constant(f.cx, f.body[inst].op, f.body[inst].flags, f.body[inst].ty, &operands)
}
