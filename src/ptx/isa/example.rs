//! An instruction to show for each form, with registers that are named after their types.

use super::shape::{Count, Handle, Literal, Shape, Traits, Value};
use super::{Class, Form, Modifier, Variant};
use crate::ptx::{Instruction, Operand};

const REGISTERS: [&str; 16] = [
    "%pred", "%b8", "%b16", "%b32", "%b64", "%b128", "%u16", "%u32", "%u64", "%s16", "%s32",
    "%s64", "%f16", "%f16x2", "%f32", "%f64",
];

impl Form {
    /// The variant with the first choice of each obligatory slot, and no other modifier.
    pub fn simplest(self) -> Variant {
        let choices = self.slots().filter(|slot| !slot.is_optional()).map(|s| s.choices().next());
        let modifiers: Vec<_> = choices.flatten().map(|choice| choice.0).collect();
        self.with(&modifiers).expect("a form is filled by its own choices")
    }
}

impl Variant {
    /// An instruction of this variant, without its optional operands.
    ///
    /// A register is named after its type, as `%f32` is. The other names are `label`, `targets`
    /// and `function`.
    pub fn example(&self) -> Instruction<'static> {
        let instruction = Instruction::new(self.form.mnemonic(), self.modifiers());
        let shapes = self.operands().filter(|(_, optional)| !optional);
        shapes.fold(instruction, |instruction, (shape, _)| {
            instruction.with_operand(self.sample(shape))
        })
    }

    fn sample(&self, shape: Shape) -> Operand<'static> {
        match shape {
            Shape::Value(value) => self.sample_value(value),
            Shape::Literal(Literal::Any) => 1.into(),
            Shape::Literal(Literal::Range(first, _) | Literal::OneOf([first, ..])) => {
                i64::from(first).into()
            }
            Shape::Address(_) | Shape::Tuple(_, None) => Operand::Address(Some("%b64"), 0),
            Shape::TensorMemory => Operand::Address(Some("%b32"), 0),
            Shape::Tuple(handle, Some(mut at)) => {
                if handle != Handle::TensorMap && self.count(at.count) == Some(3) {
                    at.count = Count::Exactly(4);
                }
                Operand::Tuple(vec!["%b64".into(), self.sample_value(at)])
            }
            Shape::Sink => Operand::Sink,
            Shape::Label => "label".into(),
            Shape::Targets => "targets".into(),
            Shape::Call => "function".into(),
        }
    }

    fn sample_value(&self, Value { ty, count, traits }: Value) -> Operand<'static> {
        let ty = self.pick(ty).unwrap_or(Modifier::B32);
        let bits = ty.number() << u32::from(traits.contains(Traits::DOUBLE));
        let named = |name: &str| REGISTERS.into_iter().find(|register| &register[1..] == name);
        let typed = named(ty.name()).filter(|_| bits == ty.number() && ty.class() != Class::Raw);
        let register = match typed.or_else(|| named(&format!("b{bits}"))) {
            _ if traits.contains(Traits::SELECTED) => "%u32.b0",
            register => register.unwrap_or("%b32"),
        };
        let operand = match self.count(count) {
            Some(count) => Operand::Vector(vec![register.into(); count as usize]),
            None => register.into(),
        };
        if traits.contains(Traits::PAIRED) {
            Operand::Pair(Box::new(operand), "%pred")
        } else {
            operand
        }
    }
}
