//! Rewrites the nodes that have legal types but no instruction.
//!
//! LLVM: `SelectionDAG::Legalize` and `SelectionDAG::LegalizeOp`.

use smallvec::smallvec;

use super::expand::reduced_operand;
use super::target::Lowered;
use super::{Builder, Values};
use crate::Result;
use crate::dag::{Action, Dag, Flags, NodeId, Op, Value, Vt};

/// The mark of a node that was legalized. Positions and the marks of new nodes are above it.
const DONE: i32 = -2;

/// Legalizes every node, users before their operands, until no new node is left.
pub(crate) fn operations(dag: &mut Dag) -> Result<()> {
    dag.sort_topologically();
    let is_dead = |dag: &Dag, node| dag.is_unused(node) && dag.op(node) != Op::EntryToken;
    let mut replacements = Vec::new();
    loop {
        let mut changed = false;
        let mut next = dag.last_node();
        while let Some(current) = next {
            if !is_always_legal(dag.op(current))
                && dag.mark(current) != DONE
                && !is_dead(dag, current)
            {
                dag.set_mark(current, DONE);
                if !node(dag, current, &mut replacements)? {
                    dag.set_mark(current, -1);
                }
                changed |= !replacements.is_empty();
                replacements.clear();
            }
            if !dag.is_deleted(current) && is_dead(dag, current) {
                dag.delete(current);
            }
            next = dag.prev_node(current);
        }
        if !changed {
            // In a sorted list, a node was passed after all its users.
            if !dag.is_sorted() {
                dag.remove_dead_nodes();
            }
            return Ok(());
        }
    }
}

/// Legalizes one node, and returns whether it is still in use as it was. The nodes that this
/// replaces, and their replacements, are added to `updated`.
#[inline]
pub(crate) fn node(dag: &mut Dag, node: NodeId, updated: &mut Vec<NodeId>) -> Result<bool> {
    if is_plainly_legal(dag, node) { Ok(true) } else { any_node(dag, node, updated) }
}

/// A quick test that most nodes pass.
#[inline]
fn is_plainly_legal(dag: &Dag, node: NodeId) -> bool {
    use Op::*;
    let is_word = |value| matches!(dag.vt(value), Vt::I16 | Vt::I32 | Vt::I64);
    let is_wide_float = |value| matches!(dag.vt(value), Vt::F32 | Vt::F64);
    let is_plain_access = |value| {
        dag.mem(node).is_some_and(|mem| {
            (is_word(value) || is_wide_float(value))
                && mem.vt == dag.vt(value)
                && dag.env.allows_access(mem)
        })
    };
    let result = node.value(0);
    let is_legal = match dag.op(node) {
        Load => return is_plain_access(result),
        Store => return is_plain_access(dag.operand(node, 1)),
        Add | Sub | Mul | Freeze | GlobalAddress | FrameIndex => is_word(result),
        And | Or | Xor | SignExtend | ZeroExtend | AnyExtend | Truncate => {
            is_word(result) || dag.vt(result) == Vt::I1
        }
        Select | Bitcast => is_word(result) || is_wide_float(result),
        Shl | Srl | Sra => is_word(result) && dag.vt(dag.operand(node, 1)) == Vt::I32,
        SetCc => is_word(dag.operand(node, 0)) || is_wide_float(dag.operand(node, 0)),
        FAdd | FSub | FMul | FDiv | Fma | FNeg | FAbs | ConstantFp => is_wide_float(result),
        _ => false,
    };
    debug_assert!(!is_legal || action(dag, node) == Action::Legal);
    is_legal
}

#[inline(never)]
fn any_node(dag: &mut Dag, node: NodeId, updated: &mut Vec<NodeId>) -> Result<bool> {
    let action = action(dag, node);
    let amount = misfit_shift_amount(dag, node);
    if action == Action::Legal && amount.is_none() {
        return Ok(true);
    }
    let mut current = node;
    if let Some(index) = amount {
        let mut operands = Values::from_slice(dag.operands(node));
        operands[index] =
            dag.ext_or_trunc(Op::ZeroExtend, dag.loc(operands[index]), Vt::I32, operands[index]);
        current = dag.update_operands(node, &operands);
        updated.push(current);
        if current != node {
            dag.replace_node(node, current);
            updated.push(node);
        }
    }
    let b = Builder::new(dag);
    b.move_to(current);
    let Some(results) = b.rewrite(current, action)? else {
        return Ok(current == node);
    };
    dag.replace_results(current, &results);
    updated.extend(results.iter().map(|result| result.node));
    updated.push(current);
    Ok(false)
}

/// Whether [`node`] has nothing to do for any node of this kind.
#[inline]
#[rustfmt::skip]
pub(crate) fn is_always_legal(op: Op) -> bool {
    use Op::*;
    op.is_target() || matches!(
        op,
        Constant | TargetConstant | Register | CopyToReg | CopyFromReg | TokenFactor | Undef
            | EntryToken | ExternalSymbol | BasicBlock | CondCode | ValueType | Br | BrCond
            | CallSeqStart | CallSeqEnd | LifetimeStart | LifetimeEnd
    )
}

fn action(dag: &Dag, node: NodeId) -> Action {
    use Op::*;
    let op = dag.op(node);
    let operand_vt = |index| dag.vt(dag.operand(node, index));
    let vt = match op {
        _ if is_always_legal(op) => return Action::Legal,
        Load | Store => return Action::Custom,
        Poison | MergeValues | ExtractElement | SelectCc => return Action::Expand,
        SetCc if !dag.env.is_cond_legal(dag.cond_of(dag.operand(node, 2)), operand_vt(0)) => {
            return Action::Expand;
        }
        IntrinsicWoChain | IntrinsicWChain | IntrinsicVoid | StackSave => Vt::OTHER,
        SetCc | SintToFp | UintToFp | ExtractVectorElt => operand_vt(0),
        SignExtendInReg => dag.named_vt(dag.operand(node, 1)),
        _ => reduced_operand(op).map_or(dag.vts(node)[0], operand_vt),
    };
    dag.env.action(op, vt)
}

/// The operand of a shift that is its amount, if that has another type than instructions take.
fn misfit_shift_amount(dag: &Dag, node: NodeId) -> Option<usize> {
    let index = match dag.op(node) {
        Op::Shl | Op::Srl | Op::Sra | Op::Rotl | Op::Rotr => 1,
        Op::Fshl | Op::Fshr | Op::ShlParts | Op::SrlParts | Op::SraParts => 2,
        _ => return None,
    };
    let vt = dag.vt(dag.operand(node, index));
    (vt != Vt::I32 && !vt.is_vector()).then_some(index)
}

impl Builder<'_> {
    /// The results that replace those of the node, unless it stays.
    fn rewrite(&self, node: NodeId, action: Action) -> Result<Option<Values>> {
        Ok(match (self.op(node), action) {
            (_, Action::Legal) => None,
            (Op::Load, _) => self.legalize_load(node).map(|results| Values::from_slice(&results)),
            (Op::Store, _) => self.legalize_store(node).map(|chain| smallvec![chain]),
            (_, Action::Promote) => {
                self.inherit_fast_math(self.flags(node));
                let results = self.promote(node);
                self.inherit_fast_math(Flags::NONE);
                Some(results)
            }
            (_, Action::Expand) => Some(self.expand(node)?),
            (_, Action::Custom) => match self.lower(node)? {
                Lowered::Keep => None,
                Lowered::To(results) => Some(results),
                Lowered::Expand => Some(self.expand(node)?),
            },
        })
    }

    /// The operation in a wider type. LLVM: `PromoteNode`.
    fn promote(&self, node: NodeId) -> Values {
        let (op, vt) = (self.op(node), self.result_vt(node));
        let result = match op {
            Op::AtomicSwap => return self.swap_as_integer(node),
            Op::Ctlz | Op::CtlzZeroUndef | Op::Ctpop => self.count_in_word(op, self.arg(node, 0)),
            _ => {
                // A `float` has too few digits to round a `half` product and sum only once.
                let wide = if op == Op::Fma && vt == Vt::F16 { Vt::F64 } else { Vt::F32 };
                let mut operands = self.operands(node);
                for operand in operands.iter_mut().filter(|operand| self.vt(**operand).is_float()) {
                    *operand = self.convert(Op::FpExtend, wide, *operand);
                }
                if op == Op::SetCc {
                    self.like(node, vt, &operands)
                } else {
                    self.resize_float(vt, self.like(node, wide, &operands))
                }
            }
        };
        smallvec![result]
    }

    fn count_in_word(&self, op: Op, a: Value) -> Value {
        let (vt, padding) = (self.vt(a), 32 - self.vt(a).bits());
        let count = if op == Op::CtlzZeroUndef {
            self.unary(op, self.shift(Op::Shl, self.convert(Op::AnyExtend, Vt::I32, a), padding))
        } else {
            self.unary(op, self.convert(Op::ZeroExtend, Vt::I32, a))
        };
        let count = if op == Op::Ctlz { self.imm(Op::Sub, count, padding) } else { count };
        self.node_with(Op::Truncate, vt, &[count], crate::dag::Flags::NO_WRAP)
    }

    fn swap_as_integer(&self, node: NodeId) -> Values {
        let [chain, address, value] = self.args(node);
        let (vt, int) = (self.vt(value), self.vt(value).to_int());
        let operands = [chain, address, self.bitcast(int, value)];
        let mem = self.mem(node).part(0, int);
        let mut results = self.mem_node(Op::AtomicSwap, &[int, Vt::OTHER], &operands, mem);
        results[0] = self.bitcast(vt, results[0]);
        results
    }
}
