//! The functions that LLVM defines: their names, signatures and implied attributes.

mod generic;
mod nvvm;

use generic::Effects;
pub(crate) use generic::Intrinsic;
pub use nvvm::{Nvvm, NvvmParam, NvvmParamFlags, NvvmProperties, NvvmType};

use super::{Attr, AttrSlot, AttrValue, Context, GlobalId, MemoryEffects, TypeId};

impl Intrinsic {
    /// The intrinsic with the longest name that `name` starts with, up to a dot.
    pub(crate) fn lookup(name: &str) -> Option<Self> {
        let mut stem = name.strip_prefix("llvm.")?;
        loop {
            if let Some(intrinsic) = Self::generic(stem) {
                return Some(intrinsic);
            }
            stem = stem.rsplit_once('.')?.0;
        }
    }
}

impl Context {
    /// Declares an intrinsic; `overloads` are the types that its name spells out.
    pub(crate) fn declare_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        overloads: &[TypeId],
        signature: TypeId,
    ) -> GlobalId {
        let mut name = intrinsic.name().to_owned();
        for &ty in overloads {
            name.push('.');
            self.mangle(&mut name, ty);
        }
        self.declare_function(&name, signature)
    }

    /// LLVM: `getMangledTypeStr`, for scalars and vectors.
    fn mangle(&self, name: &mut String, ty: TypeId) {
        if let Some(len) = self.vector_len(ty) {
            *name += &format!("v{len}");
        }
        let bits = self.scalar_bits(ty);
        *name += &match self.scalar_type(ty) {
            TypeId::BFLOAT => "bf16".to_owned(),
            scalar if self.is_float(scalar) => format!("f{bits}"),
            scalar => self
                .address_space(scalar)
                .map_or_else(|| format!("i{bits}"), |space| format!("p{space}")),
        };
    }

    /// Works out which intrinsic a function is, if any, and gives it that one's attributes.
    pub(super) fn resolve_intrinsic(&mut self, function: GlobalId) {
        let Some(intrinsic) = Intrinsic::lookup(self.global_name(function)) else { return };
        self[function].intrinsic = Some(intrinsic);
        let effects = intrinsic.describe().1;
        self[function].attrs = self.edit_attrs(self[function].attrs, AttrSlot::Function, |attrs| {
            use Attr::*;
            let (memory, implied): (_, &[Attr]) = match effects {
                Effects::Pure => {
                    (MemoryEffects::NONE, &[NoCallback, NoFree, NoSync, Speculatable, WillReturn])
                }
                Effects::Returns(memory) => (memory, &[NoCallback, NoFree, NoSync, WillReturn]),
                Effects::Traps => {
                    (MemoryEffects::INACCESSIBLE.intersect(MemoryEffects::WRITE), &[Cold, NoReturn])
                }
                Effects::Unknown => (MemoryEffects::ANY, &[]),
            };
            *attrs = Default::default();
            attrs.add(NoUnwind);
            implied.iter().for_each(|&attr| attrs.add(attr));
            if memory != MemoryEffects::ANY {
                attrs.set(Memory, AttrValue::Int(memory.0.into()));
            }
        });
    }
}
