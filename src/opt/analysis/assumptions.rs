//! Which values the `llvm.assume` calls of a function are about. LLVM: `AssumptionCache`.
//!
//! This only spares a search among the users of all the other values, so it errs towards yes.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashSet;

use crate::entity::Entity;
use crate::ir::{Func, InstId, Intrinsic, Value};

/// Empty if the function had no assumption when it was first asked.
#[derive(Default)]
pub(super) struct Assumptions(OnceCell<Option<RefCell<Subjects>>>);

#[derive(Default)]
struct Subjects {
    calls: Vec<InstId>,
    /// The instructions with lower indices have been searched for calls.
    searched: usize,
    /// The conditions, their operands, and the operands of those, at one revision of the function.
    values: FxHashSet<Value>,
    revision: Option<u64>,
    /// The questions since an edit. The values are listed anew once these have paid for it.
    questions: usize,
}

impl Assumptions {
    #[inline]
    pub(super) fn may_concern(&self, f: Func, value: Value) -> bool {
        let subjects = self.0.get_or_init(|| Subjects::of(f).map(RefCell::new));
        subjects.as_ref().is_some_and(|subjects| subjects.borrow_mut().may_include(f, value))
    }
}

impl Subjects {
    fn of(f: Func) -> Option<Self> {
        f.may_call(|callee| callee == Intrinsic::Assume).then_some(())?;
        let mut subjects = Self::default();
        subjects.update(f);
        (!subjects.calls.is_empty()).then_some(subjects)
    }

    fn may_include(&mut self, f: Func, value: Value) -> bool {
        if self.revision != Some(f.revision()) {
            self.questions += 1;
            if self.questions <= self.calls.len() {
                return true;
            }
            self.update(f);
        }
        self.values.contains(&value)
    }

    fn update(&mut self, f: Func) {
        let is_assumption = |&inst: &InstId| {
            f.parent(inst).is_some() && f.intrinsic(inst) == Some(Intrinsic::Assume)
        };
        self.calls.retain(|&call| f.parent(call).is_some());
        self.calls.extend((self.searched..f.inst_count()).map(InstId::new).filter(is_assumption));
        (self.searched, self.revision, self.questions) = (f.inst_count(), Some(f.revision()), 0);

        // Only comparisons, casts and binary operators are looked through.
        let operands = |value: Value| {
            let operands = value.as_inst().map_or(&[][..], |inst| f.body.operands(inst));
            if operands.len() <= 2 { operands } else { &[] }
        };
        self.values.clear();
        for condition in self.calls.iter().map(|&call| f.operand(call, 0)) {
            self.values.insert(condition);
            for &side in operands(condition) {
                self.values.insert(side);
                self.values.extend(operands(side));
            }
        }
    }
}
