//! Shifts of integers that are held as two halves.

use super::Types;
use crate::dag::legalize::memory::somewhere_in;
use crate::dag::{Cond, Flags, LoadExt, Op, Value, Vt};
use crate::num::low_mask;

/// The half that bits leave, then the half that they enter; or the other way round, as the
/// mapping is its own inverse.
fn along(op: Op, [low, high]: [Value; 2]) -> [Value; 2] {
    if op == Op::Shl { [low, high] } else { [high, low] }
}

/// The logical shifts with and against the direction of `op`.
fn directions(op: Op) -> (Op, Op) {
    if op == Op::Shl { (Op::Shl, Op::Srl) } else { (Op::Srl, Op::Shl) }
}

impl Types<'_> {
    /// LLVM: `ExpandIntRes_Shift`.
    pub(super) fn expand_shift(&self, op: Op, [a, amount]: [Value; 2]) -> [Value; 2] {
        let halves = self.halves(a);
        let half = self.vt(halves[0]);
        if let Some(amount) = self.const_index(amount) {
            return self.shift_by_constant(op, halves, amount);
        }
        // The rules below end only if the amount's bits can be known, which takes at most 128.
        let amount =
            if self.vt(amount).bits() > 128 { self.trunc(Vt::I32, amount) } else { amount };
        if let Some(shifted) = self.shift_in_known_range(op, halves, amount) {
            return shifted;
        }
        if !self.env.is_type_legal(half) {
            return self.split_int(self.shift_in_memory(op, a, amount));
        }
        let double = match op {
            Op::Shl => Op::ShlParts,
            Op::Srl => Op::SrlParts,
            _ => Op::SraParts,
        };
        self.pair(
            double,
            [half; 2],
            &[halves[0], halves[1], self.resize(Op::ZeroExtend, Vt::I32, amount)],
        )
    }

    /// What is left of the half `source` when all its bits are shifted out.
    fn vacated(&self, op: Op, source: Value) -> Value {
        if op == Op::Sra { self.sign_fill(source) } else { self.zero(self.vt(source)) }
    }

    pub(super) fn shift_by_constant(&self, op: Op, halves: [Value; 2], amount: u32) -> [Value; 2] {
        let ([source, sink], (forth, back)) = (along(op, halves), directions(op));
        let bits = self.vt(source).bits();
        let new_source = || match amount < bits {
            true => self.shift(op, source, amount),
            false => self.vacated(op, source),
        };
        let new_sink = || match amount {
            0 => sink,
            _ if amount < bits => {
                self.or(self.shift(forth, sink, amount), self.shift(back, source, bits - amount))
            }
            _ if amount < 2 * bits => self.shift(op, source, amount - bits),
            _ => self.vacated(op, source),
        };
        if op == Op::Shl { [new_source(), new_sink()] } else { [new_sink(), new_source()] }
    }

    /// A shift whose amount is known to be below the width of a half, or known not to be.
    fn shift_in_known_range(
        &self,
        op: Op,
        halves: [Value; 2],
        amount: Value,
    ) -> Option<[Value; 2]> {
        let ([source, sink], (forth, back)) = (along(op, halves), directions(op));
        let (bits, known) = (self.vt(source).bits(), self.known_bits(amount));
        if known.one & !low_mask(bits.ilog2()) != 0 {
            let excess = self.imm(Op::And, amount, bits - 1);
            return Some(along(op, [self.vacated(op, source), self.binary(op, source, excess)]));
        }
        if known.max_active_bits() > bits.ilog2() {
            return None;
        }
        // The bits that cross move in two steps, as one might be by the whole width.
        let complement = self.imm(Op::Xor, amount, bits - 1);
        let crossing =
            self.binary(back, self.binary(back, source, self.one(self.vt(amount))), complement);
        Some(along(
            op,
            [self.binary(op, source, amount), self.or(self.binary(forth, sink, amount), crossing)],
        ))
    }

    /// Shifts by whole words by loading from an offset into a padded copy, then by the rest.
    /// LLVM: `ExpandIntRes_ShiftThroughStack`.
    fn shift_in_memory(&self, op: Op, a: Value, amount: Value) -> Value {
        const WORD_LOG2: u32 = 6;
        let (vt, padded_vt) = (self.vt(a), Vt::int(2 * self.vt(a).bits()));
        let whole_words = self.known_bits(amount).min_trailing_zeros() >= WORD_LOG2;
        let amount = if whole_words { amount } else { self.freeze(amount) };
        let (slot, mem) = self.temporary(padded_vt, padded_vt.abi_align());
        let padded = match op {
            Op::Shl => self.node(Op::BuildPair, padded_vt, &[self.zero(vt), a]),
            Op::Srl => self.convert(Op::ZeroExtend, padded_vt, a),
            _ => self.convert(Op::SignExtend, padded_vt, a),
        };
        let chain = self.store(self.entry(), padded, slot, mem);
        let divide = |value, log2: u32, exact| {
            let flags = if exact { Flags::EXACT } else { Flags::NONE };
            self.node_with(Op::Srl, self.vt(value), &[value, self.int(log2, self.vt(value))], flags)
        };
        let bytes =
            divide(self.imm(Op::Shl, divide(amount, WORD_LOG2, whole_words), WORD_LOG2), 3, true);
        let bytes = self.imm(Op::And, bytes, vt.store_bytes() - 1);
        let (base, bytes) = match op {
            Op::Shl => (self.imm(Op::Add, slot, vt.store_bytes()), self.negate(bytes)),
            _ => (slot, bytes),
        };
        let address = self.add(base, self.resize(Op::SignExtend, self.vt(base), bytes));
        let [moved, _] = self.load(LoadExt::None, vt, chain, address, somewhere_in(mem, vt, 8));
        if whole_words { moved } else { self.binary(op, moved, self.imm(Op::And, amount, 63u32)) }
    }

    /// Picks the three halves that the result is cut from, and funnels each pair of them.
    pub(super) fn funnel_halves(&self, op: Op, [high, low, amount]: [Value; 3]) -> [Value; 2] {
        let parts = [self.halves(low), self.halves(high)];
        let (parts, half) = (parts.as_flattened(), self.vt(parts[0][0]));
        let crosses = self.imm(Op::And, amount, half.bits());
        let from_lower =
            self.compare_zero(crosses, if op == Op::Fshl { Cond::Ne } else { Cond::Eq });
        let amount = self.resize(Op::AnyExtend, Vt::I32, amount);
        let window = [0, 1, 2].map(|at| self.select(from_lower, parts[at], parts[at + 1]));
        [0, 1].map(|at| self.node(op, half, &[window[at + 1], window[at], amount]))
    }
}
