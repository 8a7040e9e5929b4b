//! Questions about a node that need no analysis: its payload, and whether it is a constant.

use rustc_hash::FxHashSet;

use super::{AsNode, Cond, Dag, NodeId, Op, Payload, Value, Vt};
use crate::entity::Entity;
use crate::machine;
use crate::num::{ApInt, Float};

impl Dag {
    /// The first `N` operands.
    #[inline]
    pub(crate) fn args<const N: usize>(&self, node: impl AsNode) -> [Value; N] {
        let operands = self.operands(node);
        std::array::from_fn(|index| operands[index])
    }

    /// The first `N` operands, if the node is an `op`.
    #[inline]
    pub(crate) fn as_op<const N: usize>(&self, node: impl AsNode, op: Op) -> Option<[Value; N]> {
        (self.op(node) == op).then(|| self.args(node))
    }

    /// `Undef` or `Poison`.
    #[inline]
    pub(crate) fn is_undef(&self, node: impl AsNode) -> bool {
        matches!(self.op(node), Op::Undef | Op::Poison)
    }

    /// The value of a scalar integer constant, opaque or not.
    #[inline]
    pub(crate) fn const_int(&self, node: impl AsNode) -> Option<&ApInt> {
        match self.payload(node) {
            Payload::Int { id, .. } => Some(&self.ints[id]),
            _ => None,
        }
    }

    pub(crate) fn const_u64(&self, node: impl AsNode) -> Option<u64> {
        self.const_int(node)?.to_u64()
    }

    pub(crate) fn const_i64(&self, node: impl AsNode) -> Option<i64> {
        self.const_int(node)?.to_i64()
    }

    pub(crate) fn const_float(&self, node: impl AsNode) -> Option<Float> {
        match self.payload(node) {
            Payload::Float(id) => Some(self.floats[id]),
            _ => None,
        }
    }

    pub(crate) fn is_opaque(&self, node: impl AsNode) -> bool {
        matches!(self.payload(node), Payload::Int { opaque: true, .. })
    }

    /// The scalar constant 0. LLVM: `isNullConstant`.
    pub(crate) fn is_zero(&self, node: impl AsNode) -> bool {
        self.const_int(node).is_some_and(ApInt::is_zero)
    }

    pub(crate) fn is_one(&self, node: impl AsNode) -> bool {
        self.const_int(node).is_some_and(ApInt::is_one)
    }

    pub(crate) fn is_all_ones(&self, node: impl AsNode) -> bool {
        self.const_int(node).is_some_and(ApInt::is_all_ones)
    }

    /// The one value in all lanes of a `BuildVector`; a scalar itself.
    #[inline]
    pub(crate) fn splat_source(&self, value: Value, allow_undef: bool) -> Option<Value> {
        if self.op(value) != Op::BuildVector {
            return (!self.vt(value).is_vector()).then_some(value);
        }
        self.only_lane(value, allow_undef)
    }

    #[inline(never)]
    fn only_lane(&self, value: Value, allow_undef: bool) -> Option<Value> {
        let lanes = self.operands(value).iter().copied();
        let mut lanes = lanes.filter(|&lane| !(allow_undef && self.is_undef(lane)));
        let first = lanes.next()?;
        lanes.all(|lane| lane == first).then_some(first)
    }

    /// A constant, or a vector of one constant that is as wide as the lanes.
    /// LLVM: `isConstOrConstSplat`.
    pub(crate) fn splat_int(&self, value: Value) -> Option<&ApInt> {
        let constant = self.const_int(self.splat_source(value, false)?)?;
        (constant.bits() == self.vt(value).scalar_bits()).then_some(constant)
    }

    /// Like [`Self::splat_int`], but a wider constant is cut to the lanes' width.
    pub(crate) fn splat_int_truncated(&self, value: Value, allow_undef: bool) -> Option<ApInt> {
        let constant = self.const_int(self.splat_source(value, allow_undef)?)?;
        Some(constant.zext_or_trunc(self.vt(value).scalar_bits()))
    }

    /// LLVM: `isConstOrConstSplatFP`.
    pub(crate) fn splat_float(&self, value: Value, allow_undef: bool) -> Option<Float> {
        self.const_float(self.splat_source(value, allow_undef)?)
    }

    /// LLVM: `isNullOrNullSplat`.
    pub(crate) fn is_zero_splat(&self, value: Value) -> bool {
        self.splat_source(value, false).is_some_and(|lane| self.is_zero(lane))
    }

    #[inline]
    fn all_lanes_are(&self, value: Value, op: Op) -> bool {
        self.op(value) == Op::BuildVector && self.all_operands_are(value, op)
    }

    #[inline(never)]
    fn all_operands_are(&self, value: Value, op: Op) -> bool {
        self.operands(value).iter().all(|&lane| self.op(lane) == op || self.is_undef(lane))
    }

    /// LLVM: `isConstantIntBuildVectorOrConstantInt`.
    #[inline]
    pub(crate) fn is_int_constants(&self, value: Value) -> bool {
        let is_constant =
            |value| self.const_int(value).is_some() || self.all_lanes_are(value, Op::Constant);
        matches!(self.op(value), Op::Constant | Op::TargetConstant | Op::BuildVector | Op::Bitcast)
            && is_constant(self.peek_through_bitcasts(value))
    }

    /// LLVM: `isConstantFPBuildVectorOrConstantFP`.
    #[inline]
    pub(crate) fn is_float_constants(&self, value: Value) -> bool {
        self.const_float(value).is_some() || self.all_lanes_are(value, Op::ConstantFp)
    }

    pub(crate) fn peek_through_bitcasts(&self, mut value: Value) -> Value {
        while let Some([source]) = self.as_op(value, Op::Bitcast) {
            value = source;
        }
        value
    }

    /// The condition of a `CondCode` leaf.
    pub(crate) fn cond_of(&self, leaf: impl AsNode) -> Cond {
        match self.payload(leaf) {
            Payload::Cond(cond) => cond,
            other => unreachable!("{other:?} is not a condition"),
        }
    }

    /// The type that a `ValueType` leaf names.
    pub(crate) fn named_vt(&self, leaf: impl AsNode) -> Vt {
        match self.payload(leaf) {
            Payload::Vt(vt) => vt,
            other => unreachable!("{other:?} is not a type"),
        }
    }

    /// See [`Payload::Index`].
    pub(crate) fn index(&self, node: impl AsNode) -> u32 {
        match self.payload(node) {
            Payload::Index(index) => index,
            other => unreachable!("{other:?} is not an index"),
        }
    }

    /// The mask of a `VectorShuffle`; -1 is an undefined lane.
    pub(crate) fn mask(&self, shuffle: impl AsNode) -> &[i32] {
        match self.payload(shuffle) {
            Payload::Mask { start } => {
                &self.masks[start as usize..][..self.vts(shuffle)[0].lanes() as usize]
            }
            other => unreachable!("{other:?} is not a mask"),
        }
    }

    /// The instruction of a selected node.
    #[inline]
    pub(crate) fn machine_op(&self, node: impl AsNode) -> Option<machine::Op> {
        match self.payload(node) {
            Payload::Opcode(op) => Some(op),
            _ => None,
        }
    }

    /// The node whose glue this one takes.
    #[inline]
    pub(crate) fn glued_to(&self, node: impl AsNode) -> Option<NodeId> {
        self.operands(node).last().filter(|&&last| self.vt(last) == Vt::GLUE).map(|last| last.node)
    }

    /// The node that takes this one's glue.
    #[inline]
    pub(crate) fn glued_user(&self, node: impl AsNode) -> Option<NodeId> {
        if self.vts(node).last() != Some(&Vt::GLUE) {
            return None;
        }
        let glue = self.num_values(node) - 1;
        self.uses(node).find(|found| found.value.index == glue).map(|found| found.user)
    }

    /// Whether `node` needs `target`, directly or not. After `limit` nodes, the answer is yes.
    /// LLVM: `hasPredecessorHelper`.
    pub(crate) fn depends_on(&self, node: impl AsNode, target: impl AsNode, limit: usize) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![node.id()];
        while let Some(current) = pending.pop() {
            for operand in self.operands(current) {
                if operand.node == target.id() || seen.len() >= limit {
                    return true;
                }
                if seen.insert(operand.node.index()) {
                    pending.push(operand.node);
                }
            }
        }
        false
    }
}
