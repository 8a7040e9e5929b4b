//! Tables that give equal items the same index.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::entity::{Entity, EntityVec};

/// What a small kernel needs, so that its tables do not grow in several steps.
pub(super) const ROOM: usize = 28;

/// Owns each distinct `V` once.
#[derive(Clone, Debug)]
pub(crate) struct Interner<K, V> {
    items: EntityVec<K, V>,
    table: HashTable<(u32, K)>,
}

impl<K: Entity, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { items: EntityVec::with_capacity(ROOM), table: HashTable::with_capacity(ROOM) }
    }
}

impl<K: Entity, V: Hash + Eq> Interner<K, V> {
    pub(crate) fn intern(&mut self, item: V) -> K {
        let hash = FxBuildHasher.hash_one(&item) as u32;
        let same = |&(other, key): &(u32, K)| other == hash && self.items[key] == item;
        if let Some(&(_, key)) = self.table.find(widen(hash), same) {
            return key;
        }
        let key = self.items.push(item);
        self.table.insert_unique(widen(hash), (hash, key), |&(hash, _)| widen(hash));
        key
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }
}

impl<K: Entity, V> Index<K> for Interner<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.items[key]
    }
}

/// Owns each distinct list once, end to end in one vector.
#[derive(Clone, Debug)]
pub(crate) struct ListInterner<K, T> {
    pool: Vec<T>,
    ranges: EntityVec<K, (u32, u32)>,
    table: HashTable<K>,
}

impl<K, T> Default for ListInterner<K, T> {
    fn default() -> Self {
        Self { pool: Vec::new(), ranges: EntityVec::default(), table: HashTable::new() }
    }
}

impl<K: Entity, T: Copy + Hash + Eq> ListInterner<K, T> {
    /// For the tables that every module uses.
    pub(super) fn with_room() -> Self {
        let (ranges, table) = (EntityVec::with_capacity(ROOM), HashTable::with_capacity(ROOM));
        Self { pool: Vec::with_capacity(2 * ROOM), ranges, table }
    }

    pub(crate) fn intern(&mut self, list: &[T]) -> K {
        let hash = FxBuildHasher.hash_one(list);
        if let Some(&key) = self.table.find(hash, |&key| self[key] == *list) {
            return key;
        }
        let start = self.pool.len() as u32;
        self.pool.extend_from_slice(list);
        let key = self.ranges.push((start, self.pool.len() as u32));
        self.table.insert_unique(hash, key, |&key| {
            let (start, end) = self.ranges[key];
            FxBuildHasher.hash_one(&self.pool[start as usize..end as usize])
        });
        key
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.len()
    }
}

impl<K: Entity, T> Index<K> for ListInterner<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        let (start, end) = self.ranges[key];
        &self.pool[start as usize..end as usize]
    }
}

entity!(
    /// An interned string: `&cx[symbol]` is its text.
    pub(crate) struct Symbol, "sym"
);

/// Owns each distinct string once.
#[derive(Clone, Debug)]
pub(crate) struct Symbols {
    text: String,
    ranges: EntityVec<Symbol, (u32, u32)>,
    table: HashTable<(u32, Symbol)>,
}

impl Default for Symbols {
    fn default() -> Self {
        let (ranges, table) = (EntityVec::with_capacity(ROOM), HashTable::with_capacity(ROOM));
        Self { text: String::with_capacity(32 * ROOM), ranges, table }
    }
}

impl Symbols {
    pub(crate) fn intern(&mut self, text: &str) -> Symbol {
        let hash = short_hash(text);
        if let Some(symbol) = self.find_hashed(hash, text) {
            return symbol;
        }
        let start = self.text.len() as u32;
        self.text.push_str(text);
        let symbol = self.ranges.push((start, self.text.len() as u32));
        self.table.insert_unique(widen(hash), (hash, symbol), |&(hash, _)| widen(hash));
        symbol
    }

    pub(crate) fn find(&self, text: &str) -> Option<Symbol> {
        self.find_hashed(short_hash(text), text)
    }

    fn find_hashed(&self, hash: u32, text: &str) -> Option<Symbol> {
        let same = |&(other, symbol): &(u32, Symbol)| other == hash && self[symbol] == *text;
        self.table.find(widen(hash), same).map(|&(_, symbol)| symbol)
    }
}

/// Half a hash is kept with each symbol, so that growing does not read long names again.
fn short_hash(text: &str) -> u32 {
    FxBuildHasher.hash_one(text.as_bytes()) as u32
}

fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index<Symbol> for Symbols {
    type Output = str;

    #[inline]
    fn index(&self, symbol: Symbol) -> &str {
        let (start, end) = self.ranges[symbol];
        &self.text[start as usize..end as usize]
    }
}

/// An enum whose variants have a list, in their order.
pub(super) trait Listed: Sized + 'static {
    const ALL: &[Self];
}

/// Declares a fieldless enum together with the keywords that spell it in LLVM's text.
macro_rules! keywords {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal),* $(,)?
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        $vis enum $name {
            $($(#[$variant_meta])* #[doc = concat!("`", $text, "`")] $variant),*
        }

        impl $crate::ir::intern::Listed for $name {
            const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl $name {
            pub(crate) fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),*
                }
            }

            pub(crate) fn from_keyword(keyword: &str) -> Option<Self> {
                match keyword {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
