//! A map from values that needs no hashing for instructions.

use rustc_hash::FxHashMap;

use crate::entity::EntityVec;
use crate::ir::{Body, InstId, Value};

/// Takes room for every instruction of the function, so a pass makes it once.
pub(super) struct ValueMap<T> {
    insts: EntityVec<InstId, Option<T>>,
    others: FxHashMap<Value, T>,
}

impl<T: Copy> ValueMap<T> {
    pub(super) fn new(body: &Body) -> Self {
        Self { insts: EntityVec::filled(body.inst_count(), None), others: FxHashMap::default() }
    }

    #[inline]
    pub(super) fn get(&self, key: Value) -> Option<T> {
        match key {
            Value::Inst(inst) => *self.insts.get(inst)?,
            _ => self.others.get(&key).copied(),
        }
    }

    #[inline]
    pub(super) fn contains(&self, key: Value) -> bool {
        self.get(key).is_some()
    }

    /// Returns what the key had before.
    #[inline]
    pub(super) fn insert(&mut self, key: Value, value: T) -> Option<T> {
        match key {
            Value::Inst(inst) => self.insts.grow_to(inst).replace(value),
            _ => self.others.insert(key, value),
        }
    }
}
