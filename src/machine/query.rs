//! What instructions do, as far as passes need to know. LLVM: `MachineInstr`.

use super::{Block, Inst, MachineFunction, MemFlags, Op, Operand, VReg};
use crate::mc::OpcodeFlags;

impl MachineFunction {
    /// The properties of the opcode, or of the inline assembly.
    #[inline(always)]
    pub(super) fn flags(&self, inst: Inst) -> OpcodeFlags {
        match self[inst].op {
            Op::Ptx(opcode) => opcode.flags(),
            op => self.pseudo_flags(inst, op),
        }
    }

    #[inline]
    fn pseudo_flags(&self, inst: Inst, op: Op) -> OpcodeFlags {
        match op {
            Op::Copy => OpcodeFlags::CHEAP_AS_A_MOVE,
            Op::ImplicitDef => OpcodeFlags::CHEAP_AS_A_MOVE | OpcodeFlags::META,
            Op::LifetimeStart | Op::LifetimeEnd | Op::DebugValue => OpcodeFlags::META,
            Op::Ptx(_) | Op::Phi => OpcodeFlags::empty(),
            Op::InlineAsm => self.asm_flags(inst),
        }
    }

    #[inline(never)]
    fn asm_flags(&self, inst: Inst) -> OpcodeFlags {
        let mut flags = OpcodeFlags::empty();
        if let Some(asm) = self.inline_asm_of(inst) {
            flags.set(OpcodeFlags::SIDE_EFFECTS, asm.side_effects);
            flags.set(OpcodeFlags::CONVERGENT, asm.convergent);
            flags.set(OpcodeFlags::MAY_LOAD, asm.may_load);
            flags.set(OpcodeFlags::MAY_STORE, asm.may_store);
        }
        flags
    }

    /// Whether `inst` has any of `flags`.
    #[inline(always)]
    pub(super) fn is(&self, inst: Inst, flags: OpcodeFlags) -> bool {
        self.flags(inst).intersects(flags)
    }

    pub(crate) fn is_direct_branch(&self, inst: Inst) -> bool {
        self.is(inst, OpcodeFlags::BRANCH) && !self.is(inst, OpcodeFlags::INDIRECT_BRANCH)
    }

    /// The terminators of `block`, last first.
    pub(crate) fn terminators(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.insts_reversed(block).take_while(|&inst| self.is(inst, OpcodeFlags::TERMINATOR))
    }

    /// Where code goes that is to run at the end of `block`.
    pub(crate) fn first_terminator(&self, block: Block) -> Option<Inst> {
        self.terminators(block).last()
    }

    pub(super) fn phis(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.insts(block).take_while(|&inst| self[inst].op == Op::Phi)
    }

    /// In layout order.
    pub(super) fn all_phis(&self) -> Vec<Inst> {
        let mut phis = Vec::new();
        for block in self.layout() {
            self.phis(block).for_each(|phi| phis.push(phi));
        }
        phis
    }

    pub(super) fn first_non_phi(&self, block: Block) -> Option<Inst> {
        self.insts(block).find(|&inst| self[inst].op != Op::Phi)
    }

    /// The value and the block of each edge of a PHI.
    pub(super) fn incoming(&self, phi: Inst) -> impl DoubleEndedIterator<Item = (Operand, Block)> {
        self.operands(phi)[1..].chunks_exact(2).filter_map(|p| Some((p[0], p[1].as_block()?)))
    }

    /// The block of an instruction that is in one.
    #[inline]
    pub(super) fn block_of(&self, inst: Inst) -> Block {
        self[inst].block().expect("the instruction is in a block")
    }

    #[inline]
    pub(super) fn defs(&self, inst: Inst) -> impl Iterator<Item = VReg> {
        self.operands(inst).iter().filter_map(|operand| operand.as_def())
    }

    #[inline]
    pub(super) fn uses(&self, inst: Inst) -> impl Iterator<Item = VReg> {
        self.operands(inst).iter().filter_map(|operand| operand.as_use())
    }

    /// The register that an instruction with a result defines first.
    pub(super) fn result(&self, inst: Inst) -> VReg {
        self.defs(inst).next().expect("the instruction has a result")
    }

    /// The destination and the source of a copy between virtual registers.
    #[inline]
    pub(super) fn as_copy(&self, inst: Inst) -> Option<(VReg, VReg)> {
        (self[inst].op == Op::Copy).then_some(())?;
        match *self.operands(inst) {
            [Operand::Def(to), Operand::Use(from)] => Some((to, from)),
            _ => None,
        }
    }

    /// Whether it may touch memory in a way whose order matters. LLVM: `hasOrderedMemoryRef`.
    pub(super) fn is_ordered(&self, inst: Inst) -> bool {
        use OpcodeFlags as F;
        let memory = self[inst].memory;
        self.is(inst, F::MAY_LOAD | F::MAY_STORE | F::CALL | F::SIDE_EFFECTS)
            && (memory.is_empty() || memory.contains(MemFlags::ORDERED))
    }

    /// Whether it is a load that gives the same value wherever it is put.
    pub(super) fn is_invariant_load(&self, inst: Inst) -> bool {
        let memory = self[inst].memory;
        self.is(inst, OpcodeFlags::MAY_LOAD)
            && memory.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE)
            && !memory.intersects(MemFlags::STORE | MemFlags::ORDERED)
    }

    /// Whether no ordinary load may move across it.
    #[inline]
    pub(super) fn acts_as_store(&self, inst: Inst) -> bool {
        let flags = self.flags(inst);
        flags.intersects(OpcodeFlags::MAY_STORE | OpcodeFlags::CALL)
            || flags.contains(OpcodeFlags::MAY_LOAD) && self.is_ordered(inst)
    }

    /// Whether it may run at another place, or not at all. LLVM: `isSafeToMove`.
    #[inline]
    pub(super) fn can_move(&self, inst: Inst, across_store: bool) -> bool {
        use OpcodeFlags as F;
        let flags = self.flags(inst);
        let is_fixed = matches!(self[inst].op, Op::Phi | Op::InlineAsm)
            || flags.intersects(F::MAY_STORE | F::CALL | F::TERMINATOR | F::SIDE_EFFECTS);
        let is_held = || self.is_ordered(inst) || across_store && !self.is_invariant_load(inst);
        !(is_fixed || flags.contains(F::MAY_LOAD) && is_held())
    }
}
