//! The `ptxmc` command: all files, processes and terminal output, over the library's public API.
//!
//! Exit status: 0 for success, 1 for bad input or a difference found, 2 for wrong usage or a
//! failure of input or output.

mod allocator;
mod arguments;
mod check;
mod compile;
mod completions;
mod contents;
mod diff;
mod diff_llc;
mod extract;
mod fmt;
mod io;
mod isa;
mod isa_intrinsic;
mod json;
mod mc;

use std::path::Path;
use std::process::ExitCode;

use io::{Failure, Outcome};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

struct Command {
    name: &'static str,
    /// The arguments, one form a line.
    usage: &'static str,
    summary: &'static str,
    /// What `--help` adds to the usage and the summary.
    details: &'static str,
    run: fn(&[String]) -> Outcome,
}

const COMMANDS: &[Command] = &[
    // One a line, in the order of `--help`.
    compile::COMMAND,
    mc::MATCH,
    mc::PRINT,
    diff::COMMAND,
    fmt::COMMAND,
    check::COMMAND,
    isa::COMMAND,
    extract::COMMAND,
    completions::COMMAND,
];

fn main() -> ExitCode {
    let (message, status) = match run() {
        Ok(()) | Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Reported) => return ExitCode::from(1),
        Err(Failure::Input(diagnostic)) => (diagnostic, 1),
        Err(Failure::Usage(message) | Failure::Io(message)) => (format!("error: {message}"), 2),
    };
    io::note(&message);
    ExitCode::from(status)
}

fn run() -> Outcome {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    let mut arguments = arguments
        .map(|argument| argument.into_string())
        .collect::<Result<Vec<_>, _>>()
        .map_err(|bad| Failure::usage(format!("argument {} is not UTF-8", bad.display())))?;
    if is_named_llc(Path::new(&program)) {
        arguments.insert(0, "compile".into());
    }
    let Some((name, arguments)) = arguments.split_first() else {
        return Err(Failure::usage(format!("no command given\n\n{}", overview().trim_end())));
    };
    match (name.as_str(), arguments) {
        ("help", [name, ..]) => io::print(find(name)?.help()),
        (name, _) if name == "help" || is_help(name) => io::print(overview()),
        ("-V" | "--version" | "-version", _) => io::print(version()),
        (name, _) => find(name)?.invoke(arguments),
    }
}

/// Whether the program stands in for llc, as `llc`, `llc-22` or `llc.exe`.
fn is_named_llc(program: &Path) -> bool {
    let stem = program.file_stem().and_then(|stem| stem.to_str());
    stem.is_some_and(|stem| stem == "llc" || stem.starts_with("llc-"))
}

fn is_help(argument: &str) -> bool {
    matches!(argument, "-h" | "--help" | "-help")
}

/// Laid out like llc's, for tools that look there for LLVM's version and targets.
fn version() -> String {
    format!(
        "ptxmc {}, an NVPTX back end in Rust that stands in for:
  LLVM version 22.1.8
  \
         Default target: nvptx64-nvidia-cuda

  Registered Targets:
    \
         nvptx   - NVIDIA PTX 32-bit
    nvptx64 - NVIDIA PTX 64-bit
",
        env!("CARGO_PKG_VERSION")
    )
}

fn find(name: &str) -> Result<&'static Command, Failure> {
    let command = COMMANDS.iter().find(|command| command.name == name);
    command.ok_or_else(|| Failure::usage(format!("unknown command `{name}`; try `ptxmc --help`")))
}

fn overview() -> String {
    let mut text = String::from("usage: ptxmc COMMAND [ARGUMENTS]\n\n");
    text.extend(COMMANDS.iter().map(|c| format!("  {:12} {}\n", c.name, c.summary)));
    text + "\n`-` is standard input or output. `ptxmc COMMAND --help` describes a command.\n"
}

impl Command {
    fn invoke(&self, arguments: &[String]) -> Outcome {
        if arguments.iter().any(|argument| is_help(argument)) {
            return io::print(self.help());
        }
        if arguments.iter().any(|argument| argument == "--version" || argument == "-version") {
            return io::print(version());
        }
        (self.run)(arguments).map_err(|failure| match failure {
            Failure::Usage(message) => Failure::usage(format!("{message}\n{}", self.synopsis())),
            other => other,
        })
    }

    fn synopsis(&self) -> String {
        let forms: Vec<_> =
            self.usage.lines().map(|u| format!("ptxmc {} {u}", self.name)).collect();
        format!("usage: {}", forms.join("\n       "))
    }

    fn help(&self) -> String {
        let text = format!("{}\n\n{}\n\n{}", self.summary, self.synopsis(), self.details);
        format!("{}\n", text.trim_end())
    }
}
