//! Picks one formula for each use, at the least total cost. LLVM: `Cost::RateFormula`, `SolveRecurse`.

use std::ops::Range;

use smallvec::SmallVec;

use super::Problem;
use super::formula::Formula;
use super::registers::RegisterId;
use super::uses::{Use, UseKind};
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

/// A formula as the search sees it.
struct Choice {
    /// Its [`fixed_cost`].
    cost: Cost,
    /// Its distinct registers, as places in [`Choices::registers`].
    registers: Range<usize>,
    len: usize,
}

struct Choices {
    /// For each use, one for each formula.
    of_use: Vec<Vec<Choice>>,
    registers: Vec<RegisterId>,
}

/// The state of the branch-and-bound search. The registers that are paid for are marked.
#[derive(Default)]
struct Search {
    chosen: Vec<usize>,
    best: Option<Cost>,
    solution: Vec<usize>,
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

/// What a formula costs besides its registers.
pub(super) fn fixed_cost(own: &Use, formula: &Formula) -> Cost {
    let scale = formula.scale();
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

impl Problem<'_, '_> {
    /// The formula for each use, if there is any combination.
    pub(super) fn solve(&mut self) -> Option<Vec<Formula>> {
        const MAX_USES: usize = 2 * super::MAX_USERS;
        (1..=MAX_USES).contains(&self.uses.list.len()).then_some(())?;
        let (choices, mut search) = (self.choices(), Search::default());
        self.extend(&choices, &mut search, Cost::default());
        search.best?;
        let chosen = search.solution.into_iter().zip(&mut self.uses.list);
        Some(chosen.map(|(choice, own)| own.formulas.swap_remove(choice)).collect())
    }

    fn choices(&mut self) -> Choices {
        let total: usize = self.uses.list.iter().map(|own| own.formulas.len()).sum();
        let mut registers = Vec::with_capacity(3 * total);
        let mut of_use = Vec::with_capacity(self.uses.list.len());
        for own in &self.uses.list {
            let choice = |formula: &Formula| {
                let start = registers.len();
                formula.for_each_register(|register| {
                    let id = self.uses.registers.id(register);
                    if !registers[start..].contains(&id) {
                        registers.push(id);
                    }
                });
                let cost = fixed_cost(own, formula);
                Choice { cost, registers: start..registers.len(), len: formula.len() }
            };
            of_use.push(own.formulas.iter().map(choice).collect());
        }
        Choices { of_use, registers }
    }

    fn extend(&mut self, choices: &Choices, search: &mut Search, cost: Cost) {
        let (index, registers) = (search.chosen.len(), &self.uses.registers);
        let Some(options) = choices.of_use.get(index) else {
            search.best = Some(cost);
            return search.solution.clone_from(&search.chosen);
        };
        // A formula must use what it can of the registers chosen so far before it adds others.
        let held = registers.marked().len();
        let reusable =
            registers.marked().iter().filter(|&&id| registers[id].is_read_by(index)).count();
        for (place, choice) in options.iter().enumerate() {
            let (own, registers) =
                (&choices.registers[choice.registers.clone()], &self.uses.registers);
            let reused = own.iter().filter(|&&id| registers.is_marked(id)).count();
            if reused < reusable.min(choice.len) || own.iter().any(|&id| registers[id].is_exhausted)
            {
                continue;
            }
            let mut total = cost + choice.cost;
            if own.iter().all(|&id| self.hold(id, &mut total))
                && search.best.is_none_or(|best| total < best)
            {
                search.chosen.push(place);
                self.extend(choices, search, total);
                search.chosen.pop();
                if index == 0 && choice.len == 1 {
                    self.uses.registers[own[0]].is_exhausted = true;
                }
            }
            self.uses.registers.unmark_from(held);
        }
    }

    /// Marks a register, and adds to `cost` unless it was marked before. False if it may not be used.
    #[inline]
    pub(super) fn hold(&mut self, register: RegisterId, cost: &mut Cost) -> bool {
        let mut next = self.uses.registers.mark(register).then_some(register);
        while let Some(register) = next {
            let known = self.uses.registers[register].cost;
            let Some((own, step)) = known.unwrap_or_else(|| self.rate(register)) else {
                return false;
            };
            *cost = *cost + own;
            next = step.filter(|&step| !self.uses.registers.is_marked(step));
        }
        true
    }

    /// Works out a [`Register::cost`](super::registers::Register::cost).
    #[inline(never)]
    fn rate(&mut self, rated: RegisterId) -> Option<(Cost, Option<RegisterId>)> {
        let (se, id, register) = (&mut *self.se, self.id, self.uses.registers[rated].expr);
        let mut cost = Cost { registers: 1, ..Cost::default() };
        let rating = match se.loop_of(register) {
            Some(other) if other != id && is_existing_counter(se, register, other) => {
                Some((Cost::default(), None))
            }
            // A loop beside this one is not to be given new counters.
            Some(other) if other != id => se.loops.contains_loop(other, id).then_some((cost, None)),
            own => {
                cost.counters = u32::from(own.is_some());
                cost.counter_products =
                    u32::from(se.kind(register) == Kind::Mul && se.is_computable(register, id));
                cost.setup = setup_cost(se, register, 7);
                let step = own
                    .map(|_| se.parts(register)[1])
                    .filter(|&step| !se.is_constant(step) || se.parts(register).len() > 2);
                Some((cost, step.map(|step| self.uses.registers.id(step))))
            }
        };
        *self.uses.registers[rated].cost.insert(rating)
    }
}
