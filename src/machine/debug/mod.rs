//! Where a machine function's source variables are, and where in the source its instructions are.

mod floating;
mod scopes;
mod sinking;

use rustc_hash::FxHashMap;

use self::floating::Floating;
pub(crate) use self::scopes::{ScopeId, Scopes};
pub(super) use self::sinking::Followers;
use super::{FrameIndex, Inst, MachineFunction, Op, Operand};
use crate::debug::{DebugValue, MergedCalls};
use crate::ir::{Func, Location};
use crate::mc::{OpcodeFlags, Reg};

/// The operand of a [`Op::DebugValue`] whose value is gone.
pub(crate) const NOWHERE: Operand = Operand::Physical(Reg::SINK);

#[derive(Debug, Default)]
pub(crate) struct DebugInfo {
    /// The function has a description, so the locations of its instructions matter.
    pub(crate) is_on: bool,
    values: Vec<DebugValue>,
    /// The variables that live in a frame object throughout.
    pub(crate) frame_variables: Vec<(DebugValue, FrameIndex)>,
    floating: Floating,
    /// The locations of instructions that no longer have an origin.
    merged: FxHashMap<Inst, Location>,
    pub(crate) calls: MergedCalls,
}

impl DebugInfo {
    pub(super) fn clear(&mut self) {
        if self.is_on {
            *self = Self::default();
        }
    }

    pub(crate) fn has_values(&self) -> bool {
        !self.values.is_empty()
    }
}

impl MachineFunction {
    /// A [`Op::DebugValue`] that is in no block yet. That of a label has no operands.
    pub(crate) fn new_debug_value(&mut self, value: DebugValue, operands: &[Operand]) -> Inst {
        let inst =
            self.new_inst(Op::DebugValue, &[Operand::Imm(self.debug.values.len() as i64)], None);
        self.debug.values.push(value);
        self.add_operands(inst, operands);
        inst
    }

    pub(crate) fn debug_value(&self, inst: Inst) -> Option<(&DebugValue, &[Operand])> {
        match (self[inst].op, self.operands(inst)) {
            (Op::DebugValue, [Operand::Imm(index), operands @ ..]) => {
                Some((&self.debug.values[*index as usize], operands))
            }
            _ => None,
        }
    }

    /// Like [`Self::debug_value`], but not for a label.
    pub(crate) fn variable_value(&self, inst: Inst) -> Option<(&DebugValue, &[Operand])> {
        self.debug_value(inst).filter(|(_, operands)| !operands.is_empty())
    }

    /// Changes how one debug value follows from its operands; its copies stay as they are.
    pub(super) fn redescribe(&mut self, inst: Inst, value: DebugValue) {
        self.operands_mut(inst)[0] = Operand::Imm(self.debug.values.len() as i64);
        self.debug.values.push(value);
    }

    /// Lets what describes a frame object describe the one that `host` gives for it.
    pub(super) fn move_frame_variables(&mut self, host: impl Fn(FrameIndex) -> FrameIndex) {
        self.debug.frame_variables.iter_mut().for_each(|(_, object)| *object = host(*object));
        for value in self.floating_values() {
            for operand in self.operands_mut(value) {
                if let Operand::Frame(object) = operand {
                    *object = host(*object);
                }
            }
        }
    }

    /// Whether the instruction gives no machine code.
    pub(crate) fn is_meta(&self, inst: Inst) -> bool {
        self.is(inst, OpcodeFlags::META)
    }

    /// Whether it only puts a constant in a register.
    pub(crate) fn is_trivial(&self, inst: Inst) -> bool {
        self.is(inst, OpcodeFlags::REMATERIALIZABLE)
    }

    pub(crate) fn location(&self, f: Func, inst: Inst) -> Option<Location> {
        match (self.debug_value(inst), self[inst].origin) {
            (Some((value, _)), _) => Some(value.location),
            (_, Some(origin)) => f.cx.md_location(f[origin].debug_loc?),
            _ => self.debug.merged.get(&inst).copied(),
        }
    }

    /// The line of an instruction, unless it has none.
    pub(crate) fn line(&self, f: Func, inst: Inst) -> Option<u32> {
        Some(self.location(f, inst)?.line).filter(|&line| line != 0)
    }

    /// Leaves `inst` with what its location and that of `other` have in common.
    pub(super) fn merge_location(&mut self, f: Func, inst: Inst, other: Option<Inst>) {
        if self.debug.is_on {
            let both = self.location(f, inst).zip(other.and_then(|other| self.location(f, other)));
            match both.map(|(own, other)| self.debug.calls.merge(f, own, other)) {
                Some(merged) => self.debug.merged.insert(inst, merged),
                None => self.debug.merged.remove(&inst),
            };
        }
        self[inst].origin = None;
    }

    /// Gives `new` the location of the instruction that it is made to replace.
    pub(super) fn take_location(&mut self, new: Inst, old: Inst) {
        self[new].origin = self[old].origin;
        if let Some(&merged) = self.debug.merged.get(&old) {
            self.debug.merged.insert(new, merged);
        }
    }
}
