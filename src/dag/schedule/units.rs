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
    pub(super) is_glued: bool,
    order: u32,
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

    /// Token factors are placed first, and then what comes last in the source.
    #[inline]
    pub(super) fn placement(&self) -> u32 {
        // What has no place in the source goes right next to its user.
        let earliness = if self.order == 0 { 0 } else { i32::MAX as u32 - self.order };
        u32::from(!self.is_token_factor) << 31 | earliness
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
}

#[derive(Default)]
pub(super) struct Units {
    units: EntityVec<UnitId, Unit>,
    edges: Vec<Edge>,
    pub(super) has_register_cycles: bool,
    pending: Vec<(UnitId, u32)>,
}

/// A leaf that is only ever an operand of other instructions.
#[inline]
fn is_passive(dag: &Dag, node: NodeId) -> bool {
    dag.is_leaf(node) && dag.op(node) != Op::Machine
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
        dag.clear_marks();
        let root = self.unit_of(dag, dag.root().node);
        let mut next = 0;
        while next < self.units.len() {
            self.add_edges(dag, UnitId::new(next));
            next += 1;
        }
        if dag.env.schedules_for_registers() {
            self.store_values_first();
            self.units.keys().for_each(|id| self.measure(id));
        }
        if is_own_successor {
            self.units.keys().for_each(|id| self.find_register_cycle(id));
        }
        Some(root)
    }

    #[inline]
    fn unit_of(&mut self, dag: &mut Dag, node: NodeId) -> UnitId {
        usize::try_from(dag.mark(node)).map_or_else(|_| self.new_unit(dag, node), UnitId::new)
    }

    #[inline(never)]
    fn new_unit(&mut self, dag: &mut Dag, mut last: NodeId) -> UnitId {
        while let Some(user) = dag.glued_user(last) {
            last = user;
        }
        let (op, mark, mut member) = (dag.op(last), self.units.len() as i32, dag.glued_to(last));
        let is_glued = member.is_some();
        dag.set_mark(last, mark);
        while let Some(current) = member {
            dag.set_mark(current, mark);
            member = dag.glued_to(current);
        }
        self.units.push(Unit {
            node: last,
            is_glued,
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
        let Unit { mut node, is_glued, is_copy_to_reg, .. } = self[id];
        let first = self.edges.len();
        loop {
            for slot in dag.operand_places(node) {
                let operand = dag.operand_at(slot);
                if !is_passive(dag, operand.node) {
                    let is_data = dag.vt(operand) != Vt::OTHER;
                    let from = self.unit_of(dag, operand.node);
                    self.add_edge(Edge { from, is_data }, id, is_copy_to_reg);
                }
            }
            match is_glued.then(|| dag.glued_to(node)) {
                Some(Some(member)) => node = member,
                _ => return self.end_edges(id, first),
            }
        }
    }

    #[inline]
    fn add_edge(&mut self, edge: Edge, to: UnitId, is_copy_to_reg: bool) {
        let from = &mut self.units[edge.from];
        if edge.from != to && from.last_user[usize::from(edge.is_data)].replace(to) != Some(to) {
            from.waiting_for += 1;
            from.data_users += u32::from(edge.is_data);
            from.computing_users += u32::from(edge.is_data & !is_copy_to_reg);
            self.edges.push(edge);
        }
    }

    /// Gives a unit the edges from `first` on.
    #[inline]
    fn end_edges(&mut self, id: UnitId, first: usize) {
        let unit = &mut self.units[id];
        (unit.first_edge, unit.end_edge) = (first as u32, self.edges.len() as u32);
        unit.data_inputs = self.edges[first..].iter().map(|edge| u32::from(edge.is_data)).sum();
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
            (unit.data_users, unit.computing_users) = (0, 0);
        }
        for (id, inputs) in graph.inputs.iter() {
            let (first, is_copy_to_reg) = (self.edges.len(), self[id].is_copy_to_reg);
            for &(from, is_data) in inputs {
                self.add_edge(Edge { from, is_data }, id, is_copy_to_reg);
            }
            self.end_edges(id, first);
        }
    }

    /// Works out the depth and the Sethi-Ullman number of a unit, after those of its inputs. Only
    /// ties are broken by them.
    pub(super) fn measure(&mut self, start: UnitId) {
        let (mut id, mut next) = (start, self[start].first_edge);
        while self[start].registers_needed == 0 {
            let unmeasured = |index| self[self.edge(index).from].registers_needed == 0;
            if let Some(index) = (next..self[id].end_edge).find(|&index| unmeasured(index)) {
                self.pending.push((id, index + 1));
                id = self.edge(index).from;
                next = self[id].first_edge;
            } else {
                self.measure_from_inputs(id);
                (id, next) = self.pending.pop().unwrap_or((id, next));
            }
        }
    }

    #[inline]
    fn measure_from_inputs(&mut self, id: UnitId) {
        let (mut most, mut ties, mut depth) = (0, 0, 0);
        for edge in &self.edges[self[id].first_edge as usize..self[id].end_edge as usize] {
            let input = &self[edge.from];
            depth = depth.max(input.depth + input.latency);
            if edge.is_data && input.registers_needed > most {
                (most, ties) = (input.registers_needed, 0);
            } else if edge.is_data && input.registers_needed == most {
                ties += 1;
            }
        }
        let unit = &mut self[id];
        (unit.depth, unit.registers_needed) = (depth, (most + ties).max(1));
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
