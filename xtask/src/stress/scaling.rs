//! `cargo xtask scaling [-ON]... [SHAPE]...`: what ten times the input costs, in each direction.
//!
//! The cost of an empty module is taken off both sides, so that start-up cannot hide growth.
//! `--print SHAPE SIZE` gives one input.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::shapes::{SHAPES, Shape};
use super::{cause_of_death, run_capped};
use crate::measure::ptxmc;

const MAX_GROWTH: f64 = 15.0;
const RUNS: usize = 3;
const MAX_ROUNDS: usize = 4;
/// Seconds and MiB below which a ratio would only be noise.
const RESOLUTION: [f64; 2] = [0.002, 1.0];

pub fn run(args: &[String]) -> Result<()> {
    if let [flag, name, size] = args
        && flag == "--print"
    {
        return Ok(io::stdout().write_all((find(name)?.ir)(size.parse()?).as_bytes())?);
    }
    let (mut levels, names): (Vec<_>, Vec<_>) =
        args.iter().map(String::as_str).partition(|arg| arg.starts_with("-O"));
    if levels.is_empty() {
        levels = vec!["-O0", "-O2"];
    }
    let mut shapes = names.into_iter().map(find).collect::<Result<Vec<_>>>()?;
    if shapes.is_empty() {
        shapes.extend(SHAPES);
    }
    let (ptxmc, file) = (ptxmc()?, tempfile::NamedTempFile::new()?);
    let empty = cost(&ptxmc, file.path(), "-O0")?;
    let mut failures = 0;
    println!("{:20}{:>9}{:>6}{:>27}{:>27}", "shape", "N", "level", "ms: N, 10 N", "MiB: N, 10 N");
    for shape in shapes {
        for level in &levels {
            print!("{:20}{:>9}{level:>6}", shape.name, shape.size);
            let at = |size: usize| {
                // A child's peak starts at that of this process, which must therefore stay small.
                let mut print = Command::new(env::current_exe()?);
                print.args(["scaling", "--print", shape.name, &size.to_string()]);
                ensure!(print.stdout(File::create(&file)?).status()?.success(), "no input");
                cost(&ptxmc, file.path(), level)
            };
            let measured = measure(|times| at(times * shape.size), empty);
            let Ok([small, large, growth]) = measured.inspect_err(|error| println!("  {error}"))
            else {
                failures += 1;
                continue;
            };
            for (i, unit) in [(0, 1000.0), (1, 1.0)] {
                print!("{:10.1}{:9.1}{:7.1}x", small[i] * unit, large[i] * unit, growth[i]);
            }
            failures += usize::from(is_steep(growth));
            println!("{}", if is_steep(growth) { "  too steep" } else { "" });
        }
    }
    ensure!(failures == 0, "{failures} cases fail, or cost more than {MAX_GROWTH} times as much");
    Ok(())
}

fn is_steep(growth: [f64; 2]) -> bool {
    growth.iter().any(|&factor| factor > MAX_GROWTH)
}

/// The costs at N and at 10 N, and their ratios. A busy machine only ever adds time, so a case that
/// looks steep gets more rounds, and each size counts with its best of all.
fn measure(at: impl Fn(usize) -> Result<[f64; 2]>, empty: [f64; 2]) -> Result<[[f64; 2]; 3]> {
    let [mut small, mut large, mut growth] = [[f64::MAX; 2]; 3];
    for _ in 0..MAX_ROUNDS {
        let costs = [at(1)?, at(10)?];
        for i in 0..2 {
            (small[i], large[i]) = (small[i].min(costs[0][i]), large[i].min(costs[1][i]));
            growth[i] = (large[i] - empty[i]) / (small[i] - empty[i]).max(RESOLUTION[i]);
        }
        if !is_steep(growth) {
            break;
        }
    }
    Ok([small, large, growth])
}

fn find(name: &str) -> Result<&'static Shape> {
    SHAPES.iter().find(|shape| shape.name == name).with_context(|| {
        let known: Vec<_> = SHAPES.iter().map(|shape| shape.name).collect();
        format!("`{name}` is none of {}", known.join(", "))
    })
}

/// The least CPU time in seconds, and peak memory in MiB, of a few runs on one thread.
fn cost(ptxmc: &Path, file: &Path, level: &str) -> Result<[f64; 2]> {
    let flags = ["compile", level, "-mcpu=sm_80", "--threads=1", "-o", "-"].map(OsStr::new);
    let args = [&flags[..], &[file.as_os_str()]].concat();
    let mut best = [f64::MAX; 2];
    for _ in 0..RUNS {
        let (cost, log) = run_capped(ptxmc, &args)?;
        ensure!(cost.status.success(), "{}", cause_of_death(&cost, &log));
        let mebibytes = cost.peak_bytes as f64 / f64::from(1 << 20);
        best = [best[0].min(cost.cpu.as_secs_f64()), best[1].min(mebibytes)];
        // Noise does not matter to a long run.
        if best[0] > 0.5 {
            break;
        }
    }
    Ok(best)
}
