//! Rewrites a DAG until every value has a legal type.
//!
//! A node is visited once all its operands were. If a result is illegal, what stands for it (a
//! wider value, two halves, ...) is recorded and the node is left to die. If only an operand is,
//! the node is rebuilt from what stands for that. New nodes join the same worklist, so a type may
//! take several steps. LLVM: `DAGTypeLegalizer`.

mod expand;
mod expand_arithmetic;
mod expand_shift;
mod promote;
mod promote_operand;
mod scalarize;
mod soften;
mod split;
mod split_operand;
mod split_shuffle;
mod widen;

use std::ops::Deref;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::target::Lowered;
use super::{Builder, Values};
use crate::dag::{Action, Dag, Event, Flags, NodeId, Op, TypeAction, Value, Vt};
use crate::entity::Entity;
use crate::{Error, ErrorKind, Result};

// A node's mark is the number of its operands that are still to be visited, or one of these.
const READY: i32 = 0;
/// Made or changed by this pass, and not counted since.
const NEW: i32 = -1;
/// None of the operands of this old node was visited.
const UNSEEN: i32 = -2;
const VISITED: i32 = -3;

/// How far a graph may grow. A product of very wide integers takes the square of their words.
const MAX_NEW_NODES: usize = 1 << 20;
const NEW_NODES_PER_NODE: usize = 64;

/// Returns whether anything changed.
pub(crate) fn types(dag: &mut Dag) -> Result<bool> {
    if !dag.has_result(|op, vt| !dag.env.keeps_type(vt) && !keeps_its_type(op)) {
        return Ok(false);
    }
    let mut ready = Vec::new();
    for node in dag.nodes_since(0) {
        let is_leaf = dag.is_leaf(node) && !dag.is_deleted(node);
        dag.set_mark(node, if is_leaf { READY } else { UNSEEN });
    }
    ready.extend(dag.nodes().filter(|&node| dag.mark(node) == READY));
    let outer_events = dag.events.replace(Vec::new());
    let (stand_ins, replaced) = Default::default();
    let result = Types { b: Builder::new(dag), ready, stand_ins, replaced }.run();
    dag.default_flags = Flags::NONE;
    dag.events = outer_events;
    dag.remove_dead_nodes();
    result.map(|()| true)
}

/// Immediates and register names are not values.
fn keeps_its_type(op: Op) -> bool {
    matches!(op, Op::TargetConstant | Op::Register)
}

#[inline]
fn is_illegal(dag: &Dag, value: Value) -> bool {
    !dag.env.keeps_type(dag.vt(value)) && !keeps_its_type(dag.op(value))
}

/// What a rule makes of a result that is illegal.
enum Outcome {
    /// The one value that stands for it.
    One(Value),
    /// Its low and high halves.
    Halves([Value; 2]),
    /// An equal value of the same type, which is legalized in its turn.
    Same(Value),
}

struct Types<'a> {
    b: Builder<'a>,
    ready: Vec<NodeId>,
    /// What stands for each illegal value; a single value is there twice.
    stand_ins: FxHashMap<Value, [Value; 2]>,
    /// Values that were replaced after they may have become stand-ins.
    replaced: FxHashMap<Value, Value>,
}

impl<'a> Deref for Types<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl Types<'_> {
    fn run(&mut self) -> Result<()> {
        let limit = MAX_NEW_NODES + NEW_NODES_PER_NODE * self.dag().nodes_since(0).count();
        while let Some(node) = self.ready.pop() {
            if node.index() > limit {
                let error = self.refuse(node, "the types here need more than a million operations");
                return Err(Error::new(ErrorKind::TooLarge, error.message())
                    .help("use narrower integers or shorter vectors, in a loop"));
            }
            if self.mark(node) == READY && !self.dag().is_deleted(node) && self.visit(node)? {
                self.release_users(node);
            }
        }
        Ok(())
    }

    fn mark(&self, node: NodeId) -> i32 {
        self.dag().mark(node)
    }

    fn set_mark(&mut self, node: NodeId, mark: i32) {
        self.dag_mut().set_mark(node, mark);
        if mark == READY {
            self.ready.push(node);
        }
    }

    fn action(&self, value: Value) -> TypeAction {
        self.env.type_action(self.vt(value))
    }

    /// The type of what stands for the node's first result.
    fn next_vt(&self, node: NodeId) -> Vt {
        self.env.transform_to(self.result_vt(node))
    }

    /// Takes one step on the node. Returns false if it was changed in place and must come again.
    fn visit(&mut self, node: NodeId) -> Result<bool> {
        let dag = self.dag();
        let mut results = (0..dag.num_values(node)).map(|index| node.value(index));
        let result = results.find(|&result| is_illegal(&dag, result));
        let operand = || dag.operands(node).iter().copied().find(|&a| is_illegal(&dag, a));
        let Some(illegal) = result.or_else(operand) else { return Ok(true) };
        drop(dag);
        self.move_to(node);
        self.inherit_fast_math(self.flags(node));
        if self.env.action(self.op(node), self.vt(illegal)) == Action::Custom {
            let lowered =
                if result.is_some() { self.lower_results(node)? } else { self.lower(node)? };
            if let Lowered::To(results) = lowered {
                self.replace_results(node, &results);
                return Ok(true);
            }
        }
        if result.is_some() {
            return self.legalize_result(illegal).map(|()| true);
        }
        let rebuilt = match self.action(illegal) {
            TypeAction::Promote => self.promote_operand(node, illegal),
            TypeAction::Expand => self.expand_operand(node),
            TypeAction::Soften => self.soften_operand(node),
            TypeAction::Scalarize => self.scalarize_operand(node),
            TypeAction::Split => self.split_operand(node),
            TypeAction::Widen | TypeAction::Legal => self.widen_operand(node),
        };
        let rebuilt = rebuilt.ok_or_else(|| self.unsupported(node))?;
        if rebuilt.node != node {
            self.replace(node.value(0), rebuilt);
            return Ok(true);
        }
        self.set_mark(node, NEW);
        let merged = self.admit_node(node);
        if merged != node {
            self.replace_results(node, &self.results(merged));
        }
        Ok(false)
    }

    fn legalize_result(&mut self, result: Value) -> Result<()> {
        let node = result.node;
        let outcome = match self.action(result) {
            _ if self.op(node) == Op::MergeValues => {
                self.replace_results(node, &self.operands(node));
                return Ok(());
            }
            TypeAction::Promote => self.promote_result(result),
            TypeAction::Expand => self.expand_result(node).map(Outcome::Halves),
            TypeAction::Soften => self.soften_result(node).map(Outcome::One),
            TypeAction::Scalarize => self.scalarize_result(result).map(Outcome::One),
            TypeAction::Split => self.split_result(result).map(Outcome::Halves),
            TypeAction::Widen | TypeAction::Legal => self.widen_result(result),
        };
        match outcome.ok_or_else(|| self.unsupported(node))? {
            Outcome::One(value) => self.record(result, [value; 2]),
            Outcome::Halves(halves) => self.record(result, halves),
            Outcome::Same(value) => self.replace(result, value),
        }
        Ok(())
    }

    fn release_users(&mut self, node: NodeId) {
        self.set_mark(node, VISITED);
        let users: SmallVec<[NodeId; 16]> = self.dag().users(node).collect();
        for user in users {
            let waiting = match self.mark(user) {
                UNSEEN => self.dag().operands(user).len() as i32,
                waiting @ 1.. => waiting,
                _ => continue,
            };
            self.set_mark(user, waiting - 1);
        }
    }

    fn record(&mut self, illegal: Value, stand_in: [Value; 2]) {
        let stand_in = stand_in.map(|value| self.admit(value));
        match self.action(illegal) {
            TypeAction::Promote => self.dag_mut().move_debug_values(illegal, &stand_in[..1]),
            TypeAction::Expand => self.dag_mut().move_debug_values(illegal, &stand_in),
            _ => {}
        }
        self.stand_ins.insert(illegal, stand_in);
    }

    fn latest(&self, mut value: Value) -> Value {
        while let Some(&newer) = self.replaced.get(&value) {
            value = newer;
        }
        value
    }

    /// The halves of an operand that was expanded or split.
    fn halves(&self, illegal: Value) -> [Value; 2] {
        self.stand_ins[&self.latest(illegal)].map(|half| self.latest(half))
    }

    /// What stands for an operand that was promoted, softened, scalarized or widened.
    fn stand_in(&self, illegal: Value) -> Value {
        self.halves(illegal)[0]
    }

    /// The stand-in if `action` is what was done to the value, else the value.
    fn stand_in_if(&self, action: TypeAction, value: Value) -> Value {
        if self.action(value) == action { self.stand_in(value) } else { value }
    }

    /// Changes operands in place; the result is the node's own unless an equal node exists.
    fn update(&self, node: NodeId, changes: &[(usize, Value)]) -> Value {
        let mut operands = self.operands(node);
        for &(index, operand) in changes {
            operands[index] = operand;
        }
        self.dag_mut().update_operands(node, &operands).value(0)
    }

    /// Replaces the second result of a node, its chain or its flag, and passes on the first.
    fn with_second(&mut self, node: NodeId, [first, second]: [Value; 2]) -> Value {
        self.replace(node.value(1), second);
        first
    }

    /// Brings a value that may be new into the worklist. LLVM: `AnalyzeNewValue`.
    fn admit(&mut self, value: Value) -> Value {
        let node = self.admit_node(value.node);
        self.settled(node.value(value.index))
    }

    fn settled(&self, value: Value) -> Value {
        if self.mark(value.node) == VISITED { self.latest(value) } else { value }
    }

    fn is_uncounted(&self, node: NodeId) -> bool {
        matches!(self.mark(node), NEW | UNSEEN)
    }

    /// Counts the unvisited operands of a new node, and first of its new operands. Returns the
    /// node, or an equal one that it turned out to be. LLVM: `AnalyzeNewNode`.
    fn admit_node(&mut self, root: NodeId) -> NodeId {
        if !self.is_uncounted(root) {
            return root;
        }
        // Each entry is a node and its operands that were admitted so far.
        let mut stack: SmallVec<[(NodeId, Values); 8]> = SmallVec::new();
        let (mut node, mut admitted) = (root, Values::new());
        loop {
            let next = self.dag().operands(node).get(admitted.len()).copied();
            match next {
                Some(operand) if self.is_uncounted(operand.node) => {
                    stack.push((node, std::mem::take(&mut admitted)));
                    node = operand.node;
                }
                Some(operand) => admitted.push(self.settled(operand)),
                None => {
                    let counted = self.count_operands(node, &admitted);
                    let Some(user) = stack.pop() else { return counted };
                    (node, admitted) = user;
                    admitted
                        .push(self.settled(counted.value(self.arg(node, admitted.len()).index)));
                }
            }
        }
    }

    fn count_operands(&mut self, node: NodeId, operands: &[Value]) -> NodeId {
        let merged = self.dag_mut().update_operands(node, operands);
        if merged != node {
            self.set_mark(node, NEW);
        }
        if self.is_uncounted(merged) {
            let waiting =
                operands.iter().filter(|operand| self.mark(operand.node) != VISITED).count();
            self.set_mark(merged, waiting as i32);
        }
        merged
    }

    fn replace_results(&mut self, node: NodeId, results: &[Value]) {
        for (&result, index) in results.iter().zip(0..) {
            self.replace(node.value(index), result);
        }
    }

    /// Replaces a value everywhere, and counts the users that this changes afresh.
    /// LLVM: `ReplaceValueWith`.
    fn replace(&mut self, from: Value, to: Value) {
        let to = self.admit(to);
        let mut changed = Vec::new();
        loop {
            self.redirect(from, to, &mut changed);
            while let Some(node) = changed.pop() {
                if self.mark(node) != NEW || self.dag().is_deleted(node) {
                    continue;
                }
                let merged = self.admit_node(node);
                for result in self.results(node).into_iter().filter(|_| merged != node) {
                    self.redirect(result, self.settled(merged.value(result.index)), &mut changed);
                }
            }
            // Merging nodes can give `from` new users.
            if from == to || !self.dag().is_used(from) {
                return;
            }
        }
    }

    fn redirect(&mut self, from: Value, to: Value, changed: &mut Vec<NodeId>) {
        let to = self.latest(to);
        if from == to {
            return;
        }
        self.replaced.insert(from, to);
        let mut dag = self.b.dag_mut();
        dag.replace_value(from, to);
        let mut events = dag.events.take().unwrap_or_default();
        let earlier = changed.len();
        for event in events.drain(..) {
            match event {
                Event::Updated(node) => {
                    // A node that waits already keeps its place.
                    if dag.mark(node) != NEW || !changed[..earlier].contains(&node) {
                        changed.push(node);
                    }
                    dag.set_mark(node, NEW);
                }
                Event::Deleted { node, replacement: Some(kept) } => {
                    let results = (0..dag.num_values(kept)).map(|n| (node.value(n), kept.value(n)));
                    self.replaced.extend(results);
                    changed.extend((dag.mark(kept) == NEW).then_some(kept));
                }
                Event::Deleted { .. } => {}
            }
        }
        dag.events = Some(events);
    }
}
