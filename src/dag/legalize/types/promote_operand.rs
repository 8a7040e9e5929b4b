//! Nodes with legal results and a promoted operand.
//!
//! LLVM: `DAGTypeLegalizer::PromoteIntegerOperand`.

use super::Types;
use crate::dag::legalize::Values;
use crate::dag::legalize::expand::reduction_step;
use crate::dag::{NodeId, Op, Value, Vt};

impl Types<'_> {
    pub(super) fn promote_operand(&self, node: NodeId, narrow: Value) -> Option<Value> {
        use Op::*;
        let (op, vt, wide) = (self.op(node), self.result_vt(node), self.stand_in(narrow));
        let operands = self.operands(node);
        let index = operands.iter().position(|&operand| operand == narrow)?;
        let update = |operand| self.update(node, &[(index, operand)]);
        let compare = |signed| {
            let [a, b] = self.comparable(signed, self.args(node));
            self.update(node, &[(0, a), (1, b)])
        };
        Some(match op {
            AnyExtend => self.convert(op, vt, wide),
            SignExtend => self.sext_in_reg(self.convert(AnyExtend, vt, wide), self.vt(narrow)),
            ZeroExtend => self.zext_in_reg(self.convert(AnyExtend, vt, wide), self.vt(narrow)),
            Truncate => self.trunc(vt, wide),
            Bitcast => self.reinterpret_in_memory(narrow, vt),
            BuildPair => {
                let low = self.zext_promoted(narrow);
                self.or(low, self.shift(Shl, self.stand_in(operands[1]), self.vt(narrow).bits()))
            }
            SintToFp | FLdexp | FPowi => update(self.sext_promoted(narrow)),
            UintToFp | Shl | Sra | Srl | Rotl | Rotr | Fshl | Fshr => {
                update(self.zext_promoted(narrow))
            }
            SetCc | SelectCc => compare(self.cond_of(*operands.last()?).is_signed()),
            SCmp | UCmp => compare(op == SCmp),
            Store => self.store(operands[0], wide, operands[2], self.mem(node)),
            AtomicStore => {
                self.mem_node(op, &[Vt::OTHER], &[operands[0], wide, operands[2]], self.mem(node))
                    [0]
            }
            BuildVector => {
                let lanes: Values = operands.iter().map(|&lane| self.stand_in(lane)).collect();
                self.dag_mut().update_operands(node, &lanes).value(0)
            }
            ScalarToVector => update(wide),
            InsertVectorElt if index == 1 => update(wide),
            InsertVectorElt | ExtractVectorElt if index > 0 => {
                update(self.resize(ZeroExtend, self.env.pointer_vt(0), narrow))
            }
            ExtractVectorElt => self.resize(
                AnyExtend,
                vt,
                self.node(op, self.vt(wide).scalar(), &[wide, operands[1]]),
            ),
            ConcatVectors => {
                let lanes_of = |&part: &Value| {
                    let lane = move |n| self.trunc(vt.scalar(), self.lane(self.stand_in(part), n));
                    (0..self.vt(part).lanes()).map(lane)
                };
                self.build_vector(vt, &operands.iter().flat_map(lanes_of).collect::<Values>())
            }
            InsertSubvector => self.insert_by_lanes(node)?,
            _ => {
                let vector = match reduction_step(op)? {
                    SMax | SMin => self.sext_promoted(narrow),
                    UMax | UMin => self.zext_promoted(narrow),
                    _ => wide,
                };
                let lane_vt = self.vt(vector).scalar();
                self.trunc(
                    vt,
                    self.convert(op, if vt.bits() < lane_vt.bits() { lane_vt } else { vt }, vector),
                )
            }
        })
    }
}
