//! Whether two memory accesses can touch the same bytes.
//!
//! Four sources are asked, as in llc: address spaces (`NVPTXAAResult`), the pointers themselves (`BasicAAResult`),
//! `!alias.scope` with `!noalias`, and `!tbaa`.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::escapes::Escape;
use super::flow::Dominance;
use super::objects::{is_local_object, source_pointer};
use super::offsets::Address;
use super::pointers::{Search, Size};
use super::{strip_casts, underlying_object};
use crate::ir::{
    Access, Attachments, Attr, AttrSlot, Context, Func, InstId, MdId, MemoryEffects, Op, Ordering,
    TailCall, Value,
};
use crate::opt::{mem_loops, space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AliasResult {
    No,
    May,
    /// They start at the same address, or one holds the other. The second starts this many bytes after the first.
    At(i64),
    /// They overlap in some other way.
    Overlapping,
}

impl AliasResult {
    pub(super) fn swapped(self) -> Self {
        if let Self::At(distance) = self { Self::At(distance.wrapping_neg()) } else { self }
    }
}

bitflags::bitflags! {
    /// What an instruction may do to a location.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct ModRef: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl From<MemoryEffects> for ModRef {
    fn from(effects: MemoryEffects) -> Self {
        Self::from_bits_truncate(u8::from(effects.may_read()) | u8::from(effects.may_write()) << 1)
    }
}

/// Some bytes of memory. LLVM: `MemoryLocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) pointer: Value,
    /// `None` for any part of the object, before or after the pointer.
    pub(crate) size: Option<u64>,
    /// The attachments of the access.
    pub(crate) tags: Attachments,
}

impl Location {
    /// What a load, a store or an atomic update touches.
    pub(crate) fn of(f: Func, inst: InstId) -> Option<Self> {
        let ty = match f[inst].op {
            Op::Load(_) => f[inst].ty,
            Op::Store(_) => f.type_of(f.operand(inst, 0)),
            op => op.access().map(|_| f.type_of(f.operand(inst, 1)))?,
        };
        Some(Self {
            pointer: f.pointer_operand(inst)?,
            size: Some(f.cx.store_size(ty)),
            tags: f[inst].metadata,
        })
    }
}

/// What is remembered of one function between questions. It must not outlive an edit that makes an object escape.
#[derive(Default)]
pub(crate) struct AliasAnalysis {
    escapes: RefCell<FxHashMap<Value, Escape>>,
    /// For callers that bring none. They must leave the blocks alone.
    dominance: OnceCell<Dominance>,
    /// Only for those callers, who ask about the same pointers again and again.
    origins: RefCell<FxHashMap<Value, Origin>>,
    addresses: RefCell<FxHashMap<Value, Address>>,
}

/// Where a pointer comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// The same address, without casts.
    pub(super) pointer: Value,
    pub(super) object: Value,
    space: u32,
}

impl Origin {
    fn of(f: Func, pointer: Value) -> Self {
        let bare = match strip_casts(f, pointer) {
            Value::Inst(phi) if f[phi].op == Op::Phi && f.operands(phi).len() == 1 => {
                strip_casts(f, f.operand(phi, 0))
            }
            bare => bare,
        };
        Self { pointer: bare, object: underlying_object(f, bare), space: space_of(f, pointer) }
    }

    pub(super) fn is_in_other_space(self, other: Self) -> bool {
        let window = |space| if space == space::SHARED_CLUSTER { space::SHARED } else { space };
        self.space != space::GENERIC
            && other.space != space::GENERIC
            && window(self.space) != window(other.space)
    }
}

/// Where a plain load or store lies, for holding it against many others.
pub(crate) struct Footprint {
    origin: Origin,
    address: Address,
    size: u64,
    is_computed: bool,
}

impl Footprint {
    /// True only where [`AliasAnalysis::mod_ref`] finds no effect, but much sooner: for accesses in
    /// different spaces, and for those a constant distance apart.
    pub(crate) fn plainly_misses(&self, other: &Self) -> bool {
        self.origin.is_in_other_space(other.origin)
            || (self.is_computed || other.is_computed)
                && self.address.is_parallel_to(&other.address)
                && match self.address.distance_from(&other.address) {
                    distance @ 1.. => distance.unsigned_abs() >= other.size,
                    distance => distance > i32::MIN.into() && distance.unsigned_abs() >= self.size,
                }
    }
}

impl AliasAnalysis {
    pub(crate) fn footprint(&self, f: Func, inst: InstId) -> Option<Footprint> {
        f.accessed_type(inst).filter(|_| f[inst].op.access().is_some_and(Access::is_simple))?;
        let Location { pointer, size, .. } = Location::of(f, inst)?;
        let aliases = Aliases { f, analysis: self, flow: None };
        let origin = aliases.origin(pointer);
        let is_computed = matches!(f.op_of(origin.pointer), Some(Op::Gep(_)));
        Some(Footprint {
            origin,
            address: aliases.address(origin.pointer),
            size: size?,
            is_computed,
        })
    }

    /// To be called after replacing a value that an address may be computed from.
    pub(crate) fn forget_pointers(&mut self) {
        self.origins.get_mut().clear();
        self.addresses.get_mut().clear();
    }

    /// An object that escapes anywhere counts as escaped everywhere.
    pub(crate) fn alias(&self, f: Func, a: Location, b: Location) -> AliasResult {
        Aliases { f, analysis: self, flow: None }.alias(a, b)
    }

    pub(crate) fn mod_ref(&self, f: Func, inst: InstId, location: Location) -> ModRef {
        Aliases { f, analysis: self, flow: None }.mod_ref(inst, location)
    }

    /// Here an object counts as escaped only in the code that can run after it has.
    pub(crate) fn along<'a>(&'a self, f: Func<'a>, dominance: &'a Dominance) -> Aliases<'a> {
        Aliases { f, analysis: self, flow: Some(dominance) }
    }
}

/// Answers questions about one function.
#[derive(Clone, Copy)]
pub(crate) struct Aliases<'a> {
    pub(super) f: Func<'a>,
    analysis: &'a AliasAnalysis,
    flow: Option<&'a Dominance>,
}

impl<'a> Aliases<'a> {
    pub(crate) fn alias(self, a: Location, b: Location) -> AliasResult {
        self.alias_sized(a, a.size.map_or(Size::Anywhere, Size::Exactly), b)
    }

    /// Whether `location` starts exactly at `pointer`.
    pub(crate) fn starts_at(self, pointer: Value, location: Location) -> bool {
        let from = Location { pointer, size: None, tags: Attachments::default() };
        self.alias_sized(from, Size::Onwards, location) == AliasResult::At(0)
    }

    fn alias_sized(self, a: Location, size: Size, b: Location) -> AliasResult {
        match Search::new(self)
            .compare((a.pointer, size), (b.pointer, b.size.map_or(Size::Anywhere, Size::Exactly)))
        {
            AliasResult::May if tags_are_disjoint(self.f.cx, a.tags, b.tags) => AliasResult::No,
            result => result,
        }
    }

    /// LLVM: `AAResults::getModRefInfo`.
    pub(crate) fn mod_ref(self, inst: InstId, location: Location) -> ModRef {
        let f = self.f;
        let touches = |effect| match Location::of(f, inst).map(|own| self.alias(own, location)) {
            Some(AliasResult::No) => ModRef::empty(),
            _ => effect,
        };
        let effect = match f[inst].op {
            Op::Load(access) | Op::Store(access) if access.ordering > Ordering::Unordered => {
                return ModRef::all();
            }
            Op::CmpXchg { access, .. } | Op::AtomicRmw(_, access)
                if access.ordering > Ordering::Monotonic =>
            {
                return ModRef::all();
            }
            Op::CmpXchg { .. } | Op::AtomicRmw(..) => return touches(ModRef::all()),
            Op::Load(_) => return touches(ModRef::READ),
            Op::Store(_) => touches(ModRef::WRITE),
            Op::Call(_) => self.call_mod_ref(inst, location),
            Op::Fence { .. } | Op::VaArg => ModRef::all(),
            _ => ModRef::empty(),
        };
        let is_fixed = effect.contains(ModRef::WRITE) && is_unchanging(f, location.pointer, true);
        if is_fixed { effect & ModRef::READ } else { effect }
    }

    fn call_mod_ref(self, call: InstId, location: Location) -> ModRef {
        const ERRNO: MemoryEffects = MemoryEffects(0x30);
        const OTHER: MemoryEffects = MemoryEffects(0xc0);
        let f = self.f;
        let is_pure_asm = f
            .inline_asm(call)
            .is_some_and(|asm| !asm.side_effects && !f.cx[asm.constraints].contains("{memory}"));
        let effects = f.call_memory(call);
        if is_pure_asm
            || effects.is_within(MemoryEffects::INACCESSIBLE)
            || tags_are_disjoint(f.cx, f[call].metadata, location.tags)
        {
            return ModRef::empty();
        }
        let has =
            |index, attr| f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(attr));
        let (object, args) = (underlying_object(f, location.pointer), f.call_args(call));
        // A tail call may run when the frame is gone.
        if matches!(f.op_of(object), Some(Op::Alloca { .. }))
            && matches!(f[call].op, Op::Call(site) if matches!(site.tail, Some(TailCall::Tail | TailCall::MustTail)))
            && !(0..args.len()).any(|index| has(index, Attr::ByVal))
        {
            return ModRef::empty();
        }
        let mut result = ModRef::from(effects.intersect(OTHER));
        if !is_local_object(f, object) {
            let may_be_errno = location.size.is_none_or(|size| size <= 4);
            result |= if may_be_errno { effects.intersect(ERRNO).into() } else { ModRef::empty() };
        } else if !result.is_empty() && object != call.into() {
            result &= self.escaped(object, Some(call), false);
        }

        let is_block_operation = mem_loops::is_mem_intrinsic(f, call);
        let size = if is_block_operation {
            f.as_u64(args[2]).map_or(Size::Onwards, Size::Exactly)
        } else {
            Size::Anywhere
        };
        for (index, &pointer) in
            args.iter().enumerate().filter(|arg| f.cx.is_ptr(f.type_of(*arg.1)))
        {
            let mut effect = ModRef::from(effects.intersect(MemoryEffects::ARGUMENTS));
            if has(index, Attr::ReadOnly)
                || has(index, Attr::ByVal)
                || is_block_operation && index == 1
            {
                effect -= ModRef::WRITE;
            }
            if has(index, Attr::WriteOnly) || is_block_operation && index == 0 {
                effect -= ModRef::READ;
            }
            let argument = Location { pointer, size: None, tags: f[call].metadata };
            if !result.contains(effect)
                && !has(index, Attr::ReadNone)
                && self.alias_sized(argument, size, location) != AliasResult::No
            {
                result |= effect;
            }
        }
        result
    }

    pub(super) fn origin(&self, pointer: Value) -> Origin {
        self.memoized(&self.analysis.origins, pointer, Origin::of)
    }

    pub(super) fn address(&self, pointer: Value) -> Address {
        self.memoized(&self.analysis.addresses, pointer, Address::new)
    }

    fn memoized<T: Clone>(
        &self,
        memo: &RefCell<FxHashMap<Value, T>>,
        pointer: Value,
        compute: fn(Func, Value) -> T,
    ) -> T {
        match self.flow {
            Some(_) => compute(self.f, pointer),
            None => {
                memo.borrow_mut().entry(pointer).or_insert_with(|| compute(self.f, pointer)).clone()
            }
        }
    }

    pub(super) fn dominance(&self) -> &'a Dominance {
        self.flow.unwrap_or_else(|| self.analysis.dominance.get_or_init(|| Dominance::new(&self.f)))
    }

    /// What code that is not given the local `object` can do to it before `inst`, or with `or_at` in it.
    pub(super) fn escaped(&self, object: Value, inst: Option<InstId>, or_at: bool) -> ModRef {
        let (f, mut escapes) = (self.f, self.analysis.escapes.borrow_mut());
        let escape = escapes.entry(object).or_insert_with(|| Escape::of(f, self.flow, object));
        if escape.first.is_some_and(|first| f.parent(first).is_none()) {
            *escape = Escape::of(f, self.flow, object);
        }
        escape.before(f, self.flow, inst, or_at)
    }
}

/// LLVM: `AAResults::pointsToConstantMemory`.
pub(crate) fn points_to_constant_memory(f: Func, pointer: Value) -> bool {
    is_unchanging(f, pointer, false)
}

/// Whether nothing writes there, ever or only `during_call`. LLVM: `getModRefInfoMask`.
fn is_unchanging(f: Func, pointer: Value, during_call: bool) -> bool {
    let is_fixed = |object| match object {
        Value::Arg(index) => {
            during_call
                && [Attr::NoAlias, Attr::ReadOnly]
                    .iter()
                    .all(|&attr| f.param_attrs(index as usize).has(attr))
        }
        _ => f.as_global(object).is_some_and(|global| f.cx[global].is_constant),
    };
    if matches!(space_of(f, pointer), space::CONST | space::PARAM) {
        return true;
    }
    // llc gives up after this many pointers, and the order of loads shows where it did.
    const MAX_POINTERS: usize = 8;
    let mut pending: SmallVec<[Value; MAX_POINTERS]> = smallvec![pointer];
    let mut seen = SmallVec::<[Value; MAX_POINTERS]>::new();
    for _ in 0..MAX_POINTERS {
        let Some(pointer) = pending.pop() else { break };
        let object = underlying_object(f, pointer);
        if seen.contains(&object) {
            continue;
        }
        seen.push(object);
        match object.as_inst().map(|inst| (f[inst].op, f.operands(inst))) {
            Some((Op::Phi, inputs) | (Op::Select, [_, inputs @ ..])) => {
                pending.extend_from_slice(inputs);
            }
            _ if is_fixed(object) => {}
            _ => return false,
        }
    }
    pending.is_empty()
}

/// The first specific address space on the way back to the object.
fn space_of(f: Func, pointer: Value) -> u32 {
    let chain = std::iter::successors(Some(pointer), |&pointer| source_pointer(f, pointer)).take(7);
    chain
        .filter_map(|pointer| f.space_of(pointer))
        .find(|&space| space != space::GENERIC)
        .unwrap_or(space::GENERIC)
}

fn tags_are_disjoint(cx: &Context, a: Attachments, b: Attachments) -> bool {
    let pair =
        |first, second| cx.attachment(first, "alias.scope").zip(cx.attachment(second, "noalias"));
    [pair(a, b), pair(b, a)]
        .into_iter()
        .flatten()
        .any(|(scopes, excluded)| scopes_are_excluded(cx, scopes, excluded))
        || cx
            .attachment(a, "tbaa")
            .zip(cx.attachment(b, "tbaa"))
            .is_some_and(|(a, b)| types_may_alias(cx, a, b) == Some(false))
}

/// Whether, in some domain, all of an access's `scopes` are `excluded` by the other.
fn scopes_are_excluded(cx: &Context, scopes: MdId, excluded: MdId) -> bool {
    let (scopes, excluded) = (cx.md_items(scopes), cx.md_items(excluded));
    let domain = |scope: &Option<MdId>| cx.md_item((*scope)?, 1);
    scopes.iter().filter(|scope| excluded.contains(scope)).any(|shared| {
        scopes
            .iter()
            .filter(|scope| domain(scope) == domain(shared))
            .all(|scope| excluded.contains(scope))
    })
}

/// `None` for tags that are not both struct-path tags of one type system. LLVM: `matchAccessTags`.
fn types_may_alias(cx: &Context, a: MdId, b: MdId) -> Option<bool> {
    const MAX_DEPTH: usize = 64;
    let parts = |tag| {
        let base = cx.md_item(tag, 0)?;
        cx.md_string(cx.md_item(base, 0)?)?;
        Some((base, cx.md_item(tag, 1)?, cx.md_u64(cx.md_item(tag, 2)?)?))
    };
    let (a, b) = (parts(a)?, parts(b)?);
    let ancestors = |ty| std::iter::successors(Some(ty), |&ty| cx.md_item(ty, 1)).take(MAX_DEPTH);
    let common = ancestors(a.1).find(|&ty| ancestors(b.1).any(|other| other == ty))?;
    // Follows the outer access down through the fields of its base type, to the base type of the inner one.
    let within = |(base, access, offset): (MdId, MdId, u64), inner: (MdId, MdId, u64)| {
        let field = |&(ty, offset): &(MdId, u64)| {
            let mut fields = cx.md_items(ty).get(1..)?.chunks(2).filter_map(|field| {
                Some((
                    field[0]?,
                    offset
                        .checked_sub(field.get(1).map_or(Some(0), |&start| cx.md_u64(start?))?)?,
                ))
            });
            fields.next_back()
        };
        if base == access && access == common {
            return Some(true);
        }
        let (ty, offset) = std::iter::successors(Some((base, offset)), field)
            .take(MAX_DEPTH)
            .find(|step| step.0 == inner.0)?;
        Some(offset == inner.2 || ty == access || inner.0 == inner.1)
    };
    Some(within(a, b).or_else(|| within(b, a)).unwrap_or(false))
}
