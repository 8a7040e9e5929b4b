//! Finds which definition of one variable reaches the start of each block, and where several meet.
//!
//! Both the repair of SSA form and the values of live ranges need this. Merges are first placed
//! wherever values disagree, and then dropped where they turn out to merge a single value.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Block, MachineFunction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reaching<V> {
    Value(V),
    /// Different values meet at the start of this block, or none reaches it at all.
    Merge(Block),
}

/// What reaches the start of each of `open`.
///
/// `at_end` gives the value at the end of a predecessor that has its own. Every other predecessor
/// is among `open`, and passes on what reaches it. Blocks in forward order take the fewest rounds.
pub(super) fn solve<V: Copy + Eq>(
    mf: &MachineFunction,
    open: &[Block],
    at_end: impl Fn(Block) -> Option<V>,
) -> FxHashMap<Block, Reaching<V>> {
    let mut at_start = FxHashMap::with_capacity_and_hasher(open.len(), FxBuildHasher);
    // `None` if no value is known yet, `Some(Merge(block))` if they disagree.
    let meet = |at_start: &FxHashMap<Block, Reaching<V>>, block: Block| {
        let own = Reaching::Merge(block);
        let leaving =
            |&p: &Block| at_end(p).map(Reaching::Value).or_else(|| at_start.get(&p).copied());
        let mut values = mf[block].predecessors().iter().filter_map(leaving).filter(|&v| v != own);
        let first = values.next()?;
        Some(if values.all(|value| value == first) { first } else { own })
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in open {
            let old = at_start.get(&block).copied();
            let is_entry = mf[block].predecessors().is_empty();
            let new = if is_entry { Some(Reaching::Merge(block)) } else { meet(&at_start, block) };
            if let Some(new) =
                new.filter(|&new| old != Some(new) && old != Some(Reaching::Merge(block)))
            {
                at_start.insert(block, new);
                changed = true;
            }
        }
    }
    for &block in open {
        at_start.entry(block).or_insert(Reaching::Merge(block));
    }
    changed = true;
    while std::mem::take(&mut changed) {
        for &block in open {
            let own = Reaching::Merge(block);
            if at_start[&block] == own
                && let Some(single) = meet(&at_start, block).filter(|&value| value != own)
            {
                at_start
                    .values_mut()
                    .filter(|value| **value == own)
                    .for_each(|value| *value = single);
                changed = true;
            }
        }
    }
    at_start
}
