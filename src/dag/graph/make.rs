//! Constructors of leaves, and shorthands for common nodes.
//!
//! Constants take no location: like LLVM's they have no place in the source order.

use smallvec::SmallVec;

use super::{Cond, Dag, Flags, Key, Loc, NodeId, Op, Payload, Value, Vt};
use crate::machine;
use crate::num::{ApInt, Float};

/// The type in which a lane of an integer vector is given, which is wider than the lane where
/// that type is promoted.
pub(super) fn lane_operand_vt(lane: Vt) -> Vt {
    if lane == Vt::I1 { lane } else { Vt::int(lane.bits().next_power_of_two().max(16)) }
}

impl Dag {
    #[inline(never)]
    pub(crate) fn leaf(&mut self, op: Op, vt: Vt, payload: Payload) -> Value {
        self.common_leaf(op, vt, payload)
    }

    #[inline(always)]
    fn common_leaf(&mut self, op: Op, vt: Vt, payload: Payload) -> Value {
        self.intern_key(Key { op, vts: &[vt], operands: &[], payload }, Loc::NONE, Flags::NONE)
            .value(0)
    }

    pub(crate) fn undef(&mut self, vt: Vt) -> Value {
        self.common_leaf(Op::Undef, vt, Payload::None)
    }

    pub(crate) fn poison(&mut self, vt: Vt) -> Value {
        self.leaf(Op::Poison, vt, Payload::None)
    }

    /// `value`, which is as wide as a lane, in each lane of `vt`.
    pub(crate) fn ap_constant(&mut self, value: ApInt, vt: Vt) -> Value {
        self.ap_constant_at(Loc::NONE, value, vt)
    }

    /// Unlike a scalar constant, a vector of them has a location.
    pub(crate) fn ap_constant_at(&mut self, at: Loc, value: ApInt, vt: Vt) -> Value {
        debug_assert_eq!(value.bits(), vt.scalar_bits());
        if !vt.is_vector() {
            return self.int_leaf(Op::Constant, value, false);
        }
        let value = value.zext_or_trunc(lane_operand_vt(vt.scalar()).bits());
        let lane = self.int_leaf(Op::Constant, value, false);
        self.splat(at, vt, lane)
    }

    /// `value`, zero-extended or cut, in each lane of `vt`.
    pub(crate) fn constant(&mut self, value: u64, vt: Vt) -> Value {
        self.ap_constant(ApInt::new(vt.scalar_bits(), value), vt)
    }

    pub(crate) fn signed_constant(&mut self, value: i64, vt: Vt) -> Value {
        self.ap_constant(ApInt::from_i64(vt.scalar_bits(), value), vt)
    }

    pub(crate) fn all_ones(&mut self, vt: Vt) -> Value {
        self.signed_constant(-1, vt)
    }

    /// True is all ones on this target.
    pub(crate) fn bool_constant(&mut self, value: bool, vt: Vt) -> Value {
        self.signed_constant(-i64::from(value), vt)
    }

    #[inline]
    pub(crate) fn target_constant(&mut self, value: i64, vt: Vt) -> Value {
        let slot = if vt == Vt::I32 { value.wrapping_add(1) as usize } else { usize::MAX };
        if let Some(&Some(node)) = self.immediates.get(slot)
            && !self.is_deleted(node)
        {
            return node.value(0);
        }
        self.new_target_constant(value, vt, slot)
    }

    #[inline(never)]
    fn new_target_constant(&mut self, value: i64, vt: Vt, slot: usize) -> Value {
        let constant = self.int_leaf(Op::TargetConstant, ApInt::from_i64(vt.bits(), value), false);
        if let Some(cached) = self.immediates.get_mut(slot) {
            *cached = Some(constant.node);
        }
        constant
    }

    /// A constant for shifting a `vt`. LLVM: `getShiftAmountConstant`.
    pub(crate) fn shift_amount(&mut self, amount: u32, vt: Vt) -> Value {
        self.constant(amount.into(), if vt.is_vector() { vt } else { Vt::I32 })
    }

    /// LLVM: `getVectorIdxConstant`, `getIntPtrConstant`.
    pub(crate) fn vector_index(&mut self, index: u32) -> Value {
        self.constant(index.into(), self.env.pointer_vt(0))
    }

    /// A scalar `ConstantFp` or `TargetConstantFp`.
    pub(crate) fn float_leaf(&mut self, op: Op, value: Float) -> Value {
        let id = self.floats.push(value);
        self.leaf(op, Vt::float(value.kind()), Payload::Float(id))
    }

    /// `value`, which has the lanes' format, in each lane of `vt`.
    pub(crate) fn float_constant(&mut self, value: Float, vt: Vt) -> Value {
        let lane = self.float_leaf(Op::ConstantFp, value);
        if vt.is_vector() { self.splat(Loc::NONE, vt, lane) } else { lane }
    }

    /// `value`, rounded to the lanes' format, in each lane of `vt`.
    pub(crate) fn f64_constant(&mut self, value: f64, vt: Vt) -> Value {
        let kind = vt.float_kind().expect("a float type");
        self.float_constant(Float::from_f64(kind, value), vt)
    }

    pub(crate) fn cond(&mut self, cond: Cond) -> Value {
        self.common_leaf(Op::CondCode, Vt::OTHER, Payload::Cond(cond))
    }

    pub(crate) fn value_type(&mut self, vt: Vt) -> Value {
        self.leaf(Op::ValueType, Vt::OTHER, Payload::Vt(vt))
    }

    pub(crate) fn frame_index(&mut self, index: u32) -> Value {
        self.leaf(Op::FrameIndex, self.env.pointer_vt(0), Payload::Index(index))
    }

    pub(crate) fn register(&mut self, reg: machine::VReg, vt: Vt) -> Value {
        self.common_leaf(Op::Register, vt, Payload::Operand(machine::Operand::Use(reg)))
    }

    pub(crate) fn copy_to(
        &mut self,
        at: Loc,
        chain: Value,
        reg: machine::VReg,
        value: Value,
    ) -> Value {
        let operands = [chain, self.register(reg, self.vt(value)), value];
        self.intern_plain(Op::CopyToReg, at, Vt::OTHER, operands, self.default_flags)
    }

    /// Its chain is result 1.
    pub(crate) fn copy_from(&mut self, at: Loc, chain: Value, reg: machine::VReg, vt: Vt) -> Value {
        let (vts, operands) = (&[vt, Vt::OTHER], &[chain, self.register(reg, vt)]);
        let key = Key { op: Op::CopyFromReg, vts, operands, payload: Payload::None };
        self.intern_key(key, at, self.default_flags).value(0)
    }

    /// The register `_`, which stands for a lane that a store leaves out.
    pub(crate) fn sink_register(&mut self, vt: Vt) -> Value {
        let sink = machine::Operand::Physical(crate::mc::Reg::SINK);
        self.leaf(Op::Register, vt, Payload::Operand(sink))
    }

    pub(crate) fn block(&mut self, block: machine::Block) -> Value {
        self.common_leaf(
            Op::BasicBlock,
            Vt::OTHER,
            Payload::Operand(machine::Operand::Block(block)),
        )
    }

    /// An `ExternalSymbol` or `TargetExternalSymbol`.
    pub(crate) fn symbol(&mut self, op: Op, symbol: machine::Symbol, vt: Vt) -> Value {
        self.leaf(op, vt, Payload::Operand(machine::Operand::Symbol(symbol)))
    }

    /// A selected instruction. LLVM: `getMachineNode`.
    pub(crate) fn machine_node(
        &mut self,
        opcode: impl Into<machine::Op>,
        at: Loc,
        vts: &[Vt],
        operands: &[Value],
    ) -> NodeId {
        let node = self.intern(
            Op::Machine,
            at,
            vts,
            operands,
            Payload::Opcode(opcode.into()),
            Flags::NONE,
        );
        self.merge_loc(node, at);
        node
    }

    /// LLVM: `getNode`, with the [default flags](Self::default_flags).
    pub(crate) fn node(&mut self, op: Op, at: Loc, vt: Vt, operands: &[Value]) -> Value {
        self.node_with(op, at, vt, operands, self.default_flags)
    }

    pub(crate) fn unary(&mut self, op: Op, at: Loc, vt: Vt, a: Value) -> Value {
        self.node(op, at, vt, &[a])
    }

    pub(crate) fn binary(&mut self, op: Op, at: Loc, vt: Vt, a: Value, b: Value) -> Value {
        self.node(op, at, vt, &[a, b])
    }

    /// `a op constant`, in the type of `a`.
    pub(crate) fn binary_imm(&mut self, op: Op, at: Loc, a: Value, constant: ApInt) -> Value {
        let vt = self.vt(a);
        let b = self.ap_constant_at(at, constant, vt);
        self.binary(op, at, vt, a, b)
    }

    /// A shift or rotation of `a` by a constant.
    pub(crate) fn shift(&mut self, op: Op, at: Loc, a: Value, amount: u32) -> Value {
        let vt = self.vt(a);
        let amount_vt = self.env.shift_amount_vt(vt);
        let amount =
            self.ap_constant_at(at, ApInt::new(amount_vt.scalar_bits(), amount.into()), amount_vt);
        self.binary(op, at, vt, a, amount)
    }

    /// LLVM: `getNOT`, and `getLogicalNOT` too, as true is all ones.
    pub(crate) fn not(&mut self, at: Loc, a: Value) -> Value {
        self.binary_imm(Op::Xor, at, a, ApInt::all_ones(self.vt(a).scalar_bits()))
    }

    pub(crate) fn negate(&mut self, at: Loc, a: Value) -> Value {
        let vt = self.vt(a);
        let zero = self.constant(0, vt);
        self.binary(Op::Sub, at, vt, zero, a)
    }

    pub(crate) fn freeze(&mut self, a: Value) -> Value {
        self.unary(Op::Freeze, self.loc(a), self.vt(a), a)
    }

    /// At the location of `a`. LLVM: `getBitcast`.
    pub(crate) fn bitcast(&mut self, vt: Vt, a: Value) -> Value {
        self.unary(Op::Bitcast, self.loc(a), vt, a)
    }

    /// `extend` if `vt` is wider than `a`, else a truncation. LLVM: `getZExtOrTrunc` and its kin.
    pub(crate) fn ext_or_trunc(&mut self, extend: Op, at: Loc, vt: Vt, a: Value) -> Value {
        let op = if vt.bits() > self.vt(a).bits() { extend } else { Op::Truncate };
        self.unary(op, at, vt, a)
    }

    pub(crate) fn fp_round(&mut self, at: Loc, vt: Vt, a: Value, exact: bool) -> Value {
        let exact = self.target_constant(exact.into(), self.env.pointer_vt(0));
        self.binary(Op::FpRound, at, vt, a, exact)
    }

    pub(crate) fn fp_extend_or_round(&mut self, at: Loc, vt: Vt, a: Value) -> Value {
        if vt.bits() > self.vt(a).bits() {
            self.unary(Op::FpExtend, at, vt, a)
        } else {
            self.fp_round(at, vt, a, false)
        }
    }

    /// Clears the bits of each lane above those of `narrow`.
    pub(crate) fn zero_extend_in_reg(&mut self, at: Loc, a: Value, narrow: Vt) -> Value {
        let bits = self.vt(a).scalar_bits();
        if narrow.scalar_bits() == bits {
            return a;
        }
        self.binary_imm(Op::And, at, a, ApInt::low_bits_set(bits, narrow.scalar_bits()))
    }

    /// A `SignExtendInReg`, `AssertSext` or `AssertZext` of `a` from `narrow`.
    pub(crate) fn in_reg(&mut self, op: Op, at: Loc, a: Value, narrow: Vt) -> Value {
        let narrow = self.value_type(narrow);
        self.binary(op, at, self.vt(a), a, narrow)
    }

    pub(crate) fn assert_align(&mut self, at: Loc, a: Value, align: u32) -> Value {
        if align <= 1 {
            return a;
        }
        self.intern(Op::AssertAlign, at, &[self.vt(a)], &[a], Payload::Index(align), Flags::NONE)
            .value(0)
    }

    pub(crate) fn addrspace_cast(
        &mut self,
        at: Loc,
        vt: Vt,
        a: Value,
        from: u32,
        to: u32,
    ) -> Value {
        self.intern(Op::AddrSpaceCast, at, &[vt], &[a], Payload::Cast { from, to }, Flags::NONE)
            .value(0)
    }

    pub(crate) fn setcc(&mut self, at: Loc, vt: Vt, a: Value, b: Value, cond: Cond) -> Value {
        let cond = self.cond(cond);
        self.node(Op::SetCc, at, vt, &[a, b, cond])
    }

    /// A `Select`, or a `VSelect` if the condition is a vector.
    pub(crate) fn select(&mut self, at: Loc, condition: Value, yes: Value, no: Value) -> Value {
        let op = if self.vt(condition).is_vector() { Op::VSelect } else { Op::Select };
        self.node(op, at, self.vt(yes), &[condition, yes, no])
    }

    pub(crate) fn token_factor(&mut self, at: Loc, chains: &[Value]) -> Value {
        self.node(Op::TokenFactor, at, Vt::OTHER, chains)
    }

    pub(crate) fn merge_values(&mut self, at: Loc, values: &[Value]) -> Value {
        if let [only] = *values {
            return only;
        }
        let vts: SmallVec<[Vt; 8]> = values.iter().map(|&value| self.vt(value)).collect();
        self.multi(Op::MergeValues, at, &vts, values)
    }

    pub(crate) fn splat(&mut self, at: Loc, vt: Vt, lane: Value) -> Value {
        let lanes: SmallVec<[Value; 8]> = smallvec::smallvec![lane; vt.lanes() as usize];
        self.node(Op::BuildVector, at, vt, &lanes)
    }

    /// Lane `index` of `vector`, as a `vt`, which may be wider than the lane.
    pub(crate) fn extract_lane(&mut self, at: Loc, vt: Vt, vector: Value, index: u32) -> Value {
        let index = self.vector_index(index);
        self.binary(Op::ExtractVectorElt, at, vt, vector, index)
    }

    pub(crate) fn extract_subvector(
        &mut self,
        at: Loc,
        vt: Vt,
        vector: Value,
        start: u32,
    ) -> Value {
        let start = self.vector_index(start);
        self.binary(Op::ExtractSubvector, at, vt, vector, start)
    }

    /// Every lane, at the vector's location. LLVM: `ExtractVectorElements`.
    pub(crate) fn extract_lanes(&mut self, vector: Value) -> SmallVec<[Value; 8]> {
        let (at, vt) = (self.loc(vector), self.vt(vector));
        (0..vt.lanes()).map(|index| self.extract_lane(at, vt.scalar(), vector, index)).collect()
    }

    /// Bytes of `b:a` as `selector` picks them, in the default mode.
    pub(crate) fn prmt(&mut self, at: Loc, a: Value, b: Value, selector: Value) -> Value {
        let mode = self.constant(0, Vt::I32);
        self.node(Op::Prmt, at, Vt::I32, &[a, b, selector, mode])
    }
}
