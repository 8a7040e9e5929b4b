//! The fuzzing target for the readers of TableGen's output, and of pages that show it.

use super::mutate::{Mutator, Random};
use crate::ingest::{asm_writer, header, page};

const ASM_WRITER: &str = include_str!("../ingest/samples/asm-writer.inc");
const HEADER: &str = include_str!("../ingest/samples/intrinsics.h");

const WORDS: &[&str] = &["{ } ( ) , ; : \" ' \\ /* */ // | break; return; default: else"];

/// The input for each seed.
pub fn inputs() -> impl Fn(u64) -> Vec<u8> {
    let lines = |source: &'static str| (1..).zip(source.lines());
    let table = |source| lines(source).map(|(n, line)| format!("| {n} | {line} |\n")).collect();
    let listing = |source| lines(source).map(|(n, line)| format!("{n:04} {line} ")).collect();
    let forms = |source: &'static str| [source.to_owned(), table(source), listing(source)];
    let samples = [ASM_WRITER, HEADER].into_iter().flat_map(forms).map(String::into_bytes);
    let mutator = Mutator::new(samples.collect(), WORDS);
    move |seed| mutator.damaged(&mut Random(seed))
}

/// Tells whether a reader accepts the input.
pub fn check(input: &[u8]) -> bool {
    let Ok(source) = page::undecorate(&String::from_utf8_lossy(input)) else { return false };
    let rows = asm_writer::parse(&source)
        .map(|writer| writer.opcodes.iter().map(|opcode| opcode.row()).collect::<Vec<_>>());
    rows.is_ok() | header::intrinsics(&source).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_an_error_or_harmless() {
        let accepted = (0..3000).map(inputs()).filter(|input| check(input)).count();
        assert!((100..2900).contains(&accepted), "{accepted}");
    }
}
