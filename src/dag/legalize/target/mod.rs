//! The rewrites that are this target's own.
//!
//! LLVM: `NVPTXTargetLowering::LowerOperation` and `ReplaceNodeResults`.

mod access;
mod float;
mod integer;
mod vector;

use smallvec::smallvec;

use super::{Builder, Values};
use crate::Result;
use crate::dag::{NodeId, Op, Value, Vt};

/// What becomes of a node whose action is `Custom`.
pub(super) enum Lowered {
    /// It is legal after all.
    Keep,
    /// The general rules apply.
    Expand,
    /// These replace its results.
    To(Values),
}

impl From<Value> for Lowered {
    fn from(value: Value) -> Self {
        Lowered::To(smallvec![value])
    }
}

impl From<[Value; 2]> for Lowered {
    fn from(values: [Value; 2]) -> Self {
        Lowered::To(Values::from_slice(&values))
    }
}

fn or_keep(results: Option<impl Into<Lowered>>) -> Lowered {
    results.map_or(Lowered::Keep, Into::into)
}

fn or_expand(results: Option<impl Into<Lowered>>) -> Lowered {
    results.map_or(Lowered::Expand, Into::into)
}

impl Builder<'_> {
    /// Lowers a node whose results have legal types; its operands may not.
    pub(super) fn lower(&self, node: NodeId) -> Result<Lowered> {
        use Op::*;
        Ok(match self.op(node) {
            IntrinsicWoChain | IntrinsicWChain | IntrinsicVoid => self.lower_intrinsic(node),
            AddrSpaceCast => or_keep(self.lower_space_cast(node)),
            Store => or_expand(self.lower_vector_store(node)),
            MaskedLoad => self.lower_packed_masked_load(node)?,
            MaskedStore => self.lower_masked_store(node)?.into(),
            CopyToReg => self.copy_halves_to_register(node),
            DynamicStackAlloc | StackSave | StackRestore => self.lower_stack_operation(node)?,

            Bitcast => self.pack_byte_pair(node).into(),
            BuildVector => or_keep(self.lower_build_vector(node)),
            ExtractVectorElt => or_keep(self.lower_extract_lane(node)),
            InsertVectorElt => self.insert_byte(node).into(),
            VectorShuffle => self.shuffle_bytes(node).into(),
            VecReduceFMax | VecReduceFMin | VecReduceFMaximum | VecReduceFMinimum => {
                self.reduce_as_tree(node).into()
            }
            Abs | SMin | SMax | UMin | UMax | Add | Sub | Mul | Shl | SRem | URem => {
                self.on_both_halves(node).into()
            }

            Select => self.lower_predicate_select(node).into(),
            Bswap => self.lower_byte_swap(self.arg(node, 0)).into(),
            Ctlz | Ctpop => self.count_64_bits(node).into(),
            Rotl | Rotr | Fshl | Fshr => or_expand(self.funnel_64_bits(node)),
            ShlParts | SrlParts | SraParts => self.merged(self.lower_double_shift(node)).into(),

            FAdd | FSub | FMul => or_keep(self.flush_in_f32(node)),
            FRem => self.lower_remainder(node).into(),
            FRound => self.lower_round(self.arg(node, 0)).into(),
            FCopySign => or_expand(self.lower_copy_sign(node)),
            // llc selects a test for zero, which gives the opposite bit.
            FpToSint | FpToUint if self.result_vt(node) == Vt::I1 => {
                self.trunc(Vt::I1, self.convert(FpToSint, Vt::I32, self.arg(node, 0))).into()
            }
            SintToFp | UintToFp | FpToSint | FpToUint | FpRound | FpExtend => {
                or_keep(self.convert_bfloat(node))
            }
            _ => return Err(self.unsupported(node)),
        })
    }

    /// Lowers a node that has a result of an illegal type.
    pub(super) fn lower_results(&self, node: NodeId) -> Result<Lowered> {
        Ok(match self.op(node) {
            Op::Bitcast => self.unpack_byte_pair(self.arg(node, 0)).into(),
            Op::Load | Op::MaskedLoad => or_expand(self.lower_vector_load(node)),
            Op::IntrinsicWoChain | Op::IntrinsicWChain => match self.lower_uniform_load(node) {
                Some(results) => results.into(),
                None => self.lower_intrinsic(node),
            },
            Op::CopyFromReg => self.copy_halves_from_register(node),
            Op::ProxyReg => {
                let ([chain, value], vt) = (self.args(node), self.result_vt(node));
                let register = self.env.register_vt(vt);
                let value = self.resize(Op::AnyExtend, register, value);
                self.resize(Op::AnyExtend, vt, self.node(Op::ProxyReg, register, &[chain, value]))
                    .into()
            }
            Op::AtomicCmpSwap | Op::AtomicSwap => self.lower_wide_exchange(node)?.into(),
            _ => Lowered::Expand,
        })
    }

    fn lower_intrinsic(&self, node: NodeId) -> Lowered {
        let results = crate::dag::select::lower_intrinsic(&mut self.dag_mut(), node);
        results.map_or(Lowered::Keep, Lowered::To)
    }

    /// Inline assembly takes an `i128` in one register, which is filled from two.
    fn copy_halves_to_register(&self, node: NodeId) -> Lowered {
        let mut operands = self.operands(node);
        let halves = self.lanes(self.view_as(Vt::I64.vector(2), operands.remove(2)));
        operands.insert_from_slice(2, &halves);
        let vts = self.result_vts(node);
        let copy = self.dag_mut().multi(Op::CopyToReg, self.at(), &vts, &operands);
        Lowered::To(self.results(copy))
    }

    fn copy_halves_from_register(&self, node: NodeId) -> Lowered {
        let (operands, mut vts) = (self.operands(node), self.result_vts(node));
        vts[0] = Vt::I64;
        vts.insert(0, Vt::I64);
        let copy = self.dag_mut().multi(Op::CopyFromReg, self.at(), &vts, &operands);
        let mut results = self.results(copy);
        let low = results.remove(0);
        results[0] = self.node(Op::BuildPair, Vt::I128, &[low, results[0]]);
        Lowered::To(results)
    }

    /// Bytes of `b:a`, a nibble of `selector` for each.
    fn permute(&self, a: Value, b: Value, selector: u32) -> Value {
        let selector = self.int(selector, Vt::I32);
        self.dag_mut().prmt(self.at(), a, b, selector)
    }
}
