//! Members of structs, arrays and vectors.

use super::Simplifier;
use crate::ir::{Flags, Indices, Mask, Op, TypeId, Value};
use crate::opt::analysis::poison;
use crate::opt::fold;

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
            (Op::ShuffleVector(mask), &[left, right]) => self.shuffle(mask, ty, [left, right]),
            _ => None,
        }
    }

    /// A shuffle that picks only from a constant, or that puts every lane of one vector back in its place.
    fn shuffle(&mut self, mask: Mask, ty: TypeId, sources: [Value; 2]) -> Option<Value> {
        const MAX_SHUFFLES: usize = 3;
        let f = self.f.view();
        let pick = |mask: Mask, sources: [Value; 2], lane: usize| {
            let len = f.cx.member_count(f.type_of(sources[0])) as usize;
            usize::try_from(f.cx[mask][lane])
                .ok()
                .map(|picked| (sources[picked / len], picked % len))
        };
        let lanes = 0..f.cx[mask].len();
        let mut picked = lanes.clone().filter_map(|lane| pick(mask, sources, lane));
        let first = picked.next()?.0;
        if first.is_const() && picked.all(|other| other.0 == first) {
            let (op, operands) = (Op::ShuffleVector(mask), [first.as_const()?; 2]);
            return fold::constant(self.f.cx, op, Flags::empty(), ty, &operands).map(Value::Const);
        }
        let origin = |lane| {
            let mut place = pick(mask, sources, lane)?;
            for _ in 0..MAX_SHUFFLES {
                let Some(Op::ShuffleVector(inner)) = f.op_of(place.0) else {
                    return (place.1 == lane).then_some(place.0);
                };
                place = pick(inner, [0, 1].map(|index| f.operand_of(place.0, index)), place.1)?;
            }
            None
        };
        let root = origin(0).filter(|&root| f.type_of(root) == ty)?;
        lanes.clone().all(|lane| origin(lane) == Some(root)).then_some(root)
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
