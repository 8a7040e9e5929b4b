//! Rearranges a function for instruction selection, which sees one block at a time.
//!
//! Cheap operations move to the blocks that use them, so that they fold into their users, and
//! blocks that do nothing go away. LLVM: `CodeGenPrepare`, with NVPTX's answers to its questions.

mod address;
mod blocks;
mod calls;
mod casts;
mod compare;
mod division;
mod phis;

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::{self, InstOrder, Loops};
use super::build::Builder;
use super::{debug, gep, local, simplify};
use crate::Options;
use crate::ir::{Attr, BlockId, FuncMut, InstId, Intrinsic, Op, Use, Value};

/// LLVM starts over after some rewrites. Past this much repeated work we carry on instead.
const MAX_REVISITED_INSTS: usize = 1 << 18;

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    let is_compact = f.attrs().has(Attr::OptSize) || f.attrs().has(Attr::MinSize);
    let profile = blocks::Profile::new(f.view());
    let mut changed = !is_compact && division::bypass_all(f);
    f.update_census();
    for assumption in f.find_calls(|callee| callee == Intrinsic::Assume) {
        let condition = f.operand(assumption, 0);
        f.erase(assumption);
        local::erase_if_dead(f, condition);
        changed = true;
    }
    changed |= blocks::bypass_empty(f, &profile);

    let mut state = State { is_compact, ..State::default() };
    while state.sweep(f) | phis::retype_all(f) {
        if blocks::merge_chains(f) {
            state.forget_blocks();
        }
        changed = true;
    }
    if blocks::fold_branches(f) || changed {
        blocks::merge_chains(f);
    }
    debug::place_values(f);
}

#[derive(Default)]
struct State {
    is_compact: bool,
    /// Dropped when the blocks change, as is `order`.
    loops: Option<Loops>,
    order: InstOrder,
    /// What this pass has made and must not undo.
    inserted: FxHashSet<InstId>,
    /// The copies that addresses have in the current block.
    sunk_addresses: FxHashMap<Value, Value>,
    /// The instruction to look at next.
    cursor: Option<InstId>,
    wants_restart: bool,
    revisited: usize,
}

impl State {
    fn loops(&mut self, f: &FuncMut) -> &Loops {
        self.loops.get_or_insert_with(|| Loops::new(f))
    }

    fn forget_blocks(&mut self) {
        (self.loops, self.order) = Default::default();
    }

    /// Returns whether anything changed.
    fn sweep(&mut self, f: &mut FuncMut) -> bool {
        let (mut changed, mut visited) = (false, 0);
        let mut next = Some(f.entry());
        while let Some(block) = next {
            self.sunk_addresses.clear();
            self.cursor = f.first_inst(block);
            while let Some(inst) = self.cursor {
                self.cursor = f.next_inst(inst);
                if f.has_debug_records() && !self.sunk_addresses.is_empty() {
                    debug::replace_before(f, inst, |old| self.sunk_addresses.get(&old).copied());
                }
                visited += 1;
                let revision = f.revision();
                changed |= self.improve(f, inst);
                if f.revision() == revision {
                    continue;
                }
                if std::mem::take(&mut self.wants_restart) && self.revisited < MAX_REVISITED_INSTS {
                    self.revisited += visited;
                    return true;
                }
                if self.cursor.is_some_and(|next| f.parent(next) != Some(block)) {
                    self.sunk_addresses.clear();
                    self.cursor = f.first_inst(block);
                }
            }
            next = f.next_block(block);
        }
        changed
    }

    /// Inlined, since most instructions meet no rule.
    #[inline(always)]
    fn improve(&mut self, f: &mut FuncMut, inst: InstId) -> bool {
        let op = f.body[inst].op;
        match op {
            Op::Trunc if self.inserted.contains(&inst) => false,
            Op::Phi => simplify::instruction(f, None, inst)
                .map(|value| local::replace(f, inst, value))
                .is_some(),
            Op::ICmp(_) => self.improve_int_comparison(f, inst),
            Op::FCmp(_) => compare::improve_float_comparison(f, inst),
            Op::URem => self.count_remainder(f, inst).is_some(),
            Op::Load(_) => {
                self.mask_load(f, inst).is_some() | self.sink_address(f, inst, f.operand(inst, 0))
            }
            Op::Gep(_) if gep::has_zero_indices(f.view(), inst.into()) => {
                let (ty, base) = (f.body[inst].ty, f.operand(inst, 0));
                let copy =
                    Builder::before(f, inst).name_after(inst, "").push(Op::BitCast, ty, &[base]);
                local::replace(f, inst, copy.into());
                self.improve_cast(f, copy);
                true
            }
            Op::Freeze => compare::freeze_operand(f, inst).is_some(),
            Op::Call(_) => self.improve_call(f, inst),
            Op::Switch => blocks::widen_switch(f, inst) | blocks::reuse_switch_value(f, inst),
            Op::Store(_) => self.sink_address(f, inst, f.operand(inst, 1)),
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => {
                self.sink_address(f, inst, f.operand(inst, 0))
            }
            _ => op.is_cast() && self.improve_cast(f, inst),
        }
    }

    /// The latch's value of a loop's counter, and its constant step.
    fn increment_of(&mut self, f: &FuncMut, phi: InstId) -> Option<(InstId, Value)> {
        let (loops, header) = (self.loops(f), f.block_of(phi));
        let own = loops
            .loop_of(header)
            .filter(|&own| loops.header(own) == header && f.body[phi].op == Op::Phi)?;
        let increment = f.incoming_from(phi, loops.latch(own)?)?.as_inst()?;
        let (counter, step) = f.as_binary(increment.into(), Op::Add)?;
        (counter == phi.into()
            && step.is_const()
            && loops.loop_of(f.block_of(increment)) == Some(own))
        .then_some((increment, step))
    }
}

/// Gives each other block that `place` names for a use of `value` one replacement, made at its start.
fn replace_per_block(
    f: &mut FuncMut,
    value: InstId,
    place: impl Fn(&FuncMut, Use) -> Option<BlockId>,
    mut make: impl FnMut(&mut FuncMut) -> InstId,
) -> bool {
    let home = f.block_of(value);
    let mut away = Vec::new();
    for one in f.uses(value.into()) {
        away.extend(place(f, one).filter(|&block| block != home).map(|block| (one, block)));
    }
    if away.is_empty() {
        return false;
    }
    let mut copies = FxHashMap::default();
    for &(one, block) in &away {
        let copy = *copies.entry(block).or_insert_with(|| {
            let (copy, start) = (make(f), f.after_phis(block));
            f.insert(copy, start);
            copy
        });
        f.set_operand(one.user, one.index, copy.into());
    }
    true
}

/// Erases `inst` if nothing uses it, but not its operands.
fn erase_if_unused(f: &mut FuncMut, inst: InstId) -> bool {
    f.is_unused(inst.into()) && {
        f.erase(inst);
        true
    }
}

fn is_non_zero(f: &FuncMut, value: Value) -> bool {
    analysis::is_known_non_zero(f.view(), value)
}
