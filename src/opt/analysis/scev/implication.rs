//! Proofs that one expression compares so with another: from their form, or from another comparison.
//!
//! LLVM: `isKnownPredicate`, `isImpliedCond`.

use super::queries::Rewrite;
use super::{Holds, Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::{self, *};
use crate::ir::{BlockId, Op, TypeId, Value};
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::compare::{Ordered, allowed_region, always_compares};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Comparison {
    pub(super) predicate: IntPredicate,
    pub(super) left: Scev,
    pub(super) right: Scev,
}

impl Comparison {
    pub(super) fn swapped(self) -> Self {
        Self { predicate: self.predicate.swapped(), left: self.right, right: self.left }
    }

    pub(super) fn with(self, predicate: IntPredicate) -> Self {
        Self { predicate, ..self }
    }

    /// The same comparison with the lesser side on the left.
    fn ascending(self) -> Self {
        if self.predicate.is_greater() { self.swapped() } else { self }
    }
}

impl ScalarEvolution<'_> {
    /// The comparison that `condition` being `holds` stands for.
    pub(super) fn comparison(&mut self, condition: Value, holds: bool) -> Option<Comparison> {
        let inst = condition.as_inst()?;
        let Op::ICmp(predicate) = self.f[inst].op else { return None };
        let [left, right] = [0, 1].map(|index| self.get(self.f.operand(inst, index)));
        Some(Comparison {
            predicate: if holds { predicate } else { predicate.inverse() },
            left,
            right,
        })
    }

    /// Puts constants and invariants on the right and prefers strict orders; `Err` is the outcome if that is plain.
    /// LLVM: `SimplifyICmpOperands`.
    pub(super) fn simplify(&mut self, mut comparison: Comparison) -> Result<Comparison, bool> {
        for _ in 0..3 {
            let Comparison { predicate, left, right } = comparison;
            if let Some((left, right)) = self.as_constant(left).zip(self.as_constant(right)) {
                return Err(crate::opt::fold::int_predicate_holds(predicate, left, right));
            } else if left == right {
                return Err(predicate.holds_when_equal());
            }
            let swaps = self.is_constant(left)
                || self.loop_of(right).is_some_and(|id| self.is_available_before(left, id));
            let next = self.tighten(if swaps { comparison.swapped() } else { comparison })?;
            if std::mem::replace(&mut comparison, next) == next {
                break;
            }
        }
        Ok(comparison)
    }

    /// `(a, b)`, if `expr` is `b - a`.
    pub(super) fn as_difference(&self, expr: Scev) -> Option<(Scev, Scev)> {
        let (first, second) = self.as_pair(expr, Kind::Add)?;
        [(first, second), (second, first)].into_iter().find_map(|(negated, other)| {
            let (_, taken) =
                self.as_pair(negated, Kind::Mul).filter(|pair| self.is_all_ones(pair.0))?;
            Some((taken, other))
        })
    }

    fn tighten(&mut self, comparison: Comparison) -> Result<Comparison, bool> {
        let Comparison { predicate, left, right } = comparison;
        if predicate.is_equality() {
            // `b - a == 0` is `a == b`.
            let sides = self.as_difference(left).filter(|_| self.is_zero(right));
            return Ok(sides.map_or(comparison, |(left, right)| Comparison {
                predicate,
                left,
                right,
            }));
        }
        // Only a bound within one of an end of its type leaves all values, one or none on a side.
        let is_near_end = |bound: &&ApInt| {
            let first = if predicate.is_signed() { ApInt::signed_min } else { ApInt::zero };
            (*bound - first(bound.bits()) + 2).is_int_n(2)
        };
        if let Some(bound) = self.as_constant(right).filter(is_near_end) {
            let region = allowed_region(predicate, &ConstantRange::single(bound.clone()));
            if region.is_full() || region.is_empty() {
                return Err(region.is_full());
            } else if let Some(only) = region.single_element() {
                return Ok(Comparison { predicate: Eq, left, right: self.constant(only) });
            } else if let Some(only) = region.inverse().single_element() {
                return Ok(Comparison { predicate: Ne, left, right: self.constant(only) });
            }
        }
        if predicate == predicate.strict() {
            return Ok(comparison);
        }
        // Move the right side away from the left by one or, failing that, the left side away from the right.
        let signed = predicate.is_signed();
        let mut moved = |expr: Scev, up: bool| {
            let range = self.range(expr, signed);
            let first = if signed { ApInt::signed_min } else { ApInt::zero }(range.bits());
            let (is_at_end, by) =
                if up { (range.contains(&!first), 1) } else { (range.contains(&first), -1) };
            let terms = (!is_at_end).then(|| [self.int(expr, by), expr])?;
            Some(self.sum_with(&terms, NoWrap::of(signed).only_if(signed || up), 0))
        };
        let strict = comparison.with(predicate.strict());
        Ok(match moved(right, !predicate.is_greater()) {
            Some(right) => Comparison { right, ..strict },
            None => moved(left, predicate.is_greater())
                .map_or(comparison, |left| Comparison { left, ..strict }),
        })
    }

    /// Whether it follows from the form and the ranges of the sides. LLVM: `isKnownViaNonRecursiveReasoning`.
    pub(super) fn is_evident(&mut self, predicate: IntPredicate, left: Scev, right: Scev) -> bool {
        if left == right {
            return predicate.holds_when_equal();
        }
        let Comparison { predicate, left, right } =
            Comparison { predicate, left, right }.ascending();
        let signed = predicate.is_signed();
        if predicate.holds_when_equal()
            && predicate != Eq
            && [self.kind(left), self.kind(right)]
                == if signed { [Kind::SExt, Kind::ZExt] } else { [Kind::ZExt, Kind::SExt] }
            && self.first(left) == self.first(right)
        {
            return true;
        }
        let mut by_ranges = |signed| {
            let [left, right] = self.both_ranges(left, right, signed);
            always_compares(predicate, left, right)
        };
        match predicate {
            Eq => return false,
            Ne => {
                return by_ranges(true)
                    || by_ranges(false)
                    || self.difference(left, right).is_some_and(|gap| self.is_non_zero(gap));
            }
            _ if by_ranges(signed) => return true,
            _ => {}
        }
        let (min, max) = if signed { (Kind::SMin, Kind::SMax) } else { (Kind::UMin, Kind::UMax) };
        let is_among =
            |part, whole, kind| self.kind(whole) == kind && self.parts(whole).contains(&part);
        if predicate.holds_when_equal()
            && (is_among(right, left, min) || is_among(left, right, max))
        {
            return true;
        }
        if let Some((first, second)) = self.as_affine(left).zip(self.as_affine(right))
            && (first.1, first.2) == (second.1, second.2)
            && self.never_wraps(left, signed)
            && self.never_wraps(right, signed)
        {
            return self.is_known(predicate, first.0, second.0);
        }
        // `x + c` against `x + d`, neither of which wraps.
        let split = |expr| {
            let pair = self.as_pair(expr, Kind::Add).filter(|pair| self.is_constant(pair.0));
            pair.map_or((None, expr), |(constant, rest)| (Some(constant), rest))
        };
        let ((low, base), (high, other_base)) = (split(left), split(right));
        let value = |constant: Option<Scev>| {
            let value = constant.and_then(|constant| self.as_constant(constant));
            value.map_or_else(|| ApInt::zero(self.bits(base)), ApInt::clone)
        };
        base == other_base
            && crate::opt::fold::int_predicate_holds(predicate, &value(low), &value(high))
            && [left, right].into_iter().all(|side| side == base || self.never_wraps(side, signed))
    }

    /// LLVM: `isKnownPredicate`.
    pub(super) fn is_known(&mut self, predicate: IntPredicate, left: Scev, right: Scev) -> bool {
        let prove = |this: &mut Self| match this.simplify(Comparison { predicate, left, right }) {
            Err(outcome) => outcome,
            Ok(claim) => {
                this.holds_by_induction(claim).is_some()
                    || this.holds_as_signed(claim)
                    || this.is_evident(claim.predicate, claim.left, claim.right)
            }
        };
        self.nested(prove).unwrap_or(false)
    }

    /// Whether it holds on entering its innermost loop, which goes on only if it still does.
    /// LLVM: `isKnownViaInduction`.
    fn holds_by_induction(&mut self, claim: Comparison) -> Option<()> {
        let mut innermost = None;
        for side in [claim.left, claim.right] {
            self.walk(side, |part| {
                innermost = self.later_loop(innermost, self.loop_of(part));
                self.has_recurrence(part)
            });
        }
        let id = innermost?;
        let first = [self.value_on_entry(claim.left, id)?, self.value_on_entry(claim.right, id)?];
        let [left, right] = [claim.left, claim.right].map(|side| self.next_value(side, id));
        (first.into_iter().all(|side| self.is_available_before(side, id))
            && self.guards_backedge(id, Comparison { left, right, ..claim })
            && self.holds_on_entry(id, claim.predicate, first[0], first[1]))
        .then_some(())
    }

    /// What `expr` is one iteration later. LLVM: `SCEVPostIncRewriter`.
    pub(super) fn next_value(&mut self, expr: Scev, id: LoopId) -> Scev {
        let mut rule = |this: &mut Self, part| match this.loop_of(part) {
            Some(own) if own == id => {
                let step = this.step(part, id);
                Rewrite::With(this.add(part, step))
            }
            None if this.has_recurrence(part) => Rewrite::Descend,
            _ => Rewrite::With(part),
        };
        self.rewrite(expr, NoWrap::NONE, &mut rule).unwrap_or(expr)
    }

    /// `0 <= a < b` as signed numbers gives the unsigned order. LLVM: `isKnownPredicateViaSplitting`.
    fn holds_as_signed(&mut self, Comparison { predicate, left, right }: Comparison) -> bool {
        if predicate != Ult || std::mem::replace(&mut self.is_splitting, true) {
            return false;
        }
        let zero = self.int(left, 0);
        let holds = self.is_non_negative(right)
            && self.is_known(Sge, left, zero)
            && self.is_known(Slt, left, right);
        self.is_splitting = false;
        holds
    }

    fn resized(&mut self, comparison: Comparison, ty: TypeId) -> Comparison {
        let [left, right] = [comparison.left, comparison.right]
            .map(|side| self.resize(side, ty, comparison.predicate.is_signed()));
        Comparison { left, right, ..comparison }
    }

    /// The [`Node::leaves`](super::Node::leaves) of both sides.
    pub(super) fn leaves_of(&self, comparison: Comparison) -> u64 {
        self.nodes[comparison.left].leaves | self.nodes[comparison.right].leaves
    }

    /// For a claim that is not [evident](Self::is_evident), and is made at the start of the block `at`, if one is given.
    /// LLVM: `isImpliedCond`.
    pub(super) fn implies(
        &mut self,
        mut fact: Comparison,
        mut claim: Comparison,
        at: Option<BlockId>,
    ) -> bool {
        if self.leaves_of(fact) & self.leaves_of(claim) == 0
            && !self.holds(claim.left, Holds::PHI)
            && !self.holds(claim.right, Holds::PHI)
        {
            return false;
        }
        let has_pointer = |this: &Self, comparison: Comparison| {
            this.is_pointer(comparison.left) || this.is_pointer(comparison.right)
        };
        let (fact_bits, claim_bits) = (self.bits(fact.left), self.bits(claim.left));
        if fact_bits > claim_bits {
            if !fact.predicate.is_signed()
                && !has_pointer(self, fact)
                && [fact.left, fact.right]
                    .into_iter()
                    .all(|side| self.unsigned_max(side).is_int_n(claim_bits))
            {
                let narrow = self.resized(fact, self.int_type(self.ty(claim.left)));
                if self.implies_at_same_width(narrow, claim, at) {
                    return true;
                }
            }
            if has_pointer(self, claim) {
                return false;
            }
            claim = self.resized(claim, self.int_type(self.ty(fact.left)));
        } else if fact_bits < claim_bits {
            if has_pointer(self, fact) {
                return false;
            }
            fact = self.resized(fact, self.int_type(self.ty(claim.left)));
        }
        self.implies_at_same_width(fact, claim, at)
    }

    fn implies_at_same_width(
        &mut self,
        fact: Comparison,
        claim: Comparison,
        at: Option<BlockId>,
    ) -> bool {
        let (mut fact, mut claim) = match (self.simplify(fact), self.simplify(claim)) {
            (_, Err(outcome)) => return outcome,
            (Err(outcome), _) => return !outcome,
            (Ok(fact), Ok(claim)) => (fact, claim),
        };
        let is_mirrored =
            fact.predicate != claim.predicate && fact.predicate.swapped() == claim.predicate;
        if claim.left == fact.right || claim.right == fact.left || is_mirrored {
            if self.is_constant(claim.right) || self.loop_of(claim.left).is_some() {
                fact = fact.swapped();
            } else {
                claim = claim.swapped();
            }
        }
        if fact.predicate != claim.predicate && fact.predicate.swapped() == claim.predicate {
            fact = fact.swapped();
        }
        let predicate = claim.predicate;
        if fact.predicate == predicate {
            return self.implies_by_sides(fact, claim, at);
        }
        // The two readings of an order agree where both sides have one sign.
        if fact.predicate.other_sign() == predicate {
            if self.is_non_negative(fact.left) && self.is_non_negative(fact.right)
                || self.is_negative(fact.left) && self.is_negative(fact.right)
            {
                return self.implies_by_sides(fact.with(predicate), claim, at);
            }
            let (fact, claim) = (fact.ascending(), claim.ascending());
            if if predicate.is_signed() {
                self.is_non_negative(claim.right)
            } else {
                self.is_negative(claim.right)
            } {
                return self.implies_by_sides(fact, claim.with(fact.predicate), at);
            }
        }
        // Unequal to its least value is greater than it.
        if let Some(excluded) = self
            .as_constant(fact.right)
            .filter(|_| fact.predicate == Ne && !predicate.is_equality())
            .cloned()
            && excluded
                == if predicate.is_signed() {
                    self.signed_min(fact.left)
                } else {
                    self.unsigned_min(fact.left)
                }
        {
            let claim = claim.ascending().swapped();
            let floor = if claim.predicate.holds_when_equal() {
                self.add_int(fact.right, 1)
            } else {
                fact.right
            };
            if self.implies_by_sides(
                Comparison { right: floor, ..fact.with(claim.predicate) },
                claim,
                at,
            ) {
                return true;
            }
        }
        (fact.predicate == Eq
            && predicate.holds_when_equal()
            && self.implies_by_sides(fact.with(predicate), claim, at))
            || (predicate == Ne
                && !fact.predicate.holds_when_equal()
                && self.implies_by_sides(fact, claim.with(fact.predicate), at))
            || self.implies_by_ranges(fact, claim)
    }

    /// Both compare with constants, and their left sides differ by one.
    fn implies_by_ranges(&self, fact: Comparison, claim: Comparison) -> bool {
        let single = |value: &ApInt| ConstantRange::single(value.clone());
        self.as_constant(fact.right).zip(self.as_constant(claim.right)).is_some_and(|bounds| {
            self.constant_difference(claim.left, fact.left).is_some_and(|offset| {
                let values =
                    allowed_region(fact.predicate, &single(bounds.0)).add(&single(&offset));
                always_compares(claim.predicate, &values, &single(bounds.1))
            })
        })
    }

    /// Both have the same predicate, and the sides of `claim` are no closer. LLVM: `isImpliedCondOperands`.
    fn implies_by_sides(
        &mut self,
        fact: Comparison,
        claim: Comparison,
        at: Option<BlockId>,
    ) -> bool {
        if self.implies_by_ranges(fact, claim)
            || self.implies_when_moved(fact, claim).is_some()
            || at.is_some_and(|at| self.implies_from_start(fact, claim, at))
        {
            return true;
        } else if claim.predicate.is_equality() {
            return fact == claim;
        }
        let (fact, claim) = (fact.ascending(), claim.ascending());
        let order = claim.predicate.non_strict();
        self.is_evident(order, claim.left, fact.left)
            && self.is_evident(order, fact.right, claim.right)
            || self.implies_by_parts(fact, claim, 0)
    }

    /// `i < n` gives `i + c < n + c`, if `n + c` does not wrap. LLVM: `isImpliedCondOperandsViaNoOverflow`.
    fn implies_when_moved(&mut self, fact: Comparison, claim: Comparison) -> Option<()> {
        let id = self.loop_of(fact.left).filter(|&id| self.loop_of(claim.left) == Some(id))?;
        matches!(claim.predicate, Ult | Slt).then_some(())?;
        let distance = self.constant_difference(claim.left, fact.left)?;
        (self.constant_difference(claim.right, fact.right)? == distance).then_some(())?;
        if distance.is_zero() {
            return Some(());
        }
        let end = if claim.predicate == Slt { ApInt::signed_min } else { ApInt::zero };
        let limit = self.constant(end(distance.bits()) - distance);
        let prove = |this: &mut Self| {
            this.is_available_before(fact.right, id)
                && this.holds_on_entry(id, claim.predicate, fact.right, limit)
        };
        self.nested(prove)?.then_some(())
    }

    /// What holds of a counter in a block that every iteration passes, held of its start.
    /// LLVM: `isImpliedCondOperandsViaAddRecStart`.
    fn implies_from_start(&mut self, fact: Comparison, claim: Comparison, at: BlockId) -> bool {
        let (fact, claim) = match self.loop_of(fact.left) {
            Some(_) => (fact, claim),
            None => (fact.swapped(), claim.swapped()),
        };
        self.loop_of(fact.left).is_some_and(|id| {
            self.loops.contains(id, at)
                && self
                    .loops
                    .latch(id)
                    .is_some_and(|latch| self.loops.dominance.dominates(at, latch))
                && self.is_available_before(fact.right, id)
                && self.implies_by_sides(
                    Comparison { left: self.first(fact.left), ..fact },
                    claim,
                    None,
                )
        })
    }

    /// For ascending orders: looks into a sum or a phi. LLVM: `isImpliedViaOperations`.
    fn implies_by_parts(&mut self, fact: Comparison, claim: Comparison, depth: u32) -> bool {
        const MAX_DEPTH: u32 = 2;
        let (zero, minus_one) = (self.int(claim.left, 0), self.int(claim.left, -1));
        let is_signed = match claim.predicate {
            Slt => true,
            Ult => {
                self.is_non_negative(fact.left)
                    && self.is_non_negative(fact.right)
                    && [claim.right, claim.left].into_iter().all(|right| {
                        let positive = Comparison { predicate: Slt, left: minus_one, right };
                        self.is_evident(Sle, zero, right)
                            || depth == 0 && self.implies_by_sides(fact.with(Slt), positive, None)
                    })
            }
            _ => false,
        };
        if !is_signed || depth > MAX_DEPTH {
            return false;
        }
        let (fact, claim) = (fact.with(Slt), claim.with(Slt));
        let exceeds = |this: &mut Self, right, left| {
            this.is_evident(Slt, left, right)
                || this.implies_by_parts(fact, Comparison { left, right, ..claim }, depth + 1)
        };
        if let Some((first, second)) = self.as_pair(claim.right, Kind::Add) {
            return self.never_wraps(claim.right, true)
                && !self.is_pointer(claim.right)
                && [(first, second), (second, first)].into_iter().any(|(small, large)| {
                    exceeds(self, small, minus_one) && exceeds(self, large, claim.left)
                });
        }
        self.implies_by_incoming(fact, claim, depth + 1)
    }

    /// Proves a claim about a phi for each of its values. LLVM: `isImpliedViaMerge`.
    fn implies_by_incoming(&mut self, fact: Comparison, claim: Comparison, depth: u32) -> bool {
        let as_phi =
            |side| self.as_leaf(side)?.as_inst().filter(|&inst| self.f[inst].op == Op::Phi);
        let (phi, other, is_right) = match (as_phi(claim.right), as_phi(claim.left)) {
            (Some(phi), _) => (phi, claim.left, true),
            (_, Some(phi)) => (phi, claim.right, false),
            _ => return false,
        };
        let Some(block) = self.f.parent(phi).filter(|&block| self.precedes(other, block)) else {
            return false;
        };
        (0..self.f.operands(phi).len()).all(|index| {
            let value = self.get(self.f.operand(phi, index));
            let (left, right) = if is_right { (other, value) } else { (value, other) };
            let claim = Comparison { left, right, ..claim };
            // A value from the last iteration is not the one that `fact` speaks of.
            self.precedes(value, block)
                && self.loop_of(value).is_none_or(|id| self.loops.header(id) != block)
                && (self.is_evident(Slt, left, right)
                    || self.implies_by_ranges(fact.swapped(), claim.swapped())
                    || self.implies_by_parts(fact, claim, depth))
        })
    }
}
