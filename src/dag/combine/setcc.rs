//! Rules for comparisons. LLVM: `TargetLowering::SimplifySetCC`.
//!
//! Those with an integer constant on the right are in [`super::setcc_constant`].

use super::expr::Site;
use super::prelude::*;

/// A comparison being simplified, which need not exist as a node.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub(super) site: Site,
    pub(super) a: Value,
    pub(super) b: Value,
    pub(super) cond: Cond,
}

impl Combiner<'_> {
    /// Whether a rule may introduce the condition on operands of type `vt`.
    pub(super) fn allows_compare(&self, cond: Cond, vt: Vt) -> bool {
        !self.legal_operations() || self.env.is_cond_legal(cond, vt)
    }

    /// LLVM: `DAGCombiner::visitSETCC`.
    pub(super) fn visit_setcc(&mut self, n: Value) -> Option<Value> {
        let (a, b, cond) = self.as_setcc(n)?;
        // A branch wants a comparison for its condition.
        let feeds_branch = self.sole_user(n).is_some_and(|user| self.op(user) == BrCond);
        let simpler = self.simplify_compare(
            Site { at: self.loc(n), vt: self.vt(n) },
            a,
            b,
            cond,
            !feeds_branch,
        )?;
        if feeds_branch
            && self.op(simpler) != SetCc
            && let Some(rebuilt) = self.as_branch_condition(simpler)
        {
            return (rebuilt != n).then_some(rebuilt);
        }
        Some(simpler)
    }

    /// With `to_logic`, a comparison of booleans may turn into logic.
    pub(super) fn simplify_compare(
        &mut self,
        site: Site,
        a: Value,
        b: Value,
        cond: Cond,
        to_logic: bool,
    ) -> Option<Value> {
        let (vt, c) = (self.vt(a), Comparison { site, a, b, cond });
        attempt!(self.dag.fold_setcc(site.at, site.vt, a, b, cond));
        if vt.scalar_bits() > 128 {
            return None;
        }
        let is_constant = |x| self.splat_imm(x).is_some() || self.splat_float(x, false).is_some();
        let (left_constant, right_constant) = (is_constant(a), is_constant(b));
        // A constant goes last. Otherwise the order of an existing difference is taken, which may share work.
        let mirrors_difference = || {
            vt.is_int()
                && !left_constant
                && !right_constant
                && self.find(Sub, &[vt], &[b, a]).is_some()
                && self.find(Sub, &[vt], &[a, b]).is_none()
        };
        if self.allows_compare(cond.swapped(), vt)
            && (left_constant && !right_constant || mirrors_difference())
        {
            return self.rewrite(site, Compare(b, cond.swapped(), a));
        }
        if let Some(constant) = self.splat_imm(b) {
            attempt!(self.compare_with_constant(c, constant));
        }
        if vt.is_float() {
            return self.compare_floats(c);
        }
        attempt!(if cond.is_equality() {
            self.compare_equal(c)
        } else {
            self.order_complements(c)
        });
        attempt!(self.compare_untruncated(c));
        if vt.scalar() == Vt::I1 && to_logic { self.compare_booleans(c) } else { None }
    }

    fn compare_floats(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        if self.const_float(a).is_none()
            && let Some(constant) = self.const_float(b)
        {
            // The constant is no NaN, so only `a` can make the two unordered.
            if matches!(cond, Cond::O | Cond::Uo) {
                return self.rewrite(site, Compare(a, cond, a));
            }
            if let Some(x) = self.as_unary(a, FNeg) {
                let negated = self.dag.float_constant(-constant, self.vt(b));
                return self.rewrite(site, Compare(x, cond.swapped(), negated));
            }
        }
        if a != b {
            return None;
        }
        let when_equal = cond.is_true_when_equal();
        match cond.when_unordered() {
            Some(when_nan) if when_nan != when_equal => {
                let simpler = if when_nan { Cond::Uo } else { Cond::O };
                (simpler != cond).then(|| self.build(site, Compare(a, simpler, b)))
            }
            _ => Some(self.dag.bool_constant(when_equal, site.vt)),
        }
    }

    /// `~x < ~y` => `y < x`, where `y` may be a constant.
    fn order_complements(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let x = self.as_not(a)?;
        if let Some(y) = self.as_not(b) {
            return self.rewrite(site, Compare(y, cond, x));
        }
        (self.is_int_constants(b) && !self.is_int_constants(x))
            .then(|| self.build(site, Compare(Like(b, Not(b)), cond, x)))
    }

    /// Integer `==` and `!=`.
    fn compare_equal(&mut self, c: Comparison) -> Option<Value> {
        let Comparison { site, a, b, cond } = c;
        let op = self.op(a);
        if matches!(op, Add | Sub | Xor) {
            let (x, y) = self.pair(a);
            // `x op y == x op z` => `y == z`
            if let Some((z, w)) = self.as_binary(b, op) {
                let pairs = [(x, z, y, w), (y, w, x, z), (x, w, y, z), (y, z, x, w)];
                let shared = pairs
                    .into_iter()
                    .take(if op == Sub { 2 } else { 4 })
                    .find(|pair| pair.0 == pair.1);
                if let Some((_, _, left, right)) = shared {
                    return self.rewrite(site, Compare(left, cond, right));
                }
            }
            let constant = self.imm(b);
            // Move constants to the right.
            if let Some(right) = constant.filter(|_| self.node_has_one_use(a)) {
                match (op, self.imm(x), self.imm(y)) {
                    (Add, _, Some(k)) => {
                        return self.rewrite(site, Compare(x, cond, right.wrapping_sub(k)));
                    }
                    (Xor, _, Some(k)) => return self.rewrite(site, Compare(x, cond, right ^ k)),
                    (Sub, Some(k), _) => {
                        return self.rewrite(site, Compare(y, cond, k.wrapping_sub(right)));
                    }
                    _ => {}
                }
            }
            if constant.is_none() || self.has_one_use(a) {
                attempt!(self.compare_with_own_operand(c, a, b));
            }
        }
        if matches!(self.op(b), Add | Sub | Xor) {
            attempt!(self.compare_with_own_operand(c, b, a));
        }
        attempt!(self.compare_masked(c));
        self.compare_remainder(c)
    }

    /// `x op y == x` => `y == 0`. LLVM: `foldSetCCWithBinOp`.
    fn compare_with_own_operand(
        &mut self,
        c: Comparison,
        binary: Value,
        other: Value,
    ) -> Option<Value> {
        let (x, y) = self.pair(binary);
        if x == other {
            self.rewrite(c.site, Compare(y, c.cond, 0))
        } else if y != other {
            None
        } else if self.op(binary) != Sub || self.width(x) == 1 {
            self.rewrite(c.site, Compare(x, c.cond, 0))
        } else {
            self.has_one_use(binary)
                .then(|| self.build(c.site, Compare(x, c.cond, Queued((Shl, y, By(1))))))
        }
    }

    /// `x & bit == bit` => `x & bit != 0`. LLVM: `foldSetCCWithAnd`.
    fn compare_masked(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let (and, bit) = if self.op(a) == And { (a, b) } else { (b, a) };
        other_than(self.as_binary(and, And)?, bit)?;
        let inverse = cond.inverse(true);
        (self.is_power_of_two(bit, 0) && self.allows_compare(inverse, self.vt(a)))
            .then(|| self.build(site, Compare(and, inverse, 0)))
    }

    /// `x % d == c` => a multiplication by the inverse of `d` and a range check. Hacker's Delight,
    /// section 10-17. LLVM: `buildUREMEqFold`, `buildSREMEqFold`.
    fn compare_remainder(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let (signed, vt, width) = (self.op(a) == SRem, self.vt(a), self.width(a));
        let (mut x, divisor) = self.as_binary_imm(a, URem).or(self.as_binary_imm(a, SRem))?;
        let divisor = if signed { sign_extend(divisor, width).unsigned_abs() } else { divisor };
        let (rest, k) = (self.splat_imm(b)?, divisor.trailing_zeros());
        if !self.has_one_use(a)
            || self.env.min_size
            || divisor.is_power_of_two()
            || rest >= divisor
            || signed && rest != 0
            || !self.allows_custom(Mul, vt)
            || k > 0 && !self.allows_custom(Rotr, vt)
        {
            return None;
        }
        let inverse =
            crate::num::ApInt::from_u128(width, divisor >> k).multiplicative_inverse().low_u128();
        let bias = (low_mask(width - 1) / (divisor >> k)) & !low_mask(k);
        let limit = if signed { (2 * bias) >> k } else { (low_mask(width) - rest) / divisor };
        let wide = Site { vt, ..site };
        if rest != 0 {
            x = self.build(wide, (Sub, x, rest));
        }
        let mut steps = Values::from_slice(&[self.build(wide, (Mul, x, inverse))]);
        if signed {
            steps.push(self.build(wide, (Add, steps[0], bias)));
        }
        if k > 0 {
            steps.push(self.build(wide, (Rotr, steps[steps.len() - 1], By(k))));
        }
        let result = self.build(
            site,
            Compare(*steps.last()?, if cond == Cond::Eq { Cond::Ule } else { Cond::Ugt }, limit),
        );
        steps.into_iter().for_each(|step| self.queue(step));
        Some(result)
    }

    /// `trunc(x) cond trunc(y)` => `x cond y`, if neither truncation loses anything.
    fn compare_untruncated(
        &mut self,
        Comparison { site, a, b, cond }: Comparison,
    ) -> Option<Value> {
        let (x, y) = (self.as_unary(a, Truncate)?, self.as_unary(b, Truncate)?);
        let shared = self.flags(a) & self.flags(b);
        let lossless = !cond.is_signed() && shared.contains(Flags::NUW)
            || !cond.is_unsigned() && shared.contains(Flags::NSW);
        (lossless && self.vt(x) == self.vt(y) && self.env.is_type_legal(self.vt(x)))
            .then(|| self.build(site, Compare(x, cond, y)))
    }

    fn compare_booleans(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let bit = Site { vt: self.vt(a), ..site };
        let result = match cond {
            Cond::Eq => self.build(bit, Not(Queued((Xor, a, b)))),
            Cond::Ne => self.build(bit, (Xor, a, b)),
            Cond::Gt | Cond::Ult => self.build(bit, (And, b, Queued(Not(a)))),
            Cond::Lt | Cond::Ugt => self.build(bit, (And, a, Queued(Not(b)))),
            Cond::Ule | Cond::Ge => self.build(bit, (Or, b, Queued(Not(a)))),
            _ => self.build(bit, (Or, a, Queued(Not(b)))),
        };
        self.rewrite(site, (SignExtend, result))
    }
}
