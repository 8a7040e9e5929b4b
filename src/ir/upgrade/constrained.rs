//! Turns `llvm.experimental.constrained.*` into the plain operations.
//!
//! PTX has neither a rounding mode that can be set nor exception flags, so nothing is lost.

use super::calls::Rewriter;
use crate::ir::{FloatPredicate, Intrinsic, Op, Value};

const OPERATIONS: [Op; 11] = {
    use Op::*;
    [FAdd, FSub, FMul, FDiv, FRem, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt]
};

/// What stands for a call of the intrinsic whose name goes on with `stem`.
pub(super) fn replacement(rewriter: &mut Rewriter, stem: &str) -> Option<Value> {
    let name = stem.split('.').next()?;
    let count = rewriter.args.iter().position(|arg| matches!(arg, Value::Metadata(_)))?;
    let (args, ty) = (rewriter.args[..count].to_vec(), rewriter.ty);
    let op = if matches!(name, "fcmp" | "fcmps") {
        let Value::Metadata(predicate) = rewriter.args[count] else { return None };
        Op::FCmp(FloatPredicate::from_keyword(rewriter.func.cx.md_string(predicate)?)?)
    } else if let Some(&op) = OPERATIONS.iter().find(|op| op.keyword() == name) {
        op
    } else {
        return rewriter.call(Intrinsic::lookup(&format!("llvm.{name}"))?, ty, &args, "");
    };
    let first = rewriter.func.type_of(*args.first()?);
    let fits = count == if op.is_cast() { 1 } else { 2 }
        && (op.is_cast() || rewriter.func.cx.result_type(op, &[first], |_, &ty| ty) == Ok(ty));
    fits.then(|| rewriter.emit(op, ty, &args, ""))
}
