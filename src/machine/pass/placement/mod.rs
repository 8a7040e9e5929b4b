//! Orders the blocks so that likely edges fall through. LLVM: `MachineBlockPlacement`, without
//! profile data and without tail duplication, which a structured target forbids.
//!
//! Blocks are joined into chains: each loop, from the innermost, becomes one chain, and at last the
//! function does. No block falls through from a branch that cannot be rewritten, so every block
//! starts as a chain of its own.

mod loops;
mod successor;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::Context;
use crate::cfg::{BlockFrequencies, Graph, LoopForest, LoopId};
use crate::entity::EntityVec;
use crate::machine::{Block, MachineFunction};

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    if mf[mf.entry()].next().is_none() {
        return;
    }
    let order = Placement::new(mf).order(context.optimizes_for_size());
    let followers: Vec<_> = order.iter().map(|&block| mf[block].next()).collect();
    order[1..].iter().for_each(|&block| mf.move_block(None, block));
    for (block, followed_by) in order.into_iter().zip(followers) {
        mf.update_branch(block, followed_by);
    }
}

entity!(
    /// Blocks that stay together. It has the number of the block that it started with.
    struct ChainId, "chain"
);

struct Chain {
    blocks: SmallVec<[Block; 4]>,
    /// The edges from other chains of the region that are not placed yet.
    waiting_for: u32,
    /// The last region for which they were counted.
    counted_for: Option<Option<LoopId>>,
}

struct Placement<'a> {
    mf: &'a MachineFunction,
    loops: &'a LoopForest<Block>,
    frequencies: &'a BlockFrequencies<Block>,
    chains: EntityVec<ChainId, Chain>,
    chain_of: EntityVec<Block, ChainId>,
    /// The loop whose blocks are being chained, or else the whole function.
    region: Option<LoopId>,
    /// The heads of the chains whose predecessors are all placed: the hottest first, and of those
    /// the earliest. Some are placed themselves by now.
    ready: BinaryHeap<(u64, Reverse<u32>, Block)>,
    arrivals: u32,
    /// Successors that were settled ahead of time.
    promised: EntityVec<Block, Option<Block>>,
}

impl<'a> Placement<'a> {
    fn new(mf: &'a MachineFunction) -> Self {
        let count = mf.block_count();
        let (mut chains, mut chain_of) =
            (EntityVec::with_capacity(count), EntityVec::with_capacity(count));
        for block in mf.blocks.keys() {
            let blocks = SmallVec::from_elem(block, 1);
            chain_of.push(chains.push(Chain { blocks, waiting_for: 0, counted_for: None }));
        }
        Self {
            mf,
            loops: mf.loop_forest(),
            frequencies: mf.frequencies(),
            chains,
            chain_of,
            region: None,
            ready: BinaryHeap::new(),
            arrivals: 0,
            promised: EntityVec::filled(mf.block_count(), None),
        }
    }

    fn order(mut self, for_size: bool) -> Vec<Block> {
        let loops = self.loops;
        // Reversed, this visits each loop after its children, and siblings in order.
        let (mut outer_first, mut pending) = (Vec::new(), loops.outermost().to_vec());
        while let Some(id) = pending.pop() {
            outer_first.push(id);
            pending.extend(loops.children(id));
        }
        outer_first.into_iter().rev().for_each(|id| self.chain_loop(id, for_size));

        self.region = None;
        let entry = self.mf.entry();
        self.chain_region(entry, &self.mf.layout().collect::<Vec<_>>(), None);
        std::mem::take(&mut self.chains[self.chain_of[entry]].blocks).into_vec()
    }

    fn in_region(&self, block: Block) -> bool {
        self.region.is_none_or(|id| self.loops.contains(id, block))
    }

    fn chain(&self, block: Block) -> &Chain {
        &self.chains[self.chain_of[block]]
    }

    fn is_head(&self, block: Block) -> bool {
        self.chain(block).blocks.first() == Some(&block)
    }

    fn is_tail(&self, block: Block) -> bool {
        self.chain(block).blocks.last() == Some(&block)
    }

    fn same_chain(&self, a: Block, b: Block) -> bool {
        self.chain_of[a] == self.chain_of[b]
    }

    fn edge_frequency(&self, from: Block, to: Block) -> u64 {
        self.mf[from].probability_of(to).scale(self.frequencies.get(from))
    }

    /// Joins all of `blocks` to the chain of `top`. LLVM: `fillWorkLists` and `buildChain`.
    fn chain_region(&mut self, top: Block, blocks: &[Block], counted: Option<ChainId>) {
        self.ready.clear();
        for &block in blocks {
            let id = self.chain_of[block];
            let last_counted = self.chains[id].counted_for.replace(self.region);
            if counted == Some(id) || last_counted == Some(self.region) {
                continue;
            }
            let is_outside = |&&p: &&Block| self.chain_of[p] != id && self.in_region(p);
            let entries = |&b: &Block| self.mf[b].predecessors().iter().filter(is_outside).count();
            let count: usize = self.chains[id].blocks.iter().map(entries).sum();
            self.chains[id].waiting_for += count as u32;
            if self.chains[id].waiting_for == 0 {
                self.make_ready(id);
            }
        }

        let id = self.chain_of[top];
        self.release_successors(id, top);
        let mut unplaced = blocks.iter();
        loop {
            let last = self.chains[id].blocks[self.chains[id].blocks.len() - 1];
            let next = self.best_successor(last).or_else(|| self.hottest_ready(id));
            let next =
                next.or_else(|| unplaced.find(|&&block| self.chain_of[block] != id).copied());
            let Some(joined) = next.map(|next| self.chain_of[next]) else { return };
            self.chains[joined].waiting_for = 0;
            self.release_successors(joined, top);
            let blocks = std::mem::take(&mut self.chains[joined].blocks);
            for &block in &blocks {
                self.chain_of[block] = id;
                self.chains[id].blocks.push(block);
            }
        }
    }

    /// Notes that a chain is placed. LLVM: `markChainSuccessors`.
    fn release_successors(&mut self, placed: ChainId, top: Block) {
        for position in 0..self.chains[placed].blocks.len() {
            for successor in self.mf[self.chains[placed].blocks[position]].successors() {
                let id = self.chain_of[successor];
                if !self.in_region(successor) || id == placed || successor == top {
                    continue;
                }
                if self.chains[id].waiting_for == 1 {
                    self.make_ready(id);
                }
                self.chains[id].waiting_for = self.chains[id].waiting_for.saturating_sub(1);
            }
        }
    }

    fn make_ready(&mut self, id: ChainId) {
        let head = self.chains[id].blocks[0];
        self.arrivals += 1;
        self.ready.push((self.frequencies.get(head), Reverse(self.arrivals), head));
    }

    fn hottest_ready(&mut self, current: ChainId) -> Option<Block> {
        let mut blocks = std::iter::from_fn(|| self.ready.pop()).map(|entry| entry.2);
        blocks.find(|&block| self.chain_of[block] != current)
    }
}
