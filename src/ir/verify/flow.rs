//! The shape of blocks, the agreement of phis with edges, and dominance.

use crate::cfg::Graph;
use crate::entity::EntityVec;
use crate::ir::typing::require;
use crate::ir::{BlockId, Func, InstId, Op, Value};
use crate::{Error, Result};

/// Places an error at an instruction; one that has no place in a text is quoted instead.
pub(super) fn locate(func: Func<'_>, inst: InstId, error: Error) -> Error {
    if func.span(inst).is_some() {
        return func.locate(inst, error);
    }
    let message = format!("{}: `{}`", error.message(), func.display_inst(inst));
    func.locate(inst, Error::new(error.kind(), message))
}

/// Buffers that serve one function after another.
#[derive(Default)]
pub(super) struct Checker {
    positions: EntityVec<InstId, u32>,
    predecessors: Vec<BlockId>,
    incoming: Vec<(BlockId, Value)>,
}

impl Checker {
    /// Each block is phis, then other instructions, then one terminator.
    pub(super) fn check_blocks(&mut self, func: Func<'_>) -> Result<()> {
        let in_function =
            |error: Error| error.at(func.global().span).in_function(func.cx.global_name(func.id));
        require(func.blocks().next().is_some(), "a definition needs a block")
            .map_err(in_function)?;
        if let Some(branch) = func.users(func.entry().into()).next() {
            return Err(locate(
                func,
                branch,
                Error::invalid("nothing may branch to the entry block"),
            ));
        }
        self.positions.reset(func.inst_count(), 0);
        for block in func.blocks() {
            if !func.last_inst(block).is_some_and(|last| func[last].op.is_terminator()) {
                let message =
                    format!("the block `{}` does not end in a terminator", func.name(block));
                return Err(in_function(Error::invalid(message)));
            }
            let mut past_phis = false;
            for (inst, position) in func.insts(block).zip(0..) {
                self.positions[inst] = position;
                let op = func[inst].op;
                require(op != Op::Phi || !past_phis, "phis must come first in their block")
                    .and(require(
                        !op.is_terminator() || func.next_inst(inst).is_none(),
                        "a terminator must come last in its block",
                    ))
                    .map_err(|error| locate(func, inst, error))?;
                past_phis |= op != Op::Phi;
            }
        }
        Ok(())
    }

    /// Expects blocks and instructions that passed their own checks.
    pub(super) fn check_values(&mut self, func: Func<'_>) -> Result<()> {
        let dominators = func.next_block(func.entry()).map(|_| func.body.dominators());
        for block in func.blocks() {
            self.check_phis(func, block)?;
            for user in func.insts(block) {
                let is_phi = matches!(func[user].op, Op::Phi);
                for (index, operand) in func.operands(user).iter().enumerate() {
                    let Value::Inst(definition) = *operand else { continue };
                    let at = if is_phi { func.incoming_block(user, index) } else { block };
                    let is_available = match func.parent(definition) {
                        None => false,
                        Some(home)
                            if home == at
                                && (is_phi
                                    || self.positions[definition] < self.positions[user]) =>
                        {
                            true
                        }
                        Some(home) => dominators.is_some_and(|tree| {
                            !tree.is_reachable(at) || home != at && tree.dominates(home, at)
                        }),
                    };
                    if !is_available {
                        let message = format!(
                            "operand {} is used where its definition does not dominate",
                            index + 1
                        );
                        return Err(locate(func, user, Error::invalid(message)));
                    }
                }
            }
        }
        Ok(())
    }

    fn check_phis(&mut self, func: Func<'_>, block: BlockId) -> Result<()> {
        for (index, phi) in func.phis(block).enumerate() {
            if index == 0 {
                self.predecessors.clear();
                self.predecessors.extend_from_slice(func.body.cfg().predecessors(block));
                self.predecessors.sort_unstable();
            }
            // Most phis join two different blocks.
            if let (&[a, b], 2) = (&self.predecessors[..], func.operands(phi).len())
                && let sources = [0, 1].map(|index| func.incoming_block(phi, index))
                && a != b
                && (sources == [a, b] || sources == [b, a])
            {
                continue;
            }
            self.incoming.clear();
            self.incoming.extend(func.incoming(phi).map(|(value, block)| (block, value)));
            self.incoming.sort_unstable_by_key(|entry| entry.0);
            let matches_edges = self.incoming.iter().map(|entry| &entry.0).eq(&self.predecessors);
            let is_consistent =
                self.incoming.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0] == pair[1]);
            require(matches_edges, "a phi needs one value for each edge into its block")
                .and(require(is_consistent, "a phi has different values for one block"))
                .map_err(|error| locate(func, phi, error))?;
        }
        Ok(())
    }
}
