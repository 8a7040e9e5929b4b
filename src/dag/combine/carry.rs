//! Rules for arithmetic that saturates, carries or reports overflow.

use super::prelude::*;
use crate::dag::analysis::Overflow;

impl Combiner<'_> {
    fn sum_fits(&self, is_add: bool, signed: bool, a: Value, b: Value) -> bool {
        match (signed, is_add) {
            (true, true) => self.signed_sum_fits(a, b),
            (true, false) => self.signed_difference_fits(a, b),
            (false, true) => self.unsigned_add_overflow(a, b) == Overflow::Never,
            (false, false) => self.unsigned_sub_overflow(a, b) == Overflow::Never,
        }
    }

    /// LLVM: `visitADDSAT`, `visitSUBSAT`.
    pub(super) fn visit_saturating(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        let is_add = matches!(op, SAddSat | UAddSat);
        if self.is_undef(a) || self.is_undef(b) || !is_add && a == b {
            return self.rewrite(n, if is_add { !0 } else { 0 });
        }
        attempt!(self.canonicalize_binary(n));
        self.sum_fits(is_add, matches!(op, SAddSat | SSubSat), a, b)
            .then(|| self.build(n, (if is_add { Add } else { Sub }, a, b)))
    }

    /// A node with the results of `n`, from other operands.
    pub(super) fn remake(&mut self, n: Value, op: Op, operands: &[Value]) -> Option<Value> {
        let vts = [self.vt(n), self.vt(n.result(1))];
        Some(self.dag.multi(op, self.loc(n), &vts, operands))
    }

    /// Replaces a node that cannot overflow, or whose overflow nobody asks for.
    fn replace_without_overflow(
        &mut self,
        n: Value,
        result: impl super::expr::Expr,
    ) -> Option<Value> {
        let (result, flag) = (self.build(n, result), n.result(1));
        let flag = match self.vt(flag) {
            Vt::GLUE => self.build(flag, (CarryFalse, &[][..])),
            vt if !self.is_used(flag) => self.dag.undef(vt),
            _ => self.build(flag, 0),
        };
        self.replace(n, &[result, flag])
    }

    /// LLVM: `visitADDC`, `visitSUBC`, `visitADDE`, `visitSUBE`.
    pub(super) fn visit_glued_carry(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        let swap = matches!(op, AddC | AddE) && self.op(a) == Constant && self.op(b) != Constant;
        match op {
            AddE | SubE => {
                let carry = self.operand(n, 2);
                if swap {
                    return self.remake(n, op, &[b, a, carry]);
                }
                (self.op(carry) == CarryFalse)
                    .then(|| self.remake(n, if op == AddE { AddC } else { SubC }, &[a, b]))?
            }
            _ if !self.is_used(n.result(1)) => {
                self.replace_without_overflow(n, (if op == AddC { Add } else { Sub }, a, b))
            }
            _ if swap => self.remake(n, op, &[b, a]),
            AddC if self.sum_fits(true, false, a, b) => {
                self.replace_without_overflow(n, (Add, a, b))
            }
            SubC => self.subtract_without_borrow(n, a, b),
            _ => None,
        }
    }

    fn subtract_without_borrow(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        if a == b {
            self.replace_without_overflow(n, 0)
        } else if self.is_zero_imm(b) {
            self.replace_without_overflow(n, a)
        } else if self.op(n) != SSubO && self.is_ones_imm(a) {
            self.replace_without_overflow(n, (Xor, b, a))
        } else {
            None
        }
    }

    /// LLVM: `visitADDO`.
    pub(super) fn visit_add_overflow(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        if !self.is_used(n.result(1)) {
            return self.replace_without_overflow(n, (Add, a, b));
        }
        if self.is_int_constants(a) && !self.is_int_constants(b) {
            return self.remake(n, op, &[b, a]);
        }
        if self.sum_fits(true, op == SAddO, a, b) {
            return self.replace_without_overflow(n, (Add, a, b));
        }
        // `~x + 1` => `0 - x`, which borrows exactly when the sum does not carry
        let x = self.as_not(a).filter(|_| self.is_one_imm(b))?;
        let zero = self.build(n, 0);
        if op == SAddO {
            return self.remake(n, SSubO, &[zero, x]);
        }
        let difference = self.remake(n, USubO, &[zero, x])?;
        let carry = self.build(n.result(1), Not(difference.result(1)));
        self.replace(n, &[difference, carry])
    }

    /// LLVM: `visitSUBO`.
    pub(super) fn visit_sub_overflow(&mut self, n: Value) -> Option<Value> {
        let (signed, (a, b)) = (self.op(n) == SSubO, self.pair(n));
        if !self.is_used(n.result(1)) {
            return self.replace_without_overflow(n, (Sub, a, b));
        }
        if signed
            && a != b
            && let Some(c) = self.imm(b)
            && c != sign_mask(self.width(n))
        {
            let c = self.build(n, c.wrapping_neg());
            return self.remake(n, SAddO, &[a, c]);
        }
        if a != b && self.sum_fits(false, signed, a, b) {
            return self.replace_without_overflow(n, (Sub, a, b));
        }
        self.subtract_without_borrow(n, a, b)
    }

    /// LLVM: `visitMULO`.
    pub(super) fn visit_mul_overflow(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b), flag) = (self.op(n), self.pair(n), n.result(1));
        let signed = op == SMulO;
        if let (Some(x), Some(y)) = (self.splat_int(a), self.splat_int(b)) {
            let (product, wrapped) = if signed { x.smul_ov(y) } else { x.umul_ov(y) };
            let results = [
                self.dag.ap_constant(product, self.vt(n)),
                self.dag.bool_constant(wrapped, self.vt(flag)),
            ];
            return self.replace(n, &results);
        }
        if self.is_int_constants(a) && !self.is_int_constants(b) {
            return self.remake(n, op, &[b, a]);
        }
        if self.splat_imm(b) == Some(2) && (!signed || self.width(n) > 2) {
            return self.remake(n, if signed { SAddO } else { UAddO }, &[a, a]);
        }
        if signed && self.width(n) == 1 {
            let product = self.build(n, (And, a, b));
            let wrapped = self.build(flag, Compare(product, Cond::Ne, 0));
            return self.replace(n, &[product, wrapped]);
        }
        let fits = if signed {
            self.signed_product_fits(a, b)
        } else {
            self.unsigned_mul_overflow(a, b) == Overflow::Never
        };
        if fits { self.replace_without_overflow(n, (Mul, a, b)) } else { None }
    }
}
