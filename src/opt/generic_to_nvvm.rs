//! Moves the variables of the generic address space, which PTX lacks, to the global one.
//!
//! Code and initializers go on using generic addresses, through a cast. LLVM: `GenericToNVVM`.

use super::{fold, space};
use crate::entity::{Entity, EntityVec};
use crate::ir::{Const, ConstId, Context, Flags, GlobalId, Module, Op, TypeId, Value};
use crate::{Options, Result};

type Replacements = EntityVec<ConstId, Option<ConstId>>;

pub(super) fn run(module: &mut Module, _: &Options) -> Result<()> {
    let cx = &mut module.cx;
    let handles = image_handles(cx);
    let moves = |&global: &GlobalId| {
        cx[global].space == space::GENERIC
            && !cx.global_name(global).starts_with("llvm.")
            && !handles.contains(&global)
    };
    let moved: Vec<_> = cx.variables().filter(moves).collect();
    if moved.is_empty() {
        return Ok(());
    }
    let mut replacements = Replacements::filled(cx.const_count(), None);
    for global in moved {
        let old = cx[global].address;
        cx[global].was_generic = true;
        let new = cx.set_global_space(global, space::GLOBAL);
        replacements[old] = Some(fold::cast(cx, Op::AddrSpaceCast, new, TypeId::PTR));
    }
    let addresses = replacements.clone();
    // A constant is interned after its operands, so one sweep reaches any depth.
    for constant in (0..replacements.len()).map(ConstId::new) {
        if cx[constant].kind.operands().iter().any(|&operand| replacements[operand].is_some()) {
            replacements[constant] = Some(rebuild(cx, constant, &replacements));
        }
    }
    for global in cx.variables().chain(cx.aliases()).collect::<Vec<_>>() {
        cx[global].initializer = cx[global].initializer.map(|old| replacements[old].unwrap_or(old));
    }
    for function in module.definitions() {
        let f = &mut module.func_mut(function);
        // An expression in a record keeps flags that the code's copy loses, so it matches no node.
        super::debug::replace_constants(f, |old| addresses[old.as_const()?].map(Value::from));
        f.replace_constants(|old| replacements[old]);
    }
    Ok(())
}

/// The textures, surfaces and samplers.
fn image_handles(cx: &Context) -> Vec<GlobalId> {
    let is_image = |key| matches!(cx.md_string(key), Some("texture" | "surface" | "sampler"));
    let annotations = cx.named_md("nvvm.annotations").iter();
    let images =
        annotations.filter(|&&entry| cx.md_items(entry).iter().flatten().any(|&key| is_image(key)));
    images.filter_map(|&entry| cx.as_global(cx.md_const(cx.md_item(entry, 0)?)?)).collect()
}

fn rebuild(cx: &mut Context, constant: ConstId, replacements: &Replacements) -> ConstId {
    let operands: Vec<_> =
        cx[constant].kind.operands().iter().map(|&old| replacements[old].unwrap_or(old)).collect();
    let ty = cx[constant].ty;
    let Const::Expr { op, flags, .. } = cx[constant].kind else {
        return cx.const_aggregate(ty, &operands);
    };
    // Of all the flags, LLVM carries only this one over.
    let flags = if flags.contains(Flags::INBOUNDS) { Flags::INBOUNDS } else { Flags::empty() };
    fold::constant(cx, op, flags, ty, &operands)
        .unwrap_or_else(|| cx.const_expr(op, flags, ty, &operands))
}
