//! The one diagnostic type of the library.
//!
//! A diagnostic holds a byte span; lines and columns are worked out only for display.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// The result of a fallible library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A range of bytes in an input text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes `start..end`. Offsets saturate at 4 GiB.
    pub fn new(start: usize, end: usize) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { start: narrow(start), end: narrow(end.max(start)) }
    }

    /// The offset of the first byte.
    pub fn start(self) -> usize {
        self.start as usize
    }

    /// The offset after the last byte.
    pub fn end(self) -> usize {
        self.end as usize
    }

    /// The line and the column, both from 1, at which the span starts in `source`.
    pub fn line_column(self, source: &[u8]) -> (usize, usize) {
        let before = &source[..self.start().min(source.len())];
        let line = before.iter().filter(|&&byte| byte == b'\n').count();
        let column = String::from_utf8_lossy(&before[line_start(before)..]).chars().count();
        (line + 1, column + 1)
    }
}

fn line_start(before: &[u8]) -> usize {
    before.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1)
}

/// What a diagnostic says about its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed.
    Invalid,
    /// The input is well formed, but ptxmc or the chosen target cannot handle it.
    Unsupported,
    /// The input is past a documented limit.
    TooLarge,
    /// A defect of ptxmc, whatever the input.
    Internal,
    /// The call succeeded, but its result may not be what was meant.
    Warning,
}

/// An error or a warning, with its place in the input where it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Diagnostic>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Diagnostic {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    function: Option<String>,
    hint: Option<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Diagnostic { kind, message, span: None, function: None, hint: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// Places the diagnostic, unless it has a place already: the innermost caller knows best.
    pub(crate) fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.0.span = self.0.span.or(span.into());
        self
    }

    /// Names the function concerned, which is the only place that input without text has.
    pub(crate) fn in_function(mut self, name: impl Into<String>) -> Self {
        self.0.function.get_or_insert_with(|| name.into());
        self
    }

    pub(crate) fn help(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// What the diagnostic says about its input.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The bytes of the input that are concerned.
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// The function that is concerned.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// What might put it right.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The diagnostic as a compiler shows it: `file:line:column` and an excerpt of `source`.
    pub fn render(&self, file: &str, source: &[u8]) -> String {
        let level = if self.kind() == ErrorKind::Warning { Level::WARNING } else { Level::ERROR };
        let excerpt = self.span().map(|span| Excerpt::new(source, span));
        let mut group = Group::with_title(level.primary_title(self.message()));
        group = match &excerpt {
            Some(excerpt) => group.element(
                Snippet::source(&excerpt.text)
                    .path(file)
                    .line_start(excerpt.line)
                    .annotation(AnnotationKind::Primary.span(excerpt.marked.clone())),
            ),
            None => group.element(Origin::path(file)),
        };
        if let Some(function) = self.function() {
            group = group.element(Level::NOTE.message(format!("in function `{function}`")));
        }
        if let Some(hint) = self.hint() {
            group = group.element(Level::HELP.message(hint));
        }
        Renderer::plain().render(&[group])
    }
}

/// The first line of a span as valid UTF-8, and the part of it that the span covers.
struct Excerpt {
    line: usize,
    text: String,
    marked: std::ops::Range<usize>,
}

impl Excerpt {
    fn new(source: &[u8], span: Span) -> Self {
        let start = span.start().min(source.len());
        let rest = source[start..].iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let line_end = rest.map_or(source.len(), |length| start + length);
        let end = span.end().clamp(start, line_end);
        let mut text =
            String::from_utf8_lossy(&source[line_start(&source[..start])..start]).into_owned();
        let marked_start = text.len();
        text += &String::from_utf8_lossy(&source[start..end]);
        let marked = marked_start..text.len();
        text += &String::from_utf8_lossy(&source[end..line_end]);
        Self { line: span.line_column(source).0, text, marked }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(function) = self.function() {
            write!(f, "in function `{function}`: ")?;
        }
        f.write_str(self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendering_gives_file_line_column_and_excerpt() {
        let error = Error::invalid("no such thing").at(Span::new(9, 12)).help("try another");
        let text = error.render("a.ll", b"first\r\n\xff bad tail\r\nthird");
        assert!(text.contains("a.ll:2:3"), "{text}");
        assert!(text.contains("bad tail") && !text.contains("third"), "{text}");
        assert!(text.contains("help: try another"), "{text}");
    }

    #[test]
    fn a_span_past_the_end_still_renders() {
        let text = Error::invalid("cut short").at(Span::new(50, 60)).render("a.ll", b"abc");
        assert!(text.contains("a.ll:1:4"), "{text}");
    }
}
