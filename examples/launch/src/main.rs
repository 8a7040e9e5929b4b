//! Compiles the builder example's dot product for the GPU at hand, and runs it with cudarc.
//!
//! It builds without CUDA; the driver is looked for when it runs.

#[path = "../../builder/kernel.rs"]
mod kernel;

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, sys};
use ptxmc::Options;

const LEN: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: this only loads the driver's library, as any use of CUDA does.
    if !unsafe { sys::is_culib_present() } {
        return Err("no CUDA driver is installed, so there is no GPU to run on".into());
    }
    let context = CudaContext::new(0).map_err(|error| format!("no GPU can be used: {error}"))?;
    let (major, minor) = context.compute_capability()?;
    let options =
        Options::from_flags(["-O0", "-mattr=+ptx88", &format!("-mcpu=sm_{major}{minor}")])?;
    let ptx = ptxmc::compile(kernel::build()?, &options)?.ptx().to_string();
    let dot = context.load_module(ptx.into())?.load_function("dot")?;

    let stream = context.default_stream();
    let (x, y) = (stream.clone_htod(&[2.0_f32; LEN])?, stream.clone_htod(&[3.0_f32; LEN])?);
    let (len, mut result) = (LEN as i32, stream.alloc_zeros::<f32>(1)?);
    let config = LaunchConfig { grid_dim: (2, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the arguments are the kernel's, and both arrays hold `len` floats.
    unsafe {
        stream.launch_builder(&dot).arg(&x).arg(&y).arg(&len).arg(&mut result).launch(config)
    }?;
    println!("{}, and {} is expected", stream.clone_dtoh(&result)?[0], 6 * LEN);
    Ok(())
}
