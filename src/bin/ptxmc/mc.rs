//! `ptxmc match` and `ptxmc print`: instructions to JSON lines, and back.

use std::fmt::Write;

use ptxmc::mc::{Inst, Operand, Tables};
use serde_json::Value;

use crate::Command;
use crate::arguments::Arguments;
use crate::io::{self, Failure, Input, Outcome};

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
            json_fields,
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

fn json_fields(inst: &Inst) -> String {
    let json = |operand: &Operand| {
        operand.as_imm().map_or_else(|| operand.to_string().into(), Value::from)
    };
    let operands: Value = inst.operands().iter().map(json).collect();
    let (llvm, readable) = (inst.opcode().name(), inst.opcode().readable_name());
    let name = if readable == llvm { String::new() } else { format!(",\"name\":\"{readable}\"") };
    format!("\"opcode\":\"{llvm}\",\"operands\":{operands}{name}")
}

fn run_print(arguments: &[String]) -> Outcome {
    let (tables, input) = read_arguments(arguments)?;
    let mut out = String::new();
    for (number, line) in (1..).zip(input.bytes.split(|&byte| byte == b'\n')) {
        if line.trim_ascii().is_empty() {
            continue;
        }
        let located =
            |message| Failure::Input(format!("error: {}:{number}: {message}", input.name));
        from_json(tables, line).map_err(located)?.print(&mut out);
        out.push('\n');
    }
    io::print(out)
}

fn from_json(tables: Tables, line: &[u8]) -> Result<Inst, String> {
    let row: Value =
        serde_json::from_slice(line).map_err(|error| format!("malformed JSON: {error}"))?;
    let name = row["opcode"].as_str().ok_or("expected an \"opcode\" that is a string")?;
    let opcode =
        tables.opcode(name).ok_or_else(|| format!("unknown opcode `{name}` in {tables}"))?;
    let operands = row["operands"].as_array().ok_or("expected \"operands\" that are an array")?;
    let operands = operands.iter().map(operand).collect::<Result<Vec<_>, _>>()?;
    Inst::new(opcode, operands).map_err(|error| error.to_string())
}

fn operand(value: &Value) -> Result<Operand, String> {
    if let Some(text) = value.as_str() {
        return text.parse().map_err(|error: ptxmc::Error| error.to_string());
    }
    let integer = value.as_i64().or(value.as_u64().map(u64::cast_signed));
    integer
        .map(Operand::Imm)
        .ok_or_else(|| format!("`{value}` is neither a 64-bit integer nor a string"))
}
