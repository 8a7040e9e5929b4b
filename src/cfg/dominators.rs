//! Dominator and post-dominator trees, by the Semi-NCA algorithm.
//!
//! Children are in the depth-first order of the graph, as in a tree that LLVM has just computed. Dominance queries take
//! constant time.

use std::sync::OnceLock;

use super::search::Search;
use super::{Cfg, Span, list};
use crate::entity::Entity;

/// Blocks that the entry does not reach, or made after the tree, are not in it.
#[derive(Clone, Debug)]
pub(crate) struct DomTree<B> {
    nodes: Vec<Node<B>>,
    pre_order: Vec<B>,
    /// Where the children of each block are in one list. Few passes ask for them.
    children: OnceLock<(Vec<Span>, Vec<B>)>,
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
        Self::from_search(&cfg.search, |block| cfg.predecessors(block))
    }

    /// `backward` gives the edges into a block, as `search` sees them.
    fn from_search<'a>(search: &Search<B>, backward: impl Fn(B) -> &'a [B]) -> Self
    where
        B: 'a,
    {
        let mut vertices = semidominators(search, backward);
        for number in 1..vertices.len() {
            let Vertex { mut idom, semi, .. } = vertices[number];
            while idom > semi {
                idom = vertices[idom as usize].idom;
            }
            vertices[number].idom = idom;
        }
        // For each number, the size of its subtree and where the next child goes in the pre-order.
        let mut places = vec![(1, 0); vertices.len()];
        for (number, vertex) in vertices.iter().enumerate().skip(1).rev() {
            places[vertex.idom as usize].0 += places[number].0;
        }
        let mut nodes = vec![Node { parent: None, first: 0, size: 0 }; search.bound()];
        let mut pre_order: Vec<_> = search.visits.iter().map(|visit| visit.0).collect();
        for (number, &(block, _)) in (1..).zip(&search.visits) {
            let (parent, size) = (vertices[number].idom as usize, places[number].0);
            let first = places[parent].1;
            places[parent].1 += size;
            places[number].1 = first + 1;
            pre_order[first as usize] = block;
            let parent = parent.checked_sub(1).map(|parent| search.visits[parent].0);
            nodes[block.index()] = Node { parent, first, size };
        }
        Self { nodes, pre_order, children: OnceLock::new() }
    }

    /// Adds a block that dominates no other, as the first child of one in the tree.
    pub(crate) fn add_leaf(&mut self, block: B, parent: B) {
        let place = self.nodes[parent.index()].first + 1;
        for node in &mut self.nodes {
            node.size += u32::from((place - 1).wrapping_sub(node.first) < node.size);
            node.first += u32::from(node.first >= place);
        }
        let len = self.nodes.len().max(block.index() + 1);
        self.nodes.resize(len, Node { parent: None, first: 0, size: 0 });
        self.nodes[block.index()] = Node { parent: Some(parent), first: place, size: 1 };
        self.pre_order.insert(place as usize, block);
        self.children.take();
    }

    #[inline]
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
        let (spans, children) = self.children.get_or_init(|| self.list_children());
        spans.get(block.index()).map_or(&[], |&span| list(children, span))
    }

    fn list_children(&self) -> (Vec<Span>, Vec<B>) {
        let mut children = Vec::with_capacity(self.pre_order.len());
        let span = |node: &Node<B>| {
            let (start, mut place) = (children.len() as u32, node.first + 1);
            while place < node.first + node.size {
                let child = self.pre_order[place as usize];
                children.push(child);
                place += self.nodes[child.index()].size;
            }
            (start, children.len() as u32)
        };
        (self.nodes.iter().map(span).collect(), children)
    }

    /// The whole tree, each block before its children.
    pub(crate) fn pre_order(&self) -> &[B] {
        &self.pre_order
    }

    /// As in LLVM, a block dominates itself, and everything dominates an unreachable block.
    #[inline]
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
        let exits = cfg.layout().iter().copied().filter(|&block| cfg.successors(block).is_empty());
        let mut search = Search::new(cfg.bound());
        exits.for_each(|exit| search_backwards(&mut search, cfg, exit));
        if search.visits.len() != cfg.layout().len() {
            for root in endless_roots(cfg, search.clone()) {
                search_backwards(&mut search, cfg, root);
            }
        }
        Self(DomTree::from_search(&search, |block| cfg.successors(block)))
    }

    /// Whether every path from `b` to an exit passes `a`.
    pub(crate) fn post_dominates(&self, a: B, b: B) -> bool {
        self.0.dominates(a, b)
    }
}

fn search_backwards<B: Entity>(search: &mut Search<B>, cfg: &Cfg<B>, root: B) {
    search.visit(root, |block| cfg.predecessors(block), |_| {});
}

/// The roots for the blocks that are not `covered` from an exit. An endless loop is represented by the block found last
/// when walking into it. LLVM: `SemiNCAInfo::FindRoots`.
fn endless_roots<B: Entity>(cfg: &Cfg<B>, mut covered: Search<B>) -> Vec<B> {
    let mut roots = Vec::new();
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
        search_backwards(&mut covered, cfg, furthest);
    }

    // A root can only lead to later ones, and is then not needed.
    let mut covered = Search::new(cfg.bound());
    roots.reverse();
    roots.retain(|&root| {
        let is_needed = !covered.has(root);
        search_backwards(&mut covered, cfg, root);
        is_needed
    });
    roots
}

/// What is known of the block that has one number in a search. All the fields are such numbers.
#[derive(Clone, Copy)]
struct Vertex {
    /// The parent in the search, until it is raised to the immediate dominator.
    idom: u32,
    semi: u32,
    ancestor: u32,
    /// The least semidominator on the tree path from here up to, but not including, `ancestor`.
    least: u32,
}

fn semidominators<'a, B: Entity + 'a>(
    search: &Search<B>,
    backward: impl Fn(B) -> &'a [B],
) -> Vec<Vertex> {
    let vertex =
        |number, parent| Vertex { idom: parent, semi: parent, ancestor: parent, least: number };
    let mut vertices = Vec::with_capacity(search.visits.len() + 1);
    vertices.push(vertex(0, 0));
    vertices
        .extend(search.visits.iter().enumerate().map(|(at, visit)| vertex(at as u32 + 1, visit.1)));
    let mut path = Vec::new();
    for (before, &(block, parent)) in search.visits.iter().enumerate().rev() {
        let (current, mut semi) = (before + 1, parent);
        // The only way into a block is from its parent, unless that is a root.
        let sources = match backward(block) {
            [_] if parent != 0 => &[],
            sources => sources,
        };
        for source in sources.iter().filter_map(|&source| search.number(source)) {
            let mut top = source;
            while vertices[top].ancestor as usize > current {
                path.push(top);
                top = vertices[top].ancestor as usize;
            }
            while let Some(below) = path.pop() {
                let Vertex { ancestor, least, .. } = vertices[top];
                vertices[below].ancestor = ancestor;
                vertices[below].least = vertices[below].least.min(least);
                top = below;
            }
            semi = semi.min(vertices[source].least);
        }
        (vertices[current].semi, vertices[current].least) = (semi, semi);
    }
    vertices
}
