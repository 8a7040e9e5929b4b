//! Splits the constant part off each `getelementptr`: `&p[i + 5]` becomes `&p[i] + 20`.
//!
//! The constant then fits into the access, and neighbouring accesses share the rest.
//! LLVM: `SeparateConstOffsetFromGEP`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::analysis::poison::is_undefined_if_poison;
use super::analysis::{Dominance, cfg, known_bits, object_size, underlying_object};
use super::build::Builder;
use super::cost::is_legal_offset;
use super::gep::{self, Step};
use super::local::{erase_if_dead, replace};
use super::space;

use crate::ir::{Flags, Func, FuncMut, Inst, InstId, Op, Position, TypeId, Value};
use crate::num::ApInt;

pub(super) fn run(f: &mut FuncMut, is_strict: bool) -> Option<InstId> {
    let mut presumed = None;
    for &block in cfg(f).reverse_post_order() {
        let mut cursor = f.first_inst(block);
        while let Some(inst) = cursor {
            cursor = f.next_inst(inst);
            if matches!(f[inst].op, Op::Gep(_)) && f.cx.is_ptr(f[inst].ty) {
                split(f, inst, is_strict, &mut presumed);
            }
        }
    }
    reunite_extensions(f);
    presumed
}

/// The operand numbers of the array indices of a `getelementptr`, with their strides.
fn array_indices(f: Func, inst: InstId) -> SmallVec<[(usize, u64); 4]> {
    let Op::Gep(source) = f[inst].op else { return SmallVec::new() };
    let steps = (1..).zip(gep::steps(f, source, &f.operands(inst)[1..]));
    steps
        .filter_map(
            |(slot, step)| {
                if let Step::Scaled(_, stride) = step { Some((slot, stride)) } else { None }
            },
        )
        .collect()
}

/// The bytes that the constants in the indices come to, if there are any.
fn constant_bytes(f: Func, inst: InstId, is_strict: bool) -> Option<i64> {
    let bytes = |(slot, stride): (usize, u64)| {
        let constant = Addend::find(f, inst, slot, is_strict)?.constant;
        Some(constant.sext_or_trunc(64).sext_value().wrapping_mul(stride as i64))
    };
    array_indices(f, inst).into_iter().filter_map(bytes).reduce(i64::wrapping_add)
}

/// `presumed` gets the first address whose index is only presumed not to wrap.
fn split(f: &mut FuncMut, inst: InstId, is_strict: bool, presumed: &mut Option<InstId>) {
    let base = f.operand(inst, 0);
    let is_byte_offset =
        matches!(f.op_of(base), Some(Op::Gep(TypeId::I8))) && f.operands_of(base).len() == 2;
    let mut base_offset = is_byte_offset.then(|| gep::constant_offset(f.view(), base)).flatten();
    if base_offset.is_none() && f.operands(inst)[1..].iter().all(|&index| f.as_int(index).is_some())
    {
        return;
    }
    let index_type = f.cx.int_ptr_type(f.space_of(base).unwrap_or(0));
    let indices = array_indices(f.view(), inst);
    for &(slot, _) in &indices {
        let index = f.operand(inst, slot);
        if f.type_of(index) != index_type {
            let op = if f.cx.scalar_bits(f.type_of(index)) < f.cx.scalar_bits(index_type) {
                Op::SExt
            } else {
                Op::Trunc
            };
            let cast = Builder::at(f, Position::Before(inst)).name("idxprom").push(
                op,
                index_type,
                &[index],
            );
            f.set_operand(inst, slot, cast.into());
        }
    }
    let own = match constant_bytes(f.view(), inst, is_strict) {
        None if base_offset.is_none() => return move_constant_outwards(f, inst),
        own => own.unwrap_or(0),
    };
    base_offset.take_if(|offset| !is_legal_offset(own.wrapping_add(*offset)));
    let total = own.wrapping_add(base_offset.unwrap_or(0));
    if !is_legal_offset(total) {
        return;
    }

    // The promises survive if every part moves the pointer forwards.
    let (mut flags, mut all_ascend) = (f[inst].flags, total >= 0);
    for &(slot, _) in &indices {
        if let Some(addend) = Addend::find(f.view(), inst, slot, is_strict) {
            if presumed.is_none()
                && Addend::find(f.view(), inst, slot, true)
                    .is_none_or(|exact| exact.path != addend.path)
            {
                *presumed = Some(inst);
            }
            if !addend.is_unsigned(f.view()) {
                flags -= Flags::NUW;
            }
            let (old, rest) = (f.operand(inst, slot), addend.rest(f, inst));
            f.set_operand(inst, slot, rest);
            erase_if_dead(f, old);
        }
        all_ascend = all_ascend && known_bits(f.view(), f.operand(inst, slot)).is_non_negative();
    }
    if let Some(offset) = base_offset {
        flags &= f.flags_of(base);
        all_ascend &= offset >= 0;
        let source = f.operand_of(base, 0);
        f.set_operand(inst, 0, source);
        erase_if_dead(f, base);
    }
    if !all_ascend && !flags.contains(Flags::NUW) {
        flags = Flags::empty();
    }
    f[inst].flags = flags;
    if total != 0 {
        let variable = f.clone_inst(inst);
        f.insert(variable, Position::Before(inst));
        let address = Builder::before(f, inst)
            .name_after(inst, "")
            .flags(flags)
            .ptr_add(variable.into(), total);
        replace(f, inst, address);
    }
}

/// `(p + 4)[i]` => `p[i] + 4`. LLVM: `reorderGEP`.
fn move_constant_outwards(f: &mut FuncMut, outer: InstId) {
    let Some(inner) = f.operand(outer, 0).as_inst() else { return };
    let (Op::Gep(outer_source), Op::Gep(inner_source)) = (f[outer].op, f[inner].op) else { return };
    if !constant_bytes(f.view(), inner, false).is_some_and(is_legal_offset) {
        return;
    }
    let ascends = |inst: InstId| {
        f[inst].flags.contains(Flags::INBOUNDS)
            && f.operands(inst)[1..]
                .iter()
                .all(|&index| known_bits(f.view(), index).is_non_negative())
    };
    let flags = if ascends(outer) && ascends(inner) { Flags::INBOUNDS } else { Flags::empty() };
    let (outer_operands, inner_operands) =
        (f.operands_of(outer.into()), f.operands_of(inner.into()));
    let mut b = Builder::before(f, outer);
    let variable = b.flags(flags).gep(outer_source, inner_operands[0], &outer_operands[1..]);
    let address = b.flags(flags).gep(inner_source, variable, &inner_operands[1..]);
    f.replace_all_uses(outer.into(), address);
    erase_if_dead(f, outer.into());
}

/// A 32-bit index that wraps by adding less than this is below -2^30.
const MAX_ADDEND: u64 = 1 << 30;

/// Whether the `inbounds` index `narrow` is a 32-bit one of at least -2^30, as LLVM presumes.
fn cannot_be_far_below(f: Func, gep: InstId, narrow: Value) -> bool {
    let is_in_small_object = || {
        let object = underlying_object(f, gep.into());
        matches!(
            f.space_of(object),
            Some(space::SHARED | space::CONST | space::LOCAL | space::PARAM)
        ) || object_size(f, object).is_some_and(|size| size < MAX_ADDEND)
    };
    f.type_of(narrow) == TypeId::I32
        && (f[gep].flags.contains(Flags::NUW)
            || is_in_small_object()
            || known_bits(f, narrow).is_non_negative())
}

/// A constant that an index adds. LLVM: `ConstantOffsetExtractor`.
struct Addend {
    constant: ApInt,
    /// The instructions from the constant out to the index, each with the operand that leads to the constant.
    path: SmallVec<[(InstId, usize); 4]>,
    ty: TypeId,
}

/// The casts between an index and a part of it, which must distribute over the part's operands.
#[derive(Clone, Copy, Default)]
struct Casts {
    signed: bool,
    unsigned: bool,
    /// Whether the part is the whole index, and cannot have wrapped from the greatest value to the least.
    stays_positive: bool,
}

impl Addend {
    fn find(f: Func, gep: InstId, slot: usize, is_strict: bool) -> Option<Self> {
        let index = Some(f.operand(gep, slot)).filter(|&index| f.cx.is_int(f.type_of(index)))?;
        let mut path = SmallVec::new();
        let stays_positive = f.as_unary(index, Op::SExt).is_some_and(|narrow| {
            f[gep].flags.contains(Flags::INBOUNDS)
                && (!is_strict || cannot_be_far_below(f, gep, narrow))
        });
        let constant = Self::search(
            f,
            index,
            Casts { stays_positive, ..Casts::default() },
            &mut path,
            &mut 256,
        )?;
        Some(Self { constant, path, ty: f.type_of(index) })
    }

    /// The first constant other than zero, from left to right, within `budget` instructions.
    fn search(
        f: Func,
        value: Value,
        casts: Casts,
        path: &mut SmallVec<[(InstId, usize); 4]>,
        budget: &mut u32,
    ) -> Option<ApInt> {
        let Value::Inst(inst) = value else {
            return f.as_int(value).filter(|constant| !constant.is_zero()).cloned();
        };
        *budget = budget.checked_sub(1)?;
        let (op, flags, bits, length) =
            (f[inst].op, f[inst].flags, f.cx.scalar_bits(f[inst].ty), path.len());
        let mut within = |slot: usize, casts| {
            Some((slot, Self::search(f, f.operand(inst, slot), casts, path, budget)?))
        };
        let distributes = match op {
            Op::Or => flags.contains(Flags::DISJOINT),
            Op::Add
                if casts.stays_positive
                    && f.as_int(f.operand(inst, 1)).is_some_and(|addend| {
                        addend.is_non_negative() && addend.zext_value() < MAX_ADDEND
                    }) =>
            {
                true
            }
            Op::Add | Op::Sub => {
                (!casts.signed || flags.contains(Flags::NSW))
                    && (!casts.unsigned || op == Op::Add && flags.contains(Flags::NUW))
            }
            _ => false,
        };
        let (slot, constant) = match op {
            Op::SExt => within(0, Casts { signed: true, ..casts })
                .map(|(slot, constant)| (slot, constant.sext(bits)))?,
            Op::ZExt => within(0, Casts { unsigned: true, ..Casts::default() })
                .map(|(slot, constant)| (slot, constant.zext(bits)))?,
            // Under an extension, the narrow sum may wrap where the wide one does not.
            Op::Trunc if !casts.signed && !casts.unsigned => {
                within(0, casts).map(|(slot, constant)| (slot, constant.trunc(bits)))?
            }
            _ if distributes => {
                (0..2).find_map(|slot| within(slot, Casts { stays_positive: false, ..casts }))?
            }
            _ => return None,
        };
        if constant.is_zero() {
            path.truncate(length);
            return None;
        }
        path.push((inst, slot));
        Some(if (op, slot) == (Op::Sub, 1) { -constant } else { constant })
    }

    /// Whether the path only adds, without unsigned wrapping.
    fn is_unsigned(&self, f: Func) -> bool {
        self.path.iter().all(|&(inst, _)| match f[inst].op {
            Op::Add | Op::Trunc => f[inst].flags.contains(Flags::NUW),
            op => op != Op::Sub,
        })
    }

    /// Builds the index without the constant, with the casts pushed down to the leaves.
    fn rest(&self, f: &mut FuncMut, gep: InstId) -> Value {
        let (mut casts, mut levels) = (SmallVec::<[InstId; 2]>::new(), SmallVec::<[_; 4]>::new());
        for &(inst, slot) in self.path.iter().rev() {
            if f[inst].op.is_cast() {
                casts.push(inst);
                continue;
            }
            let other = casts.iter().rev().fold(f.operand(inst, 1 - slot), |value, &cast| {
                let (op, ty, flags) = (f[cast].op, f[cast].ty, f[cast].flags);
                let mut b = Builder::before(f, cast);
                b.move_to(Position::Before(gep));
                b.flags(if op == Op::Trunc { Flags::empty() } else { flags }).cast(op, value, ty)
            });
            levels.push((inst, slot, other));
        }
        let mut rest: Value = f.cx.const_zero(self.ty).into();
        for &(inst, slot, other) in levels.iter().rev() {
            // Without the constant, the operands of an `or` may have bits in common.
            let op = if f[inst].op == Op::Or { Op::Add } else { f[inst].op };
            let operands = if slot == 0 { [rest, other] } else { [other, rest] };
            let copy = Builder::at(f, Position::Before(gep))
                .name_after(inst, "")
                .push(op, self.ty, &operands);
            // Even a copy that goes again takes a suffix, which shows in the names of later blocks.
            rest = if f.is_null(rest) && (op, slot) != (Op::Sub, 0) {
                f.erase(copy);
                other
            } else {
                copy.into()
            };
        }
        rest
    }
}

/// `sext(a) + sext(b)` => `sext(a + b)`, where that sum exists and cannot wrap. Likewise for a difference.
fn reunite_extensions(f: &mut FuncMut) {
    let key = |op, left: Value, right: Value| {
        if op == Op::Add { (op, left.min(right), left.max(right)) } else { (op, left, right) }
    };
    let narrow_key = |f: Func, inst: InstId| {
        let op = Some(f[inst].op).filter(|op| matches!(op, Op::Add | Op::Sub))?;
        Some(key(
            op,
            f.as_unary(f.operand(inst, 0), Op::SExt)?,
            f.as_unary(f.operand(inst, 1), Op::SExt)?,
        ))
    };
    let is_sum = |entry: &(InstId, &Inst)| matches!(entry.1.op, Op::Add | Op::Sub);
    if !f.unordered_insts().filter(is_sum).any(|(inst, _)| narrow_key(f.view(), inst).is_some()) {
        return;
    }
    let dominance = Dominance::new(f);
    let mut sums = FxHashMap::<_, SmallVec<[InstId; 2]>>::default();
    for &block in dominance.pre_order() {
        let mut cursor = f.first_inst(block);
        while let Some(inst) = cursor {
            cursor = f.next_inst(inst);
            let candidates = narrow_key(f.view(), inst).and_then(|key| sums.get(&key));
            let is_usable =
                |&&sum: &&InstId| f.parent(sum).is_some() && dominance.is_available(f, sum, inst);
            if let Some(&sum) = candidates.and_then(|candidates| candidates.iter().rfind(is_usable))
            {
                let ty = f[inst].ty;
                let wide = Builder::before(f, inst).push(Op::SExt, ty, &[sum.into()]);
                f.take_name(wide, inst);
                f.replace_all_uses(inst.into(), wide.into());
                erase_if_dead(f, inst.into());
            } else if matches!(f[inst].op, Op::Add | Op::Sub)
                && f[inst].flags.contains(Flags::NSW)
                && is_undefined_if_poison(f.view(), inst)
            {
                sums.entry(key(f[inst].op, f.operand(inst, 0), f.operand(inst, 1)))
                    .or_default()
                    .push(inst);
            }
        }
    }
}
