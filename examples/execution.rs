//! Compiles generated programs with ptxmc and with llc, and runs both results on the same inputs.
//!
//! `cargo xtask execute FIRST COUNT [FLAGS]` tries the seeds from `FIRST` on;
//! `--keep FOLDER` among the flags leaves the PTX and the values there, for `xtask/gpu`.
//! `--alone` leaves llc out. `cargo xtask execute SEED` prints one program. `LLC` names llc, if that is not `llc-22`.

#[path = "../tests/support/mod.rs"]
#[expect(dead_code, reason = "only the test calls single functions")]
mod support;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use ptxmc::ptx::Module;
use support::interpreter::Result;
use support::program::Program;

const USAGE: &str =
    "usage: cargo xtask execute (FIRST COUNT [--alone] [--keep FOLDER] [FLAGS] | SEED)";

fn main() -> ExitCode {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let kept = arguments.windows(2).position(|pair| pair[0] == "--keep");
    let folder = kept.and_then(|at| arguments.drain(at..at + 2).next_back());
    let with_llc = arguments.extract_if(.., |argument| argument == "--alone").count() == 0;
    let numbers: Vec<u64> = arguments.iter().map_while(|argument| argument.parse().ok()).collect();
    let outcome = match numbers[..] {
        [seed] => {
            print!("{}", Program::generate(seed).ir);
            Ok(())
        }
        [first, count] => {
            let seeds = first..first.saturating_add(count);
            survey(seeds, &arguments[2..].join(" "), with_llc, folder.as_deref().map(Path::new))
        }
        _ => Err(USAGE.into()),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

/// What llc prints, unless it gives up.
fn llc(source: &str, flags: &str) -> Result<Option<Module>> {
    let program = std::env::var("LLC").unwrap_or_else(|_| "llc-22".into());
    let run = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, source)?;
        Command::new(&program)
            .args(flags.split_whitespace())
            .arg(file.path())
            .args(["-o", "-"])
            .output()
    };
    let output = run().map_err(|error| format!("cannot run {program}: {error}"))?;
    Ok(output.status.success().then(|| Module::read_lenient(output.stdout)))
}

/// Writes a program's values, our PTX, and llc's if that is another.
fn keep(
    stem: &Path,
    program: &Program,
    ours: &Module,
    theirs: Option<&Module>,
) -> std::io::Result<()> {
    std::fs::create_dir_all(stem.with_file_name(""))?;
    std::fs::write(stem.with_extension("io"), [&program.input[..], &program.expected].concat())?;
    std::fs::write(stem.with_extension("ptxmc.ptx"), ours.as_bytes())?;
    let theirs = theirs.filter(|theirs| theirs.as_bytes() != ours.as_bytes());
    theirs
        .map_or(Ok(()), |theirs| std::fs::write(stem.with_extension("llc.ptx"), theirs.as_bytes()))
}

fn survey(
    seeds: std::ops::Range<u64>,
    flags: &str,
    with_llc: bool,
    folder: Option<&Path>,
) -> Result {
    let mut counts = BTreeMap::<_, u64>::new();
    for seed in seeds {
        let program = Program::generate(seed);
        let mut note = |what, detail: &str| {
            *counts.entry(what).or_default() += 1;
            if !detail.is_empty() {
                println!("seed {seed}: {what}: {}", detail.lines().take(2).collect::<String>());
            }
        };
        let theirs = if with_llc { llc(&program.ir, flags)? } else { None };
        let ours = std::panic::catch_unwind(|| support::compile(&program.ir, flags));
        let ours = ours.unwrap_or_else(|_| Err("panic".into()));
        if let (Some(folder), Ok(ours)) = (folder, &ours) {
            keep(&folder.join(seed.to_string()), &program, ours, theirs.as_ref())
                .map_err(|error| format!("cannot write to {}: {error}", folder.display()))?;
        }
        match ours.as_ref().map(|module| support::verify(&program, module)) {
            Ok(Ok(())) => note("ptxmc is right", ""),
            Ok(Err(error)) => note("ptxmc is wrong", &error),
            Err(error) => note("ptxmc fails", error),
        }
        match (&theirs, ours) {
            _ if !with_llc => {}
            (None, _) => note("llc fails", "no output"),
            (Some(theirs), Ok(ours)) if theirs.as_bytes() == ours.as_bytes() => {
                note("identical", "")
            }
            (Some(theirs), _) => match support::verify(&program, theirs) {
                Ok(()) => note("different", "llc is right"),
                Err(error) => note("llc is wrong", &error),
            },
        }
    }
    counts.iter().for_each(|(what, count)| println!("{count:6} {what}"));
    let failures =
        ["ptxmc is wrong", "ptxmc fails"].iter().filter_map(|what| counts.get(what)).sum();
    match failures {
        0u64 => Ok(()),
        _ => Err(format!("{failures} programs went wrong")),
    }
}
