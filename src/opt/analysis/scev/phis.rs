//! The expression of a phi: a recurrence, a value that all paths agree on, or a choice. LLVM: `createNodeForPHI`.

use rustc_hash::FxHashSet;

use super::queries::Rewrite;
use super::{Holds, Kind, MAX_LOOP_DEPTH, NoWrap, ScalarEvolution, Scev};
use crate::cfg::LoopId;
use crate::ir::{Flags, InstId, Op, Value};
use crate::opt::analysis::poison;

impl ScalarEvolution<'_> {
    pub(super) fn create_phi(&mut self, phi: InstId) -> Option<Scev> {
        self.create_recurrence(phi)
            .or_else(|| self.create_common_value(phi))
            .or_else(|| self.create_diamond(phi))
    }

    /// The one value on the edges from inside the loop, or from outside.
    fn only_incoming(&self, phi: InstId, id: LoopId, inside: bool) -> Option<Value> {
        let mut values =
            self.f.incoming(phi).filter(|entry| self.loops.contains(id, entry.1) == inside);
        values.next().map(|entry| entry.0).filter(|&first| values.all(|entry| entry.0 == first))
    }

    fn create_recurrence(&mut self, phi: InstId) -> Option<Scev> {
        let block = self.f.block_of(phi);
        let id = self.loops.loop_of(block).filter(|&id| self.loops.header(id) == block)?;
        (self.loops.depth(id) <= MAX_LOOP_DEPTH).then_some(())?;
        let (start, next) =
            (self.only_incoming(phi, id, false)?, self.only_incoming(phi, id, true)?);
        let addition = self.as_binary(next).filter(|binary| binary.op == Op::Add);
        let addition =
            addition.filter(|binary| binary.left == phi.into() || binary.right == phi.into());
        let mut flags = addition.map_or(NoWrap::NONE, |binary| binary.flags);
        let addend = addition
            .map(|binary| if binary.left == phi.into() { binary.right } else { binary.left });
        if let Some(addend) = addend.filter(|&addend| !self.loops.defines(&self.f, id, addend)) {
            let (step, start) = (self.get(addend), self.get(start));
            return Some(self.define_recurrence(phi, next, [start, step], id, flags));
        }

        // Work out the next value in terms of a name for the phi, and afterwards forget all that used the name.
        let name = self.unknown(phi.into());
        flags = flags.only_if(addition.is_some_and(|binary| binary.left == phi.into()));
        self.remember(phi, name);
        let next_expr = self.get(next);
        let resolved = if self.kind(next_expr) == Kind::Add {
            self.step_from(name, next_expr, id).map(|step| {
                if let Some(Op::Gep(_)) =
                    self.f.op_of(next).filter(|_| self.f.operand_of(next, 0) == phi.into())
                {
                    let promises = self.f.flags_of(next);
                    let ascends = promises.contains(Flags::NUW)
                        || promises.contains(Flags::NUSW) && self.is_non_negative(step);
                    flags = NoWrap::SELF.only_if(!promises.is_empty())
                        | NoWrap::UNSIGNED.only_if(ascends);
                }
                let start = self.get(start);
                self.forget(&[name]);
                self.define_recurrence(phi, next, [start, step], id, flags)
            })
        } else {
            self.one_iteration_behind(next_expr, start, id).inspect(|_| self.forget(&[name]))
        };
        if resolved.is_none() {
            self.unlink(phi);
        }
        resolved
    }

    /// `step`, if `next` is `name + step` and the step is fixed in the loop or a recurrence of it.
    fn step_from(&mut self, name: Scev, next: Scev, id: LoopId) -> Option<Scev> {
        let mut terms = self.operands(next);
        terms.remove(terms.iter().position(|&term| term == name)?);
        terms.iter_mut().for_each(|term| *term = self.on_backedge(*term, id));
        let step = self.sum(&terms);
        (self.is_invariant(step, id) || self.loop_of(step) == Some(id)).then_some(step)
    }

    /// `expr`, given that the loop goes round again. LLVM: `SCEVBackedgeConditionFolder`.
    fn on_backedge(&mut self, expr: Scev, id: LoopId) -> Scev {
        let edge = self.loops.latch(id).filter(|_| self.holds(expr, Holds::VARYING));
        let Some((condition, holds)) =
            edge.and_then(|latch| self.edge_condition(latch, self.loops.header(id)))
        else {
            return expr;
        };
        let mut rule = |this: &mut Self, part| match this.kind(part) {
            _ if !this.holds(part, Holds::VARYING) => Rewrite::With(part),
            Kind::Unknown(value) if !this.is_invariant(part, id) => {
                Rewrite::With(match this.f.as_unary(value, Op::Select) {
                    Some(own) if own == condition => {
                        this.get(this.f.operand_of(value, if holds { 1 } else { 2 }))
                    }
                    None if value == condition => this.int(part, holds.into()),
                    _ => part,
                })
            }
            _ => Rewrite::Descend,
        };
        self.rewrite(expr, NoWrap::NONE, &mut rule).unwrap_or(expr)
    }

    fn define_recurrence(
        &mut self,
        phi: InstId,
        next: Value,
        [start, step]: [Scev; 2],
        id: LoopId,
        flags: NoWrap,
    ) -> Scev {
        let recurrence = self.affine_with(start, step, id, flags);
        self.remember(phi, recurrence);
        if self.loop_of(recurrence).is_some() {
            self.request_proof(recurrence);
        }
        // The last increment is not fed back, so the flags say something of it only if its poison would be noticed.
        if !flags.is_empty()
            && self.is_invariant(step, id)
            && next.as_inst().is_some_and(|next| self.increment_is_never_poison(next, id))
        {
            let second = self.add(start, step);
            self.affine_with(second, step, id, flags);
        }
        recurrence
    }

    /// A phi that takes some `f(i)` round the loop, and starts as `f(-1)`, is `f(i - 1)`.
    fn one_iteration_behind(&mut self, next: Scev, start: Value, id: LoopId) -> Option<Scev> {
        if self.holds(next, Holds::TRAP) {
            return None;
        }
        let earlier =
            self.rewrite(next, NoWrap::NONE, &mut |this, part| match this.kind(part) {
                Kind::Unknown(_) if !this.is_invariant(part, id) => Rewrite::Fail,
                Kind::Recurrence(_) => match this.as_affine(part).filter(|affine| affine.2 == id) {
                    Some((_, step, _)) => Rewrite::With(this.sub(part, step)),
                    None => Rewrite::Fail,
                },
                _ => Rewrite::Descend,
            })?;
        let first = self.value_on_entry(earlier, id)?;
        (self.spreads_poison(earlier, first) && first == self.get(start)).then_some(earlier)
    }

    /// What `expr` is in the first iteration. LLVM: `SCEVInitRewriter`.
    pub(super) fn value_on_entry(&mut self, expr: Scev, id: LoopId) -> Option<Scev> {
        self.rewrite(expr, NoWrap::NONE, &mut |this, part| match this.kind(part) {
            Kind::Unknown(_) if !this.is_invariant(part, id) => Rewrite::Fail,
            Kind::Recurrence(own) => Rewrite::With(if own == id { this.first(part) } else { part }),
            _ => Rewrite::Descend,
        })
    }

    /// Whether nothing in the loop can stop execution short of an exit.
    pub(super) fn has_only_normal_exits(&mut self, id: LoopId) -> bool {
        let mut insts = self.loops.blocks(id).iter().flat_map(|&block| self.f.insts(block));
        *self.normal_exits[id]
            .get_or_insert_with(|| insts.all(|inst| poison::always_continues(self.f.view(), inst)))
    }

    /// LLVM: `isAddRecNeverPoison`.
    fn increment_is_never_poison(&mut self, increment: InstId, id: LoopId) -> bool {
        if self.is_never_poison(increment) {
            return true;
        }
        let [exiting] = self.loops.exiting_blocks(id)[..] else { return false };
        if !self.has_only_normal_exits(id) {
            return false;
        }
        let f = self.f.view();
        let (mut poisoned, mut pending) =
            (FxHashSet::from_iter([Value::from(increment)]), vec![increment]);
        while let Some(inst) = pending.pop() {
            for operand in f.uses(inst.into()) {
                let user = operand.user;
                if poison::must_trigger_ub(f, user, |value| poisoned.contains(&value))
                    && self.loops.dominance.dominates(f.block_of(user), exiting)
                {
                    return true;
                }
                let spreads = poison::propagates_poison(f, user, operand.index)
                    && self.loops.defines(&f, id, user);
                pending.extend((spreads && poisoned.insert(user.into())).then_some(user));
            }
        }
        false
    }

    /// The expression of all the incoming values, if they are one value or copies of one operation.
    fn create_common_value(&mut self, phi: InstId) -> Option<Scev> {
        let f = self.f.view();
        let values = || {
            f.operands(phi)
                .iter()
                .copied()
                .filter(|&value| value != phi.into() && !f.is_poison(value))
        };
        let first = values().next()?;
        if values().all(|value| value == first) {
            let is_usable = !f.operands(phi).iter().any(|&value| f.is_poison(value))
                || self.loops.dominance.is_available(&f, first, phi);
            return is_usable.then(|| self.get(first));
        }
        let original = first.as_inst().filter(|&inst| f[inst].op.is_binary())?;
        let is_copy = |value: &Value| {
            value.as_inst().is_some_and(|inst| {
                f[inst].op == f[original].op && f.operands(inst) == f.operands(original)
            })
        };
        let copies = f.operands(phi).iter().all(is_copy).then(|| f.operands_of(phi.into()))?;
        let expr = self.get(first);
        copies.into_iter().all(|copy| self.get(copy) == expr).then_some(expr)
    }

    /// A phi whose two values are chosen by the branch of its immediate dominator. LLVM: `createNodeFromSelectLikePHI`.
    fn create_diamond(&mut self, phi: InstId) -> Option<Scev> {
        let (f, dominance) = (self.f.view(), &self.loops.dominance);
        let block = f.block_of(phi);
        let fork = dominance.idom(block)?;
        let branch = Some(f.terminator(fork))
            .filter(|&branch| f[branch].op == Op::CondBr && f.operands(phi).len() == 2)?;
        let takes = |side: usize, (_, from): (Value, _)| {
            f.operand(branch, side).as_block().is_some_and(|target| {
                dominance.is_reachable(from)
                    && ((fork, target) == (from, block)
                        || dominance.edge_dominates((fork, target), from))
            })
        };
        let [first, second] =
            [0, 1].map(|index| (f.operand(phi, index), f.incoming_block(phi, index)));
        let (yes, no) = [(first, second), (second, first)]
            .into_iter()
            .find(|&(yes, no)| takes(1, yes) && takes(2, no))?;
        let condition =
            Some(f.operand(branch, 0)).filter(|_| f.operand(branch, 1) != f.operand(branch, 2))?;
        let are_available = [yes.0, no.0].into_iter().all(|value| {
            let expr = self.get(value);
            self.precedes(expr, block)
        });
        are_available.then(|| self.create_choice(condition, yes.0, no.0))?
    }
}
