//! Turns an instruction into a phi when all of its block's predecessors, or all but one, have its value.
//!
//! LLVM: `performScalarPRE`.

use smallvec::SmallVec;

use super::Gvn;
use super::loads::may_be_skipped;
use crate::ir::{BlockId, InstId, Op, Position, TypeId, Value};
use crate::opt::analysis::poison::is_safe_to_speculate;
use crate::opt::build::Builder;

impl Gvn<'_, '_> {
    pub(super) fn eliminate_partially(&mut self) {
        for block in self.loops.dominance.cfg.pre_order() {
            if self.has_forward_entries(block) {
                self.for_each_inst(block, |this, inst| _ = this.complete_on_paths(inst));
            }
        }
        while let Some((from, to)) = self.edges_to_split.pop() {
            if self.f.successors(from).any(|next| next == to) {
                self.split_edge(from, to);
            }
        }
    }

    /// Whether the block has predecessors, and none is unreachable or at the end of a back edge.
    fn has_forward_entries(&self, block: BlockId) -> bool {
        self.f.predecessors(block).next().is_some()
            && self.f.predecessors(block).all(|from| !self.loops.dominance.dominates(block, from))
    }

    /// A value that is, at the end of `from`, what `value` is going to be in `block`.
    fn value_on_edge(&mut self, value: Value, edge: (BlockId, BlockId)) -> Option<Value> {
        let number = self.table.translate(self.f, self.table.existing(value)?, edge, 0);
        self.table.leader(self.f, &self.loops.dominance, number, edge.0)
    }

    pub(super) fn complete_on_paths(&mut self, inst: InstId) -> Option<()> {
        let (f, block, ty) = (self.f.view(), self.f.parent(inst)?, self.f[inst].ty);
        // Comparisons and addresses are better off next to their users.
        let stays = matches!(
            f[inst].op,
            Op::Phi | Op::Alloca { .. } | Op::ICmp(_) | Op::FCmp(_) | Op::Gep(_)
        ) || f.inline_asm(inst).is_some();
        if stays
            || ty == TypeId::VOID
            || f.may_read_memory(inst)
            || f.may_have_side_effects(inst)
            || !self.has_forward_entries(block)
        {
            return None;
        }
        let (mut incoming, mut missing) = (SmallVec::<[_; 4]>::new(), None);
        for from in f.predecessors(block).collect::<SmallVec<[_; 4]>>() {
            let value = self.value_on_edge(inst.into(), (from, block));
            if value == Some(inst.into()) || value.is_none() && missing.replace(from).is_some() {
                return None;
            }
            incoming.push((value, from));
        }
        incoming.iter().find(|entry| entry.0.is_some())?;
        let copy = match missing {
            Some(from) => self.copy_into(inst, from)?,
            None => inst,
        };
        let incoming: SmallVec<[_; 4]> = incoming
            .into_iter()
            .map(|(value, from)| (value.unwrap_or(copy.into()), from))
            .collect();
        incoming.iter().for_each(|&(value, _)| self.weaken(value, inst));
        let mut b = Builder::before(self.f, inst);
        b.move_to(Position::Start(block));
        let phi = b.name_after(inst, ".pre-phi").phi(ty, &incoming);
        let number = self.table.existing(inst.into())?;
        self.table.assign(self.f.view(), phi, number);
        self.table.add_leader(number, phi.into(), block);
        incoming.iter().for_each(|&(_, from)| self.table.forget_translation(number, (from, block)));
        self.substitute(inst, phi.into());
        Some(())
    }

    /// Computes `inst` at the end of the predecessor `from` too, if its operands are at hand there.
    fn copy_into(&mut self, inst: InstId, from: BlockId) -> Option<InstId> {
        let (f, block) = (self.f.view(), self.f.block_of(inst));
        if !is_safe_to_speculate(f, inst) && may_be_skipped(f, inst) {
            return None;
        } else if f[f.terminator(from)].op != Op::Br {
            self.edges_to_split.push((from, block));
            return None;
        }
        let (mut operands, at) = (f.operands_of(inst.into()), Position::Before(f.terminator(from)));
        for operand in operands.iter_mut().filter(|operand| operand.as_inst().is_some()) {
            *operand = self.value_on_edge(*operand, (from, block))?;
        }
        let copy = self.f.clone_inst(inst);
        self.f.set_operands(copy, &operands);
        self.f.insert(copy, at);
        self.f.set_name(copy, ".pre");
        let number = self.table.number(self.f.view(), copy.into());
        self.table.add_leader(number, copy.into(), from);
        Some(copy)
    }
}
