//! Statements on floats. Each operation is computed in `f64` and rounded once more, which gives
//! the correctly rounded result for the narrower formats.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::Writer;
use super::types::{Ty, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

fn convert<From: Float + FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

impl Format {
    pub(super) const ALL: [Format; 5] =
        [Format::Half, Format::BFloat, Format::Single, Format::Single, Format::Double];

    pub(super) fn ty(self) -> Ty {
        Ty { bits: [16, 16, 32, 64][self as usize], float: Some(self), length: 0 }
    }

    pub(super) fn keyword(self) -> &'static str {
        ["half", "bfloat", "float", "double"][self as usize]
    }

    pub(super) fn literal(self, bits: u128) -> String {
        match self {
            Format::Half => format!("0xH{bits:04X}"),
            Format::BFloat => format!("0xR{bits:04X}"),
            _ => format!("0x{:016X}", self.widen(bits).to_bits()),
        }
    }

    pub(super) fn round(self, value: f64) -> u128 {
        let bits = value.to_bits().into();
        match self {
            Format::Half => convert::<Double, Half>(bits),
            Format::BFloat => convert::<Double, BFloat>(bits),
            Format::Single => convert::<Double, Single>(bits),
            Format::Double => bits,
        }
    }

    fn widen(self, bits: u128) -> f64 {
        f64::from_bits(match self {
            Format::Half => convert::<Half, Double>(bits),
            Format::BFloat => convert::<BFloat, Double>(bits),
            Format::Single => convert::<Single, Double>(bits),
            Format::Double => bits,
        } as u64)
    }
}

/// Whether a relation such as `lt` holds.
pub(super) fn holds(relation: &str, order: Ordering) -> bool {
    match relation {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        _ => order.is_ge(),
    }
}

impl Writer {
    pub(super) fn float_statement(&mut self) {
        let a = self.source(|ty| !ty.is_int());
        let (ty, format) = (a.ty(), a.ty().float.unwrap());
        match self.below(10) {
            0..4 => {
                let (name, compute): (_, fn(f64, f64) -> f64) = match self.below(4) {
                    0 => ("fadd", |a, b| a + b),
                    1 => ("fsub", |a, b| a - b),
                    2 => ("fmul", |a, b| a * b),
                    _ => ("fdiv", |a, b| a / b),
                };
                let b = self.operand(ty);
                self.lanewise(ty, format!("{name} {}, {b}", a.typed()), [&a, &b], move |[a, b]| {
                    format.round(compute(format.widen(a), format.widen(b)))
                })
            }
            4 => {
                let (name, compute): (_, fn(f64) -> f64) = match self.below(6) {
                    0 => ("fabs", f64::abs),
                    1 => ("floor", f64::floor),
                    2 => ("ceil", f64::ceil),
                    3 => ("trunc", f64::trunc),
                    4 => ("roundeven", f64::round_ties_even),
                    _ => ("sqrt", f64::sqrt),
                };
                self.intrinsic(name, [&a], "", move |[a]| format.round(compute(format.widen(a))))
            }
            5 => self.lanewise(ty, format!("fneg {}", a.typed()), [&a], move |[a]| {
                a ^ 1 << (ty.bits - 1)
            }),
            6 => {
                let name = self
                    .pick(&["oeq", "one", "olt", "ole", "ogt", "oge", "ueq", "une", "ult", "uge"]);
                let (b, other) = (self.operand(ty), self.operand(ty));
                let condition = self.compare_floats(name, &a, &b);
                self.select(&condition, &a, &other)
            }
            7 => self.change_format(&a),
            8 => self.float_to_int(&a),
            _ => self.int_to_float(ty),
        };
    }

    fn compare_floats(&mut self, name: &'static str, a: &Value, b: &Value) -> Value {
        let format = a.ty().float.unwrap();
        self.lanewise(
            a.ty().with_bits(1),
            format!("fcmp {name} {}, {b}", a.typed()),
            [a, b],
            move |[a, b]| {
                let order = format.widen(a).partial_cmp(&format.widen(b));
                order.map_or(name.starts_with('u'), |order| holds(&name[1..], order)).into()
            },
        )
    }

    /// The value, or zero for NaN, whose bits are not specified.
    pub(super) fn without_nan(&mut self, value: &Value) -> Value {
        if value.ty().is_int() {
            return value.clone();
        }
        let is_number = self.compare_floats("oeq", value, value);
        self.select(&is_number, value, &Value::splat(value.ty(), 0))
    }

    fn change_format(&mut self, a: &Value) -> Value {
        let (from, to) = (a.ty().float.unwrap(), self.pick(&Format::ALL));
        let ty = Ty { length: a.ty().length, ..to.ty() };
        if ty.bits == a.ty().bits || ty.bits * ty.length > 256 {
            return a.clone();
        }
        let name = if ty.bits > a.ty().bits { "fpext" } else { "fptrunc" };
        self.lanewise(ty, format!("{name} {} to {ty}", a.typed()), [a], move |[a]| {
            to.round(from.widen(a))
        })
    }

    fn float_to_int(&mut self, a: &Value) -> Value {
        let (format, signed) = (a.ty().float.unwrap(), self.below(2) == 0);
        let ty = a.ty().with_bits(self.pick(&[8, 16, 32]));
        let name = if signed { "fptosi" } else { "fptoui" };
        let text = format!(
            "call {ty} @llvm.{name}.sat.{}.{}({})",
            ty.suffix(),
            a.ty().suffix(),
            a.typed()
        );
        let max = (ty.mask() >> u32::from(signed)) as i128;
        let min = if signed { -max - 1 } else { 0 };
        self.lanewise(ty, text, [a], move |[a]| (format.widen(a) as i128).clamp(min, max) as u128)
    }

    fn int_to_float(&mut self, ty: Ty) -> Value {
        let (format, signed) = (ty.float.unwrap(), self.below(2) == 0);
        let from = ty.with_bits(self.pick(&[1, 8, 16, 32]));
        let a = self.variable(from);
        let text = format!("{} {} to {ty}", if signed { "sitofp" } else { "uitofp" }, a.typed());
        self.lanewise(ty, text, [&a], move |[a]| {
            format.round(if signed { from.signed(a) as f64 } else { a as f64 })
        })
    }
}
