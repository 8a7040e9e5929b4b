//! Finds the instructions in a text.
//!
//! An LLVM instruction is not always a PTX statement: it can be a braced block, a pragma with a
//! load, a line of a jump table, or the brace that opens a call. So at each place the few extents
//! that could be one are tried, longest first. Other directives, labels and comments are passed over.

use super::scan::{after_comment, is_word};
use crate::mc::{Inst, Tables};
use crate::{Result, Span};

/// No opcode prints a longer block.
const MAX_BLOCK: usize = 1024;
/// A search for like mnemonics costs as much as matching a thousand instructions.
const MAX_HINTS: usize = 100;

/// The instructions of a text, each with its place: see [`Tables::match_all`].
#[derive(Clone, Debug)]
pub struct Matches<'a> {
    tables: Tables,
    source: &'a str,
    rest: &'a str,
    /// In a module, instructions are only sought inside functions.
    is_module: bool,
    depth: usize,
    misses: usize,
}

impl<'a> Matches<'a> {
    pub(super) fn new(tables: Tables, source: &'a str) -> Self {
        let opens_module = |line: &str| {
            let mut words = line.split_whitespace().take_while(|word| word.starts_with('.'));
            words.any(|word| matches!(word, ".version" | ".entry" | ".func"))
        };
        let rest = source.strip_prefix('\u{feff}').unwrap_or(source);
        let is_module = rest.lines().any(opens_module);
        Self { tables, source, rest, is_module, depth: 0, misses: 0 }
    }

    fn take(&mut self, length: usize) -> Span {
        let start = self.source.len() - self.rest.len();
        self.rest = &self.rest[length..];
        Span::new(start, start + length)
    }

    /// At most `length` bytes of the rest, from `start` on.
    fn window(&self, start: usize, length: usize) -> &'a str {
        &self.rest[start..self.rest.floor_char_boundary(start + length)]
    }

    /// Takes the first of the extents that is an instruction.
    fn first_match<const N: usize>(&mut self, lengths: [Option<usize>; N]) -> Option<(Span, Inst)> {
        let mut lengths = lengths.into_iter().flatten();
        let (length, inst) = lengths
            .find_map(|length| Some((length, self.tables.find_inst(&self.rest[..length])?)))?;
        Some((self.take(length), inst))
    }

    /// Goes on to just inside the next function's body.
    fn enter_function(&mut self) {
        let mut in_header = false;
        while let Some(index) = find_code(self.rest, |byte| matches!(byte, b'.' | b';' | b'{')) {
            let c = char::from(self.rest.as_bytes()[index]);
            self.rest = &self.rest[index + 1..];
            match c {
                '{' if in_header => return self.depth = 1,
                // `.pragma "...";` can stand between a header and its body.
                '.' if in_header && self.rest.starts_with("pragma") => {
                    self.take(statement(self.rest).unwrap_or(0));
                }
                '.' => {
                    in_header |=
                        matches!(self.rest.split(|c| !is_word(c)).next(), Some("entry" | "func"))
                }
                _ => in_header = false,
            }
        }
        self.rest = "";
    }

    /// The rest of the line, if that is short enough to be an instruction without a `;`.
    fn short_line(&self) -> Option<usize> {
        self.window(0, MAX_BLOCK)
            .find('\n')
            .or((self.rest.len() <= MAX_BLOCK).then_some(self.rest.len()))
    }

    fn punctuation(&mut self, first: char) -> Option<(Span, Inst)> {
        let line = self.short_line().filter(|&end| self.rest[..end].contains("//"));
        let block = if first == '{' { block(self.window(0, MAX_BLOCK)) } else { None };
        let found = self.first_match([block, line]);
        let is_block =
            found.as_ref().is_some_and(|(span, _)| Some(span.end() - span.start()) == block);
        match first {
            '{' if !is_block => self.depth += 1,
            '}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if found.is_none() {
            self.rest = after_comment(self.rest).unwrap_or(&self.rest[1..]);
        }
        found
    }

    fn directive(&mut self) -> Option<(Span, Inst)> {
        let name = self.rest[1..].split(|c| !is_word(c)).next();
        let line = || self.rest.find('\n').unwrap_or(self.rest.len());
        if matches!(name, Some("loc" | "file")) {
            self.take(line());
            return None;
        }
        let end = statement(self.rest).unwrap_or(self.rest.len());
        let found = match name {
            Some("pragma") => {
                self.first_match([statement(&self.rest[end..]).map(|next| end + next)])
            }
            Some("param") => self.first_match([Some(end)]),
            _ => None,
        };
        if found.is_none() {
            self.take(end);
        }
        found
    }

    /// `None` for a label.
    fn instruction(&mut self) -> Option<(Span, Result<Inst>)> {
        let after_word = self.rest.trim_start_matches(is_word).trim_start();
        let is_label = after_word.starts_with(':') && !after_word.starts_with("::");
        let line = self.short_line().filter(|&end| !self.rest[..end].contains(';'));
        if let Some((span, inst)) = self.first_match([line]) {
            return Some((span, Ok(inst)));
        }
        if is_label && !after_word[1..].trim_start().starts_with(".callprototype") {
            self.rest = &after_word[1..];
            return None;
        }
        // In bare instructions, one that lacks its `;` must not take the following lines with it.
        let window = if self.is_module || line.is_none() { self.rest.len() } else { 4 * MAX_BLOCK };
        let end = statement(self.window(0, window));
        // Two statements can be one instruction: `trap; exit;`, or a table's end and `brx.idx`.
        let next = end.filter(|_| after_word.starts_with(';'));
        let next = next.and_then(|end| Some(end + statement(self.window(end, MAX_BLOCK))?));
        // On lines of their own, `trap;` and `exit;` are two.
        let next = next.filter(|&next| {
            self.rest[..next].contains("brx.") || !self.rest[..next].contains('\n')
        });
        if let Some((span, inst)) = self.first_match([next, end]) {
            return Some((span, Ok(inst)));
        }
        let end = line.filter(|_| !self.is_module).or(end).unwrap_or(self.rest.len());
        self.misses += 1;
        let miss = super::miss::explain(self.tables, &self.rest[..end], self.misses <= MAX_HINTS);
        let span = self.take(end);
        Some((span, Err(miss.at(span))))
    }
}

impl Iterator for Matches<'_> {
    type Item = (Span, Result<Inst>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.is_module && self.depth == 0 {
                self.enter_function();
            }
            self.rest = self.rest.trim_start();
            let matched = |(span, inst)| (span, Ok(inst));
            let found = match self.rest.chars().next()? {
                first @ ('{' | '}' | ';') => self.punctuation(first).map(matched),
                '/' if after_comment(self.rest).is_some() => self.punctuation('/').map(matched),
                '.' => self.directive().map(matched),
                _ => self.instruction(),
            };
            if found.is_some() {
                return found;
            }
        }
    }
}

/// The offset of the first of the ASCII characters `wanted` outside comments and strings.
fn find_code(text: &str, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (bytes, mut offset) = (text.as_bytes(), 0);
    while offset < bytes.len() {
        let skipped = match bytes[offset] {
            byte if wanted(byte) => return Some(offset),
            b'/' => after_comment(&text[offset..]),
            b'"' => text[offset + 1..].split_once(['"', '\n']).map(|(_, rest)| rest),
            _ => None,
        };
        offset = skipped.map_or(offset + 1, |rest| text.len() - rest.len());
    }
    None
}

/// The length up to and with the first `;`.
fn statement(text: &str) -> Option<usize> {
    Some(find_code(text, |byte| byte == b';')? + 1)
}

/// The length of the block that opens `text`.
fn block(text: &str) -> Option<usize> {
    let (mut depth, mut length) = (1, 1);
    while depth > 0 {
        length += find_code(&text[length..], |byte| matches!(byte, b'{' | b'}'))? + 1;
        depth += if text[..length].ends_with('{') { 1 } else { -1 };
    }
    Some(length)
}
