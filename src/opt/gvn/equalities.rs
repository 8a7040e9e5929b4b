//! Replaces a value by what a branch or an assumption shows it to equal. LLVM: `propagateEquality`.

use smallvec::{SmallVec, smallvec};

use super::Gvn;
use crate::ir::{
    Access, Align, BlockId, Flags, FloatPredicate, Func, InstId, IntPredicate, Op, TypeId, Use,
    Value,
};
use crate::opt::analysis::{is_always_readable, sole_object};
use crate::opt::build::Builder;
use crate::opt::local::is_lifetime_marker;

/// Where a fact holds.
#[derive(Clone, Copy)]
enum Scope {
    Edge(BlockId, BlockId),
    After(InstId),
}

impl Gvn<'_, '_> {
    pub(super) fn learn_from_branch(&mut self, branch: InstId) {
        let (block, condition) = (self.f.block_of(branch), self.f.operand(branch, 0));
        let mut cases: Vec<_> = match self.f[branch].op {
            Op::Switch => self.f.switch_cases(branch).collect(),
            _ => [true, false]
                .map(|holds| self.f.cx.const_bool(holds))
                .into_iter()
                .zip(self.f.successors(block))
                .collect(),
        };
        cases.retain(|&(_, to)| {
            self.f.predecessors(to).filter(|&from| from == block).nth(1).is_none()
        });
        for (value, to) in cases {
            self.propagate(condition, value.into(), Scope::Edge(block, to));
        }
    }

    pub(super) fn learn_from_assumption(&mut self, assume: InstId) {
        let condition = self.f.operand(assume, 0);
        if self.f.is_null(condition) {
            // The blocks have to stay, so an impossible store marks the place.
            let b = &mut Builder::at(self.f, crate::ir::Position::Before(assume));
            let (value, null) = (b.poison(TypeId::I8), b.cx.const_zero(TypeId::PTR));
            b.store(value, null.into(), Access::plain(Align::ONE));
        }
        if self.f.as_int(condition).is_some() && self.f.call_args(assume).len() == 1 {
            return self.erase(assume);
        }
        let truth = self.f.cx.const_bool(true);
        self.propagate(condition, truth.into(), Scope::After(assume));
    }

    fn propagate(&mut self, left: Value, right: Value, scope: Scope) {
        const MAX_FACTS: usize = 64;
        let blocks: SmallVec<[BlockId; 2]> = match scope {
            Scope::Edge(_, to) => self.f.single_predecessor(to).map(|_| to).into_iter().collect(),
            Scope::After(inst) => self.loops.dominance.children(self.f.block_of(inst)).into(),
        };
        let mut pending: SmallVec<[_; 4]> = smallvec![[left, right]];
        for _ in 0..MAX_FACTS {
            let Some(mut sides) = pending.pop() else { break };
            // The one that lives longest stays.
            sides.sort_by_cached_key(|&side| {
                (
                    side.as_inst().is_some(),
                    (!side.is_const()).then(|| self.table.number(self.f.view(), side)),
                )
            });
            let [kept, replaced] = sides;
            if kept == replaced || replaced.is_const() || self.f.is_undef(kept) {
                continue;
            }
            let (f, number) = (self.f.view(), self.table.number(self.f.view(), replaced));
            // Equal addresses may still belong to different objects.
            let is_same_object = f.space_of(kept).is_none()
                || f.is_null(kept)
                || kept.is_const() && is_always_readable(f, kept, 1, Align::ONE)
                || sole_object(f, kept) == sole_object(f, replaced);
            if is_same_object && kept.as_inst().is_none() {
                blocks.iter().for_each(|&block| self.table.add_leader(number, kept, block));
            }
            self.replace_within(replaced, kept, scope, is_same_object);
            if let (Some(condition), Some(bit)) = (replaced.as_inst(), self.f.as_u64(kept))
                && self.f.type_of(kept) == TypeId::I1
            {
                self.take_apart(condition, bit == 1, scope, &blocks, &mut pending);
            }
        }
    }

    /// Adds to `pending` what follows from `condition` being `holds`, and settles the opposite comparison.
    fn take_apart(
        &mut self,
        condition: InstId,
        holds: bool,
        scope: Scope,
        blocks: &[BlockId],
        pending: &mut SmallVec<[[Value; 2]; 4]>,
    ) {
        let [same, opposite] = [holds, !holds].map(|bit| Value::from(self.f.cx.const_bool(bit)));
        let f = self.f.view();
        if let Some(parts) = f.as_logical(condition.into(), holds) {
            return pending.extend(parts.map(|part| [part, same]));
        } else if let Some(inverse) = f.as_not(condition.into()) {
            return pending.push([inverse, opposite]);
        }
        let inverse = match f[condition].op {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            Op::Trunc if f[condition].flags.contains(Flags::NUW) => {
                let source = f.operand(condition, 0);
                let ty = f.type_of(source);
                return pending.push([source, self.f.cx.const_int(ty, holds.into()).into()]);
            }
            _ => return,
        };
        let sides = [0, 1].map(|index| f.operand(condition, index));
        pending.extend(
            is_identity(f, if holds { f[condition].op } else { inverse }, sides).then_some(sides),
        );
        let number = self.table.comparison(f, inverse, sides);
        for (twin, _) in self.table.leaders(self.f, number).collect::<SmallVec<[_; 4]>>() {
            self.replace_within(twin, opposite, scope, true);
        }
        blocks.iter().for_each(|&block| self.table.add_leader(number, opposite, block));
    }

    /// Unless `is_same_object`, only the users that see no more of a pointer than its address change.
    fn replace_within(&mut self, old: Value, new: Value, scope: Scope, is_same_object: bool) {
        let (f, dominance) = (self.f.view(), &self.loops.dominance);
        let is_within = |operand: &Use| match scope {
            _ if f.space_of(old).is_some() && is_lifetime_marker(f, operand.user) => false,
            _ if !is_same_object && !sees_only_address(f, operand.user) => false,
            Scope::After(inst) => dominance.dominates_use(&f, inst, *operand),
            Scope::Edge(from, to) if f[operand.user].op == Op::Phi => {
                let source = f.incoming_block(operand.user, operand.index);
                (source, f.block_of(operand.user)) == (from, to)
                    || dominance.edge_dominates((from, to), source)
            }
            Scope::Edge(from, to) => dominance.edge_dominates((from, to), f.block_of(operand.user)),
        };
        for operand in f.uses(old).filter(is_within).collect::<SmallVec<[_; 8]>>() {
            self.f.set_operand(operand.user, operand.index, new);
            self.memo.forget_pointer(old);
            self.changed = true;
        }
    }
}

/// Whether a pointer that `user` takes ends up only compared or as an integer. LLVM: `isPointerUseReplacable`.
fn sees_only_address(f: Func, user: InstId) -> bool {
    const MAX_USERS: usize = 40;
    let (mut pending, mut seen): (SmallVec<[_; 8]>, SmallVec<[_; 8]>) =
        (smallvec![user], SmallVec::new());
    for _ in 0..MAX_USERS {
        let Some(user) = pending.pop() else { return true };
        match f[user].op {
            Op::ICmp(_) | Op::PtrToInt | Op::PtrToAddr => {}
            Op::Phi | Op::Select if seen.contains(&user) => {}
            Op::Phi | Op::Select => {
                seen.push(user);
                pending.extend(f.users(user.into()).take(MAX_USERS));
            }
            _ => break,
        }
    }
    false
}

/// Whether the comparison holds only of interchangeable values. Zeros of either sign are equal, but not that.
fn is_identity(f: Func, op: Op, sides: [Value; 2]) -> bool {
    let is_ordinary = |side| {
        // Any bit of the exponent's upper part rules out zero and the subnormal numbers.
        matches!(f.constant(side), Some(&crate::ir::Const::Float(bits)) if bits >> (f.cx.scalar_bits(f.type_of(side)) - 6) & 0x1f != 0)
    };
    op == Op::ICmp(IntPredicate::Eq)
        || op == Op::FCmp(FloatPredicate::Oeq) && sides.into_iter().any(is_ordinary)
}
