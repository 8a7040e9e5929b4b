//! Trip counts of loops whose tests have no closed form: found by running the test, or bounded by a shift.

use smallvec::SmallVec;

use super::ScalarEvolution;
use crate::cfg::LoopId;
use crate::ir::{ConstId, InstId, IntPredicate, Op, Value};
use crate::num::ApInt;
use crate::opt::analysis::known_bits;
use crate::opt::fold;

const MAX_ITERATIONS: u64 = 100;
/// The most instructions that one value of an iteration may take.
const MAX_STEPS: u32 = 64;

/// The phis of a header whose values are known in one iteration.
type State = SmallVec<[(InstId, ConstId); 4]>;

impl ScalarEvolution<'_> {
    /// The first iteration in which `condition` is not `stays`, if it depends on one phi and on constants alone.
    /// LLVM: `computeExitCountExhaustively`.
    pub(super) fn count_by_running(
        &mut self,
        id: LoopId,
        condition: Value,
        stays: bool,
    ) -> Option<ApInt> {
        let mut source = None;
        let mut is_only = |phi| (*source.get_or_insert(phi) == phi).then_some(());
        self.find_phis(id, condition, &mut is_only, &mut { MAX_STEPS })?;
        let (preheader, latch) = (self.loops.preheader(id)?, self.loops.latch(id)?);
        let start = |phi| Some((phi, self.f.incoming_from(phi, preheader)?.as_const()?));
        // Only the phis that the source comes of are run.
        let mut state = State::from_elem(start(source?)?, 1);
        let mut done = 0;
        while let Some(&(phi, _)) = state.get(done) {
            let mut note = |other| {
                state.extend(start(other).filter(|entry| !state.contains(entry)));
                Some(())
            };
            self.f
                .incoming_from(phi, latch)
                .and_then(|next| self.find_phis(id, next, &mut note, &mut { MAX_STEPS }));
            done += 1;
        }
        for iteration in 0..MAX_ITERATIONS {
            let outcome = self.evaluate(id, condition, &state, &mut { MAX_STEPS })?;
            if (self.f.as_u64(outcome.into())? == 1) != stays {
                return Some(ApInt::new(32, iteration));
            }
            let next = |&(phi, _): &(InstId, ConstId)| {
                let next = self.f.incoming_from(phi, latch)?;
                Some((phi, self.evaluate(id, next, &state, &mut { MAX_STEPS })?))
            };
            state = state.iter().filter_map(next).collect();
        }
        None
    }

    /// The instruction of the loop for `value`, if it can be folded when its operands are known.
    fn as_step(&self, id: LoopId, value: Value, budget: &mut u32) -> Option<InstId> {
        *budget = budget.checked_sub(1)?;
        let inst = value.as_inst().filter(|&inst| self.loops.defines(&self.f, id, inst))?;
        let is_foldable = match self.f[inst].op {
            Op::Phi => self.f.block_of(inst) == self.loops.header(id),
            Op::ICmp(_) | Op::FCmp(_) | Op::Select => true,
            op => op.is_binary() || op.is_cast(),
        };
        is_foldable.then_some(inst)
    }

    /// Fails unless `value` comes of constants and of phis that `accept` takes.
    fn find_phis(
        &self,
        id: LoopId,
        value: Value,
        accept: &mut impl FnMut(InstId) -> Option<()>,
        budget: &mut u32,
    ) -> Option<()> {
        if value.is_const() {
            return Some(());
        }
        let inst = self.as_step(id, value, budget)?;
        if self.f[inst].op == Op::Phi {
            return accept(inst);
        }
        self.f
            .operands(inst)
            .iter()
            .try_for_each(|&operand| self.find_phis(id, operand, accept, budget))
    }

    fn evaluate(
        &mut self,
        id: LoopId,
        value: Value,
        state: &State,
        budget: &mut u32,
    ) -> Option<ConstId> {
        if let Value::Const(constant) = value {
            return Some(constant);
        }
        let inst = self.as_step(id, value, budget)?;
        let (op, flags, ty) = (self.f[inst].op, self.f[inst].flags, self.f[inst].ty);
        if op == Op::Phi {
            return state.iter().find(|entry| entry.0 == inst).map(|entry| entry.1);
        }
        let count = self.f.operands(inst).len();
        let mut operands = [self.evaluate(id, self.f.operand(inst, 0), state, budget)?; 3];
        for (index, operand) in operands[..count].iter_mut().enumerate().skip(1) {
            *operand = self.evaluate(id, self.f.operand(inst, index), state, budget)?;
        }
        fold::constant(self.f.cx, op, flags, ty, &operands[..count])
    }

    /// A value that is shifted in each iteration settles after as many as it has bits. That bounds the count, if the
    /// loop ends by then. LLVM: `computeShiftCompareExitLimit`.
    pub(super) fn bound_by_shifts(&self, id: LoopId, test: Value, stays: bool) -> Option<ApInt> {
        let f = &self.f;
        let Op::ICmp(predicate) = f.op_of(test)? else { return None };
        let predicate: IntPredicate = if stays { predicate } else { predicate.inverse() };
        let (tested, limit) = (f.operand_of(test, 0), f.as_int(f.operand_of(test, 1))?);
        let as_shift = |value| {
            let op = f.op_of(value).filter(|op| matches!(op, Op::LShr | Op::AShr | Op::Shl))?;
            f.as_int(f.operand_of(value, 1)).filter(|amount| amount.is_strictly_positive())?;
            Some((op, f.operand_of(value, 0)))
        };
        let peeled = as_shift(tested);
        let phi = peeled.map_or(tested, |shift| shift.1).as_inst()?;
        (f[phi].op == Op::Phi && f.parent(phi) == Some(self.loops.header(id))).then_some(())?;
        let (op, _) = as_shift(self.increment_of(phi, id)?.into())
            .filter(|&own| own.1 == phi.into() && peeled.is_none_or(|peeled| peeled == own))?;
        let bits = limit.bits();
        let mut settled = ApInt::zero(bits);
        if op == Op::AShr {
            let start = known_bits(f.view(), f.incoming_from(phi, self.loops.preheader(id)?)?);
            if !start.is_non_negative() {
                settled = start.is_negative().then(|| ApInt::all_ones(bits))?;
            }
        }
        (!fold::int_predicate_holds(predicate, &settled, limit))
            .then(|| ApInt::new(bits, bits.into()))
    }
}
