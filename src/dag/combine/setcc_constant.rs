//! Rules for comparing an integer with a constant. LLVM: `TargetLowering::SimplifySetCC`.

use super::prelude::*;
use super::setcc::Comparison;

impl Combiner<'_> {
    /// `k` is the value of `c.b`.
    pub(super) fn compare_with_constant(&mut self, c: Comparison, k: u128) -> Option<Value> {
        let scalar = !self.vt(c.a).is_vector();
        attempt!(self.compare_shuffled_bits(c, k));
        attempt!(self.compare_count(c, k));
        if scalar {
            attempt!(self.compare_narrowly(c, k));
            if k == 0 && c.cond.is_equality() {
                attempt!(self.test_narrow_load(c));
            }
            attempt!(self.compare_extended(c, k));
        }
        attempt!(self.compare_with_limit(c, k));
        if c.cond.is_equality() && k == 0 {
            attempt!(self.test_shifted_mask(c));
        }
        if c.cond.is_equality() && (k == 0 || self.is_ones_imm(c.b)) {
            attempt!(self.test_both_halves(c));
        }
        if scalar {
            attempt!(self.compare_before_truncation(c, k));
        }
        // An unsigned comparison with the middle of the range tests the sign.
        let sign = sign_mask(self.width(c.a));
        match c.cond {
            Cond::Ugt if k == sign - 1 && self.allows_compare(Cond::Lt, self.vt(c.a)) => {
                self.rewrite(c.site, Compare(c.a, Cond::Lt, 0))
            }
            Cond::Ult if k == sign && self.allows_compare(Cond::Gt, self.vt(c.a)) => {
                self.rewrite(c.site, Compare(c.a, Cond::Gt, !0))
            }
            _ if scalar => self.test_bit_as_shift(c, k),
            _ => None,
        }
    }

    /// `trunc(x) cond k` => `x cond ext(k)`, if the truncation loses nothing.
    fn compare_before_truncation(
        &mut self,
        Comparison { site, a, cond, .. }: Comparison,
        k: u128,
    ) -> Option<Value> {
        let x = self.as_unary(a, Truncate).filter(|&x| self.env.is_type_legal(self.vt(x)))?;
        if self.has_flags(a, Flags::NSW) && !cond.is_unsigned() {
            return self.rewrite(site, Compare(x, cond, sign_extend(k, self.width(a)) as u128));
        }
        (self.has_flags(a, Flags::NUW) && !cond.is_signed())
            .then(|| self.build(site, Compare(x, cond, k)))
    }

    /// A test for all zeros or all ones does not care where the bits are.
    /// LLVM: `foldSetCCWithRotate`, `foldSetCCWithFunnelShift`.
    fn compare_shuffled_bits(
        &mut self,
        Comparison { site, a, b, cond }: Comparison,
        k: u128,
    ) -> Option<Value> {
        if !cond.is_equality() || k != 0 && !self.is_ones_imm(b) {
            return None;
        }
        let unrotated = |x| self.as_unary(x, Rotl).or(self.as_unary(x, Rotr));
        if let Some(x) = unrotated(a) {
            return self.rewrite(site, Compare(x, cond, b));
        }
        if k != 0 || !self.has_one_use(a) {
            return None;
        }
        if let Some(operands) = self.as_binary(a, Or) {
            let (x, y) =
                both_ways(operands).into_iter().find_map(|(x, y)| Some((unrotated(x)?, y)))?;
            return self.rewrite(site, Compare(Like(a, (Or, x, y)), cond, b));
        }
        let (high, low, amount) = matches!(self.op(a), Fshl | Fshr).then(|| self.triple(a))?;
        let width = self.width(a);
        let amount =
            self.splat_imm(amount).filter(|&amount| amount > 0 && amount < width.into())? as u32;
        let left = if self.op(a) == Fshl { amount } else { width - amount };
        let (x, shift) = [(high, low, Shl, left), (low, high, Srl, width - left)]
            .into_iter()
            .find_map(|(or, x, shift, by)| {
                Some((x, (shift, other_than(self.as_sole(or, Or)?, x)?, By(by))))
            })?;
        self.rewrite(site, Compare(Like(a, (Or, shift, x)), cond, b))
    }

    /// Comparisons of `ctlz` and `ctpop` that do not need the count.
    fn compare_count(
        &mut self,
        Comparison { site, a, cond, .. }: Comparison,
        k: u128,
    ) -> Option<Value> {
        let width = self.width(a);
        if let Some((count, by)) = self.as_shift(a, Srl)
            && let Some(x) = self.as_unary(count, Ctlz)
            && width.is_power_of_two()
            && by == width.ilog2()
            && k <= 1
            && cond.is_equality()
        {
            return self
                .rewrite(site, Compare(x, if k == 0 { cond.inverse(true) } else { cond }, 0));
        }
        let count = self
            .as_unary(a, Truncate)
            .filter(|&count| self.has_one_use(a) && width > self.width(count).ilog2())
            .unwrap_or(a);
        let x = self.as_unary(count, Ctpop).filter(|_| self.has_one_use(count))?;
        let fast = self.env.is_legal(Ctpop, self.vt(x));
        let without_lowest = Like(x, (And, x, (Add, x, !0)));
        match (cond, k) {
            (Cond::Ult | Cond::Ugt, _) if fast && self.vt(x).is_vector() => None,
            (Cond::Ult, 2) => self.rewrite(site, Compare(without_lowest, Cond::Eq, 0)),
            (Cond::Ugt, 1) => self.rewrite(site, Compare(without_lowest, Cond::Ne, 0)),
            (Cond::Eq | Cond::Ne, 1) if !fast && self.is_never_zero(x, 0) => {
                self.rewrite(site, Compare(without_lowest, cond, 0))
            }
            (Cond::Eq | Cond::Ne, 1) if !fast => {
                let below = self.build(site, Like(x, (Add, x, !0)));
                self.rewrite(
                    site,
                    Compare(
                        Like(x, (Xor, x, below)),
                        if cond == Cond::Eq { Cond::Ugt } else { Cond::Ule },
                        below,
                    ),
                )
            }
            _ => None,
        }
    }

    /// `(load & mask) == 0` loads only the bytes that the mask covers.
    fn test_narrow_load(&mut self, Comparison { site, a, cond, .. }: Comparison) -> Option<Value> {
        let (load, mask) = self.as_binary_imm(a, And).filter(|_| !self.legal_types())?;
        let mem = *self
            .mem(load)
            .filter(|mem| self.op(load) == Load && mem.is_simple() && mem.vt.is_byte_sized())?;
        if !self.node_has_one_use(a) || !self.node_has_one_use(load) {
            return None;
        }
        let widths = std::iter::successors(Some(8), |width| Some(width * 2))
            .take_while(|&width| width < mem.vt.bits());
        let mut fields = widths.flat_map(|width| {
            (0..=mem.vt.bits() - width)
                .step_by(8)
                .map(move |start| (start, mem.part(i64::from(start / 8), Vt::int(width))))
        });
        let (start, part) = fields.find(|(start, part)| {
            mask & !(low_mask(part.vt.bits()) << start) == 0 && self.env.allows_access(part)
        })?;
        let address = self.dag.object_offset(site.at, self.address(load), i64::from(start / 8));
        let narrow = self.dag.load(site.at, part.vt, self.arg(load), address, part);
        self.rewrite(site, Compare(Like(narrow, (And, narrow, mask >> start)), cond, 0))
    }

    /// An extension, spelled out or as a mask, is tested for equality in the narrow type.
    fn compare_narrowly(
        &mut self,
        Comparison { site, a, cond, .. }: Comparison,
        k: u128,
    ) -> Option<Value> {
        if !cond.is_equality() || self.legal_types() || !self.node_has_one_use(a) {
            return None;
        }
        let (x, narrow, signed) = match self.op(a) {
            op @ (ZeroExtend | SignExtend) => {
                (self.arg(a), self.width(self.arg(a)), op == SignExtend)
            }
            And => {
                let (x, mask) = self.as_binary_imm(a, And).filter(|and| is_low_mask(and.1))?;
                (x, active_bits(mask), false)
            }
            _ => {
                let mem = self
                    .as_load(a)
                    .filter(|mem| matches!(mem.ext, LoadExt::Zero | LoadExt::Sign))?;
                (a, mem.vt.bits(), mem.ext == LoadExt::Sign)
            }
        };
        let width = self.width(a);
        let fits = if signed {
            sign_extend(k, narrow) == sign_extend(k, width)
        } else {
            active_bits(k) <= narrow
        };
        if narrow < width && fits && self.env.is_type_legal(Vt::int(narrow)) {
            let x = self.build(site, As(Vt::int(narrow), (Truncate, x)));
            return if narrow == 1 && k == 1 {
                self.rewrite(site, Compare(x, cond.inverse(true), 0))
            } else {
                self.rewrite(site, Compare(x, cond, k))
            };
        }
        // A widened comparison that is compared again is that comparison or its inverse.
        let (left, right, inner) = self.as_setcc(x).filter(|_| narrow == 1 && site.vt == Vt::I1)?;
        if k != 0 && k != if signed { low_mask(width) } else { 1 } {
            return None;
        }
        if (k == 0) == (cond == Cond::Eq) {
            self.rewrite(site, Compare(left, inner.inverse(self.vt(left).is_int()), right))
        } else {
            Some(x)
        }
    }

    fn compare_extended(
        &mut self,
        Comparison { site, a, b, cond }: Comparison,
        k: u128,
    ) -> Option<Value> {
        let width = self.width(a);
        if let Some(x) = self.as_unary(a, ZeroExtend) {
            if active_bits(k) > self.width(x) {
                let is_less = !cond.is_signed() || sign_extend(k, width) >= 0;
                return Some(self.dag.bool_constant(
                    cond.holds_for(if is_less {
                        std::cmp::Ordering::Less
                    } else {
                        std::cmp::Ordering::Greater
                    }),
                    site.vt,
                ));
            }
            let narrow = self.vt(x);
            return (!cond.is_signed()
                && self.allows(SetCc, narrow)
                && self.allows_compare(cond, narrow))
            .then(|| self.build(site, Compare(x, cond, k)));
        }
        if !cond.is_equality() {
            return None;
        }
        if let Some(x) = self.as_unary(a, SignExtendInReg) {
            let narrow = self.inner_vt(a).bits();
            if sign_extend(k, narrow) != sign_extend(k, width) {
                return Some(self.dag.bool_constant(cond == Cond::Ne, site.vt));
            }
            return self.rewrite(
                site,
                Compare(Queued(Like(x, (And, x, low_mask(narrow)))), cond, k & low_mask(narrow)),
            );
        }
        if k > 1 {
            return None;
        }
        if let Some((x, y, inner)) = self.as_setcc(a)
            && self.env.is_type_legal(site.vt)
            && self.vt(a) == Vt::I1
        {
            let inverse = inner.inverse(self.vt(x).is_int());
            if (cond == Cond::Eq) == (k == 1) {
                return self.rewrite(site, (Truncate, a));
            } else if self.allows_compare(inverse, self.vt(x)) {
                return self.rewrite(site, Compare(x, inverse, y));
            }
        }
        // `(x ^ 1) == k` => `x != k`, if `x` is 0 or 1
        let flipped = self.as_binary_imm(a, And).filter(|and| and.1 == 1).map_or(a, |and| and.0);
        if let Some((x, 1)) = self.as_binary_imm(flipped, Xor)
            && self.is_zero_in(a, !1)
        {
            let x = if flipped == a { x } else { self.build(site, Like(a, (And, x, 1))) };
            return self.rewrite(site, Compare(x, cond.inverse(true), b));
        }
        // `bit == 1` => `bit != 0`, for a value that is masked or asserted to one bit
        let mut bit = self.through(a, Truncate);
        if k != 1 {
            return None;
        } else if let Some((x, 1)) = self.as_binary_imm(bit, And) {
            bit = self.build(site, (And, Resize(AnyExtend, x), 1));
        } else if self.op(bit) != AssertZext || self.inner_vt(bit) != Vt::I1 {
            return None;
        }
        self.rewrite(site, Compare(bit, cond.inverse(true), 0))
    }

    /// Makes orderings strict, and equalities of those that only one value passes or fails.
    fn compare_with_limit(
        &mut self,
        Comparison { site, a, b, cond }: Comparison,
        k: u128,
    ) -> Option<Value> {
        let (vt, ones) = (self.vt(a), low_mask(self.width(a)));
        let min = if cond.is_signed() { sign_mask(self.width(a)) } else { 0 };
        let max = ones ^ min;
        // The limit that the condition leans towards, the other one, and a step from the first to the second.
        let (near, far, step) = match cond {
            Cond::Lt | Cond::Le | Cond::Ult | Cond::Ule => (min, max, 1),
            Cond::Gt | Cond::Ge | Cond::Ugt | Cond::Uge => (max, min, ones),
            _ => return None,
        };
        if cond.is_true_when_equal() {
            let strict = Cond::from_bits(cond as u8 & !1);
            if k == far {
                return Some(self.dag.bool_constant(true, site.vt));
            }
            return (!vt.is_vector() && self.allows_compare(strict, vt))
                .then(|| self.build(site, Compare(a, strict, k.wrapping_add(step))));
        }
        if k == near {
            Some(self.dag.bool_constant(false, site.vt))
        } else if vt.is_vector() && self.legal_operations() {
            None
        } else if k == far {
            self.rewrite(site, Compare(a, Cond::Ne, b))
        } else {
            (k == near.wrapping_add(step) & ones)
                .then(|| self.build(site, Compare(a, Cond::Eq, near)))
        }
    }

    /// `x & (c << y) == 0` => `(x >> y) & c == 0`.
    /// LLVM: `optimizeSetCCByHoistingAndByConstFromLogicalShift`.
    fn test_shifted_mask(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let (x, shift) = both_ways(self.as_sole(a, And)?).into_iter().find(|&(x, shift)| {
            matches!(self.op(shift), Shl | Srl)
                && self.has_one_use(shift)
                && self.splat_imm(self.arg(shift)).is_some()
                && self.splat_imm(x).is_none()
        })?;
        let (opposite, (mask, y)) =
            (if self.op(shift) == Shl { Srl } else { Shl }, self.pair(shift));
        self.rewrite(site, Compare(Like(a, (And, (opposite, x, y), mask)), cond, b))
    }

    /// `low | (high << half) == 0` => `low | high == 0`, and likewise for all ones, and for logic on
    /// two such pairs.
    fn test_both_halves(&mut self, Comparison { site, a, b, cond }: Comparison) -> Option<Value> {
        let (op, width, half) = (self.op(a), self.width(a), low_mask(self.width(a) / 2));
        if !matches!(op, And | Or) || !self.has_one_use(a) {
            return None;
        }
        let halves = |pair| {
            both_ways(self.as_binary(pair, Or)?).into_iter().find_map(|(low, shifted)| {
                let (high, k) = self.as_shift(shifted, Shl)?;
                (2 * k == width && self.is_zero_in(low, !half)).then_some((low, high))
            })
        };
        let (low, high) = match halves(a) {
            Some(halves) => halves,
            None => {
                let (x, y) = (halves(self.arg(a))?, halves(self.operand(a, 1))?);
                let high = self.build(site, Like(a, (op, x.1, y.1)));
                (self.build(site, Like(a, (op, x.0, y.0))), high)
            }
        };
        if self.is_zero_imm(b) {
            self.rewrite(site, Compare(Like(a, (Or, low, (And, high, half))), cond, 0))
        } else {
            self.rewrite(site, Compare(Like(a, (And, low, (And, high, half))), cond, half))
        }
    }

    /// `(x & bit) != 0` => `(x & bit) >> log2(bit)`, as a boolean.
    fn test_bit_as_shift(
        &mut self,
        Comparison { site, a, cond, .. }: Comparison,
        k: u128,
    ) -> Option<Value> {
        let (_, bit) = self.as_binary_imm(a, And)?;
        let tests_set = cond == Cond::Ne && k == 0 || cond == Cond::Eq && k == bit;
        (tests_set && site.vt == Vt::I1 && bit.is_power_of_two())
            .then(|| self.build(site, (Truncate, Like(a, (Srl, a, By(bit.ilog2()))))))
    }
}
