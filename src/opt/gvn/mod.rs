//! Global value numbering, which takes the place of early CSE at `-O3`. LLVM: `GVNPass`.
//!
//! An instruction is replaced by a dominating one of the same [number](numbering), a load by what is [known to be in
//! memory](loads), and a value by what a branch [shows it to equal](equalities). What is redundant on all paths but one is
//! then [computed on that one too](partial). [Dead paths](dead) stop counting, but stay.

mod addresses;
mod contents;
mod dead;
mod dependence;
mod equalities;
mod loads;
mod numbering;
mod partial;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::analysis::{AliasAnalysis, Loops, overflow_result, poison};
use super::{early_cse, local, loop_simplify, simplify};
use crate::Options;
use crate::ir::{BlockId, FuncMut, InstId, Intrinsic, Op, TypeId, Value};

/// Each round only removes, or moves code up, so this is never reached in practice.
const MAX_ROUNDS: usize = 64;

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    for block in f.blocks().collect::<Vec<_>>() {
        local::merge_into_predecessor(f, block);
    }
    let (loops, (table, alias, memo, edges_to_split, dead)) = (Loops::new(f), Default::default());
    let mut gvn = Gvn { f, loops, table, alias, memo, edges_to_split, dead, changed: false };
    gvn.repeat(Gvn::eliminate);
    gvn.number_dead_code();
    gvn.repeat(Gvn::eliminate_partially);
}

struct Gvn<'a, 'f> {
    f: &'a mut FuncMut<'f>,
    loops: Loops,
    table: numbering::Table,
    alias: AliasAnalysis,
    memo: dependence::Memo,
    /// Critical edges on which an instruction is to be placed in a later round.
    edges_to_split: Vec<(BlockId, BlockId)>,
    dead: IndexSet<BlockId, FxBuildHasher>,
    changed: bool,
}

impl Gvn<'_, '_> {
    fn repeat(&mut self, round: fn(&mut Self)) {
        for _ in 0..MAX_ROUNDS {
            round(self);
            if !std::mem::take(&mut self.changed) {
                break;
            }
        }
    }

    fn eliminate(&mut self) {
        self.table.clear();
        for &block in self.loops.dominance.cfg.clone().reverse_post_order() {
            if !self.dead.contains(&block) {
                self.merge_duplicate_phis(block);
                self.for_each_inst(block, Self::visit);
            }
        }
    }

    /// `visit` may erase instructions.
    fn for_each_inst(&mut self, block: BlockId, visit: impl Fn(&mut Self, InstId)) {
        let mut cursor = self.f.first_inst(block);
        while let Some(inst) = cursor.and_then(|inst| self.memo.survivor(self.f.view(), inst)) {
            cursor = self.f.next_inst(inst);
            visit(self, inst);
        }
    }

    fn merge_duplicate_phis(&mut self, block: BlockId) {
        let mut may_have_more = self.f.phis(block).nth(1).is_some();
        while std::mem::take(&mut may_have_more) {
            let mut seen = FxHashMap::default();
            for phi in self.f.phis(block).collect::<SmallVec<[_; 8]>>() {
                let first =
                    *seen.entry(self.f.incoming(phi).collect::<SmallVec<[_; 2]>>()).or_insert(phi);
                if first != phi {
                    self.weaken(first.into(), phi);
                    self.f.replace_all_uses(phi.into(), first.into());
                    self.erase(phi);
                    may_have_more = true;
                }
            }
        }
    }

    fn visit(&mut self, inst: InstId) {
        if let Some(value) = simplify::instruction(self.f, Some(&self.loops.dominance), inst) {
            let was_used = !self.f.is_unused(inst.into());
            self.f.replace_all_uses(inst.into(), value);
            if local::is_trivially_dead(self.f.view(), inst) {
                return self.substitute(inst, value);
            } else if was_used {
                self.changed = true;
                return;
            }
        }
        let op = self.f[inst].op;
        match op {
            Op::CondBr if self.f.operand(inst, 0).is_const() => self.give_up_untaken_side(inst),
            Op::CondBr | Op::Switch => self.learn_from_branch(inst),
            Op::Call(_) if self.f.intrinsic(inst) == Some(Intrinsic::Assume) => {
                self.learn_from_assumption(inst)
            }
            Op::Load(_) if self.eliminate_load(inst).is_some() => {}
            _ if self.f[inst].ty == TypeId::VOID => {}
            _ => {
                let (number, block) =
                    (self.table.number(self.f.view(), inst.into()), self.f.block_of(inst));
                let is_unique = matches!(op, Op::Phi | Op::Load(_));
                match self
                    .table
                    .leader(self.f, &self.loops.dominance, number, block)
                    .filter(|_| !is_unique)
                {
                    None => self.table.add_leader(number, inst.into(), block),
                    Some(leader) if leader == inst.into() => {}
                    Some(leader) => {
                        self.weaken(leader, inst);
                        self.substitute(inst, leader);
                    }
                }
            }
        }
    }

    /// Has `leader`, which is about to stand for `inst` too, promise no more than that did.
    /// LLVM: `patchReplacementInstruction`.
    fn weaken(&mut self, leader: Value, inst: InstId) {
        let Value::Inst(leader) = leader else { return };
        if std::mem::discriminant(&self.f[leader].op) == std::mem::discriminant(&self.f[inst].op) {
            let promised = self.f[inst].flags;
            self.f[leader].flags &= promised;
            early_cse::merge_attributes(self.f, leader, inst);
        } else if self.f[leader].op.is_binary() && overflow_result(self.f.view(), inst).is_some() {
            self.f[leader].flags -= poison::POISON_FLAGS;
        }
    }

    /// Replaces an instruction by `value` and erases it.
    fn substitute(&mut self, inst: InstId, value: Value) {
        self.f.replace_all_uses(inst.into(), value);
        self.memo.forget_pointer(value);
        self.erase(inst);
    }

    fn erase(&mut self, inst: InstId) {
        self.memo.note_erasure(self.f.view(), inst);
        self.f.erase(inst);
        self.changed = true;
    }

    fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        self.changed = true;
        loop_simplify::split_edge(self.f, &mut self.loops, from, to)
    }
}
