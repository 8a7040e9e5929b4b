//! The entries of `!nvvm.annotations` that are not upgraded to attributes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Context, GlobalId, MdId};

/// What a kernel's parameter is a handle of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ImageKind {
    Sampler,
    Texture,
    Surface,
}

impl ImageKind {
    pub(super) fn type_name(self) -> &'static str {
        match self {
            Self::Sampler => "samplerref",
            Self::Texture => "texref",
            Self::Surface => "surfref",
        }
    }
}

/// The keys and values that each global is annotated with.
#[derive(Debug)]
pub(crate) struct Annotations(FxHashMap<GlobalId, SmallVec<[(MdId, u64); 2]>>);

impl Annotations {
    pub(crate) fn new(cx: &Context) -> Self {
        let mut entries = FxHashMap::<_, SmallVec<_>>::default();
        for &node in cx.named_md("nvvm.annotations") {
            let Some((&Some(subject), pairs)) = cx.md_items(node).split_first() else { continue };
            let Some(global) = cx.md_const(subject).and_then(|c| cx.as_global(c)) else { continue };
            let pairs = pairs.chunks_exact(2).filter_map(|p| Some((p[0]?, cx.md_u64(p[1]?)?)));
            entries.entry(global).or_default().extend(pairs);
        }
        Self(entries)
    }

    pub(crate) fn image(&self, cx: &Context, kernel: GlobalId, index: usize) -> Option<ImageKind> {
        use ImageKind::{Sampler, Surface, Texture};
        let keys = [
            ("sampler", Sampler),
            ("rdoimage", Texture),
            ("rdwrimage", Surface),
            ("wroimage", Surface),
        ];
        self.0.contains_key(&kernel).then_some(())?;
        keys.into_iter().find(|(key, _)| self.has(cx, kernel, key, index as u64)).map(|row| row.1)
    }

    /// Whether `global` has `key` with `value`: 1 for a variable, a parameter's index for a kernel.
    pub(super) fn has(&self, cx: &Context, global: GlobalId, key: &str, value: u64) -> bool {
        let mut entries = self.0.get(&global).into_iter().flatten();
        entries.any(|entry| entry.1 == value && cx.md_string(entry.0) == Some(key))
    }
}
