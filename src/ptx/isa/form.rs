//! Forms, and how the modifiers of an instruction select them.

use std::fmt;
use std::ops::RangeInclusive;

use super::generated::forms::{CHOICES, FORMS, LISTS, OPERANDS, REQUIREMENTS, SLOTS};
use super::shape::{Count, Handle, Pick, Presence, Shape, Traits, Value};
use super::{Class, Mnemonic, Modifier, Platform, Requirement};

const MAX_SLOTS: usize = 16;

/// The mnemonic, the slots and the operands as ranges of `LISTS`, the requirement, and the
/// architecture and version from which, together, the form is gone.
pub(super) struct Row(pub Mnemonic, pub [u16; 2], pub [u16; 2], pub u8, pub Option<(u8, u8)>);

/// A place in a [`Form`] for one modifier out of a few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    start: u16,
    end: u16,
    optional: bool,
}

impl Slot {
    pub(super) const fn row(start: u16, end: u16, optional: bool) -> Self {
        Self { start, end, optional }
    }

    /// Whether the slot may stay empty.
    pub fn is_optional(self) -> bool {
        self.optional
    }

    /// The modifiers that fit, each with what it requires beyond the form.
    pub fn choices(self) -> impl ExactSizeIterator<Item = (Modifier, Requirement)> + Clone {
        let choices = CHOICES[self.start.into()..self.end.into()].iter();
        choices.map(|&(modifier, requirement)| (modifier, REQUIREMENTS[usize::from(requirement)]))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.choices().map(|choice| choice.0.name()).collect();
        match (self.optional, &names[..]) {
            (true, _) => write!(f, "{{.{}}}", names.join("|")),
            (false, [name]) => write!(f, ".{name}"),
            (false, _) => write!(f, ".({})", names.join("|")),
        }
    }
}

/// One row of the ISA's table. Prints as a synopsis, with what is optional in braces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form(pub(super) u16);

impl Form {
    /// The forms of an instruction that have all the modifiers in `name`, such as `ld.global.nc`.
    /// The beginning of longer mnemonics, such as `mbarrier`, gives the forms of all of them.
    pub fn search(name: &str) -> Vec<Self> {
        let own = Self::with_modifiers_of(name).filter(|forms| !forms.is_empty());
        own.unwrap_or_else(|| {
            let extends = |m: &Mnemonic| {
                m.name().strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', ':']))
            };
            Mnemonic::all().filter(extends).flat_map(Mnemonic::forms).collect()
        })
    }

    fn with_modifiers_of(name: &str) -> Option<Vec<Self>> {
        let (mnemonic, words) = Mnemonic::split(name)?;
        let modifiers: Vec<_> = words.map(Modifier::from_name).collect();
        let has_all = |form: &Self| modifiers.iter().all(|m| m.is_some_and(|m| form.offers(m)));
        Some(mnemonic.forms().filter(has_all).collect())
    }

    fn row(self) -> &'static Row {
        &FORMS[usize::from(self.0)]
    }

    /// The instruction that this is a form of.
    pub fn mnemonic(self) -> Mnemonic {
        self.row().0
    }

    /// The places for modifiers, in their usual order.
    pub fn slots(self) -> impl ExactSizeIterator<Item = Slot> + Clone {
        list(self.row().1).map(|index| SLOTS[index])
    }

    /// What the form requires whatever its modifiers.
    pub fn requirement(self) -> Requirement {
        REQUIREMENTS[usize::from(self.row().3)]
    }

    /// The numbers of the architecture and the PTX version from which, together, the form is gone.
    pub fn removed_in(self) -> Option<(u32, u32)> {
        self.row().4.map(|(sm, ptx)| (sm.max(10).into(), ptx.into()))
    }

    /// The form with these modifiers, if they fill it.
    ///
    /// Their order matters only among types, among state spaces and among layouts.
    pub fn with(self, modifiers: &[Modifier]) -> Option<Variant> {
        self.fill(modifiers).filter(|variant| variant.missing().is_none())
    }

    /// As [`Self::with`], but obligatory slots may stay empty.
    pub(in crate::ptx) fn fill(self, modifiers: &[Modifier]) -> Option<Variant> {
        let (filled, requirement) = ([None; MAX_SLOTS], self.requirement());
        let mut variant = Variant { form: self, filled, requirement };
        let (mut next_type, mut next_space, mut next_layout) = (0, 0, 0);
        for &modifier in modifiers {
            let next = match modifier.class() {
                Class::Other => &mut 0,
                Class::Space => &mut next_space,
                Class::Layout => &mut next_layout,
                _ => &mut next_type,
            };
            let mut free =
                self.slots().enumerate().skip(*next).filter(|s| variant.filled[s.0].is_none());
            let (index, (_, requirement)) = free.find_map(|(index, slot)| {
                Some((index, slot.choices().find(|choice| choice.0 == modifier)?))
            })?;
            variant.filled[index] = Some(modifier);
            variant.requirement = variant.requirement.and(requirement);
            *next = index + 1;
        }
        Some(variant)
    }

    pub(in crate::ptx) fn offers(self, modifier: Modifier) -> bool {
        self.slots().flat_map(Slot::choices).any(|choice| choice.0 == modifier)
    }

    fn operands(self) -> impl Iterator<Item = (Shape, Presence)> + Clone {
        list(self.row().2).map(|index| OPERANDS[index])
    }

    /// A modifier for the synopsis: itself, or the name of its slot among the form's types.
    fn describe(self, pick: Pick) -> String {
        let index = match pick {
            Pick::Fixed(modifier) => return modifier.name().into(),
            Pick::At(index) => usize::from(index),
        };
        let is_open = |slot: &Slot| {
            slot.choices().len() > 1 && slot.choices().all(|choice| choice.0.class().is_type())
        };
        let before = self.slots().take(index).filter(is_open).count();
        match self.slots().nth(index).filter(|slot| !is_open(slot)).and_then(|s| s.choices().next())
        {
            Some((only, _)) => only.name().into(),
            None if self.slots().filter(is_open).count() == 1 => "type".into(),
            None => format!("type{}", before + 1),
        }
    }

    fn describe_value(self, Value { ty, count, traits }: Value) -> String {
        let mark = |flags, text| if traits.intersects(flags) { text } else { "" };
        let count = match count {
            Count::Scalar => String::new(),
            Count::Exactly(count) => format!("*{count}"),
            Count::Short | Count::Scaled(..) => "*n".into(),
        };
        let marks = [
            mark(Traits::SELECTOR | Traits::SELECTED, ".sel"),
            mark(Traits::MAY_PAIR, "{|pred}"),
            mark(Traits::PAIRED, "|pred"),
        ];
        let role = [mark(Traits::RESULT, "out "), mark(Traits::DOUBLE, "wide ")];
        [role.concat(), self.describe(ty), count, marks.concat()].concat()
    }
}

fn list([start, end]: [u16; 2]) -> impl ExactSizeIterator<Item = usize> + Clone {
    LISTS[start.into()..end.into()].iter().map(|&index| index.into())
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.mnemonic().fmt(f)?;
        self.slots().try_for_each(|slot| slot.fmt(f))?;
        for (index, (shape, presence)) in self.operands().enumerate() {
            let text = match shape {
                Shape::Value(value) => self.describe_value(value),
                Shape::Literal(literal) => literal.to_string(),
                Shape::Address(_) => "[address]".into(),
                Shape::TensorMemory => "[tensor memory]".into(),
                Shape::Tuple(handle, at) => {
                    let at =
                        at.map(|at| format!(", {}", self.describe_value(at))).unwrap_or_default();
                    match handle {
                        Handle::Texture => format!("[texture{at}]"),
                        Handle::Surface => format!("[surface{at}]"),
                        Handle::TensorMap => format!("[tensor map{at}]"),
                    }
                }
                Shape::Sink => "_".into(),
                Shape::Label => "label".into(),
                Shape::Targets => "branch targets".into(),
                Shape::Call => "{(results), }function{, (arguments)}{, prototype}".into(),
            };
            let comma = if index == 0 { " " } else { ", " };
            match presence {
                Presence::Always => write!(f, "{comma}{text}")?,
                _ => write!(f, "{{{comma}{text}}}")?,
            }
        }
        Ok(())
    }
}

/// A [`Form`] with its modifiers chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub(in crate::ptx) form: Form,
    filled: [Option<Modifier>; MAX_SLOTS],
    requirement: Requirement,
}

impl Variant {
    /// The form.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The modifiers, in their usual order.
    pub fn modifiers(&self) -> impl Iterator<Item = Modifier> + use<> {
        self.filled.into_iter().flatten()
    }

    /// What the form and the modifiers require together.
    pub fn requirement(&self) -> Requirement {
        self.requirement
    }

    /// The first obligatory slot that is empty.
    pub(in crate::ptx) fn missing(&self) -> Option<Slot> {
        let mut slots = self.form.slots().zip(self.filled);
        slots.find(|(slot, filled)| !slot.optional && filled.is_none()).map(|(slot, _)| slot)
    }

    pub(in crate::ptx) fn is_removed(&self, platform: Platform) -> bool {
        self.form.removed_in().is_some_and(|(sm, ptx)| platform.sm >= sm && platform.ptx >= ptx)
    }

    pub(in crate::ptx) fn pick(&self, pick: Pick) -> Option<Modifier> {
        match pick {
            Pick::At(index) => self.filled[usize::from(index)],
            Pick::Fixed(modifier) => Some(modifier),
        }
    }

    /// The length of a vector, or `None` for a scalar.
    pub(in crate::ptx) fn count(&self, count: Count) -> Option<u32> {
        match count {
            Count::Scalar => None,
            Count::Short => Some(4),
            Count::Exactly(count) => Some(count.into()),
            Count::Scaled(slot, times, over, minus) => {
                let number = self.pick(Pick::At(slot))?.number();
                Some(number * u32::from(times) / u32::from(over) - u32::from(minus))
            }
        }
    }

    /// The operands that these modifiers call for, and whether each may be left out.
    pub(in crate::ptx) fn operands(&self) -> impl Iterator<Item = (Shape, bool)> + Clone {
        let operands = self.form.operands().filter(|(_, presence)| match presence {
            Presence::With(slot) => self.pick(Pick::At(*slot)).is_some(),
            _ => true,
        });
        operands.map(|(shape, presence)| (shape, presence == Presence::Optional))
    }

    pub(in crate::ptx) fn arity(&self) -> RangeInclusive<usize> {
        if self.form.mnemonic() == Mnemonic::Call {
            return 1..=4;
        }
        self.operands().filter(|operand| !operand.1).count()..=self.operands().count()
    }
}

/// The variants that an instruction's name stands for; `None` if a word in it is unknown.
pub(in crate::ptx) fn resolve(name: &str) -> Option<Vec<Variant>> {
    let (mnemonic, words) = Mnemonic::split(name)?;
    let modifiers = words.map(Modifier::from_name).collect::<Option<Vec<_>>>()?;
    Some(mnemonic.forms().filter_map(|form| form.with(&modifiers)).collect())
}
