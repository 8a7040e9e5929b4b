//! Tables of instructions by what they compute. LLVM: `MachineInstrExpressionTrait`.

use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use rustc_hash::FxHasher;

use super::{Inst, MachineFunction, Operand};

/// Maps an opcode and its inputs to a `V`.
///
/// As in LLVM, an entry is filed under the inputs that its instruction had when it was added, and
/// compared with those that it has now.
pub(super) struct ExpressionMap<V>(HashTable<(u64, Inst, V)>);

impl<V> Default for ExpressionMap<V> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

#[inline]
fn hash(mf: &MachineFunction, inst: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    mf[inst].op.hash(&mut hasher);
    for operand in mf.operands(inst) {
        match *operand {
            Operand::Def(_) => {}
            Operand::Use(reg) => reg.hash(&mut hasher),
            Operand::Imm(value) => value.hash(&mut hasher),
            other => other.hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// Whether they differ at most in their results.
fn is_same(mf: &MachineFunction, a: Inst, b: Inst) -> bool {
    let is_same = |pair: (&Operand, &Operand)| match pair {
        (Operand::Def(_), Operand::Def(_)) => true,
        (Operand::Use(a), Operand::Use(b)) => a == b,
        (Operand::Imm(a), Operand::Imm(b)) => a == b,
        (a, b) => a == b,
    };
    let (first, second) = (mf.operands(a), mf.operands(b));
    mf[a].op == mf[b].op && first.len() == second.len() && first.iter().zip(second).all(is_same)
}

impl<V> ExpressionMap<V> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    pub(super) fn get_mut(&mut self, mf: &MachineFunction, inst: Inst) -> Option<&mut V> {
        let found = self.0.find_mut(hash(mf, inst), |entry| is_same(mf, entry.1, inst));
        found.map(|entry| &mut entry.2)
    }

    /// The value that the expression has; without one, it gets `value`.
    pub(super) fn get_or_insert(&mut self, mf: &MachineFunction, inst: Inst, value: V) -> &mut V {
        let hash = hash(mf, inst);
        let entry = self.0.entry(hash, |entry| is_same(mf, entry.1, inst), |entry| entry.0);
        &mut entry.or_insert((hash, inst, value)).into_mut().2
    }
}
