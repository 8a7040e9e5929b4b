//! Inline assembly: its text, with the operands put in. LLVM: `EmitInlineAsmStr`.

use super::function::FunctionPrinter;
use super::joined::Counter;
use crate::machine::{AsmOperand, Inst, Operand};
use crate::{Error, Result};

/// What the text says at one `$`.
#[derive(Debug, PartialEq, Eq)]
enum Escape<'a> {
    Dollar,
    /// `$(`, `$|` and `$)` enclose a spelling for each assembler dialect. Ours is the first.
    OpenVariants,
    NextVariant,
    CloseVariants,
    /// `${:name}`
    Special(&'a str),
    /// `$N`, `${N}` or `${N:modifier}`
    Operand(usize, &'a str),
}

/// Reads the escape at the start of `text`, which follows a `$`, and gives what remains.
fn escape(text: &str) -> Option<(Escape<'_>, &str)> {
    let simple = match text.chars().next()? {
        '$' => Escape::Dollar,
        '(' => Escape::OpenVariants,
        '|' => Escape::NextVariant,
        ')' => Escape::CloseVariants,
        '{' => {
            let (inside, rest) = text[1..].split_once('}')?;
            return Some(match inside.split_once(':').unwrap_or((inside, "")) {
                ("", name) => (Escape::Special(name), rest),
                (number, modifier) => (Escape::Operand(number.parse().ok()?, modifier), rest),
            });
        }
        _ => {
            let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            return Some((Escape::Operand(number.parse().ok()?, ""), rest));
        }
    };
    Some((simple, &text[1..]))
}

impl FunctionPrinter<'_> {
    pub(super) fn inline_asm(&mut self, inst: Inst) -> Result<()> {
        let mf = self.mf;
        self.out.line("\t// begin inline asm");
        if let Some(asm) = mf.inline_asm_of(inst).filter(|asm| !asm.text.is_empty()) {
            let slots: Vec<_> = asm.slots().collect();
            self.out.push("\t");
            self.substitute(&asm.text, &slots, mf.operands(inst))?;
            self.out.end_line();
        }
        self.out.line("\t// end inline asm");
        Ok(())
    }

    fn substitute(
        &mut self,
        mut text: &str,
        slots: &[(AsmOperand, usize)],
        operands: &[Operand],
    ) -> Result<()> {
        let (mut variant, mut id) = (None, None);
        loop {
            let shown = variant.is_none_or(|variant| variant == 0);
            let (plain, rest) = text.split_once('$').map_or((text, None), |(a, b)| (a, Some(b)));
            self.out.push(if shown { plain } else { "" });
            let Some(rest) = rest else { return Ok(()) };
            let (escape, rest) = escape(rest).ok_or_else(|| {
                Error::invalid("inline assembly has a `$` that names no operand")
                    .help("write `$$` for a dollar sign")
            })?;
            text = rest;
            match escape {
                Escape::OpenVariants => variant = Some(0),
                Escape::NextVariant if variant.is_none() => _ = self.out.push("|"),
                Escape::NextVariant => variant = Some(1),
                Escape::CloseVariants if variant.is_none() => _ = self.out.push("}"),
                Escape::CloseVariants => variant = None,
                _ if !shown => {}
                Escape::Dollar => _ = self.out.push("$"),
                Escape::Special("comment") => _ = self.out.push("//"),
                Escape::Special("private") => {}
                Escape::Special("uid") => {
                    let id = *id.get_or_insert_with(|| self.count(Counter::AsmId));
                    self.hole(Counter::AsmId, id);
                }
                Escape::Special(name) => {
                    return Err(Error::invalid(format!("inline assembly has no `${{:{name}}}`")));
                }
                Escape::Operand(number, modifier) => {
                    let &(kind, index) = slots.get(number).ok_or_else(|| {
                        Error::invalid(format!("inline assembly has no operand `${number}`"))
                    })?;
                    self.asm_operand(kind, &operands[index..], modifier)?;
                }
            }
        }
    }

    /// LLVM: `PrintAsmOperand` and `PrintAsmMemoryOperand`.
    fn asm_operand(
        &mut self,
        kind: AsmOperand,
        operands: &[Operand],
        modifier: &str,
    ) -> Result<()> {
        match (kind, modifier, operands[0]) {
            (AsmOperand::Memory, "", base) | (_, "a", base @ Operand::Use(_)) => {
                self.out.push("[");
                self.operand(base)?;
                if modifier.is_empty() && operands[1] != Operand::Imm(0) {
                    self.out.push("+");
                    self.operand(operands[1])?;
                }
                self.out.push("]");
            }
            (_, "" | "r", value)
            | (_, "c" | "a", value @ (Operand::Imm(_) | Operand::Global(_))) => {
                self.operand(value)?;
            }
            (_, "n", Operand::Imm(number)) => _ = self.out.int(number.wrapping_neg()),
            _ => {
                let message = format!("modifier `{modifier}` does not suit its assembly operand");
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_read_up_to_their_end() {
        assert_eq!(escape("12, x"), Some((Escape::Operand(12, ""), ", x")));
        assert_eq!(escape("{3:c}0"), Some((Escape::Operand(3, "c"), "0")));
        assert_eq!(escape("{:uid}:"), Some((Escape::Special("uid"), ":")));
        assert_eq!(escape("$L"), Some((Escape::Dollar, "L")));
        for bad in ["", "x", "{1", "é"] {
            assert_eq!(escape(bad), None, "{bad}");
        }
    }
}
