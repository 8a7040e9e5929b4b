//! Moves stack slots of fixed size to the entry block, where they become part of the frame.
//!
//! LLVM: `NVPTXAllocaHoisting`.

use super::Warnings;
use crate::ir::{Contents, FuncMut, Op, Position};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    if !f.may_contain(Contents::ALLOCA) {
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
