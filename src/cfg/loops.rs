//! Natural loops, nested and ordered as by LLVM's `LoopInfo`.
//!
//! A loop's blocks and inner loops are in reverse post-order, the header first. Outermost loops are in post-order.

use std::ops::Range;

use super::{Cfg, DomTree};
use crate::entity::{Entity, EntityVec};

entity!(
    /// A loop of a [`LoopForest`].
    pub(crate) struct LoopId, "loop"
);

#[derive(Clone, Debug)]
struct Loop<B> {
    header: B,
    parent: Option<LoopId>,
    depth: u32,
    /// The places of the loop and of those in it, when each loop is listed before its inner ones.
    places: Range<u32>,
    blocks: Vec<B>,
    children: Vec<LoopId>,
}

#[derive(Clone, Debug)]
pub(crate) struct LoopForest<B> {
    loops: EntityVec<LoopId, Loop<B>>,
    innermost: Vec<Option<LoopId>>,
    outermost: Vec<LoopId>,
}

impl<B: Entity> LoopForest<B> {
    /// The forest of a graph that has no loop.
    pub(super) fn empty(cfg: &Cfg<B>) -> Self {
        let innermost = vec![None; cfg.bound()];
        Self { loops: EntityVec::default(), innermost, outermost: Vec::new() }
    }

    pub(crate) fn new(cfg: &Cfg<B>, dominators: &DomTree<B>) -> Self {
        let mut forest = Self::empty(cfg);
        let mut pending = Vec::new();
        for &header in dominators.pre_order().iter().rev() {
            let is_latch = |block: &&B| {
                dominators.is_reachable(**block) && dominators.dominates(header, **block)
            };
            pending.extend(cfg.predecessors(header).iter().filter(is_latch));
            if !pending.is_empty() {
                forest.discover(cfg, dominators, header, &mut pending);
            }
        }
        if forest.len() != 0 {
            forest.fill_lists(cfg);
            forest.place_loops();
        }
        forest
    }

    /// Claims what lies between `header` and the latches in `pending`. Inner loops are already known.
    fn discover(&mut self, cfg: &Cfg<B>, dominators: &DomTree<B>, header: B, pending: &mut Vec<B>) {
        let id = self.loops.push(Loop {
            header,
            parent: None,
            depth: 1,
            places: 0..1,
            blocks: Vec::new(),
            children: Vec::new(),
        });
        self.innermost[header.index()] = Some(id);
        while let Some(block) = pending.pop() {
            match self.enclosing(block).last() {
                None if dominators.is_reachable(block) => {
                    self.innermost[block.index()] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.loops[inner].parent = Some(id);
                    pending.extend(cfg.predecessors(self.loops[inner].header));
                }
                _ => {}
            }
        }
    }

    fn fill_lists(&mut self, cfg: &Cfg<B>) {
        for &block in cfg.reverse_post_order() {
            let mut current = self.loop_of(block);
            if let Some(id) = current.filter(|_| self.is_header(block)) {
                match self.loops[id].parent {
                    Some(parent) => {
                        self.loops[id].depth = self.loops[parent].depth + 1;
                        self.loops[parent].children.push(id);
                    }
                    None => self.outermost.push(id),
                }
            }
            while let Some(id) = current {
                self.loops[id].blocks.push(block);
                current = self.loops[id].parent;
            }
        }
        self.outermost.reverse();
    }

    fn place_loops(&mut self) {
        // Loops are numbered from the inside out. First each gets its size, and its place within its parent.
        let mut total = 0;
        for id in self.loops.keys() {
            let size = self.loops[id].places.end;
            let end = match self.loops[id].parent {
                Some(parent) => &mut self.loops[parent].places.end,
                None => &mut total,
            };
            let start = std::mem::replace(end, *end + size);
            self.loops[id].places = start..start + size;
        }
        for id in self.loops.keys().rev() {
            let base = self.loops[id].parent.map_or(0, |parent| self.loops[parent].places.start);
            let places = &mut self.loops[id].places;
            *places = base + places.start..base + places.end;
        }
    }

    /// The number of loops at all depths.
    pub(crate) fn len(&self) -> usize {
        self.loops.len()
    }

    /// In the order of iterating over LLVM's `LoopInfo`.
    pub(crate) fn outermost(&self) -> &[LoopId] {
        &self.outermost
    }

    /// The innermost loop around `block`.
    pub(crate) fn loop_of(&self, block: B) -> Option<LoopId> {
        self.innermost.get(block.index()).copied().flatten()
    }

    /// The loops around `block`, from the inside out.
    pub(crate) fn enclosing(&self, block: B) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loop_of(block), |&id| self.parent(id))
    }

    pub(crate) fn is_header(&self, block: B) -> bool {
        self.loop_of(block).is_some_and(|id| self.header(id).index() == block.index())
    }

    /// The number of loops around `block`.
    pub(crate) fn block_depth(&self, block: B) -> u32 {
        self.loop_of(block).map_or(0, |id| self.depth(id))
    }

    pub(crate) fn header(&self, id: LoopId) -> B {
        self.loops[id].header
    }

    pub(crate) fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.loops[id].parent
    }

    /// 1 for an outermost loop.
    pub(crate) fn depth(&self, id: LoopId) -> u32 {
        self.loops[id].depth
    }

    pub(crate) fn children(&self, id: LoopId) -> &[LoopId] {
        &self.loops[id].children
    }

    /// Includes the blocks of inner loops.
    pub(crate) fn blocks(&self, id: LoopId) -> &[B] {
        &self.loops[id].blocks
    }

    pub(crate) fn contains(&self, id: LoopId, block: B) -> bool {
        self.loop_of(block).is_some_and(|inner| self.contains_loop(id, inner))
    }

    /// A loop contains itself.
    pub(crate) fn contains_loop(&self, outer: LoopId, inner: LoopId) -> bool {
        self.loops[outer].places.contains(&self.loops[inner].places.start)
    }

    /// The source of the back edge, if there is just one.
    pub(crate) fn latch(&self, cfg: &Cfg<B>, id: LoopId) -> Option<B> {
        let mut latches =
            cfg.predecessors(self.header(id)).iter().filter(|&&block| self.contains(id, block));
        latches.next().copied().filter(|_| latches.next().is_none())
    }

    /// The block that enters the loop, if there is just one. LLVM: `getLoopPredecessor`.
    pub(crate) fn predecessor(&self, cfg: &Cfg<B>, id: LoopId) -> Option<B> {
        let mut outside =
            cfg.predecessors(self.header(id)).iter().filter(|&&block| !self.contains(id, block));
        outside.next().copied().filter(|first| outside.all(|other| other.index() == first.index()))
    }

    /// The [`Self::predecessor`], if it leads nowhere else.
    pub(crate) fn preheader(&self, cfg: &Cfg<B>, id: LoopId) -> Option<B> {
        self.predecessor(cfg, id).filter(|&block| cfg.successors(block).len() == 1)
    }

    /// The edges that leave the loop, as `(inside, outside)`.
    pub(crate) fn exit_edges(&self, cfg: &Cfg<B>, id: LoopId) -> impl Iterator<Item = (B, B)> {
        let edges = self
            .blocks(id)
            .iter()
            .flat_map(|&from| cfg.successors(from).iter().map(move |&to| (from, to)));
        edges.filter(move |&(_, to)| !self.contains(id, to))
    }

    /// Takes a block other than a header out of the loops around it.
    pub(crate) fn remove_block(&mut self, block: B) {
        let mut current = self.innermost[block.index()].take();
        while let Some(id) = current {
            self.loops[id].blocks.retain(|other| other.index() != block.index());
            current = self.loops[id].parent;
        }
    }

    /// Makes a new block the last of loop `id` and of the loops around it.
    pub(crate) fn add_block(&mut self, id: LoopId, block: B) {
        if self.innermost.len() <= block.index() {
            self.innermost.resize(block.index() + 1, None);
        }
        self.innermost[block.index()] = Some(id);
        let mut current = Some(id);
        while let Some(id) = current {
            self.loops[id].blocks.push(block);
            current = self.loops[id].parent;
        }
    }
}
