//! Expressions narrowed by the conditions under which a loop is entered. LLVM: `LoopGuards`.
//!
//! After `n > 0`, `n` can be read as `smax(n, 1)`, whose range is tighter. That serves only to bound trip counts.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::conditions::Condition;
use super::implication::Comparison;
use super::queries::Rewrite;
use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::InstId;
use crate::ir::IntPredicate::*;
use crate::num::ConstantRange;
use crate::opt::analysis::compare::{Ordered, allowed_region};

#[derive(Default)]
struct Guards {
    narrowed: SmallVec<[(Scev, Scev); 4]>,
    /// Pairs known to differ.
    unequal: SmallVec<[[Scev; 2]; 2]>,
}

impl Guards {
    fn get(&self, expr: Scev) -> Option<Scev> {
        self.narrowed.iter().find(|entry| entry.0 == expr).map(|entry| entry.1)
    }

    fn current(&self, expr: Scev) -> Scev {
        self.get(expr).unwrap_or(expr)
    }

    fn set(&mut self, expr: Scev, narrowed: Scev) {
        match self.narrowed.iter_mut().find(|entry| entry.0 == expr) {
            Some(entry) => entry.1 = narrowed,
            None => self.narrowed.push((expr, narrowed)),
        }
    }
}

/// The comparisons that hold on entering a loop, the earliest first.
pub(super) struct EntryFacts {
    comparisons: Vec<Comparison>,
    /// The first phi of the block above them that several edges enter, and what those make of it.
    bounded_phi: Option<(Scev, Scev)>,
}

impl ScalarEvolution<'_> {
    pub(super) fn entry_facts(&mut self, id: LoopId) -> EntryFacts {
        let header = self.loops.header(id);
        let (mut branches, mut join) = (0, header);
        for (from, to) in self.edges_to(header) {
            branches += usize::from(self.edge_condition(from, to).is_some());
            join = from;
        }
        let conditions = self.entry_conditions(header);
        let (branches, assumed) = conditions.split_at(branches.min(conditions.len()));
        let phi = self.f.phis(join).find(|&phi| self.covers(self.f[phi].ty));
        let bounded_phi = phi
            .filter(|_| !self.loops.is_header(join))
            .and_then(|phi| self.bound_on_all_edges(phi));
        EntryFacts { comparisons: self.comparisons_in([assumed, branches].concat()), bounded_phi }
    }

    /// What the conditions consist of, from the last.
    fn comparisons_in(&mut self, mut pending: Vec<Condition>) -> Vec<Comparison> {
        let (mut comparisons, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((condition, holds)) = pending.pop() {
            match self.f.as_logical(condition, holds) {
                Some(parts) if seen.insert(condition) => {
                    pending.extend(parts.map(|part| (part, holds)))
                }
                _ => comparisons.extend(self.comparison(condition, holds)),
            }
        }
        comparisons
    }

    /// An expression that equals `expr` whenever the facts hold. LLVM: `applyLoopGuards`.
    pub(super) fn under_guards(&mut self, expr: Scev, facts: &EntryFacts) -> Scev {
        let mut leaves = self.nodes[expr].leaves;
        if leaves == 0 {
            return expr;
        }
        // Only the facts about its unknowns matter, and those about their bounds.
        for _ in 0..2 {
            let all = facts.comparisons.iter().map(|&fact| self.leaves_of(fact));
            leaves = all
                .fold(leaves, |leaves, own| if own & leaves != 0 { own | leaves } else { leaves });
        }
        let mut guards = Guards::default();
        guards.narrowed.extend(facts.bounded_phi);
        for &fact in &facts.comparisons {
            if self.leaves_of(fact) & leaves != 0 {
                self.add_guard(&mut guards, fact);
            }
        }
        // The bounds are narrowed in turn, each without its own rule.
        let rules = Some(guards.narrowed.len()).filter(|&count| count > 1);
        for _ in 0..rules.unwrap_or(0) {
            let (expr, narrowed) = guards.narrowed.remove(0);
            let narrowed = self.apply(&guards, narrowed);
            guards.narrowed.push((expr, narrowed));
        }
        self.apply(&guards, expr)
    }

    /// The phi, and the phi with the loosest of the constant bounds that the last two branches to each of its edges give.
    /// LLVM: `collectFromPHI`.
    fn bound_on_all_edges(&mut self, phi: InstId) -> Option<(Scev, Scev)> {
        let (block, mut loosest) = (self.f.block_of(phi), None::<(Kind, Scev)>);
        for index in 0..self.f.operands(phi).len() {
            let from = self.f.incoming_block(phi, index);
            let edges = std::iter::once((from, block)).chain(self.edges_to(from));
            let conditions = edges.filter_map(|(from, to)| self.edge_condition(from, to)).take(2);
            let mut guards = Guards::default();
            for fact in self.comparisons_in(conditions.collect()) {
                self.add_guard(&mut guards, fact);
            }
            let narrowed = guards.get(self.get(self.f.operand(phi, index)))?;
            let kind = self.kind(narrowed);
            let opposite = match kind {
                Kind::UMax => Kind::UMin,
                Kind::SMax => Kind::SMin,
                Kind::UMin => Kind::UMax,
                Kind::SMin => Kind::SMax,
                _ => return None,
            };
            let bound = Some(self.first(narrowed)).filter(|&bound| self.is_constant(bound))?;
            let (earlier_kind, earlier) = loosest.unwrap_or((kind, bound));
            loosest =
                (earlier_kind == kind).then(|| (kind, self.extremum(opposite, &[earlier, bound])));
            loosest?;
        }
        let ((kind, bound), own) = (loosest?, self.get(phi));
        Some((own, self.extremum(kind, &[bound, own])))
    }

    fn apply(&mut self, guards: &Guards, expr: Scev) -> Scev {
        let mut rule = |this: &mut Self, part: Scev| {
            let narrowed = match this.kind(part) {
                Kind::Recurrence(_) => Some(part),
                Kind::Unknown(_) | Kind::ZExt | Kind::SExt | Kind::UMin | Kind::SMin => {
                    guards.get(part)
                }
                Kind::Add => this.narrow_sum(guards, part),
                _ => None,
            };
            narrowed.map_or(Rewrite::Descend, Rewrite::With)
        };
        self.rewrite(expr, NoWrap::BOTH, &mut rule).unwrap_or(expr)
    }

    /// A sum that is, but for its constant, a guarded sum or a difference known not to be zero.
    fn narrow_sum(&mut self, guards: &Guards, sum: Scev) -> Option<Scev> {
        let (constant, rest) = match *self.parts(sum) {
            [constant, left, right] if self.is_constant(constant) => {
                (constant, self.add(left, right))
            }
            _ => return self.as_non_zero(guards, sum),
        };
        let narrowed = self.as_non_zero(guards, rest).or_else(|| guards.get(rest))?;
        Some(self.add(constant, narrowed))
    }

    fn as_non_zero(&mut self, guards: &Guards, difference: Scev) -> Option<Scev> {
        let (left, right) = self.as_difference(difference)?;
        guards.unequal.iter().find(|&&pair| pair == [left, right] || pair == [right, left])?;
        let least = self.multiple(difference).clone();
        let least = self.constant(least);
        Some(self.extremum(Kind::UMax, &[least, difference]))
    }

    fn add_guard(&mut self, guards: &mut Guards, comparison: Comparison) {
        let Comparison { predicate, mut left, mut right } =
            if self.is_constant(comparison.left) { comparison.swapped() } else { comparison };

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
            let capped = self.extremum(Kind::UMin, &[guards.current(value), most]);
            guards.set(value, self.extremum(Kind::UMax, &[least, capped]));
            return;
        }
        if self.is_constant(left) || self.has_recurrence(right) {
            return;
        }
        if predicate == Ne && !self.is_zero(right) {
            let sides = [left, right].map(|side| self.address(side));
            let sums = self.as_pair(sides[0], Kind::Add).zip(self.as_pair(sides[1], Kind::Add));
            let rests = sums.filter(|(left, right)| left.0 == right.0 && self.is_constant(left.0));
            return guards.unequal.push(rests.map_or(sides, |(left, right)| [left.1, right.1]));
        } else if self.is_pointer(left) || self.is_pointer(right) {
            return;
        }
        let mut predicate = if predicate == Ne { Ugt } else { predicate };
        if !self.is_unknown(left) && self.is_unknown(right) {
            (predicate, left, right) = (predicate.swapped(), right, left);
        }
        let (kind, opposite) = match predicate {
            Eq if self.is_constant(right) => return guards.set(left, right),
            Eq => return,
            Ult | Ule => (Kind::UMin, Kind::UMax),
            Slt | Sle => (Kind::SMin, Kind::SMax),
            Sgt | Sge => (Kind::SMax, Kind::SMin),
            _ => (Kind::UMax, Kind::UMin),
        };
        if predicate == Ult {
            let one = self.int(right, 1);
            right = self.extremum(Kind::UMax, &[right, one]);
        }
        if !predicate.holds_when_equal() {
            right = self.add_int(right, if predicate.is_greater() { 1 } else { -1 });
        }
        // A bound on a multiple moves in to the next such multiple.
        let divisor = self.multiple(guards.current(left)).clone();
        if let Some(bound) = self.as_constant(right)
            && bound.is_non_negative()
            && divisor.is_strictly_positive()
            && let excess = bound.urem(&divisor)
            && !excess.is_zero()
        {
            let below = bound - excess;
            right = self.constant(if predicate.is_greater() { below + divisor } else { below });
        }
        // What bounds a maximum from above bounds each of its operands.
        let (mut pending, mut next) = (Operands::from_slice(&[left]), 0);
        while let Some(&expr) = pending.get(next) {
            let current = guards.current(expr);
            for part in self.operands(current) {
                if self.kind(current) == opposite
                    && !self.is_constant(part)
                    && !pending.contains(&part)
                {
                    pending.push(part);
                }
            }
            guards.set(expr, self.extremum(kind, &[current, right]));
            next += 1;
        }
    }
}
