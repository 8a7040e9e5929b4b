//! The bitcode reader. `fixtures/ir/README.md` says how its inputs were made.

use pretty_assertions::assert_eq;
use ptxmc::ErrorKind;
use ptxmc::ir::Module;

use crate::{code, fixture, parse, survives_damage};

#[test]
fn bitcode_reads_as_its_text_does() {
    let printed = parse(fixture("ir/everything.bc")).to_string();
    assert_eq!(code(&printed), code(&parse(fixture("ir/everything.ll")).to_string()));
    for field in [
        "flags: DIFlagPublic | DIFlagPrototyped",
        "size: 32, encoding: DW_ATE_signed",
        "line: 4, column: 9",
        "memory(read, argmem: readwrite)",
    ] {
        assert!(printed.contains(field), "{field} is not in {printed}");
    }
}

#[test]
fn a_wrapper_is_seen_through() {
    let bitcode = fixture("ir/everything.bc");
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(parse([header, bitcode.clone()].concat()).to_string(), parse(bitcode).to_string());
}

#[test]
fn the_members_of_an_archive_are_joined() {
    let module = parse(fixture("ir/members.a"));
    assert_eq!(module.undefined_symbols(), []);
    assert!(module.to_string().contains("define i32 @chosen() {\n  ret i32 2"), "{module}");
    assert!(Module::parse(b"!<arch>\n").unwrap_err().message().contains("no LLVM bitcode"));
}

#[test]
fn a_newer_release_is_named_with_ours() {
    // An identification block with three-bit abbreviation ids, and one plain record in it.
    let producer = b"LLVM23.1.0";
    let mut fields =
        vec![(1, 2), (13, 8), (3, 4), (0, 18), (5, 32), (3, 3), (1, 6), (producer.len() as u64, 6)];
    fields.extend(
        producer
            .iter()
            .flat_map(|&byte| [(u64::from(byte & 31 | 32), 6), (u64::from(byte >> 5), 6)]),
    );
    let bits: Vec<_> = fields
        .iter()
        .flat_map(|&(value, width)| (0..width).map(move |bit| (value >> bit & 1) as u8))
        .collect();
    let bytes = bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |sum, bit| sum << 1 | bit));
    let input: Vec<_> = b"BC\xc0\xde".iter().copied().chain(bytes).chain([0; 8]).collect();

    let error = Module::parse(&input).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(
        error.message().contains("LLVM 23.1.0") && error.message().contains("LLVM 22"),
        "{error}"
    );
}

#[test]
fn damaged_bitcode_never_panics() {
    survives_damage(&fixture("ir/everything.bc"));
}
