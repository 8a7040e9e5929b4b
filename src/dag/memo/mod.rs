//! The code of the blocks that were lowered so far, by what they look like.
//!
//! Inlining and monomorphization repeat themselves: most blocks of a crate are like an earlier one.
//! A block with a known [`Outline`] skips selection altogether, and one whose graph has a known
//! [`Shape`] skips every stage after the builder. Either gets a copy of the earlier block's
//! instructions with its own names in them. The output is the same in each case.

mod code;

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use self::code::{Code, Mark, Pool};
use super::build::{Builder, LiveOut, Outline};
use super::{Env, Names, Shape, Words};
use crate::entity::EntityVec;
use crate::ir::{BlockId, Func};
use crate::machine::VReg;

/// Past this many words of keys, about 64 MiB in all, no more blocks are taken in.
const MAX_WORDS: usize = 1 << 22;

entity!(struct CodeId, "code");

#[derive(Default)]
pub(super) struct Memo {
    envs: Vec<Env>,
    /// The place in `envs` of the current function's.
    env: u32,
    pool: Pool,
    codes: EntityVec<CodeId, Code>,
    shapes: Table<CodeId>,
    outlines: Table<Shortcut>,
    /// Where each name of a shape is found among those of an outline.
    places: Vec<u16>,
    /// Of the current block.
    shape: Shape,
    outline: Outline,
    /// The hash of the outline, if it is new.
    new_outline: Option<u64>,
    /// What the outline led to, where the graph is built all the same to check that.
    expected: Option<(CodeId, Names)>,
}

/// The way from an outline to the code of its shape.
#[derive(Clone, Copy)]
struct Shortcut {
    code: CodeId,
    first_place: u32,
    /// How many entities, origins and pointers the shape has.
    counts: [u16; 3],
    calls: u16,
}

/// Values by their keys.
struct Table<T> {
    words: Vec<u32>,
    slots: HashTable<(u64, Range<u32>, T)>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { words: Vec::new(), slots: HashTable::new() }
    }
}

impl<T: Copy> Table<T> {
    /// Fails with the hash of the key.
    fn find(&self, key: &Words) -> Result<T, u64> {
        let hash = FxBuildHasher.hash_one(&key.0);
        let is_same = |slot: &(_, _, _)| slot.0 == hash && self.words[wide(&slot.1)] == key.0;
        self.slots.find(hash, is_same).map(|slot| slot.2).ok_or(hash)
    }

    fn is_full(&self) -> bool {
        self.words.len() >= MAX_WORDS
    }

    fn insert(&mut self, hash: u64, key: &Words, value: T) {
        let words = append(&mut self.words, key.0.iter().copied());
        self.slots.insert_unique(hash, (hash, words, value), |slot| slot.0);
    }
}

/// A graph that the memo does not know.
pub(super) struct Miss {
    hash: u64,
    mark: Mark,
}

pub(super) enum Lookup {
    /// The block has its instructions.
    Copied,
    Unknown(Miss),
    Unsuitable,
}

fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<u32> {
    let start = pool.len() as u32;
    pool.extend(items);
    start..pool.len() as u32
}

impl Memo {
    pub(super) fn start_function(&mut self, env: Env) {
        let known = self.envs.iter().position(|other| *other == env);
        self.env = known.unwrap_or(self.envs.len()) as u32;
        self.envs.extend(known.is_none().then_some(env));
        (self.new_outline, self.expected) = (None, None);
    }

    /// Gives the block that was just entered the code of an earlier one with its outline, if there
    /// is one.
    pub(super) fn copy_by_outline(&mut self, builder: &mut Builder, block: BlockId) -> bool {
        self.new_outline = None;
        if builder.outline(block, self.env, &mut self.outline).is_none() {
            return false;
        }
        let found = self.outlines.find(&self.outline.words);
        self.new_outline = found.err();
        let Ok(shortcut) = found else { return false };
        self.find_names(shortcut, builder);
        // Tests take each of the two ways half of the time.
        if cfg!(debug_assertions) && builder.machine.inst_count().is_multiple_of(2) {
            self.expected = Some((shortcut.code, std::mem::take(&mut self.shape.names)));
            return false;
        }
        builder.pass_over(block, shortcut.calls.into());
        self.pool.copy(&self.codes[shortcut.code], &mut self.shape.names, builder);
        true
    }

    /// Works out the names that the block's shape would have.
    fn find_names(&mut self, shortcut: Shortcut, builder: &Builder) {
        let (from, to) = (&self.outline.names, &mut self.shape.names);
        let [entities, origins, pointers] = shortcut.counts.map(usize::from);
        let (entities, rest) = self.places[shortcut.first_place as usize..].split_at(entities);
        let (origins, rest) = rest.split_at(origins);
        to.reset(builder.machine.call_site_count());
        to.entities.extend(entities.iter().map(|&place| from.entities[usize::from(place)]));
        to.origins.extend(origins.iter().map(|&place| from.origins[usize::from(place)]));
        to.pointers.extend(
            rest[..2 * pointers].chunks_exact(2).map(|place| {
                builder.f.operand(from.origins[usize::from(place[0])], place[1].into())
            }),
        );
    }

    /// Gives the block that was just built the code of an earlier one, if there is one like it.
    pub(super) fn look_up(&mut self, builder: &mut Builder, is_loop: bool) -> Lookup {
        let expected = self.expected.take();
        let taken = self.shape.take(builder.dag, self.env << 1 | u32::from(is_loop));
        let found = taken.map(|()| self.shapes.find(&self.shape.words));
        if let Some((code, names)) = expected {
            assert!(found == Some(Ok(code)), "blocks of one outline have different shapes");
            assert_eq!(names.entities, self.shape.names.entities);
            assert_eq!(names.origins, self.shape.names.origins);
            assert_eq!(names.pointers, self.shape.names.pointers);
        }
        match found {
            Some(Ok(code)) => {
                self.add_shortcut(code, builder);
                self.pool.copy(&self.codes[code], &mut self.shape.names, builder);
                Lookup::Copied
            }
            Some(Err(hash)) if !self.shapes.is_full() => {
                Lookup::Unknown(Miss { hash, mark: Mark::new(builder) })
            }
            _ => Lookup::Unsuitable,
        }
    }

    /// Takes in the code that the block of `miss` has got, and what it showed about registers.
    pub(super) fn remember(&mut self, miss: Miss, builder: &Builder, live_out: &[(VReg, LiveOut)]) {
        if let Some(code) = self.pool.add(&miss.mark, &mut self.shape.names, builder, live_out) {
            let code = self.codes.push(code);
            self.shapes.insert(miss.hash, &self.shape.words, code);
            self.add_shortcut(code, builder);
        }
    }

    fn add_shortcut(&mut self, code: CodeId, builder: &Builder) {
        let Some(hash) = self.new_outline.take().filter(|_| !self.outlines.is_full()) else {
            return;
        };
        let (first_place, shape) = (self.places.len(), &self.shape.names);
        if add_places(shape, &self.outline.names, builder.f, &mut self.places).is_none() {
            return self.places.truncate(first_place);
        }
        let shortcut = Shortcut {
            code,
            first_place: first_place as u32,
            counts: <[usize; 3]>::from(shape.counts()).map(|count| count as u16),
            calls: (builder.machine.call_site_count() - builder.dag.first_call_site) as u16,
        };
        self.outlines.insert(hash, &self.outline.words, shortcut);
    }
}

/// The reverse of [`Memo::find_names`]. A pointer has two places: an instruction and an operand.
fn add_places(shape: &Names, outline: &Names, f: Func, places: &mut Vec<u16>) -> Option<()> {
    fn place<T: PartialEq>(item: &T, items: &[T]) -> Option<u16> {
        items.iter().position(|other| other == item)?.try_into().ok()
    }
    for entity in &shape.entities {
        places.push(place(entity, &outline.entities)?);
    }
    for origin in &shape.origins {
        places.push(place(origin, &outline.origins)?);
    }
    for pointer in &shape.pointers {
        let mut users = outline.origins.iter().zip(0..);
        places.extend(users.find_map(|(&inst, at)| Some([at, place(pointer, f.operands(inst))?]))?);
    }
    Some(())
}
