//! What the target can do: which types live in registers, and which operations it has for them.
//!
//! These are the answers of LLVM's `NVPTXTargetLowering`. They depend only on the target and the
//! options, never on a graph. Booleans wider than a bit are 0 or -1 throughout, and no truncation
//! or extension counts as free.

mod operations;
mod types;

pub(crate) use self::operations::Action;
pub(crate) use self::types::TypeAction;
use super::{Env, Flags, Mem, Vt, space};
use crate::FpContract;
use crate::compile::DivPrecision;

impl Env {
    /// Whether the target is at least `sm_<sm>` with PTX `<ptx>`, as in `has(90, 78)`.
    pub(crate) fn has(&self, sm: u32, ptx: u32) -> bool {
        self.target.has(sm, ptx)
    }

    /// Whether arithmetic on `half` stays in `half`. LLVM: `allowFP16Math`.
    pub(crate) fn has_f16_math(&self) -> bool {
        self.has(53, 0) && !self.flags.no_f16_math
    }

    /// Whether pairs of 32-bit elements have a register.
    pub(crate) fn has_f32x2(&self) -> bool {
        self.has(100, 86) && !self.flags.no_f32x2
    }

    /// LLVM: `has256BitVectorLoadStore`.
    pub(crate) fn has_256_bit_access(&self, address_space: u32) -> bool {
        self.has(100, 88) && address_space == space::GLOBAL
    }

    /// The type of a comparison of two `vt`.
    pub(crate) fn setcc_vt(&self, vt: Vt) -> Vt {
        vt.with_scalar(Vt::I1)
    }

    /// The type of the amount by which a `vt` is shifted.
    pub(crate) fn shift_amount_vt(&self, vt: Vt) -> Vt {
        if vt.is_vector() { vt } else { Vt::I32 }
    }

    /// Whether one instruction can make the access, which takes its natural alignment. An allowed
    /// access is also a fast one. LLVM: `allowsMemoryAccess`.
    pub(crate) fn allows_access(&self, mem: &Mem) -> bool {
        mem.align() >= mem.vt.abi_align()
    }

    /// The number and type of the registers in which a vector instruction loads or stores a `vt`.
    /// LLVM: `getVectorLoweringShape`.
    pub(crate) fn vector_access_shape(&self, vt: Vt, address_space: u32) -> Option<(u32, Vt)> {
        let limit = if self.has_256_bit_access(address_space) { 256 } else { 128 };
        if !vt.bits().is_power_of_two() || vt.bits() > limit {
            return None;
        }
        let part = match (vt.lanes(), vt.scalar_bits()) {
            (1, 128..) if !vt.is_vector() => Vt::I64,
            (1, _) => return None,
            (2, 8) | (_, 64) => vt.scalar(),
            (_, 32) if !self.has_f32x2() => vt.scalar(),
            (_, 8) => Vt::V4I8,
            (_, 16 | 32) => vt.vector(2),
            _ => return None,
        };
        Some((vt.bits() / part.bits(), part))
    }

    /// Whether multiplications and additions may be fused whatever their flags. LLVM: `allowFMA`.
    pub(crate) fn allows_fma(&self) -> bool {
        match self.flags.fma_level {
            Some(level) => level > 0,
            None => self.optimizes() && self.fp_contract == FpContract::Fast,
        }
    }

    /// The instruction for a `float` division with these flags. LLVM: `getDivF32Level`.
    pub(crate) fn div_precision(&self, flags: Flags) -> DivPrecision {
        let approximate = flags.contains(Flags::APPROX_FUNC);
        let default = if approximate { DivPrecision::Approx } else { DivPrecision::Ieee };
        self.flags.prec_divf32.unwrap_or(default)
    }

    /// Whether a `float` square root with these flags is exact. LLVM: `usePrecSqrtF32`.
    pub(crate) fn precise_sqrt(&self, flags: Flags) -> bool {
        self.flags.prec_sqrtf32.unwrap_or(!flags.contains(Flags::APPROX_FUNC))
    }
}
