//! The arithmetic that a `getelementptr` stands for.

use smallvec::SmallVec;

use crate::ir::{Flags, Func, Op, Type, TypeId, Value};

/// Bounds a walk along pointers, since unreachable code may define one by itself.
pub(super) const MAX_STEPS: usize = 1024;

/// What one index adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// The offset of a struct's field.
    Field(u64),
    /// An index, and the bytes that it is multiplied by.
    Scaled(Value, u64),
}

/// One step for each of `indices`, starting from the source element type.
#[inline]
pub(super) fn steps(f: Func, source: TypeId, indices: &[Value]) -> SmallVec<[Step; 4]> {
    match *indices {
        // Nearly all have one index, which needs no walk through the type.
        [index] => SmallVec::from_buf_and_len([Step::Scaled(index, f.cx.alloc_size(source)); 4], 1),
        _ => steps_into_members(f, source, indices),
    }
}

fn steps_into_members(f: Func, source: TypeId, indices: &[Value]) -> SmallVec<[Step; 4]> {
    let mut ty = source;
    let step = |(position, &index): (usize, &Value)| {
        if position > 0 {
            let field = f.splat_int(index).map_or(0, |field| field.zext_value());
            let outer = ty;
            ty = f.cx.member_type(outer, field).unwrap_or(outer);
            match f.cx[outer] {
                Type::Struct(_) => return Step::Field(f.cx.field_offset(outer, field as usize)),
                Type::Vector { .. } => return Step::Scaled(index, f.cx.store_size(ty)),
                _ => {}
            }
        }
        Step::Scaled(index, f.cx.alloc_size(ty))
    };
    indices.iter().enumerate().map(step).collect()
}

/// The bytes that a scalar `getelementptr` with constant indices adds to its base.
pub(super) fn constant_offset(f: Func, gep: Value) -> Option<i64> {
    let Op::Gep(source) = f.op_of(gep)? else { return None };
    let Type::Ptr(space) = f.cx[f.type_of(gep)] else { return None };
    let scaled = |index, stride: u64| {
        let index = f.as_int(index)?;
        let index = index.to_i64().unwrap_or_else(|| index.trunc(64).sext_value());
        Some(index.wrapping_mul(stride as i64))
    };
    let total = match f.operands_of(gep)[1..] {
        // Nearly all have one index, which needs no walk through the type.
        [index] if !index.is_const() => return None,
        [index] => scaled(index, f.cx.alloc_size(source))?,
        ref indices => steps(f, source, indices).iter().try_fold(0i64, |total, &step| {
            Some(total.wrapping_add(match step {
                Step::Field(offset) => offset as i64,
                Step::Scaled(index, stride) => scaled(index, stride)?,
            }))
        })?,
    };
    Some(if f.cx.pointer_bits(space) == 32 { i64::from(total as i32) } else { total })
}

/// `pointer` as a base and a distance from it, seen through bit casts, casts between address
/// spaces, and the constant `getelementptr`s that have the `required` flags.
///
/// LLVM: `Value::stripAndAccumulateConstantOffsets`.
pub(super) fn strip_constant_offsets(f: Func, mut pointer: Value, required: Flags) -> (Value, i64) {
    let mut total = 0i64;
    for _ in 0..MAX_STEPS {
        match f.op_of(pointer) {
            Some(Op::Gep(_)) if f.flags_of(pointer).contains(required) => {
                let Some(offset) = constant_offset(f, pointer) else { break };
                total = total.wrapping_add(offset);
            }
            Some(Op::BitCast | Op::AddrSpaceCast) => {}
            _ => break,
        }
        pointer = f.operand_of(pointer, 0);
    }
    (pointer, total)
}

/// Whether `value` is a `getelementptr` whose indices are all zero.
#[inline]
pub(super) fn has_zero_indices(f: Func, value: Value) -> bool {
    let is_zero = |index: Value| f.as_int(index).is_some_and(|index| index.is_zero());
    matches!(f.op_of(value), Some(Op::Gep(_)))
        && match value {
            Value::Inst(inst) => f.operands(inst)[1..].iter().copied().all(is_zero),
            _ => f.operands_of(value)[1..].iter().copied().all(is_zero),
        }
}
