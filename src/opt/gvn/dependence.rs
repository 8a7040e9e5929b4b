//! The last instruction that matters to a load, in its block or on each path that leads there.
//!
//! Answers are remembered as LLVM remembers them, even where a new search would get further, because that decides
//! which loads stay. LLVM: `MemoryDependenceResults`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Gvn;
use super::addresses::Address;
use crate::entity::EntityVec;
use crate::ir::{Attachments, BlockId, Func, InstId, Intrinsic, MdId, Op, Ordering, Value};
use crate::opt::analysis::{
    AliasResult, Aliases, Location, ModRef, is_allocation, underlying_object,
};

const MAX_INSTS: usize = 100;
const MAX_BLOCKS: usize = 200;
const MAX_ANSWERS: usize = 100;
const MAX_TRANSLATIONS: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependence {
    /// An access to the same address, or what makes the memory or the address.
    Exact(InstId),
    /// Something that may write there, or a load that holds the bytes from this one on.
    Partial(InstId, Option<u64>),
    /// The block has nothing.
    Transparent,
    Unknown,
}

/// What one block says of a load, whose address it knows as `pointer`.
#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub(super) block: BlockId,
    pub(super) dependence: Dependence,
    pub(super) pointer: Option<Value>,
}

type Tags = [Option<MdId>; 3];

/// The answers for loads of one size and with the same alias tags from one pointer.
struct ByBlock {
    size: Option<u64>,
    tags: Tags,
    blocks: FxHashMap<BlockId, Dependence>,
}

#[derive(Default)]
pub(super) struct Memo {
    in_own_block: EntityVec<InstId, Option<Dependence>>,
    by_pointer: FxHashMap<Value, ByBlock>,
    /// What followed each instruction when it was erased. A search that ended at it goes on from there.
    heirs: FxHashMap<InstId, InstId>,
}

impl Memo {
    pub(super) fn note_erasure(&mut self, f: Func, inst: InstId) {
        self.heirs.extend(f.next_inst(inst).map(|next| (inst, next)));
    }

    /// `inst`, or if it is erased the nearest instruction after it.
    pub(super) fn survivor(&self, f: Func, inst: InstId) -> Option<InstId> {
        std::iter::successors(Some(inst), |inst| self.heirs.get(inst).copied())
            .find(|&inst| f.parent(inst).is_some())
    }

    pub(super) fn forget_pointer(&mut self, pointer: Value) {
        self.by_pointer.remove(&pointer);
    }
}

/// A search through the blocks above one load.
struct Search {
    load: InstId,
    is_invariant: bool,
    answers: Vec<Answer>,
    /// The pointer that was looked for in each block.
    visited: FxHashMap<BlockId, Option<Value>>,
}

impl Search {
    /// Marks the blocks, and keeps those that are new. Fails without a trace if one was searched for another pointer.
    fn enter<T>(
        &mut self,
        blocks: &mut SmallVec<[(BlockId, T); 4]>,
        pointer: impl Fn(&T) -> Option<Value>,
    ) -> bool {
        let agrees = |(block, own): &(BlockId, T)| {
            self.visited.get(block).is_none_or(|&old| old == pointer(own))
        };
        let is_consistent = blocks.iter().all(agrees);
        blocks.retain(|(block, own)| {
            is_consistent && self.visited.insert(*block, pointer(own)).is_none()
        });
        is_consistent
    }
}

impl Gvn<'_, '_> {
    pub(super) fn aliases(&self) -> Aliases<'_> {
        self.alias.along(self.f.view(), &self.loops.dominance)
    }

    pub(super) fn dependence_in_block(&mut self, load: InstId) -> Dependence {
        let Some(location) = Location::of(self.f.view(), load) else { return Dependence::Unknown };
        let known = *self.memo.in_own_block.grow_to(load);
        let dependence =
            self.refresh(known, load, location, self.f.block_of(load), self.f.prev_inst(load));
        self.memo.in_own_block[load] = Some(dependence);
        dependence
    }

    /// What is `known` if it still stands, and otherwise what a search back from `last` finds.
    fn refresh(
        &self,
        known: Option<Dependence>,
        load: InstId,
        location: Location,
        block: BlockId,
        last: Option<InstId>,
    ) -> Dependence {
        let f = self.f.view();
        let last = match known {
            Some(Dependence::Exact(inst) | Dependence::Partial(inst, _))
                if f.parent(inst).is_none() =>
            {
                self.memo.survivor(f, inst).map_or(last, |heir| f.prev_inst(heir))
            }
            Some(dependence) => return dependence,
            None => last,
        };
        let is_invariant = f.metadata(load, "invariant.load").is_some();
        let earlier = std::iter::successors(last, |&inst| f.prev_inst(inst));
        let found = earlier.zip(1..).find_map(|(inst, count)| match count {
            MAX_INSTS => Some(Dependence::Unknown),
            _ => self.dependence_on(inst, load, location, is_invariant),
        });
        found.unwrap_or(if block == f.entry() {
            Dependence::Unknown
        } else {
            Dependence::Transparent
        })
    }

    /// LLVM: `getSimplePointerDependencyFrom`.
    fn dependence_on(
        &self,
        inst: InstId,
        load: InstId,
        location: Location,
        is_invariant: bool,
    ) -> Option<Dependence> {
        let (f, aliases) = (self.f.view(), self.aliases());
        let (exact, partial) = (Dependence::Exact(inst), Dependence::Partial(inst, None));
        let writes = || aliases.mod_ref(inst, location).contains(ModRef::WRITE);
        let makes_object = || underlying_object(f, location.pointer) == inst.into();
        match f[inst].op {
            Op::Load(access) if access.ordering > Ordering::Monotonic => Some(partial),
            Op::Load(_) => match aliases.alias(Location::of(f, inst)?, location) {
                AliasResult::At(0) => Some(exact),
                AliasResult::At(distance) => {
                    Some(Dependence::Partial(inst, distance.try_into().ok()))
                }
                _ => None,
            },
            Op::Store(_) => match aliases.alias(Location::of(f, inst)?, location) {
                AliasResult::No => None,
                _ if !writes() => None,
                AliasResult::At(0) => Some(exact),
                _ => (!is_invariant && !self.writes_back(inst, load, location)).then_some(partial),
            },
            Op::Alloca { .. } => makes_object().then_some(exact),
            Op::Select => (location.pointer == inst.into()).then_some(exact),
            Op::Call(_) if f.intrinsic(inst) == Some(Intrinsic::LifetimeStart) => {
                aliases.starts_at(f.operand(inst, 0), location).then_some(exact)
            }
            Op::Call(_) if is_allocation(f, inst.into()) && makes_object() => Some(exact),
            Op::Fence { ordering: Ordering::Release, .. } => None,
            _ => (!is_invariant && f.may_write_memory(inst) && writes()).then_some(partial),
        }
    }

    /// Whether `store` either misses `location` or writes what is there already. LLVM: `canSkipClobberingStore`.
    fn writes_back(&self, store: InstId, load: InstId, location: Location) -> bool {
        let (f, aliases) = (self.f.view(), self.aliases());
        let is_aligned =
            |inst: InstId| f[inst].op.access().map(|access| access.align.bytes()) >= location.size;
        let source = f.operand(store, 0).as_inst().filter(|&source| {
            matches!(f[source].op, Op::Load(_)) && f.parent(source) == f.parent(store)
        });
        let Some((source, read)) =
            source.and_then(|source| Some((source, Location::of(f, source)?)))
        else {
            return false;
        };
        let mut between =
            std::iter::successors(Some(source), |&inst| f.next_inst(inst)).take(MAX_INSTS);
        read.size == location.size
            && is_aligned(store)
            && is_aligned(load)
            && aliases.alias(read, location) == AliasResult::At(0)
            && between.find(|&inst| {
                inst == store || aliases.mod_ref(inst, location).contains(ModRef::WRITE)
            }) == Some(store)
    }

    /// The nearest blocks above that of `load` that say something of it. `None` if they are too many.
    pub(super) fn dependences_on_paths(&mut self, load: InstId) -> Option<Vec<Answer>> {
        let location = Location::of(self.f.view(), load)?;
        let is_invariant = self.f.metadata(load, "invariant.load").is_some();
        let mut search =
            Search { load, is_invariant, answers: Vec::new(), visited: FxHashMap::default() };
        self.search_from(
            &mut search,
            &Address::new(location.pointer),
            location,
            self.f.block_of(load),
            0,
        )?;
        Some(search.answers).filter(|answers| answers.len() <= MAX_ANSWERS)
    }

    /// Makes the memo for the pointer fit `location`. Loads with different tags get the answers for one without.
    fn prepare_memo(&mut self, mut location: Location) -> Location {
        let tags = ["tbaa", "alias.scope", "noalias"]
            .map(|kind| self.f.cx.attachment(location.tags, kind));
        let memo = self.memo.by_pointer.entry(location.pointer).or_insert_with(|| ByBlock {
            size: location.size,
            tags,
            blocks: FxHashMap::default(),
        });
        if memo.size != location.size || memo.tags != tags && memo.tags != Tags::default() {
            memo.blocks.clear();
        }
        memo.size = location.size;
        if memo.tags != tags {
            (memo.tags, location.tags) = (Tags::default(), Attachments::default());
        }
        location
    }

    fn remember(
        &mut self,
        search: &Search,
        pointer: Value,
        block: BlockId,
        dependence: Dependence,
    ) {
        if let Some(memo) = self.memo.by_pointer.get_mut(&pointer).filter(|_| !search.is_invariant)
        {
            memo.blocks.insert(block, dependence);
        }
    }

    /// Searches `start` and the blocks above it. At `depth` 0, `start` is the load's own block, and is skipped.
    /// LLVM: `getNonLocalPointerDepFromBB`.
    fn search_from(
        &mut self,
        search: &mut Search,
        address: &Address,
        location: Location,
        start: BlockId,
        depth: u32,
    ) -> Option<()> {
        (depth < MAX_TRANSLATIONS).then_some(())?;
        let (pointer, location) =
            (address.pointer, Location { pointer: address.pointer, ..location });
        let location = if search.is_invariant { location } else { self.prepare_memo(location) };
        let (mut pending, mut allowance, mut is_own_block) = (vec![start], MAX_BLOCKS, depth == 0);
        while let Some(block) = pending.pop() {
            (search.answers.len() <= MAX_ANSWERS).then_some(())?;
            if !is_own_block {
                let memo = self.memo.by_pointer.get(&pointer).filter(|_| !search.is_invariant);
                let known = memo.and_then(|memo| memo.blocks.get(&block).copied());
                let dependence =
                    self.refresh(known, search.load, location, block, self.f.last_inst(block));
                if known != Some(dependence) {
                    self.remember(search, pointer, block, dependence);
                }
                if dependence != Dependence::Transparent && self.loops.dominance.is_reachable(block)
                {
                    search.answers.push(Answer { block, dependence, pointer: Some(pointer) });
                    continue;
                }
            }
            let goes_on = if address.depends_on(self.f.view(), block) {
                self.search_translated(search, address, location, block, depth)
            } else {
                let mut sources: SmallVec<[_; 4]> =
                    self.f.predecessors(block).map(|from| (from, ())).collect();
                let fits =
                    search.enter(&mut sources, |()| Some(pointer)) && sources.len() <= allowance;
                if fits {
                    allowance -= sources.len();
                    pending.extend(sources.iter().map(|source| source.0));
                } else {
                    sources.iter().for_each(|source| _ = search.visited.remove(&source.0));
                }
                fits
            };
            if !goes_on {
                (!is_own_block).then_some(())?;
                self.remember(search, pointer, block, Dependence::Unknown);
                search.answers.push(Answer {
                    block,
                    dependence: Dependence::Unknown,
                    pointer: Some(pointer),
                });
            }
            is_own_block = false;
        }
        Some(())
    }

    /// Searches above `block` for what the address is on each edge. Returns false if it could not start.
    fn search_translated(
        &mut self,
        search: &mut Search,
        address: &Address,
        location: Location,
        block: BlockId,
        depth: u32,
    ) -> bool {
        if !address.is_translatable(self.f.view()) {
            return false;
        }
        let sources: SmallVec<[_; 4]> = self.f.predecessors(block).collect();
        let mut sources = sources
            .into_iter()
            .map(|from| (from, self.translate(address, (from, block))))
            .collect();
        let pointer = |address: &Option<Address>| address.as_ref().map(|address| address.pointer);
        let is_consistent = search.enter(&mut sources, pointer);
        for (from, address) in sources {
            if address
                .as_ref()
                .and_then(|address| self.search_from(search, address, location, from, depth + 1))
                .is_none()
            {
                search.answers.push(Answer {
                    block: from,
                    dependence: Dependence::Unknown,
                    pointer: pointer(&address),
                });
            }
        }
        is_consistent
    }
}
