//! An instruction with its modifiers decoded.

use ptxmc::ptx::isa::{Mnemonic, Modifier};
use ptxmc::ptx::{Instruction, Space};
use rustc_apfloat::Round;

use super::{Result, sign_extend, truncate};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    BFloat,
}

/// A scalar type, or a pair that is packed in one register.
#[derive(Clone, Copy)]
pub struct Type {
    pub kind: Kind,
    /// The width of one lane.
    pub bits: u32,
    pub lanes: u32,
}

impl Type {
    pub fn new(modifier: Modifier) -> Option<Self> {
        let (name, lanes) =
            modifier.name().strip_suffix("x2").map_or((modifier.name(), 1), |name| (name, 2));
        let kind = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "b" | "u" | "pred" => Kind::Unsigned,
            "s" => Kind::Signed,
            "f" => Kind::Float,
            "bf" => Kind::BFloat,
            _ => return None,
        };
        Some(Self { kind, bits: modifier.bits()? / lanes, lanes })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BFloat)
    }

    pub fn size(self) -> usize {
        (self.bits * self.lanes).div_ceil(8) as usize
    }

    /// One lane's bits, extended to 128 as the type's sign says.
    pub fn extend(self, value: u128) -> i128 {
        match self.kind {
            Kind::Signed => sign_extend(value, self.bits),
            _ => truncate(value, self.bits).cast_signed(),
        }
    }
}

pub struct Operation<'a> {
    pub instruction: Instruction<'a>,
    pub mnemonic: Mnemonic,
    pub modifiers: Vec<Modifier>,
    pub types: Vec<Type>,
}

impl<'a> Operation<'a> {
    pub fn new(instruction: Instruction<'a>) -> Result<Self> {
        let unknown = || format!("`{}` is not interpreted", instruction.name());
        let mnemonic = instruction.mnemonic().ok_or_else(unknown)?;
        let modifiers: Vec<_> = instruction.modifiers().collect();
        let types = modifiers.iter().filter(|modifier| modifier.bits().is_some());
        let types = types
            .map(|&modifier| Type::new(modifier))
            .collect::<Option<_>>()
            .ok_or_else(unknown)?;
        Ok(Self { instruction, mnemonic, modifiers, types })
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub fn space(&self) -> Option<Space> {
        self.modifiers.iter().find_map(|modifier| match modifier {
            Modifier::Global => Some(Space::Global),
            Modifier::Local => Some(Space::Local),
            Modifier::Shared | Modifier::SharedCta => Some(Space::Shared),
            Modifier::Const => Some(Space::Const),
            Modifier::Param | Modifier::ParamEntry | Modifier::ParamFunc => Some(Space::Param),
            _ => None,
        })
    }

    pub fn rounding(&self) -> Round {
        let round = self.modifiers.iter().find_map(|modifier| match modifier {
            Modifier::Rz | Modifier::Rzi => Some(Round::TowardZero),
            Modifier::Rm | Modifier::Rmi => Some(Round::TowardNegative),
            Modifier::Rp | Modifier::Rpi => Some(Round::TowardPositive),
            _ => None,
        });
        round.unwrap_or(Round::NearestTiesToEven)
    }

    pub fn unsupported<T>(&self) -> Result<T> {
        Err("this instruction is not interpreted".into())
    }
}
