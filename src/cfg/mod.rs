//! Orders, dominators, loops and block frequencies of any control-flow graph whose blocks have dense indices.
//!
//! Take a [`Cfg`] snapshot of IR or machine code, then derive the rest from it. Every order that can reach the output
//! is LLVM's. Nothing here recurses, so the depth of the graph does not matter.

mod cache;
mod dominators;
mod frequency;
mod loops;
mod probability;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use cache::{FlowCache, Graph};
pub(crate) use dominators::{DomTree, PostDomTree};
pub(crate) use frequency::BlockFrequencies;
pub(crate) use loops::{LoopForest, LoopId};
pub(crate) use probability::Probability;

use self::search::Search;
use crate::entity::Entity;

/// The edges of a graph at one moment. Parallel edges are kept.
#[derive(Clone, Debug)]
pub(crate) struct Cfg<B> {
    layout: Vec<B>,
    /// Where the successors, and the predecessors, of each block are in `ends`.
    spans: Vec<[Span; 2]>,
    ends: Vec<B>,
    /// From the entry.
    search: Search<B>,
    reverse_post_order: Vec<B>,
    has_cycle: bool,
}

type Span = (u32, u32);

impl<B: Entity> Cfg<B> {
    /// `layout` lists the live blocks, the entry first; every index is below `bound`.
    pub(crate) fn new<S: IntoIterator<Item = B>>(
        bound: usize,
        blocks: impl IntoIterator<Item = B>,
        mut successors: impl FnMut(B) -> S,
    ) -> Self {
        let mut spans = vec![[(0, 0); 2]; bound];
        let (mut layout, mut ends) = (Vec::with_capacity(bound), Vec::with_capacity(4 * bound));
        for from in blocks {
            let start = ends.len() as u32;
            for to in successors(from) {
                ends.push(to);
                spans[to.index()][1].1 += 1;
            }
            spans[from.index()][0] = (start, ends.len() as u32);
            layout.push(from);
        }
        // Each list of predecessors gets the room that was counted, and starts empty.
        let mut next = ends.len() as u32;
        for [_, span] in &mut spans {
            next += std::mem::replace(span, (next, next)).1;
        }
        ends.extend_from_within(..);
        for &from in &layout {
            let (start, end) = spans[from.index()][0];
            for edge in start..end {
                let span = &mut spans[ends[edge as usize].index()][1];
                ends[span.1 as usize] = from;
                span.1 += 1;
            }
        }

        let (mut search, mut order) = (Search::new(bound), Vec::with_capacity(layout.len()));
        let (mut is_left, mut has_cycle) = (vec![false; bound], false);
        let successors = |block: B| list(&ends, spans[block.index()][0]);
        if let Some(&entry) = layout.first() {
            search.visit(entry, successors, |block| {
                // A successor that has not been left yet is above the block, or is the block.
                has_cycle = has_cycle || successors(block).iter().any(|to| !is_left[to.index()]);
                is_left[block.index()] = true;
                order.push(block);
            });
        }
        order.reverse();
        Self { layout, spans, ends, search, reverse_post_order: order, has_cycle }
    }

    /// One more than the largest block index.
    pub(crate) fn bound(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn layout(&self) -> &[B] {
        &self.layout
    }

    /// A block made after the snapshot has no edges.
    #[inline]
    pub(crate) fn successors(&self, block: B) -> &[B] {
        self.spans.get(block.index()).map_or(&[], |spans| list(&self.ends, spans[0]))
    }

    /// In layout order, which is not the order of LLVM's predecessor lists.
    #[inline]
    pub(crate) fn predecessors(&self, block: B) -> &[B] {
        self.spans.get(block.index()).map_or(&[], |spans| list(&self.ends, spans[1]))
    }

    /// Leads the edges from `sources` to `block` through `new`. The lists of all blocks go on without it.
    pub(crate) fn forward_edges(&mut self, sources: &[B], block: B, new: B) {
        let is = |a: B, b: B| a.index() == b.index();
        let (moved, mut others): (Vec<B>, _) = self
            .predecessors(block)
            .iter()
            .partition(|&&from| sources.iter().any(|&source| is(source, from)));
        for &from in &moved {
            let redirect = |&to: &B| if is(to, block) { new } else { to };
            let targets: Vec<B> = self.successors(from).iter().map(redirect).collect();
            self.set_list(from, 0, &targets);
        }
        others.push(new);
        self.set_list(block, 1, &others);
        self.set_list(new, 0, &[block]);
        self.set_list(new, 1, &moved);
    }

    /// Replaces the successors (0) or the predecessors (1) of a block.
    fn set_list(&mut self, block: B, side: usize, list: &[B]) {
        self.spans.resize(self.spans.len().max(block.index() + 1), Default::default());
        let start = self.ends.len() as u32;
        self.ends.extend_from_slice(list);
        self.spans[block.index()][side] = (start, self.ends.len() as u32);
    }

    /// The reachable blocks. LLVM: `ReversePostOrderTraversal`.
    pub(crate) fn reverse_post_order(&self) -> &[B] {
        &self.reverse_post_order
    }

    /// Whether the entry reaches a cycle. Without one there is no loop.
    pub(crate) fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// The blocks that the entry does not reach, in layout order.
    pub(crate) fn unreachable(&self) -> Vec<B> {
        if self.reverse_post_order.len() == self.layout.len() {
            return Vec::new();
        }
        self.layout.iter().copied().filter(|&block| !self.search.has(block)).collect()
    }

    /// The reachable blocks. LLVM: `depth_first`.
    pub(crate) fn pre_order(&self) -> Vec<B> {
        self.search.visits.iter().map(|visit| visit.0).collect()
    }

    /// The reachable strongly connected components of more than one block.
    pub(crate) fn cycles(&self) -> Vec<Vec<B>> {
        if !self.has_cycle {
            return Vec::new();
        }
        let order = self.reverse_post_order();
        let mut unclaimed = vec![false; self.bound()];
        for block in order {
            unclaimed[block.index()] = true;
        }
        let mut claim = |block: &B| std::mem::take(&mut unclaimed[block.index()]);
        let (mut cycles, mut component) = (Vec::new(), Vec::new());
        for &root in order {
            component.clear();
            component.extend(Some(root).filter(&mut claim));
            let mut done = 0;
            while let Some(&block) = component.get(done) {
                component.extend(self.predecessors(block).iter().copied().filter(&mut claim));
                done += 1;
            }
            if component.len() > 1 {
                cycles.push(component.clone());
            }
        }
        cycles
    }
}

#[inline]
fn list<B>(ends: &[B], (start, end): Span) -> &[B] {
    &ends[start as usize..end as usize]
}
