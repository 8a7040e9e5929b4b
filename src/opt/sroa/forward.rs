//! Gives the loads of a slot that stays in memory the values that were stored, if all its other users only read.
//!
//! LLVM: `propagateStoredValuesToLoads`, `LoadAndStorePromoter`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::slices::Slice;
use crate::ir::{BlockId, FuncMut, InstId, Op, TypeId, Value};
use crate::opt::local;
use crate::opt::ssa::Variable;

/// `slices` are sorted.
pub(super) fn run(f: &mut FuncMut, slot: InstId, mut slices: Vec<Slice>) {
    slices.retain(|slice| !local::is_lifetime_marker(f.view(), slice.operand.user));
    let mut rest = &slices[..];
    while let Some(&first) = rest.first() {
        let (mut count, mut end) = (0, first.end);
        while let Some(slice) = rest.get(count).filter(|slice| slice.start < end) {
            (count, end) = (count + 1, end.max(slice.end));
        }
        let (group, later) = rest.split_at(count);
        let ty = f.accessed_type(first.operand.user);
        let is_alike = |slice: &Slice| {
            let user = slice.operand.user;
            (slice.start, slice.end) == (first.start, first.end)
                && f.accessed_type(user) == ty
                && f.body[user].op.access().is_some_and(|access| access.is_simple())
        };
        if let Some(ty) = ty.filter(|_| {
            group.iter().all(is_alike) && group.iter().any(|slice| is_load(f, slice.operand.user))
        }) {
            forward(f, slot, ty, group);
        }
        rest = later;
    }
}

fn is_load(f: &FuncMut, inst: InstId) -> bool {
    matches!(f.body[inst].op, Op::Load(_))
}

/// Replaces the loads among accesses to the same bytes.
fn forward(f: &mut FuncMut, slot: InstId, ty: TypeId, group: &[Slice]) {
    let first = group[0].operand.user;
    let mut variable = Variable::new(
        ty,
        f.name(if is_load(f, first) { first.into() } else { f.operand(first, 0) }),
    );
    let mut by_block = IndexMap::<BlockId, Vec<InstId>, FxBuildHasher>::default();
    for inst in group.iter().map(|slice| slice.operand.user).chain([slot]) {
        by_block.entry(f.block_of(inst)).or_default().push(inst);
    }
    let (mut exposed, mut values) = (Vec::new(), FxHashMap::default());
    for (block, mut accesses) in by_block {
        if accesses.len() > 1 && !accesses.iter().all(|&inst| is_load(f, inst)) {
            accesses.sort_unstable();
            accesses = f.insts(block).filter(|inst| accesses.binary_search(inst).is_ok()).collect();
        }
        let mut current = None;
        for inst in accesses {
            match (f.body[inst].op, current) {
                (Op::Load(_), Some(value)) => {
                    f.replace_all_uses(inst.into(), value);
                    values.insert(inst, value);
                }
                (Op::Load(_), None) => exposed.push(inst),
                (Op::Store(_), _) => current = Some(f.operand(inst, 0)),
                _ => current = Some(f.cx.const_undef(ty).into()),
            }
        }
        current.into_iter().for_each(|value| variable.define(block, value));
    }
    for load in exposed {
        let value = variable.on_entry(f, f.block_of(load));
        // Only unreachable code reads what it stores itself.
        let value = if value == load.into() { f.cx.const_poison(ty).into() } else { value };
        f.replace_all_uses(load.into(), value);
        values.insert(load, value);
    }
    // A load that was stored again has gained new users since it was replaced.
    for load in
        group.iter().map(|slice| slice.operand.user).filter(|user| values.contains_key(user))
    {
        let chain = std::iter::successors(Some(Value::Inst(load)), |value| {
            values.get(&value.as_inst()?).copied()
        });
        let last = chain
            .take(values.len() + 1)
            .find(|value| value.as_inst().is_none_or(|inst| !values.contains_key(&inst)));
        let value = last.unwrap_or_else(|| f.cx.const_poison(ty).into());
        local::replace(f, load, value);
    }
}
