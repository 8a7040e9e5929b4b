//! `ptxmc extract`: the PTX in a fat binary.

use ptxmc::ptx::{self, Embedded};

use crate::Command;
use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};

pub const COMMAND: Command = Command {
    name: "extract",
    usage: "[--sm TARGET] [--index N] [--list] FILE [-o OUT]",
    summary: "Take the PTX out of a fatbin, object, archive or shared library",
    details: "\
Prints every PTX module in the file, one after the other.

  --sm TARGET  only those for one target, such as sm_90a
  --index N    only the one with this number
  --list       print the number and the target of each, not its text
  -o OUT       write to a file
",
    run,
};

fn run(arguments: &[String]) -> Outcome {
    let arguments = Arguments::parse(arguments, &["--list"], &["--sm", "--index", "-o"])?;
    let [path] = arguments.exactly("one file")?;
    let index = arguments.value("--index").map(str::parse::<usize>).transpose();
    let index = index.map_err(|_| Failure::usage("`--index` takes a number"))?;
    let target = arguments.value("--sm").map(|name| {
        format!("sm_{}", name.trim_start_matches("sm_").trim_start_matches("compute_"))
    });
    let input = Input::read(path)?;
    let entries = ptx::extract(&input.bytes).map_err(|error| input.reject(&error))?;
    let mut output = Vec::new();
    for (number, entry) in (1..).zip(&entries) {
        if index.is_some_and(|index| index != number)
            || target.as_ref().is_some_and(|t| *t != entry.target())
        {
            continue;
        }
        if arguments.has("--list") {
            output.extend(format!("{number}\t{}\n", entry.target()).bytes());
        } else {
            output.extend(entry.module().map_err(|error| input.reject(&error))?.as_bytes());
        }
        output.extend((!output.ends_with(b"\n")).then_some(b'\n'));
    }
    if output.is_empty() {
        return Err(Failure::Input(nothing_found(&input.name, &entries)));
    }
    io::write(arguments.value("-o").unwrap_or("-"), &output)
}

fn nothing_found(name: &str, entries: &[Embedded<'_>]) -> String {
    if entries.is_empty() {
        return format!("error: {name} holds no PTX");
    }
    let mut targets: Vec<_> = entries.iter().map(Embedded::target).collect();
    targets.sort();
    targets.dedup();
    format!("error: {name} holds no such PTX; it has {} for {}", entries.len(), targets.join(", "))
}
