//! Expands the intrinsics that need control flow, or that ask about the compilation itself.
//!
//! LLVM: `PreISelIntrinsicLowering` and `lowerConstantIntrinsics`.

use super::build::Builder;
use super::use_order::UseOrder;
use super::{gep, local, mem_loops, reflect, unreachable_blocks};
use crate::ir::{
    Access, Align, Const, ConstId, Flags, Func, FuncMut, InstId, Intrinsic, Module, Op, TypeId,
    Value,
};
use crate::{Options, Result};

/// Instruction selection unrolls copies of up to this many bytes.
const MAX_UNROLLED_BYTES: u64 = 64;

pub(super) fn run(module: &mut Module, _: &Options) -> Result<()> {
    let order = UseOrder::new(&module.cx);
    for function in module.definitions() {
        let f = &mut module.func_mut(function);
        f.update_census();
        let mut calls = f.find_calls(|intrinsic| {
            use Intrinsic::*;
            matches!(intrinsic, IsConstant | ObjectSize | LoadRelative)
                || mem_loops::fills_memory(intrinsic)
        });
        calls.retain(|&call| needs_expansion(f.view(), call));
        order.sort(f.view(), &mut calls);
        for call in calls {
            if f.parent(call).is_some() {
                expand(f, call);
            }
        }
    }
    Ok(())
}

fn needs_expansion(f: Func, inst: InstId) -> bool {
    use Intrinsic::*;
    match f.intrinsic(inst) {
        Some(Memcpy | Memmove | Memset) => {
            f.as_u64(f.operand(inst, 2)).is_none_or(|len| len > MAX_UNROLLED_BYTES)
                && !mem_loops::is_mixed_move(f, inst)
        }
        Some(MemcpyInline | MemsetInline) => f.as_int(f.operand(inst, 2)).is_none(),
        _ => true,
    }
}

fn expand(f: &mut FuncMut, call: InstId) {
    let (ty, subject) = (f.body[call].ty, f.operand(call, 0));
    let answer = match f.intrinsic(call) {
        Some(Intrinsic::IsConstant) => i64::from(is_manifest(f.view(), subject)),
        Some(Intrinsic::ObjectSize) => {
            let unknown = if f.is_null(f.operand(call, 1)) { -1 } else { 0 };
            let fits = |size: &i64| size.checked_shr(f.cx.scalar_bits(ty)).unwrap_or(0) == 0;
            bytes_left(f.view(), call).filter(fits).unwrap_or(unknown)
        }
        Some(Intrinsic::LoadRelative) => return load_relative(f, call),
        _ => return mem_loops::expand(f, call),
    };
    let answer = f.cx.const_int(ty, answer);
    reflect::propagate(f, call, answer);
    unreachable_blocks::erase_all(f);
}

/// Whether the value is known without linking.
fn is_manifest(f: Func, value: Value) -> bool {
    let is_data =
        |constant: ConstId| !matches!(f.cx[constant].kind, Const::Global(_) | Const::Expr { .. });
    value.as_const().is_some_and(|constant| {
        is_data(constant) && f.cx[constant].kind.operands().iter().all(|&part| is_data(part))
    })
}

/// The bytes from the argument of `llvm.objectsize` to the end of its object.
fn bytes_left(f: Func, call: InstId) -> Option<i64> {
    let (base, offset) = gep::strip_constant_offsets(f, f.operand(call, 0), Flags::empty());
    let size = match f.op_of(base) {
        Some(Op::Alloca { allocated, .. }) => {
            f.cx.alloc_size(allocated).checked_mul(f.as_u64(f.operand_of(base, 0))?)?
        }
        _ if f.is_null(base) && f.is_null(f.operand(call, 2)) && f.type_of(base) == TypeId::PTR => {
            0
        }
        _ => {
            let global = &f.cx[f.as_global(base)?];
            let is_final = global.initializer.is_some() && !global.linkage.is_interposable();
            is_final.then(|| f.cx.alloc_size(global.value_type))?
        }
    };
    i64::try_from(u64::try_from(offset).map_or(0, |offset| size.saturating_sub(offset))).ok()
}

fn load_relative(f: &mut FuncMut, call: InstId) {
    let (table, offset) = (f.operand(call, 0), f.operand(call, 1));
    let mut b = Builder::before(f, call);
    let entry = b.ptr_add(table, offset);
    let distance = b.load(TypeId::I32, entry, Access::plain(Align::dividing(4)));
    let target = b.ptr_add(table, distance);
    local::replace(f, call, target);
}
