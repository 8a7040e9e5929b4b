//! The part of a fuzzing run that may die. `cargo xtask fuzz` starts it again and again.
//!
//! Each input is saved before it is tried, so that a panic, an overflowed stack, a failed
//! allocation and a hang all leave the same evidence.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

/// Far below the cap on a process's CPU time, so that only a slow input reaches that.
const SHIFT: Duration = Duration::from_secs(3);

/// Tries seeds from `first` on. `journal` then has a line with the last seed and the number of
/// inputs that were accepted before it, and then its input.
pub fn work(
    journal: &Path,
    first: u64,
    input_for: impl Fn(u64) -> Vec<u8>,
    check: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let (mut journal, start, mut accepted) = (File::create(journal)?, Instant::now(), 0);
    for seed in (first..).take_while(|&seed| seed == first || start.elapsed() < SHIFT) {
        let input = input_for(seed);
        let entry = [format!("{seed} {accepted}\n").as_bytes(), &input].concat();
        journal.rewind()?;
        journal.write_all(&entry)?;
        journal.set_len(entry.len() as u64)?;
        accepted += u64::from(check(&input));
    }
    Ok(())
}
