//! Assembles the debug sections of a module into the bytes that a DWARF reader takes.

mod entries;

use rustc_hash::FxHashMap;

pub use self::entries::DebugDifference;
pub(super) use self::entries::differences;
use super::read::Tag;
use super::{Constant, Initializer, Module, Statement, Syntax};
use crate::{Error, Result};

/// The `.section`s of a module as little-endian bytes, from [`Module::debug_sections`].
///
/// PTX has no addresses yet. A label in a section stands for its offset there. A label in code
/// stands for its offset in the module's text, so addresses are ordered as the code is, and any
/// other name for the offset at which a section first mentions it.
#[derive(Clone, Debug)]
pub struct DebugSections<'a> {
    sections: FxHashMap<&'a str, Vec<u8>>,
    symbols: FxHashMap<u64, &'a str>,
}

impl<'a> DebugSections<'a> {
    /// The contents of a section such as `.debug_info`; empty if the module has none of that name.
    pub fn get(&self, name: &str) -> &[u8] {
        self.sections.get(name).map_or(&[], |bytes| bytes)
    }

    /// The label or the variable that an address in the sections stands for.
    pub fn symbol(&self, address: u64) -> Option<&'a str> {
        self.symbols.get(&address).copied()
    }
}

impl Module {
    /// The DWARF of the module, for a reader such as gimli's.
    ///
    /// ```
    /// use gimli::{EndianSlice, LittleEndian};
    ///
    /// let module = ptxmc::ptx::Module::read(
    ///     ".section .debug_abbrev { .b8 1, 17, 0, 3, 8, 0, 0, 0 }
    ///      .section .debug_info { .b32 10 .b8 2, 0 .b32 .debug_abbrev .b8 8, 1, 107, 0 }",
    /// )?;
    /// let sections = module.debug_sections()?;
    /// let dwarf = gimli::Dwarf::load(|section| {
    ///     Ok::<_, gimli::Error>(EndianSlice::new(sections.get(section.name()), LittleEndian))
    /// })?;
    /// let unit = dwarf.unit(dwarf.units().next()?.unwrap())?;
    /// assert_eq!(unit.name.unwrap().slice(), b"k");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// ptxas makes `.debug_line` from the `.loc` directives. Here that section is an empty table.
    ///
    /// # Errors
    ///
    /// If a section holds something other than integers and addresses.
    pub fn debug_sections(&self) -> Result<DebugSections<'_>> {
        let mut addresses = FxHashMap::default();
        let mut result =
            DebugSections { sections: FxHashMap::default(), symbols: FxHashMap::default() };
        // The values that name something: where they go, and how wide they are.
        let mut holes = Vec::new();
        for (statement, section) in self.statements_in_sections() {
            let Some(section) = section else {
                if let Some(Syntax::Label(label)) =
                    (statement.tag() == Tag::Label).then(|| statement.syntax())
                {
                    addresses.insert(label, statement.span().start() as u64);
                    result.symbols.insert(statement.span().start() as u64, label);
                }
                continue;
            };
            let bytes = result.sections.entry(section).or_default();
            match statement.syntax() {
                Syntax::Label(label) => _ = addresses.insert(label, bytes.len() as u64),
                Syntax::Data(ty, values) => {
                    let size = ty.bits().map_or(1, |bits| bits as usize / 8).clamp(1, 8);
                    for value in values {
                        let number = match value {
                            Initializer::Constant(Constant::Int(number)) => number,
                            named => {
                                holes.push((section, bytes.len(), size, named, statement));
                                0
                            }
                        };
                        bytes.extend(&number.to_le_bytes()[..size]);
                    }
                }
                Syntax::Invalid => return Err(not_data(statement)),
                _ => {}
            }
        }
        for (section, at, size, value, statement) in holes {
            let mut address = |name| {
                *addresses.entry(name).or_insert_with(|| match self.span_of(name) {
                    Some(span) if !name.starts_with('.') => {
                        result.symbols.insert(span.start() as u64, name);
                        span.start() as u64
                    }
                    _ => 0,
                })
            };
            let number = match value {
                Initializer::Address { name, offset, .. } => {
                    address(name).wrapping_add_signed(offset)
                }
                Initializer::Difference(end, start) => address(end).wrapping_sub(address(start)),
                _ => return Err(not_data(statement)),
            };
            let bytes = result.sections.entry(section).or_default();
            bytes[at..at + size].copy_from_slice(&number.to_le_bytes()[..size]);
        }
        result.sections.entry(".debug_line").or_insert_with(|| EMPTY_LINE_TABLE.to_vec());
        Ok(result)
    }

    /// Each statement, with the name of the section whose contents it is part of.
    pub(super) fn statements_in_sections(
        &self,
    ) -> impl Iterator<Item = (Statement<'_>, Option<&str>)> {
        self.statements().scan(None, |section, statement| {
            match statement.tag() {
                Tag::Section if let Syntax::Section(name) = statement.syntax() => {
                    *section = Some(name)
                }
                Tag::Close => *section = None,
                _ => {}
            }
            Some((statement, section.filter(|_| statement.depth() > 0)))
        })
    }
}

/// A DWARF 2 header with neither files nor rows, since a unit must have a table to point to.
const EMPTY_LINE_TABLE: [u8; 17] = [13, 0, 0, 0, 2, 0, 7, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0];

fn not_data(statement: Statement) -> Error {
    Error::invalid("a debug section holds only integers and addresses").at(statement.span())
}
