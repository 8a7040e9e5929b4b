//! Drops the statements of a block that say nothing. LLVM: `removeRedundantDbgLocs`.

use rustc_hash::FxHashMap;

use super::Group;
use crate::debug::{Expression, Fragment, Statement, Variable};
use crate::ir::{BlockId, Func};

/// The bytes of a larger variable are not followed.
const MAX_BYTES: u64 = 2048;

pub(super) fn run(f: Func, block: BlockId, groups: &mut [Group]) {
    for neighbours in groups.chunk_by_mut(|a, b| a.next == b.next) {
        let mut defined = FxHashMap::default();
        for group in neighbours.iter_mut().rev() {
            group.statements.reverse();
            group.statements.retain(|statement| defines_new_bytes(f, statement, &mut defined));
            group.statements.reverse();
        }
    }
    let mut defined = FxHashMap::<Variable, Vec<Expression>>::default();
    let mut known = FxHashMap::default();
    for group in groups {
        group.statements.retain(|statement| {
            let Statement { value, sources } = statement;
            // A function's variables start out unknown.
            if block == f.entry() {
                let parts = defined.entry(value.variable).or_default();
                if statement.known_sources(f).is_none()
                    && !parts.iter().any(|part| part.overlaps(&value.expression))
                {
                    return false;
                }
                if !parts.iter().any(|part| part.fragment == value.expression.fragment) {
                    parts.push(value.expression.undefined());
                }
            }
            let state = (sources.clone(), value.expression.clone());
            known.insert(value.variable, state.clone()) != Some(state)
        });
    }
}

fn defines_new_bytes(
    f: Func,
    statement: &Statement,
    defined: &mut FxHashMap<Variable, Vec<bool>>,
) -> bool {
    let value = &statement.value;
    let bits =
        f.cx.size_of_variable(value.variable.node).filter(|bits| bits.div_ceil(8) <= MAX_BYTES);
    let Some(bits) = bits else { return true };
    let part = value.expression.fragment.unwrap_or(Fragment { offset: 0, bits });
    let bytes =
        defined.entry(value.variable).or_insert_with(|| vec![false; bits.div_ceil(8) as usize]);
    part.end() > bits || {
        let bytes = &mut bytes[(part.offset / 8) as usize..part.end().div_ceil(8) as usize];
        let is_new = bytes.contains(&false);
        bytes.fill(true);
        is_new
    }
}
