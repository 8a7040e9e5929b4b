//! Stand-ins for values that have other users, and so cannot be changed themselves.
//! LLVM: `SimplifyMultipleUseDemandedBits`.

use super::super::prelude::*;
use super::Demand;
use crate::dag::analysis::{MAX_DEPTH, all_lanes, lanes_in};

impl Combiner<'_> {
    /// A simpler value that agrees with `value` in `bits`.
    pub(in super::super) fn stand_in_for_bits(
        &mut self,
        value: Value,
        bits: u128,
    ) -> Option<Value> {
        self.stand_in(value, Demand::new(bits, all_lanes(self.vt(value))))
    }

    pub(super) fn stand_in(&mut self, v: Value, d: Demand) -> Option<Value> {
        let (op, vt) = (self.op(v), self.vt(v));
        if d.depth >= MAX_DEPTH || self.is_undef(v) || vt.scalar_bits() > 128 || vt.lanes() > 128 {
            return None;
        }
        if d.bits == 0 || d.lanes == 0 {
            return self.undef_like(v);
        }
        match op {
            Bitcast => {
                let source = self.peek_through_bitcasts(v);
                if self.vt(source) == vt {
                    return Some(source);
                }
                let simpler = self.stand_in(source, Self::cast_demand(self.vt(source), vt, d)?)?;
                Some(self.dag.bitcast(vt, simpler))
            }
            Freeze => Some(self.arg(v))
                .filter(|&x| self.is_well_defined_in(x, d.lanes, false, d.depth + 1)),
            And | Or | Xor | Add => {
                let (a, b) = self.pair(v);
                let (x, y) = (
                    self.known_in(a, d.lanes, d.depth + 1),
                    self.known_in(b, d.lanes, d.depth + 1),
                );
                let decides =
                    |&(_, own, other): &(Value, crate::num::KnownBits, crate::num::KnownBits)| {
                        match op {
                            And => d.within(own.zero | other.one),
                            Or => d.within(own.one | other.zero),
                            Xor => d.within(other.zero),
                            _ => other.is_zero(),
                        }
                    };
                [(a, x, y), (b, y, x)].into_iter().find(decides).map(|(operand, ..)| operand)
            }
            Shl | Srl => self.unshifted_signs(v, d),
            SetCc => self.tested_sign(v, d),
            SignExtendInReg => {
                let (x, narrow) = (self.arg(v), self.inner_vt(v).scalar_bits());
                (active_bits(d.bits) <= narrow
                    || self.sign_bits_in(x, d.lanes, d.depth + 1) > vt.scalar_bits() - narrow)
                    .then_some(x)
            }
            InsertVectorElt | InsertSubvector => self.without_unused_insert(v, d.lanes),
            VectorShuffle => {
                let defined = || {
                    lanes_in(d.lanes)
                        .map(|lane| (lane as i32, self.mask(v)[lane]))
                        .filter(|&(_, from)| from >= 0)
                };
                if defined().next().is_none() {
                    return self.undef_like(v);
                }
                let side = (0..2).find(|&side| {
                    defined().all(|(lane, from)| from == lane + side * vt.lanes() as i32)
                })?;
                Some(self.operand(v, side as usize))
            }
            _ => None,
        }
    }
}
