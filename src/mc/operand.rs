//! Operands. They are self-contained, so an instruction prints without a symbol table.

use std::fmt;
use std::sync::Arc;

use super::Reg;
use super::print::Printer;

/// One operand of an instruction. An address takes two: a base and an offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Reg(Reg),
    /// An integer, or a modifier under LLVM's number for it.
    Imm(i64),
    /// The bits of a half or a bfloat, which print alike: `0x3C00`.
    F16(u16),
    /// The bits of a float: `0f3F800000`.
    F32(u32),
    /// The bits of a double: `0d3FF0000000000000`.
    F64(u64),
    /// A name or an expression, printed as it is.
    Symbol(Symbol),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    /// The register, if the operand is one.
    #[inline]
    pub fn as_reg(&self) -> Option<Reg> {
        if let Self::Reg(reg) = *self { Some(reg) } else { None }
    }

    /// The integer, if the operand is one.
    #[inline]
    pub fn as_imm(&self) -> Option<i64> {
        if let Self::Imm(value) = *self { Some(value) } else { None }
    }

    /// The symbol's text, if the operand is a symbol.
    pub fn as_symbol(&self) -> Option<&str> {
        if let Self::Symbol(symbol) = self { Some(symbol.as_str()) } else { None }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let mut printer = Printer::new(&mut text);
        printer.operand(self);
        printer.flush();
        f.pad(&text)
    }
}

macro_rules! operand_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Operand {
            #[inline]
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

operand_from! {
    Reg => Self::Reg,
    Symbol => Self::Symbol,
    i64 => Self::Imm,
    i32 => |value: i32| Self::Imm(value.into()),
    u32 => |value: u32| Self::Imm(value.into()),
    bool => |value: bool| Self::Imm(value.into()),
    f32 => |value: f32| Self::F32(value.to_bits()),
    f64 => |value: f64| Self::F64(value.to_bits()),
}

/// A name that is cheap to make and to clone: labels and call parameters fit inline, and
/// clones of a longer name share it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Symbol(Repr);

const INLINE_BYTES: usize = 14;

/// A text has one representation, so the derived comparisons compare texts.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Inline {
        len: u8,
        bytes: [u8; INLINE_BYTES],
    },
    /// Boxed twice for a thin pointer, which keeps every operand at 16 bytes.
    Shared(Arc<LongName>),
}

#[derive(PartialEq, Eq, Hash)]
struct LongName(Box<str>);

impl Symbol {
    /// The symbol that prints as `text`.
    pub fn new(text: &str) -> Self {
        if text.len() > INLINE_BYTES {
            return Self(Repr::Shared(Arc::new(LongName(text.into()))));
        }
        let mut bytes = [0; INLINE_BYTES];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self(Repr::Inline { len: text.len() as u8, bytes })
    }

    /// A short text's bytes with their padding, and its length.
    #[inline]
    pub(super) fn padded(&self) -> Option<([u8; INLINE_BYTES], u8)> {
        if let Repr::Inline { len, bytes } = self.0 { Some((bytes, len)) } else { None }
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Repr::Inline { len, bytes } => {
                str::from_utf8(&bytes[..usize::from(*len)]).expect("copied from a whole `str`")
            }
            Repr::Shared(name) => &name.0,
        }
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
