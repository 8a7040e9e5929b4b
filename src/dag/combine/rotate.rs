//! Rules for rotations and funnel shifts, and for finding them in pairs of shifts.

use super::prelude::*;

/// One side of a possible rotation: a shift, perhaps under a constant mask.
#[derive(Clone, Copy)]
struct Half {
    shift: Value,
    mask: Option<Value>,
}

impl Combiner<'_> {
    /// LLVM: `visitRotate`.
    pub(super) fn visit_rotate(&mut self, n: Value) -> Option<Value> {
        let (op, (x, amount), width) = (self.op(n), self.pair(n), self.width(n));
        let modulus = u128::from(width);
        if self.is_zero_imm(amount)
            || width > 1 && width.is_power_of_two() && self.is_zero_in(amount, modulus - 1)
        {
            return Some(x);
        }
        let k = self.splat_imm(amount);
        if let Some(k) = k.filter(|&k| k >= modulus) {
            return self.rewrite(n, (op, x, Like(amount, k % modulus)));
        }
        if k == Some(8) && width == 16 && self.has(Bswap, self.vt(n)) {
            return self.rewrite(n, (Bswap, x));
        }
        attempt!(self.simplify_bits(n));
        if let Some(amount) = self.narrow_masked_amount(amount) {
            return self.rewrite(n, (op, x, amount));
        }
        // Two rotations by constants are one.
        let (y, first) = self.as_binary_imm(x, Rotl).or(self.as_binary_imm(x, Rotr))?;
        let first = if self.op(x) == op { first % modulus } else { modulus - first % modulus };
        self.rewrite(n, (op, y, Like(amount, (k? + first) % modulus)))
    }

    /// LLVM: `visitFunnelShift`.
    pub(super) fn visit_funnel_shift(&mut self, n: Value) -> Option<Value> {
        let (op, (high, low, amount), vt, width) =
            (self.op(n), self.triple(n), self.vt(n), self.width(n));
        let (is_left, modulus) = (op == Fshl, u128::from(width));
        let unshifted = if is_left { high } else { low };
        attempt!(self.fold_node(n));
        if width.is_power_of_two() && self.is_zero_in(amount, modulus - 1) {
            return Some(unshifted);
        }
        let [no_high, no_low] = [high, low].map(|x| self.is_undef(x) || self.is_zero_imm(x));
        if let Some(k) = self.splat_imm(amount) {
            if k >= modulus {
                return self.rewrite(n, (op, high, low, Like(amount, k % modulus)));
            }
            let left = if is_left { k } else { modulus - k };
            if k == 0 {
                return Some(unshifted);
            } else if no_high {
                return self.rewrite(n, (Srl, low, Like(amount, modulus - left)));
            } else if no_low {
                return self.rewrite(n, (Shl, high, Like(amount, left)));
            }
        }
        if width.is_power_of_two()
            && (if is_left { no_low } else { no_high })
            && self.is_zero_in(amount, !(modulus - 1))
        {
            return self.rewrite(n, (if is_left { Shl } else { Srl }, unshifted, amount));
        }
        let rotate = if is_left { Rotl } else { Rotr };
        if high == low && self.has(rotate, vt) {
            return self.rewrite(n, (rotate, high, amount));
        }
        self.simplify_bits(n)
    }

    fn rotation_half(&self, value: Value) -> Option<Half> {
        let (shift, mask) = self.without_mask(value);
        matches!(self.op(shift), Shl | Srl).then_some(Half { shift, mask })
    }

    fn without_mask(&self, value: Value) -> (Value, Option<Value>) {
        self.as_binary(value, And)
            .filter(|and| self.is_int_constants(and.1))
            .map_or((value, None), |(x, mask)| (x, Some(mask)))
    }

    /// Finds, folded into `value`, the shift that completes a rotation with `opposite`.
    /// LLVM: `extractShiftForRotate`.
    fn hidden_half(&mut self, n: Value, opposite: Value, value: Value) -> Option<Half> {
        let ((value, mask), width) = (self.without_mask(value), self.width(value));
        let (source, k) = self.as_shift(opposite, self.op(opposite)).filter(|&(_, k)| k != 0)?;
        let (needed, scaling) = if self.op(opposite) == Srl { (Shl, Mul) } else { (Srl, UDiv) };
        let (op, rest) = (self.op(value), width - k);
        let doubles =
            needed == Shl && rest == 1 && self.as_binary(value, Add) == Some((source, source));

        if !doubles {
            let ((x, inner), (y, whole)) =
                (self.as_binary_imm(source, op)?, self.as_binary_imm(value, op)?);
            let completes = if op == scaling {
                whole >> rest == inner && whole & low_mask(rest) == 0
            } else {
                op == needed && whole.checked_sub(rest.into()) == Some(inner)
            };
            if x != y || inner == 0 || !completes {
                return None;
            }
        }
        Some(Half { shift: self.build(n, Like(source, (needed, source, By(rest)))), mask })
    }

    /// `(x << k) | (y >> (width - k))` => a rotation or funnel shift. LLVM: `MatchRotate`.
    pub(super) fn match_rotate(&mut self, n: Value, from_add: bool) -> Option<Value> {
        let (a, b) = self.pair(n);
        self.match_rotate_of(n, a, b, from_add, 0)
    }

    fn match_rotate_of(
        &mut self,
        n: Value,
        a: Value,
        b: Value,
        from_add: bool,
        depth: u32,
    ) -> Option<Value> {
        let (vt, width) = (self.vt(a), self.width(a));
        if let (Some(x), Some(y)) = (self.as_unary(a, Truncate), self.as_unary(b, Truncate))
            && self.vt(x) == self.vt(y)
            && depth < 4
            && let Some(wide) = self.match_rotate_of(n, x, y, from_add, depth + 1)
        {
            return self.rewrite(a, (Truncate, wide));
        }
        let (mut left, mut right) = (self.rotation_half(a), self.rotation_half(b));
        left.or(right)?;
        let [rotl, rotr, fshl, fshr] = [Rotl, Rotr, Fshl, Fshr].map(|op| self.has(op, vt));
        let any = rotl || rotr || fshl || fshr;
        if self.legal_operations() && !any {
            return None;
        }
        right = left.and_then(|half| self.hidden_half(n, half.shift, b)).or(right);
        left = right.and_then(|half| self.hidden_half(n, half.shift, a)).or(left);
        let (left, right, a, b) = if self.op(right?.shift) == Shl {
            (right?, left?, b, a)
        } else {
            (left?, right?, a, b)
        };
        let ((x, up), (y, down)) =
            (self.as_binary(left.shift, Shl)?, self.as_binary(right.shift, Srl)?);
        let constant = self
            .splat_imm(up)
            .zip(self.splat_imm(down))
            .is_some_and(|(up, down)| up.checked_add(down) == Some(width.into()));
        let site = super::expr::Site { at: self.loc(n), vt };
        let result = if x != y && !fshl && !fshr {
            // The rotated value may hide in an `Or` on one side.
            if !constant
                || !self.env.is_type_legal(vt)
                || !self.has_one_use(a)
                || !self.has_one_use(b)
            {
                return None;
            }
            let hidden = |or, common| self.as_sole(or, Or).and_then(|or| other_than(or, common));
            match (hidden(x, y), hidden(y, x)) {
                (Some(rest), _) => self.build(site, (Or, (Rotl, y, up), (Shl, rest, up))),
                (_, Some(rest)) => self.build(site, (Or, (Rotl, x, up), (Srl, rest, down))),
                _ => return None,
            }
        } else if !constant {
            let unmasked = left.mask.is_none() && right.mask.is_none();
            return if any && unmasked {
                self.match_variable_rotate(site, [x, y], [up, down], from_add)
            } else {
                None
            };
        } else if x == y && (rotl || rotr || !(fshl || fshr)) {
            self.build(
                site,
                if !self.legal_operations() || rotl { (Rotl, x, up) } else { (Rotr, x, down) },
            )
        } else {
            self.build(
                site,
                if !self.legal_operations() || fshl {
                    (Fshl, x, y, up)
                } else {
                    (Fshr, x, y, down)
                },
            )
        };
        if left.mask.is_none() && right.mask.is_none() {
            return Some(result);
        }
        let mut mask = self.build(site, !0);
        for (own, shift, amount) in [(left.mask, Srl, down), (right.mask, Shl, up)] {
            if let Some(own) = own {
                mask = self.build(site, (And, mask, (Or, own, (shift, !0, amount))));
            }
        }
        self.rewrite(site, (And, result, mask))
    }

    /// LLVM: `MatchRotatePosNeg`, `MatchFunnelPosNeg`.
    fn match_variable_rotate(
        &mut self,
        site: super::expr::Site,
        [x, y]: [Value; 2],
        amounts: [Value; 2],
        from_add: bool,
    ) -> Option<Value> {
        let (vt, width, [up, down]) = (site.vt, site.vt.scalar_bits(), amounts);
        let converts = |amount| self.op(amount).is_extend() || self.op(amount) == Truncate;
        let [inner_up, inner_down] = if converts(up) && converts(down) {
            amounts.map(|amount| self.arg(amount))
        } else {
            amounts
        };
        let has = [Rotl, Rotr, Fshl, Fshr].map(|op| self.has(op, vt));
        let orders = [(inner_up, inner_down, true), (inner_down, inner_up, false)];
        for (positive, negative, is_left) in
            orders.into_iter().filter(|_| x == y && (has[0] || has[1]))
        {
            if self.is_complement(positive, negative, width, !from_add) {
                return self.rewrite(
                    site,
                    if if is_left { has[0] } else { !has[1] } {
                        (Rotl, x, up)
                    } else {
                        (Rotr, x, down)
                    },
                );
            }
        }
        for (positive, negative, is_left) in orders {
            if self.is_complement(positive, negative, width, x == y && !from_add) {
                return self.rewrite(
                    site,
                    if if is_left { has[2] } else { !has[3] } {
                        (Fshl, x, y, up)
                    } else {
                        (Fshr, x, y, down)
                    },
                );
            }
            if !is_left || !width.is_power_of_two() {
                continue;
            }
            // Shifting by one and then by `k ^ (width - 1)` is defined for `k == 0` too.
            let flips =
                |flipped, k| self.as_binary_imm(flipped, Xor) == Some((k, u128::from(width - 1)));
            if let Some((y, 1)) = self.as_shift(y, Srl)
                && flips(negative, positive)
                && self.env.is_legal_or_custom(Fshl, vt)
            {
                return self.rewrite(site, (Fshl, x, y, up));
            }
            let halved = self
                .as_shift(x, Shl)
                .filter(|shift| shift.1 == 1)
                .map(|shift| shift.0)
                .or(self.as_binary(x, Add).filter(|sum| sum.0 == sum.1).map(|sum| sum.0));
            if let Some(x) = halved
                && flips(positive, negative)
                && self.env.is_legal_or_custom(Fshr, vt)
            {
                return self.rewrite(site, (Fshr, x, y, down));
            }
        }
        None
    }

    /// Whether `negative` is `width - positive`; with `modular`, modulo the width. LLVM: `matchRotateSub`.
    fn is_complement(
        &mut self,
        mut positive: Value,
        mut negative: Value,
        width: u32,
        modular: bool,
    ) -> bool {
        let low = u128::from(width - 1);
        let mut compared = !0;
        if modular
            && width.is_power_of_two()
            && self.width(negative) >= width.ilog2()
            && let Some(inner) = self.stand_in_for_bits(negative, low)
        {
            (negative, compared) = (inner, low);
            positive = self.stand_in_for_bits(positive, low).unwrap_or(positive);
        }
        let Some((total, k)) = self.as_binary(negative, Sub) else { return false };
        let Some(total) = self.splat_imm(total) else { return false };
        let offset = match self.as_binary_imm(positive, Add) {
            _ if positive == k || self.as_unary(k, Truncate) == Some(positive) => 0,
            Some((base, offset)) if base == k => offset,
            _ => return false,
        };
        (total.wrapping_add(offset) ^ u128::from(width)) & compared & low_mask(self.width(negative))
            == 0
    }
}
