//! Lays out PTX text as LLVM's assembly streamer does.
//!
//! A writer appends to one buffer. Comments wait until the end of the line and then start at
//! column 40, each further one on a line of its own. Writers that were filled on different threads
//! are joined with [`Writer::append`].

use std::fmt::{self, Write};

use super::Module;

const COMMENT_COLUMN: usize = 40;
const TAB_WIDTH: usize = 8;

/// Builds the text of a [`Module`], line by line. LLVM: `MCAsmStreamer`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Writer {
    text: String,
    /// The comments for the end of the current line, one after another, and where each ends.
    comments: String,
    comment_ends: Vec<usize>,
    verbose: bool,
}

impl Writer {
    /// A writer that keeps end-of-line comments only if `verbose`, as with `-asm-verbose`.
    pub(crate) fn new(verbose: bool) -> Self {
        Self { verbose, ..Self::default() }
    }

    pub(crate) fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// The text so far, for printers that append to a `String`.
    pub(crate) fn buffer(&mut self) -> &mut String {
        &mut self.text
    }

    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    /// Appends a decimal number, without the cost of the formatting machinery.
    #[inline]
    pub(crate) fn uint(&mut self, value: u64) -> &mut Self {
        if value >= 100 {
            self.hundreds(value / 100);
        }
        if value >= 10 {
            self.text.push(char::from(b'0' + (value / 10 % 10) as u8));
        }
        self.text.push(char::from(b'0' + (value % 10) as u8));
        self
    }

    #[inline(never)]
    fn hundreds(&mut self, value: u64) {
        self.uint(value);
    }

    pub(crate) fn int(&mut self, value: i64) -> &mut Self {
        if value < 0 {
            self.text.push('-');
        }
        self.uint(value.unsigned_abs())
    }

    /// Makes `write!` work on a writer, with no result to handle.
    pub(crate) fn write_fmt(&mut self, text: fmt::Arguments<'_>) {
        // Writing to a `String` cannot fail.
        let _ = self.text.write_fmt(text);
    }

    /// Queues a comment for the end of the line. LLVM: `AddComment`.
    pub(crate) fn comment(&mut self, text: impl fmt::Display) -> &mut Self {
        self.comment_with(|comment| write!(comment, "{text}"))
    }

    /// Like [`Self::comment`], for the text that `write` appends to the writer it is given.
    pub(crate) fn comment_with(&mut self, write: impl FnOnce(&mut Self)) -> &mut Self {
        if self.verbose {
            std::mem::swap(&mut self.text, &mut self.comments);
            write(self);
            std::mem::swap(&mut self.text, &mut self.comments);
            self.comment_ends.push(self.comments.len());
        }
        self
    }

    /// Comments that are written at once, for a line that began at `start` and has only ASCII and
    /// no tab. That is much quicker than queueing them.
    pub(crate) fn comments_after(&mut self, start: usize) -> Comments<'_> {
        debug_assert!(self.comment_ends.is_empty());
        Comments { column: Some(self.text.len() - start), out: self }
    }

    /// Ends the line, after the queued comments. LLVM: `EmitEOL`, `addBlankLine`.
    pub(crate) fn end_line(&mut self) {
        if self.comment_ends.is_empty() {
            return self.text.push('\n');
        }
        let mut start = 0;
        for end in self.comment_ends.drain(..) {
            let comment = &self.comments[std::mem::replace(&mut start, end)..end];
            let has_lines = comment.as_bytes().contains(&b'\n');
            let mut add = |line: &str| {
                pad_for_comment(&mut self.text);
                self.text.push_str("// ");
                self.text.push_str(line);
                self.text.push('\n');
            };
            if has_lines { comment.split('\n').for_each(add) } else { add(comment) }
        }
        self.comments.clear();
    }

    /// Ends text that may bring its own final newline. LLVM: the end of `emitRawText`.
    ///
    /// `start` is what [`Self::position`] gave before that text.
    pub(crate) fn end_raw(&mut self, start: usize) {
        if self.text[start..].ends_with('\n') {
            self.text.pop();
        }
        self.end_line();
    }

    /// The length of the text so far.
    pub(crate) fn position(&self) -> usize {
        self.text.len()
    }

    /// One or more whole lines. LLVM: `emitRawText`.
    pub(crate) fn line(&mut self, text: &str) {
        self.push(text.strip_suffix('\n').unwrap_or(text)).end_line();
    }

    /// Moves the finished lines of `other` to the end of this text, and leaves it empty.
    pub(crate) fn append(&mut self, other: &mut Self) {
        self.text.push_str(&other.text);
        other.text.clear();
    }

    pub(crate) fn finish(self) -> Module {
        Module::unindexed(self.text)
    }
}

/// The comments at the end of a line. The caller ends the last.
pub(crate) struct Comments<'a> {
    out: &'a mut Writer,
    /// Where the line has come to, until it has a comment.
    column: Option<usize>,
}

impl Comments<'_> {
    /// Starts a comment, whose text must have no newline.
    #[inline]
    pub(crate) fn next(&mut self) -> &mut Writer {
        let column = self.column.take().unwrap_or_else(|| {
            self.out.push("\n");
            0
        });
        self.out.push(padding(column)).push("// ")
    }
}

/// The spaces from `column` to the comment column, or one.
fn padding(column: usize) -> &'static str {
    &"                                        "[..COMMENT_COLUMN.saturating_sub(column).max(1)]
}

/// Pads the last line to the comment column, with one space at least.
pub(super) fn pad_for_comment(text: &mut String) {
    let newline = text.bytes().rposition(|byte| matches!(byte, b'\n' | b'\r'));
    let line = &text.as_bytes()[newline.map_or(0, |newline| newline + 1)..];
    let column = line.iter().fold(0, |column, byte| match byte {
        // To LLVM, a tab at a tab stop has no width.
        b'\t' => usize::next_multiple_of(column, TAB_WIDTH),
        // These only continue a character.
        0x80..0xc0 => column,
        _ => column + 1,
    });
    text.push_str(padding(column));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_start_at_column_40_or_after_one_space() {
        let mut writer = Writer::new(true);
        writer.comment("one").comment("two").push("\tret;").end_line();
        writer.comment("late").push(&"x".repeat(45)).end_line();
        let expected =
            format!("\tret;{:36}// one\n{:40}// two\n{} // late\n", "", "", "x".repeat(45));
        assert_eq!(writer.finish().as_str(), expected);
    }

    #[test]
    fn a_terse_writer_drops_comments() {
        let mut writer = Writer::new(false);
        writer.comment("gone").int(i64::MIN).line("\n");
        assert_eq!(writer.finish().as_str(), "-9223372036854775808\n");
    }
}
