//! Rewrites the atomic operations that PTX lacks in terms of those that it has.
//!
//! An update becomes a compare-and-swap loop, a part of a word is reached through its word, and
//! orderings that `atom` cannot carry become fences. LLVM: `AtomicExpand`.

use super::build::Builder;
use super::{Warnings, local};
use crate::ir::IntPredicate::{Eq, Ne, Sgt, Sle, Uge, Ugt, Ule};
use crate::ir::Ordering::{AcqRel, Acquire, Monotonic, Release, SeqCst};
use crate::ir::{
    Access, Align, Contents, Flags, FuncMut, InstId, Intrinsic, Op, Ordering, Position, RmwOp,
    SyncScope, TypeId, Value,
};
use crate::target::Target;
use crate::{Error, Options, Result};

/// The narrowest compare-and-swap.
const WORD_BYTES: u64 = 4;

pub(super) fn run(f: &mut FuncMut, options: &Options, warnings: &mut Warnings) -> Result<()> {
    // Backwards through each block, and on into the blocks that this creates: names are numbered
    // in that order, and a loop's compare-and-swap may need work of its own.
    let mut block = f.may_contain(Contents::ATOMIC).then(|| f.entry());
    while let Some(current) = block {
        let mut cursor = f.last_inst(current);
        while let Some(inst) = cursor {
            cursor = f.prev_inst(inst);
            if let Some(access) = f.body[inst].op.access().filter(|access| access.is_atomic()) {
                check(f, inst, access, options.target())?;
                match f.body[inst].op {
                    Op::AtomicRmw(..) => expand_update(f, inst, options, warnings),
                    Op::CmpXchg { .. } => expand_exchange(f, inst),
                    _ => {}
                }
            }
        }
        block = f.next_block(current);
    }
    Ok(())
}

fn check(f: &FuncMut, inst: InstId, access: Access, target: Target) -> Result<()> {
    let op = f.body[inst].op;
    let size = f.cx.store_size(match op {
        Op::Load(_) => f.body[inst].ty,
        _ => f.type_of(f.operand(inst, usize::from(!matches!(op, Op::Store(_))))),
    });
    let problem = match size {
        16 if !target.has(90, 83) => "needs sm_90 and PTX 8.3",
        17.. => "is wider than any atomic operation of PTX",
        _ if access.align.bytes() < size => "must be aligned to its size",
        _ => return Ok(()),
    };
    Err(f.locate(
        inst,
        Error::unsupported(format!("an atomic `{}` of {size} bytes {problem}", op.keyword())),
    ))
}

/// LLVM: `NVPTXTargetLowering::shouldExpandAtomicRMWInIR`.
fn is_native(update: RmwOp, ty: TypeId, target: Target) -> bool {
    use RmwOp::*;
    match (update, ty) {
        (FAdd, TypeId::HALF) => target.has(70, 63),
        (FAdd, TypeId::BFLOAT) => target.has(90, 78),
        (FAdd, TypeId::FLOAT) | (Xchg, TypeId::I128) | (UIncWrap | UDecWrap, TypeId::I32) => true,
        (FAdd, TypeId::DOUBLE) => target.sm().number() >= 60,
        (
            Xchg | Add | Sub | And | Or | Xor | Max | Min | UMax | UMin,
            TypeId::I32 | TypeId::I64,
        ) => ty == TypeId::I32 || target.sm().number() >= 32,
        _ => false,
    }
}

fn expand_update(f: &mut FuncMut, inst: InstId, options: &Options, warnings: &mut Warnings) {
    let (Op::AtomicRmw(update, access), ty) = (f.body[inst].op, f.body[inst].ty) else { return };
    let (pointer, operand) = (f.operand(inst, 0), f.operand(inst, 1));
    let is_part = f.cx.store_size(ty) < WORD_BYTES;
    let b = &mut Builder::before(f, inst);
    let mut narrowed = None;
    let result = if update == RmwOp::Xchg && !b.cx.is_int(ty) {
        let bits = integer_like(b, ty);
        let operand = b.bit_cast(operand, bits);
        let old = narrowed.insert(b.push(Op::AtomicRmw(update, access), bits, &[pointer, operand]));
        b.bit_cast((*old).into(), ty)
    } else if is_native(update, ty, options.target()) {
        if access.ordering > Monotonic && options.strict_semantics() {
            fence_around(b, inst, access.ordering, access.scope, true);
            b.body[inst].op = Op::AtomicRmw(update, Access { ordering: Monotonic, ..access });
        } else if access.ordering > Monotonic {
            warnings.weakened(
                b,
                inst,
                "`atomicrmw` loses its ordering, as it does in llc: `atom` is relaxed",
            );
        }
        return;
    } else if !is_part {
        update_in_loop(b, inst, ty, pointer, access, |b, old| apply(b, update, old, operand))
    } else if matches!(update, RmwOp::And | RmwOp::Or | RmwOp::Xor) {
        let part = Part::locate(b, ty, pointer, access);
        let mut operand = part.position(b, operand, "ValOperand_Shifted");
        if update == RmwOp::And {
            operand = b.name("AndOperand").or(operand, part.others);
        }
        let old = narrowed.insert(b.push(
            Op::AtomicRmw(update, part.access),
            TypeId::I32,
            &[part.word, operand],
        ));
        part.extract(b, (*old).into())
    } else {
        update_part(b, inst, update, access)
    };
    local::replace(f, inst, result);
    if let Some(narrowed) = narrowed {
        expand_update(f, narrowed, options, warnings);
    }
}

fn integer_like(f: &mut FuncMut, ty: TypeId) -> TypeId {
    let bits = f.cx.size_in_bits(ty) as u32;
    f.cx.int_type(bits)
}

/// The value that an update stores. LLVM: `buildAtomicRMWValue`.
pub(super) fn apply(b: &mut Builder, update: RmwOp, old: Value, operand: Value) -> Value {
    let keep_if = |b: &mut Builder, predicate| {
        let keeps = b.icmp(predicate, old, operand);
        b.name("new").select(keeps, old, operand)
    };
    let ty = b.type_of(old);
    match update {
        RmwOp::Xchg => operand,
        RmwOp::Add => b.name("new").add(old, operand),
        RmwOp::Sub => b.name("new").sub(old, operand),
        RmwOp::And => b.name("new").and(old, operand),
        RmwOp::Or => b.name("new").or(old, operand),
        RmwOp::Xor => b.name("new").xor(old, operand),
        RmwOp::FAdd => b.name("new").binary(Op::FAdd, old, operand),
        RmwOp::FSub => b.name("new").binary(Op::FSub, old, operand),
        RmwOp::Nand => {
            let both = b.and(old, operand);
            b.name("new").xor(both, -1)
        }
        RmwOp::Max => keep_if(b, Sgt),
        RmwOp::Min => keep_if(b, Sle),
        RmwOp::UMax => keep_if(b, Ugt),
        RmwOp::UMin => keep_if(b, Ule),
        RmwOp::FMax => b.math(Intrinsic::MaxNum, &[old, operand]),
        RmwOp::FMin => b.math(Intrinsic::MinNum, &[old, operand]),
        RmwOp::FMaximum => b.math(Intrinsic::Maximum, &[old, operand]),
        RmwOp::FMinimum => b.math(Intrinsic::Minimum, &[old, operand]),
        RmwOp::USubSat => b.name("new").math(Intrinsic::USubSat, &[old, operand]),
        RmwOp::UIncWrap => {
            let (next, wraps, zero) = (b.add(old, 1), b.icmp(Uge, old, operand), b.int(ty, 0));
            b.name("new").select(wraps, zero, next)
        }
        RmwOp::UDecWrap => {
            let (previous, is_zero, is_above) =
                (b.sub(old, 1), b.icmp(Eq, old, 0), b.icmp(Ugt, old, operand));
            let wraps = b.or(is_zero, is_above);
            b.name("new").select(wraps, operand, previous)
        }
        RmwOp::USubCond => {
            let (fits, difference) = (b.icmp(Uge, old, operand), b.sub(old, operand));
            b.name("new").select(fits, difference, old)
        }
    }
}

/// The result of a `cmpxchg`.
pub(super) fn pair(b: &mut Builder, ty: TypeId, old: Value, succeeded: Value) -> Value {
    let empty = b.poison(ty);
    let half = b.insert_value(empty, old, &[0]);
    b.insert_value(half, succeeded, &[1])
}

fn exchange(b: &mut Builder, op: Op, operands: [Value; 3]) -> InstId {
    let fields = [b.type_of(operands[1]), TypeId::I1];
    let ty = b.cx.struct_type(&fields, false);
    b.push(op, ty, &operands)
}

/// Retries `update` until nothing comes between its load and its store. Returns the old value, and
/// leaves the builder before `inst`.
fn update_in_loop(
    b: &mut Builder,
    inst: InstId,
    ty: TypeId,
    pointer: Value,
    access: Access,
    update: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let (head, exit) = local::open_block(b, inst, "atomicrmw.end");
    let body = b.add_block("atomicrmw.start", Some(exit));
    b.append_to(head);
    let first = b.load(ty, pointer, Access::plain(access.align));
    b.br(body);
    b.append_to(body);
    let expected = b.name("loaded").phi(ty, &[(first, head)]);
    let new = update(b, expected.into());
    let bits = if b.cx.is_ptr(ty) { ty } else { integer_like(b, ty) };
    let (new, old) = (b.bit_cast(new, bits), b.bit_cast(expected.into(), bits));
    let ordering = access.ordering.max(Monotonic);
    let failure = match ordering {
        Release => Monotonic,
        AcqRel => Acquire,
        ordering => ordering,
    };
    let op = Op::CmpXchg {
        access: Access { ordering, volatile: false, ..access },
        failure,
        weak: false,
    };
    let result = exchange(b, op, [pointer, old, new]).into();
    let succeeded = b.name("success").extract_value(result, &[1]);
    let found = b.name("newloaded").extract_value(result, &[0]);
    let found = b.bit_cast(found, ty);
    b.add_incoming(expected, found, body);
    b.cond_br(succeeded, exit, body);
    b.move_before(inst);
    found
}

/// A value of less than a word, within the aligned word that holds it.
struct Part {
    ty: TypeId,
    word: Value,
    access: Access,
    shift: Value,
    mask: Value,
    /// The complement of `mask`.
    others: Value,
}

impl Part {
    fn locate(b: &mut Builder, ty: TypeId, pointer: Value, access: Access) -> Self {
        b.simplify_from_here();
        let (word, shift) = if access.align.bytes() < WORD_BYTES {
            let types = [b.type_of(pointer), b.cx.int_ptr_type(b.space_of(pointer).unwrap_or(0))];
            let high_bits = b.int(types[1], -(WORD_BYTES as i64));
            let word = b.name("AlignedAddr").intrinsic(
                Intrinsic::PtrMask,
                types[0],
                &[pointer, high_bits],
            );
            let address = b.bit_cast(pointer, types[1]);
            let byte = b.name("PtrLSB").and(address, WORD_BYTES as i64 - 1);
            let bit = b.shl(byte, 3);
            (word.into(), b.name("ShiftAmt").zext_or_trunc(bit, TypeId::I32))
        } else {
            (pointer, b.int(TypeId::I32, 0))
        };
        let ones = (1 << (8 * b.cx.store_size(ty))) - 1;
        let ones = b.int(TypeId::I32, ones);
        let mask = b.name("Mask").shl(ones, shift);
        let others = b.name("Inv_Mask").xor(mask, -1);
        Self {
            ty,
            word,
            access: Access { align: Align::dividing(WORD_BYTES), ..access },
            shift,
            mask,
            others,
        }
    }

    /// `value` at the part's place in a word of zeros.
    fn position(&self, b: &mut Builder, value: Value, name: &str) -> Value {
        let wide = b.cast(Op::ZExt, value, TypeId::I32);
        b.name(name).shl(wide, self.shift)
    }

    fn extract(&self, b: &mut Builder, word: Value) -> Value {
        let (low, bits) = (b.name("shifted").lshr(word, self.shift), integer_like(b, self.ty));
        let bits = b.name("extracted").cast(Op::Trunc, low, bits);
        b.bit_cast(bits, self.ty)
    }

    fn insert(&self, b: &mut Builder, word: Value, value: Value) -> Value {
        let bits = integer_like(b, self.ty);
        let bits = b.bit_cast(value, bits);
        let wide = b.name("extended").cast(Op::ZExt, bits, TypeId::I32);
        let placed = b.name("shifted").flags(Flags::NUW).shl(wide, self.shift);
        let rest = b.name("unmasked").and(word, self.others);
        b.name("inserted").or(rest, placed)
    }
}

fn update_part(b: &mut Builder, inst: InstId, update: RmwOp, access: Access) -> Value {
    let (ty, pointer, operand) = (b.body[inst].ty, b.operand(inst, 0), b.operand(inst, 1));
    let part = Part::locate(b, ty, pointer, access);
    // These work on the whole word, since nothing carries into the part from below.
    let works_in_place = matches!(update, RmwOp::Xchg | RmwOp::Add | RmwOp::Sub | RmwOp::Nand);
    let placed = works_in_place.then(|| part.position(b, operand, "ValOperand_Shifted"));
    let old = update_in_loop(b, inst, TypeId::I32, part.word, part.access, |b, word| {
        let Some(mut placed) = placed else {
            let old = part.extract(b, word);
            let new = apply(b, update, old, operand);
            return part.insert(b, word, new);
        };
        if update != RmwOp::Xchg {
            let new = apply(b, update, word, placed);
            placed = b.and(new, part.mask);
        }
        let rest = b.and(word, part.others);
        b.or(rest, placed)
    });
    part.extract(b, old)
}

/// Orders a relaxed operation: a fence before it releases, and one after it acquires.
fn fence_around(
    b: &mut Builder,
    inst: InstId,
    ordering: Ordering,
    scope: SyncScope,
    acquires: bool,
) {
    if matches!(ordering, Release | AcqRel | SeqCst) {
        b.push(
            Op::Fence { ordering: if ordering == SeqCst { SeqCst } else { Release }, scope },
            TypeId::VOID,
            &[],
        );
    }
    if acquires && matches!(ordering, Acquire | AcqRel | SeqCst) {
        b.move_to(Position::After(inst));
        b.push(Op::Fence { ordering: Acquire, scope }, TypeId::VOID, &[]);
        b.move_before(inst);
    }
}

fn expand_exchange(f: &mut FuncMut, inst: InstId) {
    let op = f.body[inst].op;
    let (Op::CmpXchg { mut access, failure, weak }, &[pointer, expected, new]) =
        (op, f.operands(inst))
    else {
        return;
    };
    let (ty, result_type) = (f.type_of(new), f.body[inst].ty);
    let b = &mut Builder::before(f, inst);
    if b.cx.is_ptr(ty) {
        let bits = integer_like(b, ty);
        let operands = [pointer, b.bit_cast(expected, bits), b.bit_cast(new, bits)];
        let narrowed = exchange(b, op, operands);
        let [old, succeeded] = [0, 1].map(|field| b.extract_value(narrowed.into(), &[field]));
        let old = b.bit_cast(old, ty);
        let result = pair(b, result_type, old, succeeded);
        local::replace(f, inst, result);
        return expand_exchange(f, narrowed);
    }
    let ordering = match (access.ordering, failure) {
        (Release, Acquire) => AcqRel,
        (success, failure) => success.max(failure),
    };
    let is_part = b.cx.store_size(ty) < WORD_BYTES;
    if is_part || ordering == SeqCst {
        fence_around(b, inst, ordering, access.scope, is_part);
        access.ordering = if is_part { Monotonic } else { Acquire };
        b.body[inst].op = Op::CmpXchg { access, failure: access.ordering, weak };
    }
    if is_part {
        let result = exchange_part(b, inst, access, weak);
        local::replace(f, inst, result);
    }
}

/// Swaps the whole word, and tries again if only the rest of the word was not as expected.
fn exchange_part(b: &mut Builder, inst: InstId, access: Access, weak: bool) -> Value {
    let [pointer, expected, new] = [0, 1, 2].map(|index| b.operand(inst, index));
    let (ty, result_type) = (b.type_of(new), b.body[inst].ty);
    let (head, exit) = local::open_block(b, inst, "partword.cmpxchg.end");
    let failed = b.add_block("partword.cmpxchg.failure", Some(exit));
    let body = b.add_block("partword.cmpxchg.loop", Some(failed));

    b.append_to(head);
    let part = Part::locate(b, ty, pointer, access);
    let (new, expected) = (part.position(b, new, ""), part.position(b, expected, ""));
    let first = b.load(
        TypeId::I32,
        part.word,
        Access { volatile: access.volatile, ..Access::plain(part.access.align) },
    );
    let first = b.and(first, part.others);
    b.br(body);

    b.append_to(body);
    let rest = b.phi(TypeId::I32, &[(first, head)]);
    let (new, expected) = (b.or(rest.into(), new), b.or(rest.into(), expected));
    let result = exchange(
        b,
        Op::CmpXchg { access: part.access, failure: Monotonic, weak },
        [part.word, expected, new],
    );
    let [found, succeeded] = [0, 1].map(|field| b.extract_value(result.into(), &[field]));
    if weak {
        b.br(exit);
    } else {
        b.cond_br(succeeded, exit, failed);
    }

    b.append_to(failed);
    let found_rest = b.and(found, part.others);
    let rest_changed = b.icmp(Ne, rest.into(), found_rest);
    b.cond_br(rest_changed, body, exit);
    b.add_incoming(rest, found_rest, failed);

    b.move_before(inst);
    let old = part.extract(b, found);
    pair(b, result_type, old, succeeded)
}
