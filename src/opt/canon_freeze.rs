//! Freezes the start and the step of a loop counter instead of the counter, which scalar evolution then sees through.
//!
//! This pass takes the innermost loops. llc comes to the others only after it has reduced the loops in them, so
//! `loop-reduce` calls [`in_loop`] for those. LLVM: `CanonicalizeFreezeInLoops`.

use smallvec::SmallVec;

use super::analysis::poison::is_never_undef_or_poison;
use super::analysis::{Loops, may_have_loops, simple_recurrence};
use super::build::Builder;
use super::local::replace;
use crate::Options;
use crate::cfg::LoopId;
use crate::ir::{Contents, Flags, FuncMut, InstId, Op};

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    if !f.may_contain(Contents::FREEZE) || !may_have_loops(f) {
        return;
    }
    let loops = Loops::new(f);
    for id in loops.inside_out() {
        if loops.children(id).is_empty() && loops.is_simplified(id) {
            in_loop(f, &loops, id);
        }
    }
}

/// For a simplified loop. Returns the counters that it has changed.
pub(super) fn in_loop(f: &mut FuncMut, loops: &Loops, id: LoopId) -> Vec<InstId> {
    let mut changed = Vec::new();
    let Some(preheader) = loops.preheader(id) else { return changed };
    for phi in f.phis(loops.header(id)).collect::<SmallVec<[_; 8]>>() {
        let Some((update, start, step)) = simple_recurrence(f.view(), phi) else { continue };
        let counts = f[update].op == Op::Add
            || f[update].op == Op::Sub && f.operand(update, 0) == phi.into();
        let users = f.users(update.into()).chain(f.users(phi.into()));
        let freezes: Vec<InstId> = users.filter(|&user| f[user].op == Op::Freeze).collect();
        if freezes.is_empty()
            || !counts
            || !f.cx.is_int(f[phi].ty)
            || loops.defines(f, id, step)
            || loops.defines(f, id, start)
        {
            continue;
        }
        f[update].flags = Flags::empty();
        for (user, value) in [(update, step), (phi, start)] {
            if !is_never_undef_or_poison(f.view(), value) {
                let end = f.terminator(preheader);
                let frozen = Builder::before(f, end).name_after(value, ".frozen").freeze(value);
                f.replace_operand(user, value, frozen);
            }
        }
        for freeze in freezes {
            replace(f, freeze, f.operand(freeze, 0));
        }
        changed.push(phi);
    }
    changed
}
