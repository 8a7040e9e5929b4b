//! Line directives and DWARF 2, as llc's `DwarfDebug` writes them.
//!
//! Files, labels and entries are numbered through the module in order of first use, so functions
//! with debug info are printed one after another. Each function adds its scopes and variables to
//! a tree of entries, which is printed at the end.

mod entities;
mod entry;
mod history;
mod lines;
mod location;
mod sections;
mod subprograms;
mod types;

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use self::entry::{Entry, EntryId};
pub(super) use self::lines::Lines;
use self::location::LocationList;
use super::Emitter;
use crate::debug::{Emission, subprogram};
use crate::entity::EntityVec;
use crate::ir::{Context, MdId};
use crate::ptx::Writer;

/// A place in the code.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Temporary(u32),
    /// Of the function at this position.
    Begin(usize),
    End(usize),
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(number) => write!(f, "$L__tmp{number}"),
            Self::Begin(position) => write!(f, "$L__func_begin{position}"),
            Self::End(position) => write!(f, "$L__func_end{position}"),
        }
    }
}

/// The debug info of a module, while its functions are printed.
pub(crate) struct Dwarf<'a> {
    cx: &'a Context,
    emitter: &'a Emitter<'a>,
    /// By directory and name; a file's number is one more than its position.
    files: IndexMap<(&'a str, &'a str), ()>,
    label_count: u32,
    /// The line of the last `.loc`.
    last_line: u32,
    entries: EntityVec<EntryId, Entry>,
    /// The entry of each compile unit that has been used, and the unit being added to.
    units: IndexMap<MdId, EntryId>,
    unit: usize,
    /// The entry of a node, in one unit or, for a type, in any.
    known: FxHashMap<(Option<usize>, MdId), EntryId>,
    index_types: FxHashMap<usize, EntryId>,
    /// The entries that the inlined copies of a scope or a variable refer to.
    abstract_entries: FxHashMap<MdId, EntryId>,
    /// The functions that have code of their own, and the inlined ones whose scopes are described.
    with_code: FxHashSet<MdId>,
    described: FxHashSet<MdId>,
    /// The names imported in each local scope, and the imports that have been reached in each unit.
    imports_in: FxHashMap<MdId, IndexSet<MdId>>,
    local_imports: IndexSet<(usize, MdId)>,
    /// Definitions, variables and blocks whose attributes wait until all functions are known.
    unfinished: [Vec<(MdId, Option<EntryId>)>; 3],
    location_lists: Vec<LocationList>,
    /// How deep in nested types the entry under construction is.
    depth: usize,
}

impl<'a> Dwarf<'a> {
    /// `None` for a module without debug info.
    pub(crate) fn new(emitter: &'a Emitter<'a>) -> Option<Self> {
        emitter.cx.debug_units().next()?;
        let mut dwarf = Self {
            cx: emitter.cx,
            emitter,
            files: IndexMap::new(),
            label_count: 0,
            last_line: 0,
            entries: EntityVec::default(),
            units: IndexMap::new(),
            unit: 0,
            known: FxHashMap::default(),
            index_types: FxHashMap::default(),
            abstract_entries: FxHashMap::default(),
            with_code: emitter
                .definitions
                .iter()
                .filter_map(|&id| subprogram(emitter.module.func(id)))
                .collect(),
            described: FxHashSet::default(),
            imports_in: FxHashMap::default(),
            local_imports: IndexSet::new(),
            unfinished: Default::default(),
            location_lists: Vec::new(),
            depth: 0,
        };
        dwarf.describe_globals();
        Some(dwarf)
    }

    fn file_number(&mut self, file: Option<MdId>) -> u64 {
        let [directory, name] = ["directory", "filename"]
            .map(|field| file.map_or("", |file| self.cx.text(file, field)));
        self.files.insert_full((directory, name), ()).0 as u64 + 1
    }

    /// Prints what follows the last function.
    pub(super) fn finish(mut self, out: &mut Writer) {
        self.finish_entries();
        let has_sections =
            self.units.keys().any(|&unit| self.cx.emission(unit) > Emission::Directives);
        if has_sections {
            self.file_directives(out);
            self.sections(out);
        }
        out.line("\t.section\t.debug_macinfo\t{\t}");
        if !has_sections {
            self.file_directives(out);
        }
    }

    fn file_directives(&self, out: &mut Writer) {
        for (index, &(directory, name)) in self.files.keys().enumerate() {
            let directory = if name.starts_with('/') { "" } else { directory };
            let separator = if directory.is_empty() || directory.ends_with('/') { "" } else { "/" };
            let name = if name.is_empty() { "<stdin>" } else { name };
            write!(out, "\t.file\t{} \"", index + 1);
            for byte in [directory, separator, name].into_iter().flat_map(str::bytes) {
                match byte {
                    b'\\' => write!(out, "\\\\"),
                    b' '..=b'~' if byte != b'"' => write!(out, "{}", char::from(byte)),
                    // ptxas takes neither `\"` nor the escapes of control characters.
                    _ => write!(out, "\\{byte:03o}"),
                }
            }
            out.line("\"");
        }
    }
}

/// Text from the input, for a comment: it must stay on its line.
struct OneLine<'a>(&'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .split(char::is_control)
            .enumerate()
            .try_for_each(|(index, part)| write!(f, "{}{part}", if index == 0 { "" } else { "?" }))
    }
}
