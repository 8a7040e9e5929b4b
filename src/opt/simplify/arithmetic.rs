//! Sums, products, quotients and shifts.

use super::Simplifier;
use crate::ir::{Flags, IntPredicate, Op, Value};
use crate::num::Float;
use crate::opt::analysis::Oddities;
use crate::opt::gep;

/// Every rule for two floats needs a constant or a permission.
#[inline]
pub(super) fn is_plain_float(flags: Flags, x: Value, y: Value) -> bool {
    !x.is_const() && !y.is_const() && !flags.intersects(Flags::REASSOC | Flags::NNAN)
}

impl Simplifier<'_, '_> {
    pub(super) fn binary(&mut self, op: Op, flags: Flags, lhs: Value, rhs: Value) -> Option<Value> {
        let (x, y) = if op.is_commutative() && lhs.is_const() { (rhs, lhs) } else { (lhs, rhs) };
        if self.f.is_poison(x) || self.f.is_poison(y) {
            return self.poison(self.f.type_of(x));
        }
        match op {
            Op::Add | Op::Sub | Op::Xor if self.f.is_undef(y) => Some(y),
            Op::Add | Op::Sub | Op::Xor | Op::Or if self.f.is_null(y) => Some(x),
            // On single bits these are logic.
            Op::Add | Op::Sub if self.is_bool(x) => self.bitwise(Op::Xor, x, y),
            Op::Mul if self.is_bool(x) => self.bitwise(Op::And, x, y),
            Op::Add => self.add(flags, x, y),
            Op::Sub => self.sub(flags, x, y),
            Op::Mul => self.mul(x, y),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.divide(op, x, y),
            Op::And | Op::Or | Op::Xor => self.bitwise(op, x, y),
            _ if op.is_shift() => self.shift(op, x, y),
            _ => self.float_binary(op, flags, x, y),
        }
    }

    /// Regroups `(a op b) op c` and `a op (b op c)`, if both new operations simplify.
    pub(super) fn regroup(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        for (outer, other) in [(x, y), (y, x)] {
            let Some((a, b)) = self.f.as_binary(outer, op) else { continue };
            for (kept, joined) in [(a, b), (b, a)] {
                let result = self.plain(op, joined, other);
                let result = result.and_then(|part| {
                    if part == joined { Some(outer) } else { self.plain(op, kept, part) }
                });
                if result.is_some() {
                    return result;
                }
            }
        }
        None
    }

    fn add(&mut self, flags: Flags, x: Value, y: Value) -> Option<Value> {
        for (a, b) in [(x, y), (y, x)] {
            // `a + (c - a)` => `c`
            if let Some((c, _)) = self.f.as_binary(b, Op::Sub).filter(|sub| sub.1 == a) {
                return Some(c);
            }
            if self.f.as_not(b) == Some(a) {
                return self.int(x, -1);
            }
        }
        if flags.contains(Flags::NUW) && self.f.is_all_ones(y) {
            return Some(y);
        }
        self.regroup(Op::Add, x, y)
    }

    fn sub(&mut self, flags: Flags, x: Value, y: Value) -> Option<Value> {
        if self.f.is_undef(x) {
            return Some(x);
        }
        if x == y || flags.contains(Flags::NUW) && self.f.is_null(x) {
            return self.int(x, 0);
        }
        let is_sum = |value| matches!(self.f.op_of(value), Some(Op::Add | Op::Sub));
        if !is_sum(x) && !is_sum(y) {
            return self.pointer_distance(x, y);
        }
        // Each way is `(minuend - subtrahend) op rest`.
        let sum = self
            .f
            .as_binary(x, Op::Add)
            .into_iter()
            .flat_map(|(a, b)| [(b, y, Op::Add, a), (a, y, Op::Add, b)]);
        let taken = self
            .f
            .as_binary(y, Op::Add)
            .into_iter()
            .flat_map(|(a, b)| [(x, a, Op::Sub, b), (x, b, Op::Sub, a)]);
        let given = self.f.as_binary(y, Op::Sub).map(|(a, b)| (x, a, Op::Add, b));
        let mut ways = sum.chain(taken).chain(given);
        let regrouped = ways.find_map(|(minuend, subtrahend, op, rest)| {
            let difference = self.plain(Op::Sub, minuend, subtrahend)?;
            self.plain(op, difference, rest)
        });
        regrouped.or_else(|| self.pointer_distance(x, y))
    }

    fn pointer_distance(&mut self, x: Value, y: Value) -> Option<Value> {
        let f = self.f.view();
        let (a, b) = (f.as_unary(x, Op::PtrToInt)?, f.as_unary(y, Op::PtrToInt)?);
        let [first, second] =
            [a, b].map(|pointer| gep::strip_constant_offsets(f, pointer, Flags::INBOUNDS));
        (first.0 == second.0 && f.type_of(a) == f.type_of(b)).then_some(())?;
        self.int(x, first.1.wrapping_sub(second.1))
    }

    fn mul(&mut self, x: Value, y: Value) -> Option<Value> {
        if self.f.is_null(y) || self.f.is_undef(y) {
            return self.int(x, 0);
        }
        if self.f.is_one(y) {
            return Some(x);
        }
        // `(a /exact b) * b` => `a`
        for (quotient, factor) in [(x, y), (y, x)] {
            let division =
                self.f.as_binary(quotient, Op::UDiv).or(self.f.as_binary(quotient, Op::SDiv));
            if let Some((dividend, _)) = division.filter(|division| division.1 == factor)
                && self.f.flags_of(quotient).contains(Flags::EXACT)
            {
                return Some(dividend);
            }
        }
        self.regroup(Op::Mul, x, y)
    }

    fn divide(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        let (is_quotient, is_signed) =
            (matches!(op, Op::UDiv | Op::SDiv), matches!(op, Op::SDiv | Op::SRem));
        let exactly =
            |this: &mut Self, quotient| if is_quotient { quotient } else { this.int(x, 0) };
        if self.f.is_null(y) || self.f.is_undef(y) {
            return self.poison(self.f.type_of(x));
        }
        if self.f.is_null(x) || self.f.is_undef(x) {
            return self.int(x, 0);
        }
        if x == y {
            return self.int(x, is_quotient.into());
        }
        // A divisor of 0 or 1 is 1.
        if self.known_bits(y).max_active_bits() == 1 {
            return exactly(self, Some(x));
        }
        if let Some((a, b)) = self.f.as_binary(x, Op::Mul).filter(|&(a, b)| a == y || b == y)
            && self.f.flags_of(x).contains(if is_signed { Flags::NSW } else { Flags::NUW })
        {
            return exactly(self, Some(if b == y { a } else { b }));
        }
        let is_remainder = self
            .f
            .as_binary(x, if is_signed { Op::SRem } else { Op::URem })
            .is_some_and(|rem| rem.1 == y);
        let is_smaller = is_remainder
            || !is_signed
                && (self.known_bits(y).ugt(self.known_bits(x)) == Some(true) && y.is_const()
                    || self
                        .plain(Op::ICmp(IntPredicate::Ult), x, y)
                        .is_some_and(|holds| self.f.is_one(holds)));
        match is_smaller {
            true if is_quotient => self.int(x, 0),
            true => Some(x),
            false => None,
        }
    }

    fn shift(&mut self, op: Op, x: Value, amount: Value) -> Option<Value> {
        let (f, ty) = (self.f.view(), self.f.type_of(x));
        let width = f.cx.scalar_bits(ty);
        if f.is_null(x) || f.is_null(amount) {
            return Some(x);
        }
        // The usual amount is a constant that is neither too large nor, by now, zero.
        if f.as_u64(amount).is_none_or(|places| places >= width.into()) {
            let known = self.known_bits(amount);
            if f.is_undef(amount) || known.min_value() >= width.into() {
                return self.poison(ty);
            }
            if known.min_trailing_zeros() >= width.next_power_of_two().ilog2() {
                return Some(x);
            }
        }
        if f.is_undef(x) || op != Op::Shl && x == amount {
            return self.int(x, 0);
        }
        // A shift that loses no bits can be undone.
        let undone = |value, inner, flag| {
            let shifted = f
                .as_binary(value, inner)
                .filter(|shift| shift.1 == amount && f.flags_of(value).contains(flag));
            shifted.map(|shift| shift.0)
        };
        match op {
            Op::Shl => undone(x, Op::LShr, Flags::EXACT).or(undone(x, Op::AShr, Flags::EXACT)),
            Op::AShr => undone(x, Op::Shl, Flags::NSW)
                .or_else(|| (self.facts().sign_bits(x) == width).then_some(x)),
            // `(high <<nuw n | low) >> n` => `high`
            _ => undone(x, Op::Shl, Flags::NUW).or_else(|| {
                let ((a, b), places) = (f.as_binary(x, Op::Or)?, f.splat_int(amount)?.to_u64()?);
                [(a, b), (b, a)].into_iter().find_map(|(high, low)| {
                    undone(high, Op::Shl, Flags::NUW)
                        .filter(|_| u64::from(self.known_bits(low).max_active_bits()) <= places)
                })
            }),
        }
    }

    /// `x`, if `value` is `-x`.
    pub(super) fn as_negation(&self, value: Value) -> Option<Value> {
        let difference = self
            .f
            .as_binary(value, Op::FSub)
            .filter(|parts| self.f.splat_float(parts.0).is_some_and(Float::is_neg_zero));
        self.f.as_unary(value, Op::FNeg).or(difference.map(|parts| parts.1))
    }

    /// Two operations that undo each other, if rounding may differ.
    fn cancel_floats(&self, op: Op, flags: Flags, x: Value, y: Value) -> Option<Value> {
        let f = self.f.view();
        let without = |whole, op, part| {
            let (a, b) = f.as_binary(whole, op)?;
            if b == part { Some(a) } else { (a == part && op.is_commutative()).then_some(b) }
        };
        let needs = Flags::REASSOC | if op == Op::FDiv { Flags::NNAN } else { Flags::NSZ };
        flags.contains(needs).then_some(())?;
        match op {
            Op::FAdd => without(x, Op::FSub, y).or_else(|| without(y, Op::FSub, x)),
            Op::FSub => without(x, Op::FAdd, y).or_else(|| {
                f.as_binary(y, Op::FSub).filter(|parts| parts.0 == x).map(|parts| parts.1)
            }),
            Op::FDiv => without(x, Op::FMul, y),
            _ => None,
        }
    }

    fn float_binary(&mut self, op: Op, flags: Flags, x: Value, y: Value) -> Option<Value> {
        let (first, constant) = (self.f.splat_float(x), self.f.splat_float(y));
        if op == Op::FSub && first.is_some_and(Float::is_neg_zero) {
            return self.as_negation(y);
        }
        if let Some(value) = self.cancel_floats(op, flags, x, y) {
            return Some(value);
        }
        // An undefined operand may be NaN, which is then the result.
        let is_nan = |value: Option<Float>| value.is_some_and(|value| value.is_nan());
        if self.f.is_undef(x) || self.f.is_undef(y) || is_nan(first) || is_nan(constant) {
            let ty = self.f.type_of(x);
            let nan = first.or(constant).filter(|value| value.is_nan());
            let nan = nan.map_or(
                Float::nan(self.f.cx.float_kind(self.f.cx.scalar_type(ty))?),
                Float::quieted,
            );
            return if flags.contains(Flags::NNAN) {
                self.poison(ty)
            } else {
                Some(self.f.cx.const_float(ty, nan.to_bits()).into())
            };
        }
        let is_zero = self.f.is_null(y) || constant.is_some_and(|value| value.is_zero());
        let is_identity = match op {
            Op::FAdd => {
                is_zero
                    && (!self.f.is_null(y)
                        || flags.contains(Flags::NSZ)
                        || !Oddities::of(self.f.view(), x).contains(Oddities::NEGATIVE_ZERO))
            }
            Op::FSub => is_zero && (self.f.is_null(y) || flags.contains(Flags::NSZ)),
            Op::FMul | Op::FDiv => constant.is_some_and(|value| value.is_exactly(1.0)),
            _ => false,
        };
        let gives_zero = flags.contains(Flags::NNAN)
            && (op == Op::FSub && x == y
                || op == Op::FMul && is_zero && flags.contains(Flags::NSZ));
        if gives_zero {
            Some(self.f.cx.const_zero(self.f.type_of(x)).into())
        } else {
            is_identity.then_some(x)
        }
    }
}
