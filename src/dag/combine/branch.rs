//! Rules for conditional branches.

use super::prelude::*;

impl Combiner<'_> {
    /// LLVM: `DAGCombiner::visitBRCOND`.
    pub(super) fn visit_conditional_branch(&mut self, n: Value) -> Option<Value> {
        let ((chain, c, target), flags) = (self.triple(n), self.flags(n));
        if !self.has_one_use(c) {
            return None;
        }
        // A branch on an undefined value goes either way, frozen or not.
        if let Some(c) = self.as_unary(c, Freeze) {
            return self.rewrite(n, With(flags, (BrCond, chain, c, target)));
        }
        if let Some((a, b, cond)) = self.as_setcc(c) {
            let thawed = |x: Value, other: Value, cond: Cond| {
                let decided = |k: &crate::num::ApInt| match cond {
                    Cond::Ult | Cond::Uge => k.is_zero(),
                    Cond::Ugt | Cond::Ule => k.is_all_ones(),
                    Cond::Lt | Cond::Ge => k.is_signed_min(),
                    Cond::Gt | Cond::Le => k.is_signed_max(),
                    _ => false,
                };
                self.as_unary(x, Freeze)
                    .filter(|_| {
                        self.has_one_use(x) && self.const_int(other).is_some_and(|k| !decided(k))
                    })
                    .unwrap_or(x)
            };
            let (x, y) = (thawed(a, b, cond), thawed(b, a, cond.swapped()));
            if (x, y) != (a, b) {
                return self.rewrite(
                    n,
                    With(flags, (BrCond, chain, At(c, Like(c, Compare(x, cond, y))), target)),
                );
            }
        }
        if !matches!(self.op(c), Truncate | Srl | Xor) {
            return None;
        }
        let chain = self.dag.hold(chain);
        let rebuilt = self.as_branch_condition(c);
        let chain = self.dag.release(chain);
        let rebuilt = rebuilt.filter(|_| !self.is_deleted(n))?;
        self.rewrite(n, With(flags, (BrCond, chain, rebuilt, target)))
    }

    /// A bit test or an `Xor` as a comparison. LLVM: `rebuildSetCC`.
    pub(super) fn as_branch_condition(&mut self, mut c: Value) -> Option<Value> {
        let shift = self.as_unary(c, Truncate).filter(|&x| self.has_one_use(x)).unwrap_or(c);
        if let Some((masked, k)) = self.as_shift(shift, Srl) {
            return (self.as_binary_imm(masked, And)?.1 == 1 << k)
                .then(|| self.build(shift, As(Vt::I1, Compare(masked, Cond::Ne, 0))));
        }
        self.as_binary(c, Xor)?;
        // The `Xor` may be new, and have simplifications of its own ahead.
        let handle = self.dag.hold(c);
        for _ in 0..crate::dag::analysis::MAX_DEPTH {
            let Some(simpler) = (self.op(c) == Xor).then(|| self.visit_xor(c)).flatten() else {
                break;
            };
            c = if simpler == c { self.operand(handle, 0) } else { simpler };
        }
        self.dag.release(handle);
        let Some((a, b)) = self.as_binary(c, Xor) else { return Some(c) };
        if self.op(a) == SetCc || self.op(b) == SetCc {
            return None;
        }
        match self.as_sole(a, Xor).filter(|_| self.is_ones_imm(b) && self.vt(a) == Vt::I1) {
            Some((x, y)) => self
                .allows_compare(Cond::Eq, self.vt(x))
                .then(|| self.build(a, Compare(x, Cond::Eq, y))),
            None => self
                .allows_compare(Cond::Ne, self.vt(a))
                .then(|| self.build(c, Compare(a, Cond::Ne, b))),
        }
    }
}
