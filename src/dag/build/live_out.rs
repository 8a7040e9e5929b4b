//! What is known about the registers that cross blocks, when optimizing.

use super::Builder;
use crate::dag::{Op, Payload, Value};
use crate::ir::{self, BlockId};
use crate::machine::{Operand, VReg};
use crate::num::KnownBits;

#[derive(Clone, Copy)]
pub(super) struct LiveOut {
    sign_bits: u32,
    known: KnownBits,
}

impl Builder<'_> {
    fn live_out(&self, reg: VReg) -> Option<LiveOut> {
        *self.function.live_out.get(reg)?
    }

    /// Records what the legal DAG puts in registers. LLVM: `ComputeLiveOutVRegInfo`.
    pub(in crate::dag) fn record_live_out(&mut self) {
        let dag = &*self.dag;
        for node in dag.nodes() {
            if let Some([_, register, value]) = dag.as_op(node, Op::CopyToReg)
                && let Payload::Operand(Operand::Use(reg)) = dag.payload(register)
                && dag.vt(value).is_int()
            {
                let facts =
                    LiveOut { sign_bits: dag.num_sign_bits(value), known: dag.known_bits(value) };
                *self.function.live_out.grow_to(reg) = Some(facts);
            }
        }
    }

    /// LLVM: `ComputePHILiveOutRegInfo`.
    pub(super) fn infer_phi_facts(&mut self, block: BlockId) {
        let body = self.f.body;
        if body.predecessors(block).all(|from| self.function.is_built[from]) {
            for phi in body.phis(block) {
                if let Some(reg) = self.function.register(phi.into()) {
                    *self.function.live_out.grow_to(reg) = self.phi_facts(phi);
                }
            }
        }
        self.function.is_built[block] = true;
    }

    fn phi_facts(&self, phi: ir::InstId) -> Option<LiveOut> {
        let vt = self.vt(self.f.body[phi].ty);
        if !self.f.cx.is_int(self.f.body[phi].ty) || self.dag.env.num_registers(vt) != 1 {
            return None;
        }
        let bits = self.dag.env.register_vt(vt).bits();
        let facts = self.f.operands(phi).iter().map(|&input| match self.f.as_int(input) {
            Some(constant) => {
                let constant = constant.zext_or_trunc(bits);
                Some(LiveOut {
                    sign_bits: constant.num_sign_bits(),
                    known: KnownBits::constant(&constant),
                })
            }
            None => self.live_out(self.function.register(input)?),
        });
        facts.reduce(|a, b| {
            let (a, b) = (a?, b?);
            Some(LiveOut {
                sign_bits: a.sign_bits.min(b.sign_bits),
                known: a.known.intersect(b.known),
            })
        })?
    }

    /// A value read from `reg`, with what is known about its high bits.
    pub(super) fn assert_live_out(&mut self, reg: VReg, value: Value) -> Value {
        let vt = self.dag.vt(value);
        let Some(facts) = self.live_out(reg).filter(|_| vt.is_int()) else { return value };
        let (op, unused) = match facts.known.min_leading_zeros() {
            zeros if zeros == vt.scalar_bits() => return self.dag.constant(0, vt),
            0 if facts.sign_bits > 1 => (Op::AssertSext, facts.sign_bits - 1),
            0 => return value,
            zeros => (Op::AssertZext, zeros),
        };
        self.dag.in_reg(op, self.at, value, crate::dag::Vt::int(vt.scalar_bits() - unused))
    }
}
