//! Small edits that many passes share: removing dead code, and mending the graph of blocks.

use smallvec::SmallVec;

use super::analysis::AllocKind;
use super::build::Builder;
use crate::ir::{
    Attachments, BlockId, Func, FuncMut, InstId, IntPredicate, Intrinsic, Op, Position, Value,
};

/// Replaces an instruction by `value` and erases it.
pub(super) fn replace(f: &mut FuncMut, inst: InstId, value: Value) {
    f.replace_all_uses(inst.into(), value);
    f.erase(inst);
}

/// LLVM: `isInstructionTriviallyDead`.
#[inline]
pub(super) fn is_trivially_dead(f: Func, inst: InstId) -> bool {
    let is_effect = |op: Op| op.is_terminator() || matches!(op, Op::Store(_));
    f.is_unused(inst.into()) && !is_effect(f[inst].op) && is_removable(f, inst)
}

/// Whether only its uses keep an instruction alive.
pub(super) fn is_removable(f: Func, inst: InstId) -> bool {
    if !f.may_have_side_effects(inst) {
        return !f[inst].op.is_terminator();
    }
    match f.intrinsic(inst) {
        Some(Intrinsic::StackSave | Intrinsic::LaunderInvariantGroup) => true,
        Some(Intrinsic::Assume) => f.call_args(inst).len() == 1 && f.is_one(f.operand(inst, 0)),
        Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {
            let slot = f.operand(inst, 0);
            f.users(slot).all(|user| is_lifetime_marker(f, user))
        }
        Some(_) => false,
        None => AllocKind::of(f, inst).contains(AllocKind::ALLOC),
    }
}

pub(super) fn is_lifetime_marker(f: Func, inst: InstId) -> bool {
    matches!(f.intrinsic(inst), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
}

/// Erases a dead instruction, and then the operands that this leaves dead.
///
/// LLVM: `RecursivelyDeleteTriviallyDeadInstructions`.
pub(super) fn erase_if_dead(f: &mut FuncMut, value: Value) -> bool {
    let Some(root) = value.as_inst().filter(|_| f.is_unused(value)) else { return false };
    let mut pending = SmallVec::<[InstId; 16]>::from_elem(root, 1);
    let mut erased = false;
    while let Some(inst) = pending.pop() {
        if f.parent(inst).is_some() && is_trivially_dead(f.view(), inst) {
            let operands = f.operands(inst).iter().filter_map(|operand| operand.as_inst());
            operands.for_each(|operand| pending.push(operand));
            super::debug::salvage(f, inst);
            f.erase(inst);
            erased = true;
        }
    }
    erased
}

/// Erases the phis of `block` that feed nothing but a chain or a cycle of dead instructions.
///
/// LLVM: `DeleteDeadPHIs`.
pub(super) fn delete_dead_phis(f: &mut FuncMut, block: BlockId) -> bool {
    if f.phis(block).next().is_none() {
        return false;
    }
    let mut phis = SmallVec::<[_; 16]>::new();
    f.phis(block).for_each(|phi| phis.push(phi));
    phis.into_iter()
        .fold(false, |erased, phi| (f.parent(phi).is_some() && delete_dead_chain(f, phi)) | erased)
}

fn delete_dead_chain(f: &mut FuncMut, mut inst: InstId) -> bool {
    let mut seen = SmallVec::<[InstId; 8]>::new();
    while !f.may_have_side_effects(inst) {
        let Some(user) = f.users(inst.into()).next() else { return erase_if_dead(f, inst.into()) };
        if f.users(inst.into()).any(|other| other != user) {
            break;
        }
        if seen.contains(&inst) {
            let poison = f.cx.const_poison(f.body[inst].ty);
            f.replace_all_uses(inst.into(), poison.into());
            return erase_if_dead(f, inst.into());
        }
        seen.push(inst);
        inst = user;
    }
    false
}

/// Mends the phis of `block` for the loss of one edge from `from`. A phi that has one value left
/// is replaced by it. LLVM: `BasicBlock::removePredecessor`.
pub(super) fn remove_predecessor(f: &mut FuncMut, block: BlockId, from: BlockId) {
    let mut next = f.first_inst(block);
    while let Some(phi) = next.filter(|&inst| f[inst].op == Op::Phi) {
        next = f.next_inst(phi);
        let Some(index) = f.incoming(phi).position(|entry| entry.1 == from) else { continue };
        f.remove_incoming(phi, index);
        let mut values = f.operands(phi).iter().copied().filter(|&value| value != phi.into());
        match values.next() {
            Some(only) if values.all(|value| value == only) => replace(f, phi, only),
            Some(_) => {}
            None => {
                let poison = f.cx.const_poison(f.body[phi].ty);
                replace(f, phi, poison.into());
            }
        }
    }
}

/// Erases a block that no live block enters.
pub(super) fn erase_dead_block(f: &mut FuncMut, block: BlockId) {
    for successor in f.successors(block).collect::<SmallVec<[_; 4]>>() {
        remove_predecessor(f, successor, block);
    }
    while let Some(inst) = f.last_inst(block) {
        if !f.is_unused(inst.into()) {
            let poison = f.cx.const_poison(f.body[inst].ty);
            f.replace_all_uses(inst.into(), poison.into());
        }
        f.erase(inst);
    }
    f.erase_block(block);
}

/// Simplifies a branch or a switch whose target is known, or that has one case left.
///
/// LLVM: `ConstantFoldTerminator`. With `erase_condition`, a condition left dead goes too.
pub(super) fn fold_terminator(f: &mut FuncMut, block: BlockId, erase_condition: bool) -> bool {
    let branch = f.terminator(block);
    let mut changed = false;
    let target = match (f[branch].op, f.operands(branch)) {
        (Op::CondBr, &[_, yes, no]) if yes == no => yes.as_block(),
        (Op::CondBr, &[condition, yes, no]) => {
            f.as_u64(condition).and_then(|bit| [no, yes][bit as usize].as_block())
        }
        (Op::Switch, _) => {
            changed = drop_default_cases(f, branch);
            only_target(f.view(), branch)
        }
        _ => None,
    };
    if let Some(target) = target {
        let condition = f.operand(branch, 0);
        let mut dropped: SmallVec<[_; 4]> = f.successors(block).collect();
        dropped.remove(dropped.iter().position(|&other| other == target).unwrap_or(0));
        dropped.into_iter().for_each(|successor| remove_predecessor(f, successor, block));
        let jump = Builder::before(f, branch).br(target);
        if f.metadata(branch, "llvm.loop").is_some() {
            f.body[jump].metadata =
                f.cx.filter_attachments(f.body[branch].metadata, |kind| kind == "llvm.loop");
        }
        f.erase(branch);
        if erase_condition {
            erase_if_dead(f, condition);
        }
        return true;
    }
    if let (Op::Switch, &[value, Value::Block(default), case, Value::Block(target)]) =
        (f[branch].op, f.operands(branch))
    {
        let mut b = Builder::before(f, branch);
        let is_case = b.name("cond").icmp(IntPredicate::Eq, value, case);
        let jump = b.cond_br(is_case, target, default);
        if let Some(&[Some(kind), Some(no), Some(yes)]) =
            f.metadata(branch, "prof").map(|md| f.cx.md_items(md))
        {
            let weights = f.cx.add_md_tuple(&[kind, yes, no]);
            f.body[jump].metadata =
                f.cx.with_attachment(f.body[jump].metadata, "prof", Some(weights));
        }
        f.erase(branch);
        return true;
    }
    changed
}

/// Removes the cases that lead where the default does; the last case fills each gap.
fn drop_default_cases(f: &mut FuncMut, switch: InstId) -> bool {
    let (block, default) = (f.block_of(switch), f.operand(switch, 1));
    let (Value::Block(target), true) = (default, f.operands(switch)[2..].contains(&default)) else {
        return false;
    };
    let mut operands = f.operands(switch).to_vec();
    let (mut at, mut dropped) = (2, 0);
    while at < operands.len() {
        if operands[at + 1] == default {
            operands.swap_remove(at + 1);
            operands.swap_remove(at);
            dropped += 1;
        } else {
            at += 2;
        }
    }
    f.set_operands(switch, &operands);
    f.body[switch].metadata = f.cx.with_attachment(f.body[switch].metadata, "prof", None);
    (0..dropped).for_each(|_| remove_predecessor(f, target, block));
    true
}

fn only_target(f: Func, switch: InstId) -> Option<BlockId> {
    let (value, default) = (f.operand(switch, 0), f.operand(switch, 1).as_block()?);
    let mut cases = f.switch_cases(switch);
    if f.as_int(value).is_some() {
        return Some(cases.find(|case| value == case.0.into()).map_or(default, |case| case.1));
    }
    let Some((_, first)) = cases.next() else { return Some(default) };
    let never_default = f[f.first_non_phi(default)].op == Op::Unreachable;
    (never_default && cases.all(|case| case.1 == first)).then_some(first)
}

/// Appends `block` to its only predecessor, if that leads nowhere else.
///
/// LLVM: `MergeBlockIntoPredecessor`.
#[inline]
pub(super) fn merge_into_predecessor(f: &mut FuncMut, block: BlockId) -> bool {
    let into = f.single_predecessor(block).filter(|&into| into != block);
    into.is_some_and(|into| f[f.terminator(into)].op == Op::Br && append_block(f, block, into))
}

fn append_block(f: &mut FuncMut, block: BlockId, into: BlockId) -> bool {
    let jump = f.terminator(into);
    if f.phis(block).any(|phi| f.operand(phi, 0) == phi.into()) {
        return false;
    }
    for phi in f.phis(block).collect::<SmallVec<[_; 16]>>() {
        let value = f.operand(phi, 0);
        replace(f, phi, value);
    }
    for successor in f.successors(block).collect::<SmallVec<[_; 4]>>() {
        f.replace_incoming_block(successor, block, into);
    }
    let first = f.first_non_phi(block);
    f.move_tail(first, Position::After(jump));
    f.erase(jump);
    if f.name(into).is_empty() {
        f.take_name(into, block);
    }
    f.erase_block(block);
    true
}

/// Splits the block before `inst`, and leaves the first half without a terminator.
/// Returns both halves.
pub(super) fn open_block(f: &mut FuncMut, inst: InstId, name: &str) -> (BlockId, BlockId) {
    let head = f.block_of(inst);
    let tail = f.split_block(inst, name);
    let jump = f.terminator(head);
    f.erase(jump);
    (head, tail)
}

/// Sets an argument of an intrinsic, and calls the overload that takes its type.
pub(super) fn set_intrinsic_operand(f: &mut FuncMut, call: InstId, index: usize, value: Value) {
    let Some(intrinsic) = f.intrinsic(call) else { return };
    f.set_operand(call, index, value);
    let params: SmallVec<[_; 4]> = f.call_args(call).iter().map(|&arg| f.type_of(arg)).collect();
    let signature = f.cx.function_type(f.body[call].ty, &params, false);
    let callee = f.cx.declare_overload(intrinsic, signature).expect("the operand is overloaded");
    let callee = f.cx[callee].address;
    f.set_operand(call, params.len(), callee.into());
    if let Op::Call(site) = &mut f.body[call].op {
        site.signature = signature;
    }
}

/// The attachments of `inst` that `other` has too, or whose kind `stays` accepts.
pub(super) fn common_metadata(
    f: &mut FuncMut,
    inst: InstId,
    other: InstId,
    stays: impl Fn(&str) -> bool,
) -> Attachments {
    let (mut common, theirs) = (f.body[inst].metadata, f.body[other].metadata);
    if common != theirs {
        let lost = f.cx[common].iter().filter(|entry| !f.cx[theirs].contains(entry));
        let lost: Vec<_> = lost.map(|entry| f.cx[entry.0].to_owned()).collect();
        common = f
            .cx
            .filter_attachments(common, |kind| stays(kind) || lost.iter().all(|lost| lost != kind));
    }
    common
}
