//! The values that counters have when their loop ends. LLVM: `getSCEVAtScope`.

use super::queries::Rewrite;
use super::{NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;

impl ScalarEvolution<'_> {
    /// `expr` with the last values of the counters whose loops are not around `scope`, where those are known.
    pub(crate) fn seen_from(&mut self, expr: Scev, scope: Option<LoopId>) -> Scev {
        let mut rule = |this: &mut Self, part: Scev| match this.loop_of(part) {
            Some(id) => {
                let last = this.nested(|this| this.recurrence_seen_from(part, id, scope));
                Rewrite::With(last.unwrap_or(part))
            }
            None if this.has_recurrence(part) => Rewrite::Descend,
            None => Rewrite::With(part),
        };
        self.rewrite(expr, NoWrap::BOTH, &mut rule).unwrap_or(expr)
    }

    fn recurrence_seen_from(&mut self, mut expr: Scev, id: LoopId, scope: Option<LoopId>) -> Scev {
        let parts: Operands =
            self.operands(expr).into_iter().map(|part| self.seen_from(part, scope)).collect();
        if parts[..] != *self.parts(expr) {
            let flags = self.flags(expr) & NoWrap::SELF;
            expr = self.recurrence_with(&parts, id, flags);
        }
        let is_finished = !scope.is_some_and(|scope| self.loops.contains_loop(id, scope));
        let count = (is_finished && self.loop_of(expr) == Some(id)).then(|| self.backedges(id));
        count.flatten().and_then(|count| self.after_steps(expr, count)).unwrap_or(expr)
    }

    /// The value of an affine recurrence after `count` steps. LLVM: `evaluateAtIteration`.
    pub(crate) fn after_steps(&mut self, recurrence: Scev, count: Scev) -> Option<Scev> {
        let (start, step, _) = self.as_affine(recurrence)?;
        let count = self.resize(count, self.ty(step), false);
        let distance = self.mul(step, count);
        Some(self.add(start, distance))
    }
}
