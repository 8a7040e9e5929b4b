//! Maintenance commands, run as `cargo xtask COMMAND`.

mod compare_tables;
mod generate;
mod ingest;
mod measure;
mod printer;
mod record;
mod stress;
mod tables;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

struct Command {
    name: &'static str,
    summary: &'static str,
    run: fn(&[String]) -> Result<()>,
}

const COMMANDS: &[Command] = &[
    Command { name: "ingest", summary: "read LLVM's tables into tablegen/", run: ingest::run },
    Command { name: "gen", summary: "turn tablegen/ into Rust", run: generate::run },
    Command {
        name: "compare-tables",
        summary: "what changed between two table sets",
        run: compare_tables::run,
    },
    Command {
        name: "printer-diff",
        summary: "compare the instruction printer with LLVM's",
        run: printer::diff,
    },
    Command {
        name: "printer-bench",
        summary: "time the instruction printer against LLVM's",
        run: printer::bench,
    },
    Command { name: "record", summary: "write llc's output beside the fixtures", run: record::run },
    Command { name: "parity", summary: "compare with a live llc", run: measure::parity::run },
    Command { name: "bench", summary: "time ptxmc against llc", run: measure::bench::run },
    Command {
        name: "latency",
        summary: "time a small kernel in process",
        run: measure::bench::latency,
    },
    Command { name: "pgo", summary: "build the command with a profile", run: measure::pgo::run },
    Command {
        name: "layout",
        summary: "put the functions that most runs need together",
        run: measure::layout::run,
    },
    Command {
        name: "passes",
        summary: "rank the IR passes by departures from llc",
        run: measure::passes::run,
    },
    Command {
        name: "machine-code",
        summary: "compare with llc after ptxas, where the PTX differs",
        run: measure::machine_code::run,
    },
    Command { name: "execute", summary: "run generated programs", run: measure::execute },
    Command { name: "fuzz", summary: "fuzz the readers and the compiler", run: stress::fuzz::run },
    Command {
        name: "garble",
        summary: "give the command damaged files, under caps",
        run: stress::garble::run,
    },
    Command {
        name: "scaling",
        summary: "time and memory at ten times the input",
        run: stress::scaling::run,
    },
];

/// The root of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let Some(command) = COMMANDS.iter().find(|c| args.first().is_some_and(|a| a == c.name)) else {
        eprintln!("usage: cargo xtask COMMAND\n");
        for command in COMMANDS {
            eprintln!("  {:15} {}", command.name, command.summary);
        }
        return ExitCode::from(2);
    };
    match (command.run)(&args[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
