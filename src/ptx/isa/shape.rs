//! What a form asks of each of its operands. `tablegen/isa/README.md` has the notation.

use std::fmt;

use super::Modifier;

/// A modifier that is fixed, or the one that fills a slot.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) enum Pick {
    At(u8),
    Fixed(Modifier),
}

/// The length of a vector operand.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) enum Count {
    Scalar,
    Exactly(u8),
    /// One, two or four.
    Short,
    /// The number of a slot's modifier, times, over and minus these. Scalar if the slot is empty.
    Scaled(u8, u8, u8, u8),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(in crate::ptx) struct Traits: u16 {
        const RESULT = 1;
        /// No constant will do.
        const REGISTER = 1 << 1;
        /// A special register will do.
        const SPECIAL = 1 << 2;
        /// A special register will do, or the address of a variable or a function.
        const SYMBOL = 1 << 3;
        /// Twice as wide as its type.
        const DOUBLE = 1 << 4;
        /// The register may be wider than the type.
        const WIDER = 1 << 5;
        /// The vector may be padded to four.
        const PADDED = 1 << 6;
        const SINK = 1 << 7;
        /// May pick bytes or halves, as in `a.b0`.
        const SELECTOR = 1 << 8;
        /// Must pick them.
        const SELECTED = 1 << 9;
        const MAY_PAIR = 1 << 10;
        const PAIRED = 1 << 11;
    }
}

/// A register or a constant, or a vector of them.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) struct Value {
    pub ty: Pick,
    pub count: Count,
    pub traits: Traits,
}

impl Value {
    pub(super) const fn row(ty: Pick, count: Count, mut list: &[Traits]) -> Self {
        let mut traits = Traits::empty();
        while let [first, rest @ ..] = list {
            (traits, list) = (traits.union(*first), rest);
        }
        Self { ty, count, traits }
    }
}

/// The values that a constant operand may have.
#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) enum Literal {
    Any,
    Range(i32, i32),
    /// Fewer than three are filled up with the last.
    OneOf([i32; 3]),
}

impl Literal {
    pub(in crate::ptx) fn allows(self, value: i64) -> bool {
        match self {
            Self::Any => true,
            Self::Range(min, max) => (min.into()..=max.into()).contains(&value),
            Self::OneOf(values) => values.map(i64::from).contains(&value),
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Any => f.write_str("constant"),
            Self::Range(min, max) => write!(f, "{min}..{max}"),
            Self::OneOf([a, b, _]) if a == b => write!(f, "{a}"),
            Self::OneOf([a, b, c]) if b == c => write!(f, "{a}|{b}"),
            Self::OneOf([a, b, c]) => write!(f, "{a}|{b}|{c}"),
        }
    }
}

/// What comes first in `[handle, {x, y}]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Handle {
    Texture,
    Surface,
    TensorMap,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) enum Shape {
    Value(Value),
    Literal(Literal),
    /// An address in a state space; a generic one if none is picked.
    Address(Option<Pick>),
    TensorMemory,
    /// A handle, with coordinates or alone.
    Tuple(Handle, Option<Value>),
    Sink,
    Label,
    /// The label of a `.branchtargets`.
    Targets,
    /// All the operands of a call.
    Call,
}

/// When an operand is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Presence {
    Always,
    Optional,
    /// Exactly when this slot is filled.
    With(u8),
}
