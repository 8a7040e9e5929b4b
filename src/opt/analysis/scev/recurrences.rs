//! Recurrences in normal form: no zero step, and those of outer loops in the start. LLVM: `getAddRecExpr`.

use super::{Kind, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;

impl ScalarEvolution<'_> {
    pub(crate) fn affine(&mut self, start: Scev, step: Scev, id: LoopId) -> Scev {
        self.affine_with(start, step, id, NoWrap::NONE)
    }

    /// A `step` that is a recurrence of the same loop gives one of higher order.
    pub(super) fn affine_with(
        &mut self,
        start: Scev,
        step: Scev,
        id: LoopId,
        flags: NoWrap,
    ) -> Scev {
        if self.loop_of(step) != Some(id) {
            return self.recurrence_with(&[start, step], id, flags);
        }
        let mut parts = self.operands(step);
        parts.insert(0, start);
        self.recurrence_with(&parts, id, flags & NoWrap::SELF)
    }

    pub(crate) fn recurrence_with(&mut self, parts: &[Scev], id: LoopId, flags: NoWrap) -> Scev {
        match *parts {
            [only] => return only,
            [ref lower @ .., last] if self.is_zero(last) => {
                return self.recurrence_with(lower, id, NoWrap::NONE);
            }
            _ => {}
        }
        // There is nothing to infer from no flags.
        let flags = if flags.is_empty() {
            flags
        } else {
            self.strengthen(Kind::Recurrence(id), parts, flags)
        };
        if self.loop_of(parts[0]).is_some()
            && let Some(swapped) = self.swap_nesting(parts, id, flags)
        {
            return swapped;
        }
        let expr = self.intern(Kind::Recurrence(id), self.ty(parts[0]), parts);
        self.add_flags(expr, flags);
        expr
    }

    /// The recurrence of an outer or earlier loop belongs in the start of the other, not around it.
    #[inline(never)]
    fn swap_nesting(&mut self, parts: &[Scev], id: LoopId, flags: NoWrap) -> Option<Scev> {
        let nested = parts[0];
        let inner = self.loop_of(nested).filter(|&inner| inner != id)?;
        if !self.loops.dominance.dominates(self.loops.header(id), self.loops.header(inner)) {
            return None;
        }
        let nested_flags = self.flags(nested);
        let mut outer_parts = Operands::from_slice(parts);
        outer_parts[0] = self.first(nested);
        outer_parts.iter().all(|&part| self.is_invariant(part, id)).then_some(())?;
        let mut inner_parts = self.operands(nested);
        inner_parts[0] =
            self.recurrence_with(&outer_parts, id, flags & (NoWrap::SELF | nested_flags));
        let is_valid = inner_parts.iter().all(|&part| self.is_invariant(part, inner));
        is_valid.then(|| {
            self.recurrence_with(&inner_parts, inner, nested_flags & (NoWrap::SELF | flags))
        })
    }

    /// What a recurrence grows by. LLVM: `getStepRecurrence`.
    pub(crate) fn step(&mut self, recurrence: Scev, id: LoopId) -> Scev {
        match *self.parts(recurrence) {
            [_, step] => step,
            _ => self.recurrence_with(&self.operands(recurrence)[1..], id, NoWrap::NONE),
        }
    }
}
