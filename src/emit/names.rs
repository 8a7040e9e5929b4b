//! The PTX identifier of each global, and the IR spelling of names in comments.

use std::hash::{Hash, Hasher};
use std::ops::Index;

use rustc_hash::{FxHashSet, FxHasher};

use super::{Emitter, alias};
use crate::entity::EntityVec;
use crate::ir::{Context, GlobalId, GlobalKind};
use crate::mc::Symbol;
use crate::ptx::Writer;
use crate::{Error, ErrorKind};

#[derive(Debug, Default)]
pub(super) struct Names(EntityVec<GlobalId, Option<Symbol>>);

impl Index<GlobalId> for Names {
    type Output = Symbol;

    fn index(&self, global: GlobalId) -> &Symbol {
        self.0[global].as_ref().expect("every global of the module is named")
    }
}

impl Emitter<'_> {
    pub(super) fn choose_names(&self, warnings: &mut Vec<Error>) -> Names {
        let cx = self.cx;
        // Globals without a name are numbered in the order in which llc first prints them.
        let forward = self.forward_functions();
        let order = (self.definitions.first().copied().into_iter())
            .chain(cx.functions().filter(|&function| forward[function]))
            .chain(self.variables.order().iter().copied())
            .chain(cx.functions().chain(cx.variables()).chain(cx.aliases()));
        let mut names = EntityVec::filled(cx.global_count(), None);
        let mut made_up = FxHashSet::default();
        let mut unnamed = 0;
        let mut fingerprint = None;
        for global in order {
            if names[global].is_some() {
                continue;
            }
            let name = cx.global_name(global);
            let name = name.strip_prefix('\x01').unwrap_or(name);
            let is_local = cx[global].linkage.is_local();
            let must_be_exported = is_local && self.variables.is_declared_early(global);
            if is_identifier(name) && !must_be_exported || cx[global].intrinsic.is_some() {
                names[global] = Some(Symbol::new(name));
                continue;
            }
            let mut chosen = if name.is_empty() {
                unnamed += 1;
                format!("__unnamed_{unnamed}")
            } else {
                make_identifier(name)
            };
            if must_be_exported {
                // It is about to become weak, and must not meet its namesake in another module.
                chosen += &format!("_${:x}", fingerprint.get_or_insert_with(|| hash_names(cx)));
            }
            while cx.find_global(&chosen).is_some() || !made_up.insert(chosen.clone()) {
                chosen.push('_');
            }
            let is_printed = !cx[global].is_declaration() || self.uses[global].any;
            if !is_local && is_printed && !name.is_empty() && !name.starts_with("llvm.") {
                let message = format!("`{name}` is not a PTX identifier, and becomes `{chosen}`");
                warnings.push(self.locate(global, Error::new(ErrorKind::Warning, message)));
            }
            names[global] = Some(Symbol::new(&chosen));
        }
        for alias in cx.aliases() {
            let aliasee = alias::aliasee(cx, alias);
            if let Some(variable) = aliasee.filter(|&g| cx[g].kind == GlobalKind::Variable) {
                names[alias] = names[variable].clone();
            }
        }
        Names(names)
    }
}

fn hash_names(cx: &Context) -> u32 {
    let mut hasher = FxHasher::default();
    cx.source_filename.hash(&mut hasher);
    // The order in which passes declare intrinsics depends on their threads.
    let own = cx.functions().chain(cx.variables()).filter(|&global| cx[global].intrinsic.is_none());
    own.for_each(|global| cx.global_name(global).hash(&mut hasher));
    hasher.finish() as u32
}

fn continues_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'$')
}

fn is_identifier(name: &str) -> bool {
    match name.as_bytes() {
        [] | [b'_' | b'$' | b'%'] => false,
        [first, ..] => {
            (first.is_ascii_alphabetic() || matches!(first, b'_' | b'$' | b'%'))
                && all_bytes(&name[1..], continues_identifier)
        }
    }
}

/// Writes `_$_` for a dot, as llc does in local names, and `_$XX` for any other stray byte. Equal
/// names give equal identifiers, so modules still link.
fn make_identifier(name: &str) -> String {
    let mut text = String::new();
    for byte in name.bytes() {
        match byte {
            b'.' => text += "_$_",
            _ if continues_identifier(byte) => text.push(byte.into()),
            _ => text += &format!("_${byte:02x}"),
        }
    }
    if is_identifier(&text) { text } else { format!("_$_{text}") }
}

/// A name as IR text has it after `%` or `@`: in quotes, unless it is plain.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl Quoted<'_> {
    pub(super) fn push_to(&self, out: &mut Writer) {
        if !self.0.starts_with(|c: char| c.is_ascii_digit()) && all_bytes(self.0, is_plain) {
            out.push(self.0);
        } else if all_bytes(self.0, needs_no_escape) {
            out.push("\"").push(self.0).push("\"");
        } else {
            out.push("\"");
            for byte in self.0.bytes() {
                match byte {
                    b'\\' => _ = out.push("\\\\"),
                    _ if needs_no_escape(byte) => out.buffer().push(byte.into()),
                    _ => write!(out, "\\{byte:02X}"),
                }
            }
            out.push("\"");
        }
    }
}

/// Names from Rust are long, and without an early exit they are checked many bytes at once.
fn all_bytes(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

#[inline]
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'.') | (byte == b'_')
}

#[inline]
fn needs_no_escape(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_can_be_made_an_identifier() {
        for (name, expected) in
            [("a.b", "a_$_b"), ("1st", "_$_1st"), ("_", "_$__"), ("é", "_$c3_$a9")]
        {
            assert!(!is_identifier(name) && is_identifier(expected));
            assert_eq!(make_identifier(name), expected);
        }
    }
}
