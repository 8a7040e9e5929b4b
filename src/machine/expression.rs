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

fn inputs(mf: &MachineFunction, inst: Inst) -> impl Iterator<Item = &Operand> {
    mf.operands(inst).iter().filter(|operand| operand.as_def().is_none())
}

fn hash(mf: &MachineFunction, inst: Inst) -> u64 {
    let mut hasher = FxHasher::default();
    mf[inst].op.hash(&mut hasher);
    inputs(mf, inst).for_each(|operand| operand.hash(&mut hasher));
    hasher.finish()
}

impl<V> ExpressionMap<V> {
    pub(super) fn get_mut(&mut self, mf: &MachineFunction, inst: Inst) -> Option<&mut V> {
        let is_same =
            |known: Inst| mf[known].op == mf[inst].op && inputs(mf, known).eq(inputs(mf, inst));
        self.0.find_mut(hash(mf, inst), |entry| is_same(entry.1)).map(|entry| &mut entry.2)
    }

    /// Adds an expression that is not there yet.
    pub(super) fn insert(&mut self, mf: &MachineFunction, inst: Inst, value: V) {
        let hash = hash(mf, inst);
        self.0.insert_unique(hash, (hash, inst, value), |entry| entry.0);
    }
}
