//! Replaces stack slots that are only loaded and stored whole by values and phis.
//!
//! Phis go where a slot is live and its stores meet. LLVM: `PromoteMemToReg`.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::debug::MergedCalls;
use crate::entity::EntityVec;
use crate::ir::{BlockId, FuncMut, InstId, Op, Position, Value};
use crate::opt::analysis::Dominance;
use crate::opt::analysis::poison::is_never_poison;
use crate::opt::build::Builder;
use crate::opt::debug::slots as debug;
use crate::opt::{local, simplify};

pub(super) fn run(f: &mut FuncMut, mut slots: Vec<InstId>) {
    if slots.is_empty() {
        return;
    }
    let dominance = Dominance::new(f);
    let mut promotion = Promotion {
        dominance: &dominance,
        frontiers: None,
        slots: FxHashMap::default(),
        phis: Vec::new(),
    };
    // Easy slots leave the list, and the last one takes their place: that decides the order of phis.
    let mut next = 0;
    while let Some(&slot) = slots.get(next) {
        if promotion.promote_directly(f, slot) {
            debug::finish_promotion(f, slot);
            f.erase(slots.swap_remove(next));
        } else {
            promotion.place_phis(f, slot, next);
            next += 1;
        }
    }
    if !slots.is_empty() {
        promotion.rename(f, &slots);
        promotion.finish_phis(f);
    }
}

type Frontiers = EntityVec<BlockId, SmallVec<[BlockId; 2]>>;

/// The dominance frontier of each block.
fn frontiers(f: &FuncMut, dominance: &Dominance) -> Frontiers {
    let mut frontiers = Frontiers::filled(f.block_count(), SmallVec::new());
    for join in f.blocks() {
        for from in f.predecessors(join).filter(|&from| dominance.is_reachable(from)) {
            for block in std::iter::successors(Some(from), |&block| dominance.idom(block)) {
                if Some(block) == dominance.idom(join) || frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
            }
        }
    }
    frontiers
}

struct Promotion<'a> {
    dominance: &'a Dominance,
    frontiers: Option<Frontiers>,
    /// The number of each slot that needs phis, under its address and under each of its phis.
    slots: FxHashMap<Value, usize>,
    phis: Vec<InstId>,
}

fn is_store(f: &FuncMut, inst: InstId) -> bool {
    matches!(f.body[inst].op, Op::Store(_))
}

fn undefined(f: &mut FuncMut, slot: InstId) -> Value {
    let Op::Alloca { allocated, .. } = f.body[slot].op else { return slot.into() };
    f.cx.const_undef(allocated).into()
}

impl Promotion<'_> {
    /// Handles a slot that has one store, or one block. Returns whether it is unused now.
    fn promote_directly(&self, f: &mut FuncMut, slot: InstId) -> bool {
        for user in
            f.users(slot.into()).filter(|&user| f.accessed_type(user).is_none()).collect::<Vec<_>>()
        {
            // A lifetime marker, or a dead address.
            f.erase(user);
        }
        let (mut stores, mut loads): (Vec<_>, Vec<_>) =
            f.users(slot.into()).partition(|&user| is_store(f, user));
        if let [store] = stores[..] {
            let is_everywhere = f.operand(store, 0).as_inst().is_none()
                && is_never_poison(f.view(), f.operand(store, 0));
            loads.retain(|&load| {
                let (value, is_reached) = (
                    f.operand(store, 0),
                    is_everywhere || self.dominance.is_available(f, store, load),
                );
                let is_replaced = is_reached && value != load.into();
                if is_replaced {
                    local::replace(f, load, value);
                }
                !is_replaced
            });
        }
        let mut blocks = stores.iter().chain(&loads).map(|&user| f.block_of(user));
        if blocks.next().is_some_and(|first| blocks.all(|block| block == first)) {
            stores.sort_by(|&a, &b| {
                self.dominance.comes_before(f, b, a).cmp(&self.dominance.comes_before(f, a, b))
            });
            for load in loads {
                let value = match stores
                    [..stores.partition_point(|&store| self.dominance.comes_before(f, store, load))]
                    .last()
                {
                    Some(&store) if f.operand(store, 0) != load.into() => f.operand(store, 0),
                    None if stores.is_empty() => undefined(f, slot),
                    // The block may be a loop that reads its own store.
                    _ => return false,
                };
                local::replace(f, load, value);
            }
        } else if !loads.is_empty() || stores.len() > 1 {
            return false;
        }
        for store in stores {
            debug::promote_store(f, slot, store);
            f.erase(store);
        }
        true
    }

    fn place_phis(&mut self, f: &mut FuncMut, slot: InstId, number: usize) {
        self.slots.insert(slot.into(), number);
        // The first access of each block decides whether the block needs the slot's old value.
        let (mut first_accesses, mut writers) = (FxHashMap::default(), FxHashSet::default());
        for user in f.users(slot.into()) {
            let first = first_accesses.entry(f.block_of(user)).or_insert(user);
            *first = if self.dominance.comes_before(f, user, *first) { user } else { *first };
            writers.extend(is_store(f, user).then(|| f.block_of(user)));
        }
        let mut pending: Vec<_> = first_accesses
            .iter()
            .filter(|entry| !is_store(f, *entry.1))
            .map(|entry| *entry.0)
            .collect();
        let mut live = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if live.insert(block) {
                pending.extend(f.predecessors(block).filter(|from| !writers.contains(from)));
            }
        }
        let frontiers = self.frontiers.get_or_insert_with(|| frontiers(f, self.dominance));
        let mut blocks = Vec::new();
        pending.extend(writers);
        while let Some(block) = pending.pop() {
            let new = blocks.len();
            blocks.extend(frontiers[block].iter().filter(|join| live.remove(join)));
            pending.extend_from_slice(&blocks[new..]);
        }
        blocks.sort_unstable();
        let Op::Alloca { allocated, .. } = f.body[slot].op else { return };
        for (version, block) in blocks.into_iter().enumerate() {
            let phi = Builder::at(f, Position::Start(block))
                .name_after(slot, &format!(".{version}"))
                .phi(allocated, &[]);
            self.slots.insert(phi.into(), number);
            self.phis.push(phi);
        }
    }

    /// Walks the edges depth first, with the value that each slot has and where it got that.
    fn rename(&self, f: &mut FuncMut, slots: &[InstId]) {
        let mut values: Vec<_> = slots.iter().map(|&slot| (undefined(f, slot), None)).collect();
        let (mut overwritten, mut calls) = (Vec::new(), MergedCalls::default());
        let mut visited = EntityVec::filled(f.block_count(), false);
        let mut pending = vec![(f.entry(), f.entry(), 0)];
        while let Some((from, block, history)) = pending.pop() {
            overwritten.drain(history..).rev().for_each(|(number, old)| values[number] = old);
            let mut cursor = f.first_inst(block);
            while let Some((phi, &number)) = cursor.and_then(|inst| {
                Some((inst, self.slots.get(&inst.into()).filter(|_| f.body[inst].op == Op::Phi)?))
            }) {
                let (value, location) = values[number];
                debug::locate_phi(f, phi, location, &mut calls);
                debug::promote_phi(f, slots[number], phi);
                for _ in 0..f.successors(from).filter(|&target| target == block).count() {
                    f.add_incoming(phi, value, from);
                }
                overwritten
                    .push((number, std::mem::replace(&mut values[number], (phi.into(), location))));
                cursor = f.next_inst(phi);
            }
            if std::mem::replace(&mut visited[block], true) {
                continue;
            }
            while let Some(inst) = cursor {
                cursor = f.next_inst(inst);
                let slot =
                    f.pointer_operand(inst).filter(|&pointer| f.op_of(pointer) != Some(Op::Phi));
                match slot.and_then(|slot| self.slots.get(&slot)) {
                    Some(&number) if is_store(f, inst) => {
                        overwritten.push((
                            number,
                            std::mem::replace(
                                &mut values[number],
                                (f.operand(inst, 0), f.body[inst].debug_loc),
                            ),
                        ));
                        debug::promote_store(f, slots[number], inst);
                        f.erase(inst);
                    }
                    Some(&number) => local::replace(f, inst, values[number].0),
                    None => {}
                }
            }
            let mut seen = FxHashSet::default();
            pending.extend(
                f.successors(block)
                    .rev()
                    .filter(|&target| seen.insert(target))
                    .map(|target| (block, target, overwritten.len())),
            );
        }
        // Unreachable code may still mention a slot.
        for &slot in slots {
            let poison = f.cx.const_poison(f.body[slot].ty);
            debug::finish_promotion(f, slot);
            local::replace(f, slot, poison.into());
        }
    }

    fn finish_phis(&mut self, f: &mut FuncMut) {
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, self.phis.len()) != self.phis.len() {
            self.phis.retain(|&phi| {
                simplify::instruction(f, Some(self.dominance), phi)
                    .map(|value| local::replace(f, phi, value))
                    .is_none()
            });
        }
        for &phi in &self.phis {
            let missing: Vec<_> = f
                .predecessors(f.block_of(phi))
                .filter(|&from| !self.dominance.is_reachable(from))
                .collect();
            for from in missing {
                let poison = f.cx.const_poison(f.body[phi].ty);
                f.add_incoming(phi, poison.into(), from);
            }
        }
    }
}
