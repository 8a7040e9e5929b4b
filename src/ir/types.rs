//! Interned types and their sizes and alignments under NVPTX's data layout.
//!
//! Equal types have equal [`TypeId`]s. Layouts are worked out when a type is made, so every query
//! is a table look-up. Sizes saturate; the verifier rejects what is too large.

use std::ops::Index;

use super::intern::{Interner, ListInterner, Symbol};
use crate::entity::{Entity, EntityVec};
use crate::num::FloatKind;

/// An interned type: `cx[ty]` is its [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TypeId(u32);

impl Entity for TypeId {
    #[inline]
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

macro_rules! common_types {
    ($($name:ident = $index:literal: $ty:expr),* $(,)?) => {
        impl TypeId {
            $(pub(crate) const $name: Self = Self($index);)*
        }
        const COMMON_TYPES: &[(TypeId, Type)] = &[$((TypeId::$name, $ty)),*];
    };
}

common_types! {
    VOID = 0: Type::Void,
    LABEL = 1: Type::Label,
    METADATA = 2: Type::Metadata,
    TOKEN = 3: Type::Token,
    I1 = 4: Type::Int(1),
    I8 = 5: Type::Int(8),
    I16 = 6: Type::Int(16),
    I32 = 7: Type::Int(32),
    I64 = 8: Type::Int(64),
    I128 = 9: Type::Int(128),
    HALF = 10: Type::Half,
    BFLOAT = 11: Type::BFloat,
    FLOAT = 12: Type::Float,
    DOUBLE = 13: Type::Double,
    FP128 = 14: Type::Fp128,
    PTR = 15: Type::Ptr(0),
}

entity!(
    /// An interned list of types: `&cx[list]` is a `&[TypeId]`.
    pub(crate) struct TypeList, "types"
);
entity!(
    /// A struct type that is told from others by identity rather than by its fields.
    pub(crate) struct StructId, "struct"
);

/// The shape of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Void,
    Label,
    Metadata,
    Token,
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Fp128,
    /// A pointer into an address space.
    Ptr(u32),
    Vector {
        element: TypeId,
        len: u32,
    },
    Array {
        element: TypeId,
        len: u64,
    },
    /// See [`Types::fields`] and [`Types::field_offset`].
    Struct(StructType),
    Function {
        ret: TypeId,
        params: TypeList,
        variadic: bool,
    },
}

/// What tells one struct type from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StructType {
    Literal(StructBody),
    Named(StructId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StructBody {
    pub(crate) fields: TypeList,
    pub(crate) packed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NamedStruct {
    pub(crate) name: Symbol,
    /// `None` while the struct is opaque.
    pub(crate) body: Option<StructBody>,
}

/// A power-of-two alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Align(u8);

impl Align {
    pub(crate) const ONE: Self = Self(0);
    /// The largest alignment that LLVM allows.
    pub(crate) const MAX: Self = Self(32);

    /// `None` unless `bytes` is a power of two that LLVM allows.
    pub(crate) fn new(bytes: u64) -> Option<Self> {
        (bytes.is_power_of_two() && bytes <= Self::MAX.bytes()).then(|| Self::dividing(bytes))
    }

    pub(crate) const fn from_log2(log2: u32) -> Self {
        if log2 < Self::MAX.0 as u32 { Self(log2 as u8) } else { Self::MAX }
    }

    /// The largest alignment that divides `bytes`.
    pub(crate) fn dividing(bytes: u64) -> Self {
        Self::from_log2(bytes.trailing_zeros())
    }

    pub(crate) fn bytes(self) -> u64 {
        1 << self.0
    }

    pub(crate) fn log2(self) -> u32 {
        u32::from(self.0)
    }

    /// The alignment `offset` bytes further on. LLVM: `commonAlignment`.
    pub(crate) fn at_offset(self, offset: u64) -> Self {
        self.min(Self::dividing(offset))
    }

    /// Rounds `size` up to a multiple of the alignment.
    pub(crate) fn round_up(self, size: u64) -> u64 {
        size.saturating_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

/// The choices that tell NVPTX's data layouts apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DataLayout {
    pub(crate) is_64_bit: bool,
    /// Shared, constant and local pointers are 32 bits wide.
    pub(crate) short_pointers: bool,
}

impl DataLayout {
    pub(crate) fn pointer_bits(self, space: u32) -> u32 {
        let short = space == 6 || (self.short_pointers && matches!(space, 3 | 4 | 5 | 7));
        if self.is_64_bit && !short { 64 } else { 32 }
    }

    /// LLVM's spelling of the layout.
    pub(crate) fn text(self) -> String {
        let pointers = match (self.is_64_bit, self.short_pointers) {
            (false, _) => "p:32:32-p6:32:32-p7:32:32",
            (true, true) => "p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32",
            (true, false) => "p6:32:32",
        };
        format!("e-{pointers}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64")
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Layout {
    bits: u64,
    /// Where the offsets of a struct's fields start in [`Types::offsets`].
    offsets: u32,
    /// Its fields, and theirs in turn. An array counts as one element.
    parts: u32,
    /// One for a scalar; zero for a type that has no size.
    depth: u16,
    abi: Align,
    preferred: Align,
}

/// All the types of a module. [`super::Context`] dereferences to it.
#[derive(Clone, Debug)]
pub(crate) struct Types {
    types: Interner<TypeId, Type>,
    pub(super) lists: ListInterner<TypeList, TypeId>,
    pub(super) structs: EntityVec<StructId, NamedStruct>,
    layouts: EntityVec<TypeId, Layout>,
    offsets: Vec<u64>,
    data_layout: DataLayout,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            types: Interner::default(),
            lists: ListInterner::with_room(),
            structs: EntityVec::default(),
            layouts: EntityVec::with_capacity(2 * COMMON_TYPES.len()),
            offsets: Vec::new(),
            data_layout: DataLayout { is_64_bit: true, short_pointers: false },
        };
        for &(id, ty) in COMMON_TYPES {
            let interned = types.intern_type(ty);
            debug_assert_eq!(interned, id);
        }
        types
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    #[inline]
    fn index(&self, ty: TypeId) -> &Type {
        &self.types[ty]
    }
}

/// Making types.
impl Types {
    pub(crate) fn intern_type(&mut self, ty: Type) -> TypeId {
        let id = self.types.intern(ty);
        if id.index() == self.layouts.len() {
            let layout = self.compute_layout(id);
            self.layouts.push(layout);
        }
        id
    }

    pub(crate) fn int_type(&mut self, bits: u32) -> TypeId {
        match bits {
            1 => TypeId::I1,
            8 => TypeId::I8,
            16 => TypeId::I16,
            32 => TypeId::I32,
            64 => TypeId::I64,
            128 => TypeId::I128,
            _ => self.intern_type(Type::Int(bits)),
        }
    }

    pub(crate) fn ptr_type(&mut self, space: u32) -> TypeId {
        if space == 0 { TypeId::PTR } else { self.intern_type(Type::Ptr(space)) }
    }

    pub(crate) fn vector_type(&mut self, element: TypeId, len: u32) -> TypeId {
        self.intern_type(Type::Vector { element, len })
    }

    pub(crate) fn array_type(&mut self, element: TypeId, len: u64) -> TypeId {
        self.intern_type(Type::Array { element, len })
    }

    pub(crate) fn struct_type(&mut self, fields: &[TypeId], packed: bool) -> TypeId {
        let fields = self.lists.intern(fields);
        self.intern_type(Type::Struct(StructType::Literal(StructBody { fields, packed })))
    }

    pub(crate) fn function_type(
        &mut self,
        ret: TypeId,
        params: &[TypeId],
        variadic: bool,
    ) -> TypeId {
        let params = self.lists.intern(params);
        self.intern_type(Type::Function { ret, params, variadic })
    }

    /// `scalar`, or a vector of it as long as `shape` if that is a vector.
    pub(crate) fn with_scalar_type(&mut self, shape: TypeId, scalar: TypeId) -> TypeId {
        self.vector_len(shape).map_or(scalar, |len| self.vector_type(scalar, len))
    }

    /// A new opaque struct.
    pub(super) fn named_struct_type(&mut self, name: Symbol) -> TypeId {
        let id = self.structs.push(NamedStruct { name, body: None });
        self.intern_type(Type::Struct(StructType::Named(id)))
    }

    /// Gives a named struct its fields. Types that hold it are stale until [`Self::relayout`].
    pub(super) fn set_struct_body(&mut self, ty: TypeId, fields: &[TypeId], packed: bool) {
        if let Type::Struct(StructType::Named(id)) = self[ty] {
            self.structs[id].body = Some(StructBody { fields: self.lists.intern(fields), packed });
            self.layouts[ty] = self.compute_layout(ty);
        }
    }

    pub(super) fn type_ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        self.layouts.keys()
    }
}

/// Taking types apart.
impl Types {
    pub(crate) fn int_bits(&self, ty: TypeId) -> Option<u32> {
        if let Type::Int(bits) = self[ty] { Some(bits) } else { None }
    }

    pub(crate) fn is_int(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Int(_))
    }

    pub(crate) fn is_float(&self, ty: TypeId) -> bool {
        (TypeId::HALF..=TypeId::FP128).contains(&ty)
    }

    pub(crate) fn float_kind(&self, ty: TypeId) -> Option<FloatKind> {
        match ty {
            TypeId::HALF => Some(FloatKind::Half),
            TypeId::BFLOAT => Some(FloatKind::BFloat),
            TypeId::FLOAT => Some(FloatKind::Single),
            TypeId::DOUBLE => Some(FloatKind::Double),
            TypeId::FP128 => Some(FloatKind::Quad),
            _ => None,
        }
    }

    pub(crate) fn is_ptr(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Ptr(_))
    }

    pub(crate) fn is_vector(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Vector { .. })
    }

    /// Whether the type is a struct or an array.
    pub(crate) fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Struct(_) | Type::Array { .. })
    }

    /// The element type of a vector, or else the type itself.
    pub(crate) fn scalar_type(&self, ty: TypeId) -> TypeId {
        if let Type::Vector { element, .. } = self[ty] { element } else { ty }
    }

    pub(crate) fn vector_len(&self, ty: TypeId) -> Option<u32> {
        if let Type::Vector { len, .. } = self[ty] { Some(len) } else { None }
    }

    /// The address space of a pointer or of a vector of pointers.
    pub(crate) fn address_space(&self, ty: TypeId) -> Option<u32> {
        if let Type::Ptr(space) = self[self.scalar_type(ty)] { Some(space) } else { None }
    }

    /// `None` for an opaque struct and for any other kind of type.
    pub(crate) fn struct_body(&self, ty: TypeId) -> Option<StructBody> {
        match self[ty] {
            Type::Struct(StructType::Literal(body)) => Some(body),
            Type::Struct(StructType::Named(id)) => self.structs[id].body,
            _ => None,
        }
    }

    /// The fields of a struct; empty for any other type.
    pub(crate) fn fields(&self, ty: TypeId) -> &[TypeId] {
        self.struct_body(ty).map_or(&[], |body| &self.lists[body.fields])
    }

    /// How many members a struct, an array or a vector has; zero for any other type.
    pub(crate) fn member_count(&self, ty: TypeId) -> u64 {
        match self[ty] {
            Type::Vector { len, .. } => u64::from(len),
            Type::Array { len, .. } => len,
            _ => self.fields(ty).len() as u64,
        }
    }

    /// The type of a member. The index is checked for structs only.
    pub(crate) fn member_type(&self, ty: TypeId, index: u64) -> Option<TypeId> {
        match self[ty] {
            Type::Vector { element, .. } | Type::Array { element, .. } => Some(element),
            _ => self.fields(ty).get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// The type that `extractvalue` reaches.
    pub(crate) fn indexed_type(&self, ty: TypeId, indices: &[u32]) -> Option<TypeId> {
        indices.iter().try_fold(ty, |ty, &index| {
            let index = u64::from(index);
            self.member_type(ty, index)
                .filter(|_| self.is_aggregate(ty) && index < self.member_count(ty))
        })
    }

    /// The result of a function type; `void` for any other type.
    pub(crate) fn return_type(&self, ty: TypeId) -> TypeId {
        if let Type::Function { ret, .. } = self[ty] { ret } else { TypeId::VOID }
    }

    /// The fixed parameters of a function type; empty for any other type.
    pub(crate) fn param_types(&self, ty: TypeId) -> &[TypeId] {
        if let Type::Function { params, .. } = self[ty] { &self.lists[params] } else { &[] }
    }

    pub(crate) fn is_variadic(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Function { variadic: true, .. })
    }
}

/// Sizes and alignments. LLVM: `DataLayout`.
impl Types {
    pub(crate) fn data_layout(&self) -> DataLayout {
        self.data_layout
    }

    /// Replaces the layout, as llc does with its target's.
    pub(crate) fn set_data_layout(&mut self, layout: DataLayout) {
        if std::mem::replace(&mut self.data_layout, layout) != layout {
            self.relayout();
        }
    }

    pub(crate) fn pointer_bits(&self, space: u32) -> u32 {
        self.data_layout.pointer_bits(space)
    }

    /// The integer type as wide as a pointer into `space`, which is also its index type.
    pub(crate) fn int_ptr_type(&self, space: u32) -> TypeId {
        if self.pointer_bits(space) == 64 { TypeId::I64 } else { TypeId::I32 }
    }

    pub(crate) fn is_sized(&self, ty: TypeId) -> bool {
        self.layouts[ty].depth != 0
    }

    /// How deeply a sized type nests.
    pub(super) fn type_depth(&self, ty: TypeId) -> usize {
        usize::from(self.layouts[ty].depth)
    }

    /// How many fields a walk of a sized type meets.
    pub(super) fn type_parts(&self, ty: TypeId) -> u32 {
        self.layouts[ty].parts
    }

    pub(crate) fn size_in_bits(&self, ty: TypeId) -> u64 {
        self.layouts[ty].bits
    }

    /// The width of a scalar, or of one lane of a vector.
    pub(crate) fn scalar_bits(&self, ty: TypeId) -> u32 {
        self.size_in_bits(self.scalar_type(ty)) as u32
    }

    /// The bytes that a store writes.
    pub(crate) fn store_size(&self, ty: TypeId) -> u64 {
        self.size_in_bits(ty).div_ceil(8)
    }

    /// The bytes from one array element to the next.
    pub(crate) fn alloc_size(&self, ty: TypeId) -> u64 {
        self.abi_align(ty).round_up(self.store_size(ty))
    }

    pub(crate) fn abi_align(&self, ty: TypeId) -> Align {
        self.layouts[ty].abi
    }

    pub(crate) fn preferred_align(&self, ty: TypeId) -> Align {
        self.layouts[ty].preferred
    }

    /// The byte offsets of the fields of a sized struct.
    pub(crate) fn field_offsets(&self, ty: TypeId) -> &[u64] {
        let len = if self.is_sized(ty) { self.fields(ty).len() } else { 0 };
        &self.offsets[self.layouts[ty].offsets as usize..][..len]
    }

    pub(crate) fn field_offset(&self, ty: TypeId, field: usize) -> u64 {
        self.field_offsets(ty)[field]
    }

    /// Lays every type out again, members first. A struct that holds itself has no size.
    pub(super) fn relayout(&mut self) {
        let count = self.layouts.len();
        self.layouts.reset(count, Layout::default());
        self.offsets.clear();
        let mut seen = EntityVec::filled(count, false);
        let mut stack: Vec<_> = self.layouts.keys().rev().map(|ty| (ty, false)).collect();
        while let Some((ty, members_done)) = stack.pop() {
            if members_done {
                self.layouts[ty] = self.compute_layout(ty);
            } else if !std::mem::replace(&mut seen[ty], true) {
                stack.push((ty, true));
                stack.extend(self.member_type(ty, 0).map(|member| (member, false)));
                stack.extend(self.fields(ty).iter().map(|&field| (field, false)));
            }
        }
    }

    fn compute_layout(&mut self, ty: TypeId) -> Layout {
        let natural = |bits: u64, limit: Align, depth| {
            let abi = Align::dividing(bits.div_ceil(8).next_power_of_two()).min(limit);
            Layout { bits, offsets: 0, parts: 0, depth, abi, preferred: abi }
        };
        let scalar = |bits: u32| natural(u64::from(bits), Align::from_log2(5), 1);
        match self[ty] {
            Type::Int(bits) => scalar(bits),
            Type::Half | Type::BFloat => scalar(16),
            Type::Float => scalar(32),
            Type::Double => scalar(64),
            Type::Fp128 => scalar(128),
            Type::Ptr(space) => scalar(self.pointer_bits(space)),
            Type::Vector { element, len } => {
                natural(self.size_in_bits(element).saturating_mul(len.into()), Align::MAX, 2)
            }
            Type::Array { element, len } if self.is_sized(element) => {
                let bits = self.alloc_size(element).saturating_mul(len).saturating_mul(8);
                let element = self.layouts[element];
                Layout { bits, offsets: 0, depth: element.depth.saturating_add(1), ..element }
            }
            _ => self.struct_layout(ty).unwrap_or_default(),
        }
    }

    fn struct_layout(&mut self, ty: TypeId) -> Option<Layout> {
        let body = self.struct_body(ty)?;
        if !self.fields(ty).iter().all(|&field| self.is_sized(field)) {
            return None;
        }
        let offsets = self.offsets.len() as u32;
        let (mut size, mut abi, mut parts, mut depth) = (0, Align::ONE, 0u32, 0);
        for &field in &self.lists[body.fields] {
            let align = if body.packed { Align::ONE } else { self.abi_align(field) };
            let offset = align.round_up(size);
            size = offset.saturating_add(self.alloc_size(field));
            abi = abi.max(align);
            parts = parts.saturating_add(self.layouts[field].parts).saturating_add(1);
            depth = self.layouts[field].depth.max(depth);
            self.offsets.push(offset);
        }
        let bits = abi.round_up(size).saturating_mul(8);
        let preferred = abi.max(Align::from_log2(3));
        Some(Layout { bits, offsets, parts, depth: depth.saturating_add(1), abi, preferred })
    }
}
