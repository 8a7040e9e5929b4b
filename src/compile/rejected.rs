//! Warns of the intrinsics for which llc prints an instruction that ptxas rejects.
//!
//! PTX has no valid spelling for any of them, so they keep LLVM's.

use crate::ir::{Intrinsic, Module, Nvvm};
use crate::{Error, ErrorKind};

pub(super) fn warn(module: &Module, warnings: &mut Vec<Error>) {
    for function in module.cx.functions() {
        if let Some(Intrinsic::Nvvm(intrinsic)) = module.cx[function].intrinsic
            && let Some(reason) = reason(intrinsic)
        {
            let message = format!("ptxas rejects the instruction for `{intrinsic}`: {reason}");
            warnings.push(Error::new(ErrorKind::Warning, message).at(module.cx[function].span));
        }
    }
}

fn reason(intrinsic: Nvvm) -> Option<&'static str> {
    const WITH_SAMPLER: &str =
        "with a sampler it lacks this form; `llvm.nvvm.tex.unified.*` has it";
    let stem = intrinsic.name().strip_prefix("llvm.nvvm.")?;
    if !["lg2.", "fma.", "sust.", "tex."].iter().any(|family| stem.starts_with(family)) {
        return None;
    }
    let parts: Vec<_> = stem.split('.').collect();
    Some(match parts[..] {
        ["lg2", "approx", "d"] => "`lg2` has no f64 form",
        ["fma", "rn", "ftz" | "sat", .., "bf16"] => "`fma` on bf16 has no `.ftz` or `.sat`",
        ["sust", "p", .., ty, _] if !ty.ends_with("i32") => "`sust.p` only stores b32",
        ["tex", "1d" | "2d", "array", "grad", ..] | ["tex", "3d", "level", ..] => WITH_SAMPLER,
        ["tex", "cube", ..] if !parts.contains(&"level") => WITH_SAMPLER,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of intrinsics whose instruction ptxas 13.2 rejects.
    #[test]
    fn fifty_intrinsics_are_rejected() {
        assert_eq!(Nvvm::all().filter_map(reason).count(), 50);
    }
}
