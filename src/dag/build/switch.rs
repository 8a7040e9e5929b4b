//! Lowers a `switch` to comparisons, jump tables and bit tests. LLVM: `visitSwitch`.
//!
//! The first test goes in the block of the `switch`. Each other test has a new block, whose DAG is
//! built once the first is done, and is described until then by a [`Deferred`].

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::switch_clusters::{Cluster, Kind, Policy, into_ranges, total_probability};
use super::{Builder, register_class};
use crate::dag::{Cond, Flags, Loc, Op, Payload, Value, Vt};
use crate::ir::{self, InstId};
use crate::machine::{Block, Probability, VReg};
use crate::num::ApInt;

/// A case that is this likely, in percent, is tested before all the others.
const PEEL_THRESHOLD: u64 = 66;

type Target = (Block, Probability);

/// A test that starts in `block`.
pub(in crate::dag) struct Deferred {
    block: Block,
    at: Loc,
    value: ir::Value,
    test: Test,
}

enum Test {
    Jump(Target),
    Less {
        pivot: ApInt,
        yes: Target,
        no: Target,
    },
    Range {
        low: ApInt,
        high: ApInt,
        yes: Target,
        no: Target,
    },
    /// Puts `value - low` in a register for the tests in `next`, unless it is above `last`.
    Header {
        low: ApInt,
        last: ApInt,
        vt: Vt,
        next: Target,
        outside: Option<Target>,
    },
    Table {
        index: u32,
    },
    Bits {
        mask: u64,
        last: ApInt,
        vt: Vt,
        yes: Target,
        no: Target,
    },
    /// Two values that differ in one bit.
    Pair {
        values: [ApInt; 2],
        yes: Target,
        no: Target,
    },
}

/// Clusters that are to be told apart, starting in `block`.
struct Work<'a> {
    block: Block,
    clusters: &'a mut [Cluster],
    /// The value is known to be at least the one and less than the other.
    bounds: (Option<ApInt>, Option<ApInt>),
    default_probability: Probability,
}

#[derive(Clone, Copy)]
struct Switch {
    value: ir::Value,
    default: Block,
    default_is_unreachable: bool,
}

impl Deferred {
    /// LLVM finishes bit tests, then tables, then comparisons, which decides register numbers.
    fn stage(&self, next: Option<&Deferred>) -> u8 {
        match (&self.test, next.map(|next| &next.test)) {
            (Test::Bits { .. }, _) | (Test::Header { .. }, Some(Test::Bits { .. })) => 0,
            (Test::Table { .. } | Test::Header { .. }, _) => 1,
            _ => 2,
        }
    }
}

impl Builder<'_> {
    pub(super) fn switch(&mut self, inst: InstId) {
        let (body, env) = (self.f.body, self.dag.env);
        let source = body.block_of(inst);
        let default = body.operand(inst, 1).as_block().expect("a switch has a default");
        let switch = Switch {
            value: body.operand(inst, 0),
            default: self.function.block(default),
            default_is_unreachable: body[body.first_non_phi(default)].op == ir::Op::Unreachable,
        };
        let cases = body.switch_cases(inst).enumerate().filter_map(|(index, (value, block))| {
            let value = self.f.cx.as_int(value)?;
            let (probability, kind) =
                (self.nth_probability(source, index + 1), Kind::Range(self.function.block(block)));
            Some(Cluster { low: value.clone(), high: value.clone(), probability, kind })
        });
        let mut clusters = into_ranges(cases.collect());
        if clusters.is_empty() {
            self.machine.add_edge(self.block, switch.default, Probability::UNKNOWN);
            return self.jump_unless_next(switch.default);
        }
        let mut default_probability = self.edge_probability(switch.default);
        let block = self.peel_dominant_case(switch, &mut clusters, &mut default_probability);
        let policy = Policy {
            optimizes: env.optimizes(),
            allows_tables: env.is_legal_or_custom(Op::BrJt, Vt::OTHER)
                && self.f.attrs().string(self.f.cx, "no-jump-tables") != Some("true"),
            min_density: if env.opt_size { 40 } else { 10 },
            word_bits: env.pointer_vt(0).bits().into(),
        };
        let mut clusters = policy.group(clusters);
        let mut pending = vec![Work {
            block,
            clusters: &mut clusters,
            bounds: (None, None),
            default_probability,
        }];
        while let Some(work) = pending.pop() {
            if work.clusters.len() > 3 && env.optimizes() && !env.min_size {
                self.bisect(switch, work, &mut pending);
            } else {
                self.test_in_turn(switch, work);
            }
        }
        let deferred = std::mem::take(&mut self.function.deferred);
        let stages: Vec<u8> =
            (0..deferred.len()).map(|i| deferred[i].stage(deferred.get(i + 1))).collect();
        let mut staged: Vec<_> = stages.into_iter().zip(deferred).collect();
        staged.sort_by_key(|entry| entry.0);
        self.function.deferred = staged.into_iter().rev().map(|entry| entry.1).collect();
    }

    /// A new block for the same IR block, laid out before `next`.
    fn block_before(&mut self, next: Option<Block>) -> Block {
        let block = self.machine.new_block(self.machine[self.block].source);
        self.machine.insert_block(next, block);
        block
    }

    /// Builds a test now if it belongs in the current block, and otherwise later.
    fn add_test(&mut self, switch: Switch, block: Block, test: Test) {
        let deferred = Deferred { block, at: self.at, value: switch.value, test };
        if block == self.block {
            self.build_test(deferred)
        } else {
            self.function.deferred.push(deferred)
        }
    }

    /// Returns the block for the remaining cases. LLVM: `peelDominantCaseIfPossible`.
    fn peel_dominant_case(
        &mut self,
        switch: Switch,
        clusters: &mut Vec<Cluster>,
        default_probability: &mut Probability,
    ) -> Block {
        let threshold = Probability::new(PEEL_THRESHOLD, 100);
        let dominant = clusters.iter().position(|cluster| cluster.probability >= threshold);
        let env = &self.dag.env;
        let Some(index) =
            dominant.filter(|_| clusters.len() > 1 && env.optimizes() && !env.min_size)
        else {
            return self.block;
        };
        let rest = self.block_before(self.machine[self.block].next());
        self.force_export(switch.value);
        let peeled = clusters.remove(index);
        let left = peeled.probability.complement();
        let first = Switch { default: rest, default_is_unreachable: false, ..switch };
        let work = Work {
            block: self.block,
            clusters: &mut [peeled],
            bounds: (None, None),
            default_probability: left,
        };
        self.test_in_turn(first, work);
        let whole = left.scale(Probability::ONE.raw().into());
        for probability in
            clusters.iter_mut().map(|c| &mut c.probability).chain([default_probability])
        {
            let part = u64::from(probability.raw());
            *probability = if whole == 0 {
                Probability::ZERO
            } else {
                Probability::new(part, part.max(whole))
            };
        }
        rest
    }

    /// Splits the clusters in two of about equal probability. LLVM: `splitWorkItem`.
    fn bisect<'w>(&mut self, switch: Switch, work: Work<'w>, pending: &mut Vec<Work<'w>>) {
        let half_default = work.default_probability / 2;
        let (middle, probabilities) = balance(work.clusters, half_default);
        let pivot = work.clusters[middle].low.clone();
        let (left, right) = work.clusters.split_at_mut(middle);
        let next = self.machine[work.block].next();
        let sides = [
            (left, (work.bounds.0, Some(pivot.clone()))),
            (right, (Some(pivot.clone()), work.bounds.1)),
        ];
        let [yes, no] = sides.map(|(clusters, bounds)| {
            if let ([only], (Some(low), Some(end))) = (&*clusters, &bounds)
                && let Some(target) = only.target()
                && only.low == *low
                && (end - &only.high).is_one()
            {
                return target;
            }
            let block = self.block_before(next);
            pending.push(Work { block, clusters, bounds, default_probability: half_default });
            self.force_export(switch.value);
            block
        });
        let test = Test::Less { pivot, yes: (yes, probabilities[0]), no: (no, probabilities[1]) };
        self.add_test(switch, work.block, test);
    }

    /// LLVM: `lowerWorkItem`.
    fn test_in_turn(&mut self, switch: Switch, work: Work) {
        let next = self.machine[work.block].next();
        if let [small, big] = &*work.clusters
            && let Some(target) = small.target().filter(|_| small.target() == big.target())
            && work.block == self.block
            && (small.low == small.high && big.low == big.high)
            && (&small.low ^ &big.low).is_power_of_2()
        {
            let source = self.machine[self.block].source.expect("a block of the IR");
            let yes = (target, small.probability + big.probability);
            let no = (switch.default, self.nth_probability(source, 0));
            let values = [small.low.clone(), big.low.clone()];
            return self.add_test(switch, work.block, Test::Pair { values, yes, no });
        }
        if self.dag.env.optimizes() {
            order_by_probability(work.clusters, next);
        }
        let mut unhandled = work.default_probability + total_probability(work.clusters);
        let mut block = work.block;
        for (index, cluster) in work.clusters.iter().enumerate() {
            let is_last = index + 1 == work.clusters.len();
            let mut otherwise = switch.default;
            if !is_last {
                otherwise = self.block_before(next);
                self.force_export(switch.value);
            }
            unhandled = unhandled - cluster.probability;
            let step = Step {
                block,
                next,
                otherwise: (otherwise, unhandled),
                is_exhaustive: is_last && switch.default_is_unreachable,
                half_default: work.default_probability / 2,
            };
            match &cluster.kind {
                &Kind::Range(target) => {
                    let (low, high, yes) =
                        (cluster.low.clone(), cluster.high.clone(), (target, cluster.probability));
                    let test = Test::Range { low, high, yes, no: step.otherwise };
                    self.add_test(
                        switch,
                        block,
                        if step.is_exhaustive { Test::Jump(yes) } else { test },
                    );
                }
                Kind::Table(ranges) => self.jump_table(switch, step, cluster, ranges),
                Kind::Bits(ranges) => self.bit_tests(switch, step, cluster, ranges),
            }
            block = otherwise;
        }
    }

    fn jump_table(&mut self, switch: Switch, step: Step, cluster: &Cluster, ranges: &[Cluster]) {
        let mut table = Vec::new();
        let mut targets = IndexMap::<Block, Probability, FxBuildHasher>::default();
        for range in ranges {
            let start = (&range.low - &cluster.low).zext_value() as usize;
            if table.len() < start {
                table.resize(start, switch.default);
                targets.entry(switch.default).or_insert(Probability::UNKNOWN);
            }
            let target = range.target().unwrap_or(switch.default);
            table.resize((&range.high - &cluster.low).zext_value() as usize + 1, target);
            let probability = targets.entry(target).or_insert(Probability::ZERO);
            let is_known = *probability != Probability::UNKNOWN;
            *probability =
                if is_known { *probability + range.probability } else { range.probability };
        }
        let block = self.block_before(step.next);
        let reaches_default = targets.contains_key(&switch.default);
        if let Some(only_gaps @ &mut Probability::UNKNOWN) = targets.get_mut(&switch.default) {
            *only_gaps = self.edge_probability(switch.default);
        }
        self.add_edges(block, &targets.into_iter().collect::<Vec<_>>());
        if reaches_default && self.dag.env.optimizes() {
            self.machine[block].set_probability(switch.default, step.half_default);
            self.machine[block].normalize_probabilities();
        }
        let index = self.dag.jump_tables.len() as u32;
        self.dag.jump_tables.push(table);
        let (next, outside) = step.targets((block, cluster.probability), reaches_default);
        let (low, last) = (cluster.low.clone(), &cluster.high - &cluster.low);
        self.add_test(switch, step.block, Test::Header { low, last, vt: Vt::I32, next, outside });
        self.add_test(switch, block, Test::Table { index });
    }

    fn bit_tests(&mut self, switch: Switch, step: Step, cluster: &Cluster, ranges: &[Cluster]) {
        let word = self.dag.env.pointer_vt(0);
        // Values that fit in a word as they are need no subtraction.
        let from_zero = cluster.low.is_strictly_positive()
            && cluster.high.to_i64().is_some_and(|high| high < word.bits().into());
        let low = if from_zero { ApInt::zero(cluster.low.bits()) } else { cluster.low.clone() };
        let last = &cluster.high - &low;
        let is_contiguous =
            !from_zero && ranges.windows(2).all(|pair| (&pair[1].low - &pair[0].high).is_one());
        let mut masks = IndexMap::<Block, (u64, Probability), FxBuildHasher>::default();
        for range in ranges {
            let [first, last] = [&range.low, &range.high].map(|bound| (bound - &low).zext_value());
            let entry = masks
                .entry(range.target().unwrap_or(switch.default))
                .or_insert((0, Probability::ZERO));
            *entry =
                (entry.0 | u64::MAX >> (63 - (last - first)) << first, entry.1 + range.probability);
        }
        masks.sort_by(|_, a, _, b| (b.1, b.0.count_ones(), a.0).cmp(&(a.1, a.0.count_ones(), b.0)));
        let blocks: Vec<Block> = masks.iter().map(|_| self.block_before(step.next)).collect();
        let vt = Vt::int(low.bits());
        let fits = |&(mask, _): &(u64, Probability)| mask.checked_shr(vt.bits()).unwrap_or(0) == 0;
        let vt = if self.dag.env.is_type_legal(vt) && masks.values().all(fits) { vt } else { word };
        let (next, outside) = step.targets((blocks[0], cluster.probability), !is_contiguous);
        self.add_test(
            switch,
            step.block,
            Test::Header { low, last: last.clone(), vt, next, outside },
        );
        let mut unhandled = next.1;
        for (index, (&target, &(mask, probability))) in masks.iter().enumerate() {
            unhandled = unhandled - probability;
            // Where no value can fail the last test, it is left out, and its block stays empty.
            let skips_last = (is_contiguous || step.is_exhaustive) && index + 2 == masks.len();
            let otherwise = match masks.get_index(index + 1) {
                Some((&last_target, _)) if skips_last => last_target,
                Some(_) => blocks[index + 1],
                None => step.otherwise.0,
            };
            let (yes, no) = ((target, probability), (otherwise, unhandled));
            self.add_test(
                switch,
                blocks[index],
                Test::Bits { mask, last: last.clone(), vt, yes, no },
            );
            if skips_last {
                break;
            }
        }
    }

    /// Builds the DAG of the next block that a `switch` has left, if there is one.
    pub(in crate::dag) fn deferred(&mut self) -> bool {
        let Some(deferred) = self.function.deferred.pop() else { return false };
        self.begin(deferred.block);
        self.build_test(deferred);
        true
    }

    fn build_test(&mut self, Deferred { at, value, test, .. }: Deferred) {
        let tested = match test {
            Test::Jump(_) | Test::Table { .. } | Test::Bits { .. } => self.dag.entry(),
            _ => self.value(value),
        };
        if !matches!(test, Test::Bits { .. }) {
            self.at = at;
        }
        match test {
            Test::Jump(target) => {
                self.add_edges(self.block, &[target]);
                self.jump_unless_next(target.0);
            }
            Test::Less { pivot, yes, no } => {
                let condition = self.compare(tested, Cond::Lt, pivot);
                self.two_way(condition, yes, no);
            }
            Test::Range { low, high, yes, no } => {
                let condition = self.is_in_range(tested, low, high);
                self.two_way(condition, yes, no);
            }
            Test::Pair { values: [a, b], yes, no } => {
                let merged = self.dag.binary_imm(Op::Or, at, tested, &a ^ &b);
                let condition = self.compare(merged, Cond::Eq, a | b);
                self.add_edges(self.block, &[yes, no]);
                self.jump_if(condition, yes.0, Flags::NONE);
                self.jump(no.0);
            }
            Test::Header { low, last, vt, next, outside } => {
                let offset = self.dag.binary_imm(Op::Sub, at, tested, low);
                let index = self.dag.ext_or_trunc(Op::ZeroExtend, at, vt, offset);
                let (reg, chain) = (self.machine.new_vreg(register_class(vt)), self.control_root());
                self.function.switch_registers.insert(next.0, reg);
                let chain = self.copy_to(chain, reg, index);
                self.dag.set_root(chain);
                self.add_edges(self.block, &outside.into_iter().chain([next]).collect::<Vec<_>>());
                if let Some((outside, _)) = outside {
                    let condition = self.compare(offset, Cond::Ugt, last);
                    self.jump_if(condition, outside, Flags::NONE);
                }
                self.jump_unless_next(next.0);
            }
            Test::Table { index } => {
                let offset = self.copy_from(self.dag.entry(), self.switch_register(), Vt::I32);
                let table = self.dag.leaf(Op::JumpTable, Vt::I32, Payload::Index(index));
                self.effect(Op::BrJt, &[offset.result(1), table, offset]);
            }
            Test::Bits { mask, last, vt, yes, no } => {
                let reg = self.switch_register();
                self.function.switch_registers.insert(no.0, reg);
                let offset = self.copy_from(self.dag.entry(), reg, vt);
                let condition = self.is_in_mask(offset, mask, last.zext_value());
                self.add_edges(self.block, &[yes, no]);
                self.jump_if(condition, yes.0, Flags::NONE);
                self.jump_unless_next(no.0);
            }
        }
    }

    fn switch_register(&self) -> VReg {
        self.function.switch_registers[&self.block]
    }

    fn compare(&mut self, value: Value, cond: Cond, constant: ApInt) -> Value {
        let constant = self.dag.ap_constant(constant, self.dag.vt(value));
        self.dag.setcc(self.at, Vt::I1, value, constant, cond)
    }

    fn is_in_range(&mut self, value: Value, low: ApInt, high: ApInt) -> Value {
        if low == high && low.bits() == 1 {
            return if low.is_zero() { self.dag.not(self.at, value) } else { value };
        }
        if low == high || low.is_signed_min() {
            return self.compare(value, if low == high { Cond::Eq } else { Cond::Le }, high);
        }
        let last = &high - &low;
        let offset = self.dag.binary_imm(Op::Sub, self.at, value, low);
        self.compare(offset, Cond::Ule, last)
    }

    /// Whether bit `offset`, which is at most `last`, is set in `mask`.
    fn is_in_mask(&mut self, offset: Value, mask: u64, last: u64) -> Value {
        let vt = self.dag.vt(offset);
        let int = |value: u64| ApInt::new(vt.bits(), value);
        match u64::from(mask.count_ones()) {
            1 => self.compare(offset, Cond::Eq, int(mask.trailing_zeros().into())),
            count if count == last => {
                self.compare(offset, Cond::Ne, int(mask.trailing_ones().into()))
            }
            _ => {
                let one = self.dag.constant(1, vt);
                let bit = self.dag.binary(Op::Shl, self.at, vt, one, offset);
                let masked = self.dag.binary_imm(Op::And, self.at, bit, int(mask));
                self.compare(masked, Cond::Ne, int(0))
            }
        }
    }
}

/// The place of one cluster in a chain of tests.
#[derive(Clone, Copy)]
struct Step {
    block: Block,
    /// New blocks are laid out before this one.
    next: Option<Block>,
    otherwise: Target,
    /// No value can fail the test.
    is_exhaustive: bool,
    half_default: Probability,
}

impl Step {
    /// The two ways out of a range check. Where values in range can reach the default too, they
    /// get half of its probability.
    fn targets(self, inside: Target, shares_default: bool) -> (Target, Option<Target>) {
        let share = if shares_default { self.half_default } else { Probability::ZERO };
        let outside = (self.otherwise.0, self.otherwise.1 - share);
        ((inside.0, inside.1 + share), (!self.is_exhaustive).then_some(outside))
    }
}

/// The likeliest first; among the least likely, one that goes to `next` last.
fn order_by_probability(clusters: &mut [Cluster], next: Option<Block>) {
    clusters.sort_by(|a, b| b.probability.cmp(&a.probability).then_with(|| a.low.scmp(&b.low)));
    let last = clusters.len() - 1;
    let mut tied =
        (0..last).rev().take_while(|&i| clusters[i].probability == clusters[last].probability);
    if let Some(index) = tied.find(|&i| next.is_some() && clusters[i].target() == next) {
        clusters.swap(index, last);
    }
}

/// Where to split, and how likely each side is. LLVM: `computeSplitWorkItemInfo`.
fn balance(clusters: &[Cluster], half_default: Probability) -> (usize, [Probability; 2]) {
    let (mut middle, mut right) = (1, clusters.len() - 1);
    let mut sums = [&clusters[0], &clusters[right]].map(|end| end.probability + half_default);
    // Taking turns on ties spreads cases that are never taken over both sides.
    for turn in 0..clusters.len() - 2 {
        if sums[0] < sums[1] || sums[0] == sums[1] && turn % 2 == 1 {
            sums[0] = sums[0] + clusters[middle].probability;
            middle += 1;
        } else {
            right -= 1;
            sums[1] = sums[1] + clusters[right].probability;
        }
    }
    // A leaf tests up to three clusters, so a shorter side takes one more if that one loses nothing.
    let rank = |cluster: &Cluster, side: &[Cluster]| {
        let before = |other: &&Cluster| {
            cluster
                .probability
                .cmp(&other.probability)
                .then_with(|| other.low.scmp(&cluster.low))
                .is_lt()
        };
        side.iter().filter(before).count()
    };
    loop {
        let (left, right) = clusters.split_at(middle);
        match (left.len(), right.len()) {
            (..=2, 4..) if rank(&right[0], left) <= rank(&right[0], right) => middle += 1,
            (4.., ..=2) if rank(&left[middle - 1], right) <= rank(&left[middle - 1], left) => {
                middle -= 1
            }
            _ => return (middle, sums),
        }
    }
}
