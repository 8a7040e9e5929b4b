//! The constructor of operations, with the simplifications that need no node of their own.
//!
//! LLVM: `SelectionDAG::getNode`. Every pass relies on these having been tried.

use super::{Dag, Flags, Loc, Op, Payload, Value, Vt};
use crate::num::{ApInt, Float};

impl Dag {
    /// The value of `op` on `operands`: a simpler one if there is one, else a node.
    pub(crate) fn node_with(
        &mut self,
        op: Op,
        at: Loc,
        vt: Vt,
        operands: &[Value],
        flags: Flags,
    ) -> Value {
        let folded = match (op, operands) {
            (Op::BuildVector, _) => self.fold_build_vector(vt, operands),
            (Op::TokenFactor | Op::MergeValues | Op::ConcatVectors, &[only]) => Some(only),
            (Op::ConcatVectors, _) => self.fold_concat(at, vt, operands),
            (_, &[a]) => {
                let folded = self.fold_unary(op, at, vt, a);
                return folded.unwrap_or_else(|| self.intern_plain(op, at, vt, [a], flags));
            }
            (_, &[a, b]) => return self.binary_node(op, at, vt, [a, b], flags),
            (_, &[a, b, c]) => {
                let folded = self.fold_ternary(op, at, vt, [a, b, c]);
                return folded.unwrap_or_else(|| self.intern_plain(op, at, vt, [a, b, c], flags));
            }
            _ => None,
        };
        folded
            .unwrap_or_else(|| self.intern(op, at, &[vt], operands, Payload::None, flags).value(0))
    }

    /// A node with several results. What is returned is the first; [`Value::result`] gives the rest.
    pub(crate) fn multi(&mut self, op: Op, at: Loc, vts: &[Vt], operands: &[Value]) -> Value {
        if let [vt] = *vts {
            return self.node(op, at, vt, operands);
        }
        if let (Op::SAddO | Op::UAddO | Op::SSubO | Op::USubO, &[a, b]) = (op, operands) {
            let [a, b] = self.constant_last(op, [a, b]);
            if self.is_zero_splat(b) {
                let no_overflow = self.constant(0, vts[1]);
                return self.merge_values(at, &[a, no_overflow]);
            }
            if vts[0].scalar() == Vt::I1 && vts[1].scalar() == Vt::I1 {
                let (a, b) = (self.freeze(a), self.freeze(b));
                let carries = if matches!(op, Op::SAddO | Op::UAddO) { a } else { self.not(at, a) };
                let sum = self.binary(Op::Xor, at, vts[0], a, b);
                let overflow = self.binary(Op::And, at, vts[1], carries, b);
                return self.merge_values(at, &[sum, overflow]);
            }
            return self.intern(op, at, vts, &[a, b], Payload::None, self.default_flags).value(0);
        }
        if let (Op::SMulLoHi | Op::UMulLoHi, &[a, b]) = (op, operands)
            && let (Some(a), Some(b)) = (self.const_int(a), self.const_int(b))
        {
            let (low, high) = (a * b, if op == Op::SMulLoHi { a.mulhs(b) } else { a.mulhu(b) });
            let (high, low) = (self.ap_constant(high, vts[0]), self.ap_constant(low, vts[0]));
            return self.merge_values(at, &[low, high]);
        }
        self.intern(op, at, vts, operands, Payload::None, self.default_flags).value(0)
    }

    fn fold_unary(&mut self, op: Op, at: Loc, vt: Vt, a: Value) -> Option<Value> {
        use Op::*;
        let (inner, from) = (self.op(a), self.vt(a));
        let converts = op.is_extend() || matches!(op, Truncate | Bitcast | FpExtend);
        if converts && from == vt && inner != TargetConstant {
            return Some(a);
        }
        if let Some(constant) = self.fold_constants(op, at, vt, &[a]) {
            return Some(constant);
        }
        if self.is_undef(a) {
            match op {
                SignExtend | ZeroExtend if inner == Poison => return Some(self.poison(vt)),
                SignExtend | ZeroExtend | Abs => return Some(self.constant(0, vt)),
                SintToFp | UintToFp => return Some(self.f64_constant(0.0, vt)),
                FpExtend | FpToSint | FpToUint | AnyExtend | Truncate | Bswap | BitReverse
                | Bitcast | ScalarToVector | FNeg => return Some(self.undef(vt)),
                _ => {}
            }
        }
        let bits = from.scalar() == Vt::I1;
        match (op, inner) {
            (Freeze, _) => self.is_well_defined(a).then_some(a),
            (SignExtend | AnyExtend, SignExtend | ZeroExtend)
            | (ZeroExtend, ZeroExtend)
            | (AnyExtend, AnyExtend) => Some(self.extend_again(at, vt, a)),
            (SignExtend | ZeroExtend | AnyExtend, Truncate) => self
                .undo_truncation(op, vt, a)
                .inspect(|&whole| self.move_debug_values(a, &[whole])),
            (Truncate, SignExtend | ZeroExtend | AnyExtend)
                if self.vt(self.operand(a, 0)).scalar_bits() < vt.scalar_bits() =>
            {
                Some(self.extend_again(at, vt, a))
            }
            (Truncate, Truncate | SignExtend | ZeroExtend | AnyExtend)
            | (Bitcast, Bitcast)
            | (FAbs, FNeg) => Some(self.unary(op, at, vt, self.operand(a, 0))),
            (Bswap, Bswap) | (FNeg, FNeg) => Some(self.operand(a, 0)),
            (ScalarToVector, ExtractVectorElt) => {
                let [vector, index] = self.args(a);
                (self.is_zero(index) && self.vt(vector) == vt).then_some(vector)
            }
            (Ctpop, _) if bits => Some(a),
            (Ctlz | Cttz, _) if bits => Some(self.not(at, a)),
            (VecReduceAdd, _) if bits => Some(self.unary(VecReduceXor, at, vt, a)),
            (VecReduceSMin | VecReduceUMax, _) if bits => Some(self.unary(VecReduceOr, at, vt, a)),
            (VecReduceSMax | VecReduceUMin, _) if bits => Some(self.unary(VecReduceAnd, at, vt, a)),
            _ => None,
        }
    }

    /// The extension `extended`, to `vt` instead.
    fn extend_again(&mut self, at: Loc, vt: Vt, extended: Value) -> Value {
        let flags = self.flags(extended) & Flags::NON_NEG;
        self.node_with(self.op(extended), at, vt, &[self.operand(extended, 0)], flags)
    }

    /// `ext (trunc x)` => `x`, where the extension would put back the bits that were cut.
    fn undo_truncation(&mut self, extend: Op, vt: Vt, truncated: Value) -> Option<Value> {
        let source = self.operand(truncated, 0);
        let cut = vt.scalar_bits() - self.vt(truncated).scalar_bits();
        let restores = self.vt(source) == vt
            && match extend {
                Op::SignExtend => self.num_sign_bits(source) > cut,
                // A mask is left for patterns that look for one.
                Op::ZeroExtend => {
                    self.op(source) != Op::And && self.known_bits(source).min_leading_zeros() >= cut
                }
                _ => true,
            };
        restores.then_some(source)
    }

    /// LLVM: `canonicalizeCommutativeBinop`.
    fn constant_last(&self, op: Op, [a, b]: [Value; 2]) -> [Value; 2] {
        let swap = op.is_commutative()
            && (self.is_int_constants(a) && !self.is_int_constants(b)
                || self.is_float_constants(a) && !self.is_float_constants(b));
        if swap { [b, a] } else { [a, b] }
    }

    fn binary_node(
        &mut self,
        op: Op,
        at: Loc,
        vt: Vt,
        operands: [Value; 2],
        flags: Flags,
    ) -> Value {
        if self.is_beyond_folding(op, vt, operands) {
            return self.intern_plain(op, at, vt, operands, flags);
        }
        let [mut a, mut b] = self.constant_last(op, operands);
        if let Some(folded) = self.fold_binary(op, at, vt, [a, b], flags) {
            return folded;
        }
        if self.is_undef(a) || self.is_undef(b) {
            if self.op(a) == Op::Undef && self.op(b) != Op::Undef && op.is_commutative() {
                (a, b) = (b, a);
            }
            if let Some(folded) = self.fold_undef_operand(op, vt, a, b) {
                return folded;
            }
        }
        self.fold_constants(op, at, vt, &[a, b])
            .unwrap_or_else(|| self.intern_plain(op, at, vt, [a, b], flags))
    }

    /// A quick test for the commonest operations that no fold below applies to.
    #[inline]
    fn is_beyond_folding(&self, op: Op, vt: Vt, [a, b]: [Value; 2]) -> bool {
        use Op::*;
        let is_computed =
            |value| !self.is_leaf(value) && !matches!(self.op(value), Bitcast | BuildVector);
        match op {
            Br => true,
            _ if vt.is_vector() || vt == Vt::I1 || !is_computed(a) => false,
            Add | Sub | Mul | Or | Xor => {
                self.const_int(b).map_or_else(|| is_computed(b), |b| !b.is_zero())
            }
            And | FAdd | FSub | FMul | FDiv => is_computed(b),
            _ => false,
        }
    }

    fn fold_binary(
        &mut self,
        op: Op,
        at: Loc,
        vt: Vt,
        [a, b]: [Value; 2],
        flags: Flags,
    ) -> Option<Value> {
        use Op::*;
        let bits = vt.scalar() == Vt::I1;
        match op {
            TokenFactor if self.op(a) == EntryToken => Some(b),
            TokenFactor if self.op(b) == EntryToken || a == b => Some(a),
            And | Mul if self.is_zero_splat(b) => Some(b),
            And => self.is_all_ones(self.splat_source(b, false)?).then_some(a),
            Or | Xor | Add | Sub | Rotl | Rotr if self.is_zero_splat(b) => Some(a),
            Add | Sub | AbdS | AbdU if bits => Some(self.binary(Xor, at, vt, a, b)),
            Mul | SMax | UMin if bits => Some(self.binary(And, at, vt, a, b)),
            SAddSat | UAddSat | SMin | UMax if bits => Some(self.binary(Or, at, vt, a, b)),
            SSubSat | USubSat if bits => {
                let not_b = self.not(at, b);
                Some(self.binary(And, at, vt, a, not_b))
            }
            FAdd | FSub | FMul | FDiv | FRem => self.simplify_float_binary(op, a, b, flags),
            Shl | Sra | Srl => self.simplify_shift(a, b),
            Rotl | Rotr => (vt == Vt::I1).then_some(a),
            FpRound => (self.vt(a) == vt).then_some(a),
            AssertSext | AssertZext => (self.named_vt(b) == vt.scalar()).then_some(a),
            SignExtendInReg => (self.named_vt(b) == vt).then_some(a),
            ExtractVectorElt => self.fold_extract_lane(at, vt, a, b),
            ExtractSubvector => self.fold_extract_subvector(vt, a, b),
            ExtractElement => {
                let half = self.const_u64(b)? as u32;
                if self.op(a) == BuildPair {
                    return Some(self.operand(a, half as usize));
                }
                let part = self.const_int(a)?.extract_bits(vt.bits(), vt.bits() * half);
                Some(self.ap_constant(part, vt))
            }
            _ => None,
        }
    }

    /// Integer operations with an undefined operand: that is taken to be whatever fixes the result.
    fn fold_undef_operand(&mut self, op: Op, vt: Vt, a: Value, b: Value) -> Option<Value> {
        use Op::*;
        let bits = vt.scalar_bits();
        let divides = matches!(op, UDiv | SDiv | URem | SRem);
        let absorbing = match op {
            Mul | And | SSubSat | USubSat | UMin | SignExtendInReg => Some(ApInt::zero(bits)),
            Or | SAddSat | UAddSat | UMax => Some(ApInt::all_ones(bits)),
            SMax => Some(ApInt::signed_max(bits)),
            SMin => Some(ApInt::signed_min(bits)),
            _ if divides => Some(ApInt::zero(bits)),
            Xor | Add | Sub => None,
            _ => return None,
        };
        Some(match (self.op(a), self.op(b), absorbing) {
            (_, Poison, _) => b,
            (Poison, ..) => a,
            (_, Undef, _) if divides => self.poison(vt),
            (Undef, Undef, _) if op == Xor => self.constant(0, vt),
            (Undef, Undef, _) | (_, Undef, None) => b,
            (.., Some(absorbing)) => self.ap_constant(absorbing, vt),
            _ => a,
        })
    }

    fn fold_ternary(&mut self, op: Op, at: Loc, vt: Vt, [a, b, c]: [Value; 3]) -> Option<Value> {
        match op {
            Op::SetCc => self
                .fold_setcc(at, vt, a, b, self.cond_of(c))
                .or_else(|| self.fold_constants(op, at, vt, &[a, b, c])),
            Op::Select | Op::VSelect => self.simplify_select(a, b, c),
            Op::InsertVectorElt => self.fold_insert_lane(vt, a, b, c),
            Op::InsertSubvector => self.fold_insert_subvector(vt, a, b, c),
            Op::Fma | Op::Fshl | Op::Fshr => self.fold_constants(op, at, vt, &[a, b, c]),
            _ => None,
        }
    }

    /// LLVM: `simplifySelect`.
    pub(crate) fn simplify_select(
        &mut self,
        condition: Value,
        yes: Value,
        no: Value,
    ) -> Option<Value> {
        if self.is_undef(condition) {
            let constant = self.is_int_constants(yes) || self.is_float_constants(yes);
            return Some(if constant { yes } else { no });
        }
        if self.is_undef(yes) || self.is_undef(no) {
            return Some(self.without_poison(if self.is_undef(yes) { no } else { yes }));
        }
        if yes == no {
            return Some(yes);
        }
        let known = self.splat_int_truncated(condition, false)?;
        if known.is_zero() { Some(no) } else { known.is_all_ones().then_some(yes) }
    }

    /// What can stand for a value that is undefined in part: undefined is less free than poison.
    pub(crate) fn without_poison(&mut self, value: Value) -> Value {
        if self.is_never_poison(value) { value } else { self.freeze(value) }
    }

    /// LLVM: `simplifyShift`.
    pub(crate) fn simplify_shift(&mut self, value: Value, amount: Value) -> Option<Value> {
        let vt = self.vt(value);
        if self.is_undef(value) {
            return Some(self.constant(0, vt));
        }
        if self.is_undef(amount) {
            return Some(self.undef(vt));
        }
        if self.is_zero_splat(value) || self.is_zero_splat(amount) {
            return Some(value);
        }
        let limit = u64::from(vt.scalar_bits());
        let too_far = |&lane: &Value| {
            self.is_undef(lane)
                || self.const_int(lane).is_some_and(|n| n.limited_value(limit) == limit)
        };
        let lanes =
            if self.op(amount) == Op::BuildVector { self.operands(amount) } else { &[amount] };
        if lanes.iter().all(too_far) {
            return Some(self.undef(vt));
        }
        (vt.scalar() == Vt::I1).then_some(value)
    }

    /// LLVM: `simplifyFPBinop`.
    pub(crate) fn simplify_float_binary(
        &mut self,
        op: Op,
        a: Value,
        b: Value,
        flags: Flags,
    ) -> Option<Value> {
        let (left, right) = (self.splat_float(a, true), self.splat_float(b, true));
        let undefined = self.is_undef(a) || self.is_undef(b);
        let breaks = |promise, test: fn(Float) -> bool| {
            flags.contains(promise)
                && (undefined || left.is_some_and(test) || right.is_some_and(test))
        };
        if breaks(Flags::NO_NANS, Float::is_nan) || breaks(Flags::NO_INFS, Float::is_infinite) {
            return Some(self.undef(self.vt(a)));
        }
        let right = right?;
        match op {
            Op::FAdd if right.is_neg_zero() => Some(a),
            Op::FSub if right.is_pos_zero() => Some(a),
            Op::FMul | Op::FDiv if right.is_exactly(1.0) => Some(a),
            Op::FMul
                if right.is_zero() && flags.contains(Flags::NO_NANS | Flags::NO_SIGNED_ZEROS) =>
            {
                Some(self.f64_constant(0.0, self.vt(b)))
            }
            _ => None,
        }
    }
}
