//! Exact code for the operations on `half`, `bfloat`, `float` and `double` that llc lacks.
//!
//! Each function computes the scalar instruction `inst` just before it.

use super::build::Builder;
use super::local;
use crate::ir::IntPredicate::{Eq, Ne, Sge, Slt, Uge, Ugt, Ult};
use crate::ir::{Context, InstId, Intrinsic, Op, TypeId, Value};
use crate::num::ApInt;

/// The layout of a float.
#[derive(Clone, Copy)]
struct Format {
    ty: TypeId,
    bits: i64,
    fraction_bits: i64,
    bias: i64,
}

impl Format {
    fn of(cx: &Context, ty: TypeId) -> Self {
        let kind = cx.float_kind(ty).expect("the verifier has checked that this is a float");
        Self {
            ty,
            bits: kind.bits().into(),
            fraction_bits: i64::from(kind.precision()) - 1,
            bias: kind.max_exponent().into(),
        }
    }

    fn infinity(self) -> i64 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    /// The sign bit, in place, and the other bits, both as `i64`.
    fn split(self, b: &mut Builder, value: Value) -> (Value, Value) {
        let int = b.cx.int_type(self.bits as u32);
        let bits = b.bit_cast(value, int);
        let bits = b.zext_or_trunc(bits, TypeId::I64);
        let sign = 1i64 << (self.bits - 1);
        (b.and(bits, sign), b.and(bits, sign.wrapping_sub(1)))
    }

    fn join(self, b: &mut Builder, bits: Value) -> Value {
        let int = b.cx.int_type(self.bits as u32);
        let bits = b.zext_or_trunc(bits, int);
        b.bit_cast(bits, self.ty)
    }

    /// A finite magnitude as a significand and a biased exponent, which is 1 for a subnormal.
    fn unpack(self, b: &mut Builder, magnitude: Value) -> (Value, Value) {
        let (field, one) = (b.lshr(magnitude, self.fraction_bits), b.int(TypeId::I64, 1));
        let exponent = b.math(Intrinsic::UMax, &[field, one]);
        let above_one = b.sub(exponent, 1);
        let above_one = b.shl(above_one, self.fraction_bits);
        (b.sub(magnitude, above_one), exponent)
    }
}

fn negate_if(b: &mut Builder, condition: Value, value: Value) -> Value {
    let ty = b.type_of(value);
    let zero = b.int(ty, 0);
    let negated = b.sub(zero, value);
    b.select(condition, negated, value)
}

fn at_most(b: &mut Builder, value: Value, limit: i64) -> Value {
    let ty = b.type_of(value);
    let limit = b.int(ty, limit);
    b.math(Intrinsic::UMin, &[value, limit])
}

fn leading_zeros(b: &mut Builder, value: Value) -> Value {
    let zero_is_poison = b.int(TypeId::I1, 0);
    let count = b.math(Intrinsic::Ctlz, &[value, zero_is_poison]);
    b.zext_or_trunc(count, TypeId::I64)
}

/// `uitofp` and `sitofp` from more than 64 bits.
///
/// Converts the leading 64 bits and scales the result. A one in the lowest of them stands for any
/// that were dropped, which is all that rounding needs to know.
pub(super) fn from_wide_int(b: &mut Builder, inst: InstId) -> Value {
    let (format, value) = (Format::of(b.cx, b.body[inst].ty), b.operand(inst, 0));
    let (int, value) = (b.type_of(value), b.freeze(value));
    let is_negative = (b.body[inst].op == Op::SiToFp).then(|| b.icmp(Slt, value, 0));
    let magnitude = is_negative.map_or(value, |is_negative| negate_if(b, is_negative, value));

    let excess = i64::from(b.cx.scalar_bits(int)) - 64;
    let (zeros, excess) = (leading_zeros(b, magnitude), b.int(TypeId::I64, excess));
    let dropped = b.math(Intrinsic::USubSat, &[excess, zeros]);
    let shift = b.zext_or_trunc(dropped, int);
    let leading = b.lshr(magnitude, shift);
    let restored = b.shl(leading, shift);
    let is_inexact = b.icmp(Ne, restored, magnitude);
    let (leading, sticky) =
        (b.zext_or_trunc(leading, TypeId::I64), b.zext_or_trunc(is_inexact, TypeId::I64));
    let leading = b.or(leading, sticky);
    let rounded = b.cast(Op::UiToFp, leading, format.ty);

    // The largest finite scale is enough to overflow.
    let exponent = at_most(b, dropped, format.bias);
    let exponent = b.add(exponent, format.bias);
    let scale = b.shl(exponent, format.fraction_bits);
    let scale = format.join(b, scale);
    let result = b.binary(Op::FMul, rounded, scale);
    is_negative.map_or(result, |is_negative| {
        let negated = b.op(Op::FNeg, format.ty, &[result]);
        b.select(is_negative, negated, result)
    })
}

/// `fptoui`, `fptosi` and their saturating forms, to more than 64 bits.
pub(super) fn to_wide_int(b: &mut Builder, inst: InstId) -> Value {
    let (int, value, intrinsic) = (b.body[inst].ty, b.operand(inst, 0), b.view().intrinsic(inst));
    let (format, width) = (Format::of(b.cx, b.type_of(value)), b.cx.scalar_bits(int));
    let value = b.freeze(value);
    let (sign, magnitude) = format.split(b, value);
    let (significand, exponent) = format.unpack(b, magnitude);
    let is_negative = b.icmp(Ne, sign, 0);

    // At this exponent the significand is the value.
    let point = b.int(TypeId::I64, format.bias + format.fraction_bits);
    let right = b.math(Intrinsic::USubSat, &[point, exponent]);
    let right = at_most(b, right, 63);
    let left = b.math(Intrinsic::USubSat, &[exponent, point]);
    let whole = b.lshr(significand, right);
    let (whole, left) = (b.zext_or_trunc(whole, int), b.zext_or_trunc(left, int));
    let whole = b.shl(whole, left);
    let is_signed = b.body[inst].op == Op::FpToSi || intrinsic == Some(Intrinsic::FpToSiSat);
    let result = if is_signed { negate_if(b, is_negative, whole) } else { whole };
    if intrinsic.is_none() {
        return result;
    }

    let limit = (format.bias + i64::from(width) - i64::from(is_signed)).min(2 * format.bias + 1);
    let overflows = b.icmp(Uge, exponent, limit);
    let mut gives_zero = b.icmp(Ugt, magnitude, format.infinity());
    let bound = if is_signed {
        let [min, max] = [ApInt::signed_min(width), ApInt::signed_max(width)]
            .map(|bound| b.cx.const_apint(bound));
        b.select(is_negative, min.into(), max)
    } else {
        gives_zero = b.or(gives_zero, is_negative);
        b.int(int, -1)
    };
    let (bounded, zero) = (b.select(overflows, bound, result), b.int(int, 0));
    b.select(gives_zero, zero, bounded)
}

/// `frem`, as C's `fmod`: the remainder of the significands, carried through the difference of the
/// exponents by as many bits at a time as 64 allow.
pub(super) fn remainder(b: &mut Builder, inst: InstId) -> Value {
    let format = Format::of(b.cx, b.body[inst].ty);
    let [dividend, divisor] = [0, 1].map(|index| b.operand(inst, index));
    let (dividend, divisor) = (b.freeze(dividend), b.freeze(divisor));
    let ((sign, x), (_, y)) = (format.split(b, dividend), format.split(b, divisor));
    let ((x_significand, x_exponent), (y_significand, y_exponent)) =
        (format.unpack(b, x), format.unpack(b, y));
    let distance = b.sub(x_exponent, y_exponent);
    // `y - 1` wraps for zero, and reaches infinity for a NaN.
    let below_y = b.sub(y, 1);
    let (bad_x, bad_y) =
        (b.icmp(Uge, x, format.infinity()), b.icmp(Uge, below_y, format.infinity()));
    let (is_invalid, is_small) = (b.or(bad_x, bad_y), b.icmp(Ult, x, y));
    let nan = b.int(TypeId::I64, format.infinity() | 1 << (format.fraction_bits - 1));
    let (easy_result, is_easy) = (b.select(is_invalid, nan, x), b.or(is_invalid, is_small));

    let (head, end) = local::open_block(b, inst, "frem.end");
    let [body, pack] = ["frem.loop", "frem.pack"].map(|name| b.add_block(name, Some(end)));
    b.append_to(head);
    b.cond_br(is_easy, end, body);

    b.append_to(body);
    let (rest, left) =
        (b.phi(TypeId::I64, &[(x_significand, head)]), b.phi(TypeId::I64, &[(distance, head)]));
    let spare_bits = 63 - format.fraction_bits;
    let step = at_most(b, left.into(), spare_bits);
    let shifted = b.shl(rest.into(), step);
    let (next_rest, next_left) =
        (b.binary(Op::URem, shifted, y_significand), b.sub(left.into(), step));
    b.add_incoming(rest, next_rest, body);
    b.add_incoming(left, next_left, body);
    let is_done = b.icmp(Eq, next_left, 0);
    b.cond_br(is_done, pack, body);

    // Normalizes as far as the exponent allows; a leading one then adds itself to the exponent.
    b.append_to(pack);
    let (zeros, room) = (leading_zeros(b, next_rest), b.sub(y_exponent, 1));
    let wanted = b.sub(zeros, spare_bits);
    let shift = b.math(Intrinsic::UMin, &[wanted, room]);
    let (significand, exponent) = (b.shl(next_rest, shift), b.sub(room, shift));
    let exponent = b.shl(exponent, format.fraction_bits);
    let (packed, is_zero) = (b.add(exponent, significand), b.icmp(Eq, next_rest, 0));
    let packed = b.select(is_zero, next_rest, packed);
    b.br(end);

    b.move_before(inst);
    let magnitude = b.phi(TypeId::I64, &[(easy_result, head), (packed, pack)]);
    let bits = b.or(sign, magnitude);
    format.join(b, bits)
}

/// `llvm.lround`, `llvm.lrint` and their `long long` forms.
pub(super) fn round_to_int(b: &mut Builder, inst: InstId) -> Value {
    let (ty, value) = (b.body[inst].ty, b.operand(inst, 0));
    let is_rint = matches!(b.view().intrinsic(inst), Some(Intrinsic::LRint | Intrinsic::LlRint));
    let rounded = b.math(if is_rint { Intrinsic::Rint } else { Intrinsic::Round }, &[value]);
    let int = b.cast(Op::FpToSi, rounded, ty);
    // A result out of range is unspecified, not poison.
    b.freeze(int)
}

/// `llvm.powi` with a variable exponent, by squaring.
pub(super) fn integer_power(b: &mut Builder, inst: InstId) -> Value {
    let (format, base, exponent) =
        (Format::of(b.cx, b.body[inst].ty), b.operand(inst, 0), b.operand(inst, 1));
    let (int, exponent) = (b.type_of(exponent), b.freeze(exponent));
    let one = b.cx.const_float(format.ty, (format.bias << format.fraction_bits) as u128).into();
    let (is_negative, is_direct) = (b.icmp(Slt, exponent, 0), b.icmp(Sge, exponent, 0));
    let count = negate_if(b, is_negative, exponent);
    let (head, end) = local::open_block(b, inst, "powi.end");
    let body = b.add_block("powi.loop", Some(end));
    b.append_to(head);
    b.br(body);

    b.append_to(body);
    let [product, square, left] = [(format.ty, one), (format.ty, base), (int, count)]
        .map(|(ty, first)| b.phi(ty, &[(first, head)]));
    let (is_odd, multiplied) =
        (b.cast(Op::Trunc, left.into(), TypeId::I1), b.binary(Op::FMul, product.into(), square));
    let power = b.select(is_odd, multiplied, product);
    let (next_square, next_left) =
        (b.binary(Op::FMul, square.into(), square), b.lshr(left.into(), 1));
    for (phi, next) in [(product, power), (square, next_square), (left, next_left)] {
        b.add_incoming(phi, next, body);
    }
    let is_done = b.icmp(Eq, next_left, 0);
    b.cond_br(is_done, end, body);

    b.move_before(inst);
    let reciprocal = b.binary(Op::FDiv, one, power);
    b.select(is_direct, power, reciprocal)
}
