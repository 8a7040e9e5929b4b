//! Rules for multiplication.

use super::prelude::*;
use crate::dag::analysis::MAX_DEPTH;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitMUL`.
    pub(super) fn visit_mul(&mut self, n: Value) -> Option<Value> {
        let ((a, b), vt) = (self.pair(n), self.vt(n));
        if self.is_undef(a) || self.is_undef(b) {
            return self.rewrite(n, 0);
        }
        attempt!(self.canonicalize_binary(n));
        let constant = self.splat_imm(b);
        match constant {
            Some(0) => return Some(b),
            Some(1) => return Some(a),
            _ => attempt!(self.fold_into_select(n)),
        }
        if self.is_ones_imm(b) {
            return self.rewrite(n, Neg(a));
        }
        // `a * 2^k` => `a << k`
        if self.is_constant(b)
            && (!vt.is_vector() || self.level <= Level::AfterVectors)
            && let Some(log) = self.log2(n, b)
        {
            let nsw = constant.is_some_and(|c| c != sign_mask(self.width(n)));
            let flags = self.flags(n) & if nsw { Flags::NO_WRAP } else { Flags::NUW };
            return self.rewrite(
                n,
                With(flags, (Shl, a, As(self.env.shift_amount_vt(vt), Resize(ZeroExtend, log)))),
            );
        }
        // `a * -2^k` => `-(a << k)`
        if let Some(power) = constant.map(|c| negated(c, self.width(n)))
            && power.is_power_of_two()
        {
            return self.rewrite(n, Neg((Shl, a, By(power.ilog2()))));
        }
        attempt!(self.low_half_of_wide_product(n, a, b));
        attempt!(self.distribute_product(n, a, b));
        // A vector of factors 0 and 1 is a mask.
        if vt.is_vector()
            && self.op(b) == BuildVector
            && self.allows_custom(And, vt)
            && self.all_imms(b, |c| c <= 1)
        {
            let lane = self.arg(b);
            let mask: Values = (0..vt.lanes() as usize)
                .map(|i| self.build(lane, if self.is_zero(self.operand(b, i)) { 0 } else { !0 }))
                .collect();
            return self.rewrite(n, (And, a, (BuildVector, &*mask)));
        }
        // `x * ((x >> top) | 1)` => `abs(x)`
        for (x, sign) in both_ways((a, b)) {
            if let Some((smeared, 1)) = self.as_binary_imm(sign, Or)
                && self.as_shift(smeared, Sra) == Some((x, self.width(n) - 1))
                && self.allows_custom(Abs, vt)
            {
                return self.rewrite(n, (Abs, x));
            }
        }
        attempt!(self.reassociate(n, Mul));
        self.simplify_bits(n)
    }

    fn low_half_of_wide_product(&self, n: Value, a: Value, b: Value) -> Option<Value> {
        let vt = self.vt(n);
        let ops = [UMulLoHi, SMulLoHi].into_iter().filter(|&op| self.allows_custom(op, vt));
        let mut wide = ops.flat_map(|op| {
            [[a, b], [b, a]]
                .into_iter()
                .filter_map(move |factors| self.find(op, &[vt, vt], &factors))
        });
        wide.find(|node| self.is_used(node.value(1))).map(|node| node.value(0))
    }

    fn distribute_product(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `(x << k) * c` => `x * (c << k)`
        if let Some((x, k)) = self.as_binary(a, Shl)
            && let Some(c) = self.fold(Shl, b, k)
        {
            return self.rewrite(n, (Mul, x, c));
        }
        // `(x << k) * y` => `(x * y) << k`
        for (shift, y) in both_ways((a, b)) {
            if let Some((x, k)) = self.as_sole(shift, Shl)
                && self.is_constant(k)
            {
                return self.rewrite(n, (Shl, (Mul, x, y), k));
            }
        }
        // `(x + c1) * c2` => `x * c2 + c1 * c2`
        let (x, c1) = self.as_binary(a, Add)?;
        (self.is_int_constants(b)
            && self.is_int_constants(c1)
            && self.is_worth_distributing(n, a, b))
        .then(|| self.build(n, (Add, At(a, (Mul, x, b)), At(b, (Mul, c1, b)))))
    }

    /// Whether the sum dies, or `x * factor` is shared. LLVM: `isMulAddWithConstProfitable`.
    fn is_worth_distributing(&self, n: Value, sum: Value, factor: Value) -> bool {
        let x = self.arg(sum);
        self.node_has_one_use(sum)
            || self
                .users(factor)
                .filter(|&user| user != n.node && self.op(user) == Mul)
                .filter_map(|user| other_than(self.pair(user.value(0)), factor))
                .any(|other| {
                    other.node == x.node
                        || self
                            .as_binary(other, Add)
                            .is_some_and(|(y, c)| y.node == x.node && self.is_int_constants(c))
                })
    }

    /// The exponent of a value that is plainly a power of two. LLVM: `takeInexpensiveLog2`.
    fn cheap_log2(
        &mut self,
        n: Value,
        vt: Vt,
        value: Value,
        non_zero: bool,
        depth: u32,
    ) -> Option<Value> {
        let mut value = value;
        while self.op(value) == ZeroExtend || non_zero && self.op(value) == Truncate {
            value = self.arg(value);
        }
        if self.all_imms(value, u128::is_power_of_two) {
            let log =
                |this: &Self, lane| u128::from(this.imm(lane).map_or(0, u128::trailing_zeros));
            if !vt.is_vector() {
                return self.rewrite(n, As(vt, log(self, value)));
            }
            let lanes: Values = (0..vt.lanes() as usize)
                .map(|i| self.build(n, As(vt.scalar(), log(self, self.operand(value, i)))))
                .collect();
            return self.rewrite(n, As(vt, (BuildVector, &*lanes)));
        }
        if depth >= MAX_DEPTH {
            return None;
        }
        match self.op(value) {
            Shl if non_zero
                || self.flags(value).intersects(Flags::NO_WRAP)
                || self.is_one(self.arg(value)) =>
            {
                let log = self.cheap_log2(n, vt, self.arg(value), non_zero, depth + 1)?;
                let amount = self.through(self.operand(value, 1), ZeroExtend);
                self.rewrite(n, As(vt, (Add, log, Resize(ZeroExtend, amount))))
            }
            Select | VSelect if self.has_one_use(value) => {
                let (condition, yes, no) = self.triple(value);
                let (yes, no) = (
                    self.cheap_log2(n, vt, yes, non_zero, depth + 1)?,
                    self.cheap_log2(n, vt, no, non_zero, depth + 1)?,
                );
                self.rewrite(n, As(vt, (Select, condition, yes, no)))
            }
            op @ (UMin | UMax) if self.has_one_use(value) => {
                let (a, b) = self.pair(value);
                let (a, b) = (
                    self.cheap_log2(n, vt, a, false, depth + 1)?,
                    self.cheap_log2(n, vt, b, false, depth + 1)?,
                );
                self.rewrite(n, As(vt, (op, a, b)))
            }
            _ => None,
        }
    }

    /// The exponent of a value that is a power of two, built at `n`. LLVM: `BuildLogBase2`.
    pub(super) fn log2(&mut self, n: Value, value: Value) -> Option<Value> {
        attempt!(self.cheap_log2(n, self.vt(value), value, false, 0));
        let top = u128::from(self.width(value) - 1);
        self.is_power_of_two(value, 0)
            .then(|| self.build(n, Like(value, (Sub, top, (Ctlz, value)))))
    }

    /// The type twice as wide as that of `n`, if the target multiplies in it.
    fn double_width(&self, n: Value) -> Option<Vt> {
        Some(Vt::int(2 * self.width(n)))
            .filter(|&wide| !self.vt(n).is_vector() && self.env.is_legal(Mul, wide))
    }

    /// LLVM: `visitMULHS`, `visitMULHU`.
    pub(super) fn visit_mul_high(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b), vt, width) = (self.op(n), self.pair(n), self.vt(n), self.width(n));
        attempt!(self.canonicalize_binary(n));
        match self.splat_imm(b) {
            Some(1) if op == MulHS => return self.rewrite(n, (Sra, a, By(width - 1))),
            Some(0 | 1) => return self.rewrite(n, 0),
            _ if self.is_undef(a) || self.is_undef(b) => return self.rewrite(n, 0),
            Some(c) if op == MulHU && c.is_power_of_two() && self.has(Srl, vt) => {
                return self.rewrite(n, (Srl, a, By(width - c.ilog2())));
            }
            _ => {}
        }
        if !self.env.is_legal_or_custom(op, vt)
            && let Some(wide) = self.double_width(n)
        {
            let extend = if op == MulHS { SignExtend } else { ZeroExtend };
            return self.rewrite(
                n,
                (Truncate, As(wide, (Srl, (Mul, (extend, a), (extend, b)), By(width)))),
            );
        }
        if op == MulHU { self.simplify_bits(n) } else { None }
    }

    /// LLVM: `visitSMUL_LOHI`, `visitUMUL_LOHI`.
    pub(super) fn visit_mul_both(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b), vt) = (self.op(n), self.pair(n), self.vt(n));
        let (high, extend) = if op == SMulLoHi { (MulHS, SignExtend) } else { (MulHU, ZeroExtend) };
        for (single, other) in [(Mul, n.result(1)), (high, n)] {
            if !self.is_used(other) && self.allows_custom(single, vt) {
                let result = self.build(n, (single, a, b));
                return self.replace(n, &[result, result]);
            }
        }
        if self.is_int_constants(a) {
            return self.remake(n, op, &if self.is_int_constants(b) { [a, b] } else { [b, a] });
        }
        if op == UMulLoHi
            && let Some(c @ (0 | 1)) = self.imm(b)
        {
            let zero = self.build(n, 0);
            return self.replace(n, &[if c == 0 { zero } else { a }, zero]);
        }
        let wide = self.double_width(n)?;
        let product = self.build(n, As(wide, (Mul, (extend, a), (extend, b))));
        let high = self.build(n, (Truncate, As(wide, (Srl, product, By(vt.bits())))));
        let low = self.build(n, (Truncate, product));
        self.replace(n, &[low, high])
    }
}
