//! Builds a `no_std` kernel crate into one PTX module, for `cargo ptxmc build` and build scripts.
//!
//! This is the one part of the library that runs processes and reads files. It runs cargo and
//! rustc, and no LLVM tool: for NVPTX an rlib holds bitcode, which ptxmc links and compiles.
//!
//! ```no_run
//! // In build.rs:
//! use ptxmc::{Options, cargo::Build};
//!
//! let options = Options::from_flags(["-mcpu=sm_80"])?;
//! let compiled = Build::new("kernels/Cargo.toml").compile(&options)?;
//! let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
//! std::fs::write(out_dir.join("kernels.ptx"), compiled.ptx().as_bytes())?;
//! println!("cargo::rerun-if-changed=kernels");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rustc_demangle::{demangle, try_demangle};

use crate::ir::Module;
use crate::{Compiled, Error, Options, Result};

const TARGET: &str = "nvptx64-nvidia-cuda";
/// The crates of the standard library that a `no_std` crate may need.
const STANDARD_CRATES: [&str; 3] = ["core", "alloc", "compiler_builtins"];
/// What the driver defines when it loads a module, and what the code generator resolves.
const PROVIDED: [&str; 5] = ["vprintf", "malloc", "free", "__assertfail", "__nvvm_reflect"];

/// How to build a kernel crate.
#[derive(Clone, Debug)]
pub struct Build {
    manifest: PathBuf,
    cargo_arguments: Vec<OsString>,
    libraries: Vec<PathBuf>,
    line_info: bool,
}

impl Build {
    /// The library of the package with this `Cargo.toml`, in its release profile.
    pub fn new(manifest: impl Into<PathBuf>) -> Self {
        Self {
            manifest: manifest.into(),
            cargo_arguments: Vec::new(),
            libraries: Vec::new(),
            line_info: false,
        }
    }

    /// Passes an argument, such as `--features=fast`, on to cargo.
    #[must_use]
    pub fn cargo_argument(mut self, argument: impl Into<OsString>) -> Self {
        self.cargo_arguments.push(argument.into());
        self
    }

    /// Also links what is needed from a file of IR, such as libdevice.
    #[must_use]
    pub fn link(mut self, library: impl Into<PathBuf>) -> Self {
        self.libraries.push(library.into());
        self
    }

    /// Asks for `.file` and `.loc` directives alone, as `nvcc -lineinfo` does. Otherwise the
    /// profile's `debug` setting decides.
    #[must_use]
    pub fn line_info(mut self) -> Self {
        self.line_info = true;
        self
    }

    /// Runs cargo, whose progress goes to standard error, then links and compiles. The module
    /// exports the crate's kernels and its `#[no_mangle]` items.
    ///
    /// # Errors
    ///
    /// If the toolchain cannot build for NVPTX, if cargo fails, or if a symbol has no definition.
    pub fn compile(&self, options: &Options) -> Result<Compiled> {
        let standard = installed_standard_crates()?;
        let mut paths = self.run_cargo(options, standard.is_empty())?;
        // Only the package's own library is put straight into the folder of its profile.
        let root = paths.iter().position(|path| {
            path.ancestors().nth(2).is_some_and(|folder| folder.ends_with(TARGET))
        });
        let root = paths.swap_remove(root.ok_or_else(|| Error::invalid("cargo built no library"))?);
        // Cargo finishes crates in any order, and the output must not depend on it.
        paths.sort();
        let libraries = paths.iter().chain(&standard).chain(&self.libraries).map(|path| read(path));
        let libraries = libraries.collect::<Result<Vec<_>>>()?;

        let mut module = read(&root)?;
        module.link(&libraries)?;
        module.internalize(|name| try_demangle(name).is_err());
        check_defined(&module)?;
        if self.line_info {
            // An installed standard library has debug info of its own level.
            module.cx.keep_only_lines();
        }
        crate::compile(module, options)
    }

    /// The rlibs that cargo built for the target.
    fn run_cargo(&self, options: &Options, builds_core: bool) -> Result<Vec<PathBuf>> {
        let mut cargo = Command::new(tool("CARGO", "cargo"));
        cargo.args(["rustc", "--lib", "--crate-type=rlib", "--target", TARGET]);
        cargo
            .arg("--message-format=json-render-diagnostics")
            .arg("--manifest-path")
            .arg(&self.manifest);
        cargo.args(builds_core.then_some("-Zbuild-std=core,alloc"));
        let is_given = |flag| {
            self.cargo_arguments.iter().any(|argument| argument.to_string_lossy().starts_with(flag))
        };
        cargo.args((!is_given("--profile") && !is_given("--release")).then_some("--release"));

        // Under a build script, the outer cargo's flags are the host's, and it locks its folder.
        let out_dir = env::var_os("OUT_DIR").filter(|_| env::var_os("HOST").is_some());
        if let Some(out_dir) = &out_dir {
            cargo
                .env("CARGO_TARGET_DIR", Path::new(out_dir).join("ptxmc"))
                .env_remove("RUSTC_WORKSPACE_WRAPPER");
        }
        let own_flags =
            env::var("RUSTFLAGS").ok().filter(|_| out_dir.is_none()).unwrap_or_default();
        let lines = if self.line_info { " -Cdebuginfo=line-directives-only" } else { "" };
        let flags =
            format!("{own_flags} -Ctarget-cpu={} -Ccodegen-units=1{lines}", options.target().cpu());
        cargo
            .env("RUSTFLAGS", flags)
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .args(&self.cargo_arguments);

        let messages = output(cargo.stderr(Stdio::inherit()))?;
        let messages = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        let files = messages
            .flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
        let paths = files.filter_map(|file| file.as_str().map(PathBuf::from));
        // The dependencies of build scripts and macros are built for the host.
        let is_for_target =
            |path: &PathBuf| path.ancestors().any(|folder| folder.ends_with(TARGET));
        Ok(paths.filter(|path| is_rlib(path) && is_for_target(path)).collect())
    }
}

/// The rlibs of the installed target; none if core is to be built from its sources.
fn installed_standard_crates() -> Result<Vec<PathBuf>> {
    let rustc = |arguments: &[&str]| output(Command::new(tool("RUSTC", "rustc")).args(arguments));
    let version = rustc(&["--version"])?;
    let is_bootstrapped = env::var_os("RUSTC_BOOTSTRAP").is_some_and(|value| value == "1");
    if !is_bootstrapped && !version.contains("-nightly") && !version.contains("-dev") {
        let message = format!("kernels need a nightly toolchain, and this is {}", version.trim());
        return Err(Error::unsupported(message)
            .help("run `cargo +nightly ptxmc build`, or set `RUSTC_BOOTSTRAP=1`"));
    }

    let folder = rustc(&["--print", "target-libdir", "--target", TARGET])?;
    let mut files: Vec<_> = fs::read_dir(folder.trim())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_rlib(path)
            && STANDARD_CRATES.iter().any(|krate| name.starts_with(&format!("lib{krate}-")))
    });
    files.sort();
    let has_sources = env::var_os("__CARGO_TESTS_ONLY_SRC_ROOT").is_some()
        || Path::new(rustc(&["--print", "sysroot"])?.trim())
            .join("lib/rustlib/src/rust/library")
            .is_dir();
    if files.is_empty() && !has_sources {
        let error = Error::unsupported(format!(
            "the toolchain has neither the `{TARGET}` target nor Rust's sources"
        ));
        return Err(error
            .help(format!("run `rustup target add {TARGET}` or `rustup component add rust-src`")));
    }
    Ok(files)
}

fn check_defined(module: &Module) -> Result<()> {
    let undefined = module.undefined_symbols();
    let Some(&(symbol, user)) = undefined.iter().find(|(symbol, _)| !PROVIDED.contains(symbol))
    else {
        return Ok(());
    };
    let hint = if symbol.starts_with("__nv_") {
        "link libdevice with `--link`"
    } else if symbol.ends_with("rust_begin_unwind") {
        "the crate needs a `#[panic_handler]`"
    } else {
        "define it in the crate, or add a file that does with `--link`"
    };
    Err(Error::invalid(format!(
        "`{:#}` is not defined, but `{:#}` uses it",
        demangle(symbol),
        demangle(user)
    ))
    .help(hint))
}

fn is_rlib(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rlib")
}

fn read(path: &Path) -> Result<Module> {
    let bytes = fs::read(path)
        .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
    Module::parse(&bytes)
        .map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// The program that cargo names in `variable` for its subcommands and build scripts.
fn tool(variable: &str, default: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| default.into())
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| Error::invalid(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let details = String::from_utf8_lossy(&output.stderr);
        return Err(Error::invalid(format!("{program} failed\n{details}").trim_end()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undefined_symbol_is_named_demangled_with_its_user() {
        let module = |callee: &str| {
            let user = "_ZN7kernels5scale17h0123456789abcdefE";
            let text = format!(
                "declare void @{callee}() define void @{user}() {{ call void @{callee}() ret void }}"
            );
            Module::parse(text.as_bytes()).unwrap()
        };
        let error = check_defined(&module("_ZN4libm4sinf17h0123456789abcdefE")).unwrap_err();
        assert_eq!(error.message(), "`libm::sinf` is not defined, but `kernels::scale` uses it");
        assert_eq!(check_defined(&module("vprintf")), Ok(()));
    }
}
