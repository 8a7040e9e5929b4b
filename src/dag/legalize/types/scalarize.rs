//! Vectors of one element as that element.
//!
//! LLVM: `DAGTypeLegalizer::ScalarizeVectorResult` and `ScalarizeVectorOperand`.

use super::Types;
use crate::dag::legalize::Values;
use crate::dag::legalize::expand::{reduced_operand, reduction_step};
use crate::dag::{NodeId, Op, Payload, TypeAction, Value, Vt};

impl Types<'_> {
    pub(super) fn scalarize_result(&mut self, result: Value) -> Option<Value> {
        use Op::*;
        let (node, op, vt) = (result.node, self.op(result), self.vt(result).scalar());
        let operands = self.operands(node);
        let scalar = |index: usize| self.stand_in_if(TypeAction::Scalarize, operands[index]);
        Some(match op {
            Undef | Poison => self.undef(vt),
            Bitcast => self.bitcast(vt, scalar(0)),
            BuildVector | ScalarToVector => self.trunc(vt, operands[0]),
            InsertVectorElt => self.trunc(vt, operands[1]),
            ExtractSubvector => self.node(ExtractVectorElt, vt, &operands),
            VectorShuffle => {
                usize::try_from(self.mask(node)[0]).map_or_else(|_| self.undef(vt), scalar)
            }
            VSelect => self.select(scalar(0), scalar(1), scalar(2)),
            SetCc => self.convert(
                SignExtend,
                vt,
                self.node(op, Vt::I1, &[scalar(0), scalar(1), operands[2]]),
            ),
            SignExtendInReg => self.sext_in_reg(scalar(0), self.named_vt(operands[1]).scalar()),
            Load => {
                let mem = self.mem(node);
                let loaded =
                    self.load(mem.ext, vt, operands[0], operands[1], mem.part(0, mem.vt.scalar()));
                self.with_second(node, loaded)
            }
            _ => {
                let scalars: Values = (0..operands.len()).map(scalar).collect();
                let results = self.lanewise(node, Vt::scalar, &scalars)?;
                if let Some(&other) = results.get(1 - result.index as usize) {
                    self.record(node.value(1 - result.index), [other; 2]);
                }
                results[result.index as usize]
            }
        })
    }

    /// An operation that works lane by lane, on operands of another length. `reshape` gives each
    /// result type that length. Other operations give `None`.
    pub(super) fn lanewise(
        &self,
        node: NodeId,
        reshape: impl Fn(Vt) -> Vt,
        operands: &[Value],
    ) -> Option<Values> {
        let (op, payload) = (self.op(node), self.dag().payload(node));
        if !op.is_lanewise() {
            return None;
        }
        let vt = reshape(self.result_vt(node));
        let result = match (payload, &*self.result_vts(node)) {
            (Payload::Cast { from, to }, _) => {
                self.dag_mut().addrspace_cast(self.at(), vt, operands[0], from, to)
            }
            (_, &[_, second]) => {
                return Some(self.pair(op, [vt, reshape(second)], operands).into_iter().collect());
            }
            _ if op == Op::Truncate => self.trunc(vt, operands[0]),
            _ if op == Op::SignExtendInReg => {
                self.sext_in_reg(operands[0], reshape(self.named_vt(operands[1])))
            }
            _ => self.like(node, vt, operands),
        };
        Some(Values::from_elem(result, 1))
    }

    pub(super) fn scalarize_operand(&self, node: NodeId) -> Option<Value> {
        let (op, vt, operands) = (self.op(node), self.result_vt(node), self.operands(node));
        let scalar = |index: usize| self.stand_in(operands[index]);
        Some(match op {
            Op::Bitcast => self.bitcast(vt, scalar(0)),
            Op::ConcatVectors => {
                self.build_vector(vt, &(0..operands.len()).map(scalar).collect::<Values>())
            }
            Op::InsertSubvector => self.insert_lane(operands[0], scalar(1), operands[2]),
            Op::Store => {
                let mem = self.mem(node);
                self.store(operands[0], scalar(1), operands[2], mem.part(0, mem.vt.scalar()))
            }
            _ if op == Op::ExtractVectorElt || reduced_operand(op) == Some(0) => self.convert(
                if vt.is_float() { Op::FpExtend } else { Op::AnyExtend },
                vt,
                scalar(0),
            ),
            _ => {
                self.node_with(reduction_step(op)?, vt, &[operands[0], scalar(1)], self.flags(node))
            }
        })
    }
}
