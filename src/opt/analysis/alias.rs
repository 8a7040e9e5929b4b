//! Whether two memory accesses can touch the same bytes.
//!
//! Four sources are asked, as in llc: address spaces (`NVPTXAAResult`), the pointers themselves (`BasicAAResult`),
//! `!alias.scope` with `!noalias`, and `!tbaa`.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::objects::{is_identified_object, is_local_object, may_escape, source_pointer};
use super::offsets::Address;
use super::{object_size, underlying_object, underlying_objects};
use crate::ir::{
    Attachments, Attr, AttrSlot, Context, Func, InstId, Intrinsic, MdId, MemoryEffects, Op,
    Ordering, Value,
};
use crate::opt::space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AliasResult {
    No,
    May,
    /// They overlap, and the second starts this many bytes after the first.
    At(i64),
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

/// Keeps which objects escape, so it must not outlive an edit that makes one do so.
#[derive(Default)]
pub(crate) struct AliasAnalysis {
    escapes: RefCell<FxHashMap<Value, bool>>,
    /// How many more phis and selects the current query may open.
    budget: Cell<u32>,
}

/// A pointer and the size of the access through it.
type Extent = (Value, Option<u64>);

impl AliasAnalysis {
    pub(crate) fn alias(&self, f: Func, a: Location, b: Location) -> AliasResult {
        if spaces_are_disjoint(space_of(f, a.pointer), space_of(f, b.pointer)) {
            return AliasResult::No;
        }
        self.budget.set(24);
        match self.compare(f, (a.pointer, a.size), (b.pointer, b.size), false) {
            AliasResult::May if tags_are_disjoint(f.cx, a.tags, b.tags) => AliasResult::No,
            result => result,
        }
    }

    /// LLVM: `AAResults::getModRefInfo`.
    pub(crate) fn mod_ref(&self, f: Func, inst: InstId, location: Location) -> ModRef {
        let touches = |effect| match Location::of(f, inst).map(|own| self.alias(f, own, location)) {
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
            Op::Call(_) => self.call_mod_ref(f, inst, location),
            Op::Fence { .. } | Op::VaArg => ModRef::all(),
            _ => ModRef::empty(),
        };
        let is_fixed = effect.contains(ModRef::WRITE) && is_unchanging(f, location.pointer, true);
        if is_fixed { effect & ModRef::READ } else { effect }
    }

    fn call_mod_ref(&self, f: Func, call: InstId, location: Location) -> ModRef {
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
        let object = underlying_object(f, location.pointer);
        let is_private =
            is_local_object(f, object) && object != call.into() && !self.escapes(f, object);
        let elsewhere = MemoryEffects(
            effects.0 & !MemoryEffects::ARGUMENTS.union(MemoryEffects::INACCESSIBLE).0,
        );
        let mut result = if is_private { ModRef::empty() } else { elsewhere.into() };

        let is_block_operation = matches!(
            f.intrinsic(call),
            Some(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset)
        );
        let size = is_block_operation.then(|| f.as_u64(f.operand(call, 2))).flatten();
        for (index, &pointer) in f.call_args(call).iter().enumerate() {
            let has =
                |attr| f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(attr));
            let mut effect = ModRef::from(effects.intersect(MemoryEffects::ARGUMENTS));
            if has(Attr::ReadOnly) || has(Attr::ByVal) || is_block_operation && index == 1 {
                effect -= ModRef::WRITE;
            }
            if f.space_of(pointer).is_some()
                && !result.contains(effect)
                && !has(Attr::ReadNone)
                && self.alias(f, Location { pointer, size, tags: Attachments::default() }, location)
                    != AliasResult::No
            {
                result |= effect;
            }
        }
        result
    }

    fn escapes(&self, f: Func, object: Value) -> bool {
        *self.escapes.borrow_mut().entry(object).or_insert_with(|| may_escape(f, object))
    }

    /// With `across_iterations`, the two may come from different runs of one instruction. LLVM: `aliasCheck`.
    fn compare(&self, f: Func, a: Extent, b: Extent, across_iterations: bool) -> AliasResult {
        let is_steady = |value: Value| {
            !across_iterations
                || value.as_inst().is_none_or(|inst| f.parent(inst) == Some(f.entry()))
        };
        if a.1 == Some(0) || b.1 == Some(0) || f.is_undef(a.0) || f.is_undef(b.0) {
            return AliasResult::No;
        } else if a.0 == b.0 && is_steady(a.0) {
            return AliasResult::At(0);
        }
        let objects = (underlying_object(f, a.0), underlying_object(f, b.0));
        if self.excludes(f, objects.0, objects.1, b.1)
            || self.excludes(f, objects.1, objects.0, a.1)
        {
            return AliasResult::No;
        }

        let (mut first, second) = (Address::new(f, a.0), Address::new(f, b.0));
        if first.base == second.base && is_steady(first.base) {
            first.subtract(&second, is_steady);
            let distance = first.offset.wrapping_neg();
            return match a.1.zip(b.1) {
                _ if first.is_constant() && distance == 0 => AliasResult::At(0),
                Some((size, other_size)) if first.always_misses(f, size, other_size) => {
                    AliasResult::No
                }
                Some(_) if first.is_constant() => AliasResult::At(distance),
                _ => AliasResult::May,
            };
        }
        if self.choices_miss(f, objects.0, objects.1, across_iterations)
            || self.choices_miss(f, objects.1, objects.0, across_iterations)
        {
            return AliasResult::No;
        }
        AliasResult::May
    }

    /// Whether no access of `size` bytes based on `other` can be within `object`.
    fn excludes(&self, f: Func, object: Value, other: Value, size: Option<u64>) -> bool {
        let may_be_escaped = || match other {
            Value::Inst(inst) => {
                matches!(f[inst].op, Op::Load(_) | Op::IntToPtr | Op::ExtractValue(_))
                    || matches!(f[inst].op, Op::Call(_))
                        && f.intrinsic(inst).is_none()
                        && source_pointer(f, other).is_none()
            }
            _ => false,
        };
        object_size(f, object)
            .zip(size)
            .is_some_and(|(room, size)| room.next_multiple_of(16) < size)
            || object != other
                && (is_identified_object(f, object) && is_identified_object(f, other)
                    || is_local_object(f, object)
                        && (matches!(other, Value::Arg(_))
                            || may_be_escaped() && !self.escapes(f, object)))
    }

    /// Whether `choice` is a phi or a select, all of whose objects are apart from `other`. LLVM: `aliasPHI`.
    fn choices_miss(&self, f: Func, choice: Value, other: Value, across_iterations: bool) -> bool {
        matches!(f.op_of(choice), Some(Op::Phi | Op::Select))
            && underlying_objects(f, choice).into_iter().all(|object| {
                let Some(budget) = self.budget.get().checked_sub(1) else { return false };
                self.budget.set(budget);
                let across_iterations = across_iterations || f.op_of(choice) == Some(Op::Phi);
                self.compare(f, (object, None), (other, None), across_iterations) == AliasResult::No
            })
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

fn spaces_are_disjoint(a: u32, b: u32) -> bool {
    let window = |space| if space == space::SHARED_CLUSTER { space::SHARED } else { space };
    a != space::GENERIC && b != space::GENERIC && window(a) != window(b)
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
