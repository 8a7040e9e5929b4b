//! How often the back edge of a loop is taken. LLVM: `computeBackedgeTakenCount`, `computeExitLimit`.

use super::implication::Comparison;
use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::{self, *};
use crate::ir::{Attr, BlockId, InstId, Intrinsic, Op, Value};
use crate::num::ApInt;
use crate::opt::analysis::compare::Ordered;

/// How many times an exit is passed by before it is taken.
#[derive(Clone, Default)]
pub(super) struct Limit {
    pub(super) exact: Option<Scev>,
    pub(super) max: Option<ApInt>,
}

#[derive(Clone, Default)]
pub(super) struct Trips {
    exits: Vec<(BlockId, Limit)>,
    /// The least of the exits' bounds.
    max: Option<ApInt>,
}

impl Trips {
    pub(super) fn exact_counts(&self) -> impl Iterator<Item = Scev> {
        self.exits.iter().filter_map(|exit| exit.1.exact)
    }
}

/// The exit being analysed.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) id: LoopId,
    /// Whether the loop ends in no other way.
    pub(super) is_only_way_out: bool,
}

fn least(left: ApInt, right: ApInt) -> ApInt {
    let bits = left.bits().max(right.bits());
    left.zext_or_trunc(bits).umin(&right.zext_or_trunc(bits))
}

/// How a left operand compares with a limit, exactly if adding or subtracting `change` does not wrap.
pub(super) fn safe_operands(op: Op, change: &ApInt, signed: bool) -> Option<(IntPredicate, ApInt)> {
    let is_negative = signed && change.is_negative();
    (op != Op::Mul && !(signed && change.is_signed_min())).then_some(())?;
    let size = if is_negative { -change } else { change.clone() };
    let least = if signed { ApInt::signed_min } else { ApInt::zero }(size.bits());
    let at_most = if signed { Sle } else { Ule };
    Some(if (op == Op::Sub) != is_negative {
        (at_most.swapped(), least + size)
    } else {
        (at_most, !least - size)
    })
}

impl ScalarEvolution<'_> {
    /// LLVM: `getConstantMaxBackedgeTakenCount`.
    pub(super) fn max_backedges(&mut self, id: LoopId) -> Option<ApInt> {
        self.trips_of(id).max.clone()
    }

    /// Whether the count of every exit is known.
    pub(crate) fn is_countable(&mut self, id: LoopId) -> bool {
        let exits = &self.trips_of(id).exits;
        !exits.is_empty() && exits.iter().all(|exit| exit.1.exact.is_some())
    }

    /// LLVM: `getBackedgeTakenCount`.
    pub(crate) fn backedges(&mut self, id: LoopId) -> Option<Scev> {
        self.is_countable(id).then_some(())?;
        let counts: Vec<_> = self.trips_of(id).exact_counts().collect();
        counts[1..].iter().try_fold(counts[0], |first, &second| self.sooner(first, second, true))
    }

    /// The lesser count. If the `second` is tested only after the first, it may be poison where that is zero, and no
    /// expression here says so.
    fn sooner(&mut self, first: Scev, second: Scev, is_sequential: bool) -> Option<Scev> {
        let ty = self.ty(if self.bits(first) > self.bits(second) { first } else { second });
        let counts = [first, second].map(|count| self.resize(count, ty, false));
        (!is_sequential || self.spreads_poison(second, first) || self.is_non_zero(first))
            .then(|| self.extremum(Kind::UMin, &counts))
    }

    pub(super) fn exit_count(&mut self, id: LoopId, exiting: BlockId) -> Option<Scev> {
        self.trips_of(id).exits.iter().find(|exit| exit.0 == exiting)?.1.exact
    }

    pub(super) fn trips_of(&mut self, id: LoopId) -> &Trips {
        if self.trips[id].is_none() {
            // Questions that come up meanwhile get no answer, so what they led to is worked out again afterwards.
            self.trips[id] = Some(Trips::default());
            let trips = self.nested(|this| this.count_trips(id)).unwrap_or_default();
            if trips.max.is_some() {
                self.forget(&self.recurrences[id].clone());
            }
            for count in trips.exact_counts() {
                self.nodes[count].is_count = true;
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
                (Op::Switch, _) if is_always_passed => {
                    self.switch_limit(exit, branch).unwrap_or_default()
                }
                _ => Limit::default(),
            };
            (block, limit)
        };
        let exits: Vec<_> = exiting.into_iter().map(limit_of).collect();
        Trips { max: exits.iter().filter_map(|exit| exit.1.max.clone()).reduce(least), exits }
    }

    /// A switch with one case that leaves the loop.
    fn switch_limit(&mut self, exit: Exit, switch: InstId) -> Option<Limit> {
        let default = self.f.operand(switch, 1).as_block()?;
        let mut leaving =
            self.f.switch_cases(switch).filter(|case| !self.loops.contains(exit.id, case.1));
        let (case, _) = leaving.next().filter(|_| leaving.next().is_none())?;
        drop(leaving);
        self.loops.contains(exit.id, default).then_some(())?;
        let [value, case] = [self.f.operand(switch, 0), case.into()].map(|side| self.get(side));
        let value = self.seen_from(value, Some(exit.id));
        let gap = self.sub(value, case);
        self.steps_to_zero(exit, gap)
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
        let logical = |either_exits| {
            Some((self.f.as_logical(condition, either_exits == stays)?, either_exits))
        };
        if let Some((parts, either_exits)) = logical(true).or_else(|| logical(false)) {
            let exit = Exit { is_only_way_out: exit.is_only_way_out && !either_exits, ..exit };
            let [left, right] = parts.map(|part| self.condition_limit(exit, part, stays, budget));
            if !either_exits {
                return if left.exact.is_some() && left.exact == right.exact {
                    left
                } else {
                    Limit::default()
                };
            }
            let is_sequential = self.f.op_of(condition) == Some(Op::Select);
            let counts = left.exact.zip(right.exact);
            let exact = counts.and_then(|(left, right)| self.sooner(left, right, is_sequential));
            return Limit { exact, max: left.max.into_iter().chain(right.max).reduce(least) };
        }
        let comparison =
            self.comparison(condition, stays).or_else(|| self.overflow_test(condition, stays));
        let limit = comparison.and_then(|comparison| self.comparison_limit(exit, comparison));
        limit.unwrap_or_else(|| match self.count_by_running(exit.id, condition, stays) {
            Some(count) => Limit { exact: Some(self.constant(count.clone())), max: Some(count) },
            None => Limit { exact: None, max: self.bound_by_shifts(exit.id, condition, stays) },
        })
    }

    /// The comparison for `condition` being `holds`, if that says whether adding or subtracting a constant overflows.
    fn overflow_test(&mut self, condition: Value, holds: bool) -> Option<Comparison> {
        let Op::ExtractValue(_) = self.f.op_of(condition)? else { return None };
        let call = self.f.operand_of(condition, 0).as_inst()?;
        let (op, signed) = match self.f.intrinsic(call)? {
            Intrinsic::SAddWithOverflow => (Op::Add, true),
            Intrinsic::UAddWithOverflow => (Op::Add, false),
            Intrinsic::SSubWithOverflow => (Op::Sub, true),
            Intrinsic::USubWithOverflow => (Op::Sub, false),
            _ => return None,
        };
        let change = self.f.as_int(self.f.operand(call, 1)).filter(|change| change.bits() > 1)?;
        let (predicate, limit) = safe_operands(op, change, signed)?;
        let (left, right) = (self.get(self.f.operand(call, 0)), self.constant(limit));
        Some(Comparison {
            predicate: if holds { predicate.inverse() } else { predicate },
            left,
            right,
        })
    }

    pub(super) fn exactly(&mut self, count: Scev) -> Limit {
        Limit { exact: Some(count), max: Some(self.unsigned_max(count)) }
    }

    /// The loop goes on while `comparison` holds.
    fn comparison_limit(&mut self, exit: Exit, mut comparison: Comparison) -> Option<Limit> {
        let id = exit.id;
        comparison.left = self.seen_from(comparison.left, Some(id));
        comparison.right = self.seen_from(comparison.right, Some(id));
        if self.is_invariant(comparison.left, id) && !self.is_invariant(comparison.right, id) {
            comparison = comparison.swapped();
        }
        let Comparison { predicate, mut left, mut right } = match self.simplify(comparison) {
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
            self.note_finite_counter(left, predicate, id);
        }
        match predicate {
            Eq => return None,
            Ne => {
                let [left, right] = [left, right].map(|side| self.address(side));
                let gap = self.sub(left, right);
                return self.steps_to_zero(exit, gap);
            }
            // The bound is not the last value there is, or the loop would not end.
            Uge | Sge => right = must_end.then(|| self.add_int(right, -1))?,
            Ule | Sle => {
                if !must_end {
                    let bits = Some(self.bits(left)).filter(|_| !self.is_pointer(left))?;
                    let wide = self.f.cx.int_type(2 * bits);
                    [left, right] =
                        [left, right].map(|side| self.resize(side, wide, predicate == Sle));
                }
                right = self.add_int(right, 1);
            }
            _ => {}
        }
        self.steps_to_bound(exit, Comparison { predicate: predicate.strict(), left, right })
    }

    /// Whether the loop is promised to end, having no effects by which to make progress.
    pub(super) fn is_finite(&mut self, id: LoopId) -> bool {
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
        let must_end = f.attrs().has(Attr::WillReturn) || must_progress && !insts.any(has_effect);
        drop(insts);
        must_end && self.has_only_normal_exits(id)
    }

    /// A counter that steps by a power of two would repeat its values if it came round, and never end the loop.
    /// One that does not come round, and rises to a bound, does not wrap either.
    fn note_finite_counter(&mut self, left: Scev, predicate: IntPredicate, id: LoopId) {
        let counter = if self.kind(left) == Kind::ZExt { self.first(left) } else { left };
        let Some((start, step, _)) = self.as_affine(counter).filter(|affine| affine.2 == id) else {
            return;
        };
        let mut flags = self.flags(counter);
        if self.as_constant(step).is_some_and(|step| step.abs().is_power_of_2()) {
            flags |= NoWrap::SELF;
        }
        if counter == left
            && matches!(predicate, Ult | Slt)
            && flags.contains(NoWrap::SELF)
            && self.is_positive(step)
        {
            flags |= NoWrap::of(predicate == Slt);
        }
        self.affine_with(start, step, id, flags);
    }
}
