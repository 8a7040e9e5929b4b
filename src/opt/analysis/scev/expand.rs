//! Code for an expression, with every part as far out of the loops as it can go. LLVM: `SCEVExpander`.
//!
//! [`counters`](super::counters) has the code for recurrences.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::order::insertion_sort;
use super::{Holds, Kind, LoopSet, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::entity::Entity;
use crate::ir::{Flags, InstId, IntPredicate, Intrinsic, Op, TypeId, Value};
use crate::num::ApInt;
use crate::opt::build::Builder;

/// Expands [safe](ScalarEvolution::is_safe_to_expand) expressions. No instruction may be erased while it lives.
pub(crate) struct Expander<'a, 'f> {
    pub(crate) se: &'a mut ScalarEvolution<'f>,
    /// Recurrences of these loops are wanted after their increment.
    pub(crate) after_increment: LoopSet,
    /// The loop being reduced, and the instruction before which its counters are incremented. Without one, every
    /// recurrence is computed from a counter of iterations.
    pub(super) increments: Option<(LoopId, InstId)>,
    inserted: FxHashSet<InstId>,
    /// What is inserted while `after_increment` is set counts as new only until that is cleared.
    inserted_after_increment: Vec<InstId>,
    expanded: FxHashMap<(Scev, InstId), Value>,
}

impl From<NoWrap> for Flags {
    fn from(flags: NoWrap) -> Self {
        let mut result = Self::empty();
        result.set(Self::NUW, flags.contains(NoWrap::UNSIGNED));
        result.set(Self::NSW, flags.contains(NoWrap::SIGNED));
        result
    }
}

impl<'a, 'f> Expander<'a, 'f> {
    pub(crate) fn new(
        se: &'a mut ScalarEvolution<'f>,
        increments: Option<(LoopId, InstId)>,
    ) -> Self {
        let (after_increment, inserted_after_increment) = Default::default();
        let inserted = FxHashSet::with_capacity_and_hasher(14, FxBuildHasher);
        let expanded = FxHashMap::with_capacity_and_hasher(14, FxBuildHasher);
        Self { se, after_increment, increments, inserted, inserted_after_increment, expanded }
    }

    pub(crate) fn clear_after_increment(&mut self) {
        self.after_increment.clear();
        self.inserted_after_increment.clear();
    }

    pub(super) fn note_inserted(&mut self, inst: InstId) {
        if self.after_increment.is_empty() {
            self.inserted.insert(inst);
        } else {
            self.inserted_after_increment.push(inst);
        }
    }

    /// The first instruction from `at` on that is not new, but no further than `limit`.
    pub(crate) fn skip_inserted(&self, mut at: InstId, limit: InstId) -> InstId {
        while at != limit
            && (self.inserted.contains(&at) || self.inserted_after_increment.contains(&at))
            && let Some(next) = self.se.f.next_inst(at)
        {
            at = next;
        }
        at
    }

    /// Like [`Self::expand`], cast to `ty`, which is as wide.
    pub(crate) fn expand_as(&mut self, expr: Scev, ty: TypeId, at: InstId) -> Value {
        let value = self.expand(expr, at);
        let f = &self.se.f;
        let (op, inverse) = if f.cx.is_ptr(ty) {
            (Op::IntToPtr, Op::PtrToInt)
        } else {
            (Op::PtrToInt, Op::IntToPtr)
        };
        match f.as_unary(value, inverse) {
            _ if f.type_of(value) == ty => value,
            Some(source) if f.type_of(source) == ty => source,
            _ => self.shared_cast(op, value, ty, at),
        }
    }

    /// A value for `expr` that is available before `at`.
    pub(crate) fn expand(&mut self, expr: Scev, at: InstId) -> Value {
        if let Some(value) = self.se.as_leaf(expr) {
            return value;
        }
        let at = if self.se.holds(expr, Holds::TRAP) { at } else { self.outermost_place(expr, at) };
        if let Some(&value) = self.expanded.get(&(expr, at)) {
            return value;
        }
        let is_topmost = self.se.f.has_debug_records() && self.goes_on_top(expr, at);
        let value = self.existing_value(expr, at).unwrap_or_else(|| self.build(expr, at));
        let mut made = self.se.f.prev_inst(at).filter(|_| is_topmost);
        while let Some(inst) = made {
            self.se.f.move_debug_records(inst, at);
            made = self.se.f.prev_inst(inst);
        }
        self.expanded.insert((expr, at), value);
        value
    }

    /// Whether `expr` goes to the very top of a loop's header, ahead of its debug records.
    fn goes_on_top(&mut self, expr: Scev, at: InstId) -> bool {
        let block = self.se.f.block_of(at);
        self.se.loops.loop_of(block).is_some_and(|id| {
            self.se.loops.header(id) == block
                && self.se.f.first_non_phi(block) == at
                && !self.after_increment.contains(&id)
                && self.se.is_computable(expr, id)
        })
    }

    fn outermost_place(&mut self, expr: Scev, at: InstId) -> InstId {
        let (mut place, mut around) = (at, self.se.loops.loop_of(self.se.f.block_of(at)));
        while let Some(id) = around {
            let top = self.se.f.first_non_phi(self.se.loops.header(id));
            if !self.se.is_invariant(expr, id) {
                let is_ready_at_top =
                    self.se.is_computable(expr, id) && !self.after_increment.contains(&id);
                return self.skip_inserted(if is_ready_at_top { top } else { place }, at);
            }
            place = self
                .se
                .loops
                .preheader(id)
                .map_or(top, |preheader| self.se.f.terminator(preheader));
            around = self.se.loops.parent(id);
        }
        place
    }

    /// An instruction that is known to compute `expr`, and those whose flags stand in the way of using it at `at`.
    /// LLVM: `FindValueInExprValueMap`.
    pub(crate) fn find_existing(
        &mut self,
        expr: Scev,
        at: InstId,
    ) -> Option<(InstId, SmallVec<[InstId; 4]>)> {
        let se = &*self.se;
        (self.increments.is_none() || !se.has_recurrence(expr)).then_some(())?;
        let candidates = se.insts_of(expr).filter(|&inst| {
            se.f.parent(inst).is_some_and(|block| {
                se.loops.dominance.is_available(&se.f, inst, at)
                    && se.loops.loop_of(block).is_none_or(|id| se.loops.defines(&se.f, id, at))
            })
        });
        let mut candidates = candidates.collect::<SmallVec<[_; 8]>>().into_iter().rev();
        candidates.find_map(|inst| Some((inst, self.se.reuse_conditions(expr, inst)?)))
    }

    fn existing_value(&mut self, expr: Scev, at: InstId) -> Option<Value> {
        let (inst, to_weaken) = self.find_existing(expr, at)?;
        to_weaken.into_iter().for_each(|inst| self.se.keep_proven_flags(inst));
        Some(inst.into())
    }

    /// What `build` makes is simplified, as by LLVM's `InstSimplifyFolder`.
    pub(super) fn insert(
        &mut self,
        at: InstId,
        build: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        let old_count = self.se.f.inst_count();
        let mut b = Builder::before(&mut self.se.f, at);
        b.simplify_from_here();
        let value = build(&mut b);
        if let Some(new) = value.as_inst().filter(|inst| inst.index() >= old_count) {
            self.note_inserted(new);
        }
        value
    }

    fn build(&mut self, expr: Scev, at: InstId) -> Value {
        let (ty, parts) = (self.se.ty(expr), self.se.operands(expr));
        match self.se.kind(expr) {
            Kind::Const(constant) => constant.into(),
            Kind::Unknown(value) => value,
            Kind::Add => self.build_sum(expr, at),
            Kind::Mul => self.build_product(expr, at),
            Kind::Recurrence(id) => self.build_recurrence(expr, id, at),
            Kind::UDiv => {
                let dividend = self.expand(parts[0], at);
                let (op, right) =
                    match self.se.as_constant(parts[1]).and_then(ApInt::exact_log_base2) {
                        Some(amount) => (Op::LShr, self.se.int(expr, amount.into())),
                        None => (Op::UDiv, parts[1]),
                    };
                let right = self.expand(right, at);
                self.binary(op, dividend, right, Flags::empty(), at)
            }
            Kind::PtrToInt => {
                let pointer = self.expand(parts[0], at);
                self.shared_cast(Op::PtrToInt, pointer, ty, at)
            }
            kind @ (Kind::Trunc | Kind::ZExt | Kind::SExt) => {
                let source = self.expand(parts[0], at);
                let op = if kind == Kind::Trunc {
                    Op::Trunc
                } else if kind == Kind::ZExt {
                    Op::ZExt
                } else {
                    Op::SExt
                };
                let flags = if kind == Kind::ZExt && self.se.is_non_negative(parts[0]) {
                    Flags::NNEG
                } else {
                    Flags::empty()
                };
                self.insert(at, |b| b.flags(flags).cast(op, source, ty))
            }
            kind => {
                let (intrinsic, predicate, name) = match kind {
                    Kind::UMax => (Intrinsic::UMax, IntPredicate::Ugt, "umax"),
                    Kind::SMax => (Intrinsic::SMax, IntPredicate::Sgt, "smax"),
                    Kind::UMin => (Intrinsic::UMin, IntPredicate::Ult, "umin"),
                    _ => (Intrinsic::SMin, IntPredicate::Slt, "smin"),
                };
                let last = self.expand(parts[parts.len() - 1], at);
                parts.iter().rev().skip(1).fold(last, |left, &part| {
                    let right = self.expand(part, at);
                    if self.se.f.cx.is_int(ty) {
                        return self.insert(at, |b| {
                            b.name(name).intrinsic(intrinsic, ty, &[left, right]).into()
                        });
                    }
                    let keeps_left = self.insert(at, |b| b.icmp(predicate, left, right));
                    self.insert(at, |b| b.name(name).select(keeps_left, left, right))
                })
            }
        }
    }

    /// A cast just after the definition of `value`, for all to use. LLVM: `ReuseOrCreateCast`.
    fn shared_cast(&mut self, op: Op, value: Value, ty: TypeId, at: InstId) -> Value {
        let f = &self.se.f;
        let place = match value {
            Value::Inst(phi) if f[phi].op == Op::Phi => {
                Some(self.skip_inserted(f.first_non_phi(f.block_of(phi)), at))
            }
            Value::Inst(inst) => f.next_inst(inst).map(|next| self.skip_inserted(next, at)),
            _ => f.first_inst(f.entry()),
        };
        let place = place.unwrap_or(at);
        let is_in_place = |cast| {
            f.parent(cast) == f.parent(place)
                && !self.se.loops.dominance.comes_before(f, place, cast)
        };
        let existing = f
            .users(value)
            .find(|&cast| (f[cast].op, f[cast].ty) == (op, ty) && cast != at && is_in_place(cast));
        existing.map_or_else(
            || self.insert(place, |b| b.name_after(value, "").cast(op, value, ty)),
            Value::from,
        )
    }

    /// The operation, found among the last few instructions or else added outside the loops that do not change it.
    /// LLVM: `InsertBinop`, `expandAddToGEP`.
    fn binary(&mut self, op: Op, left: Value, right: Value, flags: Flags, mut at: InstId) -> Value {
        let (f, loops, is_address) = (&self.se.f, &self.se.loops, matches!(op, Op::Gep(_)));
        let mut nearby = std::iter::successors(f.prev_inst(at), |&inst| f.prev_inst(inst)).take(6);
        if let Some(same) = nearby.find(|&inst| {
            f[inst].op == op
                && f.operands(inst) == [left, right]
                && (is_address || f[inst].flags == flags)
        }) {
            self.se.f[same].flags &= flags;
            return same.into();
        }
        let origin = at;
        while !matches!(op, Op::UDiv | Op::URem)
            && let Some(id) = loops
                .loop_of(f.block_of(at))
                .filter(|&id| !loops.defines(f, id, left) && !loops.defines(f, id, right))
            && let Some(preheader) = loops.preheader(id)
        {
            at = f.terminator(preheader);
        }
        let ty = f.type_of(left);
        self.insert(if is_address { at } else { origin }, |b| {
            b.move_to(crate::ir::Position::Before(at));
            b.name(if is_address { "scevgep" } else { "" }).flags(flags);
            if is_address || left.is_const() && right.is_const() {
                b.op(op, ty, &[left, right])
            } else {
                b.push(op, ty, &[left, right]).into()
            }
        })
    }

    fn relevant_loop(&self, expr: Scev) -> Option<LoopId> {
        let mut found = None;
        self.se.walk(expr, |part| {
            let inst = self.se.as_leaf(part).and_then(Value::as_inst);
            let own =
                self.se.loop_of(part).or_else(|| self.se.loops.loop_of(self.se.f.parent(inst?)?));
            found = self.se.later_loop(found, own);
            self.se.holds(part, Holds::VARYING)
        });
        found
    }

    pub(super) fn is_negated(&self, expr: Scev) -> bool {
        self.se.leading_constant(expr, Kind::Mul).is_some_and(ApInt::is_negative)
    }

    /// The operands in the order in which to combine them: the pointer, then from the outermost loop in.
    fn ordered_parts(&self, expr: Scev) -> SmallVec<[(Option<LoopId>, Scev); 4]> {
        let mut parts: SmallVec<[_; 4]> = self
            .se
            .parts(expr)
            .iter()
            .rev()
            .map(|&part| (self.relevant_loop(part), part))
            .collect();
        insertion_sort(&mut parts, |left, right| match () {
            () if self.se.is_pointer(left.1) != self.se.is_pointer(right.1) => {
                self.se.is_pointer(left.1)
            }
            () if left.0 != right.0 => self.se.later_loop(left.0, right.0) != left.0,
            () => !self.is_negated(left.1) && self.is_negated(right.1),
        });
        parts
    }

    fn build_sum(&mut self, expr: Scev, at: InstId) -> Value {
        if let Some((dividend, divisor)) = self.se.as_remainder(expr) {
            let [dividend, divisor] = [dividend, divisor].map(|part| self.expand(part, at));
            return self.binary(Op::URem, dividend, divisor, Flags::empty(), at);
        }
        let parts = self.ordered_parts(expr);
        let first = self.expand(parts[0].1, at);
        if self.se.is_pointer(expr) {
            return parts[1..].chunk_by(|left, right| left.0 == right.0).fold(
                first,
                |pointer, level| {
                    let term = |&(_, term): &(_, Scev)| {
                        self.se
                            .as_leaf(term)
                            .filter(|value| value.is_const())
                            .map_or(term, |value| self.se.get(value))
                    };
                    let terms: Operands = level.iter().map(term).collect();
                    let offset = self.se.sum(&terms);
                    let (offset, flags) =
                        (self.expand(offset, at), self.se.flags(expr) & NoWrap::UNSIGNED);
                    if self.se.f.is_null(offset) {
                        pointer
                    } else {
                        self.binary(Op::Gep(TypeId::I8), pointer, offset, flags.into(), at)
                    }
                },
            );
        }
        parts[1..].iter().fold(first, |sum, &(_, term)| {
            if self.is_negated(term) {
                let magnitude = self.se.negate(term);
                let magnitude = self.expand(magnitude, at);
                return self.binary(Op::Sub, sum, magnitude, Flags::empty(), at);
            }
            let term = self.expand(term, at);
            let (left, right) = if sum.is_const() { (term, sum) } else { (sum, term) };
            let flags = self.se.flags(expr).into();
            self.binary(Op::Add, left, right, flags, at)
        })
    }

    fn build_product(&mut self, expr: Scev, at: InstId) -> Value {
        let parts = self.ordered_parts(expr);
        let mut runs = parts.chunk_by(|left, right| left == right);
        let first = runs
            .next()
            .map(|run| self.power(run[0].1, run.len(), at))
            .expect("a product has factors");
        runs.fold(first, |product, run| {
            if self.se.is_all_ones(run[0].1) {
                let zero = self.se.f.cx.const_zero(self.se.nodes[expr].ty);
                return self.binary(Op::Sub, zero.into(), product, Flags::empty(), at);
            }
            let factor = self.power(run[0].1, run.len(), at);
            let ((left, right), flags) = (
                if product.is_const() { (factor, product) } else { (product, factor) },
                self.se.flags(expr),
            );
            let Some(amount) = self.se.f.as_int(right).and_then(ApInt::exact_log_base2) else {
                return self.binary(Op::Mul, left, right, flags.into(), at);
            };
            let flags = flags - NoWrap::SIGNED.only_if(amount == self.se.bits(expr) - 1);
            let amount = self.se.f.cx.const_int(self.se.nodes[expr].ty, amount.into());
            self.binary(Op::Shl, left, amount.into(), flags.into(), at)
        })
    }

    /// By repeated squaring.
    fn power(&mut self, base: Scev, mut exponent: usize, at: InstId) -> Value {
        let (mut square, mut result) = (self.expand(base, at), None);
        loop {
            if exponent % 2 == 1 {
                result = Some(result.map_or(square, |result| {
                    self.binary(Op::Mul, result, square, Flags::empty(), at)
                }));
            }
            exponent /= 2;
            if exponent == 0 {
                return result.unwrap_or(square);
            }
            square = self.binary(Op::Mul, square, square, Flags::empty(), at);
        }
    }
}
