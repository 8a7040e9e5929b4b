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
    let markers: Vec<_> = mf.all_insts().filter(|&inst| marker(mf, inst).is_some()).collect();
    let size = mf.frame.values().fold(0, |size: u64, object| size.saturating_add(object.size));
    if markers.len() > 1 && size >= LEAST_FRAME && !context.f.attrs().has(Attr::OptNone) {
        let order = mf.cfg().pre_order();
        let events = events(mf, &order);
        let lifetimes = lifetimes(mf, &events, &live_on_entry(mf, &order, &events));
        merge(mf, lifetimes);
    }
    markers.into_iter().for_each(|inst| mf.remove(inst));
}

/// The object of a lifetime marker, and whether it starts.
fn marker(mf: &MachineFunction, inst: Inst) -> Option<(FrameIndex, bool)> {
    match (mf[inst].op, mf.operands(inst)) {
        (Op::LifetimeStart, &[Operand::Frame(object), ..]) => Some((object, true)),
        (Op::LifetimeEnd, &[Operand::Frame(object), ..]) => Some((object, false)),
        _ => None,
    }
}

fn objects(mf: &MachineFunction, inst: Inst) -> impl Iterator<Item = FrameIndex> {
    mf.operands(inst).iter().filter_map(|o| if let Operand::Frame(f) = *o { Some(f) } else { None })
}

#[derive(Clone, PartialEq)]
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

    /// What is in the set of any predecessor of `block`.
    fn entering(mf: &MachineFunction, leaving: &EntityVec<Block, Self>, block: Block) -> Self {
        let mut union = Self::new(mf);
        for &predecessor in mf[block].predecessors() {
            union
                .0
                .iter_mut()
                .zip(&leaving[predecessor].0)
                .for_each(|(word, other)| *word |= other);
        }
        union
    }
}

/// An object comes to life, or dies, at the instruction with this position in its block.
#[derive(Clone, Copy)]
struct Event {
    position: u32,
    object: FrameIndex,
    starts: bool,
}

/// An object lives from its first use, not its marker, unless it has several markers of a kind or
/// is used outside them. LLVM: `collectMarkers`.
fn events(mf: &MachineFunction, order: &[Block]) -> EntityVec<Block, Vec<Event>> {
    let mut marker_counts = EntityVec::filled(mf.frame.len(), [0u32; 2]);
    let mut used_outside = ObjectSet::new(mf);
    let mut leaving = EntityVec::filled(mf.block_count(), ObjectSet::new(mf));
    for &block in order {
        let mut inside = ObjectSet::entering(mf, &leaving, block);
        for inst in mf.insts(block) {
            if let Some((object, starts)) = marker(mf, inst) {
                inside.set(object, starts);
                marker_counts[object][usize::from(starts)] += 1;
            } else {
                objects(mf, inst)
                    .filter(|&o| !inside.contains(o))
                    .for_each(|o| used_outside.set(o, true));
            }
        }
        leaving[block] = inside;
    }
    let starts_at_use = |object| {
        matches!(marker_counts[object], [0, 1] | [1, 0 | 1]) && !used_outside.contains(object)
    };
    let mut events = EntityVec::filled(mf.block_count(), Vec::new());
    for &block in order {
        for (position, inst) in (1..).zip(mf.insts(block)) {
            let event = |object, starts| Event { position, object, starts };
            match marker(mf, inst) {
                Some((object, true)) if starts_at_use(object) => {}
                Some((object, starts)) => events[block].push(event(object, starts)),
                None => events[block].extend(
                    objects(mf, inst).filter(|&o| starts_at_use(o)).map(|o| event(o, true)),
                ),
            }
        }
    }
    events
}

fn live_on_entry(
    mf: &MachineFunction,
    order: &[Block],
    events: &EntityVec<Block, Vec<Event>>,
) -> EntityVec<Block, ObjectSet> {
    let mut leaving = EntityVec::filled(mf.block_count(), ObjectSet::new(mf));
    let mut entering = leaving.clone();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order {
            let mut live = ObjectSet::entering(mf, &leaving, block);
            entering[block].clone_from(&live);
            events[block].iter().for_each(|event| live.set(event.object, event.starts));
            changed |= live != leaving[block];
            leaving[block] = live;
        }
    }
    entering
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
    events: &EntityVec<Block, Vec<Event>>,
    entering: &EntityVec<Block, ObjectSet>,
) -> EntityVec<FrameIndex, Lifetime> {
    let mut lifetimes = EntityVec::filled(mf.frame.len(), Lifetime::default());
    let mut open = EntityVec::filled(mf.frame.len(), None);
    let mut first = 0;
    for block in mf.layout() {
        let mut surely_live = ObjectSet::new(mf);
        for object in mf.frame.keys() {
            open[object] = entering[block].contains(object).then_some(first);
        }
        for &Event { position, object, starts } in &events[block] {
            let (here, lifetime) = (first + position, &mut lifetimes[object]);
            if starts {
                lifetime.starts.extend(Some(here).filter(|_| !surely_live.contains(object)));
                open[object].get_or_insert(here);
            } else {
                lifetime.ranges.extend(open[object].take().map(|start| start..here));
            }
            surely_live.set(object, starts);
        }
        first += mf.insts(block).count() as u32 + 1;
        for object in mf.frame.keys() {
            lifetimes[object].ranges.extend(open[object].map(|start| start..first));
        }
    }
    lifetimes
}

/// Each object, from the largest, takes in every smaller one that it can.
fn merge(mf: &mut MachineFunction, mut lifetimes: EntityVec<FrameIndex, Lifetime>) {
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
    mf.edit_insts(|mf, inst| {
        for operand in mf.operands_mut(inst) {
            if let Operand::Frame(object) = operand {
                *object = hosts[*object].unwrap_or(*object);
            }
        }
    });
}
