//! Dominator and post-dominator trees, by the Semi-NCA algorithm.
//!
//! Children are in the depth-first order of the graph, as in a tree that LLVM has just computed. Dominance queries take
//! constant time.

use smallvec::SmallVec;

use super::{Cfg, Lists};
use crate::entity::Entity;

const NONE: u32 = u32::MAX;

/// Blocks that the entry does not reach, or made after the tree, are not in it.
#[derive(Clone, Debug)]
pub(crate) struct DomTree<B> {
    nodes: Vec<Node<B>>,
    children: Lists<B>,
    pre_order: Vec<B>,
}

#[derive(Clone, Copy, Debug)]
struct Node<B> {
    parent: Option<B>,
    /// The subtree is `pre_order[first..first + size]`; `size` is 0 outside the tree.
    first: u32,
    size: u32,
}

impl<B: Entity> DomTree<B> {
    pub(crate) fn new(cfg: &Cfg<B>) -> Self {
        let mut search = Search::new(cfg.bound());
        if let Some(&entry) = cfg.layout().first() {
            search.visit(entry, |block| cfg.successors(block));
        }
        search.into_tree(|block| cfg.predecessors(block))
    }

    fn node(&self, block: B) -> Option<&Node<B>> {
        self.nodes.get(block.index()).filter(|node| node.size != 0)
    }

    pub(crate) fn is_reachable(&self, block: B) -> bool {
        self.node(block).is_some()
    }

    /// The immediate dominator.
    pub(crate) fn idom(&self, block: B) -> Option<B> {
        self.node(block)?.parent
    }

    pub(crate) fn children(&self, block: B) -> &[B] {
        self.children.get(block.index())
    }

    /// The whole tree, each block before its children.
    pub(crate) fn pre_order(&self) -> &[B] {
        &self.pre_order
    }

    /// As in LLVM, a block dominates itself, and everything dominates an unreachable block.
    pub(crate) fn dominates(&self, a: B, b: B) -> bool {
        let Some(b) = self.node(b) else { return true };
        self.node(a).is_some_and(|a| b.first.wrapping_sub(a.first) < a.size)
    }

    pub(crate) fn properly_dominates(&self, a: B, b: B) -> bool {
        a.index() != b.index() && self.dominates(a, b)
    }

    /// The nearest block that dominates both.
    pub(crate) fn common_dominator(&self, mut a: B, b: B) -> Option<B> {
        while !self.dominates(a, b) {
            a = self.idom(a)?;
        }
        Some(a)
    }
}

/// Its roots are the exits and one block of each endless loop. Their common parent is no block.
#[derive(Clone, Debug)]
pub(crate) struct PostDomTree<B>(DomTree<B>);

impl<B: Entity> PostDomTree<B> {
    pub(crate) fn new(cfg: &Cfg<B>) -> Self {
        let mut search = Search::new(cfg.bound());
        for root in post_dominator_roots(cfg) {
            search.visit(root, |block| cfg.predecessors(block));
        }
        Self(search.into_tree(|block| cfg.successors(block)))
    }

    /// Whether every path from `b` to an exit passes `a`.
    pub(crate) fn post_dominates(&self, a: B, b: B) -> bool {
        self.0.dominates(a, b)
    }
}

/// LLVM: `SemiNCAInfo::FindRoots`. An endless loop is represented by the block found last when walking into it.
fn post_dominator_roots<B: Entity>(cfg: &Cfg<B>) -> Vec<B> {
    let mut roots: Vec<B> =
        cfg.layout().iter().copied().filter(|&block| cfg.successors(block).is_empty()).collect();
    let exits = roots.len();
    let mut covered = Search::new(cfg.bound());
    for &root in &roots {
        covered.visit(root, |block| cfg.predecessors(block));
    }
    if covered.blocks.len() == cfg.layout().len() {
        return roots;
    }

    let mut position = vec![0; cfg.bound()];
    for (index, block) in cfg.layout().iter().enumerate() {
        position[block.index()] = index;
    }
    let mut seen_from = vec![usize::MAX; cfg.bound()];
    for &start in cfg.layout() {
        if covered.has(start) {
            continue;
        }
        let (mut stack, mut furthest) = (vec![start], start);
        while let Some(block) = stack.pop() {
            if !covered.has(block)
                && std::mem::replace(&mut seen_from[block.index()], roots.len()) != roots.len()
            {
                furthest = block;
                let pending = stack.len();
                stack.extend(cfg.successors(block));
                stack[pending..].sort_by_key(|next| position[next.index()]);
            }
        }
        roots.push(furthest);
        covered.visit(furthest, |block| cfg.predecessors(block));
    }

    // A root can only lead to later ones, and is then not needed.
    let mut covered = Search::new(cfg.bound());
    for root in roots.split_off(exits).into_iter().rev() {
        if !covered.has(root) {
            roots.push(root);
            covered.visit(root, |block| cfg.predecessors(block));
        }
    }
    roots
}

/// A depth-first numbering from 1. Number 0 is the parent of all roots.
struct Search<B> {
    numbers: Vec<u32>,
    blocks: Vec<B>,
    parents: Vec<u32>,
}

impl<B: Entity> Search<B> {
    fn new(bound: usize) -> Self {
        let mut parents = Vec::with_capacity(bound + 1);
        parents.push(0);
        Self { numbers: vec![NONE; bound], blocks: Vec::with_capacity(bound), parents }
    }

    fn has(&self, block: B) -> bool {
        self.numbers[block.index()] != NONE
    }

    fn visit<'a>(&mut self, root: B, forward: impl Fn(B) -> &'a [B])
    where
        B: 'a,
    {
        let mut stack = SmallVec::<[_; 32]>::from_slice(&[(root, 0)]);
        while let Some((block, parent)) = stack.pop() {
            if !self.has(block) {
                let number = self.parents.len() as u32;
                self.numbers[block.index()] = number;
                self.blocks.push(block);
                self.parents.push(parent);
                forward(block).iter().rev().for_each(|&next| stack.push((next, number)));
            }
        }
    }

    /// The number of each number's semidominator.
    fn semidominators<'a>(&self, backward: impl Fn(B) -> &'a [B]) -> Vec<u32>
    where
        B: 'a,
    {
        let mut semi: Vec<u32> = (0..self.parents.len() as u32).collect();
        // The least semidominator on the tree path from a number up to, but not including, its `ancestor`.
        let mut least = semi.clone();
        let mut ancestor = self.parents.clone();
        let mut path = Vec::new();
        for current in (1..self.parents.len()).rev() {
            semi[current] = self.parents[current];
            // The only way into a block is from its parent, unless that is a root.
            let sources = match backward(self.blocks[current - 1]) {
                [_] if self.parents[current] != 0 => &[],
                sources => sources,
            };
            for source in sources.iter().filter(|&&source| self.has(source)) {
                let source = self.numbers[source.index()] as usize;
                let mut top = source;
                while ancestor[top] as usize > current {
                    path.push(top);
                    top = ancestor[top] as usize;
                }
                while let Some(below) = path.pop() {
                    ancestor[below] = ancestor[top];
                    least[below] = least[below].min(least[top]);
                    top = below;
                }
                semi[current] = semi[current].min(least[source]);
            }
            least[current] = semi[current];
        }
        semi
    }

    fn into_tree<'a>(self, backward: impl Fn(B) -> &'a [B]) -> DomTree<B>
    where
        B: 'a,
    {
        let semi = self.semidominators(backward);
        let Self { numbers, blocks, parents: mut idom } = self;
        let count = idom.len();
        for number in 1..count {
            while idom[number] > semi[number] {
                idom[number] = idom[idom[number] as usize];
            }
        }

        let mut sizes = vec![1; count];
        for number in (1..count).rev() {
            sizes[idom[number] as usize] += sizes[number];
        }
        let mut nodes = vec![Node { parent: None, first: 0, size: 0 }; numbers.len()];
        let mut pre_order = blocks.clone();
        let mut next_free = vec![0; count];
        for (number, &block) in (1..).zip(&blocks) {
            let parent = idom[number] as usize;
            let first = next_free[parent];
            next_free[parent] += sizes[number];
            next_free[number] = first + 1;
            pre_order[first as usize] = block;
            let parent = parent.checked_sub(1).map(|parent| blocks[parent]);
            nodes[block.index()] = Node { parent, first, size: sizes[number] };
        }
        let edges =
            blocks.iter().filter_map(|&block| Some((nodes[block.index()].parent?.index(), block)));
        DomTree { children: Lists::group(nodes.len(), edges), nodes, pre_order }
    }
}
