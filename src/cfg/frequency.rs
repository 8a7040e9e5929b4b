//! How often each block runs, estimated from edge probabilities as by LLVM's `BlockFrequencyInfoImpl`.
//!
//! From the inside out, one unit of mass flows through each loop. What returns to the header gives the trip count, and
//! the loop is then folded into a single node with weighted exits. A cycle with several entries is folded likewise.
//! Block layout compares the results, so all rounding is LLVM's.

use std::ops::{Div, Mul};

use super::{Cfg, LoopForest, LoopId, Probability};
use crate::entity::{Entity, EntityVec};

/// A fraction of 2^64.
type Mass = u64;

/// A block's position in reverse post-order. A folded region goes by its first header's.
type Node = usize;

/// The most frequent block has 2^54, an unreachable one 0, any other at least 1.
#[derive(Clone, Debug)]
pub(crate) struct BlockFrequencies<B> {
    frequencies: EntityVec<B, u64>,
}

impl<B: Entity> BlockFrequencies<B> {
    /// `probability(block, n)` is that of the edge to the block's `n`th successor.
    pub(crate) fn new(
        cfg: &Cfg<B>,
        loops: &LoopForest<B>,
        probability: impl Fn(B, usize) -> Probability,
    ) -> Self {
        let order = cfg.reverse_post_order();
        let mut nodes = EntityVec::filled(cfg.bound(), 0);
        for (node, &block) in order.iter().enumerate() {
            nodes[block] = node;
        }
        let mut flow = Flow {
            nodes: Vec::with_capacity(order.len()),
            edges: Vec::with_capacity(2 * order.len()),
            regions: Vec::with_capacity(loops.len() + 1),
        };
        for (node, &block) in order.iter().enumerate() {
            let start = flow.edges.len();
            let edges = cfg.successors(block).iter().enumerate();
            flow.edges
                .extend(edges.map(|(n, &to)| (nodes[to], u64::from(probability(block, n).raw()))));
            let edges = start..flow.edges.len();
            flow.nodes.push(State {
                edges,
                mass: 0,
                folded_into: node,
                region: None,
                is_member: false,
            });
        }
        for id in (0..loops.len()).map(LoopId::new) {
            flow.solve(loops.blocks(id).iter().map(|&block| nodes[block]).collect(), 1);
        }
        let mut frequencies = EntityVec::filled(cfg.bound(), 0);
        if order.is_empty() {
            return Self { frequencies };
        }
        // The function is a region that is entered once.
        flow.solve((0..order.len()).collect(), 0);

        let exact = flow.unfold();
        let factor = Scaled::power_of_two(54) / exact.iter().copied().max().unwrap_or(Scaled::ONE);
        for (&block, &frequency) in order.iter().zip(&exact) {
            frequencies[block] = (frequency * factor).truncate().max(1);
        }
        Self { frequencies }
    }

    /// 0 for a block made after the estimate.
    pub(crate) fn get(&self, block: B) -> u64 {
        self.frequencies.get(block).copied().unwrap_or(0)
    }

    pub(crate) fn set(&mut self, block: B, frequency: u64) {
        *self.frequencies.grow_to(block) = frequency;
    }
}

struct State {
    /// In [`Flow::edges`]: the block's successors, or the exits of its region.
    edges: std::ops::Range<usize>,
    mass: Mass,
    folded_into: Node,
    region: Option<usize>,
    /// Whether it is in the region being worked on.
    is_member: bool,
}

struct Region {
    /// Each with its mass per iteration, and the inner region that it stands for.
    members: Vec<(Node, Mass, Option<usize>)>,
    iterations: Scaled,
}

struct Flow {
    nodes: Vec<State>,
    edges: Vec<(Node, u64)>,
    regions: Vec<Region>,
}

/// Where the mass of one iteration ends up.
struct Outflow {
    back_to_header: Vec<Mass>,
    exits: Vec<(Node, Mass)>,
}

impl Flow {
    fn resolve(&self, mut node: Node) -> Node {
        while self.nodes[node].folded_into != node {
            node = self.nodes[node].folded_into;
        }
        node
    }

    fn targets(&self, node: Node) -> impl Iterator<Item = (Node, u64)> {
        self.edges[self.nodes[node].edges.clone()]
            .iter()
            .map(|&(to, weight)| (self.resolve(to), weight))
    }

    /// Folds a natural loop or, with no `headers`, the function.
    fn solve(&mut self, mut members: Vec<Node>, headers: usize) {
        members.retain(|&node| self.nodes[node].folded_into == node);
        let (mut outflow, is_acyclic) = self.propagate(&members, headers);
        if !is_acyclic {
            for (cycle, entries) in self.irreducible_cycles(&members, headers) {
                let (outflow, _) = self.propagate(&cycle, entries);
                let returning = cycle.iter().copied().zip(outflow.back_to_header.iter().copied());
                let mut weights: Vec<_> = returning.filter(|&(_, mass)| mass != 0).collect();
                split(Mass::MAX, &mut weights, |header, mass| self.nodes[header].mass = mass);
                self.fold(&cycle, outflow);
            }
            members.retain(|&node| self.nodes[node].folded_into == node);
            outflow = self.propagate(&members, headers).0;
        }
        self.fold(&members, outflow);
    }

    /// Sends a unit of mass through `members`, which start with their `headers`. False if another cycle is met.
    fn propagate(&mut self, members: &[Node], headers: usize) -> (Outflow, bool) {
        for &node in members {
            (self.nodes[node].mass, self.nodes[node].is_member) = (0, true);
        }
        let mut weights: Vec<_> =
            members[..headers.max(1)].iter().map(|&header| (header, 1)).collect();
        split(Mass::MAX, &mut weights, |header, mass| self.nodes[header].mass = mass);

        let mut outflow = Outflow { back_to_header: vec![0; headers], exits: Vec::new() };
        let mut is_acyclic = true;
        for &node in members {
            weights.clear();
            weights.extend(self.targets(node).map(|(to, weight)| (to, weight.max(1))));
            split(self.nodes[node].mass, &mut weights, |to, mass| {
                let total = match members[..headers].binary_search(&to) {
                    Ok(header) => &mut outflow.back_to_header[header],
                    Err(_) if !self.nodes[to].is_member => return outflow.exits.push((to, mass)),
                    Err(_) => {
                        is_acyclic &= to >= node;
                        &mut self.nodes[to].mass
                    }
                };
                *total = total.saturating_add(mass);
            });
        }
        for &node in members {
            self.nodes[node].is_member = false;
        }
        (outflow, is_acyclic)
    }

    fn fold(&mut self, members: &[Node], outflow: Outflow) {
        let leaving =
            outflow.back_to_header.iter().fold(Mass::MAX, |rest, &mass| rest.saturating_sub(mass));
        let iterations =
            if leaving == 0 { Scaled::power_of_two(12) } else { Scaled::ONE / Scaled::of(leaving) };
        let first = members[0];
        let absorb = |&node: &Node| {
            let state = &mut self.nodes[node];
            state.folded_into = first;
            (node, state.mass, state.region)
        };
        self.regions.push(Region { members: members.iter().map(absorb).collect(), iterations });
        self.nodes[first].region = Some(self.regions.len() - 1);
        self.nodes[first].edges = self.edges.len()..self.edges.len() + outflow.exits.len();
        self.edges.extend(outflow.exits);
    }

    /// The cycles among `members` that avoid their `headers`, each with its own headers first, and their number.
    fn irreducible_cycles(&self, members: &[Node], headers: usize) -> Vec<(Vec<Node>, usize)> {
        let graph = Cfg::new(members.len(), 0..members.len(), |member| {
            let inner =
                self.targets(members[member]).filter_map(|(to, _)| members.binary_search(&to).ok());
            inner.filter(|&to| to >= headers)
        });
        let mut cycles = graph.cycles();
        let mut is_entry = vec![false; members.len()];
        let mut found = Vec::new();
        for cycle in &mut cycles {
            cycle.sort_unstable();
            for &member in &*cycle {
                is_entry[member] = graph
                    .predecessors(member)
                    .iter()
                    .any(|from| cycle.binary_search(from).is_err());
            }
            // The target of a nested back edge counts as a header too.
            let (mut nodes, others): (Vec<_>, Vec<_>) = cycle.iter().partition(|&&member| {
                is_entry[member]
                    || graph
                        .predecessors(member)
                        .iter()
                        .any(|&from| from >= member && !is_entry[from])
            });
            let headers = nodes.len();
            nodes.extend(others);
            found.push((nodes.into_iter().map(|member: usize| members[member]).collect(), headers));
        }
        found
    }

    /// Runs per call, for each node.
    fn unfold(&self) -> Vec<Scaled> {
        let mut frequencies = vec![Scaled::ONE; self.nodes.len()];
        let mut scales = vec![Scaled::ONE; self.regions.len()];
        for (index, region) in self.regions.iter().enumerate().rev() {
            for &(node, mass, inner) in &region.members {
                match inner {
                    Some(inner) => {
                        scales[inner] =
                            scales[index] * self.regions[inner].iterations * Scaled::of(mass)
                    }
                    None => frequencies[node] = scales[index] * Scaled::of(mass),
                }
            }
        }
        frequencies
    }
}

/// Shares out `mass` by weight, losing nothing to rounding. LLVM: `DitheringDistributer`.
fn split(mut mass: Mass, weights: &mut Vec<(Node, u64)>, mut give: impl FnMut(Node, Mass)) {
    if let [(only, _)] = weights[..] {
        return give(only, mass);
    }
    let exact_total: u128 = weights.iter().map(|&(_, weight)| u128::from(weight)).sum();
    if !weights.is_sorted_by(|a, b| a.0 < b.0) {
        merge_by_node(weights);
    }
    if exact_total > u128::from(u32::MAX) {
        let shift = u64::try_from(exact_total).map_or(33, |total| 33 - total.leading_zeros());
        for (_, weight) in weights.iter_mut() {
            *weight = ((*weight >> shift) + (*weight >> (shift - 1) & 1)).max(1);
        }
    }
    let mut total: u64 = weights.iter().map(|&(_, weight)| weight).sum();
    for &(node, weight) in weights.iter() {
        let share =
            if weight == total { mass } else { Probability::new(weight, total).scale(mass) };
        total -= weight;
        mass -= share;
        give(node, share);
    }
}

fn merge_by_node(weights: &mut Vec<(Node, u64)>) {
    const MAX_SORTED_WEIGHTS: usize = 128;
    if let [a, b] = &mut weights[..]
        && a.0 > b.0
    {
        return std::mem::swap(a, b);
    }
    // LLVM merges a long list by hashing, which keeps its order if no target repeats.
    let unsorted = (weights.len() > MAX_SORTED_WEIGHTS).then(|| weights.clone());
    weights.sort_unstable_by_key(|&(node, _)| node);
    weights.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        if is_same {
            kept.1 = kept.1.saturating_add(next.1);
        }
        is_same
    });
    if let Some(unsorted) = unsorted.filter(|unsorted| unsorted.len() == weights.len()) {
        *weights = unsorted;
    }
}

/// `digits * 2^exponent` with the top bit of `digits` set. Halves round up. LLVM: `ScaledNumber<uint64_t>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Scaled {
    exponent: i32,
    digits: u64,
}

impl Scaled {
    const ONE: Self = Self::power_of_two(0);

    const fn power_of_two(exponent: i32) -> Self {
        Self { exponent: exponent - 63, digits: 1 << 63 }
    }

    fn of(mass: Mass) -> Self {
        let Some(digits) = mass.checked_add(1) else { return Self::ONE };
        let shift = digits.leading_zeros();
        Self { exponent: -64 - shift as i32, digits: digits << shift }
    }

    #[inline]
    fn round(digits: u128, exponent: i32) -> Self {
        let shift = digits.leading_zeros();
        let exponent = (exponent + 64 - shift as i32).clamp(-16382, 16383);
        match u64::try_from(((digits << shift >> 63) + 1) >> 1) {
            Ok(digits) => Self { exponent, digits },
            Err(_) => Self::power_of_two(exponent + 64),
        }
    }

    fn truncate(self) -> u64 {
        u32::try_from(-self.exponent)
            .map_or(u64::MAX, |shift| self.digits.checked_shr(shift).unwrap_or(0))
    }
}

impl Mul for Scaled {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // Both top bits are set, so one of the product's top two is: the shifts become constants.
        let product = u128::from(self.digits) * u128::from(other.digits);
        let exponent = self.exponent + other.exponent;
        match product >> 127 {
            1 => Self::round(product | 1 << 127, exponent),
            _ => Self::round(product << 1 | 1 << 127, exponent - 1),
        }
    }
}

impl Div for Scaled {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        // Long division in two steps, for a bit to round by.
        let (dividend, divisor) = (u128::from(self.digits) << 64, u128::from(other.digits));
        let quotient = dividend / divisor * 2 + dividend % divisor * 2 / divisor;
        Self::round(quotient, self.exponent - other.exponent - 65)
    }
}
