//! Holds an instruction against the table of forms, and explains the nearest miss.

use std::rc::Rc;

use smallvec::SmallVec;

use super::scope::{Role, Storage, Symbol};
use super::{Checker, suggest};
use crate::ptx::isa::shape::Shape;
use crate::ptx::isa::{self, Mnemonic, Modifier, Variant};
use crate::ptx::{Instruction, Operand, Space, Statement};
use crate::{Error, Result};

/// Why operands do not fit a form, and which is the first that does not.
struct Misfit {
    position: usize,
    error: Error,
}

impl<'a> Checker<'a> {
    pub(super) fn instruction(
        &mut self,
        statement: Statement<'a>,
        instruction: &Instruction<'a>,
    ) -> Result<()> {
        let variants = self.variants(instruction)?;
        let Err(error) = self.fit_any(statement, instruction, &variants) else { return Ok(()) };
        // An undeclared name is the likeliest cause of any other complaint.
        let mut undeclared = Vec::new();
        let mut note = |name: &'a str| {
            let name = name.split('.').next().unwrap_or(name);
            undeclared.extend(self.lookup(name).err().map(|error| (name, error)));
        };
        instruction.guard().into_iter().for_each(|guard| note(guard.predicate));
        instruction.operands().iter().for_each(|operand| operand.for_each_name(&mut note));
        if undeclared.is_empty() {
            return Err(error);
        }
        for (name, error) in undeclared {
            if self.excused.insert(name) {
                self.report(error);
            }
        }
        Ok(())
    }

    fn variants(&mut self, instruction: &Instruction<'a>) -> Result<Rc<[Variant]>> {
        if let Some(variants) = self.variants.get(instruction.name()) {
            return Ok(Rc::clone(variants));
        }
        let variants = isa::resolve(instruction.name()).filter(|variants| !variants.is_empty());
        let variants: Rc<[_]> = variants.ok_or_else(|| self.misnamed(instruction.name()))?.into();
        if let std::borrow::Cow::Borrowed(name) = instruction.name {
            self.variants.insert(name, Rc::clone(&variants));
        }
        Ok(variants)
    }

    /// Why no form has this mnemonic with these modifiers.
    fn misnamed(&self, name: &str) -> Error {
        let Some((mnemonic, words)) = Mnemonic::split(name) else {
            let error = self.error_at(name, format!("unknown instruction `{name}`"));
            let mut stems = name.match_indices('.').map(|dot| &name[..dot.0]).take(4).chain([name]);
            return match stems
                .find_map(|stem| suggest::nearest(stem, Mnemonic::all().map(|m| m.name())))
            {
                Some(other) => error.help(format!("did you mean `{other}`?")),
                None => error,
            };
        };
        let see = format!("`ptxmc isa {mnemonic}` lists the forms");
        let is_legal =
            |modifiers: &[Modifier]| mnemonic.forms().any(|form| form.fill(modifiers).is_some());
        let mut modifiers = Vec::new();
        for word in words {
            let Some(modifier) =
                Modifier::from_name(word).filter(|&modifier| is_legal(&[modifier]))
            else {
                let offered =
                    mnemonic.forms().flat_map(|form| form.slots()).flat_map(|slot| slot.choices());
                let hint = suggest::nearest(word, offered.map(|choice| choice.0.name()))
                    .map_or(see, |other| format!("did you mean `.{other}`?"));
                return self
                    .error_at(word, format!("`{mnemonic}` has no modifier `.{word}`"))
                    .help(hint);
            };
            modifiers.push(modifier);
            if !is_legal(&modifiers) {
                let before = &modifiers[..modifiers.len() - 1];
                let message = match before.iter().find(|&&other| !is_legal(&[other, modifier])) {
                    Some(other) => format!("`{mnemonic}` cannot have `{modifier}` after `{other}`"),
                    None => format!(
                        "`{mnemonic}` cannot have `{modifier}` with the modifiers before it"
                    ),
                };
                return self.error_at(word, message).help(see);
            }
        }
        let error = self.error_at(name, format!("`{name}` lacks a modifier"));
        match mnemonic.forms().find_map(|form| form.fill(&modifiers)?.missing()) {
            Some(slot) => error.help(format!("add `{slot}`; {see}")),
            None => error.help(see),
        }
    }

    fn fit_any(
        &mut self,
        statement: Statement<'a>,
        instruction: &Instruction<'a>,
        variants: &[Variant],
    ) -> Result<()> {
        if let Some(guard) = instruction.guard() {
            self.predicate(guard.predicate)?;
            self.unconditional(instruction)?;
        }
        let (name, operands) = (instruction.name(), instruction.operands());
        if variants[0].form().mnemonic() == Mnemonic::Call {
            return self.call(operands);
        }
        let (mut unavailable, mut nearest) = (None, None::<Misfit>);
        for variant in variants.iter().filter(|variant| variant.arity().contains(&operands.len())) {
            let shapes: SmallVec<[_; 12]> = variant.operands().collect();
            match self.fit(variant, &shapes, operands, 0) {
                Ok(()) => match self.availability(name, variant) {
                    Ok(()) => return Ok(()),
                    Err(error) => drop(unavailable.get_or_insert(error)),
                },
                Err(misfit) => nearest = Some(further(nearest, misfit)),
            }
        }
        Err(match (unavailable, nearest) {
            (Some(error), _) => error.at(self.module.span_of(name)),
            (None, Some(Misfit { position, error })) => {
                error.at(statement.operand_spans().get(position).copied())
            }
            (None, None) => wrong_count(instruction, variants),
        })
    }

    /// The parameters of a call are written and read on every path.
    fn unconditional(&self, instruction: &Instruction<'_>) -> Result<()> {
        for operand in instruction.operands() {
            if let Operand::Address(Some(name), _) = operand
                && let Symbol::Storage(Storage { space: Space::Param, role: Role::Plain, .. }) =
                    self.lookup(name)?
            {
                return Err(
                    self.error_at(name, "access to a call's parameter cannot be predicated")
                );
            }
        }
        Ok(())
    }

    fn availability(&self, name: &str, variant: &Variant) -> Result<()> {
        if variant.is_removed(self.platform) {
            let mnemonic = variant.form().mnemonic();
            return Err(Error::invalid(format!("`{name}` is gone from this version and target"))
                .help(format!("it lacks a modifier; `ptxmc isa {mnemonic}` lists the forms")));
        }
        self.require(format_args!("`{name}`"), variant.requirement())
    }

    /// Fits the operands from `position` on, trying each optional shape with and without.
    fn fit(
        &self,
        variant: &Variant,
        shapes: &[(Shape, bool)],
        operands: &[Operand<'_>],
        position: usize,
    ) -> Result<(), Misfit> {
        let [(shape, optional), rest @ ..] = shapes else { return Ok(()) };
        let Some(operand) = operands.get(position) else { return Ok(()) };
        let left = operands.len() - position;
        let may_take = !optional || left > rest.iter().filter(|shape| !shape.1).count();
        let may_skip = *optional && left <= rest.len();
        let taken = may_take.then(|| {
            self.operand(variant, *shape, operand).map_err(|error| Misfit { position, error })?;
            self.fit(variant, rest, operands, position + 1)
        });
        match taken {
            Some(result) if result.is_ok() || !may_skip => result,
            _ => self
                .fit(variant, rest, operands, position)
                .map_err(|misfit| further(taken.and_then(Result::err), misfit)),
        }
    }

    pub(super) fn predicate(&self, name: &str) -> Result<()> {
        match self.lookup(name)? {
            Symbol::Storage(Storage { space: Space::Reg, ty: Modifier::Pred, .. }) => Ok(()),
            _ => Err(self.error_at(name, format!("`{name}` is not a predicate"))),
        }
    }
}

fn further(earlier: Option<Misfit>, misfit: Misfit) -> Misfit {
    earlier.filter(|earlier| earlier.position >= misfit.position).unwrap_or(misfit)
}

fn wrong_count(instruction: &Instruction<'_>, variants: &[Variant]) -> Error {
    let mut counts: Vec<_> = variants.iter().flat_map(Variant::arity).collect();
    counts.sort_unstable();
    counts.dedup();
    let counts: Vec<_> = counts.iter().map(usize::to_string).collect();
    let (name, found) = (instruction.name(), instruction.operands().len());
    let message =
        format!("wrong number of operands for `{name}`: {found}, not {}", counts.join(" or "));
    Error::invalid(message)
        .help(format!("for example, `{}`", variants[0].example()).replace('\t', ""))
}
