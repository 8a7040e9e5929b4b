//! Arithmetic on integers that are held as two halves.

use super::Types;
use crate::dag::legalize::expand::min_max_cond;
use crate::dag::{Cond, NodeId, Op, Value, Vt};
use crate::num::ApInt;

impl Types<'_> {
    pub(super) fn expand_arithmetic(&mut self, node: NodeId) -> Option<[Value; 2]> {
        use Op::*;
        let (op, half, a) = (self.op(node), self.next_vt(node), *self.operands(node).first()?);
        let each = |op| self.halves(a).map(|part| self.unary(op, part));
        Some(match op {
            And | Or | Xor => {
                let [a, b] = self.args(node).map(|operand| self.halves(operand));
                [0, 1].map(|part| self.like(node, half, &[a[part], b[part]]))
            }
            Add | Sub if !self.env.is_legal(AddC, Vt::I64) => self.add_by_comparing(node),
            Add | Sub | AddC | SubC | AddE | SubE => self.add_with_carry(node),
            Mul => self.multiply(self.args(node)),
            UDiv | URem | SDiv | SRem => match self.divide_by_power_of_two(node) {
                Some(result) => self.split_int(result),
                None => [self.small_remainder(node)?, self.zero(half)],
            },
            Shl | Srl | Sra => self.expand_shift(op, self.args(node)),
            Fshl | Fshr => self.funnel_halves(op, self.args(node)),
            Rotl | Rotr => {
                let funnel = if op == Rotl { Fshl } else { Fshr };
                self.split_int(self.node(funnel, self.vt(a), &[a, a, self.arg(node, 1)]))
            }
            Bswap | BitReverse => {
                let [low, high] = self.halves(a);
                [high, low].map(|part| self.unary(op, part))
            }
            Ctpop => {
                let [low, high] = each(op);
                [self.add(low, high), self.zero(half)]
            }
            Parity => {
                let [low, high] = self.halves(a);
                [self.unary(op, self.xor(low, high)), self.zero(half)]
            }
            Ctlz | CtlzZeroUndef | Cttz | CttzZeroUndef => {
                [self.count_zeros(op, a), self.zero(half)]
            }
            Abs => self.absolute(a),
            SMin | SMax | UMin | UMax => self.min_max(op, self.args(node)),
            SAddO | SSubO | UAddO | USubO | SMulO | UMulO => {
                let (halves, overflow) = match op {
                    UMulO => self.checked_unsigned_product(self.args(node)),
                    SMulO => self.checked_signed_product(self.args(node)),
                    _ => self.checked_sum(op, self.args(node)),
                };
                self.replace(node.value(1), overflow);
                halves
            }
            _ => self.split_int(self.expand_integer(node)?),
        })
    }

    /// The carry is glue, as it lives in the condition code register.
    fn add_with_carry(&mut self, node: NodeId) -> [Value; 2] {
        let (op, vts) = (self.op(node), [self.next_vt(node), Vt::GLUE]);
        let [a, b] = self.args(node).map(|operand| self.halves(operand));
        let adds = matches!(op, Op::Add | Op::AddC | Op::AddE);
        let (start, resume) = if adds { (Op::AddC, Op::AddE) } else { (Op::SubC, Op::SubE) };
        let [low, carry] = match self.operands(node).get(2) {
            Some(&carry) => self.pair(resume, vts, &[a[0], b[0], carry]),
            None => self.pair(start, vts, &[a[0], b[0]]),
        };
        let high = self.pair(resume, vts, &[a[1], b[1], carry]);
        [low, if matches!(op, Op::Add | Op::Sub) { high[0] } else { self.with_second(node, high) }]
    }

    /// Without a carry flag, a comparison of the low halves says whether they wrapped.
    fn add_by_comparing(&mut self, node: NodeId) -> [Value; 2] {
        let (op, half) = (self.op(node), self.next_vt(node));
        let [[a_low, a_high], [b_low, b_high]] = self.args(node).map(|value| self.halves(value));
        let as_bit = |wrapped| self.select(wrapped, self.one(half), self.zero(half));
        let is_all_ones = |value| self.dag().is_all_ones(value);
        let (low, adds_one) = (self.binary(op, a_low, b_low), self.dag().is_one(b_low));
        if op == Op::Add && is_all_ones(b_low) && is_all_ones(b_high) {
            return [low, self.sub(a_high, as_bit(self.compare_zero(a_low, Cond::Eq)))];
        }
        let high = self.binary(op, a_high, b_high);
        let wrapped = match op {
            Op::Sub => self.compare(a_low, Cond::Ult, b_low),
            _ if adds_one => self.compare_zero(low, Cond::Eq),
            _ if is_all_ones(b_low) => self.compare_zero(a_low, Cond::Ne),
            _ => self.compare(low, Cond::Ult, a_low),
        };
        [low, self.binary(op, high, as_bit(wrapped))]
    }

    /// LLVM: `expandMUL_LOHI`.
    fn multiply(&self, operands: [Value; 2]) -> [Value; 2] {
        let [[a_low, a_high], [b_low, b_high]] = operands.map(|operand| self.halves(operand));
        let half = self.vt(a_low);
        if !self.env.is_type_legal(half) {
            let [low, high] = self.long_multiply(false, a_low, b_low);
            return [
                low,
                self.add(high, self.add(self.mul(b_high, a_low), self.mul(b_low, a_high))),
            ];
        }
        let product = |signed| [self.mul(a_low, b_low), self.mul_high(signed, a_low, b_low)];
        if operands.iter().all(|&operand| self.known_bits(operand).max_active_bits() <= half.bits())
        {
            return product(false);
        }
        if operands.iter().all(|&operand| self.significant_bits(operand) <= half.bits()) {
            return product(true);
        }
        let [low, high] = product(false);
        let cross = [self.mul(a_low, b_high), self.mul(a_high, b_low)];
        [low, self.add(self.add(high, cross[0]), cross[1])]
    }

    /// The remainder by a small constant, as a funnel shift of an odd width takes it. The high
    /// half counts as many times as the radix leaves over. LLVM: `expandDIVREMByConstant`.
    fn small_remainder(&self, node: NodeId) -> Option<Value> {
        let ([a, divisor], half) = (self.args(node), self.next_vt(node));
        let is_small = |divisor: &ApInt| !divisor.is_zero() && divisor.is_int_n(31);
        let divisor =
            self.const_int(divisor).filter(|d| is_small(d) && self.op(node) == Op::URem)?;
        let (radix, zeros) =
            (ApInt::one_bit_set(divisor.bits(), half.bits()), divisor.trailing_zeros());
        let (halves, odd) = (self.halves(a), divisor.lshr(zeros));
        let modulo = |value, by: &ApInt| self.ap_imm(Op::URem, value, by.trunc(half.bits()));
        if !radix.urem(&odd).is_one() {
            let [low, high] = halves.map(|part| modulo(part, &divisor));
            let high = self.ap_imm(Op::Mul, high, radix.urem(&divisor).trunc(half.bits()));
            return Some(modulo(self.add(low, high), &divisor));
        }
        let dropped = self.ap_imm(Op::And, halves[0], ApInt::low_bits_set(half.bits(), zeros));
        let [low, high] = self.shift_by_constant(Op::Srl, halves, zeros);
        let sum = self.add(low, high);
        let carry = self.select(self.compare(sum, Cond::Ult, low), self.one(half), self.zero(half));
        Some(self.add(self.shift(Op::Shl, modulo(self.add(sum, carry), &odd), zeros), dropped))
    }

    /// The IR passes turn the program's other wide divisions into loops.
    fn divide_by_power_of_two(&self, node: NodeId) -> Option<Value> {
        let ([a, divisor], op, bits) =
            (self.args(node), self.op(node), self.result_vt(node).bits());
        let (divisor, signed) = (self.const_int(divisor)?, matches!(op, Op::SDiv | Op::SRem));
        let log = if signed { divisor.abs() } else { divisor.clone() }.exact_log_base2()?;
        let low_bits = |value| self.ap_imm(Op::And, value, ApInt::low_bits_set(bits, log));
        if !signed {
            return Some(if op == Op::UDiv { self.shift(Op::Srl, a, log) } else { low_bits(a) });
        }
        // The bias makes the shift of a negative value round towards zero.
        let bias = low_bits(self.sign_fill(a));
        let biased = self.add(a, bias);
        if op == Op::SRem {
            return Some(self.sub(low_bits(biased), bias));
        }
        let quotient = self.shift(Op::Sra, biased, log);
        Some(if divisor.is_negative() { self.negate(quotient) } else { quotient })
    }

    fn count_zeros(&self, op: Op, a: Value) -> Value {
        let [low, high] = self.halves(a);
        let leading = matches!(op, Op::Ctlz | Op::CtlzZeroUndef);
        let stops_early = self.compare_zero(if leading { high } else { low }, Cond::Ne);
        let (early, late) = if leading {
            let late = self.unary(op, low);
            (self.unary(Op::CtlzZeroUndef, high), late)
        } else {
            (self.unary(Op::CttzZeroUndef, low), self.unary(op, high))
        };
        self.select(stops_early, early, self.imm(Op::Add, late, self.vt(low).bits()))
    }

    fn absolute(&self, a: Value) -> [Value; 2] {
        let halves = self.halves(a);
        let half = self.vt(halves[0]);
        if self.significant_bits(a) <= half.bits() {
            return [self.unary(Op::Abs, halves[0]), self.zero(half)];
        }
        let negated = self.split_int(self.negate(a));
        let is_negative = self.compare_zero(halves[1], Cond::Lt);
        [0, 1].map(|part| self.select(is_negative, negated[part], halves[part]))
    }

    /// LLVM: `ExpandIntRes_MINMAX`.
    fn min_max(&self, op: Op, [a, b]: [Value; 2]) -> [Value; 2] {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let (bits, cond) = (self.vt(a_low).bits(), min_max_cond(op));
        if self.significant_bits(a) <= bits && self.significant_bits(b) <= bits {
            let low = self.binary(op, a_low, b_low);
            return [low, self.sign_fill(low)];
        }
        let constant_is =
            |test: &dyn Fn(&ApInt) -> bool| self.const_int(b).is_some_and(|b| test(&b));
        if op == Op::SMax && constant_is(&ApInt::is_zero)
            || op == Op::SMin && constant_is(&ApInt::is_all_ones)
        {
            let (if_negative, otherwise) =
                if op == Op::SMin { (a_low, b_low) } else { (b_low, a_low) };
            let low = self.select(self.compare_zero(a_high, Cond::Lt), if_negative, otherwise);
            return [low, self.binary(op, a_high, b_high)];
        }
        if cond.is_unsigned() && constant_is(&|b| b.num_sign_bits() >= bits) {
            let high = self.binary(op, a_high, b_high);
            let (wins, ties) =
                (self.compare(a_high, cond, b_high), self.compare(a_high, Cond::Eq, b_high));
            let winner = self.select(wins, a_low, b_low);
            return [self.select(ties, self.binary(op, a_low, b_low), winner), high];
        }
        // With equality allowed, an extreme low half need not be compared.
        let is_max = matches!(op, Op::SMax | Op::UMax);
        let extreme =
            constant_is(&|b| if is_max { b.trailing_zeros() } else { b.trailing_ones() } >= bits);
        let cond = if extreme { cond.swapped().inverse(true) } else { cond };
        self.split_int(self.select(self.compare(a, cond, b), a, b))
    }

    fn checked_sum(&self, op: Op, [a, b]: [Value; 2]) -> ([Value; 2], Value) {
        let sum = if matches!(op, Op::SAddO | Op::UAddO) { self.add(a, b) } else { self.sub(a, b) };
        let ([low, high], constant) = (self.split_int(sum), self.const_int(b));
        let overflow = match (op, constant) {
            (Op::UAddO, Some(b)) if b.is_one() => self.compare_zero(self.or(low, high), Cond::Eq),
            (Op::UAddO, Some(b)) if b.is_all_ones() => self.compare_zero(a, Cond::Ne),
            (Op::UAddO, _) => self.compare(sum, Cond::Ult, a),
            (Op::USubO, _) => self.compare(sum, Cond::Ugt, a),
            _ => {
                let differ = self.xor(a, b);
                let at_risk = if op == Op::SAddO { self.not(differ) } else { differ };
                self.compare_zero(self.and(at_risk, self.xor(a, sum)), Cond::Lt)
            }
        };
        ([low, high], overflow)
    }

    fn checked_unsigned_product(&self, [a, b]: [Value; 2]) -> ([Value; 2], Value) {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let mut overflow =
            self.and(self.compare_zero(a_high, Cond::Ne), self.compare_zero(b_high, Cond::Ne));
        let mut checked = |op, x, y| {
            let [result, wrapped] = self.pair(op, [self.vt(x), Vt::I1], &[x, y]);
            overflow = self.or(overflow, wrapped);
            result
        };
        let cross = self.add(checked(Op::UMulO, a_high, b_low), checked(Op::UMulO, b_high, a_low));
        let widen = |half| self.convert(Op::ZeroExtend, self.vt(a), half);
        let [low, high] = self.split_int(self.mul(widen(a_low), widen(b_low)));
        ([low, checked(Op::UAddO, high, cross)], overflow)
    }

    fn checked_signed_product(&self, [a, b]: [Value; 2]) -> ([Value; 2], Value) {
        let [product, excess] = self.long_multiply(true, a, b);
        let overflow =
            self.compare(excess, Cond::Ne, self.imm(Op::Sra, product, self.vt(a).bits() - 1));
        (self.split_int(product), overflow)
    }
}
