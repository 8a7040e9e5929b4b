//! The types, values and constants of generated programs.

use std::fmt;

use super::float::Format;
use super::{State, Writer};

/// The bits of each lane; a scalar has one.
pub(super) type Lanes = Vec<u128>;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ty {
    pub(super) bits: u32,
    pub(super) float: Option<Format>,
    /// Zero for a scalar.
    pub(super) length: u32,
}

impl Ty {
    pub(super) const fn int(bits: u32) -> Ty {
        Ty { bits, float: None, length: 0 }
    }

    pub(super) fn is_int(self) -> bool {
        self.float.is_none()
    }

    pub(super) fn lanes(self) -> usize {
        self.length.max(1) as usize
    }

    pub(super) fn scalar(self) -> Ty {
        Ty { length: 0, ..self }
    }

    /// The same shape with integers of `bits` bits.
    pub(super) fn with_bits(self, bits: u32) -> Ty {
        Ty { bits, float: None, ..self }
    }

    pub(super) fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    pub(super) fn signed(self, lane: u128) -> i128 {
        ((lane << (128 - self.bits)) as i128) >> (128 - self.bits)
    }

    /// As the name of an intrinsic spells it.
    pub(super) fn suffix(self) -> String {
        let shape = if self.length == 0 { String::new() } else { format!("v{}", self.length) };
        let kind = match self.float {
            None => "i",
            Some(Format::BFloat) => "bf",
            Some(_) => "f",
        };
        format!("{shape}{kind}{}", self.bits)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.float {
            _ if self.length != 0 => write!(f, "<{} x {}>", self.length, self.scalar()),
            Some(format) => f.write_str(format.keyword()),
            None => write!(f, "i{}", self.bits),
        }
    }
}

#[derive(Clone)]
pub(super) enum Value {
    Named(Ty, usize),
    Constant(Ty, Lanes),
}

impl Value {
    pub(super) fn splat(ty: Ty, lane: u128) -> Value {
        Value::Constant(ty, vec![lane & ty.mask(); ty.lanes()])
    }

    pub(super) fn ty(&self) -> Ty {
        let (Value::Named(ty, _) | Value::Constant(ty, _)) = *self;
        ty
    }

    pub(super) fn typed(&self) -> String {
        format!("{} {self}", self.ty())
    }

    pub(super) fn get<'a>(&'a self, state: &'a State) -> &'a Lanes {
        match self {
            Value::Named(_, index) => &state.values[*index],
            Value::Constant(_, lanes) => lanes,
        }
    }

    pub(super) fn set(&self, state: &mut State, lanes: Lanes) {
        let Value::Named(ty, index) = *self else { panic!("a constant cannot be assigned") };
        state.values[index] = lanes.into_iter().map(|lane| lane & ty.mask()).collect();
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Named(_, index) => write!(f, "%v{index}"),
            Value::Constant(ty, lanes) if ty.length != 0 => {
                let lanes: Vec<_> =
                    lanes.iter().map(|&lane| Value::splat(ty.scalar(), lane).typed()).collect();
                write!(f, "<{}>", lanes.join(", "))
            }
            Value::Constant(ty, lanes) => match ty.float {
                Some(format) => f.write_str(&format.literal(lanes[0])),
                None => write!(f, "{}", ty.signed(lanes[0])),
            },
        }
    }
}

impl Writer {
    pub(super) fn width(&mut self) -> u32 {
        let odd = 2 + self.below(126);
        self.pick(&[1, 8, 8, 16, 16, 32, 32, 32, 32, 64, 64, 64, 128, odd])
    }

    pub(super) fn type_where(&mut self, test: fn(Ty) -> bool) -> Ty {
        loop {
            let length = self.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 3, 4, 4, 8]);
            let ty = match self.below(4) {
                0 => Ty { length, ..self.pick(&Format::ALL).ty() },
                _ => Ty { length, ..Ty::int(self.width()) },
            };
            let is_plain_vector =
                ty.bits.is_power_of_two() && ty.bits <= 64 && ty.bits * length <= 256;
            if (length == 0 || is_plain_vector) && test(ty) {
                return ty;
            }
        }
    }

    /// Mostly the constants that rewrites look for.
    pub(super) fn constant(&mut self, ty: Ty) -> Value {
        let mut lane = || {
            if let Some(format) = ty.float {
                return format
                    .round(self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -7.25, 0.1, 1000.0]));
            }
            let (bit, other) = (1u128 << self.below(ty.bits), 1u128 << self.below(ty.bits));
            let (small, any) = (
                self.below(20).into(),
                u128::from(self.random()) << 64 | u128::from(self.random()),
            );
            self.pick(&[
                1,
                u128::MAX,
                small,
                small,
                bit,
                bit - 1,
                bit.wrapping_neg(),
                bit.abs_diff(other),
                any,
            ]) & ty.mask()
        };
        let lanes: Lanes = (0..ty.lanes()).map(|_| lane()).collect();
        if self.below(2) == 0 { Value::splat(ty, lanes[0]) } else { Value::Constant(ty, lanes) }
    }
}
