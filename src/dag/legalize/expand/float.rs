//! Floating-point operations in terms of simpler ones, often on the bits.

use super::classify::FpClass;
use crate::dag::legalize::Builder;
use crate::dag::{Cond, Flags, NodeId, Op, Value, Vt};
use crate::num::{ApInt, Float, FloatKind, Round, Status};

pub(in crate::dag::legalize) fn kind_of(vt: Vt) -> FloatKind {
    vt.float_kind().expect("a float type")
}

impl Builder<'_> {
    pub(in crate::dag::legalize) fn expand_float(&self, node: NodeId) -> Option<Value> {
        use Op::*;
        let (vt, a) = (self.result_vt(node), *self.operands(node).first()?);
        Some(match self.op(node) {
            FNeg => {
                let bits = self.bitcast(vt.to_int(), a);
                self.bitcast(vt, self.ap_imm(Xor, bits, ApInt::sign_mask(vt.bits())))
            }
            FCopySign => self.expand_copy_sign(a, self.arg(node, 1)),
            FCanonicalize => {
                self.node_with(StrictFMul, vt, &[a, self.f64(1.0, vt)], self.flags(node))
            }
            FMinimum | FMaximum => self.expand_minimum(node),
            FpToSintSat | FpToUintSat => self.expand_saturating_conversion(node),
            FLdexp => self.expand_ldexp(a, self.arg(node, 1)),
            IsFpClass => {
                let classes = FpClass::from_bits_truncate(self.const_index(self.arg(node, 1))?);
                self.test_class_by_bits(a, classes)
            }
            Bf16ToFp => {
                let bits = self.convert(AnyExtend, Vt::I32, self.bitcast(Vt::I16, a));
                self.convert(FpExtend, vt, self.bitcast(Vt::F32, self.shift(Shl, bits, 16)))
            }
            _ => return None,
        })
    }

    pub(in crate::dag::legalize) fn or_disjoint(&self, a: Value, b: Value) -> Value {
        self.node_with(Op::Or, self.vt(a), &[a, b], Flags::DISJOINT)
    }

    /// LLVM: `ExpandFCOPYSIGN`.
    fn expand_copy_sign(&self, magnitude: Value, sign: Value) -> Value {
        let vt = self.vt(magnitude);
        let sign = self.isolate_sign(self.bitcast(self.vt(sign).to_int(), sign));
        if self.env.is_legal(Op::FAbs, vt) && self.env.is_legal(Op::FNeg, vt) {
            let positive = self.unary(Op::FAbs, magnitude);
            let negative = self.unary(Op::FNeg, positive);
            return self.select(self.compare_zero(sign, Cond::Ne), negative, positive);
        }
        self.bitcast(vt, self.with_sign(self.bitcast(vt.to_int(), magnitude), sign))
    }

    pub(in crate::dag::legalize) fn isolate_sign(&self, bits: Value) -> Value {
        self.ap_imm(Op::And, bits, ApInt::sign_mask(self.vt(bits).bits()))
    }

    /// Replaces the top bit of `bits` with that of `sign`, which has no other and any width.
    pub(in crate::dag::legalize) fn with_sign(&self, bits: Value, sign: Value) -> Value {
        let (vt, from) = (self.vt(bits), self.vt(sign).bits());
        let cleared = self.ap_imm(Op::And, bits, ApInt::signed_max(vt.bits()));
        let sign = if from < vt.bits() {
            self.imm(Op::Shl, self.convert(Op::ZeroExtend, vt, sign), vt.bits() - from)
        } else {
            self.trunc(vt, self.imm(Op::Srl, sign, from - vt.bits()))
        };
        self.or_disjoint(cleared, sign)
    }

    /// A minimum or maximum that propagates NaN and orders the zeros.
    /// LLVM: `expandFMINIMUM_FMAXIMUM`.
    fn expand_minimum(&self, node: NodeId) -> Value {
        let ([a, b], vt, flags) = (self.args(node), self.result_vt(node), self.flags(node));
        let (number, wins, zero) = match self.op(node) {
            Op::FMaximum => (Op::FMaxNum, Cond::Ogt, FpClass::POS_ZERO),
            _ => (Op::FMinNum, Cond::Olt, FpClass::NEG_ZERO),
        };
        let select_op = if vt.is_vector() { Op::VSelect } else { Op::Select };
        let select =
            |condition, yes, no| self.node_with(select_op, vt, &[condition, yes, no], flags);
        let either_is_constant = |test: fn(Float) -> bool| {
            [a, b].map(|operand| self.dag().splat_float(operand, false).is_some_and(test))
        };
        let mut result = match self.env.is_legal(number, vt) {
            true => self.node_with(number, vt, &[a, b], flags),
            false => select(self.compare(a, wins, b), a, b),
        };
        let never_nan = |operand| self.dag().is_never_nan(operand, false, 0);
        if !(flags.contains(Flags::NO_NANS) || never_nan(a) && never_nan(b)) {
            result = select(
                self.compare(a, Cond::Uo, b),
                self.float(Float::nan(kind_of(vt)), vt),
                result,
            );
        }
        if flags.contains(Flags::NO_SIGNED_ZEROS)
            || either_is_constant(|c| !c.is_zero()).contains(&true)
        {
            return result;
        }
        let is_zero = self.compare(result, Cond::Oeq, self.f64(0.0, vt));
        let class = self.dag_mut().target_constant(zero.bits().into(), Vt::I32);
        let signed = [a, b].into_iter().fold(result, |otherwise, operand| {
            select(
                self.node(Op::IsFpClass, self.env.setcc_vt(vt), &[operand, class]),
                operand,
                otherwise,
            )
        });
        select(is_zero, signed, result)
    }

    /// LLVM: `expandFP_TO_INT_SAT`.
    fn expand_saturating_conversion(&self, node: NodeId) -> Value {
        let ([source, range], vt) = (self.args(node), self.result_vt(node));
        let (signed, width) =
            (self.op(node) == Op::FpToSintSat, self.named_vt(range).scalar_bits());
        let limits = match signed {
            true => [ApInt::signed_min(width), ApInt::signed_max(width)].map(|n| n.sext(vt.bits())),
            false => [ApInt::zero(width), ApInt::all_ones(width)].map(|n| n.zext(vt.bits())),
        };
        let narrow = self.vt(source).bits() < 32;
        let source = if narrow { self.convert(Op::FpExtend, Vt::F32, source) } else { source };
        let from = self.vt(source);
        let bounds =
            limits.each_ref().map(|limit| float_towards_zero(kind_of(from), limit, signed));
        let [least, most] = bounds.map(|(bound, _)| self.float(bound, from));
        let convert =
            |value| self.convert(if signed { Op::FpToSint } else { Op::FpToUint }, vt, value);
        // Either way NaN becomes the least value.
        let clamped = if bounds.iter().all(|&(_, exact)| exact) {
            convert(self.binary(Op::FMinNum, self.binary(Op::FMaxNum, source, least), most))
        } else {
            let [least_int, most_int] = limits.map(|limit| self.ap_int(limit, vt));
            let converted = convert(source);
            let raised = self.select(self.compare(source, Cond::Ult, least), least_int, converted);
            self.select(self.compare(source, Cond::Ogt, most), most_int, raised)
        };
        if !signed {
            return clamped;
        }
        let zero = self.zero(vt);
        self.select(self.compare(source, Cond::Uo, source), zero, clamped)
    }

    /// `x * 2^n`. An exponent out of range is brought into it by up to two extra factors.
    /// LLVM: `expandLdexp`.
    fn expand_ldexp(&self, x: Value, n: Value) -> Value {
        let (vt, exponent_vt, kind) = (self.vt(x), self.vt(n), kind_of(self.vt(x)));
        let (max, min) = (kind.max_exponent(), kind.min_exponent());
        let down = min + kind.precision() as i32;
        let int = |value: i32| self.dag_mut().signed_constant(value.into(), exponent_vt);
        let power = |exponent| self.float(Float::one(kind).scalbn(exponent), vt);
        let step = |op, a, b, flags| self.node_with(op, exponent_vt, &[a, b], flags);
        let (max_int, min_int, twice_max) = (int(max), int(min), int(2 * max));

        let too_large = self.compare(n, Cond::Gt, max_int);
        let once = step(Op::Sub, n, max_int, Flags::NSW);
        let twice = step(Op::Sub, self.binary(Op::SMin, n, int(3 * max)), twice_max, Flags::NSW);
        let far = self.compare(n, Cond::Ugt, twice_max);
        let raised = self.binary(Op::FMul, x, power(max));
        let raised_twice = self.binary(Op::FMul, raised, power(max));
        let large = [self.select(far, twice, once), self.select(far, raised_twice, raised)];

        let too_small = self.compare(n, Cond::Lt, min_int);
        let (lift, lift_twice) = (int(-down), int(-2 * down));
        let once = step(Op::Add, n, lift, Flags::NO_WRAP);
        let clamped = self.binary(Op::SMax, n, int(min + 2 * down));
        let twice = step(Op::Add, clamped, lift_twice, Flags::NSW);
        let lowered = self.binary(Op::FMul, x, power(down));
        let lowered_twice = self.binary(Op::FMul, lowered, power(down));
        let far = self.compare(n, Cond::Ult, int(min + down));
        let small = [self.select(far, twice, once), self.select(far, lowered_twice, lowered)];

        let x = self.select(too_large, large[1], self.select(too_small, small[1], x));
        let n = self.select(too_large, large[0], self.select(too_small, small[0], n));
        let biased =
            self.resize(Op::ZeroExtend, vt.to_int(), step(Op::Add, n, max_int, Flags::NSW));
        let amount = self.shift_amount(kind.precision() - 1, exponent_vt);
        let factor = self.node_with(Op::Shl, vt.to_int(), &[biased, amount], Flags::NO_WRAP);
        self.binary(Op::FMul, x, self.bitcast(vt, factor))
    }

    /// The fraction in `[0.5, 1)` and the exponent. LLVM: `expandFrexp`.
    pub(super) fn expand_frexp(&self, node: NodeId) -> [Value; 2] {
        let (x, exponent_vt) = (self.arg(node, 0), self.vt(node.value(1)));
        let (vt, int_vt, kind) = (self.vt(x), self.vt(x).to_int(), kind_of(self.vt(x)));
        let (width, precision) = (vt.bits(), kind.precision());
        let bits_of = |value: Float| self.ap_int(value.bitcast_to_int(), int_vt);
        let exponent = |value: i32| self.dag_mut().signed_constant(value.into(), exponent_vt);
        let least_normal = Float::smallest_normalized(kind);
        let (minus_least, least) = (bits_of(-least_normal), bits_of(least_normal));
        let exponent_mask = bits_of(Float::infinity(kind));

        let bits = self.bitcast(int_vt, x);
        let magnitude = self.ap_imm(Op::And, bits, ApInt::signed_max(width));
        // Adding this wraps for infinities and NaN, and changes nothing for zero.
        let is_special = self.compare(self.add(magnitude, minus_least), Cond::Ule, minus_least);
        let is_subnormal = self.compare(magnitude, Cond::Ult, least);
        let zero = self.zero(exponent_vt);
        let scale = precision as i32 + 1;
        let scaled = self.binary(Op::FMul, x, self.float(Float::one(kind).scalbn(scale), vt));
        let scaled = self.bitcast(int_vt, scaled);
        let normal = self.select(is_subnormal, scaled, bits);
        let field = self.select(is_subnormal, self.and(scaled, exponent_mask), magnitude);
        let field =
            self.resize(Op::SignExtend, exponent_vt, self.shift(Op::Srl, field, precision - 1));
        let unbiased = self.add(field, exponent(kind.min_exponent()));
        let power = self.add(unbiased, self.select(is_subnormal, exponent(-scale), zero));
        let kept = ApInt::low_bits_set(width, precision - 1) | ApInt::sign_mask(width);
        let fraction =
            self.or(self.ap_imm(Op::And, normal, kept), bits_of(Float::from_f64(kind, 0.5)));
        [
            self.select(is_special, x, self.bitcast(vt, fraction)),
            self.select(is_special, zero, power),
        ]
    }

    /// Rounds a `double` to the odd `float` beside it, unless it fits. Rounding that to a still
    /// narrower type gives what a single rounding would. LLVM: `expandRoundInexactToOdd`.
    pub(in crate::dag::legalize) fn round_to_odd_f32(&self, wide: Value) -> Value {
        if self.vt(wide) == Vt::F32 {
            return wide;
        }
        let narrow = self.resize_float(Vt::F32, wide);
        let restored = self.resize_float(self.vt(wide), narrow);
        let bits = self.bitcast(Vt::I32, narrow);
        let (up, down) = (self.one(Vt::I32), self.all_ones(Vt::I32));
        let is_odd = self.compare_zero(self.and(bits, up), Cond::Ne);
        let keep = self.or(self.compare(wide, Cond::Ueq, restored), is_odd);
        let shrank =
            self.compare(self.unary(Op::FAbs, wide), Cond::Ogt, self.unary(Op::FAbs, restored));
        let neighbour = self.add(bits, self.select(shrank, up, down));
        self.bitcast(Vt::F32, self.select(keep, bits, neighbour))
    }

    /// Rounds to the nearest `bfloat`, ties to even, on the bits. LLVM: `expandFP_ROUND`.
    pub(in crate::dag::legalize) fn round_to_bfloat(&self, wide: Value) -> Value {
        const QUIET: u32 = 1 << 22;
        let is_nan = self.compare(wide, Cond::Uo, wide);
        let bits = self.bitcast(Vt::I32, self.round_to_odd_f32(wide));
        let (nan, one) = (self.imm(Op::Or, bits, QUIET), self.one(Vt::I32));
        let bias = self.imm(Op::Add, self.and(self.shift(Op::Srl, bits, 16), one), 0x7fff_u32);
        let rounded = self.select(is_nan, nan, self.add(bits, bias));
        self.bitcast(Vt::BF16, self.trunc(Vt::I16, self.shift(Op::Srl, rounded, 16)))
    }
}

/// The float nearest to `limit` that is not further from zero, and whether it is exact.
fn float_towards_zero(kind: FloatKind, limit: &ApInt, signed: bool) -> (Float, bool) {
    let nearest = Float::from_int(kind, limit, signed);
    match nearest.to_int(limit.bits(), signed, Round::TowardZero) {
        (back, Status::OK) if back == *limit => (nearest, true),
        // The limits are powers of two, or one less: what is inexact was rounded away from zero.
        _ => (Float::from_bits(kind, nearest.to_bits() - 1), false),
    }
}
