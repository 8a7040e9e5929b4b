//! Rules that `And`, `Or` and `Xor` share.

use super::expr::Place;
use super::prelude::*;

impl Combiner<'_> {
    /// `f(x) op f(y)` => `f(x op y)`. LLVM: `hoistLogicOpWithSameOpcodeHands`.
    pub(super) fn hoist_same_hands(&mut self, n: Value) -> Option<Value> {
        let (op, vt, (a, b)) = (self.op(n), self.vt(n), self.pair(n));
        let hand = self.op(a);
        if hand != self.op(b) || self.is_leaf(a) {
            return None;
        }
        let (x, y) = (self.arg(a), self.arg(b));
        let inner = self.vt(x);
        let (any_dies, both_die) = (
            self.has_one_use(a) || self.has_one_use(b),
            self.has_one_use(a) && self.has_one_use(b),
        );
        let same = |index| self.operand(a, index) == self.operand(b, index);
        if inner != self.vt(y) {
            return None;
        }
        match hand {
            ZeroExtend | SignExtend | AnyExtend | SignExtendInReg => {
                let supported = !(vt.is_vector() || self.legal_operations())
                    || self.env.is_legal_or_custom(op, inner);
                if !any_dies || !supported || hand == AnyExtend && !self.allows_type(inner) {
                    return None;
                }
                if hand == SignExtendInReg {
                    return same(1).then(|| self.build(n, (hand, (op, x, y), self.operand(a, 1))));
                }
                self.rewrite(
                    n,
                    (hand, As(inner, With(self.flags(n) & Flags::DISJOINT, (op, x, y)))),
                )
            }
            Truncate if any_dies && self.allows(op, inner) && self.env.is_type_legal(inner) => {
                self.rewrite(n, (hand, As(inner, (op, x, y))))
            }
            Shl | Srl | Sra | And if same(1) && both_die => {
                self.rewrite(n, (hand, (op, x, y), self.operand(a, 1)))
            }
            Bswap if both_die => self.rewrite(n, (hand, (op, x, y))),
            Fshl | Fshr if same(2) && both_die => self.rewrite(
                n,
                (
                    hand,
                    (op, x, y),
                    (op, self.operand(a, 1), self.operand(b, 1)),
                    self.operand(a, 2),
                ),
            ),
            Bitcast | ScalarToVector if self.level <= Level::AfterTypes && inner.is_int() => {
                let loses_register = vt.is_vector()
                    && self.env.is_type_legal(vt)
                    && !inner.is_vector()
                    && !self.env.is_type_legal(inner);
                (!loses_register).then(|| self.build(n, (hand, As(inner, (op, x, y)))))
            }
            VectorShuffle
                if self.level < Level::AfterOperations
                    && both_die
                    && self.mask(a) == self.mask(b) =>
            {
                let side = [1, 0].into_iter().find(|&side| same(side))?;
                let (shared, mask) = (self.operand(a, side), self.mask(a).to_vec());
                let shared =
                    if op == Xor && !self.is_undef(shared) { self.build(n, 0) } else { shared };
                let merged =
                    self.build(n, (op, self.operand(a, 1 - side), self.operand(b, 1 - side)));
                let (first, second) = if side == 1 { (merged, shared) } else { (shared, merged) };
                Some(self.dag.shuffle(self.loc(n), first, second, &mask))
            }
            _ => None,
        }
    }

    pub(super) fn are_complements(&self, a: Value, b: Value) -> bool {
        self.as_not(a) == Some(b) || self.as_not(b) == Some(a)
    }

    /// The comparison that `value` computes as 0 or -1. LLVM: `isSetCCEquivalent`.
    pub(super) fn as_comparison(&self, value: Value) -> Option<(Value, Value, Cond)> {
        attempt!(self.as_setcc(value));
        let [a, b, yes, no, cond] = self.as_op(value, SelectCc)?;
        (self.is_ones_imm(yes) && self.is_zero_imm(no)).then(|| (a, b, self.cond_of(cond)))
    }

    /// Two comparisons joined by `And` or `Or` as one. LLVM: `foldLogicOfSetCCs`.
    pub(super) fn merge_comparisons(
        &mut self,
        n: impl Place,
        op: Op,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        let ((a, b, first), (mut c, mut d, mut second)) =
            (self.as_comparison(left)?, self.as_comparison(right)?);
        let (is_and, vt) = (op == And, self.vt(a));
        if self.width(left) != 1 || vt != self.vt(c) {
            return None;
        }
        if b == d && first == second && vt.is_int() {
            // Tests of all bits or of the sign bits look at one merged value.
            let merge = match (is_and, first, self.is_zero_imm(b), self.is_ones_imm(b)) {
                (true, Cond::Eq, true, _)
                | (true, Cond::Gt, _, true)
                | (false, Cond::Ne | Cond::Lt, true, _) => Some(Or),
                (true, Cond::Eq, _, true)
                | (true, Cond::Lt, true, _)
                | (false, Cond::Ne | Cond::Gt, _, true) => Some(And),
                _ => None,
            };
            if let Some(merge) = merge {
                return self.rewrite(n, Compare(Queued(At(left, As(vt, (merge, a, c)))), first, b));
            }
        }
        // `a != 0 && a != -1` => `a + 1 >=u 2`
        if a == c
            && first == second
            && first == if is_and { Cond::Ne } else { Cond::Eq }
            && vt.is_scalar_int()
            && vt.bits() > 1
            && both_ways((b, d)).into_iter().any(|(x, y)| self.is_zero(x) && self.is_all_ones(y))
        {
            return self.rewrite(
                n,
                Compare(
                    Queued(At(left, As(vt, (Add, a, 1)))),
                    if is_and { Cond::Uge } else { Cond::Ult },
                    2,
                ),
            );
        }
        if a == d && b == c {
            (c, d, second) = (d, c, second.swapped());
        }
        let cond =
            if is_and { first.and(second, vt.is_int()) } else { first.or(second, vt.is_int()) }?;
        (a == c && b == d && self.allows_compare(cond, vt) && self.allows(SetCc, vt))
            .then(|| self.build(n, Compare(a, cond, b)))
    }

    /// `x < c || y < c` => `min(x, y) < c`, and its kin. LLVM: `foldAndOrOfSETCC`.
    pub(super) fn compare_extreme(&mut self, n: Value) -> Option<Value> {
        let (left, right) = self.pair(n);
        let ((a, b, first), (c, d, second)) = (self.as_setcc(left)?, self.as_setcc(right)?);
        let (vt, is_or) = (self.vt(a), self.op(n) == Or);
        let orders = first.holds_for(std::cmp::Ordering::Less)
            != first.holds_for(std::cmp::Ordering::Greater);
        if !self.has_one_use(left) || !self.has_one_use(right) || !orders {
            return None;
        }
        let (common, x, y, cond) = match () {
            () if first == second && a == c => (a, b, d, first.swapped()),
            () if first == second && b == d => (b, a, c, first),
            () if first == second.swapped() && a == d => (a, b, c, second),
            () if first == second.swapped() && c == b => (b, a, d, first),
            () => return None,
        };
        let takes_min = cond.holds_for(std::cmp::Ordering::Less) == is_or;
        let op = if vt.is_int() {
            // Sign tests are cheaper as logic.
            let tests_sign = cond == Cond::Lt && self.is_zero_imm(common)
                || cond == Cond::Gt && self.is_ones_imm(common);
            let ops = if cond.is_signed() { [SMax, SMin] } else { [UMax, UMin] };
            (!tests_sign && self.env.is_legal(UMax, vt)).then_some(ops[usize::from(takes_min)])?
        } else {
            // `minnum` drops a NaN, which is right only if that operand's test cannot decide the result.
            (cond.when_unordered() == Some(!is_or) && self.env.is_legal_or_custom(FMaxNum, vt))
                .then_some(if takes_min { FMinNum } else { FMaxNum })?
        };
        let flags = self.flags(left) & self.flags(right);
        let (extreme, cond) = (self.build(n, As(vt, With(flags, (op, x, y)))), self.dag.cond(cond));
        self.rewrite(n, With(flags, (SetCc, extreme, common, cond)))
    }

    /// `((x << k) op z) op (y << k)` => `((x op y) << k) op z`. LLVM: `foldLogicOfShifts`.
    pub(super) fn merge_shifts(&mut self, n: Value, inner: Value, shift: Value) -> Option<Value> {
        let (op, shift_op) = (self.op(n), self.op(shift));
        let operands = self.as_sole(inner, op).filter(|_| matches!(shift_op, Shl | Srl | Sra))?;
        let (y, k) = self.as_sole(shift, shift_op)?;
        let (x, z) = both_ways(operands).into_iter().find_map(|(first, z)| {
            self.as_sole(first, shift_op).filter(|first| first.1 == k).map(|first| (first.0, z))
        })?;
        self.rewrite(n, (op, (shift_op, (op, x, y), k), z))
    }

    /// [`Self::merge_shifts`] with the operands in either order.
    pub(super) fn merge_shifts_either_way(&mut self, n: Value) -> Option<Value> {
        both_ways(self.pair(n))
            .into_iter()
            .find_map(|(inner, shift)| self.merge_shifts(n, inner, shift))
    }

    /// [`Self::merge_shifts`] where the second shift is one level down too. LLVM: `foldLogicTreeOfShifts`.
    pub(super) fn merge_shift_tree(&mut self, n: Value) -> Option<Value> {
        let (op, (left, right)) = (self.op(n), self.pair(n));
        let (merged, rest) = both_ways(self.as_sole(right, op)?)
            .into_iter()
            .find_map(|(shift, rest)| Some((self.merge_shifts(n, left, shift)?, rest)))?;
        self.rewrite(n, (op, merged, rest))
    }

    /// `(m & x) | (~m & y)` => `((x ^ y) & m) ^ y`, and its dual. LLVM: `foldMaskedMerge`.
    pub(super) fn masked_merge(&mut self, n: Value) -> Option<Value> {
        let inner = if self.op(n) == Or { And } else { Or };
        let (m, plain, inverted) =
            both_ways(self.pair(n)).into_iter().find_map(|(first, second)| {
                let (m, inverted) =
                    both_ways(self.as_sole(first, inner)?).into_iter().find_map(|(not, z)| {
                        Some((self.as_not(not).filter(|_| self.has_one_use(not))?, z))
                    })?;
                Some((m, other_than(self.as_sole(second, inner)?, m)?, inverted))
            })?;
        let (x, y) = if inner == And { (plain, inverted) } else { (inverted, plain) };
        (self.vt(n).is_scalar_int() && self.width(n) > 1)
            .then(|| self.build(n, (Xor, (And, (Xor, x, y), m), y)))
    }

    /// LLVM: `DAGCombiner::visitXOR`.
    pub(super) fn visit_xor(&mut self, n: Value) -> Option<Value> {
        let ((a, b), vt, width) = (self.pair(n), self.vt(n), self.width(n));
        if self.is_undef(a) && self.is_undef(b) {
            return self.rewrite(n, 0);
        }
        attempt!([a, b].into_iter().find(|&x| self.is_undef(x)));
        attempt!(self.canonicalize_binary(n));
        if self.is_zero_imm(b) {
            return Some(a);
        }
        attempt!(self.fold_into_select(n));
        attempt!(self.reassociate(n, Xor));
        if self.allows(Or, vt) && self.have_no_common_bits(a, b) {
            return self.rewrite(n, With(Flags::DISJOINT, (Or, a, b)));
        }
        if self.allows(Add, vt) && self.imm(b) == Some(sign_mask(width)) {
            attempt!(self.visit_add_like(n));
        }
        if self.is_ones_imm(b) {
            attempt!(self.invert(n, a));
        }
        // `zext(compare) ^ 1` => `zext(compare ^ 1)`
        if let Some(test) = self.as_unary(a, ZeroExtend)
            && self.is_one(b)
            && self.has_one_use(a)
            && self.as_comparison(test).is_some()
        {
            return self.rewrite(n, (ZeroExtend, Queued(At(a, Like(test, (Xor, test, 1))))));
        }
        // `(x & b) ^ b` => `~x & b`
        if let Some((x, mask)) = self.as_sole(a, And)
            && mask == b
        {
            return self.rewrite(n, (And, Queued(At(x, Not(x))), b));
        }
        // `(x + (x >> top)) ^ (x >> top)` => `abs(x)`
        for (sum, sign) in both_ways((a, b)) {
            if let Some((x, k)) = self.as_shift(sign, Sra)
                && k + 1 == width
                && self.as_binary(sum, Add).and_then(|sum| other_than(sum, sign)) == Some(x)
                && self.allows(Abs, vt)
            {
                return self.rewrite(n, (Abs, x));
            }
        }
        if a == b {
            return self.rewrite(n, 0);
        }
        // `~(1 << k)` => `rotl(~1, k)`
        if let Some((one, k)) = self.as_binary(a, Shl)
            && self.is_all_ones(b)
            && self.is_one(one)
            && self.env.is_legal_or_custom(Rotl, vt)
        {
            return self.rewrite(n, (Rotl, !1, k));
        }
        attempt!(self.hoist_same_hands(n));
        attempt!(self.merge_shifts_either_way(n));
        attempt!(self.merge_shift_tree(n));
        self.simplify_bits(n)
    }

    /// Rules for `~x`.
    fn invert(&mut self, n: Value, x: Value) -> Option<Value> {
        if let Some((a, _, cond)) = self.as_comparison(x)
            && let inverse = cond.inverse(self.vt(a).is_int())
            && self.allows_compare(inverse, self.vt(a))
        {
            let mut operands = Values::from_slice(self.operands(x));
            *operands.last_mut()? = self.dag.cond(inverse);
            return self.rewrite(x, (self.op(x), &*operands));
        }
        // De Morgan, where one side absorbs its `not`.
        if matches!(self.op(x), And | Or) && self.has_one_use(x) && !self.vt(n).is_vector() {
            let (a, b) = self.pair(x);
            let absorbs = |side| {
                self.op(side) == Constant
                    || self.vt(n) == Vt::I1
                        && self.as_comparison(side).is_some()
                        && self.node_has_one_use(side)
            };
            if absorbs(a) || absorbs(b) {
                let (a, b) = (self.build(a, Not(a)), self.build(b, Not(b)));
                return self
                    .rewrite(n, (if self.op(x) == And { Or } else { And }, Queued(a), Queued(b)));
            }
        }
        // `~(c - y)` => `y + ~c`
        if let Some((c, y)) = self.as_binary(x, Sub)
            && let Some(c) = self.imm(c)
            && (c == 0 || self.has_one_use(x))
        {
            return self.rewrite(n, (Add, y, !c));
        }
        // `~(y - 1)` => `-y`
        let (y, c) = self.as_sole(x, Add)?;
        self.is_ones_imm(c).then(|| self.build(n, Neg(y)))
    }
}
