//! How each type comes to live in registers.

use crate::dag::{Env, Vt};

/// The next step towards a legal type. LLVM: `LegalizeTypeAction`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeAction {
    Legal,
    /// To a wider integer, or a vector of wider integers.
    Promote,
    /// To two integers of half the width.
    Expand,
    /// To the integer with the same bits.
    Soften,
    /// From a vector of one element to the element.
    Scalarize,
    /// To two vectors of half the length.
    Split,
    /// To a vector whose length is a power of two.
    Widen,
}

/// How a vector is cut up for registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Breakdown {
    /// The vector is first cut into `num_pieces` values of this type.
    pub(crate) piece: Vt,
    pub(crate) num_pieces: u32,
    pub(crate) register: Vt,
    pub(crate) num_registers: u32,
}

impl Env {
    /// Whether a register class holds the type.
    #[inline]
    pub(crate) fn is_type_legal(&self, vt: Vt) -> bool {
        // Scalars go by their width alone, which takes fewer branches than a list of them.
        const SCALAR_WIDTHS: u64 = 1 | 1 << 15 | 1 << 31 | 1 << 63;
        if !vt.is_vector() {
            return SCALAR_WIDTHS.unbounded_shr(vt.scalar_bits().wrapping_sub(1)) & 1 != 0;
        }
        match vt {
            Vt::V4I8 | Vt::V2I16 | Vt::V2F16 | Vt::V2BF16 => true,
            Vt::V2I32 | Vt::V2F32 => self.has_f32x2(),
            _ => false,
        }
    }

    /// Whether [`Self::type_action`] is `Legal`.
    #[inline]
    pub(crate) fn keeps_type(&self, vt: Vt) -> bool {
        vt.scalar_bits() == 0 || self.is_type_legal(vt)
    }

    /// Chains and glue count as legal here.
    #[inline]
    pub(crate) fn type_action(&self, vt: Vt) -> TypeAction {
        self.conversion(vt).0
    }

    /// The type after the step of [`Self::type_action`]. LLVM: `getTypeToTransformTo`.
    pub(crate) fn transform_to(&self, vt: Vt) -> Vt {
        self.conversion(vt).1
    }

    /// LLVM: `getTypeConversion`.
    #[inline]
    fn conversion(&self, vt: Vt) -> (TypeAction, Vt) {
        if self.keeps_type(vt) {
            (TypeAction::Legal, vt)
        } else if vt.is_vector() {
            self.vector_conversion(vt)
        } else if vt.is_float() {
            (TypeAction::Soften, vt.to_int())
        } else if vt.bits() > 64 && vt.bits().is_power_of_two() {
            (TypeAction::Expand, Vt::int(vt.bits() / 2))
        } else {
            (TypeAction::Promote, Vt::int(vt.bits().next_power_of_two().max(16)))
        }
    }

    fn vector_conversion(&self, vt: Vt) -> (TypeAction, Vt) {
        let lanes = vt.lanes();
        if lanes == 1 {
            return (TypeAction::Scalarize, vt.scalar());
        }
        if !lanes.is_power_of_two() {
            return (TypeAction::Widen, vt.vector(lanes.next_power_of_two()));
        }
        let promotes = |wider: &Vt| {
            wider.lanes() == lanes && wider.bits() > vt.bits() && self.is_type_legal(*wider)
        };
        match [Vt::V4I8, Vt::V2I16, Vt::V2I32].into_iter().find(promotes) {
            Some(wider) if vt.is_int() && vt.scalar() != Vt::I1 => (TypeAction::Promote, wider),
            _ => (TypeAction::Split, vt.vector(lanes / 2)),
        }
    }

    /// The type of the registers that hold a `vt`.
    pub(crate) fn register_vt(&self, vt: Vt) -> Vt {
        if self.is_type_legal(vt) {
            vt
        } else if vt.is_vector() {
            self.vector_breakdown(vt).register
        } else {
            Vt::int(vt.bits().next_power_of_two().clamp(16, 64))
        }
    }

    pub(crate) fn num_registers(&self, vt: Vt) -> u32 {
        if vt.is_vector() {
            self.vector_breakdown(vt).num_registers
        } else {
            vt.bits().div_ceil(self.register_vt(vt).bits())
        }
    }

    /// LLVM: `getVectorTypeBreakdown`.
    pub(crate) fn vector_breakdown(&self, vt: Vt) -> Breakdown {
        let (action, next) = self.conversion(vt);
        if matches!(action, TypeAction::Widen | TypeAction::Promote) && self.is_type_legal(next) {
            return Breakdown { piece: next, num_pieces: 1, register: next, num_registers: 1 };
        }
        let fits = |piece: &Vt| {
            vt.lanes().is_power_of_two()
                && piece.lanes() <= vt.lanes()
                && self.is_type_legal(*piece)
        };
        let piece = [vt.vector(4), vt.vector(2)].into_iter().find(fits).unwrap_or(vt.scalar());
        let num_pieces = vt.lanes() / piece.lanes();
        let register = self.register_vt(piece);
        let per_piece = piece.bits().next_power_of_two().div_ceil(register.bits());
        Breakdown { piece, num_pieces, register, num_registers: num_pieces * per_piece }
    }

    /// Whether LLVM has an `MVT` for the type. Many of its rules give up on other types.
    pub(crate) fn is_simple(&self, vt: Vt) -> bool {
        if !vt.is_vector() {
            return vt.bits() == 0 || vt.bits().is_power_of_two() && vt.bits() <= 512;
        }
        let lanes = vt.lanes();
        let doubling_to = |limit| lanes.is_power_of_two() && lanes <= limit;
        match vt.scalar() {
            Vt::I1 => lanes < 8 || doubling_to(4096),
            Vt::I8 => lanes < 8 || doubling_to(1024),
            Vt::I16 | Vt::F16 => lanes < 8 || doubling_to(512) || lanes == 4096,
            Vt::BF16 => lanes < 4 || doubling_to(128) || lanes == 4096,
            Vt::I32 => lanes <= 12 || lanes == 24 || lanes == 48 || doubling_to(4096),
            Vt::F32 => lanes <= 12 || doubling_to(2048),
            Vt::I64 | Vt::F64 => lanes < 4 || doubling_to(256),
            Vt::I128 => lanes == 1,
            _ => false,
        }
    }
}
