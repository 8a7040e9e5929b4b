//! Splits loads and stores of whole structs and arrays into one for each scalar or vector in them.
//!
//! LLVM: `AggLoadStoreRewriter`.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rewrite::copy_scopes;
use crate::entity::{Entity, EntityVec};
use crate::ir::{Access, Flags, FuncMut, InstId, Op, TypeId, Use, Value};
use crate::opt::build::Builder;
use crate::opt::local;

/// Larger aggregates stay in one piece.
const MAX_BYTES: u64 = 1 << 16;

/// The users that the walks have met, each with the number of the last one to do so.
#[derive(Default)]
pub(super) struct Walks {
    met_in: EntityVec<InstId, u32>,
    current: u32,
}

impl Walks {
    /// Returns whether it is the first time in this walk.
    fn meet(&mut self, user: InstId) -> bool {
        std::mem::replace(self.met_in.grow_to(user), self.current) != self.current
    }
}

pub(super) fn split_accesses(f: &mut FuncMut, slot: InstId, walks: &mut Walks) {
    walks.current += 1;
    walks.met_in.grow_to(InstId::new(f.inst_count()));
    let mut pending = SmallVec::<[Use; 16]>::new();
    let mut derived = Some(Value::Inst(slot));
    loop {
        if let Some(pointer) = derived.take() {
            f.uses(pointer).filter(|one| walks.meet(one.user)).for_each(|one| pending.push(one));
        }
        let Some(Use { user, index }) = pending.pop() else { break };
        match (f.body[user].op, index) {
            (Op::Load(access), 0) | (Op::Store(access), 1) if access.is_simple() => {
                if let Some(ty) = f
                    .accessed_type(user)
                    .filter(|&ty| f.cx.is_aggregate(ty) && f.cx.store_size(ty) <= MAX_BYTES)
                {
                    split(f, user, ty, access);
                }
            }
            (Op::Gep(source), _) if let Some(choice) = unfold(f, user, source) => {
                choice.as_inst().into_iter().for_each(|choice| _ = walks.meet(choice));
                local::replace(f, user, choice);
                derived = Some(choice);
            }
            (Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select, _) => {
                derived = Some(user.into())
            }
            _ => {}
        }
    }
}

/// Turns an address that depends on one choice, and otherwise on constants, into a choice of
/// addresses, each at a known offset. LLVM: `unfoldGEPSelect`, `unfoldGEPPhi`.
fn unfold(f: &mut FuncMut, gep: InstId, source: TypeId) -> Option<Value> {
    let (mut operands, flags, ty) = (f.operands_of(gep.into()), f.body[gep].flags, f.body[gep].ty);
    let mut variables = (1..operands.len()).filter(|&index| f.as_int(operands[index]).is_none());
    let position = variables.next().unwrap_or(0);
    let (base, choice) = (operands[0], operands[position].as_inst()?);
    (f.cx.is_ptr(ty) && variables.next().is_none()).then_some(())?;
    let are_fixed =
        |arms: &[Value]| position == 0 || arms.iter().all(|&arm| f.as_int(arm).is_some());
    let is_at_hand = |pointer: &Value| pointer.as_inst().is_none() || f.is_fixed_slot(*pointer);
    let mut address = |b: &mut Builder, arm, named: Value| {
        operands[position] = arm;
        b.name_after(named, ".sroa.gep").flags(flags).gep(source, operands[0], &operands[1..])
    };
    let (condition, arms) = match (f.body[choice].op, f.operands(choice)) {
        (Op::Phi, arms) => {
            (are_fixed(arms)
                && if position == 0 { arms.iter().all(is_at_hand) } else { is_at_hand(&base) })
            .then_some(())?;
            let incoming: Vec<_> = f.incoming(choice).collect();
            let b = &mut Builder::before(f, choice);
            let phi = b.name_after(choice, ".sroa.phi").phi(ty, &[]);
            b.move_before(b.terminator(b.entry()));
            let mut addresses = FxHashMap::default();
            for (arm, from) in incoming {
                let pointer =
                    *addresses.entry(from).or_insert_with(|| address(b, arm, choice.into()));
                b.add_incoming(phi, pointer, from);
            }
            return Some(phi.into());
        }
        _ if position != 0 && f.op_of(base) == Some(Op::Select) => return None,
        (Op::Select, &[condition, yes, no]) if are_fixed(&[yes, no]) => (condition, [yes, no]),
        (Op::ZExt, &[condition]) if f.type_of(condition) == TypeId::I1 => {
            (condition, [1, 0].map(|index| f.cx.const_int(f.body[choice].ty, index).into()))
        }
        _ => return None,
    };
    let b = &mut Builder::before(f, gep);
    let [yes, no] = arms.map(|arm| address(b, arm, arm));
    Some(b.name_after(choice, ".sroa.sel").select(condition, yes, no))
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
