//! `ptxmc match` and `ptxmc print`, run as a user runs them.
#![cfg(feature = "cli")]

use std::io::Write;
use std::process::{Command, Stdio};

use pretty_assertions::assert_eq;

/// The exit status, standard output and standard error.
fn ptxmc(arguments: &str, input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxmc"));
    command
        .args(arguments.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn print_undoes_match() {
    let (status, json, _) = ptxmc("match -", "\n\nadd.s32 %r1,%r2,4;\nmov.b32 %r1, 0f3F800000;\n");
    assert_eq!(
        (status, json.lines().next()),
        (0, Some(r#"{"line":3,"opcode":"ADD32ri","operands":["%r1","%r2",4]}"#))
    );
    assert_eq!(
        ptxmc("print -", &json).1,
        "\tadd.s32 \t%r1, %r2, 4;\n\tmov.b32 \t%r1, 0f3F800000;\n"
    );
}

#[test]
fn the_table_set_decides_the_spelling() {
    let row = r#"{"opcode":"INT_PM_EVENT_MASK","operands":[255]}"#;
    assert_eq!(ptxmc("print -", row).1, "\tpmevent.mask \t255;\n");
    assert_eq!(ptxmc("print --tables llvm23-pre -", row).1, "\tpmevent.mask \t0xffU;\n");
    assert_eq!(ptxmc("print --tables llvm9 -", "").0, 2);
}

#[test]
fn a_miss_is_a_line_of_its_own_and_status_1() {
    let (status, json, _) = ptxmc("match -", "add.s32 %r1, %r2\nret;\n");
    let expected = r#"{"line":1,"opcode":null,"error":"wrong operand count: `add.s32` takes 3, not 2"}
{"line":2,"opcode":"Return","operands":[]}
"#;
    assert_eq!((status, json.as_str()), (1, expected));
}

#[test]
fn a_bad_row_is_reported_with_its_line() {
    for (row, problem) in [
        ("{", "malformed JSON"),
        (r#"{"opcode":"ADD","operands":[]}"#, "unknown opcode `ADD`"),
        (r#"{"opcode":"GOTO","operands":[1.5]}"#, "`1.5` is neither"),
        (r#"{"opcode":"GOTO","operands":[]}"#, "wrong operand count"),
    ] {
        let (status, out, errors) = ptxmc("print -", &format!("\n{row}\n"));
        assert_eq!((status, out.as_str()), (1, ""));
        assert!(errors.contains(&format!("<stdin>:2: {problem}")), "{errors}");
    }
}
