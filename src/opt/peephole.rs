//! Fuses multiplications into additions where both allow it, even across blocks.
//!
//! LLVM: `NVPTXIRPeephole`.

use super::build::Builder;
use super::{Warnings, local};
use crate::ir::{Contents, Flags, FuncMut, InstId, Intrinsic, Op, TypeId};
use crate::{Options, Result};

pub(super) fn run(f: &mut FuncMut, options: &Options, _: &mut Warnings) -> Result<()> {
    if !options.flags().disable_ir_peephole {
        let sums = f.find_among(Contents::FLOAT_SUM, |inst| {
            let inst = &f.body[inst];
            matches!(inst.op, Op::FAdd | Op::FSub)
                && inst.flags.contains(Flags::CONTRACT)
                && matches!(inst.ty, TypeId::FLOAT | TypeId::DOUBLE)
        });
        for sum in sums {
            fuse(f, sum);
        }
    }
    Ok(())
}

fn fuse(f: &mut FuncMut, sum: InstId) -> Option<()> {
    let is_fusable = |&side: &usize| {
        let operand = f.operand(sum, side);
        f.op_of(operand) == Some(Op::FMul)
            && f.has_one_use(operand)
            && f.flags_of(operand).contains(Flags::CONTRACT)
    };
    let side = (0..2).find(is_fusable)?;
    let product = f.operand(sum, side).as_inst()?;
    let mut args = [f.operand(product, 0), f.operand(product, 1), f.operand(sum, 1 - side)];
    let (ty, sum_flags, product_flags) = (f.body[sum].ty, f.body[sum].flags, f.body[product].flags);
    let b = &mut Builder::before(f, sum);
    if b.body[sum].op == Op::FSub {
        let (negated, flags) = if side == 0 { (2, sum_flags) } else { (0, product_flags) };
        args[negated] = b.flags(flags).op(Op::FNeg, ty, &[args[negated]]);
    }
    // A promise about values holds if either made it; a permission needs both.
    let promises = (sum_flags | product_flags) & (Flags::NNAN | Flags::NINF | Flags::NSZ);
    let fused = b.flags(promises | sum_flags & product_flags).math(Intrinsic::Fma, &args);
    local::replace(f, sum, fused);
    f.erase(product);
    Some(())
}
