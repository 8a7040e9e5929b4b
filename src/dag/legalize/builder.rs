//! Shorthands for writing rewrites as nested expressions.
//!
//! Arguments are evaluated left to right, and that is the order in which their nodes are made.

use std::cell::{Cell, Ref, RefCell, RefMut};

use smallvec::SmallVec;

use crate::Error;
use crate::dag::{AsNode, Cond, Dag, Env, Flags, LoadExt, Loc, Mem, NodeId, Op, Value, Vt};
use crate::num::{ApInt, Float, KnownBits};

pub(super) type Values = SmallVec<[Value; 4]>;

/// A DAG and a current location. It makes nodes through a shared reference, so calls can nest.
pub(super) struct Builder<'a> {
    dag: RefCell<&'a mut Dag>,
    at: Cell<Loc>,
    pub(super) env: Env,
}

macro_rules! binary_ops {
    ($($name:ident: $op:ident),*) => {$(
        pub(super) fn $name(&self, a: Value, b: Value) -> Value {
            self.binary(Op::$op, a, b)
        }
    )*};
}

/// Access and queries.
impl<'a> Builder<'a> {
    pub(super) fn new(dag: &'a mut Dag) -> Self {
        Self::at_loc(dag, Loc::NONE)
    }

    pub(super) fn at_loc(dag: &'a mut Dag, at: Loc) -> Self {
        Self { env: dag.env, dag: RefCell::new(dag), at: Cell::new(at) }
    }

    /// The guard must be gone before the next node is made.
    #[inline]
    pub(super) fn dag(&self) -> Ref<'_, &'a mut Dag> {
        self.dag.borrow()
    }

    /// The guard must be gone before any other use of the builder.
    #[inline]
    pub(super) fn dag_mut(&self) -> RefMut<'_, &'a mut Dag> {
        self.dag.borrow_mut()
    }

    pub(super) fn at(&self) -> Loc {
        self.at.get()
    }

    /// Gives new nodes the location of `node` from now on.
    pub(super) fn move_to(&self, node: impl AsNode) {
        self.at.set(self.dag().loc(node));
    }

    /// Gives the nodes that `build` makes the location of `node`.
    pub(super) fn at_node<T>(&self, node: impl AsNode, build: impl FnOnce() -> T) -> T {
        let outer = self.at.replace(self.dag().loc(node));
        let result = build();
        self.at.set(outer);
        result
    }

    /// Gives new nodes the fast-math flags among `flags` from now on.
    pub(super) fn inherit_fast_math(&self, flags: Flags) {
        self.dag_mut().default_flags = flags & Flags::FAST_MATH;
    }

    #[inline]
    pub(super) fn op(&self, node: impl AsNode) -> Op {
        self.dag().op(node)
    }

    #[inline]
    pub(super) fn vt(&self, value: Value) -> Vt {
        self.dag().vt(value)
    }

    /// The type of the first result.
    pub(super) fn result_vt(&self, node: NodeId) -> Vt {
        self.vt(node.value(0))
    }

    pub(super) fn result_vts(&self, node: NodeId) -> SmallVec<[Vt; 4]> {
        self.dag().vts(node).into()
    }

    pub(super) fn results(&self, node: impl AsNode) -> Values {
        (0..self.dag().num_values(node)).map(|index| node.id().value(index)).collect()
    }

    pub(super) fn arg(&self, node: impl AsNode, index: usize) -> Value {
        self.dag().operand(node, index)
    }

    pub(super) fn args<const N: usize>(&self, node: impl AsNode) -> [Value; N] {
        self.dag().args(node)
    }

    pub(super) fn operands(&self, node: impl AsNode) -> Values {
        self.dag().operands(node).into()
    }

    pub(super) fn flags(&self, node: impl AsNode) -> Flags {
        self.dag().flags(node)
    }

    pub(super) fn mem(&self, node: NodeId) -> Mem {
        *self.dag().mem(node).expect("a memory node")
    }

    pub(super) fn is_undef(&self, value: Value) -> bool {
        self.dag().is_undef(value)
    }

    pub(super) fn const_int(&self, value: Value) -> Option<ApInt> {
        self.dag().const_int(value).cloned()
    }

    /// A constant lane number or shift amount; a huge one saturates.
    pub(super) fn const_index(&self, value: Value) -> Option<u32> {
        self.dag().const_int(value).map(|index| index.limited_value(u32::MAX.into()) as u32)
    }

    pub(super) fn named_vt(&self, leaf: Value) -> Vt {
        self.dag().named_vt(leaf)
    }

    pub(super) fn cond_of(&self, leaf: Value) -> Cond {
        self.dag().cond_of(leaf)
    }

    pub(super) fn known_bits(&self, value: Value) -> KnownBits {
        self.dag().known_bits(value)
    }

    /// The width of the narrowest signed type that holds the value.
    pub(super) fn significant_bits(&self, value: Value) -> u32 {
        self.dag().significant_bits(value)
    }

    /// The error for a node that no rule covers.
    pub(super) fn unsupported(&self, node: NodeId) -> Error {
        let dag = self.dag();
        let operands = dag.operands(node).iter().map(|&operand| dag.vt(operand));
        let vts = dag.vts(node).iter().copied().chain(operands);
        let widest = vts.max_by_key(|vt| (vt.bits(), vt.is_float())).unwrap_or(Vt::OTHER);
        let message = format!("PTX has no instruction for `{:?}` on `{widest:?}`", dag.op(node));
        drop(dag);
        self.refuse(node, message)
    }

    /// An error that blames the instruction from which `node` comes.
    pub(super) fn refuse(&self, node: NodeId, message: impl Into<String>) -> Error {
        let mut dag = self.dag_mut();
        dag.blamed = dag.loc(node).inst;
        Error::unsupported(message)
    }
}

/// Constants.
impl Builder<'_> {
    pub(super) fn int(&self, value: impl Into<u64>, vt: Vt) -> Value {
        self.ap_int(ApInt::new(vt.scalar_bits(), value.into()), vt)
    }

    pub(super) fn ap_int(&self, value: ApInt, vt: Vt) -> Value {
        self.dag_mut().ap_constant_at(self.at(), value, vt)
    }

    pub(super) fn zero(&self, vt: Vt) -> Value {
        self.int(0u32, vt)
    }

    pub(super) fn one(&self, vt: Vt) -> Value {
        self.int(1u32, vt)
    }

    pub(super) fn all_ones(&self, vt: Vt) -> Value {
        self.ap_int(ApInt::all_ones(vt.scalar_bits()), vt)
    }

    pub(super) fn float(&self, value: Float, vt: Vt) -> Value {
        self.dag_mut().float_constant(value, vt)
    }

    pub(super) fn f64(&self, value: f64, vt: Vt) -> Value {
        self.dag_mut().f64_constant(value, vt)
    }

    pub(super) fn undef(&self, vt: Vt) -> Value {
        self.dag_mut().undef(vt)
    }

    pub(super) fn index(&self, lane: u32) -> Value {
        self.dag_mut().vector_index(lane)
    }

    pub(super) fn shift_amount(&self, amount: u32, vt: Vt) -> Value {
        self.int(amount, self.env.shift_amount_vt(vt))
    }
}

/// Operations. Unless it is given, the result has the type of the first operand.
impl Builder<'_> {
    pub(super) fn node(&self, op: Op, vt: Vt, operands: &[Value]) -> Value {
        self.dag_mut().node(op, self.at(), vt, operands)
    }

    pub(super) fn node_with(&self, op: Op, vt: Vt, operands: &[Value], flags: Flags) -> Value {
        self.dag_mut().node_with(op, self.at(), vt, operands, flags)
    }

    /// The operation of `node`, with its flags, on other operands.
    pub(super) fn like(&self, node: NodeId, vt: Vt, operands: &[Value]) -> Value {
        self.node_with(self.op(node), vt, operands, self.flags(node))
    }

    /// A node with two results.
    pub(super) fn pair(&self, op: Op, vts: [Vt; 2], operands: &[Value]) -> [Value; 2] {
        let first = self.dag_mut().multi(op, self.at(), &vts, operands);
        [first, first.result(1)]
    }

    pub(super) fn unary(&self, op: Op, a: Value) -> Value {
        self.node(op, self.vt(a), &[a])
    }

    pub(super) fn convert(&self, op: Op, vt: Vt, a: Value) -> Value {
        self.node(op, vt, &[a])
    }

    pub(super) fn binary(&self, op: Op, a: Value, b: Value) -> Value {
        self.node(op, self.vt(a), &[a, b])
    }

    binary_ops!(add: Add, sub: Sub, mul: Mul, and: And, or: Or, xor: Xor);

    /// `a op constant`.
    pub(super) fn imm(&self, op: Op, a: Value, constant: impl Into<u64>) -> Value {
        self.binary(op, a, self.int(constant, self.vt(a)))
    }

    pub(super) fn ap_imm(&self, op: Op, a: Value, constant: ApInt) -> Value {
        self.binary(op, a, self.ap_int(constant, self.vt(a)))
    }

    pub(super) fn shift(&self, op: Op, a: Value, amount: u32) -> Value {
        self.dag_mut().shift(op, self.at(), a, amount)
    }

    /// Copies of the sign bit.
    pub(super) fn sign_fill(&self, a: Value) -> Value {
        self.shift(Op::Sra, a, self.vt(a).scalar_bits() - 1)
    }

    pub(super) fn not(&self, a: Value) -> Value {
        self.dag_mut().not(self.at(), a)
    }

    pub(super) fn negate(&self, a: Value) -> Value {
        self.dag_mut().negate(self.at(), a)
    }

    pub(super) fn freeze(&self, a: Value) -> Value {
        self.dag_mut().freeze(a)
    }

    pub(super) fn trunc(&self, vt: Vt, a: Value) -> Value {
        self.convert(Op::Truncate, vt, a)
    }

    /// `extend` if `vt` is wider than `a`, else a truncation.
    pub(super) fn resize(&self, extend: Op, vt: Vt, a: Value) -> Value {
        self.dag_mut().ext_or_trunc(extend, self.at(), vt, a)
    }

    pub(super) fn resize_float(&self, vt: Vt, a: Value) -> Value {
        self.dag_mut().fp_extend_or_round(self.at(), vt, a)
    }

    pub(super) fn bitcast(&self, vt: Vt, a: Value) -> Value {
        self.convert(Op::Bitcast, vt, a)
    }

    /// A bitcast at the location of `a`. LLVM: `getBitcast`.
    pub(super) fn view_as(&self, vt: Vt, a: Value) -> Value {
        self.dag_mut().bitcast(vt, a)
    }

    /// One integer with all the bits of `a`, at its location.
    pub(super) fn view_as_int(&self, a: Value) -> Value {
        self.view_as(Vt::int(self.vt(a).bits()), a)
    }

    pub(super) fn zext_in_reg(&self, a: Value, narrow: Vt) -> Value {
        self.dag_mut().zero_extend_in_reg(self.at(), a, narrow)
    }

    pub(super) fn sext_in_reg(&self, a: Value, narrow: Vt) -> Value {
        self.in_reg(Op::SignExtendInReg, a, narrow)
    }

    pub(super) fn in_reg(&self, op: Op, a: Value, narrow: Vt) -> Value {
        self.dag_mut().in_reg(op, self.at(), a, narrow)
    }

    pub(super) fn compare(&self, a: Value, cond: Cond, b: Value) -> Value {
        let vt = self.env.setcc_vt(self.vt(a));
        self.dag_mut().setcc(self.at(), vt, a, b, cond)
    }

    pub(super) fn compare_zero(&self, a: Value, cond: Cond) -> Value {
        self.compare(a, cond, self.zero(self.vt(a)))
    }

    pub(super) fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        self.dag_mut().select(self.at(), condition, yes, no)
    }

    /// `if a cond b { yes } else { no }` as one node.
    pub(super) fn select_cc(&self, [a, b]: [Value; 2], cond: Cond, yes: Value, no: Value) -> Value {
        let cond = self.dag_mut().cond(cond);
        self.node(Op::SelectCc, self.vt(yes), &[a, b, yes, no, cond])
    }

    /// Both halves of an integer, at its location. LLVM: `SplitInteger`.
    pub(super) fn split_int(&self, whole: Value) -> [Value; 2] {
        let half = Vt::int(self.vt(whole).bits() / 2);
        self.at_node(whole, || {
            [self.trunc(half, whole), self.trunc(half, self.shift(Op::Srl, whole, half.bits()))]
        })
    }

    /// LLVM: `JoinIntegers`.
    pub(super) fn join_ints(&self, [low, high]: [Value; 2]) -> Value {
        let low_bits = self.vt(low).bits();
        let vt = Vt::int(low_bits + self.vt(high).bits());
        let low = self.at_node(low, || self.convert(Op::ZeroExtend, vt, low));
        self.at_node(high, || {
            self.or(low, self.shift(Op::Shl, self.convert(Op::AnyExtend, vt, high), low_bits))
        })
    }
}

/// Vectors.
impl Builder<'_> {
    pub(super) fn build_vector(&self, vt: Vt, lanes: &[Value]) -> Value {
        self.node(Op::BuildVector, vt, lanes)
    }

    /// A vector whose last lanes are undefined.
    pub(super) fn padded_vector(&self, vt: Vt, mut lanes: Values) -> Value {
        if lanes.len() < vt.lanes() as usize {
            lanes.resize(vt.lanes() as usize, self.undef(self.vt(lanes[0])));
        }
        self.build_vector(vt, &lanes)
    }

    pub(super) fn lane(&self, vector: Value, index: u32) -> Value {
        let vt = self.vt(vector).scalar();
        self.dag_mut().extract_lane(self.at(), vt, vector, index)
    }

    pub(super) fn lanes(&self, vector: Value) -> Values {
        (0..self.vt(vector).lanes()).map(|index| self.lane(vector, index)).collect()
    }

    pub(super) fn insert_lane(&self, vector: Value, value: Value, index: Value) -> Value {
        self.node(Op::InsertVectorElt, self.vt(vector), &[vector, value, index])
    }

    pub(super) fn subvector(&self, vt: Vt, vector: Value, start: u32) -> Value {
        self.dag_mut().extract_subvector(self.at(), vt, vector, start)
    }

    /// LLVM: `SelectionDAG::SplitVector`.
    pub(super) fn extract_halves(&self, vector: Value) -> [Value; 2] {
        let half = half_vector(self.vt(vector));
        [0, half.lanes()].map(|start| self.subvector(half, vector, start))
    }

    pub(super) fn shuffle(&self, a: Value, b: Value, mask: &[i32]) -> Value {
        self.dag_mut().shuffle(self.at(), a, b, mask)
    }

    pub(super) fn mask(&self, shuffle: NodeId) -> SmallVec<[i32; 16]> {
        self.dag().mask(shuffle).into()
    }
}

pub(super) fn half_vector(vt: Vt) -> Vt {
    vt.vector(vt.lanes() / 2)
}

/// Memory.
impl Builder<'_> {
    /// A load of `mem.vt`, extended to `vt`: the value and the chain.
    pub(super) fn load(
        &self,
        ext: LoadExt,
        vt: Vt,
        chain: Value,
        address: Value,
        mem: Mem,
    ) -> [Value; 2] {
        let value = self.dag_mut().ext_load(ext, self.at(), vt, chain, address, mem);
        [value, value.result(1)]
    }

    /// A store of the value cut down to `mem.vt`.
    pub(super) fn store(&self, chain: Value, value: Value, address: Value, mem: Mem) -> Value {
        self.dag_mut().trunc_store(self.at(), chain, value, address, mem)
    }

    pub(super) fn mem_node(&self, op: Op, vts: &[Vt], operands: &[Value], mem: Mem) -> Values {
        let node = self.dag_mut().mem_node(op, self.at(), vts, operands, mem);
        self.results(node)
    }

    /// An address further into the same object.
    pub(super) fn offset(&self, address: Value, bytes: u32) -> Value {
        self.dag_mut().object_offset(self.at(), address, bytes.into())
    }

    pub(super) fn join_chains(&self, chains: &[Value]) -> Value {
        self.node(Op::TokenFactor, Vt::OTHER, chains)
    }

    pub(super) fn entry(&self) -> Value {
        self.dag().entry()
    }
}
