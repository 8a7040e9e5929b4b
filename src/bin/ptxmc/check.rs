//! `ptxmc check`: the errors that ptxas would give.

use ptxmc::ErrorKind;
use ptxmc::ptx::Module;

use crate::Command;
use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};

pub const COMMAND: Command = Command {
    name: "check",
    usage: "[--max-errors N] FILE...",
    summary: "Report the errors that ptxas would give, without CUDA",
    details: "\
Checks syntax, names, operands, modifiers, state spaces, calls, and what `.version` and
`.target` allow. A function that is called but not defined gives a warning, and exit status 0.

  --max-errors N  show at most N diagnostics a file (default 100)
",
    run,
};

const DEFAULT_LIMIT: usize = 100;

fn run(arguments: &[String]) -> Outcome {
    let arguments = Arguments::parse(arguments, &[], &["--max-errors"])?;
    let limit = arguments.value("--max-errors").map_or(Ok(DEFAULT_LIMIT), str::parse);
    let limit = limit.map_err(|_| Failure::usage("`--max-errors` takes a number"))?;
    let mut outcome = Ok(());
    for path in arguments.files()? {
        let Input { name, bytes } = Input::read(path)?;
        outcome = outcome.and(report(&name, &Module::read_lenient(&*bytes), limit));
    }
    outcome
}

/// What `compile --verify` runs on its output.
pub fn verify(module: &Module) -> Outcome {
    report("<output>", module, DEFAULT_LIMIT)
}

fn report(name: &str, module: &Module, limit: usize) -> Outcome {
    let mut diagnostics = module.check();
    let errors = diagnostics.iter().filter(|d| d.kind() != ErrorKind::Warning).count();
    let hidden = diagnostics.len().saturating_sub(limit);
    if hidden > 0 {
        diagnostics.sort_by_key(|diagnostic| diagnostic.kind() == ErrorKind::Warning);
    }
    for diagnostic in diagnostics.iter().take(limit) {
        io::note(&(diagnostic.render(name, module.as_bytes()) + "\n"));
    }
    if hidden > 0 {
        io::note(&format!("{name}: {hidden} more not shown; raise `--max-errors`"));
    }
    if errors == 0 { Ok(()) } else { Err(Failure::Reported) }
}
