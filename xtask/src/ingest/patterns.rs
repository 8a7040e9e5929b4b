//! The selection patterns of an installed LLVM 22, and the targets that each needs.
//!
//! `docs/tables.md` describes the rows.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::header;
use super::llvm::{Llvm, Probe, output};
use super::matcher_table::{Check, Decoder, Path, Pattern, Value};
use crate::tables::join_words;
use crate::tables::opcodes::Opcode;

pub const COLUMNS: &str = "root, checks, requirement, instruction, result types, operands";
pub const REQUIREMENT_COLUMNS: &str =
    "number, switches, each SM with its first and last PTX version";

/// What the cases of LLVM 22.1's `CheckNodePredicate` test. They are C++, so the selector has
/// code for each. TableGen numbers them by frequency: another release needs another list.
const PREDICATES: [&str; 28] = [
    "InSpace(3)",
    "InSpace(0)",
    "InSpace(1)",
    "NonNegative",
    "InSpace(7)",
    "OneUse",
    "Equals(0)",
    "AccessesInt(32)",
    "AccessesInt(64)",
    "MayContract",
    "FloatZero",
    "FloatEquals(1)",
    "ExtractsByte",
    "AccessesInt(16)",
    "ApproximateSqrt",
    "OneUseNoNans",
    "NoSignedZeros",
    "Division(0)",
    "Division(1)",
    "Division(2)",
    "ApproximateFunction",
    "PositiveInfinity",
    "Equals(128)",
    "Equals(0)",
    "SignedCondition",
    "InSpace(4)",
    "InSpace(101)",
    "FloatEquals(-1)",
];

/// The same for the cases of `RunSDNodeXForm`.
const TRANSFORMS: [&str; 10] = [
    "SignExtendingSelector",
    "CmpMode",
    "Ftz",
    "PtxVersion",
    "TargetGlobal",
    "Ordering",
    "Scope",
    "Space",
    "TargetSymbol",
    "TargetFrameIndex",
];

/// The options that `selector.cpp` varies, in the order of its bits.
const SWITCHES: [&str; 6] =
    ["ftz", "optimize", "no-f16-math", "no-f32x2", "mad-wide", "rsqrt-approx"];

/// What LLVM's numbers stand for.
pub struct Names<'a> {
    pub opcodes: &'a [Opcode],
    pub registers: &'a [String],
    pub first_intrinsic: usize,
    pub intrinsics: &'a [String],
}

pub struct Selection {
    pub patterns: Vec<String>,
    pub requirements: Vec<String>,
}

pub fn ingest(llvm: &Llvm, names: &Names<'_>) -> Result<Selection> {
    ensure!(llvm.version.starts_with("22."), "only LLVM 22's pattern predicates are known");
    let probe = llvm.selector_probe()?;
    // The types that NVPTX uses come before the scalable vectors.
    let types = probe.ask((1..140).map(|number| format!("type {number}")))?;
    let number_of = |name| types.iter().position(|ty| ty == name).map_or(0, |index| index + 1);
    let object = llvm.object("LLVMNVPTXCodeGen", "NVPTXISelDAGToDAG.cpp.o")?;
    let enumerators = |file, name| header::enumerators(&llvm.include.join(file), name);
    let decoder = Decoder {
        table: object.data(&["MatcherTable"])?,
        names: &enumerators("llvm/CodeGen/SelectionDAGISel.h", "BuiltinOpcodes")?,
        integer_types: ["i8", "i16", "i32", "i64"].map(number_of),
        position: 0,
    };
    let patterns = decoder.patterns()?;

    let generic = enumerators("llvm/CodeGen/ISDOpcodes.h", "NodeType")?;
    let checks = patterns.iter().flat_map(|pattern| &pattern.checks);
    let own: Vec<_> = checks
        .filter_map(|(_, check)| if let Check::Node(node) = check { Some(*node) } else { None })
        .filter(|&node| node >= generic.len())
        .collect();
    let own_names = probe.ask(own.iter().map(|node| format!("node {node}")))?;
    let nodes = generic.into_iter().enumerate().chain(own.into_iter().zip(own_names)).collect();

    let writer = Writer { names, types, nodes };
    let count =
        patterns.iter().filter_map(|pattern| pattern.requirement).max().map_or(0, |n| n + 1);
    Ok(Selection {
        patterns: patterns.iter().map(|pattern| writer.row(pattern)).collect::<Result<_>>()?,
        requirements: requirements(llvm, &probe, count)?,
    })
}

struct Writer<'a> {
    names: &'a Names<'a>,
    /// From number 1 on.
    types: Vec<String>,
    nodes: BTreeMap<usize, String>,
}

fn at(path: &[usize]) -> String {
    format!("@{}", path.iter().map(usize::to_string).collect::<Vec<_>>().join("."))
}

impl Writer<'_> {
    fn ty(&self, number: usize) -> Result<&str> {
        Ok(self.types.get(number.wrapping_sub(1)).context("unknown value type")?)
    }

    fn row(&self, pattern: &Pattern) -> Result<String> {
        let mut checks = Vec::new();
        for (path, check) in &pattern.checks {
            checks.extend(self.check(pattern, path, check)?);
        }
        let root = checks.iter().position(|check| check.starts_with("@=")).context("no root")?;
        let root = checks.remove(root);
        let requirement = join_words(pattern.requirement.map(|number| number.to_string()));
        let (mut instruction, mut types, mut operands) = ("-", Vec::new(), Vec::new());
        if let Value::Node(node) = &pattern.result {
            instruction = &self.names.opcodes[node.opcode].name;
            types = node.types.iter().map(|&ty| self.ty(ty)).collect::<Result<_>>()?;
            types.extend(
                node.chain.then_some("ch").into_iter().chain(node.glue_out.then_some("glue")),
            );
            self.operands(&node.operands, &mut operands)?;
            operands.extend(node.chain.then(|| "chain".to_owned()));
            operands.extend(node.glue_in.then(|| "glue".to_owned()));
        } else {
            self.operands(std::slice::from_ref(&pattern.result), &mut operands)?;
        }
        let [checks, operands] = [checks, operands].map(join_words);
        Ok([&root[2..], &checks, &requirement, instruction, &join_words(types), &operands]
            .join("\t"))
    }

    /// An intrinsic's node and number become one check, of its name.
    fn check(&self, pattern: &Pattern, path: &Path, check: &Check) -> Result<Option<String>> {
        let number_path = |path: &[usize], node: &usize| {
            let operand = match self.nodes[node].as_str() {
                "INTRINSIC_WO_CHAIN" => 0,
                "INTRINSIC_W_CHAIN" | "INTRINSIC_VOID" => 1,
                _ => return None,
            };
            Some([path, &[operand]].concat())
        };
        let is_intrinsic_number = pattern.checks.iter().any(|(parent, check)| {
            matches!(check, Check::Node(node) if number_path(parent, node).as_ref() == Some(path))
        });
        let test = match check {
            Check::Node(node) if number_path(path, node).is_some() => return Ok(None),
            Check::Node(node) => format!("={}", self.nodes[node]),
            Check::Integer(number) if is_intrinsic_number => {
                let index = (*number as usize).wrapping_sub(self.names.first_intrinsic);
                let name = self.names.intrinsics.get(index).context("not an NVVM intrinsic")?;
                return Ok(Some(format!("{}={name}", at(&path[..path.len() - 1]))));
            }
            Check::Integer(value) => format!("#{value}"),
            Check::Type(ty) => format!(":{}", self.ty(*ty)?),
            Check::Condition(code) => format!("?Condition({code})"),
            Check::NamesType(ty) => format!("~{}", self.ty(*ty)?),
            Check::Predicate(index) => {
                format!("?{}", PREDICATES.get(*index).context("unknown predicate")?)
            }
        };
        Ok(Some(at(path) + &test))
    }

    /// In postfix order: a nested instruction follows its operands.
    fn operands(&self, values: &[Value], words: &mut Vec<String>) -> Result<()> {
        let mut values = values.iter();
        while let Some(value) = values.next() {
            let word = match value {
                Value::Matched(path) => at(path),
                Value::Immediate(path) => format!("Immediate{}", at(path)),
                Value::AddressBase(path)
                    if values.next() == Some(&Value::AddressOffset(path.clone())) =>
                {
                    format!("Address{}", at(path))
                }
                Value::Integer { value, ty } => format!("{value}:{}", self.ty(*ty)?),
                Value::Register(number) => self.names.registers[number - 1].clone(),
                Value::Transform(index, input) => {
                    let name = TRANSFORMS.get(*index).context("unknown transform")?;
                    match &**input {
                        Value::Matched(path) | Value::Immediate(path) => {
                            format!("{name}{}", at(path))
                        }
                        // The transform reads the target or the function, not its input.
                        Value::Integer { .. } => format!("{name}@"),
                        other => bail!("cannot transform {other:?}"),
                    }
                }
                Value::Node(node) => {
                    self.operands(&node.operands, words)?;
                    let name = &self.names.opcodes[node.opcode].name;
                    format!("{name}/{}/{}", node.operands.len(), self.ty(node.types[0])?)
                }
                other => bail!("half an address: {other:?}"),
            };
            words.push(word);
        }
        Ok(())
    }
}

/// Tries each pattern predicate on every target with every setting of the switches.
fn requirements(llvm: &Llvm, probe: &Probe, count: usize) -> Result<Vec<String>> {
    let lists = probe.ask(["cpus", "features"].map(str::to_owned))?;
    let versions = lists[1].split(' ').filter_map(|name| name.strip_prefix("ptx")?.parse().ok());
    let versions: Vec<u32> = versions.collect();
    let mut cpus: Vec<_> = lists[0].split_whitespace().collect();
    cpus.sort_by_key(|cpu| (cpu.trim_end_matches(['a', 'f']).len(), cpu.replace('a', "g")));
    let mut targets = Vec::new();
    for cpu in cpus {
        let least = least_ptx(llvm, cpu)?;
        targets.extend(versions.iter().filter(|&&ptx| ptx >= least).map(|&ptx| (cpu, ptx)));
    }
    let answers =
        probe.ask(targets.iter().map(|(cpu, ptx)| format!("holds {cpu} +ptx{ptx} {count}")))?;
    let masks = answers.iter().map(|answer| answer.split(' ').map(str::parse).collect());
    let masks: Vec<Vec<u64>> = masks.collect::<Result<_, _>>()?;
    let row = |number: usize| {
        let holding = targets.iter().zip(&masks).filter(|(_, masks)| masks[number] != 0);
        let holding: Vec<_> = holding.map(|(&target, masks)| (target, masks[number])).collect();
        let mask = holding.first().context("it never holds")?.1;
        ensure!(holding.iter().all(|(_, other)| *other == mask), "its switches vary by target");
        let ranges = holding.chunk_by(|(a, _), (b, _)| a.0 == b.0).map(|run| {
            let ((cpu, first), (_, last)) = (run[0].0, run[run.len() - 1].0);
            let expected = versions.iter().filter(|ptx| (first..=last).contains(ptx)).count();
            ensure!(run.len() == expected, "its PTX versions for {cpu} have a gap");
            Ok(format!("{cpu}:{first}-{last}"))
        });
        let ranges = join_words(ranges.collect::<Result<Vec<_>>>()?);
        Ok(format!("{number}\t{}\t{ranges}", switches(mask)?))
    };
    (0..count)
        .map(|number| row(number).with_context(|| format!("pattern predicate {number}")))
        .collect()
}

fn least_ptx(llvm: &Llvm, cpu: &str) -> Result<u32> {
    let mut llc = Command::new(llvm.bin.join("llc"));
    let ptx = output(llc.args(["-march=nvptx64", &format!("-mcpu={cpu}")]).stdin(Stdio::null()))?;
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version "));
    Ok(version.context("llc printed no version")?.replace('.', "").parse()?)
}

/// The switches that must be on (`+`) or off (`-`) in the settings that `mask` has a bit for.
fn switches(mask: u64) -> Result<String> {
    let settings = || (0..64).filter(|setting| mask >> setting & 1 != 0);
    let mut words = Vec::new();
    for (bit, name) in SWITCHES.iter().enumerate() {
        for (state, sign) in ['-', '+'].into_iter().enumerate() {
            if settings().all(|setting| setting >> bit & 1 == state) {
                words.push(format!("{sign}{name}"));
            }
        }
    }
    ensure!(settings().count() == 64 >> words.len(), "it is not a conjunction of switches");
    Ok(join_words(words))
}
