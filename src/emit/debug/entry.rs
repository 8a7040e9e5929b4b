//! The tree of debugging information entries, and the attributes that many kinds have.

use gimli::{DwAt, DwTag};

use super::location::Piece;
use super::{Dwarf, Label};
use crate::debug;
use crate::ir::{DebugKind, MdId};

entity!(pub(super) struct EntryId, "entry");

pub(super) struct Entry {
    pub(super) tag: DwTag,
    pub(super) unit: usize,
    pub(super) attributes: Vec<(DwAt, Attribute)>,
    pub(super) children: Vec<EntryId>,
}

pub(super) enum Attribute {
    Flag,
    /// A number of this many bytes.
    Data(u8, u64),
    Unsigned(u64),
    Signed(i64),
    Text(String),
    Entry(EntryId),
    Address(Label),
    /// The offset of a section or of a label in one.
    Offset(String),
    Block(Vec<Piece>),
}

impl Attribute {
    /// In the fewest bytes that hold it.
    pub(super) fn number(value: u64) -> Self {
        Self::Data((value.max(1).ilog2() / 8 + 1).next_power_of_two() as u8, value)
    }

    pub(super) fn signed_number(value: i64) -> Self {
        let bits = 65 - (value ^ value >> 63).leading_zeros();
        Self::Data(bits.div_ceil(8).next_power_of_two() as u8, value as u64)
    }
}

pub(super) fn unsigned_leb(value: u64) -> Vec<u8> {
    let count = value.max(1).ilog2() / 7 + 1;
    (0..count)
        .map(|index| (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < count) << 7)
        .collect()
}

pub(super) fn signed_leb(value: i64) -> Vec<u8> {
    let count = (65 - (value ^ value >> 63).leading_zeros()).div_ceil(7);
    (0..count)
        .map(|index| (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < count) << 7)
        .collect()
}

impl Dwarf<'_> {
    /// Makes a compile unit the one that entries are added to.
    pub(super) fn enter_unit(&mut self, node: MdId) {
        self.unit = self.units.get_index_of(&node).unwrap_or(self.units.len());
        if self.unit < self.units.len() {
            return;
        }
        let (cx, entry) = (self.cx, self.detached(gimli::DW_TAG_compile_unit));
        self.units.insert(node, entry);
        let file = |field| cx.field_md(node, "file").map_or("", |file| cx.text(file, field));
        let language = self.keyword(node, "language");
        self.add(entry, gimli::DW_AT_producer, Attribute::Text(cx.text(node, "producer").into()));
        self.add(entry, gimli::DW_AT_language, Attribute::Data(2, language));
        self.add(entry, gimli::DW_AT_name, Attribute::Text(file("filename").into()));
        self.add(entry, gimli::DW_AT_stmt_list, Attribute::Offset(".debug_line".into()));
        self.add_text(entry, gimli::DW_AT_comp_dir, file("directory"));
    }

    /// The current unit's node and entry.
    pub(super) fn current_unit(&self) -> (MdId, EntryId) {
        self.units
            .get_index(self.unit)
            .map(|(&node, &entry)| (node, entry))
            .expect("a unit has been entered")
    }

    pub(super) fn detached(&mut self, tag: DwTag) -> EntryId {
        self.entries.push(Entry {
            tag,
            unit: self.unit,
            attributes: Vec::new(),
            children: Vec::new(),
        })
    }

    pub(super) fn child(&mut self, parent: EntryId, tag: DwTag) -> EntryId {
        let entry = self.detached(tag);
        self.entries[entry].unit = self.entries[parent].unit;
        self.entries[parent].children.push(entry);
        entry
    }

    /// Types and declarations are described once for all units.
    fn key(&self, node: MdId) -> (Option<usize>, MdId) {
        let is_declaration =
            self.cx.is_kind(node, DebugKind::Subprogram) && !self.is_definition(node);
        ((!is_declaration && !self.is_type(node)).then_some(self.unit), node)
    }

    pub(super) fn existing(&self, node: MdId) -> Option<EntryId> {
        self.known.get(&self.key(node)).copied()
    }

    /// A new entry that describes `node`.
    pub(super) fn child_for(&mut self, parent: EntryId, tag: DwTag, node: MdId) -> EntryId {
        let entry = self.child(parent, tag);
        self.known.insert(self.key(node), entry);
        entry
    }

    /// A field that is a DWARF constant, or zero.
    pub(super) fn keyword(&self, node: MdId, field: &str) -> u64 {
        self.cx.field(node, field).and_then(|field| debug::constant(field, self.cx)).unwrap_or(0)
    }

    pub(super) fn tag(&self, node: MdId, default: DwTag) -> DwTag {
        match self.keyword(node, "tag") {
            0 => default,
            tag => DwTag(tag as u16),
        }
    }

    pub(super) fn add(&mut self, entry: EntryId, name: DwAt, value: Attribute) {
        self.entries[entry].attributes.push((name, value));
    }

    pub(super) fn add_flag(&mut self, entry: EntryId, name: DwAt, is_set: bool) {
        self.entries[entry].attributes.extend(is_set.then_some((name, Attribute::Flag)));
    }

    /// A flag attribute, if `node` has the flag of that meaning.
    pub(super) fn copy_flag(&mut self, entry: EntryId, name: DwAt, node: MdId, flag: &str) {
        self.add_flag(entry, name, self.cx.has_flag(node, flag));
    }

    pub(super) fn add_text(&mut self, entry: EntryId, name: DwAt, text: &str) {
        if !text.is_empty() {
            self.add(entry, name, Attribute::Text(text.into()));
        }
    }

    pub(super) fn add_name(&mut self, entry: EntryId, node: MdId) {
        self.add_text(entry, gimli::DW_AT_name, self.cx.text(node, "name"));
    }

    pub(super) fn add_linkage_name(&mut self, entry: EntryId, node: MdId) {
        let name = self.cx.text(node, "linkageName");
        self.add_text(
            entry,
            gimli::DW_AT_MIPS_linkage_name,
            name.strip_prefix('\u{1}').unwrap_or(name),
        );
    }

    pub(super) fn add_entry(&mut self, entry: EntryId, name: DwAt, target: Option<EntryId>) {
        self.entries[entry]
            .attributes
            .extend(target.map(|target| (name, Attribute::Entry(target))));
    }

    pub(super) fn add_type(&mut self, entry: EntryId, ty: Option<MdId>) {
        let target = ty.and_then(|ty| self.type_entry(ty));
        self.add_entry(entry, gimli::DW_AT_type, target);
    }

    pub(super) fn add_file(&mut self, entry: EntryId, name: DwAt, node: MdId) {
        let number = self.file_number(self.cx.field_md(node, "file"));
        self.add(entry, name, Attribute::number(number));
    }

    pub(super) fn add_source_line(&mut self, entry: EntryId, node: MdId) {
        if let line @ 1.. = self.cx.number(node, "line") {
            self.add_file(entry, gimli::DW_AT_decl_file, node);
            self.add(entry, gimli::DW_AT_decl_line, Attribute::number(line));
        }
    }

    pub(super) fn add_alignment(&mut self, entry: EntryId, node: MdId) {
        if let bytes @ 1.. = self.cx.number(node, "align") / 8 {
            self.add(entry, gimli::DW_AT_alignment, Attribute::Unsigned(bytes));
        }
    }

    pub(super) fn add_access(&mut self, entry: EntryId, node: MdId) {
        let levels = [
            ("DIFlagPublic", gimli::DW_ACCESS_public),
            ("DIFlagProtected", gimli::DW_ACCESS_protected),
            ("DIFlagPrivate", gimli::DW_ACCESS_private),
        ];
        if let Some((_, level)) = levels.into_iter().find(|level| self.cx.has_flag(node, level.0)) {
            self.add(entry, gimli::DW_AT_accessibility, Attribute::Data(1, level.0.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variable_length_numbers_read_back() {
        for value in [0, 1, -1, 63, 64, -64, -65, 127, 128, 1 << 40, i64::MIN, i64::MAX] {
            let reader = |bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian);
            let (signed, unsigned) = (signed_leb(value), unsigned_leb(value as u64));
            assert_eq!(gimli::leb128::read::signed(&mut reader(&signed)), Ok(value));
            assert_eq!(gimli::leb128::read::unsigned(&mut reader(&unsigned)), Ok(value as u64));
        }
        assert_eq!(
            (signed_leb(63).len(), signed_leb(64).len(), unsigned_leb(127).len()),
            (1, 2, 1)
        );
    }
}
