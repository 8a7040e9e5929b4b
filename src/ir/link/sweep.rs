//! Finds the globals that a module's exported definitions reach, and removes the others.

use crate::entity::EntityVec;
use crate::ir::{Const, GlobalId, GlobalKind, Linkage, Module};

/// Calls `visit` with a user and a global once for each global that is reached but is no root.
/// Gives the set of those reached, roots included.
pub(super) fn walk(
    module: &Module,
    mut visit: impl FnMut(GlobalId, GlobalId),
) -> EntityVec<GlobalId, bool> {
    let cx = &module.cx;
    let is_root = |&global: &GlobalId| {
        let is_discardable = matches!(
            cx[global].linkage,
            Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally
        );
        !cx[global].is_declaration()
            && (cx[global].is_kernel() || !is_discardable && !cx[global].linkage.is_local())
    };
    let mut work: Vec<_> =
        cx.functions().chain(cx.variables()).chain(cx.aliases()).filter(is_root).collect();
    let mut reached = EntityVec::filled(cx.global_count(), false);
    work.iter().for_each(|&root| reached[root] = true);
    let mut seen = EntityVec::filled(cx.const_count(), false);
    let (mut constants, mut done) = (Vec::new(), 0);
    while let Some(&user) = work.get(done) {
        done += 1;
        constants.extend(cx[user].initializer);
        if cx[user].has_body {
            let body = &module.bodies[user];
            constants.extend(
                body.all_insts()
                    .flat_map(|inst| body.operands(inst))
                    .filter_map(|operand| operand.as_const()),
            );
        }
        while let Some(constant) = constants.pop() {
            match &cx[constant].kind {
                _ if std::mem::replace(&mut seen[constant], true) => {}
                &Const::Global(global) if !std::mem::replace(&mut reached[global], true) => {
                    visit(user, global);
                    work.push(global);
                }
                kind => constants.extend(kind.operands()),
            }
        }
    }
    reached
}

/// LLVM: `GlobalDCEPass`.
pub(super) fn remove_unreachable(module: &mut Module) {
    let reached = walk(module, |_, _| {});
    for global in reached.keys().filter(|&global| !reached[global]) {
        module.cx.remove_global(global);
    }
    // Metadata keeps nothing alive, and must not name what is gone.
    let cx = &mut module.cx;
    for md in cx.metadata.keys() {
        if let Some(constant) = cx.md_const(md)
            && cx.as_global(constant).is_some_and(|global| cx[global].kind == GlobalKind::Absent)
        {
            let ty = cx[constant].ty;
            cx.metadata[md] = crate::ir::Md::Const(cx.const_zero(ty));
        }
    }
}
