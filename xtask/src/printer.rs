//! Our printer against LLVM's real one: `cargo xtask printer-diff` and `printer-bench`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::ingest::llvm::{Llvm, output};
use crate::tables::opcodes::{self, Opcode};
use crate::tables::style::Style;
use crate::tables::template::Step;
use crate::tables::{self, DEFAULT_SET};

const RECORDED: &str = "fixtures/mc/printer.jsonl";
/// Instructions with random operands for each opcode.
const ROUNDS: usize = 8;
const BENCH_ROUNDS: usize = 30;
/// LLVM's number for each bank of virtual registers is one more than its position.
const BANKS: [&str; 7] = ["%p", "%rs", "%r", "%rd", "%f", "%fd", "%rq"];

/// An opcode's number, and operands as `ptxmc print` takes them.
type Sample = (usize, Vec<Value>);

/// Prints every opcode, with every value of each modifier and random operands, through both.
pub fn diff(args: &[String]) -> Result<()> {
    let (record, seed) = match args {
        [] => (false, 1),
        [flag] if flag == "--record" => (true, 1),
        [flag, seed] if flag == "--seed" => (false, seed.parse()?),
        _ => bail!("usage: cargo xtask printer-diff [--record | --seed N]"),
    };
    let opcodes = opcodes::read(DEFAULT_SET)?;
    let samples = Random(seed).samples(&opcodes);
    let expected = Llvm::find()?.printer_probe()?.ask(requests(&samples)?)?;
    let row = |(number, operands): &Sample| json!({"opcode": opcodes[*number].name, "operands": operands});

    let mut file = tempfile::NamedTempFile::new()?;
    let lines: String = samples.iter().map(|sample| format!("{}\n", row(sample))).collect();
    std::io::Write::write_all(&mut file, lines.as_bytes())?;
    let printed = output(ptxmc("print").arg(file.path()))?;
    let mut rest = printed.as_str();
    for (sample, expected) in samples.iter().zip(&expected) {
        let Some(after) =
            rest.strip_prefix(expected.as_str()).and_then(|rest| rest.strip_prefix('\n'))
        else {
            let ours: String = rest.chars().take(expected.len()).collect();
            bail!("{} differs\n  LLVM:  {expected:?}\n  ptxmc: {ours:?}", row(sample));
        };
        rest = after;
    }
    let printable = opcodes.iter().filter(|opcode| opcode.template.is_some()).count();
    println!("{} instructions of {printable} opcodes: no difference", samples.len());

    let recorded = recorded_positions(&opcodes, &samples).into_iter().map(|position| {
        let mut row = row(&samples[position]);
        row["text"] = expected[position].as_str().into();
        format!("{row}\n")
    });
    match seed {
        1 => tables::update(
            &crate::root().join(RECORDED),
            &recorded.collect::<String>(),
            !record,
            "printer-diff --record",
        ),
        _ => Ok(()),
    }
}

/// A sample of every so many opcodes, and the first that has each value of each modifier.
fn recorded_positions(opcodes: &[Opcode], samples: &[Sample]) -> Vec<usize> {
    const OPCODE_STRIDE: usize = 8;
    let mut firsts = IndexMap::new();
    for (position, (number, operands)) in samples.iter().enumerate() {
        firsts.entry(("", (number / OPCODE_STRIDE) as i64)).or_insert(position);
        for step in opcodes[*number].template.iter().flat_map(|template| &template.steps) {
            let value = operands[step.slot]
                .as_i64()
                .filter(|value| step.style.is_modifier() && (-1..128).contains(value));
            firsts.entry((step.style.name, value.unwrap_or(i64::MIN))).or_insert(position);
        }
    }
    let mut positions: Vec<_> = firsts.into_values().collect();
    positions.dedup();
    positions
}

/// Times both printers on the instructions of a PTX file.
pub fn bench(args: &[String]) -> Result<()> {
    let [file] = args else { bail!("usage: cargo xtask printer-bench FILE.ptx") };
    let file = fs::canonicalize(Path::new(file)).context(file.clone())?;
    let opcodes = opcodes::read(DEFAULT_SET)?;
    let numbers: IndexMap<_, _> =
        opcodes.iter().map(|opcode| opcode.name.as_str()).zip(0..).collect();
    // Inline assembly has no opcodes, which makes `match` fail and does no harm here.
    let matched = ptxmc("match").arg(&file).output()?.stdout;
    let mut samples = Vec::new();
    for row in serde_json::Deserializer::from_slice(&matched).into_iter::<Value>() {
        let row = row?;
        let number = row["opcode"].as_str().map(|name| numbers[name]);
        samples.extend(number.zip(row["operands"].as_array().cloned()));
    }
    ensure!(!samples.is_empty(), "{} has no instructions", file.display());

    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(crate::root()).args(["bench", "--quiet", "--bench", "print"]);
    let ours = output(cargo.args(["--no-default-features", "--features", "mc", "--"]).arg(&file))?;
    let requests = requests(&samples)?.into_iter().chain([format!("time {BENCH_ROUNDS}")]);
    let total: f64 = Llvm::find()?.printer_probe()?.ask(requests)?[samples.len()].parse()?;
    let ours: f64 = ours.split(' ').next().unwrap_or_default().parse()?;
    let llvm = total / samples.len() as f64;
    println!(
        "{} instructions: LLVM {llvm:.1} ns each, ptxmc {ours:.1} ns, {:.1} times as fast",
        samples.len(),
        llvm / ours
    );
    Ok(())
}

fn ptxmc(command: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(crate::root()).args(["run", "--quiet", "--bin", "ptxmc", "--", command]);
    cargo
}

/// The probe's request for each sample.
fn requests(samples: &[Sample]) -> Result<Vec<String>> {
    let physical =
        tables::read(&tables::path(DEFAULT_SET, "registers"), |[name]| Ok(name.to_owned()))?;
    let encode = |operand: &Value| {
        let Some(text) = operand.as_str() else { return format!(" i{operand}") };
        let float =
            [("0x", 'h'), ("0f", 'f'), ("0d", 'd')].into_iter().find_map(|(prefix, kind)| {
                Some(format!(
                    " {kind}{}",
                    u64::from_str_radix(text.strip_prefix(prefix)?, 16).ok()?
                ))
            });
        let numbered = (1..).zip(BANKS).find_map(|(bank, prefix): (usize, _)| {
            Some((bank << 28) | text.strip_prefix(prefix)?.parse::<usize>().ok()?)
        });
        let named = || physical.iter().position(|name| name == text).map(|index| index + 1);
        let register = numbered.or_else(named).or((text == "_").then_some(0));
        let symbol = || format!(" s{}", text.replace(' ', "~"));
        float.or(register.map(|id| format!(" r{id}"))).unwrap_or_else(symbol)
    };
    let request = |(number, operands): &Sample| {
        format!("inst {number}{}", operands.iter().map(encode).collect::<String>())
    };
    Ok(samples.iter().map(request).collect())
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    /// Of any magnitude and either sign; often 0 or -1, which some printers leave out.
    fn integer(&mut self) -> Value {
        let shift = if self.below(4) == 0 { 63 } else { self.below(64) };
        (self.next().cast_signed() >> shift).into()
    }

    fn register(&mut self, prefix: &str) -> Value {
        format!("{prefix}{}", self.next() >> (36 + self.below(28))).into()
    }

    fn symbol(&mut self) -> Value {
        let names =
            ["x", "$L__BB1_20", "func_retval0", "fourteen_bytes", "_ZN4core3fmt5write17h0E"];
        names[self.below(names.len())].repeat(1 + 12 * usize::from(self.below(16) == 0)).into()
    }

    fn immediate(&mut self) -> Value {
        match self.below(8) {
            0 => format!("0x{:04X}", self.next() as u16).into(),
            1 => format!("0f{:08X}", self.next() as u32).into(),
            2 => format!("0d{:016X}", self.next()).into(),
            3 => self.symbol(),
            _ => self.integer(),
        }
    }

    fn operand(&mut self, class: &str, style: Option<&Style>) -> Value {
        match (style.map_or("", |style| style.name), class) {
            ("HexU" | "UsedBytes", _) => self.integer(),
            ("ParamList", _) => self.below(40).into(),
            ("Prototype", _) => self.symbol(),
            ("RegOrSink", _) if self.below(3) == 0 => "_".into(),
            (_, "B1") => self.register("%p"),
            (_, "B16") => self.register("%rs"),
            (_, "B32") if self.below(8) == 0 => self.register("%f"),
            (_, "B32") => self.register("%r"),
            (_, "B64") if self.below(8) == 0 => ["%SP", "%SPL", "%fd7"][self.below(3)].into(),
            (_, "B64") => self.register("%rd"),
            (_, "B128") => self.register("%rq"),
            (_, "SpecialRegs") => format!("%envreg{}", self.below(32)).into(),
            (_, "any") if self.below(2) == 0 => self.register("%rd"),
            _ => self.immediate(),
        }
    }

    fn samples(mut self, opcodes: &[Opcode]) -> Vec<Sample> {
        let mut samples = Vec::new();
        for (number, opcode) in opcodes.iter().enumerate() {
            let (Some(template), Some(descriptor)) = (&opcode.template, &opcode.descriptor) else {
                continue;
            };
            let style =
                |slot| template.steps.iter().find(|step| step.slot == slot).map(|step| step.style);
            let modifiers = template.steps.iter().filter(|step| step.style.is_modifier());
            let values: IndexMap<_, Vec<_>> = modifiers
                .map(|Step { slot, style, .. }| (*slot, style.valid_values().collect()))
                .collect();
            for round in 0..values.values().map(Vec::len).max().unwrap_or(0) + ROUNDS {
                let operands = descriptor.operands.iter().enumerate().map(|(slot, class)| {
                    match values.get(&slot) {
                        Some(values) if round < values.len() => values[round].into(),
                        // These printers are defined for every integer.
                        Some(values) if values.len() == 128 => self.integer(),
                        Some(values) => values[self.below(values.len())].into(),
                        None => self.operand(class, style(slot)),
                    }
                });
                samples.push((number, operands.collect()));
            }
        }
        samples
    }
}
