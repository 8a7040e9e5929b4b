//! Rules for a choice that depends on a comparison. LLVM: `SimplifySelectCC`.

use super::expr::Site;
use super::prelude::*;

/// Two operands and how they are compared.
type Test = (Value, Value, Cond);

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitSELECT_CC`.
    pub(super) fn visit_select_cc(&mut self, n: Value) -> Option<Value> {
        let [a, b, yes, no, cond] = self.args(n);
        let (cond, flags, at) = (self.cond_of(cond), self.flags(n), self.loc(n));
        if yes == no {
            return Some(yes);
        }
        if cond == Cond::Eq && !self.legal_types() && self.vt(a) == Vt::I1 && self.is_zero(b) {
            return self.rewrite(n, (Select, a, no, yes));
        }
        if let Some(test) =
            self.simplify_compare(Site { at, vt: self.env.setcc_vt(self.vt(a)) }, a, b, cond, false)
        {
            self.queue(test);
            if let Some(constant) = self.imm(test) {
                return Some(if constant == 0 { no } else { yes });
            } else if self.is_undef(test) {
                return Some(yes);
            } else if let Some([a, b, cond]) = self.as_op(test, SetCc) {
                return Some(self.dag.node_with(
                    SelectCc,
                    at,
                    self.vt(n),
                    &[a, b, yes, no, cond],
                    flags & self.flags(test),
                ));
            }
        }
        self.simplify_choice(Site { at, vt: self.vt(n) }, (a, b, cond), yes, no, false)
    }

    /// `a cond b ? yes : no` without a select. With `for_extension`, 0 or -1 stays a comparison.
    pub(super) fn simplify_choice(
        &mut self,
        site: Site,
        test: Test,
        yes: Value,
        no: Value,
        for_extension: bool,
    ) -> Option<Value> {
        let ((a, b, cond), width) = (test, site.vt.scalar_bits());
        if yes == no {
            return Some(yes);
        }
        if let Some(folded) =
            self.dag.fold_setcc(site.at, self.env.setcc_vt(self.vt(a)), a, b, cond)
        {
            self.queue(folded);
            attempt!(self.imm(folded).map(|constant| if constant == 0 { no } else { yes }));
        }
        attempt!(self.choice_as_sign_mask(site, test, yes, no));
        // `(x & bit) == 0 ? 0 : y` => the bit, smeared, `& y`
        if cond == Cond::Eq
            && self.vt(a) == site.vt
            && self.is_zero(b)
            && self.is_zero(yes)
            && let Some((x, bit)) = self.as_binary_imm(a, And)
            && bit.is_power_of_two()
        {
            let smeared = self
                .build(site, At(a, (Sra, (Shl, x, By(width - 1 - bit.ilog2())), By(width - 1))));
            return self.rewrite(site, (And, smeared, no));
        }
        // `x == 0 ? width : count(x)` => `count(x)`
        let (if_zero, count) = if cond == Cond::Ne { (no, yes) } else { (yes, no) };
        if self.is_zero(b) && cond.is_equality() && self.imm(if_zero) == Some(width.into()) {
            let op = match self.op(count) {
                Cttz | CttzZeroUndef => Some(Cttz),
                Ctlz | CtlzZeroUndef => Some(Ctlz),
                _ => None,
            };
            if let Some(op) = op
                && self.arg(count) == a
                && self.allows(op, site.vt)
            {
                return self.rewrite(site, (op, a));
            }
        }
        // `x < 0 ? ~c : c` => `(x >> top) ^ c`
        let tests_sign =
            cond == Cond::Gt && self.is_all_ones(b) || cond == Cond::Lt && self.is_zero(b);
        let (sign, arms) = (
            Resize(SignExtend, Like(a, (Sra, a, By(self.width(a) - 1)))),
            (self.imm(yes)?, self.imm(no)?),
        );
        if !for_extension && tests_sign && arms.0 ^ arms.1 == low_mask(width) {
            return self.rewrite(site, (Xor, sign, if cond == Cond::Lt { no } else { yes }));
        }
        // `x > -1 ? 1 : -1` => `(x >> top) | 1`
        (tests_sign && cond == Cond::Gt && arms == (1, low_mask(width)))
            .then(|| self.build(site, (Or, sign, yes)))
    }

    /// `a < 0 ? yes : 0` => `(a >> top) & yes`. LLVM: `foldSelectCCToShiftAnd`.
    fn choice_as_sign_mask(
        &mut self,
        site: Site,
        (a, b, cond): Test,
        yes: Value,
        no: Value,
    ) -> Option<Value> {
        let tests_sign = cond == Cond::Lt && (self.is_zero(b) || self.is_one(b) && a == yes);
        if !self.is_zero(no) || self.width(a) < self.width(yes) || !tests_sign {
            return None;
        }
        let top = self.width(a) - 1;
        let shift = match self.imm(yes) {
            Some(bit) if bit.is_power_of_two() => (Srl, a, By(top - bit.ilog2())),
            _ => (Sra, a, By(top)),
        };
        self.rewrite(site, (And, Queued((Truncate, Queued(Like(a, shift)))), yes))
    }
}
