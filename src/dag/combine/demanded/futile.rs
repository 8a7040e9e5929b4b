//! Searches that neither changed nor learned anything. In a web of shared values, as in a hash or a
//! cipher, each one is reached along many paths and from many roots.

use crate::dag::Value;
use crate::entity::Entity;

const SLOTS: usize = 64;

/// The state of a graph: a search gives the same result while this stays the same.
pub(super) type Version = (u64, usize);

#[derive(Clone, Copy)]
struct Entry {
    value: Value,
    version: Version,
    /// A bit for each depth at which a search for all of the value was futile.
    depths: u32,
}

pub(in crate::dag::combine) struct FutileSearches([Option<Entry>; SLOTS]);

impl Default for FutileSearches {
    fn default() -> Self {
        Self([None; _])
    }
}

impl FutileSearches {
    #[inline]
    fn depths(&self, value: Value, version: Version) -> u32 {
        let entry = self.0[value.node.index() % SLOTS];
        entry.filter(|it| (it.value, it.version) == (value, version)).map_or(0, |it| it.depths)
    }

    #[inline]
    pub(super) fn contains(&self, value: Value, depth: u32, version: Version) -> bool {
        self.depths(value, version) >> depth & 1 != 0
    }

    #[inline]
    pub(super) fn insert(&mut self, value: Value, depth: u32, version: Version) {
        let depths = self.depths(value, version) | 1 << depth;
        self.0[value.node.index() % SLOTS] = Some(Entry { value, version, depths });
    }
}
