//! What the branches and assumptions on the way to a block, or round a loop, prove.
//!
//! LLVM: `isBasicBlockEntryGuardedByCond`, `isLoopBackedgeGuardedByCond`.

use std::rc::Rc;

use super::implication::Comparison;
use super::{NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::IntPredicate::{self, Ne, Ult};
use crate::ir::{BlockId, Flags, Op, Value};
use crate::opt::analysis::compare::Ordered;

/// A value of type `i1`, and what it is known to be.
pub(super) type Condition = (Value, bool);

/// How many branches, and how many assumptions, are looked at: the nearest.
const MAX_CONDITIONS: usize = 128;

impl ScalarEvolution<'_> {
    /// The condition of the branch from `from`, and its value on the way to `to`.
    pub(super) fn edge_condition(&self, from: BlockId, to: BlockId) -> Option<Condition> {
        let branch = self.f.terminator(from);
        match (self.f[branch].op, self.f.operands(branch)) {
            (Op::CondBr, &[condition, yes, no]) if yes != no => Some((condition, yes == to.into())),
            _ => None,
        }
    }

    /// Adds the assumed conditions of the blocks that `is_passed` accepts.
    fn add_assumed(&mut self, to: &mut Vec<Condition>, is_passed: impl Fn(&Self, BlockId) -> bool) {
        self.assumes();
        let (start, assumes) = (to.len(), self.assumes.iter().flatten().rev());
        let passed = assumes
            .filter(|&&assume| self.f.parent(assume).is_some_and(|block| is_passed(self, block)));
        to.extend(passed.take(MAX_CONDITIONS).map(|&assume| (self.f.operand(assume, 0), true)));
        to[start..].reverse();
    }

    /// The edges that every way to `block` takes, or to the loop that it heads, from the nearest.
    pub(super) fn edges_to(&self, block: BlockId) -> impl Iterator<Item = (BlockId, BlockId)> {
        let loops = &self.loops;
        let into_loop = |block| {
            let id = loops.loop_of(block)?;
            Some((loops.predecessor(&loops.dominance.cfg, id)?, loops.header(id)))
        };
        let only_edge = |block| match *loops.dominance.cfg.predecessors(block) {
            [from] => Some((from, block)),
            _ => None,
        };
        let first = if loops.is_header(block) { into_loop(block) } else { only_edge(block) };
        let before = move |&(block, _): &_| only_edge(block).or_else(|| into_loop(block));
        std::iter::successors(first, before).take(MAX_CONDITIONS)
    }

    /// The conditions of [`Self::edges_to`], and then the assumptions.
    pub(super) fn entry_conditions(&mut self, block: BlockId) -> Rc<[Condition]> {
        if let Some((_, known)) = self.entered.as_ref().filter(|known| known.0 == block) {
            return known.clone();
        }
        let mut conditions: Vec<_> =
            self.edges_to(block).filter_map(|(from, to)| self.edge_condition(from, to)).collect();
        self.add_assumed(&mut conditions, |this, other| {
            this.loops.dominance.properly_dominates(other, block)
        });
        self.entered.insert((block, conditions.into())).1.clone()
    }

    /// LLVM: `isLoopEntryGuardedByCond`.
    pub(super) fn holds_on_entry(
        &mut self,
        id: LoopId,
        predicate: IntPredicate,
        left: Scev,
        right: Scev,
    ) -> bool {
        self.is_evident(predicate, left, right)
            || self.guards_block(self.loops.header(id), Comparison { predicate, left, right })
    }

    pub(super) fn guards_block(&mut self, block: BlockId, claim: Comparison) -> bool {
        // A strict order may take one condition for the order and another for the inequality.
        let Comparison { predicate, left, right } = claim;
        let splits = predicate != predicate.non_strict();
        let mut is_ordered = splits && self.is_evident(predicate.non_strict(), left, right);
        let mut is_unequal = splits && self.is_evident(Ne, left, right);
        (is_ordered && is_unequal)
            || self.entry_conditions(block).iter().any(|&condition| {
                let mut follows =
                    |predicate| self.follows_from(claim.with(predicate), condition, Some(block));
                follows(predicate)
                    || splits && {
                        is_ordered = is_ordered || follows(predicate.non_strict());
                        is_unequal = is_unequal || follows(Ne);
                        is_ordered && is_unequal
                    }
            })
    }

    /// Whether a recurrence is within a bound whenever its loop goes round again, or else in every iteration.
    pub(super) fn holds_on_backedges(
        &mut self,
        predicate: IntPredicate,
        recurrence: Scev,
        bound: Scev,
    ) -> bool {
        let claim = Comparison { predicate, left: recurrence, right: bound };
        self.loop_of(recurrence).is_some_and(|id| {
            self.guards_backedge(id, claim)
                || self.holds_on_entry(id, predicate, self.first(recurrence), bound) && {
                    let left = self.next_value(recurrence, id);
                    self.guards_backedge(id, Comparison { left, ..claim })
                }
        })
    }

    pub(super) fn guards_backedge(&mut self, id: LoopId, claim: Comparison) -> bool {
        if self.is_evident(claim.predicate, claim.left, claim.right) {
            return true;
        }
        let (Some(latch), header) = (self.loops.latch(id), self.loops.header(id)) else {
            return false;
        };
        if self
            .edge_condition(latch, header)
            .is_some_and(|condition| self.follows_from(claim, condition, None))
        {
            return true;
        } else if std::mem::replace(&mut self.is_walking_backedge, true) {
            return false;
        }
        let by_count = self.exit_count(id, latch).is_some_and(|count| {
            let [zero, one] = [0, 1].map(|value| self.int(count, value));
            let counter = self.affine_with(zero, one, id, NoWrap::UNSIGNED | NoWrap::SELF);
            self.implies(Comparison { predicate: Ult, left: counter, right: count }, claim, None)
        });
        let holds =
            by_count || {
                let mut conditions = Vec::new();
                self.add_assumed(&mut conditions, |this, block| {
                    this.loops.dominance.dominates(block, latch)
                });
                let path =
                    std::iter::successors(Some(latch), |&block| self.loops.dominance.idom(block));
                let inner = path.take_while(|&block| block != header).take(MAX_CONDITIONS);
                conditions.extend(inner.filter_map(|block| {
                    self.edge_condition(self.f.single_predecessor(block)?, block)
                }));
                conditions.into_iter().any(|condition| self.follows_from(claim, condition, None))
            };
        self.is_walking_backedge = false;
        holds
    }

    fn follows_from(
        &mut self,
        claim: Comparison,
        (condition, holds): Condition,
        at: Option<BlockId>,
    ) -> bool {
        if !self.in_progress.insert(condition) {
            return false;
        }
        let follows = self.nested(|this| match this.f.as_logical(condition, holds) {
            Some(parts) => {
                parts.into_iter().any(|part| this.follows_from(claim, (part, holds), at))
            }
            None => this.comparison(condition, holds).is_some_and(|mut fact| {
                // Sides of one sign compare alike as signed numbers.
                if this.f.flags_of(condition).contains(Flags::SAMESIGN)
                    && claim.predicate.is_signed()
                    && !fact.predicate.is_signed()
                    && this.bits(fact.left) == this.bits(claim.left)
                {
                    fact.predicate = fact.predicate.other_sign();
                }
                this.implies(fact, claim, at)
            }),
        });
        self.in_progress.remove(&condition);
        follows.unwrap_or(false)
    }
}
