//! Hoists the cheap instructions of a short conditional block into the block that branches to it.
//!
//! They then dominate more code, where strength reduction can reuse them. LLVM: `SpeculativeExecutionPass`.

use smallvec::SmallVec;

use super::analysis::poison::is_safe_to_speculate;
use super::cost::size_and_latency;
use crate::Options;
use crate::ir::{BlockId, Func, FuncMut, InstId, Op, Position, Value};

const MAX_COST: u32 = 7;
/// Counts the terminator.
const MAX_LEFT_BEHIND: usize = 5;

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    let mut cursor = Some(f.entry());
    while let Some(block) = cursor {
        for inst in guarded_block(f.view(), block)
            .and_then(|guarded| hoistable(f.view(), guarded))
            .unwrap_or_default()
        {
            let at = Position::Before(f.terminator(block));
            f.insert(inst, at);
            f[inst].debug_loc = None;
        }
        cursor = f.next_block(block);
    }
}

/// The one side of a triangle below `block`, or of a diamond whose other side is empty.
fn guarded_block(f: Func, block: BlockId) -> Option<BlockId> {
    let branch = f.terminator(block);
    let (Op::CondBr, &[_, Value::Block(yes), Value::Block(no)]) =
        (f[branch].op, f.operands(branch))
    else {
        return None;
    };
    let join = |side| {
        let target = f.as_unary(f.terminator(side).into(), Op::Br)?.as_block();
        target.filter(|_| side != block && f.single_predecessor(side).is_some())
    };
    let is_empty = |side| f.first_inst(side) == f.last_inst(side);
    match (join(yes), join(no)) {
        _ if yes == block || no == block => None,
        (Some(target), _) if target == no => Some(yes),
        (_, Some(target)) if target == yes => Some(no),
        (Some(first), Some(second)) if first == second && first != block => [(yes, no), (no, yes)]
            .into_iter()
            .find(|&(_, other)| is_empty(other))
            .map(|(side, _)| side),
        _ => None,
    }
}

/// `None` if too much would move, or too much stay.
fn hoistable(f: Func, block: BlockId) -> Option<SmallVec<[InstId; 8]>> {
    let (mut moved, mut left, mut cost) = (SmallVec::new(), SmallVec::<[_; 6]>::new(), 0u32);
    for inst in f.insts(block) {
        let is_division = matches!(f[inst].op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem);
        if !is_division
            && is_safe_to_speculate(f, inst)
            && !f.operands(inst).iter().any(|operand| left.contains(operand))
        {
            cost = cost.saturating_add(size_and_latency(f, inst));
            moved.push(inst);
        } else {
            left.push(Value::Inst(inst));
        }
        if cost > MAX_COST || left.len() > MAX_LEFT_BEHIND {
            return None;
        }
    }
    Some(moved)
}
