//! Templates and register names from an `NVPTXGenAsmWriter.inc`.
//!
//! The source is parsed into its tables and the statements of `printInstruction`, which are then
//! run once for each opcode, with a placeholder for every operand.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_until, take_while1};
use nom::character::complete::{alpha1, char, multispace1, none_of, not_line_ending, one_of};
use nom::character::complete::{space0, u64, usize};
use nom::combinator::{cut, map_res, opt, recognize, value};
use nom::multi::{fold_many0, many_m_n, many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::llvm::string;
use crate::tables::opcodes::Opcode;
use crate::tables::style::Style;
use crate::tables::template::Template;

pub struct AsmWriter {
    pub opcodes: Vec<Opcode>,
    pub registers: Vec<String>,
}

pub fn parse(source: &str) -> Result<AsmWriter> {
    let mut file = File { source, rest: source };
    let strings = file.strings()?;
    let mut words = Vec::new();
    for (index, start) in ["OpInfo0[] = {", "OpInfo1[] = {"].into_iter().enumerate() {
        let rows = file.after(start, terminated(many0(info_row), token("};")))?;
        words.resize(rows.len(), (0, ""));
        for (word, (bits, name)) in words.iter_mut().zip(rows) {
            *word = (word.0 | (bits << (32 * index)), name);
        }
    }
    ensure!(!file.rest.contains("OpInfo2"), "a third table, `OpInfo2`, is not supported");
    let mask = file.after("AsmStrs+(Bits & ", u64)?;
    let body = preceded((not_line_ending, blank), terminated(statements, token("}")));
    let body = file.after("assert(Bits != 0", body)?;
    let register_strings = file.strings()?;
    let offsets = many0(delimited(blank, usize, char(',')));
    let offsets = file.after("RegAsmOffset[] = {", terminated(offsets, token("};")))?;

    let opcodes = words.into_iter().map(|(bits, name)| {
        let mut template = None;
        if let Some(offset) = (bits & mask).checked_sub(1) {
            let template = template.insert(Template::default());
            template.push_text(string(&strings, offset as usize)?);
            run(&body, name, bits, template).with_context(|| format!("opcode {name}"))?;
        }
        Ok(Opcode { name: name.to_owned(), descriptor: None, template })
    });
    let registers = offsets.into_iter().map(|at| Ok(string(&register_strings, at)?.to_owned()));
    Ok(AsmWriter {
        opcodes: opcodes.collect::<Result<_>>()?,
        registers: registers.collect::<Result<_>>()?,
    })
}

/// The source, and the part of it that is still to read.
struct File<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> File<'a> {
    /// Parses what follows the next occurrence of `landmark`.
    fn after<T>(
        &mut self,
        landmark: &str,
        mut parser: impl Parser<&'a str, Output = T, Error = nom::error::Error<&'a str>>,
    ) -> Result<T> {
        let (_, input) =
            self.rest.split_once(landmark).with_context(|| format!("no `{landmark}`"))?;
        let (rest, parsed) = parser.parse(input).map_err(|error| match error {
            nom::Err::Error(error) | nom::Err::Failure(error) => self.unknown_syntax(error.input),
            nom::Err::Incomplete(_) => self.unknown_syntax(""),
        })?;
        self.rest = rest;
        Ok(parsed)
    }

    fn unknown_syntax(&self, rest: &str) -> anyhow::Error {
        let line = self.source[..self.source.len() - rest.len()].matches('\n').count() + 1;
        anyhow!("line {line}: unknown syntax `{}`", rest.lines().next().unwrap_or("end of file"))
    }

    /// The next `AsmStrs`. Each string goes to the offset in its comment, not after the one
    /// before it, since a code browser may have shortened that by collapsing spaces.
    fn strings(&mut self) -> Result<Vec<u8>> {
        let offset = delimited((multispace1, tag("/*"), space0), usize, (space0, tag("*/")));
        let rows = many0((offset, cut(preceded(space0, string_literal))));
        let mut bytes = Vec::new();
        for (offset, text) in self.after("AsmStrs[] = {", terminated(rows, token("};")))? {
            ensure!(bytes.len() <= offset, "the string at offset {offset} overlaps another");
            ensure!(offset <= self.source.len(), "the string at offset {offset} is out of reach");
            bytes.resize(offset, 0);
            bytes.extend(text.bytes());
        }
        Ok(bytes)
    }
}

/// White space and comments.
fn blank(input: &str) -> IResult<&str, usize> {
    let block = delimited(tag("/*"), take_until("*/"), tag("*/"));
    many0_count(alt((multispace1, preceded(tag("//"), not_line_ending), block))).parse(input)
}

fn token<'a>(text: &'static str) -> impl FnMut(&'a str) -> IResult<&'a str, &'a str> {
    move |input| preceded(blank, tag(text)).parse(input)
}

fn identifier(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_').parse(input)
}

fn escape(input: &str) -> IResult<&str, char> {
    let octal = recognize(many_m_n(1, 3, one_of("01234567")));
    let octal = map_res(octal, |digits| u8::from_str_radix(digits, 8).map(char::from));
    let named = alt((value('\t', char('t')), value('\n', char('n')), one_of("\\\"'")));
    preceded(char('\\'), alt((octal, named))).parse(input)
}

fn string_literal(input: &str) -> IResult<&str, String> {
    let part = alt((is_not("\\\"\n").map(str::to_owned), escape.map(String::from)));
    let text = fold_many0(part, String::new, |text, part| text + &part);
    delimited(char('"'), text, char('"')).parse(input)
}

/// `1234U, // NAME`
fn info_row(input: &str) -> IResult<&str, (u64, &str)> {
    let name = preceded((tag("U,"), space0, tag("//"), space0), identifier);
    (preceded(multispace1, u64), cut(name)).parse(input)
}

#[derive(Clone)]
enum Statement<'a> {
    Text(String),
    Operand(usize, &'static Style),
    /// Where each label points into the body.
    Switch {
        on: Subject,
        labels: HashMap<&'a str, usize>,
        body: Vec<Statement<'a>>,
    },
    If {
        on: Field,
        then: Vec<Statement<'a>>,
        otherwise: Vec<Statement<'a>>,
    },
    Label(&'a str),
    Break,
    Return,
    Unreachable,
}

/// Some bits of an opcode's word.
#[derive(Clone, Copy)]
struct Field {
    shift: u64,
    mask: u64,
}

#[derive(Clone, Copy)]
enum Subject {
    Field(Field),
    Opcode,
}

fn statements(input: &str) -> IResult<&str, Vec<Statement<'_>>> {
    let character = delimited(char('\''), alt((escape, none_of("\\"))), char('\''));
    let text = preceded(blank, alt((string_literal, character.map(String::from))));
    let label = preceded((tag("case "), opt(tag("NVPTX::"))), identifier);
    let unreachable = (tag("llvm_unreachable("), hint, string_literal, tag(");"));
    let statement = alt((
        preceded(tag("O <<"), cut(terminated(text, char(';')))).map(Statement::Text),
        terminated(alt((label, tag("default"))), char(':')).map(Statement::Label),
        value(Statement::Break, tag("break;")),
        value(Statement::Return, tag("return;")),
        value(Statement::Unreachable, unreachable),
        switch,
        condition,
        printer_call,
    ));
    many0(preceded(blank, statement)).parse(input)
}

fn block(input: &str) -> IResult<&str, Vec<Statement<'_>>> {
    delimited(token("{"), statements, token("}")).parse(input)
}

/// `(Bits >> 17) & 63`
fn field(input: &str) -> IResult<&str, Field> {
    (preceded(tag("(Bits >> "), u64), preceded(tag(") & "), u64))
        .map(|(shift, mask)| Field { shift, mask })
        .parse(input)
}

fn switch(input: &str) -> IResult<&str, Statement<'_>> {
    let subject = alt((field.map(Subject::Field), value(Subject::Opcode, tag("MI->getOpcode()"))));
    let (rest, (on, body)) =
        preceded(tag("switch ("), cut((terminated(subject, char(')')), block))).parse(input)?;
    let labels = body.iter().enumerate().filter_map(|(index, statement)| match statement {
        Statement::Label(label) => Some((*label, index)),
        _ => None,
    });
    Ok((rest, Statement::Switch { on, labels: labels.collect(), body }))
}

/// TableGen's form of a switch with two cases.
fn condition(input: &str) -> IResult<&str, Statement<'_>> {
    let arms = (terminated(field, char(')')), block, preceded(token("else"), block));
    preceded(tag("if ("), cut(arms))
        .map(|(on, then, otherwise)| Statement::If { on, then, otherwise })
        .parse(input)
}

/// The parameter name that a code browser shows before an argument.
fn hint(input: &str) -> IResult<&str, Option<&str>> {
    opt(terminated(alpha1, tag(": "))).parse(input)
}

/// `printCvtMode(MI, 2, O, "base");`
fn printer_call(input: &str) -> IResult<&str, Statement<'_>> {
    let printer = recognize((identifier, opt((char('<'), u64, char('>')))));
    let slot = delimited((tag("(MI, "), hint), usize, tag(", O"));
    let argument = terminated(opt(preceded((tag(", "), hint), string_literal)), tag(");"));
    map_res((printer, slot, argument), |(printer, slot, argument)| {
        let style = Style::of_call(printer, &argument.unwrap_or_default());
        style.map(|style| Statement::Operand(slot, style))
    })
    .parse(input)
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Return,
}

fn run(body: &[Statement<'_>], name: &str, bits: u64, out: &mut Template) -> Result<Flow> {
    let read = |field: &Field| bits.unbounded_shr(field.shift as u32) & field.mask;
    for statement in body {
        let mut flow = Flow::Next;
        match statement {
            Statement::Text(text) => out.push_text(text),
            Statement::Operand(slot, style) => out.push_operand(*slot, style),
            Statement::Label(_) => {}
            Statement::Break => flow = Flow::Break,
            Statement::Return => flow = Flow::Return,
            Statement::Unreachable => bail!("no case prints it"),
            Statement::If { on, then, otherwise } => {
                flow = run(if read(on) != 0 { then } else { otherwise }, name, bits, out)?;
            }
            Statement::Switch { on, labels, body } => {
                let label = match on {
                    Subject::Field(field) => &read(field).to_string(),
                    Subject::Opcode => name,
                };
                let start = labels.get(label).or(labels.get("default"));
                let arm = start.map_or(&[][..], |&start| &body[start..]);
                if run(arm, name, bits, out)? == Flow::Return {
                    flow = Flow::Return;
                }
            }
        }
        if flow != Flow::Next {
            return Ok(flow);
        }
    }
    Ok(Flow::Next)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = include_str!("samples/asm-writer.inc");

    #[test]
    fn running_the_switches_gives_templates() {
        let writer = parse(SOURCE).unwrap();
        let rows: Vec<_> = writer.opcodes.iter().map(|op| op.row().replace("\t?", "")).collect();
        assert_eq!(rows, ["PHI\t-", "NEG\tneg \\t${0};", "CVT\tcvt${2:CvtRounding} ${0}, ${1}"]);
        assert_eq!(writer.registers, ["%SP", "SP"]);
    }

    #[test]
    fn unknown_syntax_is_an_error_with_its_line() {
        let error = |old, new| format!("{:#}", parse(&SOURCE.replace(old, new)).err().unwrap());
        assert!(error("O << ' ';", "O << flush;").starts_with("line 22: unknown syntax"));
        assert!(error("printCvtMode", "printNovelty").starts_with("line 21: unknown syntax"));
        assert!(error("1U, // NEG", "1U + 1, // NEG").starts_with("line 7: unknown syntax"));
        assert_eq!(error("NVPTX::CVT", "NVPTX::ADD"), "opcode CVT: no case prints it");
    }
}
