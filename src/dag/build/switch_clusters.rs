//! Groups the cases of a `switch` into ranges, jump tables and bit tests.
//! LLVM: `SwitchLoweringUtils`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::machine::{Block, Probability};
use crate::num::ApInt;

const MIN_TABLE_CLUSTERS: usize = 4;

/// The values `low..=high`, in signed order.
#[derive(Clone)]
pub(super) struct Cluster {
    pub(super) low: ApInt,
    pub(super) high: ApInt,
    pub(super) probability: Probability,
    pub(super) kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// All go to one block.
    Range(Block),
    /// The ranges that a jump table stands for.
    Table(Vec<Cluster>),
    /// The ranges that bit tests stand for.
    Bits(Vec<Cluster>),
}

impl Cluster {
    /// The block of a range.
    pub(super) fn target(&self) -> Option<Block> {
        if let Kind::Range(block) = self.kind { Some(block) } else { None }
    }

    fn of(ranges: &[Cluster], kind: fn(Vec<Cluster>) -> Kind) -> Cluster {
        Cluster {
            low: ranges[0].low.clone(),
            high: ranges[ranges.len() - 1].high.clone(),
            probability: total_probability(ranges),
            kind: kind(ranges.to_vec()),
        }
    }
}

pub(super) fn total_probability(clusters: &[Cluster]) -> Probability {
    clusters.iter().fold(Probability::ZERO, |sum, cluster| sum + cluster.probability)
}

/// How many values there are from the first cluster to the last, with room to multiply by 100.
fn span(clusters: &[Cluster]) -> u64 {
    (&clusters[clusters.len() - 1].high - &clusters[0].low).limited_value((u64::MAX - 1) / 100) + 1
}

/// Sorts single cases, and joins neighbours that go to the same block.
pub(super) fn into_ranges(mut cases: Vec<Cluster>) -> Vec<Cluster> {
    cases.sort_by(|a, b| a.low.scmp(&b.low));
    cases.dedup_by(|case, range| {
        let continues = case.target() == range.target() && (&case.low - &range.high).is_one();
        if continues {
            range.high = case.high.clone();
            range.probability = range.probability + case.probability;
        }
        continues
    });
    cases
}

/// What decides how a function's switches are lowered.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) optimizes: bool,
    pub(super) allows_tables: bool,
    /// The percentage of a table's entries that must be cases.
    pub(super) min_density: u64,
    pub(super) word_bits: u64,
}

impl Policy {
    /// Replaces runs of ranges with jump tables and, when optimizing, bit tests.
    pub(super) fn group(self, mut clusters: Vec<Cluster>) -> Vec<Cluster> {
        if self.allows_tables && clusters.len() >= MIN_TABLE_CLUSTERS {
            clusters = self.find_tables(clusters);
        }
        if self.optimizes { self.find_bit_tests(&clusters) } else { clusters }
    }

    fn find_tables(self, clusters: Vec<Cluster>) -> Vec<Cluster> {
        // Cases raise a balance, and the values that they span lower it. A run is dense if the
        // balance after its last cluster is no less than that before its first.
        let (count, density) = (clusters.len(), i128::from(self.min_density));
        let (mut before, mut after) = (Vec::with_capacity(count), vec![0]);
        for index in 0..count {
            let previous = &clusters[index.saturating_sub(1)].high;
            let gap = (&clusters[index].low - previous).limited_value(u64::MAX).saturating_sub(1);
            before.push(after[index] - density * i128::from(gap));
            after
                .push(before[index] + (100 - density) * i128::from(span(&clusters[index..=index])));
        }
        if after[count] >= before[0] && !self.suits_bit_tests(&clusters) {
            return vec![Cluster::of(&clusters, Kind::Table)];
        }
        if !self.optimizes {
            return clusters;
        }
        // For each suffix: its fewest dense runs, then the best score, and where the first run ends.
        let mut best = vec![(0, 0, count); count + 1];
        let mut far_ends = LeastAbove::new(&after);
        for start in (0..count).rev() {
            let split_at = |end: usize| {
                let score = if end - start == 1 { 2 } else { i32::from(end - start != 3) };
                (best[end].0 + 1, Reverse(best[end].1 + score), end != start + 1, Reverse(end))
            };
            // From this length on, the score of a run is the same wherever it starts.
            let far = start + MIN_TABLE_CLUSTERS;
            if far <= count {
                far_ends.insert(after[far], split_at(far));
            }
            let near = (start + 2..far.min(count + 1)).filter(|&end| after[end] >= before[start]);
            let choices = near.map(split_at).chain(far_ends.least(before[start]));
            let (runs, Reverse(score), _, Reverse(end)) =
                choices.fold(split_at(start + 1), Ord::min);
            best[start] = (runs, score, end);
        }
        regroup(
            &clusters,
            |start| best[start].2,
            Kind::Table,
            |run| run.len() >= MIN_TABLE_CLUSTERS && !self.suits_bit_tests(run),
        )
    }

    fn find_bit_tests(self, clusters: &[Cluster]) -> Vec<Cluster> {
        let count = clusters.len();
        let mut best = vec![(0, count); count + 1];
        for start in (0..count).rev() {
            let fits = |run: &[Cluster]| {
                span(run) <= self.word_bits
                    && comparisons(run).is_some_and(|targets| targets.len() <= 3)
            };
            let ends = (start + 2..=count.min(start + self.word_bits as usize)).rev();
            let runs = ends.filter(|&end| span(&clusters[start..end]) <= self.word_bits);
            // LLVM gives up at the longest run that fits in a word, if it has too many targets.
            let runs = runs.take_while(|&end| fits(&clusters[start..end]));
            let choices = std::iter::once(start + 1).chain(runs).map(|end| (best[end].0 + 1, end));
            best[start] = choices.min_by_key(|choice| choice.0).expect("one choice");
        }
        regroup(
            clusters,
            |start| best[start].1,
            Kind::Bits,
            |run| run.len() > 1 && self.suits_bit_tests(run),
        )
    }

    /// LLVM: `isSuitableForBitTests`.
    fn suits_bit_tests(self, run: &[Cluster]) -> bool {
        let Some(targets) = (span(run) <= self.word_bits).then(|| comparisons(run)).flatten()
        else {
            return false;
        };
        targets.values().any(|&count| count >= 2)
            && matches!(
                (targets.len(), targets.values().sum::<u32>()),
                (1, 3..) | (2, 5..) | (3, 6..)
            )
    }
}

/// The least of the items whose keys reach a bound, in logarithmic time: a Fenwick tree.
struct LeastAbove<T> {
    /// In descending order.
    keys: Vec<i128>,
    tree: Vec<Option<T>>,
}

impl<T: Copy + Ord> LeastAbove<T> {
    fn new(keys: &[i128]) -> Self {
        let mut keys = keys.to_vec();
        keys.sort_unstable_by_key(|&key| Reverse(key));
        Self { tree: vec![None; keys.len() + 1], keys }
    }

    /// `key` is one of those that the tree was made for.
    fn insert(&mut self, key: i128, item: T) {
        let mut position = self.keys.partition_point(|&other| other >= key);
        while let Some(least) = self.tree.get_mut(position) {
            *least = Some(least.map_or(item, |least| least.min(item)));
            position += 1 << position.trailing_zeros();
        }
    }

    fn least(&self, bound: i128) -> Option<T> {
        let last = self.keys.partition_point(|&key| key >= bound);
        let positions = std::iter::successors(Some(last), |&at| Some(at & at.checked_sub(1)?));
        positions.filter_map(|position| self.tree[position]).min()
    }
}

/// How many comparisons each target would need, if all the clusters are ranges.
fn comparisons(run: &[Cluster]) -> Option<FxHashMap<Block, u32>> {
    let mut targets = FxHashMap::default();
    for cluster in run {
        *targets.entry(cluster.target()?).or_default() +=
            if cluster.low == cluster.high { 1 } else { 2 };
    }
    Some(targets)
}

/// Cuts `clusters` into runs, and makes each run that `qualifies` one cluster.
fn regroup(
    clusters: &[Cluster],
    end_of_run: impl Fn(usize) -> usize,
    kind: fn(Vec<Cluster>) -> Kind,
    qualifies: impl Fn(&[Cluster]) -> bool,
) -> Vec<Cluster> {
    let mut grouped = Vec::new();
    let mut start = 0;
    while start < clusters.len() {
        let run = &clusters[start..end_of_run(start)];
        if qualifies(run) {
            grouped.push(Cluster::of(run, kind));
        } else {
            grouped.extend_from_slice(run);
        }
        start += run.len();
    }
    grouped
}
