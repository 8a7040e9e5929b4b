//! Quotients, remainders, minima and maxima in normal form. LLVM: `getUDivExpr`, `getURemExpr`, `getMinMaxExpr`.

use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev, copy_of};
use crate::ir::{IntPredicate, TypeId};
use crate::num::ApInt;

/// A minimum or a maximum of constants.
type Choice = fn(&ApInt, &ApInt) -> ApInt;

impl ScalarEvolution<'_> {
    pub(crate) fn udiv(&mut self, mut dividend: Scev, divisor: Scev) -> Scev {
        let ty = self.ty(divisor);
        if let Some(existing) = self.find(Kind::UDiv, ty, &[dividend, divisor]) {
            return existing;
        }
        if self.is_zero(dividend) || self.is_one(divisor) {
            return dividend;
        }
        if let Some(value) = self.as_constant(divisor).filter(|value| !value.is_zero()).cloned() {
            if let Some(quotient) = self.divide_by_constant(dividend, divisor, &value) {
                return quotient;
            }
            dividend = self.round_start_down(dividend, &value).unwrap_or(dividend);
        }
        match self.as_pair(dividend, Kind::Mul) {
            Some((factor, other) | (other, factor))
                if factor == divisor && self.never_wraps(dividend, false) =>
            {
                other
            }
            _ => self.intern(Kind::UDiv, ty, &[dividend, divisor]),
        }
    }

    /// A type in which multiplying back by `divisor` cannot wrap.
    fn room_for(&mut self, divisor: &ApInt) -> TypeId {
        self.f.cx.int_type(divisor.bits() + (divisor - 1).active_bits().max(1))
    }

    /// Whether zero extension distributes over the operands of `expr`.
    fn extends_by_parts(&mut self, expr: Scev, wide: TypeId) -> bool {
        let parts = self.map_parts(expr, |this, part| this.zero_extend(part, wide));
        self.zero_extend(expr, wide) == self.rebuild(expr, &parts, NoWrap::NONE)
    }

    fn exact_quotient(&mut self, dividend: Scev, divisor: Scev) -> Option<Scev> {
        let quotient = self.udiv(dividend, divisor);
        (self.kind(quotient) != Kind::UDiv && self.mul(quotient, divisor) == dividend)
            .then_some(quotient)
    }

    fn divide_by_constant(&mut self, dividend: Scev, divisor: Scev, value: &ApInt) -> Option<Scev> {
        let mut parts = self.operands(dividend);
        match self.kind(dividend) {
            Kind::Const(_) => Some(self.constant(self.as_constant(dividend)?.udiv(value))),
            Kind::Recurrence(id) => {
                self.as_constant(self.as_affine(dividend)?.1)
                    .filter(|step| step.urem(value).is_zero())?;
                let wide = self.room_for(value);
                self.extends_by_parts(dividend, wide).then(|| {
                    parts.iter_mut().for_each(|part| *part = self.udiv(*part, divisor));
                    self.recurrence_with(&parts, id, NoWrap::SELF)
                })
            }
            Kind::Mul => {
                let wide = self.room_for(value);
                self.extends_by_parts(dividend, wide).then_some(())?;
                let mut quotients = parts.iter().enumerate();
                let (index, quotient) = quotients.find_map(|(index, &part)| {
                    Some((index, self.exact_quotient(part, divisor)?))
                })?;
                parts[index] = quotient;
                Some(self.product(&parts))
            }
            Kind::Add => {
                let wide = self.room_for(value);
                self.extends_by_parts(dividend, wide).then_some(())?;
                let terms: Operands = parts
                    .iter()
                    .map(|&part| self.exact_quotient(part, divisor))
                    .collect::<Option<_>>()?;
                Some(self.sum(&terms))
            }
            Kind::UDiv => Some(match self.as_constant(parts[1])?.umul_ov(value) {
                (_, true) => self.int(divisor, 0),
                (both, false) => {
                    let both = self.constant(both);
                    self.udiv(parts[0], both)
                }
            }),
            _ => None,
        }
    }

    /// `{x,+,n} / c` is `{x - x % n,+,n} / c` when `n` divides `c`.
    fn round_start_down(&mut self, dividend: Scev, divisor: &ApInt) -> Option<Scev> {
        let (start, step, id) = self.as_affine(dividend)?;
        self.as_constant(step).filter(|step| divisor.urem(step).is_zero())?;
        let excess = Some(self.urem(start, step))
            .filter(|&excess| self.is_constant(excess) && !self.is_zero(excess))?;
        let wide = self.room_for(divisor);
        let never_wraps = self.extends_by_parts(dividend, wide);
        let start = self.sub(start, excess);
        ((never_wraps || divisor.is_power_of_2()) && self.kind(start) != Kind::Add)
            .then(|| self.affine_with(start, step, id, NoWrap::SELF.only_if(never_wraps)))
    }

    pub(super) fn urem(&mut self, dividend: Scev, divisor: Scev) -> Scev {
        match self.as_constant(divisor).and_then(ApInt::exact_log_base2) {
            Some(0) => self.int(dividend, 0),
            Some(bits) => self.low_bits(dividend, bits, false),
            None => {
                let quotient = self.udiv(dividend, divisor);
                let multiple = self.product_with(&[quotient, divisor], NoWrap::UNSIGNED, 0);
                self.sub(dividend, multiple)
            }
        }
    }

    /// The dividend and the divisor, if `expr` is what [`Self::urem`] makes.
    pub(super) fn as_remainder(&mut self, expr: Scev) -> Option<(Scev, Scev)> {
        if self.kind(expr) == Kind::ZExt {
            let cast = Some(self.first(expr)).filter(|&cast| self.kind(cast) == Kind::Trunc)?;
            let source =
                Some(self.first(cast)).filter(|&source| self.bits(source) <= self.bits(expr))?;
            let modulus = self.constant(ApInt::one_bit_set(self.bits(expr), self.bits(cast)));
            return Some((self.resize(source, self.ty(expr), false), modulus));
        }
        let (multiple, dividend) =
            self.as_pair(expr, Kind::Add).filter(|_| !self.is_pointer(expr))?;
        let factors = (self.kind(multiple) == Kind::Mul).then(|| self.operands(multiple))?;
        let divisor = factors
            .iter()
            .find_map(|&factor| self.as_pair(factor, Kind::UDiv).filter(|pair| pair.0 == dividend))?
            .1;
        (factors.len() <= 3 && self.urem(dividend, divisor) == expr).then_some((dividend, divisor))
    }

    /// `kind` is one of the minima and maxima.
    pub(crate) fn extremum(&mut self, kind: Kind, operands: &[Scev]) -> Scev {
        let (fold, opposite, keeps_first): (Choice, Choice, _) = match kind {
            Kind::UMax => (ApInt::umax, ApInt::umin, IntPredicate::Uge),
            Kind::SMax => (ApInt::smax, ApInt::smin, IntPredicate::Sge),
            Kind::UMin => (ApInt::umin, ApInt::umax, IntPredicate::Ule),
            _ => (ApInt::smin, ApInt::smax, IntPredicate::Sle),
        };
        // The least and the greatest value there is, as one of them absorbs and the other changes nothing.
        let end = |bits, choose: Choice| {
            let least = if keeps_first.is_signed() { ApInt::signed_min } else { ApInt::zero }(bits);
            choose(&least, &!&least)
        };
        let is_identity = |value: &ApInt| *value == end(value.bits(), opposite);
        let is_absorbing = |value: &ApInt| *value == end(value.bits(), fold);
        let mut operands =
            copy_of(self.group(&mut copy_of(operands), fold, is_identity, is_absorbing));
        if let [only] = operands[..] {
            return only;
        }
        let ty = self.common_type(&operands);
        if let Some(existing) = self.find(kind, ty, &operands) {
            return existing;
        }
        if let Some(flat) = self.flatten(kind, &operands, 64) {
            return self.extremum(kind, &flat);
        }
        let mut index = 0;
        while let Some(&[first, second]) = operands.get(index..index + 2) {
            if self.is_evident(keeps_first, first, second) {
                operands.remove(index + 1);
            } else if self.is_evident(keeps_first, second, first) {
                operands.remove(index);
            } else {
                index += 1;
            }
        }
        if let [only] = operands[..] {
            return only;
        }
        let expr = self.intern(kind, ty, &operands);
        self.add_flags(expr, NoWrap::BOTH);
        expr
    }

    /// For `parts` that equal those of `original`, or wrap no sooner.
    pub(super) fn rebuild_with_flags(&mut self, original: Scev, parts: &[Scev]) -> Scev {
        let flags = self.flags(original);
        self.rebuild(original, parts, flags)
    }

    /// An expression like `original`, of other operands.
    pub(crate) fn rebuild(&mut self, original: Scev, parts: &[Scev], flags: NoWrap) -> Scev {
        let ty = self.ty(original);
        match self.kind(original) {
            Kind::Const(_) | Kind::Unknown(_) => original,
            Kind::Trunc => self.truncate(parts[0], ty),
            Kind::ZExt => self.zero_extend(parts[0], ty),
            Kind::SExt => self.sign_extend(parts[0], ty),
            Kind::PtrToInt => self.address(parts[0]),
            Kind::Add => self.sum_with(parts, flags & NoWrap::BOTH, 0),
            Kind::Mul => self.product_with(parts, flags & NoWrap::BOTH, 0),
            Kind::UDiv => self.udiv(parts[0], parts[1]),
            Kind::Recurrence(id) => self.recurrence_with(parts, id, flags),
            kind => self.extremum(kind, parts),
        }
    }
}
