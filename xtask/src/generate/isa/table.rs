//! Reads the table of PTX forms, whose notation is described in `tablegen/isa/README.md`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, i32, satisfy, u8};
use nom::combinator::{all_consuming, opt, success, value};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

/// The architectures that have features of their own, in the order of the library's `SPECIFIC`.
const SPECIFIC: [u8; 6] = [90, 100, 103, 110, 120, 121];

#[derive(Default)]
pub struct Table {
    /// The class and the number (a width or a count) of each modifier that has either.
    pub facts: BTreeMap<String, (&'static str, u32)>,
    pub forms: Vec<Form>,
    definitions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Requirement {
    pub sm: u8,
    pub ptx: u8,
    /// Two bits for each of `SPECIFIC`: its `f` target, then its `a` target. Zero allows all.
    pub targets: u16,
}

#[derive(Default)]
pub struct Form {
    pub mnemonic: String,
    pub slots: Vec<Slot>,
    pub requirement: Requirement,
    /// The architecture and the version from which, together, the form is gone.
    pub removed: Option<(u8, u8)>,
    pub operands: Vec<Operand>,
    /// The row after expansion.
    pub label: String,
}

pub struct Slot {
    pub letter: Option<char>,
    pub choices: Vec<(String, Requirement)>,
    pub optional: bool,
}

/// A modifier that is named outright, or by the letter of its slot.
#[derive(Clone)]
pub enum Reference {
    Slot(char),
    Fixed(String),
}

#[derive(Clone)]
pub enum Operand {
    /// `label`, `targets`, `call` or `_`, as the name of the library's variant.
    Plain(&'static str),
    /// `#`, as an expression of the library's `Literal`.
    Literal(String),
    Address(Option<Reference>),
    /// A handle, and its coordinates if it has any.
    Tuple(&'static str, Option<Value>),
    Value(Value),
    /// An operand that may be left out or, with a letter, that goes with that slot.
    Optional(Box<Operand>, Option<char>),
}

#[derive(Clone)]
pub struct Value {
    pub ty: Reference,
    pub count: Option<Count>,
    /// Names of the library's `Traits`.
    pub traits: Vec<&'static str>,
}

/// `times * slot / over - minus`.
#[derive(Clone, Copy)]
pub struct Count {
    pub times: Option<u8>,
    pub slot: Option<char>,
    pub over: u8,
    pub minus: u8,
}

impl Table {
    /// Adds the lines of one file. Definitions carry over from earlier files.
    pub fn read(&mut self, name: &str, text: &str) -> Result<()> {
        for (index, line) in text.lines().enumerate() {
            self.line(line.trim()).with_context(|| format!("{name}:{}", index + 1))?;
        }
        Ok(())
    }

    fn line(&mut self, line: &str) -> Result<()> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let line = self.substitute(line)?;
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["def", name, "=", ref body @ ..] => {
                if self.definitions.insert(name.into(), body.join(" ")).is_some() {
                    bail!("`{name}` is defined twice");
                }
            }
            ["type", class, ref types @ ..] => {
                let classes = ["Bits", "Unsigned", "Signed", "Float", "Pred", "Opaque", "Raw"];
                let known = classes.into_iter().find(|known| known.eq_ignore_ascii_case(class));
                self.classify(known.context("unknown class of type")?, types)?;
            }
            ["space", ref names @ ..] => self.classify("Space", names)?,
            ["layout", ref names @ ..] => self.classify("Layout", names)?,
            ["count", ref names @ ..] => self.classify("Other", names)?,
            _ => {
                for row in expand(&line)? {
                    self.forms.push(form(&row).with_context(|| format!("in `{row}`"))?);
                }
            }
        }
        Ok(())
    }

    fn classify(&mut self, class: &'static str, names: &[&str]) -> Result<()> {
        for name in names {
            let (name, number) = name.split_once('=').unwrap_or((name, "0"));
            self.facts.insert(name.into(), (class, number.parse()?));
        }
        Ok(())
    }

    fn substitute(&self, line: &str) -> Result<String> {
        let mut parts = line.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let end = part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len());
            let (name, rest) = part.split_at(end);
            text +=
                self.definitions.get(name).with_context(|| format!("`${name}` is undefined"))?;
            text += rest;
        }
        Ok(text)
    }
}

/// Expands `{a,b}` as a shell does.
fn expand(line: &str) -> Result<Vec<String>> {
    let Some((before, rest)) = line.split_once('{') else {
        return Ok(vec![line.split_whitespace().collect::<Vec<_>>().join(" ")]);
    };
    let (mut depth, mut start, mut choices) = (0, 0, Vec::new());
    for (at, c) in rest.char_indices() {
        match (c, depth) {
            ('{', _) => depth += 1,
            ('}', 1..) => depth -= 1,
            (',' | '}', 0) => {
                choices.push(&rest[start..at]);
                start = at + 1;
                if c == '}' {
                    let rows =
                        choices.iter().map(|c| expand(&format!("{before}{c}{}", &rest[start..])));
                    return Ok(rows.collect::<Result<Vec<_>>>()?.concat());
                }
            }
            _ => {}
        }
    }
    bail!("a `{{` is not closed")
}

fn whole<'a, T>(
    parser: impl Parser<&'a str, Output = T, Error = nom::error::Error<&'a str>>,
    word: &'a str,
) -> Result<T> {
    let parsed = all_consuming(parser).parse(word);
    parsed.map(|(_, output)| output).map_err(|_| anyhow!("cannot read `{word}`"))
}

fn form(row: &str) -> Result<Form> {
    let (head, operands) = row.split_once(';').context("a form needs a `;`")?;
    let mut words = head.split_whitespace();
    let mnemonic = words.next().context("a form needs a mnemonic")?.into();
    let mut form = Form { mnemonic, label: row.into(), ..Form::default() };
    for word in words {
        if let Some(word) = word.strip_prefix('+') {
            form.requirement = form.requirement.and(whole(requirement, word)?);
        } else if let Some(word) = word.strip_prefix('-') {
            form.removed = Some(whole(separated_pair(u8, char('/'), version), word)?);
        } else {
            form.slots.push(whole(slot, word)?);
        }
    }
    let operands = operands.split_whitespace().map(|word| whole(operand, word));
    form.operands = operands.collect::<Result<_>>()?;
    Ok(form)
}

impl Requirement {
    fn and(self, other: Self) -> Self {
        let (a, b) = (self.targets, other.targets);
        let targets = if a == 0 || b == 0 { a | b } else { a & b };
        Self { sm: self.sm.max(other.sm), ptx: self.ptx.max(other.ptx), targets }
    }
}

fn version(input: &str) -> IResult<&str, u8> {
    separated_pair(u8, char('.'), u8).map(|(major, minor)| major * 10 + minor).parse(input)
}

fn requirement(input: &str) -> IResult<&str, Requirement> {
    let specific = (u8, alt((char('a'), char('f')))).map(|(number, suffix)| {
        let bits = |other: u8| match suffix {
            'a' if other == number => 0b10,
            'f' if other >= number && other / 10 == number / 10 => 0b11,
            _ => 0,
        };
        SPECIFIC.iter().rev().fold(0, |targets: u16, &other| targets << 2 | bits(other))
    });
    let targets =
        separated_list1(char('+'), specific).map(|sets| sets.iter().fold(0, |a, b| a | b));
    let architecture = alt((targets.map(|targets| (0, targets)), u8.map(|sm| (sm, 0))));
    separated_pair(architecture, char('/'), version)
        .map(|((sm, targets), ptx)| Requirement { sm, ptx, targets })
        .parse(input)
}

fn letter(input: &str) -> IResult<&str, char> {
    satisfy(|c| c.is_ascii_uppercase()).parse(input)
}

fn slot(input: &str) -> IResult<&str, Slot> {
    let name = take_while1(|c: char| c.is_alphanumeric() || c == '_' || c == ':');
    let choice = (name.map(String::from), opt(delimited(char('('), requirement, char(')'))))
        .map(|(name, requirement)| (name, requirement.unwrap_or_default()));
    (opt((letter, char('='))), separated_list1(char('|'), choice), opt(char('?')))
        .map(|(letter, choices, optional)| Slot {
            letter: letter.map(|(letter, _)| letter),
            choices,
            optional: optional.is_some(),
        })
        .parse(input)
}

fn reference(input: &str) -> IResult<&str, Reference> {
    let fixed = take_while1(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit());
    alt((letter.map(Reference::Slot), fixed.map(|name: &str| Reference::Fixed(name.into()))))
        .parse(input)
}

fn typed_value(input: &str) -> IResult<&str, Value> {
    let mark = |text, name| value(name, tag(text));
    let role = opt(alt((
        mark(">", "RESULT"),
        mark("%", "REGISTER"),
        mark("^", "SPECIAL"),
        mark("&", "SYMBOL"),
    )));
    let width = opt(alt((mark("+", "DOUBLE"), mark("~", "WIDER"))));
    let (over, minus) = (opt(preceded(char('/'), u8)), opt(preceded(char('-'), u8)));
    let count = preceded(char('*'), (opt(u8), opt(letter), over, minus)).map(
        |(times, slot, over, minus)| Count {
            times,
            slot,
            over: over.unwrap_or(1),
            minus: minus.unwrap_or(0),
        },
    );
    let extra = opt(alt((
        mark("<", "PADDED"),
        mark("_", "SINK"),
        mark(".!", "SELECTED"),
        mark(".", "SELECTOR"),
    )));
    let pair = opt(alt((mark("|p?", "MAY_PAIR"), mark("|p", "PAIRED"))));
    (role, reference, width, opt(count), extra, pair)
        .map(|(role, ty, width, count, extra, pair)| Value {
            ty,
            count,
            traits: [role, width, extra, pair].into_iter().flatten().collect(),
        })
        .parse(input)
}

fn literal(input: &str) -> IResult<&str, String> {
    let range =
        separated_pair(i32, tag(".."), i32).map(|(min, max)| format!("Range({min}, {max})"));
    let one_of = separated_list1(char('|'), i32).map_opt(|mut values| {
        let fits = values.len() <= 3;
        values.resize(3, values[values.len() - 1]);
        fits.then(|| format!("OneOf({values:?})"))
    });
    preceded(char('#'), alt((range, one_of, success("Any".into())))).parse(input)
}

fn operand(input: &str) -> IResult<&str, Operand> {
    let plain = |text, variant| value(Operand::Plain(variant), tag(text));
    let handle = alt((
        value("Texture", tag("tex")),
        value("Surface", tag("surf")),
        value("TensorMap", tag("map")),
    ));
    let bracketed = alt((
        plain("tmem", "TensorMemory"),
        (handle, opt(preceded(char(':'), typed_value))).map(|(h, at)| Operand::Tuple(h, at)),
        opt(reference).map(Operand::Address),
    ));
    let required = alt((
        plain("label", "Label"),
        plain("targets", "Targets"),
        plain("call", "Call"),
        plain("_", "Sink"),
        literal.map(Operand::Literal),
        delimited(char('['), bracketed, char(']')),
        typed_value.map(Operand::Value),
    ));
    (required, opt(preceded(char('?'), opt(letter))))
        .map(|(operand, optional)| match optional {
            Some(letter) => Operand::Optional(Box::new(operand), letter),
            None => operand,
        })
        .parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_and_braces_multiply_rows() {
        let mut table = Table::default();
        table.read("t", "def t = u32|s32\n{add,sub {cc +20/4.3,}} T=$t ; >T T T?").unwrap();
        let labels: Vec<_> = table.forms.iter().map(|form| &form.label[..11]).collect();
        assert_eq!(labels, ["add T=u32|s", "sub cc +20/", "sub T=u32|s"]);
        assert_eq!(table.forms[1].requirement, Requirement { sm: 20, ptx: 43, targets: 0 });
    }

    #[test]
    fn an_error_names_its_line() {
        let error = Table::default().read("t", "\nadd $nothing ;").unwrap_err();
        assert_eq!(format!("{error:#}"), "t:2: `$nothing` is undefined");
    }
}
