//! Copies very short blocks into their predecessors, in SSA form.
//! LLVM: `TailDuplicator`, as the pass `early-tailduplication` uses it.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Context;
use crate::machine::branch::Branch;
use crate::machine::def_use::DefUse;
use crate::machine::ssa_update::SsaUpdater;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};
use crate::mc::{Opcode, OpcodeFlags};

/// How many instructions a block may have, its branch included.
const MAX_SIZE: usize = 2;

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    let limit = if context.optimizes_for_size() { 1 } else { MAX_SIZE };
    let mut index = None;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut next = mf[mf.entry()].next();
        while let Some(tail) = next {
            next = mf[tail].next();
            let is_simple = only_jumps(mf, tail);
            if (is_simple || has_only_plain_entries(mf, tail))
                && is_worthwhile(mf, tail, limit)
                && (is_simple || can_replace_everywhere(mf, tail))
            {
                let index = index.get_or_insert_with(|| DefUse::take(mf));
                let (receivers, copies, versions) = Default::default();
                changed |=
                    Duplication { mf, index, tail, receivers, copies, versions }.run(is_simple);
            }
        }
    }
    index.into_iter().for_each(|index| index.leave(mf));
}

fn only_jumps(mf: &MachineFunction, block: Block) -> bool {
    mf[block].edges().len() == 1
        && !mf[block].predecessors().is_empty()
        && mf[block].first().is_none_or(|first| mf[first].op == Op::Ptx(Opcode::GOTO))
}

/// LLVM: `shouldTailDuplicate`.
fn is_worthwhile(mf: &MachineFunction, tail: Block, limit: usize) -> bool {
    use OpcodeFlags as F;
    let code = || mf.insts(tail).filter(|&inst| mf[inst].op != Op::Phi && !mf.is(inst, F::META));
    code().nth(limit).is_none()
        && !code().any(|inst| mf.is(inst, F::NOT_DUPLICABLE | F::CONVERGENT | F::RETURN | F::CALL))
        && !mf.can_fall_through(tail)
        && !mf[tail].has_successor(tail)
}

fn has_only_plain_entries(mf: &MachineFunction, tail: Block) -> bool {
    mf[tail].predecessors().iter().all(|&predecessor| mf[predecessor].edges().len() == 1)
}

fn can_replace_everywhere(mf: &MachineFunction, tail: Block) -> bool {
    let mut predecessors = mf[tail].predecessors().iter();
    predecessors.all(|&predecessor| mf.branch(predecessor).is_some_and(|b| !b.is_conditional()))
}

struct Duplication<'a> {
    mf: &'a mut MachineFunction,
    index: &'a mut DefUse,
    tail: Block,
    /// The predecessors that no longer lead to the tail.
    receivers: Vec<Block>,
    /// The copies that stand for the tail's PHIs.
    copies: Vec<Inst>,
    /// For each register of the tail that is read elsewhere, its new definitions.
    versions: IndexMap<VReg, Vec<(Block, VReg)>, FxBuildHasher>,
}

impl Duplication<'_> {
    fn run(mut self, is_simple: bool) -> bool {
        let (tail, predecessors) = (self.tail, self.mf[self.tail].predecessors().to_vec());
        let successors: Vec<_> = self.mf[tail].successors().collect();
        if is_simple {
            predecessors.into_iter().for_each(|block| self.bypass(block, successors[0]));
        } else {
            // The block before comes last, since it takes the original.
            let previous = self.mf[tail].previous().filter(|block| predecessors.contains(block));
            let others = predecessors.into_iter().filter(|&block| Some(block) != previous);
            others.chain(previous).for_each(|block| self.copy_into(block));
        }
        if self.receivers.is_empty() {
            return false;
        }
        let is_dead = self.mf[tail].predecessors().is_empty();
        successors.into_iter().for_each(|successor| self.update_phis(successor, is_dead));
        if is_dead {
            self.mf.insts(tail).for_each(|inst| self.index.forget(self.mf, inst));
            self.mf.remove_block(tail);
        }
        self.restore_ssa();
        true
    }

    /// Lets `block` jump straight to the tail's only successor. LLVM: `duplicateSimpleBB`.
    fn bypass(&mut self, block: Block, target: Block) {
        let (mf, tail) = (&mut *self.mf, self.tail);
        let has_edge = mf[block].has_successor(target);
        let Some(branch) =
            mf.branch(block).filter(|_| !has_edge || mf.phis(target).next().is_none())
        else {
            return;
        };
        let next = mf[block].next();
        let retarget = |to| if to == tail { target } else { to };
        let branch = match next.map_or(branch, |next| branch.or_jump(next)) {
            Branch::If { condition, then, otherwise } => {
                Branch::If { condition, then: retarget(then), otherwise: otherwise.map(retarget) }
            }
            _ => Branch::Jump(target),
        };
        let branch = branch.simplified().falling_into(next);
        self.set_branch(block, branch);
        if has_edge {
            self.mf.remove_edge(block, tail);
            self.mf[block].normalize_probabilities();
        } else {
            self.mf.replace_edge(block, tail, target);
        }
        self.receivers.push(block);
    }

    fn set_branch(&mut self, block: Block, branch: Branch) {
        self.mf.terminators(block).for_each(|inst| self.index.forget(self.mf, inst));
        self.mf.set_branch(block, branch);
        self.mf.terminators(block).for_each(|inst| self.index.add(self.mf, inst));
    }

    /// Appends the tail to `block`, which leads nowhere else. LLVM: `tailDuplicate`.
    fn copy_into(&mut self, block: Block) {
        let tail = self.tail;
        self.set_branch(block, Branch::None);
        let mut renamed = FxHashMap::default();
        let mut copies = Vec::new();
        for inst in self.mf.insts_and_values(tail) {
            if self.mf[inst].op == Op::Phi {
                let result = self.mf.result(inst);
                let edge = self.mf.incoming(inst).find(|edge| edge.1 == block);
                let Some(source) = edge.and_then(|edge| edge.0.as_use()) else { continue };
                renamed.insert(result, source);
                copies.push([Operand::Def(self.new_version(result, block)), Operand::Use(source)]);
                continue;
            }
            let copy = self.mf.clone_inst(inst);
            for position in 0..self.mf.operands(copy).len() {
                self.mf.operands_mut(copy)[position] = match self.mf.operands(copy)[position] {
                    Operand::Def(reg) => {
                        Operand::Def(*renamed.entry(reg).or_insert(self.new_version(reg, block)))
                    }
                    Operand::Use(reg) => Operand::Use(*renamed.get(&reg).unwrap_or(&reg)),
                    other => other,
                };
            }
            match self.mf[copy].op {
                Op::DebugValue => self.mf.add_value(block, None, copy),
                _ => self.index.insert(self.mf, block, None, copy),
            }
        }
        let end = self.mf.first_terminator(block);
        for operands in copies {
            let copy = self.mf.new_inst(Op::Copy, &operands, None);
            self.index.insert(self.mf, block, end, copy);
            self.copies.push(copy);
        }
        self.mf.remove_edge(block, tail);
        for position in 0..self.mf[tail].edges().len() {
            let to = self.mf[tail].edges()[position].to;
            self.mf.add_edge(block, to, self.mf[tail].probability_at(position));
        }
        self.receivers.push(block);
    }

    fn new_version(&mut self, reg: VReg, block: Block) -> VReg {
        let mf = &mut *self.mf;
        let version = mf.new_vreg(mf.class(reg));
        let escapes = |&user: &Inst| mf.block_of(user) != self.tail || mf[user].op == Op::Phi;
        if self.index.users(reg).iter().any(escapes) {
            self.versions.entry(reg).or_default().push((block, version));
        }
        version
    }

    /// Gives the PHIs of a successor an edge from each receiver. LLVM: `updateSuccessorsPHIs`.
    fn update_phis(&mut self, successor: Block, tail_is_dead: bool) {
        for phi in self.mf.phis(successor).collect::<Vec<_>>() {
            let mut edges: Vec<_> = self.mf.incoming(phi).collect();
            let Some(position) = edges.iter().position(|edge| edge.1 == self.tail) else {
                continue;
            };
            let value = edges[position].0;
            let mut added: Vec<_> = match value.as_use().and_then(|reg| self.versions.get(&reg)) {
                Some(versions) => versions.iter().map(|&(b, reg)| (Operand::Use(reg), b)).collect(),
                None => self.receivers.iter().map(|&block| (value, block)).collect(),
            };
            if tail_is_dead {
                edges[position] = added.remove(0);
                edges.retain(|edge| edge.1 != self.tail);
            }
            let edges = edges.into_iter().chain(added);
            let operands: Vec<_> =
                edges.flat_map(|(value, b)| [value, Operand::Block(b)]).collect();
            self.index.forget(self.mf, phi);
            self.mf.remove_operands(phi, 1, self.mf.operands(phi).len() - 1);
            self.mf.add_operands(phi, &operands);
            self.index.add(self.mf, phi);
        }
    }

    /// Only a tail that is gone has versions: a copied one is copied into every predecessor.
    fn restore_ssa(self) {
        let Self { mf, index, versions, copies, .. } = self;
        for (reg, versions) in versions {
            let mut updater = SsaUpdater::new(mf.class(reg), versions);
            // The PHIs are numbered in the order in which selection made the uses. It fills in a
            // PHI's edge after the block that the edge leaves.
            let mut users = index.users(reg).to_vec();
            users.sort_by_key(|&user| {
                let edge = mf.incoming(user).find(|edge| edge.0 == Operand::Use(reg));
                edge.filter(|_| mf[user].op == Op::Phi).and_then(|e| mf[e.1].last()).unwrap_or(user)
            });
            for user in users {
                if let Some(position) =
                    mf.operands(user).iter().position(|&o| o == Operand::Use(reg))
                {
                    updater.rewrite(mf, index, user, position);
                }
            }
            for value in mf.values_in(reg) {
                let known =
                    mf.place_of_value(value).and_then(|at| updater.known_at_start(mf, at.0));
                mf.redirect_value(value, reg, known);
            }
        }
        for copy in copies {
            if let Some((to, from)) = mf.as_copy(copy).filter(|&(_, from)| index.has_one_use(from))
            {
                index.erase(mf, copy);
                index.replace_uses(mf, to, from);
            }
        }
    }
}
