//! The parser's place in the text, and the ways to take what comes next.
//!
//! The grammar nearly always knows what to expect, and comparing that with the text is several
//! times cheaper than making a token first. So there is no current token, only its offset.

use std::borrow::Cow;
use std::str::FromStr;

use super::{Kind, MAX_NESTING, Parser, Token, lexer, span_of};
use crate::ir::Align;
use crate::{Error, ErrorKind, Result, Span};

/// How many bytes can be looked at without checking for the end of the text.
const WINDOW: usize = 32;

/// The end of the text, padded with zeros.
pub(super) struct Tail([u8; 2 * WINDOW]);

impl Tail {
    pub(super) fn of(text: &str) -> Self {
        let (mut tail, len) = ([0; 2 * WINDOW], text.len().min(WINDOW));
        tail[WINDOW - len..WINDOW].copy_from_slice(&text.as_bytes()[text.len() - len..]);
        Self(tail)
    }

    #[cold]
    fn window(&self, bytes_left: usize) -> &[u8; WINDOW] {
        self.0[WINDOW - bytes_left..].first_chunk().expect("the padding is a window long")
    }
}

/// Looking.
impl<'a> Parser<'a> {
    /// Where the next token starts.
    #[inline]
    pub(super) fn start(&self) -> usize {
        self.offset as usize
    }

    /// The text from the next token on.
    #[inline(always)]
    pub(super) fn window(&self) -> &[u8; WINDOW] {
        let start = self.start();
        match self.text.as_bytes().get(start..start + WINDOW).and_then(<[u8]>::first_chunk) {
            Some(window) => window,
            None => self.tail.window(self.text.len() - start),
        }
    }

    /// The first byte of the next token, or zero at the end.
    #[inline(always)]
    pub(super) fn byte(&self) -> u8 {
        self.first_byte
    }

    #[inline(never)]
    pub(super) fn token(&self) -> Token<'a> {
        lexer::token_at(self.text, self.start())
    }

    /// The token after the next.
    pub(super) fn peek(&self) -> Token<'a> {
        lexer::token_at(self.text, lexer::skip_blanks(self.text, self.token().end))
    }

    /// The next token if it is a keyword, or else the empty string.
    #[inline]
    pub(super) fn word(&self) -> &'a str {
        if lexer::starts_word(self.byte()) { self.word_or_label() } else { "" }
    }

    #[inline(never)]
    fn word_or_label(&self) -> &'a str {
        let (window, start) = (self.window(), self.start());
        let len = window.first_chunk().map_or(0, lexer::letter_count);
        if lexer::ends_word(window[len]) { &self.text[start..start + len] } else { self.odd_word() }
    }

    /// One with more than small letters in it.
    #[inline(never)]
    fn odd_word(&self) -> &'a str {
        let (bytes, start) = (self.text.as_bytes(), self.start());
        let end = lexer::name_end(bytes, start);
        if bytes.get(end) == Some(&b':') { "" } else { &self.text[start..end] }
    }

    /// Whether the next token starts with this byte.
    #[inline(always)]
    pub(super) fn at(&self, punct: u8) -> bool {
        self.byte() == punct
    }

    #[inline(always)]
    pub(super) fn at_word(&self, word: &str) -> bool {
        debug_assert!(word.len() < WINDOW);
        self.at(word.as_bytes()[0]) && {
            let window = self.window();
            window.starts_with(word.as_bytes()) && lexer::ends_word(window[word.len()])
        }
    }

    /// Whether `!name` or `!7` comes next.
    #[inline]
    pub(super) fn at_metadata(&self) -> bool {
        self.at(b'!') && lexer::is_name_byte(self.window()[1])
    }

    /// The value of the next token after `skipped` bytes, and its whole length, if that is a few
    /// digits.
    #[inline(always)]
    pub(super) fn short_number(&self, skipped: usize) -> Option<(u32, usize)> {
        let (number, len) = lexer::short_number(self.window()[skipped..].first_chunk()?)?;
        Some((number, skipped + len))
    }

    /// The number and the length of the next token, which has a sigil, if it is such as `!7`.
    #[inline]
    pub(super) fn numbered(&self) -> Option<(u32, usize)> {
        let long = || Some(self.token()).and_then(|it| Some((it.number()?, it.end - it.start)));
        self.window()[1].is_ascii_digit().then(|| self.short_number(1).or_else(long))?
    }

    pub(super) fn span(&self) -> Span {
        span_of(&self.token())
    }

    /// From `start` to the end of the last token taken.
    #[inline]
    pub(super) fn span_from(&self, start: usize) -> Span {
        Span::new(start, self.previous_end as usize)
    }
}

/// Taking.
impl<'a> Parser<'a> {
    /// Takes all up to the offset `end`, and the blanks after it.
    #[inline]
    pub(super) fn skip_to(&mut self, end: usize) {
        self.previous_end = end as u32;
        let end = self.previous_end as usize;
        if let Some(&[first, second]) = self.text.as_bytes().get(end..end + 2) {
            let (next, byte) = if first == b' ' { (end + 1, second) } else { (end, first) };
            if !lexer::may_be_blank(byte) {
                (self.offset, self.first_byte) = (next as u32, byte);
                return;
            }
        }
        self.skip_blanks();
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        let end = self.previous_end as usize;
        if let Some(&[b'\n', b' ', b' ', byte]) = self.text.as_bytes().get(end..end + 4)
            && !lexer::may_be_blank(byte)
        {
            (self.offset, self.first_byte) = (end as u32 + 3, byte);
        } else {
            self.skip_any_blanks();
        }
    }

    #[inline(never)]
    fn skip_any_blanks(&mut self) {
        let next = lexer::skip_blanks(self.text, self.previous_end as usize);
        self.offset = next as u32;
        self.first_byte = self.text.as_bytes().get(next).copied().unwrap_or(0);
    }

    /// Takes the next token, which is `len` bytes long.
    #[inline(always)]
    pub(super) fn skip(&mut self, len: usize) {
        self.skip_to(self.start() + len);
    }

    pub(super) fn bump(&mut self) {
        self.skip_to(self.token().end);
    }

    #[inline]
    pub(super) fn bump_if(&mut self, condition: bool) -> bool {
        if condition {
            self.bump();
        }
        condition
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, punct: u8) -> bool {
        let found = self.at(punct);
        if found {
            self.skip(1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.skip(word.len());
        }
        found
    }

    /// Takes the next keyword if `recognize` knows it.
    #[inline]
    pub(super) fn eat_keyword<T>(
        &mut self,
        recognize: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let word = Some(self.word()).filter(|word| !word.is_empty())?;
        let value = recognize(word)?;
        self.skip(word.len());
        Some(value)
    }

    #[inline]
    pub(super) fn eat_kind(&mut self, kind: Kind) -> Option<Token<'a>> {
        let token = Some(self.token()).filter(|token| token.kind == kind)?;
        self.skip_to(token.end);
        Some(token)
    }

    pub(super) fn keyword<T>(
        &mut self,
        what: &str,
        recognize: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        self.eat_keyword(recognize).ok_or_else(|| self.expected(what))
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { Err(self.expected_punct(punct)) }
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    #[inline]
    pub(super) fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        self.eat_kind(kind).ok_or_else(|| self.expected(what))
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        Ok(self.take(Kind::String, "a string")?.unescaped())
    }

    pub(super) fn integer<T: FromStr + TryFrom<u32>>(&mut self) -> Result<T> {
        if let Some((number, len)) = self.short_number(0)
            && let Ok(number) = number.try_into()
        {
            self.skip(len);
            return Ok(number);
        }
        let token = self.take(Kind::Number, "an integer")?;
        token.text.parse().map_err(|_| Error::invalid("integer out of range").at(span_of(&token)))
    }

    pub(super) fn alignment(&mut self) -> Result<Align> {
        let start = self.start();
        let problem = "an alignment must be a power of two, at most 4294967296";
        Align::new(self.integer()?).ok_or_else(|| Error::invalid(problem).at(self.span_from(start)))
    }

    pub(super) fn parenthesized<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(b'(')?;
        let value = inner(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// Reads items separated by commas, and then `close`.
    #[inline]
    pub(super) fn list(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut more = !self.at(close);
        while more {
            item(self)?;
            more = self.eat(b',');
        }
        self.expect(close)
    }

    pub(super) fn collect<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.list(close, |this| item(this).map(|item| items.push(item)))?;
        Ok(items)
    }

    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            let message = format!("nesting is deeper than {MAX_NESTING} levels");
            return Err(Error::new(ErrorKind::TooLarge, message).at(self.span()));
        }
        self.depth += 1;
        let value = inner(self);
        self.depth -= 1;
        value
    }
}
