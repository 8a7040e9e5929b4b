//! Rules for `Shl`, `Sra` and `Srl`.

use super::prelude::*;

impl Combiner<'_> {
    /// The rules that all three shifts start with.
    fn canonicalize_shift(&mut self, n: Value) -> Option<Value> {
        let (x, amount) = self.pair(n);
        attempt!(self.dag.simplify_shift(x, amount));
        attempt!(self.fold_node(n));
        if self.op(n) == Sra && self.num_sign_bits(x) == self.width(n) {
            return Some(x);
        }
        attempt!(self.canonicalize_binary(n));
        self.fold_into_select(n)
    }

    /// `trunc(y & c)` => `trunc(y) & trunc(c)`. LLVM: `distributeTruncateThroughAnd`.
    pub(super) fn narrow_masked_amount(&mut self, amount: Value) -> Option<Value> {
        let (y, c) = self.as_sole(self.as_unary(amount, Truncate)?, And)?;
        let applies = self.has_one_use(amount)
            && self.is_constant(c)
            && self.env.is_type_legal(self.vt(amount));
        applies.then(|| self.build(amount, (And, Queued((Truncate, y)), Queued((Truncate, c)))))
    }

    fn with_narrow_amount(&mut self, n: Value) -> Option<Value> {
        let amount = self.narrow_masked_amount(self.operand(n, 1))?;
        self.rewrite(n, (self.op(n), self.arg(n), amount))
    }

    /// A shift by a constant that is the same kind as `n`, down to the type of its amount.
    fn as_like_shift(&self, n: Value, x: Value) -> Option<(Value, u32)> {
        self.as_shift(x, self.op(n))
            .filter(|_| self.vt(self.operand(x, 1)) == self.vt(self.operand(n, 1)))
    }

    /// `x op k`, which is zero if everything is shifted out.
    fn shift_or_zero(
        &mut self,
        n: Value,
        op: Op,
        x: impl super::expr::Expr,
        k: u32,
    ) -> Option<Value> {
        if k >= self.width(n) { self.rewrite(n, 0) } else { self.rewrite(n, (op, x, By(k))) }
    }

    /// LLVM: `isDesirableToCommuteWithShift`.
    fn may_commute_with_shift(&self, x: Value) -> bool {
        self.node_has_one_use(x)
            && self.as_unary(x, SignExtend).is_none_or(|inner| self.node_has_one_use(inner))
    }

    /// LLVM: `DAGCombiner::visitSHL`.
    pub(super) fn visit_shl(&mut self, n: Value) -> Option<Value> {
        attempt!(self.canonicalize_shift(n));
        if self.is_zero_in(n, !0) {
            return self.rewrite(n, 0);
        }
        attempt!(self.with_narrow_amount(n));
        let (x, amount) = self.pair(n);
        if let Some((_, k)) = self.as_shift(n, Shl) {
            attempt!(self.shl_of_shift(n, x, k));
        }
        // `(y >>s k) << k` => `y & (-1 << k)`
        if let Some((y, k)) = self.as_binary(x, Sra)
            && k == amount
            && self.is_constant(k)
        {
            return self.rewrite(n, (And, y, (Shl, !0, k)));
        }
        attempt!(self.shl_of_arithmetic(n, x, amount));
        attempt!(self.shift_of_logic(n));
        // `x << cttz(y)` => `(y & -y) * x`
        if matches!(self.op(amount), Cttz | CttzZeroUndef)
            && self.has_one_use(amount)
            && self.env.is_legal_or_custom(Mul, self.vt(n))
            && (self.op(amount) == CttzZeroUndef || self.width(n) <= self.width(amount))
        {
            let y = self.arg(amount);
            return self.rewrite(n, (Mul, Resize(ZeroExtend, Like(y, (And, y, Neg(y)))), x));
        }
        self.simplify_bits(n)
    }

    fn shl_of_shift(&mut self, n: Value, x: Value, k: u32) -> Option<Value> {
        let width = self.width(n);
        if let Some((y, first)) = self.as_like_shift(n, x) {
            return self.shift_or_zero(n, Shl, y, first + k);
        }
        // `ext(y << j) << k` => `ext(y) << (j + k)`, if the extension is shifted out
        if self.op(x).is_extend()
            && let Some((y, first)) = self.as_shift(self.arg(x), Shl)
            && k >= width - self.width(y)
        {
            return self.shift_or_zero(n, Shl, (self.op(x), y), first + k);
        }
        // `zext(y >> k) << k` => `zext((y >> k) << k)`
        if let Some(inner) = self.as_unary(x, ZeroExtend)
            && self.has_one_use(x)
            && self.as_shift(inner, Srl).is_some_and(|(_, first)| first == k)
        {
            return self.rewrite(x, (ZeroExtend, Queued(At(n, Like(inner, (Shl, inner, By(k)))))));
        }
        let op = self.op(x);
        let (y, back) = self.as_shift(x, op).filter(|_| matches!(op, Srl | Sra))?;
        let net = if back <= k { (Shl, y, By(k - back)) } else { (op, y, By(back - k)) };
        if self.has_flags(x, Flags::EXACT) {
            return self.rewrite(n, net);
        }
        // `(y >> j) << k` => one shift and a mask
        if op != Srl || !(self.operand(x, 1) == self.operand(n, 1) || self.has_one_use(x)) {
            return None;
        }
        self.rewrite(n, (And, net, low_mask(width) >> back << k))
    }

    fn shl_of_arithmetic(&mut self, n: Value, x: Value, k: Value) -> Option<Value> {
        let op = self.op(x);
        // `(y + c) << k` => `(y << k) + (c << k)`
        if matches!(op, Add | Or)
            && self.may_commute_with_shift(x)
            && let (y, c) = self.pair(x)
            && let Some(c) = self.fold(Shl, c, k)
        {
            return self.rewrite(
                n,
                With(self.flags(x) & Flags::DISJOINT, (op, Queued(At(x, (Shl, y, k))), c)),
            );
        }
        // `sext(y +nsw c) << k` => `(sext(y) << k) + (sext(c) << k)`
        if let Some(sum) = self.as_unary(x, SignExtend)
            && let Some((y, c)) = self.as_binary(sum, Add)
            && self.has_flags(sum, Flags::NSW)
            && self.may_commute_with_shift(x)
            && self.is_constant(c)
            && self.is_constant(k)
        {
            let c = self.build(x, (Shl, (SignExtend, c), k));
            return self.rewrite(x, (Add, (Shl, (SignExtend, y), k), c));
        }
        // `(y * c) << k` => `y * (c << k)`
        let (y, c) = self.as_sole(x, Mul)?;
        let c = self.fold(Shl, c, k)?;
        self.rewrite(n, (Mul, y, c))
    }

    /// Moves a shift by a constant below logic, towards another shift. LLVM: `visitShiftByConstant`.
    fn shift_of_logic(&mut self, n: Value) -> Option<Value> {
        let (shift, (x, amount)) = (self.op(n), self.pair(n));
        let (op, (_, k)) = (self.op(x), self.as_shift(n, shift)?);
        if !(op.is_logic() || op == Add && shift == Shl)
            || self.as_not(x).is_some()
            || !self.may_commute_with_shift(x)
        {
            return None;
        }
        // `((y << j) & z) << k` => `(y << (j + k)) & (z << k)`
        for (inner, z) in both_ways(self.pair(x)).into_iter().filter(|_| op != Add) {
            if let Some((y, j)) = self.as_shift(inner, shift)
                && self.has_one_use(inner)
                && j + k < self.width(n)
            {
                return self.rewrite(
                    n,
                    With(self.flags(x), (op, (shift, y, By(j + k)), (shift, z, amount))),
                );
            }
        }
        let (y, c) = self.pair(x);
        let worthwhile = match self.op(y) {
            Shl | Sra | Srl => self.op(self.operand(y, 1)) == Constant,
            CopyFromReg | Select => !self.node_has_one_use(n),
            _ => false,
        };
        let c = if worthwhile { self.fold(shift, c, amount)? } else { return None };
        self.rewrite(n, (op, (shift, y, amount), c))
    }

    /// LLVM: `DAGCombiner::visitSRA`.
    pub(super) fn visit_sra(&mut self, n: Value) -> Option<Value> {
        attempt!(self.canonicalize_shift(n));
        let ((x, amount), width) = (self.pair(n), self.width(n));
        let k = self.as_shift(n, Sra).map(|(_, k)| k);
        if let (Some((y, first)), Some(k)) = (self.as_like_shift(n, x), k) {
            return self.rewrite(n, (Sra, y, By((first + k).min(width - 1))));
        }
        // `~(y >> j) >> k` => `~(y >> (j + k))`
        if let (Some(inner), Some(k)) = (self.as_not(x), k)
            && let Some((y, first)) = self.as_shift(inner, Sra)
            && self.has_one_use(x)
            && self.has_one_use(inner)
        {
            return self.rewrite(n, Not((Sra, y, By((first + k).min(width - 1)))));
        }
        attempt!(self.with_narrow_amount(n));
        // `trunc(y >> cut) >>s k` => `trunc(y >>s (cut + k))`
        if let (Some(inner), Some(k)) = (self.as_unary(x, Truncate), k)
            && let Some((y, cut)) = self.as_shift(inner, Srl).or(self.as_shift(inner, Sra))
            && self.has_one_use(inner)
            && self.has_one_use(self.operand(inner, 1))
            && cut == self.width(y) - width
        {
            return self.rewrite(n, (Truncate, Like(y, (Sra, y, By(cut + k)))));
        }
        attempt!(self.simplify_bits(n));
        if self.sign_bit_is_zero(x) {
            return self.rewrite(n, (Srl, x, amount));
        }
        attempt!(self.shift_of_logic(n));
        attempt!(self.shift_as_high_product(n));
        self.narrow_load(n)
    }

    /// LLVM: `DAGCombiner::visitSRL`.
    pub(super) fn visit_srl(&mut self, n: Value) -> Option<Value> {
        attempt!(self.canonicalize_shift(n));
        if let Some((x, k)) = self.as_shift(n, Srl) {
            if self.is_zero_in(n, !0) {
                return self.rewrite(n, 0);
            }
            attempt!(self.srl_of_shift(n, x, k));
            attempt!(self.srl_of_other(n, x, k));
        }
        attempt!(self.with_narrow_amount(n));
        attempt!(self.simplify_bits(n));
        attempt!(self.shift_of_logic(n));
        attempt!(self.narrow_load(n));
        // A branch on this bit may simplify now that the operand has.
        if let Some(mut user) = self.sole_user(n) {
            if self.op(user) == Truncate {
                user = self.sole_user(user).unwrap_or(user);
            }
            if self.op(user) == BrCond || self.op(user).is_logic() {
                self.queue(user);
            }
        }
        self.shift_as_high_product(n)
    }

    fn srl_of_shift(&mut self, n: Value, x: Value, k: u32) -> Option<Value> {
        let width = self.width(n);
        if let Some((y, first)) = self.as_like_shift(n, x) {
            return self.shift_or_zero(n, Srl, y, first + k);
        }
        // `trunc(y >> j) >> k` => `trunc(y >> (j + k))`, masked unless only zeros were cut
        if let Some(inner) = self.as_unary(x, Truncate)
            && let Some((y, first)) = self.as_shift(inner, Srl)
        {
            if first + width == self.width(y) {
                return self.rewrite(n, (Truncate, Like(y, (Srl, y, By(first + k)))));
            }
            if self.has_one_use(x) && self.has_one_use(inner) && first + k < self.width(y) {
                return self.rewrite(
                    n,
                    (Truncate, Like(y, (And, (Srl, y, By(first + k)), low_mask(width - k)))),
                );
            }
        }
        // `(y << j) >> k` => one shift and a mask
        let (y, left) = self.as_shift(x, Shl)?;
        if self.operand(x, 1) == self.operand(n, 1) && self.has_flags(x, Flags::NUW) {
            return Some(y);
        }
        let net = if left >= k { (Shl, y, By(left - k)) } else { (Srl, y, By(k - left)) };
        (self.operand(x, 1) == self.operand(n, 1) || self.has_one_use(x))
            .then(|| self.build(n, (And, net, (low_mask(width) << left & low_mask(width)) >> k)))
    }

    fn srl_of_other(&mut self, n: Value, x: Value, k: u32) -> Option<Value> {
        let width = self.width(n);
        // `(y | (zext(z) << k)) >> k` => `(y >> k) | zext(z)`
        if self.op(x).is_logic() && self.has_one_use(x) {
            for (y, shifted) in both_ways(self.pair(x)) {
                if let Some((z, j)) = self.as_shift(shifted, Shl)
                    && j == k
                    && self.has_one_use(shifted)
                    && self.as_unary(z, ZeroExtend).is_some_and(|z| k <= width - self.width(z))
                {
                    return self.rewrite(x, (self.op(x), (Srl, y, By(k)), z));
                }
            }
        }
        match self.op(x) {
            // `anyext(y) >> k` => `anyext(y >> k) & mask`
            AnyExtend => {
                let y = self.arg(x);
                if k >= self.width(y) {
                    return self.undef_like(n);
                }
                self.allows_type(self.vt(y)).then(|| {
                    self.build(
                        n,
                        (
                            And,
                            (AnyExtend, Queued(At(x, Like(y, (Srl, y, By(k)))))),
                            low_mask(width - k),
                        ),
                    )
                })
            }
            Sra if k + 1 == width => self.rewrite(n, (Srl, self.arg(x), By(k))),
            // `ctlz(y) >> log2(width)` tests for zero.
            Ctlz if width.is_power_of_two() && k == width.ilog2() => {
                let (y, known) = (self.arg(x), self.known_bits(self.arg(x)));
                match known.max_value() {
                    _ if known.is_non_zero() => self.rewrite(n, 0),
                    0 => self.rewrite(n, 1),
                    bit if bit.is_power_of_two() => {
                        self.rewrite(n, (Xor, Queued(At(x, (Srl, y, By(bit.ilog2())))), 1))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// `(ext(a) * ext(b)) >> narrow width` => `ext(mulh(a, b))`. LLVM: `combineShiftToMULH`.
    fn shift_as_high_product(&mut self, n: Value) -> Option<Value> {
        let (product, k) = self.as_shift(n, self.op(n))?;
        let (left, right) = self.as_binary(product, Mul)?;
        let extend = self.op(left);
        let a = matches!(extend, SignExtend | ZeroExtend).then(|| self.arg(left))?;
        let (narrow, signed) = (self.vt(a), extend == SignExtend);
        let uses_low_half = |user: NodeId| {
            !matches!(self.op(user), Srl | Sra)
                || self.splat_imm(self.operand(user, 1)).is_none_or(|by| by < k.into())
        };
        if k != narrow.scalar_bits()
            || self.width(n) != 2 * k
            || !self.env.is_legal_or_custom(if signed { MulHS } else { MulHU }, narrow)
            || !self.has_one_use(product)
                && self.env.is_legal_or_custom(if signed { SMulLoHi } else { UMulLoHi }, narrow)
                && self.users(product).any(uses_low_half)
        {
            return None;
        }
        let b = match self.splat_int(right) {
            Some(c) if if signed { c.is_signed_int_n(k) } else { c.is_int_n(k) } => {
                self.build(a, c.low_u128())
            }
            _ => self.as_unary(right, extend).filter(|&b| self.vt(b) == narrow)?,
        };
        self.rewrite(
            n,
            (
                if self.op(n) == Sra { SignExtend } else { ZeroExtend },
                As(narrow, (if signed { MulHS } else { MulHU }, a, b)),
            ),
        )
    }
}
