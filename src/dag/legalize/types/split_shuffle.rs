//! A shuffle as two of half the length, each of which draws on up to four vectors.
//!
//! LLVM: `SplitVecRes_VECTOR_SHUFFLE`.

use smallvec::{SmallVec, smallvec};

use super::Types;
use crate::dag::legalize::Values;
use crate::dag::{Dag, NodeId, Op, Value, Vt};

type Mask = SmallVec<[i32; 16]>;

/// A position among some vectors, and a lane of that one; `None` if any value will do.
type Pick = Option<(usize, usize)>;

/// Lanes that are wanted from four vectors.
#[derive(Clone)]
struct Selection {
    sources: [Value; 4],
    picks: SmallVec<[Pick; 16]>,
}

fn pick_of(lane: i32, lanes: usize) -> Pick {
    usize::try_from(lane).ok().map(|lane| (lane / lanes, lane % lanes))
}

/// The operand, and the lane of it, that `shuffle` has in `lane`.
fn shuffled_from(dag: &Dag, shuffle: Value, lane: usize) -> Pick {
    pick_of(dag.mask(shuffle)[lane], dag.mask(shuffle).len())
}

impl Selection {
    /// Takes the lanes of the shuffles at `slots` from the slots that `home` gives their operands.
    fn look_through(&mut self, dag: &Dag, slots: &[usize], home: impl Fn(Value) -> usize) {
        for pick in &mut self.picks {
            if let Some((slot, lane)) = pick.filter(|(slot, _)| slots.contains(slot)) {
                let shuffle = self.sources[slot];
                let from = shuffled_from(dag, shuffle, lane);
                *pick = from.map(|(side, lane)| (home(dag.operand(shuffle, side)), lane));
            }
        }
    }

    /// Puts operands in the place of shuffles, as far as four sources are enough.
    fn skip_shuffles(&mut self, dag: &Dag) {
        for source in self.sources {
            let Some((a, b)) = dag.as_binary(source, Op::VectorShuffle) else { continue };
            let is_twin = |&slot: &usize| {
                dag.as_binary(self.sources[slot], Op::VectorShuffle)
                    .is_some_and(|pair| pair == (a, b) || pair == (b, a))
            };
            let twins: SmallVec<[usize; 4]> = (0..4).filter(is_twin).collect();
            if let [first, second, ..] = *twins {
                self.look_through(dag, &twins, |operand| if operand == a { first } else { second });
                (self.sources[first], self.sources[second]) = (a, b);
            }
        }
        while (0..4).filter(|&slot| self.skip_shuffle(dag, slot).is_some()).count() > 0 {}
    }

    /// Replaces a shuffle by the one operand that is needed of it, or is not a source yet.
    fn skip_shuffle(&mut self, dag: &Dag, slot: usize) -> Option<()> {
        let shuffle = self.sources[slot];
        let operands: [Value; 2] = dag.as_op(shuffle, Op::VectorShuffle)?;
        let needed = if dag.has_one_use(shuffle) {
            None
        } else if dag.is_undef(operands[1]) {
            let mut lanes = dag.mask(shuffle).iter().filter(|&&lane| lane >= 0);
            lanes.next().filter(|&first| lanes.any(|lane| lane != first)).map(|_| 0)
        } else {
            let own = self.picks.iter().flatten().filter(|pick| pick.0 == slot);
            let mut sides = own.filter_map(|pick| Some(shuffled_from(dag, shuffle, pick.1)?.0));
            sides.next().filter(|&first| sides.all(|side| side == first))
        };
        let present = |side: usize| {
            let found = self.sources.iter().position(|&source| source == operands[side]);
            Some((1 - side, found.filter(|_| !dag.is_undef(operands[side]))?))
        };
        let (kept, other) = needed.map(|side| (side, slot)).or(present(0)).or(present(1))?;
        self.look_through(
            dag,
            &[slot],
            |operand| if operand == operands[kept] { slot } else { other },
        );
        self.sources[slot] = operands[kept];
        Some(())
    }

    /// Leaves each source in one slot, with constants first if that frees one.
    fn compact(&mut self, dag: &Dag) {
        let mut unique = Values::new();
        for source in self.sources {
            if !dag.is_undef(source) && !unique.contains(&source) {
                unique.push(source);
            }
        }
        if unique.len() == self.sources.len() {
            return;
        }
        unique.sort_by_key(|&source| {
            let is_float_splat = dag.splat_float(source, true).is_some();
            dag.op(source) != Op::BuildVector || !(dag.is_int_constants(source) || is_float_splat)
        });
        for pick in &mut self.picks {
            let moved = |slot: usize| unique.iter().position(|&kept| kept == self.sources[slot]);
            *pick = pick.and_then(|(slot, lane)| Some((moved(slot)?, lane)));
        }
        self.sources[..unique.len()].copy_from_slice(&unique);
    }

    fn simplified(mut self, dag: &Dag) -> Self {
        self.skip_shuffles(dag);
        self.compact(dag);
        self
    }

    /// Each source that is read, with the lanes that it gives.
    fn masks(&self) -> Vec<(Value, Mask)> {
        let lanes_from = |(slot, &source): (usize, &Value)| {
            let own =
                |pick: &Pick| pick.filter(|pick| pick.0 == slot).map_or(-1, |pick| pick.1 as i32);
            let mask: Mask = self.picks.iter().map(own).collect();
            mask.iter().any(|&lane| lane >= 0).then_some((source, mask))
        };
        self.sources.iter().enumerate().filter_map(lanes_from).collect()
    }
}

impl Types<'_> {
    pub(super) fn split_shuffle(&self, node: NodeId) -> [Value; 2] {
        let half = self.next_vt(node);
        let lanes = half.lanes() as usize;
        let [[a, b], [c, d]] = self.args(node).map(|operand| self.halves(operand));
        let picks = self.mask(node).iter().map(|&lane| pick_of(lane, lanes)).collect();
        let whole = Selection { sources: [a, b, c, d], picks }.simplified(&self.dag());
        [&whole.picks[..lanes], &whole.picks[lanes..]].map(|picks| {
            let part = Selection { picks: picks.into(), ..whole }.simplified(&self.dag());
            self.gather(half, part.masks())
        })
    }

    /// One vector with the lanes that each mask takes from its source, merged pair by pair.
    fn gather(&self, vt: Vt, mut sources: Vec<(Value, Mask)>) -> Value {
        match &*sources {
            [] => return self.undef(vt),
            [(only, mask)] => return self.pick_lanes([*only; 2], mask),
            _ => {}
        }
        while sources.len() > 1 {
            let merge = |pair: &[(Value, Mask)]| {
                let [(a, from_a), (b, from_b)] = pair else { return pair[0].clone() };
                let (mut mask, mut in_place) = (from_a.clone(), smallvec![-1; from_a.len()]);
                for (position, (lane, &other)) in mask.iter_mut().zip(from_b).enumerate() {
                    *lane = if other >= 0 { other + vt.lanes() as i32 } else { *lane };
                    in_place[position] = if *lane >= 0 { position as i32 } else { -1 };
                }
                (self.pick_lanes([*a, *b], &mask), in_place)
            };
            sources = sources.chunks(2).map(merge).collect();
        }
        sources[0].0
    }

    /// A shuffle, or a new `BuildVector` if both sources are one.
    fn pick_lanes(&self, sources: [Value; 2], mask: &[i32]) -> Value {
        let vt = self.vt(sources[0]);
        if sources.iter().any(|&source| self.op(source) != Op::BuildVector) {
            return self.shuffle(sources[0], sources[1], mask);
        }
        let pick = |&lane: &i32| match usize::try_from(lane) {
            Ok(lane) => {
                self.trunc(vt.scalar(), self.arg(sources[lane / mask.len()], lane % mask.len()))
            }
            Err(_) => self.undef(vt.scalar()),
        };
        self.build_vector(vt, &mask.iter().map(pick).collect::<Values>())
    }
}
