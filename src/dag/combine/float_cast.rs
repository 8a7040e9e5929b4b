//! Rules for conversions to, from and between floats.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `visitSINT_TO_FP`, `visitUINT_TO_FP`.
    pub(super) fn visit_int_to_float(&mut self, n: Value) -> Option<Value> {
        let (op, x, vt) = (self.op(n), self.arg(n), self.vt(n));
        let signed = op == SintToFp;
        if self.is_undef(x) {
            return Some(self.float_like(n, 0.0));
        }
        attempt!(self.fold_node(n));
        let other = if signed { UintToFp } else { SintToFp };
        if !self.has(op, self.vt(x)) && self.has(other, self.vt(x)) && self.sign_bit_is_zero(x) {
            return self.rewrite(n, (other, x));
        }
        // A converted comparison is a choice between constants.
        let test = if signed { self.through(x, ZeroExtend) } else { x };
        if self.op(test) == SetCc && self.vt(test) == Vt::I1 {
            let (yes, no) = (
                self.float_like(n, if signed && test == x { -1.0 } else { 1.0 }),
                self.float_like(n, 0.0),
            );
            return self.rewrite(n, (Select, test, yes, no));
        }
        let is_lossless = self.has_flags(x, if signed { Flags::NSW } else { Flags::NUW });
        if let Some(wide) = self.as_unary(x, Truncate)
            && is_lossless
            && self.env.is_type_legal(self.vt(wide))
        {
            return self.rewrite(n, (op, wide));
        }
        // There and back again rounds towards zero, but for the sign of zero. LLVM: `foldFPToIntToFP`.
        if let Some(y) = self.as_unary(x, if signed { FpToSint } else { FpToUint })
            && self.vt(y) == vt
            && self.env.is_legal(FTrunc, vt)
            && (self.env.no_signed_zeros || self.hides_zero_sign(n))
        {
            return self.rewrite(n, (FTrunc, y));
        }
        None
    }

    /// LLVM: `visitFP_TO_SINT`, `visitFP_TO_UINT`, `FoldIntToFPToInt`.
    pub(super) fn visit_float_to_int(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        if self.is_undef(x) {
            return self.undef_like(n);
        }
        attempt!(self.fold_node(n));
        // There and back again changes nothing if the float holds every value that may come back.
        let y = matches!(self.op(x), SintToFp | UintToFp).then(|| self.arg(x))?;
        let from_signed = self.op(x) == SintToFp;
        let needed = (self.width(y) - u32::from(from_signed)).min(self.width(n));
        let extend = if from_signed && self.op(n) == FpToSint { SignExtend } else { ZeroExtend };
        (self.vt(x).float_kind()?.precision() >= needed).then(|| self.build(n, Resize(extend, y)))
    }

    /// LLVM: `DAGCombiner::visitFP_ROUND`.
    pub(super) fn visit_fp_round(&mut self, n: Value) -> Option<Value> {
        let ((x, exact), vt) = (self.pair(n), self.vt(n));
        attempt!(self.fold_node(n));
        attempt!(self.as_unary(x, FpExtend).filter(|&y| self.vt(y) == vt));
        // Rounding twice is not rounding once, unless the first changes nothing.
        if let Some((y, first_exact)) = self.as_binary(x, FpRound)
            && self.has(FpRound, vt)
            && (self.is_one(first_exact)
                || (self.flags(n) & self.flags(x)).contains(Flags::CONTRACT))
        {
            return Some(self.dag.fp_round(
                self.loc(n),
                vt,
                y,
                self.is_one(exact) && self.is_one(first_exact),
            ));
        }
        let (y, sign) =
            self.as_sole(x, FCopySign).filter(|_| !vt.is_vector() && self.vt(x) != Vt::F128)?;
        self.rewrite(n, (FCopySign, Queued(At(x, (FpRound, y, exact))), sign))
    }

    /// LLVM: `DAGCombiner::visitFP_EXTEND`.
    pub(super) fn visit_fp_extend(&mut self, n: Value) -> Option<Value> {
        let (x, vt) = (self.arg(n), self.vt(n));
        // The two will fold from the other side.
        if self.sole_user(n).is_some_and(|user| self.op(user) == FpRound) {
            return None;
        }
        attempt!(self.fold_node(n));
        let (y, exact) = self.as_binary(x, FpRound)?;
        if self.is_one(exact) {
            return if vt.bits() < self.vt(y).bits() {
                self.rewrite(n, (FpRound, y, exact))
            } else {
                self.rewrite(n, (FpExtend, y))
            };
        }
        // LLVM: `eliminateFPCastPair`.
        let shared = self.flags(n) & self.flags(x);
        (self.vt(y) == vt && shared.contains(Flags::CONTRACT | Flags::NO_NANS | Flags::NO_INFS))
            .then_some(y)
    }

    /// LLVM: `visitFCEIL`, `visitFFLOOR`, `visitFTRUNC`.
    pub(super) fn visit_round_to_integer(&mut self, n: Value) -> Option<Value> {
        attempt!(self.fold_node(n));
        let x = self.arg(n);
        (self.op(n) == FTrunc
            && matches!(
                self.op(x),
                FRint | FTrunc | FNearbyInt | FRound | FRoundEven | FFloor | FCeil
            ))
        .then_some(x)
    }
}
