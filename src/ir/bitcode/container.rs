//! Finds bitcode by content: bare, in a wrapper, in an object file, or in an archive of those.

use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile32, ElfFile64};
use object::{Endianness, Object, ObjectSection};

use super::stream::malformed;
use crate::{Error, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const ELF_MAGIC: &[u8] = b"\x7fELF";

/// The bitstream of each module, after its magic number; `None` if the input may be text.
pub(super) fn modules(input: &[u8]) -> Result<Option<Vec<&[u8]>>> {
    let found = if input.starts_with(&object::archive::MAGIC) {
        let bad_archive = |error| Error::invalid(format!("malformed archive: {error}"));
        let mut found = Vec::new();
        for member in ArchiveFile::parse(input).map_err(bad_archive)?.members() {
            found.extend(module(
                member.and_then(|member| member.data(input)).map_err(bad_archive)?,
            )?);
        }
        found
    } else if [MAGIC, WRAPPER_MAGIC, ELF_MAGIC].iter().any(|magic| input.starts_with(magic)) {
        Vec::from_iter(module(input)?)
    } else {
        return Ok(None);
    };
    if found.is_empty() {
        return Err(Error::invalid("the file holds no LLVM bitcode")
            .help("rustc adds it with `-C embed-bitcode=yes`"));
    }
    Ok(Some(found))
}

fn module(mut bytes: &[u8]) -> Result<Option<&[u8]>> {
    if bytes.starts_with(ELF_MAGIC) {
        let wide = ElfFile64::<Endianness>::parse(bytes).ok().and_then(|file| embedded(&file));
        bytes = wide
            .or_else(|| embedded(&ElfFile32::<Endianness>::parse(bytes).ok()?))
            .unwrap_or_default();
    }
    if bytes.starts_with(WRAPPER_MAGIC) {
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let inner = word(8).zip(word(12)).and_then(|(offset, len)| bytes.get(offset..)?.get(..len));
        bytes = inner.ok_or_else(|| malformed("its wrapper points past the end"))?;
    }
    Ok(bytes.strip_prefix(MAGIC))
}

fn embedded<'a>(file: &impl Object<'a>) -> Option<&'a [u8]> {
    file.section_by_name(".llvmbc")?.data().ok()
}
