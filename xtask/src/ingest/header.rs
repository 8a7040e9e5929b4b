//! Enumerations in C++ headers, above all TableGen's enumeration of intrinsics.

use std::path::Path;

use anyhow::{Context, Result, bail};
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, digit1, space0};
use nom::combinator::{all_consuming, opt, rest};
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use super::page;

/// The names in `enum NAME`, up to any that a macro adds.
pub fn enumerators(path: &Path, name: &str) -> Result<Vec<String>> {
    let source = page::read(path)?;
    let entries = entries(&source, name).with_context(|| path.display().to_string())?;
    Ok(entries.into_iter().map(|entry| entry.name.to_owned()).collect())
}

/// The IR names in an `IntrinsicsNVPTX.h`, in order, and LLVM's number for the first.
pub fn intrinsics(source: &str) -> Result<(usize, Vec<String>)> {
    let entries = entries(source, "NVVMIntrinsics")?;
    let first = entries.first().and_then(|entry| entry.value).context("no first number")?;
    let names = entries.iter().map(|entry| match entry.comment.split_whitespace().next() {
        Some(name) if name.starts_with("llvm.nvvm.") => Ok(name.to_owned()),
        _ => bail!("line {}: `{}` has no IR name beside it", entry.line, entry.name),
    });
    Ok((first.parse()?, names.collect::<Result<_>>()?))
}

struct Entry<'a> {
    line: usize,
    name: &'a str,
    value: Option<&'a str>,
    comment: &'a str,
}

fn entries<'a>(source: &'a str, name: &str) -> Result<Vec<Entry<'a>>> {
    let mut lines = (1..).zip(source.lines().map(str::trim));
    let opens = |text: &str| text.split_whitespace().take(2).eq(["enum", name]);
    lines.find(|(_, text)| opens(text)).with_context(|| format!("no `enum {name}`"))?;
    let mut entries = Vec::new();
    for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !text.starts_with("//")) {
        if text.starts_with("};") || text.starts_with("#define") {
            return Ok(entries);
        }
        let Ok((_, entry)) = entry(line, text) else {
            bail!("line {line}: unknown syntax `{text}`")
        };
        entries.push(entry);
    }
    bail!("`enum {name}` does not end")
}

fn entry(line: usize, text: &str) -> IResult<&str, Entry<'_>> {
    let name = take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let value = opt(preceded((space0, char('='), space0), digit1));
    let comment = opt(preceded((space0, tag("//")), rest)).map(Option::unwrap_or_default);
    all_consuming((name, terminated(value, opt(char(','))), comment))
        .map(|(name, value, comment)| Entry { line, name, value, comment })
        .parse(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = include_str!("samples/intrinsics.h");

    #[test]
    fn names_come_from_the_comments() {
        let (first, names) = intrinsics(HEADER).unwrap();
        assert_eq!((first, names.join(" ").as_str()), (70, "llvm.nvvm.a llvm.nvvm.b_c"));
    }

    #[test]
    fn unknown_syntax_is_an_error_with_its_line() {
        let error = intrinsics(&HEADER.replace("nvvm_b_c,", "#if 0")).unwrap_err();
        assert!(error.to_string().starts_with("line 5: unknown syntax"), "{error}");
    }
}
