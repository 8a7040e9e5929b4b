//! The NVVM intrinsics that have no pattern, because a flag or the target picks their opcode.
//!
//! LLVM names these opcodes after their intrinsics, so they are looked up by name.

use smallvec::SmallVec;

use super::pattern::require_available;
use crate::dag::{Dag, NodeId, Op, Value, Vt, space};
use crate::ir::intrinsic::Nvvm;
use crate::mc::{Opcode, ReductionOp};
use crate::{Error, Result};

type Operands = SmallVec<[Value; 16]>;

/// The position of an intrinsic node's number among its operands.
pub(super) fn number_position(op: Op) -> Option<usize> {
    match op {
        Op::IntrinsicWoChain => Some(0),
        Op::IntrinsicWChain | Op::IntrinsicVoid => Some(1),
        _ => None,
    }
}

/// The NVVM intrinsic that a node calls.
#[inline]
pub(crate) fn called(dag: &Dag, node: NodeId) -> Option<Nvvm> {
    let number = dag.const_u64(dag.operand(node, number_position(dag.op(node))?))?;
    Nvvm::from_index(number as usize)
}

/// An intrinsic with patterns that the same targets have: for most, the intrinsic itself.
pub(super) fn available_like(called: Nvvm) -> Nvvm {
    let name = called.name();
    match name.split('.').skip(2).collect::<Vec<_>>()[..] {
        ["tcgen05", "ld" | "st", ..] => Nvvm::tcgen05_wait_ld,
        ["cp", "async", "bulk", "tensor", "reduce", ..] => Nvvm::cp_async_bulk_commit_group,
        ["f32x4", ..] => Nvvm::lookup(&name.replace(".relu", "")).unwrap_or(called),
        // Lowered before selection, to what every target has.
        ["prmt" | "ldu" | "reflect" | "internal", ..] => Nvvm::read_ptx_sreg_tid_x,
        _ => called,
    }
}

pub(super) fn select(dag: &mut Dag, node: NodeId, called: Nvvm) -> Result<()> {
    let name = called.name();
    let (opcode, mut operands) = if let Some(form) = name.strip_prefix("llvm.nvvm.tcgen05.") {
        require_available(dag, called)?;
        tensor_memory_access(dag, node, form)
    } else if let Some(form) = name.strip_prefix("llvm.nvvm.cp.async.bulk.tensor.reduce.") {
        require_available(dag, called)?;
        tensor_reduction(dag, node, form)
    } else {
        return Err(Error::unsupported(format!("LLVM 22 has no instruction for `{called}`")));
    };
    operands.push(dag.operand(node, 0));
    let vts = SmallVec::<[Vt; 8]>::from_slice(dag.vts(node));
    let selected = dag.machine_node(opcode.parse::<Opcode>()?, dag.loc(node), &vts, &operands);
    dag.replace_node(node, selected);
    dag.remove_dead_node(node);
    Ok(())
}

/// The arguments of a call with a chain, and whether the last, a flag, is set.
fn split_flag(dag: &Dag, node: NodeId) -> (Operands, bool) {
    let mut arguments = Operands::from_slice(&dag.operands(node)[2..]);
    let flag = arguments.pop().is_some_and(|flag| !dag.is_zero(flag));
    (arguments, flag)
}

/// `form` is like `ld.16x64b.x2`. LLVM: `SelectTcgen05Ld`, `SelectTcgen05St`.
fn tensor_memory_access(dag: &mut Dag, node: NodeId, form: &str) -> (String, Operands) {
    let (mut operands, packs) = split_flag(dag, node);
    // The offset of the second half.
    if form.contains("16x32bx2") {
        let offset = dag.const_i64(operands[1]).unwrap_or_default();
        operands[1] = dag.target_constant(offset, Vt::I32);
    }
    let (direction, suffix) =
        if form.starts_with("ld") { ("LD", "_PACK") } else { ("ST", "_UNPACK") };
    let shape = form["ld".len()..].replace('.', "_");
    (format!("TCGEN05_{direction}{shape}{}", if packs { suffix } else { "" }), operands)
}

/// `form` is like `add.tile.2d`. LLVM: `SelectCpAsyncBulkTensorReduceCommon`.
fn tensor_reduction(dag: &mut Dag, node: NodeId, form: &str) -> (String, Operands) {
    let (mut operands, has_cache_hint) = split_flag(dag, node);
    if !has_cache_hint {
        operands.pop();
    }
    let form = form.to_uppercase();
    let [operation, mode, dimensions] = form.split('.').collect::<Vec<_>>()[..] else {
        unreachable!("every tensor reduction is named in three parts");
    };
    let operation = match operation {
        "ADD" => ReductionOp::Add,
        "MIN" => ReductionOp::Min,
        "MAX" => ReductionOp::Max,
        "INC" => ReductionOp::Inc,
        "DEC" => ReductionOp::Dec,
        "AND" => ReductionOp::And,
        "OR" => ReductionOp::Or,
        _ => ReductionOp::Xor,
    };
    operands.push(dag.target_constant(operation as i64, Vt::I32));
    let short = if dag.env.pointer_vt(space::SHARED) == Vt::I32 { "SHARED32_" } else { "" };
    let hint = if has_cache_hint { "_CH" } else { "" };
    (format!("CP_ASYNC_BULK_TENSOR_RED_{dimensions}_{short}{mode}{hint}"), operands)
}
