//! Nodes with legal results and an operand that was split.
//!
//! LLVM: `DAGTypeLegalizer::SplitVectorOperand`.

use super::Types;
use crate::dag::legalize::Values;
use crate::dag::legalize::builder::half_vector;
use crate::dag::legalize::expand::{reduced_operand, reduction_step};
use crate::dag::legalize::memory::somewhere_in;
use crate::dag::{LoadExt, NodeId, Op, Value, Vt};

impl Types<'_> {
    pub(super) fn split_operand(&self, node: NodeId) -> Option<Value> {
        use Op::*;
        let (op, vt, operands) = (self.op(node), self.result_vt(node), self.operands(node));
        let concat = |vt, halves: [Value; 2]| self.node(ConcatVectors, vt, &halves);
        Some(match op {
            Bitcast => self.bitcast(
                vt,
                self.join_ints(self.halves(operands[0]).map(|half| self.view_as_int(half))),
            ),
            ExtractVectorElt => self.extract_from_halves(node),
            ExtractSubvector => {
                let (halves, start) = (self.halves(operands[0]), self.const_index(operands[1])?);
                let lanes = self.vt(halves[0]).lanes();
                if start % lanes + vt.lanes() <= lanes {
                    return Some(self.subvector(
                        vt,
                        halves[(start / lanes) as usize],
                        start % lanes,
                    ));
                }
                let lane = |index: u32| self.lane(halves[(index / lanes) as usize], index % lanes);
                self.build_vector(vt, &(start..start + vt.lanes()).map(lane).collect::<Values>())
            }
            InsertSubvector => self.insert_by_lanes(node)?,
            ConcatVectors => self.build_vector(
                vt,
                &operands.iter().flat_map(|&part| self.lanes(part)).collect::<Values>(),
            ),
            Store => match half_vector(self.mem(node).vt) {
                half if half.is_byte_sized() => self.store_halves(node, [half; 2]),
                _ => self.store_lanes(node),
            },
            VSelect => {
                let [yes, no, mask] = [1, 2, 0].map(|index| self.extract_halves(operands[index]));
                concat(vt, [0, 1].map(|half| self.select(mask[half], yes[half], no[half])))
            }
            Truncate if self.truncates_in_two_steps(vt, operands[0]) => {
                let between = vt.with_scalar(Vt::int(self.vt(operands[0]).scalar_bits() / 2));
                let halves =
                    self.halves(operands[0]).map(|half| self.trunc(half_vector(between), half));
                self.trunc(vt, concat(between, halves))
            }

            _ => match reduced_operand(op) {
                Some(0) => {
                    let halves = self.halves(operands[0]);
                    let partial = self.node_with(
                        reduction_step(op)?,
                        self.vt(halves[0]),
                        &halves,
                        self.flags(node),
                    );
                    self.like(node, vt, &[partial])
                }
                Some(_) => {
                    let halves = self.halves(operands[1]).into_iter();
                    halves.fold(operands[0], |total, half| self.like(node, vt, &[total, half]))
                }
                None => concat(vt, self.on_halves(node)?.map(|results| results[0])),
            },
        })
    }

    /// Whether halving the lanes' width first keeps a truncation in vector registers.
    fn truncates_in_two_steps(&self, vt: Vt, source: Value) -> bool {
        let from = self.vt(source);
        from.scalar_bits() > 2 * vt.scalar_bits()
            && self.env.vector_breakdown(from).piece.is_vector()
    }

    fn extract_from_halves(&self, node: NodeId) -> Value {
        let ([vector, index], vt) = (self.args(node), self.result_vt(node));
        let ([low, high], lanes) = (self.halves(vector), self.vt(vector).lanes() / 2);
        match self.const_index(index) {
            Some(lane) if lane < lanes => return self.update(node, &[(0, low)]),
            Some(lane) => {
                return self
                    .update(node, &[(0, high), (1, self.int(lane - lanes, self.vt(index)))]);
            }
            None => {}
        }
        let addressable = self.with_byte_lanes(vector);
        let (from, lane_vt) = (self.vt(addressable), self.vt(addressable).scalar());
        if addressable != vector {
            let lane = self.node(Op::ExtractVectorElt, lane_vt, &[addressable, index]);
            return self.resize(Op::AnyExtend, vt, lane);
        }
        let (chain, slot, mem) = self.spill(vector, self.temporary_align(from));
        let lane = somewhere_in(mem, lane_vt, lane_vt.store_bytes());
        self.load(LoadExt::Any, vt, chain, self.lane_address(slot, from, index), lane)[0]
    }
}
