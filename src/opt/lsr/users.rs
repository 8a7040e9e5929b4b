//! The instructions where expressions of a loop's counters end. LLVM: `IVUsers`.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::cfg::LoopId;
use crate::ir::{Func, InstId, Intrinsic, Op, Use, Value};
use crate::opt::analysis::poison::is_safe_to_speculate;
use crate::opt::analysis::scev::{Kind, LoopSet, ScalarEvolution, Scev};
use crate::opt::cost::is_native_width;

/// An operand that depends on a counter, of an instruction that is not itself such an expression.
#[derive(Clone)]
pub(super) struct User {
    pub(super) inst: InstId,
    pub(super) operand: Value,
    /// The loops whose counters it is to read after their increment.
    pub(super) after_increment: LoopSet,
}

impl User {
    /// The operand in terms of the counters before their increment.
    pub(super) fn expr(&self, se: &mut ScalarEvolution) -> Option<Scev> {
        let expr = se.get(self.operand);
        se.step_back(expr, &self.after_increment)
    }

    /// Whether `accepts` holds of every block in which the operand is read.
    pub(super) fn reads_only_in(
        &self,
        f: Func,
        accepts: impl Fn(crate::ir::BlockId) -> bool,
    ) -> bool {
        match f[self.inst].op {
            Op::Phi => {
                f.incoming(self.inst).all(|(value, from)| value != self.operand || accepts(from))
            }
            _ => accepts(f.block_of(self.inst)),
        }
    }

    pub(super) fn is_outside(&self, se: &ScalarEvolution, id: LoopId) -> bool {
        self.reads_only_in(se.f.view(), |block| !se.loops.contains(id, block))
    }

    /// What the operand addresses, if it is the address of an access: the type moved, if known, and the space.
    pub(super) fn access(&self, f: Func) -> Option<super::uses::Access> {
        let is_operand = |index| f.operand(self.inst, index) == self.operand;
        let ty = match (f[self.inst].op, f.intrinsic(self.inst)) {
            (Op::Load(_), _) => Some(f[self.inst].ty),
            (Op::Store(_), _) if is_operand(1) => Some(f.type_of(f.operand(self.inst, 0))),
            (Op::CmpXchg { .. } | Op::AtomicRmw(..), _) | (_, Some(Intrinsic::MaskedLoad))
                if is_operand(0) =>
            {
                None
            }
            (_, Some(Intrinsic::MaskedStore)) if is_operand(1) => None,
            (_, Some(Intrinsic::Memset | Intrinsic::Prefetch)) if is_operand(0) => {
                Some(f.type_of(self.operand))
            }
            (_, Some(Intrinsic::Memcpy | Intrinsic::Memmove)) if is_operand(0) || is_operand(1) => {
                Some(f.type_of(self.operand))
            }
            _ => return None,
        };
        Some((ty, f.space_of(self.operand)?))
    }
}

#[derive(Default)]
pub(super) struct Users {
    pub(super) list: Vec<User>,
    /// The users, and the instructions between them and the counters.
    pub(super) visited: FxHashSet<InstId>,
    /// What is computed only for `llvm.assume`.
    ephemeral: FxHashSet<InstId>,
}

impl Users {
    pub(super) fn find(se: &mut ScalarEvolution, id: LoopId) -> Self {
        let mut users = Self::default();
        users.visited.reserve(28);
        let mut pending = se.assumes_in(id);
        let f = se.f.view();
        while let Some(inst) = pending.pop() {
            if f.users(inst.into()).all(|user| users.ephemeral.contains(&user))
                && users.ephemeral.insert(inst)
            {
                let operands = f.operands(inst).iter().filter_map(|operand| operand.as_inst());
                pending.extend(operands.filter(|&operand| !f.may_have_side_effects(operand)));
            }
        }
        for phi in f.phis(se.loops.header(id)).collect::<SmallVec<[_; 8]>>() {
            users.follow(se, id, phi, 0);
        }
        users
    }

    /// Adds the users of `inst`, or returns false if it is one itself.
    fn follow(&mut self, se: &mut ScalarEvolution, id: LoopId, inst: InstId, depth: u32) -> bool {
        const MAX_DEPTH: u32 = 300;
        if !self.visited.insert(inst) {
            return true;
        }
        let (f, ty) = (se.f.view(), se.f[inst].ty);
        let is_movable = f[inst].op == Op::Phi || is_safe_to_speculate(f, inst);
        if !se.covers(ty)
            || !is_movable
            || !is_native_width(f.cx.scalar_bits(ty))
            || self.ephemeral.contains(&inst)
            || depth > MAX_DEPTH
        {
            return false;
        }
        let expr = se.get(inst);
        let is_summed_up = |se: &mut ScalarEvolution| {
            se.loop_of(expr) == Some(id)
                && !se.loops.defines(&se.f, id, inst)
                && se.is_countable(id)
        };
        if !is_linear_in_counter(se, expr, id) && !is_summed_up(se) {
            return false;
        }
        let is_first_use = |operand: &Use| {
            let operands = se.f.operands(operand.user);
            operands.iter().filter(|&&value| value == inst.into()).count() == 1
                || se
                    .f
                    .uses(inst.into())
                    .find(|other| other.user == operand.user)
                    .is_some_and(|first| first.index == operand.index)
        };
        for user in
            se.f.uses(inst.into())
                .filter(is_first_use)
                .map(|operand| operand.user)
                .collect::<SmallVec<[_; 8]>>()
        {
            let (is_phi, is_visited) = (se.f[user].op == Op::Phi, self.visited.contains(&user));
            let ends_here =
                is_visited || is_phi && se.loops.loop_of(se.f.block_of(user)) != Some(id);
            if is_phi && is_visited || !ends_here && self.follow(se, id, user, depth + 1) {
                continue;
            }
            let mut user =
                User { inst: user, operand: inst.into(), after_increment: LoopSet::new() };
            let mut finished = LoopSet::new();
            let earlier = se.step_back_if(expr, |se, id| {
                let follows = se.loops.latch(id).is_some_and(|latch| {
                    user.reads_only_in(se.f.view(), |block| {
                        se.loops.dominance.dominates(latch, block)
                    })
                });
                let moves = follows && !se.loops.defines(&se.f, id, user.inst);
                finished.extend((moves && !finished.contains(&id)).then_some(id));
                moves
            });
            if earlier != expr && se.step_forward(earlier, &finished) != expr {
                return false;
            }
            user.after_increment = finished;
            self.list.push(user);
        }
        true
    }
}

/// LLVM: `isInteresting`.
fn is_linear_in_counter(se: &ScalarEvolution, expr: Scev, id: LoopId) -> bool {
    let is_linear = |&part: &Scev| se.has_recurrence(part) && is_linear_in_counter(se, part, id);
    match se.kind(expr) {
        Kind::Recurrence(own) if own == id => se.parts(expr).len() == 2,
        Kind::Recurrence(_) => {
            is_linear(&se.first(expr)) && !se.parts(expr)[1..].iter().any(is_linear)
        }
        Kind::Add => se.parts(expr).iter().filter(|part| is_linear(part)).count() == 1,
        _ => false,
    }
}
