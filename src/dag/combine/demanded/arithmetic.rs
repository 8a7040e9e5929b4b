//! Demanded bits of logic, arithmetic and the sign operations of floats.

use super::super::prelude::*;
use super::{Demand, Search};
use crate::num::KnownBits;

impl Combiner<'_> {
    /// Clears the unused bits of a logic operation's constant. LLVM: `ShrinkDemandedConstant`.
    fn shrink_constant(&mut self, v: Value, used: u128) -> Search<()> {
        let (op, (x, constant)) = (self.op(v), self.pair(v));
        match self.imm(constant) {
            // An `xor` that flips all used bits is a `not`, and stays one.
            Some(c) if used != 0 && c & !used != 0 && !(op == Xor && used & !c == 0) => {
                self.change(v, With(self.flags(v), (op, x, c & used)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn demand_and(&mut self, v: Value, d: Demand) -> Search {
        let (a, b) = self.pair(v);
        if let Some(mask) = self.lanes_imm(b, d.lanes) {
            let known = self.known_in(a, d.lanes, d.depth);
            if known.zero & d.bits == !mask & d.bits {
                return self.change(v, a);
            }
            self.shrink_constant(v, !known.zero & d.bits)?;
            // `~x & mask` => `x ^ mask`, if `x` has no bits outside the mask
            if let Some(x) = self.as_not(a)
                && self.has_one_use(a)
                && known.one == !mask & known.mask()
            {
                return self.change(v, (Xor, x, b));
            }
        }
        let right = self.demand(b, d.of(d.bits))?;
        let left = self.demand(a, d.of(d.bits & !right.zero))?;
        if d.within(left.zero | right.one) {
            return self.change(v, a);
        }
        if d.within(right.zero | left.one) {
            return self.change(v, b);
        }
        if d.within(left.zero | right.zero) {
            return self.change(v, 0);
        }
        self.shrink_constant(v, !left.zero & d.bits)?;
        self.bypass_operands(v, &[d.of(d.bits); 2], Flags::NONE)?;
        Ok(left & right)
    }

    pub(super) fn demand_or(&mut self, v: Value, d: Demand) -> Search {
        let (a, b) = self.pair(v);
        let right = self.demand_dropping(v, Flags::DISJOINT, b, d.of(d.bits))?;
        let left = self.demand_dropping(v, Flags::DISJOINT, a, d.of(d.bits & !right.one))?;
        if d.within(left.one | right.zero) {
            return self.change(v, a);
        }
        if d.within(right.one | left.zero) {
            return self.change(v, b);
        }
        self.shrink_constant(v, d.bits)?;
        self.bypass_operands(v, &[d.of(d.bits); 2], Flags::NONE)?;
        // `(x & c1) | ((x | y) & c2)` => `(x & (c1 | c2)) | (y & c2)`
        for (first, second) in both_ways((a, b)) {
            if let (Some((x, c1)), Some((either, c2))) =
                (self.as_binary(first, And), self.as_binary(second, And))
                && self.node_has_one_use(a)
                && self.node_has_one_use(b)
                && let Some(y) = self.as_binary(either, Or).and_then(|or| other_than(or, x))
                && let Some(both) = self.fold(Or, c1, c2)
            {
                return self.change(v, (Or, (And, x, both), (And, y, c2)));
            }
        }
        Ok(left | right)
    }

    pub(super) fn demand_xor(&mut self, v: Value, d: Demand) -> Search {
        let (a, b) = self.pair(v);
        let right = self.demand(b, d.of(d.bits))?;
        let left = self.demand(a, d.of(d.bits))?;
        if d.within(right.zero) {
            return self.change(v, a);
        }
        if d.within(left.zero) {
            return self.change(v, b);
        }
        if d.within(left.zero | right.zero) {
            return self.change(v, (Or, a, b));
        }
        let (constant, ones) = (self.lanes_imm(b, d.lanes), left.mask());
        if let Some(c) = constant {
            if c == left.one {
                return self.change(v, (And, a, !c & d.bits));
            }
            if c != ones && d.within(c) {
                return self.change(v, Not(a));
            }
            // `(x << k) ^ (-1 << k)` => `~x << k`, and likewise to the right
            let shift = self.op(a);
            if matches!(shift, Shl | Srl)
                && self.has_one_use(a)
                && let Some((x, k)) = self.as_shift(a, shift)
                && (c ^ if shift == Shl { ones << k } else { ones >> k }) & d.bits == 0
            {
                return self.change(v, (shift, Not(x), self.operand(a, 1)));
            }
        }
        if constant != Some(ones) {
            self.shrink_constant(v, d.bits)?;
        }
        self.bypass_operands(v, &[d.of(d.bits); 2], Flags::NONE)?;
        Ok(left ^ right)
    }

    pub(super) fn demand_arithmetic(&mut self, v: Value, d: Demand) -> Search {
        let (op, width, (a, b)) = (self.op(v), self.width(v), self.pair(v));
        let constant = self.lanes_imm(b, d.lanes);
        if op == Mul {
            // The lowest bit that a product can have is that of its other factor.
            let lowest = d.bits.trailing_zeros();
            if d.bits.is_power_of_two() && constant.is_some_and(|c| c.trailing_zeros() == lowest) {
                return self.change(v, (Shl, a, By(lowest)));
            }
            if a == b && d.bits < 4 {
                return self.change(v, (And, a, 1));
            }
        }
        // Carries only move up, so the bits above the highest used one do not matter.
        let low = low_mask(active_bits(d.bits));
        let right = self.demand_dropping(v, Flags::NO_WRAP, b, d.of(low))?;
        let shifted_out = if op == Mul { high_mask(width, right.min_trailing_zeros()) } else { 0 };
        let left = self.demand_dropping(v, Flags::NO_WRAP, a, d.of(low & !shifted_out))?;
        if op == Sub && d.bits == 1 && self.is_zero(a) {
            return self.change(v, b);
        }
        let flags = self.flags(v);
        self.bypass_operands(v, &[d.of(low); 2], flags - Flags::NO_WRAP)?;
        if self.splat_imm(b).is_some_and(|c| c != left.mask() && c != 1 && c & low == low) {
            return self.change(v, With(flags - Flags::NO_WRAP, (op, a, !0)));
        }
        if op == Mul {
            return Ok(left.multiply(right, false));
        }
        // `y + x * c` => `y - (x << k)`, if the used bits of `c` are those of `-(1 << k)`
        for (product, y) in both_ways((a, b)).into_iter().skip(usize::from(op == Sub)) {
            if let Some((x, c)) = self.as_binary_imm(product, Mul)
                && let power = (c | !low).wrapping_neg()
                && c != 0
                && !c.is_power_of_two()
                && power > 1
                && power.is_power_of_two()
                && power <= left.mask()
                && self.has_one_use(product)
                && self.env.is_legal_or_custom(Shl, self.vt(v))
            {
                return self.change(
                    v,
                    (if op == Add { Sub } else { Add }, y, (Shl, x, By(power.ilog2()))),
                );
            }
        }
        Ok(left.add_sub(right, op == Add, flags.contains(Flags::NSW), flags.contains(Flags::NUW)))
    }

    pub(super) fn demand_min_max(&mut self, v: Value, d: Demand) -> Search {
        let (op, (a, b)) = (self.op(v), self.pair(v));
        let used = d.used_top(self.width(v));
        if [a, b].into_iter().all(|x| self.sign_bits_in(x, d.lanes, d.depth + 1) >= used) {
            return self.change(v, (if matches!(op, SMin | UMax) { Or } else { And }, a, b));
        }
        let (x, y) =
            (self.known_in(a, d.lanes, d.depth + 1), self.known_in(b, d.lanes, d.depth + 1));
        let greater = if matches!(op, SMin | SMax) { KnownBits::sgt } else { KnownBits::ugt };
        let (p, q) = if matches!(op, SMin | UMin) { (x, y) } else { (y, x) };
        if let Some(first) = greater(p, q).map(|loses| !loses).or(greater(q, p)) {
            return self.change(v, if first { a } else { b });
        }
        Ok(match op {
            SMin => x.smin(y),
            SMax => x.smax(y),
            UMin => x.umin(y),
            _ => x.umax(y),
        })
    }

    pub(super) fn demand_float_sign(&mut self, v: Value, d: Demand) -> Search {
        let (op, x, width, flags) = (self.op(v), self.arg(v), self.width(v), self.flags(v));
        let sign = sign_mask(width);
        if d.bits & sign == 0 {
            return self.change(v, x);
        }
        let known = self.demand(x, d.of(if op == FCopySign { d.bits & !sign } else { d.bits }))?;
        let magnitude = known.trunc(width - 1);
        match op {
            FNeg => Ok(known ^ KnownBits::exactly(width, sign)),
            FAbs if known.is_non_negative() => self.change(v, x),
            FAbs if known.is_negative() => self.change(v, With(flags, (FNeg, x))),
            FAbs => Ok(magnitude.zext(width)),
            _ => {
                let source = self.operand(v, 1);
                match self.demand(source, d.of(sign_mask(self.width(source))))? {
                    sign if sign.is_non_negative() => self.change(v, With(flags, (FAbs, x))),
                    sign if sign.is_negative() => self.change(v, (FNeg, At(x, (FAbs, x)))),
                    _ => Ok(magnitude.anyext(width)),
                }
            }
        }
    }
}
