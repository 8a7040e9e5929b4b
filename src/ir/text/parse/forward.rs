//! Tables of things that the text may use before it defines them.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Token;
use crate::Span;

/// Numbers below this are looked up by position rather than hashed.
const DENSE_NUMBERS: u32 = 1 << 20;

/// What `%x`, `@x` or `%7` refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key<'a> {
    Number(u32),
    Name(Cow<'a, str>),
}

impl<'a> Key<'a> {
    #[inline]
    pub(super) fn of(token: &Token<'a>) -> Self {
        token.number().map_or_else(|| Self::Name(token.unescaped()), Self::Number)
    }

    /// Empty for a number.
    pub(super) fn name(&self) -> &str {
        if let Self::Name(name) = self { name } else { "" }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry<V> {
    pub(super) value: V,
    /// `None` once it is defined.
    pub(super) first_use: Option<Span>,
}

pub(super) struct Forward<'a, V> {
    entries: Vec<Entry<V>>,
    /// One more than an index of `entries`, or zero.
    numbered: Vec<u32>,
    used_numbers: Vec<u32>,
    hashed: FxHashMap<Key<'a>, u32>,
}

impl<V> Default for Forward<'_, V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            numbered: Vec::new(),
            used_numbers: Vec::new(),
            hashed: FxHashMap::default(),
        }
    }
}

impl<'a, V: Copy> Forward<'a, V> {
    /// The entry of `key`. A new one gets its value from `make`, and `span` as its first use.
    #[inline]
    pub(super) fn entry(
        &mut self,
        key: Key<'a>,
        span: Span,
        make: impl FnOnce(&Key<'a>) -> V,
    ) -> &mut Entry<V> {
        let add = |key: &Key<'a>| {
            self.entries.push(Entry { value: make(key), first_use: Some(span) });
            self.entries.len() as u32
        };
        let position = match key {
            Key::Number(number @ ..DENSE_NUMBERS) => {
                if self.numbered.len() <= number as usize {
                    self.numbered.resize((number as usize + 1).next_power_of_two(), 0);
                }
                let position = &mut self.numbered[number as usize];
                if *position == 0 {
                    *position = add(&key);
                    self.used_numbers.push(number);
                }
                *position
            }
            _ => match self.hashed.get(&key) {
                Some(&position) => position,
                None => *self.hashed.entry(key).or_insert_with_key(add),
            },
        };
        &mut self.entries[position as usize - 1]
    }

    #[inline]
    pub(super) fn refer(
        &mut self,
        key: Key<'a>,
        span: Span,
        make: impl FnOnce(&Key<'a>) -> V,
    ) -> V {
        self.entry(key, span, make).value
    }

    /// `None` if the key is defined already.
    pub(super) fn define(&mut self, key: Key<'a>, make: impl FnOnce(&Key<'a>) -> V) -> Option<V> {
        let entry = self.entry(key, Span::default(), make);
        entry.first_use.take().map(|_| entry.value)
    }

    /// The earliest use of something undefined that `counts`.
    pub(super) fn first_undefined(&self, counts: impl Fn(V) -> bool) -> Option<Span> {
        self.entries.iter().find_map(|entry| entry.first_use.filter(|_| counts(entry.value)))
    }

    /// Takes time in proportion to the entries, not to the room that earlier ones needed.
    pub(super) fn clear(&mut self) {
        self.hashed.clear();
        if self.hashed.capacity() > 64 * self.entries.len().max(64) {
            self.hashed.shrink_to_fit();
        }
        self.entries.clear();
        self.used_numbers.drain(..).for_each(|number| self.numbered[number as usize] = 0);
    }
}
