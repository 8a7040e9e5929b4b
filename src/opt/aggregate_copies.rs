//! Turns the large copies that are still left into loops, to keep them out of registers.
//!
//! LLVM: `NVPTXLowerAggrCopies`.

use super::Warnings;
use super::mem_loops::{self, Transfer};
use crate::ir::{Contents, Func, FuncMut, InstId, Op, TypeId};
use crate::{Options, Result};

const MIN_LOOP_BYTES: u64 = 128;

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    if !f.may_contain(Contents::LARGE_LOAD) && !f.may_call(mem_loops::fills_memory) {
        return Ok(());
    }
    let mut copies = f.find_insts(|inst| match f.body[inst].op {
        Op::Load(_) => {
            f.cx.store_size(f.body[inst].ty) >= MIN_LOOP_BYTES
                && storing_user(f.view(), inst).is_some()
        }
        Op::Call(_) if mem_loops::is_mem_intrinsic(f.view(), inst) => {
            f.as_u64(f.operand(inst, 2)).is_none_or(|len| len >= MIN_LOOP_BYTES)
        }
        _ => false,
    });
    copies.sort_by_key(|&inst| matches!(f.body[inst].op, Op::Call(_)));
    for inst in copies {
        let Op::Load(load) = f.body[inst].op else {
            mem_loops::expand(f, inst);
            continue;
        };
        let Some(user) = f.users(inst.into()).next() else { continue };
        let len = f.cx.store_size(f.body[inst].ty) as i64;
        let transfer = Transfer {
            to: f.operand(user, 1),
            from: f.operand(inst, 0),
            len: f.cx.const_int(TypeId::I32, len).into(),
            volatile_load: load.volatile,
            volatile_store: f.body[user].op.access().is_some_and(|store| store.volatile),
        };
        mem_loops::copy(f, user, transfer);
        f.erase(user);
        f.erase(inst);
    }
    Ok(())
}

/// The store that is a load's only user. The loop reads at the store, so unlike in llc nothing
/// may write in between.
fn storing_user(f: Func, load: InstId) -> Option<InstId> {
    let mut following = std::iter::successors(f.next_inst(load), |&inst| f.next_inst(inst));
    let store = following.find(|&inst| f.may_write_memory(inst))?;
    (matches!(f[store].op, Op::Store(_))
        && f.operand(store, 0) == load.into()
        && f.has_one_use(load.into()))
    .then_some(store)
}
