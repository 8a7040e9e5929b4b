//! Publishes constructors and destructors for the host's run time, since PTX has no init arrays.
//!
//! Each entry becomes a variable whose name gives its priority. The run time gathers those into an
//! array, stores its bounds, and launches a kernel that calls them. LLVM: `NVPTXCtorDtorLowering`.

use super::build::Builder;
use super::space;
use crate::ir::{
    Access, AttrSlot, CallingConv, ConstId, Context, Flags, GlobalId, GlobalKind, IntPredicate,
    Linkage, Module, Op, Position, TypeId, Value, Visibility,
};
use crate::{Options, Result};

pub(super) fn run(module: &mut Module, options: &Options) -> Result<()> {
    for (list, stage) in [("llvm.global_ctors", "init"), ("llvm.global_dtors", "fini")] {
        let cx = &mut module.cx;
        let Some(list) = cx.find_global(list) else { continue };
        let entries = cx[list]
            .initializer
            .map(|entries| cx[entries].kind.operands().to_vec())
            .unwrap_or_default();
        if entries.is_empty() {
            continue;
        }
        let id = options.flags().lower_global_ctor_dtor_id.clone().unwrap_or_else(|| module_id(cx));
        for entry in entries {
            publish(cx, entry, stage, &id);
        }
        cx.remove_global(list);
        let kernel = format!("nvptx$device${stage}");
        if options.flags().emit_init_fini_kernel && cx.find_global(&kernel).is_none() {
            define_kernel(module, &kernel, stage);
        }
    }
    Ok(())
}

/// Keeps the names of different modules apart.
fn module_id(cx: &Context) -> String {
    format!("{:x}", u128::from_le_bytes(md5::compute(&cx.source_filename).0) as u64)
}

fn publish(cx: &mut Context, entry: ConstId, stage: &str, id: &str) -> Option<()> {
    let (priority, function) = (cx.const_member(entry, 0)?, cx.const_member(entry, 1)?);
    let (priority, name) =
        (cx.as_int(priority)?.sext_value(), cx.global_name(cx.as_global(function)?));
    let name = format!("__{stage}_array_object_{name}_{id}_{priority}").replace('.', "_");
    let object = cx.add_global(&name, GlobalKind::Variable, cx[function].ty, space::CONST);
    let section = cx.symbol(&format!(".{stage}_array.{priority}"));
    let object = &mut cx[object];
    (object.initializer, object.is_constant) = (Some(function), true);
    (object.section, object.visibility) = (Some(section), Visibility::Protected);
    Some(())
}

/// A variable that the run time fills in.
fn bound(cx: &mut Context, name: &str) -> GlobalId {
    cx.find_global(name).unwrap_or_else(|| {
        let (global, null) = (
            cx.add_global(name, GlobalKind::Variable, TypeId::PTR, space::GLOBAL),
            cx.const_zero(TypeId::PTR),
        );
        let variable = &mut cx[global];
        (variable.initializer, variable.linkage, variable.visibility) =
            (Some(null), Linkage::Weak, Visibility::Protected);
        global
    })
}

/// A kernel for one thread that calls the constructors in order, or the destructors in reverse.
fn define_kernel(module: &mut Module, name: &str, stage: &str) {
    let cx = &mut module.cx;
    let signature = cx.function_type(TypeId::VOID, &[], false);
    let kernel = cx.declare_function(name, signature);
    let [clusters, threads, one] =
        ["nvvm.maxclusterrank", "nvvm.maxntid", "1"].map(|text| cx.symbol(text));
    cx[kernel].attrs = cx.edit_attrs(cx[kernel].attrs, AttrSlot::Function, |attrs| {
        attrs.set_string(clusters, one);
        attrs.set_string(threads, one);
    });
    (cx[kernel].linkage, cx[kernel].convention) = (Linkage::WeakOdr, CallingConv::PTX_KERNEL);
    let [start, end] = ["start", "end"].map(|side| bound(cx, &format!("__{stage}_array_{side}")));
    let (cursor_type, access) =
        (cx.ptr_type(space::GLOBAL), Access::plain(cx.abi_align(TypeId::PTR)));
    let [start, end] = [start, end].map(|global| Value::Const(cx[global].address));

    let mut f = module.define(kernel);
    let [entry, body, exit] =
        ["entry", "while.entry", "while.end"].map(|name| f.add_block(name, None));
    let b = &mut Builder::at(&mut f, Position::End(entry));
    let (start, end) = (
        b.name("begin").load(cursor_type, start, access),
        b.name("stop").load(cursor_type, end, access),
    );
    let (first, last, step, enters, leaves) = if stage == "init" {
        (start, end, 1, IntPredicate::Ne, IntPredicate::Eq)
    } else {
        let [low, high] = [start, end].map(|pointer| b.cast(Op::PtrToInt, pointer, TypeId::I64));
        let bytes = b.sub(high, low);
        let count =
            b.name("offset").flags(Flags::EXACT).ashr(bytes, i64::from(access.align.log2()));
        let (past, back) = (b.gep(TypeId::PTR, start, &[count]), b.int(TypeId::I64, -1));
        let first = b.name("start").flags(Flags::INBOUNDS).gep(TypeId::PTR, past, &[back]);
        (first, start, -1, IntPredicate::Uge, IntPredicate::Ult)
    };
    let any = b.icmp(enters, first, last);
    b.cond_br(any, body, exit);

    b.append_to(body);
    let cursor = b.name("ptr").phi(cursor_type, &[(first, entry)]);
    let callback = b.name("callback").load(TypeId::PTR, cursor.into(), access);
    b.call(signature, callback, &[]);
    let step = b.int(TypeId::I64, step);
    let next = b.name("next").gep(cursor_type, cursor.into(), &[step]);
    b.add_incoming(cursor, next, body);
    let is_done = b.name("end").icmp(leaves, next, last);
    b.cond_br(is_done, exit, body);

    b.append_to(exit);
    b.push(Op::Ret, TypeId::VOID, &[]);
}
