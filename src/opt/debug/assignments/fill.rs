//! Restates the bits of a variable that stay in memory when others change, since a debug value
//! ends every earlier one that it overlaps. LLVM: `MemLocFragmentFill`.

use std::collections::BTreeMap;

use super::{Group, solve};
use crate::debug::{DebugValue, Expression, Fragment, Statement, Variable, op};
use crate::entity::EntityVec;
use crate::ir::{BlockId, Func, Value};

/// Some bits of a variable, which lie at their own offset from `base`.
#[derive(Clone, Copy, PartialEq)]
struct Run {
    start: u64,
    end: u64,
    base: Value,
}

/// For each variable, runs in order that neither overlap nor continue each other.
type InMemory = BTreeMap<Variable, Vec<Run>>;

pub(super) fn restate_remainders(
    f: Func,
    order: &[BlockId],
    groups: &mut EntityVec<BlockId, Vec<Group>>,
    has_slot: impl Fn(Variable) -> bool,
) {
    let run = |group: &Group, state: &mut InMemory| -> Vec<Statement> {
        let tracked =
            group.statements.iter().filter(|statement| has_slot(statement.value.variable));
        tracked.filter_map(|statement| define(f, state, statement)).flatten().collect()
    };
    let mut at_start = solve(f, order, &InMemory::new(), meet, |block, state| {
        groups[block].iter().for_each(|group| drop(run(group, state)));
    });
    for &block in order {
        let mut state = at_start[block].take().unwrap_or_default();
        for group in &mut groups[block] {
            let remainders = run(group, &mut state);
            group.statements.extend(remainders);
        }
    }
}

fn meet(state: &mut InMemory, other: &InMemory) {
    state.retain(|variable, runs| {
        let common = |own: Run| {
            let others =
                other.get(variable).into_iter().flatten().filter(move |run| run.base == own.base);
            others.map(move |run| Run {
                start: run.start.max(own.start),
                end: run.end.min(own.end),
                ..own
            })
        };
        *runs = runs.iter().copied().flat_map(common).filter(|run| run.start < run.end).collect();
        !runs.is_empty()
    });
}

/// Takes in a statement, and gives those for the ends of the runs that it cuts.
fn define(f: Func, state: &mut InMemory, statement: &Statement) -> Option<Vec<Statement>> {
    let value = &statement.value;
    let whole = Fragment { offset: 0, bits: f.cx.size_of_variable(value.variable.node)? };
    let bits = value.expression.fragment.unwrap_or(whole);
    let (start, end, runs) = (bits.offset, bits.end(), state.entry(value.variable).or_default());
    let overlaps = |run: &mut Run| run.start < end && start < run.end;
    let ends = runs
        .extract_if(.., overlaps)
        .flat_map(|run| [Run { end: start, ..run }, Run { start: end, ..run }]);
    let ends: Vec<Run> = ends.filter(|run| run.start < run.end).collect();
    runs.extend(&ends);
    if let ([Some(base)], (offset, [op::DEREF])) =
        (&statement.sources[..], value.expression.leading_offset())
        && offset.checked_mul(8) == i64::try_from(start).ok()
    {
        runs.push(Run { start, end, base: *base });
    }
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, kept| {
        let continues = kept.end == next.start && kept.base == next.base;
        kept.end = if continues { next.end } else { kept.end };
        continues
    });
    let restate = |run: Run| {
        let fragment = Fragment { offset: run.start, bits: run.end - run.start };
        let expression =
            Expression::new(&[op::DEREF], Some(fragment).filter(|&part| part != whole));
        let expression = expression.after(&Expression::adding((run.start / 8) as i64), false);
        Statement {
            value: DebugValue::new(value.variable.node, expression, value.location),
            sources: [Some(run.base)].into(),
        }
    };
    Some(ends.into_iter().map(restate).collect())
}
