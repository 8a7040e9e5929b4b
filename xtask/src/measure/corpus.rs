//! Rebuilds the public corpus under `target/corpus`, from packages alone.
//!
//! - `rust-std`: `core`, `alloc` and `compiler_builtins`, compiled by this toolchain from its
//!   `rust-src` component, or from the `library` folder that `$RUST_SRC_PATH` names.
//! - `libdevice`: that of the CUDA toolkit in `$CUDA_HOME`, or else in `/usr/local/cuda`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{ir_files, target_dir};
use crate::ingest::llvm::output;

const TRIPLE: &str = "nvptx64-nvidia-cuda";
const CRATES: [&str; 3] = ["core", "alloc", "compiler_builtins"];

/// The folders of the sets. One that exists is kept.
pub fn build() -> Result<Vec<PathBuf>> {
    let root = target_dir().join("corpus");
    fs::create_dir_all(&root)?;
    let build = |name: &str, fill: fn(&Path) -> Result<()>| {
        let set = root.join(name);
        if !set.is_dir() {
            eprintln!("building {}", set.display());
            let partial = tempfile::tempdir_in(&root)?;
            fill(partial.path())?;
            fs::rename(partial.keep(), &set)?;
        }
        Ok(set)
    };
    [build("libdevice", libdevice), build("rust-std", rust_std)].into_iter().collect()
}

fn libdevice(set: &Path) -> Result<()> {
    let bitcode = super::cuda_home().join("nvvm/libdevice/libdevice.10.bc");
    ensure!(bitcode.is_file(), "{} is missing: set CUDA_HOME", bitcode.display());
    let disassembler = env::var("LLVM_DIS").unwrap_or_else(|_| "llvm-dis-22".into());
    let text = output(Command::new(disassembler).arg(bitcode).args(["-o", "-"]))?;
    Ok(fs::write(
        set.join("libdevice.ll"),
        format!("; flags: -mtriple={TRIPLE} -mcpu=sm_80\n{text}"),
    )?)
}

fn rust_std(set: &Path) -> Result<()> {
    let library = match env::var_os("RUST_SRC_PATH") {
        Some(path) => PathBuf::from(path),
        None => {
            let sysroot = output(Command::new("rustc").args(["--print", "sysroot"]))?;
            Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library")
        }
    };
    ensure!(
        library.is_dir(),
        "{} is missing: add rust-src or set RUST_SRC_PATH",
        library.display()
    );

    // An empty crate, for which Cargo builds the three.
    let scratch = tempfile::tempdir()?;
    let manifest = "[package]\nname = \"empty\"\nedition = \"2024\"\n\
                    [lib]\npath = \"lib.rs\"\n[profile.release]\ncodegen-units = 1\n[workspace]\n";
    fs::write(scratch.path().join("Cargo.toml"), manifest)?;
    fs::write(scratch.path().join("lib.rs"), "#![no_std]\n")?;
    let remap = format!("--remap-path-prefix={}=library", library.display());
    output(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "-Zbuild-std=core,alloc", "--target", TRIPLE])
            .args(["--target-dir", "built"])
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &library)
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                ["--emit=llvm-ir", "-Ctarget-cpu=sm_75", &remap].join("\x1f"),
            )
            .current_dir(scratch.path()),
    )?;
    let files = ir_files(&scratch.path().join("built"))?;
    for name in CRATES {
        let is_crate = |file: &&PathBuf| super::set_name(file).starts_with(&format!("{name}-"));
        let file =
            files.iter().find(is_crate).with_context(|| format!("rustc wrote no IR for {name}"))?;
        let text = format!("; flags: -mcpu=sm_75\n{}", fs::read_to_string(file)?);
        fs::write(set.join(name).with_extension("ll"), text)?;
    }
    Ok(())
}
