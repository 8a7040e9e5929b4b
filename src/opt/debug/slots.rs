//! Variables whose stack slot is split, or gives way to values.
//! LLVM: `SROA::splitAlloca`, `migrateDebugInfo`, `ConvertDebugDeclareToDebugValue`.

use rustc_hash::FxHashSet;

use super::{assignments_of, base_and_offset, described, expression, insert_before};
use crate::debug::{Expression, Fragment, MergedCalls, op};
use crate::ir::{
    AssignedStore, DebugKind, DebugNode, DebugRecord, DebugRecordKind, Func, FuncMut, InstId, Md,
    MdId, Op, RecordId, Value,
};

/// The bits of a variable that a record is about.
fn extent(f: Func, id: RecordId) -> Fragment {
    let whole =
        || Fragment { offset: 0, bits: f.cx.size_of_variable(f.record(id).variable).unwrap_or(0) };
    expression(f, id).fragment.unwrap_or_else(whole)
}

/// The part of a record's variable that lies in some bits of `slot`, and the rest of the way from
/// their start to it. LLVM: `calculateFragmentIntersect`.
pub(super) fn part_within(
    f: Func,
    id: RecordId,
    slot: InstId,
    bits: Fragment,
) -> Option<Expression> {
    let record = f.record(id);
    let (address, path) = match record.store {
        Some(store) => (store.address?, Expression::read(f.cx, Some(store.expression))),
        None => ((*record.values.first()?)?, expression(f, id)),
    };
    let (offset, rest) = path.leading_offset();
    let (_, start) = Some(base_and_offset(f, address)).filter(|base| base.0 == slot.into())?;
    let start = u64::try_from(start.checked_add(offset)?).ok()?.checked_mul(8)?;
    let whole = extent(f, id);
    let (from, to) = (bits.offset.max(start), bits.end().min(start.saturating_add(whole.bits)));
    let part = Fragment {
        offset: whole.offset.checked_add(from - start)?,
        bits: to.checked_sub(from).filter(|&bits| bits > 0)?,
    };
    let fragment = if part == whole { expression(f, id).fragment } else { Some(part) };
    Some(
        Expression::new(rest, fragment)
            .after(&Expression::adding((from - bits.offset).div_ceil(8) as i64), false),
    )
}

/// The identity of the assignments that `inst` stands for, made if need be.
fn assignment_id(f: &mut FuncMut, inst: InstId) -> MdId {
    f.metadata(inst, "DIAssignID").unwrap_or_else(|| {
        let id = f.cx.add_md(Md::Debug(DebugNode {
            kind: DebugKind::AssignId,
            distinct: true,
            fields: Box::default(),
        }));
        f.body[inst].metadata = f.cx.with_attachment(f.body[inst].metadata, "DIAssignID", Some(id));
        id
    })
}

/// The records of one kind that name `slot`.
fn naming(f: Func, slot: InstId, kind: DebugRecordKind) -> Vec<RecordId> {
    f.records_naming(slot.into()).into_iter().filter(|&id| f.record(id).kind == kind).collect()
}

/// Describes the variables of `old` by the new slots, each with the bytes that it takes over.
pub(in crate::opt) fn split(
    f: &mut FuncMut,
    old: InstId,
    parts: &[(InstId, std::ops::Range<u64>)],
) {
    use DebugRecordKind::{Declare, Value};
    if parts.is_empty() {
        return;
    }
    let plain =
        |f: &FuncMut, slot| [Declare, Value].map(|kind| naming(f.view(), slot, kind)).concat();
    for id in plain(f, old).into_iter().chain(assignments_of(f.view(), old)) {
        for &(slot, ref bytes) in parts {
            let Op::Alloca { allocated, .. } = f.body[slot].op else { continue };
            let bits =
                f.cx.size_in_bits(allocated).min((bytes.end - bytes.start).saturating_mul(8));
            let bits = Fragment { offset: bytes.start.saturating_mul(8), bits };
            let Some(path) = part_within(f.view(), id, old, bits) else { continue };
            let variable = |f: &FuncMut, id| described(f.view(), id).map(|value| value.variable);
            for other in plain(f, slot) {
                if variable(f, other) == variable(f, id) {
                    f.remove_debug_record(other);
                }
            }
            let mut record = f.record(id).clone();
            if record.store.is_some() {
                let value = Expression::new(expression(f.view(), id).words(), path.fragment);
                let expression = Expression::new(path.words(), None).write(f.cx);
                record.store = Some(AssignedStore {
                    id: assignment_id(f, slot),
                    address: Some(slot.into()),
                    expression,
                });
                record.expression = Some(value.write(f.cx));
                let next = f.next_inst(slot).unwrap_or(old);
                f.insert_debug_record(next, 0, record);
            } else {
                let is_address = record.kind == Declare || path.words().first() == Some(&op::DEREF);
                (record.values, record.is_list) =
                    ([is_address.then_some(slot.into())].into(), false);
                record.expression = Some(path.write(f.cx));
                f.add_debug_record(old, record);
            }
        }
    }
}

/// Hands the assignments of a store, a fill or a copy to `new`, which does it for some `bytes`.
pub(in crate::opt) fn move_assignments(
    f: &mut FuncMut,
    old: InstId,
    new: InstId,
    bytes: Option<std::ops::Range<u64>>,
) {
    let target = |f: &FuncMut, inst| f.pointer_operand(inst).unwrap_or_else(|| f.operand(inst, 0));
    let stored = matches!(f.body[new].op, Op::Store(_)).then(|| f.operand(new, 0));
    let (slot, start) = base_and_offset(f.view(), target(f, old));
    for id in assignments_of(f.view(), old) {
        let (mut record, mut value) = (f.record(id).clone(), expression(f.view(), id));
        if let Some(bytes) = &bytes {
            let variable = |id| described(f.view(), id).map(|value| value.variable);
            let mut homes =
                slot.as_inst().into_iter().flat_map(|slot| assignments_of(f.view(), slot));
            let Some(home) = homes.find(|&home| variable(home) == variable(id)) else { continue };
            let (home, own) = (extent(f.view(), home), extent(f.view(), id));
            let offset =
                (start as u64).wrapping_add(bytes.start).wrapping_mul(8).wrapping_add(home.offset);
            let part = Fragment {
                offset,
                bits: (bytes.end - bytes.start).saturating_mul(8).min(home.bits),
            };
            if part.offset < own.offset || part.end() > own.end() {
                continue;
            }
            if part != own {
                let kept = value.part(part.offset - own.offset, part.bits);
                record.values[..]
                    .iter_mut()
                    .filter(|_| kept.is_none())
                    .for_each(|value| *value = None);
                value = kept.unwrap_or(Expression::new(&[], Some(part)));
            }
        }
        if stored.is_some() {
            record.values = [stored.filter(|_| !record.is_list)].into();
            record.is_list = false;
        }
        let (address, expression) = (Some(target(f, new)), Expression::default().write(f.cx));
        record.store = Some(AssignedStore { id: assignment_id(f, new), address, expression });
        record.expression = Some(value.write(f.cx));
        insert_before(f, id, record);
    }
}

/// Removes what is said of a slot or a store that others have replaced.
#[inline]
pub(in crate::opt) fn forget(f: &mut FuncMut, inst: InstId) {
    if f.has_debug_records() {
        let is_slot = matches!(f.body[inst].op, Op::Alloca { .. });
        let declared = is_slot.then(|| naming(f.view(), inst, DebugRecordKind::Declare));
        for id in declared.into_iter().flatten().chain(assignments_of(f.view(), inst)) {
            f.remove_debug_record(id);
        }
    }
}

/// Notes the value that the variables of `slot` get from a store that is about to go.
#[inline]
pub(in crate::opt) fn promote_store(f: &mut FuncMut, slot: InstId, store: InstId) {
    if !f.has_debug_records() {
        return;
    }
    let key = |f: &FuncMut, id| {
        described(f.view(), id).map(|value| (value.variable, value.expression.fragment))
    };
    let mut covered = FxHashSet::default();
    for id in assignments_of(f.view(), store) {
        covered.insert(key(f, id));
        let record =
            DebugRecord { kind: DebugRecordKind::Value, store: None, ..f.record(id).clone() };
        f.replace_debug_record(id, record);
    }
    for id in assignments_of(f.view(), slot).chain(naming(f.view(), slot, DebugRecordKind::Declare))
    {
        let is_new = f.record(id).store.is_none() || covered.insert(key(f, id));
        if let Some(record) = is_new.then(|| as_value(f, id, f.operand(store, 0))).flatten() {
            f.add_debug_record(store, record);
        }
    }
}

/// Notes that the variables of `slot` are in `phi` from the start of its block.
#[inline]
pub(in crate::opt) fn promote_phi(f: &mut FuncMut, slot: InstId, phi: InstId) {
    if !f.has_debug_records() {
        return;
    }
    for id in assignments_of(f.view(), slot).chain(naming(f.view(), slot, DebugRecordKind::Declare))
    {
        let is_known = |known| {
            f.record(known).variable == f.record(id).variable
                && expression(f.view(), known) == expression(f.view(), id)
        };
        if !naming(f.view(), phi, DebugRecordKind::Value).into_iter().any(is_known)
            && let Some(record) = as_value(f, id, phi.into())
        {
            let first = f.first_non_phi(f.block_of(phi));
            f.insert_debug_record(first, 0, record);
        }
    }
}

/// Removes what names a slot as a place, now that its contents are values.
#[inline]
pub(in crate::opt) fn finish_promotion(f: &mut FuncMut, slot: InstId) {
    if f.has_debug_records() {
        forget(f, slot);
        for id in naming(f.view(), slot, DebugRecordKind::Value) {
            if expression(f.view(), id).words().first() == Some(&op::DEREF) {
                f.remove_debug_record(id);
            }
        }
    }
}

/// Gives a phi what the locations of the stores that reach it have in common.
pub(in crate::opt) fn locate_phi(
    f: &mut FuncMut,
    phi: InstId,
    incoming: Option<MdId>,
    calls: &mut MergedCalls,
) {
    let own = f.body[phi].debug_loc;
    f.body[phi].debug_loc = if f.operands(phi).is_empty() || own == incoming {
        incoming
    } else {
        let [own, incoming] = [own, incoming].map(|node| f.cx.md_location(node?));
        let merged = own.zip(incoming).map(|(own, incoming)| calls.merge(f.view(), own, incoming));
        merged.map(|merged| calls.add_to(f.cx, merged))
    };
}

/// The record that says that the slot which `declared` is about holds `value`.
fn as_value(f: &mut FuncMut, declared: RecordId, value: Value) -> Option<DebugRecord> {
    let words = expression(f.view(), declared);
    let fills =
        f.cx.alloc_size(f.type_of(value)).saturating_mul(8) >= extent(f.view(), declared).bits;
    let is_known = if words.words().first() == Some(&op::DEREF) {
        words == Expression::new(&[op::DEREF], None)
    } else {
        fills
    };
    let location = f.cx.md_location(f.record(declared).location)?.without_line();
    Some(DebugRecord {
        kind: DebugRecordKind::Value,
        values: [is_known.then_some(value)].into(),
        is_list: false,
        location: f.cx.add_md(Md::Location(location)),
        store: None,
        ..f.record(declared).clone()
    })
}
