//! Moves instructions down into the one branch that needs them. LLVM: `MachineSinking`.

use std::cell::OnceCell;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Context;
use crate::cfg::{BlockFrequencies, PostDomTree, Probability};
use crate::ir::Func;
use crate::machine::alias::Aliases;
use crate::machine::debug::Followers;
use crate::machine::def_use::DefUse;
use crate::machine::flow::Flow;
use crate::machine::{Block, Inst, MachineFunction, Op, RegClass, VReg};
use crate::mc::OpcodeFlags;

/// The registers that LLVM believes it can allocate in each class.
const REGISTERS: u32 = 5;
/// An edge at most this likely is worth a block for even a cheap instruction.
const UNLIKELY: Probability = Probability::new(40, 100);
/// Past these sizes, a store is assumed to lie between two blocks.
const MAX_BLOCKS_BETWEEN: usize = 20;
const MAX_INSTS_BETWEEN: usize = 2000;

type Pressure = [u32; RegClass::ALL.len()];

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    let forks: Vec<_> = mf.layout().filter(|&block| mf[block].edges().len() > 1).collect();
    if forks.is_empty() {
        return;
    }
    let flow = mf.flow();
    let mut sink = Sink {
        index: DefUse::take(mf),
        frequencies: mf.frequencies().clone(),
        post_dominators: OnceCell::new(),
        is_irreducible: flow.is_irreducible(),
        flow,
        mf,
        f: context.f,
        followers: Followers::default(),
        aliases: Aliases::new(context.f),
        stores: FxHashMap::default(),
        targets: Vec::new(),
        pressures: FxHashMap::default(),
        considered_edges: FxHashSet::default(),
        considered_values: FxHashMap::default(),
        to_split: IndexSet::default(),
    };
    let mut changed = true;
    while changed {
        changed = forks.iter().fold(false, |changed, &block| sink.visit_block(block) | changed);
        changed |= sink.split_edges();
    }
    sink.index.leave(sink.mf);
}

struct Sink<'a> {
    mf: &'a mut MachineFunction,
    f: Func<'a>,
    followers: Followers,
    index: DefUse,
    flow: Flow,
    is_irreducible: bool,
    post_dominators: OnceCell<PostDomTree<Block>>,
    frequencies: Arc<BlockFrequencies<Block>>,
    aliases: Aliases<'a>,
    /// The result of [`Self::stores_between`] for each pair of blocks that was asked about.
    stores: FxHashMap<(Block, Block), Option<Vec<Inst>>>,
    /// Where the instructions of the current block may go, the coldest first. Filled on demand.
    targets: Vec<Block>,
    pressures: FxHashMap<Block, Pressure>,
    considered_edges: FxHashSet<(Block, Block)>,
    considered_values: FxHashMap<(VReg, Block), Block>,
    to_split: IndexSet<(Block, Block), FxBuildHasher>,
}

/// Whether a block dominates all the uses of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    All,
    /// All are PHIs of that block, on the edge from the definition.
    OnEdge,
    Partial,
}

impl Sink<'_> {
    fn visit_block(&mut self, block: Block) -> bool {
        if !self.flow.dominators.is_reachable(block) {
            return false;
        }
        self.targets.clear();
        self.pressures.clear();
        let (mut changed, mut store_follows) = (false, false);
        let mut previous = self.mf[block].last();
        let mut values = Vec::new();
        if self.mf.has_floating_values() {
            self.followers = Followers::default();
            values = self.mf.values_before(block, None).to_vec();
        }
        while let Some(inst) = previous {
            previous = self.mf[inst].previous();
            if self.mf.has_floating_values() {
                self.followers.pass(self.mf, &values);
                values = self.mf.values_before(block, Some(inst)).to_vec();
            }
            store_follows = store_follows || self.mf.acts_as_store(inst);
            changed |= self.forward_copy(inst)
                || self.is_only_read_elsewhere(inst, block)
                    && self.mf.can_move(inst, store_follows)
                    && self.sink(inst, block);
        }
        changed
    }

    #[inline]
    fn is_only_read_elsewhere(&self, inst: Inst, block: Block) -> bool {
        let mf = &*self.mf;
        let is_local = |&user: &Inst| mf[user].block() == Some(block) && mf[user].op != Op::Phi;
        // No instruction that may move has a result other than at the start.
        let first = mf.operands(inst).first().and_then(|operand| operand.as_def());
        first.is_some_and(|first| !self.index.users(first).iter().any(is_local))
    }

    fn post_dominates(&self, a: Block, b: Block) -> bool {
        self.post_dominators.get_or_init(|| PostDomTree::new(&self.flow.cfg)).post_dominates(a, b)
    }

    /// Drops a copy that is the only reader of its source.
    #[inline]
    fn forward_copy(&mut self, inst: Inst) -> bool {
        let Some((to, from)) = self.mf.as_copy(inst) else { return false };
        let is_original = self.index.def(from).is_some_and(|def| self.mf[def].op != Op::Copy);
        if is_original && self.index.has_one_use(from) {
            self.index.erase(self.mf, inst);
            self.index.replace_uses(self.mf, to, from);
            return true;
        }
        false
    }

    /// LLVM: `SinkInstruction`.
    fn sink(&mut self, inst: Inst, block: Block) -> bool {
        if self.mf.is(inst, OpcodeFlags::CONVERGENT) {
            return false;
        }
        let Some((target, on_edge)) = self.find_target(inst, block) else { return false };
        let is_blocked = self.mf[target].predecessors().len() > 1
            && (!self.flow.dominators.dominates(block, target)
                || self.flow.loops.is_header(target)
                || self.is_in_irreducible_cycle(target)
                || !self.mf.can_move(inst, true) && self.is_clobbered(inst, block, target));
        if is_blocked || on_edge {
            self.consider_split(inst, block, target, on_edge);
            return false;
        }
        self.followers.sink(self.f, self.mf, inst, target, &self.flow.dominators);
        true
    }

    /// Whether `block` can reach itself without passing the header of its loop.
    fn is_in_irreducible_cycle(&self, block: Block) -> bool {
        if !self.is_irreducible {
            return false;
        }
        let loops = &self.flow.loops;
        let own = loops.loop_of(block);
        let stays = |to| own.is_none_or(|id| loops.contains(id, to) && loops.header(id) != to);
        let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
        while let Some(from) = pending.pop() {
            pending.extend(self.mf[from].successors().filter(|&to| stays(to) && seen.insert(to)));
        }
        seen.contains(&block)
    }

    /// The block to sink to, and whether only the edge to it needs the results.
    fn find_target(&mut self, inst: Inst, block: Block) -> Option<(Block, bool)> {
        if self.targets.is_empty() {
            let children = self.flow.dominators.children(block).iter().copied();
            self.targets.extend(self.mf[block].successors());
            self.targets.extend(children.filter(|&child| !self.mf[block].has_successor(child)));
            self.targets.sort_by_key(|&target| self.frequencies.get(target));
        }
        let first = self.mf.result(inst);
        let mut coverages = self.targets.iter().map(|&to| (to, self.coverage(first, to, block)));
        let (target, coverage) = coverages.find(|pair| pair.1 != Coverage::Partial)?;
        let mut on_edge = coverage == Coverage::OnEdge;
        for other in self.mf.defs(inst).skip(1).map(|reg| self.coverage(reg, target, block)) {
            (other != Coverage::Partial).then_some(())?;
            on_edge |= other == Coverage::OnEdge;
        }
        self.pays(inst, block, target).then_some((target, on_edge))
    }

    /// LLVM: `AllUsesDominatedByBlock`.
    fn coverage(&self, reg: VReg, target: Block, home: Block) -> Coverage {
        let mf = &*self.mf;
        let (mut all, mut on_edge) = (true, !self.index.users(reg).is_empty());
        for &user in self.index.users(reg) {
            let block = mf.block_of(user);
            if mf[user].op == Op::Phi {
                for (_, from) in mf.incoming(user).filter(|edge| edge.0.as_use() == Some(reg)) {
                    on_edge &= block == target && from == home;
                    all &= self.flow.dominators.dominates(target, from);
                }
            } else {
                on_edge = false;
                all &= block != home && self.flow.dominators.dominates(target, block);
            }
            if !(all || on_edge) {
                return Coverage::Partial;
            }
        }
        if on_edge { Coverage::OnEdge } else { Coverage::All }
    }

    /// LLVM: `isProfitableToSinkTo`.
    fn pays(&mut self, inst: Inst, block: Block, target: Block) -> bool {
        let (mf, loops) = (&*self.mf, &self.flow.loops);
        let is_read_there = |&user: &Inst| mf.block_of(user) == target && mf[user].op != Op::Phi;
        if block == target {
            return false;
        }
        if loops.block_depth(block) > loops.block_depth(target)
            || !self.index.users(mf.result(inst)).iter().any(is_read_there)
            || !self.post_dominates(target, block)
        {
            return true;
        }
        // It runs as often as before. In a loop that still shortens a live range.
        let Some(own) = loops.loop_of(block) else { return false };
        mf.uses(inst).all(|reg| {
            let Some(def) = self.index.def(reg) else { return true };
            let home = mf.block_of(def);
            if loops.loop_of(home) != Some(own)
                || mf[def].op == Op::Phi && loops.header(own) == home
            {
                return true;
            }
            let pressure =
                self.pressures.entry(target).or_insert_with(|| peak_pressure(mf, target));
            pressure[mf.class(reg) as usize] + 1 < REGISTERS
        })
    }

    /// Whether `load` could see another value at `to` than at the end of `from`.
    /// LLVM: `hasStoreBetween`.
    fn is_clobbered(&mut self, load: Inst, from: Block, to: Block) -> bool {
        if !self.stores.contains_key(&(from, to)) {
            self.stores.insert((from, to), self.stores_between(from, to));
        }
        let clobbers = |&store: &Inst| self.aliases.may_overlap(self.mf, store, load);
        self.stores[&(from, to)].as_ref().is_none_or(|stores| stores.iter().any(clobbers))
    }

    /// The stores on the way from one block to another, unless something there stops every load.
    fn stores_between(&self, from: Block, to: Block) -> Option<Vec<Inst>> {
        let mf = &*self.mf;
        if !self.post_dominates(to, from) {
            return None;
        }
        let (mut seen, mut pending) = (FxHashSet::from_iter([from]), vec![from]);
        let (mut stores, mut between) = (Vec::new(), 0);
        while let Some(block) = pending.pop() {
            pending.extend(mf[block].successors().filter(|&successor| seen.insert(successor)));
            if block == from || block == to || !self.post_dominates(to, block) {
                continue;
            }
            between += 1;
            let code = || mf.insts(block).filter(|&inst| mf[inst].op != Op::DebugValue);
            if between > MAX_BLOCKS_BETWEEN
                || code().nth(MAX_INSTS_BETWEEN).is_some()
                || code().any(|inst| mf.is(inst, OpcodeFlags::CALL) || mf.is_ordered(inst))
            {
                return None;
            }
            stores.extend(code().filter(|&inst| mf.is(inst, OpcodeFlags::MAY_STORE)));
        }
        Some(stores)
    }

    /// Notes an edge that should get a block to sink into. LLVM: `PostponeSplitCriticalEdge`.
    fn consider_split(&mut self, inst: Inst, from: Block, to: Block, on_edge: bool) {
        let (mf, Flow { dominators, loops, .. }) = (&*self.mf, &self.flow);
        if !loops.is_header(to) {
            return;
        }
        let is_legal = |from: Block| {
            let mut others = mf[to].predecessors().iter().filter(|&&other| other != from);
            mf[from].has_successor(to)
                && loops.loop_of(from) != loops.loop_of(to)
                && (on_edge || others.all(|&other| dominators.dominates(to, other)))
        };
        let mut companion = None;
        if self.considered_edges.insert((from, to)) && mf.is(inst, OpcodeFlags::CHEAP_AS_A_MOVE) {
            // A cheap instruction needs company, or an unlikely edge.
            let source = |&reg: &VReg| mf.as_copy(self.index.def(reg)?).map(|copy| copy.1);
            let value =
                std::iter::successors(Some(mf.result(inst)), source).take(mf.vreg_count()).last();
            let key = (value.unwrap_or(mf.result(inst)), to);
            companion = self.considered_values.get(&key).copied();
            self.considered_values.entry(key).or_insert(from);
            let follows = |reg| {
                self.index.has_one_use(reg)
                    && self.index.def(reg).is_some_and(|d| mf.block_of(d) == from)
            };
            if companion.is_none()
                && mf[from].probability_of(to) > UNLIKELY
                && !mf.uses(inst).any(follows)
            {
                return;
            }
        }
        let companion = companion.filter(|&other| !self.to_split.contains(&(other, to)));
        if is_legal(from) && companion.is_none_or(is_legal) {
            self.to_split.extend([from].into_iter().chain(companion).map(|from| (from, to)));
        }
    }

    fn split_edges(&mut self) -> bool {
        self.considered_edges.clear();
        self.considered_values.clear();
        let mut changed = false;
        for (from, to) in std::mem::take(&mut self.to_split) {
            if let Some(middle) = self.mf.split_edge(from, to, &mut self.flow.loops) {
                let frequency =
                    self.mf[from].probability_of(middle).scale(self.frequencies.get(from));
                Arc::make_mut(&mut self.frequencies).set(middle, frequency);
                changed = true;
            }
        }
        if changed {
            self.stores.clear();
            self.flow = self.mf.flow();
            self.post_dominators.take();
            self.index.rebuild(self.mf);
        }
        changed
    }
}

/// The most registers of each class that are live at once, among those that `block` mentions.
/// LLVM: `RegPressureTracker::recede`.
fn peak_pressure(mf: &MachineFunction, block: Block) -> Pressure {
    let (mut current, mut peak) = (Pressure::default(), Pressure::default());
    let mut live = FxHashSet::default();
    for inst in mf.insts_reversed(block) {
        for reg in mf.defs(inst) {
            let class = mf.class(reg) as usize;
            // A result that nothing below reads has been live all the way down.
            if live.remove(&reg) { current[class] -= 1 } else { peak[class] += 1 }
        }
        for class in mf.uses(inst).filter(|&reg| live.insert(reg)).map(|reg| mf.class(reg) as usize)
        {
            current[class] += 1;
            peak[class] = peak[class].max(current[class]);
        }
    }
    peak
}
