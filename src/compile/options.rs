//! What a compilation can be told. Defaults are llc's.

use crate::ir::Module;
use crate::target::Target;

/// How hard the code generator works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OptLevel {
    /// `-O0`
    O0,
    /// `-O1`
    O1,
    /// `-O2`
    #[default]
    O2,
    /// `-O3`
    O3,
}

/// When a multiplication and an addition may become one fused operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FpContract {
    /// Whenever it pays.
    Fast,
    /// Where the IR allows it: `llvm.fmuladd` and the `contract` flag.
    #[default]
    On,
    /// Only with the `contract` flag.
    Off,
}

/// The instruction for `fdiv float`. `-nvptx-prec-divf32=0` to `3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DivPrecision {
    Approx,
    Full,
    Ieee,
    IeeeNoFtz,
}

/// The part of [`Flags`] that the selection DAG keeps a copy of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DagFlags {
    pub(crate) approx_log2f32: bool,
    pub(crate) fma_level: Option<u32>,
    pub(crate) mad_wide_opt: bool,
    pub(crate) no_f16_math: bool,
    pub(crate) no_f32x2: bool,
    pub(crate) prec_divf32: Option<DivPrecision>,
    pub(crate) prec_sqrtf32: Option<bool>,
    pub(crate) rsqrt_approx_opt: bool,
    pub(crate) sched4reg: bool,
}

impl Default for DagFlags {
    fn default() -> Self {
        Self {
            approx_log2f32: false,
            fma_level: None,
            mad_wide_opt: false,
            no_f16_math: false,
            no_f32x2: false,
            prec_divf32: None,
            prec_sqrtf32: None,
            rsqrt_approx_opt: true,
            sched4reg: false,
        }
    }
}

/// The settings that have only llc's spelling, each named after its flag.
///
/// `None` means that the flag was not given, where LLVM then decides from the IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flags {
    pub(crate) dag: DagFlags,
    pub(crate) emit_init_fini_kernel: bool,
    pub(crate) force_min_byval_param_align: bool,
    pub(crate) lower_global_ctor_dtor_id: Option<String>,
    pub(crate) disable_ir_peephole: bool,
    pub(crate) disable_load_store_vectorizer: bool,
    pub(crate) reflect_enable: bool,
    pub(crate) reflect_add: Vec<(String, u32)>,
    pub(crate) trap_unreachable: bool,
    pub(crate) no_trap_after_noreturn: bool,
    /// Pass names, for watching the pipeline.
    pub(crate) start_before: Option<String>,
    pub(crate) stop_before: Option<String>,
    pub(crate) print_after: Vec<String>,
    pub(crate) print_after_all: bool,
    pub(crate) time_passes: bool,
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            dag: DagFlags::default(),
            emit_init_fini_kernel: true,
            force_min_byval_param_align: false,
            lower_global_ctor_dtor_id: None,
            disable_ir_peephole: false,
            disable_load_store_vectorizer: false,
            reflect_enable: true,
            reflect_add: Vec::new(),
            trap_unreachable: false,
            no_trap_after_noreturn: false,
            start_before: None,
            stop_before: None,
            print_after: Vec::new(),
            print_after_all: false,
            time_passes: false,
        }
    }
}

impl Flags {
    /// Whether the function is to be shown after the pass with this name.
    pub(crate) fn prints_after(&self, pass: &str) -> bool {
        self.print_after_all || self.print_after.iter().any(|name| name == pass)
    }
}

/// The settings of one compilation.
///
/// The common ones have a method. All of them can be given in llc's spelling, through
/// [`Options::from_flags`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub(super) opt_level: OptLevel,
    pub(super) target: Target,
    /// `-march`, which overrides the first part of the triple.
    pub(super) arch: Option<String>,
    /// `-mtriple`, which overrides the module's.
    pub(super) triple: Option<String>,
    pub(super) fp_contract: FpContract,
    pub(super) asm_verbose: bool,
    pub(super) strict_semantics: bool,
    pub(super) threads: usize,
    pub(super) flags: Flags,
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Target::default())
    }
}

impl Options {
    /// llc's defaults, for `target`. A module's triple, if it has one, sets the address size.
    pub fn new(target: Target) -> Self {
        Self {
            opt_level: OptLevel::default(),
            target,
            arch: None,
            triple: None,
            fp_contract: FpContract::default(),
            asm_verbose: true,
            strict_semantics: false,
            threads: 0,
            flags: Flags::default(),
        }
    }

    /// Sets the optimization level, as `-O` does.
    #[must_use]
    pub fn with_opt_level(self, opt_level: OptLevel) -> Self {
        Self { opt_level, ..self }
    }

    /// Sets when floating-point operations are fused, as `-fp-contract` does.
    #[must_use]
    pub fn with_fp_contract(self, fp_contract: FpContract) -> Self {
        Self { fp_contract, ..self }
    }

    /// Keeps or drops the comments, as `-asm-verbose` does. They are kept by default.
    #[must_use]
    pub fn with_asm_verbose(self, asm_verbose: bool) -> Self {
        Self { asm_verbose, ..self }
    }

    /// Asks for exact code where llc knowingly weakens it, at the price of differing from llc.
    #[must_use]
    pub fn with_strict_semantics(self, strict_semantics: bool) -> Self {
        Self { strict_semantics, ..self }
    }

    /// Limits the threads that compile functions: 1 stays on the calling thread, and 0, the
    /// default, allows one for each core. The output is the same for any number.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How many threads to use on the functions of `module`, if one more pays for each `insts`.
    pub(crate) fn threads_for(&self, module: &Module, insts: usize) -> usize {
        let definitions = module.definitions();
        let total: usize = definitions.iter().map(|&id| module.func(id).inst_count()).sum();
        crate::threads::count(self.threads, definitions.len().min(total / insts))
    }

    /// The limit that [`Self::with_threads`] has set.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The optimization level.
    pub fn opt_level(&self) -> OptLevel {
        self.opt_level
    }

    /// The processor and the PTX version.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Whether the triple names OpenCL's driver rather than CUDA's. The driver settles this.
    pub(crate) fn is_opencl(&self) -> bool {
        self.triple.as_deref().is_some_and(|triple| triple.split('-').any(|part| part == "nvcl"))
    }

    pub(crate) fn fp_contract(&self) -> FpContract {
        self.fp_contract
    }

    pub(crate) fn asm_verbose(&self) -> bool {
        self.asm_verbose
    }

    pub(crate) fn strict_semantics(&self) -> bool {
        self.strict_semantics
    }

    pub(crate) fn flags(&self) -> &Flags {
        &self.flags
    }
}
