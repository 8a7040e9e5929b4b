//! `Module::compare`.

use ptxmc::ptx::{Change, Module};

const BODY: &str = "mov.b32 %r1, 1; mov.b32 %r2, 2; L1: sub.s32 %r3, %r1, %r2; bra L1;";

fn kernel(body: &str) -> Module {
    Module::read(format!(".entry k() {{ .reg .b32 %r<9>; {body} }}")).unwrap()
}

#[test]
fn each_difference_gets_its_class() {
    let renumbered = BODY.replace("%r1", "%r7").replace("L1", "again");
    let swapped = |body: &str| {
        let (first, rest) = body.split_once("; ").unwrap();
        rest.replacen("; ", &format!("; {first}; "), 1)
    };
    for (body, expected) in [
        (BODY.into(), None),
        (BODY.replace("; ", "; // why\n").replace("b32 %", "b32\t%"), Some(Change::Layout)),
        (renumbered.clone(), Some(Change::Numbering)),
        (swapped(BODY), Some(Change::Order)),
        (swapped(&renumbered), Some(Change::Order)),
        (BODY.replace("%r1, %r2", "%r2, %r1"), Some(Change::Instructions)),
        (BODY.replace("sub", "add"), Some(Change::Instructions)),
    ] {
        let (a, b) = (kernel(BODY), kernel(&body));
        let changes: Vec<_> = a.compare(&b).differences.iter().map(|d| d.change).collect();
        assert_eq!(changes, Vec::from_iter(expected), "{body}");
    }
}

#[test]
fn a_listing_leaves_out_what_is_only_renumbered() {
    let (a, b) = (kernel(BODY), kernel(&BODY.replace("%r1", "%r7").replace("sub", "add")));
    let comparison = a.compare(&b);
    let lines: Vec<_> =
        comparison.differences[0].lines.iter().map(|l| (l.is_added, l.text)).collect();
    assert_eq!(lines, [(false, "sub.s32 %r3, %r1, %r2;"), (true, "add.s32 %r3, %r7, %r2;")]);
    assert_eq!((comparison.counts["mov.b32"], comparison.counts["add.s32"]), ([2, 2], [0, 1]));
}

#[test]
fn functions_are_paired_by_name() {
    let a = Module::read(".func f {} .func g {} .func old {}").unwrap();
    let b = Module::read(".func g {} .func f {} .func new {}").unwrap();
    let comparison = a.compare(&b);
    let found: Vec<_> = comparison.differences.iter().map(|d| (d.function, d.change)).collect();
    assert_eq!(
        found,
        [(Some("old"), Change::Removed), (Some("new"), Change::Added), (None, Change::Order)]
    );
    assert_eq!(comparison.identical_functions, 2);
}
