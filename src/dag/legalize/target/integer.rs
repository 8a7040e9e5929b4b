//! Integer and predicate operations for which the target has a better way than the general one.

use crate::dag::legalize::Builder;
use crate::dag::{Cond, Flags, NodeId, Op, Value, Vt};

impl Builder<'_> {
    /// `selp` does not take predicates.
    pub(super) fn lower_predicate_select(&self, node: NodeId) -> Value {
        let [condition, yes, no] = self.args(node);
        let untruncated = |value| self.dag().as_op(value, Op::Truncate);
        if let (Some([yes]), Some([no])) = (untruncated(yes), untruncated(no)) {
            let vt = Vt::int(self.vt(yes).bits().min(self.vt(no).bits()));
            return self
                .trunc(Vt::I1, self.select(condition, self.trunc(vt, yes), self.trunc(vt, no)));
        }
        let (yes, no) = (self.freeze(yes), self.freeze(no));
        self.or(self.and(condition, yes), self.and(self.not(condition), no))
    }

    fn unpack_words(&self, a: Value) -> [Value; 2] {
        self.pair(Op::UnpackVector, [Vt::I32; 2], &[a])
    }

    pub(super) fn lower_byte_swap(&self, a: Value) -> Value {
        let permute = |word, selector| self.permute(word, self.zero(Vt::I32), selector);
        match self.vt(a) {
            Vt::I16 => {
                self.trunc(Vt::I16, permute(self.convert(Op::AnyExtend, Vt::I32, a), 0x7701))
            }
            Vt::V2I16 => self.bitcast(Vt::V2I16, permute(self.view_as(Vt::I32, a), 0x2301)),
            Vt::I32 => permute(a, 0x0123),
            _ => {
                let [low, high] = self.unpack_words(a).map(|word| permute(word, 0x0123));
                self.node(Op::NvBuildVector, Vt::I64, &[high, low])
            }
        }
    }

    /// `clz.b64` and `popc.b64` give 32 bits.
    pub(super) fn count_64_bits(&self, node: NodeId) -> Value {
        let count = self.convert(self.op(node), Vt::I32, self.arg(node, 0));
        self.node_with(Op::ZeroExtend, Vt::I64, &[count], Flags::NON_NEG)
    }

    /// A 64-bit rotation or funnel shift by a constant is two 32-bit ones. LLVM: `expandFSH64`.
    pub(super) fn funnel_64_bits(&self, node: NodeId) -> Option<Value> {
        let operands = self.operands(node);
        let (high, low) = (operands[0], operands[operands.len() - 2]);
        let amount = self.const_int(*operands.last()?)?.low_u128() as u32 % 64;
        let op = if matches!(self.op(node), Op::Rotl | Op::Fshl) { Op::Fshl } else { Op::Fshr };
        let ([w2, w3], [w0, w1]) = (self.unpack_words(high), self.unpack_words(low));
        let window = if (op == Op::Fshl) == (amount < 32) { [w1, w2, w3] } else { [w0, w1, w2] };
        let amount = self.int(amount % 32, Vt::I32);
        let [high, low] =
            [1, 0].map(|at| self.node(op, Vt::I32, &[window[at + 1], window[at], amount]));
        Some(self.node(Op::NvBuildVector, Vt::I64, &[low, high]))
    }

    /// A shift of a pair of 64-bit words. It relies on PTX's shifts clamping their amounts.
    pub(super) fn lower_double_shift(&self, node: NodeId) -> [Value; 2] {
        let [low, high, amount] = self.args(node);
        // Bits leave the `source` word and enter the `sink` word.
        let (op, [forth, back], [source, sink]) = match self.op(node) {
            Op::ShlParts => (Op::Shl, [Op::Shl, Op::Srl], [low, high]),
            Op::SrlParts => (Op::Srl, [Op::Srl, Op::Shl], [high, low]),
            _ => (Op::Sra, [Op::Srl, Op::Shl], [high, low]),
        };
        let width = self.int(self.vt(low).bits(), Vt::I32);
        let complement = self.sub(width, amount);
        let (stays, excess) = (self.binary(forth, sink, amount), self.sub(amount, width));
        let near = self.or(stays, self.binary(back, source, complement));
        let (far, is_far) =
            (self.binary(op, source, excess), self.compare(amount, Cond::Ge, width));
        let (source, sink) = (self.binary(op, source, amount), self.select(is_far, far, near));
        if op == Op::Shl { [source, sink] } else { [sink, source] }
    }
}
