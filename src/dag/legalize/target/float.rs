//! Floating-point operations that the target composes from its own instructions.

use crate::dag::legalize::Builder;
use crate::dag::legalize::expand::kind_of;
use crate::dag::{Cond, Flags, NodeId, Op, Value, Vt};
use crate::num::Float;

impl Builder<'_> {
    /// `bfloat` arithmetic is selected as `fma`, which cannot flush subnormals.
    pub(super) fn flush_in_f32(&self, node: NodeId) -> Option<Value> {
        self.env.f32_ftz.then(|| {
            let (vt, wide) = (self.result_vt(node), self.result_vt(node).with_scalar(Vt::F32));
            let operands: [Value; 2] =
                self.args(node).map(|operand| self.resize_float(wide, operand));
            self.resize_float(vt, self.like(node, wide, &operands))
        })
    }

    /// `x - trunc(x / y) * y`, which is exact only while the quotient is. LLVM: `lowerFREM`.
    pub(super) fn lower_remainder(&self, node: NodeId) -> Value {
        let ([x, y], vt, flags) = (self.args(node), self.result_vt(node), self.flags(node));
        let quotient = self.node_with(Op::FDiv, vt, &[x, y], flags);
        let quotient = self.node_with(Op::FTrunc, vt, &[quotient], flags);
        let product = self.node_with(Op::FMul, vt, &[quotient, y], flags | Flags::CONTRACT);
        let remainder = self.node_with(Op::FSub, vt, &[x, product], flags | Flags::CONTRACT);
        if flags.contains(Flags::NO_INFS) {
            return remainder;
        }
        let (magnitude, infinity) = (self.unary(Op::FAbs, y), Float::infinity(kind_of(vt)));
        self.select(self.compare(magnitude, Cond::Eq, self.float(infinity, vt)), x, remainder)
    }

    /// Rounds ties away from zero by adding a half and truncating. That goes wrong just below a
    /// half, and where every value is an integer already, so those ranges are selected apart.
    pub(super) fn lower_round(&self, x: Value) -> Value {
        let (vt, magnitude) = (self.vt(x), self.unary(Op::FAbs, x));
        let integral = (1u64 << (kind_of(vt).precision() - 1)) as f64;
        let is_large = || self.compare(magnitude, Cond::Ogt, self.f64(integral, vt));
        let is_small = || self.compare(magnitude, Cond::Olt, self.f64(0.5, vt));
        let add_and_truncate = |a, half| self.unary(Op::FTrunc, self.binary(Op::FAdd, a, half));
        if vt == Vt::F32 {
            let half =
                self.imm(Op::Or, self.isolate_sign(self.bitcast(Vt::I32, x)), 0.5f32.to_bits());
            let rounded = add_and_truncate(x, self.bitcast(vt, half));
            let rounded = self.select(is_large(), x, rounded);
            return self.select(is_small(), self.unary(Op::FTrunc, x), rounded);
        }
        let rounded = add_and_truncate(magnitude, self.f64(0.5, vt));
        let signed =
            self.binary(Op::FCopySign, self.select(is_small(), self.f64(0.0, vt), rounded), x);
        self.select(is_large(), x, signed)
    }

    pub(super) fn lower_copy_sign(&self, node: NodeId) -> Option<Value> {
        let [magnitude, sign] = self.args(node);
        (self.vt(magnitude) == self.vt(sign)).then(|| self.binary(Op::NvFCopySign, magnitude, sign))
    }

    /// Before sm_90, conversions to and from `bfloat` go by way of `float`, or work on the bits.
    pub(super) fn convert_bfloat(&self, node: NodeId) -> Option<Value> {
        let (op, a, to) = (self.op(node), self.arg(node, 0), self.result_vt(node));
        Some(match (op, self.vt(a), to) {
            (Op::SintToFp | Op::UintToFp, _, Vt::BF16) => {
                self.resize_float(to, self.convert(op, Vt::F32, a))
            }
            (Op::FpToSint | Op::FpToUint, Vt::BF16, _) => {
                self.convert(op, to, self.resize_float(Vt::F32, a))
            }
            (Op::FpRound, _, Vt::BF16) if !self.env.has(80, 70) => self.round_to_bfloat(a),
            (Op::FpRound, Vt::F64, Vt::BF16) => self.resize_float(to, self.round_to_odd_f32(a)),
            (Op::FpExtend, Vt::BF16, _) if !self.env.has(80, 71) => {
                self.convert(op, to, self.convert(Op::Bf16ToFp, Vt::F32, a))
            }
            (Op::FpExtend, Vt::BF16, Vt::F64) => self.convert(op, to, self.convert(op, Vt::F32, a)),
            _ => return None,
        })
    }
}
