//! Negates a float expression without a `FNeg`, where that is free or saves one.
//! LLVM: `TargetLowering::getNegatedExpression`.

use super::prelude::*;
use crate::dag::analysis::MAX_DEPTH;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    Cheaper,
    Neutral,
}

impl Combiner<'_> {
    pub(super) fn ignores_zero_sign(&self, n: Value) -> bool {
        self.env.no_signed_zeros || self.has_flags(n, Flags::NO_SIGNED_ZEROS)
    }

    /// Whether no user of `n` can tell the two zeros apart. LLVM: `canIgnoreSignBitOfZero`.
    pub(super) fn hides_zero_sign(&self, n: Value) -> bool {
        let hides = |found: crate::dag::Use| match self.op(found.user) {
            SetCc | FAbs | FpToSint | FpToUint => true,
            FCopySign => found.operand == 0,
            FAdd | FSub => self.is_never_zero_float(self.operand(found.user, 1 - found.operand)),
            _ => false,
        };
        self.has_flags(n, Flags::NO_SIGNED_ZEROS)
            || self.uses(n).nth(2).is_none() && self.uses(n).all(hides)
    }

    /// Deletes a trial result that nothing has come to use.
    pub(super) fn discard(&mut self, trial: Option<(Value, Cost)>) {
        if let Some((value, _)) = trial
            && self.is_unused(value)
            && !self.is_deleted(value)
        {
            self.dag.remove_dead_node(value.node);
        }
    }

    /// `-value`, if it takes fewer operations than `value`.
    pub(super) fn cheaper_negation(&mut self, value: Value) -> Option<Value> {
        let trial = self.negated_expression(value, 0);
        if let Some((negated, Cost::Cheaper)) = trial {
            return Some(negated);
        }
        self.discard(trial);
        None
    }

    /// The negations of two values; the first is kept alive while the second is tried.
    pub(super) fn negate_both(
        &mut self,
        a: Value,
        b: Value,
        depth: u32,
    ) -> [Option<(Value, Cost)>; 2] {
        let first = self.negated_expression(a, depth);
        let handle = first.map(|(value, _)| self.dag.hold(value));
        let second = self.negated_expression(b, depth);
        handle.map(|handle| self.dag.release(handle));
        [first, second]
    }

    /// Operands whose product or sum has the opposite sign: the cheaper of the two is negated.
    fn negate_one(&mut self, a: Value, b: Value, depth: u32) -> Option<(usize, Value, Cost)> {
        let [first, second] = self.negate_both(a, b, depth);
        let take_first =
            first.is_some_and(|(_, cost)| second.is_none_or(|(_, other)| cost <= other));
        let ((value, cost), unused) = if take_first { (first?, second) } else { (second?, first) };
        let handle = self.dag.hold(value);
        self.discard(unused);
        self.dag.release(handle);
        Some((usize::from(!take_first), value, cost))
    }

    pub(super) fn negated_expression(&mut self, v: Value, depth: u32) -> Option<(Value, Cost)> {
        let (op, flags) = (self.op(v), self.flags(v));
        if op == FNeg {
            return Some((self.arg(v), Cost::Cheaper));
        }
        if depth > MAX_DEPTH || !self.has_one_use(v) && op != ConstantFp {
            return None;
        }
        let depth = depth + 1;
        match op {
            ConstantFp => {
                let negated = self.dag.float_constant(-self.const_float(v)?, self.vt(v));
                (self.has_one_use(v) || !self.is_unused(negated))
                    .then_some((negated, Cost::Neutral))
            }
            BuildVector if self.is_float_constants(v) && !self.legal_operations() => {
                Some((self.dag.fold_constants(FNeg, self.loc(v), self.vt(v), &[v])?, Cost::Neutral))
            }
            FAdd if self.ignores_zero_sign(v) && self.allows_custom(FSub, self.vt(v)) => {
                let (side, negated, cost) =
                    self.negate_one(self.arg(v), self.operand(v, 1), depth)?;
                Some((self.build(v, With(flags, (FSub, negated, self.operand(v, 1 - side)))), cost))
            }
            FSub if self.ignores_zero_sign(v) => match self.pair(v) {
                (zero, b) if self.splat_float(zero, true).is_some_and(|x| x.is_zero()) => {
                    Some((b, Cost::Cheaper))
                }
                (a, b) => Some((self.build(v, With(flags, (FSub, b, a))), Cost::Neutral)),
            },
            FMul | FDiv => {
                let mut operands: [Value; 2] = self.args(v);
                let (side, negated, cost) = self.negate_one(operands[0], operands[1], depth)?;
                // `x * 2.0` is about to become a sum.
                if side == 1
                    && op == FMul
                    && self.splat_float(operands[1], false).is_some_and(|x| x.is_exactly(2.0))
                {
                    return None;
                }
                operands[side] = negated;
                Some((self.build(v, With(flags, (op, operands[0], operands[1]))), cost))
            }
            Fma if self.ignores_zero_sign(v) => {
                let mut operands: [Value; 3] = self.args(v);
                let (addend, addend_cost) = self.negated_expression(operands[2], depth)?;
                let handle = self.dag.hold(addend);
                let factor = self.negate_one(operands[0], operands[1], depth);
                self.dag.release(handle);
                let (side, negated, cost) = factor?;
                operands[side] = negated;
                Some((
                    self.build(v, With(flags, (op, operands[0], operands[1], addend))),
                    cost.min(addend_cost),
                ))
            }
            FpExtend | FSin | FpRound => {
                let mut operands = Values::from_slice(self.operands(v));
                let cost;
                (operands[0], cost) = self.negated_expression(operands[0], depth)?;
                Some((self.build(v, (op, &*operands)), cost))
            }
            Select | VSelect => {
                let (c, yes, no) = self.triple(v);
                match self.negate_both(yes, no, depth) {
                    [Some((yes, first)), Some((no, second))]
                        if first.min(second) == Cost::Cheaper =>
                    {
                        Some((self.build(v, (op, c, yes, no)), Cost::Cheaper))
                    }
                    trials => {
                        trials.into_iter().for_each(|trial| self.discard(trial));
                        None
                    }
                }
            }
            _ => None,
        }
    }

    /// `-a` and `-b`, if negating both saves an operation.
    pub(super) fn cheaper_negations(&mut self, a: Value, b: Value) -> Option<(Value, Value)> {
        let (first, cost) = self.negated_expression(a, 0)?;
        let handle = self.dag.hold(first);
        let second = self.negated_expression(b, 0);
        self.dag.release(handle);
        second
            .filter(|&(_, other)| cost.min(other) == Cost::Cheaper)
            .map(|(second, _)| (first, second))
    }
}
