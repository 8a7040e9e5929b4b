//! Straight-line strength reduction: computes a sum, a product or an address from a similar one that dominates it.
//!
//! Each instruction is read as `B + i * S`, `(B + i) * S` or `&B[i * S]` with a constant `i`. Of two such candidates that
//! differ in just one of the three parts, the later becomes the earlier, its basis, plus a bump.
//! LLVM: `StraightLineStrengthReduce`.

mod sites;

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use self::sites::Sites;
use super::analysis::known_bits;
use super::analysis::poison::drop_poison_annotations;
use super::analysis::scev::{Samples, ScalarEvolution, Scev};
use super::build::Builder;
use super::cost::is_free_address;
use super::gep::{self, Step};
use super::local::erase_if_dead;

use crate::ir::{ConstId, Flags, FuncMut, InstId, Op, TypeId, Value};
use crate::num::ApInt;

pub(super) fn run(f: &mut FuncMut, is_strict: bool) -> Option<InstId> {
    let mut sites = Sites::find(f.view())?;
    let room = (2 * sites.list.len()).min(1 << 12);
    let mut search = Search {
        se: ScalarEvolution::new(f),
        is_strict,
        candidates: Vec::with_capacity(room),
        similar: FxHashMap::with_capacity_and_hasher(3 * room, FxBuildHasher),
        strides: FxHashMap::default(),
        new_strides: Vec::new(),
        constant_strides: Vec::new(),
        samples: Samples::default(),
    };
    for block in search.se.blocks_above(&sites.list) {
        let mut cursor = search.se.f.first_inst(block);
        while let Some(inst) = cursor {
            search.read(inst, &mut sites);
            cursor = search.se.f.next_inst(inst);
        }
    }
    search.rewrite_all()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Sum,
    Product,
    Address,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Base,
    Stride,
    Index,
}

#[derive(Clone, Copy)]
struct Candidate {
    inst: InstId,
    form: Form,
    base: Scev,
    index: ConstId,
    stride: Value,
    stride_expr: Scev,
    link: Option<Link>,
    /// The expression that it was found fit to stand for, as a basis.
    reusable_as: Option<Scev>,
}

/// A candidate is that at `basis` with `delta` added to one part.
#[derive(Clone, Copy)]
struct Link {
    basis: usize,
    part: Part,
    delta: Value,
    /// Whether it holds only if a narrow index does not wrap.
    is_presumed: bool,
}

/// What it takes to compute a form, from the most to the least. LLVM: `EfficiencyLevel`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ease {
    TwoStepsTwoValues,
    TwoStepsOneValue,
    OneStepTwoValues,
    OneStepOneValue,
    Free,
}

/// `base` and `stride` are given if they are constants.
fn ease(form: Form, base: Option<&ApInt>, index: &ApInt, stride: Option<&ApInt>) -> Ease {
    let is_unit = |value: &ApInt| value.is_one() || value.is_all_ones();
    let is_product = form == Form::Product;
    match (base, stride) {
        (Some(_), Some(_)) => Ease::Free,
        (_, Some(stride)) if stride.is_zero() => Ease::Free,
        _ if index.is_zero() && !is_product => Ease::Free,
        (None, None) if index.is_zero() || is_unit(index) && !is_product => Ease::OneStepTwoValues,
        (None, None) => Ease::TwoStepsTwoValues,
        (Some(base), _) if base.is_zero() && is_unit(index) => Ease::Free,
        (Some(base), _) if !is_product && !base.is_zero() && !is_unit(index) => {
            Ease::TwoStepsOneValue
        }
        (_, Some(stride)) if is_product && !index.is_zero() && !is_unit(stride) => {
            Ease::TwoStepsOneValue
        }
        _ => Ease::OneStepOneValue,
    }
}

/// A candidate without the part that may differ.
type Key = (Form, TypeId, Option<Scev>, Option<ConstId>, Option<Scev>);

struct Search<'a> {
    se: ScalarEvolution<'a>,
    is_strict: bool,
    candidates: Vec<Candidate>,
    /// The candidates that dominate the current instruction, the nearest last, and some that have ceased to.
    similar: FxHashMap<Key, SmallVec<[u32; 4]>>,
    /// Candidates with a constant stride, which are seldom looked up by it and are listed so only then.
    constant_strides: Vec<u32>,
    /// The strides met so far, by their expressions: the values that a variable delta can be.
    strides: FxHashMap<Scev, SmallVec<[InstId; 2]>>,
    /// Those that are not among `strides` yet, as nothing has been compared since they were met, and their
    /// expressions if those were needed then.
    new_strides: Vec<(InstId, Option<Scev>)>,
    samples: Samples,
}

impl Search<'_> {
    fn read(&mut self, inst: InstId, sites: &mut Sites) {
        let (op, ty) = (self.se.f[inst].op, self.se.f[inst].ty);
        match op {
            Op::Add | Op::Mul if self.se.covers(ty) => {
                let (left, right) = (self.se.f.operand(inst, 0), self.se.f.operand(inst, 1));
                let read = if op == Op::Add { Self::read_sum } else { Self::read_product };
                read(self, inst, left, right);
                if left != right {
                    read(self, inst, right, left);
                }
            }
            Op::Gep(source) if self.se.covers(ty) => {
                self.read_address(inst, source, sites.concern(inst))
            }
            _ => {}
        }
    }

    fn with_constant(&self, value: Value, op: Op) -> Option<(Value, ApInt)> {
        let (source, constant) = self.se.f.as_binary(value, op)?;
        Some((source, self.se.f.as_int(constant)?.clone()))
    }

    fn read_sum(&mut self, inst: InstId, base: Value, term: Value) {
        let one = ApInt::one(self.se.f.cx.scalar_bits(self.se.f[inst].ty));
        let shifted = || {
            self.with_constant(term, Op::Shl).map(|(stride, amount)| {
                (stride, one.shl(amount.limited_value(one.bits().into()) as u32))
            })
        };
        let (stride, index) =
            self.with_constant(term, Op::Mul).or_else(shifted).unwrap_or((term, one));
        let base = self.se.get(base);
        self.add_candidate(inst, Form::Sum, base, index, stride);
    }

    fn read_product(&mut self, inst: InstId, factor: Value, stride: Value) {
        let f = self.se.f.view();
        let is_disjoint = |(base, index): &(Value, ApInt)| {
            index.is_subset_of(&ApInt::from_u128(index.bits(), known_bits(f, *base).zero))
        };
        let split = self
            .with_constant(factor, Op::Add)
            .or_else(|| self.with_constant(factor, Op::Or).filter(is_disjoint));
        let (base, index) = split.unwrap_or((factor, ApInt::zero(f.cx.scalar_bits(f[inst].ty))));
        let base = self.se.get(base);
        self.add_candidate(inst, Form::Product, base, index, stride);
    }

    /// Unless it `matters`, an address only offers its strides as deltas.
    fn read_address(&mut self, inst: InstId, source: TypeId, matters: bool) {
        let (f, indices) = (self.se.f.view(), &self.se.f.operands(inst)[1..]);
        if !matters && indices.iter().all(|index| index.is_const()) {
            return;
        }
        let bits = f.cx.scalar_bits(f[inst].ty);
        for (position, &step) in gep::steps(f, source, indices).iter().enumerate() {
            let Step::Scaled(index, size) = step else { continue };
            let base = matters.then(|| {
                let zero = self.se.constant(ApInt::zero(bits));
                self.se.address_of(inst.into(), Some((position, zero)))
            });
            for stride in std::iter::once(index).chain(self.se.f.as_unary(index, Op::SExt)) {
                match base {
                    _ if self.se.f.cx.scalar_bits(self.se.f.type_of(stride)) > bits => {}
                    Some(base) => self.add_candidate(
                        inst,
                        Form::Address,
                        base,
                        ApInt::new(bits, size),
                        stride,
                    ),
                    None => self.new_strides.extend(stride.as_inst().map(|inst| (inst, None))),
                }
            }
        }
    }

    fn list_new_strides(&mut self) {
        for (stride, expr) in self.new_strides.drain(..) {
            let expr = expr.unwrap_or_else(|| self.se.get(stride));
            if self.se.as_leaf(expr).is_none() {
                let known = self.strides.entry(expr).or_default();
                if !known.contains(&stride) {
                    known.push(stride);
                    self.samples.want(expr);
                }
            }
        }
    }

    fn key(&self, candidate: &Candidate, free: Part) -> Key {
        let Candidate { inst, form, base, index, stride_expr, .. } = *candidate;
        let ty = self.se.f[inst].ty;
        (
            form,
            ty,
            (free != Part::Base).then_some(base),
            (free != Part::Index).then_some(index),
            (free != Part::Stride).then_some(stride_expr),
        )
    }

    fn add_candidate(&mut self, inst: InstId, form: Form, base: Scev, index: ApInt, stride: Value) {
        let stride_expr = self.se.get(stride);
        self.new_strides.extend(stride.as_inst().map(|inst| (inst, Some(stride_expr))));
        let own = ease(form, self.se.as_constant(base), &index, self.se.f.as_int(stride));
        let mut candidate = Candidate {
            inst,
            form,
            base,
            index: self.se.f.cx.const_apint(index),
            stride,
            stride_expr,
            link: None,
            reusable_as: None,
        };
        let parts: &[Part] = if form == Form::Product {
            &[Part::Index]
        } else {
            &[Part::Base, Part::Stride, Part::Index]
        };
        let has_constant_stride = self.se.is_constant(stride_expr);
        if own < Ease::OneStepOneValue && !is_free_address(self.se.f.view(), inst) {
            if has_constant_stride {
                for index in std::mem::take(&mut self.constant_strides) {
                    let waiting = self.candidates[index as usize];
                    self.list(&waiting, index, &[Part::Base, Part::Index]);
                }
            }
            parts.iter().any(|&part| self.find_basis(&mut candidate, part, own));
            self.shorten_chain(&mut candidate);
        }
        let index = self.candidates.len() as u32;
        if has_constant_stride {
            self.constant_strides.push(index);
        }
        self.list(&candidate, index, if has_constant_stride { &[Part::Stride] } else { parts });
        self.candidates.push(candidate);
    }

    fn list(&mut self, candidate: &Candidate, index: u32, free_parts: &[Part]) {
        for &part in free_parts {
            self.similar.entry(self.key(candidate, part)).or_default().push(index);
        }
    }

    /// Links the candidate to the nearest basis with a constant delta, and says so, or else to the nearest with any.
    fn find_basis(&mut self, candidate: &mut Candidate, part: Part, own: Ease) -> bool {
        const ALWAYS_COMPARED: usize = 2;
        const MAX_COMPARED: usize = 512;
        let key = self.key(candidate, part);
        let Some(mut similar) = self.similar.get_mut(&key).map(std::mem::take) else {
            return false;
        };
        let (f, dominance) = (&self.se.f, &self.se.loops.dominance);
        // Blocks are visited down the dominator tree, so what does not dominate now never will.
        let block = f.block_of(candidate.inst);
        let dominates = |candidates: &[Candidate], basis: u32| {
            dominance.dominates(f.block_of(candidates[basis as usize].inst), block)
        };
        let mut nearest = SmallVec::<[u32; 16]>::new();
        while nearest.len() < MAX_COMPARED
            && let Some(basis) = similar.pop()
        {
            nearest.extend(dominates(&self.candidates, basis).then_some(basis));
        }
        nearest.iter().rev().for_each(|&basis| similar.push(basis));
        if similar.iter().any(|&basis| self.candidates[basis as usize].inst != candidate.inst) {
            self.list_new_strides();
        }
        let found = similar.iter().rev().take(MAX_COMPARED).enumerate().any(|(rank, &basis)| {
            // The samples miss the rare folds that look into an extension, so the nearest are tried in any case.
            let (more, less) = self.sides(candidate, basis as usize, part);
            if rank >= ALWAYS_COMPARED && !self.samples.may_differ_simply(&self.se, more, less) {
                return false;
            }
            let Some(link) = self.link(candidate, basis as usize, part) else { return false };
            if part == Part::Index && self.ease_of(candidate, link) < own {
                return false;
            }
            if !self.make_reusable(link.basis) {
                return false;
            }
            let is_constant = self.se.f.as_int(link.delta).is_some();
            if is_constant || candidate.link.is_none() {
                candidate.link = Some(link);
            }
            is_constant
        });
        self.similar.insert(key, similar);
        found
    }

    /// Whether a basis adds no poison to its expression, if need be by losing annotations.
    fn make_reusable(&mut self, basis: usize) -> bool {
        let Candidate { inst, reusable_as, .. } = self.candidates[basis];
        let expr = self.se.get(inst);
        // The search only takes annotations away, so a yes stays one.
        if reusable_as != Some(expr) {
            let Some(to_weaken) = self.se.reuse_conditions(expr, inst) else { return false };
            to_weaken.into_iter().for_each(|inst| drop_poison_annotations(&mut self.se.f, inst));
            self.candidates[basis].reusable_as = Some(expr);
        }
        true
    }

    /// One part of a candidate and of its basis.
    fn sides(&mut self, candidate: &Candidate, basis: usize, part: Part) -> (Scev, Scev) {
        let other = &self.candidates[basis];
        match part {
            Part::Base => (candidate.base, other.base),
            Part::Stride => (candidate.stride_expr, other.stride_expr),
            Part::Index => (self.se.get(candidate.index), self.se.get(other.index)),
        }
    }

    /// `None` unless the difference in `part` is a constant or a value at hand.
    fn link(&mut self, candidate: &Candidate, basis: usize, part: Part) -> Option<Link> {
        let other = Some(self.candidates[basis]).filter(|other| other.inst != candidate.inst)?;
        let (more, less) = self.sides(candidate, basis, part);
        let difference =
            (self.se.ty(more) == self.se.ty(less)).then(|| self.se.difference(more, less))??;
        let is_at_hand = |&&inst: &&InstId| {
            self.se.loops.dominance.is_available(&self.se.f, inst, candidate.inst)
        };
        let delta = self
            .se
            .as_leaf(difference)
            .or_else(|| Some((*self.strides.get(&difference)?.iter().rfind(is_at_hand)?).into()))?;
        let ty = self.se.int_type(self.se.f[candidate.inst].ty);
        let is_presumed = self.se.ty(difference) != ty && {
            // A narrow index is sign-extended, which can hide a wrap.
            let [more, less, delta] =
                [candidate.stride, other.stride, delta].map(|value| self.widened(value, ty, 0));
            self.se.sub(more, less) != delta
        };
        (!is_presumed || !self.is_strict).then_some(Link { basis, part, delta, is_presumed })
    }

    /// The sign extension of `value`, taken through the operations that promise not to wrap.
    fn widened(&mut self, value: Value, ty: TypeId, depth: u32) -> Scev {
        let f = self.se.f.view();
        let is_exact = depth < 6 && f.flags_of(value).intersects(Flags::NSW | Flags::DISJOINT);
        if let Some(op @ (Op::Add | Op::Or | Op::Sub | Op::Mul | Op::Shl)) =
            f.op_of(value).filter(|_| is_exact)
        {
            let [left, right] = [f.operand_of(value, 0), f.operand_of(value, 1)]
                .map(|operand| self.widened(operand, ty, depth + 1));
            match (op, self.se.as_constant(right).and_then(ApInt::to_u64)) {
                (Op::Add | Op::Or, _) => return self.se.add(left, right),
                (Op::Sub, _) => return self.se.sub(left, right),
                (Op::Mul, _) => return self.se.mul(left, right),
                (_, Some(amount @ ..63)) => {
                    let scale = self.se.int(left, 1 << amount);
                    return self.se.mul(left, scale);
                }
                _ => {}
            }
        }
        let narrow = self.se.get(value);
        self.se.resize(narrow, ty, true)
    }

    /// Links past the basis to its own bases while the delta stays constant, so that the sums do not form a chain.
    fn shorten_chain(&mut self, candidate: &mut Candidate) {
        let next_root = |this: &Self, candidate: &Candidate| {
            Some(this.candidates[candidate.link?.basis].link?.basis)
        };
        while let Some(root) =
            next_root(self, candidate).filter(|_| candidate.form != Form::Product)
        {
            let shorter = [Part::Index, Part::Stride, Part::Base].into_iter().find_map(|part| {
                let is_similar =
                    self.key(candidate, part) == self.key(&self.candidates[root], part);
                let link = is_similar.then(|| self.link(candidate, root, part))??;
                let delta = self.se.f.as_int(link.delta)?;
                (part != Part::Index
                    || delta.is_zero()
                    || delta.is_one()
                    || self.se.is_constant(candidate.stride_expr))
                .then_some(link)
            });
            let Some(link) = shorter else { break };
            candidate.link = Some(link);
        }
    }

    fn ease_of(&self, candidate: &Candidate, link: Link) -> Ease {
        let (f, one) = (&self.se.f, ApInt::one(8));
        let (index, stride) = match link.part {
            Part::Base => (None, link.delta),
            Part::Stride => (f.cx.as_int(candidate.index), link.delta),
            Part::Index => (f.as_int(link.delta), candidate.stride),
        };
        ease(candidate.form, None, index.unwrap_or(&one), f.as_int(stride))
    }

    /// Rewrites each instruction before those that its new form names, so that none is named after it is replaced.
    /// Returns one that rests on a presumption.
    fn rewrite_all(mut self) -> Option<InstId> {
        self.candidates.iter().find(|candidate| candidate.link.is_some())?;
        #[derive(Default)]
        struct Node {
            best: Option<(Ease, Candidate, Link)>,
            dependents: SmallVec<[usize; 2]>,
            waits_for: usize,
        }
        let mut nodes = IndexMap::<InstId, Node, _>::with_capacity_and_hasher(
            self.candidates.len(),
            FxBuildHasher,
        );
        for candidate in &self.candidates {
            let (best, link) = (&mut nodes.entry(candidate.inst).or_default().best, candidate.link);
            if let Some((ease, link)) = link.map(|link| (self.ease_of(candidate, link), link))
                && best.is_none_or(|best| ease >= best.0)
            {
                *best = Some((ease, *candidate, link));
            }
        }
        for candidate in &self.candidates {
            let changing = |value: Value| {
                nodes
                    .get_full(&value.as_inst()?)
                    .filter(|entry| entry.2.best.is_some())
                    .map(|entry| entry.0)
            };
            let basis = candidate
                .link
                .and_then(|link| nodes.get_index_of(&self.candidates[link.basis].inst));
            let needed = [
                basis,
                candidate.link.and_then(|link| changing(link.delta)),
                changing(candidate.stride),
            ];
            let own = nodes.entry(candidate.inst).index();
            for needed in needed.into_iter().flatten() {
                nodes[needed].dependents.push(own);
                nodes[own].waits_for += 1;
            }
        }
        let mut ready: VecDeque<usize> =
            (0..nodes.len()).filter(|&node| nodes[node].waits_for == 0).collect();
        let mut order = Vec::new();
        while let Some(node) = ready.pop_front() {
            order.extend(nodes[node].best);
            for dependent in std::mem::take(&mut nodes[node].dependents) {
                nodes[dependent].waits_for -= 1;
                ready.extend((nodes[dependent].waits_for == 0).then_some(dependent));
            }
        }
        for &(_, candidate, link) in order.iter().rev() {
            rewrite(&mut self.se.f, &candidate, self.candidates[link.basis].inst, link);
        }
        for (_, candidate, _) in order.iter().rev() {
            erase_if_dead(&mut self.se.f, candidate.inst.into());
        }
        order.iter().find(|(_, _, link)| link.is_presumed).map(|(_, candidate, _)| candidate.inst)
    }
}

fn rewrite(f: &mut FuncMut, candidate: &Candidate, basis: InstId, link: Link) {
    let inst = candidate.inst;
    if f.as_int(link.delta).is_some_and(ApInt::is_zero) {
        return f.replace_all_uses(inst.into(), basis.into());
    }
    let (ty, flags) = (f.cx[candidate.index].ty, f[inst].flags);
    let mut b = Builder::before(f, inst);
    let bump = match link.part {
        Part::Base => link.delta,
        Part::Index if b.is_one(link.delta) => candidate.stride,
        Part::Index => scale(&mut b, candidate.stride, link.delta, ty),
        Part::Stride => scale(&mut b, link.delta, candidate.index.into(), ty),
    };
    let negated = b.as_binary(bump, Op::Sub).filter(|pair| b.is_null(pair.0));
    let reduced = match (candidate.form, negated) {
        (Form::Address, _) => b
            .flags(if flags.contains(Flags::INBOUNDS) { Flags::INBOUNDS } else { Flags::empty() })
            .ptr_add(basis.into(), bump),
        (_, Some((_, magnitude))) => b.sub(basis.into(), magnitude),
        _ => b.add(basis.into(), bump),
    };
    if link.part != Part::Base && bump != link.delta && bump != candidate.stride {
        erase_if_dead(f, bump);
    }
    f.take_name(reduced, inst);
    f.replace_all_uses(inst.into(), reduced);
}

/// `value`, extended to `ty`, times a constant.
fn scale(b: &mut Builder, value: Value, factor: Value, ty: TypeId) -> Value {
    let value = b.resize(Op::SExt, value, ty);
    let power = b
        .as_int(factor)
        .and_then(|factor| Some((factor.abs().exact_log_base2()?, !factor.is_power_of_2())));
    let Some((amount, is_negative)) = power else { return b.mul(value, factor) };
    let (zero, shifted) =
        (b.int(ty, 0), if amount == 0 { value } else { b.shl(value, i64::from(amount)) });
    if is_negative { b.sub(zero, shifted) } else { shifted }
}
