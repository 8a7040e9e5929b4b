//! Keeps the analyses of one graph until it changes, so that passes share them.
//!
//! The owner of the graph reports each change. An analysis that was handed out is a snapshot, which
//! stays as it is.

use std::sync::{Arc, OnceLock};

use super::{BlockFrequencies, Cfg, DomTree, LoopForest, Probability};
use crate::entity::Entity;

#[derive(Clone, Debug)]
pub(crate) struct FlowCache<B> {
    /// Set with the first of the others, so that an edit has one thing to check.
    is_in_use: OnceLock<()>,
    cfg: OnceLock<Arc<Cfg<B>>>,
    dominators: OnceLock<Arc<DomTree<B>>>,
    loops: OnceLock<Arc<LoopForest<B>>>,
    frequencies: OnceLock<Arc<BlockFrequencies<B>>>,
}

impl<B> Default for FlowCache<B> {
    fn default() -> Self {
        Self {
            is_in_use: OnceLock::new(),
            cfg: OnceLock::new(),
            dominators: OnceLock::new(),
            loops: OnceLock::new(),
            frequencies: OnceLock::new(),
        }
    }
}

impl<B> FlowCache<B> {
    /// After any change to the blocks or the edges.
    #[inline]
    pub(crate) fn forget(&mut self) {
        if self.is_in_use.get_mut().is_some() {
            self.clear();
        }
    }

    #[inline(never)]
    fn clear(&mut self) {
        *self = Self::default();
    }

    /// After blocks other than the entry have moved in the layout, which only the [`Cfg`] shows.
    #[inline]
    pub(crate) fn forget_layout(&mut self) {
        self.cfg.take();
    }

    pub(crate) fn known_cfg(&self) -> Option<&Cfg<B>> {
        self.cfg.get().map(Arc::as_ref)
    }
}

/// A control-flow graph that has a [`FlowCache`].
pub(crate) trait Graph {
    type Block: Entity;

    fn flow_cache(&self) -> &FlowCache<Self::Block>;

    fn build_cfg(&self) -> Cfg<Self::Block>;

    fn cfg(&self) -> &Arc<Cfg<Self::Block>> {
        self.flow_cache().cfg.get_or_init(|| {
            self.flow_cache().is_in_use.get_or_init(|| ());
            Arc::new(self.build_cfg())
        })
    }

    fn dominators(&self) -> &Arc<DomTree<Self::Block>> {
        self.flow_cache().dominators.get_or_init(|| Arc::new(DomTree::new(self.cfg())))
    }

    fn loop_forest(&self) -> &Arc<LoopForest<Self::Block>> {
        self.flow_cache().loops.get_or_init(|| {
            Arc::new(match self.cfg() {
                cfg if cfg.has_cycle() => LoopForest::new(cfg, self.dominators()),
                cfg => LoopForest::empty(cfg),
            })
        })
    }

    /// `probability` is as for [`BlockFrequencies::new`]. A change to it is a change to the graph.
    fn block_frequencies(
        &self,
        probability: impl Fn(Self::Block, usize) -> Probability,
    ) -> &Arc<BlockFrequencies<Self::Block>> {
        let estimate = || BlockFrequencies::new(self.cfg(), self.loop_forest(), probability);
        self.flow_cache().frequencies.get_or_init(|| Arc::new(estimate()))
    }
}
