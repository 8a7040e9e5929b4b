//! Debug values that follow the nodes they describe. LLVM: `SDDbgInfo`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Dag, NodeId, Op, Value};
use crate::debug::{DebugValue, Expression, op};
use crate::entity::Entity;
use crate::machine::{FrameIndex, Operand};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DebugOperand {
    Node(Value),
    Fixed(Operand),
}

#[derive(Clone)]
pub(crate) struct PendingValue {
    pub(crate) value: DebugValue,
    pub(crate) operands: SmallVec<[DebugOperand; 1]>,
    /// It takes effect after the IR instruction with this order.
    pub(crate) order: u32,
    /// It has an instruction, or another has taken its place.
    pub(crate) is_done: bool,
}

#[derive(Default)]
pub(crate) struct DebugValues {
    pub(crate) all: Vec<PendingValue>,
    by_node: FxHashMap<NodeId, SmallVec<[usize; 2]>>,
}

impl DebugValues {
    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.by_node.clear();
    }

    pub(crate) fn add(&mut self, pending: PendingValue) {
        for operand in &pending.operands {
            if let DebugOperand::Node(value) = operand {
                self.by_node.entry(value.node).or_default().push(self.all.len());
            }
        }
        self.all.push(pending);
    }

    /// The positions in [`Self::all`] of those that mention `node`.
    pub(crate) fn of(&self, node: NodeId) -> SmallVec<[usize; 2]> {
        self.by_node.get(&node).cloned().unwrap_or_default()
    }
}

impl Dag {
    /// Describes from its operands what was described by a node that selection has folded away.
    /// LLVM: `salvageDebugInfo`.
    pub(crate) fn salvage_debug_values(&mut self, node: NodeId) {
        let described = DebugOperand::Node(node.value(0));
        for index in self.debug.of(node) {
            let mut salvaged = self.debug.all[index].clone();
            if salvaged.is_done {
                continue;
            }
            for position in 0..salvaged.operands.len() {
                if salvaged.operands[position] == described
                    && self.salvage_operand(node, &mut salvaged, position).is_none()
                {
                    break;
                }
            }
            if !salvaged.operands.contains(&described)
                && self.debug.all[index].operands.contains(&described)
            {
                self.debug.all[index].is_done = true;
                self.debug.add(salvaged);
            }
        }
    }

    fn salvage_operand(
        &self,
        node: NodeId,
        pending: &mut PendingValue,
        position: usize,
    ) -> Option<()> {
        let (source, value) = (*self.operands(node).first()?, &mut pending.value);
        value.expression = match self.op(node) {
            Op::Truncate => {
                let words = Expression::converting(
                    self.vt(source).bits(),
                    self.vt(node.value(0)).bits(),
                    false,
                );
                value.expression.on_operand(position, &words, false)
            }
            Op::Add if self.const_int(source).is_none() => {
                match self.const_int(self.operand(node, 1)) {
                    Some(offset) => value.expression.on_operand(
                        position,
                        &Expression::adding(offset.zext_value() as i64),
                        true,
                    ),
                    None if value.is_indirect => return None,
                    None => {
                        let words = [op::ARG, pending.operands.len() as u64, op::PLUS];
                        pending.operands.push(DebugOperand::Node(self.operand(node, 1)));
                        value.is_list = true;
                        value.expression.as_list().on_operand(position, &words, true)
                    }
                }
            }
            _ => return None,
        };
        pending.operands[position] = self.debug_operand(source);
        Some(())
    }

    /// A frame object is named without its node, which may not become an instruction.
    pub(crate) fn debug_operand(&self, value: Value) -> DebugOperand {
        match self.op(value) {
            Op::FrameIndex => {
                DebugOperand::Fixed(Operand::Frame(FrameIndex::new(self.index(value) as usize)))
            }
            _ => DebugOperand::Node(value),
        }
    }

    /// Lets what describes `from` describe its replacement, or the parts that it is cut into.
    /// LLVM: `transferDbgValues`.
    pub(crate) fn move_debug_values(&mut self, from: Value, parts: &[Value]) {
        if self.debug.all.is_empty() || parts[0].node == from.node {
            return;
        }
        let described = DebugOperand::Node(from);
        for (position, &to) in parts.iter().enumerate() {
            for index in self.debug.of(from.node) {
                let mut moved = self.debug.all[index].clone();
                let bits = u64::from(self.vt(to).bits());
                let expression = match parts {
                    [_] => Some(moved.value.expression.clone()),
                    _ => moved.value.expression.part(position as u64 * bits, bits),
                };
                let applies = !moved.is_done && moved.operands.contains(&described);
                let Some(expression) = expression.filter(|_| applies) else { continue };
                moved.value.expression = expression;
                moved.order = moved.order.max(self.loc(to).order);
                for operand in moved.operands.iter_mut().filter(|operand| **operand == described) {
                    *operand = DebugOperand::Node(to);
                }
                self.debug.add(moved);
                self.debug.all[index].is_done = position + 1 == parts.len();
            }
        }
    }
}
