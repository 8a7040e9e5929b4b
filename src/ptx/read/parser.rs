//! The token cursor that the grammar's parts share.

use super::lexer::{Kind, Token, token_at};
use crate::{Error, ErrorKind, Result, Span};

/// How deep braces, parentheses and unary operators may nest within one statement.
const MAX_NESTING: u32 = 64;

pub(in crate::ptx) struct Parser<'a> {
    pub(super) source: &'a str,
    /// The next token, which is never a comment.
    pub(super) token: Token,
    /// Where the token before it ends.
    pub(super) last_end: usize,
    /// Whether a comment lies between the two.
    pub(super) after_comment: bool,
    nesting: u32,
}

impl<'a> Parser<'a> {
    pub(in crate::ptx) fn new(source: &'a str, start: usize) -> Self {
        let token = Token { kind: Kind::End, start, end: start };
        let mut parser = Self { source, token, last_end: start, after_comment: false, nesting: 0 };
        parser.advance();
        parser
    }

    pub(super) fn advance(&mut self) {
        self.last_end = self.token.end;
        self.after_comment = false;
        let mut from = self.token.end;
        loop {
            self.token = token_at(self.source, from);
            if self.token.kind != Kind::Comment {
                return;
            }
            self.after_comment = true;
            from = self.token.end;
        }
    }

    #[inline]
    pub(super) fn text(&self) -> &'a str {
        self.token.text(self.source)
    }

    /// The text of the next token, which is consumed.
    #[inline]
    pub(super) fn take(&mut self) -> &'a str {
        let text = self.text();
        self.advance();
        text
    }

    #[inline]
    pub(super) fn at(&self, punct: u8) -> bool {
        self.token.kind == Kind::Punct(punct)
    }

    #[inline]
    pub(super) fn eat(&mut self, punct: u8) -> bool {
        let found = self.at(punct);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let found = self.text() == text;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { Err(self.missing(punct)) }
    }

    #[cold]
    fn missing(&self, punct: u8) -> Error {
        let error = self.unexpected(&format!("`{}`", char::from(punct)));
        if punct != b';' || !self.starts_line() {
            return error;
        }
        // The line that lacks it is more telling than the one that follows.
        Error::invalid(error.message()).at(Span::new(self.last_end, self.last_end))
    }

    /// Whether the next token is the first of its line.
    pub(super) fn starts_line(&self) -> bool {
        self.source[self.last_end..self.token.start].contains('\n')
    }

    /// A name that is being declared or listed, and so has no dotted suffix.
    pub(super) fn name(&mut self, what: &str) -> Result<&'a str> {
        if self.token.kind != Kind::Word || self.text().bytes().any(|b| b == b'.' || b == b':') {
            return Err(self.unexpected(what));
        }
        Ok(self.take())
    }

    pub(super) fn string(&mut self) -> Result<&'a str> {
        if self.token.kind != Kind::String {
            return Err(self.unexpected("a string"));
        }
        let text = self.take();
        Ok(&text[1..text.len() - 1])
    }

    /// One or more items with commas between them.
    pub(super) fn commas<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items with commas between them, and then `close`.
    pub(super) fn list<T>(
        &mut self,
        close: u8,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.commas(item)? };
        self.expect(close).map(|()| items)
    }

    /// Runs `parse` one level deeper, within the limit that protects the stack.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("nested more than {MAX_NESTING} deep");
            return Err(Error::new(ErrorKind::TooLarge, message).at(self.token.span()));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    #[cold]
    pub(super) fn unexpected(&self, expected: &str) -> Error {
        let text = self.text();
        let error = match self.token.kind {
            Kind::End => Error::invalid(format!("expected {expected}, but the text ends")),
            Kind::Stray if text.starts_with("/*") => Error::invalid("this comment does not end"),
            Kind::Stray if text.starts_with('"') => Error::invalid("this string does not end"),
            Kind::Stray if text == "#" => Error::invalid("unexpected preprocessor directive")
                .help("run the C preprocessor on the file first"),
            _ => Error::invalid(format!("expected {expected}, found `{}`", text.escape_debug())),
        };
        error.at(self.token.span())
    }
}
