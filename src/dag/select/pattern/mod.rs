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
mod support;

use smallvec::SmallVec;

use self::check::Check;
use self::emit::{Emit, Transform};
pub(super) use self::emit::{cmp_mode, immediate, ordering};
use self::generated::{BY_INTRINSIC, CHECKS, EMITS, PATTERNS, REQUIREMENTS, TYPES};
use self::requirement::{Requirement, Switches};
use super::intrinsic;
use crate::dag::{Dag, NodeId, Op, Payload, Value, Vt};
use crate::ir::intrinsic::Nvvm;
use crate::mc::Opcode;
use crate::run::run;
use crate::{Error, Result};

/// Checks, requirement, instruction, result types and operands. Without an instruction, the
/// only operand replaces the node.
struct Pattern(u32, u8, Option<Opcode>, u32, u32);

/// The operation and the type at the paths 0 to 3: of a root and of its first operands.
type Heads = [(Op, Vt); 4];

impl Pattern {
    fn matches(&self, dag: &Dag, root: NodeId) -> bool {
        CHECKS[run(self.0)].iter().all(|&check| passes(dag, root, check))
    }

    /// [`Self::matches`], with the commonest checks answered from `heads`.
    #[inline]
    fn matches_heads(&self, dag: &Dag, root: NodeId, heads: &Heads) -> bool {
        CHECKS[run(self.0)].iter().all(|&(path, check)| match (heads.get(path as usize), check) {
            (Some(head), Check::Is(op)) => head.0 == op,
            (Some(head), Check::HasType(vt)) => head.0 != Op::Deleted && head.1 == vt,
            _ => passes(dag, root, (path, check)),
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

#[inline(never)]
fn passes(dag: &Dag, root: NodeId, (path, check): (u32, Check)) -> bool {
    follow(dag, root, path).is_some_and(|value| check.passes(dag, value))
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
    let patterns =
        called.map_or_else(|| &PATTERNS[run(generated::by_op(dag.op(node)))], patterns_of);
    let mut heads = [(Op::Deleted, Vt::OTHER); 4];
    heads[0] = (dag.op(node), dag.vt(node.value(0)));
    for (head, &operand) in heads[1..].iter_mut().zip(dag.operands(node)) {
        *head = (dag.op(operand), dag.vt(operand));
    }
    let mut matching = patterns.iter().filter(|pattern| pattern.matches_heads(dag, node, &heads));
    match (matching.find(|pattern| pattern.requirement().holds(&dag.env)), called) {
        (Some(pattern), _) => pattern.apply(dag, node),
        (None, Some(called)) if patterns.is_empty() => intrinsic::select(dag, node, called)?,
        (None, _) => return Err(cannot_select(dag, node, patterns)),
    }
    Ok(())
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
