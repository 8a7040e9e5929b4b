//! Comparisons, what one condition says about another, and the conditions that `llvm.assume` states.
//!
//! LLVM: `isImpliedCondition`, `computeKnownBitsFromContext`.

use std::cmp::Ordering;

use super::bits::{Facts, MAX_DEPTH};
use super::compare::{Ordered, allowed_region, always_compares};
use super::poison::always_continues;
use super::ranges::value_range;
use crate::ir::IntPredicate::{self, Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
use crate::ir::{Flags, Func, InstId, Intrinsic, Op, Value};
use crate::num::{ApInt, ConstantRange, KnownBits, low_mask};
use crate::opt::fold::ordering_satisfies;

/// A comparison of integers or pointers.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub(crate) predicate: IntPredicate,
    pub(crate) left: Value,
    pub(crate) right: Value,
    /// Both sides have one sign, so the signed and the unsigned order agree.
    pub(crate) same_sign: bool,
}

impl Comparison {
    pub(crate) fn new(predicate: IntPredicate, left: Value, right: Value) -> Self {
        Self { predicate, left, right, same_sign: false }
    }

    #[inline]
    pub(crate) fn of(f: Func, value: Value) -> Option<Self> {
        let inst = value.as_inst()?;
        let (Op::ICmp(predicate), &[left, right]) = (f[inst].op, f.operands(inst)) else {
            return None;
        };
        Some(Self { predicate, left, right, same_sign: f[inst].flags.contains(Flags::SAMESIGN) })
    }

    pub(crate) fn swapped(self) -> Self {
        Self { predicate: self.predicate.swapped(), left: self.right, right: self.left, ..self }
    }

    /// What holds if the comparison gives `outcome`.
    pub(super) fn giving(self, outcome: bool) -> Self {
        Self { predicate: if outcome { self.predicate } else { self.predicate.inverse() }, ..self }
    }

    /// The same comparison with `value` on the left, if it is one of the sides.
    pub(super) fn about(self, value: Value) -> Option<Self> {
        [self, self.swapped()].into_iter().find(|form| form.left == value)
    }

    /// Its predicate, and the other one that means the same.
    fn predicates(self) -> impl Iterator<Item = IntPredicate> {
        std::iter::once(self.predicate).chain(self.same_sign.then(|| self.predicate.other_sign()))
    }

    /// The outcome of `goal`, given that this comparison holds. LLVM: `isImpliedCondICmps`.
    fn decides(self, f: Func, goal: Self) -> Option<bool> {
        let aligned = [goal, goal.swapped()]
            .into_iter()
            .filter(|goal| !goal.left.is_const())
            .find_map(|goal| Some((self.about(goal.left)?, goal)));
        let (known, goal) = aligned.unwrap_or((self, goal));
        let pairs = || known.predicates().flat_map(|a| goal.predicates().map(move |b| (a, b)));
        let constants = [known.right, goal.right].map(|side| f.as_int(side).is_some());
        if aligned.is_some() && constants != [false; 2] {
            let range = |side: Self| value_range(f, side.right, side.predicate.is_signed());
            let (limits, bounds) = (range(known)?, range(goal)?);
            let outcome =
                pairs().find_map(|(a, b)| range_decides(b, &allowed_region(a, &limits), &bounds));
            if outcome.is_some() || constants == [true; 2] {
                return outcome;
            }
        } else if aligned.is_some() && known.right == goal.right {
            return pairs().find_map(|(a, b)| predicate_implies(a, b));
        }
        let predicate =
            known.predicates().find(|&own| goal.predicates().any(|other| other == own))?;
        let (known, goal) =
            if predicate.is_greater() { (known.swapped(), goal.swapped()) } else { (known, goal) };
        let at_most = |a, b| is_at_most(f, a, b, predicate.is_signed());
        (!predicate.is_equality()
            && at_most(goal.left, known.left)
            && at_most(known.right, goal.right))
        .then_some(true)
    }
}

/// The outcome that all the members of two ranges have.
pub(crate) fn range_decides(
    predicate: IntPredicate,
    left: &ConstantRange,
    right: &ConstantRange,
) -> Option<bool> {
    if always_compares(predicate, left, right) {
        return Some(true);
    }
    always_compares(predicate.inverse(), left, right).then_some(false)
}

/// What `known` says about `goal`, for the same operands.
pub(crate) fn predicate_implies(known: IntPredicate, goal: IntPredicate) -> Option<bool> {
    (known.is_equality() || goal.is_equality() || known.is_signed() == goal.is_signed())
        .then_some(())?;
    let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .filter(|&order| ordering_satisfies(known, order));
    let mut outcomes = possible.map(|order| ordering_satisfies(goal, order));
    outcomes.next().filter(|&first| outcomes.all(|outcome| outcome == first))
}

/// Whether `a <= b` because one is computed from the other. LLVM: `isTruePredicate`.
fn is_at_most(f: Func, a: Value, b: Value, signed: bool) -> bool {
    let exact = if signed { Flags::NSW } else { Flags::NUW } | Flags::DISJOINT;
    let offset = |value: Value| {
        let is_sum =
            matches!(f.op_of(value)?, Op::Add | Op::Or) && f.flags_of(value).intersects(exact);
        is_sum.then(|| Some((f.operand_of(value, 0), f.as_int(f.operand_of(value, 1))?)))?
    };
    let from = |value: Value, source: Value| {
        let inst = value.as_inst()?;
        let position = f.operands(inst).iter().position(|&operand| operand == source)?;
        let constant =
            f.operands(inst).get(1).filter(|_| position == 0).and_then(|&right| f.as_int(right));
        Some((f[inst].op, f.intrinsic(inst), position, constant))
    };
    let rises = from(b, a).is_some_and(|(op, intrinsic, _, constant)| match op {
        Op::Add if !f.flags_of(b).intersects(exact) => false,
        Op::Add | Op::Or => !signed || constant.is_some_and(ApInt::is_non_negative),
        _ => intrinsic == Some(if signed { Intrinsic::SMax } else { Intrinsic::UMax }),
    });
    let falls = from(a, b).is_some_and(|(op, intrinsic, position, constant)| match op {
        Op::And => !signed,
        Op::LShr => !signed && position == 0,
        Op::UDiv => !signed && constant.is_some(),
        _ => intrinsic == Some(if signed { Intrinsic::SMin } else { Intrinsic::UMin }),
    });
    a == b
        || rises
        || falls
        || offset(a).zip(offset(b)).is_some_and(|(a, b)| {
            a.0 == b.0 && if signed { a.1.scmp(b.1) } else { a.1.ucmp(b.1) }.is_le()
        })
}

/// The outcome of `goal` when `condition` is `holds`.
pub(crate) fn implies_comparison(
    f: Func,
    condition: Value,
    holds: bool,
    goal: Comparison,
) -> Option<bool> {
    fn search(
        f: Func,
        condition: Value,
        holds: bool,
        goal: Comparison,
        depth: u32,
    ) -> Option<bool> {
        let (condition, holds) =
            f.as_not(condition).map_or((condition, holds), |inner| (inner, !holds));
        if let Some(known) = Comparison::of(f, condition) {
            return known.giving(holds).decides(f, goal);
        }
        if f.as_unary(condition, Op::Trunc) == Some(goal.left)
            && f.flags_of(condition).contains(Flags::NUW)
        {
            let bound = ConstantRange::single(f.as_int(goal.right)?.clone());
            let zero = ConstantRange::single(ApInt::zero(bound.bits()));
            return range_decides(
                goal.predicate,
                &if holds { zero.inverse() } else { zero },
                &bound,
            );
        }
        // Both halves of a true `and` are true, and both of a false `or` are false.
        let mut parts =
            f.as_logical(condition, holds).filter(|_| depth + 1 < MAX_DEPTH)?.into_iter();
        parts.find_map(|part| search(f, part, holds, goal, depth + 1))
    }
    search(f, condition, holds, goal, 0)
}

/// The value of `other` when `condition` is `holds`.
pub(crate) fn implies(f: Func, condition: Value, holds: bool, other: Value) -> Option<bool> {
    fn search(f: Func, known: (Value, bool), other: Value, depth: u32) -> Option<bool> {
        if known.0 == other {
            return Some(known.1);
        } else if let Some(goal) = Comparison::of(f, other) {
            return implies_comparison(f, known.0, known.1, goal);
        }
        (depth < MAX_DEPTH).then_some(())?;
        if let Some(inverse) = f.as_not(other) {
            return search(f, known, inverse, depth + 1).map(|outcome| !outcome);
        }
        // One true half settles an `or`, and one false half an `and`.
        [true, false].into_iter().find(|&outcome| {
            let mut parts = f.as_logical(other, !outcome).into_iter().flatten();
            parts.any(|part| search(f, known, part, depth + 1) == Some(outcome))
        })
    }
    search(f, (condition, holds), other, 0)
}

impl Facts<'_> {
    /// Calls `found` with each condition on `value` that is assumed at the context, until one gives an answer.
    #[inline]
    pub(crate) fn find_assumed<T>(
        &self,
        value: Value,
        found: impl FnMut(Value) -> Option<T>,
    ) -> Option<T> {
        let (dominance, at) = self.context?;
        dominance.assumptions.may_concern(self.f, value).then_some(())?;
        self.search_assumed(value, at, found)
    }

    #[inline(never)]
    fn search_assumed<T>(
        &self,
        value: Value,
        at: InstId,
        mut found: impl FnMut(Value) -> Option<T>,
    ) -> Option<T> {
        const USES_SEARCHED: usize = 32;
        let f = self.f;
        let users = |value: Value| f.body.users(value).take(USES_SEARCHED);
        let mut consider = |condition: Value| {
            let is_valid = |assume| {
                matches!(f[assume].op, Op::Call(_))
                    && f.operand(assume, 0) == condition
                    && f.intrinsic(assume) == Some(Intrinsic::Assume)
                    && self.is_certain_at(assume, at)
            };
            users(condition).any(is_valid).then(|| found(condition))?
        };
        let is_comparison = |&user: &InstId| matches!(f[user].op, Op::ICmp(_));
        users(value).find_map(|user| match f[user].op {
            Op::ICmp(_) => consider(user.into()),
            Op::Call(_) if f.type_of(value) == crate::ir::TypeId::I1 => consider(value),
            Op::Trunc | Op::Xor if f[user].ty == crate::ir::TypeId::I1 => consider(user.into()),
            Op::And | Op::Or | Op::Add | Op::Shl | Op::LShr | Op::Trunc | Op::PtrToInt => {
                users(user.into()).filter(is_comparison).find_map(|outer| consider(outer.into()))
            }
            _ => None,
        })
    }

    /// Whether `inst` runs whenever `at` does, and `at` is not there only to feed it. LLVM: `isValidAssumeForContext`.
    pub(super) fn is_certain_at(&self, inst: InstId, at: InstId) -> bool {
        const SCAN_LIMIT: usize = 15;
        let (f, Some((dominance, _))) = (self.f, self.context) else { return false };
        if f.block_of(inst) != f.block_of(at) {
            return dominance.dominates(f.block_of(inst), f.block_of(at));
        }
        let between =
            std::iter::successors(Some(at), |&inst| f.next_inst(inst)).take(SCAN_LIMIT + 1);
        dominance.comes_before(&f, inst, at)
            || inst != at
                && !f.operands(inst).contains(&at.into())
                && between
                    .take_while(|&other| always_continues(f, other))
                    .any(|other| other == inst)
                && !only_feeds(f, at, inst, MAX_DEPTH)
    }

    /// What `condition` being `holds` says of `value`. LLVM: `computeKnownBitsFromCond`.
    pub(super) fn bits_if(
        &self,
        value: Value,
        condition: Value,
        holds: bool,
        depth: u32,
    ) -> KnownBits {
        let (f, unknown) = (self.f, KnownBits::unknown(self.width(value)));
        let lowest = |bit| if bit { unknown.with_ones(1) } else { unknown.with_zeros(1) };
        if let Some(comparison) = Comparison::of(f, condition) {
            return compared_bits(f, value, comparison.giving(holds), unknown).unwrap_or(unknown);
        } else if condition == value {
            return lowest(holds);
        } else if f.as_unary(condition, Op::Trunc) == Some(value) {
            let is_all = f.flags_of(condition).contains(Flags::NUW);
            return if is_all {
                KnownBits::exactly(unknown.bits, holds.into())
            } else {
                lowest(holds)
            };
        } else if depth >= MAX_DEPTH {
            return unknown;
        } else if let Some(inverse) = f.as_not(condition) {
            return self.bits_if(value, inverse, !holds, depth + 1);
        }
        let halves = |is_and| {
            let parts = f.as_logical(condition, is_and)?;
            let [left, right] = parts.map(|part| self.bits_if(value, part, holds, depth + 1));
            Some(if is_and == holds { left.union(right) } else { left.intersect(right) })
        };
        halves(true).or_else(|| halves(false)).unwrap_or(unknown)
    }
}

/// Whether all that `inst` does is to compute an operand of `user`. LLVM: `isEphemeralValueOf`.
fn only_feeds(f: Func, inst: InstId, user: InstId, depth: u32) -> bool {
    inst == user
        || depth > 0
            && !f.may_have_side_effects(inst)
            && !f.is_unused(inst.into())
            && f.users(inst.into()).all(|next| only_feeds(f, next, user, depth - 1))
}

/// LLVM: `computeKnownBitsFromCmp`.
fn compared_bits(
    f: Func,
    value: Value,
    known: Comparison,
    unknown: KnownBits,
) -> Option<KnownBits> {
    let Comparison { predicate, left, right, .. } = known;
    let bound = f.as_int(right).filter(|bound| bound.bits() <= u128::BITS)?;
    let allowed = || allowed_region(predicate, &ConstantRange::single(bound.clone()));
    let is_own = |operand| {
        operand == value
            || f.as_unary(operand, Op::PtrToInt) == Some(value) && bound.bits() == unknown.bits
    };
    if is_own(left) {
        return Some(allowed().to_known_bits());
    }
    let inst = left
        .as_inst()
        .filter(|&inst| f.operands(inst).first().is_some_and(|&first| is_own(first)))?;
    if f[inst].op == Op::Trunc {
        let (low, is_all) = (allowed().to_known_bits(), f[inst].flags.contains(Flags::NUW));
        return Some(if is_all { low.zext(unknown.bits) } else { low.anyext(unknown.bits) });
    }
    let constant = f.operands(inst).get(1).and_then(|&operand| f.as_int(operand));
    let (bits, mask) = (bound.low_u128(), constant.map(ApInt::low_u128));
    let places = || mask.filter(|&places| places < unknown.bits.into()).map(|places| places as u32);
    let is_exact_sum = f[inst].op == Op::Add && f[inst].flags.contains(Flags::NUW);
    Some(match (f[inst].op, predicate) {
        (Op::And, Eq) => unknown.with_zeros(mask.unwrap_or(0) & !bits).with_ones(bits),
        (Op::And, Ne) if bits == 0 => {
            unknown.with_ones(mask.filter(|mask| mask.is_power_of_two())?)
        }
        (Op::Or, Eq) => unknown
            .with_zeros(unknown.mask() & !bits)
            .with_ones(mask.map_or(0, |mask| bits & !mask)),
        (Op::Shl, Eq) => KnownBits::constant(bound)
            .lshr_by(places()?)
            .trunc(unknown.bits - places()?)
            .anyext(unknown.bits),
        (Op::LShr, Eq) => {
            let high = KnownBits::constant(&bound.shl(places()?));
            unknown.with_zeros(high.zero & !low_mask(places()?)).with_ones(high.one)
        }
        (Op::Add, Ult | Ule | Ugt | Uge | Slt | Sle | Sgt | Sge) if let Some(added) = constant => {
            allowed().sub(&ConstantRange::single(added.clone())).to_known_bits()
        }
        (op, Ult | Ule) if op == Op::Or || is_exact_sum => {
            KnownBits::fitting(unknown.bits, allowed().unsigned_max().active_bits())
        }
        _ => return None,
    })
}
