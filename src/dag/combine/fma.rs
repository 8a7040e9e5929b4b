//! Fuses multiplications with additions, and simplifies the result.

use super::prelude::*;
use crate::FpContract;

impl Combiner<'_> {
    /// Whether `n` may be fused at all.
    fn may_fuse(&self, n: Value) -> bool {
        self.allows_custom(Fma, self.vt(n)) && self.may_contract(n)
    }

    fn may_contract(&self, n: Value) -> bool {
        self.env.fp_contract == FpContract::Fast || self.has_flags(n, Flags::CONTRACT)
    }

    fn as_fusable_product(&self, value: Value) -> Option<(Value, Value)> {
        self.as_binary(value, FMul).filter(|_| self.may_contract(value))
    }

    /// Whether both are products and the second has fewer uses, so that fusing it saves more.
    fn prefers_second(&self, a: Value, b: Value) -> bool {
        self.as_fusable_product(a).is_some()
            && self.as_fusable_product(b).is_some()
            && self.users(a).count() > self.users(b).count()
    }

    /// LLVM: `visitFADDForFMACombine`.
    pub(super) fn fuse_sum(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if !self.may_fuse(n) || a == b {
            return None;
        }
        let terms = both_ways(if self.prefers_second(a, b) { (b, a) } else { (a, b) });
        for (product, z) in terms {
            if let Some((x, y)) = self.as_fusable_product(product) {
                return self.rewrite(n, (Fma, x, y, z));
            }
        }
        // `fma(a, b, x * y) + z` => `fma(a, b, fma(x, y, z))`, through any number of `fma`s
        let is_fused = |value| self.op(value) == Fma && self.has_one_use(value);
        let (outer, z) = terms
            .into_iter()
            .find(|&(value, _)| self.has_flags(n, Flags::REASSOC) && is_fused(value))?;
        let product = std::iter::successors(Some(outer), |&value| {
            is_fused(value).then(|| self.operand(value, 2))
        })
        .last()?;
        let (x, y) = self.as_sole(product, FMul)?;
        let inner = self.build(n, (Fma, x, y, z));
        self.dag.replace_value(product, inner);
        Some(if self.is_deleted(outer) { n } else { outer })
    }

    /// LLVM: `visitFSUBForFMACombine`.
    pub(super) fn fuse_difference(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if !self.may_fuse(n) {
            return None;
        }
        // `x * y - b` => `fma(x, y, -b)`, and `a - x * y` => `fma(-x, y, a)`
        if let Some((x, y)) = self.as_fusable_product(a)
            && !self.prefers_second(a, b)
        {
            return self.rewrite(n, (Fma, x, y, (FNeg, b)));
        }
        if let Some((x, y)) = self.as_fusable_product(b) {
            return self.rewrite(n, (Fma, (FNeg, x), y, a));
        }
        if let Some((x, y)) =
            self.as_unary(a, FNeg).and_then(|product| self.as_fusable_product(product))
        {
            return self.rewrite(n, (Fma, (FNeg, x), y, (FNeg, b)));
        }
        let nested = |value| {
            let [x, y, product] =
                self.as_op(value, Fma).filter(|_| self.has_flags(n, Flags::REASSOC))?;
            Some((
                x,
                y,
                self.as_fusable_product(product).filter(|_| {
                    self.has_flags(product, Flags::REASSOC) && self.has_one_use(value)
                })?,
                product,
            ))
        };
        // `fma(x, y, u * v) - b` => `fma(x, y, fma(u, v, -b))`, and its mirror
        if let Some((x, y, (u, v), product)) = nested(a)
            && self.has_one_use(product)
        {
            return self.rewrite(n, (Fma, x, y, (Fma, u, v, (FNeg, b))));
        }
        let (x, y, (u, v), _) = nested(b).filter(|_| self.ignores_zero_sign(n))?;
        self.rewrite(n, (Fma, (FNeg, x), y, (Fma, (FNeg, u), v, a)))
    }

    /// `(x ± 1) * y` => `fma(x, y, ±y)`. LLVM: `visitFMULForFMADistributiveCombine`.
    pub(super) fn fuse_product(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        // Wrong for `x == 0` and an infinite `y`.
        let sum = if self.op(a) == FAdd { a } else { b };
        if !self.may_fuse(n) || !(self.env.no_infs || self.has_flags(sum, Flags::NO_INFS)) {
            return None;
        }
        let unit = |value| {
            self.float_imm(value).filter(|x| x.abs().is_exactly(1.0)).map(|x| x.is_negative())
        };
        // `x`, `y`, whether `x` is negated and whether the addend is.
        let from_sum = |(sum, y)| {
            self.as_binary(sum, FAdd).and_then(|(x, one)| Some((x, y, false, unit(one)?)))
        };
        let from_difference = |(difference, y)| {
            let (p, q) = self.as_binary(difference, FSub)?;
            unit(p)
                .map(|negative| (q, y, true, negative))
                .or_else(|| Some((p, y, false, !unit(q)?)))
        };
        let orders = both_ways((a, b));
        let (x, y, negate_x, negate_y) = orders
            .into_iter()
            .find_map(from_sum)
            .or_else(|| orders.into_iter().find_map(from_difference))?;
        let [x, addend] = [(x, negate_x), (y, negate_y)]
            .map(|(value, negate)| if negate { self.build(n, (FNeg, value)) } else { value });
        self.rewrite(n, (Fma, x, y, addend))
    }

    /// LLVM: `DAGCombiner::visitFMA`.
    pub(super) fn visit_fma(&mut self, n: Value) -> Option<Value> {
        let ((a, b, c), flags) = (self.triple(n), self.flags(n));
        attempt!(self.fold_node(n));
        if let Some((a, b)) = self.cheaper_negations(a, b) {
            return self.rewrite(n, (Fma, a, b, c));
        }
        let scalar = |value| self.const_float(value);
        if flags.contains(Flags::NO_NANS | Flags::NO_INFS)
            && (self.ignores_zero_sign(n) || scalar(c).is_some_and(|x| !x.is_neg_zero()))
            && [a, b].into_iter().any(|x| scalar(x).is_some_and(|x| x.is_zero()))
        {
            return Some(c);
        }
        if let Some((_, x)) = both_ways((a, b))
            .into_iter()
            .find(|&(one, _)| scalar(one).is_some_and(|x| x.is_exactly(1.0)))
        {
            return self.rewrite(n, (FAdd, x, c));
        }
        if self.is_float_constants(a) && !self.is_float_constants(b) {
            return self.rewrite(n, (Fma, b, a, c));
        }
        let regroups = flags.contains(Flags::REASSOC) && self.is_float_constants(b);
        // `a * k1 + a * k2` => `a * (k1 + k2)`, and `(x * k1) * k2 + c` => `x * (k1 * k2) + c`
        if regroups
            && let Some((x, k)) = self.as_binary(c, FMul)
            && x == a
            && self.is_float_constants(k)
        {
            return self.rewrite(n, (FMul, a, (FAdd, b, k)));
        }
        if regroups
            && let Some((x, k)) = self.as_binary(a, FMul)
            && self.is_float_constants(k)
        {
            return self.rewrite(n, (Fma, x, (FMul, b, k), c));
        }
        if self.const_float(b).is_some_and(|x| x.is_exactly(-1.0)) && self.allows(FNeg, self.vt(n))
        {
            return self.rewrite(n, (FAdd, c, Queued((FNeg, a))));
        }
        if let Some(x) = self.as_unary(a, FNeg)
            && self.op(b) == ConstantFp
        {
            return self.rewrite(n, (Fma, x, (FNeg, b), c));
        }
        // `a * k ± a` => `a * (k ± 1)`
        if regroups && self.op(b) == ConstantFp && self.through(c, FNeg) == a {
            let one = self.float_like(n, if c == a { 1.0 } else { -1.0 });
            return self.rewrite(n, (FMul, a, (FAdd, b, one)));
        }
        let negated = self.cheaper_negation(n)?;
        self.rewrite(n, (FNeg, negated))
    }
}
