//! Chooses the block that follows the end of the chain being built.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Placement;
use crate::cfg::Probability;
use crate::machine::Block;

/// How dominant an edge must be to pull a block ahead of its other predecessors.
const HOT: Probability = Probability::new(80, 100);
/// The predecessors of a block that has more are not weighed.
const MAX_PREDECESSORS: usize = 1000;

impl Placement<'_> {
    /// LLVM: `selectBestSuccessor`.
    pub(super) fn best_successor(&mut self, block: Block) -> Option<Block> {
        let data = &self.mf[block];
        let (mut viable, mut remaining) = (SmallVec::<[_; 4]>::new(), Probability::ONE);
        for (index, successor) in data.successors().enumerate() {
            if !self.in_region(successor) || self.same_chain(successor, block) {
                remaining = remaining - data.probability_at(index);
            } else if self.is_head(successor) {
                viable.push(successor);
            }
        }
        if let Some(promised) = self.promised[block].take().filter(|next| viable.contains(next)) {
            return Some(promised);
        }
        if let [only] = viable[..] {
            return (!self.has_better_predecessor(block, only)).then_some(only);
        }
        if let [a, b] = viable[..]
            && data.edges().len() == 2
            && self.is_trellis(block, [a, b])
        {
            return self.trellis_successor(block, [a, b]);
        }
        let share = |&successor: &Block| match data.probability_of(successor) {
            probability if probability >= remaining => Probability::ONE,
            probability => Probability::new(probability.raw().into(), remaining.raw().into()),
        };
        viable
            .into_iter()
            .filter(|&s| !self.has_better_predecessor(block, s))
            .rev()
            .max_by_key(share)
    }

    /// The predecessors of `successor` that could still be put before it instead of `block`.
    fn rivals(&self, block: Block, successor: Block) -> impl Iterator<Item = Block> {
        self.mf[successor].predecessors().iter().copied().filter(move |&other| {
            self.in_region(other)
                && !self.same_chain(other, block)
                && !self.same_chain(other, successor)
        })
    }

    /// LLVM: `hasBetterLayoutPredecessor`.
    fn has_better_predecessor(&self, block: Block, successor: Block) -> bool {
        let own = HOT.complement().scale(self.edge_frequency(block, successor));
        let is_better =
            |rival| self.is_tail(rival) && HOT.scale(self.edge_frequency(rival, successor)) >= own;
        self.chain(successor).waiting_for > 0
            && self.mf[successor].predecessors().len() <= MAX_PREDECESSORS
            && self.rivals(block, successor).any(is_better)
    }

    /// Whether other blocks branch to the same two successors, so that the choice concerns all.
    fn is_trellis(&self, block: Block, pair: [Block; 2]) -> bool {
        let mf = self.mf;
        let stays_within = |other: Block| mf[other].successors().all(|s| pair.contains(&s));
        pair.iter().all(|&successor| {
            let mut triangles = mf[successor].predecessors().iter().filter(|p| pair.contains(p));
            let mut rivals =
                self.rivals(block, successor).filter(|rival| !pair.contains(rival)).peekable();
            mf[successor].predecessors().len() <= MAX_PREDECESSORS
                && triangles.all(|&other| stays_within(other))
                && rivals.peek().is_some()
                && rivals.all(|rival| mf[rival].edges().len() == 2 && stays_within(rival))
        })
    }

    /// Picks the hottest two edges of a trellis that do not share a source.
    fn trellis_successor(&mut self, block: Block, pair: [Block; 2]) -> Option<Block> {
        let [a, b] = pair.map(|successor| {
            let rivals: Vec<_> = self.rivals(block, successor).collect();
            let sources = self.mf[successor]
                .predecessors()
                .iter()
                .filter(|&&p| p == block || rivals.contains(&p));
            let mut edges: Vec<_> =
                sources.map(|&p| (self.edge_frequency(p, successor), p)).collect();
            edges.sort_by_key(|edge| Reverse(edge.0));
            edges
        });
        let sources = if a[0].1 != b[0].1 {
            [a[0].1, b[0].1]
        } else if a[0].0.saturating_add(b[1].0) < b[0].0.saturating_add(a[1].0) {
            [a[1].1, b[0].1]
        } else {
            [a[0].1, b[1].1]
        };
        let own = sources.iter().position(|&source| source == block)?;
        self.promised[sources[1 - own]] = Some(pair[1 - own]);
        Some(pair[own])
    }
}
