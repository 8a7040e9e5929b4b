//! Rules for `Or`.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitOR`.
    pub(super) fn visit_or(&mut self, n: Value) -> Option<Value> {
        let ((a, b), vt) = (self.pair(n), self.vt(n));
        if a == b {
            return Some(a);
        }
        attempt!(self.canonicalize_binary(n));
        if self.is_zero_imm(b) {
            return Some(a);
        }
        if self.is_ones_imm(b) {
            return Some(b);
        }
        attempt!(self.fold_into_select(n));
        if self.imm(b).is_some_and(|c| self.is_zero_in(a, !c)) {
            return Some(b);
        }
        attempt!(self.compare_extreme(n));
        if !self.legal_operations() && (self.is_undef(a) || self.is_undef(b)) {
            return self.rewrite(n, !0);
        }
        attempt!(self.merge_comparisons(n, Or, a, b));
        attempt!(self.merge_masks(n, a, b));
        attempt!(self.match_low_byte_swap(n, a, b, true));
        attempt!(self.reassociate(n, Or));
        // `(x & c1) | c2` => `(x | c2) & (c1 | c2)`, if the constants overlap
        if let (Some((x, c1)), Some(c2)) = (self.as_binary_imm(a, And), self.splat_imm(b))
            && c1 & c2 != 0
            && self.has_one_use(a)
        {
            return self.rewrite(n, (And, Queued(At(a, (Or, x, b))), c1 | c2));
        }
        attempt!(self.or_commuted(n, a, b));
        attempt!(self.or_commuted(n, b, a));
        attempt!(self.hoist_same_hands(n));
        attempt!(self.match_rotate(n, false));
        attempt!(self.match_load_of_bytes(n));
        attempt!(self.simplify_bits(n));
        if self.allows(Add, vt) && self.is_add_like(n, false) {
            attempt!(self.visit_add_like(n));
        }
        // Waiting gives the patterns of byte swaps their turn first.
        if self.legal_operations() || vt.is_vector() {
            attempt!(self.merge_shift_tree(n));
        }
        self.masked_merge(n)
    }

    /// LLVM: `DAGCombiner::visitORLike`.
    fn merge_masks(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        let ((x, m1), (y, m2)) = (self.as_binary(a, And)?, self.as_binary(b, And)?);
        if !self.has_one_use(a) && !self.has_one_use(b) {
            return None;
        }
        // `(x & c1) | (y & c2)` => `(x | y) & (c1 | c2)`, if that lets no other bits through
        if let (Some(c1), Some(c2)) = (self.imm(m1), self.imm(m2))
            && self.is_zero_in(x, c2 & !c1)
            && self.is_zero_in(y, c1 & !c2)
        {
            return self.rewrite(n, (And, At(a, (Or, x, y)), c1 | c2));
        }
        // `(x & m1) | (x & m2)` => `x & (m1 | m2)`
        (x == y).then(|| self.build(n, (And, x, At(a, (Or, m1, m2)))))
    }

    /// LLVM: `visitORCommutative`.
    fn or_commuted(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        let unsized_ = |this: &Self, x: Value| {
            if matches!(this.op(x), ZeroExtend | Truncate) { this.arg(x) } else { x }
        };
        if let Some((x, y)) = self.as_binary(unsized_(self, a), And) {
            let other = unsized_(self, b);
            // `(x & b) | b` => `b`, and `(x & ~b) | b` => `x | b`
            if x == other || y == other {
                return Some(b);
            }
            for (kept, not) in both_ways((x, y)) {
                if self.as_not(not).is_some_and(|inverted| unsized_(self, inverted) == other) {
                    return self.rewrite(n, (Or, Resize(ZeroExtend, kept), b));
                }
            }
        }
        if let Some((x, y)) = self.as_binary(a, Xor) {
            // `(x ^ b) | b` => `x | b`, and `(x ^ y) | (x & y)` => `x | y`
            if let Some(x) = other_than((x, y), b) {
                return self.rewrite(n, (Or, x, b));
            }
            if matches!(self.op(b), And | Or) && other_than(self.pair(b), x) == Some(y) {
                return self.rewrite(n, (Or, x, y));
            }
        }
        attempt!(self.merge_shifts(n, a, b));
        // `fshl(x, _, k) | (x << k)` => the funnel shift, and likewise to the right
        for (funnel, shift, source) in [(Fshl, Shl, 0), (Fshr, Srl, 1)] {
            if self.op(a) == funnel
                && let Some((x, k)) = self.as_binary(b, shift)
                && self.operand(a, source) == x
                && self.through(self.operand(a, 2), ZeroExtend) == self.through(k, ZeroExtend)
            {
                return Some(a);
            }
        }
        // `pair(~low, ~high)` => `~pair(low, high)`
        let half = self.width(n) / 2;
        let (extended, _) =
            self.as_shift(a, Shl).filter(|&(_, k)| k == half && self.has_one_use(a))?;
        let halves = [self.as_unary(b, ZeroExtend)?, self.as_unary(extended, AnyExtend)?];
        let [low, high] =
            halves.map(|x| self.as_not(x).filter(|_| self.width(x) == half && self.has_one_use(x)));
        self.rewrite(n, Not((Or, (ZeroExtend, low?), (Shl, (AnyExtend, high?), By(half)))))
    }
}
