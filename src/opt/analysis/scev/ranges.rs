//! The values that an expression can take, and what it is a multiple of. LLVM: `getRangeRef`, `getConstantMultiple`.

use super::{Kind, MultipleId, NoWrap, RangeId, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{Attr, AttrSlot, Attrs, InstId, Op, Value};
use crate::num::{ApInt, ConstantRange, KnownBits, Prefer};
use crate::opt::analysis::bits::{Facts, declared_range, simple_recurrence};
use crate::opt::analysis::compare::no_wrap_region;

fn preference(signed: bool) -> Prefer {
    if signed { Prefer::Signed } else { Prefer::Unsigned }
}

impl ScalarEvolution<'_> {
    pub(super) fn unsigned_min(&mut self, expr: Scev) -> ApInt {
        self.range(expr, false).unsigned_min()
    }

    pub(super) fn unsigned_max(&mut self, expr: Scev) -> ApInt {
        self.range(expr, false).unsigned_max()
    }

    pub(super) fn signed_min(&mut self, expr: Scev) -> ApInt {
        self.range(expr, true).signed_min()
    }

    pub(super) fn signed_max(&mut self, expr: Scev) -> ApInt {
        self.range(expr, true).signed_max()
    }

    pub(super) fn is_non_negative(&mut self, expr: Scev) -> bool {
        self.signed_min(expr).is_non_negative()
    }

    pub(super) fn is_positive(&mut self, expr: Scev) -> bool {
        self.signed_min(expr).is_strictly_positive()
    }

    pub(super) fn is_negative(&mut self, expr: Scev) -> bool {
        self.signed_max(expr).is_negative()
    }

    pub(super) fn is_non_zero(&mut self, expr: Scev) -> bool {
        let expr = if self.kind(expr) == Kind::SExt { self.first(expr) } else { expr };
        !self.unsigned_min(expr).is_zero()
    }

    pub(super) fn known_bits(&mut self, value: Value) -> KnownBits {
        let facts = Facts::at(self.f.view(), &self.loops.dominance, value.as_inst());
        self.value_bits.entry(value).or_insert_with(|| (facts.known_bits(value), None)).0
    }

    /// The known bits, and the number of sign bits.
    fn bits_and_signs(&mut self, value: Value) -> (KnownBits, u32) {
        let (f, known) = (self.f.view(), &mut self.value_bits);
        let facts = Facts::at(f, &self.loops.dominance, value.as_inst());
        let (bits, signs) = known.entry(value).or_insert_with(|| (facts.known_bits(value), None));
        let is_int = f.cx.is_int(f.type_of(value));
        let count = || if is_int { facts.sign_bits_given(value, *bits, 0) } else { 1 };
        (*bits, *signs.get_or_insert_with(count))
    }

    pub(super) fn min_trailing_zeros(&mut self, expr: Scev) -> u32 {
        self.multiple(expr).trailing_zeros()
    }

    /// The largest constant known to divide `expr`; zero if it is zero.
    #[inline]
    pub(super) fn multiple(&mut self, expr: Scev) -> &ApInt {
        let known = self.nodes[expr].known.multiple.unwrap_or_else(|| self.find_multiple(expr));
        &self.multiples[known]
    }

    #[inline(never)]
    fn find_multiple(&mut self, expr: Scev) -> MultipleId {
        let (bits, parts) = (self.bits(expr), self.operands(expr));
        let power = |zeros: u32| {
            if zeros < bits { ApInt::one_bit_set(bits, zeros) } else { ApInt::zero(bits) }
        };
        let (kind, is_exact) = (self.kind(expr), self.flags(expr).contains(NoWrap::UNSIGNED));
        let multiple = match kind {
            Kind::Unknown(value) => power(self.known_bits(value).min_trailing_zeros()),
            _ if let Some(value) = self.as_constant(expr) => value.clone(),
            Kind::UDiv => ApInt::one(bits),
            Kind::ZExt => self.multiple(parts[0]).zext(bits),
            Kind::Mul if is_exact => {
                parts.iter().fold(ApInt::one(bits), |product, &part| product * self.multiple(part))
            }
            Kind::Mul => power(parts.iter().map(|&part| self.min_trailing_zeros(part)).sum()),
            _ if is_exact => parts
                .iter()
                .fold(ApInt::zero(bits), |common, &part| gcd(common, self.multiple(part).clone())),
            _ => power(parts.iter().map(|&part| self.min_trailing_zeros(part)).min().unwrap_or(0)),
        };
        *self.nodes[expr].known.multiple.insert(self.multiples.push(multiple))
    }

    /// Where several ranges would do, the one that does not wrap as `signed` says.
    #[inline]
    pub(crate) fn range(&mut self, expr: Scev, signed: bool) -> &ConstantRange {
        let id = self.range_id(expr, signed);
        &self.ranges[id]
    }

    pub(super) fn both_ranges(
        &mut self,
        left: Scev,
        right: Scev,
        signed: bool,
    ) -> [&ConstantRange; 2] {
        let (left, right) = (self.range_id(left, signed), self.range_id(right, signed));
        [&self.ranges[left], &self.ranges[right]]
    }

    #[inline]
    pub(super) fn range_id(&mut self, expr: Scev, signed: bool) -> RangeId {
        let known = self.nodes[expr].known.ranges[usize::from(signed)];
        known.unwrap_or_else(|| self.find_range(expr, signed))
    }

    #[inline(never)]
    fn find_range(&mut self, expr: Scev, signed: bool) -> RangeId {
        if let Some(value) = self.as_constant(expr) {
            let id = self.ranges.push(ConstantRange::single(value.clone()));
            self.nodes[expr].known.ranges = [Some(id); 2];
            return id;
        }
        let (bits, multiple) = (self.bits(expr), self.multiple(expr));
        let mut range = match multiple.trailing_zeros() {
            zeros if multiple.is_one() || signed && zeros == 0 => ConstantRange::full(bits),
            _ if multiple.is_zero() => ConstantRange::single(multiple.clone()),
            zeros if signed => {
                let least = ApInt::signed_min(bits);
                let most = &least - ApInt::one_bit_set(bits, zeros);
                ConstantRange::inclusive(least, most)
            }
            _ => ConstantRange::new(ApInt::zero(bits), -ApInt::all_ones(bits).urem(multiple)),
        };
        self.nested(|this| this.narrow(expr, signed, &mut range));
        *self.nodes[expr].known.ranges[usize::from(signed)].insert(self.ranges.push(range))
    }

    fn narrow(&mut self, expr: Scev, signed: bool, known: &mut ConstantRange) {
        let (bits, kind, flags, prefer) =
            (self.bits(expr), self.kind(expr), self.flags(expr), preference(signed));
        match kind {
            Kind::Recurrence(id) => return self.narrow_recurrence(expr, id, signed, known),
            Kind::Unknown(value) => return self.narrow_value(value, signed, known),
            Kind::Add if !signed && let Some((dividend, divisor)) = self.as_remainder(expr) => {
                let most = self.unsigned_max(dividend).umin(&(self.unsigned_max(divisor) - 1));
                *known =
                    known.intersect(&ConstantRange::inclusive(ApInt::zero(bits), most), prefer);
            }
            _ => {}
        }
        let first = self.range(self.first(expr), signed);
        let mut derived = match kind {
            Kind::Trunc => first.trunc(bits),
            Kind::ZExt => first.zext(bits),
            Kind::SExt => first.sext(bits),
            _ => first.clone(),
        };
        let (nuw, nsw) = (flags.contains(NoWrap::UNSIGNED), flags.contains(NoWrap::SIGNED));
        for index in 1..self.parts(expr).len() {
            let next = self.range(self.parts(expr)[index], signed);
            derived = match kind {
                Kind::Add => derived.add_no_wrap(next, nuw, nsw, prefer),
                Kind::Mul => derived.multiply(next),
                Kind::UDiv => derived.udiv(next),
                Kind::UMax | Kind::UMin => derived.extremum(next, false, kind == Kind::UMax),
                _ => derived.extremum(next, true, kind == Kind::SMax),
            };
        }
        *known = known.intersect(&derived, prefer);
    }

    fn narrow_recurrence(
        &mut self,
        expr: Scev,
        id: LoopId,
        signed: bool,
        known: &mut ConstantRange,
    ) {
        let (bits, parts) = (self.bits(expr), self.operands(expr));
        let mut keep = |range: ConstantRange| *known = known.intersect(&range, preference(signed));
        if self.flags(expr).contains(NoWrap::UNSIGNED) {
            keep(ConstantRange::new(self.unsigned_min(parts[0]), ApInt::zero(bits)));
        }
        if self.flags(expr).contains(NoWrap::SIGNED) {
            if parts[1..].iter().all(|&part| self.is_non_negative(part)) {
                keep(ConstantRange::new(self.signed_min(parts[0]), ApInt::signed_min(bits)));
            } else if parts[1..].iter().all(|&part| !self.signed_max(part).is_strictly_positive()) {
                keep(ConstantRange::inclusive(ApInt::signed_min(bits), self.signed_max(parts[0])));
            }
        }
        if let [start, step] = parts[..]
            && let Some(count) = self.max_backedges(id).filter(|count| count.is_int_n(bits))
        {
            let count = count.zext_or_trunc(bits);
            let varies = !self.is_constant(step);
            let [starts, steps] = self.both_ranges(start, step, true);
            let mut either = swept(starts, || steps.signed_min(), &count, true);
            if varies {
                let other = swept(starts, || steps.signed_max(), &count, true);
                either = either.union(&other, Prefer::Smallest);
            }
            let [starts, steps] = self.both_ranges(start, step, false);
            let unsigned = swept(starts, || steps.unsigned_max(), &count, false);
            keep(either.intersect(&unsigned, Prefer::Smallest));
        }
    }

    fn narrow_value(&mut self, value: Value, signed: bool, known: &mut ConstantRange) {
        let bits = known.bits();
        let mut keep = |range: ConstantRange| *known = known.intersect(&range, preference(signed));
        if let Some(declared) = declared_range(self.f.view(), value) {
            keep(declared);
        }
        if let Some(passed) = value.as_inst().and_then(|inst| self.shifted_range(inst)) {
            keep(passed);
        }
        if bits <= u128::BITS {
            let (mut known_bits, sign_bits) = self.bits_and_signs(value);
            let signs = crate::num::high_mask(bits, sign_bits);
            if known_bits.zero & signs != 0 {
                known_bits = known_bits.with_zeros(signs);
            } else if known_bits.one & signs != 0 {
                known_bits = known_bits.with_ones(signs);
            }
            if !known_bits.is_unknown() {
                keep(ConstantRange::from_known_bits(known_bits, false));
            }
            if sign_bits > 1 {
                let end = ApInt::one_bit_set(bits, bits - sign_bits);
                keep(ConstantRange::new(-&end, end));
            }
        }
        if !signed && let Some(size) = self.object_size(value).filter(|&size| size > 1) {
            // An object ends before the address space does.
            let last = ApInt::all_ones(bits) - size;
            let zeros = self.known_bits(value).min_trailing_zeros().min(bits - 1);
            let is_non_null = crate::opt::analysis::is_known_non_zero(self.f.view(), value);
            let first =
                if is_non_null { ApInt::one_bit_set(bits, zeros) } else { ApInt::zero(bits) };
            keep(ConstantRange::inclusive(first, last.lshr(zeros).shl(zeros)));
        }
        if let Some(phi) = value.as_inst().filter(|&inst| self.f[inst].op == Op::Phi)
            && self.in_progress.insert(value)
        {
            keep(self.incoming_range(phi, signed));
            self.in_progress.remove(&value);
        }
    }

    /// The values of a phi that is shifted in each of a few iterations. LLVM: `getRangeForUnknownRecurrence`.
    fn shifted_range(&mut self, phi: InstId) -> Option<ConstantRange> {
        let block = self.f.parent(phi).filter(|_| self.f[phi].op == Op::Phi)?;
        let (update, start, amount) = simple_recurrence(self.f.view(), phi)?;
        let (op, bits) = (self.f[update].op, self.f.cx.scalar_bits(self.f[phi].ty));
        let id = self.loops.loop_of(block).filter(|&id| self.loops.header(id) == block)?;
        (matches!(op, Op::LShr | Op::AShr | Op::Shl)
            && bits <= 64
            && self.f.operand(update, 0) == phi.into()
            && self.loops.defines(&self.f, id, update))
        .then_some(())?;
        let count =
            self.max_backedges(id)?.to_u64().filter(|&count| count < u64::from(bits) - 1)?;
        let [start, amount] = [start, amount]
            .map(|value| ConstantRange::from_known_bits(self.known_bits(value), false));
        let total = amount.unsigned_max().zext_value().checked_mul(count)?.min(bits.into()) as u32;
        let (least, most) = (start.unsigned_min(), start.unsigned_max());
        match op {
            Op::Shl => (total < most.leading_zeros())
                .then(|| ConstantRange::inclusive(least, most.shl(total))),
            _ => (op == Op::LShr || most.is_non_negative())
                .then(|| ConstantRange::inclusive(least.lshr(total), most)),
        }
    }

    fn incoming_range(&mut self, phi: InstId, signed: bool) -> ConstantRange {
        let mut all = ConstantRange::empty(self.f.cx.scalar_bits(self.f[phi].ty));
        for index in 0..self.f.operands(phi).len() {
            let incoming = self.get(self.f.operand(phi, index));
            all = all.union(self.range(incoming, signed), Prefer::Smallest);
            if all.is_full() {
                break;
            }
        }
        if all.is_empty() { all.inverse() } else { all }
    }

    /// The bytes known to lie behind a pointer.
    fn object_size(&self, value: Value) -> Option<u64> {
        let f = self.f.view();
        let promised = |attrs: &Attrs| {
            attrs.int(Attr::Dereferenceable).or(attrs.int(Attr::DereferenceableOrNull))
        };
        let promised = match value {
            _ if !f.cx.is_ptr(f.type_of(value)) => return None,
            Value::Arg(index) => promised(f.param_attrs(index as usize)),
            Value::Inst(load) if matches!(f[load].op, Op::Load(_)) => {
                let size = |kind| f.cx.md_u64(f.cx.md_item(f.metadata(load, kind)?, 0)?);
                size("dereferenceable").or_else(|| size("dereferenceable_or_null"))
            }
            Value::Inst(inst) => f.call_attrs(inst, AttrSlot::Return).find_map(promised),
            _ => None,
        };
        promised.or_else(|| crate::opt::analysis::object_size(f, value))
    }

    /// Adds the flags that the ranges of an affine recurrence prove. LLVM: `proveNoWrapViaConstantRanges`.
    pub(super) fn prove_no_wrap_by_ranges(&mut self, recurrence: Scev) {
        let Some((_, step, id)) = self.as_affine(recurrence) else { return };
        let mut proven = NoWrap::NONE;
        if !self.flags(recurrence).contains(NoWrap::SELF)
            && let Some(count) = self.max_backedges(id)
        {
            let [least, most] = self.range(step, true).limits(true);
            let step_bits = least.significant_bits().max(most.significant_bits());
            proven |=
                NoWrap::SELF.only_if(count.active_bits() + step_bits <= self.bits(recurrence));
        }
        for signed in [true, false] {
            if !self.flags(recurrence).contains(NoWrap::of(signed)) {
                let fits = if self.is_constant(step) {
                    self.has_room(Op::Add, step, recurrence, signed)
                } else {
                    let [values, steps] = self.both_ranges(recurrence, step, signed);
                    no_wrap_region(Op::Add, steps, signed).contains_range(values)
                };
                proven |= NoWrap::of(signed).only_if(fits);
            }
        }
        self.add_flags(recurrence, proven);
    }
}

/// The values passed in `count` steps from any of `starts`. LLVM: `getRangeForAffineARHelper`.
fn swept(
    starts: &ConstantRange,
    step: impl FnOnce() -> ApInt,
    count: &ApInt,
    signed: bool,
) -> ConstantRange {
    if count.is_zero() || starts.is_full() || starts.is_empty() {
        return starts.clone();
    }
    let step = step();
    if step.is_zero() {
        return starts.clone();
    }
    let descends = signed && step.is_negative();
    let (distance, overflows) = if signed { step.abs() } else { step }.umul_ov(count);
    let (first, last) = (starts.lower(), starts.upper() - 1);
    let end = if descends { &first - distance } else { &last + distance };
    match () {
        () if overflows || starts.contains(&end) => ConstantRange::full(starts.bits()),
        () if descends => ConstantRange::inclusive(end, last),
        () => ConstantRange::inclusive(first, end),
    }
}

fn gcd(mut a: ApInt, mut b: ApInt) -> ApInt {
    if a.is_zero() || b.is_one() {
        return b;
    }
    while !b.is_zero() {
        (b, a) = (a.urem(&b), b);
    }
    a
}
