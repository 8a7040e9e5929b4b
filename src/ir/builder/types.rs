//! The types that a frontend names. They belong to no module, so they can be constants.

use crate::Result;
use crate::ir::{self, Context, TypeId};

/// The memory that a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpace {
    /// Any of the others, told apart at run time.
    Generic = 0,
    /// The device's memory.
    Global = 1,
    /// The memory of one block of threads.
    Shared = 3,
    /// Read-only memory.
    Constant = 4,
    /// The memory of one thread.
    Local = 5,
    /// Tensor memory, from sm_100a.
    Tensor = 6,
    /// The shared memory of a whole cluster, from sm_90.
    SharedCluster = 7,
}

/// An integer, a float, a pointer, or a vector of one of them.
///
/// Integers have no sign; the operations on them do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    scalar: ir::Type,
    lanes: Option<u32>,
}

impl Type {
    /// A truth value: an integer of one bit.
    pub const BOOL: Self = Self::int(1);
    /// An 8-bit integer.
    pub const I8: Self = Self::int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::int(32);
    /// A 64-bit integer.
    pub const I64: Self = Self::int(64);
    /// IEEE half precision.
    pub const F16: Self = Self::scalar(ir::Type::Half);
    /// The upper half of an [`Self::F32`].
    pub const BF16: Self = Self::scalar(ir::Type::BFloat);
    /// IEEE single precision.
    pub const F32: Self = Self::scalar(ir::Type::Float);
    /// IEEE double precision.
    pub const F64: Self = Self::scalar(ir::Type::Double);
    /// A generic pointer.
    pub const PTR: Self = Self::ptr(AddressSpace::Generic);

    /// An integer of any width.
    pub const fn int(bits: u32) -> Self {
        Self::scalar(ir::Type::Int(bits))
    }

    /// A pointer into one kind of memory.
    pub const fn ptr(space: AddressSpace) -> Self {
        Self::scalar(ir::Type::Ptr(space as u32))
    }

    /// A vector with `lanes` elements of this type, or of its elements if it is a vector.
    pub const fn vector(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    const fn scalar(scalar: ir::Type) -> Self {
        Self { scalar, lanes: None }
    }

    pub(super) fn intern(self, cx: &mut Context) -> Result<TypeId> {
        let scalar = match self.scalar {
            ir::Type::Int(bits) => cx.int_type(bits),
            ir::Type::Float => TypeId::FLOAT,
            other => cx.intern_type(other),
        };
        if scalar > TypeId::PTR {
            cx.check_type(scalar)?;
        }
        let Some(lanes) = self.lanes else { return Ok(scalar) };
        let ty = cx.vector_type(scalar, lanes);
        cx.check_type(ty).map(|()| ty)
    }

    /// `None` for a type that a frontend cannot name.
    pub(super) fn of(cx: &Context, ty: TypeId) -> Option<Self> {
        let is_named = cx.is_sized(ty) && !cx.is_aggregate(ty);
        is_named.then(|| Self { scalar: cx[cx.scalar_type(ty)], lanes: cx.vector_len(ty) })
    }
}
