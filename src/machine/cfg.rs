//! Machine basic blocks: their layout and the edges between them.
//!
//! The order of successors and of predecessors is that of their addition, as in LLVM, because
//! passes walk them in order.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::{Block, Inst, MachineFunction, Probability};
use crate::ir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub(crate) to: Block,
    pub(crate) probability: Probability,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    /// The IR block that the code comes from, which names the block in comments.
    pub(crate) source: Option<ir::BlockId>,
    /// The `N` of `%bb.N` and of the label, given when the block enters the layout.
    pub(crate) number: u32,
    pub(super) first: Option<Inst>,
    pub(super) last: Option<Inst>,
    previous: Option<Block>,
    next: Option<Block>,
    edges: SmallVec<[Edge; 2]>,
    predecessors: SmallVec<[Block; 4]>,
}

impl BlockData {
    pub(crate) fn first(&self) -> Option<Inst> {
        self.first
    }

    pub(crate) fn last(&self) -> Option<Inst> {
        self.last
    }

    /// The block before this one in the layout.
    pub(crate) fn previous(&self) -> Option<Block> {
        self.previous
    }

    /// The block after this one in the layout, into which it can fall through.
    pub(crate) fn next(&self) -> Option<Block> {
        self.next
    }

    pub(crate) fn edges(&self) -> &[Edge] {
        &self.edges
    }

    pub(crate) fn successors(
        &self,
    ) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone {
        self.edges.iter().map(|edge| edge.to)
    }

    pub(crate) fn has_successor(&self, block: Block) -> bool {
        self.successors().any(|successor| successor == block)
    }

    pub(crate) fn predecessors(&self) -> &[Block] {
        &self.predecessors
    }

    /// The probability of the edge at `index`, with unknown ones sharing what is left.
    pub(crate) fn probability_at(&self, index: usize) -> Probability {
        let stored = self.edges[index].probability;
        if stored != Probability::UNKNOWN {
            return stored;
        }
        let known = self.edges.iter().map(|e| e.probability).filter(|&p| p != Probability::UNKNOWN);
        let (sum, count) = known.fold((Probability::ZERO, 0), |(sum, n), p| (sum + p, n + 1));
        sum.complement() / (self.edges.len() - count) as u32
    }

    /// The probability of the edge to `successor`; zero without such an edge.
    pub(crate) fn probability_of(&self, successor: Block) -> Probability {
        let index = self.successors().position(|block| block == successor);
        index.map_or(Probability::ZERO, |index| self.probability_at(index))
    }

    pub(crate) fn set_probability(&mut self, successor: Block, probability: Probability) {
        if let Some(edge) = self.edges.iter_mut().find(|edge| edge.to == successor) {
            edge.probability = probability;
        }
    }

    pub(crate) fn normalize_probabilities(&mut self) {
        Probability::normalize(&mut self.edges, |edge| &mut edge.probability);
    }
}

impl MachineFunction {
    /// An empty block that is not in the layout yet, and so has no number.
    pub(crate) fn new_block(&mut self, source: Option<ir::BlockId>) -> Block {
        self.flow.forget();
        self.blocks.push(BlockData { source, ..BlockData::default() })
    }

    /// Puts a new block last in the layout and numbers it.
    pub(crate) fn append_block(&mut self, block: Block) {
        self.insert_block(None, block);
    }

    /// Puts a new block ahead of `before`, or else last, and numbers it.
    pub(crate) fn insert_block(&mut self, before: Option<Block>, block: Block) {
        self[block].number = self.next_block_number;
        self.next_block_number += 1;
        self.link_block(before, block);
    }

    /// Puts a block that is out of the layout ahead of `before`, or else last.
    fn link_block(&mut self, before: Option<Block>, block: Block) {
        let previous = match before {
            Some(before) => self.blocks[before].previous.replace(block),
            None => self.last_block.replace(block),
        };
        match previous {
            Some(previous) => self.blocks[previous].next = Some(block),
            None => self.first_block = Some(block),
        }
        (self.blocks[block].previous, self.blocks[block].next) = (previous, before);
    }

    /// Takes a block out of the layout. It must be empty, since some walks go by creation.
    pub(super) fn unlink_block(&mut self, block: Block) {
        debug_assert!(self[block].first().is_none());
        self.flow.forget();
        self.close_gap(block);
    }

    /// Puts a block ahead of `before`, or else last. Neither is the entry.
    pub(super) fn move_block(&mut self, before: Option<Block>, block: Block) {
        self.flow.forget_layout();
        self.close_gap(block);
        self.link_block(before, block);
    }

    fn close_gap(&mut self, block: Block) {
        let (previous, next) = (self.blocks[block].previous.take(), self.blocks[block].next.take());
        match previous {
            Some(previous) => self.blocks[previous].next = next,
            None => self.first_block = next,
        }
        match next {
            Some(next) => self.blocks[next].previous = previous,
            None => self.last_block = previous,
        }
    }

    pub(crate) fn entry(&self) -> Block {
        self.first_block.expect("a function has an entry block")
    }

    /// The blocks, in the order in which they are printed.
    pub(crate) fn layout(&self) -> impl Iterator<Item = Block> + Clone {
        std::iter::successors(self.first_block, |&block| self[block].next)
    }

    /// The size of a table indexed by [`Block`].
    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Adds an edge, even if there is one already. `-O0` passes [`Probability::UNKNOWN`].
    pub(crate) fn add_edge(&mut self, from: Block, to: Block, probability: Probability) {
        self[from].edges.push(Edge { to, probability });
        self[to].predecessors.push(from);
    }

    /// Removes the first edge between two blocks, and leaves the other probabilities as they are.
    pub(crate) fn remove_edge(&mut self, from: Block, to: Block) {
        let index = self[from].successors().position(|block| block == to);
        if let Some(index) = index {
            self[from].edges.remove(index);
            self.remove_predecessor(to, from);
        }
    }

    /// Redirects an edge. If `from` already leads to `new`, the two edges become one.
    pub(crate) fn replace_edge(&mut self, from: Block, old: Block, new: Block) {
        let position = |to| self[from].successors().position(|block| block == to);
        let (Some(old_index), false) = (position(old), old == new) else { return };
        if let Some(new_index) = position(new) {
            let moved = self[from].edges[old_index].probability;
            let kept = &mut self[from].edges[new_index].probability;
            if *kept != Probability::UNKNOWN {
                *kept = *kept + moved;
            }
            self.remove_edge(from, old);
        } else {
            self[from].edges[old_index].to = new;
            self.remove_predecessor(old, from);
            self[new].predecessors.push(from);
        }
    }

    fn remove_predecessor(&mut self, block: Block, predecessor: Block) {
        let predecessors = &mut self[block].predecessors;
        if let Some(index) = predecessors.iter().position(|&known| known == predecessor) {
            predecessors.remove(index);
        }
    }
}

impl Index<Block> for MachineFunction {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for MachineFunction {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        self.flow.forget();
        &mut self.blocks[block]
    }
}
