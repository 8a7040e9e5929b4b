//! An instruction as a line of JSON, both ways.

use ptxmc::mc::{Inst, Operand, Tables};
use serde_json::Value;

/// The members of the object, without its braces.
pub fn fields(inst: &Inst) -> String {
    let json = |operand: &Operand| {
        operand.as_imm().map_or_else(|| operand.to_string().into(), Value::from)
    };
    let operands: Value = inst.operands().iter().map(json).collect();
    let (llvm, readable) = (inst.opcode().name(), inst.opcode().readable_name());
    let name = if readable == llvm { String::new() } else { format!(",\"name\":\"{readable}\"") };
    format!("\"opcode\":\"{llvm}\",\"operands\":{operands}{name}")
}

pub fn read(tables: Tables, line: &[u8]) -> Result<Inst, String> {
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
