//! IR types as DAG types.

use smallvec::SmallVec;

use super::Builder;
use crate::dag::Vt;
use crate::ir::{Type, TypeId};
use crate::{Error, ErrorKind, Result};

/// The most scalars that an aggregate value, and the most lanes that a vector, may have.
const MAX_MEMBERS: u64 = 1 << 15;

/// The scalars and vectors of a type, each with its offset in bytes.
pub(super) type Leaves = SmallVec<[(Vt, u64); 4]>;

impl Builder<'_> {
    /// Refuses a value that is too large to take apart.
    #[inline]
    pub(super) fn check_type(&self, ty: TypeId) -> Result<()> {
        let is_compound =
            matches!(self.f.cx[ty], Type::Array { .. } | Type::Struct(_) | Type::Vector { .. });
        if is_compound { self.check_size(ty) } else { Ok(()) }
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
        self.integer_vt(ty).unwrap_or_else(|| self.other_vt(ty))
    }

    /// Most values are integers or pointers, which need none of the work on members.
    #[inline]
    fn integer_vt(&self, ty: TypeId) -> Option<Vt> {
        match self.f.cx[ty] {
            Type::Int(bits) => Some(Vt::int(bits)),
            Type::Ptr(space) => Some(self.dag.env.pointer_vt(space)),
            _ => None,
        }
    }

    /// The type of a value that one register holds as it is.
    #[inline]
    pub(super) fn legal_vt(&self, ty: TypeId) -> Option<Vt> {
        Some(self.vt(ty)).filter(|&vt| self.dag.env.is_type_legal(vt))
    }

    fn other_vt(&self, ty: TypeId) -> Vt {
        match self.f.cx[ty] {
            Type::Half => Vt::F16,
            Type::BFloat => Vt::BF16,
            Type::Float => Vt::F32,
            Type::Double => Vt::F64,
            Type::Fp128 => Vt::F128,
            Type::Vector { element, len } => self.vt(element).vector(len),
            _ => Vt::OTHER,
        }
    }

    /// How many scalars and vectors a type has.
    #[inline]
    pub(super) fn leaf_count(&self, ty: TypeId) -> u64 {
        if self.integer_vt(ty).is_some() { 1 } else { self.count(ty, false) }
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
        match self.integer_vt(ty) {
            Some(vt) => leaves.push((vt, 0)),
            None => self.add_leaves(ty, 0, &mut leaves),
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
