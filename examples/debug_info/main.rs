//! Builds a kernel with full debug info, or with `--lines` only its lines, and prints its PTX.
//!
//! ```sh
//! cargo run --example debug_info -- --lines | ptxas -arch sm_80 -lineinfo - -o norm.cubin
//! nvdisasm --print-line-info norm.cubin
//! ```

mod kernel;

use ptxmc::Options;
use ptxmc::ir::builder::DebugLevel;

fn main() -> ptxmc::Result<()> {
    let lines_only = std::env::args().any(|argument| argument == "--lines");
    let module = kernel::build(if lines_only { DebugLevel::Lines } else { DebugLevel::Full })?;
    print!("{}", ptxmc::compile(module, &Options::from_flags(["-O2", "-mcpu=sm_80"])?)?.ptx());
    Ok(())
}
