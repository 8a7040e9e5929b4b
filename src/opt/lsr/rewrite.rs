//! Gives each user the value of its use's formula. LLVM: `LSRInstance::ImplementSolution`.

use smallvec::SmallVec;

use super::chains::Chain;
use super::cleanup::erase_dead;
use super::formula::Formula;
use super::users::User;
use super::uses::{Shape, UseKind};
use super::{Problem, exit_phis};
use crate::cfg::LoopId;
use crate::ir::{BlockId, InstId, Op, Position, TypeId, Value};
use crate::opt::analysis::scev::{Expander, Operands, ScalarEvolution};
use crate::opt::analysis::simple_recurrence;
use crate::opt::build::Builder;
use crate::opt::loop_simplify::split_edge;

impl Problem<'_, '_> {
    pub(super) fn rewrite(self, solution: &[Formula], chains: &[Chain]) {
        let Self { se, id, increment_at, uses, .. } = self;
        if !solution.iter().zip(&uses.list).all(|(formula, own)| {
            own.is_fixed || formula.registers().all(|register| se.is_safe_to_expand(register))
        }) {
            return;
        }
        let uses = uses.list.into_iter().zip(solution);
        let jobs = uses.flat_map(|(own, formula)| {
            own.users.into_iter().map(move |(user, offset)| Job {
                user,
                offset,
                shape: own.shape,
                formula: Some(formula).filter(|_| !own.is_fixed),
            })
        });
        let mut jobs: Vec<_> = jobs.collect();
        jobs.reverse();
        let mut rewriter = Rewriter {
            expander: Expander::new(se, Some((id, increment_at))),
            id,
            increment_at,
            jobs,
            replaced: Vec::new(),
            live_out: Vec::new(),
        };
        while let Some(job) = rewriter.jobs.pop() {
            rewriter.rewrite(&job);
        }
        let Rewriter { mut expander, mut replaced, live_out, .. } = rewriter;
        exit_phis::insert(&mut expander.se.f, &expander.se.loops, live_out);
        for chain in chains {
            chain.emit(&mut expander, id, &mut replaced);
        }
        erase_dead(se, replaced);
        sink_increments(se, id, increment_at);
    }
}

struct Job<'a> {
    user: User,
    offset: i64,
    shape: Shape,
    /// Without one the operand stays, though a phi still has its edges split.
    formula: Option<&'a Formula>,
}

struct Rewriter<'a, 'f> {
    expander: Expander<'a, 'f>,
    id: LoopId,
    increment_at: InstId,
    /// The next one last.
    jobs: Vec<Job<'a>>,
    /// Operands that may now be dead.
    replaced: Vec<Value>,
    /// Values of the loop that a phi now reads beyond its exits.
    live_out: Vec<InstId>,
}

impl Rewriter<'_, '_> {
    fn rewrite(&mut self, job: &Job) {
        let User { inst, operand, .. } = job.user;
        if self.expander.se.f[inst].op == Op::Phi {
            self.rewrite_phi(job);
        } else {
            let value = self.value_for(job, inst);
            let f = &mut self.expander.se.f;
            if job.shape.kind == UseKind::ZeroTest {
                f.set_operand(inst, 0, value)
            } else {
                f.replace_operand(inst, operand, value)
            }
        }
        self.replaced.push(operand);
    }

    /// A phi reads its operand on the incoming edges, which get blocks of their own where they are critical.
    fn rewrite_phi(&mut self, job: &Job) {
        let phi = job.user.inst;
        let (mut done, mut index) = (SmallVec::<[(BlockId, Value); 2]>::new(), 0);
        while let Some(&value) = self.expander.se.f.operands(phi).get(index) {
            if value == job.user.operand {
                let se = &mut *self.expander.se;
                let (mut from, to) = (se.f.incoming_block(phi, index), se.f.block_of(phi));
                if se.f.successors(from).count() > 1
                    && !se.loops.is_header(to)
                    && se.f.predecessors(to).any(|other| other != from)
                {
                    let leaves =
                        se.loops.contains(self.id, from) && !se.loops.contains(self.id, to);
                    from = split_edge(&mut se.f, &mut se.loops, from, to);
                    if leaves {
                        se.f.move_block(from, Some(to));
                    }
                    index = se.f.incoming(phi).position(|entry| entry.1 == from).unwrap_or(index);
                    self.follow_moved_operands(phi);
                }
                let value = done.iter().find(|entry| entry.0 == from).map(|entry| entry.1);
                let value = value
                    .unwrap_or_else(|| self.value_for(job, self.expander.se.f.terminator(from)));
                done.push((from, value));
                let se = &mut *self.expander.se;
                se.f.set_operand(phi, index, value);
                let escapes =
                    se.loops.defines(&se.f, self.id, value) && !se.loops.contains(self.id, from);
                self.live_out.extend(
                    value.as_inst().filter(|inst| escapes && !self.live_out.contains(inst)),
                );
            }
            index += 1;
        }
    }

    /// Splitting may have moved other operands of `phi` to the phi of a new predecessor.
    fn follow_moved_operands(&mut self, phi: InstId) {
        let f = &self.expander.se.f;
        for Job { user, .. } in self
            .jobs
            .iter_mut()
            .filter(|job| job.user.inst == phi && !f.operands(phi).contains(&job.user.operand))
        {
            let earlier = f.incoming(phi).flat_map(|(_, from)| f.phis(from));
            user.inst = earlier
                .filter(|&earlier| f.operands(earlier).contains(&user.operand))
                .last()
                .unwrap_or(phi);
        }
    }

    /// The highest place for the code of a job that is no deeper in loops than `lowest`, for others to share.
    /// LLVM: `AdjustInsertPositionForExpand`.
    fn place_for(&self, job: &Job, lowest: InstId) -> InstId {
        let se = &*self.expander.se;
        let (f, loops, dominance) = (&se.f, &se.loops, &se.loops.dominance);
        let mut inputs = SmallVec::<[InstId; 4]>::from_iter(job.user.operand.as_inst());
        if job.shape.kind == UseKind::ZeroTest {
            inputs.extend(f.operand(job.user.inst, 1).as_inst());
        }
        inputs.extend(job.user.after_increment.iter().filter_map(|&id| {
            match id == self.id {
                true if job.user.is_outside(se, id) => Some(f.terminator(loops.latch(id)?)),
                true => Some(self.increment_at),
                false => Some(
                    f.terminator(
                        loops
                            .exiting_blocks(id)
                            .into_iter()
                            .reduce(|a, b| dominance.common_dominator(a, b).unwrap_or(a))?,
                    ),
                ),
            }
        }));

        let (mut place, mut candidate) = (lowest, Some(lowest));
        while let Some(at) =
            candidate.filter(|&at| inputs.iter().all(|&input| dominance.is_available(f, input, at)))
        {
            let block = f.block_of(at);
            let local = inputs.iter().copied().filter(|&input| f.block_of(input) == block);
            let last = local.reduce(|a, b| if dominance.comes_before(f, a, b) { b } else { a });
            place = last.and_then(|last| f.next_inst(last)).unwrap_or(at);
            let mut above =
                std::iter::successors(dominance.idom(block), |&block| dominance.idom(block));
            let is_no_deeper = |&other: &BlockId| {
                loops.block_depth(other) < loops.block_depth(block)
                    || loops.loop_of(other) == loops.loop_of(block)
            };
            candidate = above.find(is_no_deeper).map(|block| f.terminator(block));
        }
        self.expander.skip_inserted(
            if f[place].op == Op::Phi { f.first_non_phi(f.block_of(place)) } else { place },
            lowest,
        )
    }

    /// The job's new operand, ready before `lowest`. A zero test gets its other operand too. LLVM: `Expand`.
    fn value_for(&mut self, job: &Job, lowest: InstId) -> Value {
        let Some(formula) = job.formula else { return job.user.operand };
        let (at, is_test) = (self.place_for(job, lowest), job.shape.kind == UseKind::ZeroTest);
        let expander = &mut self.expander;
        expander.after_increment = job.user.after_increment.clone();
        let wanted = expander.se.f.type_of(job.user.operand);
        let own = formula.registers().next().map(|register| expander.se.ty(register));
        let ty = own
            .filter(|&own| expander.se.int_type(own) != expander.se.int_type(wanted))
            .unwrap_or(wanted);
        let int_ty = expander.se.int_type(ty);

        // Each step is hidden in an unknown, or the expander would regroup the sum and hoist what belongs with the user.
        let register_value = |expander: &mut Expander, register| {
            let seen = expander.se.step_forward(register, &job.user.after_increment);
            let value = expander.expand(seen, at);
            expander.se.unknown(value)
        };
        let mut terms: Operands =
            formula.bases.iter().map(|&base| register_value(expander, base)).collect();
        let mut subtracted = None;
        match formula.scaled.map(|(scale, register)| (scale, register_value(expander, register))) {
            Some((-1, register)) if is_test => subtracted = Some(register),
            Some((scale, register)) => {
                let scale = expander.se.int(register, scale);
                terms.push(expander.se.mul(register, scale));
            }
            None => {}
        }
        if !terms.is_empty() {
            let sum = expander.se.sum(&terms);
            let sum = expander.expand_as(sum, ty, at);
            terms = [expander.se.unknown(sum)].into_iter().collect();
        }
        let offset = formula.offset.wrapping_add(job.offset);
        let bits = expander.se.f.cx.scalar_bits(int_ty);
        let mut constant = |value| Value::from(expander.se.f.cx.const_int(int_ty, value));
        // `addend + offset - register == 0` is tested as `register - addend == offset`.
        let is_negated = subtracted.is_some() && offset != 0;
        let addend = if is_negated { formula.addend.wrapping_neg() } else { formula.addend };
        let constants = [if is_test { 0 } else { offset }, addend]
            .map(|value| (value << (64 - bits.min(64)) != 0).then(|| constant(value)));
        let (mut right, zero) = (
            constant(if subtracted.is_some() { offset } else { offset.wrapping_neg() }),
            constant(0),
        );
        match subtracted {
            Some(register) if is_negated => {
                terms.iter_mut().for_each(|term| *term = expander.se.negate(*term));
                terms.push(register);
            }
            Some(register) => right = expander.se.as_leaf(register).unwrap_or(right),
            None => {}
        }
        terms.extend(constants.into_iter().flatten().map(|constant| expander.se.unknown(constant)));
        let sum = if terms.is_empty() { expander.se.get(zero) } else { expander.se.sum(&terms) };
        let value = expander.expand_as(sum, ty, at);
        expander.clear_after_increment();

        let f = &mut expander.se.f;
        let cast = |b: &mut Builder, value| match b.type_of(value) == TypeId::I64
            && wanted == TypeId::I32
        {
            true => b.name("tmp").cast(Op::Trunc, value, wanted),
            false => b.name("tmp").bit_cast(value, wanted),
        };
        if is_test {
            self.replaced.push(f.operand(lowest, 1));
            let right = cast(&mut Builder::at(f, Position::Before(lowest)), right);
            f.set_operand(lowest, 1, right);
        }
        cast(&mut Builder::at(f, Position::Before(lowest)), value)
    }
}

/// Moves the increments of counters that were kept to where the new ones are.
fn sink_increments(se: &mut ScalarEvolution, id: LoopId, increment_at: InstId) {
    let (f, loops) = (&mut se.f, &se.loops);
    for phi in f.phis(loops.header(id)).collect::<Vec<_>>() {
        if let Some((update, _, step)) = simple_recurrence(f.view(), phi)
            && (f[update].op == Op::Add
                || f[update].op == Op::Sub && f.operand(update, 0) == phi.into())
            && step.is_const()
            && f.parent(update) != f.parent(increment_at)
            && f.uses(update.into())
                .all(|operand| loops.dominance.dominates_use(f, increment_at, operand))
        {
            f.insert(update, Position::Before(increment_at));
            loops.dominance.note_moved(update);
        }
    }
}
