//! Vector results as two vectors of half the length.
//!
//! LLVM: `DAGTypeLegalizer::SplitVectorResult`.

use super::Types;
use crate::dag::legalize::Values;
use crate::dag::legalize::builder::half_vector;
use crate::dag::{LoadExt, NodeId, Op, TypeAction, Value, Vt};

impl Types<'_> {
    pub(super) fn split_result(&mut self, result: Value) -> Option<[Value; 2]> {
        use Op::*;
        let (node, op, half) = (result.node, self.op(result), half_vector(self.vt(result)));
        let operands = self.operands(node);
        Some(match op {
            Undef | Poison => [self.undef(half); 2],
            Select | VSelect | SelectCc => self.select_halves(node),
            Bitcast => {
                let parts = match self.action(operands[0]) {
                    TypeAction::Expand | TypeAction::Split => self.halves(operands[0]),
                    _ => self.split_int(self.view_as_int(operands[0])),
                };
                parts.map(|part| self.bitcast(half, part))
            }
            BuildVector | ConcatVectors => {
                let (low, high) = operands.split_at(operands.len() / 2);
                [low, high].map(|parts| self.node(op, half, parts))
            }
            ScalarToVector => [self.convert(op, half, operands[0]), self.undef(half)],
            ExtractSubvector => {
                let start = self.const_index(operands[1])?;
                [0, half.lanes()].map(|offset| self.subvector(half, operands[0], start + offset))
            }
            InsertSubvector => self.split_subvector_insertion(node)?,
            InsertVectorElt => self.split_lane_insertion(self.args(node)),
            VectorShuffle => self.split_shuffle(node),
            Load if half_vector(self.mem(node).vt).is_byte_sized() => {
                self.load_halves(node, [half_vector(self.mem(node).vt); 2])
            }
            Load => {
                let [vector, chain] = self.load_lanes(node);
                let halves = self.extract_halves(vector);
                self.replace(node.value(1), chain);
                halves
            }
            MaskedLoad => self.split_masked_load(node),
            _ => {
                let [low, high] = self.on_halves(node)?;
                if let Some(index) = (low.len() == 2).then_some(1 - result.index) {
                    let (other, halves) =
                        (node.value(index), [low[index as usize], high[index as usize]]);
                    match self.action(other) {
                        TypeAction::Split => self.record(other, halves),
                        _ => self.replace(other, self.node(ConcatVectors, self.vt(other), &halves)),
                    }
                }
                [low, high].map(|results| results[result.index as usize])
            }
        })
    }

    /// The results of an operation that works lane by lane, for each half of its operands.
    pub(super) fn on_halves(&self, node: NodeId) -> Option<[Values; 2]> {
        let split = |&operand: &Value| match self.action(operand) {
            TypeAction::Split => self.halves(operand).into(),
            _ if self.vt(operand).is_vector() => self.extract_halves(operand).into(),
            _ => (operand, operand),
        };
        if !self.op(node).is_lanewise() {
            return None;
        }
        let (low, high): (Values, Values) = self.operands(node).iter().map(split).unzip();
        Some([self.lanewise(node, half_vector, &low)?, self.lanewise(node, half_vector, &high)?])
    }

    /// LLVM: `SplitVecRes_MLOAD`.
    fn split_masked_load(&mut self, node: NodeId) -> [Value; 2] {
        let ([chain, address, offset, mask, otherwise], mem) = (self.args(node), self.mem(node));
        let (masks, others, half) =
            (self.halves(mask), self.halves(otherwise), half_vector(mem.vt));
        let [low, high] = [0, 1].map(|side| {
            let bytes = side as u32 * half.store_bytes();
            let operands = [chain, self.offset(address, bytes), offset, masks[side], others[side]];
            self.mem_node(
                Op::MaskedLoad,
                &[half, Vt::OTHER],
                &operands,
                mem.part(bytes.into(), half),
            )
        });
        self.replace(node.value(1), self.join_chains(&[low[1], high[1]]));
        [low[0], high[0]]
    }

    fn split_subvector_insertion(&self, node: NodeId) -> Option<[Value; 2]> {
        let ([vector, part, start], half) = (self.args(node), self.next_vt(node));
        let start = self.const_index(start)?;
        let (side, start) = ((start / half.lanes()) as usize, start % half.lanes());
        if start + self.vt(part).lanes() > half.lanes() {
            return Some(self.extract_halves(self.insert_by_lanes(node)?));
        }
        let mut halves = self.halves(vector);
        halves[side] =
            self.node(Op::InsertSubvector, half, &[halves[side], part, self.index(start)]);
        Some(halves)
    }

    fn split_lane_insertion(&self, [vector, value, index]: [Value; 3]) -> [Value; 2] {
        let half = half_vector(self.vt(vector));
        if let Some(lane) = self.const_index(index) {
            let (mut halves, side) = (self.halves(vector), usize::from(lane >= half.lanes()));
            let index = if side == 0 { index } else { self.index(lane - half.lanes()) };
            halves[side] = self.insert_lane(halves[side], value, index);
            return halves;
        }
        let vector = self.with_byte_lanes(vector);
        let (vt, stored) = (self.vt(vector), half_vector(self.vt(vector)));
        let (chain, slot, mem) =
            self.spill_with_lane([vector, value, index], self.temporary_align(vt));
        let reload = |bytes: u32| {
            let part = mem.part(bytes.into(), stored);
            self.load(LoadExt::None, stored, chain, self.offset(slot, bytes), part)[0]
        };
        [0, stored.store_bytes()].map(reload).map(|loaded| self.trunc(half, loaded))
    }
}
