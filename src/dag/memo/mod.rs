//! The code of the blocks that were lowered so far, by what they look like.
//!
//! Inlining and monomorphization repeat themselves: most blocks of a crate are like an earlier one.
//! A block with a known [`Outline`] skips selection altogether. One that has no outline skips every
//! stage after the builder if its graph has a known [`Shape`]. Either gets a copy of the earlier
//! block's instructions with its own names in them. The output is the same in each case.

mod code;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use self::code::{Code, Mark, Palette};
use super::build::{Builder, LiveOut, Outline};
use super::{Env, Shape, Words};
use crate::ir::BlockId;
use crate::machine::VReg;

/// Past this many words of keys in a table, about 64 MiB in all, it takes in no more blocks.
const MAX_WORDS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Memo {
    envs: Vec<Env>,
    /// The place in `envs` of the current function's.
    env: u32,
    by_outline: Table,
    by_shape: Table,
    palette: Palette,
    /// Of the current block.
    outline: Outline,
    shape: Shape,
    miss: Option<Miss>,
}

/// Code by its key.
#[derive(Default)]
struct Table {
    /// The hash of a key, and the place of its entry.
    slots: HashTable<(u64, usize)>,
    entries: Vec<(Box<[u32]>, Code)>,
    words: usize,
}

impl Table {
    fn find(&self, hash: u64, key: &Words) -> Option<&Code> {
        let is_same = |slot: &(u64, usize)| slot.0 == hash && *self.entries[slot.1].0 == key.0;
        self.slots.find(hash, is_same).map(|slot| &self.entries[slot.1].1)
    }

    fn insert(&mut self, hash: u64, key: &Words, code: Code) {
        self.words += key.0.len();
        self.slots.insert_unique(hash, (hash, self.entries.len()), |slot| slot.0);
        self.entries.push((key.0.as_slice().into(), code));
    }
}

/// A block that is being lowered, and whose code is to be kept.
struct Miss {
    has_outline: bool,
    hash: u64,
    mark: Mark,
}

impl Memo {
    pub(super) fn start_function(&mut self, env: Env) {
        let known = self.envs.iter().position(|other| *other == env);
        self.env = known.unwrap_or(self.envs.len()) as u32;
        self.envs.extend(known.is_none().then_some(env));
        self.miss = None;
    }

    /// Gives the block that was just entered the code of an earlier one with its outline, if there
    /// is one.
    pub(super) fn copy_by_outline(&mut self, builder: &mut Builder, block: BlockId) -> bool {
        if builder.outline(block, self.env, &mut self.outline).is_none() {
            return false;
        }
        let hash = FxBuildHasher.hash_one(&self.outline.words.0);
        // Tests lower half of the known blocks all the same, and compare.
        let is_checked = cfg!(debug_assertions) && builder.machine.inst_count().is_multiple_of(2);
        let Some(code) = self.by_outline.find(hash, &self.outline.words).filter(|_| !is_checked)
        else {
            self.miss = Some(Miss { has_outline: true, hash, mark: Mark::new(builder) });
            return false;
        };
        builder.pass_over(block, code.calls);
        code.copy(&self.outline.names, &mut self.palette, builder);
        true
    }

    /// Gives the block that was just built the code of an earlier one with its shape, if there is
    /// one. A block whose outline is new seldom has a known shape, so that is not tried.
    pub(super) fn copy_by_shape(&mut self, builder: &mut Builder, is_loop: bool) -> bool {
        let context = self.env << 1 | u32::from(is_loop);
        if self.miss.is_some() || self.shape.take(builder.dag, context).is_none() {
            return false;
        }
        let hash = FxBuildHasher.hash_one(&self.shape.words.0);
        let Some(code) = self.by_shape.find(hash, &self.shape.words) else {
            self.miss = Some(Miss { has_outline: false, hash, mark: Mark::new(builder) });
            return false;
        };
        code.copy(&self.shape.names, &mut self.palette, builder);
        true
    }

    /// Takes in the code that the block has got, and what it showed about registers.
    pub(super) fn remember(&mut self, builder: &Builder, live_out: &[(VReg, LiveOut)]) {
        let Some(Miss { has_outline, hash, mark }) = self.miss.take() else { return };
        let (table, key, names) = match has_outline {
            true => (&mut self.by_outline, &self.outline.words, &mut self.outline.names),
            false => (&mut self.by_shape, &self.shape.words, &mut self.shape.names),
        };
        if cfg!(debug_assertions)
            && let Some(known) = table.find(hash, key)
        {
            let code = Code::of_block(builder, &mark, names, live_out);
            assert_eq!(code.as_ref(), Some(known), "blocks of one outline have different code");
        } else if table.words < MAX_WORDS
            && let Some(code) = Code::of_block(builder, &mark, names, live_out)
        {
            table.insert(hash, key, code);
        }
    }
}
