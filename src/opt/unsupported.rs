//! Rejects the operations that need a math library, with a message that says what to do.
//!
//! Only what can never be selected is rejected here; the rest is for the legalizer to judge.

use super::Warnings;
use crate::ir::{Flags, Func, FuncMut, InstId, Intrinsic, Op, TypeId};
use crate::{Error, Options, Result};

pub(super) fn run(f: &mut FuncMut, _: &Options, _: &mut Warnings) -> Result<()> {
    let f = f.view();
    let is_computed = |inst: InstId| {
        !f.is_unused(inst.into()) && !f.operands(inst).iter().all(|operand| operand.is_const())
    };
    for inst in f.all_insts() {
        if let Some(error) = quad_arithmetic(f, inst).or_else(|| library_function(f, inst))
            && is_computed(inst)
        {
            return Err(f.locate(inst, error));
        }
    }
    Ok(())
}

fn quad_arithmetic(f: Func, inst: InstId) -> Option<Error> {
    use Op::*;
    let ty = match f[inst].op {
        FAdd | FSub | FMul | FDiv | FRem | FpExt | UiToFp | SiToFp => f[inst].ty,
        FCmp(_) | FpTrunc | FpToUi | FpToSi => f.type_of(f.operand(inst, 0)),
        _ => return None,
    };
    let message = || format!("PTX has no `{}` for `fp128`", f[inst].op.keyword());
    (f.cx.scalar_type(ty) == TypeId::FP128)
        .then(|| Error::unsupported(message()).help("use `double`, or a soft-float library"))
}

fn library_function(f: Func, inst: InstId) -> Option<Error> {
    use Intrinsic::*;
    let intrinsic = f.intrinsic(inst)?;
    let has_approximation = matches!(intrinsic, Sin | Cos | Tanh);
    let ty = f.cx.scalar_type(f.type_of(*f.call_args(inst).first()?));
    let is_double = ty == TypeId::DOUBLE;
    let is_missing = match intrinsic {
        Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Exp | Exp10 | Log | Log10 | Modf => true,
        Sin | Cos | Tanh => is_double || !f[inst].flags.contains(Flags::AFN),
        Exp2 | Log2 => is_double,
        Pow => !f.operand(inst, 1).is_const(),
        _ => false,
    };
    is_missing.then(|| {
        let name = intrinsic.name();
        let library = format!(
            "__nv_{}{}",
            name.trim_start_matches("llvm."),
            if is_double { "" } else { "f" }
        );
        let approximation = if has_approximation && !is_double {
            ", or allow an approximation with `afn`"
        } else {
            ""
        };
        Error::unsupported(format!("PTX has no instruction for `{name}`")).help(format!(
            "link libdevice, which has `{library}`: `--link libdevice.10.bc`{approximation}"
        ))
    })
}
