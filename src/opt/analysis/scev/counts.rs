//! How many steps a counter takes to reach zero or to pass a bound.

use super::implication::Comparison;
use super::trips::{Exit, Limit};
use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::{self, Ne};
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::compare::{Ordered, allowed_region};

/// A counter that rises to, or falls to, a bound without wrapping.
#[derive(Clone, Copy)]
struct Approach {
    id: LoopId,
    /// A strict order.
    predicate: IntPredicate,
    start: Scev,
    /// The size of a step.
    stride: Scev,
    bound: Scev,
}

impl ScalarEvolution<'_> {
    /// A counter of constants against a constant. LLVM: `getNumIterationsInRange`.
    pub(super) fn steps_within_constant(
        &self,
        predicate: IntPredicate,
        counter: Scev,
        bound: Scev,
        id: LoopId,
    ) -> Option<ApInt> {
        let (start, step, _) = self.as_affine(counter).filter(|affine| affine.2 == id)?;
        let (start, step, bound) =
            (self.as_constant(start)?, self.as_constant(step)?, self.as_constant(bound)?);
        let region = allowed_region(predicate, &ConstantRange::single(bound.clone()));
        if !region.contains(start) {
            return Some(ApInt::zero(start.bits()));
        }
        let room =
            if step.is_negative() { start - region.lower() } else { region.upper() - 1 - start };
        let count = room.udiv(&step.abs()) + 1;
        (!region.contains(&(start + &count * step))).then_some(count)
    }

    /// LLVM: `howFarToZero`.
    pub(super) fn steps_to_zero(&mut self, exit: Exit, mut gap: Scev) -> Option<Limit> {
        if self.is_zero(gap) {
            return Some(self.exactly(gap));
        }
        while matches!(self.kind(gap), Kind::ZExt | Kind::SExt) {
            gap = self.first(gap);
        }
        let (start, step, id) = self.as_affine(gap).filter(|affine| affine.2 == exit.id)?;
        let [start, step] = [start, step].map(|part| self.seen_from(part, self.loops.parent(id)));
        let facts = self.entry_facts(id);
        let guarded_step = self.under_guards(step, &facts);
        let descends = self.is_negative(guarded_step);
        if !descends && !self.is_non_negative(guarded_step) {
            return None;
        }
        let distance = if descends { start } else { self.negate(start) };
        let stride = if descends { self.negate(step) } else { step };
        let count = if self.is_one(stride) {
            distance
        } else if exit.is_only_way_out
            && self.flags(gap).contains(NoWrap::SELF)
            && self.has_only_normal_exits(id)
        {
            // Missing zero would wrap.
            (self.is_non_zero(guarded_step) || self.is_non_zero(start) && self.is_finite(id))
                .then(|| self.udiv(distance, stride))?
        } else {
            self.solve_modulo(start, self.as_constant(step)?.clone())?
        };
        let guarded = self.under_guards(count, &facts);
        let mut max = self.unsigned_max(guarded).umin(&self.unsigned_max(count));
        if self.is_one(stride) {
            // A rotated loop of `n` trips is entered only if `n` is not zero, so `n - 1` has not wrapped.
            let (trips, zero) = (self.add_int(count, 1), self.int(count, 0));
            if self.holds_on_entry(id, Ne, trips, zero) {
                max = max.umin(&(self.unsigned_max(trips) - 1));
            }
        }
        Some(Limit { exact: Some(count), max: Some(max) })
    }

    /// The least `n` for which `start + n * step` wraps to zero. LLVM: `SolveLinEquationWithOverflow`.
    fn solve_modulo(&mut self, start: Scev, step: ApInt) -> Option<Scev> {
        let (bits, zeros, target) = (step.bits(), step.trailing_zeros(), self.negate(start));
        (!step.is_zero()).then_some(())?;
        let power = self.constant(ApInt::one_bit_set(bits, zeros));
        if self.min_trailing_zeros(target) < zeros {
            let (excess, zero) = (self.urem(target, power), self.int(target, 0));
            self.is_known(IntPredicate::Eq, excess, zero).then_some(())?;
        }
        let inverse = step.lshr(zeros).zext_or_trunc(bits - zeros).multiplicative_inverse();
        let inverse = self.constant(inverse.zext_or_trunc(bits));
        let scaled = self.mul(target, inverse);
        Some(self.udiv(scaled, power))
    }

    /// The loop goes on while a strict order holds. LLVM: `howManyLessThans`, `howManyGreaterThans`.
    pub(super) fn steps_to_bound(&mut self, exit: Exit, comparison: Comparison) -> Option<Limit> {
        let Comparison { predicate, left, right: bound } = comparison;
        let (signed, falls) = (predicate.is_signed(), predicate.is_greater());
        let counter =
            if falls { left } else { self.widen_counter(exit, left, bound).unwrap_or(left) };
        let (start, step, id) = self.as_affine(counter).filter(|affine| affine.2 == exit.id)?;
        let is_fixed = self.is_invariant(bound, id);
        (is_fixed || !falls).then_some(())?;
        let stride = if falls { self.negate(step) } else { step };
        let mut approach = Approach { id, predicate, start, stride, bound };
        let never_wraps = exit.is_only_way_out && self.never_wraps(counter, signed);
        if self.is_positive(stride) {
            let furthest = self.extent(approach, bound).1;
            (never_wraps || !furthest.uadd_ov(&(self.signed_max(stride) - 1)).1).then_some(())?;
        } else {
            // A stride that is not positive would wrap at once, or never end the loop.
            (!falls && never_wraps && self.is_finite(id)).then_some(())?;
            if !self.is_non_zero(stride) {
                let before = is_fixed.then(|| self.sub(start, stride))?;
                if !self.holds_on_entry(id, predicate, before, bound) {
                    let one = self.int(stride, 1);
                    approach.stride = self.extremum(Kind::UMax, &[stride, one]);
                }
            }
        }
        let (exact, if_entered) = match (falls, is_fixed) {
            (true, _) => (Some(self.steps_down(approach)), None),
            (_, true) => self.steps_up(approach),
            _ => (None, None),
        };
        let constant = [exact, if_entered].into_iter().find_map(|count| self.as_constant(count?));
        let max = constant.cloned().or_else(|| self.most_steps(approach));
        Some(Limit { exact, max: max.or_else(|| Some(self.unsigned_max(exact?))) })
    }

    /// The recurrence for `zext(counter)`, if the bound stops the counter before it wraps.
    fn widen_counter(&mut self, exit: Exit, wide: Scev, bound: Scev) -> Option<Scev> {
        let counter = (self.kind(wide) == Kind::ZExt).then(|| self.first(wide))?;
        let (start, step, id) = self.as_affine(counter).filter(|affine| affine.2 == exit.id)?;
        if !self.never_wraps(counter, false) {
            (exit.is_only_way_out && self.is_invariant(bound, id) && self.is_non_zero(step))
                .then_some(())?;
            let limit = (-self.unsigned_max(step)).zext(self.bits(wide));
            let facts = self.entry_facts(id);
            let bound = self.under_guards(bound, &facts);
            self.unsigned_max(bound).ule(&limit).then_some(())?;
            self.add_flags(counter, NoWrap::UNSIGNED);
        }
        let [start, step] = [start, step].map(|part| self.zero_extend(part, self.ty(wide)));
        let flags = self.flags(counter);
        Some(self.affine_with(start, step, id, flags))
    }

    /// The least and the greatest distance of `expr` from where its type begins, in the counter's direction.
    fn extent(&mut self, Approach { predicate, .. }: Approach, expr: Scev) -> (ApInt, ApInt) {
        let range = self.range(expr, predicate.is_signed());
        let (low, high) = if predicate.is_signed() {
            let origin = ApInt::signed_min(range.bits());
            (range.signed_min() - &origin, range.signed_max() - &origin)
        } else {
            (range.unsigned_min(), range.unsigned_max())
        };
        if predicate.is_greater() { (!high, !low) } else { (low, high) }
    }

    /// LLVM: `computeMaxBECountForLT`.
    fn most_steps(&mut self, approach: Approach) -> Option<ApInt> {
        let Approach { predicate, start, stride, bound, .. } = approach;
        let one = ApInt::one(self.bits(stride));
        let least_stride = if predicate.is_signed() {
            (!self.is_negative(stride)).then(|| self.signed_min(stride).smax(&one))?
        } else {
            self.unsigned_min(stride).umax(&one)
        };
        let furthest = self.extent(approach, bound).1.umin(&-&least_stride);
        let span = furthest.usub_sat(&self.extent(approach, start).0);
        Some(if span.is_zero() { span } else { (span - 1).udiv(&least_stride) + 1 })
    }

    /// The count, and what it is if the start is below the bound, where that is simpler.
    fn steps_up(&mut self, approach: Approach) -> (Option<Scev>, Option<Scev>) {
        let Approach { id, predicate, start, stride, bound } = approach;
        let before = self.sub(start, stride);
        let [first, limit] = [start, bound].map(|side| self.address(side));
        if self.holds_on_entry(id, predicate, before, start)
            && self.holds_on_entry(id, predicate, before, bound)
        {
            let (last, before) = (self.add_int(limit, -1), self.sub(first, stride));
            let span = self.sub(last, before);
            return (Some(self.udiv(span, stride)), None);
        }
        let (mut end, mut if_entered) = (limit, None);
        if !self.starts_within_bound(approach) {
            let kind = if predicate.is_signed() { Kind::SMax } else { Kind::UMax };
            end = self.extremum(kind, &[limit, first]);
            let span = self.sub(limit, first);
            if_entered = Some(self.divide_rounding_up(span, stride));
        }
        let (span, slack) = (self.sub(end, first), self.add_int(stride, -1));
        let has_room = self.as_constant(stride).is_some_and(ApInt::is_power_of_2)
            || [stride, slack].contains(&first);
        let count = if has_room {
            let rounded = self.add(span, slack);
            self.udiv(rounded, stride)
        } else {
            self.divide_rounding_up(span, stride)
        };
        (Some(count), if_entered)
    }

    fn starts_within_bound(
        &mut self,
        Approach { id, predicate, start, bound, .. }: Approach,
    ) -> bool {
        let (exceeds, facts) = (predicate.swapped(), self.entry_facts(id));
        self.holds_on_entry(id, exceeds.non_strict(), bound, start)
            || {
                let [bound, start] = [bound, start].map(|side| self.under_guards(side, &facts));
                self.is_known(exceeds.non_strict(), bound, start)
            }
            || {
                let before = self.add_int(start, -1);
                self.holds_on_entry(id, exceeds, bound, before)
            }
    }

    fn steps_down(&mut self, Approach { id, predicate, start, stride, bound }: Approach) -> Scev {
        let before = self.add(start, stride);
        let is_ordered = self.holds_on_entry(id, predicate, before, bound)
            || self.holds_on_entry(id, predicate.non_strict(), start, bound);
        let [start, bound] = [start, bound].map(|side| self.address(side));
        let kind = if predicate.is_signed() { Kind::SMin } else { Kind::UMin };
        let end = if is_ordered { bound } else { self.extremum(kind, &[bound, start]) };
        let (span, slack) = (self.sub(start, end), self.add_int(stride, -1));
        let rounded = self.add(span, slack);
        self.udiv(rounded, stride)
    }

    /// `umin(n, 1) + (n - umin(n, 1)) / d`, which cannot wrap.
    fn divide_rounding_up(&mut self, dividend: Scev, divisor: Scev) -> Scev {
        let one = self.int(dividend, 1);
        if divisor == one {
            return dividend;
        }
        let first = self.extremum(Kind::UMin, &[dividend, one]);
        let rest = self.sub(dividend, first);
        let quotient = self.udiv(rest, divisor);
        self.add(first, quotient)
    }
}
