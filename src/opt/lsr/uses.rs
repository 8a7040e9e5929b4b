//! Users that differ only by a constant, with the formulas that could serve them all. LLVM: `LSRUse`.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::formula::Formula;
use super::registers::{RegisterSet, Registers};
use super::users::User;
use crate::ir::TypeId;
use crate::opt::analysis::scev::Scev;
use crate::opt::cost::AddressMode;

/// How many formulas a use comes to have, as a rule.
pub(super) const USUAL_FORMULAS: usize = 16;

/// The type that is moved, if it is known, and the address space.
pub(super) type Access = (Option<TypeId>, u32);

/// What a user can take in for free.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum UseKind {
    /// One register.
    Plain,
    /// One register, or its negation after the loop.
    Negatable,
    Address,
    /// A comparison with zero, which can become one with a constant or a second register.
    ZeroTest,
}

impl UseKind {
    /// LLVM: `isAMCompletelyFolded`.
    pub(super) fn absorbs(self, offset: i64, has_base: bool, scale: i64) -> bool {
        match self {
            Self::Plain => scale == 0 && offset == 0,
            Self::Negatable => matches!(scale, 0 | -1) && offset == 0,
            Self::Address => {
                AddressMode { has_global: false, offset, has_register: has_base, scale }.is_legal()
            }
            Self::ZeroTest => scale == 0 || scale == -1 && (!has_base || offset == 0),
        }
    }

    /// The scale that is assumed while the formula is not known.
    pub(super) fn likely_scale(self) -> i64 {
        if self == Self::ZeroTest { -1 } else { 1 }
    }

    /// LLVM: `isAlwaysFoldable`.
    pub(super) fn always_absorbs(self, offset: i64, has_base: bool) -> bool {
        offset == 0 || self.absorbs(offset, has_base, self.likely_scale())
    }
}

/// The kind of a use, and the least and the greatest offset of its users.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) kind: UseKind,
    pub(super) offsets: [i64; 2],
}

impl Shape {
    pub(super) fn absorbs(self, offset: i64, has_base: bool, scale: i64) -> bool {
        let absorbs = |own: i64| {
            own.checked_add(offset).is_some_and(|total| self.kind.absorbs(total, has_base, scale))
        };
        absorbs(self.offsets[0]) && (self.offsets[0] == self.offsets[1] || absorbs(self.offsets[1]))
    }

    /// Whether such a formula can be emitted, if need be by adding up its registers. LLVM: `isLegalUse`.
    pub(super) fn allows(self, offset: i64, has_base: bool, scale: i64) -> bool {
        self.absorbs(offset, has_base, scale) || scale == 1 && self.absorbs(offset, true, 0)
    }

    pub(super) fn allows_formula(self, formula: &Formula) -> bool {
        self.allows(formula.offset, formula.has_base, formula.scale())
    }
}

pub(super) struct Use {
    pub(super) shape: Shape,
    pub(super) access: Option<Access>,
    /// Each with the constant that it adds to the formula.
    pub(super) users: Vec<(User, i64)>,
    pub(super) is_outside: bool,
    /// Whether its expression cannot be expanded, so that the users keep their operands.
    pub(super) is_fixed: bool,
    pub(super) widest: Option<TypeId>,
    pub(super) formulas: Vec<Formula>,
}

impl Use {
    /// Widens the use for a user at `offset`, if it can take that in. LLVM: `reconcileNewOffset`.
    pub(super) fn admit(&mut self, offset: i64, has_base: bool, access: Option<Access>) -> bool {
        let [least, most] = self.shape.offsets;
        let offsets = [least.min(offset), most.max(offset)];
        let fits = offsets == [least, most]
            || offsets[1]
                .checked_sub(offsets[0])
                .is_some_and(|span| self.shape.kind.always_absorbs(span, has_base));
        if fits {
            self.shape.offsets = offsets;
            self.access = access
                .zip(self.access)
                .map(|((ty, space), (own, _))| (ty.filter(|_| ty == own), space));
        }
        fits
    }
}

pub(super) struct Uses<'a> {
    pub(super) list: Vec<Use>,
    /// The latest use of each expression.
    pub(super) by_expr: FxHashMap<(Scev, UseKind), usize>,
    pub(super) registers: &'a mut Registers,
    /// The keys of all the formulas that each use ever had, until uses are removed.
    tried: FxHashSet<(usize, RegisterSet)>,
}

impl<'a> Uses<'a> {
    pub(super) fn new(registers: &'a mut Registers, users: usize) -> Self {
        registers.clear();
        Self {
            list: Vec::with_capacity(2 * users),
            by_expr: FxHashMap::with_capacity_and_hasher(2 * users, FxBuildHasher),
            registers,
            tried: FxHashSet::with_capacity_and_hasher(USUAL_FORMULAS * users, FxBuildHasher),
        }
    }

    /// Adds a formula, unless one with the same registers was tried.
    pub(super) fn insert(&mut self, index: usize, formula: &Formula) -> bool {
        let own = &mut self.list[index];
        if own.is_fixed && !own.formulas.is_empty() || !self.tried.insert((index, formula.key())) {
            return false;
        }
        formula.for_each_register(|register| {
            let register = self.registers.entry(register);
            if !register.is_read_by(index) {
                register.readers.push(index as u32);
            }
        });
        own.formulas.push(formula.clone());
        true
    }

    pub(super) fn has_tried(&self, index: usize, key: RegisterSet) -> bool {
        self.tried.contains(&(index, key))
    }

    pub(super) fn is_shared(&self, register: Scev, index: usize) -> bool {
        self.registers.get(register).is_some_and(|register| register.is_shared(index))
    }

    /// Gives a use the first `count` of `formulas`, which were all its own.
    pub(super) fn set_formulas(&mut self, index: usize, mut formulas: Vec<Formula>, count: usize) {
        if count < formulas.len() {
            let registers = &mut *self.registers;
            for (place, formula) in formulas.iter().enumerate() {
                formula.for_each_register(|register| {
                    let id = registers.id(register);
                    if registers.mark(id) && place >= count {
                        registers[id].readers.retain(|reader| *reader as usize != index);
                    }
                });
            }
            registers.unmark_from(0);
        }
        formulas.truncate(count);
        self.list[index].formulas = formulas;
    }

    /// Drops formulas; the last one takes the place of each.
    pub(super) fn retain(&mut self, index: usize, keep: impl Fn(&Self, &Formula) -> bool) {
        let mut formulas = std::mem::take(&mut self.list[index].formulas);
        let (mut next, mut count) = (0, formulas.len());
        while next < count {
            if keep(self, &formulas[next]) {
                next += 1;
            } else {
                count -= 1;
                formulas.swap(next, count);
            }
        }
        self.set_formulas(index, formulas, count);
    }

    /// The last use takes its place.
    pub(super) fn remove(&mut self, index: usize) -> Use {
        let (gone, last) = (index as u32, self.list.len() as u32 - 1);
        for id in self.registers.ids() {
            let readers = &mut self.registers[id].readers;
            readers.retain(|reader| *reader != gone);
            readers.iter_mut().filter(|reader| **reader == last).for_each(|reader| *reader = gone);
        }
        self.list.swap_remove(index)
    }
}
