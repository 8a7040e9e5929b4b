//! The start of each block: its label, and llc's comments on its origin and its loop.

use super::debug::{Dwarf, Lines};
use super::function::FunctionPrinter;
use super::names::Quoted;
use crate::Result;
use crate::cfg::{LoopForest, LoopId};
use crate::ir::{Func, MdId};
use crate::machine::{Block, MachineFunction, Operand};
use crate::ptx::{Comments, Writer};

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
        let (data, is_verbose) = (&self.mf[block], self.out.is_verbose());
        let start = self.out.position();
        if self.needs_label(block) {
            self.out.push("$L__BB").uint(self.position as u64).push("_");
        } else if is_verbose {
            self.out.push("// %bb.");
        }
        if self.out.position() > start {
            self.out.uint(data.number.into()).push(":");
            let mut comments = self.out.comments_after(start);
            let name = data.source.map_or("", |source| self.f.body.name(source));
            if is_verbose && !name.is_empty() {
                Quoted(name).push_to(comments.next().push("%"));
            }
            if let Some(loops) = loops.filter(|_| is_verbose) {
                loop_comments(&mut comments, self.mf, self.position, block, loops);
            }
            self.out.push("\n");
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

/// LLVM: `emitBasicBlockLoopComments`.
fn loop_comments(
    comments: &mut Comments,
    mf: &MachineFunction,
    position: usize,
    block: Block,
    loops: &LoopForest<Block>,
) {
    let Some(own) = loops.loop_of(block) else { return };
    let indent = |out: &mut Writer, depth| (0..depth).for_each(|_| _ = out.push("  "));
    let describe = |out: &mut Writer, before, id: LoopId, between| {
        out.push(before).uint(position as u64).push("_").uint(mf[loops.header(id)].number.into());
        out.push(between).uint(loops.depth(id).into());
    };
    if loops.header(own) != block {
        return describe(comments.next(), "  in Loop: Header=BB", own, " Depth=");
    }
    let parents: Vec<_> = loops.enclosing(block).skip(1).collect();
    for parent in parents.into_iter().rev() {
        let out = comments.next();
        indent(out, loops.depth(parent));
        describe(out, "Parent Loop BB", parent, " Depth=");
    }
    let out = comments.next().push("=>");
    indent(out, loops.depth(own) - 1);
    out.push(if loops.children(own).is_empty() { "This Inner " } else { "This " });
    out.push("Loop Header: Depth=").uint(loops.depth(own).into());
    let mut pending: Vec<_> = loops.children(own).iter().rev().copied().collect();
    while let Some(child) = pending.pop() {
        let out = comments.next();
        indent(out, loops.depth(child));
        describe(out, "Child Loop BB", child, " Depth ");
        pending.extend(loops.children(child).iter().rev());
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
