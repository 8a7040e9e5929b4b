//! A map whose newest entries can be taken back, for walks down the dominator tree.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::entity::Entity;

entity!(
    /// An entry of a [`Scoped`] map.
    struct EntryId, "entry"
);

/// A key that is inserted again hides its older entry.
pub(super) struct Scoped<K, V> {
    /// Each entry has its hash, and the one before it in its bucket.
    entries: Vec<(K, V, u32, Option<EntryId>)>,
    /// The newest entry of each bucket. Their number is a power of two.
    buckets: Vec<Option<EntryId>>,
}

impl<K: Hash + Eq, V: Copy> Scoped<K, V> {
    /// The table does not grow, so `expected` is to be near the most entries that it will have.
    pub(super) fn new(expected: usize) -> Self {
        const USUAL_ENTRIES: usize = 256;
        Self {
            entries: Vec::with_capacity(expected.min(USUAL_ENTRIES)),
            buckets: vec![None; expected.next_power_of_two()],
        }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline]
    fn find(&self, key: &K, hash: u32) -> Option<V> {
        let mut next = self.buckets[self.bucket(hash)];
        loop {
            let entry = &self.entries[next?.index()];
            if entry.2 == hash && entry.0 == *key {
                return Some(entry.1);
            }
            next = entry.3;
        }
    }

    #[inline]
    fn push(&mut self, key: K, hash: u32, value: V) {
        let bucket = self.bucket(hash);
        let previous = self.buckets[bucket].replace(EntryId::new(self.entries.len()));
        self.entries.push((key, value, hash, previous));
    }

    #[inline]
    pub(super) fn get(&self, key: &K) -> Option<V> {
        self.find(key, FxBuildHasher.hash_one(key) as u32)
    }

    #[inline]
    pub(super) fn insert(&mut self, key: K, value: V) {
        let hash = FxBuildHasher.hash_one(&key) as u32;
        self.push(key, hash, value);
    }

    /// The value that the key has; without one, it gets `value`.
    #[inline]
    pub(super) fn get_or_insert(&mut self, key: K, value: V) -> Option<V> {
        let hash = FxBuildHasher.hash_one(&key) as u32;
        let found = self.find(&key, hash);
        if found.is_none() {
            self.push(key, hash, value);
        }
        found
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        while self.entries.len() > len
            && let Some((_, _, hash, previous)) = self.entries.pop()
        {
            let bucket = self.bucket(hash);
            self.buckets[bucket] = previous;
        }
    }
}
