//! Rules for the nodes that build vectors, take them apart and rearrange them.
//!
//! On this target any shuffle mask is legal and no extraction counts as cheap, which rules out
//! many of LLVM's rewrites.

mod build;
mod extract;
mod insert;
mod nvptx;
mod shuffle;
mod subvector;

use super::prelude::*;

/// Lanes of a shuffle's first operand, then of its second; -1 is an undefined lane.
type Mask = smallvec::SmallVec<[i32; 16]>;

impl Combiner<'_> {
    pub(super) fn visit_vector_node(&mut self, n: Value) -> Option<Value> {
        match self.op(n) {
            BuildVector => self.visit_build_vector(n),
            ScalarToVector => self.visit_scalar_to_vector(n),
            ExtractVectorElt => self.visit_extract_lane(n),
            InsertVectorElt => self.visit_insert_lane(n),
            ConcatVectors => self.visit_concat(n),
            ExtractSubvector => self.visit_extract_subvector(n),
            InsertSubvector => self.simplify_lanes(n),
            VectorShuffle => self.visit_shuffle(n),
            _ => None,
        }
    }

    /// The vector and the constant lane that a value is extracted from.
    fn as_lane(&self, value: Value) -> Option<(Value, u32)> {
        let (vector, index) = self.as_binary(value, ExtractVectorElt)?;
        Some((vector, self.lane_index(index, self.vt(vector))?))
    }

    /// The operand, and the lane of it, that a shuffle puts in `lane`.
    fn shuffled_from(&self, shuffle: Value, lane: usize) -> Option<(Value, u32)> {
        let (from, lanes) =
            (u32::try_from(self.mask(shuffle)[lane]).ok()?, self.vt(shuffle).lanes());
        Some((self.operand(shuffle, (from / lanes) as usize), from % lanes))
    }

    fn shuffle_at(&mut self, n: Value, a: Value, b: Option<Value>, mask: &[i32]) -> Value {
        let b = b.unwrap_or_else(|| self.dag.undef(self.vt(a)));
        self.dag.shuffle(self.loc(n), a, b, mask)
    }

    fn cast_to_type_of(&mut self, n: Value, value: Value) -> Option<Value> {
        Some(self.dag.bitcast(self.vt(n), value))
    }

    /// A vector like `n` of these lanes, undefined where there is none. Integer lanes may differ
    /// in width; `extend` brings them to the widest.
    fn gather_lanes(&mut self, n: Value, lanes: &[Option<Value>], extend: Op) -> Option<Value> {
        let types = lanes.iter().flatten().map(|&lane| self.vt(lane));
        let widest = types.max_by_key(|vt| vt.bits()).unwrap_or(self.vt(n).scalar());
        let undef = self.dag.undef(widest);
        let resize = |lane: &Option<Value>| match *lane {
            Some(lane) if self.vt(lane) == widest => lane,
            Some(lane) if !self.is_undef(lane) => self.build(n, As(widest, (extend, lane))),
            _ => undef,
        };
        let lanes: Values = lanes.iter().map(resize).collect();
        self.rewrite(n, (BuildVector, &*lanes))
    }

    /// The access of a load that neither extends nor is volatile or atomic.
    pub(super) fn plain_load(&self, value: Value) -> Option<Mem> {
        let mem = self.mem(value).filter(|_| self.op(value) == Load)?;
        (mem.ext == LoadExt::None && mem.is_simple()).then_some(*mem)
    }

    /// Makes whatever follows the load `old` follow `new` too.
    /// LLVM: `makeEquivalentMemoryOrdering`.
    fn order_like(&mut self, old: Value, new: Value) {
        let chains = [old.result(1), new.result(1)];
        if chains[0] != chains[1] && self.is_used(chains[0]) {
            let both = self.dag.token_factor(self.loc(old), &chains);
            self.dag.replace_value(chains[0], both);
            self.dag.update_operands(both.node, &chains);
        }
    }
}
