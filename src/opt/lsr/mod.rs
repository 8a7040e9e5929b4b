//! Loop strength reduction: chooses the counters of each innermost loop so that few registers and additions serve all of
//! their users. LLVM: `LoopStrengthReduce`, with NVPTX's costs.
//!
//! [`users`] finds the instructions that consume a counter, and [`collect`] groups them into uses. [`generate`] lists
//! formulas for each use, [`narrow`] prunes the lists, [`solve`] picks one of each, and [`rewrite`] emits them. Ties are
//! broken by order throughout, so every list is kept in LLVM's.

mod chains;
mod cleanup;
mod collect;
mod exit_phis;
mod formula;
mod generate;
mod last_values;
mod narrow;
mod prepare;
mod registers;
mod rewrite;
mod solve;
mod users;
mod uses;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use self::registers::Registers;
use super::analysis::may_have_loops;
use super::analysis::scev::{MAX_LOOP_DEPTH, ScalarEvolution, Scev};
use super::canon_freeze;
use super::debug::LoopValues;
use crate::Options;
use crate::cfg::LoopId;
use crate::ir::{FuncMut, InstId, TypeId};

/// More consumers of counters than this, and a loop is left alone.
const MAX_USERS: usize = 200;

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    if !may_have_loops(f) {
        return;
    }
    let mut se = ScalarEvolution::for_expansion(f);
    let mut registers = Registers::default();
    for id in se.loops.inside_out() {
        if se.loops.depth(id) <= MAX_LOOP_DEPTH && se.loops.is_simplified(id) {
            let mut values = LoopValues::default();
            reduce(&mut se, id, &mut registers, &mut values);
            cleanup::run(&mut se, id);
            values.restore(&mut se);
        }
    }
}

/// The choice to be made for one loop.
struct Problem<'a, 'f> {
    se: &'a mut ScalarEvolution<'f>,
    id: LoopId,
    /// The instruction before which the counters are to be incremented.
    increment_at: InstId,
    uses: uses::Uses<'a>,
    /// The ratios between the strides in the loop.
    factors: IndexSet<i64, FxBuildHasher>,
    /// The integer types of the counters.
    types: IndexSet<TypeId, FxBuildHasher>,
    /// The terms of the registers, each with the sum of the others once that is needed.
    terms: Vec<(Scev, Option<Scev>)>,
    /// The products of a register and a constant, where they do not wrap.
    multiples: FxHashMap<(Scev, Scev), Option<Scev>>,
}

fn reduce(
    se: &mut ScalarEvolution,
    id: LoopId,
    registers: &mut Registers,
    values: &mut LoopValues,
) -> Option<()> {
    // In llc, `canon-freeze` has just looked at each phi.
    for phi in se.f.phis(se.loops.header(id)).collect::<SmallVec<[_; 8]>>() {
        se.covers(se.f[phi].ty).then(|| se.get(phi));
    }
    if !se.loops.children(id).is_empty() {
        for counter in canon_freeze::in_loop(&mut se.f, &se.loops, id) {
            se.forget_inst(counter);
            se.forget_erased();
        }
    }
    let mut users = users::Users::find(se, id);
    *values = LoopValues::gather(se, id);
    (1..=MAX_USERS).contains(&users.list.len()).then_some(())?;
    prepare::add_float_counter(se, id, &mut users);
    let increment_at = prepare::test_after_increment(se, id, &mut users)?;
    if users.list.is_empty() || !se.loops.children(id).is_empty() {
        return None;
    }
    let chains = chains::find(se, id, &users);
    let uses = uses::Uses::new(registers, users.list.len());
    let (factors, types) = Default::default();
    let multiples = FxHashMap::with_capacity_and_hasher(14, FxBuildHasher);
    let terms = Vec::with_capacity(8 * users.list.len());
    let mut problem = Problem { se, id, increment_at, uses, factors, types, terms, multiples };
    problem.collect(&users, &chains);
    problem.se.prove_late(true);
    problem.generate();
    problem.se.prove_late(false);
    problem.narrow();
    let solution = problem.solve()?;
    problem.rewrite(&solution, &chains);
    Some(())
}
