//! Turns a module and its finished machine functions into PTX, laid out as llc's `NVPTXAsmPrinter`
//! does it.
//!
//! An [`Emitter`] is built once the IR is final, and is then only read, so functions are emitted
//! in any order and on any thread. [`Emitter::finish`] joins them under the module's header,
//! declarations and variables, and fills in the numbers that llc counts through the module.

pub(crate) mod abi;
mod alias;
pub(crate) mod annotation;
mod asm;
mod block;
mod debug;
mod function;
mod initializer;
mod joined;
mod names;
mod operands;
mod signature;
mod variable;

pub(crate) use alias::expand_aliases;
pub(crate) use debug::Dwarf;
pub(crate) use joined::{FunctionText, Joined};

use self::abi::Abi;
use self::annotation::Annotations;
use self::names::Names;
use crate::debug::Emission;
use crate::entity::EntityVec;
use crate::ir::uses::{self, EarlyUses, GlobalUses};
use crate::ir::{Context, GlobalId, Module};
use crate::ptx::{self, Writer};
use crate::target::PtxVersion;
use crate::{Error, ErrorKind, Options, Result};

/// What is known of a whole module while its functions are emitted.
pub(crate) struct Emitter<'a> {
    module: &'a Module,
    cx: &'a Context,
    options: &'a Options,
    /// The functions that get code. A function's position here is the `N` of `$L__BBN_`.
    definitions: Vec<GlobalId>,
    uses: EntityVec<GlobalId, GlobalUses>,
    abi: Abi,
    annotations: Annotations,
    names: Names,
    variables: variable::Plan,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(
        module: &'a Module,
        options: &'a Options,
        early: &EarlyUses,
        warnings: &mut Vec<Error>,
    ) -> Self {
        let cx = &module.cx;
        let definitions = uses::compiled_functions(module);
        let mut uses = uses::find(module, &definitions);
        early.add_to(&mut uses);
        let abi = Abi::new(cx, &uses, options);
        let variables = variable::Plan::new(cx, &uses, definitions.len());
        let annotations = Annotations::new(cx);
        let names = Names::default();
        let mut emitter =
            Self { module, cx, options, definitions, uses, abi, annotations, names, variables };
        emitter.names = emitter.choose_names(warnings);
        emitter
    }

    pub(crate) fn abi(&self) -> &Abi {
        &self.abi
    }

    /// The functions to compile, in order.
    pub(crate) fn definitions(&self) -> &[GlobalId] {
        &self.definitions
    }

    /// The module, given the text of each of [`Self::definitions`].
    pub(crate) fn finish(
        &self,
        mut functions: Joined,
        dwarf: Option<Dwarf>,
        warnings: &mut Vec<Error>,
    ) -> Result<ptx::Module> {
        let is_misused = |&function: &GlobalId| {
            self.cx[function].intrinsic.is_some() && self.uses[function].address_taken
        };
        if let Some(function) = self.cx.functions().find(is_misused) {
            let message = format!("`@{}` can only be called", self.cx.global_name(function));
            return Err(self.locate(function, Error::invalid(message)));
        }
        let mut out = Writer::new(self.options.asm_verbose());
        let mut variables = Writer::default();
        let masked = self.variables(&mut variables)?;
        self.header(&mut out, self.version(masked, dwarf.as_ref(), warnings));
        // llc prints the globals late: when it is about to name the first function.
        if let Some(&first) = self.definitions.first() {
            self.announce(&mut out, first);
        }
        self.declarations(&mut out, &functions);
        out.append(&mut variables);
        out.end_line();

        // The functions are most of the text, and moving them in place needs no new memory.
        functions.out.buffer().insert_str(0, out.buffer());
        *out.buffer() = std::mem::take(functions.out.buffer());
        for (alias, function) in self.function_aliases() {
            writeln!(out, ".alias {}, {};", self.names[alias], self.names[function]);
        }
        if let Some(dwarf) = dwarf {
            dwarf.finish(&mut out);
        }
        Ok(out.finish())
    }

    /// The target's PTX version, or the later one that the initializer of `masked` or the debug
    /// sections need.
    fn version(
        &self,
        masked: Option<GlobalId>,
        dwarf: Option<&Dwarf>,
        warnings: &mut Vec<Error>,
    ) -> PtxVersion {
        let asked = self.options.target().ptx();
        let (needed, reason) = match masked {
            Some(variable) => {
                (71, format!("an unaligned or truncated address in `{}`", self.names[variable]))
            }
            None if dwarf.is_some_and(Dwarf::has_location_lists) => {
                (70, "the labels of debug info's location lists".to_owned())
            }
            None => return asked,
        };
        let Some(needed) = PtxVersion::new(needed).filter(|&needed| asked < needed) else {
            return asked;
        };
        let message = format!("the PTX version is raised from {asked} to {needed}, for {reason}");
        let warning = Error::new(ErrorKind::Warning, message);
        warnings.push(warning.at(masked.and_then(|variable| self.cx[variable].span)));
        needed
    }

    fn header(&self, out: &mut Writer, version: PtxVersion) {
        let target = self.options.target();
        out.push("//\n// Generated by LLVM NVPTX Back-End\n//\n\n");
        write!(out, ".version {}\n.target {}", version, target.cpu());
        if self.options.is_opencl() {
            out.push(", texmode_independent");
        }
        if self.cx.debug_units().any(|unit| self.cx.emission(unit) > Emission::Directives) {
            out.push(", debug");
        }
        write!(out, "\n.address_size {}\n\n", target.pointer_bits(0));
        if !self.cx.module_asm.is_empty() {
            out.comment("Start of file scope inline assembly").end_line();
            out.push(&self.cx.module_asm).end_line();
            out.comment("End of file scope inline assembly").end_line();
        }
    }

    /// PTX wants every function declared before its first mention. LLVM: `emitDeclarations`.
    fn declarations(&self, out: &mut Writer, functions: &Joined) {
        let mut needed = self.forward_functions();
        // Lowering calls library functions that the IR never mentions.
        let mut positions = EntityVec::filled(self.cx.global_count(), usize::MAX);
        self.definitions.iter().zip(0..).for_each(|(&function, at)| positions[function] = at);
        for &(callee, caller) in &functions.callees {
            needed[callee] |= positions[callee] > caller;
        }
        for function in self.cx.functions().filter(|&function| needed[function]) {
            self.declaration(out, function, function);
        }
        for (alias, function) in self.function_aliases() {
            self.declaration(out, function, alias);
        }
    }

    /// Which functions the IR mentions before their definition, or does not define.
    fn forward_functions(&self) -> EntityVec<GlobalId, bool> {
        let mut forward = EntityVec::filled(self.cx.global_count(), false);
        for function in self.cx.functions() {
            forward[function] =
                self.uses[function].any && !self.cx.global_name(function).starts_with("llvm.");
        }
        for (position, &function) in self.definitions.iter().enumerate() {
            let uses = self.uses[function];
            let earlier = uses.functions.is_some_and(|(first, _)| (first as usize) < position);
            forward[function] = uses.in_initializer || earlier;
        }
        forward
    }

    /// Places a diagnostic at the definition of `global`.
    fn locate(&self, global: GlobalId, error: Error) -> Error {
        error.at(self.cx[global].span)
    }
}
