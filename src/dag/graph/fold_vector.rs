//! The simplifications that are tried when a vector is built, taken apart or shuffled.

use smallvec::SmallVec;

use super::{Dag, Flags, Loc, Op, Payload, Value, Vt};

impl Dag {
    /// The vector that `parts` are the consecutive pieces of, each taken out by `extract`.
    fn common_source(&self, vt: Vt, parts: &[Value], extract: Op) -> Option<Value> {
        let [source] = self.as_op(*parts.first()?, extract)?;
        let step = u64::from(vt.lanes()) / parts.len() as u64;
        let in_place = |(index, &part): (usize, &Value)| {
            self.as_op(part, extract).is_some_and(|[from, start]| {
                from == source && self.const_u64(start) == Some(index as u64 * step)
            })
        };
        (self.vt(source) == vt && parts.iter().enumerate().all(in_place)).then_some(source)
    }

    pub(super) fn fold_build_vector(&mut self, vt: Vt, lanes: &[Value]) -> Option<Value> {
        if lanes.iter().all(|&lane| self.is_undef(lane)) {
            return Some(self.undef(vt));
        }
        self.common_source(vt, lanes, Op::ExtractVectorElt)
    }

    pub(super) fn fold_concat(&mut self, at: Loc, vt: Vt, parts: &[Value]) -> Option<Value> {
        if parts.iter().all(|&part| self.is_undef(part)) {
            return Some(self.undef(vt));
        }
        if let Some(source) = self.common_source(vt, parts, Op::ExtractSubvector) {
            return Some(source);
        }
        let mut lanes = SmallVec::<[Value; 16]>::new();
        for &part in parts {
            if self.is_undef(part) {
                let undef = self.undef(vt.scalar());
                lanes.extend(std::iter::repeat_n(undef, self.vt(part).lanes() as usize));
            } else if self.op(part) == Op::BuildVector {
                lanes.extend_from_slice(self.operands(part));
            } else {
                return None;
            }
        }
        // The lanes of one vector all have one type: the widest.
        let widest = lanes.iter().map(|&lane| self.vt(lane)).max_by_key(|vt| vt.bits())?;
        if widest.bits() > vt.scalar_bits() {
            for lane in &mut lanes {
                *lane = if self.is_undef(*lane) {
                    self.undef(widest)
                } else {
                    self.ext_or_trunc(Op::SignExtend, at, widest, *lane)
                };
            }
        }
        Some(self.node(Op::BuildVector, at, vt, &lanes))
    }

    fn is_out_of_range(&self, vt: Vt, index: Value) -> bool {
        let lanes = u64::from(vt.lanes());
        self.is_undef(index)
            || self.const_int(index).is_some_and(|n| n.limited_value(lanes) == lanes)
    }

    pub(super) fn fold_extract_lane(
        &mut self,
        at: Loc,
        vt: Vt,
        mut vector: Value,
        index: Value,
    ) -> Option<Value> {
        if self.is_undef(vector) || self.is_out_of_range(self.vt(vector), index) {
            return Some(self.undef(vt));
        }
        let lane = self.const_u64(index);
        let original = vector;
        // Insertions into other lanes do not matter. Chains of them can be long, hence the loop.
        while let Some([base, _, written]) = self.as_op(vector, Op::InsertVectorElt)
            && lane.zip(self.const_u64(written)).is_some_and(|(read, written)| read != written)
        {
            vector = base;
        }
        if vector != original {
            return Some(self.binary(Op::ExtractVectorElt, at, vt, vector, index));
        }
        match (self.op(vector), lane) {
            (Op::ConcatVectors, Some(lane)) => {
                let size = self.vt(self.operand(vector, 0)).lanes();
                let part = self.operand(vector, lane as usize / size as usize);
                Some(self.extract_lane(at, vt, part, lane as u32 % size))
            }
            (Op::BuildVector, Some(lane)) => {
                let value = self.operand(vector, lane as usize);
                Some(self.ext_or_trunc(Op::AnyExtend, at, vt, value))
            }
            (Op::InsertVectorElt, Some(_)) => {
                let [_, value, written] = self.args(vector);
                self.const_int(written)?;
                Some(self.ext_or_trunc(Op::SignExtend, at, vt, value))
            }
            (Op::ExtractSubvector, _) if self.vt(vector).lanes() == 1 => {
                let [source, start] = self.args(vector);
                Some(self.binary(Op::ExtractVectorElt, at, vt, source, start))
            }
            _ => None,
        }
    }

    pub(super) fn fold_extract_subvector(
        &mut self,
        vt: Vt,
        vector: Value,
        start: Value,
    ) -> Option<Value> {
        match (self.op(vector), self.operands(vector)) {
            _ if self.vt(vector) == vt => Some(vector),
            (Op::Undef | Op::Poison, _) => Some(self.undef(vt)),
            (Op::ConcatVectors, parts) if self.vt(parts[0]) == vt => {
                parts.get(self.const_u64(start)? as usize / vt.lanes() as usize).copied()
            }
            (Op::InsertSubvector, &[_, part, at]) if at == start && self.vt(part) == vt => {
                Some(part)
            }
            _ => None,
        }
    }

    pub(super) fn fold_insert_lane(
        &mut self,
        vt: Vt,
        vector: Value,
        value: Value,
        index: Value,
    ) -> Option<Value> {
        if self.is_out_of_range(vt, index) {
            return Some(self.undef(vt));
        }
        match (self.op(value), self.op(vector)) {
            (Op::Undef, Op::Poison) => Some(self.undef(vt)),
            (Op::Poison, _) => Some(vector),
            (Op::Undef, _) => self.is_never_poison(vector).then_some(vector),
            _ => None,
        }
    }

    pub(super) fn fold_insert_subvector(
        &mut self,
        vt: Vt,
        vector: Value,
        part: Value,
        start: Value,
    ) -> Option<Value> {
        if self.vt(part) == vt {
            return Some(part);
        }
        if self.is_undef(part) {
            return Some(vector);
        }
        let [source, from] = self.as_op(part, Op::ExtractSubvector)?;
        (self.is_undef(vector) && from == start && self.vt(source) == vt).then_some(source)
    }

    /// Lanes of `a` and then `b`, as `mask` numbers them. LLVM: `getVectorShuffle`.
    pub(crate) fn shuffle(&mut self, at: Loc, mut a: Value, mut b: Value, mask: &[i32]) -> Value {
        let vt = self.vt(a);
        if self.is_undef(a) && self.is_undef(b) {
            return self.undef(vt);
        }
        let lanes = mask.len() as i32;
        let mut mask = SmallVec::<[i32; 16]>::from_slice(mask);
        let commute = |mask: &mut [i32]| {
            for lane in mask.iter_mut().filter(|lane| **lane >= 0) {
                *lane = (*lane + lanes) % (2 * lanes);
            }
        };
        if a == b {
            b = self.undef(vt);
            mask.iter_mut().filter(|lane| **lane >= lanes).for_each(|lane| *lane -= lanes);
        }
        if self.is_undef(a) {
            (a, b) = (b, a);
            commute(&mut mask);
        }
        if self.is_undef(b) {
            mask.iter_mut().filter(|lane| **lane >= lanes).for_each(|lane| *lane = -1);
        }
        let reads_a = mask.iter().any(|lane| (0..lanes).contains(lane));
        let reads_b = mask.iter().any(|&lane| lane >= lanes);
        if !reads_a && !reads_b {
            return self.undef(vt);
        }
        if !reads_a {
            a = b;
            commute(&mut mask);
        }
        if !(reads_a && reads_b || self.is_undef(b)) {
            b = self.undef(vt);
        }
        if mask.iter().zip(0..).all(|(&lane, index)| lane < 0 || lane == index) {
            return a;
        }
        if self.is_undef(b)
            && let Some(splat) = self.shuffle_of_build_vector(at, a, &mask)
        {
            return splat;
        }
        let payload = Payload::Mask { start: self.masks.len() as u32 };
        self.masks.extend_from_slice(&mask);
        self.intern(Op::VectorShuffle, at, &[vt], &[a, b], payload, Flags::NONE).value(0)
    }

    /// A shuffle of a splat is the splat, and a shuffle that repeats one lane builds one.
    fn shuffle_of_build_vector(&mut self, at: Loc, vector: Value, mask: &[i32]) -> Option<Value> {
        let built = self.peek_through_bitcasts(vector);
        if self.op(built) != Op::BuildVector {
            return None;
        }
        let same_lanes = self.vt(built).lanes() == self.vt(vector).lanes();
        if self.splat_source(built, false).is_some_and(|lane| same_lanes || self.is_zero(lane)) {
            return Some(vector);
        }
        if !same_lanes || mask.iter().any(|&lane| lane != mask[0]) {
            return None;
        }
        let splat = self.splat(at, self.vt(built), self.operand(built, mask[0] as usize));
        Some(self.unary(Op::Bitcast, at, self.vt(vector), splat))
    }
}
