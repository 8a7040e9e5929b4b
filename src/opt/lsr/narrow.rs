//! Prunes the formulas until the combinations are few enough to search. LLVM: `NarrowSearchSpaceUsingHeuristics`.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Problem;
use super::formula::Formula;
use super::solve::{Cost, fixed_cost};
use super::uses::{Use, UseKind};
use crate::opt::analysis::scev::Scev;

const MAX_COMBINATIONS: usize = u16::MAX as usize;

impl Problem<'_, '_> {
    pub(super) fn narrow(&mut self) {
        self.keep_best_per_shared_registers();
        for prune in [
            Self::drop_constant_registers,
            Self::merge_unrolled_uses,
            Self::keep_best_per_shared_registers,
            Self::keep_best_per_scaled_register,
            Self::pick_winners,
        ] {
            if self.is_too_complex() {
                prune(self);
            }
        }
    }

    fn is_too_complex(&self) -> bool {
        let mut products = self.uses.list.iter().scan(1, |product: &mut usize, own| {
            *product = product.saturating_mul(own.formulas.len());
            Some(*product)
        });
        products.any(|product| product >= MAX_COMBINATIONS)
    }

    /// Keeps of each use the formula of least rank for each key. `key_of` may drop a formula, or give it no key, which
    /// keeps it. Only formulas that share a key are ranked.
    fn keep_best<K: Hash + Eq, R: Ord>(
        &mut self,
        key_of: impl Fn(&mut Self, usize, &Formula) -> Option<Option<K>>,
        rank_of: impl Fn(&mut Self, usize, &Formula) -> R,
    ) {
        let mut best = FxHashMap::<K, (usize, Option<R>)>::default();
        best.reserve(self.uses.list.iter().map(|own| own.formulas.len()).max().unwrap_or(0));
        for index in 0..self.uses.list.len() {
            let mut formulas = std::mem::take(&mut self.uses.list[index].formulas);
            let (mut next, mut count) = (0, formulas.len());
            best.clear();
            while next < count {
                let formula = &formulas[next];
                match key_of(self, index, formula).map(|key| key.map(|key| best.entry(key))) {
                    None => {
                        count -= 1;
                        formulas.swap(next, count);
                    }
                    Some(None) => next += 1,
                    Some(Some(Entry::Vacant(entry))) => {
                        entry.insert((next, None));
                        next += 1;
                    }
                    Some(Some(Entry::Occupied(entry))) => {
                        let (place, least) = entry.into_mut();
                        let rank = rank_of(self, index, formula);
                        let least =
                            least.get_or_insert_with(|| rank_of(self, index, &formulas[*place]));
                        if rank < *least {
                            formulas.swap(next, *place);
                            *least = rank;
                        }
                        count -= 1;
                        formulas.swap(next, count);
                    }
                }
            }
            self.uses.set_formulas(index, formulas, count);
        }
    }

    fn cost_alone(&mut self, index: usize, formula: &Formula) -> Option<Cost> {
        let mut cost = fixed_cost(&self.uses.list[index], formula);
        let mut is_usable = true;
        formula.for_each_register(|register| {
            let id = self.uses.registers.id(register);
            is_usable = is_usable && self.hold(id, &mut cost);
        });
        self.uses.registers.unmark_from(0);
        is_usable.then_some(cost)
    }

    /// LLVM: `FilterOutUndesirableDedicatedRegisters`.
    fn keep_best_per_shared_registers(&mut self) {
        let shared_registers = |this: &mut Self, index, formula: &Formula| {
            // Only the counter of another loop, as a register or as a step, can rule a formula out.
            let is_plain = |register: Scev| {
                this.se.loop_of(register).is_none_or(|own| {
                    own == this.id && this.se.loop_of(this.se.parts(register)[1]).is_none()
                })
            };
            if !formula.registers().all(is_plain) {
                this.cost_alone(index, formula)?;
            }
            Some(Some(formula.key_of(|register| this.uses.is_shared(register, index))))
        };
        self.keep_best(shared_registers, Self::cost_alone);
    }

    /// LLVM: `NarrowSearchSpaceByFilterFormulaWithSameScaledReg`.
    fn keep_best_per_scaled_register(&mut self) {
        let rank = |this: &mut Self, index, formula: &Formula| {
            let rarity = |&base: &Scev| {
                this.uses.list.len() - this.uses.registers.entry(base).readers.len() + 1
            };
            (formula.bases.iter().map(rarity).sum::<usize>(), this.cost_alone(index, formula))
        };
        self.keep_best(|_, _, formula| Some(formula.scaled), rank);
    }

    /// Drops a formula with a constant in a register if one without it was tried.
    /// LLVM: `NarrowSearchSpaceByDetectingSupersets`.
    fn drop_constant_registers(&mut self) {
        for index in 0..self.uses.list.len() {
            self.uses.retain(index, |uses, formula| {
                !formula
                    .bases
                    .iter()
                    .enumerate()
                    .filter(|&(_, &base)| self.se.is_constant(base))
                    .any(|(place, _)| {
                        let mut without = formula.clone();
                        without.bases.remove(place);
                        uses.has_tried(index, without.key())
                    })
            });
        }
    }

    /// Folds a use into one that is a constant away. LLVM: `NarrowSearchSpaceByCollapsingUnrolledCode`.
    fn merge_unrolled_uses(&mut self) {
        let mut index = 0;
        while index < self.uses.list.len() {
            let Some((target, offset)) = self.admitting_use(index) else {
                index += 1;
                continue;
            };
            self.uses
                .retain(target, |uses, formula| uses.list[target].shape.allows_formula(formula));
            let Use { users, is_outside, .. } = self.uses.remove(index);
            let target = if target == self.uses.list.len() { index } else { target };
            let target = &mut self.uses.list[target];
            target.is_outside &= is_outside;
            target
                .users
                .extend(users.into_iter().map(|(user, own)| (user, own.wrapping_add(offset))));
        }
    }

    /// Another use that has one of this one's formulas but for its offset, now widened for that offset.
    fn admitting_use(&mut self, index: usize) -> Option<(usize, i64)> {
        let list = &mut self.uses.list;
        (0..list[index].formulas.len()).find_map(|formula| {
            let (own, formula) = (&list[index], &list[index].formulas[formula]);
            if formula.offset == 0
                || !matches!(formula.scale(), 0 | 1)
                || own.shape.kind == UseKind::ZeroTest
            {
                return None;
            }
            let is_twin = |other: &Formula| {
                (&other.bases, other.scaled, other.addend, other.offset)
                    == (&formula.bases, formula.scaled, formula.addend, 0)
            };
            let target = (0..list.len()).filter(|&target| target != index).find(|&target| {
                let other = &list[target];
                (other.shape.kind, other.access, other.widest)
                    == (own.shape.kind, own.access, own.widest)
                    && other.formulas.iter().any(is_twin)
            })?;
            let (offset, access) = (formula.offset, own.access);
            list[target].admit(offset, false, access).then_some((target, offset))
        })
    }

    /// Commits to the most widely usable registers, one at a time. LLVM: `NarrowSearchSpaceByPickingWinnerRegs`.
    fn pick_winners(&mut self) {
        let mut taken = FxHashSet::default();
        while self.is_too_complex() {
            let registers = &self.uses.registers;
            let open = registers.ids().rev().filter(|id| !taken.contains(id));
            let Some(id) = open.max_by_key(|&id| registers[id].readers.len()) else { break };
            taken.insert(id);
            let winner = registers[id].expr;
            for index in registers[id].readers.clone() {
                self.uses.retain(index as usize, |_, formula| formula.reads(winner));
            }
        }
    }
}
