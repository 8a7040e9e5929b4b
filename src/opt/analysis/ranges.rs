//! The values that an integer can have, judged by its annotations and its last operation.
//!
//! LLVM: `computeConstantRange`.

use super::bits::{MAX_DEPTH, declared_range};
use crate::ir::{Flags, Func, InstId, Intrinsic, Op, Value};
use crate::num::{ApInt, ConstantRange, Prefer};

/// `None` unless the value is a scalar integer. `signed` chooses between two ranges that both hold.
pub(crate) fn value_range(f: Func, value: Value, signed: bool) -> Option<ConstantRange> {
    f.cx.int_bits(f.type_of(value)).map(|width| range(f, value, width, signed, 0))
}

/// Whether the range of the value can be other than the full one.
pub(crate) fn may_be_limited(f: Func, value: Value) -> bool {
    match value {
        Value::Inst(inst) => match f[inst].op {
            Op::Select | Op::Call(_) => true,
            Op::Load(_) => f.metadata(inst, "range").is_some(),
            op => op.is_int_binary() && f.operands(inst).iter().any(|operand| operand.is_const()),
        },
        Value::Arg(index) => f.param_attrs(index as usize).range().is_some(),
        _ => true,
    }
}

fn range(f: Func, value: Value, width: u32, signed: bool, depth: u32) -> ConstantRange {
    if let Some(constant) = f.as_int(value) {
        return ConstantRange::single(constant.clone());
    }
    let computed =
        value.as_inst().filter(|_| depth < MAX_DEPTH).and_then(|inst| match f[inst].op {
            Op::Select => {
                let [yes, no] =
                    [1, 2].map(|arm| range(f, f.operand(inst, arm), width, signed, depth + 1));
                Some(yes.union(&no, Prefer::Smallest))
            }
            Op::Call(_) => intrinsic_limits(f, inst, width)
                .map(|(first, last)| ConstantRange::inclusive(first, last)),
            op if op.is_int_binary() => operator_limits(f, inst, width, signed)
                .map(|(first, last)| ConstantRange::inclusive(first, last)),
            _ => None,
        });
    match (computed, declared_range(f, value)) {
        (Some(computed), Some(declared)) => computed.intersect(&declared, Prefer::Smallest),
        (computed, declared) => computed.or(declared).unwrap_or_else(|| ConstantRange::full(width)),
    }
}

/// The first and the last value. LLVM: `setLimitsForBinOp`.
fn operator_limits(f: Func, inst: InstId, width: u32, signed: bool) -> Option<(ApInt, ApInt)> {
    let (op, flags) = (f[inst].op, f[inst].flags);
    let nsw = flags.contains(Flags::NSW);
    let nuw = flags.contains(Flags::NUW) && !(signed && nsw && !op.is_shift());
    let (zero, max) = (ApInt::zero(width), ApInt::all_ones(width));
    let (least, most) = (ApInt::signed_min(width), ApInt::signed_max(width));
    if let Some(right) = f.as_int(f.operand(inst, 1)) {
        let places =
            || right.to_u64().filter(|&places| places < width.into()).map(|places| places as u32);
        return Some(match op {
            Op::And => (zero, right.clone()),
            _ if right.is_zero() => return None,
            Op::Or => (right.clone(), max),
            Op::Add if nuw => (right.clone(), max),
            Op::Add if nsw && right.is_negative() => (least, &most + right),
            Op::Add if nsw => (&least + right, most),
            Op::Shl => (zero, max.shl(places()?)),
            Op::LShr => (zero, max.lshr(places()?)),
            Op::AShr => (least.ashr(places()?), most.ashr(places()?)),
            Op::UDiv => (zero, max.udiv(right)),
            Op::SDiv if right.is_all_ones() => (least + 1, most),
            Op::SDiv if right.is_negative() => (most.sdiv(right), least.sdiv(right)),
            Op::SDiv => (least.sdiv(right), most.sdiv(right)),
            Op::URem => (zero, right - 1),
            Op::SRem => (-(right.abs() - 1), right.abs() - 1),
            _ => return None,
        });
    }
    let left = f.as_int(f.operand(inst, 0)).filter(|left| op == Op::Sub || !left.is_zero())?;
    let furthest = if flags.contains(Flags::EXACT) { left.trailing_zeros() } else { width - 1 };
    Some(match op {
        Op::Sub if nuw => (zero, left.clone()),
        Op::Sub if nsw && left.is_negative() => (least.clone(), left - &least),
        Op::Sub if nsw => (left - &most, most),
        Op::Shl if nuw => (left.clone(), left.shl(left.leading_zeros())),
        Op::Shl if nsw && left.is_negative() => (left.shl(left.leading_ones() - 1), left.clone()),
        Op::Shl if nsw => (left.clone(), left.shl(left.leading_zeros() - 1)),
        Op::Shl => (ApInt::new(width, left.bit(0).into()), max.shl(width - left.count_ones())),
        Op::AShr if left.is_negative() => (left.clone(), left.ashr(furthest)),
        Op::LShr | Op::AShr => (left.lshr(furthest), left.clone()),
        Op::UDiv | Op::URem => (zero, left.clone()),
        Op::SRem if left.is_negative() => (left.clone(), zero),
        Op::SRem => (zero, left.clone()),
        _ => return None,
    })
}

/// LLVM: `getRangeForIntrinsic`.
fn intrinsic_limits(f: Func, call: InstId, width: u32) -> Option<(ApInt, ApInt)> {
    let constant = |index: usize| f.as_int(f.operand(call, index)).cloned();
    let either = || constant(0).or_else(|| constant(1));
    let is_set = || f.is_one(f.operand(call, 1));
    let (zero, max) = (ApInt::zero(width), ApInt::all_ones(width));
    Some(match f.intrinsic(call)? {
        Intrinsic::Ctlz | Intrinsic::Cttz => {
            (zero, ApInt::new(width, u64::from(width) - u64::from(is_set())))
        }
        Intrinsic::CtPop => (zero, ApInt::new(width, width.into())),
        Intrinsic::UMin => (zero, either()?),
        Intrinsic::UMax | Intrinsic::UAddSat => (either()?, max),
        Intrinsic::SMin => (ApInt::signed_min(width), either()?),
        Intrinsic::SMax => (either()?, ApInt::signed_max(width)),
        Intrinsic::USubSat => (zero, constant(0).or_else(|| Some(!constant(1)?))?),
        Intrinsic::Abs if is_set() => (zero, ApInt::signed_max(width)),
        Intrinsic::Abs => (zero, ApInt::signed_min(width)),
        Intrinsic::SCmp | Intrinsic::UCmp => (max, ApInt::one(width)),
        _ => return None,
    })
}
