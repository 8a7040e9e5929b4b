//! What is known about the registers that cross blocks, when optimizing.

use super::{Builder, nth_register};
use crate::dag::{Dag, Op, Payload, Value, Vt};
use crate::ir::{self, BlockId};
use crate::machine::{Operand, VReg};
use crate::num::KnownBits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::dag) struct LiveOut {
    sign_bits: u32,
    known: KnownBits,
}

impl LiveOut {
    /// What a legal DAG puts in registers. LLVM: `ComputeLiveOutVRegInfo`.
    pub(in crate::dag) fn of_copies(dag: &Dag) -> impl Iterator<Item = (VReg, LiveOut)> {
        dag.nodes().filter_map(|node| {
            let [_, register, value] = dag.as_op(node, Op::CopyToReg)?;
            let Payload::Operand(Operand::Use(reg)) = dag.payload(register) else { return None };
            let known = dag.vt(value).is_int().then(|| dag.known_bits(value))?;
            Some((reg, Self { sign_bits: dag.sign_bits_given(value, known), known }))
        })
    }
}

impl Builder<'_> {
    fn live_out(&self, reg: VReg) -> Option<LiveOut> {
        *self.function.live_out.get(reg)?
    }

    pub(in crate::dag) fn set_live_out(&mut self, reg: VReg, facts: LiveOut) {
        *self.function.live_out.grow_to(reg) = Some(facts);
    }

    /// LLVM: `ComputePHILiveOutRegInfo`.
    pub(super) fn infer_phi_facts(&mut self, block: BlockId) {
        let body = self.f.body;
        if body.predecessors(block).all(|from| self.function.is_built[from]) {
            for phi in body.phis(block) {
                let Some(first) = self.function.register(phi.into()) else { continue };
                let parts = self
                    .f
                    .cx
                    .int_bits(body[phi].ty)
                    .map(|bits| self.dag.env.num_registers(Vt::int(bits)));
                for part in 0..parts.unwrap_or(0) as usize {
                    *self.function.live_out.grow_to(nth_register(first, part)) =
                        self.phi_facts(phi, part);
                }
            }
        }
        self.function.is_built[block] = true;
    }

    /// What holds for one register of an integer PHI.
    fn phi_facts(&self, phi: ir::InstId, part: usize) -> Option<LiveOut> {
        let bits = self.dag.env.register_vt(self.vt(self.f.body[phi].ty)).bits();
        let facts = self.f.operands(phi).iter().map(|&input| match self.f.as_int(input) {
            Some(constant) => {
                let constant = constant.lshr(bits * part as u32).zext_or_trunc(bits);
                Some(LiveOut {
                    sign_bits: constant.num_sign_bits(),
                    known: KnownBits::constant(&constant),
                })
            }
            None => self.live_out(nth_register(self.function.register(input)?, part)),
        });
        facts.reduce(|a, b| {
            let (a, b) = (a?, b?);
            Some(LiveOut {
                sign_bits: a.sign_bits.min(b.sign_bits),
                known: a.known.intersect(b.known),
            })
        })?
    }

    /// How many high bits of a register are known to be zero, or else to equal the next lower one.
    pub(super) fn high_bits(&self, reg: VReg) -> (u32, u32) {
        match self.live_out(reg).map(|facts| (facts.known.min_leading_zeros(), facts.sign_bits)) {
            Some((0, sign_bits)) => (0, sign_bits.saturating_sub(1)),
            Some((zeros, _)) => (zeros, 0),
            None => (0, 0),
        }
    }

    /// A value read from `reg`, with what is known about its high bits.
    #[inline]
    pub(super) fn assert_live_out(&mut self, reg: VReg, value: Value) -> Value {
        let vt = self.dag.vt(value);
        let (op, unused) = match self.high_bits(reg) {
            (0, 0) => return value,
            _ if !vt.is_int() => return value,
            (zeros, _) if zeros == vt.scalar_bits() => return self.dag.constant(0, vt),
            (0, signs) => (Op::AssertSext, signs),
            (zeros, _) => (Op::AssertZext, zeros),
        };
        self.dag.in_reg(op, self.at, value, Vt::int(vt.scalar_bits() - unused))
    }
}
