//! Changes of width in normal form. LLVM: `getTruncateExpr`, `getZeroExtendExpr`, `getSignExtendExpr`.
//!
//! A cast is pushed into an expression whenever that is exact. For a recurrence this takes a proof that it does not wrap,
//! which is then kept in its flags.

use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{IntPredicate, TypeId};
use crate::num::{ApInt, ConstantRange};

const MAX_DEPTH: u32 = 8;

/// A recurrence `{start,+,step}` that is to be extended to `ty`.
#[derive(Clone, Copy)]
struct Widening {
    recurrence: Scev,
    start: Scev,
    step: Scev,
    id: LoopId,
    ty: TypeId,
    signed: bool,
    depth: u32,
}

impl ScalarEvolution<'_> {
    pub(crate) fn truncate(&mut self, expr: Scev, ty: TypeId) -> Scev {
        self.truncate_at(expr, ty, 0)
    }

    pub(crate) fn zero_extend(&mut self, expr: Scev, ty: TypeId) -> Scev {
        self.extend(expr, ty, false, 0)
    }

    pub(crate) fn sign_extend(&mut self, expr: Scev, ty: TypeId) -> Scev {
        self.extend(expr, ty, true, 0)
    }

    /// Truncates, extends or keeps an integer.
    pub(crate) fn resize(&mut self, expr: Scev, ty: TypeId, signed: bool) -> Scev {
        self.resize_at(expr, ty, signed, 0)
    }

    fn resize_at(&mut self, expr: Scev, ty: TypeId, signed: bool, depth: u32) -> Scev {
        match self.bits(expr).cmp(&self.f.cx.scalar_bits(ty)) {
            std::cmp::Ordering::Less => self.extend(expr, ty, signed, depth),
            std::cmp::Ordering::Equal => expr,
            std::cmp::Ordering::Greater => self.truncate_at(expr, ty, depth),
        }
    }

    /// The low `bits` of `expr`, extended to its type again.
    pub(super) fn low_bits(&mut self, expr: Scev, bits: u32, signed: bool) -> Scev {
        let narrow = self.f.cx.int_type(bits);
        let low = self.resize(expr, narrow, signed);
        self.resize(low, self.ty(expr), signed)
    }

    /// A pointer as an integer of its own width. LLVM: `getLosslessPtrToIntExpr`.
    pub(super) fn address(&mut self, expr: Scev) -> Scev {
        match self.kind(expr) {
            _ if !self.is_pointer(expr) => expr,
            Kind::Unknown(value) if self.f.is_null(value) => self.int(expr, 0),
            Kind::Unknown(_) => self.intern(Kind::PtrToInt, self.int_type(self.ty(expr)), &[expr]),
            _ => {
                let parts = self.map_parts(expr, Self::address);
                self.rebuild_with_flags(expr, &parts)
            }
        }
    }

    fn truncate_at(&mut self, expr: Scev, ty: TypeId, depth: u32) -> Scev {
        let (bits, kind) = (self.f.cx.scalar_bits(ty), self.kind(expr));
        if let Some(value) = self.as_constant(expr) {
            return self.constant(value.trunc(bits));
        } else if let Some(existing) = self.find(Kind::Trunc, ty, &[expr]) {
            return existing;
        }
        let is_cast = |kind| matches!(kind, Kind::Trunc | Kind::ZExt | Kind::SExt);
        match kind {
            _ if is_cast(kind) => {
                return self.resize_at(self.first(expr), ty, kind == Kind::SExt, depth + 1);
            }
            _ if depth > MAX_DEPTH => return self.intern(Kind::Trunc, ty, &[expr]),
            Kind::Add | Kind::Mul | Kind::Recurrence(_) => {
                // A sum or a product is opened only if that leaves at most one new truncation.
                let (mut parts, mut added) = (Operands::new(), 0);
                for part in self.operands(expr) {
                    let narrow = self.truncate_at(part, ty, depth + 1);
                    added +=
                        u32::from(!is_cast(self.kind(part)) && self.kind(narrow) == Kind::Trunc);
                    if added == 2 && self.loop_of(expr).is_none() {
                        break;
                    }
                    parts.push(narrow);
                }
                if parts.len() == self.parts(expr).len() {
                    return self.rebuild(expr, &parts, NoWrap::NONE);
                }
            }
            _ => {}
        }
        if self.min_trailing_zeros(expr) >= bits {
            return self.constant(ApInt::zero(bits));
        }
        self.intern(Kind::Trunc, ty, &[expr])
    }

    pub(super) fn extend(&mut self, expr: Scev, ty: TypeId, signed: bool, depth: u32) -> Scev {
        let cast = if signed { Kind::SExt } else { Kind::ZExt };
        if let Some(value) = self.as_i64(expr).filter(|&value| signed || value >= 0) {
            return self.small_constant(self.f.cx.scalar_bits(ty), value);
        } else if let Some(value) = self.as_constant(expr) {
            let bits = self.f.cx.scalar_bits(ty);
            return self.constant(if signed { value.sext(bits) } else { value.zext(bits) });
        } else if let Some(&(folded, epoch)) = self.extensions.get(&(expr, ty, signed))
            && self.nodes[folded].forgotten <= epoch
        {
            return folded;
        } else if self.kind(expr) == cast || self.kind(expr) == Kind::ZExt {
            return self.extend(self.first(expr), ty, self.kind(expr) == Kind::SExt, depth + 1);
        }
        // A proof that was put off may count the trips of a loop, and meet this very extension on the way.
        self.has_recurrence(expr).then(|| self.flags(expr));
        if let Some(existing) = self.find(cast, ty, &[expr]) {
            return existing;
        }
        let fold = |this: &mut Self| this.push_extension(expr, ty, signed, depth + 1);
        match (depth <= MAX_DEPTH).then(|| self.nested(fold)).flatten().flatten() {
            Some(folded) => {
                self.extensions.insert((expr, ty, signed), (folded, self.epoch));
                folded
            }
            None => self.intern(cast, ty, &[expr]),
        }
    }

    fn extend_parts(&mut self, expr: Scev, ty: TypeId, signed: bool, depth: u32) -> Scev {
        let parts = self.map_parts(expr, |this, part| this.extend(part, ty, signed, depth));
        self.rebuild(expr, &parts, NoWrap::of(signed))
    }

    fn push_extension(&mut self, expr: Scev, ty: TypeId, signed: bool, depth: u32) -> Option<Scev> {
        if self.kind(expr) == Kind::Trunc && self.truncation_is_lossless(expr, ty, signed) {
            return Some(self.resize_at(self.first(expr), ty, signed, depth - 1));
        }
        if let Some((start, step, id)) = self.as_affine(expr)
            && let Some(wide) =
                self.widen(Widening { recurrence: expr, start, step, id, ty, signed, depth })
        {
            return Some(wide);
        }
        if !signed && let Some((dividend, divisor)) = self.as_remainder(expr) {
            let [dividend, divisor] =
                [dividend, divisor].map(|part| self.extend(part, ty, false, depth));
            return Some(self.urem(dividend, divisor));
        }
        let never_wraps = self.never_wraps(expr, signed);
        let folded = match self.kind(expr) {
            Kind::Add if never_wraps => Some(self.extend_parts(expr, ty, signed, depth)),
            Kind::Add => self.split_low_constant(expr, ty, signed, depth),
            _ if signed => None,
            Kind::Mul if !never_wraps => self.narrow_shifted_truncation(expr, ty),
            Kind::Mul | Kind::UDiv | Kind::UMin | Kind::UMax => {
                Some(self.extend_parts(expr, ty, false, depth))
            }
            _ => None,
        };
        match self.kind(expr) {
            _ if folded.is_some() || !signed => folded,
            _ if self.is_non_negative(expr) => Some(self.extend(expr, ty, false, depth)),
            Kind::SMin | Kind::SMax => Some(self.extend_parts(expr, ty, true, depth)),
            _ => None,
        }
    }

    /// Whether extending the truncation `cast` to `ty` gives what its operand is in `ty`.
    fn truncation_is_lossless(&mut self, cast: Scev, ty: TypeId, signed: bool) -> bool {
        let (narrow, bits) = (self.bits(cast), self.f.cx.scalar_bits(ty));
        let source = self.range(self.first(cast), signed);
        let resize = |range: &ConstantRange| match range.bits().cmp(&bits) {
            std::cmp::Ordering::Less if signed => range.sext(bits),
            std::cmp::Ordering::Less => range.zext(bits),
            std::cmp::Ordering::Equal => range.clone(),
            std::cmp::Ordering::Greater => range.trunc(bits),
        };
        resize(&source.trunc(narrow)).contains_range(&resize(source))
    }

    /// `ext(c + x)` => `d + ext(c - d + x)`, where `d` is the bits of `c` below those of `x`. Also for a recurrence.
    fn split_low_constant(
        &mut self,
        expr: Scev,
        ty: TypeId,
        signed: bool,
        depth: u32,
    ) -> Option<Scev> {
        let mut parts = self.operands(expr);
        let constant = self.as_constant(parts[0])?.clone();
        let free = parts[1..].iter().map(|&part| self.min_trailing_zeros(part)).min()?;
        let low = &constant & ApInt::low_bits_set(constant.bits(), free);
        if low.is_zero() {
            return None;
        }
        let rest = if self.loop_of(expr).is_some() {
            parts[0] = self.constant(constant - &low);
            self.rebuild_with_flags(expr, &parts)
        } else {
            let taken = self.constant(-&low);
            self.sum_with(&[taken, expr], NoWrap::NONE, depth - 1)
        };
        let terms = [self.constant(low), rest].map(|term| self.extend(term, ty, signed, depth));
        Some(self.sum_with(&terms, NoWrap::BOTH, depth))
    }

    /// `zext(2^k * trunc(x))` => `2^k * zext(trunc(x))` with a truncation `k` bits narrower.
    fn narrow_shifted_truncation(&mut self, expr: Scev, ty: TypeId) -> Option<Scev> {
        let (scale, cast) =
            self.as_pair(expr, Kind::Mul).filter(|pair| self.kind(pair.1) == Kind::Trunc)?;
        let bits = self.bits(cast) - self.as_constant(scale)?.exact_log_base2()?;
        let narrow = self.f.cx.int_type(bits);
        let factors = [scale, self.truncate(self.first(cast), narrow)]
            .map(|factor| self.zero_extend(factor, ty));
        Some(self.product_with(&factors, NoWrap::UNSIGNED, 0))
    }

    /// The wide recurrence, if the narrow one can be shown not to wrap.
    fn widen(&mut self, widening: Widening) -> Option<Scev> {
        let Widening { recurrence, step, id, ty, signed, depth, .. } = widening;
        if self.never_wraps(recurrence, signed) {
            return Some(self.widened(widening, signed));
        }
        let max_count = self.max_backedges(id);
        if let Some(step_signed) =
            max_count.clone().and_then(|count| self.last_value_fits(widening, count))
        {
            self.add_flags(
                recurrence,
                if step_signed == signed { NoWrap::of(signed) } else { NoWrap::SELF },
            );
            return Some(self.widened(widening, step_signed));
        }
        if max_count.is_some() || !self.assumes().is_empty() {
            if !std::mem::replace(
                &mut self.nodes[recurrence].known.induction_tried[usize::from(signed)],
                true,
            ) && let Some((predicate, limit)) = self.overflow_limit(step, signed)
                && (signed || self.is_positive(step))
                && self.holds_on_backedges(predicate, recurrence, limit)
            {
                self.add_flags(recurrence, NoWrap::of(signed));
            }
            if self.never_wraps(recurrence, signed) {
                return Some(self.widened(widening, signed));
            }
            // Counting down without passing zero.
            if !signed && self.is_negative(step) {
                let limit = !self.signed_min(step);
                let limit = self.constant(limit);
                if self.holds_on_backedges(IntPredicate::Ugt, recurrence, limit) {
                    self.add_flags(recurrence, NoWrap::SELF);
                    return Some(self.widened(widening, true));
                }
            }
        }
        self.split_low_constant(recurrence, ty, signed, depth).or_else(|| {
            self.has_safe_neighbour(widening).then(|| {
                self.add_flags(recurrence, NoWrap::of(signed));
                self.widened(widening, signed)
            })
        })
    }

    fn widened(&mut self, widening: Widening, step_signed: bool) -> Scev {
        let Widening { recurrence, start, step, id, ty, signed, depth } = widening;
        let start = match self.value_before_start(widening) {
            Some(before) => {
                let terms = [step, before].map(|term| self.extend(term, ty, signed, depth));
                self.sum(&terms)
            }
            None => self.extend(start, ty, signed, depth),
        };
        let step = self.extend(step, ty, step_signed, depth);
        let flags = self.flags(recurrence);
        self.affine_with(start, step, id, flags)
    }

    /// Whether the value after `count` steps is the same at twice the width, and if so whether for a signed step.
    fn last_value_fits(&mut self, widening: Widening, count: ApInt) -> Option<bool> {
        let Widening { start, step, signed, depth, .. } = widening;
        let bits = self.bits(start);
        let count = count.is_int_n(bits).then(|| self.constant(count.zext_or_trunc(bits)))?;
        let wide = self.f.cx.int_type(2 * bits);
        let last_value = |this: &mut Self, start, count, step| {
            let distance = this.product_with(&[count, step], NoWrap::NONE, depth);
            this.sum_with(&[start, distance], NoWrap::NONE, depth)
        };
        let narrow = last_value(self, start, count, step);
        let [narrow, start] = [narrow, start].map(|part| self.extend(part, wide, signed, depth));
        let count = self.zero_extend(count, wide);
        [signed, !signed].into_iter().find(|&step_signed| {
            let step = self.extend(step, wide, step_signed, depth);
            last_value(self, start, count, step) == narrow
        })
    }

    /// A comparison with a limit that lets `step` be added without wrapping. LLVM: `getOverflowLimitForStep`.
    fn overflow_limit(&mut self, step: Scev, signed: bool) -> Option<(IntPredicate, Scev)> {
        let bits = self.bits(step);
        let (predicate, limit) = if !signed {
            (IntPredicate::Ult, -self.unsigned_max(step))
        } else if self.is_positive(step) {
            (IntPredicate::Slt, ApInt::signed_min(bits) - self.signed_max(step))
        } else if self.is_negative(step) {
            (IntPredicate::Sgt, ApInt::signed_max(bits) - self.signed_min(step))
        } else {
            return None;
        };
        Some((predicate, self.constant(limit)))
    }

    /// `x`, if the start is `x + step` and that addition does not wrap. LLVM: `getPreStartForExtend`.
    fn value_before_start(&mut self, widening: Widening) -> Option<Scev> {
        let Widening { recurrence, start, step, id, signed, depth, .. } = widening;
        let mut terms = (self.kind(start) == Kind::Add).then(|| self.operands(start))?;
        terms.remove(terms.iter().position(|&term| term == step)?);
        let flags = self.flags(start) & NoWrap::UNSIGNED;
        let before = self.sum_with(&terms, flags, 0);
        let earlier = self.affine(before, step, id);
        if self
            .backedges(id)
            .is_some_and(|count| self.never_wraps(earlier, signed) && self.is_positive(count))
        {
            return Some(before);
        }
        let bits = self.bits(start);
        let wide = self.f.cx.int_type(2 * bits);
        let terms = [before, step].map(|term| self.extend(term, wide, signed, depth));
        if self.sum(&terms) == self.extend(start, wide, signed, depth) {
            let flags = self.flags(recurrence) & NoWrap::of(signed);
            self.add_flags(earlier, flags);
            return Some(before);
        }
        let (predicate, limit) = self.overflow_limit(step, signed)?;
        self.holds_on_entry(id, predicate, before, limit).then_some(before)
    }

    /// Whether a recurrence that starts one or two away is known to leave room. LLVM: `proveNoWrapByVaryingStart`.
    fn has_safe_neighbour(&mut self, widening: Widening) -> bool {
        let Widening { start, step, id, signed, .. } = widening;
        self.is_constant(start)
            && [-2, -1, 1, 2].into_iter().any(|distance| {
                let (other_start, distance) =
                    (self.add_int(start, -distance), self.int(start, distance));
                let neighbour =
                    self.find(Kind::Recurrence(id), self.ty(start), &[other_start, step]);
                neighbour.filter(|&neighbour| self.never_wraps(neighbour, signed)).is_some_and(
                    |neighbour| {
                        self.overflow_limit(distance, signed).is_some_and(|(predicate, limit)| {
                            self.is_known(predicate, neighbour, limit)
                        })
                    },
                )
            })
    }

    /// An extension whose new bits do not matter. LLVM: `getAnyExtendExpr`.
    pub(crate) fn any_extend(&mut self, expr: Scev, ty: TypeId) -> Scev {
        if self.as_constant(expr).is_some_and(ApInt::is_negative) {
            return self.sign_extend(expr, ty);
        } else if self.kind(expr) == Kind::Trunc {
            let source = self.first(expr);
            let is_narrower = self.bits(source) < self.f.cx.scalar_bits(ty);
            return if is_narrower {
                self.any_extend(source, ty)
            } else {
                self.resize(source, ty, false)
            };
        }
        let unsigned = self.zero_extend(expr, ty);
        if self.kind(unsigned) != Kind::ZExt {
            return unsigned;
        }
        let signed = self.sign_extend(expr, ty);
        match self.kind(expr) {
            _ if self.kind(signed) != Kind::SExt => signed,
            Kind::Recurrence(id) => {
                let parts = self.map_parts(expr, |this, part| this.any_extend(part, ty));
                self.recurrence_with(&parts, id, NoWrap::SELF)
            }
            Kind::SMax => signed,
            _ => unsigned,
        }
    }
}
