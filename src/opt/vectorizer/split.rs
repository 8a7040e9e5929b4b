//! Cuts a chain into pieces that can each be one access.

use std::cell::{LazyCell, OnceCell};

use rustc_hash::FxHashMap;

use super::{Class, Link, Vectorizer};
use crate::ir::{Align, Flags, Func, InstId, Op, Value};
use crate::opt::analysis::{Footprint, Location, ModRef};
use crate::opt::{gep, masked_memory, space};

/// No access moves past more, since it is held against each. LLVM has no such bound.
const MAX_OBSTACLES: usize = 512;

/// An instruction that touches memory, with its link if it is part of the chain.
type Obstacle<'a> = (InstId, Option<&'a Link>, OnceCell<Option<Footprint>>);

fn is_invariant_load(f: Func, inst: InstId) -> bool {
    matches!(f[inst].op, Op::Load(_)) && f.metadata(inst, "invariant.load").is_some()
}

/// The bytes that a sorted chain covers.
pub(super) fn extent(chain: &[Link]) -> u64 {
    chain.iter().map(|link| link.end() - chain[0].offset).max().unwrap_or(0) as u64
}

impl Vectorizer<'_> {
    /// Loads rise to the first of their piece and stores sink to the last, so nothing on the way
    /// may touch their memory. Expects the order of the block.
    pub(super) fn split_at_clobbers(&self, class: Class, mut chain: Vec<Link>) -> Vec<Vec<Link>> {
        let members: FxHashMap<_, _> = chain.iter().map(|link| (link.inst, *link)).collect();
        if !class.is_load {
            chain.reverse();
        }
        let f = self.f();
        let mut pieces = vec![vec![chain[0]]];
        // What lies between the piece's anchor and the next access, and might be in the way.
        let mut obstacles = Vec::new();
        for pair in chain.windows(2) {
            let step =
                |&inst: &InstId| if class.is_load { f.next_inst(inst) } else { f.prev_inst(inst) };
            let between = std::iter::successors(Some(pair[0].inst), step)
                .take_while(|&inst| inst != pair[1].inst);
            let is_harmless = |inst| {
                if class.is_load {
                    matches!(f[inst].op, Op::Load(_))
                } else {
                    is_invariant_load(f, inst)
                }
            };
            for inst in between {
                if (f.may_read_memory(inst) || f.may_write_memory(inst)) && !is_harmless(inst) {
                    obstacles.push((inst, members.get(&inst), OnceCell::new()));
                }
            }
            let (link, conflict) =
                (pair[1], if class.is_load { ModRef::WRITE } else { ModRef::all() });
            let place = Location::of(f, link.inst);
            let footprint = |inst| self.aliases.footprint(f, inst);
            let own = LazyCell::new(|| footprint(link.inst));
            let is_in_the_way = |(inst, member, theirs): &Obstacle| match member {
                Some(other) => other.offset < link.end() && link.offset < other.end(),
                None => match (theirs.get_or_init(|| footprint(*inst)), &*own) {
                    (Some(theirs), Some(own)) if theirs.plainly_misses(own) => false,
                    _ => place.is_none_or(|place| {
                        self.aliases.mod_ref(f, *inst, place).intersects(conflict)
                    }),
                },
            };
            match pieces.last_mut() {
                Some(piece)
                    if is_invariant_load(f, link.inst)
                        || obstacles.len() <= MAX_OBSTACLES
                            && !obstacles.iter().rev().any(is_in_the_way) =>
                {
                    piece.push(link)
                }
                _ => {
                    obstacles.clear();
                    pieces.push(vec![link]);
                }
            }
        }
        pieces.retain(|piece| piece.len() > 1);
        pieces
    }

    fn has_masked_access(&self, class: Class, bytes: u64, align: Align) -> bool {
        masked_memory::has_masked_access(
            self.target,
            class.is_load,
            class.space,
            class.lane_bits.into(),
            bytes,
            align,
        )
    }

    /// Sorts by address. A gap of one or two accesses is filled if a masked access may cover it.
    pub(super) fn split_at_gaps(&self, class: Class, mut chain: Vec<Link>) -> Vec<Vec<Link>> {
        chain.sort_by_key(|link| link.offset);
        let widest = masked_memory::max_vector_bytes(self.target, class.space);
        let may_fill = self.has_masked_access(class, widest, Align::dividing(widest));
        let best = chain.iter().rev().max_by_key(|link| link.align).copied().unwrap_or(chain[0]);
        let (mut pieces, mut piece, mut furthest) = (Vec::new(), vec![chain[0]], chain[0]);
        for &link in &chain[1..] {
            let gap = link.offset - furthest.end();
            if may_fill
                && link.size == furthest.size
                && (gap == link.size || gap == 2 * link.size && piece.len() % 4 == 1)
            {
                piece.extend((furthest.end()..link.offset).step_by(link.size as usize).map(
                    |offset| Link {
                        offset,
                        filler: Some(offset - furthest.offset),
                        align: best.align.at_offset(offset.abs_diff(best.offset)),
                        ..furthest
                    },
                ));
            } else if gap > 0 || gap.wrapping_mul(8) % i64::from(class.lane_bits) != 0 {
                pieces.push(std::mem::take(&mut piece));
            }
            piece.push(link);
            furthest = if link.end() >= furthest.end() { link } else { furthest };
        }
        pieces.push(piece);
        pieces
    }

    /// Takes the longest aligned vector at each position, from the lowest address up.
    pub(super) fn split_by_alignment(&mut self, class: Class, mut rest: &[Link]) -> Vec<Vec<Link>> {
        let widest = masked_memory::max_vector_bytes(self.target, class.space);
        let mut vectors = Vec::new();
        while rest.len() > 1 {
            let longest = rest
                .iter()
                .take_while(|link| (link.end() - rest[0].offset) as u64 <= widest)
                .count();
            let found = (2..=longest)
                .rev()
                .find_map(|len| Some((len, self.as_vector(class, &rest[..len])?)));
            rest = &rest[found.as_ref().map_or(1, |found| found.0)..];
            vectors.extend(found.map(|found| found.1));
        }
        vectors
    }

    /// `links`, padded to a power of two if need be, if one instruction can access them.
    fn as_vector(&mut self, class: Class, links: &[Link]) -> Option<Vec<Link>> {
        let (first, size) = (links[0], extent(links));
        let (padded, align) = (size.next_power_of_two(), self.alignment(class, first, size));
        let is_masked = padded != size || links.iter().any(|link| link.filler.is_some());
        (align.bytes() >= padded && (!is_masked || self.has_masked_access(class, padded, align)))
            .then_some(())?;
        let (ty, lane_size) =
            (self.f().cx.scalar_type(first.ty), u64::from(class.lane_bits / 8).max(1));
        let padding = (size..padded).step_by(lane_size as usize).map(|past| Link {
            offset: first.offset + past as i64,
            filler: Some(first.filler.unwrap_or(0) + past as i64),
            ty,
            size: lane_size as i64,
            ..first
        });
        Some(
            [Link { align, ..first }]
                .into_iter()
                .chain(links[1..].iter().copied())
                .chain(padding)
                .collect(),
        )
    }

    /// The alignment of `first`. A stack slot is realigned to a word if that is enough for `size`.
    fn alignment(&mut self, class: Class, first: Link, size: u64) -> Align {
        let (f, word) = (&mut self.evolution.f, Align::dividing(4));
        let address = f
            .pointer_operand(first.inst)
            .map(|pointer| gep::strip_constant_offsets(f.view(), pointer, Flags::empty()));
        if let Some((Value::Inst(slot), 0)) = address
            && let Op::Alloca { align, .. } = &mut f.body[slot].op
            && class.space == space::GENERIC
            && first.filler.is_none()
            && first.align.bytes() < size
            && word.bytes().is_multiple_of(size)
        {
            *align = word.max(*align);
            return *align;
        }
        first.align
    }
}
