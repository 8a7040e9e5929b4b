//! A quick test of what the difference of two expressions cannot be, without building it.
//!
//! Each expression is evaluated at two arbitrary points, with a made-up number for every part that is no sum, product
//! or recurrence. Folding keeps those values, so the samples of a difference are the differences of the samples.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Kind, ScalarEvolution, Scev};
use crate::entity::{Entity, EntityVec};

type Sample = [u64; 2];

#[derive(Default)]
pub(crate) struct Samples {
    known: EntityVec<Scev, Option<Sample>>,
    /// The first samples of the unknowns met so far, and of the expressions that are [wanted](Self::want).
    wanted: FxHashSet<u64>,
    unsampled: Vec<Scev>,
}

impl Samples {
    pub(crate) fn want(&mut self, expr: Scev) {
        self.unsampled.push(expr);
    }

    /// False if `more - less` is no constant, no unknown, and not wanted.
    pub(crate) fn may_differ_simply(
        &mut self,
        se: &ScalarEvolution,
        more: Scev,
        less: Scev,
    ) -> bool {
        while let Some(expr) = self.unsampled.pop() {
            let sample = self.of(se, expr)[0];
            self.wanted.insert(sample & mask(se, expr));
        }
        let (left, right) = (self.of(se, more), self.of(se, less));
        let [first, second] =
            [0, 1].map(|point| left[point].wrapping_sub(right[point]) & mask(se, more));
        first == second || self.wanted.contains(&first)
    }

    fn of(&mut self, se: &ScalarEvolution, expr: Scev) -> Sample {
        if let Some(known) = *self.known.grow_to(expr) {
            return known;
        }
        let parts = se.parts(expr).iter();
        let sample = match se.kind(expr) {
            Kind::Const(_) => [se.as_constant(expr).map_or(0, |value| value.zext_value()); 2],
            Kind::Add => {
                parts.fold([0; 2], |sum, &part| each(sum, self.of(se, part), u64::wrapping_add))
            }
            Kind::Mul => parts
                .fold([1; 2], |product, &part| each(product, self.of(se, part), u64::wrapping_mul)),
            Kind::Recurrence(id) => parts.rev().fold([0; 2], |rest, &part| {
                let scaled = each(rest, made_up(!id.index()), u64::wrapping_mul);
                each(scaled, self.of(se, part), u64::wrapping_add)
            }),
            _ => made_up(expr.index()),
        };
        if se.is_unknown(expr) {
            self.wanted.insert(sample[0] & mask(se, expr));
        }
        *self.known[expr].insert(sample)
    }
}

fn mask(se: &ScalarEvolution, expr: Scev) -> u64 {
    u64::MAX >> 64u32.saturating_sub(se.bits(expr))
}

fn each(left: Sample, right: Sample, operation: fn(u64, u64) -> u64) -> Sample {
    [operation(left[0], right[0]), operation(left[1], right[1])]
}

/// Odd, so that long products do not come to zero.
fn made_up(seed: usize) -> Sample {
    let first = FxBuildHasher.hash_one(FxBuildHasher.hash_one(seed));
    [first | 1, FxBuildHasher.hash_one(first) | 1]
}
