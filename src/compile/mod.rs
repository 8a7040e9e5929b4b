//! The options of a compilation, and the driver that runs its stages.
//!
//! The IR passes see the whole module. After them it is only read, and each function goes through
//! selection, the machine passes and emission on its own, possibly on another thread. Results are
//! joined in the module's order, so neither the text nor the diagnostics depend on timing.

mod flags;
mod functions;
mod options;
mod rejected;

pub(crate) use options::{DagFlags, DivPrecision};
pub use options::{FpContract, OptLevel, Options};
use rustc_hash::FxHashSet;

use self::functions::guard;
use crate::emit::{self, Emitter};
use crate::ir::{self, DataLayout};
use crate::machine::pass::{self, SELECTION};
use crate::{Error, Result, opt, ptx};

/// What [`compile`] produces.
#[derive(Clone, Debug)]
pub struct Compiled {
    ptx: ptx::Module,
    warnings: Vec<Error>,
    log: String,
}

impl Compiled {
    /// The PTX module.
    pub fn ptx(&self) -> &ptx::Module {
        &self.ptx
    }

    /// The PTX module, without the rest.
    pub fn into_ptx(self) -> ptx::Module {
        self.ptx
    }

    /// Where the PTX may not do what the IR says, each kind once.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// What `-print-after` and `-time-passes` asked for. Its format may change.
    pub fn log(&self) -> &str {
        &self.log
    }
}

/// Compiles a module to the PTX that llc 22 prints for it.
///
/// The module is consumed, since it is rewritten on the way; clone it to compile it again.
/// Compilations do not affect each other, so any number may run at once.
///
/// # Errors
///
/// The first problem in the module's order: IR that the target or PTX cannot express, or a
/// triple that is not NVPTX's.
pub fn compile(mut module: ir::Module, options: &Options) -> Result<Compiled> {
    let options = &settle(options, &module.cx)?;
    let target = options.target();
    module.cx.set_data_layout(DataLayout {
        is_64_bit: target.is_64_bit(),
        short_pointers: target.short_pointers(),
    });
    let (mut warnings, mut log) = (Vec::new(), String::new());
    let ptx = guard(|| {
        emit::expand_aliases(&mut module, options, &mut warnings)?;
        let early_uses = opt::run(&mut module, options, &mut warnings, &mut log)?;
        if options.flags.stop_before.is_some() {
            log += &module.to_string();
            return Ok(ptx::Writer::new(false).finish());
        }
        rejected::warn(&module, &mut warnings);
        let emitter = Emitter::new(&module, options, &early_uses, &mut warnings);
        let mut dwarf = emit::Dwarf::new(&emitter);
        let texts = functions::compile_all(&module, &emitter, options, dwarf.as_mut(), &mut log)?;
        emitter.finish(texts, dwarf, &mut warnings)
    })?;
    let mut seen = FxHashSet::default();
    warnings.retain(|warning| seen.insert(warning.message().to_owned()));
    Ok(Compiled { ptx, warnings, log })
}

/// The options with what the module's triple decides filled in, once they are known to make sense.
fn settle(options: &Options, cx: &ir::Context) -> Result<Options> {
    let triple = options.triple.as_deref().unwrap_or(&cx.triple);
    let is_64_bit = match options.arch.as_deref().or(triple.split('-').next()) {
        Some("nvptx64") => true,
        Some("nvptx") => false,
        None | Some("") => options.target.is_64_bit(),
        Some(_) => {
            let error = Error::unsupported(format!("target triple `{triple}` is not NVPTX's"));
            let error = error.at(cx.triple_span.filter(|_| options.triple.is_none()));
            return Err(error.help("`-mtriple=nvptx64-nvidia-cuda` overrides it"));
        }
    };

    let flags = &options.flags;
    let mut ends = flags.start_before.iter().chain(&flags.stop_before);
    let is_ir_stage = |name: &str| name == SELECTION || opt::knows_pass(name);
    if let Some(name) = ends.find(|name| !is_ir_stage(name)) {
        return Err(Error::invalid(format!("`{name}` is neither an IR pass nor `{SELECTION}`")));
    }
    let is_stage = |name: &str| is_ir_stage(name) || name == "dag" || pass::knows_pass(name);
    if let Some(name) = flags.print_after.iter().find(|n| !is_stage(n)) {
        return Err(Error::invalid(format!("there is no pass `{name}`")));
    }
    let target = options.target.with_64_bit(is_64_bit);
    Ok(Options { target, triple: Some(triple.to_owned()), ..options.clone() })
}
