//! Users that differ only by a constant, with the formulas that could serve them all. LLVM: `LSRUse`, `RegUseTracker`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::formula::Formula;
use super::users::User;
use crate::ir::TypeId;
use crate::opt::analysis::scev::{Operands, Scev};
use crate::opt::cost::AddressMode;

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
        self.offsets.iter().all(|own| {
            own.checked_add(offset).is_some_and(|total| self.kind.absorbs(total, has_base, scale))
        })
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
    /// The keys of all the formulas that it ever had.
    pub(super) tried: FxHashSet<Operands>,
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

#[derive(Default)]
pub(super) struct Uses {
    pub(super) list: Vec<Use>,
    /// The latest use of each expression.
    pub(super) by_expr: FxHashMap<(Scev, UseKind), usize>,
    /// Every register in order of first mention, with the uses that have a formula with it.
    pub(super) registers: IndexMap<Scev, SmallVec<[usize; 4]>, FxBuildHasher>,
}

impl Uses {
    /// Adds a formula, unless one with the same registers was tried.
    pub(super) fn insert(&mut self, index: usize, formula: Formula) -> bool {
        let own = &mut self.list[index];
        if own.is_fixed && !own.formulas.is_empty() || !own.tried.insert(formula.key()) {
            return false;
        }
        for register in formula
            .scaled
            .map(|(_, register)| register)
            .into_iter()
            .chain(formula.bases.iter().copied())
        {
            let readers = self.registers.entry(register).or_default();
            if !readers.contains(&index) {
                readers.push(index);
            }
        }
        own.formulas.push(formula);
        true
    }

    pub(super) fn readers(&self, register: Scev) -> &[usize] {
        self.registers.get(&register).map_or(&[], |readers| readers)
    }

    pub(super) fn is_shared(&self, register: Scev, index: usize) -> bool {
        self.readers(register).iter().any(|&reader| reader != index)
    }

    /// Gives a use what is left of its formulas, and empties the list of the others.
    pub(super) fn set_formulas(
        &mut self,
        index: usize,
        kept: Vec<Formula>,
        dropped: &mut Vec<Formula>,
    ) {
        if !dropped.is_empty() {
            let mut live: SmallVec<[Scev; 32]> = kept.iter().flat_map(Formula::registers).collect();
            live.sort_unstable();
            for register in dropped.iter().flat_map(Formula::registers) {
                if live.binary_search(&register).is_err() {
                    self.registers[&register].retain(|reader| *reader != index);
                }
            }
            dropped.clear();
        }
        self.list[index].formulas = kept;
    }

    /// Drops formulas; the last one takes the place of each.
    pub(super) fn retain(&mut self, index: usize, keep: impl Fn(&Use, &Formula) -> bool) {
        let (mut formulas, mut next) = (std::mem::take(&mut self.list[index].formulas), 0);
        let mut dropped = Vec::new();
        while let Some(formula) = formulas.get(next) {
            if keep(&self.list[index], formula) {
                next += 1
            } else {
                dropped.push(formulas.swap_remove(next))
            }
        }
        self.set_formulas(index, formulas, &mut dropped);
    }

    /// The last use takes its place.
    pub(super) fn remove(&mut self, index: usize) -> Use {
        let last = self.list.len() - 1;
        for readers in self.registers.values_mut() {
            readers.retain(|reader| *reader != index);
            readers.iter_mut().filter(|reader| **reader == last).for_each(|reader| *reader = index);
        }
        self.list.swap_remove(index)
    }
}
