//! The names of a function's blocks, parameters and instructions.
//!
//! llc prints block names, and the suffix that makes one unique comes from a counter that all the
//! names of a function share. Passes therefore name what they make exactly as LLVM's do.

use std::fmt::Write;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{Body, Value};
use crate::entity::EntityVec;

/// LLVM cuts longer local names short.
const MAX_NAME_BYTES: usize = 1024;

entity!(pub(super) struct Name, "name");

#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    text: String,
    /// An empty range for a name that was given up.
    ranges: EntityVec<Name, (u32, u32)>,
    /// Holds the names before `indexed`. Most functions never need it, so it is filled late.
    table: HashTable<Name>,
    indexed: usize,
    pub(super) last_suffix: u32,
}

impl Names {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ranges.clear();
        self.table.clear();
        (self.indexed, self.last_suffix) = (0, 0);
    }

    /// Adds a name that the caller knows to be new, unless it is empty.
    #[inline]
    pub(super) fn push(&mut self, name: &str) -> Option<Name> {
        (!name.is_empty()).then(|| self.add(name))
    }

    /// Adds a name that the caller knows to be new.
    #[inline]
    pub(super) fn add(&mut self, name: &str) -> Name {
        let start = self.text.len() as u32;
        self.text.push_str(name);
        self.ranges.push((start, self.text.len() as u32))
    }

    #[inline]
    pub(super) fn is(&self, name: Name, text: &str) -> bool {
        let (start, end) = self.ranges[name];
        self.text.as_bytes()[start as usize..end as usize] == *text.as_bytes()
    }

    fn get(&self, name: Name) -> &str {
        let (start, end) = self.ranges[name];
        &self.text[start as usize..end as usize]
    }

    /// LLVM: `ValueSymbolTable::createValueName`.
    fn push_unique(&mut self, name: &str) -> Name {
        let mut table = std::mem::take(&mut self.table);
        let hash = |name| FxBuildHasher.hash_one(self.get(name));
        table.reserve(self.ranges.len() - self.indexed, |&name| hash(name));
        for name in (self.indexed..self.ranges.len()).map(crate::entity::Entity::new) {
            if !self.get(name).is_empty() {
                table.insert_unique(hash(name), name, |&name| hash(name));
            }
        }
        self.table = table;
        self.indexed = self.ranges.len();

        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let start = self.text.len();
        self.text.push_str(name);
        while self.is_taken(&self.text[start..]) {
            self.last_suffix += 1;
            self.text.truncate(start + name.len());
            let _ = write!(self.text, "{}", self.last_suffix);
        }
        self.ranges.push((start as u32, self.text.len() as u32))
    }

    fn is_taken(&self, text: &str) -> bool {
        self.table.find(FxBuildHasher.hash_one(text), |&name| self.is(name, text)).is_some()
    }

    fn release(&mut self, name: Name) {
        let hash = FxBuildHasher.hash_one(self.get(name));
        if let Ok(entry) = self.table.find_entry(hash, |&other| other == name) {
            entry.remove();
        }
        self.ranges[name] = (0, 0);
    }
}

impl Body {
    /// Empty for a value that has only a number.
    pub(crate) fn name(&self, value: impl Into<Value>) -> &str {
        let name = match value.into() {
            Value::Inst(inst) => self[inst].name,
            Value::Arg(index) => self.params[index as usize].name,
            Value::Block(block) => self.blocks[block].name,
            Value::Const(_) | Value::Metadata(_) => None,
        };
        name.map_or("", |name| self.names.get(name))
    }

    /// Names a value; a name in use gets a numeric suffix. Constants stay as they are.
    pub(crate) fn set_name(&mut self, value: impl Into<Value>, name: &str) {
        let value = value.into();
        if self.name(value) != name && self.name_mut(value).is_some() {
            self.replace_name(value, None);
            let name = (!name.is_empty()).then(|| self.names.push_unique(name));
            self.replace_name(value, name);
        }
    }

    /// Moves the name of `from` to `to`. LLVM: `Value::takeName`.
    pub(crate) fn take_name(&mut self, to: impl Into<Value>, from: impl Into<Value>) {
        let name = self.name_mut(from.into()).and_then(Option::take);
        self.replace_name(to.into(), name);
    }

    #[inline]
    pub(super) fn replace_name(&mut self, value: Value, name: Option<Name>) {
        if let Some(old) = self.name_mut(value).map_or(name, |slot| std::mem::replace(slot, name)) {
            self.names.release(old);
        }
    }

    #[inline]
    fn name_mut(&mut self, value: Value) -> Option<&mut Option<Name>> {
        match value {
            Value::Inst(inst) => Some(&mut self.insts[inst].name),
            Value::Arg(index) => Some(&mut self.params[index as usize].name),
            Value::Block(block) => Some(&mut self.blocks[block].name),
            Value::Const(_) | Value::Metadata(_) => None,
        }
    }
}
