//! The text of machine operands. LLVM: `NVPTXAsmPrinter::lowerOperand`.

use super::joined::{Counter, FunctionText};
use super::names::Names;
use crate::entity::EntityVec;
use crate::ir::Func;
use crate::machine::{MachineFunction, Operand, Symbol, VReg};
use crate::mc::{self, Printer, Reg};
use crate::num::FloatKind;
use crate::{Error, ErrorKind};

/// The operands of one instruction, with what gives them their names.
pub(super) struct Spelling<'a, 'b> {
    pub(super) names: &'a Names,
    pub(super) f: Func<'a>,
    pub(super) mf: &'a MachineFunction,
    /// The function's place among the definitions.
    pub(super) position: usize,
    pub(super) registers: &'b EntityVec<VReg, Reg>,
    /// Gets the callees, and the holes for the numbers of calls.
    pub(super) text: &'b mut FunctionText,
    pub(super) operands: &'a [Operand],
    /// An operand that has no text.
    pub(super) left_over: Option<Operand>,
}

impl mc::Operands for Spelling<'_, '_> {
    #[inline]
    fn imm(&self, slot: usize) -> Option<i64> {
        if let Operand::Imm(value) = self.operands[slot] { Some(value) } else { None }
    }

    #[inline(always)]
    fn print(&mut self, slot: usize, printer: &mut Printer) {
        match self.operands[slot] {
            Operand::Def(reg) | Operand::Use(reg) => printer.reg(self.registers[reg]),
            Operand::Imm(value) => printer.integer(value),
            other => self.operand(other, printer),
        }
    }
}

impl Spelling<'_, '_> {
    pub(super) fn operand(&mut self, operand: Operand, printer: &mut Printer) {
        match operand {
            Operand::Def(reg) | Operand::Use(reg) | Operand::Undef(reg) => {
                printer.reg(self.registers[reg]);
            }
            Operand::Physical(reg) => printer.reg(reg),
            Operand::Imm(value) => printer.integer(value),
            Operand::Float(FloatKind::Half | FloatKind::BFloat, bits) => {
                printer.operand(&mc::Operand::F16(bits as u16));
            }
            Operand::Float(FloatKind::Single, bits) => {
                printer.operand(&mc::Operand::F32(bits as u32))
            }
            Operand::Float(FloatKind::Double, bits) => printer.operand(&mc::Operand::F64(bits)),
            Operand::Block(block) => {
                printer.ascii(b"$L__BB");
                printer.decimal(self.position as u64);
                printer.ascii(b"_");
                printer.decimal(self.mf[block].number.into());
            }
            Operand::Global(global) => {
                if self.f.cx[global].is_function() {
                    self.text.callees.push(global);
                }
                printer.string(self.names[global].as_str());
            }
            Operand::Symbol(symbol) => self.symbol(symbol, printer),
            Operand::CallSite(site) => {
                self.text.holes.push((printer.position(), Counter::CallSite, site))
            }
            Operand::Prototype { call_site, text } => {
                printer.ascii(b"prototype_");
                self.operand(Operand::CallSite(call_site), printer);
                printer.ascii(b" : ");
                printer.string(&self.mf[text]);
            }
            Operand::Float(..) | Operand::Frame(_) | Operand::InlineAsm(_) => {
                self.left_over = Some(operand);
            }
        }
    }

    fn symbol(&self, symbol: Symbol, printer: &mut Printer) {
        match symbol {
            Symbol::Param(number) => {
                printer.string(self.names[self.f.id].as_str());
                printer.ascii(b"_param_");
                printer.decimal(number.into());
            }
            Symbol::Result => printer.ascii(b"func_retval0"),
            Symbol::CallParam(number) => {
                printer.ascii(b"param");
                printer.decimal(number.into());
            }
            Symbol::CallResult => printer.ascii(b"retval0"),
        }
    }
}

#[cold]
pub(super) fn left_over(what: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("{what:?} is left after the machine passes"))
}
