//! Rearranging lanes. LLVM: `visitVECTOR_SHUFFLE`.

use smallvec::SmallVec;

use super::super::prelude::*;
use super::Mask;

/// The one lane that a mask repeats.
fn splat_lane(mask: &[i32]) -> Option<usize> {
    let mut defined = mask.iter().filter_map(|&lane| usize::try_from(lane).ok());
    let first = defined.next()?;
    defined.all(|lane| lane == first).then_some(first)
}

/// The mask for the same shuffle with its operands swapped.
fn commuted(mask: &[i32]) -> Mask {
    let lanes = mask.len() as i32;
    mask.iter().map(|&lane| if lane < 0 { lane } else { (lane + lanes) % (2 * lanes) }).collect()
}

impl Combiner<'_> {
    pub(super) fn visit_shuffle(&mut self, n: Value) -> Option<Value> {
        let ((a, b), vt, mask) = (self.pair(n), self.vt(n), Mask::from_slice(self.mask(n)));
        let reads_b = mask.iter().any(|&lane| lane >= vt.lanes() as i32);
        if a == b || self.is_undef(a) || self.is_undef(b) && reads_b {
            return Some(self.shuffle_at(n, a, Some(b), &mask));
        }
        attempt!(self.shuffle_to_insertion(n, &mask));
        if self.is_undef(b) && self.splat_source(a, false).is_some() {
            return Some(a);
        }
        attempt!(self.splat_of_known_lane(n, &mask));
        attempt!(self.simplify_lanes(n));
        attempt!(self.shuffle_to_extension(n, &mask));
        if !self.legal_operations() {
            attempt!(self.shuffle_whole_parts(n, &mask));
        }
        let is_reshapable = self.level < Level::AfterOperations && self.env.is_type_legal(vt);
        if is_reshapable {
            attempt!(self.shuffle_to_mask(n, &mask));
            attempt!(self.shuffle_of_scalars(n));
        }
        attempt!(self.shuffle_before_cast(n, &mask));
        if is_reshapable {
            attempt!(self.merge_shuffles(n, &mask));
        }
        self.shuffle_unpadded(n, &mask)
    }

    /// A shuffle of two padded vectors => one shuffle for each half of the result.
    /// LLVM: `foldShuffleOfConcatUndefs`.
    fn shuffle_unpadded(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let [a, b] = self.args(n).map(|padded| match *self.operands(padded) {
            [part, padding] if self.op(padded) == ConcatVectors && self.is_undef(padding) => {
                Some(part)
            }
            _ => None,
        });
        let (a, b, half) = (a?, b?, mask.len() as i32 / 2);
        let unpad = |&lane: &i32| {
            if lane < 0 || lane / half % 2 == 1 { -1 } else { lane - lane / (2 * half) * half }
        };
        let mask: Mask = mask.iter().map(unpad).collect();
        let (low, high) = mask.split_at(half as usize);
        let [low, high] = [low, high].map(|mask| self.shuffle_at(n, a, Some(b), mask));
        self.rewrite(n, (ConcatVectors, low, high))
    }

    /// A shuffle that takes one inserted scalar into the other operand => an insertion.
    /// LLVM: `replaceShuffleOfInsert`.
    fn shuffle_to_insertion(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let ((a, b), lanes) = (self.pair(n), mask.len() as i32);
        let sole_move = |mask: &[i32]| {
            let mut moved =
                mask.iter().zip(0..).filter(|&(&lane, position)| lane != position + lanes);
            let (&lane, position) = moved.next()?;
            ((0..lanes).contains(&lane) && moved.next().is_none())
                .then_some((lane as u32, position as u32))
        };
        let ((lane, position), source, target) = match sole_move(mask) {
            Some(found) => (found, a, b),
            None => (sole_move(&commuted(mask))?, b, a),
        };
        let is_allowed =
            self.op(source) == InsertVectorElt || self.has(InsertVectorElt, self.vt(n));
        let scalar = self.inserted_at(source, lane).filter(|_| is_allowed)?;
        let index = self.dag.vector_index(position);
        self.rewrite(n, (InsertVectorElt, target, scalar, index))
    }

    /// The scalar that `vector` itself writes to `lane`.
    fn inserted_at(&self, vector: Value, lane: u32) -> Option<Value> {
        match *self.operands(vector) {
            [scalar] if self.op(vector) == ScalarToVector && lane == 0 => Some(scalar),
            [_, scalar, index] if self.op(vector) == InsertVectorElt => {
                (self.const_u64(index) == Some(lane.into())).then_some(scalar)
            }
            _ => None,
        }
    }

    /// A splat of a lane whose scalar is at hand => a `BuildVector`.
    fn splat_of_known_lane(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let (source, vt, at) = (self.arg(n), self.vt(n), self.loc(n));
        let lane = splat_lane(mask).filter(|&lane| lane < mask.len())?;
        if self.allows(BuildVector, vt)
            && self.has_one_use(source)
            && let Some(scalar) = self.inserted_at(source, lane as u32)
        {
            return Some(self.dag.splat(at, vt, scalar));
        }
        let built = self.through(source, Bitcast);
        if self.op(built) != BuildVector || self.vt(built).lanes() != vt.lanes() {
            return None;
        }
        if self.splat_source(built, false).is_some() {
            return Some(source);
        }
        let scalar = self.operand(built, lane);
        let undef = self.dag.undef(self.vt(scalar));
        let lanes: Values =
            mask.iter().map(|&from| if from < 0 { undef } else { scalar }).collect();
        let splat = self.build(n, Like(built, (BuildVector, &*lanes)));
        self.cast_to_type_of(n, splat)
    }

    /// `<0, u, 1, u>` => an extension of the low lanes.
    /// LLVM: `combineShuffleToAnyExtendVectorInreg`.
    fn shuffle_to_extension(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let vt = self.vt(n);
        let wide = Vt::int(2 * vt.scalar_bits()).vector(vt.lanes() / 2);
        let spreads =
            mask.iter().zip(0..).all(|(&lane, position)| lane < 0 || 2 * lane == position);
        if !spreads
            || !vt.is_int()
            || vt.lanes() != 4
            || !self.env.is_type_legal(wide)
            || self.legal_operations()
        {
            return None;
        }
        let extended = self.build(n, As(wide, (AnyExtendVectorInReg, self.arg(n))));
        self.cast_to_type_of(n, extended)
    }

    /// A shuffle of concatenations that moves whole parts. LLVM: `partitionShuffleOfConcats`.
    fn shuffle_whole_parts(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let (a, b) = self.pair(n);
        let part_of =
            |vector| (self.op(vector) == ConcatVectors).then(|| self.vt(self.arg(vector)));
        let part = part_of(a).filter(|&part| self.is_undef(b) || part_of(b) == Some(part))?;
        let (size, count) = (part.lanes() as usize, self.operands(a).len());
        if count == 2 && self.is_undef(b) && mask[size..].iter().all(|&lane| lane < 0) {
            let low = self.shuffle_at(n, self.arg(a), Some(self.operand(a, 1)), &mask[..size]);
            let high = self.dag.undef(part);
            return self.rewrite(n, (ConcatVectors, low, high));
        }
        let mut parts = Values::new();
        for chunk in mask.chunks(size) {
            let mut starts =
                chunk.iter().zip(0..).filter(|&(&lane, _)| lane >= 0).map(|(&lane, at)| lane - at);
            parts.push(match starts.next() {
                None => self.dag.undef(part),
                Some(start) if start % size as i32 == 0 && starts.all(|other| other == start) => {
                    let index = start as usize / size;
                    self.operand(if index < count { a } else { b }, index % count)
                }
                Some(_) => return None,
            });
        }
        self.rewrite(n, (ConcatVectors, &*parts))
    }

    /// A shuffle whose lanes stay in place or are zero => an `And`.
    fn shuffle_to_mask(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let (int, lanes) = (self.vt(n).to_int(), mask.len() as i32);
        let (mut moved, mut is_blend) = ([0; 2], true);
        for (&lane, position) in
            mask.iter().zip(0..).filter(|&(&lane, position)| lane >= 0 && lane != position)
        {
            moved[(lane / lanes) as usize] |= 1 << (lane % lanes);
            is_blend &= lane == position + lanes;
        }
        let is_zero = |side: usize| {
            moved[side] == 0 || self.known_in(self.operand(n, side), moved[side], 0).is_zero()
        };
        if is_blend || !is_zero(0) || !is_zero(1) || !self.env.is_legal(And, int) {
            return None;
        }
        let lane_vt =
            if self.legal_types() { self.env.register_vt(int.scalar()) } else { int.scalar() };
        let keep = |(&lane, position): (&i32, i32)| match lane {
            ..0 => self.dag.undef(lane_vt),
            _ => self.dag.bool_constant(lane == position, lane_vt),
        };
        let keep: Values = mask.iter().zip(0..).map(keep).collect();
        let bits = self.dag.bitcast(int, self.arg(n));
        let masked = self.build(n, As(int, (And, bits, (BuildVector, &*keep))));
        self.cast_to_type_of(n, masked)
    }

    /// A shuffle of vectors built from scalars => one such vector, if that repeats no variable.
    /// LLVM: `combineShuffleOfScalars`.
    fn shuffle_of_scalars(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        let is_constant = |value| self.is_constant(value) || self.is_float_constants(value);
        let is_zero = |vector| self.known_bits(vector).is_zero();
        let is_mixed = |(x, y)| is_constant(x) && !is_constant(y) && !is_zero(x);
        if !self.node_has_one_use(a)
            || !self.is_undef(b)
                && (!self.node_has_one_use(b) || both_ways((a, b)).into_iter().any(is_mixed))
        {
            return None;
        }
        let is_splat =
            self.splat_source(a, true).is_some_and(|lane| self.splat_source(b, true) == Some(lane));
        let mut lanes = SmallVec::<[Option<Value>; 8]>::new();
        for position in 0..self.vt(n).lanes() as usize {
            let scalar = match self.shuffled_from(n, position) {
                Some((source, _)) if !matches!(self.op(source), BuildVector | ScalarToVector) => {
                    return None;
                }
                from => from
                    .and_then(|(source, lane)| self.operands(source).get(lane as usize).copied()),
            };
            if !is_splat
                && lanes.contains(&scalar)
                && scalar.is_some_and(|x| !self.is_undef(x) && !is_constant(x))
            {
                return None;
            }
            lanes.push(scalar);
        }
        self.gather_lanes(n, &lanes, SignExtend)
    }

    /// A shuffle that moves the wider lanes of its operands' sources as wholes.
    /// LLVM: `combineShuffleOfBitcast`.
    fn shuffle_before_cast(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let (a, b) = self.pair(n);
        let a = self.as_unary(a, Bitcast)?;
        let (coarse, b) =
            (self.vt(a), if self.is_undef(b) { None } else { Some(self.as_unary(b, Bitcast)?) });
        let ratio = mask.len() / coarse.lanes() as usize;
        let is_constant = |value| self.is_int_constants(value) || self.is_float_constants(value);
        if !coarse.is_vector()
            || ratio < 2
            || !mask.len().is_multiple_of(coarse.lanes() as usize)
            || b.is_some_and(|b| self.vt(b) != coarse)
            || is_constant(a) && b.is_none_or(is_constant)
            || !self.allows_custom(VectorShuffle, coarse)
        {
            return None;
        }
        let widen = |group: &[i32]| match group[0] {
            ..0 => group.iter().all(|&lane| lane < 0).then_some(-1),
            first => (first % ratio as i32 == 0
                && group.iter().copied().eq(first..first + ratio as i32))
            .then_some(first / ratio as i32),
        };
        let mask: Mask = mask.chunks(ratio).map(widen).collect::<Option<_>>()?;
        let shuffled = self.shuffle_at(n, a, b, &mask);
        self.cast_to_type_of(n, shuffled)
    }

    /// A shuffle of a shuffle => one, if two vectors in all are read.
    fn merge_shuffles(&mut self, n: Value, mask: &[i32]) -> Option<Value> {
        let (a, b) = self.pair(n);
        let is_shuffle = |value| self.op(value) == VectorShuffle;
        let is_splat = |value| is_shuffle(value) && splat_lane(self.mask(value)).is_some();
        let shares_operand = is_shuffle(b)
            && !is_shuffle(a)
            && (self.operands(b).contains(&a) || self.is_undef(self.operand(b, 1)));
        if shares_operand || is_splat(a) && is_shuffle(b) && !is_splat(b) {
            return Some(self.shuffle_at(n, b, Some(a), &commuted(mask)));
        }
        let is_absorbable = |inner| {
            is_shuffle(inner) && !is_splat(inner) && self.users(inner).all(|user| user == n.node)
        };
        let (sources, mask) = [a, b]
            .into_iter()
            .filter(|&inner| is_absorbable(inner))
            .find_map(|inner| self.compose(n, inner))?;
        match sources.first() {
            Some(&first) => Some(self.shuffle_at(n, first, sources.get(1).copied(), &mask)),
            None => self.undef_like(n),
        }
    }

    /// The sources and the mask of `n` when it looks through its operand `inner`.
    fn compose(&self, n: Value, inner: Value) -> Option<(Values, Mask)> {
        let (lanes, mut sources, mut mask) = (self.vt(n).lanes(), Values::new(), Mask::new());
        let look_through =
            |(shuffle, lane): (Value, u32)| self.shuffled_from(shuffle, lane as usize);
        for position in 0..lanes as usize {
            let from = self.shuffled_from(n, position);
            let mut from =
                from.and_then(|from| if from.0 == inner { look_through(from) } else { Some(from) });
            // A third source may yet be a shuffle of the first two.
            if let Some(third) = from.filter(|(v, _)| {
                sources.len() == 2 && !sources.contains(v) && self.op(*v) == VectorShuffle
            }) {
                from = look_through(third);
            }
            mask.push(match from.filter(|&(source, _)| !self.is_undef(source)) {
                Some((source, lane)) => {
                    sources.extend((!sources.contains(&source)).then_some(source));
                    (sources.iter().take(2).position(|&known| known == source)? as u32 * lanes
                        + lane) as i32
                }
                None => -1,
            });
        }
        Some((sources, mask))
    }
}
