//! Links the command so that it starts quickly, where that is known to work.
//!
//! Relocating it and loading libraries take a good part of the time that it needs for a small kernel.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_dynamic = !get("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if get("TARGET").ends_with("-linux-gnu") && is_dynamic {
        println!("cargo::rustc-link-arg-bin=ptxmc=-no-pie");
        // With the unwinder linked in, nothing needs libgcc_s.
        for argument in static_unwinder()
            .iter()
            .flat_map(|path| ["-Wl,--whole-archive", path, "-Wl,--no-whole-archive"])
        {
            println!("cargo::rustc-link-arg-bin=ptxmc={argument}");
        }
    }
}

fn get(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// The path of GCC's unwinder, if the default linker is used and has one.
fn static_unwinder() -> Option<String> {
    if get("TARGET") != get("HOST") || !get("RUSTC_LINKER").is_empty() {
        return None;
    }
    let output = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output().ok()?;
    let path = PathBuf::from(str::from_utf8(&output.stdout).ok()?.trim_end());
    (path.is_absolute() && path.is_file()).then(|| path.to_str().map(str::to_owned))?
}
