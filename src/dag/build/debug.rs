//! Debug records. LLVM: `visitDbgInfo`, `handleDebugValue`.
//!
//! A record never makes a node. One whose operand has none yet waits for it until the block ends.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Builder, nth_register};
use crate::dag::{DebugOperand, PendingValue};
use crate::debug::{self, DebugValue, Expression, Statement, op};
use crate::entity::Entity;
use crate::ir::{self, Const, DebugRecordKind, InstId, MdId};
use crate::machine::debug::NOWHERE;
use crate::machine::{FrameIndex, Operand, VReg};
use crate::opt::debug::{as_operations, assignments, base_and_offset};

type Operands = SmallVec<[DebugOperand; 1]>;

#[derive(Default)]
pub(super) struct DebugState {
    /// The first instruction at each source location, which stands for all that are there.
    first_at: FxHashMap<MdId, InstId>,
    /// What stands for the records before each instruction, if assignments are tracked.
    tracked: Option<FxHashMap<InstId, Vec<Statement>>>,
    /// For what has neither a node nor a register, the values that name it, with their order.
    dangling: IndexMap<ir::Value, Vec<(DebugValue, u32)>, FxBuildHasher>,
    /// Values of parameters, which go right after the definition of their register.
    parameters: Vec<(DebugValue, VReg)>,
    described_arguments: FxHashSet<u32>,
}

impl Builder<'_> {
    /// Finds the variables that live in the frame. LLVM: `processDbgDeclares`.
    pub(super) fn prepare_debug_info(&mut self) {
        let f = self.f;
        self.function.debug = DebugState::default();
        self.machine.debug.is_on = debug::subprogram(f).is_some();
        if !self.machine.debug.is_on || !f.has_debug_records() {
            return;
        }
        let declared = if f.cx.tracks_assignments() {
            let locations = assignments::locate_variables(f);
            self.function.debug.tracked = Some(locations.before);
            locations.fixed
        } else {
            let records = f.all_insts().flat_map(|inst| f.debug_records(inst));
            let declared = records.filter(|record| record.kind == DebugRecordKind::Declare);
            declared.filter_map(|record| Statement::of(f.cx, record)).collect()
        };
        for statement in declared {
            if let Some((slot, offset)) = self.declared_slot(&statement) {
                let expression =
                    statement.value.expression.after(&Expression::adding(offset), false);
                self.machine
                    .debug
                    .frame_variables
                    .push((DebugValue { expression, ..statement.value }, slot));
            }
        }
    }

    /// The instruction that nodes name as their origin. Nodes can then be compared by location.
    pub(super) fn origin(&mut self, inst: InstId) -> InstId {
        let location = self.f.body[inst].debug_loc.filter(|_| self.machine.debug.is_on);
        location
            .map_or(inst, |location| *self.function.debug.first_at.entry(location).or_insert(inst))
    }

    fn frame_object(&self, address: ir::Value) -> Option<FrameIndex> {
        Some(FrameIndex::new(self.function.frame_slot(address.as_inst()?)? as usize))
    }

    fn declared_slot(&self, statement: &Statement) -> Option<(FrameIndex, i64)> {
        let (address, offset) = base_and_offset(self.f, (*statement.sources.first()?)?);
        Some((self.frame_object(address)?, offset))
    }

    /// Takes in the records that stand before `inst`.
    pub(super) fn debug_records(&mut self, inst: InstId) {
        let tracked = self.function.debug.tracked.as_mut().map(|tracked| tracked.remove(&inst));
        let is_tracked = tracked.is_some();
        tracked.flatten().into_iter().flatten().for_each(|statement| self.statement(statement));
        for record in self.f.body.debug_records(inst) {
            let is_label = record.kind == DebugRecordKind::Label;
            match (is_label || !is_tracked).then(|| Statement::of(self.f.cx, record)).flatten() {
                Some(label) if is_label => {
                    self.add_pending(label.value, Operands::new(), self.at.order)
                }
                Some(statement) => self.statement(statement),
                None => {}
            }
        }
    }

    fn statement(&mut self, statement: Statement) {
        let (value, order) = (&statement.value, self.at.order);
        let is_replaced = |old: &mut (DebugValue, u32)| {
            old.0.variable.node == value.variable.node
                && old.0.expression.overlaps(&value.expression)
        };
        let mut replaced = Vec::new();
        for (&source, waiting) in &mut self.function.debug.dangling {
            replaced.extend(waiting.extract_if(.., is_replaced).map(|old| (source, old)));
        }
        replaced.into_iter().for_each(|(source, (old, order))| self.salvage(old, source, order));

        match statement.known_sources(self.f).as_deref() {
            Some(&[address]) if value.is_indirect && self.declared_slot(&statement).is_none() => {
                self.declare_address(statement.value, address);
            }
            _ if value.is_indirect => {}
            None => self.add_undefined(value.undefined(), 1),
            Some(sources) if self.add_value(value, sources, order) => {}
            Some(&[source]) if !value.is_list || self.function.debug.tracked.is_some() => {
                let value = DebugValue { is_list: false, ..statement.value };
                self.function.debug.dangling.entry(source).or_default().push((value, order));
            }
            Some(sources) => self.add_undefined(statement.value, sources.len()),
        }
    }

    fn add_pending(&mut self, value: DebugValue, operands: Operands, order: u32) {
        self.dag.debug.add(PendingValue { value, operands, order, is_done: false });
    }

    fn add_undefined(&mut self, value: DebugValue, operands: usize) {
        self.add_pending(
            value,
            Operands::from_elem(DebugOperand::Fixed(NOWHERE), operands),
            self.at.order,
        );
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
            if let Some((value, constant)) = self.debug_constant(value, source) {
                operands.push(DebugOperand::Fixed(constant));
                if !value.is_list {
                    self.add_pending(value, operands, order);
                    return true;
                }
                continue;
            }
            let node = self.known_node(source);
            if node.is_some() && !value.is_list && self.describe_parameter(value, source) {
                return true;
            }
            let object =
                self.frame_object(source).map(|object| DebugOperand::Fixed(Operand::Frame(object)));
            if let Some(operand) = object.or(node.map(|node| self.dag.debug_operand(node))) {
                operands.push(operand);
                continue;
            }
            let is_argument = matches!(source, ir::Value::Arg(_));
            if is_argument && self.f.is_unused(source) && self.block == self.machine.entry() {
                self.add_pending(
                    value.undefined(),
                    Operands::from_elem(DebugOperand::Fixed(NOWHERE), 1),
                    order,
                );
                return true;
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

    /// The operand for a constant, and `value` without the conversions that can be done on it.
    fn debug_constant(
        &self,
        value: &DebugValue,
        source: ir::Value,
    ) -> Option<(DebugValue, Operand)> {
        let (constant, ty, mut value) =
            (self.f.constant(source)?, self.f.type_of(source), value.clone());
        let operand = match constant {
            Const::Int(constant) => {
                let mut constant = constant.clone();
                while let [op::CONVERT, bits @ 1..=64, encoding, ref rest @ ..] =
                    *value.expression.words()
                {
                    let is_signed = encoding == u64::from(gimli::DW_ATE_signed.0);
                    constant = if is_signed {
                        constant.sext_or_trunc(bits as u32)
                    } else {
                        constant.zext_or_trunc(bits as u32)
                    };
                    value.expression = Expression::new(rest, value.expression.fragment);
                }
                value.wide_constant = source.as_const().filter(|_| constant.bits() > 64);
                Operand::Imm(if constant.bits() == 1 {
                    constant.zext_value() as i64
                } else {
                    constant.sext_or_trunc(64).sext_value()
                })
            }
            &Const::Float(bits) if self.f.cx.scalar_bits(ty) <= 64 => {
                Operand::Float(self.vt(ty).float_kind()?, bits as u64)
            }
            Const::Zero if self.f.cx.is_ptr(ty) => Operand::Imm(0),
            Const::Expr { op: ir::Op::IntToPtr, operands, .. } => {
                return self.debug_constant(&value, operands[0].into());
            }
            _ => return None,
        };
        Some((value, operand))
    }

    /// Gives the values that waited for `source` its node. LLVM: `resolveDanglingDebugInfo`.
    #[inline]
    pub(super) fn resolve_dangling(&mut self, source: ir::Value, node: crate::dag::Value) {
        if self.function.debug.dangling.is_empty() {
            return;
        }
        let waiting = self.function.debug.dangling.get_mut(&source).map(std::mem::take);
        for (value, order) in waiting.into_iter().flatten() {
            if !self.describe_parameter(&value, source) {
                let order = order.max(self.dag.loc(node).order);
                self.add_pending(
                    value,
                    Operands::from_elem(self.dag.debug_operand(node), 1),
                    order,
                );
            }
        }
    }

    /// Settles the values that are still waiting at the end of a block.
    pub(super) fn salvage_dangling(&mut self) {
        for (source, waiting) in std::mem::take(&mut self.function.debug.dangling) {
            waiting.into_iter().for_each(|(value, order)| self.salvage(value, source, order));
        }
    }

    /// Computes the value from the operands of its instruction. LLVM: `salvageUnresolvedDbgValue`.
    fn salvage(&mut self, mut value: DebugValue, mut source: ir::Value, order: u32) {
        for _ in 0..debug::MAX_DEPTH {
            if self.add_value(&value, &[source], order) {
                return;
            }
            let found = source.as_inst().and_then(|inst| as_operations(self.f, inst, 0));
            let Some(found) = found.filter(|found| found.others.is_empty()) else { break };
            (source, value.expression) =
                (found.first, value.expression.on_operand(0, &found.words, true));
        }
        self.add_undefined(value, 1);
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
