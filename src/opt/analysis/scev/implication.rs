//! Proofs that one expression compares so with another: from their form, or from the branches on the way.
//!
//! LLVM: `isKnownPredicate`, `isImpliedCond`, `isLoopEntryGuardedByCond`, `isLoopBackedgeGuardedByCond`.

use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::{self, *};
use crate::ir::{BlockId, Func, Op, TypeId, Value};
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

    fn with(self, predicate: IntPredicate) -> Self {
        Self { predicate, ..self }
    }

    /// The same comparison with the lesser side on the left.
    fn ascending(self) -> Self {
        if self.predicate.is_greater() { self.swapped() } else { self }
    }
}

/// The operands of `a && b`, or else of `a || b`, written with or without a select, and whether it is the former.
pub(crate) fn logical_operands(f: Func, condition: Value) -> Option<([Value; 2], bool)> {
    let inst = condition.as_inst().filter(|&inst| f[inst].ty == TypeId::I1)?;
    match (f[inst].op, f.operands(inst)) {
        (op @ (Op::And | Op::Or), &[left, right]) => Some(([left, right], op == Op::And)),
        (Op::Select, &[left, right, no]) if f.is_null(no) => Some(([left, right], true)),
        (Op::Select, &[left, yes, right]) if f.is_one(yes) => Some(([left, right], false)),
        _ => None,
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

    fn tighten(&mut self, comparison: Comparison) -> Result<Comparison, bool> {
        let Comparison { predicate, left, right } = comparison;
        if predicate.is_equality() {
            // `b - a == 0` is `a == b`.
            let difference = self.as_pair(left, Kind::Add).filter(|_| self.is_zero(right));
            let sides = difference.and_then(|(negated, right)| {
                self.as_pair(negated, Kind::Mul)
                    .filter(|pair| self.is_all_ones(pair.0))
                    .map(|pair| (pair.1, right))
            });
            return Ok(sides.map_or(comparison, |(left, right)| Comparison {
                predicate,
                left,
                right,
            }));
        }
        if let Some(bound) = self.as_constant(right) {
            let region = allowed_region(predicate, &ConstantRange::single(bound.clone()));
            if region.is_full() || region.is_empty() {
                return Err(region.is_full());
            }
            for (predicate, region) in [(Eq, region.clone()), (Ne, region.inverse())] {
                if let Some(only) = region.single_element() {
                    return Ok(Comparison { predicate, left, right: self.constant(only.clone()) });
                }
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
        let mut by_ranges = |signed| {
            always_compares(predicate, &self.range(left, signed), &self.range(right, signed))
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
        let never_wraps = |expr| self.flags(expr).contains(NoWrap::of(signed));
        if let Some((first, second)) = self.as_affine(left).zip(self.as_affine(right))
            && (first.1, first.2) == (second.1, second.2)
            && never_wraps(left)
            && never_wraps(right)
        {
            return self.is_known(predicate, first.0, second.0);
        }
        // `x + c` against `x + d`, neither of which wraps.
        let split = |expr| match self
            .as_pair(expr, Kind::Add)
            .and_then(|(c, x)| Some((x, self.as_constant(c)?.clone())))
        {
            Some(sum) => never_wraps(expr).then_some(sum),
            None => Some((expr, ApInt::zero(self.bits(expr)))),
        };
        split(left).zip(split(right)).is_some_and(|(left, right)| {
            left.0 == right.0 && crate::opt::fold::int_predicate_holds(predicate, &left.1, &right.1)
        })
    }

    /// LLVM: `isKnownPredicate`.
    pub(super) fn is_known(&mut self, predicate: IntPredicate, left: Scev, right: Scev) -> bool {
        let prove = |this: &mut Self| match this.simplify(Comparison { predicate, left, right }) {
            Err(outcome) => outcome,
            Ok(Comparison { predicate, left, right }) => {
                this.is_evident(predicate, left, right)
                    || this.loop_of(left).is_some_and(|id| this.is_available_before(right, id))
                        && this.holds_by_induction(predicate, left, right)
            }
        };
        self.nested(prove).unwrap_or(false)
    }

    /// Whether a recurrence starts within a bound, and the loop goes on only if the next value is too.
    fn holds_by_induction(
        &mut self,
        predicate: IntPredicate,
        recurrence: Scev,
        bound: Scev,
    ) -> bool {
        self.loop_of(recurrence).is_some_and(|id| {
            let step = self.step(recurrence, id);
            let next = self.add(recurrence, step);
            self.holds_on_entry(id, predicate, self.first(recurrence), bound)
                && self.guards_backedge(id, Comparison { predicate, left: next, right: bound })
        })
    }

    /// Whether a recurrence is within a bound whenever its loop goes round again.
    pub(super) fn holds_on_backedges(
        &mut self,
        predicate: IntPredicate,
        recurrence: Scev,
        bound: Scev,
    ) -> bool {
        let claim = Comparison { predicate, left: recurrence, right: bound };
        self.loop_of(recurrence).is_some_and(|id| self.guards_backedge(id, claim))
            || self.holds_by_induction(predicate, recurrence, bound)
    }

    /// The condition of the branch from `from`, and its value on the way to `to`.
    fn edge_condition(&self, from: BlockId, to: BlockId) -> Option<(Value, bool)> {
        let branch = self.f.terminator(from);
        match (self.f[branch].op, self.f.operands(branch)) {
            (Op::CondBr, &[condition, yes, no]) if yes != no => Some((condition, yes == to.into())),
            _ => None,
        }
    }

    /// The assumed conditions of the blocks that `is_passed` accepts.
    fn assumed(&mut self, is_passed: impl Fn(&Self, BlockId) -> bool) -> Vec<(Value, bool)> {
        self.assumes();
        let assumes = self.assumes.iter().flatten();
        let passed = assumes
            .filter(|&&assume| self.f.parent(assume).is_some_and(|block| is_passed(self, block)));
        passed.map(|&assume| (self.f.operand(assume, 0), true)).collect()
    }

    /// The conditions that hold on entering a loop, the nearest branch first and the assumptions last.
    pub(super) fn entry_conditions(&mut self, id: LoopId) -> Vec<(Value, bool)> {
        const MAX_STEPS: usize = 256;
        let (loops, header) = (&self.loops, self.loops.header(id));
        let entry_edge =
            |id| Some((loops.predecessor(&loops.dominance.cfg, id)?, loops.header(id)));
        let edges = std::iter::successors(entry_edge(id), |&(block, _)| {
            match self.f.single_predecessor(block) {
                Some(from) => Some((from, block)),
                None => entry_edge(loops.loop_of(block)?),
            }
        });
        let mut conditions: Vec<_> =
            edges.take(MAX_STEPS).filter_map(|(from, to)| self.edge_condition(from, to)).collect();
        conditions.extend(
            self.assumed(|this, block| this.loops.dominance.properly_dominates(block, header)),
        );
        conditions
    }

    /// LLVM: `isLoopEntryGuardedByCond`.
    pub(super) fn holds_on_entry(
        &mut self,
        id: LoopId,
        predicate: IntPredicate,
        left: Scev,
        right: Scev,
    ) -> bool {
        if self.is_evident(predicate, left, right) {
            return true;
        }
        // A strict order may take one condition for the order and another for the inequality.
        let claim = Comparison { predicate, left, right };
        let splits = predicate != predicate.non_strict();
        let mut is_ordered = splits && self.is_evident(predicate.non_strict(), left, right);
        let mut is_unequal = splits && self.is_evident(Ne, left, right);
        (is_ordered && is_unequal)
            || self.entry_conditions(id).into_iter().any(|condition| {
                self.follows_from(claim, condition)
                    || splits && {
                        is_ordered = is_ordered
                            || self.follows_from(claim.with(predicate.non_strict()), condition);
                        is_unequal = is_unequal || self.follows_from(claim.with(Ne), condition);
                        is_ordered && is_unequal
                    }
            })
    }

    /// LLVM: `isLoopBackedgeGuardedByCond`.
    fn guards_backedge(&mut self, id: LoopId, claim: Comparison) -> bool {
        if self.is_evident(claim.predicate, claim.left, claim.right) {
            return true;
        }
        let (Some(latch), header) = (self.loops.latch(id), self.loops.header(id)) else {
            return false;
        };
        if self
            .edge_condition(latch, header)
            .is_some_and(|condition| self.follows_from(claim, condition))
        {
            return true;
        } else if std::mem::replace(&mut self.is_walking_backedge, true) {
            return false;
        }
        let by_count = self.exit_count(id, latch).is_some_and(|count| {
            let [zero, one] = [0, 1].map(|value| self.int(count, value));
            let counter = self.affine_with(zero, one, id, NoWrap::UNSIGNED | NoWrap::SELF);
            self.implies(Comparison { predicate: Ult, left: counter, right: count }, claim)
        });
        let holds =
            by_count || {
                let mut conditions =
                    self.assumed(|this, block| this.loops.dominance.dominates(block, latch));
                let path =
                    std::iter::successors(Some(latch), |&block| self.loops.dominance.idom(block));
                let inner = path.take_while(|&block| block != header);
                conditions.extend(inner.filter_map(|block| {
                    self.edge_condition(self.f.single_predecessor(block)?, block)
                }));
                conditions.into_iter().any(|condition| self.follows_from(claim, condition))
            };
        self.is_walking_backedge = false;
        holds
    }

    fn follows_from(&mut self, claim: Comparison, (condition, holds): (Value, bool)) -> bool {
        if !self.in_progress.insert(condition) {
            return false;
        }
        let follows = self.nested(|this| match logical_operands(this.f.view(), condition) {
            Some((parts, is_and)) => {
                is_and == holds
                    && parts.into_iter().any(|part| this.follows_from(claim, (part, holds)))
            }
            None => this.comparison(condition, holds).is_some_and(|fact| this.implies(fact, claim)),
        });
        self.in_progress.remove(&condition);
        follows.unwrap_or(false)
    }

    fn resized(&mut self, comparison: Comparison, ty: TypeId) -> Comparison {
        let [left, right] = [comparison.left, comparison.right]
            .map(|side| self.resize(side, ty, comparison.predicate.is_signed()));
        Comparison { left, right, ..comparison }
    }

    /// LLVM: `isImpliedCond`.
    fn implies(&mut self, mut fact: Comparison, mut claim: Comparison) -> bool {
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
                if self.implies_at_same_width(narrow, claim) {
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
        self.implies_at_same_width(fact, claim)
    }

    fn implies_at_same_width(&mut self, fact: Comparison, claim: Comparison) -> bool {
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
            return self.implies_by_sides(fact, claim);
        }
        // The two readings of an order agree where both sides have one sign.
        if fact.predicate.other_sign() == predicate {
            if self.is_non_negative(fact.left) && self.is_non_negative(fact.right) {
                return self.implies_by_sides(fact.with(predicate), claim);
            }
            let (fact, claim) = (fact.ascending(), claim.ascending());
            if if predicate.is_signed() {
                self.is_non_negative(claim.right)
            } else {
                self.is_negative(claim.right)
            } {
                return self.implies_by_sides(fact, claim.with(fact.predicate));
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
            if self
                .implies_by_sides(Comparison { right: floor, ..fact.with(claim.predicate) }, claim)
            {
                return true;
            }
        }
        (fact.predicate == Eq
            && predicate.holds_when_equal()
            && self.implies_by_sides(fact.with(predicate), claim))
            || (predicate == Ne
                && !fact.predicate.holds_when_equal()
                && self.implies_by_sides(fact, claim.with(fact.predicate)))
            || self.implies_by_ranges(fact, claim)
    }

    /// Both compare with constants, and their left sides differ by one.
    fn implies_by_ranges(&self, fact: Comparison, claim: Comparison) -> bool {
        let single = |expr| self.as_constant(expr).cloned().map(ConstantRange::single);
        single(fact.right).zip(single(claim.right)).is_some_and(|(fact_bound, claim_bound)| {
            self.constant_difference(claim.left, fact.left).is_some_and(|offset| {
                let values =
                    allowed_region(fact.predicate, &fact_bound).add(&ConstantRange::single(offset));
                always_compares(claim.predicate, &values, &claim_bound)
            })
        })
    }

    /// Both have the same predicate, and the sides of `claim` are no closer. LLVM: `isImpliedCondOperands`.
    fn implies_by_sides(&mut self, fact: Comparison, claim: Comparison) -> bool {
        if self.implies_by_ranges(fact, claim) {
            return true;
        } else if claim.predicate.is_equality() {
            return fact == claim;
        }
        let (fact, claim) = (fact.ascending(), claim.ascending());
        let order = claim.predicate.non_strict();
        self.is_evident(order, claim.left, fact.left)
            && self.is_evident(order, fact.right, claim.right)
    }
}
