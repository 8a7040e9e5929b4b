//! Code for an expression, as loop strength reduction wants it: a phi for each recurrence, and every part as far out of
//! the loops as it can go. LLVM: `SCEVExpander`, in its LSR mode.

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::insertion_sort;
use super::{Kind, LoopSet, NoWrap, Operands, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{Flags, InstId, IntPredicate, Intrinsic, Op, TypeId, Value};
use crate::num::ApInt;
use crate::opt::analysis::poison::drop_poison_annotations;
use crate::opt::build::Builder;

/// Expands [safe](ScalarEvolution::is_safe_to_expand) expressions. No instruction may be erased while it lives.
pub(crate) struct Expander<'a, 'f> {
    pub(crate) se: &'a mut ScalarEvolution<'f>,
    /// Recurrences of these loops are wanted after their increment.
    pub(crate) after_increment: LoopSet,
    /// The loop being reduced, and the instruction before which its counters are incremented.
    increments: (LoopId, InstId),
    inserted: FxHashSet<InstId>,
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
    pub(crate) fn new(se: &'a mut ScalarEvolution<'f>, id: LoopId, increment_at: InstId) -> Self {
        Self {
            se,
            after_increment: LoopSet::new(),
            increments: (id, increment_at),
            inserted: FxHashSet::default(),
            expanded: FxHashMap::default(),
        }
    }

    /// The first instruction from `at` on that is not new, but no further than `limit`.
    pub(crate) fn skip_inserted(&self, mut at: InstId, limit: InstId) -> InstId {
        while at != limit
            && self.inserted.contains(&at)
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
        let at = if self.se.nodes[expr].may_trap { at } else { self.outermost_place(expr, at) };
        if let Some(&value) = self.expanded.get(&(expr, at)) {
            return value;
        }
        let value = self.existing_value(expr, at).unwrap_or_else(|| self.build(expr, at));
        self.expanded.insert((expr, at), value);
        value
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

    /// An instruction that is known to compute `expr`. LLVM: `FindValueInExprValueMap`.
    fn existing_value(&mut self, expr: Scev, at: InstId) -> Option<Value> {
        let se = &*self.se;
        let mut candidates = se.nodes[expr].known.insts.iter().copied().filter(|&inst| {
            se.f.parent(inst).is_some_and(|block| {
                !se.has_recurrence(expr)
                    && se.loops.dominance.is_available(&se.f, inst, at)
                    && se.loops.loop_of(block).is_none_or(|id| se.loops.defines(&se.f, id, at))
            })
        });
        let (inst, to_weaken) =
            candidates.find_map(|inst| Some((inst, se.reuse_conditions(expr, inst)?)))?;
        drop(candidates);
        to_weaken.into_iter().for_each(|inst| self.se.keep_proven_flags(inst));
        Some(inst.into())
    }

    fn insert(&mut self, at: InstId, build: impl FnOnce(&mut Builder) -> Value) -> Value {
        let value = build(&mut Builder::before(&mut self.se.f, at));
        self.inserted.extend(value.as_inst());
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
            b.name(if is_address { "scevgep" } else { "" }).flags(flags).op(op, ty, &[left, right])
        })
    }

    /// The inner or later of two loops. LLVM: `PickMostRelevantLoop`.
    fn later_loop(&self, first: Option<LoopId>, second: Option<LoopId>) -> Option<LoopId> {
        let loops = &self.se.loops;
        match first.zip(second) {
            Some((a, b)) if !loops.dominance.dominates(loops.header(a), loops.header(b)) => first,
            _ => second.or(first),
        }
    }

    fn relevant_loop(&self, expr: Scev) -> Option<LoopId> {
        let mut found = None;
        self.se.walk(expr, |part| {
            let inst = self.se.as_leaf(part).and_then(Value::as_inst);
            let own =
                self.se.loop_of(part).or_else(|| self.se.loops.loop_of(self.se.f.parent(inst?)?));
            found = self.later_loop(found, own);
            self.se.nodes[part].may_vary
        });
        found
    }

    fn is_negated(&self, expr: Scev) -> bool {
        self.se.leading_constant(expr, Kind::Mul).is_some_and(ApInt::is_negative)
    }

    /// The operands in the order in which to combine them: the pointer, then from the outermost loop in.
    fn ordered_parts(&self, expr: Scev) -> Vec<(Option<LoopId>, Scev)> {
        let mut parts: Vec<_> = self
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
            () if left.0 != right.0 => self.later_loop(left.0, right.0) != left.0,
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
            self.binary(Op::Add, left, right, self.se.flags(expr).into(), at)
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

    /// LLVM: `expandAddRecExprLiterally`.
    fn build_recurrence(&mut self, expr: Scev, id: LoopId, at: InstId) -> Value {
        let is_after = self.after_increment.contains(&id);
        let counter =
            if is_after { self.se.step_back_if(expr, |_, other| other == id) } else { expr };
        let (phi, is_reversed) = self
            .find_counter(counter, id)
            .unwrap_or_else(|| (self.new_counter(counter, id), false));
        let mut result = phi.into();
        if is_after && let Some(next) = self.se.increment_of(phi, id) {
            // The last increment may have been poison that nothing used.
            if !matches!(self.se.f[next].op, Op::Gep(_)) {
                let proven = Flags::from(self.se.flags(expr));
                self.se.f[next].flags &= proven;
            }
            result = next.into();
            if !self.se.loops.dominance.is_available(&self.se.f, next, at) {
                let own = self.se.get(phi);
                let step = self.step_value(own, id);
                result = self.increment(phi, step, Flags::empty(), at);
            }
        }
        let ty = self.se.ty(expr);
        if self.se.f.type_of(result) != ty {
            result = self.insert(at, |b| b.cast(Op::Trunc, result, ty));
        }
        if is_reversed {
            let start = self.expand(self.se.first(counter), at);
            result = self.insert(at, |b| b.sub(start, result));
        }
        result
    }

    /// A phi for `counter`. That of an earlier loop may be wider, or count from zero the other way, which is then said.
    fn find_counter(&mut self, counter: Scev, id: LoopId) -> Option<(InstId, bool)> {
        let loops = &self.se.loops;
        let is_finished =
            loops.dominance.properly_dominates(loops.latch(id)?, loops.header(self.increments.0));
        let mut best = None;
        for phi in self.se.f.phis(loops.header(id)).collect::<Vec<_>>() {
            let Some(own) = self.se.covers(self.se.f[phi].ty).then(|| self.se.get(phi)) else {
                continue;
            };
            if self.se.loop_of(own).is_none()
                || own != counter && !is_finished
                || !self.se.is_plain_counter(phi, id)
            {
                continue;
            } else if own == counter {
                best = Some((phi, false));
                break;
            }
            let can_narrow = !self.se.is_pointer(own)
                && !self.se.is_pointer(counter)
                && self.se.bits(own) >= self.se.bits(counter);
            if can_narrow && best.is_none_or(|(_, is_reversed)| is_reversed) {
                let narrow = self.se.resize(own, self.se.ty(counter), false);
                if narrow == counter || narrow == self.se.sub(self.se.first(counter), counter) {
                    best = Some((phi, narrow != counter));
                }
            }
        }
        self.inserted.extend(best.and_then(|(phi, _)| self.se.increment_of(phi, id)));
        best
    }

    /// How to get from one value of `counter` to the next: the operation and its right operand.
    fn step_value(&mut self, counter: Scev, id: LoopId) -> (Op, Value) {
        let step = self.se.step(counter, id);
        let (op, step) = match () {
            () if self.se.is_pointer(counter) => (Op::Gep(TypeId::I8), step),
            () if self.is_negated(step) => (Op::Sub, self.se.negate(step)),
            () => (Op::Add, step),
        };
        let saved = std::mem::take(&mut self.after_increment);
        let value = self.expand(step, self.se.f.first_non_phi(self.se.loops.header(id)));
        self.after_increment = saved;
        (op, value)
    }

    fn increment(
        &mut self,
        phi: InstId,
        (op, step): (Op, Value),
        flags: Flags,
        at: InstId,
    ) -> Value {
        let (ty, name) =
            (self.se.f[phi].ty, if op.is_binary() { "lsr.iv.next" } else { "scevgep" });
        self.insert(at, |b| b.name(name).flags(flags).op(op, ty, &[phi.into(), step]))
    }

    /// LLVM: `getAddRecExprPHILiterally`.
    fn new_counter(&mut self, counter: Scev, id: LoopId) -> InstId {
        let (header, ty) = (self.se.loops.header(id), self.se.ty(counter));
        let preheader = self.se.loops.preheader(id).expect("the expression is safe to expand");
        let saved = std::mem::take(&mut self.after_increment);
        let start = self.expand(self.se.first(counter), self.se.f.terminator(preheader));
        self.after_increment = saved;
        let step = self.step_value(counter, id);
        let flags = if step.0 == Op::Add {
            let stride = self.se.step(counter, id);
            self.se.proven_flags(Op::Add, counter, stride)
        } else {
            Flags::empty()
        };
        let top = self.se.f.first_inst(header).expect("a block has a terminator");
        let phi = Builder::before(&mut self.se.f, top).name("lsr.iv").phi(ty, &[]);
        for from in self.se.f.predecessors(header).collect::<Vec<_>>() {
            let at = if id == self.increments.0 {
                self.increments.1
            } else {
                self.se.f.terminator(from)
            };
            let value =
                if from == preheader { start } else { self.increment(phi, step, flags, at) };
            self.se.f.add_incoming(phi, value, from);
        }
        phi
    }
}

impl ScalarEvolution<'_> {
    /// The instruction whose value a phi of the header takes round the loop.
    pub(crate) fn increment_of(&self, phi: InstId, id: LoopId) -> Option<InstId> {
        self.f.incoming_from(phi, self.loops.latch(id)?)?.as_inst()
    }

    /// Whether only invariants are added to the phi, with no multiplication. LLVM: `isExpandedAddRecExprPHI`.
    pub(crate) fn is_plain_counter(&self, phi: InstId, id: LoopId) -> bool {
        let f = &self.f;
        let source = |&inst: &InstId| {
            let steps = f.operands(inst).get(1..)?;
            let is_plain = match f[inst].op {
                Op::Add | Op::Sub | Op::BitCast => true,
                Op::Gep(element) => {
                    element == TypeId::I8 || steps.iter().all(|step| step.is_const())
                }
                _ => false,
            };
            f.operand(inst, 0)
                .as_inst()
                .filter(|_| is_plain && !steps.iter().any(|&step| self.loops.defines(f, id, step)))
        };
        std::iter::successors(self.increment_of(phi, id), source).skip(1).any(|inst| inst == phi)
    }

    /// The ways in which an operation provably does not wrap. LLVM: `willNotOverflow`.
    fn proven_flags(&mut self, op: Op, left: Scev, right: Scev) -> Flags {
        let bits = self.bits(left);
        let wide = self.f.cx.int_type(2 * bits);
        let apply = |this: &mut Self, left, right| match op {
            Op::Add => this.add(left, right),
            Op::Sub => this.sub(left, right),
            _ => this.mul(left, right),
        };
        let proven = [false, true].map(|signed| {
            let [wide_right, wide_left] =
                [right, left].map(|part| self.extend(part, wide, signed, 0));
            let (exact, narrow) = (apply(self, wide_left, wide_right), apply(self, left, right));
            NoWrap::of(signed).only_if(exact == self.extend(narrow, wide, signed, 0))
        });
        (proven[0] | proven[1]).into()
    }

    /// Takes from `inst` the promises that need not hold for a new user.
    pub(crate) fn keep_proven_flags(&mut self, inst: InstId) {
        drop_poison_annotations(&mut self.f, inst);
        if let op @ (Op::Add | Op::Sub | Op::Mul) = self.f[inst].op
            && self.covers(self.f[inst].ty)
        {
            let [left, right] = [0, 1].map(|index| self.get(self.f.operand(inst, index)));
            self.f[inst].flags = self.proven_flags(op, left, right);
        }
    }
}
