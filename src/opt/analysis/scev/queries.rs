//! Questions about the shape of an expression, and rewriting it part by part.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{Holds, Kind, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Flags, InstId, Value};
use crate::num::ApInt;
use crate::opt::analysis::poison;

/// An expression of at most this size is walked as a tree, without a record of the parts that it shares.
const SMALL_TREE: u16 = 24;

/// One of at most this size is quicker to look through than to look up.
const TINY_TREE: u16 = 5;

/// The loops after whose increment a value is used.
pub(crate) type LoopSet = SmallVec<[LoopId; 2]>;

/// How an expression changes in a loop; that of a compound is the greatest of its parts'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Disposition {
    Invariant,
    Computable,
    Variant,
}

/// What to do with one part of an expression that is being rewritten.
pub(super) enum Rewrite {
    With(Scev),
    /// Rewrite its operands.
    Descend,
    Fail,
}

impl ScalarEvolution<'_> {
    /// Visits each distinct part once, the operands of those that `descend` accepts included.
    pub(crate) fn walk(&self, expr: Scev, mut descend: impl FnMut(Scev) -> bool) {
        if self.nodes[expr].size <= SMALL_TREE {
            return self.walk_tree(expr, &mut descend);
        }
        let (mut seen, mut pending) = (FxHashSet::default(), vec![expr]);
        while let Some(part) = pending.pop() {
            if seen.insert(part) && descend(part) {
                pending.extend_from_slice(self.parts(part));
            }
        }
    }

    fn walk_tree(&self, expr: Scev, descend: &mut impl FnMut(Scev) -> bool) {
        if descend(expr) {
            self.parts(expr).iter().rev().for_each(|&part| self.walk_tree(part, descend));
        }
    }

    /// Whether a recurrence of the loop is part of `expr`.
    #[inline]
    pub(crate) fn mentions_loop(&self, expr: Scev, id: LoopId) -> bool {
        self.has_recurrence(expr) && (self.loop_of(expr) == Some(id) || self.has_within(expr, id))
    }

    fn has_within(&self, expr: Scev, id: LoopId) -> bool {
        let mut found = false;
        self.walk(expr, |part| {
            found |= self.loop_of(part) == Some(id);
            !found && self.has_recurrence(part)
        });
        found
    }

    /// The inner or later of two loops. LLVM: `PickMostRelevantLoop`.
    pub(super) fn later_loop(
        &self,
        first: Option<LoopId>,
        second: Option<LoopId>,
    ) -> Option<LoopId> {
        let loops = &self.loops;
        match first.zip(second) {
            Some((a, b)) if !loops.dominance.dominates(loops.header(a), loops.header(b)) => first,
            _ => second.or(first),
        }
    }

    pub(crate) fn is_invariant(&mut self, expr: Scev, id: LoopId) -> bool {
        self.disposition(expr, id) == Disposition::Invariant
    }

    /// Whether it changes in the loop, and only through recurrences. LLVM: `hasComputableLoopEvolution`.
    pub(crate) fn is_computable(&mut self, expr: Scev, id: LoopId) -> bool {
        self.disposition(expr, id) == Disposition::Computable
    }

    #[inline]
    fn disposition(&mut self, expr: Scev, id: LoopId) -> Disposition {
        match self.holds(expr, Holds::VARYING) {
            true if self.loop_of(expr) == Some(id) => Disposition::Computable,
            true => self.find_disposition(expr, id),
            false => Disposition::Invariant,
        }
    }

    fn find_disposition(&mut self, expr: Scev, id: LoopId) -> Disposition {
        match self.kind(expr) {
            Kind::Unknown(value) if self.loops.defines(&self.f, id, value) => {
                return Disposition::Variant;
            }
            Kind::Unknown(_) => return Disposition::Invariant,
            Kind::Recurrence(own)
                if self
                    .loops
                    .dominance
                    .dominates(self.loops.header(id), self.loops.header(own)) =>
            {
                return Disposition::Variant;
            }
            Kind::Recurrence(own) if self.loops.contains_loop(own, id) => {
                return Disposition::Invariant;
            }
            _ => {}
        }
        if let Some(&known) = self.dispositions.get(&(expr, id)) {
            return known;
        }
        let parts =
            (0..self.parts(expr).len()).map(|index| self.disposition(self.parts(expr)[index], id));
        let disposition = match parts.max().unwrap_or(Disposition::Invariant) {
            Disposition::Computable if self.loop_of(expr).is_some() => Disposition::Variant,
            disposition => disposition,
        };
        self.dispositions.insert((expr, id), disposition);
        disposition
    }

    /// Whether it can be computed at the start of `block`. LLVM: `properlyDominates`.
    #[inline]
    pub(crate) fn precedes(&mut self, expr: Scev, block: BlockId) -> bool {
        self.nodes[expr].leaves == 0 || self.leaves_precede(expr, block)
    }

    fn leaves_precede(&mut self, expr: Scev, block: BlockId) -> bool {
        let dominance = &self.loops.dominance;
        match self.kind(expr) {
            Kind::Unknown(Value::Inst(inst)) => {
                return self
                    .f
                    .parent(inst)
                    .is_some_and(|own| dominance.properly_dominates(own, block));
            }
            Kind::Unknown(_) => return true,
            Kind::Recurrence(id) if !dominance.dominates(self.loops.header(id), block) => {
                return false;
            }
            _ => {}
        }
        if self.nodes[expr].size <= TINY_TREE {
            return (0..self.parts(expr).len())
                .all(|index| self.precedes(self.parts(expr)[index], block));
        } else if let Some(&known) = self.availability.get(&(expr, block)) {
            return known;
        }
        let precedes = self.operands(expr).iter().all(|&part| self.precedes(part, block));
        self.availability.insert((expr, block), precedes);
        precedes
    }

    /// LLVM: `isAvailableAtLoopEntry`.
    pub(super) fn is_available_before(&mut self, expr: Scev, id: LoopId) -> bool {
        self.is_invariant(expr, id) && self.precedes(expr, self.loops.header(id))
    }

    /// The operand of a pointer sum or recurrence that is the pointer.
    fn pointer_part(&self, expr: Scev) -> Option<usize> {
        let has_base = matches!(self.kind(expr), Kind::Add | Kind::Recurrence(_));
        self.parts(expr).iter().position(|&part| has_base && self.is_pointer(part))
    }

    /// What a pointer is an offset from.
    pub(crate) fn pointer_base(&self, mut expr: Scev) -> Scev {
        while let Some(index) = self.pointer_part(expr) {
            expr = self.parts(expr)[index];
        }
        expr
    }

    /// The distance of a pointer from its [`Self::pointer_base`].
    pub(super) fn pointer_offset(&mut self, expr: Scev) -> Scev {
        let Some(index) = self.pointer_part(expr) else { return self.int(expr, 0) };
        let mut parts = self.operands(expr);
        parts[index] = self.pointer_offset(parts[index]);
        self.rebuild(expr, &parts, NoWrap::NONE)
    }

    /// `more - less`, if they plainly differ by a constant. LLVM: `computeConstantDifference`.
    pub(crate) fn constant_difference(&self, mut more: Scev, mut less: Scev) -> Option<ApInt> {
        const MAX_ROUNDS: usize = 8;
        let bits = Some(self.bits(more)).filter(|&bits| bits == self.bits(less))?;
        (self.nodes[more].leaves == self.nodes[less].leaves).then_some(())?;
        let (mut difference, mut scale) = (ApInt::zero(bits), ApInt::one(bits));
        for _ in 0..MAX_ROUNDS {
            if more == less {
                return Some(difference);
            }
            if self.loop_of(more).is_some() && self.loop_of(less).is_some() {
                let (left, right) = (self.as_affine(more)?, self.as_affine(less)?);
                (more, less) =
                    ((left.1, left.2) == (right.1, right.2)).then_some((left.0, right.0))?;
                continue;
            }
            if let Some((left, right)) =
                self.as_pair(more, Kind::Mul).zip(self.as_pair(less, Kind::Mul))
                && let Some(factor) = self.as_constant(left.0).filter(|_| left.0 == right.0)
            {
                (more, less, scale) = (left.1, right.1, scale * factor);
                continue;
            }
            let terms = |expr| {
                if self.kind(expr) == Kind::Add { self.operands(expr) } else { smallvec![expr] }
            };
            let (mut left, mut right) = (terms(more), terms(less));
            if let Some(constant) = self.as_constant(left[0]) {
                difference += constant * &scale;
            }
            if let Some(constant) = self.as_constant(right[0]) {
                difference -= constant * &scale;
            }
            let common: Operands =
                left.iter().copied().filter(|term| right.contains(term)).collect();
            for side in [&mut left, &mut right] {
                side.retain(|term| !self.is_constant(*term) && !common.contains(term));
            }
            match (&left[..], &right[..]) {
                ([], []) => return Some(difference),
                (&[left], &[right]) if left != more && right != less => {
                    (more, less) = (left, right)
                }
                _ => return None,
            }
        }
        None
    }

    /// Rewrites `expr` from the top down. Sums and products keep those of their flags that are in `kept`.
    pub(super) fn rewrite(
        &mut self,
        expr: Scev,
        kept: NoWrap,
        rule: &mut impl FnMut(&mut Self, Scev) -> Rewrite,
    ) -> Option<Scev> {
        self.rewrite_part(expr, kept, rule, &mut FxHashMap::default())
    }

    fn rewrite_part(
        &mut self,
        expr: Scev,
        kept: NoWrap,
        rule: &mut impl FnMut(&mut Self, Scev) -> Rewrite,
        done: &mut FxHashMap<Scev, Scev>,
    ) -> Option<Scev> {
        let is_large = self.nodes[expr].size > SMALL_TREE;
        if is_large && let Some(&result) = done.get(&expr) {
            return Some(result);
        }
        let result = match rule(self, expr) {
            Rewrite::With(result) => return Some(result),
            Rewrite::Fail => return None,
            Rewrite::Descend if self.parts(expr).is_empty() => return Some(expr),
            Rewrite::Descend => {
                let mut parts = self.operands(expr);
                for part in &mut parts {
                    *part = self.rewrite_part(*part, kept, rule, done)?;
                }
                if parts[..] == *self.parts(expr) {
                    expr
                } else {
                    let flags = if kept.is_empty() { kept } else { self.flags(expr) & kept };
                    self.rebuild(expr, &parts, flags)
                }
            }
        };
        if is_large {
            done.insert(expr, result);
        }
        Some(result)
    }

    /// Moves the recurrences of the loops that `moves` accepts one iteration on, or back.
    fn shift(
        &mut self,
        expr: Scev,
        forward: bool,
        moves: &mut dyn FnMut(&Self, LoopId) -> bool,
    ) -> Scev {
        if !self.has_recurrence(expr) {
            return expr;
        }
        let mut rule = |this: &mut Self, part: Scev| {
            let Some(id) = this.loop_of(part) else {
                return if this.has_recurrence(part) {
                    Rewrite::Descend
                } else {
                    Rewrite::With(part)
                };
            };
            let mut parts = this.map_parts(part, |this, part| this.shift(part, forward, moves));
            let lower = 0..if moves(this, id) { parts.len() - 1 } else { 0 };
            if lower.is_empty() && *this.parts(part) == *parts {
                return Rewrite::With(part);
            }
            if forward {
                lower.for_each(|index| parts[index] = this.add(parts[index], parts[index + 1]));
            } else {
                lower
                    .rev()
                    .for_each(|index| parts[index] = this.sub(parts[index], parts[index + 1]));
            }
            Rewrite::With(this.recurrence_with(&parts, id, NoWrap::NONE))
        };
        self.rewrite(expr, NoWrap::NONE, &mut rule).unwrap_or(expr)
    }

    /// What `expr` is one iteration earlier in the loops that `moves` accepts. LLVM: `normalizeForPostIncUseIf`.
    pub(crate) fn step_back_if(
        &mut self,
        expr: Scev,
        mut moves: impl FnMut(&Self, LoopId) -> bool,
    ) -> Scev {
        self.shift(expr, false, &mut moves)
    }

    /// `None` if [`Self::step_forward`] would not undo it. LLVM: `normalizeForPostIncUse`.
    pub(crate) fn step_back(&mut self, expr: Scev, loops: &[LoopId]) -> Option<Scev> {
        if loops.is_empty() {
            return Some(expr);
        }
        let earlier = self.step_back_if(expr, |_, id| loops.contains(&id));
        (self.step_forward(earlier, loops) == expr).then_some(earlier)
    }

    /// LLVM: `denormalizeForPostIncUse`.
    pub(crate) fn step_forward(&mut self, expr: Scev, loops: &[LoopId]) -> Scev {
        if loops.is_empty() {
            expr
        } else {
            self.shift(expr, true, &mut |_, id| loops.contains(&id))
        }
    }

    /// Whether code for it can go anywhere that its parts are available. LLVM: `isSafeToExpand`.
    pub(crate) fn is_safe_to_expand(&mut self, expr: Scev) -> bool {
        let (mut divisors, mut is_safe) = (Operands::new(), true);
        self.walk(expr, |part| {
            match self.kind(part) {
                Kind::UDiv => divisors.push(self.parts(part)[1]),
                Kind::Recurrence(id) => {
                    is_safe &= self.loops.preheader(id).is_some() && self.loops.latch(id).is_some()
                }
                Kind::Unknown(Value::Inst(inst)) => is_safe &= self.f.parent(inst).is_some(),
                _ => {}
            }
            is_safe
        });
        is_safe && divisors.into_iter().all(|divisor| self.is_non_zero(divisor))
    }

    /// Whether `to` is poison whenever `from` is. LLVM: `impliesPoison`.
    pub(super) fn spreads_poison(&self, from: Scev, to: Scev) -> bool {
        let (mut shared, mut spreads) = (Operands::new(), true);
        self.walk(to, |part| {
            shared.extend(self.is_unknown(part).then_some(part));
            true
        });
        self.walk(from, |part| {
            if let Kind::Unknown(value) = self.kind(part) {
                spreads &= shared.contains(&part) || poison::is_never_poison(self.f.view(), value);
            }
            spreads
        });
        spreads
    }

    /// Whether `inst` can stand for `expr` without adding poison, and if so the instructions that must first lose their
    /// poison annotations. LLVM: `canReuseInstruction`.
    pub(crate) fn reuse_conditions(
        &mut self,
        expr: Scev,
        inst: InstId,
    ) -> Option<SmallVec<[InstId; 4]>> {
        const MAX_VISITED: usize = 16;
        let f = self.f.view();
        let mut to_weaken = SmallVec::new();
        if poison::is_undefined_if_poison(f, inst) {
            return Some(to_weaken);
        }
        let mut leaves = SmallVec::<[Value; 8]>::new();
        self.walk(expr, |part| {
            leaves.extend(self.as_leaf(part));
            true
        });
        let (mut pending, mut visited): (SmallVec<[Value; 8]>, SmallVec<[Value; 16]>) =
            (smallvec![inst.into()], smallvec![]);
        let mut definedness = poison::Definedness::of_poison(f);
        // Similar instructions come of the same values.
        let mut is_sound = |value| match self.soundness.get(&value) {
            Some(&(revision, known)) if revision == f.revision() => known,
            _ => {
                let is_sound = definedness.is_certain(value);
                self.soundness.insert(value, (f.revision(), is_sound));
                is_sound
            }
        };
        while let Some(value) = pending.pop() {
            if visited.contains(&value) {
                continue;
            } else if visited.len() == MAX_VISITED {
                return None;
            }
            visited.push(value);
            if !leaves.contains(&value) && !is_sound(value) {
                // A disjoint `or` is read as an addition, which it stops being when the flag goes.
                let inst =
                    value.as_inst().filter(|&inst| !f[inst].flags.contains(Flags::DISJOINT))?;
                if poison::can_create_poison(f, inst) {
                    return None;
                }
                to_weaken.extend(poison::has_poison_annotations(f, inst).then_some(inst));
                pending.extend_from_slice(f.operands(inst));
            }
        }
        Some(to_weaken)
    }
}
