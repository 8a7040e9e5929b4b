//! What `cargo xtask fuzz` and `cargo xtask garble` need the library for.

#[path = "../../tests/robust/mutate.rs"]
mod mutate;
#[path = "../../tests/robust/targets.rs"]
mod targets;
mod worker;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

const USAGE: &str = "usage: fuzz try TARGET FIRST-SEED JOURNAL [SAMPLES]...
       fuzz write TARGET COUNT FOLDER [SAMPLES]...
       fuzz check TARGET FILE";

/// What `std` gives a new thread, and so what the library must make do with.
const STACK_BYTES: usize = 2 << 20;

type Result = std::result::Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Result {
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(run)?;
    worker.join().unwrap_or_else(|_| Err("the check failed".into()))
}

fn run() -> Result {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [mode, name, rest @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let target = targets::TARGETS.iter().find(|target| target.name == name).ok_or(USAGE)?;
    let samples: Vec<_> = rest.iter().skip(2).map(PathBuf::from).collect();
    match (mode.as_str(), rest) {
        ("try", [first, journal, ..]) => {
            worker::work(journal.as_ref(), first.parse()?, target.inputs(&samples), target.check)?;
        }
        ("write", [count, folder, ..]) => {
            let input_for = target.inputs(&samples);
            for seed in 0..count.parse()? {
                fs::write(Path::new(folder).join(format!("{name}-{seed}")), input_for(seed))?;
            }
        }
        ("check", [file]) => println!("accepted: {}", (target.check)(&fs::read(file)?)),
        _ => return Err(USAGE.into()),
    }
    Ok(())
}
