//! Demanded bits of extensions, truncations, bit casts and nodes that move lanes.

use super::super::prelude::*;
use super::{Demand, Search};
use crate::dag::analysis::{all_lanes, lanes_in};
use crate::num::KnownBits;

impl Combiner<'_> {
    /// Rebuilds a conversion on a stand-in for its source.
    fn bypass_source(&mut self, v: Value, source: Demand) -> Search<()> {
        match self.stand_in(self.arg(v), source) {
            Some(simpler) => self.change(v, (self.op(v), simpler)),
            None => Ok(()),
        }
    }

    pub(super) fn demand_extend(&mut self, v: Value, d: Demand) -> Search {
        let (op, x, vt) = (self.op(v), self.arg(v), self.vt(v));
        let (narrow, width) = (self.width(x), vt.scalar_bits());
        // A boolean that is extended to 0 or -1 is worth keeping as it is.
        if op != AnyExtend
            && active_bits(d.bits) <= narrow
            && self.allows(AnyExtend, vt)
            && (op == ZeroExtend || self.sign_bits_in(x, d.lanes, d.depth + 1) != narrow)
        {
            return self.change(v, (AnyExtend, x));
        }
        let source =
            d.of(d.bits & low_mask(narrow) | if op == SignExtend { sign_mask(narrow) } else { 0 });
        let known = self.demand_dropping(v, Flags::NON_NEG, x, source)?;
        if op == SignExtend && known.is_non_negative() && self.allows(ZeroExtend, vt) {
            return self.change(v, With(Flags::NON_NEG, (ZeroExtend, x)));
        }
        self.bypass_source(v, source)?;
        Ok(match op {
            ZeroExtend => known.zext(width),
            SignExtend => known.sext(width),
            _ => known.anyext(width),
        })
    }

    pub(super) fn demand_sign_extend_in_reg(&mut self, v: Value, d: Demand) -> Search {
        let (x, width, narrow) = (self.arg(v), self.width(v), self.inner_vt(v).scalar_bits());
        if d.bits == sign_mask(width)
            && self.sign_bits_in(x, d.lanes, d.depth + 1) <= width - narrow
        {
            return self.change(v, (Shl, x, By(width - narrow)));
        }
        if active_bits(d.bits) <= narrow {
            return self.change(v, x);
        }
        let known = self
            .demand(x, d.of(d.bits & low_mask(narrow) | sign_mask(narrow)))?
            .sext_in_reg(narrow);
        if known.is_non_negative() { self.change(v, (And, x, low_mask(narrow))) } else { Ok(known) }
    }

    pub(super) fn demand_truncate(&mut self, v: Value, d: Demand) -> Search {
        let (x, width) = (self.arg(v), self.width(v));
        let known = self.demand_dropping(v, Flags::NO_WRAP, x, d.of(d.bits))?.trunc(width);
        self.bypass_source(v, d.of(d.bits))?;
        // `trunc (y >> k)` => `(trunc y) >> k`, if none of the bits that come from above is used
        if let Some(y) = self.as_unary(x, Srl)
            && self.allows_type(self.vt(v))
            && self.node_has_one_use(x)
            && let Some(k) = self.shift_amount_in(x, d.lanes, d.depth + 2)
            && k < width
            && d.bits & low_mask(self.width(x) - k) & !low_mask(width - k) == 0
        {
            return self.change(v, (Srl, (Truncate, y), By(k)));
        }
        Ok(known)
    }

    /// The demand on a `from` that is cast to `to`, if lanes of one are whole lanes of the other.
    pub(super) fn cast_demand(from: Vt, to: Vt, d: Demand) -> Option<Demand> {
        let (part, width) = (from.scalar_bits(), to.scalar_bits());
        let mut source = d.of(0).in_lanes(0);
        if part > 128 || from.lanes() > 128 {
            return None;
        } else if from.is_vector() && width.is_multiple_of(part) {
            let scale = width / part;
            for i in 0..scale {
                let bits = d.bits >> (i * part) & low_mask(part);
                source.bits |= bits;
                lanes_in(d.lanes)
                    .filter(|_| bits != 0)
                    .for_each(|lane| source.lanes |= 1 << (lane as u32 * scale + i));
            }
        } else if part.is_multiple_of(width) {
            for position in lanes_in(d.lanes).map(|lane| lane as u32 * width) {
                source.bits |= d.bits << (position % part);
                source.lanes |= 1 << (position / part);
            }
        } else {
            return None;
        }
        Some(source)
    }

    pub(super) fn demand_bitcast(&mut self, v: Value, d: Demand) -> Search<()> {
        let x = self.arg(v);
        let (from, to) = (self.vt(x), self.vt(v));
        let Some(source) = Self::cast_demand(from, to, d) else { return Ok(()) };
        if from.is_vector() {
            self.demand_lanes(x, source.lanes, source.depth)?;
        }
        self.demand(x, source)?;
        let splits = !from.is_vector() || from.scalar_bits() > to.scalar_bits();
        if splits
            && !self.is_total(x, source)
            && let Some(simpler) = self.stand_in(x, source)
        {
            return self.change(v, At(simpler, (Bitcast, simpler)));
        }
        Ok(())
    }

    pub(super) fn demand_extract_lane(&mut self, v: Value, d: Demand) -> Search {
        let vector = self.arg(v);
        let source = d.of(d.bits & low_mask(self.width(vector))).in_lanes(self.extracted_lanes(v));
        let known = self.demand(vector, source)?;
        self.bypass_operands(v, &[source], Flags::NONE)?;
        Ok(known.anyext(self.width(v)))
    }

    pub(super) fn demand_lane_sources(&mut self, v: Value, d: Demand) -> Search {
        let (op, width) = (self.op(v), self.width(v));
        if op == InsertVectorElt
            && let Some(vector) = self.without_unused_insert(v, d.lanes)
        {
            return self.change(v, vector);
        }
        if op == ScalarToVector && d.lanes & 1 == 0 {
            return self.change_to_undef(v);
        }
        let Some(sources) = self.lane_sources(v, d.lanes) else {
            return Ok(KnownBits::unknown(width));
        };
        let lanes_of = |operand: Value| {
            sources
                .iter()
                .filter(|source| source.0 == operand)
                .fold(0, |set, source| set | source.1)
        };
        let data = match op {
            ConcatVectors => self.operands(v).len(),
            ExtractSubvector | ScalarToVector => 1,
            _ => 2,
        };
        let mut operands = Values::from_slice(&self.operands(v)[..data]);
        let demands: Vec<_> =
            operands.iter().map(|&operand| d.of(d.bits).in_lanes(lanes_of(operand))).collect();
        let mut known = KnownBits::conflict(width);
        let mut order: Vec<_> = (0..data).collect();
        if matches!(op, InsertVectorElt | InsertSubvector) {
            order.reverse();
        }
        for index in order {
            let learned = self.demand(operands[index], demands[index])?;
            if demands[index].lanes != 0 {
                known = known.intersect(learned.trunc(width));
            }
        }
        match op {
            InsertSubvector | ExtractSubvector => self.bypass_operands(v, &demands, Flags::NONE)?,
            VectorShuffle => {
                self.bypass_into(&mut operands, &demands);
                if *operands != *self.operands(v) {
                    let mask = self.mask(v).to_vec();
                    let shuffle = self.dag.shuffle(self.loc(v), operands[0], operands[1], &mask);
                    return self.change(v, shuffle);
                }
            }
            _ => {}
        }
        Ok(known)
    }

    /// The vector that an insertion goes into, if none of `lanes` is inserted.
    pub(super) fn without_unused_insert(&self, insert: Value, lanes: u128) -> Option<Value> {
        let (vector, part, index) = self.triple(insert);
        let inserted = all_lanes(self.vt(part)) << self.lane_index(index, self.vt(vector))?;
        (lanes & inserted == 0).then_some(vector)
    }
}
