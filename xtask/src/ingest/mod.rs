//! `cargo xtask ingest`: LLVM's TableGen output to the text tables under `tablegen/`.

pub mod asm_writer;
pub mod header;
mod installed;
mod intrinsics;
pub mod llvm;
mod matcher_table;
pub mod page;
mod patterns;

use std::path::Path;

use anyhow::{Context, Result, bail};

use self::llvm::Llvm;
use crate::tables::opcodes::{self, Opcode};
use crate::tables::{self, DEFAULT_SET};

const USAGE: &str = "usage: cargo xtask ingest [--check] [--set NAME] \
    [--origin TEXT (--asm-writer FILE | --intrinsic-enum FILE)]";

pub fn run(args: &[String]) -> Result<()> {
    let (mut set, mut origin, mut check) = (None, None, false);
    let (mut asm_writer, mut intrinsic_enum) = (None, None);
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        match arg {
            "--check" => check = true,
            "--set" => set = Some(args.next().context(USAGE)?),
            "--origin" => origin = Some(args.next().context(USAGE)?),
            "--asm-writer" => asm_writer = Some(args.next().context(USAGE)?),
            "--intrinsic-enum" => intrinsic_enum = Some(args.next().context(USAGE)?),
            _ => bail!(USAGE),
        }
    }
    match (set, origin, asm_writer, intrinsic_enum) {
        (set, None, None, None) => {
            let llvm = Llvm::find()?;
            let origin = &format!("the installed LLVM {}", llvm.version);
            Output { set: set.unwrap_or(DEFAULT_SET), origin, check }.installed(&llvm)
        }
        (Some(set), Some(origin), Some(file), None) => {
            let writer =
                asm_writer::parse(&page::read(Path::new(file))?).context(file.to_owned())?;
            Output { set, origin, check }.printer(&writer.opcodes, writer.registers)
        }
        (Some(set), Some(origin), None, Some(file)) => {
            let names =
                header::intrinsics(&page::read(Path::new(file))?).context(file.to_owned())?;
            Output { set, origin, check }.write("intrinsic-names", "name", names.1)
        }
        _ => bail!(USAGE),
    }
}

/// The table set that is written, or with `check` compared.
struct Output<'a> {
    set: &'a str,
    origin: &'a str,
    check: bool,
}

impl Output<'_> {
    fn installed(&self, llvm: &Llvm) -> Result<()> {
        let opcodes = installed::opcodes(llvm)?;
        let registers = installed::registers(llvm)?;
        self.printer(&opcodes, registers.clone())?;
        self.write("modifiers", "style, spelling, values", installed::modifier_rows(llvm)?)?;
        let header = page::read(&llvm.include.join("llvm/IR/IntrinsicsNVPTX.h"))?;
        let (first_intrinsic, names) = header::intrinsics(&header)?;
        self.write("intrinsics", intrinsics::COLUMNS, intrinsics::rows(llvm, &names)?)?;
        if self.set != DEFAULT_SET {
            return Ok(());
        }
        let names = patterns::Names {
            opcodes: &opcodes,
            registers: &registers,
            first_intrinsic,
            intrinsics: &names,
        };
        let selection = patterns::ingest(llvm, &names)?;
        self.write("patterns", patterns::COLUMNS, selection.patterns)?;
        self.write("requirements", patterns::REQUIREMENT_COLUMNS, selection.requirements)
    }

    fn printer(&self, opcodes: &[Opcode], registers: Vec<String>) -> Result<()> {
        self.write("opcodes", opcodes::COLUMNS, opcodes.iter().map(Opcode::row).collect())?;
        self.write("registers", "name, from LLVM's number 1 on", registers)
    }

    fn write(&self, table: &str, columns: &str, rows: Vec<String>) -> Result<()> {
        let text = tables::render(self.origin, columns, rows);
        tables::update(&tables::path(self.set, table), &text, self.check, "ingest")
    }
}
