//! The printer: runs an opcode's template over its operands. LLVM: `NVPTXInstPrinter`.
//!
//! The pieces of an instruction are a few bytes each, so a call to copy each would cost more than
//! all else. They go into a buffer on the stack by copies of a fixed size, which may write past a
//! piece's end, and reach the caller's string together.

use super::generated::{STEPS, Spelling, TEXT};
use super::table::{Step, Style};
use super::{Opcode, Operand, Reg};
use crate::run::run;

/// The size of a fixed copy.
const CHUNK: usize = 16;
/// A step that starts at or below this length cannot overrun the buffer.
const FLUSH_ABOVE: u32 = 160;

/// For each number below 1,000, its digits and in the last byte their count.
static DECIMALS: [[u8; 4]; 1000] = {
    let mut table = [[0; 4]; 1000];
    let mut number = 0;
    while number < table.len() {
        let [a, b, c] = three_digits(number as u64);
        table[number] = match number {
            0..10 => [c, 0, 0, 1],
            10..100 => [b, c, 0, 2],
            _ => [a, b, c, 3],
        };
        number += 1;
    }
    table
};

/// For each spelling and small value, the text if it fits, and in the last byte its length.
static SPELLED: [[[u8; 8]; 128]; Spelling::ALL.len()] = {
    let mut table = [[[0; 8]; 128]; Spelling::ALL.len()];
    let mut index = 0;
    while index < table.len() * 128 {
        let (spelling, value) = (index / 128, index % 128);
        if let Some(text) = Spelling::ALL[spelling].spell(value as i64) {
            table[spelling][value] = padded(text.as_bytes());
        }
        index += 1;
    }
    table
};

/// The steps of all templates in the form that prints quickest.
static QUICK_STEPS: [QuickStep; STEPS.len()] = {
    let mut table = [QuickStep { action: Action::Other, slot: 0, text: [0; _] }; STEPS.len()];
    let mut index = 0;
    while index < table.len() {
        let &Step(style, slot, packed) = &STEPS[index];
        let range = run(packed);
        let text = padded(TEXT.as_bytes().split_at(range.end).0.split_at(range.start).1);
        let action = match style {
            _ if range.end - range.start >= text.len() => Action::Other,
            Style::Plain => Action::Plain,
            Style::Address => Action::Address,
            Style::Spelled(spelling) => Action::Spell(spelling),
            _ => Action::Other,
        };
        table[index] = QuickStep { action, slot, text };
        index += 1;
    }
    table
};

#[derive(Clone, Copy)]
struct QuickStep {
    action: Action,
    slot: u8,
    text: [u8; 8],
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Action {
    Plain,
    Address,
    Spell(Spelling),
    /// A rare style or a long text, which only the [`Step`] has.
    Other,
}

/// `text` if it fits before the last byte, and there its length.
pub(super) const fn padded(text: &[u8]) -> [u8; 8] {
    let mut bytes = [0, 0, 0, 0, 0, 0, 0, u8::MAX];
    if text.len() < bytes.len() {
        bytes.split_at_mut(text.len()).0.copy_from_slice(text);
        bytes[7] = text.len() as u8;
    }
    bytes
}

const fn three_digits(number: u64) -> [u8; 3] {
    [b'0' + (number / 100) as u8, b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

/// Appends what `printInst` prints after its leading tab, for operands that suit `opcode`.
pub(super) fn print(out: &mut String, opcode: Opcode, mut operands: &[Operand]) {
    let mut printer = Printer::new(out);
    printer.inst(opcode, &mut operands);
    printer.flush();
}

/// The operands of one instruction. The code generator prints its own without converting them.
pub(crate) trait Operands {
    fn imm(&self, slot: usize) -> Option<i64>;
    /// Prints at most two numbers after its last [`Printer::string`].
    fn print(&mut self, slot: usize, printer: &mut Printer);
}

impl Operands for &[Operand] {
    #[inline]
    fn imm(&self, slot: usize) -> Option<i64> {
        self[slot].as_imm()
    }

    #[inline]
    fn print(&mut self, slot: usize, printer: &mut Printer) {
        printer.operand(&self[slot]);
    }
}

/// Text on its way to `out`, which it reaches on [`Self::flush`].
#[repr(C, align(16))]
pub(crate) struct Printer<'a> {
    /// No `u8` and chunk reach past its end, so copies need no bounds check.
    buffer: [u8; 256 + CHUNK],
    /// Always fits a `u8`, and is read as one. A whole word is faster to store and load again.
    len: u32,
    out: &'a mut String,
}

impl<'a> Printer<'a> {
    #[inline]
    pub(crate) fn new(out: &'a mut String) -> Self {
        Self { out, buffer: [0; _], len: 0 }
    }

    #[inline(never)]
    pub(crate) fn flush(&mut self) {
        // Whole chunks are checked many times as fast as single bytes.
        let len = usize::from(std::mem::take(&mut self.len) as u8);
        self.buffer[len..][..CHUNK].fill(0);
        let text = str::from_utf8(&self.buffer[..len.next_multiple_of(CHUNK)]);
        self.out.push_str(&text.expect("only whole strings are buffered")[..len]);
    }

    /// The length that `out` would have after a flush.
    #[cfg(feature = "codegen")]
    pub(crate) fn position(&self) -> usize {
        self.out.len() + usize::from(self.len as u8)
    }

    /// Prints the first `len` bytes of `chunk`.
    #[inline]
    fn chunk<const N: usize>(&mut self, chunk: [u8; N], len: u8) {
        self.buffer[usize::from(self.len as u8)..][..N].copy_from_slice(&chunk);
        self.len += u32::from(len);
    }

    /// Prints what [`padded`] has made.
    #[inline]
    fn padded(&mut self, text: [u8; 8]) {
        self.chunk(text, text[7]);
    }

    #[inline]
    pub(crate) fn ascii<const N: usize>(&mut self, text: &[u8; N]) {
        self.chunk(*text, N as u8);
    }

    #[inline(never)]
    pub(crate) fn string(&mut self, text: &str) {
        let start = usize::from(self.len as u8);
        if start + text.len() <= FLUSH_ABOVE as usize {
            self.buffer[start..][..text.len()].copy_from_slice(text.as_bytes());
            self.len += text.len() as u32;
        } else {
            self.flush();
            self.out.push_str(text);
        }
    }

    /// Prints a run of the tables' text, and leaves room for another step.
    #[inline(always)]
    fn text(&mut self, packed: u32) {
        let range = run(packed);
        if self.len > FLUSH_ABOVE - CHUNK as u32 {
            self.flush();
        }
        match TEXT
            .as_bytes()
            .get(range.start..range.start + CHUNK)
            .and_then(<[u8]>::first_chunk::<CHUNK>)
        {
            Some(chunk) if range.len() <= CHUNK => self.chunk(*chunk, range.len() as u8),
            _ => self.long_text(packed),
        }
    }

    #[inline(never)]
    fn long_text(&mut self, packed: u32) {
        self.string(&TEXT[run(packed)]);
    }

    #[inline]
    pub(crate) fn inst(&mut self, opcode: Opcode, operands: &mut impl Operands) {
        let row = opcode.row();
        self.text(row.head_run());
        let steps = run(row.steps_run());
        for (index, step) in (steps.start..).zip(&QUICK_STEPS[steps]) {
            if self.len > FLUSH_ABOVE {
                self.flush();
            }
            let slot = step.slot.into();
            match step.action {
                Action::Plain => operands.print(slot, self),
                Action::Spell(spelling) => {
                    self.spell(spelling, operands.imm(slot).unwrap_or_default());
                }
                Action::Address => self.address(Style::Address, operands, slot),
                Action::Other => {
                    self.any_step(&STEPS[index], operands);
                    continue;
                }
            }
            self.padded(step.text);
        }
        if self.len > FLUSH_ABOVE {
            self.flush();
        }
    }

    #[inline(never)]
    fn any_step(&mut self, step: &Step, operands: &mut impl Operands) {
        match step.style() {
            Style::Plain | Style::RegOrSink | Style::Prototype => operands.print(step.slot(), self),
            style @ (Style::Address | Style::AddressPair) => {
                self.address(style, operands, step.slot());
            }
            style => self.modifier(style, operands.imm(step.slot()).unwrap_or_default()),
        }
        self.text(step.text_run());
    }

    #[inline(always)]
    fn spell(&mut self, spelling: Spelling, value: i64) {
        match usize::try_from(value).ok().and_then(|value| SPELLED[spelling as usize].get(value)) {
            Some(&text @ [.., ..8]) => self.padded(text),
            _ => self.string(spelling.spell(value).unwrap_or_default()),
        }
    }

    fn address(&mut self, style: Style, operands: &mut impl Operands, slot: usize) {
        operands.print(slot, self);
        match style {
            Style::AddressPair => self.ascii(b", "),
            _ if operands.imm(slot + 1) == Some(0) => return,
            _ => self.ascii(b"+"),
        }
        operands.print(slot + 1, self);
    }

    #[inline]
    fn modifier(&mut self, style: Style, value: i64) {
        match style {
            Style::Spelled(spelling) => self.spell(spelling, value),
            Style::Plain
            | Style::RegOrSink
            | Style::Prototype
            | Style::Address
            | Style::AddressPair => {}
            Style::HexU => self.hex_literal(value),
            Style::Hex16 => self.hex_literal(value & 0xffff),
            Style::UsedBytes if value as u32 == u32::MAX => {}
            Style::UsedBytes => {
                self.string(".pragma \"used_bytes_mask ");
                self.hex(u64::from(value as u32));
                self.string("\";\n\t");
            }
            Style::ParamList => {
                for index in 0..value {
                    self.string(if index == 0 { "param" } else { ", param" });
                    self.decimal(index.unsigned_abs());
                }
            }
        }
    }

    #[inline]
    pub(crate) fn operand(&mut self, operand: &Operand) {
        match operand {
            Operand::Reg(reg) => self.reg(*reg),
            _ => self.constant(operand),
        }
    }

    #[inline(always)]
    pub(crate) fn reg(&mut self, reg: Reg) {
        match reg.number() {
            Some(number) => {
                self.padded(reg.padded_prefix());
                self.decimal(number.into());
            }
            None => self.string(reg.prefix()),
        }
    }

    #[inline(always)]
    pub(crate) fn integer(&mut self, value: i64) {
        self.chunk(*b"-", (value < 0).into());
        self.decimal(value.unsigned_abs());
    }

    fn constant(&mut self, operand: &Operand) {
        match operand {
            Operand::Reg(reg) => self.reg(*reg),
            Operand::Imm(value) => self.integer(*value),
            Operand::F16(bits) => self.float(b"0x", u64::from(*bits), 4),
            Operand::F32(bits) => self.float(b"0f", u64::from(*bits), 8),
            Operand::F64(bits) => self.float(b"0d", *bits, 16),
            Operand::Symbol(symbol) => match symbol.padded() {
                Some((bytes, len)) => self.chunk(bytes, len),
                None => self.string(symbol.as_str()),
            },
        }
    }

    #[inline(always)]
    pub(crate) fn decimal(&mut self, value: u64) {
        match usize::try_from(value).ok().and_then(|value| DECIMALS.get(value)) {
            Some(digits) => self.chunk(*digits, digits[3]),
            None => self.long_decimal(value),
        }
    }

    #[inline(never)]
    fn long_decimal(&mut self, value: u64) {
        self.decimal(value / 1000);
        let digits = u32::from_le_bytes(DECIMALS[(value % 1000) as usize]);
        let zeros = u32::from_le_bytes(*b"0000");
        self.chunk((digits << (8 * (3 - (digits >> 24))) | zeros).to_le_bytes(), 3);
    }

    fn nibbles(&mut self, value: u64, count: u32, digits: &[u8; 16]) {
        for index in (0..count).rev() {
            self.ascii(&[digits[(value >> (4 * index)) as usize & 15]]);
        }
    }

    fn float(&mut self, prefix: &[u8; 2], bits: u64, nibbles: u32) {
        self.ascii(prefix);
        self.nibbles(bits, nibbles, b"0123456789ABCDEF");
    }

    fn hex(&mut self, value: u64) {
        self.ascii(b"0x");
        self.nibbles(value, (value | 1).ilog2() / 4 + 1, b"0123456789abcdef");
    }

    fn hex_literal(&mut self, value: i64) {
        self.chunk(*b"-", (value < 0).into());
        self.hex(value.unsigned_abs());
        self.ascii(b"U");
    }
}
