//! The functions that LLVM defines: their names, signatures and implied attributes.

mod generic;
mod nvvm;
mod signature;
mod status;

use std::borrow::Cow;
use std::fmt::Write;

use generic::Effects;
pub(crate) use generic::Intrinsic;
pub use nvvm::{Nvvm, NvvmParam, NvvmParamFlags, NvvmProperties, NvvmType};
pub(super) use signature::Signature;
pub use status::NvvmStatus;

use super::{Attr, AttrList, AttrValue, Attrs, Context, Few, GlobalId, MemoryEffects, TypeId};

impl Intrinsic {
    /// The intrinsic with the longest name that `name` starts with, up to a dot.
    pub(crate) fn lookup(name: &str) -> Option<Self> {
        let mut stem = name.strip_prefix("llvm.")?;
        if stem.starts_with("nvvm.") {
            return Nvvm::lookup(name).map(Self::Nvvm);
        }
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
        let name = self.intrinsic_name(intrinsic, overloads);
        self.find_global(&name).unwrap_or_else(|| {
            let function = self.reserve_global(&name, 0);
            self.place_function(function, signature, Some(intrinsic));
            function
        })
    }

    /// Declares the overload of an intrinsic that has this function type, if there is one.
    pub(crate) fn declare_overload(
        &mut self,
        intrinsic: Intrinsic,
        signature: TypeId,
    ) -> Option<GlobalId> {
        let overloads = Signature::of(intrinsic).overloads(self, signature)?;
        Some(self.declare_intrinsic(intrinsic, &overloads, signature))
    }

    pub(super) fn intrinsic_name(
        &self,
        intrinsic: Intrinsic,
        overloads: &[TypeId],
    ) -> Cow<'static, str> {
        let mut name = Cow::from(intrinsic.name());
        overloads.iter().for_each(|&ty| self.mangle(ty, name.to_mut()));
        name
    }

    /// Appends a dot and a scalar or vector type. LLVM: `getMangledTypeStr`.
    fn mangle(&self, ty: TypeId, name: &mut String) {
        let (scalar, bits) = (self.scalar_type(ty), self.scalar_bits(ty));
        let (kind, number) = match self.address_space(scalar) {
            Some(space) => ("p", space),
            None if scalar == TypeId::BFLOAT => ("bf", bits),
            None => (if self.is_float(scalar) { "f" } else { "i" }, bits),
        };
        // Writing to a `String` cannot fail.
        let _ = match self.vector_len(ty) {
            Some(lanes) => write!(name, ".v{lanes}{kind}{number}"),
            None => write!(name, ".{kind}{number}"),
        };
    }

    /// Works out which intrinsic a function is, if any, and gives it that one's attributes.
    pub(super) fn resolve_intrinsic(&mut self, function: GlobalId) {
        self.set_intrinsic(function, Intrinsic::lookup(self.global_name(function)));
    }

    pub(super) fn set_intrinsic(&mut self, function: GlobalId, intrinsic: Option<Intrinsic>) {
        self[function].intrinsic = intrinsic;
        self[function].attrs = match intrinsic {
            Some(Intrinsic::Nvvm(nvvm)) => self.nvvm_attrs(nvvm),
            Some(generic) => {
                self.generic_attrs(generic, self.return_type(self[function].value_type))
            }
            None => return,
        };
    }

    fn generic_attrs(&mut self, intrinsic: Intrinsic, ret: TypeId) -> AttrList {
        use Attr::*;
        let (memory, implied): (_, &[Attr]) = match intrinsic.describe().1 {
            Effects::Pure => {
                (MemoryEffects::NONE, &[NoCallback, NoFree, NoSync, Speculatable, WillReturn])
            }
            Effects::Returns(memory) => (memory, &[NoCallback, NoFree, NoSync, WillReturn]),
            Effects::Traps => {
                (MemoryEffects::INACCESSIBLE.intersect(MemoryEffects::WRITE), &[Cold, NoReturn])
            }
            Effects::Unknown => (MemoryEffects::ANY, &[]),
        };
        let mut function = attrs_of(implied.iter().copied().chain([NoUnwind]));
        function.restrict_memory(memory);

        let mut result = Attrs::default();
        if matches!(intrinsic, Intrinsic::SCmp | Intrinsic::UCmp) && self.scalar_bits(ret) > 1 {
            let scalar = self.scalar_type(ret);
            result.set(
                Range,
                AttrValue::Range(self.const_int(scalar, -1), self.const_int(scalar, 2)),
            );
        }
        let pointers: &[&[Attr]] = match intrinsic {
            Intrinsic::Memcpy | Intrinsic::MemcpyInline => {
                &[&[Captures, NoAlias, WriteOnly], &[Captures, NoAlias, ReadOnly]]
            }
            Intrinsic::Memmove => &[&[Captures, WriteOnly], &[Captures, ReadOnly]],
            Intrinsic::Memset | Intrinsic::MemsetInline => &[&[Captures, WriteOnly]],
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::MaskedLoad => {
                &[&[Captures]]
            }
            Intrinsic::MaskedStore | Intrinsic::InvariantStart => &[&[], &[Captures]],
            Intrinsic::Prefetch => &[&[Captures, ReadOnly]],
            Intrinsic::Assume => &[&[NoUndef]],
            _ => &[],
        };
        let params =
            Signature::of(intrinsic).params.into_iter().enumerate().map(|(index, param)| {
                let listed = pointers.get(index).copied().unwrap_or_default();
                attrs_of(listed.iter().copied().chain(param.is_immediate.then_some(ImmArg)))
            });
        let mut sets = Few::from_slice(&[self.attr_set(function), self.attr_set(result)]);
        params.for_each(|attrs| sets.push(self.attr_set(attrs)));
        self.attr_list(&sets)
    }

    fn nvvm_attrs(&mut self, nvvm: Nvvm) -> AttrList {
        use NvvmProperties as P;
        let properties = nvvm.properties();
        let implied = [
            (P::empty(), Attr::NoUnwind),
            (P::CONVERGENT, Attr::Convergent),
            (P::SPECULATABLE, Attr::Speculatable),
            (P::NO_CALLBACK, Attr::NoCallback),
            (P::NO_FREE, Attr::NoFree),
            (P::NO_SYNC, Attr::NoSync),
            (P::WILL_RETURN, Attr::WillReturn),
            (P::NO_RETURN, Attr::NoReturn),
            (P::NO_CREATE_UNDEF_OR_POISON, Attr::NoCreateUndefOrPoison),
        ];
        let mut function = attrs_of(
            implied.iter().filter(|entry| properties.contains(entry.0)).map(|entry| entry.1),
        );
        let limits = [
            (P::NO_MEM, MemoryEffects::NONE),
            (P::READ_MEM, MemoryEffects::READ),
            (P::WRITE_MEM, MemoryEffects::WRITE),
            (P::ARG_MEM_ONLY, MemoryEffects::ARGUMENTS),
            (P::INACCESSIBLE_MEM_ONLY, MemoryEffects::INACCESSIBLE),
            (
                P::INACCESSIBLE_MEM_OR_ARG_MEM_ONLY,
                MemoryEffects::ARGUMENTS.union(MemoryEffects::INACCESSIBLE),
            ),
        ];
        for (property, effects) in limits {
            if properties.contains(property)
                && !properties.contains(P::NO_MEM | P::HAS_SIDE_EFFECTS)
            {
                function.restrict_memory(effects);
            }
        }
        let result = if let [result] = nvvm.results() {
            self.nvvm_param_attrs(*result)
        } else {
            Attrs::default()
        };
        let mut sets = Few::from_slice(&[self.attr_set(function), self.attr_set(result)]);
        for &param in nvvm.params() {
            let attrs = self.nvvm_param_attrs(param);
            sets.push(self.attr_set(attrs));
        }
        self.attr_list(&sets)
    }

    fn nvvm_param_attrs(&mut self, param: NvvmParam) -> Attrs {
        let implied = [
            (NvvmParamFlags::IMM_ARG, Attr::ImmArg),
            (NvvmParamFlags::NO_CAPTURE, Attr::Captures),
            (NvvmParamFlags::NO_ALIAS, Attr::NoAlias),
            (NvvmParamFlags::NO_UNDEF, Attr::NoUndef),
            (NvvmParamFlags::READ_ONLY, Attr::ReadOnly),
            (NvvmParamFlags::WRITE_ONLY, Attr::WriteOnly),
        ];
        let mut attrs = attrs_of(
            implied.iter().filter(|entry| param.flags().contains(entry.0)).map(|entry| entry.1),
        );
        if let (Some(range), NvvmType::Int(bits)) = (param.range(), param.ty()) {
            let ty = self.int_type(bits);
            let [low, high] =
                [range.start, range.end].map(|bound| self.const_int(ty, bound as i64));
            attrs.set(Attr::Range, AttrValue::Range(low, high));
        }
        attrs
    }
}

/// A set of attributes that hold nothing, in which `Captures` stands for `captures(none)`.
fn attrs_of(kinds: impl Iterator<Item = Attr>) -> Attrs {
    let mut attrs = Attrs::default();
    for attr in kinds {
        if attr == Attr::Captures { attrs.set(attr, AttrValue::Int(0)) } else { attrs.add(attr) }
    }
    attrs
}
