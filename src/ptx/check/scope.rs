//! The names in scope, block by block. A range such as `%r<100>` is one entry.

use rustc_hash::FxHashMap;

use super::{special, suggest};
use crate::ptx::isa::{Modifier, Requirement};
use crate::ptx::{Linkage, Space, Variable};

/// The nesting of blocks up to which names are told apart.
pub(super) const MAX_DEPTH: usize = 256;

/// How many names a hint is sought among, so that many errors do not take quadratic time.
const MAX_CANDIDATES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    /// A parameter of the function that is being defined.
    Input,
    /// One of its results.
    Output,
}

/// What the checker needs to know of a variable or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Storage {
    pub space: Space,
    pub ty: Modifier,
    pub lanes: u32,
    pub is_array: bool,
    pub size: Option<u64>,
    pub align: u64,
    pub is_extern: bool,
    pub role: Role,
}

impl Storage {
    pub fn new(variable: &Variable<'_>, role: Role) -> Self {
        let natural = variable.ty.number().div_ceil(8) * variable.lanes;
        Self {
            space: variable.space,
            ty: variable.ty,
            lanes: variable.lanes,
            is_array: !variable.dimensions.is_empty(),
            size: variable.size(),
            align: variable.align.unwrap_or(natural.into()),
            is_extern: variable.linkage == Linkage::Extern,
            role,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol {
    Storage(Storage),
    /// A special register: its type, its lanes and what it requires.
    Special(Modifier, u32, Requirement),
    Function,
    Label,
    BranchTargets,
    CallTargets,
    /// An index into the checker's prototypes.
    Prototype(usize),
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Symbol>,
    ranges: FxHashMap<&'a str, (u64, Symbol)>,
}

impl Scope<'_> {
    fn get(&self, name: &str) -> Option<Symbol> {
        let in_range = || {
            let (prefix, index) = split_index(name)?;
            self.ranges.get(prefix).filter(|range| index < range.0).map(|range| range.1)
        };
        in_range().or_else(|| self.names.get(name).copied())
    }
}

fn split_index(name: &str) -> Option<(&str, u64)> {
    let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((prefix, name[prefix.len()..].parse().ok()?))
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    module: Scope<'a>,
    blocks: Vec<Scope<'a>>,
    /// The open blocks past `MAX_DEPTH`.
    excess: usize,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        if self.blocks.len() < MAX_DEPTH {
            self.blocks.push(Scope::default());
        } else {
            self.excess += 1;
        }
    }

    pub fn close(&mut self) {
        match self.excess.checked_sub(1) {
            Some(excess) => self.excess = excess,
            None => drop(self.blocks.pop()),
        }
    }

    /// Leaves every block, as after a missing `}`.
    pub fn close_all(&mut self) {
        self.blocks.clear();
        self.excess = 0;
    }

    pub fn at_module_scope(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Adds a name or a range to the innermost scope, and tells whether it was new there.
    pub fn declare(&mut self, name: &'a str, range: Option<u64>, symbol: Symbol) -> bool {
        let scope = self.blocks.last_mut().unwrap_or(&mut self.module);
        match range {
            Some(count) => scope.ranges.insert(name, (count, symbol)).is_none(),
            None => {
                let is_new = scope.get(name).is_none();
                scope.names.insert(name, symbol);
                is_new
            }
        }
    }

    fn outwards(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.blocks.iter().rev().chain([&self.module])
    }

    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        self.outwards().find_map(|scope| scope.get(name)).or_else(|| special::lookup(name))
    }

    /// Advice for a name that is not in scope.
    pub fn hint(&self, name: &str) -> Option<String> {
        if let Some((prefix, index)) = split_index(name)
            && let Some((count, _)) = self.outwards().find_map(|scope| scope.ranges.get(prefix))
        {
            let needed = index.saturating_add(1);
            return Some(format!("`{prefix}<{count}>` is too short; declare `{prefix}<{needed}>`"));
        }
        let scopes = self.outwards().filter(|scope| scope.names.len() <= MAX_CANDIDATES);
        let names = scopes.flat_map(|scope| scope.names.keys().copied()).chain(special::names());
        suggest::nearest(name, names).map(|other| format!("did you mean `{other}`?"))
    }
}
