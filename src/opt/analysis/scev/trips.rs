//! How often the back edge of a loop is taken. LLVM: `computeBackedgeTakenCount`, `computeExitLimit`.

use super::implication::{Comparison, logical_operands};
use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::*;
use crate::ir::{Attr, BlockId, Op, Value};
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::compare::{Ordered, allowed_region};

/// How many times an exit is passed by before it is taken.
#[derive(Clone, Default)]
struct Limit {
    exact: Option<Scev>,
    max: Option<ApInt>,
}

#[derive(Clone, Default)]
pub(super) struct Trips {
    exits: Vec<(BlockId, Limit)>,
}

impl Trips {
    pub(super) fn exact_counts(&self) -> impl Iterator<Item = Scev> {
        self.exits.iter().filter_map(|exit| exit.1.exact)
    }
}

/// The exit being analysed.
#[derive(Clone, Copy)]
struct Exit {
    id: LoopId,
    /// Whether the loop ends in no other way.
    is_only_way_out: bool,
}

fn least(left: ApInt, right: ApInt) -> ApInt {
    let bits = left.bits().max(right.bits());
    left.zext_or_trunc(bits).umin(&right.zext_or_trunc(bits))
}

impl ScalarEvolution<'_> {
    /// LLVM: `getConstantMaxBackedgeTakenCount`.
    pub(super) fn max_backedges(&mut self, id: LoopId) -> Option<ApInt> {
        self.trips_of(id).exits.iter().filter_map(|exit| exit.1.max.clone()).reduce(least)
    }

    /// Known only for a loop with one exit. LLVM: `getBackedgeTakenCount`.
    pub(crate) fn backedges(&mut self, id: LoopId) -> Option<Scev> {
        if let [(_, limit)] = &self.trips_of(id).exits[..] { limit.exact } else { None }
    }

    pub(super) fn exit_count(&mut self, id: LoopId, exiting: BlockId) -> Option<Scev> {
        self.trips_of(id).exits.iter().find(|exit| exit.0 == exiting)?.1.exact
    }

    fn trips_of(&mut self, id: LoopId) -> &Trips {
        if self.trips[id].is_none() {
            // Questions that come up meanwhile get no answer, so what they led to is worked out again afterwards.
            self.trips[id] = Some(Trips::default());
            let trips = self.nested(|this| this.count_trips(id)).unwrap_or_default();
            if trips.exits.iter().any(|exit| exit.1.max.is_some()) {
                self.forget(self.recurrences[id].clone());
            }
            self.trips[id] = Some(trips);
        }
        self.trips[id].get_or_insert_default()
    }

    fn count_trips(&mut self, id: LoopId) -> Trips {
        let exiting = self.loops.exiting_blocks(id);
        let exit = Exit { id, is_only_way_out: exiting.len() == 1 };
        let limit_of = |block: BlockId| {
            let branch = self.f.terminator(block);
            let is_always_passed = self
                .loops
                .latch(id)
                .is_some_and(|latch| self.loops.dominance.dominates(block, latch));
            let limit = match (self.f[branch].op, self.f.operands(branch)) {
                (Op::CondBr, &[condition, Value::Block(yes), _]) if is_always_passed => {
                    self.condition_limit(exit, condition, self.loops.contains(id, yes), &mut 32)
                }
                _ => Limit::default(),
            };
            (block, limit)
        };
        Trips { exits: exiting.into_iter().map(limit_of).collect() }
    }

    /// The loop goes on while `condition` is `stays`. At most `budget` parts of it are looked at.
    fn condition_limit(
        &mut self,
        exit: Exit,
        condition: Value,
        stays: bool,
        budget: &mut u32,
    ) -> Limit {
        let Some(remaining) = budget.checked_sub(1) else { return Limit::default() };
        *budget = remaining;
        if let Some((parts, is_and)) = logical_operands(self.f.view(), condition) {
            let either_exits = is_and == stays;
            let exit = Exit { is_only_way_out: exit.is_only_way_out && !either_exits, ..exit };
            let [left, right] = parts.map(|part| self.condition_limit(exit, part, stays, budget));
            if !either_exits {
                return if left.exact.is_some() && left.exact == right.exact {
                    left
                } else {
                    Limit::default()
                };
            }
            let is_plain = self.f.op_of(condition) != Some(Op::Select);
            let counts = left
                .exact
                .zip(right.exact)
                .filter(|&(left, right)| is_plain && self.ty(left) == self.ty(right));
            let exact = counts.map(|(left, right)| self.extremum(Kind::UMin, &[left, right]));
            return Limit { exact, max: left.max.into_iter().chain(right.max).reduce(least) };
        }
        let Some(comparison) = self.comparison(condition, stays) else { return Limit::default() };
        self.comparison_limit(exit, comparison).unwrap_or_default()
    }

    fn exactly(&mut self, count: Scev) -> Limit {
        Limit { exact: Some(count), max: Some(self.unsigned_max(count)) }
    }

    /// The loop goes on while `comparison` holds.
    fn comparison_limit(&mut self, exit: Exit, mut comparison: Comparison) -> Option<Limit> {
        let id = exit.id;
        if self.is_invariant(comparison.left, id) && !self.is_invariant(comparison.right, id) {
            comparison = comparison.swapped();
        }
        let Comparison { mut predicate, left, mut right } = match self.simplify(comparison) {
            Ok(comparison) => comparison,
            Err(true) => return None,
            Err(false) => {
                let zero = self.constant(ApInt::zero(1));
                return Some(self.exactly(zero));
            }
        };
        if let Some(count) = self.steps_within_constant(predicate, left, right, id) {
            let count = self.constant(count);
            return Some(self.exactly(count));
        }
        let must_end = exit.is_only_way_out && self.is_invariant(right, id) && self.is_finite(id);
        if must_end {
            self.note_finite_counter(left, id);
        }
        if must_end && predicate != predicate.strict() {
            // The bound is not the last value there is, or the loop would not end.
            right = self.add_int(right, if predicate.is_greater() { -1 } else { 1 });
            predicate = predicate.strict();
        }
        match predicate {
            Ne => {
                let [left, right] = [left, right].map(|side| self.address(side));
                let gap = self.sub(left, right);
                self.steps_to_zero(exit, gap)
            }
            Ult | Slt | Ugt | Sgt if self.is_invariant(right, id) => {
                self.steps_to_bound(exit, Comparison { predicate, left, right })
            }
            _ => None,
        }
    }

    /// Whether the loop is promised to end, having no effects by which to make progress.
    fn is_finite(&self, id: LoopId) -> bool {
        let f = self.f.view();
        let has_option = |md| {
            f.cx.md_item(md, 0).and_then(|name| f.cx.md_string(name))
                == Some("llvm.loop.mustprogress")
        };
        let options =
            self.loops.latch(id).and_then(|latch| f.metadata(f.terminator(latch), "llvm.loop"));
        let must_progress = f.attrs().has(Attr::MustProgress)
            || options.is_some_and(|options| {
                f.cx.md_items(options).iter().flatten().any(|&md| has_option(md))
            });
        let has_effect = |inst| match f[inst].op {
            Op::Store(access) => !access.is_simple(),
            _ => f.may_have_side_effects(inst),
        };
        let mut insts = self.loops.blocks(id).iter().flat_map(|&block| f.insts(block));
        (f.attrs().has(Attr::WillReturn) || must_progress && !insts.any(has_effect))
            && self.has_only_normal_exits(id)
    }

    /// A counter that steps by a power of two would repeat its values if it came round, and never end the loop.
    fn note_finite_counter(&mut self, counter: Scev, id: LoopId) {
        let counter = if self.kind(counter) == Kind::ZExt { self.first(counter) } else { counter };
        if let Some((start, step, _)) = self.as_affine(counter).filter(|affine| affine.2 == id)
            && self.as_constant(step).is_some_and(|step| step.abs().is_power_of_2())
        {
            self.affine_with(start, step, id, NoWrap::SELF);
        }
    }

    /// A counter of constants against a constant. LLVM: `getNumIterationsInRange`.
    fn steps_within_constant(
        &self,
        predicate: crate::ir::IntPredicate,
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
    fn steps_to_zero(&mut self, exit: Exit, mut gap: Scev) -> Option<Limit> {
        while matches!(self.kind(gap), Kind::ZExt | Kind::SExt) {
            gap = self.first(gap);
        }
        let (start, step, id) = self.as_affine(gap).filter(|affine| affine.2 == exit.id)?;
        let guarded_step = self.under_guards(step, id);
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
            self.is_non_zero(guarded_step).then(|| self.udiv(distance, stride))?
        } else {
            let step = self.as_constant(step)?.clone();
            let (zeros, target) = (step.trailing_zeros(), self.negate(start));
            (self.min_trailing_zeros(target) >= zeros).then_some(())?;
            let inverse =
                step.lshr(zeros).zext_or_trunc(step.bits() - zeros).multiplicative_inverse();
            let [inverse, power] =
                [inverse.zext_or_trunc(step.bits()), ApInt::one_bit_set(step.bits(), zeros)]
                    .map(|value| self.constant(value));
            let scaled = self.mul(target, inverse);
            self.udiv(scaled, power)
        };
        let guarded = self.under_guards(count, id);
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

    /// A counter that rises to, or falls to, an invariant bound. LLVM: `howManyLessThans`, `howManyGreaterThans`.
    fn steps_to_bound(&mut self, exit: Exit, comparison: Comparison) -> Option<Limit> {
        let Comparison { predicate, left: counter, right: bound } = comparison;
        let (signed, falls) = (predicate.is_signed(), predicate.is_greater());
        let (start, step, id) = self.as_affine(counter).filter(|affine| affine.2 == exit.id)?;
        let stride = if falls { self.negate(step) } else { step };
        let never_wraps = exit.is_only_way_out && self.flags(counter).contains(NoWrap::of(signed));
        let bits = self.bits(counter);

        // Limits as unsigned distances in the counter's direction, from where its type begins.
        let origin = if signed { ApInt::signed_min(bits) } else { ApInt::zero(bits) };
        let mut limits = |expr| {
            let range = self.range(expr, signed);
            let (low, high) = if signed {
                (range.signed_min(), range.signed_max())
            } else {
                (range.unsigned_min(), range.unsigned_max())
            };
            if falls {
                (!(high - &origin), !(low - &origin))
            } else {
                (low - &origin, high - &origin)
            }
        };
        let (nearest_start, furthest_bound) = (limits(start).0, limits(bound).1);
        let is_positive = self.is_positive(stride);
        let can_overshoot =
            !is_positive || furthest_bound.uadd_ov(&(self.signed_max(stride) - 1)).1;
        if can_overshoot && !never_wraps
            || !is_positive && (falls || self.is_negative(stride) || !self.is_finite(id))
        {
            return None;
        }
        let least_stride = self.signed_min(stride).smax(&ApInt::one(bits));
        let span = furthest_bound.umin(&-&least_stride).usub_sat(&nearest_start);
        let max = if span.is_zero() { span } else { (span - 1).udiv(&least_stride) + 1 };
        if !falls && is_positive {
            self.add_flags(counter, NoWrap::of(signed).only_if(never_wraps));
        }

        let exact = is_positive.then(|| {
            let before = self.sub(start, step);
            let is_entered = self.holds_on_entry(id, predicate, before, start)
                && self.holds_on_entry(id, predicate, before, bound);
            let is_ordered =
                is_entered || self.holds_on_entry(id, predicate.non_strict(), start, bound);
            let [start, before, bound] = [start, before, bound].map(|side| self.address(side));
            let kind = [[Kind::UMax, Kind::UMin], [Kind::SMax, Kind::SMin]][usize::from(signed)]
                [usize::from(falls)];
            let end = if is_ordered { bound } else { self.extremum(kind, &[bound, start]) };
            let from = if is_entered { before } else { start };
            let span = if falls { self.sub(from, end) } else { self.sub(end, from) };
            if is_entered {
                let span = self.add_int(span, -1);
                return self.udiv(span, stride);
            }
            self.divide_rounding_up(span, stride)
        });
        let max = exact.and_then(|exact| self.as_constant(exact).cloned()).unwrap_or(max);
        Some(Limit { exact, max: Some(max) })
    }

    /// `umin(n, 1) + (n - umin(n, 1)) / d`, which cannot wrap.
    fn divide_rounding_up(&mut self, dividend: Scev, divisor: Scev) -> Scev {
        let one = self.int(dividend, 1);
        if divisor == one {
            return dividend;
        }
        let first = self.extremum(Kind::UMin, &[dividend, one]);
        let rest = self.sub(dividend, first);
        let terms: Operands = [first, self.udiv(rest, divisor)].into_iter().collect();
        self.sum(&terms)
    }
}
