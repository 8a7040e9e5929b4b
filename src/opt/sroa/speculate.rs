//! Turns a load from one of several addresses into a choice among loads, so that a slot whose
//! address meets others in a phi or a `select` can still be promoted.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Align, Attr, Flags, Func, FuncMut, InstId, Op, TypeId, Value};
use crate::opt::build::Builder;
use crate::opt::{gep, local};

/// The type and the alignment of the loads from `choice`, if it has only plain ones of one type.
fn loads(f: Func, choice: InstId) -> Option<(TypeId, Align)> {
    let mut loads = f.users(choice.into()).map(|user| match f[user].op {
        Op::Load(access) if access.is_simple() => Some((f[user].ty, access.align)),
        _ => None,
    });
    let first = loads.next()??;
    loads.try_fold(first, |(ty, align), load| {
        load.filter(|load| load.0 == ty).map(|load| (ty, align.min(load.1)))
    })
}

/// LLVM: `isSafePHIToSpeculate` and `isSafeSelectToSpeculate`.
pub(super) fn can_move_loads(f: Func, choice: InstId) -> bool {
    let Some((ty, align)) = loads(f, choice) else { return false };
    if f[choice].op == Op::Select {
        return f.operands(choice)[1..]
            .iter()
            .all(|&pointer| is_always_readable(f, pointer, ty, align));
    }
    let before_writes =
        f.insts(f.block_of(choice)).take_while(|&inst| !f.may_have_side_effects(inst));
    let early_loads = before_writes
        .filter(|&inst| matches!(f[inst].op, Op::Load(_)) && f.operand(inst, 0) == choice.into());
    early_loads.count() == f.users(choice.into()).count()
        && f.incoming(choice).all(|(pointer, from)| {
            f.successors(from).count() == 1 || is_always_readable(f, pointer, ty, align)
        })
}

/// Whether a load cannot fault, wherever it runs.
fn is_always_readable(f: Func, pointer: Value, ty: TypeId, align: Align) -> bool {
    let (base, offset) = gep::strip_constant_offsets(f, pointer, Flags::empty());
    let object = match (base, f.op_of(base)) {
        (Value::Arg(index), _) => {
            let attrs = f.param_attrs(index as usize);
            attrs.int(Attr::Dereferenceable).zip(attrs.align())
        }
        (_, Some(Op::Alloca { allocated, align })) if f.is_one(f.operand_of(base, 0)) => {
            Some((f.cx.alloc_size(allocated), align))
        }
        _ => f
            .as_global(base)
            .map(|global| &f.cx[global])
            .filter(|global| !global.is_declaration() && !global.is_function())
            .map(|global| {
                (
                    f.cx.store_size(global.value_type),
                    global.align.unwrap_or(f.cx.abi_align(global.value_type)),
                )
            }),
    };
    let fits = |(offset, (size, known)): (u64, (u64, Align))| {
        offset + f.cx.store_size(ty) <= size && known.at_offset(offset) >= align
    };
    u64::try_from(offset).ok().zip(object).is_some_and(fits)
}

/// Does what [`can_move_loads`] has allowed, and erases `choice`.
pub(super) fn move_loads(f: &mut FuncMut, choice: InstId) {
    let Some((ty, align)) = loads(f.view(), choice) else { return };
    let (users, access): (Vec<_>, _) = (f.users(choice.into()).collect(), Access::plain(align));
    if let (Op::Select, &[condition, yes, no]) = (f.body[choice].op, f.operands(choice)) {
        for load in users {
            let b = &mut Builder::before(f, load);
            let yes = b.name_after(load, ".sroa.speculate.load.true").load(ty, yes, access);
            let no = b.name_after(load, ".sroa.speculate.load.false").load(ty, no, access);
            let value = b.name_after(load, ".sroa.speculated").select(condition, yes, no);
            local::replace(f, load, value);
        }
    } else {
        let incoming: Vec<_> = f.incoming(choice).collect();
        let b = &mut Builder::before(f, choice);
        let phi = b.name_after(choice, ".sroa.speculated").phi(ty, &[]);
        users.into_iter().for_each(|load| local::replace(b, load, phi.into()));
        let mut loaded = FxHashMap::default();
        for (pointer, from) in incoming {
            b.move_before(b.terminator(from));
            let value = *loaded.entry(from).or_insert_with(|| {
                b.name_after(choice, ".sroa.speculate.load.")
                    .name_after(from, "")
                    .load(ty, pointer, access)
            });
            b.add_incoming(phi, value, from);
        }
    }
    f.erase(choice);
}
