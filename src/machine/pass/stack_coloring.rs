//! Lets frame objects whose lifetimes never meet share their place, and drops the markers.
//! LLVM: `StackColoring`.

use std::cmp::Reverse;
use std::ops::Range;

use super::Context;
use crate::cfg::Graph;
use crate::entity::{Entity, EntityVec};
use crate::ir::Attr;
use crate::machine::{Block, FrameIndex, Inst, MachineFunction, Op, Operand};

/// A frame of fewer bytes is left alone.
const LEAST_FRAME: u64 = 16;

pub(super) fn run(mf: &mut MachineFunction, context: &Context) {
    if mf.frame.len() == 0 {
        return;
    }
    let is_marker = |op| matches!(op, Op::LifetimeStart | Op::LifetimeEnd);
    let markers: Vec<_> =
        mf.insts_where(is_marker).filter(|&inst| objects(mf, inst).next().is_some()).collect();
    let size = mf.frame.values().fold(0, |size: u64, object| size.saturating_add(object.size));
    if markers.len() > 1 && size >= LEAST_FRAME && !context.f.attrs().has(Attr::OptNone) {
        let (order, mut events) = (mf.cfg().pre_order(), Events::new(mf));
        events.resolve_uses(mf, &order);
        let lifetimes = lifetimes(mf, &events, &live_on_exit(mf, &order, &events));
        merge(mf, lifetimes, &events);
    }
    markers.into_iter().for_each(|inst| mf.remove(inst));
}

fn objects(mf: &MachineFunction, inst: Inst) -> impl Iterator<Item = FrameIndex> {
    mf.operands(inst).iter().filter_map(|o| if let Operand::Frame(f) = *o { Some(f) } else { None })
}

struct ObjectSet(Vec<u64>);

impl ObjectSet {
    fn new(mf: &MachineFunction) -> Self {
        Self(vec![0; mf.frame.len().div_ceil(64)])
    }

    fn contains(&self, object: FrameIndex) -> bool {
        self.0[object.index() / 64] >> (object.index() % 64) & 1 != 0
    }

    fn set(&mut self, object: FrameIndex, present: bool) {
        let (word, bit) = (&mut self.0[object.index() / 64], object.index() % 64);
        *word = *word & !(1 << bit) | u64::from(present) << bit;
    }

    fn for_each(&self, mut visit: impl FnMut(FrameIndex)) {
        for (index, mut word) in self.0.iter().copied().enumerate() {
            while word != 0 {
                visit(FrameIndex::new(64 * index + word.trailing_zeros() as usize));
                word &= word - 1;
            }
        }
    }
}

/// A set of objects for the end of each block.
struct ExitSets {
    words: Vec<u64>,
    width: usize,
}

impl ExitSets {
    fn new(mf: &MachineFunction) -> Self {
        let width = mf.frame.len().div_ceil(64);
        Self { words: vec![0; width * mf.block_count()], width }
    }

    /// Makes `set` what is in the set of any predecessor of `block`.
    fn enter(&self, mf: &MachineFunction, block: Block, set: &mut ObjectSet) {
        for (index, word) in set.0.iter_mut().enumerate() {
            let words = mf[block]
                .predecessors()
                .iter()
                .map(|from| self.words[from.index() * self.width + index]);
            *word = words.fold(0, |union, word| union | word);
        }
    }

    /// Returns whether that is a change.
    fn leave(&mut self, block: Block, set: &ObjectSet) -> bool {
        let pairs = self.words[block.index() * self.width..].iter_mut().zip(&set.0);
        pairs.fold(false, |changed, (word, &new)| changed | (std::mem::replace(word, new) != new))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Starts,
    Ends,
    /// Nothing, or not known yet.
    Uses,
}

/// An instruction names an object.
#[derive(Clone, Copy)]
struct Event {
    inst: Inst,
    position: u32,
    object: FrameIndex,
    effect: Effect,
}

struct Events {
    /// In layout order.
    list: Vec<Event>,
    /// The places of each block's events in the list, and the position at which it ends.
    blocks: EntityVec<Block, (Range<usize>, u32)>,
}

impl Events {
    fn new(mf: &MachineFunction) -> Self {
        let mut blocks = EntityVec::filled(mf.block_count(), (0..0, 0));
        let (mut list, mut position) = (Vec::new(), 0);
        for block in mf.layout() {
            let first_event = list.len();
            for inst in mf.insts(block) {
                position += 1;
                for object in objects(mf, inst) {
                    let effect = match mf[inst].op {
                        Op::LifetimeStart => Effect::Starts,
                        Op::LifetimeEnd => Effect::Ends,
                        _ => Effect::Uses,
                    };
                    list.push(Event { inst, position, object, effect });
                }
            }
            position += 1;
            blocks[block] = (first_event..list.len(), position);
        }
        Self { list, blocks }
    }

    fn of(&self, block: Block) -> &[Event] {
        &self.list[self.blocks[block].0.clone()]
    }

    /// An object lives from its first use, not its marker, unless it has several markers of a kind
    /// or is used outside them. LLVM: `collectMarkers`.
    fn resolve_uses(&mut self, mf: &MachineFunction, order: &[Block]) {
        let mut marker_counts = EntityVec::filled(mf.frame.len(), [0u32; 2]);
        let (mut inside, mut used_outside) = (ObjectSet::new(mf), ObjectSet::new(mf));
        let mut leaving = ExitSets::new(mf);
        for &block in order {
            leaving.enter(mf, block, &mut inside);
            for &Event { object, effect, .. } in self.of(block) {
                if effect != Effect::Uses {
                    inside.set(object, effect == Effect::Starts);
                    marker_counts[object][usize::from(effect == Effect::Starts)] += 1;
                } else if !inside.contains(object) {
                    used_outside.set(object, true);
                }
            }
            leaving.leave(block, &inside);
        }
        for block in mf.cfg().unreachable() {
            self.blocks[block].0 = 0..0;
        }
        for Event { object, effect, .. } in &mut self.list {
            if matches!(marker_counts[*object], [0, 1] | [1, 0 | 1])
                && !used_outside.contains(*object)
            {
                *effect = match effect {
                    Effect::Starts => Effect::Uses,
                    Effect::Uses => Effect::Starts,
                    Effect::Ends => Effect::Ends,
                };
            }
        }
    }
}

fn live_on_exit(mf: &MachineFunction, order: &[Block], events: &Events) -> ExitSets {
    let (mut leaving, mut live) = (ExitSets::new(mf), ObjectSet::new(mf));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order {
            leaving.enter(mf, block, &mut live);
            for event in events.of(block).iter().filter(|event| event.effect != Effect::Uses) {
                live.set(event.object, event.effect == Effect::Starts);
            }
            changed |= leaving.leave(block, &live);
        }
    }
    leaving
}

/// Where an object may be alive, and where it surely comes to life. Both are in ascending order.
#[derive(Clone, Default)]
struct Lifetime {
    ranges: Vec<Range<u32>>,
    starts: Vec<u32>,
}

impl Lifetime {
    fn is_live_when_born(&self, other: &Self) -> bool {
        other.starts.iter().any(|start| {
            let next = self.ranges.partition_point(|range| range.end <= *start);
            self.ranges.get(next).is_some_and(|range| range.contains(start))
        })
    }

    fn absorb(&mut self, other: Self) {
        self.starts.extend(other.starts);
        self.ranges.extend(other.ranges);
        self.ranges.sort_unstable_by_key(|range| range.start);
        self.ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
    }
}

fn lifetimes(
    mf: &MachineFunction,
    events: &Events,
    leaving: &ExitSets,
) -> EntityVec<FrameIndex, Lifetime> {
    let mut lifetimes = EntityVec::filled(mf.frame.len(), Lifetime::default());
    // Where the range of each live object began. One goes on through blocks that follow each other.
    let mut since = EntityVec::filled(mf.frame.len(), 0);
    let [mut live, mut entering, mut surely_live] = [(); 3].map(|()| ObjectSet::new(mf));
    let mut end = 0;
    for block in mf.layout() {
        leaving.enter(mf, block, &mut entering);
        live.0.iter_mut().zip(&entering.0).for_each(|(word, new)| *word ^= new);
        live.for_each(|object| match entering.contains(object) {
            true => since[object] = end,
            false => lifetimes[object].ranges.push(since[object]..end),
        });
        std::mem::swap(&mut live, &mut entering);
        for &Event { position, object, effect, .. } in events.of(block) {
            let lifetime = &mut lifetimes[object];
            match (effect, live.contains(object)) {
                (Effect::Uses, _) => continue,
                (Effect::Starts, false) => since[object] = position,
                (Effect::Ends, true) => lifetime.ranges.push(since[object]..position),
                _ => {}
            }
            let starts = effect == Effect::Starts;
            lifetime.starts.extend((starts && !surely_live.contains(object)).then_some(position));
            live.set(object, starts);
            surely_live.set(object, starts);
        }
        events.of(block).iter().for_each(|event| surely_live.set(event.object, false));
        end = events.blocks[block].1;
    }
    live.for_each(|object| lifetimes[object].ranges.push(since[object]..end));
    lifetimes
}

/// Each object, from the largest, takes in every smaller one that it can.
fn merge(
    mf: &mut MachineFunction,
    mut lifetimes: EntityVec<FrameIndex, Lifetime>,
    events: &Events,
) {
    let mut waiting: Vec<_> =
        mf.frame.keys().filter(|&o| !lifetimes[o].ranges.is_empty()).collect();
    waiting.sort_by_key(|&object| Reverse(mf.frame[object].size));
    let mut hosts = EntityVec::filled(mf.frame.len(), None);
    while !waiting.is_empty() {
        let host = waiting.remove(0);
        waiting.retain(|&guest| {
            let [a, b] = [&lifetimes[host], &lifetimes[guest]];
            if a.is_live_when_born(b) || b.is_live_when_born(a) {
                return true;
            }
            let lifetime = std::mem::take(&mut lifetimes[guest]);
            lifetimes[host].absorb(lifetime);
            mf.frame[host].align = mf.frame[host].align.max(mf.frame[guest].align);
            mf.frame[guest].dead = true;
            hosts[guest] = Some(host);
            (mf.frame[host].host, mf.frame[guest].host) = (Some(host), Some(host));
            false
        });
    }
    mf.move_frame_variables(|object| hosts[object].unwrap_or(object));
    for event in events.list.iter().filter(|event| hosts[event.object].is_some()) {
        for operand in mf.operands_mut(event.inst) {
            if let Operand::Frame(object) = operand {
                *object = hosts[*object].unwrap_or(*object);
            }
        }
    }
}
