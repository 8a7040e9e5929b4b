//! The type rules of operations, which the readers, the builder and the verifier share.

use super::{Const, ConstId, Context, Flags, Mask, Op, Type, TypeId, Value};
use crate::{Error, ErrorKind, Result};

/// LLVM allows 2^23, but the code for a product grows with the square of the width.
const MAX_INT_BITS: u32 = 1 << 14;
const MAX_VECTOR_BITS: u64 = 1 << 19;
/// A thread has 255 registers.
const MAX_VECTOR_LANES: u32 = 1 << 12;

/// An operand of an instruction or of a constant expression.
pub(super) trait Operand: Copy {
    fn constant(self) -> Option<ConstId>;
}

impl Operand for Value {
    fn constant(self) -> Option<ConstId> {
        self.as_const()
    }
}

impl Operand for ConstId {
    fn constant(self) -> Option<ConstId> {
        Some(self)
    }
}

impl Op {
    /// The flags that the operation may carry.
    pub(crate) fn allowed_flags(self) -> Flags {
        match self {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
            Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => Flags::EXACT,
            Op::Or => Flags::DISJOINT,
            Op::ZExt | Op::UiToFp => Flags::NNEG,
            Op::ICmp(_) => Flags::SAMESIGN,
            Op::Gep(_) => Flags::INBOUNDS | Flags::NUW,
            Op::FNeg
            | Op::FpTrunc
            | Op::FpExt
            | Op::FCmp(_)
            | Op::Phi
            | Op::Select
            | Op::Call(_) => Flags::FAST,
            _ if self.is_float_binary() => Flags::FAST,
            _ => Flags::empty(),
        }
    }

    /// Whether LLVM 22 has the operation as a constant expression.
    pub(crate) fn is_constant_expression(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Sub
                | Xor
                | Gep(_)
                | Trunc
                | PtrToInt
                | PtrToAddr
                | IntToPtr
                | BitCast
                | AddrSpaceCast
        )
    }
}

/// Fails with `rule` unless it `holds`.
#[inline]
pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(rule)) }
}

impl Context {
    /// Whether an instruction can give or take a value of the type.
    #[inline]
    pub(super) fn is_value_type(&self, ty: TypeId) -> bool {
        ty >= TypeId::TOKEN && !matches!(self[ty], Type::Function { .. })
    }

    /// Checks a type whose members are checked already.
    pub(super) fn check_type(&self, ty: TypeId) -> Result<()> {
        let too_large = |message| Err(Error::new(ErrorKind::TooLarge, message));
        let is_member = |member| self.is_value_type(member) && member != TypeId::TOKEN;
        super::verify::check_extent(self, ty)?;
        match self[ty] {
            Type::Int(bits) if bits > MAX_INT_BITS => {
                too_large(format!("an integer has at most {MAX_INT_BITS} bits"))
            }
            Type::Int(bits) => require(bits != 0, "an integer has at least one bit"),
            Type::Vector { len, .. } if len > MAX_VECTOR_LANES => {
                too_large(format!("a vector has at most {MAX_VECTOR_LANES} lanes"))
            }
            Type::Vector { .. } if self.size_in_bits(ty) > MAX_VECTOR_BITS => {
                too_large(format!("a vector has at most {MAX_VECTOR_BITS} bits"))
            }
            Type::Vector { element, len } => require(
                len != 0
                    && (self.is_int(element) || self.is_float(element) || self.is_ptr(element)),
                "a vector has at least one lane, of integers, floats or pointers",
            ),
            Type::Array { element, .. } => {
                require(is_member(element), "an array cannot hold this type")
            }
            Type::Struct(_) => require(
                self.fields(ty).iter().all(|&field| is_member(field)),
                "a struct cannot hold this type",
            ),
            Type::Function { ret, params, .. } => {
                require(
                    ret == TypeId::VOID || self.is_value_type(ret),
                    "a function cannot return this type",
                )?;
                let is_param =
                    |&param: &TypeId| param == TypeId::METADATA || self.is_value_type(param);
                require(self[params].iter().all(is_param), "a function cannot take this type")
            }
            _ => Ok(()),
        }
    }

    /// The type of an operation's result, if its operands settle it: not for casts, loads, phis
    /// and allocas. Only as much is checked as it takes to find out.
    #[inline]
    pub(super) fn result_type<T>(
        &mut self,
        op: Op,
        operands: &[T],
        type_of: impl Fn(&Self, &T) -> TypeId,
    ) -> Result<TypeId> {
        let operand =
            |index| operands.get(index).map_or(TypeId::VOID, |operand| type_of(self, operand));
        let first = operand(0);
        Ok(match op {
            Op::ICmp(_) | Op::FCmp(_) => self.with_scalar_type(first, TypeId::I1),
            Op::Select | Op::AtomicRmw(..) => operand(1),
            Op::CmpXchg { .. } => {
                let fields = [operand(1), TypeId::I1];
                self.struct_type(&fields, false)
            }
            Op::Call(call) => self.return_type(call.signature),
            Op::Gep(_) => {
                let shape = (0..operands.len()).map(operand).find(|&ty| self.is_vector(ty));
                let pointer = self.scalar_type(first);
                shape.map_or(first, |shape| self.with_scalar_type(shape, pointer))
            }
            Op::ExtractElement => self.scalar_type(first),
            Op::ShuffleVector(mask) => {
                let (element, len) = (self.scalar_type(first), self[mask].len() as u32);
                self.vector_type(element, len)
            }
            Op::ExtractValue(indices) => {
                let member = self.indexed_type(first, &self[indices]);
                member
                    .ok_or_else(|| Error::invalid("the indices name no member of the aggregate"))?
            }
            Op::Store(_) | Op::Fence { .. } => TypeId::VOID,
            _ if op.is_terminator() => TypeId::VOID,
            _ => first,
        })
    }

    /// The mask that a constant vector of `i32` spells.
    pub(super) fn mask_of(&mut self, mask: Value) -> Result<Mask> {
        let lanes = mask.as_const().and_then(|mask| {
            let Type::Vector { element: TypeId::I32, len } = self[self[mask].ty] else {
                return None;
            };
            let lane = |index| {
                let lane = self.const_member(mask, index)?;
                match &self[lane].kind {
                    Const::Undef | Const::Poison => Some(-1),
                    _ => i32::try_from(self.as_u64(lane)?).ok(),
                }
            };
            (0..u64::from(len)).map(lane).collect::<Option<Vec<_>>>()
        });
        let lanes = lanes.ok_or_else(|| {
            Error::invalid("a shuffle mask is a constant vector of `i32` lane numbers")
        })?;
        Ok(self.mask(&lanes))
    }

    pub(super) fn check_cast(&self, op: Op, from: TypeId, to: TypeId) -> Result<()> {
        let (source, target) = (self.scalar_type(from), self.scalar_type(to));
        let (source_bits, target_bits) = (self.size_in_bits(source), self.size_in_bits(target));
        let ints = self.is_int(source) && self.is_int(target);
        let floats = self.is_float(source) && self.is_float(target);
        let pointers = self.is_ptr(source) && self.is_ptr(target);
        let same_shape = self.vector_len(from) == self.vector_len(to);
        let is_plain = |ty| self.is_int(ty) || self.is_float(ty);
        let is_valid = match op {
            Op::BitCast if pointers => {
                source == target && self.size_in_bits(from) == self.size_in_bits(to)
            }
            Op::BitCast => {
                is_plain(source)
                    && is_plain(target)
                    && self.size_in_bits(from) == self.size_in_bits(to)
            }
            _ if !same_shape => false,
            Op::Trunc => ints && source_bits > target_bits,
            Op::ZExt | Op::SExt => ints && source_bits < target_bits,
            Op::FpTrunc => floats && source_bits > target_bits,
            Op::FpExt => floats && source_bits < target_bits,
            Op::FpToUi | Op::FpToSi => self.is_float(source) && self.is_int(target),
            Op::UiToFp | Op::SiToFp => self.is_int(source) && self.is_float(target),
            Op::PtrToInt | Op::PtrToAddr => self.is_ptr(source) && self.is_int(target),
            Op::IntToPtr => self.is_int(source) && self.is_ptr(target),
            _ => pointers && source != target,
        };
        if is_valid {
            return Ok(());
        }
        let (op, from, to) = (op.keyword(), self.display_type(from), self.display_type(to));
        Err(Error::invalid(format!("`{op}` cannot turn `{from}` into `{to}`")))
    }

    pub(super) fn check_gep<T: Operand>(
        &self,
        source: TypeId,
        result: TypeId,
        operands: &[T],
        type_of: impl Fn(T) -> TypeId,
    ) -> Result<()> {
        let base = operands.first().map(|&base| self.scalar_type(type_of(base)));
        let has_base =
            base.is_some_and(|base| self.is_ptr(base) && base == self.scalar_type(result));
        require(has_base, "the base of `getelementptr` must be a pointer")?;
        require(self.is_sized(source), "`getelementptr` needs a type that has a size")?;
        let mut current = source;
        for (position, &operand) in operands.iter().enumerate() {
            let ty = type_of(operand);
            let lanes = self.vector_len(ty);
            require(
                lanes.is_none() || lanes == self.vector_len(result),
                "the vectors differ in length",
            )?;
            require(
                position == 0 || self.is_int(self.scalar_type(ty)),
                "an index must be an integer",
            )?;
            if position > 1 {
                let index = match self[current] {
                    Type::Struct(_) if self.scalar_type(ty) != TypeId::I32 => None,
                    Type::Struct(_) => operand.constant().and_then(|index| self.splat_u64(index)),
                    _ => Some(0),
                };
                let member = index.and_then(|index| self.member_type(current, index));
                current =
                    member.ok_or_else(|| Error::invalid("an index names no member of the type"))?;
            }
        }
        Ok(())
    }

    /// An integer, or the one that all the lanes of a vector hold.
    fn splat_u64(&self, constant: ConstId) -> Option<u64> {
        match &self[constant].kind {
            Const::Zero => Some(0),
            Const::Aggregate(lanes) => {
                self.as_u64(lanes[0]).filter(|_| lanes.iter().all(|&lane| lane == lanes[0]))
            }
            _ => self.as_u64(constant),
        }
    }

    /// A constant expression, checked and then folded as LLVM's readers fold it. Only a cast
    /// needs `cast_to`.
    pub(super) fn checked_const_expr(
        &mut self,
        op: Op,
        flags: Flags,
        cast_to: Option<TypeId>,
        operands: &[ConstId],
    ) -> Result<ConstId> {
        let ty = cast_to
            .map_or_else(|| self.result_type(op, operands, |cx, &operand| cx[operand].ty), Ok)?;
        match (op, operands) {
            (Op::Gep(source), _) => {
                self.check_gep(source, ty, operands, |operand| self[operand].ty)?
            }
            (_, &[operand]) if op.is_cast() => self.check_cast(op, self[operand].ty, ty)?,
            (_, &[_, right])
                if op.is_int_binary()
                    && self[right].ty == ty
                    && self.is_int(self.scalar_type(ty)) => {}
            _ => {
                return Err(Error::invalid(format!(
                    "`{}` needs two integers of one type",
                    op.keyword()
                )));
            }
        }
        Ok(self
            .fold_const_expr(op, ty, operands)
            .unwrap_or_else(|| self.const_expr(op, flags, ty, operands)))
    }

    fn fold_const_expr(&mut self, op: Op, ty: TypeId, operands: &[ConstId]) -> Option<ConstId> {
        let (&first, rest) = operands.split_first()?;
        let keeps_value = self[first].ty == ty && rest.iter().all(|&other| self.is_zero(other));
        Some(match (op, &self[first].kind) {
            _ if keeps_value => first,
            (_, Const::Poison) => self.const_poison(ty),
            (_, Const::Undef) if !op.is_binary() => self.const_undef(ty),
            _ if op.is_cast() && op != Op::AddrSpaceCast && self.is_zero(first) => {
                self.const_zero(ty)
            }
            (Op::Trunc, Const::Int(value)) => self.const_apint(value.trunc(self.scalar_bits(ty))),
            (Op::BitCast, Const::Int(value)) if self.is_float(ty) => {
                self.const_float(ty, value.low_u128())
            }
            (Op::BitCast, &Const::Float(bits)) if self.is_int(ty) => {
                self.const_apint(crate::num::ApInt::from_u128(self.scalar_bits(ty), bits))
            }
            (Op::Add, Const::Int(left)) => self.const_apint(left + self.as_int(rest[0])?),
            (Op::Sub, Const::Int(left)) => self.const_apint(left - self.as_int(rest[0])?),
            (Op::Xor, Const::Int(left)) => self.const_apint(left ^ self.as_int(rest[0])?),
            (Op::AddrSpaceCast, Const::Expr { op: Op::AddrSpaceCast, operands, .. }) => {
                let inner = operands[0];
                if self[inner].ty == ty {
                    inner
                } else {
                    self.const_expr(op, Flags::empty(), ty, &[inner])
                }
            }
            _ => return None,
        })
    }
}
