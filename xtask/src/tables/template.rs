//! An opcode's template: its text, with `${SLOT}` or `${SLOT:Style}` for each operand.
//!
//! The tab that opens every instruction is left out. `\t`, `\n`, `\\` and `\$` are escapes.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{alphanumeric1, char, usize};
use nom::combinator::{all_consuming, map_res, opt, value};
use nom::multi::{fold_many0, many0};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::style::Style;

/// The text before the first operand, then each operand with the text after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub head: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub slot: usize,
    pub style: &'static Style,
    pub text: String,
}

impl Template {
    pub fn push_text(&mut self, text: &str) {
        self.steps.last_mut().map_or(&mut self.head, |step| &mut step.text).push_str(text);
    }

    pub fn push_operand(&mut self, slot: usize, style: &'static Style) {
        self.steps.push(Step { slot, style, text: String::new() });
    }

    /// One more than the highest slot that is printed.
    pub fn slots(&self) -> usize {
        self.steps.iter().map(|step| step.slot + step.style.width()).max().unwrap_or(0)
    }

    /// The template on one line, with `$SLOT` for each operand.
    pub fn summary(&self) -> String {
        let steps = self.steps.iter().map(|step| format!("${}{}", step.slot, step.text));
        let text = self.head.clone() + &steps.collect::<String>();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The same template without its white space.
    pub fn squeezed(&self) -> Self {
        let squeeze = |text: &str| text.split_whitespace().collect();
        let steps = self.steps.iter().map(|step| Step { text: squeeze(&step.text), ..*step });
        Self { head: squeeze(&self.head), steps: steps.collect() }
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('$', r"\$")
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.head))?;
        self.steps.iter().try_for_each(|Step { slot, style, text }| match style.name {
            "Plain" => write!(f, "${{{slot}}}{}", escape(text)),
            name => write!(f, "${{{slot}:{name}}}{}", escape(text)),
        })
    }
}

fn text(input: &str) -> IResult<&str, String> {
    let escaped = alt((value("\t", char('t')), value("\n", char('n')), tag("\\"), tag("$")));
    let part = alt((is_not("\\$"), preceded(char('\\'), escaped)));
    fold_many0(part, String::new, |text, part| text + part).parse(input)
}

fn step(input: &str) -> IResult<&str, Step> {
    let name = opt(preceded(char(':'), alphanumeric1));
    let style = map_res(name, |name| Style::named(name.unwrap_or("Plain")));
    (delimited(tag("${"), (usize, style), char('}')), text)
        .map(|((slot, style), text)| Step { slot, style, text })
        .parse(input)
}

impl FromStr for Template {
    type Err = anyhow::Error;

    fn from_str(source: &str) -> Result<Self> {
        let parsed = all_consuming((text, many0(step))).parse(source);
        let (_, (head, steps)) = parsed.map_err(|error| anyhow!("malformed template: {error}"))?;
        Ok(Self { head, steps })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_read_back() {
        let source = r"ld${1:Space} \t${0}, [${2:Address}];\n\$L\\";
        let template: Template = source.parse().unwrap();
        assert_eq!((template.to_string().as_str(), template.slots()), (source, 4));
        assert_eq!(template.steps[2].text, "];\n$L\\");
        assert!("add ${0:Unheard}".parse::<Template>().is_err());
    }
}
