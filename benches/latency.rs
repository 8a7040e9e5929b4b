//! Times the builder example's kernel from nothing to PTX, in microseconds, at the level given as
//! `0` to `3`. With `ir`, prints the kernel. `cargo xtask latency` sets the result beside LLVM's.

#[path = "../examples/builder/kernel.rs"]
mod kernel;

use std::hint::black_box;
use std::time::{Duration, Instant};

use ptxmc::Options;

const ROUNDS: usize = 200;

fn main() -> ptxmc::Result<()> {
    let argument = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let level = argument.as_deref().unwrap_or("2");
    if level == "ir" {
        print!("{}", kernel::build()?);
        return Ok(());
    }
    let options = Options::from_flags([&format!("-O{level}"), "-mcpu=sm_80"])?;
    let mut fastest = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        black_box(ptxmc::compile(kernel::build()?, &options)?);
        fastest = fastest.min(start.elapsed());
    }
    println!("{:.1}", fastest.as_secs_f64() * 1e6);
    Ok(())
}
