//! The analyses of a machine function's control flow, which passes share until a block changes.

use std::sync::Arc;

use super::{Block, MachineFunction};
use crate::cfg::{BlockFrequencies, Cfg, DomTree, FlowCache, Graph, LoopForest};
use crate::entity::EntityVec;

/// The shape of a function's control flow at one moment.
pub(crate) struct Flow {
    pub(crate) cfg: Arc<Cfg<Block>>,
    pub(crate) dominators: Arc<DomTree<Block>>,
    pub(crate) loops: Arc<LoopForest<Block>>,
}

impl Flow {
    /// Whether some cycle has more than one entry, and so is no loop.
    pub(super) fn is_irreducible(&self) -> bool {
        self.cfg.has_cycle() && {
            let mut is_passed = EntityVec::filled(self.cfg.bound(), false);
            self.cfg.reverse_post_order().iter().any(|&from| {
                is_passed[from] = true;
                let mut successors = self.cfg.successors(from).iter();
                successors.any(|&to| is_passed[to] && !self.dominators.dominates(to, from))
            })
        }
    }
}

impl Graph for MachineFunction {
    type Block = Block;

    fn flow_cache(&self) -> &FlowCache<Block> {
        &self.flow
    }

    fn build_cfg(&self) -> Cfg<Block> {
        Cfg::new(self.block_count(), self.layout(), |block| self[block].successors())
    }
}

impl MachineFunction {
    pub(super) fn flow(&self) -> Flow {
        Flow {
            cfg: self.cfg().clone(),
            dominators: self.dominators().clone(),
            loops: self.loop_forest().clone(),
        }
    }

    pub(super) fn frequencies(&self) -> &Arc<BlockFrequencies<Block>> {
        self.block_frequencies(|block, n| self[block].probability_at(n))
    }

    /// The loops, unless it is plain that there are none.
    pub(crate) fn loops(&self) -> Option<&Arc<LoopForest<Block>>> {
        let may_have_loops = match self.flow.known_cfg() {
            Some(cfg) => cfg.has_cycle(),
            None => self.has_backward_edge(),
        };
        may_have_loops.then(|| self.loop_forest())
    }

    fn has_backward_edge(&self) -> bool {
        let mut seen = EntityVec::filled(self.block_count(), false);
        self.layout().any(|block| {
            seen[block] = true;
            self[block].successors().any(|successor| seen[successor])
        })
    }
}
