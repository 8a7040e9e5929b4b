//! Shows a machine function much as llc's `-print-after` does, so that the two can be compared.

use std::fmt;

use super::{MachineFunction, Op, Operand, Probability};

impl fmt::Display for MachineFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, object) in self.frame.iter().filter(|(_, object)| !object.dead) {
            writeln!(f, "{index:?}: size={}, align={}", object.size, object.align)?;
        }
        for block in self.layout() {
            writeln!(f, "bb.{}:", self[block].number)?;
            for (index, edge) in self[block].edges().iter().enumerate() {
                f.write_str(if index == 0 { "  successors: " } else { ", " })?;
                write!(f, "%bb.{}", self[edge.to].number)?;
                if edge.probability != Probability::UNKNOWN {
                    write!(f, "({:#010x})", edge.probability.raw())?;
                }
            }
            f.write_str(if self[block].edges().is_empty() { "" } else { "\n" })?;
            for inst in self.insts(block) {
                let operands = self.operands(inst);
                let defs = operands.iter().take_while(|operand| operand.as_def().is_some()).count();
                f.write_str("  ")?;
                self.show_operands(f, &operands[..defs], "")?;
                write!(f, "{}{}", if defs > 0 { " = " } else { "" }, self[inst].op)?;
                self.show_operands(f, &operands[defs..], " ")?;
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

impl MachineFunction {
    fn show_operands(
        &self,
        f: &mut fmt::Formatter,
        operands: &[Operand],
        lead: &str,
    ) -> fmt::Result {
        for (index, &operand) in operands.iter().enumerate() {
            f.write_str(if index == 0 { lead } else { ", " })?;
            match operand {
                Operand::Def(reg) | Operand::Use(reg) => {
                    write!(f, "{reg:?}:b{}", self.class(reg).bits())
                }
                Operand::Undef(reg) => write!(f, "undef {reg:?}:b{}", self.class(reg).bits()),
                Operand::Physical(reg) => write!(f, "{reg}"),
                Operand::Imm(value) => write!(f, "{value}"),
                Operand::CallSite(number) => write!(f, "{number}"),
                Operand::Float(kind, bits) => write!(f, "{kind:?} {bits:#x}"),
                Operand::Block(block) => write!(f, "%bb.{}", self[block].number),
                Operand::Global(global) => write!(f, "{global:?}"),
                Operand::Symbol(symbol) => write!(f, "&{symbol:?}"),
                Operand::Frame(index) => write!(f, "{index:?}"),
                Operand::Prototype { text, .. } => write!(f, "&{:?}", &self[text]),
                Operand::InlineAsm(id) => write!(f, "{id:?}"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ptx(opcode) => opcode.name(),
            Self::Phi => "PHI",
            Self::Copy => "COPY",
            Self::ImplicitDef => "IMPLICIT_DEF",
            Self::InlineAsm => "INLINEASM",
            Self::LifetimeStart => "LIFETIME_START",
            Self::LifetimeEnd => "LIFETIME_END",
            Self::DebugValue => "DBG_VALUE",
        })
    }
}
