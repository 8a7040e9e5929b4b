//! An installed LLVM: its tools, the tables compiled into its libraries, and probes linked to it.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};

/// The shared library hides the printer's methods, so they come from the static ones.
const PRINTER_LIBRARIES: [&str; 3] = ["-lLLVMNVPTXCodeGen", "-lLLVMNVPTXDesc", "-lLLVMNVPTXInfo"];

/// What `llvm-config` reports.
pub struct Llvm {
    config: String,
    pub version: String,
    pub bin: PathBuf,
    pub include: PathBuf,
    lib: PathBuf,
}

/// Runs a program to its end and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{program}`"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` failed ({}):\n{errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

impl Llvm {
    /// The LLVM of `$LLVM_CONFIG`, or else of `llvm-config-22`.
    pub fn find() -> Result<Self> {
        let config = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".to_owned());
        let ask = |flag| {
            let answer = output(Command::new(&config).arg(flag));
            anyhow::Ok(answer.context("install llvm-22-dev or set LLVM_CONFIG")?.trim().to_owned())
        };
        let (version, bin) = (ask("--version")?, ask("--bindir")?.into());
        let (include, lib) = (ask("--includedir")?.into(), ask("--libdir")?.into());
        Ok(Self { config, version, bin, include, lib })
    }

    /// One object file of a static library.
    pub fn object(&self, library: &str, member: &str) -> Result<ObjectFile> {
        let path = self.lib.join(format!("lib{library}.a"));
        let archive = fs::read(&path).with_context(|| path.display().to_string())?;
        for entry in ArchiveFile::parse(&*archive)?.members() {
            let entry = entry?;
            if entry.name() == member.as_bytes() {
                return Ok(ObjectFile(entry.data(&*archive)?.to_vec()));
            }
        }
        anyhow::bail!("{} has no {member}", path.display())
    }

    /// LLVM's instruction printer: see `xtask/probe/printer.cpp`.
    pub fn printer_probe(&self) -> Result<Probe> {
        self.probe(&["printer"], &PRINTER_LIBRARIES)
    }

    /// The same with markers in place of operands: see `xtask/probe/markers.cpp`.
    pub fn template_probe(&self) -> Result<Probe> {
        let flags = [&["-Wl,--allow-multiple-definition"], &PRINTER_LIBRARIES[..]].concat();
        self.probe(&["markers", "printer"], &flags)
    }

    /// LLVM's instruction selector: see `xtask/probe/selector.cpp`.
    pub fn selector_probe(&self) -> Result<Probe> {
        self.probe(&["selector"], &["-fno-access-control"])
    }

    /// LLVM's whole back end: see `xtask/probe/compiler.cpp`.
    pub fn compiler_probe(&self) -> Result<Probe> {
        self.probe(&["compiler"], &[])
    }

    /// Builds a program from sources in `xtask/probe`, unless that is done already.
    fn probe(&self, sources: &[&str], extra_flags: &[&str]) -> Result<Probe> {
        let folder = crate::root().join("target/probe").join(&self.version);
        let source_folder = crate::root().join("xtask/probe");
        fs::create_dir_all(&folder)?;
        let program = folder.join(sources.join("-"));
        if is_newer(&program, &source_folder)? {
            return Ok(Probe(program));
        }
        let compiler = std::env::var("CXX").unwrap_or_else(|_| "c++".to_owned());
        let flags = output(Command::new(&self.config).arg("--cxxflags"))?;
        let shared = output(Command::new(&self.config).args(["--link-shared", "--libs"]))?;
        let mut command = Command::new(compiler);
        command.args(["-O1", "-Wall", "-Werror", "-isystem"]).arg(&self.include);
        command.args(flags.split_whitespace()).arg("-o").arg(&program);
        command.args(sources.iter().map(|name| source_folder.join(format!("{name}.cpp"))));
        command.arg("-L").arg(&self.lib);
        command.arg(format!("-Wl,-rpath,{}", self.lib.display()));
        command.args(extra_flags);
        output(command.args(shared.split_whitespace()))?;
        Ok(Probe(program))
    }
}

fn is_newer(file: &Path, folder: &Path) -> Result<bool> {
    let Ok(built) = fs::metadata(file).and_then(|file| file.modified()) else { return Ok(false) };
    for entry in fs::read_dir(folder)? {
        if entry?.metadata()?.modified()? > built {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A program that answers each line of its input with a text and a NUL byte.
pub struct Probe(PathBuf);

impl Probe {
    pub fn ask(&self, requests: impl IntoIterator<Item = String>) -> Result<Vec<String>> {
        let requests: Vec<_> = requests.into_iter().map(|request| request + "\n").collect();
        let mut input = tempfile::tempfile()?;
        input.write_all(requests.concat().as_bytes())?;
        input.rewind()?;
        let answers = output(Command::new(&self.0).stdin(input))?;
        let answers: Vec<_> = answers.split_terminator('\0').map(str::to_owned).collect();
        ensure!(answers.len() == requests.len(), "{} left requests out", self.0.display());
        Ok(answers)
    }
}

/// A little-endian, 64-bit ELF object.
pub struct ObjectFile(Vec<u8>);

impl ObjectFile {
    /// The bytes of the one symbol whose mangled name contains all of `parts`.
    pub fn data(&self, parts: &[&str]) -> Result<&[u8]> {
        let file = object::File::parse(&*self.0)?;
        ensure!(file.is_64() && file.is_little_endian(), "LLVM is built for an unsupported host");
        let named = |name: &str| parts.iter().all(|part| name.contains(part));
        let mut symbols = file.symbols().filter(|s| s.size() > 0 && s.name().is_ok_and(named));
        let symbol = symbols.next().with_context(|| format!("no symbol like {parts:?}"))?;
        ensure!(symbols.next().is_none(), "several symbols like {parts:?}");
        let section = file.section_by_index(symbol.section_index().context("no section")?)?;
        let data = section.data_range(symbol.address(), symbol.size())?;
        data.with_context(|| format!("the symbol like {parts:?} has no data"))
    }

    /// The mangled names of the symbols that the object defines.
    pub fn defined_symbols(&self) -> Result<Vec<String>> {
        let file = object::File::parse(&*self.0)?;
        let defined = file.symbols().filter(ObjectSymbol::is_definition);
        defined.map(|symbol| Ok(symbol.name()?.to_owned())).collect()
    }
}

/// The little-endian integer of `size` bytes at `offset`.
pub fn integer(bytes: &[u8], offset: usize, size: usize) -> Result<usize> {
    let bytes = bytes.get(offset..offset + size).context("a table of LLVM's is cut short")?;
    Ok(bytes.iter().rev().fold(0, |value, &byte| (value << 8) | usize::from(byte)))
}

/// The NUL-terminated string at `offset`.
pub fn string(bytes: &[u8], offset: usize) -> Result<&str> {
    let rest = bytes.get(offset..).context("a string of LLVM's is out of bounds")?;
    Ok(std::ffi::CStr::from_bytes_until_nul(rest)?.to_str()?)
}
