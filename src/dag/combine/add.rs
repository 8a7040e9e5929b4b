//! Rules for `Add`, and for an `Or` or `Xor` that adds.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitADD`.
    pub(super) fn visit_add(&mut self, n: Value) -> Option<Value> {
        if self.is_plain_sum(n) || self.is_plain_frame_address(n) {
            return None;
        }
        attempt!(self.visit_add_like(n));
        attempt!(self.add_of_inverted_low_bit(n));
        attempt!(self.add_of_inverted_sign(n));
        let (a, b) = self.pair(n);
        attempt!(self.match_rotate(n, true));
        attempt!(self.as_average(n));
        if self.allows(Or, self.vt(n)) && self.have_no_common_bits(a, b) {
            return self.rewrite(n, With(Flags::DISJOINT, (Or, a, b)));
        }
        None
    }

    /// Whether `n` adds a constant or an unknown value to an unknown value. Addresses
    /// and counters mostly do, and then no rule applies.
    #[inline]
    fn is_plain_sum(&self, n: Value) -> bool {
        let is_unknown = |x| {
            self.op(x) == CopyFromReg
                || self.op(x) == ExternalSymbol
                || self.op(x) == Load
                    && self
                        .mem(x)
                        .is_some_and(|mem| mem.ext == LoadExt::None && mem.ranges.is_none())
        };
        let (a, b) = self.pair(n);
        self.vt(n).is_scalar_int()
            && is_unknown(a)
            && (is_unknown(b) && a != b || self.imm(b).is_some_and(|c| c != 0))
    }

    /// Whether `n` is far enough into a frame object that its alignment makes no `Or` of it. No
    /// other rule applies either, short of offsets that nearly wrap.
    #[inline]
    fn is_plain_frame_address(&self, n: Value) -> bool {
        let (base, offset) = self.pair(n);
        self.op(base) == FrameIndex
            && self.imm(offset).is_some_and(|offset| {
                (self.frame[self.index(base) as usize].align.into()..1 << 24).contains(&offset)
            })
    }

    /// LLVM: `DAGCombiner::visitADDLike`.
    pub(super) fn visit_add_like(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        attempt!([a, b].into_iter().find(|&x| self.is_undef(x)));
        attempt!(self.canonicalize_binary(n));
        if self.are_complements(a, b) {
            return self.rewrite(n, !0);
        }
        if self.is_zero_imm(b) {
            return Some(a);
        }
        attempt!(self.add_constant(n, a, b));
        attempt!(self.fold_into_select(n));
        if !self.keeps_address_offset(n) {
            attempt!(self.reassociate_sum(n, a, b));
        }
        if self.op(a) == Sub || matches!(self.op(b), Add | Sub) {
            attempt!(self.add_of_difference(n, a, b));
        }
        attempt!(self.simplify_bits(n));
        attempt!(self.increment(n, a, b));
        attempt!(self.add_to_scaled_sum(n, a, b));
        self.add_commuted(n, a, b).or_else(|| self.add_commuted(n, b, a))
    }

    fn add_constant(&mut self, n: Value, a: Value, c: Value) -> Option<Value> {
        if let Some((x, y)) = self.as_binary(a, Sub) {
            // `(x - c1) + c` => `x + (c - c1)`
            if let Some(difference) = self.fold(Sub, c, y) {
                return self.rewrite(n, (Add, x, difference));
            }
            // `(c1 - y) + c` => `(c + c1) - y`
            if let Some(sum) = self.fold(Add, c, x) {
                return self.rewrite(n, (Sub, sum, y));
            }
        }
        // `(x | c1) + c2` => `x + (c1 + c2)`
        if matches!(self.op(a), Or | Xor)
            && let (x, c1) = self.pair(a)
            && self.is_constant(c)
            && self.is_add_like(a, false)
            && let Some(sum) = self.fold(Add, c, c1)
        {
            return self.rewrite(n, (Add, x, sum));
        }
        // `sext(bit) + 1` => `zext(!bit)`
        let bit = self.as_unary(a, SignExtend)?;
        let applies = self.has_one_use(a)
            && self.is_one_imm(c)
            && self.width(bit) == 1
            && self.allows(Xor, self.vt(bit))
            && self.allows(ZeroExtend, self.vt(n));
        applies.then(|| self.build(n, (ZeroExtend, Like(bit, Not(bit)))))
    }

    fn reassociate_sum(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        attempt!(self.reassociate(n, Add));
        // `(x | c) + y` => `(x + y) + c`, unless splitting the type would then need a carry
        for (inner, y) in both_ways((a, b)) {
            if matches!(self.op(inner), Or | Xor)
                && let (x, c) = self.pair(inner)
                && self.has_one_use(inner)
                && self.is_constant(c)
                && self.is_add_like(inner, false)
                && (self.env.transform_to(self.vt(n)).bits() >= self.vt(n).bits()
                    || self.imm(c) == Some(sign_mask(self.width(n))))
            {
                return self.rewrite(n, (Add, (Add, y, x), c));
            }
        }
        None
    }

    fn add_of_difference(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `-x + y` => `y - x`
        for (negative, y) in both_ways((a, b)) {
            if let Some(x) = self.as_negation(negative) {
                return self.rewrite(n, (Sub, y, x));
            }
        }
        // `y + (x - y)` => `x`
        for (y, difference) in both_ways((a, b)) {
            attempt!(self.as_binary(difference, Sub).filter(|sub| sub.1 == y).map(|sub| sub.0));
        }
        let (left, right) = (self.as_binary(a, Sub), self.as_binary(b, Sub));
        if let (Some((p, q)), Some((r, s))) = (left, right) {
            // `(p - q) + (r - p)` => `r - q`, and `(p - q) + (q - s)` => `p - s`
            if p == s {
                return self.rewrite(n, (Sub, r, q));
            }
            if q == r {
                return self.rewrite(n, (Sub, p, s));
            }
        }
        // `a + (x - (a + y))` => `x - y`
        if let Some((x, sum)) = right
            && let Some(y) = self.as_binary(sum, Add).and_then(|sum| other_than(sum, a))
        {
            return self.rewrite(n, (Sub, x, y));
        }
        // `a + ((x - a) ± y)` => `x ± y`
        if matches!(self.op(b), Add | Sub) {
            for (difference, y) in
                both_ways(self.pair(b)).into_iter().take(if self.op(b) == Add { 2 } else { 1 })
            {
                if let Some((x, subtracted)) = self.as_binary(difference, Sub)
                    && subtracted == a
                {
                    return self.rewrite(n, (self.op(b), x, y));
                }
            }
        }
        // `(p - q) + (r - s)` => `(p + r) - (q + s)`, if `p` or `r` is constant
        if let (Some((p, q)), Some((r, s))) = (left, right)
            && self.has_one_use(a)
            && self.has_one_use(b)
            && (self.is_constant(p) || self.is_constant(r))
        {
            return self.rewrite(n, (Sub, At(a, (Add, p, r)), At(b, (Add, q, s))));
        }
        None
    }

    fn increment(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        if self.is_one_imm(b) {
            // `~x + 1` => `-x`
            if let Some(x) = self.as_not(a) {
                return self.rewrite(n, Neg(x));
            }
            // `(~x + y) + 1` => `y - x`
            let (x, y) = both_ways(self.as_binary(a, Add)?)
                .into_iter()
                .find_map(|(not, y)| Some((self.as_not(not)?, y)))?;
            return self.rewrite(n, (Sub, y, x));
        }
        // `(x - y) + -1` => `~y + x`
        let (x, y) = self.as_sole(a, Sub).filter(|_| self.is_ones_imm(b))?;
        self.rewrite(n, (Add, Not(y), x))
    }

    /// `(x + c1) * c2 [+ y] + c3` => `x * c2 [+ y] + (c1 * c2 + c3)`, though the inner sum is shared.
    fn add_to_scaled_sum(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        let c3 = self.imm(b).filter(|_| self.width(n) <= 64 && self.has_one_use(a))?;
        let scaled = |product| {
            let (sum, c2) =
                self.as_binary_imm(product, Mul).filter(|_| self.has_one_use(product))?;
            let (x, c1) = self.as_binary_imm(sum, Add)?;
            Some((
                x,
                c2,
                c1.wrapping_mul(c2).wrapping_add(c3),
                self.flags(product) & self.flags(sum),
            ))
        };
        let ((x, factor, offset, flags), y) = match scaled(a) {
            Some(found) => (found, None),
            None => both_ways(self.as_binary(a, Add)?)
                .into_iter()
                .find_map(|(product, y)| Some((scaled(product)?, Some(y))))?,
        };
        let flags = flags & self.flags(n) & self.flags(a) & Flags::NO_WRAP;
        let flags = if flags.contains(Flags::NUW) { flags } else { Flags::NONE };
        let product = self.build(b, With(flags, (Mul, x, factor)));
        let sum = y.map_or(product, |y| self.build(b, With(flags, (Add, product, y))));
        self.rewrite(n, With(flags, (Add, sum, offset)))
    }

    /// `(x & y) + ((x ^ y) >> 1)` and `(x | y) - ((x ^ y) >> 1)` => an average.
    /// LLVM: `foldAddToAvg`, `foldSubToAvg`.
    pub(super) fn as_average(&mut self, n: Value) -> Option<Value> {
        let (logic, averages, orders) = if self.op(n) == Add {
            (And, [AvgFloorU, AvgFloorS], 2)
        } else {
            (Or, [AvgCeilU, AvgCeilS], 1)
        };
        let average =
            both_ways(self.pair(n)).into_iter().take(orders).find_map(|(common, half)| {
                let (x, y) = self.as_binary(common, logic).filter(|_| !self.legal_operations())?;
                let (difference, 1) = self.as_shift(half, Srl).or(self.as_shift(half, Sra))? else {
                    return None;
                };
                (other_than(self.as_binary(difference, Xor)?, x)? == y).then_some((
                    averages[usize::from(self.op(half) == Sra)],
                    x,
                    y,
                ))
            })?;
        self.rewrite(n, average)
    }

    /// LLVM: `DAGCombiner::visitADDLikeCommutative`.
    fn add_commuted(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `a + (-y << k)` => `a - (y << k)`
        if let Some((negative, k)) = self.as_binary(b, Shl)
            && let Some(y) = self.as_negation(negative)
        {
            return self.rewrite(n, (Sub, a, (Shl, y, k)));
        }
        attempt!(self.add_of_masked_boolean(n, Sub, a, b));
        if let Some((x, y)) = self.as_sole(a, Sub) {
            // `(x - c) + b` => `(x + b) - c`
            if self.is_constant(y) {
                return self.rewrite(n, (Sub, (Add, x, b), y));
            }
            // `(c - y) + b` => `(b - y) + c`
            if self.is_constant(x) {
                return self.rewrite(n, (Add, (Sub, b, y), x));
            }
        }
        // `b * c + b` => `b * (c + 1)`
        if let Some((x, c)) = self.as_sole(a, Mul)
            && x == b
            && self.is_constant(c)
        {
            return self.rewrite(n, (Mul, x, (Add, c, 1)));
        }
        // `a + sext_in_reg(y, i1)` => `a - (y & 1)`
        let y = self.as_unary(b, SignExtendInReg).filter(|_| self.inner_vt(b) == Vt::I1)?;
        self.rewrite(n, (Sub, a, (And, y, 1)))
    }

    /// `a ± (y & 1)` => `a ∓ y`, if `y` is 0 or -1. LLVM: `foldAddSubMasked1`.
    pub(super) fn add_of_masked_boolean(
        &mut self,
        n: Value,
        opposite: Op,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let (mut y, 1) = self.as_binary_imm(self.through(b, ZeroExtend), And)? else { return None };
        if self.vt(y) != self.vt(n) {
            y = self.through(y, Truncate);
        }
        (self.vt(y) == self.vt(n) && self.num_sign_bits(y) == self.width(n))
            .then(|| self.build(n, (opposite, a, y)))
    }

    /// `zext((x & 1) == 0) + c` => `(c + 1) - (x & 1)`, and likewise for `c - ...`.
    /// LLVM: `foldAddSubBoolOfMaskedVal`.
    pub(super) fn add_of_inverted_low_bit(&mut self, n: Value) -> Option<Value> {
        let (is_add, (a, b)) = (self.op(n) == Add, self.pair(n));
        let (extended, c) = if is_add { (a, b) } else { (b, a) };
        let (test, c) = (self.as_unary(extended, ZeroExtend)?, self.imm(c)?);
        let (bit, zero, Cond::Eq) = self.as_setcc(test)? else { return None };
        if self.vt(test) != Vt::I1 || !self.is_zero(zero) || self.as_binary_imm(bit, And)?.1 != 1 {
            return None;
        }
        let bit = self.build(n, Resize(ZeroExtend, bit));
        if is_add {
            self.rewrite(n, (Sub, c.wrapping_add(1), bit))
        } else {
            self.rewrite(n, (Add, c.wrapping_sub(1), bit))
        }
    }

    /// `(~x >>u top) + c` => `(x >>s top) + (c + 1)`, and likewise for `c - ...`.
    /// LLVM: `foldAddSubOfSignBit`.
    pub(super) fn add_of_inverted_sign(&mut self, n: Value) -> Option<Value> {
        let (is_add, (a, b)) = (self.op(n) == Add, self.pair(n));
        let (shift, c) = if is_add { (a, b) } else { (b, a) };
        let (not, k) = self.as_shift(shift, Srl)?;
        let x = self.as_not(not).filter(|_| {
            self.has_one_use(not) && k + 1 == self.width(n) && self.is_int_constants(c)
        })?;
        let c = self.build(n, (self.op(n), c, 1));
        self.rewrite(n, (Add, (if is_add { Sra } else { Srl }, x, By(k)), c))
    }
}
