//! Runs one opcode's template backwards: the inverse of the printer, style by style.

use smallvec::SmallVec;

use super::scan::{Scanner, USED_BYTES_PRAGMA};
use crate::mc::generated::Spelling;
use crate::mc::inst::Operands;
use crate::mc::table::{Step, Style};
use crate::mc::{Opcode, Operand, OperandKind, Reg, Symbol};

/// Why an opcode does not print a text.
pub(super) enum Failure {
    /// The text stops following the template at `position`.
    Shape { position: usize, expected: Expected },
    /// The text follows the template, but an operand does not suit its slot.
    Kind { step: &'static Step, found: Operand },
}

pub(super) enum Expected {
    Text(&'static str),
    Operand,
    /// The operand that was given for the same slot before.
    Repetition,
    End,
}

/// What is known about one operand.
#[derive(Clone)]
enum Slot {
    Unseen,
    Operand(Operand),
    /// A bit for each value of a modifier that agrees with its spellings so far.
    Values(u128),
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    /// The text before it was made canonical.
    verbatim: &'a str,
    slots: SmallVec<[Slot; 12]>,
}

/// The operands with which `opcode` prints the text, whether or not they suit it.
pub(super) fn read(opcode: Opcode, canonical: &str, verbatim: &str) -> Result<Operands, Failure> {
    let kinds = opcode.operands();
    let mut reader = Reader { scanner: Scanner::new(canonical), verbatim, slots: SmallVec::new() };
    if let Err(expected) = reader.template(opcode) {
        return Err(Failure::Shape { position: reader.scanner.position, expected });
    }
    let operands = reader.slots.into_iter().zip(kinds).map(|(slot, kind)| match (slot, kind) {
        (Slot::Operand(operand), _) => operand,
        (Slot::Values(values), _) => values.trailing_zeros().into(),
        (Slot::Unseen, OperandKind::Reg(class)) => Reg::new(*class, 0).into(),
        (Slot::Unseen, _) => Operand::Imm(0),
    });
    Ok(operands.collect())
}

impl Reader<'_> {
    fn template(&mut self, opcode: Opcode) -> Result<(), Expected> {
        self.literal(opcode.row().head())?;
        self.slots.resize(opcode.operands().len(), Slot::Unseen);
        for step in opcode.row().steps() {
            self.step(step.style(), step.slot())?;
            self.literal(step.text())?;
        }
        if self.scanner.rest().is_empty() { Ok(()) } else { Err(Expected::End) }
    }

    fn literal(&mut self, text: &'static str) -> Result<(), Expected> {
        self.scanner.literal(text).map_err(Expected::Text)
    }

    fn set(&mut self, slot: usize, operand: Option<Operand>) -> Result<(), Expected> {
        let operand = operand.ok_or(Expected::Operand)?;
        if matches!(&self.slots[slot], Slot::Operand(earlier) if *earlier != operand) {
            return Err(Expected::Repetition);
        }
        self.slots[slot] = Slot::Operand(operand);
        Ok(())
    }

    fn step(&mut self, style: Style, slot: usize) -> Result<(), Expected> {
        let scanner = &mut self.scanner;
        let operand = match style {
            Style::Spelled(spelling) => return self.modifier(spelling, slot),
            Style::Plain | Style::RegOrSink => scanner.expression(),
            Style::Address | Style::AddressPair => {
                let base = scanner.term();
                self.set(slot, base)?;
                let offset = self.offset(style)?;
                return self.set(slot + 1, offset);
            }
            Style::HexU | Style::Hex16 => scanner.integer().map(Operand::Imm),
            Style::UsedBytes if scanner.eat(USED_BYTES_PRAGMA) => {
                let mask = scanner.integer();
                self.literal("\";")?;
                mask.map(Operand::Imm)
            }
            Style::UsedBytes => Some(Operand::Imm(-1)),
            Style::ParamList => Some(self.param_count().into()),
            Style::Prototype => self.prototype(),
        };
        self.set(slot, operand)
    }

    fn offset(&mut self, style: Style) -> Result<Option<Operand>, Expected> {
        if style == Style::AddressPair {
            self.literal(",")?;
        } else if !self.scanner.eat("+") && !self.scanner.rest().starts_with('-') {
            return Ok(Some(Operand::Imm(0)));
        }
        Ok(self.scanner.expression())
    }

    /// Takes the longest spelling that is there. No template needs a shorter one instead.
    fn modifier(&mut self, spelling: Spelling, slot: usize) -> Result<(), Expected> {
        let allowed = if let Slot::Values(values) = self.slots[slot] { values } else { u128::MAX };
        let present = spelling.choices().iter().filter_map(|&(text, values)| {
            let mut ahead = self.scanner;
            let is_there = values & allowed != 0 && ahead.literal(text).is_ok();
            // `.sat` is not the start of `.satfinite`.
            let is_cut = text.starts_with('.') && ahead.is_in_word();
            (is_there && !is_cut).then_some((ahead, values))
        });
        let (ahead, values) =
            present.max_by_key(|(ahead, _)| ahead.position).ok_or(Expected::Operand)?;
        (self.scanner, self.slots[slot]) = (ahead, Slot::Values(values & allowed));
        Ok(())
    }

    fn param_count(&mut self) -> i64 {
        let mut count = 0;
        loop {
            let mut ahead = self.scanner;
            if !ahead.eat(if count == 0 { "param" } else { ",param" })
                || ahead.integer() != Some(count)
            {
                return count;
            }
            self.scanner = ahead;
            count += 1;
        }
    }

    /// The whole text, if it declares a prototype or is a lone name.
    fn prototype(&mut self) -> Option<Operand> {
        let name = self.scanner.term()?;
        let rest = self.scanner.rest();
        if rest.starts_with(":.callprototype") && rest.find(';') == Some(rest.len() - 1) {
            self.scanner.position += rest.len();
            return Some(Symbol::new(self.verbatim).into());
        }
        name.as_symbol().is_some_and(|name| !name.contains('.')).then_some(name)
    }
}
