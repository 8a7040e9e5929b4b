//! Calls of intrinsics.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{ConstId, Context, InstId, IntPredicate, Intrinsic, Op, TypeId, Value};
use crate::num::{ApInt, Float, Round};
use crate::opt::analysis::Oddities;
use crate::opt::fold;

impl Simplifier<'_, '_> {
    pub(super) fn call(&mut self, call: InstId) -> Option<Value> {
        use Intrinsic::*;
        let (intrinsic, ty) = (self.f.intrinsic(call)?, self.f.body[call].ty);
        // No rule, and no folding of constants, is about the target's own.
        (!matches!(intrinsic, Nvvm(_))).then_some(())?;
        let operands = self.f.operands_of(call.into());
        let args = &operands[..operands.len() - 1];
        if let Some(constants) = super::as_constants(args) {
            let on_ints = on_ints(self.f.cx, intrinsic, ty, &constants);
            return on_ints
                .or_else(|| on_floats(self.f.cx, intrinsic, ty, &constants))
                .map(Value::Const);
        }
        let inner = args[0].as_inst().and_then(|inst| self.f.intrinsic(inst));
        let is_zero = |index: usize| self.f.is_null(args[index]);
        match intrinsic {
            FAbs | Abs | Canonicalize if inner == Some(intrinsic) => Some(args[0]),
            FAbs if Oddities::of(self.f.view(), args[0]).is_empty() => Some(args[0]),
            _ if rounds(intrinsic) => {
                let is_whole = inner.is_some_and(rounds)
                    || matches!(self.f.op_of(args[0]), Some(Op::UiToFp | Op::SiToFp));
                is_whole.then_some(args[0])
            }
            CtPop if self.known_bits(args[0]).max_active_bits() <= 1 => Some(args[0]),
            Cttz => self
                .f
                .as_binary(args[0], Op::Shl)
                .filter(|shift| self.f.is_one(shift.0))
                .map(|shift| shift.1),
            PtrMask if self.f.is_all_ones(args[1]) => Some(args[0]),
            USubWithOverflow | SSubWithOverflow | USubSat | SSubSat if args[0] == args[1] => {
                Some(self.f.cx.const_zero(ty).into())
            }
            USubSat if is_zero(0) || self.f.is_all_ones(args[1]) => self.int(args[0], 0),
            UAddSat if args.iter().any(|&arg| self.f.is_all_ones(arg)) => self.int(args[0], -1),
            SCmp | UCmp => {
                use IntPredicate::{Eq, Sgt, Slt, Ugt, Ult};
                let orders = if intrinsic == SCmp { [Slt, Eq, Sgt] } else { [Ult, Eq, Ugt] };
                let order =
                    orders.into_iter().position(|order| self.always(order, args[0], args[1]))?;
                self.int(call.into(), order as i64 - 1)
            }
            BSwap | BitReverse if inner == Some(intrinsic) => Some(self.f.operand_of(args[0], 0)),
            FShl | FShr => {
                let width = u64::from(self.f.cx.scalar_bits(ty));
                let is_whole_turns =
                    is_zero(2) || self.f.splat_int(args[2])?.to_u64()?.is_multiple_of(width);
                is_whole_turns.then_some(args[usize::from(intrinsic == FShr)])
            }
            UAddSat | SAddSat | USubSat | SSubSat if is_zero(1) => Some(args[0]),
            UAddSat | SAddSat if is_zero(0) => Some(args[1]),
            UMulWithOverflow | SMulWithOverflow if is_zero(0) || is_zero(1) => {
                Some(self.f.cx.const_zero(ty).into())
            }
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | CopySign
                if args[0] == args[1] =>
            {
                Some(args[0])
            }
            UMin => self.extreme(IntPredicate::Ule, args[0], args[1]),
            UMax => self.extreme(IntPredicate::Uge, args[0], args[1]),
            SMin => self.extreme(IntPredicate::Sle, args[0], args[1]),
            SMax => self.extreme(IntPredicate::Sge, args[0], args[1]),
            _ => None,
        }
    }

    /// The operand of a minimum or a maximum that is known to win.
    fn extreme(&mut self, wins: IntPredicate, x: Value, y: Value) -> Option<Value> {
        (!self.f.is_undef(x) && !self.f.is_undef(y)).then_some(())?;
        [(x, y), (y, x)].into_iter().find(|&(a, b)| self.always(wins, a, b)).map(|pair| pair.0)
    }

    fn always(&mut self, predicate: IntPredicate, x: Value, y: Value) -> bool {
        self.plain(Op::ICmp(predicate), x, y).is_some_and(|holds| self.f.is_one(holds))
    }
}

fn rounds(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven)
}

fn on_ints(
    cx: &mut Context,
    intrinsic: Intrinsic,
    ty: TypeId,
    args: &[ConstId],
) -> Option<ConstId> {
    use Intrinsic::*;
    let args: SmallVec<[_; 3]> =
        args.iter().map(|&arg| cx.as_int(arg).cloned()).collect::<Option<_>>()?;
    let (a, b) = (args.first()?, args.get(1).unwrap_or(args.first()?));
    let count = |count: u32| ApInt::new(a.bits(), count.into());
    let places = || args[2].urem(&count(a.bits())).zext_value() as u32;
    let with_overflow = match intrinsic {
        UAddWithOverflow => Some(a.uadd_ov(b)),
        SAddWithOverflow => Some(a.sadd_ov(b)),
        USubWithOverflow => Some(a.usub_ov(b)),
        SSubWithOverflow => Some(a.ssub_ov(b)),
        UMulWithOverflow => Some(a.umul_ov(b)),
        SMulWithOverflow => Some(a.smul_ov(b)),
        _ => None,
    };
    if let Some((value, overflows)) = with_overflow {
        let members = [cx.const_apint(value), cx.const_bool(overflows)];
        return Some(cx.const_aggregate(ty, &members));
    }
    let result = match intrinsic {
        Abs => a.abs(),
        BSwap => a.byte_swap(),
        BitReverse => a.reverse_bits(),
        CtPop => count(a.count_ones()),
        Ctlz => count(a.leading_zeros()),
        Cttz => count(a.trailing_zeros()),
        SCmp => ApInt::from_i64(cx.scalar_bits(ty), a.scmp(b) as i64),
        UCmp => ApInt::from_i64(cx.scalar_bits(ty), a.ucmp(b) as i64),
        UMin => a.umin(b),
        UMax => a.umax(b),
        SMin => a.smin(b),
        SMax => a.smax(b),
        UAddSat => a.uadd_sat(b),
        SAddSat => a.sadd_sat(b),
        USubSat => a.usub_sat(b),
        SSubSat => a.ssub_sat(b),
        FShl => a.concat(b).extract_bits(a.bits(), a.bits() - places()),
        FShr => a.concat(b).extract_bits(a.bits(), places()),
        _ => return None,
    };
    Some(cx.const_apint(result))
}

fn on_floats(
    cx: &mut Context,
    intrinsic: Intrinsic,
    ty: TypeId,
    args: &[ConstId],
) -> Option<ConstId> {
    let args: SmallVec<[Float; 3]> =
        args.iter().map(|&arg| fold::float_of(cx, arg)).collect::<Option<_>>()?;
    let result = match (intrinsic, &args[..]) {
        (Intrinsic::FpToSiSat | Intrinsic::FpToUiSat, &[a]) => {
            let (int, _) =
                a.to_int(cx.scalar_bits(ty), intrinsic == Intrinsic::FpToSiSat, Round::TowardZero);
            return Some(cx.const_apint(int));
        }
        (Intrinsic::FAbs, &[a]) => a.abs(),
        (Intrinsic::Floor, &[a]) => a.round_to_integral(Round::TowardNegative),
        (Intrinsic::Ceil, &[a]) => a.round_to_integral(Round::TowardPositive),
        (Intrinsic::Trunc, &[a]) => a.round_to_integral(Round::TowardZero),
        (Intrinsic::Round, &[a]) => a.round_to_integral(Round::NearestTiesToAway),
        (Intrinsic::Rint | Intrinsic::NearbyInt | Intrinsic::RoundEven, &[a]) => {
            a.round_to_integral(Round::NearestTiesToEven)
        }
        // A `double` is wide enough that rounding twice does no harm.
        (Intrinsic::Sqrt, &[a]) if !a.is_negative() && ty != TypeId::FP128 => {
            Float::from_f64(a.kind(), a.to_f64().sqrt())
        }
        (Intrinsic::CopySign, &[a, b]) => a.copy_sign(b),
        (Intrinsic::MinNum, &[a, b]) => a.minnum(b),
        (Intrinsic::MaxNum, &[a, b]) => a.maxnum(b),
        (Intrinsic::Minimum, &[a, b]) => a.minimum(b),
        (Intrinsic::Maximum, &[a, b]) => a.maximum(b),
        (Intrinsic::Fma | Intrinsic::FMulAdd, &[a, b, c]) => a.mul_add(b, c),
        _ => return None,
    };
    Some(cx.const_float(ty, result.to_bits()))
}
