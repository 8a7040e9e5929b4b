//! Decides how by-value parameters are reached.
//!
//! A kernel's parameters lie in read-only parameter space. One that is only read is read in place;
//! one whose address is needed gets a generic address or, failing that, a copy on the stack.
//! Pointers that a CUDA kernel finds in them are marked as global. LLVM: `NVPTXLowerArgs`.

use rustc_hash::FxHashSet;

use super::analysis::underlying_object;
use super::build::Builder;
use super::{gep, local, mem_loops, space};
use crate::ir::uses;
use crate::ir::{
    Align, Attr, AttrSlot, AttrValue, Flags, Func, FuncMut, InstId, Intrinsic, Module, Nvvm, Op,
    Position, TypeId, Use, Value,
};
use crate::{Options, Result};

pub(super) fn run(module: &mut Module, options: &Options) -> Result<()> {
    let mut address_taken = None;
    for function in module.definitions() {
        let f = module.func(function);
        let is_kernel = f.global().is_kernel();
        let has_by_value = (0..f.param_count()).any(|index| f.param_attrs(index).has(Attr::ByVal));
        // Nobody else sees the signature of such a function, so its alignments may rise.
        let is_private = has_by_value
            && f.global().linkage.is_local()
            && !address_taken.get_or_insert_with(|| uses::find(module, &module.definitions()))
                [function]
                .address_taken;
        let f = &mut module.func_mut(function);
        if is_kernel && has_by_value && !options.is_opencl() {
            mark_loaded_pointers(f);
        }
        for index in 0..f.param_count() {
            let value = Value::Arg(index as u32);
            match f.param_attrs(index).ty(Attr::ByVal).map(|ty| ByValue {
                index,
                value,
                ty,
                is_private,
            }) {
                Some(param) if is_kernel => lower_kernel_param(f, param, options),
                Some(param) => raise_alignment(f, param, value),
                None if is_kernel && !options.is_opencl() => mark_converted_pointers(f, value),
                None => {}
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct ByValue {
    index: usize,
    value: Value,
    ty: TypeId,
    is_private: bool,
}

/// Whether all the threads may share one copy of a kernel's parameter.
pub(super) fn is_grid_constant(f: Func, index: usize) -> bool {
    /// The bits of `captures` for the address, and for the right to write through it.
    const OBSERVABLE: u64 = 0xbb;
    let attrs = f.param_attrs(index);
    let is_unobserved = only_reads(f, index)
        && attrs.int(Attr::Captures).is_some_and(|captures| captures & OBSERVABLE == 0);
    attrs.has(Attr::ByVal) && (is_unobserved || attrs.string(f.cx, "nvvm.grid_constant").is_some())
}

pub(super) fn only_reads(f: Func, index: usize) -> bool {
    f.param_attrs(index).has(Attr::ReadOnly) || f.param_attrs(index).has(Attr::ReadNone)
}

fn mark_loaded_pointers(f: &mut FuncMut) {
    for load in f.find_insts(|inst| matches!(f.body[inst].op, Op::Load(_))) {
        if let Value::Arg(index) = underlying_object(f.view(), f.operand(load, 0))
            && f.param_attrs(index as usize).has(Attr::ByVal)
        {
            mark_global(f, load);
            mark_converted_pointers(f, load.into());
        }
    }
}

/// An integer that is only ever turned into a pointer is taken for one.
fn mark_converted_pointers(f: &mut FuncMut, value: Value) {
    if f.users(value).all(|user| f.body[user].op == Op::IntToPtr) {
        f.users(value).collect::<Vec<_>>().into_iter().for_each(|pointer| mark_global(f, pointer));
    }
}

/// Casts a generic pointer to global space and back, which address-space inference then follows.
fn mark_global(f: &mut FuncMut, pointer: InstId) {
    if f.body[pointer].ty == TypeId::PTR {
        let mut b = Builder::at(f, Position::After(pointer));
        let global = b.name_after(pointer, "").space_cast(pointer.into(), space::GLOBAL);
        let generic = b.name_after(pointer, "").space_cast(global, space::GENERIC);
        replace_except(f, pointer.into(), generic, global);
    }
}

/// Replaces the uses of `old` other than the first operand of `keeper`.
fn replace_except(f: &mut FuncMut, old: Value, new: Value, keeper: Value) {
    f.replace_all_uses(old, new);
    if let Value::Inst(keeper) = keeper {
        f.set_operand(keeper, 0, old);
    }
}

/// What a function does with a pointer, from the mildest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Loaded,
    /// It is only read through, but also merged or compared with other pointers.
    Merged,
    Any,
}

fn usage(f: Func, pointer: Value) -> Usage {
    let (mut pending, mut seen) = (vec![pointer], FxHashSet::default());
    let mut usage = Usage::Loaded;
    while let Some(pointer) = pending.pop() {
        for Use { user, index } in f.uses(pointer) {
            match f[user].op {
                Op::Load(_) => continue,
                Op::Call(_) if index == 1 && is_transfer(f, user) => continue,
                Op::Gep(_) | Op::BitCast if f.cx.is_ptr(f[user].ty) => {}
                Op::AddrSpaceCast if f.space_of(user.into()) == Some(space::PARAM) => {}
                Op::Phi | Op::Select => usage = Usage::Merged,
                Op::ICmp(_) => {
                    usage = Usage::Merged;
                    continue;
                }
                _ => return Usage::Any,
            }
            pending.extend(seen.insert(user).then_some(Value::Inst(user)));
        }
    }
    usage
}

fn is_transfer(f: Func, call: InstId) -> bool {
    matches!(
        f.intrinsic(call),
        Some(Intrinsic::Memcpy | Intrinsic::MemcpyInline | Intrinsic::Memmove)
    )
}

fn lower_kernel_param(f: &mut FuncMut, param: ByValue, options: &Options) {
    let usage = usage(f.view(), param.value);
    let has_generic_address = options.target().has(70, 77);
    let is_shared =
        has_generic_address && (usage == Usage::Merged || is_grid_constant(f.view(), param.index));
    let (first, align) = (f.first_non_phi(f.entry()), f.param_attrs(param.index).align());
    let uses: Vec<_> = f.uses(param.value).collect();
    let b = &mut Builder::before(f, first);
    if usage == Usage::Loaded {
        let in_place = in_param_space(b, param, align);
        uses.into_iter().for_each(|one| read_in_place(b, one, in_place));
        raise_alignment(b, param, in_place);
    } else if is_shared {
        let in_place = in_param_space(b, param, align);
        let generic = b.name_after(param.value, ".gen").space_cast(in_place, space::GENERIC);
        replace_except(b, param.value, generic, in_place);
    } else {
        let slot_align = align.unwrap_or(b.cx.preferred_align(param.ty));
        let slot = b.name_after(param.value, "").alloca(param.ty, slot_align);
        b.replace_all_uses(param.value, slot);
        let in_place = in_param_space(b, param, align);
        let size = b.cx.alloc_size(param.ty) as i64;
        let size = b.int(TypeId::I64, size);
        b.memcpy((slot, Some(slot_align)), (in_place, Some(slot_align)), size);
    }
}

/// The parameter's own address, behind an intrinsic so that no later cast cancels against it.
fn in_param_space(b: &mut Builder, param: ByValue, align: Option<Align>) -> Value {
    let ty = b.cx.ptr_type(space::PARAM);
    let wrap = Intrinsic::Nvvm(Nvvm::internal_addrspace_wrap);
    let call = b.name_after(param.value, ".param").intrinsic(wrap, ty, &[param.value]);
    b.set_align(call, AttrSlot::Return, align);
    call.into()
}

/// Moves a use, and the address arithmetic behind it, to `pointer` in parameter space.
fn read_in_place(f: &mut FuncMut, first: Use, pointer: Value) {
    let (mut pending, mut replaced) = (vec![(first.user, pointer)], Vec::new());
    while let Some((user, pointer)) = pending.pop() {
        let new = match f.body[user].op {
            Op::Load(_) => {
                f.set_operand(user, 0, pointer);
                continue;
            }
            Op::Call(_) => {
                local::set_intrinsic_operand(f, user, 1, pointer);
                mem_loops::keep_only_alignments(f, user);
                continue;
            }
            Op::AddrSpaceCast => pointer,
            op => {
                let (ty, mut operands) = (f.type_of(pointer), f.operands_of(user.into()));
                operands[0] = pointer;
                let flags = if f.body[user].flags.contains(Flags::INBOUNDS) {
                    Flags::INBOUNDS
                } else {
                    Flags::empty()
                };
                Builder::at(f, Position::Before(user))
                    .name_after(user, "")
                    .flags(flags)
                    .push(op, ty, &operands)
                    .into()
            }
        };
        pending.extend(f.users(user.into()).map(|next| (next, new)));
        replaced.push(user);
    }
    replaced.into_iter().rev().for_each(|inst| f.erase(inst));
}

/// Aligns the parameter as calls will pass it, and tells the loads through `pointer`.
fn raise_alignment(f: &mut FuncMut, param: ByValue, pointer: Value) {
    let least = Align::dividing(if param.is_private { 16 } else { 1 });
    let align = f.cx.abi_align(param.ty).clamp(least, Align::dividing(128));
    if f.param_attrs(param.index).align().unwrap_or(Align::ONE) >= align {
        return;
    }
    let (slot, bytes) = (AttrSlot::Param(param.index), AttrValue::Int(align.bytes()));
    f.cx[f.id].attrs =
        f.cx.edit_attrs(f.global().attrs, slot, |attrs| attrs.set(Attr::Align, bytes));
    let mut pending = vec![(pointer, 0u64)];
    while let Some((pointer, offset)) = pending.pop() {
        for user in f.users(pointer).collect::<Vec<_>>() {
            let step = gep::constant_offset(f.view(), user.into());
            match &mut f.body[user].op {
                Op::Load(access) => access.align = access.align.max(align.at_offset(offset)),
                Op::BitCast | Op::AddrSpaceCast => pending.push((user.into(), offset)),
                _ => {
                    pending.extend(step.map(|step| (user.into(), offset.wrapping_add_signed(step))))
                }
            }
        }
    }
}
