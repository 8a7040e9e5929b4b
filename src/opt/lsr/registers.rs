//! The registers that formulas mention, and what has been worked out about each. LLVM: `RegUseTracker`.

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut, Range};

use smallvec::SmallVec;

use super::solve::Cost;
use crate::entity::{Entity, EntityVec};
use crate::opt::analysis::scev::Scev;

entity!(
    /// An entry of [`Registers`]. They are numbered in order of first mention.
    pub(super) struct RegisterId, "register"
);

pub(super) struct Register {
    pub(super) expr: Scev,
    /// The uses that have a formula with it.
    pub(super) readers: SmallVec<[u32; 4]>,
    /// What it is a sum of, as places in [`Problem::terms`](super::Problem::terms).
    pub(super) terms: Option<Range<u32>>,
    /// The constant that it adds, and the rest.
    pub(super) split: Option<(i64, Scev)>,
    /// For the use that asked last: what it is in 64 bits.
    pub(super) wide: Option<(usize, Option<Scev>)>,
    /// Whether it can be computed before the loop.
    pub(super) is_early: Option<bool>,
    /// If it may be used: its cost, and its step if that needs a register too.
    pub(super) cost: Option<Option<(Cost, Option<RegisterId>)>>,
    /// Whether it is among [`Registers::marked`].
    is_marked: bool,
    /// Whether all the solutions with it have been seen.
    pub(super) is_exhausted: bool,
}

impl Register {
    pub(super) fn is_read_by(&self, index: usize) -> bool {
        self.readers.iter().any(|&reader| reader as usize == index)
    }

    /// Whether a use other than `index` has a formula with it.
    pub(super) fn is_shared(&self, index: usize) -> bool {
        self.readers.iter().any(|&reader| reader as usize != index)
    }
}

/// Serves one loop after another.
#[derive(Default)]
pub(super) struct Registers {
    list: EntityVec<RegisterId, Register>,
    ids: EntityVec<Scev, Option<RegisterId>>,
    /// A set for the task at hand, in the order in which it grew.
    marked: Vec<RegisterId>,
}

impl Registers {
    pub(super) fn clear(&mut self) {
        for register in self.list.values() {
            self.ids[register.expr] = None;
        }
        self.list.clear();
    }

    pub(super) fn ids(&self) -> impl DoubleEndedIterator<Item = RegisterId> + use<> {
        self.list.keys()
    }

    pub(super) fn get(&self, expr: Scev) -> Option<&Register> {
        Some(&self.list[(*self.ids.get(expr)?)?])
    }

    /// Adds the register if it is new.
    #[inline]
    pub(super) fn id(&mut self, expr: Scev) -> RegisterId {
        self.ids.get(expr).copied().flatten().unwrap_or_else(|| self.add(expr))
    }

    #[inline(never)]
    fn add(&mut self, expr: Scev) -> RegisterId {
        // Later registers are mostly newer expressions.
        self.ids.grow_to(Scev::new(expr.index() | 0xff));
        *self.ids[expr].insert(self.list.push(Register {
            expr,
            readers: SmallVec::new(),
            terms: None,
            split: None,
            wide: None,
            is_early: None,
            cost: None,
            is_marked: false,
            is_exhausted: false,
        }))
    }

    #[inline]
    pub(super) fn entry(&mut self, expr: Scev) -> &mut Register {
        let id = self.id(expr);
        &mut self.list[id]
    }

    pub(super) fn marked(&self) -> &[RegisterId] {
        &self.marked
    }

    pub(super) fn is_marked(&self, id: RegisterId) -> bool {
        self.list[id].is_marked
    }

    /// False if it was marked already.
    #[inline]
    pub(super) fn mark(&mut self, id: RegisterId) -> bool {
        let is_new = !std::mem::replace(&mut self.list[id].is_marked, true);
        if is_new {
            self.marked.push(id);
        }
        is_new
    }

    /// Keeps the first `count` marks.
    #[inline]
    pub(super) fn unmark_from(&mut self, count: usize) {
        for &id in &self.marked[count..] {
            self.list[id].is_marked = false;
        }
        self.marked.truncate(count);
    }
}

impl Index<RegisterId> for Registers {
    type Output = Register;

    fn index(&self, id: RegisterId) -> &Register {
        &self.list[id]
    }
}

impl IndexMut<RegisterId> for Registers {
    fn index_mut(&mut self, id: RegisterId) -> &mut Register {
        &mut self.list[id]
    }
}

/// Registers in no particular order, to tell formulas apart.
#[derive(Default, PartialEq, Eq)]
pub(super) struct RegisterSet {
    /// The greatest, from the greatest.
    first: [u32; 4],
    /// The others, sorted.
    rest: Vec<u32>,
}

impl RegisterSet {
    #[inline]
    pub(super) fn insert(&mut self, register: Scev) {
        let mut key = register.index() as u32 + 1;
        for place in &mut self.first {
            (*place, key) = (key.max(*place), key.min(*place));
        }
        if key != 0 {
            self.spill(key);
        }
    }

    #[cold]
    fn spill(&mut self, key: u32) {
        self.rest.insert(self.rest.partition_point(|&other| other < key), key);
    }
}

impl Hash for RegisterSet {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c, d] = self.first.map(u64::from);
        (a << 32 | b, c << 32 | d).hash(state);
    }
}
