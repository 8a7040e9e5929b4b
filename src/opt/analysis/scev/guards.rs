//! Expressions narrowed by the conditions under which a loop is entered. LLVM: `LoopGuards`.
//!
//! After `n > 0`, `n` can be read as `smax(n, 1)`, whose range is tighter. That serves only to bound trip counts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::implication::{Comparison, logical_operands};
use super::queries::Rewrite;
use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::*;
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::compare::{Ordered, allowed_region};

#[derive(Default)]
struct Guards {
    narrowed: FxHashMap<Scev, Scev>,
    /// Differences known not to be zero.
    non_zero: FxHashSet<Scev>,
}

impl ScalarEvolution<'_> {
    /// An expression that equals `expr` whenever loop `id` is entered. LLVM: `applyLoopGuards`.
    pub(super) fn under_guards(&mut self, expr: Scev, id: LoopId) -> Scev {
        if self.is_constant(expr) {
            return expr;
        }
        let (mut guards, mut seen) = (Guards::default(), FxHashSet::default());
        let mut pending = self.entry_conditions(id);
        while let Some((condition, holds)) = pending.pop() {
            match logical_operands(self.f.view(), condition) {
                _ if !seen.insert(condition) => {}
                Some((parts, is_and)) if is_and == holds => {
                    pending.extend(parts.map(|part| (part, holds)))
                }
                _ => {
                    if let Some(comparison) = self.comparison(condition, holds) {
                        self.add_guard(&mut guards, comparison);
                    }
                }
            }
        }
        let mut rule = |this: &mut Self, part: Scev| match guards.narrowed.get(&part) {
            _ if this.loop_of(part).is_some() => Rewrite::With(part),
            Some(&narrowed) => Rewrite::With(narrowed),
            None => this.with_non_zero_term(&guards, part).map_or(Rewrite::Descend, Rewrite::With),
        };
        self.rewrite(expr, NoWrap::NONE, &mut rule).unwrap_or(expr)
    }

    /// A sum that is, but for its constant, a guarded sum or a difference known not to be zero.
    fn with_non_zero_term(&mut self, guards: &Guards, sum: Scev) -> Option<Scev> {
        let terms = (self.kind(sum) == Kind::Add).then(|| self.operands(sum))?;
        let (constant, rest) = match terms[..] {
            [constant, left, right] if self.is_constant(constant) => {
                (constant, self.add(left, right))
            }
            _ => (self.int(sum, 0), sum),
        };
        let narrowed = match guards.narrowed.get(&rest) {
            Some(&narrowed) => narrowed,
            None if guards.non_zero.contains(&rest) => {
                let least = ApInt::one_bit_set(
                    self.bits(rest),
                    self.min_trailing_zeros(rest).min(self.bits(rest) - 1),
                );
                let least = self.constant(least);
                self.extremum(Kind::UMax, &[rest, least])
            }
            None => return None,
        };
        Some(self.add(constant, narrowed))
    }

    fn add_guard(&mut self, guards: &mut Guards, comparison: Comparison) {
        let Comparison { predicate, mut left, mut right } =
            if self.is_constant(comparison.left) { comparison.swapped() } else { comparison };
        let current = |guards: &Guards, expr| guards.narrowed.get(&expr).copied().unwrap_or(expr);

        // `x + c` in a range of constants puts `x` in one.
        if let Some((offset, value)) =
            self.as_pair(left, Kind::Add).filter(|pair| self.is_unknown(pair.1))
            && let Some((offset, bound)) = self.as_constant(offset).zip(self.as_constant(right))
            && let region = allowed_region(predicate, &ConstantRange::single(bound.clone()))
                .sub(&ConstantRange::single(offset.clone()))
            && !(region.is_wrapped()
                || region.is_full()
                || region.is_empty()
                || self.is_pointer(value))
        {
            let [least, most] =
                [region.unsigned_min(), region.unsigned_max()].map(|limit| self.constant(limit));
            let capped = self.extremum(Kind::UMin, &[current(guards, value), most]);
            guards.narrowed.insert(value, self.extremum(Kind::UMax, &[least, capped]));
            return;
        }
        if self.is_constant(left) || self.has_recurrence(right) {
            return;
        }
        if predicate == Ne && !self.is_zero(right) {
            let [left, right] = [left, right].map(|side| self.address(side));
            guards.non_zero.extend([self.sub(left, right), self.sub(right, left)]);
            return;
        } else if self.is_pointer(left) || self.is_pointer(right) {
            return;
        }
        let mut predicate = if predicate == Ne { Ugt } else { predicate };
        if !self.is_unknown(left) && self.is_unknown(right) {
            (predicate, left, right) = (predicate.swapped(), right, left);
        }
        let kind = match predicate {
            Eq => {
                return guards.narrowed.extend(self.is_constant(right).then_some((left, right)));
            }
            Ult | Ule => Kind::UMin,
            Slt | Sle => Kind::SMin,
            Sgt | Sge => Kind::SMax,
            _ => Kind::UMax,
        };
        if predicate == Ult {
            let one = self.int(right, 1);
            right = self.extremum(Kind::UMax, &[right, one]);
        }
        if !predicate.holds_when_equal() {
            right = self.add_int(right, if predicate.is_greater() { 1 } else { -1 });
        }
        // A bound on a multiple of a power of two moves in to the next such multiple.
        let zeros = self.min_trailing_zeros(left).min(self.bits(left) - 1);
        if let Some(bound) = self.as_constant(right).filter(|bound| bound.is_non_negative()) {
            let low = ApInt::low_bits_set(bound.bits(), zeros);
            right = self
                .constant(if predicate.is_greater() { bound + &low } else { bound.clone() } & !low);
        }
        let narrowed = self.extremum(kind, &[current(guards, left), right]);
        guards.narrowed.insert(left, narrowed);
    }
}
