//! Evidence that compiled code computes the right values, which needs no GPU.
//!
//! The `execution` test and example share this. `docs/execution.md` describes it.

pub mod interpreter;
pub mod program;

use interpreter::{Machine, Result};
use program::Program;
use ptxmc::ptx::Module;
use ptxmc::{Options, ir};

/// Compiles IR, and holds the result against the checker.
pub fn compile(source: &str, flags: &str) -> Result<Module> {
    let render = |error: ptxmc::Error| error.render("input.ll", source.as_bytes());
    let options = Options::from_flags(flags.split_whitespace()).map_err(render)?;
    let module = ir::Module::parse(source.as_bytes()).map_err(render)?;
    let ptx = ptxmc::compile(module, &options).map_err(render)?.ptx().clone();
    match ptx.check().first() {
        Some(error) => Err(error.render("output.ptx", ptx.as_bytes())),
        None => Ok(ptx),
    }
}

/// Runs PTX that was compiled from `program`, and compares its output with the expected one.
pub fn verify(program: &Program, module: &Module) -> Result {
    let (mut machine, expected) = (Machine::new(module)?, &program.expected);
    let (input, output) =
        (machine.buffer(&program.input)?, machine.buffer(&vec![0; expected.len()])?);
    machine.launch("test", [1; 3], [1; 3], &[input.into(), output.into()])?;
    let actual = machine.read(output, expected.len())?;
    match actual.iter().zip(expected).position(|(a, b)| a != b) {
        Some(at) => Err(format!("byte {at} is {:#04x}, not {:#04x}", actual[at], expected[at])),
        None => Ok(()),
    }
}
