//! Finds the bytes of a stack slot that each of its uses touches. LLVM: `AllocaSlices`.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::InstSet;
use crate::ir::{Func, InstId, Intrinsic, Op, TypeId, Use, Value};
use crate::opt::analysis::only_lends_for_reading;
use crate::opt::gep;

/// The bytes `start..end`, and the operand that points to the first of them.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) operand: Use,
    /// Whether the user can be done in several pieces.
    pub(super) is_splittable: bool,
}

#[derive(Default)]
pub(super) struct Uses {
    /// By start; then the unsplittable ones, and the longer ones, first.
    pub(super) slices: Vec<Slice>,
    /// Users that do nothing, or reach outside the slot.
    pub(super) dead_users: InstSet,
    pub(super) dead_operands: Vec<Use>,
    pub(super) assumptions: Vec<InstId>,
    /// Whether something reads the slot that is not among the slices.
    pub(super) is_read_elsewhere: bool,
}

/// `None` if something may write the slot at an unknown offset.
pub(super) fn collect(f: Func, slot: InstId, size: u64) -> Option<Uses> {
    let mut collector = Collector {
        f,
        size,
        uses: Uses::default(),
        pending: Vec::new(),
        followed: FxHashSet::default(),
        transfers: FxHashMap::default(),
    };
    collector.follow(slot, Some(0));
    while let Some((operand, offset)) = collector.pending.pop() {
        collector.visit(operand, offset)?;
    }
    let mut uses = collector.uses;
    uses.slices.retain(|slice| !uses.dead_users.contains(&slice.operand.user));
    sort(&mut uses.slices);
    Some(uses)
}

fn sort(slices: &mut [Slice]) {
    slices.sort_by_key(|slice| (slice.start, slice.is_splittable, Reverse(slice.end)));
}

/// A load or a store stays whole if one of its ends lies inside another slice.
pub(super) fn pin_straddling_accesses(f: Func, slices: &mut [Slice]) {
    // How far the slices reach, up to and including each one.
    let mut furthest = 0;
    let extend = |slice: &Slice| {
        furthest = slice.end.max(furthest);
        (slice.start, furthest)
    };
    let reach: Vec<_> = slices.iter().map(extend).collect();
    let is_inside = |offset| {
        reach[..reach.partition_point(|entry| entry.0 < offset)]
            .last()
            .is_some_and(|entry| entry.1 > offset)
    };
    for slice in slices.iter_mut() {
        if f[slice.operand.user].op.access().is_some()
            && (is_inside(slice.start) || is_inside(slice.end))
        {
            slice.is_splittable = false;
        }
    }
    sort(slices);
}

struct Collector<'a> {
    f: Func<'a>,
    size: u64,
    uses: Uses,
    pending: Vec<(Use, Option<u64>)>,
    followed: FxHashSet<InstId>,
    /// The slice of each copy that has been seen from one side.
    transfers: FxHashMap<InstId, usize>,
}

impl Collector<'_> {
    fn follow(&mut self, pointer: InstId, offset: Option<u64>) {
        if self.followed.insert(pointer) {
            self.pending.extend(self.f.uses(pointer.into()).map(|operand| (operand, offset)));
        }
    }

    /// A negative offset counts as a very large one.
    fn visit(&mut self, operand: Use, offset: Option<u64>) -> Option<()> {
        let (f, user) = (self.f, operand.user);
        match f[user].op {
            Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select
                if f.is_unused(user.into()) =>
            {
                self.discard(user)
            }
            Op::BitCast | Op::AddrSpaceCast => self.follow(user, offset),
            Op::Gep(_) => {
                let step = gep::constant_offset(f, user.into());
                self.follow(
                    user,
                    offset.zip(step).map(|(offset, step)| offset.wrapping_add_signed(step)),
                );
            }
            Op::Load(_) if offset.is_none() => self.uses.is_read_elsewhere = true,
            Op::Load(access) => self.access(operand, offset?, f[user].ty, access.volatile),
            Op::Store(access) if operand.index == 1 => {
                let ty = f.type_of(f.operand(user, 0));
                if offset?.saturating_add(f.cx.store_size(ty)) > self.size {
                    self.discard(user);
                } else {
                    self.access(operand, offset?, ty, access.volatile);
                }
            }
            Op::Phi | Op::Select => self.choice(operand, offset)?,
            Op::Call(_) if f.intrinsic(user).is_none() && only_lends_for_reading(f, operand) => {
                self.uses.is_read_elsewhere = true
            }
            _ => match f.intrinsic(user)? {
                Intrinsic::Assume => self.uses.assumptions.push(user),
                Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => {
                    self.add(operand, offset?, self.size, true)
                }
                Intrinsic::Memset
                | Intrinsic::MemsetInline
                | Intrinsic::Memcpy
                | Intrinsic::MemcpyInline
                | Intrinsic::Memmove => {
                    self.transfer(operand, offset?);
                }
                _ => return None,
            },
        }
        Some(())
    }

    fn discard(&mut self, user: InstId) {
        self.uses.dead_users.insert(user);
    }

    fn add(&mut self, operand: Use, start: u64, len: u64, is_splittable: bool) {
        if len == 0 || start >= self.size {
            return self.discard(operand.user);
        }
        self.uses.slices.push(Slice {
            start,
            end: start.saturating_add(len).min(self.size),
            operand,
            is_splittable,
        });
    }

    fn access(&mut self, operand: Use, start: u64, ty: TypeId, volatile: bool) {
        let is_whole_bytes = self.f.cx.int_bits(ty).is_some_and(|bits| bits % 8 == 0);
        self.add(operand, start, self.f.cx.store_size(ty), is_whole_bytes && !volatile);
    }

    fn transfer(&mut self, operand: Use, start: u64) {
        let (user, len) = (operand.user, self.f.as_u64(self.f.operand(operand.user, 2)));
        if self.uses.dead_users.contains(&user) {
            return;
        }
        // A copy within the slot cannot be split, and one onto itself is nothing.
        let other_side = self
            .transfers
            .insert(user, self.uses.slices.len())
            .map(|index| &mut self.uses.slices[index]);
        let is_splittable = other_side.is_none() && len.is_some();
        if let Some(other) = other_side {
            other.is_splittable = false;
            if other.start == start && self.f.is_null(self.f.operand(user, 3)) {
                return self.discard(user);
            }
        }
        self.add(operand, start, len.unwrap_or(self.size), is_splittable);
    }

    fn choice(&mut self, operand: Use, offset: Option<u64>) -> Option<()> {
        let (f, user) = (self.f, operand.user);
        let operands = f.operands(user);
        let only = match (f[user].op, f.as_u64(operands[0])) {
            (Op::Select, Some(condition)) => Some(operands[2 - condition as usize]),
            (op, _) => {
                let mut arms = operands[usize::from(op == Op::Select)..]
                    .iter()
                    .filter(|&&arm| arm != user.into());
                arms.next().copied().filter(|first| arms.all(|arm| arm == first))
            }
        };
        match only {
            Some(only) if only == operands[operand.index] => self.follow(user, offset),
            Some(_) => self.uses.dead_operands.push(operand),
            None if offset? >= self.size => self.uses.dead_operands.push(operand),
            None => self.add(operand, offset?, widest_access(f, user)?, false),
        }
        Some(())
    }
}

/// The loads and stores at the very address that `pointer` holds. `None` if it has other uses.
pub(super) fn accesses_through(f: Func, pointer: InstId) -> Option<Vec<InstId>> {
    let (mut pending, mut seen, mut accesses) = (vec![pointer], FxHashSet::default(), Vec::new());
    while let Some(pointer) = pending.pop() {
        for Use { user, index } in f.uses(Value::Inst(pointer)) {
            match (f[user].op, index) {
                (Op::Load(_), _) | (Op::Store(_), 1) => accesses.push(user),
                (Op::Gep(_), _) if !gep::has_zero_indices(f, user.into()) => return None,
                (Op::Gep(_) | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select, _) => {
                    pending.extend(seen.insert(user).then_some(user))
                }
                _ => return None,
            }
        }
    }
    Some(accesses)
}

fn widest_access(f: Func, pointer: InstId) -> Option<u64> {
    let sizes = accesses_through(f, pointer)?
        .into_iter()
        .filter_map(|access| f.accessed_type(access))
        .map(|ty| f.cx.store_size(ty));
    Some(sizes.max().unwrap_or(0))
}
