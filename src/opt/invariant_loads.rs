//! Marks the loads from global memory that nothing can change while a kernel runs.
//!
//! They become `ld.global.nc`. LLVM: `NVPTXTagInvariantLoads`.

use super::{analysis, lower_args, space};
use crate::ir::{Attr, Func, FuncMut, InstId, Intrinsic, Op, Value};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut super::Warnings) -> Result<()> {
    let mut loads = f.find_calls(|callee| callee == Intrinsic::MaskedLoad);
    let plain = f.unordered_insts().filter(|(_, inst)| matches!(inst.op, Op::Load(_)));
    loads.extend(plain.map(|(load, _)| load));
    loads.retain(|&load| reads_invariant_memory(f.view(), load));
    if !loads.is_empty() {
        let mark = f.cx.add_md_tuple(&[]);
        for load in loads {
            f.body[load].metadata =
                f.cx.with_attachment(f.body[load].metadata, "invariant.load", Some(mark));
        }
    }
    Ok(())
}

fn reads_invariant_memory(f: Func, inst: InstId) -> bool {
    let is_invariant = |object| match object {
        Value::Arg(index) => {
            let index = index as usize;
            let is_only_read =
                lower_args::only_reads(f, index) && f.param_attrs(index).has(Attr::NoAlias);
            f.global().is_kernel() && (is_only_read || lower_args::is_grid_constant(f, index))
        }
        _ => f.as_global(object).is_some_and(|global| f.cx[global].is_constant),
    };
    f.space_of(f.operand(inst, 0)) == Some(space::GLOBAL)
        && analysis::underlying_objects(f, f.operand(inst, 0)).into_iter().all(is_invariant)
}
