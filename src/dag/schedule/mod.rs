//! Orders the selected nodes of one block and turns them into machine instructions.
//!
//! Expects a fully selected, acyclic DAG. Glued nodes stay adjacent. The order is built from the
//! last instruction back: source order first, then register pressure, then the critical path.
//! Tie-breaking is visible in the PTX, so it follows LLVM's `source` list scheduler throughout.

mod debug;
mod instructions;
mod pressure;
mod units;

use std::iter::successors;
use std::ops::Range;

pub(super) use self::instructions::Emitter;
use self::units::{Unit, UnitId, Units};
use super::{Dag, NodeId};

/// LLVM looks no further into its queue than this.
const QUEUE_WINDOW: usize = 1000;
/// A long queue is searched in groups of this many units.
const GROUP: usize = 25;

/// How a ready unit ranks; the least is placed next. LLVM: `src_ls_rr_sort`, `BURRSort`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u128, u128);

impl Rank {
    const LAST: Self = Self(u128::MAX, u128::MAX);
}

#[derive(Default)]
pub(super) struct Scheduler {
    units: Units,
    /// With the first field of its rank, which nearly always decides.
    ready: Vec<(u32, UnitId)>,
    /// Those that were needed so far, for the first of the ready units.
    ranks: Vec<Option<Rank>>,
    /// The best unit of each full group, where that is known: its rank and its place.
    leaders: Vec<Option<(Rank, usize)>>,
    arrivals: u32,
    order: Vec<NodeId>,
}

impl Scheduler {
    /// The nodes that need instructions, first to last.
    pub(super) fn run(&mut self, dag: &mut Dag, is_own_successor: bool) -> &[NodeId] {
        self.order.clear();
        self.ranks.clear();
        self.leaders.clear();
        self.arrivals = 0;
        let Some(root) = self.units.build(dag, is_own_successor) else { return &self.order };
        self.release(root);
        let mut cycle = 0;
        let by_pressure = dag.env.schedules_for_registers();
        while let Some(id) = if by_pressure { self.pick_by_pressure(dag) } else { self.pick() } {
            let unit = &mut self.units[id];
            unit.height = unit.height.max(cycle);
            cycle = unit.height + 1;
            self.order.push(unit.node);
            if unit.is_glued {
                self.order.extend(successors(dag.glued_to(unit.node), |&node| dag.glued_to(node)));
            }
            self.release_predecessors(id);
            if self.units[id].in_register_cycle {
                self.close_register_cycle(id);
            }
        }
        self.order.reverse();
        &self.order
    }

    fn pick(&mut self) -> Option<UnitId> {
        let is_long = self.ready.len() >= 3 * GROUP;
        let best = if is_long { self.best_of_many() } else { self.best_of_few()? };
        if self.ranks.len() == self.ready.len() {
            self.ranks.swap_remove(best);
        } else if let Some(rank) = self.ranks.get_mut(best) {
            *rank = None;
        }
        Some(self.ready.swap_remove(best).1)
    }

    #[inline]
    fn best_of_few(&mut self) -> Option<usize> {
        self.leaders.clear();
        let (mut least, mut first, mut is_tied) = (self.ready.first()?.0, 0, false);
        for (index, &(placement, _)) in self.ready.iter().enumerate().skip(1) {
            if placement <= least {
                is_tied = placement == least;
                (least, first) = (placement, if is_tied { first } else { index });
            }
        }
        Some(if is_tied { self.best_within(first..self.ready.len(), Some(least)).1 } else { first })
    }

    /// Also forgets the leaders that the removal of this unit can change.
    #[inline(never)]
    fn best_of_many(&mut self) -> usize {
        let end = self.ready.len().min(QUEUE_WINDOW);
        self.leaders.resize(end / GROUP, None);
        let mut best = self.best_within(end - end % GROUP..end, None);
        for (group, start) in (0..end / GROUP).map(|group| (group, group * GROUP)) {
            let leader =
                self.leaders[group].unwrap_or_else(|| self.best_within(start..start + GROUP, None));
            (self.leaders[group], best) = (Some(leader), best.min(leader));
        }
        self.leaders.truncate((self.ready.len() - 1) / GROUP);
        self.leaders.get_mut(best.1 / GROUP).map(Option::take);
        best.1
    }

    /// The best of the ready units at `places`, or of those among them that have one placement.
    fn best_within(&mut self, places: Range<usize>, placement: Option<u32>) -> (Rank, usize) {
        let mut best = (Rank::LAST, places.start);
        self.ranks.resize(self.ready.len(), None);
        for index in places {
            let (other, id) = self.ready[index];
            if placement.is_none_or(|wanted| wanted == other) {
                let rank = self.ranks[index].unwrap_or_else(|| {
                    self.units.measure(id);
                    self.rank(id)
                });
                self.ranks[index] = Some(rank);
                if rank < best.0 {
                    best = (rank, index);
                }
            }
        }
        best
    }

    fn release_predecessors(&mut self, id: UnitId) {
        let unit = &self.units[id];
        let (height, edges) = (unit.height, unit.edges());
        let distance = if unit.is_copy_to_reg { unit.closest_user + 1 } else { height };
        for index in edges {
            let edge = self.units.edge(index);
            let predecessor = &mut self.units[edge.from];
            predecessor.height = predecessor.height.max(height + predecessor.latency);
            if edge.is_data {
                predecessor.closest_user = predecessor.closest_user.max(distance);
            }
            predecessor.waiting_for -= 1;
            if predecessor.waiting_for == 0 {
                self.release(edge.from);
            }
        }
    }

    #[inline]
    fn release(&mut self, id: UnitId) {
        self.arrivals += 1;
        let unit = &mut self.units[id];
        unit.arrival = self.arrivals;
        self.ready.push((unit.placement(), id));
    }

    /// Once a loop register's update is placed, reading its old value costs no copy.
    fn close_register_cycle(&mut self, id: UnitId) {
        for index in self.units[id].edges() {
            let edge = self.units.edge(index);
            if edge.is_data {
                self.units[edge.from].in_register_cycle = false;
            }
        }
        self.ranks.clear();
        self.leaders.clear();
    }

    fn rank(&self, id: UnitId) -> Rank {
        let unit = &self.units[id];
        let penalty = u32::from(self.reads_register_cycle(unit));
        let pack =
            |fields: [u32; 4]| fields.iter().fold(0, |all, &field| all << 32 | u128::from(field));
        Rank(
            pack([
                unit.placement(),
                unit.pressure_priority(),
                !unit.closest_user,
                unit.data_inputs,
            ]),
            pack([unit.height + penalty, !(unit.depth + 1 - penalty), unit.latency, unit.arrival]),
        )
    }

    /// LLVM: `hasVRegCycleUse`.
    fn reads_register_cycle(&self, unit: &Unit) -> bool {
        self.units.has_register_cycles
            && !unit.in_register_cycle
            && self
                .units
                .data_inputs(unit)
                .any(|input| input.in_register_cycle && input.is_copy_from_reg)
    }
}
