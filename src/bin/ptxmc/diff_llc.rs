//! `ptxmc diff --llc`: compiles IR with llc and with ptxmc, and compares the bytes.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::{fs, process};

use ptxmc::Options;

use crate::compile::{compile, names_flag, take_option};
use crate::io::{self, Failure, Input, Outcome};

/// How many lines of each side are shown, from the first that differs.
const SHOWN_LINES: usize = 3;

#[derive(Default)]
struct Totals {
    files: usize,
    same_files: usize,
    /// Those that llc compiles and we do not.
    failed: usize,
    /// Those that llc does not compile, which leaves nothing to compare with.
    skipped: usize,
    functions: usize,
    same_functions: usize,
}

pub fn run(arguments: &[String]) -> Outcome {
    let mut flags = arguments.to_vec();
    let llc = take_option(&mut flags, "llc")?.pop().unwrap_or_default();
    let (_, inputs) = Options::from_arguments(&flags).map_err(Failure::usage)?;
    let mut files = Vec::new();
    for input in &inputs {
        flags.iter().rposition(|flag| flag == input).map(|position| flags.remove(position));
        collect(input, &mut files)?;
    }
    if files.is_empty() {
        return Err(Failure::usage("no `.ll` or `.bc` file to compare"));
    }
    let mut totals = Totals::default();
    for file in &files {
        io::print(compare(&llc, &flags, file, &mut totals)?)?;
    }
    let Totals { files, same_files, failed, skipped, functions, same_functions } = totals;
    io::print(format!(
        "files: {same_files} of {files} identical, {failed} not compiled, {skipped} skipped\n\
         functions: {same_functions} of {functions} identical\n"
    ))?;
    if files > 0 && same_files == files { Ok(()) } else { Err(Failure::Reported) }
}

/// Adds a file, or the IR files in and below a folder in the order of their names.
fn collect(path: &str, files: &mut Vec<String>) -> Outcome {
    if !Path::new(path).is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|e| Failure::Io(format!("cannot read {path}: {e}")))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder || entry.path().extension().is_some_and(|e| e == "ll" || e == "bc") {
            collect(&entry.path().to_string_lossy(), files)?;
        }
    }
    Ok(())
}

/// Counts one file, and says how it differs.
fn compare(llc: &str, common: &[String], path: &str, totals: &mut Totals) -> Outcome<String> {
    let input = Input::read(path)?;
    let first_line = input.bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let own = str::from_utf8(first_line).ok().and_then(|line| line.strip_prefix("; flags:"));
    let mut flags: Vec<_> = own.unwrap_or_default().split_whitespace().map(String::from).collect();
    flags.extend_from_slice(common);
    let options = Options::from_flags(&flags).map_err(|error| input.reject(&error))?;

    take_option(&mut flags, "threads")?;
    flags.retain(|flag| !names_flag(flag, "strict-semantics"));
    let Some(expected) = run_llc(llc, &flags, &input)? else {
        totals.skipped += 1;
        return Ok(format!("{path}: skipped, since {llc} does not compile it\n"));
    };
    let expected_functions = functions(&expected);
    totals.files += 1;
    totals.functions += expected_functions.len();
    let compiled = match compile(&input, &[], &options) {
        Ok(compiled) => compiled,
        Err(Failure::Input(diagnostic)) => {
            totals.failed += 1;
            return Ok(format!("{path}: not compiled\n{diagnostic}\n"));
        }
        Err(other) => return Err(other),
    };

    let actual = compiled.ptx().as_str();
    let actual_functions: HashMap<_, _> = functions(actual).into_iter().collect();
    let mut report = String::new();
    for (name, text) in expected_functions {
        match actual_functions.get(name).copied().unwrap_or_default() {
            ours if ours == text => totals.same_functions += 1,
            ours => report += &excerpt(&format!("{path}: {name}"), text, ours),
        }
    }
    if actual == expected {
        totals.same_files += 1;
    } else if report.is_empty() {
        let theirs = ptxmc::ptx::Module::read_lenient(expected.as_str());
        let entries = theirs.compare(compiled.ptx()).debug_info;
        report = match entries.is_empty() {
            true => excerpt(path, &expected, actual),
            false => {
                entries.iter().take(SHOWN_LINES).map(|entry| format!("{path}: {entry}\n")).collect()
            }
        };
    }
    Ok(report)
}

/// llc's PTX, or `None` if it fails on the input.
fn run_llc(llc: &str, flags: &[String], input: &Input) -> Outcome<Option<String>> {
    use std::io::Write;
    let failure = |error| Failure::Io(format!("cannot run {llc}: {error}"));
    let mut child = process::Command::new(llc)
        .args(flags)
        .args(["-o", "-"])
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(process::Stdio::piped())
        .stdout(process::Stdio::piped())
        .stderr(process::Stdio::null())
        .spawn()
        .map_err(failure)?;
    // llc reads all its input before it writes. If it stops early, its status says so.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(&input.bytes));
    let output = child.wait_with_output().map_err(failure)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

/// Each function's name and text, found by llc's comments. There are none without those.
fn functions(ptx: &str) -> Vec<(&str, &str)> {
    let chunks = ptx.split_inclusive("// -- End function\n");
    let named = chunks.filter_map(|chunk| {
        let (before, after) = chunk.split_once("// @")?;
        // The comment is on the last line of the signature, which may have several.
        let start = [".func ", ".entry "].iter().filter_map(|word| before.rfind(word)).max();
        let follows = after.split_once('\n')?.1.starts_with("{\n");
        let start = start.filter(|_| follows).unwrap_or(before.len());
        Some((after.lines().next()?, &chunk[start..]))
    });
    named.collect()
}

/// The first lines that differ, with tabs made visible.
fn excerpt(title: &str, expected: &str, actual: &str) -> String {
    // The register counts follow from the code, so the first difference in the code says more.
    let is_code = |line: &(usize, &str)| !line.1.starts_with("\t.reg ");
    let first_difference = |keep: &dyn Fn(&(usize, &str)) -> bool| {
        let [a, b] =
            [expected, actual].map(|text| text.lines().chain([""]).enumerate().filter(keep));
        a.zip(b).find(|(a, b)| a.1 != b.1).map(|(a, b)| [a.0, b.0])
    };
    let starts = first_difference(&is_code).or_else(|| first_difference(&|_| true));
    let starts = starts.unwrap_or_default();
    let mut report = format!("{title}: differs at line {}\n", starts[0] + 1);
    for ((label, text), start) in [("llc  ", expected), ("ptxmc", actual)].into_iter().zip(starts) {
        for line in text.lines().skip(start).take(SHOWN_LINES) {
            // Writing to a `String` cannot fail.
            let _ = writeln!(report, "  {label} | {}", line.replace('\t', "\\t"));
        }
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_cut_out_with_their_signatures() {
        let ptx = ".extern .func x\n;\n  // @f\n.func f()\n{\n// -- End function\n}\n\
                   .entry k(\n) // @k\n{\n// -- End function\n}\n";
        let expected = [
            ("f", "// @f\n.func f()\n{\n// -- End function\n"),
            ("k", ".entry k(\n) // @k\n{\n// -- End function\n"),
        ];
        assert_eq!(functions(ptx), expected);
    }

    #[test]
    fn an_excerpt_starts_at_the_code_and_shows_tabs() {
        let report = excerpt("f", "\t.reg 1\nsame\n\tadd\n", "\t.reg 2\nsame\n\tsub\n");
        assert_eq!(report, "f: differs at line 3\n  llc   | \\tadd\n  ptxmc | \\tsub\n");
    }
}
