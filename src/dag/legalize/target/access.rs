//! Memory in this target's terms: vector accesses, address spaces, the stack, 128-bit atomics.

use smallvec::{SmallVec, smallvec};

use super::Lowered;
use crate::Result;
use crate::dag::legalize::memory::STACK_ALIGN;
use crate::dag::legalize::{Builder, Values};
use crate::dag::{LoadExt, Mem, NodeId, Op, Payload, Value, Vt, space};
use crate::ir::intrinsic::Nvvm;

/// The type of the register that holds a part of a vector access.
fn register_for(part: Vt) -> Vt {
    if part.bits() < 16 { Vt::I16 } else { part }
}

/// The result types of a load of `count` registers.
fn with_chain(register: Vt, count: u32) -> SmallVec<[Vt; 9]> {
    std::iter::repeat_n(register, count as usize).chain([Vt::OTHER]).collect()
}

impl Builder<'_> {
    /// The instruction among `ops` (for 2, 4 and 8 registers) that makes the whole access to a
    /// `vt`, with its number of parts and their type.
    fn vector_access(&self, vt: Vt, mem: &Mem, ops: [Op; 3]) -> Option<(Op, u32, Vt)> {
        let (count, part) = self.env.vector_access_shape(vt, mem.space)?;
        let op = ops.get(count.ilog2().checked_sub(1)? as usize)?;
        (vt == mem.vt && self.env.allows_access(mem)).then_some((*op, count, part))
    }

    /// LLVM: `replaceLoadVector`.
    pub(super) fn lower_vector_load(&self, node: NodeId) -> Option<[Value; 2]> {
        let (vt, mem) = (self.result_vt(node), self.mem(node));
        let (op, count, part) =
            self.vector_access(vt, &mem, [Op::LoadV2, Op::LoadV4, Op::LoadV8])?;
        let [chain, address, offset] = self.args(node);
        let used_bytes = self.int(self.used_bytes(node), Vt::I32);
        let operands = [chain, address, offset, used_bytes, self.index(LoadExt::None as u32)];
        let mut parts = self.mem_node(op, &with_chain(register_for(part), count), &operands, mem);
        let chain = parts.pop()?;
        let lanes: Values = match part.is_vector() {
            true => parts.iter().flat_map(|&packed| self.lanes(packed)).collect(),
            false => parts.iter().map(|&register| self.trunc(part, register)).collect(),
        };
        let vector = self.build_vector(part.vector(lanes.len() as u32), &lanes);
        Some([self.view_as(vt, vector), chain])
    }

    /// A masked load of one register. It reads all lanes, which its alignment makes safe.
    pub(super) fn lower_packed_masked_load(&self, node: NodeId) -> Result<Lowered> {
        let [chain, address, offset, mask] = self.args(node);
        if self.op(mask) != Op::BuildVector {
            return Err(self.unsupported(node));
        }
        let operands = [
            chain,
            address,
            offset,
            self.int(self.used_bytes(node), Vt::I32),
            self.index(LoadExt::None as u32),
        ];
        Ok(Lowered::To(self.mem_node(
            Op::NvMaskedLoad,
            &self.result_vts(node),
            &operands,
            self.mem(node),
        )))
    }

    /// A bit for each byte that a masked load needs; all bits where PTX has no way to say so.
    fn used_bytes(&self, load: NodeId) -> u32 {
        if self.op(load) != Op::MaskedLoad || !self.env.has(50, 83) {
            return u32::MAX;
        }
        let bytes = self.result_vt(load).scalar().store_bytes();
        let lane_mask = |&bit: &Value| if self.dag().is_zero(bit) { 0 } else { (1 << bytes) - 1 };
        let mask = self.operands(self.arg(load, 3));
        mask.iter().rev().fold(0, |used, bit| used << bytes | lane_mask(bit))
    }

    /// LLVM: `lowerSTOREVector`.
    pub(super) fn lower_vector_store(&self, node: NodeId) -> Option<Value> {
        let ([chain, value, address, offset], mem) = (self.args(node), self.mem(node));
        let ops = [Op::StoreV2, Op::StoreV4, Op::StoreV8];
        let (op, count, part) = self.vector_access(self.vt(value), &mem, ops)?;
        let mut operands: Values = smallvec![chain];
        if part.is_vector() {
            operands.extend((0..count).map(|index| {
                let lanes = index * part.lanes()..(index + 1) * part.lanes();
                let lanes: Values =
                    self.at_node(value, || lanes.map(|n| self.lane(value, n)).collect());
                self.build_vector(part, &lanes)
            }));
        } else {
            let vector = self.view_as(part.vector(count), value);
            let register =
                |lane| self.convert(Op::AnyExtend, register_for(part), self.lane(vector, lane));
            operands.extend((0..count).map(register));
        }
        operands.extend([address, offset]);
        Some(self.mem_node(op, &[Vt::OTHER], &operands, mem)[0])
    }

    /// A 256-bit store in which the sink register stands for each lane that is left out.
    pub(super) fn lower_masked_store(&self, node: NodeId) -> Result<Value> {
        let [chain, value, address, offset, mask] = self.args(node);
        let vt = self.vt(value);
        let op = match (self.op(mask), vt.lanes(), vt.bits()) {
            (Op::BuildVector, 4, 256) => Op::StoreV4,
            (Op::BuildVector, 8, 256) => Op::StoreV8,
            _ => return Err(self.unsupported(node)),
        };
        let mut operands: Values = smallvec![chain];
        for (bit, lane) in self.operands(mask).into_iter().zip(0..) {
            let is_written = !self.dag().is_zero(bit);
            operands.push(match is_written {
                true => self.lane(value, lane),
                false => self.dag_mut().sink_register(vt.scalar()),
            });
        }
        operands.extend([address, offset]);
        Ok(self.mem_node(op, &[Vt::OTHER], &operands, self.mem(node))[0])
    }

    /// An `ldu` of a vector or a byte, into registers of legal types.
    pub(super) fn lower_uniform_load(&self, node: NodeId) -> Option<[Value; 2]> {
        let id = self.dag().as_op(node, Op::IntrinsicWChain).map(|[_, id]| id)?;
        let intrinsic = Nvvm::from_index(self.const_index(id)? as usize)?;
        if !matches!(intrinsic, Nvvm::ldu_global_i | Nvvm::ldu_global_f | Nvvm::ldu_global_p) {
            return None;
        }
        let (vt, mut operands) = (self.result_vt(node), self.operands(node));
        let op = match vt.lanes() {
            _ if vt == Vt::I8 => Op::IntrinsicWChain,
            2 => Op::LduV2,
            4 => Op::LduV4,
            _ => return None,
        };
        if vt.is_vector() {
            operands.remove(1);
        }
        let vts = with_chain(register_for(vt.scalar()), vt.lanes());
        let mut parts = self.mem_node(op, &vts, &operands, self.mem(node));
        let chain = parts.pop()?;
        let lanes: Values = parts.iter().map(|&part| self.trunc(vt.scalar(), part)).collect();
        Some([if vt.is_vector() { self.build_vector(vt, &lanes) } else { lanes[0] }, chain])
    }

    /// A 128-bit exchange, or compare-and-swap, on pairs of registers.
    pub(super) fn lower_wide_exchange(&self, node: NodeId) -> Result<[Value; 2]> {
        if !self.env.has(90, 83) {
            return Err(self.refuse(node, "128-bit atomics need sm_90 and PTX 8.3"));
        }
        let mut operands = self.operands(node);
        for whole in operands.drain(2..).collect::<Values>() {
            operands.extend(
                [0, 1].map(|n| self.node(Op::ExtractElement, Vt::I64, &[whole, self.index(n)])),
            );
        }
        let op = if self.op(node) == Op::AtomicSwap {
            Op::AtomicSwapB128
        } else {
            Op::AtomicCmpSwapB128
        };
        let results = self.mem_node(op, &with_chain(Vt::I64, 2), &operands, self.mem(node));
        Ok([self.node(Op::BuildPair, Vt::I128, &results[..2]), results[2]])
    }

    fn cast_space(&self, pointer: Value, from: u32, to: u32) -> Value {
        self.dag_mut().addrspace_cast(self.at(), self.env.pointer_vt(to), pointer, from, to)
    }

    /// Instructions convert only to and from generic addresses. Of the other spaces, only the
    /// two shared ones overlap.
    pub(super) fn lower_space_cast(&self, node: NodeId) -> Option<Value> {
        let Payload::Cast { from, to } = self.dag().payload(node) else { return None };
        match (from, to) {
            (space::GENERIC, _) | (_, space::GENERIC) => None,
            (space::SHARED, space::SHARED_CLUSTER) | (space::SHARED_CLUSTER, space::SHARED) => {
                let generic = self.cast_space(self.arg(node, 0), from, space::GENERIC);
                Some(self.cast_space(generic, space::GENERIC, to))
            }
            _ => Some(self.undef(self.result_vt(node))),
        }
    }

    /// `alloca`, `stacksave` and `stackrestore` work on local addresses.
    pub(super) fn lower_stack_operation(&self, node: NodeId) -> Result<Lowered> {
        if !self.env.has(52, 73) {
            let error = self.refuse(node, "a stack of dynamic size needs sm_52 and PTX 7.3");
            return Err(error.help("try `-mattr=+ptx73`"));
        }
        let (chain, local) = (self.arg(node, 0), self.env.pointer_vt(space::LOCAL));
        let [pointer, chain] = match self.op(node) {
            Op::StackRestore => {
                let pointer = self.cast_space(self.arg(node, 1), space::GENERIC, space::LOCAL);
                return Ok(self.node(Op::NvStackRestore, Vt::OTHER, &[chain, pointer]).into());
            }
            Op::StackSave => self.pair(Op::NvStackSave, [local, Vt::OTHER], &[chain]),
            _ => {
                let size = self.resize(Op::ZeroExtend, local, self.arg(node, 1));
                let align = self.const_index(self.arg(node, 2)).filter(|&align| align != 0);
                let align =
                    self.dag_mut().target_constant(align.unwrap_or(STACK_ALIGN).into(), Vt::I32);
                self.pair(Op::NvDynamicStackAlloc, [local, Vt::OTHER], &[chain, size, align])
            }
        };
        Ok(self.merged([self.cast_space(pointer, space::LOCAL, space::GENERIC), chain]).into())
    }
}
