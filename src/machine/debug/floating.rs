//! Debug values while the machine passes run: beside the code, rather than in it.
//!
//! No pass meets them as instructions or as readers of a register, so they cannot change the code.
//! Each floats before an instruction or at the end of a block, and keeps its place as instructions
//! come and go. A pass that moves whole stretches of code says what becomes of them.

use rustc_hash::FxHashMap;

use super::NOWHERE;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};

/// Before an instruction, or at the end of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::machine) enum Anchor {
    Before(Inst),
    End(Block),
}

impl Anchor {
    fn new(block: Block, before: Option<Inst>) -> Self {
        before.map_or(Self::End(block), Self::Before)
    }
}

#[derive(Debug, Default)]
pub(super) struct Floating {
    values: FxHashMap<Anchor, Vec<Inst>>,
    anchors: FxHashMap<Inst, Anchor>,
    /// The values that name each register, or once did.
    readers: FxHashMap<VReg, Vec<Inst>>,
}

impl MachineFunction {
    #[inline]
    pub(in crate::machine) fn has_floating_values(&self) -> bool {
        !self.debug.floating.anchors.is_empty()
    }

    /// Takes the debug values out of the code.
    pub(in crate::machine) fn float_values(&mut self) {
        let mut values = Vec::new();
        self.edit_insts(|mf, inst| {
            if mf[inst].op == Op::DebugValue {
                values.push((mf.block_of(inst), inst));
            }
        });
        let mut placed = Vec::new();
        for (block, value) in values.into_iter().rev() {
            placed.push((block, self[value].next(), value));
            self.remove(value);
        }
        for (block, before, value) in placed.into_iter().rev() {
            self.add_value(block, before, value);
        }
    }

    /// Puts them back.
    pub(in crate::machine) fn settle_values(&mut self) {
        let mut floating = std::mem::take(&mut self.debug.floating).values;
        for block in self.layout().collect::<Vec<_>>() {
            for before in self.insts(block).map(Some).chain([None]).collect::<Vec<_>>() {
                let values = floating.remove(&Anchor::new(block, before)).unwrap_or_default();
                values.into_iter().for_each(|value| self.insert(block, before, value));
            }
        }
    }

    /// The values ahead of `before`, or else at the end of `block`.
    pub(in crate::machine) fn values_before(&self, block: Block, before: Option<Inst>) -> &[Inst] {
        self.debug.floating.values.get(&Anchor::new(block, before)).map_or(&[], |values| values)
    }

    /// The instructions of a block with its debug values among them.
    pub(in crate::machine) fn insts_and_values(&self, block: Block) -> Vec<Inst> {
        let places = self.insts(block).map(Some).chain([None]);
        places.flat_map(|at| self.values_before(block, at).iter().copied().chain(at)).collect()
    }

    /// In no particular order.
    pub(in crate::machine) fn floating_values(&self) -> Vec<Inst> {
        self.debug.floating.anchors.keys().copied().collect()
    }

    /// The block of a floating value, and the instruction that follows it there.
    pub(in crate::machine) fn place_of_value(&self, value: Inst) -> Option<(Block, Option<Inst>)> {
        match *self.debug.floating.anchors.get(&value)? {
            Anchor::Before(inst) => Some((self[inst].block()?, Some(inst))),
            Anchor::End(block) => Some((block, None)),
        }
    }

    /// Adds a value after those that are there.
    pub(in crate::machine) fn add_value(
        &mut self,
        block: Block,
        before: Option<Inst>,
        value: Inst,
    ) {
        let anchor = Anchor::new(block, before);
        self.debug.floating.values.entry(anchor).or_default().push(value);
        self.debug.floating.anchors.insert(value, anchor);
        for reg in self.uses(value).collect::<Vec<_>>() {
            self.debug.floating.readers.entry(reg).or_default().push(value);
        }
    }

    /// Adds values ahead of those that are there.
    pub(in crate::machine) fn prepend_values(
        &mut self,
        block: Block,
        before: Option<Inst>,
        values: Vec<Inst>,
    ) {
        for value in values.into_iter().chain(self.take_values(block, before)) {
            self.add_value(block, before, value);
        }
    }

    pub(in crate::machine) fn take_values(
        &mut self,
        block: Block,
        before: Option<Inst>,
    ) -> Vec<Inst> {
        let floating = &mut self.debug.floating;
        let values = floating.values.remove(&Anchor::new(block, before)).unwrap_or_default();
        values.iter().for_each(|value| _ = floating.anchors.remove(value));
        values
    }

    pub(in crate::machine) fn copy_values(
        &mut self,
        block: Block,
        before: Option<Inst>,
    ) -> Vec<Inst> {
        let values = self.values_before(block, before).to_vec();
        values.into_iter().map(|value| self.clone_inst(value)).collect()
    }

    pub(in crate::machine) fn drop_value(&mut self, value: Inst) {
        let floating = &mut self.debug.floating;
        if let Some(values) =
            floating.anchors.remove(&value).and_then(|at| floating.values.get_mut(&at))
        {
            values.retain(|&other| other != value);
        }
    }

    /// Moves the values at one place of a block ahead of those at another.
    #[cold]
    pub(in crate::machine) fn shift_values(
        &mut self,
        block: Block,
        from: Option<Inst>,
        to: Option<Inst>,
    ) {
        let (floating, to) = (&mut self.debug.floating, Anchor::new(block, to));
        if let Some(mut moved) = floating.values.remove(&Anchor::new(block, from)) {
            floating.anchors.extend(moved.iter().map(|&value| (value, to)));
            moved.extend(floating.values.remove(&to).unwrap_or_default());
            floating.values.insert(to, moved);
        }
    }

    /// Like [`Self::insert`], but ahead of the debug values too.
    pub(in crate::machine) fn insert_ahead(
        &mut self,
        block: Block,
        before: Option<Inst>,
        inst: Inst,
    ) {
        self.insert(block, before, inst);
        if self.has_floating_values() {
            self.shift_values(block, Some(inst), before);
        }
    }

    /// The floating values that name `reg`.
    pub(in crate::machine) fn values_in(&self, reg: VReg) -> Vec<Inst> {
        let mut values = self.debug.floating.readers.get(&reg).cloned().unwrap_or_default();
        values.sort_unstable();
        values.dedup();
        values.retain(|&value| {
            self.debug.floating.anchors.contains_key(&value) && self.uses(value).any(|r| r == reg)
        });
        values
    }

    /// Makes one value name `new` where it named `old`.
    pub(in crate::machine) fn redirect_value(&mut self, value: Inst, old: VReg, new: Option<VReg>) {
        let operands = self.operands_mut(value).iter_mut().filter(|o| **o == Operand::Use(old));
        operands.for_each(|operand| *operand = new.map_or(NOWHERE, Operand::Use));
        if let Some(new) = new {
            self.debug.floating.readers.entry(new).or_default().push(value);
        }
    }

    /// Makes every value that names `old` name `new`.
    #[inline]
    pub(in crate::machine) fn rename_in_values(&mut self, old: VReg, new: VReg) {
        if self.has_floating_values() {
            for value in self.debug.floating.readers.remove(&old).unwrap_or_default() {
                self.redirect_value(value, old, Some(new));
            }
        }
    }

    /// Makes a value say that its variable is in no register.
    pub(in crate::machine) fn forget_value(&mut self, value: Inst) {
        let registers = self.operands_mut(value).iter_mut();
        registers
            .filter(|operand| matches!(operand, Operand::Use(_) | Operand::Physical(_)))
            .for_each(|operand| *operand = NOWHERE);
    }

    /// Copies the values of a block without code to the neighbours that always run with it.
    /// LLVM: `salvageDebugInfoFromEmptyBlock`.
    pub(in crate::machine) fn spread_values(&mut self, empty: Block) {
        if self.values_before(empty, None).is_empty() {
            return;
        }
        for successor in self[empty].successors().collect::<Vec<_>>() {
            if self[successor].predecessors().len() == 1 {
                let copies = self.copy_values(empty, None);
                self.prepend_values(successor, self[successor].first(), copies);
            }
        }
        for predecessor in self[empty].predecessors().to_vec() {
            if self[predecessor].edges().len() == 1 {
                for copy in self.copy_values(empty, None) {
                    self.add_value(predecessor, self.first_terminator(predecessor), copy);
                }
            }
        }
    }

    /// Moves all of `block` to the end of `into`. Values that mirror each other at the seam go once.
    pub(in crate::machine) fn append_code(&mut self, block: Block, into: Block) {
        let mut code = self.insts_and_values(block);
        let last = self.values_before(into, None);
        let last = &last[usize::from(self[into].first().is_none()).min(last.len())..];
        let is_equal = |&(&a, &b): &(&Inst, &Inst)| self.debug_value(a) == self.debug_value(b);
        let repeated = code.iter().zip(last.iter().rev()).take_while(is_equal).count();
        for inst in code.drain(repeated..) {
            if self[inst].op == Op::DebugValue {
                self.drop_value(inst);
                self.add_value(into, None, inst);
            } else {
                self.remove(inst);
                self.insert(into, None, inst);
            }
        }
        self.take_values(block, None);
    }

    /// Moves the values at the start of `arm` to a place above it, where they no longer hold.
    pub(in crate::machine) fn hoist_values(
        &mut self,
        arm: Block,
        block: Block,
        before: Option<Inst>,
    ) {
        for value in self.take_values(arm, self[arm].first()) {
            self.forget_value(value);
            self.add_value(block, before, value);
        }
    }
}
