//! Appends the instructions of scheduled nodes to a machine block. LLVM: `InstrEmitter`.
//!
//! A result gets its virtual register here, in the order of the schedule, unless it is copied to a
//! register that crosses blocks: then it is computed straight into that one.

use crate::dag::build::register_class;
use crate::dag::{Dag, NodeId, Op, Payload, Value, Vt};
use crate::entity::Entity;
use crate::ir::InstId;
use crate::machine::{self, AsmOperand, Block, FrameIndex, MachineFunction, Operand, VReg};
use crate::mc::Opcode;

#[derive(Default)]
pub(in crate::dag) struct Emitter {
    /// The registers of all results so far. A node's mark is where its own start.
    results: Vec<Operand>,
    operands: Vec<Operand>,
    pub(super) anchors: super::debug::Anchors,
}

/// Where instructions go.
struct Cursor<'a> {
    machine: &'a mut MachineFunction,
    block: Block,
    origin: Option<InstId>,
}

impl Cursor<'_> {
    #[inline]
    fn append(&mut self, op: machine::Op, operands: &[Operand]) -> machine::Inst {
        self.machine.append(self.block, op, operands, self.origin)
    }
}

/// Neither a chain nor glue.
fn is_data(vt: Vt) -> bool {
    vt.scalar_bits() != 0
}

fn is_implicit_def(dag: &Dag, value: Value) -> bool {
    dag.machine_op(value) == Some(machine::Op::ImplicitDef)
}

fn virtual_register(dag: &Dag, register: Value) -> VReg {
    match dag.payload(register) {
        Payload::Operand(Operand::Use(reg)) => reg,
        other => unreachable!("{other:?} is not a virtual register"),
    }
}

impl Emitter {
    pub(in crate::dag) fn run(
        &mut self,
        dag: &mut Dag,
        order: &[NodeId],
        machine: &mut MachineFunction,
        block: Block,
    ) {
        self.results.clear();
        for &node in order {
            dag.set_mark(node, self.results.len() as i32);
            let last = machine[block].last();
            let cursor = &mut Cursor { machine, block, origin: dag.loc(node).inst };
            match (dag.op(node), dag.machine_op(node)) {
                // Each use gets an undefined register of its own.
                (_, Some(machine::Op::ImplicitDef)) | (Op::TokenFactor, _) => {}
                (_, Some(op)) => self.instruction(dag, node, op, cursor),
                (Op::LifetimeStart, _) => {
                    self.instruction(dag, node, machine::Op::LifetimeStart, cursor)
                }
                (Op::LifetimeEnd, _) => {
                    self.instruction(dag, node, machine::Op::LifetimeEnd, cursor)
                }
                (Op::InlineAsm, _) => self.instruction(dag, node, machine::Op::InlineAsm, cursor),
                (Op::CopyFromReg, _) => {
                    self.results.push(Operand::Use(virtual_register(dag, dag.operand(node, 1))))
                }
                (Op::CopyToReg, _) => self.copy_to_register(dag, node, cursor),
                (op, _) => unreachable!("{op:?} was not selected"),
            }
            if !dag.debug.all.is_empty() {
                let first = last.map_or(machine[block].first(), |last| machine[last].next());
                self.after_node(dag, node, first, machine, block);
            }
        }
        if !dag.debug.all.is_empty() {
            self.place_remaining_values(dag, machine, block);
        }
    }

    fn copy_to_register(&self, dag: &Dag, node: NodeId, cursor: &mut Cursor) {
        let [_, register, value] = dag.args(node);
        let reg = virtual_register(dag, register);
        if is_implicit_def(dag, value) {
            cursor.append(machine::Op::ImplicitDef, &[Operand::Def(reg)]);
            return;
        }
        let source = self.operand(dag, value, cursor);
        if source != Operand::Use(reg) {
            cursor.append(machine::Op::Copy, &[Operand::Def(reg), source]);
        }
    }

    fn instruction(&mut self, dag: &Dag, node: NodeId, op: machine::Op, cursor: &mut Cursor) {
        let mut operands = std::mem::take(&mut self.operands);
        operands.clear();
        for (_, index) in dag.vts(node).iter().take_while(|&&vt| is_data(vt)).zip(0..) {
            let reg = result_register(dag, node.value(index), op, cursor.machine);
            self.results.push(Operand::Use(reg));
            operands.push(Operand::Def(reg));
        }
        for &value in dag.operands(node) {
            if is_data(dag.vt(value)) || dag.op(value) == Op::BasicBlock {
                operands.push(self.operand(dag, value, cursor));
            }
        }
        let call_site = match op {
            machine::Op::Ptx(Opcode::Callseq_Start | Opcode::Callseq_End) => operands.first_mut(),
            machine::Op::Ptx(Opcode::CALL | Opcode::CALL_conv) => operands.last_mut(),
            _ => None,
        };
        if let Some(operand) = call_site
            && let Operand::Imm(number) = *operand
        {
            *operand = Operand::CallSite(dag.call_site(number as u32));
        }
        let inst = cursor.append(op, &operands);
        cursor.machine[inst].memory = dag.access(node);
        if !dag.access(node).is_empty()
            && let Ok(found) =
                dag.extents.binary_search_by_key(&node.index(), |entry| entry.0.index())
        {
            cursor.machine.set_extent(inst, dag.extents[found].1);
        }
        if op == machine::Op::InlineAsm
            && let Some(asm) = cursor.machine.inline_asm_of(inst)
        {
            for (_, index) in asm.slots().filter(|slot| matches!(slot.0, AsmOperand::Output { .. }))
            {
                operands[index] = operands[index].vreg().map_or(operands[index], Operand::Def);
            }
            cursor.machine.operands_mut(inst).copy_from_slice(&operands);
        }
        self.operands = operands;
    }

    #[inline(always)]
    fn operand(&self, dag: &Dag, value: Value, cursor: &mut Cursor) -> Operand {
        if let Some(int) = dag.const_int(value) {
            Operand::Imm(int.sext_value())
        } else if matches!(dag.machine_op(value), Some(machine::Op::Ptx(_)))
            || dag.op(value) == Op::CopyFromReg
        {
            self.result(dag, value)
        } else {
            self.other_operand(dag, value, cursor)
        }
    }

    #[inline(never)]
    fn other_operand(&self, dag: &Dag, value: Value, cursor: &mut Cursor) -> Operand {
        match dag.payload(value) {
            Payload::Operand(operand) => operand,
            Payload::Global { global, .. } => Operand::Global(global),
            Payload::Index(slot) => Operand::Frame(FrameIndex::new(slot as usize)),
            _ if is_implicit_def(dag, value) => {
                let reg = cursor.machine.new_vreg(register_class(dag.vt(value)));
                cursor.machine.append(
                    cursor.block,
                    machine::Op::ImplicitDef,
                    &[Operand::Def(reg)],
                    None,
                );
                Operand::Use(reg)
            }
            _ => match dag.const_float(value) {
                Some(float) => Operand::Float(float.kind(), float.to_bits() as u64),
                None => self.result(dag, value),
            },
        }
    }

    /// The register of a value whose node has been emitted.
    pub(super) fn result(&self, dag: &Dag, value: Value) -> Operand {
        self.results[dag.mark(value) as usize + value.index as usize]
    }
}

/// LLVM: `CreateVirtualRegisters`.
fn result_register(
    dag: &Dag,
    result: Value,
    op: machine::Op,
    machine: &mut MachineFunction,
) -> VReg {
    let declared = match op {
        machine::Op::Ptx(opcode) => {
            opcode.operands().get(result.index as usize).and_then(|operand| operand.reg_class())
        }
        _ => None,
    };
    let class = declared.unwrap_or_else(|| register_class(dag.vt(result)));
    for user in dag.users(result) {
        if let Some([_, register, value]) = dag.as_op(user, Op::CopyToReg)
            && value == result
            && machine.class(virtual_register(dag, register)) == class
        {
            return virtual_register(dag, register);
        }
    }
    machine.new_vreg(class)
}
