//! Arithmetic, comparisons, casts and addresses: what instructions and constant expressions share.

use super::Builder;
use crate::dag::{Cond, Flags, Op, Value, Vt};
use crate::ir::{self, IntPredicate, Type, TypeId};
use crate::num::ApInt;

pub(super) fn node_flags(flags: ir::Flags) -> Flags {
    const PAIRS: [(ir::Flags, Flags); 13] = [
        (ir::Flags::NUW, Flags::NUW),
        (ir::Flags::NSW, Flags::NSW),
        (ir::Flags::EXACT, Flags::EXACT),
        (ir::Flags::DISJOINT, Flags::DISJOINT),
        (ir::Flags::NNEG, Flags::NON_NEG),
        (ir::Flags::SAMESIGN, Flags::SAME_SIGN),
        (ir::Flags::REASSOC, Flags::REASSOC),
        (ir::Flags::NNAN, Flags::NO_NANS),
        (ir::Flags::NINF, Flags::NO_INFS),
        (ir::Flags::NSZ, Flags::NO_SIGNED_ZEROS),
        (ir::Flags::ARCP, Flags::RECIPROCAL),
        (ir::Flags::CONTRACT, Flags::CONTRACT),
        (ir::Flags::AFN, Flags::APPROX_FUNC),
    ];
    if flags.is_empty() {
        return Flags::NONE;
    }
    let add = |all, &(given, flag)| if flags.contains(given) { all | flag } else { all };
    PAIRS.iter().fold(Flags::NONE, add)
}

fn int_cond(predicate: IntPredicate) -> Cond {
    match predicate {
        IntPredicate::Eq => Cond::Eq,
        IntPredicate::Ne => Cond::Ne,
        IntPredicate::Ugt => Cond::Ugt,
        IntPredicate::Uge => Cond::Uge,
        IntPredicate::Ult => Cond::Ult,
        IntPredicate::Ule => Cond::Ule,
        IntPredicate::Sgt => Cond::Gt,
        IntPredicate::Sge => Cond::Ge,
        IntPredicate::Slt => Cond::Lt,
        IntPredicate::Sle => Cond::Le,
    }
}

/// The node that is the same operation on the same operands.
fn counterpart(op: ir::Op) -> Option<Op> {
    Some(match op {
        ir::Op::FNeg => Op::FNeg,
        ir::Op::Add => Op::Add,
        ir::Op::Sub => Op::Sub,
        ir::Op::Mul => Op::Mul,
        ir::Op::UDiv => Op::UDiv,
        ir::Op::SDiv => Op::SDiv,
        ir::Op::URem => Op::URem,
        ir::Op::SRem => Op::SRem,
        ir::Op::Shl => Op::Shl,
        ir::Op::LShr => Op::Srl,
        ir::Op::AShr => Op::Sra,
        ir::Op::And => Op::And,
        ir::Op::Or => Op::Or,
        ir::Op::Xor => Op::Xor,
        ir::Op::FAdd => Op::FAdd,
        ir::Op::FSub => Op::FSub,
        ir::Op::FMul => Op::FMul,
        ir::Op::FDiv => Op::FDiv,
        ir::Op::FRem => Op::FRem,
        ir::Op::Trunc => Op::Truncate,
        ir::Op::ZExt => Op::ZeroExtend,
        ir::Op::SExt => Op::SignExtend,
        ir::Op::FpToUi => Op::FpToUint,
        ir::Op::FpToSi => Op::FpToSint,
        ir::Op::UiToFp => Op::UintToFp,
        ir::Op::SiToFp => Op::SintToFp,
        ir::Op::FpTrunc => Op::FpRound,
        ir::Op::FpExt => Op::FpExtend,
        ir::Op::BitCast => Op::Bitcast,
        ir::Op::ICmp(_) | ir::Op::FCmp(_) => Op::SetCc,
        ir::Op::ExtractElement => Op::ExtractVectorElt,
        ir::Op::InsertElement => Op::InsertVectorElt,
        _ => return None,
    })
}

impl Builder<'_> {
    /// The result of an operation that only computes.
    pub(super) fn operation(
        &mut self,
        op: ir::Op,
        flags: ir::Flags,
        ty: TypeId,
        operands: &[ir::Value],
    ) -> Value {
        let (at, vt) = (self.at, self.vt(ty));
        if let ir::Op::Gep(source) = op {
            return self.element_address(source, flags, vt, operands);
        }
        let mut values = super::Values::new();
        operands.iter().for_each(|&operand| values.push(self.value(operand)));
        let last = values.len() - 1;
        match op {
            ir::Op::Shl | ir::Op::LShr | ir::Op::AShr if !vt.is_vector() => {
                values[1] = self.dag.ext_or_trunc(Op::ZeroExtend, at, Vt::I32, values[1]);
            }
            ir::Op::ExtractElement | ir::Op::InsertElement => {
                let index_vt = self.dag.env.pointer_vt(0);
                values[last] = self.dag.ext_or_trunc(Op::ZeroExtend, at, index_vt, values[last]);
            }
            ir::Op::ICmp(predicate) => values.push(self.dag.cond(int_cond(predicate))),
            ir::Op::FCmp(predicate) => {
                let cond = Cond::from_bits(predicate as u8);
                let no_nans = flags.contains(ir::Flags::NNAN) || self.dag.env.no_nans;
                values.push(self.dag.cond(if no_nans { cond.without_nan() } else { cond }));
            }
            ir::Op::FpTrunc => values.push(self.dag.target_constant(0, self.dag.env.pointer_vt(0))),
            ir::Op::BitCast if self.dag.vt(values[0]) == vt => {
                // This is how a constant is kept from being folded back into its users.
                let constant = self.f.as_int(operands[0]).cloned();
                return constant
                    .map_or(values[0], |value| self.dag.int_leaf(Op::Constant, value, true));
            }
            ir::Op::AddrSpaceCast => {
                let [from, to] = [self.f.type_of(operands[0]), ty].map(|ty| self.space_of(ty));
                return self.dag.addrspace_cast(at, vt, values[0], from, to);
            }
            ir::Op::ShuffleVector(mask) => return self.shuffle(vt, values[0], values[1], mask),
            _ => {}
        }
        match counterpart(op) {
            Some(op) => self.dag.node_with(op, at, vt, &values, node_flags(flags)),
            // Casts between pointers and integers.
            None => self.dag.ext_or_trunc(Op::ZeroExtend, at, vt, values[0]),
        }
    }

    /// The address space of a pointer or of a vector of them.
    pub(super) fn space_of(&self, ty: TypeId) -> u32 {
        self.f.cx.address_space(self.f.cx.scalar_type(ty)).unwrap_or(0)
    }

    /// A scalar or vector integer constant that is the same in all lanes.
    pub(super) fn uniform_int(&self, value: ir::Value) -> Option<ApInt> {
        match self.f.constant(value)? {
            ir::Const::Int(value) => Some(value.clone()),
            ir::Const::Zero => Some(ApInt::zero(self.f.cx.scalar_bits(self.f.type_of(value)))),
            ir::Const::Aggregate(lanes) if lanes.iter().all(|&lane| lane == lanes[0]) => {
                self.f.cx.as_int(lanes[0]).cloned()
            }
            _ => None,
        }
    }

    /// LLVM: `visitGetElementPtr`.
    fn element_address(
        &mut self,
        source: TypeId,
        flags: ir::Flags,
        vt: Vt,
        operands: &[ir::Value],
    ) -> Value {
        let (at, cx, bits) = (self.at, self.f.cx, vt.scalar_bits());
        let no_wrap = node_flags(flags) & Flags::NUW;
        let signed_no_wrap = flags.contains(ir::Flags::NUSW);
        let mut address = self.value(operands[0]);
        let mut ty = source;
        for (position, &index) in operands[1..].iter().enumerate() {
            let constant = self.uniform_int(index);
            let offset = if position > 0 && matches!(cx[ty], Type::Struct(_)) {
                let field = constant.map_or(0, |field| field.zext_value() as usize);
                let offset = cx.field_offset(ty, field);
                ty = cx.fields(ty)[field];
                (field != 0).then(|| ApInt::new(bits, offset))
            } else {
                if position > 0 {
                    ty = cx.member_type(ty, 0).unwrap_or(ty);
                }
                let stride = ApInt::new(bits, cx.alloc_size(ty));
                let Some(constant) = constant else {
                    let scale_flags = if signed_no_wrap { no_wrap | Flags::NSW } else { no_wrap };
                    address = self.add_scaled(address, index, stride, scale_flags);
                    continue;
                };
                (!constant.is_zero()).then(|| stride * constant.sext_or_trunc(bits))
            };
            if let Some(offset) = offset {
                let flags =
                    if signed_no_wrap && offset.is_non_negative() { Flags::NUW } else { no_wrap };
                let offset = self.dag.ap_constant(offset, self.dag.vt(address));
                address = self.dag.node_with(
                    Op::Add,
                    at,
                    self.dag.vt(address),
                    &[address, offset],
                    flags,
                );
            }
        }
        self.broadcast(address, vt)
    }

    /// `address + index * stride`
    fn add_scaled(
        &mut self,
        address: Value,
        index: ir::Value,
        stride: ApInt,
        flags: Flags,
    ) -> Value {
        let at = self.at;
        let index = self.value(index);
        let address = self.broadcast(address, self.dag.vt(index));
        let vt = self.dag.vt(address);
        let index = self.broadcast(index, vt);
        let mut offset = self.dag.ext_or_trunc(Op::SignExtend, at, vt, index);
        if !stride.is_one() {
            let (op, factor) = match stride.exact_log_base2() {
                Some(log) => (Op::Shl, self.dag.shift_amount(log, vt)),
                None => (Op::Mul, self.dag.ap_constant(stride, vt)),
            };
            offset = self.dag.node_with(op, at, vt, &[offset, factor], flags);
        }
        self.dag.node_with(Op::Add, at, vt, &[address, offset], flags & Flags::NUW)
    }

    /// A scalar in each lane, if `shape` is a vector and `value` is not.
    fn broadcast(&mut self, value: Value, shape: Vt) -> Value {
        let vt = self.dag.vt(value);
        if vt.is_vector() || !shape.is_vector() {
            return value;
        }
        self.dag.splat(self.at, shape.with_scalar(vt), value)
    }
}
