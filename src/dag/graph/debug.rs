//! Debug values that follow the nodes they describe. LLVM: `SDDbgInfo`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Dag, NodeId, Value};
use crate::machine::Operand;
use crate::machine::debug::DebugValue;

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
