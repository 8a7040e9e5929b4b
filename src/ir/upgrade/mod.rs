//! Rewrites what older releases of LLVM spelled differently, as llc does when it reads a module.

use super::Module;
use crate::Result;

pub(super) fn run(module: &mut Module) -> Result<()> {
    for function in module.cx.functions().collect::<Vec<_>>() {
        module.cx.resolve_intrinsic(function);
    }
    Ok(())
}
