//! Debug records: what a function says of its source variables between its instructions.
//!
//! A record stands before an instruction and stays in its place when that one moves or goes. It is
//! no use of the values that it names, but it follows their replacement.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{BlockId, Body, InstId, MdId, Value};
use crate::entity::EntityVec;

entity!(
    /// A debug record of a function.
    pub(crate) struct RecordId, "record"
);

pub(crate) type RecordList = SmallVec<[RecordId; 4]>;

/// A variable's location, or a label.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DebugRecord {
    pub(crate) kind: DebugRecordKind,
    /// `None` for a value that is gone.
    pub(crate) values: SmallVec<[Option<Value>; 1]>,
    /// Whether the values were written as a `!DIArgList`.
    pub(crate) is_list: bool,
    /// The variable or the label.
    pub(crate) variable: MdId,
    pub(crate) expression: Option<MdId>,
    pub(crate) location: MdId,
    /// For [`DebugRecordKind::Assign`].
    pub(crate) store: Option<AssignedStore>,
}

/// The store that an assignment in the source became, which may have moved or gone since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AssignedStore {
    /// The `!DIAssignID` that the instruction has too.
    pub(crate) id: MdId,
    pub(crate) address: Option<Value>,
    pub(crate) expression: MdId,
}

keywords! {
    /// What a debug record says.
    pub(crate) enum DebugRecordKind {
        Value = "dbg_value", Declare = "dbg_declare", Assign = "dbg_assign", Label = "dbg_label",
    }
}

impl DebugRecord {
    /// The values, and the address of an assignment.
    pub(super) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Option<Value>> {
        self.values.iter_mut().chain(self.store.as_mut().map(|store| &mut store.address))
    }

    pub(super) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut MdId> {
        let store = self.store.iter_mut().flat_map(|store| [&mut store.id, &mut store.expression]);
        [&mut self.variable, &mut self.location]
            .into_iter()
            .chain(&mut self.expression)
            .chain(store)
    }

    /// What it is found by: its operands, and the identity of its store.
    fn keys(&self) -> impl Iterator<Item = Value> {
        let store = self.store.iter().flat_map(|at| [at.address, Some(Value::Metadata(at.id))]);
        self.values.iter().copied().chain(store).flatten().filter(|value| !value.is_const())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Records {
    /// Each record with the instruction that it stands before, unless it is removed.
    all: EntityVec<RecordId, (DebugRecord, Option<InstId>)>,
    before: FxHashMap<InstId, RecordList>,
    /// Those that outlast the end of their block, until it gets a new one.
    trailing: FxHashMap<BlockId, RecordList>,
    /// The records that name each value, or once did, oldest first.
    naming: FxHashMap<Value, RecordList>,
}

impl Records {
    /// Puts the records of `from` ahead of those of `to`.
    pub(super) fn transfer(&mut self, from: InstId, to: InstId) {
        if let Some(moved) = self.before.remove(&from) {
            self.prepend(to, moved);
        }
    }

    fn prepend(&mut self, inst: InstId, mut ids: RecordList) {
        ids.iter().for_each(|&id| self.all[id].1 = Some(inst));
        ids.extend(self.before.remove(&inst).unwrap_or_default());
        self.before.insert(inst, ids);
    }

    /// Keeps the records of `last` at the end of the block that it leaves.
    pub(super) fn leave_behind(&mut self, last: InstId, block: BlockId) {
        if let Some(ids) = self.before.remove(&last) {
            ids.iter().for_each(|&id| self.all[id].1 = None);
            self.trailing.entry(block).or_default().insert_many(0, ids);
        }
    }

    pub(super) fn pick_up(&mut self, last: InstId, block: BlockId) {
        if let Some(ids) = self.trailing.remove(&block) {
            self.prepend(last, ids);
        }
    }

    pub(super) fn retarget(&mut self, old: Value, new: Option<Value>) {
        let Some(ids) = self.naming.remove(&old) else { return };
        for &id in &ids {
            let operands = self.all[id].0.operands_mut();
            operands.filter(|value| **value == Some(old)).for_each(|value| *value = new);
        }
        if let Some(new) = new.filter(|new| !new.is_const()) {
            self.naming.entry(new).or_default().extend(ids);
        }
    }

    fn index(&mut self, id: RecordId) {
        for key in self.all[id].0.keys() {
            self.naming.entry(key).or_default().push(id);
        }
    }
}

impl Body {
    pub(crate) fn record(&self, id: RecordId) -> &DebugRecord {
        &self.records.all[id].0
    }

    #[inline]
    pub(crate) fn has_debug_records(&self) -> bool {
        self.records.all.len() != 0
    }

    /// The records that take effect just before `inst`.
    pub(crate) fn records_before(&self, inst: InstId) -> &[RecordId] {
        self.records.before.get(&inst).map_or(&[], |ids| ids)
    }

    pub(crate) fn debug_records(&self, inst: InstId) -> impl Iterator<Item = &DebugRecord> {
        self.records_before(inst).iter().map(|&id| self.record(id))
    }

    /// The records that name a local value, or the `!DIAssignID` of their store, newest first.
    pub(crate) fn records_naming(&self, value: Value) -> RecordList {
        let known = self.records.naming.get(&value).into_iter().flatten().rev().copied();
        let mut seen = rustc_hash::FxHashSet::default();
        let names = |id: RecordId| self.record(id).keys().any(|key| key == value);
        known
            .filter(|&id| self.record_owner(id).is_some() && names(id) && seen.insert(id))
            .collect()
    }

    /// The instruction that a record stands before, unless the record is removed.
    pub(crate) fn record_owner(&self, id: RecordId) -> Option<InstId> {
        self.records.all[id].1
    }

    /// Adds a record after those that already stand before `inst`.
    pub(crate) fn add_debug_record(&mut self, inst: InstId, mut record: DebugRecord) {
        // The formats can name a block or metadata here, and neither is anywhere at run time.
        let address = record.store.as_mut().map(|store| &mut store.address);
        for value in record.values.iter_mut().chain(address) {
            value.take_if(|value| matches!(value, Value::Block(_) | Value::Metadata(_)));
        }
        self.insert_debug_record(inst, self.records_before(inst).len(), record);
    }

    /// Adds a record, with `earlier` of those that stand before `inst` ahead of it.
    pub(crate) fn insert_debug_record(
        &mut self,
        inst: InstId,
        earlier: usize,
        record: DebugRecord,
    ) {
        let id = self.records.all.push((record, Some(inst)));
        self.records.index(id);
        self.records.before.entry(inst).or_default().insert(earlier, id);
    }

    /// Puts the records of `from` ahead of those of `to`.
    pub(crate) fn move_debug_records(&mut self, from: InstId, to: InstId) {
        self.records.transfer(from, to);
    }

    pub(crate) fn replace_debug_record(&mut self, id: RecordId, record: DebugRecord) {
        self.records.all[id].0 = record;
        self.records.index(id);
    }

    pub(crate) fn remove_debug_record(&mut self, id: RecordId) {
        let owner = self.records.all[id].1.take();
        if let Some(ids) = owner.and_then(|owner| self.records.before.get_mut(&owner)) {
            ids.retain(|other| *other != id);
        }
    }
}
