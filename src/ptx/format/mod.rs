//! Puts any PTX into LLVM's layout by changing white space alone.
//!
//! This file decides what goes on which line; `spacing` lays out each statement. Blank lines stay,
//! two at most in a row, and inline assembly stays as it is, as it does in LLVM.

mod spacing;

use super::read::Tag;
use super::read::lexer::words;
use super::writer::pad_for_comment;
use super::{Module, Statement};
use crate::mc;

const MAX_BLANK_LINES: usize = 2;

/// The most statements that one of LLVM's opcodes prints.
const MAX_SEQUENCE: usize = 7;

/// The comments between which LLVM copies text.
const VERBATIM: [[&str; 2]; 2] = [
    ["// begin inline asm", "// end inline asm"],
    ["// Start of file scope inline assembly", "// End of file scope inline assembly"],
];

impl Module {
    /// The module in LLVM's layout. Only white space changes, and llc's output does not change.
    ///
    /// A byte-order mark, carriage returns and trailing NULs count as white space.
    #[must_use]
    pub fn formatted(&self) -> Self {
        let text = lay_out(self, &self.statements().collect::<Vec<_>>());
        // Put back the bytes that `?` stands for. Their order has not changed.
        let pairs = self.as_str().bytes().zip(self.as_bytes());
        let mut originals = pairs.filter(|pair| pair.0 == b'?').map(|pair| *pair.1);
        let restore = |byte| if byte == b'?' { originals.next().unwrap_or(byte) } else { byte };
        Self::read_lenient(text.bytes().map(restore).collect::<Vec<_>>())
    }
}

/// Consecutive statements of `module` as whole lines.
pub(super) fn lay_out(module: &Module, statements: &[Statement<'_>]) -> String {
    let source = module.as_str();
    let mut layout = Layout {
        source,
        is_crlf: source.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')),
        out: String::new(),
        in_section: false,
        unclosed: [false; 2],
    };
    let (mut rest, mut last) = (statements, None);
    while !rest.is_empty() {
        let (done, later) = rest.split_at(layout.next(last, rest));
        (last, rest) = (done.last().copied(), later);
    }
    if !layout.out.is_empty() {
        layout.out.push('\n');
    }
    layout.out
}

struct Layout<'a> {
    source: &'a str,
    is_crlf: bool,
    /// The lines so far. The last has no newline yet, so that a comment can follow.
    out: String,
    in_section: bool,
    /// For each kind of `VERBATIM`, whether no closing comment is left.
    unclosed: [bool; 2],
}

impl Layout<'_> {
    /// Lays out one statement or more from the front of `rest`, and tells how many.
    fn next(&mut self, last: Option<Statement<'_>>, rest: &[Statement<'_>]) -> usize {
        let statement = rest[0];
        let gap = &self.source[last.map_or(0, |last| last.span().end())..statement.span().start()];
        let newlines = gap.matches('\n').count();
        if let Some(last) = last {
            if statement.tag() == Tag::Comment && newlines == 0 {
                self.trailing_comment(last, statement.text());
                return 1;
            }
            self.out.extend(std::iter::repeat_n('\n', newlines.clamp(1, MAX_BLANK_LINES + 1)));
        }
        let in_function = statement.depth() > 0 && !self.in_section;
        if in_function && let Some(count) = self.as_llvm_prints(rest) {
            return count;
        }
        let is_indented = match statement.tag() {
            Tag::Comment => return self.comment(gap, in_function, rest),
            Tag::Section => return self.section(rest),
            Tag::Label => false,
            Tag::Open | Tag::Close => in_function || self.in_section,
            _ => in_function || [".file", ".loc"].iter().any(|d| statement.text().starts_with(d)),
        };
        self.in_section &= statement.tag() != Tag::Close;
        if is_indented {
            self.out.push('\t');
        }
        let start = self.out.len();
        spacing::write(&mut self.out, statement);
        self.drop_carriage_returns(start);
        1
    }

    fn trailing_comment(&mut self, last: Statement<'_>, comment: &str) {
        if matches!(last.tag(), Tag::Open | Tag::Close) && comment.starts_with("// callseq") {
            self.out.push(' ');
        } else {
            pad_for_comment(&mut self.out);
        }
        self.copy(comment);
    }

    /// A comment that starts a line keeps any of the three indentations that LLVM uses.
    fn comment(&mut self, gap: &str, in_function: bool, rest: &[Statement<'_>]) -> usize {
        let comment = rest[0];
        match gap.rsplit('\n').next().unwrap_or(gap) {
            "" => {}
            "\t" => self.out.push('\t'),
            indent if indent.len() > 20 => pad_for_comment(&mut self.out),
            _ if in_function => self.out.push('\t'),
            _ => {}
        }
        let kind = VERBATIM.iter().position(|pair| pair[0] == comment.text());
        let length = kind.filter(|&kind| !self.unclosed[kind]).and_then(|kind| {
            let end = rest.iter().position(|statement| statement.text() == VERBATIM[kind][1]);
            self.unclosed[kind] = end.is_none();
            end
        });
        let length = length.unwrap_or(0);
        self.copy(&self.source[comment.span().start()..rest[length].span().end()]);
        length + 1
    }

    fn section(&mut self, rest: &[Statement<'_>]) -> usize {
        self.out.push('\t');
        spacing::write(&mut self.out, rest[0]);
        self.in_section = !matches!(rest, [_, open, close, ..] if (open.tag(), close.tag()) == (Tag::Open, Tag::Close));
        if self.in_section {
            return 1;
        }
        self.out.push_str("\t{\t}");
        3
    }

    /// Prints what one of LLVM's opcodes stands for, in that opcode's own layout.
    fn as_llvm_prints(&mut self, rest: &[Statement<'_>]) -> Option<usize> {
        let count = match rest {
            [trap, exit, ..] if (trap.text(), exit.text()) == ("trap;", "exit;") => 2,
            [first, ..] if first.tag() == Tag::Instruction => 1,
            [open, next, ..] if open.tag() == Tag::Open && next.tag() == Tag::Variables => {
                rest.iter().take(MAX_SEQUENCE).position(|s| s.tag() == Tag::Close)? + 1
            }
            _ => return None,
        };
        let text = &self.source[rest[0].span().start()..rest[count - 1].span().end()];
        // LLVM has `trap` and `exit` apart too, so the pair is one line only if it was.
        if text.contains('/') || count == 2 && text.contains('\n') {
            return None;
        }
        let printed = mc::Tables::Llvm22.find_inst(text)?.to_string();
        words(&printed).eq(words(text)).then(|| {
            self.out.extend(["\t", &printed]);
            count
        })
    }

    fn copy(&mut self, text: &str) {
        let start = self.out.len();
        self.out.push_str(text);
        self.drop_carriage_returns(start);
    }

    fn drop_carriage_returns(&mut self, start: usize) {
        if self.is_crlf && self.out[start..].contains('\r') {
            let text = self.out.split_off(start);
            self.out.extend(text.chars().filter(|&c| c != '\r'));
        }
    }
}
