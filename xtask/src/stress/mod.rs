//! Checks that bad or large input ends in a result or an error, in bounded time and memory.
//!
//! None needs LLVM. `docs/robustness.md` describes them.

pub mod fuzz;
pub mod garble;
#[path = "../../../tests/robust/mutate.rs"]
mod mutate;
pub mod scaling;
#[path = "../../../tests/robust/shapes.rs"]
mod shapes;
mod tablegen;
#[path = "../../../examples/fuzz/worker.rs"]
mod worker;

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::measure::process::{self, Cost};
use crate::measure::target_dir;

/// 2 GiB of address space, 2 MiB of stack, and 10 s of CPU time, which ignores other load.
const CAPPED: &str =
    "ulimit -v 2097152 && ulimit -s 2048 && ulimit -t 10 && ulimit -c 0 && exec \"$@\"";

/// Runs a program under the caps, and gives its standard error too.
fn run_capped(program: &Path, args: &[&OsStr]) -> Result<(Cost, String)> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("sh");
    command.args(["-c", CAPPED, "sh"]).arg(program).args(args).env("RUST_BACKTRACE", "0");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let cost = process::measure(&mut command)?;
    Ok((cost, String::from_utf8_lossy(&fs::read(&log)?).into_owned()))
}

/// `$FUZZER`, or else a fresh build of the example `fuzz`.
fn fuzzer() -> Result<PathBuf> {
    if let Some(path) = env::var_os("FUZZER") {
        return Ok(path.into());
    }
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--profile", "fuzz", "--example", "fuzz"]);
    ensure!(build.current_dir(crate::root()).status()?.success(), "the fuzzer does not build");
    Ok(target_dir().join("fuzz/examples/fuzz"))
}

/// Keeps an input that went wrong, and says where.
fn keep(name: &str, input: &[u8], problem: &str) -> Result<()> {
    let folder = target_dir().join("findings");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(name), input)?;
    println!("{}: {problem}", folder.join(name).display());
    Ok(())
}

/// The gist of how a process failed: the start of its last words, or else its status.
fn cause_of_death(cost: &Cost, log: &str) -> String {
    // A panic names its thread, whose number differs each time.
    let log = log.split_once("panicked at ").map_or(log, |parts| parts.1);
    let lines: Vec<_> = log.lines().filter(|line| !line.is_empty()).take(2).collect();
    let text = if lines.is_empty() { cost.status.to_string() } else { lines.join(" ") };
    text.chars().take(200).collect()
}
