//! Demanded bits of shifts, rotations and reversals.

use super::super::prelude::*;
use super::{Demand, Search};
use crate::dag::analysis::Overflow;
use crate::num::KnownBits;

impl Combiner<'_> {
    /// The source and known amount of `inner`, if it is an `op`.
    fn inner_shift(&self, inner: Value, op: Op, d: Demand) -> Option<(Value, u32)> {
        Some((self.as_unary(inner, op)?, self.shift_amount_in(inner, d.lanes, d.depth + 2)?))
    }

    /// Replaces `v` by one shift of `x`, `left` bits to the left and `right` bits back.
    fn change_to_net_shift<T>(&mut self, v: Value, x: Value, left: u32, right: u32) -> Search<T> {
        self.change(v, (if left >= right { Shl } else { Srl }, x, By(left.abs_diff(right))))
    }

    /// The source of a logical shift, if every used bit is a copy of its sign with or without it.
    pub(super) fn unshifted_signs(&self, v: Value, d: Demand) -> Option<Value> {
        let (x, width) = (self.arg(v), self.width(v));
        let (_, most) = self.shift_range(v, d.lanes, d.depth + 1)?;
        let needed = match self.op(v) {
            Shl => most + d.used_top(width),
            _ if d.unused_top(width) >= most => d.used_top(width),
            _ => return None,
        };
        (needed <= width && self.sign_bits_in(x, d.lanes, d.depth + 1) >= needed).then_some(x)
    }

    pub(super) fn demand_shl(&mut self, v: Value, d: Demand) -> Search {
        let (x, width) = (self.arg(v), self.width(v));
        let mut known = KnownBits::unknown(width);
        if let Some(k) = self.shift_amount_in(v, d.lanes, d.depth + 1) {
            if k == 0 {
                return self.change(v, x);
            }
            let low_unused = d.bits.trailing_zeros() >= k;
            if low_unused && let Some((y, back)) = self.inner_shift(x, Srl, d) {
                return self.change_to_net_shift(v, y, k, back);
            }
            if let Some(narrow) = self.as_unary(x, AnyExtend) {
                let (vt, used) = (self.vt(narrow), active_bits(d.bits));
                if k < vt.scalar_bits() && used <= vt.scalar_bits() && self.env.is_type_legal(vt) {
                    return self.change(v, (AnyExtend, As(vt, (Shl, narrow, By(k)))));
                }
                if self.has_one_use(x)
                    && self.has_one_use(narrow)
                    && low_unused
                    && let Some((y, back)) = self.inner_shift(narrow, Srl, d)
                    && back < k
                    && used <= vt.scalar_bits() - back + k
                {
                    return self.change(v, (Shl, (AnyExtend, y), By(k - back)));
                }
            }
            known = self.demand_dropping(v, Flags::NO_WRAP, x, d.of(d.bits >> k))?.shl_by(k);
            self.bypass_operands(v, &[d.of(d.bits >> k)], Flags::NONE)?;
        } else if d.unused_top(width) > 0 {
            self.demand_dropping(v, Flags::NO_WRAP, x, d.of(low_mask(active_bits(d.bits))))?;
        }
        match self.unshifted_signs(v, d) {
            Some(x) => self.change(v, x),
            None => Ok(known),
        }
    }

    /// The bits of the source that a right shift by `k` moves into use, or promises to be zero.
    fn shifted_demand(&self, v: Value, d: Demand, k: u32) -> u128 {
        (d.bits << k & low_mask(self.width(v)))
            | if self.has_flags(v, Flags::EXACT) { low_mask(k) } else { 0 }
    }

    pub(super) fn demand_srl(&mut self, v: Value, d: Demand) -> Search {
        let (x, width) = (self.arg(v), self.width(v));
        let known = match self.shift_amount_in(v, d.lanes, d.depth + 1) {
            Some(0) => return self.change(v, x),
            Some(k) => {
                if d.unused_top(width) >= k {
                    if let Some((y, left)) = self.inner_shift(x, Shl, d) {
                        return self.change_to_net_shift(v, y, left, k);
                    }
                    if self.has_one_use(x)
                        && let Some((y, first)) = self.inner_shift(x, Sra, d)
                    {
                        return self.change(v, (Sra, y, By((first + k).min(width - 1))));
                    }
                }
                let source = d.of(self.shifted_demand(v, d, k));
                let known = self.demand(x, source)?;
                self.bypass_operands(v, &[source], Flags::NONE)?;
                known.lshr_by(k)
            }
            None => self.known_in(v, d.lanes, d.depth),
        };
        match self.unshifted_signs(v, d).or_else(|| self.shift_as_average(v, d)) {
            Some(simpler) => self.change(v, simpler),
            None => Ok(known),
        }
    }

    pub(super) fn demand_sra(&mut self, v: Value, d: Demand) -> Search {
        let ((x, amount), vt, width) = (self.pair(v), self.vt(v), self.width(v));
        if self.sign_bits_in(x, d.lanes, d.depth + 1) >= d.used_top(width) {
            return self.change(v, x);
        }
        if d.bits == 1 {
            return self.change(v, (Srl, x, amount));
        }
        let mut known = KnownBits::unknown(width);
        if let Some(k) = self.shift_amount_in(v, d.lanes, d.depth + 1) {
            if k == 0 {
                return self.change(v, x);
            }
            if let Some((y, left)) = self.inner_shift(x, Shl, d)
                && left == k
            {
                let narrow = vt.with_scalar(Vt::int(width - k));
                if self.allows_in_reg(narrow) {
                    return self.change(v, (SignExtendInReg, y, narrow));
                }
                if self.sign_bits_in(y, d.lanes, 0) > k {
                    return self.change(v, y);
                }
            }
            let uses_copies = d.unused_top(width) < k;
            let source =
                d.of(self.shifted_demand(v, d, k) | if uses_copies { sign_mask(width) } else { 0 });
            known = self.demand(x, source)?;
            if known.is_non_negative() || !uses_copies {
                return self.change(v, With(self.flags(v) & Flags::EXACT, (Srl, x, amount)));
            }
            if d.bits.is_power_of_two() {
                return self.change(v, (Srl, x, By(width - 1 - d.bits.ilog2())));
            }
            self.bypass_operands(v, &[source], Flags::NONE)?;
            known = known.ashr_by(k);
        }
        match self.shift_as_average(v, d) {
            Some(average) => self.change(v, average),
            None => Ok(known),
        }
    }

    /// `(a + b [+ 1]) >> 1` => `avg(a, b)` in the narrowest type. LLVM: `combineShiftToAVG`.
    fn shift_as_average(&mut self, v: Value, d: Demand) -> Option<Value> {
        let ((sum, amount), vt, width) = (self.pair(v), self.vt(v), self.width(v));
        let terms = self.as_binary(sum, Add)?;
        let is_one = |x| self.lanes_imm(x, d.lanes) == Some(1);
        if !is_one(amount) || self.legal_operations() {
            return None;
        }
        let rounded_up = both_ways(terms).into_iter().find_map(|(inner, z)| {
            let (x, y) = self.as_binary(inner, Add)?;
            if is_one(y) { Some((x, z, inner)) } else { is_one(z).then_some((x, y, inner)) }
        });
        let (a, b, inner) = rounded_up.unwrap_or((terms.0, terms.1, sum));
        let signs = self.sign_bits_in(a, d.lanes, d.depth + 1).min(self.sign_bits_in(
            b,
            d.lanes,
            d.depth + 1,
        )) - 1;
        let zeros = |x| self.known_in(x, d.lanes, d.depth + 1).min_leading_zeros();
        let (zeros, arithmetic) = (zeros(a).min(zeros(b)), self.op(v) == Sra);
        let (signed, spare) = if zeros > u32::from(arithmetic) && signs < zeros {
            (false, zeros)
        } else if signs >= 1 && (arithmetic || d.unused_top(width) > 0) {
            (true, signs)
        } else {
            return None;
        };
        let mut narrow = vt.with_scalar(Vt::int((width - spare).max(8).next_power_of_two()));
        if narrow.bits() > vt.bits()
            || rounded_up.is_none() && (self.op(a) == Constant || self.op(b) == Constant)
        {
            return None;
        }
        if self.legal_types() {
            let fits = |(x, y)| {
                if signed {
                    self.signed_sum_fits(x, y)
                } else {
                    self.unsigned_add_overflow(x, y) == Overflow::Never
                }
            };
            narrow = (fits(terms) && fits(self.pair(inner))).then_some(vt)?;
        }
        let (op, extend) = match (signed, rounded_up.is_some()) {
            (true, true) => (AvgCeilS, SignExtend),
            (true, false) => (AvgFloorS, SignExtend),
            (false, true) => (AvgCeilU, ZeroExtend),
            (false, false) => (AvgFloorU, ZeroExtend),
        };
        self.rewrite(v, Resize(extend, As(narrow, (op, Resize(extend, a), Resize(extend, b)))))
    }

    /// An amount is taken modulo the width, so only its low bits are used.
    fn demand_modular_amount(&mut self, amount: Value, width: u32, d: Demand) -> Search<()> {
        if width.is_power_of_two() {
            self.demand(amount, d.of(u128::from(width - 1)))?;
        }
        Ok(())
    }

    pub(super) fn demand_funnel_shift(&mut self, v: Value, d: Demand) -> Search {
        let ((high, low, amount), width, is_left) =
            (self.triple(v), self.width(v), self.op(v) == Fshl);
        let mut known = KnownBits::unknown(width);
        if let Some(k) = self.lanes_imm(amount, d.lanes).map(|k| (k % u128::from(width)) as u32) {
            if k == 0 {
                return self.demand(if is_left { high } else { low }, d.of(d.bits));
            }
            let left = if is_left { k } else { width - k };
            let demands = [d.of(d.bits >> left), d.of(d.bits << (width - left) & low_mask(width))];
            known = self.demand(high, demands[0])?.shl_by(left)
                | self.demand(low, demands[1])?.lshr_by(width - left);
            self.bypass_operands(v, &demands, Flags::NONE)?;
        }
        self.demand_modular_amount(amount, width, d)?;
        Ok(known)
    }

    pub(super) fn demand_rotate(&mut self, v: Value, d: Demand) -> Search {
        let ((x, amount), vt, width) = (self.pair(v), self.vt(v), self.width(v));
        if self.sign_bits_in(x, d.lanes, d.depth + 1) == width {
            return self.change(v, x);
        }
        let mut known = KnownBits::unknown(width);
        if let Some(k) = self.lanes_imm(amount, d.lanes).map(|k| (k % u128::from(width)) as u32) {
            let left = if self.op(v) == Rotl { k } else { width - k };
            known = self
                .demand(x, d.of(KnownBits::exactly(width, d.bits).rotl_by(width - left).one))?
                .rotl_by(left);
            if self.allows(Shl, vt) && d.bits.trailing_zeros() >= left {
                return self.change(v, (Shl, x, By(left)));
            }
            if self.allows(Srl, vt) && d.unused_top(width) >= width - left {
                return self.change(v, (Srl, x, By(width - left)));
            }
        }
        self.demand_modular_amount(amount, width, d)?;
        Ok(known)
    }

    pub(super) fn demand_mirror(&mut self, v: Value, d: Demand) -> Search {
        let (x, width, is_bytes) = (self.arg(v), self.width(v), self.op(v) == Bswap);
        let (above, below) = (d.unused_top(width) & !7, d.bits.trailing_zeros() & !7);
        // One byte of a swap is a shift away.
        if is_bytes
            && width - above - below == 8
            && self.allows(if above > below { Srl } else { Shl }, self.vt(v))
        {
            return self.change_to_net_shift(v, x, below, above);
        }
        let mirror = if is_bytes { KnownBits::byte_swap } else { KnownBits::reverse_bits };
        self.demand(x, d.of(mirror(KnownBits::exactly(width, d.bits)).one)).map(mirror)
    }
}
