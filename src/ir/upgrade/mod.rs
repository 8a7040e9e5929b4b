//! Rewrites what older releases of LLVM spelled differently, as llc does when it reads a module.
//!
//! Afterwards each intrinsic that is called is declared once, under its canonical name.

mod annotations;
mod bundles;
mod calls;
mod constrained;
mod nvvm;

use rustc_hash::FxHashMap;

use super::intrinsic::Signature;
use super::{Context, GlobalId, GlobalKind, Intrinsic, Module, Op};
use crate::{Error, Result};

/// The version of debug metadata that LLVM 22 understands.
const DEBUG_INFO_VERSION: u64 = 3;

pub(super) fn run(module: &mut Module) -> Result<()> {
    upgrade_intrinsics(module)?;
    bundles::strip(module);
    annotations::upgrade(&mut module.cx);
    let version = module.cx.module_flag("Debug Info Version");
    if version.and_then(|version| module.cx.md_u64(version)) != Some(DEBUG_INFO_VERSION) {
        strip_debug_info(module);
    }
    Ok(())
}

fn upgrade_intrinsics(module: &mut Module) -> Result<()> {
    let mut stale = FxHashMap::default();
    for global in module.cx.globals.keys() {
        let name = module.cx.global_name(global);
        if !name.starts_with("llvm.") || module.cx[global].has_body {
            continue;
        }
        let is_callable =
            matches!(module.cx[global].kind, GlobalKind::Function | GlobalKind::Absent);
        if is_current(&module.cx, global) {
            module.cx.resolve_intrinsic(global);
        } else if is_callable {
            stale.insert(global, name.to_owned());
            module.cx.remove_global(global);
        }
    }
    if stale.is_empty() {
        return Ok(());
    }

    let misused = |name| Error::invalid(format!("`@{name}` can only be called"));
    for id in module.definitions() {
        let mut func = module.func_mut(id);
        for inst in func.all_insts().collect::<Vec<_>>() {
            let stale_name = |&operand| stale.get(&func.as_global(operand)?);
            let Some((index, name)) = func
                .operands(inst)
                .iter()
                .map(stale_name)
                .enumerate()
                .find_map(|(index, name)| Some((index, name?)))
            else {
                continue;
            };
            match func[inst].op {
                Op::Call(call) if index + 1 == func.operands(inst).len() => {
                    calls::upgrade(&mut func, inst, call, name)
                }
                _ => Err(misused(name)),
            }
            .map_err(|error| func.locate(inst, error))?;
        }
    }
    let cx = &module.cx;
    cx.held_constants()
        .find_map(|constant| stale.get(&cx.as_global(constant)?))
        .map_or(Ok(()), |name| Err(misused(name)))
}

/// Whether a global is an intrinsic, declared just as LLVM 22 would declare it.
fn is_current(cx: &Context, global: GlobalId) -> bool {
    let name = cx.global_name(global);
    cx[global].is_function()
        && Intrinsic::lookup(name).is_some_and(|intrinsic| {
            let overloads = Signature::of(intrinsic).overloads(cx, cx[global].value_type);
            overloads.is_some_and(|overloads| cx.intrinsic_name(intrinsic, &overloads) == name)
        })
}

/// LLVM: `StripDebugInfo`.
pub(super) fn strip_debug_info(module: &mut Module) {
    let cx = &mut module.cx;
    cx.named_metadata.retain(|name, _| !name.starts_with("llvm.dbg."));
    for global in cx.globals.keys() {
        let list = cx[global].metadata;
        if cx.attachment(list, "dbg").is_some() {
            cx[global].metadata = cx.with_attachment(list, "dbg", None);
        }
    }
    for body in module.bodies.values_mut() {
        body.insts.values_mut().for_each(|inst| inst.debug_loc = None);
        body.records = Default::default();
    }
}
