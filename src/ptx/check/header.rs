//! Checks `.version`, `.target` and `.address_size`, and learns the platform from them.

use rustc_hash::FxHashSet;

use super::Checker;
use crate::ptx::Syntax;
use crate::ptx::isa::Requirement;
use crate::ptx::read::Tag;
use crate::target::{Sm, SmSuffix};
use crate::{Error, Result, Span};

pub(super) const LATEST_VERSION: u32 = 92;

/// The last minor version of each major one, from 1.
const LAST_MINOR: [u32; 9] = [5, 3, 2, 3, 1, 5, 8, 8, 2];

/// The architectures that PTX had before the first version that LLVM emits, and since when.
const EARLY_TARGETS: [(u32, u32); 8] =
    [(10, 10), (11, 10), (12, 12), (13, 12), (20, 20), (21, 20), (30, 30), (35, 31)];

#[derive(Default)]
pub(super) struct Header {
    has_version: bool,
    pub has_target: bool,
    pub is_32_bit: bool,
    /// The numbers that `.file` has given out.
    pub files: FxHashSet<i64>,
    /// Whether samplers are apart from textures.
    pub independent_textures: bool,
}

impl Checker<'_> {
    /// A module opens with `.version` and `.target`, and `.address_size` comes straight after.
    pub(super) fn check_opening(&mut self) {
        let mut statements =
            self.module.statements().filter(|s| s.tag() != Tag::Comment).peekable();
        for (directive, example) in [(".version", "8.0"), (".target", "sm_80")] {
            if statements.next_if(|statement| statement.text().starts_with(directive)).is_none() {
                let span = statements.peek().map_or(Span::default(), |statement| statement.span());
                let error = Error::invalid(format!("expected `{directive}`")).at(span);
                self.report(error.help(format!("add a line such as `{directive} {example}`")));
            }
        }
        let rest =
            statements.skip_while(|statement| statement.text().starts_with(".target")).skip(1);
        for statement in rest.filter(|s| s.depth() == 0 && s.tag() == Tag::Other) {
            if let Syntax::Target(_) | Syntax::AddressSize(_) = statement.syntax() {
                let error = Error::invalid("this directive belongs at the top of the module");
                self.report(error.at(statement.span()));
            }
        }
    }

    pub(super) fn version(&mut self, major: u32, minor: u32) -> Result<()> {
        if std::mem::replace(&mut self.header.has_version, true) {
            return Err(Error::invalid("a module has only one `.version`"));
        }
        let last = (major as usize).checked_sub(1).and_then(|index| LAST_MINOR.get(index));
        if last.is_none_or(|&last| minor > last) {
            let latest = format!("the latest is {}.{}", LATEST_VERSION / 10, LATEST_VERSION % 10);
            return Err(Error::invalid(format!("unknown PTX version {major}.{minor}")).help(latest));
        }
        self.platform.ptx = major * 10 + minor;
        Ok(())
    }

    pub(super) fn target(&mut self, names: &[&str]) -> Result<()> {
        for &name in names {
            let least_ptx = match name {
                "texmode_unified" => 15,
                "texmode_independent" => {
                    self.header.independent_textures = true;
                    15
                }
                "debug" => 30,
                "map_f64_to_f32" if self.header.has_target && self.platform.sm >= 13 => {
                    return Err(self.error_at(name, "`map_f64_to_f32` is only for sm_10 to sm_12"));
                }
                "map_f64_to_f32" => 10,
                _ => {
                    let unknown = || self.error_at(name, format!("unknown target `{name}`"));
                    let (sm, suffix, least_ptx) = architecture(name).ok_or_else(unknown)?;
                    (self.platform.sm, self.platform.suffix) = (sm, suffix);
                    self.header.has_target = true;
                    least_ptx
                }
            };
            self.require(format_args!("`{name}`"), Requirement::since(0, least_ptx as u8))
                .map_err(|error| error.at(self.module.span_of(name)))?;
        }
        if !self.header.has_target {
            return Err(Error::invalid("`.target` names no architecture"));
        }
        Ok(())
    }

    pub(super) fn address_size(&mut self, bits: i64) -> Result<()> {
        self.header.is_32_bit = bits == 32;
        if bits != 32 && bits != 64 {
            return Err(Error::invalid("the address size is 32 or 64"));
        }
        self.require("`.address_size`", Requirement::since(0, 23))?;
        if bits == 32 && self.header.has_target && self.platform.sm >= 90 {
            return Err(Error::invalid("sm_90 and later have no 32-bit addressing"));
        }
        Ok(())
    }
}

/// The number, the suffix and the least PTX version of `sm_90a` or `compute_90a`.
fn architecture(name: &str) -> Option<(u32, SmSuffix, u32)> {
    let number = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
    if let Some(&(sm, least_ptx)) = EARLY_TARGETS.iter().find(|row| number.parse() == Ok(row.0)) {
        return Some((sm, SmSuffix::Plain, least_ptx));
    }
    let sm: Sm = format!("sm_{number}").parse().ok()?;
    Some((sm.number(), sm.suffix(), sm.least_ptx().number()))
}
