//! Live ranges: where a register holds which of its values. LLVM: `LiveRange`.
//!
//! Which of two joined registers keeps its name depends on their numbers of segments, so segments
//! are split and merged exactly as in LLVM.

use std::ops::Range;

use crate::entity::EntityVec;

/// A point in the function. Each block start and each instruction has four.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot(u32);

impl Slot {
    /// The first slot of the `position`th block start or instruction.
    pub(super) fn at(position: usize) -> Self {
        Self(position as u32 * 4)
    }

    pub(super) fn position(self) -> usize {
        self.0 as usize / 4
    }

    /// Before the instruction.
    pub(super) fn base(self) -> Self {
        Self(self.0 & !3)
    }

    /// Where an early-clobber output is written.
    pub(super) fn early(self) -> Self {
        Self(self.base().0 + 1)
    }

    /// Where inputs are read and outputs written.
    pub(super) fn register(self) -> Self {
        Self(self.base().0 + 2)
    }

    /// Where a value ends that nothing reads.
    pub(super) fn dead(self) -> Self {
        Self(self.0 | 3)
    }

    pub(super) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// Whether a value defined here is a merge at the start of a block.
    pub(super) fn is_merge(self) -> bool {
        self == self.base()
    }
}

entity!(
    /// One definition of a register, or a merge of several.
    pub(super) struct Value, "value"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub(super) start: Slot,
    pub(super) end: Slot,
    pub(super) value: Value,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LiveRange {
    /// In order, and apart. Two that touch have different values.
    pub(super) segments: Vec<Segment>,
    /// Where each value is defined, unless it is gone.
    pub(super) defs: EntityVec<Value, Option<Slot>>,
}

/// What a range does at one instruction or block start. LLVM: `LiveQueryResult`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Query {
    pub(super) entering: Option<Value>,
    /// What is live after it, or is defined by it and dead.
    pub(super) leaving: Option<Value>,
    /// Whether the entering value ends here.
    pub(super) is_kill: bool,
    /// The end of the last of those segments.
    pub(super) end: Slot,
}

impl Query {
    pub(super) fn defined(self) -> Option<Value> {
        self.leaving.filter(|_| self.leaving != self.entering)
    }
}

impl LiveRange {
    /// The position of the first segment that ends after `slot`.
    #[inline]
    fn first_after(&self, slot: Slot) -> usize {
        self.segments.partition_point(|segment| segment.end <= slot)
    }

    /// The position of the segment that holds `slot`.
    pub(super) fn find(&self, slot: Slot) -> Option<usize> {
        let position = self.first_after(slot);
        self.segments.get(position).filter(|segment| segment.start <= slot).map(|_| position)
    }

    pub(super) fn value_at(&self, slot: Slot) -> Option<Value> {
        self.find(slot).map(|position| self.segments[position].value)
    }

    /// The instructions and block starts outside of which [`Self::query`] finds nothing.
    pub(super) fn extent(&self) -> Range<Slot> {
        let ends = self.segments.first().zip(self.segments.last());
        ends.map_or_else(Range::default, |(first, last)| first.start.base()..last.end)
    }

    /// The values that exist, with their definitions.
    pub(super) fn values(&self) -> impl Iterator<Item = (Value, Slot)> {
        self.defs.iter().filter_map(|(value, def)| Some((value, (*def)?)))
    }

    #[inline]
    pub(super) fn query(&self, slot: Slot) -> Query {
        let mut query = Query::default();
        let mut rest = &self.segments[self.first_after(slot.base())..];
        if let Some(first) = rest.first().filter(|first| first.start <= slot.base()) {
            query.entering =
                Some(first.value).filter(|&value| self.defs[value] != Some(slot.base()));
            query.end = first.end;
            query.is_kill = first.end.base() == slot.base();
            rest = &rest[usize::from(query.is_kill)..];
        }
        if let Some(next) = rest.first().filter(|next| next.start.base() <= slot.base()) {
            (query.leaving, query.end) = (Some(next.value), next.end);
        }
        query
    }

    /// Whether a value is defined at `slot` and never read.
    pub(super) fn is_dead_at(&self, slot: Slot) -> bool {
        self.query(slot).end == slot.dead()
    }

    pub(super) fn overlaps(&self, start: Slot, end: Slot) -> bool {
        self.segments.get(self.first_after(start)).is_some_and(|segment| segment.start < end)
    }

    /// Adds a value that nothing reads yet. [`Self::normalize`] must follow.
    pub(super) fn define(&mut self, slot: Slot) {
        let value = self.defs.push(Some(slot));
        self.segments.push(Segment { start: slot, end: slot.dead(), value });
    }

    /// Sorts the segments, and joins those of one value that touch.
    pub(super) fn normalize(&mut self) {
        if !self.segments.is_sorted_by_key(|segment| segment.start) {
            self.segments.sort_by_key(|segment| segment.start);
        }
        self.join_touching();
    }

    /// Adds `others`, which are in order, and keeps the range normal.
    pub(super) fn add_segments(&mut self, others: &[Segment]) {
        let mut own = self.segments.len();
        self.segments.extend_from_slice(others);
        for (index, other) in others.iter().enumerate().rev() {
            while own > 0 && self.segments[own - 1].start > other.start {
                self.segments[own + index] = self.segments[own - 1];
                own -= 1;
            }
            self.segments[own + index] = *other;
        }
        self.join_touching();
    }

    fn join_touching(&mut self) {
        self.segments.dedup_by(|next, kept| {
            let joins = next.value == kept.value && next.start <= kept.end;
            kept.end = if joins { kept.end.max(next.end) } else { kept.end };
            joins
        });
    }

    /// Stretches the last value between `block_start` and `end` up to `end`, if there is one.
    pub(super) fn extend_in_block(&mut self, block_start: Slot, end: Slot) -> Option<Value> {
        let position =
            self.segments.partition_point(|segment| segment.start < end).checked_sub(1)?;
        let segment =
            Some(&mut self.segments[position]).filter(|segment| segment.end > block_start)?;
        segment.end = segment.end.max(end);
        Some(segment.value)
    }

    /// Cuts `start..end` out of the one segment that holds it.
    pub(super) fn cut(&mut self, start: Slot, end: Slot) {
        let Some(position) = self.find(start) else { return };
        let whole = self.segments[position];
        let parts = [Segment { end: start, ..whole }, Segment { start: end, ..whole }];
        self.segments
            .splice(position..=position, parts.into_iter().filter(|part| part.start < part.end));
    }

    pub(super) fn remove_value(&mut self, value: Value) {
        self.segments.retain(|segment| segment.value != value);
        self.defs[value] = None;
    }

    /// Makes `kept` stand for `gone` too.
    pub(super) fn merge_values(&mut self, gone: Value, kept: Value) {
        if gone != kept {
            self.segments.iter_mut().filter(|s| s.value == gone).for_each(|s| s.value = kept);
            self.defs[gone] = None;
        }
        self.normalize();
    }
}
