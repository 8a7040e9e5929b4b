//! Reads LLVM's text in one pass.
//!
//! The reader resolves names and works out types; most other checks are the verifier's. Uses are
//! made in the order of LLVM's own parser, so the use lists come out the same.

mod attrs;
mod constants;
mod forward;
mod function;
mod globals;
mod inst;
mod metadata;
mod types;
mod unwind;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use self::forward::{Forward, Key};
use super::lexer::{self, Kind, Token};
use crate::ir::{Align, Attrs, Body, Context, GlobalId, InstId, MdId, Module, TypeId};
use crate::{Error, ErrorKind, Result, Span};

/// How deeply types, constants and metadata may nest in the text.
const MAX_NESTING: usize = crate::ir::verify::MAX_DEPTH;

/// Reads a module, without upgrading or verifying it.
pub(in crate::ir) fn parse(source: &[u8]) -> Result<Module> {
    if u32::try_from(source.len()).is_err() {
        return Err(Error::new(ErrorKind::TooLarge, "the input is 4 GiB or larger"));
    }
    let text = same_length_utf8(source);
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut parser = Parser {
        source,
        text: &text,
        token: lexer::token_at(&text, start),
        previous_end: start,
        depth: 0,
        cx: Context::default(),
        bodies: Vec::new(),
        named_types: Forward::default(),
        stale_layouts: false,
        globals: Forward::default(),
        nodes: Forward::default(),
        groups: FxHashMap::default(),
        group_uses: Vec::new(),
        function: function::State::default(),
    };
    while parser.token.kind != Kind::End {
        parser.top_level().map_err(|error| parser.cx.blame_triple(error))?;
    }
    parser.finish()
}

/// The input with `?` for each byte that is not UTF-8, so that offsets hold for both.
fn same_length_utf8(source: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(source) {
        return text.into();
    }
    let mut text = String::with_capacity(source.len());
    for chunk in source.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    text.into()
}

/// A mention of an attribute group, which the text defines later.
struct GroupUse {
    group: u32,
    global: GlobalId,
    call: Option<InstId>,
}

struct Parser<'a> {
    source: &'a [u8],
    text: &'a str,
    token: Token<'a>,
    previous_end: usize,
    depth: usize,
    cx: Context,
    bodies: Vec<(GlobalId, Body)>,
    named_types: Forward<'a, TypeId>,
    /// Whether a struct got its fields after another type had taken it in.
    stale_layouts: bool,
    globals: Forward<'a, GlobalId>,
    nodes: Forward<'a, MdId>,
    groups: FxHashMap<u32, Attrs>,
    group_uses: Vec<GroupUse>,
    function: function::State<'a>,
}

fn span_of(token: &Token<'_>) -> Span {
    Span::new(token.start, token.end)
}

/// Tokens.
impl<'a> Parser<'a> {
    #[inline]
    fn bump(&mut self) {
        self.previous_end = self.token.end;
        self.token.read(self.text, self.previous_end);
    }

    fn peek(&self) -> Token<'a> {
        lexer::token_at(self.text, self.token.end)
    }

    /// The current token if it is a keyword, or else the empty string.
    #[inline]
    fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { self.token.text } else { "" }
    }

    #[inline]
    fn at(&self, punct: u8) -> bool {
        self.token.kind == Kind::Punct(punct)
    }

    #[inline]
    fn eat(&mut self, punct: u8) -> bool {
        self.bump_if(self.at(punct))
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        self.bump_if(self.word() == word)
    }

    #[inline]
    fn bump_if(&mut self, condition: bool) -> bool {
        if condition {
            self.bump();
        }
        condition
    }

    /// Takes the current keyword if `recognize` knows it.
    #[inline]
    fn eat_keyword<T>(&mut self, recognize: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = recognize(Some(self.word()).filter(|word| !word.is_empty())?)?;
        self.bump();
        Some(value)
    }

    fn keyword<T>(&mut self, what: &str, recognize: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.eat_keyword(recognize).ok_or_else(|| self.expected(what))
    }

    #[inline]
    fn expect(&mut self, punct: u8) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { Err(self.expected_token(&char::from(punct))) }
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(&word)) }
    }

    #[inline]
    fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        let token = self.token;
        if self.bump_if(token.kind == kind) { Ok(token) } else { Err(self.expected(what)) }
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        Ok(self.take(Kind::String, "a string")?.unescaped())
    }

    fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let token = self.take(Kind::Number, "an integer")?;
        token.text.parse().map_err(|_| Error::invalid("integer out of range").at(span_of(&token)))
    }

    fn alignment(&mut self) -> Result<Align> {
        let span = self.span();
        let problem = "an alignment must be a power of two, at most 4294967296";
        Align::new(self.integer()?).ok_or_else(|| Error::invalid(problem).at(span))
    }

    fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let value = inner(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// Reads items separated by commas, and then `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = !self.at(close);
        while more {
            item(self)?;
            more = self.eat(b',');
        }
        self.expect(close)
    }

    fn collect<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.list(close, |this| item(this).map(|item| items.push(item)))?;
        Ok(items)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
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

/// Diagnostics.
impl Parser<'_> {
    #[inline]
    fn span(&self) -> Span {
        span_of(&self.token)
    }

    /// From `start` to the end of the last token taken.
    fn span_from(&self, start: usize) -> Span {
        Span::new(start, self.previous_end)
    }

    /// The start of the text at `span`, for a message.
    fn excerpt(&self, span: Span) -> &str {
        let text = self.text[span.start()..span.end()].lines().next().unwrap_or_default();
        &text[..text.floor_char_boundary(200)]
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let found = match self.token.kind {
            Kind::End => "the end of the input".to_owned(),
            Kind::Bad if self.token.quoted => "a string that is never closed".to_owned(),
            _ => format!("`{}`", self.excerpt(self.span()).replace(char::is_control, "\u{fffd}")),
        };
        Error::invalid(format!("expected {what}, found {found}")).at(self.span())
    }

    #[cold]
    fn expected_token(&self, token: &dyn std::fmt::Display) -> Error {
        self.expected(&format!("`{token}`"))
    }

    /// An error that quotes the text at `span` and then says `problem`.
    #[cold]
    fn invalid_at(&self, span: Span, problem: &str) -> Error {
        Error::invalid(format!("`{}` {problem}", self.excerpt(span))).at(span)
    }

    #[cold]
    fn unsupported_token(&self) -> Error {
        let message = format!("`{}` is not supported on NVPTX", self.excerpt(self.span()));
        Error::unsupported(message).at(self.span())
    }

    #[cold]
    fn wrong_type(&self, span: Span, actual: TypeId, expected: TypeId) -> Error {
        let [actual, expected] = [actual, expected].map(|ty| self.cx.display_type(ty));
        self.invalid_at(span, &format!("has type `{actual}`, but `{expected}` is expected"))
    }

    fn check_defined(&self, first_undefined: Option<Span>) -> Result<()> {
        first_undefined.map_or(Ok(()), |span| Err(self.invalid_at(span, "is not defined")))
    }
}
