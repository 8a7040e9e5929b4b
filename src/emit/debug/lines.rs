//! What debug info adds to a function's code: `.loc` directives, labels and comments.
//! LLVM: `DwarfDebug::beginInstruction`, `DebugHandlerBase`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::Histories;
use super::{Dwarf, Label, OneLine};
use crate::debug::{self, Emission};
use crate::entity::{Entity, EntityVec};
use crate::ir::{DebugKind, Func, Location, MdId};
use crate::machine::debug::{NOWHERE, Scopes};
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};
use crate::mc::{Opcode, Reg};
use crate::num::Float;
use crate::ptx::Writer;

/// The state of printing one function that has debug info.
pub(in crate::emit) struct Lines<'a> {
    pub(super) f: Func<'a>,
    pub(super) mf: &'a MachineFunction,
    pub(super) position: usize,
    pub(super) subprogram: MdId,
    pub(super) scopes: Scopes,
    pub(super) histories: Histories,
    /// The instructions that want a label, and the label once they have one.
    pub(super) before: FxHashMap<Inst, Option<Label>>,
    pub(super) after: FxHashMap<Inst, Option<Label>>,
    /// The label of the place that printing has reached, if it has one.
    here: Option<Label>,
    last_location: Option<Location>,
    last_block: Option<Block>,
    /// The first instructions of blocks that can be entered from another line.
    restated: FxHashSet<Inst>,
    /// An instruction without a location that gets the function's.
    stand_in: Option<Inst>,
}

impl<'a> Lines<'a> {
    pub(in crate::emit) fn new(
        f: Func<'a>,
        mf: &'a MachineFunction,
        position: usize,
    ) -> Option<Self> {
        let subprogram = debug::subprogram(f)?;
        let scopes = Scopes::new(f, mf);
        let ranges = || scopes.iter().flat_map(|scope| &scope.ranges);
        let mut lines = Self {
            f,
            mf,
            position,
            subprogram,
            histories: Histories::new(f, mf, &scopes),
            before: ranges().map(|range| (range.0, None)).collect(),
            after: ranges().map(|range| (range.1, None)).collect(),
            scopes,
            here: Some(Label::Begin(position)),
            last_location: None,
            last_block: None,
            restated: FxHashSet::default(),
            stand_in: None,
        };
        lines.request_history_labels();
        lines.find_restated();
        Some(lines)
    }

    fn line_of(&self, inst: Inst) -> Option<u32> {
        self.mf.line(self.f, inst)
    }

    /// LLVM: `findForceIsStmtInstrs`.
    fn find_restated(&mut self) {
        let mf = self.mf;
        for block in mf.layout() {
            let Some(first) = mf.insts(block).find(|&inst| self.line_of(inst).is_some()) else {
                continue;
            };
            let line_on_leaving = |from: Block| {
                // A conditional branch is taken before the jump that follows it.
                let is_passed = |&inst: &Inst| {
                    mf[inst].op == Op::Ptx(Opcode::GOTO)
                        && mf.operands(inst) != [Operand::Block(block)]
                };
                mf.insts_reversed(from).skip_while(is_passed).find_map(|inst| self.line_of(inst))
            };
            if mf[block]
                .predecessors()
                .iter()
                .any(|&from| line_on_leaving(from) != self.line_of(first))
            {
                self.restated.insert(first);
            }
        }
    }

    /// The instruction at which the function's own code starts, and whether it is the very first.
    /// LLVM: `findPrologueEndLoc`.
    fn first_statement(&self) -> Option<(Inst, bool)> {
        let mf = self.mf;
        let runs_on = |&block: &Block| {
            mf[block].next().filter(|_| {
                mf.terminators(block).next().is_none() && mf[block].predecessors().len() < 2
            })
        };
        let code = || {
            std::iter::successors(Some(mf.entry()), runs_on)
                .flat_map(|block| mf.insts(block))
                .filter(|&inst| !mf.is_meta(inst))
        };
        let does_work = |&inst: &Inst| !mf.is_trivial(inst) && mf[inst].block() == Some(mf.entry());
        let first =
            code().find(|&inst| self.line_of(inst).is_some()).or_else(|| code().find(does_work))?;
        Some((first, code().next() == Some(first)))
    }

    /// Opens the function. ptxas wants a `.loc` before the label too, for its relocations.
    pub(in crate::emit) fn begin(
        &mut self,
        dwarf: &mut Dwarf,
        out: &mut Writer,
        before_label: bool,
    ) {
        if before_label && self.f.cx.emission_for(self.subprogram) == Emission::Directives {
            return;
        }
        let first = self.first_statement();
        self.stand_in = first.map(|first| first.0);
        if !first.is_some_and(|first| first.1) {
            self.function_line(dwarf, out);
        }
    }

    fn function_line(&self, dwarf: &mut Dwarf, out: &mut Writer) {
        let line = self.f.cx.number(self.subprogram, "scopeLine") as u32;
        dwarf.loc(out, self.subprogram, (line, 0), &[]);
    }

    fn label_here(&mut self, dwarf: &mut Dwarf, out: &mut Writer) -> Label {
        *self.here.get_or_insert_with(|| {
            dwarf.label_count += 1;
            let label = Label::Temporary(dwarf.label_count - 1);
            write!(out, "{label}:");
            out.end_line();
            label
        })
    }

    pub(in crate::emit) fn before_inst(&mut self, dwarf: &mut Dwarf, out: &mut Writer, inst: Inst) {
        if self.before.get(&inst) == Some(&None) {
            let label = self.label_here(dwarf, out);
            self.before.insert(inst, Some(label));
        }
        if self.mf.is_meta(inst) {
            return self.comment_on_value(out, inst);
        }
        let place = |location: Location| {
            (location.line, location.column, location.scope, location.inlined_at)
        };
        let Some(location) = self.mf.location(self.f, inst) else {
            // Code that can be reached from elsewhere must not seem to belong to the line above.
            let is_entered = self.here.is_some()
                || self.last_block.is_some_and(|block| Some(block) != self.mf[inst].block());
            if self.stand_in == Some(inst) {
                self.function_line(dwarf, out);
            } else if let Some(last) =
                self.last_location.filter(|_| dwarf.last_line != 0 && is_entered)
            {
                dwarf.loc(out, last.scope, (0, last.column), &[]);
            }
            return;
        };
        let continues = self.last_location.map(place) == Some(place(location))
            && !self.restated.contains(&inst);
        if if dwarf.last_line == 0 { location.line != 0 } else { !continues } {
            let source = self.mf.debug.calls.chain(self.f.cx, location);
            dwarf.loc(out, location.scope, (location.line, location.column), &source);
        }
        if location.line != 0 {
            self.last_location = Some(location);
        }
    }

    pub(in crate::emit) fn after_inst(&mut self, dwarf: &mut Dwarf, out: &mut Writer, inst: Inst) {
        if !self.mf.is_meta(inst) {
            (self.here, self.last_block) = (None, self.mf[inst].block());
        }
        if self.after.get(&inst) == Some(&None) {
            let label = self.label_here(dwarf, out);
            self.after.insert(inst, Some(label));
        }
    }

    /// LLVM: `emitDebugValueComment`.
    fn comment_on_value(&self, out: &mut Writer, inst: Inst) {
        let cx = self.f.cx;
        let Some((value, operands)) = self.resolved_value(inst).filter(|_| out.is_verbose()) else {
            return;
        };
        out.push(if operands.is_empty() { "\t//DEBUG_LABEL: " } else { "\t//DEBUG_VALUE: " });
        let scope = cx
            .field_md(value.variable.node, "scope")
            .filter(|&scope| cx.is_kind(scope, DebugKind::Subprogram));
        if let Some(function) =
            scope.map(|scope| cx.text(scope, "name")).filter(|name| !name.is_empty())
        {
            write!(out, "{}:", OneLine(function));
        }
        write!(out, "{}", OneLine(cx.text(value.variable.node, "name")));
        out.push(if operands.is_empty() { "" } else { " <- " });
        if !value.expression.is_empty() {
            write!(out, "[{}] ", value.expression);
        }
        let (open, close) = if value.is_indirect { ("[", "+0]") } else { ("", "") };
        for (index, &operand) in operands.iter().enumerate() {
            out.push(if index == 0 { "" } else { ", " });
            match operand {
                NOWHERE => write!(out, "undef"),
                Operand::Use(reg) => write!(out, "{open}%{}{close}", reg.index()),
                Operand::Imm(_)
                    if let Some(wide) = value.wide_constant.and_then(|id| cx.as_int(id)) =>
                {
                    write!(out, "{}", wide.unsigned())
                }
                Operand::Imm(value) => write!(out, "{value}"),
                Operand::Float(kind, bits) => {
                    write!(out, "{}", scientific(Float::from_bits(kind, bits.into()).to_f64()))
                }
                _ => write!(out, "{open}$vrdepot{close}"),
            }
        }
        out.end_line();
    }

    /// Adds the function's entries, once it is printed.
    pub(in crate::emit) fn end(self, dwarf: &mut Dwarf, registers: &EntityVec<VReg, Reg>) {
        dwarf.describe_function(&self, registers);
    }
}

/// As C's `%e`.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if value.is_nan() => "nan".to_owned(),
        None => text.to_uppercase(),
    }
}

impl Dwarf<'_> {
    /// `source` is the location that the directive stands for and its calls, unless it is made up.
    fn loc(
        &mut self,
        out: &mut Writer,
        scope: MdId,
        (line, column): (u32, u16),
        source: &[Location],
    ) {
        let cx = self.cx;
        let name = |scope| {
            OneLine(cx.field_md(scope, "file").map_or("", |file| cx.text(file, "filename")))
        };
        self.last_line = line;
        let file = self.file_number(cx.field_md(scope, "file"));
        write!(out, "\t.loc\t{file} {line} {column}");
        if source.is_empty() {
            out.comment(format_args!("{}:{line}:{column}", name(scope)));
        } else if out.is_verbose() {
            let describe = |at: Location| match at.column {
                0 => format!("{}:{}", name(at.scope), at.line),
                column => format!("{}:{}:{column}", name(at.scope), at.line),
            };
            let calls: Vec<String> = source.iter().copied().map(describe).collect();
            out.comment(calls.join(" @[ ") + &" ]".repeat(calls.len() - 1));
        }
        out.end_line();
    }
}
