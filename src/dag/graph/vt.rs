//! The types of DAG values: integers of any width, floats, vectors of them, chains and glue.

use std::fmt;

use crate::num::FloatKind;

/// The kinds of element, as they lie in a [`Vt`].
mod kind {
    pub(super) const INT: u64 = 0;
    pub(super) const FLOAT: u64 = 1 << 48;
    pub(super) const BFLOAT: u64 = 2 << 48;
    pub(super) const CHAIN: u64 = 4 << 48;
    pub(super) const GLUE: u64 = 8 << 48;
    pub(super) const ANY: u64 = 0xf << 48;
}

const LANES: u64 = 0xffff << 32;

/// LLVM: `EVT`. Pointers are integers here.
///
/// One word, since types are compared all the time: the bits of an element, the lanes (zero for a
/// scalar) and the kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Vt(u64);

impl Vt {
    /// LLVM: `MVT::Other`, the type of chains and of operands that are not values.
    pub(crate) const OTHER: Vt = Vt::scalar_of(kind::CHAIN, 0);
    pub(crate) const GLUE: Vt = Vt::scalar_of(kind::GLUE, 0);
    pub(crate) const I1: Vt = Vt::int(1);
    pub(crate) const I8: Vt = Vt::int(8);
    pub(crate) const I16: Vt = Vt::int(16);
    pub(crate) const I32: Vt = Vt::int(32);
    pub(crate) const I64: Vt = Vt::int(64);
    pub(crate) const I128: Vt = Vt::int(128);
    pub(crate) const F16: Vt = Vt::scalar_of(kind::FLOAT, 16);
    pub(crate) const BF16: Vt = Vt::scalar_of(kind::BFLOAT, 16);
    pub(crate) const F32: Vt = Vt::scalar_of(kind::FLOAT, 32);
    pub(crate) const F64: Vt = Vt::scalar_of(kind::FLOAT, 64);
    pub(crate) const F128: Vt = Vt::scalar_of(kind::FLOAT, 128);
    pub(crate) const V2I8: Vt = Vt::I8.vector(2);
    pub(crate) const V4I8: Vt = Vt::I8.vector(4);
    pub(crate) const V2I16: Vt = Vt::I16.vector(2);
    pub(crate) const V2I32: Vt = Vt::I32.vector(2);
    pub(crate) const V2F16: Vt = Vt::F16.vector(2);
    pub(crate) const V2BF16: Vt = Vt::BF16.vector(2);
    pub(crate) const V2F32: Vt = Vt::F32.vector(2);

    const fn scalar_of(kind: u64, scalar_bits: u32) -> Vt {
        Vt(kind | scalar_bits as u64)
    }

    #[inline]
    pub(crate) const fn int(bits: u32) -> Vt {
        Vt::scalar_of(kind::INT, bits)
    }

    #[inline]
    pub(crate) const fn float(kind: FloatKind) -> Vt {
        match kind {
            FloatKind::Half => Vt::F16,
            FloatKind::BFloat => Vt::BF16,
            FloatKind::Single => Vt::F32,
            FloatKind::Double => Vt::F64,
            FloatKind::Quad => Vt::F128,
        }
    }

    /// A number that no other type has.
    pub(crate) const fn word(self) -> u64 {
        self.0
    }

    /// A vector of `lanes` elements of this type's scalar.
    #[inline]
    pub(crate) const fn vector(self, lanes: u32) -> Vt {
        Vt(self.0 & !LANES | (lanes as u16 as u64) << 32)
    }

    /// The element type of a vector; a scalar itself.
    #[inline]
    pub(crate) const fn scalar(self) -> Vt {
        Vt(self.0 & !LANES)
    }

    /// The same shape with another element type.
    #[inline]
    pub(crate) const fn with_scalar(self, scalar: Vt) -> Vt {
        Vt(scalar.0 & !LANES | self.0 & LANES)
    }

    /// The same shape with integer elements of the same width.
    #[inline]
    pub(crate) const fn to_int(self) -> Vt {
        Vt(self.0 & !kind::ANY)
    }

    /// The number of elements; 1 for a scalar.
    #[inline]
    pub(crate) const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 >> 32) as u16 as u32 } else { 1 }
    }

    /// Whether it has more lanes than `limit`, or more bits in a lane.
    #[inline]
    pub(crate) const fn is_beyond(self, limit: u32) -> bool {
        (self.scalar_bits() > limit) | ((self.0 >> 32) as u16 as u32 > limit)
    }

    #[inline]
    pub(crate) const fn bits(self) -> u32 {
        self.scalar_bits() * self.lanes()
    }

    #[inline]
    pub(crate) const fn scalar_bits(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(crate) const fn store_bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The ABI alignment in bytes under the target's data layout. LLVM: `getEVTAlign`.
    pub(crate) fn abi_align(self) -> u32 {
        let natural = self.store_bytes().next_power_of_two();
        if self.is_vector() { natural } else { natural.min(32) }
    }

    #[inline]
    pub(crate) const fn is_vector(self) -> bool {
        self.0 & LANES != 0
    }

    /// An integer or a vector of integers.
    #[inline]
    pub(crate) const fn is_int(self) -> bool {
        self.0 & kind::ANY == kind::INT
    }

    #[inline]
    pub(crate) const fn is_scalar_int(self) -> bool {
        self.is_int() && !self.is_vector()
    }

    /// A float or a vector of floats.
    #[inline]
    pub(crate) const fn is_float(self) -> bool {
        self.0 & (kind::FLOAT | kind::BFLOAT) != 0
    }

    /// The format of the elements, if they are floats.
    pub(crate) fn float_kind(self) -> Option<FloatKind> {
        Some(match self.scalar() {
            Vt::F16 => FloatKind::Half,
            Vt::BF16 => FloatKind::BFloat,
            Vt::F32 => FloatKind::Single,
            Vt::F64 => FloatKind::Double,
            Vt::F128 => FloatKind::Quad,
            _ => return None,
        })
    }

    #[inline]
    pub(crate) const fn is_byte_sized(self) -> bool {
        self.bits() != 0 && self.bits().is_multiple_of(8)
    }

    /// A power of two of bytes.
    #[inline]
    pub(crate) const fn is_round(self) -> bool {
        self.bits() >= 8 && self.bits().is_power_of_two()
    }
}

impl fmt::Debug for Vt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(f, "v{}", self.lanes())?;
        }
        match self.0 & kind::ANY {
            kind::INT => write!(f, "i{}", self.scalar_bits()),
            kind::FLOAT => write!(f, "f{}", self.scalar_bits()),
            kind::BFLOAT => f.write_str("bf16"),
            kind::CHAIN => f.write_str("ch"),
            _ => f.write_str("glue"),
        }
    }
}
