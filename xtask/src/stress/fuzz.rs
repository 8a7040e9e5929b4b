//! `cargo xtask fuzz`: mutates samples, and tries each result in the process of a worker.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::{cause_of_death, fuzzer, keep, run_capped, tablegen, worker};

const USAGE: &str =
    "usage: cargo xtask fuzz [--seconds N] [--seed N] [--samples FOLDER]... [TARGET]...";

const TARGETS: [&str; 7] = ["ir-text", "bitcode", "ptx", "json", "fatbin", "tablegen", "compile"];

struct Plan<'a> {
    /// The CPU time for each target.
    budget: Duration,
    first_seed: u64,
    samples: Vec<&'a str>,
}

pub fn run(args: &[String]) -> Result<()> {
    // The readers of TableGen's output are in this crate, which is therefore their worker.
    if let [mode, _, first, journal, ..] = args
        && mode == "try"
    {
        let inputs = tablegen::inputs();
        return Ok(worker::work(journal.as_ref(), first.parse()?, inputs, tablegen::check)?);
    }
    let mut plan = Plan { budget: Duration::from_secs(15 * 60), first_seed: 0, samples: vec![] };
    let (mut args, mut targets) = (args.iter().map(String::as_str), Vec::new());
    while let Some(arg) = args.next() {
        match arg {
            "--seconds" => plan.budget = Duration::from_secs(args.next().context(USAGE)?.parse()?),
            "--seed" => plan.first_seed = args.next().context(USAGE)?.parse()?,
            "--samples" => plan.samples.push(args.next().context(USAGE)?),
            target if TARGETS.contains(&target) => targets.push(target),
            _ => bail!("{USAGE}\nThe targets are {}.", TARGETS.join(", ")),
        }
    }
    let mut findings = 0;
    for target in if targets.is_empty() { TARGETS.to_vec() } else { targets } {
        findings += match target {
            "tablegen" => plan.fuzz(target, &env::current_exe()?, &["fuzz", "try"])?,
            _ => plan.fuzz(target, &fuzzer()?, &["try"])?,
        };
    }
    ensure!(findings == 0, "there are {findings} findings");
    Ok(())
}

impl Plan<'_> {
    /// Gives the number of findings, of which it keeps one for each cause.
    fn fuzz(&self, target: &str, worker: &Path, mode: &[&str]) -> Result<usize> {
        let journal = tempfile::NamedTempFile::new()?;
        let (mut seed, mut cpu, mut accepted) = (self.first_seed, Duration::ZERO, 0);
        let (mut causes, mut findings) = (HashSet::new(), 0);
        while cpu < self.budget {
            let first = seed.to_string();
            let mut args: Vec<&OsStr> = mode.iter().map(OsStr::new).collect();
            args.extend([target.as_ref(), first.as_ref(), journal.path().as_os_str()]);
            args.extend(self.samples.iter().map(OsStr::new));
            let (cost, log) = run_capped(worker, &args)?;
            let entry = fs::read(&journal)?;
            let (last, count, input) =
                read_entry(&entry).with_context(|| format!("seed {seed} gives no input: {log}"))?;
            (seed, cpu, accepted) = (last + 1, cpu + cost.cpu, accepted + count);
            if !cost.status.success() {
                findings += 1;
                let cause = cause_of_death(&cost, &log);
                // A process that a cap killed has no last words to tell it from another.
                let gist = cause.split('`').next().unwrap_or_default().to_owned();
                if log.is_empty() || causes.insert(gist) {
                    keep(&format!("{target}-{last}"), input, &cause)?;
                }
            }
        }
        let (count, seconds) = (seed - self.first_seed, cpu.as_secs());
        println!(
            "{target}: {count} inputs in {seconds} s, {accepted} accepted, {findings} findings"
        );
        Ok(findings)
    }
}

/// The seed, the count and the input that [`worker::work`] left.
fn read_entry(entry: &[u8]) -> Option<(u64, u64, &[u8])> {
    let (line, input) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')? + 1);
    let (seed, accepted) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    Some((seed.parse().ok()?, accepted.parse().ok()?, input))
}
