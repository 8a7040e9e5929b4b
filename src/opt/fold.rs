//! Evaluates operations on constants, as far as LLVM does without a data layout.
//!
//! This is what `IRBuilder` applies, so it decides which instructions a pass never creates.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::ir::{
    Const, ConstId, Context, Flags, FloatPredicate, IntPredicate, Linkage, Op, TypeId,
};
use crate::num::{ApInt, Float, Round, Status};

/// The result of `op`, of type `ty`, which may be a constant expression.
///
/// LLVM: `ConstantFolder`.
pub(super) fn constant(
    cx: &mut Context,
    op: Op,
    flags: Flags,
    ty: TypeId,
    operands: &[ConstId],
) -> Option<ConstId> {
    let has_expression = matches!(
        op,
        Op::Add
            | Op::Sub
            | Op::Xor
            | Op::Trunc
            | Op::PtrToInt
            | Op::IntToPtr
            | Op::BitCast
            | Op::AddrSpaceCast
            | Op::Gep(_)
    );
    evaluate(cx, op, ty, operands)
        .or_else(|| has_expression.then(|| cx.const_expr(op, flags, ty, operands)))
}

/// A cast that always has a constant result: between pointers, integers and equal widths.
pub(super) fn cast(cx: &mut Context, op: Op, value: ConstId, ty: TypeId) -> ConstId {
    evaluate(cx, op, ty, &[value])
        .unwrap_or_else(|| cx.const_expr(op, Flags::empty(), ty, &[value]))
}

pub(super) fn float_of(cx: &Context, constant: ConstId) -> Option<Float> {
    let Const::Float(bits) = cx[constant].kind else { return None };
    Some(Float::from_bits(cx.float_kind(cx[constant].ty)?, bits))
}

pub(super) fn int_predicate_holds(predicate: IntPredicate, lhs: &ApInt, rhs: &ApInt) -> bool {
    ordering_satisfies(predicate, if predicate.is_signed() { lhs.scmp(rhs) } else { lhs.ucmp(rhs) })
}

pub(super) fn ordering_satisfies(predicate: IntPredicate, ordering: Ordering) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => ordering.is_eq(),
        Ne => ordering.is_ne(),
        Ugt | Sgt => ordering.is_gt(),
        Uge | Sge => ordering.is_ge(),
        Ult | Slt => ordering.is_lt(),
        Ule | Sle => ordering.is_le(),
    }
}

fn is_undef(cx: &Context, constant: ConstId) -> bool {
    matches!(cx[constant].kind, Const::Undef | Const::Poison)
}

fn is_poison(cx: &Context, constant: ConstId) -> bool {
    cx[constant].kind == Const::Poison
}

fn evaluate(cx: &mut Context, op: Op, ty: TypeId, operands: &[ConstId]) -> Option<ConstId> {
    let first = *operands.first()?;
    let is_lanewise =
        op.is_binary() || op.is_cast() || matches!(op, Op::FNeg | Op::ICmp(_) | Op::FCmp(_));
    if (is_lanewise || matches!(op, Op::Gep(_)))
        && operands.iter().any(|&operand| is_poison(cx, operand))
    {
        return Some(cx.const_poison(ty));
    }
    match op {
        Op::BitCast => bit_cast(cx, first, ty),
        Op::Gep(_) if is_undef(cx, first) => Some(cx.const_undef(ty)),
        Op::Gep(_) => {
            let is_still =
                operands[1..].iter().all(|&index| cx.is_zero(index) || is_undef(cx, index));
            (is_still && cx[first].ty == ty).then_some(first)
        }
        Op::Select => select(cx, ty, operands),
        Op::ExtractElement | Op::InsertElement | Op::ShuffleVector(_) => {
            rearrange(cx, op, ty, operands)
        }
        Op::ExtractValue(path) => cx[path]
            .to_vec()
            .iter()
            .try_fold(first, |outer, &index| cx.const_member(outer, index.into())),
        Op::InsertValue(path) => {
            let path = cx[path].to_vec();
            insert_member(cx, first, &path, operands[1])
        }
        _ if !is_lanewise => None,
        _ if cx.is_vector(ty) => by_lanes(cx, op, ty, operands),
        Op::FNeg if is_undef(cx, first) => Some(first),
        Op::FNeg => float_of(cx, first).map(|value| cx.const_float(ty, (-value).to_bits())),
        Op::ICmp(predicate) => int_compare(cx, predicate, first, operands[1]),
        Op::FCmp(predicate) => float_compare(cx, predicate, first, operands[1]),
        _ if op.is_cast() => scalar_cast(cx, op, first, ty),
        _ if op.is_int_binary() => int_binary(cx, op, ty, first, operands[1]),
        _ => float_binary(cx, op, ty, first, operands[1]),
    }
}

fn by_lanes(cx: &mut Context, op: Op, ty: TypeId, operands: &[ConstId]) -> Option<ConstId> {
    let (scalar, len) = (cx.scalar_type(ty), cx.member_count(ty));
    let lane = |lane| {
        let parts: Option<SmallVec<[_; 3]>> =
            operands.iter().map(|&operand| cx.const_member(operand, lane)).collect();
        constant(cx, op, Flags::empty(), scalar, &parts?)
    };
    let lanes: Vec<_> = (0..len).map(lane).collect::<Option<_>>()?;
    Some(cx.const_aggregate(ty, &lanes))
}

fn select(cx: &mut Context, ty: TypeId, operands: &[ConstId]) -> Option<ConstId> {
    let &[condition, yes, no] = operands else { return None };
    match &cx[condition].kind {
        Const::Int(chosen) => Some(if chosen.is_zero() { no } else { yes }),
        Const::Zero => Some(no),
        Const::Poison => Some(cx.const_poison(ty)),
        Const::Undef => Some(if is_undef(cx, yes) { yes } else { no }),
        Const::Aggregate(_) => by_lanes(cx, Op::Select, ty, operands),
        _ => (yes == no).then_some(yes),
    }
}

fn rearrange(cx: &mut Context, op: Op, ty: TypeId, operands: &[ConstId]) -> Option<ConstId> {
    let vector = operands[0];
    let len = cx.member_count(cx[vector].ty);
    if let Op::ShuffleVector(mask) = op {
        let (mask, element) = (cx[mask].to_vec(), cx.scalar_type(ty));
        let lane = |&lane: &i32| match u64::try_from(lane) {
            Ok(lane) => cx.const_member(operands[(lane / len) as usize], lane % len),
            Err(_) if mask.iter().all(|&lane| lane < 0) => Some(cx.const_poison(element)),
            Err(_) => Some(cx.const_undef(element)),
        };
        let lanes: Vec<_> = mask.iter().map(lane).collect::<Option<_>>()?;
        return Some(cx.const_aggregate(ty, &lanes));
    }
    let index = *operands.last()?;
    let lane = if is_undef(cx, index) { len } else { cx.as_int(index)?.limited_value(len) };
    match op {
        _ if lane == len => Some(cx.const_poison(ty)),
        Op::ExtractElement => cx.const_member(vector, lane),
        _ => insert_member(cx, vector, &[lane as u32], operands[1]),
    }
}

fn insert_member(
    cx: &mut Context,
    outer: ConstId,
    path: &[u32],
    member: ConstId,
) -> Option<ConstId> {
    // A huge array of zeros is not worth spelling out.
    const MAX_MEMBERS: u64 = 1 << 16;
    let Some((&index, rest)) = path.split_first() else { return Some(member) };
    let ty = cx[outer].ty;
    let count = Some(cx.member_count(ty)).filter(|&count| count <= MAX_MEMBERS)?;
    let mut members: Vec<_> =
        (0..count).map(|index| cx.const_member(outer, index)).collect::<Option<_>>()?;
    members[index as usize] = insert_member(cx, members[index as usize], rest, member)?;
    Some(cx.const_aggregate(ty, &members))
}

fn bit_cast(cx: &mut Context, value: ConstId, ty: TypeId) -> Option<ConstId> {
    match cx[value].kind {
        _ if cx[value].ty == ty => Some(value),
        Const::Undef => Some(cx.const_undef(ty)),
        _ if cx.is_zero(value) => Some(cx.const_zero(ty)),
        _ if cx.vector_len(ty) != cx.vector_len(cx[value].ty) => None,
        _ => reinterpret(cx, value, ty),
    }
}

/// The bits of a number or of a vector of numbers, the first lane lowest.
pub(super) fn bits_of(cx: &Context, value: ConstId) -> Option<ApInt> {
    let ty = cx[value].ty;
    let width = u32::try_from(cx.size_in_bits(ty)).ok()?;
    match &cx[value].kind {
        Const::Int(bits) => Some(bits.clone()),
        Const::Float(bits) => Some(ApInt::from_u128(width, *bits)),
        Const::Zero if !cx.is_aggregate(ty) => Some(ApInt::zero(width)),
        Const::Aggregate(lanes) if cx.is_vector(ty) => {
            let mut bits = ApInt::zero(width);
            for (position, &lane) in (0..).zip(lanes) {
                bits.insert_bits(&bits_of(cx, lane)?, position * cx.scalar_bits(ty));
            }
            Some(bits)
        }
        _ => None,
    }
}

/// The number, or the vector of numbers, that has these bits.
pub(super) fn from_bits(cx: &mut Context, bits: &ApInt, ty: TypeId) -> Option<ConstId> {
    if let Some(len) = cx.vector_len(ty) {
        let (element, width) = (cx.scalar_type(ty), cx.scalar_bits(ty));
        let lane = |lane| from_bits(cx, &bits.extract_bits(width, lane * width), element);
        let lanes: Vec<_> = (0..len).map(lane).collect::<Option<_>>()?;
        Some(cx.const_aggregate(ty, &lanes))
    } else if cx.is_float(ty) {
        Some(cx.const_float(ty, bits.low_u128()))
    } else if cx.is_int(ty) {
        Some(cx.const_apint(bits.clone()))
    } else {
        bits.is_zero().then(|| cx.const_zero(ty))
    }
}

/// A bit cast that may regroup lanes, which needs the byte order.
pub(super) fn reinterpret(cx: &mut Context, value: ConstId, ty: TypeId) -> Option<ConstId> {
    let bits = bits_of(cx, value)?;
    from_bits(cx, &bits, ty)
}

fn scalar_cast(cx: &mut Context, op: Op, value: ConstId, ty: TypeId) -> Option<ConstId> {
    if is_undef(cx, value) {
        let is_bounded = matches!(op, Op::ZExt | Op::SExt | Op::UiToFp | Op::SiToFp);
        return Some(if is_bounded { cx.const_zero(ty) } else { cx.const_undef(ty) });
    }
    if op == Op::AddrSpaceCast {
        // Null is a different address in each space, but a pair of casts is one cast or none.
        return match &cx[value].kind {
            _ if cx[value].ty == ty => Some(value),
            Const::Expr { op: Op::AddrSpaceCast, operands, .. } => {
                let source = operands[0];
                Some(cast(cx, op, source, ty))
            }
            _ => None,
        };
    }
    if cx.is_zero(value) {
        return Some(cx.const_zero(ty));
    }
    if let (Op::Trunc, Const::Expr { op: Op::PtrToInt, operands, .. }) = (op, &cx[value].kind) {
        let pointer = operands[0];
        return Some(cast(cx, Op::PtrToInt, pointer, ty));
    }
    let width = cx.scalar_bits(ty);
    let int = match op {
        Op::Trunc | Op::ZExt => cx.as_int(value)?.zext_or_trunc(width),
        Op::SExt => cx.as_int(value)?.sext(width),
        Op::FpToUi | Op::FpToSi => {
            let (int, status) =
                float_of(cx, value)?.to_int(width, op == Op::FpToSi, Round::TowardZero);
            if status.contains(Status::INVALID_OP) {
                return Some(cx.const_poison(ty));
            }
            int
        }
        Op::UiToFp | Op::SiToFp => {
            let float = Float::from_int(cx.float_kind(ty)?, cx.as_int(value)?, op == Op::SiToFp);
            return Some(cx.const_float(ty, float.to_bits()));
        }
        Op::FpTrunc | Op::FpExt => {
            let (float, _) = float_of(cx, value)?.convert(cx.float_kind(ty)?);
            return Some(cx.const_float(ty, float.to_bits()));
        }
        _ => return None,
    };
    Some(cx.const_apint(int))
}

fn int_binary(cx: &mut Context, op: Op, ty: TypeId, lhs: ConstId, rhs: ConstId) -> Option<ConstId> {
    let divides = matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem);
    if divides && cx.is_zero(rhs) || (divides || op.is_shift()) && is_undef(cx, rhs) {
        return Some(cx.const_poison(ty));
    }
    if cx.is_zero(rhs) && (op.is_shift() || matches!(op, Op::Add | Op::Sub | Op::Or | Op::Xor)) {
        return Some(lhs);
    }
    if is_undef(cx, lhs) || is_undef(cx, rhs) {
        // The undefined operand may be any value that makes the result simple.
        return Some(match op {
            Op::Xor if lhs == rhs => cx.const_zero(ty),
            Op::Add | Op::Sub | Op::Xor => cx.const_undef(ty),
            _ if lhs == rhs => lhs,
            Op::Or => cx.const_int(ty, -1),
            _ => cx.const_zero(ty),
        });
    }
    let (a, b) = (cx.as_int(lhs)?, cx.as_int(rhs)?);
    Some(match on_ints(op, a, b) {
        Some(result) => cx.const_apint(result),
        None => cx.const_poison(ty),
    })
}

/// An integer operation on two numbers, unless the result is poison.
pub(super) fn on_ints(op: Op, a: &ApInt, b: &ApInt) -> Option<ApInt> {
    let amount = b.limited_value(a.bits().into()) as u32;
    let overflows = matches!(op, Op::SDiv | Op::SRem) && a.is_signed_min() && b.is_all_ones();
    Some(match op {
        _ if overflows || op.is_shift() && amount == a.bits() => return None,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if b.is_zero() => return None,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::UDiv => a.udiv(b),
        Op::SDiv => a.sdiv(b),
        Op::URem => a.urem(b),
        Op::SRem => a.srem(b),
        Op::Shl => a.shl(amount),
        Op::LShr => a.lshr(amount),
        _ => a.ashr(amount),
    })
}

fn float_binary(
    cx: &mut Context,
    op: Op,
    ty: TypeId,
    lhs: ConstId,
    rhs: ConstId,
) -> Option<ConstId> {
    let result = match (is_undef(cx, lhs), is_undef(cx, rhs)) {
        (true, true) => return Some(lhs),
        (false, false) => {
            let (a, b) = (float_of(cx, lhs)?, float_of(cx, rhs)?);
            match op {
                Op::FAdd => a + b,
                Op::FSub => a - b,
                Op::FMul => a * b,
                Op::FDiv => a / b,
                _ => a % b,
            }
        }
        _ => Float::nan(cx.float_kind(ty)?),
    };
    Some(cx.const_float(ty, result.to_bits()))
}

fn int_compare(
    cx: &mut Context,
    predicate: IntPredicate,
    lhs: ConstId,
    rhs: ConstId,
) -> Option<ConstId> {
    let has_undef = is_undef(cx, lhs) || is_undef(cx, rhs);
    let is_object = |pointer| {
        cx.as_global(pointer).is_some_and(|global| {
            cx[global].space == 0 && cx[global].linkage != Linkage::ExternWeak
        })
    };
    let holds = if has_undef && (predicate.is_equality() || lhs == rhs) {
        return Some(cx.const_undef(TypeId::I1));
    } else if has_undef || lhs == rhs {
        ordering_satisfies(predicate, Ordering::Equal)
    } else if !predicate.is_signed() && is_object(lhs) && cx.is_zero(rhs) {
        ordering_satisfies(predicate, Ordering::Greater)
    } else {
        int_predicate_holds(predicate, cx.as_int(lhs)?, cx.as_int(rhs)?)
    };
    Some(cx.const_bool(holds))
}

fn float_compare(
    cx: &mut Context,
    predicate: FloatPredicate,
    lhs: ConstId,
    rhs: ConstId,
) -> Option<ConstId> {
    let has_undef = is_undef(cx, lhs) || is_undef(cx, rhs);
    let ordering = if has_undef { None } else { float_of(cx, lhs)?.compare(float_of(cx, rhs)?) };
    let bit = match ordering {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    };
    Some(cx.const_bool(predicate as u8 & bit != 0))
}
