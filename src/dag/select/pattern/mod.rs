//! Selection by LLVM's patterns. LLVM: `SelectCode`.
//!
//! The patterns of an operation or an intrinsic are tried in llc's order, and the first whose
//! checks pass turns the node into an instruction in place. A pattern names the nodes below its
//! root by *path*: a byte for each step, first step lowest, each one more than an operand index.

mod check;
mod emit;
#[rustfmt::skip]
#[path = "generated/patterns.rs"]
mod generated;
mod requirement;
mod sieve;
mod support;

use smallvec::SmallVec;

use self::check::Check;
use self::emit::{Emit, Transform};
pub(super) use self::emit::{cmp_mode, immediate, ordering};
use self::generated::{BY_INTRINSIC, CHECKS, EMITS, PATTERNS, REQUIREMENTS, TYPES};
use self::requirement::{Requirement, Switches};
use self::sieve::{Heads, SIEVES, Sieve};
use super::intrinsic;
use crate::dag::{Dag, NodeId, Op, Payload, Value};
use crate::ir::intrinsic::Nvvm;
use crate::mc::Opcode;
use crate::run::run;
use crate::{Error, Result};

/// Checks, requirement, instruction, result types and operands. Without an instruction, the
/// only operand replaces the node.
struct Pattern(u32, u8, Option<Opcode>, u32, u32);

impl Pattern {
    #[inline(always)]
    fn matches(&self, dag: &Dag, root: NodeId) -> bool {
        CHECKS[run(self.0)].iter().all(|&(path, check)| {
            follow(dag, root, path).is_some_and(|value| match check {
                Check::Is(op) => dag.op(value) == op,
                Check::HasType(vt) => dag.vt(value) == vt,
                _ => check.passes(dag, value),
            })
        })
    }

    fn requirement(&self) -> &'static Requirement {
        &REQUIREMENTS[usize::from(self.1)]
    }

    fn apply(&self, dag: &mut Dag, root: NodeId) {
        let mut operands = SmallVec::new();
        for emit in &EMITS[run(self.4)] {
            emit.run(dag, root, &mut operands);
        }
        let Some(opcode) = self.2 else {
            dag.replace_value(root.value(0), operands[0]);
            return dag.remove_dead_node(root);
        };
        let (types, payload) = (&TYPES[run(self.3)], Payload::Opcode(opcode.into()));
        let selected = dag.morph(root, Op::Machine, types, &operands, payload);
        if selected == root {
            dag.set_mark(root, -1);
        } else {
            dag.replace_node(root, selected);
            dag.remove_dead_node(root);
        }
    }
}

#[inline]
fn follow(dag: &Dag, root: NodeId, mut path: u32) -> Option<Value> {
    let mut value = root.value(0);
    while path != 0 {
        value = *dag.operands(value).get((path & 0xff) as usize - 1)?;
        path >>= 8;
    }
    Some(value)
}

fn patterns_of(intrinsic: Nvvm) -> &'static [Pattern] {
    &PATTERNS[run(BY_INTRINSIC[intrinsic.index()])]
}

/// Selects a node, or says why no instruction of the target can do its work.
pub(super) fn select(dag: &mut Dag, node: NodeId) -> Result<()> {
    let called = intrinsic::called(dag, node);
    let places =
        run(called.map_or_else(|| generated::by_op(dag.op(node)), |it| BY_INTRINSIC[it.index()]));
    let patterns = &PATTERNS[places.clone()];
    match (first_match(dag, node, patterns, &SIEVES[places]), called) {
        (Some(pattern), _) => pattern.apply(dag, node),
        (None, Some(called)) if patterns.is_empty() => intrinsic::select(dag, node, called)?,
        (None, _) => return Err(cannot_select(dag, node, patterns)),
    }
    Ok(())
}

#[inline]
fn first_match<'a>(
    dag: &Dag,
    node: NodeId,
    patterns: &'a [Pattern],
    sieves: &[Sieve],
) -> Option<&'a Pattern> {
    let (heads, mut next) = (Heads::of(dag, node), 0);
    loop {
        next += sieves[next..].iter().position(|sieve| heads.pass(sieve))?;
        let pattern = &patterns[next];
        if pattern.matches(dag, node) && pattern.requirement().holds(&dag.env) {
            return Some(pattern);
        }
        next += 1;
    }
}

/// Fails unless the target has an intrinsic that has no patterns of its own.
pub(super) fn require_available(dag: &Dag, called: Nvvm) -> Result<()> {
    let requirements =
        || patterns_of(intrinsic::available_like(called)).iter().map(Pattern::requirement);
    if requirements().any(|requirement| requirement.holds(&dag.env)) {
        return Ok(());
    }
    Err(requirement::unmet(&format!("`{called}`"), requirements(), &dag.env))
}

#[cold]
fn cannot_select(dag: &Dag, node: NodeId, patterns: &[Pattern]) -> Error {
    let what = match intrinsic::called(dag, node) {
        Some(called) => format!("`{called}`"),
        None => format!("the operation {:?} of type {:?}", dag.op(node), dag.vt(node.value(0))),
    };
    let matching = patterns.iter().filter(|pattern| pattern.matches(dag, node));
    requirement::unmet(&what, matching.map(Pattern::requirement), &dag.env)
}
