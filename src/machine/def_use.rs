//! The definition and the uses of each register of a function in SSA form.
//!
//! A pass takes the index, makes its edits through it, and leaves it for the next. LLVM:
//! `MachineRegisterInfo`.

use smallvec::SmallVec;

use super::{Block, Inst, MachineFunction, Operand, VReg};
use crate::entity::{Entity, EntityVec};

#[derive(Clone, Debug, Default)]
struct Entry {
    def: Option<Inst>,
    /// Once for each operand that reads the register. In layout order only until the first edit.
    users: SmallVec<[Inst; 4]>,
}

#[derive(Debug, Default)]
pub(super) struct DefUse {
    entries: EntityVec<VReg, Entry>,
    /// The function's revision when it was given the index.
    revision: Option<u64>,
}

impl DefUse {
    /// The index that was left with the function or, if that has been edited since, a new one.
    pub(super) fn take(mf: &mut MachineFunction) -> Self {
        let mut index = std::mem::take(&mut mf.def_use);
        if index.revision != Some(mf.revision) {
            index.rebuild(mf);
        }
        index
    }

    /// The index that was left with the function, unless that has been edited since.
    pub(super) fn take_if_current(mf: &mut MachineFunction) -> Option<Self> {
        (mf.def_use.revision == Some(mf.revision)).then(|| std::mem::take(&mut mf.def_use))
    }

    /// For a pass that has made all its edits of registers through the index.
    pub(super) fn leave(self, mf: &mut MachineFunction) {
        debug_assert!(self.is_exact(mf));
        mf.def_use = Self { revision: Some(mf.revision), ..self };
    }

    fn is_exact(&self, mf: &MachineFunction) -> bool {
        let mut fresh = Self::default();
        fresh.rebuild(mf);
        let record = |index: &Self, reg| {
            let mut users = index.users(reg).to_vec();
            users.sort_unstable();
            (index.def(reg), users)
        };
        fresh.entries.keys().all(|reg| record(self, reg) == record(&fresh, reg))
    }

    pub(super) fn rebuild(&mut self, mf: &MachineFunction) {
        self.entries.clear();
        self.entries.grow_to(VReg::new(mf.vreg_count()));
        for inst in mf.all_insts() {
            for operand in mf.operands(inst) {
                match *operand {
                    Operand::Def(reg) => self.entries[reg].def = Some(inst),
                    Operand::Use(reg) => self.entries[reg].users.push(inst),
                    _ => {}
                }
            }
        }
    }

    #[inline]
    pub(super) fn def(&self, reg: VReg) -> Option<Inst> {
        self.entries.get(reg)?.def
    }

    #[inline]
    pub(super) fn users(&self, reg: VReg) -> &[Inst] {
        self.entries.get(reg).map_or(&[], |entry| &entry.users)
    }

    #[inline]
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

    /// Drops all the instructions that have been removed from the record of one register.
    pub(super) fn forget_removed(&mut self, mf: &MachineFunction, reg: VReg) {
        let Entry { def, users } = &mut self.entries[reg];
        def.take_if(|def| mf[*def].block().is_none());
        users.retain(|user| mf[*user].block().is_some());
    }

    #[inline]
    fn add_operand(&mut self, inst: Inst, operand: Operand) {
        match operand {
            Operand::Def(reg) => self.entries.grow_to(reg).def = Some(inst),
            Operand::Use(reg) => self.entries.grow_to(reg).users.push(inst),
            _ => {}
        }
    }

    fn forget_operand(&mut self, inst: Inst, operand: Operand) {
        match operand {
            Operand::Def(reg) => _ = self.entries[reg].def.take_if(|def| *def == inst),
            Operand::Use(reg) => {
                let users = &mut self.entries[reg].users;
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
        let users = std::mem::take(&mut self.entries.grow_to(old).users);
        for &user in &users {
            for operand in mf.operands_mut(user).iter_mut().filter(|o| **o == Operand::Use(old)) {
                *operand = Operand::Use(new);
            }
        }
        self.entries.grow_to(new).users.extend(users);
        mf.rename_in_values(old, new);
    }
}
