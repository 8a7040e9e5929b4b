//! Shared storage for generated tables. A row refers to a run of a pool by one integer,
//! `start << 10 | length`, so the tables hold no pointers to relocate.

use std::collections::HashMap;
use std::fmt::Write;

const LENGTH_BITS: usize = 10;

pub fn pack(start: usize, length: usize) -> usize {
    assert!(length >> LENGTH_BITS == 0 && start >> (32 - LENGTH_BITS) == 0, "a pool is too large");
    (start << LENGTH_BITS) | length
}

/// One string constant that holds each text once.
#[derive(Default)]
pub struct TextPool {
    runs: HashMap<String, usize>,
    length: usize,
    literal: String,
}

impl TextPool {
    pub fn add(&mut self, text: &str) -> usize {
        if let Some(&run) = self.runs.get(text) {
            return run;
        }
        let run = pack(self.length, text.len());
        self.runs.insert(text.to_owned(), run);
        // A mnemonic is often wanted on its own too.
        let word = text.split(char::is_whitespace).next().unwrap_or_default();
        self.runs.entry(word.to_owned()).or_insert(pack(self.length, word.len()));
        self.length += text.len();
        // A continued line would lose its leading spaces.
        let line = text.escape_default().to_string();
        let line = line.strip_prefix(' ').map_or(line.clone(), |rest| format!("\\x20{rest}"));
        self.literal += &format!("{line}\\\n");
        run
    }

    pub fn render(&self) -> String {
        format!("pub(super) static TEXT: &str = \"\\\n{}\";\n", self.literal)
    }
}

/// One array constant that holds each list of expressions once.
#[derive(Default)]
pub struct ListPool {
    runs: HashMap<Vec<String>, usize>,
    length: usize,
    lines: String,
}

impl ListPool {
    /// `label` names the first user of the list.
    pub fn add(&mut self, items: Vec<String>, label: &str) -> usize {
        *self.runs.entry(items).or_insert_with_key(|items| {
            if !items.is_empty() {
                let _ = writeln!(self.lines, "    {}, // {label}", items.join(", "));
            }
            self.length += items.len();
            pack(self.length - items.len(), items.len())
        })
    }

    pub fn render(&self, name: &str, ty: &str) -> String {
        format!("pub(super) static {name}: [{ty}; {}] = [\n{}];\n", self.length, self.lines)
    }
}

/// An array constant with a labelled row on each line.
pub fn rows<L: AsRef<str>>(name: &str, ty: &str, rows: &[(String, L)]) -> String {
    let mut text = format!("pub(super) static {name}: [{ty}; {}] = [\n", rows.len());
    for (row, label) in rows {
        let _ = writeln!(text, "    {row}, // {}", label.as_ref());
    }
    text + "];\n"
}

/// An array literal of numbers, sixteen a line.
pub fn numbers(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<_> = numbers.into_iter().map(|number| number.to_string()).collect();
    let lines: Vec<_> =
        numbers.chunks(16).map(|line| format!("    {},\n", line.join(", "))).collect();
    format!("[\n{}]", lines.concat())
}
