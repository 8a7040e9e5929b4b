//! Changes the type of a value but not its bits, and reaches parts of integers and vectors.

use crate::ir::{Context, Op, TypeId, Value};
use crate::num::ApInt;
use crate::opt::build::Builder;

/// LLVM: `canConvertValue`.
pub(super) fn can_convert(cx: &Context, from: TypeId, to: TypeId) -> bool {
    let mixes =
        |pointer, float| cx.address_space(pointer).is_some() && cx.is_float(cx.scalar_type(float));
    from == to
        || cx.size_in_bits(from) == cx.size_in_bits(to)
            && !(cx.is_aggregate(from) || cx.is_aggregate(to) || mixes(from, to) || mixes(to, from))
}

/// Converts between types that [`can_convert`] accepts. Pointers go through integers.
pub(super) fn convert(b: &mut Builder, value: Value, ty: TypeId) -> Value {
    let from = b.type_of(value);
    if from == ty {
        return value;
    }
    let [from_bits, to_bits] =
        [from, ty].map(|ty| match b.cx.address_space(ty).map(|space| b.cx.int_ptr_type(space)) {
            Some(int) => b.cx.with_scalar_type(ty, int),
            None => ty,
        });
    [from_bits, to_bits, ty].into_iter().fold(value, |value, ty| b.bit_cast(value, ty))
}

/// The type of `count` lanes of `vector`: a scalar for one.
pub(super) fn lanes_type(cx: &mut Context, vector: TypeId, count: u64) -> TypeId {
    let element = cx.scalar_type(vector);
    if count == 1 { element } else { cx.vector_type(element, count as u32) }
}

/// `len` bytes of an integer, from byte `offset`.
pub(super) fn extract_bytes(b: &mut Builder, mut value: Value, offset: u64, len: u64) -> Value {
    if offset != 0 {
        value = b.name("extract.shift").lshr(value, 8 * offset as i64);
    }
    let ty = b.cx.int_type(8 * len as u32);
    b.name("extract.trunc").cast(Op::Trunc, value, ty)
}

/// `whole` with the integer `part` at byte `offset`.
pub(super) fn insert_bytes(b: &mut Builder, whole: Value, part: Value, offset: u64) -> Value {
    let ty = b.type_of(whole);
    let (width, part_width, shift) =
        (b.cx.scalar_bits(ty), b.cx.scalar_bits(b.type_of(part)), 8 * offset as u32);
    if part_width == width {
        return part;
    }
    let mut placed = b.name("insert.ext").cast(Op::ZExt, part, ty);
    if shift != 0 {
        placed = b.name("insert.shift").shl(placed, i64::from(shift));
    }
    let others = b.cx.const_apint(!ApInt::low_bits_set(width, part_width).shl(shift));
    let rest = b.name("insert.mask").and(whole, others);
    b.name("insert.insert").or(rest, placed)
}

pub(super) fn extract_lanes(b: &mut Builder, vector: Value, first: u64, count: u64) -> Value {
    if count == b.cx.member_count(b.type_of(vector)) {
        vector
    } else if count == 1 {
        let lane = b.int(TypeId::I32, first as i64);
        b.name("vec.extract").extract_element(vector, lane)
    } else {
        b.name("vec.extract")
            .shuffle(vector, &(first as i32..(first + count) as i32).collect::<Vec<_>>())
    }
}

/// `vector` with `part`, a scalar or a vector, from lane `first` on.
pub(super) fn insert_lanes(b: &mut Builder, vector: Value, part: Value, first: u64) -> Value {
    let (ty, part_type) = (b.type_of(vector), b.type_of(part));
    if part_type == ty {
        return part;
    }
    let Some(count) = b.cx.vector_len(part_type) else {
        let lane = b.int(TypeId::I32, first as i64);
        return b.name("vec.insert").insert_element(vector, part, lane);
    };
    let own_lane = |lane: i32| {
        Some(lane - first as i32).filter(|lane| (0..count as i32).contains(lane)).unwrap_or(-1)
    };
    let lanes: Vec<_> = (0..b.cx.member_count(ty) as i32).map(own_lane).collect();
    let widened = b.name("vec.expand").shuffle(part, &lanes);
    let mask_type = b.cx.with_scalar_type(ty, TypeId::I1);
    let mask: Vec<_> = lanes.iter().map(|&lane| b.cx.const_bool(lane >= 0)).collect();
    let mask = b.cx.const_aggregate(mask_type, &mask);
    b.name("vecblend").select(mask.into(), widened, vector)
}

/// A value of type `ty` whose every byte is `byte`.
pub(super) fn splat(b: &mut Builder, byte: Value, ty: TypeId) -> Value {
    let (element, width) = (b.cx.scalar_type(ty), b.cx.scalar_bits(ty));
    let mut lane = byte;
    if width > 8 {
        let (int, ones) =
            (b.cx.int_type(width), b.cx.const_apint(ApInt::splat(width, &ApInt::one(8))));
        let wide = b.name("zext").cast(Op::ZExt, byte, int);
        lane = b.name("isplat").mul(wide, ones);
    }
    let lane = convert(b, lane, element);
    let Some(len) = b.cx.vector_len(ty) else { return lane };
    let empty = b.poison(ty);
    let first = b.name("vsplat.splatinsert").insert_element(empty, lane, 0);
    b.name("vsplat.splat").shuffle(first, &vec![0; len as usize])
}
