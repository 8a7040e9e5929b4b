//! Opcodes, registers and modifier spellings of an installed LLVM.
//!
//! Names, descriptors and mnemonics are data in `libLLVMNVPTXDesc.a`. The rest of a template is
//! machine code there, so a probe runs it with operand printers that leave markers.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::llvm::{Llvm, ObjectFile, integer, string};
use crate::tables::join_words;
use crate::tables::opcodes::{Descriptor, Opcode};
use crate::tables::style::{STYLES, Style};
use crate::tables::template::Template;

const LIBRARY: &str = "LLVMNVPTXDesc";
const PRINTER: &str = "NVPTXInstPrinter.cpp.o";
/// The sizes of `MCInstrDesc`, `MCOperandInfo` and `MCRegisterClass`.
const DESCRIPTOR_SIZE: usize = 32;
const OPERAND_SIZE: usize = 6;
const CLASS_SIZE: usize = 32;
/// What the bits of `TSFlags` say about texture and surface instructions.
const TARGET_FLAGS: [(usize, &str); 5] = [
    (1 << 6, "Texture"),
    (3 << 7, "SurfaceLoad"),
    (1 << 9, "SurfaceStore"),
    (1 << 10, "ImageQuery"),
    (1 << 11, "UnifiedTexture"),
];

pub fn opcodes(llvm: &Llvm) -> Result<Vec<Opcode>> {
    let target = llvm.object(LIBRARY, "NVPTXMCTargetDesc.cpp.o")?;
    let names = target.data(&["NVPTXInstrNameData"])?;
    let offsets = target.data(&["NVPTXInstrNameIndices"])?;
    let descriptors = Descriptors::new(llvm, &target, offsets.len() / 4)?;
    let templates = templates(llvm)?.into_iter().enumerate();
    let opcodes = templates.map(|(number, template)| {
        let name = string(names, integer(offsets, 4 * number, 4)?)?.to_owned();
        let descriptor = Some(descriptors.get(number).context(name.clone())?);
        Ok(Opcode { name, descriptor, template })
    });
    opcodes.collect()
}

/// `NVPTXDescs`: the descriptors from last to first, then the operand lists that they share.
struct Descriptors<'a> {
    bytes: &'a [u8],
    count: usize,
    classes: Vec<&'a str>,
    flags: Vec<String>,
}

impl<'a> Descriptors<'a> {
    fn new(llvm: &Llvm, target: &'a ObjectFile, count: usize) -> Result<Self> {
        let names = target.data(&["NVPTXRegClassStrings"])?;
        let classes = target.data(&["NVPTXMCRegisterClasses"])?.chunks(CLASS_SIZE);
        let classes = classes.map(|class| string(names, integer(class, 16, 4)?));
        let flags =
            super::header::enumerators(&llvm.include.join("llvm/MC/MCInstrDesc.h"), "Flag")?;
        let bytes = target.data(&["NVPTXDescs"])?;
        Ok(Self { bytes, count, classes: classes.collect::<Result<_>>()?, flags })
    }

    fn get(&self, number: usize) -> Result<Descriptor> {
        let start = (self.count - 1 - number) * DESCRIPTOR_SIZE;
        let field = |offset, size| integer(self.bytes, start + offset, size);
        ensure!(field(0, 2)? == number, "`MCInstrDesc` has an unknown layout");
        let first_operand = field(10, 2)?;
        let operands = (0..field(2, 2)?).map(|index| self.operand(first_operand + index));
        let (flags, target_flags) = (field(16, 8)?, field(24, 8)?);
        let set = self.flags.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
        let mut flags: Vec<_> = set.map(|(_, name)| name.clone()).collect();
        // TableGen sets these on every instruction of a target without register allocation.
        flags.retain(|flag| !flag.ends_with("RegAllocReq"));
        let known = TARGET_FLAGS.iter().fold(0, |all, (mask, _)| all | mask);
        ensure!(target_flags & !known == 0, "unknown target flags {target_flags:#x}");
        let set = TARGET_FLAGS.iter().filter(|(mask, _)| target_flags & mask != 0);
        flags.extend(set.map(|(_, name)| (*name).to_owned()));
        Ok(Descriptor { defs: field(4, 1)?, operands: operands.collect::<Result<_>>()?, flags })
    }

    fn operand(&self, index: usize) -> Result<String> {
        const OPERAND_IMMEDIATE: usize = 1;
        let start = self.count * DESCRIPTOR_SIZE + index * OPERAND_SIZE;
        let (class, kind) = (integer(self.bytes, start, 2)?, integer(self.bytes, start + 3, 1)?);
        let classless = if kind == OPERAND_IMMEDIATE { "imm" } else { "any" };
        Ok(self.classes.get(class).copied().unwrap_or(classless).to_owned())
    }
}

fn templates(llvm: &Llvm) -> Result<Vec<Option<Template>>> {
    let printer = llvm.object(LIBRARY, PRINTER)?;
    ensure_printers_are_known(&printer)?;
    let strings = printer.data(&["getMnemonic", "AsmStrs"])?;
    let info = printer.data(&["OpInfo0"])?;
    // The low bits of `OpInfo0` are one more than the mnemonic's offset; 0 if there is none.
    let mask = strings.len().next_power_of_two() - 1;
    let mut mnemonics = Vec::new();
    for number in 0..info.len() / 4 {
        if let Some(offset) = (integer(info, 4 * number, 4)? & mask).checked_sub(1) {
            mnemonics.push((number, string(strings, offset)?));
        }
    }
    let probe = llvm.template_probe()?;
    let answers = probe.ask(mnemonics.iter().map(|(number, _)| format!("inst {number}")))?;
    let mut templates = vec![None; info.len() / 4];
    for ((number, mnemonic), answer) in mnemonics.into_iter().zip(answers) {
        let template = parse_marked(&answer).with_context(|| format!("opcode {number}"))?;
        ensure!(template.head.starts_with(mnemonic), "opcode {number} is not `{mnemonic}`");
        templates[number] = Some(template);
    }
    Ok(templates)
}

/// A printer without a stand-in would pass for fixed text.
fn ensure_printers_are_known(printer: &ObjectFile) -> Result<()> {
    let others = ["printInst", "printRegName"];
    let known: Vec<_> = STYLES.iter().map(|style| style.printer).chain(others).collect();
    for symbol in printer.defined_symbols()? {
        let is_printer = symbol.contains("NVPTXInstPrinter") && symbol.contains("print");
        if is_printer && !known.iter().any(|name| symbol.contains(name)) {
            bail!("unknown operand printer `{symbol}`");
        }
    }
    Ok(())
}

fn parse_marked(text: &str) -> Result<Template> {
    let mut template = Template::default();
    for (index, part) in text.strip_prefix('\t').context("no tab")?.split('\u{1}').enumerate() {
        if index % 2 == 0 {
            template.push_text(part);
        } else if let [printer, slot, argument] = part.split(' ').collect::<Vec<_>>()[..] {
            template.push_operand(slot.parse()?, Style::of_call(printer, argument)?);
        } else {
            bail!("malformed marker `{part}`");
        }
    }
    Ok(template)
}

/// The names of the physical registers, from number 1 on.
pub fn registers(llvm: &Llvm) -> Result<Vec<String>> {
    let printer = llvm.object(LIBRARY, PRINTER)?;
    let strings = printer.data(&["getRegisterName", "AsmStrs"])?;
    let offsets = printer.data(&["RegAsmOffset"])?.chunks(2);
    offsets.map(|offset| Ok(string(strings, integer(offset, 0, 2)?)?.to_owned())).collect()
}

/// A row for each spelling of each modifier, with the values that give it.
pub fn modifier_rows(llvm: &Llvm) -> Result<Vec<String>> {
    let samples = || STYLES.iter().flat_map(|s| s.valid_values().map(move |value| (s, value)));
    let requests =
        samples().map(|(s, value)| format!("spell {} {value} {}", s.printer, s.argument));
    let mut spellings = IndexMap::<_, Vec<_>>::new();
    for ((style, value), text) in samples().zip(llvm.printer_probe()?.ask(requests)?) {
        spellings.entry((style.name, text)).or_default().push(value.to_string());
    }
    let rows = spellings.into_iter();
    Ok(rows
        .map(|((style, text), values)| format!("{style}\t{text}\t{}", join_words(values)))
        .collect())
}
