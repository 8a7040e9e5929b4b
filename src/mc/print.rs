//! The printer: runs an opcode's template over its operands. LLVM: `NVPTXInstPrinter`.

use super::table::Style;
use super::{Opcode, Operand};

/// Appends what `printInst` prints, but for its leading tab.
pub(crate) fn print(out: &mut String, opcode: Opcode, operands: &[Operand]) {
    let row = opcode.row();
    out.push_str(row.head());
    for step in row.steps() {
        let operand = &operands[step.slot()];
        let value = operand.as_imm().unwrap_or_default();
        match step.style() {
            Style::Plain | Style::RegOrSink | Style::Prototype => print_operand(out, operand),
            Style::Address => {
                print_operand(out, operand);
                let offset = &operands[step.slot() + 1];
                if offset.as_imm() != Some(0) {
                    out.push('+');
                    print_operand(out, offset);
                }
            }
            Style::AddressPair => {
                print_operand(out, operand);
                out.push_str(", ");
                print_operand(out, &operands[step.slot() + 1]);
            }
            Style::Spelled(spelling) => out.push_str(spelling.spell(value).unwrap_or_default()),
            Style::HexU => print_hex_literal(out, value),
            Style::Hex16 => print_hex_literal(out, value & 0xffff),
            Style::UsedBytes if value as u32 == u32::MAX => {}
            Style::UsedBytes => {
                out.push_str(".pragma \"used_bytes_mask ");
                print_hex(out, u64::from(value as u32));
                out.push_str("\";\n\t");
            }
            Style::ParamList => {
                for index in 0..value {
                    out.push_str(if index == 0 { "param" } else { ", param" });
                    print_decimal(out, index.unsigned_abs());
                }
            }
        }
        out.push_str(step.text());
    }
}

#[inline]
pub(super) fn print_operand(out: &mut String, operand: &Operand) {
    match operand {
        Operand::Reg(reg) => {
            out.push_str(reg.prefix());
            if let Some(number) = reg.number() {
                print_decimal(out, number.into());
            }
        }
        Operand::Imm(value) => {
            if *value < 0 {
                out.push('-');
            }
            print_decimal(out, value.unsigned_abs());
        }
        Operand::F16(bits) => print_float(out, "0x", u64::from(*bits), 4),
        Operand::F32(bits) => print_float(out, "0f", u64::from(*bits), 8),
        Operand::F64(bits) => print_float(out, "0d", *bits, 16),
        Operand::Symbol(symbol) => out.push_str(symbol.as_str()),
    }
}

fn print_decimal(out: &mut String, value: u64) {
    if value >= 10 {
        print_decimal(out, value / 10);
    }
    out.push(char::from(b'0' + (value % 10) as u8));
}

fn print_nibbles(out: &mut String, value: u64, count: u32, digits: &[u8; 16]) {
    for index in (0..count).rev() {
        out.push(char::from(digits[(value >> (4 * index)) as usize & 15]));
    }
}

fn print_float(out: &mut String, prefix: &str, bits: u64, nibbles: u32) {
    out.push_str(prefix);
    print_nibbles(out, bits, nibbles, b"0123456789ABCDEF");
}

fn print_hex(out: &mut String, value: u64) {
    out.push_str("0x");
    print_nibbles(out, value, (value | 1).ilog2() / 4 + 1, b"0123456789abcdef");
}

fn print_hex_literal(out: &mut String, value: i64) {
    if value < 0 {
        out.push('-');
    }
    print_hex(out, value.unsigned_abs());
    out.push('U');
}
