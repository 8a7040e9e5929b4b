//! Turns the IR of one block into a DAG. LLVM: `SelectionDAGBuilder`.
//!
//! Values that cross blocks travel in virtual registers, whose order of creation shows in the PTX.
//! An aggregate is the consecutive results of one node, a `MergeValues` if need be.

mod aggregate;
mod branch;
mod bulk_memory;
mod call;
mod composite;
mod constant;
mod debug;
mod function;
mod inline_asm;
mod intrinsic;
mod live_out;
mod memory;
mod operation;
mod outline;
mod params;
mod parts;
mod select;
mod switch;
mod switch_clusters;
mod types;

use smallvec::SmallVec;

pub(super) use self::function::{FunctionState, register_class};
pub(super) use self::live_out::LiveOut;
pub(super) use self::outline::Outline;
use self::switch::Deferred;
use super::{Dag, Loc, Op, Value, Vt};
use crate::emit::abi::Abi;
use crate::entity::{Entity, EntityVec};
use crate::ir::{self, BlockId, ConstId, Func, InstId};
use crate::machine::{Block, MachineFunction, VReg};
use crate::{Options, Result};

type Values = SmallVec<[Value; 8]>;

/// What is known about the DAG under construction. Its tables outlive it, so each entry is
/// stamped with the DAG that it belongs to.
#[derive(Default)]
pub(super) struct BlockState {
    stamp: u32,
    insts: EntityVec<InstId, Option<(u32, Value)>>,
    args: Vec<Option<(u32, Value)>>,
    constants: EntityVec<ConstId, Option<(u32, Value)>>,
    /// Chains of loads that no store or call depends on yet.
    pending_loads: Vec<Value>,
    /// Chains of copies to registers, which only the block's end depends on.
    pending_exports: Vec<Value>,
}

impl BlockState {
    pub(super) fn clear(&mut self) {
        self.stamp = 0;
        self.insts.clear();
        self.args.clear();
        self.constants.clear();
    }
}

/// Builds the DAGs of one function.
pub(super) struct Builder<'a> {
    pub(super) f: Func<'a>,
    abi: &'a Abi,
    options: &'a Options,
    pub(super) dag: &'a mut Dag,
    pub(super) machine: &'a mut MachineFunction,
    function: &'a mut FunctionState,
    state: &'a mut BlockState,
    /// The block whose DAG is being built.
    pub(super) block: Block,
    /// The location for new nodes.
    at: Loc,
    /// Whether instructions that make no node are left out of the order, so that more blocks look
    /// alike. Only the comparison of orders must then matter, not their values.
    is_compact: bool,
}

impl<'a> Builder<'a> {
    /// Creates what the blocks of `f` share.
    pub(super) fn new(
        f: Func<'a>,
        abi: &'a Abi,
        options: &'a Options,
        dag: &'a mut Dag,
        machine: &'a mut MachineFunction,
        function: &'a mut FunctionState,
        state: &'a mut BlockState,
    ) -> Result<Self> {
        let (block, at) = (Block::new(0), Loc::NONE);
        let mut builder = Builder {
            f,
            abi,
            options,
            dag,
            machine,
            function,
            state,
            block,
            at,
            is_compact: false,
        };
        builder.prepare()?;
        builder.prepare_debug_info();
        Ok(builder)
    }

    /// Turns to an IR block, which then gets [`Self::ir_block`] or [`Self::pass_over`].
    pub(super) fn enter(&mut self, block: BlockId, uses_memo: bool) {
        self.block = self.function.block(block);
        if self.dag.env.optimizes() {
            self.infer_phi_facts(block);
        }
        // Parameters have orders of their own.
        let is_short = || {
            let most = Loc::FAR as usize - 2;
            self.f.inst_count() <= most || self.f.insts(block).nth(most).is_none()
        };
        self.is_compact = uses_memo && block != self.f.entry() && is_short();
    }

    /// Does what building would do besides making a graph, for a block that has an [`Outline`].
    pub(super) fn pass_over(&mut self, block: BlockId, calls: u32) {
        (0..calls).for_each(|_| _ = self.machine.new_call_site());
        self.add_branch_edges(self.f.terminator(block));
    }

    /// Whether an instruction makes no node.
    #[inline]
    fn is_silent(&self, inst: InstId) -> bool {
        use ir::Intrinsic::*;
        matches!(self.f[inst].op, ir::Op::Phi)
            || match self.f.intrinsic(inst) {
                Some(Assume | NoAliasScopeDecl) => true,
                Some(LifetimeStart | LifetimeEnd) => !self.dag.env.optimizes(),
                _ => false,
            }
    }

    /// Builds the DAG of an IR block. A `switch` may leave more blocks to [`Self::deferred`].
    pub(super) fn ir_block(&mut self, block: BlockId) -> Result<()> {
        self.begin(self.block);
        if block == self.f.entry() {
            self.arguments()?;
        }
        let (body, mut follows_silence) = (self.f.body, false);
        for inst in body.insts(block) {
            if self.is_compact && self.is_silent(inst) {
                follows_silence = true;
                continue;
            }
            if self.machine.debug.is_on {
                self.debug_records(inst);
            }
            if body[inst].op.is_terminator() {
                // The copies take the order of the instruction before, even if that was left out.
                self.at.order += u32::from(follows_silence);
                self.export_phi_inputs(block);
            }
            follows_silence = false;
            self.at = Loc { order: self.at.order + 1, inst: Some(self.origin(inst)) };
            self.instruction(inst).map_err(|error| self.f.locate(inst, error))?;
            if !matches!(body[inst].op, ir::Op::Phi) {
                self.export(inst.into());
            }
            self.at.inst = None;
        }
        Ok(())
    }

    pub(super) fn has_debug_info(&self) -> bool {
        self.machine.debug.is_on
    }

    fn begin(&mut self, block: Block) {
        self.dag.clear();
        self.dag.first_call_site = self.machine.call_site_count();
        self.state.stamp += 1;
        self.state.pending_loads.clear();
        self.state.pending_exports.clear();
        self.block = block;
        self.at = Loc { order: 1, inst: None };
    }

    fn instruction(&mut self, inst: InstId) -> Result<()> {
        let (body, data) = (self.f.body, &self.f.body[inst]);
        let operands = body.operands(inst);
        self.check_type(data.ty)?;
        for &operand in operands.iter().filter(|operand| operand.is_const()) {
            self.check_type(self.f.type_of(operand))?;
        }
        let value = match data.op {
            ir::Op::Phi => None,
            ir::Op::Ret | ir::Op::Br | ir::Op::CondBr | ir::Op::Switch | ir::Op::Unreachable => {
                self.terminator(inst);
                None
            }
            ir::Op::Alloca { allocated, align } => self.alloca(inst, allocated, align),
            ir::Op::Load(access) => self.load(inst, access)?,
            ir::Op::Store(access) => return self.store(inst, access),
            ir::Op::Fence { ordering, scope } => return self.fence(ordering, scope),
            ir::Op::CmpXchg { .. } | ir::Op::AtomicRmw(..) => Some(self.atomic_update(inst)?),
            ir::Op::Call(_) => self.call(inst)?,
            ir::Op::Select => self.select(inst),
            ir::Op::Freeze => self.freeze(operands[0]),
            ir::Op::ExtractValue(path) => self.extract_value(data.ty, operands[0], path),
            ir::Op::InsertValue(path) => self.insert_value(operands[0], operands[1], path),
            ir::Op::VaArg => {
                return Err(crate::Error::unsupported(
                    "`va_arg` needs the pass `expand-variadics`",
                ));
            }
            op => Some(self.operation(op, data.flags, data.ty, operands)),
        };
        if let Some(value) = value {
            self.define(inst.into(), value);
        }
        Ok(())
    }

    #[inline]
    fn entry(&mut self, value: ir::Value) -> &mut Option<(u32, Value)> {
        match value {
            ir::Value::Inst(inst) => self.state.insts.grow_to(inst),
            ir::Value::Const(constant) => self.state.constants.grow_to(constant),
            ir::Value::Arg(index) => {
                let args = &mut self.state.args;
                args.resize(args.len().max(index as usize + 1), None);
                &mut args[index as usize]
            }
            ir::Value::Block(_) | ir::Value::Metadata(_) => unreachable!("{value:?} has no node"),
        }
    }

    fn define(&mut self, value: ir::Value, node: Value) {
        *self.entry(value) = Some((self.state.stamp, node));
    }

    /// The node that this DAG already has for a value.
    fn known_node(&mut self, value: ir::Value) -> Option<Value> {
        let (stamp, node) = (*self.entry(value))?;
        (stamp == self.state.stamp).then_some(node)
    }

    /// The node of an IR value that is not of an empty type. LLVM: `getValue`.
    fn value(&mut self, value: ir::Value) -> Value {
        if let Some(node) = self.known_node(value) {
            return node;
        }
        if let Some(reg) = self.function.register(value) {
            let node = self.copy_from_registers(reg, self.f.type_of(value));
            self.resolve_dangling(value, node);
            return node;
        }
        let node = match (value, value.as_inst().and_then(|inst| self.function.frame_slot(inst))) {
            (ir::Value::Const(constant), _) => self.constant(constant),
            (_, Some(slot)) => {
                let vt = self.vt(self.f.type_of(value));
                self.dag.leaf(Op::FrameIndex, vt, super::Payload::Index(slot))
            }
            _ => unreachable!("{value:?} is used before it is defined"),
        };
        self.define(value, node);
        self.resolve_dangling(value, node);
        node
    }

    /// The scalars and vectors that make up an IR value.
    fn members(&mut self, value: ir::Value) -> Values {
        let count = self.leaf_count(self.f.type_of(value)) as u32;
        match count {
            0 => return Values::new(),
            1 => return Values::from_slice(&[self.value(value)]),
            _ => {}
        }
        let first = self.value(value);
        (0..count).map(|index| first.result(first.index + index)).collect()
    }

    /// The one node for `values`, unless there are none.
    fn merge(&mut self, values: &[Value]) -> Option<Value> {
        (!values.is_empty()).then(|| self.dag.merge_values(self.at, values))
    }

    /// The chain after everything so far that touches memory. LLVM: `getRoot`.
    fn memory_root(&mut self) -> Value {
        join_pending(self.dag, self.at, &mut self.state.pending_loads)
    }

    /// The chain that must be done before the block is left. LLVM: `getControlRoot`.
    fn control_root(&mut self) -> Value {
        join_pending(self.dag, self.at, &mut self.state.pending_exports)
    }

    /// Appends a node that has only a chain to the root.
    fn effect(&mut self, op: Op, operands: &[Value]) -> Value {
        let chain = self.dag.node(op, self.at, Vt::OTHER, operands);
        self.dag.set_root(chain);
        chain
    }

    /// Completes the DAG.
    pub(super) fn finish(&mut self) {
        self.control_root();
        self.salvage_dangling();
    }
}

fn join_pending(dag: &mut Dag, at: Loc, pending: &mut Vec<Value>) -> Value {
    let root = dag.root();
    if pending.is_empty() {
        return root;
    }
    let follows_root = |&chain: &Value| dag.operands(chain).first() == Some(&root);
    if dag.op(root) != Op::EntryToken && !pending.iter().any(follows_root) {
        pending.push(root);
    }
    let root = dag.token_factor(at, pending);
    pending.clear();
    dag.set_root(root);
    root
}

/// The registers of one value are consecutive.
fn nth_register(first: VReg, index: usize) -> VReg {
    VReg::new(first.index() + index)
}
