//! Evaluates operations on constants. LLVM: `SelectionDAG::FoldConstantArithmetic`.

use smallvec::SmallVec;

use super::make::lane_operand_vt;
use super::{Dag, Loc, Op, Value, Vt};
use crate::num::{ApInt, Float, FloatKind, Round, Status};

impl Dag {
    /// The result of `op`, if its operands are constants or vectors of them.
    pub(crate) fn fold_constants(
        &mut self,
        op: Op,
        at: Loc,
        vt: Vt,
        operands: &[Value],
    ) -> Option<Value> {
        use Op::*;
        if let (UDiv | SDiv | URem | SRem, &[_, divisor]) = (op, operands)
            && self.may_divide_by_zero(divisor)
        {
            return Some(self.undef(vt));
        }
        if matches!(op, FAdd | FSub | FMul | FDiv | FRem)
            && let Some(folded) = self.fold_undefined_float(op, vt, operands[0], operands[1])
        {
            return Some(folded);
        }
        let is_known = |&operand: &Value| {
            matches!(
                self.op(operand),
                Constant
                    | TargetConstant
                    | ConstantFp
                    | BuildVector
                    | Undef
                    | Poison
                    | CondCode
                    | ValueType
            )
        };
        if !operands.iter().all(is_known) {
            return None;
        }
        if vt.is_vector() {
            return self.fold_lanes(op, at, vt, operands);
        }
        match *operands {
            [a] if self.const_int(a).is_some() => self.fold_int_unary(op, vt, a),
            [a] => self.fold_float_unary(op, vt, self.const_float(a)?),
            [a, narrow] if op == SignExtendInReg => {
                let value = self.const_int(a)?.trunc(self.named_vt(narrow).bits()).sext(vt.bits());
                Some(self.ap_constant(value, vt))
            }
            [a, _] if op == FpRound => self.fold_float_unary(FpExtend, vt, self.const_float(a)?),
            [a, b] if vt.is_float() => {
                let value = float_binary(op, self.const_float(a)?, self.const_float(b)?)?;
                Some(self.float_constant(value, vt))
            }
            [a, b] => {
                let value = int_binary(op, self.foldable_int(a)?, self.foldable_int(b)?)?;
                Some(self.ap_constant(value, vt))
            }
            [a, b, c] if op == Fma => {
                let value =
                    self.const_float(a)?.mul_add(self.const_float(b)?, self.const_float(c)?);
                Some(self.float_constant(value, vt))
            }
            [a, b, c] if matches!(op, Fshl | Fshr) => {
                let pair = self.foldable_int(a)?.concat(self.foldable_int(b)?);
                let amount = modulo_width(self.foldable_int(c)?, vt.bits());
                let start = if op == Fshl { vt.bits() - amount } else { amount };
                Some(self.ap_constant(pair.extract_bits(vt.bits(), start), vt))
            }
            _ => None,
        }
    }

    fn foldable_int(&self, value: Value) -> Option<&ApInt> {
        self.const_int(value).filter(|_| !self.is_opaque(value))
    }

    fn may_divide_by_zero(&self, divisor: Value) -> bool {
        let is_bad = |&lane: &Value| self.is_undef(lane) || self.is_zero(lane);
        is_bad(&divisor)
            || self.op(divisor) == Op::BuildVector
                && self.is_int_constants(divisor)
                && self.operands(divisor).iter().any(is_bad)
    }

    /// An undefined operand may be NaN, and so then is the result.
    fn fold_undefined_float(&mut self, op: Op, vt: Vt, a: Value, b: Value) -> Option<Value> {
        let negates = op == Op::FSub && self.splat_float(a, true).is_some_and(Float::is_neg_zero);
        if self.is_undef(b) && (negates || self.is_undef(a)) {
            return Some(self.undef(vt));
        }
        let nan = Float::nan(vt.float_kind().filter(|_| self.is_undef(a) || self.is_undef(b))?);
        Some(self.float_constant(nan, vt))
    }

    fn fold_int_unary(&mut self, op: Op, vt: Vt, operand: Value) -> Option<Value> {
        use Op::*;
        let a = self.const_int(operand)?;
        let count = |count: u32| ApInt::new(vt.bits(), count.into());
        let value = match op {
            Truncate if self.is_opaque(operand) => return None,
            SignExtend => a.sext_or_trunc(vt.bits()),
            ZeroExtend | AnyExtend | Truncate => a.zext_or_trunc(vt.bits()),
            Abs => a.abs(),
            BitReverse => a.reverse_bits(),
            Bswap => a.byte_swap(),
            Ctpop => count(a.count_ones()),
            Ctlz | CtlzZeroUndef => count(a.leading_zeros()),
            Cttz | CttzZeroUndef => count(a.trailing_zeros()),
            _ => {
                let kind = vt.float_kind()?;
                let widen = |from| Float::from_bits(from, a.low_u128() & 0xffff).convert(kind).0;
                let value = match op {
                    SintToFp | UintToFp => Float::from_int(kind, a, op == SintToFp),
                    Bf16ToFp => widen(FloatKind::BFloat),
                    Bitcast if kind != FloatKind::BFloat => Float::from_bits(kind, a.low_u128()),
                    _ => return None,
                };
                return Some(self.float_constant(value, vt));
            }
        };
        Some(self.int_leaf(self.op(operand), value, self.is_opaque(operand)))
    }

    fn fold_float_unary(&mut self, op: Op, vt: Vt, a: Float) -> Option<Value> {
        use Op::*;
        if vt.is_int() {
            let value = match op {
                FpToSint | FpToUint => {
                    let (value, status) = a.to_int(vt.bits(), op == FpToSint, Round::TowardZero);
                    (status != Status::INVALID_OP).then_some(value)?
                }
                Bitcast if a.kind() != FloatKind::Quad => a.bitcast_to_int(),
                _ => return None,
            };
            return Some(self.ap_constant(value, vt));
        }
        let value = match op {
            FNeg => -a,
            FAbs => a.abs(),
            FCeil | FTrunc | FFloor if a.is_signaling() => return None,
            FCeil => a.round_to_integral(Round::TowardPositive),
            FTrunc => a.round_to_integral(Round::TowardZero),
            FFloor => a.round_to_integral(Round::TowardNegative),
            FpExtend => a.convert(vt.float_kind()?).0,
            _ => return None,
        };
        Some(self.float_constant(value, vt))
    }

    /// Folds lane by lane, if every lane folds.
    fn fold_lanes(&mut self, op: Op, at: Loc, vt: Vt, operands: &[Value]) -> Option<Value> {
        let fits = |&operand: &Value| match self.op(operand) {
            Op::CondCode | Op::ValueType => true,
            Op::TargetConstant => op == Op::FpRound,
            _ => self.vt(operand).is_vector() && self.vt(operand).lanes() == vt.lanes(),
        };
        let is_lanewise = !matches!(
            op,
            Op::Freeze
                | Op::ConcatVectors
                | Op::ScalarToVector
                | Op::InsertSubvector
                | Op::BuildVector
        );
        if !is_lanewise || op.is_target() || !operands.iter().all(fits) {
            return None;
        }
        let lane_vt = if op == Op::SetCc { Vt::I1 } else { vt.scalar() };
        let needs_promotion = self.needs_legal_types && vt.is_int();
        let operand_vt = if needs_promotion { lane_operand_vt(vt.scalar()) } else { vt.scalar() };
        let mut lanes = SmallVec::<[Value; 8]>::new();
        for index in 0..vt.lanes() as usize {
            let scalars: Option<SmallVec<[Value; 3]>> =
                operands.iter().map(|&operand| self.constant_lane(at, operand, index)).collect();
            let mut lane = self.node(op, at, lane_vt, &scalars?);
            if !matches!(self.op(lane), Op::Constant | Op::ConstantFp | Op::Undef | Op::Poison) {
                return None;
            }
            if lane_vt != operand_vt {
                lane = self.unary(Op::SignExtend, at, operand_vt, lane);
            }
            lanes.push(lane);
        }
        Some(self.node(Op::BuildVector, at, vt, &lanes))
    }

    /// What an operand gives to one lane of the result, if that is a constant or undefined.
    fn constant_lane(&mut self, at: Loc, operand: Value, index: usize) -> Option<Value> {
        let vt = self.vt(operand).scalar();
        match self.op(operand) {
            Op::Undef | Op::Poison => Some(self.undef(vt)),
            Op::ValueType => Some(self.value_type(self.named_vt(operand).scalar())),
            Op::BuildVector => {
                let lane = self.operand(operand, index);
                matches!(self.op(lane), Op::Constant | Op::ConstantFp | Op::Undef | Op::Poison)
                    .then(
                        || if vt.is_int() { self.unary(Op::Truncate, at, vt, lane) } else { lane },
                    )
            }
            _ => Some(operand),
        }
    }
}

fn modulo_width(amount: &ApInt, bits: u32) -> u32 {
    let wide = amount.zext_or_trunc(amount.bits().max(32));
    wide.urem(&ApInt::new(wide.bits(), bits.into())).zext_value() as u32
}

/// LLVM: `FoldValue`.
fn int_binary(op: Op, a: &ApInt, b: &ApInt) -> Option<ApInt> {
    use Op::*;
    let bits = a.bits();
    let amount = || b.limited_value(bits.into()) as u32;
    Some(match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a.shl(amount()),
        Srl => a.lshr(amount()),
        Sra => a.ashr(amount()),
        Rotl => a.rotl(modulo_width(b, bits)),
        Rotr => a.rotr(modulo_width(b, bits)),
        SMin => a.smin(b),
        SMax => a.smax(b),
        UMin => a.umin(b),
        UMax => a.umax(b),
        SAddSat => a.sadd_sat(b),
        UAddSat => a.uadd_sat(b),
        SSubSat => a.ssub_sat(b),
        USubSat => a.usub_sat(b),
        UDiv | URem | SDiv | SRem if b.is_zero() => return None,
        UDiv => a.udiv(b),
        URem => a.urem(b),
        SDiv => a.sdiv(b),
        SRem => a.srem(b),
        MulHS => a.mulhs(b),
        MulHU => a.mulhu(b),
        AbdS => a.smax(b) - a.smin(b),
        AbdU => a.umax(b) - a.umin(b),
        AvgFloorS => (a & b) + (a ^ b).ashr(1),
        AvgFloorU => (a & b) + (a ^ b).lshr(1),
        AvgCeilS => (a | b) - (a ^ b).ashr(1),
        AvgCeilU => (a | b) - (a ^ b).lshr(1),
        _ => return None,
    })
}

/// LLVM: `foldConstantFPMath`.
fn float_binary(op: Op, a: Float, b: Float) -> Option<Float> {
    use Op::*;
    Some(match op {
        FAdd => a + b,
        FSub => a - b,
        FMul => a * b,
        FDiv => a / b,
        FRem => a % b,
        FCopySign => a.copy_sign(b),
        FMinNum => a.minnum(b),
        FMaxNum => a.maxnum(b),
        FMinimum => a.minimum(b),
        FMaximum => a.maximum(b),
        FMinimumNum => a.minimumnum(b),
        FMaximumNum => a.maximumnum(b),
        _ => return None,
    })
}
