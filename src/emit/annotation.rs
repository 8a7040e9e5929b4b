//! The entries of `!nvvm.annotations` that are not upgraded to attributes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Context, GlobalId, MdId};

/// The keys and values that each global is annotated with.
#[derive(Debug)]
pub(super) struct Annotations(FxHashMap<GlobalId, SmallVec<[(MdId, u64); 2]>>);

impl Annotations {
    pub(super) fn new(cx: &Context) -> Self {
        let mut entries = FxHashMap::<_, SmallVec<_>>::default();
        for &node in cx.named_md("nvvm.annotations") {
            let Some((&Some(subject), pairs)) = cx.md_items(node).split_first() else { continue };
            let Some(global) = cx.md_const(subject).and_then(|c| cx.as_global(c)) else { continue };
            let pairs = pairs.chunks_exact(2).filter_map(|p| Some((p[0]?, cx.md_u64(p[1]?)?)));
            entries.entry(global).or_default().extend(pairs);
        }
        Self(entries)
    }

    /// Whether `global` has `key` with `value`: 1 for a variable, a parameter's index for a kernel.
    pub(super) fn has(&self, cx: &Context, global: GlobalId, key: &str, value: u64) -> bool {
        let mut entries = self.0.get(&global).into_iter().flatten();
        entries.any(|entry| entry.1 == value && cx.md_string(entry.0) == Some(key))
    }
}
