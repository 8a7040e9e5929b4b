//! `memcpy`, `memmove` and `memset` of a known size, as loads and stores. Larger and unknown
//! sizes have become loops by now. LLVM: `SelectionDAG::getMemcpy` and its kin.

use smallvec::SmallVec;

use super::memory::align_bytes;
use super::{Builder, Values};
use crate::dag::{LoadExt, Mem, MemFlags, Op, Payload, Value, Vt, common_align};
use crate::ir::{self, AttrSlot, InstId, Intrinsic};
use crate::num::ApInt;
use crate::{Error, Result};

/// The most bytes that are moved without a loop.
const MAX_SIZE: u64 = 1 << 20;

/// The type and offset of each access.
type Chunks = SmallVec<[(Vt, i64); 8]>;

/// One side of the operation.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    mem: Mem,
    /// How many bytes may be read without a fault.
    readable: u64,
}

impl Builder<'_> {
    pub(super) fn bulk_memory(&mut self, inst: InstId, intrinsic: Intrinsic) -> Result<()> {
        let args = self.f.body.call_args(inst);
        let size = self.f.as_u64(args[2]).filter(|&size| size <= MAX_SIZE).ok_or_else(|| {
            Error::unsupported(format!("`{}` of an unknown or very large size", intrinsic.name()))
        })?;
        let [target, source, _] = [0, 1, 2].map(|index| self.value(args[index]));
        let is_set = matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline);
        let target_align = self.argument_align(inst, 0);
        let align =
            if is_set { target_align } else { target_align.min(self.argument_align(inst, 1)) };
        let is_volatile = self.f.as_u64(args[3]) != Some(0);
        let place = |builder: &Self, index: usize, address, align| {
            let mut mem = builder.mem_at(args[index], Vt::I8, align);
            mem.flags.set(MemFlags::VOLATILE, is_volatile);
            Place { address, mem, readable: builder.dereferenceable(args[index]).0 }
        };
        let chain = self.memory_root();
        if size == 0 || self.dag.is_undef(source) {
            return Ok(());
        }
        let mut to = place(self, 0, target, align);
        let source_align = self.dag.inferred_align(source).map_or(align, |known| known.max(align));
        let chunks = self.plan_chunks(&mut to, size);
        let chains = match intrinsic {
            _ if is_set => self.fill(chain, to, source, &chunks),
            Intrinsic::Memmove => {
                self.move_bytes(chain, to, place(self, 1, source, source_align), &chunks)
            }
            _ => self.copy_bytes(chain, to, place(self, 1, source, source_align), &chunks),
        };
        let chain = self.dag.token_factor(self.at, &chains);
        self.dag.set_root(chain);
        Ok(())
    }

    pub(super) fn argument_align(&self, call: InstId, index: usize) -> u32 {
        self.f
            .call_attrs(call, AttrSlot::Param(index))
            .find_map(ir::Attrs::align)
            .map_or(1, align_bytes)
    }

    /// The widest accesses that the target's alignment allows. A frame object's can be raised.
    /// LLVM: `findOptimalMemOpLowering`.
    fn plan_chunks(&mut self, to: &mut Place, size: u64) -> Chunks {
        let slot = (self.dag.op(to.address) == Op::FrameIndex).then(|| self.dag.index(to.address));
        let widest = if slot.is_some() { 8 } else { u64::from(to.mem.base_align.min(8)) };
        let mut chunks = Chunks::new();
        let mut offset = 0;
        while offset < size {
            let bytes = widest.min(1 << (size - offset).ilog2());
            chunks.push((Vt::int(bytes as u32 * 8), offset as i64));
            offset += bytes;
        }
        if let Some(slot) = slot {
            let (frame, wanted) = (&mut self.dag.frame[slot as usize], chunks[0].0.abi_align());
            if wanted > to.mem.base_align {
                frame.align = frame.align.max(wanted);
                to.mem.base_align = wanted;
                self.dag.bits_cache.forget();
            }
        }
        chunks
    }

    fn load_chunk(
        &mut self,
        chain: Value,
        from: Place,
        (vt, offset): (Vt, i64),
        wide: Vt,
    ) -> Value {
        let mut mem = from.mem.part(offset, vt);
        let end = offset as u64 + u64::from(vt.store_bytes());
        mem.flags.set(MemFlags::DEREFERENCEABLE, end <= from.readable);
        let address = self.dag.object_offset(self.at, from.address, offset);
        self.dag.ext_load(LoadExt::Any, self.at, wide, chain, address, mem)
    }

    fn store_chunk(
        &mut self,
        chain: Value,
        to: Place,
        (vt, offset): (Vt, i64),
        value: Value,
    ) -> Value {
        let address = self.dag.object_offset(self.at, to.address, offset);
        self.dag.trunc_store(self.at, chain, value, address, to.mem.part(offset, vt))
    }

    fn copy_bytes(&mut self, chain: Value, to: Place, mut from: Place, chunks: &Chunks) -> Values {
        if self.is_constant_zeros(from) {
            let zero = self.dag.constant(0, Vt::I8);
            return self.fill(chain, to, zero, chunks);
        }
        if let crate::dag::MemBase::Ir(pointer) = from.mem.base
            && self.points_to_constant(pointer)
        {
            from.mem.flags |= MemFlags::INVARIANT;
        }
        let mut chains = Values::new();
        for &chunk in chunks {
            let mem = Mem { base_align: common_align(from.mem.base_align, chunk.1), ..from.mem };
            let value = self.load_chunk(
                chain,
                Place { mem, ..from },
                chunk,
                self.dag.env.register_vt(chunk.0),
            );
            chains.extend([value.result(1), self.store_chunk(chain, to, chunk, value)]);
        }
        chains
    }

    /// Whether a constant holds nothing but zeros from here to its end.
    /// LLVM: `isMemSrcFromConstant`.
    fn is_constant_zeros(&self, from: Place) -> bool {
        /// The longest rest of an initializer that is examined.
        const MAX_READ: u64 = u16::MAX as u64;
        let sum = self.dag.as_binary_imm(from.address, Op::Add);
        let (base, offset) = sum.map_or((from.address, 0), |(base, step)| (base, step as u64));
        let Payload::Global { global, .. } = self.dag.payload(base) else { return false };
        let (cx, global) = (self.f.cx, &self.f.cx[global]);
        let is_zero = |initializer| {
            let rest = cx.alloc_size(global.value_type).checked_sub(offset);
            cx.is_zero(initializer)
                || !matches!(cx[initializer].kind, ir::Const::Bytes(_))
                    && rest.is_some_and(|rest| rest <= MAX_READ)
                    && is_zero_from(cx, initializer, offset)
        };
        !from.mem.is_volatile()
            && global.is_constant
            && !global.externally_initialized
            && !global.linkage.is_interposable()
            && global.initializer.is_some_and(is_zero)
    }

    /// The two may overlap, so everything is read before anything is written.
    fn move_bytes(&mut self, chain: Value, to: Place, from: Place, chunks: &Chunks) -> Values {
        let values: Values = chunks.iter().map(|&c| self.load_chunk(chain, from, c, c.0)).collect();
        let chains: Values = values.iter().map(|value| value.result(1)).collect();
        let chain = self.dag.token_factor(self.at, &chains);
        chunks
            .iter()
            .zip(values)
            .map(|(&chunk, value)| self.store_chunk(chain, to, chunk, value))
            .collect()
    }

    fn fill(&mut self, chain: Value, to: Place, byte: Value, chunks: &Chunks) -> Values {
        let store = |&chunk: &(Vt, i64)| {
            let value = self.repeat_byte(byte, chunk.0);
            self.store_chunk(chain, to, chunk, value)
        };
        chunks.iter().map(store).collect()
    }

    /// LLVM: `getMemsetValue`.
    fn repeat_byte(&mut self, byte: Value, vt: Vt) -> Value {
        if let Some(byte) = self.dag.const_int(byte) {
            // Any pattern but zero is opaque: LLVM would rather keep it in a register than repeat it.
            return self.dag.int_leaf(Op::Constant, ApInt::splat(vt.bits(), byte), !byte.is_zero());
        }
        let wide = self.dag.unary(Op::ZeroExtend, self.at, vt, byte);
        if vt == Vt::I8 {
            return wide;
        }
        self.dag.binary_imm(Op::Mul, self.at, wide, ApInt::splat(vt.bits(), &ApInt::one(8)))
    }
}

/// Whether all bytes of `constant` from `offset` on are zero or undefined.
fn is_zero_from(cx: &ir::Context, constant: ir::ConstId, offset: u64) -> bool {
    let mut pending = vec![(constant, offset)];
    while let Some((constant, offset)) = pending.pop() {
        let ty = cx[constant].ty;
        let is_zero = match &cx[constant].kind {
            _ if offset >= cx.store_size(ty) => true,
            ir::Const::Zero | ir::Const::Undef | ir::Const::Poison => true,
            ir::Const::Int(value) => u64::from(value.active_bits()) <= 8 * offset,
            ir::Const::Float(bits) => bits >> (8 * offset) == 0,
            ir::Const::Bytes(bytes) => bytes[offset as usize..].iter().all(|&byte| byte == 0),
            ir::Const::Aggregate(members) => {
                pending.extend(members.iter().enumerate().map(|(index, &member)| {
                    let start = match cx[ty] {
                        ir::Type::Struct(_) => cx.field_offset(ty, index),
                        ir::Type::Array { element, .. } => index as u64 * cx.alloc_size(element),
                        _ => index as u64 * u64::from(cx.scalar_bits(ty)) / 8,
                    };
                    (member, offset.saturating_sub(start))
                }));
                true
            }
            _ => false,
        };
        if !is_zero {
            return false;
        }
    }
    true
}
