//! Picks one formula for each use, at the least total cost. LLVM: `Cost::RateFormula`, `SolveRecurse`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Problem;
use super::formula::Formula;
use super::uses::UseKind;
use crate::cfg::LoopId;
use crate::opt::analysis::scev::{Kind, ScalarEvolution, Scev};

/// Compared field by field, as by LLVM's default `isLSRCostLess`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    registers: u32,
    counters: u32,
    counter_products: u32,
    additions: u32,
    scalings: u32,
    constant_bits: u32,
    /// The values needed to set up the registers before the loop.
    setup: u32,
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            registers: self.registers + other.registers,
            counters: self.counters + other.counters,
            counter_products: self.counter_products + other.counter_products,
            additions: self.additions + other.additions,
            scalings: self.scalings + other.scalings,
            constant_bits: self.constant_bits + other.constant_bits,
            setup: (self.setup + other.setup).min(1 << 16),
        }
    }
}

/// For each register that may be used: its cost, and its step if that needs a register too.
pub(super) type RegisterCosts = FxHashMap<Scev, Option<(Cost, Option<Scev>)>>;

/// The registers that are paid for.
pub(super) type Held = SmallVec<[Scev; 16]>;

/// The state of the branch-and-bound search.
#[derive(Default)]
struct Search {
    /// For each use, its formulas, each with its [fixed cost](Problem::fixed_cost).
    options: Vec<Vec<(Cost, Formula)>>,
    chosen: Vec<usize>,
    registers: Held,
    /// Lone registers of the first use, all of whose solutions have been seen.
    exhausted: Held,
    best: Option<(Cost, Vec<usize>)>,
}

/// Whether a phi of the loop has this expression.
pub(super) fn is_existing_counter(se: &mut ScalarEvolution, counter: Scev, id: LoopId) -> bool {
    let phis: SmallVec<[_; 8]> =
        se.f.phis(se.loops.header(id)).filter(|&phi| se.f[phi].ty == se.ty(counter)).collect();
    phis.into_iter().any(|phi| se.get(phi) == counter)
}

fn setup_cost(se: &ScalarEvolution, expr: Scev, depth: u32) -> u32 {
    let parts = match se.kind(expr) {
        Kind::Const(_) | Kind::Unknown(_) => return 1,
        kind if depth == 0 || kind == Kind::PtrToInt => return 0,
        Kind::Recurrence(_) => &se.parts(expr)[..1],
        _ => se.parts(expr),
    };
    parts.iter().map(|&part| setup_cost(se, part, depth - 1)).sum::<u32>().min(1 << 16)
}

impl Problem<'_, '_> {
    /// The formula for each use, if there is any combination.
    pub(super) fn solve(&mut self) -> Option<Vec<Formula>> {
        const MAX_USES: usize = 2 * super::MAX_USERS;
        (1..=MAX_USES).contains(&self.uses.list.len()).then_some(())?;
        let options = |(index, own): (usize, &super::uses::Use)| {
            own.formulas
                .iter()
                .map(|formula| (self.fixed_cost(index, formula), formula.clone()))
                .collect()
        };
        let mut search = Search {
            options: self.uses.list.iter().enumerate().map(options).collect(),
            ..Search::default()
        };
        self.extend(&mut search, Cost::default());
        Some(
            search
                .best?
                .1
                .into_iter()
                .zip(search.options)
                .map(|(choice, mut options)| options.swap_remove(choice).1)
                .collect(),
        )
    }

    fn extend(&mut self, search: &mut Search, cost: Cost) {
        let (index, held) = (search.chosen.len(), search.registers.len());
        if index == search.options.len() {
            search.best = Some((cost, search.chosen.clone()));
            return;
        }
        // A formula must use what it can of the registers chosen so far before it adds others.
        let reusable = search
            .registers
            .iter()
            .filter(|&&register| self.uses.readers(register).contains(&index))
            .count();
        for choice in 0..search.options[index].len() {
            let (fixed, formula) = &search.options[index][choice];
            let reused =
                search.registers.iter().filter(|&&register| formula.reads(register)).count();
            if reused < reusable.min(formula.len())
                || formula.registers().any(|register| search.exhausted.contains(&register))
            {
                continue;
            }
            let lone = formula.registers().next().filter(|_| index == 0 && formula.len() == 1);
            let total = self.add_registers(cost + *fixed, formula, &mut search.registers);
            if let Some(total) =
                total.filter(|total| search.best.as_ref().is_none_or(|best| *total < best.0))
            {
                search.chosen.push(choice);
                self.extend(search, total);
                search.chosen.pop();
                search.exhausted.extend(lone);
            }
            search.registers.truncate(held);
        }
    }

    /// What a formula costs besides its registers.
    pub(super) fn fixed_cost(&self, index: usize, formula: &Formula) -> Cost {
        let (own, scale) = (&self.uses.list[index], formula.scale());
        let is_absorbed = scale != 0 && own.shape.absorbs(formula.offset, formula.has_base, scale);
        let mut cost = Cost {
            additions: (formula.len() as u32).saturating_sub(1 + u32::from(is_absorbed))
                + u32::from(formula.addend != 0),
            scalings: u32::from(!matches!(scale, 0 | 1) && !is_absorbed),
            ..Cost::default()
        };
        for offset in own
            .users
            .iter()
            .map(|&(_, offset)| offset.wrapping_add(formula.offset))
            .filter(|&offset| offset != 0)
        {
            cost.constant_bits += 65 - (offset ^ offset >> 63).leading_zeros();
            cost.additions += u32::from(
                own.shape.kind == UseKind::Address
                    && !UseKind::Address.absorbs(offset, formula.has_base, scale),
            );
        }
        cost
    }

    /// Adds the formula's registers to those `held`, and the new ones' cost to `cost`. `None` rules the formula out.
    pub(super) fn add_registers(
        &mut self,
        mut cost: Cost,
        formula: &Formula,
        held: &mut Held,
    ) -> Option<Cost> {
        for register in formula
            .scaled
            .map(|(_, register)| register)
            .into_iter()
            .chain(formula.bases.iter().copied())
        {
            let mut next = Some(register).filter(|register| !held.contains(register));
            held.extend(next);
            while let Some(register) = next {
                let (own, step) = self.register_cost(register)?;
                (cost, next) = (cost + own, step.filter(|step| !held.contains(step)));
            }
        }
        Some(cost)
    }

    fn register_cost(&mut self, register: Scev) -> Option<(Cost, Option<Scev>)> {
        let (se, id) = (&mut *self.se, self.id);
        *self.register_costs.entry(register).or_insert_with(|| {
            let mut cost = Cost { registers: 1, ..Cost::default() };
            match se.loop_of(register) {
                Some(other) if other != id && is_existing_counter(se, register, other) => {
                    Some((Cost::default(), None))
                }
                // A loop beside this one is not to be given new counters.
                Some(other) if other != id => {
                    se.loops.contains_loop(other, id).then_some((cost, None))
                }
                own => {
                    cost.counters = u32::from(own.is_some());
                    cost.counter_products =
                        u32::from(se.kind(register) == Kind::Mul && se.is_computable(register, id));
                    cost.setup = setup_cost(se, register, 7);
                    let step = own
                        .map(|_| se.parts(register)[1])
                        .filter(|&step| !se.is_constant(step) || se.parts(register).len() > 2);
                    Some((cost, step))
                }
            }
        })
    }
}
