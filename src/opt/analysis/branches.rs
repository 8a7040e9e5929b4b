//! How likely each edge of a function is. LLVM: `BranchProbabilityInfo`.
//!
//! The first of these that applies to a branch decides: its `!prof` weights; the estimated weights of its targets, from
//! loops and from paths that end in `unreachable` or a cold call; the kind of its comparison; an even split.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Loops;
use crate::cfg::{BlockFrequencies, LoopId, PostDomTree, Probability};
use crate::entity::EntityVec;
use crate::ir::{Attr, BlockId, Const, FloatPredicate, Func, InstId, IntPredicate, Op, Value};

use crate::opt::fold;

const UNREACHABLE: u32 = 0;
const NO_RETURN: u32 = 1;
const COLD: u32 = 0xffff;
const DEFAULT: u32 = 0xf_ffff;
/// The iterations that a loop is taken to run.
const TRIP_COUNT: u32 = 124 / 4;

type Shares = SmallVec<[Probability; 2]>;

pub(crate) struct BranchProbabilities {
    /// Where the edges of each block start.
    starts: EntityVec<BlockId, u32>,
    edges: Vec<Probability>,
}

impl BranchProbabilities {
    pub(crate) fn new(f: Func, loops: &Loops) -> Self {
        let cfg = &loops.dominance.cfg;
        let mut starts = EntityVec::filled(f.block_count(), 0);
        let mut edges = Vec::with_capacity(2 * cfg.layout().len());
        let mut estimate = None;
        for &block in cfg.layout() {
            starts[block] = edges.len() as u32;
            let count = cfg.successors(block).len();
            let guess = (count > 1 && loops.dominance.is_reachable(block)).then(|| {
                let estimate = estimate.get_or_insert_with(|| Estimate::new(f, loops));
                estimate
                    .by_profile(block)
                    .or_else(|| estimate.by_weights(block))
                    .or_else(|| by_comparison(f, f.terminator(block)))
            });
            match guess.flatten() {
                Some(shares) => shares.iter().for_each(|&share| edges.push(share)),
                None => (0..count).for_each(|_| edges.push(Probability::new(1, count as u64))),
            }
        }
        Self { starts, edges }
    }

    /// That of the edge to the block's `index`th successor.
    pub(crate) fn get(&self, block: BlockId, index: usize) -> Probability {
        self.edges[self.starts[block] as usize + index]
    }

    pub(crate) fn frequencies(&self, loops: &Loops) -> BlockFrequencies<BlockId> {
        BlockFrequencies::new(&loops.dominance.cfg, loops, |block, index| self.get(block, index))
    }
}

fn shares(weights: &[u64]) -> Option<Shares> {
    let total: u64 = weights.iter().sum();
    let share = |weight| Probability::new(weight, total);
    (total != 0).then(|| match *weights {
        [first, second] => Shares::from_buf([share(first), share(second)]),
        _ => weights.iter().copied().map(share).collect(),
    })
}

/// The pointer, zero and floating-point heuristics.
fn by_comparison(f: Func, branch: InstId) -> Option<Shares> {
    use IntPredicate::*;
    let condition = f.operand(branch, 0).as_inst().filter(|_| f[branch].op == Op::CondBr)?;
    let (mut likely, mut unlikely) = (20, 12);
    let is_likely = match (f[condition].op, f.operands(condition)) {
        (Op::ICmp(predicate @ (Eq | Ne)), &[left, _]) if f.cx.is_ptr(f.type_of(left)) => {
            predicate == Ne
        }
        (Op::ICmp(predicate), &[left, right]) => {
            let tests_bit = f
                .as_binary(left, Op::And)
                .is_some_and(|(_, mask)| f.as_int(mask).is_some_and(|mask| mask.is_power_of_2()));
            let bound = f.as_int(right).filter(|_| !tests_bit)?;
            match (if bound.is_one() { 1 } else { bound.to_i64()? }, predicate) {
                (0 | -1, Ne | Sgt) => true,
                (0 | -1, Eq) | (0 | 1, Slt) => false,
                _ => return None,
            }
        }
        (Op::FCmp(predicate), _) => match predicate {
            FloatPredicate::Oeq | FloatPredicate::One | FloatPredicate::Une => true,
            FloatPredicate::Ueq => false,
            FloatPredicate::Ord | FloatPredicate::Uno => {
                (likely, unlikely) = (1024 * 1024 - 1, 1);
                predicate == FloatPredicate::Ord
            }
            _ => return None,
        },
        _ => return None,
    };
    shares(&if is_likely { [likely, unlikely] } else { [unlikely, likely] })
}

/// The loop that a block is in or, for one in no loop, its irreducible cycle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Region {
    Outside,
    Loop(LoopId),
    Cycle(usize),
}

/// Weights spread backwards from the blocks that are known to be rare.
struct Estimate<'a> {
    f: Func<'a>,
    loops: &'a Loops,
    cycles: Vec<Vec<BlockId>>,
    regions: EntityVec<BlockId, Region>,
    block_weights: EntityVec<BlockId, Option<u32>>,
    region_weights: FxHashMap<Region, u32>,
    pending_blocks: Vec<BlockId>,
    /// A block of each region whose exits may now all have weights.
    pending_regions: Vec<BlockId>,
}

impl<'a> Estimate<'a> {
    fn new(f: Func<'a>, loops: &'a Loops) -> Self {
        let cfg = &loops.dominance.cfg;
        let (cycles, mut regions) =
            (cfg.cycles(), EntityVec::filled(f.block_count(), Region::Outside));
        for (index, cycle) in cycles.iter().enumerate() {
            cycle.iter().for_each(|&block| regions[block] = Region::Cycle(index));
        }
        for &block in cfg.layout() {
            regions[block] = loops.loop_of(block).map_or(regions[block], Region::Loop);
        }
        let (block_weights, region_weights) =
            (EntityVec::filled(f.block_count(), None), FxHashMap::default());
        let mut estimate = Self {
            f,
            loops,
            cycles,
            regions,
            block_weights,
            region_weights,
            pending_blocks: Vec::new(),
            pending_regions: Vec::new(),
        };
        let seeds = initial_weights(f, cfg.reverse_post_order());
        if !seeds.is_empty() {
            estimate.spread(&seeds, &PostDomTree::new(cfg));
        }
        estimate
    }

    fn enters(&self, from: BlockId, to: BlockId) -> bool {
        match self.regions[to] {
            Region::Loop(id) => !self.loops.contains(id, from),
            region => region != Region::Outside && region != self.regions[from],
        }
    }

    fn edge_weight(&self, from: BlockId, to: BlockId) -> Option<u32> {
        if self.enters(from, to) {
            self.region_weights.get(&self.regions[to]).copied()
        } else {
            self.block_weights[to]
        }
    }

    /// The greatest weight, if all of the edges have one.
    fn heaviest(&self, from: BlockId, targets: impl Iterator<Item = BlockId>) -> Option<u32> {
        targets.map(|to| self.edge_weight(from, to)).reduce(|a, b| Some(a?.max(b?)))?
    }

    fn spread(&mut self, seeds: &[(BlockId, u32)], post_dominators: &PostDomTree<BlockId>) {
        let (loops, cfg) = (self.loops, &self.loops.dominance.cfg);
        seeds.iter().for_each(|&(block, weight)| self.assign(block, weight, post_dominators));
        while !self.pending_blocks.is_empty() || !self.pending_regions.is_empty() {
            while let Some(block) = self.pending_regions.pop() {
                let region = self.regions[block];
                let members = match region {
                    _ if self.region_weights.contains_key(&region) => continue,
                    Region::Loop(id) => loops.blocks(id),
                    Region::Cycle(index) => &self.cycles[index],
                    Region::Outside => continue,
                };
                let exits = members
                    .iter()
                    .flat_map(|&member| cfg.successors(member))
                    .copied()
                    .filter(|&to| self.enters(to, block));
                if let Some(weight) = self.heaviest(block, exits) {
                    let entries = members.iter().flat_map(|&member| cfg.predecessors(member));
                    let entries: Vec<_> = match region {
                        Region::Loop(id) => self.f.predecessors(loops.header(id)).collect(),
                        _ => entries.copied().filter(|&from| self.enters(from, block)).collect(),
                    };
                    self.region_weights.insert(region, weight.max(NO_RETURN));
                    self.pending_blocks.extend(entries);
                }
            }
            while let Some(block) = self.pending_blocks.pop() {
                if self.block_weights[block].is_none()
                    && let Some(weight) =
                        self.heaviest(block, cfg.successors(block).iter().copied())
                {
                    self.assign(block, weight, post_dominators);
                }
            }
        }
    }

    /// Gives the weight to `block` and to the dominators in its region that always lead to it.
    fn assign(&mut self, block: BlockId, weight: u32, post_dominators: &PostDomTree<BlockId>) {
        let (f, loops) = (self.f, self.loops);
        let dominators = std::iter::successors(Some(block), |&block| loops.dominance.idom(block));
        for above in dominators.take_while(|&above| post_dominators.post_dominates(block, above)) {
            if self.enters(block, above) {
                self.pending_regions.push(above);
            } else if !self.enters(above, block) {
                if self.block_weights[above].is_some() {
                    break;
                }
                self.block_weights[above] = Some(weight);
                for from in f.predecessors(above) {
                    if self.enters(above, from) {
                        &mut self.pending_regions
                    } else {
                        &mut self.pending_blocks
                    }
                    .push(from);
                }
            }
        }
    }

    /// LLVM: `calcMetadataWeights`.
    fn by_profile(&self, block: BlockId) -> Option<Shares> {
        let (f, targets) = (self.f, self.loops.dominance.cfg.successors(block));
        let profile = f.metadata(f.terminator(block), "prof")?;
        f.cx.md_string(f.cx.md_item(profile, 0)?).filter(|&kind| kind == "branch_weights")?;
        let weights = f.cx.md_items(profile).iter().filter_map(|&item| f.cx.md_u64(item?));
        let mut weights: Vec<u64> = weights.map(|weight| weight & u64::from(u32::MAX)).collect();
        (weights.len() == targets.len()).then_some(())?;
        let total: u64 = weights.iter().sum();
        if total > u32::MAX.into() {
            weights.iter_mut().for_each(|weight| *weight /= total / u64::from(u32::MAX) + 1);
        }
        let is_dead: Vec<_> =
            targets.iter().map(|&to| self.edge_weight(block, to) == Some(UNREACHABLE)).collect();
        let live = is_dead.iter().filter(|&&is_dead| !is_dead).count();
        let mut result =
            shares(&weights).filter(|_| live != 0).or_else(|| shares(&vec![1; targets.len()]))?;
        if live == 0 || live == targets.len() {
            return Some(result);
        }

        // An edge to `unreachable` keeps at most the least probability; the others share what that frees.
        let mut sums = [Probability::ZERO; 2];
        for (share, &is_dead) in result.iter_mut().zip(&is_dead) {
            *share = if is_dead { Probability::from_raw(1).min(*share) } else { *share };
            sums[usize::from(is_dead)] = sums[usize::from(is_dead)] + *share;
        }
        let (old, new) = (u64::from(sums[0].raw()), sums[1].complement());
        for (share, _) in result.iter_mut().zip(&is_dead).filter(|entry| !entry.1) {
            let scaled = (u64::from(new.raw()) * u64::from(share.raw()) + old / 2).checked_div(old);
            *share =
                scaled.map_or(new / live as u32, |scaled| Probability::from_raw(scaled as u32));
        }
        Some(result)
    }

    /// LLVM: `calcEstimatedHeuristics`.
    fn by_weights(&self, block: BlockId) -> Option<Shares> {
        let (mut weights, mut is_estimated) = (SmallVec::<[u64; 2]>::new(), false);
        for (index, &to) in self.loops.dominance.cfg.successors(block).iter().enumerate() {
            let mut weight = self.edge_weight(block, to);
            for (applies, divisor) in
                [(self.enters(to, block), TRIP_COUNT), (self.is_unlikely(block, index), 2)]
            {
                if applies && weight != Some(UNREACHABLE) {
                    weight = Some((weight.unwrap_or(DEFAULT) / divisor).max(NO_RETURN));
                }
            }
            is_estimated |= weight.is_some();
            weights.push(weight.unwrap_or(DEFAULT).into());
        }
        is_estimated.then_some(())?;
        let total: u64 = weights.iter().sum();
        if total > u32::MAX.into() {
            weights
                .iter_mut()
                .for_each(|weight| *weight = (*weight / (total / u64::from(u32::MAX) + 1)).max(1));
        }
        shares(&weights)
    }

    /// Whether taking a successor sets the tested phi to a constant with which it is not taken next time.
    /// LLVM: `computeUnlikelySuccessors`.
    fn is_unlikely(&self, block: BlockId, successor: usize) -> bool {
        let Some(id) = self.loops.loop_of(block) else { return false };
        let (f, branch) = (self.f, self.f.terminator(block));
        let (Op::CondBr, &[Value::Inst(test), ..]) = (f[branch].op, f.operands(branch)) else {
            return false;
        };
        let (Op::ICmp(predicate), &[mut tested, bound]) = (f[test].op, f.operands(test)) else {
            return false;
        };
        let Some(bound) = f.as_int(bound) else { return false };
        let mut steps = SmallVec::<[_; 2]>::new();
        while let Some(step) = tested.as_inst().filter(|&step| f[step].op.is_int_binary())
            && let Some(constant) = f.as_int(f.operand(step, 1))
            && self.loops.defines(&f, id, tested)
        {
            steps.push((f[step].op, constant));
            tested = f.operand(step, 0);
        }
        let passes = |start: Value| {
            // An undefined value stays so through sums, and is then taken to equal the bound.
            if f.constant(start) == Some(&Const::Undef)
                && steps.iter().all(|step| matches!(step.0, Op::Add | Op::Sub | Op::Xor))
            {
                let is_ordering = !matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
                return is_ordering.then(|| fold::int_predicate_holds(predicate, bound, bound));
            }
            let mut steps = steps.iter().rev();
            let value = steps.try_fold(f.as_int(start)?.clone(), |value, &(op, by)| {
                fold::on_ints(op, &value, by)
            })?;
            Some(fold::int_predicate_holds(predicate, &value, bound))
        };
        let is_loop_phi =
            |&value: &Value| f.op_of(value) == Some(Op::Phi) && self.loops.defines(&f, id, value);
        // Only the edge from the successor, into a phi of the loop, can decide.
        let target = f.operand(branch, 1 + successor).as_block();
        if !is_loop_phi(&tested) || target.is_none_or(|target| !self.loops.contains(id, target)) {
            return false;
        }
        let mut phis = IndexSet::<Value, FxBuildHasher>::from_iter([tested]);
        let mut done = 0;
        while let Some(phi) = phis.get_index(done).and_then(|phi| phi.as_inst()) {
            done += 1;
            for (value, from) in f.incoming(phi).filter(|entry| self.loops.contains(id, entry.1)) {
                if is_loop_phi(&value) {
                    phis.insert(value);
                } else if target == Some(from) && passes(value) == Some(successor == 1) {
                    return true;
                }
            }
        }
        false
    }
}

/// The blocks that are known to be rare, with their weights.
fn initial_weights(f: Func, blocks: &[BlockId]) -> Vec<(BlockId, u32)> {
    let mut is_cold = EntityVec::filled(f.block_count(), false);
    for (id, inst) in f.unordered_insts() {
        if matches!(inst.op, Op::Call(_)) && f.call_has(id, Attr::Cold) {
            is_cold[f.block_of(id)] = true;
        }
    }
    let weight = |block| match f[f.terminator(block)].op {
        Op::Unreachable if f.insts(block).any(|inst| f.call_has(inst, Attr::NoReturn)) => {
            Some(NO_RETURN)
        }
        Op::Unreachable => Some(UNREACHABLE),
        _ => is_cold[block].then_some(COLD),
    };
    blocks.iter().filter_map(|&block| Some((block, weight(block)?))).collect()
}
