//! Reads and rewrites the branches at the end of a block.
//!
//! NVPTX cannot reverse a condition, so a conditional branch always keeps its target, and only
//! the `bra.uni` after it comes and goes.

use std::sync::Arc;

use super::{Block, MachineFunction, Op, Operand, Probability};
use crate::cfg::LoopForest;
use crate::ir;
use crate::mc::{Opcode, OpcodeFlags};

/// How a block ends, if not with a return or a jump table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Branch {
    /// It runs into the next block, or ends in unreachable code.
    None,
    Jump(Block),
    /// Without `otherwise`, it runs into the next block when the condition is false.
    If {
        condition: Operand,
        then: Block,
        otherwise: Option<Block>,
    },
}

impl Branch {
    pub(super) fn is_conditional(self) -> bool {
        matches!(self, Self::If { .. })
    }

    /// The blocks that it names, in order.
    pub(super) fn targets(self) -> [Option<Block>; 2] {
        match self {
            Self::None => [None, None],
            Self::Jump(target) => [Some(target), None],
            Self::If { then, otherwise, .. } => [Some(then), otherwise],
        }
    }

    /// The same branch with `next` named where it would fall through.
    pub(super) fn or_jump(self, next: Block) -> Self {
        match self {
            Self::None => Self::Jump(next),
            Self::If { condition, then, otherwise: None } => {
                Self::If { condition, then, otherwise: Some(next) }
            }
            explicit => explicit,
        }
    }

    /// The same branch without a last jump to `next`.
    pub(super) fn falling_into(self, next: Option<Block>) -> Self {
        match self {
            Self::Jump(target) if Some(target) == next => Self::None,
            Self::If { condition, then, otherwise } if otherwise == next => {
                Self::If { condition, then, otherwise: None }
            }
            other => other,
        }
    }

    /// A jump, if both ways lead to the same block.
    pub(super) fn simplified(self) -> Self {
        match self {
            Self::If { then, otherwise, .. } if otherwise == Some(then) => Self::Jump(then),
            other => other,
        }
    }
}

impl MachineFunction {
    /// LLVM: `analyzeBranch`.
    pub(super) fn branch(&self, block: Block) -> Option<Branch> {
        let (mut branch, mut cursor) = (Branch::None, self[block].last());
        while let Some(inst) = cursor {
            branch = match self[inst].op {
                Op::Ptx(Opcode::GOTO) => match (self.operands(inst), branch) {
                    (&[Operand::Block(target)], Branch::None) => Branch::Jump(target),
                    _ => return None,
                },
                Op::Ptx(Opcode::CBranch) => match *self.operands(inst) {
                    [condition, Operand::Block(then)] if !branch.is_conditional() => {
                        Branch::If { condition, then, otherwise: branch.targets()[0] }
                    }
                    _ => return None,
                },
                _ if self.is(inst, OpcodeFlags::TERMINATOR) => return None,
                _ => break,
            };
            cursor = self[inst].previous();
        }
        Some(branch)
    }

    /// Replaces the branch of a block that [`Self::branch`] understands. Edges stay as they are.
    pub(super) fn set_branch(&mut self, block: Block, branch: Branch) {
        let origin = self.branch_origin(block);
        while let Some(last) = self[block].last().filter(|&i| self.is(i, OpcodeFlags::TERMINATOR)) {
            self.remove(last);
        }
        let jump = match branch {
            Branch::None => None,
            Branch::Jump(target) => Some(target),
            Branch::If { condition, then, otherwise } => {
                self.append(block, Opcode::CBranch, &[condition, Operand::Block(then)], origin);
                otherwise
            }
        };
        if let Some(target) = jump {
            self.append(block, Opcode::GOTO, &[Operand::Block(target)], origin);
        }
    }

    fn branch_origin(&self, block: Block) -> Option<ir::InstId> {
        let mut terminators = self.terminators(block);
        let last = self[terminators.next()?].origin;
        last.filter(|_| terminators.all(|other| self[other].origin == last))
    }

    /// Whether control can go on to the next block, if only through a jump.
    #[inline]
    pub(super) fn can_fall_through(&self, block: Block) -> bool {
        let Some(next) = self[block].next().filter(|&next| self[block].has_successor(next)) else {
            return false;
        };
        // Without a jump at its end, a block that has the edge takes it.
        if self[block].last().is_none_or(|last| !self.is(last, OpcodeFlags::BARRIER)) {
            return true;
        }
        self.branch(block)
            .is_some_and(|branch| branch.or_jump(next).targets().contains(&Some(next)))
    }

    /// Mends the branch of `block` after the layout changed, given the block that used to follow.
    /// LLVM: `updateTerminator`.
    pub(super) fn update_branch(&mut self, block: Block, followed_by: Option<Block>) {
        let Some(old) = self.branch(block) else { return };
        let next = self[block].next();
        let new = match (old, followed_by.filter(|&f| self[block].has_successor(f))) {
            (Branch::If { then, otherwise: Some(_), .. }, _) if Some(then) == next => old,
            (Branch::If { otherwise: Some(_), .. }, _) | (_, None) => old.falling_into(next),
            (_, Some(followed_by)) => old.or_jump(followed_by).simplified().falling_into(next),
        };
        if new != old {
            self.set_branch(block, new);
        }
    }

    /// Makes the branches and the edge that lead from `block` to `old` lead to `new`.
    pub(super) fn redirect(&mut self, block: Block, old: Block, new: Block) {
        let mut inst = self.first_terminator(block);
        while let Some(terminator) = inst {
            self.replace_block_operand(terminator, old, new);
            inst = self[terminator].next();
        }
        self.replace_edge(block, old, new);
    }

    fn replace_block_operand(&mut self, inst: super::Inst, old: Block, new: Block) {
        for operand in self.operands_mut(inst).iter_mut().filter(|o| **o == Operand::Block(old)) {
            *operand = Operand::Block(new);
        }
    }

    /// Moves every edge that leaves `from` to `to`.
    pub(super) fn transfer_edges(&mut self, from: Block, to: Block) {
        while let Some(&edge) = self[from].edges().first() {
            self.add_edge(to, edge.to, edge.probability);
            self.remove_edge(from, edge.to);
        }
    }

    /// Takes a block that nothing leads to out of the function.
    pub(super) fn remove_block(&mut self, block: Block) {
        while let Some(&edge) = self[block].edges().last() {
            self.remove_edge(block, edge.to);
        }
        while let Some(inst) = self[block].last() {
            self.remove(inst);
        }
        self.take_values(block, None);
        self.unlink_block(block);
    }

    /// Numbers the blocks in layout order.
    pub(super) fn renumber_blocks(&mut self) {
        self.next_block_number = 0;
        let mut next = self.first_block;
        while let Some(block) = next {
            self.blocks[block].number = self.next_block_number;
            self.next_block_number += 1;
            next = self[block].next();
        }
    }

    /// Puts a new block on an edge. To keep control flow structured, llc does that only for an
    /// edge into a loop's header. LLVM: `SplitCriticalEdge`.
    pub(super) fn split_edge(
        &mut self,
        from: Block,
        to: Block,
        loops: &mut Arc<LoopForest<Block>>,
    ) -> Option<Block> {
        self.branch(from).filter(|&branch| branch.simplified() == branch && loops.is_header(to))?;
        let followed_by = self[from].next();
        let middle = self.new_block(None);
        self.insert_block(followed_by, middle);
        self.redirect(from, to, middle);
        self.update_branch(from, if followed_by == Some(to) { Some(middle) } else { followed_by });
        self.add_edge(middle, to, Probability::UNKNOWN);
        if followed_by != Some(to) {
            self.append(middle, Opcode::GOTO, &[Operand::Block(to)], self.branch_origin(from));
        }
        for phi in self.phis(to).collect::<Vec<_>>() {
            self.replace_block_operand(phi, from, middle);
        }
        let around = loops.enclosing(to).find(|&id| loops.contains(id, from));
        if let Some(id) = around {
            Arc::make_mut(loops).add_block(id, middle);
        }
        Some(middle)
    }
}
