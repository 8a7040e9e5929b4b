//! Intrinsics that have no node of their own, and are built from those of other operations.
//!
//! LLVM expands some of them only while it legalizes, into the same nodes.

use smallvec::SmallVec;

use super::Builder;
use super::operation::node_flags;
use crate::dag::{Cond, Op, Value, Vt};
use crate::ir::{InstId, Intrinsic};
use crate::num::ApInt;

impl Builder<'_> {
    /// `None` for any other intrinsic.
    #[cold]
    pub(super) fn composite_intrinsic(&mut self, inst: InstId, which: Intrinsic) -> Option<Value> {
        use Intrinsic::*;
        let (at, data, args) = (self.at, &self.f.body[inst], self.f.body.call_args(inst));
        let vt = self.leaves(data.ty).first()?.0;
        let setting = args.last().and_then(|&arg| self.f.as_u64(arg)).unwrap_or(0) as u32;
        Some(match which {
            ReturnAddress | FrameAddress | DynamicAreaOffset => self.dag.constant(0, vt),
            // To `llvm.get.rounding`, 1 is to nearest.
            AllowRuntimeCheck | AllowUbsanCheck | TypeTest | PublicTypeTest
            | WidenableCondition | GetRounding => self.dag.constant(1, vt),
            SinCos => {
                let (angle, flags) = (self.value(args[0]), node_flags(data.flags));
                let both =
                    [Op::FSin, Op::FCos].map(|op| self.dag.node_with(op, at, vt, &[angle], flags));
                self.merge(&both)?
            }
            ClMul => self.carryless_product(vt, [args[0], args[1]]),
            SMulFix | UMulFix | SMulFixSat | UMulFixSat => {
                let operands = [args[0], args[1]].map(|arg| self.value(arg));
                self.fixed_product(Fixed::new(which, vt, setting), operands)
            }
            SDivFix | UDivFix | SDivFixSat | UDivFixSat => {
                let operands = [args[0], args[1]].map(|arg| self.value(arg));
                self.fixed_quotient(Fixed::new(which, vt, setting), operands)
            }
            StepVector => self.lane_numbers(vt),
            ActiveLaneMask => {
                let [first, end] = [args[0], args[1]].map(|arg| self.value(arg));
                let indices = self.dag.vt(first).vector(vt.lanes());
                let [first, end] = [first, end].map(|lane| self.dag.splat(at, indices, lane));
                let steps = self.lane_numbers(indices);
                let positions = self.dag.binary(Op::UAddSat, at, indices, first, steps);
                self.dag.setcc(at, vt, positions, end, Cond::Ult)
            }
            VectorExtract => {
                let whole = self.value(args[0]);
                self.dag.extract_subvector(at, vt, whole, setting)
            }
            VectorInsert => {
                let [whole, part] = [args[0], args[1]].map(|arg| self.value(arg));
                let start = self.dag.vector_index(setting);
                self.dag.node(Op::InsertSubvector, at, vt, &[whole, part, start])
            }
            SpliceLeft | SpliceRight => {
                let pair = [args[0], args[1]].map(|arg| self.value(arg));
                let start = if which == SpliceLeft { setting } else { vt.lanes() - setting };
                self.pick_lanes(pair, |lane| start + lane)
            }
            Interleave => {
                let halves = [args[0], args[1]].map(|arg| self.value(arg));
                let pair = [self.dag.node(Op::ConcatVectors, at, vt, &halves), self.dag.undef(vt)];
                self.pick_lanes(pair, |lane| lane / 2 + lane % 2 * (vt.lanes() / 2))
            }
            Deinterleave => {
                let whole = self.value(args[0]);
                let halves =
                    [0, vt.lanes()].map(|start| self.dag.extract_subvector(at, vt, whole, start));
                let both = [0, 1].map(|parity| self.pick_lanes(halves, |lane| 2 * lane + parity));
                self.merge(&both)?
            }
            _ => return None,
        })
    }

    fn pick_lanes(&mut self, [first, second]: [Value; 2], source: impl Fn(u32) -> u32) -> Value {
        let lanes = 0..self.dag.vt(first).lanes();
        let mask: SmallVec<[i32; 16]> = lanes.map(|lane| source(lane) as i32).collect();
        self.dag.shuffle(self.at, first, second, &mask)
    }

    fn lane_numbers(&mut self, vt: Vt) -> Value {
        let number = |lane: u32| self.dag.constant(lane.into(), vt.scalar());
        let lanes: Vec<_> = (0..vt.lanes()).map(number).collect();
        self.dag.node(Op::BuildVector, self.at, vt, &lanes)
    }

    /// One multiplication for each bit. LLVM: `expandCLMUL`.
    fn carryless_product(&mut self, vt: Vt, args: [crate::ir::Value; 2]) -> Value {
        let (at, [a, b]) = (self.at, args.map(|arg| self.value(arg)));
        let bits = vt.scalar_bits();
        (0..bits).fold(self.dag.constant(0, vt), |sum, position| {
            let bit = self.dag.binary_imm(Op::And, at, b, ApInt::one_bit_set(bits, position));
            let term = self.dag.binary(Op::Mul, at, vt, a, bit);
            self.dag.binary(Op::Xor, at, vt, sum, term)
        })
    }

    /// LLVM: `expandFixedPointMul`.
    fn fixed_product(&mut self, fixed: Fixed, [a, b]: [Value; 2]) -> Value {
        let (at, Fixed { vt, scale, .. }, bits) = (self.at, fixed, fixed.vt.scalar_bits());
        let [a, b] = [a, b].map(|value| fixed.widen(self, value));
        let exact = self.dag.binary(Op::Mul, at, self.dag.vt(a), a, b);
        if scale == 0 {
            return fixed.narrow(self, exact);
        }
        let low = self.dag.unary(Op::Truncate, at, vt, exact);
        let high = self.dag.shift(Op::Sra, at, exact, bits);
        let high = self.dag.unary(Op::Truncate, at, vt, high);
        if scale == bits {
            return high;
        }
        let amount = self.dag.constant(scale.into(), vt);
        let product = self.dag.node(Op::Fshr, at, vt, &[high, low, amount]);
        if !fixed.saturates {
            return product;
        }
        let limit = ApInt::low_bits_set(bits, scale - u32::from(fixed.is_signed));
        let (least, most) = fixed.range();
        let mut bounds = vec![(Cond::Ugt, limit.clone(), most)];
        if fixed.is_signed {
            bounds[0].0 = Cond::Gt;
            bounds.push((Cond::Lt, !&limit, least));
        }
        bounds.into_iter().fold(product, |product, (cond, limit, bound)| {
            let [limit, bound] = [limit, bound].map(|value| self.dag.ap_constant(value, vt));
            let overflows = self.dag.setcc(at, vt.with_scalar(Vt::I1), high, limit, cond);
            self.dag.select(at, overflows, bound, product)
        })
    }

    /// In twice the width, rounding down. LLVM: `earlyExpandDIVFIX`.
    fn fixed_quotient(&mut self, fixed: Fixed, operands: [Value; 2]) -> Value {
        let (at, [a, b]) = (self.at, operands.map(|value| fixed.widen(self, value)));
        let (vt, a) = (self.dag.vt(a), self.dag.shift(Op::Shl, at, a, fixed.scale));
        if !fixed.is_signed {
            let quotient = self.dag.binary(Op::UDiv, at, vt, a, b);
            return fixed.narrow(self, quotient);
        }
        let [quotient, rest] = [Op::SDiv, Op::SRem].map(|op| self.dag.binary(op, at, vt, a, b));
        let (zero, truth) = (self.dag.constant(0, vt), vt.with_scalar(Vt::I1));
        let [is_inexact, a_sign, b_sign] = [(rest, Cond::Ne), (a, Cond::Lt), (b, Cond::Lt)]
            .map(|(value, cond)| self.dag.setcc(at, truth, value, zero, cond));
        let is_negative = self.dag.binary(Op::Xor, at, truth, a_sign, b_sign);
        let is_too_high = self.dag.binary(Op::And, at, truth, is_inexact, is_negative);
        let lower = self.dag.binary_imm(Op::Sub, at, quotient, ApInt::one(vt.scalar_bits()));
        let floor = self.dag.select(at, is_too_high, lower, quotient);
        fixed.narrow(self, floor)
    }
}

/// The format of a fixed-point operation.
#[derive(Clone, Copy)]
struct Fixed {
    vt: Vt,
    /// The bits after the point.
    scale: u32,
    is_signed: bool,
    saturates: bool,
}

impl Fixed {
    fn new(intrinsic: Intrinsic, vt: Vt, scale: u32) -> Self {
        use Intrinsic::*;
        let is_signed = matches!(intrinsic, SMulFix | SMulFixSat | SDivFix | SDivFixSat);
        let saturates = matches!(intrinsic, SMulFixSat | UMulFixSat | SDivFixSat | UDivFixSat);
        Self { vt, scale, is_signed, saturates }
    }

    /// The least and the greatest value.
    fn range(self) -> (ApInt, ApInt) {
        let bits = self.vt.scalar_bits();
        let most = ApInt::low_bits_set(bits, bits - u32::from(self.is_signed));
        (!&most, most)
    }

    fn widen(self, builder: &mut Builder, value: Value) -> Value {
        let extend = if self.is_signed { Op::SignExtend } else { Op::ZeroExtend };
        let wide = self.vt.with_scalar(Vt::int(2 * self.vt.scalar_bits()));
        builder.dag.unary(extend, builder.at, wide, value)
    }

    fn narrow(self, builder: &mut Builder, mut wide: Value) -> Value {
        let (at, bits, (least, most)) = (builder.at, 2 * self.vt.scalar_bits(), self.range());
        if self.saturates && self.is_signed {
            wide = builder.dag.binary_imm(Op::SMin, at, wide, most.zext(bits));
            wide = builder.dag.binary_imm(Op::SMax, at, wide, least.sext(bits));
        } else if self.saturates {
            wide = builder.dag.binary_imm(Op::UMin, at, wide, most.zext(bits));
        }
        builder.dag.unary(Op::Truncate, at, self.vt, wide)
    }
}
