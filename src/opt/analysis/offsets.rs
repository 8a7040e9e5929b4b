//! A pointer as a base plus a linear sum, and what the difference of two such sums rules out.
//!
//! LLVM: `BasicAAResult::DecomposeGEPExpression` and `aliasGEP`.

use smallvec::SmallVec;

use super::bits::Facts;
use super::flow::Dominance;
use super::objects::{MAX_STEPS, source_pointer};
use super::ranges::value_range;
use crate::ir::{Flags, Func, InstId, Op, Value};
use crate::num::{ApInt, ConstantRange, Prefer};
use crate::opt::gep::{self, Step};

const MAX_DEPTH: u32 = 6;

/// A value, sign-extended and then zero-extended by so many bits to the width of an address.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Index {
    value: Value,
    sign_bits: u32,
    zero_bits: u32,
}

#[derive(Clone, Copy)]
struct Term {
    index: Index,
    scale: i64,
    /// Whether the product does not wrap as a signed number.
    is_exact: bool,
    /// The address in which it occurs, where assumptions about it count.
    place: Option<InstId>,
}

#[derive(Clone)]
pub(super) struct Address {
    pub(super) base: Value,
    pub(super) offset: i64,
    /// What all the steps from the base promise, of `inbounds` and `nuw`.
    pub(super) flags: Flags,
    terms: SmallVec<[Term; 4]>,
    bits: u32,
}

impl Address {
    pub(super) fn new(f: Func, pointer: Value) -> Self {
        let width = |value| f.cx.scalar_bits(f.type_of(value));
        let mut address = Self::at(pointer, width(pointer));
        for _ in 0..MAX_STEPS {
            let Some(source) =
                source_pointer(f, address.base).filter(|&source| width(source) == address.bits)
            else {
                break;
            };
            if let Some(Op::Gep(element)) = f.op_of(address.base) {
                let steps = gep::steps(f, element, &f.operands_of(address.base)[1..]);
                let is_too_wide = |index| width(index) > address.bits && f.as_int(index).is_none();
                if steps
                    .iter()
                    .any(|step| matches!(*step, Step::Scaled(index, _) if is_too_wide(index)))
                {
                    break;
                }
                let flags = f.flags_of(address.base);
                address.flags &= flags;
                for step in steps {
                    match step {
                        Step::Field(offset) => {
                            address.offset = address.offset.wrapping_add(offset as i64)
                        }
                        Step::Scaled(value, stride) => {
                            let index = Index {
                                value,
                                sign_bits: address.bits.saturating_sub(width(value)),
                                zero_bits: 0,
                            };
                            let is_exact = stride == 1 || flags.contains(Flags::NUSW);
                            address.add_linear(
                                f,
                                Term {
                                    index,
                                    scale: stride as i64,
                                    is_exact,
                                    place: pointer.as_inst(),
                                },
                            );
                        }
                    }
                }
            }
            address.base = source;
        }
        address.offset = address.wrapped(address.offset);
        address
    }

    fn at(base: Value, bits: u32) -> Self {
        Self { base, offset: 0, flags: Flags::INBOUNDS | Flags::NUW, terms: SmallVec::new(), bits }
    }

    fn wrapped(&self, value: i64) -> i64 {
        value << (64 - self.bits) >> (64 - self.bits)
    }

    /// Adds a term, moving constants out of its index while that is exact. LLVM: `GetLinearExpression`.
    fn add_linear(&mut self, f: Func, mut term: Term) {
        for _ in 0..MAX_DEPTH {
            let (index, bits) = (term.index, self.bits);
            let widened = |constant: &ApInt| {
                constant.sext_or_trunc(bits - index.zero_bits).zext_or_trunc(bits).sext_value()
            };
            if let Some(constant) = f.as_int(index.value) {
                self.offset = self.offset.wrapping_add(widened(constant).wrapping_mul(term.scale));
                return;
            }
            let Some(inst) = index.value.as_inst().filter(|&inst| !f.operands(inst).is_empty())
            else {
                break;
            };
            let (op, source) = (f[inst].op, f.operand(inst, 0));
            let added = || f.cx.scalar_bits(f[inst].ty) - f.cx.scalar_bits(f.type_of(source));
            let flags = if f[inst].flags.contains(Flags::DISJOINT) {
                Flags::NUW | Flags::NSW
            } else {
                f[inst].flags
            };
            let distributes = (index.zero_bits == 0 || flags.contains(Flags::NUW))
                && (index.sign_bits == 0 || flags.contains(Flags::NSW));
            let constant = f
                .operands(inst)
                .get(1)
                .and_then(|&right| f.as_int(right))
                .filter(|_| distributes && op.is_int_binary());
            match (op, constant) {
                (Op::SExt, _) => term.index.sign_bits += added(),
                (Op::ZExt, _) => {
                    (term.index.zero_bits, term.index.sign_bits) =
                        (index.zero_bits + index.sign_bits + added(), 0)
                }
                (Op::Add | Op::Sub | Op::Or, Some(constant))
                    if op != Op::Or || !flags.is_empty() =>
                {
                    let bytes = widened(constant).wrapping_mul(term.scale);
                    self.offset = self.offset.wrapping_add(if op == Op::Sub {
                        bytes.wrapping_neg()
                    } else {
                        bytes
                    });
                    term.is_exact &= term.scale == 1;
                }
                (Op::Mul, Some(constant)) => {
                    term.scale = term.scale.wrapping_mul(widened(constant))
                }
                (Op::Shl, Some(amount)) if amount.zext_value() < amount.bits().into() => {
                    term.scale <<= amount.zext_value();
                }
                _ => break,
            }
            if constant.is_some() {
                term.is_exact &= flags.contains(Flags::NSW);
                self.flags -= if flags.contains(Flags::NUW) && op != Op::Sub {
                    Flags::empty()
                } else {
                    Flags::NUW
                };
            }
            term.index.value = source;
        }
        self.add_term(term, true);
    }

    /// Returns the scale that the index had, if it was there already.
    fn add_term(&mut self, term: Term, may_merge: bool) -> Option<i64> {
        let own = self.terms.iter_mut().find(|own| may_merge && own.index == term.index);
        let old = own.as_ref().map(|own| own.scale);
        match own {
            Some(own) => (own.scale, own.is_exact) = (own.scale.wrapping_add(term.scale), false),
            None => self.terms.push(term),
        }
        self.terms.retain(|term| term.scale != 0);
        old
    }

    /// Whether the other can be taken away from this one.
    pub(super) fn is_as_wide_as(&self, other: &Self) -> bool {
        self.bits == other.bits
    }

    /// Takes away the offsets of `other`. Equal indices cancel only if `is_steady` says that they have one value.
    pub(super) fn subtract(&mut self, other: &Self, is_steady: impl Fn(Value) -> bool) {
        let mut borrows = (self.offset as u64) < other.offset as u64;
        self.offset = self.wrapped(self.offset.wrapping_sub(other.offset));
        for &term in &other.terms {
            let old = self.add_term(
                Term { scale: term.scale.wrapping_neg(), ..term },
                is_steady(term.index.value),
            );
            borrows |= old.is_none_or(|old| (old as u64) < term.scale as u64);
        }
        self.flags -= if borrows { Flags::NUW } else { Flags::empty() };
    }

    /// Whether the two differ only in their offsets.
    pub(super) fn is_parallel_to(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Term, &Term)| a.index == b.index && a.scale == b.scale;
        (self.base, self.bits, self.terms.len()) == (other.base, other.bits, other.terms.len())
            && self.terms.iter().zip(&other.terms).all(is_same)
    }

    /// The bytes from a parallel address to this one.
    pub(super) fn distance_from(&self, other: &Self) -> i64 {
        self.wrapped(self.offset.wrapping_sub(other.offset))
    }

    pub(super) fn term_count(&self) -> usize {
        self.terms.len()
    }

    /// Whether `size` bytes at this distance from a place always miss the `other_size` bytes at that place.
    /// With `is_simultaneous`, each index has one value in both addresses.
    pub(super) fn always_misses(
        &self,
        f: Func,
        dominance: &Dominance,
        [size, other_size]: [u64; 2],
        is_simultaneous: bool,
    ) -> bool {
        let facts = |term: &Term| Facts::at(f, dominance, term.place);
        let (offset, size, other_size) =
            (i128::from(self.offset), i128::from(size), i128::from(other_size));
        let single = |value| ConstantRange::single(ApInt::from_i64(self.bits, value));
        let (mut period, mut distances) = (0u64, single(self.offset));
        for term in &self.terms {
            let known = facts(term).known_bits(term.index.value);
            let mut stride = if term.is_exact {
                term.scale.unsigned_abs()
            } else {
                1 << term.scale.trailing_zeros()
            };
            while stride != 0 {
                (period, stride) = (stride, period % stride);
            }
            let mut values = ConstantRange::from_known_bits(known, true);
            if let Some(range) = value_range(f, term.index.value, false) {
                values = range.intersect(&values, Prefer::Signed);
            }
            if term.index.sign_bits != 0 {
                values = values.sext(self.bits - term.index.zero_bits);
            }
            if term.index.zero_bits != 0 {
                values = values.zext(self.bits);
            }
            distances = distances.add(&self.scaled(&values, term));
        }
        let phase = offset.checked_rem_euclid(period.into());
        let overlapping = ConstantRange::new(
            ApInt::from_i128(self.bits, 1 - size),
            ApInt::from_i128(self.bits, other_size),
        );
        let clears = |least: i128| least - offset >= size && offset + least >= other_size;
        let cannot_wrap = |term: &Term| {
            let spare = term.index.sign_bits + term.index.zero_bits;
            term.is_exact || spare > 0 && term.scale.unsigned_abs() >> spare.min(63) == 0
        };
        phase.is_some_and(|phase| phase >= other_size && i128::from(period) - phase >= size)
            || distances.intersect(&overlapping, Prefer::Smallest).is_empty()
            || match &self.terms[..] {
                [term] => {
                    cannot_wrap(term)
                        && clears(i128::from(term.scale).abs())
                        && facts(term).is_non_zero(term.index.value, 0)
                }
                [a, b]
                    if is_simultaneous
                        && a.scale == b.scale.wrapping_neg()
                        && (a.index.sign_bits, a.index.zero_bits)
                            == (b.index.sign_bits, b.index.zero_bits) =>
                {
                    let (stride, [x, y]) =
                        (i128::from(a.scale).abs(), [a, b].map(|term| term.index.value));
                    let gap = constant_gap(f, x, y).and_then(|gap| gap.checked_mul(stride));
                    gap.is_some_and(|gap| gap >= size.max(other_size) + offset.abs())
                        || cannot_wrap(a)
                            && cannot_wrap(b)
                            && clears(stride)
                            && facts(a).differ(x, y, 0)
                }
                _ => false,
            }
    }

    /// The products of `values` and the term's scale. An exact one stays within the signed numbers.
    fn scaled(&self, values: &ConstantRange, term: &Term) -> ConstantRange {
        let ends = [values.signed_min(), values.signed_max()]
            .map(|end| i128::from(end.sext_value()) * i128::from(term.scale));
        let limit = 1i128 << (self.bits - 1);
        let [first, last] = [ends[0].min(ends[1]), ends[0].max(ends[1])];
        if !term.is_exact && (first < -limit || last >= limit) {
            return ConstantRange::full(self.bits);
        }
        let [first, last] =
            [first, last].map(|end| ApInt::from_i128(self.bits, end.clamp(-limit, limit - 1)));
        ConstantRange::inclusive(first, last)
    }
}

/// The least distance, wrapping or not, of two indices that differ by a constant. LLVM: `constantOffsetHeuristic`.
fn constant_gap(f: Func, x: Value, y: Value) -> Option<i128> {
    let bits = f.cx.int_bits(f.type_of(x)).filter(|_| f.type_of(x) == f.type_of(y))?;
    let [mut first, second] = [x, y].map(|value| {
        let (mut sum, index) =
            (Address::at(value, bits), Index { value, sign_bits: 0, zero_bits: 0 });
        sum.add_linear(f, Term { index, scale: 1, is_exact: false, place: None });
        sum
    });
    first.subtract(&second, |_| true);
    first.terms.is_empty().then(|| i128::from(first.offset).abs())
}
