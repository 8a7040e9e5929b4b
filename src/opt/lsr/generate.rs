//! Derives from each use's first formula others, whose registers it might share with other uses.
//!
//! LLVM: `GenerateAllReuseFormulae`. No formula names a global: PTX cannot add a register to one in an address.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Problem;
use super::formula::{Formula, exact_quotient, split_constant};
use super::registers::RegisterId;
use super::uses::{Shape, UseKind};
use crate::ir::TypeId;
use crate::num::ApInt;
use crate::opt::analysis::scev::{Kind, Operands, Scev, copy_of};

/// How deep sums are taken apart, and how many times over.
const MAX_DEPTH: u32 = 3;

impl Problem<'_, '_> {
    pub(super) fn generate(&mut self) {
        let count = self.uses.list.len();
        for index in 0..count {
            self.derive(index, |this, index, formula| this.reassociate(index, formula, 0));
            self.derive(index, Self::combine_invariants);
        }
        for index in 0..count {
            self.derive(index, Self::move_constants);
            if self.shape(index).kind == UseKind::ZeroTest {
                self.derive(index, Self::scale_zero_test);
            }
            if self.may_scale(index) {
                self.derive(index, Self::factor_out_scale);
            }
        }
        if self.types.contains(&TypeId::I64) && self.types.len() > 1 {
            (0..count).for_each(|index| self.derive(index, Self::widen));
        }
        for (index, distance, register) in self.distances_between_uses() {
            for place in 0..self.uses.list[index].formulas.len() {
                let formula = &self.uses.list[index].formulas[place];
                if formula.reads(register) {
                    self.rebase(index, formula.unscaled(), register, distance);
                }
            }
        }
    }

    /// Applies a rule to the formulas that a use has now.
    fn derive(&mut self, index: usize, rule: impl Fn(&mut Self, usize, &Formula)) {
        for place in 0..self.uses.list[index].formulas.len() {
            rule(self, index, &self.uses.list[index].formulas[place].clone());
        }
    }

    fn shape(&self, index: usize) -> Shape {
        self.uses.list[index].shape
    }

    fn offer(&mut self, index: usize, formula: &mut Formula) -> bool {
        formula.make_canonical(self.se, self.id);
        self.uses.insert(index, formula)
    }

    /// Adds the terms of `expr`, times `factor`, to [`Self::terms`], but for a rest that is returned. LLVM: `CollectSubexprs`.
    fn take_apart(&mut self, expr: Scev, factor: Option<Scev>, depth: u32) -> Option<Scev> {
        let keep = |this: &mut Self, factor: Option<Scev>, rest: Option<Scev>| {
            if let Some(rest) = rest {
                let term = factor.map_or(rest, |factor| this.se.mul(factor, rest));
                this.terms.push((term, None));
            }
        };
        if depth >= MAX_DEPTH {
            Some(expr)
        } else if self.se.kind(expr) == Kind::Add {
            for &term in &self.se.operands(expr) {
                let rest = self.take_apart(term, factor, depth + 1);
                keep(self, factor, rest);
            }
            None
        } else if let Some((start, step, id)) =
            self.se.as_affine(expr).filter(|affine| !self.se.is_zero(affine.0))
        {
            let mut rest = self.take_apart(start, factor, depth + 1);
            // The nested counters of other loops stay together.
            let taken = rest.take_if(|rest| id == self.id || self.se.loop_of(*rest).is_none());
            keep(self, factor, taken);
            let rest = rest.unwrap_or_else(|| self.se.int(expr, 0));
            Some(if rest == start { expr } else { self.se.affine(rest, step, id) })
        } else if let Some((constant, inner)) =
            self.se.as_pair(expr, Kind::Mul).filter(|pair| self.se.is_constant(pair.0))
        {
            let factor = Some(factor.map_or(constant, |factor| self.se.mul(factor, constant)));
            let rest = self.take_apart(inner, factor, depth + 1);
            keep(self, factor, rest);
            None
        } else {
            Some(expr)
        }
    }

    /// Places in [`Self::terms`].
    fn terms_of(&mut self, register: Scev) -> Range<usize> {
        if self.se.as_leaf(register).is_some() {
            return 0..0;
        }
        let id = self.uses.registers.id(register);
        let places = self.uses.registers[id].terms.clone().unwrap_or_else(|| {
            let start = self.terms.len() as u32;
            let rest = self.take_apart(register, None, 0);
            self.terms.extend(rest.map(|rest| (rest, None)));
            self.uses.registers[id].terms.insert(start..self.terms.len() as u32).clone()
        });
        places.start as usize..places.end as usize
    }

    /// The sum of the terms at `places`, but for one.
    fn rest_of(&mut self, places: Range<usize>, taken: usize) -> Scev {
        self.terms[taken].1.unwrap_or_else(|| {
            let mut others = Operands::new();
            places
                .filter(|&place| place != taken)
                .for_each(|place| others.push(self.terms[place].0));
            *self.terms[taken].1.insert(self.se.sum(&others))
        })
    }

    /// Gives each term of each register a register of its own.
    fn reassociate(&mut self, index: usize, base: &Formula, depth: u32) {
        let shape = self.shape(index);
        for (slot, register) in base.slots() {
            let places = self.terms_of(register);
            if places.len() < 2 {
                continue;
            }
            let depth = depth + 1 + places.len().ilog2() / 4;
            for place in places.clone() {
                let is_absorbed = |place: usize| {
                    self.se.as_i64(self.terms[place].0).is_some_and(|offset| {
                        offset == 0
                            || shape.absorbs(offset, base.len() > 1, shape.kind.likely_scale())
                    })
                };
                let term = self.terms[place].0;
                if is_absorbed(place)
                    || places.len() == 2 && places.clone().any(is_absorbed)
                    || self.se.is_unknown(term) && !self.se.is_invariant(term, self.id)
                {
                    continue;
                }
                let rest = self.rest_of(places.clone(), place);
                if self.se.is_zero(rest) {
                    continue;
                }
                let mut formula = base.clone();
                let addend =
                    |expr| self.se.as_constant(expr).map(|value| value.zext_value() as i64);
                let (rest_addend, term_addend) = (addend(rest), addend(term));
                match (rest_addend, slot) {
                    (None, _) => formula.set(slot, rest),
                    (Some(_), Some(place)) => drop(formula.bases.remove(place)),
                    (Some(_), None) => formula.scaled = None,
                }
                if term_addend.is_none() {
                    formula.bases.push(term);
                }
                let added = rest_addend.unwrap_or(0).wrapping_add(term_addend.unwrap_or(0));
                formula.addend = formula.addend.wrapping_add(added);
                if self.offer(index, &mut formula) && depth < MAX_DEPTH {
                    self.reassociate(index, &formula, depth);
                }
            }
        }
    }

    fn is_early(&mut self, register: Scev) -> bool {
        let (se, id) = (&mut *self.se, self.id);
        *self.uses.registers.entry(register).is_early.get_or_insert_with(|| {
            se.precedes(register, se.loops.header(id)) && !se.is_computable(register, id)
        })
    }

    fn split(&mut self, register: Scev) -> (i64, Scev) {
        let known = &mut self.uses.registers.entry(register).split;
        *known.get_or_insert_with(|| split_constant(self.se, register))
    }

    /// Adds up before the loop all that is known there. LLVM: `GenerateCombinations`.
    fn combine_invariants(&mut self, index: usize, base: &Formula) {
        if base.len() + usize::from(base.addend != 0) < 2 {
            return;
        }
        let (mut invariants, mut others) = (Operands::new(), Operands::new());
        for (_, register) in base.slots() {
            if self.is_early(register) { &mut invariants } else { &mut others }.push(register);
        }
        let offer = |this: &mut Self, invariants: &[Scev], addend| {
            let (sum, scaled) =
                (this.se.sum(invariants), base.scaled.filter(|scaled| scaled.0 != 1));
            let mut formula = Formula { bases: copy_of(&others), scaled, addend, ..*base };
            formula.bases.push(sum);
            let _ = !this.se.is_zero(sum) && this.offer(index, &mut formula);
        };
        if invariants.len() > 1 {
            offer(self, &invariants, base.addend);
        }
        if base.addend != 0
            && let Some(&first) = invariants.first()
        {
            invariants.push(self.se.int(first, base.addend));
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
                    self.offer(index, &mut formula);
                }
            }
            let (constant, rest) = self.split(register);
            if constant != 0
                && !self.se.is_zero(rest)
                && let Some(mut formula) = moving(base.offset.wrapping_add(constant))
            {
                formula.set(slot, rest);
                self.offer(index, &mut formula);
            }
        }
    }

    /// `x == 0` is `x * c == 0`, if that does not wrap. LLVM: `GenerateICmpZeroScales`.
    fn scale_zero_test(&mut self, index: usize, base: &Formula) {
        let [own, most] = self.shape(index).offsets;
        let Some(first) = base.registers().next().filter(|_| {
            own == most && !base.registers().any(|register| self.se.is_pointer(register))
        }) else {
            return;
        };
        let bits = self.se.bits(first);
        for factor in 0..self.factors.len() {
            let factor = self.factors[factor];
            let times = |value: i64| {
                let unused = i64::BITS.saturating_sub(bits);
                value.checked_mul(factor).filter(|&product| product << unused >> unused == product)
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
                self.uses.insert(index, &formula);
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

    /// Whether a use could take a register times one of the factors. None takes a scale but 1 or -1.
    fn may_scale(&self, index: usize) -> bool {
        let own = &self.uses.list[index];
        let may_negate = match own.shape.kind {
            UseKind::Plain => own.is_outside,
            kind => kind != UseKind::Address,
        };
        self.factors.contains(&1) || may_negate && self.factors.contains(&-1)
    }

    /// Reads a counter as a multiple of another, where the user can scale it. LLVM: `GenerateScales`.
    fn factor_out_scale(&mut self, index: usize, base: &Formula) {
        let mut base = base.unscaled();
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
                    self.offer(index, &mut formula);
                }
            }
        }
    }

    /// Computes a 32-bit use in 64 bits, whose truncation is free. LLVM: `GenerateTruncates`.
    fn widen(&mut self, index: usize, base: &Formula) {
        if base.registers().any(|register| self.se.ty(register) != TypeId::I32) {
            return;
        }
        let mut formula = base.clone();
        let is_widened = formula
            .scaled
            .as_mut()
            .map(|(_, register)| register)
            .into_iter()
            .chain(&mut formula.bases)
            .all(|register| self.widened(index, *register).map(|wide| *register = wide).is_some());
        if is_widened && formula.registers().any(|register| self.uses.is_shared(register, index)) {
            self.offer(index, &mut formula);
        }
    }

    /// A register of a use in 64 bits, unless that is zero.
    fn widened(&mut self, index: usize, register: Scev) -> Option<Scev> {
        let known = &mut self.uses.registers.entry(register).wide;
        if let Some((_, wide)) = known.filter(|known| known.0 == index) {
            return wide;
        }
        // Extension folds differently before and after an increment, and all the users must agree.
        let users = &self.uses.list[index].users;
        let mut views =
            users.chunk_by(|a, b| a.0.after_increment == b.0.after_increment).map(|alike| {
                let loops = &alike[0].0.after_increment;
                let seen = self.se.step_forward(register, loops);
                let wide = self.se.any_extend(seen, TypeId::I64);
                self.se.step_back(wide, loops)
            });
        let wide = views.next().flatten().filter(|&first| views.all(|view| view == Some(first)));
        known.insert((index, wide.filter(|&wide| !self.se.is_zero(wide)))).1
    }

    /// For registers that differ by constants: each use of one, with its distance from the least, the greatest and a
    /// middle one. LLVM: `GenerateCrossUseConstantOffsets`.
    fn distances_between_uses(&mut self) -> Vec<(usize, i64, Scev)> {
        // Each family has the place of its first member.
        let mut members = Vec::<(Scev, i64, RegisterId)>::new();
        for id in self.uses.registers.ids() {
            let (constant, rest) = self.split(self.uses.registers[id].expr);
            members.push((rest, constant, id));
        }
        members.sort_unstable_by_key(|&(rest, _, id)| (rest, id));
        let mut families: Vec<_> =
            members.chunk_by_mut(|a, b| a.0 == b.0).filter(|family| family.len() > 1).collect();
        families.sort_unstable_by_key(|family| family[0].2);

        let registers = &self.uses.registers;
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        for family in families {
            family.sort_unstable();
            let distinct = family.chunk_by(|a, b| a.1 == b.1);
            let family: SmallVec<[_; 8]> =
                distinct.map(|run| (run[0].1, &registers[run[0].2])).collect();
            let [(least, _), .., (most, _)] = family[..] else { continue };
            let mut constants = family.iter().map(|member| member.0);
            let middle =
                constants.find(|&constant| constant >= least.midpoint(most)).unwrap_or(most);
            let mut readers = family.iter().flat_map(|member| &member.1.readers);
            let is_shared =
                readers.next().is_some_and(|first| readers.any(|reader| reader != first));
            for &(constant, register) in
                family.iter().filter(|member| is_shared || self.se.is_constant(member.1.expr))
            {
                let mut readers = SmallVec::<[u32; 8]>::from_slice(&register.readers);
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
                            .map(|&index| (index as usize, distance, register.expr)),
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
            let _ = !cancels && self.offer(index, &mut formula);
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
            let _ = !cancels && self.offer(index, &mut formula);
        }
    }
}
