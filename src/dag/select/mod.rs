//! Turns each node of a legal DAG into a machine instruction. LLVM: `DoInstructionSelection`.
//!
//! Users are selected before their operands, so that a pattern can take in the nodes below it;
//! those that are then left unused are never selected. Copies, token factors, inline assembly and
//! lifetime markers stay as they are.

mod address;
mod intrinsic;
mod intrinsic_lower;
mod memory;
mod pattern;
mod special;

use smallvec::SmallVec;

pub(crate) use self::intrinsic::called as called_intrinsic;
pub(crate) use self::intrinsic_lower::lower_intrinsic;
use super::{Dag, Mem, MemFlags, MemOrder, NodeId, Op, Payload, Value, Vt};
use crate::entity::Entity;
use crate::ir::Nvvm;
use crate::mc::Opcode;
use crate::{Result, machine};

type Operands = SmallVec<[Value; 16]>;

pub(super) fn run(dag: &mut Dag) -> Result<()> {
    if !dag.is_sorted() {
        dag.sort_topologically();
    }
    let mut next = Some(dag.root().node);
    while let Some(node) = next {
        if !is_final(dag.op(node)) && !dag.is_unused(node) {
            let at = dag.loc(node);
            select(dag, node).inspect_err(|_| dag.blamed = at.inst)?;
        }
        next = dag.prev_node(node);
    }
    dag.extents.sort_unstable_by_key(|entry| entry.0.index());
    Ok(())
}

/// Whether such a node is left as it is.
#[inline]
#[rustfmt::skip]
fn is_final(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Machine | EntryToken | TokenFactor | LifetimeStart | LifetimeEnd | BasicBlock | Register
            | TargetConstant | TargetConstantFp | TargetGlobalAddress | TargetFrameIndex
            | TargetExternalSymbol
    )
}

fn select(dag: &mut Dag, node: NodeId) -> Result<()> {
    use Op::*;
    let op = dag.op(node);
    if let Some(mem) = dag.mem(node).copied().map(memory::in_known_space) {
        dag.set_access(node, access_flags(&mem));
        let is_uniform = || {
            matches!(
                called_intrinsic(dag, node),
                Some(Nvvm::ldu_global_f | Nvvm::ldu_global_i | Nvvm::ldu_global_p)
            )
        };
        return match op {
            Load | AtomicLoad | NvMaskedLoad | LoadV2 | LoadV4 | LoadV8 => {
                memory::load(dag, node, mem)
            }
            Store | AtomicStore | StoreV2 | StoreV4 | StoreV8 => memory::store(dag, node, mem),
            AtomicCmpSwapB128 | AtomicSwapB128 => memory::wide_atomic(dag, node, mem),
            _ if matches!(op, LduV2 | LduV4) || is_uniform() => {
                memory::uniform_load(dag, node, mem)
            }
            _ => pattern::select(dag, node),
        };
    }
    let is_wide = || dag.vt(dag.operand(node, 1)) == Vt::I128;
    match op {
        CopyToReg if is_wide() => special::copy_to_wide_register(dag, node),
        CopyFromReg if is_wide() => special::copy_from_wide_register(dag, node),
        CopyToReg | CopyFromReg => {}
        AssertSext | AssertZext | AssertAlign | AssertNoFpClass => {
            bypass(dag, node, dag.operand(node, 0))
        }
        Undef | Poison => become_pseudo(dag, node, machine::Op::ImplicitDef),
        Freeze => become_pseudo(dag, node, machine::Op::Copy),
        InlineAsm => special::inline_asm(dag, node),
        AtomicFence => memory::fence(dag, node)?,
        AddrSpaceCast => memory::cast(dag, node)?,
        StrictFMul => {
            let (vt, operands) = (dag.vt(node.value(0)), dag.args::<2>(node));
            dag.morph(node, FMul, &[vt], &operands, Payload::None);
            pattern::select(dag, node)?;
        }
        BrJt => special::jump_table(dag, node),
        SetpF16x2 | SetpBf16x2 => special::compare_pairs(dag, node),
        UnpackVector => drop(replace(dag, node, Opcode::I64toV2I32, &[dag.operand(node, 0)])),
        _ => {
            let by_hand = match op {
                And | Srl | Sra => special::bit_field(dag, node),
                ExtractVectorElt => special::both_lanes(dag, node),
                FAdd | FSub | FMul => special::bfloat_arithmetic(dag, node),
                SintToFp => special::signed_bit_to_bfloat(dag, node),
                _ => None,
            };
            by_hand.map_or_else(|| pattern::select(dag, node), Ok)?;
        }
    }
    Ok(())
}

fn access_flags(mem: &Mem) -> machine::MemFlags {
    let mut flags = machine::MemFlags::empty();
    flags.set(machine::MemFlags::LOAD, mem.flags.contains(MemFlags::LOAD));
    flags.set(machine::MemFlags::STORE, mem.flags.contains(MemFlags::STORE));
    flags.set(machine::MemFlags::INVARIANT, mem.flags.contains(MemFlags::INVARIANT));
    flags.set(machine::MemFlags::DEREFERENCEABLE, mem.flags.contains(MemFlags::DEREFERENCEABLE));
    let is_unordered = matches!(mem.order, MemOrder::NotAtomic | MemOrder::Unordered);
    flags.set(machine::MemFlags::ORDERED, mem.is_volatile() || !is_unordered);
    flags
}

/// Replaces a node with a new instruction that has the same results.
fn replace(dag: &mut Dag, node: NodeId, opcode: Opcode, operands: &[Value]) -> NodeId {
    let vts = SmallVec::<[Vt; 4]>::from_slice(dag.vts(node));
    // Changing it in place is quicker, and only debug values could tell the difference.
    let payload = Payload::Opcode(opcode.into());
    if dag.debug.all.is_empty()
        && dag.morph_unless_known(node, Op::Machine, &vts, operands, payload).is_none()
    {
        dag.set_mark(node, -1);
        dag.reverse_uses(node);
        return node;
    }
    let selected = dag.machine_node(opcode, dag.loc(node), &vts, operands);
    dag.set_access(selected, dag.access(node));
    dag.replace_node(node, selected);
    dag.remove_dead_node(node);
    selected
}

/// Replaces a node that has one result with `value`.
fn bypass(dag: &mut Dag, node: NodeId, value: Value) {
    dag.replace_value(node.value(0), value);
    dag.remove_dead_node(node);
}

fn become_pseudo(dag: &mut Dag, node: NodeId, op: machine::Op) {
    let (vt, operands) = (dag.vt(node.value(0)), Operands::from_slice(dag.operands(node)));
    let selected = dag.morph(node, Op::Machine, &[vt], &operands, Payload::Opcode(op));
    if selected != node {
        bypass(dag, node, selected.value(0));
    }
}
