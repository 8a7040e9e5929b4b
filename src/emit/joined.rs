//! Joins the texts of functions, and fills in the numbers that llc counts through a module.

use crate::ir::GlobalId;
use crate::ptx::Writer;

/// The things that llc numbers through a whole module.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counter {
    CallSite,
    /// `${:uid}` in inline assembly.
    AsmId,
}

/// How many there are of each [`Counter`].
type Counters = [u32; 2];

/// A function that lacks only the numbers that depend on the functions before it.
#[derive(Debug, Default)]
pub(crate) struct FunctionText {
    pub(super) text: String,
    /// Where a number goes, in ascending order, and its value within this function.
    pub(super) holes: Vec<(usize, Counter, u32)>,
    pub(super) counts: Counters,
    /// The functions that the code mentions.
    pub(super) callees: Vec<GlobalId>,
}

/// The finished text of the first functions of a module.
#[derive(Debug, Default)]
pub(crate) struct Joined {
    pub(super) out: Writer,
    counts: Counters,
    /// Each function that is mentioned, with the position of the one that mentions it.
    pub(super) callees: Vec<(GlobalId, usize)>,
    len: usize,
}

impl Joined {
    /// With room for the text of this many IR instructions, since growing would move all of it.
    pub(crate) fn for_insts(count: usize) -> Self {
        const BYTES_PER_INST: usize = 128;
        let mut joined = Self::default();
        // Where there is not that much room, it may not be needed either.
        let _ = joined.out.buffer().try_reserve(count.saturating_mul(BYTES_PER_INST));
        joined
    }

    /// How many functions are in.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Takes in a function, and leaves its buffers empty.
    pub(crate) fn drain(&mut self, function: &mut FunctionText) {
        let mut copied = 0;
        for (position, counter, number) in function.holes.drain(..) {
            self.out.push(&function.text[copied..position]);
            self.out.uint((self.counts[counter as usize] + number).into());
            copied = position;
        }
        self.out.push(&function.text[copied..]);
        function.text.clear();
        for (total, count) in self.counts.iter_mut().zip(std::mem::take(&mut function.counts)) {
            *total += count;
        }
        self.callees.extend(function.callees.drain(..).map(|callee| (callee, self.len)));
        self.len += 1;
    }
}
