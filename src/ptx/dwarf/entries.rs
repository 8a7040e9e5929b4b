//! Compares the DWARF of two modules entry by entry.
//!
//! Offsets shift with every change, so a reference is compared by what it refers to, and an address
//! by its label.

use std::fmt::{self, Write};
use std::time::Instant;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Reader as _};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp};

use super::DebugSections;
use crate::ptx::Module;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// How many of the entries around it name an entry.
const PATH_LEN: usize = 4;

/// A debugging information entry that one module lacks, or an attribute in which two differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DebugDifference {
    /// The entry after those around it, such as `subprogram "f" > variable "x"`.
    pub entry: String,
    /// The attribute, such as `DW_AT_decl_line`. `None` for a whole entry, with its children.
    pub attribute: Option<String>,
    /// The value on each side, or `None` where there is none. That of a whole entry is empty.
    pub values: [Option<String>; 2],
}

impl fmt::Display for DebugDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = self.values.each_ref().map(|value| value.as_deref().unwrap_or("none"));
        match &self.attribute {
            Some(attribute) => write!(f, "{}: {attribute}: {old} -> {new}", self.entry),
            None if self.values[0].is_some() => write!(f, "{}: removed", self.entry),
            None => write!(f, "{}: added", self.entry),
        }
    }
}

#[derive(Clone)]
enum Value {
    Text(String),
    /// An offset in `.debug_info`.
    Entry(usize),
}

struct Entry {
    depth: isize,
    parent: Option<usize>,
    tag: gimli::DwTag,
    attributes: Vec<(gimli::DwAt, Value)>,
}

/// The entries of all units, in order.
#[derive(Default)]
struct Tree {
    entries: Vec<Entry>,
    by_offset: FxHashMap<usize, usize>,
}

impl Tree {
    fn read(module: &Module) -> Option<Self> {
        let sections = module.debug_sections().ok()?;
        let dwarf =
            gimli::Dwarf::load(|id| Ok::<_, ()>(Bytes::new(sections.get(id.name()), LittleEndian)))
                .ok()?;
        let (mut tree, mut headers) = (Self::default(), dwarf.units());
        while let Some(header) = headers.next().ok()? {
            let (start, unit) =
                (header.offset().as_debug_info_offset()?.0, dwarf.unit(header).ok()?);
            let (mut cursor, mut depth, mut around) = (unit.entries(), 0, Vec::new());
            while let Some((step, entry)) = cursor.next_dfs().ok()? {
                depth += step;
                around.truncate(depth.try_into().ok()?);
                let (mut attributes, mut list) = (Vec::new(), entry.attrs());
                while let Some(attribute) = list.next().ok()? {
                    let value = match attribute.value() {
                        AttributeValue::UnitRef(offset) => {
                            Value::Entry(start.wrapping_add(offset.0))
                        }
                        AttributeValue::DebugInfoRef(offset) => Value::Entry(offset.0),
                        other => Value::Text(show(other, &dwarf, &unit, &sections).ok()?),
                    };
                    attributes.push((attribute.name(), value));
                }
                tree.by_offset.insert(start + entry.offset().0, tree.entries.len());
                let parent = around.last().copied();
                around.push(tree.entries.len());
                tree.entries.push(Entry { depth, parent, tag: entry.tag(), attributes });
            }
        }
        Some(tree)
    }

    fn attribute(&self, index: usize, name: gimli::DwAt) -> Option<&Value> {
        self.entries[index].attributes.iter().find(|other| other.0 == name).map(|found| &found.1)
    }

    /// The kind of an entry, with its name or that of what it completes.
    fn label(&self, index: usize) -> String {
        let origin = |&index: &usize| {
            let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            match names.into_iter().find_map(|name| self.attribute(index, name))? {
                Value::Entry(offset) => self.by_offset.get(offset).copied(),
                Value::Text(_) => None,
            }
        };
        let mut origins = std::iter::successors(Some(index), origin).take(3);
        let kind = self.entries[index].tag.to_string().replace("DW_TAG_", "");
        match origins.find_map(|index| self.attribute(index, gimli::DW_AT_name)) {
            Some(Value::Text(name)) => format!("{kind} {name}"),
            _ => kind,
        }
    }

    fn path(&self, index: usize) -> String {
        let is_inner = |&index: &usize| self.entries[index].parent.is_some();
        let outer = |&index: &usize| self.entries[index].parent.filter(is_inner);
        let labels =
            std::iter::successors(Some(index), outer).take(PATH_LEN).map(|at| self.label(at));
        labels.reduce(|inner, outer| format!("{outer} > {inner}")).unwrap_or_default()
    }

    fn value(&self, index: usize, name: gimli::DwAt) -> Option<String> {
        Some(match self.attribute(index, name)? {
            Value::Text(text) => text.clone(),
            Value::Entry(offset) => {
                self.by_offset.get(offset).map_or("no entry".into(), |&at| self.label(at))
            }
        })
    }
}

fn show(
    value: AttributeValue<Bytes>,
    dwarf: &gimli::Dwarf<Bytes>,
    unit: &gimli::Unit<Bytes>,
    sections: &DebugSections,
) -> gimli::Result<String> {
    let address =
        |address| sections.symbol(address).map_or_else(|| format!("{address:#x}"), String::from);
    let expression = |mut bytes: Bytes| {
        let mut text = String::from("[");
        if bytes.first() == Some(&gimli::DW_OP_addr.0) {
            bytes.skip(1)?;
            text += &address(bytes.read_address(unit.encoding().address_size)?);
        }
        bytes.iter().for_each(|byte| _ = write!(text, " {byte:02x}"));
        Ok::<_, gimli::Error>(text.replace("[ ", "[") + "]")
    };
    Ok(match value {
        AttributeValue::Addr(number) => address(number),
        AttributeValue::String(_) | AttributeValue::DebugStrRef(_) => {
            format!("{:?}", dwarf.attr_string(unit, value)?.to_string_lossy())
        }
        AttributeValue::Block(bytes) | AttributeValue::Exprloc(gimli::Expression(bytes)) => {
            expression(bytes)?
        }
        AttributeValue::LocationListsRef(offset) => {
            let (mut list, mut parts) = (dwarf.raw_locations(unit, offset)?, Vec::new());
            while let Some(part) = list.next()? {
                if let gimli::RawLocListEntry::AddressOrOffsetPair { begin, end, data } = part {
                    parts.push(format!(
                        "{}..{} {}",
                        address(begin),
                        address(end),
                        expression(data.0)?
                    ));
                }
            }
            parts.join(", ")
        }
        AttributeValue::FileIndex(number) => number.to_string(),
        AttributeValue::Encoding(encoding) => encoding.to_string(),
        AttributeValue::Language(language) => language.to_string(),
        AttributeValue::AddressClass(class) => class.0.to_string(),
        AttributeValue::Flag(flag) => flag.to_string(),
        AttributeValue::Sdata(number) => number.to_string(),
        other => {
            other.udata_value().map_or_else(|| format!("{other:?}"), |number| number.to_string())
        }
    })
}

/// Empty also if the DWARF of a side cannot be read.
pub(in crate::ptx) fn differences(
    modules: [&Module; 2],
    deadline: Option<Instant>,
) -> Vec<DebugDifference> {
    let [Some(a), Some(b)] = modules.map(Tree::read) else { return Vec::new() };
    let (trees, mut found) = ([&a, &b], Vec::new());
    let keys = trees.map(|tree| -> Vec<_> {
        // A unit is the same one whatever its file is called.
        let key = |(index, entry): (usize, &Entry)| {
            (entry.depth, entry.parent.map(|_| tree.label(index)))
        };
        tree.entries.iter().enumerate().map(key).collect()
    });
    for operation in
        similar::capture_diff_slices_deadline(Algorithm::Patience, &keys[0], &keys[1], deadline)
    {
        let ranges = [operation.old_range(), operation.new_range()];
        if let DiffOp::Equal { .. } = operation {
            for (old, new) in operation.old_range().zip(operation.new_range()) {
                let added =
                    b.entries[new].attributes.iter().filter(|it| a.attribute(old, it.0).is_none());
                for &(name, _) in a.entries[old].attributes.iter().chain(added) {
                    let values = [a.value(old, name), b.value(new, name)];
                    if values[0] != values[1] {
                        found.push(DebugDifference {
                            entry: a.path(old),
                            attribute: Some(name.to_string()),
                            values,
                        });
                    }
                }
            }
            continue;
        }
        for (side, (tree, range)) in trees.into_iter().zip(ranges).enumerate() {
            let is_outermost =
                |&index: &usize| tree.entries[index].parent.is_none_or(|at| !range.contains(&at));
            found.extend(range.clone().filter(is_outermost).map(|index| DebugDifference {
                entry: tree.path(index),
                attribute: None,
                values: [0, 1].map(|holder| (holder == side).then(String::new)),
            }));
        }
    }
    found
}
