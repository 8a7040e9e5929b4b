//! Finds the local names of a function by their text.
//!
//! Most operands are such names, and nearly all of them are short. So a name is known by its first
//! bytes, which are read, hashed and compared in whole words, without a branch on its length.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use crate::ir::names::{Name, Names};

const HEAD: usize = 32;
const LEAST_SLOTS: usize = 256;

/// From [`HEAD`] minus a length on, the mask for that many bytes.
static MASKS: [u8; 2 * HEAD] = {
    let mut masks = [0; _];
    masks.split_at_mut(HEAD).0.copy_from_slice(&[u8::MAX; HEAD]);
    masks
};

struct Entry {
    /// Filled up with zeros.
    head: [u8; HEAD],
    len: u32,
    hash: u32,
    name: Name,
}

/// A hash table with linear probing, which is at most a quarter full.
pub(super) struct NameTable {
    /// The place of an entry, or `u32::MAX`. Their number is a power of two.
    slots: Vec<u32>,
    entries: Vec<Entry>,
}

impl Default for NameTable {
    fn default() -> Self {
        Self { slots: vec![u32::MAX; LEAST_SLOTS], entries: Vec::new() }
    }
}

impl NameTable {
    /// The name that is this part of `text`. It is added to `names` if it is new.
    #[inline(always)]
    pub(super) fn intern(&mut self, text: &str, part: Range<usize>, names: &mut Names) -> Name {
        let (rest, len) = (&text.as_bytes()[part.start..], part.end - part.start);
        let mut head = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        head.iter_mut().zip(&MASKS[HEAD - len.min(HEAD)..]).for_each(|(byte, mask)| *byte &= mask);
        let hash = if len <= HEAD { short_hash(&head) } else { long_hash(&rest[..len]) };
        let mut slot = hash as usize;
        loop {
            slot &= self.slots.len() - 1;
            let Some(entry) = self.entries.get(self.slots[slot] as usize) else { break };
            if entry.head == head
                && entry.len == len as u32
                && (len <= HEAD || names.is(entry.name, &text[part.clone()]))
            {
                return entry.name;
            }
            slot += 1;
        }
        let name = names.add(&text[part]);
        self.slots[slot] = self.entries.len() as u32;
        self.entries.push(Entry { head, len: len as u32, hash, name });
        if 4 * self.entries.len() > self.slots.len() {
            self.resize(4 * self.slots.len());
        }
        name
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.resize(LEAST_SLOTS);
    }

    #[inline(never)]
    fn resize(&mut self, count: usize) {
        self.slots.clear();
        self.slots.resize(count, u32::MAX);
        for (entry, place) in self.entries.iter().zip(0..) {
            let mut slot = entry.hash as usize & (count - 1);
            while self.slots[slot] != u32::MAX {
                slot = (slot + 1) & (count - 1);
            }
            self.slots[slot] = place;
        }
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; HEAD] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

#[inline(always)]
fn short_hash(head: &[u8; HEAD]) -> u32 {
    // Arbitrary, but with bytes that no text has, so that no factor is zero.
    const SEEDS: [u64; 4] = [
        0xff3f_6a88_85a3_08d3,
        0xfe19_8a2e_0370_7345,
        0xfd09_3822_299f_31d1,
        0xfc2e_fa98_ec4e_6c89,
    ];
    let words = head.as_chunks().0;
    let [a, b, c, d] =
        std::array::from_fn(|at| u128::from(u64::from_le_bytes(words[at]) ^ SEEDS[at]));
    let product = (a * b) ^ (c * d);
    let folded = product as u64 ^ (product >> 64) as u64;
    (folded ^ folded >> 32) as u32
}

#[inline(never)]
fn long_hash(name: &[u8]) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_same_wherever_it_stands_and_only_then() {
        let (mut table, mut names) = (NameTable::default(), Names::default());
        let mut seen = Vec::new();
        for len in 1..40 {
            for odd in 0..len {
                let name: String = (0..len).map(|at| if at == odd { 'b' } else { '\0' }).collect();
                let text = format!("{0}{name}{0}", "x".repeat(HEAD));
                let alone = table.intern(&name, 0..len, &mut names);
                assert_eq!(table.intern(&text, HEAD..HEAD + len, &mut names), alone);
                assert!(!seen.contains(&alone), "{name:?}");
                seen.push(alone);
            }
        }
    }
}
