//! Instructions that rearrange the members of aggregates and the lanes of vectors.

use smallvec::SmallVec;

use super::{Builder, Values};
use crate::dag::{Op, Value, Vt};
use crate::ir::{self, Indices, Mask, Type, TypeId};

type Lanes = SmallVec<[i32; 16]>;

impl Builder<'_> {
    /// How many scalars and vectors come before the member at `path`.
    fn leaf_index(&self, mut ty: TypeId, path: Indices) -> usize {
        let cx = self.f.cx;
        let mut before = 0;
        for &index in &cx[path] {
            if let Type::Array { element, .. } = cx[ty] {
                before += u64::from(index) * self.leaf_count(element);
                ty = element;
            } else {
                let fields = cx.fields(ty);
                before += fields[..index as usize].iter().map(|&f| self.leaf_count(f)).sum::<u64>();
                ty = fields[index as usize];
            }
        }
        before as usize
    }

    /// Like [`Self::members`], but each member of an undefined value is plainly undefined.
    fn members_or_undef(&mut self, value: ir::Value) -> Values {
        let mut members = self.members(value);
        if self.f.is_undef(value) {
            members.iter_mut().for_each(|member| *member = self.dag.undef(self.dag.vt(*member)));
        }
        members
    }

    pub(super) fn extract_value(
        &mut self,
        ty: TypeId,
        from: ir::Value,
        path: Indices,
    ) -> Option<Value> {
        let count = Some(self.leaf_count(ty) as usize).filter(|&count| count > 0)?;
        let start = self.leaf_index(self.f.type_of(from), path);
        let members = self.members_or_undef(from);
        self.merge(&members[start..start + count])
    }

    pub(super) fn insert_value(
        &mut self,
        into: ir::Value,
        new: ir::Value,
        path: Indices,
    ) -> Option<Value> {
        let start = self.leaf_index(self.f.type_of(into), path);
        let mut members = self.members_or_undef(into);
        let new = self.members_or_undef(new);
        members[start..start + new.len()].copy_from_slice(&new);
        self.merge(&members)
    }

    pub(super) fn freeze(&mut self, value: ir::Value) -> Option<Value> {
        let mut members = self.members(value);
        for member in &mut members {
            *member = self.dag.unary(Op::Freeze, self.at, self.dag.vt(*member), *member);
        }
        self.merge(&members)
    }

    /// A shuffle node keeps the number of lanes, so other shuffles are built from it.
    /// LLVM: `visitShuffleVector`.
    pub(super) fn shuffle(&mut self, vt: Vt, a: Value, b: Value, mask: Mask) -> Value {
        let mask = &self.f.cx[mask];
        match vt.lanes().cmp(&self.dag.vt(a).lanes()) {
            std::cmp::Ordering::Equal => self.dag.shuffle(self.at, a, b, mask),
            std::cmp::Ordering::Greater => self
                .concatenation(vt, [a, b], mask)
                .unwrap_or_else(|| self.lengthen(vt, [a, b], mask)),
            std::cmp::Ordering::Less => self
                .shorten(vt, [a, b], mask)
                .unwrap_or_else(|| self.gather_lanes(vt, [a, b], mask)),
        }
    }

    /// A shuffle that only puts whole sources one after another.
    fn concatenation(&mut self, vt: Vt, sources: [Value; 2], mask: &[i32]) -> Option<Value> {
        let source_vt = self.dag.vt(sources[0]);
        let size = source_vt.lanes() as i32;
        let mut picks = SmallVec::<[Option<Value>; 4]>::new();
        for chunk in mask.chunks(size as usize) {
            let mut defined = chunk.iter().zip(0..).filter(|(lane, _)| **lane >= 0).peekable();
            let source = defined.peek().map(|(lane, _)| **lane / size);
            let in_place =
                |(&lane, index)| Some(lane) == source.map(|source| source * size + index);
            if chunk.len() != size as usize || !defined.all(in_place) {
                return None;
            }
            picks.push(source.map(|source| sources[source as usize]));
        }
        let parts: Values =
            picks.iter().map(|pick| pick.unwrap_or_else(|| self.dag.undef(source_vt))).collect();
        Some(self.dag.node(Op::ConcatVectors, self.at, vt, &parts))
    }

    fn lengthen(&mut self, vt: Vt, sources: [Value; 2], mask: &[i32]) -> Value {
        let source_vt = self.dag.vt(sources[0]);
        let (size, padded) = (source_vt.lanes(), vt.lanes().next_multiple_of(source_vt.lanes()));
        let mut parts: Values =
            smallvec::smallvec![self.dag.undef(source_vt); (padded / size) as usize];
        let [a, b] = sources.map(|source| {
            parts[0] = source;
            self.dag.node(Op::ConcatVectors, self.at, vt.vector(padded), &parts)
        });
        let moved =
            |&lane: &i32| if lane >= size as i32 { lane + (padded - size) as i32 } else { lane };
        let mut mask: Lanes = mask.iter().map(moved).collect();
        mask.resize(padded as usize, -1);
        let shuffled = self.dag.shuffle(self.at, a, b, &mask);
        self.piece(shuffled, vt, 0)
    }

    /// A shuffle that reads only one aligned piece, as long as the result, of each source.
    fn shorten(&mut self, vt: Vt, sources: [Value; 2], mask: &[i32]) -> Option<Value> {
        let (size, short) = (self.dag.vt(sources[0]).lanes() as i32, vt.lanes() as i32);
        let mut starts = [None; 2];
        for &lane in mask.iter().filter(|&&lane| lane >= 0) {
            let start = lane % size / short * short;
            if start + short > size || *starts[(lane / size) as usize].get_or_insert(start) != start
            {
                return None;
            }
        }
        let [a, b] = [0, 1].map(|side| match starts[side] {
            Some(start) => self.dag.extract_subvector(self.at, vt, sources[side], start as u32),
            None => self.dag.undef(vt),
        });
        let moved =
            |&lane: &i32| if lane < 0 { lane } else { lane % size % short + lane / size * short };
        Some(self.dag.shuffle(self.at, a, b, &mask.iter().map(moved).collect::<Lanes>()))
    }

    fn gather_lanes(&mut self, vt: Vt, sources: [Value; 2], mask: &[i32]) -> Value {
        let size = self.dag.vt(sources[0]).lanes();
        let lane = |&lane: &i32| match u32::try_from(lane) {
            Ok(lane) => self.dag.extract_lane(
                self.at,
                vt.scalar(),
                sources[(lane / size) as usize],
                lane % size,
            ),
            Err(_) => self.dag.undef(vt.scalar()),
        };
        let lanes: Values = mask.iter().map(lane).collect();
        self.dag.node(Op::BuildVector, self.at, vt, &lanes)
    }
}
