//! What outlives a block's DAG: machine blocks, frame slots, the registers of values that cross
//! blocks, and PHIs that wait for their inputs. LLVM: `FunctionLoweringInfo`.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::live_out::LiveOut;
use super::{Builder, Deferred, nth_register};
use crate::Result;
use crate::dag::{FrameSlot, Op, Vt};
use crate::entity::EntityVec;
use crate::ir::{self, Attr, BlockId, InstId, TypeId};
use crate::machine::{self, Block, Operand, RegClass, VReg};
use crate::opt::analysis::{BranchProbabilities, Loops};

/// The alignment that the stack always has.
pub(super) const STACK_ALIGN: u64 = 8;

/// Where an instruction's value is found from other blocks.
#[derive(Clone, Copy, Default)]
enum Home {
    #[default]
    Nowhere,
    Registers(VReg),
    Frame(u32),
}

#[derive(Default)]
pub(in crate::dag) struct FunctionState {
    blocks: EntityVec<BlockId, Option<Block>>,
    homes: EntityVec<InstId, Home>,
    arg_registers: Vec<Option<VReg>>,
    pub(super) live_out: EntityVec<VReg, Option<LiveOut>>,
    pub(super) is_built: EntityVec<BlockId, bool>,
    pub(super) debug: super::debug::DebugState,
    /// Known when optimizing.
    pub(super) probabilities: Option<BranchProbabilities>,
    /// The register that the current IR block gives to each PHI of its successors, and which of
    /// those belong to each successor.
    phi_inputs: Vec<(machine::Inst, VReg)>,
    phi_inputs_of: EntityVec<Block, (Option<BlockId>, Range<u32>)>,
    /// The block that those are for.
    phi_source: Option<BlockId>,
    /// The inputs that have no register of their own, and the one that each is put in.
    pub(super) phi_copies: Vec<(ir::Value, VReg)>,
    /// Where each constant was last put in `phi_copies`.
    phi_constants: EntityVec<ir::ConstId, u32>,
    /// The inputs of the phis that are too long to search once for each of them.
    long_phis: FxHashMap<(InstId, BlockId), ir::Value>,
    /// The blocks that the current `switch` still needs.
    pub(super) deferred: Vec<Deferred>,
    /// The register that holds the offset which a table's or a bit test's block looks at.
    pub(super) switch_registers: FxHashMap<Block, VReg>,
}

impl FunctionState {
    pub(super) fn block(&self, block: BlockId) -> Block {
        self.blocks[block].expect("every block of the function has a machine block")
    }

    /// The first register of a value that is used outside its block.
    pub(super) fn register(&self, value: ir::Value) -> Option<VReg> {
        match value {
            ir::Value::Inst(inst) => match self.homes[inst] {
                Home::Registers(reg) => Some(reg),
                _ => None,
            },
            ir::Value::Arg(index) => self.arg_registers[index as usize],
            _ => None,
        }
    }

    fn phi_input(&mut self, body: &ir::Body, phi: InstId, from: BlockId) -> Option<ir::Value> {
        const LONG: usize = 64;
        if body.operands(phi).len() < LONG {
            return body.incoming_from(phi, from);
        }
        if !self.long_phis.contains_key(&(phi, from)) {
            self.long_phis.extend(body.incoming(phi).map(|(value, block)| ((phi, block), value)));
        }
        self.long_phis.get(&(phi, from)).copied()
    }

    /// The frame object of a fixed-size `alloca` in the entry block.
    pub(super) fn frame_slot(&self, inst: InstId) -> Option<u32> {
        if let Home::Frame(slot) = self.homes[inst] { Some(slot) } else { None }
    }
}

/// The class of the registers that hold a legal type.
pub(in crate::dag) fn register_class(vt: Vt) -> RegClass {
    match vt.bits() {
        1 => RegClass::B1,
        16 => RegClass::B16,
        32 => RegClass::B32,
        64 => RegClass::B64,
        _ => RegClass::B128,
    }
}

impl Builder<'_> {
    /// Creates the machine blocks with their PHIs, the frame, and the registers that cross blocks.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let body = self.f.body;
        let function = &mut *self.function;
        function.blocks.reset(body.block_count(), None);
        function.is_built.reset(body.block_count(), false);
        function.homes.reset(body.inst_count(), Home::Nowhere);
        function.arg_registers.clear();
        function.arg_registers.resize(body.param_count(), None);
        function.live_out.clear();
        function.deferred.clear();
        function.phi_inputs_of.clear();
        function.phi_source = None;
        function.long_phis = FxHashMap::default();
        function.switch_registers.clear();
        function.probabilities =
            self.dag.env.optimizes().then(|| BranchProbabilities::new(self.f, &Loops::new(body)));
        for block in body.blocks() {
            for inst in body.insts(block) {
                if let ir::Op::Alloca { allocated, align } = body[inst].op {
                    self.reserve_frame_slot(inst, allocated, align);
                }
                if self.function.frame_slot(inst).is_none() && self.leaves_block(inst, block) {
                    self.check_type(body[inst].ty).map_err(|error| self.f.locate(inst, error))?;
                    self.assign_registers(inst.into());
                }
            }
        }
        for block in body.blocks() {
            let machine_block = self.machine.new_block(Some(block));
            self.machine.append_block(machine_block);
            self.function.blocks[block] = Some(machine_block);
            for phi in body.phis(block) {
                let Some(first) = self.function.register(phi.into()) else { continue };
                for index in 0..self.register_count(body[phi].ty) {
                    let def = [Operand::Def(nth_register(first, index))];
                    self.machine.append(machine_block, machine::Op::Phi, &def, Some(phi));
                }
            }
        }
        Ok(())
    }

    fn reserve_frame_slot(&mut self, inst: InstId, allocated: TypeId, align: ir::Align) {
        let count = self.f.as_u64(self.f.operand(inst, 0));
        let align = align.bytes().min(1 << 31) as u32;
        let slot = match count.filter(|_| self.f.block_of(inst) == self.f.entry()) {
            Some(count) => {
                self.function.homes[inst] = Home::Frame(self.dag.frame.len() as u32);
                FrameSlot {
                    size: self.f.cx.alloc_size(allocated).saturating_mul(count).max(1),
                    align,
                    source: Some(inst),
                }
            }
            None => {
                let align = if u64::from(align) > STACK_ALIGN { align } else { 1 };
                FrameSlot { size: 0, align, source: None }
            }
        };
        self.dag.frame.push(slot);
    }

    fn leaves_block(&self, inst: InstId, block: BlockId) -> bool {
        let body = self.f.body;
        let is_phi = |inst: InstId| matches!(body[inst].op, ir::Op::Phi);
        body.users(inst.into())
            .any(|user| is_phi(inst) || is_phi(user) || body.parent(user) != Some(block))
    }

    #[inline]
    pub(super) fn register_count(&self, ty: TypeId) -> usize {
        if self.legal_vt(ty).is_some() {
            return 1;
        }
        self.count_parts(ty)
    }

    #[inline(never)]
    fn count_parts(&self, ty: TypeId) -> usize {
        self.leaves(ty).iter().map(|&(vt, _)| self.dag.env.num_registers(vt) as usize).sum()
    }

    /// The first of the new registers for a value of type `ty`, unless it is empty.
    fn new_registers(&mut self, ty: TypeId) -> Option<VReg> {
        if let Some(vt) = self.legal_vt(ty) {
            return Some(self.machine.new_vreg(register_class(vt)));
        }
        let mut first = None;
        for (vt, _) in self.leaves(ty) {
            let class = register_class(self.dag.env.register_vt(vt));
            for _ in 0..self.dag.env.num_registers(vt) {
                first.get_or_insert(self.machine.new_vreg(class));
            }
        }
        first
    }

    /// Gives registers to a parameter or an instruction.
    pub(super) fn assign_registers(&mut self, value: ir::Value) {
        let Some(first) = self.new_registers(self.f.type_of(value)) else { return };
        match value {
            ir::Value::Inst(inst) => self.function.homes[inst] = Home::Registers(first),
            ir::Value::Arg(index) => self.function.arg_registers[index as usize] = Some(first),
            _ => {}
        }
    }

    /// Copies a value of this block to its registers, if it has any.
    pub(super) fn export(&mut self, value: ir::Value) {
        if let Some(first) = self.function.register(value) {
            self.copy_to_registers(value, first, self.preferred_extension(value));
        }
    }

    /// Makes a value available to the other blocks of a `switch`.
    pub(super) fn force_export(&mut self, value: ir::Value) {
        if !value.is_const() && self.function.register(value).is_none() {
            self.assign_registers(value);
            self.export(value);
        }
    }

    /// How best to widen a value for its register, judging by what its users will do with it.
    pub(super) fn preferred_extension(&self, value: ir::Value) -> Op {
        let is_narrow = || !self.dag.env.is_type_legal(self.vt(self.f.type_of(value)));
        if !self.dag.env.optimizes() || value.as_inst().is_none() || !is_narrow() {
            return Op::AnyExtend;
        }
        let vote = |used: ir::Use| match self.f.body[used.user].op {
            ir::Op::ICmp(predicate) if predicate.is_signed() => 1,
            ir::Op::ICmp(predicate) if !predicate.is_equality() => -1,
            ir::Op::Call(_) => {
                let has = |attr| self.argument_has(used.user, used.index, attr);
                i32::from(has(Attr::SExt)) - i32::from(has(Attr::ZExt))
            }
            _ => 0,
        };
        if self.f.uses(value).map(vote).sum::<i32>() > 0 { Op::SignExtend } else { Op::AnyExtend }
    }

    /// Finds registers for what each successor's PHIs take from `block`, unless that is done.
    /// LLVM: `HandlePHINodesInSuccessorBlocks`.
    pub(super) fn plan_phi_inputs(&mut self, block: BlockId) {
        if self.function.phi_source.replace(block) == Some(block) {
            return;
        }
        let body = self.f.body;
        self.function.phi_inputs.clear();
        self.function.phi_copies.clear();
        for successor in body.successors(block) {
            let target = self.function.block(successor);
            if body.phis(successor).next().is_none()
                || self.function.phi_inputs_of.grow_to(target).0 == Some(block)
            {
                continue;
            }
            let start = self.function.phi_inputs.len() as u32;
            let mut machine_phi = self.machine[target].first();
            for phi in body.phis(successor) {
                let input = self.function.phi_input(body, phi, block);
                let (Some(_), Some(input)) = (self.function.register(phi.into()), input) else {
                    continue;
                };
                let Some(first) = self.phi_input_register(input) else { continue };
                for index in 0..self.register_count(body[phi].ty) {
                    let current = machine_phi.expect("each register of a phi has a machine PHI");
                    self.function.phi_inputs.push((current, nth_register(first, index)));
                    machine_phi = self.machine[current].next();
                }
            }
            self.function.phi_inputs_of[target] =
                (Some(block), start..self.function.phi_inputs.len() as u32);
        }
    }

    fn phi_input_register(&mut self, input: ir::Value) -> Option<VReg> {
        let function = &mut *self.function;
        if let Some(reg) = function.register(input) {
            return Some(reg);
        }
        if let Some(constant) = input.as_const() {
            let place = function.phi_constants.grow_to(constant);
            match function.phi_copies.get(*place as usize) {
                Some(&(copied, reg)) if copied == input => return Some(reg),
                _ => *place = function.phi_copies.len() as u32,
            }
        }
        let first = self.new_registers(self.f.type_of(input))?;
        self.function.phi_copies.push((input, first));
        Some(first)
    }

    /// Puts the inputs of the successors' PHIs in registers.
    pub(super) fn export_phi_inputs(&mut self, block: BlockId) {
        self.plan_phi_inputs(block);
        for index in 0..self.function.phi_copies.len() {
            let (input, first) = self.function.phi_copies[index];
            let extend =
                if self.f.as_int(input).is_some() { Op::ZeroExtend } else { Op::AnyExtend };
            self.copy_to_registers(input, first, extend);
        }
    }

    /// Gives the PHIs of the finished block's successors their inputs from it.
    pub(in crate::dag) fn connect_phis(&mut self) {
        if self.function.phi_inputs.is_empty() {
            return;
        }
        for index in 0..self.machine[self.block].edges().len() {
            let inputs =
                self.function.phi_inputs_of.get(self.machine[self.block].edges()[index].to);
            let Some((_, range)) = inputs.filter(|inputs| inputs.0 == self.function.phi_source)
            else {
                continue;
            };
            for &(phi, reg) in &self.function.phi_inputs[range.start as usize..range.end as usize] {
                if self.machine.operands(phi).last() != Some(&Operand::Block(self.block)) {
                    self.machine
                        .add_operands(phi, &[Operand::Use(reg), Operand::Block(self.block)]);
                }
            }
        }
    }
}
