//! The tables behind `ptxmc::ir::intrinsic::Nvvm`.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::pool::{self, ListPool, TextPool};
use crate::tables::{self, DEFAULT_SET, split_words};

/// The fields of each row of the default set's `intrinsics.tsv`.
pub fn read() -> Result<Vec<[String; 4]>> {
    tables::read(&tables::path(DEFAULT_SET, "intrinsics"), |row| Ok(row.map(str::to_owned)))
}

/// The name of an intrinsic's constant.
pub fn constant(name: &str) -> String {
    name.trim_start_matches("llvm.nvvm.").replace('.', "_")
}

pub fn tables() -> Result<String> {
    let intrinsics = read()?;
    ensure!(
        intrinsics.is_sorted_by_key(|[name, ..]| name),
        "intrinsics are looked up by bisection"
    );
    let (mut text, mut types) = (TextPool::default(), ListPool::default());
    let mut property_sets = IndexMap::new();
    let (mut rows, mut constants) = (Vec::new(), String::new());
    for (number, [name, results, params, properties]) in intrinsics.iter().enumerate() {
        let mut list = |field| {
            let params = split_words(field).map(param).collect::<Result<_>>();
            anyhow::Ok(types.add(params.context(name.clone())?, name))
        };
        let (results, params) = (list(results)?, list(params)?);
        let flags = split_words(properties).map(|name| format!(".union(P::{})", upper_snake(name)));
        let entry = property_sets.entry(format!("P::empty(){}", flags.collect::<String>()));
        let row = format!("Row({}, {results}, {params}, {})", text.add(name), entry.index());
        entry.or_insert(name);
        rows.push((row, name));
        let constant = constant(name);
        writeln!(
            constants,
            "    #[doc = \"`{name}`\"] pub const {constant}: Self = Self({number});"
        )?;
    }
    let older =
        tables::read(&tables::path("older", "intrinsic-names"), |[name]| Ok(name.to_owned()))?;
    let gone = older.iter().filter(|name| intrinsics.iter().all(|[other, ..]| other != *name));
    let gone: Vec<_> = gone.map(|name| (text.add(name).to_string(), name)).collect();
    Ok([
        "use super::NvvmType::*;\n\
         use super::{NvvmParam, NvvmParamFlags as A, NvvmProperties as P, Row, of};\n"
            .to_owned(),
        format!("#[allow(non_upper_case_globals)]\nimpl super::Nvvm {{\n{constants}}}\n"),
        pool::rows("ROWS", "Row", &rows),
        pool::rows("PROPERTIES", "P", &Vec::from_iter(property_sets)),
        types.render("PARAMS", "NvvmParam"),
        pool::rows("RETIRED", "u32", &gone),
        text.render(),
    ]
    .join("\n"))
}

/// `i32+ImmArg+Range(0,5)` as an expression.
fn param(word: &str) -> Result<String> {
    let mut parts = word.split('+');
    let mut text = format!("of({})", ty(parts.next().unwrap_or_default())?);
    for attribute in parts {
        text += &match attribute.strip_prefix("Range") {
            Some(bounds) => format!(".within{}", bounds.replace(',', ", ")),
            None => format!(".with(A::{})", upper_snake(attribute)),
        };
    }
    Ok(text)
}

fn ty(name: &str) -> Result<String> {
    let digits = name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len());
    let (kind, rest) = name.split_at(digits);
    let (number, element) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
    Ok(match (kind, number, element) {
        ("i", bits, "") => format!("Int({bits})"),
        ("p", space, "") => format!("Ptr({space})"),
        ("same", index, "") => format!("Same({index})"),
        ("f", "16", "") => "Half".to_owned(),
        ("bf", "16", "") => "BFloat".to_owned(),
        ("f", "32", "") => "Float".to_owned(),
        ("f", "64", "") => "Double".to_owned(),
        ("v", lanes, element) => format!("Vector({lanes}, &{})", ty(element)?),
        ("iAny", "", "") => "AnyInt".to_owned(),
        ("fAny", "", "") => "AnyFloat".to_owned(),
        ("pAny", "", "") => "AnyPtr".to_owned(),
        ("MetadataVT", "", "") => "Metadata".to_owned(),
        _ => bail!("unknown type `{name}`"),
    })
}

fn upper_snake(camel: &str) -> String {
    let mut text = String::new();
    for c in camel.chars() {
        if c.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(c.to_ascii_uppercase());
    }
    text
}
