//! Sums and products in normal form. LLVM: `getAddExpr`, `getMulExpr`.
//!
//! Each fold rewrites the list of operands and starts again, one level deeper.

use smallvec::{SmallVec, smallvec};

use super::proofs::Debt;
use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev};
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

    /// Folds the constants into one, which goes first, and sorts the rest. `Err` is the whole result.
    pub(super) fn group(
        &mut self,
        operands: &[Scev],
        fold: impl Fn(&ApInt, &ApInt) -> ApInt,
        is_identity: impl Fn(&ApInt) -> bool,
        is_absorbing: impl Fn(&ApInt) -> bool,
    ) -> Result<Operands, Scev> {
        let (mut rest, mut constant) = (Operands::new(), None);
        for &operand in operands {
            match (
                self.as_constant(operand),
                constant.and_then(|constant| self.as_constant(constant)),
            ) {
                (None, _) => rest.push(operand),
                (Some(_), None) => constant = Some(operand),
                (Some(value), Some(so_far)) => constant = Some(self.constant(fold(so_far, value))),
            }
        }
        if rest.len() > 1 {
            self.sort(&mut rest);
        }
        if let Some((constant, value)) =
            constant.and_then(|constant| Some((constant, self.as_constant(constant)?)))
        {
            if rest.is_empty() || is_absorbing(value) {
                return Err(constant);
            } else if !is_identity(value) {
                rest.insert(0, constant);
            }
        }
        if let [only] = rest[..] { Err(only) } else { Ok(rest) }
    }

    /// That of the pointer among `operands`, if there is one.
    pub(super) fn common_type(&self, operands: &[Scev]) -> TypeId {
        self.ty(operands
            .iter()
            .copied()
            .find(|&operand| self.is_pointer(operand))
            .unwrap_or(operands[0]))
    }

    /// The sum or product of exactly these operands, if it exists or `fold` finds nothing better.
    fn fold_or_intern(
        &mut self,
        kind: Kind,
        operands: &[Scev],
        flags: NoWrap,
        depth: u32,
        fold: impl FnOnce(&mut Self) -> Option<Scev>,
    ) -> Scev {
        let key = match *operands {
            [left, right] if flags.is_empty() && self.loop_of(right).is_some() => {
                Some((kind == Kind::Add, left, right))
            }
            _ => None,
        };
        let own_flags = [0, 1].map(|index| self.nodes[operands[index]].flags);
        if let Some(folded) = key.and_then(|key| self.folds.get(&key))
            && folded.flags == own_flags
            && operands.iter().all(|&operand| self.nodes[operand].forgotten <= folded.epoch)
        {
            return folded.result;
        }
        let (ty, epoch) = (self.common_type(operands), self.epoch);
        let expr = match self.find(kind, ty, operands) {
            Some(existing) if self.nodes[existing].flags.contains(flags) => return existing,
            Some(existing) => existing,
            None => match (depth <= MAX_DEPTH).then(|| fold(self)).flatten() {
                Some(result) => {
                    self.folds
                        .extend(key.map(|key| (key, Folded { result, epoch, flags: own_flags })));
                    return result;
                }
                None => self.intern(kind, ty, operands),
            },
        };
        self.add_flags(expr, flags);
        if !flags.is_empty()
            || operands.len() == 2 && (kind == Kind::Mul || self.is_constant(operands[0]))
        {
            self.request_proof(expr);
        }
        expr
    }

    pub(super) fn sum_with(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        self.fold_plainly(Kind::Add, terms, flags, depth)
            .unwrap_or_else(|| self.fold_sum(terms, flags, depth))
    }

    /// Takes the short way with most sums and products: those of a constant and something that it cannot meet.
    fn fold_plainly(
        &mut self,
        kind: Kind,
        operands: &[Scev],
        flags: NoWrap,
        depth: u32,
    ) -> Option<Scev> {
        let (constant, other) = match *operands {
            [only] => return Some(only),
            [left, right] if self.is_constant(left) => (left, right),
            [left, right] => (right, left),
            _ => return None,
        };
        let is_sum = kind == Kind::Add;
        let value = self.as_constant(constant).filter(|value| value.bits() <= 64)?.sext_value();
        if value == 0 {
            return Some(if is_sum { other } else { constant });
        } else if value == 1 && !is_sum {
            return Some(other);
        }
        let pair = [constant, other];
        match self.kind(other) {
            Kind::Const(_) => {
                let own = self.as_constant(other)?.sext_value();
                Some(self.int(
                    other,
                    if is_sum { own.wrapping_add(value) } else { own.wrapping_mul(value) },
                ))
            }
            // A true bit reads as -1, and is the identity of a product.
            _ if self.bits(other) == 1 => None,
            Kind::Unknown(_) | Kind::PtrToInt | Kind::SExt => {
                Some(self.fold_or_intern(kind, &pair, flags, depth, |_| None))
            }
            Kind::Recurrence(_) if is_sum => {
                Some(self.fold_or_intern(kind, &pair, flags, depth, |this| {
                    this.add_constant_to_recurrence(constant, other, flags, depth + 1)
                        .or_else(|| this.add_to_recurrence(&pair, flags, depth + 1))
                }))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn fold_sum(&mut self, terms: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        let terms = match self.group(terms, |a, b| a + b, ApInt::is_zero, |_| false) {
            Ok(terms) => terms,
            Err(result) => return result,
        };
        self.fold_or_intern(Kind::Add, &terms, flags, depth, |this| {
            let depth = depth + 1;
            this.count_repeated_terms(&terms, flags, depth)
                .or_else(|| this.cancel_under_truncation(&terms, depth))
                .or_else(|| this.fold_two_terms(&terms))
                .or_else(|| {
                    let flat = this.flatten(Kind::Add, &terms, MAX_TERMS)?;
                    let ascends = flags.contains(NoWrap::UNSIGNED)
                        && terms.iter().all(|&term| {
                            this.kind(term) != Kind::Add || this.never_wraps(term, false)
                        });
                    Some(this.sum_with(&flat, NoWrap::UNSIGNED.only_if(ascends), depth))
                })
                .or_else(|| this.collect_scaled_terms(&terms, depth))
                .or_else(|| this.factor_out(&terms, depth))
                .or_else(|| this.add_to_recurrence(&terms, flags, depth))
        })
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
    pub(super) fn flatten(&self, kind: Kind, operands: &[Scev], limit: usize) -> Option<Operands> {
        let index = operands.iter().position(|&operand| self.kind(operand) == kind)?;
        let mut flat = Operands::from_slice(operands);
        while let Some(&inner) =
            flat.get(index).filter(|&&inner| self.kind(inner) == kind && flat.len() <= limit)
        {
            flat.remove(index);
            flat.extend_from_slice(self.parts(inner));
        }
        (flat.len() > operands.len()).then_some(flat)
    }

    /// Multiplies out constant factors, if that lets terms meet. LLVM: `CollectAddOperandsWithScales`.
    fn collect_scaled_terms(&mut self, terms: &[Scev], depth: u32) -> Option<Scev> {
        terms.iter().find(|&&term| self.leading_constant(term, Kind::Mul).is_some())?;
        // Terms can meet only if they share an unknown, or hold constants to multiply out.
        let (mut leaves, mut may_meet) = (0, false);
        for &term in terms {
            let own = self.nodes[term].leaves;
            may_meet |= own & leaves != 0
                || self.as_pair(term, Kind::Mul).is_some_and(|pair| self.kind(pair.1) == Kind::Add);
            leaves |= own;
        }
        may_meet.then_some(())?;
        let bits = self.bits(terms[0]);
        let mut scales = SmallVec::<[(Scev, ApInt); 8]>::new();
        let (mut constant, mut simplifies) = (ApInt::zero(bits), false);
        let mut pending: SmallVec<[_; 8]> =
            terms.iter().rev().map(|&term| (term, ApInt::one(bits))).collect();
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
                let rest = Operands::from_slice(&self.parts(term)[1..]);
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
        let mut rest = Operands::from_slice(terms);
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
            let mut kept = NoWrap::NONE;
            if invariants.is_empty() {
                let (same_loop, others): (Operands, Operands) =
                    rest.iter().copied().partition(|&term| self.loop_of(term) == Some(id));
                if same_loop.len() == 1 {
                    continue;
                }
                for &other in &same_loop[1..] {
                    for (index, part) in self.operands(other).into_iter().enumerate() {
                        match parts.get(index) {
                            Some(&own) => {
                                parts[index] = self.sum_with(&[own, part], NoWrap::NONE, depth)
                            }
                            None => parts.push(part),
                        }
                    }
                }
                rest = others;
                rest.push(recurrence);
            } else {
                invariants.push(recurrence);
                let flags = self.strengthen(Kind::Add, &invariants, flags);
                invariants.pop();
                invariants.push(parts[0]);
                // The flags hold in the loop. They hold of the start only if the loop is sure to be entered.
                let holds_outside = !flags.is_empty() && self.is_always_entered(id, &invariants);
                parts[0] = self.sum_with(&invariants, flags.only_if(holds_outside), depth);
                kept = self.flags(recurrence) & (flags | NoWrap::SELF);
            }
            let place = rest.iter().position(|&term| term == recurrence)?;
            rest[place] = self.recurrence_with(&parts, id, kept);
            return Some(self.sum_with(&rest, NoWrap::NONE, depth));
        }
        None
    }

    pub(super) fn product_with(&mut self, factors: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        self.fold_plainly(Kind::Mul, factors, flags, depth)
            .unwrap_or_else(|| self.fold_product(factors, flags, depth))
    }

    #[inline(never)]
    fn fold_product(&mut self, factors: &[Scev], flags: NoWrap, depth: u32) -> Scev {
        let factors = match self.group(factors, |a, b| a * b, ApInt::is_one, ApInt::is_zero) {
            Ok(factors) => factors,
            Err(result) => return result,
        };
        self.fold_or_intern(Kind::Mul, &factors, flags, depth, |this| {
            let depth = depth + 1;
            this.fold_constant_factor(&factors, depth)
                .or_else(|| {
                    let flat = this.flatten(Kind::Mul, &factors, MAX_FACTORS)?;
                    Some(this.product_with(&flat, NoWrap::NONE, depth))
                })
                .or_else(|| this.multiply_recurrence(&factors, flags, depth))
        })
    }

    fn scale_parts(&mut self, scale: Scev, expr: Scev, depth: u32) -> Operands {
        self.operands(expr)
            .iter()
            .map(|&part| self.product_with(&[scale, part], NoWrap::NONE, depth))
            .collect()
    }

    fn fold_constant_factor(&mut self, factors: &[Scev], depth: u32) -> Option<Scev> {
        let &[scale, expr] = factors else { return None };
        let value = self.as_constant(scale)?.clone();
        match self.kind(expr) {
            Kind::Add => {
                let exposes_constant = self.parts(expr).len() == 2 && self.has_constant_part(expr);
                let terms = (exposes_constant || value.is_all_ones())
                    .then(|| self.scale_parts(scale, expr, depth))?;
                let simplifies =
                    exposes_constant || terms.iter().any(|&term| self.kind(term) != Kind::Mul);
                simplifies.then(|| self.sum_with(&terms, NoWrap::NONE, depth))
            }
            Kind::Recurrence(_) if value.is_all_ones() => {
                let parts = self.scale_parts(scale, expr, depth);
                Some(self.derived_recurrence(&parts, expr, Debt::Negation(expr)))
            }
            // `c * zext(a + b)` => `zext(c * a + c * b)`
            Kind::ZExt => {
                let inner =
                    self.extended_sum(expr).filter(|&inner| self.is_constant(self.first(inner)))?;
                let narrow = self.truncate(scale, self.ty(inner));
                let fits = value.is_int_n(self.bits(inner))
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
