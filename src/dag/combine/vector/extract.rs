//! Reading one lane. LLVM: `visitEXTRACT_VECTOR_ELT`.

use super::super::demanded::Demand;
use super::super::prelude::*;
use crate::dag::{MemBase, common_align};

impl Combiner<'_> {
    pub(super) fn visit_extract_lane(&mut self, n: Value) -> Option<Value> {
        let (vector, index) = self.pair(n);
        let lane = self.lane_index(index, self.vt(vector));
        if self.is_undef(vector) || lane.is_none() && self.op(index) == Constant {
            return self.undef_like(n);
        }
        match (self.op(vector), lane) {
            (InsertVectorElt, _) if self.operand(vector, 2) == index => {
                self.queue_users(vector);
                return self.rewrite(n, Resize(AnyExtend, self.operand(vector, 1)));
            }
            (ScalarToVector, _) if self.is_never_zero(index, 0) => return self.undef_like(n),
            (ScalarToVector, _) => return self.rewrite(n, Resize(AnyExtend, self.arg(vector))),
            (BuildVector, Some(lane)) if self.env.is_type_legal(self.vt(vector)) => {
                let element = self.operand(vector, lane as usize);
                attempt!((self.vt(element) == self.vt(n)).then_some(element));
            }
            (Bitcast, Some(lane)) => attempt!(self.lane_of_integer(n, vector, lane)),
            (VectorShuffle, Some(lane)) => attempt!(self.lane_of_shuffle(n, vector, lane)),
            _ => {}
        }
        attempt!(self.simplify_for_extractions(n, vector));
        self.load_only_lane(n, lane)
    }

    /// The first lanes of an integer's bits => a truncation of it.
    fn lane_of_integer(&mut self, n: Value, cast: Value, lane: u32) -> Option<Value> {
        let source = self.arg(cast);
        if !self.vt(cast).is_int() || !self.vt(source).is_int() || !self.has_one_use(cast) {
            return None;
        }
        if lane == 0 && !self.vt(source).is_vector() {
            return self.rewrite(n, Resize(AnyExtend, source));
        }
        let scalar = self.as_unary(source, ScalarToVector).filter(|_| self.legal_types())?;
        let (bits, start) = (self.width(scalar), lane * self.width(cast));
        (bits == self.width(source) && bits > self.width(cast) && start < bits)
            .then(|| self.build(n, Resize(AnyExtend, Like(scalar, (Srl, scalar, By(start))))))
    }

    fn lane_of_shuffle(&mut self, n: Value, shuffle: Value, lane: u32) -> Option<Value> {
        let Some((source, lane)) = self.shuffled_from(shuffle, lane as usize) else {
            return self.undef_like(n);
        };
        if self.op(source) == BuildVector {
            return self.rewrite(n, Resize(SignExtend, self.operand(source, lane as usize)));
        }
        (!self.legal_operations() || self.env.is_expanded(VectorShuffle, self.vt(shuffle)))
            .then(|| self.dag.extract_lane(self.loc(n), self.vt(n), source, lane))
    }

    /// If all users read single lanes, only those lanes matter.
    fn simplify_for_extractions(&mut self, n: Value, vector: Value) -> Option<Value> {
        let lanes = self.users(vector).try_fold(0, |lanes, user| {
            let (source, lane) = self.as_lane(user.value(0))?;
            (source == vector).then_some(lanes | 1 << lane)
        })?;
        let demand = Demand::new(low_mask(self.width(vector)), lanes);
        if !self.simplify_used_lanes(vector, lanes, true)
            && !self.simplify_for(vector, demand, true)
        {
            return None;
        }
        if !self.is_deleted(n) {
            self.queue(n);
        }
        Some(n)
    }

    /// The only lane that is read of a loaded vector => a load of that lane. With a constant lane
    /// this waits until building and shuffling are done.
    fn load_only_lane(&mut self, n: Value, lane: Option<u32>) -> Option<Value> {
        let (mut load, index) = self.pair(n);
        let (vector_vt, lane_vt) = (self.vt(load), self.vt(load).scalar());
        if let Some(source) = self.as_unary(load, Bitcast) {
            let fits = self.vt(source).is_vector() && self.width(source) >= lane_vt.bits();
            load = (fits && self.has_one_use(load)).then_some(source)?;
        }
        let mem = self.plain_load(load).filter(|_| self.has_one_use(load))?;
        let stride = lane_vt.store_bytes();
        let mem = match lane {
            Some(lane) if self.legal_operations() => mem.part((lane * stride).into(), lane_vt),
            None if !self.legal_operations() && !self.depends_on(index, load, usize::MAX) => {
                let base_align = common_align(mem.align(), stride.into());
                Mem { base: MemBase::Unknown, offset: 0, base_align, ..mem.part(0, lane_vt) }
            }
            _ => return None,
        };
        if !lane_vt.is_byte_sized()
            || !self.env.is_legal_or_custom(Load, lane_vt)
            || !self.env.allows_access(&mem)
        {
            return None;
        }
        let (chain, base) = self.pair(load);
        let address = self.dag.lane_address(base, vector_vt, index);
        let loaded = self.dag.ext_load(LoadExt::Zero, self.loc(n), self.vt(n), chain, address, mem);
        self.order_like(load, loaded);
        Some(loaded)
    }
}
