//! How the generated tables refer to their pools: one integer, `start << 10 | length`.
//!
//! Unlike slices, these need no relocation when the program starts.

use std::ops::Range;

/// The indices of a packed run.
#[inline]
pub(crate) const fn run(packed: u32) -> Range<usize> {
    let start = (packed >> 10) as usize;
    start..start + (packed & 0x3ff) as usize
}
