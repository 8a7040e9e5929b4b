//! Integers that are too wide for a register, as a low and a high half: moves, conversions,
//! memory and comparisons.
//!
//! LLVM: `DAGTypeLegalizer::ExpandIntegerResult` and `ExpandIntegerOperand`.

use super::Types;
use crate::dag::legalize::expand::reduced_operand;
use crate::dag::{Cond, LoadExt, NodeId, Op, TypeAction, Value, Vt, combine};

/// A comparison of wide integers, in terms of their halves.
enum Comparison {
    /// The same condition holds between these.
    Between([Value; 2]),
    Predicate(Value),
}

impl Types<'_> {
    pub(super) fn expand_result(&mut self, node: NodeId) -> Option<[Value; 2]> {
        use Op::*;
        let (op, vt, half) = (self.op(node), self.result_vt(node), self.next_vt(node));
        let operands = self.operands(node);
        Some(match op {
            Undef | Poison => [self.undef(half); 2],
            Constant => {
                let (value, opaque) = (self.const_int(node.value(0))?, self.dag().is_opaque(node));
                let parts = [0, half.bits()].map(|start| value.extract_bits(half.bits(), start));
                parts.map(|part| self.dag_mut().int_leaf(op, part, opaque))
            }
            Freeze => self.halves(operands[0]).map(|part| self.unary(op, part)),
            Select | SelectCc => self.select_halves(node),
            BuildPair => self.args(node),
            ExtractElement => {
                let part = self.halves(operands[0])[self.const_index(operands[1])? as usize];
                [0, 1].map(|index| self.node(op, half, &[part, self.index(index)]))
            }
            ExtractVectorElt => {
                let lanes = self.vt(operands[0]).lanes();
                let vector = self.convert(AnyExtend, vt.vector(lanes), operands[0]);
                let vector = self.bitcast(half.vector(2 * lanes), vector);
                let index = self.add(operands[1], operands[1]);
                let low = self.node(op, half, &[vector, index]);
                [low, self.node(op, half, &[vector, self.imm(Add, index, 1u32)])]
            }
            Bitcast => self.expand_bitcast(vt, operands[0]),
            Truncate => [
                self.trunc(half, operands[0]),
                self.trunc(half, self.shift(Srl, operands[0], half.bits())),
            ],
            SignExtend | ZeroExtend | AnyExtend => self.expand_extension(op, half, operands[0]),
            SignExtendInReg | AssertSext | AssertZext => {
                let ([low, high], narrow) = (self.halves(operands[0]), self.named_vt(operands[1]));
                if narrow.bits() > half.bits() {
                    return Some([
                        low,
                        self.in_reg(op, high, Vt::int(narrow.bits() - half.bits())),
                    ]);
                }
                let low = self.in_reg(op, low, narrow);
                [low, if op == AssertZext { self.zero(half) } else { self.sign_fill(low) }]
            }
            Load => self.expand_load(node),
            AtomicCmpSwapWithSuccess => {
                let results = self.expand_compare_and_swap(node);
                let halves = self.split_int(results[0]);
                self.replace(node.value(1), results[1]);
                self.replace(node.value(2), results[2]);
                halves
            }
            AtomicLoad => {
                // Swapping zero for zero changes nothing.
                let zero = self.zero(vt);
                let operands = [operands[0], operands[1], zero, zero];
                let swap =
                    self.mem_node(AtomicCmpSwap, &[vt, Vt::OTHER], &operands, self.mem(node));
                let old = self.with_second(node, [swap[0], swap[1]]);
                self.split_int(old)
            }
            FpToSintSat | FpToUintSat => self.split_int(self.expand_float(node)?),
            _ if reduced_operand(op).is_some() => self.split_int(self.expand_reduction(node)),
            _ => return self.expand_arithmetic(node),
        })
    }

    /// A selection between two values that were expanded or split.
    pub(super) fn select_halves(&self, node: NodeId) -> [Value; 2] {
        let (op, operands) = (self.op(node), self.operands(node));
        let chosen = if op == Op::SelectCc { 2..4 } else { usize::from(op == Op::Select)..3 };
        [0, 1].map(|half| {
            let mut operands = operands.clone();
            for operand in &mut operands[chosen.clone()] {
                *operand = self.halves(*operand)[half];
            }
            self.node(op, self.next_vt(node), &operands)
        })
    }

    fn expand_bitcast(&self, vt: Vt, source: Value) -> [Value; 2] {
        let halves = match self.action(source) {
            TypeAction::Soften | TypeAction::Scalarize => {
                self.split_int(self.view_as_int(self.stand_in(source)))
            }
            TypeAction::Split => self.halves(source),
            _ => self.split_int(self.reinterpret_in_memory(source, vt)),
        };
        halves.map(|half| self.bitcast(self.env.transform_to(vt), half))
    }

    fn expand_extension(&self, extend: Op, half: Vt, source: Value) -> [Value; 2] {
        let bits = self.vt(source).bits();
        if bits <= half.bits() {
            let low = self.convert(extend, half, source);
            return match extend {
                Op::SignExtend => [low, self.sign_fill(low)],
                Op::ZeroExtend => [low, self.zero(half)],
                _ => [low, self.undef(half)],
            };
        }
        // An odd width, which was promoted to the whole.
        let ([low, high], excess) =
            (self.split_int(self.stand_in(source)), Vt::int(bits - half.bits()));
        match extend {
            Op::SignExtend => [low, self.sext_in_reg(high, excess)],
            Op::ZeroExtend => [low, self.zext_in_reg(high, excess)],
            _ => [low, high],
        }
    }

    fn expand_load(&mut self, node: NodeId) -> [Value; 2] {
        let ([chain, address], mem, half) = (self.args(node), self.mem(node), self.next_vt(node));
        if mem.vt.bits() > half.bits() {
            return self.load_halves(node, [half, Vt::int(mem.vt.bits() - half.bits())]);
        }
        let [low, chain] = self.load(mem.ext, half, chain, address, mem);
        let high = match mem.ext {
            LoadExt::Sign => self.sign_fill(low),
            LoadExt::Zero => self.zero(half),
            _ => self.undef(half),
        };
        [self.with_second(node, [low, chain]), high]
    }

    /// A load as two of these memory types, one after the other.
    pub(super) fn load_halves(&mut self, node: NodeId, [first, second]: [Vt; 2]) -> [Value; 2] {
        let ([chain, address], mem, half) = (self.args(node), self.mem(node), self.next_vt(node));
        let (bytes, rest) = (first.store_bytes(), mem.part(first.store_bytes().into(), second));
        let low = self.load(mem.ext, half, chain, address, mem.part(0, first));
        let high = self.load(mem.ext, half, chain, self.offset(address, bytes), rest);
        self.replace(node.value(1), self.join_chains(&[low[1], high[1]]));
        [low[0], high[0]]
    }

    /// A store as two of these memory types, one after the other.
    pub(super) fn store_halves(&self, node: NodeId, [first, second]: [Vt; 2]) -> Value {
        let ([chain, value, address], mem) = (self.args(node), self.mem(node));
        let ([low, high], bytes) = (self.halves(value), first.store_bytes());
        self.join_chains(&[
            self.store(chain, low, address, mem.part(0, first)),
            self.store(chain, high, self.offset(address, bytes), mem.part(bytes.into(), second)),
        ])
    }

    pub(super) fn expand_operand(&self, node: NodeId) -> Option<Value> {
        use Op::*;
        let (op, operands) = (self.op(node), self.operands(node));
        Some(match op {
            Truncate => self.trunc(self.result_vt(node), self.halves(operands[0])[0]),
            ExtractElement => self.halves(operands[0])[self.const_index(operands[1])? as usize],
            Shl | Sra | Srl | Rotl | Rotr | Fshl | Fshr | ExtractVectorElt | InsertVectorElt => {
                let amount = operands.len() - 1;
                self.update(node, &[(amount, self.halves(operands[amount])[0])])
            }
            SCmp | UCmp => self.expand_integer(node)?,
            SetCc | SelectCc => {
                match self.compare_halves(self.args(node), self.cond_of(*operands.last()?)) {
                    Comparison::Between([a, b]) => self.update(node, &[(0, a), (1, b)]),
                    Comparison::Predicate(holds) if op == SetCc => holds,
                    Comparison::Predicate(holds) => self.select(holds, operands[2], operands[3]),
                }
            }
            Store => {
                let (mem, [low, _]) = (self.mem(node), self.halves(operands[1]));
                let half = self.vt(low);
                match mem.vt.bits().checked_sub(half.bits()) {
                    Some(excess @ 1..) => self.store_halves(node, [half, Vt::int(excess)]),
                    _ => self.store(operands[0], low, operands[2], mem),
                }
            }
            AtomicStore => {
                let [chain, value, address] = self.args(node);
                let vts = [self.vt(value), Vt::OTHER];
                self.mem_node(AtomicSwap, &vts, &[chain, address, value], self.mem(node))[1]
            }
            _ => return None,
        })
    }

    /// LLVM: `IntegerExpandSetCCOperands`.
    fn compare_halves(&self, [a, b]: [Value; 2], cond: Cond) -> Comparison {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let is_zero = |value| self.dag().is_zero(value);
        let is_all_ones = |value| self.dag().is_all_ones(value);
        if cond.is_equality() {
            if b_low == b_high && is_all_ones(b_low) {
                return Comparison::Between([self.and(a_low, a_high), b_low]);
            }
            let difference = self.or(self.xor(a_low, b_low), self.xor(a_high, b_high));
            return Comparison::Between([difference, self.zero(self.vt(a_low))]);
        }
        if cond == Cond::Lt && is_zero(b) || cond == Cond::Gt && is_all_ones(b) {
            return Comparison::Between([a_high, b_high]);
        }
        let unsigned = match cond {
            Cond::Lt => Cond::Ult,
            Cond::Le => Cond::Ule,
            Cond::Gt => Cond::Ugt,
            Cond::Ge => Cond::Uge,
            unsigned => unsigned,
        };
        let low = self.compare_simply(a_low, unsigned, b_low);
        let high = self.compare_simply(a_high, cond, b_high);
        let high_decides = if cond.is_true_when_equal() {
            is_zero(high)
        } else {
            is_all_ones(high) || is_zero(low)
        };
        Comparison::Predicate(match (high_decides, a_high == b_high) {
            (true, _) => high,
            (_, true) => low,
            _ => self.select(self.compare_simply(a_high, Cond::Eq, b_high), low, high),
        })
    }

    fn compare_simply(&self, a: Value, cond: Cond, b: Value) -> Value {
        let simpler = self
            .env
            .is_type_legal(self.vt(a))
            .then(|| combine::simplify_setcc(&mut self.dag_mut(), self.at(), Vt::I1, a, b, cond));
        simpler.flatten().unwrap_or_else(|| self.compare(a, cond, b))
    }
}
