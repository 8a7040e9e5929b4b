//! Keeps debug records true while the passes rewrite a function.
//!
//! Everything here returns at once for a function without records.

pub(crate) mod assignments;
mod counters;
mod prune;
mod salvage;
pub(super) mod slots;

pub(super) use self::counters::LoopValues;
pub(super) use self::prune::{place_values, remove_redundant};
pub(crate) use self::salvage::as_operations;
pub(super) use self::salvage::salvage;
use super::analysis::Loops;
use super::gep;
use crate::cfg::LoopId;
use crate::debug::{DebugValue, Expression};
use crate::ir::{
    BlockId, DebugRecord, DebugRecordKind, Flags, Func, FuncMut, InstId, MdId, Op, RecordId, Value,
};

/// The stack slot or other object that `pointer` is in, and how far in.
pub(crate) fn base_and_offset(f: Func, pointer: Value) -> (Value, i64) {
    gep::strip_constant_offsets(f, pointer, Flags::INBOUNDS)
}

/// The assignments that an `alloca` or a store stands for, newest first.
fn assignments_of(f: Func, inst: InstId) -> impl Iterator<Item = RecordId> + use<> {
    let id = f.has_debug_records().then(|| f.metadata(inst, "DIAssignID")).flatten();
    id.map(|id| f.records_naming(Value::Metadata(id))).into_iter().flatten()
}

fn described(f: Func, id: RecordId) -> Option<DebugValue> {
    crate::debug::Statement::of(f.cx, f.record(id)).map(|statement| statement.value)
}

fn expression(f: Func, id: RecordId) -> Expression {
    Expression::read(f.cx, f.record(id).expression)
}

/// Adds a record right before another.
fn insert_before(f: &mut FuncMut, next: RecordId, record: DebugRecord) {
    if let Some(owner) = f.record_owner(next) {
        let earlier = f.records_before(owner).iter().take_while(|&&id| id != next).count();
        f.insert_debug_record(owner, earlier, record);
    }
}

/// Makes the values before `inst` name what `replacement` gives for their operands.
/// LLVM: `fixupDbgVariableRecord`.
pub(super) fn replace_before(
    f: &mut FuncMut,
    inst: InstId,
    replacement: impl Fn(Value) -> Option<Value>,
) {
    for index in 0..f.records_before(inst).len() {
        let id = f.records_before(inst)[index];
        let mut record = f.record(id).clone();
        let address = record.store.as_mut().and_then(|store| store.address.as_mut());
        let is_a_value = |address: &&mut Value| record.values.contains(&Some(**address));
        let address = address.filter(is_a_value);
        for value in record.values.iter_mut().flatten().chain(address) {
            *value = replacement(*value).unwrap_or(*value);
        }
        if record.kind != DebugRecordKind::Declare && record != *f.record(id) {
            f.replace_debug_record(id, record);
        }
    }
}

/// Makes the values of a function name what `replacement` gives for their constants.
pub(super) fn replace_constants(f: &mut FuncMut, replacement: impl Fn(Value) -> Option<Value>) {
    if f.has_debug_records() {
        for inst in f.all_insts().collect::<Vec<_>>() {
            replace_before(f, inst, &replacement);
        }
    }
}

/// Where a loop starts in the source, leaving aside a `new` way into it. LLVM: `Loop::getStartLoc`.
pub(super) fn loop_start(f: Func, loops: &Loops, id: LoopId, new: BlockId) -> Option<MdId> {
    let header = loops.header(id);
    let branches = |inside: bool| {
        let sources = f
            .predecessors(header)
            .filter(move |&from| from != new && loops.contains(id, from) == inside);
        sources.map(|from| f.terminator(from))
    };
    let mut hints = branches(true).map(|branch| f.metadata(branch, "llvm.loop"));
    let hints = hints.next().flatten().filter(|&first| hints.all(|other| other == Some(first)));
    let mut items = hints.into_iter().flat_map(|hints| f.cx.md_items(hints)).flatten().copied();
    let entry =
        branches(false).next().filter(|&jump| f[jump].op == Op::Br && branches(false).count() == 1);
    let stated = items.find(|&item| f.cx.md_location(item).is_some());
    stated.or_else(|| f[entry?].debug_loc).or(f[f.terminator(header)].debug_loc)
}
