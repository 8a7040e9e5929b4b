//! What the DAG's passes know about the function being compiled, apart from its code.

use super::Vt;
use crate::compile::DagFlags;
use crate::ir::{Attr, Func};
use crate::target::Target;
use crate::{FpContract, OptLevel, Options};

/// The target, the options and the function's attributes, settled once for each function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Env {
    pub(crate) target: Target,
    /// The place of its architecture among all.
    pub(crate) sm_index: u8,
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
    pub(crate) flags: DagFlags,
}

impl Env {
    pub(super) fn new(f: Func, options: &Options) -> Env {
        let attrs = f.attrs();
        let is_set = |key| attrs.string(f.cx, key) == Some("true");
        let denormals = ["denormal-fp-math-f32", "denormal-fp-math"];
        let denormals = denormals.into_iter().find_map(|key| attrs.string(f.cx, key));
        Env {
            target: options.target(),
            sm_index: options.target().sm().index() as u8,
            opt_level: if attrs.has(Attr::OptNone) { OptLevel::O0 } else { options.opt_level() },
            opt_size: attrs.has(Attr::OptSize) || attrs.has(Attr::MinSize),
            min_size: attrs.has(Attr::MinSize),
            fp_contract: options.fp_contract(),
            // The mode for results comes first, then that for inputs.
            f32_ftz: denormals.is_some_and(|modes| modes.starts_with("preserve-sign")),
            no_nans: is_set("no-nans-fp-math"),
            no_infs: is_set("no-infs-fp-math"),
            no_signed_zeros: is_set("no-signed-zeros-fp-math"),
            flags: options.flags().dag,
        }
    }

    pub(crate) fn optimizes(&self) -> bool {
        self.opt_level != OptLevel::O0
    }

    pub(crate) fn schedules_for_registers(&self) -> bool {
        self.flags.sched4reg && self.optimizes()
    }

    pub(crate) fn pointer_vt(&self, address_space: u32) -> Vt {
        Vt::int(self.target.pointer_bits(address_space))
    }
}
