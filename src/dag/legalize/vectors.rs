//! Rewrites the operations on legal vector types that the target lacks, mostly lane by lane.
//!
//! The result may have illegal scalar types, so types are legalized again afterwards. Nodes that
//! build, take apart or shuffle vectors are left to [`super::operations`].
//! LLVM: `SelectionDAG::LegalizeVectors`.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::expand::reduced_operand;
use super::target::Lowered;
use super::{Builder, Values};
use crate::Result;
use crate::dag::{Action, Dag, LoadExt, NodeId, Op, Value};

/// The mark of a node that was legalized. Positions and the marks of new nodes are above it.
const DONE: i32 = -2;

/// Returns whether anything changed.
pub(crate) fn vectors(dag: &mut Dag) -> Result<bool> {
    if !dag.has_result(|_, vt| vt.is_vector()) {
        return Ok(false);
    }
    dag.sort_topologically();
    let nodes: Vec<NodeId> = dag.nodes().collect();
    let root = dag.root();
    let mut pass = Vectors { b: Builder::new(dag), replaced: FxHashMap::default(), changed: false };
    for node in nodes {
        pass.legalize(node)?;
    }
    let (root, changed) = (pass.current(root), pass.changed);
    dag.set_root(root);
    dag.remove_dead_nodes();
    Ok(changed)
}

struct Vectors<'a> {
    b: Builder<'a>,
    replaced: FxHashMap<Value, Value>,
    changed: bool,
}

impl Vectors<'_> {
    fn current(&self, value: Value) -> Value {
        self.replaced.get(&value).copied().unwrap_or(value)
    }

    /// Recurses only into the nodes of one rewrite, as older operands are done.
    fn legalize(&mut self, original: NodeId) -> Result<()> {
        if self.b.dag().mark(original) == DONE {
            return Ok(());
        }
        let mut operands = self.b.operands(original);
        for operand in &mut operands {
            self.legalize(operand.node)?;
            *operand = self.current(*operand);
        }
        let node = self.b.dag_mut().update_operands(original, &operands);
        self.b.move_to(node);
        let results = match self.rewrite(node)? {
            None if node == original => Values::new(),
            None => self.b.results(node),
            Some(mut results) => {
                self.changed = true;
                for result in &mut results {
                    self.legalize(result.node)?;
                    *result = self.current(*result);
                }
                results
            }
        };
        self.replaced.extend((0..).map(|index| original.value(index)).zip(results));
        self.b.dag_mut().set_mark(original, DONE);
        Ok(())
    }

    fn rewrite(&self, node: NodeId) -> Result<Option<Values>> {
        use Op::*;
        let (b, op) = (&self.b, self.b.op(node));
        let vt = match op {
            Load => {
                let (vt, mem) = (b.result_vt(node), b.mem(node));
                let extends = vt.is_vector() && mem.ext != LoadExt::None;
                return Ok(extends.then(|| b.load_lanes(node).into_iter().collect()));
            }
            Store => {
                let truncates = b.mem(node).vt.is_vector() && b.dag().is_truncating(node);
                return Ok(truncates.then(|| smallvec![b.store_lanes(node)]));
            }
            MergeValues => {
                let has_vector = b.result_vts(node).iter().any(|vt| vt.is_vector());
                return Ok(has_vector.then(|| b.operands(node)));
            }
            BuildVector | InsertVectorElt | VectorShuffle | ConcatVectors | Bitcast
            | IntrinsicWoChain | IntrinsicWChain | MaskedLoad | IsFpClass => return Ok(None),
            _ if op.is_target() => return Ok(None),
            SintToFp | UintToFp | SetCc => b.vt(b.arg(node, 0)),
            _ => match reduced_operand(op) {
                Some(index) => b.vt(b.arg(node, index)),
                None => b.result_vt(node),
            },
        };
        if !vt.is_vector() {
            return Ok(None);
        }
        match b.env.action(op, vt) {
            Action::Legal => return Ok(None),
            Action::Custom => match b.lower(node)? {
                Lowered::Keep => return Ok(None),
                Lowered::To(results) => return Ok(Some(results)),
                Lowered::Expand => {}
            },
            Action::Promote | Action::Expand => {}
        }
        b.expand(node).map(Some)
    }
}
