//! Bad, odd and large input through the library. `docs/robustness.md` describes the longer runs.
#![cfg(feature = "codegen")]

mod limits;
mod mutate;
mod shapes;
mod targets;
mod text;

use std::thread;

use ptxmc::{Compiled, Options, ir};

fn compile(source: impl AsRef<[u8]>, flags: &str) -> ptxmc::Result<Compiled> {
    let options = Options::from_flags(flags.split_whitespace())?;
    ptxmc::compile(ir::Module::parse(source.as_ref())?, &options)
}

#[test]
fn a_short_seeded_run_of_each_fuzzer_finds_nothing() {
    const INPUTS: u64 = 200;
    for target in targets::TARGETS {
        let (input_for, name) = (target.inputs(&[]), target.name);
        let is_accepted = |&seed: &u64| {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                (target.check)(&input_for(seed))
            }));
            outcome.unwrap_or_else(|_| panic!("`cargo xtask fuzz {name} --seed {seed}` shows it"))
        };
        let accepted = (0..INPUTS).filter(is_accepted).count() as u64;
        assert!(0 < accepted && accepted < INPUTS, "{name} accepts {accepted} of {INPUTS}");
    }
}

/// A recursion along a chain of this length would need more than this stack. `cargo xtask scaling`
/// has far longer chains, on the 2 MiB that a thread gets by default.
#[test]
fn long_chains_need_no_deep_stack() {
    let work = || {
        for shape in shapes::SHAPES {
            let source =
                (shape.ir)(if shape.name == "equal-chains" { 2000 } else { shape.size.min(200) });
            for flags in ["-O0 --threads=1", "-O2 --threads=1"] {
                let compiled = compile(&source, flags);
                compiled.unwrap_or_else(|error| panic!("{} {flags}: {error}", shape.name));
            }
        }
    };
    thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}
