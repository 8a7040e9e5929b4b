//! Rejects the operations that need a math library or another target, with a message that says what to do.
//!
//! Only what can never be selected is rejected here; the rest is for the legalizer to judge.

use super::Warnings;
use crate::ir::{Contents, Flags, Func, FuncMut, InstId, Intrinsic, Nvvm, Op, TypeId};
use crate::target::{SmSuffix, Target};
use crate::{Error, Options, Result};

const TENSOR_MAP_SETTERS: [Nvvm; 2] =
    [Nvvm::tensormap_replace_elemtype, Nvvm::tensormap_replace_swizzle_mode];

pub(super) fn run(f: &mut FuncMut, options: &Options, _: &mut Warnings) -> Result<()> {
    let f = f.view();
    let is_suspect = |callee| match callee {
        Intrinsic::Nvvm(nvvm) => TENSOR_MAP_SETTERS.contains(&nvvm),
        _ => may_need_library(callee),
    };
    if !f.may_contain(Contents::WIDE_ARITHMETIC) && !f.may_call(is_suspect) {
        return Ok(());
    }
    let is_computed = |inst: InstId| {
        !f.is_unused(inst.into()) && !f.operands(inst).iter().all(|operand| operand.is_const())
    };
    for inst in f.all_insts() {
        let error = match f.intrinsic(inst) {
            None => quad_arithmetic(f, inst).filter(|_| is_computed(inst)),
            Some(Intrinsic::Nvvm(nvvm)) => tensor_map_field(f, inst, nvvm, options.target()),
            Some(intrinsic) => library_function(f, inst, intrinsic).filter(|_| is_computed(inst)),
        };
        if let Some(error) = error {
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

/// These two have patterns for any target, since what they need depends on the value that is set.
/// LLVM: `hasTensormapReplaceElemtypeSupport`, `hasTensormapReplaceSwizzleModeSupport`.
fn tensor_map_field(f: Func, inst: InstId, nvvm: Nvvm, target: Target) -> Option<Error> {
    const FIRST_PACKED_TYPE: u64 = 13;
    const SWIZZLE_96_BYTES: u64 = 4;
    TENSOR_MAP_SETTERS.contains(&nvvm).then_some(())?;
    let is_type = nvvm == Nvvm::tensormap_replace_elemtype;
    let (sm, value) = (target.sm(), f.as_u64(f.operand(inst, 1))?);
    let is_specific = sm.suffix() != SmSuffix::Plain;
    let (is_met, needs) = match (is_type, value) {
        (true, FIRST_PACKED_TYPE..) => {
            (is_specific && target.has(100, 87), "an `a` or `f` target from sm_100, and PTX 8.7")
        }
        (false, SWIZZLE_96_BYTES) => {
            ((sm.number(), sm.suffix()) == (103, SmSuffix::Arch), "sm_103a")
        }
        _ => (is_specific && target.has(90, 83), "an `a` or `f` target, and PTX 8.3"),
    };
    let ptx = target.ptx();
    let message =
        || format!("`{nvvm}` of {value} needs {needs}; the target is {sm} with PTX {ptx}");
    (!is_met).then(|| Error::unsupported(message()))
}

fn may_need_library(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Sin | Cos | SinCos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh)
        || matches!(intrinsic, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Modf)
}

fn library_function(f: Func, inst: InstId, intrinsic: Intrinsic) -> Option<Error> {
    use Intrinsic::*;
    let has_approximation = matches!(intrinsic, Sin | Cos | SinCos | Tanh);
    let ty = f.cx.scalar_type(f.type_of(*f.call_args(inst).first()?));
    let is_double = ty == TypeId::DOUBLE;
    let is_missing = match intrinsic {
        Sin | Cos | SinCos | Tanh => is_double || !f[inst].flags.contains(Flags::AFN),
        Exp2 | Log2 => is_double,
        Pow => !f.operand(inst, 1).is_const(),
        _ => may_need_library(intrinsic),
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
