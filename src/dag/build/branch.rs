//! Branches, and the edges of the machine CFG that go with them.

use super::Builder;
use crate::dag::{Flags, Op, Value, Vt};
use crate::ir::{self, Attr, InstId};
use crate::machine::{Block, Probability};

impl Builder<'_> {
    pub(super) fn terminator(&mut self, inst: InstId) {
        let body = self.f.body;
        self.add_branch_edges(inst);
        match body[inst].op {
            ir::Op::Br => {
                let target = self.target(inst, 0);
                if !self.falls_into(target) || !self.dag.env.optimizes() {
                    self.jump(target);
                }
            }
            ir::Op::CondBr => {
                let condition = self.value(body.operand(inst, 0));
                let (yes, no) = (self.target(inst, 1), self.target(inst, 2));
                self.branch(condition, yes, no, self.predictability(inst));
            }
            ir::Op::Ret => self.ret(body.operands(inst).first().copied()),
            ir::Op::Switch => self.switch(inst),
            _ if self.traps(inst) => _ = self.effect(Op::Trap, &[self.dag.root()]),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn target(&self, branch: InstId, index: usize) -> Block {
        let block = self.f.operand(branch, index).as_block();
        self.function.block(block.expect("a branch goes to a block"))
    }

    /// Gives the block its successors, unless it ends in a `switch`.
    pub(super) fn add_branch_edges(&mut self, terminator: InstId) {
        match self.f[terminator].op {
            ir::Op::Br => {
                self.machine.add_edge(self.block, self.target(terminator, 0), Probability::UNKNOWN);
            }
            ir::Op::CondBr => {
                let edge = |index| {
                    let to = self.target(terminator, index);
                    let is_kept = self.dag.env.optimizes();
                    (to, if is_kept { self.edge_probability(to) } else { Probability::UNKNOWN })
                };
                self.add_two_edges(edge(1), edge(2));
            }
            _ => {}
        }
    }

    /// Whether an `unreachable` becomes a trap.
    pub(super) fn traps(&self, inst: InstId) -> bool {
        let flags = self.options.flags();
        let needs_no_trap = |call| {
            self.f.call_has(call, Attr::NoReturn)
                && (flags.no_trap_after_noreturn
                    || matches!(
                        self.f.intrinsic(call),
                        Some(ir::Intrinsic::Trap | ir::Intrinsic::UbsanTrap)
                    ))
        };
        flags.trap_unreachable && !self.f.prev_inst(inst).is_some_and(needs_no_trap)
    }

    /// How likely the current IR block is to go to `to`, by any of its edges.
    pub(super) fn edge_probability(&self, to: Block) -> Probability {
        let from = self.machine[self.block].source.expect("a block of the IR");
        let edges = self.f.successors(from).enumerate();
        let edges = edges.filter(|&(_, successor)| self.function.block(successor) == to);
        edges.fold(Probability::ZERO, |sum, (index, _)| sum + self.nth_probability(from, index))
    }

    /// Without optimization, all edges are taken to be equally likely.
    pub(super) fn nth_probability(&self, from: ir::BlockId, index: usize) -> Probability {
        match &self.function.probabilities {
            Some(probabilities) => probabilities.get(from, index),
            None => Probability::new(
                1,
                (self.f.operands(self.f.terminator(from)).len() as u64 / 2).max(2),
            ),
        }
    }

    /// Gives `from` its successors. Probabilities are only kept when optimizing.
    pub(super) fn add_edges(&mut self, from: Block, edges: &[(Block, Probability)]) {
        let optimizes = self.dag.env.optimizes();
        for &(to, probability) in edges {
            self.machine.add_edge(
                from,
                to,
                if optimizes { probability } else { Probability::UNKNOWN },
            );
        }
        if optimizes {
            self.machine[from].normalize_probabilities();
        }
    }

    pub(super) fn falls_into(&self, target: Block) -> bool {
        self.machine[self.block].next() == Some(target)
    }

    pub(super) fn jump(&mut self, target: Block) {
        let operands = [self.control_root(), self.dag.block(target)];
        self.effect(Op::Br, &operands);
    }

    pub(super) fn jump_unless_next(&mut self, target: Block) {
        if !self.falls_into(target) {
            self.jump(target);
        }
    }

    pub(super) fn jump_if(&mut self, condition: Value, target: Block, flags: Flags) {
        let operands = [self.control_root(), condition, self.dag.block(target)];
        let chain = self.dag.intern_plain(Op::BrCond, self.at, Vt::OTHER, operands, flags);
        self.dag.set_root(chain);
    }

    fn add_two_edges(&mut self, yes: (Block, Probability), no: (Block, Probability)) {
        self.add_edges(self.block, &[yes, no][..if yes.0 == no.0 { 1 } else { 2 }]);
    }

    /// Ends the block with a branch to one of two, and gives it those successors.
    pub(super) fn two_way(
        &mut self,
        condition: Value,
        yes: (Block, Probability),
        no: (Block, Probability),
    ) {
        self.add_two_edges(yes, no);
        self.branch(condition, yes.0, no.0, Flags::NONE);
    }

    /// Arranged so that the unconditional branch goes to the next block if it can.
    /// LLVM: `visitSwitchCase`.
    fn branch(&mut self, mut condition: Value, mut yes: Block, mut no: Block, flags: Flags) {
        if self.falls_into(yes) {
            (yes, no) = (no, yes);
            condition = self.dag.not(self.at, condition);
        }
        self.jump_if(condition, yes, flags);
        self.jump(no);
    }
}
