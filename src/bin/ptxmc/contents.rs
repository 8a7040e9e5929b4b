//! The bytes of a file: mapped if it is large, and else read.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;

use memmap2::{Mmap, MmapOptions};

/// Below this many bytes, a copy is cheaper than a mapping.
const LEAST_MAPPED: u64 = 256 << 10;

pub enum Contents {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl Contents {
    pub fn of_file(path: &str) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        // Elsewhere a file that is mapped cannot be replaced, as `fmt --write` does.
        if cfg!(unix) && metadata.is_file() && metadata.len() >= LEAST_MAPPED {
            // SAFETY: the file must not change in place while we run, which llc asks too. Our own
            // output replaces a file by renaming. `docs/figures.md` has the gain.
            #[allow(unsafe_code, reason = "saves copying the input")]
            if let Ok(mapped) = unsafe { MmapOptions::new().populate().map(&file) } {
                return Ok(Self::Mapped(mapped));
            }
        }
        Self::of_stream(&mut file)
    }

    pub fn of_stream(stream: &mut impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        Ok(Self::Read(bytes))
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(mapped) => mapped,
        }
    }
}
