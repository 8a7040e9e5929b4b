//! `cargo xtask parity [--raise] [-ON]... [SET]...`: how many functions have llc's bytes.
//!
//! Fails if a file does not compile, or a set is below its floor in `xtask/floors.txt`. `--raise`
//! lifts the floors to what was measured. Nothing lowers them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Selection, llc, ptxmc, set_name};

const FLOORS_HEADER: &str = "\
# The least share of functions, in percent, that have llc's bytes: set, level, share.
# Written by `cargo xtask parity --raise`.
";

/// By set and level, in tenths of a percent.
type Floors = BTreeMap<(String, String), u64>;

/// The totals that `ptxmc diff --llc` ends with.
#[derive(Debug, PartialEq)]
struct Score {
    same_files: u64,
    files: u64,
    failed: u64,
    same_functions: u64,
    functions: u64,
}

pub fn run(args: &[String]) -> Result<()> {
    let raise = args.iter().any(|arg| arg == "--raise");
    let Selection { levels, sets } = Selection::parse(args.iter().filter(|arg| *arg != "--raise"))?;
    let floors_path = crate::root().join("xtask/floors.txt");
    let mut floors = parse_floors(&fs::read_to_string(&floors_path)?)?;
    let ptxmc = ptxmc()?;
    let mut short = Vec::new();
    println!(
        "{:14}{:>6}{:>12}{:>16}{:>8}{:>8}",
        "set", "level", "same files", "same functions", "share", "floor"
    );
    for set in &sets {
        let scores = std::thread::scope(|scope| {
            let ptxmc = &ptxmc;
            let start = |level| scope.spawn(move || measure(ptxmc, set, level));
            let runs: Vec<_> = levels.iter().map(String::as_str).map(start).collect();
            runs.into_iter()
                .map(|run| run.join().expect("measuring does not panic"))
                .collect::<Vec<_>>()
        });
        for (level, score) in levels.iter().zip(scores) {
            let (name, score) = (set_name(set), score?);
            let share = score.same_functions * 1000 / score.functions.max(1);
            let floor = floors.entry((name.clone(), level.clone())).or_default();
            let files = format!("{}/{}", score.same_files, score.files);
            let functions = format!("{}/{}", score.same_functions, score.functions);
            println!(
                "{name:14}{level:>6}{files:>12}{functions:>16}{:>8}{:>8}",
                percent(share),
                percent(*floor)
            );
            if share < *floor || score.failed > 0 {
                short.push(format!("{name} at {level} ({} files do not compile)", score.failed));
            }
            *floor = share.max(*floor);
        }
    }
    if raise {
        let row = |((set, level), share): (&(String, String), &u64)| {
            format!("{set} {level} {}\n", percent(*share))
        };
        fs::write(
            floors_path,
            FLOORS_HEADER.to_owned() + &floors.iter().map(row).collect::<String>(),
        )?;
    }
    ensure!(
        short.is_empty(),
        "short of the floor: {}; `ptxmc diff --llc` says where",
        short.join(", ")
    );
    Ok(())
}

fn measure(ptxmc: &Path, set: &Path, level: &str) -> Result<Score> {
    let output = Command::new(ptxmc).args(["diff", "--llc", &llc(), level]).arg(set).output()?;
    let score = parse_score(&String::from_utf8_lossy(&output.stdout));
    let stderr = String::from_utf8_lossy(&output.stderr);
    score.with_context(|| format!("no totals for {} ({}): {stderr}", set.display(), output.status))
}

fn parse_score(report: &str) -> Option<Score> {
    let totals = &report[report.rfind("files: ")?..];
    let numbers: Vec<u64> =
        totals.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [same_files, files, failed, _, same_functions, functions] = numbers[..] else {
        return None;
    };
    Some(Score { same_files, files, failed, same_functions, functions })
}

fn parse_floors(text: &str) -> Result<Floors> {
    let parse = |line: &str| {
        let [set, level, share] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(((set.into(), level.into()), (share.parse::<f64>().ok()? * 10.0).round() as u64))
    };
    let rows = text.lines().filter(|line| !line.starts_with('#'));
    rows.map(|line| parse(line).with_context(|| format!("bad floor `{line}`"))).collect()
}

fn percent(tenths: u64) -> String {
    format!("{}.{}", tenths / 10, tenths % 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_and_floors_are_read() {
        let report = "a.ll: f: differs at line 9\n\
                      files: 1 of 3 identical, 1 not compiled, 0 skipped\nfunctions: 7 of 9 identical\n";
        let score = Score { same_files: 1, files: 3, failed: 1, same_functions: 7, functions: 9 };
        assert_eq!(parse_score(report), Some(score));
        let floors = parse_floors("# comment\ncuda -O2 81.3\n").unwrap();
        assert_eq!(floors[&("cuda".into(), "-O2".into())], 813);
        assert!(parse_floors("cuda 81.3\n").is_err());
    }
}
