//! Splits loads and stores of whole structs and arrays into one for each scalar or vector in them.
//!
//! LLVM: `AggLoadStoreRewriter`.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::rewrite::copy_scopes;
use crate::ir::{Access, Flags, FuncMut, InstId, Op, TypeId, Use, Value};
use crate::opt::build::Builder;
use crate::opt::local;

/// Larger aggregates stay in one piece.
const MAX_BYTES: u64 = 1 << 16;

pub(super) fn split_accesses(f: &mut FuncMut, slot: InstId) {
    let mut seen = FxHashSet::default();
    let mut pending: Vec<_> = f.uses(slot.into()).collect();
    while let Some(Use { user, index }) = pending.pop() {
        match (f.body[user].op, index) {
            _ if f.parent(user).is_none() => {}
            (Op::Load(access), 0) | (Op::Store(access), 1) if access.is_simple() => {
                if let Some(ty) = f.accessed_type(user).filter(|&ty| f.cx.is_aggregate(ty) && f.cx.store_size(ty) <= MAX_BYTES) {
                    split(f, user, ty, access);
                }
            }
            (Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select, _) if seen.insert(user) => {
                pending.extend(f.uses(user.into()));
            }
            _ => {}
        }
    }
}

fn split(f: &mut FuncMut, inst: InstId, ty: TypeId, access: Access) {
    let is_load = matches!(f.body[inst].op, Op::Load(_));
    let (named, pointer) = if is_load { (inst.into(), f.operand(inst, 0)) } else { (f.operand(inst, 0), f.operand(inst, 1)) };
    let b = &mut Builder::before(f, inst);
    let mut aggregate = if is_load { b.poison(ty) } else { named };
    let mut pending = vec![(Vec::new(), ty, 0)];
    while let Some((path, member, offset)) = pending.pop() {
        if b.cx.is_aggregate(member) {
            let count = if b.cx.store_size(member) == 0 { 0 } else { b.cx.member_count(member) };
            pending.extend((0..count).rev().filter_map(|index| {
                let inner = b.cx.member_type(member, index)?;
                let start = b.cx.field_offsets(member).get(index as usize).copied().unwrap_or(index * b.cx.alloc_size(inner));
                Some(([&path[..], &[index as u32]].concat(), inner, offset + start))
            }));
            continue;
        }
        let mut name = format!("{}.fca", b.body.name(named));
        path.iter().for_each(|index| _ = write!(name, ".{index}"));
        let stored = (!is_load).then(|| b.name(&name).name(".extract").extract_value(aggregate, &path));
        let indices: Vec<Value> = [0].iter().chain(&path).map(|&index| b.int(TypeId::I32, index.into())).collect();
        let address = b.name(&name).name(".gep").flags(Flags::INBOUNDS).gep(ty, pointer, &indices);
        let access = Access::plain(access.align.at_offset(offset));
        let part = match stored {
            Some(stored) => b.store(stored, address, access),
            None => b.name(&name).name(".load").push(Op::Load(access), member, &[address]),
        };
        copy_scopes(b, inst, part);
        if is_load {
            aggregate = b.name(&name).name(".insert").insert_value(aggregate, part.into(), &path);
        }
    }
    local::replace(f, inst, aggregate);
}
