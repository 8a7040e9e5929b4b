//! Vectors whose length is no power of two, padded with undefined lanes until it is.
//!
//! LLVM: `DAGTypeLegalizer::WidenVectorResult` and `WidenVectorOperand`.

use smallvec::{SmallVec, smallvec};

use super::{Outcome, Types};
use crate::dag::legalize::Values;
use crate::dag::legalize::expand::{kind_of, reduced_operand, reduction_step};
use crate::dag::{Flags, LoadExt, NodeId, Op, TypeAction, Value, Vt};
use crate::num::{ApInt, Float};

impl Types<'_> {
    fn widened(&self, value: Value) -> Value {
        self.stand_in_if(TypeAction::Widen, value)
    }

    /// The lanes that a vector had before it was widened, if it was.
    fn own_lanes(&self, vector: Value) -> impl Iterator<Item = Value> {
        let wide = self.widened(vector);
        (0..self.vt(vector).lanes()).map(move |lane| self.lane(wide, lane))
    }

    pub(super) fn widen_result(&mut self, result: Value) -> Option<Outcome> {
        use Op::*;
        let (node, op, narrow) = (result.node, self.op(result), self.vt(result));
        let (vt, operands) = (self.env.transform_to(narrow), self.operands(node));
        let wide: Values = operands.iter().map(|&operand| self.widened(operand)).collect();
        Some(Outcome::One(match op {
            Undef | Poison => self.undef(vt),
            BuildVector => self.padded_vector(vt, operands),
            ScalarToVector | InsertVectorElt | InsertSubvector
                if op != InsertSubvector || wide[1] == operands[1] =>
            {
                self.node(op, vt, &wide)
            }
            InsertSubvector => return self.insert_by_lanes(node).map(Outcome::Same),
            ConcatVectors => self.widen_concat(vt, operands),
            ExtractSubvector => {
                let start = self.const_index(operands[1])?;
                if start % vt.lanes() == 0 && start + vt.lanes() <= self.vt(wide[0]).lanes() {
                    self.subvector(vt, wide[0], start)
                } else {
                    let lanes =
                        (start..start + narrow.lanes()).map(|lane| self.lane(wide[0], lane));
                    self.padded_vector(vt, lanes.collect())
                }
            }
            VectorShuffle => {
                let (own, all) = (narrow.lanes() as i32, vt.lanes() as i32);
                let mut mask = self.mask(node);
                mask.iter_mut().filter(|lane| **lane >= own).for_each(|lane| *lane += all - own);
                mask.resize(all as usize, -1);
                self.shuffle(wide[0], wide[1], &mask)
            }
            Bitcast => {
                let source = if narrow.bits() == vt.bits() || self.vt(operands[0]).is_vector() {
                    wide[0]
                } else {
                    self.stand_in_if(TypeAction::Promote, operands[0])
                };
                match self.vt(source).bits() == vt.bits() {
                    true => self.bitcast(vt, source),
                    false => self.reinterpret_in_memory(source, vt),
                }
            }
            Load => return Some(self.widen_load(node, vt)),
            // The padding must not be divided by, nor cost a scalar instruction.
            SDiv | UDiv | SRem | URem => self.unroll(node, vt),
            FAdd | FSub | FMul | FDiv | FRem | FCopySign
                if !self.env.vector_breakdown(vt).piece.is_vector() =>
            {
                self.unroll(node, vt)
            }
            _ => {
                let results = self.lanewise(node, |each| each.vector(vt.lanes()), &wide)?;
                if let Some(&other) = results.get(1 - result.index as usize) {
                    self.record(node.value(1 - result.index), [other; 2]);
                }
                results[result.index as usize]
            }
        }))
    }

    fn widen_concat(&self, vt: Vt, mut parts: Values) -> Value {
        let (part, first) = (self.vt(parts[0]), self.widened(parts[0]));
        if first == parts[0] {
            parts.resize((vt.lanes() / part.lanes()) as usize, self.undef(part));
            return self.node(Op::ConcatVectors, vt, &parts);
        }
        self.padded_vector(vt, parts.iter().flat_map(|&part| self.own_lanes(part)).collect())
    }

    /// The widest type in which to access the next `wanted` bits of a vector that was widened to
    /// `vt`. It may span up to `allowed` bits. LLVM: `findMemType`.
    fn access_type(&self, vt: Vt, wanted: u32, allowed: u32) -> Vt {
        let fits = |&bits: &u32| {
            bits > vt.scalar_bits()
                && bits <= allowed
                && vt.bits().is_power_of_two()
                && bits <= vt.bits()
        };
        let int = [64, 32, 16].into_iter().find(fits).filter(|_| wanted != vt.scalar_bits());
        int.map_or(vt.scalar(), Vt::int)
    }

    /// The types of the accesses that cover the `bits` of a vector that was widened to `vt`, each
    /// with its offset in bytes. An access within `align` bytes may reach into the padding.
    fn accesses(&self, vt: Vt, bits: u32, align: u32) -> SmallVec<[(Vt, u32); 4]> {
        let (mut accesses, mut done) = (SmallVec::<[(Vt, u32); 4]>::new(), 0);
        while done < bits {
            let wanted = bits - done;
            let part = match accesses.last() {
                Some(&(previous, _)) if previous.bits() <= wanted => previous,
                _ => self.access_type(
                    vt,
                    wanted,
                    wanted.max(align.saturating_mul(8).min(vt.bits() - done)),
                ),
            };
            accesses.push((part, done / 8));
            done += part.bits();
        }
        accesses
    }

    /// LLVM: `GenWidenVectorLoads`, `GenWidenVectorExtLoads`.
    fn widen_load(&mut self, node: NodeId, vt: Vt) -> Outcome {
        let ([chain, mut address], mem) = (self.args(node), self.mem(node));
        if !mem.vt.scalar().is_byte_sized() {
            return Outcome::Same(self.with_second(node, self.load_lanes(node)));
        }
        let extends = mem.ext != LoadExt::None;
        let accesses = match extends {
            true => (0..mem.vt.lanes())
                .map(|n| (mem.vt.scalar(), n * mem.vt.scalar().store_bytes()))
                .collect(),
            false => {
                self.accesses(vt, mem.vt.bits(), if mem.is_simple() { mem.align() } else { 0 })
            }
        };
        let (mut parts, mut chains, mut reached) = (Values::new(), Values::new(), 0);
        for (part, offset) in accesses {
            address = self.offset(address, offset - std::mem::replace(&mut reached, offset));
            let register = if extends { vt.scalar() } else { part };
            let [value, chain] =
                self.load(mem.ext, register, chain, address, mem.part(offset.into(), part));
            parts.push(value);
            chains.push(chain);
        }
        let vector =
            if extends { self.padded_vector(vt, parts) } else { self.assemble(vt, &parts) };
        Outcome::One(self.with_second(node, [vector, self.join_chains(&chains)]))
    }

    /// A `vt` that starts with the bits of `parts`, none of which is wider than the one before.
    fn assemble(&self, vt: Vt, parts: &[Value]) -> Value {
        let vector_of = |part| self.vt(part).vector(vt.bits() / self.vt(part).bits());
        let mut vector = self.convert(Op::ScalarToVector, vector_of(parts[0]), parts[0]);
        let mut filled = self.vt(parts[0]).bits();
        for &part in &parts[1..] {
            let bits = self.vt(part).bits();
            vector = self.insert_lane(
                self.bitcast(vector_of(part), vector),
                part,
                self.index(filled / bits),
            );
            filled += bits;
        }
        self.bitcast(vt, vector)
    }

    pub(super) fn widen_operand(&self, node: NodeId) -> Option<Value> {
        let (op, vt, operands) = (self.op(node), self.result_vt(node), self.operands(node));
        Some(match op {
            Op::ExtractVectorElt | Op::ExtractSubvector => {
                self.node(op, vt, &[self.widened(operands[0]), operands[1]])
            }
            Op::InsertSubvector => self.insert_by_lanes(node)?,
            Op::Store => self.widen_store(node),
            _ => {
                let index = reduced_operand(op)?;
                let (own, mut operands) = (self.vt(operands[index]), operands);
                let wide = self.widened(operands[index]);
                let neutral =
                    self.neutral_element(reduction_step(op)?, own.scalar(), self.flags(node));
                let pad = |vector, lane| self.insert_lane(vector, neutral, self.index(lane));
                operands[index] = (own.lanes()..self.vt(wide).lanes()).fold(wide, pad);
                self.like(node, vt, &operands)
            }
        })
    }

    /// LLVM: `GenWidenVectorStores`.
    fn widen_store(&self, node: NodeId) -> Value {
        let ([chain, value, mut address], mem) = (self.args(node), self.mem(node));
        if !mem.vt.scalar().is_byte_sized() || mem.vt != self.vt(value) {
            return self.store_lanes(node);
        }
        let (wide, mut chains): (Value, Values) = (self.widened(value), smallvec![]);
        let vt = self.vt(wide);
        for (part, offset) in self.accesses(vt, mem.vt.bits(), 0) {
            let vector = self.bitcast(part.vector(vt.bits() / part.bits()), wide);
            let lane = self.lane(vector, offset / part.store_bytes());
            chains.push(self.store(chain, lane, address, mem.part(offset.into(), part)));
            address = self.offset(address, part.store_bytes());
        }
        self.join_chains(&chains)
    }

    /// The value that changes nothing under `op`. LLVM: `getNeutralElement`.
    fn neutral_element(&self, op: Op, vt: Vt, flags: Flags) -> Value {
        let highest = |nan_loses: bool| match () {
            () if nan_loses && !flags.contains(Flags::NO_NANS) => Float::nan(kind_of(vt)),
            () if flags.contains(Flags::NO_INFS) => Float::largest(kind_of(vt)),
            () => Float::infinity(kind_of(vt)),
        };
        match op {
            Op::Mul => self.one(vt),
            Op::And | Op::UMin => self.all_ones(vt),
            Op::SMax => self.ap_int(ApInt::signed_min(vt.bits()), vt),
            Op::SMin => self.ap_int(ApInt::signed_max(vt.bits()), vt),
            Op::FAdd => {
                self.f64(if flags.contains(Flags::NO_SIGNED_ZEROS) { 0.0 } else { -0.0 }, vt)
            }
            Op::FMul => self.f64(1.0, vt),
            Op::FMinNum | Op::FMinimum => self.float(highest(op == Op::FMinNum), vt),
            Op::FMaxNum | Op::FMaximum => self.float(-highest(op == Op::FMaxNum), vt),
            _ => self.zero(vt),
        }
    }
}
