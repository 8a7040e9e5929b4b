//! Aliases. PTX's `.alias` only gives a second name to a device function.
//!
//! llc aborts on every other kind. We give an alias of a kernel, a weak alias, and any alias on a
//! target without `.alias` its own copy of the function. An alias of a variable is replaced by the
//! variable.

use super::Emitter;
use crate::ir::{Attachments, Const, Context, Global, GlobalId, GlobalKind, Module, Op};
use crate::{Error, ErrorKind, Options, Result};

/// Leaves only the aliases that `.alias` can express, and those of whole variables.
pub(crate) fn expand_aliases(
    module: &mut Module,
    options: &Options,
    warnings: &mut Vec<Error>,
) -> Result<()> {
    for alias in module.cx.aliases().collect::<Vec<_>>() {
        let cx = &module.cx;
        let (name, Global { linkage, span, .. }) = (cx.global_name(alias), &cx[alias]);
        let Some(aliasee) = aliasee(cx, alias).filter(|&global| !cx[global].is_declaration())
        else {
            let message = format!("alias `{name}` does not stand for the start of a definition");
            return Err(Error::unsupported(message).at(*span).help("PTX cannot name an offset"));
        };
        if !cx[aliasee].is_function() {
            if !linkage.is_local() {
                let message =
                    format!("alias `{name}` is not exported: PTX cannot alias a variable");
                warnings.push(Error::new(ErrorKind::Warning, message).at(*span));
            }
        } else if cx[aliasee].is_kernel()
            || linkage.is_weak()
            || cx[aliasee].linkage.is_weak()
            || !options.target().has(30, 63)
        {
            let Global { name, address, linkage, span, .. } = cx[alias];
            let metadata = Attachments::default();
            let copy = Global { name, address, linkage, span, metadata, ..cx[aliasee].clone() };
            module.cx[alias] = copy;
            *module.bodies.grow_to(alias) = module.bodies[aliasee].clone();
        }
    }
    Ok(())
}

/// The function or variable that `alias` stands for, unless it adds an offset.
pub(super) fn aliasee(cx: &Context, alias: GlobalId) -> Option<GlobalId> {
    let mut constant = cx[alias].initializer?;
    // Aliases may form a cycle, and no other path is as long.
    for _ in 0..=cx.const_count() {
        constant = match &cx[constant].kind {
            &Const::Global(global) if cx[global].kind != GlobalKind::Alias => return Some(global),
            &Const::Global(global) => cx[global].initializer?,
            Const::Expr { op: Op::BitCast, operands, .. } => operands[0],
            Const::Expr { op: Op::Gep(_), operands, .. }
                if operands[1..].iter().all(|&index| cx.is_zero(index)) =>
            {
                operands[0]
            }
            _ => return None,
        };
    }
    None
}

impl Emitter<'_> {
    /// Each alias of a function, with that function.
    pub(super) fn function_aliases(&self) -> impl Iterator<Item = (GlobalId, GlobalId)> {
        let pairs = self.cx.aliases().filter_map(|alias| Some((alias, aliasee(self.cx, alias)?)));
        pairs.filter(|&(_, aliasee)| self.cx[aliasee].is_function())
    }
}
