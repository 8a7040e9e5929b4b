//! A pointer as a base plus a linear sum, and what the difference of two such sums rules out.
//!
//! LLVM: `BasicAAResult::DecomposeGEPExpression` and `aliasGEP`.

use smallvec::SmallVec;

use super::bits::{declared_range, is_known_non_zero, known_bits};
use super::objects::source_pointer;
use crate::ir::{Flags, Func, Op, Value};
use crate::num::{ApInt, ConstantRange, Prefer};
use crate::opt::gep::{self, Step};

const MAX_DEPTH: u32 = 6;

/// A value, sign-extended and then zero-extended by so many bits to 64.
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
}

pub(super) struct Address {
    pub(super) base: Value,
    pub(super) offset: i64,
    terms: SmallVec<[Term; 4]>,
}

impl Address {
    pub(super) fn new(f: Func, pointer: Value) -> Self {
        let mut address = Self { base: pointer, offset: 0, terms: SmallVec::new() };
        for _ in 0..MAX_DEPTH {
            let is_wide = |pointer| f.cx.scalar_bits(f.type_of(pointer)) == 64;
            let Some(source) = source_pointer(f, address.base)
                .filter(|&source| is_wide(source) && is_wide(pointer))
            else {
                break;
            };
            if let Some(Op::Gep(element)) = f.op_of(address.base) {
                let steps = gep::steps(f, element, &f.operands_of(address.base)[1..]);
                let bits = |index| f.cx.scalar_bits(f.type_of(index));
                if steps
                    .iter()
                    .any(|step| matches!(*step, Step::Scaled(index, _) if bits(index) > 64))
                {
                    break;
                }
                let is_exact = f.flags_of(address.base).contains(Flags::NUSW);
                for step in steps {
                    match step {
                        Step::Field(offset) => {
                            address.offset = address.offset.wrapping_add(offset as i64)
                        }
                        Step::Scaled(value, stride) => {
                            let index = Index { value, sign_bits: 64 - bits(value), zero_bits: 0 };
                            address.add_linear(f, Term { index, scale: stride as i64, is_exact });
                        }
                    }
                }
            }
            address.base = source;
        }
        address
    }

    /// Adds a term, moving constants out of its index while that is exact. LLVM: `GetLinearExpression`.
    fn add_linear(&mut self, f: Func, mut term: Term) {
        for _ in 0..MAX_DEPTH {
            let index = term.index;
            let widened = |constant: &ApInt| {
                constant.sext_or_trunc(64 - index.zero_bits).zext_or_trunc(64).sext_value()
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
                    self.offset = if op == Op::Sub {
                        self.offset.wrapping_sub(bytes)
                    } else {
                        self.offset.wrapping_add(bytes)
                    };
                    term.is_exact &= flags.contains(Flags::NSW) && term.scale == 1;
                }
                (Op::Mul, Some(constant)) => {
                    term.scale = term.scale.wrapping_mul(widened(constant));
                    term.is_exact &= flags.contains(Flags::NSW);
                }
                (Op::Shl, Some(amount)) if amount.zext_value() < amount.bits().into() => {
                    term.scale <<= amount.zext_value();
                    term.is_exact &= flags.contains(Flags::NSW);
                }
                _ => break,
            }
            term.index.value = source;
        }
        self.add_term(term, true);
    }

    fn add_term(&mut self, term: Term, may_merge: bool) {
        match self.terms.iter_mut().find(|own| may_merge && own.index == term.index) {
            Some(own) => (own.scale, own.is_exact) = (own.scale.wrapping_add(term.scale), false),
            None => self.terms.push(term),
        }
        self.terms.retain(|term| term.scale != 0);
    }

    /// Takes away the offsets of `other`. Equal indices cancel only if `is_steady` says that they have one value.
    pub(super) fn subtract(&mut self, other: &Self, is_steady: impl Fn(Value) -> bool) {
        self.offset = self.offset.wrapping_sub(other.offset);
        for &term in &other.terms {
            self.add_term(
                Term { scale: term.scale.wrapping_neg(), ..term },
                is_steady(term.index.value),
            );
        }
    }

    pub(super) fn is_constant(&self) -> bool {
        self.terms.is_empty()
    }

    /// Whether `size` bytes at this distance from a place always miss the `other_size` bytes at that place.
    pub(super) fn always_misses(&self, f: Func, size: u64, other_size: u64) -> bool {
        let (offset, size, other_size) =
            (i128::from(self.offset), i128::from(size), i128::from(other_size));
        let (mut period, mut distances) =
            (0u64, ConstantRange::single(ApInt::from_i64(64, self.offset)));
        for term in &self.terms {
            let known = known_bits(f, term.index.value);
            let power = 1 << (term.scale.trailing_zeros() + known.min_trailing_zeros()).min(63);
            let mut stride =
                if term.is_exact { term.scale.unsigned_abs().max(power) } else { power };
            while stride != 0 {
                (period, stride) = (stride, period % stride);
            }
            let mut values = ConstantRange::from_known_bits(known, true);
            if let Some(declared) = declared_range(f, term.index.value) {
                values = values.intersect(&declared, Prefer::Signed);
            }
            if term.index.sign_bits != 0 {
                values = values.sext(64 - term.index.zero_bits);
            }
            if term.index.zero_bits != 0 {
                values = values.zext(64);
            }
            distances = distances
                .add(&values.multiply(&ConstantRange::single(ApInt::from_i64(64, term.scale))));
        }
        let phase = offset.checked_rem_euclid(period.into());
        let overlapping =
            ConstantRange::new(ApInt::from_i128(64, 1 - size), ApInt::from_i128(64, other_size));
        phase.is_some_and(|phase| phase >= other_size && i128::from(period) - phase >= size)
            || distances.intersect(&overlapping, Prefer::Smallest).is_empty()
            || matches!(self.terms[..], [term] if term.is_exact && is_known_non_zero(f, term.index.value) && {
                let least = i128::from(term.scale).abs();
                least - offset >= size && offset + least >= other_size
            })
    }
}
