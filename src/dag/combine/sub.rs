//! Rules for `Sub`.

use super::prelude::*;

impl Combiner<'_> {
    /// `(x ^ (x >> top)) - (x >> top)` => `abs(x)`
    pub(super) fn sub_as_abs(&mut self, n: Value) -> Option<Value> {
        let (a, sign) = self.pair(n);
        let (x, _) = self.as_shift(sign, Sra).filter(|&(_, k)| k == self.width(n) - 1)?;
        self.as_binary(a, Xor)
            .and_then(|xor| other_than(xor, sign))
            .filter(|&y| y == x && self.allows(Abs, self.vt(n)))?;
        self.rewrite(n, (Abs, x))
    }

    /// LLVM: `DAGCombiner::visitSUB`.
    pub(super) fn visit_sub(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if self.through(a, Freeze) == self.through(b, Freeze) {
            return self.rewrite(n, 0);
        }
        attempt!(self.count_leading_ones(n));
        attempt!(self.canonicalize_binary(n));
        if self.is_zero_imm(b) {
            return Some(a);
        }
        attempt!(self.fold_into_select(n));
        if let Some(c) = self.imm(b) {
            return self.rewrite(n, (Add, a, c.wrapping_neg()));
        }
        if self.is_zero_imm(a) {
            attempt!(self.negation(n, b));
        }
        if self.is_ones_imm(a) {
            return self.rewrite(n, (Xor, b, a));
        }
        attempt!(self.cancel_terms(n, a, b));
        attempt!(self.regroup_difference(n, a, b));
        attempt!([a, b].into_iter().find(|&x| self.is_undef(x)));
        attempt!(self.add_of_inverted_low_bit(n));
        attempt!(self.add_of_inverted_sign(n));
        attempt!(self.as_average(n));
        attempt!(self.add_of_masked_boolean(n, Add, a, b));
        attempt!(self.difference_as_saturating(n, self.vt(n), n));
        attempt!(self.hoist_constant_term(n, a, b));
        attempt!(self.subtract_boolean(n, a, b));
        self.subtract_if_no_borrow(n, a, b)
    }

    /// `a - (a < y ? 0 : y)` => `umin(a, a - y)`
    fn subtract_if_no_borrow(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        let [c, yes, no] =
            self.as_op(b, Select).filter(|_| self.has_one_use(b) && self.has(UMin, self.vt(n)))?;
        let (x, y, cond) = self.as_setcc(c)?;
        let (zero, kept) = match cond {
            Cond::Ult => (yes, no),
            Cond::Uge => (no, yes),
            _ => return None,
        };
        (x == a && kept == y && self.is_zero_imm(zero))
            .then(|| self.build(n, (UMin, a, (Sub, a, y))))
    }

    /// `ctlz(zext(~x)) - padding` => `ctlz(~(x << padding))`. LLVM: `foldSubCtlzNot`.
    fn count_leading_ones(&mut self, n: Value) -> Option<Value> {
        let counted = self.as_unary(self.arg(n), Ctlz)?;
        let padding = u32::try_from(self.splat_imm(self.operand(n, 1))?).ok()?;
        let narrow = low_mask(self.width(n).checked_sub(padding).filter(|&bits| bits > 0)?);
        let x = match self.as_binary_imm(counted, And) {
            Some((inverted, mask)) => {
                self.as_binary_imm(inverted, Xor)
                    .filter(|&(_, flipped)| mask == narrow && flipped & narrow == narrow)?
                    .0
            }
            None => {
                let (extended, flipped) = self.as_binary_imm(counted, Xor)?;
                self.as_unary(extended, ZeroExtend)
                    .filter(|&x| flipped == narrow && self.width(x) + padding == self.width(n))?
            }
        };
        (padding > 0 && self.allows(CtlzZeroUndef, self.vt(n)))
            .then(|| self.build(n, (CtlzZeroUndef, Not((Shl, (AnyExtend, x), By(padding))))))
    }

    fn negation(&mut self, n: Value, x: Value) -> Option<Value> {
        let (vt, width) = (self.vt(n), self.width(n));
        // `-(y >>u top)` <=> `y >>s top`
        for (op, other) in both_ways((Sra, Srl)) {
            if let Some((y, k)) = self.as_shift(x, op)
                && k + 1 == width
                && self.allows(other, vt)
            {
                return self.rewrite(n, (other, y, self.operand(x, 1)));
            }
        }
        if self.has_flags(n, Flags::NUW) {
            return self.rewrite(n, 0);
        }
        // Zero and the least value are their own negations.
        if self.is_zero_in(x, !sign_mask(width)) {
            return if self.has_flags(n, Flags::NSW) { self.rewrite(n, 0) } else { Some(x) };
        }
        // `-abs(y)` => `(y >> top) - (y ^ (y >> top))`, where there is no `abs`
        if let Some(y) = self.as_unary(x, Abs)
            && self.has_one_use(x)
            && !self.env.is_legal_or_custom(Abs, vt)
            && !vt.is_vector()
        {
            let y = self.dag.freeze(y);
            let sign = self.build(x, (Sra, y, By(width - 1)));
            return self.rewrite(x, (Sub, sign, (Xor, y, sign)));
        }
        // `-max(y, -y)` => `min(y, -y)`
        let opposite = match self.op(x) {
            SMax => SMin,
            SMin => SMax,
            UMax => UMin,
            UMin => UMax,
            _ => return None,
        };
        let (y, negative) = both_ways(self.pair(x))
            .into_iter()
            .find(|&(y, negative)| self.as_negation(negative) == Some(y))?;
        (self.has_one_use(x) && self.has(opposite, vt))
            .then(|| self.build(n, (opposite, y, negative)))
    }

    fn cancel_terms(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `a - -y` => `a + y`
        if let Some(y) = self.as_negation(b) {
            return self.rewrite(n, (Add, a, y));
        }
        // `a - (a - y)` => `y`, and `(b + x) - b` => `x`
        attempt!(self.as_binary(b, Sub).filter(|sub| sub.0 == a).map(|sub| sub.1));
        attempt!(self.as_binary(a, Add).and_then(|sum| other_than(sum, b)));
        // `(x + c1) - c2` => `x + (c1 - c2)`
        if let Some((x, c1)) = self.as_binary(a, Add)
            && let Some(c) = self.fold(Sub, c1, b)
        {
            return self.rewrite(n, (Add, x, c));
        }
        // `c2 - (x + c1)` => `(c2 - c1) - x`
        if let Some((x, c1)) = self.as_binary(b, Add)
            && let Some(c) = self.fold(Sub, a, c1)
        {
            return self.rewrite(n, (Sub, c, x));
        }
        if let Some((x, y)) = self.as_binary(a, Sub) {
            // `(x - c1) - c2` => `x - (c1 + c2)`, and `(c1 - y) - c2` => `(c1 - c2) - y`
            if let Some(c) = self.fold(Add, y, b) {
                return self.rewrite(n, (Sub, x, c));
            }
            if let Some(c) = self.fold(Sub, x, b) {
                return self.rewrite(n, (Sub, c, y));
            }
            // `(x - (z - b)) - b` => `x - z`
            if let Some((z, last)) = self.as_binary(y, Sub)
                && last == b
            {
                return self.rewrite(n, (Sub, x, z));
            }
        }
        // `(x + (b ± y)) - b` => `x ± y`
        let terms = both_ways(self.as_binary(a, Add)?);
        let sum = terms
            .into_iter()
            .find_map(|(x, inner)| Some((Add, x, other_than(self.as_binary(inner, Add)?, b)?)));
        let found = sum.or_else(|| {
            terms.into_iter().find_map(|(x, inner)| {
                self.as_binary(inner, Sub).filter(|sub| sub.0 == b).map(|sub| (Sub, x, sub.1))
            })
        })?;
        self.rewrite(n, found)
    }

    fn regroup_difference(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `a - (x - y)` => `a + (y - x)`
        if let Some((x, y)) = self.as_sole(b, Sub) {
            return self.rewrite(n, (Add, a, (Sub, y, x)));
        }
        // `a - (a & y)` => `a & ~y`
        if let Some(y) = self.as_binary(b, And).and_then(|and| other_than(and, a))
            && (self.has_one_use(b) || self.is_constant(y))
        {
            return self.rewrite(n, (And, a, Not(y)));
        }
        // `a - (-x * y)` => `a + x * y`
        let (x, y) = both_ways(self.as_sole(b, Mul)?)
            .into_iter()
            .find_map(|(negative, y)| Some((self.as_negation(negative)?, y)))?;
        self.rewrite(n, (Add, a, (Mul, x, y)))
    }

    /// `umax(x, b) - b` and `a - umin(a, y)` => `usubsat`, as a `vt`. LLVM: `foldSubToUSubSat`.
    pub(super) fn difference_as_saturating(
        &mut self,
        difference: Value,
        vt: Vt,
        n: Value,
    ) -> Option<Value> {
        let (a, b) = self.as_binary(difference, Sub).filter(|_| !self.legal_operations())?;
        let from_max = self.as_sole(a, UMax).and_then(|max| other_than(max, b)).map(|x| (x, b));
        let (x, y) = from_max
            .or_else(|| self.as_sole(b, UMin).and_then(|min| other_than(min, a)).map(|y| (a, y)))?;
        if vt == self.vt(x) {
            return self.rewrite(n, (USubSat, x, y));
        }
        let limit = low_mask(vt.scalar_bits());
        self.is_zero_in(x, !limit)
            .then(|| self.build(n, (USubSat, (Truncate, x), (Truncate, Like(y, (UMin, y, limit))))))
    }

    fn hoist_constant_term(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `(x - y) - 1` => `~y + x`
        if let Some((x, y)) = self.as_sole(a, Sub)
            && self.is_one_imm(b)
        {
            return self.rewrite(n, (Add, Not(y), x));
        }
        // `a - ~y` => `(a + y) + 1`
        if let Some(y) = self.as_not(b)
            && self.has_one_use(b)
        {
            return self.rewrite(n, (Add, (Add, a, y), 1));
        }
        // `(x + c) - b` => `(x - b) + c`
        if let Some((x, c)) = self.as_sole(a, Add)
            && self.is_constant(c)
        {
            return self.rewrite(n, (Add, (Sub, x, b), c));
        }
        // `a - (x + c)` => `(a - x) - c`
        if let Some((x, c)) = self.as_sole(b, Add)
            && self.is_constant(c)
        {
            return self.rewrite(n, (Sub, (Sub, a, x), c));
        }
        // `(x - c) - b` => `(x - b) - c`, and `(c - y) - b` => `c - (y + b)`
        let (x, y) = self.as_sole(a, Sub)?;
        if self.is_constant(y) {
            return self.rewrite(n, (Sub, (Sub, x, b), y));
        }
        self.is_constant(x).then(|| self.build(n, (Sub, x, (Add, y, b))))
    }

    fn subtract_boolean(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        let top = self.width(n) - 1;
        // `a - zext(bit)` => `a + sext(bit)`, as true is -1 here
        if let Some(bit) = self.as_unary(b, ZeroExtend)
            && self.width(bit) == 1
        {
            return self.rewrite(n, (Add, a, (SignExtend, bit)));
        }
        attempt!(self.sub_as_abs(n));
        // `a - sext_in_reg(y, i1)` => `a + (y & 1)`
        if let Some(y) = self.as_unary(b, SignExtendInReg)
            && self.inner_vt(b) == Vt::I1
        {
            return self.rewrite(n, (Add, a, (And, y, 1)));
        }
        // `a - (y >>u top)` => `a + (y >>s top)`
        if let Some((y, k)) = self.as_shift(b, Srl)
            && k == top
            && self.has_one_use(b)
            && !self.legal_operations()
        {
            return self.rewrite(n, (Add, a, (Sra, y, By(k))));
        }
        // `a - (y << top)` => `a + (y << top)`
        if self.as_shift(b, Shl).is_some_and(|(_, k)| k == top) {
            return self.rewrite(n, (Add, b, a));
        }
        // `c - b` => `b ^ c`, if no bit borrows
        if let Some(c) = self.splat_imm(a)
            && let possible = self.known_bits(b).max_value()
            && c.wrapping_sub(possible) & low_mask(top + 1) == c ^ possible
        {
            return self.rewrite(n, (Xor, b, a));
        }
        // `max(x, y) - min(x, y)` => `abd(x, y)`
        let (distance, (x, y), min) = [(SMax, SMin, AbdS), (UMax, UMin, AbdU)]
            .into_iter()
            .find_map(|(max, min, distance)| {
                Some((distance, self.as_binary(a, max)?, self.as_binary(b, min)?))
            })?;
        (other_than(min, x) == Some(y) && !self.legal_operations())
            .then(|| self.build(n, (distance, x, y)))
    }
}
