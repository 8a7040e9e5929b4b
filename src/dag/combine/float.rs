//! Rules for floating-point arithmetic. New nodes inherit the flags of the node that they replace.

use super::prelude::*;
use crate::ir::intrinsic::Nvvm;
use crate::num::Float;

impl Combiner<'_> {
    pub(super) fn float_imm(&self, value: Value) -> Option<Float> {
        self.splat_float(value, true)
    }

    pub(super) fn is_float_imm(&self, value: Value, expected: f64) -> bool {
        self.float_imm(value).is_some_and(|x| x.is_exactly(expected))
    }

    pub(super) fn float_like(&mut self, n: Value, value: f64) -> Value {
        self.dag.f64_constant(value, self.vt(n))
    }

    fn ignores_nans(&self, n: Value) -> bool {
        self.env.no_nans || self.has_flags(n, Flags::NO_NANS)
    }

    fn may_regroup(&self, n: Value) -> bool {
        self.has_flags(n, Flags::REASSOC | Flags::NO_SIGNED_ZEROS)
    }

    pub(super) fn visit_float_arithmetic(&mut self, n: Value) -> Option<Value> {
        let (op, flags) = (self.op(n), self.flags(n));
        self.dag.default_flags = flags;
        if matches!(op, FAdd | FSub | FMul | FDiv | FRem) {
            let (a, b) = self.pair(n);
            attempt!(self.dag.simplify_float_binary(op, a, b, flags));
            attempt!(self.canonicalize_binary(n));
            attempt!(self.fold_into_select(n));
        }
        match op {
            FAdd => self.visit_fadd(n),
            FSub => self.visit_fsub(n),
            FMul => self.visit_fmul(n),
            FDiv => self.visit_fdiv(n),
            FRem => None,
            Fma => self.visit_fma(n),
            FNeg => self.visit_fneg(n),
            FSqrt => self.visit_fsqrt(n),
            FPow => self.power_as_roots(n),
            _ => self.visit_float_extreme(n),
        }
    }

    /// LLVM: `DAGCombiner::visitFADD`.
    fn visit_fadd(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if self.float_imm(b).is_some_and(Float::is_zero) && self.hides_zero_sign(n) {
            return Some(a);
        }
        // `x + -y` => `x - y`
        for (x, y) in both_ways((a, b)) {
            if self.allows_custom(FSub, self.vt(n))
                && let Some(y) = self.cheaper_negation(y)
            {
                return self.rewrite(n, (FSub, x, y));
            }
        }
        // `y * -2 + x` => `x - (y + y)`
        for (product, x) in both_ways((a, b)) {
            if let Some((y, factor)) = self.as_sole(product, FMul)
                && self.is_float_imm(factor, -2.0)
            {
                return self.rewrite(n, (FSub, x, (FAdd, y, y)));
            }
        }
        if self.may_regroup(n) && self.level < Level::AfterOperations {
            attempt!(self.regroup_float_sum(n, a, b));
        }
        self.fuse_sum(n).inspect(|&fused| self.queue(fused))
    }

    fn regroup_float_sum(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        // `(x + c1) + c2` => `x + (c1 + c2)`
        if self.is_float_constants(b) {
            let (x, c) = self.as_binary(a, FAdd).filter(|sum| self.is_float_constants(sum.1))?;
            return self.rewrite(n, (FAdd, x, (FAdd, c, b)));
        }
        // Multiples of one value add up to one multiple.
        let doubled = |this: &Self, value| {
            this.as_binary(value, FAdd).filter(|sum| sum.0 == sum.1).map(|sum| sum.0)
        };
        let copies = |this: &Self, value, x| {
            if value == x { Some(1.0) } else { (doubled(this, value) == Some(x)).then_some(2.0) }
        };
        self.env.is_legal_or_custom(FMul, self.vt(n)).then_some(())?;
        for (product, other) in both_ways((a, b)) {
            if let Some((x, c)) = self.as_binary(product, FMul)
                && self.is_float_constants(c)
                && let Some(count) = copies(self, other, x)
            {
                let count = self.float_like(n, count);
                return self.rewrite(n, (FMul, x, (FAdd, c, count)));
            }
        }
        let (x, count) = both_ways((a, b)).into_iter().find_map(|(sum, other)| {
            doubled(self, sum).and_then(|x| Some((x, copies(self, other, x)?)))
        })?;
        let count = self.float_like(n, count + 2.0);
        self.rewrite(n, (FMul, x, count))
    }

    /// LLVM: `DAGCombiner::visitFSUB`.
    fn visit_fsub(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if self.float_imm(b).is_some_and(Float::is_zero) && self.hides_zero_sign(n) {
            return Some(a);
        }
        if a == b && self.ignores_nans(n) {
            return Some(self.float_like(n, 0.0));
        }
        // `-0.0 - b` => `-b`, unless the subtraction would flush `b`
        let flushes = self.env.f32_ftz && self.vt(n).scalar() == Vt::F32;
        if self
            .float_imm(a)
            .is_some_and(|x| x.is_neg_zero() || x.is_zero() && self.hides_zero_sign(n))
            && !flushes
        {
            attempt!(self.negated_expression(b, 0).map(|(negated, _)| negated));
            if self.allows(FNeg, self.vt(n)) {
                return self.rewrite(n, (FNeg, b));
            }
        }
        // `a - (a + y)` => `-y`
        if self.may_regroup(n)
            && let Some(y) = self.as_binary(b, FAdd).and_then(|sum| other_than(sum, a))
        {
            return self.rewrite(n, (FNeg, y));
        }
        if let Some((negated, _)) = self.negated_expression(b, 0) {
            return self.rewrite(n, (FAdd, a, negated));
        }
        self.fuse_difference(n).inspect(|&fused| self.queue(fused))
    }

    /// LLVM: `DAGCombiner::visitFMUL`.
    fn visit_fmul(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        if self.has_flags(n, Flags::REASSOC) && self.is_float_constants(b) {
            // `(x * c1) * c2` => `x * (c1 * c2)`, and `(x + x) * c` => `x * 2c`
            if let Some((x, c)) = self.as_binary(a, FMul)
                && self.is_float_constants(c)
                && !self.is_float_constants(x)
            {
                return self.rewrite(n, (FMul, x, (FMul, c, b)));
            }
            if let Some((x, y)) = self.as_sole(a, FAdd)
                && x == y
            {
                let two = self.float_like(n, 2.0);
                return self.rewrite(n, (FMul, x, (FMul, two, b)));
            }
        }
        if self.is_float_imm(b, 2.0) {
            return self.rewrite(n, (FAdd, a, a));
        }
        if self.is_float_imm(b, -1.0) && self.allows(FSub, self.vt(n)) {
            let zero = self.float_like(n, -0.0);
            return self.rewrite(n, (FSub, zero, a));
        }
        if let Some((a, b)) = self.cheaper_negations(a, b) {
            return self.rewrite(n, (FMul, a, b));
        }
        self.fuse_product(n).inspect(|&fused| self.queue(fused))
    }

    /// LLVM: `DAGCombiner::visitFDIV`.
    fn visit_fdiv(&mut self, n: Value) -> Option<Value> {
        let ((a, b), reciprocal) = (self.pair(n), self.has_flags(n, Flags::RECIPROCAL));
        if reciprocal {
            attempt!(self.share_reciprocal(n, a, b));
        }
        if let Some(divisor) = self.float_imm(b) {
            let rounded = Some(Float::one(divisor.kind()) / divisor)
                .filter(|inverse| divisor.is_infinite() || reciprocal && inverse.is_normal());
            if let Some(inverse) = divisor.exact_inverse().or(rounded) {
                let inverse = self.dag.float_constant(inverse, self.vt(n));
                return self.rewrite(n, (FMul, a, inverse));
            }
        }
        if reciprocal && let Some(inverse) = self.inverse_root(b) {
            return self.rewrite(n, (FMul, a, inverse));
        }
        // `a / (sqrt(x) * y)` => `a * (rsqrt(x) / y)`
        if reciprocal
            && let Some(factors) = self.as_binary(b, FMul)
            && let Some((root, y)) =
                both_ways(factors).into_iter().find(|&(root, _)| self.op(root) == FSqrt)
            && let Some(inverse) = self.inverse_root(root)
        {
            return self.rewrite(n, (FMul, a, Queued(At(b, (FDiv, inverse, y)))));
        }
        if self.may_regroup(n) && self.as_unary(b, FSqrt) == Some(a) {
            return Some(b);
        }
        let (a, b) = self.cheaper_negations(a, b)?;
        self.rewrite(n, (FDiv, a, b))
    }

    /// Divisions by one value => multiplications by its reciprocal. LLVM: `combineRepeatedFPDivisors`.
    fn share_reciprocal(&mut self, n: Value, a: Value, b: Value) -> Option<Value> {
        if self.level == Level::AfterOperations || self.is_float_imm(a, 1.0) {
            return None;
        }
        let mut divisions = Values::new();
        for user in self.users(b).map(|user| user.value(0)) {
            let is_root = self.may_regroup(user) && self.as_unary(b, FSqrt) == Some(self.arg(user));
            if self.op(user) == FDiv
                && self.operand(user, 1) == b
                && self.has_flags(user, Flags::RECIPROCAL)
                && !is_root
                && !divisions.contains(&user)
            {
                divisions.push(user);
            }
        }
        let lanes = if self.vt(b).is_vector() && self.splat_source(b, false).is_some() {
            self.vt(b).lanes()
        } else {
            1
        };
        if divisions.len() * (lanes as usize) < 2 {
            return None;
        }
        let one = self.float_like(n, 1.0);
        let reciprocal = self.build(n, (FDiv, one, b));
        for division in divisions {
            if division != reciprocal && !self.is_deleted(division) {
                let product = if self.arg(division) == one {
                    reciprocal
                } else {
                    self.build(division, (FMul, self.arg(division), reciprocal))
                };
                self.replace(division, &[product]);
            }
        }
        Some(n)
    }

    /// An approximating intrinsic on `x`, where square roots need not be exact. LLVM: `getSqrtEstimate`.
    fn root_estimate(&mut self, x: Value, inverse: bool) -> Option<Value> {
        if self.level == Level::AfterOperations || self.env.flags.prec_sqrtf32 != Some(false) {
            return None;
        }
        let steps: &[Nvvm] = match (self.vt(x), inverse, self.env.f32_ftz) {
            (Vt::F32, true, true) => &[Nvvm::rsqrt_approx_ftz_f],
            (Vt::F32, true, false) => &[Nvvm::rsqrt_approx_f],
            (Vt::F32, false, true) => &[Nvvm::sqrt_approx_ftz_f],
            (Vt::F32, false, false) => &[Nvvm::sqrt_approx_f],
            (Vt::F64, true, _) => &[Nvvm::rsqrt_approx_d],
            (Vt::F64, false, _) => &[Nvvm::rsqrt_approx_d, Nvvm::rcp_approx_ftz_d],
            _ => return None,
        };
        let estimate = steps.iter().fold(x, |value, &step| {
            let id = self.dag.target_constant(step.index() as i64, self.env.pointer_vt(0));
            self.build(x, (IntrinsicWoChain, id, value))
        });
        self.queue(estimate);
        Some(estimate)
    }

    /// `1 / root`, for a square root that may have been converted.
    fn inverse_root(&mut self, root: Value) -> Option<Value> {
        let converts = matches!(self.op(root), FpExtend | FpRound);
        let estimate = self.root_estimate(
            self.as_unary(if converts { self.arg(root) } else { root }, FSqrt)?,
            true,
        )?;
        if !converts {
            return Some(estimate);
        }
        let mut operands = Values::from_slice(self.operands(root));
        operands[0] = estimate;
        self.rewrite(root, Queued((self.op(root), &*operands)))
    }

    /// LLVM: `DAGCombiner::visitFSQRT`.
    fn visit_fsqrt(&mut self, n: Value) -> Option<Value> {
        self.has_flags(n, Flags::APPROX_FUNC | Flags::NO_INFS)
            .then(|| self.root_estimate(self.arg(n), false))?
    }

    /// The powers 1/4 and 3/4 by square roots. LLVM: `DAGCombiner::visitFPOW`.
    fn power_as_roots(&mut self, n: Value) -> Option<Value> {
        let (x, power) = self.pair(n);
        let is_quarter =
            self.is_float_imm(power, 0.25) && self.has_flags(n, Flags::NO_SIGNED_ZEROS);
        if !(is_quarter || self.is_float_imm(power, 0.75))
            || !self.has_flags(n, Flags::NO_INFS | Flags::APPROX_FUNC)
            || !self.env.is_legal_or_custom(FSqrt, self.vt(n))
        {
            return None;
        }
        let root = self.build(n, (FSqrt, x));
        if is_quarter {
            self.rewrite(n, (FSqrt, root))
        } else {
            self.rewrite(n, (FMul, root, (FSqrt, root)))
        }
    }

    /// LLVM: `DAGCombiner::visitFNEG`.
    fn visit_fneg(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.fold_node(n));
        attempt!(self.negated_expression(x, 0).map(|(negated, _)| negated));
        if let Some((a, b)) = self.as_sole(x, FSub)
            && self.ignores_zero_sign(n)
        {
            return self.rewrite(n, (FSub, b, a));
        }
        attempt!(self.simplify_bits(n));
        self.change_sign_as_integer(n)
    }

    /// LLVM: `DAGCombiner::visitFABS`.
    pub(super) fn visit_fabs(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.fold_node(n));
        if matches!(self.op(x), FNeg | FAbs | FCopySign) {
            return self.rewrite(n, With(self.flags(n), (FAbs, self.arg(x))));
        }
        attempt!(self.simplify_bits(n));
        self.change_sign_as_integer(n)
    }

    /// `-bitcast(y)` => `bitcast(y ^ sign)`, and `abs` likewise. LLVM: `foldSignChangeInBitcast`.
    fn change_sign_as_integer(&mut self, n: Value) -> Option<Value> {
        let cast = self.arg(n);
        let y = self.as_unary(cast, Bitcast).filter(|&y| {
            self.has_one_use(cast) && self.vt(y).is_scalar_int() && self.width(y) <= 128
        })?;
        let signs = (0..self.vt(n).lanes())
            .fold(0, |signs, lane| signs | sign_mask(self.width(n)) << (lane * self.width(n)));
        self.rewrite(
            cast,
            (
                Bitcast,
                Queued(Like(
                    y,
                    if self.op(n) == FAbs { (And, y, !signs) } else { (Xor, y, signs) },
                )),
            ),
        )
    }

    /// LLVM: `DAGCombiner::visitFCOPYSIGN`.
    pub(super) fn visit_copy_sign(&mut self, n: Value) -> Option<Value> {
        let (x, sign) = self.pair(n);
        attempt!(self.fold_node(n));
        // A conversion keeps the sign.
        if matches!(self.op(sign), FpExtend | FpRound)
            && let source = self.arg(sign)
            && !self.vt(source).is_vector()
            && self.vt(source) != Vt::F128
        {
            return self.rewrite(n, (FCopySign, x, source));
        }
        self.simplify_bits(n)
    }

    /// LLVM: `visitFMinMax`.
    fn visit_float_extreme(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        attempt!(self.canonicalize_binary(n));
        let (is_min, propagates) =
            (matches!(op, FMinNum | FMinimum | FMinimumNum), matches!(op, FMinimum | FMaximum));
        let limit = self.splat_float(b, false)?;
        if limit.is_nan() {
            let wins = propagates || limit.is_signaling() && matches!(op, FMinNum | FMaxNum);
            return Some(if wins {
                self.dag.float_constant(limit.quieted(), self.vt(n))
            } else {
                a
            });
        }
        let is_finite_limit =
            self.has_flags(n, Flags::NO_INFS) && limit.abs() == Float::largest(limit.kind());
        if !(limit.is_infinite() || is_finite_limit) {
            return None;
        }
        let (absorbs, no_nans) = (is_min == limit.is_negative(), self.has_flags(n, Flags::NO_NANS));
        // A NaN, if only a signaling one, gets past the limit in all but these.
        let ignores_nans =
            if absorbs { matches!(op, FMinimumNum | FMaximumNum) } else { propagates };
        (no_nans || ignores_nans).then_some(if absorbs { b } else { a })
    }
}
