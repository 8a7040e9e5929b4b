//! Measurements against a live llc, over folders of IR that are called sets.
//!
//! A file's first line may give its flags, as in `; flags: -mcpu=sm_80`.

pub mod bench;
pub mod corpus;
pub mod layout;
pub mod machine_code;
pub mod parity;
pub mod passes;
pub mod pgo;
pub mod process;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// `$LLC`, or else `llc-22`.
pub fn llc() -> String {
    env::var("LLC").unwrap_or_else(|_| "llc-22".into())
}

/// The CUDA toolkit: `$CUDA_HOME`, or else `/usr/local/cuda`.
fn cuda_home() -> PathBuf {
    env::var_os("CUDA_HOME").unwrap_or_else(|| "/usr/local/cuda".into()).into()
}

/// Where Cargo builds.
pub fn target_dir() -> PathBuf {
    crate::root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// `$PTXMC`, or else a fresh release build.
pub fn ptxmc() -> Result<PathBuf> {
    if let Some(path) = env::var_os("PTXMC") {
        return Ok(path.into());
    }
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--release", "--bin", "ptxmc"]).current_dir(crate::root());
    ensure!(build.status()?.success(), "ptxmc does not build");
    Ok(target_dir().join("release/ptxmc"))
}

/// The `.ll` files in and below `folder`, sorted.
pub fn ir_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut pending, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.extension().is_some_and(|extension| extension == "ll") {
            files.push(path);
        } else if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
    }
    ensure!(!files.is_empty(), "there is no .ll file in {}", folder.display());
    files.sort();
    Ok(files)
}

/// The arguments that `parity`, `bench`, `layout` and `pgo` share: `[-ON]... [SET]...`.
struct Selection {
    levels: Vec<String>,
    sets: Vec<PathBuf>,
}

impl Selection {
    /// Without a level, `-O0` and `-O2`. Without a set, those of the public corpus.
    fn parse<'a>(args: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let (mut levels, mut sets) = (Vec::new(), Vec::new());
        for arg in args {
            match arg.as_str() {
                "-O0" | "-O1" | "-O2" | "-O3" => levels.push(arg.clone()),
                flag if flag.starts_with('-') => bail!("unknown option `{flag}`"),
                set => sets.push(fs::canonicalize(set).with_context(|| set.to_owned())?),
            }
        }
        if levels.is_empty() {
            levels = vec!["-O0".into(), "-O2".into()];
        }
        if sets.is_empty() {
            sets = corpus::build()?;
        }
        Ok(Self { levels, sets })
    }
}

/// What the first line of a file gives as its flags.
fn flags_of(file: &Path) -> Result<Vec<String>> {
    let mut line = String::new();
    BufReader::new(fs::File::open(file)?).read_line(&mut line)?;
    let flags = line.strip_prefix("; flags:").unwrap_or_default();
    Ok(flags.split_whitespace().map(String::from).collect())
}

fn set_name(set: &Path) -> String {
    set.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `cargo xtask execute`. The work needs the library, which this crate leaves out, so it is done
/// by an example.
pub fn execute(args: &[String]) -> Result<()> {
    let mut run = Command::new(env!("CARGO"));
    run.args(["run", "--quiet", "--release", "--example", "execution", "--"]).args(args);
    ensure!(run.env("LLC", llc()).current_dir(crate::root()).status()?.success(), "the run failed");
    Ok(())
}
