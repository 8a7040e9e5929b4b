//! Signatures and attributes of the NVVM intrinsics, from `llvm-tblgen --dump-json`.

use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::llvm::{Llvm, output};
use crate::tables::join_words;

pub const COLUMNS: &str = "name, results, parameters (each TYPE+ATTRIBUTE...), properties";

/// A row for each of `names`, in that order.
pub fn rows(llvm: &Llvm, names: &[String]) -> Result<Vec<String>> {
    let mut command = Command::new(llvm.bin.join("llvm-tblgen"));
    command.args(["--dump-json", "-I"]).arg(&llvm.include);
    let json = output(command.arg(llvm.include.join("llvm/IR/Intrinsics.td")))?;
    let records = Records(serde_json::from_str(&json)?);
    let mut by_name = std::collections::HashMap::new();
    for key in list(&records.0["!instanceof"]["Intrinsic"]).iter().filter_map(Value::as_str) {
        let record = &records.0[key];
        let name = match record["LLVMName"].as_str() {
            Some("") | None => key.replacen("int_", "llvm.", 1).replace('_', "."),
            Some(name) => name.to_owned(),
        };
        by_name.insert(name, record);
    }
    let row = |name: &String| {
        let record = by_name.get(name).context("not in Intrinsics.td")?;
        anyhow::Ok(format!("{name}\t{}", records.describe(record)?))
    };
    names.iter().map(|name| row(name).with_context(|| name.clone())).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn name(record: &Value) -> &str {
    record["!name"].as_str().unwrap_or_default()
}

fn class(record: &Value) -> &str {
    list(&record["!superclasses"]).last().and_then(Value::as_str).unwrap_or_default()
}

struct Records(Value);

impl Records {
    /// The records that a list refers to.
    fn resolve<'a>(&'a self, references: &'a Value) -> impl Iterator<Item = &'a Value> {
        list(references).iter().map(|item| &self.0[item["def"].as_str().unwrap_or_default()])
    }

    fn describe(&self, intrinsic: &Value) -> Result<String> {
        let types = |key| self.resolve(&intrinsic[key]).map(type_name).collect::<Result<Vec<_>>>();
        let (mut results, mut params) = (types("RetTypes")?, types("ParamTypes")?);
        let mut properties = Vec::new();
        if intrinsic["DisableDefaultAttributes"] == 0 {
            let all = list(&self.0["!instanceof"]["IntrinsicProperty"]).iter();
            let all = all.filter_map(Value::as_str);
            properties.extend(all.filter(|name| self.0[name]["IsDefault"] == 1));
        }
        for property in self.resolve(&intrinsic["IntrProperties"]) {
            let Some(index) = property["ArgNo"].as_u64() else {
                properties.push(name(property));
                continue;
            };
            let attribute = match class(property) {
                // Only names an argument in printed IR.
                "ArgInfo" => continue,
                "Range" => format!("+Range({},{})", property["Lower"], property["Upper"]),
                class => format!("+{class}"),
            };
            let ty = match (index as usize).checked_sub(1) {
                Some(param) => params.get_mut(param),
                None => results.first_mut(),
            };
            // LLVM ignores an attribute past the last parameter.
            if let Some(ty) = ty.filter(|ty| !ty.contains(&attribute)) {
                ty.push_str(&attribute);
            }
        }
        properties.sort_unstable();
        properties.dedup();
        let properties = properties.iter().map(|name| name.trim_start_matches("Intr"));
        Ok(format!("{}\t{}\t{}", join_words(results), join_words(params), join_words(properties)))
    }
}

/// A machine value type such as `v2f16`, `pN` for a pointer, `sameN` for the Nth overloaded type.
fn type_name(record: &Value) -> Result<String> {
    Ok(match (class(record), record["VT"]["def"].as_str()) {
        ("LLVMQualPointerType", _) => format!("p{}", record["Sig"][1].as_u64().unwrap_or(0)),
        ("LLVMMatchType", _) => format!("same{}", record["Number"]),
        ("LLVMType" | "LLVMAnyType" | "LLVMAnyPointerType", Some(ty)) => ty.to_owned(),
        (class, _) => bail!("unknown kind of type `{class}`"),
    })
}
