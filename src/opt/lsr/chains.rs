//! Users that are better served one from the other, each by adding an invariant, than by formulas of their own.
//!
//! LLVM: `CollectChains`, `GenerateIVChain`.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::solve::is_existing_counter;
use super::users::{User, Users};
use crate::cfg::LoopId;
use crate::ir::{InstId, Op, Value};
use crate::opt::analysis::scev::{Expander, Kind, ScalarEvolution, Scev};
use crate::opt::build::Builder;
use crate::opt::cost::is_legal_offset;

const MAX_CHAINS: usize = 8;

#[derive(Clone, Copy)]
struct Link {
    user: InstId,
    operand: Value,
    /// The difference from the link before; for the first, its whole expression.
    increment: Scev,
}

pub(super) struct Chain {
    links: Vec<Link>,
    /// What the links have in common, roughly.
    base: Option<Scev>,
    /// Other users of the latest link's value, and of earlier ones. The latter would keep two values alive.
    near_users: FxHashSet<InstId>,
    far_users: FxHashSet<InstId>,
}

/// The chains along the blocks that every iteration passes.
pub(super) fn find(se: &mut ScalarEvolution, id: LoopId, users: &Users) -> Vec<Chain> {
    let (mut chains, header) = (Vec::<Chain>::new(), se.loops.header(id));
    if users.list.len() < 2 {
        return chains;
    }
    let path = std::iter::successors(se.loops.latch(id), |&block| {
        se.loops.dominance.idom(block).filter(|_| block != header)
    });
    let path: Vec<_> = path.collect();
    let insts = path.iter().rev().flat_map(|&block| se.f.insts(block));
    for inst in insts
        .filter(|&inst| se.f[inst].op != Op::Phi && users.visited.contains(&inst))
        .collect::<Vec<_>>()
    {
        if !is_expression(se, inst) {
            chains.iter_mut().for_each(|chain| _ = chain.near_users.remove(&inst));
            counter_operands(se, id, inst)
                .into_iter()
                .for_each(|operand| attach(se, id, users, &mut chains, inst, operand));
        }
    }
    for phi in se.f.phis(header).filter(|&phi| se.covers(se.f[phi].ty)).collect::<Vec<_>>() {
        if let Some(next) = se.increment_of(phi, id) {
            attach(se, id, users, &mut chains, phi, next.into());
        }
    }
    chains.retain(|chain| chain.saves_registers(se));
    chains
}

fn is_expression(se: &mut ScalarEvolution, inst: InstId) -> bool {
    se.covers(se.f[inst].ty).then(|| se.get(inst)).is_some_and(|expr| !se.is_unknown(expr))
}

/// The distinct operands that are recurrences of the loop.
fn counter_operands(se: &mut ScalarEvolution, id: LoopId, inst: InstId) -> SmallVec<[Value; 2]> {
    let mut found = SmallVec::new();
    for operand in se.f.operands_of(inst.into()) {
        let expr = operand
            .as_inst()
            .filter(|&operand| se.covers(se.f[operand].ty))
            .map(|operand| se.get(operand));
        found.extend(
            (expr.is_some_and(|expr| se.loop_of(expr) == Some(id)) && !found.contains(&operand))
                .then_some(operand),
        );
    }
    found
}

fn untruncated(se: &ScalarEvolution, value: Value) -> Value {
    se.f.as_unary(value, Op::Trunc).unwrap_or(value)
}

/// LLVM: `getExprBase`.
fn base_of(se: &ScalarEvolution, expr: Scev) -> Option<Scev> {
    match se.kind(expr) {
        Kind::Const(_) => None,
        Kind::Trunc | Kind::ZExt | Kind::SExt | Kind::Recurrence(_) => base_of(se, se.first(expr)),
        Kind::Add => Some(
            se.parts(expr)
                .iter()
                .copied()
                .rfind(|&term| se.kind(term) != Kind::Mul)
                .unwrap_or(expr),
        ),
        _ => Some(expr),
    }
}

/// LLVM: `isHighCostExpansion`.
fn is_costly(se: &mut ScalarEvolution, expr: Scev, seen: &mut FxHashSet<Scev>) -> bool {
    match (se.kind(expr), &se.operands(expr)[..]) {
        (Kind::Const(_) | Kind::Unknown(_), _) => false,
        _ if !seen.insert(expr) => false,
        (Kind::Trunc | Kind::ZExt | Kind::SExt | Kind::Add, parts) => {
            parts.iter().any(|&part| is_costly(se, part, seen))
        }
        (Kind::Mul, &[factor, rest]) if se.is_constant(factor) => is_costly(se, rest, seen),
        (Kind::Mul, &[_, rest]) => {
            let product = se.as_leaf(rest).and_then(|value| {
                se.f.users(value).find(|&user| se.f[user].op == Op::Mul && se.covers(se.f[user].ty))
            });
            product.is_none_or(|product| se.get(product) == expr)
        }
        (Kind::Recurrence(id), _) => !is_existing_counter(se, expr, id),
        _ => true,
    }
}

/// Adds a user to the first chain that it can follow, or starts one. LLVM: `ChainInstruction`.
fn attach(
    se: &mut ScalarEvolution,
    id: LoopId,
    users: &Users,
    chains: &mut Vec<Chain>,
    user: InstId,
    operand: Value,
) {
    let (expr, is_phi) = (se.get(untruncated(se, operand)), se.f[user].op == Op::Phi);
    let base = base_of(se, expr);
    let follows = chains.iter().enumerate().filter(|(_, chain)| chain.base == base).find_map(
        |(index, chain)| {
            let last =
                chain.links.last().filter(|last| !is_phi || se.f[last.user].op != Op::Phi)?;
            let [first, last] =
                [chain.links[0], *last].map(|link| se.get(untruncated(se, link.operand)));
            let increment = (se.ty(last) == se.ty(expr)).then(|| se.difference(expr, last))??;
            let is_near_first = |se: &mut ScalarEvolution| {
                se.difference(expr, first).is_some_and(|distance| se.is_constant(distance))
            };
            let is_cheap = se.is_constant(increment)
                || se.is_invariant(increment, id)
                    && !is_near_first(se)
                    && !is_costly(se, increment, &mut FxHashSet::default())
                    && se.is_safe_to_expand(increment);
            is_cheap.then_some((index, increment))
        },
    );
    let (index, increment) = follows.unwrap_or((chains.len(), expr));
    if follows.is_none() {
        if is_phi || chains.len() == MAX_CHAINS || se.loop_of(expr).is_none() {
            return;
        }
        chains.push(Chain {
            links: Vec::new(),
            base,
            near_users: FxHashSet::default(),
            far_users: FxHashSet::default(),
        });
    }
    let chain = &mut chains[index];
    chain.links.push(Link { user, operand, increment });
    if !se.is_zero(increment) {
        chain.far_users.extend(chain.near_users.drain());
    }
    for other in se.f.users(operand).collect::<Vec<_>>() {
        if chain.links.iter().all(|link| link.user != other)
            && !(is_expression(se, other) && users.visited.contains(&other))
        {
            chain.near_users.insert(other);
        }
    }
    chain.far_users.remove(&user);
}

impl Chain {
    /// Whether the chain, rather than a formula, gives the user its operand.
    pub(super) fn serves(&self, user: &User) -> bool {
        self.links[1..].iter().any(|link| (link.user, link.operand) == (user.inst, user.operand))
    }

    fn closing_phi(&self, se: &ScalarEvolution) -> Option<InstId> {
        Some(self.links.last()?.user).filter(|&user| se.f[user].op == Op::Phi)
    }

    /// LLVM: `isProfitableChain`.
    fn saves_registers(&self, se: &mut ScalarEvolution) -> bool {
        let is_closed =
            self.closing_phi(se).is_some_and(|phi| se.get(phi) == self.links[0].increment);
        let increments = self.links[1..]
            .iter()
            .map(|link| link.increment)
            .filter(|&increment| !se.is_zero(increment));
        let (constants, variables): (Vec<_>, Vec<_>) =
            increments.partition(|&increment| se.is_constant(increment));
        let distinct = variables.chunk_by(Scev::eq).count();
        let saved =
            usize::from(is_closed) + usize::from(constants.len() > 1) + variables.len() - distinct;
        self.far_users.is_empty() && saved > 1 + distinct
    }

    /// Computes the links from the first, whose operand has been rewritten. The old operands go to `replaced`.
    pub(super) fn emit(
        &self,
        expander: &mut Expander,
        id: LoopId,
        replaced: &mut Vec<Value>,
    ) -> Option<()> {
        let (se, head) = (&mut *expander.se, self.links[0]);
        let mut source = counter_operands(se, id, head.user).into_iter().find_map(|operand| {
            let wide = untruncated(se, operand);
            [operand, wide].into_iter().any(|value| se.get(value) == head.increment).then_some(wide)
        })?;
        let (ty, end, zero) =
            (se.f.type_of(source), se.f.terminator(se.loops.latch(id)?), se.get(source));
        let mut total = se.int(zero, 0);
        // The values held so far, each with its distance from the first.
        let mut held = vec![(total, source)];
        for link in &self.links[1..] {
            let se = &mut *expander.se;
            let at = if se.f[link.user].op == Op::Phi { end } else { link.user };
            let increment = se.resize(link.increment, se.ty(total), true);
            total = se.add(total, increment);
            let is_address = User {
                inst: link.user,
                operand: link.operand,
                after_increment: Default::default(),
            }
            .access(se.f.view())
            .is_some();
            let within_reach = held.iter().rev().find_map(|&(distance, value)| {
                let rest = se.sub(total, distance);
                se.as_constant(rest)?
                    .to_i64()
                    .filter(|&offset| is_address && is_legal_offset(offset))
                    .map(|_| (rest, value))
            });
            let (rest, mut value) =
                within_reach.unwrap_or_else(|| (se.sub(total, held[held.len() - 1].0), source));
            if !se.is_zero(rest) {
                let terms =
                    [value, expander.expand(rest, at)].map(|term| expander.se.unknown(term));
                let sum = expander.se.sum(&terms);
                value = expander.expand_as(sum, ty, at);
                if within_reach.is_none() {
                    source = value;
                    held.push((total, source));
                }
            }
            let f = &mut expander.se.f;
            let narrow = f.type_of(link.operand);
            let value = Builder::before(f, at).name("lsr.chain").cast(Op::Trunc, value, narrow);
            f.replace_operand(link.user, link.operand, value);
            replaced.push(link.operand);
        }

        let se = &mut *expander.se;
        self.closing_phi(se)?;
        for phi in
            se.f.phis(se.loops.header(id)).filter(|&phi| se.f[phi].ty == ty).collect::<Vec<_>>()
        {
            if let Some(next) =
                se.increment_of(phi, id).filter(|&next| se.get(next) == se.get(source))
            {
                se.f.replace_operand(phi, next.into(), source);
                replaced.push(next.into());
            }
        }
        Some(())
    }
}
