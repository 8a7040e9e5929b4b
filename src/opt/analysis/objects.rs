//! The allocations that pointers point into, and how much of them may be read.

use smallvec::{SmallVec, smallvec};

use super::is_known_non_zero;
use crate::ir::{
    Align, Attr, AttrSlot, Attrs, Func, GlobalKind, InstId, Intrinsic, Op, TypeId, Value,
};
use crate::opt::gep;

pub(super) const MAX_STEPS: usize = 10;

bitflags::bitflags! {
    /// The bits of `allockind`.
    #[derive(Clone, Copy)]
    pub(crate) struct AllocKind: u64 {
        const ALLOC = 1;
        const UNINITIALIZED = 8;
        const ZEROED = 16;
    }
}

impl AllocKind {
    pub(crate) fn of(f: Func, call: InstId) -> Self {
        let bits =
            f.call_attrs(call, AttrSlot::Function).find_map(|attrs| attrs.int(Attr::AllocKind));
        Self::from_bits_truncate(bits.unwrap_or(0))
    }
}

/// The pointer that `pointer` is an offset from or a cast of.
pub(super) fn source_pointer(f: Func, pointer: Value) -> Option<Value> {
    let source = match (f.op_of(pointer)?, pointer) {
        (Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast, _) => f.operand_of(pointer, 0),
        (Op::Phi, Value::Inst(phi)) if f.operands(phi).len() == 1 => f.operand(phi, 0),
        (Op::Call(_), Value::Inst(call)) => {
            let is_returned = |&index: &usize| {
                f.call_attrs(call, AttrSlot::Param(index)).any(|attrs| attrs.has(Attr::Returned))
            };
            f.operand(call, (0..f.call_args(call).len()).find(is_returned)?)
        }
        _ => return None,
    };
    f.cx.is_ptr(f.type_of(source)).then_some(source)
}

/// The same address without the casts and the offsets of zero. LLVM: `stripPointerCasts`.
pub(crate) fn strip_casts(f: Func, mut pointer: Value) -> Value {
    for _ in 0..gep::MAX_STEPS {
        match f.op_of(pointer) {
            Some(Op::BitCast | Op::AddrSpaceCast) => {}
            Some(Op::Gep(_)) if gep::has_zero_indices(f, pointer) => {}
            _ => break,
        }
        pointer = f.operand_of(pointer, 0);
    }
    pointer
}

/// What is left after a few offsets and casts are peeled off. LLVM: `getUnderlyingObject`.
pub(crate) fn underlying_object(f: Func, pointer: Value) -> Value {
    let mut object = pointer;
    for _ in 0..MAX_STEPS {
        let Some(source) = source_pointer(f, object) else { break };
        object = source;
    }
    object
}

/// Like [`underlying_object`], through selects and phis too. LLVM: `getUnderlyingObjects`.
pub(crate) fn underlying_objects(f: Func, pointer: Value) -> SmallVec<[Value; 4]> {
    let (mut objects, mut seen) = (SmallVec::new(), rustc_hash::FxHashSet::default());
    let mut pending: SmallVec<[Value; 8]> = smallvec![pointer];
    while let Some(object) = pending.pop().map(|pointer| underlying_object(f, pointer)) {
        match object {
            Value::Inst(inst) if matches!(f[inst].op, Op::Select | Op::Phi) => {
                if seen.insert(inst) {
                    pending.extend_from_slice(
                        &f.operands(inst)[usize::from(f[inst].op == Op::Select)..],
                    );
                }
            }
            _ if objects.contains(&object) => {}
            _ => objects.push(object),
        }
    }
    objects
}

/// The one object behind a few phis and selects, or else the [`underlying_object`].
/// LLVM: `getUnderlyingObjectAggressive`.
pub(crate) fn sole_object(f: Func, pointer: Value) -> Value {
    const MAX_VISITED: usize = 8;
    let (first, mut object) = (underlying_object(f, pointer), None);
    let mut seen = SmallVec::<[Value; MAX_VISITED]>::new();
    let mut pending: SmallVec<[Value; 8]> = smallvec![first];
    while let Some(next) = pending.pop().map(|pointer| underlying_object(f, pointer)) {
        if seen.contains(&next) {
            continue;
        }
        seen.push(next);
        match next.as_inst().map(|inst| (f[inst].op, f.operands(inst))) {
            _ if seen.len() == MAX_VISITED => return first,
            Some((Op::Phi, inputs) | (Op::Select, [_, inputs @ ..])) => {
                pending.extend_from_slice(inputs)
            }
            _ if *object.get_or_insert(next) != next => return first,
            _ => {}
        }
    }
    object.unwrap_or(first)
}

/// Whether the value is the result of a call that nothing else points to.
pub(crate) fn is_allocation(f: Func, value: Value) -> bool {
    value.as_inst().is_some_and(|inst| {
        f.call_attrs(inst, AttrSlot::Return).any(|attrs| attrs.has(Attr::NoAlias))
    })
}

/// The bytes of a stack slot, a parameter in memory, an allocation or a variable whose definition is final.
pub(crate) fn object_size(f: Func, object: Value) -> Option<u64> {
    match object {
        Value::Inst(inst) if let Op::Alloca { allocated, .. } = f[inst].op => {
            f.cx.alloc_size(allocated).checked_mul(f.as_u64(f.operand(inst, 0))?)
        }
        Value::Inst(call) => {
            let positions = f
                .call_attrs(call, AttrSlot::Function)
                .find_map(|attrs| attrs.int(Attr::AllocSize))?;
            let factor = |position: u32| match position {
                u32::MAX => Some(1),
                _ => f.as_u64(*f.call_args(call).get(position as usize)?),
            };
            factor((positions >> 32) as u32)?.checked_mul(factor(positions as u32)?)
        }
        Value::Arg(index) => Some(f.cx.alloc_size(pointee(f.param_attrs(index as usize))?)),
        _ => {
            let global = &f.cx[f.as_global(object)?];
            let is_final = global.kind == GlobalKind::Variable
                && !global.is_declaration()
                && !global.linkage.is_interposable();
            is_final.then(|| f.cx.alloc_size(global.value_type))
        }
    }
}

/// The type of a parameter or a result that is passed in memory.
pub(crate) fn pointee(attrs: &Attrs) -> Option<TypeId> {
    [Attr::ByVal, Attr::StructRet, Attr::ByRef].into_iter().find_map(|attr| attrs.ty(attr))
}

/// The alignment that the pointer's own definition states. LLVM: `getPointerAlignment`.
pub(super) fn declared_align(f: Func, pointer: Value) -> Align {
    let align = match pointer {
        Value::Arg(index) => {
            let attrs = f.param_attrs(index as usize);
            attrs.align().or_else(|| Some(f.cx.abi_align(attrs.ty(Attr::StructRet)?)))
        }
        Value::Inst(inst) => match f[inst].op {
            Op::Alloca { align, .. } => Some(align),
            Op::Load(_) => attached_number(f, inst, "align").and_then(Align::new),
            _ => f.call_attrs(inst, AttrSlot::Return).find_map(Attrs::align),
        },
        _ => f
            .as_global(pointer)
            .map(|global| &f.cx[global])
            .filter(|global| !global.is_function())
            .and_then(|global| {
                global.align.or_else(|| {
                    f.cx.is_sized(global.value_type).then(|| f.cx.abi_align(global.value_type))
                })
            }),
    };
    align.unwrap_or(Align::ONE)
}

fn attached_number(f: Func, inst: InstId, kind: &str) -> Option<u64> {
    f.cx.md_u64(f.cx.md_item(f.metadata(inst, kind)?, 0)?)
}

/// The bytes that the pointer's own definition promises, and whether only if it is not null.
/// LLVM: `getPointerDereferenceableBytes`.
pub(super) fn readable_bytes(f: Func, pointer: Value) -> Option<(u64, bool)> {
    let promised = |attrs: &Attrs| {
        let sure =
            attrs.int(Attr::Dereferenceable).or_else(|| Some(f.cx.store_size(pointee(attrs)?)));
        sure.map(|bytes| (bytes, false))
            .or_else(|| Some((attrs.int(Attr::DereferenceableOrNull)?, true)))
    };
    match pointer {
        Value::Arg(index) => promised(f.param_attrs(index as usize)),
        Value::Inst(inst) => match f[inst].op {
            Op::Alloca { allocated, .. } => {
                f.is_one(f.operand(inst, 0)).then(|| (f.cx.store_size(allocated), false))
            }
            Op::Load(_) => [("dereferenceable", false), ("dereferenceable_or_null", true)]
                .into_iter()
                .find_map(|(kind, may_be_null)| {
                    Some((attached_number(f, inst, kind)?, may_be_null))
                }),
            _ => f.call_attrs(inst, AttrSlot::Return).find_map(promised),
        },
        _ => {
            let global = &f.cx[f.as_global(pointer)?];
            let exists = f.cx.is_sized(global.value_type)
                && global.linkage != crate::ir::Linkage::ExternWeak;
            exists.then(|| (f.cx.store_size(global.value_type), false))
        }
    }
}

/// Whether a load cannot fault, wherever it runs. LLVM: `isDereferenceableAndAlignedPointer`.
pub(crate) fn is_always_readable(f: Func, pointer: Value, size: u64, align: Align) -> bool {
    fn search(f: Func, pointer: Value, size: u64, align: Align, budget: &mut u32) -> Option<()> {
        *budget = budget.checked_sub(1)?;
        let mut operand =
            |index, size| search(f, f.operand_of(pointer, index), size, align, budget);
        match f.op_of(pointer) {
            Some(Op::Gep(_)) => {
                let offset = u64::try_from(gep::constant_offset(f, pointer)?).ok()?;
                offset.is_multiple_of(align.bytes()).then_some(())?;
                operand(0, size.checked_add(offset)?)
            }
            Some(Op::BitCast | Op::AddrSpaceCast) => operand(0, size),
            Some(Op::Select) => operand(1, size).and_then(|()| operand(2, size)),
            _ => {
                let (bytes, may_be_null) = readable_bytes(f, pointer)?;
                (size <= bytes
                    && declared_align(f, pointer) >= align
                    && (!may_be_null || is_known_non_zero(f, pointer)))
                .then_some(())
            }
        }
    }
    search(f, pointer, size, align, &mut 16).is_some()
}

/// Whether a load cannot fault before `at`, be it because its block has just made the same access.
/// LLVM: `isSafeToLoadUnconditionally`.
pub(crate) fn is_readable_at(f: Func, pointer: Value, size: u64, align: Align, at: InstId) -> bool {
    const MAX_INSTS: usize = 256;
    let address = strip_casts(f, pointer);
    let may_free = |inst| {
        matches!(f[inst].op, Op::Call(_))
            && f.may_write_memory(inst)
            && !matches!(f.intrinsic(inst), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
    };
    let covers = |inst: InstId| {
        let (ty, access) = (f.accessed_type(inst)?, f[inst].op.access()?);
        let is_enough = !access.volatile && access.align >= align && f.cx.store_size(ty) >= size;
        Some(is_enough && strip_casts(f, f.pointer_operand(inst)?) == address)
    };
    let earlier = std::iter::successors(f.prev_inst(at), |&inst| f.prev_inst(inst)).take(MAX_INSTS);
    is_always_readable(f, pointer, size, align)
        || earlier.take_while(|&inst| !may_free(inst)).any(|inst| covers(inst) == Some(true))
}

/// Whether only this call of the function can name the object at first. LLVM: `isIdentifiedFunctionLocal`.
pub(super) fn is_local_object(f: Func, object: Value) -> bool {
    match object {
        Value::Arg(index) => {
            [Attr::NoAlias, Attr::ByVal].iter().any(|&attr| f.param_attrs(index as usize).has(attr))
        }
        _ => matches!(f.op_of(object), Some(Op::Alloca { .. })) || is_allocation(f, object),
    }
}

/// Whether it is distinct from every other such object. LLVM: `isIdentifiedObject`.
pub(super) fn is_identified_object(f: Func, object: Value) -> bool {
    is_local_object(f, object)
        || f.as_global(object).is_some_and(|global| f.cx[global].kind != GlobalKind::Alias)
}
