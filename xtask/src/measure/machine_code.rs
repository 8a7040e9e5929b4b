//! `cargo xtask machine-code [-ON]... [SET]...`: whether PTX that differs from llc's is as good after ptxas.
//!
//! Fails if a set has over 2% more instructions, or one function 10% more instructions or registers. A set is assembled
//! only if some of its PTX differs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};

use super::{Selection, cuda_home, flags_of, ir_files, llc, ptxmc, set_name};
use crate::ingest::llvm::output;

/// Current toolkits assemble for nothing older. From here on every instruction takes 16 bytes.
const OLDEST_SM: u32 = 75;
const INSTRUCTION_BYTES: usize = 16;

#[derive(Default, PartialEq)]
struct Function {
    code: Vec<u8>,
    /// Zero for a function that is no kernel.
    registers: usize,
}

impl Function {
    /// Without the `NOP`s that pad its section.
    fn instructions(&self) -> usize {
        let is_padding = |inst: &[u8]| u16::from_le_bytes([inst[0], inst[1]]) & 0xfff == 0x918;
        let last = self.code.chunks_exact(INSTRUCTION_BYTES).rposition(|inst| !is_padding(inst));
        last.map_or(0, |last| last + 1)
    }
}

/// A function whose machine code differs. Each pair is llc's figure and ours.
struct Difference {
    name: String,
    instructions: [usize; 2],
    registers: [usize; 2],
}

/// By how many percent ours is greater.
fn excess([theirs, ours]: [usize; 2]) -> f64 {
    (ours as f64 - theirs as f64) * 100.0 / theirs.max(1) as f64
}

impl Difference {
    fn worst_excess(&self) -> f64 {
        excess(self.instructions).max(excess(self.registers))
    }
}

pub fn run(args: &[String]) -> Result<()> {
    let (Selection { levels, sets }, ptxmc) = (Selection::parse(args)?, ptxmc()?);
    let mut worse = Vec::new();
    for (set, level) in sets.iter().flat_map(|set| levels.iter().map(move |level| (set, level))) {
        let (files, mut differing, mut differences) = (ir_files(set)?, 0, Vec::new());
        let mut texts = Vec::new();
        for file in &files {
            let compile = |command: &mut Command| {
                output(command.args(flags_of(file)?).arg(level).arg(file).args(["-o", "-"]))
            };
            let theirs = compile(&mut Command::new(llc()))?;
            let ours = compile(Command::new(&ptxmc).arg("compile"))?;
            if theirs != ours {
                differing += 1;
                differences.extend(
                    compare(file, &theirs, &ours).with_context(|| file.display().to_string())?,
                );
            }
            texts.push(theirs);
        }
        let mut in_set = 0;
        for text in texts.iter().filter(|_| !differences.is_empty()) {
            in_set += assemble(text)?.values().map(Function::instructions).sum::<usize>();
        }
        let title = format!("{} {level}", set_name(set));
        let count = differences.len();
        println!(
            "{title}: {differing} of {} files differ in PTX, {count} functions in machine code",
            files.len()
        );
        if !report(&differences, in_set) {
            worse.push(title);
        }
    }
    ensure!(worse.is_empty(), "the code is worse than llc's in {}", worse.join(", "));
    Ok(())
}

/// Prints the totals and the worst function, and says whether both are within their limits. `in_set` is the number of
/// llc's instructions in all.
fn report(differences: &[Difference], in_set: usize) -> bool {
    let by_excess =
        |a: &&Difference, b: &&Difference| a.worst_excess().total_cmp(&b.worst_excess());
    let Some(worst) = differences.iter().max_by(by_excess) else { return true };
    let total = |figure: fn(&Difference) -> [usize; 2]| {
        [0, 1].map(|side| differences.iter().map(|own| figure(own)[side]).sum())
    };
    let (instructions, registers) = (total(|own| own.instructions), total(|own| own.registers));
    let show =
        |pair: [usize; 2]| format!("{} against {} ({:+.1}%)", pair[1], pair[0], excess(pair));
    let whole = [in_set, in_set - instructions[0] + instructions[1]];
    println!("  set:   instructions {}", show(whole));
    println!("  those: instructions {}, registers {}", show(instructions), show(registers));
    println!(
        "  worst: instructions {}, registers {}",
        show(worst.instructions),
        show(worst.registers)
    );
    println!("         {}", worst.name);
    excess(whole) <= 2.0 && worst.worst_excess() <= 10.0
}

fn compare(file: &Path, theirs: &str, ours: &str) -> Result<Vec<Difference>> {
    let (theirs, ours) = (assemble(theirs)?, assemble(ours)?);
    ensure!(theirs.keys().eq(ours.keys()), "the two have different functions");
    let pairs = theirs.iter().zip(ours.values()).filter(|((_, theirs), ours)| theirs != ours);
    Ok(pairs
        .map(|((name, theirs), ours)| Difference {
            name: format!("{}: {name}", set_name(file)),
            instructions: [theirs, ours].map(Function::instructions),
            registers: [theirs.registers, ours.registers],
        })
        .collect())
}

fn assemble(ptx: &str) -> Result<BTreeMap<String, Function>> {
    let scratch = tempfile::tempdir()?;
    let [source, cubin] = ["in.ptx", "out.cubin"].map(|name| scratch.path().join(name));
    fs::write(&source, ptx)?;
    let mut ptxas = Command::new(cuda_home().join("bin/ptxas"));
    ptxas.args(["-c", "-v", "-arch", &architecture(ptx)?, "-o"]).arg(&cubin).arg(&source);
    let result = ptxas.output().context("ptxas does not start: set CUDA_HOME")?;
    let log = String::from_utf8_lossy(&result.stderr);
    ensure!(result.status.success(), "ptxas fails: {log}");
    let (registers, bytes) = (registers_by_kernel(&log), fs::read(&cubin)?);
    let mut functions = BTreeMap::new();
    for section in object::File::parse(&*bytes)?.sections() {
        if let Some(name) = section.name()?.strip_prefix(".text.") {
            let registers = registers.get(name).copied().unwrap_or(0);
            functions
                .insert(name.to_owned(), Function { code: section.data()?.to_vec(), registers });
        }
    }
    Ok(functions)
}

fn architecture(ptx: &str) -> Result<String> {
    let target =
        ptx.lines().find_map(|line| line.strip_prefix(".target sm_")).context("no target")?;
    let name = target.split(',').next().unwrap_or(target);
    let is_old = name.parse().is_ok_and(|sm: u32| sm < OLDEST_SM);
    Ok(if is_old { format!("sm_{OLDEST_SM}") } else { format!("sm_{name}") })
}

/// Reads what `ptxas -v` prints.
fn registers_by_kernel(log: &str) -> BTreeMap<&str, usize> {
    let read = |report| {
        let (name, rest) = str::split_once(report, '\'')?;
        Some((name, rest.split_once("Used ")?.1.split(' ').next()?.parse().ok()?))
    };
    log.split("Compiling entry function '").skip(1).filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_targets_are_read() {
        let log = "ptxas info    : Compiling entry function 'scale' for 'sm_80'\n\
                   ptxas info    : Used 12 registers, used 0 barriers\n";
        assert_eq!(registers_by_kernel(log), BTreeMap::from([("scale", 12)]));
        assert_eq!(architecture(".version 6.3\n.target sm_52, debug\n").unwrap(), "sm_75");
        assert_eq!(architecture(".target sm_90a\n").unwrap(), "sm_90a");
    }

    #[test]
    fn one_much_worse_function_fails_a_set() {
        let with = |ours| Difference {
            name: "f".into(),
            instructions: [1000, 1000],
            registers: [20, ours],
        };
        assert!(report(&[with(20), with(22)], 5000));
        assert!(!report(&[with(10), with(23)], 5000));
    }
}
