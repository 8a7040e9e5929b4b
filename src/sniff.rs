//! Tells what kind of file an input is, once it has turned out not to be the kind that was wanted.

use crate::{Error, Span};

/// A kind of file: how it starts, what it is called, and what to do with it.
type Kind = (&'static [&'static [u8]], &'static str, &'static str);

pub(crate) const IR: &str = "LLVM IR";
pub(crate) const PTX: &str = "PTX";

const BINARY: &[Kind] = &[
    (&[b"BC\xc0\xde", b"\xde\xc0\x17\x0b"], IR, "`ptxmc compile` turns it into PTX"),
    (&[b"\x50\xed\x55\xba"], "a fat binary", "`ptxmc extract` takes the PTX out of it"),
    (&[b"\x7fELF", b"!<arch>\n"], "object code", "`ptxmc extract` takes any PTX out of it"),
    (&[b"\xff\xfe", b"\xfe\xff"], "UTF-16 text", "save it as UTF-8"),
    (&[b"\x03\x02\x23\x07"], "SPIR-V", "`llvm-spirv -r` turns it into LLVM IR"),
    (
        &[b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh", b"PK\x03\x04"],
        "compressed data",
        "unpack it first",
    ),
];

/// By the first line that is no comment.
const TEXT: &[Kind] = &[
    (&[b".version"], PTX, "`ptxmc check`, `fmt`, `match` and `diff` take it"),
    (
        &[b"source_filename", b"target triple", b"target datalayout", b"define ", b"declare "],
        IR,
        "`ptxmc compile` turns it into PTX",
    ),
    (
        &[b"#include <", b"#pragma ", b"__global__", b"__device__", b"extern \"C\""],
        "C or CUDA source",
        "`clang --cuda-device-only -S -emit-llvm` turns it into LLVM IR",
    ),
    (
        &[b"#![", b"#[", b"use ", b"fn ", b"pub "],
        "Rust source",
        "`cargo ptxmc build` compiles a kernel crate",
    ),
    (
        &[b"module {", b"module attributes", b"func.func", b"#loc", b"#blocked"],
        "MLIR",
        "`mlir-translate --mlir-to-llvmir` turns its LLVM dialect into LLVM IR",
    ),
];

/// The error for an input that is plainly something other than `wanted`.
#[cold]
pub(crate) fn wrong_kind(input: &[u8], wanted: &str) -> Option<Error> {
    let find = |kinds: &'static [Kind], text: &[u8]| {
        kinds.iter().find(|kind| kind.0.iter().any(|start| text.starts_with(start)))
    };
    let text = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first =
        lines.find(|line| !matches!(line, [] | [b';' | b'*', ..] | [b'/', b'/' | b'*', ..]));
    let (_, kind, advice) = find(BINARY, input).or_else(|| find(TEXT, first?))?;
    let error = || Error::invalid(format!("this is {kind}, not {wanted}")).help(*advice);
    (*kind != wanted).then(|| error().at(Span::new(0, 0)))
}
