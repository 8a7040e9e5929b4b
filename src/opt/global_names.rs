//! Makes the names of local symbols valid in PTX. Other names belong to the module's interface.
//!
//! LLVM: `NVPTXAssignValidGlobalNames`.

use crate::ir::Module;
use crate::{Options, Result};

pub(super) fn run(module: &mut Module, _: &Options) -> Result<()> {
    let cx = &mut module.cx;
    let is_valid = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let mut valid = String::new();
    for global in cx.variables().chain(cx.functions()).collect::<Vec<_>>() {
        let name = cx.global_name(global);
        // llc lets a leading digit through, and ptxas rejects it.
        let starts_badly = name.starts_with(|first: char| first.is_ascii_digit());
        if !cx[global].linkage.is_local() || !starts_badly && name.bytes().all(is_valid) {
            continue;
        }
        valid.clear();
        valid.extend(starts_badly.then_some('_'));
        for byte in name.bytes() {
            if is_valid(byte) { valid.push(byte.into()) } else { valid.push_str("_$_") }
        }
        cx.rename_global(global, &valid);
    }
    Ok(())
}
