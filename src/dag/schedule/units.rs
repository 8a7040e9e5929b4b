//! The dependence graph that the scheduler orders. LLVM: `ScheduleDAGSDNodes::BuildSchedGraph`.

use std::ops::{Index, IndexMut, Range};

use super::pressure::Graph;
use crate::dag::{Dag, NodeId, Op, Vt};
use crate::entity::{Entity, EntityVec};

entity!(pub(super) struct UnitId, "unit");

/// A node, with all those that are glued to it.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    /// The last of the glued nodes.
    pub(super) node: NodeId,
    pub(super) order: u32,
    pub(super) is_token_factor: bool,
    pub(super) is_copy_to_reg: bool,
    pub(super) is_copy_from_reg: bool,
    /// It computes a loop register's next value from its last, or is that last value.
    pub(super) in_register_cycle: bool,
    pub(super) latency: u32,
    pub(super) data_inputs: u32,
    data_users: u32,
    /// How many of its users are not `CopyToReg`.
    computing_users: u32,
    /// Its Sethi-Ullman number.
    registers_needed: u32,
    /// The longest path from the start of the block, and to its end.
    pub(super) depth: u32,
    pub(super) height: u32,
    /// The height of the user that comes first.
    pub(super) closest_user: u32,
    /// How many units that depend on this one are not placed yet.
    pub(super) waiting_for: u32,
    pub(super) arrival: u32,
    first_edge: u32,
    end_edge: u32,
    /// The last unit that took a chain, and data, from this one.
    last_user: [Option<UnitId>; 2],
}

impl Unit {
    pub(super) fn edges(&self) -> Range<u32> {
        self.first_edge..self.end_edge
    }

    /// Low for what should sit close to its user. LLVM: `getNodePriority`.
    pub(super) fn pressure_priority(&self) -> u32 {
        match (self.data_inputs, self.data_users) {
            _ if self.is_token_factor || self.is_copy_to_reg => 0,
            (1.., 0) => 0xffff,
            (0, 1..) => 0,
            _ => self.registers_needed,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: UnitId,
    pub(super) is_data: bool,
    pub(super) latency: u32,
}

#[derive(Default)]
pub(super) struct Units {
    units: EntityVec<UnitId, Unit>,
    edges: Vec<Edge>,
    pub(super) has_register_cycles: bool,
    pending: Vec<(UnitId, u32)>,
}

/// A leaf that is only ever an operand of other instructions.
fn is_passive(dag: &Dag, node: NodeId) -> bool {
    dag.operands(node).is_empty() && dag.op(node) != Op::Machine
}

impl Units {
    pub(super) fn edge(&self, index: u32) -> Edge {
        self.edges[index as usize]
    }

    pub(super) fn data_inputs(&self, unit: &Unit) -> impl Iterator<Item = &Unit> {
        let edges = unit.edges().map(|index| self.edge(index));
        edges.filter(|edge| edge.is_data).map(|edge| &self[edge.from])
    }

    /// Builds the units that the root needs, and returns the root's, unless the block is empty.
    pub(super) fn build(&mut self, dag: &mut Dag, is_own_successor: bool) -> Option<UnitId> {
        self.units.clear();
        self.edges.clear();
        self.has_register_cycles = false;
        if is_passive(dag, dag.root().node) {
            return None;
        }
        for node in dag.nodes_since(0) {
            dag.set_mark(node, -1);
        }
        let root = self.unit_of(dag, dag.root().node);
        let mut next = 0;
        while next < self.units.len() {
            self.add_edges(dag, UnitId::new(next));
            next += 1;
        }
        if dag.env.schedules_for_registers() {
            self.store_values_first();
        }
        self.measure(root);
        if is_own_successor {
            self.units.keys().for_each(|id| self.find_register_cycle(id));
        }
        Some(root)
    }

    fn unit_of(&mut self, dag: &mut Dag, node: NodeId) -> UnitId {
        if let Ok(index) = usize::try_from(dag.mark(node)) {
            return UnitId::new(index);
        }
        let last = std::iter::successors(Some(node), |&n| dag.glued_user(n)).last().unwrap_or(node);
        let mut member = Some(last);
        while let Some(current) = member {
            dag.set_mark(current, self.units.len() as i32);
            member = dag.glued_to(current);
        }
        let op = dag.op(last);
        self.units.push(Unit {
            node: last,
            order: dag.loc(last).order,
            is_token_factor: op == Op::TokenFactor,
            is_copy_to_reg: op == Op::CopyToReg,
            is_copy_from_reg: op == Op::CopyFromReg,
            in_register_cycle: false,
            latency: u32::from(op != Op::TokenFactor),
            data_inputs: 0,
            data_users: 0,
            computing_users: 0,
            registers_needed: 0,
            depth: 0,
            height: 0,
            closest_user: 0,
            waiting_for: 0,
            arrival: 0,
            first_edge: 0,
            end_edge: 0,
            last_user: [None; 2],
        })
    }

    fn add_edges(&mut self, dag: &mut Dag, id: UnitId) {
        self[id].first_edge = self.edges.len() as u32;
        let mut member = Some(self[id].node);
        while let Some(node) = member {
            for index in 0..dag.operands(node).len() {
                let operand = dag.operand(node, index);
                if !is_passive(dag, operand.node) {
                    let from = self.unit_of(dag, operand.node);
                    self.add_edge(from, id, dag.vt(operand) != Vt::OTHER);
                }
            }
            member = dag.glued_to(node);
        }
        self[id].end_edge = self.edges.len() as u32;
    }

    fn add_edge(&mut self, from: UnitId, to: UnitId, is_data: bool) {
        if from == to || self[from].last_user[usize::from(is_data)].replace(to) == Some(to) {
            return;
        }
        self.edges.push(Edge { from, is_data, latency: self[from].latency });
        self[from].waiting_for += 1;
        if is_data {
            self[to].data_inputs += 1;
            self[from].data_users += 1;
            self[from].computing_users += u32::from(!self[to].is_copy_to_reg);
        }
    }

    /// Makes the other users of a stored value wait for the store, which is then placed next to
    /// what it stores. LLVM: `PrescheduleNodesWithMultipleUses`.
    #[cold]
    fn store_values_first(&mut self) {
        let mut graph = Graph::default();
        graph.inputs.reset(self.units.len(), Vec::new());
        graph.users.reset(self.units.len(), Vec::new());
        for (id, unit) in self.units.iter() {
            for edge in unit.edges().map(|index| self.edge(index)) {
                graph.link(edge.from, id, edge.is_data);
            }
        }
        for (id, _) in self.units.iter().filter(|(_, unit)| !unit.is_copy_to_reg) {
            graph.route_through(id);
        }
        self.edges.clear();
        for unit in self.units.values_mut() {
            (unit.waiting_for, unit.last_user) = (0, [None; 2]);
            (unit.data_inputs, unit.data_users, unit.computing_users) = (0, 0, 0);
        }
        for (id, inputs) in graph.inputs.iter() {
            self[id].first_edge = self.edges.len() as u32;
            inputs.iter().for_each(|&(from, is_data)| self.add_edge(from, id, is_data));
            self[id].end_edge = self.edges.len() as u32;
        }
    }

    /// Works out depths and Sethi-Ullman numbers, inputs before their users.
    fn measure(&mut self, root: UnitId) {
        self.pending.push((root, self[root].first_edge));
        while let Some((id, next)) = self.pending.pop() {
            let unit = self[id];
            let unmeasured =
                (next..unit.end_edge).find(|&i| self[self.edge(i).from].registers_needed == 0);
            if let Some(index) = unmeasured {
                let input = self.edge(index).from;
                self.pending.extend([(id, index + 1), (input, self[input].first_edge)]);
                continue;
            }
            let (mut most, mut ties) = (0, 0);
            for input in self.data_inputs(&unit) {
                if input.registers_needed > most {
                    (most, ties) = (input.registers_needed, 0);
                } else if input.registers_needed == most {
                    ties += 1;
                }
            }
            let edges = unit.edges().map(|index| self.edge(index));
            self[id].depth =
                edges.map(|edge| self[edge.from].depth + edge.latency).max().unwrap_or(0);
            self[id].registers_needed = (most + ties).max(1);
        }
    }

    /// Marks a unit that reads only incoming registers and feeds only outgoing ones, so that the
    /// other readers of those registers come before it. LLVM: `initVRegCycle`.
    fn find_register_cycle(&mut self, id: UnitId) {
        let unit = self[id];
        if unit.data_inputs == 0
            || unit.data_users == 0
            || unit.computing_users != 0
            || !self.data_inputs(&unit).all(|input| input.is_copy_from_reg)
        {
            return;
        }
        self.has_register_cycles = true;
        self[id].in_register_cycle = true;
        for edge in &self.edges[unit.first_edge as usize..unit.end_edge as usize] {
            self.units[edge.from].in_register_cycle |= edge.is_data;
        }
    }
}

impl Index<UnitId> for Units {
    type Output = Unit;

    fn index(&self, id: UnitId) -> &Unit {
        &self.units[id]
    }
}

impl IndexMut<UnitId> for Units {
    fn index_mut(&mut self, id: UnitId) -> &mut Unit {
        &mut self.units[id]
    }
}
