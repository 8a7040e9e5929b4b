//! `Module::check`.

use pretty_assertions::assert_eq;
use ptxmc::ErrorKind;
use ptxmc::ptx::Module;

use crate::{MISTAKES, TOUR};

fn messages(source: &str) -> Vec<String> {
    Module::read_lenient(source).check().iter().map(|error| error.message().into()).collect()
}

#[test]
fn a_valid_module_has_no_diagnostics() {
    assert_eq!(messages(TOUR), [""; 0]);
}

#[test]
fn one_run_finds_each_mistake_on_its_line() {
    let comments = (1..).zip(MISTAKES.lines()).skip(1);
    let expected: Vec<_> =
        comments.filter_map(|(n, line)| Some((n, line.split_once("// ")?.1))).collect();
    let errors = Module::read_lenient(MISTAKES).check();
    let found = errors.iter().map(|error| {
        let (line, _) = error.span().unwrap().line_column(MISTAKES.as_bytes());
        let start = expected.iter().find(|row| row.0 == line && error.message().starts_with(row.1));
        *start.unwrap_or(&(line, error.message()))
    });
    assert_eq!(found.collect::<Vec<_>>(), expected);
    let warnings = errors.iter().filter(|error| error.kind() == ErrorKind::Warning);
    assert_eq!(
        warnings.map(|w| w.message()).collect::<Vec<_>>(),
        ["`missing` is called but not defined"]
    );
}

#[test]
fn hints_name_what_was_meant() {
    let errors = Module::read_lenient(MISTAKES).check();
    let hints: Vec<_> = errors.iter().filter_map(|error| error.hint()).collect();
    for hint in
        ["did you mean `add`?", "did you mean `.s32`?", "`%r<3>` is too short; declare `%r<4>`"]
    {
        assert!(hints.contains(&hint), "{hint} is not in {hints:#?}");
    }
}

#[test]
fn the_header_is_checked() {
    for (source, expected) in [
        (".target sm_80", "expected `.version`"),
        (".version 8.0", "expected `.target`"),
        (".version 7.9 .target sm_80", "unknown PTX version 7.9"),
        (".version 7.0 .target sm_90", "`sm_90` needs PTX 7.8 or later"),
        (".version 8.0 .target sm_99", "unknown target `sm_99`"),
        (".version 8.0 .target sm_80 .address_size 16", "the address size is 32 or 64"),
        (".version 8.0 .target sm_80 .entry k { ret;", "this `{` is never closed"),
    ] {
        assert_eq!(messages(source), [expected]);
    }
}

#[test]
fn family_features_follow_the_target() {
    let module = |target| {
        format!(".version 9.0 .target {target} .entry k {{ tcgen05.fence::after_thread_sync; }}")
    };
    for (target, has) in [
        ("sm_100a", true),
        ("sm_103f", true),
        ("sm_101a", true),
        ("sm_100", false),
        ("sm_120a", false),
    ] {
        assert_eq!(messages(&module(target)).is_empty(), has, "{target}");
    }
}
