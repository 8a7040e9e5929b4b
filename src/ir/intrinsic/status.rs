//! What has become of the NVVM intrinsics of an older release of LLVM.

use super::Nvvm;

/// What a name means to LLVM 22: see [`Nvvm::status`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NvvmStatus {
    /// It is this intrinsic.
    Current(Nvvm),
    /// Reading a module rewrites its calls to use this intrinsic or IR instruction.
    Upgraded(&'static str),
    /// It is gone without a successor.
    Removed,
}

impl Nvvm {
    /// The status of an intrinsic of LLVM 22, or of one of the [retired ones](Self::retired_names).
    pub fn status(name: &str) -> Option<NvvmStatus> {
        if !Self::retired_names().any(|retired| retired == name) {
            return Self::lookup(name).map(NvvmStatus::Current);
        }
        let stem = name.trim_start_matches("llvm.nvvm.");
        Some(successor(stem).map_or(NvvmStatus::Removed, NvvmStatus::Upgraded))
    }
}

/// What `opt` 22 turns a call into.
fn successor(stem: &str) -> Option<&'static str> {
    let nvvm = match stem {
        "atomic.load.dec.32" => return Some("atomicrmw udec_wrap"),
        "atomic.load.inc.32" => return Some("atomicrmw uinc_wrap"),
        "ptr.gen.to.param" | "ptr.param.to.gen" => return Some("addrspacecast"),
        "swap.lo.hi.b64" => return Some("llvm.fshl"),
        "abs.bf16" | "abs.bf16x2" | "fabs.d" | "fabs.f" => Nvvm::fabs,
        "fabs.ftz.f" => Nvvm::fabs_ftz,
        "ex2.approx.d" | "ex2.approx.f" | "ex2.approx.f16" | "ex2.approx.f16x2" => Nvvm::ex2_approx,
        "ex2.approx.ftz.f" => Nvvm::ex2_approx_ftz,
        "bar.sync" | "barrier.n" | "barrier0" => Nvvm::barrier_cta_sync_aligned_all,
        "barrier" => Nvvm::barrier_cta_sync_aligned_count,
        "barrier.sync" => Nvvm::barrier_cta_sync_all,
        "barrier.sync.cnt" => Nvvm::barrier_cta_sync_count,
        "barrier0.and" => Nvvm::barrier_cta_red_and_aligned_all,
        "barrier0.or" => Nvvm::barrier_cta_red_or_aligned_all,
        "barrier0.popc" => Nvvm::barrier_cta_red_popc_aligned_all,
        _ => return None,
    };
    Some(nvvm.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_but_two_retired_intrinsics_have_a_successor() {
        assert_eq!(Nvvm::retired_names().len(), 26);
        let removed =
            Nvvm::retired_names().filter(|name| Nvvm::status(name) == Some(NvvmStatus::Removed));
        assert_eq!(
            removed.collect::<Vec<_>>(),
            ["llvm.nvvm.mma.m16n8k16.row.col.f16.f32", "llvm.nvvm.mma.m16n8k16.row.col.f32.f16"]
        );
    }

    #[test]
    fn other_names_are_current_or_unknown() {
        assert_eq!(Nvvm::status("llvm.nvvm.fabs.f"), Some(NvvmStatus::Upgraded("llvm.nvvm.fabs")));
        assert_eq!(Nvvm::status("llvm.nvvm.fabs.f32"), Some(NvvmStatus::Current(Nvvm::fabs)));
        assert_eq!(Nvvm::status("llvm.nvvm.unheard.of"), None);
    }
}
