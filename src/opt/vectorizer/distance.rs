//! Finds the constant distance between two addresses.

use super::Vectorizer;
use crate::ir::{Flags, Func, InstId, Op, Value};
use crate::opt::analysis;
use crate::opt::gep::{self, Step};

impl Vectorizer<'_> {
    /// The bytes from the address of one access to that of another.
    pub(super) fn distance_between(&mut self, from: InstId, to: InstId) -> Option<i64> {
        /// Keeps the arithmetic on a chain far from overflow.
        const MAX_DISTANCE: u64 = 1 << 60;
        let (from, to) = (self.f().pointer_operand(from)?, self.f().pointer_operand(to)?);
        self.distance(from, to, 0).filter(|distance| distance.unsigned_abs() < MAX_DISTANCE)
    }

    fn distance(&mut self, from: Value, to: Value, depth: u32) -> Option<i64> {
        let [from, to] = [from, to]
            .map(|pointer| gep::strip_constant_offsets(self.f(), pointer, Flags::INBOUNDS));
        let between_bases = if from.0 == to.0 {
            0
        } else {
            (self.f().type_of(from.0) == self.f().type_of(to.0)).then_some(())?;
            let symbolic = self.difference(from.0, to.0);
            symbolic
                .or_else(|| self.by_extended_index(from.0, to.0))
                .or_else(|| self.by_arms(from.0, to.0, depth))?
        };
        Some(between_bases.wrapping_add(to.1).wrapping_sub(from.1))
    }

    fn difference(&mut self, from: Value, to: Value) -> Option<i64> {
        let (to, from) = (self.evolution.get(to), self.evolution.get(from));
        let difference = self.evolution.difference(to, from)?;
        self.evolution.range(difference, true).single_element()?.to_i64()
    }

    /// Two selects on one condition whose arms are equally far apart.
    fn by_arms(&mut self, from: Value, to: Value, depth: u32) -> Option<i64> {
        const MAX_DEPTH: u32 = 3;
        (depth < MAX_DEPTH
            && self.f().as_unary(from, Op::Select)? == self.f().as_unary(to, Op::Select)?)
        .then_some(())?;
        let mut arm = |index| {
            self.distance(
                self.f().operand_of(from, index),
                self.f().operand_of(to, index),
                depth + 1,
            )
        };
        arm(1).filter(|&first| arm(2) == Some(first))
    }

    /// Addresses that differ only in a last index, which is extended from values a constant apart.
    fn by_extended_index(&mut self, from: Value, to: Value) -> Option<i64> {
        let f = self.f();
        let (Op::Gep(source), first, second) =
            (f.op_of(from)?, f.operands_of(from), f.operands_of(to))
        else {
            return None;
        };
        let (first_index, second_index) = (first.split_last()?, second.split_last()?);
        (f.op_of(to) == f.op_of(from) && first_index.1 == second_index.1).then_some(())?;
        let &Step::Scaled(_, stride) = gep::steps(f, source, &first[1..]).last()? else {
            return None;
        };
        let extend = f.op_of(*first_index.0).filter(|op| matches!(op, Op::SExt | Op::ZExt))?;
        let (a, b) = (f.operand_of(*first_index.0, 0), f.as_unary(*second_index.0, extend)?);
        (f.type_of(a) == f.type_of(b) && f.cx.is_int(f.type_of(a)) && b.as_inst().is_some())
            .then_some(())?;
        let step = self.difference(a, b)?;
        stays_in_range(self.f(), a, b, step, extend == Op::SExt)
            .then(|| step.wrapping_mul(stride as i64))
    }
}

/// The operands of an addition that does not wrap.
fn exact_sum(f: Func, value: Value, is_signed: bool) -> Option<(Value, Value)> {
    let (op, flags) = (f.op_of(value)?, f.flags_of(value));
    let is_exact = op == Op::Add && flags.contains(if is_signed { Flags::NSW } else { Flags::NUW })
        || flags.contains(Flags::DISJOINT);
    is_exact.then(|| (f.operand_of(value, 0), f.operand_of(value, 1)))
}

/// Whether `a + step`, which is `b`, does not wrap.
fn stays_in_range(f: Func, a: Value, b: Value, step: i64, is_signed: bool) -> bool {
    // A value as a variable and the constant that is added to it.
    let split = |value| {
        exact_sum(f, value, is_signed).and_then(|(rest, added)| {
            Some((rest, f.as_int(added)?.to_i64().filter(|&added| is_signed || added >= 0)?))
        })
    };
    if split(b).is_some_and(|(_, added)| (0..=added).contains(&step) || is_signed && added == step)
    {
        return true;
    }
    let orders =
        |value| exact_sum(f, value, is_signed).into_iter().flat_map(|(x, y)| [(x, y), (y, x)]);
    let forms = |value| split(value).into_iter().chain([(value, 0)]);
    let differ_by_step =
        |x, y| forms(x).any(|x| forms(y).any(|y| x.0 == y.0 && y.1.checked_sub(x.1) == Some(step)));
    if orders(a).any(|first| {
        orders(b).any(|second| first.0 == second.0 && differ_by_step(first.1, second.1))
    }) {
        return true;
    }
    let lower = analysis::known_bits(f, if step >= 0 { a } else { b });
    let room = if is_signed { lower.zero & !lower.sign_mask() } else { lower.zero };
    room >= step.unsigned_abs().into()
}
