//! Splits stack slots into the pieces that are accessed separately, and keeps those in registers.
//!
//! The graph of blocks stays as it is. LLVM: `SROA`.

mod aggregates;
mod convert;
mod forward;
mod partition;
mod promote;
mod rewrite;
mod slices;
mod speculate;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use self::partition::Partition;
use self::rewrite::Rewriter;
use super::build::Builder;
use super::{debug, local};
use crate::Options;
use crate::ir::{Contents, FuncMut, InstId, Op, TypeId, Use, Value};

type InstSet = IndexSet<InstId, FxBuildHasher>;

/// What is left to do. An erased slot may still be listed.
#[derive(Default)]
struct Work {
    slots: InstSet,
    /// Slots whose address is stored in another, and may be free once that is promoted.
    after_promotion: InstSet,
    promotable: InstSet,
    /// Phis and selects of addresses, whose loads are to move before them.
    choices: InstSet,
    dead: Vec<InstId>,
    walks: aggregates::Walks,
}

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    if !f.may_contain(Contents::ALLOCA) {
        return;
    }
    let slots =
        f.insts(f.entry()).filter(|&inst| matches!(f.body[inst].op, Op::Alloca { .. })).collect();
    let mut work = Work { slots, ..Work::default() };
    let inst_count = f.inst_count();
    while !work.slots.is_empty() {
        while let Some(slot) = work.slots.pop() {
            if f.parent(slot).is_some() {
                work.split(f, slot);
                work.erase_dead(f);
            }
        }
        promote::run(
            f,
            work.promotable.drain(..).filter(|&slot| f.parent(slot).is_some()).collect(),
        );
        std::mem::swap(&mut work.slots, &mut work.after_promotion);
    }
    if f.inst_count() != inst_count && f.has_debug_records() && f.cx.tracks_assignments() {
        f.blocks()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|block| debug::remove_redundant(f, block));
    }
}

impl Work {
    fn split(&mut self, f: &mut FuncMut, slot: InstId) {
        let Op::Alloca { allocated, .. } = f.body[slot].op else { return };
        if f.is_unused(slot.into()) {
            return self.dead.push(slot);
        }
        let size = f.cx.alloc_size(allocated);
        if f.as_u64(f.operand(slot, 0)) != Some(1) || size == 0 || !f.is_fixed_slot(slot.into()) {
            return;
        }
        aggregates::split_accesses(f, slot, &mut self.walks);
        let Some(mut uses) = slices::collect(f.view(), slot, size) else { return };
        if uses.is_read_elsewhere {
            return forward::run(f, slot, uses.slices);
        }
        for &user in &uses.dead_users {
            (0..f.operands(user).len()).for_each(|index| self.clobber(f, Use { user, index }));
            self.dead.push(user);
        }
        uses.dead_operands.iter().for_each(|&operand| self.clobber(f, operand));
        slices::pin_straddling_accesses(f.view(), &mut uses.slices);
        let mut parts = Vec::new();
        for partition in partition::all(&uses.slices) {
            let new = self.rewrite(f, slot, &partition, &uses.assumptions);
            if new != slot && f.has_debug_records() {
                parts.push((new, partition.start..partition.end));
            }
        }
        debug::slots::split(f, slot, &parts);
        while let Some(choice) = self.choices.pop() {
            speculate::move_loads(f, choice);
        }
    }

    /// Gives one partition a slot of its own, and returns that.
    fn rewrite(
        &mut self,
        f: &mut FuncMut,
        old: InstId,
        partition: &Partition,
        assumptions: &[InstId],
    ) -> InstId {
        let Op::Alloca { allocated, align } = f.body[old].op else { return old };
        let shape = partition.shape(f, allocated);
        let slot = if shape.ty == allocated && partition.start == 0 {
            old
        } else {
            let align = align.at_offset(partition.start);
            let align = if align <= f.cx.abi_align(shape.ty) {
                f.cx.preferred_align(shape.ty)
            } else {
                align
            };
            let (ty, mut b) = (f.body[old].ty, Builder::before(f, old));
            let one = b.int(TypeId::I32, 1);
            b.name_after(old, &format!(".sroa.{}", partition.index)).push(
                Op::Alloca { allocated: shape.ty, align },
                ty,
                &[one],
            )
        };
        let postponed = self.after_promotion.len();
        let mut rewriter = Rewriter::new(self, slot, slot == old, partition, shape);
        let is_promotable =
            partition.slices().fold(true, |all, slice| rewriter.rewrite(f, slice) & all);
        let choices = rewriter.into_choices();
        if !is_promotable
            || !choices.iter().all(|&choice| speculate::can_move_loads(f.view(), choice))
        {
            self.after_promotion.truncate(postponed);
            self.slots.extend((slot != old).then_some(slot));
            return slot;
        }
        assumptions.iter().for_each(|&assumption| self.drop_bundles(f, assumption));
        if choices.is_empty() {
            self.promotable.insert(slot);
        } else {
            self.choices.extend(choices);
            self.slots.insert(slot);
        }
        slot
    }

    /// Forgets what an `llvm.assume` says about pointers.
    fn drop_bundles(&mut self, f: &mut FuncMut, assumption: InstId) {
        (1..f.call_args(assumption).len())
            .for_each(|index| self.clobber(f, Use { user: assumption, index }));
        if let Op::Call(call) = &mut f.body[assumption].op {
            call.bundles = None;
            let operands = [f.operand(assumption, 0), f.callee(assumption)];
            f.set_operands(assumption, &operands);
        }
    }

    fn clobber(&mut self, f: &mut FuncMut, Use { user, index }: Use) {
        let old = f.operand(user, index);
        let poison = f.cx.const_poison(f.type_of(old));
        f.set_operand(user, index, poison.into());
        self.note_if_dead(f, old);
    }

    fn note_if_dead(&mut self, f: &FuncMut, value: Value) {
        self.dead.extend(
            value.as_inst().filter(|&inst| {
                f.parent(inst).is_some() && local::is_trivially_dead(f.view(), inst)
            }),
        );
    }

    fn erase_dead(&mut self, f: &mut FuncMut) {
        while let Some(inst) = self.dead.pop() {
            if f.parent(inst).is_some() {
                let (operands, undef) =
                    (f.operands_of(inst.into()), f.cx.const_undef(f.body[inst].ty));
                debug::slots::forget(f, inst);
                local::replace(f, inst, undef.into());
                operands.into_iter().for_each(|operand| self.note_if_dead(f, operand));
            }
        }
    }
}
