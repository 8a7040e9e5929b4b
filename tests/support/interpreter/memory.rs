//! The state spaces. Each is a window of the generic address space, so that using an address in
//! the wrong space is caught, as are accesses that are misaligned or out of bounds.

use ptxmc::ptx::Space;

use super::Result;

/// What memory and registers hold before they are written.
pub const JUNK: u8 = 0xa5;

const WINDOW: u64 = 1 << 32;

/// Keeps address zero from being valid.
const RESERVED: usize = 16;

const LIMIT: u64 = 1 << 26;

pub struct Memory {
    regions: [Vec<u8>; 4],
}

/// Parameters live on the stack, as they do on a GPU once their address is taken.
fn region(space: Space) -> usize {
    match space {
        Space::Local | Space::Param => 1,
        Space::Shared => 2,
        Space::Const => 3,
        _ => 0,
    }
}

/// The generic address of the start of a space.
pub fn window(space: Space) -> u64 {
    region(space) as u64 * WINDOW
}

impl Memory {
    pub fn new() -> Self {
        Self { regions: std::array::from_fn(|_| vec![JUNK; RESERVED]) }
    }

    /// A new address in `space` that is aligned as asked, and no better.
    pub fn allocate(&mut self, space: Space, size: u64, align: u64) -> Result<u64> {
        let bytes = &mut self.regions[region(space)];
        let start = (bytes.len() as u64).next_multiple_of(2 * align) + align;
        let end = start.checked_add(size).filter(|&end| end < LIMIT).ok_or("out of memory")?;
        bytes.resize(end as usize, JUNK);
        Ok(start)
    }

    pub fn stack_top(&self) -> u64 {
        self.regions[region(Space::Local)].len() as u64
    }

    pub fn unwind(&mut self, top: u64) {
        self.regions[region(Space::Local)].truncate(top as usize);
    }

    /// The bytes at an address in a space, or at a generic address.
    pub fn bytes(&mut self, space: Option<Space>, address: u64, size: usize) -> Result<&mut [u8]> {
        let (index, start) = match space {
            Some(space) => (region(space), address as usize),
            None => ((address / WINDOW) as usize, (address % WINDOW) as usize),
        };
        let bytes = self.regions.get_mut(index).filter(|_| start >= RESERVED);
        let bytes = bytes.and_then(|bytes| bytes.get_mut(start..)?.get_mut(..size));
        bytes.ok_or_else(|| format!("{size} bytes at {address:#x} are out of bounds"))
    }

    /// As [`Self::bytes`], for one access by an instruction.
    pub fn access(&mut self, space: Option<Space>, address: u64, size: usize) -> Result<&mut [u8]> {
        if !address.is_multiple_of(size as u64) {
            return Err(format!("{size} bytes at {address:#x} are misaligned"));
        }
        self.bytes(space, address, size)
    }
}
