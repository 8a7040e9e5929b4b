//! The module model: the text, and an index of its statements.
//!
//! The text is the only storage, which is why a module writes back the bytes it was read from. The
//! compiler appends text and never pays for the index, which is built when first needed.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::read::{self, Index, Node, Parser, Tag};
use super::{Instruction, Signature, Syntax};
use crate::{Error, ErrorKind, Result, Span};

/// A PTX module, compiled or read.
///
/// ```
/// use ptxmc::ptx::Module;
///
/// let text = ".version 8.0\n.target sm_80\n.entry k() { bar.sync 0; ret; }";
/// let module = Module::read(text)?;
/// let kernel = module.function("k").unwrap();
/// assert_eq!(kernel.body().filter_map(|s| s.instruction()).count(), 2);
/// assert_eq!(module.as_str(), text);
/// # Ok::<(), ptxmc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    text: String,
    /// The bytes, if they are not UTF-8. `text` then has a `?` for each that is out of place.
    raw: Option<Vec<u8>>,
    index: OnceLock<Index>,
}

impl Module {
    pub(super) fn unindexed(text: String) -> Self {
        Self { text, raw: None, index: OnceLock::new() }
    }

    /// Reads a module, and stops at the first error of syntax. [`Self::check`] finds the others.
    pub fn read(source: impl Into<Vec<u8>>) -> Result<Self> {
        let module = Self::read_lenient(source);
        match module.index().errors.first() {
            Some(error) => Err(module.wrong_kind().unwrap_or_else(|| error.clone())),
            None => Ok(module),
        }
    }

    /// What to say in place of the errors of syntax, if this is some other kind of file.
    pub(super) fn wrong_kind(&self) -> Option<crate::Error> {
        self.index().errors.first()?;
        crate::sniff::wrong_kind(self.as_bytes(), crate::sniff::PTX)
    }

    /// Reads any text. What is not PTX becomes [`Syntax::Invalid`], which [`Self::check`] reports.
    pub fn read_lenient(source: impl Into<Vec<u8>>) -> Self {
        String::from_utf8(source.into()).map(Self::unindexed).unwrap_or_else(|error| {
            let raw = error.into_bytes();
            let mut text = String::with_capacity(raw.len());
            for chunk in raw.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|_| '?'));
            }
            Self { raw: Some(raw), ..Self::unindexed(text) }
        })
    }

    /// The text of the module, with `?` for any byte that is not UTF-8.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The bytes of the module: for one that was read and not edited, those that were read.
    pub fn as_bytes(&self) -> &[u8] {
        self.raw.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// Every statement in order, comments and those inside functions included.
    pub fn statements(&self) -> Statements<'_> {
        Statements { module: self, range: 0..self.index().nodes.len() }
    }

    /// The kernels and functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.statements()
            .filter(|statement| statement.tag() == Tag::Definition)
            .filter_map(Function::new)
    }

    /// The kernel or function that is defined with this name.
    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        self.functions().find(|function| function.name() == name)
    }

    /// Where a name that came from one of this module's statements stands in the text.
    pub fn span_of(&self, name: &str) -> Option<Span> {
        let start = name.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        (start + name.len() <= self.text.len()).then(|| Span::new(start, start + name.len()))
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            if u32::try_from(self.text.len()).is_err() {
                let error = Error::new(ErrorKind::TooLarge, "the module is larger than 4 GiB");
                return Index { nodes: Vec::new(), errors: vec![error] };
            }
            read::index(&self.text)
        })
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<Module> for String {
    fn from(module: Module) -> Self {
        module.text
    }
}

/// A statement of a [`Module`].
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    module: &'a Module,
    position: usize,
    node: Node,
}

impl<'a> Statement<'a> {
    /// Where the statement stands, with its semicolon.
    pub fn span(self) -> Span {
        self.node.span
    }

    /// The statement as written.
    pub fn text(self) -> &'a str {
        &self.module.text[self.node.span.start()..self.node.span.end()]
    }

    /// The number of blocks around the statement: 0 at module scope, and for a body's own braces.
    pub fn depth(self) -> usize {
        self.node.depth.into()
    }

    /// What the statement says. Each call parses it.
    pub fn syntax(self) -> Syntax<'a> {
        match self.tag() {
            Tag::Comment => Syntax::Comment(self.text()),
            Tag::Invalid => Syntax::Invalid,
            _ => Parser::new(&self.module.text, self.node.span.start())
                .statement(&mut Vec::new())
                .unwrap_or(Syntax::Invalid),
        }
    }

    /// The instruction, if the statement is one.
    pub fn instruction(self) -> Option<Instruction<'a>> {
        match (self.tag() == Tag::Instruction).then(|| self.syntax())? {
            Syntax::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }

    /// Where each operand stands, if the statement is an instruction.
    pub fn operand_spans(self) -> Vec<Span> {
        if self.instruction().is_none_or(|instruction| instruction.operands().is_empty()) {
            return Vec::new();
        }
        Parser::operand_spans(&self.module.text, self.node.span.start())
    }

    pub(super) fn tag(self) -> Tag {
        self.node.tag
    }

    pub(super) fn module(self) -> &'a Module {
        self.module
    }

    /// The statements after this one, to the end of the module.
    pub(super) fn following(self) -> Statements<'a> {
        let range = self.position + 1..self.module.index().nodes.len();
        Statements { module: self.module, range }
    }
}

impl fmt::Debug for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Statement").field(&self.text()).finish()
    }
}

/// Consecutive statements of a [`Module`].
#[derive(Clone, Debug)]
pub struct Statements<'a> {
    module: &'a Module,
    range: Range<usize>,
}

impl<'a> Iterator for Statements<'a> {
    type Item = Statement<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let position = self.range.next()?;
        Some(Statement { module: self.module, position, node: self.module.index().nodes[position] })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.range.size_hint()
    }
}

impl ExactSizeIterator for Statements<'_> {}

/// A kernel or a function with its body.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    header: Statement<'a>,
    signature: Signature<'a>,
}

impl<'a> Function<'a> {
    fn new(header: Statement<'a>) -> Option<Self> {
        match header.syntax() {
            Syntax::Function(signature) => Some(Self { header, signature }),
            _ => None,
        }
    }

    /// The name.
    pub fn name(&self) -> &'a str {
        self.signature.name
    }

    /// The parameters, the linkage and the directives.
    pub fn signature(&self) -> &Signature<'a> {
        &self.signature
    }

    /// The statement that holds the signature.
    pub fn header(&self) -> Statement<'a> {
        self.header
    }

    /// The statements between the outermost braces.
    pub fn body(&self) -> Statements<'a> {
        let mut body = self.header.following();
        body.find(|statement| statement.tag() == Tag::Open);
        let length = body.clone().take_while(|statement| statement.depth() > 0).count();
        body.range.end = body.range.start + length;
        body
    }
}
