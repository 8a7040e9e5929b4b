//! Addresses, as a base and a constant offset. LLVM: `selectADDR`.

use crate::dag::{Dag, Flags, Op, Value, Vt};

/// The base and the offset of `address`. The offset takes in constants while it fits 32 bits.
pub(super) fn select(dag: &mut Dag, address: Value) -> [Value; 2] {
    let (mut rest, mut offset) = (without_alignment(dag, address), 0);
    while is_sum(dag, rest)
        && let Some(addend) = dag.const_i64(dag.operand(rest, 1))
        && let Ok(sum) = i32::try_from(addend.wrapping_add(offset))
    {
        (rest, offset) = (without_alignment(dag, dag.operand(rest, 0)), sum.into());
    }
    let offset = dag.target_constant(offset, Vt::I32);
    [base(dag, rest), offset]
}

/// A global, a symbol or a frame slot as an immediate; any other value as it is.
pub(super) fn base(dag: &mut Dag, value: Value) -> Value {
    let op = match dag.op(value) {
        Op::GlobalAddress => Op::TargetGlobalAddress,
        Op::ExternalSymbol => Op::TargetExternalSymbol,
        Op::FrameIndex => Op::TargetFrameIndex,
        _ => return value,
    };
    dag.leaf(op, dag.vt(value), dag.payload(value))
}

fn is_sum(dag: &Dag, value: Value) -> bool {
    dag.op(value) == Op::Add
        || dag.op(value) == Op::Or && dag.flags(value).contains(Flags::DISJOINT)
}

fn without_alignment(dag: &Dag, value: Value) -> Value {
    if dag.op(value) == Op::AssertAlign { dag.operand(value, 0) } else { value }
}
