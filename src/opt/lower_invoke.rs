//! Takes the edge to its landing pad from each call that was an `invoke`: nothing unwinds in PTX.
//!
//! `ir/unwind.rs` says how the readers keep that edge. LLVM: `LowerInvoke`.

use super::{Warnings, local};
use crate::ir::{FuncMut, Intrinsic};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    for test in f.find_calls(|callee| callee == Intrinsic::WidenableCondition) {
        let returns = f.cx.const_bool(true).into();
        let block = f.block_of(test);
        let decides = f.operands(f.terminator(block)).first() == Some(&test.into());
        local::replace(f, test, returns);
        if decides {
            local::fold_terminator(f, block, false);
        }
    }
    Ok(())
}
