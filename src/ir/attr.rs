//! Attributes of functions, parameters, results and call sites.

use super::intern::Listed;
use super::{Align, ConstId, Context, GlobalId, Symbol, TypeId};
use crate::entity::Entity;

keywords! {
    /// The kinds of attribute, in the order that LLVM prints them.
    pub(crate) enum Attr {
        AllocAlign = "allocalign", AllocPtr = "allocptr", AlwaysInline = "alwaysinline",
        Builtin = "builtin", Cold = "cold", Convergent = "convergent",
        CoroOnlyDestroyWhenComplete = "coro_only_destroy_when_complete",
        CoroElideSafe = "coro_elide_safe", DeadOnReturn = "dead_on_return",
        DeadOnUnwind = "dead_on_unwind",
        DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation",
        FnRetThunkExtern = "fn_ret_thunk_extern", Hot = "hot",
        HybridPatchable = "hybrid_patchable", ImmArg = "immarg", InReg = "inreg",
        InlineHint = "inlinehint", JumpTable = "jumptable", MinSize = "minsize",
        MustProgress = "mustprogress", Naked = "naked", Nest = "nest", NoAlias = "noalias",
        NoBuiltin = "nobuiltin", NoCallback = "nocallback", NoCfCheck = "nocf_check",
        NoCreateUndefOrPoison = "nocreateundeforpoison",
        NoDivergenceSource = "nodivergencesource", NoDuplicate = "noduplicate", NoExt = "noext",
        NoFree = "nofree", NoImplicitFloat = "noimplicitfloat", NoInline = "noinline",
        NoMerge = "nomerge", NoProfile = "noprofile", NoRecurse = "norecurse",
        NoRedZone = "noredzone", NoReturn = "noreturn", NoSanitizeBounds = "nosanitize_bounds",
        NoSanitizeCoverage = "nosanitize_coverage", NoSync = "nosync", NoUndef = "noundef",
        NoUnwind = "nounwind", NonLazyBind = "nonlazybind", NonNull = "nonnull",
        NullPointerIsValid = "null_pointer_is_valid", OptForFuzzing = "optforfuzzing",
        OptDebug = "optdebug", OptSize = "optsize", OptNone = "optnone",
        PresplitCoroutine = "presplitcoroutine", ReadNone = "readnone", ReadOnly = "readonly",
        Returned = "returned", ReturnsTwice = "returns_twice", SExt = "signext",
        SafeStack = "safestack", SanitizeAddress = "sanitize_address",
        SanitizeAllocToken = "sanitize_alloc_token", SanitizeHwAddress = "sanitize_hwaddress",
        SanitizeMemTag = "sanitize_memtag", SanitizeMemory = "sanitize_memory",
        SanitizeNumericalStability = "sanitize_numerical_stability",
        SanitizeRealtime = "sanitize_realtime",
        SanitizeRealtimeBlocking = "sanitize_realtime_blocking",
        SanitizeThread = "sanitize_thread", SanitizeType = "sanitize_type",
        ShadowCallStack = "shadowcallstack", SkipProfile = "skipprofile",
        Speculatable = "speculatable", SpeculativeLoadHardening = "speculative_load_hardening",
        Ssp = "ssp", SspReq = "sspreq", SspStrong = "sspstrong", StrictFp = "strictfp",
        SwiftAsync = "swiftasync", SwiftError = "swifterror", SwiftSelf = "swiftself",
        WillReturn = "willreturn", Writable = "writable", WriteOnly = "writeonly",
        ZExt = "zeroext",
        // These hold a type.
        ByRef = "byref", ByVal = "byval", ElementType = "elementtype", InAlloca = "inalloca",
        Preallocated = "preallocated", StructRet = "sret",
        // These hold a number.
        Align = "align", AllocKind = "allockind", AllocSize = "allocsize", Captures = "captures",
        Dereferenceable = "dereferenceable", DereferenceableOrNull = "dereferenceable_or_null",
        Memory = "memory", NoFpClass = "nofpclass", AlignStack = "alignstack",
        UwTable = "uwtable", VScaleRange = "vscale_range",
        // These hold ranges.
        Range = "range", Initializes = "initializes",
    }
}

const _: () = assert!((Attr::Initializes as u32) < u128::BITS);

/// What an attribute holds. Numbers are encoded as in LLVM's bitcode.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AttrValue {
    None,
    Int(u64),
    Type(TypeId),
    /// The integers from the first constant up to, but not including, the second.
    Range(ConstId, ConstId),
    ByteRanges(Box<[(i64, i64)]>),
}

entity!(
    /// An interned set of attributes: `cx[set]` is its [`Attrs`].
    pub(crate) struct AttrSet, "attrs"
);
entity!(
    /// The interned attribute sets of a function or a call: its own, its result's, its parameters'.
    pub(crate) struct AttrList, "attr_list"
);

impl Default for AttrSet {
    /// The empty set.
    fn default() -> Self {
        Self::new(0)
    }
}

impl Default for AttrList {
    /// No attributes anywhere.
    fn default() -> Self {
        Self::new(0)
    }
}

/// The place in an [`AttrList`] that a set describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttrSlot {
    Function,
    Return,
    Param(usize),
}

impl AttrSlot {
    fn index(self) -> usize {
        match self {
            Self::Function => 0,
            Self::Return => 1,
            Self::Param(index) => index + 2,
        }
    }
}

/// A set of attributes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Attrs {
    present: u128,
    /// Those that hold something, sorted by kind.
    values: smallvec::SmallVec<[(Attr, AttrValue); 3]>,
    /// Sorted by the symbol of the key.
    pub(super) strings: Vec<(Symbol, Symbol)>,
}

impl Attrs {
    pub(crate) fn is_empty(&self) -> bool {
        self.present == 0 && self.strings.is_empty()
    }

    #[inline]
    pub(crate) fn has(&self, attr: Attr) -> bool {
        self.present >> attr as u32 & 1 != 0
    }

    #[inline]
    pub(crate) fn get(&self, attr: Attr) -> Option<&AttrValue> {
        self.has(attr).then_some(())?;
        let entry = self.values.iter().find(|entry| entry.0 == attr);
        Some(entry.map_or(&AttrValue::None, |entry| &entry.1))
    }

    /// All but the string attributes, sorted by kind.
    pub(super) fn entries(&self) -> impl Iterator<Item = (Attr, &AttrValue)> {
        Attr::ALL.iter().filter_map(|&attr| Some((attr, self.get(attr)?)))
    }

    /// The number in `dereferenceable(8)` and the like.
    #[inline]
    pub(crate) fn int(&self, attr: Attr) -> Option<u64> {
        if let &AttrValue::Int(value) = self.get(attr)? { Some(value) } else { None }
    }

    /// The type in `byval(T)` and the like.
    pub(crate) fn ty(&self, attr: Attr) -> Option<TypeId> {
        if let &AttrValue::Type(ty) = self.get(attr)? { Some(ty) } else { None }
    }

    pub(crate) fn align(&self) -> Option<Align> {
        Align::new(self.int(Attr::Align)?)
    }

    pub(crate) fn stack_align(&self) -> Option<Align> {
        Align::new(self.int(Attr::AlignStack)?)
    }

    /// The bounds of `range`: integer constants, the second one excluded.
    #[inline]
    pub(crate) fn range(&self) -> Option<(ConstId, ConstId)> {
        if let &AttrValue::Range(low, high) = self.get(Attr::Range)? {
            Some((low, high))
        } else {
            None
        }
    }

    #[inline]
    pub(crate) fn memory(&self) -> MemoryEffects {
        self.int(Attr::Memory).map_or(MemoryEffects::ANY, |bits| MemoryEffects(bits as u16))
    }

    /// The value of a string attribute, which is empty if it has only a key.
    pub(crate) fn string<'a>(&self, cx: &'a Context, key: &str) -> Option<&'a str> {
        self.strings.iter().find(|entry| cx[entry.0] == *key).map(|entry| &cx[entry.1])
    }

    /// Adds an attribute that holds nothing.
    #[inline]
    pub(crate) fn add(&mut self, attr: Attr) {
        self.present |= 1 << attr as u32;
    }

    pub(crate) fn set(&mut self, attr: Attr, value: AttrValue) {
        if self.has(attr) {
            self.remove(attr);
        }
        self.add(attr);
        if value != AttrValue::None {
            let at = self.values.partition_point(|entry| entry.0 < attr);
            self.values.insert(at, (attr, value));
        }
    }

    pub(crate) fn remove(&mut self, attr: Attr) {
        self.present &= !(1 << attr as u32);
        self.values.retain(|entry| entry.0 != attr);
    }

    pub(crate) fn set_string(&mut self, key: Symbol, value: Symbol) {
        match self.strings.binary_search_by_key(&key, |entry| entry.0) {
            Ok(at) => self.strings[at].1 = value,
            Err(at) => self.strings.insert(at, (key, value)),
        }
    }

    /// Rules out every effect on memory that `effects` does not have.
    pub(super) fn restrict_memory(&mut self, effects: MemoryEffects) {
        if effects != MemoryEffects::ANY {
            self.set(Attr::Memory, AttrValue::Int(self.memory().intersect(effects).0.into()));
        }
    }

    /// Adds all of `other`, whose values win.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (attr, value) in &other.values {
            self.set(*attr, value.clone());
        }
        self.present |= other.present;
        for &(key, value) in &other.strings {
            self.set_string(key, value);
        }
    }
}

/// What a function may read and write: two bits, read then write, for each kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryEffects(pub(crate) u16);

impl MemoryEffects {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ANY: Self = Self(0xfff);
    pub(crate) const READ: Self = Self(0x555);
    pub(crate) const WRITE: Self = Self(0xaaa);
    /// Any access to what the pointer arguments point to.
    pub(crate) const ARGUMENTS: Self = Self(0x3);
    /// Any access to memory that the module cannot name.
    pub(crate) const INACCESSIBLE: Self = Self(0xc);

    /// The kinds of memory from the low bits up; the unnamed one is all other memory.
    pub(super) const LOCATIONS: [&str; 6] =
        ["argmem", "inaccessiblemem", "errnomem", "", "target_mem0", "target_mem1"];

    /// What a function attribute from before `memory(...)` allows.
    pub(super) fn from_old_keyword(keyword: &str) -> Option<Self> {
        match keyword {
            "readnone" => Some(Self::NONE),
            "readonly" => Some(Self::READ),
            "writeonly" => Some(Self::WRITE),
            "argmemonly" => Some(Self::ARGUMENTS),
            "inaccessiblememonly" => Some(Self::INACCESSIBLE),
            "inaccessiblemem_or_argmemonly" => Some(Self::ARGUMENTS.union(Self::INACCESSIBLE)),
            _ => None,
        }
    }

    pub(crate) const fn intersect(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it does nothing that `other` does not.
    pub(crate) fn is_within(self, other: Self) -> bool {
        self.intersect(other) == self
    }

    pub(crate) fn may_read(self) -> bool {
        !self.is_within(Self::WRITE)
    }

    pub(crate) fn may_write(self) -> bool {
        !self.is_within(Self::READ)
    }
}

impl Context {
    pub(crate) fn attr_set(&mut self, attrs: Attrs) -> AttrSet {
        if attrs.is_empty() { AttrSet::default() } else { self.attr_sets.intern(attrs) }
    }

    /// Interns the sets of the function, of its result, and then of each parameter.
    pub(crate) fn attr_list(&mut self, sets: &[AttrSet]) -> AttrList {
        let used = sets.iter().rposition(|&set| set != AttrSet::default());
        used.map_or_else(AttrList::default, |last| self.attr_lists.intern(&sets[..=last]))
    }

    #[inline]
    pub(crate) fn attr_set_at(&self, list: AttrList, slot: AttrSlot) -> AttrSet {
        self.attr_lists[list].get(slot.index()).copied().unwrap_or_default()
    }

    /// The function's own, the result's, and then each parameter's up to the last that has any.
    #[cfg(feature = "codegen")]
    pub(crate) fn attrs_in(&self, list: AttrList) -> impl ExactSizeIterator<Item = &Attrs> {
        self.attr_lists[list].iter().map(|&set| &self[set])
    }

    #[inline]
    pub(crate) fn fn_attrs(&self, list: AttrList) -> &Attrs {
        &self[self.attr_set_at(list, AttrSlot::Function)]
    }

    pub(crate) fn ret_attrs(&self, list: AttrList) -> &Attrs {
        &self[self.attr_set_at(list, AttrSlot::Return)]
    }

    pub(crate) fn param_attrs(&self, list: AttrList, index: usize) -> &Attrs {
        &self[self.attr_set_at(list, AttrSlot::Param(index))]
    }

    /// Gives a function, its result or one of its parameters a string attribute.
    pub(crate) fn set_string_attr(
        &mut self,
        function: GlobalId,
        slot: AttrSlot,
        key: &str,
        value: &str,
    ) {
        let (key, value, list) = (self.symbol(key), self.symbol(value), self[function].attrs);
        self[function].attrs = self.edit_attrs(list, slot, |attrs| attrs.set_string(key, value));
    }

    /// The list that differs from `list` by `edit` applied to one of its sets.
    pub(crate) fn edit_attrs(
        &mut self,
        list: AttrList,
        slot: AttrSlot,
        edit: impl FnOnce(&mut Attrs),
    ) -> AttrList {
        let mut attrs = self[self.attr_set_at(list, slot)].clone();
        edit(&mut attrs);
        let mut sets = self.attr_lists[list].to_vec();
        sets.resize(sets.len().max(slot.index() + 1), AttrSet::default());
        sets[slot.index()] = self.attr_set(attrs);
        self.attr_list(&sets)
    }
}
