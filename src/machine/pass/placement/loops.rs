//! Chains one loop: picks the block at its top, and rotates it so that it falls out at the bottom.

use super::Placement;
use crate::cfg::LoopId;
use crate::machine::Block;

impl Placement<'_> {
    /// LLVM: `buildLoopChains`. The inner loops are chains already.
    pub(super) fn chain_loop(&mut self, id: LoopId, for_size: bool) {
        self.region = Some(id);
        let header = self.loops.header(id);
        let mut top = header;
        // Each step gains, so no block is the top twice.
        for _ in 0..if for_size { 0 } else { self.loops.blocks(id).len() } {
            let Some(better) = self.better_top(top, header).filter(|&better| better != top) else {
                break;
            };
            self.promised[better] = Some(top);
            top = better;
        }
        let exit = if top == header { self.best_exit(id) } else { None };
        let mut blocks = self.loops.blocks(id).to_vec();
        blocks.sort_unstable_by_key(|&block| self.mf[block].number);
        self.chain_region(top, &blocks, Some(self.chain_of[top]));
        if let Some((exiting, frequency)) = exit {
            self.rotate(top, exiting, frequency);
        }
    }

    /// A predecessor that gains by being put above `top`. LLVM: `findBestLoopTopHelper`.
    fn better_top(&self, top: Block, header: Block) -> Option<Block> {
        let mf = self.mf;
        let other_successor = |block: Block, not: Block| match *mf[block].edges() {
            [a, b] => Some(if a.to == not { b.to } else { a.to }),
            _ => None,
        };
        let (mut best, mut best_gain) = (None, 0);
        for &latch in mf[top].predecessors().iter().filter(|_| self.is_head(top)) {
            // If a block chooses between the latch and the top, one of its edges is taken anyway.
            let closes_triangle = matches!(*mf[latch].predecessors(), [only] if other_successor(only, latch) == Some(top));
            if !self.in_region(latch)
                || latch == header
                || mf[latch].edges().len() > 2
                || closes_triangle
            {
                continue;
            }
            let gain = self.gain(latch, top, other_successor(latch, top));
            if gain > best_gain || gain > 0 && gain == best_gain && mf[latch].next() == Some(top) {
                (best, best_gain) = (Some(latch), gain);
            }
        }
        let straight_before = |&block: &Block| match *mf[block].predecessors() {
            [only] if mf[only].edges().len() == 1 && only != header => Some(only),
            _ => None,
        };
        std::iter::successors(best, straight_before).last()
    }

    /// How much more often control falls through with `latch` above `top`.
    /// LLVM: `FallThroughGains`.
    fn gain(&self, latch: Block, top: Block, exit: Option<Block>) -> u64 {
        let mf = self.mf;
        let sources = mf[latch]
            .predecessors()
            .iter()
            .rev()
            .filter(|&&p| self.in_region(p) && self.is_tail(p));
        let source = sources.map(|&p| (self.edge_frequency(p, latch), p)).max_by_key(|edge| edge.0);
        let (mut lost_entry, mut won_instead) = (0, 0);
        if let Some((frequency, source)) = source.filter(|edge| edge.0 > 0) {
            let others = mf[source].successors().filter(|&other| {
                other != latch
                    && self.in_region(other)
                    && self.promised[other].is_none()
                    && self.is_head(other)
                    && !self.same_chain(other, source)
            });
            let best = others.map(|other| self.edge_frequency(source, other)).max().unwrap_or(0);
            if best <= frequency {
                (lost_entry, won_instead) = (frequency, best);
            }
        }
        let lost_exit = exit.map_or(0, |exit| self.edge_frequency(latch, exit));
        let lost =
            self.entry_fall_through(top).saturating_add(lost_exit).saturating_add(lost_entry);
        self.edge_frequency(latch, top).saturating_add(won_instead).saturating_sub(lost)
    }

    /// The blocks outside the loop that could fall into `top`, unless they prefer a successor
    /// that `counts`.
    fn entries(&self, top: Block, counts: impl Fn(Block) -> bool) -> impl Iterator<Item = Block> {
        self.mf[top].predecessors().iter().copied().filter(move |&block| {
            let data = &self.mf[block];
            let is_preferred = |other| data.probability_of(other) > data.probability_of(top);
            !self.in_region(block)
                && self.is_tail(block)
                && !data
                    .successors()
                    .any(|other| counts(other) && self.is_head(other) && is_preferred(other))
        })
    }

    /// LLVM: `TopFallThroughFreq`.
    fn entry_fall_through(&self, top: Block) -> u64 {
        let entries = self.entries(top, |other| !self.in_region(other));
        entries.map(|block| self.edge_frequency(block, top)).max().unwrap_or(0)
    }

    /// The block that should end the loop, and how often it leaves. LLVM: `findBestLoopExit`.
    fn best_exit(&self, id: LoopId) -> Option<(Block, u64)> {
        let (mf, loops) = (self.mf, self.loops);
        let mut best: Option<(Block, u64)> = None;
        let mut into_outer_loop = Vec::new();
        for &block in loops.blocks(id).iter().filter(|&&block| self.is_tail(block)) {
            let successors = || mf[block].successors().filter(|&s| !self.same_chain(s, block));
            let also_loops = successors().any(|successor| self.in_region(successor));
            for exit in successors().filter(|&successor| !self.in_region(successor)) {
                let around = loops.loop_of(exit);
                if around.is_some_and(|around| loops.contains_loop(around, id)) {
                    into_outer_loop.push(block);
                }
                let frequency = self.edge_frequency(block, exit);
                let is_better = |(_, best): (Block, u64)| {
                    around.is_some()
                        || frequency > best
                        || frequency == best && mf[block].next() == Some(exit)
                };
                if also_loops && best.is_none_or(is_better) {
                    best = Some((block, frequency));
                }
            }
        }
        best.filter(|(block, _)| into_outer_loop.is_empty() || into_outer_loop.contains(block))
    }

    /// Makes `exiting` the last block, unless that costs a fall-through. LLVM: `rotateLoop`.
    fn rotate(&mut self, member: Block, exiting: Block, exit_frequency: u64) {
        let (mf, blocks) = (self.mf, &self.chain(member).blocks);
        let (top, bottom) = (blocks[0], blocks[blocks.len() - 1]);
        let Some(position) = blocks.iter().position(|&block| block == exiting) else { return };
        if bottom == exiting || top == mf.entry() {
            return;
        }
        if self.entries(top, |_| true).next().is_some()
            && (mf[bottom].successors().any(|exit| !self.in_region(exit) && self.is_head(exit))
                || self.entry_fall_through(top) >= exit_frequency
                || mf[exiting].has_successor(blocks[position + 1])
                    && !mf[bottom].has_successor(top))
        {
            return;
        }
        self.chains[self.chain_of[member]].blocks.rotate_left(position + 1);
    }
}
