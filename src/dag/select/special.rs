//! The computations and branches that llc selects by hand.

use super::{Operands, address, pattern, replace};
use crate::dag::{Dag, NodeId, Op, Value, Vt};
use crate::mc::{CvtMode, Opcode, Rounding};
use crate::num::{Float, FloatKind};

/// A shift and a mask, or two shifts, as one `bfe`. LLVM: `tryBFE`.
pub(super) fn bit_field(dag: &mut Dag, node: NodeId) -> Option<()> {
    let (vt, [inner, outer]) = (dag.vt(node.value(0)), dag.args(node));
    let outer = dag.const_u64(outer).filter(|_| matches!(vt, Vt::I32 | Vt::I64))?;
    let bits = u64::from(vt.bits());
    let constant = dag.const_u64(*dag.operands(inner).get(1)?)?;
    let is_arithmetic = dag.op(node) == Op::Sra;
    let (start, length, is_signed) = match (dag.op(node), dag.op(inner)) {
        (Op::And, Op::Srl | Op::Sra) => {
            let length = u64::from(outer.trailing_ones());
            // llc measures the field against the width of the shift's amount, not of its value.
            let is_field = outer != 0
                && outer.count_ones() == outer.trailing_ones()
                && constant + length <= 32;
            is_field.then_some((constant, length, false))?
        }
        (Op::Srl | Op::Sra, Op::And) => {
            let (low, end) =
                (u64::from(constant.trailing_zeros()), u64::from(64 - constant.leading_zeros()));
            let is_field =
                low + u64::from(constant.count_ones()) == end && (low..=end).contains(&outer);
            is_field.then(|| (outer, end - outer, is_arithmetic && end == bits))?
        }
        (Op::Srl | Op::Sra, Op::Shl) => (constant..bits)
            .contains(&outer)
            .then(|| (outer - constant, bits - outer, is_arithmetic))?,
        _ => return None,
    };
    let opcode = match (vt, is_signed) {
        (Vt::I32, false) => Opcode::BFE_U32rii,
        (Vt::I32, true) => Opcode::BFE_S32rii,
        (_, false) => Opcode::BFE_U64rii,
        (_, true) => Opcode::BFE_S64rii,
    };
    let [start, length] = [start, length].map(|number| dag.target_constant(number as i64, Vt::I32));
    replace(dag, node, opcode, &[dag.operand(inner, 0), start, length]);
    Some(())
}

/// Where both lanes of a pair are read, one move takes both out. LLVM: `tryEXTRACT_VECTOR_ELEMENT`.
pub(super) fn both_lanes(dag: &mut Dag, node: NodeId) -> Option<()> {
    let vector = dag.operand(node, 0);
    let vt = Some(dag.vt(vector)).filter(|vt| vt.lanes() == 2)?;
    let readers = [0, 1].map(|lane| {
        let reads = |&user: &NodeId| {
            dag.as_op(user, Op::ExtractVectorElt)
                .is_some_and(|[from, index]| from == vector && dag.const_u64(index) == Some(lane))
        };
        dag.users(vector).filter(reads).collect::<smallvec::SmallVec<[NodeId; 2]>>()
    });
    if readers.iter().any(|readers| readers.is_empty()) {
        return None;
    }
    let opcode = if vt.bits() == 32 { Opcode::I32toV2I16 } else { Opcode::I64toV2I32 };
    let unpacked = dag.machine_node(opcode, dag.loc(node), &[vt.scalar(); 2], &[vector]);
    for (readers, lane) in readers.into_iter().zip(0..) {
        readers
            .into_iter()
            .for_each(|reader| dag.replace_value(reader.value(0), unpacked.value(lane)));
    }
    Some(())
}

pub(super) fn compare_pairs(dag: &mut Dag, node: NodeId) {
    let [a, b, cond] = dag.args(node);
    let opcode =
        if dag.op(node) == Op::SetpF16x2 { Opcode::SETP_f16x2rr } else { Opcode::SETP_bf16x2rr };
    let mode = dag.target_constant(pattern::cmp_mode(dag.cond_of(cond)) as i64, Vt::I32);
    // `setp.bf16x2` has no `.ftz`.
    let ftz =
        dag.target_constant((dag.env.f32_ftz && opcode == Opcode::SETP_f16x2rr).into(), Vt::I1);
    replace(dag, node, opcode, &[a, b, mode, ftz]);
}

/// Before sm_90, `fma` is the only arithmetic on bfloat. LLVM: `tryBF16ArithToFMA`.
pub(super) fn bfloat_arithmetic(dag: &mut Dag, node: NodeId) -> Option<()> {
    let (at, vt, [a, b]) = (dag.loc(node), dag.vt(node.value(0)), dag.args(node));
    if vt.scalar() != Vt::BF16 || dag.env.target.has(90, 78) {
        return None;
    }
    let op = dag.op(node);
    let mut constant = |value: f64| {
        let value = Float::from_f64(FloatKind::BFloat, value);
        let (opcode, immediate) = if vt.is_vector() {
            (Opcode::MOV_B32_i, dag.target_constant(value.to_bits() as i64 * 0x1_0001, Vt::I32))
        } else {
            (Opcode::MOV_BF16_i, dag.float_leaf(Op::TargetConstantFp, value))
        };
        dag.machine_node(opcode, at, &[vt], &[immediate]).value(0)
    };
    let operands = match op {
        Op::FAdd => [a, constant(1.0), b],
        Op::FSub => [b, constant(-1.0), a],
        // Adding -0 keeps the sign of a zero product.
        _ => [a, b, constant(-0.0)],
    };
    replace(
        dag,
        node,
        if vt.is_vector() { Opcode::FMA_BF16x2rrr } else { Opcode::FMA_BF16rrr },
        &operands,
    );
    Some(())
}

/// A true bit is -1. llc's pattern for this one type makes it 1.
pub(super) fn signed_bit_to_bfloat(dag: &mut Dag, node: NodeId) -> Option<()> {
    let bit = dag.operand(node, 0);
    if (dag.vt(bit), dag.vt(node.value(0))) != (Vt::I1, Vt::BF16) {
        return None;
    }
    let numbers = [-1, 0, CvtMode::new(Rounding::Rn).value()];
    let [yes, no, mode] = numbers.map(|number| dag.target_constant(number, Vt::I32));
    let word = dag.machine_node(Opcode::SELP_b32ii, dag.loc(node), &[Vt::I32], &[yes, no, bit]);
    replace(dag, node, Opcode::CVT_bf16_s32, &[word.value(0), mode]);
    Some(())
}

/// Legalization has left the two halves as operands of the copy.
pub(super) fn copy_to_wide_register(dag: &mut Dag, node: NodeId) {
    let (at, [chain, register, low, high]) = (dag.loc(node), dag.args(node));
    let whole = dag.machine_node(Opcode::V2I64toI128, at, &[Vt::I128], &[low, high]).value(0);
    let mut operands = Operands::from_slice(&[chain, register, whole]);
    operands.extend(dag.operands(node).get(4).copied());
    let copy = dag.multi(Op::CopyToReg, at, &[Vt::OTHER, Vt::GLUE], &operands);
    dag.replace_node(node, copy.node);
    dag.remove_dead_node(node);
}

pub(super) fn copy_from_wide_register(dag: &mut Dag, node: NodeId) {
    let [chain, register, glue] = dag.args(node);
    replace(dag, node, Opcode::I128toV2I64, &[register, chain, glue]);
}

/// Lists the targets, then branches to one of them. LLVM: `selectBR_JT`.
pub(super) fn jump_table(dag: &mut Dag, node: NodeId) {
    const GLUED: [Vt; 2] = [Vt::OTHER, Vt::GLUE];
    let (at, [chain, table, index]) = (dag.loc(node), dag.args(node));
    let number = dag.target_constant(dag.index(table).into(), Vt::I32);
    let table = dag.index(table) as usize;
    let targets: Vec<Value> =
        std::mem::take(&mut dag.jump_tables[table]).into_iter().map(|to| dag.block(to)).collect();
    let (&last, others) = targets.split_last().expect("a jump table has targets");
    let mut list = dag.machine_node(Opcode::BRX_START, at, &GLUED, &[number, chain]);
    for &target in others {
        list =
            dag.machine_node(Opcode::BRX_ITEM, at, &GLUED, &[target, list.value(0), list.value(1)]);
    }
    replace(dag, node, Opcode::BRX_END, &[last, index, number, list.value(0), list.value(1)]);
}

/// The builder has put a mark after each memory operand, where its offset goes.
pub(super) fn inline_asm(dag: &mut Dag, node: NodeId) {
    let mut operands = Operands::from_slice(dag.operands(node));
    for mark in 1..operands.len() {
        if dag.op(operands[mark]) == Op::ValueType {
            let address = address::select(dag, operands[mark - 1]);
            operands[mark - 1..=mark].copy_from_slice(&address);
        }
    }
    dag.update_operands(node, &operands);
}
