//! The start of each block: its label, and llc's comments on its origin and its loop.

use super::debug::{Dwarf, Lines};
use super::function::FunctionPrinter;
use super::names::Quoted;
use crate::Result;
use crate::cfg::{LoopForest, LoopId};
use crate::ir::{Func, MdId};
use crate::machine::{Block, Operand};

impl FunctionPrinter<'_> {
    pub(super) fn blocks(&mut self, debug: &mut Option<(&mut Dwarf, Lines)>) -> Result<()> {
        let mf = self.mf;
        let loops = mf.loops().map(AsRef::as_ref);
        for block in mf.layout() {
            self.block_start(block, loops);
            let mut next = mf[block].first();
            loop {
                if debug.is_none() {
                    next = self.plain_insts(next)?;
                }
                let Some(inst) = next else { break };
                next = mf[inst].next();
                if let Some((dwarf, lines)) = debug {
                    lines.before_inst(dwarf, &mut self.out, inst);
                }
                self.inst(inst).map_err(|error| match mf[inst].origin {
                    Some(origin) => self.f.locate(origin, error),
                    None => error,
                })?;
                if let Some((dwarf, lines)) = debug {
                    lines.after_inst(dwarf, &mut self.out, inst);
                }
            }
        }
        Ok(())
    }

    /// LLVM: `emitBasicBlockStart`.
    fn block_start(&mut self, block: Block, loops: Option<&LoopForest<Block>>) {
        let data = &self.mf[block];
        if self.out.is_verbose() {
            let name = data.source.map_or("", |source| self.f.body.name(source));
            if !name.is_empty() {
                self.out.comment_with(|text| Quoted(name).push_to(text.push("%")));
            }
            if let Some(loops) = loops {
                self.loop_comments(block, loops);
            }
        }
        if self.needs_label(block) {
            self.out.push("$L__BB").uint(self.position as u64).push("_");
            self.out.uint(data.number.into()).push(":").end_line();
        } else if self.out.is_verbose() {
            self.out.push("// %bb.").uint(data.number.into()).push(":").end_line();
        }
        if loops.is_some_and(|loops| self.forbids_unrolling(block, loops)) {
            self.out.line("\t.pragma \"nounroll\";");
        }
    }

    /// LLVM: `isBlockOnlyReachableByFallthrough`.
    fn needs_label(&self, block: Block) -> bool {
        let mf = self.mf;
        match *mf[block].predecessors() {
            [] => false,
            [only] if mf[block].previous() == Some(only) => mf.terminators(only).any(|inst| {
                !mf.is_direct_branch(inst) || mf.operands(inst).contains(&Operand::Block(block))
            }),
            _ => true,
        }
    }

    /// LLVM: `emitBasicBlockLoopComments`.
    fn loop_comments(&mut self, block: Block, loops: &LoopForest<Block>) {
        let Some(own) = loops.loop_of(block) else { return };
        let (mf, position, out) = (self.mf, self.position, &mut self.out);
        let describe = |id: LoopId| (mf[loops.header(id)].number, loops.depth(id) as usize);
        let (number, depth) = describe(own);
        if loops.header(own) != block {
            out.comment_with(|text| {
                text.push("  in Loop: Header=BB").uint(position as u64).push("_");
                text.uint(number.into()).push(" Depth=").uint(depth as u64);
            });
            return;
        }
        let parents: Vec<_> = loops.enclosing(block).skip(1).collect();
        for (number, depth) in parents.into_iter().rev().map(describe) {
            let indent = "  ".repeat(depth);
            out.comment(format_args!("{indent}Parent Loop BB{position}_{number} Depth={depth}"));
        }
        let inner = if loops.children(own).is_empty() { "Inner " } else { "" };
        let indent = "  ".repeat(depth - 1);
        out.comment(format_args!("=>{indent}This {inner}Loop Header: Depth={depth}"));
        let mut pending: Vec<_> = loops.children(own).iter().rev().copied().collect();
        while let Some(child) = pending.pop() {
            let (number, depth) = describe(child);
            let indent = "  ".repeat(depth);
            out.comment(format_args!("{indent}Child Loop BB{position}_{number} Depth {depth}"));
            pending.extend(loops.children(child).iter().rev());
        }
    }

    /// LLVM: `isLoopHeaderOfNoUnroll`. The metadata is on the branches that close the loop.
    fn forbids_unrolling(&self, block: Block, loops: &LoopForest<Block>) -> bool {
        let (f, mf) = (self.f, self.mf);
        let latches = mf[block].predecessors().iter();
        let latches = latches.filter(|&&latch| loops.loop_of(latch) == loops.loop_of(block));
        let mut hints =
            latches.filter_map(|&l| f.metadata(f.terminator(mf[l].source?), "llvm.loop"));
        loops.is_header(block) && hints.any(|hints| disables_unrolling(f, hints))
    }
}

fn disables_unrolling(f: Func, hints: MdId) -> bool {
    let cx = f.cx;
    cx.md_items(hints).iter().skip(1).flatten().any(|&hint| {
        match cx.md_item(hint, 0).and_then(|key| cx.md_string(key)) {
            Some("llvm.loop.unroll.disable") => true,
            Some("llvm.loop.unroll.count") => {
                cx.md_item(hint, 1).and_then(|n| cx.md_u64(n)) == Some(1)
            }
            _ => false,
        }
    })
}
