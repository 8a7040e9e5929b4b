//! `cargo xtask garble [COUNT]`: gives the command cut and garbled files, one process each.
//!
//! Each must end within the caps, in a result or in an error that says where it is.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{cause_of_death, fuzzer, keep, run_capped};
use crate::measure::ptxmc;

/// A target of the fuzzer, its share of the files in tenths, a command for them, and whether they
/// have lines.
const KINDS: [(&str, usize, &str, bool); 7] = [
    ("ir-text", 2, "compile -O0 -mcpu=sm_90 -o -", true),
    ("compile", 2, "compile -O2 -mcpu=sm_90 -o -", true),
    ("bitcode", 2, "compile -O2 -mcpu=sm_90 -o -", false),
    ("ptx", 1, "check", true),
    ("ptx", 1, "fmt", true),
    ("json", 1, "print", true),
    ("fatbin", 1, "extract", false),
];

pub fn run(args: &[String]) -> Result<()> {
    let total: usize = args.first().map_or(Ok(10_000), |count| count.parse())?;
    let (ptxmc, fuzzer) = (ptxmc()?, fuzzer()?);
    let (mut results, mut errors, mut findings) = (0, 0, 0);
    let (mut slowest, mut largest) = (Duration::ZERO, 0);
    for (target, tenths, command, has_lines) in KINDS {
        let (folder, count) = (tempfile::tempdir()?, total * tenths / 10);
        let mut write = Command::new(&fuzzer);
        write.args(["write", target, &count.to_string()]).arg(folder.path());
        ensure!(write.status()?.success(), "the inputs cannot be made");
        for name in (0..count).map(|seed| format!("{target}-{seed}")) {
            let file = folder.path().join(&name);
            let args: Vec<_> = command.split(' ').map(OsStr::new).chain([file.as_ref()]).collect();
            let (cost, log) = run_capped(&ptxmc, &args)?;
            (slowest, largest) = (slowest.max(cost.cpu), largest.max(cost.peak_bytes));
            match cost.status.code() {
                Some(0) => results += 1,
                Some(1) if is_located(&log, &name, has_lines) => errors += 1,
                _ => {
                    findings += 1;
                    keep(&name, &fs::read(&file)?, &cause_of_death(&cost, &log))?;
                }
            }
        }
    }
    println!("{results} results, {errors} located errors, {findings} findings");
    println!("at most {:.2} s and {} MiB", slowest.as_secs_f64(), largest >> 20);
    ensure!(findings == 0, "some inputs went wrong");
    Ok(())
}

/// Whether the diagnostic is about the input, and names the file with a line if it has any.
fn is_located(log: &str, name: &str, has_lines: bool) -> bool {
    let is_line =
        |rest: &str| rest.strip_prefix(':').is_some_and(|r| r.starts_with(char::is_numeric));
    !log.contains("internal error")
        && log.split(name).skip(1).any(|rest| !has_lines || is_line(rest))
}
