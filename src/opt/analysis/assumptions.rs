//! Which values the `llvm.assume` calls of a function are about. LLVM: `AssumptionCache`.
//!
//! This only spares a search among the users of all the other values, so it errs towards yes.

use std::cell::{OnceCell, RefCell};

use crate::entity::Entity;
use crate::ir::{Func, InstId, Value};

/// Empty if the function had no assumption when it was first asked.
#[derive(Default)]
pub(super) struct Assumptions(OnceCell<Option<RefCell<Subjects>>>);

#[derive(Default)]
struct Subjects {
    calls: Vec<InstId>,
    /// The instructions with lower indices have been searched for calls.
    searched: usize,
    /// The conditions, their operands, and the operands of those, at one revision of the function.
    /// Each has the bit of its [`position`].
    marks: Vec<u64>,
    revision: Option<u64>,
    /// The questions since an edit. The values are listed anew once these have paid for it.
    questions: usize,
}

impl Assumptions {
    #[inline(always)]
    pub(super) fn may_concern(&self, f: Func, value: Value) -> bool {
        let subjects = self.0.get_or_init(|| Subjects::of(f).map(RefCell::new));
        subjects.as_ref().is_some_and(|subjects| subjects.borrow_mut().may_include(f, value))
    }
}

impl Subjects {
    #[cold]
    fn of(f: Func) -> Option<Self> {
        f.assumptions_from(0).next()?;
        let mut subjects = Self::default();
        subjects.update(f);
        Some(subjects)
    }

    #[inline(never)]
    fn may_include(&mut self, f: Func, value: Value) -> bool {
        let Some(position) = position(f, value) else { return false };
        if self.revision != Some(f.revision()) {
            self.questions += 1;
            if 4 * self.questions <= self.calls.len() + self.marks.len() / 64 {
                return true;
            }
            self.update(f);
        }
        self.marks.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 != 0)
    }

    #[inline(never)]
    fn update(&mut self, f: Func) {
        self.calls.retain(|&call| f.parent(call).is_some());
        self.calls.extend(f.assumptions_from(self.searched));
        (self.searched, self.revision, self.questions) = (f.inst_count(), Some(f.revision()), 0);

        self.marks.clear();
        self.marks.resize((f.param_count() + f.inst_count()).div_ceil(64), 0);
        let mut mark = |value| {
            if let Some(position) = position(f, value) {
                self.marks[position / 64] |= 1 << (position % 64);
            }
        };
        // Only comparisons, casts and binary operators are looked through.
        let operands = |value: Value| {
            let operands = value.as_inst().map_or(&[][..], |inst| f.body.operands(inst));
            if operands.len() <= 2 { operands } else { &[] }
        };
        for condition in self.calls.iter().map(|&call| f.operand(call, 0)) {
            mark(condition);
            for &side in operands(condition) {
                mark(side);
                operands(side).iter().copied().for_each(&mut mark);
            }
        }
    }
}

/// Numbers the parameters and then the instructions. Nothing is assumed of other values.
#[inline]
fn position(f: Func, value: Value) -> Option<usize> {
    match value {
        Value::Arg(index) => Some(index as usize),
        Value::Inst(inst) => Some(f.param_count() + inst.index()),
        _ => None,
    }
}
