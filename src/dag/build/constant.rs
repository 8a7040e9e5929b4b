//! The nodes of IR constants. LLVM: `SelectionDAGBuilder::getValueImpl`.

use smallvec::SmallVec;

use super::{Builder, Values};
use crate::dag::{Flags, Op, Payload, Value, Vt};
use crate::ir::{self, Const, ConstId};
use crate::num::Float;

impl Builder<'_> {
    pub(super) fn constant(&mut self, constant: ConstId) -> Value {
        let cx = self.f.cx;
        let ty = cx[constant].ty;
        let vt = self.vt(ty);
        let members: Values = match &cx[constant].kind {
            Const::Int(value) => return self.dag.ap_constant(value.clone(), vt),
            &Const::Float(bits) => {
                let kind = vt.float_kind().expect("a float constant has a float type");
                return self.dag.float_constant(Float::from_bits(kind, bits), vt);
            }
            &Const::Global(global) => return self.global_address(global, vt),
            Const::Expr { op, flags, operands } => {
                let operands: SmallVec<[ir::Value; 4]> =
                    operands.iter().map(|&c| c.into()).collect();
                return self.operation(*op, *flags, ty, &operands);
            }
            Const::Poison if !cx.is_aggregate(ty) => return self.dag.poison(vt),
            Const::Undef | Const::Poison | Const::Asm(_) => {
                self.leaves(ty).iter().map(|&(vt, _)| self.dag.undef(vt)).collect()
            }
            Const::Zero => self.leaves(ty).iter().map(|&(vt, _)| self.zero(vt)).collect(),
            Const::Bytes(bytes) => {
                bytes.iter().map(|&b| self.dag.constant(b.into(), Vt::I8)).collect()
            }
            Const::Aggregate(members) => {
                let members: Values =
                    members.iter().flat_map(|&m| self.members(m.into())).collect();
                if vt.is_vector() {
                    return self.dag.node(Op::BuildVector, self.at, vt, &members);
                }
                members
            }
        };
        self.dag.merge_values(self.at, &members)
    }

    fn zero(&mut self, vt: Vt) -> Value {
        let lane = vt.scalar();
        let zero = if vt.is_float() {
            self.dag.f64_constant(0.0, lane)
        } else {
            self.dag.constant(0, lane)
        };
        if vt.is_vector() { self.dag.splat(self.at, vt, zero) } else { zero }
    }

    fn global_address(&mut self, global: ir::GlobalId, vt: Vt) -> Value {
        let payload = Payload::Global { global, align: self.global_align(global) };
        self.dag.intern(Op::GlobalAddress, self.at, &[vt], &[], payload, Flags::NONE).value(0)
    }

    pub(super) fn global_align(&self, global: ir::GlobalId) -> u32 {
        let (cx, data) = (self.f.cx, &self.f.cx[global]);
        let is_variable = data.kind == ir::GlobalKind::Variable && cx.is_sized(data.value_type);
        let align = data.align.or_else(|| is_variable.then(|| cx.abi_align(data.value_type)));
        align.map_or(1, super::memory::align_bytes)
    }
}
