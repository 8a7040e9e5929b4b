//! Orders, dominators, loops and block frequencies of any control-flow graph whose blocks have dense indices.
//!
//! Take a [`Cfg`] snapshot of IR or machine code, then derive the rest from it. Every order that can reach the output
//! is LLVM's. Nothing here recurses, so the depth of the graph does not matter.

mod dominators;
mod frequency;
mod loops;
mod probability;
#[cfg(test)]
mod tests;

pub(crate) use dominators::{DomTree, PostDomTree};
pub(crate) use frequency::BlockFrequencies;
pub(crate) use loops::{LoopForest, LoopId};
pub(crate) use probability::Probability;

use crate::entity::Entity;

/// The edges of a graph at one moment. Parallel edges are kept.
#[derive(Clone, Debug)]
pub(crate) struct Cfg<B> {
    layout: Vec<B>,
    successors: Lists<B>,
    predecessors: Lists<B>,
}

impl<B: Entity> Cfg<B> {
    /// `layout` lists the live blocks, the entry first; every index is below `bound`.
    pub(crate) fn new<S: IntoIterator<Item = B>>(
        bound: usize,
        layout: impl IntoIterator<Item = B>,
        mut successors: impl FnMut(B) -> S,
    ) -> Self {
        let (blocks, mut layout) = (layout, Vec::with_capacity(bound));
        layout.extend(blocks);
        let mut edges = Vec::with_capacity(2 * layout.len());
        for &from in &layout {
            successors(from).into_iter().for_each(|to| edges.push((from, to)));
        }
        Self {
            layout,
            successors: Lists::group(bound, edges.iter().map(|&(from, to)| (from.index(), to))),
            predecessors: Lists::group(bound, edges.iter().map(|&(from, to)| (to.index(), from))),
        }
    }

    /// One more than the largest block index.
    pub(crate) fn bound(&self) -> usize {
        self.successors.len()
    }

    pub(crate) fn layout(&self) -> &[B] {
        &self.layout
    }

    pub(crate) fn successors(&self, block: B) -> &[B] {
        self.successors.get(block.index())
    }

    /// In layout order, which is not the order of LLVM's predecessor lists.
    pub(crate) fn predecessors(&self, block: B) -> &[B] {
        self.predecessors.get(block.index())
    }

    /// The reachable blocks. LLVM: `post_order`.
    pub(crate) fn post_order(&self) -> Vec<B> {
        let mut order = Vec::with_capacity(self.layout.len());
        self.walk(|_| {}, |block| order.push(block));
        order
    }

    /// The reachable blocks. LLVM: `ReversePostOrderTraversal`.
    pub(crate) fn reverse_post_order(&self) -> Vec<B> {
        let mut order = self.post_order();
        order.reverse();
        order
    }

    /// The reachable blocks. LLVM: `depth_first`.
    pub(crate) fn pre_order(&self) -> Vec<B> {
        let mut order = Vec::with_capacity(self.layout.len());
        self.walk(|block| order.push(block), |_| {});
        order
    }

    /// The reachable strongly connected components of more than one block.
    pub(crate) fn cycles(&self) -> Vec<Vec<B>> {
        let order = self.reverse_post_order();
        let mut unclaimed = vec![false; self.bound()];
        for block in &order {
            unclaimed[block.index()] = true;
        }
        let mut claim = |block: &B| std::mem::take(&mut unclaimed[block.index()]);
        let (mut cycles, mut component) = (Vec::new(), Vec::new());
        for root in order {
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

    fn walk(&self, mut enter: impl FnMut(B), mut leave: impl FnMut(B)) {
        let Some(&entry) = self.layout.first() else { return };
        let mut seen = vec![false; self.bound()];
        seen[entry.index()] = true;
        enter(entry);
        let mut stack = vec![(entry, self.successors(entry).iter())];
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(&next) = rest.find(|next| !seen[next.index()]) {
                seen[next.index()] = true;
                enter(next);
                stack.push((next, self.successors(next).iter()));
            } else {
                leave(*block);
                stack.pop();
            }
        }
    }
}

/// One list per index, all in one allocation.
#[derive(Clone, Debug)]
struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Sorts `pairs` into `len` lists by their first element, stably.
    fn group(len: usize, pairs: impl DoubleEndedIterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; len + 1];
        pairs.clone().for_each(|(key, _)| starts[key] += 1);
        let mut count = 0;
        for start in &mut starts {
            count += *start;
            *start = count;
        }
        let mut items =
            pairs.clone().next().map_or(Vec::new(), |(_, any)| vec![any; count as usize]);
        for (key, item) in pairs.rev() {
            starts[key] -= 1;
            items[starts[key] as usize] = item;
        }
        Self { starts, items }
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Empty for an index made after the lists were.
    #[inline]
    fn get(&self, key: usize) -> &[T] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
