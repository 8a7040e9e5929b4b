//! Removes and joins blocks, and readies switches.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::cfg::BlockFrequencies;
use crate::entity::{Entity, EntityVec};
use crate::ir::{Attr, BlockId, Func, FuncMut, InstId, Op, Value};
use crate::opt::analysis::{self, BranchProbabilities, Loops};
use crate::opt::build::Builder;
use crate::opt::{debug, local};

/// What was known about the blocks when the pass began. LLVM does not update it either.
pub(super) struct Profile {
    block_count: usize,
    loops: Option<Loops>,
    /// Only for a function with a switch that has a case which may be bypassed.
    probabilities: Option<BranchProbabilities>,
    frequencies: OnceCell<BlockFrequencies<BlockId>>,
}

impl Profile {
    pub(super) fn new(f: Func) -> Self {
        let has_switch = f.blocks().any(|block| {
            f[f.terminator(block)].op == Op::Switch
                && f.successors(block).any(|case| may_become_empty(f, case))
        });
        let loops = (has_switch || analysis::may_have_loops(&f)).then(|| Loops::new(&f));
        let probabilities =
            loops.as_ref().filter(|_| has_switch).map(|loops| BranchProbabilities::new(f, loops));
        Self { block_count: f.block_count(), loops, probabilities, frequencies: OnceCell::new() }
    }

    fn frequencies(&self) -> Option<&BlockFrequencies<BlockId>> {
        let (loops, probabilities) = self.loops.as_ref().zip(self.probabilities.as_ref())?;
        Some(self.frequencies.get_or_init(|| probabilities.frequencies(loops)))
    }

    fn preheaders(&self, f: Func) -> FxHashSet<BlockId> {
        let preheader = |header: BlockId| {
            let loops = self
                .loops
                .as_ref()
                .filter(|loops| header.index() < self.block_count && loops.is_header(header))?;
            let own = loops.loop_of(header)?;
            let mut outside = f
                .predecessors(header)
                .filter(|&from| from.index() >= self.block_count || !loops.contains(own, from));
            outside.next().filter(|_| outside.next().is_none())
        };
        f.blocks().filter_map(preheader).collect()
    }
}

/// Whether the removal of assumptions and dead code may leave only a jump.
fn may_become_empty(f: Func, block: BlockId) -> bool {
    let stays = |inst| match f[inst].op {
        Op::Store(_) => true,
        Op::Call(_) => f.intrinsic(inst).is_none() && !local::is_removable(f, inst),
        _ => false,
    };
    f[f.terminator(block)].op == Op::Br && !f.insts(block).any(stays)
}

/// Routes the edges into blocks that hold only phis and a jump straight to their target.
pub(super) fn bypass_empty(f: &mut FuncMut, profile: &Profile) -> bool {
    let preheaders = profile.preheaders(f.view());
    let blocks: Vec<_> = f.blocks().skip(1).collect();
    let mut changed =
        blocks.iter().fold(false, |changed, &block| local::delete_dead_phis(f, block) | changed);
    // A block that is gone passes its turn on to the one that took its place.
    let mut heirs = EntityVec::filled(f.block_count(), None);
    for mut block in blocks {
        while let Some(heir) = heirs[block] {
            block = heir;
        }
        let Some(target) = bypass_target(f.view(), block) else { continue };
        // A preheader is a good place for copies, and its edge would become critical.
        let has_plain_entry =
            f.single_predecessor(block).is_some_and(|from| f.successors(from).count() == 1);
        if preheaders.contains(&block) && !has_plain_entry
            || keeps_copies_off_switch(f.view(), profile, block, target)
        {
            continue;
        }
        if local::merge_into_predecessor(f, target) {
            heirs[target] = Some(block);
        } else {
            bypass(f, block, target);
            heirs[block] = Some(target);
        }
        changed = true;
    }
    changed
}

/// Where an empty block leads, if the phis there can do the work of its own.
#[inline]
fn bypass_target(f: Func, block: BlockId) -> Option<BlockId> {
    let jump = f.terminator(block);
    f.prev_inst(jump).is_none_or(|before| f[before].op == Op::Phi).then_some(())?;
    let target = f.as_unary(jump.into(), Op::Br)?.as_block().filter(|&target| target != block)?;
    let is_passed_on = |one: crate::ir::Use| {
        f[one.user].op == Op::Phi
            && f.block_of(one.user) == target
            && f.incoming_block(one.user, one.index) == block
    };
    f.phis(block).all(|phi| f.uses(phi.into()).all(is_passed_on)).then_some(())?;
    // A block that leads to both must bring the same values either way.
    let agrees = |from| {
        f.phis(target).all(|phi| {
            f.incoming_from(phi, from)
                .is_none_or(|direct| Some(direct) == value_through(f, phi, block, from))
        })
    };
    f.predecessors(block).all(agrees).then_some(target)
}

/// What `phi` gets when control comes from `from` through the empty `block`.
fn value_through(f: Func, phi: InstId, block: BlockId, from: BlockId) -> Option<Value> {
    match f.incoming_from(phi, block)? {
        Value::Inst(inner) if f.block_of(inner) == block => f.incoming_from(inner, from),
        value => Some(value),
    }
}

/// Whether the copies for the phis of `target` would otherwise run on a much hotter switch.
fn keeps_copies_off_switch(f: Func, profile: &Profile, block: BlockId, target: BlockId) -> bool {
    let only_source = |block| {
        let mut sources = f.predecessors(block);
        sources.next().filter(|&first| sources.all(|source| source == first))
    };
    let Some(switch) = only_source(block) else { return false };
    if f[f.terminator(switch)].op != Op::Switch
        || f.phis(block).next().is_some()
        || f.phis(target).next().is_none()
    {
        return false;
    }
    let brings_the_same = |&other: &BlockId| {
        f.phis(target).all(|phi| f.incoming_from(phi, other) == f.incoming_from(phi, block))
    };
    let alike: FxHashSet<_> = f.predecessors(target).filter(brings_the_same).collect();
    let Some(frequencies) = (!alike.contains(&switch)).then(|| profile.frequencies()).flatten()
    else {
        return false;
    };
    let siblings = alike.iter().filter(|&&other| {
        only_source(other) == Some(switch) && bypass_target(f, other) == Some(target)
    });
    let frequency = siblings.fold(0u64, |sum, &other| sum.saturating_add(frequencies.get(other)));
    frequencies.get(switch) > frequency.wrapping_mul(2)
}

fn bypass(f: &mut FuncMut, block: BlockId, target: BlockId) {
    let in_order_of = |phi| f.incoming(phi).map(|entry| entry.1).collect();
    let sources: SmallVec<[_; 4]> =
        f.phis(block).next().map_or_else(|| f.predecessors(block).collect(), in_order_of);
    for phi in f.phis(target).collect::<Vec<_>>() {
        let Some(index) = f.incoming(phi).position(|entry| entry.1 == block) else { continue };
        let entries: SmallVec<[_; 4]> = match f.remove_incoming(phi, index) {
            Value::Inst(inner) if f.block_of(inner) == block => f.incoming(inner).collect(),
            value => sources.iter().map(|&from| (value, from)).collect(),
        };
        entries.into_iter().for_each(|(value, from)| f.add_incoming(phi, value, from));
    }
    if let Some(hints) = f.metadata(f.terminator(block), "llvm.loop") {
        for from in sources {
            let branch = f.terminator(from);
            f.body[branch].metadata =
                f.cx.with_attachment(f.body[branch].metadata, "llvm.loop", Some(hints));
        }
    }
    f.replace_all_uses(block.into(), target.into());
    f.erase_block(block);
}

/// Joins each block to a predecessor that leads only to it.
pub(super) fn merge_chains(f: &mut FuncMut) -> bool {
    let (mut next, mut changed) = (f.next_block(f.entry()), false);
    let mut grown = Vec::new();
    while let Some(block) = next {
        next = f.next_block(block);
        let into = f.has_debug_records().then(|| f.single_predecessor(block)).flatten();
        if local::merge_into_predecessor(f, block) {
            grown.extend(into.filter(|into| grown.last() != Some(into)));
            changed = true;
        }
    }
    grown.into_iter().for_each(|block| debug::remove_redundant(f, block));
    changed
}

/// Simplifies the branches whose outcome is known, and erases the blocks that lose their last edge.
pub(super) fn fold_branches(f: &mut FuncMut) -> bool {
    let (mut orphans, mut changed) = (Vec::new(), false);
    let mut next = Some(f.entry());
    while let Some(block) = next {
        next = f.next_block(block);
        let branch = f.terminator(block);
        let may_fold = match (f[branch].op, f.operands(branch)) {
            (Op::CondBr, &[condition, yes, no]) => condition.is_const() || yes == no,
            (op, _) => op == Op::Switch,
        };
        if may_fold {
            let targets: SmallVec<[_; 4]> = f.successors(block).collect();
            changed |= local::fold_terminator(f, block, true);
            orphans.extend(targets.into_iter().filter(|&target| f.is_unused(target.into())));
        }
    }
    while let Some(block) = orphans.pop() {
        if f.has_block(block) {
            let targets: SmallVec<[_; 4]> = f.successors(block).collect();
            local::erase_dead_block(f, block);
            orphans.extend(targets.into_iter().filter(|&target| f.is_unused(target.into())));
        }
    }
    changed
}

/// Extends the value of a switch to a register's width once, rather than for each comparison.
pub(super) fn widen_switch(f: &mut FuncMut, switch: InstId) -> bool {
    let value = f.operand(switch, 0);
    let width = f.cx.scalar_bits(f.type_of(value));
    let wide = super::casts::promoted_width(width);
    if wide == width || wide > 64 {
        return false;
    }
    let is_signed =
        matches!(value, Value::Arg(index) if f.param_attrs(index as usize).has(Attr::SExt));
    let (extend, ty) = (if is_signed { Op::SExt } else { Op::ZExt }, f.cx.int_type(wide));
    let b = &mut Builder::before(f, switch);
    let value = b.push(extend, ty, &[value]);
    b.set_operand(switch, 0, value.into());
    for index in (2..b.operands(switch).len()).step_by(2) {
        let case = b.operand(switch, index);
        let case = b.cast(extend, case, ty);
        b.set_operand(switch, index, case);
    }
    true
}

/// A phi that gets a case's constant from the switch can take the switch's value, and save a move.
pub(super) fn reuse_switch_value(f: &mut FuncMut, switch: InstId) -> bool {
    let (block, value) = (f.block_of(switch), f.operand(switch, 0));
    let mut found = Vec::new();
    for (case, target) in f.switch_cases(switch).filter(|_| !value.is_const()) {
        for phi in f.phis(target) {
            let index = f.incoming(phi).position(|entry| entry == (case.into(), block));
            let is_only_edge =
                |_: &usize| f.incoming(phi).filter(|entry| entry.1 == block).count() == 1;
            found.extend(index.filter(is_only_edge).map(|index| (phi, index)));
        }
    }
    found.iter().for_each(|&(phi, index)| f.set_operand(phi, index, value));
    !found.is_empty()
}
