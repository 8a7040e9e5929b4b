//! Metadata: strings, values, tuples, names and attachments.

use super::Reader;
use super::stream::{Fields, Record, Stream, malformed};
use crate::Result;
use crate::ir::{Attachments, Md, MdId, Symbol, TypeId};

const OLD_STRING: u64 = 1;
const VALUE: u64 = 2;
const TUPLE: u64 = 3;
const NAME: u64 = 4;
const DISTINCT_TUPLE: u64 = 5;
const KIND: u64 = 6;
const NAMED: u64 = 10;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENTS: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;
const ARGUMENT_LIST: u64 = 46;

/// What a metadata number stands for.
#[derive(Clone)]
pub(super) enum MdEntry {
    Node(MdId),
    /// A value of the current function, by its number.
    Local(TypeId, u64),
    /// A `!DIArgList`, by the metadata numbers of its values.
    Arguments(Box<[u64]>),
}

fn empty_tuple() -> Md {
    Md::Tuple { distinct: false, items: Box::default() }
}

impl Reader<'_> {
    pub(super) fn metadata_block(&mut self, id: u64) -> Result<()> {
        let mut name = String::new();
        self.each_record(id, |this, code, record| {
            let mut fields = Fields(&record.operands);
            match code {
                INDEX_OFFSET | INDEX => {}
                NAME => name = fields.text(),
                NAMED => {
                    let nodes: Vec<_> = fields.0.iter().map(|&number| this.node(number)).collect();
                    this.module
                        .cx
                        .named_metadata
                        .entry(std::mem::take(&mut name))
                        .or_default()
                        .extend(nodes);
                }
                KIND => {
                    _ = this
                        .metadata_kinds
                        .insert(fields.next()?, this.module.cx.symbol(&fields.text()))
                }
                STRINGS => this.metadata_strings(record)?,
                GLOBAL_ATTACHMENTS => {
                    let global = this.global(fields.next()?)?;
                    this.module.cx[global].metadata = this.attachments(fields)?;
                }
                ARGUMENT_LIST => this.metadata.push(MdEntry::Arguments(fields.0.into())),
                VALUE => this.metadata_value(fields)?,
                _ => {
                    let md = this.node_record(code, fields)?;
                    this.define_metadata(md);
                }
            }
            Ok(())
        })
    }

    fn node_record(&mut self, code: u64, fields: Fields<'_>) -> Result<Md> {
        Ok(match code {
            OLD_STRING => Md::String(self.module.cx.symbol(&fields.text())),
            TUPLE | DISTINCT_TUPLE => {
                let items = fields.0.iter().map(|&item| self.optional_node(item)).collect();
                Md::Tuple { distinct: code == DISTINCT_TUPLE, items }
            }
            _ => self.debug_node(code, fields)?,
        })
    }

    /// The blob holds the lengths as a bitstream, and then the characters.
    fn metadata_strings(&mut self, record: &Record<'_>) -> Result<()> {
        let mut fields = Fields(&record.operands);
        let (count, offset) = (fields.next()?, fields.next()?);
        let cut_short = || malformed("the strings of the metadata");
        let (lengths, mut text) =
            record.blob.split_at_checked(offset as usize).ok_or_else(cut_short)?;
        let mut lengths = Stream::new(lengths);
        for _ in 0..count {
            let string = text.split_off(..lengths.vbr(6)? as usize).ok_or_else(cut_short)?;
            let string = self.module.cx.symbol(&String::from_utf8_lossy(string));
            self.define_metadata(Md::String(string));
        }
        Ok(())
    }

    fn metadata_value(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let (ty, number) = (fields.pick(&self.types, "type")?, fields.next()?);
        let value =
            if number < self.values.len() as u64 { self.value(number)?.as_const() } else { None };
        match value {
            Some(constant) => self.define_metadata(Md::Const(constant)),
            None => self.metadata.push(MdEntry::Local(ty, number)),
        }
        Ok(())
    }

    fn define_metadata(&mut self, md: Md) {
        let id = match self.forward_metadata.remove(&(self.metadata.len() as u64)) {
            Some(id) => {
                self.module.cx.metadata[id] = md;
                id
            }
            None => self.module.cx.add_md(md),
        };
        if let Md::Location(location) = self.module.cx[id] {
            self.locations.insert(location, id);
        }
        self.metadata.push(MdEntry::Node(id));
    }

    /// The node with this number, which may be defined later. Anything local reads as `!{}`.
    pub(super) fn node(&mut self, number: u64) -> MdId {
        match self.metadata.get(number as usize) {
            Some(&MdEntry::Node(id)) => id,
            _ => *self
                .forward_metadata
                .entry(number)
                .or_insert_with(|| self.module.cx.add_md(empty_tuple())),
        }
    }

    /// The node for one more than its number, or `None` for zero.
    pub(super) fn optional_node(&mut self, operand: u64) -> Option<MdId> {
        operand.checked_sub(1).map(|number| self.node(number))
    }

    pub(super) fn attachments(&mut self, pairs: Fields<'_>) -> Result<Attachments> {
        let list = pairs.0.chunks_exact(2).map(|pair| {
            let kind = *self
                .metadata_kinds
                .get(&pair[0])
                .ok_or_else(|| malformed("an unknown kind of attachment"))?;
            Ok((kind, self.node(pair[1])))
        });
        let list = list.collect::<Result<Vec<(Symbol, MdId)>>>()?;
        Ok(self.module.cx.attachments.intern(&list))
    }
}
