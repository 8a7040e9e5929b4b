//! What is known of the bits of an integer or a pointer. LLVM: `computeKnownBits` and its relatives.
//!
//! The search looks six operations deep, as LLVM's does: finding more would change the code. What is said of a vector
//! holds in every lane.

use super::Dominance;
use super::poison::is_never_undef_or_poison;
use crate::ir::{AttrSlot, Attrs, Const, ConstId, Flags, Func, InstId, Intrinsic, Op, Value};
use crate::num::{ApInt, ConstantRange, KnownBits, Prefer, low_mask};
use crate::opt::gep::{self, Step};

pub(super) const MAX_DEPTH: u32 = 6;

pub(crate) fn known_bits(f: Func, value: Value) -> KnownBits {
    Facts::new(f).known_bits(value)
}

/// The range that `!range` or a `range` attribute promises.
#[inline]
pub(crate) fn declared_range(f: Func, value: Value) -> Option<ConstantRange> {
    let may_declare = |inst: InstId| matches!(f[inst].op, Op::Load(_) | Op::Call(_));
    value.as_inst().is_none_or(may_declare).then(|| annotated_range(f, value))?
}

fn annotated_range(f: Func, value: Value) -> Option<ConstantRange> {
    let range = |(low, high)| {
        Some(ConstantRange::new(f.cx.as_int(low)?.clone(), f.cx.as_int(high)?.clone()))
    };
    let declared = match value {
        Value::Arg(index) => range(f.param_attrs(index as usize).range()?),
        Value::Inst(inst) => match f.metadata(inst, "range") {
            Some(md) => {
                let bound = |item: Option<_>| f.cx.md_const(item?);
                let mut pairs =
                    f.cx.md_items(md)
                        .chunks_exact(2)
                        .map(|pair| range(bound(pair[0]).zip(bound(pair[1]))?));
                let first = pairs.next()??;
                pairs.try_fold(first, |all, next| {
                    next.filter(|next| next.bits() == all.bits())
                        .map(|next| all.union(&next, Prefer::Smallest))
                })
            }
            None => {
                let ranges =
                    f.call_attrs(inst, AttrSlot::Return).filter_map(|attrs| range(attrs.range()?));
                ranges.reduce(|site, callee| site.intersect(&callee, Prefer::Smallest))
            }
        },
        _ => None,
    };
    declared.filter(|range| range.bits() == f.cx.scalar_bits(f.type_of(value)))
}

/// A phi that one binary operator updates: that operator, the start and the step. LLVM: `matchSimpleRecurrence`.
pub(crate) fn simple_recurrence(f: Func, phi: InstId) -> Option<(InstId, Value, Value)> {
    let &[first, second] = f.operands(phi) else { return None };
    [(first, second), (second, first)].into_iter().find_map(|(next, start)| {
        let update = next.as_inst().filter(|&update| f[update].op.is_binary())?;
        let own = f.operands(update).iter().position(|&operand| operand == phi.into())?;
        Some((update, start, f.operand(update, 1 - own)))
    })
}

/// What `value` brings to `phi` besides the phi's own value, if it chooses between the two.
/// LLVM: `breakSelfRecursivePHI`.
pub(super) fn past_recursion(f: Func, value: Value, phi: InstId) -> Value {
    let other = |arms: &[Value]| match *arms {
        [own, other] | [other, own] if own == phi.into() => Some(other),
        _ => None,
    };
    let mut value = value;
    if let Some(select) = value.as_inst().filter(|&inst| f[inst].op == Op::Select) {
        value = other(&f.operands(select)[1..]).unwrap_or(value);
    }
    let inner = value.as_inst().filter(|&inst| f[inst].op == Op::Phi);
    inner.and_then(|inner| other(f.operands(inner))).unwrap_or(value)
}

/// A source of facts about the values of one function.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub(super) f: Func<'a>,
    /// The place whose `llvm.assume` calls and dominating branches count.
    pub(super) context: Option<(&'a Dominance, InstId)>,
}

impl<'a> Facts<'a> {
    pub(crate) fn new(f: Func<'a>) -> Self {
        Self { f, context: None }
    }

    /// Also uses the assumptions that hold at `inst`.
    pub(crate) fn at(f: Func<'a>, dominance: &'a Dominance, inst: Option<InstId>) -> Self {
        Self {
            f,
            context: inst.filter(|&inst| f.parent(inst).is_some()).map(|inst| (dominance, inst)),
        }
    }

    pub(super) fn moved_to(&self, inst: InstId) -> Self {
        Self { context: self.context.map(|(dominance, _)| (dominance, inst)), ..*self }
    }

    pub(crate) fn known_bits(&self, value: Value) -> KnownBits {
        self.bits(value, 0)
    }

    #[inline]
    pub(super) fn width(&self, value: Value) -> u32 {
        self.f.cx.scalar_bits(self.f.type_of(value))
    }

    pub(super) fn bits(&self, value: Value, depth: u32) -> KnownBits {
        if let Some(constant) = self.f.as_int(value) {
            return KnownBits::constant(constant);
        }
        let (f, width) = (self.f, self.width(value));
        let unknown = KnownBits::unknown(width);
        if width == 0 || width > u128::BITS {
            return unknown;
        }
        let declared = || declared_range(f, value).map_or(unknown, |range| range.to_known_bits());
        let mut known = match value {
            Value::Const(constant) => return self.constant_bits(constant, depth),
            Value::Arg(_) if depth >= MAX_DEPTH => return declared(),
            Value::Arg(index) => declared().union(aligned(width, f.param_attrs(index as usize))),
            Value::Inst(inst) if depth < MAX_DEPTH => match f[inst].op {
                Op::Load(_) | Op::Call(_) => declared().union(self.inst_bits(inst, width, depth)),
                _ => self.inst_bits(inst, width, depth),
            },
            _ => return unknown,
        };
        self.find_assumed(value, |condition| {
            known = known.union(self.bits_if(value, condition, true, depth));
            None::<()>
        });
        if known.has_conflict() { unknown } else { known }
    }

    fn constant_bits(&self, constant: ConstId, depth: u32) -> KnownBits {
        let (cx, width) = (self.f.cx, self.width(constant.into()));
        let unknown = KnownBits::unknown(width);
        match &cx[constant].kind {
            Const::Int(value) => KnownBits::constant(value),
            Const::Zero => KnownBits::exactly(width, 0),
            Const::Aggregate(lanes) if cx.is_vector(cx[constant].ty) => {
                let lanes = lanes.iter().filter(|&&lane| cx[lane].kind != Const::Poison);
                lanes
                    .map(|&lane| self.constant_bits(lane, depth))
                    .reduce(KnownBits::intersect)
                    .unwrap_or(unknown)
            }
            _ if depth >= MAX_DEPTH => unknown,
            &Const::Global(global) if !cx[global].is_function() => {
                let ty = cx[global].value_type;
                let align = cx[global].align.or_else(|| cx.is_sized(ty).then(|| cx.abi_align(ty)));
                unknown.with_zeros(low_mask(align.map_or(0, |align| align.log2().min(width))))
            }
            Const::Expr { op, flags, operands } => {
                let operands: Vec<Value> = operands.iter().map(|&operand| operand.into()).collect();
                self.operator_bits(*op, *flags, &operands, width, depth)
            }
            _ => unknown,
        }
    }

    #[inline]
    fn inst_bits(&self, inst: InstId, width: u32, depth: u32) -> KnownBits {
        let (f, unknown) = (self.f, KnownBits::unknown(width));
        match f[inst].op {
            Op::Alloca { align, .. } => unknown.with_zeros(low_mask(align.log2().min(width))),
            Op::Load(_) => {
                let align =
                    f.metadata(inst, "align").and_then(|md| f.cx.md_u64(f.cx.md_item(md, 0)?));
                unknown.with_zeros(low_mask(
                    align.map_or(0, |align| align.trailing_zeros().min(width)),
                ))
            }
            Op::Phi => self.phi_bits(inst, depth),
            Op::Call(_) => {
                let known = f
                    .intrinsic(inst)
                    .map_or(unknown, |callee| self.intrinsic_bits(inst, callee, depth));
                f.call_attrs(inst, AttrSlot::Return)
                    .fold(known, |known, attrs| known.union(aligned(width, attrs)))
            }
            Op::ExtractValue(_) => match overflow_result(f, inst) {
                Some((op, call)) => {
                    self.operator_bits(op, Flags::empty(), f.call_args(call), width, depth)
                }
                None => unknown,
            },
            op => self.operator_bits(op, f[inst].flags, f.operands(inst), width, depth),
        }
    }

    fn operator_bits(
        &self,
        op: Op,
        flags: Flags,
        operands: &[Value],
        width: u32,
        depth: u32,
    ) -> KnownBits {
        let f = self.f;
        let operand = |index: usize| self.bits(operands[index], depth + 1);
        let (nuw, nsw, exact) =
            (flags.contains(Flags::NUW), flags.contains(Flags::NSW), flags.contains(Flags::EXACT));
        match op {
            Op::And | Op::Or | Op::Xor
                if let Some(known) = self.lowest_bit_idiom(op, operands, depth) =>
            {
                known
            }
            Op::And => operand(0) & operand(1),
            Op::Or => operand(0) | operand(1),
            Op::Xor => match operand(1) {
                right if right.is_unknown() => right,
                right => operand(0) ^ right,
            },
            Op::Add | Op::Sub => {
                let right = operand(1);
                if right.is_unknown() && !nuw && !nsw {
                    right
                } else {
                    operand(0).add_sub(right, op == Op::Add, nsw, nuw)
                }
            }
            Op::Mul => {
                let (left, right, is_square) = (operand(0), operand(1), operands[0] == operands[1]);
                let product =
                    left.multiply(right, is_square && is_never_undef_or_poison(f, operands[0]));
                let same_sign = is_square
                    || left.is_non_negative() && right.is_non_negative()
                    || left.is_negative() && right.is_negative();
                if nsw && same_sign && !product.is_negative() {
                    product.with_zeros(product.sign_mask())
                } else {
                    product
                }
            }
            Op::UDiv => operand(0).udiv(operand(1), exact),
            Op::SDiv => operand(0).sdiv(operand(1), exact),
            Op::URem => operand(0).urem(operand(1)),
            Op::SRem => operand(0).srem(operand(1)),
            Op::Shl | Op::LShr | Op::AShr => {
                let (value, amount) = (operand(0), operand(1));
                let non_zero = amount.is_non_zero()
                    || amount.max_value() < width.into()
                        && self.is_non_zero(operands[1], depth + 1);
                match op {
                    Op::Shl => value.shl(amount, nuw, nsw, non_zero),
                    Op::LShr => value.lshr(amount, non_zero, exact),
                    _ => value.ashr(amount, non_zero, exact),
                }
            }
            Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr => {
                let mut source = operand(0);
                if flags.contains(Flags::NNEG) && !source.is_negative() {
                    source = source.with_zeros(source.sign_mask());
                }
                if source.bits < width { source.zext(width) } else { source.trunc(width) }
            }
            Op::SExt => operand(0).sext(width),
            Op::Select => {
                let arm = |index: usize| {
                    let known = operand(index);
                    let implied = self.bits_if(operands[index], operands[0], index == 1, depth + 1);
                    let refined = known.union(implied);
                    let applies = refined != known && !refined.has_conflict();
                    if applies && is_never_undef_or_poison(f, operands[index]) {
                        refined
                    } else {
                        known
                    }
                };
                let first = arm(1);
                if first.is_unknown() { first } else { first.intersect(arm(2)) }
            }
            Op::Gep(source) => {
                let base = operand(0);
                if base.is_unknown() {
                    return base;
                }
                gep::steps(f, source, &operands[1..]).into_iter().fold(base, |address, step| {
                    if address.is_unknown() {
                        return address;
                    }
                    let constant = |bytes: u64| KnownBits::constant(&ApInt::new(width, bytes));
                    let offset = match step {
                        Step::Field(offset) => constant(offset),
                        Step::Scaled(index, stride) => {
                            let index = self.bits(index, depth + 1);
                            let index = if index.bits < width {
                                index.sext(width)
                            } else {
                                index.trunc(width)
                            };
                            index.multiply(constant(stride), false)
                        }
                    };
                    address.add_sub(offset, true, false, false)
                })
            }
            Op::Freeze => match operand(0) {
                known if known.is_unknown() || self.is_never_poison(operands[0]) => known,
                _ => KnownBits::unknown(width),
            },
            Op::ExtractElement => operand(0),
            _ => KnownBits::unknown(width),
        }
    }

    /// `x` combined with `x` plus an odd number, which differ in their lowest bit.
    fn lowest_bit_idiom(&self, op: Op, operands: &[Value], depth: u32) -> Option<KnownBits> {
        let is_odd_step = |x: Value, other: Value| {
            self.f
                .as_binary(other, Op::Add)
                .is_some_and(|(a, b)| a == x && self.f.as_int(b).is_some_and(|b| b.bit(0)))
        };
        (is_odd_step(operands[0], operands[1]) || is_odd_step(operands[1], operands[0]))
            .then_some(())?;
        let [x, y] = [0, 1].map(|index| self.bits(operands[index], depth + 1));
        Some(match op {
            Op::And => (x & y).with_zeros(1),
            Op::Or => (x | y).with_ones(1),
            _ => (x ^ y).with_ones(1),
        })
    }

    fn intrinsic_bits(&self, call: InstId, intrinsic: Intrinsic, depth: u32) -> KnownBits {
        let (f, width) = (self.f, self.width(call.into()));
        let arg = |index| self.bits(f.operand(call, index), depth + 1);
        let is_set = |index| f.as_u64(f.operand(call, index)) == Some(1);
        let at_most =
            |count: u32| KnownBits::fitting(width, (u32::BITS - count.leading_zeros()).min(width));
        match intrinsic {
            Intrinsic::Abs => arg(0).abs(is_set(1)),
            Intrinsic::BitReverse => arg(0).reverse_bits(),
            Intrinsic::BSwap => arg(0).byte_swap(),
            Intrinsic::Ctlz => {
                at_most(arg(0).max_leading_zeros().min(width - u32::from(is_set(1))))
            }
            Intrinsic::Cttz => {
                at_most(arg(0).max_trailing_zeros().min(width - u32::from(is_set(1))))
            }
            Intrinsic::CtPop => at_most(arg(0).max_population()),
            Intrinsic::UMin => arg(0).umin(arg(1)),
            Intrinsic::UMax => arg(0).umax(arg(1)),
            Intrinsic::SMin => arg(0).smin(arg(1)),
            Intrinsic::SMax => arg(0).smax(arg(1)),
            Intrinsic::UAddSat => arg(0).uadd_sat(arg(1)),
            Intrinsic::USubSat => arg(0).usub_sat(arg(1)),
            Intrinsic::FShl | Intrinsic::FShr
                if let Some(amount) = f.as_u64(f.operand(call, 2)) =>
            {
                let amount = (amount % u64::from(width)) as u32;
                let left = if intrinsic == Intrinsic::FShl { amount } else { width - amount };
                match amount {
                    0 => arg(usize::from(left != 0)),
                    _ => arg(0).shl_by(left) | arg(1).lshr_by(width - left),
                }
            }
            _ => KnownBits::unknown(width),
        }
    }

    fn phi_bits(&self, phi: InstId, depth: u32) -> KnownBits {
        let (f, width) = (self.f, self.width(phi.into()));
        let known = self.recurrence_bits(phi, depth).unwrap_or(KnownBits::unknown(width));
        if depth >= MAX_DEPTH - 1 || !known.is_unknown() {
            return known;
        }
        let mut common = None;
        for (value, from) in f.incoming(phi).filter(|&(value, _)| value != phi.into()) {
            let (branch, inner) = (f.terminator(from), past_recursion(f, value, phi));
            // One level only: going round a loop gives nothing.
            let mut incoming = self.moved_to(branch).bits(inner, MAX_DEPTH - 1);
            if let (Op::CondBr, &[condition, taken, other]) = (f[branch].op, f.operands(branch))
                && taken != other
            {
                let holds = taken == f.block_of(phi).into();
                incoming = incoming.union(self.bits_if(value, condition, holds, MAX_DEPTH));
            }
            let merged = common.map_or(incoming, |common: KnownBits| common.intersect(incoming));
            if merged.is_unknown() || incoming.has_conflict() {
                return known;
            }
            common = Some(merged);
        }
        common.unwrap_or(known)
    }

    /// The bits that a start value keeps however often the phi's update is applied.
    fn recurrence_bits(&self, phi: InstId, depth: u32) -> Option<KnownBits> {
        let f = self.f;
        let (update, start, step) = simple_recurrence(f, phi)?;
        let (op, is_left) = (f[update].op, f.operand(update, 0) == phi.into());
        let on_edge = |value: Value, of: Value| {
            let from = f.incoming(phi).find(|entry| entry.0 == of)?.1;
            Some(self.moved_to(f.terminator(from)).bits(value, depth + 1))
        };
        let first = on_edge(start, start)?;
        let unknown = KnownBits::unknown(first.bits);
        let high = |count: u32| unknown.mask() & !low_mask(first.bits - count);
        Some(match op {
            Op::Shl if is_left => unknown.with_zeros(low_mask(first.min_trailing_zeros())),
            Op::LShr | Op::UDiv | Op::URem if is_left || op == Op::URem => {
                unknown.with_zeros(high(first.min_leading_zeros()))
            }
            Op::AShr if is_left => unknown
                .with_zeros(high(first.min_leading_zeros()))
                .with_ones(high(first.min_leading_ones())),
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Mul => {
                let step = on_edge(step, update.into())?;
                let known = unknown.with_zeros(low_mask(
                    first.min_trailing_zeros().min(step.min_trailing_zeros()),
                ));
                let (rises, falls) = match op {
                    _ if !f[update].flags.contains(Flags::NSW) => (false, false),
                    Op::Add => (step.is_non_negative(), step.is_negative()),
                    Op::Sub => (is_left && step.is_negative(), is_left && step.is_non_negative()),
                    _ => (step.is_non_negative(), false),
                };
                let sign = |applies: bool| if applies { known.sign_mask() } else { 0 };
                known
                    .with_zeros(sign(rises && first.is_non_negative()))
                    .with_ones(sign(falls && first.is_negative()))
            }
            _ => return None,
        })
    }

    /// How many leading bits are equal, at least 1. LLVM: `ComputeNumSignBits`.
    pub(crate) fn sign_bits(&self, value: Value) -> u32 {
        self.count_sign_bits(value, 0)
    }

    /// The same, for a value whose bits are `known`.
    pub(super) fn sign_bits_given(&self, value: Value, known: KnownBits, depth: u32) -> u32 {
        let width = self.width(value).max(1);
        self.sign_bits_by_form(value, depth).max(known.min_sign_bits()).clamp(1, width)
    }

    fn count_sign_bits(&self, value: Value, depth: u32) -> u32 {
        self.sign_bits_given(value, self.bits(value, depth), depth)
    }

    fn sign_bits_by_form(&self, value: Value, depth: u32) -> u32 {
        let (f, width) = (self.f, self.width(value));
        let structural = value.as_inst().filter(|_| depth < MAX_DEPTH).and_then(|inst| {
            let operand = |index| self.count_sign_bits(f.operand(inst, index), depth + 1);
            // One sign bit is the least there can be.
            let fewer = |a, b| {
                Some(operand(a)).filter(|&first| first > 1).map(|first: u32| first.min(operand(b)))
            };
            let constant =
                || f.as_int(f.operand(inst, 1)).filter(|constant| constant.is_strictly_positive());
            let amount = || {
                f.as_u64(f.operand(inst, 1))
                    .filter(|&amount| amount < width.into())
                    .map(|amount| amount as u32)
            };
            match f[inst].op {
                Op::SExt => Some(operand(0) + width - self.width(f.operand(inst, 0))),
                Op::Trunc => operand(0).checked_sub(self.width(f.operand(inst, 0)) - width),
                Op::AShr => Some(operand(0) + amount().unwrap_or(0)),
                Op::Shl => amount().and_then(|amount| operand(0).checked_sub(amount)),
                Op::SDiv => Some(constant()?.log_base2() + operand(0)),
                Op::SRem => Some(
                    operand(0).max(constant().map_or(1, |divisor| (divisor - 1).leading_zeros())),
                ),
                Op::And | Op::Or | Op::Xor => fewer(0, 1),
                Op::Add | Op::Sub => Some(fewer(0, 1)? - 1),
                Op::Mul => {
                    let first = Some(operand(0)).filter(|&first| first > 1)?;
                    (first + operand(1)).checked_sub(width + 1)
                }
                Op::Select => fewer(1, 2),
                Op::Phi if f.operands(inst).len() <= 4 => {
                    let mut counts = (0..f.operands(inst).len()).map(operand);
                    counts.try_fold(width, |least, count| (count > 1).then_some(least.min(count)))
                }
                Op::Call(_)
                    if matches!(f.intrinsic(inst), Some(Intrinsic::SMin | Intrinsic::SMax)) =>
                {
                    fewer(0, 1)
                }
                _ => None,
            }
        });
        structural.unwrap_or(1)
    }
}

fn aligned(width: u32, attrs: &Attrs) -> KnownBits {
    KnownBits::unknown(width)
        .with_zeros(low_mask(attrs.align().map_or(0, |align| align.log2().min(width))))
}

/// The operator and the call, if `extract` takes the wrapped result of an overflow intrinsic.
pub(crate) fn overflow_result(f: Func, extract: InstId) -> Option<(Op, InstId)> {
    let Op::ExtractValue(indices) = f[extract].op else { return None };
    let call = f.operand(extract, 0).as_inst().filter(|_| f.cx[indices] == [0])?;
    let op = match f.intrinsic(call)? {
        Intrinsic::SAddWithOverflow | Intrinsic::UAddWithOverflow => Op::Add,
        Intrinsic::SSubWithOverflow | Intrinsic::USubWithOverflow => Op::Sub,
        Intrinsic::SMulWithOverflow | Intrinsic::UMulWithOverflow => Op::Mul,
        _ => return None,
    };
    Some((op, call))
}
