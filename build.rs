//! Links the command so that it starts quickly, where that is known to work.
//!
//! Loading libraries, relocating the command and mapping its pages would take most of the time that
//! it needs for a small kernel. Each measure against that is kept only if a trial program runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Written by `cargo xtask layout`.
const LAYOUT: &str = "src/bin/ptxmc/generated/layout.ld";
/// For distributions, which want a position-independent command and their own shared C library.
const OPT_OUT: &str = "PTXMC_PLAIN_LINK";
/// What Rust's standard library asks the linker for, and the archives that stand in for each.
const LIBRARIES: [(&str, &str); 3] =
    [("c", "-l:libc.a -lgcc -lgcc_eh"), ("m", "-l:libm.a"), ("gcc_s", "-lgcc -lgcc_eh")];

fn main() {
    println!("cargo::rerun-if-changed={LAYOUT}");
    println!("cargo::rerun-if-env-changed={OPT_OUT}");
    let applies = get(OPT_OUT).is_empty()
        && get("TARGET").ends_with("-linux-gnu")
        && get("TARGET") == get("HOST")
        && get("PROFILE") == "release"
        && env::var_os("CARGO_FEATURE_CLI").is_some();
    if !applies {
        return;
    }
    let folder = PathBuf::from(get("OUT_DIR"));
    let layout = Path::new(&get("CARGO_MANIFEST_DIR")).join(LAYOUT);
    let measures = [
        vec!["-no-pie".to_owned()],
        static_linking(&folder),
        vec![format!("-T{}", layout.display())],
    ];
    let mut arguments = Vec::new();
    for measure in measures {
        if works(&folder, arguments.iter().chain(&measure)) {
            arguments.extend(measure);
        }
    }
    for argument in arguments {
        println!("cargo::rustc-link-arg-bin=ptxmc={argument}");
    }
}

fn get(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Cargo cannot turn on `crt-static` for one program, and rustc asks for shared libraries. So the
/// linker is made to find, under their names, scripts that name the archives.
fn static_linking(folder: &Path) -> Vec<String> {
    for (name, archives) in LIBRARIES {
        let script = folder.join(format!("lib{name}.so"));
        fs::write(script, format!("GROUP({archives})\n")).expect("`OUT_DIR` can be written");
    }
    vec!["-static".to_owned(), format!("-L{}", folder.display())]
}

/// Whether a program that starts a thread and unwinds can be linked with these arguments, and runs.
fn works<'a>(folder: &Path, arguments: impl Iterator<Item = &'a String>) -> bool {
    const TRIAL: &str = "fn main() { std::thread::spawn(|| panic!()).join().unwrap_err(); }";
    let (source, program) = (folder.join("trial.rs"), folder.join("trial"));
    let mut rustc = Command::new(get("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(get("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    fs::write(&source, TRIAL).is_ok()
        && succeeds(rustc.current_dir(folder))
        && succeeds(Command::new(program).current_dir(folder))
}
