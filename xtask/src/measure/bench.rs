//! `cargo xtask bench [-ON]... [SET]...`: times ptxmc against llc.
//!
//! Each file is one process of each compiler, start-up included, taken in turns so that both meet
//! the same load. A file counts with its best run. On one thread, elapsed time is CPU time.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Selection, ir_files, llc, ptxmc, set_name};

const RUNS: usize = 3;

pub fn run(args: &[String]) -> Result<()> {
    let Selection { levels, sets } = Selection::parse(args)?;
    let (llc, ptxmc) = (llc(), ptxmc()?);
    let compilers: [(&OsStr, &[&str]); 3] = [
        (llc.as_ref(), &[]),
        (ptxmc.as_ref(), &["compile", "--threads=1"]),
        (ptxmc.as_ref(), &["compile"]),
    ];
    println!("{:14}{:>6}{:>10}{:>20}{:>20}", "set", "level", "llc", "one thread", "all threads");
    for (set, level) in sets.iter().flat_map(|set| levels.iter().map(move |level| (set, level))) {
        let mut totals = [Duration::ZERO; 3];
        for file in ir_files(set)? {
            let flags = flags_of(&file)?;
            let mut best = [Duration::MAX; 3];
            for turn in 0..RUNS * compilers.len() {
                let (program, args) = compilers[turn % compilers.len()];
                let elapsed =
                    time(Command::new(program).args(args).args(&flags).arg(level).arg(&file))?;
                best[turn % compilers.len()] = elapsed.min(best[turn % compilers.len()]);
            }
            totals = std::array::from_fn(|index| totals[index] + best[index]);
        }
        let [llc, one, all] = totals.map(|total| total.as_secs_f64());
        let cell = |ours: f64| format!("{ours:.3} s {:5.1}x", llc / ours);
        println!("{:14}{level:>6}{llc:>8.3} s{:>20}{:>20}", set_name(set), cell(one), cell(all));
    }
    Ok(())
}

fn flags_of(file: &Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(file)?;
    let flags = text.lines().next().and_then(|line| line.strip_prefix("; flags:"));
    Ok(flags.unwrap_or_default().split_whitespace().map(String::from).collect())
}

fn time(command: &mut Command) -> Result<Duration> {
    command.args(["-o", "-"]).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    ensure!(command.status()?.success(), "{command:?} fails");
    Ok(start.elapsed())
}
