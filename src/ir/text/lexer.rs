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
        match short_token_at(source, at) {
            Some(token) => *self = token,
            None => self.read_any(source, at),
        }
    }

    /// Apart from [`Self::read`], which then needs no frame.
    #[inline(never)]
    fn read_any(&mut self, source: &'a str, at: usize) {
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

/// The kind of token that each byte starts, where no other byte has a say; else `Bad`.
const KINDS: [Kind; 256] = {
    let mut kinds = [Kind::Bad; 256];
    let mut byte = 0u8;
    while byte < 128 {
        kinds[byte as usize] = match byte {
            b',' | b'=' | b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'<' | b'>' | b'*' | b'|'
            | b':' | b'^' => Kind::Punct(byte),
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'$' => Kind::Comdat,
            b'!' => Kind::Metadata,
            b'#' => Kind::Hash,
            b'0'..=b'9' | b'-' => Kind::Number,
            b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'_' => Kind::Word,
            _ => Kind::Bad,
        };
        byte += 1;
    }
    kinds
};

/// What [`token_at`] gives, for the nine tokens in ten that are short, have no quotes, and follow
/// at most the indentation of a line.
#[inline(always)]
fn short_token_at(source: &str, at: usize) -> Option<Token<'_>> {
    let window = source.as_bytes().get(at..)?.first_chunk::<{ CHUNK + 8 }>()?;
    let blanks = if window.starts_with(b"\n  ") { 3 } else { usize::from(window[0] == b' ') };
    let (kind, start) = (KINDS[usize::from(window[blanks])], at + blanks);
    let from = match kind {
        Kind::Punct(_) => {
            return Some(Token { kind, text: "", quoted: false, start, end: start + 1 });
        }
        Kind::Bad => return None,
        _ => blanks + usize::from(!matches!(kind, Kind::Word | Kind::Number)),
    };
    let len = name_length(window[from..].first_chunk()?).filter(|&len| len > 0)?;
    let end = at + from + len;
    let token = Token { kind, text: source.get(at + from..end)?, quoted: false, start, end };
    match window[from + len] {
        b':' if kind == Kind::Word => Some(Token { kind: Kind::Label, end: end + 1, ..token }),
        b':' | b'+' => None,
        _ => Some(token),
    }
}

/// The first token at or after offset `at`.
#[inline(always)]
pub(super) fn token_at(source: &str, mut at: usize) -> Token<'_> {
    let bytes = source.as_bytes();
    let plain = |kind, start, end| Token { kind, text: "", quoted: false, start, end };
    loop {
        let Some(&byte) = bytes.get(at) else { return plain(Kind::End, at, at) };
        let sigil = match byte {
            b' ' | b'\n' | b'\t' | b'\r' => {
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
            b'"' => return with_colon(bytes, quoted(source, Kind::String, at, at)),
            b'+' => return with_colon(bytes, number(source, at)),
            _ => match KINDS[usize::from(byte)] {
                kind @ Kind::Punct(_) => return plain(kind, at, at + 1),
                Kind::Number => return with_colon(bytes, number(source, at)),
                Kind::Word => return with_colon(bytes, name(source, Kind::Word, at, at)),
                Kind::Bad => return plain(Kind::Bad, at, source.ceil_char_boundary(at + 1)),
                sigil => sigil,
            },
        };
        return match bytes.get(at + 1) {
            Some(&next) if is_name_byte(next) => name(source, sigil, at, at + 1),
            _ if sigil == Kind::Metadata => plain(Kind::Punct(b'!'), at, at + 1),
            Some(b'"') => quoted(source, sigil, at, at + 1),
            _ => plain(Kind::Bad, at, at + 1),
        };
    }
}

/// How many bytes are looked at together.
const CHUNK: usize = 16;

/// The length of the name that starts `chunk`, unless it fills it. This form compiles to vector
/// instructions, where a loop that stops early would end in a branch that cannot be predicted.
#[inline(always)]
fn name_length(chunk: &[u8; CHUNK]) -> Option<usize> {
    let mut stops = [0; CHUNK];
    for (stop, &byte) in stops.iter_mut().zip(chunk) {
        *stop = if is_name_byte(byte) { 0 } else { 0xff };
    }
    let stops = u128::from_le_bytes(stops);
    (stops != 0).then(|| stops.trailing_zeros() as usize / 8)
}

#[inline]
fn name_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk() {
        if let Some(len) = name_length(chunk) {
            return at + len;
        }
        at += CHUNK;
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
