//! Each limit in `docs/limits.md`: input past it is refused as too large.

use ptxmc::ErrorKind;

use crate::compile;

#[track_caller]
fn is_refused(source: &str, message: &str) {
    let error = compile(source, "-O2").unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.message().contains(message), "{error}");
    assert!(error.span().is_some(), "{error} has no place");
}

fn copy(ty: &str) -> String {
    format!(
        "define void @f(ptr %p) {{ %v = load {ty}, ptr %p store volatile {ty} %v, ptr %p ret void }}"
    )
}

#[test]
fn integers_and_vectors_have_a_largest_size() {
    assert!(compile("@g = global i16384 1 @h = external global <4096 x i128>", "").is_ok());
    is_refused(&copy("i16385"), "at most 16384 bits");
    is_refused(&copy("<4097 x i1>"), "at most 4096 lanes");
    is_refused(&copy("<4096 x i129>"), "at most 524288 bits");
    let store = "@llvm.masked.store(<257 x i8> undef, ptr null, <257 x i1> undef)";
    is_refused(&format!("define void @f() {{ call void {store} ret void }}"), "at most 256 lanes");
}

#[test]
fn aggregates_have_a_largest_size() {
    is_refused("define [32769 x i8] @f() { ret [32769 x i8] undef }", "more than 32768 members");
    is_refused("@g = external global [4294967296 x [4294967296 x i8]]", "larger than 2^60 bytes");
    is_refused(
        "define void @f() { %slot = alloca i64, i64 -1 ret void }",
        "larger than 2^60 bytes",
    );
    let row = "[200000000 x i8]";
    is_refused(&format!("@g = global {{ {row}, i8 }} {{ {row} undef, i8 1 }}"), "128 MiB");
    assert!(compile(format!("@g = global {{ i8, {row} }} {{ i8 1, {row} undef }}"), "").is_ok());
}

#[test]
fn fields_that_are_shared_count_each_time() {
    let types: String =
        (1..60).map(|n| format!("%t{n} = type {{ %t{0}, %t{0} }}\n", n - 1)).collect();
    is_refused(&format!("%t0 = type {{}}\n{types}{}", copy("%t59")), "more than 1048576 fields");
}

#[test]
fn the_deepest_nesting_compiles_and_a_deeper_one_does_not() {
    let nested = |depth| "[1 x ".repeat(depth) + "i8" + &"]".repeat(depth);
    let steps = "getelementptr (i8, ptr ".repeat(98) + "@f" + &", i64 1)".repeat(98);
    assert!(compile(copy(&nested(99)), "-O2").is_ok());
    assert!(compile(format!("define ptr @f() {{ ret ptr {steps} }}"), "-O2").is_ok());
    is_refused(&copy(&nested(100)), "deeper than 100");
}

#[test]
fn a_parameter_has_a_largest_alignment() {
    is_refused("declare void @f({ i8 } alignstack(2147483648))", "at most 2^30");
}

#[test]
fn compressed_ptx_has_a_largest_size() {
    let mut file = crate::targets::containers::fat_binary();
    // The length after decompression is the last field of the last entry's header.
    let payload = file.windows(4).position(|bytes| bytes == [0x28, 0xb5, 0x2f, 0xfd]).unwrap();
    file[payload - 8..payload].copy_from_slice(&(1u64 << 30).to_le_bytes());
    let entries = ptxmc::ptx::extract(&file).unwrap();
    assert_eq!(entries[2].module().unwrap_err().kind(), ErrorKind::TooLarge);
}
