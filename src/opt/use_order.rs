//! The order in which LLVM finds the calls of a function.
//!
//! Passes that walk a callee's uses number their blocks and place their stack slots in this order.
//! LLVM's reader puts each new use first, but reverses those that precede the declaration.

use crate::entity::EntityVec;
use crate::ir::{Context, Func, GlobalId, InstId};

/// The place of each function in its module.
pub(super) struct UseOrder(EntityVec<GlobalId, u32>);

impl UseOrder {
    pub(super) fn new(cx: &Context) -> Self {
        let mut places = EntityVec::filled(cx.global_count(), u32::MAX);
        cx.functions().zip(0..).for_each(|(function, place)| places[function] = place);
        Self(places)
    }

    /// Sorts calls by callee, indirect ones last, and the calls of each callee by its use list.
    pub(super) fn sort(&self, f: Func, calls: &mut [InstId]) {
        let place = |function| self.0.get(function).copied().unwrap_or(u32::MAX);
        let callee = |&call: &InstId| f.called_function(call).map_or(u32::MAX, place);
        calls.sort_by_key(callee);
        for calls in calls.chunk_by_mut(|a, b| callee(a) == callee(b)) {
            if callee(&calls[0]) <= place(f.id) {
                calls.reverse();
            }
        }
    }
}
