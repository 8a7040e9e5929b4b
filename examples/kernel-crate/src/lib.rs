//! Kernels that use a dependency, checked indexing and 128-bit division.
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x, trap};
use core::slice;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { trap() }
}

fn thread() -> usize {
    unsafe { (_block_idx_x() * _block_dim_x() + _thread_idx_x()) as usize }
}

/// `out[i] = sin(angles[order[i]])`; an index out of bounds stops the kernel.
///
/// # Safety
///
/// Each pointer must be to `len` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn gather_sines(
    angles: *const f32,
    order: *const u32,
    out: *mut f32,
    len: usize,
) {
    let (angles, order) =
        unsafe { (slice::from_raw_parts(angles, len), slice::from_raw_parts(order, len)) };
    let i = thread();
    if let Some(&index) = order.get(i) {
        unsafe { out.add(i).write(libm::sinf(angles[index as usize])) };
    }
}

/// `values[i] = values[i] * numerator / denominator`, without overflow in between.
///
/// # Safety
///
/// `values` must point to `len` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn rescale(
    values: *mut u64,
    len: usize,
    numerator: u64,
    denominator: u64,
) {
    let i = thread();
    if i < len {
        let value = unsafe { &mut *values.add(i) };
        *value = (u128::from(*value) * u128::from(numerator) / u128::from(denominator)) as u64;
    }
}
