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
                if let Some(ty) = f
                    .accessed_type(user)
                    .filter(|&ty| f.cx.is_aggregate(ty) && f.cx.store_size(ty) <= MAX_BYTES)
                {
                    split(f, user, ty, access);
                }
            }
            (Op::Gep(source), _) if let Some(choice) = unfold_select(f, user, source) => {
                pending.extend(f.uses(choice));
            }
            (Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select, _)
                if seen.insert(user) =>
            {
                pending.extend(f.uses(user.into()));
            }
            _ => {}
        }
    }
}

/// Turns an address that depends on one `select`, and otherwise on constants, into a `select` of
/// addresses, each at a known offset. LLVM: `unfoldGEPSelect`.
fn unfold_select(f: &mut FuncMut, gep: InstId, source: TypeId) -> Option<Value> {
    let (mut operands, flags) = (f.operands_of(gep.into()), f.body[gep].flags);
    let position = operands
        .iter()
        .position(|&operand| operand.as_inst().is_some() && f.op_of(operand) == Some(Op::Select))?;
    let select = operands[position];
    let [condition, yes, no] = [0, 1, 2].map(|index| f.operand_of(select, index));
    let is_fixed = |(index, &operand): (usize, &Value)| {
        let arms = if index == position { [yes, no] } else { [operand; 2] };
        arms.iter().all(|&arm| f.as_int(arm).is_some())
    };
    (f.cx.is_ptr(f.body[gep].ty) && operands.iter().enumerate().skip(1).all(is_fixed))
        .then_some(())?;
    let b = &mut Builder::before(f, gep);
    let [yes, no] = [yes, no].map(|arm| {
        operands[position] = arm;
        b.name_after(arm, ".sroa.gep").flags(flags).gep(source, operands[0], &operands[1..])
    });
    let choice = b.name_after(select, ".sroa.sel").select(condition, yes, no);
    local::replace(f, gep, choice);
    Some(choice)
}

fn split(f: &mut FuncMut, inst: InstId, ty: TypeId, access: Access) {
    let is_load = matches!(f.body[inst].op, Op::Load(_));
    let (named, pointer) = if is_load {
        (inst.into(), f.operand(inst, 0))
    } else {
        (f.operand(inst, 0), f.operand(inst, 1))
    };
    let b = &mut Builder::before(f, inst);
    let mut aggregate = if is_load { b.poison(ty) } else { named };
    let mut pending = vec![(Vec::new(), ty, 0)];
    while let Some((path, member, offset)) = pending.pop() {
        if b.cx.is_aggregate(member) {
            let count = if b.cx.store_size(member) == 0 { 0 } else { b.cx.member_count(member) };
            pending.extend((0..count).rev().filter_map(|index| {
                let inner = b.cx.member_type(member, index)?;
                let start =
                    b.cx.field_offsets(member)
                        .get(index as usize)
                        .copied()
                        .unwrap_or(index * b.cx.alloc_size(inner));
                Some(([&path[..], &[index as u32]].concat(), inner, offset + start))
            }));
            continue;
        }
        let mut name = format!("{}.fca", b.body.name(named));
        path.iter().for_each(|index| _ = write!(name, ".{index}"));
        let stored =
            (!is_load).then(|| b.name(&name).name(".extract").extract_value(aggregate, &path));
        let indices: Vec<Value> =
            [0].iter().chain(&path).map(|&index| b.int(TypeId::I32, index.into())).collect();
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
