//! The text tables under `tablegen/`: what `ingest` writes and `gen` reads.
//!
//! A table has `#` comment lines that give its origin and columns, then one row a line, with
//! tabs between the fields.

pub mod opcodes;
pub mod style;
pub mod template;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// The table set that the code generator uses.
pub const DEFAULT_SET: &str = "llvm22";
/// The sets that the library has, in the order of its `Tables`.
pub const SETS: [&str; 2] = [DEFAULT_SET, "llvm23-pre"];

/// The path of a table of a set.
pub fn path(set: &str, table: &str) -> PathBuf {
    crate::root().join("tablegen").join(set).join(format!("{table}.tsv"))
}

/// The text of a table.
pub fn render(origin: &str, columns: &str, rows: impl IntoIterator<Item = String>) -> String {
    let mut text = format!(
        "# Ingested by `cargo xtask ingest` from {origin}.\n\
         # Derived from the LLVM Project, under Apache-2.0 WITH LLVM-exception.\n\
         # {columns}\n"
    );
    for row in rows {
        text += &row;
        text.push('\n');
    }
    text
}

/// Parses each row of a table of `N` columns. An error names the line.
pub fn read<const N: usize, T>(
    path: &Path,
    mut parse: impl FnMut([&str; N]) -> Result<T>,
) -> Result<Vec<T>> {
    let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let rows = text.lines().enumerate().filter(|(_, line)| !line.starts_with('#'));
    rows.map(|(index, line)| {
        let fields = <[&str; N]>::try_from(line.split('\t').collect::<Vec<_>>()).ok();
        let row = fields.with_context(|| format!("expected {N} fields")).and_then(&mut parse);
        row.with_context(|| format!("{}:{}", path.display(), index + 1))
    })
    .collect()
}

/// A field that lists words; `-` stands for none.
pub fn join_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
    if words.is_empty() { "-".to_owned() } else { words.join(" ") }
}

/// The inverse of [`join_words`].
pub fn split_words(field: &str) -> impl Iterator<Item = &str> {
    field.split(' ').filter(|word| *word != "-")
}

/// Writes a file that differs from `text`, or with `check` fails instead.
pub fn update(path: &Path, text: &str, check: bool, command: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    if check {
        bail!("{} is stale: run `cargo xtask {command}`", path.display());
    }
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    fs::write(path, text).with_context(|| path.display().to_string())?;
    println!("wrote {}", path.display());
    Ok(())
}
