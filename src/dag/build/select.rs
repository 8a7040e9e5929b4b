//! `select`, and the minimum, maximum or absolute value that it may spell.
//! LLVM: `visitSelect`, `matchSelectPattern`.

use super::operation::node_flags;
use super::{Builder, Values};
use crate::dag::{Flags, Op, TypeAction, Value, Vt};
use crate::ir::{self, FloatPredicate, InstId, IntPredicate};
use crate::num::{ApInt, Float};

pub(super) enum Pattern {
    MinMax(Op, ir::Value, ir::Value),
    Abs { value: ir::Value, negated: bool },
}

/// `left predicate right ? yes : no`
#[derive(Clone, Copy)]
struct Choice {
    left: ir::Value,
    right: ir::Value,
    yes: ir::Value,
    no: ir::Value,
}

/// What `a predicate b ? a : b` is.
fn int_min_max(predicate: IntPredicate) -> Option<Op> {
    match predicate {
        IntPredicate::Ugt | IntPredicate::Uge => Some(Op::UMax),
        IntPredicate::Sgt | IntPredicate::Sge => Some(Op::SMax),
        IntPredicate::Ult | IntPredicate::Ule => Some(Op::UMin),
        IntPredicate::Slt | IntPredicate::Sle => Some(Op::SMin),
        IntPredicate::Eq | IntPredicate::Ne => None,
    }
}

impl Builder<'_> {
    pub(super) fn select(&mut self, inst: InstId) -> Option<Value> {
        let (at, body) = (self.at, self.f.body);
        let vt = self.vt(body[inst].ty);
        let flags = node_flags(body[inst].flags) | self.predictability(inst);
        let condition = self.value(body.operand(inst, 0));
        let (yes, no) = (self.members(body.operand(inst, 1)), self.members(body.operand(inst, 2)));
        match self.select_pattern(inst) {
            Some(Pattern::MinMax(op, a, b)) => {
                let operands = [self.value(a), self.value(b)];
                return Some(self.dag.node_with(op, at, vt, &operands, flags));
            }
            Some(Pattern::Abs { value, negated }) => {
                let value = self.value(value);
                let abs = self.dag.unary(Op::Abs, at, vt, value);
                return Some(if negated { self.dag.negate(at, abs) } else { abs });
            }
            None => {}
        }
        let op = if self.dag.vt(condition).is_vector() { Op::VSelect } else { Op::Select };
        let choose =
            |(&yes, no)| self.dag.node_with(op, at, self.dag.vt(yes), &[condition, yes, no], flags);
        let members: Values = yes.iter().zip(no).map(choose).collect();
        self.merge(&members)
    }

    pub(super) fn predictability(&self, inst: InstId) -> Flags {
        self.f.metadata(inst, "unpredictable").map_or(Flags::NONE, |_| Flags::UNPREDICTABLE)
    }

    /// Whether `op` will be an instruction, and will make the comparison unnecessary.
    fn prefers(&self, op: Op, mut vt: Vt, condition: ir::Value) -> bool {
        let env = &self.dag.env;
        while env.type_action(vt) != TypeAction::Legal {
            vt = env.transform_to(vt);
        }
        let is_unrolled = vt.is_vector() && !env.is_legal_or_custom(Op::VSelect, vt);
        (env.is_legal_or_custom(op, vt) || is_unrolled && env.is_legal_or_custom(op, vt.scalar()))
            && self.f.users(condition).all(|user| self.f.body[user].op == ir::Op::Select)
    }

    /// What a `select` is built as, if not as itself.
    pub(super) fn select_pattern(&self, inst: InstId) -> Option<Pattern> {
        self.spelled_pattern(inst).filter(|pattern| match *pattern {
            Pattern::MinMax(op, ..) => {
                self.prefers(op, self.vt(self.f[inst].ty), self.f.operand(inst, 0))
            }
            Pattern::Abs { .. } => true,
        })
    }

    fn spelled_pattern(&self, inst: InstId) -> Option<Pattern> {
        let body = self.f.body;
        let (&[condition, yes, no], select_flags) = (body.operands(inst), body[inst].flags) else {
            return None;
        };
        let compare = condition.as_inst()?;
        let &[left, right] = body.operands(compare) else { return None };
        let choice = Choice { left, right, yes, no };
        match body[compare].op {
            ir::Op::ICmp(predicate) if !predicate.is_equality() => {
                self.int_pattern(predicate, choice)
            }
            ir::Op::FCmp(predicate) if self.f.type_of(left) == self.f.type_of(yes) => self
                .float_pattern(
                    predicate,
                    choice,
                    select_flags | body[compare].flags & ir::Flags::NNAN,
                ),
            _ => None,
        }
    }

    fn operands_if<const N: usize>(&self, value: ir::Value, op: ir::Op) -> Option<[ir::Value; N]> {
        let inst = value.as_inst().filter(|&inst| self.f.body[inst].op == op)?;
        self.f.operands(inst).try_into().ok()
    }

    fn int_pattern(&self, predicate: IntPredicate, choice: Choice) -> Option<Pattern> {
        let Choice { left, right, yes, no } = choice;
        if (yes, no) == (left, right) {
            return Some(Pattern::MinMax(int_min_max(predicate)?, left, right));
        }
        if (yes, no) == (right, left) {
            return Some(Pattern::MinMax(int_min_max(predicate.swapped())?, left, right));
        }
        self.abs_pattern(predicate, choice)
            .or_else(|| Some(Pattern::MinMax(self.disguised_min_max(predicate, choice)?, yes, no)))
    }

    fn negates(&self, a: ir::Value, b: ir::Value) -> bool {
        let is_zero = |value| self.uniform_int(value).is_some_and(|value| value.is_zero());
        let Some([from, subtracted]) = self.operands_if(a, ir::Op::Sub) else { return false };
        is_zero(from) && subtracted == b
            || self.operands_if(b, ir::Op::Sub) == Some([subtracted, from])
    }

    /// `x > 0 ? x : -x` and its variants.
    fn abs_pattern(&self, predicate: IntPredicate, choice: Choice) -> Option<Pattern> {
        let Choice { left, right, yes, no } = choice;
        if !self.negates(yes, no) && !self.negates(no, yes) {
            return None;
        }
        let is_tested = |arm| arm == left || self.operands_if(arm, ir::Op::SExt) == Some([left]);
        let (tested, other) =
            [(yes, no), (no, yes)].into_iter().find(|&(arm, _)| is_tested(arm))?;
        let when_positive = match (predicate, self.uniform_int(right)?.to_i64()?) {
            (IntPredicate::Sgt, 0 | -1) => true,
            (IntPredicate::Sge, 0 | 1) if tested == yes => true,
            (IntPredicate::Slt, 0 | 1) => false,
            _ => return None,
        };
        let is_negation = self.operands_if(left, ir::Op::Sub).is_some_and(|[from, subtracted]| {
            subtracted == other && self.uniform_int(from).is_some_and(|from| from.is_zero())
        });
        let value = if is_negation { other } else { tested };
        Some(Pattern::Abs { value, negated: when_positive != (tested == yes) })
    }

    /// Whether `a` is `~b`, as an instruction or as constants.
    fn inverts(&self, a: ir::Value, b: ir::Value) -> bool {
        let is_not = self.operands_if(a, ir::Op::Xor).is_some_and(|[value, mask]| {
            value == b && self.uniform_int(mask).is_some_and(|mask| mask.is_all_ones())
        });
        is_not || self.uniform_int(a).is_some_and(|a| Some(!a) == self.uniform_int(b))
    }

    /// The minimum or maximum of the two arms, where the comparison is of something else.
    /// LLVM: `matchMinMax`, `matchClamp`.
    fn disguised_min_max(&self, predicate: IntPredicate, choice: Choice) -> Option<Op> {
        use IntPredicate::*;
        let Choice { left, right, yes, no } = choice;
        if let Some(op) = self.clamp(predicate, choice) {
            return Some(op);
        }
        if self.inverts(yes, left)
            && self.inverts(no, right)
            && matches!(predicate, Sgt | Slt | Ugt | Ult)
        {
            return int_min_max(predicate.swapped());
        }
        if self.inverts(no, left)
            && self.inverts(yes, right)
            && matches!(predicate, Sgt | Slt | Ugt | Ult)
        {
            return int_min_max(predicate);
        }
        // A sign test is an unsigned comparison with the extreme signed values.
        let bound: ApInt =
            self.uniform_int([(yes, no), (no, yes)].iter().find(|arms| arms.0 == left)?.1)?;
        let keeps_large = match (predicate, self.uniform_int(right)?.to_i64()?) {
            (Slt, 0) if bound.is_signed_max() => left == yes,
            (Sgt, -1) if bound.is_signed_min() => left == no,
            _ => return None,
        };
        Some(if keeps_large { Op::UMax } else { Op::UMin })
    }

    /// `x < low ? low : min(x, high)` is `max(min(x, high), low)`, and so on.
    fn clamp(&self, predicate: IntPredicate, choice: Choice) -> Option<Op> {
        let Choice { left, right, yes, no } = choice;
        let (predicate, value, bound) = if right == yes {
            (predicate, left, right)
        } else {
            (predicate.swapped(), right, left)
        };
        let outer = self.uniform_int(bound).filter(|_| bound == yes)?;
        let (op, inner_value, inner) = self.plain_min_max(no.as_inst()?)?;
        let inner = self.uniform_int(inner).filter(|_| inner_value == value)?;
        match (predicate, op) {
            (IntPredicate::Slt, Op::SMin) if outer.slt(&inner) => Some(Op::SMax),
            (IntPredicate::Sgt, Op::SMax) if outer.sgt(&inner) => Some(Op::SMin),
            (IntPredicate::Ult, Op::UMin) if outer.ult(&inner) => Some(Op::UMax),
            (IntPredicate::Ugt, Op::UMax) if outer.ugt(&inner) => Some(Op::UMin),
            _ => None,
        }
    }

    /// An intrinsic, or a `select` between the two things that it compares.
    fn plain_min_max(&self, inst: InstId) -> Option<(Op, ir::Value, ir::Value)> {
        if let Some([condition, yes, no]) = self.operands_if(inst.into(), ir::Op::Select) {
            let compare = condition.as_inst()?;
            let ir::Op::ICmp(predicate) = self.f.body[compare].op else { return None };
            return match *self.f.operands(compare) {
                [a, b] if (a, b) == (yes, no) => Some((int_min_max(predicate)?, a, b)),
                [a, b] if (a, b) == (no, yes) => Some((int_min_max(predicate.inverse())?, a, b)),
                _ => None,
            };
        }
        let op = super::intrinsic::counterpart(self.f.intrinsic(inst)?)?;
        let &[a, b] = self.f.call_args(inst) else { return None };
        Some((op, a, b))
    }

    /// Whether every lane of a float constant passes `test`.
    fn all_floats(&self, value: ir::Value, test: fn(Float) -> bool) -> bool {
        let Some(kind) = self.vt(self.f.type_of(value)).float_kind() else { return false };
        match self.f.constant(value) {
            Some(&ir::Const::Float(bits)) => test(Float::from_bits(kind, bits)),
            Some(ir::Const::Zero) => test(Float::zero(kind)),
            Some(ir::Const::Aggregate(lanes)) => {
                lanes.iter().all(|&lane| self.all_floats(lane.into(), test))
            }
            _ => false,
        }
    }

    /// `a < b ? a : b` is `minnum` where it gives the operand that is not NaN, and the sign of a
    /// zero does not matter.
    fn float_pattern(
        &self,
        predicate: FloatPredicate,
        choice: Choice,
        flags: ir::Flags,
    ) -> Option<Pattern> {
        use FloatPredicate::*;
        let Choice { mut left, mut right, yes, no } = choice;
        let is_zero = |value| self.all_floats(value, Float::is_zero);
        let mut mismatched_zero = false;
        // A comparison ignores the sign of zero, so it may as well be with the zero that is chosen.
        if is_zero(yes) != is_zero(no) {
            let zero = if is_zero(yes) { yes } else { no };
            for compared in
                [&mut left, &mut right].into_iter().filter(|compared| is_zero(**compared))
            {
                mismatched_zero |= *compared != zero;
                *compared = zero;
            }
        }
        let is_non_zero = |value| self.all_floats(value, |float| !float.is_zero());
        if (mismatched_zero || matches!(predicate, Oge | Ole | Uge | Ule))
            && !(flags.contains(ir::Flags::NSZ) || is_non_zero(left) || is_non_zero(right))
        {
            return None;
        }
        let predicate = match (yes, no) {
            arms if arms == (left, right) => predicate,
            arms if arms == (right, left) => predicate.swapped(),
            _ => return None,
        };
        let when_unordered = if predicate >= Uno { yes } else { no };
        if !flags.contains(ir::Flags::NNAN)
            && !self.all_floats(when_unordered, |float| !float.is_nan())
        {
            return None;
        }
        match predicate {
            Ogt | Oge | Ugt | Uge => Some(Pattern::MinMax(Op::FMaxNum, left, right)),
            Olt | Ole | Ult | Ule => Some(Pattern::MinMax(Op::FMinNum, left, right)),
            _ => None,
        }
    }
}
