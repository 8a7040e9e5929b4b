//! `cargo xtask bench [--files] [-ON]... [SET]...`: times ptxmc against llc.
//!
//! Each file is one process of each compiler, start-up included, taken in turns so that both meet
//! the same load. A file counts with its best run, and a set with the geometric mean of its files'
//! ratios. `--files` shows each file too.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::{Selection, flags_of, ir_files, llc, process, ptxmc, set_name};
use crate::ingest::llvm::output;

/// Small files are run more often, since a millisecond is easily disturbed.
const RUNS: [usize; 2] = [15, 7];
const SMALL_BYTES: u64 = 100_000;
const LARGE_BYTES: u64 = 1_000_000;

/// The names that `-time-passes` gives to what is not an IR pass.
const STAGES: [&str; 5] = ["reading", "IR passes", "selection", "machine passes", "emission"];

/// In seconds and bytes.
#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    wall: f64,
    peak: f64,
}

/// What one file costs llc, ptxmc on one thread, and ptxmc on all cores.
struct Sample {
    bytes: u64,
    costs: [Cost; 3],
    /// Milliseconds for each of [`STAGES`].
    stages: [f64; STAGES.len()],
}

pub fn run(args: &[String]) -> Result<()> {
    let shows_files = args.iter().any(|arg| arg == "--files");
    let Selection { levels, sets } = Selection::parse(args.iter().filter(|arg| *arg != "--files"))?;
    let ptxmc = ptxmc()?;
    println!(
        "Ratios of llc's cost to ours, the gain from all threads, and our time by stage in %."
    );
    for level in &levels {
        println!("\n{level:24} files    CPU   wall  least memory  threads  {}", STAGES.join(", "));
        let mut large = Vec::new();
        for set in &sets {
            let mut samples = Vec::new();
            for file in ir_files(set)? {
                samples.push(sample(&ptxmc, level, &file)?);
                if shows_files {
                    report(&format!("  {}", set_name(&file)), &samples[samples.len() - 1..]);
                }
            }
            report(&set_name(set), &samples);
            large.extend(samples.into_iter().filter(|sample| sample.bytes > LARGE_BYTES));
        }
        if !large.is_empty() {
            report("files over 1 MB", &large);
        }
    }
    Ok(())
}

fn sample(ptxmc: &Path, level: &str, file: &Path) -> Result<Sample> {
    let (llc, flags, bytes) = (llc(), flags_of(file)?, fs::metadata(file)?.len());
    let compilers: [(&OsStr, &[&str]); 3] = [
        (llc.as_ref(), &[]),
        (ptxmc.as_ref(), &["compile", "--threads=1"]),
        (ptxmc.as_ref(), &["compile"]),
    ];
    let command = |(program, args): (&OsStr, &[&str])| {
        let mut command = Command::new(program);
        command.args(args).args(&flags).arg(level).arg(file).args(["-o", "-"]);
        command.stdout(Stdio::null());
        command
    };
    let mut costs = [Cost { cpu: f64::MAX, wall: f64::MAX, peak: 0.0 }; 3];
    for _ in 0..RUNS[usize::from(bytes > SMALL_BYTES)] {
        for (best, compiler) in costs.iter_mut().zip(compilers) {
            let start = Instant::now();
            let cost = process::measure(command(compiler).stderr(Stdio::null()))?;
            best.wall = best.wall.min(start.elapsed().as_secs_f64());
            ensure!(cost.status.success(), "{:?} fails", command(compiler));
            best.cpu = best.cpu.min(cost.cpu.as_secs_f64());
            best.peak = best.peak.max(cost.peak_bytes as f64);
        }
    }
    let log = command(compilers[1]).arg("-time-passes").output()?.stderr;
    let mut stages = [0.0; STAGES.len()];
    for (time, name) in String::from_utf8(log)?.lines().filter_map(|line| line.split_once(" ms  "))
    {
        let stage = STAGES.iter().position(|stage| *stage == name).unwrap_or(1);
        stages[stage] += time.trim().parse::<f64>()?;
    }
    Ok(Sample { bytes, costs, stages })
}

fn report(name: &str, samples: &[Sample]) {
    let mean = |ratio: fn([Cost; 3]) -> f64| {
        let logs = samples.iter().map(|sample| ratio(sample.costs).ln());
        (logs.sum::<f64>() / samples.len() as f64).exp()
    };
    let cpu = mean(|[llc, one, _]| llc.cpu / one.cpu);
    let wall = mean(|[llc, _, all]| llc.wall / all.wall);
    let threads = mean(|[_, one, all]| one.wall / all.wall);
    let memory = samples
        .iter()
        .map(|Sample { costs: [llc, one, all], .. }| llc.peak / one.peak.max(all.peak));
    let memory = memory.fold(f64::MAX, f64::min);
    let stages: [f64; STAGES.len()] =
        std::array::from_fn(|stage| samples.iter().map(|sample| sample.stages[stage]).sum());
    let shares = stages.map(|time| format!("{:2.0}", 100.0 * time / stages.iter().sum::<f64>()));
    let (count, shares) = (samples.len(), shares.join(" "));
    println!("{name:24.24}{count:6}{cpu:7.1}{wall:7.1}{memory:14.1}{threads:9.2}  {shares}");
}

/// `cargo xtask latency`: a small kernel in process, beside LLVM in process.
pub fn latency(_: &[String]) -> Result<()> {
    const ROUNDS: usize = 200;
    let ours = |argument: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(crate::root()).args(["bench", "--quiet", "--bench", "latency", "--"]);
        output(cargo.arg(argument))
    };
    let kernel = tempfile::NamedTempFile::new()?;
    fs::write(&kernel, ours("ir")?)?;
    let llvm = crate::ingest::llvm::Llvm::find()?.compiler_probe()?;
    for level in ["0", "2"] {
        let request = format!("{level} {ROUNDS} {}", kernel.path().display());
        let theirs: f64 = llvm.ask([request])?[0].parse()?;
        let ours: f64 = ours(level)?.trim().parse()?;
        println!(
            "-O{level}: LLVM {theirs:.0} µs, ptxmc {ours:.0} µs, {:.1} times as fast",
            theirs / ours
        );
    }
    Ok(())
}
