//! Builds a kernel with the Rust builder and prints its PTX, or with `--ir` its LLVM IR.
//!
//! ```sh
//! cargo run --example builder
//! cargo run --example builder -- --ir | llc-22 -O0 -mcpu=sm_80    # the same bytes
//! ```

mod kernel;

use ptxmc::Options;

fn main() -> ptxmc::Result<()> {
    let module = kernel::build()?;
    if std::env::args().any(|argument| argument == "--ir") {
        print!("{module}");
    } else {
        let options = Options::from_flags(["-O0", "-mcpu=sm_80"])?;
        print!("{}", ptxmc::compile(module, &options)?.ptx());
    }
    Ok(())
}
