//! The values that counters have when their loop ends. LLVM: `getSCEVAtScope`.

use super::queries::Rewrite;
use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{InstId, Op, Value};

impl ScalarEvolution<'_> {
    /// `expr` with the last values of the counters whose loops are not around `scope`, where those are known.
    pub(crate) fn seen_from(&mut self, expr: Scev, scope: Option<LoopId>) -> Scev {
        if self.is_constant(expr) {
            return expr;
        }
        let mut rule = |this: &mut Self, part: Scev| match this.loop_of(part) {
            Some(id) => {
                let last = this.nested(|this| this.recurrence_seen_from(part, id, scope));
                Rewrite::With(last.unwrap_or(part))
            }
            None if let Kind::Unknown(Value::Inst(inst)) = this.kind(part) => {
                if !std::mem::replace(&mut this.nodes[part].known.operands_seen, true) {
                    this.nested(|this| this.analyse_operands(inst, scope));
                }
                Rewrite::With(part)
            }
            None => Rewrite::Descend,
        };
        self.rewrite(expr, NoWrap::BOTH, &mut rule).unwrap_or(expr)
    }

    /// LLVM tries to fold an unknown to a constant, up to the first operand that is none. That seldom succeeds, but an
    /// address that it analyses while the trips of its loop are being counted keeps the form that it gets then.
    fn analyse_operands(&mut self, inst: InstId, scope: Option<LoopId>) {
        let is_foldable = match self.f[inst].op {
            Op::ICmp(_) | Op::Select | Op::Gep(_) | Op::Load(_) | Op::ExtractValue(_) => true,
            Op::Call(_) => self.f.intrinsic(inst).is_some(),
            op => op.is_binary() || op.is_cast(),
        };
        let operands = self.f.parent(inst).filter(|_| is_foldable).map(|_| self.f.operands(inst));
        let variable =
            operands.and_then(|operands| operands.iter().find(|operand| !operand.is_const()));
        if let Some(&operand) = variable
            .filter(|&&operand| operand.as_inst().is_some() && self.covers(self.f.type_of(operand)))
        {
            let expr = self.get(operand);
            self.seen_from(expr, scope);
        }
    }

    fn recurrence_seen_from(&mut self, mut expr: Scev, id: LoopId, scope: Option<LoopId>) -> Scev {
        let parts = self.map_parts(expr, |this, part| this.seen_from(part, scope));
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
