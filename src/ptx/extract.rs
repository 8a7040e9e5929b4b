//! Takes the PTX out of fat binaries, alone or inside objects, libraries and archives.
//!
//! A fat binary is a 16-byte header and a run of entries, each a header and a payload. No length in
//! the input is trusted before it has been held against the bytes that are there.

use std::io::Read;

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};

use super::Module;
use crate::{Error, ErrorKind, Result};

/// The magic number, version 1, and the size of the header.
const SIGNATURE: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];

/// Where nvcc puts linked and relocatable device code.
const SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];

const KIND_PTX: u64 = 1;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

/// A few kilobytes of zstd can stand for gigabytes.
const MAX_BYTES: usize = 512 << 20;

/// The most that LZ4 can expand its input.
const LZ4_RATIO: usize = 255;

/// A PTX entry of a fat binary, still compressed.
#[derive(Clone, Copy, Debug)]
pub struct Embedded<'a> {
    sm: u64,
    flags: u64,
    /// The length after decompression.
    length: usize,
    payload: &'a [u8],
}

impl Embedded<'_> {
    /// The architecture that the entry is for, such as `sm_90a`.
    pub fn target(&self) -> String {
        let suffix = match self.flags {
            flags if flags & FLAG_ARCH_SPECIFIC != 0 => "a",
            flags if flags & FLAG_FAMILY_SPECIFIC != 0 => "f",
            _ => "",
        };
        format!("sm_{}{suffix}", self.sm)
    }

    /// The PTX, decompressed and without the NULs that pad it.
    pub fn module(&self) -> Result<Module> {
        let damaged =
            || Error::invalid(format!("the compressed PTX for {} is damaged", self.target()));
        let mut text = Vec::new();
        if self.length > MAX_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "the PTX is larger than 512 MiB"));
        } else if self.flags & FLAG_ZSTD != 0 {
            let decoder =
                ruzstd::decoding::StreamingDecoder::new(self.payload).map_err(|_| damaged())?;
            decoder.take(self.length as u64).read_to_end(&mut text).map_err(|_| damaged())?;
        } else if self.flags & FLAG_LZ4 != 0 {
            let room = self.length.min(self.payload.len().saturating_mul(LZ4_RATIO));
            text = lz4_flex::block::decompress(self.payload, room).map_err(|_| damaged())?;
        } else {
            text.extend(self.payload);
        }
        if text.len() < self.length {
            return Err(damaged());
        }
        text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(Module::read_lenient(text))
    }
}

/// The PTX entries of a fat binary, or of those in an object, executable, library or archive.
///
/// ELF files are read by their sections. Any other file is searched for fat binaries, and is an
/// error if it holds none.
pub fn extract(file: &[u8]) -> Result<Vec<Embedded<'_>>> {
    let mut entries = Vec::new();
    if let Ok(FileKind::Archive) = FileKind::parse(file) {
        let archive = ArchiveFile::parse(file).map_err(malformed)?;
        if archive.is_thin() {
            return Err(Error::unsupported("a thin archive holds no code").help("name its members"));
        }
        for member in archive.members() {
            container(
                member.and_then(|member| member.data(file)).map_err(malformed)?,
                &mut entries,
            )?;
        }
    } else if !container(file, &mut entries)? {
        return Err(Error::invalid("not a fat binary, an object, a library or an archive"));
    }
    Ok(entries)
}

fn malformed(error: object::Error) -> Error {
    Error::invalid(format!("the file is damaged: {error}"))
}

/// Adds the entries of one file, and tells whether it was of a kind that can have any.
fn container<'a>(file: &'a [u8], entries: &mut Vec<Embedded<'a>>) -> Result<bool> {
    if !matches!(FileKind::parse(file), Ok(FileKind::Elf32 | FileKind::Elf64)) {
        return fat_binaries(file, entries);
    }
    for section in object::File::parse(file).map_err(malformed)?.sections() {
        if section.name().is_ok_and(|name| SECTIONS.contains(&name)) {
            fat_binaries(section.data().map_err(malformed)?, entries)?;
        }
    }
    Ok(true)
}

/// Adds the entries of each fat binary in `bytes`, and tells whether there was one.
fn fat_binaries<'a>(mut bytes: &'a [u8], entries: &mut Vec<Embedded<'a>>) -> Result<bool> {
    let cut_short = || Error::invalid("the fat binary is cut short");
    let mut found = false;
    while let Some(start) = bytes.windows(SIGNATURE.len()).position(|window| window == SIGNATURE) {
        let (mut body, rest) = record(&bytes[start..], 16).ok_or_else(cut_short)?;
        while !body.is_empty() {
            body = entry(body, entries).ok_or_else(cut_short)?;
        }
        (bytes, found) = (rest, true);
    }
    Ok(found)
}

/// The payload of a record, whose length is at offset 8 of the header, and what follows it.
fn record(bytes: &[u8], header_length: u64) -> Option<(&[u8], &[u8])> {
    let after_header = bytes.get(usize::try_from(header_length).ok()?.max(16)..)?;
    after_header.split_at_checked(usize::try_from(field(bytes, 8, 8)?).ok()?)
}

/// Adds the first entry of `bytes` if it is PTX, and gives what follows it.
fn entry<'a>(bytes: &'a [u8], entries: &mut Vec<Embedded<'a>>) -> Option<&'a [u8]> {
    let (mut payload, rest) = record(bytes, field(bytes, 4, 4)?)?;
    if field(bytes, 0, 2)? == KIND_PTX {
        let (sm, flags) = (field(bytes, 28, 4)?, field(bytes, 40, 8)?);
        let mut length = payload.len();
        if flags & (FLAG_LZ4 | FLAG_ZSTD) != 0 {
            payload = payload.get(..usize::try_from(field(bytes, 16, 4)?).ok()?)?;
            length = usize::try_from(field(bytes, 56, 8)?).ok()?;
        }
        entries.push(Embedded { sm, flags, length, payload });
    }
    Some(rest)
}

/// A little-endian number.
fn field(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    let digits = bytes.get(offset..offset + width)?;
    Some(digits.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
