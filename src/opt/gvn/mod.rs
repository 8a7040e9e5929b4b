//! Global value numbering, which takes the place of early CSE at `-O3`. LLVM: `GVNPass`.
//!
//! An instruction is replaced by a dominating one of the same [number](numbering), a load by what is [known to be in
//! memory](loads), and a value by what a branch [shows it to equal](equalities). What is redundant on all paths but one is
//! then [computed on that one too](partial). [Dead paths](dead) stop counting, but stay.

mod dead;
mod dependence;
mod equalities;
mod loads;
mod numbering;
mod partial;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::analysis::{AliasAnalysis, Loops};
use super::{early_cse, local, simplify};
use crate::Options;
use crate::ir::{BlockId, Flags, FuncMut, InstId, Intrinsic, Op, TypeId, Value};

/// Each round only removes, or moves code up, so this is never reached in practice.
const MAX_ROUNDS: usize = 64;

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    for block in f.blocks().collect::<Vec<_>>() {
        local::merge_into_predecessor(f, block);
    }
    let (loops, (table, alias, edges_to_split, dead)) = (Loops::new(f), Default::default());
    let mut gvn = Gvn { f, loops, table, alias, edges_to_split, dead, changed: false };
    gvn.repeat(Gvn::eliminate);
    gvn.repeat(Gvn::eliminate_partially);
}

struct Gvn<'a, 'f> {
    f: &'a mut FuncMut<'f>,
    loops: Loops,
    table: numbering::Table,
    alias: AliasAnalysis,
    /// Critical edges on which an instruction is to be placed in a later round.
    edges_to_split: Vec<(BlockId, BlockId)>,
    dead: FxHashSet<BlockId>,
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
        for block in self.loops.dominance.cfg.reverse_post_order() {
            if !self.dead.contains(&block) {
                self.merge_duplicate_phis(block);
                self.for_each_inst(block, Self::visit);
            }
        }
    }

    /// `visit` may erase the instruction it is given and earlier ones.
    fn for_each_inst(&mut self, block: BlockId, visit: impl Fn(&mut Self, InstId)) {
        let mut cursor = self.f.first_inst(block);
        while let Some(inst) = cursor {
            cursor = self.f.next_inst(inst);
            visit(self, inst);
        }
    }

    fn merge_duplicate_phis(&mut self, block: BlockId) {
        let mut seen = FxHashMap::default();
        for phi in self.f.phis(block).collect::<SmallVec<[_; 8]>>() {
            let key: (SmallVec<[_; 2]>, _) = (self.f.incoming(phi).collect(), self.f[phi].flags);
            let first = *seen.entry(key).or_insert(phi);
            if first != phi {
                self.replace(phi, first.into());
            }
        }
    }

    fn visit(&mut self, inst: InstId) {
        if let Some(value) = simplify::instruction(self.f, Some(&self.loops.dominance), inst) {
            self.changed |= !self.f.is_unused(inst.into());
            self.f.replace_all_uses(inst.into(), value);
            if local::is_trivially_dead(self.f.view(), inst) {
                self.changed = true;
                return self.f.erase(inst);
            }
        }
        let op = self.f[inst].op;
        match op {
            Op::CondBr if self.f.operand(inst, 0).is_const() => self.give_up_untaken_side(inst),
            Op::CondBr | Op::Switch => self.learn_from_branch(inst),
            Op::Call(_) if self.f.intrinsic(inst) == Some(Intrinsic::Assume) => {
                self.learn_from_assumption(inst)
            }
            Op::Load(_) if self.eliminate_load(inst) => self.changed = true,
            _ if self.f[inst].ty == TypeId::VOID => {}
            _ => {
                let (number, block) =
                    (self.table.number(self.f.view(), inst.into()), self.f.block_of(inst));
                let leader = self.table.leader(self.f, &self.loops.dominance, number, block);
                match leader {
                    Some(leader) if leader != inst.into() => self.replace(inst, leader),
                    _ => self.table.add_leader(number, inst.into(), block),
                }
            }
        }
    }

    /// Has `leader`, which is about to stand for `inst` too, promise no more than that did.
    fn weaken(&mut self, leader: Value, inst: InstId) {
        if let Some(leader) = leader.as_inst().filter(|&leader| {
            self.f[leader].op != Op::Phi && !matches!(self.f[inst].op, Op::Load(_))
        }) {
            let is_alike = std::mem::discriminant(&self.f[leader].op)
                == std::mem::discriminant(&self.f[inst].op);
            let promised = if is_alike { self.f[inst].flags } else { Flags::empty() };
            self.f[leader].flags &= promised;
        }
    }

    fn replace(&mut self, inst: InstId, value: Value) {
        self.weaken(value, inst);
        let is_alike = self.f.op_of(value).is_some_and(|op| {
            std::mem::discriminant(&op) == std::mem::discriminant(&self.f[inst].op)
        });
        if is_alike {
            early_cse::merge(self.f, inst, value)
        } else {
            local::replace(self.f, inst, value)
        }
        self.changed = true;
    }
}
