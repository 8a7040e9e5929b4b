//! Lays the entries out, and prints `.debug_loc`, `.debug_abbrev` and `.debug_info`.

use gimli::{DwAt, DwForm, DwTag};
use indexmap::IndexSet;

use super::Dwarf;
use super::entry::{Attribute, EntryId, signed_leb, unsigned_leb};
use super::location::Piece;
use crate::debug::Emission;
use crate::entity::EntityVec;
use crate::ptx::Writer;

/// Length, version, offset of the abbreviations, and address size.
const HEADER_BYTES: usize = 11;

/// A tag, whether there are children, and the form of each attribute.
type Abbreviation = (DwTag, bool, Vec<(DwAt, DwForm)>);

#[derive(Clone, Copy, Default)]
struct Place {
    abbreviation: u64,
    /// From the start of the unit.
    offset: usize,
    size: usize,
}

struct Layout<'a> {
    dwarf: &'a Dwarf<'a>,
    address_bytes: usize,
    abbreviations: IndexSet<Abbreviation>,
    places: EntityVec<EntryId, Place>,
    /// Where each unit starts in the section.
    unit_starts: Vec<usize>,
}

/// PTX has no 16-bit directive in debug sections, so those are two bytes.
fn data(out: &mut Writer, size: usize, value: u64) {
    match size {
        2 => bytes(out, &(value as u16).to_le_bytes()),
        8 => out.push(".b64 ").int(value as i64).end_line(),
        _ => out
            .push(".b")
            .uint(size as u64 * 8)
            .push(" ")
            .uint(value & u64::MAX >> (64 - size * 8))
            .end_line(),
    }
}

fn bytes(out: &mut Writer, bytes: &[u8]) {
    bytes.iter().for_each(|&byte| data(out, 1, byte.into()));
}

fn symbol(out: &mut Writer, size: usize, name: impl std::fmt::Display) {
    write!(out, ".b{} {name}", size * 8);
    out.end_line();
}

fn section(out: &mut Writer, name: &str, contents: impl FnOnce(&mut Writer)) {
    writeln!(out, "\t.section\t{name}\n\t{{");
    contents(out);
    out.line("\t}");
}

impl Dwarf<'_> {
    pub(in crate::emit) fn has_location_lists(&self) -> bool {
        !self.location_lists.is_empty()
    }

    pub(super) fn sections(&self, out: &mut Writer) {
        let mut layout = Layout {
            dwarf: self,
            address_bytes: self.cx.pointer_bits(0) as usize / 8,
            abbreviations: IndexSet::new(),
            places: EntityVec::filled(self.entries.len(), Place::default()),
            unit_starts: Vec::new(),
        };
        let is_printed = |unit| self.cx.emission(unit) > Emission::Directives;
        let mut start = 0;
        for (&unit, &entry) in &self.units {
            layout.unit_starts.push(start);
            start += if is_printed(unit) { layout.place(entry, HEADER_BYTES) } else { 0 };
        }
        if !self.location_lists.is_empty() {
            section(out, ".debug_loc", |out| layout.location_lists(out));
        }
        section(out, ".debug_abbrev", |out| layout.abbreviations(out));
        let units = self.units.iter().filter(|(unit, _)| is_printed(**unit));
        section(out, ".debug_info", |out| units.for_each(|(_, &entry)| layout.unit(out, entry)));
    }
}

impl Layout<'_> {
    fn block_size(&self, pieces: &[Piece]) -> usize {
        pieces
            .iter()
            .map(|piece| {
                if let Piece::Address(_) = piece { self.address_bytes } else { piece.bytes().len() }
            })
            .sum()
    }

    /// The form of an attribute of `owner`, and its size in bytes.
    fn form(&self, owner: EntryId, value: &Attribute) -> (DwForm, usize) {
        use gimli::{DW_FORM_data1, DW_FORM_data2, DW_FORM_data4, DW_FORM_data8};
        let entries = &self.dwarf.entries;
        match *value {
            Attribute::Flag => (gimli::DW_FORM_flag, 1),
            Attribute::Data(size, _) => (
                [DW_FORM_data1, DW_FORM_data2, DW_FORM_data4, DW_FORM_data8][size.ilog2() as usize],
                size.into(),
            ),
            Attribute::Unsigned(value) => (gimli::DW_FORM_udata, unsigned_leb(value).len()),
            Attribute::Signed(value) => (gimli::DW_FORM_sdata, signed_leb(value).len()),
            Attribute::Text(ref text) => (gimli::DW_FORM_string, text_bytes(text).len() + 1),
            Attribute::Entry(target) if entries[target].unit == entries[owner].unit => {
                (gimli::DW_FORM_ref4, 4)
            }
            Attribute::Entry(_) => (gimli::DW_FORM_ref_addr, self.address_bytes),
            Attribute::Address(_) => (gimli::DW_FORM_addr, self.address_bytes),
            Attribute::Offset(_) => (DW_FORM_data4, 4),
            Attribute::Block(ref pieces) => match self.block_size(pieces) {
                size @ ..0x100 => (gimli::DW_FORM_block1, size + 1),
                size @ ..0x1_0000 => (gimli::DW_FORM_block2, size + 2),
                size => (gimli::DW_FORM_block4, size + 4),
            },
        }
    }

    /// Places an entry and its children at `offset`, and returns their end.
    fn place(&mut self, id: EntryId, offset: usize) -> usize {
        let entry = &self.dwarf.entries[id];
        let forms: Vec<_> =
            entry.attributes.iter().map(|(name, value)| (*name, self.form(id, value))).collect();
        let key = (
            entry.tag,
            !entry.children.is_empty(),
            forms.iter().map(|&(name, (form, _))| (name, form)).collect(),
        );
        let abbreviation = self.abbreviations.insert_full(key).0 as u64 + 1;
        let own_end = offset
            + unsigned_leb(abbreviation).len()
            + forms.iter().map(|(_, (_, size))| size).sum::<usize>();
        let end = entry.children.iter().fold(own_end, |end, &child| self.place(child, end))
            + usize::from(!entry.children.is_empty());
        self.places[id] = Place { abbreviation, offset, size: end - offset };
        end
    }

    fn location_lists(&self, out: &mut Writer) {
        for (index, list) in self.dwarf.location_lists.iter().enumerate() {
            writeln!(out, "$L__debug_loc{index}:");
            for (from, to, pieces) in list {
                [from, to].iter().for_each(|label| symbol(out, self.address_bytes, label));
                data(out.comment("Loc expr size"), 2, self.block_size(pieces) as u64);
                for piece in pieces {
                    match piece {
                        Piece::Op(op) => out.comment(op),
                        Piece::Unsigned(value) => out.comment(value),
                        Piece::Signed(value) => out.comment(value),
                        Piece::Byte(value) => out.comment(value),
                        Piece::Address(_) => continue,
                    };
                    for (index, byte) in piece.bytes().into_iter().enumerate() {
                        bytes(if index == 0 { &mut *out } else { out.comment("") }, &[byte]);
                    }
                }
            }
            (0..2).for_each(|_| data(out, self.address_bytes, 0));
        }
    }

    fn abbreviations(&self, out: &mut Writer) {
        let mut code = |comment: &dyn std::fmt::Display, code: u64| {
            bytes(out.comment(comment), &unsigned_leb(code))
        };
        for ((tag, has_children, attributes), number) in self.abbreviations.iter().zip(1..) {
            code(&"Abbreviation Code", number);
            code(tag, tag.0.into());
            code(&gimli::DwChildren((*has_children).into()), (*has_children).into());
            for (name, form) in attributes {
                code(name, name.0.into());
                code(form, form.0.into());
            }
            code(&"EOM(1)", 0);
            code(&"EOM(2)", 0);
        }
        code(&"EOM(3)", 0);
    }

    fn unit(&self, out: &mut Writer, entry: EntryId) {
        data(out.comment("Length of Unit"), 4, (self.places[entry].size + HEADER_BYTES - 4) as u64);
        data(out.comment("DWARF version number"), 2, 2);
        symbol(out.comment("Offset Into Abbrev. Section"), 4, ".debug_abbrev");
        data(out.comment("Address Size (in bytes)"), 1, self.address_bytes as u64);
        self.entry(out, entry);
    }

    fn entry(&self, out: &mut Writer, id: EntryId) {
        let (entry, Place { abbreviation, offset, size }) =
            (&self.dwarf.entries[id], self.places[id]);
        out.comment(format_args!("Abbrev [{abbreviation}] {offset:#x}:{size:#x} {}", entry.tag));
        bytes(out, &unsigned_leb(abbreviation));
        for (name, value) in &entry.attributes {
            out.comment(name);
            if let (gimli::DW_AT_accessibility, &Attribute::Data(_, level)) = (*name, value) {
                out.comment(gimli::DwAccess(level as u8));
            }
            self.attribute(out, id, value);
        }
        if !entry.children.is_empty() {
            entry.children.iter().for_each(|&child| self.entry(out, child));
            data(out.comment("End Of Children Mark"), 1, 0);
        }
    }

    fn attribute(&self, out: &mut Writer, owner: EntryId, value: &Attribute) {
        let (form, size) = self.form(owner, value);
        match value {
            Attribute::Flag => data(out, 1, 1),
            &Attribute::Data(_, value) => data(out, size, value),
            &Attribute::Unsigned(value) => bytes(out, &unsigned_leb(value)),
            &Attribute::Signed(value) => bytes(out, &signed_leb(value)),
            Attribute::Text(text) => bytes(out, &[text_bytes(text), &[0]].concat()),
            &Attribute::Entry(target) if form == gimli::DW_FORM_ref4 => {
                data(out, size, self.places[target].offset as u64)
            }
            &Attribute::Entry(target) => {
                let offset =
                    self.unit_starts[self.dwarf.entries[target].unit] + self.places[target].offset;
                symbol(out, size, format_args!(".debug_info+{offset}"));
            }
            Attribute::Address(label) => symbol(out, size, label),
            Attribute::Offset(name) => symbol(out, size, name),
            Attribute::Block(pieces) => {
                data(out, size - self.block_size(pieces), self.block_size(pieces) as u64);
                for piece in pieces {
                    match piece {
                        Piece::Address(name) => symbol(out, self.address_bytes, name),
                        _ => bytes(out, &piece.bytes()),
                    }
                }
            }
        }
    }
}

/// A string ends at its first NUL.
fn text_bytes(text: &str) -> &[u8] {
    text.split('\0').next().unwrap_or_default().as_bytes()
}
