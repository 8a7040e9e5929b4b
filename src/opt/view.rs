//! Questions about a value that do not care whether it is an instruction or a constant expression.

use std::ops::Deref;

use smallvec::SmallVec;

use crate::ir::{
    Body, Const, Contents, Context, Flags, Function, InstId, Intrinsic, Op, TypeId, Value,
};
use crate::num::{ApInt, Float};

impl<C: Deref<Target = Context>, B: Deref<Target = Body>> Function<C, B> {
    #[inline]
    pub(super) fn op_of(&self, value: Value) -> Option<Op> {
        match value {
            Value::Inst(inst) => Some(self.body[inst].op),
            _ => match self.constant(value)? {
                Const::Expr { op, .. } => Some(*op),
                _ => None,
            },
        }
    }

    #[inline]
    pub(super) fn flags_of(&self, value: Value) -> Flags {
        match (value, self.constant(value)) {
            (Value::Inst(inst), _) => self.body[inst].flags,
            (_, Some(Const::Expr { flags, .. })) => *flags,
            _ => Flags::empty(),
        }
    }

    #[inline]
    pub(super) fn operands_of(&self, value: Value) -> SmallVec<[Value; 4]> {
        let Value::Inst(inst) = value else {
            let parts = self.constant(value).map_or(&[][..], Const::operands);
            return parts.iter().map(|&part| part.into()).collect();
        };
        // Copies of a known length need no call.
        match *self.operands(inst) {
            [a] => SmallVec::from_buf_and_len([a; 4], 1),
            [a, b] => SmallVec::from_buf_and_len([a, b, b, b], 2),
            [a, b, c] => SmallVec::from_buf_and_len([a, b, c, c], 3),
            ref operands => SmallVec::from_slice(operands),
        }
    }

    /// One operand of a value that has an [`Self::op_of`].
    #[inline(always)]
    pub(super) fn operand_of(&self, value: Value, index: usize) -> Value {
        match value {
            Value::Inst(inst) => self.operand(inst, index),
            _ => self.operand_of_constant(value, index),
        }
    }

    #[cold]
    fn operand_of_constant(&self, value: Value, index: usize) -> Value {
        self.constant(value).map_or(value, |constant| constant.operands()[index].into())
    }

    /// The operand of `value`, if `op` computes it.
    #[inline(always)]
    pub(super) fn as_unary(&self, value: Value, op: Op) -> Option<Value> {
        self.is_op(value, op).then(|| self.operand_of(value, 0))
    }

    /// The operands of `value`, if `op` computes it.
    #[inline(always)]
    pub(super) fn as_binary(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        self.is_op(value, op).then(|| (self.operand_of(value, 0), self.operand_of(value, 1)))
    }

    /// Inlined, since nearly every caller names the operation and gets a no.
    #[inline(always)]
    fn is_op(&self, value: Value, op: Op) -> bool {
        match value {
            Value::Inst(inst) => self.body[inst].op == op,
            _ => matches!(self.constant(value), Some(Const::Expr { op: own, .. }) if *own == op),
        }
    }

    /// `x`, if `value` is `x ^ -1`.
    #[inline]
    pub(super) fn as_not(&self, value: Value) -> Option<Value> {
        let (lhs, rhs) = self.as_binary(value, Op::Xor)?;
        if self.is_all_ones(rhs) { Some(lhs) } else { self.is_all_ones(lhs).then_some(rhs) }
    }

    /// The operands of an `and`, or else of an `or`, of conditions, which may be written as a `select`.
    pub(super) fn as_logical(&self, value: Value, is_and: bool) -> Option<[Value; 2]> {
        let parts = match (self.op_of(value)?, is_and) {
            _ if self.type_of(value) != TypeId::I1 => return None,
            (Op::And, true) | (Op::Or, false) => [0, 1],
            (Op::Select, true) if self.is_null(self.operand_of(value, 2)) => [0, 1],
            (Op::Select, false) if self.is_one(self.operand_of(value, 1)) => [0, 2],
            _ => return None,
        };
        Some(parts.map(|part| self.operand_of(value, part)))
    }

    /// A constant scalar, or the one that fills a constant vector.
    fn splat(&self, value: Value) -> Option<Value> {
        match self.constant(value)? {
            Const::Aggregate(lanes) if self.cx.is_vector(self.type_of(value)) => {
                lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0].into())
            }
            _ => Some(value),
        }
    }

    /// A constant integer, or the one that fills a vector other than zero.
    #[inline]
    pub(super) fn splat_int(&self, value: Value) -> Option<&ApInt> {
        match self.constant(value)? {
            Const::Int(scalar) => Some(scalar),
            _ => self.as_int(self.splat(value)?),
        }
    }

    /// A constant float, or the one that fills a vector other than zero.
    #[inline]
    pub(super) fn splat_float(&self, value: Value) -> Option<Float> {
        value.as_const()?;
        super::fold::float_of(&self.cx, self.splat(value)?.as_const()?)
    }

    #[inline]
    pub(super) fn is_null(&self, value: Value) -> bool {
        value.as_const().is_some_and(|constant| self.cx.is_zero(constant))
    }

    #[inline]
    pub(super) fn is_one(&self, value: Value) -> bool {
        self.splat_int(value).is_some_and(ApInt::is_one)
    }

    #[inline]
    pub(super) fn is_all_ones(&self, value: Value) -> bool {
        self.splat_int(value).is_some_and(ApInt::is_all_ones)
    }

    #[inline]
    pub(super) fn is_poison(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Const::Poison))
    }

    /// The address space of a pointer or of a vector of pointers.
    pub(super) fn space_of(&self, value: Value) -> Option<u32> {
        self.cx.address_space(self.type_of(value))
    }

    /// The type that a load reads or a store writes.
    #[inline]
    pub(super) fn accessed_type(&self, inst: InstId) -> Option<TypeId> {
        match self.body[inst].op {
            Op::Load(_) => Some(self.body[inst].ty),
            Op::Store(_) => Some(self.type_of(self.operand(inst, 0))),
            _ => None,
        }
    }

    /// Whether the value is a stack slot of fixed size in the entry block.
    pub(super) fn is_fixed_slot(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| {
            matches!(self.body[inst].op, Op::Alloca { .. })
                && self.as_int(self.operand(inst, 0)).is_some()
                && self.parent(inst) == Some(self.entry())
        })
    }

    /// The calls of the intrinsics that `is_wanted` accepts, in order.
    pub(super) fn find_calls(&self, is_wanted: impl Fn(Intrinsic) -> bool) -> Vec<InstId> {
        if !self.may_call(&is_wanted) {
            return Vec::new();
        }
        self.find_insts(|inst| self.intrinsic(inst).is_some_and(&is_wanted))
    }

    /// Like [`Self::find_insts`], for a `wanted` that accepts only instructions of these `kinds`.
    pub(super) fn find_among(
        &self,
        kinds: Contents,
        wanted: impl FnMut(InstId) -> bool,
    ) -> Vec<InstId> {
        if self.may_contain(kinds) { self.find_insts(wanted) } else { Vec::new() }
    }

    /// The instructions that `wanted` accepts, in order, for a pass that goes on to edit them.
    pub(super) fn find_insts(&self, mut wanted: impl FnMut(InstId) -> bool) -> Vec<InstId> {
        let mut found = Vec::new();
        for inst in self.all_insts() {
            if wanted(inst) {
                found.push(inst);
            }
        }
        found
    }
}
