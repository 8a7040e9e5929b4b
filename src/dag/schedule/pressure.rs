//! What `-nvptx-sched4reg` changes: register pressure comes before source order.
//!
//! LLVM: the `list-burr` scheduler. Near a call its comparison is no total order, so the ready units
//! are compared in pairs, in the order of the queue.

use std::cmp::Ordering;

use super::units::{Unit, UnitId};
use super::{QUEUE_WINDOW, Rank, Scheduler};
use crate::dag::{Dag, Payload};
use crate::entity::EntityVec;
use crate::machine;
use crate::mc::OpcodeFlags;

fn is_call(dag: &Dag, unit: &Unit) -> bool {
    matches!(dag.payload(unit.node), Payload::Opcode(machine::Op::Ptx(opcode))
        if opcode.flags().contains(OpcodeFlags::CALL))
}

impl Scheduler {
    #[cold]
    pub(super) fn pick_by_pressure(&mut self, dag: &Dag) -> Option<UnitId> {
        let window = 0..self.ready.len().min(QUEUE_WINDOW);
        let best = window.min_by(|&a, &b| self.compare(dag, self.ready[a].1, self.ready[b].1))?;
        Some(self.ready.swap_remove(best).1)
    }

    fn compare(&self, dag: &Dag, a: UnitId, b: UnitId) -> Ordering {
        let (x, y, a, b) = (&self.units[a], &self.units[b], self.rank(a), self.rank(b));
        let by_pressure = y
            .is_token_factor
            .cmp(&x.is_token_factor)
            .then(x.pressure_priority().cmp(&y.pressure_priority()));
        let calls = [is_call(dag, x), is_call(dag, y)];
        if calls == [false; 2] {
            return by_pressure.then(a.without_placement().cmp(&b.without_placement()));
        }
        // Latency means little beside a call, unless the other unit needs no register.
        let by_path = if x.pressure_priority() == 0 {
            x.height.cmp(&y.height).then(y.depth.cmp(&x.depth))
        } else {
            Ordering::Equal
        };
        by_pressure.then(a.0.cmp(&b.0)).then(by_path).then(x.arrival.cmp(&y.arrival))
    }
}

impl Rank {
    fn without_placement(self) -> Self {
        Self(self.0 << 32, self.1)
    }
}

/// The dependences in a form that can be edited. The flag tells data from a chain.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) inputs: EntityVec<UnitId, Vec<(UnitId, bool)>>,
    pub(super) users: EntityVec<UnitId, Vec<(UnitId, bool)>>,
}

fn data(edges: &[(UnitId, bool)]) -> impl Iterator<Item = UnitId> {
    edges.iter().filter(|edge| edge.1).map(|edge| edge.0)
}

impl Graph {
    pub(super) fn link(&mut self, from: UnitId, to: UnitId, is_data: bool) {
        if !self.inputs[to].contains(&(from, is_data)) {
            self.inputs[to].push((from, is_data));
            self.users[from].push((to, is_data));
        }
    }

    /// If `store` has one input and no result, the input's other users become its users.
    pub(super) fn route_through(&mut self, store: UnitId) {
        let has_result = |id: UnitId| data(&self.users[id]).next().is_some();
        let mut inputs = data(&self.inputs[store]);
        let (Some(source), None) = (inputs.next(), inputs.next()) else { return };
        drop(inputs);
        let mut others = self.users[source].clone();
        others.retain(|user| user.0 != store);
        if has_result(store)
            || data(&others).next().is_none()
            || !others.iter().all(|user| has_result(user.0))
            || self.needs_any(store, &others)
        {
            return;
        }
        self.users[source].retain(|user| user.0 == store);
        for (user, is_data) in others {
            self.inputs[user].retain(|&input| input != (source, is_data));
            self.link(source, store, is_data);
            self.link(store, user, is_data);
        }
    }

    fn needs_any(&self, id: UnitId, others: &[(UnitId, bool)]) -> bool {
        let (mut is_needed, mut pending) = (EntityVec::filled(self.inputs.len(), false), vec![id]);
        while let Some(id) = pending.pop() {
            let inputs = self.inputs[id].iter().map(|input| input.0);
            pending.extend(inputs.filter(|&input| !std::mem::replace(&mut is_needed[input], true)));
        }
        others.iter().any(|other| is_needed[other.0])
    }
}
