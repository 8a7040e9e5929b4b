//! Checks one operand against what a form asks for: its kind, its type and its state space.

use super::scope::{Role, Storage, Symbol};
use super::{Checker, special};
use crate::ptx::isa::shape::{Count, Handle, Shape, Traits, Value};
use crate::ptx::isa::{Class, Mnemonic, Modifier, Variant};
use crate::ptx::{Constant, Operand, Space};
use crate::{Error, Result};

/// Whether a register can hold a value of type `wanted`, or at least contain one if `wider`.
pub(super) fn holds(register: Modifier, wanted: Modifier, wider: bool) -> bool {
    holds_bits(register, wanted, wanted.number(), wider)
}

fn holds_bits(register: Modifier, wanted: Modifier, bits: u32, wider: bool) -> bool {
    use Class::{Bits, Float, Opaque, Pred, Raw, Signed, Unsigned};
    let fits = register.number() == bits || wider && register.number() > bits;
    match (wanted.class(), register.class()) {
        (Pred, _) | (_, Pred) | (Float, Float) | (_, Opaque) => register == wanted,
        (Bits, _) | (Float | Raw, Bits) | (Signed | Unsigned, Bits | Signed | Unsigned) => fits,
        // To ptxas a pair of halves is as good as an integer.
        (Signed | Unsigned, Float) => register == Modifier::F16x2 && fits,
        _ => false,
    }
}

/// What a scalar, or a lane of a vector, must be.
#[derive(Clone, Copy)]
struct Wanted {
    ty: Modifier,
    traits: Traits,
    /// The space that a variable must be in to have its address taken.
    space: Option<Space>,
}

impl Wanted {
    fn has(self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    fn bits(self) -> u32 {
        self.ty.number() << u32::from(self.has(Traits::DOUBLE))
    }

    fn fits(self, register: Modifier) -> bool {
        holds_bits(register, self.ty, self.bits(), self.has(Traits::WIDER))
    }

    fn mismatch(self, found: impl std::fmt::Display) -> Error {
        let wanted = match self.ty.class() {
            Class::Raw => format!("b{}", self.bits()),
            _ if self.has(Traits::DOUBLE) => format!("{}{}", &self.ty.name()[..1], self.bits()),
            _ => self.ty.name().into(),
        };
        Error::invalid(format!("expected `.{wanted}`, found {found}"))
    }
}

fn expected(what: impl std::fmt::Display, found: &Operand<'_>) -> Error {
    Error::invalid(format!("expected {what}, found `{found}`"))
}

fn space_of(modifier: Modifier) -> Option<Space> {
    Space::from_name(modifier.name()).filter(|_| modifier.class() == Class::Space)
}

impl Checker<'_> {
    pub(super) fn operand(
        &self,
        variant: &Variant,
        shape: Shape,
        operand: &Operand<'_>,
    ) -> Result<()> {
        let names = |symbol| match operand {
            Operand::Name(name) => self.lookup(name).map(|found| found == symbol),
            _ => Ok(false),
        };
        match (shape, operand) {
            (Shape::Value(value), _) => self.value(variant, value, operand),
            (Shape::Literal(literal), &Operand::Constant(Constant::Int(n)))
                if literal.allows(n) =>
            {
                Ok(())
            }
            (Shape::Literal(literal), _) => {
                Err(expected(format_args!("an integer ({literal})"), operand))
            }
            (Shape::Address(space), _) => self.address(
                variant,
                space.and_then(|space| variant.pick(space)).and_then(space_of),
                operand,
            ),
            (Shape::TensorMemory, Operand::Address(Some(base), _)) => self.named(
                Wanted { ty: Modifier::B32, traits: Traits::empty(), space: None },
                base,
                1,
            ),
            (Shape::TensorMemory, _) => Err(expected("a register in brackets", operand)),
            (Shape::Tuple(handle, None), Operand::Address(Some(name), 0)) => {
                self.handle(handle, name)
            }
            (Shape::Tuple(handle, Some(at)), Operand::Tuple(parts)) => match &parts[..] {
                [Operand::Name(name), coordinates] => {
                    self.handle(handle, name)?;
                    self.value(variant, at, coordinates)
                }
                [Operand::Name(name), Operand::Name(sampler), coordinates]
                    if handle == Handle::Texture =>
                {
                    self.handle(handle, name).and(self.handle(handle, sampler))?;
                    self.value(variant, at, coordinates)
                }
                _ => Err(expected("`[handle, {coordinates}]`", operand)),
            },
            (Shape::Tuple(_, None), _) => Err(expected("`[handle]`", operand)),
            (Shape::Tuple(..), _) => Err(expected("`[handle, {coordinates}]`", operand)),
            (Shape::Sink, Operand::Sink) | (Shape::Call, _) => Ok(()),
            (Shape::Sink, _) => Err(expected("`_`", operand)),
            (Shape::Label, _) if names(Symbol::Label)? => Ok(()),
            (Shape::Label, _) => Err(expected("a label", operand)),
            (Shape::Targets, _) if names(Symbol::BranchTargets)? => Ok(()),
            (Shape::Targets, _) => Err(expected("the label of a `.branchtargets`", operand)),
        }
    }

    fn handle(&self, handle: Handle, name: &str) -> Result<()> {
        let fits = match (self.lookup(name)?, handle) {
            (Symbol::Storage(Storage { space: Space::Reg, ty, .. }), _) => {
                holds(ty, Modifier::U32, true)
            }
            (Symbol::Storage(Storage { ty, space, .. }), Handle::Texture) => {
                matches!(ty, Modifier::Texref | Modifier::Samplerref) || space == Space::Tex
            }
            (Symbol::Storage(storage), Handle::Surface) => storage.ty == Modifier::Surfref,
            (Symbol::Storage(_), Handle::TensorMap) => true,
            _ => false,
        };
        if fits {
            Ok(())
        } else {
            Err(self.error_at(name, format!("`{name}` is the wrong kind of handle")))
        }
    }

    fn address(
        &self,
        variant: &Variant,
        space: Option<Space>,
        operand: &Operand<'_>,
    ) -> Result<()> {
        let base = match operand {
            Operand::Address(None, _) if space == Some(Space::Local) => return Ok(()),
            Operand::Address(None, _) => {
                return Err(Error::invalid("only `.local` has absolute addresses"));
            }
            Operand::Address(Some(base), _)
            | Operand::UnifiedAddress(Some(base), _)
            | Operand::Element(base, _) => base,
            _ => return Err(expected("an address in brackets", operand)),
        };
        let Symbol::Storage(storage) = self.lookup(base)? else {
            return Err(self.error_at(base, format!("`{base}` is not a register or a variable")));
        };
        if let Operand::Element(_, index) = operand {
            let wanted = Wanted { ty: Modifier::U16, traits: Traits::WIDER, space: None };
            self.scalar(wanted, index)?;
        }
        let mnemonic = variant.form().mnemonic();
        let is_access =
            matches!(mnemonic, Mnemonic::Ld | Mnemonic::St | Mnemonic::Atom | Mnemonic::Red);
        let needs_64_bits =
            is_access && !self.header.is_32_bit && matches!(space, None | Some(Space::Global));
        let problem = match (storage.space, space) {
            (Space::Reg, _) if needs_64_bits && storage.ty.number() == 32 => {
                "has 32 bits, but generic and global addresses have 64".into()
            }
            (Space::Reg, _) if holds(storage.ty, Modifier::U8, true) && storage.lanes == 1 => {
                return Ok(());
            }
            (Space::Reg, _) => format!("is `{}`, and so cannot hold an address", storage.ty),
            (Space::Param, Some(Space::Param)) => match (storage.role, mnemonic == Mnemonic::St) {
                (Role::Input, true) => "is an input parameter, and cannot be written".into(),
                (Role::Output, false) => "is a result, and cannot be read".into(),
                _ => return Ok(()),
            },
            (Space::Global | Space::Local | Space::Shared, None) => return Ok(()),
            (own, Some(space)) if own == space => return Ok(()),
            (own, Some(space)) => format!("is in `{own}`, not in `{space}`"),
            (own, None) => format!("is in `{own}`, which the instruction does not name"),
        };
        Err(self.error_at(base, format!("`{base}` {problem}")))
    }

    fn value(&self, variant: &Variant, value: Value, mut operand: &Operand<'_>) -> Result<()> {
        let mut wanted = Wanted {
            ty: variant.pick(value.ty).unwrap_or(Modifier::B32),
            traits: value.traits,
            space: None,
        };
        if wanted.has(Traits::SYMBOL) {
            wanted.space = variant.modifiers().find_map(space_of);
        }
        match operand {
            Operand::Pair(first, second) if wanted.has(Traits::PAIRED | Traits::MAY_PAIR) => {
                if *second != "_" {
                    self.predicate(second)?;
                }
                operand = first;
            }
            _ if wanted.has(Traits::PAIRED) => {
                return Err(expected("two results, as in `d|p`", operand));
            }
            _ => {}
        }
        let count = variant.count(value.count);
        let allows = |found: u32| match (value.count, count.unwrap_or(1)) {
            (Count::Short, _) => matches!(found, 1 | 2 | 4),
            (_, count) if wanted.has(Traits::PADDED) => found == 4 || found == count && count != 3,
            (_, count) => found == count,
        };
        let may_be_bare = count.is_none() || wanted.has(Traits::PADDED);
        let wrong_length = |found| match count {
            Some(1) if found == 1 => Error::invalid("expected a vector of 1, in braces"),
            Some(count) => Error::invalid(format!("expected a vector of {count}, found {found}")),
            None => Error::invalid(format!("expected a scalar, found a vector of {found}")),
        };
        match operand {
            Operand::Vector(lanes) if !allows(lanes.len() as u32) => {
                Err(wrong_length(lanes.len() as u32))
            }
            Operand::Vector(lanes) => self.lanes(wanted, lanes),
            Operand::Name(name) if count.is_some() => {
                let lanes = match self.register_or_symbol(name)? {
                    Symbol::Storage(Storage { lanes, .. }) | Symbol::Special(_, lanes, _) => lanes,
                    _ => 1,
                };
                if allows(lanes) && (lanes > 1 || may_be_bare) {
                    self.named(wanted, name, lanes)
                } else {
                    Err(wrong_length(lanes))
                }
            }
            _ if allows(1) && may_be_bare => self.scalar(wanted, operand),
            _ => Err(wrong_length(1)),
        }
    }

    fn lanes(&self, wanted: Wanted, lanes: &[Operand<'_>]) -> Result<()> {
        if lanes.iter().all(|lane| *lane == Operand::Sink) {
            return Err(Error::invalid("a vector needs one register at least"));
        }
        // The lanes together have a type, and unlike types together are only bits.
        let (mut common, mut is_mixed) = (None::<Modifier>, false);
        for lane in lanes {
            if let Operand::Name(name) = lane
                && let Symbol::Storage(Storage { ty, .. }) = self.register_or_symbol(name)?
            {
                let first = *common.get_or_insert(ty);
                if first.number() != ty.number() {
                    return Err(self.error_at(name, "the lanes of a vector have the same width"));
                }
                is_mixed |= first.class() != ty.class();
            }
        }
        let untyped = is_mixed.then(|| Modifier::from_name(&format!("b{}", wanted.ty.number())));
        let traits = match wanted.has(Traits::SYMBOL) {
            true => wanted.traits,
            false => wanted.traits | Traits::SPECIAL,
        };
        let wanted = Wanted { ty: untyped.flatten().unwrap_or(wanted.ty), traits, ..wanted };
        lanes.iter().try_for_each(|lane| self.scalar(wanted, lane))
    }

    fn scalar(&self, wanted: Wanted, operand: &Operand<'_>) -> Result<()> {
        let is_source = !wanted.has(Traits::RESULT);
        match *operand {
            Operand::Name(name) => self.named(wanted, name, 1),
            Operand::Sink if wanted.has(Traits::SINK) => Ok(()),
            Operand::Constant(constant) if !wanted.has(Traits::RESULT | Traits::REGISTER) => {
                let fits = match (constant, wanted.ty.class()) {
                    (Constant::Int(_), class) => !matches!(class, Class::Float | Class::Raw),
                    (_, Class::Float) => matches!(wanted.ty, Modifier::F32 | Modifier::F64),
                    (Constant::F32(_), _) => {
                        wanted.ty.class() == Class::Bits && wanted.fits(Modifier::F32)
                    }
                    (Constant::F64(_), _) => {
                        wanted.ty.class() == Class::Bits && wanted.fits(Modifier::F64)
                    }
                };
                let kind = if let Constant::Int(_) = constant {
                    "an integer"
                } else {
                    "a floating-point number"
                };
                if fits { Ok(()) } else { Err(wanted.mismatch(kind)) }
            }
            Operand::Offset(name, _) if is_source => self.named(wanted, name, 1),
            Operand::Element(name, _) if wanted.has(Traits::SYMBOL) => self.named(wanted, name, 1),
            Operand::Not(name) if is_source && wanted.ty == Modifier::Pred => self.predicate(name),
            Operand::Negated(name) if is_source && wanted.has(Traits::SELECTOR) => {
                self.named(wanted, name, 1)
            }
            _ => Err(expected("a register", operand)),
        }
    }

    /// What a name stands for, where `.x` and its like pick a lane of a vector.
    pub(super) fn register_or_symbol(&self, name: &str) -> Result<Symbol> {
        let Some((base, lane)) = name.split_once('.') else { return self.lookup(name) };
        let index = ["xr", "yg", "zb", "wa"]
            .iter()
            .position(|names| lane.len() == 1 && names.contains(lane));
        let has_lane = |lanes: u32| lanes > 1 && index.is_some_and(|index| index < lanes as usize);
        match self.lookup(base)? {
            Symbol::Storage(storage) if has_lane(storage.lanes) => {
                let size = storage.size.map(|size| size / u64::from(storage.lanes));
                Ok(Symbol::Storage(Storage { lanes: 1, size, align: size.unwrap_or(1), ..storage }))
            }
            Symbol::Special(ty, lanes, needs) if has_lane(lanes) => {
                Ok(Symbol::Special(ty, 1, needs))
            }
            _ => Err(self.error_at(lane, format!("`{base}` has no part `.{lane}`"))),
        }
    }

    fn named(&self, wanted: Wanted, mut name: &str, lanes: u32) -> Result<()> {
        if wanted.has(Traits::SELECTOR | Traits::SELECTED) {
            match name.rsplit_once('.').filter(|(_, selector)| is_selector(selector)) {
                Some((register, _)) => name = register,
                None if wanted.has(Traits::SELECTED) => {
                    return Err(self.error_at(name, "expected a selector such as `.b0` or `.h1`"));
                }
                None => {}
            }
        }
        let refuse = |why| Err(self.error_at(name, format!("`{name}` {why}")));
        let (ty, own_lanes) = match self.register_or_symbol(name)? {
            Symbol::Storage(Storage { space: Space::Reg, ty, lanes, .. }) => (ty, lanes),
            Symbol::Special(..) if wanted.has(Traits::RESULT) => return refuse("is read-only"),
            Symbol::Special(..)
                if !wanted.has(Traits::SPECIAL | Traits::SYMBOL)
                    || wanted.ty.class() == Class::Float =>
            {
                return refuse("is a special register; read it with an integer `mov` first");
            }
            Symbol::Special(ty, lanes, requirement) => {
                self.require(format_args!("`{name}`"), requirement)?;
                let is_legacy = special::was_narrower(name.split('.').next().unwrap_or(name));
                (
                    if is_legacy && (16..ty.number()).contains(&wanted.bits()) {
                        wanted.ty
                    } else {
                        ty
                    },
                    lanes,
                )
            }
            Symbol::Storage(_) | Symbol::Function if !wanted.has(Traits::SYMBOL) => {
                return refuse("is not a register; load it, or take its address with `mov`");
            }
            Symbol::Storage(Storage { space: Space::Param, role: Role::Plain, .. }) => {
                return refuse("belongs to a call, and has no address");
            }
            Symbol::Storage(storage)
                if wanted.space.is_some_and(|space| space != storage.space) =>
            {
                return refuse("is in another state space");
            }
            Symbol::Storage(_) | Symbol::Function => {
                let is_integer =
                    matches!(wanted.ty.class(), Class::Bits | Class::Signed | Class::Unsigned);
                return if is_integer { Ok(()) } else { Err(wanted.mismatch("an address")) };
            }
            _ => return refuse("is a label"),
        };
        if own_lanes != lanes {
            return refuse("is a vector");
        }
        if wanted.fits(ty) {
            return Ok(());
        }
        Err(wanted
            .mismatch(format_args!("`{name}`, which is `{ty}`"))
            .at(self.module.span_of(name)))
    }
}

/// `b0`, `h10`, `b7654` and the like.
fn is_selector(text: &str) -> bool {
    let digits = |digits: &[u8], most, last| {
        (1..=most).contains(&digits.len())
            && digits.iter().all(|digit| (b'0'..=last).contains(digit))
    };
    match text.as_bytes() {
        [b'b', rest @ ..] => digits(rest, 4, b'7'),
        [b'h', rest @ ..] => digits(rest, 2, b'3'),
        _ => false,
    }
}
