//! The instructions that mention each register, as lists in one pool.

use crate::entity::EntityVec;
use crate::machine::{Inst, MachineFunction, VReg};

entity!(
    /// An entry of a list.
    struct Link, "mention"
);

/// A list is in no particular order, and has some instructions twice and some that are gone.
pub(super) struct Mentions {
    heads: EntityVec<VReg, Option<Link>>,
    links: EntityVec<Link, (Inst, Option<Link>)>,
}

impl Mentions {
    pub(super) fn new(mf: &MachineFunction) -> Self {
        let mut mentions = Self {
            heads: EntityVec::filled(mf.vreg_count(), None),
            links: EntityVec::with_capacity(2 * mf.inst_count()),
        };
        for inst in mf.insts_where(|_| true) {
            for reg in mf.operands(inst).iter().filter_map(|operand| operand.vreg()) {
                mentions.add(reg, inst);
            }
        }
        mentions
    }

    #[inline]
    pub(super) fn add(&mut self, reg: VReg, inst: Inst) {
        let head = self.heads.grow_to(reg);
        *head = Some(self.links.push((inst, *head)));
    }

    #[inline]
    pub(super) fn of(&self, reg: VReg) -> impl Iterator<Item = Inst> {
        let mut next = self.heads.get(reg).copied().flatten();
        std::iter::from_fn(move || {
            let inst;
            (inst, next) = self.links[next?];
            Some(inst)
        })
    }

    /// Empties the list of `old`, and adds to that of `new` the instructions that `keep` accepts.
    pub(super) fn transfer(&mut self, old: VReg, new: VReg, mut keep: impl FnMut(Inst) -> bool) {
        let mut next = self.heads.grow_to(old).take();
        while let Some(link) = next {
            let inst;
            (inst, next) = self.links[link];
            if keep(inst) {
                self.links[link].1 = self.heads.grow_to(new).replace(link);
            }
        }
    }
}
