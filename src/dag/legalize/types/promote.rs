//! Integer results in a wider type, whose extra bits may hold anything.
//!
//! LLVM: `DAGTypeLegalizer::PromoteIntegerResult`.

use super::{Outcome, Types};
use crate::dag::legalize::Values;
use crate::dag::legalize::builder::half_vector;
use crate::dag::legalize::expand::reduced_operand;
use crate::dag::{Cond, LoadExt, NodeId, Op, TypeAction, Value, Vt};
use crate::num::ApInt;

impl Types<'_> {
    /// The promoted value with copies of the sign in its extra bits.
    pub(super) fn sext_promoted(&self, narrow: Value) -> Value {
        self.at_node(narrow, || self.sext_in_reg(self.stand_in(narrow), self.vt(narrow)))
    }

    /// The promoted value with zeros in its extra bits.
    pub(super) fn zext_promoted(&self, narrow: Value) -> Value {
        self.at_node(narrow, || self.zext_in_reg(self.stand_in(narrow), self.vt(narrow)))
    }

    fn extended(&self, signed: bool, narrow: Value) -> Value {
        if signed { self.sext_promoted(narrow) } else { self.zext_promoted(narrow) }
    }

    /// Promoted operands that order as the narrow ones do. Either extension keeps the unsigned
    /// order, so operands that are sign-extended already stay as they are.
    pub(super) fn comparable(&self, signed: bool, operands: [Value; 2]) -> [Value; 2] {
        let is_extended =
            |&a: &Value| self.significant_bits(self.stand_in(a)) <= self.vt(a).scalar_bits();
        if !signed && operands.iter().all(is_extended) {
            return operands.map(|operand| self.stand_in(operand));
        }
        operands.map(|operand| self.extended(signed, operand))
    }

    fn promoted_amount(&self, amount: Value) -> Value {
        if self.action(amount) == TypeAction::Promote { self.zext_promoted(amount) } else { amount }
    }

    pub(super) fn promote_result(&mut self, result: Value) -> Option<Outcome> {
        use Op::*;
        let (node, op, narrow) = (result.node, self.op(result), self.vt(result));
        let vt = self.env.transform_to(narrow);
        let padding = vt.scalar_bits() - narrow.scalar_bits();
        let operands = self.operands(node);
        let wide = |index: usize| self.stand_in(operands[index]);
        let on_pair = |pair: [Value; 2]| self.node(op, vt, &pair);
        let expanded = || Some(self.convert(AnyExtend, vt, self.expand_integer(node)?));
        if result.index != 0 {
            return None;
        }
        Some(Outcome::One(match op {
            Undef | Poison => self.undef(vt),
            Constant => self.convert(
                if narrow.is_byte_sized() { SignExtend } else { ZeroExtend },
                vt,
                result,
            ),
            Freeze => self.unary(op, wide(0)),
            AssertSext | AssertZext => {
                on_pair([self.extended(op == AssertSext, operands[0]), operands[1]])
            }
            SignExtendInReg => on_pair([wide(0), operands[1]]),
            Select | VSelect => self.node(op, vt, &[operands[0], wide(1), wide(2)]),
            SelectCc => {
                self.node(op, vt, &[operands[0], operands[1], wide(2), wide(3), operands[4]])
            }
            SetCc => {
                let holds = self.like(node, self.env.setcc_vt(narrow), &operands);
                self.convert(SignExtend, vt, holds)
            }

            Add | Sub | Mul | And | Or | Xor => on_pair([wide(0), wide(1)]),
            SDiv | SRem | SMin | SMax | AbdS | AvgFloorS | AvgCeilS => {
                on_pair(self.args(node).map(|operand| self.sext_promoted(operand)))
            }
            UDiv | URem | AbdU | AvgFloorU | AvgCeilU => {
                on_pair(self.args(node).map(|operand| self.zext_promoted(operand)))
            }
            UMin | UMax | USubSat => on_pair(self.comparable(false, self.args(node))),
            Shl => on_pair([wide(0), self.promoted_amount(operands[1])]),
            Sra | Srl => {
                on_pair([self.extended(op == Sra, operands[0]), self.promoted_amount(operands[1])])
            }
            Rotl | Rotr => return self.expand_integer(node).map(Outcome::Same),
            Fshl | Fshr => self.promote_funnel_shift(node),
            UAddSat | SAddSat | SSubSat | SShlSat | UShlSat => self.promote_saturating(node),
            SAddO | SSubO | UAddO | USubO | SMulO | UMulO => {
                self.with_second(node, self.promote_checked(node))
            }
            SCmp | UCmp | FpToSintSat | FpToUintSat => self.node(op, vt, &operands),
            _ if reduced_operand(op).is_some() => self.node(op, vt, &operands),

            Abs if !vt.is_vector() && self.env.is_expanded(op, vt) => expanded()?,
            Abs => self.unary(op, self.sext_promoted(operands[0])),
            BitReverse if vt == Vt::I16 && self.env.is_simple(narrow) => expanded()?,
            Bswap | BitReverse => self.shift(Srl, self.unary(op, wide(0)), padding),
            Ctpop | Parity => self.unary(op, self.zext_promoted(operands[0])),
            Ctlz => {
                let extra = self.int(padding, vt);
                self.sub(self.unary(op, self.zext_promoted(operands[0])), extra)
            }
            CtlzZeroUndef => self.unary(op, self.shift(Shl, wide(0), padding)),
            Cttz | CttzZeroUndef if matches!(vt, Vt::I16 | Vt::I64) => expanded()?,
            Cttz => {
                let stop = ApInt::one_bit_set(vt.scalar_bits(), narrow.scalar_bits());
                self.unary(CttzZeroUndef, self.ap_imm(Or, wide(0), stop))
            }
            CttzZeroUndef => self.unary(op, wide(0)),

            SignExtend | ZeroExtend | AnyExtend => self.promote_extension(op, vt, operands[0]),
            Truncate => self.promote_truncation(vt, operands[0]),
            Bitcast => self.promote_bitcast(narrow, operands[0]),
            BuildPair => self.convert(AnyExtend, vt, self.join_ints(self.args(node))),
            FpToSint | FpToUint => {
                let assertion = if op == FpToSint { AssertSext } else { AssertZext };
                self.in_reg(assertion, self.convert(op, vt, operands[0]), narrow.scalar())
            }

            Load => {
                let mem = self.mem(node);
                let ext = if mem.ext == LoadExt::None { LoadExt::Any } else { mem.ext };
                self.with_second(node, self.load(ext, vt, operands[0], operands[1], mem))
            }
            _ if self.dag().mem(node).is_some() => self.promote_atomic(node)?,
            _ => self.promote_vector(node, vt)?,
        }))
    }

    fn promote_extension(&self, extend: Op, vt: Vt, source: Value) -> Value {
        let wide = self.stand_in_if(TypeAction::Promote, source);
        match extend {
            _ if self.vt(wide) != vt || wide == source => self.convert(extend, vt, source),
            Op::SignExtend => self.sext_in_reg(wide, self.vt(source)),
            Op::ZeroExtend => self.zext_in_reg(wide, self.vt(source)),
            _ => wide,
        }
    }

    fn promote_truncation(&self, vt: Vt, source: Value) -> Value {
        if self.action(source) == TypeAction::Split {
            let resize = |half| self.resize(Op::AnyExtend, half_vector(vt), half);
            return self.node(Op::ConcatVectors, vt, &self.halves(source).map(resize));
        }
        self.trunc(vt, self.stand_in_if(TypeAction::Promote, source))
    }

    fn promote_bitcast(&self, narrow: Vt, source: Value) -> Value {
        let (vt, from) = (self.env.transform_to(narrow), self.env.transform_to(self.vt(source)));
        let bits = match self.action(source) {
            _ if vt.is_vector() => self.reinterpret_in_memory(source, narrow),
            TypeAction::Scalarize => self.view_as_int(self.stand_in(source)),
            TypeAction::Split => {
                self.join_ints(self.halves(source).map(|half| self.view_as_int(half)))
            }
            TypeAction::Widen if from.bits() == vt.bits() => {
                return self.bitcast(vt, self.stand_in(source));
            }
            _ => self.reinterpret_in_memory(source, narrow),
        };
        self.convert(Op::AnyExtend, vt, bits)
    }

    fn promote_funnel_shift(&self, node: NodeId) -> Value {
        let ([high, low, amount], op) = (self.args(node), self.op(node));
        let (narrow, vt) = (self.vt(high), self.next_vt(node));
        let (high, low, bits) = (self.stand_in(high), self.stand_in(low), narrow.scalar_bits());
        let amount = self.imm(Op::URem, self.promoted_amount(amount), bits);
        let padding = vt.scalar_bits() - bits;
        // Both operands may fit in one register, which is then simply shifted.
        if padding >= bits
            && self.op(amount) != Op::Constant
            && !self.env.is_legal_or_custom(op, vt)
        {
            let both = self.or(self.shift(Op::Shl, high, bits), self.zext_in_reg(low, narrow));
            return match op {
                Op::Fshr => self.binary(Op::Srl, both, amount),
                _ => self.shift(Op::Srl, self.binary(Op::Shl, both, amount), bits),
            };
        }
        let low = self.shift(Op::Shl, low, padding);
        let amount = if op == Op::Fshr { self.imm(Op::Add, amount, padding) } else { amount };
        self.node(op, vt, &[high, low, amount])
    }

    fn promote_saturating(&self, node: NodeId) -> Value {
        let ([a, b], op, vt) = (self.args(node), self.op(node), self.next_vt(node));
        let (bits, wide_bits) = (self.vt(a).scalar_bits(), vt.scalar_bits());
        if matches!(op, Op::SShlSat | Op::UShlSat) {
            // At the top of the register, the value overflows where the narrow one would.
            let amount = self.promoted_amount(b);
            let shifted =
                self.binary(op, self.shift(Op::Shl, self.stand_in(a), wide_bits - bits), amount);
            return self.shift(
                if op == Op::SShlSat { Op::Sra } else { Op::Srl },
                shifted,
                wide_bits - bits,
            );
        }
        let [a, b] = [a, b].map(|operand| self.extended(op != Op::UAddSat, operand));
        if op == Op::UAddSat {
            let most = self.ap_int(ApInt::low_bits_set(wide_bits, bits), vt);
            return self.binary(Op::UMin, self.add(a, b), most);
        }
        let limits = [ApInt::signed_min(bits), ApInt::signed_max(bits)];
        let [least, most] = limits.map(|limit| self.ap_int(limit.sext(wide_bits), vt));
        let exact = if op == Op::SAddSat { self.add(a, b) } else { self.sub(a, b) };
        self.binary(Op::SMax, self.binary(Op::SMin, exact, most), least)
    }

    /// The narrow operation overflows if the wide result is not the extension of its low bits.
    fn promote_checked(&self, node: NodeId) -> [Value; 2] {
        let (op, narrow, vt) = (self.op(node), self.result_vt(node), self.next_vt(node));
        let signed = matches!(op, Op::SAddO | Op::SSubO | Op::SMulO);
        let [a, b] = self.args(node).map(|operand| self.extended(signed, operand));
        let lost_bits = |result| match op {
            Op::UMulO => {
                self.compare_zero(self.shift(Op::Srl, result, narrow.scalar_bits()), Cond::Ne)
            }
            _ if signed => self.compare(self.sext_in_reg(result, narrow), Cond::Ne, result),
            _ => self.compare(self.zext_in_reg(result, narrow), Cond::Ne, result),
        };
        let result = match op {
            Op::SAddO | Op::UAddO => self.add(a, b),
            Op::SSubO | Op::USubO => self.sub(a, b),
            _ => {
                let [product, overflow] = self.pair(op, [vt, self.vt(node.value(1))], &[a, b]);
                return [product, self.or(lost_bits(product), overflow)];
            }
        };
        [result, lost_bits(result)]
    }

    /// The memory type stays, and the value is zero-extended.
    fn promote_atomic(&mut self, node: NodeId) -> Option<Value> {
        let (mut operands, mut vts, op) =
            (self.operands(node), self.result_vts(node), self.op(node));
        if matches!(op, Op::IntrinsicWChain | Op::MaskedLoad) {
            return None;
        }
        let compares = operands.len() == 4;
        for (index, operand) in operands.iter_mut().enumerate().skip(2) {
            *operand = if compares && index == 2 {
                self.zext_promoted(*operand)
            } else {
                self.stand_in(*operand)
            };
        }
        vts[0] = self.next_vt(node);
        let mut mem = self.mem(node);
        if op == Op::AtomicLoad && mem.ext == LoadExt::None {
            mem.ext = LoadExt::Zero;
        }
        let results = self.mem_node(op, &vts, &operands, mem);
        for &result in &results[1..] {
            self.replace(node.value(result.index), result);
        }
        Some(results[0])
    }

    fn promote_vector(&self, node: NodeId, vt: Vt) -> Option<Value> {
        let (op, operands) = (self.op(node), self.operands(node));
        let wide = |value| self.stand_in_if(TypeAction::Promote, value);
        let widen_lane = |lane| self.resize(Op::AnyExtend, vt.scalar(), lane);
        Some(match op {
            Op::ExtractVectorElt => {
                let (vector, lane_vt) = (wide(operands[0]), self.vt(wide(operands[0])).scalar());
                if vector == operands[0] || lane_vt.bits() < vt.bits() {
                    return Some(self.node(op, vt, &operands));
                }
                widen_lane(self.node(op, lane_vt, &[vector, operands[1]]))
            }
            Op::BuildVector | Op::ScalarToVector => {
                let is_wide = self.vt(operands[0]).bits() >= vt.scalar_bits();
                let lanes =
                    operands.iter().map(|&lane| if is_wide { lane } else { widen_lane(lane) });
                self.node(op, vt, &lanes.collect::<Values>())
            }
            Op::InsertVectorElt => {
                self.insert_lane(wide(operands[0]), widen_lane(operands[1]), operands[2])
            }
            Op::VectorShuffle => {
                self.shuffle(wide(operands[0]), wide(operands[1]), &self.mask(node))
            }
            Op::ExtractSubvector => {
                let start = self.const_index(operands[1])?;
                let lanes =
                    (start..start + vt.lanes()).map(|n| widen_lane(self.lane(operands[0], n)));
                self.build_vector(vt, &lanes.collect::<Values>())
            }
            Op::ConcatVectors => {
                let lanes_of = |&part: &Value| {
                    (0..self.vt(part).lanes()).map(move |n| widen_lane(self.lane(wide(part), n)))
                };
                self.build_vector(vt, &operands.iter().flat_map(lanes_of).collect::<Values>())
            }
            Op::InsertSubvector => self.convert(Op::AnyExtend, vt, self.insert_by_lanes(node)?),
            _ => return None,
        })
    }

    /// An `InsertSubvector` as one insertion for each lane.
    pub(super) fn insert_by_lanes(&self, node: NodeId) -> Option<Value> {
        let [vector, part, start] = self.args(node);
        let start = self.const_index(start)?;
        let insert =
            |vector, n| self.insert_lane(vector, self.lane(part, n), self.index(start + n));
        Some((0..self.vt(part).lanes()).fold(vector, insert))
    }
}
