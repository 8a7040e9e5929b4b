//! Recent answers about known bits. Rules ask about the same operands again and again, and each
//! query would walk up to [`MAX_DEPTH`] levels.

use std::cell::Cell;

use super::{Lanes, MAX_DEPTH};
use crate::dag::Value;
use crate::entity::Entity;
use crate::num::KnownBits;

const SLOTS: usize = 128;

#[derive(Clone, Copy)]
struct Answer {
    known: KnownBits,
    question: (Value, Lanes),
    epoch: u64,
    /// The depth of the query, and how many levels below that it looked.
    depth: u32,
    reach: u32,
    /// A bit for each depth at which this question found no known bit.
    vain: u32,
}

pub(in crate::dag) struct BitsCache {
    slots: [Cell<Option<Answer>>; SLOTS],
    epoch: u64,
    /// The greatest depth that the open query has come to.
    deepest: Cell<u32>,
}

impl Default for BitsCache {
    fn default() -> Self {
        Self { slots: [const { Cell::new(None) }; _], epoch: 0, deepest: Cell::new(0) }
    }
}

impl BitsCache {
    /// After any change to what an existing node computes or promises.
    #[inline]
    pub(in crate::dag) fn forget(&mut self) {
        self.epoch += 1;
    }

    /// A number that grows with each [`Self::forget`].
    #[inline]
    pub(in crate::dag) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether a query must give up here. Each one that known bits may depend on asks this.
    #[inline]
    pub(super) fn is_too_deep(&self, depth: u32) -> bool {
        self.deepest.set(self.deepest.get().max(depth));
        depth >= MAX_DEPTH
    }

    /// What `find` gives, which builds with debug assertions check.
    #[inline]
    pub(super) fn get(
        &self,
        question: (Value, Lanes),
        depth: u32,
        find: impl Fn() -> KnownBits,
    ) -> KnownBits {
        let slot = &self.slots[question.0.node.index() % SLOTS];
        let mut vain = 0;
        if let Some(old) = slot.get()
            && (old.epoch, old.question) == (self.epoch, question)
        {
            // An answer holds at another depth too, unless the limit cuts one of the walks short.
            let holds = old.depth == depth || old.depth.max(depth) + old.reach < MAX_DEPTH;
            if holds || old.vain >> depth & 1 != 0 {
                let known = if holds { old.known } else { KnownBits::unknown(old.known.bits) };
                debug_assert_eq!(known, find(), "known bits are out of date");
                self.is_too_deep(if holds { depth + old.reach } else { MAX_DEPTH });
                return known;
            }
            vain = old.vain;
        }
        let outer = self.deepest.replace(depth);
        let known = find();
        let reach = self.deepest.get() - depth;
        vain |= u32::from(known.is_unknown()) << depth;
        slot.set(Some(Answer { known, question, epoch: self.epoch, depth, reach, vain }));
        self.is_too_deep(outer);
        known
    }
}
