//! Orders, dominators, loops and block frequencies of any control-flow graph whose blocks have dense indices.
//!
//! Take a [`Cfg`] snapshot of IR or machine code, then derive the rest from it. Every order that can reach the output
//! is LLVM's. Nothing here recurses, so the depth of the graph does not matter.

mod cache;
mod dominators;
mod frequency;
mod loops;
mod probability;
#[cfg(test)]
mod tests;

pub(crate) use cache::{FlowCache, Graph};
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
    reverse_post_order: Vec<B>,
    has_cycle: bool,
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
        let mut order = Vec::with_capacity(layout.len());
        let mut cfg = Self {
            layout,
            successors: Lists::group(bound, edges.iter().map(|&(from, to)| (from.index(), to))),
            predecessors: Lists::group(bound, edges.iter().map(|&(from, to)| (to.index(), from))),
            reverse_post_order: Vec::new(),
            has_cycle: false,
        };
        cfg.has_cycle = cfg.walk(|_| {}, |block| order.push(block));
        order.reverse();
        cfg.reverse_post_order = order;
        cfg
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
        let mut is_reached = vec![false; self.bound()];
        self.reverse_post_order.iter().for_each(|block| is_reached[block.index()] = true);
        self.layout.iter().copied().filter(|block| !is_reached[block.index()]).collect()
    }

    /// The reachable blocks. LLVM: `depth_first`.
    pub(crate) fn pre_order(&self) -> Vec<B> {
        let mut order = Vec::with_capacity(self.layout.len());
        self.walk(|block| order.push(block), |_| {});
        order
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

    /// Searches depth first, and returns whether it met a cycle.
    fn walk(&self, mut enter: impl FnMut(B), mut leave: impl FnMut(B)) -> bool {
        #[derive(Clone, Copy)]
        enum Visit {
            Pending,
            Open,
            Closed,
        }
        let Some(&entry) = self.layout.first() else { return false };
        let (mut visits, mut has_cycle) = (vec![Visit::Pending; self.bound()], false);
        visits[entry.index()] = Visit::Open;
        enter(entry);
        let mut stack = Vec::with_capacity(self.layout.len());
        stack.push((entry, self.successors(entry).iter()));
        while let Some((block, rest)) = stack.last_mut() {
            let Some(&next) = rest.next() else {
                visits[block.index()] = Visit::Closed;
                leave(*block);
                stack.pop();
                continue;
            };
            match visits[next.index()] {
                Visit::Pending => {
                    visits[next.index()] = Visit::Open;
                    enter(next);
                    stack.push((next, self.successors(next).iter()));
                }
                Visit::Open => has_cycle = true,
                Visit::Closed => {}
            }
        }
        has_cycle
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
