//! Turns the users of a loop's counters into uses, each with a first formula.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::Problem;
use super::chains::Chain;
use super::exit_phis::reader;
use super::formula::{Formula, exact_quotient, same_width, split_constant};
use super::users::{User, Users};
use super::uses::{Access, Shape, USUAL_FORMULAS, Use, UseKind};
use crate::ir::{Op, Value};
use crate::opt::analysis::scev::{Kind, Scev};
use crate::opt::local::is_lifetime_marker;

impl Problem<'_, '_> {
    pub(super) fn collect(&mut self, users: &Users, chains: &[Chain]) {
        self.collect_factors(users);
        for user in users.list.iter().filter(|user| !chains.iter().any(|chain| chain.serves(user)))
        {
            self.collect_user(user);
        }
        self.collect_invariants();
    }

    /// LLVM: `CollectInterestingTypesAndFactors`.
    fn collect_factors(&mut self, users: &Users) {
        let (se, mut strides) = (&mut *self.se, IndexSet::<Scev, FxBuildHasher>::default());
        for user in &users.list {
            let mut pending = Vec::from_iter(user.expr(se));
            self.types.extend(pending.iter().map(|&expr| se.int_type(se.ty(expr))));
            while let Some(expr) = pending.pop() {
                if let Some(own) = se.loop_of(expr) {
                    strides.extend((own == self.id).then(|| se.step(expr, own)));
                    pending.push(se.first(expr));
                } else if se.kind(expr) == Kind::Add {
                    pending.extend(se.parts(expr));
                }
            }
        }
        for (index, &old) in strides.iter().enumerate() {
            for &new in &strides[index + 1..] {
                let (old, new) = same_width(se, old, new);
                let ratio = [(new, old), (old, new)].into_iter().find_map(|(dividend, divisor)| {
                    exact_quotient(se, dividend, divisor, true)
                        .and_then(|ratio| se.as_constant(ratio)?.to_i64())
                });
                self.factors.extend(ratio.filter(|&ratio| ratio != 0));
            }
        }
    }

    /// LLVM: `CollectFixupsAndInitialFormulae`.
    fn collect_user(&mut self, user: &User) -> Option<()> {
        let (access, mut expr) = (user.access(self.se.f.view()), user.expr(self.se)?);
        let mut kind = if access.is_some() { UseKind::Address } else { UseKind::Plain };
        if matches!(self.se.f[user.inst].op, Op::ICmp(predicate) if predicate.is_equality()) {
            if self.se.f.operand(user.inst, 1) == user.operand {
                let other = self.se.f.operand(user.inst, 0);
                self.se.f.set_operand(user.inst, 1, other);
                self.se.f.set_operand(user.inst, 0, user.operand);
            }
            if let Some(limit) = self.invariant_limit(self.se.f.operand(user.inst, 1), expr) {
                let limit = self.se.step_back(limit, &user.after_increment)?;
                (kind, expr) = (UseKind::ZeroTest, self.se.difference(limit, expr)?);
            }
            let negated: Vec<i64> = self
                .factors
                .iter()
                .filter(|&&factor| factor != -1)
                .map(|factor| factor.wrapping_neg())
                .collect();
            self.factors.extend(negated.into_iter().chain([-1]));
        }
        let (index, expr) = self.add_user(user.clone(), expr, kind, access);
        if self.uses.list[index].formulas.is_empty() {
            self.uses.list[index].is_fixed = !self.se.is_safe_to_expand(expr);
            self.uses.insert(index, &Formula::new(self.se, expr, self.id));
        }
        Some(())
    }

    /// The expression of a `limit` that `counter` can be subtracted from before the loop.
    fn invariant_limit(&mut self, limit: Value, counter: Scev) -> Option<Scev> {
        let se = &mut *self.se;
        let expr = se.get(limit);
        let is_comparable =
            !se.is_pointer(expr) || se.pointer_base(expr) == se.pointer_base(counter);
        if se.is_invariant(expr, self.id) && se.is_safe_to_expand(expr) && is_comparable {
            return Some(expr);
        }
        let opaque = se.unknown(limit);
        (!se.is_pointer(opaque) && se.precedes(opaque, se.loops.header(self.id))).then_some(opaque)
    }

    /// Returns the use that takes the user, and its expression. LLVM: `getUse`.
    fn add_user(
        &mut self,
        user: User,
        expr: Scev,
        kind: UseKind,
        access: Option<Access>,
    ) -> (usize, Scev) {
        let (offset, expr) = Some(split_constant(self.se, expr))
            .filter(|split| kind.always_absorbs(split.0, true))
            .unwrap_or((0, expr));
        let uses = &mut self.uses;
        let existing = uses
            .by_expr
            .get(&(expr, kind))
            .copied()
            .filter(|&index| uses.list[index].admit(offset, true, access));
        let index = existing.unwrap_or_else(|| {
            let shape = Shape { kind, offsets: [offset; 2] };
            let (users, formulas) = (Vec::new(), Vec::with_capacity(USUAL_FORMULAS));
            uses.by_expr.insert((expr, kind), uses.list.len());
            uses.list.push(Use {
                shape,
                access,
                users,
                is_outside: true,
                is_fixed: false,
                widest: None,
                formulas,
            });
            uses.list.len() - 1
        });
        let (own, f) = (&mut uses.list[index], &self.se.f);
        let ty = f.type_of(user.operand);
        own.widest = own
            .widest
            .filter(|&widest| f.cx.scalar_bits(widest) >= f.cx.scalar_bits(ty))
            .or(Some(ty));
        own.is_outside &= user.is_outside(self.se, self.id);
        own.users.push((user, offset));
        (index, expr)
    }

    /// An invariant that is needed in or after the loop anyway costs no extra register, so its use is counted too.
    /// LLVM: `CollectLoopInvariantFixupsAndFormulae`.
    fn collect_invariants(&mut self) {
        let registers = &self.uses.registers;
        let mut pending: Vec<Scev> = registers.ids().map(|id| registers[id].expr).collect();
        let mut seen = FxHashSet::with_capacity_and_hasher(4 * pending.len(), FxBuildHasher);
        while let Some(expr) = pending.pop() {
            match self.se.kind(expr) {
                _ if self.se.is_constant(expr) || !seen.insert(expr) => {}
                Kind::Unknown(value) if !self.se.loops.defines(&self.se.f, self.id, value) => {
                    if let Some(user) = self.other_user(expr, value, &mut pending) {
                        let (index, _) = self.add_user(user, expr, UseKind::Plain, None);
                        self.uses.insert(
                            index,
                            &Formula {
                                bases: [expr].into_iter().collect(),
                                has_base: true,
                                ..Formula::default()
                            },
                        );
                    }
                }
                Kind::PtrToInt => {}
                _ => pending.extend(self.se.parts(expr)),
            }
        }
    }

    /// A user of `value` below the loop's header that is no part of an expression. Copies of it go to `pending`.
    fn other_user(&mut self, expr: Scev, value: Value, pending: &mut Vec<Scev>) -> Option<User> {
        let (se, id) = (&mut *self.se, self.id);
        let found = se.f.uses(value).collect::<SmallVec<[_; 16]>>().into_iter().find(
            |&crate::ir::Use { user, index }| {
                let block = reader(&se.f, crate::ir::Use { user, index });
                if !se.loops.dominance.dominates(se.loops.header(id), block)
                    || is_lifetime_marker(se.f.view(), user)
                {
                    return false;
                }
                if let Some(own) = se
                    .covers(se.f[user].ty)
                    .then(|| se.get(user))
                    .filter(|&own| own == expr || !se.is_unknown(own))
                {
                    pending.extend((own == expr).then(|| se.unknown(user.into())));
                    return false;
                }
                let compared = matches!(se.f[user].op, Op::ICmp(_))
                    .then(|| se.get(se.f.operand(user, 1 - index)));
                !compared.is_some_and(|compared| se.is_computable(compared, id))
            },
        )?;
        Some(User { inst: found.user, operand: value, after_increment: Default::default() })
    }
}
