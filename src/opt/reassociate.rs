//! Regroups `(a + b) + c` as `(a + c) + b` where `a + c` is already at hand.
//!
//! Likewise for products, minima and maxima, and for an address whose index is a sum. LLVM: `NaryReassociatePass`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::analysis::Facts;
use super::analysis::poison::drop_poison_annotations;
use super::analysis::scev::{Kind, ScalarEvolution, Scev};
use super::build::Builder;
use super::cost::is_free_address;
use super::gep::{self, Step};
use super::local::erase_if_dead;
use crate::Options;
use crate::ir::{Flags, Func, FuncMut, Inst, InstId, Intrinsic, Op, TypeId, Value};

pub(super) fn run(f: &mut FuncMut, _: &Options) {
    const MAX_ROUNDS: usize = 32;
    for _ in 0..MAX_ROUNDS {
        let is_site =
            |&(inst, data): &(InstId, &Inst)| is_candidate(data.op) && may_regroup(f.view(), inst);
        let sites: Vec<_> = f.unordered_insts().filter(is_site).map(|(inst, _)| inst).collect();
        if sites.is_empty()
            || !(Round { se: ScalarEvolution::new(f), seen: FxHashMap::default() }).run(&sites)
        {
            break;
        }
    }
}

fn is_candidate(op: Op) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::Gep(_) | Op::Call(_))
}

fn may_regroup(f: Func, inst: InstId) -> bool {
    let has_sum = |&index: &Value| f.as_binary(without_extension(f, index), Op::Add).is_some();
    match f[inst].op {
        Op::Gep(_) => f.operands(inst)[1..].iter().any(has_sum),
        _ => operation(f, inst.into())
            .is_some_and(|kind| f.operands(inst).iter().any(|&inner| is_group(f, inner, kind))),
    }
}

/// The associative operation that computes an integer.
fn operation(f: Func, value: Value) -> Option<Kind> {
    let inst = value.as_inst().filter(|&inst| f.cx.is_int(f[inst].ty))?;
    Some(match f[inst].op {
        Op::Add => Kind::Add,
        Op::Mul => Kind::Mul,
        _ => match f.intrinsic(inst)? {
            Intrinsic::UMin => Kind::UMin,
            Intrinsic::UMax => Kind::UMax,
            Intrinsic::SMin => Kind::SMin,
            Intrinsic::SMax => Kind::SMax,
            _ => return None,
        },
    })
}

/// Whether `value` is an operation of this kind that regrouping would leave unused.
fn is_group(f: Func, value: Value, kind: Kind) -> bool {
    operation(f, value) == Some(kind) && f.has_one_use(value)
}

fn without_extension(f: Func, index: Value) -> Value {
    f.as_unary(index, Op::SExt).or(f.as_unary(index, Op::ZExt)).unwrap_or(index)
}

struct Round<'a> {
    se: ScalarEvolution<'a>,
    seen: FxHashMap<Scev, SmallVec<[InstId; 2]>>,
}

impl Round<'_> {
    /// Whether anything changed. Only what could serve one of the `sites` is analysed.
    fn run(mut self, sites: &[InstId]) -> bool {
        let mut replaced = Vec::new();
        let mut types: SmallVec<[TypeId; 4]> =
            sites.iter().map(|&site| self.se.f[site].ty).collect();
        types.sort_unstable();
        types.dedup();
        for block in self.se.blocks_above(sites) {
            let mut cursor = self.se.f.first_inst(block);
            while let Some(inst) = cursor {
                cursor = self.se.f.next_inst(inst);
                let (op, ty) = (self.se.f[inst].op, self.se.f[inst].ty);
                if !is_candidate(op) || !types.contains(&ty) {
                    continue;
                }
                let kind = operation(self.se.f.view(), inst.into());
                if kind.is_none() && !(matches!(op, Op::Gep(_)) && self.se.covers(ty)) {
                    continue;
                }
                let expr = self.se.get(inst);
                let new = match kind {
                    Some(_) if self.se.is_zero(expr) => None,
                    Some(kind) => self.regroup(inst, kind),
                    None => self.regroup_address(inst),
                };
                if let Some(new) = new {
                    self.se.f.take_name(new, inst);
                    self.se.replace_all_uses(inst, new.into());
                    replaced.push(inst);
                    self.seen.entry(self.se.get(new)).or_default().push(new);
                }
                let known = self.seen.entry(expr).or_default();
                if new.is_none() || known.last() != new.as_ref() {
                    known.push(new.unwrap_or(inst));
                }
            }
        }
        for &inst in &replaced {
            erase_if_dead(&mut self.se.f, inst.into());
        }
        !replaced.is_empty()
    }

    /// The nearest instruction before `user` that computes `expr`.
    fn take_at_hand(&mut self, expr: Scev, user: InstId) -> Option<InstId> {
        let candidates = self.seen.get_mut(&expr)?;
        // Blocks are visited down the dominator tree, so what does not dominate now never will.
        while let Some(candidate) = candidates.pop() {
            if self.se.loops.dominance.is_available(&self.se.f, candidate, user)
                && let Some(to_weaken) = self.se.reuse_conditions(expr, candidate)
            {
                to_weaken
                    .into_iter()
                    .for_each(|inst| drop_poison_annotations(&mut self.se.f, inst));
                return Some(candidate);
            }
        }
        None
    }

    fn regroup(&mut self, inst: InstId, kind: Kind) -> Option<InstId> {
        let (at_hand, rest) = [(0, 1), (1, 0)].into_iter().find_map(|(inner, outer)| {
            let f = self.se.f.view();
            let (group, outer) = (
                Some(f.operand(inst, inner)).filter(|&group| is_group(f, group, kind))?,
                f.operand(inst, outer),
            );
            let [a, b] = [0, 1].map(|index| f.operand_of(group, index));
            [(a, b), (b, a)].into_iter().find_map(|(joined, rest)| {
                let [joined, outer, rest_expr] =
                    [joined, outer, rest].map(|value| self.se.get(value));
                let wanted = match kind {
                    _ if rest_expr == outer => return None,
                    Kind::Add => self.se.add(joined, outer),
                    Kind::Mul => self.se.mul(joined, outer),
                    _ => self.se.extremum(kind, &[outer, joined]),
                };
                Some((self.take_at_hand(wanted, inst)?, rest))
            })
        })?;
        let (op, ty, mut operands) =
            (self.se.f[inst].op, self.se.f[inst].ty, self.se.f.operands_of(inst.into()));
        (operands[0], operands[1]) = (at_hand.into(), rest);
        let new = Builder::before(&mut self.se.f, inst).push(op, ty, &operands);
        drop_poison_annotations(&mut self.se.f, new);
        Some(new)
    }

    /// `&p[a + b]` => `&q[b]`, where `q` is `&p[a]`.
    fn regroup_address(&mut self, inst: InstId) -> Option<InstId> {
        let f = self.se.f.view();
        let Op::Gep(source) = Some(f[inst].op).filter(|_| !is_free_address(f, inst))? else {
            return None;
        };
        let element =
            f.operands(inst).iter().skip(2).try_fold(source, |ty, &index| {
                f.cx.member_type(ty, f.as_u64(index).unwrap_or(0))
            })?;
        let steps = gep::steps(f, source, &f.operands(inst)[1..]);
        steps.into_iter().enumerate().find_map(|(position, step)| {
            let Step::Scaled(index, stride) = step else { return None };
            let f = self.se.f.view();
            let sum = without_extension(f, index);
            let (a, b) = f.as_binary(sum, Op::Add)?;
            let facts = Facts::at(f, &self.se.loops.dominance, Some(inst));
            let is_narrow = f.cx.scalar_bits(f.type_of(sum)) < f.cx.scalar_bits(f[inst].ty);
            let never_wraps = || {
                f.flags_of(sum).contains(Flags::NSW)
                    || facts.sign_bits(a) > 1 && facts.sign_bits(b) > 1
            };
            if f.op_of(index) == Some(Op::ZExt) && !facts.known_bits(sum).is_non_negative()
                || is_narrow && !never_wraps()
            {
                return None;
            }
            let orders = [(a, b), (b, a)]
                .map(|(kept, rest)| (kept, facts.known_bits(kept).is_non_negative(), rest));
            orders.into_iter().find_map(|(kept, is_non_negative, rest)| {
                let (kept, ty) = (self.se.get(kept), self.se.f.type_of(index));
                let kept = self.se.resize(kept, ty, !is_non_negative);
                let wanted = self.se.address_of(inst.into(), Some((position, kept)));
                let at_hand = self.take_at_hand(wanted, inst)?;
                self.index_from(inst, at_hand, rest, stride, element)
            })
        })
    }

    /// `at_hand` plus `index` strides, as elements of the type that `inst` points to.
    fn index_from(
        &mut self,
        inst: InstId,
        at_hand: InstId,
        index: Value,
        stride: u64,
        element: TypeId,
    ) -> Option<InstId> {
        let size = Some(self.se.f.cx.alloc_size(element))
            .filter(|&size| size != 0 && stride.is_multiple_of(size))?;
        let (ty, is_inbounds) =
            (self.se.int_type(self.se.f[inst].ty), self.se.f[inst].flags.contains(Flags::INBOUNDS));
        let mut b = Builder::before(&mut self.se.f, inst);
        let mut index = b.resize(Op::SExt, index, ty);
        if stride != size {
            index = b.mul(index, (stride / size) as i64);
        }
        b.flags(if is_inbounds { Flags::INBOUNDS } else { Flags::empty() })
            .gep(element, at_hand.into(), &[index])
            .as_inst()
    }
}
