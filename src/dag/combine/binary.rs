//! Rules that all binary operations share: folding, reassociation, and moving into selects.

use super::prelude::*;

impl Combiner<'_> {
    /// Folds constants, puts a lone constant last, and simplifies vector operands.
    #[inline]
    pub(super) fn canonicalize_binary(&mut self, n: Value) -> Option<Value> {
        let first = self.arg(n);
        let may_be_constant =
            self.is_leaf(first) || matches!(self.op(first), BuildVector | Bitcast);
        (may_be_constant || self.vt(n).is_vector()).then(|| self.canonicalize_operands(n))?
    }

    fn canonicalize_operands(&mut self, n: Value) -> Option<Value> {
        attempt!(self.fold_node(n));
        let (op, (a, b)) = (self.op(n), self.pair(n));
        let is_constant = |x| self.is_int_constants(x) || self.is_float_constants(x);
        if op.is_commutative() && is_constant(a) && !is_constant(b) {
            return self.rewrite(n, (op, b, a));
        }
        let is_float_extreme =
            self.vt(n).is_float() && !matches!(op, FAdd | FSub | FMul | FDiv | FRem);
        (self.vt(n).is_vector() && !is_float_extreme).then(|| self.simplify_vector_binary(n))?
    }

    /// A constant that rules may fold, or a vector of them as wide as its lanes.
    pub(super) fn is_constant(&self, value: Value) -> bool {
        match self.op(value) {
            Constant => !self.is_opaque(value),
            BuildVector => {
                self.is_int_constants(value) && self.width(self.arg(value)) == self.width(value)
            }
            _ => false,
        }
    }

    pub(super) fn sole_user(&self, node: Value) -> Option<Value> {
        self.users(node).next().filter(|_| self.node_has_one_use(node)).map(|user| user.value(0))
    }

    /// The operands of `value`, if it is an `op` with one use.
    pub(super) fn as_sole(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        self.as_binary(value, op).filter(|_| self.has_one_use(value))
    }

    /// `select(c, k1, k2) op k3` => `select(c, k1 op k3, k2 op k3)`. LLVM: `foldBinOpIntoSelect`.
    #[inline]
    pub(super) fn fold_into_select(&mut self, n: Value) -> Option<Value> {
        let (a, b) = self.pair(n);
        let may_apply = self.op(a) == Select || matches!(self.op(b), Select | Truncate | SetCc);
        may_apply.then(|| self.fold_into_arms(n))?
    }

    fn fold_into_arms(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b)) = (self.op(n), self.pair(n));
        let is_select = |x| self.op(x) == Select && self.has_one_use(x);
        let select_first = is_select(a);
        let (mut select, other) = if select_first { (a, b) } else { (b, a) };
        if !select_first
            && matches!(op, Shl | Sra | Srl)
            && self.has_one_use(select)
            && let Some((source, known)) = self.truncation_source(select)
            && known.max_active_bits() < self.width(select)
        {
            select = source;
        }
        if !is_select(select) {
            return None;
        }
        let (condition, yes, no) = self.triple(select);
        let is_constant = |x| self.is_constant(x) || self.is_float_constants(x);
        let is_mask = |x, y| self.is_zero_imm(x) && self.is_ones_imm(y);
        let arms = if matches!(op, And | Or) && (is_mask(yes, no) || is_mask(no, yes)) {
            [yes, no].map(|arm| if self.is_zero_imm(arm) == (op == And) { arm } else { other })
        } else if is_constant(yes) && is_constant(no) && is_constant(other) {
            let mut fold = |arm| {
                if select_first { self.fold(op, arm, other) } else { self.fold(op, other, arm) }
            };
            [fold(yes)?, fold(no)?]
        } else {
            return None;
        };
        self.rewrite(n, At(select, With(self.flags(n), (Select, condition, arms[0], arms[1]))))
    }

    /// The value that `value` is a truncation of, and what is known of it. LLVM: `isTruncateOf`.
    pub(super) fn truncation_source(&self, value: Value) -> Option<(Value, crate::num::KnownBits)> {
        if let Some(source) = self.as_unary(value, Truncate) {
            let promised =
                if self.has_flags(value, Flags::NUW) { !low_mask(self.width(value)) } else { 0 };
            return Some((source, self.known_bits(source).with_zeros(promised)));
        }
        let (source, zero, Cond::Ne) = self.as_setcc(value)? else { return None };
        let known =
            (self.width(value) == 1 && self.is_zero_imm(zero)).then(|| self.known_bits(source))?;
        (known.max_value() <= 1).then_some((source, known))
    }

    /// LLVM: `reassociateOps`.
    pub(super) fn reassociate(&mut self, n: Value, op: Op) -> Option<Value> {
        let (a, b) = self.pair(n);
        let mut regroup =
            |inner, z| (self.op(inner) == op).then(|| self.reassociate_left(n, op, inner, z))?;
        regroup(a, b).or_else(|| regroup(b, a))
    }

    /// Regroups `(x op y) op z`. LLVM: `reassociateOpsCommutative`.
    fn reassociate_left(&mut self, n: Value, op: Op, inner: Value, z: Value) -> Option<Value> {
        let vt = self.vt(n);
        let (x, y) = self.as_binary(inner, op)?;
        let shared = self.flags(n) & self.flags(inner);
        let nuw = if op == Add { shared & Flags::NUW } else { Flags::NONE };
        if self.is_int_constants(y) {
            if self.is_int_constants(z) {
                let constant = self.fold(op, y, z)?;
                return self.rewrite(n, With(nuw | shared & Flags::DISJOINT, (op, x, constant)));
            }
            if self.has_one_use(inner) {
                return self.rewrite(n, With(nuw, (op, At(inner, With(nuw, (op, x, z))), y)));
            }
        }
        match (op, other_than((x, y), z)) {
            (And | Or, Some(_)) => return Some(inner),
            (Xor, Some(rest)) => return Some(rest),
            _ => {}
        }
        if !self.has_one_use(inner) {
            return None;
        }
        // Reuse `x op z` where it exists, unless the result does too: that would go round in circles.
        for (paired, rest) in both_ways((x, y)) {
            if z != rest
                && let Some(existing) = self.find(op, &[vt], &[paired, z])
            {
                self.dag.set_flags(existing, Flags::NONE);
                if self.find(op, &[vt], &[existing.value(0), rest]).is_none() {
                    return self.rewrite(n, (op, existing.value(0), rest));
                }
            }
        }
        // Bring together comparisons with the same condition.
        let cond = |value| self.as_setcc(value).map(|(.., cond)| cond);
        if matches!(op, And | Or)
            && let (Some(cx), Some(cy), Some(cz)) = (cond(x), cond(y), cond(z))
            && cx != cy
            && (cx == cz || cy == cz)
        {
            let (paired, rest) = if cx == cz { (x, y) } else { (y, x) };
            let flags = self.flags(n);
            return self
                .rewrite(n, With(flags, (op, At(inner, With(flags, (op, paired, z))), rest)));
        }
        None
    }

    /// Whether an address with this offset from a register fits in an instruction.
    pub(super) fn is_address_offset(offset: i128) -> bool {
        i32::try_from(offset).is_ok()
    }

    /// Whether regrouping `(x + y) + c` would take `c` out of an address.
    /// LLVM: `reassociationCanBreakAddressingModePattern`.
    pub(super) fn keeps_address_offset(&self, n: Value) -> bool {
        let (inner, outer) = self.pair(n);
        let (Some((_, y)), Some(outer)) = (self.as_binary(inner, Add), self.const_i64(outer))
        else {
            return false;
        };
        if !Self::is_address_offset(outer.into()) {
            return false;
        }
        let mut users = self.users(n).map(|user| self.mem(user).is_some());
        match self.const_i64(y) {
            Some(first) => {
                !self.has_one_use(inner)
                    && !Self::is_address_offset(i128::from(first) + i128::from(outer))
                    && users.any(|is_access| is_access)
            }
            None => users.all(|is_access| is_access),
        }
    }

    /// Moves shuffles and concatenations from the operands to the result. LLVM: `SimplifyVBinOp`.
    fn simplify_vector_binary(&mut self, n: Value) -> Option<Value> {
        let (op, (a, b), flags) = (self.op(n), self.pair(n), self.flags(n));
        let is_unary_shuffle = |x| self.op(x) == VectorShuffle && self.is_undef(self.operand(x, 1));
        if !matches!(op, SDiv | UDiv | SRem | URem) {
            let one_use = self.has_one_use(a) || self.has_one_use(b) || a == b;
            let is_splat_of = |x: Value, constant: Value| {
                is_unary_shuffle(x)
                    && self.has_one_use(x)
                    && self.op(self.arg(x)) != InsertVectorElt
                    && self.mask(x).iter().all(|&lane| lane == self.mask(x)[0])
                    && self.splat_int(constant).is_some()
            };
            let sunk = if is_unary_shuffle(a)
                && is_unary_shuffle(b)
                && self.mask(a) == self.mask(b)
                && one_use
            {
                Some((a, self.arg(a), self.arg(b)))
            } else if is_splat_of(a, b) {
                Some((a, self.arg(a), b))
            } else {
                is_splat_of(b, a).then(|| (b, a, self.arg(b)))
            };
            if let Some((shuffle, x, y)) = sunk {
                let (mask, result) =
                    (self.mask(shuffle).to_vec(), self.build(n, With(flags, (op, x, y))));
                return Some(self.dag.shuffle(
                    self.loc(n),
                    result,
                    self.operand(shuffle, 1),
                    &mask,
                ));
            }
        }
        let is_padded = |x| {
            self.op(x) == ConcatVectors
                && self.operands(x)[1..]
                    .iter()
                    .all(|&part| self.is_undef(part) || self.is_int_constants(part))
        };
        if is_padded(a)
            && is_padded(b)
            && (self.has_one_use(a) || self.has_one_use(b))
            && let part = self.vt(self.arg(a))
            && part == self.vt(self.arg(b))
            && self.has(op, part)
        {
            let parts: Values = (0..self.operands(a).len())
                .map(|i| self.build(n, As(part, (op, self.operand(a, i), self.operand(b, i)))))
                .collect();
            return self.rewrite(n, (ConcatVectors, &*parts));
        }
        None
    }
}
