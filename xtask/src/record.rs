//! `cargo xtask record [--check] [TEXT]`: writes llc's output beside each fixture.
//!
//! Only fixtures with TEXT in their path are recorded. `--check` writes nothing, and fails if a
//! recording is not what llc prints now.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::ingest::llvm::output;
use crate::measure::{ir_files, llc};

pub fn run(args: &[String]) -> Result<()> {
    let check = args.iter().any(|arg| arg == "--check");
    let filter = args.iter().find(|arg| *arg != "--check").map_or("", String::as_str);
    let mut count = 0;
    for fixture in ir_files(&crate::root().join("fixtures/compile"))? {
        let source = fs::read_to_string(&fixture)?;
        let has_own_expectation =
            |line: &str| line.starts_with("; ERROR:") || line.starts_with("; DIFFERS:");
        if source.lines().any(has_own_expectation) || !fixture.to_string_lossy().contains(filter) {
            continue;
        }
        let runs = source.lines().filter_map(|line| line.strip_prefix("; RUN: compile"));
        for (index, flags) in runs.enumerate() {
            let mut command = Command::new(llc());
            command.args(flags.split_whitespace()).arg(&fixture).args(["-o", "-"]);
            let ptx = output(&mut command).with_context(|| fixture.display().to_string())?;
            let extension = if index == 0 { "ptx".into() } else { format!("{}.ptx", index + 1) };
            let path = fixture.with_extension(extension);
            count += 1;
            if !fs::read_to_string(&path).is_ok_and(|old| old == ptx) {
                ensure!(!check, "{} is stale: run `cargo xtask record`", path.display());
                fs::write(&path, ptx)?;
                println!("recorded {}", path.display());
            }
        }
    }
    ensure!(count > 0, "no fixture has `{filter}` in its path");
    Ok(())
}
