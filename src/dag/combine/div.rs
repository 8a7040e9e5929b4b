//! Rules for division and remainder, which turn constant divisors into multiplications.

use super::prelude::*;
use crate::num::ApInt;

/// How to divide by a constant: shift, take the high half of a product, and shift again.
/// The divisor is no power of two, nor the negation of one. Hacker's Delight, chapter 10.
#[derive(Debug, PartialEq)]
struct Magic {
    pre_shift: u32,
    factor: u128,
    /// The factor has one more bit than fits.
    overflows: bool,
    post_shift: u32,
}

impl Magic {
    /// The least `p >= bits` for which `2^p / divisor`, rounded up, is exact up to `limit`; and that quotient.
    fn search(bits: u32, divisor: u128, limit: u128) -> (u32, ApInt) {
        let wide = |value: u128| ApInt::from_u128(2 * bits + 2, value);
        let (divisor, limit) = (wide(divisor), wide(limit));
        let last = &limit - (&limit + 1).urem(&divisor);
        let mut p = bits;
        loop {
            let power = wide(1).shl(p);
            let (quotient, rest) = (&power - 1).udivrem(&divisor);
            if p == 2 * bits || power.ugt(&(&last * (&divisor - 1 - rest))) {
                return (p, quotient + 1);
            }
            p += 1;
        }
    }

    /// For dividends whose top `zeros` bits are clear. LLVM: `UnsignedDivisionByConstantInfo`.
    fn unsigned(bits: u32, divisor: u128, zeros: u32) -> Self {
        let (p, factor) = Self::search(bits, divisor, low_mask(bits - zeros));
        let overflows = factor.bit(bits);
        if overflows && divisor.is_multiple_of(2) {
            let pre_shift = divisor.trailing_zeros();
            return Self {
                pre_shift,
                ..Self::unsigned(bits, divisor >> pre_shift, zeros + pre_shift)
            };
        }
        Self {
            pre_shift: 0,
            factor: factor.low_u128() & low_mask(bits),
            overflows,
            post_shift: p - bits - u32::from(overflows),
        }
    }

    /// LLVM: `SignedDivisionByConstantInfo`.
    fn signed(bits: u32, divisor: i128) -> Self {
        let (p, factor) = Self::search(
            bits,
            divisor.unsigned_abs(),
            low_mask(bits - 1) + u128::from(divisor < 0),
        );
        let factor = if divisor < 0 { -factor } else { factor }.low_u128() & low_mask(bits);
        Self {
            pre_shift: 0,
            factor,
            overflows: (sign_extend(factor, bits) < 0) != (divisor < 0),
            post_shift: p - bits,
        }
    }
}

impl Combiner<'_> {
    /// LLVM: `simplifyDivRem`.
    fn trivial_division(&mut self, n: Value) -> Option<Value> {
        let (is_div, (a, b)) = (matches!(self.op(n), SDiv | UDiv), self.pair(n));
        if self.is_undef(b) || self.is_zero_imm(b) {
            self.undef_like(n)
        } else if self.is_undef(a) || self.is_zero_imm(a) {
            self.rewrite(n, 0)
        } else if a == b {
            self.rewrite(n, u128::from(is_div))
        } else if self.is_one_imm(b) || self.width(n) == 1 {
            if is_div { Some(a) } else { self.rewrite(n, 0) }
        } else {
            None
        }
    }

    /// LLVM: `visitSDIV`, `visitUDIV`.
    pub(super) fn visit_div(&mut self, n: Value) -> Option<Value> {
        let (signed, (a, b), vt) = (self.op(n) == SDiv, self.pair(n), self.vt(n));
        attempt!(self.canonicalize_binary(n));
        if signed && self.is_ones_imm(b) {
            return self.rewrite(n, Neg(a));
        }
        // Only the divisor itself reaches a divisor of the greatest magnitude.
        if self.splat_imm(b)
            == Some(if signed { sign_mask(self.width(n)) } else { low_mask(self.width(n)) })
        {
            return self
                .rewrite(n, (Select, As(self.env.setcc_vt(vt), Compare(a, Cond::Eq, b)), 1, 0));
        }
        attempt!(self.trivial_division(n));
        attempt!(self.fold_into_select(n));
        if signed && self.sign_bit_is_zero(b) && self.sign_bit_is_zero(a) {
            return self.rewrite(n, (UDiv, a, b));
        }
        if let Some(quotient) = self.cheap_quotient(n, signed) {
            if let Some(remainder) = self.find(if signed { SRem } else { URem }, &[vt], &[a, b])
                && !self.has_flags(n, Flags::EXACT)
            {
                let product = self.build(n, (Mul, quotient, b));
                let rest = self.build(n, (Sub, a, product));
                self.queue(product);
                self.queue(rest);
                self.replace(remainder.value(0), &[rest]);
            }
            return Some(quotient);
        }
        if signed { None } else { self.simplify_bits(n) }
    }

    /// LLVM: `visitREM`.
    pub(super) fn visit_rem(&mut self, n: Value) -> Option<Value> {
        let (signed, (a, b), vt) = (self.op(n) == SRem, self.pair(n), self.vt(n));
        attempt!(self.fold_node(n));
        if !signed && self.is_ones_imm(b) {
            let a = self.dag.freeze(a);
            return self
                .rewrite(n, (Select, As(self.env.setcc_vt(vt), Compare(a, Cond::Eq, b)), 0, a));
        }
        attempt!(self.trivial_division(n));
        attempt!(self.fold_into_select(n));
        if signed && self.sign_bit_is_zero(b) && self.sign_bit_is_zero(a) {
            return self.rewrite(n, (URem, a, b));
        }
        if !signed
            && (self.is_power_of_two(b, 0)
                || matches!(self.op(b), Shl | Srl) && self.is_power_of_two(self.arg(b), 0))
        {
            return self.rewrite(n, (And, a, Queued((Add, b, !0))));
        }
        let quotient = if self.is_never_zero(b, 0) { self.cheap_quotient(n, signed) } else { None };
        let Some(quotient) = quotient else { return self.nested_remainder(n, signed) };
        if let Some(division) = self.find(if signed { SDiv } else { UDiv }, &[vt], &[a, b]) {
            self.replace(division.value(0), &[quotient]);
        }
        let product = self.build(n, (Mul, quotient, b));
        self.queue(quotient);
        self.queue(product);
        self.rewrite(n, (Sub, a, product))
    }

    /// `x % (c * k) % c` => `x % c`
    fn nested_remainder(&mut self, n: Value, signed: bool) -> Option<Value> {
        let (inner, divisor) = self.pair(n);
        let (x, multiple) = self.as_binary(inner, self.op(n))?;
        let magnitude = |value| {
            let c = self.splat_imm(value)?;
            Some(if signed { sign_extend(c, self.width(n)).unsigned_abs() } else { c })
        };
        let c = magnitude(divisor).filter(|&c| c > 1)?;
        magnitude(multiple).filter(|multiple| multiple % c == 0)?;
        self.rewrite(n, (self.op(n), x, divisor))
    }

    /// The quotient of the operands of `n` without a division. LLVM: `visitSDIVLike`, `visitUDIVLike`.
    fn cheap_quotient(&mut self, n: Value, signed: bool) -> Option<Value> {
        let ((a, b), width, exact) = (self.pair(n), self.width(n), self.has_flags(n, Flags::EXACT));
        let amount_vt = self.env.shift_amount_vt(self.vt(n));
        if signed
            && !exact
            && self.all_imms(b, |c| sign_extend(c, width).unsigned_abs().is_power_of_two())
        {
            return Some(self.divide_by_signed_power(n, a, b));
        }
        if !signed
            && self.is_constant(b)
            && let Some(log) = self.log2(n, b)
        {
            self.queue(log);
            return self.rewrite(n, (Srl, a, Queued(As(amount_vt, Resize(ZeroExtend, log)))));
        }
        // `a / (2^k << y)` => `a >> (k + y)`
        if !signed
            && let Some((c, y)) = self.as_binary(b, Shl)
            && self.is_constant(c)
            && let Some(log) = self.log2(n, c)
        {
            self.queue(log);
            return self
                .rewrite(n, (Srl, a, Queued(Like(y, (Add, y, Queued(Resize(ZeroExtend, log)))))));
        }
        let divisor = self.splat_imm(b).filter(|&c| c != 0 && !self.env.min_size)?;
        let wide = self.multiplication_type(self.vt(n))?;
        let mut steps = Values::new();
        let quotient = match signed {
            _ if exact => Some(self.divide_exactly(n, a, divisor, signed, &mut steps)),
            true => self.divide_signed(n, a, sign_extend(divisor, width), wide, &mut steps),
            false => self.divide_unsigned(n, a, divisor, wide, &mut steps),
        }?;
        steps.into_iter().for_each(|step| self.queue(step));
        Some(quotient)
    }

    /// Adds `divisor - 1` to a negative dividend, so that the shift rounds towards zero.
    fn divide_by_signed_power(&mut self, n: Value, a: Value, b: Value) -> Value {
        let (vt, width) = (self.vt(n), self.width(n));
        let (amount_vt, bool_vt) = (self.env.shift_amount_vt(vt), self.env.setcc_vt(vt));
        let k = self.build(n, As(amount_vt, Resize(ZeroExtend, As(vt, (Cttz, b)))));
        let rest = self.build(n, As(amount_vt, (Sub, u128::from(width), k)));
        let shifted = self.build(
            n,
            Queued((
                Sra,
                Queued((Add, a, Queued((Srl, Queued((Sra, a, By(width - 1))), rest)))),
                k,
            )),
        );
        let is_unit = As(bool_vt, (Or, Compare(b, Cond::Eq, 1), Compare(b, Cond::Eq, !0)));
        let quotient = self.build(n, (Select, is_unit, a, shifted));
        let negative = self.build(n, Neg(quotient));
        self.build(n, (Select, As(bool_vt, Compare(b, Cond::Lt, 0)), negative, quotient))
    }

    /// The type in which the high half of a product of two `vt` is found.
    fn multiplication_type(&self, vt: Vt) -> Option<Vt> {
        if self.env.is_type_legal(vt) {
            return Some(vt);
        }
        let wide = self.env.transform_to(vt);
        (!vt.is_vector()
            && self.env.is_simple(vt)
            && wide.bits() >= 2 * vt.bits()
            && self.env.is_legal(Mul, wide))
        .then_some(wide)
    }

    fn high_product(
        &mut self,
        n: Value,
        a: Value,
        factor: u128,
        signed: bool,
        wide: Vt,
    ) -> Option<Value> {
        let (vt, factor) = (self.vt(n), self.build(n, factor));
        let (high, both, extend) =
            if signed { (MulHS, SMulLoHi, SignExtend) } else { (MulHU, UMulLoHi, ZeroExtend) };
        if wide != vt {
            self.rewrite(
                n,
                (Truncate, As(wide, (Srl, (Mul, (extend, a), (extend, factor)), By(vt.bits())))),
            )
        } else if self.has(high, vt) {
            self.rewrite(n, (high, a, factor))
        } else {
            self.has(both, vt)
                .then(|| self.dag.multi(both, self.loc(n), &[vt, vt], &[a, factor]).result(1))
        }
    }

    fn step(&mut self, n: Value, steps: &mut Values, expr: impl super::expr::Expr) -> Value {
        let value = self.build(n, expr);
        steps.push(value);
        value
    }

    /// LLVM: `BuildExactSDIV`, `BuildExactUDIV`.
    fn divide_exactly(
        &mut self,
        n: Value,
        mut a: Value,
        divisor: u128,
        signed: bool,
        steps: &mut Values,
    ) -> Value {
        let (k, divisor) = (divisor.trailing_zeros(), ApInt::from_u128(self.width(n), divisor));
        if k > 0 {
            a = self.step(n, steps, With(Flags::EXACT, (if signed { Sra } else { Srl }, a, By(k))));
        }
        let odd = if signed { divisor.ashr(k) } else { divisor.lshr(k) };
        self.build(n, (Mul, a, odd.multiplicative_inverse().low_u128()))
    }

    /// LLVM: `TargetLowering::BuildSDIV`.
    fn divide_signed(
        &mut self,
        n: Value,
        a: Value,
        divisor: i128,
        wide: Vt,
        steps: &mut Values,
    ) -> Option<Value> {
        let width = self.width(n);
        let magic = Magic::signed(width, divisor);
        let high = self.high_product(n, a, magic.factor, true, wide)?;
        steps.push(high);
        let correction = self.step(
            n,
            steps,
            (Mul, a, if magic.overflows { divisor.signum() as u128 } else { 0 }),
        );
        let sum = self.step(n, steps, (Add, high, correction));
        let floor = self.step(n, steps, (Sra, sum, By(magic.post_shift)));
        let is_negative = self.step(n, steps, (Srl, floor, By(width - 1)));
        self.rewrite(n, (Add, floor, is_negative))
    }

    /// LLVM: `TargetLowering::BuildUDIV`.
    fn divide_unsigned(
        &mut self,
        n: Value,
        a: Value,
        divisor: u128,
        wide: Vt,
        steps: &mut Values,
    ) -> Option<Value> {
        let width = self.width(n);
        let magic = Magic::unsigned(
            width,
            divisor,
            self.known_bits(a).min_leading_zeros().min(width - active_bits(divisor)),
        );
        let shifted = if magic.pre_shift > 0 {
            self.step(n, steps, (Srl, a, By(magic.pre_shift)))
        } else {
            a
        };
        let mut quotient = self.high_product(n, shifted, magic.factor, false, wide)?;
        steps.push(quotient);
        if magic.overflows {
            let rest = self.step(n, steps, (Sub, a, quotient));
            let half = self.step(n, steps, (Srl, rest, By(1)));
            quotient = self.step(n, steps, (Add, half, quotient));
        }
        Some(if magic.post_shift > 0 {
            self.step(n, steps, (Srl, quotient, By(magic.post_shift)))
        } else {
            quotient
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Magic;

    #[test]
    fn unsigned_magic_divides_every_byte() {
        for divisor in (3..=255u128).filter(|d| !d.is_power_of_two()) {
            let magic = Magic::unsigned(8, divisor, 0);
            for x in 0..=255 {
                let high = ((x >> magic.pre_shift) * magic.factor) >> 8;
                let sum = if magic.overflows { (x - high) / 2 + high } else { high };
                assert_eq!(sum >> magic.post_shift, x / divisor, "{x} / {divisor}");
            }
        }
    }

    #[test]
    fn signed_magic_divides_every_byte() {
        for divisor in (-127..=127i128).filter(|d| d.unsigned_abs().count_ones() > 1) {
            let magic = Magic::signed(8, divisor);
            for x in -128..=127 {
                let high = (x * i128::from(magic.factor as i8)) >> 8;
                let floor = (high + if magic.overflows { x * divisor.signum() } else { 0 })
                    >> magic.post_shift;
                assert_eq!(floor + i128::from(floor < 0), x / divisor, "{x} / {divisor}");
            }
        }
    }
}
