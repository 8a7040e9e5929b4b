//! Compiles every `.ll` file under `fixtures/compile`. `docs/testing.md` describes their comments.
#![cfg(feature = "codegen")]

use std::fs;
use std::path::{Path, PathBuf};

use pretty_assertions::StrComparison;
use ptxmc::{Compiled, Options, ir};

/// One `; RUN:` line of a fixture.
struct Case {
    /// Where llc's output is, if it is the expectation.
    recorded: PathBuf,
    source: String,
    flags: String,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/compile")
}

fn directives<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = source.lines().filter_map(|line| line.strip_prefix("; "));
    lines.filter_map(move |line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn cases() -> Vec<Case> {
    let (mut pending, mut cases) = (vec![root()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            let source = fs::read_to_string(&path).unwrap();
            assert!(directives(&source, "RUN").next().is_some(), "{path:?} has no RUN line");
            for (index, run) in directives(&source, "RUN").enumerate() {
                let extension =
                    if index == 0 { "ptx".into() } else { format!("{}.ptx", index + 1) };
                let flags = run.strip_prefix("compile").expect("RUN starts with `compile`").into();
                let recorded = path.with_extension(extension);
                cases.push(Case { recorded, source: source.clone(), flags });
            }
        }
    }
    cases.sort_by(|a, b| a.recorded.cmp(&b.recorded));
    cases
}

impl Case {
    fn compile(&self) -> ptxmc::Result<Compiled> {
        let options = Options::from_flags(self.flags.split_whitespace())?;
        ptxmc::compile(ir::Module::parse(self.source.as_bytes())?, &options)
    }

    fn check(&self) -> Result<(), String> {
        let given = |name| directives(&self.source, name);
        let render = |error: &ptxmc::Error| error.render("input.ll", self.source.as_bytes());
        let require =
            |name, text: &str, present| match given(name).find(|t| text.contains(t) != present) {
                Some(unmet) => Err(format!("`{name}: {unmet}` does not hold for\n{text}")),
                None => Ok(()),
            };
        let compiled = match (self.compile(), given("ERROR").next()) {
            (Ok(compiled), None) => compiled,
            (Ok(_), Some(expected)) => return Err(format!("compiles, in spite of `{expected}`")),
            (Err(error), None) => return Err(render(&error)),
            // The excerpt shows one line of code, and so never the directive itself.
            (Err(error), Some(_)) => return require("ERROR", &render(&error), true),
        };
        let actual = compiled.ptx().as_str();
        require("WARNS", &compiled.warnings().iter().map(render).collect::<String>(), true)?;
        require("HAS", actual, true)?;
        require("LACKS", actual, false)?;
        if given("DIFFERS").next().is_some() {
            return given("HAS").next().map(drop).ok_or("`DIFFERS` needs a `HAS` line".into());
        }
        let expected = fs::read_to_string(&self.recorded)
            .map_err(|error| format!("{error}; run `cargo xtask record`"))?;
        if actual == expected {
            Ok(())
        } else {
            Err(StrComparison::new(&expected, actual).to_string())
        }
    }
}

/// `FIXTURE=text` keeps only the cases with that text in their path.
#[test]
fn every_fixture_compiles_as_expected() {
    let known = fs::read_to_string(root().join("known-mismatches.txt")).unwrap();
    let filter = std::env::var("FIXTURE").unwrap_or_default();
    let (mut failed, mut count) = (Vec::new(), 0);
    for case in cases() {
        let name = case.recorded.strip_prefix(root()).unwrap().to_str().unwrap().replace('\\', "/");
        if !name.contains(&filter) {
            continue;
        }
        count += 1;
        let problem = match (case.check(), known.lines().any(|line| line == name)) {
            (Ok(()), false) | (Err(_), true) => continue,
            (Ok(()), true) => "matches now: take it out of known-mismatches.txt".into(),
            (Err(problem), false) => problem,
        };
        println!("---- {name}\n{problem}");
        failed.push(name);
    }
    assert!(count > 0, "no fixture matches `{filter}`");
    assert!(failed.is_empty(), "{} of {count} failed: {failed:#?}", failed.len());
}
