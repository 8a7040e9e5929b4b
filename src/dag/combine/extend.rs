//! Rules for extensions, and for assertions about extended bits.

use super::expr::Site;
use super::prelude::*;
use crate::dag::Action;

impl Combiner<'_> {
    /// Whether a rule may introduce a `SignExtendInReg` from `narrow`.
    pub(super) fn allows_in_reg(&self, narrow: Vt) -> bool {
        !self.legal_operations() || self.env.action(SignExtendInReg, narrow) == Action::Legal
    }

    /// LLVM: `tryToFoldExtendOfConstant`.
    fn extend_constant(&mut self, n: Value) -> Option<Value> {
        let (op, x) = (self.op(n), self.arg(n));
        if self.is_undef(x) || self.op(x) == Constant {
            return self.rewrite(n, (op, x));
        }
        if let Some([c, yes, no]) = self.as_op(x, Select)
            && self.op(yes) == Constant
            && self.op(no) == Constant
        {
            // Sign extension keeps -1 a mask.
            let op = if op == AnyExtend { SignExtend } else { op };
            return self.rewrite(n, (Select, c, (op, yes), (op, no)));
        }
        self.fold_node(n)
    }

    /// `ext(trunc x)` may load less, or only the part that a shift picks.
    fn narrow_truncated_load(&mut self, n: Value, truncate: Value) -> Option<Value> {
        let source = self.as_unary(truncate, Truncate)?;
        let narrow = self.narrow_load(truncate)?;
        if narrow != truncate {
            self.replace(truncate, &[narrow]);
            if !self.is_deleted(source) {
                self.queue(source);
            }
        }
        Some(n)
    }

    /// LLVM: `DAGCombiner::visitSIGN_EXTEND`.
    pub(super) fn visit_sign_extend(&mut self, n: Value) -> Option<Value> {
        let (x, vt, width) = (self.arg(n), self.vt(n), self.width(n));
        attempt!(self.extend_constant(n));
        if matches!(self.op(x), SignExtend | AnyExtend) {
            return self.rewrite(n, (SignExtend, self.arg(x)));
        }
        // `sext(sext_in_reg(trunc y))` => `sext(trunc y)` from the inner width
        if let Some(y) = self.as_unary(x, SignExtendInReg)
            && self.op(y) == Truncate
            && self.allows_type(self.inner_vt(x))
        {
            return self.rewrite(n, (SignExtend, As(self.inner_vt(x), (Truncate, y))));
        }
        attempt!(self.narrow_truncated_load(n, x));
        if let Some(y) = self.as_unary(x, Truncate) {
            if self.has_flags(x, Flags::NSW)
                || self.num_sign_bits(y) > self.width(y) - self.width(x)
            {
                return if self.width(y) > width {
                    self.rewrite(n, With(Flags::NSW | self.flags(x) & Flags::NUW, (Truncate, y)))
                } else {
                    self.rewrite(n, (SignExtend, y))
                };
            }
            if self.allows(SignExtendInReg, self.vt(x)) {
                return self.rewrite(n, (SignExtendInReg, At(x, Resize(AnyExtend, y)), self.vt(x)));
            }
        }
        attempt!(self.extend_load(n, LoadExt::Sign));
        attempt!(self.extend_extended_load(n, LoadExt::Sign));
        attempt!(self.extend_logic_of_load(n, LoadExt::Sign));
        attempt!(self.extend_sign_test(n));
        attempt!(self.extend_comparison(n));
        if self.allows(ZeroExtend, vt) && self.sign_bit_is_zero(x) {
            return self.rewrite(n, With(Flags::NON_NEG, (ZeroExtend, x)));
        }
        // `sext(-zext(y))` and `sext(zext(y) - 1)` are done in the wide type.
        if self.has_one_use(x) && self.env.is_legal_or_custom(Add, vt) {
            if let Some(y) = self.as_negation(x).and_then(|y| self.as_unary(y, ZeroExtend)) {
                return self.rewrite(n, Neg((ZeroExtend, y)));
            }
            if let Some((y, c)) = self.as_binary(x, Add)
                && self.is_ones_imm(c)
                && let Some(y) = self.as_unary(y, ZeroExtend)
            {
                return self.rewrite(n, (Add, (ZeroExtend, y), !0));
            }
        }
        // `sext(!bit)` => `zext(bit) - 1`
        if let Some(bit) = self.as_not(x)
            && self.vt(x) == Vt::I1
            && self.has_one_use(x)
            && self.allows(ZeroExtend, vt)
            && self.allows(Add, vt)
        {
            return match self.visit_xor(x) {
                Some(simpler) if simpler == x => Some(n),
                Some(simpler) => self.rewrite(n, (SignExtend, simpler)),
                None => self.rewrite(n, (Add, (ZeroExtend, bit), !0)),
            };
        }
        self.extend_select_of_loads(n, LoadExt::Sign)
    }

    /// `ext(x > -1)` => `~x >> top`. LLVM: `foldExtendedSignBitTest`.
    fn extend_sign_test(&mut self, n: Value) -> Option<Value> {
        let test = self.arg(n);
        let (x, ones, Cond::Gt) = self.as_setcc(test)? else { return None };
        let applies = !self.legal_operations()
            && self.has_one_use(test)
            && self.vt(test) == Vt::I1
            && self.is_all_ones(ones)
            && self.vt(x) == self.vt(n);
        applies.then(|| {
            self.build(
                n,
                (if self.op(n) == SignExtend { Sra } else { Srl }, Not(x), By(self.width(n) - 1)),
            )
        })
    }

    /// LLVM: `DAGCombiner::visitZERO_EXTEND`.
    pub(super) fn visit_zero_extend(&mut self, n: Value) -> Option<Value> {
        let (x, vt) = (self.arg(n), self.vt(n));
        attempt!(self.extend_constant(n));
        if matches!(self.op(x), ZeroExtend | AnyExtend) {
            return self
                .rewrite(n, With(self.flags(x) & Flags::NON_NEG, (ZeroExtend, self.arg(x))));
        }
        // The bits that were cut and would come back are zero already.
        if let Some((y, known)) = self.truncation_source(x)
            && known.bits <= 128
            && low_mask(known.bits.min(self.width(n))) & !low_mask(self.width(x)) & !known.zero == 0
        {
            return self.rewrite(n, Resize(ZeroExtend, y));
        }
        attempt!(self.narrow_truncated_load(n, x));
        attempt!(self.zero_extend_truncation(n, x));
        // `zext(trunc(y) & c)` => `y & c`
        if let Some((y, c)) = self.masked_truncation(x) {
            return self.rewrite(n, (And, At(y, Resize(AnyExtend, y)), c));
        }
        attempt!(self.extend_load(n, LoadExt::Zero));
        attempt!(self.extend_logic_of_load(n, LoadExt::Zero));
        attempt!(self.extend_field_of_load(n));
        attempt!(self.extend_extended_load(n, LoadExt::Zero));
        attempt!(self.extend_sign_test(n));
        attempt!(self.extend_comparison(n));
        // `zext(zext(y) << k)` => `zext(y) << k`, if no bit is lost
        let op = self.op(x);
        if matches!(op, Shl | Srl)
            && let Some((inner, k)) = self.as_shift(x, op)
            && let Some(y) = self.as_unary(inner, ZeroExtend)
            && self.has_one_use(x)
        {
            if op == Shl
                && k > self.width(x) - self.width(y)
                && k > self.known_bits(inner).min_leading_zeros()
            {
                return None;
            }
            return self.rewrite(n, (op, (ZeroExtend, inner), By(k)));
        }
        attempt!(self.widen_count(n));
        // `zext(abs(y))` => `zext(abs(sext(y)))` in the type that `y` will be promoted to
        let promoted = self.env.transform_to(self.vt(x));
        if let Some(y) = self.as_unary(x, Abs)
            && self.has_one_use(x)
            && !vt.is_vector()
            && promoted.bits() > self.width(x)
        {
            return self
                .rewrite(n, Resize(ZeroExtend, At(x, As(promoted, (Abs, (SignExtend, y))))));
        }
        attempt!(self.extend_select_of_loads(n, LoadExt::Zero));
        self.has_flags(n, Flags::NON_NEG)
            .then(|| self.find(SignExtend, &[vt], &[x]))?
            .map(|node| node.value(0))
    }

    fn masked_truncation(&self, x: Value) -> Option<(Value, u128)> {
        let (truncated, c) = self.as_binary(x, And)?;
        Some((self.as_unary(truncated, Truncate)?, self.imm(c)?))
    }

    /// `zext(trunc y)` => `y & mask`
    fn zero_extend_truncation(&mut self, n: Value, x: Value) -> Option<Value> {
        let (y, vt, mask) = (self.as_unary(x, Truncate)?, self.vt(n), low_mask(self.width(x)));
        if self.has_flags(n, Flags::NON_NEG)
            && (self.has_flags(x, Flags::NSW)
                || self.num_sign_bits(y) > self.width(y) - self.width(x))
        {
            return if self.width(y) > self.width(n) {
                self.rewrite(n, With(Flags::NO_WRAP, (Truncate, y)))
            } else {
                self.rewrite(n, (SignExtend, y))
            };
        }
        if vt.is_vector()
            && self.width(y) < self.width(n)
            && self.allows(And, self.vt(y))
            && self.allows(ZeroExtend, vt)
        {
            return self.rewrite(n, (ZeroExtend, Queued(Like(y, (And, y, mask)))));
        }
        let masked = self
            .allows(And, vt)
            .then(|| self.build(n, (And, Queued(Resize(AnyExtend, y)), mask)))?;
        self.dag.move_debug_values(x, &[masked]);
        Some(masked)
    }

    /// `ext(compare)` as a choice between ±1 and 0. LLVM: `foldSextSetcc`.
    fn extend_comparison(&mut self, n: Value) -> Option<Value> {
        let test = self.as_setcc(self.arg(n)).filter(|_| !self.vt(n).is_vector())?;
        let op = self.op(n);
        let site =
            Site { at: self.loc(n), vt: self.vt(if op == ZeroExtend { self.arg(n) } else { n }) };
        let (yes, no) =
            (self.build(site, if op == AnyExtend { 1 } else { !0 }), self.build(site, 0));
        let simpler = self.simplify_choice(site, test, yes, no, true)?;
        self.rewrite(n, (op, simpler))
    }

    /// `ext(ctpop(y))` => `ctpop(zext(y))`, where only the wide type has it. LLVM: `widenCtPop`.
    fn widen_count(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        let y = self.as_unary(x, Ctpop).filter(|_| self.has_one_use(x))?;
        (!self.env.is_legal_or_custom(Ctpop, self.vt(x))
            && self.env.is_legal_or_custom(Ctpop, self.vt(n)))
        .then(|| self.build(n, (Ctpop, (ZeroExtend, y))))
    }

    /// LLVM: `DAGCombiner::visitANY_EXTEND`.
    pub(super) fn visit_any_extend(&mut self, n: Value) -> Option<Value> {
        let x = self.arg(n);
        attempt!(self.extend_constant(n));
        if self.op(x).is_extend() {
            return self
                .rewrite(n, With(self.flags(x) & Flags::NON_NEG, (self.op(x), self.arg(x))));
        }
        attempt!(self.narrow_truncated_load(n, x));
        if let Some(y) = self.as_unary(x, Truncate) {
            return self.rewrite(n, Resize(AnyExtend, y));
        }
        if let Some((y, c)) = self.masked_truncation(x) {
            return self.rewrite(n, (And, Resize(AnyExtend, y), c));
        }
        attempt!(
            self.extend_load(n, if self.vt(n).is_vector() { LoadExt::Zero } else { LoadExt::Any })
        );
        attempt!(self.extend_extended_load(n, LoadExt::Any));
        attempt!(self.extend_comparison(n));
        attempt!(self.widen_count(n));
        self.extend_select_of_loads(n, LoadExt::Any)
    }

    /// LLVM: `DAGCombiner::visitSIGN_EXTEND_INREG`.
    pub(super) fn visit_sign_extend_in_reg(&mut self, n: Value) -> Option<Value> {
        let ((x, named), vt, width) = (self.pair(n), self.vt(n), self.width(n));
        let narrow = self.inner_vt(n).scalar_bits();
        if self.is_undef(x) {
            return self.rewrite(n, 0);
        }
        attempt!(self.fold_node(n));
        if self.significant_bits(x) <= narrow {
            return Some(x);
        }
        match self.op(x) {
            SignExtendInReg if narrow < self.inner_vt(x).scalar_bits() => {
                return self.rewrite(n, (SignExtendInReg, self.arg(x), named));
            }
            op @ (SignExtend | AnyExtend | ZeroExtend) if self.allows(SignExtend, vt) => {
                let y = self.arg(x);
                if if op == ZeroExtend {
                    self.width(y) == narrow
                } else {
                    self.significant_bits(y) <= narrow
                } {
                    return self.rewrite(n, (SignExtend, y));
                }
            }
            _ => {}
        }
        if self.is_zero_in(x, sign_mask(narrow)) {
            return self.rewrite(n, (And, x, low_mask(narrow)));
        }
        attempt!(self.simplify_bits(n));
        attempt!(self.narrow_load(n));
        // `sext_in_reg(y >>u k)` => `y >>s k`, if what lies above the field is its sign
        if let Some((y, k)) = self.as_shift(x, Srl)
            && k <= width - narrow
            && width - narrow - k < self.num_sign_bits(y)
        {
            return self.rewrite(n, (Sra, y, self.operand(x, 1)));
        }
        attempt!(self.sign_extend_loaded(n, x));
        let (a, b) = self.as_binary(x, Or).filter(|_| narrow <= 16)?;
        let swapped = self.match_low_byte_swap(x, a, b, false)?;
        self.rewrite(n, (SignExtendInReg, swapped, named))
    }

    /// LLVM: `visitAssertExt`.
    pub(super) fn visit_assert_extended(&mut self, n: Value) -> Option<Value> {
        let (op, x, narrow) = (self.op(n), self.arg(n), self.inner_vt(n));
        if self.op(x) == op && self.inner_vt(x) == narrow {
            return Some(x);
        }
        if !self.has_one_use(x) {
            return None;
        }
        // The stronger of two assertions moves below a truncation between them.
        if let Some(inner) = self.as_unary(x, Truncate)
            && matches!(self.op(inner), AssertSext | AssertZext)
        {
            let stronger = narrow.bits() < self.inner_vt(inner).bits();
            if self.op(inner) == op || op == AssertZext && stronger {
                let narrow = if stronger { narrow } else { self.inner_vt(inner) };
                return self.rewrite(n, (Truncate, Like(inner, (op, self.arg(inner), narrow))));
            }
        }
        // `assert_zext(assert_sext(y) & c)` => `assert_zext(y) & c`, if `c` keeps the sign
        let (inner, c) = self.as_binary_imm(x, And).filter(|_| op == AssertZext)?;
        let y = self.as_unary(inner, AssertSext).filter(|_| self.has_one_use(inner))?;
        let signed = self.inner_vt(inner).scalar_bits();
        (narrow.scalar_bits() < signed && c.trailing_ones() >= signed)
            .then(|| self.build(n, (And, (AssertZext, y, narrow), c)))
    }

    /// Moves an assertion of alignment to the term of a sum that lacks it. LLVM: `visitAssertAlign`.
    pub(super) fn visit_assert_align(&mut self, n: Value) -> Option<Value> {
        let (x, align, at) = (self.arg(n), self.index(n), self.loc(n));
        if let Some(y) = self.as_unary(x, AssertAlign) {
            return Some(self.dag.assert_align(at, y, align.max(self.index(x))));
        }
        let terms: [Value; 2] = matches!(self.op(x), Add | Sub).then(|| self.args(x))?;
        let aligned = terms.map(|term| self.known_bits(term).min_trailing_zeros() >= align.ilog2());
        if aligned == [false; 2] {
            return None;
        }
        let [a, b] = [0, 1].map(|i| {
            if aligned[i] { terms[i] } else { self.dag.assert_align(at, terms[i], align) }
        });
        self.rewrite(n, (self.op(x), a, b))
    }
}
