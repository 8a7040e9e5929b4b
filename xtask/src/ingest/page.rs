//! Recovers a source file from a page saved from a code browser. Lines keep their numbers.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use nom::bytes::complete::tag;
use nom::character::complete::usize;
use nom::sequence::delimited;
use nom::{IResult, Parser};

/// Reads a plain source file or a saved page.
pub fn read(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    undecorate(&text).with_context(|| path.display().to_string())
}

pub fn undecorate(text: &str) -> Result<String> {
    if table_row(text).is_ok() {
        return from_table(text);
    }
    let listing = text.lines().find(|line| line.starts_with("0001 "));
    Ok(listing.map_or_else(|| text.to_owned(), from_listing))
}

fn table_row(line: &str) -> IResult<&str, usize> {
    delimited(tag("| "), usize, tag(" |")).parse(line)
}

/// A table with rows `| NUMBER | CODE |`, and a footer.
fn from_table(text: &str) -> Result<String> {
    let mut source = String::new();
    let rows = text.lines().filter(|line| line.starts_with('|') && !line.starts_with("|---"));
    for (expected, row) in (1..).zip(rows) {
        let code = table_row(row).ok().filter(|(_, number)| *number == expected);
        let (code, _) = code.with_context(|| format!("line {expected} is missing"))?;
        ensure!(code.is_empty() || code.ends_with('|'), "line {expected} is cut short");
        source += code.strip_suffix('|').unwrap_or(code).trim();
        source.push('\n');
    }
    Ok(source)
}

/// One long line, in which each source line follows its four-digit number.
fn from_listing(listing: &str) -> String {
    let mut source = String::new();
    let mut next = 1;
    for word in listing.split(' ') {
        if word == format!("{next:04}") {
            source.push_str(if next == 1 { "" } else { "\n" });
            next += 1;
        } else {
            source.push_str(word);
            source.push(' ');
        }
    }
    source
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_page_lose_their_decoration() {
        let table = "| 1 | a | b |\n|---|---|\n| 2 | |\n| 3 | c |\n| 4 |\nPowered by\n";
        assert_eq!(undecorate(table).unwrap(), "a | b\n\nc\n\n");
        assert_eq!(
            undecorate("Menu |\n0001 a = 0003, 0002 0003 b\n|").unwrap(),
            "a = 0003, \n\nb "
        );
        assert_eq!(undecorate("plain\n").unwrap(), "plain\n");
    }

    #[test]
    fn a_lost_line_is_an_error() {
        let error = undecorate("| 1 | a |\n| 3 | c |\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2 is missing");
    }
}
