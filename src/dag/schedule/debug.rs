//! Puts a block's debug values among its instructions. LLVM: the end of `EmitSchedule`.
//!
//! A value that belongs to the same IR instruction as its node comes right after that node. The
//! others come before the first instruction that is later in the source.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Emitter;
use crate::dag::{Dag, DebugOperand, NodeId};
use crate::machine::debug::NOWHERE;
use crate::machine::{self, Block, Inst, MachineFunction, Operand};

/// Where each IR instruction starts.
#[derive(Default)]
pub(super) struct Anchors {
    seen: FxHashSet<u32>,
    starts: Vec<(u32, Inst)>,
    emitted: FxHashSet<NodeId>,
}

impl Emitter {
    /// Notes that `node` has been emitted, as the instructions from `first` on.
    pub(super) fn after_node(
        &mut self,
        dag: &mut Dag,
        node: NodeId,
        first: Option<Inst>,
        machine: &mut MachineFunction,
        block: Block,
    ) {
        if dag.machine_op(node) != Some(machine::Op::ImplicitDef) {
            self.anchors.emitted.insert(node);
        }
        let order = Some(dag.loc(node).order)
            .filter(|order| *order != 0 && !self.anchors.seen.contains(order));
        if let Some(start) = order.zip(first) {
            self.anchors.seen.insert(start.0);
            self.anchors.starts.push(start);
        }
        for index in dag.debug.of(node) {
            let pending = &dag.debug.all[index];
            let is_ready = |operand: &DebugOperand| !matches!(operand, DebugOperand::Node(value) if !self.anchors.emitted.contains(&value.node));
            if !pending.is_done
                && order.is_none_or(|order| order == pending.order)
                && pending.operands.iter().all(is_ready)
            {
                let inst = self.debug_value(dag, index, machine);
                machine.insert(block, None, inst);
                self.anchors.starts.push((dag.debug.all[index].order, inst));
            }
        }
    }

    fn debug_value(&self, dag: &mut Dag, index: usize, machine: &mut MachineFunction) -> Inst {
        dag.debug.all[index].is_done = true;
        let pending = &dag.debug.all[index];
        if pending
            .operands
            .iter()
            .any(|operand| matches!(operand, DebugOperand::Node(value) if dag.is_deleted(*value)))
        {
            return machine.new_debug_value(pending.value.undefined(), &[NOWHERE]);
        }
        let mut operands = SmallVec::<[Operand; 2]>::new();
        for &operand in &pending.operands {
            match operand {
                DebugOperand::Fixed(operand) => operands.push(operand),
                DebugOperand::Node(value) if self.anchors.emitted.contains(&value.node) => {
                    operands.push(self.result(dag, value))
                }
                DebugOperand::Node(_) => operands.push(NOWHERE),
            }
        }
        machine.new_debug_value(pending.value.clone(), &operands)
    }

    pub(super) fn place_remaining_values(
        &mut self,
        dag: &mut Dag,
        machine: &mut MachineFunction,
        block: Block,
    ) {
        let mut starts = std::mem::take(&mut self.anchors.starts);
        starts.sort_by_key(|start| start.0);
        let mut remaining: Vec<usize> =
            (0..dag.debug.all.len()).filter(|&index| !dag.debug.all[index].is_done).collect();
        remaining.sort_by_key(|&index| {
            (dag.debug.all[index].operands.is_empty(), dag.debug.all[index].order)
        });
        let top = machine.insts(block).find(|&inst| machine[inst].op != machine::Op::Phi);
        let end = machine.first_terminator(block);
        for index in remaining {
            let before = match starts.partition_point(|start| start.0 <= dag.debug.all[index].order)
            {
                // llc loses a label that no code follows.
                later if later == starts.len() && dag.debug.all[index].operands.is_empty() => {
                    continue;
                }
                later if later == starts.len() => end,
                0 => top,
                later => Some(starts[later].1),
            };
            let inst = self.debug_value(dag, index, machine);
            // Nothing may stand between the branches that end a block.
            let is_late = std::iter::successors(end, |&inst| machine[inst].next())
                .any(|inst| Some(inst) == before);
            machine.insert(block, if is_late { end } else { before }, inst);
        }
        self.anchors = Anchors::default();
    }
}
