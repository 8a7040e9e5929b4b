//! Turns a load from one of several addresses into a choice among loads, so that a slot whose
//! address meets others in a phi or a `select` can still be promoted.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Align, Func, FuncMut, InstId, Op, TypeId};
use crate::opt::analysis::is_readable_at;
use crate::opt::build::Builder;
use crate::opt::local;

fn as_plain_load(f: Func, inst: InstId) -> Option<(TypeId, Align)> {
    let Op::Load(access) = f[inst].op else { return None };
    access.is_simple().then_some((f[inst].ty, access.align))
}

/// The type and the alignment of the loads from `phi`, if it has only plain ones of one type.
fn loads(f: Func, phi: InstId) -> Option<(TypeId, Align)> {
    let mut loads = f.users(phi.into()).map(|user| as_plain_load(f, user));
    let first = loads.next()??;
    loads.try_fold(first, |(ty, align), load| {
        load.filter(|load| load.0 == ty).map(|load| (ty, align.min(load.1)))
    })
}

/// LLVM: `isSafePHIToSpeculate` and `isSafeSelectToSpeculate`.
pub(super) fn can_move_loads(f: Func, choice: InstId) -> bool {
    if f[choice].op == Op::Select {
        return f.users(choice.into()).all(|user| {
            as_plain_load(f, user).is_some_and(|(ty, align)| {
                f.operands(choice)[1..]
                    .iter()
                    .all(|&pointer| is_readable_at(f, pointer, f.cx.store_size(ty), align, user))
            })
        });
    }
    let Some((ty, align)) = loads(f, choice) else { return false };
    let before_writes =
        f.insts(f.block_of(choice)).take_while(|&inst| !f.may_have_side_effects(inst));
    let early_loads = before_writes
        .filter(|&inst| matches!(f[inst].op, Op::Load(_)) && f.operand(inst, 0) == choice.into());
    early_loads.count() == f.users(choice.into()).count()
        && f.incoming(choice).all(|(pointer, from)| {
            f.successors(from).count() == 1
                || is_readable_at(f, pointer, f.cx.store_size(ty), align, f.terminator(from))
        })
}

/// Does what [`can_move_loads`] has allowed, and erases `choice`.
pub(super) fn move_loads(f: &mut FuncMut, choice: InstId) {
    let users: Vec<_> = f.users(choice.into()).collect();
    if let (Op::Select, &[condition, yes, no]) = (f.body[choice].op, f.operands(choice)) {
        for load in users {
            let Some((ty, align)) = as_plain_load(f.view(), load) else { return };
            let (b, access) = (&mut Builder::before(f, load), Access::plain(align));
            let yes = b.name_after(load, ".sroa.speculate.load.true").load(ty, yes, access);
            let no = b.name_after(load, ".sroa.speculate.load.false").load(ty, no, access);
            let value = b.name_after(load, ".sroa.speculated").select(condition, yes, no);
            local::replace(f, load, value);
        }
    } else {
        let Some((ty, align)) = loads(f.view(), choice) else { return };
        let (incoming, access): (Vec<_>, _) = (f.incoming(choice).collect(), Access::plain(align));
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
