//! Splits LLVM's text into tokens, without allocating. What fits no token becomes [`Kind::Bad`].

use std::borrow::Cow;
use std::ops::Range;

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

    /// Where the text of a name or a label is in the source.
    pub(super) fn text_range(&self) -> Range<usize> {
        let end = self.end - usize::from(self.quoted) - usize::from(self.kind == Kind::Label);
        end - self.text.len()..end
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
pub(super) const fn is_name_byte(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_numeric = (byte.wrapping_sub(b'-') <= b'9' - b'-') & (byte != b'/');
    is_letter | is_numeric | (byte == b'_') | (byte == b'$')
}

/// The kind of token that each byte starts, where no other byte has a say; else `Bad`.
static KINDS: [Kind; 256] = {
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

/// What a byte means for where tokens start and end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// White space, or what may start a comment.
    Blank,
    /// It would make a word or a number before it longer, or a label.
    Joining,
    Other,
}

static CLASSES: [Class; 256] = {
    let mut classes = [Class::Other; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if matches!(byte, b' ' | b'\n' | b'\t' | b'\r' | b';' | b'/') {
            classes[byte as usize] = Class::Blank;
        } else if is_name_byte(byte) || byte == b':' {
            classes[byte as usize] = Class::Joining;
        }
        byte += 1;
    }
    classes
};

/// False only where [`skip_blanks`] would skip nothing.
#[inline]
pub(super) fn may_be_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == Class::Blank
}

/// Whether a keyword or a run of digits is a whole token if this byte follows it.
#[inline]
pub(super) fn ends_word(byte: u8) -> bool {
    CLASSES[usize::from(byte)] != Class::Joining
}

#[inline]
pub(super) fn starts_word(byte: u8) -> bool {
    KINDS[usize::from(byte)] == Kind::Word
}

const ONES: u64 = u64::MAX / 0xff;

/// How many small letters start `bytes`, found without a branch.
#[inline(always)]
pub(super) fn letter_count(bytes: &[u8; 16]) -> usize {
    // A carry out of one byte comes only from one that is no letter, and spoils only later ones.
    let others = |half: u64| {
        let (from_a, past_z) = (ONES * u64::from(0x80 - b'a'), ONES * u64::from(0x7f - b'z'));
        (!half.wrapping_add(from_a) | half.wrapping_add(past_z) | half) & (ONES * 0x80)
    };
    let whole = u128::from_le_bytes(*bytes);
    let others = u128::from(others((whole >> 64) as u64)) << 64 | u128::from(others(whole as u64));
    others.trailing_zeros() as usize / 8
}

/// The value and the length of the digits that start `bytes`, if they are a whole token.
/// All are converted at once, since the number of steps could not be predicted.
#[inline(always)]
pub(super) fn short_number(bytes: &[u8; 8]) -> Option<(u32, usize)> {
    let digits = u64::from_le_bytes(*bytes) ^ (ONES * u64::from(b'0'));
    let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80);
    let len = others.trailing_zeros() as usize / 8;
    if len == 0 || !ends_word(*bytes.get(len)?) {
        return None;
    }
    let digits = digits << (64 - 8 * len);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, len))
}

/// The first offset from `at` on that is neither white space nor in a comment.
#[inline(never)]
pub(super) fn skip_blanks(source: &str, mut at: usize) -> usize {
    let bytes = source.as_bytes();
    loop {
        at += match bytes[at..] {
            [b'\n', b' ', b' ', next, ..] if !may_be_blank(next) => return at + 3,
            // The comment after a label is padded to a column.
            [b' ', ..] if let Some(chunk) = bytes[at..].first_chunk() => {
                let others = u128::from_le_bytes(*chunk) ^ u128::from_le_bytes([b' '; CHUNK]);
                others.trailing_zeros() as usize / 8
            }
            [b' ' | b'\n' | b'\t' | b'\r', ..] => 1,
            [b';', ..] => memchr2(b'\n', b'\r', &bytes[at..]).unwrap_or(bytes.len() - at),
            [b'/', b'*', ..] if let Some(length) = source[at + 2..].find("*/") => length + 4,
            _ => return at,
        };
    }
}

/// The token that starts at `at`, which [`skip_blanks`] gave.
#[inline]
pub(super) fn token_at(source: &str, at: usize) -> Token<'_> {
    let bytes = source.as_bytes();
    let plain =
        |kind, len: usize| Token { kind, text: "", quoted: false, start: at, end: at + len };
    let sigil = match bytes[at..] {
        [] => return plain(Kind::End, 0),
        [b'/', b'*', ..] => return plain(Kind::Bad, 2),
        [b'"', ..] => return with_colon(bytes, quoted(source, Kind::String, at, at)),
        [b'+', ..] => return with_colon(bytes, number(source, at)),
        [byte, ..] => match KINDS[usize::from(byte)] {
            kind @ Kind::Punct(_) => return plain(kind, 1),
            Kind::Number => return with_colon(bytes, number(source, at)),
            Kind::Word => return with_colon(bytes, name(source, Kind::Word, at, at)),
            Kind::Bad => return plain(Kind::Bad, source.ceil_char_boundary(at + 1) - at),
            sigil => sigil,
        },
    };
    match bytes.get(at + 1) {
        Some(&next) if is_name_byte(next) => name(source, sigil, at, at + 1),
        _ if sigil == Kind::Metadata => plain(Kind::Punct(b'!'), 1),
        Some(b'"') => quoted(source, sigil, at, at + 1),
        _ => plain(Kind::Bad, 1),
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

/// The end of the bytes from `at` on that a name may hold.
#[inline]
pub(super) fn name_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk() {
        if let Some(len) = name_length(chunk) {
            return at + len;
        }
        at += CHUNK;
    }
    last_name_end(bytes, at)
}

#[cold]
fn last_name_end(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take_while(|&&byte| is_name_byte(byte)).count()
}

#[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_are_counted_up_to_any_other_byte() {
        for (len, stop) in (0..16).flat_map(|len| (0..=u8::MAX).map(move |stop| (len, stop))) {
            let mut bytes = *b"azazazazazazazaz";
            bytes[len] = stop;
            assert_eq!(letter_count(&bytes), if stop.is_ascii_lowercase() { 16 } else { len });
        }
    }

    #[test]
    fn short_numbers_are_whole_tokens_of_up_to_seven_digits() {
        assert_eq!(short_number(b"0, i32 1"), Some((0, 1)));
        assert_eq!(short_number(b"9081726 "), Some((9_081_726, 7)));
        assert_eq!(short_number(b"42\xff\xff9999"), Some((42, 2)));
        for other in
            [b"12345678", b"1.5e+00 ", b"0x3FF000", b"17:     ", b"-1      ", b"\xb9       "]
        {
            assert_eq!(short_number(other), None);
        }
    }
}
