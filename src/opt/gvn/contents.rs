//! What a load reads, according to the instruction that it depends on.
//!
//! LLVM: `AnalyzeLoadAvailability`, `VNCoercion`.

use super::Gvn;
use super::dependence::Dependence;
use crate::ir::{Flags, Func, InstId, Intrinsic, Op, Position, TypeId, Value};
use crate::opt::analysis::{AllocKind, Location, ModRef};
use crate::opt::build::Builder;
use crate::opt::{early_cse, gep, mem_loops, simplify};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    /// The bytes of a value, from this one on.
    Stored(Value, u64),
    /// The same for another load, whose promises have to be weakened.
    Loaded(InstId, u64),
    /// This byte, repeated.
    Filled(Value),
    /// The address is this `select`, and these loads have read its arms.
    Chosen(InstId, [InstId; 2]),
}

impl Contents {
    pub(super) fn replace_load(&mut self, old: InstId, new: InstId) {
        match self {
            Self::Stored(Value::Inst(inst), _)
            | Self::Loaded(inst, _)
            | Self::Filled(Value::Inst(inst))
                if *inst == old =>
            {
                *inst = new
            }
            Self::Chosen(_, loads) => {
                loads.iter_mut().filter(|load| **load == old).for_each(|load| *load = new)
            }
            _ => {}
        }
    }
}

/// Whether a value of type `whole` has the bits for one of type `part`. LLVM: `canCoerceMustAliasedValueToLoad`.
fn can_supply(f: Func, whole: TypeId, part: TypeId) -> bool {
    let is_plain =
        |ty| !f.cx.is_aggregate(ty) && (f.cx.is_ptr(ty) || f.cx.address_space(ty).is_none());
    let bits = f.cx.size_in_bits(whole);
    whole == part
        || is_plain(whole)
            && is_plain(part)
            && bits.is_multiple_of(8)
            && bits >= f.cx.size_in_bits(part)
}

/// Where a value of type `ty` at `pointer` lies within the `size` bytes at `start`.
fn offset_within(f: Func, (pointer, ty): (Value, TypeId), start: Value, size: u64) -> Option<u64> {
    (!f.cx.is_aggregate(ty) && f.cx.size_in_bits(ty).is_multiple_of(8)).then_some(())?;
    let [inner, outer] =
        [pointer, start].map(|pointer| gep::strip_constant_offsets(f, pointer, Flags::empty()));
    let offset = u64::try_from(inner.1.checked_sub(outer.1)?).ok()?;
    (inner.0 == outer.0 && offset.checked_add(f.cx.store_size(ty))? <= size).then_some(offset)
}

impl Gvn<'_, '_> {
    pub(super) fn contents(
        &mut self,
        load: InstId,
        dependence: Dependence,
        pointer: Value,
    ) -> Option<Contents> {
        let (f, ty) = (self.f.view(), self.f[load].ty);
        let (inst, offset) = match dependence {
            Dependence::Exact(inst) => (inst, Some(0)),
            Dependence::Partial(inst, offset) => (inst, offset),
            Dependence::Transparent | Dependence::Unknown => return None,
        };
        if let Some(whole) = f.accessed_type(inst) {
            can_supply(f, whole, ty).then_some(())?;
            let offset = offset.or_else(|| {
                offset_within(f, (pointer, ty), f.pointer_operand(inst)?, f.cx.store_size(whole))
            })?;
            let is_load = matches!(f[inst].op, Op::Load(_));
            return Some(if is_load {
                Contents::Loaded(inst, offset)
            } else {
                Contents::Stored(f.operand(inst, 0), offset)
            });
        }
        if offset.is_none() {
            return self.block_contents(inst, pointer, ty);
        }
        let kind = AllocKind::of(f, inst);
        let initial = match f[inst].op {
            Op::Select => {
                let [yes, no] = [1, 2].map(|arm| self.last_load(load, f.operand(inst, arm), inst));
                return Some(Contents::Chosen(inst, [yes?, no?]));
            }
            _ if kind.contains(AllocKind::ZEROED) => self.f.cx.const_zero(ty),
            Op::Call(_)
                if f.intrinsic(inst).is_none() && !kind.contains(AllocKind::UNINITIALIZED) =>
            {
                return None;
            }
            _ => self.f.cx.const_undef(ty),
        };
        Some(Contents::Stored(initial.into(), 0))
    }

    /// What a `memset`, or a copy from a constant, leaves at `pointer`.
    fn block_contents(&mut self, call: InstId, pointer: Value, ty: TypeId) -> Option<Contents> {
        let f = self.f.view();
        (mem_loops::is_mem_intrinsic(f, call) && can_supply(f, ty, TypeId::I8)).then_some(())?;
        let offset =
            offset_within(f, (pointer, ty), f.operand(call, 0), f.as_u64(f.operand(call, 2))?)?;
        let source = f.operand(call, 1);
        if matches!(f.intrinsic(call), Some(Intrinsic::Memset | Intrinsic::MemsetInline)) {
            return Some(Contents::Filled(source));
        }
        simplify::constant_load(self.f, ty, source, offset).map(|value| Contents::Stored(value, 0))
    }

    /// A load like `like`, but from `pointer`, whose value still holds at `from`. LLVM: `findDominatingValue`.
    fn last_load(&self, like: InstId, pointer: Value, from: InstId) -> Option<InstId> {
        const MAX_INSTS: usize = 100;
        let (f, aliases) = (self.f.view(), self.aliases());
        let location = Location { pointer, ..Location::of(f, like)? };
        let previous = |&inst: &InstId| {
            f.prev_inst(inst).or_else(|| f.last_inst(f.single_predecessor(f.block_of(inst))?))
        };
        std::iter::successors(Some(from), previous)
            .take(MAX_INSTS)
            .take_while(|&inst| !aliases.mod_ref(inst, location).contains(ModRef::WRITE))
            .find(|&inst| {
                matches!(f[inst].op, Op::Load(_))
                    && f.operand(inst, 0) == pointer
                    && f[inst].ty == f[like].ty
            })
    }

    /// The value of `load` out of `contents`, computed before `at`.
    pub(super) fn extract(&mut self, load: InstId, contents: Contents, at: InstId) -> Value {
        let ty = self.f[load].ty;
        match contents {
            Contents::Stored(value, offset) => {
                part_of(&mut Builder::before(self.f, at), value, offset, ty)
            }
            Contents::Loaded(earlier, offset) => {
                if self.f[earlier].ty == ty {
                    early_cse::merge_promises(self.f, earlier, load);
                } else if self.f.metadata(earlier, "noundef").is_none() {
                    let is_fatal_if_broken = |kind: &str| {
                        kind.starts_with("dereferenceable") || kind.starts_with("invariant.")
                    };
                    self.f[earlier].metadata = self
                        .f
                        .cx
                        .filter_attachments(self.f.body[earlier].metadata, is_fatal_if_broken);
                }
                part_of(&mut Builder::before(self.f, at), earlier.into(), offset, ty)
            }
            Contents::Filled(byte) => {
                let b = &mut Builder::before(self.f, at);
                let repeated = repeat(b, byte, b.cx.store_size(ty) as u32);
                part_of(b, repeated, 0, ty)
            }
            Contents::Chosen(select, [yes, no]) => {
                let operands = [self.f.operand(select, 0), yes.into(), no.into()];
                let chosen = self.f.insert_new(Position::Before(select), Op::Select, ty, &operands);
                self.f.copy_location(load, chosen);
                chosen.into()
            }
        }
    }
}

/// The value of type `ty` at byte `offset` of `whole`.
fn part_of(b: &mut Builder, whole: Value, offset: u64, ty: TypeId) -> Value {
    if b.type_of(whole) == ty {
        return whole;
    } else if whole.is_const() {
        b.simplify_from_here();
    }
    let widths =
        [b.cx.size_in_bits(b.type_of(whole)), 8 * b.cx.store_size(ty), b.cx.size_in_bits(ty)];
    let [wide, stored, narrow] = widths.map(|bits| b.cx.int_type(bits as u32));
    let mut bits = b.bit_cast(whole, wide);
    if offset != 0 {
        bits = b.lshr(bits, 8 * offset as i64);
    }
    let bits = [stored, narrow].into_iter().fold(bits, |bits, ty| b.cast(Op::Trunc, bits, ty));
    b.bit_cast(bits, ty)
}

/// An integer of `count` copies of `byte`.
fn repeat(b: &mut Builder, byte: Value, count: u32) -> Value {
    let ty = b.cx.int_type(8 * count);
    let one = b.cast(Op::ZExt, byte, ty);
    let (mut value, mut filled) = (one, 1);
    while filled < count {
        let (rest, added) = if 2 * filled <= count { (value, filled) } else { (one, 1) };
        let shifted = b.shl(value, 8 * i64::from(added));
        (value, filled) = (b.or(rest, shifted), filled + added);
    }
    value
}
