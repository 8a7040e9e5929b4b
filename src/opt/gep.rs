//! The arithmetic that a `getelementptr` stands for.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{Attr, AttrSlot, Flags, Func, Intrinsic, Op, Type, TypeId, Value};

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
pub(super) fn steps(f: Func, source: TypeId, indices: &[Value]) -> SmallVec<[Step; 4]> {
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
    let mut total = 0i64;
    for step in steps(f, source, &f.operands_of(gep)[1..]) {
        total = total.wrapping_add(match step {
            Step::Field(offset) => offset as i64,
            Step::Scaled(index, stride) => {
                f.as_int(index)?.sext_or_trunc(64).sext_value().wrapping_mul(stride as i64)
            }
        });
    }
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
pub(super) fn has_zero_indices(f: Func, value: Value) -> bool {
    matches!(f.op_of(value), Some(Op::Gep(_)))
        && f.operands_of(value)[1..]
            .iter()
            .all(|&index| f.as_int(index).is_some_and(|index| index.is_zero()))
}

/// The pointer that `pointer` is derived from in one step.
pub(super) fn derived_from(f: Func, pointer: Value) -> Option<Value> {
    let source = match f.op_of(pointer)? {
        Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast => 0,
        Op::Phi if f.operands_of(pointer).len() == 1 => 0,
        Op::Call(_) => {
            let call = pointer.as_inst()?;
            let is_returned = |&index: &usize| f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(Attr::Returned));
            if f.intrinsic(call) == Some(Intrinsic::PtrMask) { 0 } else { (0..f.call_args(call).len()).find(is_returned)? }
        }
        _ => return None,
    };
    Some(f.operand_of(pointer, source)).filter(|&source| f.cx.is_ptr(f.type_of(source)))
}

/// The pointer that `pointer` is derived from, a few steps back. LLVM: `getUnderlyingObject`.
pub(super) fn underlying_object(f: Func, pointer: Value) -> Value {
    const MAX_LOOKUP: usize = 10;
    std::iter::successors(Some(pointer), |&pointer| derived_from(f, pointer)).take(MAX_LOOKUP + 1).last().unwrap_or(pointer)
}

/// Like [`underlying_object`], along every arm of phis and selects.
pub(super) fn underlying_objects(f: Func, pointer: Value) -> SmallVec<[Value; 4]> {
    let (mut pending, mut objects) = (SmallVec::<[_; 4]>::from_slice(&[pointer]), SmallVec::new());
    let mut seen = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        let object = underlying_object(f, pointer);
        match f.op_of(object) {
            Some(Op::Phi | Op::Select) if !seen.insert(object) => {}
            Some(op @ (Op::Phi | Op::Select)) => pending.extend_from_slice(&f.operands_of(object)[usize::from(op == Op::Select)..]),
            _ => objects.push(object),
        }
    }
    objects
}
