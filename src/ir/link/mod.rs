//! Joins modules into one, and trims the result.

#[cfg(feature = "codegen")]
mod fork;
mod import;
mod inline;
mod libdevice;
mod sweep;

pub(super) use self::import::{Importer, Shared};
use super::{Context, GlobalId, Linkage, Module};
use crate::{Error, Result};

impl Module {
    /// Adds the definitions in `libraries` that this module needs, and those that they need.
    ///
    /// The module's own definitions stay. Otherwise the first strong definition wins, or else the
    /// first weak one. What is added becomes internal, `alwaysinline` functions are inlined, and
    /// whatever nothing reaches any more is removed. If a library is libdevice, `llvm.sin` and the
    /// other intrinsics that PTX has no instruction for become calls into it.
    ///
    /// ```
    /// use ptxmc::ir::Module;
    ///
    /// let library = Module::parse(b"define i32 @one() alwaysinline { ret i32 1 }")?;
    /// let mut module = Module::parse(b"
    ///     declare i32 @one()
    ///     define i32 @user() {
    ///       %one = call i32 @one()
    ///       ret i32 %one
    ///     }")?;
    /// module.link(&[library])?;
    /// assert!(!module.to_string().contains("@one"));
    /// # Ok::<(), ptxmc::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a name stands for different kinds of thing in two modules. The module is then of no use.
    pub fn link(&mut self, libraries: &[Module]) -> Result<()> {
        let mut importers: Vec<_> =
            libraries.iter().map(|library| Importer::new(library, &self.cx)).collect();
        sweep::remove_unreachable(self);
        let (mut resolved, mut imported) = (0, Vec::new());
        let mut fresh = self.definitions();
        while !fresh.is_empty() || resolved < self.cx.global_count() {
            for function in fresh.drain(..) {
                libdevice::replace_intrinsics(&mut self.func_mut(function), |name| {
                    find_definition(libraries, name).is_some()
                });
            }
            // Importing declares more globals, which the next round resolves.
            let known = self.cx.global_count();
            for global in self.cx.globals.keys().skip(std::mem::replace(&mut resolved, known)) {
                let name = self.cx.global_name(global);
                let Some((library, source)) =
                    is_open(&self.cx, global).then(|| find_definition(libraries, name)).flatten()
                else {
                    continue;
                };
                fresh.extend(importers[library].define(self, source, global)?);
                imported.push(global);
            }
        }
        importers.iter_mut().for_each(|importer| importer.finish(self));
        imported.into_iter().for_each(|global| make_internal(&mut self.cx, global));
        inline::always_inline(self);
        sweep::remove_unreachable(self);
        self.verify()
    }

    /// Makes internal each definition that is not a kernel and whose name `keep` rejects, and
    /// removes those that nothing reaches.
    pub fn internalize(&mut self, keep: impl Fn(&str) -> bool) {
        for global in self.cx.globals.keys() {
            let name = self.cx.global_name(global);
            let is_kept = self.cx[global].is_kernel() || name.starts_with("llvm.") || keep(name);
            if !is_kept && !is_open(&self.cx, global) && !self.cx[global].is_declaration() {
                make_internal(&mut self.cx, global);
            }
        }
        sweep::remove_unreachable(self);
    }

    /// Each name that is used but not defined, with the first function or variable that uses it.
    /// Intrinsics and dynamic shared memory need no definition.
    pub fn undefined_symbols(&self) -> Vec<(&str, &str)> {
        let mut undefined = Vec::new();
        sweep::walk(self, |user, global| {
            let name = self.cx.global_name(global);
            let is_provided = name.starts_with("llvm.") || self.cx[global].space == SHARED_SPACE;
            if is_open(&self.cx, global) && !is_provided {
                undefined.push((name, self.cx.global_name(user)));
            }
        });
        undefined
    }

    /// Adds all of `other`, as the members of an archive are joined.
    pub(super) fn merge(&mut self, other: &Module) -> Result<()> {
        let mut importer = Importer::new(other, &self.cx);
        let cx = &other.cx;
        for source in cx.variables().chain(cx.functions()).chain(cx.aliases()) {
            if is_open(cx, source)
                || cx[source].linkage.is_local()
                || cx[source].linkage == Linkage::Appending
            {
                continue;
            }
            let global = importer.global(&mut self.cx, source);
            match (
                is_open(&self.cx, global),
                self.cx[global].linkage.is_weak(),
                cx[source].linkage.is_weak(),
            ) {
                (true, ..) | (_, true, false) => _ = importer.define(self, source, global)?,
                (_, false, false) => {
                    return Err(Error::invalid(format!(
                        "`{}` is defined twice",
                        cx.global_name(source)
                    )));
                }
                _ => {}
            }
        }
        importer.finish(self);
        Ok(())
    }
}

const SHARED_SPACE: u32 = 3;

/// Whether a global waits for a definition from elsewhere.
fn is_open(cx: &Context, global: GlobalId) -> bool {
    let global = &cx[global];
    !global.linkage.is_local()
        && (global.is_declaration() || global.linkage == Linkage::AvailableExternally)
}

/// The library whose definition of `name` wins, and the global in it.
fn find_definition(libraries: &[Module], name: &str) -> Option<(usize, GlobalId)> {
    let definitions = libraries.iter().enumerate().filter_map(|(index, Module { cx, .. })| {
        let global = cx
            .find_global(name)
            .filter(|&global| !is_open(cx, global) && !cx[global].linkage.is_local())?;
        Some((cx[global].linkage.is_weak(), index, global))
    });
    definitions.min().map(|(_, index, global)| (index, global))
}

fn make_internal(cx: &mut Context, global: GlobalId) {
    let global = &mut cx[global];
    if !global.linkage.is_local() && !global.is_kernel() {
        global.linkage = Linkage::Internal;
        global.visibility = super::Visibility::Default;
        global.comdat = None;
    }
}
