//! What the DAG's passes know about the function being compiled, apart from its code.

use super::Vt;
use crate::compile::DivPrecision;
use crate::target::Target;
use crate::{FpContract, OptLevel};

/// The target, the options and the function's attributes, settled once for each function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Env {
    pub(crate) target: Target,
    /// `O0` for an `optnone` function too.
    pub(crate) opt_level: OptLevel,
    pub(crate) opt_size: bool,
    pub(crate) min_size: bool,
    pub(crate) fp_contract: FpContract,
    /// Subnormal `float` results become zero. LLVM: `useF32FTZ`.
    pub(crate) f32_ftz: bool,
    /// The attributes `no-nans-fp-math`, `no-infs-fp-math` and `no-signed-zeros-fp-math`.
    pub(crate) no_nans: bool,
    pub(crate) no_infs: bool,
    pub(crate) no_signed_zeros: bool,
    // The `-nvptx-*` options of these names.
    pub(crate) approx_log2f32: bool,
    pub(crate) fma_level: Option<u32>,
    pub(crate) mad_wide_opt: bool,
    pub(crate) no_f16_math: bool,
    pub(crate) no_f32x2: bool,
    pub(crate) prec_divf32: Option<DivPrecision>,
    pub(crate) prec_sqrtf32: Option<bool>,
    pub(crate) rsqrt_approx_opt: bool,
}

impl Env {
    pub(crate) fn optimizes(&self) -> bool {
        self.opt_level != OptLevel::O0
    }

    pub(crate) fn pointer_vt(&self, address_space: u32) -> Vt {
        Vt::int(self.target.pointer_bits(address_space))
    }
}
