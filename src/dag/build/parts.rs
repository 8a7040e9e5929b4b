//! Cuts values into register-sized parts and puts them together again.
//! LLVM: `getCopyToParts`, `getCopyFromParts`, `RegsForValue`.

use super::{Builder, Values, nth_register};
use crate::dag::{Op, Value, Vt};
use crate::ir::{self, TypeId};
use crate::machine::VReg;

impl Builder<'_> {
    pub(super) fn copy_to_registers(&mut self, value: ir::Value, first: VReg, extend: Op) {
        if self.legal_vt(self.f.type_of(value)).is_some() {
            let whole = self.value(value);
            let copy = self.copy_to(self.dag.entry(), first, whole);
            return self.state.pending_exports.push(copy);
        }
        let mut parts = Values::new();
        for member in self.members(value) {
            self.split_for_registers(member, extend, &mut parts);
        }
        for (index, part) in parts.iter_mut().enumerate() {
            *part = self.copy_to(self.dag.entry(), nth_register(first, index), *part);
        }
        let chain = self.dag.token_factor(self.at, &parts);
        self.state.pending_exports.push(chain);
    }

    pub(super) fn copy_from_registers(&mut self, first: VReg, ty: TypeId) -> Value {
        if let Some(vt) = self.legal_vt(ty) {
            let whole = self.copy_from(self.dag.entry(), first, vt);
            return self.assert_live_out(first, whole);
        }
        let (mut chain, mut next) = (self.dag.entry(), 0);
        let mut members = Values::new();
        for (vt, _) in self.leaves(ty) {
            let mut parts = Values::new();
            for _ in 0..self.dag.env.num_registers(vt) {
                let reg = nth_register(first, next);
                let part = self.copy_from(chain, reg, self.dag.env.register_vt(vt));
                (chain, next) = (part.result(1), next + 1);
                parts.push(self.assert_live_out(reg, part));
            }
            members.push(self.join(&parts, vt, None));
        }
        self.dag.merge_values(self.at, &members)
    }

    pub(super) fn copy_to(&mut self, chain: Value, reg: VReg, value: Value) -> Value {
        self.dag.copy_to(self.at, chain, reg, value)
    }

    pub(super) fn copy_from(&mut self, chain: Value, reg: VReg, vt: Vt) -> Value {
        self.dag.copy_from(self.at, chain, reg, vt)
    }

    /// Appends the parts in which registers hold `value`.
    pub(super) fn split_for_registers(&mut self, value: Value, extend: Op, parts: &mut Values) {
        let vt = self.dag.vt(value);
        if self.dag.env.is_type_legal(vt) {
            return parts.push(value);
        }
        let (count, part) = (self.dag.env.num_registers(vt), self.dag.env.register_vt(vt));
        self.split(value, count, part, extend, parts);
    }

    /// Appends `value` as `count` values of type `part`, the lowest first.
    pub(super) fn split(
        &mut self,
        value: Value,
        count: u32,
        part: Vt,
        extend: Op,
        parts: &mut Values,
    ) {
        let (at, vt) = (self.at, self.dag.vt(value));
        if vt == part || count == 1 && vt.bits() == part.bits() {
            return parts.push(self.dag.unary(Op::Bitcast, at, part, value));
        }
        if vt.is_vector() {
            return self.split_vector(value, count, part, parts);
        }
        let bits = self.dag.unary(Op::Bitcast, at, vt.to_int(), value);
        let mut whole = self.dag.ext_or_trunc(extend, at, Vt::int(count * part.bits()), bits);
        let round = 1 << count.ilog2();
        let mut odd_parts = Values::new();
        if round < count {
            let high = self.dag.shift(Op::Srl, at, whole, round * part.bits());
            self.split(high, count - round, part, Op::AnyExtend, &mut odd_parts);
            whole = self.dag.unary(Op::Truncate, at, Vt::int(round * part.bits()), whole);
        }
        let mut pieces = Values::from_slice(&[whole]);
        while pieces.len() < round as usize {
            let half = Vt::int(self.dag.vt(pieces[0]).bits() / 2);
            for piece in std::mem::take(&mut pieces) {
                let [high, low] = [1, 0].map(|index| {
                    let index = self.dag.vector_index(index);
                    self.dag.binary(Op::ExtractElement, at, half, piece, index)
                });
                pieces.extend([low, high]);
            }
        }
        parts.extend(pieces.into_iter().map(|piece| self.dag.unary(Op::Bitcast, at, part, piece)));
        parts.extend(odd_parts);
    }

    fn split_vector(&mut self, vector: Value, count: u32, part: Vt, parts: &mut Values) {
        let (at, vt) = (self.at, self.dag.vt(vector));
        if count == 1 {
            return parts.push(if part.is_vector() {
                let padded = self.pad(vector, part.lanes());
                self.dag.ext_or_trunc(Op::AnyExtend, at, part, padded)
            } else {
                self.dag.extract_lane(at, part, vector, 0)
            });
        }
        let breakdown = self.dag.env.vector_breakdown(vt);
        let piece = breakdown.piece;
        let promoted =
            self.dag.ext_or_trunc(Op::AnyExtend, at, vt.with_scalar(piece.scalar()), vector);
        let whole = self.pad(promoted, piece.lanes() * breakdown.num_pieces);
        let pieces: Values =
            (0..breakdown.num_pieces).map(|i| self.piece(whole, piece, i)).collect();
        for piece in pieces {
            self.split(piece, count / breakdown.num_pieces, part, Op::AnyExtend, parts);
        }
    }

    /// The `index`th lane or subvector of type `piece`; `whole` itself if it has that type.
    pub(super) fn piece(&mut self, whole: Value, piece: Vt, index: u32) -> Value {
        if self.dag.vt(whole) == piece {
            whole
        } else if piece.is_vector() {
            self.dag.extract_subvector(self.at, piece, whole, index * piece.lanes())
        } else {
            self.dag.extract_lane(self.at, piece, whole, index)
        }
    }

    /// The vector with undefined lanes added, up to `lanes`.
    fn pad(&mut self, vector: Value, lanes: u32) -> Value {
        let vt = self.dag.vt(vector);
        if vt.lanes() >= lanes {
            return vector;
        }
        let mut values = self.dag.extract_lanes(vector);
        values.resize(lanes as usize, self.dag.undef(vt.scalar()));
        self.dag.node(Op::BuildVector, self.at, vt.vector(lanes), &values)
    }

    /// The `vt` that [`Self::split`] made `parts` of. `assert` says how it was extended.
    pub(super) fn join(&mut self, parts: &[Value], vt: Vt, assert: Option<Op>) -> Value {
        if let [only] = *parts
            && self.dag.vt(only).bits() == vt.bits()
            && (self.dag.vt(only).is_vector() || !vt.is_vector() || vt.lanes() > 1)
        {
            return self.dag.unary(Op::Bitcast, self.at, vt, only);
        }
        if vt.is_vector() {
            return self.join_vector(parts, vt);
        }
        let mut whole = self.join_bits(parts);
        if let Some(assert) = assert.filter(|_| vt.bits() < self.dag.vt(whole).bits()) {
            whole = self.dag.in_reg(assert, self.at, whole, vt);
        }
        let bits = self.dag.ext_or_trunc(Op::AnyExtend, self.at, vt.to_int(), whole);
        self.dag.unary(Op::Bitcast, self.at, vt, bits)
    }

    /// The integer that has the bits of all the parts.
    fn join_bits(&mut self, parts: &[Value]) -> Value {
        let at = self.at;
        let vt = Vt::int(self.dag.vt(parts[0]).bits() * parts.len() as u32);
        if let [only] = *parts {
            return self.dag.unary(Op::Bitcast, at, vt, only);
        }
        let (low, high) = parts.split_at(parts.len().next_power_of_two() / 2);
        let (low, high) = (self.join_bits(low), self.join_bits(high));
        if parts.len().is_power_of_two() {
            return self.dag.binary(Op::BuildPair, at, vt, low, high);
        }
        let high = self.dag.unary(Op::AnyExtend, at, vt, high);
        let high = self.dag.shift(Op::Shl, at, high, self.dag.vt(low).bits());
        let low = self.dag.unary(Op::ZeroExtend, at, vt, low);
        self.dag.binary(Op::Or, at, vt, low, high)
    }

    fn join_vector(&mut self, parts: &[Value], vt: Vt) -> Value {
        let at = self.at;
        let mut whole = parts[0];
        if parts.len() > 1 {
            let breakdown = self.dag.env.vector_breakdown(vt);
            let piece = breakdown.piece;
            let chunks = parts.chunks(parts.len() / breakdown.num_pieces as usize);
            let pieces: Values = chunks.map(|chunk| self.join(chunk, piece, None)).collect();
            let op = if piece.is_vector() { Op::ConcatVectors } else { Op::BuildVector };
            whole =
                self.dag.node(op, at, piece.vector(piece.lanes() * breakdown.num_pieces), &pieces);
        }
        if !self.dag.vt(whole).is_vector() {
            let lane = self.join(&[whole], vt.scalar(), None);
            return self.dag.node(Op::BuildVector, at, vt, &[lane]);
        }
        let kept = self.piece(whole, self.dag.vt(whole).vector(vt.lanes()), 0);
        self.dag.ext_or_trunc(Op::AnyExtend, at, vt, kept)
    }
}
