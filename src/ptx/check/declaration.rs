//! Checks variables, initializers, function headers and aliases, and brings them into scope.

use super::scope::{Role, Storage, Symbol};
use super::{Callee, Checker};
use crate::ptx::isa::{Class, Modifier, Requirement};
use crate::ptx::{Constant, Initializer, Linkage, Signature, Space, Variable};
use crate::{Error, ErrorKind, Result};

/// The functions that the driver supplies.
const SYSTEM_CALLS: [&str; 5] = ["vprintf", "vfprintf", "malloc", "free", "__assertfail"];

/// Which functions a directive is for, and its least architecture and version.
fn directive_rule(name: &str) -> (bool, Requirement) {
    let (for_kernels, sm, ptx) = match name {
        ".maxnreg" | ".maxntid" | ".maxnctapersm" => (true, 0, 13),
        ".minnctapersm" => (true, 0, 20),
        ".reqntid" => (true, 0, 21),
        ".reqnctapercluster" | ".explicitcluster" | ".maxclusterrank" => (true, 90, 78),
        ".blocksareclusters" => (true, 90, 90),
        ".noreturn" => (false, 30, 64),
        ".abi_preserve" | ".abi_preserve_control" => (false, 80, 90),
        _ => (false, 90, 80),
    };
    (for_kernels, Requirement::since(sm, ptx))
}

/// Whether two parameter lists can stand for each other.
fn same_parameters(a: &[Variable<'_>], b: &[Variable<'_>]) -> bool {
    let key = |variable| {
        let storage = Storage::new(variable, Role::Plain);
        (storage.space, storage.ty, storage.size, storage.align)
    };
    a.iter().map(key).eq(b.iter().map(key))
}

fn same_signature(a: &Signature<'_>, b: &Signature<'_>) -> bool {
    a.is_kernel == b.is_kernel
        && same_parameters(&a.results, &b.results)
        && same_parameters(&a.parameters, &b.parameters)
}

/// The numbers in a section must fit their type, signed or unsigned.
pub(super) fn data(ty: Modifier, values: &[Initializer<'_>]) -> Result<()> {
    let range = -(1 << (ty.number() - 1))..1i128 << ty.number();
    values.iter().try_for_each(|value| match *value {
        Initializer::Constant(Constant::Int(value)) if range.contains(&value.into()) => Ok(()),
        Initializer::Constant(value) => Err(Error::invalid(format!("{value} does not fit `{ty}`"))),
        _ => Ok(()),
    })
}

impl<'a> Checker<'a> {
    pub(super) fn variable(&mut self, variable: &Variable<'a>) -> Result<()> {
        let (name, storage) = (variable.name, Storage::new(variable, Role::Plain));
        // An initializer cannot name the variable that it belongs to.
        let initialized = self.initial_value(variable);
        let redeclares = self.scopes.at_module_scope()
            && matches!(self.scopes.lookup(name), Some(Symbol::Storage(old))
                if (old.is_extern && variable.linkage != Linkage::Internal || storage.is_extern) && (old.space, old.ty) == (storage.space, storage.ty));
        let declared = self.declare(name, variable.range, Symbol::Storage(storage));
        declared.or_else(|error| if redeclares { Ok(()) } else { Err(error) })?;
        self.storage(variable)?;
        self.placement(variable).map_err(|error| error.at(self.module.span_of(name)))?;
        initialized
    }

    /// The rules for variables and parameters alike.
    fn storage(&self, variable: &Variable<'_>) -> Result<()> {
        let Variable { ty, lanes, space, .. } = *variable;
        let aligns = [variable.align, variable.pointer.and_then(|pointer| pointer.1)];
        let problem = match ty.class() {
            Class::Raw => format!("`{ty}` is a format, not a type; declare `.b{}`", ty.number()),
            _ if !matches!(ty.number(), 8..=128) && ty != Modifier::Pred => {
                format!("nothing can be declared as `{ty}`")
            }
            Class::Pred if space != Space::Reg || lanes > 1 => {
                "a predicate is a scalar register".into()
            }
            Class::Opaque if !matches!(space, Space::Global | Space::Param) => {
                format!("`{ty}` belongs in `.global` or `.param`")
            }
            _ if ty == Modifier::Samplerref && !self.header.independent_textures => {
                "`.samplerref` needs `texmode_independent` in `.target`".into()
            }
            _ if lanes > 4 || lanes * ty.number() > 128 && self.platform.sm < 100 => {
                "this vector is too long".into()
            }
            _ if aligns.into_iter().flatten().any(|align| !align.is_power_of_two()) => {
                "an alignment is a power of two".into()
            }
            _ if space == Space::Reg && !variable.dimensions.is_empty() => {
                "there are no arrays of registers".into()
            }
            _ if ty == Modifier::B128 => {
                return self.require("`.b128`", Requirement::since(70, 83));
            }
            _ => return Ok(()),
        };
        Err(self.error_at(variable.name, problem))
    }

    fn linkage(&self, linkage: Linkage) -> Result<()> {
        match linkage {
            Linkage::Weak => self.require("`.weak`", Requirement::since(0, 31)),
            Linkage::Common => self.require("`.common`", Requirement::since(20, 50)),
            _ => Ok(()),
        }
    }

    /// The rules that depend on where a variable stands.
    fn placement(&self, variable: &Variable<'_>) -> Result<()> {
        let (space, at_module_scope) = (variable.space, self.scopes.at_module_scope());
        let is_sized = !variable.dimensions.contains(&None) || variable.initializer.is_some();
        let problem = match (space, variable.linkage) {
            (Space::Param, _) if at_module_scope => "a `.param` variable belongs in a function",
            (Space::Reg | Space::Local, _) if at_module_scope && self.platform.ptx >= 30 => {
                "registers and `.local` variables belong in a function"
            }
            (Space::Tex, _) if self.platform.ptx >= 15 => "`.tex` is gone; use `.global .texref`",
            (_, Linkage::Common) if space != Space::Global => "`.common` is only for `.global`",
            (_, linkage) if linkage != Linkage::Internal && !at_module_scope => {
                "a variable in a function has no linkage"
            }
            (_, linkage) if linkage != Linkage::Extern && !is_sized => {
                "only an `.extern` array can leave its length open"
            }
            _ if variable.pointer.is_some() => "`.ptr` is only for the parameters of kernels",
            _ if space != Space::Global && !variable.attributes.is_empty() => {
                "`.attribute` is only for `.global`"
            }
            (_, linkage) => return self.linkage(linkage),
        };
        Err(Error::invalid(problem))
    }

    fn initial_value(&self, variable: &Variable<'a>) -> Result<()> {
        let Some(initializer) = &variable.initializer else { return Ok(()) };
        let problem = match (variable.space, variable.linkage) {
            (_, Linkage::Extern) => "an `.extern` variable has no initializer",
            _ if variable.range.is_some() => "a range of variables has no initializer",
            _ if variable.ty.class() == Class::Opaque => return Ok(()),
            _ if matches!(variable.ty, Modifier::F16 | Modifier::F16x2) => {
                "halves have initializers only as `.b16` or `.b32`"
            }
            (Space::Global | Space::Const, _) => {
                let mut extents = variable.dimensions.clone();
                extents.extend((variable.lanes > 1).then_some(Some(variable.lanes.into())));
                let fits = self.initializer(initializer, variable.ty, &extents);
                return fits.map_err(|error| error.at(self.module.span_of(variable.name)));
            }
            _ => "only `.global` and `.const` variables have initializers",
        };
        Err(self.error_at(variable.name, problem))
    }

    fn initializer(
        &self,
        value: &Initializer<'_>,
        ty: Modifier,
        extents: &[Option<u64>],
    ) -> Result<()> {
        let mismatch = |what| Err(Error::invalid(format!("{what} cannot initialize `{ty}`")));
        match (value, extents) {
            (Initializer::List(values), [length, inner @ ..]) => {
                if let Some(length) = length.filter(|&length| values.len() as u64 > length) {
                    return Err(Error::invalid(format!(
                        "{} values for {length} elements",
                        values.len()
                    )));
                }
                values.iter().try_for_each(|value| self.initializer(value, ty, inner))
            }
            (Initializer::List(_), []) => mismatch("a list"),
            (_, [_, ..]) => {
                Err(Error::invalid("the initializer of an array or a vector needs braces"))
            }
            (Initializer::Constant(Constant::Int(_)), _) if ty.class() == Class::Float => {
                mismatch("an integer")
            }
            (Initializer::Constant(Constant::Int(_)), _) => Ok(()),
            (Initializer::Constant(_), _) => match ty.class() {
                Class::Float | Class::Bits => Ok(()),
                _ => mismatch("a floating-point number"),
            },
            (&Initializer::Address { name, mask, .. }, _) => {
                if mask.is_some() {
                    self.require("a mask in an initializer", Requirement::since(0, 71))?;
                } else if ty.class() == Class::Float || ty.number() < 32 {
                    return mismatch("an address");
                }
                match self.lookup(name)? {
                    Symbol::Storage(Storage { space: Space::Global | Space::Const, .. })
                    | Symbol::Function
                    | Symbol::Label => Ok(()),
                    _ => Err(self.error_at(name, format!("`{name}` has no fixed address"))),
                }
            }
            _ => mismatch("this value"),
        }
    }

    pub(super) fn function(&mut self, signature: Signature<'a>) -> Result<()> {
        let (name, is_defined) = (signature.name, signature.is_definition);
        if is_defined {
            self.scopes.close_all();
            self.current = Some(signature.clone());
        }
        let well_formed = self.signature(&signature);
        let Some(earlier) = self.functions.get_mut(name) else {
            self.functions.insert(name, Callee { signature, is_defined, first_call: None });
            return self.declare(name, None, Symbol::Function).and(well_formed);
        };
        let was_defined = earlier.is_defined;
        earlier.is_defined |= is_defined;
        let problem = if was_defined {
            "is defined already"
        } else if !same_signature(&earlier.signature, &signature) {
            "does not match its earlier declaration"
        } else if is_defined && earlier.signature.linkage == Linkage::Extern {
            "was declared `.extern`, and so cannot be defined here"
        } else if earlier.signature.linkage == Linkage::Internal
            && signature.linkage != Linkage::Internal
        {
            "was declared without this linkage"
        } else {
            self.scopes.declare(name, None, Symbol::Function);
            return well_formed;
        };
        Err(self.error_at(name, format!("`{name}` {problem}")))
    }

    pub(super) fn signature(&self, signature: &Signature<'_>) -> Result<()> {
        let Signature { name, is_kernel, .. } = *signature;
        self.linkage(signature.linkage)?;
        if signature.linkage == Linkage::Extern && signature.is_definition {
            return Err(self.error_at(name, "an `.extern` function has no body"));
        }
        for (index, parameter) in signature.parameters.iter().enumerate() {
            self.parameter(parameter, is_kernel, index + 1 == signature.parameters.len())?;
        }
        signature.results.iter().try_for_each(|result| self.parameter(result, false, false))?;
        if let [_, second, ..] = &signature.results[..]
            && second.space == Space::Param
        {
            return Err(self.error_at(second.name, "only one result can be in `.param`"));
        }
        if is_kernel {
            self.parameter_space(signature)?;
        }
        let has = |name| signature.directives.iter().any(|directive| directive.0 == name);
        for (directive, numbers) in &signature.directives {
            let (for_kernels, requirement) = directive_rule(directive);
            let problem = match *directive {
                _ if for_kernels && !is_kernel => "is only for kernels",
                _ if is_kernel && !for_kernels => "is not for kernels",
                _ if for_kernels && numbers.contains(&0) => "takes positive numbers",
                ".noreturn" if !signature.results.is_empty() => "is for functions without results",
                ".reqntid" if has(".maxntid") => "conflicts with `.maxntid`",
                ".reqnctapercluster" if has(".maxclusterrank") => {
                    "conflicts with `.maxclusterrank`"
                }
                _ => {
                    self.require(format_args!("`{directive}`"), requirement)
                        .map_err(|error| error.at(self.module.span_of(directive)))?;
                    continue;
                }
            };
            return Err(self.error_at(directive, format!("`{directive}` {problem}")));
        }
        Ok(())
    }

    fn parameter_space(&self, kernel: &Signature<'_>) -> Result<()> {
        let limit = if self.platform.ptx >= 81 && self.platform.sm >= 70 { 32764 } else { 4352 };
        let plain =
            kernel.parameters.iter().filter(|parameter| parameter.ty.class() != Class::Opaque);
        let size = plain.fold(0u128, |end, parameter| {
            let Storage { size, align, .. } = Storage::new(parameter, Role::Input);
            end.next_multiple_of(align.max(1).into()) + u128::from(size.unwrap_or(0))
        });
        if size <= limit {
            return Ok(());
        }
        Err(self.error_at(
            kernel.name,
            format!("the parameters take {size} bytes, and {limit} are allowed"),
        ))
    }

    fn parameter(&self, parameter: &Variable<'_>, of_kernel: bool, is_last: bool) -> Result<()> {
        self.storage(parameter)?;
        let problem = match parameter.space {
            Space::Reg if of_kernel => "the parameters of a kernel are in `.param`",
            Space::Reg => return Ok(()),
            Space::Param if parameter.dimensions.contains(&None) && (of_kernel || !is_last) => {
                "only the last parameter of a `.func` can leave its length open"
            }
            Space::Param if parameter.pointer.is_some() && !of_kernel => {
                "`.ptr` is only for the parameters of kernels"
            }
            Space::Param if parameter.lanes > 1 => "a vector is passed as an array of bytes",
            Space::Param => return Ok(()),
            _ => "a parameter is in `.param` or `.reg`",
        };
        Err(self.error_at(parameter.name, problem))
    }

    pub(super) fn declare_parameters(&mut self) {
        let Some(signature) = self.current.clone() else { return };
        let inputs = signature.parameters.iter().map(|parameter| (parameter, Role::Input));
        for (variable, role) in signature.results.iter().map(|r| (r, Role::Output)).chain(inputs) {
            let symbol = Symbol::Storage(Storage::new(variable, role));
            if let Err(error) = self.declare(variable.name, variable.range, symbol) {
                self.report(error);
            }
        }
    }

    pub(super) fn callee(&self, name: &str) -> Result<&Callee<'a>> {
        self.lookup(name)?;
        let callee = self.functions.get(name);
        callee.ok_or_else(|| self.error_at(name, format!("`{name}` is not a function")))
    }

    pub(super) fn alias(&mut self, alias: &str, function: &str) -> Result<()> {
        self.require("`.alias`", Requirement::since(30, 63))?;
        let (new, old) = (self.callee(alias)?, self.callee(function)?);
        if new.is_defined {
            return Err(self.error_at(alias, format!("`{alias}` is defined twice")));
        }
        let matches = same_signature(&new.signature, &old.signature);
        self.functions[alias].is_defined = true;
        if !matches {
            return Err(self.error_at(alias, format!("`{alias}` and `{function}` differ in type")));
        }
        Ok(())
    }

    /// At the end of the module: the functions that never got a body.
    pub(super) fn check_definitions(&mut self) {
        for (name, callee) in self.functions.iter().filter(|(_, callee)| !callee.is_defined) {
            let (place, error) = match (callee.signature.linkage, callee.first_call) {
                (Linkage::Extern, Some(call)) if !SYSTEM_CALLS.contains(name) => {
                    let message = format!("`{name}` is called but not defined");
                    (
                        call,
                        Error::new(ErrorKind::Warning, message)
                            .help("link a module that defines it"),
                    )
                }
                (Linkage::Extern, _) => continue,
                _ => {
                    let error = Error::invalid(format!("`{name}` is declared but not defined"));
                    (*name, error.help("define it, or declare it `.extern`"))
                }
            };
            self.errors.push(error.at(self.module.span_of(place)));
        }
    }
}
