//! A compiler for a small kernel language, made with the builder.
//!
//! ```sh
//! cargo run --example frontend -- examples/frontend/matmul.kernel -O0 -mcpu=sm_80
//! cargo run --example frontend -- examples/frontend/matmul.kernel --ir
//! ```

mod lower;
mod syntax;

use std::error::Error;
use std::process::ExitCode;

use ptxmc::Options;

fn main() -> ExitCode {
    match run() {
        Ok(output) => {
            print!("{output}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<String, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (path, flags) = arguments.split_first().ok_or("usage: frontend FILE [--ir | FLAGS]")?;
    let module = lower::program(&syntax::parse(&std::fs::read_to_string(path)?)?)?;
    if flags == ["--ir"] {
        return Ok(module.to_string());
    }
    Ok(ptxmc::compile(module, &Options::from_flags(flags)?)?.ptx().to_string())
}
