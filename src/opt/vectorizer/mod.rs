//! Joins loads, or stores, of adjacent memory into vector accesses.
//!
//! Accesses at constant distances from each other form a chain. It is cut where something may touch
//! the memory in between, where it has a gap, and to the alignment and width that PTX allows.
//! LLVM: `LoadStoreVectorizer`.

mod distance;
mod emit;
mod split;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::analysis::scev::ScalarEvolution;
use super::analysis::{self, AliasAnalysis, poison};
use super::{local, masked_memory};
use crate::Options;
use crate::cfg::Graph;
use crate::entity::EntityVec;
use crate::ir::{Align, Attr, Func, FuncMut, InstId, Op, TypeId, Value};
use crate::target::Target;

/// One access of a chain.
#[derive(Clone, Copy)]
struct Link {
    /// For a filler, the access that it lies next to.
    inst: InstId,
    /// From the first access of the chain.
    offset: i64,
    /// How far past `inst` a filler lies, which closes a gap and is masked out.
    filler: Option<i64>,
    ty: TypeId,
    size: i64,
    align: Align,
}

impl Link {
    fn end(self) -> i64 {
        self.offset + self.size
    }
}

/// What the accesses of a chain have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    object: Value,
    space: u32,
    lane_bits: u32,
    is_load: bool,
}

type Accesses = SmallVec<[InstId; 4]>;

struct Vectorizer<'a> {
    /// Holds the function.
    evolution: ScalarEvolution<'a>,
    aliases: AliasAnalysis,
    target: Target,
    /// Erased at the end of the block, since other chains still look at them.
    replaced: Vec<InstId>,
}

pub(super) fn run(f: &mut FuncMut, options: &Options) {
    let target = options.target();
    if options.flags().disable_load_store_vectorizer || f.attrs().has(Attr::NoImplicitFloat) {
        return;
    }
    let mut counts = EntityVec::filled(f.block_count(), [0u32; 2]);
    for (id, inst) in f.unordered_insts() {
        if let Op::Load(_) | Op::Store(_) = inst.op {
            counts[f.block_of(id)][usize::from(matches!(inst.op, Op::Load(_)))] += 1;
        }
    }
    let post_order = f.cfg().reverse_post_order().iter().rev();
    let blocks: Vec<_> = post_order
        .filter(|&&block| counts[block].iter().any(|&count| count > 1))
        .map(|&block| classes(f.view(), block, target))
        .filter(|classes| !classes.is_empty())
        .collect();
    if blocks.is_empty() {
        return;
    }
    let mut this = Vectorizer {
        evolution: ScalarEvolution::new(f),
        aliases: AliasAnalysis::default(),
        target,
        replaced: Vec::new(),
    };
    for classes in blocks {
        for (class, mut accesses) in classes {
            accesses.retain(|&mut inst| this.f().parent(inst).is_some());
            for chain in this.chains(&accesses) {
                this.vectorize(class, chain);
            }
        }
        this.erase_replaced();
    }
}

/// The classes of a block that have several accesses. None spans a call that may not return.
fn classes(f: Func, block: crate::ir::BlockId, target: Target) -> Vec<(Class, Accesses)> {
    let mut found = IndexMap::<(u32, Class), Accesses, FxBuildHasher>::default();
    let mut stretch = 0;
    for inst in f.insts(block) {
        stretch += u32::from(!poison::always_continues(f, inst));
        if let Some(class) = class_of(f, inst, target) {
            found.entry((stretch, class)).or_default().push(inst);
        }
    }
    found
        .into_iter()
        .filter(|entry| entry.1.len() > 1)
        .map(|((_, class), accesses)| (class, accesses))
        .collect()
}

fn class_of(f: Func, inst: InstId, target: Target) -> Option<Class> {
    let (ty, pointer) = (f.accessed_type(inst)?, f.pointer_operand(inst)?);
    let (space, lane_bits, bits) =
        (f.space_of(pointer)?, f.cx.scalar_bits(ty), f.cx.size_in_bits(ty));
    let is_plain = f[inst].op.access()?.is_simple()
        && !f.cx.is_aggregate(ty)
        && (f.cx.is_ptr(ty) || f.cx.address_space(ty).is_none());
    (is_plain
        && bits % 8 == 0
        && lane_bits.is_power_of_two()
        && bits <= 4 * masked_memory::max_vector_bytes(target, space))
    .then_some(())?;
    let mut object = pointer;
    // LLVM looks less far at first, and then merges the classes that lead to each other.
    for _ in 0..4 {
        let further = analysis::underlying_object(f, object);
        if std::mem::replace(&mut object, further) == further {
            break;
        }
    }
    // Different selects on one condition may still be adjacent.
    let object = f.as_unary(object, Op::Select).unwrap_or(object);
    Some(Class { object, space, lane_bits, is_load: matches!(f[inst].op, Op::Load(_)) })
}

impl Vectorizer<'_> {
    fn f(&self) -> Func<'_> {
        self.evolution.f.view()
    }

    /// Groups accesses by constant distance. The chain that grew last comes first.
    fn chains(&mut self, accesses: &[InstId]) -> Vec<Vec<Link>> {
        const MAX_CHAINS_TRIED: usize = 64;
        let mut chains: Vec<Vec<Link>> = Vec::new();
        for &inst in accesses {
            let mut recent = chains.iter().enumerate().rev().take(MAX_CHAINS_TRIED);
            let found = recent.find_map(|(index, chain)| {
                Some((index, self.distance_between(chain[0].inst, inst)?))
            });
            let (mut chain, offset) =
                found.map_or((Vec::new(), 0), |(index, offset)| (chains.remove(index), offset));
            let f = self.f();
            let link = |(ty, access): (TypeId, crate::ir::Access)| Link {
                inst,
                offset,
                filler: None,
                ty,
                size: f.cx.store_size(ty) as i64,
                align: access.align,
            };
            chain.extend(f.accessed_type(inst).zip(f[inst].op.access()).map(link));
            chains.push(chain);
        }
        chains.into_iter().rev().filter(|chain| chain.len() > 1).collect()
    }

    fn vectorize(&mut self, class: Class, chain: Vec<Link>) {
        for movable in self.split_at_clobbers(class, chain) {
            for contiguous in self.split_at_gaps(class, movable) {
                for vector in self.split_by_alignment(class, &contiguous) {
                    self.emit(class, &vector);
                }
            }
        }
    }

    fn erase_replaced(&mut self) {
        let f = &mut self.evolution.f;
        if !self.replaced.is_empty() {
            self.aliases.forget_pointers();
        }
        for inst in self.replaced.drain(..) {
            if let Some(pointer) = f.parent(inst).and_then(|_| f.pointer_operand(inst)) {
                f.erase(inst);
                local::erase_if_dead(f, pointer);
            }
        }
    }
}
