//! Debug records. LLVM: `visitDbgInfo`, `handleDebugValue`.
//!
//! Variables in frame objects are described at every level. Values in registers are followed only
//! at `-O0`, as the optimizing machine passes do not keep track of them.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Builder, nth_register};
use crate::OptLevel;
use crate::dag::{DebugOperand, Op, PendingValue};
use crate::debug::{self, Expression, op};
use crate::entity::Entity;
use crate::ir::{self, Const, DebugRecord, DebugRecordKind, InstId, MdId};
use crate::machine::debug::{DebugValue, NOWHERE};
use crate::machine::{FrameIndex, Operand, VReg};

type Operands = SmallVec<[DebugOperand; 1]>;

#[derive(Default)]
pub(super) struct DebugState {
    /// The function has debug info.
    pub(super) is_on: bool,
    /// The first instruction at each source location, which stands for all that are there.
    first_at: FxHashMap<MdId, InstId>,
    /// Values that name something without a node or a register, with their order.
    dangling: Vec<(DebugValue, ir::Value, u32)>,
    /// Values of parameters, which go right after the definition of their register.
    parameters: Vec<(DebugValue, VReg)>,
    described_arguments: FxHashSet<u32>,
}

impl Builder<'_> {
    /// Finds the variables that live in the frame. LLVM: `processDbgDeclares`.
    pub(super) fn prepare_debug_info(&mut self) {
        self.function.debug =
            DebugState { is_on: debug::subprogram(self.f).is_some(), ..DebugState::default() };
        let body = self.f.body;
        for inst in body.all_insts().take_while(|_| self.function.debug.is_on).collect::<Vec<_>>() {
            for record in body.debug_records(inst) {
                if let Some((slot, offset)) = self.declared_slot(record) {
                    let mut value = self.describe(record);
                    value.expression = value.expression.after(&Expression::adding(offset), false);
                    self.machine
                        .debug
                        .frame_variables
                        .push((value, FrameIndex::new(slot as usize)));
                }
            }
        }
    }

    /// The instruction that nodes name as their origin. Nodes can then be compared by location.
    pub(super) fn origin(&mut self, inst: InstId) -> InstId {
        let location = self.f.body[inst].debug_loc.filter(|_| self.function.debug.is_on);
        location
            .map_or(inst, |location| *self.function.debug.first_at.entry(location).or_insert(inst))
    }

    fn describe(&self, record: &DebugRecord) -> DebugValue {
        DebugValue {
            variable: self.f.cx.variable_at(record.variable, record.location),
            expression: Expression::read(self.f.cx, record.expression),
            location: record.location,
            is_indirect: record.kind == DebugRecordKind::Declare,
            is_list: record.is_list,
        }
    }

    fn declared_slot(&self, record: &DebugRecord) -> Option<(u32, i64)> {
        let (mut address, mut offset) = ((*record.values.first()?)?, 0u64);
        while let Some((base, step)) = self.constant_step(address) {
            (address, offset) = (base, offset.wrapping_add(step));
        }
        let slot = self.function.frame_slot(address.as_inst()?)?;
        (record.kind == DebugRecordKind::Declare).then_some((slot, offset as i64))
    }

    /// Takes in the records that stand before `inst`.
    pub(super) fn debug_records(&mut self, inst: InstId) {
        if self.options.opt_level() != OptLevel::O0 {
            return;
        }
        for record in
            self.f.body.debug_records(inst).filter(|record| record.kind != DebugRecordKind::Label)
        {
            let value = self.describe(record);
            let is_replaced = |old: &mut (DebugValue, _, _)| {
                old.0.variable.node == value.variable.node
                    && old.0.expression.overlaps(&value.expression)
            };
            for (old, source, order) in
                self.function.debug.dangling.extract_if(.., is_replaced).collect::<Vec<_>>()
            {
                self.salvage(old, source, order);
            }
            let sources = record
                .values
                .iter()
                .map(|source| source.filter(|&source| !self.f.is_undef(source)));
            let sources: Option<SmallVec<[ir::Value; 1]>> = sources.collect();
            match (sources.as_deref(), record.kind) {
                (Some(&[address]), DebugRecordKind::Declare)
                    if self.declared_slot(record).is_none() =>
                {
                    self.declare_address(value, address);
                }
                (_, DebugRecordKind::Declare) => {}
                (None | Some([]), _) => {
                    self.add_undefined(
                        DebugValue {
                            expression: value.expression.undefined(),
                            is_list: false,
                            ..value
                        },
                        self.at.order,
                    );
                }
                (Some(sources), _) if self.add_value(&value, sources, self.at.order) => {}
                (Some(&[source]), _) if !value.is_list => {
                    self.function.debug.dangling.push((value, source, self.at.order))
                }
                _ => self.add_undefined(value, self.at.order),
            }
        }
    }

    fn add_pending(&mut self, value: DebugValue, operands: Operands, order: u32) {
        self.dag.debug.add(PendingValue { value, operands, order, is_done: false });
    }

    fn add_undefined(&mut self, value: DebugValue, order: u32) {
        self.add_pending(value, Operands::from_slice(&[DebugOperand::Fixed(NOWHERE)]), order);
    }

    fn declare_address(&mut self, value: DebugValue, address: ir::Value) {
        if !self.describe_parameter(&value, address)
            && address.as_inst().is_some_and(|_| !self.f.is_unused(address))
            && let Some(node) = self.known_node(address)
        {
            self.add_pending(
                value,
                Operands::from_slice(&[DebugOperand::Node(node)]),
                self.at.order,
            );
        }
    }

    fn is_own_parameter(&self, value: &DebugValue) -> bool {
        value.variable.inlined_at.is_none() && self.f.cx.number(value.variable.node, "arg") != 0
    }

    /// LLVM: `EmitFuncArgumentDbgValue`.
    fn describe_parameter(&mut self, value: &DebugValue, source: ir::Value) -> bool {
        let (ir::Value::Arg(index), Some(first)) = (source, self.function.register(source)) else {
            return false;
        };
        if !value.is_indirect {
            let is_first = self.block == self.machine.entry()
                && self.is_own_parameter(value)
                && self.function.debug.described_arguments.insert(index);
            if !is_first && (self.at.order != 1 || self.block != self.machine.entry()) {
                return false;
            }
        }
        let parts = self.in_registers(value, source, first);
        self.function.debug.parameters.extend(parts);
        true
    }

    /// One value for each of the registers that hold `source`.
    fn in_registers(
        &self,
        value: &DebugValue,
        source: ir::Value,
        first: VReg,
    ) -> Vec<(DebugValue, VReg)> {
        let vts = self.part_vts(self.f.type_of(source));
        if vts.len() == 1 {
            return vec![(value.clone(), first)];
        }
        let size =
            self.f.cx.field_md(value.variable.node, "type").map(|ty| self.f.cx.size_of_type(ty));
        let size = value.expression.fragment.map(|fragment| fragment.bits).or(size).unwrap_or(0);
        let mut offset = 0;
        let part = |(index, vt): (usize, &crate::dag::Vt)| {
            let (start, bits) = (offset, u64::from(vt.bits()).min(size.checked_sub(offset)?));
            offset += u64::from(vt.bits());
            let expression = value.expression.part(start, bits).filter(|_| bits > 0)?;
            Some((DebugValue { expression, ..value.clone() }, nth_register(first, index)))
        };
        vts.iter().enumerate().filter_map(part).collect()
    }

    /// Returns false if some source cannot be named here.
    fn add_value(&mut self, value: &DebugValue, sources: &[ir::Value], order: u32) -> bool {
        let mut operands = Operands::new();
        for &source in sources {
            let node = if source.is_const() { None } else { self.known_node(source) };
            if node.is_some() && !value.is_list && self.describe_parameter(value, source) {
                return true;
            }
            let slot = source.as_inst().and_then(|inst| self.function.frame_slot(inst));
            let slot = slot.or(node
                .filter(|&node| self.dag.op(node) == Op::FrameIndex)
                .map(|node| self.dag.index(node)));
            let fixed = slot
                .map(|slot| Operand::Frame(FrameIndex::new(slot as usize)))
                .or(self.debug_constant(source));
            if let Some(operand) = fixed.map(DebugOperand::Fixed).or(node.map(DebugOperand::Node)) {
                operands.push(operand);
                continue;
            }
            let is_argument = matches!(source, ir::Value::Arg(_));
            if is_argument && self.f.is_unused(source) && self.block == self.machine.entry() {
                operands.push(DebugOperand::Fixed(NOWHERE));
                continue;
            }
            let first = self
                .function
                .register(source)
                .filter(|_| !(is_argument && self.is_own_parameter(value)));
            let Some(first) = first else { return false };
            if self.part_vts(self.f.type_of(source)).len() > 1 {
                for (part, reg) in
                    self.in_registers(value, source, first).into_iter().filter(|_| !value.is_list)
                {
                    self.add_pending(
                        part,
                        Operands::from_slice(&[DebugOperand::Fixed(Operand::Use(reg))]),
                        order,
                    );
                }
                return !value.is_list;
            }
            operands.push(DebugOperand::Fixed(Operand::Use(first)));
        }
        self.add_pending(value.clone(), operands, order);
        true
    }

    fn debug_constant(&self, source: ir::Value) -> Option<Operand> {
        let vt = self.vt(self.f.type_of(source));
        Some(match self.f.constant(source)? {
            Const::Int(value) if value.bits() == 1 => Operand::Imm(value.zext_value() as i64),
            Const::Int(value) => value.to_i64().map_or(NOWHERE, Operand::Imm),
            &Const::Float(bits) if vt.bits() <= 64 => Operand::Float(vt.float_kind()?, bits as u64),
            Const::Zero if vt.is_scalar_int() => Operand::Imm(0),
            Const::Expr { op: ir::Op::IntToPtr, operands, .. } => {
                return self.debug_constant(operands[0].into());
            }
            _ => return None,
        })
    }

    /// Gives the values that waited for `source` its node. LLVM: `resolveDanglingDebugInfo`.
    pub(super) fn resolve_dangling(&mut self, source: ir::Value, node: crate::dag::Value) {
        if self.function.debug.dangling.is_empty() {
            return;
        }
        let waiting: Vec<_> =
            self.function.debug.dangling.extract_if(.., |entry| entry.1 == source).collect();
        for (value, _, order) in waiting {
            if !self.describe_parameter(&value, source) {
                let order = order.max(self.dag.loc(node).order);
                self.add_pending(value, Operands::from_slice(&[DebugOperand::Node(node)]), order);
            }
        }
    }

    /// Settles the values that are still waiting at the end of a block.
    pub(super) fn salvage_dangling(&mut self) {
        for (value, source, order) in std::mem::take(&mut self.function.debug.dangling) {
            self.salvage(value, source, order);
        }
    }

    /// Computes the value from the operands of its instruction. LLVM: `salvageUnresolvedDbgValue`.
    fn salvage(&mut self, mut value: DebugValue, mut source: ir::Value, order: u32) {
        for _ in 0..debug::MAX_DEPTH {
            if self.add_value(&value, &[source], order) {
                return;
            }
            let Some((operand, words)) = source.as_inst().and_then(|inst| self.as_expression(inst))
            else {
                break;
            };
            (source, value.expression) = (operand, value.expression.after(&words, true));
        }
        self.add_undefined(value, self.at.order);
    }

    /// An instruction as operations on its first operand.
    fn as_expression(&self, inst: InstId) -> Option<(ir::Value, SmallVec<[u64; 6]>)> {
        let (body, cx) = (self.f.body, self.f.cx);
        let operand = *body.operands(inst).first()?;
        let constant = || self.f.as_int(body.operand(inst, 1))?.to_i64();
        let [from, to] =
            [self.f.type_of(operand), body[inst].ty].map(|ty| u64::from(cx.scalar_bits(ty)));
        let convert = |encoding: gimli::DwAte| {
            vec![op::CONVERT, from, encoding.0.into(), op::CONVERT, to, encoding.0.into()]
        };
        let apply = |code: gimli::DwOp| Some(vec![op::CONSTU, constant()? as u64, code.0.into()]);
        let words = match body[inst].op {
            _ if cx.is_vector(body[inst].ty) => return None,
            ir::Op::BitCast | ir::Op::PtrToInt | ir::Op::IntToPtr if from == to => Vec::new(),
            ir::Op::Trunc | ir::Op::ZExt | ir::Op::PtrToInt | ir::Op::IntToPtr => {
                convert(gimli::DW_ATE_unsigned)
            }
            ir::Op::SExt => convert(gimli::DW_ATE_signed),
            ir::Op::Gep(_) => {
                Expression::adding(self.constant_step(inst.into())?.1 as i64).to_vec()
            }
            ir::Op::Add => Expression::adding(constant()?).to_vec(),
            ir::Op::Sub => Expression::adding(constant()?.wrapping_neg()).to_vec(),
            ir::Op::Mul => apply(gimli::DW_OP_mul)?,
            ir::Op::SDiv => apply(gimli::DW_OP_div)?,
            ir::Op::SRem => apply(gimli::DW_OP_mod)?,
            ir::Op::And => apply(gimli::DW_OP_and)?,
            ir::Op::Or => apply(gimli::DW_OP_or)?,
            ir::Op::Xor => apply(gimli::DW_OP_xor)?,
            ir::Op::Shl => apply(gimli::DW_OP_shl)?,
            ir::Op::LShr => apply(gimli::DW_OP_shr)?,
            ir::Op::AShr => apply(gimli::DW_OP_shra)?,
            _ => return None,
        };
        Some((operand, words.into()))
    }

    /// Puts the values of parameters after their definitions, once the function is selected.
    pub(in crate::dag) fn place_parameter_values(&mut self) {
        let entry = self.machine.entry();
        for (value, reg) in std::mem::take(&mut self.function.debug.parameters).into_iter().rev() {
            let defines = |&inst: &_| self.machine.operands(inst).contains(&Operand::Def(reg));
            let Some(definition) = self.machine.insts(entry).find(defines) else { continue };
            let inst = self.machine.new_debug_value(value, &[Operand::Use(reg)]);
            self.machine.insert(entry, self.machine[definition].next(), inst);
        }
    }
}
