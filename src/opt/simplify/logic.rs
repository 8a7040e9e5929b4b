//! Bitwise operations and `select`.

use super::Simplifier;
use crate::ir::{Flags, Func, IntPredicate, Op, Value};
use crate::opt::analysis::{implies, poison};

impl Simplifier<'_, '_> {
    pub(super) fn bitwise(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        let f = self.f.view();
        let are_opposite = f.as_not(x) == Some(y) || f.as_not(y) == Some(x);
        match op {
            Op::Xor if x == y => return self.int(x, 0),
            Op::Xor if are_opposite => return self.int(x, -1),
            Op::Xor => return self.regroup(op, x, y),
            _ if x == y => return Some(x),
            Op::And if f.is_all_ones(y) => return Some(x),
            Op::And if are_opposite || f.is_null(y) || f.is_undef(y) => return self.int(x, 0),
            Op::Or if are_opposite || f.is_all_ones(y) || f.is_undef(y) => return self.int(x, -1),
            _ => {}
        }
        // `a & (a | b)` => `a`, and the other way round.
        let dual = if op == Op::And { Op::Or } else { Op::And };
        for (a, other) in [(x, y), (y, x)] {
            if f.as_binary(other, dual).is_some_and(|parts| parts.0 == a || parts.1 == a) {
                return Some(a);
            }
        }
        let masked = if op == Op::And { self.mask(x, y) } else { None };
        masked
            .or_else(|| self.conditions(op, x, y))
            .or_else(|| self.regroup(op, x, y))
            .or_else(|| self.distribute(op, dual, x, y))
            .or_else(|| self.through_choice(op, x, y))
    }

    /// A constant mask that keeps all of a shifted value, or one of two packed fields.
    fn mask(&self, x: Value, mask: Value) -> Option<Value> {
        let f = self.f.view();
        matches!(f.op_of(x)?, Op::Shl | Op::LShr | Op::Or).then_some(())?;
        let cleared = !f.splat_int(mask)?;
        let places = |value, op| {
            Some(f.splat_int(f.as_binary(value, op)?.1)?.limited_value(cleared.bits().into()) as u32)
        };
        if places(x, Op::Shl).is_some_and(|places| cleared.lshr(places).is_zero())
            || places(x, Op::LShr).is_some_and(|places| cleared.shl(places).is_zero())
        {
            return Some(x);
        }
        let (a, b) = f.as_binary(x, Op::Or)?;
        [(a, b), (b, a)].into_iter().find_map(|(high, low)| {
            let split = places(high, Op::Shl).filter(|_| f.flags_of(high).contains(Flags::NUW))?;
            let field = |value, from: u32| {
                let width = self.known_bits(value).max_active_bits();
                crate::num::ApInt::low_bits_set(cleared.bits(), width).shl(from)
            };
            let (high_bits, low_bits) = (field(f.operand_of(high, 0), split), field(low, 0));
            let mut choices =
                [(low, &low_bits, &high_bits), (high, &high_bits, &low_bits)].into_iter();
            let kept = choices.find(|(_, kept, dropped)| {
                !kept.intersects(&cleared) && dropped.is_subset_of(&cleared)
            });
            kept.map(|choice| choice.0).filter(|_| low_bits.active_bits() <= split)
        })
    }

    /// Two conditions of which one decides the other.
    fn conditions(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        // The value of an operand that leaves the result to the other.
        let neutral = op == Op::And;
        self.is_bool(x).then_some(())?;
        for (a, b) in [(x, y), (y, x)] {
            match implies(self.f.view(), a, neutral, b) {
                Some(outcome) if outcome == neutral => return Some(a),
                Some(outcome) => return self.int(x, -i64::from(outcome)),
                None => {}
            }
        }
        None
    }

    /// `(a dual b) op c` as `(a op c) dual (b op c)`, if everything simplifies.
    fn distribute(&mut self, op: Op, dual: Op, x: Value, y: Value) -> Option<Value> {
        // Both copies of an undefined value would have to agree.
        [(x, y), (y, x)].into_iter().find_map(|(sum, other)| {
            let (a, b) = self
                .f
                .as_binary(sum, dual)
                .filter(|&(a, b)| ![a, b, other].iter().any(|&v| self.f.is_undef(v)))?;
            let parts = (self.plain(op, a, other)?, self.plain(op, b, other)?);
            if parts == (a, b) || parts == (b, a) {
                Some(sum)
            } else {
                self.plain(dual, parts.0, parts.1)
            }
        })
    }

    pub(super) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let f = self.f.view();
        if f.is_poison(condition) {
            return self.poison(f.type_of(yes));
        }
        if f.is_undef(condition) {
            return Some(if no.is_const() { no } else { yes });
        }
        if f.is_all_ones(condition) || yes == no {
            return Some(yes);
        }
        if f.is_null(condition) {
            return Some(no);
        }
        let is_logical = f.type_of(condition) == f.type_of(yes);
        if is_logical && (f.is_one(yes) || yes == condition) && (f.is_null(no) || no == condition) {
            return Some(condition);
        }
        if is_logical && let Some(value) = absorb(f, condition, yes, no) {
            return Some(value);
        }
        for (arm, other) in [(yes, no), (no, yes)] {
            if f.is_poison(arm) || f.is_undef(arm) && poison::implies_poison(f, other, condition) {
                return Some(other);
            }
        }
        // `a == b ? a : b` => `b`. Equal pointers may still differ in what they can reach.
        if let Some(Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne))) =
            f.op_of(condition)
        {
            let compared = (f.operand_of(condition, 0), f.operand_of(condition, 1));
            if (compared == (yes, no) || compared == (no, yes)) && f.space_of(yes).is_none() {
                return Some(if predicate == IntPredicate::Eq { no } else { yes });
            }
        }
        let (guard, taken) = self.guard()?;
        implies(f, guard, taken, condition).map(|holds| if holds { yes } else { no })
    }
}

/// `a && (a || b)` => `a`, and the other way round, written as a `select`.
fn absorb(f: Func, condition: Value, yes: Value, no: Value) -> Option<Value> {
    let (other, is_and) = match (f.is_one(yes), f.is_null(no)) {
        _ if yes == condition && f.is_one(no) => return Some(no),
        _ if no == condition && f.is_null(yes) => return Some(yes),
        (false, true) => (yes, true),
        (true, false) => (no, false),
        _ => return None,
    };
    let mut orders = [(condition, other), (other, condition)].into_iter();
    orders
        .find(|&(own, whole)| {
            f.as_logical(whole, !is_and).is_some_and(|parts| parts.contains(&own))
        })
        .map(|order| order.0)
}
