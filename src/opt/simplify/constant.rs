//! The folding of constants that needs the data layout. LLVM: `ConstantFolding`.

use crate::ir::{Const, ConstId, Context, Flags, FuncMut, Op, Type, TypeId, Value};
use crate::num::ApInt;
use crate::opt::{fold, gep};

pub(super) fn fold(
    f: &mut FuncMut,
    op: Op,
    flags: Flags,
    ty: TypeId,
    operands: &[ConstId],
) -> Option<ConstId> {
    let exact = match (op, operands) {
        (Op::BitCast, &[value]) => fold::reinterpret(f.cx, value, ty),
        (Op::PtrToInt, &[pointer]) => {
            f.as_unary(pointer.into(), Op::IntToPtr).and_then(|address| {
                let address = f.as_int(address)?.zext_or_trunc(f.cx.scalar_bits(f.cx[pointer].ty));
                Some(f.cx.const_apint(address.zext_or_trunc(f.cx.scalar_bits(ty))))
            })
        }
        _ => None,
    };
    let constant = exact.or_else(|| fold::constant(f.cx, op, flags, ty, operands))?;
    Some(if matches!(op, Op::Gep(_)) { in_bytes(f, constant) } else { constant })
}

/// A chain of constant `getelementptr`s as one over `i8`. LLVM: `SymbolicallyEvaluateGEP`.
fn in_bytes(f: &mut FuncMut, address: ConstId) -> ConstId {
    let (mut base, mut offset, mut flags) =
        (Value::Const(address), 0i64, Flags::INBOUNDS | Flags::NUW);
    while let Some(step) = gep::constant_offset(f.view(), base) {
        (offset, flags) = (offset.wrapping_add(step), flags & f.flags_of(base));
        base = f.operand_of(base, 0);
    }
    let (Value::Const(base), Some(space)) = (base, f.space_of(base)) else { return address };
    if base == address || offset == 0 {
        return base;
    }
    let size = f.cx.as_global(base).map(|global| f.cx.store_size(f.cx[global].value_type));
    if size.is_some_and(|size| (0..=size as i64).contains(&offset)) {
        flags |= Flags::INBOUNDS;
    }
    flags.set(Flags::NUW, flags.contains(Flags::NUW) || flags.contains(Flags::NUSW) && offset >= 0);
    let offset = f.cx.const_int(f.cx.int_ptr_type(space), offset);
    f.cx.const_expr(Op::Gep(TypeId::I8), flags, f.cx[address].ty, &[base, offset])
}

/// What a load finds in a constant variable, `skipped` bytes after `pointer`.
pub(in crate::opt) fn load(
    f: &mut FuncMut,
    ty: TypeId,
    pointer: Value,
    skipped: u64,
) -> Option<Value> {
    /// The widest value that is pieced together from bytes.
    const MAX_BYTES: u64 = 32;
    // Most loads are ruled out by their base, without adding up any offsets.
    let source = |&value: &Value| {
        let is_derived = matches!(f.op_of(value)?, Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast);
        is_derived.then(|| f.operand_of(value, 0))
    };
    std::iter::successors(Some(pointer), source)
        .take(gep::MAX_STEPS + 1)
        .find(|value| value.is_const())?;
    let (base, offset) = gep::strip_constant_offsets(f.view(), pointer, Flags::empty());
    let variable = &f.cx[f.as_global(base)?];
    let is_final = variable.is_constant
        && !variable.linkage.is_interposable()
        && !variable.externally_initialized;
    let (contents, offset) =
        (variable.initializer.filter(|_| is_final)?, skipped.checked_add_signed(offset)?);
    if let Some((member, 0)) =
        member_at(f.cx, contents, offset, ty).filter(|&(member, _)| f.cx[member].ty == ty)
    {
        return Some(member.into());
    }
    let size =
        Some(f.cx.store_size(ty)).filter(|&size| size <= MAX_BYTES && !f.cx.is_aggregate(ty))?;
    let mut bits = ApInt::zero(8 * size as u32);
    for index in 0..size {
        let (member, within) = member_at(f.cx, contents, offset + index, TypeId::I8)?;
        if !matches!(f.cx[member].kind, Const::Undef | Const::Poison) {
            let member = fold::bits_of(f.cx, member)?;
            bits.insert_bits(&member.lshr(8 * within as u32).zext_or_trunc(8), 8 * index as u32);
        }
    }
    fold::from_bits(f.cx, &bits.zext_or_trunc(f.cx.size_in_bits(ty) as u32), ty).map(Value::Const)
}

/// The member of type `wanted`, or else the scalar or vector, that holds a byte, and the byte's
/// place in it. `None` for padding.
fn member_at(
    cx: &mut Context,
    mut outer: ConstId,
    mut offset: u64,
    wanted: TypeId,
) -> Option<(ConstId, u64)> {
    loop {
        let ty = cx[outer].ty;
        let (index, start) = match cx[ty] {
            _ if offset >= cx.store_size(ty) => return None,
            _ if cx[outer].kind == Const::Undef
                && offset == 0
                && cx.store_size(ty) >= cx.store_size(wanted) =>
            {
                return Some((cx.const_undef(wanted), 0));
            }
            Type::Array { element, .. } if ty != wanted || offset != 0 => {
                (offset / cx.alloc_size(element), offset - offset % cx.alloc_size(element))
            }
            Type::Struct(_) if ty != wanted || offset != 0 => {
                let field = cx.field_offsets(ty).partition_point(|&start| start <= offset) - 1;
                (field as u64, cx.field_offset(ty, field))
            }
            _ => return Some((outer, offset)),
        };
        (outer, offset) = (cx.const_member(outer, index)?, offset - start);
    }
}
