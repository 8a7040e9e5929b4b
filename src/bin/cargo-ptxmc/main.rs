//! `cargo ptxmc build`: a Rust kernel crate to one PTX file.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use ptxmc::Options;
use ptxmc::cargo::Build;

const USAGE: &str = "\
Usage: cargo ptxmc build --sm sm_80 -o OUT [OPTIONS] [CARGO OPTIONS] [-- FLAGS]

Builds a no_std kernel crate and its dependencies into one loadable PTX file.

  --sm NAME              the architecture
  -o FILE                where to write the PTX
  --manifest-path FILE   the crate's Cargo.toml (the nearest one)
  --link FILE            more IR to link, such as libdevice
  --line-info            source lines alone, whatever the profile's debug setting
  FLAGS                  those of `ptxmc compile`, such as -O3 or -mattr=+ptx80

Any other option, such as --features, goes to cargo.";

struct Request {
    build: Build,
    options: Options,
    output: String,
}

fn main() -> ExitCode {
    // Cargo repeats the name of the subcommand.
    let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let arguments: Vec<_> = arguments.skip_while(|argument| argument == "ptxmc").collect();
    if arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let request = parse(arguments).map_err(|problem| (2, format!("{problem}\n\n{USAGE}")));
    match request.and_then(|request| run(&request)) {
        Ok(()) => ExitCode::SUCCESS,
        Err((status, message)) => {
            eprintln!("error: {message}");
            ExitCode::from(status)
        }
    }
}

fn parse(arguments: Vec<String>) -> Result<Request, String> {
    let mut arguments = arguments.into_iter();
    if arguments.next().as_deref() != Some("build") {
        return Err("the only command is `build`".into());
    }
    let (mut sm, mut output, mut manifest) = (None, None, None);
    let (mut libraries, mut for_cargo, mut line_info) = (Vec::new(), Vec::new(), false);
    while let Some(argument) = arguments.next().filter(|argument| argument != "--") {
        let (name, attached) = argument
            .split_once('=')
            .map_or((&*argument, None), |(name, value)| (name, Some(value)));
        let mut value = || {
            attached
                .map(str::to_owned)
                .or_else(|| arguments.next())
                .ok_or(format!("`{name}` needs a value"))
        };
        match name {
            "--sm" => sm = Some(value()?),
            "-o" => output = Some(value()?),
            "--manifest-path" => manifest = Some(PathBuf::from(value()?)),
            "--link" => libraries.push(value()?),
            "--line-info" if attached.is_none() => line_info = true,
            _ => for_cargo.push(argument),
        }
    }
    let cpu = format!("-mcpu={}", sm.ok_or("`--sm` is missing")?);
    let options = Options::from_flags([cpu].into_iter().chain(arguments))
        .map_err(|error| error.to_string())?;
    let output = output.ok_or("`-o` is missing")?;
    let build = Build::new(
        manifest.or_else(nearest_manifest).ok_or("there is no Cargo.toml here or above")?,
    );
    let build = if line_info { build.line_info() } else { build };
    let build = for_cargo
        .into_iter()
        .fold(libraries.into_iter().fold(build, Build::link), Build::cargo_argument);
    Ok(Request { build, options, output })
}

fn nearest_manifest() -> Option<PathBuf> {
    env::current_dir()
        .ok()?
        .ancestors()
        .map(|folder| folder.join("Cargo.toml"))
        .find(|path| path.is_file())
}

/// Fails with an exit status and a message.
fn run(Request { build, options, output }: &Request) -> Result<(), (u8, String)> {
    let compiled = build.compile(options).map_err(|error| (1, error.to_string()))?;
    compiled.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    let ptx = compiled.ptx().as_bytes();
    let written = if output == "-" {
        std::io::Write::write_all(&mut std::io::stdout(), ptx)
    } else {
        fs::write(output, ptx)
    };
    written.map_err(|error| (2, format!("cannot write {output}: {error}")))
}
