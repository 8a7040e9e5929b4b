//! The code of the blocks that were lowered so far, by what they look like.
//!
//! Inlining and monomorphization repeat themselves: most blocks of a crate are like an earlier one.
//! A block with a known [`Outline`] skips selection altogether. One that has no outline skips every
//! stage after the builder if its graph has a known [`Shape`]. Either gets a copy of the earlier
//! block's instructions with its own names in them. The output is the same in each case.

mod code;
mod table;

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use rustc_hash::FxBuildHasher;

use self::code::{Code, Mark, Palette};
use self::table::Table;
use super::build::{Builder, LiveOut, Outline};
use super::{Env, Shape};
use crate::ir::BlockId;
use crate::machine::VReg;
use crate::threads::lock;

/// What the threads that compile a module have in common. Each asks its own tables first.
#[derive(Default)]
pub(crate) struct SharedMemo {
    envs: Mutex<Vec<Env>>,
    by_outline: Mutex<Table>,
    by_shape: Mutex<Table>,
}

#[derive(Default)]
pub(super) struct Memo {
    shared: Option<Arc<SharedMemo>>,
    envs: Vec<Env>,
    /// The place among these `envs`, or the shared ones, of the current function's.
    env: u32,
    by_outline: Table,
    by_shape: Table,
    palette: Palette,
    /// Of the current block.
    outline: Outline,
    shape: Shape,
    miss: Option<Miss>,
}

/// A block that is being lowered, and whose code is to be kept.
struct Miss {
    has_outline: bool,
    hash: u64,
    mark: Mark,
}

impl Memo {
    pub(super) fn new(shared: Option<Arc<SharedMemo>>) -> Self {
        Self { shared, ..Self::default() }
    }

    pub(super) fn start_function(&mut self, env: Env) {
        let mut shared = self.shared.as_ref().map(|shared| lock(&shared.envs));
        let envs = shared.as_deref_mut().unwrap_or(&mut self.envs);
        let known = envs.iter().position(|other| *other == env);
        self.env = known.unwrap_or(envs.len()) as u32;
        envs.extend(known.is_none().then_some(env));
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
        let all = self.shared.as_ref().map(|all| &all.by_outline);
        let code = self.by_outline.find(hash, &self.outline.words, all);
        let Some(code) = code.filter(|_| !is_checked) else {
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
        let all = self.shared.as_ref().map(|all| &all.by_shape);
        let code = self.by_shape.find(hash, &self.shape.words, all);
        let Some(code) = code else {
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
            && let Some(known) = table.find(hash, key, None)
        {
            let code = Code::of_block(builder, &mark, names, live_out);
            assert_eq!(code.as_ref(), Some(known), "blocks of one outline have different code");
        } else if table.has_room()
            && let Some(code) = Code::of_block(builder, &mark, names, live_out)
        {
            let shared = self.shared.as_deref();
            let all = shared.map(|all| if has_outline { &all.by_outline } else { &all.by_shape });
            table.insert(hash, key, code, all);
        }
    }
}
