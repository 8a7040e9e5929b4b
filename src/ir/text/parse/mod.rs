//! Reads LLVM's text in one pass.
//!
//! The reader resolves names and works out types; most other checks are the verifier's. Uses are
//! made in the order of LLVM's own parser, so the use lists come out the same.

mod ahead;
mod attrs;
mod constants;
mod forward;
mod function;
mod globals;
mod inst;
mod metadata;
mod names;
mod tokens;
mod types;
mod unwind;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use self::forward::{Forward, Key};
use self::tokens::Tail;
use super::lexer::{self, Kind, Token};
use crate::entity::EntityVec;
use crate::ir::{AttrSet, Attrs, Body, ConstId, Context, GlobalId, InstId, MdId, Module, TypeId};
use crate::{Error, ErrorKind, Result, Span};

/// How deeply types, constants and metadata may nest in the text.
const MAX_NESTING: usize = crate::ir::verify::MAX_DEPTH;

/// Reads a module, without upgrading or verifying it.
pub(in crate::ir) fn parse(source: &[u8], threads: usize) -> Result<Module> {
    if u32::try_from(source.len()).is_err() {
        return Err(Error::new(ErrorKind::TooLarge, "the input is 4 GiB or larger"));
    }
    let text = same_length_utf8(source);
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut parser = Parser::new(source, &text, Context::default());
    parser.skip_to(start);
    parser.entities(threads).map_err(|error| parser.cx.blame_triple(error))?;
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
#[derive(Clone, Copy)]
struct GroupUse {
    group: u32,
    global: GlobalId,
    call: Option<InstId>,
}

struct Parser<'a> {
    source: &'a [u8],
    text: &'a str,
    tail: Tail,
    /// Where the next token starts, and the byte there.
    offset: u32,
    first_byte: u8,
    previous_end: u32,
    depth: usize,
    cx: Context,
    bodies: Vec<(GlobalId, Body)>,
    named_types: Forward<TypeId>,
    /// Whether a struct got its fields after another type had taken it in.
    stale_layouts: bool,
    globals: Forward<GlobalId>,
    /// The type of the last call of each global.
    signatures: EntityVec<GlobalId, Option<TypeId>>,
    nodes: Forward<MdId>,
    attachment_kinds: Vec<metadata::KnownKind>,
    /// The attributes that start each of these texts, and their length.
    attr_texts: FxHashMap<&'a [u8], (AttrSet, usize)>,
    /// The long integers and the floats so far, by their text.
    numbers: FxHashMap<(TypeId, &'a str), ConstId>,
    groups: FxHashMap<u32, Attrs>,
    group_uses: Vec<GroupUse>,
    function: function::State,
}

fn span_of(token: &Token<'_>) -> Span {
    Span::new(token.start, token.end)
}

impl<'a> Parser<'a> {
    fn new(source: &'a [u8], text: &'a str, cx: Context) -> Self {
        Self {
            source,
            text,
            tail: Tail::of(text),
            offset: 0,
            first_byte: 0,
            previous_end: 0,
            depth: 0,
            cx,
            bodies: Vec::new(),
            named_types: Forward::default(),
            stale_layouts: false,
            globals: Forward::default(),
            signatures: EntityVec::default(),
            nodes: Forward::default(),
            attachment_kinds: Vec::new(),
            attr_texts: FxHashMap::default(),
            numbers: FxHashMap::default(),
            groups: FxHashMap::default(),
            group_uses: Vec::new(),
            function: function::State::default(),
        }
    }

    fn entities(&mut self, mut threads: usize) -> Result<()> {
        while self.start() < self.text.len() {
            if threads > 1 && self.at_word("define") {
                self.functions_in_parallel(std::mem::take(&mut threads))?;
            } else {
                self.top_level()?;
            }
        }
        Ok(())
    }

    /// The key of a type or a global.
    fn key_of(&mut self, token: &Token) -> Key {
        token.number().map_or_else(|| Key::named(self.cx.symbol(&token.unescaped())), Key::numbered)
    }
}

/// Empty if the token is numbered.
fn name_of<'a>(token: &Token<'a>) -> Cow<'a, str> {
    if token.number().is_some() { "".into() } else { token.unescaped() }
}

/// Diagnostics.
impl Parser<'_> {
    /// The start of the text at `span`, for a message.
    fn excerpt(&self, span: Span) -> &str {
        let text = self.text[span.start()..span.end()].lines().next().unwrap_or_default();
        &text[..text.floor_char_boundary(200)]
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let found = match self.token().kind {
            Kind::End => "the end of the input".to_owned(),
            Kind::Bad if self.token().quoted => "a string that is never closed".to_owned(),
            _ => format!("`{}`", self.excerpt(self.span()).replace(char::is_control, "\u{fffd}")),
        };
        Error::invalid(format!("expected {what}, found {found}")).at(self.span())
    }

    #[cold]
    fn expected_word(&self, word: &str) -> Error {
        self.expected(&format!("`{word}`"))
    }

    #[cold]
    fn expected_punct(&self, punct: u8) -> Error {
        self.expected(&format!("`{}`", char::from(punct)))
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
