//! Code by its key, for one thread or for all that compile a module.

use std::sync::{Arc, Mutex};

use hashbrown::HashTable;

use super::code::Code;
use crate::dag::Words;
use crate::threads::lock;

/// Past this many words of keys in a table, about 64 MiB in all, it takes in no more blocks.
const MAX_WORDS: usize = 1 << 22;

struct Entry {
    key: Box<[u32]>,
    code: Code,
}

/// An entry with the hash of its key.
type Slot = (u64, Arc<Entry>);

#[derive(Default)]
pub(super) struct Table {
    slots: HashTable<Slot>,
    words: usize,
}

impl Table {
    /// The code for a key. What is new here is taken over from `all`, if another thread has made it.
    #[inline]
    pub(super) fn find(
        &mut self,
        hash: u64,
        key: &Words,
        all: Option<&Mutex<Self>>,
    ) -> Option<&Code> {
        let is_same = |slot: &Slot| slot.0 == hash && *slot.1.key == key.0;
        let has_room = self.has_room();
        let slot = match self.slots.find_entry(hash, is_same) {
            Ok(known) => known,
            Err(absent) => {
                let slot = lock(all.filter(|_| has_room)?).slots.find(hash, is_same)?.clone();
                self.words += key.0.len();
                absent.into_table().insert_unique(hash, slot, |slot| slot.0)
            }
        };
        Some(&slot.into_mut().1.code)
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

    fn add(&mut self, hash: u64, entry: Arc<Entry>) {
        self.words += entry.key.len();
        self.slots.insert_unique(hash, (hash, entry), |slot| slot.0);
    }
}
