//! Reuses an equal instruction from a dominating place. LLVM: `MachineCSE`.
//!
//! First, an instruction that two blocks compute on one path is also put in their common
//! dominator, so that both become redundant.
//!
//! Most instructions are the only reader of some register. No other can equal such a one, so it is
//! kept out of the tables until that register gets another reader.

use smallvec::SmallVec;

use super::Context;
use crate::entity::EntityVec;
use crate::ir::{self, Attr, Func};
use crate::machine::def_use::DefUse;
use crate::machine::expression::ExpressionMap;
use crate::machine::flow::Flow;
use crate::machine::{Block, Inst, MachineFunction, Op, Operand, VReg};
use crate::mc::OpcodeFlags;

/// Past this many uses of a register, reusing it is assumed to lengthen its life.
const MAX_COMPARED_USES: usize = 1024;
/// Past this many blocks, a search assumes that it would have arrived.
const MAX_SEARCHED_BLOCKS: usize = 32;

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    let flow = mf.flow();
    let mut order = Vec::with_capacity(mf.block_count());
    let mut pending = vec![mf.entry()];
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(flow.dominators.children(block));
    }
    let has_copies = mf.insts_of(Op::Copy).next().is_some();
    let mut cse = Cse { index: DefUse::take(mf), mf, flow: &flow, has_copies };
    if order.len() > 2 {
        cse.hoist_partial_redundancies(&order, context.f);
    }
    cse.eliminate(&order);
    cse.index.leave(cse.mf);
}

struct Cse<'a> {
    mf: &'a mut MachineFunction,
    index: DefUse,
    flow: &'a Flow,
    has_copies: bool,
}

/// The instructions that have been passed.
struct Available {
    /// For each expression, those that have computed it, the latest last.
    listed: ExpressionMap<SmallVec<[Inst; 2]>>,
    /// Those that are left out of the table, as the only reader of a register.
    is_unlisted: EntityVec<Inst, bool>,
}

impl Available {
    fn list(&mut self, mf: &MachineFunction, inst: Inst) {
        self.listed.get_or_insert(mf, inst, SmallVec::new()).push(inst);
    }
}

impl Cse<'_> {
    #[inline]
    fn is_sole_reader(&self, inst: Inst) -> bool {
        let is_private = |operand: &Operand| matches!(*operand, Operand::Use(reg) if self.index.has_one_use(reg));
        self.mf.operands(inst).iter().any(is_private)
    }

    #[inline]
    fn reads_copy(&self, inst: Inst) -> bool {
        let is_copied = |reg| self.index.def(reg).is_some_and(|def| self.mf[def].op == Op::Copy);
        self.has_copies && self.mf.uses(inst).any(is_copied)
    }

    #[inline]
    fn is_candidate(&self, inst: Inst) -> bool {
        matches!(self.mf[inst].op, Op::Ptx(_)) && self.mf.can_move(inst, true)
    }

    /// LLVM: `PerformSimplePRE`.
    fn hoist_partial_redundancies(&mut self, order: &[Block], f: Func) {
        let mut first_seen = ExpressionMap::with_capacity(self.mf.inst_count() / 4);
        for &block in order {
            let mut next = self.mf[block].first();
            while let Some(inst) = next {
                let mf = &*self.mf;
                next = mf[inst].next();
                let excluded = OpcodeFlags::NOT_DUPLICABLE
                    | OpcodeFlags::MAY_LOAD
                    | OpcodeFlags::CHEAP_AS_A_MOVE;
                if mf.is(inst, excluded)
                    || !self.is_candidate(inst)
                    || self.is_sole_reader(inst)
                    || mf.defs(inst).count() != 1
                {
                    continue;
                }
                // A first one finds its own block, which is then the common dominator.
                let earlier = first_seen.get_or_insert(mf, inst, block);
                let common = self.flow.dominators.common_dominator(block, *earlier);
                let Some(common) = common.filter(|common| common != earlier) else { continue };
                let frequencies = mf.frequencies();
                let apart = frequencies.get(block).saturating_add(frequencies.get(*earlier));
                let on_one_path = |(a, b)| may_reach(f, a, b) || may_reach(f, b, a);
                if frequencies.get(common) > apart && !f.attrs().has(Attr::MinSize)
                    || !mf[*earlier].source.zip(mf[block].source).is_some_and(on_one_path)
                    || mf.is(inst, OpcodeFlags::CONVERGENT)
                {
                    continue;
                }
                let old = mf.result(inst);
                let new = self.mf.new_vreg(self.mf.class(old));
                if self.is_profitable(new, old, common, inst) {
                    let copy = self.mf.clone_inst(inst);
                    self.mf.operands_mut(copy)[0] = Operand::Def(new);
                    self.mf[copy].origin = None;
                    self.index.insert(self.mf, common, self.mf.first_terminator(common), copy);
                    *earlier = common;
                }
            }
        }
    }

    /// LLVM: `PerformCSE`.
    fn eliminate(&mut self, order: &[Block]) {
        let mut available = Available {
            listed: ExpressionMap::with_capacity(self.mf.inst_count() / 4),
            is_unlisted: EntityVec::filled(self.mf.inst_count(), false),
        };
        for &block in order {
            let mut next = self.mf[block].first();
            while let Some(inst) = next {
                next = self.mf[inst].next();
                if self.is_candidate(inst) {
                    self.visit(&mut available, inst);
                }
            }
        }
    }

    fn visit(&mut self, available: &mut Available, inst: Inst) {
        let mut is_alone = self.is_sole_reader(inst);
        // With nothing to try but the table, one search both finds and files.
        if !is_alone && !self.mf.is(inst, OpcodeFlags::COMMUTABLE) && !self.reads_copy(inst) {
            let insts = available.listed.get_or_insert(self.mf, inst, SmallVec::new());
            if insts.is_empty() {
                return insts.push(inst);
            }
        }
        let mut found = if is_alone { None } else { self.find_equal(available, inst) };
        if found.is_none()
            && self.reads_copy(inst)
            && propagate_copies(self.mf, &mut self.index, inst)
        {
            is_alone = self.is_sole_reader(inst);
            found = self.find_equal(available, inst);
        }
        if is_alone {
            available.is_unlisted[inst] = true;
        } else if !found
            .or_else(|| self.find_commuted(available, inst))
            .is_some_and(|equal| self.reuse(available, equal, inst))
        {
            available.list(self.mf, inst);
        }
    }

    fn find_equal(&self, available: &mut Available, inst: Inst) -> Option<Inst> {
        let (mf, block) = (&*self.mf, self.mf.block_of(inst));
        // Blocks come in pre-order, so one that does not dominate is done with for good.
        let insts = available.listed.get_mut(mf, inst)?;
        while insts
            .last()
            .is_some_and(|&last| !self.flow.dominators.dominates(mf.block_of(last), block))
        {
            insts.pop();
        }
        insts.last().copied()
    }

    /// The operands stay swapped if a match is found, even one that is not used.
    fn find_commuted(&mut self, available: &mut Available, inst: Inst) -> Option<Inst> {
        self.mf.is(inst, OpcodeFlags::COMMUTABLE).then_some(())?;
        let first = self.mf.defs(inst).count();
        let [Operand::Use(_), Operand::Use(_), ..] = self.mf.operands(inst)[first..] else {
            return None;
        };
        self.mf.operands_mut(inst).swap(first, first + 1);
        let found = self.find_equal(available, inst);
        if found.is_none() {
            self.mf.operands_mut(inst).swap(first, first + 1);
        }
        found
    }

    /// Replaces `inst` by `equal`, if that pays.
    fn reuse(&mut self, available: &mut Available, equal: Inst, inst: Inst) -> bool {
        let mf = &*self.mf;
        let home = mf.block_of(equal);
        let pairs: SmallVec<[_; 4]> = mf.defs(equal).zip(mf.defs(inst)).collect();
        if mf.is(inst, OpcodeFlags::CONVERGENT) && home != mf.block_of(inst)
            || !pairs.iter().all(|&(new, old)| self.is_profitable(new, old, home, inst))
        {
            return false;
        }
        self.index.erase(self.mf, inst);
        for (new, old) in pairs {
            if let &[reader] = self.index.users(new)
                && std::mem::take(&mut available.is_unlisted[reader])
            {
                available.list(self.mf, reader);
            }
            self.index.replace_uses(self.mf, old, new);
        }
        true
    }

    /// Whether `new`, from the block `home`, should stand for the result `old` of `inst`.
    fn is_profitable(&self, new: VReg, old: VReg, home: Block, inst: Inst) -> bool {
        let (mf, block) = (&*self.mf, self.mf.block_of(inst));
        let (new_users, old_users) = (self.index.users(new), self.index.users(old));
        if new_users.len() <= MAX_COMPARED_USES && old_users.iter().all(|u| new_users.contains(u)) {
            return true;
        }
        let is_near = home == block || mf[home].has_successor(block);
        let is_constant = mf.uses(inst).next().is_none();
        if mf.is(inst, OpcodeFlags::CHEAP_AS_A_MOVE) && !is_near
            || is_constant && old_users.iter().all(|&user| mf[user].op == Op::Copy)
        {
            return false;
        }
        new_users.iter().rev().any(|&user| mf.block_of(user) == block)
            || new_users.iter().all(|&user| mf[user].op != Op::Phi)
    }
}

/// Makes `inst` read the sources of the copies that it reads.
fn propagate_copies(mf: &mut MachineFunction, index: &mut DefUse, inst: Inst) -> bool {
    let mut changed = false;
    for position in 0..mf.operands(inst).len() {
        if let Some(copy) = mf.operands(inst)[position].as_use().and_then(|reg| index.def(reg))
            && let Some((to, from)) = mf.as_copy(copy)
        {
            index.set_operand(mf, inst, position, Operand::Use(from));
            if index.users(to).is_empty() {
                index.erase(mf, copy);
                mf.rename_in_values(to, from);
            }
            changed = true;
        }
    }
    changed
}

/// LLVM: `isPotentiallyReachable`, without dominators or loops.
fn may_reach(f: Func, from: ir::BlockId, to: ir::BlockId) -> bool {
    let mut visited = SmallVec::<[_; MAX_SEARCHED_BLOCKS]>::new();
    let mut pending = vec![from];
    while let Some(block) = pending.pop() {
        if visited.contains(&block) {
            continue;
        }
        visited.push(block);
        if block == to || visited.len() == MAX_SEARCHED_BLOCKS {
            return true;
        }
        pending.extend(f.successors(block));
    }
    false
}
