//! What is fuzzed: where each target's inputs come from, and what must hold for any of them.
//!
//! A check panics to report a finding. An error is none, unless it is an internal one.

#[path = "../ptx/containers.rs"]
pub mod containers;
#[path = "../../src/bin/ptxmc/json.rs"]
mod json;

use std::fs;
use std::path::{Path, PathBuf};

use ptxmc::mc::{Inst, Tables};
use ptxmc::{Error, ErrorKind, Options, ir, ptx};

use super::mutate::{Mutator, Random};

/// Larger samples are cut at lines, or left out, since they would only slow the search.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

const IR_WORDS: &[&str] = &[
    "i1 i2 i7 i8 i16 i17 i24 i32 i33 i48 i64 i65 i128 i129 i256 <2~x~i1> <9~x~i1> <1~x~i64> \
        <2~x~i8> <4~x~i8> <2~x~i16> <3~x~i16> <2~x~i32> <3~x~i33> <16~x~i8> <2~x~i128>",
    "half bfloat float double fp128 <2~x~half> <3~x~half> <2~x~bfloat> <2~x~float> <5~x~double>",
    "i32 i64 float ptr {} [0~x~i8] [3~x~i16] {i8,i64} <{i1,double}> [2~x~{half,ptr}] <2~x~ptr>",
    "ptr ptr~addrspace(1) ptr~addrspace(3) ptr~addrspace(4) ptr~addrspace(5) ptr~addrspace(7) \
        ptr~addrspace(101)",
    "% 0 1 -1 undef poison zeroinitializer null true false",
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "trunc zext sext bitcast fptosi fptoui sitofp uitofp fpext fptrunc ptrtoint inttoptr",
    "eq ne ugt uge ult ule sgt sge slt sle",
    "oeq ogt oge olt ole one ord uno ueq ugt une true false",
    "monotonic acquire release acq_rel seq_cst unordered",
    "load load~volatile",
    "store store~volatile",
    "internal private weak linkonce_odr common available_externally external extern_weak",
    "define define~internal define~ptx_kernel define~weak",
    "noundef signext zeroext noalias readonly byval(i8) byval({}) byval([5~x~i24]) align~64",
    ".smax .smin .umax .umin .sadd.sat .usub.sat .sshl.sat .ushl.sat .scmp .ucmp",
    ".ctpop .bswap .bitreverse",
    ".sqrt .fabs .floor .round .rint .canonicalize .exp2 .sin",
    ".minnum .maxnum .minimum .maximumnum .copysign .pow",
    ".memcpy .memmove .memcpy.inline",
];

const PTX_WORDS: &[&str] = &[
    ".pred .b8 .b16 .b32 .b64 .b128 .u8 .u32 .s16 .s64 .f16 .f16x2 .bf16 .f32 .f64 .v2 .v4 .v8",
    ".reg .param .global .shared .const .local .extern .visible .weak .entry .func",
    "{ } ( ) [ ] < > , ; : | ! @ + - / << ? /* // \"",
];

const FLAGS: [&[&str]; 4] = [
    &["-O0", "-O1", "-O2", "-O2", "-O3"],
    &["-mcpu=sm_52", "-mcpu=sm_80", "-mcpu=sm_90a", "-mcpu=sm_100a -mattr=+ptx88"],
    &["", "", "", "", "-march=nvptx", "-nvptx-short-ptr"],
    &["", "", "", "--strict-semantics", "-fp-contract=fast", "-mtriple=nvptx64-nvidia-nvcl"],
];

pub struct Target {
    pub name: &'static str,
    /// That of the samples, under `fixtures` and any other folders.
    extension: &'static str,
    words: &'static [&'static str],
    make: fn(&Mutator, &mut Random) -> Vec<u8>,
    /// Tells whether the input was accepted.
    pub check: fn(&[u8]) -> bool,
}

pub const TARGETS: &[Target] = &[
    Target::reader("ir-text", "ll", IR_WORDS, check_ir),
    Target::reader("bitcode", "bc", &[], check_ir),
    Target::reader("ptx", "ptx", PTX_WORDS, check_ptx),
    Target::reader("json", "jsonl", &[], check_json),
    Target::reader("fatbin", "fatbin", &[], check_fat_binary),
    Target { make: verified_ir, ..Target::reader("compile", "ll", IR_WORDS, check_ir) },
];

impl Target {
    const fn reader(
        name: &'static str,
        extension: &'static str,
        words: &'static [&'static str],
        check: fn(&[u8]) -> bool,
    ) -> Self {
        Self { name, extension, words, make: Mutator::damaged, check }
    }

    /// The input for each seed. `folders` have further samples.
    pub fn inputs(&self, folders: &[PathBuf]) -> impl Fn(u64) -> Vec<u8> {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
        let mut samples = match self.name {
            "bitcode" => vec![fs::read(fixtures.join("ir/members.a")).unwrap()],
            "fatbin" => containers::all().into(),
            _ => Vec::new(),
        };
        let mut pending = [&[fixtures], folders].concat();
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|extension| extension == self.extension) {
                samples.extend(self.samples_in(fs::read(path).unwrap()));
            }
        }
        samples.retain(|sample| sample.len() <= MAX_SAMPLE_BYTES);
        samples.sort();
        let mutator = Mutator::new(samples, self.words);
        move |seed| (self.make)(&mutator, &mut Random(seed))
    }

    fn samples_in(&self, file: Vec<u8>) -> Vec<Vec<u8>> {
        let lines = file.split_inclusive(|&byte| byte == b'\n');
        match self.extension {
            "jsonl" => lines.map(Vec::from).collect(),
            "ll" => vec![lines.filter(|line| !line.starts_with(b";")).flatten().copied().collect()],
            _ => vec![file],
        }
    }
}

/// A sample after those of some edits that leave it valid, with flags in its first line.
fn verified_ir(mutator: &Mutator, random: &mut Random) -> Vec<u8> {
    let mut source = mutator.sample(random);
    for _ in 0..4 << random.below(4) {
        let mut edited = source.clone();
        mutator.edit_text(&mut edited, random);
        if ir::Module::parse(&edited).is_ok() {
            source = edited;
        }
    }
    let flags = FLAGS.map(|choices| *random.pick(choices)).join(" ");
    [format!("; flags: {flags}\n").into_bytes(), source].concat()
}

/// Any error can be shown, and none is a defect of ours.
fn accepted<T>(result: Result<T, Error>, input: &[u8]) -> Option<T> {
    let shown = |error: &Error| {
        let text = error.render("input", input);
        assert!(error.kind() != ErrorKind::Internal, "{text}");
    };
    result.inspect_err(shown).ok()
}

fn check_ir(input: &[u8]) -> bool {
    let [alone, shared] = [1, 3].map(|threads| ir::Module::parse_with_threads(input, threads));
    let shown = |read: &Result<ir::Module, Error>| {
        read.as_ref().map(ir::Module::to_string).map_err(|error| error.render("input", input))
    };
    let text = shown(&alone);
    assert_eq!(text, shown(&shared), "threads change what is read");
    let (Some(module), Ok(text)) = (accepted(shared, input), text) else { return false };
    let first_line = input.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let flags = str::from_utf8(first_line).ok().and_then(|line| line.strip_prefix("; flags:"));
    let options = Options::from_flags(flags.unwrap_or("-O0 -mcpu=sm_90").split_whitespace());
    let compiled = options.and_then(|options| ptxmc::compile(module, &options));
    let Some(compiled) = accepted(compiled, input) else { return false };
    // Only assembly is copied as it is. No other name or string may break the syntax.
    if !text.contains(" asm ")
        && let Err(error) = ptx::Module::read(compiled.ptx().as_bytes())
    {
        panic!("the output is no PTX: {}", error.render("output", compiled.ptx().as_bytes()));
    }
    true
}

fn check_ptx(input: &[u8]) -> bool {
    let lenient = ptx::Module::read_lenient(input);
    assert_eq!(lenient.as_bytes(), input);
    for error in lenient.check().into_iter().take(3) {
        accepted::<()>(Err(error), input);
    }
    let print = |(_, matched)| accepted(matched, input).map(|inst: Inst| inst.to_string());
    // Explaining a miss is slow, and some samples have many.
    let misses = Tables::default().match_all(lenient.as_str()).map(print).filter(Option::is_none);
    misses.take(2).for_each(drop);
    let Some(module) = accepted(ptx::Module::read(input), input) else { return false };
    let formatted = module.formatted();
    let ink = |text: &[u8]| -> Vec<u8> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let is_ink = |byte: &u8| !byte.is_ascii_whitespace() && *byte != 0x0b;
        // The NULs that end a C string count as white space.
        let len =
            text.iter().rposition(|byte| is_ink(byte) && *byte != 0).map_or(0, |last| last + 1);
        text[..len].iter().copied().filter(is_ink).collect()
    };
    assert!(ink(formatted.as_bytes()) == ink(input), "formatting changes more than white space");
    let _ = module.compare(&formatted);
    true
}

fn check_json(input: &[u8]) -> bool {
    let Ok(inst) = json::read(Tables::default(), input) else { return false };
    inst.print(&mut String::new());
    let line = format!("{{{}}}", json::fields(&inst));
    let again = json::read(Tables::default(), line.as_bytes()).expect("our own line reads");
    assert_eq!(json::fields(&again), json::fields(&inst));
    true
}

fn check_fat_binary(input: &[u8]) -> bool {
    let Some(entries) = accepted(ptx::extract(input), input) else { return false };
    entries.iter().all(|entry| accepted(entry.module(), input).is_some())
}
