//! Checks calls against the signatures of their targets, and the lists of indirect targets.

use super::Checker;
use super::scope::{Role, Storage, Symbol};
use crate::ptx::isa::{Class, Requirement};
use crate::ptx::{Constant, Operand, Signature, Space, Variable};
use crate::{Error, Result};

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        let (results, rest) = leading_list(operands);
        let [Operand::Name(target), rest @ ..] = rest else {
            return Err(Error::invalid("a call needs a function or a register as its target"));
        };
        let (arguments, rest) = leading_list(rest);
        let signature = match (self.lookup(target)?, rest) {
            (Symbol::Function, []) => {
                self.callee(target)?;
                self.functions[*target].first_call.get_or_insert(target);
                &self.functions[*target].signature
            }
            (Symbol::Storage(Storage { space: Space::Reg, .. }), [Operand::Name(list)]) => {
                self.require("an indirect call", Requirement::since(20, 21))?;
                match self.lookup(list)? {
                    Symbol::Prototype(index) => &self.prototypes[index],
                    Symbol::CallTargets | Symbol::Storage(Storage { is_array: true, .. }) => {
                        return Ok(());
                    }
                    _ => {
                        return Err(
                            self.error_at(list, "expected a prototype or a list of targets")
                        );
                    }
                }
            }
            (Symbol::Storage(Storage { space: Space::Reg, .. }), _) => {
                return Err(Error::invalid(
                    "an indirect call ends with a prototype or a list of targets",
                )
                .help("declare one with `.callprototype`"));
            }
            (Symbol::Function, _) => {
                return Err(Error::invalid("a direct call ends with its arguments"));
            }
            _ => return Err(self.error_at(target, format!("`{target}` is not a function"))),
        };
        if signature.is_kernel {
            return Err(
                self.error_at(target, format!("`{target}` is a kernel, and cannot be called"))
            );
        }
        self.passing(signature, results, arguments)
    }

    fn passing(
        &self,
        callee: &Signature<'_>,
        results: &[Operand<'_>],
        arguments: &[Operand<'_>],
    ) -> Result<()> {
        let mut parameters = &callee.parameters[..];
        // The array of open length that ends a variadic function may be left out.
        if let [fixed @ .., last] = parameters
            && last.size().is_none()
            && arguments.len() == fixed.len()
        {
            parameters = fixed;
        }
        let sides =
            [("results", &callee.results[..], results), ("arguments", parameters, arguments)];
        for (side, formals, actuals) in sides {
            let (name, expected, found) = (callee.name, formals.len(), actuals.len());
            if expected != found {
                let message =
                    format!("wrong number of {side} for `{name}`: {found}, not {expected}");
                return Err(Error::invalid(message));
            }
            for (formal, actual) in formals.iter().zip(actuals) {
                self.argument(formal, actual, side == "results")?;
            }
        }
        Ok(())
    }

    fn argument(&self, formal: &Variable<'_>, actual: &Operand<'_>, is_result: bool) -> Result<()> {
        let wanted = Storage::new(formal, Role::Plain);
        let mismatch = |what| format!("the {what} of `{actual}` is not that of `{}`", formal.name);
        let name = match actual {
            Operand::Name(name) => name,
            Operand::Sink if is_result => return Ok(()),
            Operand::Constant(constant) if !is_result => {
                let fits = match wanted.ty.class() {
                    Class::Bits => true,
                    class => (class == Class::Float) != matches!(constant, Constant::Int(_)),
                };
                return if fits && !wanted.is_array {
                    Ok(())
                } else {
                    Err(Error::invalid(mismatch("type")))
                };
            }
            _ => return Err(Error::invalid(format!("`{actual}` cannot be passed in a call"))),
        };
        let given = match self.register_or_symbol(name)? {
            Symbol::Storage(given @ Storage { space: Space::Reg, .. }) => given,
            Symbol::Storage(given @ Storage { space: Space::Param, role: Role::Plain, .. }) => {
                given
            }
            _ => return Err(self.error_at(name, "expected a register or a `.param` of this call")),
        };
        let same_size = wanted.size.is_none() || wanted.size == given.size;
        if !same_size
            || wanted.is_array != given.is_array
            || !super::operand::holds(given.ty, wanted.ty, false)
        {
            return Err(self.error_at(name, mismatch("type")));
        }
        if wanted.align != given.align && wanted.size.is_some() {
            return Err(self.error_at(name, mismatch("alignment")));
        }
        Ok(())
    }

    pub(super) fn branch_targets(&self, labels: &[&str]) -> Result<()> {
        self.require("`.branchtargets`", Requirement::since(20, 21))?;
        labels.iter().filter(|label| !label.ends_with('>')).try_for_each(|label| {
            match self.lookup(label)? {
                Symbol::Label => Ok(()),
                _ => Err(self.error_at(label, format!("`{label}` is not a label"))),
            }
        })
    }

    pub(super) fn call_targets(&self, functions: &[&str]) -> Result<()> {
        self.require("`.calltargets`", Requirement::since(20, 21))?;
        functions.iter().try_for_each(|function| self.callee(function).map(drop))
    }
}

fn leading_list<'o, 'a>(operands: &'o [Operand<'a>]) -> (&'o [Operand<'a>], &'o [Operand<'a>]) {
    match operands {
        [Operand::List(list), rest @ ..] => (list, rest),
        _ => (&[], operands),
    }
}
