//! Code by its key, for one thread or for all that compile a module.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashTable;

use super::code::Code;
use crate::dag::Words;

/// Past this many words of keys in a table, about 64 MiB in all, it takes in no more blocks.
const MAX_WORDS: usize = 1 << 22;

struct Entry {
    key: Box<[u32]>,
    code: Code,
}

#[derive(Default)]
pub(super) struct Table {
    /// Each entry with the hash of its key.
    slots: HashTable<(u64, Arc<Entry>)>,
    words: usize,
}

/// Nothing here is left half done by a panic.
pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Table {
    #[inline]
    fn entry(&self, hash: u64, key: &Words) -> Option<&Arc<Entry>> {
        self.slots.find(hash, |slot| slot.0 == hash && *slot.1.key == key.0).map(|slot| &slot.1)
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, key: &Words) -> Option<&Code> {
        self.entry(hash, key).map(|entry| &entry.code)
    }

    /// Takes over what another thread has made for a key that is new here.
    pub(super) fn fetch(&mut self, hash: u64, key: &Words, all: &Mutex<Self>) -> Option<&Code> {
        let entry = lock(all).entry(hash, key).filter(|_| self.has_room()).cloned()?;
        Some(self.add(hash, entry))
    }

    pub(super) fn has_room(&self) -> bool {
        self.words < MAX_WORDS
    }

    pub(super) fn insert(&mut self, hash: u64, key: &Words, code: Code, all: Option<&Mutex<Self>>) {
        let entry = Arc::new(Entry { key: key.0.as_slice().into(), code });
        if let Some(mut all) = all.map(lock)
            && all.has_room()
        {
            all.add(hash, Arc::clone(&entry));
        }
        self.add(hash, entry);
    }

    fn add(&mut self, hash: u64, entry: Arc<Entry>) -> &Code {
        self.words += entry.key.len();
        &self.slots.insert_unique(hash, (hash, entry), |slot| slot.0).into_mut().1.code
    }
}
