//! Splits PTX text into tokens, on demand and without allocation.
//!
//! Every byte belongs to a token or to white space, so lexing cannot fail: what makes no sense is a
//! [`Kind::Stray`] token. Tokens start and end on character boundaries.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ptx) enum Kind {
    /// A name with its dotted suffixes: `%tid.x`, `ld.shared::cta.b32`.
    Word,
    /// One dotted word: `.reg`.
    Directive,
    Number,
    String,
    /// A comment, or a line marker of the C preprocessor.
    Comment,
    /// An `@@DWARF` line.
    Dwarf,
    Punct(u8),
    /// A character that PTX does not use, or a string or a comment that does not end.
    Stray,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Token {
    pub fn span(self) -> Span {
        Span::new(self.start, self.end)
    }

    #[inline]
    pub fn text(self, source: &str) -> &str {
        &source[self.start..self.end]
    }
}

const NAME: u8 = 1;
const DOT: u8 = 2;
const BLANK: u8 = 4;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => NAME,
            b'.' => DOT,
            b' ' | b'\t'..=b'\r' => BLANK,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn skip(bytes: &[u8], mut at: usize, class: u8) -> usize {
    while at < bytes.len() && CLASSES[usize::from(bytes[at])] & class != 0 {
        at += 1;
    }
    at
}

/// The first token at or after `from`.
#[inline]
pub(in crate::ptx) fn token_at(source: &str, from: usize) -> Token {
    let bytes = source.as_bytes();
    let start = skip(bytes, from, BLANK);
    let name_follows = || bytes.get(start + 1).is_some_and(|&b| CLASSES[usize::from(b)] == NAME);
    let (kind, end) = match bytes.get(start) {
        None => (Kind::End, start),
        Some(&byte @ (b',' | b';' | b'[' | b']' | b'{' | b'}' | b'(' | b')' | b'+' | b':')) => {
            (Kind::Punct(byte), start + 1)
        }
        Some(b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$') => {
            (Kind::Word, word_end(bytes, start, NAME | DOT))
        }
        Some(b'%') if name_follows() => (Kind::Word, word_end(bytes, start, NAME | DOT)),
        Some(b'.') if name_follows() => (Kind::Directive, word_end(bytes, start, NAME)),
        Some(b'0'..=b'9') => (Kind::Number, number_end(bytes, start)),
        Some(_) => return rare_token(source, start),
    };
    Token { kind, start, end }
}

#[inline]
fn word_end(bytes: &[u8], start: usize, class: u8) -> usize {
    let mut end = skip(bytes, start + 1, class);
    while bytes[end..].starts_with(b"::") {
        end = skip(bytes, end + 2, class);
    }
    end
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let end = skip(bytes, start, NAME | DOT);
    let is_decimal = |digits: &[u8]| digits.iter().all(|&b| b.is_ascii_digit() || b == b'.');
    let signed_exponent = matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..])
        && is_decimal(&bytes[start..end - 1]);
    if signed_exponent { skip(bytes, end + 1, NAME) } else { end }
}

fn rare_token(source: &str, start: usize) -> Token {
    const BYTE_ORDER_MARK: &str = "\u{feff}";
    let rest = &source[start..];
    let line = || rest[..rest.find('\n').unwrap_or(rest.len())].trim_end_matches(['\r', '\0']);
    let is_marker = |text: &str| {
        text.starts_with("line") || text.starts_with(|first: char| first.is_ascii_digit())
    };
    let (kind, length) = match rest.as_bytes() {
        [b'/', b'/', ..] => (Kind::Comment, line().len()),
        [b'/', b'*', ..] => match rest[2..].find("*/") {
            Some(length) => (Kind::Comment, length + 4),
            None => (Kind::Stray, rest.len()),
        },
        [b'#', ..] if is_marker(rest[1..].trim_start_matches(' ')) => (Kind::Comment, line().len()),
        [b'@', b'@', ..] if rest.starts_with("@@DWARF") => (Kind::Dwarf, line().len()),
        [b'"', ..] => match string_length(rest.as_bytes()) {
            Some(length) => (Kind::String, length),
            None => (Kind::Stray, line().len()),
        },
        [byte, ..] if b"!%&*-/<=>?@^|~".contains(byte) => (Kind::Punct(*byte), 1),
        // Text that was dumped from a C string ends in NULs.
        [0, ..] => match rest.find(|c: char| c != '\0' && !c.is_ascii_whitespace()) {
            Some(length) => (Kind::Stray, length),
            None => return Token { kind: Kind::End, start: source.len(), end: source.len() },
        },
        _ if start == 0 && rest.starts_with(BYTE_ORDER_MARK) => {
            return token_at(source, BYTE_ORDER_MARK.len());
        }
        _ => (Kind::Stray, rest.chars().next().map_or(0, char::len_utf8)),
    };
    Token { kind, start, end: start + length }
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [b'\n', ..] | [] => return None,
            [b'\\', b'"' | b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

/// The tokens of `source`, comments included.
pub(in crate::ptx) fn tokens(source: &str) -> impl Iterator<Item = Token> + Clone {
    std::iter::successors(Some(token_at(source, 0)), |last| Some(token_at(source, last.end)))
        .take_while(|token| token.kind != Kind::End)
}

/// The text of each token of `source` that is not a comment.
pub(in crate::ptx) fn words(source: &str) -> impl Iterator<Item = &str> + Clone {
    tokens(source).filter(|token| token.kind != Kind::Comment).map(|token| token.text(source))
}
