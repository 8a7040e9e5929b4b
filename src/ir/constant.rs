//! Interned constants.
//!
//! Each value has one form, as in LLVM: a scalar zero is an `Int` or a `Float`, an aggregate of
//! zeros is `Zero`, and any other array of plain `i8` is `Bytes`.

use super::{Context, Flags, GlobalId, Op, Symbol, Type, TypeId};
use crate::entity::Entity;
use crate::num::ApInt;

entity!(
    /// An interned constant: `cx[constant]` is its [`Constant`].
    pub(crate) struct ConstId, "const"
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant {
    pub(crate) ty: TypeId,
    pub(crate) kind: Const,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Const {
    Int(ApInt),
    /// The bits of a float of the constant's type.
    Float(u128),
    /// A null pointer, `zeroinitializer` or the token `none`.
    Zero,
    Undef,
    Poison,
    /// The members of a struct, an array or a vector.
    Aggregate(Box<[ConstId]>),
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// The address of a variable, a function or an alias.
    Global(GlobalId),
    /// A constant expression; its operands are those of the same instruction.
    Expr {
        op: Op,
        flags: Flags,
        operands: Box<[ConstId]>,
    },
    /// Only ever the callee of a call.
    Asm(Box<InlineAsm>),
}

impl Const {
    /// The constants that this one is made of.
    pub(crate) fn operands(&self) -> &[ConstId] {
        match self {
            Self::Aggregate(operands) | Self::Expr { operands, .. } => operands,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InlineAsm {
    pub(crate) text: Symbol,
    pub(crate) constraints: Symbol,
    pub(crate) side_effects: bool,
    pub(crate) align_stack: bool,
}

/// Most constants are integers from -1 up to this, of the types from `i1` to `i64`. They are found
/// without hashing.
const SMALL_INTS: usize = 128;
pub(super) const SMALL_INT_SLOTS: usize = 5 * SMALL_INTS;

#[inline]
fn small_int_slot(ty: TypeId, value: i64) -> Option<usize> {
    let row = ty.index().wrapping_sub(TypeId::I1.index());
    let column = usize::try_from(value.wrapping_add(1)).ok()?;
    (row < SMALL_INT_SLOTS / SMALL_INTS && column < SMALL_INTS).then(|| row * SMALL_INTS + column)
}

impl Context {
    /// Interns a constant that is in its one form already.
    #[inline]
    pub(super) fn intern_const(&mut self, ty: TypeId, kind: Const) -> ConstId {
        let slot = if let Const::Int(value) = &kind {
            small_int_slot(ty, value.sext_value())
        } else {
            None
        };
        let Some(slot) = slot else {
            return self.constants.intern(Constant { ty, kind });
        };
        *self.small_ints[slot].get_or_insert_with(|| self.constants.intern(Constant { ty, kind }))
    }

    /// The constant of `ty`, which is an integer type of this many bits.
    #[inline]
    pub(super) fn const_scalar_int(&mut self, ty: TypeId, bits: u32, value: i64) -> ConstId {
        let known = small_int_slot(ty, value).and_then(|slot| self.small_ints[slot]);
        known.unwrap_or_else(|| self.intern_const(ty, Const::Int(ApInt::from_i64(bits, value))))
    }

    /// The constants that are part of another, or are an initializer.
    pub(crate) fn held_constants(&self) -> impl Iterator<Item = ConstId> {
        let members = self.const_ids().flat_map(|constant| self[constant].kind.operands());
        members.copied().chain(self.globals.values().filter_map(|global| global.initializer))
    }

    /// Every constant, each after those it is made of.
    pub(super) fn const_ids(&self) -> impl Iterator<Item = ConstId> + use<> {
        (0..self.constants.len()).map(Entity::new)
    }

    /// The integer of `value`'s own width.
    pub(crate) fn const_apint(&mut self, value: ApInt) -> ConstId {
        let ty = self.int_type(value.bits());
        self.intern_const(ty, Const::Int(value))
    }

    /// `value`, truncated or sign-extended, as an integer or in each lane of a vector.
    pub(crate) fn const_int(&mut self, ty: TypeId, value: i64) -> ConstId {
        let scalar = self.const_scalar_int(self.scalar_type(ty), self.scalar_bits(ty), value);
        self.const_splat(ty, scalar)
    }

    pub(crate) fn const_bool(&mut self, value: bool) -> ConstId {
        self.const_int(TypeId::I1, -i64::from(value))
    }

    /// The float with these bits, alone or in each lane of a vector.
    pub(crate) fn const_float(&mut self, ty: TypeId, bits: u128) -> ConstId {
        let scalar = self.intern_const(self.scalar_type(ty), Const::Float(bits));
        self.const_splat(ty, scalar)
    }

    /// `scalar` in each lane if `ty` is a vector, and otherwise `scalar` itself.
    pub(crate) fn const_splat(&mut self, ty: TypeId, scalar: ConstId) -> ConstId {
        match self.vector_len(ty) {
            Some(len) => self.const_aggregate(ty, &vec![scalar; len as usize]),
            None => scalar,
        }
    }

    /// The zero of any type. LLVM: `Constant::getNullValue`.
    pub(crate) fn const_zero(&mut self, ty: TypeId) -> ConstId {
        match self[ty] {
            Type::Int(_) => self.const_int(ty, 0),
            _ if self.is_float(ty) => self.const_float(ty, 0),
            _ => self.intern_const(ty, Const::Zero),
        }
    }

    pub(crate) fn const_undef(&mut self, ty: TypeId) -> ConstId {
        self.intern_const(ty, Const::Undef)
    }

    pub(crate) fn const_poison(&mut self, ty: TypeId) -> ConstId {
        self.intern_const(ty, Const::Poison)
    }

    /// A struct, an array or a vector.
    pub(crate) fn const_aggregate(&mut self, ty: TypeId, members: &[ConstId]) -> ConstId {
        let all = |kind: Const| members.iter().all(|&member| self[member].kind == kind);
        let kind = if members.iter().all(|&member| self.is_zero(member)) {
            Const::Zero
        } else if all(Const::Poison) {
            Const::Poison
        } else if all(Const::Undef) {
            Const::Undef
        } else if let Type::Array { element: TypeId::I8, .. } = self[ty]
            && let Some(bytes) =
                members.iter().map(|&byte| Some(self.as_u64(byte)? as u8)).collect()
        {
            Const::Bytes(bytes)
        } else {
            Const::Aggregate(members.into())
        };
        self.intern_const(ty, kind)
    }

    /// An array of `i8`.
    pub(crate) fn const_bytes(&mut self, bytes: &[u8]) -> ConstId {
        let ty = self.array_type(TypeId::I8, bytes.len() as u64);
        let all_zero = bytes.iter().all(|&byte| byte == 0);
        self.intern_const(ty, if all_zero { Const::Zero } else { Const::Bytes(bytes.into()) })
    }

    /// A constant expression of type `ty`, exactly as given.
    pub(crate) fn const_expr(
        &mut self,
        op: Op,
        flags: Flags,
        ty: TypeId,
        operands: &[ConstId],
    ) -> ConstId {
        self.intern_const(ty, Const::Expr { op, flags, operands: operands.into() })
    }

    pub(crate) fn const_asm(&mut self, asm: InlineAsm) -> ConstId {
        self.intern_const(TypeId::PTR, Const::Asm(Box::new(asm)))
    }

    /// A member of a struct, an array or a vector. LLVM: `Constant::getAggregateElement`.
    pub(crate) fn const_member(&mut self, constant: ConstId, index: u64) -> Option<ConstId> {
        let ty = self[constant].ty;
        let member = self.member_type(ty, index).filter(|_| index < self.member_count(ty))?;
        Some(match &self[constant].kind {
            Const::Aggregate(members) => members[index as usize],
            Const::Bytes(bytes) => {
                let byte = bytes[index as usize];
                self.const_int(member, byte.into())
            }
            Const::Zero => self.const_zero(member),
            Const::Undef => self.const_undef(member),
            Const::Poison => self.const_poison(member),
            _ => return None,
        })
    }

    /// Whether all the bits are zero. LLVM: `Constant::isNullValue`.
    pub(crate) fn is_zero(&self, constant: ConstId) -> bool {
        match &self[constant].kind {
            Const::Int(value) => value.is_zero(),
            kind => matches!(kind, Const::Float(0) | Const::Zero),
        }
    }

    pub(crate) fn as_int(&self, constant: ConstId) -> Option<&ApInt> {
        if let Const::Int(value) = &self[constant].kind { Some(value) } else { None }
    }

    /// An integer constant, zero-extended, if it fits.
    pub(crate) fn as_u64(&self, constant: ConstId) -> Option<u64> {
        self.as_int(constant)?.to_u64()
    }

    pub(crate) fn as_global(&self, constant: ConstId) -> Option<GlobalId> {
        if let Const::Global(global) = self[constant].kind { Some(global) } else { None }
    }
}
