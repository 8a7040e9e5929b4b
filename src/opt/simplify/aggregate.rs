//! Members of structs, arrays and vectors.

use super::Simplifier;
use crate::ir::{Indices, Op, TypeId, Value};
use crate::opt::analysis::poison;

/// Unreachable code may insert into its own result.
const MAX_CHAIN: usize = 512;

impl Simplifier<'_, '_> {
    pub(super) fn aggregate(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> Option<Value> {
        match (op, operands) {
            (Op::ExtractValue(path), &[outer]) => self.member(outer, path),
            (Op::InsertValue(path), &[outer, member]) => {
                let source = self
                    .f
                    .as_unary(member, Op::ExtractValue(path))
                    .filter(|&source| self.f.type_of(source) == ty);
                let rebuilt =
                    source.filter(|&source| source == outer || self.gives_way_to(outer, source));
                rebuilt.or_else(|| self.gives_way_to(member, outer).then_some(outer))
            }
            (Op::ExtractElement | Op::InsertElement, &[vector, .., index])
                if self.is_outside(vector, index) =>
            {
                self.poison(ty)
            }
            (Op::ExtractElement, &[vector, index]) => match self.f.as_u64(index) {
                Some(lane) => self.lane(vector, lane),
                None if self.f.op_of(vector) == Some(Op::InsertElement)
                    && self.f.operand_of(vector, 2) == index =>
                {
                    Some(self.f.operand_of(vector, 1))
                }
                None => self.filling(vector),
            },
            (Op::ShuffleVector(mask), _) if self.f.cx[mask].iter().all(|&lane| lane < 0) => {
                self.poison(ty)
            }
            (Op::InsertElement, &[vector, element, index]) => {
                let is_own = self.f.as_binary(element, Op::ExtractElement) == Some((vector, index));
                (is_own
                    || self.filling(vector) == Some(element)
                    || self.gives_way_to(element, vector))
                .then_some(vector)
            }
            (Op::ShuffleVector(mask), &[left, right]) => {
                let mask = &self.f.cx[mask];
                let from = |first: i32| mask.iter().copied().eq(first..first + mask.len() as i32);
                [(left, 0), (right, mask.len() as i32)]
                    .into_iter()
                    .find(|&(vector, first)| self.f.type_of(vector) == ty && from(first))
                    .map(|found| found.0)
            }
            _ => None,
        }
    }

    fn is_outside(&self, vector: Value, index: Value) -> bool {
        let len = self.f.cx.member_count(self.f.type_of(vector));
        self.f.is_undef(index)
            || self.f.as_int(index).is_some_and(|lane| lane.limited_value(len) == len)
    }

    /// The constant in every lane of `vector`.
    fn filling(&mut self, vector: Value) -> Option<Value> {
        let first = self.f.cx.const_member(vector.as_const()?, 0)?;
        self.f
            .constant(vector)?
            .operands()
            .iter()
            .all(|&lane| lane == first)
            .then_some(first.into())
    }

    /// Whether `value` is undefined, so that part of `other` may stand in for it.
    fn gives_way_to(&self, value: Value, other: Value) -> bool {
        self.f.is_poison(value)
            || self.f.is_undef(value) && poison::is_never_poison(self.f.view(), other)
    }

    fn member(&self, mut outer: Value, path: Indices) -> Option<Value> {
        for _ in 0..MAX_CHAIN {
            let Op::InsertValue(inserted) = self.f.op_of(outer)? else { break };
            if self.f.cx[inserted].iter().zip(&self.f.cx[path]).all(|(a, b)| a == b) {
                return (inserted == path).then(|| self.f.operand_of(outer, 1));
            }
            outer = self.f.operand_of(outer, 0);
        }
        None
    }

    /// LLVM: `findScalarElement`.
    fn lane(&mut self, mut vector: Value, mut lane: u64) -> Option<Value> {
        let element = self.f.cx.scalar_type(self.f.type_of(vector));
        for _ in 0..MAX_CHAIN {
            if lane >= self.f.cx.member_count(self.f.type_of(vector)) {
                return self.poison(element);
            }
            if let Value::Const(constant) = vector {
                return self.f.cx.const_member(constant, lane).map(Value::Const);
            }
            let source = match self.f.op_of(vector)? {
                Op::InsertElement if self.f.as_u64(self.f.operand_of(vector, 2))? == lane => {
                    return Some(self.f.operand_of(vector, 1));
                }
                Op::InsertElement => 0,
                Op::ShuffleVector(mask) => {
                    let len = self.f.cx.member_count(self.f.type_of(self.f.operand_of(vector, 0)));
                    let Ok(picked) = u64::try_from(self.f.cx[mask][lane as usize]) else {
                        return self.poison(element);
                    };
                    lane = picked % len;
                    (picked / len) as usize
                }
                _ => break,
            };
            vector = self.f.operand_of(vector, source);
        }
        None
    }
}
