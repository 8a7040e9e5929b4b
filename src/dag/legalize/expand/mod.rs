//! Operations in terms of simpler ones, by rules that hold on any target.
//!
//! LLVM: `SelectionDAGLegalize::ExpandNode` and the `expand*` functions of `TargetLowering`.

mod classify;
mod float;
mod integer;
mod vector;

use smallvec::smallvec;

pub(super) use self::float::kind_of;
pub(super) use self::integer::min_max_cond;
pub(super) use self::vector::{reduced_operand, reduction_step};
use super::{Builder, Values};
use crate::Result;
use crate::dag::{Cond, NodeId, Op, Value, Vt};

impl Builder<'_> {
    /// The results that replace those of a node whose types are legal.
    pub(super) fn expand(&self, node: NodeId) -> Result<Values> {
        use Op::*;
        let (op, vt) = (self.op(node), self.result_vt(node));
        let both = |results: [Value; 2]| Ok(Values::from_slice(&results));
        let result = match op {
            MergeValues => return Ok(self.operands(node)),
            SAddO | UAddO | SSubO | USubO => return both(self.expand_add_overflow(node)),
            SMulO | UMulO => return both(self.expand_mul_overflow(node)),
            SMulLoHi | UMulLoHi => {
                let [a, b] = self.args(node);
                return both([self.mul(a, b), self.mul_high(op == SMulLoHi, a, b)]);
            }
            FFrexp if vt.is_vector() => return both(self.unroll_pair(node)),
            FFrexp => return both(self.expand_frexp(node)),
            AtomicCmpSwapWithSuccess => return Ok(self.expand_compare_and_swap(node)),
            AtomicLoadSub => {
                let [chain, address, value] = self.args(node);
                let operands = [chain, address, self.negate(value)];
                return Ok(self.mem_node(
                    AtomicLoadAdd,
                    &[vt, Vt::OTHER],
                    &operands,
                    self.mem(node),
                ));
            }
            Poison => self.undef(vt),
            ExtractElement => {
                let [whole, half] = self.args(node);
                let bits = if self.dag().is_zero(half) { 0 } else { vt.bits() };
                self.trunc(vt, self.shift(Srl, whole, bits))
            }
            SelectCc if !vt.is_vector() => {
                let [a, b, yes, no, cond] = self.args(node);
                let flags = self.flags(node);
                let holds =
                    self.node_with(SetCc, self.env.setcc_vt(self.vt(a)), &[a, b, cond], flags);
                self.node_with(Select, vt, &[holds, yes, no], flags)
            }
            SetCc if self.vt(self.arg(node, 0)) == Vt::I1 => self.order_predicates(node),
            InsertVectorElt => self.expand_insert_lane(node),
            VectorShuffle => self.expand_shuffle(node),
            _ if vt.is_vector() || reduced_operand(op).is_some() => self.expand_vector(node),
            _ => (self.expand_integer(node))
                .or_else(|| self.expand_float(node))
                .ok_or_else(|| self.unsupported(node))?,
        };
        Ok(smallvec![result])
    }

    /// The exchange succeeded if the old value is the expected one.
    pub(super) fn expand_compare_and_swap(&self, node: NodeId) -> Values {
        let (operands, vt, mem) = (self.operands(node), self.result_vt(node), self.mem(node));
        let results = self.mem_node(Op::AtomicCmpSwap, &[vt, Vt::OTHER], &operands, mem);
        let old = self.in_reg(Op::AssertZext, results[0], mem.vt);
        smallvec![
            old,
            self.compare(old, Cond::Eq, self.zext_in_reg(operands[2], mem.vt)),
            results[1]
        ]
    }

    /// An ordering of two predicates. As a signed number, true is the lesser.
    fn order_predicates(&self, node: NodeId) -> Value {
        let [a, b, cond] = self.args(node);
        let ordered = match self.cond_of(cond) {
            Cond::Eq => self.not(self.xor(a, b)),
            Cond::Ne => self.xor(a, b),
            Cond::Gt | Cond::Ult => self.and(b, self.not(a)),
            Cond::Lt | Cond::Ugt => self.and(a, self.not(b)),
            Cond::Ge | Cond::Ule => self.or(b, self.not(a)),
            _ => self.or(a, self.not(b)),
        };
        self.resize(Op::ZeroExtend, self.result_vt(node), ordered)
    }
}
