//! Typed `u32` indices and the vectors they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A dense index into one kind of table.
pub(crate) trait Entity: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;

    /// One more than the index.
    fn ordinal(self) -> usize {
        self.index() + 1
    }
}

impl Entity for usize {
    fn new(index: usize) -> Self {
        index
    }

    fn index(self) -> usize {
        self
    }
}

/// Declares an index type. It holds one more than the index, so `Option<Name>` takes no more room.
macro_rules! entity {
    ($(#[$meta:meta])* $vis:vis struct $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis struct $name(std::num::NonZeroU32);

        impl $crate::entity::Entity for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                let ordinal = std::num::NonZeroU32::new((index as u32).wrapping_add(1));
                Self(ordinal.unwrap_or_else(|| $crate::entity::no_such_entity()))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }

            #[inline]
            fn ordinal(self) -> usize {
                self.0.get() as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, $crate::entity::Entity::index(*self))
            }
        }
    };
}

/// A vector indexed by `K`: the owner of the entities, or a side table of facts about them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EntityVec<K, V> {
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for EntityVec<K, V> {
    fn default() -> Self {
        Self { items: Vec::new(), key: PhantomData }
    }
}

impl<K, V> FromIterator<V> for EntityVec<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Self { items: Vec::from_iter(values), ..Self::default() }
    }
}

impl<K: Entity, V> EntityVec<K, V> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), key: PhantomData }
    }

    pub(crate) fn copy_with_capacity(&self, capacity: usize) -> Self
    where
        V: Copy,
    {
        let mut copy = Self::with_capacity(capacity);
        copy.items.extend_from_slice(&self.items);
        copy
    }

    /// A side table for `len` entities.
    pub(crate) fn filled(len: usize, value: V) -> Self
    where
        V: Clone,
    {
        Self { items: vec![value; len], key: PhantomData }
    }

    /// Like [`Self::filled`], but keeps the allocation.
    pub(crate) fn reset(&mut self, len: usize, value: V)
    where
        V: Clone,
    {
        self.items.clear();
        self.items.resize(len, value);
    }

    /// The entry for `key`, after growing the table with defaults to reach it.
    #[inline]
    pub(crate) fn grow_to(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        if key.ordinal() > self.items.len() {
            self.grow(key.ordinal());
        }
        &mut self[key]
    }

    #[inline(never)]
    fn grow(&mut self, len: usize)
    where
        V: Default,
    {
        self.items.resize_with(len, V::default);
    }

    #[inline]
    pub(crate) fn push(&mut self, value: V) -> K {
        let key = K::new(self.items.len());
        self.items.push(value);
        key
    }

    /// Like [`Self::push`], but a full vector grows only by a quarter.
    #[inline]
    pub(crate) fn push_sparingly(&mut self, value: V) -> K {
        let key = K::new(self.items.len());
        push_sparingly(&mut self.items, value);
        key
    }

    #[inline]
    pub(crate) fn get(&self, key: K) -> Option<&V> {
        self.items.get(key.index())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn clear(&mut self) {
        self.items.clear();
    }

    /// The keys that exist now; the table may be edited while they are walked.
    pub(crate) fn keys(&self) -> impl DoubleEndedIterator<Item = K> + use<K, V> {
        (0..self.items.len()).map(K::new)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.items.iter().enumerate().map(|(index, value)| (K::new(index), value))
    }

    pub(crate) fn values(&self) -> std::slice::Iter<'_, V> {
        self.items.iter()
    }

    pub(crate) fn values_mut(&mut self) -> std::slice::IterMut<'_, V> {
        self.items.iter_mut()
    }
}

impl<K: Entity, V> Index<K> for EntityVec<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        // As the last of a prefix, an entry is found by the very number that its key holds.
        match self.items.get(..key.ordinal()) {
            Some([.., item]) => item,
            _ => no_such_entity(),
        }
    }
}

impl<K: Entity, V> IndexMut<K> for EntityVec<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        match self.items.get_mut(..key.ordinal()) {
            Some([.., item]) => item,
            _ => no_such_entity(),
        }
    }
}

/// For the vectors that hold most of the memory, and that seldom grow by much.
#[inline]
pub(crate) fn push_sparingly<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        grow_by_a_quarter(items);
    }
    items.push(item);
}

#[cold]
fn grow_by_a_quarter<T>(items: &mut Vec<T>) {
    items.reserve_exact(items.len() / 4 + 64);
}

/// Without arguments, all the checks of a function share one call and keep nothing alive for it.
#[cold]
#[inline(never)]
pub(crate) fn no_such_entity() -> ! {
    panic!("an index is beyond its table")
}
