//! What the patterns tell users about an NVVM intrinsic.

use super::{Pattern, patterns_of, requirement};
use crate::dag::select::intrinsic;
use crate::ir::Nvvm;
use crate::mc::Opcode;
use crate::target::Target;

impl Nvvm {
    /// Each architecture that has the intrinsic, with the oldest PTX version that will do.
    ///
    /// Some arguments or overloads may need more. There is none if LLVM 22 cannot compile it.
    pub fn targets(self) -> Vec<Target> {
        let patterns = patterns_of(intrinsic::available_like(self));
        requirement::least_targets(&patterns.iter().map(Pattern::requirement).collect::<Vec<_>>())
    }

    /// The opcodes that LLVM's patterns select for a call, in order of preference.
    ///
    /// There are none for the few intrinsics that LLVM selects in code.
    pub fn opcodes(self) -> Vec<Opcode> {
        let opcodes = patterns_of(self).iter().filter_map(|pattern| pattern.2);
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(opcodes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_target(intrinsic: Nvvm) -> String {
        intrinsic
            .targets()
            .first()
            .map(|target| format!("{} {}", target.sm(), target.ptx()))
            .unwrap_or_default()
    }

    #[test]
    fn targets_start_where_the_instruction_does() {
        assert_eq!(first_target(Nvvm::prmt), "sm_20 3.2");
        assert_eq!(first_target(Nvvm::redux_sync_add), "sm_80 7.0");
        assert_eq!(first_target(Nvvm::wgmma_fence_sync_aligned), "sm_90a 8.0");
        assert_eq!(first_target(Nvvm::tcgen05_ld_16x64b_x2), "sm_100f 8.8");
        assert_eq!(Nvvm::read_ptx_sreg_tid_x.opcodes(), [Opcode::INT_PTX_SREG_TID_x]);
    }

    /// These are the ones that llc fails on too.
    #[test]
    fn only_23_intrinsics_have_no_target() {
        assert_eq!(Nvvm::all().filter(|intrinsic| intrinsic.targets().is_empty()).count(), 23);
    }
}
