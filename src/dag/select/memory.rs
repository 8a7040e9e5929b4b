//! Loads, stores, fences and address-space casts, whose forms are too many for patterns.

use super::{Operands, address, replace};
use crate::dag::{
    Dag, LoadExt, Loc, Mem, MemBase, MemFlags, MemOrder, MemScope, NodeId, Op, Payload, Value, Vt,
    space,
};
use crate::entity::Entity;
use crate::machine::Extent;
use crate::mc::{CvtMode, Opcode, Ordering, Sign};
use crate::{Error, Result};

/// The forms of an instruction for 16, 32 and 64-bit registers, for 1, 2, 4 and 8 of them.
type Forms = [[Option<Opcode>; 3]; 4];

const LOADS: Forms = [
    [Some(Opcode::LD_i16), Some(Opcode::LD_i32), Some(Opcode::LD_i64)],
    [Some(Opcode::LDV_i16_v2), Some(Opcode::LDV_i32_v2), Some(Opcode::LDV_i64_v2)],
    [Some(Opcode::LDV_i16_v4), Some(Opcode::LDV_i32_v4), Some(Opcode::LDV_i64_v4)],
    [None, Some(Opcode::LDV_i32_v8), None],
];
#[rustfmt::skip]
const NON_COHERENT_LOADS: Forms = [
    [Some(Opcode::LD_GLOBAL_NC_i16), Some(Opcode::LD_GLOBAL_NC_i32), Some(Opcode::LD_GLOBAL_NC_i64)],
    [Some(Opcode::LD_GLOBAL_NC_v2i16), Some(Opcode::LD_GLOBAL_NC_v2i32), Some(Opcode::LD_GLOBAL_NC_v2i64)],
    [Some(Opcode::LD_GLOBAL_NC_v4i16), Some(Opcode::LD_GLOBAL_NC_v4i32), Some(Opcode::LD_GLOBAL_NC_v4i64)],
    [None, Some(Opcode::LD_GLOBAL_NC_v8i32), None],
];
#[rustfmt::skip]
const UNIFORM_LOADS: Forms = [
    [Some(Opcode::LDU_GLOBAL_i16), Some(Opcode::LDU_GLOBAL_i32), Some(Opcode::LDU_GLOBAL_i64)],
    [Some(Opcode::LDU_GLOBAL_v2i16), Some(Opcode::LDU_GLOBAL_v2i32), Some(Opcode::LDU_GLOBAL_v2i64)],
    [Some(Opcode::LDU_GLOBAL_v4i16), Some(Opcode::LDU_GLOBAL_v4i32), None],
    [None; 3],
];
const STORES: Forms = [
    [Some(Opcode::ST_i16), Some(Opcode::ST_i32), Some(Opcode::ST_i64)],
    [Some(Opcode::STV_i16_v2), Some(Opcode::STV_i32_v2), Some(Opcode::STV_i64_v2)],
    [Some(Opcode::STV_i16_v4), Some(Opcode::STV_i32_v4), Some(Opcode::STV_i64_v4)],
    [None, Some(Opcode::STV_i32_v8), None],
];

/// LLVM's number for a sign-extending load, in the operand of a vector load.
const SIGN_EXTENDING: u64 = 2;

/// The form that moves `count` registers of type `vt`, and how many bits each has in memory.
fn form(forms: &Forms, mem: &Mem, count: u32, vt: Vt) -> Result<(Opcode, i64)> {
    let width = mem.vt.bits() / count;
    let column = [16, 32, 64].iter().position(|&bits| bits == vt.bits());
    let opcode = column.and_then(|column| forms[count.ilog2() as usize][column]);
    let opcode = opcode.filter(|_| width.is_power_of_two() && width >= 8);
    let message = || format!("PTX has no such access to a `{:?}` in memory", mem.vt);
    Ok((opcode.ok_or_else(|| Error::unsupported(message()))?, width.into()))
}

fn numbers(dag: &mut Dag, numbers: impl IntoIterator<Item = i64>, operands: &mut Operands) {
    numbers.into_iter().for_each(|number| operands.push(dag.target_constant(number, Vt::I32)));
}

/// Appends the last operands of an access.
fn address_and_chain(dag: &mut Dag, node: NodeId, chain: Value, operands: &mut Operands) {
    let [base, offset] = address::select(dag, dag.address(node));
    [base, offset, chain].into_iter().for_each(|operand| operands.push(operand));
}

/// An address space that PTX does not have is taken for the generic one, as by llc.
pub(super) fn in_known_space(mem: Mem) -> Mem {
    use space::*;
    match mem.space {
        GLOBAL | SHARED | CONST | LOCAL | SHARED_CLUSTER | PARAM => mem,
        _ => Mem { space: GENERIC, ..mem },
    }
}

pub(super) fn load(dag: &mut Dag, node: NodeId, mem: Mem) -> Result<()> {
    let (count, vt) = (dag.num_values(node) - 1, dag.vt(node.value(0)));
    let (used_bytes, is_signed) = match dag.op(node) {
        Op::Load | Op::AtomicLoad => (-1, mem.ext == LoadExt::Sign),
        _ => {
            let [used, extension] = [3, 4].map(|index| dag.const_u64(dag.operand(node, index)));
            (used.map_or(-1, |used| used as i64), extension == Some(SIGN_EXTENDING))
        }
    };
    let is_non_coherent = mem.space == space::GLOBAL
        && mem.flags.contains(MemFlags::INVARIANT)
        && dag.env.target.sm().number() >= 32;
    let (opcode, width) =
        form(if is_non_coherent { &NON_COHERENT_LOADS } else { &LOADS }, &mem, count, vt)?;
    let (mut operands, mut chain) = (Operands::new(), dag.operand(node, 0));
    if !is_non_coherent {
        let semantics = order_access(dag, node, &mem, &mut chain)?;
        numbers(dag, semantics, &mut operands);
    }
    let sign = if is_signed { Sign::Signed } else { Sign::Untyped };
    numbers(dag, [sign as i64, width, used_bytes], &mut operands);
    address_and_chain(dag, node, chain, &mut operands);
    if is_non_coherent {
        dag.set_access(node, crate::machine::MemFlags::empty());
        replace(dag, node, opcode, &operands);
    } else {
        replace_access(dag, node, opcode, &operands, &mem);
    }
    Ok(())
}

pub(super) fn uniform_load(dag: &mut Dag, node: NodeId, mem: Mem) -> Result<()> {
    let (opcode, width) =
        form(&UNIFORM_LOADS, &mem, dag.num_values(node) - 1, dag.vt(node.value(0)))?;
    let [base, offset] = address::select(dag, dag.address(node));
    let operands = [dag.target_constant(width, Vt::I32), base, offset, dag.operand(node, 0)];
    replace(dag, node, opcode, &operands);
    Ok(())
}

pub(super) fn store(dag: &mut Dag, node: NodeId, mem: Mem) -> Result<()> {
    if mem.space == space::CONST {
        return Err(Error::invalid("a store to constant memory, which cannot be written"));
    }
    let count = match dag.op(node) {
        Op::StoreV2 => 2,
        Op::StoreV4 => 4,
        Op::StoreV8 => 8,
        _ => 1,
    };
    let (opcode, width) = form(&STORES, &mem, count as u32, dag.vt(dag.operand(node, 1)))?;
    let mut chain = dag.operand(node, 0);
    let semantics = order_access(dag, node, &mem, &mut chain)?;
    let mut operands = Operands::new();
    (1..count + 1).for_each(|index| operands.push(stored_value(dag, dag.operand(node, index))));
    numbers(dag, semantics.into_iter().chain([width]), &mut operands);
    address_and_chain(dag, node, chain, &mut operands);
    replace_access(dag, node, opcode, &operands, &mem);
    Ok(())
}

fn replace_access(dag: &mut Dag, node: NodeId, opcode: Opcode, operands: &[Value], mem: &Mem) {
    let known = dag.num_ids();
    let selected = replace(dag, node, opcode, operands);
    if let MemBase::Ir(pointer) = mem.base
        && dag.env.optimizes()
        && (selected == node || selected.index() >= known)
    {
        let extent = Extent { pointer, offset: mem.offset, size: mem.vt.store_bytes() };
        dag.extents.push((selected, extent));
    }
}

/// A store takes a constant as it is.
fn stored_value(dag: &mut Dag, value: Value) -> Value {
    let value = dag.as_op(value, Op::Bitcast).map_or(value, |[source]| source);
    super::pattern::immediate(dag, value)
}

/// The ordering, scope and address space of an access. Puts a fence on `chain` if it needs one.
/// LLVM: `insertMemoryInstructionFence`.
fn order_access(dag: &mut Dag, node: NodeId, mem: &Mem, chain: &mut Value) -> Result<[i64; 3]> {
    let target = dag.env.target;
    let ordering = match mem.order {
        _ if matches!(mem.space, space::LOCAL | space::CONST | space::PARAM) => Ordering::NotAtomic,
        MemOrder::NotAtomic if mem.is_volatile() => Ordering::Volatile,
        MemOrder::NotAtomic => Ordering::NotAtomic,
        MemOrder::Unordered | MemOrder::Monotonic => match mem.is_volatile() {
            true if mem.space == space::GLOBAL && target.has(70, 82) => Ordering::RelaxedMmio,
            false if target.has(70, 60) => Ordering::Relaxed,
            _ => Ordering::Volatile,
        },
        _ if !target.has(70, 60) => {
            return Err(Error::unsupported("an acquire or release access needs sm_70 and PTX 6.0"));
        }
        _ if mem.flags.contains(MemFlags::LOAD) => Ordering::Acquire,
        _ => Ordering::Release,
    };
    let (ordering, scope) = match ordering {
        Ordering::NotAtomic | Ordering::Volatile => (ordering, MemScope::Thread),
        _ if mem.is_volatile() => (ordering, MemScope::System),
        // No other thread can tell the difference.
        _ if mem.scope == MemScope::Thread => (Ordering::NotAtomic, MemScope::Thread),
        _ => (ordering, checked_scope(dag, mem.scope)?),
    };
    if mem.order == MemOrder::SeqCst && scope != MemScope::Thread {
        let fence = fence_opcode(dag, MemOrder::SeqCst, scope);
        *chain = dag.machine_node(fence, dag.loc(node), &[Vt::OTHER], &[*chain]).value(0);
    }
    Ok([ordering as i64, scope as i64, mem.space.into()])
}

fn checked_scope(dag: &Dag, scope: MemScope) -> Result<MemScope> {
    if scope == MemScope::Cluster && !dag.env.target.has(90, 78) {
        return Err(Error::unsupported("the scope `cluster` needs sm_90 and PTX 7.8"));
    }
    Ok(scope)
}

fn fence_opcode(dag: &Dag, order: MemOrder, scope: MemScope) -> Opcode {
    use Opcode as O;
    let target = dag.env.target;
    #[rustfmt::skip]
    let by_scope = match order {
        _ if !target.has(70, 60) => [O::INT_MEMBAR_CTA, O::INT_MEMBAR_GL, O::INT_MEMBAR_GL, O::INT_MEMBAR_SYS],
        MemOrder::SeqCst => [
            O::atomic_thread_fence_seq_cst_cta, O::atomic_thread_fence_seq_cst_cluster,
            O::atomic_thread_fence_seq_cst_gpu, O::atomic_thread_fence_seq_cst_sys,
        ],
        MemOrder::Acquire if target.has(90, 86) => [
            O::atomic_thread_fence_acquire_cta, O::atomic_thread_fence_acquire_cluster,
            O::atomic_thread_fence_acquire_gpu, O::atomic_thread_fence_acquire_sys,
        ],
        MemOrder::Release if target.has(90, 86) => [
            O::atomic_thread_fence_release_cta, O::atomic_thread_fence_release_cluster,
            O::atomic_thread_fence_release_gpu, O::atomic_thread_fence_release_sys,
        ],
        _ => [
            O::atomic_thread_fence_acq_rel_cta, O::atomic_thread_fence_acq_rel_cluster,
            O::atomic_thread_fence_acq_rel_gpu, O::atomic_thread_fence_acq_rel_sys,
        ],
    };
    by_scope[scope as usize - MemScope::Block as usize]
}

pub(super) fn fence(dag: &mut Dag, node: NodeId) -> Result<()> {
    let [chain, order, scope] = dag.args(node);
    let orders = [MemOrder::Acquire, MemOrder::Release, MemOrder::SeqCst];
    let order = orders.into_iter().find(|&known| dag.const_u64(order) == Some(known as u64));
    let scopes = [MemScope::Block, MemScope::Cluster, MemScope::Device, MemScope::System];
    match scopes.into_iter().find(|&known| dag.const_u64(scope) == Some(known as u64)) {
        Some(scope) => {
            let opcode =
                fence_opcode(dag, order.unwrap_or(MemOrder::AcqRel), checked_scope(dag, scope)?);
            replace(dag, node, opcode, &[chain]);
        }
        // A fence against one's own thread only orders the compiler, which the chain has done.
        None => super::bypass(dag, node, chain),
    }
    Ok(())
}

/// `atom.cas.b128` and `atom.exch.b128`.
pub(super) fn wide_atomic(dag: &mut Dag, node: NodeId, mem: Mem) -> Result<()> {
    let opcode = if dag.op(node) == Op::AtomicSwapB128 {
        Opcode::ATOM_EXCH_B128
    } else {
        Opcode::ATOM_CAS_B128
    };
    let mut operands = Operands::from_slice(&address::select(dag, dag.address(node)));
    operands.extend_from_slice(&dag.operands(node)[2..]);
    let semantics =
        [super::pattern::ordering(dag, &mem) as i64, mem.scope as i64, mem.space.into()];
    numbers(dag, semantics, &mut operands);
    operands.push(dag.operand(node, 0));
    replace(dag, node, opcode, &operands);
    Ok(())
}

/// A cast between the generic address space and another. LLVM: `SelectAddrSpaceCast`.
pub(super) fn cast(dag: &mut Dag, node: NodeId) -> Result<()> {
    use Opcode as O;
    let Payload::Cast { from, to } = dag.payload(node) else {
        unreachable!("a cast has its spaces")
    };
    let (at, generic) = (dag.loc(node), dag.env.pointer_vt(space::GENERIC));
    let specific = if to == space::GENERIC { from } else { to };
    #[rustfmt::skip]
    let forms = match specific {
        space::GLOBAL => [O::cvta_global, O::cvta_global_64, O::cvta_to_global, O::cvta_to_global_64],
        space::SHARED => [O::cvta_shared, O::cvta_shared_64, O::cvta_to_shared, O::cvta_to_shared_64],
        space::CONST => [O::cvta_const, O::cvta_const_64, O::cvta_to_const, O::cvta_to_const_64],
        space::LOCAL => [O::cvta_local, O::cvta_local_64, O::cvta_to_local, O::cvta_to_local_64],
        space::PARAM => [O::cvta_param, O::cvta_param_64, O::cvta_to_param, O::cvta_to_param_64],
        space::SHARED_CLUSTER if generic == Vt::I64 => {
            [O::cvta_shared_cluster_64, O::cvta_shared_cluster_64, O::cvta_to_shared_cluster_64, O::cvta_to_shared_cluster_64]
        }
        _ => return Err(Error::unsupported(format!("PTX has no cast from address space {from} to {to}"))),
    };
    let opcode = forms[usize::from(to != space::GENERIC) * 2 + usize::from(generic == Vt::I64)];
    let source = resize_pointer(dag, at, dag.operand(node, 0), generic);
    let converted = dag.machine_node(opcode, at, &[generic], &[source]).value(0);
    let result = resize_pointer(dag, at, converted, dag.vt(node.value(0)));
    super::bypass(dag, node, result);
    Ok(())
}

/// `cvta` works on generic widths, and short pointers are narrower.
fn resize_pointer(dag: &mut Dag, at: Loc, pointer: Value, vt: Vt) -> Value {
    if dag.vt(pointer) == vt {
        return pointer;
    }
    let opcode = if vt == Vt::I64 { Opcode::CVT_u64_u32 } else { Opcode::CVT_u32_u64 };
    let mode = dag.target_constant(CvtMode::NONE.value(), Vt::I32);
    dag.machine_node(opcode, at, &[vt], &[pointer, mode]).value(0)
}
