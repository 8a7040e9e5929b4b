//! The `compile` command as a user meets it: files, exit statuses and messages.
#![cfg(feature = "cli")]

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use pretty_assertions::assert_eq;

const PTXMC: &str = env!("CARGO_BIN_EXE_ptxmc");
const FLAGS: [&str; 2] = ["-O0", "-mcpu=sm_80"];
const SOURCE: &str = include_str!("../fixtures/compile/module/declarations.ll");
const EXPECTED: &str = include_str!("../fixtures/compile/module/declarations.ptx");

/// Runs `ptxmc` in `folder`, with `input` as its standard input.
fn run(folder: &Path, arguments: &[&str], input: &str) -> Output {
    let mut command = Command::new(PTXMC);
    command.args(arguments).current_dir(folder);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that fails early does not read its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn compile(folder: &Path, arguments: &[&str], input: &str) -> Output {
    run(folder, &[&["compile"], &FLAGS[..], arguments].concat(), input)
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn output_goes_where_llc_puts_it() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("a.ll"), SOURCE).unwrap();
    assert_eq!(text(&compile(folder.path(), &[], SOURCE).stdout), EXPECTED);
    assert_eq!(text(&compile(folder.path(), &["a.ll", "-o", "-"], "").stdout), EXPECTED);
    assert!(compile(folder.path(), &["a.ll"], "").status.success());
    assert!(compile(folder.path(), &["-o=b.ptx", "a.ll"], "").status.success());
    assert_eq!([read("a.s"), read("b.ptx")], [EXPECTED; 2]);
}

#[test]
fn a_large_file_is_compiled_and_can_be_replaced_by_its_output() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.ll");
    fs::write(&path, "; padding\n".repeat(100_000) + SOURCE).unwrap();
    assert!(compile(folder.path(), &["large.ll", "-o", "large.ll"], "").status.success());
    assert_eq!(fs::read_to_string(path).unwrap(), EXPECTED);
}

#[test]
fn bad_input_is_located_and_leaves_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.ll"), "define void @f() {\n  frobnicate\n}\n").unwrap();
    fs::write(folder.path().join("out.ptx"), "old").unwrap();
    let output = compile(folder.path(), &["bad.ll", "-o", "out.ptx"], "");
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("bad.ll:2:3") && message.contains("frobnicate"), "{message}");
    assert_eq!(fs::read_to_string(folder.path().join("out.ptx")).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn wrong_usage_and_missing_files_exit_with_2() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, message) in [
        (&["compile", "-fast"][..], "unknown option `-fast`"),
        (&["compile", "-mcpu=sm_1"], "unknown architecture `sm_1`"),
        (&["compile", "-O0", "a.ll", "b.ll"], "more than one input"),
        (&["compile", "-O0", "missing.ll"], "cannot read missing.ll"),
        (&["compile", "-O0", "-o", "missing/a.ptx"], "cannot write missing/a.ptx"),
        (&["diff", "--llc", "./no-such-llc", "-"], "cannot run ./no-such-llc"),
        (&["translate"], "unknown command `translate`"),
        (&[], "no command given"),
    ] {
        let output = run(folder.path(), arguments, "");
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
        assert!(text(&output.stderr).contains(message), "{}", text(&output.stderr));
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let call = "  call void %callee(i32 1)\n".repeat(50);
    let function = |n| format!("define void @f{n}(ptr %callee) {{\n{call}  ret void\n}}\n");
    let source: String = (0..40).map(function).collect();
    let [one, many] =
        ["--threads=1", "--threads=4"].map(|t| compile(Path::new("."), &[t], &source));
    assert!(text(&one.stdout).contains("prototype_1999 :"));
    assert!(one.stdout == many.stdout);
}

/// Each function makes the passes add types, constants, metadata and declarations of its own.
#[test]
fn threads_that_optimize_give_the_same_bytes_and_warnings() {
    let function = |n: usize| {
        let (bits, padding) = (129 + n, "  store volatile i8 0, ptr %out\n".repeat(250));
        format!(
            "define ptx_kernel void @f{n}(ptr noalias readonly %in, ptr %out, i{bits} %wide) {{
              %slot = alloca [2 x i32]
              %address = getelementptr i32, ptr %in, i64 {n}000
              %first = load i32, ptr %address, align 8
              %next = getelementptr i32, ptr %address, i64 1
              %second = load i32, ptr %next
              store i{bits} %wide, ptr %out
              store i32 %first, ptr %slot
              %kept = load i16, ptr %slot
              store i16 %kept, ptr getelementptr (i8, ptr @table, i64 {n})
              %sum = add i32 %first, %second
              %wraps = icmp ult i32 %sum, %first
              store i1 %wraps, ptr %out
              %old = atomicrmw nand ptr %out, i32 %sum seq_cst
              %other = atomicrmw add ptr %out, i32 %old seq_cst
            {padding}  ret void
            }}\n"
        )
    };
    let source = "@table = global [64 x i8] zeroinitializer\n".to_owned()
        + &(1..33).map(function).collect::<String>();
    let [one, many] = ["--threads=1", "--threads=4"]
        .map(|threads| compile(Path::new("."), &["-O2", threads], &source));
    assert!(text(&one.stdout).contains("ld.global.nc.v2.b32"), "{}", text(&one.stderr));
    assert!(text(&one.stderr).contains("warning"));
    assert!(one.stdout == many.stdout && one.stderr == many.stderr);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut command = Command::new(PTXMC);
    command.arg("compile").args(FLAGS).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(SOURCE.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
}

#[cfg(target_os = "linux")]
#[test]
fn devices_are_written_to_and_a_full_one_is_an_error() {
    assert!(compile(Path::new("."), &["-o", "/dev/null"], SOURCE).status.success());
    assert!(!fs::metadata("/dev/null").unwrap().is_file());
    let output = compile(Path::new("."), &["-o", "/dev/full"], SOURCE);
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("cannot write /dev/full"), "{}", text(&output.stderr));
}

#[cfg(unix)]
#[test]
fn the_output_is_replaced_whole_through_a_link_of_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let [old, held, link] = ["öld.ptx", "held", "größe.ptx"].map(|name| folder.path().join(name));
    fs::write(&old, "old").unwrap();
    fs::hard_link(&old, &held).unwrap();
    std::os::unix::fs::symlink(&old, &link).unwrap();
    assert!(compile(folder.path(), &["-o", "größe.ptx"], SOURCE).status.success());
    // Whoever has the old file open never sees it change.
    assert_eq!([&old, &held].map(|path| fs::read_to_string(path).unwrap()), [EXPECTED, "old"]);
    assert!(link.is_symlink());
}

/// A link named `llc` makes ptxmc its own reference, so that no LLVM is needed here.
#[cfg(unix)]
#[test]
fn under_the_name_llc_it_compiles_and_can_be_compared_with() {
    let folder = tempfile::tempdir().unwrap();
    let llc = folder.path().join("llc");
    std::os::unix::fs::symlink(PTXMC, &llc).unwrap();
    fs::create_dir(folder.path().join("set")).unwrap();
    let exact =
        "define float @f(float %a, float %b) {\n  %r = frem float %a, %b\n  ret float %r\n}\n";
    for (name, source) in [("set/a.ll", SOURCE), ("set/b.ll", exact), ("set/c.ll", "nonsense")] {
        fs::write(folder.path().join(name), format!("; flags: -mcpu=sm_80\n{source}")).unwrap();
    }
    let direct = Command::new(&llc)
        .arg(folder.path().join("set/a.ll"))
        .args(FLAGS)
        .args(["-o", "-"])
        .output();
    assert_eq!(text(&direct.unwrap().stdout), EXPECTED);

    let diff = |extra| {
        run(folder.path(), &["diff", "--llc", llc.to_str().unwrap(), "-O0", extra, "set"], "")
    };
    let same = diff("--threads=1");
    let totals =
        "files: 2 of 2 identical, 0 not compiled, 1 skipped\nfunctions: 4 of 4 identical\n";
    assert!(same.status.success() && text(&same.stdout).ends_with(totals), "{same:?}");
    let different = diff("--strict-semantics");
    let report = text(&different.stdout);
    assert_eq!(different.status.code(), Some(1));
    assert!(
        report.contains("b.ll: f: differs at line") && report.contains("llc   | \\t"),
        "{report}"
    );
}

#[test]
fn the_version_names_ptxmc_and_the_llvm_that_it_matches() {
    let output = run(Path::new("."), &["compile", "--version"], "");
    let version = text(&output.stdout);
    assert!(version.starts_with("ptxmc "), "{version}");
    assert!(version.contains("\n  LLVM version 22.") && version.contains("nvptx64 -"), "{version}");
}

#[test]
fn completions_offer_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let output = run(Path::new("."), &["completions", shell], "");
        let script = text(&output.stdout);
        assert!(
            ["extract", "-mcpu=", "--llc"].iter().all(|word| script.contains(word)),
            "{script}"
        );
    }
    assert_eq!(run(Path::new("."), &["completions", "csh"], "").status.code(), Some(2));
}
