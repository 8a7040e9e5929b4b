//! Changes to a module: gathered while walking it, then applied in one pass.
//!
//! What is added is laid out as LLVM would lay it out. Every other byte stays as it was.

use std::fmt::Display;
use std::ops::Range;

use super::read::Tag;
use super::{Module, Statement, format};
use crate::{Error, Result};

/// A batch of changes to one [`Module`].
///
/// ```
/// use ptxmc::ptx::isa::{Mnemonic, Modifier};
/// use ptxmc::ptx::Module;
///
/// let module = Module::read(".entry k()\n{\n\tdiv.rn.f32 x,y,z; // slow\n}\n")?;
/// let mut edits = module.edit();
/// for statement in module.statements() {
///     if let Some(division) = statement.instruction().filter(|i| i.has(Modifier::Rn)) {
///         edits.replace(statement, division.renamed(Mnemonic::Div, [Modifier::Approx, Modifier::F32]));
///     }
/// }
/// assert_eq!(edits.apply()?.as_str(), ".entry k()\n{\n\tdiv.approx.f32 \tx, y, z; // slow\n}\n");
/// # Ok::<(), ptxmc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Edits<'a> {
    module: &'a Module,
    /// The bytes to take out, and what to put in their place.
    splices: Vec<(Range<usize>, String)>,
    is_foreign: bool,
}

impl Module {
    /// Starts a batch of changes.
    pub fn edit(&self) -> Edits<'_> {
        Edits { module: self, splices: Vec::new(), is_foreign: false }
    }
}

impl<'a> Edits<'a> {
    /// Puts new statements, such as an [`Instruction`](super::Instruction), in the place of one.
    pub fn replace(&mut self, statement: Statement<'a>, new: impl Display) -> &mut Self {
        let lines = lay_out(new, statement.depth() > 0, statement.tag() == Tag::Definition);
        self.splice(
            statement,
            statement.span().start()..statement.span().end(),
            lines.trim().into(),
        )
    }

    /// Adds statements before one.
    pub fn insert_before(&mut self, statement: Statement<'a>, new: impl Display) -> &mut Self {
        let lines = lay_out(new, statement.depth() > 0 || statement.tag() == Tag::Close, false);
        match line_start(statement) {
            Some(at) => self.splice(statement, at..at, lines),
            None => self.splice(statement, empty(statement.span().start()), format!("\n{lines}")),
        }
    }

    /// Adds statements after one, and after the comment on its line.
    pub fn insert_after(&mut self, statement: Statement<'a>, new: impl Display) -> &mut Self {
        let lines = lay_out(new, statement.depth() > 0 || statement.tag() == Tag::Open, false);
        match line_end(statement, true) {
            Some(at) => self.splice(statement, at..at, lines),
            None => self.splice(statement, empty(statement.span().end()), format!("\n{lines}")),
        }
    }

    /// Takes a statement out, with its line if nothing else is on it.
    pub fn remove(&mut self, statement: Statement<'a>) -> &mut Self {
        let range = match (line_start(statement), line_end(statement, false)) {
            (Some(start), Some(end)) => start..end,
            _ => statement.span().start()..statement.span().end(),
        };
        self.splice(statement, range, String::new())
    }

    fn splice(&mut self, at: Statement<'a>, range: Range<usize>, text: String) -> &mut Self {
        self.is_foreign |= !std::ptr::eq(at.module(), self.module);
        self.splices.push((range, text));
        self
    }

    /// The changed module. Fails if two changes collide, or if the result is not PTX.
    pub fn apply(mut self) -> Result<Module> {
        if self.is_foreign {
            return Err(Error::invalid("an edit names a statement of another module"));
        }
        self.splices.sort_by_key(|(range, _)| (range.start, range.end));
        let old = self.module.as_bytes();
        let (mut new, mut done) = (Vec::with_capacity(old.len()), 0);
        for (range, text) in self.splices {
            let kept = old.get(done..range.start);
            new.extend(kept.ok_or_else(|| Error::invalid("two edits change the same statement"))?);
            new.extend(text.bytes());
            done = range.end;
        }
        new.extend(&old[done..]);
        Module::read(new)
    }
}

fn empty(at: usize) -> Range<usize> {
    at..at
}

/// The start of the statement's line, if only white space comes before it there.
fn line_start(statement: Statement<'_>) -> Option<usize> {
    let before =
        statement.module().as_str()[..statement.span().start()].trim_end_matches([' ', '\t']);
    (before.is_empty() || before.ends_with('\n')).then_some(before.len())
}

/// The start of the next line, if only white space, or perhaps a comment, comes before that.
fn line_end(statement: Statement<'_>, past_comment: bool) -> Option<usize> {
    let source = statement.module().as_str();
    let rest = source[statement.span().end()..].trim_start_matches([' ', '\t', '\r']);
    let ends = rest.starts_with('\n') || past_comment && rest.starts_with("//");
    Some(source.len() - rest.len() + ends.then(|| rest.find('\n'))?? + 1)
}

/// New text as whole lines. It is read in a context like its own, and left as it is if that fails.
fn lay_out(new: impl Display, in_function: bool, is_header: bool) -> String {
    let (before, after, skipped, dropped) = match (in_function, is_header) {
        (true, _) => (".func f {\n", "\n}", 2, 1),
        (false, true) => ("", "\n{}", 0, 2),
        (false, false) => ("", "", 0, 0),
    };
    let new = new.to_string();
    let Ok(module) = Module::read(format!("{before}{new}{after}")) else { return new + "\n" };
    let statements: Vec<_> = module.statements().collect();
    format::lay_out(&module, &statements[skipped..statements.len() - dropped])
}
