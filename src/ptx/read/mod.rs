//! Reads PTX text into an index of statements.
//!
//! Every statement is parsed in full, but only its kind, depth and span are kept: its [`Syntax`] is
//! parsed again from the text when someone asks. After an error, reading goes on at the next
//! statement, so that one run finds them all.

mod directive;
mod expr;
mod instruction;
pub(super) mod lexer;
mod parser;

use lexer::{Kind, token_at};
pub(super) use parser::Parser;

use super::Syntax;
use crate::{Error, Span};

/// What can be told of a statement without parsing it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    Comment,
    Open,
    Close,
    Label,
    Instruction,
    /// A function header that a body follows.
    Definition,
    /// A function header that none follows.
    Declaration,
    Variables,
    Section,
    Other,
    Invalid,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub span: Span,
    /// The number of blocks around the statement. A brace is outside its own block.
    pub depth: u16,
    pub tag: Tag,
}

const _: () = assert!(size_of::<Node>() == 12);

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    pub nodes: Vec<Node>,
    pub errors: Vec<Error>,
}

/// Where a statement stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Module,
    Function,
    Section,
    /// In a block whose header could not be read.
    Unknown,
}

struct Reader<'a> {
    parser: Parser<'a>,
    index: Index,
    depth: usize,
    /// What the outermost block is, or what the next would be.
    block: Context,
}

pub(super) fn index(source: &str) -> Index {
    let index = Index { nodes: Vec::with_capacity(source.len() / 24), errors: Vec::new() };
    Reader { parser: Parser::new(source, 0), index, depth: 0, block: Context::Module }.run()
}

impl Reader<'_> {
    fn run(mut self) -> Index {
        let mut spare = Vec::new();
        loop {
            if self.parser.after_comment {
                self.comments();
            }
            if self.parser.token.kind == Kind::End {
                break;
            }
            let start = self.parser.token.start;
            match self.parser.statement(&mut spare) {
                Ok(syntax) => {
                    self.place(&syntax, Span::new(start, self.parser.last_end));
                    if let Syntax::Instruction(instruction) = syntax {
                        spare = instruction.operands;
                        spare.clear();
                    }
                }
                Err(error) => self.recover(start, error),
            }
        }
        let outermost = |node: &&Node| node.tag == Tag::Open && node.depth == 0;
        if self.depth > 0 {
            let open = self.index.nodes.iter().rfind(outermost).map(|node| node.span);
            self.index.errors.push(Error::invalid("this `{` is never closed").at(open));
        }
        self.index
    }

    fn push(&mut self, tag: Tag, span: Span) {
        let depth = u16::try_from(self.depth).unwrap_or(u16::MAX);
        self.index.nodes.push(Node { span, depth, tag });
    }

    fn comments(&mut self) {
        let mut token = token_at(self.parser.source, self.parser.last_end);
        while token.kind == Kind::Comment {
            self.push(Tag::Comment, token.span());
            token = token_at(self.parser.source, token.end);
        }
    }

    /// Records a statement, if it may stand where it does.
    #[inline]
    fn place(&mut self, syntax: &Syntax<'_>, span: Span) {
        use Context::{Function, Module, Section};
        let (tag, homes): (_, &[Context]) = match syntax {
            Syntax::Instruction(_) => (Tag::Instruction, &[Function]),
            Syntax::Label(_) => (Tag::Label, &[Function, Section]),
            Syntax::Open => (Tag::Open, &[Function]),
            Syntax::Close => (Tag::Close, &[Function, Section]),
            Syntax::Variables(_) => (Tag::Variables, &[Module, Function]),
            Syntax::Function(header) if header.is_definition => (Tag::Definition, &[Module]),
            Syntax::Function(_) => (Tag::Declaration, &[Module, Function]),
            Syntax::Section(_) => (Tag::Section, &[Module]),
            Syntax::Data(..) => (Tag::Other, &[Section]),
            Syntax::Version(..) | Syntax::AddressSize(_) | Syntax::Alias(..) => {
                (Tag::Other, &[Module])
            }
            Syntax::BranchTargets(..) | Syntax::CallTargets(..) | Syntax::Prototype(_) => {
                (Tag::Other, &[Function])
            }
            _ => (Tag::Other, &[Module, Function]),
        };
        let here = if self.depth == 0 { Module } else { self.block };
        let opens_body = tag == Tag::Open && self.block != Module && self.depth == 0;
        if !homes.contains(&here) && here != Context::Unknown && !opens_body {
            self.misplaced(tag, here, span);
            if here == Module && tag != Tag::Open {
                return self.push(Tag::Invalid, span);
            }
        }
        match tag {
            Tag::Definition => (self.depth, self.block) = (0, Function),
            Tag::Section => (self.depth, self.block) = (0, Section),
            Tag::Close => self.depth -= 1,
            _ => {}
        }
        self.push(tag, span);
        match tag {
            Tag::Open => self.depth += 1,
            Tag::Close if self.depth == 0 => self.block = Module,
            _ => {}
        }
    }

    #[cold]
    fn misplaced(&mut self, tag: Tag, here: Context, span: Span) {
        let error = match (tag, here) {
            (Tag::Close, _) => Error::invalid("this `}` closes nothing"),
            (_, Context::Module) => Error::invalid("this statement cannot stand at module scope"),
            (_, Context::Section) => Error::invalid("a section holds only labels and data"),
            _ => Error::invalid("this statement cannot stand in a function")
                .help("a `}` may be missing before it"),
        };
        if (tag, here) == (Tag::Open, Context::Module) {
            self.block = Context::Unknown;
        }
        self.index.errors.push(error.at(span));
    }

    /// Skips what is left of a statement that could not be read.
    #[cold]
    fn recover(&mut self, start: usize, error: Error) {
        let failed_at = self.parser.token.start;
        let at_module_scope = self.depth == 0;
        let parser = &mut self.parser;
        *parser = Parser::new(parser.source, start);
        let (mut braces, mut parentheses, mut previous) = (0, 0, Kind::End);
        loop {
            let kind = parser.token.kind;
            if parser.token.start >= failed_at && parser.token.start > start {
                let ends = match kind {
                    Kind::Punct(b'}') => braces == 0,
                    Kind::Punct(b'{') if at_module_scope => {
                        braces == 0 && previous != Kind::Punct(b'=')
                    }
                    // A line that does not continue the one before starts a statement.
                    Kind::Word | Kind::Directive | Kind::Punct(b'@' | b'{') => {
                        parentheses == 0 && previous != Kind::Punct(b',') && parser.starts_line()
                    }
                    _ => kind == Kind::End,
                };
                if ends {
                    break;
                }
            }
            match kind {
                Kind::Punct(b'{') => braces += 1,
                Kind::Punct(b'}') => braces -= 1,
                Kind::Punct(b'(') => parentheses += 1,
                Kind::Punct(b')') => parentheses -= 1,
                _ => {}
            }
            previous = kind;
            parser.advance();
            if kind == Kind::Punct(b';') && parser.last_end > failed_at {
                break;
            }
        }
        if at_module_scope && parser.at(b'{') {
            self.block = Context::Unknown;
        }
        self.push(Tag::Invalid, Span::new(start, self.parser.last_end));
        self.index.errors.push(error);
    }
}
