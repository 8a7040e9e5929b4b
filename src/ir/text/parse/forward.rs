//! Tables of things that the text may use before it defines them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Span;
use crate::entity::Entity;

/// Keys below this are looked up by position rather than hashed.
const DENSE_KEYS: u64 = 1 << 21;

/// What `%x`, `@x` or `%7` refers to: a number, or the index of an interned name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(u64);

impl Key {
    #[inline]
    pub(super) fn numbered(number: u32) -> Self {
        Self(u64::from(number) << 1)
    }

    #[inline]
    pub(super) fn named(name: impl Entity) -> Self {
        Self((name.index() as u64) << 1 | 1)
    }

    #[inline]
    pub(super) fn number(self) -> Option<u32> {
        (self.0 & 1 == 0).then_some((self.0 >> 1) as u32)
    }

    #[inline]
    pub(super) fn name<E: Entity>(self) -> Option<E> {
        (self.0 & 1 == 1).then(|| E::new((self.0 >> 1) as usize))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<V> {
    pub(super) value: V,
    /// `None` once it is defined.
    pub(super) first_use: Option<Span>,
}

#[derive(Clone)]
pub(super) struct Forward<V> {
    dense: Vec<Option<Entry<V>>>,
    sparse: FxHashMap<Key, Option<Entry<V>>>,
    /// In the order in which they came up.
    keys: Vec<Key>,
}

impl<V> Default for Forward<V> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: FxHashMap::default(), keys: Vec::new() }
    }
}

impl<V: Copy> Forward<V> {
    #[inline]
    pub(super) fn get(&self, key: Key) -> Option<&Entry<V>> {
        self.dense.get(key.0 as usize).or_else(|| self.get_sparse(key))?.as_ref()
    }

    #[cold]
    fn get_sparse(&self, key: Key) -> Option<&Option<Entry<V>>> {
        self.sparse.get(&key)
    }

    /// Sets the entry of `key`, and gives the one that it had.
    #[inline]
    pub(super) fn insert(&mut self, key: Key, entry: Entry<V>) -> Option<Entry<V>> {
        let old = match self.dense.get_mut(key.0 as usize) {
            Some(place) => place.replace(entry),
            None => self.make_place(key).replace(entry),
        };
        if old.is_none() {
            self.keys.push(key);
        }
        old
    }

    #[cold]
    fn make_place(&mut self, key: Key) -> &mut Option<Entry<V>> {
        if key.0 >= DENSE_KEYS {
            return self.sparse.entry(key).or_default();
        }
        self.dense.resize((key.0 as usize + 1).next_multiple_of(64), None);
        &mut self.dense[key.0 as usize]
    }

    /// The value of `key`. A new one comes from `make`, and has `span` as its first use.
    #[inline]
    pub(super) fn refer(&mut self, key: Key, span: Span, make: impl FnOnce() -> V) -> V {
        if let Some(entry) = self.get(key) {
            return entry.value;
        }
        let value = make();
        self.insert(key, Entry { value, first_use: Some(span) });
        value
    }

    /// `None` if the key is defined already.
    #[inline]
    pub(super) fn define(&mut self, key: Key, make: impl FnOnce() -> V) -> Option<V> {
        let value = match self.get(key) {
            Some(entry) => entry.first_use.map(|_| entry.value)?,
            None => make(),
        };
        self.insert(key, Entry { value, first_use: None });
        Some(value)
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Those at these places in the order in which they came up.
    pub(super) fn entries(&self, places: Range<usize>) -> impl Iterator<Item = (Key, Entry<V>)> {
        self.keys[places].iter().filter_map(|&key| Some((key, *self.get(key)?)))
    }

    /// The earliest use of something undefined that `counts`.
    pub(super) fn first_undefined(&self, counts: impl Fn(V) -> bool) -> Option<Span> {
        let mut entries = self.keys.iter().filter_map(|&key| self.get(key));
        entries.find_map(|entry| entry.first_use.filter(|_| counts(entry.value)))
    }

    /// Takes time in proportion to the entries, not to the room that earlier ones needed.
    pub(super) fn clear(&mut self) {
        self.sparse = FxHashMap::default();
        for key in self.keys.drain(..) {
            if let Some(place) = self.dense.get_mut(key.0 as usize) {
                *place = None;
            }
        }
    }
}
