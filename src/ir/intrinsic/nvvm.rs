//! The `llvm.nvvm.*` intrinsics of LLVM 22: names, signatures and attributes.

#[rustfmt::skip]
#[path = "generated/nvvm.rs"]
mod generated;

use std::fmt;
use std::ops::Range;

use self::generated::{PARAMS, PROPERTIES, RETIRED, ROWS, TEXT};
use crate::run::run;

/// An NVVM intrinsic. Each has a constant: its name after `llvm.nvvm.`, with `_` for each dot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nvvm(u16);

/// Runs of the name, the results and the parameters, and an index of the properties.
struct Row(u32, u32, u32, u8);

impl Nvvm {
    /// Every intrinsic, in the order of their names.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..ROWS.len() as u16).map(Self)
    }

    /// The intrinsic that a function of this name is, as in `llvm.nvvm.ldu.global.f.f32.p1`.
    /// The suffix of an overloaded one is not checked.
    pub fn lookup(name: &str) -> Option<Self> {
        let find = |name: &str| ROWS.binary_search_by_key(&name, |row| &TEXT[run(row.0)]).ok();
        let mut prefixes = name.rmatch_indices('.').map(|(dot, _)| &name[..dot]);
        let exact = find(name).map(|index| Self(index as u16));
        exact.or_else(|| Some(Self(prefixes.find_map(find)? as u16)).filter(|f| f.is_overloaded()))
    }

    /// Names that an older release's enumeration has and LLVM 22's does not.
    pub fn retired_names() -> impl ExactSizeIterator<Item = &'static str> {
        RETIRED.iter().map(|&name| &TEXT[run(name)])
    }

    /// The intrinsic at this position of [`Self::all`].
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        (index < ROWS.len()).then_some(Self(index as u16))
    }

    /// The position in [`Self::all`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The name, with `llvm.nvvm.` and without the suffix of an overload.
    pub fn name(self) -> &'static str {
        &TEXT[run(self.row().0)]
    }

    /// The results. A call returns several as a structure.
    pub fn results(self) -> &'static [NvvmParam] {
        &PARAMS[run(self.row().1)]
    }

    /// The parameters.
    pub fn params(self) -> &'static [NvvmParam] {
        &PARAMS[run(self.row().2)]
    }

    /// What a call does.
    #[inline]
    pub fn properties(self) -> NvvmProperties {
        PROPERTIES[usize::from(self.row().3)]
    }

    /// Whether a declaration chooses some of the types, and names them in a suffix.
    pub fn is_overloaded(self) -> bool {
        let is_open = |param: &NvvmParam| {
            matches!(param.ty, NvvmType::AnyInt | NvvmType::AnyFloat | NvvmType::AnyPtr)
        };
        self.results().iter().chain(self.params()).any(is_open)
    }

    fn row(self) -> &'static Row {
        &ROWS[self.index()]
    }
}

impl fmt::Display for Nvvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Nvvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A type in an intrinsic's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NvvmType {
    /// An integer of this many bits.
    Int(u32),
    /// `half`
    Half,
    /// `bfloat`
    BFloat,
    /// `float`
    Float,
    /// `double`
    Double,
    /// A pointer into this address space.
    Ptr(u32),
    /// A vector of this many elements.
    Vector(u32, &'static NvvmType),
    /// `metadata`
    Metadata,
    /// An overloaded integer or vector of integers.
    AnyInt,
    /// An overloaded float or vector of floats.
    AnyFloat,
    /// An overloaded pointer.
    AnyPtr,
    /// The overloaded type at this position, counting results first.
    Same(u32),
}

/// As in IR, but that an overloaded type prints as `anyint`, `anyfloat`, `anyptr` or `same<N>`.
impl fmt::Display for NvvmType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int(bits) => return write!(f, "i{bits}"),
            Self::Ptr(0) => "ptr",
            Self::Ptr(space) => return write!(f, "ptr addrspace({space})"),
            Self::Vector(lanes, element) => return write!(f, "<{lanes} x {element}>"),
            Self::Same(position) => return write!(f, "same<{position}>"),
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Float => "float",
            Self::Double => "double",
            Self::Metadata => "metadata",
            Self::AnyInt => "anyint",
            Self::AnyFloat => "anyfloat",
            Self::AnyPtr => "anyptr",
        })
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NvvmParam {
    ty: NvvmType,
    flags: NvvmParamFlags,
    range: (u32, u32),
}

const fn of(ty: NvvmType) -> NvvmParam {
    NvvmParam { ty, flags: NvvmParamFlags::empty(), range: (0, 0) }
}

impl NvvmParam {
    const fn with(self, flags: NvvmParamFlags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    const fn within(self, start: u32, end: u32) -> Self {
        Self { range: (start, end), ..self }
    }

    /// The type.
    pub fn ty(self) -> NvvmType {
        self.ty
    }

    /// The attributes.
    pub fn flags(self) -> NvvmParamFlags {
        self.flags
    }

    /// Whether the argument must be a constant.
    pub fn is_immediate(self) -> bool {
        self.flags.contains(NvvmParamFlags::IMM_ARG)
    }

    /// The values that an integer can have, if they are limited.
    pub fn range(self) -> Option<Range<u64>> {
        Some(self.range.0.into()..self.range.1.into()).filter(|range| !range.is_empty())
    }
}

/// The type, and what a caller must keep to.
impl fmt::Display for NvvmParam {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.ty, if self.is_immediate() { " immarg" } else { "" })?;
        self.range().map_or(Ok(()), |range| write!(f, " range({}, {})", range.start, range.end))
    }
}

bitflags::bitflags! {
    /// The attributes of a parameter or a result.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct NvvmParamFlags: u8 {
        /// `immarg`
        const IMM_ARG = 1;
        /// `captures(none)`
        const NO_CAPTURE = 1 << 1;
        /// `noalias`
        const NO_ALIAS = 1 << 2;
        /// `noundef`
        const NO_UNDEF = 1 << 3;
        /// `readonly`
        const READ_ONLY = 1 << 4;
        /// `writeonly`
        const WRITE_ONLY = 1 << 5;
    }
}

bitflags::bitflags! {
    /// The `Intr*` properties of `Intrinsics.td`. No intrinsic unwinds, and one without a
    /// property about memory may read and write all of it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct NvvmProperties: u16 {
        /// Touches no memory.
        const NO_MEM = 1;
        /// Only reads memory.
        const READ_MEM = 1 << 1;
        /// Only writes memory.
        const WRITE_MEM = 1 << 2;
        /// Only touches what its arguments point to.
        const ARG_MEM_ONLY = 1 << 3;
        /// Only touches memory that the module cannot reach.
        const INACCESSIBLE_MEM_ONLY = 1 << 4;
        /// Only touches the two kinds above.
        const INACCESSIBLE_MEM_OR_ARG_MEM_ONLY = 1 << 5;
        /// Has effects besides those on memory. With `NO_MEM`, LLVM takes it to touch all memory.
        const HAS_SIDE_EFFECTS = 1 << 6;
        /// `convergent`
        const CONVERGENT = 1 << 7;
        /// `speculatable`
        const SPECULATABLE = 1 << 8;
        /// Its first two arguments can be swapped.
        const COMMUTATIVE = 1 << 9;
        /// `nocallback`
        const NO_CALLBACK = 1 << 10;
        /// `nofree`
        const NO_FREE = 1 << 11;
        /// `nosync`
        const NO_SYNC = 1 << 12;
        /// `willreturn`
        const WILL_RETURN = 1 << 13;
        /// `noreturn`
        const NO_RETURN = 1 << 14;
        /// `nocreateundeforpoison`
        const NO_CREATE_UNDEF_OR_POISON = 1 << 15;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leads_back_to_its_intrinsic() {
        assert_eq!(Nvvm::all().len(), 2569);
        for intrinsic in Nvvm::all() {
            assert_eq!(Nvvm::lookup(intrinsic.name()), Some(intrinsic));
        }
    }

    #[test]
    fn only_overloaded_intrinsics_take_a_suffix() {
        assert_eq!(Nvvm::lookup("llvm.nvvm.ldu.global.f.f32.p1"), Some(Nvvm::ldu_global_f));
        assert_eq!(Nvvm::lookup("llvm.nvvm.fabs.ftz.v2f16"), Some(Nvvm::fabs_ftz));
        assert_eq!(Nvvm::lookup("llvm.nvvm.activemask.i32"), None);
        assert_eq!(Nvvm::lookup("activemask"), None);
    }

    #[test]
    fn signatures_carry_their_attributes() {
        let tid = Nvvm::read_ptx_sreg_tid_x;
        assert_eq!(tid.results()[0].range(), Some(0..1024));
        assert!(tid.properties().contains(NvvmProperties::NO_MEM | NvvmProperties::SPECULATABLE));
        let [count] = Nvvm::cp_async_wait_group.params() else { panic!("one parameter") };
        assert_eq!((count.ty(), count.is_immediate()), (NvvmType::Int(32), true));
    }
}
