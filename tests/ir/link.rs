//! The linker.

use pretty_assertions::assert_eq;

use crate::{code, fixture, parse};

fn link(module: &str, libraries: &[&str]) -> String {
    let mut module = parse(module);
    module.link(&libraries.iter().map(parse).collect::<Vec<_>>()).unwrap();
    let text = module.to_string();
    parse(&text);
    text
}

const USER: &str =
    "declare i32 @f(i32) define i32 @user(i32 %x) { %y = call i32 @f(i32 %x) ret i32 %y }";

#[test]
fn only_needed_definitions_come_in_and_they_become_internal() {
    let text = link(
        USER,
        &[
            "@table = global i32 5 define void @unused() { ret void }",
            "@table = external global i32 define i32 @f(i32) { %v = load i32, ptr @table ret i32 %v }",
        ],
    );
    assert!(
        text.contains("define internal i32 @f") && text.contains("@table = internal global i32 5"),
        "{text}"
    );
    assert!(!text.contains("unused"), "{text}");
}

#[test]
fn the_own_then_a_strong_then_the_first_definition_wins() {
    let [weak, strong, later] = [("weak", 1), ("", 2), ("", 3)]
        .map(|(linkage, n)| format!("define {linkage} i32 @f(i32) {{ ret i32 {n} }}"));
    assert!(link(USER, &[&weak, &strong, &later]).contains("ret i32 2"));
    assert!(link(USER, &[&weak]).contains("ret i32 1"));
    assert!(link(&later, &[&strong]).contains("ret i32 3"));
}

#[test]
fn local_names_do_not_meet() {
    let own = format!("{USER} @n = internal global i32 1 @keep = global ptr @n");
    let text = link(
        &own,
        &["@n = internal global i32 2 define i32 @f(i32) { %v = load i32, ptr @n ret i32 %v }"],
    );
    assert!(
        text.contains("@n1 = internal global i32 2") && text.contains("load i32, ptr @n1"),
        "{text}"
    );
    assert!(text.contains("@keep = global ptr @n\n"), "{text}");
}

#[test]
fn a_name_with_two_meanings_is_an_error() {
    let error = parse(USER).link(&[parse("@f = global i32 0")]).unwrap_err();
    assert_eq!(error.message(), "`f` is a function in one module and a variable in another");
}

#[test]
fn every_construct_survives_the_copy() {
    let user = "!llvm.dbg.cu = !{!0} !0 = !{} !llvm.module.flags = !{!1} !1 = !{i32 2, !\"Debug Info Version\", i32 3}
        @addresses = external global ptr declare void @control() declare void @vectors() declare void @memory()
        @all = global [4 x ptr] [ptr @addresses, ptr @control, ptr @vectors, ptr @memory]";
    let library = String::from_utf8(fixture("ir/everything.ll")).unwrap();
    let text = code(&link(user, &[&library]));
    // Named structs are copied as literal ones.
    for line in code(&library).lines().filter(|line| {
        line.starts_with(' ') && !line.contains("%inner") && !line.contains("%outer")
    }) {
        assert!(text.contains(line), "{line} is not in {text}");
    }
}

#[test]
fn always_inline_functions_are_inlined_unless_recursive() {
    let library = "
        define i32 @f(i32 %x) alwaysinline {
          %slot = alloca i32
          %zero = icmp eq i32 %x, 0
          br i1 %zero, label %base, label %step
        base:
          ret i32 1
        step:
          %less = call i32 @decrement(i32 %x)
          %rest = call i32 @f(i32 %less)
          ret i32 %rest
        }
        define internal i32 @decrement(i32 %x) alwaysinline { %y = sub i32 %x, 1 ret i32 %y }";
    let text = link(USER, &[library]);
    let user = &text[text.find("@user").unwrap()..];
    assert!(
        user.contains("{\n  %1 = alloca i32")
            && user.contains("sub i32 %x, 1")
            && user.contains("phi i32 [ 1, %base ]"),
        "{text}"
    );
    assert_eq!((text.matches("call i32 @f").count(), text.contains("decrement")), (2, false));
}

#[test]
fn math_intrinsics_become_calls_of_libdevice() {
    let user = "define void @user(<2 x half> %v, double %d, float %f) {
          %1 = call <2 x half> @llvm.exp(<2 x half> %v)
          %2 = call double @llvm.pow(double %d, double %d)
          %3 = call afn float @llvm.sin(float %f)
          ret void
        }";
    let library = "define float @__nv_expf(float %x) { ret float %x }
        define float @__nv_sinf(float %x) { ret float %x }
        define double @__nv_pow(double %x, double %y) { ret double %x }";
    let text = link(user, &[library]);
    let calls = [
        "call float @__nv_expf",
        "call double @__nv_pow",
        "call afn float @llvm.sin",
        "@__nv_sinf",
    ];
    assert_eq!(calls.map(|call| text.matches(call).count()), [2, 1, 1, 0], "{text}");
}

#[test]
fn intrinsics_with_two_results_are_taken_apart_for_libdevice() {
    let user = "define void @user(float %f) {
          %1 = call { float, float } @llvm.sincos(float %f)
          %2 = call { float, float } @llvm.modf(float %f)
          ret void
        }";
    let library = "define float @__nv_sinf(float %x) { ret float %x }
        define float @__nv_cosf(float %x) { ret float %x }";
    let text = link(user, &[library]);
    let calls = ["@__nv_sinf", "@__nv_cosf", "@llvm.trunc.f32", "@llvm.copysign.f32"];
    assert!(calls.iter().all(|name| text.contains(&format!("call float {name}("))), "{text}");
    assert!(!text.contains("call {"), "{text}");
}

#[test]
fn internalizing_keeps_kernels_and_what_they_reach() {
    let mut module = parse(format!(
        "{USER} define void @spare() {{ ret void }} define void @wanted() {{ ret void }}
        define ptx_kernel void @kernel() {{ call i32 @user(i32 0) ret void }}"
    ));
    module.internalize(|name| name == "wanted");
    let text = module.to_string();
    assert!(
        text.contains("define internal i32 @user")
            && text.contains("define void @wanted")
            && !text.contains("spare"),
        "{text}"
    );
    assert_eq!(module.undefined_symbols(), [("f", "user")]);
}
