//! Removes needless branches and blocks, and moves blocks to where they are fallen into.
//! LLVM: `BranchFolder`, without tail merging, which a structured target forbids.

use smallvec::SmallVec;

use super::Context;
use crate::machine::branch::Branch;
use crate::machine::{Block, Inst, MachineFunction, Operand, VReg};
use crate::mc::Opcode;

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        mf.renumber_blocks();
        let mut next = mf[mf.entry()].next();
        while let Some(block) = next {
            next = mf[block].next();
            loop {
                let step = optimize(mf, block);
                changed |= step != Step::Nothing;
                if step != Step::Again {
                    break;
                }
            }
            if mf[block].predecessors().is_empty() {
                mf.remove_block(block);
                changed = true;
            }
        }
        next = Some(mf.entry());
        while let Some(block) = next {
            next = mf[block].next();
            changed |= hoist_common_code(mf, context, block).is_some();
        }
    }
}

/// What became of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Nothing,
    /// It changed, and is to be looked at again at once.
    Again,
    Done,
}

/// LLVM: `OptimizeBlock`.
fn optimize(mf: &mut MachineFunction, block: Block) -> Step {
    let Some(previous) = mf[block].previous() else { return Step::Nothing };
    if mf[block].first().is_none() {
        return skip_empty(mf, block);
    }
    fold_previous_branch(mf, previous, block)
        .or_else(|| skip_jump(mf, previous, block))
        .or_else(|| find_better_place(mf, previous, block))
        .unwrap_or(Step::Nothing)
}

fn skip_empty(mf: &mut MachineFunction, block: Block) -> Step {
    let mut step = Step::Nothing;
    mf.spread_values(block);
    if let Some(next) = mf[block].next().filter(|&next| mf[block].has_successor(next)) {
        while let Some(&predecessor) = mf[block].predecessors().last() {
            mf.redirect(predecessor, block, next);
            step = Step::Done;
        }
    }
    step
}

/// Drops what the branch before `block` need not say, or joins the two blocks.
fn fold_previous_branch(mf: &mut MachineFunction, previous: Block, block: Block) -> Option<Step> {
    let branch = mf.branch(previous)?;
    if matches!(branch, Branch::None)
        && mf[block].predecessors() == [previous]
        && mf[previous].edges().len() == 1
    {
        mf.append_code(block, previous);
        mf.remove_edge(previous, block);
        mf.transfer_edges(block, previous);
        return Some(Step::Done);
    }
    // Only a branch that names the block, or one block twice, has anything to drop.
    let [first, second] = branch.targets();
    (first == Some(block) || second == Some(block) || second.is_some() && first == second)
        .then_some(())?;
    let folded = branch.or_jump(block).simplified().falling_into(Some(block));
    (folded != branch).then(|| {
        mf.set_branch(previous, folded);
        Step::Again
    })
}

/// Sends the predecessors of a block that only jumps straight to its target.
fn skip_jump(mf: &mut MachineFunction, previous: Block, block: Block) -> Option<Step> {
    (mf[block].first() == mf[block].last()).then_some(())?;
    let Branch::Jump(target) = mf.branch(block)? else { return None };
    (target != block).then_some(())?;
    mf.take_values(block, mf[block].first());
    if mf[block].predecessors().is_empty() {
        return None;
    }
    if mf.can_fall_through(previous) {
        let branch = mf.branch(previous)?;
        mf.set_branch(previous, branch.or_jump(block));
    }
    while let Some(&predecessor) = mf[block].predecessors().first() {
        mf.redirect(predecessor, block, target);
        if let Some(branch) = mf.branch(predecessor).filter(|&branch| branch.simplified() != branch)
        {
            mf.set_branch(predecessor, branch.simplified());
        }
    }
    Some(Step::Done)
}

/// Moves a block that nothing falls into behind a predecessor, before a successor, or last.
fn find_better_place(mf: &mut MachineFunction, previous: Block, block: Block) -> Option<Step> {
    if mf.can_fall_through(previous) {
        return None;
    }
    let next = mf[block].next();
    let falls_into = next.filter(|_| mf.can_fall_through(block));
    let branch = mf.branch(block);
    let [first, second] = branch.map_or([None; 2], Branch::targets);

    let welcomes = |&&predecessor: &&Block| {
        predecessor != block
            && !mf.can_fall_through(predecessor)
            && mf.branch(predecessor).is_some_and(|b| b.targets().contains(&Some(block)))
            && (falls_into.is_none()
                || second.is_none() && mf[block].number >= mf[predecessor].number)
    };
    if let Some(&predecessor) = mf[block].predecessors().iter().find(welcomes) {
        if let Some((_, next)) = branch.zip(falls_into).filter(|(b, next)| b.or_jump(*next) != *b) {
            mf.append(block, Opcode::GOTO, &[Operand::Block(next)], None);
        }
        mf.move_block(mf[predecessor].next(), block);
        return Some(Step::Again);
    }
    if falls_into.is_some() {
        return None;
    }
    let has_room = |&successor: &Block| {
        let before = mf[successor].previous();
        successor != block
            && before.is_some_and(|before| before != block && !mf.can_fall_through(before))
    };
    if let Some(successor) = [second, first].into_iter().flatten().find(has_room) {
        mf.move_block(Some(successor), block);
        return Some(Step::Again);
    }
    let is_in_the_way = mf[previous].has_successor(next?) && mf.branch(previous).is_some();
    is_in_the_way.then(|| {
        mf.move_block(None, block);
        Step::Done
    })
}

/// Moves the instructions with which both arms of a branch start ahead of it.
/// LLVM: `HoistCommonCodeInSuccs`.
fn hoist_common_code(mf: &mut MachineFunction, context: &Context, block: Block) -> Option<()> {
    // Nearly all blocks fail this test of their edges, which is cheaper than reading the branch.
    let start = |arm: Block| mf[arm].first().map(|first| mf[first].op);
    match *mf[block].edges() {
        [] | [_] => return None,
        [a, b] if start(a.to) != start(b.to) => return None,
        _ => {}
    }
    let Branch::If { condition, then, otherwise } = mf.branch(block)? else { return None };
    let otherwise = otherwise.or_else(|| mf[block].successors().find(|&other| other != then))?;
    if then == otherwise
        || mf[then].predecessors().len() > 1
        || mf[otherwise].predecessors().len() > 1
    {
        return None;
    }
    // The comparison stays next to its branch.
    let branch = mf.first_terminator(block)?;
    let sets_condition = |&inst: &Inst| mf.defs(inst).any(|reg| Some(reg) == condition.vreg());
    let comparison = mf[branch].previous().filter(sets_condition);
    if comparison.is_some_and(|inst| !mf.can_move(inst, true)) {
        return None;
    }
    let passed = [Some(branch), comparison].into_iter().flatten();
    let mentioned: SmallVec<[VReg; 8]> =
        passed.flat_map(|i| mf.operands(i)).filter_map(|o| o.vreg()).collect();
    let written: SmallVec<[VReg; 2]> =
        comparison.into_iter().flat_map(|inst| mf.defs(inst)).collect();

    let (mut hoisted, place) = (None, comparison.or(Some(branch)));
    while let Some((a, b)) = mf[then].first().zip(mf[otherwise].first())
        && mf[a].op == mf[b].op
        && mf.operands(a) == mf.operands(b)
        && mf.can_move(a, true)
        && !mf.defs(a).any(|reg| mentioned.contains(&reg))
        && !mf.uses(a).any(|reg| written.contains(&reg))
    {
        [otherwise, then].into_iter().for_each(|arm| mf.hoist_values(arm, block, place));
        mf.merge_location(context.f, a, Some(b));
        mf.remove(a);
        mf.remove(b);
        mf.insert(block, place, a);
        hoisted = Some(());
    }
    hoisted?;
    if mf.values_before(then, mf[then].first()).is_empty() {
        mf.take_values(otherwise, mf[otherwise].first());
    }
    [otherwise, then].into_iter().for_each(|arm| mf.hoist_values(arm, block, place));
    hoisted
}
