//! Proofs from ranges that an expression does not wrap, made at once or put off until its flags are read.

use super::{Kind, NoWrap, ScalarEvolution, Scev};
use crate::ir::Op;
use crate::num::ConstantRange;
use crate::opt::analysis::compare::no_wrap_region;

entity!(
    /// An entry of [`ScalarEvolution::debts`].
    pub(super) struct DebtId, "debt"
);

/// Where more flags of an expression may come from.
#[derive(Clone, Copy)]
pub(super) enum Debt {
    /// The ranges of its operands, or of the recurrence itself.
    Ranges,
    /// It is the recurrence `source` plus `term`, by an addition with these flags.
    Sum { source: Scev, term: Scev, flags: NoWrap },
    /// It is the recurrence `source` with another start, and has those of its flags that are `kept`.
    Moved { source: Scev, kept: NoWrap },
    /// It is the recurrence `source` times `scale`, by a multiplication with these flags.
    Product { source: Scev, scale: Scev, flags: NoWrap },
    /// It is the negation of this recurrence.
    Negation(Scev),
}

impl ScalarEvolution<'_> {
    #[inline]
    pub(crate) fn flags(&mut self, expr: Scev) -> NoWrap {
        if self.nodes[expr].debt.is_some() {
            self.settle_all(expr);
        }
        self.nodes[expr].flags
    }

    #[inline(never)]
    fn settle_all(&mut self, expr: Scev) {
        let mut next = self.nodes[expr].debt.take();
        while let Some((debt, earlier)) = next.map(|debt| self.debts[debt]) {
            self.nested(|this| this.settle(expr, debt));
            next = earlier;
        }
    }

    pub(super) fn never_wraps(&mut self, expr: Scev, signed: bool) -> bool {
        self.nodes[expr].flags.contains(NoWrap::of(signed))
            || self.flags(expr).contains(NoWrap::of(signed))
    }

    /// Records that `expr` does not wrap.
    pub(super) fn add_flags(&mut self, expr: Scev, mut flags: NoWrap) {
        let node = &mut self.nodes[expr];
        if matches!(node.kind, Kind::Recurrence(_)) && !node.flags.contains(flags) {
            flags |= NoWrap::SELF;
            (node.known.ranges, node.known.multiple) = Default::default();
        }
        node.flags |= flags;
    }

    /// Has the ranges searched for more flags, now or when the flags are read.
    pub(super) fn request_proof(&mut self, expr: Scev) {
        if self.holds(expr, self.proves_early) {
            self.nested(|this| this.settle(expr, Debt::Ranges));
        } else {
            self.put_off(expr, Debt::Ranges);
        }
    }

    fn put_off(&mut self, expr: Scev, debt: Debt) {
        let earlier = &mut self.nodes[expr].debt;
        *earlier = Some(self.debts.push((debt, *earlier)));
    }

    /// The recurrence of these parts, which comes of another as `debt` says.
    pub(super) fn derived_recurrence(&mut self, parts: &[Scev], source: Scev, debt: Debt) -> Scev {
        let id = self.loop_of(source).expect("the source is a recurrence");
        if self.holds(source, self.proves_early) {
            let flags = self.inherited_flags(debt);
            return self.recurrence_with(parts, id, flags);
        }
        let result = self.recurrence_with(parts, id, NoWrap::NONE);
        if self.loop_of(result) == Some(id) {
            self.put_off(result, debt);
        }
        result
    }

    fn settle(&mut self, expr: Scev, debt: Debt) {
        let flags = match debt {
            Debt::Ranges if self.loop_of(expr).is_some() => {
                return self.prove_no_wrap_by_ranges(expr);
            }
            Debt::Ranges => self.nodes[expr].flags,
            _ => self.inherited_flags(debt),
        };
        let flags = self.strengthen(self.kind(expr), &self.operands(expr), flags);
        self.add_flags(expr, flags);
    }

    fn inherited_flags(&mut self, debt: Debt) -> NoWrap {
        match debt {
            Debt::Ranges => NoWrap::NONE,
            Debt::Moved { source, kept } => self.flags(source) & kept,
            Debt::Sum { source, term, flags } => {
                let own = self.flags(source);
                if !own.intersects(NoWrap::BOTH) {
                    // The range is not needed, but LLVM has counted the loop's trips for it from here on.
                    self.is_constant(term).then(|| self.count_trips_of(source));
                    return own;
                }
                own & (self.strengthen(Kind::Add, &[term, source], flags) | NoWrap::SELF)
            }
            Debt::Product { source, scale, flags } => {
                let mut kept =
                    self.flags(source) & self.strengthen(Kind::Mul, &[scale, source], flags);
                if kept & NoWrap::BOTH == NoWrap::SIGNED {
                    let region = no_wrap_region(Op::Mul, self.range(scale, true), true);
                    let mut parts = self.operands(source).into_iter();
                    kept.set(
                        NoWrap::SIGNED,
                        parts.all(|part| region.contains_range(self.range(part, true))),
                    );
                }
                kept
            }
            Debt::Negation(source) => {
                let stays_signed =
                    self.never_wraps(source, true) && !self.signed_min(source).is_signed_min();
                self.flags(source) & (NoWrap::SELF | NoWrap::SIGNED.only_if(stays_signed))
            }
        }
    }

    /// Has the side effects of asking for the range of `expr`, and says so, if that is a recurrence.
    pub(super) fn count_trips_of(&mut self, expr: Scev) -> bool {
        self.loop_of(expr).map(|id| self.trips_of(id)).is_some()
    }

    /// Whether adding `constant` to `expr`, or multiplying by it, stays within the type.
    pub(super) fn has_room(&mut self, op: Op, constant: Scev, expr: Scev, signed: bool) -> bool {
        let (range, bits) = (self.range_id(expr, signed), self.bits(expr));
        let (range, Some(constant)) = (&self.ranges[range], self.as_constant(constant)) else {
            return false;
        };
        if op == Op::Add {
            return range.has_room_for(constant, signed);
        } else if bits > 64 || range.is_empty() {
            let constant = ConstantRange::single(constant.clone());
            return no_wrap_region(op, &constant, signed).contains_range(range);
        }
        let [least, most] = range.limits(signed);
        if !signed {
            return u128::from(most.zext_value()) * u128::from(constant.zext_value()) < 1 << bits;
        }
        let (values, factor) =
            (-1 << (bits - 1)..1 << (bits - 1), i128::from(constant.sext_value()));
        [least, most]
            .iter()
            .all(|limit| values.contains(&(i128::from(limit.sext_value()) * factor)))
    }

    /// Adds what the operands' ranges prove. LLVM: `StrengthenNoWrapFlags`.
    pub(super) fn strengthen(
        &mut self,
        kind: Kind,
        operands: &[Scev],
        mut flags: NoWrap,
    ) -> NoWrap {
        if flags & NoWrap::BOTH == NoWrap::SIGNED
            && operands.iter().all(|&operand| self.is_non_negative(operand))
        {
            flags |= NoWrap::UNSIGNED;
        }
        let &[left, right] = operands else { return flags };
        if let Kind::Recurrence(_) = kind {
            let counts_up = flags & !NoWrap::SIGNED == NoWrap::SELF
                && self.is_zero(left)
                && self.is_non_negative(right);
            return flags | NoWrap::UNSIGNED.only_if(counts_up);
        }
        if self.is_constant(left) {
            let op = if kind == Kind::Add { Op::Add } else { Op::Mul };
            for signed in [true, false] {
                if !flags.contains(NoWrap::of(signed)) {
                    let fits = self.has_room(op, left, right, signed);
                    flags |= NoWrap::of(signed).only_if(fits);
                }
            }
        }
        let undoes = |quotient, factor| {
            self.as_pair(quotient, Kind::UDiv).is_some_and(|pair| pair.1 == factor)
        };
        flags
            | NoWrap::UNSIGNED
                .only_if(kind == Kind::Mul && (undoes(left, right) || undoes(right, left)))
    }
}
