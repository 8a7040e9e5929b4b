//! The control flow of an IR function: its graph, dominance between instructions, and its loops.
//!
//! Both views are snapshots of the blocks. Instructions may be added, erased and moved to other blocks freely.
//! They cost next to nothing while the graph is as it was for the last one, since the body keeps their parts.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::assumptions::Assumptions;
use crate::cfg::{Cfg, DomTree, Graph, LoopForest, LoopId};
use crate::entity::EntityVec;
use crate::ir::{BlockId, Body, InstId, Op, Use, Value};

pub(crate) fn cfg(body: &Body) -> Arc<Cfg<BlockId>> {
    body.cfg().clone()
}

/// Each instruction's block and place in it, when that block was last counted.
#[derive(Default)]
pub(crate) struct InstOrder(RefCell<EntityVec<InstId, Option<(BlockId, u32)>>>);

impl InstOrder {
    /// To be called after moving `inst` within its block.
    pub(crate) fn note_moved(&self, inst: InstId) {
        *self.0.borrow_mut().grow_to(inst) = None;
    }

    /// Whether `a` is earlier than `b`, which is in the same block.
    pub(crate) fn comes_before(&self, body: &Body, a: InstId, b: InstId) -> bool {
        let block = body.block_of(a);
        let mut places = self.0.borrow_mut();
        if [a, b].iter().any(|&inst| places.grow_to(inst).is_none_or(|place| place.0 != block)) {
            for (place, inst) in (0..).zip(body.insts(block)) {
                *places.grow_to(inst) = Some((block, place));
            }
        }
        places[a] < places[b]
    }
}

/// The dominator tree, to which it dereferences, refined to instructions.
pub(crate) struct Dominance {
    pub(crate) cfg: Arc<Cfg<BlockId>>,
    tree: Arc<DomTree<BlockId>>,
    order: InstOrder,
    pub(super) assumptions: Assumptions,
}

impl Deref for Dominance {
    type Target = DomTree<BlockId>;

    fn deref(&self) -> &Self::Target {
        &self.tree
    }
}

impl Dominance {
    pub(crate) fn new(body: &Body) -> Self {
        Self {
            cfg: cfg(body),
            tree: body.dominators().clone(),
            order: InstOrder::default(),
            assumptions: Assumptions::default(),
        }
    }

    /// To be called after leading the edges from `sources` to `block` through `new`, with no other change.
    pub(crate) fn note_forwarded(
        &mut self,
        body: &Body,
        sources: &[BlockId],
        block: BlockId,
        new: BlockId,
    ) {
        // While there is another way to `block`, the new one dominates nothing.
        let is_other_way =
            |from: &BlockId| !sources.contains(from) && !self.dominates(block, *from);
        let parent = sources.iter().try_fold(sources[0], |common, &source| {
            self.is_reachable(source).then(|| self.common_dominator(common, source))?
        });
        match parent.filter(|_| self.cfg.predecessors(block).iter().any(is_other_way)) {
            Some(parent) => {
                Arc::make_mut(&mut self.cfg).forward_edges(sources, block, new);
                Arc::make_mut(&mut self.tree).add_leaf(new, parent);
            }
            None => *self = Self::new(body),
        }
    }

    /// To be called after moving `inst` within its block.
    pub(crate) fn note_moved(&self, inst: InstId) {
        self.order.note_moved(inst);
    }

    /// Whether `a` is earlier than `b`, which is in the same block.
    pub(crate) fn comes_before(&self, body: &Body, a: InstId, b: InstId) -> bool {
        self.order.comes_before(body, a, b)
    }

    /// Whether `value` can be an operand of an instruction placed before `inst`.
    /// LLVM: `DominatorTree::dominates(Value, Instruction)`.
    pub(crate) fn is_available(&self, body: &Body, value: impl Into<Value>, inst: InstId) -> bool {
        let Value::Inst(def) = value.into() else { return true };
        let (from, to) = (body.block_of(def), body.block_of(inst));
        if from != to || !self.is_reachable(to) {
            return self.dominates(from, to);
        }
        body[inst].op != Op::Phi && self.comes_before(body, def, inst)
    }

    /// Like [`Self::is_available`], but a phi uses its operand at the end of the incoming block.
    pub(crate) fn dominates_use(&self, body: &Body, def: InstId, operand: Use) -> bool {
        match body[operand.user].op {
            Op::Phi => {
                self.dominates(body.block_of(def), body.incoming_block(operand.user, operand.index))
            }
            _ => self.is_available(body, def, operand.user),
        }
    }

    /// The last instruction that dominates both, or is one of them.
    pub(super) fn common_inst(&self, body: &Body, a: InstId, b: InstId) -> InstId {
        let blocks = (body.block_of(a), body.block_of(b));
        match self.common_dominator(blocks.0, blocks.1) {
            _ if blocks.0 == blocks.1 && self.comes_before(body, b, a) => b,
            Some(block) if block == blocks.0 => a,
            Some(block) if block == blocks.1 => b,
            Some(block) => body.terminator(block),
            None => {
                if self.is_reachable(blocks.0) {
                    a
                } else {
                    b
                }
            }
        }
    }

    /// Whether `to` may run after `from`. LLVM: `isPotentiallyReachable`.
    pub(super) fn may_reach(&self, body: &Body, from: InstId, to: InstId) -> bool {
        let (start, goal) = (body.block_of(from), body.block_of(to));
        if start == goal {
            return self.comes_before(body, from, to) || self.may_repeat(start);
        }
        goal != body.entry() && self.leads_to(&[start], goal)
    }

    /// Whether the block may be part of a cycle.
    pub(super) fn may_repeat(&self, block: BlockId) -> bool {
        !self.cfg.predecessors(block).is_empty() && self.leads_to(self.cfg.successors(block), block)
    }

    /// Like LLVM, gives up with a yes after a few blocks.
    fn leads_to(&self, starts: &[BlockId], goal: BlockId) -> bool {
        const MAX_BLOCKS: usize = 32;
        let mut pending = SmallVec::<[BlockId; MAX_BLOCKS]>::from_slice(starts);
        let mut seen = SmallVec::<[BlockId; MAX_BLOCKS]>::new();
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                if self.dominates(block, goal) || seen.len() == MAX_BLOCKS {
                    return true;
                }
                pending.extend_from_slice(self.cfg.successors(block));
            }
        }
        false
    }

    /// Whether every path to `block` takes the one edge from `from` to `to`.
    pub(crate) fn edge_dominates(&self, (from, to): (BlockId, BlockId), block: BlockId) -> bool {
        let entries = self.cfg.predecessors(to);
        self.dominates(to, block)
            && entries.iter().filter(|&&entry| entry == from).count() == 1
            && entries.iter().all(|&entry| entry == from || self.dominates(to, entry))
    }
}

/// The loop forest, to which it dereferences, with the dominance it was found by.
pub(crate) struct Loops {
    pub(crate) dominance: Dominance,
    forest: Arc<LoopForest<BlockId>>,
}

impl Deref for Loops {
    type Target = LoopForest<BlockId>;

    fn deref(&self) -> &Self::Target {
        &self.forest
    }
}

impl Loops {
    pub(crate) fn new(body: &Body) -> Self {
        Self { dominance: Dominance::new(body), forest: body.loop_forest().clone() }
    }

    /// For a pass that keeps its snapshot up to date.
    pub(crate) fn forest_mut(&mut self) -> &mut LoopForest<BlockId> {
        Arc::make_mut(&mut self.forest)
    }

    pub(crate) fn latch(&self, id: LoopId) -> Option<BlockId> {
        self.forest.latch(&self.dominance.cfg, id)
    }

    pub(crate) fn preheader(&self, id: LoopId) -> Option<BlockId> {
        self.forest.preheader(&self.dominance.cfg, id)
    }

    pub(crate) fn exit_edges(&self, id: LoopId) -> impl Iterator<Item = (BlockId, BlockId)> {
        self.forest.exit_edges(&self.dominance.cfg, id)
    }

    /// The blocks that can leave the loop, each once.
    pub(crate) fn exiting_blocks(&self, id: LoopId) -> Vec<BlockId> {
        let mut blocks: Vec<_> = self.exit_edges(id).map(|(from, _)| from).collect();
        blocks.dedup();
        blocks
    }

    /// Whether it has a preheader, one latch, and exits that only it leads to.
    pub(crate) fn is_simplified(&self, id: LoopId) -> bool {
        let is_dedicated = |exit| {
            self.dominance.cfg.predecessors(exit).iter().all(|&from| self.contains(id, from))
        };
        self.preheader(id).is_some()
            && self.latch(id).is_some()
            && self.exit_edges(id).all(|(_, exit)| is_dedicated(exit))
    }

    /// Whether `value` is an instruction of the loop.
    pub(crate) fn defines(&self, body: &Body, id: LoopId, value: impl Into<Value>) -> bool {
        value
            .into()
            .as_inst()
            .and_then(|inst| body.parent(inst))
            .is_some_and(|block| self.contains(id, block))
    }

    /// Inner loops before outer ones, as LLVM's legacy loop pass manager visits them.
    pub(crate) fn inside_out(&self) -> Vec<LoopId> {
        let (mut order, mut pending) = (Vec::new(), self.outermost().to_vec());
        while let Some(id) = pending.pop() {
            order.push(id);
            pending.extend(self.children(id));
        }
        order.reverse();
        order
    }
}

/// Whether the entry reaches a cycle. Without one there is no loop.
pub(crate) fn may_have_loops(body: &Body) -> bool {
    body.cfg().has_cycle()
}
