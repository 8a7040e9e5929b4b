//! Loads, stores, atomics and dynamic stack allocation.

use super::function::STACK_ALIGN;
use super::{Builder, Values};
use crate::dag::{Flags, Mem, MemBase, MemFlags, MemOrder, MemScope, Op, Value, Vt};
use crate::ir::{self, Access, Attr, InstId, Md, RmwOp, TypeId};
use crate::num::ApInt;
use crate::{Error, Result};

/// The accesses of a larger aggregate are chained in groups of this many.
const MAX_PARALLEL_CHAINS: usize = 64;

pub(super) fn align_bytes(align: ir::Align) -> u32 {
    align.bytes().min(1 << 31) as u32
}

fn mem_order(ordering: ir::Ordering) -> MemOrder {
    match ordering {
        ir::Ordering::NotAtomic => MemOrder::NotAtomic,
        ir::Ordering::Unordered => MemOrder::Unordered,
        ir::Ordering::Monotonic => MemOrder::Monotonic,
        ir::Ordering::Acquire => MemOrder::Acquire,
        ir::Ordering::Release => MemOrder::Release,
        ir::Ordering::AcqRel => MemOrder::AcqRel,
        ir::Ordering::SeqCst => MemOrder::SeqCst,
    }
}

fn update_op(op: RmwOp) -> Option<Op> {
    Some(match op {
        RmwOp::Xchg => Op::AtomicSwap,
        RmwOp::Add => Op::AtomicLoadAdd,
        RmwOp::Sub => Op::AtomicLoadSub,
        RmwOp::And => Op::AtomicLoadAnd,
        RmwOp::Or => Op::AtomicLoadOr,
        RmwOp::Xor => Op::AtomicLoadXor,
        RmwOp::Max => Op::AtomicLoadMax,
        RmwOp::Min => Op::AtomicLoadMin,
        RmwOp::UMax => Op::AtomicLoadUMax,
        RmwOp::UMin => Op::AtomicLoadUMin,
        RmwOp::FAdd => Op::AtomicLoadFAdd,
        RmwOp::UIncWrap => Op::AtomicLoadUIncWrap,
        RmwOp::UDecWrap => Op::AtomicLoadUDecWrap,
        _ => return None,
    })
}

impl Builder<'_> {
    fn mem_scope(&self, scope: ir::SyncScope) -> Result<MemScope> {
        Ok(match scope {
            ir::SyncScope::System => MemScope::System,
            ir::SyncScope::SingleThread => MemScope::Thread,
            ir::SyncScope::Block => MemScope::Block,
            ir::SyncScope::Cluster => MemScope::Cluster,
            ir::SyncScope::Device => MemScope::Device,
            ir::SyncScope::Other(name) => {
                let message = format!("PTX has no synchronization scope `{}`", &self.f.cx[name]);
                return Err(Error::unsupported(message).help("use `block`, `cluster` or `device`"));
            }
        })
    }

    /// A plain access to a `vt` through `pointer`.
    pub(super) fn mem_at(&self, pointer: ir::Value, vt: Vt, align: u32) -> Mem {
        let space = self.space_of(self.f.type_of(pointer));
        Mem { base: MemBase::Ir(pointer), ..Mem::new(vt, space, align) }
    }

    fn mem_of(&self, inst: InstId, pointer: ir::Value, vt: Vt, access: Access) -> Result<Mem> {
        let mut mem = self.mem_at(pointer, vt, align_bytes(access.align));
        mem.flags.set(MemFlags::VOLATILE, access.volatile);
        mem.flags.set(MemFlags::NON_TEMPORAL, self.f.metadata(inst, "nontemporal").is_some());
        Ok(Mem { order: mem_order(access.ordering), scope: self.mem_scope(access.scope)?, ..mem })
    }

    /// How many bytes from `pointer` can be read without a fault, and its known alignment.
    /// LLVM: `isDereferenceableAndAlignedPointer`.
    pub(super) fn dereferenceable(&self, mut pointer: ir::Value) -> (u64, u64) {
        let mut offset = 0u64;
        for _ in 0..16 {
            let Some((base, step)) = self.constant_step(pointer) else { break };
            (pointer, offset) = (base, offset.saturating_add(step));
        }
        let (size, align) = self.object_extent(pointer).unwrap_or((0, 1));
        (size.saturating_sub(offset), 1 << (align | offset).trailing_zeros())
    }

    /// The pointer that this one is a cast of, or a constant number of bytes after.
    fn constant_step(&self, pointer: ir::Value) -> Option<(ir::Value, u64)> {
        if let Some(inst) = pointer.as_inst() {
            return self.step_of(self.f.body[inst].op, self.f.operands(inst));
        }
        let ir::Const::Expr { op, operands, .. } = self.f.constant(pointer)? else { return None };
        self.step_of(*op, &operands.iter().map(|&operand| operand.into()).collect::<Vec<_>>())
    }

    fn step_of(&self, op: ir::Op, operands: &[ir::Value]) -> Option<(ir::Value, u64)> {
        let cx = self.f.cx;
        let ir::Op::Gep(mut ty) = op else {
            return matches!(op, ir::Op::AddrSpaceCast).then(|| (operands[0], 0));
        };
        let mut offset = 0i64;
        for (position, &index) in operands[1..].iter().enumerate() {
            let index = self.f.as_int(index)?.to_i64()?;
            let outer = ty;
            if position > 0 {
                ty = cx.member_type(ty, index as u64)?;
            }
            offset = offset.checked_add(match cx[outer] {
                ir::Type::Struct(_) if position > 0 => {
                    cx.field_offset(outer, index as usize) as i64
                }
                _ => index.checked_mul(cx.alloc_size(ty) as i64)?,
            })?;
        }
        Some((operands[0], u64::try_from(offset).ok()?))
    }

    /// The size and alignment of the object that `pointer` is known to start.
    fn object_extent(&self, pointer: ir::Value) -> Option<(u64, u64)> {
        let cx = self.f.cx;
        if let ir::Value::Arg(index) = pointer {
            let attrs = self.f.param_attrs(index as usize);
            let pointee = || attrs.ty(Attr::ByVal).or(attrs.ty(Attr::StructRet));
            let size =
                attrs.int(Attr::Dereferenceable).or_else(|| Some(cx.store_size(pointee()?)))?;
            return Some((size, attrs.align().map_or(1, ir::Align::bytes)));
        }
        if let Some(inst) = pointer.as_inst() {
            let ir::Op::Alloca { allocated, align } = self.f.body[inst].op else { return None };
            let is_single = self.f.as_u64(self.f.operand(inst, 0)) == Some(1);
            return is_single.then(|| (cx.store_size(allocated), align.bytes()));
        }
        let global = &cx[self.f.as_global(pointer)?];
        (cx.is_sized(global.value_type) && global.linkage != ir::Linkage::ExternWeak).then(|| {
            let align = global.align.unwrap_or_else(|| cx.abi_align(global.value_type));
            (cx.store_size(global.value_type), align.bytes())
        })
    }

    /// The intervals of an instruction's `!range`.
    pub(super) fn range_metadata(&self, inst: InstId) -> Option<Vec<(ApInt, ApInt)>> {
        let cx = self.f.cx;
        let Md::Tuple { items, .. } = &cx[self.f.metadata(inst, "range")?] else { return None };
        let bits = cx.scalar_bits(self.f.body[inst].ty);
        let bound = |item: Option<ir::MdId>| match cx[item?] {
            Md::Const(constant) => {
                cx.as_int(constant).filter(|bound| bound.bits() == bits).cloned()
            }
            _ => None,
        };
        let ranges = items.chunks_exact(2).map(|pair| bound(pair[0]).zip(bound(pair[1])));
        ranges.collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty())
    }

    pub(super) fn cannot_fault(&self, load: InstId, access: Access) -> bool {
        let (size, align) = self.dereferenceable(self.f.operand(load, 0));
        size.min(u32::MAX.into()) >= self.f.cx.store_size(self.f.body[load].ty)
            && align >= access.align.bytes()
    }

    pub(super) fn load(&mut self, inst: InstId, access: Access) -> Result<Option<Value>> {
        let (at, ty, pointer) = (self.at, self.f.body[inst].ty, self.f.operand(inst, 0));
        let mut mem = self.mem_of(inst, pointer, self.vt(ty), access)?;
        mem.flags.set(MemFlags::DEREFERENCEABLE, self.cannot_fault(inst, access));
        mem.flags.set(MemFlags::INVARIANT, self.f.metadata(inst, "invariant.load").is_some());
        mem.ranges = self.range_metadata(inst).map(|ranges| self.dag.add_ranges(ranges));
        if access.is_atomic() {
            mem.flags |= MemFlags::LOAD;
            let operands = [self.memory_root(), self.value(pointer)];
            let load = self.dag.mem_node(Op::AtomicLoad, at, &[mem.vt, Vt::OTHER], &operands, mem);
            self.dag.set_root(load.value(1));
            return Ok(Some(load.value(0)));
        }
        let (base, leaves) = (self.value(pointer), self.leaves(ty));
        if leaves.is_empty() {
            return Ok(None);
        }
        let is_ordered = access.volatile || leaves.len() > MAX_PARALLEL_CHAINS;
        let is_constant = !is_ordered && self.points_to_constant(pointer);
        let mut chain = if is_ordered { self.memory_root() } else { self.dag.root() };
        if is_constant {
            chain = self.dag.entry();
            mem.flags |= MemFlags::INVARIANT;
        }
        let mut members = Values::new();
        for group in leaves.chunks(MAX_PARALLEL_CHAINS) {
            let mut chains = Values::new();
            for &(vt, offset) in group {
                let address = self.dag.object_offset(at, base, offset as i64);
                let load =
                    self.dag.load(at, vt, chain, address, Mem { offset: offset as i64, ..mem });
                members.push(load);
                chains.push(load.result(1));
            }
            if !is_constant {
                chain = self.dag.token_factor(at, &chains);
            }
        }
        if access.volatile {
            self.dag.set_root(chain);
        } else if !is_constant {
            self.state.pending_loads.push(chain);
        }
        Ok(self.merge(&members))
    }

    /// Whether nothing ever writes what `pointer` points to. Only asked when optimizing.
    pub(super) fn points_to_constant(&self, pointer: ir::Value) -> bool {
        self.dag.env.optimizes() && crate::opt::analysis::points_to_constant_memory(self.f, pointer)
    }

    pub(super) fn store(&mut self, inst: InstId, access: Access) -> Result<()> {
        let (at, value, pointer) = (self.at, self.f.operand(inst, 0), self.f.operand(inst, 1));
        let ty = self.f.type_of(value);
        let mut mem = self.mem_of(inst, pointer, self.vt(ty), access)?;
        if access.is_atomic() {
            mem.flags |= MemFlags::STORE;
            let operands = [self.memory_root(), self.value(value), self.value(pointer)];
            let store = self.dag.mem_node(Op::AtomicStore, at, &[Vt::OTHER], &operands, mem);
            self.dag.set_root(store.value(0));
            return Ok(());
        }
        let (members, leaves) = (self.members(value), self.leaves(ty));
        if members.is_empty() {
            return Ok(());
        }
        let base = self.value(pointer);
        let mut chain = self.memory_root();
        for (members, leaves) in
            members.chunks(MAX_PARALLEL_CHAINS).zip(leaves.chunks(MAX_PARALLEL_CHAINS))
        {
            let mut chains = Values::new();
            for (&member, &(vt, offset)) in members.iter().zip(leaves) {
                let address = self.dag.object_offset(at, base, offset as i64);
                chains.push(self.dag.store(
                    at,
                    chain,
                    member,
                    address,
                    mem.part(offset as i64, vt),
                ));
            }
            chain = self.dag.token_factor(at, &chains);
        }
        self.dag.set_root(chain);
        Ok(())
    }

    /// `cmpxchg` and `atomicrmw`.
    pub(super) fn atomic_update(&mut self, inst: InstId) -> Result<Value> {
        let body = self.f.body;
        let vt = self.vt(self.f.type_of(body.operand(inst, 1)));
        let (op, access, vts) = match body[inst].op {
            ir::Op::AtomicRmw(op, access) => {
                let unsupported = || Error::unsupported("this `atomicrmw` has no PTX instruction");
                (update_op(op).ok_or_else(unsupported)?, access, &[vt, Vt::OTHER][..])
            }
            ir::Op::CmpXchg { access, failure, .. } => {
                let ordering = match (access.ordering, failure) {
                    (ir::Ordering::Release, ir::Ordering::Acquire) => ir::Ordering::AcqRel,
                    (success, failure) => success.max(failure),
                };
                (
                    Op::AtomicCmpSwapWithSuccess,
                    Access { ordering, ..access },
                    &[vt, Vt::I1, Vt::OTHER][..],
                )
            }
            op => unreachable!("{op:?} is not an atomic update"),
        };
        let mut mem = self.mem_of(inst, body.operand(inst, 0), vt, access)?;
        mem.flags |= MemFlags::LOAD | MemFlags::STORE;
        let mut operands = Values::from_slice(&[self.memory_root()]);
        operands.extend(body.operands(inst).iter().map(|&operand| self.value(operand)));
        let node = self.dag.mem_node(op, self.at, vts, &operands, mem);
        self.dag.set_root(node.value(vts.len() as u32 - 1));
        Ok(node.value(0))
    }

    pub(super) fn fence(&mut self, ordering: ir::Ordering, scope: ir::SyncScope) -> Result<()> {
        let (chain, vt) = (self.memory_root(), self.dag.env.pointer_vt(0));
        let order = self.dag.target_constant(mem_order(ordering) as i64, vt);
        let scope = self.dag.target_constant(self.mem_scope(scope)? as i64, vt);
        self.effect(Op::AtomicFence, &[chain, order, scope]);
        Ok(())
    }

    /// The address of an `alloca` that is not in the frame.
    pub(super) fn alloca(
        &mut self,
        inst: InstId,
        allocated: TypeId,
        align: ir::Align,
    ) -> Option<Value> {
        if self.function.frame_slot(inst).is_some() {
            return None;
        }
        let (at, cx, vt) = (self.at, self.f.cx, self.vt(self.f.body[inst].ty));
        let count = self.value(self.f.operand(inst, 0));
        let count = self.dag.ext_or_trunc(Op::ZeroExtend, at, vt, count);
        let size = self.dag.binary_imm(
            Op::Mul,
            at,
            count,
            ApInt::new(vt.bits(), cx.alloc_size(allocated)),
        );
        let padded = self.dag.offset_address(at, size, STACK_ALIGN as i64 - 1, Flags::NUW);
        let size =
            self.dag.binary_imm(Op::And, at, padded, !ApInt::new(vt.bits(), STACK_ALIGN - 1));
        let align = cx.preferred_align(allocated).max(align).bytes();
        let chain = self.memory_root();
        let align = self.dag.constant(if align > STACK_ALIGN { align } else { 0 }, vt);
        let address =
            self.dag.multi(Op::DynamicStackAlloc, at, &[vt, Vt::OTHER], &[chain, size, align]);
        self.dag.set_root(address.result(1));
        Some(address)
    }
}
