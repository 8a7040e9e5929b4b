//! Gives each tied input of inline assembly the register of its output, through a copy.
//! LLVM: `TwoAddressInstructionPass`. No PTX instruction has tied operands.

use super::Context;
use crate::entity::Entity;
use crate::machine::{AsmOperand, MachineFunction, Op, Operand, VReg};

pub(super) fn run(mf: &mut MachineFunction, _: &Context) {
    if !mf.has_tied_operands() {
        return;
    }
    let mut order = HashOrder::default();
    mf.edit_insts(|mf, inst| {
        let Some(asm) = mf.inline_asm_of(inst) else { return };
        let slots: Vec<_> = asm.slots().collect();
        let mut ties = Vec::new();
        for &(kind, input) in &slots {
            let AsmOperand::Tied(output) = kind else { continue };
            let operands = mf.operands_mut(inst);
            match (operands[slots[output as usize].1], operands[input]) {
                (Operand::Def(to), Operand::Use(from)) => {
                    operands[input] = Operand::Use(to);
                    order.insert(from);
                    ties.push((to, from));
                }
                (Operand::Def(to), Operand::Undef(_)) => operands[input] = Operand::Undef(to),
                _ => {}
            }
        }
        for source in order.drain() {
            for &(to, from) in ties.iter().filter(|&&(_, from)| from == source) {
                let operands = [Operand::Def(to), Operand::Use(from)];
                let copy = mf.new_inst(Op::Copy, &operands, mf[inst].origin);
                mf.insert(mf.block_of(inst), Some(inst), copy);
            }
        }
    });
}

/// The order in which LLVM's `SmallDenseMap` lists registers, which is the order of the copies.
///
/// It depends on the size of the table, and so on the statements that came before.
struct HashOrder {
    buckets: Vec<Option<VReg>>,
    len: usize,
}

const INLINE_BUCKETS: usize = 4;
const LEAST_HEAP_BUCKETS: usize = 64;

impl Default for HashOrder {
    fn default() -> Self {
        Self { buckets: vec![None; INLINE_BUCKETS], len: 0 }
    }
}

impl HashOrder {
    fn insert(&mut self, reg: VReg) {
        if self.buckets[self.bucket_of(reg)].is_some() {
            return;
        }
        self.len += 1;
        if self.len * 4 >= self.buckets.len() * 3 {
            let size = LEAST_HEAP_BUCKETS.max(self.buckets.len() * 2);
            for old in std::mem::replace(&mut self.buckets, vec![None; size]).into_iter().flatten()
            {
                self.place(old);
            }
        }
        self.place(reg);
    }

    fn place(&mut self, reg: VReg) {
        let bucket = self.bucket_of(reg);
        self.buckets[bucket] = Some(reg);
    }

    fn bucket_of(&self, reg: VReg) -> usize {
        let (mut bucket, mut step) = (reg.index() * 37 % self.buckets.len(), 0);
        while self.buckets[bucket].is_some_and(|other| other != reg) {
            step += 1;
            bucket = (bucket + step) % self.buckets.len();
        }
        bucket
    }

    fn drain(&mut self) -> Vec<VReg> {
        let regs = self.buckets.iter_mut().filter_map(Option::take).collect();
        let len = std::mem::take(&mut self.len);
        if len > 0 && len * 4 < self.buckets.len() && self.buckets.len() > LEAST_HEAP_BUCKETS {
            let size = len.next_power_of_two() * 2;
            let size =
                if size > INLINE_BUCKETS { size.max(LEAST_HEAP_BUCKETS) } else { INLINE_BUCKETS };
            self.buckets.truncate(size);
        }
        regs
    }
}
