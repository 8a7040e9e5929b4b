//! Puts an `exit` before each `unreachable` that does not become a trap.
//!
//! Without it a ptxas older than PTX 8.3 would see an edge to the next block, and draw the wrong bounds around divergent
//! code. LLVM: `NVPTXLowerUnreachable`.

use super::build::Builder;
use crate::Options;
use crate::ir::{Attr, Func, FuncMut, InlineAsm, InstId, Intrinsic, Op, Position, TypeId};

pub(super) fn run(f: &mut FuncMut, options: &Options) {
    if options.target().ptx().number() >= 83 {
        return;
    }
    let ends = f.blocks().map(|block| f.terminator(block));
    let ends: Vec<_> = ends
        .filter(|&end| f.body[end].op == Op::Unreachable && !traps(f.view(), end, options))
        .collect();
    if ends.is_empty() {
        return;
    }
    let (text, constraints) = (f.cx.symbol("exit;"), f.cx.symbol(""));
    let exit =
        f.cx.const_asm(InlineAsm { text, constraints, side_effects: true, align_stack: false });
    let signature = f.cx.function_type(TypeId::VOID, &[], false);
    for end in ends {
        Builder::at(f, Position::Before(end)).call(signature, exit.into(), &[]);
    }
}

fn traps(f: Func, unreachable: InstId, options: &Options) -> bool {
    match f.prev_inst(unreachable) {
        Some(call) if matches!(f.intrinsic(call), Some(Intrinsic::Trap | Intrinsic::UbsanTrap)) => {
            true
        }
        Some(call)
            if options.flags().no_trap_after_noreturn && f.call_has(call, Attr::NoReturn) =>
        {
            false
        }
        _ => options.flags().trap_unreachable,
    }
}
