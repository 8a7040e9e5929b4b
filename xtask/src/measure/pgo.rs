//! `cargo xtask pgo [-ON]... [SET]...`: builds the command with a profile of its own runs.
//!
//! No function takes much of the time, which is where a compiler gains most from knowing what is
//! hot. A profile only fits the sources and the toolchain that made it, so none is committed.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::{Selection, flags_of, ir_files, target_dir};
use crate::ingest::llvm::output;

pub fn run(args: &[String]) -> Result<()> {
    let Selection { levels, sets } = Selection::parse(args)?;
    let mut merge = Command::new(env::var("LLVM_PROFDATA").unwrap_or("llvm-profdata-22".into()));
    // A missing tool should not show only after the first build.
    output(Command::new(merge.get_program()).arg("--version"))?;

    let (folder, runs) = (target_dir().join("pgo"), tempfile::tempdir()?);
    let counting = build(&folder, "-Cprofile-generate")?;
    for set in &sets {
        for (file, level) in
            ir_files(set)?.iter().flat_map(|file| levels.iter().map(move |level| (file, level)))
        {
            let mut compile = Command::new(&counting);
            // Threads would lose counts, which are not atomic.
            compile
                .args(["compile", "--threads=1", "-o", "-"])
                .args(flags_of(file)?)
                .arg(level)
                .arg(file);
            compile.env("LLVM_PROFILE_FILE", runs.path().join("%m.profraw"));
            output(compile.stdout(Stdio::null()))?;
        }
    }
    let profile = folder.join("ptxmc.profdata");
    output(merge.arg("merge").arg("-o").arg(&profile).arg(runs.path()))?;
    let built = build(&folder, &format!("-Cprofile-use={}", profile.display()))?;
    println!("built {}", built.display());
    Ok(())
}

/// A release build of the command in `folder`, with one more flag for rustc.
fn build(folder: &Path, flag: &str) -> Result<PathBuf> {
    // With a target, the flag does not reach build scripts.
    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--release", "--bin", "ptxmc", "--target", host.trim()]);
    cargo.arg("--target-dir").arg(folder).env("CARGO_ENCODED_RUSTFLAGS", flag);
    ensure!(cargo.current_dir(crate::root()).status()?.success(), "ptxmc does not build");
    Ok(folder.join(host.trim()).join("release/ptxmc"))
}
