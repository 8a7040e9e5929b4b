//! Rules for minima, maxima, averages, absolute values and bit counts.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `visitIMINMAX`.
    pub(super) fn visit_min_max(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b), vt) = (self.op(n), self.pair(n), self.vt(n));
        if a == b {
            return Some(a);
        }
        attempt!(self.canonicalize_binary(n));
        attempt!(self.reassociate(n, op));
        // Signedness does not matter for operands that are not negative.
        let other = match op {
            SMin => UMin,
            SMax => UMax,
            UMin => SMin,
            _ => SMax,
        };
        let (illegal, clamps) = (!self.env.is_legal(op, vt), op == UMin && self.op(a) == SMax);
        if (illegal || clamps)
            && (illegal && clamps || self.env.is_legal(other, vt))
            && [a, b].into_iter().all(|x| self.is_undef(x) || self.sign_bit_is_zero(x))
        {
            return self.rewrite(n, (other, a, b));
        }
        self.simplify_bits(n)
    }

    /// LLVM: `visitAVG`.
    pub(super) fn visit_average(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        attempt!(self.canonicalize_binary(n));
        if self.is_undef(a) || a == b {
            return Some(b);
        }
        if self.is_undef(b) {
            return Some(a);
        }
        if matches!(op, AvgFloorS | AvgFloorU) && self.is_zero_imm(b) {
            return self.rewrite(n, (if op == AvgFloorS { Sra } else { Srl }, a, By(1)));
        }
        if op == AvgFloorU && !self.legal_operations() {
            for (x, positive) in both_ways((a, b)) {
                if self.is_never_zero(positive, 0) {
                    return self.rewrite(n, (AvgCeilU, x, (Add, positive, !0)));
                }
            }
        }
        (op == AvgFloorS && self.sign_bit_is_zero(a) && self.sign_bit_is_zero(b))
            .then(|| self.build(n, (AvgFloorU, a, b)))
    }

    /// LLVM: `visitABD`.
    pub(super) fn visit_distance(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        attempt!(self.canonicalize_binary(n));
        if self.is_undef(a) || self.is_undef(b) || a == b {
            return self.rewrite(n, 0);
        }
        match self.op(n) {
            _ if !self.is_zero_imm(b) => None,
            AbdU => Some(a),
            _ => self.allows(Abs, self.vt(n)).then(|| self.build(n, (Abs, a))),
        }
    }

    /// LLVM: `visitABS`.
    pub(super) fn visit_abs(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.fold_node(n));
        if self.op(x) == Abs || self.sign_bit_is_zero(x) {
            return Some(x);
        }
        self.abs_as_distance(n, n)
    }

    /// `abs(ext x - ext y)` => `zext(abd(x, y))`, in the place of `n`. LLVM: `foldABSToABD`.
    pub(super) fn abs_as_distance(&mut self, abs: Value, n: Value) -> Option<Value> {
        let (a, b) = self.as_binary(self.as_unary(abs, Abs)?, Sub)?;
        let extend = self.op(a);
        if self.op(b) != extend || !matches!(extend, ZeroExtend | SignExtend | SignExtendInReg) {
            return None;
        }
        let source =
            |x| if extend == SignExtendInReg { self.inner_vt(x) } else { self.vt(self.arg(x)) };
        let narrow = if source(a).bits() > source(b).bits() { source(a) } else { source(b) };
        let distance = if extend == ZeroExtend { AbdU } else { AbdS };
        if !self.legal_types()
            && [a, b].into_iter().all(|x| source(x) == narrow || self.has_one_use(x))
        {
            return self.rewrite(
                n,
                Resize(
                    ZeroExtend,
                    Like(abs, (ZeroExtend, As(narrow, (distance, (Truncate, a), (Truncate, b))))),
                ),
            );
        }
        (!self.legal_operations())
            .then(|| self.build(n, Resize(ZeroExtend, Like(abs, (distance, a, b)))))
    }

    /// LLVM: `visitCTLZ`, `visitCTTZ`, `visitCTPOP`.
    pub(super) fn visit_count(&mut self, n: Value) -> Option<Value> {
        let (op, x) = (self.op(n), self.arg(n));
        attempt!(self.fold_node(n));
        let unchecked = match op {
            Ctlz => CtlzZeroUndef,
            Cttz => CttzZeroUndef,
            // A shift that loses no set bit keeps their number.
            Ctpop if matches!(self.op(x), Shl | Srl) => {
                let (y, k) = self.as_shift(x, self.op(x))?;
                let lost =
                    if self.op(x) == Srl { low_mask(k) } else { high_mask(self.width(n), k) };
                return self.is_zero_in(y, lost).then(|| self.build(n, (Ctpop, y)));
            }
            _ => return None,
        };
        (self.allows(unchecked, self.vt(n)) && self.is_never_zero(x, 0))
            .then(|| self.build(n, (unchecked, x)))
    }

    /// LLVM: `visitBSWAP`.
    pub(super) fn visit_bswap(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.fold_node(n));
        attempt!(self.as_unary(x, Bswap));
        if !self.has_one_use(x) {
            return None;
        }
        if let Some(y) = self.as_unary(x, BitReverse) {
            return self.rewrite(n, (BitReverse, (Bswap, y)));
        }
        // `bswap(y << 8k)` <=> `bswap(y) >> 8k`
        for (shift, opposite) in both_ways((Shl, Srl)) {
            if let Some((y, k)) = self.as_shift(x, shift)
                && k.is_multiple_of(8)
            {
                return self.rewrite(n, (opposite, (Bswap, y), self.operand(x, 1)));
            }
        }
        // `bswap(bswap(y) & z)` => `y & bswap(z)`
        let (a, b) = self.op(x).is_logic().then(|| self.pair(x))?;
        match (self.as_unary(a, Bswap), self.as_unary(b, Bswap)) {
            (Some(y), Some(z)) => self.rewrite(n, (self.op(x), y, z)),
            (Some(y), _) if self.has_one_use(a) => self.rewrite(n, (self.op(x), y, (Bswap, b))),
            (_, Some(z)) if self.has_one_use(b) => self.rewrite(n, (self.op(x), (Bswap, a), z)),
            _ => None,
        }
    }

    /// LLVM: `visitBITREVERSE`.
    pub(super) fn visit_bit_reverse(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.fold_node(n));
        attempt!(self.as_unary(x, BitReverse));
        // `reverse(reverse(y) >> k)` <=> `y << k`
        let (opposite, (reversed, k)) = both_ways((Shl, Srl))
            .into_iter()
            .find_map(|(shift, opposite)| Some((opposite, self.as_binary(x, shift)?)))?;
        let y =
            self.as_unary(reversed, BitReverse).filter(|_| self.allows(opposite, self.vt(n)))?;
        self.rewrite(n, (opposite, y, k))
    }
}
