//! Checks the rules of LLVM IR on which code generation relies.
//!
//! After it, operands have the types their operations need, definitions dominate their uses, phis
//! agree with the edges, and types and constants nest no deeper than [`MAX_DEPTH`].

mod flow;
mod inst;

use std::sync::atomic::{AtomicUsize, Ordering};

use super::intrinsic::Signature;
use super::typing::require;
use super::{
    Attr, AttrList, Attrs, Const, Context, Func, Global, GlobalId, GlobalKind, Linkage, Module,
    Type, TypeId,
};
use crate::{Error, ErrorKind, Result, threads};

/// The deepest nesting of types and constants, which later stages may recurse on.
pub(super) const MAX_DEPTH: usize = 100;
/// Shared fields make the work on a type exponential in the length of its text.
const MAX_PARTS: u32 = 1 << 20;
/// Sizes in bits stay far from overflow below this many bytes.
const MAX_SIZE: u64 = 1 << 60;

pub(super) fn run(module: &Module, threads: usize) -> Result<()> {
    let cx = &module.cx;
    cx.type_ids().try_for_each(|ty| check_extent(cx, ty))?;
    for id in cx.variables().chain(cx.aliases()).chain(cx.functions()) {
        check_global(cx, id).map_err(|error| {
            let message = format!("`@{}`: {}", cx.global_name(id), error.message());
            Error::new(error.kind(), message).at(cx[id].span)
        })?;
    }
    check_bodies(module, threads)
}

/// Gives the first error in the module's order.
fn check_bodies(module: &Module, threads: usize) -> Result<()> {
    let (definitions, next) = (module.definitions(), AtomicUsize::new(0));
    let first_error = || {
        let mut flow = flow::Checker::default();
        loop {
            let place = next.fetch_add(1, Ordering::Relaxed);
            if let Err(error) = check_body(module.func(*definitions.get(place)?), &mut flow) {
                return Some((place, error));
            }
        }
    };
    let mut own = None;
    let helpers = 1..threads.min(definitions.len());
    let others = threads::run(helpers, |_| first_error(), || own = first_error());
    let errors = others.into_iter().chain([own]).flatten();
    errors.min_by_key(|error| error.0).map_or(Ok(()), |error| Err(error.1))
}

/// Checks one function that is not part of its module yet.
pub(super) fn function(func: Func<'_>) -> Result<()> {
    check_body(func, &mut flow::Checker::default())
}

fn check_body(func: Func<'_>, flow: &mut flow::Checker) -> Result<()> {
    flow.check_blocks(func)?;
    for inst in func.all_insts() {
        inst::check(func, inst).map_err(|error| flow::locate(func, inst, error))?;
    }
    flow.check_values(func)
}

/// Checks how deep, how intricate and how large a type is.
pub(super) fn check_extent(cx: &Context, ty: TypeId) -> Result<()> {
    if cx.type_parts(ty) > MAX_PARTS {
        let message = format!("a type has more than {MAX_PARTS} fields, with those of its fields");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    if cx.type_depth(ty) > MAX_DEPTH {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("a type nests deeper than {MAX_DEPTH} levels"),
        ));
    }
    check_size(cx.alloc_size(ty))
}

pub(super) fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_SIZE {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::TooLarge, "a type is larger than 2^60 bytes"))
    }
}

fn check_global(cx: &Context, id: GlobalId) -> Result<()> {
    let global = &cx[id];
    let is_external = matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
    require(!global.is_declaration() || is_external, "a declaration must have external linkage")?;
    require(
        global.is_declaration() || global.linkage != Linkage::ExternWeak,
        "a definition cannot be `extern_weak`",
    )?;
    let is_array =
        global.kind == GlobalKind::Variable && matches!(cx[global.value_type], Type::Array { .. });
    require(
        global.linkage != Linkage::Appending || is_array,
        "only an array can have `appending` linkage",
    )?;
    match global.kind {
        GlobalKind::Function => check_function(cx, global),
        GlobalKind::Alias => check_alias(cx, id),
        _ => {
            require(cx.is_value_type(global.value_type), "a variable cannot have this type")?;
            let Some(initializer) = global.initializer else { return Ok(()) };
            require(
                cx.is_sized(global.value_type),
                "a variable that is defined needs a type that has a size",
            )?;
            require(cx[initializer].ty == global.value_type, "the initializer has the wrong type")?;
            require(
                global.linkage != Linkage::Common || cx.is_zero(initializer),
                "a `common` variable must be zero",
            )
        }
    }
}

fn check_alias(cx: &Context, mut alias: GlobalId) -> Result<()> {
    for _ in 0..MAX_DEPTH {
        let mut target = cx[alias].initializer;
        while let Some(Const::Expr { operands, .. }) = target.map(|target| &cx[target].kind) {
            target = operands.first().copied();
        }
        let target = target
            .and_then(|target| cx.as_global(target))
            .filter(|&target| !cx[target].is_declaration());
        alias = target.ok_or_else(|| Error::invalid("an alias must stand for a definition"))?;
        if cx[alias].kind != GlobalKind::Alias {
            return Ok(());
        }
    }
    Err(Error::invalid("aliases form a cycle"))
}

fn check_function(cx: &Context, global: &Global) -> Result<()> {
    let (signature, name) = (global.value_type, &cx[global.name]);
    let (ret, params) = (cx.return_type(signature), cx.param_types(signature));
    if name.starts_with("llvm.") {
        require(!global.has_body, "an intrinsic cannot have a body")?;
        let fits = |intrinsic| Signature::of(intrinsic).overloads(cx, signature).is_some();
        return require(
            global.intrinsic.is_none_or(fits),
            "the intrinsic has a different signature",
        );
    }
    require(global.linkage != Linkage::Common, "a function cannot be `common`")?;
    require(!global.is_kernel() || ret == TypeId::VOID, "a kernel must return `void`")?;
    require(!global.is_kernel() || !cx.is_variadic(signature), "a kernel cannot be variadic")?;
    check_signature(cx, ret, params.iter().copied(), global.attrs)
}

/// Checks the types and the attributes of a function or a call that is not an intrinsic.
fn check_signature(
    cx: &Context,
    ret: TypeId,
    params: impl Iterator<Item = TypeId>,
    attrs: AttrList,
) -> Result<()> {
    require(
        ret == TypeId::VOID || cx.is_sized(ret),
        "the result must have a type that has a size",
    )?;
    check_attrs(cx, ret, cx.ret_attrs(attrs))?;
    params.enumerate().try_for_each(|(index, ty)| {
        require(cx.is_sized(ty), "a parameter must have a type that has a size")?;
        check_attrs(cx, ty, cx.param_attrs(attrs, index))
    })
}

fn check_attrs(cx: &Context, ty: TypeId, attrs: &Attrs) -> Result<()> {
    if attrs.has(Attr::ByVal) {
        let is_sized = attrs.ty(Attr::ByVal).is_some_and(|pointee| cx.is_sized(pointee));
        require(cx.is_ptr(ty) && is_sized, "`byval` needs a pointer to a type that has a size")?;
    }
    let stack_align = attrs.int(Attr::AlignStack).unwrap_or(0);
    let align = attrs.int(Attr::Align).filter(|_| attrs.has(Attr::ByVal)).unwrap_or(0);
    if stack_align.max(align) > 1 << 30 {
        return Err(Error::new(
            ErrorKind::TooLarge,
            "a parameter is aligned to at most 2^30 bytes",
        ));
    }
    if attrs.has(Attr::Range) {
        let fits = attrs.range().is_some_and(|(low, _)| cx[low].ty == cx.scalar_type(ty));
        require(fits, "a `range` must have the type of its value")?;
    }
    let extends = attrs.has(Attr::ZExt) || attrs.has(Attr::SExt);
    require(!extends || cx.is_int(cx.scalar_type(ty)), "only an integer can be extended")
}
