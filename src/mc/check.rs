//! Whether operands suit an opcode: the one rule behind construction and matching.

use super::table::{Step, Style};
use super::{Opcode, OpcodeFlags, Operand, OperandKind, Reg, RegClass, Tables};
use crate::{Error, Result};

/// More than any GPU takes, and few enough to print.
const MAX_CALL_ARGUMENTS: i64 = 1 << 16;

/// How well an operand suits its slot, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Exact,
    /// Allowed, though another opcode may be meant.
    Loose,
    Wrong,
}

pub(super) fn operands(opcode: Opcode, operands: &[Operand]) -> Result<()> {
    if !opcode.is_printable() {
        return Err(Error::invalid(format!("`{opcode}` is a pseudo-instruction without text")));
    }
    let (least, most) = operand_counts(opcode);
    if !(least..=most).contains(&operands.len()) {
        let bound = if least == most {
            ""
        } else if operands.len() < least {
            "at least "
        } else {
            "at most "
        };
        let (count, found) = (operands.len().clamp(least, most), operands.len());
        let message = format!("wrong operand count: `{opcode}` takes {bound}{count}, not {found}");
        return Err(Error::invalid(message));
    }
    for step in opcode.row().steps() {
        let (slot, operand) = (step.slot(), &operands[step.slot()]);
        if fit(opcode, step, operand) == Fit::Wrong {
            let expected = expectation(opcode, step);
            return Err(Error::invalid(format!(
                "wrong operand kind: operand {slot} of `{opcode}` must be {expected}, not `{operand}`"
            )));
        }
    }
    Ok(())
}

/// Only the default set has descriptors of its own. In another, operands past the last one that
/// is printed are a guess, so they may be left out.
fn operand_counts(opcode: Opcode) -> (usize, usize) {
    let described = opcode.operands().len();
    let is_open = opcode.flags().intersects(OpcodeFlags::VARIADIC | OpcodeFlags::UNDESCRIBED);
    let most = if is_open { usize::MAX } else { described };
    if opcode.tables() == Tables::default() {
        return (described, most);
    }
    let ends = opcode.row().steps().iter().map(|step| step.slot() + step.style().width());
    (ends.max().unwrap_or(0).max(opcode.num_defs()), most)
}

/// How well `operand` suits the slot that `step` prints.
pub(super) fn fit(opcode: Opcode, step: &Step, operand: &Operand) -> Fit {
    let value = operand.as_imm();
    let suits = match step.style() {
        Style::Spelled(spelling) => value.is_some_and(|value| spelling.spell(value).is_some()),
        Style::ParamList => value.is_some_and(|count| (0..=MAX_CALL_ARGUMENTS).contains(&count)),
        Style::HexU | Style::Hex16 | Style::UsedBytes => value.is_some(),
        Style::Prototype => operand.as_symbol().is_some(),
        Style::RegOrSink if *operand == Operand::Reg(Reg::SINK) => true,
        _ => {
            let fit = kind_fit(opcode.operands()[step.slot()], operand);
            return if fit == Fit::Wrong && has_guessed_classes(opcode) { Fit::Loose } else { fit };
        }
    };
    if suits { Fit::Exact } else { Fit::Wrong }
}

/// An anonymous opcode outside the default set has the classes of one that merely prints alike.
fn has_guessed_classes(opcode: Opcode) -> bool {
    opcode.tables() != Tables::default() && opcode.name() != opcode.readable_name()
}

fn kind_fit(kind: OperandKind, operand: &Operand) -> Fit {
    use OperandKind::{Imm, RegOrImm, SpecialReg};
    match (kind, operand) {
        (OperandKind::Reg(class), Operand::Reg(reg)) if is_in(*reg, class) => Fit::Exact,
        (RegOrImm(class), Operand::Reg(reg)) if is_in(*reg, class) => Fit::Loose,
        (SpecialReg, Operand::Reg(reg)) if reg.is_special() => Fit::Exact,
        (OperandKind::Reg(_) | RegOrImm(_) | SpecialReg | Imm, Operand::Reg(_)) => Fit::Wrong,
        (OperandKind::Reg(_), Operand::Symbol(_)) => Fit::Loose,
        (OperandKind::Reg(_) | SpecialReg, _) => Fit::Wrong,
        _ => Fit::Exact,
    }
}

fn is_in(reg: Reg, class: RegClass) -> bool {
    let is_pointer = reg.is_special() && matches!(class, RegClass::B32 | RegClass::B64);
    reg.class().map_or(is_pointer, |own| own == class)
}

/// What would suit the slot that `step` prints, for an error message.
pub(super) fn expectation(opcode: Opcode, step: &Step) -> String {
    let register =
        |class: RegClass| format!("a {} register ({}N)", class.ptx_type(), class.prefix());
    match (step.style(), opcode.operands()[step.slot()]) {
        (_, OperandKind::Modifier(kind)) => format!("a {kind:?} that this opcode can spell"),
        (Style::ParamList, _) => format!("a count of up to {MAX_CALL_ARGUMENTS} arguments"),
        (Style::HexU | Style::Hex16 | Style::UsedBytes, _) => "an integer".to_owned(),
        (Style::Prototype, _) => "a symbol".to_owned(),
        (_, OperandKind::Reg(class)) => register(class),
        (_, OperandKind::RegOrImm(class)) => register(class) + " or an immediate",
        (_, OperandKind::SpecialReg) => "a special register".to_owned(),
        _ => "an immediate".to_owned(),
    }
}
