//! Code for a recurrence: a phi of its own, or one that the loop has. Also the flags that such code may keep.

use smallvec::SmallVec;

use super::implication::Comparison;
use super::trips::safe_operands;
use super::{Expander, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{Flags, InstId, Op, TypeId, Value};
use crate::num::{ApInt, ConstantRange};
use crate::opt::analysis::allowed_region;
use crate::opt::analysis::poison::drop_poison_annotations;
use crate::opt::build::Builder;

impl Expander<'_, '_> {
    pub(super) fn build_recurrence(&mut self, expr: Scev, id: LoopId, at: InstId) -> Value {
        match self.se.as_affine(expr).filter(|_| self.increments.is_none()) {
            Some(affine) => self.build_from_iterations(expr, affine, at),
            None => self.build_counter(expr, id, at),
        }
    }

    /// `{a,+,b}` as `a + b * i`, where `i` counts the iterations. LLVM: `visitAddRecExpr`.
    fn build_from_iterations(
        &mut self,
        expr: Scev,
        (start, step, id): (Scev, Scev, LoopId),
        at: InstId,
    ) -> Value {
        let (ty, kept) = (self.se.ty(expr), self.se.flags(expr) & NoWrap::SELF);
        let counter = self
            .se
            .iteration_counter(id)
            .filter(|&phi| self.se.f.cx.scalar_bits(self.se.f[phi].ty) >= self.se.bits(expr));
        let opaque = |this: &mut Self, expr| {
            let value = this.expand(expr, at);
            this.se.unknown(value)
        };
        let wide = counter.map(|phi| self.se.f[phi].ty).filter(|&own| own != self.se.int_type(ty));
        let rewritten = if self.se.is_pointer(expr) {
            let base = opaque(self, self.se.pointer_base(expr));
            let offset = self.se.pointer_offset(expr);
            let offset = opaque(self, offset);
            self.se.add(base, offset)
        } else if let Some(wide) = wide {
            let [start, step] = [start, step].map(|part| self.se.any_extend(part, wide));
            let widened = self.se.affine_with(start, step, id, kept);
            let widened = opaque(self, widened);
            self.se.truncate(widened, ty)
        } else if !self.se.is_zero(start) {
            let zero = self.se.int(expr, 0);
            let rest = self.se.affine_with(zero, step, id, kept);
            let terms = [start, rest].map(|term| opaque(self, term));
            self.se.sum(&terms)
        } else {
            let counter = counter.unwrap_or_else(|| self.new_iteration_counter(id, ty));
            let counter = self.se.unknown(counter.into());
            self.se.mul(counter, step)
        };
        self.expand(rewritten, at)
    }

    fn new_iteration_counter(&mut self, id: LoopId, ty: TypeId) -> InstId {
        let (f, loops) = (&mut self.se.f, &self.se.loops);
        let header = loops.header(id);
        let sources: SmallVec<[_; 2]> = f.predecessors(header).collect();
        let mut b = Builder::at(f, crate::ir::Position::Start(header));
        let phi = b.name("indvar").phi(ty, &[]);
        for from in sources {
            let value = if loops.contains(id, from) {
                b.move_before(b.terminator(from));
                b.name("indvar.next").add(phi.into(), 1)
            } else {
                b.int(ty, 0)
            };
            b.add_incoming(phi, value, from);
        }
        phi
    }

    /// LLVM: `expandAddRecExprLiterally`.
    fn build_counter(&mut self, expr: Scev, id: LoopId, at: InstId) -> Value {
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
        let latch = loops.latch(id)?;
        let is_finished = self.increments.is_some_and(|(reduced, _)| {
            loops.dominance.properly_dominates(latch, loops.header(reduced))
        });
        let mut best = None;
        for phi in self.se.f.phis(loops.header(id)).collect::<SmallVec<[_; 8]>>() {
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
        self.note_inserted(self.se.increment_of(best?.0, id)?);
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
        (op, self.expand(step, self.se.f.first_non_phi(self.se.loops.header(id))))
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
        self.insert(at, |b| b.name(name).flags(flags).push(op, ty, &[phi.into(), step]).into())
    }

    /// LLVM: `getAddRecExprPHILiterally`.
    fn new_counter(&mut self, counter: Scev, id: LoopId) -> InstId {
        let (header, ty) = (self.se.loops.header(id), self.se.ty(counter));
        let preheader = self.se.loops.preheader(id).expect("the expression is safe to expand");
        let saved = std::mem::take(&mut self.after_increment);
        let start = self.expand(self.se.first(counter), self.se.f.terminator(preheader));
        let step = self.step_value(counter, id);
        let flags =
            if step.0 == Op::Add { self.se.increment_flags(counter, id) } else { Flags::empty() };
        let top = self.se.f.first_inst(header).expect("a block has a terminator");
        let phi = Builder::before(&mut self.se.f, top).name("lsr.iv").phi(ty, &[]);
        for from in self.se.f.predecessors(header).collect::<SmallVec<[_; 8]>>() {
            let own = self.increments.filter(|increments| increments.0 == id);
            let at = own.map_or_else(|| self.se.f.terminator(from), |increments| increments.1);
            let value =
                if from == preheader { start } else { self.increment(phi, step, flags, at) };
            self.se.f.add_incoming(phi, value, from);
        }
        self.after_increment = saved;
        phi
    }
}

impl ScalarEvolution<'_> {
    /// The instruction whose value a phi of the header takes round the loop.
    pub(crate) fn increment_of(&self, phi: InstId, id: LoopId) -> Option<InstId> {
        self.f.incoming_from(phi, self.loops.latch(id)?)?.as_inst()
    }

    /// A phi that counts from zero by one. LLVM: `getCanonicalInductionVariable`.
    fn iteration_counter(&self, id: LoopId) -> Option<InstId> {
        let (f, entry) = (&self.f, self.loops.preheader(id)?);
        f.phis(self.loops.header(id)).find(|&phi| {
            let addition =
                self.increment_of(phi, id).and_then(|next| f.as_binary(next.into(), Op::Add));
            f.incoming_from(phi, entry)
                .and_then(|start| f.as_int(start))
                .is_some_and(ApInt::is_zero)
                && addition.is_some_and(|(own, step)| own == phi.into() && f.is_one(step))
        })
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

    fn operate(&mut self, op: Op, [left, right]: [Scev; 2]) -> Scev {
        match op {
            Op::Add => self.add(left, right),
            Op::Sub => self.sub(left, right),
            _ => self.mul(left, right),
        }
    }

    /// The result of an operation at twice the width: from extended operands, or else extended afterwards.
    fn doubled(&mut self, op: Op, operands: [Scev; 2], signed: bool, is_exact: bool) -> Scev {
        let bits = self.bits(operands[0]);
        let wide = self.f.cx.int_type(2 * bits);
        if is_exact {
            let operands = operands.map(|operand| self.extend(operand, wide, signed, 0));
            return self.operate(op, operands);
        }
        let narrow = self.operate(op, operands);
        self.extend(narrow, wide, signed, 0)
    }

    /// LLVM: `IsIncrementNUW`, `IsIncrementNSW`.
    fn increment_flags(&mut self, counter: Scev, id: LoopId) -> Flags {
        let operands = [self.step(counter, id), counter];
        // Adding a negative step wraps as an unsigned sum, unless the loop ends at once.
        let descends = self.as_constant(operands[0]).is_some_and(ApInt::is_negative)
            && self.max_backedges(id).is_none_or(|count| !count.is_zero());
        let [unsigned, signed] = [false, true].map(|signed| {
            NoWrap::of(signed).only_if(
                (signed || !descends)
                    && self.doubled(Op::Add, operands, signed, true)
                        == self.doubled(Op::Add, operands, signed, false),
            )
        });
        (unsigned | signed).into()
    }

    /// Whether the operation `inst` provably does not wrap where it stands. LLVM: `willNotOverflow`.
    fn cannot_wrap(&mut self, inst: InstId, signed: bool) -> bool {
        let op = self.f[inst].op;
        let operands @ [left, right] = [0, 1].map(|index| self.get(self.f.operand(inst, index)));
        if self.doubled(op, operands, signed, false) == self.doubled(op, operands, signed, true) {
            return true;
        }
        let safe = self.as_constant(right).and_then(|change| safe_operands(op, change, signed));
        let Some((predicate, limit)) = safe else { return false };
        let right = self.constant(limit);
        self.is_known(predicate, left, right)
            || self.guards_block(self.f.block_of(inst), Comparison { predicate, left, right })
    }

    /// Whether the branch into the block of `inst` tests that its operand is not negative.
    fn is_tested_non_negative(&self, inst: InstId) -> bool {
        let (f, block, value) = (&self.f, self.f.block_of(inst), self.f.operand(inst, 0));
        let edge = f.single_predecessor(block).and_then(|from| self.edge_condition(from, block));
        edge.is_some_and(|(condition, holds)| {
            let parts = f.as_logical(condition, holds).unwrap_or([condition; 2]);
            parts.into_iter().any(|test| {
                let Some(Op::ICmp(predicate)) = f.op_of(test) else { return false };
                let predicate = if holds { predicate } else { predicate.inverse() };
                f.operand_of(test, 0) == value
                    && f.as_int(f.operand_of(test, 1)).is_some_and(|bound| {
                        let values =
                            allowed_region(predicate, &ConstantRange::single(bound.clone()));
                        values.signed_min().is_non_negative()
                    })
            })
        })
    }

    /// Takes from `inst` the promises that need not hold for a new user.
    pub(crate) fn keep_proven_flags(&mut self, inst: InstId) {
        drop_poison_annotations(&mut self.f, inst);
        let proven = match self.f[inst].op {
            Op::Add | Op::Sub | Op::Mul if self.covers(self.f[inst].ty) => {
                let [unsigned, signed] = [false, true]
                    .map(|signed| NoWrap::of(signed).only_if(self.cannot_wrap(inst, signed)));
                (unsigned | signed).into()
            }
            Op::ZExt if self.is_tested_non_negative(inst) => Flags::NNEG,
            _ => Flags::empty(),
        };
        self.f[inst].flags |= proven;
    }
}
