//! Rules for `Select` and `VSelect`.

use super::expr::Site;
use super::prelude::*;
use crate::dag::TypeAction;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitSELECT`.
    pub(super) fn visit_select(&mut self, n: Value) -> Option<Value> {
        let ((c, yes, no), flags) = (self.triple(n), self.flags(n));
        attempt!(self.dag.simplify_select(c, yes, no));
        attempt!(self.select_as_logic(n));
        if let Some(inverse) = self.as_not(c) {
            return self.rewrite(n, With(flags, (Select, inverse, no, yes)));
        }
        attempt!(self.select_of_constants(n));
        attempt!(self.select_of_loads(n, yes, no));
        attempt!(self.split_condition(n));
        if self.op(c) == USubO && (yes == c.result(0) || no == c.result(0)) {
            attempt!(self.select_as_distance(n, self.arg(c), self.operand(c, 1), Cond::Ult));
        }
        if let Some((a, b, cond)) = self.as_setcc(c) {
            if self.has_one_use(c) {
                attempt!(self.select_as_float_extreme(n, a, b, cond));
            }
            attempt!(self.select_as_distance(n, a, b, cond));
            attempt!(self.select_by_comparison(n, (a, b, cond)));
            attempt!(self.select_as_umin(n, a, b, cond));
        }
        if self.vt(n).is_vector() { None } else { self.select_of_binaries(n) }
    }

    /// A select of booleans with a constant arm is logic. LLVM: `foldBoolSelectToLogic`.
    fn select_as_logic(&mut self, n: Value) -> Option<Value> {
        let (c, yes, no) = self.triple(n);
        if self.vt(c) != self.vt(n) || self.width(n) != 1 {
            return None;
        }
        let frozen = |arm| At(arm, (Freeze, arm));
        if c == yes || self.is_one_imm(yes) {
            self.rewrite(n, (Or, c, frozen(no)))
        } else if c == no || self.is_zero_imm(no) {
            self.rewrite(n, (And, c, frozen(yes)))
        } else if self.is_one_imm(no) {
            self.rewrite(n, (Or, Not(c), frozen(yes)))
        } else {
            self.is_zero_imm(yes).then(|| self.build(n, (And, Not(c), frozen(no))))
        }
    }

    /// A choice between 0 and ±1 is an extension. LLVM: `foldSelectOfConstants`.
    fn select_of_constants(&mut self, n: Value) -> Option<Value> {
        let ((c, yes, no), ones) = (self.triple(n), low_mask(self.width(n)));
        let arms = (self.imm(yes)?, self.imm(no)?);
        if self.vt(c) != Vt::I1 || self.legal_operations() {
            return None;
        }
        match arms {
            (1, 0) => self.rewrite(n, Resize(ZeroExtend, c)),
            (yes, 0) if yes == ones => self.rewrite(n, Resize(SignExtend, c)),
            (0, 1) => self.rewrite(n, Resize(ZeroExtend, Like(c, Not(c)))),
            (0, no) if no == ones => self.rewrite(n, Resize(SignExtend, Like(c, Not(c)))),
            _ => None,
        }
    }

    /// Trades `And` and `Or` of conditions for nested selects, or the reverse where the type is
    /// split and each select would be doubled.
    fn split_condition(&mut self, n: Value) -> Option<Value> {
        let ((c, yes, no), flags) = (self.triple(n), self.flags(n));
        let nests =
            !matches!(self.env.type_action(self.vt(n)), TypeAction::Expand | TypeAction::Split);
        if self.vt(c) != Vt::I1 {
            return None;
        }
        if matches!(self.op(c), And | Or) && self.has_one_use(c) {
            let (first, second) = self.pair(c);
            let inner = self.build(n, With(flags, (Select, second, yes, no)));
            if nests || !self.is_unused(inner) {
                let (yes, no) = if self.op(c) == And { (inner, no) } else { (yes, inner) };
                return self.rewrite(n, With(flags, (Select, first, yes, no)));
            }
            self.delete_if_unused(inner.node);
        }
        for (inner, op, shared) in [(yes, And, 2), (no, Or, 1)] {
            if self.op(inner) != Select
                || !self.has_one_use(inner)
                || self.operand(inner, shared) != self.operand(n, shared)
            {
                continue;
            }
            let (second, yes, no) = self.triple(inner);
            let joined = if nests {
                self.merge_comparisons(Site { at: self.loc(n), vt: Vt::I1 }, op, c, second)
            } else {
                self.rewrite(n, Like(c, (op, c, second)))
            };
            if let Some(joined) = joined {
                return self.rewrite(n, With(flags, (Select, joined, yes, no)));
            }
        }
        None
    }

    /// The value of a float comparison's lesser or greater operand. LLVM: `combineMinNumMaxNum`.
    fn select_as_float_extreme(
        &mut self,
        n: Value,
        a: Value,
        b: Value,
        cond: Cond,
    ) -> Option<Value> {
        let ((_, yes, no), vt) = (self.triple(n), self.vt(n));
        let is_less = cond.holds_for(std::cmp::Ordering::Less);
        let ordinary = self.has_flags(n, Flags::NO_NANS)
            || self.is_never_nan(yes, false, 0) && self.is_never_nan(no, false, 0);
        if !vt.is_float()
            || !(self.has_flags(n, Flags::NO_SIGNED_ZEROS) || self.env.no_signed_zeros)
            || !ordinary
            || is_less == cond.holds_for(std::cmp::Ordering::Greater)
            || other_than((a, b), yes) != Some(no)
        {
            return None;
        }
        let op = if is_less == (a == yes) { FMinNum } else { FMaxNum };
        self.env
            .is_legal_or_custom(op, self.env.transform_to(vt))
            .then(|| self.build(n, (op, a, b)))
    }

    /// `a > b ? a - b : b - a` => `abd(a, b)`. LLVM: `foldSelectToABD`.
    fn select_as_distance(&mut self, n: Value, a: Value, b: Value, cond: Cond) -> Option<Value> {
        let (_, yes, no) = self.triple(n);
        let (greater, less) =
            if cond.holds_for(std::cmp::Ordering::Greater) { (a, b) } else { (b, a) };
        // The subtraction of a constant has become an addition by now.
        let less_constant = |arm| {
            let (x, addend) = self.as_binary_imm(arm, Add)?;
            let y = other_than((a, b), x)?;
            (self.splat_imm(y)? == negated(addend, self.width(x))).then_some((x, y))
        };
        let terms = |arm| {
            self.as_binary(arm, Sub).or(self.as_binary(arm, USubO)).or_else(|| less_constant(arm))
        };
        let (yes, no) = (terms(yes)?, terms(no)?);
        if !(cond.is_signed() || cond.is_unsigned())
            || self.legal_operations()
            || yes != (no.1, no.0)
        {
            return None;
        }
        let distance = (if cond.is_signed() { AbdS } else { AbdU }, a, b);
        if yes == (greater, less) {
            return self.rewrite(n, distance);
        }
        (no == (greater, less) && self.op(self.arg(n)) == USubO)
            .then(|| self.build(n, Neg(distance)))
    }

    /// `a >u c ? a + ~c : a` => `umin(a + ~c, a)`, and its mirror. LLVM: `foldSelectToUMin`.
    fn select_as_umin(&mut self, n: Value, a: Value, b: Value, cond: Cond) -> Option<Value> {
        let ((_, yes, no), c) = (self.triple(n), self.splat_imm(b)?);
        let (sum, kept, addend) = match cond {
            Cond::Ugt => (yes, no, !c),
            Cond::Ult => (no, yes, c.wrapping_neg()),
            _ => return None,
        };
        if kept != a
            || self.as_binary_imm(sum, Add)? != (a, addend & low_mask(self.width(a)))
            || !self.has(UMin, self.vt(n))
        {
            return None;
        }
        let sum = self.build(n, (Add, a, addend));
        self.rewrite(n, if cond == Cond::Ugt { (UMin, sum, a) } else { (UMin, a, sum) })
    }

    /// `c ? x op z : y op z` => `(c ? x : y) op z`. LLVM: `foldSelectOfBinops`.
    fn select_of_binaries(&mut self, n: Value) -> Option<Value> {
        let (c, yes, no) = self.triple(n);
        let op = self.op(yes);
        if !op.is_binary()
            || op != self.op(no)
            || self.num_values(yes) != 1
            || ![c, yes, no].into_iter().all(|x| self.node_has_one_use(x))
        {
            return None;
        }
        let ((a, b), (x, y), flags) =
            (self.pair(yes), self.pair(no), self.flags(yes) & self.flags(no));
        if b == y {
            return self.rewrite(n, With(flags, (op, (Select, c, a, x), b)));
        }
        (a == x && self.vt(b) == self.vt(y))
            .then(|| self.build(n, With(flags, (op, a, Like(b, (Select, c, b, y))))))
    }

    /// `c ? load(p) : load(q)` => `load(c ? p : q)`. LLVM: `SimplifySelectOps`.
    pub(super) fn select_of_loads(&mut self, n: Value, yes: Value, no: Value) -> Option<Value> {
        let c = self.arg(n);
        // `x < 0 ? NaN : sqrt(x)` => `sqrt(x)`
        if self.op(no) == FSqrt
            && self.splat_float(yes, false).is_some_and(|x| x.is_nan())
            && let Some((x, zero, Cond::Olt | Cond::Ult | Cond::Lt)) = self.as_setcc(c)
            && x == self.arg(no)
            && self.splat_float(zero, false).is_some_and(|x| x.is_zero())
        {
            return self.replace(n, &[no]);
        }
        if self.op(n) != Select
            || [yes, no].into_iter().any(|x| self.op(x) != Load || !self.has_one_use(x))
        {
            return None;
        }
        let (first, second, (p, q)) =
            (*self.mem(yes)?, *self.mem(no)?, (self.address(yes), self.address(no)));
        let ext = match (first.ext, second.ext) {
            (LoadExt::Any, ext) | (ext, LoadExt::Any) => ext,
            (ext, other) => (ext == other).then_some(ext)?,
        };
        let feeds_condition =
            |load: Value| self.is_used(load.result(1)) && self.depends_on(c, load, 8192);
        if self.arg(yes) != self.arg(no)
            || !first.is_simple()
            || !second.is_simple()
            || first.vt != second.vt
            || first.space != second.space
            || self.vt(p) != self.vt(q)
            || [p, q].into_iter().any(|x| self.op(x) == TargetFrameIndex)
            || both_ways((yes, no)).into_iter().any(|(x, y)| {
                self.is_used(y.result(1)) && self.depends_on(x, y, 8192) || feeds_condition(x)
            })
        {
            return None;
        }
        // A poison condition must not become a poison address.
        let c = self.dag.freeze(c);
        let address = self.build(n, Like(p, (Select, c, p, q)));
        let mem = Mem {
            flags: first.flags & second.flags,
            ..Mem::new(first.vt, first.space, first.align().min(second.align()))
        };
        let load = self.dag.ext_load(ext, self.loc(n), self.vt(n), self.arg(yes), address, mem);
        self.replace(n, &[load]);
        for old in [yes, no] {
            self.replace(old, &[load, load.result(1)]);
        }
        Some(n)
    }

    /// LLVM: `DAGCombiner::visitVSELECT`.
    pub(super) fn visit_vector_select(&mut self, n: Value) -> Option<Value> {
        let ((c, yes, no), vt) = (self.triple(n), self.vt(n));
        attempt!(self.dag.simplify_select(c, yes, no));
        attempt!(self.select_as_logic(n));
        if let Some(inverse) = self.as_not(c) {
            return self.rewrite(n, With(self.flags(n), (Select, inverse, no, yes)));
        }
        if let Some((a, b, cond)) = self.as_setcc(c) {
            // `a < 0 ? -a : a` => `abs(a)`
            let (zero, ones) = (self.is_zero_imm(b), self.is_ones_imm(b));
            let is_abs = match cond {
                Cond::Gt | Cond::Ge => {
                    (zero || ones && cond == Cond::Gt)
                        && yes == a
                        && self.as_negation(no) == Some(a)
                }
                Cond::Lt | Cond::Le => zero && no == a && self.as_negation(yes) == Some(a),
                _ => false,
            };
            if is_abs && self.env.is_legal_or_custom(Abs, vt) {
                return self.rewrite(n, (Abs, a));
            } else if is_abs {
                let sign = self.build(n, Queued((Sra, a, By(vt.scalar_bits() - 1))));
                return self.rewrite(n, (Xor, Queued((Add, a, sign)), sign));
            }
            if self.has_one_use(c) {
                attempt!(self.select_as_float_extreme(n, a, b, cond));
            }
            attempt!(self.select_as_distance(n, a, b, cond));
            attempt!(self.select_as_umin(n, a, b, cond));
            // `a < 0 ? x : 0` and `a < 0 ? -1 : x` use the sign as a mask.
            if cond == Cond::Lt && zero && self.vt(a) == vt && self.has_one_use(c) {
                let sign = (Sra, a, By(vt.scalar_bits() - 1));
                if self.is_zero_imm(no) {
                    return self.rewrite(n, (And, sign, At(yes, (Freeze, yes))));
                } else if self.is_ones_imm(yes) {
                    return self.rewrite(n, (Or, sign, At(no, (Freeze, no))));
                }
            }
        }
        attempt!(self.select_of_loads(n, yes, no));
        self.simplify_lanes(n)
    }

    /// LLVM: `SimplifySelect`.
    fn select_by_comparison(&mut self, n: Value, test: (Value, Value, Cond)) -> Option<Value> {
        let (c, yes, no) = self.triple(n);
        let simpler =
            self.simplify_choice(Site { at: self.loc(n), vt: self.vt(n) }, test, yes, no, false)?;
        let Some([a, b, yes, no, cond]) = self.as_op(simpler, SelectCc) else {
            return Some(simpler);
        };
        let flags = self.flags(c);
        let test = self.build(c, With(flags, (SetCc, a, b, cond)));
        self.rewrite(simpler, With(flags, (Select, Queued(test), yes, no)))
    }
}
