//! Floating-point operations and conversions on one lane. Approximations are not interpreted.

use std::cmp::Ordering;

use ptxmc::ptx::isa::{Mnemonic, Modifier};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, FloatConvert, Round};

use super::operation::{Kind, Operation, Type};
use super::{Result, truncate};

/// Runs `$body` with `$float` as the type that has this width and is, or is not, a bfloat.
macro_rules! with_float {
    ($bits:expr, $is_bfloat:expr, $float:ident => $body:expr) => {{
        use rustc_apfloat::ieee;
        match ($bits, $is_bfloat) {
            (_, true) => {
                type $float = ieee::BFloat;
                $body
            }
            (16, _) => {
                type $float = ieee::Half;
                $body
            }
            (32, _) => {
                type $float = ieee::Single;
                $body
            }
            _ => {
                type $float = ieee::Double;
                $body
            }
        }
    }};
}

/// Flushes a subnormal to zero if the instruction asks for that.
fn flush<F: Float>(operation: &Operation<'_>, value: F) -> F {
    let flushes = operation.has(Modifier::Ftz) && value.is_denormal();
    if flushes { F::ZERO.copy_sign(value) } else { value }
}

fn finish<F: Float>(operation: &Operation<'_>, value: F) -> u128 {
    let clamps_below =
        operation.has(Modifier::Sat) || operation.has(Modifier::Relu) && !value.is_nan();
    match flush(operation, value) {
        value if clamps_below && (value.is_negative() || value.is_nan()) => 0,
        value if operation.has(Modifier::Sat) => value.min(F::from_u128(1).value).to_bits(),
        value => value.to_bits(),
    }
}

pub fn compute(operation: &Operation<'_>, ty: Type, raw: [u128; 4]) -> Result<u128> {
    with_float!(ty.bits, ty.kind == Kind::BFloat, F => {
        arithmetic(operation, raw.map(|bits| flush(operation, F::from_bits(truncate(bits, ty.bits)))))
    })
}

fn arithmetic<F: Float>(operation: &Operation<'_>, [a, b, c, _]: [F; 4]) -> Result<u128> {
    let round = operation.rounding();
    let is_inexact = [Modifier::Approx, Modifier::Full].iter().any(|&m| operation.has(m));
    let is_binary = operation.instruction.operands().len() == 3;
    let result = match operation.mnemonic {
        _ if is_inexact || operation.types.len() > 1 => return operation.unsupported(),
        Mnemonic::Add => a.add_r(b, round).value,
        Mnemonic::Sub => a.sub_r(b, round).value,
        Mnemonic::Mul => a.mul_r(b, round).value,
        Mnemonic::Div => a.div_r(b, round).value,
        Mnemonic::Rcp => F::from_u128(1).value.div_r(a, round).value,
        Mnemonic::Fma | Mnemonic::Mad => a.mul_add_r(b, c, round).value,
        Mnemonic::Sqrt if operation.has(Modifier::Rn) => F::from_bits(match F::BITS {
            32 => f32::from_bits(a.to_bits() as u32).sqrt().to_bits().into(),
            _ => f64::from_bits(a.to_bits() as u64).sqrt().to_bits().into(),
        }),
        Mnemonic::Abs => a.abs(),
        Mnemonic::Neg => -a,
        Mnemonic::Copysign => b.copy_sign(a),
        Mnemonic::Min | Mnemonic::Max => {
            let others = if is_binary { &[b][..] } else { &[b, c] };
            others.iter().fold(a, |a, &b| {
                match (a.is_nan() || b.is_nan()) && !operation.has(Modifier::NaN) {
                    true if a.is_nan() => b,
                    true => a,
                    false if operation.mnemonic == Mnemonic::Min => a.minimum(b),
                    false => a.maximum(b),
                }
            })
        }
        _ => return operation.unsupported(),
    };
    Ok(finish(operation, result))
}

/// Any scalar as a number, exactly.
fn widen(operation: &Operation<'_>, ty: Type, bits: u128) -> Quad {
    if !ty.is_float() {
        return Quad::from_i128(ty.extend(bits)).value;
    }
    with_float!(ty.bits, ty.kind == Kind::BFloat, F => {
        let value = F::from_bits(truncate(bits, ty.bits));
        let is_flushed = ty.bits == 32 || operation.mnemonic != Mnemonic::Cvt;
        (if is_flushed { flush(operation, value) } else { value }).convert(&mut false).value
    })
}

/// The comparison of `set` and `setp`, for floats and integers.
pub fn compare(operation: &Operation<'_>, ty: Type, a: u128, b: u128) -> Result<bool> {
    use Modifier::*;
    let order = widen(operation, ty, a).partial_cmp(&widen(operation, ty, b));
    let (when_ordered, when_unordered): (fn(Ordering) -> bool, _) = match operation.modifiers[0] {
        test @ (Eq | Equ) => (Ordering::is_eq, test == Equ),
        test @ (Ne | Neu) => (Ordering::is_ne, test == Neu),
        test @ (Lt | Lo | Ltu) => (Ordering::is_lt, test == Ltu),
        test @ (Le | Ls | Leu) => (Ordering::is_le, test == Leu),
        test @ (Gt | Hi | Gtu) => (Ordering::is_gt, test == Gtu),
        test @ (Ge | Hs | Geu) => (Ordering::is_ge, test == Geu),
        Num => (|_| true, false),
        Nan => (|_| false, true),
        _ => return operation.unsupported(),
    };
    Ok(order.map_or(when_unordered, when_ordered))
}

pub fn convert(operation: &Operation<'_>, to: Type, from: Type, bits: u128) -> u128 {
    if !to.is_float() && !from.is_float() && !operation.has(Modifier::Sat) {
        return to.extend(from.extend(bits).cast_unsigned()).cast_unsigned();
    }
    let (mut value, round) = (widen(operation, from, bits), operation.rounding());
    if [Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi]
        .iter()
        .any(|&m| operation.has(m))
    {
        value = value.round_to_integral(round).value;
    }
    let width = to.bits as usize;
    match to.kind {
        Kind::Signed => value.to_i128_r(width, Round::TowardZero, &mut false).value.cast_unsigned(),
        Kind::Unsigned => value.to_u128_r(width, Round::TowardZero, &mut false).value,
        _ => with_float!(to.bits, to.kind == Kind::BFloat, F => {
            let result: F = value.convert_r(round, &mut false).value;
            if to.bits == 32 || operation.has(Modifier::Sat) || operation.has(Modifier::Relu) {
                finish(operation, result)
            } else {
                result.to_bits()
            }
        }),
    }
}
