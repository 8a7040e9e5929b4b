//! Rewrites of loads and stores: odd sizes, misalignment, single lanes, stack temporaries.

use super::{Builder, Values};
use crate::dag::{
    Action, Dag, Flags, LoadExt, Loc, Mem, MemBase, NodeId, Op, Value, Vt, common_align,
};
use crate::num::ApInt;

/// The alignment of the frame, unless one of its objects asks for more.
pub(super) const STACK_ALIGN: u32 = 8;

/// The node that does to a value what a load with `ext` does.
fn extend_op(ext: LoadExt, vt: Vt) -> Op {
    match ext {
        LoadExt::Sign => Op::SignExtend,
        LoadExt::Zero => Op::ZeroExtend,
        _ if vt.is_float() => Op::FpExtend,
        _ => Op::AnyExtend,
    }
}

/// An access that starts at an unknown multiple of `stride` bytes into the slot `slot`.
pub(super) fn somewhere_in(slot: Mem, vt: Vt, stride: u32) -> Mem {
    let base_align = common_align(slot.base_align, stride.into());
    Mem { vt, base: MemBase::Unknown, base_align, ..slot }
}

impl Dag {
    /// The address of a lane of the `vt` at `base`.
    pub(crate) fn lane_address(&mut self, base: Value, vt: Vt, index: Value) -> Value {
        Builder::new(self).lane_address(base, vt, index)
    }

    /// The result of a chain of `InsertVectorElt`, oldest first, done in a temporary.
    pub(crate) fn insert_in_memory(&mut self, at: Loc, insertions: &[Value]) -> Value {
        let b = Builder::at_loc(self, at);
        let vector = b.with_byte_lanes(b.arg(insertions[0], 0));
        let vt = b.vt(vector);
        let (chain, slot, mem) = b.spill(vector, b.temporary_align(vt));
        let overwrite = |chain, &insertion: &Value| {
            let [_, value, index] = b.args(insertion);
            b.store_lane(chain, (slot, mem), value, index)
        };
        let [loaded, _] =
            b.load(LoadExt::None, vt, insertions.iter().fold(chain, overwrite), slot, mem);
        b.trunc(b.vt(insertions[0]), loaded)
    }
}

impl Builder<'_> {
    /// A legal value and chain for a load that is not legal. LLVM: `LegalizeLoadOps`.
    pub(super) fn legalize_load(&self, node: NodeId) -> Option<[Value; 2]> {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        let [chain, address] = self.args(node);
        if mem.ext == LoadExt::None {
            if vt == Vt::I1 {
                let [byte, _] =
                    self.load(LoadExt::Zero, Vt::I16, chain, address, mem.part(0, Vt::I8));
                // As in LLVM, later accesses are not ordered after this load.
                return Some(self.merged([self.trunc(vt, byte), chain]));
            }
            return (!self.env.allows_access(&mem)).then(|| self.misaligned_load(node));
        }
        if !mem.vt.is_byte_sized() {
            return Some(self.load_whole_bytes(node));
        }
        if !mem.vt.is_round() {
            return Some(self.load_in_two(node, 1 << mem.vt.bits().ilog2()));
        }
        match self.env.load_ext_action(mem.ext, vt, mem.vt) {
            // The instruction extends with zeros anyway, and the combiner can use that.
            Action::Custom => Some(self.load(LoadExt::Zero, vt, chain, address, mem)),
            Action::Expand => {
                let [value, chain] = self.load(LoadExt::None, mem.vt, chain, address, mem);
                Some([self.convert(extend_op(mem.ext, vt), vt, value), chain])
            }
            _ => (!self.env.allows_access(&mem)).then(|| self.misaligned_load(node)),
        }
    }

    /// The same values behind a `MergeValues`, which a later step takes apart.
    pub(super) fn merged(&self, values: [Value; 2]) -> [Value; 2] {
        self.pair(Op::MergeValues, values.map(|value| self.vt(value)), &values)
    }

    /// The padding of an odd width is stored as zeros, so it can be read along.
    fn load_whole_bytes(&self, node: NodeId) -> [Value; 2] {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        let [chain, address] = self.args(node);
        let bytes = Vt::int(8 * mem.vt.store_bytes());
        let ext = if mem.ext == LoadExt::Zero { LoadExt::Zero } else { LoadExt::Any };
        let [value, chain] = self.load(ext, vt, chain, address, mem.part(0, bytes));
        let value = match mem.ext {
            LoadExt::Sign => self.sext_in_reg(value, mem.vt),
            _ if ext == LoadExt::Zero || bytes == vt => self.in_reg(Op::AssertZext, value, mem.vt),
            _ => value,
        };
        [value, chain]
    }

    /// An integer load as one of its `low_bits` and one of the rest.
    fn load_in_two(&self, node: NodeId, low_bits: u32) -> [Value; 2] {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        let [chain, address] = self.args(node);
        let ext = if mem.ext == LoadExt::None { LoadExt::Zero } else { mem.ext };
        let low = self.load(LoadExt::Zero, vt, chain, address, mem.part(0, Vt::int(low_bits)));
        let rest = mem.part((low_bits / 8).into(), Vt::int(mem.vt.bits() - low_bits));
        if mem.vt.is_round() {
            let high = self.load(ext, vt, chain, self.offset(address, low_bits / 8), rest);
            let value = self.or(self.shift(Op::Shl, high[0], low_bits), low[0]);
            return [value, self.join_chains(&[low[1], high[1]])];
        }
        let high = self.load(ext, vt, chain, self.imm(Op::Add, address, low_bits / 8), rest);
        let chain = self.join_chains(&[low[1], high[1]]);
        [self.or(low[0], self.shift(Op::Shl, high[0], low_bits)), chain]
    }

    /// LLVM: `expandUnalignedLoad`.
    fn misaligned_load(&self, node: NodeId) -> [Value; 2] {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        if vt.is_scalar_int() {
            return self.load_in_two(node, mem.vt.bits() / 2);
        }
        let [chain, address] = self.args(node);
        let int = Vt::int(mem.vt.bits());
        let [bits, chain] = self.load(LoadExt::None, int, chain, address, mem.part(0, int));
        [self.convert(extend_op(mem.ext, vt), vt, self.bitcast(mem.vt, bits)), chain]
    }

    /// A legal chain for a store that is not legal. LLVM: `LegalizeStoreOps`.
    pub(super) fn legalize_store(&self, node: NodeId) -> Option<Value> {
        let [chain, value, address] = self.args(node);
        let (vt, mem) = (self.vt(value), self.mem(node));
        let store_as = |value, vt| Some(self.store(chain, value, address, mem.part(0, vt)));
        if vt == mem.vt {
            if vt == Vt::I1 {
                return store_as(self.convert(Op::ZeroExtend, Vt::I16, value), Vt::I8);
            }
            let constant = self.dag().const_float(value).filter(|_| vt.bits() >= 32);
            if let Some(constant) = constant {
                return store_as(self.ap_int(constant.bitcast_to_int(), vt.to_int()), vt.to_int());
            }
        } else if !mem.vt.is_byte_sized() {
            return store_as(self.zext_in_reg(value, mem.vt), Vt::int(8 * mem.vt.store_bytes()));
        } else if !mem.vt.is_round() {
            let low_bits = 1 << mem.vt.bits().ilog2();
            let low = store_as(value, Vt::int(low_bits))?;
            let address = self.imm(Op::Add, address, low_bits / 8);
            let rest = mem.part((low_bits / 8).into(), Vt::int(mem.vt.bits() - low_bits));
            let high = self.store(chain, self.shift(Op::Srl, value, low_bits), address, rest);
            return Some(self.join_chains(&[low, high]));
        } else if vt.is_float() {
            return store_as(self.resize_float(mem.vt, value), mem.vt);
        }
        (!self.env.allows_access(&mem)).then(|| self.misaligned_store(node))
    }

    /// LLVM: `expandUnalignedStore`.
    fn misaligned_store(&self, node: NodeId) -> Value {
        let [chain, value, address] = self.args(node);
        let (vt, mem) = (self.vt(value), self.mem(node));
        if !vt.is_scalar_int() {
            let int = Vt::int(vt.bits());
            return self.store(chain, self.bitcast(int, value), address, mem.part(0, int));
        }
        let half = Vt::int(mem.vt.bits() / 2);
        let amount = self.shift_amount(half.bits(), vt);
        let is_plain_constant = self.op(value) == Op::Constant && !self.dag().is_opaque(value);
        let low = if is_plain_constant { self.zext_in_reg(value, half) } else { value };
        let high = self.binary(Op::Srl, value, amount);
        let bytes = half.store_bytes();
        self.join_chains(&[
            self.store(chain, low, address, mem.part(0, half)),
            self.store(chain, high, self.offset(address, bytes), mem.part(bytes.into(), half)),
        ])
    }

    /// A vector load, lane by lane. LLVM: `scalarizeVectorLoad`.
    pub(super) fn load_lanes(&self, node: NodeId) -> [Value; 2] {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        let [chain, mut address] = self.args(node);
        let (stored, lane_vt) = (mem.vt.scalar(), vt.scalar());
        if !stored.is_byte_sized() {
            let whole = Vt::int(8 * mem.vt.store_bytes());
            let mask = self.ap_int(ApInt::low_bits_set(whole.bits(), stored.bits()), whole);
            let packed = mem.part(0, Vt::int(mem.vt.bits()));
            let [bits, chain] = self.load(LoadExt::Any, whole, chain, address, packed);
            let unpack = |index| {
                let field = self.and(self.shift(Op::Srl, bits, index * stored.bits()), mask);
                self.convert(extend_op(mem.ext, vt), lane_vt, self.trunc(stored, field))
            };
            return [
                self.build_vector(vt, &(0..vt.lanes()).map(unpack).collect::<Values>()),
                chain,
            ];
        }
        let stride = stored.store_bytes();
        let load_lane = |index: u32| {
            let part = mem.part((index * stride).into(), stored);
            let loaded = self.load(mem.ext, lane_vt, chain, address, part);
            address = self.offset(address, stride);
            loaded.into()
        };
        let (lanes, chains): (Values, Values) = (0..vt.lanes()).map(load_lane).unzip();
        let chain = self.join_chains(&chains);
        [self.build_vector(vt, &lanes), chain]
    }

    /// A vector store, lane by lane. LLVM: `scalarizeVectorStore`.
    pub(super) fn store_lanes(&self, node: NodeId) -> Value {
        let [chain, vector, address] = self.args(node);
        let mem = self.mem(node);
        let (stored, lanes) = (mem.vt.scalar(), 0..mem.vt.lanes());
        if !stored.is_byte_sized() {
            let whole = Vt::int(mem.vt.bits());
            let packed = lanes.fold(self.zero(whole), |packed, index| {
                let field = self.trunc(stored, self.lane(vector, index));
                let field = self.convert(Op::ZeroExtend, whole, field);
                self.or(packed, self.imm(Op::Shl, field, index * stored.bits()))
            });
            return self.store(chain, packed, address, mem.part(0, whole));
        }
        let store_lane = |index| {
            let (lane, bytes) = (self.lane(vector, index), index * stored.store_bytes());
            self.store(chain, lane, self.offset(address, bytes), mem.part(bytes.into(), stored))
        };
        self.join_chains(&lanes.map(store_lane).collect::<Values>())
    }

    /// The alignment of a temporary: a vector needs no more than its pieces do.
    /// LLVM: `getReducedAlign`.
    pub(super) fn temporary_align(&self, vt: Vt) -> u32 {
        let align = vt.abi_align();
        if vt.is_vector() && align > STACK_ALIGN {
            align.min(self.env.vector_breakdown(vt).piece.abi_align())
        } else {
            align
        }
    }

    pub(super) fn temporary(&self, vt: Vt, align: u32) -> (Value, Mem) {
        self.dag_mut().stack_temporary(vt, vt.store_bytes().into(), align)
    }

    /// Stores a value in a new temporary: the chain, the address and the access.
    pub(super) fn spill(&self, value: Value, align: u32) -> (Value, Value, Mem) {
        let (slot, mem) = self.temporary(self.vt(value), align);
        (self.store(self.entry(), value, slot, mem), slot, mem)
    }

    /// A bitcast by way of memory. LLVM: `CreateStackStoreLoad`.
    pub(super) fn reinterpret_in_memory(&self, value: Value, vt: Vt) -> Value {
        let from = self.vt(value);
        let align = self.temporary_align(from).max(self.temporary_align(vt));
        self.at_node(value, || {
            let (slot, mem) =
                self.temporary(if vt.bits() > from.bits() { vt } else { from }, align);
            let chain = self.store(self.entry(), value, slot, mem.part(0, from));
            self.load(LoadExt::None, vt, chain, slot, mem.part(0, vt))[0]
        })
    }

    /// The address of a lane of the `vt` at `base`, inside the vector whatever the index.
    /// LLVM: `getVectorElementPointer`.
    pub(super) fn lane_address(&self, base: Value, vt: Vt, index: Value) -> Value {
        self.at_node(index, || {
            let index = self.resize(Op::ZeroExtend, self.vt(base), index);
            let clamp = if vt.lanes().is_power_of_two() { Op::And } else { Op::UMin };
            let index = self.imm(clamp, index, vt.lanes() - 1);
            let offset = self.imm(Op::Mul, index, vt.scalar().store_bytes());
            self.node_with(Op::Add, self.vt(base), &[base, offset], Flags::NONE)
        })
    }

    /// Spills a vector and overwrites one lane: the chain, the address and the vector's access.
    pub(super) fn spill_with_lane(
        &self,
        [vector, value, index]: [Value; 3],
        align: u32,
    ) -> (Value, Value, Mem) {
        let (chain, slot, mem) = self.spill(vector, align);
        (self.store_lane(chain, (slot, mem), value, index), slot, mem)
    }

    fn store_lane(
        &self,
        chain: Value,
        (slot, mem): (Value, Mem),
        value: Value,
        index: Value,
    ) -> Value {
        let lane = mem.vt.scalar();
        let is_narrow = self.vt(value).bits() < lane.bits();
        let value = if is_narrow { self.convert(Op::AnyExtend, lane, value) } else { value };
        let access = somewhere_in(mem, lane, lane.store_bytes());
        self.store(chain, value, self.lane_address(slot, mem.vt, index), access)
    }

    /// A vector whose lanes have addresses.
    pub(super) fn with_byte_lanes(&self, vector: Value) -> Value {
        let vt = self.vt(vector);
        if vt.scalar().is_byte_sized() {
            return vector;
        }
        let lane = Vt::int(vt.scalar_bits().next_power_of_two().max(8));
        self.convert(Op::AnyExtend, vt.with_scalar(lane), vector)
    }
}
