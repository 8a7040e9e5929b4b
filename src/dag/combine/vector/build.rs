//! Vectors built from scalars. LLVM: `visitBUILD_VECTOR`, `visitSCALAR_TO_VECTOR`.

use smallvec::{SmallVec, smallvec};

use super::super::prelude::*;
use super::Mask;

/// A vector, and for each lane of the result the lane that it gives, or -1.
type Contribution = (Value, Mask);

impl Combiner<'_> {
    pub(super) fn visit_build_vector(&mut self, n: Value) -> Option<Value> {
        if self.operands(n).iter().all(|&lane| self.is_undef(lane)) {
            return self.undef_like(n);
        }
        attempt!(self.splat_of_vector(n));
        if !self.legal_types()
            && self.vt(n).lanes() > 1
            && let Some((vector, start)) = self.consecutive_lanes(n, Some)
        {
            return self.rewrite(n, (ExtractSubvector, vector, start));
        }
        attempt!(self.extension_of_lanes(n));
        attempt!(self.spread_extended_lanes(n));
        attempt!(self.reassembled_integer(n));
        self.lanes_to_shuffle(n)
    }

    /// A splat of a vector's bits => a concatenation of that vector.
    fn splat_of_vector(&mut self, n: Value) -> Option<Value> {
        let (vt, lane) = (self.vt(n), self.splat_source(n, true)?);
        let part = self.peek_through_bitcasts(lane);
        let whole = self.vt(part).vector(vt.lanes() * self.vt(part).lanes());
        let applies =
            !self.legal_operations() && self.vt(lane) == vt.scalar() && self.vt(part).is_vector();
        if !applies || !self.allows_type(whole) {
            return None;
        }
        let parts: Values = smallvec![part; vt.lanes() as usize];
        let joined = self.build(n, As(whole, (ConcatVectors, &*parts)));
        self.cast_to_type_of(n, joined)
    }

    /// The vector and the index from which the lanes of `n`, after `unwrap`, are an aligned run.
    fn consecutive_lanes(
        &self,
        n: Value,
        unwrap: impl Fn(Value) -> Option<Value>,
    ) -> Option<(Value, Value)> {
        let first = unwrap(self.arg(n))?;
        let (vector, start) = self.as_lane(first)?;
        let in_place = |(&lane, index)| {
            unwrap(lane).and_then(|lane| self.as_lane(lane)) == Some((vector, index))
        };
        let is_run =
            start % self.vt(n).lanes() == 0 && self.operands(n).iter().zip(start..).all(in_place);
        (is_run && self.vt(first) == self.vt(vector).scalar())
            .then(|| (vector, self.operand(first, 1)))
    }

    /// `<zext v[0], zext v[1], ..>` => `zext v`. LLVM: `convertBuildVecZextToZext`.
    fn extension_of_lanes(&mut self, n: Value) -> Option<Value> {
        let unwrap = |lane| matches!(self.op(lane), ZeroExtend | AnyExtend).then(|| self.arg(lane));
        let (vector, start) =
            self.consecutive_lanes(n, unwrap).filter(|_| !self.legal_operations())?;
        let narrow = self.vt(vector).vector(self.vt(n).lanes());
        let with_zeros = self.operands(n).iter().any(|&lane| self.op(lane) == ZeroExtend);
        let extend = if with_zeros { ZeroExtend } else { AnyExtend };
        (self.allows_type(narrow) && narrow.bits() <= self.vt(n).bits())
            .then(|| self.build(n, (extend, As(narrow, (ExtractSubvector, vector, start)))))
    }

    /// Extended lanes => more, narrower lanes with filling between them.
    /// LLVM: `reduceBuildVecExtToExtBuildVec`.
    fn spread_extended_lanes(&mut self, n: Value) -> Option<Value> {
        if !matches!(self.level, Level::AfterTypes | Level::AfterVectors) {
            return None;
        }
        let (vt, lanes) = (self.vt(n), Values::from_slice(self.operands(n)));
        let mut defined = lanes.iter().copied().filter(|&lane| !self.is_undef(lane));
        let source =
            |lane| matches!(self.op(lane), ZeroExtend | AnyExtend).then(|| self.vt(self.arg(lane)));
        let narrow = source(defined.next()?)?;
        let (ratio, with_zeros) = (
            vt.scalar_bits() / narrow.bits(),
            lanes.iter().any(|&lane| self.op(lane) == ZeroExtend),
        );
        let spread = narrow.vector(ratio * vt.lanes());
        if ratio < 2
            || !defined.all(|lane| source(lane) == Some(narrow))
            || with_zeros && self.splat_source(n, true).is_some()
            || !self.env.is_type_legal(spread)
            || !self.env.is_legal(BuildVector, spread) && self.env.is_legal(BuildVector, vt)
        {
            return None;
        }
        let filler = if with_zeros { self.dag.constant(0, narrow) } else { self.dag.undef(narrow) };
        let mut parts: Values = smallvec![filler; spread.lanes() as usize];
        for (part, lane) in parts.iter_mut().step_by(ratio as usize).zip(lanes) {
            *part = if self.is_undef(lane) { self.dag.undef(narrow) } else { self.arg(lane) };
        }
        let built = self.build(n, Queued(As(spread, (BuildVector, &*parts))));
        self.cast_to_type_of(n, built)
    }

    /// `<trunc x, trunc (x >> w), ..>` => `bitcast x`. LLVM: `reduceBuildVecTruncToBitCast`.
    fn reassembled_integer(&mut self, n: Value) -> Option<Value> {
        let vt = self.vt(n);
        if !self.legal_types() && self.env.is_type_legal(vt) || !vt.scalar_bits().is_power_of_two()
        {
            return None;
        }
        let mut whole = None;
        for (&lane, index) in self.operands(n).iter().zip(0..) {
            let lane = self.through(lane, Bitcast);
            if self.is_undef(lane) {
                continue;
            }
            let cut = self.through(self.as_unary(lane, Truncate)?, Bitcast);
            let (source, offset) = match self.op(cut) {
                Srl => {
                    (self.through(self.arg(cut), Bitcast), self.const_u64(self.operand(cut, 1))?)
                }
                _ => (cut, 0),
            };
            if *whole.get_or_insert(source) != source
                || offset != index * u64::from(vt.scalar_bits())
            {
                return None;
            }
        }
        self.cast_to_type_of(n, whole.filter(|&whole| self.vt(whole).bits() == vt.bits())?)
    }

    /// Lanes of other vectors, and zeros => a tree of shuffles. LLVM: `reduceBuildVecToShuffle`.
    fn lanes_to_shuffle(&mut self, n: Value) -> Option<Value> {
        let vt = self.vt(n);
        if !self.allows_type(vt) || !self.allows(VectorShuffle, vt) {
            return None;
        }
        let nothing: Mask = smallvec![-1; vt.lanes() as usize];
        let (mut sources, mut zeros) = (SmallVec::<[Contribution; 4]>::new(), nothing.clone());
        for (position, &lane) in self.operands(n).iter().enumerate() {
            if self.is_zero(lane) || self.const_float(lane).is_some_and(|x| x.is_pos_zero()) {
                zeros[position] = position as i32;
            } else if !self.is_undef(lane) {
                let (vector, index) =
                    self.as_lane(lane).filter(|&(v, _)| self.vt(v).scalar() == vt.scalar())?;
                let known =
                    sources.iter().position(|source| source.0 == vector).unwrap_or_else(|| {
                        sources.push((vector, nothing.clone()));
                        sources.len() - 1
                    });
                sources[known].1[position] = index as i32;
            }
        }
        if sources.is_empty() {
            return None;
        }
        self.halve_long_source(n, &mut sources);
        sources.sort_by_key(|source| std::cmp::Reverse(self.vt(source.0).lanes()));
        let mut level = Vec::new();
        for pair in sources.chunks(2) {
            level.push(self.shuffle_sources(n, &pair[0], pair.get(1))?);
        }
        if zeros != nothing {
            let zero =
                if vt.is_int() { self.dag.constant(0, vt) } else { self.dag.f64_constant(0.0, vt) };
            level.push((zero, zeros));
        }
        while level.len() > 1 {
            level = level.chunks(2).map(|pair| self.blend(n, &pair[0], pair.get(1))).collect();
        }
        Some(level[0].0)
    }

    /// A single source that is much longer than the result counts as its two legal halves.
    fn halve_long_source(&mut self, n: Value, sources: &mut SmallVec<[Contribution; 4]>) {
        let [(vector, mask)] = &sources[..] else { return };
        let (vector, mask, from) = (*vector, mask.clone(), self.vt(*vector));
        let highest = mask.iter().copied().max().unwrap_or(0) as u32;
        let span = highest.next_power_of_two();
        let half = from.vector(span / 2);
        if highest < span
            && span > 2 * self.vt(n).lanes()
            && span <= from.lanes()
            && self.env.is_type_legal(half)
        {
            let [high, low] = [span / 2, 0].map(|start| {
                let own = |&lane: &i32| {
                    if (lane as u32).wrapping_sub(start) < span / 2 {
                        lane - start as i32
                    } else {
                        -1
                    }
                };
                (
                    self.dag.extract_subvector(self.loc(n), half, vector, start),
                    mask.iter().map(own).collect(),
                )
            });
            *sources = smallvec![low, high];
        }
    }

    /// One shuffle, of the type of `n`, for one or two sources of any length.
    /// LLVM: `createBuildVecShuffle`.
    fn shuffle_sources(
        &mut self,
        n: Value,
        first: &Contribution,
        second: Option<&Contribution>,
    ) -> Option<Contribution> {
        let (vt, mut a, mut b) = (self.vt(n), first.0, second.map(|source| source.0));
        let (a_vt, b_vt) = (self.vt(a), self.vt(b.unwrap_or(a)));
        if a_vt != vt && a_vt == b_vt && vt.lanes() % a_vt.lanes() == 0 {
            let mut parts: Values = [a].into_iter().chain(b.take()).collect();
            parts.resize((vt.lanes() / a_vt.lanes()) as usize, self.dag.undef(a_vt));
            a = self.build(n, (ConcatVectors, &*parts));
        } else if a_vt == vt && 2 * b_vt.lanes() == vt.lanes() {
            let padding = self.dag.undef(b_vt);
            b = self.rewrite(n, (ConcatVectors, b?, padding));
        } else if a_vt != vt || b_vt != vt {
            return None;
        }
        let mask = merge_masks(&first.1, second.map(|source| &*source.1), a_vt.lanes());
        Some((self.shuffle_at(n, a, b, &mask), in_place(&mask)))
    }

    /// Merges two partial results. A fresh shuffle of one vector is absorbed.
    fn blend(
        &mut self,
        n: Value,
        first: &Contribution,
        second: Option<&Contribution>,
    ) -> Contribution {
        let absorb = |(vector, mask): &Contribution| -> Contribution {
            match self.as_binary(*vector, VectorShuffle) {
                Some((source, other)) if self.is_unused(*vector) && self.is_undef(other) => {
                    let inner = self.mask(*vector);
                    (
                        source,
                        mask.iter()
                            .map(|&lane| inner.get(lane as usize).copied().unwrap_or(-1))
                            .collect(),
                    )
                }
                _ => (*vector, mask.clone()),
            }
        };
        let (first, second) = (absorb(first), second.map(absorb));
        let mask =
            merge_masks(&first.1, second.as_ref().map(|source| &*source.1), self.vt(n).lanes());
        (self.shuffle_at(n, first.0, second.map(|source| source.0), &mask), in_place(&mask))
    }

    /// `scalar_to_vector v[i]` => a shuffle of `v`
    pub(super) fn visit_scalar_to_vector(&mut self, n: Value) -> Option<Value> {
        let (vt, (vector, lane)) = (self.vt(n), self.as_lane(self.arg(n))?);
        let from = self.vt(vector);
        if from.scalar() != vt.scalar() || from.lanes() < vt.lanes() {
            return None;
        }
        let mut mask: Mask = smallvec![-1; from.lanes() as usize];
        mask[0] = lane as i32;
        let moved = self.shuffle_at(n, vector, None, &mask);
        Some(self.dag.extract_subvector(self.loc(n), vt, moved, 0))
    }
}

/// The lanes of `first`, and those of `second` counted from `offset`.
fn merge_masks(first: &[i32], second: Option<&[i32]>, offset: u32) -> Mask {
    let pick = |(position, &lane): (usize, &i32)| match second.map(|mask| mask[position]) {
        Some(other @ 0..) => other + offset as i32,
        _ => lane,
    };
    first.iter().enumerate().map(pick).collect()
}

/// The mask that keeps each lane that `mask` defines where it is.
fn in_place(mask: &[i32]) -> Mask {
    mask.iter().zip(0..).map(|(&lane, position)| if lane < 0 { -1 } else { position }).collect()
}
