//! The types of DAG values: integers of any width, floats, vectors of them, chains and glue.

use std::fmt;

use crate::num::FloatKind;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Int,
    Float,
    BFloat,
    Chain,
    Glue,
}

/// LLVM: `EVT`. Pointers are integers here.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Vt {
    scalar_bits: u32,
    /// Zero for a scalar.
    lanes: u16,
    kind: Kind,
}

impl Vt {
    /// LLVM: `MVT::Other`, the type of chains and of operands that are not values.
    pub(crate) const OTHER: Vt = Vt::scalar_of(Kind::Chain, 0);
    pub(crate) const GLUE: Vt = Vt::scalar_of(Kind::Glue, 0);
    pub(crate) const I1: Vt = Vt::int(1);
    pub(crate) const I8: Vt = Vt::int(8);
    pub(crate) const I16: Vt = Vt::int(16);
    pub(crate) const I32: Vt = Vt::int(32);
    pub(crate) const I64: Vt = Vt::int(64);
    pub(crate) const I128: Vt = Vt::int(128);
    pub(crate) const F16: Vt = Vt::scalar_of(Kind::Float, 16);
    pub(crate) const BF16: Vt = Vt::scalar_of(Kind::BFloat, 16);
    pub(crate) const F32: Vt = Vt::scalar_of(Kind::Float, 32);
    pub(crate) const F64: Vt = Vt::scalar_of(Kind::Float, 64);
    pub(crate) const F128: Vt = Vt::scalar_of(Kind::Float, 128);
    pub(crate) const V2I8: Vt = Vt::I8.vector(2);
    pub(crate) const V4I8: Vt = Vt::I8.vector(4);
    pub(crate) const V2I16: Vt = Vt::I16.vector(2);
    pub(crate) const V2I32: Vt = Vt::I32.vector(2);
    pub(crate) const V2F16: Vt = Vt::F16.vector(2);
    pub(crate) const V2BF16: Vt = Vt::BF16.vector(2);
    pub(crate) const V2F32: Vt = Vt::F32.vector(2);

    const fn scalar_of(kind: Kind, scalar_bits: u32) -> Vt {
        Vt { scalar_bits, lanes: 0, kind }
    }

    pub(crate) const fn int(bits: u32) -> Vt {
        Vt::scalar_of(Kind::Int, bits)
    }

    pub(crate) const fn float(kind: FloatKind) -> Vt {
        match kind {
            FloatKind::Half => Vt::F16,
            FloatKind::BFloat => Vt::BF16,
            FloatKind::Single => Vt::F32,
            FloatKind::Double => Vt::F64,
            FloatKind::Quad => Vt::F128,
        }
    }

    /// A vector of `lanes` elements of this type's scalar.
    pub(crate) const fn vector(self, lanes: u32) -> Vt {
        Vt { lanes: lanes as u16, ..self }
    }

    /// The element type of a vector; a scalar itself.
    pub(crate) const fn scalar(self) -> Vt {
        Vt { lanes: 0, ..self }
    }

    /// The same shape with another element type.
    pub(crate) const fn with_scalar(self, scalar: Vt) -> Vt {
        Vt { lanes: self.lanes, ..scalar }
    }

    /// The same shape with integer elements of the same width.
    pub(crate) const fn to_int(self) -> Vt {
        Vt { kind: Kind::Int, ..self }
    }

    /// The number of elements; 1 for a scalar.
    pub(crate) const fn lanes(self) -> u32 {
        if self.lanes == 0 { 1 } else { self.lanes as u32 }
    }

    pub(crate) const fn bits(self) -> u32 {
        self.scalar_bits * self.lanes()
    }

    pub(crate) const fn scalar_bits(self) -> u32 {
        self.scalar_bits
    }

    pub(crate) const fn store_bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The ABI alignment in bytes under the target's data layout. LLVM: `getEVTAlign`.
    pub(crate) fn abi_align(self) -> u32 {
        let natural = self.store_bytes().next_power_of_two();
        if self.is_vector() { natural } else { natural.min(32) }
    }

    pub(crate) const fn is_vector(self) -> bool {
        self.lanes != 0
    }

    /// An integer or a vector of integers.
    pub(crate) const fn is_int(self) -> bool {
        matches!(self.kind, Kind::Int)
    }

    pub(crate) const fn is_scalar_int(self) -> bool {
        self.is_int() && !self.is_vector()
    }

    /// A float or a vector of floats.
    pub(crate) const fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BFloat)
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

    pub(crate) const fn is_byte_sized(self) -> bool {
        self.bits() != 0 && self.bits().is_multiple_of(8)
    }

    /// A power of two of bytes.
    pub(crate) const fn is_round(self) -> bool {
        self.bits() >= 8 && self.bits().is_power_of_two()
    }
}

impl fmt::Debug for Vt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(f, "v{}", self.lanes)?;
        }
        match self.kind {
            Kind::Int => write!(f, "i{}", self.scalar_bits),
            Kind::Float => write!(f, "f{}", self.scalar_bits),
            Kind::BFloat => f.write_str("bf16"),
            Kind::Chain => f.write_str("ch"),
            Kind::Glue => f.write_str("glue"),
        }
    }
}
