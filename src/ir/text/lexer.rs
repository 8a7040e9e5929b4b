//! Splits LLVM's text into tokens, without allocating. What fits no token becomes [`Kind::Bad`].

use std::borrow::Cow;

use memchr::{memchr, memchr2};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, or a type such as `i32`.
    Word,
    /// Anything that starts like a number.
    Number,
    String,
    /// `name:`
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!7`
    Metadata,
    /// `#7` or `#dbg_value`
    Hash,
    Punct(u8),
    Bad,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// Without sigil, quotes or colon; escapes are still in it.
    pub(super) text: &'a str,
    pub(super) quoted: bool,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl<'a> Token<'a> {
    /// The number of `%7`, `!7` and the like.
    #[inline]
    pub(super) fn number(&self) -> Option<u32> {
        let is_numeric = !self.quoted && self.text.as_bytes().first()?.is_ascii_digit();
        let add = |number: u32, byte: u8| {
            let digit = byte.checked_sub(b'0').filter(|&digit| digit < 10)?;
            number.checked_mul(10)?.checked_add(digit.into())
        };
        if is_numeric { self.text.bytes().try_fold(0, add) } else { None }
    }

    /// Becomes the first token at or after offset `at`. Writing in place saves a copy that stalls.
    #[inline(never)]
    pub(super) fn read(&mut self, source: &'a str, at: usize) {
        *self = token_at(source, at);
    }

    /// The text with its escapes resolved.
    #[inline]
    pub(super) fn unescaped(&self) -> Cow<'a, str> {
        if self.quoted && memchr(b'\\', self.text.as_bytes()).is_some() {
            String::from_utf8_lossy(&unescape(self.text.as_bytes())).into_owned().into()
        } else {
            self.text.into()
        }
    }
}

/// Resolves `\\` and `\XX`; any other backslash stands for itself.
pub(super) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..]
                if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() =>
            {
                (digit(*high) << 4 | digit(*low), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        text = rest;
    }
}

/// Whether a name may hold the byte without being quoted.
#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_numeric = (byte.wrapping_sub(b'-') <= b'9' - b'-') & (byte != b'/');
    is_letter | is_numeric | (byte == b'_') | (byte == b'$')
}

/// The first token at or after offset `at`.
#[inline(always)]
pub(super) fn token_at(source: &str, mut at: usize) -> Token<'_> {
    let bytes = source.as_bytes();
    let plain = |kind, start, end| Token { kind, text: "", quoted: false, start, end };
    loop {
        let Some(&byte) = bytes.get(at) else { return plain(Kind::End, at, at) };
        // The commonest cases go ahead of the jump table, whose target is hard to predict.
        if byte == b' ' {
            at += 1;
            continue;
        } else if byte.is_ascii_lowercase() {
            return with_colon(bytes, name(source, Kind::Word, at, at));
        }
        let sigil = match byte {
            b'\n' | b'\t' | b'\r' => {
                at += 1;
                continue;
            }
            b';' => {
                at = memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
                continue;
            }
            b'/' if bytes.get(at + 1) == Some(&b'*') => {
                let Some(length) = source[at + 2..].find("*/") else {
                    return plain(Kind::Bad, at, at + 2);
                };
                at += length + 4;
                continue;
            }
            b',' | b'=' | b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'<' | b'>' | b'*' | b'|'
            | b':' | b'^' => {
                return plain(Kind::Punct(byte), at, at + 1);
            }
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'$' => Kind::Comdat,
            b'!' => Kind::Metadata,
            b'#' => Kind::Hash,
            b'"' => return with_colon(bytes, quoted(source, Kind::String, at, at)),
            b'0'..=b'9' | b'-' | b'+' => return with_colon(bytes, number(source, at)),
            _ if is_name_byte(byte) => return with_colon(bytes, name(source, Kind::Word, at, at)),
            _ => return plain(Kind::Bad, at, source.ceil_char_boundary(at + 1)),
        };
        return match bytes.get(at + 1) {
            Some(&next) if is_name_byte(next) => name(source, sigil, at, at + 1),
            _ if sigil == Kind::Metadata => plain(Kind::Punct(b'!'), at, at + 1),
            Some(b'"') => quoted(source, sigil, at, at + 1),
            _ => plain(Kind::Bad, at, at + 1),
        };
    }
}

/// Looks at 16 bytes at once, in a form that compiles to vector instructions: a loop over bytes
/// would end with a branch that cannot be predicted.
#[inline]
fn name_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk::<16>() {
        let stops = u128::from_le_bytes(chunk.map(|byte| u8::from(!is_name_byte(byte))));
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 16;
    }
    at + bytes[at..].iter().take_while(|&&byte| is_name_byte(byte)).count()
}

#[inline]
fn name(source: &str, kind: Kind, start: usize, from: usize) -> Token<'_> {
    let end = name_end(source.as_bytes(), from);
    Token { kind, text: &source[from..end], quoted: false, start, end }
}

#[inline]
fn number(source: &str, start: usize) -> Token<'_> {
    let bytes = source.as_bytes();
    let mut end = name_end(bytes, start + 1);
    if bytes.get(end) == Some(&b'+') && matches!(bytes[end - 1], b'e' | b'E') {
        end = name_end(bytes, end + 1);
    }
    Token { kind: Kind::Number, text: &source[start..end], quoted: false, start, end }
}

#[inline]
fn quoted(source: &str, kind: Kind, start: usize, quote: usize) -> Token<'_> {
    let rest = &source[quote + 1..];
    match memchr(b'"', rest.as_bytes()) {
        Some(length) => {
            Token { kind, text: &rest[..length], quoted: true, start, end: quote + length + 2 }
        }
        None => Token { kind: Kind::Bad, text: "", quoted: true, start, end: quote + 1 },
    }
}

#[inline]
fn with_colon<'a>(bytes: &[u8], mut token: Token<'a>) -> Token<'a> {
    if bytes.get(token.end) == Some(&b':') && token.kind != Kind::Bad {
        token.kind = Kind::Label;
        token.end += 1;
    }
    token
}
