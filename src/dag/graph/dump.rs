//! The graph as text, one node a line, in the notation of LLVM's dumps.

use std::fmt;

use super::{Dag, LoadExt, Op, Payload, Value};

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            0 => write!(f, "{:?}", self.node),
            index => write!(f, "{:?}:{index}", self.node),
        }
    }
}

impl Dag {
    fn write_payload(&self, f: &mut fmt::Formatter<'_>, value: Value) -> fmt::Result {
        match self.payload(value) {
            Payload::None => Ok(()),
            Payload::Int { id, .. } => write!(f, "<{}>", self.ints[id]),
            Payload::Float(id) => write!(f, "<{}>", self.floats[id].to_f64()),
            Payload::Cond(cond) => write!(f, "<{cond:?}>"),
            Payload::Vt(vt) => write!(f, "<{vt:?}>"),
            Payload::Index(index) => write!(f, "<{index}>"),
            Payload::Operand(operand) => write!(f, "<{operand:?}>"),
            Payload::Opcode(op) => write!(f, "<{op:?}>"),
            Payload::Global { global, .. } => write!(f, "<{global:?}>"),
            Payload::Mask { .. } => write!(f, "<{:?}>", self.mask(value)),
            Payload::Cast { from, to } => write!(f, "<{from} to {to}>"),
            Payload::Mem(id) => {
                let mem = &self.mems[id];
                if mem.ext != LoadExt::None {
                    write!(f, "<{:?}>", mem.ext)?;
                }
                write!(f, "<{:?}, align {}, space {}>", mem.vt, mem.align(), mem.space)
            }
        }
    }

    fn is_shown_inline(&self, value: Value) -> bool {
        self.is_leaf(value) && !matches!(self.op(value), Op::EntryToken | Op::Machine)
    }
}

impl fmt::Display for Dag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for node in self.nodes().filter(|node| !self.is_shown_inline(node.value(0))) {
            write!(
                f,
                "  {node:?} #{}: {:?} = {:?}",
                self.loc(node).order,
                self.vts(node),
                self.op(node)
            )?;
            self.write_payload(f, node.value(0))?;
            for (name, _) in self.flags(node).iter_names() {
                write!(f, " {}", name.to_lowercase())?;
            }
            for (index, &operand) in self.operands(node).iter().enumerate() {
                f.write_str(if index == 0 { " " } else { ", " })?;
                if self.is_shown_inline(operand) {
                    write!(f, "{:?}:{:?}", self.op(operand), self.vt(operand))?;
                    self.write_payload(f, operand)?;
                } else {
                    write!(f, "{operand:?}")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
