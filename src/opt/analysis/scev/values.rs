//! The expression of an IR value. LLVM: `getSCEV`, `createSCEV`.
//!
//! An expression is shared by all the instructions that compute it. So the no-wrap flags of one carry over only if its
//! poison would be undefined behaviour, and it runs whenever the expression's operands exist.

use smallvec::SmallVec;

use super::{Kind, MAX_HEIGHT, MAX_OPERANDS, NoWrap, Operands, ScalarEvolution, Scev, copy_of};
use crate::ir::{Attr, AttrSlot, Flags, InstId, IntPredicate, Intrinsic, Op, TypeId, Value};
use crate::num::ApInt;
use crate::opt::analysis::bits::overflow_result;
use crate::opt::analysis::poison;
use crate::opt::gep::{self, Step};

/// The most operations that are read as one sum or product.
const MAX_CHAIN: usize = 256;

/// The minimum or maximum that an intrinsic is, or is written with.
fn extremum_in(intrinsic: Intrinsic) -> Option<Kind> {
    Some(match intrinsic {
        Intrinsic::UMax => Kind::UMax,
        Intrinsic::SMax | Intrinsic::Abs => Kind::SMax,
        Intrinsic::UMin | Intrinsic::USubSat | Intrinsic::UAddSat => Kind::UMin,
        Intrinsic::SMin => Kind::SMin,
        _ => return None,
    })
}

/// An operation as scalar evolution reads it. LLVM: `MatchBinaryOp`.
#[derive(Clone, Copy)]
pub(super) struct Binary {
    pub(super) op: Op,
    pub(super) left: Value,
    pub(super) right: Value,
    pub(super) flags: NoWrap,
    /// The instruction, if it is the operation as written.
    inst: Option<InstId>,
}

impl From<Flags> for NoWrap {
    fn from(flags: Flags) -> Self {
        Self::UNSIGNED.only_if(flags.contains(Flags::NUW))
            | Self::SIGNED.only_if(flags.contains(Flags::NSW))
    }
}

impl ScalarEvolution<'_> {
    /// The value has a type that the analysis [covers](Self::covers).
    #[inline]
    pub(crate) fn get(&mut self, value: impl Into<Value>) -> Scev {
        let value = value.into();
        self.existing(value).unwrap_or_else(|| self.find_expression(value))
    }

    #[inline(never)]
    fn find_expression(&mut self, value: Value) -> Scev {
        match value {
            Value::Inst(_) => {}
            Value::Const(constant) if let Some(expr) = self.integer(constant) => {
                return expr;
            }
            _ => return self.analyse(value),
        }
        // Operands come first, the last of them first, without recursion.
        let bottom = self.work.len();
        self.work.push((value, false));
        let mut last = None;
        while self.work.len() > bottom
            && let Some((value, is_ready)) = self.work.pop()
        {
            last = self.existing(value);
            if last.is_some() {
                continue;
            }
            if !is_ready && self.is_analysable(value) {
                let height = self.work.len();
                self.work.push((value, true));
                self.queue_operands(value);
                if self.work.len() > height + 1 {
                    continue;
                }
                self.work.pop();
            }
            last = Some(self.analyse(value));
        }
        last.expect("the value itself is analysed last")
    }

    fn is_analysable(&self, value: Value) -> bool {
        match value {
            Value::Inst(inst) => {
                self.f.parent(inst).is_some_and(|block| self.loops.dominance.is_reachable(block))
            }
            _ => self.f.op_of(value).is_some(),
        }
    }

    fn analyse(&mut self, value: Value) -> Scev {
        let expr = self.is_analysable(value).then(|| self.nested(|this| this.create(value)));
        let is_manageable = |&expr: &Scev| {
            let start = self.loop_of(expr).map_or(expr, |_| self.first(expr));
            self.nodes[expr].height <= MAX_HEIGHT && self.parts(start).len() <= MAX_OPERANDS
        };
        let expr = expr.flatten().flatten().filter(is_manageable);
        let expr = expr.unwrap_or_else(|| self.unknown(value));
        if let Value::Inst(inst) = value {
            self.remember(inst, expr);
        }
        self.existing(value).unwrap_or(expr)
    }

    fn queue(&mut self, value: Value) {
        if value.as_inst().is_some() && self.existing(value).is_none() {
            self.work.push((value, false));
        }
    }

    /// Queues the values that the expression of `value` is built from. LLVM: `getOperandsToCreate`.
    fn queue_operands(&mut self, value: Value) {
        if let Some(binary) = self.as_binary(value) {
            if matches!(binary.op, Op::Add | Op::Mul) {
                self.queue_chain(binary);
            } else if self.is_arithmetic(binary) {
                self.queue(binary.left);
                self.queue(binary.right);
            }
            return;
        }
        let Value::Inst(inst) = value else { return };
        let count = match self.f[inst].op {
            Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt => 1,
            Op::Gep(_) => self.f.operands(inst).len(),
            Op::Select if self.may_be_choice(self.f.operand(inst, 0), self.f[inst].ty) => 3,
            Op::Call(_) if self.f.intrinsic(inst).and_then(extremum_in).is_some() => 2,
            _ => 0,
        };
        (0..count).for_each(|index| self.queue(self.f.operand(inst, index)));
    }

    fn queue_chain(&mut self, mut binary: Binary) {
        for _ in 0..MAX_CHAIN {
            self.queue(binary.right);
            let next = self.next_in_chain(binary).filter(|_| {
                self.existing(binary.left).is_none()
                    && (binary.flags.is_empty()
                        || !binary.inst.is_some_and(|inst| {
                            poison::is_undefined_if_poison(self.f.view(), inst)
                        }))
            });
            let Some(next) = next else { break };
            binary = next;
        }
        self.queue(binary.left);
    }

    /// The left operand, if it goes on with the same sum or product.
    fn next_in_chain(&self, binary: Binary) -> Option<Binary> {
        self.as_binary(binary.left).filter(|next| match binary.op {
            Op::Mul => next.op == Op::Mul,
            _ => matches!(next.op, Op::Add | Op::Sub),
        })
    }

    /// False of the operations on bits that have no constant to make them arithmetic.
    fn is_arithmetic(&self, Binary { op, right, .. }: Binary) -> bool {
        !matches!(op, Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr)
            || self.f.as_int(right).is_some()
            || self.f.type_of(right) == TypeId::I1
    }

    /// False if the condition alone rules out [`Self::create_choice`] for a value of type `ty`.
    fn may_be_choice(&self, condition: Value, ty: TypeId) -> bool {
        let Some(Op::ICmp(predicate)) = self.f.op_of(condition) else { return true };
        let right = self.f.operand_of(condition, 1);
        self.f.cx.scalar_bits(self.f.type_of(right)) <= self.f.cx.scalar_bits(ty)
            && (!predicate.is_equality() || self.f.as_int(right).is_some_and(ApInt::is_zero))
    }

    pub(super) fn as_binary(&self, value: Value) -> Option<Binary> {
        let f = self.f.view();
        let op = f.op_of(value)?;
        if !op.is_int_binary() {
            let (op, call) = overflow_result(f, value.as_inst()?)?;
            return Some(Binary {
                op,
                left: f.operand(call, 0),
                right: f.operand(call, 1),
                flags: if op == Op::Mul { NoWrap::NONE } else { self.checked_flags(call) },
                inst: None,
            });
        }
        let (left, right, flags) =
            (f.operand_of(value, 0), f.operand_of(value, 1), f.flags_of(value));
        let addition = |flags| Binary { op: Op::Add, left, right, flags, inst: None };
        Some(match op {
            Op::Or if flags.contains(Flags::DISJOINT) => addition(NoWrap::BOTH),
            Op::Xor
                if f.as_int(right).is_some_and(|mask| mask.is_signed_min() || mask.bits() == 1) =>
            {
                addition(NoWrap::NONE)
            }
            Op::Xor if f.cx.scalar_bits(f.type_of(value)) == 1 => addition(NoWrap::NONE),
            _ => Binary { op, left, right, flags: flags.into(), inst: value.as_inst() },
        })
    }

    /// The way in which a checked operation does not wrap, if its result is used only past a branch on the check.
    /// LLVM: `isOverflowIntrinsicNoWrap`.
    fn checked_flags(&self, call: InstId) -> NoWrap {
        let (f, dominance) = (self.f.view(), &self.loops.dominance);
        let extracts = |member| {
            f.users(call.into()).filter(
                move |&user| matches!(f[user].op, Op::ExtractValue(path) if f.cx[path] == [member]),
            )
        };
        let guards = |branch: InstId| {
            let (Op::CondBr, &[_, _, Value::Block(safe)]) = (f[branch].op, f.operands(branch))
            else {
                return false;
            };
            let edge = (f.block_of(branch), safe);
            extracts(0).flat_map(|result| f.uses(result.into())).all(|operand| {
                let block = f.block_of(operand.user);
                if f[operand.user].op != Op::Phi {
                    return dominance.edge_dominates(edge, block);
                }
                let from = f.incoming_block(operand.user, operand.index);
                (from, block) == edge || dominance.edge_dominates(edge, from)
            })
        };
        let signed = matches!(
            f.intrinsic(call),
            Some(Intrinsic::SAddWithOverflow | Intrinsic::SSubWithOverflow)
        );
        NoWrap::of(signed).only_if(
            f.users(call.into()).all(|user| matches!(f[user].op, Op::ExtractValue(_)))
                && extracts(1).flat_map(|check| f.users(check.into())).any(guards),
        )
    }

    /// `None` for an unknown.
    fn create(&mut self, value: Value) -> Option<Scev> {
        if let Some(binary) = self.as_binary(value) {
            return self.create_binary(binary);
        }
        let (op, ty) = (self.f.op_of(value)?, self.f.type_of(value));
        let operand = |this: &Self, index| this.f.operand_of(value, index);
        match op {
            Op::SExt
                if let Some(Binary { op: Op::Sub, left, right, flags, .. }) =
                    self.as_binary(operand(self, 0))
                    && flags.contains(NoWrap::SIGNED) =>
            {
                let [left, right] =
                    self.get_pair(left, right).map(|part| self.sign_extend(part, ty));
                Some(self.sub_with(left, right, NoWrap::SIGNED))
            }
            Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt => {
                let source = self.get(operand(self, 0));
                let source = self.address(source);
                Some(self.resize(source, ty, op == Op::SExt))
            }
            Op::BitCast if self.f.type_of(operand(self, 0)) == ty => {
                Some(self.get(operand(self, 0)))
            }
            Op::Gep(_) => Some(self.address_of(value, None)),
            Op::Phi => self.create_phi(value.as_inst()?),
            Op::Select => self.create_choice(operand(self, 0), operand(self, 1), operand(self, 2)),
            Op::Call(_) => self.create_call(value.as_inst()?),
            _ => None,
        }
    }

    /// The right one is analysed first, as by LLVM's work list.
    fn get_pair(&mut self, left: Value, right: Value) -> [Scev; 2] {
        let right = self.get(right);
        [self.get(left), right]
    }

    fn create_binary(&mut self, binary: Binary) -> Option<Scev> {
        let Binary { op, left, right, .. } = binary;
        let bits = self.f.cx.scalar_bits(self.f.type_of(left));
        let constant = self.f.as_int(right).cloned();
        match op {
            Op::Add | Op::Mul => return Some(self.create_chain(binary)),
            _ if !self.is_arithmetic(binary) => return None,
            _ => {}
        }
        let [first, second] = self.get_pair(left, right);
        let amount = constant
            .as_ref()
            .and_then(ApInt::to_u64)
            .filter(|&amount| amount < bits.into())
            .map(|amount| amount as u32);
        match op {
            Op::Sub => {
                let flags = self.lasting_flags(binary);
                Some(self.sub_with(first, second, flags))
            }
            Op::SDiv | Op::SRem
                if !(self.is_non_negative(first) && self.is_non_negative(second)) =>
            {
                None
            }
            Op::UDiv | Op::SDiv => Some(self.udiv(first, second)),
            Op::URem | Op::SRem => Some(self.urem(first, second)),
            Op::And if bits == 1 => Some(self.extremum(Kind::UMin, &[first, second])),
            Op::Or if bits == 1 => Some(self.extremum(Kind::UMax, &[first, second])),
            Op::And => self.create_masked(left, first, &constant?),
            Op::Xor if self.is_all_ones(second) => Some(self.not(first)),
            Op::Xor => self.create_flipped_field(left, right, first),
            Op::Shl => {
                let (amount, mut flags) = (amount?, self.lasting_flags(binary));
                if amount == bits - 1 && !flags.contains(NoWrap::UNSIGNED) {
                    flags = NoWrap::NONE;
                }
                let scale = self.constant(ApInt::one_bit_set(bits, amount));
                Some(self.product_with(&[first, scale], flags, 0))
            }
            Op::LShr => {
                let scale = self.constant(ApInt::one_bit_set(bits, amount?));
                Some(self.udiv(first, scale))
            }
            Op::AShr if amount? == 0 => Some(first),
            Op::AShr => self.create_sign_extension(left, amount?),
            _ => None,
        }
    }

    /// A run of additions and subtractions, or of multiplications, as one expression.
    fn create_chain(&mut self, mut binary: Binary) -> Scev {
        let is_product = binary.op == Op::Mul;
        let mut operands = Operands::new();
        let last = loop {
            if let Some(existing) = binary.inst.and_then(|inst| self.existing(inst.into())) {
                break existing;
            }
            let (right, flags) = (self.get(binary.right), self.lasting_flags(binary));
            if !flags.is_empty() {
                let left = self.get(binary.left);
                break match binary.op {
                    Op::Add => self.sum_with(&[left, right], flags, 0),
                    Op::Sub => self.sub_with(left, right, flags),
                    _ => self.product_with(&[left, right], flags, 0),
                };
            }
            operands.push(if binary.op == Op::Sub { self.negate(right) } else { right });
            match self.next_in_chain(binary) {
                Some(next) if operands.len() < MAX_CHAIN => binary = next,
                _ => break self.get(binary.left),
            }
        };
        operands.push(last);
        if is_product { self.product(&operands) } else { self.sum(&operands) }
    }

    /// `x & mask`, where the mask and the known zeros of `x` leave one run of bits.
    fn create_masked(&mut self, value: Value, expr: Scev, mask: &ApInt) -> Option<Scev> {
        if mask.is_zero() || mask.is_all_ones() {
            return Some(if mask.is_zero() { self.int(expr, 0) } else { expr });
        }
        let (bits, low, high) = (mask.bits(), mask.trailing_zeros(), mask.active_bits());
        let holes = ApInt::bits_set(bits, low, high) ^ mask;
        let holes_are_zero = holes.is_zero()
            || holes.is_subset_of(&ApInt::from_u128(bits, self.known_bits(value).zero));
        if high - low == bits || !holes_are_zero {
            return None;
        }
        let (mut shifted, mut distance) = (expr, low);
        if let Some(factor) = self.leading_constant(expr, Kind::Mul) {
            let common = factor.trailing_zeros().min(low);
            let (factor, mut factors) = (factor.ashr(common), self.operands(expr));
            factors[0] = self.constant(factor);
            (shifted, distance) = (self.rebuild_with_flags(expr, &factors), low - common);
        }
        let [divisor, scale] =
            [distance, low].map(|amount| self.constant(ApInt::one_bit_set(bits, amount)));
        let shifted = self.udiv(shifted, divisor);
        let field = self.low_bits(shifted, high - low, false);
        Some(self.mul(field, scale))
    }

    /// `(x & mask) ^ mask`, for a mask of low bits or of the top bit of a narrower value.
    fn create_flipped_field(&mut self, masked: Value, mask: Value, expr: Scev) -> Option<Scev> {
        self.f
            .as_binary(masked, Op::And)
            .filter(|pair| pair.1 == mask && self.kind(expr) == Kind::ZExt)?;
        let field = self.first(expr);
        let mask = self.f.as_int(mask).filter(|mask| mask.active_bits() == self.bits(field))?;
        let flipped = match () {
            () if mask.is_mask() => self.not(field),
            () if mask.is_power_of_2() => {
                let sign = self.constant(ApInt::signed_min(self.bits(field)));
                self.add(field, sign)
            }
            () => return None,
        };
        Some(self.zero_extend(flipped, self.ty(expr)))
    }

    /// `((x << n) + c) >> m` with `n >= m`, and `c` optional.
    fn create_sign_extension(&mut self, shifted: Value, right_amount: u32) -> Option<Scev> {
        let ty = self.f.type_of(shifted);
        let (shift, addend) = match self.f.as_binary(shifted, Op::Add) {
            Some((shift, addend)) => (shift, Some(self.f.as_int(addend)?.ashr(right_amount))),
            None => (shifted, None),
        };
        let (source, amount) = self.f.as_binary(shift, Op::Shl)?;
        let bits = self.f.cx.scalar_bits(ty);
        let amount = self
            .f
            .as_u64(amount)
            .filter(|amount| (right_amount.into()..bits.into()).contains(amount))?
            as u32;
        let (narrow, source) = (self.f.cx.int_type(bits - right_amount), self.get(source));
        let factors = [
            self.truncate(source, narrow),
            self.constant(ApInt::one_bit_set(bits - right_amount, amount - right_amount)),
        ];
        let mut field = self.product(&factors);
        if let Some(addend) = addend {
            let addend = self.constant(addend.trunc(bits - right_amount));
            field = self.add(field, addend);
        }
        Some(self.sign_extend(field, ty))
    }

    /// The address that a `getelementptr` computes, with the index at one position `replaced`. LLVM: `getGEPExpr`.
    pub(crate) fn address_of(&mut self, gep: Value, replaced: Option<(usize, Scev)>) -> Scev {
        let (Some(Op::Gep(source)), operands) = (self.f.op_of(gep), self.f.operands_of(gep)) else {
            return self.get(gep);
        };
        let base = self.get(operands[0]);
        if operands.len() == 2 && replaced.is_some_and(|replaced| self.is_zero(replaced.1)) {
            return base;
        }
        let mut flags = self.f.flags_of(gep);
        if !flags.is_empty() && !gep.as_inst().is_some_and(|inst| self.is_never_poison(inst)) {
            flags = Flags::empty();
        }
        let wrap = NoWrap::from(flags) | NoWrap::SIGNED.only_if(flags.contains(Flags::NUSW));
        let (ty, mut offsets) = (self.int_type(self.ty(base)), Operands::new());
        for (position, step) in
            gep::steps(self.f.view(), source, &operands[1..]).into_iter().enumerate()
        {
            offsets.push(match step {
                Step::Field(offset) => self.int(base, offset as i64),
                Step::Scaled(index, stride) => {
                    let index = replaced
                        .filter(|replaced| replaced.0 == position)
                        .map_or_else(|| self.get(index), |replaced| replaced.1);
                    let factors = [self.resize(index, ty, true), self.int(base, stride as i64)];
                    self.product_with(&factors, wrap, 0)
                }
            });
        }
        let offset =
            if offsets.is_empty() { self.int(base, 0) } else { self.sum_with(&offsets, wrap, 0) };
        let ascends = wrap.contains(NoWrap::UNSIGNED)
            || wrap.contains(NoWrap::SIGNED) && self.is_non_negative(offset);
        self.sum_with(&[base, offset], NoWrap::UNSIGNED.only_if(ascends), 0)
    }

    fn create_call(&mut self, call: InstId) -> Option<Scev> {
        let f = self.f.view();
        let is_returned = |&index: &usize| {
            f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(Attr::Returned))
        };
        if let Some(index) = (0..f.call_args(call).len()).find(is_returned) {
            return Some(f.operand(call, index))
                .filter(|&arg| f.type_of(arg) == f[call].ty)
                .map(|arg| self.get(arg));
        }
        let intrinsic = f.intrinsic(call)?;
        let kind = extremum_in(intrinsic)?;
        let [left, right] = self.get_pair(f.operand(call, 0), f.operand(call, 1));
        let other = match intrinsic {
            Intrinsic::Abs => {
                let minus_one = self.int(left, -1);
                self.product_with(&[left, minus_one], NoWrap::SIGNED.only_if(self.is_one(right)), 0)
            }
            Intrinsic::UAddSat => self.not(right),
            _ => right,
        };
        let extremum = self.extremum(kind, &[left, other]);
        Some(match intrinsic {
            Intrinsic::USubSat => self.sub(left, extremum),
            Intrinsic::UAddSat => self.sum_with(&[extremum, right], NoWrap::UNSIGNED, 0),
            _ => extremum,
        })
    }

    /// A select, or a phi that acts as one, that is a minimum or a maximum plus an offset.
    /// LLVM: `createNodeForSelectOrPHIInstWithICmpInstCond`.
    pub(super) fn create_choice(
        &mut self,
        condition: Value,
        mut yes: Value,
        mut no: Value,
    ) -> Option<Scev> {
        use IntPredicate::*;
        if let Some(bit) = self.f.as_u64(condition) {
            return Some(self.get(if bit == 1 { yes } else { no }));
        }
        let Op::ICmp(predicate) = self.f.op_of(condition)? else { return None };
        let (mut left, mut right) =
            (self.f.operand_of(condition, 0), self.f.operand_of(condition, 1));
        let ty = self.f.type_of(yes);
        let int_ty = self.int_type(ty);
        self.may_be_choice(condition, ty).then_some(())?;
        match predicate {
            Slt | Sle | Ult | Ule => std::mem::swap(&mut left, &mut right),
            Ne => std::mem::swap(&mut yes, &mut no),
            _ => {}
        }
        let ([yes, no], [left, right]) = (self.get_pair(yes, no), self.get_pair(left, right));
        let (max, min) =
            if predicate.is_signed() { (Kind::SMax, Kind::SMin) } else { (Kind::UMax, Kind::UMin) };
        if self.is_pointer(yes)
            && !predicate.is_equality()
            && ([yes, no] == [left, right] || [no, yes] == [left, right])
        {
            return Some(self.extremum(if yes == left { max } else { min }, &[left, right]));
        }
        let [left, right] = [left, right].map(|side| {
            let side = self.address(side);
            self.resize(side, int_ty, predicate.is_signed())
        });
        let (extremum, offset) = if predicate.is_equality() {
            // `x == 0 ? c + y : x + y` is `umax(x, c) + y` for a `c` of zero or one.
            let offset = self.sub(no, left);
            let floor = self
                .difference(yes, offset)
                .filter(|&floor| self.is_zero(floor) || self.is_one(floor))?;
            (self.extremum(Kind::UMax, &[left, floor]), offset)
        } else {
            [(max, left, right), (min, right, left)].into_iter().find_map(
                |(kind, if_yes, if_no)| {
                    let offset = self.sub(yes, if_yes);
                    (offset == self.sub(no, if_no))
                        .then(|| (self.extremum(kind, &[left, right]), offset))
                },
            )?
        };
        Some(self.add(extremum, offset))
    }

    /// The flags of an instruction that hold wherever its expression has a value. LLVM: `getNoWrapFlagsFromUB`.
    fn lasting_flags(&mut self, binary: Binary) -> NoWrap {
        binary.flags.only_if(
            !binary.flags.is_empty() && binary.inst.is_some_and(|inst| self.is_never_poison(inst)),
        )
    }

    /// LLVM: `isSCEVExprNeverPoison`.
    pub(super) fn is_never_poison(&mut self, inst: InstId) -> bool {
        let f = self.f.view();
        let is_covered =
            |operand: &&Value| operand.as_inst().is_some() && self.covers(f.type_of(**operand));
        let operands = || f.operands(inst).iter().filter(is_covered).copied();
        // Where the operands are analysed already, the test that fails more often can come first.
        let mut exprs = Operands::new();
        if operands().all(|operand| self.existing(operand).map(|expr| exprs.push(expr)).is_some()) {
            return self.always_reaches(&exprs, inst) && poison::is_undefined_if_poison(f, inst);
        }
        poison::is_undefined_if_poison(f, inst) && {
            let operands: SmallVec<[Value; 4]> = operands().collect();
            exprs = operands.into_iter().map(|operand| self.get(operand)).collect();
            self.always_reaches(&exprs, inst)
        }
    }

    /// Whether `target` is sure to run once all of `exprs` have values.
    /// LLVM: `getDefiningScopeBound` and `isGuaranteedToTransferExecutionTo`.
    pub(super) fn always_reaches(&self, exprs: &[Scev], target: InstId) -> bool {
        const MAX_VISITED: usize = 30;
        const SCAN_LIMIT: usize = 31;
        let f = self.f.view();
        let (mut visited, mut latest) = (SmallVec::<[Scev; MAX_VISITED + 2]>::new(), None);
        let mut pending = copy_of(exprs);
        while let Some(expr) = pending.pop().filter(|_| visited.len() < MAX_VISITED) {
            if visited.contains(&expr) {
                continue;
            }
            visited.push(expr);
            let start = match self.kind(expr) {
                Kind::Recurrence(id) => f.first_inst(self.loops.header(id)),
                Kind::Unknown(value) => value.as_inst().filter(|&inst| f.parent(inst).is_some()),
                _ => {
                    self.parts(expr).iter().for_each(|&part| pending.push(part));
                    None
                }
            };
            if start.is_some_and(|start| {
                latest.is_none_or(|latest| self.loops.dominance.is_available(&f, latest, start))
            }) {
                latest = start;
            }
        }
        let Some(start) = latest.or(f.first_inst(f.entry())) else { return false };

        // Whether the walk from `from` gets to `to`, or else past the end of the block.
        let runs = |mut from: Option<InstId>, to: Option<InstId>| {
            for _ in 0..SCAN_LIMIT {
                match from {
                    Some(inst) if from != to && poison::always_continues(f, inst) => {
                        from = f.next_inst(inst)
                    }
                    _ => break,
                }
            }
            from == to
        };
        let block = f.block_of(target);
        if f.block_of(start) == block {
            return runs(Some(start), Some(target));
        }
        let entered = self.loops.loop_of(block).filter(|&id| self.loops.header(id) == block);
        entered.is_some_and(|id| self.loops.preheader(id) == f.parent(start))
            && runs(Some(start), None)
            && runs(f.first_inst(block), Some(target))
    }
}
