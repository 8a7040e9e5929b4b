//! LLVM's bitstream container: nested blocks of records, with abbreviations.
//!
//! No count in the input is trusted further than the bits that remain.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{Error, Result};

const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[cold]
pub(super) fn malformed(what: &str) -> Error {
    Error::invalid(format!("malformed bitcode: {what}"))
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Char6,
    /// Of the encoding that follows.
    Array,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;

/// A block that has been entered.
pub(super) struct Block {
    width: u32,
    abbreviations: Vec<Abbreviation>,
}

pub(super) enum Entry {
    /// A nested block with this id, to be entered or skipped.
    Block(u64),
    /// The record's code. Its contents are in the buffer.
    Record(u64),
}

/// A buffer for the operands of one record after another.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub(super) operands: Vec<u64>,
    pub(super) blob: &'a [u8],
}

#[derive(Clone)]
pub(super) struct Stream<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The abbreviations that every block of an id starts with.
    shared: FxHashMap<u64, Vec<Abbreviation>>,
}

impl<'a> Stream<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, shared: FxHashMap::default() }
    }

    pub(super) fn remaining_bits(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    /// At most 32 bits.
    #[inline]
    pub(super) fn fixed(&mut self, width: u32) -> Result<u64> {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None if width as usize > self.remaining_bits() => {
                return Err(malformed("it ends too early"));
            }
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(value)
    }

    #[inline]
    pub(super) fn vbr(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        while shift < u64::BITS {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
        Err(malformed("a number is too long"))
    }

    fn count(&mut self, width: u32) -> Result<usize> {
        let count = usize::try_from(self.vbr(width)?).ok();
        count
            .filter(|&count| count <= self.remaining_bits())
            .ok_or_else(|| malformed("a count is too large"))
    }

    /// `len` bytes between two word boundaries.
    fn aligned_bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        let start = self.position.next_multiple_of(32) / 8;
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..len));
        let bytes = bytes.ok_or_else(|| malformed("it ends too early"))?;
        self.position = (start + len).next_multiple_of(4) * 8;
        Ok(bytes)
    }

    /// The id of the next block at the top level, if there is one.
    pub(super) fn top_level_block(&mut self) -> Result<Option<u64>> {
        let has_block = self.remaining_bits() >= 64 && self.fixed(2)? == 1;
        has_block.then(|| self.vbr(8)).transpose()
    }

    /// The width of a block's abbreviation ids, and its length in bytes.
    fn block_header(&mut self) -> Result<(u64, usize)> {
        let width = self.vbr(4)?;
        self.aligned_bytes(0)?;
        Ok((width, (self.fixed(32)? as usize).saturating_mul(4)))
    }

    pub(super) fn enter(&mut self, id: u64) -> Result<Block> {
        let (width @ 2..=32, _) = self.block_header()? else {
            return Err(malformed("a block's header"));
        };
        Ok(Block {
            width: width as u32,
            abbreviations: self.shared.get(&id).cloned().unwrap_or_default(),
        })
    }

    pub(super) fn skip_block(&mut self) -> Result<()> {
        let (_, len) = self.block_header()?;
        self.aligned_bytes(len).map(drop)
    }

    /// The next entry of a block, or `None` at its end.
    pub(super) fn next(
        &mut self,
        block: &mut Block,
        record: &mut Record<'a>,
    ) -> Result<Option<Entry>> {
        loop {
            match self.fixed(block.width)? {
                0 => return self.aligned_bytes(0).map(|_| None),
                1 => match self.vbr(8)? {
                    BLOCK_INFO => self.block_info(record)?,
                    id => return Ok(Some(Entry::Block(id))),
                },
                2 => block.abbreviations.push(self.abbreviation()?),
                3 => return self.plain_record(record).map(|code| Some(Entry::Record(code))),
                id => {
                    let abbreviation = block.abbreviations.get(id as usize - 4);
                    let abbreviation =
                        abbreviation.ok_or_else(|| malformed("an unknown abbreviation"))?;
                    return self
                        .abbreviated_record(abbreviation, record)
                        .map(|code| Some(Entry::Record(code)));
                }
            }
        }
    }

    /// The code of the next record of a block, past any nested blocks.
    pub(super) fn next_record(
        &mut self,
        block: &mut Block,
        record: &mut Record<'a>,
    ) -> Result<Option<u64>> {
        loop {
            match self.next(block, record)? {
                Some(Entry::Block(_)) => self.skip_block()?,
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    fn block_info(&mut self, record: &mut Record<'a>) -> Result<()> {
        let width = self.enter(BLOCK_INFO)?.width;
        let mut subject = BLOCK_INFO;
        loop {
            match self.fixed(width)? {
                0 => return self.aligned_bytes(0).map(drop),
                2 => {
                    let abbreviation = self.abbreviation()?;
                    self.shared.entry(subject).or_default().push(abbreviation);
                }
                3 => {
                    if let (SET_BLOCK_ID, Some(&id)) =
                        (self.plain_record(record)?, record.operands.first())
                    {
                        subject = id;
                    }
                }
                _ => return Err(malformed("the block of shared abbreviations")),
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let encodings = (0..self.count(5)?).map(|_| {
            if self.fixed(1)? == 1 {
                return self.vbr(8).map(Encoding::Literal);
            }
            let kind = self.fixed(3)?;
            match (kind, if kind <= 2 { self.vbr(5)? } else { 0 }) {
                (1 | 2, 0) => Ok(Encoding::Literal(0)),
                (1, width @ ..=32) => Ok(Encoding::Fixed(width as u32)),
                (2, width @ 2..=32) => Ok(Encoding::Vbr(width as u32)),
                (3, _) => Ok(Encoding::Array),
                (4, _) => Ok(Encoding::Char6),
                (5, _) => Ok(Encoding::Blob),
                _ => Err(malformed("an abbreviation")),
            }
        });
        encodings.collect()
    }

    fn plain_record(&mut self, record: &mut Record<'a>) -> Result<u64> {
        let code = self.vbr(6)?;
        record.operands.clear();
        record.blob = &[];
        for _ in 0..self.count(6)? {
            record.operands.push(self.vbr(6)?);
        }
        Ok(code)
    }

    fn abbreviated_record(
        &mut self,
        abbreviation: &[Encoding],
        record: &mut Record<'a>,
    ) -> Result<u64> {
        let mut encodings = abbreviation.iter().copied();
        let code = self.scalar(encodings.next())?;
        record.operands.clear();
        record.blob = &[];
        while let Some(encoding) = encodings.next() {
            match encoding {
                Encoding::Array => {
                    let element = encodings.next();
                    for _ in 0..self.count(6)? {
                        record.operands.push(self.scalar(element)?);
                    }
                }
                Encoding::Blob => {
                    let len = self.count(6)?;
                    record.blob = self.aligned_bytes(len)?;
                }
                _ => record.operands.push(self.scalar(Some(encoding))?),
            }
        }
        Ok(code)
    }

    #[inline]
    fn scalar(&mut self, encoding: Option<Encoding>) -> Result<u64> {
        match encoding {
            Some(Encoding::Literal(value)) => Ok(value),
            Some(Encoding::Fixed(width)) => self.fixed(width),
            Some(Encoding::Vbr(width)) => self.vbr(width),
            Some(Encoding::Char6) => self.fixed(6).map(|index| CHAR6[index as usize].into()),
            _ => Err(malformed("an abbreviation")),
        }
    }
}

/// The operands of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub(super) struct Fields<'r>(pub(super) &'r [u64]);

impl<'r> Fields<'r> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(|| malformed("a record is too short"))
    }

    /// Zero for an operand that older releases did not write.
    pub(super) fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub(super) fn take(&mut self, count: u64) -> Result<Fields<'r>> {
        let taken = usize::try_from(count).ok().and_then(|count| self.0.split_off(..count));
        taken.map(Fields).ok_or_else(|| malformed("a record is too short"))
    }

    /// A number whose lowest bit is its sign.
    pub(super) fn signed(&mut self) -> Result<i64> {
        self.next().map(decode_signed)
    }

    /// The entry of `table` that the next operand names.
    #[inline]
    pub(super) fn pick<T: Copy>(&mut self, table: &[T], what: &str) -> Result<T> {
        pick(table, self.next()?, what)
    }

    pub(super) fn bytes(self) -> Vec<u8> {
        self.0.iter().map(|&byte| byte as u8).collect()
    }

    pub(super) fn text(self) -> String {
        String::from_utf8(self.bytes())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

pub(super) fn decode_signed(value: u64) -> i64 {
    match value {
        1 => i64::MIN,
        _ if value & 1 == 0 => (value >> 1) as i64,
        _ => -((value >> 1) as i64),
    }
}

#[inline]
pub(super) fn pick<T: Copy>(table: &[T], index: u64, what: &str) -> Result<T> {
    let entry = usize::try_from(index).ok().and_then(|index| table.get(index));
    entry.copied().ok_or_else(|| malformed(&format!("there is no {what} {index}")))
}
