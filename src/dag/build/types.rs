//! IR types as DAG types.

use smallvec::SmallVec;

use super::Builder;
use crate::dag::Vt;
use crate::entity::Entity;
use crate::ir::{Type, TypeId};
use crate::{Error, ErrorKind, Result};

/// The most scalars that an aggregate value, and the most lanes that a vector, may have.
const MAX_MEMBERS: u64 = 1 << 15;

/// The scalars and vectors of a type, each with its offset in bytes.
pub(super) type Leaves = SmallVec<[(Vt, u64); 4]>;

/// For the types that every module starts with, up to the first whose width depends on the target.
#[rustfmt::skip]
const COMMON_VTS: [Vt; 15] = [
    Vt::OTHER, Vt::OTHER, Vt::OTHER, Vt::OTHER, Vt::I1, Vt::I8, Vt::I16, Vt::I32, Vt::I64, Vt::I128,
    Vt::F16, Vt::BF16, Vt::F32, Vt::F64, Vt::F128,
];

/// Most values are of such a type, and need none of the work on members.
#[inline]
fn is_common_scalar(ty: TypeId) -> bool {
    (TypeId::I1..=TypeId::PTR).contains(&ty)
}

impl Builder<'_> {
    /// Refuses a value that is too large to take apart.
    #[inline]
    pub(super) fn check_type(&self, ty: TypeId) -> Result<()> {
        if ty <= TypeId::PTR { Ok(()) } else { self.check_size(ty) }
    }

    fn check_size(&self, ty: TypeId) -> Result<()> {
        if self.count(ty, true) > MAX_MEMBERS {
            let message = format!("a value with more than {MAX_MEMBERS} members or lanes");
            return Err(Error::new(ErrorKind::TooLarge, message).help("keep it in memory"));
        }
        Ok(())
    }

    /// The type of a scalar or a vector.
    #[inline]
    pub(super) fn vt(&self, ty: TypeId) -> Vt {
        match COMMON_VTS.get(ty.index()) {
            Some(&vt) => vt,
            None if ty == TypeId::PTR => self.dag.env.pointer_vt(0),
            None => self.other_vt(ty),
        }
    }

    /// The type of a value that one register holds as it is.
    #[inline]
    pub(super) fn legal_vt(&self, ty: TypeId) -> Option<Vt> {
        Some(self.vt(ty)).filter(|&vt| self.dag.env.is_type_legal(vt))
    }

    #[inline(never)]
    fn other_vt(&self, ty: TypeId) -> Vt {
        match self.f.cx[ty] {
            Type::Int(bits) => Vt::int(bits),
            Type::Ptr(space) => self.dag.env.pointer_vt(space),
            Type::Vector { element, len } => self.vt(element).vector(len),
            _ => Vt::OTHER,
        }
    }

    /// How many scalars and vectors a type has.
    #[inline]
    pub(super) fn leaf_count(&self, ty: TypeId) -> u64 {
        if is_common_scalar(ty) { 1 } else { self.count(ty, false) }
    }

    fn count(&self, ty: TypeId, lanes: bool) -> u64 {
        match self.f.cx[ty] {
            Type::Void | Type::Token | Type::Label | Type::Metadata => 0,
            Type::Vector { len, .. } if lanes => len.into(),
            Type::Array { element, len } => len.saturating_mul(self.count(element, lanes)),
            Type::Struct(_) => {
                let fields = self.f.cx.fields(ty).iter();
                fields.fold(0, |sum, &field| sum.saturating_add(self.count(field, lanes)))
            }
            _ => 1,
        }
    }

    /// LLVM: `ComputeValueVTs`.
    #[inline]
    pub(super) fn leaves(&self, ty: TypeId) -> Leaves {
        let mut leaves = Leaves::new();
        if is_common_scalar(ty) {
            leaves.push((self.vt(ty), 0));
        } else {
            self.add_leaves(ty, 0, &mut leaves);
        }
        leaves
    }

    fn add_leaves(&self, ty: TypeId, offset: u64, leaves: &mut Leaves) {
        let cx = self.f.cx;
        match cx[ty] {
            _ if self.leaf_count(ty) == 0 => {}
            Type::Array { element, len } => (0..len).for_each(|i| {
                self.add_leaves(element, offset + i * cx.alloc_size(element), leaves)
            }),
            Type::Struct(_) => {
                for (&field, start) in cx.fields(ty).iter().zip(cx.field_offsets(ty)) {
                    self.add_leaves(field, offset + start, leaves);
                }
            }
            _ => leaves.push((self.vt(ty), offset)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_types_are_in_the_order_of_their_ids() {
        let cx = crate::ir::Context::default();
        assert_eq!(COMMON_VTS.len(), TypeId::PTR.index());
        for (index, &vt) in COMMON_VTS.iter().enumerate() {
            let ty = TypeId::new(index);
            let expected = cx.float_kind(ty).map(Vt::float).or(cx.int_bits(ty).map(Vt::int));
            assert_eq!(vt, expected.unwrap_or(Vt::OTHER));
        }
    }
}
