//! Redirects the accesses to one partition to its own slot. LLVM: `AllocaSliceRewriter`.

use super::convert::{self, can_convert, convert};
use super::partition::{self, Partition, Parts, Shape};
use super::slices::{self, Slice};
use super::{InstSet, Work};
use crate::ir::{
    Access, Align, AttrSlot, Flags, FuncMut, InstId, Intrinsic, Op, Ordering, Position, TypeId,
    Use, Value,
};
use crate::opt::build::Builder;
use crate::opt::{debug, gep, local};

pub(super) struct Rewriter<'a> {
    work: &'a mut Work,
    slot: InstId,
    /// Whether the slot is the one that was split.
    is_unchanged: bool,
    start: u64,
    end: u64,
    shape: Shape,
    choices: InstSet,
}

/// The part of one slice that lies in the partition.
#[derive(Clone, Copy)]
struct Piece {
    operand: Use,
    /// From the start of the partition.
    offset: u64,
    /// From the start of the slice.
    skipped: u64,
    len: u64,
    is_split: bool,
    /// Whether it is all of the partition.
    is_whole: bool,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        work: &'a mut Work,
        slot: InstId,
        is_unchanged: bool,
        partition: &Partition,
        shape: Shape,
    ) -> Self {
        Self {
            work,
            slot,
            is_unchanged,
            start: partition.start,
            end: partition.end,
            shape,
            choices: InstSet::default(),
        }
    }

    /// The phis and selects that now hold an address in the slot.
    pub(super) fn into_choices(self) -> InstSet {
        self.choices
    }

    /// Returns whether the new access allows the slot to live in a register.
    pub(super) fn rewrite(&mut self, f: &mut FuncMut, slice: Slice) -> bool {
        let (start, end, user) =
            (slice.start.max(self.start), slice.end.min(self.end), slice.operand.user);
        let piece = Piece {
            operand: slice.operand,
            offset: start - self.start,
            skipped: start - slice.start,
            len: end - start,
            is_split: (start, end) != (slice.start, slice.end),
            is_whole: (start, end) == (self.start, self.end),
        };
        let (old, intrinsic) = (f.operand(user, slice.operand.index), f.intrinsic(user));
        let prefix = format!("{}.{}.", f.name(self.slot), slice.start);
        let b = &mut Builder::before(f, user).with_prefix(prefix);
        let is_promotable = match (b.body[user].op, intrinsic) {
            (Op::Load(access), _) => self.load(b, piece, access),
            (Op::Store(access), _) => self.store(b, piece, access),
            (Op::Phi | Op::Select, _) => self.choice(b, piece, old),
            (_, Some(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))) => {
                b.intrinsic(marker, TypeId::VOID, &[self.slot.into()]);
                self.work.dead.push(user);
                true
            }
            _ if !slice.is_splittable => {
                let pointer = self.address(b, piece);
                b.set_operand(user, piece.operand.index, pointer);
                let align = self.align(b, piece);
                b.set_align(user, AttrSlot::Param(piece.operand.index), Some(align));
                false
            }
            (_, Some(Intrinsic::Memset | Intrinsic::MemsetInline)) => self.fill(b, piece),
            _ => self.transfer(b, piece),
        };
        if self.work.dead.last() != Some(&user) {
            self.work.note_if_dead(b, old);
        } else if b.has_debug_records()
            && let Some(new) = b.prev_inst(user).filter(|&new| b.may_write_memory(new))
        {
            let bytes = piece.is_split.then(|| piece.skipped..piece.skipped + piece.len);
            debug::slots::move_assignments(b, user, new, bytes);
        }
        is_promotable
    }

    fn align(&self, b: &Builder, piece: Piece) -> Align {
        let Op::Alloca { align, .. } = b.body[self.slot].op else { return Align::ONE };
        align.at_offset(piece.offset)
    }

    /// The piece's address, in the type of the pointer that it replaces.
    fn address(&self, b: &mut Builder, piece: Piece) -> Value {
        let old = b.operand(piece.operand.user, piece.operand.index);
        let (ty, stem) = (b.type_of(old), stem(b.body.name(old)).to_owned());
        let pointer = offset_by(b, self.slot.into(), piece.offset, &stem);
        b.name(&stem).name(".sroa_cast").cast(Op::AddrSpaceCast, pointer, ty)
    }

    fn slot_access(&self, b: &Builder) -> Access {
        let Op::Alloca { align, .. } = b.body[self.slot].op else {
            return Access::plain(Align::ONE);
        };
        Access::plain(align)
    }

    fn load_slot(&self, b: &mut Builder, name: &str) -> Value {
        let access = self.slot_access(b);
        b.name(name).load(self.shape.ty, self.slot.into(), access)
    }

    fn slot_bits(&self, b: &mut Builder) -> TypeId {
        let bits = b.cx.size_in_bits(self.shape.ty) as u32;
        b.cx.int_type(bits)
    }

    /// The type in which a piece of a slot that is kept as bits or lanes is read and written.
    fn part_type(&self, b: &mut Builder, piece: Piece) -> TypeId {
        match self.shape.parts {
            Parts::Lanes => {
                let count = piece.len / self.lane_size(b);
                convert::lanes_type(b.cx, self.shape.ty, count)
            }
            _ => b.cx.int_type(8 * piece.len as u32),
        }
    }

    fn lane_size(&self, b: &Builder) -> u64 {
        b.cx.store_size(b.cx.scalar_type(self.shape.ty))
    }

    fn read_part(&self, b: &mut Builder, piece: Piece) -> Value {
        let whole = self.load_slot(b, "load");
        if self.shape.parts == Parts::Lanes {
            let size = self.lane_size(b);
            return convert::extract_lanes(b, whole, piece.offset / size, piece.len / size);
        }
        let bits = self.slot_bits(b);
        let whole = convert(b, whole, bits);
        convert::extract_bytes(b, whole, piece.offset, piece.len)
    }

    fn write_part(&self, b: &mut Builder, piece: Piece, mut value: Value) {
        if self.shape.parts == Parts::Lanes && b.type_of(value) != self.shape.ty {
            let (ty, first) = (self.part_type(b, piece), piece.offset / self.lane_size(b));
            let (part, old) = (convert(b, value, ty), self.load_slot(b, "load"));
            value = convert::insert_lanes(b, old, part, first);
        } else if piece.len < b.cx.store_size(self.shape.ty) {
            let (old, bits) = (self.load_slot(b, "oldload"), self.slot_bits(b));
            let old = convert(b, old, bits);
            value = convert::insert_bytes(b, old, value, piece.offset);
        }
        let (value, access) = (convert(b, value, self.shape.ty), self.slot_access(b));
        b.store(value, self.slot.into(), access);
    }

    /// Whether an access of type `ty` goes through [`Self::read_part`] or [`Self::write_part`].
    fn is_by_parts(&self, b: &Builder, ty: TypeId) -> bool {
        self.shape.parts == Parts::Lanes || self.shape.parts == Parts::Bits && b.cx.is_int(ty)
    }

    /// Where and how to make an access that is not by parts. Returns the type in memory too.
    fn direct(
        &self,
        b: &mut Builder,
        piece: Piece,
        ty: TypeId,
        old: Access,
    ) -> (Value, TypeId, Access) {
        // No other thread can see the slot.
        let ordering = if old.volatile { old.ordering } else { Ordering::NotAtomic };
        let access = Access { align: self.align(b, piece), ordering, ..old };
        if piece.is_whole && can_convert(b.cx, self.shape.ty, ty) {
            (
                if old.volatile { self.address(b, piece) } else { self.slot.into() },
                self.shape.ty,
                access,
            )
        } else {
            (self.address(b, piece), ty, access)
        }
    }

    fn load(&mut self, b: &mut Builder, piece: Piece, access: Access) -> bool {
        let load = piece.operand.user;
        let ty = if piece.is_split { b.cx.int_type(8 * piece.len as u32) } else { b.body[load].ty };
        let mut is_promotable = !access.volatile;
        let value = if self.is_by_parts(b, ty) {
            let part = self.read_part(b, piece);
            // The load may reach past the end of the slot.
            if b.cx.is_int(ty) && b.cx.is_int(b.type_of(part)) {
                b.cast(Op::ZExt, part, ty)
            } else {
                part
            }
        } else {
            let (pointer, stored, access) = self.direct(b, piece, ty, access);
            is_promotable &= pointer == self.slot.into() && stored == self.shape.ty;
            let new = b.name_after(load, "").push(Op::Load(access), stored, &[pointer]);
            if stored == b.body[load].ty {
                b.body[new].metadata = b.body[load].metadata;
            }
            new.into()
        };
        let value = convert(b, value, ty);
        if piece.is_split {
            // The old load stands for the bytes that other partitions are yet to supply.
            b.move_to(Position::After(load));
            let (ty, pointer) = (b.body[load].ty, b.operand(load, 0));
            let rest = b.create(Op::Load(access), ty, &[pointer]);
            let joined = convert::insert_bytes(b, rest.into(), value, piece.skipped);
            b.replace_all_uses(load.into(), joined);
            local::replace(b, rest, load.into());
        } else {
            b.replace_all_uses(load.into(), value);
        }
        self.work.dead.push(load);
        is_promotable
    }

    fn store(&mut self, b: &mut Builder, piece: Piece, access: Access) -> bool {
        let store = piece.operand.user;
        let mut value = b.operand(store, 0);
        self.work.after_promotion.extend(slot_behind(b, value));
        self.work.dead.push(store);
        if piece.is_split {
            value = convert::extract_bytes(b, value, piece.skipped, piece.len);
        }
        let ty = b.type_of(value);
        if self.is_by_parts(b, ty) {
            self.write_part(b, piece, value);
            return true;
        }
        let (pointer, stored, access) = self.direct(b, piece, ty, access);
        let value = convert(b, value, stored);
        let new = b.store(value, pointer, access);
        copy_scopes(b, store, new);
        pointer == self.slot.into() && stored == self.shape.ty && !access.volatile
    }

    fn fill(&mut self, b: &mut Builder, piece: Piece) -> bool {
        let call = piece.operand.user;
        let [byte, len, volatile] = [1, 2, 3].map(|index| b.operand(call, index));
        self.work.dead.push(call);
        if self.shape.parts != Parts::Addressed {
            let ty = self.part_type(b, piece);
            let value = convert::splat(b, byte, ty);
            self.write_part(b, piece, value);
            return true;
        }
        if piece.is_whole
            && b.as_u64(len) == Some(b.cx.store_size(self.shape.ty))
            && partition::can_splat(b.cx, self.shape.ty)
        {
            let access = Access { volatile: !b.is_null(volatile), ..self.slot_access(b) };
            let value = convert::splat(b, byte, self.shape.ty);
            b.store(value, self.slot.into(), access);
            return !access.volatile;
        }
        let (pointer, align, len) =
            (self.address(b, piece), self.align(b, piece), resized(b, len, piece));
        let new = b.intrinsic(Intrinsic::Memset, TypeId::VOID, &[pointer, byte, len, volatile]);
        b.set_align(new, AttrSlot::Param(0), Some(align));
        copy_scopes(b, call, new);
        false
    }

    /// A copy between the slot and other memory.
    fn transfer(&mut self, b: &mut Builder, piece: Piece) -> bool {
        let (Use { user: call, index }, ty) = (piece.operand, self.shape.ty);
        let [other, len, volatile] = [1 - index, 2, 3].map(|index| b.operand(call, index));
        let is_one_value =
            piece.is_whole && !b.cx.is_aggregate(ty) && b.cx.size_in_bits(ty) == 8 * piece.len;
        let stays_a_copy = self.shape.parts == Parts::Addressed && !is_one_value;
        if stays_a_copy && self.is_unchanged {
            let len = resized(b, len, piece);
            b.set_operand(call, 2, len);
            return false;
        }
        self.work.dead.push(call);
        self.work.slots.extend(slot_behind(b, other));
        let other_align =
            b.call_attrs(call, AttrSlot::Param(1 - index)).find_map(|attrs| attrs.align());
        let name = b.body.name(other).to_owned();
        let other = (
            offset_by(b, other, piece.skipped, &name),
            other_align.unwrap_or(Align::ONE).at_offset(piece.skipped),
        );
        let own = (
            if stays_a_copy { self.address(b, piece) } else { self.slot.into() },
            self.align(b, piece),
        );
        let (to, from) = if index == 0 { (own, other) } else { (other, own) };
        if stays_a_copy {
            let len = resized(b, len, piece);
            let new = b.memcpy((to.0, Some(to.1)), (from.0, Some(from.1)), len);
            b.set_operand(new, 3, volatile);
            copy_scopes(b, call, new);
            return false;
        }
        let volatile = !b.is_null(volatile);
        let value = if is_one_value || index == 0 {
            let ty = if is_one_value { ty } else { self.part_type(b, piece) };
            let load = b.name("copyload").push(
                Op::Load(Access { volatile, ..Access::plain(from.1) }),
                ty,
                &[from.0],
            );
            copy_scopes(b, call, load);
            load.into()
        } else {
            self.read_part(b, piece)
        };
        if is_one_value || index == 1 {
            let store = b.store(value, to.0, Access { volatile, ..Access::plain(to.1) });
            copy_scopes(b, call, store);
        } else {
            self.write_part(b, piece, value);
        }
        !volatile
    }

    fn choice(&mut self, b: &mut Builder, piece: Piece, old: Value) -> bool {
        let choice = piece.operand.user;
        // One that holds the address twice is rewritten already.
        if self.choices.contains(&choice)
            && gep::strip_constant_offsets(b.view(), old, Flags::empty()).0 == self.slot.into()
        {
            return true;
        }
        if let (Op::Phi, Value::Inst(old)) = (b.body[choice].op, old) {
            let at = if b.body[old].op == Op::Phi { b.first_non_phi(b.block_of(old)) } else { old };
            b.move_before(old);
            b.move_to(if old == self.slot { Position::After(at) } else { Position::Before(at) });
        }
        let (pointer, align) = (self.address(b, piece), self.align(b, piece));
        b.replace_operand(choice, old, pointer);
        for user in slices::accesses_through(b.view(), choice).unwrap_or_default() {
            if let Op::Load(access) | Op::Store(access) = &mut b.body[user].op {
                access.align = access.align.min(align);
            }
        }
        self.choices.insert(choice);
        true
    }
}

/// The name of a pointer without what this pass has added to it.
fn stem(mut name: &str) -> &str {
    if let Some((_, rest)) = name.rsplit_once(".sroa.") {
        name = rest;
        // The number of the slice, and its offset.
        for _ in 0..2 {
            let Some(rest) =
                name.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('.')
            else {
                break;
            };
            name = rest;
        }
    }
    name.split_once(".sroa_").map_or(name, |parts| parts.0)
}

fn offset_by(b: &mut Builder, pointer: Value, offset: u64, name: &str) -> Value {
    if offset == 0 {
        pointer
    } else {
        b.name(name).name(".sroa_idx").flags(Flags::INBOUNDS).ptr_add(pointer, offset as i64)
    }
}

/// The length of the piece, in the type of `len`.
fn resized(b: &mut Builder, len: Value, piece: Piece) -> Value {
    let ty = b.type_of(len);
    b.int(ty, piece.len as i64)
}

/// The stack slot that `pointer` points into.
fn slot_behind(f: &FuncMut, mut pointer: Value) -> Option<InstId> {
    for _ in 0..gep::MAX_STEPS {
        match f.op_of(pointer)? {
            Op::Alloca { .. } => return pointer.as_inst(),
            Op::Gep(_) if f.flags_of(pointer).contains(Flags::INBOUNDS) => {}
            Op::BitCast | Op::AddrSpaceCast => {}
            _ => break,
        }
        pointer = f.operand_of(pointer, 0);
    }
    None
}

/// Keeps what is known about the memory that an access cannot touch.
pub(super) fn copy_scopes(f: &mut FuncMut, from: InstId, to: InstId) {
    if f.body[from].metadata != Default::default() {
        f.body[to].metadata = f.cx.filter_attachments(f.body[from].metadata, |kind| {
            matches!(kind, "alias.scope" | "noalias" | "tbaa")
        });
    }
}
