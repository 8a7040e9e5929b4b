//! Writing one lane. LLVM: `visitINSERT_VECTOR_ELT`.

use smallvec::{SmallVec, smallvec};

use super::super::prelude::*;
use super::Mask;

/// For each lane, the scalar that is written to it last.
type Written = SmallVec<[Option<Value>; 8]>;

impl Combiner<'_> {
    pub(super) fn visit_insert_lane(&mut self, n: Value) -> Option<Value> {
        let ((vector, value, index), vt) = (self.triple(n), self.vt(n));
        if self.as_binary(value, ExtractVectorElt) == Some((vector, index)) {
            return Some(vector);
        }
        if self.is_undef(value) {
            return Some(if self.op(value) == Poison { vector } else { self.dag.freeze(vector) });
        }
        if self.op(index) != Constant {
            return self.insert_chain_in_memory(n);
        }
        let Some(lane) = self.lane_index(index, vt) else { return self.undef_like(n) };
        if let Some((source, 0)) =
            self.as_lane(value).filter(|&(v, _)| vt.lanes() == 1 && self.vt(v) == vt)
        {
            return Some(source);
        }
        // Lower lanes are written first.
        if let Some((base, other_value, other_lane)) = self.as_sole_insertion(vector)
            && lane < other_lane
        {
            let (inner, other_index) =
                (Queued((InsertVectorElt, base, value, index)), self.operand(vector, 2));
            let inner = self.build(n, inner);
            return self.rewrite(vector, (InsertVectorElt, inner, other_value, other_index));
        }
        let mut written: Written = smallvec![None; vt.lanes() as usize];
        written[lane as usize] = Some(value);
        attempt!(self.insert_into_shuffle(n, vector, &written));
        attempt!(self.insert_vector_bits(n, lane));
        self.allows(BuildVector, vt).then(|| self.gather_insertions(n, written))?
    }

    fn as_sole_insertion(&self, vector: Value) -> Option<(Value, Value, u32)> {
        let [base, value, index] =
            self.as_op(vector, InsertVectorElt).filter(|_| self.has_one_use(vector))?;
        Some((base, value, self.lane_index(index, self.vt(vector))?))
    }

    /// Several insertions at variable lanes share one trip through the stack.
    fn insert_chain_in_memory(&mut self, n: Value) -> Option<Value> {
        let older = |&vector: &Value| {
            Some(self.arg(vector)).filter(|&base| self.op(base) == InsertVectorElt)
        };
        let mut chain: Values = std::iter::successors(Some(n), older).collect();
        let variable =
            chain.iter().filter(|&&insertion| self.op(self.operand(insertion, 2)) != Constant);
        if variable.count() < 2 || !self.env.is_expanded(InsertVectorElt, self.vt(n)) {
            return None;
        }
        chain.reverse();
        Some(self.dag.insert_in_memory(self.loc(n), &chain))
    }

    /// Lanes that come from a shuffle's own operands change only its mask.
    /// LLVM: `mergeEltWithShuffle`.
    fn insert_into_shuffle(
        &mut self,
        n: Value,
        shuffle: Value,
        written: &Written,
    ) -> Option<Value> {
        let (a, mut b) =
            self.as_binary(shuffle, VectorShuffle).filter(|_| self.has_one_use(shuffle))?;
        let (mut mask, lanes) = (Mask::from_slice(self.mask(shuffle)), self.vt(n).lanes());
        for (position, &value) in written.iter().enumerate() {
            let Some(value) = value else { continue };
            let (source, lane) = self.as_lane(value)?;
            let start = self
                .start_within(a, source)
                .or_else(|| Some(lanes + self.start_within(b, source)?));
            let start = match start {
                None if self.is_undef(b) && self.vt(source) == self.vt(b) => {
                    b = source;
                    lanes
                }
                start => start?,
            };
            mask[position] = (start + lane) as i32;
        }
        Some(self.shuffle_at(n, a, Some(b), &mask))
    }

    /// The lane of `whole` at which `part` starts, if `whole` is it or a concatenation with it.
    fn start_within(&self, whole: Value, part: Value) -> Option<u32> {
        if whole == part {
            return Some(0);
        }
        let parts = (self.op(whole) == ConcatVectors).then(|| self.operands(whole))?;
        Some(parts.iter().position(|&each| each == part)? as u32 * self.vt(part).lanes())
    }

    /// A lane that is the bits of a small vector => a shuffle. LLVM: `combineInsertEltToShuffle`.
    fn insert_vector_bits(&mut self, n: Value, lane: u32) -> Option<Value> {
        let ((vector, value, _), vt) = (self.triple(n), self.vt(n));
        let part = self.as_unary(value, Bitcast).filter(|_| self.has_one_use(value))?;
        let size = self.vt(part).lanes();
        let fine = self.vt(part).vector(size * vt.lanes());
        if size == 1 || self.vt(value) != vt.scalar() || !self.allows_type(fine) {
            return None;
        }
        let pick = |index| if index / size == lane { fine.lanes() + index % size } else { index };
        let mask: Mask = (0..fine.lanes()).map(|index| pick(index) as i32).collect();
        let mut parts: Values = smallvec![self.dag.undef(self.vt(part)); vt.lanes() as usize];
        parts[0] = part;
        let padded = self.build(n, Queued(As(fine, (ConcatVectors, &*parts))));
        let cast = self.dag.bitcast(fine, vector);
        let merged = self.shuffle_at(n, cast, Some(padded), &mask);
        self.queue(cast);
        self.queue(merged);
        self.cast_to_type_of(n, merged)
    }

    /// A chain of insertions that determines all lanes => a `BuildVector`.
    fn gather_insertions(&mut self, n: Value, mut written: Written) -> Option<Value> {
        let mut base = self.arg(n);
        // A longer chain writes lanes again and again, and would be walked once for each link.
        for _ in 0..64 + 4 * written.len() {
            let Some((older, value, lane)) = self.as_sole_insertion(base) else { break };
            written[lane as usize].get_or_insert(value);
            base = older;
        }
        let is_sole = self.has_one_use(base);
        match self.op(base) {
            _ if written.iter().all(Option::is_some) || self.is_undef(base) => {}
            BuildVector | ScalarToVector if is_sole => {
                for (lane, &value) in written.iter_mut().zip(self.operands(base)) {
                    lane.get_or_insert(value);
                }
            }
            Freeze if is_sole && self.is_undef(self.arg(base)) => {
                let undef = self.dag.undef(self.vt(self.operand(n, 1)));
                let frozen = self.dag.freeze(undef);
                written.iter_mut().for_each(|lane| *lane = lane.or(Some(frozen)));
            }
            _ => {
                attempt!(self.insert_into_shuffle(n, base, &written));
                let kept = (0..)
                    .zip(&written)
                    .fold(0, |kept, (lane, value)| kept | u128::from(value.is_none()) << lane);
                if !self.known_in(self.arg(n), kept, 0).is_zero() {
                    return None;
                }
                let vt = self.vt(self.operand(n, 1));
                let zero = if vt.is_int() {
                    self.dag.constant(0, vt)
                } else {
                    self.dag.f64_constant(0.0, vt)
                };
                written.iter_mut().for_each(|lane| *lane = lane.or(Some(zero)));
            }
        }
        self.gather_lanes(n, &written, AnyExtend)
    }
}
