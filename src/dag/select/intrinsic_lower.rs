//! The custom lowering of NVVM intrinsics, which the legalizers call.
//!
//! Instructions take vectors and 128-bit values as separate registers. Where LLVM moves to a node
//! of its own for that, the call here stays a call of the intrinsic, with its operands spread out.

use smallvec::{SmallVec, smallvec};

use super::intrinsic::{available_like, called, number_position};
use crate::dag::{Dag, Flags, NodeId, Op, Payload, Value, Vt};
use crate::ir::intrinsic::Nvvm;
use crate::mc::{CvtMode, PrmtMode, Rounding};

type Values = SmallVec<[Value; 4]>;

/// A value for each result of an intrinsic's node, or `None` if the node can stay.
///
/// LLVM: `lowerIntrinsicWOChain`, `lowerIntrinsicWChain`, `lowerIntrinsicVoid` and
/// `ReplaceINTRINSIC_W_CHAIN`, but for `ldu`.
pub(crate) fn lower_intrinsic(dag: &mut Dag, node: NodeId) -> Option<Values> {
    let called = called(dag, node)?;
    let name = &called.name()["llvm.nvvm.".len()..];
    if let Some(mode) = prmt_mode(called) {
        Some(smallvec![permute(dag, node, mode)])
    } else if called == Nvvm::internal_addrspace_wrap {
        Some(smallvec![dag.operand(node, 1)])
    } else if name.starts_with("tcgen05.ld.") {
        spread_result(dag, node)
    } else if name.starts_with("tcgen05.") || name.starts_with("clusterlaunchcontrol.") {
        let operands = spread_operands(dag, node)?;
        Some(smallvec![rebuild(dag, node, &[dag.vt(node.value(0))], &operands).value(0)])
    } else if name.starts_with("f32x4.") {
        round_stochastically(dag, node, called)
    } else {
        None
    }
}

fn prmt_mode(called: Nvvm) -> Option<PrmtMode> {
    Some(match called {
        Nvvm::prmt => PrmtMode::None,
        Nvvm::prmt_f4e => PrmtMode::F4e,
        Nvvm::prmt_b4e => PrmtMode::B4e,
        Nvvm::prmt_rc8 => PrmtMode::Rc8,
        Nvvm::prmt_ecl => PrmtMode::Ecl,
        Nvvm::prmt_ecr => PrmtMode::Ecr,
        Nvvm::prmt_rc16 => PrmtMode::Rc16,
        _ => return None,
    })
}

fn permute(dag: &mut Dag, node: NodeId, mode: PrmtMode) -> Value {
    let (a, b, selector) = match *dag.operands(node) {
        [_, a, selector] => (a, dag.constant(0, Vt::I32), selector),
        _ => (dag.operand(node, 1), dag.operand(node, 2), dag.operand(node, 3)),
    };
    let mode = dag.constant(mode as u64, Vt::I32);
    dag.node(Op::Prmt, dag.loc(node), Vt::I32, &[a, b, selector, mode])
}

/// The same call with other types and operands.
fn rebuild(dag: &mut Dag, node: NodeId, vts: &[Vt], operands: &[Value]) -> NodeId {
    let (op, at) = (dag.op(node), dag.loc(node));
    match dag.mem(node).copied() {
        Some(mem) => dag.mem_node(op, at, vts, operands, mem),
        None => dag.intern(op, at, vts, operands, Payload::None, Flags::NONE),
    }
}

/// The operands with each vector as its lanes and each `i128` as its halves, if there are any.
fn spread_operands(dag: &mut Dag, node: NodeId) -> Option<Vec<Value>> {
    let at = dag.loc(node);
    let mut operands = Vec::new();
    for index in 0..dag.operands(node).len() {
        let mut operand = dag.operand(node, index);
        if dag.vt(operand) == Vt::I128 {
            operand = dag.unary(Op::Bitcast, at, Vt::I64.vector(2), operand);
        }
        let vt = dag.vt(operand);
        if vt.is_vector() {
            operands.extend(
                (0..vt.lanes()).map(|lane| dag.extract_lane(at, vt.scalar(), operand, lane)),
            );
        } else {
            operands.push(operand);
        }
    }
    (operands != dag.operands(node)).then_some(operands)
}

/// A load of a vector as one with a result for each lane. LLVM: `lowerTcgen05Ld`.
fn spread_result(dag: &mut Dag, node: NodeId) -> Option<Values> {
    let vt = Some(dag.vt(node.value(0))).filter(|vt| vt.is_vector())?;
    let mut vts = vec![vt.scalar(); vt.lanes() as usize];
    vts.push(Vt::OTHER);
    let operands = Values::from_slice(dag.operands(node));
    let load = rebuild(dag, node, &vts, &operands);
    let lanes: Vec<_> = (0..vt.lanes()).map(|lane| load.value(lane)).collect();
    Some(smallvec![dag.node(Op::BuildVector, dag.loc(node), vt, &lanes), load.value(vt.lanes())])
}

/// The form without `.relu` has the patterns for both, told apart by a last operand.
/// LLVM: `lowerCvtRSIntrinsics`.
fn round_stochastically(dag: &mut Dag, node: NodeId, called: Nvvm) -> Option<Values> {
    let mut operands = spread_operands(dag, node)?;
    let plain = available_like(called);
    let number = &mut operands[number_position(dag.op(node))?];
    *number = dag.target_constant(plain.index() as i64, dag.vt(*number));
    let mode = CvtMode::new(Rounding::Rs);
    let mode = if plain == called { mode } else { mode.relu() };
    operands.push(dag.signed_constant(mode.value(), Vt::I32));
    Some(smallvec![rebuild(dag, node, &[dag.vt(node.value(0))], &operands).value(0)])
}
