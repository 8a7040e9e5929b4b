//! Instructions of the whole ISA: built, inspected and printed with typed modifiers.

use std::borrow::Cow;
use std::fmt;

use super::Constant;
use super::isa::{Form, Mnemonic, Modifier};
use crate::mc;

/// An operand of an [`Instruction`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// A register, variable, function or label, with its selector if any, as in `%tid.x`.
    Name(&'a str),
    /// `_`: a result that is not wanted.
    Sink,
    /// A number.
    Constant(Constant),
    /// `name+4`.
    Offset(&'a str, i64),
    /// `!p`.
    Not(&'a str),
    /// `-a`, which only `vmad` takes.
    Negated(&'a str),
    /// `d|p`.
    Pair(Box<Operand<'a>>, &'a str),
    /// `[base+4]`, or `[4]`.
    Address(Option<&'a str>, i64),
    /// `[base+4].unified`.
    UnifiedAddress(Option<&'a str>, i64),
    /// `array[index]`.
    Element(&'a str, Box<Operand<'a>>),
    /// `[texture, {x, y}]`.
    Tuple(Vec<Operand<'a>>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`: the results or the arguments of a call.
    List(Vec<Operand<'a>>),
}

impl<'a> From<&'a str> for Operand<'a> {
    fn from(name: &'a str) -> Self {
        if name == "_" { Self::Sink } else { Self::Name(name) }
    }
}

impl From<i64> for Operand<'_> {
    fn from(value: i64) -> Self {
        Self::Constant(Constant::Int(value))
    }
}

impl From<f32> for Operand<'_> {
    fn from(value: f32) -> Self {
        Self::Constant(Constant::F32(value.to_bits()))
    }
}

impl From<f64> for Operand<'_> {
    fn from(value: f64) -> Self {
        Self::Constant(Constant::F64(value.to_bits()))
    }
}

impl<'a> Operand<'a> {
    /// Calls `visit` with each name in the operand, from left to right.
    pub fn for_each_name(&self, visit: &mut dyn FnMut(&'a str)) {
        match self {
            Self::Sink | Self::Constant(_) => {}
            Self::Name(name) | Self::Offset(name, _) | Self::Not(name) | Self::Negated(name) => {
                visit(name);
            }
            Self::Address(base, _) | Self::UnifiedAddress(base, _) => {
                base.iter().for_each(|base| visit(base));
            }
            Self::Pair(first, second) => {
                first.for_each_name(visit);
                visit(second);
            }
            Self::Element(array, index) => {
                visit(array);
                index.for_each_name(visit);
            }
            Self::Tuple(parts) | Self::Vector(parts) | Self::List(parts) => {
                parts.iter().for_each(|part| part.for_each_name(visit));
            }
        }
    }
}

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Sink => f.write_str("_"),
            Self::Constant(constant) => constant.fmt(f),
            Self::Offset(name, offset) => write!(f, "{name}+{offset}"),
            Self::Not(name) => write!(f, "!{name}"),
            Self::Negated(name) => write!(f, "-{name}"),
            Self::Pair(first, second) => write!(f, "{first}|{second}"),
            Self::Address(Some(base), 0) => write!(f, "[{base}]"),
            Self::Address(Some(base), offset) => write!(f, "[{base}+{offset}]"),
            Self::Address(None, offset) => write!(f, "[{offset}]"),
            Self::UnifiedAddress(base, offset) => {
                write!(f, "{}.unified", Self::Address(*base, *offset))
            }
            Self::Element(array, index) => write!(f, "{array}[{index}]"),
            Self::Tuple(parts) => write!(f, "[{}]", Commas(parts)),
            Self::Vector(parts) => write!(f, "{{{}}}", Commas(parts)),
            Self::List(parts) => write!(f, "({})", Commas(parts)),
        }
    }
}

struct Commas<'a>(&'a [Operand<'a>]);

impl fmt::Display for Commas<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, operand)| {
            write!(f, "{}{operand}", if index == 0 { "" } else { ", " })
        })
    }
}

/// The predicate of an instruction: `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guard<'a> {
    /// The register.
    pub predicate: &'a str,
    /// The value for which the instruction runs.
    pub when: bool,
}

/// One instruction. Prints with its semicolon and without indentation.
///
/// ```
/// use ptxmc::ptx::isa::{Mnemonic, Modifier};
/// use ptxmc::ptx::{Instruction, Operand};
///
/// let load = Instruction::new(Mnemonic::Ld, [Modifier::Global, Modifier::F32])
///     .with_operand("%f1")
///     .with_operand(Operand::Address(Some("%rd1"), 4));
/// assert_eq!(load.to_string(), "ld.global.f32 \t%f1, [%rd1+4];");
/// assert!(load.has(Modifier::Global));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    pub(super) guard: Option<Guard<'a>>,
    /// Kept as text, so that reading looks nothing up and later versions of PTX can be read.
    pub(super) name: Cow<'a, str>,
    pub(super) operands: Vec<Operand<'a>>,
}

impl<'a> Instruction<'a> {
    /// An instruction without operands, with the modifiers in the order given.
    pub fn new(mnemonic: Mnemonic, modifiers: impl IntoIterator<Item = Modifier>) -> Self {
        let mut name = String::from(mnemonic.name());
        name.extend(modifiers.into_iter().flat_map(|modifier| [".", modifier.name()]));
        Self { guard: None, name: name.into(), operands: Vec::new() }
    }

    /// Adds an operand.
    #[must_use]
    pub fn with_operand(mut self, operand: impl Into<Operand<'a>>) -> Self {
        self.operands.push(operand.into());
        self
    }

    /// Makes the instruction run only where `predicate` has the value `when`.
    #[must_use]
    pub fn with_guard(mut self, predicate: &'a str, when: bool) -> Self {
        self.guard = Some(Guard { predicate, when });
        self
    }

    /// The same guard and operands with another mnemonic and other modifiers.
    #[must_use]
    pub fn renamed(
        self,
        mnemonic: Mnemonic,
        modifiers: impl IntoIterator<Item = Modifier>,
    ) -> Self {
        Self { name: Self::new(mnemonic, modifiers).name, ..self }
    }

    /// The predicate.
    pub fn guard(&self) -> Option<Guard<'a>> {
        self.guard
    }

    /// The mnemonic and the modifiers as written, such as `ld.global.f32`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The mnemonic, unless the ISA has none such.
    pub fn mnemonic(&self) -> Option<Mnemonic> {
        Mnemonic::split(&self.name).map(|(mnemonic, _)| mnemonic)
    }

    /// The modifiers in their order, without any that the ISA lacks.
    pub fn modifiers(&self) -> impl Iterator<Item = Modifier> {
        let words = Mnemonic::split(&self.name).into_iter().flat_map(|(_, words)| words);
        words.filter_map(Modifier::from_name)
    }

    /// Whether the instruction has this modifier.
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// The operands.
    pub fn operands(&self) -> &[Operand<'a>] {
        &self.operands
    }

    /// The operands, to change.
    pub fn operands_mut(&mut self) -> &mut Vec<Operand<'a>> {
        &mut self.operands
    }

    /// The forms that allow these modifiers and this number of operands.
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        let matches = super::isa::resolve(&self.name).unwrap_or_default();
        let count = self.operands.len();
        matches.into_iter().filter(move |m| m.arity().contains(&count)).map(|m| m.form)
    }

    /// The instruction as LLVM has it, if it does.
    pub fn to_mc(&self) -> Option<mc::Inst> {
        mc::Tables::Llvm22.find_inst(&self.to_string())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Guard { predicate, when }) = self.guard {
            write!(f, "@{}{predicate} ", if when { "" } else { "!" })?;
        }
        let gap = if self.operands.is_empty() { "" } else { " \t" };
        write!(f, "{}{gap}{};", self.name, Commas(&self.operands))
    }
}
