//! Replaces `...` by one more parameter: the address of a buffer on the caller's stack.
//!
//! Each argument lies there at its natural alignment, and a `va_list` is a pointer into the buffer.
//! LLVM: `ExpandVariadics`.

use super::build::Builder;
use super::local;
use super::use_order::UseOrder;
use crate::ir::{
    Access, Align, Attr, AttrSlot, Contents, Context, Flags, FuncMut, InstId, Intrinsic, Module,
    Op, Position, TailCall, TypeId, Value,
};
use crate::{Error, Options, Result};

pub(super) fn run(module: &mut Module, _: &Options) -> Result<()> {
    let order = UseOrder::new(&module.cx);
    for function in module.definitions() {
        let f = &mut module.func_mut(function);
        let buffer = f.cx.is_variadic(f.global().value_type).then(|| f.add_param(TypeId::PTR));
        if let Some(buffer) = buffer {
            f.set_name(buffer, "varargs");
        }
        f.update_census();
        if !f.may_contain(Contents::VARIADIC) && !f.may_call(is_list_operation) {
            continue;
        }
        let mut calls = f.find_insts(|inst| match f.body[inst].op {
            Op::Call(call) => {
                f.intrinsic(inst).map_or(f.cx.is_variadic(call.signature), is_list_operation)
            }
            op => op == Op::VaArg,
        });
        order.sort(f.view(), &mut calls);
        for call in calls {
            match f.intrinsic(call) {
                Some(intrinsic) => lower_list_operation(f, call, intrinsic, buffer)?,
                None if f.body[call].op == Op::VaArg => take_argument(f, call),
                None => pass_in_buffer(f, call)?,
            }
        }
    }
    let cx = &mut module.cx;
    let variadic: Vec<_> =
        cx.functions().filter(|&function| cx.is_variadic(cx[function].value_type)).collect();
    for &function in &variadic {
        let signature = cx[function].value_type;
        cx[function].value_type = with_buffer(cx, signature);
    }
    // A call that had the wrong signature may now have the right one, and its callee's attributes.
    if !variadic.is_empty() {
        module.bodies.values_mut().for_each(|body| body.settled = None);
    }
    Ok(())
}

fn is_list_operation(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, Intrinsic::VaStart | Intrinsic::VaCopy | Intrinsic::VaEnd)
}

fn with_buffer(cx: &mut Context, signature: TypeId) -> TypeId {
    let (ret, params) =
        (cx.return_type(signature), [cx.param_types(signature), &[TypeId::PTR]].concat());
    cx.function_type(ret, &params, false)
}

fn lower_list_operation(
    f: &mut FuncMut,
    call: InstId,
    intrinsic: Intrinsic,
    buffer: Option<Value>,
) -> Result<()> {
    let (list, size) = (f.operand(call, 0), f.cx.store_size(TypeId::PTR));
    let b = &mut Builder::before(f, call);
    if intrinsic == Intrinsic::VaStart {
        let buffer = buffer.ok_or_else(|| {
            b.locate(call, Error::invalid("`llvm.va_start` needs a variadic function"))
        })?;
        b.store(buffer, list, Access::plain(Align::dividing(size)));
    } else if intrinsic == Intrinsic::VaCopy {
        let (source, size) = (b.operand(call, 1), b.int(TypeId::I32, size as i64));
        b.memcpy((list, None), (source, None), size);
    }
    f.erase(call);
    Ok(())
}

/// Expands `va_arg`. llc would read through the generic address as if it were a local one.
fn take_argument(f: &mut FuncMut, inst: InstId) {
    let (ty, list) = (f.body[inst].ty, f.operand(inst, 0));
    let (align, size, list_access) =
        (f.cx.abi_align(ty), f.cx.alloc_size(ty), Access::plain(f.cx.abi_align(TypeId::PTR)));
    let mask = f.cx.const_int(f.cx.int_ptr_type(0), -(align.bytes() as i64));
    let b = &mut Builder::before(f, inst);
    let cursor = b.load(TypeId::PTR, list, list_access);
    let beyond = b.ptr_add(cursor, align.bytes() as i64 - 1);
    let address = b.math(Intrinsic::PtrMask, &[beyond, mask.into()]);
    let next = b.ptr_add(address, size as i64);
    b.store(next, list, list_access);
    let value = b.load(ty, address, Access::plain(align));
    local::replace(f, inst, value);
}

/// One argument in the buffer.
struct Slot {
    value: Value,
    field: usize,
    /// Whether `value` points to what is passed.
    is_by_value: bool,
}

fn pass_in_buffer(f: &mut FuncMut, inst: InstId) -> Result<()> {
    let Op::Call(mut call) = f.body[inst].op else { return Ok(()) };
    if call.tail == Some(TailCall::MustTail) {
        return Err(f.locate(
            inst,
            Error::unsupported("a `musttail` call cannot forward variadic arguments"),
        ));
    }
    let (fixed, mut operands) = (f.cx.param_types(call.signature).len(), f.operands(inst).to_vec());
    let (mut fields, mut slots, mut size, mut align) = (Vec::new(), Vec::new(), 0, Align::ONE);
    for (index, value) in (fixed..).zip(operands.drain(fixed..operands.len() - 1)) {
        let by_value = f.cx.param_attrs(call.attrs, index).ty(Attr::ByVal);
        let ty = by_value.unwrap_or(f.type_of(value));
        let offset = f.cx.abi_align(ty).round_up(size);
        fields.extend((offset > size).then(|| f.cx.array_type(TypeId::I8, offset - size)));
        slots.push(Slot { value, field: fields.len(), is_by_value: by_value.is_some() });
        fields.push(ty);
        (size, align) = (offset.saturating_add(f.cx.alloc_size(ty)), align.max(f.cx.abi_align(ty)));
        call.attrs = f
            .cx
            .edit_attrs(call.attrs, AttrSlot::Param(index), |attrs| *attrs = Default::default());
    }
    fields.extend(fields.is_empty().then(|| f.cx.array_type(TypeId::I8, 1)));
    let ty = f.cx.struct_type(&fields, true);

    let after_slots =
        f.insts(f.entry()).find(|&other| !matches!(f.body[other].op, Op::Alloca { .. }));
    let b = &mut Builder::before(f, inst);
    b.move_to(Position::Before(after_slots.unwrap_or(inst)));
    let buffer = b.name("vararg_buffer").alloca(ty, align);
    b.move_before(inst);
    b.intrinsic(Intrinsic::LifetimeStart, TypeId::VOID, &[buffer]);
    for Slot { value, field, is_by_value } in slots {
        let path = [0, field as i64].map(|index| b.int(TypeId::I32, index));
        let address = b.flags(Flags::INBOUNDS | Flags::NUW).gep(ty, buffer, &path);
        let (size, align) = (b.cx.alloc_size(fields[field]) as i64, b.cx.abi_align(fields[field]));
        if is_by_value {
            let size = b.int(TypeId::I64, size);
            b.memcpy((address, None), (value, None), size);
        } else {
            b.store(value, address, Access::plain(align));
        }
    }
    b.move_to(Position::After(inst));
    b.intrinsic(Intrinsic::LifetimeEnd, TypeId::VOID, &[buffer]);

    operands.insert(fixed, buffer);
    f.set_operands(inst, &operands);
    call.signature = with_buffer(f.cx, call.signature);
    call.tail = call.tail.filter(|&tail| tail != TailCall::Tail);
    f.body[inst].op = Op::Call(call);
    Ok(())
}
