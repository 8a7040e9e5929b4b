//! Runs compiled code on the PTX interpreter. `docs/execution.md` describes the fixtures.
#![cfg(feature = "codegen")]

mod support;

use std::fs;
use std::path::Path;

use ptxmc::ptx::Module;
use support::interpreter::{Machine, Result, from_bytes};
use support::program::Program;

const FLAGS: [&str; 4] = [
    "-O0 -mcpu=sm_80 -mattr=+ptx71",
    "-O2 -mcpu=sm_90",
    "-O2 -mcpu=sm_52 -mattr=+ptx71",
    "-O0 -mcpu=sm_100",
];

const PROGRAMS: u64 = 60;

#[test]
fn generated_programs_give_their_results() {
    for (seed, flags) in (0..PROGRAMS).zip(FLAGS.iter().cycle()) {
        let program = Program::generate(seed);
        let outcome =
            support::compile(&program.ir, flags).and_then(|ptx| support::verify(&program, &ptx));
        outcome.unwrap_or_else(|error| panic!("seed {seed}, {flags}: {error}"));
    }
}

fn number(text: &str) -> u128 {
    match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(&digits.replace('_', ""), 16).unwrap(),
        None => text.parse::<i128>().unwrap().cast_unsigned(),
    }
}

/// Runs `name(1, 0x2, out)`, and gives what it returns or, with `out`, what it wrote there.
fn call(module: &Module, call: &str) -> Result<u128> {
    let mut machine = Machine::new(module)?;
    let out = machine.buffer(&[0; 16])?;
    let words: Vec<_> = call.split(['(', ',', ' ', ')']).filter(|word| !word.is_empty()).collect();
    let argument = |&word: &&str| if word == "out" { out.into() } else { number(word) };
    let result = machine.call(words[0], &words[1..].iter().map(argument).collect::<Vec<_>>())?;
    Ok(from_bytes(if words.contains(&"out") { machine.read(out, 16)? } else { &result }))
}

#[test]
fn fixtures_give_their_known_values() {
    let (mut failures, mut count) = (Vec::new(), 0);
    for entry in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/execute")).unwrap()
    {
        let path = entry.unwrap().path();
        let source = fs::read_to_string(&path).unwrap();
        for flags in FLAGS {
            let own = source.lines().find_map(|line| line.strip_prefix("; FLAGS: "));
            let module = support::compile(&source, &format!("{flags} {}", own.unwrap_or_default()));
            for line in source.lines().filter_map(|line| line.strip_prefix("; CALL: ")) {
                let (text, expected) = line.split_once(" = ").unwrap();
                let result =
                    module.as_ref().map_err(String::clone).and_then(|module| call(module, text));
                if result != Ok(number(expected)) {
                    failures
                        .push(format!("{}, {flags}: {line}, but got {result:x?}", path.display()));
                }
                count += 1;
            }
        }
    }
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_interpreter_refuses_what_a_gpu_would_get_wrong() {
    for (body, expected) in [
        ("ld.global.b32 %r, [%rd+2];", "misaligned"),
        ("ld.global.b32 %r, [%rd+16];", "out of bounds"),
        ("ld.shared.b32 %r, [%rd];", "out of bounds"),
        ("ld.param.b32 %r, [p+8];", "outside its variable"),
        ("sin.approx.f32 %r, %r;", "not interpreted"),
    ] {
        let module =
            Module::read(format!(".entry k(.param .b64 p) {{ ld.param.b64 %rd, [p]; {body} }}"));
        let error = call(&module.unwrap(), "k(out)").unwrap_err();
        assert!(error.contains(expected), "{body}: {error}");
    }
}

/// Launches a kernel of the example frontend on arrays of floats and a length. Gives the last array.
fn launch_example(
    name: &str,
    shape: [[u32; 3]; 2],
    arrays: &[&[f32]],
    length: usize,
) -> [Vec<f32>; 2] {
    let path = format!("{}/fixtures/compile/examples/{name}.ll", env!("CARGO_MANIFEST_DIR"));
    ["-O0 -mcpu=sm_80", "-O2 -mcpu=sm_80"].map(|flags| {
        let module = support::compile(&fs::read_to_string(&path).unwrap(), flags).unwrap();
        let mut machine = Machine::new(&module).unwrap();
        let bytes =
            |array: &[f32]| array.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let addresses: Vec<_> =
            arrays.iter().map(|array| machine.buffer(&bytes(array)).unwrap()).collect();
        let arguments: Vec<_> =
            addresses.iter().map(|&address| address.into()).chain([length as u128]).collect();
        machine.launch(name, shape[0], shape[1], &arguments).unwrap();
        let last = arrays.len() - 1;
        let output = machine.read(addresses[last], size_of_val(arrays[last])).unwrap();
        output.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    })
}

#[test]
fn the_example_frontends_kernels_give_their_values() {
    // Small integers, so that every sum is exact in any order.
    const N: usize = 10;
    let numbers = |period: usize| (0..N * N).map(|i| (i % period) as f32 - 3.0).collect::<Vec<_>>();
    let (a, b, zeros) = (numbers(7), numbers(13), [0.0; N * N]);
    let check = |results: [Vec<f32>; 2], expected: Vec<f32>| {
        assert_eq!(results, [expected.clone(), expected])
    };

    let sums = launch_example("add", [[4, 1, 1], [32, 1, 1]], &[&a, &b, &zeros], N * N);
    check(sums, a.iter().zip(&b).map(|(a, b)| a + b).collect());

    let totals = launch_example("reduce", [[2, 1, 1], [16, 1, 1]], &[&b, &zeros[..2]], N * N);
    check(
        totals,
        (0..2).map(|block| b.chunks(16).skip(block).step_by(2).flatten().sum()).collect(),
    );

    let product = launch_example("matmul", [[2, 2, 1], [8, 8, 1]], &[&a, &b, &zeros], N);
    let entry = |i: usize| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum();
    check(product, (0..N * N).map(entry).collect());
}
