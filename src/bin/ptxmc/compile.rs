//! `ptxmc compile`, which takes llc's arguments.

use std::path::Path;
use std::time::Instant;

use ptxmc::{Compiled, Options, ir};

use crate::io::{self, Failure, Input, Outcome};
use crate::{Command, check};

pub const COMMAND: Command = Command {
    name: "compile",
    usage: "[FLAGS] [IN] [-o OUT]",
    summary: "Compile LLVM IR to PTX, as llc does",
    details: "\
IN is standard input if left out. OUT is then standard output, and otherwise IN with `.s`.

  -O0 -O1 -O2 -O3         optimization level (-O2)
  -mcpu=sm_80             architecture (sm_30)
  -mattr=+ptx80           PTX version (the oldest that has the architecture)
  -march=nvptx64|nvptx    address size (from the triple)
  -mtriple=TRIPLE         overrides the module's triple
  -fp-contract=fast|on|off
  -asm-verbose=false      leave out the comments
  -nvptx-*                llc's NVPTX options
  -print-after=PASS, -print-after-all, -start-before=PASS, -stop-before=PASS, -time-passes
  --link FILE             add what is needed from other IR, such as libdevice or an rlib
  --strict-semantics      exact code where llc knowingly weakens it
  --verify                run `ptxmc check` on the result
  --threads=N             at most N threads (one for each core)",
    run,
};

fn run(arguments: &[String]) -> Outcome {
    let mut arguments = arguments.to_vec();
    let output = take_option(&mut arguments, "o")?.pop();
    let libraries = take_option(&mut arguments, "link")?;
    let verifies = arguments.extract_if(.., |argument| argument == "--verify").count() > 0;
    let stops_early = arguments.iter().any(|argument| names_flag(argument, "stop-before"));
    let (options, inputs) = Options::from_arguments(&arguments).map_err(Failure::usage)?;
    let path = match inputs.as_slice() {
        [] => "-",
        [path] => path,
        _ => return Err(Failure::usage("more than one input")),
    };
    let output = output.unwrap_or_else(|| default_output(path));

    let start = Instant::now();
    let input = Input::read(path)?;
    let module = read(&input, &libraries, &options)?;
    if arguments.iter().any(|argument| names_flag(argument, "time-passes")) {
        io::note(&format!("{:10.3} ms  reading", start.elapsed().as_secs_f64() * 1e3));
    }
    let compiled = ptxmc::compile(module, &options).map_err(|error| input.reject(&error))?;
    for warning in compiled.warnings() {
        io::note(&input.render(warning));
    }
    if stops_early {
        return io::write(&output, compiled.log().as_bytes());
    }
    if !compiled.log().is_empty() {
        io::note(compiled.log().trim_end());
    }
    if verifies {
        check::verify(compiled.ptx())?;
    }
    io::write(&output, compiled.ptx().as_bytes())
}

pub fn compile(input: &Input, libraries: &[String], options: &Options) -> Outcome<Compiled> {
    ptxmc::compile(read(input, libraries, options)?, options).map_err(|error| input.reject(&error))
}

fn read(input: &Input, libraries: &[String], options: &Options) -> Outcome<ir::Module> {
    let parse = |input: &Input| {
        ir::Module::parse_with_threads(&input.bytes, options.threads())
            .map_err(|e| input.reject(&e))
    };
    let mut module = parse(input)?;
    if !libraries.is_empty() {
        let libraries = libraries.iter().map(|path| parse(&Input::read(path)?));
        module.link(&libraries.collect::<Outcome<Vec<_>>>()?).map_err(|e| input.reject(&e))?;
    }
    Ok(module)
}

/// Whether `argument` is the flag `name`, with one dash or two and with or without `=VALUE`.
pub fn names_flag(argument: &str, name: &str) -> bool {
    let flag = argument.strip_prefix("--").or(argument.strip_prefix('-'));
    flag.is_some_and(|flag| flag.split('=').next() == Some(name))
}

/// Removes each `-name VALUE` and `-name=VALUE`, and gives the values.
pub fn take_option(arguments: &mut Vec<String>, name: &str) -> Outcome<Vec<String>> {
    let mut values = Vec::new();
    while let Some(position) = arguments.iter().position(|argument| names_flag(argument, name)) {
        let flag = arguments.remove(position);
        values.push(match flag.split_once('=') {
            Some((_, value)) => value.to_owned(),
            None if position < arguments.len() => arguments.remove(position),
            None => return Err(Failure::usage(format!("option `{flag}` needs a value"))),
        });
    }
    Ok(values)
}

fn default_output(input: &str) -> String {
    match Path::new(input).extension() {
        _ if input == "-" => input.to_owned(),
        Some(extension) if extension == "ll" || extension == "bc" => {
            format!("{}s", &input[..input.len() - extension.len()])
        }
        _ => format!("{input}.s"),
    }
}
