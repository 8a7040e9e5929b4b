//! Moves stack slots of fixed size to the entry block, where they become part of the frame.
//!
//! LLVM: `NVPTXAllocaHoisting`.

use super::Warnings;
use crate::ir::{Contents, FuncMut, Inst, InstId, Op, Position};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    let is_elsewhere = |(slot, inst): (InstId, &Inst)| {
        matches!(inst.op, Op::Alloca { .. }) && f.block_of(slot) != f.entry()
    };
    if !f.may_contain(Contents::ALLOCA) || !f.unordered_insts().any(is_elsewhere) {
        return Ok(());
    }
    let later = f.blocks().skip(1).flat_map(|block| f.insts(block));
    let is_fixed = |&inst: &_| {
        matches!(f.body[inst].op, Op::Alloca { .. }) && f.as_int(f.operand(inst, 0)).is_some()
    };
    let end = Position::Before(f.terminator(f.entry()));
    for slot in later.filter(is_fixed).collect::<Vec<_>>() {
        f.insert(slot, end);
    }
    Ok(())
}
