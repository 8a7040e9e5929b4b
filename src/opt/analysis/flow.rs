//! The control flow of an IR function: its graph, dominance between instructions, and its loops.
//!
//! Both views are snapshots of the blocks. Instructions may be added, erased and moved to other blocks freely.

use std::cell::RefCell;
use std::ops::Deref;

use crate::cfg::{Cfg, DomTree, LoopForest, LoopId};
use crate::entity::EntityVec;
use crate::ir::{BlockId, Body, InstId, Op, Use, Value};

pub(crate) fn cfg(body: &Body) -> Cfg<BlockId> {
    Cfg::new(body.block_count(), body.blocks(), |block| body.successors(block))
}

/// The dominator tree, to which it dereferences, refined to instructions.
pub(crate) struct Dominance {
    pub(crate) cfg: Cfg<BlockId>,
    tree: DomTree<BlockId>,
    /// Each instruction's block and place in it, when that block was last counted.
    places: RefCell<EntityVec<InstId, Option<(BlockId, u32)>>>,
}

impl Deref for Dominance {
    type Target = DomTree<BlockId>;

    fn deref(&self) -> &Self::Target {
        &self.tree
    }
}

impl Dominance {
    pub(crate) fn new(body: &Body) -> Self {
        let cfg = cfg(body);
        Self { tree: DomTree::new(&cfg), cfg, places: RefCell::default() }
    }

    /// To be called after moving `inst` within its block.
    pub(crate) fn note_moved(&self, inst: InstId) {
        *self.places.borrow_mut().grow_to(inst) = None;
    }

    /// Whether `a` is earlier than `b`, which is in the same block.
    pub(crate) fn comes_before(&self, body: &Body, a: InstId, b: InstId) -> bool {
        let block = body.block_of(a);
        let mut places = self.places.borrow_mut();
        if [a, b].iter().any(|&inst| places.grow_to(inst).is_none_or(|place| place.0 != block)) {
            for (place, inst) in (0..).zip(body.insts(block)) {
                *places.grow_to(inst) = Some((block, place));
            }
        }
        places[a] < places[b]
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
    pub(crate) forest: LoopForest<BlockId>,
}

impl Deref for Loops {
    type Target = LoopForest<BlockId>;

    fn deref(&self) -> &Self::Target {
        &self.forest
    }
}

impl Loops {
    pub(crate) fn new(body: &Body) -> Self {
        let dominance = Dominance::new(body);
        Self { forest: LoopForest::new(&dominance.cfg, &dominance), dominance }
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

/// Whether some edge leads to a block that is not later in the layout. Without one there is no loop.
pub(crate) fn may_have_loops(body: &Body) -> bool {
    let mut seen = EntityVec::filled(body.block_count(), false);
    body.blocks().any(|block| {
        seen[block] = true;
        body.successors(block).any(|next| seen[next])
    })
}
