//! The source of `saxpy.ll`, which a nightly rustc with the nvptx64 target makes with
//!
//! ```sh
//! rustc --edition 2024 --crate-type lib --target nvptx64-nvidia-cuda -C target-cpu=sm_80 -O \
//!     --emit llvm-ir saxpy.rs
//! ```
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

/// `y[i] = a * x[i] + y[i]`
///
/// # Safety
///
/// `x` and `y` must each point to `len` floats.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn saxpy(a: f32, x: *const f32, y: *mut f32, len: u32) {
    unsafe {
        let i = _block_idx_x() * _block_dim_x() + _thread_idx_x();
        if i < len {
            *y.add(i as usize) += a * *x.add(i as usize);
        }
    }
}
