//! The passes that llc runs on IR before it selects instructions.
//!
//! Expects a verified module under the target's data layout. Afterwards the module holds only what
//! the selection DAG can build. The passes keep LLVM's names and order, and they name and place
//! what they create as LLVM's do, since both reach the PTX. `docs/passes.md` lists them.

pub(crate) mod analysis;
mod build;
mod cost;
pub(crate) mod debug;
mod fold;
mod gep;
mod local;
mod mem_loops;
mod runner;
mod scoped;
mod simplify;
mod space;
mod ssa;
mod use_order;
mod value_map;
mod view;

mod aggregate_copies;
mod alloca_hoisting;
mod atomic_expand;
mod atomic_lower;
mod canon_freeze;
mod const_offsets;
mod ctor_dtor;
mod early_cse;
mod expand_div;
mod expand_float;
mod expand_insts;
mod generic_to_nvvm;
mod global_names;
mod gvn;
mod image_types;
mod infer_spaces;
mod invariant_loads;
mod loop_simplify;
mod lower_alloca;
mod lower_args;
mod lower_invoke;
mod lower_unreachable;
mod lsr;
mod masked_memory;
mod peephole;
mod pre_isel;
mod prepare;
mod reassociate;
mod reflect;
mod slsr;
mod speculate;
mod sroa;
mod unreachable_blocks;
mod unsupported;
mod variadics;
mod vectorizer;

pub(crate) use self::runner::run;
use crate::OptLevel::{self, O0, O1, O2, O3};
use crate::ir::{FuncMut, InstId, Module};
use crate::{Error, ErrorKind, Options, Result};

struct Pass {
    name: &'static str,
    /// The lowest and the highest level at which it runs.
    levels: (OptLevel, OptLevel),
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Module(fn(&mut Module, &Options) -> Result<()>),
    /// Rewrites what instruction selection cannot take.
    Lower(fn(&mut FuncMut, &Options, &mut Warnings) -> Result<()>),
    /// Leaves `optnone` functions alone.
    Optional(fn(&mut FuncMut, &Options)),
    /// Optional too. Unless the semantics are strict, it presumes that indices do not wrap, and returns
    /// an address for which it did.
    Presuming(fn(&mut FuncMut, bool) -> Option<InstId>),
}

const fn pass(name: &'static str, from: OptLevel, run: Run) -> Pass {
    Pass { name, levels: (from, O3), run }
}

const PASSES: &[Pass] = &[
    pass("pre-isel-intrinsic-lowering", O0, Run::Module(pre_isel::run)),
    pass("expand-ir-insts", O0, Run::Lower(expand_insts::run)),
    pass("nvvm-reflect", O0, Run::Module(reflect::run)),
    pass("nvptx-image-optimizer", O1, Run::Module(image_types::run)),
    pass("nvptx-assign-valid-global-names", O0, Run::Module(global_names::run)),
    pass("generic-to-nvvm", O0, Run::Module(generic_to_nvvm::run)),
    pass("nvptx-lower-args", O0, Run::Module(lower_args::run)),
    pass("sroa", O1, Run::Optional(sroa::run)),
    pass("nvptx-lower-alloca", O1, Run::Optional(lower_alloca::run)),
    pass("infer-address-spaces", O1, Run::Optional(infer_spaces::run)),
    // llc has this only when it optimizes, but no level may update the stack atomically.
    pass("nvptx-atomic-lower", O0, Run::Lower(atomic_lower::run)),
    pass("separate-const-offset-from-gep", O1, Run::Presuming(const_offsets::run)),
    pass("speculative-execution", O1, Run::Optional(speculate::run)),
    pass("slsr", O1, Run::Presuming(slsr::run)),
    Pass { name: "early-cse", levels: (O1, O2), run: Run::Optional(early_cse::run) },
    pass("gvn", O3, Run::Optional(gvn::run)),
    pass("nary-reassociate", O1, Run::Optional(reassociate::run)),
    pass("early-cse", O1, Run::Optional(early_cse::run)),
    pass("atomic-expand", O0, Run::Lower(atomic_expand::run)),
    pass("expand-variadics", O0, Run::Module(variadics::run)),
    pass("nvptx-lower-ctor-dtor", O0, Run::Module(ctor_dtor::run)),
    // An analysis asks for it in llc, so it reaches `optnone` functions too.
    pass("loop-simplify", O1, Run::Lower(loop_simplify::run)),
    pass("canon-freeze", O1, Run::Optional(canon_freeze::run)),
    pass("loop-reduce", O1, Run::Optional(lsr::run)),
    pass("unreachableblockelim", O0, Run::Lower(unreachable_blocks::run)),
    pass("scalarize-masked-mem-intrin", O0, Run::Lower(masked_memory::run)),
    Pass { name: "early-cse", levels: (O1, O2), run: Run::Optional(early_cse::run) },
    pass("gvn", O3, Run::Optional(gvn::run)),
    pass("load-store-vectorizer", O1, Run::Optional(vectorizer::run)),
    pass("sroa", O1, Run::Optional(sroa::run)),
    pass("nvptx-tag-invariant-loads", O1, Run::Lower(invariant_loads::run)),
    pass("nvptx-ir-peephole", O1, Run::Lower(peephole::run)),
    pass("nvptx-lower-unreachable", O0, Run::Optional(lower_unreachable::run)),
    pass("codegenprepare", O1, Run::Optional(prepare::run)),
    pass("lowerinvoke", O0, Run::Lower(lower_invoke::run)),
    pass("unreachableblockelim", O0, Run::Lower(unreachable_blocks::run)),
    pass("nvptx-lower-aggr-copies", O0, Run::Lower(aggregate_copies::run)),
    pass("alloca-hoisting", O0, Run::Lower(alloca_hoisting::run)),
    // Not LLVM's. Comes last, so that dead code is not rejected.
    pass("reject-unsupported", O0, Run::Lower(unsupported::run)),
];

/// Whether a pass of this module has that name, or that name and an instance from 0: `early-cse,1`.
pub(crate) fn knows_pass(name: &str) -> bool {
    let name = name.split_once(',').map_or(name, |parts| parts.0);
    PASSES.iter().any(|pass| pass.name == name)
}

/// The indices of the passes to run. A name that is not among them stands for a later stage.
fn schedule(options: &Options) -> Vec<usize> {
    let runs = |&index: &usize| {
        (PASSES[index].levels.0..=PASSES[index].levels.1).contains(&options.opt_level())
    };
    let mut passes: Vec<_> = (0..PASSES.len()).filter(runs).collect();
    let position = |passes: &[usize], text: &str| {
        let (name, instance) = text.split_once(',').unwrap_or((text, "0"));
        let mut named = (0..passes.len()).filter(|&at| PASSES[passes[at]].name == name);
        named.nth(instance.parse().unwrap_or(0)).unwrap_or(passes.len())
    };
    if let Some(name) = &options.flags().stop_before {
        passes.truncate(position(&passes, name));
    }
    if let Some(name) = &options.flags().start_before {
        passes.drain(..position(&passes, name));
    }
    passes
}

/// The places where llc's code is weaker than the IR asks for.
struct Warnings<'a>(&'a mut Vec<Error>);

impl Warnings<'_> {
    /// Reports the first instruction of each kind.
    fn weakened(&mut self, f: &FuncMut, inst: InstId, message: &str) {
        if self.0.iter().all(|warning| warning.message() != message) {
            let warning = Error::new(ErrorKind::Warning, message)
                .help("`--strict-semantics` gives exact code");
            self.0.push(f.locate(inst, warning));
        }
    }
}
