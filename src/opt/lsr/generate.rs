//! Derives from each use's first formula others, whose registers it might share with other uses.
//!
//! LLVM: `GenerateAllReuseFormulae`. No formula names a global: PTX cannot add a register to one in an address.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::Problem;
use super::formula::{Formula, exact_quotient, split_constant};
use super::uses::{Shape, UseKind};
use crate::ir::TypeId;
use crate::num::ApInt;
use crate::opt::analysis::scev::{Kind, Operands, Scev};

/// How deep sums are taken apart, and how many times over.
const MAX_DEPTH: u32 = 3;

type Derivation<'a, 'f> = fn(&mut Problem<'a, 'f>, usize, &Formula);

impl<'a, 'f> Problem<'a, 'f> {
    pub(super) fn generate(&mut self) {
        let rounds: [&[Derivation<'a, 'f>]; 3] = [
            &[|this, index, formula| this.reassociate(index, formula, 0), Self::combine_invariants],
            &[Self::move_constants, Self::scale_zero_test, Self::factor_out_scale],
            &[Self::widen],
        ];
        for round in rounds {
            for index in 0..self.uses.list.len() {
                for derive in round {
                    for formula in 0..self.uses.list[index].formulas.len() {
                        derive(self, index, &self.uses.list[index].formulas[formula].clone());
                    }
                }
            }
        }
        for (index, distance, register) in self.distances_between_uses() {
            for formula in 0..self.uses.list[index].formulas.len() {
                if self.uses.list[index].formulas[formula].reads(register) {
                    self.rebase(
                        index,
                        self.uses.list[index].formulas[formula].clone().unscaled(),
                        register,
                        distance,
                    );
                }
            }
        }
    }

    fn shape(&self, index: usize) -> Shape {
        self.uses.list[index].shape
    }

    fn offer(&mut self, index: usize, formula: Formula) -> bool {
        self.uses.insert(index, formula.canonical(self.se, self.id))
    }

    /// Adds the terms of `expr`, times `factor`, to `terms`, but for a rest that is returned. LLVM: `CollectSubexprs`.
    fn take_apart(
        &mut self,
        expr: Scev,
        factor: Option<Scev>,
        terms: &mut Operands,
        depth: u32,
    ) -> Option<Scev> {
        let keep = |this: &mut Self,
                    terms: &mut Operands,
                    factor: Option<Scev>,
                    rest: Option<Scev>| {
            terms.extend(rest.map(|rest| factor.map_or(rest, |factor| this.se.mul(factor, rest))));
        };
        if depth >= MAX_DEPTH {
            Some(expr)
        } else if self.se.kind(expr) == Kind::Add {
            for term in self.se.operands(expr) {
                let rest = self.take_apart(term, factor, terms, depth + 1);
                keep(self, terms, factor, rest);
            }
            None
        } else if let Some((start, step, id)) =
            self.se.as_affine(expr).filter(|affine| !self.se.is_zero(affine.0))
        {
            let mut rest = self.take_apart(start, factor, terms, depth + 1);
            // The nested counters of other loops stay together.
            let taken = rest.take_if(|rest| id == self.id || self.se.loop_of(*rest).is_none());
            keep(self, terms, factor, taken);
            let rest = rest.unwrap_or_else(|| self.se.int(expr, 0));
            Some(if rest == start { expr } else { self.se.affine(rest, step, id) })
        } else if let Some((constant, inner)) =
            self.se.as_pair(expr, Kind::Mul).filter(|pair| self.se.is_constant(pair.0))
        {
            let factor = Some(factor.map_or(constant, |factor| self.se.mul(factor, constant)));
            let rest = self.take_apart(inner, factor, terms, depth + 1);
            keep(self, terms, factor, rest);
            None
        } else {
            Some(expr)
        }
    }

    fn terms_of(&mut self, register: Scev) -> Operands {
        if self.se.parts(register).is_empty() {
            return Operands::new();
        } else if let Some(known) = self.terms.get(&register) {
            return Operands::from_slice(known);
        }
        let mut terms = Operands::new();
        let rest = self.take_apart(register, None, &mut terms, 0);
        terms.extend(rest);
        self.terms.insert(register, terms.clone());
        terms
    }

    /// Gives each term of each register a register of its own.
    fn reassociate(&mut self, index: usize, base: &Formula, depth: u32) {
        let shape = self.shape(index);
        for (slot, register) in base.slots().into_iter().filter(|_| depth < MAX_DEPTH) {
            let terms = self.terms_of(register);
            for (position, &term) in terms.iter().enumerate().filter(|_| terms.len() > 1) {
                let mut others = Operands::from_slice(&terms);
                others.remove(position);
                let constant =
                    |this: &Self, expr| this.se.as_constant(expr).and_then(ApInt::to_i64);
                let is_absorbed = |expr| {
                    constant(self, expr).is_some_and(|offset| {
                        offset == 0
                            || shape.absorbs(offset, base.len() > 1, shape.kind.likely_scale())
                    })
                };
                if is_absorbed(term)
                    || others.len() == 1 && is_absorbed(others[0])
                    || self.se.is_unknown(term) && !self.se.is_invariant(term, self.id)
                {
                    continue;
                }
                let rest =
                    *self.rests.entry((register, position)).or_insert_with(|| self.se.sum(&others));
                if self.se.is_zero(rest) {
                    continue;
                }
                let mut formula = base.clone();
                let addend =
                    |expr| self.se.as_constant(expr).map(|constant| constant.zext_value() as i64);
                match (addend(rest), slot) {
                    (None, _) => formula.set(slot, rest),
                    (Some(_), Some(place)) => drop(formula.bases.remove(place)),
                    (Some(_), None) => formula.scaled = None,
                }
                formula.bases.extend(addend(term).is_none().then_some(term));
                formula.addend = [rest, term]
                    .into_iter()
                    .filter_map(addend)
                    .fold(formula.addend, i64::wrapping_add);
                let formula = formula.canonical(self.se, self.id);
                if self.uses.insert(index, formula.clone()) {
                    self.reassociate(index, &formula, depth + 1 + terms.len().ilog2() / 4);
                }
            }
        }
    }

    /// Adds up before the loop all that is known there. LLVM: `GenerateCombinations`.
    fn combine_invariants(&mut self, index: usize, base: &Formula) {
        if base.len() + usize::from(base.addend != 0) < 2 {
            return;
        }
        let (mut rest, header) = (base.clone().unscaled(), self.se.loops.header(self.id));
        let mut invariants: Operands;
        (invariants, rest.bases) = rest.bases.iter().copied().partition(|&base| {
            self.se.precedes(base, header) && !self.se.is_computable(base, self.id)
        });
        let offer = |this: &mut Self, invariants: &[Scev], addend| {
            let mut formula = Formula { addend, ..rest.clone() };
            formula.bases.push(this.se.sum(invariants));
            let _ = formula.bases.last().is_some_and(|&sum| !this.se.is_zero(sum))
                && this.offer(index, formula);
        };
        if invariants.len() > 1 {
            offer(self, &invariants, rest.addend);
        }
        if rest.addend != 0
            && let Some(&first) = invariants.first()
        {
            invariants.push(self.se.int(first, rest.addend));
            offer(self, &invariants, 0);
        }
    }

    /// Moves the users' offsets into a register, and a register's constant out. LLVM: `GenerateConstantOffsets`.
    fn move_constants(&mut self, index: usize, base: &Formula) {
        let shape = self.shape(index);
        for (slot, register) in base.slots() {
            let moving = |offset: i64| {
                shape
                    .allows(offset, base.has_base, base.scale())
                    .then(|| Formula { offset, ..base.clone() })
            };
            let distinct = 1 + usize::from(shape.offsets[0] != shape.offsets[1]);
            for offset in shape.offsets.into_iter().take(distinct).filter(|&offset| offset != 0) {
                if let Some(mut formula) = moving(base.offset.wrapping_sub(offset)) {
                    let moved = self.se.add_int(register, offset);
                    match slot {
                        _ if !self.se.is_zero(moved) => formula.set(slot, moved),
                        Some(place) => drop(formula.bases.swap_remove(place)),
                        None => formula.scaled = None,
                    }
                    self.offer(index, formula);
                }
            }
            let (constant, rest) = split_constant(self.se, register);
            if constant != 0
                && !self.se.is_zero(rest)
                && let Some(mut formula) = moving(base.offset.wrapping_add(constant))
            {
                formula.set(slot, rest);
                self.offer(index, formula);
            }
        }
    }

    /// `x == 0` is `x * c == 0`, if that does not wrap. LLVM: `GenerateICmpZeroScales`.
    fn scale_zero_test(&mut self, index: usize, base: &Formula) {
        let Shape { kind: UseKind::ZeroTest, offsets: [own, most] } = self.shape(index) else {
            return;
        };
        let Some(first) = base.registers().next().filter(|_| {
            own == most && !base.registers().any(|register| self.se.is_pointer(register))
        }) else {
            return;
        };
        let bits = self.se.bits(first);
        for factor in 0..self.factors.len() {
            let factor = self.factors[factor];
            let times = |value: i64| {
                value
                    .checked_mul(factor)
                    .filter(|&product| ApInt::from_i64(64, product).is_signed_int_n(bits))
            };
            let (Some(_), Some(offset), Some(moved), Some(addend)) =
                (times(1), times(base.offset), times(own), times(base.addend))
            else {
                continue;
            };
            if !(Shape { kind: UseKind::ZeroTest, offsets: [moved; 2] }).allows(
                offset,
                base.has_base,
                base.scale(),
            ) {
                continue;
            }
            let mut formula = Formula {
                offset: offset.wrapping_add(moved).wrapping_sub(own),
                addend,
                ..base.clone()
            };
            let factor = self.se.int(first, factor);
            let is_exact = formula
                .bases
                .iter_mut()
                .chain(formula.scaled.as_mut().map(|(_, register)| register))
                .all(|register| {
                    self.exact_multiple(*register, factor)
                        .map(|scaled| *register = scaled)
                        .is_some()
                });
            if is_exact {
                self.uses.insert(index, formula);
            }
        }
    }

    /// `register * factor`, if that is known not to wrap.
    fn exact_multiple(&mut self, register: Scev, factor: Scev) -> Option<Scev> {
        *self.multiples.entry((register, factor)).or_insert_with(|| {
            let product = self.se.mul(register, factor);
            (exact_quotient(self.se, product, factor, false) == Some(register)).then_some(product)
        })
    }

    /// Reads a counter as a multiple of another, where the user can scale it. LLVM: `GenerateScales`.
    fn factor_out_scale(&mut self, index: usize, base: &Formula) {
        let mut base = base.clone().unscaled();
        base.has_base = base.bases.len() > 1;
        if base.scaled.is_some() || base.bases.is_empty() {
            return;
        }
        for factor in 0..self.factors.len() {
            let factor = self.factors[factor];
            let own = &mut self.uses.list[index];
            if !own.shape.allows(base.offset, base.has_base, factor) {
                let negatable = Shape { kind: UseKind::Negatable, ..own.shape };
                if own.shape.kind != UseKind::Plain
                    || !own.is_outside
                    || !negatable.allows(base.offset, base.has_base, factor)
                {
                    continue;
                }
                own.shape = negatable;
            }
            if own.shape.kind == UseKind::ZeroTest && !base.has_base && base.offset == 0 {
                continue;
            }
            let is_outside = own.is_outside;
            for (place, &counter) in base.bases.iter().enumerate() {
                let Some(id) = self.se.loop_of(counter).filter(|&id| id == self.id || is_outside)
                else {
                    continue;
                };
                let divisor = self.se.int(counter, factor);
                if let Some(quotient) = exact_quotient(self.se, counter, divisor, true)
                    .filter(|&quotient| !self.se.is_zero(quotient))
                    && (factor != 1 || base.has_base && id == self.id)
                {
                    let mut formula = Formula { scaled: Some((factor, quotient)), ..base.clone() };
                    formula.bases.swap_remove(place);
                    self.offer(index, formula);
                }
            }
        }
    }

    /// Computes a 32-bit use in 64 bits, whose truncation is free. LLVM: `GenerateTruncates`.
    fn widen(&mut self, index: usize, base: &Formula) {
        if !self.types.contains(&TypeId::I64)
            || self.types.len() < 2
            || base.registers().any(|register| self.se.ty(register) != TypeId::I32)
        {
            return;
        }
        let mut formula = base.clone();
        let is_widened = formula
            .scaled
            .as_mut()
            .map(|(_, register)| register)
            .into_iter()
            .chain(&mut formula.bases)
            .all(|register| {
                // Extension folds differently before and after an increment, and all the users must agree.
                let mut views = self.uses.list[index].users.iter().map(|(user, _)| {
                    let seen = self.se.step_forward(*register, &user.after_increment);
                    let wide = self.se.any_extend(seen, TypeId::I64);
                    self.se.step_back(wide, &user.after_increment)
                });
                let wide =
                    views.next().flatten().filter(|&first| views.all(|view| view == Some(first)));
                wide.filter(|&wide| !self.se.is_zero(wide)).map(|wide| *register = wide).is_some()
            });
        if is_widened && formula.registers().any(|register| self.uses.is_shared(register, index)) {
            self.offer(index, formula);
        }
    }

    /// For registers that differ by constants: each use of one, with its distance from the least, the greatest and a
    /// middle one. LLVM: `GenerateCrossUseConstantOffsets`.
    fn distances_between_uses(&mut self) -> Vec<(usize, i64, Scev)> {
        let mut families = IndexMap::<Scev, SmallVec<[(i64, Scev); 4]>, FxBuildHasher>::default();
        for &register in self.uses.registers.keys() {
            let (constant, rest) = split_constant(self.se, register);
            families.entry(rest).or_default().push((constant, register));
        }
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        for mut family in families.into_values() {
            family.sort_by_key(|member| member.0);
            family.dedup_by_key(|member| member.0);
            let [(least, _), .., (most, _)] = family[..] else { continue };
            let mut constants = family.iter().map(|member| member.0);
            let middle =
                constants.find(|&constant| constant >= least.midpoint(most)).unwrap_or(most);
            let mut readers = family.iter().flat_map(|member| self.uses.readers(member.1));
            let is_shared =
                readers.next().is_some_and(|first| readers.any(|reader| reader != first));
            for &(constant, register) in
                family.iter().filter(|member| is_shared || self.se.is_constant(member.1))
            {
                let mut readers = SmallVec::<[usize; 8]>::from_slice(self.uses.readers(register));
                readers.sort_unstable();
                for distance in [least, most, middle]
                    .map(|other| constant.wrapping_sub(other))
                    .into_iter()
                    .filter(|&distance| distance != 0)
                {
                    found.extend(
                        readers
                            .iter()
                            .filter(|&&index| seen.insert((index, distance)))
                            .map(|&index| (index, distance, register)),
                    );
                }
            }
        }
        found
    }

    /// Offers `formula` with `register - distance` in place of `register`, and the distance among its constants.
    fn rebase(&mut self, index: usize, mut formula: Formula, register: Scev, distance: i64) {
        let shape = self.shape(index);
        if let Some((scale, _)) = formula.scaled.filter(|scaled| scaled.1 == register) {
            formula.offset = formula.offset.wrapping_add(distance.wrapping_mul(scale));
            if formula.reads(self.se.int(register, formula.offset.wrapping_neg()))
                || !shape.allows_formula(&formula)
            {
                return;
            }
            let moved = self.se.add_int(register, distance.wrapping_neg());
            formula.scaled = Some((scale, moved));
            let cancels = self.se.as_constant(moved).is_some_and(|constant| {
                let size = constant.abs() * ApInt::from_i64(constant.bits(), scale);
                constant.is_zero()
                    || constant.is_negative() != (formula.offset < 0)
                        && size.zext_value() <= formula.offset.unsigned_abs()
            });
            let _ = !cancels && self.offer(index, formula);
        } else if let Some(place) = formula.bases.iter().position(|&base| base == register) {
            if shape.allows(
                formula.offset.wrapping_add(distance),
                formula.has_base,
                formula.scale(),
            ) {
                formula.offset = formula.offset.wrapping_add(distance);
            } else {
                formula.addend = formula.addend.wrapping_add(distance);
            }
            formula.bases[place] = self.se.add_int(register, distance.wrapping_neg());
            // A constant register that mostly undoes the offset is no gain.
            let cancels = formula.bases.iter().filter_map(|&base| self.se.as_constant(base)).any(
                |constant| {
                    let total = constant + ApInt::from_i64(constant.bits(), formula.offset);
                    constant.is_zero()
                        || total.abs().sext_value() < formula.offset.wrapping_abs()
                            && total.trailing_zeros() >= formula.offset.trailing_zeros()
                },
            );
            let _ = !cancels && self.offer(index, formula);
        }
    }
}
