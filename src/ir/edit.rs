//! Changes to a function's body. Each keeps the use lists in the order that LLVM's would have.

use std::iter::successors;

use super::body::{Block, Link, Slot};
use super::{Attachments, BlockId, Body, ConstId, Flags, Inst, InstId, Op, TypeId, Value};
use crate::Span;
use crate::entity::{Entity, push_sparingly};

/// A place for an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    Before(InstId),
    After(InstId),
    Start(BlockId),
    End(BlockId),
}

/// Instructions.
impl Body {
    /// Makes an instruction that is in no block yet. A phi starts without operands.
    #[inline]
    pub(crate) fn create(&mut self, op: Op, ty: TypeId, operands: &[Value]) -> InstId {
        let inst = self.insts.push_sparingly(Inst {
            op,
            ty,
            flags: Flags::empty(),
            debug_loc: None,
            metadata: Attachments::default(),
            span: Span::default(),
            name: None,
            first_use: None,
            block: None,
            prev: None,
            next: None,
            first_operand: self.operands.len() as u32,
            operand_count: operands.len() as u32,
        });
        for &operand in operands {
            self.push_slot(inst, operand, None);
        }
        inst
    }

    /// Makes and inserts an instruction, which takes the span and the debug location of the
    /// instruction that `at` names.
    pub(crate) fn insert_new(
        &mut self,
        at: Position,
        op: Op,
        ty: TypeId,
        operands: &[Value],
    ) -> InstId {
        let inst = self.create(op, ty, operands);
        if let Position::Before(neighbour) | Position::After(neighbour) = at {
            self.copy_location(neighbour, inst);
        }
        self.insert(inst, at);
        inst
    }

    /// A copy, without a name, that is in no block yet.
    pub(crate) fn clone_inst(&mut self, original: InstId) -> InstId {
        let Inst { op, ty, flags, metadata, operand_count, .. } = self[original];
        let copy = self.create(op, ty, &[]);
        for index in 0..operand_count as usize {
            let incoming = self.links[self.slot(original, index)].incoming;
            self.push_slot(copy, self.operand(original, index), incoming);
        }
        self[copy].operand_count = operand_count;
        self[copy].flags = flags;
        self[copy].metadata = metadata;
        self.copy_location(original, copy);
        copy
    }

    /// The place behind the phis of a block, ahead of any debug records.
    /// LLVM: `getFirstInsertionPt`.
    pub(crate) fn after_phis(&self, block: BlockId) -> Position {
        self.phis(block).last().map_or(Position::Start(block), Position::After)
    }

    /// The place behind `inst` and the debug records that follow it.
    pub(crate) fn before_next(&self, inst: InstId) -> Position {
        self.next_inst(inst).map_or(Position::After(inst), Position::Before)
    }

    /// Gives `to` the span and the debug location of `from`.
    pub(crate) fn copy_location(&mut self, from: InstId, to: InstId) {
        self[to].span = self[from].span;
        self[to].debug_loc = self[from].debug_loc;
    }

    /// Puts an instruction that was just created at the end of a block that is being filled.
    #[inline]
    pub(super) fn append(&mut self, inst: InstId, block: BlockId) -> &mut Inst {
        self.flow.forget();
        let ends = &mut self.blocks[block];
        let (label, prev) = (ends.label, ends.last.replace(inst));
        *prev.map_or(&mut ends.first, |prev| &mut self.insts[prev].next) = Some(inst);
        let data = &mut self[inst];
        (data.block, data.prev) = (Some(label), prev);
        data
    }

    /// Puts an instruction at `at`, taking it out of its old place if it has one.
    #[inline]
    pub(crate) fn insert(&mut self, inst: InstId, at: Position) {
        if self[inst].block.is_some() {
            if at == Position::Before(inst) || at == Position::After(inst) {
                return;
            }
            self.detach(inst);
        }
        let (block, prev, next) = match at {
            Position::Before(next) => (self.block_of(next), self[next].prev, Some(next)),
            Position::After(prev) => (self.block_of(prev), Some(prev), self[prev].next),
            Position::Start(block) => (block, None, self.first_inst(block)),
            Position::End(block) => (block, self.last_inst(block), None),
        };
        self[inst].block = Some(self.blocks[block].label);
        self.join_insts(block, prev, Some(inst));
        self.join_insts(block, Some(inst), next);
        // The records stay ahead of whatever is put in front of their instruction.
        match at {
            _ if !self.has_debug_records() || self[inst].op == Op::Phi => {}
            Position::Before(next) => self.records.transfer(next, inst),
            Position::End(block) => self.records.pick_up(inst, block),
            _ => {}
        }
    }

    /// Takes an instruction out of its block. It keeps its operands; its debug records stay behind.
    pub(crate) fn detach(&mut self, inst: InstId) {
        let Some(block) = self[inst].block.take().map(|label| self.owner(label)) else { return };
        let (prev, next) = (self[inst].prev.take(), self[inst].next.take());
        self.join_insts(block, prev, next);
        match next {
            _ if !self.has_debug_records() => {}
            Some(next) => self.records.transfer(inst, next),
            None => self.records.leave_behind(inst, block),
        }
    }

    /// Deletes an instruction, whose uses must be gone or about to go.
    pub(crate) fn erase(&mut self, inst: InstId) {
        self.detach(inst);
        self.set_operands(inst, &[]);
        self.set_name(Value::Inst(inst), "");
        self.records.retarget(Value::Inst(inst), None);
    }

    #[inline]
    fn join_insts(&mut self, block: BlockId, prev: Option<InstId>, next: Option<InstId>) {
        // The last instruction gives the block its edges.
        if next.is_none() {
            self.flow.forget();
        }
        *prev.map_or(&mut self.blocks[block].first, |prev| &mut self.insts[prev].next) = next;
        *next.map_or(&mut self.blocks[block].last, |next| &mut self.insts[next].prev) = prev;
    }
}

/// Operands.
impl Body {
    pub(crate) fn set_operand(&mut self, inst: InstId, index: usize, value: Value) {
        self.set_slot(self.slot(inst, index), value);
    }

    /// Replaces all the operands of an instruction that is not a phi; their number may change.
    pub(crate) fn set_operands(&mut self, inst: InstId, operands: &[Value]) {
        for index in 0..self[inst].operand_count as usize {
            self.unlink(self.slot(inst, index));
        }
        self[inst].first_operand = self.operands.len() as u32;
        self[inst].operand_count = operands.len() as u32;
        for &operand in operands {
            self.push_slot(inst, operand, None);
        }
    }

    /// LLVM: `Value::replaceAllUsesWith`, which reverses the uses that it moves. Unlike there,
    /// replacing a block leaves phis alone: see [`Self::replace_incoming_block`].
    pub(crate) fn replace_all_uses(&mut self, old: Value, new: Value) {
        if old != new {
            while let Some(slot) = self.first_use(old) {
                self.set_slot(slot, new);
            }
            self.records.retarget(old, Some(new));
        }
    }

    /// Replaces each constant operand for which `replacement` gives another.
    pub(crate) fn replace_constants(&mut self, replacement: impl Fn(ConstId) -> Option<ConstId>) {
        self.revision += 1;
        for operand in &mut self.operands {
            if let Some(new) = operand.as_const().and_then(&replacement) {
                *operand = new.into();
            }
        }
    }

    /// Puts every use list in the order that reading the function's text would give it.
    pub(super) fn normalize_uses(&mut self) {
        self.insts.values_mut().for_each(|inst| inst.first_use = None);
        self.blocks.values_mut().for_each(|block| block.first_use = None);
        self.params.iter_mut().for_each(|param| param.first_use = None);
        for inst in self.all_insts().collect::<Vec<_>>() {
            let Inst { first_operand, operand_count, .. } = self[inst];
            for slot in first_operand..first_operand + operand_count {
                self.link(Slot::new(slot as usize));
            }
            // Uses that come before the definition end up reversed.
            let mut next = self.insts[inst].first_use;
            while let Some(slot) = next {
                self.insts[inst].first_use = next;
                let link = &mut self.links[slot];
                next = link.next;
                std::mem::swap(&mut link.prev, &mut link.next);
            }
        }
    }

    /// Moves each use of a value to the position that `order` gives for it, if it gives one for each.
    pub(super) fn reorder_uses(&mut self, value: Value, order: &[u32]) -> bool {
        let mut slots: Vec<_> = order.iter().zip(self.use_slots(value)).collect();
        let fits = self.use_slots(value).count() == order.len();
        if fits {
            slots.sort_unstable();
            slots.iter().rev().for_each(|&(_, slot)| self.set_slot(slot, value));
        }
        fits || value.is_const()
    }

    /// LLVM: `User::replaceUsesOfWith`.
    pub(crate) fn replace_operand(&mut self, user: InstId, old: Value, new: Value) {
        for index in 0..self[user].operand_count as usize {
            if self.operand(user, index) == old {
                self.set_operand(user, index, new);
            }
        }
    }

    pub(crate) fn add_incoming(&mut self, phi: InstId, value: Value, block: BlockId) {
        let (first, count) = (self[phi].first_operand as usize, self[phi].operand_count as usize);
        let end = first + count;
        let has_spare = self.links.get(Slot::new(end)).is_some_and(|link| link.user == phi);
        if has_spare {
            self.operands[end] = value;
            self.links[Slot::new(end)].incoming = Some(block);
            self.link(Slot::new(end));
        } else if end == self.operands.len() {
            self.push_slot(phi, value, Some(block));
        } else {
            // Moves to the end of the pool, with room to spare so that growth stays linear.
            self[phi].first_operand = self.operands.len() as u32;
            (first..end).for_each(|slot| self.move_slot_to_end(Slot::new(slot)));
            self.push_slot(phi, value, Some(block));
            for _ in 0..=count {
                self.operands.push(value);
                self.links.push(Link { user: phi, prev: None, next: None, incoming: None });
            }
        }
        self[phi].operand_count += 1;
    }

    /// Removes one value of a phi; the last one takes its place, as in LLVM 22.
    pub(crate) fn remove_incoming(&mut self, phi: InstId, index: usize) -> Value {
        let removed = self.operand(phi, index);
        let last = self[phi].operand_count as usize - 1;
        if index != last {
            self.set_operand(phi, index, self.operand(phi, last));
            self.set_incoming_block(phi, index, self.incoming_block(phi, last));
        }
        self.unlink(self.slot(phi, last));
        self[phi].operand_count -= 1;
        removed
    }

    pub(crate) fn set_incoming_block(&mut self, phi: InstId, index: usize, block: BlockId) {
        let slot = self.slot(phi, index);
        self.links[slot].incoming = Some(block);
        self.revision += 1;
    }

    /// Makes the phis of `block` expect `new` wherever they expected `old`.
    pub(crate) fn replace_incoming_block(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        let mut cursor = self.first_inst(block);
        while let Some(phi) = cursor.filter(|&inst| self[inst].op == Op::Phi) {
            for index in 0..self[phi].operand_count as usize {
                if self.incoming_block(phi, index) == old {
                    self.set_incoming_block(phi, index, new);
                }
            }
            cursor = self.next_inst(phi);
        }
    }

    #[inline]
    fn push_slot(&mut self, user: InstId, value: Value, incoming: Option<BlockId>) {
        let next = self.head_uses(value, Slot::new(self.links.len()));
        push_sparingly(&mut self.operands, value);
        self.links.push_sparingly(Link { user, prev: None, next, incoming });
    }

    /// Copies a slot to the end of the pool; the copy takes its place in the use list.
    fn move_slot_to_end(&mut self, old: Slot) {
        let (value, link) = (self.operands[old.index()], self.links[old]);
        self.operands.push(value);
        let new = self.links.push(link);
        self.join_uses(value, link.prev, Some(new));
        self.join_uses(value, Some(new), link.next);
    }

    fn set_slot(&mut self, slot: Slot, value: Value) {
        self.revision += 1;
        self.unlink(slot);
        self.operands[slot.index()] = value;
        self.link(slot);
    }

    #[inline]
    fn link(&mut self, slot: Slot) {
        let next = self.head_uses(self.operands[slot.index()], slot);
        let link = &mut self.links[slot];
        (link.prev, link.next) = (None, next);
    }

    /// Makes `slot` the first use of `value`, and gives the one that is to follow it.
    #[inline(always)]
    fn head_uses(&mut self, value: Value, slot: Slot) -> Option<Slot> {
        let next = self.first_use_mut(value)?.replace(slot)?;
        self.links[next].prev = Some(slot);
        Some(next)
    }

    fn unlink(&mut self, slot: Slot) {
        let Link { prev, next, .. } = self.links[slot];
        self.join_uses(self.operands[slot.index()], prev, next);
    }

    fn join_uses(&mut self, value: Value, prev: Option<Slot>, next: Option<Slot>) {
        let Some(head) = self.first_use_mut(value) else { return };
        match prev {
            Some(prev) => self.links[prev].next = next,
            None => *head = next,
        }
        if let Some(next) = next {
            self.links[next].prev = prev;
        }
    }

    #[inline]
    fn first_use_mut(&mut self, value: Value) -> Option<&mut Option<Slot>> {
        match value {
            Value::Inst(inst) => Some(&mut self.insts[inst].first_use),
            Value::Arg(index) => Some(&mut self.params[index as usize].first_use),
            Value::Block(block) => {
                self.flow.forget();
                Some(&mut self.blocks[block].first_use)
            }
            Value::Const(_) | Value::Metadata(_) => None,
        }
    }
}

/// Blocks.
impl Body {
    /// Makes a block that has no place in the function yet.
    pub(super) fn create_block(&mut self) -> BlockId {
        self.flow.forget();
        self.blocks.push(Block {
            label: BlockId::new(self.blocks.len()),
            name: None,
            first_use: None,
            first: None,
            last: None,
            prev: None,
            next: None,
            is_placed: false,
        })
    }

    /// Adds an empty block before `next`, or at the end of the function.
    pub(crate) fn add_block(&mut self, name: &str, next: Option<BlockId>) -> BlockId {
        let block = self.create_block();
        self.move_block(block, next);
        self.set_name(Value::Block(block), name);
        block
    }

    /// Puts a block before `next`, or at the end of the function.
    pub(crate) fn move_block(&mut self, block: BlockId, next: Option<BlockId>) {
        if next != Some(block) {
            self.detach_block(block);
            let prev = next.map_or(self.last_block, |next| self.prev_block(next));
            self.blocks[block].is_placed = true;
            self.join_blocks(prev, Some(block));
            self.join_blocks(Some(block), next);
        }
    }

    /// Deletes a block and its instructions. The phis of its successors are the caller's to mend.
    pub(crate) fn erase_block(&mut self, block: BlockId) {
        while let Some(inst) = self.last_inst(block) {
            self.erase(inst);
        }
        self.set_name(Value::Block(block), "");
        self.detach_block(block);
    }

    /// Moves `first` and all that follows it in its block to `at`, with their debug records.
    pub(crate) fn move_tail(&mut self, first: InstId, at: Position) {
        let (old, Inst { prev, next: second, .. }) = (self.block_of(first), self[first]);
        let last = self.last_inst(old);
        self.join_insts(old, prev, None);
        self[first].block = None;
        self.insert(first, at);
        if second.is_none() {
            return;
        }
        // The rest keep their links, since a block may be split once for each of its instructions.
        // If they are many more than all others in both blocks, they keep their label too.
        const LEAST_SAVING: usize = 64;
        let (new, after) = (self.block_of(first), self[first].next);
        let mut rest = successors(second, |&inst| self[inst].next).skip(LEAST_SAVING);
        if old != new && self.insts(old).chain(self.insts(new)).all(|_| rest.next().is_some()) {
            self.trade_labels(old, new);
        } else {
            self.relabel(second, new);
        }
        self.join_insts(new, Some(first), second);
        self.join_insts(new, last, after);
    }

    fn trade_labels(&mut self, a: BlockId, b: BlockId) {
        while self.owners.len() < self.blocks.len() {
            self.owners.push(BlockId::new(self.owners.len()));
        }
        for (block, label) in [(a, self.blocks[b].label), (b, self.blocks[a].label)] {
            (self.blocks[block].label, self.owners[label]) = (label, block);
            self.relabel(self.first_inst(block), block);
        }
    }

    /// Gives the instructions from `cursor` on the label of `block`.
    fn relabel(&mut self, mut cursor: Option<InstId>, block: BlockId) {
        while let Some(inst) = cursor {
            self[inst].block = Some(self.blocks[block].label);
            cursor = self[inst].next;
        }
    }

    /// Moves `first` and all that follows it into a new block, to which the old one branches.
    /// LLVM: `BasicBlock::splitBasicBlock`.
    pub(crate) fn split_block(&mut self, first: InstId, name: &str) -> BlockId {
        let old = self.block_of(first);
        let new = self.add_block(name, self.next_block(old));
        self.records.leave_behind(first, old);
        self.move_tail(first, Position::End(new));
        let branch = self.insert_new(Position::End(old), Op::Br, TypeId::VOID, &[new.into()]);
        self.copy_location(first, branch);
        for successor in self.successors(new).collect::<Vec<_>>() {
            self.replace_incoming_block(successor, old, new);
        }
        new
    }

    fn detach_block(&mut self, block: BlockId) {
        let block = &mut self.blocks[block];
        if std::mem::take(&mut block.is_placed) {
            let (prev, next) = (block.prev.take(), block.next.take());
            self.join_blocks(prev, next);
        }
    }

    fn join_blocks(&mut self, prev: Option<BlockId>, next: Option<BlockId>) {
        self.flow.forget();
        self.revision += 1;
        *prev.map_or(&mut self.first_block, |prev| &mut self.blocks[prev].next) = next;
        *next.map_or(&mut self.last_block, |next| &mut self.blocks[next].prev) = prev;
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::Module;

    /// Early splits leave the long rest its label, and late ones give the rest a new one.
    #[test]
    fn each_instruction_knows_its_block_after_many_splits() {
        let sums: String = (1..300).map(|n| format!("%v{n} = add i32 %v{}, 1\n", n - 1)).collect();
        let source = format!("define i32 @f(i32 %v0) {{\n{sums}ret i32 %v299\n}}");
        let mut module = Module::parse(source.as_bytes()).unwrap();
        let function = module.definitions()[0];
        let mut f = module.func_mut(function);
        let insts: Vec<_> = f.all_insts().collect();
        for &first in insts.iter().skip(3).step_by(7) {
            let new = f.split_block(first, "rest");
            assert_eq!(f.first_inst(new), Some(first));
            for block in f.blocks() {
                assert!(f.insts(block).all(|inst| f.parent(inst) == Some(block)));
            }
        }
        assert_eq!(f.blocks().count(), 44);
        let kept: Vec<_> = f.all_insts().filter(|inst| insts.contains(inst)).collect();
        assert_eq!(kept, insts);
    }
}
