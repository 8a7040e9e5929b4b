//! Joining and cutting vectors. LLVM: `visitCONCAT_VECTORS`, `visitEXTRACT_SUBVECTOR`.

use super::super::prelude::*;

impl Combiner<'_> {
    pub(super) fn visit_concat(&mut self, n: Value) -> Option<Value> {
        let parts = Values::from_slice(self.operands(n));
        if parts[1..].iter().all(|&part| self.is_undef(part)) {
            attempt!(self.pad_first_part(n));
        }
        if parts.iter().all(|&part| self.is_undef(part) || self.op(part) == BuildVector) {
            return self.rewrite(n, (ConcatVectors, &*parts));
        }
        attempt!(self.concat_of_scalars(n, &parts));
        // The parts of one vector, each in its place or left undefined.
        let size = u64::from(self.vt(parts[0]).lanes());
        let mut whole = None;
        for (&part, index) in parts.iter().zip(0..).filter(|&(&part, _)| !self.is_undef(part)) {
            let (source, start) = self.as_binary(part, ExtractSubvector)?;
            if *whole.get_or_insert(source) != source || self.const_u64(start) != Some(index * size)
            {
                return None;
            }
        }
        whole.filter(|&whole| self.vt(whole) == self.vt(n))
    }

    /// A concatenation in which only the first part is defined.
    fn pad_first_part(&mut self, n: Value) -> Option<Value> {
        let (vt, first) = (self.vt(n), self.arg(n));
        if !self.has_one_use(first) {
            return None;
        }
        if self.op(first) == ConcatVectors {
            let mut parts = Values::from_slice(self.operands(first));
            parts.resize(parts.len() * self.operands(n).len(), self.dag.undef(self.vt(parts[0])));
            return self.rewrite(n, (ConcatVectors, &*parts));
        }
        let mut scalar =
            self.as_unary(first, Bitcast).filter(|&source| self.has_one_use(source))?;
        if !self.env.is_type_legal(self.vt(scalar)) {
            scalar = self.as_unary(scalar, Truncate)?;
        }
        let lanes = self.vt(scalar).vector(vt.bits() / self.vt(scalar).bits());
        let fits = !self.vt(scalar).is_vector() && lanes.is_vector() && lanes.bits() == vt.bits();
        if !fits || !self.env.is_type_legal(lanes) || !self.env.is_type_legal(lanes.scalar()) {
            return None;
        }
        let vector = self.build(n, As(lanes, (ScalarToVector, scalar)));
        self.cast_to_type_of(n, vector)
    }

    /// Parts that are the bits of scalars => a `BuildVector`. LLVM: `combineConcatVectorOfScalars`.
    fn concat_of_scalars(&mut self, n: Value, parts: &[Value]) -> Option<Value> {
        let part_vt = self.vt(parts[0]);
        let mut lane_vt = Vt::int(part_vt.bits());
        for &part in parts.iter().filter(|&&part| !self.is_undef(part)) {
            let scalar = self.vt(self.as_unary(part, Bitcast)?);
            if scalar.is_vector() || self.env.is_type_legal(part_vt) {
                return None;
            }
            lane_vt = if scalar.is_float() { scalar } else { lane_vt };
        }
        let lanes: Values = parts.iter().map(|&part| self.dag.bitcast(lane_vt, part)).collect();
        let built = self.build(n, As(lane_vt.vector(lanes.len() as u32), (BuildVector, &*lanes)));
        self.cast_to_type_of(n, built)
    }

    pub(super) fn visit_extract_subvector(&mut self, n: Value) -> Option<Value> {
        let ((vector, index), vt) = (self.pair(n), self.vt(n));
        let start = self.lane_index(index, self.vt(vector))?;
        match self.op(vector) {
            Undef | Poison => return self.undef_like(n),
            Load => attempt!(self.load_only_part(n, start)),
            Bitcast => attempt!(self.extract_before_cast(n, start)),
            ConcatVectors => {
                let size = self.vt(self.arg(vector)).lanes();
                if size.is_multiple_of(vt.lanes()) {
                    let part = self.operand(vector, (start / size) as usize);
                    return Some(self.dag.extract_subvector(self.loc(n), vt, part, start % size));
                }
            }
            _ => {}
        }
        attempt!(self.part_of_built_vector(n, start));
        attempt!(self.operate_on_parts(n, start));
        self.simplify_lanes(n)
    }

    /// LLVM: `narrowExtractedVectorLoad`.
    fn load_only_part(&mut self, n: Value, start: u32) -> Option<Value> {
        let (load, vt) = (self.arg(n), self.vt(n));
        let mem = self.plain_load(load).filter(|_| !self.env.is_expanded(Load, vt))?;
        if !self.has_one_use(load) {
            return None;
        }
        let ((chain, base), offset) = (self.pair(load), i64::from(start * vt.scalar_bits() / 8));
        let address = self.dag.offset_address(self.loc(n), base, offset, Flags::NONE);
        let part = self.dag.load(self.loc(n), vt, chain, address, mem.part(offset, vt));
        self.order_like(load, part);
        Some(part)
    }

    /// The first lane and the number of lanes of a `from` that hold the bits which `n` extracts.
    fn same_bits_in(&self, n: Value, start: u32, from: Vt) -> Option<(u32, u32)> {
        let (offset, bits, lane) = (start * self.width(n), self.vt(n).bits(), from.scalar_bits());
        (from.is_vector() && offset % lane == 0 && bits % lane == 0)
            .then(|| (offset / lane, bits / lane))
    }

    /// `extract (bitcast v)` => `bitcast (extract v)`
    fn extract_before_cast(&mut self, n: Value, start: u32) -> Option<Value> {
        let source = self.arg(self.arg(n));
        let (from, at) = (self.vt(source), self.loc(n));
        let part = match self.same_bits_in(n, start, from)? {
            (start, lanes) if self.env.is_type_legal(from.vector(lanes)) => {
                self.dag.extract_subvector(at, from.vector(lanes), source, start)
            }
            (lane, 1) if self.env.is_type_legal(from.scalar()) => {
                self.dag.extract_lane(at, from.scalar(), source, lane)
            }
            _ => return None,
        };
        self.cast_to_type_of(n, part)
    }

    fn part_of_built_vector(&mut self, n: Value, start: u32) -> Option<Value> {
        let built =
            Some(self.peek_through_bitcasts(self.arg(n))).filter(|&v| self.op(v) == BuildVector)?;
        let (start, count) = self.same_bits_in(n, start, self.vt(built))?;
        let lanes = Values::from_slice(&self.operands(built)[start as usize..][..count as usize]);
        let (op, vt) = match count {
            1 => (Truncate, self.vt(built).scalar()),
            _ => (BuildVector, self.vt(built).vector(count)),
        };
        let part = self.allows_type(vt).then(|| self.build(n, As(vt, (op, &*lanes))))?;
        self.cast_to_type_of(n, part)
    }

    /// A part of an operation on two concatenations => the operation on their parts.
    /// LLVM: `narrowInsertExtractVectorBinOp`.
    fn operate_on_parts(&mut self, n: Value, start: u32) -> Option<Value> {
        let (wide, vt) = (self.arg(n), self.vt(n));
        if !self.op(wide).is_binary() || self.num_values(wide) != 1 || !self.has(self.op(wide), vt)
        {
            return None;
        }
        let [a, b] = self.args(wide).map(|operand| {
            let is_concat = self.op(operand) == ConcatVectors && self.vt(self.arg(operand)) == vt;
            is_concat.then(|| self.operand(operand, (start / vt.lanes()) as usize))
        });
        self.rewrite(n, With(self.flags(wide), (self.op(wide), a?, b?)))
    }
}
