//! The definition and the uses of each register of a function in SSA form.
//!
//! A pass builds the index and then makes its edits through it. LLVM: `MachineRegisterInfo`.

use smallvec::SmallVec;

use super::{Block, Inst, MachineFunction, Operand, VReg};
use crate::entity::{Entity, EntityVec};

#[derive(Clone, Debug, Default)]
struct Entry {
    def: Option<Inst>,
    /// Once for each operand that reads the register.
    users: SmallVec<[Inst; 4]>,
}

#[derive(Debug, Default)]
pub(super) struct DefUse(EntityVec<VReg, Entry>);

impl DefUse {
    pub(super) fn new(mf: &MachineFunction) -> Self {
        let mut index = Self::default();
        index.0.grow_to(VReg::new(mf.vreg_count()));
        mf.all_insts().for_each(|inst| index.add(mf, inst));
        index
    }

    pub(super) fn def(&self, reg: VReg) -> Option<Inst> {
        self.0.get(reg)?.def
    }

    pub(super) fn users(&self, reg: VReg) -> &[Inst] {
        self.0.get(reg).map_or(&[], |entry| &entry.users)
    }

    pub(super) fn has_one_use(&self, reg: VReg) -> bool {
        self.users(reg).len() == 1
    }

    /// Records the operands of an instruction that is new, or was forgotten.
    #[inline]
    pub(super) fn add(&mut self, mf: &MachineFunction, inst: Inst) {
        for &operand in mf.operands(inst) {
            self.add_operand(inst, operand);
        }
    }

    /// Drops the record of an instruction, as before its operands are rearranged.
    pub(super) fn forget(&mut self, mf: &MachineFunction, inst: Inst) {
        for &operand in mf.operands(inst) {
            self.forget_operand(inst, operand);
        }
    }

    #[inline]
    fn add_operand(&mut self, inst: Inst, operand: Operand) {
        match operand {
            Operand::Def(reg) => self.0.grow_to(reg).def = Some(inst),
            Operand::Use(reg) => self.0.grow_to(reg).users.push(inst),
            _ => {}
        }
    }

    fn forget_operand(&mut self, inst: Inst, operand: Operand) {
        match operand {
            Operand::Def(reg) => _ = self.0[reg].def.take_if(|def| *def == inst),
            Operand::Use(reg) => {
                let users = &mut self.0[reg].users;
                if let Some(position) = users.iter().rposition(|&user| user == inst) {
                    users.remove(position);
                }
            }
            _ => {}
        }
    }

    /// Puts a new instruction in `block`, ahead of `before` or else at the end.
    pub(super) fn insert(
        &mut self,
        mf: &mut MachineFunction,
        block: Block,
        before: Option<Inst>,
        inst: Inst,
    ) {
        mf.insert(block, before, inst);
        self.add(mf, inst);
    }

    pub(super) fn erase(&mut self, mf: &mut MachineFunction, inst: Inst) {
        if mf[inst].block().is_some() {
            self.forget(mf, inst);
            mf.remove(inst);
        }
    }

    pub(super) fn set_operand(
        &mut self,
        mf: &mut MachineFunction,
        inst: Inst,
        index: usize,
        operand: Operand,
    ) {
        let old = std::mem::replace(&mut mf.operands_mut(inst)[index], operand);
        self.forget_operand(inst, old);
        self.add_operand(inst, operand);
    }

    /// Makes every reader of `old` read `new`.
    pub(super) fn replace_uses(&mut self, mf: &mut MachineFunction, old: VReg, new: VReg) {
        let users = std::mem::take(&mut self.0.grow_to(old).users);
        for &user in &users {
            for operand in mf.operands_mut(user).iter_mut().filter(|o| **o == Operand::Use(old)) {
                *operand = Operand::Use(new);
            }
        }
        self.0.grow_to(new).users.extend(users);
        mf.rename_in_values(old, new);
    }
}
