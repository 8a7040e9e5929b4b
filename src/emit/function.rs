//! The text of one function: its registers and its instructions.

use super::Emitter;
use super::debug::{Dwarf, Lines};
use crate::entity::EntityVec;
use crate::ir::{Func, GlobalId};
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, RegClass, Symbol, VReg};
use crate::mc::{self, Opcode, Reg};
use crate::num::FloatKind;
use crate::ptx::Writer;
use crate::{Error, ErrorKind, Result};

/// Stands, in the printer's output, for a number that is filled in later.
const HOLE: char = '\0';

/// The things that llc numbers through a whole module.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counter {
    CallSite,
    /// `${:uid}` in inline assembly.
    AsmId,
}

/// How many there are of each [`Counter`].
pub(super) type Counters = [u32; 2];

/// A function that lacks only the numbers that depend on the functions before it.
#[derive(Debug, Default)]
pub(crate) struct FunctionText {
    text: String,
    /// Where a number goes, in ascending order, and its value within this function.
    holes: Vec<(usize, Counter, u32)>,
    counts: Counters,
    callees: Vec<GlobalId>,
}

impl FunctionText {
    /// Room enough for the finished text.
    pub(super) fn len(&self) -> usize {
        self.text.len() + self.holes.len() * 6
    }

    /// The functions that the code mentions.
    pub(super) fn callees(&self) -> &[GlobalId] {
        &self.callees
    }

    /// Appends the finished text, given the counts of the functions before, and adds its own.
    pub(super) fn append_to(&self, out: &mut String, before: &mut Counters) {
        use std::fmt::Write;
        let mut copied = 0;
        for &(position, counter, number) in &self.holes {
            out.push_str(&self.text[copied..position]);
            // Writing to a `String` cannot fail.
            let _ = write!(out, "{}", before[counter as usize] + number);
            copied = position;
        }
        out.push_str(&self.text[copied..]);
        for (total, count) in before.iter_mut().zip(self.counts) {
            *total += count;
        }
    }
}

/// The state of printing one function.
pub(super) struct FunctionPrinter<'a> {
    pub(super) emitter: &'a Emitter<'a>,
    pub(super) f: Func<'a>,
    pub(super) mf: &'a MachineFunction,
    /// The function's place among the definitions.
    pub(super) position: usize,
    pub(super) out: Writer,
    registers: EntityVec<VReg, Reg>,
    scratch: String,
    result: FunctionText,
}

impl Emitter<'_> {
    /// The text of the definition at `position`, whose passes have all run.
    pub(crate) fn function(
        &self,
        position: usize,
        mf: &MachineFunction,
        dwarf: Option<&mut Dwarf>,
    ) -> Result<FunctionText> {
        const BYTES_PER_INST: usize = 32;
        let function = self.definitions[position];
        let mut out = Writer::new(self.options.asm_verbose());
        out.buffer().reserve(mf.inst_count() * BYTES_PER_INST + 256);
        // The first function is announced ahead of the globals.
        if position > 0 {
            self.announce(&mut out, function);
        }
        self.signature(&mut out, function)?;
        out.line("{");
        let registers = declare_registers(&mut out, mf, position, self.cx.pointer_bits(0));
        let has_labels = dwarf.is_some();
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
            scratch: String::new(),
            result: FunctionText::default(),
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
    let mut registers = EntityVec::filled(mf.vreg_count(), Reg::SINK);
    for inst in mf.all_insts() {
        for reg in mf.operands(inst).iter().filter_map(|operand| operand.vreg()) {
            registers[reg] = Reg::SP;
        }
    }
    let mut counts = [0; RegClass::ALL.len()];
    for reg in registers.keys() {
        if registers[reg] != Reg::SINK {
            let class = mf.class(reg);
            counts[class as usize] += 1;
            registers[reg] = Reg::new(class, counts[class as usize]);
        }
    }
    for (class, count) in RegClass::ALL.iter().zip(counts).filter(|&(_, count)| count > 0) {
        out.push("\t.reg ").push(class.ptx_type()).push(" \t").push(class.prefix());
        out.push("<").uint(u64::from(count) + 1).push(">;\n");
    }
    out.end_raw(start);
    registers
}

impl FunctionPrinter<'_> {
    pub(super) fn inst(&mut self, inst: Inst) -> Result<()> {
        let mf = self.mf;
        match (mf[inst].op, mf.operands(inst)) {
            (Op::Ptx(opcode), operands) => self.ptx_inst(opcode, operands),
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

    fn ptx_inst(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<()> {
        let mut call_site = None;
        let mut lowered = smallvec::SmallVec::<[_; 9]>::new();
        for &operand in operands {
            if let Operand::CallSite(number) | Operand::Prototype { call_site: number, .. } =
                operand
            {
                call_site.get_or_insert(number);
            }
            lowered.push(self.operand(operand)?);
        }
        let start = self.out.position();
        mc::print(self.out.push("\t").buffer(), opcode, &lowered);
        // No instruction prints more than its first call site.
        if let Some(number) = call_site
            && let Some(offset) = self.out.buffer()[start..].find(HOLE)
        {
            self.out.buffer().remove(start + offset);
            self.result.holes.push((start + offset, Counter::CallSite, number));
        }
        self.out.end_line();
        Ok(())
    }

    /// LLVM: `NVPTXAsmPrinter::lowerOperand`.
    #[inline]
    pub(super) fn operand(&mut self, operand: Operand) -> Result<mc::Operand> {
        let (mf, names) = (self.mf, &self.emitter.names);
        let function = &names[self.f.id];
        Ok(match operand {
            Operand::Def(reg) | Operand::Use(reg) | Operand::Undef(reg) => {
                self.registers[reg].into()
            }
            Operand::Physical(reg) => reg.into(),
            Operand::Imm(value) => value.into(),
            Operand::Float(FloatKind::Half | FloatKind::BFloat, bits) => {
                mc::Operand::F16(bits as u16)
            }
            Operand::Float(FloatKind::Single, bits) => mc::Operand::F32(bits as u32),
            Operand::Float(FloatKind::Double, bits) => mc::Operand::F64(bits),
            Operand::Block(block) => self.label(block),
            Operand::Global(global) => {
                if self.f.cx[global].is_function() {
                    self.result.callees.push(global);
                }
                names[global].clone().into()
            }
            Operand::Symbol(Symbol::Param(n)) => self.symbol(format_args!("{function}_param_{n}")),
            Operand::Symbol(Symbol::Result) => mc::Symbol::new("func_retval0").into(),
            Operand::Symbol(Symbol::CallParam(n)) => self.symbol(format_args!("param{n}")),
            Operand::Symbol(Symbol::CallResult) => mc::Symbol::new("retval0").into(),
            Operand::CallSite(_) => self.symbol(format_args!("{HOLE}")),
            Operand::Prototype { text, .. } => {
                self.symbol(format_args!("prototype_{HOLE} : {}", &mf[text]))
            }
            Operand::Float(..) | Operand::Frame(_) | Operand::InlineAsm(_) => {
                return Err(left_over(operand));
            }
        })
    }

    fn label(&mut self, block: Block) -> mc::Operand {
        let (position, number) = (self.position, self.mf[block].number);
        self.symbol(format_args!("$L__BB{position}_{number}"))
    }

    fn symbol(&mut self, text: std::fmt::Arguments<'_>) -> mc::Operand {
        self.scratch.clear();
        // Writing to a `String` cannot fail.
        let _ = std::fmt::Write::write_fmt(&mut self.scratch, text);
        mc::Symbol::new(&self.scratch).into()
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

#[cold]
fn left_over(what: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("{what:?} is left after the machine passes"))
}
