//! Divides a stack slot into ranges that no unsplittable access crosses, and gives each a type.

use smallvec::SmallVec;

use super::convert::can_convert;
use super::slices::Slice;
use crate::ir::{Context, Func, FuncMut, Op, Type, TypeId};
use crate::opt::{local, mem_loops};

/// The bytes `start..end` of a slot.
pub(super) struct Partition<'a> {
    pub(super) start: u64,
    pub(super) end: u64,
    /// The position of `own` among all the slices, which names the new slot.
    pub(super) index: usize,
    /// The slices that start here.
    own: &'a [Slice],
    /// The splittable slices that reach in from before.
    tails: SmallVec<[Slice; 2]>,
}

/// How a partition is kept.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) ty: TypeId,
    pub(super) parts: Parts,
}

/// How an access to part of a partition is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parts {
    /// In memory.
    Addressed,
    /// By shifting and masking an integer.
    Bits,
    Lanes,
}

/// LLVM: `AllocaSlices::partitions`.
pub(super) fn all(slices: &[Slice]) -> Vec<Partition<'_>> {
    let (mut partitions, mut tails) = (Vec::new(), SmallVec::<[Slice; 2]>::new());
    let (mut index, mut position) = (0, 0);
    while index < slices.len() || !tails.is_empty() {
        let (rest, mut count) = (&slices[index..], 0);
        let (start, end) = match rest.first() {
            None => (position, tails.iter().map(|tail| tail.end).fold(0, u64::max)),
            Some(next) if !tails.is_empty() && next.start != position && !next.is_splittable => {
                (position, next.start)
            }
            Some(first) => {
                // Slices of the first one's kind extend the partition; the other kind joins or ends it.
                let mut end = first.end;
                while let Some(slice) = rest.get(count).filter(|slice| slice.start < end) {
                    if slice.is_splittable == first.is_splittable {
                        end = end.max(slice.end);
                    } else if first.is_splittable {
                        end = slice.start;
                        break;
                    }
                    count += 1;
                }
                (if tails.is_empty() { first.start } else { position }, end)
            }
        };
        partitions.push(Partition { start, end, index, own: &rest[..count], tails: tails.clone() });
        tails.extend(rest[..count].iter().copied().filter(|slice| slice.is_splittable));
        tails.retain(|tail| tail.end > end);
        (index, position) = (index + count, end);
    }
    partitions
}

fn is_legal_integer(bits: u64) -> bool {
    matches!(bits, 16 | 32 | 64)
}

/// Whether a `memset` can become a store of `ty`.
pub(super) fn can_splat(cx: &Context, ty: TypeId) -> bool {
    !cx.is_aggregate(ty)
        && cx.address_space(ty).is_none()
        && is_legal_integer(cx.scalar_bits(ty).into())
}

impl Partition<'_> {
    pub(super) fn slices(&self) -> impl Iterator<Item = Slice> {
        self.tails.iter().chain(self.own).copied()
    }

    fn len(&self) -> u64 {
        self.end - self.start
    }

    /// LLVM: `selectPartitionType`.
    pub(super) fn shape(&self, f: &mut FuncMut, allocated: TypeId) -> Shape {
        let vector = self.vector_type(f).map(|ty| Shape { ty, parts: Parts::Lanes });
        if let Some(shape) = vector.filter(|shape| {
            f.cx.is_float(f.cx.scalar_type(shape.ty)) && f.cx.member_count(shape.ty) > 1
        }) {
            return shape;
        }
        let addressed = |ty| Shape { ty, parts: Parts::Addressed };
        let (common, widest) = self.used_types(f.view());
        let [common, widest] =
            [common, widest].map(|ty| ty.filter(|&ty| f.cx.alloc_size(ty) >= self.len()));
        if let Some(ty) = common {
            return vector.or(self.as_bits(f.view(), ty)).unwrap_or(addressed(ty));
        }
        let bits = self.len().saturating_mul(8);
        let integer = is_legal_integer(bits).then(|| f.cx.int_type(bits as u32));
        let Some(mut ty) = natural_type(f.cx, allocated, self.start, self.len()) else {
            return addressed(
                widest.or(integer).unwrap_or_else(|| f.cx.array_type(TypeId::I8, self.len())),
            );
        };
        if matches!(f.cx[ty], Type::Array { element, .. } if f.cx.is_int(element)) {
            ty = integer.unwrap_or(ty);
        }
        let f = f.view();
        self.as_bits(f, ty).or(vector).or_else(|| self.as_bits(f, widest?)).unwrap_or(addressed(ty))
    }

    /// The type that all the accesses to the whole partition have, and their widest integer.
    fn used_types(&self, f: Func) -> (Option<TypeId>, Option<TypeId>) {
        let is_whole = |slice: &&Slice| slice.start == self.own[0].start && slice.end == self.end;
        let users = self
            .own
            .iter()
            .filter(is_whole)
            .map(|slice| slice.operand.user)
            .filter(|&user| !matches!(f[user].op, Op::Call(_)));
        let is_odd = |ty| {
            f.cx.int_bits(ty).is_some_and(|bits| {
                bits % 8 != 0 || u64::from(bits / 8) > self.end - self.own[0].start
            })
        };
        let mut types =
            users.map(|user| f.accessed_type(user)).filter(|ty| !ty.is_some_and(is_odd));
        let widest = types
            .clone()
            .flatten()
            .filter(|&ty| f.cx.is_int(ty))
            .max_by_key(|&ty| f.cx.size_in_bits(ty));
        (types.next().filter(|&first| types.all(|ty| ty == first)).flatten(), widest)
    }

    /// Whether every access is a shift and a mask of one integer, and one covers all of it.
    /// LLVM: `isIntegerWideningViable`.
    fn as_bits(&self, f: Func, ty: TypeId) -> Option<Shape> {
        let size = f.cx.store_size(ty);
        if f.cx.is_aggregate(ty) || f.cx.size_in_bits(ty) != 8 * size {
            return None;
        }
        let mut is_covered = self.own.is_empty() && is_legal_integer(8 * size);
        for slice in self.slices().filter(|slice| !local::is_lifetime_marker(f, slice.operand.user))
        {
            let is_whole = slice.start == self.start && slice.end - self.start == size;
            let fits = match f.accessed_type(slice.operand.user) {
                Some(used) => {
                    is_covered |= is_whole && !f.cx.is_vector(used);
                    let converts =
                        f.cx.int_bits(used)
                            .map_or(is_whole && can_convert(f.cx, ty, used), |bits| bits % 8 == 0);
                    converts && slice.start >= self.start && f.cx.store_size(used) <= size
                }
                None => slice.is_splittable,
            };
            (fits && slice.end - self.start <= size && !is_volatile(f, slice)).then_some(())?;
        }
        is_covered.then_some(Shape { ty, parts: Parts::Bits })
    }

    /// A vector of which every access is a run of lanes. LLVM: `isVectorPromotionViable`.
    fn vector_type(&self, f: &mut FuncMut) -> Option<TypeId> {
        let used = |slice: &Slice| f.accessed_type(slice.operand.user);
        let whole =
            self.own.iter().filter(|slice| (slice.start, slice.end) == (self.start, self.end));
        let mut candidates: Vec<_> =
            whole.filter_map(used).filter(|&ty| f.cx.is_vector(ty)).collect();
        let first = *candidates.first()?;
        let bits = f.cx.size_in_bits(first);
        if bits != 8 * self.len() || candidates.iter().any(|&ty| f.cx.size_in_bits(ty) != bits) {
            return None;
        }
        let scalars: Vec<_> = self
            .own
            .iter()
            .filter_map(used)
            .filter(|&ty| f.cx.is_int(ty) || f.cx.is_float(ty))
            .collect();
        let vectors = candidates.len();
        for scalar in scalars {
            let width = f.cx.size_in_bits(scalar);
            let is_new =
                candidates[..vectors].iter().any(|&ty| u64::from(f.cx.scalar_bits(ty)) != width);
            if is_new && width != bits && bits.is_multiple_of(width) {
                candidates.push(f.cx.vector_type(scalar, (bits / width) as u32));
            }
        }
        if candidates.iter().any(|&ty| ty != first) {
            for ty in &mut candidates {
                let (lane_bits, len) = (f.cx.scalar_bits(*ty), f.cx.vector_len(*ty)?);
                let lane = f.cx.int_type(lane_bits);
                *ty = f.cx.vector_type(lane, len);
            }
            candidates.sort_by_key(|&ty| f.cx.member_count(ty));
        }
        candidates.dedup();
        candidates.into_iter().find(|&ty| {
            f.cx.scalar_bits(ty).is_multiple_of(8)
                && self.slices().all(|slice| self.is_lanes_of(f, slice, ty))
        })
    }

    fn is_lanes_of(&self, f: &mut FuncMut, slice: Slice, vector: TypeId) -> bool {
        let (element, user) = (f.cx.scalar_type(vector), slice.operand.user);
        let lane_size = f.cx.store_size(element);
        let (start, end) =
            (slice.start.max(self.start) - self.start, slice.end.min(self.end) - self.start);
        if start % lane_size != 0 || end % lane_size != 0 || is_volatile(f.view(), slice) {
            return false;
        }
        let Some(mut used) = f.accessed_type(user) else { return slice.is_splittable };
        if slice.start < self.start || slice.end > self.end {
            used = f.cx.int_type(8 * (end - start) as u32);
        }
        let lanes = super::convert::lanes_type(f.cx, vector, (end - start) / lane_size);
        can_convert(f.cx, lanes, used)
    }
}

fn is_volatile(f: Func, slice: Slice) -> bool {
    let user = slice.operand.user;
    f[user].op.access().map_or_else(
        || mem_loops::is_mem_intrinsic(f, user) && !f.is_null(f.operand(user, 3)),
        |access| access.volatile,
    )
}

/// The member, or the run of members, that covers exactly these bytes. LLVM: `getTypePartition`.
fn natural_type(cx: &mut Context, mut ty: TypeId, mut start: u64, len: u64) -> Option<TypeId> {
    loop {
        let size = cx.alloc_size(ty);
        if start == 0 && size == len {
            return Some(unwrapped(cx, ty));
        }
        (start + len <= size).then_some(())?;
        let (index, member_start) = member_at(cx, ty, start)?;
        let member = cx.member_type(ty, index)?;
        let member_size = cx.alloc_size(member);
        if start + len <= member_start + member_size {
            (ty, start) = (member, start - member_start);
            continue;
        }
        (start == member_start).then_some(())?;
        let Some(body) = cx.struct_body(ty) else {
            return len
                .is_multiple_of(member_size)
                .then(|| cx.array_type(member, len / member_size));
        };
        let (end, end_offset) = if start + len < size {
            member_at(cx, ty, start + len)?
        } else {
            (cx.member_count(ty), size)
        };
        let fields = cx.fields(ty)[index as usize..end as usize].to_vec();
        let run = cx.struct_type(&fields, body.packed);
        return (end_offset == start + len && cx.alloc_size(run) == len).then_some(run);
    }
}

/// The index and the offset of the last member that starts at or before `offset`.
fn member_at(cx: &Context, ty: TypeId, offset: u64) -> Option<(u64, u64)> {
    if cx.struct_body(ty).is_some() {
        let index =
            cx.field_offsets(ty).partition_point(|&start| start <= offset).checked_sub(1)?;
        return Some((index as u64, cx.field_offset(ty, index)));
    }
    let stride = cx.alloc_size(cx.member_type(ty, 0)?);
    offset
        .checked_div(stride)
        .filter(|&index| index < cx.member_count(ty))
        .map(|index| (index, index * stride))
}

/// Strips the structs and arrays that hold nothing but one member.
fn unwrapped(cx: &Context, mut ty: TypeId) -> TypeId {
    while cx.is_aggregate(ty)
        && let Some(inner) = member_at(cx, ty, 0).and_then(|(index, _)| cx.member_type(ty, index))
        && cx.size_in_bits(inner) >= cx.size_in_bits(ty)
    {
        ty = inner;
    }
    ty
}
