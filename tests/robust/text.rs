//! Files as people save them, files of the wrong kind, and names that would break out of PTX.

use pretty_assertions::assert_eq;
use ptxmc::{ir, ptx};

use crate::compile;

const KERNEL: &str = include_str!("../../fixtures/compile/examples/saxpy.ll");
const PTX: &str = include_str!("../../fixtures/compile/examples/saxpy.ptx");

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let ptx = |source: &str| compile(source, "-O2").unwrap().ptx().as_str().to_owned();
    for saved in [
        KERNEL.replace('\n', "\r\n"),
        KERNEL.replace('\n', "\r"),
        format!("\u{feff}{KERNEL}"),
        KERNEL.trim_end().to_owned(),
        format!("{KERNEL}; größe, and no newline"),
    ] {
        assert_eq!(ptx(&saved), ptx(KERNEL));
    }
}

#[test]
fn the_matcher_skips_a_byte_order_mark() {
    let mut found = ptxmc::mc::Tables::default().match_all("\u{feff}ret;\r\n");
    assert_eq!(found.next().unwrap().1.unwrap().opcode().name(), "Return");
}

#[test]
fn the_wrong_kind_of_file_is_named() {
    let wide: Vec<u8> = "\u{feff}define".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (input, kind) in [
        (PTX.as_bytes(), "PTX"),
        (&wide, "UTF-16 text"),
        (b"\x1f\x8b\x08\0", "compressed data"),
        (b"\x50\xed\x55\xba\x01\0", "a fat binary"),
        (b"// Adds.\n__global__ void add() {}", "C or CUDA source"),
        (b"#![no_std]", "Rust source"),
        (b"module {\n}", "MLIR"),
    ] {
        let error = ir::Module::parse(input).unwrap_err();
        assert_eq!(error.message(), format!("this is {kind}, not LLVM IR"));
    }
    assert_eq!(ptx::Module::read(KERNEL).unwrap_err().message(), "this is LLVM IR, not PTX");
    assert_eq!(ptx::Module::read_lenient(KERNEL).check().len(), 1);
}

#[test]
fn ir_for_another_target_is_named() {
    const TRIPLE: &str = "target triple = \"x86_64-unknown-linux-gnu\"\n";
    for rest in [
        "",
        "@g = external global x86_fp80",
        "define void @f() { call void @llvm.x86.sse2.pause() ret void }",
    ] {
        let error = compile(format!("{TRIPLE}{rest}"), "").unwrap_err();
        assert!(error.to_string().contains("`x86_64-unknown-linux-gnu`"), "{error}");
        assert!(error.span().is_some(), "{error}");
    }
}

/// Each `NAME` is a place from which a string reaches the output.
const NAMED: &str = r#"
source_filename = "NAME"
@"vNAME" = addrspace(1) global i32 1, !dbg !8
@"wNAME" = internal addrspace(3) global i32 undef
declare void @"dNAME"()
define internal void @"iNAME"() { ret void }
define ptx_kernel void @"kNAME"(i32 %"pNAME") !dbg !3 {
  br label %"bNAME", !dbg !5
"bNAME":
  #dbg_value(i32 %"pNAME", !6, !DIExpression(), !5)
  store i32 %"pNAME", ptr addrspace(3) @"wNAME", !dbg !5
  call void @"dNAME"(), !dbg !5
  call void @"iNAME"(), !dbg !5
  br label %"bNAME", !dbg !5
}
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, producer: "NAME", emissionKind: FullDebug, globals: !{!8})
!2 = !DIFile(filename: "NAME", directory: "NAME")
!3 = distinct !DISubprogram(name: "NAME", linkageName: "NAME", file: !2, line: 1, type: !4, unit: !1, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocation(line: 2, column: 3, scope: !3)
!6 = !DILocalVariable(name: "NAME", arg: 1, scope: !3, file: !2, type: !7)
!7 = !DIBasicType(name: "NAME", size: 32, encoding: DW_ATE_signed)
!8 = !DIGlobalVariableExpression(var: !9, expr: !DIExpression())
!9 = distinct !DIGlobalVariable(name: "NAME", scope: !1, file: !2, type: !7, isDefinition: true)
"#;

#[test]
fn no_name_breaks_out_of_a_comment_a_string_or_an_identifier() {
    let statements = |name: &str, level: &str| {
        let compiled =
            compile(NAMED.replace("NAME", name), &format!("{level} -mcpu=sm_80")).unwrap();
        let text = compiled.ptx().as_str();
        assert!(!text.contains(|c: char| c.is_control() && c != '\t' && c != '\n'), "{text}");
        let module = ptx::Module::read(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let code = module.statements().filter(|statement| !statement.text().starts_with(".b8"));
        code.count()
    };
    for level in ["-O0", "-O2"] {
        for name in [r"\0Atrap;", r"\0Dtrap;", r"\22 trap; \22", r"\\", "*/ trap; /*", "é\\FF\\1A"]
        {
            assert_eq!(statements(name, level), statements("plain", level), "{name}");
        }
    }
}
