//! `fp128` as its bits. Only moves and changes of sign work: there is no library to do arithmetic.
//!
//! LLVM: `DAGTypeLegalizer::SoftenFloatResult` and `SoftenFloatOperand`.

use super::Types;
use crate::dag::{LoadExt, NodeId, Op, TypeAction, Value};
use crate::num::ApInt;

impl Types<'_> {
    pub(super) fn soften_result(&mut self, node: NodeId) -> Option<Value> {
        use Op::*;
        let (op, vt, operands) = (self.op(node), self.next_vt(node), self.operands(node));
        let bits = |index: usize| self.stand_in(operands[index]);
        Some(match op {
            Undef | Poison => self.undef(vt),
            ConstantFp => {
                let constant = self.dag().const_float(node)?;
                self.ap_int(constant.bitcast_to_int(), vt)
            }
            Bitcast => self.view_as_int(operands[0]),
            BuildPair => {
                self.node(op, vt, &self.args::<2>(node).map(|half| self.view_as_int(half)))
            }
            Freeze => self.unary(op, bits(0)),
            AssertNoFpClass => bits(0),
            Select => self.select(operands[0], bits(1), bits(2)),
            SelectCc => {
                self.node(op, vt, &[operands[0], operands[1], bits(2), bits(3), operands[4]])
            }
            ExtractVectorElt => self.node(
                op,
                vt,
                &[self.view_as(self.vt(operands[0]).to_int(), operands[0]), operands[1]],
            ),
            FNeg => self.ap_imm(Xor, bits(0), ApInt::sign_mask(vt.bits())),
            FAbs => self.ap_imm(And, bits(0), ApInt::signed_max(vt.bits())),
            FCopySign => self.with_sign(bits(0), self.isolate_sign(self.view_as_int(operands[1]))),
            Load if self.mem(node).ext == LoadExt::None => {
                let mem = self.mem(node).part(0, vt);
                self.with_second(node, self.load(LoadExt::None, vt, operands[0], operands[1], mem))
            }
            _ => return None,
        })
    }

    pub(super) fn soften_operand(&self, node: NodeId) -> Option<Value> {
        let (vt, operands) = (self.result_vt(node), self.operands(node));
        let bits = |index: usize| self.stand_in_if(TypeAction::Soften, operands[index]);
        Some(match self.op(node) {
            Op::FCopySign => {
                let top = self.shift(Op::Srl, bits(1), self.vt(bits(1)).bits() - vt.bits());
                self.binary(
                    Op::FCopySign,
                    operands[0],
                    self.view_as(vt, self.trunc(vt.to_int(), top)),
                )
            }
            Op::Store if !self.dag().is_truncating(node) => self.store(
                operands[0],
                bits(1),
                operands[2],
                self.mem(node).part(0, self.vt(bits(1))),
            ),
            _ => return None,
        })
    }
}
