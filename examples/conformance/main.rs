//! Holds `ptxmc::ptx` against NVIDIA's tools. `docs/ptx-tools.md` has the results.
//!
//! `ptxas` and `cuobjdump` are looked for on the `PATH`. Each disagreement is printed, then a tally.

mod files;
mod forms;
mod ptxas;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo run --release --example conformance -- COMMAND

  files PATH...                 read, write, format and check PTX files or folders
  mistakes SEED COUNT PATH...   change one token of a valid file, and compare verdicts
  forms                         assemble an example of every form of the ISA
  variants SEED COUNT           compare verdicts on random instructions, targets and versions
  extract FILE...               compare with `cuobjdump -ptx`
  speed FILE                    time reading and checking";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    run(&arguments).map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &[&str]) -> Result {
    match arguments {
        ["files", paths @ ..] => files::survey(paths),
        ["mistakes", seed, count, paths @ ..] => {
            files::mistakes(Random(seed.parse()?), count.parse()?, paths)
        }
        ["forms"] => forms::assemble_all(),
        ["variants", seed, count] => forms::variants(Random(seed.parse()?), count.parse()?),
        ["extract", paths @ ..] => files::extract(paths),
        ["speed", path] => files::speed(path),
        _ => Err(USAGE.into()),
    }
}

/// SplitMix64, so that a seed means the same everywhere.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    fn choose<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

/// How often each claim held, of how often it was tried.
#[derive(Default)]
struct Tally(std::collections::BTreeMap<&'static str, (usize, usize)>);

impl Tally {
    fn count(&mut self, claim: &'static str, holds: bool, case: impl std::fmt::Display) {
        let (held, tried) = self.0.entry(claim).or_default();
        (*held, *tried) = (*held + usize::from(holds), *tried + 1);
        if !holds {
            println!("not {claim}: {case}");
        }
    }

    fn print(&self) {
        for (claim, (held, tried)) in &self.0 {
            println!("{held} of {tried} {claim} ({:.1}%)", 100.0 * *held as f64 / *tried as f64);
        }
    }
}

/// What `check` refuses a module for.
fn errors(module: &ptxmc::ptx::Module) -> Vec<ptxmc::Error> {
    module.check().into_iter().filter(|error| error.kind() != ptxmc::ErrorKind::Warning).collect()
}
