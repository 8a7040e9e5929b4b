//! The examples compile to what llc made of the IR that they print.
//!
//! That IR is in `fixtures/compile/examples`. `BLESS=1` rewrites it; `cargo xtask record` then
//! records llc's output anew.

#[path = "../../examples/debug_info/kernel.rs"]
pub mod described;
#[path = "../../examples/builder/kernel.rs"]
mod kernel;
#[path = "../../examples/frontend/lower.rs"]
mod lower;
#[path = "../../examples/frontend/syntax.rs"]
mod syntax;

use pretty_assertions::assert_eq;
use ptxmc::Options;
use ptxmc::ir::Module;

use crate::fixture;

/// The flags of each recording, and its extension.
const RUNS: [(&str, &str); 2] = [("-O0 -mcpu=sm_80", "ptx"), ("-O2 -mcpu=sm_80", "2.ptx")];

fn example(path: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn frontend(source: &str) -> syntax::Result<Module> {
    lower::program(&syntax::parse(source)?)
}

fn matches_llc(name: &str, module: &Module) {
    let runs = RUNS.map(|(flags, _)| format!("; RUN: compile {flags}\n")).concat();
    let printed = format!("{runs}; Printed by tests/ir/examples.rs.\n{module}");
    if std::env::var_os("BLESS").is_some() {
        let path = format!("{}/fixtures/compile/examples/{name}.ll", env!("CARGO_MANIFEST_DIR"));
        std::fs::write(path, &printed).unwrap();
    }
    let recorded = |extension| {
        String::from_utf8(fixture(&format!("compile/examples/{name}.{extension}"))).unwrap()
    };
    assert_eq!(printed, recorded("ll"));
    for (flags, extension) in RUNS {
        let compiled =
            ptxmc::compile(module.clone(), &Options::from_flags(flags.split(' ')).unwrap())
                .unwrap();
        assert_eq!(compiled.ptx().to_string(), recorded(extension));
    }
}

#[test]
fn the_builder_example_matches_llc() {
    matches_llc("dot", &kernel::build().unwrap());
}

#[test]
fn the_debug_info_example_matches_llc() {
    matches_llc("norm", &described::build(ptxmc::ir::builder::DebugLevel::Full).unwrap());
}

#[test]
fn the_rustc_example_matches_llc() {
    matches_llc("saxpy", &crate::parse(example("rustc/saxpy.ll")));
}

#[test]
fn the_frontends_vector_sum_matches_llc() {
    matches_llc("add", &frontend(&example("frontend/add.kernel")).unwrap());
}

#[test]
fn the_frontends_reduction_matches_llc() {
    matches_llc("reduce", &frontend(&example("frontend/reduce.kernel")).unwrap());
}

#[test]
fn the_frontends_matrix_product_matches_llc() {
    matches_llc("matmul", &frontend(&example("frontend/matmul.kernel")).unwrap());
}

#[test]
fn the_frontend_reports_mistakes() {
    let message =
        |body| frontend(&format!("kernel k(a: *f32) {{\n{body} }}")).unwrap_err().to_string();
    assert_eq!(message("let x = ;"), "line 2: expected a name, found `;`");
    assert_eq!(message("a[i] = 1.0;"), "there is no variable `i`");
    assert!(
        message("a[0] = a[0] + 1;").starts_with("in function `k`: the operands must be floats")
    );
}
