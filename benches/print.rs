//! Times the printer on the instructions of a PTX file, or without one on those of an example.
//! `cargo xtask printer-bench FILE` sets the result beside LLVM's.

use std::hint::black_box;
use std::time::Instant;

use ptxmc::mc::Tables;

const ROUNDS: usize = 30;

fn main() -> std::io::Result<()> {
    let source = match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(path) => std::fs::read_to_string(path)?,
        None => include_str!("../examples/mc_kernel/saxpy.ptx").repeat(1000),
    };
    let matches = Tables::default().match_all(&source);
    let insts: Vec<_> = matches.filter_map(|(_, inst)| inst.ok()).collect();
    let mut text = String::new();
    let run = |_| {
        text.clear();
        let start = Instant::now();
        black_box(&insts).iter().for_each(|inst| inst.print(&mut text));
        black_box(&text);
        start.elapsed()
    };
    let fastest = (0..ROUNDS).map(run).min().unwrap_or_default();
    println!("{:.2} ns an instruction", fastest.as_secs_f64() * 1e9 / insts.len() as f64);
    Ok(())
}
