//! `ptxmc match` and `ptxmc print`: instructions to JSON lines, and back.

use std::fmt::Write;

use ptxmc::mc::Tables;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};
use crate::{Command, json};

pub const MATCH: Command = Command {
    name: "match",
    usage: "[--tables llvm22|llvm23-pre] FILE",
    summary: "Find LLVM's opcode and operands for each instruction",
    details: "FILE is a PTX module, or bare instructions. Each gives a line of JSON, such as\n  \
        {\"line\":3,\"opcode\":\"ADD32ri\",\"operands\":[\"%r1\",\"%r2\",4]}\n\
        An opcode that LLVM calls anonymous_N also has a readable \"name\". An instruction without\n\
        an opcode has \"opcode\":null and an \"error\", and makes the exit status 1.",
    run: run_match,
};

pub const PRINT: Command = Command {
    name: "print",
    usage: "[--tables llvm22|llvm23-pre] FILE",
    summary: "Print instructions from their opcodes and operands",
    details: "FILE has the lines that `ptxmc match` writes; \"opcode\" and \"operands\" suffice.\n\
        Integers and modifiers are numbers. Registers, symbols and floats are strings.",
    run: run_print,
};

fn read_arguments(arguments: &[String]) -> Outcome<(Tables, Input)> {
    let arguments = Arguments::parse(arguments, &[], &["--tables"])?;
    let tables = arguments.value("--tables").map_or(Ok(Tables::default()), str::parse);
    let (tables, [file]) = (tables.map_err(Failure::usage)?, arguments.exactly("one file")?);
    Ok((tables, Input::read(file)?))
}

fn run_match(arguments: &[String]) -> Outcome {
    let (tables, input) = read_arguments(arguments)?;
    // Bytes that are not UTF-8 are harmless in comments, and match nothing elsewhere.
    let source = String::from_utf8_lossy(&input.bytes);
    let (mut out, mut misses) = (String::new(), 0);
    let (mut line, mut counted) = (1, 0);
    for (span, matched) in tables.match_all(&source) {
        line += source[counted..span.start()].matches('\n').count();
        counted = span.start();
        let fields = matched.as_ref().map_or_else(
            |miss| format!("\"opcode\":null,\"error\":{}", Value::from(miss.to_string())),
            json::fields,
        );
        misses += usize::from(matched.is_err());
        let _ = writeln!(out, "{{\"line\":{line},{fields}}}");
    }
    io::print(out)?;
    match misses {
        0 => Ok(()),
        _ => Err(Failure::Input(format!(
            "error: {}: instructions without an opcode: {misses}",
            input.name
        ))),
    }
}

fn run_print(arguments: &[String]) -> Outcome {
    let (tables, input) = read_arguments(arguments)?;
    let mut out = String::new();
    let text = input.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&input.bytes);
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let located =
            |message| Failure::Input(format!("error: {}:{number}: {message}", input.name));
        json::read(tables, line).map_err(located)?.print(&mut out);
        out.push('\n');
    }
    io::print(out)
}
