//! The IR through its public interface: readers, printer, verifier, linker and builder.
#![cfg(feature = "ir")]

mod bitcode;
mod builder;
#[cfg(feature = "codegen")]
mod debug;
#[cfg(feature = "codegen")]
mod examples;
mod link;
mod text;

use ptxmc::ir::Module;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[track_caller]
fn parse(source: impl AsRef<[u8]>) -> Module {
    let source = source.as_ref();
    Module::parse(source).unwrap_or_else(|error| panic!("{}", error.render("input", source)))
}

/// The globals and the definitions of a text, without the numbers of metadata and attributes.
fn code(text: &str) -> String {
    let is_code = |line: &&str| {
        !line.is_empty()
            && !line.starts_with([';', '!', '%', '$'])
            && !line.starts_with("attributes")
            && !line.starts_with("declare")
    };
    let lines =
        text.lines().filter(is_code).map(|line| line.split_inclusive(['!', '#']).enumerate());
    let pieces = lines.flat_map(|line| {
        line.map(|(index, piece)| {
            piece.trim_start_matches(|c: char| index > 0 && c.is_ascii_digit())
        })
        .chain(["\n"])
    });
    pieces.collect()
}

/// Copies of `input`, each with one small fault, from a fixed seed.
fn damaged(input: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = move |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    (0..count).map(move |_| {
        let (mut copy, at) = (input.to_vec(), below(input.len()));
        match below(8) {
            0 => copy.truncate(at),
            1 => _ = copy.remove(at),
            2 | 3 => copy[at] = input[below(input.len())],
            _ => copy[at] ^= 1 << below(8),
        }
        copy
    })
}

/// Asserts that no fault makes reading, or printing what was read, panic, and that many are seen.
fn survives_damage(input: &[u8]) {
    const COUNT: usize = 1000;
    let rejected = damaged(input, COUNT)
        .filter(|copy| Module::parse(copy).map(|module| module.to_string()).is_err());
    assert!(rejected.count() > COUNT / 3);
}
