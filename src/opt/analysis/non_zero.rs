//! Whether a value is never zero, and whether two are never equal.
//!
//! LLVM: `isKnownNonZero`, `isKnownNonEqual`.

use super::bits::{Facts, MAX_DEPTH, declared_range, overflow_result, simple_recurrence};
use super::conditions::{Comparison, implies_comparison};
use crate::ir::{
    Attr, AttrSlot, Attrs, BlockId, Const, Flags, Func, InstId, IntPredicate, Intrinsic, Linkage,
    Op, TypeId, Value,
};
use crate::num::{ApInt, KnownBits};
use crate::opt::fold::int_predicate_holds;
use crate::opt::gep::{self, Step};

pub(crate) fn is_known_non_zero(f: Func, value: Value) -> bool {
    Facts::new(f).is_non_zero(value, 0)
}

/// Whether the left side cannot be zero if the comparison holds. LLVM: `cmpExcludesZero`.
fn excludes_zero(f: Func, comparison: Comparison) -> bool {
    match (comparison.predicate, f.splat_int(comparison.right)) {
        (IntPredicate::Ugt, _) => true,
        (IntPredicate::Ne, _) => f.is_null(comparison.right),
        (IntPredicate::Eq, bound) => bound.is_some_and(|bound| !bound.is_zero()),
        (predicate, bound) => bound.is_some_and(|bound| {
            !int_predicate_holds(predicate, &ApInt::zero(bound.bits()), bound)
        }),
    }
}

/// Whether `condition` being `holds` rules out that `value` is zero.
fn rules_out_zero(f: Func, condition: Value, holds: bool, value: Value) -> bool {
    let comparison = Comparison::of(f, condition).and_then(|comparison| comparison.about(value));
    comparison.is_some_and(|comparison| excludes_zero(f, comparison.giving(holds)))
}

impl Facts<'_> {
    pub(crate) fn is_non_zero(&self, value: Value, depth: u32) -> bool {
        let f = self.f;
        match f.constant(value) {
            Some(Const::Int(bits)) => return !bits.is_zero(),
            Some(Const::Aggregate(lanes)) => {
                return lanes
                    .iter()
                    .all(|&lane| f.cx.as_int(lane).is_some_and(|bits| !bits.is_zero()));
            }
            Some(&Const::Global(global)) => {
                return f.cx[global].space == 0 && f.cx[global].linkage != Linkage::ExternWeak;
            }
            Some(Const::Expr { .. }) | None => {}
            Some(_) => return false,
        }
        let is_assumed = |condition| rules_out_zero(f, condition, true, value).then_some(());
        if declared_range(f, value).is_some_and(|range| !range.unsigned_min().is_zero())
            || self.find_assumed(value, is_assumed).is_some()
        {
            return true;
        }
        depth < MAX_DEPTH
            && (match value {
                Value::Arg(index) => self.is_promised(value, f.param_attrs(index as usize)),
                _ => self.is_non_zero_result(value, depth + 1),
            } || self.is_guarded_from_zero(value)
                || rounded_up_dividend(f, value).is_some_and(|x| self.is_non_zero(x, depth + 1)))
    }

    /// Only the generic address space has nothing at address zero.
    fn is_promised(&self, pointer: Value, attrs: &Attrs) -> bool {
        attrs.has(Attr::NonNull)
            || self.f.type_of(pointer) == TypeId::PTR
                && (attrs.has(Attr::Dereferenceable) || attrs.has(Attr::ByVal))
    }

    /// LLVM: `isKnownNonZeroFromOperator`.
    fn is_non_zero_result(&self, value: Value, depth: u32) -> bool {
        let (f, flags) = (self.f, self.f.flags_of(value));
        let Some(op) = f.op_of(value) else { return false };
        let operand = |index| f.operand_of(value, index);
        let non_zero = |index| self.is_non_zero(operand(index), depth);
        let is_generic = f.type_of(value) == TypeId::PTR;
        let keeps_bits = flags.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
        match (op, value) {
            (Op::Alloca { .. }, _) => is_generic,
            // Nothing is known of the bits of such integers.
            (Op::Add | Op::Mul | Op::UDiv | Op::Call(_) | Op::ExtractValue(_), _)
                if self.width(value) > u128::BITS =>
            {
                false
            }
            (Op::Gep(source), _) => {
                let moves = |step| match step {
                    Step::Field(offset) => offset != 0,
                    Step::Scaled(index, stride) => {
                        stride != 0 && self.is_non_zero(index, depth + 1)
                    }
                };
                (flags.contains(Flags::NUW) || is_generic && flags.contains(Flags::INBOUNDS))
                    && (non_zero(0)
                        || gep::steps(f, source, &f.operands_of(value)[1..]).into_iter().any(moves))
            }
            (Op::ZExt | Op::SExt, _) => non_zero(0),
            (Op::PtrToInt | Op::IntToPtr, _) if self.width(operand(0)) <= self.width(value) => {
                non_zero(0)
            }
            (Op::Trunc | Op::Shl | Op::LShr | Op::AShr | Op::UDiv | Op::SDiv, _) if keeps_bits => {
                non_zero(0)
            }
            (Op::Shl | Op::LShr | Op::AShr, _) => {
                self.survives_shift(op, operand(0), operand(1), depth)
            }
            (Op::UDiv, _) => {
                self.bits(operand(1), depth).ugt(self.bits(operand(0), depth)) == Some(false)
            }
            (Op::Add | Op::Sub | Op::Xor | Op::Mul, _) => {
                self.is_non_zero_arithmetic(op, flags, [operand(0), operand(1)], depth)
            }
            (Op::Or, _) => non_zero(1) || non_zero(0) || self.differ(operand(0), operand(1), depth),
            (Op::Select, _) => [1, 2]
                .into_iter()
                .all(|arm| non_zero(arm) || rules_out_zero(f, operand(0), arm == 1, operand(arm))),
            (Op::Freeze, _) => non_zero(0) && self.is_never_poison(operand(0)),
            (Op::ExtractElement, _) => non_zero(0),
            (Op::Phi, Value::Inst(phi)) => self.is_non_zero_phi(phi, depth),
            (Op::Load(_), Value::Inst(load)) => {
                f.metadata(load, "nonnull").is_some()
                    || is_generic && f.metadata(load, "dereferenceable").is_some()
            }
            (Op::ExtractValue(_), Value::Inst(inst))
                if let Some((op, call)) = overflow_result(f, inst) =>
            {
                self.is_non_zero_arithmetic(
                    op,
                    Flags::empty(),
                    [0, 1].map(|index| f.operand(call, index)),
                    depth,
                )
            }
            (Op::Call(_), Value::Inst(call)) if self.is_non_zero_call(call, depth) => true,
            _ => self.bits(value, depth).is_non_zero(),
        }
    }

    fn is_non_zero_arithmetic(&self, op: Op, flags: Flags, [x, y]: [Value; 2], depth: u32) -> bool {
        let (nuw, nsw) = (flags.contains(Flags::NUW), flags.contains(Flags::NSW));
        let non_zero = |value| self.is_non_zero(value, depth);
        let bits = || [x, y].map(|value| self.bits(value, depth));
        match op {
            Op::Add if nuw => non_zero(y) || non_zero(x),
            Op::Add => match bits() {
                [a, b]
                    if a.is_non_negative()
                        && b.is_non_negative()
                        && (non_zero(y) || non_zero(x)) =>
                {
                    true
                }
                [a, b] => a.add_sub(b, true, nsw, nuw).is_non_zero(),
            },
            Op::Mul if nuw || nsw => non_zero(x) && non_zero(y),
            Op::Mul => match bits() {
                [a, _] if a.one & 1 != 0 => non_zero(y),
                [_, b] if b.one & 1 != 0 => non_zero(x),
                [a, b] => a.max_trailing_zeros() + b.max_trailing_zeros() < a.bits,
            },
            _ => self.f.is_null(x) && non_zero(y) || self.differ(x, y, depth),
        }
    }

    /// LLVM: `isNonZeroShift`.
    fn survives_shift(&self, op: Op, value: Value, amount: Value, depth: u32) -> bool {
        let known = self.bits(value, depth);
        if known.is_unknown() {
            return false;
        }
        let furthest = self.bits(amount, depth).max_value().min((known.bits - 1).into()) as u32;
        let (shifted, spare) = match op {
            Op::Shl => (known.shl_by(furthest), known.min_leading_zeros()),
            _ => (known.lshr_by(furthest), known.min_trailing_zeros()),
        };
        shifted.is_non_zero() || spare >= furthest && self.is_non_zero(value, depth)
    }

    fn is_non_zero_phi(&self, phi: InstId, depth: u32) -> bool {
        let f = self.f;
        let never_returns_to_zero = |(update, start, step): (InstId, Value, Value)| {
            let (start, step) = (f.as_int(start).filter(|start| !start.is_zero())?, f.as_int(step));
            let has = |flags| f[update].flags.intersects(flags);
            Some(match f[update].op {
                Op::Add => {
                    has(Flags::NUW) || has(Flags::NSW) && step?.is_negative() == start.is_negative()
                }
                Op::Mul => has(Flags::NUW | Flags::NSW) && !step?.is_zero(),
                op => {
                    op.is_shift()
                        && has(Flags::NUW | Flags::NSW | Flags::EXACT)
                        && f.operand(update, 0) == phi.into()
                }
            })
        };
        let on_edge = |(value, from): (Value, BlockId)| {
            let branch = f.terminator(from);
            let is_tested = matches!((f[branch].op, f.operands(branch)), (Op::CondBr, &[condition, yes, no])
                if yes != no && rules_out_zero(f, condition, yes == f.block_of(phi).into(), value));
            value == phi.into()
                || is_tested
                || self.moved_to(branch).is_non_zero(value, depth.max(MAX_DEPTH - 1))
        };
        simple_recurrence(f, phi).and_then(never_returns_to_zero) == Some(true)
            || f.incoming(phi).all(on_edge)
    }

    fn is_non_zero_call(&self, call: InstId, depth: u32) -> bool {
        use Intrinsic::*;
        let f = self.f;
        let non_zero = |index| self.is_non_zero(f.operand(call, index), depth);
        let bits = |index| self.bits(f.operand(call, index), depth);
        let either = |test: fn(KnownBits) -> bool| test(bits(0)) || test(bits(1));
        match f.intrinsic(call) {
            Some(Abs | BSwap | BitReverse | CtPop | SShlSat | UShlSat) => non_zero(0),
            Some(UMax | UAddSat) => non_zero(1) || non_zero(0),
            Some(SMax) if either(KnownBits::is_strictly_positive) => true,
            Some(SMin) if either(KnownBits::is_negative) => true,
            Some(UMin | SMin | SMax) => non_zero(0) && non_zero(1),
            Some(Cttz) => bits(0).min_trailing_zeros() > 0,
            Some(Ctlz) => bits(0).is_non_negative(),
            Some(FShl | FShr) => f.operand(call, 0) == f.operand(call, 1) && non_zero(0),
            _ => f
                .call_attrs(call, AttrSlot::Return)
                .any(|attrs| self.is_promised(call.into(), attrs)),
        }
    }

    /// Whether a branch or an access on the way here has ruled zero out.
    /// LLVM: `isKnownNonNullFromDominatingCondition`.
    fn is_guarded_from_zero(&self, value: Value) -> bool {
        const MAX_USES: usize = 20;
        let (f, Some((dominance, here))) = (self.f, self.context) else { return false };
        let is_generic = f.type_of(value) == TypeId::PTR;
        f.uses(value).take(MAX_USES).any(|one| {
            let is_earlier = || dominance.is_available(&f, one.user, here);
            match (f[one.user].op, one.index) {
                (Op::ICmp(_), _) => {
                    let test =
                        Comparison::of(f, one.user.into()).and_then(|test| test.about(value));
                    [true, false].into_iter().any(|holds| {
                        test.is_some_and(|test| excludes_zero(f, test.giving(holds)))
                            && self.is_branched_on(one.user, holds, MAX_DEPTH)
                    })
                }
                (Op::Load(_), 0) | (Op::Store(_), 1) => is_generic && is_earlier(),
                (Op::UDiv | Op::SDiv | Op::URem | Op::SRem, 1) => {
                    self.is_certain_at(one.user, here)
                }
                (Op::Call(_), index) if f.space_of(value).is_some() => {
                    let has = |attr| {
                        f.call_attrs(one.user, AttrSlot::Param(index)).any(|attrs| attrs.has(attr))
                    };
                    (has(Attr::NonNull) && has(Attr::NoUndef)
                        || is_generic && has(Attr::Dereferenceable))
                        && is_earlier()
                }
                _ => false,
            }
        })
    }

    /// Whether the context is only reached along a branch on which `condition` is `holds`.
    fn is_branched_on(&self, condition: InstId, holds: bool, depth: u32) -> bool {
        let (f, Some((dominance, here))) = (self.f, self.context) else { return false };
        f.users(condition.into()).any(|user| match f[user].op {
            Op::CondBr => {
                f.operand(user, 2 - usize::from(holds)).as_block().is_some_and(|target| {
                    dominance.edge_dominates((f.block_of(user), target), f.block_of(here))
                })
            }
            _ => {
                holds
                    && depth > 0
                    && f.as_logical(user.into(), true).is_some()
                    && self.is_branched_on(user, true, depth - 1)
            }
        })
    }

    /// Whether two values of one type are never equal.
    pub(crate) fn differ(&self, x: Value, y: Value, depth: u32) -> bool {
        let f = self.f;
        if x == y || depth >= MAX_DEPTH || f.type_of(x) != f.type_of(y) {
            return false;
        }
        if let Some((x, y)) = undo_common_step(f, x, y) {
            return self.differ(x, y, depth + 1);
        }
        let have_unlike_bits = || {
            let known = self.bits(x, depth);
            !known.is_unknown() && known.equals(self.bits(y, depth)) == Some(false)
        };
        let goal = Comparison::new(IntPredicate::Ne, x, y);
        let is_assumed =
            |condition| implies_comparison(f, condition, true, goal).filter(|&holds| holds);
        [(x, y), (y, x)].into_iter().any(|(a, b)| self.is_moved_from(a, b, depth + 1))
            || f.space_of(x).is_none() && have_unlike_bits()
            || self.phis_differ(x, y, depth + 1)
            || [(x, y), (y, x)].into_iter().any(|(a, b)| self.arms_differ(a, b, depth + 1))
            || self.find_assumed(x, is_assumed).is_some()
    }

    /// Whether `value` is `source` changed by an operation that leaves no value, or none but zero, as it is.
    fn is_moved_from(&self, value: Value, source: Value, depth: u32) -> bool {
        let f = self.f;
        let Some(inst) = value.as_inst().filter(|&inst| f[inst].op.is_int_binary()) else {
            return false;
        };
        let Some(position) = f.operands(inst).iter().position(|&operand| operand == source) else {
            return false;
        };
        let (other, flags) = (f.operand(inst, 1 - position), f[inst].flags);
        match f[inst].op {
            Op::Or if !flags.contains(Flags::DISJOINT) => false,
            Op::Add | Op::Xor | Op::Or => self.is_non_zero(other, depth),
            op @ (Op::Mul | Op::Shl)
                if position == 0 && flags.intersects(Flags::NUW | Flags::NSW) =>
            {
                f.as_int(other)
                    .is_some_and(|factor| !factor.is_zero() && (op == Op::Shl || !factor.is_one()))
                    && self.is_non_zero(source, depth)
            }
            _ => false,
        }
    }

    /// Two phis of one block, of whose edges at most one needs more than a look at constants.
    fn phis_differ(&self, x: Value, y: Value, depth: u32) -> bool {
        let (f, Value::Inst(x), Value::Inst(y)) = (self.f, x, y) else { return false };
        let mut may_search = true;
        (f[x].op, f[y].op, f.parent(x)) == (Op::Phi, Op::Phi, f.parent(y))
            && f.incoming(x).all(|(a, from)| {
                f.incoming_from(y, from).is_some_and(|b| {
                    a != b && f.as_int(a).and(f.as_int(b)).is_some()
                        || std::mem::take(&mut may_search)
                            && self.moved_to(f.terminator(from)).differ(a, b, depth)
                })
            })
    }

    fn arms_differ(&self, select: Value, other: Value, depth: u32) -> bool {
        let f = self.f;
        f.as_unary(select, Op::Select).is_some_and(|condition| {
            let is_parallel = f.as_unary(other, Op::Select) == Some(condition);
            [1, 2].into_iter().all(|arm| {
                let other = if is_parallel { f.operand_of(other, arm) } else { other };
                self.differ(f.operand_of(select, arm), other, depth)
            })
        })
    }
}

/// The inputs from which one and the same one-to-one operation makes `x` and `y`. LLVM: `getInvertibleOperands`.
fn undo_common_step(f: Func, x: Value, y: Value) -> Option<(Value, Value)> {
    let (x, y) = x.as_inst().zip(y.as_inst()).filter(|&(x, y)| f[x].op == f[y].op)?;
    let (op, shared) = (f[x].op, f[x].flags & f[y].flags);
    let (a, b, c, d) = match (f.operands(x), f.operands(y)) {
        (&[a], &[c]) => return matches!(op, Op::ZExt | Op::SExt | Op::PtrToInt).then_some((a, c)),
        (&[a, b], &[c, d]) => (a, b, c, d),
        _ => return None,
    };
    let keeps_bits = shared.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
    let ways = match op {
        Op::Add | Op::Xor => 4,
        Op::Or if shared.contains(Flags::DISJOINT) => 4,
        Op::Sub => 2,
        Op::Mul if keeps_bits && f.as_int(b).is_some_and(|factor| !factor.is_zero()) => 1,
        _ => usize::from(op.is_shift() && keeps_bits),
    };
    let pairings = [(b == d, (a, c)), (a == c, (b, d)), (a == d, (b, c)), (b == c, (a, d))];
    pairings[..ways].iter().find(|pairing| pairing.0).map(|pairing| pairing.1)
}

/// `x`, if `value` is `x` divided by a power of two and rounded up. LLVM: `stripNullTest`.
fn rounded_up_dividend(f: Func, value: Value) -> Option<Value> {
    let (a, b) = f.as_binary(value, Op::Add).or_else(|| f.as_binary(value, Op::Or))?;
    [(a, b), (b, a)].into_iter().find_map(|(quotient, carry)| {
        let (x, places) = f.as_binary(quotient, Op::LShr)?;
        let (rest, zero) = f.as_binary(f.as_unary(carry, Op::ZExt)?, Op::ICmp(IntPredicate::Ne))?;
        let (own, mask) = f.as_binary(rest, Op::And)?;
        let mask = f.as_int(mask).filter(|mask| mask.is_mask())?;
        (own == x && f.is_null(zero) && f.as_u64(places)? == u64::from(mask.count_ones()))
            .then_some(x)
    })
}
