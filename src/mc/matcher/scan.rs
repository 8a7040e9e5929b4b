//! Reads tokens and operands from text in *canonical form*, which has no white space but for one
//! space between two words.

use std::str::FromStr;

use crate::mc::{Operand, Reg, Symbol};
use crate::{Error, Result};

pub(super) const USED_BYTES_PRAGMA: &str = ".pragma\"used_bytes_mask ";

pub(super) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// What follows the comment that opens `text`, if one does.
pub(super) fn after_comment(text: &str) -> Option<&str> {
    let end =
        [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| text.starts_with(start))?.1;
    Some(text[2..].split_once(end).map_or("", |(_, rest)| rest))
}

pub(super) fn canonical(mut text: &str, drop_comments: bool) -> String {
    let mut out = String::with_capacity(text.len());
    let mut after_gap = false;
    while let Some(c) = text.chars().next() {
        if drop_comments && let Some(rest) = after_comment(text) {
            (text, after_gap) = (rest, true);
            continue;
        }
        text = &text[c.len_utf8()..];
        if !c.is_ascii_whitespace() {
            if after_gap && is_word(c) && out.ends_with(is_word) {
                out.push(' ');
            }
            out.push(c);
        }
        after_gap = c.is_ascii_whitespace();
    }
    out
}

/// The dotted word that opens an instruction after any pragma, or else its first character.
pub(super) fn mnemonic(mut text: &str) -> &str {
    if text.starts_with(USED_BYTES_PRAGMA) {
        text = text.split_once(';').map_or(text, |(_, rest)| rest);
    }
    match text.chars().next() {
        Some(first) if !is_word(first) => &text[..first.len_utf8()],
        _ => text.split(|c| !is_word(c) && c != '.' && c != ':').next().unwrap_or_default(),
    }
}

/// A position in canonical text. A method that fails leaves it where the text stops fitting.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub position: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// Whether the position is inside a word, as before the width of `ld.b32`.
    pub fn is_in_word(&self) -> bool {
        self.text[..self.position].ends_with(is_word) && self.rest().starts_with(is_word)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.position += if found { token.len() } else { 0 };
        found
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let taken = self.rest().split(|c| !test(c)).next().unwrap_or_default();
        self.position += taken.len();
        taken
    }

    /// Reads a template's fixed text. The error is the part of it that is not there.
    pub fn literal<'t>(&mut self, literal: &'t str) -> Result<(), &'t str> {
        for (index, byte) in literal.bytes().enumerate() {
            let next = self.text.as_bytes().get(self.position).copied();
            if next == Some(if byte.is_ascii_whitespace() { b' ' } else { byte }) {
                self.position += 1;
            } else if !byte.is_ascii_whitespace() || self.is_in_word() {
                return Err(&literal[index..]);
            }
        }
        Ok(())
    }

    /// An integer in any of PTX's bases. Values up to 2^64 wrap, as in LLVM's operands.
    pub fn integer(&mut self) -> Option<i64> {
        let negative = self.eat("-");
        let word = self.take_while(is_word);
        let digits = word.strip_suffix('U').unwrap_or(word);
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x" | "0X", rest)) => (16, rest),
            Some(("0b" | "0B", rest)) => (2, rest),
            _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
        };
        let value = u64::from_str_radix(digits, radix).ok()? as i64;
        Some(if negative { value.wrapping_neg() } else { value })
    }

    /// A register, a number or a name.
    pub fn term(&mut self) -> Option<Operand> {
        let first = self.rest().chars().next()?;
        if self.is_in_word() || first == '-' {
            return self.integer().map(Operand::Imm);
        }
        let mut ahead = *self;
        ahead.eat("%");
        if ahead.take_while(|c| is_word(c) || c == '.').is_empty() || first == '.' {
            return None;
        }
        let mut word = &self.text[self.position..ahead.position];
        let float = float(word);
        if first.is_ascii_digit() && float.is_none() {
            return self.integer().map(Operand::Imm);
        }
        if word == "generic" && ahead.eat("(") {
            ahead.take_while(is_word);
            ahead.eat(")").then_some(())?;
            word = &self.text[self.position..ahead.position];
        }
        *self = ahead;
        let register = || Reg::from_name(word).map(Operand::Reg);
        Some(float.or_else(register).unwrap_or_else(|| Symbol::new(word).into()))
    }

    /// A term, or a name with a constant added, which is one symbol.
    pub fn expression(&mut self) -> Option<Operand> {
        let start = self.position;
        let term = self.term()?;
        if term.as_symbol().is_none() || !self.rest().starts_with(['+', '-']) {
            return Some(term);
        }
        self.eat("+");
        self.integer()?;
        Some(Symbol::new(&self.text[start..self.position]).into())
    }
}

/// A float by its bits. A half is told from an integer by being spelled just as LLVM spells it.
fn float(word: &str) -> Option<Operand> {
    let (prefix, digits) = word.split_at_checked(2)?;
    let bits = || u64::from_str_radix(digits, 16).ok();
    match (prefix, digits.len()) {
        ("0x", 4) if !digits.contains(char::is_lowercase) => Some(Operand::F16(bits()? as u16)),
        ("0f" | "0F", 8) => Some(Operand::F32(bits()? as u32)),
        ("0d" | "0D", 16) => Some(Operand::F64(bits()?)),
        _ => None,
    }
}

/// Reads what [`Display`](std::fmt::Display) prints. Any other text is a symbol, unless it is
/// empty or starts like a number.
impl FromStr for Operand {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut scanner = Scanner::new(text);
        match scanner.term().filter(|_| scanner.rest().is_empty()) {
            Some(term) => Ok(term),
            None if text.starts_with(|c: char| !c.is_ascii_digit() && c != '-') => {
                Ok(Symbol::new(text).into())
            }
            None => Err(Error::invalid(format!("`{text}` is not an operand"))),
        }
    }
}
