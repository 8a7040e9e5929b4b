//! The machine passes, under LLVM's names and in its order.

mod branch_folding;
mod coalesce;
mod copies;
mod cse;
mod dead_code;
mod debug_values;
mod forward_params;
mod frame;
mod image_handles;
mod implicit_defs;
mod licm;
mod local_addresses;
mod opt_phis;
mod peephole;
mod phi_edges;
mod phi_elimination;
mod placement;
mod proxy_regs;
mod sink;
mod stack_coloring;
mod tail_duplication;
mod two_address;
mod unreachable_blocks;

use std::fmt::Write;

use super::MachineFunction;
use crate::ir::{Attr, Func};
use crate::{OptLevel, Options};

/// What passes know of a function besides its code.
pub(crate) struct Context<'a> {
    pub(crate) f: Func<'a>,
    pub(crate) options: &'a Options,
    /// The function's place among the definitions, which names its depot.
    pub(crate) position: usize,
}

impl Context<'_> {
    fn optimizes_for_size(&self) -> bool {
        self.f.attrs().has(Attr::OptSize) || self.f.attrs().has(Attr::MinSize)
    }
}

/// Which functions a pass runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// From `-O1` on, even those marked `optnone`.
    Optimizing,
    /// From `-O1` on, except those marked `optnone`.
    Optional,
}

struct Pass {
    name: &'static str,
    when: When,
    run: fn(&mut MachineFunction, &Context),
}

const fn pass(name: &'static str, when: When, run: fn(&mut MachineFunction, &Context)) -> Pass {
    Pass { name, when, run }
}

const PASSES: &[Pass] = &[
    // Not LLVM's, whose passes each step over debug values.
    pass("float-debug-values", When::Always, debug_values::float),
    pass("nvptx-replace-image-handles", When::Always, image_handles::run),
    pass("early-tailduplication", When::Optional, tail_duplication::run),
    pass("opt-phis", When::Optional, opt_phis::run),
    pass("stack-coloring", When::Optimizing, stack_coloring::run),
    pass("dead-mi-elimination", When::Optional, dead_code::run),
    pass("early-machinelicm", When::Optional, licm::run),
    pass("machine-cse", When::Optional, cse::run),
    pass("machine-sink", When::Optional, sink::run),
    pass("peephole-opt", When::Optional, peephole::run),
    pass("nvptx-forward-params", When::Always, forward_params::run),
    pass("nvptx-proxyreg-erasure", When::Always, proxy_regs::run),
    pass("processimpdefs", When::Optimizing, implicit_defs::run),
    pass("unreachable-mbb-elimination", When::Optimizing, unreachable_blocks::run),
    // In LLVM, the first step of the next pass.
    pass("split-phi-edges", When::Optimizing, phi_edges::run),
    pass("phi-node-elimination", When::Always, phi_elimination::run),
    pass("twoaddressinstruction", When::Always, two_address::run),
    pass("register-coalescer", When::Optimizing, coalesce::run),
    pass("nvptx-prolog-epilog", When::Always, frame::run),
    pass("nvptx-peephole", When::Optional, local_addresses::run),
    pass("removeredundantdebugvalues", When::Always, debug_values::remove_redundant),
    pass("branch-folder", When::Optional, branch_folding::run),
    pass("postrapseudos", When::Always, copies::run),
    pass("block-placement", When::Optional, placement::run),
    pass("livedebugvalues", When::Always, debug_values::propagate),
];

/// The name of the stage that makes machine functions.
pub(crate) const SELECTION: &str = "nvptx-isel";

pub(crate) fn knows_pass(name: &str) -> bool {
    name == SELECTION || PASSES.iter().any(|pass| pass.name == name)
}

/// Takes a function from selection to emission. `log` gets what `-print-after` asks for.
pub(crate) fn run(mf: &mut MachineFunction, context: &Context, log: &mut String) {
    let optimizing = context.options.opt_level() != OptLevel::O0;
    let optional = optimizing && !context.f.attrs().has(Attr::OptNone);
    let mut show = |mf: &MachineFunction, name| {
        if context.options.flags().prints_after(name) {
            let function = context.f.cx.global_name(context.f.id);
            // Writing to a `String` cannot fail.
            let _ = writeln!(log, "# Machine code for function {function} after {name}\n{mf}");
        }
    };
    show(mf, SELECTION);
    for pass in PASSES {
        let runs = match pass.when {
            When::Always => true,
            When::Optimizing => optimizing,
            When::Optional => optional,
        };
        if runs {
            (pass.run)(mf, context);
            show(mf, pass.name);
        }
    }
}
