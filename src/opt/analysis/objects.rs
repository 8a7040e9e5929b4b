//! The allocations that pointers point into.

use smallvec::{SmallVec, smallvec};

use crate::ir::{Attr, AttrSlot, Func, GlobalKind, Op, Value};

const MAX_STEPS: usize = 10;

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

/// What is left after a few offsets and casts are peeled off. LLVM: `getUnderlyingObject`.
pub(crate) fn underlying_object(f: Func, pointer: Value) -> Value {
    std::iter::successors(Some(pointer), |&pointer| source_pointer(f, pointer))
        .take(MAX_STEPS + 1)
        .last()
        .unwrap_or(pointer)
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

/// The bytes of a stack slot, a `byval` parameter or a variable whose definition is final.
pub(crate) fn object_size(f: Func, object: Value) -> Option<u64> {
    match object {
        Value::Inst(inst) => {
            let Op::Alloca { allocated, .. } = f[inst].op else { return None };
            f.cx.alloc_size(allocated).checked_mul(f.as_u64(f.operand(inst, 0))?)
        }
        Value::Arg(index) => Some(f.cx.alloc_size(f.param_attrs(index as usize).ty(Attr::ByVal)?)),
        _ => {
            let global = &f.cx[f.as_global(object)?];
            let is_final = global.kind == GlobalKind::Variable
                && !global.is_declaration()
                && !global.linkage.is_interposable();
            is_final.then(|| f.cx.alloc_size(global.value_type))
        }
    }
}

/// Whether only this call of the function can name the object at first. LLVM: `isIdentifiedFunctionLocal`.
pub(super) fn is_local_object(f: Func, object: Value) -> bool {
    match object {
        Value::Arg(index) => {
            [Attr::NoAlias, Attr::ByVal].iter().any(|&attr| f.param_attrs(index as usize).has(attr))
        }
        Value::Inst(inst) => {
            matches!(f[inst].op, Op::Alloca { .. })
                || f.call_attrs(inst, AttrSlot::Return).any(|attrs| attrs.has(Attr::NoAlias))
        }
        _ => false,
    }
}

/// Whether it is distinct from every other such object. LLVM: `isIdentifiedObject`.
pub(super) fn is_identified_object(f: Func, object: Value) -> bool {
    is_local_object(f, object)
        || f.as_global(object).is_some_and(|global| f.cx[global].kind != GlobalKind::Alias)
}

/// Whether a copy of the pointer may be kept where a load or a callee can find it. LLVM: `PointerMayBeCaptured`.
pub(super) fn may_escape(f: Func, object: Value) -> bool {
    const MAX_USES: usize = 100;
    let mut derived: SmallVec<[Value; 16]> = smallvec![object];
    let (mut done, mut uses) = (0, 0);
    while let Some(&pointer) = derived.get(done) {
        done += 1;
        for operand in f.uses(pointer) {
            let user = operand.user;
            uses += 1;
            let escapes = match f[user].op {
                Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select => {
                    if !derived.contains(&user.into()) {
                        derived.push(user.into());
                    }
                    false
                }
                Op::ICmp(_) | Op::Ret => false,
                Op::Call(_) => {
                    !crate::opt::local::is_lifetime_marker(f, user)
                        && !f
                            .call_attrs(user, AttrSlot::Param(operand.index))
                            .any(|attrs| attrs.captures_nothing())
                }
                op => {
                    op.access().is_none_or(|access| access.volatile)
                        || operand.index != usize::from(matches!(op, Op::Store(_)))
                }
            };
            if escapes || uses > MAX_USES {
                return true;
            }
        }
    }
    false
}
