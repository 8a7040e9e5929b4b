//! Reading, writing, editing and formatting.

use std::fs;
use std::path::Path;

use pretty_assertions::{assert_eq, assert_str_eq};
use ptxmc::ErrorKind;
use ptxmc::ptx::isa::{Mnemonic, Modifier};
use ptxmc::ptx::{Change, Constant, Initializer, Instruction, Module, Space, Syntax};

use crate::TOUR;

#[test]
fn a_module_can_be_walked() {
    let module = Module::read(TOUR).unwrap();
    assert_eq!(module.as_str(), TOUR);
    assert_eq!(module.functions().map(|f| f.name()).collect::<Vec<_>>(), ["double", "tour"]);
    let kernel = module.function("tour").unwrap();
    assert_eq!(kernel.signature().parameters[0].pointer, Some((Some(Space::Global), Some(4))));
    assert_eq!(
        kernel.signature().directives,
        [(".maxntid", vec![32, 1, 1]), (".minnctapersm", vec![2])]
    );
    let setp = kernel.body().find(|statement| statement.text().starts_with("setp")).unwrap();
    let operands: Vec<_> = setp.operand_spans().iter().map(|s| &TOUR[s.start()..s.end()]).collect();
    assert_eq!(operands, ["p|q", "%r2", "WARP_SZ/2", "!p"]);
    assert_eq!(setp.instruction().unwrap().to_string(), "setp.lt.and.u32 \tp|q, %r2, 16, !p;");
    assert_eq!(kernel.body().last().unwrap().text(), "ret;");
}

#[test]
fn constant_expressions_follow_ptx() {
    for (expression, value) in [
        ("1 + 2 * 3 - 010", Constant::Int(-1)),
        ("-8 >> 1", Constant::Int(-4)),
        ("(.u64)-8 >> 60", Constant::Int(15)),
        ("-1 < 1U", Constant::Int(0)),
        ("0b11 == 3 && !0 ? 0x10 : 2", Constant::Int(16)),
        ("0xFF00(0x1234)", Constant::Int(0x12)),
        ("0fBF800000", Constant::F32((-1f32).to_bits())),
        ("1.5e+1 / .5", Constant::F64(30f64.to_bits())),
    ] {
        let module = Module::read(format!(".global .b64 x = {expression};")).unwrap();
        let Syntax::Variables(variables) = module.statements().next().unwrap().syntax() else {
            panic!()
        };
        assert_eq!(variables[0].initializer, Some(Initializer::Constant(value)), "{expression}");
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean = Module::read(TOUR).unwrap();
    for saved in [
        TOUR.replace('\n', "\r\n"),
        format!("\u{feff}{TOUR}"),
        format!("{TOUR}\0\0"),
        TOUR.trim_end().into(),
    ] {
        let module = Module::read(&*saved).unwrap();
        assert_eq!(module.as_str(), saved);
        assert_eq!(module.check(), []);
        assert_str_eq!(module.formatted().as_str(), clean.formatted().as_str());
        assert!(module.compare(&clean).differences.iter().all(|d| d.change == Change::Layout));
    }
}

#[test]
fn comments_keep_bytes_of_any_encoding() {
    let source = b"// why? caf\xe9 \xe2\x82\xac\n.version   8.0\n";
    let module = Module::read(source).unwrap();
    assert_eq!(module.as_bytes(), source);
    assert_eq!(module.formatted().as_bytes(), b"// why? caf\xe9 \xe2\x82\xac\n.version 8.0\n");
}

/// `BLESS=1` rewrites the snapshot.
#[test]
fn formatting_gives_llvms_layout_once_and_for_all() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/ptx/tour.formatted.ptx");
    let module = Module::read(TOUR).unwrap();
    let formatted = module.formatted();
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, formatted.as_bytes()).unwrap();
    }
    assert_str_eq!(fs::read_to_string(path).unwrap(), formatted.as_str());
    assert_str_eq!(formatted.formatted().as_str(), formatted.as_str());
    assert!(module.compare(&formatted).differences.iter().all(|d| d.change == Change::Layout));
}

#[test]
fn formatting_leaves_what_llc_printed() {
    let mut pending = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")];
    let mut count = 0;
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "ptx")
            && path.with_extension("ll").exists()
        {
            let module = Module::read_lenient(fs::read(&path).unwrap());
            assert_str_eq!(module.as_str(), module.formatted().as_str(), "{path:?}");
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn edits_take_llvms_layout_and_leave_the_rest() {
    let module = Module::read(".entry k() {\n  mov.b32  a,1; // keep\n  trap;\n  ret; }").unwrap();
    let find = |start| module.statements().find(|s| s.text().starts_with(start)).unwrap();
    let sleep = Instruction::new(Mnemonic::Nanosleep, [Modifier::U32])
        .with_operand(5)
        .with_guard("p", false);
    let mut edits = module.edit();
    edits.insert_before(find("mov"), ".reg.b32 a; top:").insert_after(find("mov"), sleep);
    edits.remove(find("trap")).replace(find("ret"), "bra top;");
    let expected = ".entry k() {\n\t.reg .b32 \ta;\ntop:\n  mov.b32  a,1; // keep\n\t@!p nanosleep.u32 \t5;\n  bra \ttop; }";
    assert_str_eq!(edits.apply().unwrap().as_str(), expected);

    let mut edits = module.edit();
    edits.remove(find("trap")).replace(find("trap"), "exit;");
    assert_eq!(edits.apply().unwrap_err().message(), "two edits change the same statement");
    let mut edits = module.edit();
    edits.remove(find("}"));
    assert_eq!(edits.apply().unwrap_err().message(), "this `{` is never closed");
}

#[test]
fn nesting_is_bounded() {
    for opening in ["(", "-", "{", "1?", "0xFF("] {
        let error =
            Module::read(format!(".global .b32 x = {}", opening.repeat(100_000))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge, "{opening}");
    }
    let deep =
        format!(".version 8.0 .target sm_80 .entry k {}{}", "{".repeat(999), "}".repeat(999));
    assert_eq!(Module::read(deep).unwrap().check()[0].kind(), ErrorKind::TooLarge);
}

#[test]
fn damaged_text_never_panics_and_loses_nothing() {
    let visible =
        |bytes: &[u8]| bytes.iter().filter(|b| b.is_ascii_graphic()).copied().collect::<Vec<_>>();
    let clean = Module::read(TOUR).unwrap();
    for (at, byte) in (0..TOUR.len()).step_by(7).zip(b"{}()\";/*\xff\0.@[".iter().cycle()) {
        let mut changed = TOUR.as_bytes().to_vec();
        changed[at] = *byte;
        for source in [&changed[..], &TOUR.as_bytes()[..at]] {
            let module = Module::read_lenient(source);
            assert!(module.check().iter().all(|error| error.span().is_some()));
            assert_eq!(visible(module.formatted().as_bytes()), visible(source));
            assert_eq!(module.compare(&clean).differences.is_empty(), source == TOUR.as_bytes());
        }
    }
}
