//! Moves casts to where they cost nothing: to their users, or into a load.

use rustc_hash::FxHashSet;

use super::{State, erase_if_unused, replace_per_block};
use crate::ir::{Flags, Func, FuncMut, InstId, Op, Position, TypeId, Use, Value};
use crate::num::ApInt;
use crate::opt::build::Builder;
use crate::opt::local;

/// The width that type legalization gives an integer before it splits it.
pub(super) fn promoted_width(width: u32) -> u32 {
    if width == 1 { 1 } else { width.next_power_of_two().max(16) }
}

/// Dropping the upper register of a pair takes no instruction.
fn is_truncation_free(from: TypeId, to: TypeId) -> bool {
    (from, to) == (TypeId::I64, TypeId::I32)
}

/// Whether `ld` can widen `memory_bits` to `ty`.
fn has_extending_load(ty: TypeId, memory_bits: u64) -> bool {
    matches!(ty, TypeId::I16 | TypeId::I32 | TypeId::I64) && matches!(memory_bits, 8 | 16 | 32)
}

/// Whether both sides of a cast end up in the same kind of register.
fn is_copy(f: Func, cast: InstId) -> bool {
    let (from, to) = (f.type_of(f.operand(cast, 0)), f[cast].ty);
    let width = |ty| (f.cx.is_int(ty) || f.cx.is_ptr(ty)).then(|| f.cx.scalar_bits(ty));
    let narrows_in_place = |(from, to)| from >= to && promoted_width(from) == promoted_width(to);
    f[cast].op != Op::AddrSpaceCast
        && (from == to || width(from).zip(width(to)).is_some_and(narrows_in_place))
}

fn sink(f: &mut FuncMut, cast: InstId) -> bool {
    let place = |f: &FuncMut, Use { user, index }| {
        Some(if f.body[user].op == Op::Phi {
            f.incoming_block(user, index)
        } else {
            f.block_of(user)
        })
    };
    let is_copied = replace_per_block(f, cast, place, |f| f.clone_inst(cast));
    if f.is_unused(cast.into()) {
        crate::opt::debug::salvage(f, cast);
    }
    is_copied | erase_if_unused(f, cast)
}

impl State {
    pub(super) fn improve_cast(&mut self, f: &mut FuncMut, cast: InstId) -> bool {
        let is_extension = matches!(f.body[cast].op, Op::ZExt | Op::SExt);
        let needs_pair =
            f.cx.int_bits(f.body[cast].ty)
                .is_some_and(|width| width > 64 && width.is_power_of_two());
        if f.operand(cast, 0).is_const() {
            false
        } else if is_copy(f.view(), cast) || is_extension && needs_pair {
            sink(f, cast)
        } else {
            is_extension && self.join_load(f, cast) | self.share_extension(f, cast).is_some()
        }
    }

    /// Moves an extension up to the load in another block that feeds it.
    fn join_load(&mut self, f: &mut FuncMut, extension: InstId) -> bool {
        let Value::Inst(load) = f.operand(extension, 0) else { return false };
        let (narrow, wide) = (f.body[load].ty, f.body[extension].ty);
        let joins = matches!(f.body[load].op, Op::Load(_))
            && f.block_of(load) != f.block_of(extension)
            && has_extending_load(wide, f.cx.size_in_bits(narrow))
            && (f.has_one_use(load.into())
                || narrow == TypeId::I8
                || is_truncation_free(wide, narrow));
        if joins {
            f.insert(extension, Position::After(load));
            self.order.note_moved(extension);
            self.loops.iter().for_each(|loops| loops.dominance.note_moved(extension));
        }
        joins
    }

    /// Where a value and its extension both leave their block, only the extension needs to.
    fn share_extension(&mut self, f: &mut FuncMut, extension: InstId) -> Option<()> {
        /// LLVM handles one use in each sweep, which shows in the order of the truncations.
        const MAX_SWEEPS: usize = 16;
        let (source, home) = (f.operand(extension, 0).as_inst()?, f.block_of(extension));
        let (narrow, is_away) = (f.body[source].ty, |user| f.block_of(user) != home);
        let leaves = is_truncation_free(f.body[extension].ty, narrow)
            && !is_away(source)
            && f.users(extension.into()).any(is_away);
        let uses: Vec<_> =
            leaves.then(|| f.uses(source.into()).filter(|one| is_away(one.user)))?.collect();
        let is_plain =
            |one: &Use| !matches!(f.body[one.user].op, Op::Phi | Op::Load(_) | Op::Store(_));
        (!uses.is_empty() && uses.iter().all(is_plain)).then_some(())?;
        for one in &uses[..uses.len().saturating_sub(MAX_SWEEPS).max(1)] {
            let start = f.after_phis(f.block_of(one.user));
            let truncation = Builder::at(f, start).push(Op::Trunc, narrow, &[extension.into()]);
            self.inserted.insert(truncation);
            f.set_operand(one.user, one.index, truncation.into());
        }
        Some(())
    }

    /// Masks a load of which only the low bytes are used, so that it can become a narrower one.
    pub(super) fn mask_load(&mut self, f: &mut FuncMut, load: InstId) -> Option<()> {
        let (ty, value) = (f.body[load].ty, Value::Inst(load));
        let is_masked =
            f.has_one_use(value) && f.users(value).all(|user| self.inserted.contains(&user));
        (has_extending_load(ty, 8) && f.body[load].op.access()?.is_simple() && !is_masked)
            .then_some(())?;
        let width = f.cx.scalar_bits(ty);
        let low_bits = |count: u32| u64::MAX >> (64 - count);
        let (mut pending, mut seen, mut users) =
            (smallvec::SmallVec::<[_; 4]>::from_elem(load, 1), FxHashSet::default(), Vec::new());
        let (mut demanded, mut widest) = (0, 0);
        while let Some(source) = pending.pop() {
            for user in f.users(source.into()) {
                let constant = || f.as_u64(f.operand(user, 1));
                demanded |= match f.body[user].op {
                    Op::Phi => {
                        pending.extend(seen.insert(user).then_some(user));
                        continue;
                    }
                    Op::And => constant().inspect(|&mask| widest = mask.max(widest))?,
                    Op::Shl => low_bits(width - constant()?.min(u64::from(width) - 1) as u32),
                    Op::Trunc => low_bits(f.cx.scalar_bits(f.body[user].ty)),
                    _ => return None,
                };
                users.push(user);
            }
        }
        let kept = demanded.count_ones();
        (kept < width
            && has_extending_load(ty, kept.into())
            && demanded == low_bits(kept)
            && widest == demanded)
            .then_some(())?;

        let mask = Value::Const(f.cx.const_apint(ApInt::new(width, demanded)));
        let next = f.next_inst(load)?;
        let masked = Builder::before(f, next).push(Op::And, ty, &[value, mask]);
        self.inserted.insert(masked);
        f.replace_all_uses(value, masked.into());
        f.set_operand(masked, 0, value);
        for user in users {
            f.body[user].flags -= Flags::NSW;
            if f.as_binary(user.into(), Op::And) == Some((masked.into(), mask)) {
                self.cursor =
                    if self.cursor == Some(user) { f.next_inst(user) } else { self.cursor };
                local::replace(f, user, masked.into());
            }
        }
        Some(())
    }
}
