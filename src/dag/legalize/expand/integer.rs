//! Integer operations in terms of simpler ones. The rules hold for any width, and lane by lane.

use crate::dag::legalize::Builder;
use crate::dag::{Action, Cond, NodeId, Op, Value, Vt};
use crate::num::ApInt;

fn shift_right(signed: bool) -> Op {
    if signed { Op::Sra } else { Op::Srl }
}

impl Builder<'_> {
    pub(in crate::dag::legalize) fn expand_integer(&self, node: NodeId) -> Option<Value> {
        use Op::*;
        Some(match self.op(node) {
            Abs => self.expand_abs(self.arg(node, 0)),
            AbdS | AbdU => self.expand_difference(node),
            AvgFloorS | AvgFloorU | AvgCeilS | AvgCeilU => self.expand_average(node),
            SMin | SMax | UMin | UMax => self.expand_min_max(node),
            SCmp | UCmp => self.expand_three_way(node),
            SAddSat | UAddSat | SSubSat | USubSat => self.expand_saturating_add(node),
            SShlSat | UShlSat => self.expand_saturating_shift(node),
            Fshl | Fshr => self.expand_funnel_shift(node),
            Rotl | Rotr => self.expand_rotate(node),
            BitReverse => self.expand_bit_reverse(self.arg(node, 0)),
            CtlzZeroUndef => self.unary(Ctlz, self.arg(node, 0)),
            Cttz | CttzZeroUndef => {
                let a = self.arg(node, 0);
                self.unary(Ctpop, self.and(self.not(a), self.imm(Sub, a, 1u32)))
            }
            Parity => self.expand_parity(self.arg(node, 0)),
            SignExtendInReg => {
                let [a, narrow] = self.args(node);
                let (bits, narrow) =
                    (self.vt(a).scalar_bits(), self.named_vt(narrow).scalar_bits());
                if narrow == 1 {
                    self.negate(self.imm(And, a, 1u32))
                } else {
                    self.shift(Sra, self.shift(Shl, a, bits - narrow), bits - narrow)
                }
            }
            _ => return None,
        })
    }

    fn expand_abs(&self, a: Value) -> Value {
        let a = self.freeze(a);
        let sign = self.sign_fill(a);
        self.sub(self.xor(a, sign), sign)
    }

    /// `|a - b|`. LLVM: `expandABD`.
    fn expand_difference(&self, node: NodeId) -> Value {
        let [a, b] = self.args(node).map(|operand| self.freeze(operand));
        let (vt, signed) = (self.vt(a), self.op(node) == Op::AbdS);
        let (max, min) = if signed { (Op::SMax, Op::SMin) } else { (Op::UMax, Op::UMin) };
        if self.env.is_legal(max, vt) {
            return self.sub(self.binary(max, a, b), self.binary(min, a, b));
        }
        let a_is_greater = self.compare(a, if signed { Cond::Gt } else { Cond::Ugt }, b);
        if !signed && !vt.is_vector() && !self.env.is_type_legal(vt) {
            let [difference, borrow] = self.pair(Op::USubO, [vt, Vt::I1], &[a, b]);
            let sign = self.convert(Op::SignExtend, vt, borrow);
            return self.sub(self.xor(difference, sign), sign);
        }
        self.select(a_is_greater, self.sub(a, b), self.sub(b, a))
    }

    /// LLVM: `expandAVG`.
    fn expand_average(&self, node: NodeId) -> Value {
        let ([a, b], op) = (self.args(node), self.op(node));
        let signed = matches!(op, Op::AvgFloorS | Op::AvgCeilS);
        let floor = matches!(op, Op::AvgFloorS | Op::AvgFloorU);
        let has_room = |value| match signed {
            true => self.significant_bits(value) < self.vt(value).scalar_bits(),
            false => self.known_bits(value).is_non_negative(),
        };
        if has_room(a) && has_room(b) {
            let sum = self.add(a, b);
            let sum = if floor { sum } else { self.imm(Op::Add, sum, 1u32) };
            return self.shift(shift_right(signed), sum, 1);
        }
        let (a, b) = (self.freeze(a), self.freeze(b));
        let (common, join) = if floor { (Op::And, Op::Add) } else { (Op::Or, Op::Sub) };
        let common = self.binary(common, a, b);
        self.binary(join, common, self.shift(shift_right(signed), self.xor(a, b), 1))
    }

    fn expand_min_max(&self, node: NodeId) -> Value {
        let [a, b] = self.args(node);
        self.select(self.compare(a, min_max_cond(self.op(node)), b), a, b)
    }

    /// LLVM: `expandCMP`.
    fn expand_three_way(&self, node: NodeId) -> Value {
        let ([a, b], vt) = (self.args(node), self.result_vt(node));
        let below = if self.op(node) == Op::SCmp { Cond::Lt } else { Cond::Ult };
        let (less, greater) = (self.compare(a, below, b), self.compare(a, below.swapped(), b));
        let not_less = self.select(greater, self.one(vt), self.zero(vt));
        self.select(less, self.all_ones(vt), not_less)
    }

    /// LLVM: `expandAddSubSat`.
    fn expand_saturating_add(&self, node: NodeId) -> Value {
        let ([a, b], op) = (self.args(node), self.op(node));
        let (vt, bits) = (self.vt(a), self.vt(a).scalar_bits());
        let checked = match op {
            Op::USubSat if self.env.is_legal(Op::UMax, vt) => {
                return self.sub(self.binary(Op::UMax, a, b), b);
            }
            Op::USubSat if self.dag().splat_int(b).is_some_and(ApInt::is_one) => {
                let a = self.freeze(a);
                let is_positive = self.resize(Op::SignExtend, vt, self.compare_zero(a, Cond::Ne));
                return self.sub(a, self.imm(Op::And, is_positive, 1u32));
            }
            Op::UAddSat if self.env.is_legal(Op::UMin, vt) => {
                return self.add(self.binary(Op::UMin, a, self.not(b)), b);
            }
            Op::USubSat => Op::USubO,
            Op::UAddSat => Op::UAddO,
            Op::SSubSat => Op::SSubO,
            _ => Op::SAddO,
        };
        let [result, overflow] = self.pair(checked, [vt, self.env.setcc_vt(vt)], &[a, b]);
        let overflow_mask = || self.resize(Op::SignExtend, vt, overflow);
        match op {
            Op::UAddSat => return self.or(result, overflow_mask()),
            Op::USubSat => return self.and(result, self.not(overflow_mask())),
            _ => {}
        }
        // One known sign leaves one direction in which to overflow.
        let (left, right) = (self.known_bits(a), self.known_bits(b));
        let (mut rises, mut falls) = (right.is_non_negative(), right.is_negative());
        if op == Op::SSubSat {
            (rises, falls) = (falls, rises);
        }
        let limit = if left.is_non_negative() || rises {
            self.ap_int(ApInt::signed_max(bits), vt)
        } else if left.is_negative() || falls {
            self.ap_int(ApInt::signed_min(bits), vt)
        } else {
            let least = self.ap_int(ApInt::signed_min(bits), vt);
            self.xor(self.imm(Op::Sra, result, bits - 1), least)
        };
        self.select(overflow, limit, result)
    }

    /// LLVM: `expandShlSat`.
    fn expand_saturating_shift(&self, node: NodeId) -> Value {
        let ([a, amount], signed) = (self.args(node), self.op(node) == Op::SShlSat);
        let (vt, bits) = (self.vt(a), self.vt(a).scalar_bits());
        let shifted = self.binary(Op::Shl, a, amount);
        let restored = self.binary(shift_right(signed), shifted, amount);
        let limit = if signed {
            let [least, most] = [ApInt::signed_min(bits), ApInt::signed_max(bits)];
            let (least, most) = (self.ap_int(least, vt), self.ap_int(most, vt));
            self.select(self.compare_zero(a, Cond::Lt), least, most)
        } else {
            self.all_ones(vt)
        };
        self.select(self.compare(a, Cond::Ne, restored), limit, shifted)
    }

    /// LLVM: `expandFunnelShift`.
    fn expand_funnel_shift(&self, node: NodeId) -> Value {
        let ([high, low, amount], left) = (self.args(node), self.op(node) == Op::Fshl);
        let (bits, amount_vt) = (self.vt(high).scalar_bits(), self.vt(amount));
        if self.const_index(amount).is_some_and(|amount| amount % bits != 0) {
            let width = self.int(bits, amount_vt);
            let near = self.binary(Op::URem, amount, width);
            let far = self.sub(width, near);
            let (up, down) = if left { (near, far) } else { (far, near) };
            return self.or(self.binary(Op::Shl, high, up), self.binary(Op::Srl, low, down));
        }
        // The far side moves in two steps, as one might be by the whole width.
        let mask = self.int(bits - 1, amount_vt);
        let (near, far) = if bits.is_power_of_two() {
            (self.and(amount, mask), self.and(self.not(amount), mask))
        } else {
            let near = self.imm(Op::URem, amount, bits);
            (near, self.sub(mask, near))
        };
        let one = self.one(amount_vt);
        let move_far = |op, value| self.binary(op, self.binary(op, value, one), far);
        if left {
            self.or(self.binary(Op::Shl, high, near), move_far(Op::Srl, low))
        } else {
            self.or(move_far(Op::Shl, high), self.binary(Op::Srl, low, near))
        }
    }

    /// LLVM: `expandROT`.
    fn expand_rotate(&self, node: NodeId) -> Value {
        let ([a, amount], left) = (self.args(node), self.op(node) == Op::Rotl);
        let (bits, amount_vt) = (self.vt(a).scalar_bits(), self.vt(amount));
        let (forth, back) = if left { (Op::Shl, Op::Srl) } else { (Op::Srl, Op::Shl) };
        let (zero, mask) = (self.zero(amount_vt), self.int(bits - 1, amount_vt));
        if bits.is_power_of_two() {
            let opposite = self.sub(zero, amount);
            let moved = self.binary(forth, a, self.and(amount, mask));
            return self.or(moved, self.binary(back, a, self.and(opposite, mask)));
        }
        let near = self.imm(Op::URem, amount, bits);
        let (moved, far) = (self.binary(forth, a, near), self.sub(mask, near));
        self.or(moved, self.binary(back, self.binary(back, a, self.one(amount_vt)), far))
    }

    /// LLVM: `expandBITREVERSE`.
    fn expand_bit_reverse(&self, a: Value) -> Value {
        let (vt, bits) = (self.vt(a), self.vt(a).scalar_bits());
        if !vt.scalar().is_round() {
            return (0..bits).fold(self.zero(vt), |reversed, from| {
                let to = bits - 1 - from;
                let moved =
                    self.shift(if from < to { Op::Shl } else { Op::Srl }, a, from.abs_diff(to));
                self.or(reversed, self.ap_imm(Op::And, moved, ApInt::one_bit_set(bits, to)))
            });
        }
        let bytes_reversed = if bits > 8 { self.unary(Op::Bswap, a) } else { a };
        [(4, 0x0f), (2, 0x33), (1, 0x55)].into_iter().fold(bytes_reversed, |value, (step, mask)| {
            let masked =
                |part| self.ap_imm(Op::And, part, ApInt::splat(bits, &ApInt::new(8, mask)));
            let down = masked(self.shift(Op::Srl, value, step));
            self.or(down, self.shift(Op::Shl, masked(value), step))
        })
    }

    fn expand_parity(&self, a: Value) -> Value {
        let vt = self.vt(a);
        let count = if matches!(self.env.action(Op::Ctpop, vt), Action::Legal | Action::Promote) {
            self.unary(Op::Ctpop, a)
        } else {
            let steps = (0..vt.scalar_bits().ilog2()).rev();
            steps.fold(a, |folded, step| self.xor(folded, self.shift(Op::Srl, folded, 1 << step)))
        };
        self.imm(Op::And, count, 1u32)
    }

    /// LLVM: `expandUADDSUBO`, `expandSADDSUBO`.
    pub(super) fn expand_add_overflow(&self, node: NodeId) -> [Value; 2] {
        let ([a, b], op) = (self.args(node), self.op(node));
        let adds = matches!(op, Op::UAddO | Op::SAddO);
        let result = if adds { self.add(a, b) } else { self.sub(a, b) };
        let constant = self.const_int(b);
        let overflow = match op {
            Op::UAddO if constant.as_ref().is_some_and(ApInt::is_one) => {
                self.compare_zero(result, Cond::Eq)
            }
            Op::UAddO if constant.as_ref().is_some_and(ApInt::is_all_ones) => {
                self.compare_zero(a, Cond::Ne)
            }
            Op::UAddO => self.compare(result, Cond::Ult, a),
            Op::USubO => self.compare(result, Cond::Ugt, a),
            _ => {
                let zero = self.zero(self.vt(a));
                let fell = self.compare(result, Cond::Lt, a);
                self.xor(self.compare(b, if adds { Cond::Lt } else { Cond::Gt }, zero), fell)
            }
        };
        [result, self.resize(Op::SignExtend, self.vt(node.value(1)), overflow)]
    }

    pub(in crate::dag::legalize) fn mul_high(&self, signed: bool, a: Value, b: Value) -> Value {
        self.binary(if signed { Op::MulHS } else { Op::MulHU }, a, b)
    }

    /// LLVM: `expandMULO`.
    pub(super) fn expand_mul_overflow(&self, node: NodeId) -> [Value; 2] {
        let ([a, b], signed) = (self.args(node), self.op(node) == Op::SMulO);
        if let Some(factor) = self.const_int(b).filter(ApInt::is_power_of_2) {
            let back = shift_right(signed && !factor.is_signed_min());
            let product = self.shift(Op::Shl, a, factor.log_base2());
            let restored = self.shift(back, product, factor.log_base2());
            return [product, self.compare(restored, Cond::Ne, a)];
        }
        if self.vt(a) == Vt::I1 {
            // Only -1 * -1 does not fit.
            let product = self.and(a, b);
            return [product, if signed { product } else { self.zero(Vt::I1) }];
        }
        let (low, high) = (self.mul(a, b), self.mul_high(signed, a, b));
        let expected = if signed { self.sign_fill(low) } else { self.zero(self.vt(a)) };
        [low, self.compare(high, Cond::Ne, expected)]
    }

    /// Both halves of a double-width product, from products of half-width digits.
    /// LLVM: `forceExpandMultiply`.
    pub(in crate::dag::legalize) fn long_multiply(
        &self,
        signed: bool,
        a: Value,
        b: Value,
    ) -> [Value; 2] {
        let (vt, digit) = (self.vt(a), self.vt(a).bits() / 2);
        let mask = self.ap_int(ApInt::low_bits_set(vt.bits(), digit), vt);
        let upper = |value| self.shift(shift_right(signed), value, digit);
        let (a0, b0) = (self.and(a, mask), self.and(b, mask));
        let first = self.mul(a0, b0);
        let (first_low, first_high) = (self.and(first, mask), self.shift(Op::Srl, first, digit));
        let (a1, b1) = (upper(a), upper(b));
        let second = self.add(self.mul(a1, b0), first_high);
        let (second_low, second_high) = (self.and(second, mask), upper(second));
        let third = self.add(self.mul(a0, b1), second_low);
        let third_high = upper(third);
        let low = self.add(first_low, self.shift(Op::Shl, third, digit));
        [low, self.add(self.mul(a1, b1), self.add(second_high, third_high))]
    }
}

/// The condition under which a minimum or maximum is its first operand.
pub(in crate::dag::legalize) fn min_max_cond(op: Op) -> Cond {
    match op {
        Op::SMin => Cond::Lt,
        Op::SMax => Cond::Gt,
        Op::UMin => Cond::Ult,
        _ => Cond::Ugt,
    }
}
