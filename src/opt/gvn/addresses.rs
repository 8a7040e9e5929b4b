//! An address as it is at the end of a predecessor, before the block's phis have chosen.
//!
//! LLVM: `PHITransAddr`.

use smallvec::{SmallVec, smallvec};

use super::Gvn;
use crate::ir::{BlockId, Flags, Func, InstId, Op, Position, Value};
use crate::opt::build::Builder;
use crate::opt::simplify;

const MAX_DEPTH: u32 = 32;

/// From a predecessor to its block.
pub(super) type Edge = (BlockId, BlockId);

#[derive(Clone)]
pub(super) struct Address {
    pub(super) pointer: Value,
    /// The leaves of its computation so far. It has to be translated in the blocks that define one.
    inputs: SmallVec<[InstId; 4]>,
}

fn is_translatable(f: Func, inst: InstId) -> bool {
    let op = f[inst].op;
    op.is_cast()
        || matches!(op, Op::Phi | Op::Gep(_))
        || op == Op::Add && f.as_int(f.operand(inst, 1)).is_some()
}

impl Address {
    pub(super) fn new(pointer: Value) -> Self {
        Self { pointer, inputs: pointer.as_inst().into_iter().collect() }
    }

    pub(super) fn depends_on(&self, f: Func, block: BlockId) -> bool {
        self.inputs.iter().any(|&input| f.parent(input) == Some(block))
    }

    pub(super) fn is_translatable(&self, f: Func) -> bool {
        self.pointer.as_inst().is_none_or(|inst| is_translatable(f, inst))
    }

    fn add_input(&mut self, value: Value) -> Value {
        self.inputs.extend(value.as_inst());
        value
    }

    /// Forgets the inputs that `value` is computed from.
    fn drop_inputs(&mut self, f: Func, value: Value) {
        let mut pending: SmallVec<[_; 8]> = smallvec![(value, 0)];
        while let Some((value, depth)) = pending.pop() {
            let Some(inst) = value.as_inst().filter(|_| depth < MAX_DEPTH) else { continue };
            match self.inputs.iter().position(|&input| input == inst) {
                Some(position) => _ = self.inputs.remove(position),
                None if f[inst].op == Op::Phi => {}
                None => {
                    pending.extend(f.operands(inst).iter().map(|&operand| (operand, depth + 1)))
                }
            }
        }
    }
}

impl Gvn<'_, '_> {
    /// `None` if no existing value computes it.
    pub(super) fn translate(&mut self, address: &Address, edge: Edge) -> Option<Address> {
        self.loops.dominance.is_reachable(edge.0).then_some(())?;
        let mut translated = address.clone();
        translated.pointer =
            self.translate_part(&mut translated, address.pointer, edge, &mut 256)?;
        Some(translated)
    }

    fn translate_part(
        &mut self,
        address: &mut Address,
        value: Value,
        edge: Edge,
        budget: &mut u32,
    ) -> Option<Value> {
        let Value::Inst(inst) = value else { return Some(value) };
        *budget = budget.checked_sub(1)?;
        let (op, ty, mut flags) = (self.f[inst].op, self.f[inst].ty, self.f[inst].flags);
        if let Some(position) = address.inputs.iter().position(|&input| input == inst) {
            if self.f.parent(inst) != Some(edge.1) {
                return Some(value);
            }
            address.inputs.remove(position);
            if op == Op::Phi {
                return Some(address.add_input(self.f.incoming_from(inst, edge.0)?));
            }
            self.f.operands(inst).iter().for_each(|&operand| _ = address.add_input(operand));
        }
        (op != Op::Phi && is_translatable(self.f.view(), inst)).then_some(())?;
        let mut operands = self.f.operands_of(value);
        for operand in &mut operands {
            *operand = self.translate_part(address, *operand, edge, budget)?;
        }
        // `(x + a) + b` => `x + (a + b)`
        if op == Op::Add
            && let Some((inner, added)) = self.f.as_binary(operands[0], Op::Add)
            && let Some(sum) =
                self.f.as_int(added).zip(self.f.as_int(operands[1])).map(|(a, b)| a + b)
        {
            if operands[0].as_inst().is_some_and(|outer| address.inputs.contains(&outer)) {
                address.drop_inputs(self.f.view(), operands[0]);
                address.add_input(inner);
            }
            (operands, flags) =
                (smallvec![inner, self.f.cx.const_apint(sum).into()], Flags::empty());
        }
        if operands[..] == *self.f.operands(inst) {
            return Some(value);
        } else if let Some(simpler) = simplify::operation(self.f, op, flags, ty, &operands) {
            operands.iter().for_each(|&operand| address.drop_inputs(self.f.view(), operand));
            return Some(address.add_input(simpler));
        }
        let f = self.f.view();
        let is_twin = |&twin: &InstId| {
            (f[twin].op, f[twin].ty, f.operands(twin)) == (op, ty, &operands[..])
                && self.loops.dominance.dominates(f.block_of(twin), edge.0)
        };
        f.users(*operands.iter().find(|operand| !operand.is_const())?)
            .find(is_twin)
            .map(Value::from)
    }

    /// Like [`Self::translate`], adding to the predecessor the instructions that are missing. They are listed in `added`.
    pub(super) fn materialize(
        &mut self,
        value: Value,
        edge: Edge,
        added: &mut Vec<InstId>,
        depth: u32,
    ) -> Option<Value> {
        if let Some(Address { pointer, .. }) = self.translate(&Address::new(value), edge)
            && pointer
                .as_inst()
                .is_none_or(|inst| self.loops.dominance.dominates(self.f.block_of(inst), edge.0))
        {
            return Some(pointer);
        }
        let inst = value.as_inst().filter(|_| depth < MAX_DEPTH)?;
        let (op, ty) = (self.f[inst].op, self.f[inst].ty);
        (op.is_cast() || matches!(op, Op::Gep(_))).then_some(())?;
        let flags = if op.is_cast() { Flags::empty() } else { self.f[inst].flags };
        let mut operands = self.f.operands_of(value);
        for operand in &mut operands {
            *operand = self.materialize(*operand, edge, added, depth + 1)?;
        }
        let at = Position::Before(self.f.terminator(edge.0));
        let copy = Builder::at(self.f, at)
            .name_after(inst, ".phi.trans.insert")
            .flags(flags)
            .push(op, ty, &operands);
        added.push(copy);
        Some(copy.into())
    }
}
