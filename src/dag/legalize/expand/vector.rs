//! Vector operations in terms of other vector operations, or of one operation for each lane.

use smallvec::SmallVec;

use crate::dag::legalize::builder::half_vector;
use crate::dag::legalize::{Builder, Values};
use crate::dag::{LoadExt, NodeId, Op, Value, Vt};
use crate::num::ApInt;

/// The operation with which a reduction joins two lanes.
pub(in crate::dag::legalize) fn reduction_step(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        VecReduceFAdd | VecReduceSeqFAdd => FAdd,
        VecReduceFMul | VecReduceSeqFMul => FMul,
        VecReduceFMax => FMaxNum,
        VecReduceFMin => FMinNum,
        VecReduceFMaximum => FMaximum,
        VecReduceFMinimum => FMinimum,
        VecReduceAdd => Add,
        VecReduceMul => Mul,
        VecReduceAnd => And,
        VecReduceOr => Or,
        VecReduceXor => Xor,
        VecReduceSMax => SMax,
        VecReduceSMin => SMin,
        VecReduceUMax => UMax,
        VecReduceUMin => UMin,
        _ => return None,
    })
}

/// Which operand of a reduction is the vector. The ordered ones take a start value first.
pub(in crate::dag::legalize) fn reduced_operand(op: Op) -> Option<usize> {
    reduction_step(op).map(|_| matches!(op, Op::VecReduceSeqFAdd | Op::VecReduceSeqFMul).into())
}

impl Builder<'_> {
    /// LLVM: `VectorLegalizer::Expand`.
    pub(in crate::dag::legalize) fn expand_vector(&self, node: NodeId) -> Value {
        use Op::*;
        let (op, vt) = (self.op(node), self.result_vt(node));
        let has = |op| self.env.is_legal_or_custom(op, vt);
        let has_logic = self.env.is_legal(Xor, vt.to_int());
        let whole = match op {
            _ if reduced_operand(op).is_some() => Some(self.expand_reduction(node)),
            AnyExtendVectorInReg => Some(self.extend_low_lanes(node)),
            FNeg | FAbs if has_logic && has(FSub) => Some(self.change_signs(node)),
            FCopySign if has_logic && has(FSub) && self.vt(self.arg(node, 1)) == vt => {
                Some(self.change_signs(node))
            }
            FMinimum | FMaximum if has(VSelect) => self.expand_float(node),
            AvgFloorS | AvgFloorU | AvgCeilS | AvgCeilU | SCmp | UCmp => self.expand_integer(node),
            USubSat if self.dag().splat_int(self.arg(node, 1)).is_some_and(ApInt::is_one) => {
                self.expand_integer(node)
            }
            AbdS | AbdU | SAddSat | UAddSat | SSubSat | USubSat | SShlSat | UShlSat
                if has(VSelect) =>
            {
                self.expand_integer(node)
            }
            _ => None,
        };
        whole.unwrap_or_else(|| self.unroll(node, vt))
    }

    /// The operation on each lane, gathered in a `vt`, which may have more lanes.
    /// LLVM: `UnrollVectorOp`.
    pub(in crate::dag::legalize) fn unroll(&self, node: NodeId, vt: Vt) -> Value {
        let on_lane = |index| {
            let mut operands = self.operands(node);
            for operand in operands.iter_mut().filter(|operand| self.vt(**operand).is_vector()) {
                *operand = self.lane(*operand, index);
            }
            match self.op(node) {
                Op::VSelect => self.node(Op::Select, vt.scalar(), &operands),
                Op::SetCc => {
                    let holds = self.node(Op::SetCc, Vt::I1, &operands);
                    self.select(holds, self.all_ones(vt.scalar()), self.zero(vt.scalar()))
                }
                Op::SignExtendInReg => {
                    self.sext_in_reg(operands[0], self.named_vt(operands[1]).scalar())
                }
                op @ (Op::Shl | Op::Sra | Op::Srl | Op::Rotl | Op::Rotr) => {
                    let amount = operands[1];
                    let amount =
                        self.at_node(amount, || self.resize(Op::ZeroExtend, Vt::I32, amount));
                    self.binary(op, operands[0], amount)
                }
                _ => self.like(node, vt.scalar(), &operands),
            }
        };
        self.padded_vector(vt, (0..self.result_vt(node).lanes()).map(on_lane).collect())
    }

    /// [`Self::unroll`] for an operation with one operand and two results.
    pub(super) fn unroll_pair(&self, node: NodeId) -> [Value; 2] {
        let vts = [0, 1].map(|index| self.vt(node.value(index)));
        let on_lane = |index| {
            self.pair(self.op(node), vts.map(Vt::scalar), &[self.lane(self.arg(node, 0), index)])
        };
        let lanes: Vec<_> = (0..vts[0].lanes()).map(on_lane).collect();
        [0, 1].map(|index| {
            self.build_vector(vts[index], &lanes.iter().map(|pair| pair[index]).collect::<Values>())
        })
    }

    /// `FNeg`, `FAbs` or `FCopySign` on the bits of all lanes at once.
    fn change_signs(&self, node: NodeId) -> Value {
        let vt = self.result_vt(node);
        let sign = ApInt::sign_mask(vt.scalar_bits());
        let bits: Values =
            self.operands(node).iter().map(|&a| self.bitcast(vt.to_int(), a)).collect();
        let changed = match self.op(node) {
            Op::FNeg => self.ap_imm(Op::Xor, bits[0], sign),
            Op::FAbs => self.ap_imm(Op::And, bits[0], !sign),
            _ => {
                let signs = self.ap_imm(Op::And, bits[1], sign.clone());
                self.or_disjoint(self.ap_imm(Op::And, bits[0], !sign), signs)
            }
        };
        self.bitcast(vt, changed)
    }

    /// Spreads the first lanes of a vector over the fewer, wider lanes of the result.
    fn extend_low_lanes(&self, node: NodeId) -> Value {
        let (source, vt) = (self.arg(node, 0), self.result_vt(node));
        let from = self.vt(source);
        let (lanes, ratio) = (from.lanes() as i32, (vt.scalar_bits() / from.scalar_bits()) as i32);
        let spread = |at| if at % ratio == 0 { at / ratio } else { -1 };
        let mask: SmallVec<[i32; 4]> = (0..lanes).map(spread).collect();
        self.bitcast(vt, self.shuffle(source, self.undef(from), &mask))
    }

    /// LLVM: `expandVecReduce`, `expandVecReduceSeq`.
    pub(in crate::dag::legalize) fn expand_reduction(&self, node: NodeId) -> Value {
        let (step, flags) = (reduction_step(self.op(node)).expect("a reduction"), self.flags(node));
        let join = |a, b| self.node_with(step, self.vt(a), &[a, b], flags);
        let mut terms = self.operands(node);
        let mut vector = terms.pop().expect("a vector");
        while terms.is_empty()
            && self.vt(vector).lanes().is_power_of_two()
            && self.vt(vector).lanes() > 2
            && self.env.is_legal_or_custom(step, half_vector(self.vt(vector)))
        {
            let [low, high] = self.extract_halves(vector);
            vector = join(low, high);
        }
        terms.extend(self.at_node(vector, || self.lanes(vector)));
        let total = terms[1..].iter().copied().fold(terms[0], join);
        self.convert(Op::AnyExtend, self.result_vt(node), total)
    }

    pub(super) fn expand_insert_lane(&self, node: NodeId) -> Value {
        let ([vector, value, index], vt) = (self.args(node), self.result_vt(node));
        let Some(index) = self.const_index(index) else {
            let operands = [vector, value, self.freeze(index)];
            let (chain, slot, mem) = self.spill_with_lane(operands, vt.abi_align());
            return self.load(LoadExt::None, vt, chain, slot, mem)[0];
        };
        let pick = |lane| if lane == index { vt.lanes() } else { lane } as i32;
        let mask: SmallVec<[i32; 4]> = (0..vt.lanes()).map(pick).collect();
        self.shuffle(vector, self.convert(Op::ScalarToVector, vt, value), &mask)
    }

    pub(super) fn expand_shuffle(&self, node: NodeId) -> Value {
        let (sources, vt) = (self.args::<2>(node), self.result_vt(node));
        let pick = |&lane: &i32| match u32::try_from(lane) {
            Ok(lane) => self.lane(sources[(lane / vt.lanes()) as usize], lane % vt.lanes()),
            Err(_) => self.undef(vt.scalar()),
        };
        self.build_vector(vt, &self.mask(node).iter().map(pick).collect::<Values>())
    }
}
