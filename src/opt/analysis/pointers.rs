//! Whether two accesses overlap, judged by how their pointers are computed. LLVM: `BasicAAResult`.

use std::ops::Deref;

use smallvec::SmallVec;

use super::alias::{AliasResult, Aliases};
use super::escapes::passes_argument_on;
use super::objects::{self, is_identified_object, is_local_object, source_pointer};
use super::offsets::Address;
use super::{object_size, underlying_object};
use crate::ir::{Const, Flags, GlobalKind, InstId, Op, TypeId, Value};

/// Bounds the recursion through phis and selects, and the work of one query.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: u32 = 512;

/// How much an access covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    Exactly(u64),
    /// Anything from the pointer on.
    Onwards,
    /// Any part of the object.
    Anywhere,
}

impl Size {
    fn bytes(self) -> Option<u64> {
        if let Self::Exactly(bytes) = self { Some(bytes) } else { None }
    }
}

pub(super) type Extent = (Value, Size);

/// One question, with those that it leads to.
pub(super) struct Search<'a> {
    aliases: Aliases<'a>,
    /// The questions under way. One that comes up again is presumed to be answered with no, and is marked.
    open: SmallVec<[([Extent; 2], bool, bool); 4]>,
    /// Whether the two pointers may come from different iterations of a loop.
    across_iterations: bool,
    steps: u32,
}

impl<'a> Deref for Search<'a> {
    type Target = Aliases<'a>;

    fn deref(&self) -> &Aliases<'a> {
        &self.aliases
    }
}

impl<'a> Search<'a> {
    pub(super) fn new(aliases: Aliases<'a>) -> Self {
        Self { aliases, open: SmallVec::new(), across_iterations: false, steps: 0 }
    }

    /// LLVM: `aliasCheck`.
    pub(super) fn compare(&mut self, a: Extent, b: Extent) -> AliasResult {
        let f = self.f;
        let origins = [self.origin(a.0), self.origin(b.0)];
        if origins[0].is_in_other_space(origins[1])
            || a.1 == Size::Exactly(0)
            || b.1 == Size::Exactly(0)
        {
            return AliasResult::No;
        }
        let (mut a, mut b) = ((origins[0].pointer, a.1), (origins[1].pointer, b.1));
        if f.is_undef(a.0) || f.is_undef(b.0) {
            return AliasResult::No;
        } else if a.0 == b.0 && self.is_steady(a.0) {
            return AliasResult::At(0);
        }
        let objects = [origins[0].object, origins[1].object];
        if self.excludes(objects[0], objects[1], b) || self.excludes(objects[1], objects[0], a) {
            return AliasResult::No;
        }
        if a.1 == Size::Anywhere || b.1 == Size::Anywhere {
            (a.1, b.1) = (Size::Onwards, Size::Onwards);
        }
        let across = self.across_iterations;
        if let Some(open) = self
            .open
            .iter_mut()
            .find(|open| open.1 == across && (open.0 == [a, b] || open.0 == [b, a]))
        {
            open.2 = true;
            return AliasResult::No;
        }
        self.steps += 1;
        if self.open.len() == MAX_DEPTH || self.steps > MAX_STEPS {
            return AliasResult::May;
        }
        self.open.push(([a, b], across, false));
        let result = self.by_structure(a, b, objects);
        let was_presumed = self.open.pop().is_some_and(|open| open.2);
        if was_presumed && result != AliasResult::No { AliasResult::May } else { result }
    }

    /// Whether `value` is the same for both pointers. LLVM: `isValueEqualInPotentialCycles`.
    fn is_steady(&self, value: Value) -> bool {
        let (true, Value::Inst(inst)) = (self.across_iterations, value) else { return true };
        let block = self.f.block_of(inst);
        block == self.f.entry() || !self.dominance().may_repeat(block)
    }

    /// Whether an access that is based on `other` cannot be within `object`.
    fn excludes(&self, object: Value, other: Value, access: Extent) -> bool {
        let f = self.f;
        let is_argument = |value| matches!(value, Value::Arg(_));
        let may_be_escaped = || match (f.op_of(other), other) {
            (Some(Op::Call(_)), Value::Inst(call)) => {
                f.intrinsic(call) != Some(crate::ir::Intrinsic::PtrMask)
                    && source_pointer(f, other).is_none()
                    && !passes_argument_on(f, call)
            }
            (op, _) => matches!(
                op,
                Some(Op::Load(_) | Op::IntToPtr | Op::ExtractValue(_) | Op::ExtractElement)
            ),
        };
        let is_too_small = || {
            let room = objects::declared_align(f, object).round_up(object_size(f, object)?);
            let promised = objects::readable_bytes(f, access.0).map(|promise| promise.0);
            Some(room < promised.max(access.1.bytes())?)
        };
        if f.constant(object) == Some(&Const::Zero) && f.type_of(object) == TypeId::PTR {
            return true;
        }
        is_identified_object(f, object)
            && (object != other
                && (is_identified_object(f, other)
                    || is_local_object(f, object)
                        && (is_argument(other)
                            || matches!(f.op_of(other), Some(Op::ExtractValue(_)))
                                && is_argument(f.operand_of(other, 0))
                            || may_be_escaped()
                                && self.escaped(object, other.as_inst(), true).is_empty()))
                || is_too_small() == Some(true))
    }

    fn by_structure(&mut self, a: Extent, b: Extent, objects: [Value; 2]) -> AliasResult {
        type Rule<'a> = (fn(Op) -> bool, fn(&mut Search<'a>, Extent, Extent) -> AliasResult);
        let rules: [Rule; 3] = [
            (|op| matches!(op, Op::Gep(_)), Self::by_offsets),
            (|op| op == Op::Phi, Self::by_phi),
            (|op| op == Op::Select, Self::by_arms),
        ];
        for (applies, rule) in rules {
            let result = if self.f.op_of(a.0).is_some_and(applies) {
                rule(self, a, b)
            } else if self.f.op_of(b.0).is_some_and(applies) {
                rule(self, b, a).swapped()
            } else {
                continue;
            };
            if result != AliasResult::May {
                return result;
            }
        }
        let covers_object = |size: Size| size.bytes() == object_size(self.f, objects[0]);
        let is_sized = a.1.bytes().and(b.1.bytes()).is_some();
        if objects[0] == objects[1] && is_sized && (covers_object(a.1) || covers_object(b.1)) {
            AliasResult::Overlapping
        } else {
            AliasResult::May
        }
    }

    /// LLVM: `aliasGEP`.
    fn by_offsets(&mut self, a: Extent, b: Extent) -> AliasResult {
        let f = self.f;
        let has_size = a.1.bytes().or(b.1.bytes()).is_some();
        if !has_size && !matches!(f.op_of(b.0), Some(Op::Gep(_))) {
            return AliasResult::May;
        }
        let (first, second) = (self.address(a.0), self.address(b.0));
        if !has_size || !first.is_as_wide_as(&second) {
            let [a, b] = [a, b].map(|extent| (underlying_object(f, extent.0), Size::Anywhere));
            return if self.compare(a, b) == AliasResult::No {
                AliasResult::No
            } else {
                AliasResult::May
            };
        } else if (first.base, second.base) == (a.0, b.0) {
            return AliasResult::May;
        }
        if first.term_count() < second.term_count() {
            self.by_difference((second, b.1), (first, a.1)).swapped()
        } else {
            self.by_difference((first, a.1), (second, b.1))
        }
    }

    fn by_difference(
        &mut self,
        (mut first, size): (Address, Size),
        (second, other_size): (Address, Size),
    ) -> AliasResult {
        let f = self.f;
        first.subtract(&second, |value| self.is_steady(value));
        let (offset, is_constant) = (i128::from(first.offset), first.term_count() == 0);
        let reaches =
            |distance: i128, size: Size| size.bytes().is_some_and(|bytes| distance >= bytes.into());
        // An address that is in bounds does not count from before the start of an object.
        let starts_before = |own: &Address, other: &Address| {
            own.flags.contains(Flags::INBOUNDS)
                && (matches!(f.op_of(other.base), Some(Op::Alloca { .. }))
                    || f.as_global(other.base)
                        .is_some_and(|global| f.cx[global].kind == GlobalKind::Variable))
        };
        if is_constant
            && (reaches(offset, other_size) && starts_before(&first, &second)
                || reaches(-offset, size) && starts_before(&second, &first))
        {
            return AliasResult::No;
        } else if is_constant && offset == 0 {
            return self.compare((first.base, size), (second.base, other_size));
        }
        match self.compare((first.base, Size::Anywhere), (second.base, Size::Anywhere)) {
            AliasResult::At(0) => {}
            AliasResult::No => return AliasResult::No,
            _ => return AliasResult::May,
        }
        if is_constant {
            let (lower, upper) = if offset < 0 { (size, other_size) } else { (other_size, size) };
            return match (lower.bytes().map(i128::from), upper.bytes().map(i128::from)) {
                (None, _) => AliasResult::May,
                (Some(room), _) if offset.abs() >= room => AliasResult::No,
                (Some(room), Some(inner)) if offset.abs() + inner <= room => {
                    AliasResult::At(first.offset.wrapping_neg())
                }
                _ => AliasResult::Overlapping,
            };
        }
        let misses = first.flags.contains(Flags::NUW)
            && reaches((first.offset as u64).into(), other_size)
            || size.bytes().zip(other_size.bytes()).is_some_and(|sizes| {
                first.always_misses(f, self.dominance(), sizes.into(), !self.across_iterations)
            });
        if misses { AliasResult::No } else { AliasResult::May }
    }

    /// What holds for all the pairs.
    fn merged(&mut self, pairs: impl IntoIterator<Item = (Extent, Extent)>) -> AliasResult {
        let mut common = None;
        for (a, b) in pairs {
            common = match (common, self.compare(a, b)) {
                (_, AliasResult::May) => return AliasResult::May,
                (Some(old), new)
                    if old != new && (old == AliasResult::No || new == AliasResult::No) =>
                {
                    return AliasResult::May;
                }
                (Some(old), new) if old != new => Some(AliasResult::Overlapping),
                (_, new) => Some(new),
            };
        }
        common.unwrap_or(AliasResult::May)
    }

    /// LLVM: `aliasSelect`.
    fn by_arms(&mut self, a: Extent, b: Extent) -> AliasResult {
        let (f, condition) = (self.f, self.f.operand_of(a.0, 0));
        let is_parallel =
            f.as_unary(b.0, Op::Select) == Some(condition) && self.is_steady(condition);
        let arm = |extent: Extent, index| (f.operand_of(extent.0, index), extent.1);
        self.merged(
            [1, 2].map(|index| (arm(a, index), if is_parallel { arm(b, index) } else { b })),
        )
    }

    /// LLVM: `aliasPHI`.
    fn by_phi(&mut self, a: Extent, b: Extent) -> AliasResult {
        let f = self.f;
        let as_phi = |value: Value| value.as_inst().filter(|&inst: &InstId| f[inst].op == Op::Phi);
        let Some(phi) = as_phi(a.0) else { return AliasResult::May };
        if let Some(other) =
            as_phi(b.0).filter(|&other| f.parent(other) == f.parent(phi) && !self.across_iterations)
        {
            let pair = |(value, from)| Some(((value, a.1), (f.incoming_from(other, from)?, b.1)));
            return self.merged(f.incoming(phi).filter_map(pair));
        }
        let (mut sources, mut is_recursive) = (SmallVec::<[Value; 4]>::new(), false);
        let mut inner = None;
        for &source in f.operands(phi).iter().filter(|&&source| source != a.0) {
            if as_phi(source).is_some() && *inner.get_or_insert(source) != source
                || sources.len() > MAX_DEPTH
            {
                return AliasResult::May;
            } else if underlying_object(f, source) == a.0 {
                is_recursive = true;
            } else if !sources.contains(&source) {
                sources.push(source);
            }
        }
        if inner.is_some() && sources.len() > 1 {
            return AliasResult::May;
        }
        // A pointer that advances may be anywhere in the objects that it starts in.
        let size = if is_recursive { Size::Anywhere } else { a.1 };
        let outside = std::mem::replace(&mut self.across_iterations, true);
        let result = self.merged(sources.into_iter().map(|source| ((source, size), b)));
        self.across_iterations = outside;
        if is_recursive && result != AliasResult::No { AliasResult::May } else { result }
    }
}
