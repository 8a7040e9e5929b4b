//! Restores SSA form for a register that now has a definition in several blocks.
//! LLVM: `MachineSSAUpdater`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::def_use::DefUse;
use super::reaching::{self, Reaching};
use super::{Block, Inst, MachineFunction, Op, Operand, RegClass, VReg};

pub(super) struct SsaUpdater {
    class: RegClass,
    at_end: FxHashMap<Block, VReg>,
}

impl SsaUpdater {
    pub(super) fn new(class: RegClass, defs: impl IntoIterator<Item = (Block, VReg)>) -> Self {
        Self { class, at_end: defs.into_iter().collect() }
    }

    /// Makes one operand of `user` read the definition that reaches it.
    pub(super) fn rewrite(
        &mut self,
        mf: &mut MachineFunction,
        index: &mut DefUse,
        user: Inst,
        position: usize,
    ) {
        let edge = mf.operands(user).get(position + 1).and_then(|operand| operand.as_block());
        let value = match edge.filter(|_| mf[user].op == Op::Phi) {
            Some(predecessor) => self.value_at_end(mf, index, predecessor),
            None => self.value_at_start(mf, index, mf.block_of(user)),
        };
        index.set_operand(mf, user, position, Operand::Use(value));
    }

    /// The definition that reaches a block, if that is known without new instructions.
    pub(super) fn known_at_start(&self, mf: &MachineFunction, block: Block) -> Option<VReg> {
        self.at_end.get(&block)?;
        let known = |block: &Block| self.at_end.get(block).copied();
        let mut values = mf[block].predecessors().iter().map(known);
        let single = values.next()?.filter(|&first| values.all(|value| value == Some(first)));
        let is_same = |&phi: &Inst| mf.incoming(phi).all(|(v, p)| v.as_use() == known(&p));
        single.or_else(|| mf.phis(block).find(is_same).map(|phi| mf.result(phi)))
    }

    fn value_at_start(
        &mut self,
        mf: &mut MachineFunction,
        index: &mut DefUse,
        block: Block,
    ) -> VReg {
        if !self.at_end.contains_key(&block) {
            return self.value_at_end(mf, index, block);
        }
        let predecessors = mf[block].predecessors().to_vec();
        let values: Vec<_> =
            predecessors.iter().map(|&p| self.value_at_end(mf, index, p)).collect();
        if let [first, rest @ ..] = values.as_slice()
            && rest.iter().all(|value| value == first)
        {
            return *first;
        }
        let is_same =
            |&phi: &Inst| mf.incoming(phi).all(|(v, p)| v.as_use() == self.at_end.get(&p).copied());
        if let Some(phi) = mf.phis(block).find(is_same) {
            return mf.result(phi);
        }
        let phi = self.new_phi(mf, block);
        self.fill(mf, index, phi);
        mf.result(phi)
    }

    fn value_at_end(&mut self, mf: &mut MachineFunction, index: &mut DefUse, block: Block) -> VReg {
        if let Some(&known) = self.at_end.get(&block) {
            return known;
        }
        let mut open = self.open_blocks(mf, block);
        open.reverse();
        let reaching = reaching::solve(mf, &open, |block| self.at_end.get(&block).copied());
        let mut phis = Vec::new();
        for &block in open.iter().rev().filter(|&&block| reaching[&block] == Reaching::Merge(block))
        {
            let reuse = |phi| self.existing_phis(mf, index, &reaching, phi);
            if self.at_end.contains_key(&block) {
                continue;
            }
            let existing = mf.phis(block).find_map(reuse);
            if let Some(existing) = existing {
                self.at_end.extend(existing);
            } else {
                phis.push(self.new_phi(mf, block));
                self.at_end.insert(block, mf.result(phis[phis.len() - 1]));
            }
        }
        for block in open {
            let value = match reaching[&block] {
                Reaching::Value(value) => value,
                Reaching::Merge(merge) => self.at_end[&merge],
            };
            self.at_end.insert(block, value);
        }
        phis.into_iter().rev().for_each(|phi| self.fill(mf, index, phi));
        self.at_end[&block]
    }

    /// The blocks between the definitions and `block`, in the post-order in which LLVM gives
    /// them their PHIs, and so their register numbers. LLVM: `BuildBlockList`.
    fn open_blocks(&self, mf: &MachineFunction, block: Block) -> Vec<Block> {
        let (mut found, mut roots) = (FxHashSet::from_iter([block]), Vec::new());
        let (mut pending, mut open) = (vec![block], Vec::new());
        while let Some(block) = pending.pop() {
            open.push(block);
            for &predecessor in mf[block].predecessors().iter().filter(|&&p| found.insert(p)) {
                let is_root = self.at_end.contains_key(&predecessor);
                if is_root { &mut roots } else { &mut pending }.push(predecessor);
            }
        }
        let mut unvisited: FxHashSet<_> = open.iter().copied().collect();
        let mut stack: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        let mut order = Vec::new();
        while let Some((block, is_finished)) = stack.pop() {
            if !is_finished {
                stack.push((block, true));
                stack.extend(
                    mf[block].successors().filter(|s| unvisited.remove(s)).map(|s| (s, false)),
                );
            } else if !self.at_end.contains_key(&block) {
                order.push(block);
            }
        }
        order.extend(open.into_iter().filter(|block| unvisited.contains(block)));
        order
    }

    /// The PHIs that already merge just what is wanted, if `phi` is one. LLVM: `CheckIfPHIMatches`.
    fn existing_phis(
        &self,
        mf: &MachineFunction,
        index: &DefUse,
        reaching: &FxHashMap<Block, Reaching<VReg>>,
        phi: Inst,
    ) -> Option<FxHashMap<Block, VReg>> {
        let mut assumed = FxHashMap::from_iter([(mf.block_of(phi), mf.result(phi))]);
        let mut pending = vec![phi];
        while let Some(phi) = pending.pop() {
            for (value, from) in mf.incoming(phi) {
                let value = value.as_use()?;
                let known = |block| self.at_end.get(&block).copied();
                let wanted = match known(from)
                    .map(Reaching::Value)
                    .or(reaching.get(&from).copied())?
                {
                    Reaching::Value(wanted) => wanted,
                    Reaching::Merge(merge) => match known(merge).or(assumed.get(&merge).copied()) {
                        Some(wanted) => wanted,
                        None => {
                            let is_merge =
                                |&def: &Inst| mf[def].op == Op::Phi && mf.block_of(def) == merge;
                            pending.push(index.def(value).filter(is_merge)?);
                            *assumed.entry(merge).or_insert(value)
                        }
                    },
                };
                if value != wanted {
                    return None;
                }
            }
        }
        Some(assumed)
    }

    /// A PHI without edges, or an undefined value in a block that nothing leads to.
    fn new_phi(&self, mf: &mut MachineFunction, block: Block) -> Inst {
        let op = if mf[block].predecessors().is_empty() { Op::ImplicitDef } else { Op::Phi };
        let result = mf.new_vreg(self.class);
        let phi = mf.new_inst(op, &[Operand::Def(result)], None);
        mf.insert(block, mf[block].first(), phi);
        phi
    }

    fn fill(&self, mf: &mut MachineFunction, index: &mut DefUse, phi: Inst) {
        let edge = |&from: &Block| [Operand::Use(self.at_end[&from]), Operand::Block(from)];
        let edges: Vec<_> = mf[mf.block_of(phi)].predecessors().iter().flat_map(edge).collect();
        mf.add_operands(phi, &edges);
        index.add(mf, phi);
    }
}
