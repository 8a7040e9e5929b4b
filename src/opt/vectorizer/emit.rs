//! Replaces the accesses of a finished chain by one.

use super::split::extent;
use super::{Class, Link, Vectorizer};
use crate::ir::{Access, Align, AttrSlot, FuncMut, InstId, Intrinsic, Op, Position, TypeId, Value};
use crate::opt::analysis::{self, Dominance};
use crate::opt::build::Builder;
use crate::opt::{local, space};

impl Vectorizer<'_> {
    /// `chain` is sorted by address.
    pub(super) fn emit(&mut self, class: Class, chain: &[Link]) {
        let real: Vec<_> = chain.iter().copied().filter(|link| link.filler.is_none()).collect();
        if real.is_empty() || chain.len() == 2 && real.len() == 1 {
            return;
        }
        let (f, dominance) = (&mut self.evolution.f, &self.evolution.loops.dominance);
        let pick = |a, b| if dominance.comes_before(f, a, b) == class.is_load { a } else { b };
        let anchor = real.iter().map(|link| link.inst).fold(real[0].inst, pick);
        let (first, len) = (chain[0], (8 * extent(chain)) as u32 / class.lane_bits);
        let lane_of = |offset: i64| (8 * (offset - first.offset)) as u32 / class.lane_bits;
        let element = element_type(f, class, chain);
        let ty = if len == 1 && class.is_load { element } else { f.cx.vector_type(element, len) };
        let mask = (real.len() < chain.len()).then(|| {
            let is_used = |lane| {
                real.iter().any(|link| (lane_of(link.offset)..lane_of(link.end())).contains(&lane))
            };
            let (lanes, ty): (Vec<_>, _) = (
                (0..len).map(|lane| f.cx.const_bool(is_used(lane))).collect(),
                f.cx.vector_type(TypeId::I1, len),
            );
            Value::Const(f.cx.const_aggregate(ty, &lanes))
        });

        let b = &mut Builder::before(f, anchor);
        let pointer = b.operand(first.inst, usize::from(!class.is_load));
        hoist(b, dominance, pointer, anchor);
        let pointer = first.filler.map_or(pointer, |past| b.ptr_add(pointer, past));
        let known = if class.space == space::GENERIC {
            analysis::known_bits(b.view(), pointer).min_trailing_zeros()
        } else {
            0
        };
        let access = Access::plain(first.align.max(Align::from_log2(known)));
        let mut vector = b.poison(ty);
        let joined = if class.is_load {
            let load = match mask {
                Some(mask) => b.intrinsic(Intrinsic::MaskedLoad, ty, &[pointer, mask, vector]),
                None => b.push(Op::Load(access), ty, &[pointer]),
            };
            for link in chain {
                // LLVM leaves the unused lanes of fillers behind too.
                let value = extract(b, load.into(), link, lane_of(link.offset));
                if link.filler.is_none() {
                    b.replace_all_uses(link.inst.into(), value);
                }
            }
            load
        } else {
            for link in &real {
                vector = insert(b, vector, link, lane_of(link.offset));
            }
            match mask {
                Some(mask) => {
                    b.intrinsic(Intrinsic::MaskedStore, TypeId::VOID, &[vector, pointer, mask])
                }
                None => b.store(vector, pointer, access),
            }
        };
        b.set_align(joined, AttrSlot::Param(usize::from(!class.is_load)), Some(access.align));
        let describes_memory = |kind: &str| {
            matches!(kind, "tbaa" | "alias.scope" | "noalias" | "nontemporal" | "invariant.load")
        };
        f.body[joined].metadata =
            f.cx.filter_attachments(f.body[real[0].inst].metadata, describes_memory);
        for link in real {
            f.body[joined].metadata = local::common_metadata(f, joined, link.inst, |_| false);
            self.replaced.push(link.inst);
        }
        if class.is_load && !f.cx.is_float(element) {
            self.aliases.forget_pointers();
        }
    }
}

/// An integer if any access is one, or is a pointer.
fn element_type(f: &mut FuncMut, class: Class, chain: &[Link]) -> TypeId {
    let first = f.cx.scalar_type(chain[0].ty);
    if chain.iter().all(|link| f.cx.is_float(f.cx.scalar_type(link.ty))) {
        first
    } else {
        f.cx.int_type(class.lane_bits)
    }
}

/// What the load of `link` gave, from lane `first` on.
fn extract(b: &mut Builder, vector: Value, link: &Link, first: u32) -> Value {
    let lane = b.int(TypeId::I32, first.into());
    let part = match b.cx.vector_len(link.ty) {
        _ if !b.cx.is_vector(b.type_of(vector)) => vector,
        Some(len) => b
            .name_after(link.inst, "")
            .shuffle(vector, &(first as i32..(first + len) as i32).collect::<Vec<_>>()),
        None => b.name_after(link.inst, "").extract_element(vector, lane),
    };
    b.bit_cast(part, link.ty)
}

/// `vector` with what the store of `link` writes, from lane `first` on.
fn insert(b: &mut Builder, mut vector: Value, link: &Link, first: u32) -> Value {
    let (value, element, len) =
        (b.operand(link.inst, 0), b.cx.scalar_type(b.type_of(vector)), b.cx.vector_len(link.ty));
    for lane in 0..len.unwrap_or(1) {
        let [from, to] = [lane, first + lane].map(|lane| b.int(TypeId::I32, lane.into()));
        let part = if len.is_some() { b.extract_element(value, from) } else { value };
        let part = b.bit_cast(part, element);
        vector = b.insert_element(vector, part, to);
    }
    vector
}

/// Moves what `pointer` is computed from above `anchor`, in its present order.
fn hoist(f: &mut FuncMut, dominance: &Dominance, pointer: Value, anchor: InstId) {
    let (mut late, mut pending) = (Vec::new(), vec![pointer]);
    while let Some(value) = pending.pop() {
        let is_late = |&inst: &InstId| {
            f.parent(inst) == f.parent(anchor) && dominance.comes_before(f, anchor, inst)
        };
        if let Some(inst) = value.as_inst().filter(|inst| is_late(inst) && !late.contains(inst)) {
            late.push(inst);
            pending.extend_from_slice(f.operands(inst));
        }
    }
    late.sort_by(|&a, &b| dominance.comes_before(f, b, a).cmp(&dominance.comes_before(f, a, b)));
    for inst in late {
        f.insert(inst, Position::Before(anchor));
        dominance.note_moved(inst);
    }
}
