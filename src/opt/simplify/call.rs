//! Calls of intrinsics.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{ConstId, Context, InstId, IntPredicate, Intrinsic, Op, TypeId, Value};
use crate::num::{ApInt, Float, Round};
use crate::opt::fold;

impl Simplifier<'_, '_> {
    pub(super) fn call(&mut self, call: InstId) -> Option<Value> {
        use Intrinsic::*;
        let (intrinsic, ty) = (self.f.intrinsic(call)?, self.f.body[call].ty);
        let args = SmallVec::<[_; 4]>::from_slice(self.f.call_args(call));
        if let Some(constants) =
            args.iter().map(|arg| arg.as_const()).collect::<Option<SmallVec<[_; 4]>>>()
        {
            let on_ints = on_ints(self.f.cx, intrinsic, ty, &constants);
            return on_ints
                .or_else(|| on_floats(self.f.cx, intrinsic, ty, &constants))
                .map(Value::Const);
        }
        let inner = args[0].as_inst().and_then(|inst| self.f.intrinsic(inst));
        let is_zero = |index: usize| self.f.is_null(args[index]);
        match intrinsic {
            FAbs | Abs | Floor | Ceil | Trunc | Rint | Round | RoundEven
                if inner == Some(intrinsic) =>
            {
                Some(args[0])
            }
            BSwap | BitReverse if inner == Some(intrinsic) => Some(self.f.operand_of(args[0], 0)),
            FShl if is_zero(2) => Some(args[0]),
            FShr if is_zero(2) => Some(args[1]),
            UAddSat | SAddSat | USubSat | SSubSat if is_zero(1) => Some(args[0]),
            UAddSat | SAddSat if is_zero(0) => Some(args[1]),
            UMulWithOverflow | SMulWithOverflow if is_zero(0) || is_zero(1) => {
                Some(self.f.cx.const_zero(ty).into())
            }
            MinNum | MaxNum | Minimum | Maximum if args[0] == args[1] => Some(args[0]),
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
        let mut always = |a, b| {
            self.plain(Op::ICmp(wins), a, b).is_some_and(|holds| self.f.is_one(holds)).then_some(a)
        };
        always(x, y).or_else(|| always(y, x))
    }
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
