//! The text reader, the printer, the upgrade of older IR, and the verifier.

use pretty_assertions::assert_eq;
use ptxmc::ErrorKind;
use ptxmc::ir::Module;

use crate::{code, fixture, parse, survives_damage};

#[test]
fn printing_gives_what_llvm_printed() {
    let original = String::from_utf8(fixture("ir/everything.ll")).unwrap();
    let printed = parse(&original).to_string();
    assert_eq!(code(&printed), code(&original));
    assert_eq!(code(&parse(&printed).to_string()), code(&original));
    assert!(printed.contains(r#"{ nounwind memory(read, argmem: readwrite) "key"="value" }"#));
}

#[test]
fn older_intrinsics_and_annotations_are_upgraded_as_opt_does() {
    let printed = parse(fixture("ir/outdated.ll")).to_string();
    let expected = String::from_utf8(fixture("ir/upgraded.ll")).unwrap();
    assert_eq!(code(&printed), code(&expected));
    let launch_bounds = expected.lines().find(|line| line.contains("nvvm.maxntid")).unwrap();
    assert!(printed.contains(launch_bounds), "{printed}");
}

#[test]
fn typed_pointers_are_read_as_ptr() {
    let printed = parse("define i8 @f(i8 addrspace(1)* %p, void (i32)** nocapture %q) { %v = load i8, i8 addrspace(1)* %p ret i8 %v }").to_string();
    assert!(printed.contains("@f(ptr addrspace(1) %p, ptr captures(none) %q)"), "{printed}");
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    let original = String::from_utf8(fixture("ir/everything.ll")).unwrap();
    let windows = format!("\u{feff}{}", original.replace('\n', "\r\n"));
    assert_eq!(parse(windows).to_string(), parse(original).to_string());
}

#[test]
fn white_space_and_comments_may_stand_between_any_tokens() {
    let tokens = "define i32 @f ( ptr addrspace ( 1 ) noundef %p , i32 %0 ) { first: %12345678 = \
        load i32 , ptr addrspace ( 1 ) %p , align 4 , !a !0 %s = add nuw i32 %12345678 , -7 \
        ret i32 %s } !0 = !{ !0 }";
    let expected = parse(tokens).to_string();
    assert!(expected.contains("%s = add nuw i32 %1, -7"), "{expected}");
    for gap in ["\t", "  ", "\n  ", "\n   ", "; note\n", "/* note */", &" ".repeat(40)] {
        assert_eq!(parse(tokens.replace(' ', gap)).to_string(), expected, "{gap:?}");
    }
}

#[test]
fn a_name_is_the_same_in_any_spelling() {
    let source = r#"define i8 @f(i8 %"a\62") { %4000000000 = add i8 %ab, 1 ret i8 %4000000000 }"#;
    assert!(parse(source).to_string().contains("%1 = add i8 %ab, 1"));
}

#[test]
fn attributes_that_start_alike_are_told_apart() {
    let source = "%a = type { i8 } %b = type { i64 } define void @f(ptr noundef byval(%a) %p, \
        ptr noundef byval(%b) %q, ptr noundef %r, ptr noundef nonnull %s, ptr noundef %t) { ret void }";
    let printed = parse(source).to_string();
    let (from, to) = (source.find("@f").unwrap(), source.rfind(" {").unwrap());
    assert!(printed.contains(&source[from..to]), "{printed}");
}

#[test]
fn a_debug_record_has_no_block_or_metadata_for_its_value() {
    let printed = |value: &str| {
        let source = format!(
            "define void @f() {{ br label %b b: #dbg_value({value}, !1, !DIExpression(), !2) ret void }}
            !llvm.module.flags = !{{!0}} !0 = !{{i32 2, !\"Debug Info Version\", i32 3}}
            !1 = !DILocalVariable(name: \"x\") !2 = !DILocation(line: 1, scope: !1)"
        );
        parse(source).to_string()
    };
    for value in ["label %b", "metadata i32 3"] {
        let record =
            |text: String| text.lines().find(|line| line.contains("#dbg_value")).map(String::from);
        assert_eq!(record(printed(value)).unwrap(), record(printed("!{}")).unwrap());
    }
}

#[test]
fn default_alignments_follow_the_triple() {
    let text = |triple| {
        format!(
            "target triple = \"{triple}\" define void @f(ptr %p) {{ store ptr %p, ptr %p ret void }}"
        )
    };
    assert!(parse(text("nvptx-nvidia-cuda")).to_string().contains("align 4"));
    assert!(parse(text("nvptx64-nvidia-cuda")).to_string().contains("align 8"));
}

/// Asserts what the error says, and the text that it points at.
#[track_caller]
fn rejects(source: &str, message: &str, place: &str) {
    let error = Module::parse(source.as_bytes()).unwrap_err();
    assert!(error.message().contains(message), "{source}: {error}");
    let span = error.span().unwrap();
    assert!(
        source[span.start()..span.end()].starts_with(place),
        "{}",
        error.render("input", source.as_bytes())
    );
}

#[test]
fn a_bad_instruction_is_explained_and_located() {
    for (body, message, place) in [
        ("%x = frob i32 %a", "expected an instruction", "frob"),
        ("%x = add i32 %a, %nothing", "is not defined", "%nothing"),
        ("%x = add i64 %a, 1", "has type `i32`, but `i64`", "%a"),
        ("%a = add i32 1, 1", "defined twice", "%a"),
        ("%x = fadd float 0.1, 1.0", "a value of type `float`", "0.1"),
        ("%x = fadd i32 %a, %a", "must be floats", "%x = fadd"),
        ("%x = zext i32 %a to i8", "cannot turn `i32` into `i8`", "%x = zext"),
        ("%x = add i32 %y, 1 %y = add i32 %a, 1", "does not dominate", "%x = add"),
        ("br label %b b: %x = phi i32 [ 0, %b ]", "one value for each edge", "%x = phi"),
        ("br label %entry b:", "entry block", "br"),
        ("%x = load i32, ptr %p, align 3", "power of two", "3"),
        ("%x = load atomic i32, ptr %p release, align 4", "ordering", "%x = load"),
        ("%x = getelementptr { i8 }, ptr %p, i32 0, i32 %a", "no member", "%x = get"),
        ("%x = extractvalue { i8 } undef, 1", "no member", "extractvalue"),
        ("switch i32 %a, label %b [ i32 1, label %b i32 1, label %b ] b:", "twice", "switch"),
        ("ret i32 0 b:", "must return `void`", "ret i32"),
        ("%x = call i32 asm \"\", \"r\"(i32 %a)", "output constraints", "%x = call"),
        ("%x = call i32 @llvm.sqrt(i32 %a)", "wrong types", "%x = call"),
        ("call void @llvm.nvvm.cp.async.wait.group(i32 %a)", "must be a constant", "call"),
        ("%x = call range(i8 0, 9) i32 @llvm.ctpop(i32 %a)", "type of its value", "%x = call"),
        ("call void @llvm.unheard.of()", "not an intrinsic", "call"),
        ("callbr void asm \"\", \"\"() to label %b [] b:", "not supported", "callbr"),
    ] {
        rejects(
            &format!("define void @f(i32 %a, ptr %p) {{ entry: {body} ret void }}"),
            message,
            place,
        );
    }
}

#[test]
fn a_bad_global_is_explained_and_located() {
    rejects("@a = global [2 x i8] [i8 1]", "expected 2 members", "[i8 1]");
    rejects("@a = global ptr @b", "is not defined", "@b");
    rejects("@a = alias i8, ptr @a", "cycle", "@a");
    rejects("%t = type { %t } @a = global %t undef", "has a size", "@a");
    rejects("define ptx_kernel i32 @k() { ret i32 0 }", "must return `void`", "@k");
    rejects("!named = !{!3}", "is not defined", "!3");
    rejects("@a = global i8 c\"open", "never closed", "\"");
}

#[test]
fn nesting_is_bounded() {
    let named: String = (0..5000).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
    for source in [
        format!("@a = external global {}", "[1 x ".repeat(100_000)),
        format!("@a = global ptr {}", "getelementptr (i8, ptr ".repeat(100_000)),
        format!("!0 = {}", "!{".repeat(100_000)),
        format!("{named}%t5000 = type {{}}"),
    ] {
        assert_eq!(Module::parse(source.as_bytes()).unwrap_err().kind(), ErrorKind::TooLarge);
    }
}

#[test]
fn damaged_text_never_panics() {
    survives_damage(&fixture("ir/everything.ll"));
}

#[test]
fn the_first_invalid_function_is_reported_on_any_number_of_threads() {
    let function = |n: usize| {
        let operand = if n < 20 { "1" } else { "%sum" };
        format!("define void @f{n}() {{\n  %sum = add i8 {operand}, 1\n  ret void\n}}\n")
    };
    let padding = format!(";{}\n", " ".repeat(1 << 20));
    let source = padding + &(0..200).map(function).collect::<String>();
    for threads in 0..5 {
        let error = Module::parse_with_threads(source.as_bytes(), threads).unwrap_err();
        let shown = error.render("input", source.as_bytes());
        assert!(shown.contains("input:83:"), "{shown}");
    }
}
