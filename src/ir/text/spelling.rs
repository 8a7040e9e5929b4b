//! Keyword tables that the reader and the printer share.

use crate::ir::Flags;

/// In the order they are printed. A flag that an earlier one covers is not printed again.
pub(super) const FLAGS: [(&str, Flags); 16] = [
    ("inbounds", Flags::INBOUNDS),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

/// Indexed by the two bits that each kind of memory has.
pub(super) const ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];

/// The bit sets below list wider names first, as [`FLAGS`] does.
pub(super) const CAPTURES: [(&str, u64); 4] =
    [("address", 3), ("address_is_null", 1), ("provenance", 12), ("read_provenance", 4)];

pub(super) const FLOAT_CLASSES: [(&str, u64); 16] = [
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
];

pub(super) const ALLOC_KINDS: [(&str, u64); 6] = [
    ("alloc", 1),
    ("realloc", 2),
    ("free", 4),
    ("uninitialized", 8),
    ("zeroed", 16),
    ("aligned", 32),
];

pub(super) fn lookup<T: Copy>(table: &[(&str, T)], keyword: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == keyword).map(|entry| entry.1)
}

/// The names that spell `bits`.
pub(super) fn names<'a>(
    table: impl IntoIterator<Item = (&'a str, u64)>,
    mut bits: u64,
) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (name, mask) in table {
        if bits & mask == mask {
            bits &= !mask;
            names.push(name);
        }
    }
    names
}
