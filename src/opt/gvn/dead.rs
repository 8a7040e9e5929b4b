//! Paths that a constant branch never takes. They bring poison to the phis where they end, which then simplify.
//!
//! LLVM: `processFoldableCondBr`, `addDeadBlock`.

use super::Gvn;
use crate::ir::{BlockId, InstId, Op};

impl Gvn<'_, '_> {
    pub(super) fn give_up_untaken_side(&mut self, branch: InstId) {
        let Some(bit) = self.f.as_u64(self.f.operand(branch, 0)) else { return };
        let block = self.f.block_of(branch);
        let [taken, untaken] =
            [2 - bit, 1 + bit].map(|index| self.f.operand(branch, index as usize));
        let Some(mut root) =
            untaken.as_block().filter(|root| taken != untaken && !self.dead.contains(root))
        else {
            return;
        };
        if self.f.single_predecessor(root).is_none() {
            root = self.split_edge(block, root);
        }
        self.changed = true;

        let (mut pending, mut frontier) = (vec![root], Vec::new());
        while let Some(block) = pending.pop() {
            if self.dead.insert(block) {
                pending.extend(self.loops.dominance.children(block));
                for next in self.f.successors(block) {
                    let is_cut_off =
                        self.f.predecessors(next).all(|from| self.dead.contains(&from));
                    if is_cut_off { &mut pending } else { &mut frontier }.push(next);
                }
            }
        }
        frontier.retain(|block| !self.dead.contains(block));
        frontier.into_iter().for_each(|block| self.poison_dead_edges(block));
    }

    /// Dead code takes part in the search for partial redundancy.
    pub(super) fn number_dead_code(&mut self) {
        for &block in &self.dead {
            for inst in self.f.insts(block) {
                let number = self.table.number(self.f.view(), inst.into());
                self.table.add_leader(number, inst.into(), block);
            }
        }
    }

    fn poison_dead_edges(&mut self, block: BlockId) {
        for from in
            self.f.predecessors(block).filter(|from| self.dead.contains(from)).collect::<Vec<_>>()
        {
            if self.f[self.f.terminator(from)].op != Op::Br
                && self.f.successors(from).any(|next| next == block)
            {
                let middle = self.split_edge(from, block);
                self.dead.insert(middle);
            }
        }
        for phi in self.f.phis(block).collect::<Vec<_>>() {
            self.memo.forget_pointer(phi.into());
            let poison = self.f.cx.const_poison(self.f.body[phi].ty);
            for index in 0..self.f.operands(phi).len() {
                if self.dead.contains(&self.f.incoming_block(phi, index)) {
                    self.f.set_operand(phi, index, poison.into());
                }
            }
        }
    }
}
