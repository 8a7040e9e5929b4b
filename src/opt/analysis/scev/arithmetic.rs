//! Sums and products in normal form. LLVM: `getAddExpr`, `getMulExpr`.
//!
//! Each fold rewrites the list of operands and starts again, one level deeper.

use smallvec::{SmallVec, smallvec};

use super::nodes::Form;
use super::proofs::Debt;
use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev, copy_of};
use crate::cfg::LoopId;
use crate::ir::TypeId;
use crate::num::ApInt;

const MAX_DEPTH: u32 = 32;
const MAX_TERMS: usize = 500;
const MAX_FACTORS: usize = 32;

/// What two operands folded to. Folding them again would find nothing new while they are as they were.
#[derive(Clone, Copy)]
pub(super) struct Folded {
    result: Scev,
    epoch: u32,
    flags: [NoWrap; 2],
}

impl ScalarEvolution<'_> {
    pub(crate) fn add(&mut self, left: Scev, right: Scev) -> Scev {
        self.sum(&[left, right])
    }

    pub(crate) fn sum(&mut self, terms: &[Scev]) -> Scev {
        self.sum_with(terms, NoWrap::NONE, 0)
    }

    pub(crate) fn add_int(&mut self, expr: Scev, value: i64) -> Scev {
        let constant = self.int(expr, value);
        self.add(constant, expr)
    }

    pub(crate) fn mul(&mut self, left: Scev, right: Scev) -> Scev {
        self.product(&[left, right])
    }

    pub(crate) fn product(&mut self, factors: &[Scev]) -> Scev {
        self.product_with(factors, NoWrap::NONE, 0)
    }

    pub(crate) fn negate(&mut self, expr: Scev) -> Scev {
        let minus_one = self.int(expr, -1);
        self.mul(expr, minus_one)
    }

    /// `-1 - expr`
    pub(super) fn not(&mut self, expr: Scev) -> Scev {
        let minus_one = self.int(expr, -1);
        self.sub(minus_one, expr)
    }

    /// `left - right`; `None` for a pointer `right` into another object. LLVM: `getMinusSCEV`.
    pub(crate) fn difference(&mut self, left: Scev, right: Scev) -> Option<Scev> {
        if !self.is_pointer(right) {
            return Some(self.sub(left, right));
        }
        (self.pointer_base(left) == self.pointer_base(right)).then(|| {
            let (left, right) = (self.pointer_offset(left), self.pointer_offset(right));
            self.sub(left, right)
        })
    }

    /// `right` is an integer.
    pub(crate) fn sub(&mut self, left: Scev, right: Scev) -> Scev {
        self.sub_with(left, right, NoWrap::NONE)
    }

    pub(super) fn sub_with(&mut self, left: Scev, right: Scev, flags: NoWrap) -> Scev {
        if left == right {
            return self.int(left, 0);
        }
        // Otherwise the product proves as much of itself, when it is asked.
        let is_urgent = flags.contains(NoWrap::SIGNED)
            || self.holds(right, self.proves_early) && !self.count_trips_of(right);
        let negates_exactly = is_urgent && !self.signed_min(right).is_signed_min();
        let adds_exactly =
            flags.contains(NoWrap::SIGNED) && (negates_exactly || self.is_non_negative(left));
        let minus_one = self.int(right, -1);
        let negated =
            self.product_with(&[right, minus_one], NoWrap::SIGNED.only_if(negates_exactly), 0);
        self.sum_with(&[left, negated], NoWrap::SIGNED.only_if(adds_exactly), 0)
    }

    /// Folds the constants into one, which goes first, and sorts the rest. Returns the operands that are left.
    #[inline]
    pub(super) fn group<'a>(
        &mut self,
        operands: &'a mut [Scev],
        fold: impl Fn(&ApInt, &ApInt) -> ApInt,
        is_identity: impl Fn(&ApInt) -> bool,
        is_absorbing: impl Fn(&ApInt) -> bool,
    ) -> &'a [Scev] {
        // The others move to the end, which leaves room for the constant.
        let (mut start, mut constant) = (operands.len(), None);
        for index in (0..operands.len()).rev() {
            let operand = operands[index];
            let Some(value) = self.as_constant(operand) else {
                start -= 1;
                operands[start] = operand;
                continue;
            };
            let both = constant.and_then(|other| Some(fold(value, self.as_constant(other)?)));
            constant = Some(both.map_or(operand, |both| self.constant(both)));
        }
        self.sort(&mut operands[start..]);
        if let Some(constant) = constant
            && let Some(value) = self.as_constant(constant)
        {
            operands[start - 1] = constant;
            if start == operands.len() || is_absorbing(value) {
                return &operands[start - 1..start];
            }
            start -= usize::from(!is_identity(value));
        }
        &operands[start..]
    }

    /// That of the pointer among `operands`, if there is one.
    #[inline]
    pub(super) fn common_type(&self, operands: &[Scev]) -> TypeId {
        if let [left, right] = *operands {
            return self.ty(if self.is_pointer(right) && !self.is_pointer(left) {
                right
            } else {
                left
            });
        }
        self.ty(operands
            .iter()
            .copied()
            .find(|&operand| self.is_pointer(operand))
            .unwrap_or(operands[0]))
    }

    /// The sum or product of exactly these grouped operands, if it exists or no fold finds anything better.
    fn fold_or_intern(
        &mut self,
        is_sum: bool,
        operands: &[Scev],
        flags: NoWrap,
        depth: u32,
    ) -> Scev {
        let (mut memo, epoch) = (None, self.epoch);
        if let [left, right] = *operands
            && flags.is_empty()
            && self.loop_of(right).is_some()
        {
            let (key, sides) = ((is_sum, left, right), [&self.nodes[left], &self.nodes[right]]);
            let flags = [sides[0].flags, sides[1].flags];
            if let Some(folded) = self.folds.get(&key)
                && folded.flags == flags
                && sides[0].forgotten.max(sides[1].forgotten) <= folded.epoch
            {
                return folded.result;
            }
            memo = Some((key, flags));
        }
        let kind = if is_sum { Kind::Add } else { Kind::Mul };
        let (form, count) =
            (Form::new(kind, self.common_type(operands), operands), self.nodes.len());
        let expr = match self.find_form(form) {
            Some(existing) if self.nodes[existing].flags.contains(flags) => return existing,
            Some(existing) => existing,
            None => {
                let folded = match is_sum {
                    _ if depth > MAX_DEPTH => None,
                    true => self.fold_sum(operands, flags, depth + 1),
                    false => self.fold_product(operands, flags, depth + 1),
                };
                if let Some(result) = folded {
                    memo.map(|(key, flags)| {
                        self.folds.insert(key, Folded { result, epoch, flags })
                    });
                    return result;
                }
                let made = if self.nodes.len() == count { None } else { self.find_form(form) };
                made.unwrap_or_else(|| self.add_form(form))
            }
        };
        self.add_flags(expr, flags);
        if !flags.is_empty() || operands.len() == 2 && (!is_sum || self.is_constant(operands[0])) {
            self.request_proof(expr);
        }
        expr
    }

    #[inline]
    pub(super) fn sum_with(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        self.combine(true, terms, flags, depth)
    }

    #[inline]
    pub(super) fn product_with(&mut self, factors: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        self.combine(false, factors, flags, depth)
    }

    #[inline]
    fn combine(&mut self, is_sum: bool, operands: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        match *operands {
            [only] => only,
            [left, right] => self.combine_pair(is_sum, left, right, flags, depth),
            _ => self.combine_many(is_sum, operands, flags, depth),
        }
    }

    /// Takes the short way if one of them is a small constant, as it mostly is.
    fn combine_pair(
        &mut self,
        is_sum: bool,
        left: Scev,
        right: Scev,
        flags: NoWrap,
        depth: u32,
    ) -> Scev {
        let (constant, other) = if self.is_constant(left) { (left, right) } else { (right, left) };
        match (self.as_i64(constant), self.as_i64(other)) {
            (Some(0), _) if is_sum => other,
            (Some(0), _) => constant,
            _ if !is_sum && self.is_one(constant) => other,
            (Some(a), Some(b)) if self.bits(other) <= i64::BITS => {
                self.int(other, if is_sum { a.wrapping_add(b) } else { a.wrapping_mul(b) })
            }
            (Some(_), _) if !self.is_constant(other) => {
                self.fold_or_intern(is_sum, &[constant, other], flags, depth)
            }
            _ if self.is_constant(constant) => {
                self.combine_many(is_sum, &[left, right], flags, depth)
            }
            _ => {
                let pair = if self.is_before(right, left) { [right, left] } else { [left, right] };
                self.fold_or_intern(is_sum, &pair, flags, depth)
            }
        }
    }

    #[inline(never)]
    fn combine_many(&mut self, is_sum: bool, operands: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        let mut operands = copy_of(operands);
        let grouped = if is_sum {
            self.group(&mut operands, |a, b| a + b, ApInt::is_zero, |_| false)
        } else {
            self.group(&mut operands, |a, b| a * b, ApInt::is_one, ApInt::is_zero)
        };
        if let [only] = *grouped {
            only
        } else {
            self.fold_or_intern(is_sum, grouped, flags, depth)
        }
    }

    /// Tries those of the folds that the kinds of the terms allow. The first match wins.
    #[inline(never)]
    fn fold_sum(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        if let [term, source] = *terms
            && self.is_constant(term)
            && self.loop_of(source).is_some()
        {
            return self
                .add_constant_to_recurrence(term, source, flags, depth)
                .or_else(|| self.add_to_recurrence(terms, flags, depth));
        }
        let ranks = terms.iter().fold(0u16, |ranks, &term| ranks | 1 << self.kind(term).rank());
        let has = |kind: Kind| ranks >> kind.rank() & 1 != 0;
        let (has_sum, has_product) = (has(Kind::Add), has(Kind::Mul));
        let may_cancel = has_product || has(Kind::Trunc);
        let may_pair = has_product || has_sum || has(Kind::ZExt);
        let has_recurrence = terms.iter().any(|&term| self.loop_of(term).is_some());
        self.count_repeated_terms(terms, flags, depth)
            .or_else(|| may_cancel.then(|| self.cancel_under_truncation(terms, depth))?)
            .or_else(|| may_pair.then(|| self.fold_two_terms(terms))?)
            .or_else(|| has_sum.then(|| self.flatten_sum(terms, flags, depth))?)
            .or_else(|| has_product.then(|| self.collect_scaled_terms(terms, depth))?)
            .or_else(|| has_product.then(|| self.factor_out(terms, depth))?)
            .or_else(|| has_recurrence.then(|| self.add_to_recurrence(terms, flags, depth))?)
    }

    fn flatten_sum(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        let flat = self.flatten(Kind::Add, terms, MAX_TERMS)?;
        let ascends = flags.contains(NoWrap::UNSIGNED)
            && terms
                .iter()
                .all(|&term| self.kind(term) != Kind::Add || self.never_wraps(term, false));
        Some(self.sum_with(&flat, NoWrap::UNSIGNED.only_if(ascends), depth))
    }

    /// `x + x + y` => `2 * x + y`
    fn count_repeated_terms(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        terms.windows(2).any(|pair| pair[0] == pair[1]).then(|| {
            let count = |run: &[Scev]| match *run {
                [only] => only,
                _ => {
                    let count = self.int(run[0], run.len() as i64);
                    self.product_with(&[count, run[0]], NoWrap::NONE, depth)
                }
            };
            let counted: Operands = terms.chunk_by(Scev::eq).map(count).collect();
            self.sum_with(&counted, flags, depth)
        })
    }

    /// `n * trunc(x) + m * trunc(y)` => `trunc(n * x + m * y)`, if that sum comes to a single value.
    fn cancel_under_truncation(&mut self, terms: &[Scev], depth: u32) -> Option<Scev> {
        let lead = terms[usize::from(self.is_constant(terms[0]))];
        let cast = if self.kind(lead) == Kind::Mul { *self.parts(lead).last()? } else { lead };
        let wide = (self.kind(cast) == Kind::Trunc).then(|| self.ty(self.first(cast)))?;
        let mut widened = Operands::new();
        for &term in terms {
            let factors =
                if self.kind(term) == Kind::Mul { self.operands(term) } else { smallvec![term] };
            let widen = |&factor: &Scev| match self.kind(factor) {
                Kind::Trunc => Some(self.first(factor)).filter(|&source| self.ty(source) == wide),
                Kind::Const(_) => Some(self.any_extend(factor, wide)),
                _ => None,
            };
            let factors: Operands = factors.iter().map(widen).collect::<Option<_>>()?;
            widened.push(self.product_with(&factors, NoWrap::NONE, depth));
        }
        let total = self.sum_with(&widened, NoWrap::NONE, depth);
        self.as_leaf(total).map(|_| self.truncate(total, self.ty(lead)))
    }

    fn fold_two_terms(&mut self, terms: &[Scev]) -> Option<Scev> {
        let &[left, right] = terms else { return None };
        // A sum that does not wrap still does not when its constant moves towards zero.
        if let Some((change, old)) =
            self.as_constant(left).zip(self.leading_constant(right, Kind::Add))
        {
            let new = old + change;
            let is_nearer = old.is_negative() == new.is_negative() && new.abs().ule(&old.abs());
            let lasting =
                NoWrap::UNSIGNED.only_if(new.ule(old)) | NoWrap::SIGNED.only_if(is_nearer);
            let kept = if lasting.is_empty() { lasting } else { lasting & self.flags(right) };
            if !kept.is_empty() {
                let mut terms = self.operands(right);
                terms[0] = self.constant(new);
                return Some(self.sum_with(&terms, kept, 0));
            }
        }
        // `a + zext(-a + b)` => `zext(b)`
        if let Some(inner) = self.extended_sum(right) {
            let narrow = self.truncate(left, self.ty(inner));
            if narrow == self.negate(self.first(inner))
                && self.zero_extend(narrow, self.ty(right)) == left
                && self
                    .strengthen(Kind::Add, &[narrow, inner], NoWrap::NONE)
                    .contains(NoWrap::UNSIGNED)
            {
                let total = self.add(narrow, inner);
                return Some(self.zero_extend(total, self.ty(right)));
            }
        }
        // `x - x % y` => `y * (x / y)`
        let (_, remainder) =
            self.as_pair(left, Kind::Mul).filter(|pair| self.is_all_ones(pair.0))?;
        let (_, divisor) = self.as_remainder(remainder).filter(|pair| pair.0 == right)?;
        let quotient = self.udiv(right, divisor);
        Some(self.mul(divisor, quotient))
    }

    /// The sum that `expr` zero-extends.
    fn extended_sum(&self, expr: Scev) -> Option<Scev> {
        (self.kind(expr) == Kind::ZExt)
            .then(|| self.first(expr))
            .filter(|&inner| self.kind(inner) == Kind::Add)
    }

    /// Opens the operands that are themselves of `kind`.
    #[inline]
    pub(super) fn flatten(&self, kind: Kind, operands: &[Scev], limit: usize) -> Option<Operands> {
        let start = operands.iter().position(|&operand| self.kind(operand) == kind)?;
        let (mut end, mut count) = (start, operands.len());
        while end < operands.len() && self.kind(operands[end]) == kind && count <= limit {
            count += self.parts(operands[end]).len() - 1;
            end += 1;
        }
        let mut flat = copy_of(&operands[..start]);
        operands[end..].iter().for_each(|&operand| flat.push(operand));
        for &inner in &operands[start..end] {
            self.parts(inner).iter().for_each(|&part| flat.push(part));
        }
        (end > start).then_some(flat)
    }

    /// Multiplies out constant factors, if that lets terms meet. LLVM: `CollectAddOperandsWithScales`.
    fn collect_scaled_terms(&mut self, terms: &[Scev], depth: u32) -> Option<Scev> {
        // Terms can meet only if they share an unknown, or hold constants to multiply out.
        let (mut leaves, mut may_meet) = (0, false);
        for &term in terms {
            let own = self.nodes[term].leaves;
            may_meet |= own & leaves != 0
                || self.as_pair(term, Kind::Mul).is_some_and(|pair| self.kind(pair.1) == Kind::Add);
            leaves |= own;
        }
        may_meet.then_some(())?;
        terms.iter().find(|&&term| self.leading_constant(term, Kind::Mul).is_some())?;
        let bits = self.bits(terms[0]);
        let mut scales = SmallVec::<[(Scev, ApInt); 8]>::new();
        let (mut constant, mut simplifies) = (ApInt::zero(bits), false);
        let mut pending = SmallVec::<[_; 8]>::new();
        terms.iter().rev().for_each(|&term| pending.push((term, ApInt::one(bits))));
        let mut budget = 8 * MAX_TERMS;
        while let Some((mut term, mut scale)) = pending.pop() {
            budget = budget.checked_sub(1)?;
            if let Some(value) = self.as_constant(term) {
                simplifies |= !scale.is_one() || !constant.is_zero();
                constant += scale * value;
                continue;
            }
            if let Some(factor) = self.leading_constant(term, Kind::Mul) {
                scale *= factor;
                let rest = copy_of(&self.parts(term)[1..]);
                if rest.len() == 1 && self.kind(rest[0]) == Kind::Add {
                    pending.extend(
                        self.parts(rest[0]).iter().rev().map(|&inner| (inner, scale.clone())),
                    );
                    continue;
                }
                term = self.product(&rest);
            }
            match scales.iter_mut().find(|entry| entry.0 == term) {
                Some(entry) => (entry.1, simplifies) = (&entry.1 + scale, true),
                None => scales.push((term, scale)),
            }
        }
        if !simplifies {
            return None;
        }

        scales.retain(|(_, scale)| !scale.is_zero());
        scales.sort_by(|left, right| left.1.ucmp(&right.1));
        let mut regrouped: Operands = smallvec![self.constant(constant)];
        for run in scales.chunk_by(|left, right| left.1 == right.1) {
            let members: Operands = run.iter().map(|entry| entry.0).collect();
            let factors =
                [self.constant(run[0].1.clone()), self.sum_with(&members, NoWrap::NONE, depth)];
            regrouped.push(self.product_with(&factors, NoWrap::NONE, depth));
        }
        Some(self.sum_with(&regrouped, NoWrap::NONE, depth))
    }

    /// `x + x * y` => `x * (1 + y)`, and `x * y + x * z` => `x * (y + z)`
    fn factor_out(&mut self, terms: &[Scev], depth: u32) -> Option<Scev> {
        let products =
            || terms.iter().enumerate().filter(|&(_, &term)| self.kind(term) == Kind::Mul);
        let (factor, first, second) = products().find_map(|(first, &product)| {
            self.parts(product).iter().filter(|&&factor| !self.is_constant(factor)).find_map(
                |&factor| {
                    let alone = terms.iter().position(|&term| term == factor);
                    let in_later = || {
                        products().find(|&(index, &other)| {
                            index > first && self.parts(other).contains(&factor)
                        })
                    };
                    Some((factor, first, alone.or_else(|| Some(in_later()?.0))?))
                },
            )
        })?;
        let mut cofactor = |term: Scev| {
            let mut rest = self.operands(term);
            match rest.iter().position(|&other| other == factor).filter(|_| term != factor) {
                Some(index) => rest.remove(index),
                None => return self.int(factor, 1),
            };
            self.product_with(&rest, NoWrap::NONE, depth)
        };
        let cofactors = [cofactor(terms[first]), cofactor(terms[second])];
        let total = self.sum_with(&cofactors, NoWrap::NONE, depth);
        let factors = if terms[second] == factor { [total, factor] } else { [factor, total] };
        let mut rest = copy_of(terms);
        rest.remove(first.max(second));
        rest.remove(first.min(second));
        rest.push(self.product_with(&factors, NoWrap::NONE, depth));
        Some(self.sum_with(&rest, NoWrap::NONE, depth))
    }

    /// The operands that are fixed before loop `id`, and the others.
    fn split_invariants(&mut self, operands: &[Scev], id: LoopId) -> (Operands, Operands) {
        let (mut fixed, mut others) = (Operands::new(), Operands::new());
        for &operand in operands {
            if self.is_available_before(operand, id) { &mut fixed } else { &mut others }
                .push(operand);
        }
        (fixed, others)
    }

    /// Whether the loop is sure to be entered once all of `exprs` have values.
    fn is_always_entered(&self, id: LoopId, exprs: &[Scev]) -> bool {
        self.f.first_inst(self.loops.header(id)).is_some_and(|top| self.always_reaches(exprs, top))
    }

    /// `None` if the start could gain from the flags of the sum. Otherwise those can wait.
    fn add_constant_to_recurrence(
        &mut self,
        term: Scev,
        source: Scev,
        flags: NoWrap,
        depth: u32,
    ) -> Option<Scev> {
        let (id, mut parts) = (self.loop_of(source)?, self.operands(source));
        (self.is_constant(parts[0]) || !self.is_always_entered(id, &parts[..1])).then_some(())?;
        parts[0] = self.sum_with(&[term, parts[0]], NoWrap::NONE, depth);
        Some(self.derived_recurrence(&parts, source, Debt::Sum { source, term, flags }))
    }

    /// `a + {b,+,c}` => `{a + b,+,c}`, and recurrences of one loop add up term by term.
    fn add_to_recurrence(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        for &recurrence in terms {
            let Some(id) = self.loop_of(recurrence) else { continue };
            let mut parts = self.operands(recurrence);
            let (mut invariants, mut rest) = self.split_invariants(terms, id);
            let result = if invariants.is_empty() {
                rest.retain(|term| self.loop_of(*term) != Some(id));
                if rest.len() + 1 == terms.len() {
                    continue;
                }
                let first = terms.iter().position(|&term| term == recurrence)?;
                for &other in &terms[first + 1..] {
                    if self.loop_of(other) != Some(id) {
                        continue;
                    }
                    for (index, &part) in self.operands(other).iter().enumerate() {
                        match parts.get(index) {
                            Some(&own) => {
                                parts[index] = self.sum_with(&[own, part], NoWrap::NONE, depth)
                            }
                            None => parts.push(part),
                        }
                    }
                }
                rest.push(recurrence);
                self.recurrence_with(&parts, id, NoWrap::NONE)
            } else {
                invariants.push(recurrence);
                let flags = self.strengthen(Kind::Add, &invariants, flags);
                invariants.pop();
                invariants.push(parts[0]);
                // The flags hold in the loop. They hold of the start only if the loop is sure to be entered.
                let holds_outside = !flags.is_empty() && self.is_always_entered(id, &invariants);
                parts[0] = self.sum_with(&invariants, flags.only_if(holds_outside), depth);
                let debt = Debt::Moved { source: recurrence, kept: flags | NoWrap::SELF };
                self.derived_recurrence(&parts, recurrence, debt)
            };
            let place = rest.iter().position(|&term| term == recurrence)?;
            rest[place] = result;
            return Some(self.sum_with(&rest, NoWrap::NONE, depth));
        }
        None
    }

    #[inline(never)]
    fn fold_product(&mut self, factors: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        self.fold_constant_factor(factors, depth)
            .or_else(|| {
                let flat = self.flatten(Kind::Mul, factors, MAX_FACTORS)?;
                Some(self.product_with(&flat, NoWrap::NONE, depth))
            })
            .or_else(|| self.multiply_recurrence(factors, flags, depth))
    }

    fn scale_parts(&mut self, scale: Scev, expr: Scev, depth: u32) -> Operands {
        self.map_parts(expr, |this, part| this.product_with(&[scale, part], NoWrap::NONE, depth))
    }

    fn fold_constant_factor(&mut self, factors: &[Scev], depth: u32) -> Option<Scev> {
        let &[scale, expr] = factors else { return None };
        let negates = self.is_constant(scale).then(|| self.is_all_ones(scale))?;
        match self.kind(expr) {
            Kind::Add => {
                let exposes_constant = self.parts(expr).len() == 2 && self.has_constant_part(expr);
                let terms =
                    (exposes_constant || negates).then(|| self.scale_parts(scale, expr, depth))?;
                let simplifies =
                    exposes_constant || terms.iter().any(|&term| self.kind(term) != Kind::Mul);
                simplifies.then(|| self.sum_with(&terms, NoWrap::NONE, depth))
            }
            Kind::Recurrence(_) if negates => {
                let parts = self.scale_parts(scale, expr, depth);
                Some(self.derived_recurrence(&parts, expr, Debt::Negation(expr)))
            }
            // `c * zext(a + b)` => `zext(c * a + c * b)`
            Kind::ZExt => {
                let inner =
                    self.extended_sum(expr).filter(|&inner| self.is_constant(self.first(inner)))?;
                let narrow = self.truncate(scale, self.ty(inner));
                let fits = self.as_constant(scale)?.is_int_n(self.bits(inner))
                    && self
                        .strengthen(Kind::Mul, &[narrow, inner], NoWrap::NONE)
                        .contains(NoWrap::UNSIGNED);
                let product =
                    fits.then(|| self.product_with(&[narrow, inner], NoWrap::UNSIGNED, depth))?;
                Some(self.extend(product, self.ty(expr), false, depth))
            }
            // Powers of two cancel in `c * (x / d)` when the division is exact.
            Kind::UDiv => {
                let (dividend, divisor) = self.as_pair(expr, Kind::UDiv)?;
                let value = self.as_constant(scale)?.clone();
                let up = value.abs().exact_log_base2().filter(|&up| up != 0)?;
                let down = self.as_constant(divisor)?.exact_log_base2()?;
                if up.max(down) > self.min_trailing_zeros(dividend) {
                    return None;
                }
                let rest = self.constant(ApInt::one_bit_set(value.bits(), up.abs_diff(down)));
                let result =
                    if up >= down { self.mul(rest, dividend) } else { self.udiv(dividend, rest) };
                Some(if value.is_power_of_2() { result } else { self.negate(result) })
            }
            _ => None,
        }
    }

    /// Whether a constant lies among the nested sums and products at the top of `expr`.
    fn has_constant_part(&self, expr: Scev) -> bool {
        let mut found = false;
        self.walk(expr, |part| {
            found |= self.is_constant(part);
            !found && matches!(self.kind(part), Kind::Add | Kind::Mul)
        });
        found
    }

    /// `a * {b,+,c}` => `{a * b,+,a * c}`, and two affine recurrences of one loop give a quadratic one.
    fn multiply_recurrence(&mut self, factors: &[Scev], flags: NoWrap, depth: u32) -> Option<Scev> {
        for (index, &recurrence) in factors.iter().enumerate() {
            let Some(id) = self.loop_of(recurrence) else { continue };
            let (invariants, mut rest) = self.split_invariants(factors, id);
            let result = if !invariants.is_empty() {
                let scale = self.product_with(&invariants, NoWrap::NONE, depth);
                let parts = self.scale_parts(scale, recurrence, depth);
                let debt = Debt::Product { source: recurrence, scale, flags };
                self.derived_recurrence(&parts, recurrence, debt)
            } else if let Some((a, b, _)) = self.as_affine(recurrence)
                && let Some((c, d, _)) = factors
                    .get(index + 1)
                    .and_then(|&next| self.as_affine(next))
                    .filter(|next| next.2 == id)
            {
                rest.remove(index + 1);
                let [ac, ad, bc, bd] = [[a, c], [a, d], [b, c], [b, d]]
                    .map(|pair| self.product_with(&pair, NoWrap::NONE, depth));
                let parts = [
                    ac,
                    self.sum_with(&[ad, bc, bd], NoWrap::NONE, depth),
                    self.sum_with(&[bd, bd], NoWrap::NONE, depth),
                ];
                self.recurrence_with(&parts, id, NoWrap::NONE)
            } else {
                continue;
            };
            let place = rest.iter().position(|&factor| factor == recurrence)?;
            rest[place] = result;
            return Some(self.product_with(&rest, NoWrap::NONE, depth));
        }
        None
    }
}
