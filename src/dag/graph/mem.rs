//! What is known about the memory that a node touches, and the constructors of such nodes.

use super::{AsNode, Dag, Flags, Loc, NodeId, Op, Payload, Value, Vt};
use crate::entity::Entity;
use crate::ir;
use crate::num::ApInt;

/// The address spaces of the target.
pub(crate) mod space {
    pub(crate) const GENERIC: u32 = 0;
    pub(crate) const GLOBAL: u32 = 1;
    pub(crate) const SHARED: u32 = 3;
    pub(crate) const CONST: u32 = 4;
    pub(crate) const LOCAL: u32 = 5;
    pub(crate) const SHARED_CLUSTER: u32 = 7;
    pub(crate) const PARAM: u32 = 101;
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct MemFlags: u8 {
        const LOAD = 1;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        const NON_TEMPORAL = 1 << 3;
        const DEREFERENCEABLE = 1 << 4;
        const INVARIANT = 1 << 5;
    }
}

/// How a load fills the bits above those that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LoadExt {
    None,
    Any,
    Sign,
    Zero,
}

/// Numbered as in LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemOrder {
    NotAtomic = 0,
    Unordered = 1,
    Monotonic = 2,
    Acquire = 4,
    Release = 5,
    AcqRel = 6,
    SeqCst = 7,
}

/// The threads with which an atomic access synchronizes. Numbered as in `NVPTX::Scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemScope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

/// What an address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MemBase {
    Unknown,
    Frame(u32),
    Ir(ir::Value),
}

/// LLVM: `MachineMemOperand`, with the memory type and extension that LLVM keeps on the node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mem {
    /// The type in memory.
    pub(crate) vt: Vt,
    pub(crate) ext: LoadExt,
    pub(crate) flags: MemFlags,
    pub(crate) space: u32,
    pub(crate) base: MemBase,
    pub(crate) offset: i64,
    /// The alignment of `base`, in bytes.
    pub(crate) base_align: u32,
    pub(crate) order: MemOrder,
    pub(crate) scope: MemScope,
    /// The loaded value's `!range`: see [`Dag::ranges`].
    pub(crate) ranges: Option<RangesId>,
}

entity!(pub(crate) struct MemId, "mem");
entity!(pub(crate) struct RangesId, "ranges");

impl Mem {
    /// A plain access to an unknown place.
    pub(crate) fn new(vt: Vt, space: u32, align: u32) -> Mem {
        Mem {
            vt,
            ext: LoadExt::None,
            flags: MemFlags::empty(),
            space,
            base: MemBase::Unknown,
            offset: 0,
            base_align: align,
            order: MemOrder::NotAtomic,
            scope: MemScope::System,
            ranges: None,
        }
    }

    /// The access to the `vt` that lies `offset` bytes into this one.
    pub(crate) fn part(self, offset: i64, vt: Vt) -> Mem {
        Mem { vt, offset: self.offset.wrapping_add(offset), ranges: None, ..self }
    }

    /// The alignment of the address itself.
    pub(crate) fn align(&self) -> u32 {
        common_align(self.base_align, self.offset)
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.flags.contains(MemFlags::VOLATILE)
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.order != MemOrder::NotAtomic
    }

    /// Neither volatile nor atomic.
    pub(crate) fn is_simple(&self) -> bool {
        !self.is_volatile() && !self.is_atomic()
    }

    /// The part that tells two otherwise equal nodes apart.
    pub(super) fn identity(&self) -> impl std::hash::Hash + PartialEq {
        (self.vt, self.ext, self.flags, self.space, self.order, self.scope)
    }

    /// Takes over the better alignment of an equal access.
    pub(crate) fn refine(&mut self, other: &Mem) {
        if other.base_align >= self.base_align {
            self.base_align = other.base_align;
            self.base = other.base;
            self.offset = other.offset;
        }
    }
}

/// The alignment of an address `offset` bytes after one aligned to `align`.
pub(crate) fn common_align(align: u32, offset: i64) -> u32 {
    1 << (u64::from(align) | offset as u64).trailing_zeros()
}

/// An object in the stack frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameSlot {
    pub(crate) size: u64,
    pub(crate) align: u32,
    /// The `alloca` that it is for.
    pub(crate) source: Option<ir::InstId>,
}

impl Dag {
    /// The access of a memory node.
    #[inline]
    pub(crate) fn mem(&self, node: impl AsNode) -> Option<&Mem> {
        match self.payload(node) {
            Payload::Mem(id) => Some(&self.mems[id]),
            _ => None,
        }
    }

    /// For refining what is known of the address; the node's identity must stay as it is.
    pub(crate) fn mem_mut(&mut self, node: impl AsNode) -> Option<&mut Mem> {
        match self.payload(node) {
            Payload::Mem(id) => Some(&mut self.mems[id]),
            _ => None,
        }
    }

    /// Half-open, possibly wrapping, intervals, one of which holds the value.
    pub(crate) fn ranges(&self, id: RangesId) -> &[(ApInt, ApInt)] {
        &self.ranges[id]
    }

    pub(crate) fn add_ranges(&mut self, ranges: Vec<(ApInt, ApInt)>) -> RangesId {
        self.ranges.push(ranges)
    }

    /// The address operand of a load, store or atomic node.
    #[inline]
    pub(crate) fn address(&self, node: impl AsNode) -> Value {
        let index = match self.op(node) {
            Op::Store | Op::AtomicStore | Op::MaskedStore | Op::IntrinsicWChain => 2,
            Op::StoreV2 => 3,
            Op::StoreV4 => 5,
            Op::StoreV8 => 9,
            _ => 1,
        };
        self.operand(node, index)
    }

    /// Whether a store writes fewer bits than its value has.
    #[inline]
    pub(crate) fn is_truncating(&self, store: impl AsNode) -> bool {
        self.mem(store).is_some_and(|mem| mem.vt != self.vt(self.operand(store, 1)))
    }

    /// Any node that touches memory. LLVM: `getMemIntrinsicNode`, `getAtomic`.
    pub(crate) fn mem_node(
        &mut self,
        op: Op,
        at: Loc,
        vts: &[Vt],
        operands: &[Value],
        mem: Mem,
    ) -> NodeId {
        let id = self.mems.push(mem);
        let node = self.intern(op, at, vts, operands, Payload::Mem(id), Flags::NONE);
        if let Payload::Mem(kept) = self.payload(node)
            && kept.index() != id.index()
        {
            self.merge_mem(kept, &mem);
        }
        node
    }

    pub(super) fn merge_mem(&mut self, kept: MemId, other: &Mem) {
        self.mems[kept].refine(other);
        let ranges = |id: Option<RangesId>| id.map(|id| &self.ranges[id]);
        if ranges(self.mems[kept].ranges) != ranges(other.ranges) {
            self.mems[kept].ranges = None;
            self.bits_cache.forget();
        }
    }

    /// A load of a whole `vt`, whatever type `mem` names. Its chain is result 1.
    pub(crate) fn load(
        &mut self,
        at: Loc,
        vt: Vt,
        chain: Value,
        address: Value,
        mem: Mem,
    ) -> Value {
        self.ext_load(LoadExt::None, at, vt, chain, address, Mem { vt, ..mem })
    }

    /// A load of `mem.vt`, extended to `vt`.
    pub(crate) fn ext_load(
        &mut self,
        ext: LoadExt,
        at: Loc,
        vt: Vt,
        chain: Value,
        address: Value,
        mut mem: Mem,
    ) -> Value {
        mem.ext = if mem.vt == vt { LoadExt::None } else { ext };
        mem.flags = mem.flags.difference(MemFlags::STORE) | MemFlags::LOAD;
        self.infer_frame_base(address, &mut mem);
        let offset = self.undef(self.vt(address));
        self.mem_node(Op::Load, at, &[vt, Vt::OTHER], &[chain, address, offset], mem).value(0)
    }

    /// A store of the whole value, whatever type `mem` names.
    pub(crate) fn store(
        &mut self,
        at: Loc,
        chain: Value,
        value: Value,
        address: Value,
        mem: Mem,
    ) -> Value {
        self.trunc_store(at, chain, value, address, Mem { vt: self.vt(value), ..mem })
    }

    /// A store of the value cut down to `mem.vt`.
    pub(crate) fn trunc_store(
        &mut self,
        at: Loc,
        chain: Value,
        value: Value,
        address: Value,
        mut mem: Mem,
    ) -> Value {
        mem.ext = LoadExt::None;
        mem.ranges = None;
        mem.flags = mem.flags.difference(MemFlags::LOAD) | MemFlags::STORE;
        self.infer_frame_base(address, &mut mem);
        let offset = self.undef(self.vt(address));
        self.mem_node(Op::Store, at, &[Vt::OTHER], &[chain, value, address, offset], mem).value(0)
    }

    /// LLVM: `InferPointerInfo`.
    fn infer_frame_base(&self, address: Value, mem: &mut Mem) {
        if mem.base != MemBase::Unknown {
            return;
        }
        let (base, offset) = match (self.op(address), self.operands(address)) {
            (Op::Add, &[base, offset]) => (base, self.const_i64(offset)),
            _ => (address, Some(0)),
        };
        if let (Op::FrameIndex, Some(offset)) = (self.op(base), offset) {
            mem.base = MemBase::Frame(self.index(base));
            mem.offset = offset;
            mem.space = space::GENERIC;
        }
    }

    /// `base + offset`. LLVM: `getMemBasePlusOffset`.
    pub(crate) fn offset_address(
        &mut self,
        at: Loc,
        base: Value,
        offset: i64,
        flags: Flags,
    ) -> Value {
        let vt = self.vt(base);
        let offset = self.signed_constant(offset, vt);
        self.node_with(Op::Add, at, vt, &[base, offset], flags)
    }

    /// An address inside the same object, which cannot wrap. LLVM: `getObjectPtrOffset`.
    pub(crate) fn object_offset(&mut self, at: Loc, base: Value, offset: i64) -> Value {
        self.offset_address(at, base, offset, Flags::NUW)
    }

    /// A new frame object: its address, and the access to a `vt` at its start.
    pub(crate) fn stack_temporary(&mut self, vt: Vt, size: u64, align: u32) -> (Value, Mem) {
        let index = self.frame.len() as u32;
        self.frame.push(FrameSlot { size, align, source: None });
        let mem = Mem { base: MemBase::Frame(index), ..Mem::new(vt, space::GENERIC, align) };
        (self.frame_index(index), mem)
    }
}
