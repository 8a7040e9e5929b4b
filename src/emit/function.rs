//! The text of one function: its registers and its instructions.

use std::hint::select_unpredictable;

use super::Emitter;
use super::debug::{Dwarf, Lines};
use super::joined::{Counter, FunctionText};
use super::operands::{Spelling, left_over};
use crate::Result;
use crate::entity::EntityVec;
use crate::ir::Func;
use crate::machine::{Inst, MachineFunction, Op, Operand, RegClass, VReg};
use crate::mc::{Printer, Reg};
use crate::ptx::Writer;

/// The state of printing one function.
pub(super) struct FunctionPrinter<'a> {
    pub(super) emitter: &'a Emitter<'a>,
    pub(super) f: Func<'a>,
    pub(super) mf: &'a MachineFunction,
    /// The function's place among the definitions.
    pub(super) position: usize,
    pub(super) out: Writer,
    registers: EntityVec<VReg, Reg>,
    result: FunctionText,
}

impl Emitter<'_> {
    /// The text of the definition at `position`, whose passes have all run. `result` comes empty.
    pub(crate) fn function(
        &self,
        position: usize,
        mf: &MachineFunction,
        dwarf: Option<&mut Dwarf>,
        mut result: FunctionText,
    ) -> Result<FunctionText> {
        const BYTES_PER_INST: usize = 40;
        let function = self.definitions[position];
        let mut out = Writer::new(self.options.asm_verbose());
        *out.buffer() = std::mem::take(&mut result.text);
        out.buffer().reserve(mf.inst_count() * BYTES_PER_INST + 256);
        // The first function is announced ahead of the globals.
        if position > 0 {
            self.announce(&mut out, function);
        }
        self.signature(&mut out, function, mf)?;
        out.line("{");
        let registers = declare_registers(&mut out, mf, position, self.cx.pointer_bits(0));
        let has_labels = dwarf.is_some() || self.cx.has_foreign_personality(function);
        let mut debug = dwarf
            .and_then(|dwarf| Some((dwarf, Lines::new(self.module.func(function), mf, position)?)));
        if has_labels {
            debug.iter_mut().for_each(|(dwarf, lines)| lines.begin(dwarf, &mut out, true));
            writeln!(out, "$L__func_begin{position}:");
            debug.iter_mut().for_each(|(dwarf, lines)| lines.begin(dwarf, &mut out, false));
        }
        let start = out.position();
        self.demoted_variables(&mut out, position)?;
        out.end_raw(start);

        let mut printer = FunctionPrinter {
            emitter: self,
            f: self.module.func(function),
            mf,
            position,
            out,
            registers,
            result,
        };
        printer.blocks(&mut debug)?;
        let FunctionPrinter { mut out, mut result, registers, .. } = printer;
        if has_labels {
            writeln!(out, "$L__func_end{position}:");
        }
        if let Some((dwarf, lines)) = debug {
            lines.end(dwarf, &registers);
        }
        out.comment("-- End function").end_line();
        out.line("}");
        result.counts[Counter::CallSite as usize] = mf.call_site_count();
        result.text = std::mem::take(out.buffer());
        Ok(result)
    }
}

/// Declares the frame and the registers, and numbers those in use from 1 within each class.
/// LLVM: `setAndEmitFunctionVirtualRegisters`.
fn declare_registers(
    out: &mut Writer,
    mf: &MachineFunction,
    position: usize,
    pointer_bits: u32,
) -> EntityVec<VReg, Reg> {
    let start = out.position();
    let (size, align) = mf.depot;
    if size > 0 {
        writeln!(out, "\t.local .align {align} .b8 \t__local_depot{position}[{size}];");
        writeln!(out, "\t.reg .b{pointer_bits} \t%SP;\n\t.reg .b{pointer_bits} \t%SPL;");
    }
    let mut counts = [0; RegClass::ALL.len()];
    let name = |(reg, &is_mentioned): (VReg, &bool)| {
        let class = mf.class(reg);
        counts[class as usize] += u32::from(is_mentioned);
        select_unpredictable(is_mentioned, Reg::new(class, counts[class as usize]), Reg::SINK)
    };
    let registers = mf.registers_where(Operand::vreg).iter().map(name).collect();
    for (class, count) in RegClass::ALL.iter().zip(counts).filter(|&(_, count)| count > 0) {
        out.push("\t.reg ").push(class.ptx_type()).push(" \t").push(class.prefix());
        out.push("<").uint(u64::from(count) + 1).push(">;\n");
    }
    out.end_raw(start);
    registers
}

impl<'a> FunctionPrinter<'a> {
    pub(super) fn inst(&mut self, inst: Inst) -> Result<()> {
        let mf = self.mf;
        match (mf[inst].op, mf.operands(inst)) {
            (Op::Ptx(opcode), operands) => {
                self.print(operands, |printer, operands| {
                    printer.ascii(b"\t");
                    printer.inst(opcode, operands);
                })?;
                self.out.end_line();
                Ok(())
            }
            (Op::InlineAsm, _) => self.inline_asm(inst),
            (Op::ImplicitDef, &[Operand::Def(reg)]) => {
                if self.out.is_verbose() {
                    self.out.comment(format_args!("implicit-def: {}", self.registers[reg]));
                    self.out.end_line();
                }
                Ok(())
            }
            (Op::DebugValue, _) => Ok(()),
            (op, _) => Err(left_over(op)),
        }
    }

    /// Prints the plain instructions from `first` on, which is quicker than one by one. Gives the
    /// next that needs [`Self::inst`].
    pub(super) fn plain_insts(&mut self, first: Option<Inst>) -> Result<Option<Inst>> {
        let (mf, mut next) = (self.mf, first);
        self.print(&[], |printer, spelling| {
            while let Some(inst) = next
                && let Op::Ptx(opcode) = mf[inst].op
            {
                spelling.operands = mf.operands(inst);
                printer.ascii(b"\t");
                printer.inst(opcode, spelling);
                printer.ascii(b"\n");
                next = mf[inst].next();
            }
        })?;
        Ok(next)
    }

    /// The operand of inline assembly.
    pub(super) fn operand(&mut self, operand: Operand) -> Result<()> {
        self.print(&[], |printer, spelling| spelling.operand(operand, printer))
    }

    #[inline]
    fn print(
        &mut self,
        operands: &'a [Operand],
        print: impl FnOnce(&mut Printer, &mut Spelling<'a, '_>),
    ) -> Result<()> {
        let mut spelling = Spelling {
            names: &self.emitter.names,
            f: self.f,
            mf: self.mf,
            position: self.position,
            registers: &self.registers,
            text: &mut self.result,
            operands,
            left_over: None,
        };
        let mut printer = Printer::new(self.out.buffer());
        print(&mut printer, &mut spelling);
        printer.flush();
        spelling.left_over.map_or(Ok(()), |operand| Err(left_over(operand)))
    }

    /// The next number of `counter` within this function.
    pub(super) fn count(&mut self, counter: Counter) -> u32 {
        self.result.counts[counter as usize] += 1;
        self.result.counts[counter as usize] - 1
    }

    /// Leaves room, at the end of the text, for a number that runs through the module.
    pub(super) fn hole(&mut self, counter: Counter, number: u32) {
        self.result.holes.push((self.out.position(), counter, number));
    }
}
