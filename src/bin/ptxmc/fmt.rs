//! `ptxmc fmt`: PTX in LLVM's layout.

use ptxmc::ptx::Module;

use crate::Command;
use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};

pub const COMMAND: Command = Command {
    name: "fmt",
    usage: "FILE\n--write FILE...\n--check FILE...",
    summary: "Put PTX into LLVM's layout, changing white space only",
    details: "  --write  rewrite the files, in place of printing
  --check  name the files that would change, and exit with 1 if there are any
",
    run,
};

fn run(arguments: &[String]) -> Outcome {
    let arguments = Arguments::parse(arguments, &["--write", "--check"], &[])?;
    let (write, check) = (arguments.has("--write"), arguments.has("--check"));
    if write && check {
        return Err(Failure::usage("`--write` and `--check` exclude each other"));
    }
    let mut outcome = Ok(());
    for &path in arguments.files()? {
        let input = Input::read(path)?;
        let complaint = match Module::read(&*input.bytes).map(|module| module.formatted()) {
            Err(error) => input.render(&error),
            Ok(new) if new.as_bytes() == &*input.bytes && (check || write && path != "-") => {
                continue;
            }
            Ok(_) if check => format!("{} is not formatted", input.name),
            Ok(new) => {
                io::write(if write { path } else { "-" }, new.as_bytes())?;
                continue;
            }
        };
        io::note(&complaint);
        outcome = Err(Failure::Reported);
    }
    outcome
}
