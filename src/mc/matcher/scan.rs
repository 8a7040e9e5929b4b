//! Reads tokens and operands from text in *canonical form*, which has no white space but for one
//! space between two words.

use std::str::FromStr;

use crate::mc::{Operand, Reg, Symbol};
use crate::{Error, Result};

pub(super) const USED_BYTES_PRAGMA: &str = ".pragma\"used_bytes_mask ";

pub(super) fn is_word(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | 'A'..='Z' | '_' | '$')
}

/// What follows the comment that opens `text`, if one does.
pub(super) fn after_comment(text: &str) -> Option<&str> {
    let end = match text.as_bytes() {
        [b'/', b'/', ..] => "\n",
        [b'/', b'*', ..] => "*/",
        _ => return None,
    };
    Some(text[2..].split_once(end).map_or("", |(_, rest)| rest))
}

pub(super) fn canonical(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut after_word = false;
    for part in text.as_bytes().split(u8::is_ascii_whitespace).filter(|part| !part.is_empty()) {
        if after_word && is_word(part[0].into()) {
            out.push(' ');
        }
        out.push_str(str::from_utf8(part).expect("split at ASCII bytes"));
        after_word = is_word(part[part.len() - 1].into());
    }
    out
}

/// The text with a space in place of each comment.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(slash) = text.find('/') {
        let after = after_comment(&text[slash..]);
        out.extend([&text[..slash], if after.is_some() { " " } else { "/" }]);
        text = after.unwrap_or(&text[slash + 1..]);
    }
    out + text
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
        let around = self.text.as_bytes().get(self.position.wrapping_sub(1)..=self.position);
        matches!(around, Some(&[before, after]) if is_word(before.into()) && is_word(after.into()))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.position += if found { token.len() } else { 0 };
        found
    }

    /// `test` accepts only ASCII.
    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (start, bytes) = (self.position, self.text.as_bytes());
        while self.position < bytes.len() && test(bytes[self.position].into()) {
            self.position += 1;
        }
        &self.text[start..self.position]
    }

    /// Reads a template's fixed text. The error is the part of it that is not there.
    pub fn literal<'t>(&mut self, literal: &'t str) -> Result<(), &'t str> {
        let (text, mut rest) = (self.text.as_bytes(), literal.as_bytes());
        while let [byte, after @ ..] = rest {
            let wanted = if matches!(byte, b'\t' | b'\n') { b' ' } else { *byte };
            if self.position < text.len() && text[self.position] == wanted {
                self.position += 1;
            } else if wanted != b' ' || self.is_in_word() {
                return Err(&literal[literal.len() - rest.len()..]);
            }
            rest = after;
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
