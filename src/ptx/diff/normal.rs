//! The normal forms by which two pieces of PTX are compared, from the strictest to the loosest.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ptx::read::Tag;
use crate::ptx::read::lexer::words;
use crate::ptx::{Statement, Syntax};

/// How a name that is local to a function is written in a normal form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Kept,
    /// By the order of first use, so that consistent renumbering makes no difference.
    ByFirstUse,
    /// By the statement that first names it, so that the order of statements makes no difference
    /// either, while the flow of data still does.
    ByOrigin,
    /// By its kind alone.
    Erased,
}

/// The statements of a function, or of module scope, without comments.
pub(super) struct Code<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The kind of each local name: a register's type, or `label`.
    names: FxHashMap<&'a str, String>,
    /// The same for the prefixes of ranges.
    ranges: FxHashMap<&'a str, String>,
}

impl<'a> Code<'a> {
    pub fn new(statements: impl Iterator<Item = Statement<'a>>) -> Self {
        let statements: Vec<_> = statements.filter(|s| s.tag() != Tag::Comment).collect();
        let (mut names, mut ranges) = (FxHashMap::default(), FxHashMap::default());
        for statement in statements.iter().filter(|s| s.depth() > 0 && s.tag() != Tag::Instruction)
        {
            match statement.syntax() {
                Syntax::Label(name)
                | Syntax::BranchTargets(name, _)
                | Syntax::CallTargets(name, _) => {
                    names.insert(name, "label".into());
                }
                Syntax::Prototype(signature) => drop(names.insert(signature.name, "label".into())),
                Syntax::Variables(variables) => {
                    for variable in variables {
                        let map = if variable.range.is_some() { &mut ranges } else { &mut names };
                        map.insert(variable.name, format!("{}{}", variable.space, variable.ty));
                    }
                }
                _ => {}
            }
        }
        Self { statements, names, ranges }
    }

    fn kind(&self, name: &str) -> Option<&str> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let range = || self.ranges.get(prefix).filter(|_| prefix.len() < name.len());
        self.names.get(name).or_else(range).map(String::as_str)
    }

    /// One line for each statement. Where numbering is ignored, so is the length of a range.
    pub fn lines(&self, naming: Naming) -> Vec<String> {
        let mut numbers = FxHashMap::<&str, u64>::default();
        let line = |statement: &Statement<'a>| {
            let (text, mut line) = (statement.text(), String::new());
            let (mut in_range, mut fresh) = (false, Vec::new());
            for word in words(text) {
                let (name, selector) = word.split_at(word.find('.').unwrap_or(word.len()));
                match self.kind(name).filter(|_| naming != Naming::Kept) {
                    Some(kind) => {
                        let next = numbers.len() as u64;
                        let number = match naming {
                            Naming::ByFirstUse => Some(*numbers.entry(name).or_insert(next)),
                            _ => numbers.get(name).copied(),
                        };
                        fresh.extend(number.is_none().then_some(name));
                        line += &format!("#{kind}#{}{selector}", number.unwrap_or(0));
                    }
                    None if in_range && naming != Naming::Kept => {}
                    None => line += word,
                }
                in_range = statement.tag() == Tag::Variables && word == "<";
                line += " ";
            }
            // `ld .b32` is `ld.b32`, and `.reg.b32` is `.reg .b32`.
            let line = line.replace(" .", ".");
            if naming == Naming::ByOrigin {
                let origin = |(index, name)| (name, FxBuildHasher.hash_one((index, &line)));
                numbers.extend(fresh.into_iter().enumerate().map(origin));
            }
            line
        };
        self.statements.iter().map(line).collect()
    }

    /// The mnemonic and the modifiers of each instruction.
    pub fn instructions(&self) -> impl Iterator<Item = &'a str> {
        let instructions = self.statements.iter().filter(|s| s.tag() == Tag::Instruction);
        instructions.filter_map(|statement| {
            let mut words = words(statement.text());
            match words.next()? {
                "@" => words.filter(|&word| word != "!").nth(1),
                name => Some(name),
            }
        })
    }
}
