//! Vectors that share one register: bytes move by `prmt` and `bfi`, and constants are one word.

use crate::dag::legalize::expand::reduction_step;
use crate::dag::legalize::{Builder, Values};
use crate::dag::{Cond, Flags, NodeId, Op, Value, Vt};

impl Builder<'_> {
    /// A bitcast from `<2 x i8>`, which would otherwise go through memory.
    pub(super) fn pack_byte_pair(&self, node: NodeId) -> Value {
        let bytes = self.lanes(self.arg(node, 0));
        let [low, high] = [0, 1].map(|lane| self.convert(Op::ZeroExtend, Vt::I16, bytes[lane]));
        self.view_as(self.result_vt(node), self.or(low, self.imm(Op::Shl, high, 8u32)))
    }

    pub(super) fn unpack_byte_pair(&self, packed: Value) -> Value {
        let bits = self.view_as(Vt::I16, packed);
        let bytes = [self.trunc(Vt::I8, bits), self.trunc(Vt::I8, self.imm(Op::Srl, bits, 8u32))];
        self.build_vector(Vt::V2I8, &bytes)
    }

    pub(super) fn lower_build_vector(&self, node: NodeId) -> Option<Value> {
        let vt = self.result_vt(node);
        if let Some(word) = self.constant_word(node) {
            return Some(self.bitcast(vt, self.int(word, Vt::I32)));
        }
        if vt != Vt::V4I8 {
            return None;
        }
        let [a, b, c, d] = self.args(node);
        let widen = |byte| self.resize(Op::AnyExtend, Vt::I32, byte);
        let pair = |low, high| self.permute(widen(low), widen(high), 0x3340);
        Some(self.view_as(vt, self.permute(pair(a, b), pair(c, d), 0x5410)))
    }

    /// The bits of a 32-bit vector of constants, with zeros in undefined lanes.
    fn constant_word(&self, node: NodeId) -> Option<u32> {
        let (dag, width) = (self.dag(), self.result_vt(node).scalar_bits());
        dag.operands(node).iter().rev().try_fold(0, |word, &lane| {
            let bits = match dag.op(lane) {
                Op::Undef | Op::Poison => 0,
                Op::ConstantFp => dag.const_float(lane)?.to_bits(),
                _ => dag.const_int(lane)?.low_u128(),
            };
            Some(word << width | bits as u32 & ((1 << width) - 1))
        })
    }

    pub(super) fn lower_extract_lane(&self, node: NodeId) -> Option<Value> {
        let ([vector, index], vt) = (self.args(node), self.result_vt(node));
        if self.vt(vector) == Vt::V4I8 {
            let selector =
                self.imm(Op::Or, self.resize(Op::ZeroExtend, Vt::I32, index), 0x7770_u32);
            let (word, zero) = (self.view_as(Vt::I32, vector), self.zero(Vt::I32));
            let byte = self.dag_mut().prmt(self.at(), word, zero, selector);
            let byte = self.resize(Op::AnyExtend, vt, byte);
            self.dag_mut().set_flags(byte, if vt.bits() > 8 { Flags::NO_WRAP } else { Flags::NUW });
            return Some(byte);
        }
        if self.op(index) == Op::Constant {
            return None;
        }
        let lanes = self.lanes(vector);
        let picked = self.select_cc([index, self.index(0)], Cond::Eq, lanes[0], lanes[1]);
        Some(self.convert(Op::AnyExtend, vt, picked))
    }

    pub(super) fn insert_byte(&self, node: NodeId) -> Value {
        let [vector, byte, index] = self.args(node);
        if self.is_undef(byte) {
            return vector;
        }
        let word = |value| self.resize(Op::ZeroExtend, Vt::I32, value);
        let operands =
            [word(byte), vector, self.imm(Op::Mul, word(index), 8u32), self.int(8u32, Vt::I32)];
        self.bitcast(Vt::V4I8, self.node(Op::Bfi, Vt::I32, &operands))
    }

    pub(super) fn shuffle_bytes(&self, node: NodeId) -> Value {
        let selector = self.mask(node).iter().rev().fold(0, |bits, &lane| bits << 4 | lane.max(0));
        let [a, b] = self.args(node).map(|vector| self.view_as(Vt::I32, vector));
        self.view_as(Vt::V4I8, self.permute(a, b, selector as u32))
    }

    /// Arithmetic on `<2 x i16>`, without its flags. LLVM: `LowerVectorArith`.
    pub(super) fn on_both_halves(&self, node: NodeId) -> Value {
        let halves = [0, 1].map(|lane| {
            let operands: Values =
                self.operands(node).iter().map(|&a| self.lane(a, lane)).collect();
            self.node(self.op(node), Vt::I16, &operands)
        });
        self.build_vector(Vt::V2I16, &halves)
    }

    /// A minimum or maximum of all lanes that joins neighbours, three at a time if it can.
    pub(super) fn reduce_as_tree(&self, node: NodeId) -> Value {
        let (vector, flags) = (self.arg(node, 0), self.flags(node));
        let (vt, binary) =
            (self.vt(vector).scalar(), reduction_step(self.op(node)).expect("a reduction"));
        let ternary = match binary {
            Op::FMaxNum => Op::FMaxNum3,
            Op::FMinNum => Op::FMinNum3,
            Op::FMaximum => Op::FMaximum3,
            _ => Op::FMinimum3,
        };
        let has_ternary = vt == Vt::F32 && self.env.has(100, 88);
        let mut level = self.at_node(vector, || self.lanes(vector));
        while level.len() > 1 {
            let (op, arity) =
                if has_ternary && level.len() >= 3 { (ternary, 3) } else { (binary, 2) };
            let groups = level.chunks_exact(arity);
            let rest = groups.remainder().iter().copied();
            level = groups.map(|group| self.node_with(op, vt, group, flags)).chain(rest).collect();
        }
        level[0]
    }
}
